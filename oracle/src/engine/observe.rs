//! Gathers the trace of a dispatch.

use std::ops::Range;

use super::lanes::{CHUNK, Mask, Who};
use super::memory::Spot;
use super::{Machine, position};
use crate::code::{Backing, Leaf};
use crate::outcome::Invocation;
use crate::trace::Observed;

/// What one value has been so far.
pub(super) struct Seen(Observed);

/// The shape of one dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Grid {
    step: usize,
    groups: [u32; 3],
    size: [u32; 3],
}

/// Who last stored to each byte of a buffer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Writers {
    grids: Vec<Grid>,
    /// The number of the grid, counted from 1, and the invocation in it.
    bytes: Vec<(u32, Who)>,
}

impl Writers {
    fn note(&mut self, grid: Grid, bytes: Range<usize>, who: Who) {
        if self.grids.last() != Some(&grid) {
            self.grids.push(grid);
        }
        if self.bytes.len() < bytes.end {
            self.bytes.resize(bytes.end, Default::default());
        }
        self.bytes[bytes].fill((self.grids.len() as u32, who));
    }

    pub fn at(&self, offset: u32) -> Option<Invocation> {
        let &(grid, who) = self.bytes.get(offset as usize)?;
        let Grid { step, groups, size } = self.grids[grid.checked_sub(1)? as usize];
        Some(Invocation {
            step,
            workgroup: position(who.group(), groups),
            local: position(who.local(), size),
        })
    }
}

impl Machine<'_> {
    /// The least and greatest bits of `leaf` in `lanes`.
    fn extremes(&self, leaf: Leaf, lanes: &Mask) -> (u64, u64) {
        if !self.registers.inexact(leaf, lanes).is_empty() {
            return (0, leaf.scalar.mask());
        }
        if leaf.is_wide() {
            let all = lanes.lanes().map(|lane| self.registers.get(leaf, lane).bits);
            return all.fold((u64::MAX, 0), |(low, high), bits| (low.min(bits), high.max(bits)));
        }
        let (row, _) = self.registers.row(leaf.low).as_chunks::<CHUNK>();
        let (mut low, mut high) = (u32::MAX, 0);
        for (chunk, live) in lanes.chunks() {
            for (lane, &word) in row[chunk].iter().enumerate() {
                let absent = if live & 1 << lane == 0 { u32::MAX } else { 0 };
                (low, high) = (low.min(word | absent), high.max(word & !absent));
            }
        }
        (low.into(), high.into())
    }

    pub(super) fn observe(&mut self, slot: usize, lanes: &Mask) {
        let leaves = self.code.value(self.code.observed[slot].1);
        self.world.fuel_spent += leaves.len() as u64;
        let Seen(mut seen) = self.seen[slot].take().unwrap_or_else(|| {
            let lane = lanes.lanes().next().unwrap_or_default();
            let sample: Vec<u64> =
                leaves.iter().map(|&leaf| self.registers.get(leaf, lane).bits).collect();
            Seen(Observed { range: sample[0]..=sample[0], sample, constant: true })
        });
        for (at, &leaf) in leaves.iter().enumerate() {
            let (low, high) = self.extremes(leaf, lanes);
            seen.constant &= low == high && low == seen.sample[at];
            seen.widen(low..=high);
        }
        self.seen[slot] = Some(Seen(seen));
    }

    #[inline(never)]
    pub(super) fn note_writer(&mut self, lane: usize, spot: Spot) {
        let Backing::Buffer(buffer) = spot.backing else { return };
        let (step, groups, size) =
            (self.dispatch.step, self.dispatch.groups, self.code.workgroup_size);
        let grid = Grid { step, groups, size };
        let writers = self.world.writers.entry(buffer).or_default();
        writers.note(grid, spot.at..spot.at + spot.size, self.batch.who(lane));
    }

    pub(super) fn record_trace(&mut self) {
        let Some(trace) = &mut self.world.trace else { return };
        for (&(key, _), seen) in self.code.observed.iter().zip(self.seen.drain(..)) {
            seen.into_iter().for_each(|Seen(seen)| trace.record(key, seen));
        }
        let ran = self
            .code
            .observed_blocks
            .iter()
            .filter(|&&(_, at)| self.schedule.runs[at as usize] > 0);
        trace.blocks.extend(ran.map(|&(key, _)| key));
    }
}
