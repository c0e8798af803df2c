//! Propagation of constants and copies through the results of selections and what loops carry.
//!
//! What is no longer used stays in place for `dead-code`.

use warpcheck_ir::{Block, ConstData, Def, Inst, Op, SecondaryMap, Value};

use crate::analysis::effects::loop_exits;
use crate::passes::editor::{Edit, Editor, Rewrite, Verdict};

struct Propagate {
    /// The depth of the block that defines each value seen so far.
    depths: SecondaryMap<Value, usize>,
    uses: SecondaryMap<Value, u32>,
}

pub fn run(editor: &mut Editor<'_>) {
    let uses = editor.func().use_counts();
    editor.rewrite(&mut Propagate { depths: SecondaryMap::new(), uses });
}

impl Propagate {
    /// The one value among `sources` that is not poison, if it is visible at the current depth.
    fn only(&self, editor: &Editor<'_>, sources: impl Iterator<Item = Value>) -> Option<Value> {
        let code = editor.code();
        let is_poison = |value: Value| matches!(code.func[value].def, Def::Const(it) if matches!(code.module.pool[it], ConstData::Undef(_)));
        let mut sources =
            sources.map(|value| editor.resolve(value)).filter(|&value| !is_poison(value));
        let first = sources.next()?;
        (sources.all(|value| value == first) && self.depths[first] <= editor.depth())
            .then_some(first)
    }
}

impl Rewrite for Propagate {
    fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let (func, depth) = (editor.func(), editor.depth());
        func[inst].results.iter().for_each(|&result| self.depths[result] = depth);
        let params = func[inst].blocks.iter().flat_map(|&region| &func[region].params);
        params.for_each(|&param| self.depths[param] = depth + 1);
        Ok(Edit::Keep)
    }

    fn after(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let (data, code) = (editor.data(inst), editor.code());
        let ends: Vec<Inst> = match data.op {
            Op::Loop => loop_exits(code, data.blocks[0]),
            _ => data.blocks.iter().filter_map(|&arm: &Block| code.func.terminator(arm)).collect(),
        };
        let (next, skip) = if data.op == Op::Loop { (Op::Continue, 0) } else { (Op::Yield, 1) };
        let passed = |editor: &Editor<'_>, op: Op, slot: usize| -> Vec<Value> {
            let ends = ends.iter().map(|&end| &editor.func()[end]).filter(|end| end.op == op);
            ends.map(|end| editor.resolve(end.args[slot])).collect()
        };
        let mut edit = Edit::Keep;
        let mut forward = |editor: &mut Editor<'_>, old: Value, new: Value| {
            if self.uses[old] > 0 {
                editor.forward_late(old, new);
                edit = Edit::Changed;
            }
        };
        if matches!(data.op, Op::Loop | Op::For(_)) {
            let params = editor.func()[data.blocks[0]].params.clone();
            for (slot, &param) in params[skip..].iter().enumerate() {
                let mut sources = passed(editor, next, slot);
                let is_kept =
                    |value: &Value| *value == param || editor.planted() && params.contains(value);
                sources.retain(|value| !is_kept(value));
                sources.push(data.args[slot + 3 * skip]);
                if let Some(value) = self.only(editor, sources.into_iter()) {
                    forward(editor, param, value);
                    if data.op != Op::Loop {
                        forward(editor, data.results[slot], value);
                    }
                }
            }
        }
        if !matches!(data.op, Op::For(_)) {
            for (slot, &result) in data.results.iter().enumerate() {
                let sources =
                    passed(editor, if data.op == Op::Loop { Op::Break } else { Op::Yield }, slot);
                if let Some(value) = self.only(editor, sources.into_iter()) {
                    forward(editor, result, value);
                }
            }
        }
        Ok(edit)
    }
}
