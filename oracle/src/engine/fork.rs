//! Runs every way out of a branch that an inexact float leaves open, and keeps what covers them all.
//!
//! A lane takes each way in turn, up to the first block that they all come to. Whatever some way wrote,
//! in registers or in shared memory, then holds what any of them left there. The oracle's own way runs
//! last and gives the bits. The run has no verdict if another way is undefined, or if the ways have ops
//! that other invocations take part in.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpcheck_ir::Scalar;

use super::lanes::Mask;
use super::memory::Spot;
use super::{Machine, Ran};
use crate::code::{Block, Code, Exit, Home, Leaf, Op, Reg};
use crate::mark::{Cause, Datum, Mark};
use crate::outcome::Stop;

/// The most open branches that a lane may be inside at once, such as rounds of a loop.
const MAX_DEPTH: usize = 64;

/// The blocks between a branch and the place where its ways join.
#[derive(Debug)]
struct Stretch {
    /// `None` if they only join at the end of the invocation.
    join: Option<u32>,
    /// The registers that they may write, and the one that steers the branch.
    written: Vec<Reg>,
}

#[derive(Default)]
pub(super) struct Forks {
    /// `None` for a branch whose ways cannot be tried one after the other.
    stretches: FxHashMap<u32, Option<Rc<Stretch>>>,
    /// For each open branch, what the way that is running has overwritten in shared memory.
    pub journals: Vec<Vec<(Spot, Datum)>>,
    /// The marks that were set aside, which a sweep of the table must spare.
    pub held: Vec<Mark>,
}

/// What one way left.
struct Ending {
    registers: Vec<Datum>,
    memory: FxHashMap<Spot, Datum>,
}

fn successors(code: &Code, block: u32) -> impl Iterator<Item = u32> {
    code.edges[code.blocks[block as usize].edges.clone()].iter().map(|edge| edge.to)
}

/// The blocks that can be reached from `from` without entering `barred`.
fn reach(code: &Code, from: u32, barred: Option<u32>) -> BTreeSet<u32> {
    let (mut found, mut work) = (BTreeSet::new(), vec![from]);
    while let Some(block) = work.pop() {
        work.extend(successors(code, block).filter(|&to| Some(to) != barred && found.insert(to)));
    }
    found
}

impl Stretch {
    /// `spend` pays for each search of the graph.
    fn new(code: &Code, at: u32, mut spend: impl FnMut(u64) -> Ran) -> Ran<Option<Self>> {
        let ends = |block: &u32| matches!(code.blocks[*block as usize].exit, Exit::End);
        let (mut join, mut inside) = (None, reach(code, at, None));
        // A construct is laid out before its merge, so the nearest join comes first.
        for &candidate in inside.clone().range(at + 1..) {
            let before = reach(code, at, Some(candidate));
            spend(before.len() as u64 * 8)?;
            if !before.iter().any(ends) {
                (join, inside) = (Some(candidate), before);
                break;
            }
        }
        let blocks = || inside.iter().map(|&block| &code.blocks[block as usize]);
        let edges = blocks().chain([&code.blocks[at as usize]]).flat_map(|it| it.edges.clone());
        let on_edges = edges.flat_map(|edge| code.edges[edge].ops.clone());
        let ops = blocks().flat_map(|block| block.ops.clone()).chain(on_edges);
        let mut written =
            Vec::from_iter(code.blocks[at as usize].exit.steered_by().map(|it| it.low));
        for op in ops.map(|at| &code.ops[at]) {
            if matches!(op, Op::Group { .. } | Op::Atomic(_) | Op::Copy(_) | Op::Wait(_))
                || matches!(op, Op::Fence(_) | Op::SubgroupBarrier(_) | Op::Padding { .. })
                || matches!(op, Op::OneBuffer(_) | Op::Matrix { .. })
            {
                return Ok(None);
            }
            written.extend(code.operands(op).writes);
        }
        written.sort_unstable_by_key(|reg| reg.0);
        written.dedup();
        let waits = blocks().any(|block| matches!(block.exit, Exit::Barrier(_)));
        Ok((!waits).then_some(Self { join, written }))
    }
}

impl Machine<'_> {
    /// The edges of `block` that devices may take in `lane`, the oracle's own last.
    fn ways(&mut self, block: &Block, selector: Leaf, lane: usize) -> Option<Vec<usize>> {
        let datum = self.registers.get(selector, lane);
        let mut ways: Vec<usize> = match self.choices.get(datum.mark) {
            Some(values) if !selector.is_wide() => {
                values.iter().map(|&value| block.edge_for(value.into())).collect()
            }
            _ => datum.mark.is_undecided().then(|| block.edges.clone().collect())?,
        };
        let own = block.edge_for(datum.bits);
        ways.sort_unstable_by_key(|&way| (way == own, way));
        ways.dedup();
        Some(ways)
    }

    /// Takes `lane`, in which `selector` is `what` and not exact, from the end of block `at` to where
    /// its ways join; `None` if that is the end of the invocation.
    #[cold]
    pub(super) fn fork(
        &mut self,
        at: u32,
        lane: usize,
        selector: Leaf,
        what: &str,
    ) -> Ran<Option<u32>> {
        let (code, mark) = (self.code, self.registers.get(selector, lane).mark);
        let block = &code.blocks[at as usize];
        self.origin = block.origin;
        let Some(ways) = self.ways(block, selector, lane) else {
            return self.steered(lane, what, mark);
        };
        if !self.forks.stretches.contains_key(&at) {
            let stretch = Stretch::new(code, at, |fuel| self.spend(fuel))?;
            self.forks.stretches.insert(at, stretch.map(Rc::new));
        }
        let stretch = self.forks.stretches[&at].clone();
        let Some(stretch) = stretch.filter(|_| self.forks.journals.len() < MAX_DEPTH) else {
            return self.steered(lane, what, mark);
        };
        self.spend((stretch.written.len() * ways.len()) as u64 * 8)?;
        let (held, start) = (self.forks.held.len(), self.set_aside(&stretch, lane));
        let (mut endings, mut before) = (Vec::new(), FxHashMap::default());
        for (count, &way) in ways.iter().enumerate() {
            if let Exit::Branch(condition) = block.exit {
                self.registers.put(condition, lane, (way == block.edges.start).into(), Mark::EXACT);
            }
            self.forks.journals.push(Vec::new());
            let followed = self.follow(way, lane, stretch.join);
            self.origin = block.origin;
            match followed {
                Err(stop) if count + 1 < ways.len() && matches!(*stop, Stop::Undefined(_)) => {
                    return self.steered(lane, what, mark);
                }
                followed => followed?,
            }
            let journal = self.forks.journals.pop().unwrap_or_default();
            let memory: FxHashMap<_, _> =
                journal.iter().map(|&(spot, _)| (spot, self.fetch(spot))).collect();
            self.forks.held.extend(memory.values().map(|datum| datum.mark));
            endings.push(Ending { registers: self.set_aside(&stretch, lane), memory });
            for &(spot, old) in journal.iter().rev() {
                self.overwrite(spot, old);
                before.insert(spot, old);
            }
            for (&reg, &datum) in stretch.written.iter().zip(&start) {
                self.registers.set(Leaf::word(reg), lane, datum);
            }
        }
        self.cover(lane, &stretch, &endings, before);
        if self.forks.journals.is_empty() {
            self.forks.held.truncate(held);
        }
        Ok(stretch.join)
    }

    fn set_aside(&mut self, stretch: &Stretch, lane: usize) -> Vec<Datum> {
        let get = |&reg: &Reg| self.registers.get(Leaf::word(reg), lane);
        let data: Vec<Datum> = stretch.written.iter().map(get).collect();
        self.forks.held.extend(data.iter().map(|datum| datum.mark));
        data
    }

    /// Runs `lane` alone from `edge` until it comes to `join` or ends.
    fn follow(&mut self, edge: usize, lane: usize, join: Option<u32>) -> Ran {
        let (code, mut alone) = (self.code, Mask::empty(self.batch.chunks));
        alone.insert(lane);
        let cross = |machine: &mut Self, edge: usize| {
            machine
                .run_ops(code.edges[edge].ops.clone(), &alone)
                .map(|()| Some(code.edges[edge].to))
        };
        let mut next = cross(self, edge)?;
        while let Some(at) = next.filter(|_| next != join) {
            let block = &code.blocks[at as usize];
            if block.loops > 0 {
                self.count_round(block, &alone);
            }
            self.run_ops(block.ops.clone(), &alone)?;
            self.origin = block.origin;
            self.spend(8)?;
            let selector = block.exit.steered_by().unwrap_or(Leaf::ZERO);
            let Datum { bits, mark } = self.registers.get(selector, lane);
            next = match block.exit {
                Exit::End | Exit::Unreachable => self.leave(at, block, &alone).map(|()| None)?,
                _ if mark.is_exact() => cross(self, block.edge_for(bits))?,
                _ => self.fork(at, lane, selector, "the condition")?,
            };
        }
        Ok(())
    }

    /// Leaves what covers all `endings`. `before` has each place that any wrote, as it was at the branch.
    fn cover(
        &mut self,
        lane: usize,
        stretch: &Stretch,
        endings: &[Ending],
        before: FxHashMap<Spot, Datum>,
    ) {
        let splits = |home| matches!(home, Home::Packed(_, granule) if granule < 4);
        let whole = !self.code.regions.iter().any(|region| splits(region.home));
        for (at, &reg) in stretch.written.iter().enumerate() {
            let all = endings.iter().rev().map(|ending| ending.registers[at]);
            let fits = |scalar: Scalar| whole && scalar.bits() <= 32;
            let datum = all.reduce(|a, b| self.evaluator().either_word(a, b, fits));
            self.registers.set(Leaf::word(reg), lane, datum.unwrap_or_default());
        }
        let places: BTreeMap<_, _> = before.into_iter().collect();
        let overlaps = |(a, b): (&Spot, &Spot)| a.backing == b.backing && a.at + a.size > b.at;
        let tangled = places.keys().zip(places.keys().skip(1)).any(overlaps);
        for (spot, old) in places {
            let left = |ending: &Ending| ending.memory.get(&spot).copied().unwrap_or(old);
            let fits = |scalar: Scalar| scalar.bytes() as usize == spot.size;
            let all = endings.iter().rev().map(left);
            let mut datum =
                all.reduce(|a, b| self.evaluator().either_word(a, b, fits)).unwrap_or(old);
            if tangled {
                datum.mark = self.evaluator().unpromised(Cause::Inexact);
            }
            self.deposit(lane, spot, datum);
        }
    }
}
