//! The elementary functions, with the errors that Vulkan gives them or that they inherit.
//!
//! Values come from `libm`, so they are the same on every host. An operand that may lie outside a
//! function's domain gives a result with no bounds.

use std::f64::consts::{FRAC_PI_2, PI};

use super::calc::{Calc, Num};
use super::poly::Poly;
use super::terms::most;
use crate::code::FloatOp;
use crate::mark::Cause;

/// The absolute error of the sine or cosine of an `f32`.
pub(crate) const WAVE_ERROR: f64 = 1.0 / 2048.0;

const ONE: Num = Num { value: 1.0, low: 1.0, high: 1.0, loose: false, lost: None };

impl FloatOp {
    /// What it is, if it is an elementary function of one float.
    pub(crate) fn function(self) -> Option<fn(Calc, Num) -> Num> {
        Some(match self {
            Self::Sqrt => Calc::sqrt,
            Self::InverseSqrt => Calc::inverse_sqrt,
            Self::Exp => |calc, x| calc.exponential(x, libm::exp),
            Self::Exp2 => |calc, x| calc.exponential(x, libm::exp2),
            Self::Log => |calc, x| calc.logarithm(x, libm::log),
            Self::Log2 => |calc, x| calc.logarithm(x, libm::log2),
            Self::Sin => |calc, x| calc.wave(x, libm::sin),
            Self::Cos => |calc, x| calc.wave(x, libm::cos),
            Self::Tan => Calc::tan,
            Self::Asin => Calc::asin,
            Self::Acos => Calc::acos,
            Self::Atan => Calc::atan,
            Self::Sinh => Calc::sinh,
            Self::Cosh => Calc::cosh,
            Self::Tanh => Calc::tanh,
            Self::Asinh => Calc::asinh,
            Self::Acosh => Calc::acosh,
            Self::Atanh => Calc::atanh,
            _ => return None,
        })
    }
}

impl Calc {
    /// The figure for `f16`, or the one for wider floats.
    fn by_width(self, half: f64, single: f64) -> f64 {
        if self.format.precision < 24 { half } else { single }
    }

    pub fn inverse_sqrt(self, x: Num) -> Num {
        let exact = x.rising(|x| -1.0 / x.sqrt()).neg();
        self.ulps(exact, 2.0).provided(x.low >= self.format.coarse().tiny(), Cause::Unbounded)
    }

    pub fn sqrt(self, x: Num) -> Num {
        self.inherited(self.inner().div(ONE, self.inverse_sqrt(x)), x.value.sqrt())
    }

    /// `exp` or `exp2`.
    pub fn exponential(self, x: Num, f: fn(f64) -> f64) -> Num {
        self.ulps(x.rising(f), self.by_width(1.0, 3.0) + 2.0 * x.magnitude())
    }

    /// `log` or `log2`.
    pub fn logarithm(self, x: Num, f: fn(f64) -> f64) -> Num {
        let exact = x.rising(f).provided(x.low > 0.0, Cause::Unbounded);
        let near_one = x.high >= 0.5 && x.low <= 2.0;
        let absolute = if near_one { self.by_width(1.0 / 128.0, 1.0 / 2_097_152.0) } else { 0.0 };
        let relative = 3.0 * self.format.ulp(exact.magnitude());
        let error = if 0.5 <= x.low && x.high <= 2.0 { absolute } else { absolute.max(relative) };
        self.widen(exact, error, error)
    }

    /// `sin` or `cos`, neither of which changes faster than its operand.
    pub fn wave(self, x: Num, f: fn(f64) -> f64) -> Num {
        let reach = most(x.value - x.low, x.high - x.value);
        let error = self.by_width(1.0 / 128.0, WAVE_ERROR) + reach;
        let exact = Num { lost: x.lost, ..Num::point(f(x.value)) };
        self.widen(exact, error, error).provided(x.magnitude() <= PI, Cause::Unbounded)
    }

    pub fn tan(self, x: Num) -> Num {
        let formula = self.div(self.wave(x, libm::sin), self.wave(x, libm::cos));
        self.inherited(formula, libm::tan(x.value))
    }

    pub fn atan2(self, y: Num, x: Num) -> Num {
        let on_cut = y.holds_zero() && x.low <= 0.0;
        // The quotient that a device forms on the way has a bound only for a divisor in range.
        let in_range = x.magnitude().max(y.magnitude()) <= 1.0 / self.format.tiny();
        let angle = self.ulps(y.corners(x, libm::atan2), self.by_width(5.0, 4096.0));
        angle.provided(!on_cut && in_range, Cause::Unbounded)
    }

    pub fn atan(self, x: Num) -> Num {
        self.ulps(x.rising(libm::atan), self.by_width(5.0, 4096.0))
    }

    /// `sqrt(1 - x * x)`.
    fn other_leg(self, x: Num) -> Num {
        self.sqrt(self.close(self.number(1.0) - self.atom(x) * self.atom(x)))
    }

    pub fn asin(self, x: Num) -> Num {
        self.inherited(self.atan2(x, self.other_leg(x)), libm::asin(x.value))
    }

    pub fn acos(self, x: Num) -> Num {
        let direct = self.atan2(self.other_leg(x), x);
        let through_asin = self.inner().sub(self.constant(FRAC_PI_2), self.asin(x));
        self.inherited(direct.hull(through_asin), libm::acos(x.value))
    }

    /// A real constant, as either neighbouring float.
    pub fn constant(self, value: f64) -> Num {
        self.ulps(Num::point(value), 1.0)
    }

    /// `x` times a real constant.
    pub fn scaled(self, x: Num, factor: f64) -> Num {
        self.inherited(self.inner().mul(x, self.constant(factor)), x.value * factor)
    }

    /// `(exp(x) + sign * exp(-x)) / 2`.
    fn hyperbolic(self, x: Num, sign: f64) -> Num {
        let (up, down) = (self.exponential(x, libm::exp), self.exponential(x.neg(), libm::exp));
        let down = if sign < 0.0 { down.neg() } else { down };
        self.close((self.atom(up) + self.atom(down)) * self.number(0.5))
    }

    pub fn sinh(self, x: Num) -> Num {
        self.inherited(self.hyperbolic(x, -1.0), libm::sinh(x.value))
    }

    pub fn cosh(self, x: Num) -> Num {
        self.inherited(self.hyperbolic(x, 1.0), libm::cosh(x.value))
    }

    pub fn tanh(self, x: Num) -> Num {
        self.inherited(self.div(self.sinh(x), self.cosh(x)), libm::tanh(x.value))
    }

    /// `log(x + sqrt(x * x + addend))`.
    fn area(self, x: Num, addend: f64) -> Num {
        let root = self.sqrt(self.close(self.atom(x) * self.atom(x) + self.number(addend)));
        self.logarithm(self.inner().add(x, root), libm::log)
    }

    pub fn asinh(self, x: Num) -> Num {
        self.inherited(self.area(x, 1.0), libm::asinh(x.value))
    }

    pub fn acosh(self, x: Num) -> Num {
        self.inherited(self.area(x, -1.0), libm::acosh(x.value))
    }

    pub fn atanh(self, x: Num) -> Num {
        let inner = self.inner();
        let ratio = inner.div(inner.add(ONE, x), inner.sub(ONE, x));
        let formula = inner.mul(self.logarithm(ratio, libm::log), Num::point(0.5));
        self.inherited(formula, libm::atanh(x.value))
    }

    pub fn pow(self, x: Num, y: Num) -> Num {
        let exponent = self.inner().mul(y, self.logarithm(x, libm::log2));
        self.inherited(self.exponential(exponent, libm::exp2), libm::pow(x.value, y.value))
    }

    /// `x - y * whole(x / y)`.
    pub fn remainder(self, x: Poly, y: Poly, whole: fn(f64) -> f64) -> Poly {
        x - y * self.atom(self.inner().div(self.close(x), self.close(y)).rising(whole))
    }

    pub fn smooth_step(self, low: Num, high: Num, x: Num) -> Num {
        let inner = self.inner();
        let ratio = inner.div(inner.sub(x, low), inner.sub(high, low));
        // Distributing the division leaves two quotients that may cancel.
        let scale = (x.magnitude() + low.magnitude()) / inner.sub(high, low).abs().low;
        let error = 4.0 * self.format.coarse().ulp(scale);
        let t = self.atom(self.widen(ratio, error, error).rising(|t| t.clamp(0.0, 1.0)));
        let formula = self.close(t * t * (self.number(3.0) - self.number(2.0) * t));
        let t = ((x.value - low.value) / (high.value - low.value)).clamp(0.0, 1.0);
        let promised = formula.provided(low.high < high.low, Cause::Unbounded);
        self.inherited(promised, t * t * (3.0 - 2.0 * t))
    }
}
