//! The meaning of ops that take or give one float.

use std::f64::consts::PI;

use warpcheck_ir::Scalar;

use super::calc::{Calc, Num};
use super::format::{Denormals, Format};
use super::{Evaluator, Refusal};
use crate::choices::MAX_VALUES;
use crate::code::{Apply, FloatOp, Rules};
use crate::mark::{Cause, Datum, Mark};
use crate::outcome::FaultKind;
use crate::table::Kind;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// An op, with the rules for its operands and for its result.
pub(crate) struct Plan<'a> {
    apply: &'a Apply<FloatOp>,
    from: Calc,
    to: Calc,
}

impl FloatOp {
    /// For a comparison: which of less, equal, greater and unordered make it true, as bits.
    pub(crate) fn true_for(self) -> Option<u8> {
        Some(match self {
            Self::FOEq => EQUAL,
            Self::FONe => LESS | GREATER,
            Self::FOLt => LESS,
            Self::FOLe => LESS | EQUAL,
            Self::FOGt => GREATER,
            Self::FOGe => GREATER | EQUAL,
            Self::FUEq => UNORDERED | EQUAL,
            Self::FUNe => UNORDERED | LESS | GREATER,
            Self::FULt => UNORDERED | LESS,
            Self::FULe => UNORDERED | LESS | EQUAL,
            Self::FUGt => UNORDERED | GREATER,
            Self::FUGe => UNORDERED | GREATER | EQUAL,
            _ => return None,
        })
    }

    /// Whether the rounding, denormal and signed-zero modes all bind it.
    fn is_basic(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FNeg | Self::FConvert)
            || matches!(self, Self::IsNan | Self::IsInf)
            || self.true_for().is_some()
    }

    /// Whether `DenormFlushToZero` binds its result.
    fn must_flush(self) -> bool {
        !matches!(self, Self::FSign | Self::Ldexp | Self::FrexpMantissa | Self::QuantizeF16)
    }

    /// Whether these operands make the result poison.
    fn is_undefined(self, [a, b, c]: [f64; 3]) -> bool {
        match self {
            Self::FRem | Self::FMod => b == 0.0,
            Self::Sqrt => a < 0.0,
            Self::InverseSqrt | Self::Log | Self::Log2 => a <= 0.0,
            Self::Asin | Self::Acos => a.abs() > 1.0,
            Self::Acosh => a < 1.0,
            Self::Atanh => a.abs() >= 1.0,
            Self::Pow => a < 0.0 || a == 0.0 && b <= 0.0,
            Self::Atan2 => a == 0.0 && b == 0.0,
            Self::SmoothStep => a >= b,
            Self::FClamp | Self::NClamp => b > c,
            Self::FrexpMantissa | Self::FrexpExponent => !a.is_finite(),
            _ => false,
        }
    }
}

/// Rounds to a whole number, with a tie going the way of `tie`.
fn round_with(value: f64, tie: fn(f64) -> f64) -> f64 {
    if value.fract().abs() == 0.5 { tie(value) } else { value.round() }
}

/// `x` rounded to a whole number, a tie going either way.
pub(super) fn round(x: Num) -> Num {
    let (low, high) = (round_with(x.low, f64::floor), round_with(x.high, f64::ceil));
    Num { value: x.value.round_ties_even(), low, high, ..x }
}

fn quantize(x: Num) -> Num {
    let half = Calc { format: Format::plain(Scalar::F16) };
    let num = half.convert(x, 0.0);
    let flush = |value: f64| if value.abs() < half.format.tiny() { 0.0 * value } else { value };
    num.rising(flush)
}

fn ldexp(calc: Calc, x: Num, exponent: i64) -> Option<Num> {
    let (format, power) = (calc.format, exponent.clamp(-4000, 4000) as i32);
    let scaled = x.rising(|x| libm::scalbn(x, power));
    if power > 2 - format.least_exponent || x.value.is_finite() && scaled.value.abs() > format.max()
    {
        return None;
    }
    let mut num = calc.convert(scaled, 0.0);
    if power < format.least_exponent || num.abs().low < format.tiny() && !x.holds_zero() {
        let slack = format.ulp(0.0);
        (num.low, num.high) = ((num.low - slack).min(0.0), (num.high + slack).max(0.0));
        num = calc.widen(num, 0.0, 0.0);
    }
    Some(num)
}

impl Evaluator<'_> {
    /// The rules of `op` on a `scalar`, with the modes that do not bind it left out.
    fn calc(&self, op: FloatOp, rules: Rules, scalar: Scalar) -> Calc {
        if self.relaxes(rules, scalar) {
            return Calc { format: Format::RELAXED };
        }
        let mut format = self.formats.get(scalar);
        format.preserves &= !rules.fast && (op.is_basic() || op == FloatOp::FDiv);
        let exact = matches!(op, FloatOp::FAbs | FloatOp::FClamp | FloatOp::NClamp)
            || matches!(op, FloatOp::FMin | FloatOp::FMax | FloatOp::NMin | FloatOp::NMax);
        if format.denormals == Denormals::Kept && !op.is_basic() && !exact {
            format.denormals = Denormals::Either;
        }
        if !op.is_basic() && !matches!(op, FloatOp::UToF | FloatOp::SToF) {
            format.rounding = None;
        }
        format.rounding = rules.rounding.or(format.rounding);
        Calc { format }
    }

    pub(super) fn relaxes(&self, rules: Rules, scalar: Scalar) -> bool {
        self.strict && rules.relaxed && scalar == Scalar::F32
    }

    /// An integer or boolean that is promised only if `decided`.
    pub(super) fn whole(&self, bits: u64, decided: bool, lost: Option<Cause>) -> Datum {
        let cause = lost.or((!decided).then_some(Cause::Inexact));
        Datum { bits, mark: cause.map_or(Mark::EXACT, |cause| self.unpromised(cause)) }
    }

    fn compare(&self, op: FloatOp, calc: Calc, args: &[Datum; 4], [a, b]: [Num; 2]) -> Datum {
        let truth = op.true_for().unwrap_or_default();
        let (ours, mut possible) =
            (Num::point(a.value).orderings(Num::point(b.value)), a.orderings(b));
        let is_free = |arg: &Datum| self.kind(arg.mark) == Kind::Free;
        if args[..2].iter().any(is_free) && a.is_finite() && b.is_finite() {
            // Terms may change sides, as when `x + 1 < 3` becomes `x < 2`.
            let apart = self.formula(calc, args[0]) - self.formula(calc, args[1]);
            let (center, error) = (apart.terms.center, apart.terms.error(apart.grain));
            let apart = Num { low: center - error, high: center + error, ..a };
            possible |= if apart.is_finite() { apart.orderings(Num::point(0.0)) } else { 15 };
        }
        let decided = possible & truth == 0 || possible & !truth == 0;
        self.whole((ours & truth != 0).into(), decided, a.lost.or(b.lost))
    }

    fn truncate(&mut self, x: Num, mark: Mark, to: Scalar, signed: bool) -> Result<Datum, Refusal> {
        if mark.is_poison() || self.strict && mark.is_lost() {
            return Err(Refusal::Steers(mark));
        }
        let end = libm::scalbn(1.0, to.bits() as i32 - i32::from(signed));
        let fits = |whole: f64| whole < end && whole >= if signed { -end } else { 0.0 };
        let whole = x.rising(f64::trunc);
        if !fits(whole.value) {
            return Err(Refusal::Fault(FaultKind::Conversion));
        }
        if self.strict && !(fits(whole.low) && fits(whole.high) && whole.lost.is_none()) {
            return Err(Refusal::Steers(self.unpromised(Cause::Inexact)));
        }
        let bits = |whole: f64| whole as i128 as u64 & to.mask();
        let mut result = self.whole(bits(whole.value), whole.is_point(), None);
        if !result.mark.is_exact() && to.bits() <= 32 && whole.high - whole.low < MAX_VALUES as f64
        {
            let all = (whole.low as i64..=whole.high as i64).map(|whole| bits(whole as f64) as u32);
            result.mark = self.choices.mark(all.collect()).unwrap_or(result.mark);
        }
        Ok(result)
    }

    /// What is the same for all lanes of `apply`.
    pub fn plan<'p>(&self, apply: &'p Apply<FloatOp>) -> Plan<'p> {
        let Apply { op, rules, dst, args } = *apply;
        let from = self.calc(op, rules, args[0].scalar);
        let mut to = if dst.scalar.is_float() { self.calc(op, rules, dst.scalar) } else { from };
        to.format.preserves &= from.format.preserves;
        Plan { apply, from, to }
    }

    pub fn float(&mut self, apply: &Apply<FloatOp>, args: [Datum; 4]) -> Result<Datum, Refusal> {
        self.planned(&self.plan(apply), args)
    }

    pub fn planned(&mut self, plan: &Plan<'_>, mut args: [Datum; 4]) -> Result<Datum, Refusal> {
        let (&Apply { op, rules, dst, args: ref leaves }, from, calc) =
            (plan.apply, plan.from, plan.to);
        let mut nums = [Num::point(0.0); 3];
        let choice = self.choices.get(args[0].mark).filter(|_| !leaves[0].is_wide()).cloned();
        let widens = op == FloatOp::FConvert && dst.scalar.bits() > leaves[0].scalar.bits();
        for ((num, arg), leaf) in nums.iter_mut().zip(&mut args).zip(leaves) {
            *arg = self.spanned(leaf.scalar, *arg);
            if !leaf.scalar.is_float() {
                arg.mark = arg.mark.as_bits(self.origin);
            } else if rules.contract && op.rescales() {
                *num = self.rescaled(from, *arg);
            } else if rules.contract && !op.contracts() && op.true_for().is_none() && !widens {
                *num = self.unrounded(from, *arg);
            } else {
                *num = self.operand(from, *arg);
            }
        }
        let [a, b, c] = nums;
        let mut undefined = op.is_undefined([a.value, b.value, c.value]);
        let fraction = |whole: Num, least: f64| match whole.is_point() {
            true => calc.sub(a, whole),
            false => Num { low: least, high: 1.0, ..calc.sub(a, whole) },
        };
        let spelled = || calc.spell(op, |at| calc.atom(nums[at]));
        let num = match op {
            FloatOp::FAdd => calc.add(a, b),
            FloatOp::FSub => calc.sub(a, b),
            FloatOp::FMul => calc.mul(a, b),
            FloatOp::FDiv => calc.div(a, b),
            FloatOp::FRem => calc.inherited(calc.close(spelled()), libm::fmod(a.value, b.value)),
            FloatOp::FMod => {
                let rest = libm::fmod(a.value, b.value);
                let wraps = rest != 0.0 && (rest < 0.0) != (b.value < 0.0);
                calc.inherited(calc.close(spelled()), if wraps { rest + b.value } else { rest })
            }
            FloatOp::FMin | FloatOp::NMin => a.corners(b, f64::min),
            FloatOp::FMax | FloatOp::NMax => a.corners(b, f64::max),
            FloatOp::FClamp | FloatOp::NClamp => a
                .corners(b, f64::max)
                .corners(c, f64::min)
                .provided(b.high <= c.low, Cause::Inexact),
            FloatOp::Step => a.corners(b, |edge, x| if x < edge { 0.0 } else { 1.0 }),
            FloatOp::FNeg => a.neg(),
            FloatOp::FAbs => a.abs(),
            FloatOp::FSign => a.rising(|x| if x == 0.0 || x.is_nan() { 0.0 } else { x.signum() }),
            FloatOp::Floor => a.rising(f64::floor),
            FloatOp::Ceil => a.rising(f64::ceil),
            FloatOp::Trunc => a.rising(f64::trunc),
            FloatOp::Round => round(a),
            FloatOp::RoundEven => a.rising(f64::round_ties_even),
            FloatOp::Fract => fraction(a.rising(f64::floor), 0.0),
            FloatOp::ModfFraction => {
                Num { value: libm::modf(a.value).0, ..fraction(a.rising(f64::trunc), -1.0) }
            }
            FloatOp::FrexpMantissa => {
                a.rising(|x| libm::frexp(x).0).provided(a.is_point(), Cause::Inexact)
            }
            FloatOp::FrexpExponent => {
                let bits = i64::from(libm::frexp(a.value).1) as u64 & dst.scalar.mask();
                return Ok(self.finish(self.whole(bits, a.is_point(), a.lost), undefined, &args));
            }
            FloatOp::Sqrt
            | FloatOp::InverseSqrt
            | FloatOp::Exp
            | FloatOp::Exp2
            | FloatOp::Log
            | FloatOp::Log2
            | FloatOp::Sin
            | FloatOp::Cos
            | FloatOp::Tan
            | FloatOp::Asin
            | FloatOp::Acos
            | FloatOp::Atan
            | FloatOp::Sinh
            | FloatOp::Cosh
            | FloatOp::Tanh
            | FloatOp::Asinh
            | FloatOp::Acosh
            | FloatOp::Atanh => op.function().map_or(a, |f| f(calc, a)),
            FloatOp::Ldexp => {
                let scaled = ldexp(calc, a, leaves[1].scalar.signed(args[1].bits));
                undefined = scaled.is_none();
                let overflow = if a.value == 0.0 { a.value } else { a.value * f64::INFINITY };
                scaled.unwrap_or(Num::point(overflow))
            }
            FloatOp::Fma => calc.close(spelled().valued(libm::fma(a.value, b.value, c.value))),
            FloatOp::Mix => calc.close(spelled()),
            FloatOp::SmoothStep => calc.smooth_step(a, b, c),
            FloatOp::Radians => calc.scaled(a, PI / 180.0),
            FloatOp::Degrees => calc.scaled(a, 180.0 / PI),
            FloatOp::Pow => calc.pow(a, b),
            FloatOp::Atan2 => calc.atan2(a, b),
            FloatOp::QuantizeF16 => quantize(a),
            FloatOp::FOEq
            | FloatOp::FONe
            | FloatOp::FOLt
            | FloatOp::FOLe
            | FloatOp::FOGt
            | FloatOp::FOGe
            | FloatOp::FUEq
            | FloatOp::FUNe
            | FloatOp::FULt
            | FloatOp::FULe
            | FloatOp::FUGt
            | FloatOp::FUGe => {
                return Ok(self.inherit(self.compare(op, from, &args, [a, b]), &args));
            }
            FloatOp::IsNan => {
                return Ok(self.inherit(self.whole(a.value.is_nan().into(), true, a.lost), &args));
            }
            FloatOp::IsInf => {
                let decided = a.is_point() || a.is_finite();
                return Ok(
                    self.inherit(self.whole(a.value.is_infinite().into(), decided, a.lost), &args)
                );
            }
            FloatOp::FConvert => calc.convert(a, 0.0),
            FloatOp::UToF | FloatOp::SToF => {
                let int = match op {
                    FloatOp::UToF => i128::from(args[0].bits),
                    _ => leaves[0].scalar.signed(args[0].bits).into(),
                };
                let (mut near, rest) = (Num::point(int as f64), (int - int as f64 as i128) as f64);
                if let Some(values) = choice {
                    let value = |&bits: &u32| match op {
                        FloatOp::UToF => f64::from(bits),
                        _ => leaves[0].scalar.signed(bits.into()) as f64,
                    };
                    near = values.iter().map(value).map(Num::point).fold(near, Num::hull);
                    args[0].mark = Mark::EXACT;
                }
                let source = Calc { format: Format::plain(Scalar::F64) }.convert(near, rest);
                let result = self.conversion(rules, calc, source, calc.convert(near, rest));
                return Ok(self.inherit(result, &args));
            }
            FloatOp::FToU => return self.truncate(a, args[0].mark, dst.scalar, false),
            FloatOp::FToS => return self.truncate(a, args[0].mark, dst.scalar, true),
        };
        let flushes = calc.format.denormals == Denormals::Flushed && op.must_flush();
        let num = if flushes { calc.flush(num) } else { num };
        let cancelled =
            if op.contracts() { None } else { self.cancelled(plan.apply, rules, from, &args, num) };
        let cancelled = cancelled.or_else(|| self.picked(op, from, &args, num));
        let result = match (op, cancelled) {
            (FloatOp::FConvert, _) if widens => self.widening(rules, [from, calc], args[0], num),
            (_, Some(_)) => self.open_result(calc, num, cancelled),
            (FloatOp::FConvert, _) => self.conversion(rules, calc, a, num),
            _ => self.arithmetic((op, rules), calc, &args, num),
        };
        Ok(self.finish(result, undefined, &args))
    }

    /// `result`, or poison if its op is `undefined` for the oracle's own values of `args`.
    #[inline]
    fn finish(&self, result: Datum, undefined: bool, args: &[Datum]) -> Datum {
        let mark = match undefined {
            false => result.mark,
            true if args.iter().all(|arg| !arg.mark.is_lost()) => {
                Mark::poison(Cause::Domain, self.origin)
            }
            true => self.unpromised(Cause::MaybePoison),
        };
        self.inherit(Datum { mark, ..result }, args)
    }
}
