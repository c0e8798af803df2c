//! Moves lanes through the blocks. The lowest block that has lanes waiting always runs next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use smallvec::SmallVec;

use super::kernels::nonzero;
use super::lanes::{Batch, CHUNK, Mask};
use super::{Machine, Ran};
use crate::code::{Block, Exit, Leaf, Ordering, Reg};
use crate::outcome::FaultKind;

/// Where lanes are, and where they have been.
pub(super) struct Schedule<'a> {
    /// The lanes that wait at each block, a word for each chunk.
    waiting: Vec<u32>,
    /// The blocks that have any.
    ready: BinaryHeap<Reverse<u32>>,
    /// The lanes at each barrier whose workgroup has not all come.
    parked: BTreeMap<u32, Mask>,
    /// How many invocations ran each block.
    pub runs: &'a mut [u64],
    /// Loop rounds that all subgroups of the batch spent, and those that each spent besides.
    rounds: (u64, Vec<u64>),
}

impl<'a> Schedule<'a> {
    pub fn new(runs: &'a mut [u64], batch: &Batch) -> Self {
        Self {
            waiting: vec![0; runs.len() * batch.chunks],
            ready: BinaryHeap::new(),
            parked: BTreeMap::new(),
            runs,
            rounds: (0, Vec::new()),
        }
    }

    #[inline]
    fn send(&mut self, block: u32, lanes: &Mask) {
        let words = lanes.words();
        let mut before = 0;
        for (waiting, word) in self.waiting[block as usize * words.len()..].iter_mut().zip(words) {
            before |= *waiting;
            *waiting |= word;
        }
        if before == 0 {
            self.ready.push(Reverse(block));
        }
    }

    #[inline]
    fn next(&mut self, active: &mut Mask) -> Option<u32> {
        let Reverse(block) = self.ready.pop()?;
        let words = active.words_mut();
        let waiting = &mut self.waiting[block as usize * words.len()..];
        words.iter_mut().zip(waiting).for_each(|(word, waiting)| *word = std::mem::take(waiting));
        Some(block)
    }
}

impl Machine<'_> {
    pub(super) fn run_batch(&mut self) -> Ran {
        let mut active = self.batch.all;
        self.schedule.rounds = (0, vec![0; self.batch.subgroups.len()]);
        self.schedule.send(0, &active);
        while let Some(at) = self.schedule.next(&mut active) {
            let block = &self.code.blocks[at as usize];
            self.schedule.runs[at as usize] += active.count();
            if block.loops > 0 {
                self.count_round(block, &active);
                self.watch_loop(at, &active)?;
            }
            self.watch.visit(at);
            self.run_ops(block.ops.clone(), &active)?;
            self.origin = block.origin;
            self.spend(8)?;
            self.leave(at, block, &active)?;
        }
        if let Some((&at, lanes)) = self.schedule.parked.first_key_value() {
            let lanes = *lanes;
            self.origin = self.code.blocks[at as usize].origin;
            return self.divergent_barrier(&lanes);
        }
        let (common, own) = &self.schedule.rounds;
        let skipped = self.code.loop_count;
        let rounds = common + own.iter().max().unwrap_or(&0) + u64::from(skipped);
        self.world.loop_rounds = self.world.loop_rounds.max(rounds);
        Ok(())
    }

    /// A device that masks branches runs each inner loop at least once in every round.
    pub(super) fn count_round(&mut self, head: &Block, active: &Mask) {
        let (common, own) = &mut self.schedule.rounds;
        if *active == self.batch.all {
            *common += u64::from(head.loops);
            return;
        }
        for (rounds, lanes) in own.iter_mut().zip(&self.batch.subgroups) {
            *rounds += u64::from(active.any_in(lanes)) * u64::from(head.loops);
        }
        self.world.fuel_spent += own.len() as u64 / 2;
    }

    #[inline]
    fn take(&mut self, edge: usize, lanes: &Mask) -> Ran {
        if !lanes.is_empty() {
            let edge = &self.code.edges[edge];
            self.run_ops(edge.ops.clone(), lanes)?;
            self.schedule.send(edge.to, lanes);
        }
        Ok(())
    }

    /// The `active` lanes in which `condition` is true.
    pub(super) fn where_true(&self, condition: Reg, active: &Mask) -> Mask {
        let (row, _) = self.registers.row(condition).as_chunks::<CHUNK>();
        let mut found = *active;
        for (word, chunk) in found.words_mut().iter_mut().zip(row).filter(|(word, _)| **word != 0) {
            *word &= nonzero(chunk);
        }
        found
    }

    /// Sends on the `active` lanes in which `selector` is not exact, and gives the others.
    #[inline]
    fn settled(&mut self, at: u32, selector: Leaf, active: &Mask, what: &str) -> Ran<Mask> {
        let open = self.registers.inexact(selector, active);
        for lane in open.lanes() {
            let mut alone = Mask::empty(self.batch.chunks);
            alone.insert(lane);
            self.note_doubt(active, lane);
            if let Some(join) = self.fork(at, lane, selector, what)? {
                self.schedule.send(join, &alone);
            }
        }
        Ok(active.without(&open))
    }

    pub(super) fn leave(&mut self, at: u32, block: &Block, active: &Mask) -> Ran {
        let first = block.edges.start;
        match block.exit {
            Exit::Jump => self.take(first, active),
            Exit::Branch(condition) => {
                let active = &self.settled(at, Leaf::word(condition), active, "the condition")?;
                let taken = self.where_true(condition, active);
                self.note_parting(active, &taken);
                self.take(first, &taken)?;
                self.take(first + 1, &active.without(&taken))
            }
            Exit::Switch { selector, falls_through, .. } => {
                let active = &self.settled(at, selector, active, "the selector")?;
                self.spend(active.count())?;
                let mut ways = SmallVec::<[(usize, Mask); 4]>::new();
                for lane in active.lanes() {
                    let edge = block.edge_for(self.registers.bits(selector, lane));
                    let way =
                        ways.iter().position(|&(known, _)| known == edge).unwrap_or_else(|| {
                            ways.push((edge, Mask::empty(self.batch.chunks)));
                            ways.len() - 1
                        });
                    ways[way].1.insert(lane);
                }
                for (edge, lanes) in &ways {
                    self.note_case(selector, falls_through, active, lanes);
                    self.take(*edge, lanes)?;
                }
                Ok(())
            }
            Exit::Barrier(ordering) => {
                let released = self.barrier(at, ordering, active)?;
                self.take(first, &released)
            }
            Exit::End => self.require_no_copies(active),
            Exit::Unreachable => {
                let lane = active.lanes().next().unwrap_or_default();
                self.fault(FaultKind::Unreachable, lane, "unreachable code is reached".into())
            }
        }
    }

    /// The lanes that may go on after `active` come to the barrier that ends block `at`.
    ///
    /// Where all loops are marked, a block runs once for each dynamic instance, so a workgroup that is
    /// not all here is divergent. Elsewhere the rest of it may still be on its way.
    fn barrier(&mut self, at: u32, ordering: Ordering, active: &Mask) -> Ran<Mask> {
        self.spend(active.count())?;
        self.fence(ordering, active);
        let mut parked =
            self.schedule.parked.remove(&at).map_or(*active, |parked| parked.or(active));
        let mut released = parked;
        for group in &self.batch.workgroups {
            let complete = parked.all_in(group);
            released.set_range(group, complete);
            if complete {
                parked.set_range(group, false);
            }
        }
        if !parked.is_empty() {
            if !self.code.free_loops {
                return self.divergent_barrier(&parked);
            }
            self.schedule.parked.insert(at, parked);
        }
        self.publish_to_workgroup(&released);
        Ok(released)
    }

    fn divergent_barrier<T>(&self, arrived: &Mask) -> Ran<T> {
        let lane = arrived.lanes().next().unwrap_or_default();
        let group = &self.batch.workgroups[self.batch.slot(lane)];
        let absent = group.clone().find(|&lane| !arrived.has(lane)).unwrap_or(lane);
        let message = format!(
            "only {} of the workgroup's {} invocations reach this barrier together; {} does not",
            arrived.lanes_in(group).count(),
            group.len(),
            self.invocation(self.batch.who(absent)),
        );
        self.fault(FaultKind::DivergentBarrier, lane, message)
    }
}
