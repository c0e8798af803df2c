//! Guards that the inputs turn out not to need.
//!
//! A guard around a divisor or an index hides the bare pattern that an optimiser would match. The
//! generator cannot tell which ones its inputs need, but the oracle's trace can.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use warpcheck_ir::{FuncId, Inst, Substitution, Value};

use crate::Generated;

/// Instructions that turn `raw` into `guarded`, and leave it as it is when it lies in `safe`.
#[derive(Clone, Debug)]
pub(crate) struct Guard {
    pub func: FuncId,
    pub raw: Value,
    pub guarded: Value,
    pub safe: RangeInclusive<u64>,
    pub insts: Vec<Inst>,
}

impl Generated {
    /// The values whose ranges [`Generated::drop_guards`] asks for.
    pub fn guarded(&self) -> impl Iterator<Item = (FuncId, Value)> {
        self.guards.iter().map(|guard| (guard.func, guard.raw))
    }

    /// Removes each guard that changed no value, and says how many those were. `seen` gives the
    /// unsigned range that a value's components had in a run of this case. No result changes.
    pub fn drop_guards(
        &mut self,
        seen: impl Fn(FuncId, Value) -> Option<RangeInclusive<u64>>,
    ) -> usize {
        let mut idle = std::mem::take(&mut self.guards);
        idle.retain(|guard| {
            seen(guard.func, guard.raw).is_some_and(|range| {
                guard.safe.contains(range.start()) && guard.safe.contains(range.end())
            })
        });
        for (id, func) in self.case.module.funcs.iter_mut() {
            let (mut substitution, mut dropped) =
                (Substitution::default(), BTreeSet::<Inst>::new());
            for guard in idle.iter().filter(|guard| guard.func == id) {
                substitution.insert(guard.guarded, guard.raw);
                dropped.extend(&guard.insts);
            }
            func.blocks
                .values_mut()
                .for_each(|block| block.insts.retain(|inst| !dropped.contains(inst)));
            substitution.apply(func);
        }
        idle.len()
    }
}
