//! Tracks where the set of active lanes is promised, and where a device may have another.
//!
//! The oracle's own lanes always meet as early as they can. Without a mode, Vulkan promises that only
//! of a whole workgroup that enters a construct together and all leaves it by the merge. Uniform
//! control flow promises the same of a subgroup, and maximal reconvergence promises it of any lanes, but
//! for those that reach one case of a switch by different selectors.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Machine;
use super::lanes::{Batch, Mask};
use crate::code::{Code, Leaf, Reconvergence};

pub(super) struct Convergence {
    level: Reconvergence,
    /// The lanes whose company is not promised.
    pub loose: Mask,
    /// For each construct, the lanes that were not loose when they entered it.
    entered: FxHashMap<u32, Mask>,
}

impl Convergence {
    pub fn new(code: &Code, batch: &Batch) -> Self {
        let loose = Mask::empty(batch.chunks);
        Self { level: code.reconvergence, loose, entered: FxHashMap::default() }
    }

    pub fn start_batch(&mut self) {
        self.loose.words_mut().fill(0);
        self.entered.clear();
    }

    /// The sets of lanes of which each stays together or parts as a whole.
    fn units<'a>(&self, batch: &'a Batch) -> &'a [Range<usize>] {
        if self.level == Reconvergence::Workgroup { &batch.workgroups } else { &batch.subgroups }
    }

    pub fn enter(&mut self, construct: u32, active: &Mask) {
        let together = active.without(&self.loose);
        let entered = self.entered.entry(construct).or_insert(together);
        *entered = entered.without(active).or(&together);
    }

    pub fn meet(&mut self, construct: u32, active: &Mask, batch: &Batch) {
        let Some(arrived) = self.entered.get(&construct).map(|entered| entered.and(active)) else {
            return;
        };
        if self.level == Reconvergence::Maximal {
            self.loose = self.loose.without(&arrived);
        } else if !self.loose.is_empty() {
            for unit in self.units(batch).iter().filter(|unit| arrived.all_in(unit)) {
                self.loose.set_range(unit, false);
            }
        }
    }

    fn part(&mut self, active: &Mask, taken: &Mask, batch: &Batch) {
        let others = active.without(taken);
        if others.is_empty() {
            return;
        }
        for unit in
            self.units(batch).iter().filter(|unit| taken.any_in(unit) && others.any_in(unit))
        {
            let mut parted = Mask::empty(batch.chunks);
            parted.set_range(unit, true);
            self.loose = self.loose.or(&parted.and(active));
        }
    }
}

impl Machine<'_> {
    fn tracks_convergence(&self) -> bool {
        self.strict && self.code.uses_groups
    }

    /// Of the `active` lanes, those in `taken` go their own way.
    #[inline]
    pub(super) fn note_parting(&mut self, active: &Mask, taken: &Mask) {
        if self.tracks_convergence() && self.convergence.level != Reconvergence::Maximal {
            self.convergence.part(active, taken, &self.batch);
        }
    }

    /// Devices may send `lane`, which is one of the `active` lanes, different ways.
    pub(super) fn note_doubt(&mut self, active: &Mask, lane: usize) {
        if self.tracks_convergence() {
            let units = self.convergence.units(&self.batch).iter();
            let company =
                units.filter(|unit| unit.contains(&lane)).flat_map(|it| active.lanes_in(it));
            company.for_each(|lane| self.convergence.loose.insert(lane));
        }
    }

    /// Of the `active` lanes, those in `taken` go to one case of a switch.
    pub(super) fn note_case(
        &mut self,
        selector: Leaf,
        falls_through: bool,
        active: &Mask,
        taken: &Mask,
    ) {
        if !self.tracks_convergence() {
            return;
        }
        if self.convergence.level != Reconvergence::Maximal || falls_through {
            self.convergence.part(active, taken, &self.batch);
        }
        if self.convergence.level == Reconvergence::Maximal {
            for subgroup in &self.batch.subgroups {
                let mut values =
                    taken.lanes_in(subgroup).map(|lane| self.registers.get(selector, lane).bits);
                if values.next().is_some_and(|first| values.any(|value| value != first)) {
                    taken.lanes_in(subgroup).for_each(|lane| self.convergence.loose.insert(lane));
                }
            }
        }
    }
}
