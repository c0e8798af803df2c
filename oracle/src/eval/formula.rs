//! The ops that are sums, products and quotients underneath, and so pass their terms on.

use std::f64::consts::PI;

use super::Evaluator;
use super::calc::{Calc, Num};
use super::poly::Poly;
use super::terms::{Grain, Terms};
use crate::code::{Apply, FloatOp, Rules, VectorOp};
use crate::mark::{Datum, Mark};
use crate::table::Kind;

impl FloatOp {
    /// Whether it may be rearranged with its neighbours unless it is decorated.
    pub(crate) fn contracts(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::Fma | Self::Mix)
            || matches!(self, Self::FRem | Self::FMod | Self::Fract | Self::ModfFraction)
            || matches!(self, Self::Radians | Self::Degrees)
    }

    /// Whether a device may approximate it, starting with a product of an operand and a constant.
    pub(super) fn rescales(self) -> bool {
        self.function().is_some() || matches!(self, Self::Pow | Self::Atan2 | Self::SmoothStep)
    }

    /// Whether its result is one of its operands.
    fn picks(self) -> bool {
        matches!(self, Self::FMin | Self::FMax | Self::NMin | Self::NMax)
            || matches!(self, Self::FClamp | Self::NClamp)
    }

    /// Whether a compiler that knows enough about an operand may put that in its place.
    fn may_vanish(self) -> bool {
        self.picks()
            || matches!(self, Self::FConvert | Self::QuantizeF16)
            || matches!(
                self,
                Self::Floor | Self::Ceil | Self::Trunc | Self::Round | Self::RoundEven
            )
    }

    /// Whether it rounds once, so that it has one arrangement on operands that are plain numbers.
    fn is_one_step(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::Fract | Self::ModfFraction)
    }
}

impl VectorOp {
    /// Whether it may be rearranged with its neighbours unless it is decorated.
    pub(crate) fn contracts(self) -> bool {
        matches!(self, Self::Dot | Self::Length | Self::Distance | Self::Cross | Self::Normalize)
            || matches!(self, Self::Reflect | Self::Refract | Self::FaceForward | Self::Determinant)
    }
}

impl Calc {
    /// The formula of `op`, which contracts or only changes a sign. `operand` gives each operand.
    #[inline(always)]
    pub(super) fn spell(self, op: FloatOp, operand: impl Fn(usize) -> Poly) -> Poly {
        let a = operand(0);
        let less = |whole: fn(f64) -> f64| a - self.atom(self.close(a).rising(whole));
        match op {
            FloatOp::FAdd => a + operand(1),
            FloatOp::FSub => a - operand(1),
            FloatOp::FMul => a * operand(1),
            FloatOp::FDiv => a / operand(1),
            FloatOp::Fma => a * operand(1) + operand(2),
            FloatOp::Mix => a * (self.number(1.0) - operand(2)) + operand(1) * operand(2),
            FloatOp::FRem => self.remainder(a, operand(1), f64::trunc),
            FloatOp::FMod => self.remainder(a, operand(1), f64::floor),
            FloatOp::Fract => less(f64::floor),
            FloatOp::ModfFraction => less(f64::trunc),
            FloatOp::Radians => a * self.atom(self.constant(PI / 180.0)),
            FloatOp::Degrees => a * self.atom(self.constant(180.0 / PI)),
            FloatOp::FNeg => -a,
            _ => a.abs(),
        }
    }
}

impl Evaluator<'_> {
    /// The result of `op` on `args`, which is `written` if the device does just what the code says.
    #[inline(always)]
    pub(super) fn arithmetic(
        &mut self,
        (op, rules): (FloatOp, Rules),
        calc: Calc,
        args: &[Datum; 4],
        written: Num,
    ) -> Datum {
        // A negation moves into the op before it, which then has its freedom.
        let absorbs =
            op == FloatOp::FNeg && rules.contract && self.kind(args[0].mark) == Kind::Firm;
        let kind = match op {
            FloatOp::FNeg if absorbs => Kind::Free,
            FloatOp::FNeg | FloatOp::FAbs if rules.contract => self.kind(args[0].mark),
            FloatOp::FNeg | FloatOp::FAbs => self.kind(args[0].mark).min(Kind::Firm),
            _ if op.contracts() => self.kind_of_result(rules),
            _ => Kind::Closed,
        };
        if kind == Kind::Closed {
            return self.result(calc, written);
        }
        let poly = calc.spell(op, |at| self.formula(calc, args[at]));
        let is_plain = |&arg: &Datum| {
            arg.mark == Mark::EXACT && self.formula(calc, arg).terms.is_plain(poly.grain)
        };
        let num = match op {
            _ if absorbs => calc.close(poly.valued(written.value)).hull(written),
            _ if kind == Kind::Firm || !op.contracts() => written,
            _ if op.is_one_step() && args[..2].iter().all(is_plain) => written,
            // Their error is inherited, so it lies on both sides of the true value.
            FloatOp::FRem | FloatOp::FMod => calc.inherited(calc.close(poly), written.value),
            FloatOp::Radians | FloatOp::Degrees => {
                calc.close(poly.valued(written.value)).hull(written)
            }
            _ => calc.close(poly.valued(written.value)),
        };
        // Equal formulas can give zeros of different signs, as `x + x * y` and `x * (1 + y)` do.
        let num = Num { loose: num.loose || kind == Kind::Free, ..num };
        let terms = match op {
            FloatOp::FRem | FloatOp::FMod => poly.terms.either(Terms::atom(num.low, num.high)),
            _ => poly.terms,
        };
        self.open_result(calc, num, Some((kind, usable(poly, terms))))
    }

    /// The terms that cancel in an exact `result` of `op`, which does not contract, and that later
    /// arithmetic may still meet one by one. An interval would have room for that; a single number has none.
    /// A decoration shuts out the terms of the operands, but not those in which the op itself is spelt.
    pub(super) fn cancelled(
        &self,
        Apply { op, args: leaves, .. }: &Apply<FloatOp>,
        rules: Rules,
        calc: Calc,
        args: &[Datum; 4],
        result: Num,
    ) -> Option<(Kind, Terms)> {
        let kind = self.kind_of_result(rules);
        let gives_result = |poly: &Poly| {
            poly.terms.center == result.low
                && poly.terms.is_exact(poly.grain)
                && poly.terms.cancels()
        };
        let free = args.iter().filter(|arg| self.kind(arg.mark) == Kind::Free);
        let mut operands = free.map(|&arg| self.formula(calc, arg));
        let poly = match op {
            _ if kind == Kind::Closed || result.low != result.high => None,
            FloatOp::SmoothStep => Some(calc.number(3.0) - calc.number(2.0)).filter(gives_result),
            // Mesa spells it `1 - (x < edge)`.
            FloatOp::Step => Some(calc.number(1.0) - calc.number(1.0)).filter(gives_result),
            _ if kind == Kind::Firm => None,
            FloatOp::Ldexp => {
                let power = leaves[1].scalar.signed(args[1].bits).clamp(-1000, 1000) as i32;
                let factor = calc.number(libm::scalbn(1.0, power));
                operands.map(|poly| poly * factor).find(gives_result)
            }
            _ if op.may_vanish() => operands.find(gives_result),
            _ => None,
        };
        poly.map(|poly| (kind, Terms { largest: result.magnitude(), ..poly.terms }))
    }

    /// The terms of the operand that `op` picks as its single `result`. Decorated or not, `op` may be folded
    /// away, and later arithmetic then absorbs that operand before it is rounded.
    pub(super) fn picked(
        &self,
        op: FloatOp,
        calc: Calc,
        args: &[Datum; 4],
        result: Num,
    ) -> Option<(Kind, Terms)> {
        (op.picks() && result.is_point()).then_some(())?;
        let is_result = |num: Num| num.is_point() && num.low == result.low;
        let open = args.iter().filter(|arg| self.kind(arg.mark) != Kind::Closed);
        let same = open.filter(|&&arg| is_result(self.operand(calc, arg)));
        let mut formulas = same.map(|&arg| self.formula(calc, arg));
        let poly = formulas.find(|it| !it.terms.is_exact(it.grain))?;
        Some((Kind::Firm, usable(poly, poly.terms)))
    }

    /// The kind of the result of arithmetic under `rules`.
    #[inline]
    pub(super) fn kind_of_result(&self, rules: Rules) -> Kind {
        if self.strict { Kind::of_result(rules.contract, self.absorbs) } else { Kind::Closed }
    }

    /// A conversion that gives `rounded` of a number in `source`. In real arithmetic it changes nothing,
    /// so unless it is decorated, a device may drop it together with one that undoes it.
    pub(super) fn conversion(
        &mut self,
        rules: Rules,
        calc: Calc,
        source: Num,
        rounded: Num,
    ) -> Datum {
        let both = rounded.hull(source);
        let changes = both.is_finite() && (both.low, both.high) != (rounded.low, rounded.high);
        let open =
            (rules.contract && changes).then(|| (Kind::Free, Terms::atom(both.low, both.high)));
        self.open_result(calc, rounded, open)
    }

    /// A conversion to a wider float, through which terms stay within reach of what follows.
    pub(super) fn widening(
        &mut self,
        rules: Rules,
        [from, to]: [Calc; 2],
        arg: Datum,
        mut widened: Num,
    ) -> Datum {
        let (kind, poly) = (self.kind(arg.mark), self.formula(from, arg));
        let terms = poly.terms.settled(Grain::of(from.format));
        if kind == Kind::Free && rules.contract && widened.is_finite() {
            let unrounded = to.close(Poly { terms, grain: Grain::of(to.format), ..poly });
            widened = Num { lost: widened.lost.or(unrounded.lost), ..widened.hull(unrounded) };
        }
        let terms = if kind == Kind::Free {
            terms.either(Terms::atom(widened.low, widened.high))
        } else {
            terms
        };
        self.open_result(to, widened, (kind != Kind::Closed).then(|| (kind, usable(poly, terms))))
    }
}

/// `terms`, or terms that bound nothing if those of `poly` mean nothing.
#[inline]
pub(super) fn usable(poly: Poly, terms: Terms) -> Terms {
    if poly.lost.is_none() { terms } else { Terms { radius: f64::INFINITY, ..terms } }
}
