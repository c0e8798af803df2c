//! Proves that a loop never ends: the same lanes come back to its head, and nothing that any branch on
//! the way depends on has changed. Counters that steer nothing do not hide that.
//!
//! A look is taken each time that a batch has doubled its fuel, so looking costs a small share of it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::lanes::Mask;
use super::registers::Registers;
use super::{Machine, Ran};
use crate::code::{Leaf, Op, Reg};
use crate::outcome::FaultKind;

/// The longest cycle, in rounds, that is recognised.
const MAX_PERIOD: u32 = 16;

#[derive(Default)]
pub(super) struct Watch {
    /// The fuel spent when the batch started, and how much more brings the next look.
    start: u64,
    patience: u64,
    /// The outermost head that was passed since the last look.
    outermost: Option<u32>,
    /// The head at which the next look starts.
    chosen: Option<u32>,
    look: Option<Box<Look>>,
}

/// The state at a loop's head, and the blocks that ran since.
struct Look {
    head: u32,
    active: Mask,
    registers: Registers,
    changes: u64,
    rounds: u32,
    visited: BTreeSet<u32>,
}

/// What the branches of some blocks depend on.
#[derive(Default)]
struct Slice {
    registers: Vec<Reg>,
    reads_shared: bool,
    has_atomics: bool,
}

impl Watch {
    pub fn new(fuel_spent: u64, register_words: usize) -> Self {
        Self { start: fuel_spent, patience: 200_000 + register_words as u64, ..Self::default() }
    }

    #[inline]
    pub fn visit(&mut self, block: u32) {
        if let Some(look) = &mut self.look {
            look.visited.insert(block);
        }
    }
}

impl Machine<'_> {
    fn slice(&self, blocks: &BTreeSet<u32>) -> Slice {
        let code = self.code;
        let (mut ops, mut work) = (Vec::new(), Vec::new());
        for block in blocks.iter().map(|&block| &code.blocks[block as usize]) {
            let edges = code.edges[block.edges.clone()].iter().flat_map(|edge| edge.ops.clone());
            ops.extend(
                block.ops.clone().chain(edges).map(|at| (at, Some(code.operands(&code.ops[at])))),
            );
            work.extend(block.exit.steered_by().into_iter().flat_map(Leaf::regs));
        }
        let mut writers = FxHashMap::<Reg, Vec<usize>>::default();
        for (at, (_, operands)) in ops.iter().enumerate() {
            let written = operands.iter().flat_map(|operands| &operands.writes);
            written.for_each(|&reg| writers.entry(reg).or_default().push(at));
        }
        let (mut slice, mut writes_followed) = (Slice::default(), false);
        while let Some(reg) = work.pop() {
            let Some(writers) = writers.remove(&reg) else { continue };
            slice.registers.push(reg);
            for at in writers {
                let Some(operands) = ops[at].1.take() else { continue };
                slice.reads_shared |= operands.reads_shared;
                slice.has_atomics |= matches!(code.ops[ops[at].0], Op::Atomic(_));
                work.extend(operands.reads);
            }
            // Memory that is read may be changed later by any write, so what those store counts too.
            if slice.reads_shared && !std::mem::replace(&mut writes_followed, true) {
                let all = ops.iter().map(|&(at, _)| &code.ops[at]);
                let writes = all.filter(|op| op.writes_shared());
                work.extend(writes.flat_map(|op| code.direct_reads(op)));
            }
        }
        slice
    }

    /// The `active` lanes are at `head`, which heads a loop.
    #[inline]
    pub(super) fn watch_loop(&mut self, head: u32, active: &Mask) -> Ran {
        let watch = &mut self.watch;
        watch.outermost = Some(watch.outermost.map_or(head, |outermost| outermost.min(head)));
        if self.world.fuel_spent - watch.start > watch.patience {
            watch.patience *= 2;
            (watch.chosen, watch.look) = (watch.outermost.take(), None);
        }
        if watch.chosen == Some(head) { self.look_at(head, active) } else { Ok(()) }
    }

    #[cold]
    fn look_at(&mut self, head: u32, active: &Mask) -> Ran {
        let Some(mut look) = self.watch.look.take() else {
            let (registers, changes, visited) =
                (self.registers.clone(), self.changes, BTreeSet::new());
            let look = Look { head, active: *active, registers, changes, rounds: 0, visited };
            self.watch.look = Some(Box::new(look));
            return Ok(());
        };
        look.rounds += 1;
        if look.active == *active {
            let slice = self.slice(&look.visited);
            let same = |&reg: &Reg| {
                active
                    .lanes()
                    .all(|lane| self.registers.word(reg, lane) == look.registers.word(reg, lane))
            };
            if slice.registers.iter().all(same)
                && (!slice.reads_shared || look.changes == self.changes)
            {
                return self.endless(&look, &slice);
            }
        }
        if look.rounds < MAX_PERIOD {
            self.watch.look = Some(look);
        } else {
            self.watch.chosen = None;
        }
        Ok(())
    }

    fn endless(&mut self, look: &Look, slice: &Slice) -> Ran {
        let blocks = look.visited.iter().map(|&block| &self.code.blocks[block as usize]);
        let test = blocks.into_iter().find(|block| block.exit.steered_by().is_some());
        self.origin = test.unwrap_or(&self.code.blocks[look.head as usize]).origin;
        let lane = look.active.lanes().next().unwrap_or_default();
        if slice.has_atomics {
            let message = "a loop spins until another invocation acts, and none is promised to";
            return self.unpromised(lane, message);
        }
        let rounds =
            if look.rounds == 1 { "every round".into() } else { format!("{} rounds", look.rounds) };
        let message = format!(
            "the loop never ends: after {rounds}, all that its branches depend on is as it was before"
        );
        self.fault(FaultKind::EndlessLoop, lane, message)
    }
}
