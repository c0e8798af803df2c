//! Passes on variables, buffers and barriers.

pub(super) mod dead_stores;
pub(super) mod forward;
pub(super) mod promote;
pub(super) mod split;

use warpcheck_ir::{Flag, Inst, Memory, Module, Op, Root, Semantics, Type, Value, Var};

use super::Decline;
use super::editor::{Edit, Editor, Session, require};
use crate::analysis::Code;
use crate::analysis::effects::SHARED;

/// The variable that `inst` names with its path, or why that access keeps the variable in memory.
fn variable_access(code: Code<'_>, inst: Inst) -> Option<(Var, Result<&[Value], Decline>)> {
    let data = &code.func[inst];
    let (Root::Var(var), path) = data.place()? else { return None };
    let is_plain = matches!(data.op, Op::Load(_) | Op::Store(_)) && !data.flags.has(Flag::Volatile);
    Some((var, require(is_plain, Decline::Escapes).map(|()| path)))
}

/// The part of `ty` that `step` picks, if it is a constant in range.
fn constant_step(code: Code<'_>, ty: Type, step: Value) -> Option<(u32, Type)> {
    let types = &code.module.pool.types;
    let index = u32::try_from(code.func.ty(step).component()?.signed(code.bits(step)?)).ok()?;
    Some((
        index,
        types.part(ty, Some(index.into())).filter(|_| Some(index) < types.part_count(ty))?,
    ))
}

pub fn dead_globals(module: &mut Module, session: &mut Session<'_>) {
    if session.is_planted() {
        // Takes a store to a private global for no use of it.
        session.tally.fired += 1;
        let is_private = |global| module.globals[global].space() == warpcheck_ir::Space::Private;
        for func in module.funcs.values_mut() {
            let insts = &func.insts;
            let is_store = |inst: &Inst| matches!(insts[*inst].op, Op::Store(Root::Global(it)) if is_private(it));
            func.blocks.values_mut().for_each(|block| block.insts.retain(|inst| !is_store(inst)));
        }
    }
    session.tally.fired += u64::from(module.prune() == Ok(true));
}

/// Whether a barrier with `first` orders all that one with `second` does.
fn covers(first: Semantics, second: Semantics) -> bool {
    let wider = first.memory == second.memory || first.memory == Memory::All;
    second.memory == Memory::None
        || (first.scope, first.order) == (second.scope, second.order) && wider
}

/// Removes a barrier when an earlier one of its block covers it, and nothing between them touches
/// shared memory or leaves.
pub fn dead_barriers(editor: &mut Editor<'_>) {
    if !editor.may_hold(|op| matches!(op, Op::Barrier(..))) {
        return;
    }
    editor.each_inst(|editor, inst| {
        let Op::Barrier(scope, semantics) = editor.func()[inst].op else { return Ok(Edit::Keep) };
        let earlier = |&inst: &Inst| match editor.func()[inst].op {
            Op::Barrier(scope, semantics) => Some((scope, semantics)),
            _ => None,
        };
        let mut recent = editor.emitted().iter().enumerate().rev();
        let Some((at, first)) = recent.find_map(|(at, inst)| Some((at, earlier(inst)?))) else {
            return Ok(Edit::Keep);
        };
        require(first.0 == scope && covers(first.1, semantics), Decline::Shape)?;
        let between = editor.emitted()[at + 1..].to_vec();
        require(between.len() <= 256, Decline::TooLarge)?;
        let between = editor.summary_of(&between);
        require(!between.leaves(), Decline::EarlyExit)?;
        let touched =
            if editor.planted() { between.writes } else { between.reads | between.writes };
        require(touched & SHARED == 0, Decline::MemoryDependence)?;
        Ok(Edit::Remove)
    });
}
