//! Whether all rounds of one part of a loop may run before, or among, the rounds of another.
//!
//! That is so if every two accesses that may conflict have an index which is the same odd multiple of
//! the loop's index plus the same value from outside. A loop that ends never repeats an index, so such
//! accesses meet only within one round.

use rustc_hash::FxHashSet;
use warpcheck_ir::{Inst, Op, Value};

use crate::analysis::alias::{Linear, Overlap, Place};
use crate::passes::Decline;
use crate::passes::editor::{Editor, require};

/// The most pairs of accesses that are compared.
const MAX_PAIRS: usize = 1024;

/// Instructions that run once in each round, and the index that they see.
pub(super) struct Part<'a> {
    pub insts: &'a [Inst],
    pub index: Value,
}

/// `local` holds the values that the rounds define.
pub(super) fn check(
    editor: &mut Editor<'_>,
    parts: [Part<'_>; 2],
    local: &FxHashSet<Value>,
) -> Result<(), Decline> {
    let [one, two] = [0, 1].map(|at| editor.summary_of(parts[at].insts));
    require(!one.ordered && !two.ordered, Decline::Ordered)?;
    require(!one.convergent && !two.convergent, Decline::Convergent)?;
    let (code, conflicts) = (editor.code(), one.conflicts(two));
    let accesses = |part: &Part<'_>| -> Vec<Inst> {
        let touches = |&inst: &Inst| {
            let own = editor.effects.own(code, inst);
            !code.func[inst].op.has_regions() && (own.reads | own.writes) & conflicts != 0
        };
        part.insts.iter().flat_map(|&inst| code.tree(inst)).filter(touches).collect()
    };
    let (first, second, index) = (accesses(&parts[0]), accesses(&parts[1]), parts[0].index);
    require(first.len() * second.len() <= MAX_PAIRS, Decline::TooLarge)?;
    let form =
        |step| Linear::of(code, step, |value| if value == parts[1].index { index } else { value });
    let in_step = |(a, b): (Value, Value)| {
        let (a, b) = (form(a), form(b));
        let moves = a.terms.iter().any(|&(value, factor)| value == index && factor % 2 == 1);
        let is_fixed = a.terms.iter().all(|(value, _)| *value == index || !local.contains(value));
        moves && is_fixed && (a == b || editor.planted() && a.terms == b.terms)
    };
    for (&a, &b) in first.iter().flat_map(|a| second.iter().map(move |b| (a, b))) {
        if [a, b].iter().all(|&inst| matches!(code.func[inst].op, Op::Load(_))) {
            continue;
        }
        let (a, b) = Place::of(code, a).zip(Place::of(code, b)).ok_or(Decline::MemoryDependence)?;
        let is_apart = a.root != b.root && a.overlap(code, editor.effects, &b) == Overlap::Never;
        let same_buffer =
            a.path.first().is_none_or(|step| !local.contains(step)) || !a.is_arrayed(code);
        let is_aligned =
            same_buffer && a.steps(code, &b).is_some_and(|mut steps| steps.any(in_step));
        require(is_apart || is_aligned, Decline::MemoryDependence)?;
    }
    Ok(())
}
