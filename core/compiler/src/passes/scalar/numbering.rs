//! Value numbering: an expression that is visible already is not computed again.
//!
//! Loads of memory that nothing writes count as expressions; convergent ops never do.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use warpcheck_ir::{Flags, Inst, Op, Prim, Type, Value, Values};

use crate::analysis::effects::is_arithmetic;
use crate::passes::editor::{Edit, Editor, Rewrite, Verdict};

type Key = (Op, Values, Type, Flags);

#[derive(Default)]
struct Numbering {
    /// Each expression's value, with the depth and serial number of the region that computes it.
    known: FxHashMap<Key, (Value, usize, u32)>,
    /// The serial numbers of the open regions.
    open: Vec<u32>,
    regions: u32,
}

pub fn run(editor: &mut Editor<'_>) {
    let mut numbering = Numbering { open: vec![0], ..Numbering::default() };
    numbering.known.reserve(editor.func().insts.len() / 4);
    editor.rewrite(&mut numbering);
}

fn commutes(prim: Prim) -> bool {
    use Prim::{Add, And, Eq, LAnd, LOr, Mul, Ne, Or, SMax, SMin, UMax, UMin, Xor};
    matches!(prim, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | Eq | Ne | LAnd | LOr)
}

impl Rewrite for Numbering {
    fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let (code, data) = (editor.code(), &editor.func()[inst]);
        let &[result] = &data.results[..] else { return Ok(Edit::Keep) };
        let is_constant_load = matches!(data.op, Op::Load(_)) && {
            let summary = editor.effects.own(code, inst);
            !summary.ordered && (summary.reads == 0 || editor.planted())
        };
        if !is_constant_load && !is_arithmetic(code, inst) {
            return Ok(Edit::Keep);
        }
        let mut args = data.args.clone();
        if matches!(data.op, Op::Prim(prim) if commutes(prim)) {
            args.sort_unstable();
        }
        let depth = self.open.len() - 1;
        let here = (result, depth, self.open[depth]);
        match self.known.entry((data.op, args, code.func.ty(result), data.flags)) {
            Entry::Occupied(known) if self.open.get(known.get().1) == Some(&known.get().2) => {
                return editor.replace(inst, &[known.get().0]);
            }
            entry => drop(entry.insert_entry(here)),
        }
        Ok(Edit::Keep)
    }

    fn enter(&mut self, _: &mut Editor<'_>, _: Inst) {
        self.regions += 1;
        self.open.push(self.regions);
    }

    fn leave(&mut self) {
        self.open.pop();
    }
}
