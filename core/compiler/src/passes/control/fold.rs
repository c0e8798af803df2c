//! Branch folding. It leaves every guard in one form: the arm that goes on is empty, and its code
//! follows the `if`.

use warpcheck_ir::{Block, Inst, Op, Prim};

use super::once;
use crate::analysis::Code;
use crate::passes::editor::{Edit, Editor, Verdict};

pub fn run(editor: &mut Editor<'_>) {
    editor.each_inst(fold);
    if editor.may_hold(|op| op == Op::Loop) {
        editor.each_construct(once::unwrap);
    }
}

/// The arm that a selection takes when its selector has these bits.
pub(super) fn arm_for(code: Code<'_>, inst: Inst, bits: u64) -> usize {
    let Op::Switch(labels) = code.func[inst].op else { return usize::from(bits == 0) };
    let lists = &code.module.pool[labels];
    lists.iter().position(|list| list.contains(&bits)).unwrap_or(lists.len())
}

fn is_empty(code: Code<'_>, arm: Block) -> bool {
    code.straight(arm).is_empty() && code.end(arm) == (Op::Yield, &[][..])
}

fn fold(editor: &mut Editor<'_>, inst: Inst) -> Verdict {
    if !matches!(editor.func()[inst].op, Op::If | Op::Switch(_)) {
        return Ok(Edit::Keep);
    }
    let (code, data) = (editor.code(), editor.data(inst));
    if let Some(bits) = code.bits(data.args[0]).or((data.blocks.len() == 1).then_some(0)) {
        let taken = match data.op {
            // The planted bug looks only at the first label of each arm.
            Op::Switch(labels) if editor.planted() => {
                let lists = &code.module.pool[labels];
                lists.iter().position(|list| list[0] == bits).unwrap_or(lists.len())
            }
            _ => arm_for(code, inst, bits),
        };
        return editor.splice(data.blocks[taken], &data.results);
    }
    if data.blocks.iter().all(|&arm| is_empty(code, arm)) {
        return Ok(Edit::Remove);
    }
    let (Op::If, &[mut yes, mut no]) = (data.op, &data.blocks[..]) else { return Ok(Edit::Keep) };
    let mut edit = Edit::Keep;
    if let Some((Op::Prim(Prim::LNot), &[inner])) = code.def(data.args[0]) {
        let data = &mut editor.b.func_mut()[inst];
        (data.args[0], yes, no, edit) = (inner, no, yes, Edit::Changed);
        data.blocks.swap(0, 1);
    }
    let code = editor.code();
    let rank = |arm: Block| match code.end(arm).0 {
        Op::Yield => 2,
        Op::Continue => 1,
        _ => 0,
    };
    let (side, onward, other) = if rank(yes) >= rank(no) { (0, yes, no) } else { (1, no, yes) };
    if rank(other) == 2 || rank(onward) == 0 || is_empty(code, onward) {
        return Ok(edit);
    }
    let empty = editor.region(&[], |_, _| warpcheck_ir::Values::new());
    let guard = &mut editor.b.func_mut()[inst];
    guard.blocks[side] = empty;
    guard.results.clear();
    editor.splice(onward, &data.results)?;
    Ok(Edit::Changed)
}
