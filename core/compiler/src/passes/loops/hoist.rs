//! Loop-invariant code motion, out of any number of directly nested loops in one step.
//!
//! Nothing leaves an arm of a selection. What may fault, such as a load, leaves only loops that are
//! sure to reach it, and a load only those that cannot write its memory.

use warpcheck_ir::{Inst, Op, SecondaryMap, Value};

use crate::analysis::counted::Counted;
use crate::analysis::effects::{Classes, is_arithmetic, is_speculatable};
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Rewrite, Verdict};

/// An open region.
#[derive(Clone, Copy, Default)]
struct Level {
    is_loop: bool,
    writes: Classes,
    /// Whoever reaches the loop also reaches the current instruction.
    is_certain: bool,
}

struct Hoist {
    depths: SecondaryMap<Value, usize>,
    levels: Vec<Level>,
    /// What the op that was seen last may write.
    writes: Classes,
}

pub fn run(editor: &mut Editor<'_>) {
    if editor.may_hold(|op| matches!(op, Op::Loop | Op::For(_))) {
        let depths = SecondaryMap::with_capacity(editor.func().values.len());
        editor.rewrite(&mut Hoist { depths, levels: Vec::new(), writes: 0 });
    }
}

impl Hoist {
    /// The least depth to which `inst` can move, and what stops it there.
    fn destination(&self, editor: &Editor<'_>, inst: Inst) -> (usize, Option<Decline>) {
        let (code, data) = (editor.code(), &editor.func()[inst]);
        let mut depth = self.levels.len();
        if !self.levels.last().is_some_and(|level| level.is_loop) || data.op.has_regions() {
            return (depth, None);
        }
        let summary = editor.effects.own(code, inst);
        let is_load = matches!(data.op, Op::Load(_)) && !summary.ordered;
        if !is_load && !is_arithmetic(code, inst) {
            return (depth, summary.convergent.then_some(Decline::Convergent));
        }
        let least = data.args.iter().map(|&arg| self.depths[arg]).max().unwrap_or(0);
        while depth > least && self.levels[depth - 1].is_loop {
            let level = self.levels[depth - 1];
            if level.writes & summary.reads != 0 && !editor.planted() {
                return (depth, Some(Decline::MemoryDependence));
            }
            if !level.is_certain && !is_speculatable(code, inst) {
                return (depth, Some(Decline::Speculation));
            }
            depth -= 1;
        }
        (depth, None)
    }

    fn note_exits(&mut self, editor: &mut Editor<'_>, inst: Inst) {
        if let Some(level) = self.levels.last_mut().filter(|level| level.is_certain) {
            level.is_certain = !editor.summary(inst).leaves();
        }
    }
}

impl Rewrite for Hoist {
    fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let (depth, obstacle) = self.destination(editor, inst);
        editor.func()[inst].results.iter().for_each(|&result| self.depths[result] = depth);
        if depth < self.levels.len() {
            editor.insts_mut(editor.block_at(depth)).push(inst);
            return Ok(Edit::Remove);
        }
        match editor.func()[inst].op {
            Op::Loop | Op::For(_) => self.writes = editor.summary(inst).writes,
            op if op.has_regions() => {}
            _ => self.note_exits(editor, inst),
        }
        obstacle.map_or(Ok(Edit::Keep), Err)
    }

    fn enter(&mut self, editor: &mut Editor<'_>, owner: Inst) {
        let op = editor.func()[owner].op;
        let is_certain = op == Op::Loop
            || Counted::of(editor.code(), owner).is_some_and(|it| it.surely_runs(editor.code()));
        let is_loop = matches!(op, Op::Loop | Op::For(_));
        self.levels.push(Level { is_loop, writes: self.writes, is_certain: is_loop && is_certain });
        editor.b.params().iter().for_each(|&param| self.depths[param] = self.levels.len());
    }

    fn leave(&mut self) {
        self.levels.pop();
    }

    fn after(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        self.note_exits(editor, inst);
        Ok(Edit::Keep)
    }
}
