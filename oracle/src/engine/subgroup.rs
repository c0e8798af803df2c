//! The meaning of ops on the lanes of a subgroup.

use std::ops::Range;

use smallvec::SmallVec;
use warpcheck_ir::{Combine, Scalar, Scan};

use super::builtins::low_lanes;
use super::lanes::Mask;
use super::{Machine, Ran};
use crate::code::{Apply, FloatOp, GroupOp, IntOp, LaneOp, Leaf, Rules, Span};
use crate::eval;
use crate::mark::{Cause, Datum, Mark};
use crate::outcome::FaultKind;

/// One subgroup at one op.
pub(super) struct Subgroup<'a> {
    pub lanes: Range<usize>,
    pub mask: &'a Mask,
    /// Its active lanes, of which there is at least one.
    pub active: SmallVec<[usize; 32]>,
    /// The least mark of any result.
    pub floor: Mark,
}

/// The integer op that `combine` repeats, and its identity for a `scalar`. `None` for floats.
fn repeated(combine: Combine, scalar: Scalar) -> Option<(IntOp, u64)> {
    let all = scalar.mask();
    Some(match combine {
        Combine::Add => (IntOp::Add, 0),
        Combine::Mul => (IntOp::Mul, 1),
        Combine::UMin => (IntOp::UMin, all),
        Combine::UMax => (IntOp::UMax, 0),
        Combine::SMin => (IntOp::SMin, all >> 1),
        Combine::SMax => (IntOp::SMax, all ^ all >> 1),
        Combine::And | Combine::LAnd => (IntOp::And, all),
        Combine::Or | Combine::LOr => (IntOp::Or, 0),
        Combine::Xor | Combine::LNe => (IntOp::Xor, 0),
        Combine::FAdd | Combine::FMul | Combine::FMin | Combine::FMax => return None,
    })
}

impl Machine<'_> {
    pub(super) fn group(
        &mut self,
        (op, rules): (GroupOp, Rules),
        dst: Span,
        args: Span,
        mask: &Mask,
    ) -> Ran {
        self.spend(mask.count() * u64::from(args.len + dst.len) * 2)?;
        let rules = Rules { contract: self.code.absorbs, ..rules };
        let (dst, args) = (self.code.value(dst), self.code.value(args));
        let alone = matches!(
            op,
            GroupOp::Lane(
                LaneOp::InverseBallot
                    | LaneOp::BallotBit
                    | LaneOp::BallotCount
                    | LaneOp::BallotLsb
                    | LaneOp::BallotMsb
                    | LaneOp::BallotInclusiveCount
                    | LaneOp::BallotExclusiveCount
            )
        );
        // In a workgroup of one subgroup, these come out alike however its invocations are numbered.
        let is_symmetric = matches!(
            op,
            GroupOp::Combine(_, Scan::Reduce)
                | GroupOp::Lane(LaneOp::VoteAll | LaneOp::VoteAny | LaneOp::VoteEqual)
        );
        let is_promised = self.promises.lanes
            || is_symmetric
                && self.promises.full
                && self.batch.group_size == self.batch.subgroup_size;
        let loose = self.convergence.loose.and(mask);
        for at in 0..self.batch.subgroups.len() {
            let lanes = self.batch.subgroups[at].clone();
            let floor = match (is_promised, loose.any_in(&lanes) && !alone) {
                (false, _) => self.evaluator().unpromised(Cause::LaneMapping),
                (true, true) => self.evaluator().unpromised(Cause::Reconvergence),
                (true, false) => Mark::EXACT,
            };
            let subgroup = Subgroup { active: mask.lanes_in(&lanes).collect(), lanes, mask, floor };
            match op {
                _ if subgroup.active.is_empty() => {}
                GroupOp::Lane(op) => self.lane_op(op, &subgroup, dst, args)?,
                GroupOp::Combine(combine, scan) => {
                    for (&dst, &arg) in dst.iter().zip(args) {
                        self.scan((combine, scan, rules), &subgroup, dst, arg)?;
                    }
                }
                GroupOp::Rotate(cluster) => {
                    let size =
                        self.cluster(cluster.unwrap_or(self.promises.subgroup_size), &subgroup)?;
                    self.require_uniform(&args[dst.len()..], &subgroup)?;
                    let from = |id: u64, by: u64| {
                        Some(id & !(size - 1) | id.wrapping_add(by) & (size - 1))
                    };
                    self.exchange(&subgroup, dst, args, from);
                }
            }
        }
        Ok(())
    }

    fn cluster(&self, size: u32, subgroup: &Subgroup<'_>) -> Ran<u64> {
        let most = self.promises.subgroup_size;
        if size.is_power_of_two() && size <= most {
            return Ok(size.into());
        }
        let message = format!("a cluster of {size} lanes does not divide a subgroup of {most}");
        self.fault(FaultKind::SubgroupOperand, subgroup.active[0], message)
    }

    /// Requires `leaves` to be the same in all lanes that may be together.
    pub(super) fn require_uniform(&self, leaves: &[Leaf], subgroup: &Subgroup<'_>) -> Ran {
        let first = subgroup.active[0];
        let regrouped = self.strict && !self.promises.lanes;
        let company = if regrouped {
            &self.batch.workgroups[self.batch.slot(first)]
        } else {
            &subgroup.lanes
        };
        for &leaf in leaves.iter().filter(|&&leaf| self.code.constant_bits(leaf).is_none()) {
            let expected = self.registers.get(leaf, first).bits;
            for lane in subgroup.mask.lanes_in(company) {
                let Datum { bits, mark } = self.registers.get(leaf, lane);
                if !mark.is_exact() {
                    return self.steered(lane, "an operand that must be uniform", mark);
                } else if bits != expected && subgroup.lanes.contains(&lane) {
                    let message = format!(
                        "an operand that must be uniform is {bits} here and {expected} in another lane"
                    );
                    return self.fault(FaultKind::SubgroupOperand, lane, message);
                } else if bits != expected {
                    return self
                        .unpromised(lane, "an operand is uniform only in some groupings of lanes");
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn give(&mut self, subgroup: &Subgroup<'_>, leaf: Leaf, lane: usize, datum: Datum) {
        let datum =
            Datum { bits: datum.bits & leaf.scalar.mask(), mark: datum.mark.max(subgroup.floor) };
        self.registers.set(leaf, lane, datum);
    }

    fn give_all(&mut self, subgroup: &Subgroup<'_>, leaf: Leaf, datum: Datum) {
        subgroup.active.iter().for_each(|&lane| self.give(subgroup, leaf, lane, datum));
    }

    /// Gives each lane the value of the lane that `from` picks by its id and the last operand.
    fn exchange(
        &mut self,
        subgroup: &Subgroup<'_>,
        dst: &[Leaf],
        args: &[Leaf],
        from: impl Fn(u64, u64) -> Option<u64>,
    ) {
        let (start, count) = (subgroup.lanes.start, subgroup.lanes.len() as u64);
        let absent = Datum { bits: 0, mark: Mark::poison(Cause::InactiveLane, self.origin) };
        for &lane in &subgroup.active {
            let by =
                args.get(dst.len()).map_or(Datum::default(), |&by| self.registers.get(by, lane));
            let source = from((lane - start) as u64, by.bits).filter(|&id| id < count);
            let source =
                source.map(|id| start + id as usize).filter(|&lane| subgroup.mask.has(lane));
            for (&dst, &arg) in dst.iter().zip(args) {
                let mut datum = source.map_or(absent, |source| self.registers.get(arg, source));
                if arg.scalar.is_float() {
                    datum.mark = self.evaluator().seal(arg.scalar, datum, false);
                }
                datum.mark = datum.mark.max(by.mark.as_bits(self.origin));
                self.give(subgroup, dst, lane, datum);
            }
        }
    }

    /// The greatest mark of `leaves` in `lanes`, for a result that depends on their bits.
    fn worst(&self, leaves: &[Leaf], lanes: &[usize]) -> Mark {
        let all = lanes.iter().flat_map(|&lane| leaves.iter().map(move |&leaf| (leaf, lane)));
        all.map(|(leaf, lane)| self.registers.get(leaf, lane).mark)
            .max()
            .unwrap_or_default()
            .as_bits(self.origin)
    }

    /// Gives each lane a function of its id, the ballot in its operands and its last operand.
    fn count_bits(
        &mut self,
        subgroup: &Subgroup<'_>,
        (dst, args): (Leaf, &[Leaf]),
        f: impl Fn(u32, u128, u64) -> Option<u32>,
    ) {
        let size = self.promises.subgroup_size;
        for &lane in &subgroup.active {
            let bits = |leaf: &Leaf| self.registers.get(*leaf, lane).bits;
            let ballot =
                args.iter().take(4).rev().fold(0, |all, leaf| all << 32 | u128::from(bits(leaf)));
            let id = (lane - subgroup.lanes.start) as u32;
            let datum = match f(id, ballot & low_lanes(size), args.get(4).map_or(0, bits)) {
                Some(result) => Datum { bits: result.into(), mark: self.worst(args, &[lane]) },
                None => Datum { bits: 0, mark: Mark::poison(Cause::InactiveLane, self.origin) },
            };
            self.give(subgroup, dst, lane, datum);
        }
    }

    fn all_equal(&mut self, subgroup: &Subgroup<'_>, dst: Leaf, args: &[Leaf]) -> Datum {
        let (mut all, none) = (Datum::exact(1), Datum::default());
        for (&leaf, &lane) in
            args.iter().flat_map(|leaf| subgroup.active.iter().map(move |lane| (leaf, lane)))
        {
            let [a, b] = [subgroup.active[0], lane].map(|lane| self.registers.get(leaf, lane));
            let mut same =
                Datum { bits: (a.bits == b.bits).into(), mark: b.mark.as_bits(self.origin) };
            if leaf.scalar.is_float() {
                let args = [leaf, leaf, Leaf::ZERO, Leaf::ZERO];
                let apply = Apply { op: FloatOp::FOEq, rules: Rules::default(), dst, args };
                same = self.evaluator().float(&apply, [a, b, none, none]).unwrap_or(same);
                if leaf.scalar.decode(b.bits).is_nan() {
                    same.mark = same.mark.max(self.evaluator().unpromised(Cause::Special));
                }
            }
            all = Datum { bits: all.bits & same.bits, mark: all.mark.max(same.mark) };
        }
        all
    }

    fn lane_op(&mut self, op: LaneOp, subgroup: &Subgroup<'_>, dst: &[Leaf], args: &[Leaf]) -> Ran {
        let (first, start) = (subgroup.active[0], subgroup.lanes.start);
        let (one, size) = ((dst[0], args), u64::from(self.promises.subgroup_size));
        let votes = || {
            let yes =
                subgroup.active.iter().filter(|&&lane| self.registers.word(args[0].low, lane) != 0);
            (
                yes.fold(0u128, |all, lane| all | 1 << (lane - start)),
                self.worst(args, &subgroup.active),
            )
        };
        match op {
            LaneOp::Elect => {
                for &lane in &subgroup.active {
                    self.give(subgroup, dst[0], lane, Datum::exact((lane == first).into()));
                }
            }
            LaneOp::VoteAll | LaneOp::VoteAny => {
                let (ballot, mark) = votes();
                let needed = if op == LaneOp::VoteAll { subgroup.active.len() as u32 } else { 1 };
                self.give_all(
                    subgroup,
                    dst[0],
                    Datum { bits: (ballot.count_ones() >= needed).into(), mark },
                );
            }
            LaneOp::VoteEqual => {
                let all = self.all_equal(subgroup, dst[0], args);
                self.give_all(subgroup, dst[0], all);
            }
            LaneOp::Ballot => {
                let (ballot, mark) = votes();
                for (&leaf, shift) in dst.iter().zip([0, 32, 64, 96]) {
                    self.give_all(subgroup, leaf, Datum { bits: (ballot >> shift) as u64, mark });
                }
            }
            LaneOp::InverseBallot => {
                self.require_uniform(args, subgroup)?;
                self.count_bits(subgroup, one, |id, ballot, _| Some((ballot >> id) as u32 & 1));
            }
            LaneOp::BallotBit => {
                self.count_bits(subgroup, one, |_, ballot, at| {
                    (at < size).then(|| (ballot >> at) as u32 & 1)
                });
            }
            LaneOp::BallotCount => {
                self.count_bits(subgroup, one, |_, ballot, _| Some(ballot.count_ones()))
            }
            LaneOp::BallotInclusiveCount | LaneOp::BallotExclusiveCount => {
                let own = u32::from(op == LaneOp::BallotInclusiveCount);
                self.count_bits(subgroup, one, |id, ballot, _| {
                    Some((ballot & low_lanes(id + own)).count_ones())
                });
            }
            LaneOp::BallotLsb => {
                self.count_bits(subgroup, one, |_, ballot, _| {
                    (ballot != 0).then(|| ballot.trailing_zeros())
                });
            }
            LaneOp::BallotMsb => {
                self.count_bits(subgroup, one, |_, ballot, _| ballot.checked_ilog2())
            }
            LaneOp::Broadcast => {
                self.require_uniform(&args[dst.len()..], subgroup)?;
                self.exchange(subgroup, dst, args, |_, id| Some(id));
            }
            LaneOp::QuadBroadcast => {
                self.require_uniform(&args[dst.len()..], subgroup)?;
                self.exchange(subgroup, dst, args, |id, at| (at < 4).then_some(id & !3 | at));
            }
            LaneOp::BroadcastFirst => {
                self.exchange(subgroup, dst, args, |_, _| Some((first - start) as u64))
            }
            LaneOp::ShuffleLane => self.exchange(subgroup, dst, args, |_, id| Some(id)),
            LaneOp::ShuffleXor => self.exchange(subgroup, dst, args, |id, mask| Some(id ^ mask)),
            LaneOp::ShuffleUp => self.exchange(subgroup, dst, args, u64::checked_sub),
            LaneOp::ShuffleDown => self.exchange(subgroup, dst, args, u64::checked_add),
            LaneOp::QuadSwapX => self.exchange(subgroup, dst, args, |id, _| Some(id ^ 1)),
            LaneOp::QuadSwapY => self.exchange(subgroup, dst, args, |id, _| Some(id ^ 2)),
            LaneOp::QuadSwapDiagonal => self.exchange(subgroup, dst, args, |id, _| Some(id ^ 3)),
        }
        Ok(())
    }

    fn scan(
        &mut self,
        (combine, scan, rules): (Combine, Scan, Rules),
        subgroup: &Subgroup<'_>,
        dst: Leaf,
        arg: Leaf,
    ) -> Ran {
        let size = match scan {
            Scan::Clustered(size) => self.cluster(size.into(), subgroup)? as usize,
            Scan::Reduce | Scan::Inclusive | Scan::Exclusive => self.batch.subgroup_size,
        };
        let (scalar, start) = (arg.scalar, subgroup.lanes.start);
        for lanes in subgroup.active.chunk_by(|a, b| (a - start) / size == (b - start) / size) {
            let data: SmallVec<[Datum; 32]> =
                lanes.iter().map(|&lane| self.registers.get(arg, lane)).collect();
            // How many of the lanes were last combined, and what that gave.
            let mut known: Option<(usize, Datum)> = None;
            for (at, &lane) in lanes.iter().enumerate() {
                let count = match scan {
                    Scan::Reduce | Scan::Clustered(_) => lanes.len(),
                    Scan::Inclusive => at + 1,
                    Scan::Exclusive => at,
                };
                let result = match (known, repeated(combine, scalar)) {
                    (Some((done, result)), _) if done == count => result,
                    (_, Some((op, identity))) => {
                        let (done, so_far) = known.unwrap_or((0, Datum::exact(identity)));
                        data[done..count].iter().fold(so_far, |a, b| Datum {
                            bits: eval::int(op, Rules::default(), scalar, [a.bits, b.bits, 0, 0])
                                .map_or(0, |bits| bits & scalar.mask()),
                            mark: a.mark.max(b.mark.as_bits(self.origin)),
                        })
                    }
                    (_, None) => {
                        self.world.fuel_spent += 5 * count as u64;
                        self.evaluator().combine(combine, rules, scalar, &data[..count])
                    }
                };
                known = Some((count, result));
                self.give(subgroup, dst, lane, result);
            }
        }
        Ok(())
    }
}
