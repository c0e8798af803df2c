//! What is still known of an integer op whose operands are not exact.

use smallvec::{SmallVec, smallvec};
use warpcheck_ir::Scalar;

use super::{Evaluator, int};
use crate::choices::Values;
use crate::code::{Apply, IntOp};
use crate::mark::{Cause, Datum, Mark, Origin};

/// No subgroup has more lanes.
const MAX_LANES: u64 = 128;

/// The answer of a comparison of a lane's number with an exact word, if all lanes give the same.
fn of_any_lane(apply: &Apply<IntOp>, args: [Datum; 4]) -> Option<Datum> {
    let is_lane = |arg: &Datum| arg.mark == Mark::unpromised(Cause::LaneNumber, Origin(0));
    let at = args[..2].iter().position(is_lane).filter(|_| apply.dst.scalar == Scalar::Bool)?;
    let other = Some(args[1 - at]).filter(|other| other.mark.is_exact())?;
    let answer = |lane: u64| {
        let mut bits = args.map(|arg| arg.bits);
        bits[at] = lane;
        int(apply.op, apply.rules, apply.args[0].scalar, bits).ok()
    };
    let [first, last, equal] = [0, MAX_LANES - 1, other.bits.min(MAX_LANES - 1)].map(answer);
    first.filter(|_| first == last && first == equal).map(Datum::exact)
}

/// The result of an op on `OpUndef` and an exact word, if that is one value or again any value.
fn of_undef(apply: &Apply<IntOp>, args: [Datum; 4]) -> Option<Datum> {
    let is_any =
        |arg: &Datum| arg.mark.is_lost() && arg.mark.derived(Origin(0)).is_from(Cause::Undef);
    let at = args[..2].iter().position(is_any)?;
    let (any, other, all) = (args[at], args[1 - at], apply.dst.scalar.mask());
    let may_wrap = apply.rules.no_signed_wrap || apply.rules.no_unsigned_wrap;
    match apply.op {
        _ if !other.mark.is_exact() => None,
        IntOp::And | IntOp::LAnd | IntOp::Mul | IntOp::UMin if other.bits == 0 => {
            Some(Datum::exact(0))
        }
        IntOp::Or | IntOp::LOr | IntOp::UMax if other.bits == all => Some(Datum::exact(all)),
        IntOp::Add | IntOp::Sub | IntOp::Xor | IntOp::Not | IntOp::LNot | IntOp::Neg
            if !may_wrap =>
        {
            let bits = int(apply.op, apply.rules, apply.args[0].scalar, args.map(|arg| arg.bits));
            Some(Datum { bits: bits.ok()? & all, ..any })
        }
        _ => None,
    }
}

/// The result of an op on a device address, if it is one again or the same on every device.
fn of_address(apply: &Apply<IntOp>, args: [Datum; 4]) -> Option<Datum> {
    let scalar = apply.args[0].scalar;
    let mark = crate::addresses::mark_of(apply.op, scalar, [args[0], args[1]])?;
    let bits = int(apply.op, apply.rules, scalar, args.map(|arg| arg.bits)).ok()?;
    Some(Datum { bits: bits & apply.dst.scalar.mask(), mark })
}

impl Evaluator<'_> {
    /// The few values that devices may have for a `scalar`.
    fn values(&self, scalar: Scalar, datum: Datum) -> Option<SmallVec<[u64; 8]>> {
        match self.choices.get(datum.mark) {
            _ if datum.mark.is_exact() => Some(smallvec![datum.bits]),
            Some(values) if scalar.bits() <= 32 => {
                Some(values.iter().map(|&it| it.into()).collect())
            }
            _ => (scalar == Scalar::Bool && datum.mark.is_undecided()).then(|| smallvec![0, 1]),
        }
    }

    /// The mark of `f` of up to four operands, if each has few values, `f` is defined for them all, and
    /// it gives few.
    pub fn map_choices(
        &mut self,
        args: &[(Scalar, Datum)],
        f: impl Fn([u64; 4]) -> Option<u32>,
    ) -> Option<Mark> {
        let mut cases: SmallVec<[[u64; 4]; 8]> = smallvec![[0; 4]];
        for (at, &(scalar, datum)) in args.iter().enumerate() {
            let values = self.values(scalar, datum)?;
            let with = |mut case: [u64; 4], value: u64| {
                case[at] = value;
                case
            };
            cases = cases
                .iter()
                .flat_map(|&case| values.iter().map(move |&it| with(case, it)))
                .collect();
        }
        self.choices.mark(cases.into_iter().map(f).collect::<Option<Values>>()?)
    }

    /// The result of `apply`, if more is known of it than the marks of `args` pass on.
    #[inline]
    pub(super) fn despite_marks(
        &mut self,
        apply: &Apply<IntOp>,
        args: [Datum; 4],
    ) -> Option<Datum> {
        if !args.iter().any(|arg| arg.mark.is_undecided()) || apply.dst.is_wide() {
            return of_any_lane(apply, args)
                .or_else(|| of_undef(apply, args))
                .or_else(|| of_address(apply, args));
        }
        let f = |bits| {
            let bits = int(apply.op, apply.rules, apply.args[0].scalar, bits).ok()?;
            Some((bits & apply.dst.scalar.mask()) as u32)
        };
        let bits = f(args.map(|arg| arg.bits))?.into();
        let typed: [_; 4] = std::array::from_fn(|at| (apply.args[at].scalar, args[at]));
        Some(Datum { bits, mark: self.map_choices(&typed, f)? })
    }
}
