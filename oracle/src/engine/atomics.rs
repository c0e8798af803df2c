//! Atomics, and what is promised of them whatever order they arrive in.
//!
//! The atomics on one location fall into *episodes* that barriers do not separate. If one invocation
//! writes in an episode and another takes part, no value that they return is promised; the location's
//! final value still is, as long as all the writes commute. A sum of floats has the bounds of any order.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{AtomicOp, Combine};

use super::lanes::{Mask, Who};
use super::memory::Spot;
use super::races::Touch;
use super::{Contention, Machine, Ran};
use crate::code::{Apply, Atomic, Backing, Class, Classes, Home, IntOp, Leaf, Rules};
use crate::mark::{Cause, Datum};

/// Writes of one kind give the same result in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Writes {
    None,
    Commuting(AtomicOp),
    Storing(Datum),
    Mixed,
}

/// Atomics on one location, by parties that are invocations or workgroups.
#[derive(Clone, Copy, Debug)]
struct Episode {
    serial: u32,
    first: u32,
    shared: bool,
    writer: Option<u32>,
    several_writers: bool,
    writes: Writes,
    /// A returned value was taken as promised.
    trusted: bool,
}

impl Episode {
    fn new(party: u32, contention: &mut Contention) -> Self {
        contention.episodes += 1;
        let (serial, writes) = (contention.episodes, Writes::None);
        Self {
            serial,
            first: party,
            shared: false,
            writer: None,
            several_writers: false,
            writes,
            trusted: false,
        }
    }

    fn join(&mut self, party: u32, writes: Writes, contention: &mut Contention) {
        self.shared |= party != self.first;
        if writes != Writes::None {
            self.several_writers |= *self.writer.get_or_insert(party) != party;
            let same = self.writes == Writes::None || self.writes == writes;
            self.writes = if same { writes } else { Writes::Mixed };
        }
        if self.trusted && self.competes() {
            self.trusted = false;
            contention.must_repeat |= contention.known.insert(self.serial);
        }
    }

    fn competes(&self) -> bool {
        self.shared && self.writer.is_some()
    }
}

#[derive(Clone, Copy, Debug)]
struct Location {
    /// Between the workgroups of the dispatch, and between the invocations of one since its barrier.
    episodes: [Episode; 2],
    last: (Who, u32),
    /// The head of its release sequence.
    release: Option<usize>,
}

#[derive(Default)]
pub(super) struct Locations {
    buffers: FxHashMap<Spot, Location>,
    workgroup: FxHashMap<Spot, Location>,
}

impl Locations {
    pub fn forget_workgroup_memory(&mut self) {
        self.workgroup.clear();
    }

    fn table(&mut self, spot: Spot) -> &mut FxHashMap<Spot, Location> {
        if spot.backing == Backing::Workgroup { &mut self.workgroup } else { &mut self.buffers }
    }
}

/// The integer arithmetic of an atomic that combines the old value with its operand.
fn arithmetic(op: AtomicOp) -> Option<IntOp> {
    Some(match op {
        AtomicOp::Load
        | AtomicOp::Store
        | AtomicOp::Exchange
        | AtomicOp::CompareExchange
        | AtomicOp::FAdd
        | AtomicOp::FMin
        | AtomicOp::FMax => {
            return None;
        }
        AtomicOp::Add => IntOp::Add,
        AtomicOp::Sub => IntOp::Sub,
        AtomicOp::And => IntOp::And,
        AtomicOp::Or => IntOp::Or,
        AtomicOp::Xor => IntOp::Xor,
        AtomicOp::UMin => IntOp::UMin,
        AtomicOp::UMax => IntOp::UMax,
        AtomicOp::SMin => IntOp::SMin,
        AtomicOp::SMax => IntOp::SMax,
    })
}

impl Machine<'_> {
    /// Enters `lane` into the episodes of `spot`.
    fn join_episodes(&mut self, lane: usize, (spot, class): (Spot, Class), atomic: &Atomic) {
        let writes = match atomic.update {
            AtomicOp::Load => Writes::None,
            AtomicOp::Store | AtomicOp::Exchange => {
                Writes::Storing(self.registers.get(atomic.value, lane))
            }
            AtomicOp::CompareExchange => Writes::Mixed,
            AtomicOp::Sub => Writes::Commuting(AtomicOp::Add),
            op => Writes::Commuting(op),
        };
        let (who, now, contention) =
            (self.batch.who(lane), self.clocks.now, &mut self.world.contention);
        let location = self.locations.table(spot).entry(spot).or_insert_with(|| Location {
            episodes: [who.group(), who.0].map(|party| Episode::new(party, contention)),
            last: (who, now),
            release: None,
        });
        let (last, time) = std::mem::replace(&mut location.last, (who, now));

        if last.group() != who.group() || self.clocks.published(&self.batch, last, class, time) {
            location.episodes[1] = Episode::new(who.0, contention);
        }
        for (episode, party) in location.episodes.iter_mut().zip([who.group(), who.0]) {
            episode.join(party, writes, contention);
        }
    }

    /// What `atomic` leaves in a location that held `old`; `None` if it does not write.
    fn updated(&mut self, atomic: &Atomic, lane: usize, old: Datum) -> Ran<Option<Datum>> {
        let value = self.registers.get(atomic.value, lane);
        let (dst, rules, none) = (atomic.dst, Rules::default(), Datum::default());
        let (leaves, args) = ([dst, dst, Leaf::ZERO, Leaf::ZERO], [old, value, none, none]);
        let result = match atomic.update {
            AtomicOp::Load => return Ok(None),
            AtomicOp::CompareExchange => {
                let expected = self.registers.get(atomic.expected, lane);
                let doubt = old.mark.max(expected.mark).as_bits(self.origin);
                if old.bits != expected.bits && doubt.is_exact() {
                    return Ok(None);
                }
                let kept = if old.bits == expected.bits { value } else { old };
                Ok(Datum { mark: kept.mark.max(doubt), ..kept })
            }
            op if op.is_float() => {
                let combine = match op {
                    AtomicOp::FMin => Combine::FMin,
                    AtomicOp::FMax => Combine::FMax,
                    _ => Combine::FAdd,
                };
                let args = [old, value].map(|datum| self.evaluator().spanned(dst.scalar, datum));
                let sum = self.evaluator().combine(
                    combine,
                    Rules { contract: true, ..rules },
                    dst.scalar,
                    &args,
                );
                Ok(Datum { mark: self.evaluator().seal(dst.scalar, sum, false), ..sum })
            }
            op => match arithmetic(op) {
                Some(op) => self.evaluator().int(&Apply { op, rules, dst, args: leaves }, args),
                None if self.strict && dst.scalar.is_float() => {
                    Ok(Datum { mark: self.evaluator().seal(dst.scalar, value, false), ..value })
                }
                None => Ok(value),
            },
        };
        result.map(Some).or_else(|refusal| self.refuse(lane, refusal, "those of the atomic"))
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, lanes: &Mask) -> Ran {
        self.spend(lanes.count() * 16)?;
        self.require_exact(atomic.pointer, lanes, "the address")?;
        let (ordering, reads_only) = (atomic.ordering, atomic.update == AtomicOp::Load);
        if ordering.release != Classes::default() {
            self.clocks.now += 1;
        }
        // All lanes join first, so that those of one instruction are known to compete from the start.
        let mut targets = SmallVec::<[_; 8]>::new();
        for lane in lanes.lanes() {
            let address = self.address(atomic.pointer, lane, 0, atomic.dst.scalar);
            let Home::Shared(window) = *self.home(address.region) else {
                return self.out_of_bounds(lane, address);
            };
            if let Some(spot) = self.spot(lane, address, &window, !reads_only)? {
                self.join_episodes(lane, (spot, window.class), atomic);
                targets.push((lane, spot, address.region, window));
            } else {
                let mark = self.evaluator().unpromised(Cause::Robustness);
                self.registers.set(atomic.dst, lane, Datum { bits: 0, mark });
            }
        }
        let unordered = self.evaluator().unpromised(Cause::AtomicOrder);
        let blind = atomic.update == AtomicOp::Store;
        for (lane, spot, region, window) in targets {
            let mut old = self.fetch(spot);
            let new = self.updated(atomic, lane, old)?;
            let mut location = self.locations.table(spot)[&spot];
            if let Some(release) = location.release.filter(|_| !blind) {
                self.acquire(lane, ordering, release);
            }
            let touch = if reads_only { Touch::AtomicRead } else { Touch::AtomicWrite };
            self.touch(lane, spot, (region, &window), touch(ordering.scope))?;
            let episodes = &mut location.episodes;
            if episodes
                .iter()
                .any(|episode| episode.several_writers && episode.writes == Writes::Mixed)
            {
                let kept = new.unwrap_or(old);
                self.deposit(lane, spot, Datum { mark: kept.mark.max(unordered), ..kept });
            } else if let Some(new) = new {
                self.deposit(lane, spot, new);
            }
            let known = &self.world.contention.known;
            if episodes.iter().any(|episode| episode.competes() || known.contains(&episode.serial))
            {
                old.mark = old.mark.max(unordered);
            } else if atomic.used && self.strict {
                episodes.iter_mut().for_each(|episode| episode.trusted = true);
            }
            if new.is_some() {
                location.release =
                    self.release(lane, ordering, location.release.filter(|_| !blind));
            }
            self.locations.table(spot).insert(spot, location);
            self.registers.set(atomic.dst, lane, old);
        }
        Ok(())
    }
}
