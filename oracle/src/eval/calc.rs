//! Interval arithmetic under Vulkan's accuracy rules: each result encloses every value that a
//! conforming device may give for any values of the operands.

use super::format::{Denormals, Direction, Format};
use crate::mark::Cause;

/// A float on the oracle's device, and what it may be on others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Num {
    pub value: f64,
    /// NaN, like `high`, if the float is certainly NaN.
    pub low: f64,
    pub high: f64,
    /// A zero may have either sign.
    pub loose: bool,
    /// Why the bounds mean nothing.
    pub lost: Option<Cause>,
}

impl Num {
    pub fn point(value: f64) -> Self {
        Self { value, low: value, high: value, loose: false, lost: None }
    }

    pub fn lose(self, cause: Cause) -> Self {
        Self { lost: self.lost.or(Some(cause)), ..self }
    }

    /// Itself if `promised`, else with no bounds.
    pub fn provided(self, promised: bool, cause: Cause) -> Self {
        if promised { self } else { self.lose(cause) }
    }

    pub fn is_point(self) -> bool {
        self.low == self.high || self.low.is_nan()
    }

    pub fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn holds_zero(self) -> bool {
        self.low <= 0.0 && 0.0 <= self.high
    }

    /// With room for the values of `other` too.
    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), ..self }
    }

    pub fn neg(self) -> Self {
        Self { value: -self.value, low: -self.high, high: -self.low, ..self }
    }

    pub fn abs(self) -> Self {
        let low = if self.holds_zero() { 0.0 } else { self.low.abs().min(self.high.abs()) };
        Self { value: self.value.abs(), low, high: self.magnitude(), ..self }
    }

    /// The image under a function that never falls.
    pub fn rising(self, f: impl Fn(f64) -> f64) -> Self {
        Self { value: f(self.value), low: f(self.low), high: f(self.high), ..self }
    }

    /// The image under a function that takes its extremes at the corners.
    pub fn corners(self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        let all = self.pairs(other).map(|(a, b)| f(a, b));
        Self {
            value: f(self.value, other.value),
            low: all.into_iter().fold(all[0], f64::min),
            high: all.into_iter().fold(all[0], f64::max),
            loose: self.loose || other.loose,
            lost: self.lost.or(other.lost),
        }
    }

    fn pairs(self, other: Self) -> [(f64, f64); 4] {
        [
            (self.low, other.low),
            (self.high, other.high),
            (self.low, other.high),
            (self.high, other.low),
        ]
    }

    /// Which of less, equal, greater and unordered it may be to `other`, as bits in that order.
    pub fn orderings(self, other: Self) -> u8 {
        if self.low.is_nan() || other.low.is_nan() {
            return 8;
        }
        let overlap = self.low <= other.high && other.low <= self.high;
        u8::from(self.low < other.high)
            | u8::from(overlap) << 1
            | u8::from(self.high > other.low) << 2
    }
}

/// The rounded sum, and a number with the sign of what rounding left out.
fn exact_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    (sum, if sum.is_finite() { small - (sum - large) } else { -sum })
}

/// The rules of one op.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calc {
    pub format: Format,
}

impl Calc {
    /// The rules for the steps of a formula whose error a function inherits.
    pub fn inner(self) -> Self {
        Self { format: self.format.bare() }
    }

    /// Widens `num` by what a device may do to any operand or result.
    #[inline]
    pub fn admit(self, mut num: Num) -> Num {
        if !self.format.preserves {
            num.loose = true;
            num = num.provided(num.is_finite(), Cause::Special);
        }
        if self.format.denormals != Denormals::Kept {
            let tiny = self.format.tiny();
            if 0.0 < num.low && num.low < tiny {
                (num.low, num.loose) = (0.0, true);
            }
            if -tiny < num.high && num.high < 0.0 {
                (num.high, num.loose) = (0.0, true);
            }
        }
        num
    }

    /// `num` as the result of an op that must flush denormals.
    pub fn flush(self, num: Num) -> Num {
        let flush = |value: f64| if value.abs() < self.format.tiny() { 0.0 } else { value };
        let (low, high) = (flush(num.low), flush(num.high));
        Num { low, high, loose: num.loose || (low, high) != (num.low, num.high), ..num }
    }

    /// A correctly rounded function of two operands, whose extremes are at the corners. It gives
    /// what [`Format::round`] takes, and its bounds are floats of `format`.
    fn rounded(self, format: Format, [a, b]: [Num; 2], f: impl Fn(f64, f64) -> (f64, f64)) -> Num {
        let (down, up) = format.rounding.map_or((Direction::Down, Direction::Up), |way| (way, way));
        let mut num = Num::point(f(a.value, b.value).0);
        (num.loose, num.lost) = (a.loose || b.loose, a.lost.or(b.lost));
        if a.value.is_finite() && b.value.is_finite() {
            num.value = self.format.own().round(f(a.value, b.value), format.direction());
        }
        let points = a.is_point() && b.is_point();
        if !(a.is_finite() && b.is_finite()) {
            return self.admit(num.provided(points, Cause::Special));
        }
        if points && format.rounding.is_some() && num.value.abs() > format.tiny() {
            return self.admit(Num { low: num.value, high: num.value, ..num });
        }
        (num.low, num.high) = (f64::INFINITY, f64::NEG_INFINITY);
        for &(a, b) in &a.pairs(b)[..if points { 1 } else { 4 }] {
            let real = f(a, b);
            num.low = num.low.min(format.round(real, down));
            num.high = num.high.max(format.round(real, up));
            // A result may be flushed before it is rounded up to a normal number.
            if format.denormals != Denormals::Kept && real.0 != 0.0 && real.0.abs() < format.tiny()
            {
                (num.low, num.high, num.loose) = (num.low.min(0.0), num.high.max(0.0), true);
            }
        }
        self.admit(num)
    }

    pub fn add(self, a: Num, b: Num) -> Num {
        let mut sum = self.rounded(self.format.promised(), [a, b], exact_sum);
        // Rounding down, which is allowed without a mode, makes `x - x` negative.
        sum.loose |= self.format.rounding.is_none();
        sum
    }

    pub fn sub(self, a: Num, b: Num) -> Num {
        self.add(a, b.neg())
    }

    pub fn mul(self, a: Num, b: Num) -> Num {
        let wide = self.format.precision > 26;
        let product = self.rounded(self.format.promised(), [a, b], |a, b| match a * b {
            product if !wide => (product, 0.0),
            product if product.is_finite() => (product, libm::fma(a, b, -product)),
            product => (product, -product),
        });
        // Down there, the error of an `f64` product is no `f64`.
        let underflows = wide && product.abs().low < 1e-290 && !a.holds_zero() && !b.holds_zero();
        product.provided(!underflows, Cause::Inexact)
    }

    /// `num` rounded into this format; `error` is the sign of what a point leaves out.
    pub fn convert(self, num: Num, error: f64) -> Num {
        self.rounded(self.format, [num, Num::point(0.0)], |a, _| (a, error))
    }

    /// `num` with an error of up to `below` and `above`, enclosed by floats of this format.
    pub fn widen(self, num: Num, below: f64, above: f64) -> Num {
        let low = self.format.round((num.low - below, -below), Direction::Down);
        let high = self.format.round((num.high + above, above), Direction::Up);
        let num = Num { low, high, loose: true, ..num };
        let finite = num.is_finite() && num.magnitude() <= self.format.max();
        self.inner().admit(num.provided(finite, Cause::Special))
    }

    /// `num` with an error of up to `count` units in the last place.
    pub fn ulps(self, num: Num, count: f64) -> Num {
        let coarse = self.format.coarse();
        let error = count * coarse.ulp(num.magnitude());
        self.widen(num, error, error).provided(num.magnitude() <= coarse.max(), Cause::Unbounded)
    }

    /// The result of a function that is as bad as `formula`, on both sides of its true `value`.
    pub fn inherited(self, formula: Num, value: f64) -> Num {
        let error = (value - formula.low).abs().max((formula.high - value).abs());
        self.widen(Num { lost: formula.lost, ..Num::point(value) }, error, error)
    }

    pub fn div(self, a: Num, b: Num) -> Num {
        let quotient = a.corners(b, |a, b| a / b);
        let (tiny, divisor) = (self.format.coarse().tiny(), b.abs());
        let in_range = tiny <= divisor.low && divisor.high <= 1.0 / tiny;
        if self.format.preserves && a.is_point() && b.is_point() {
            let by_signed_zero = b.value == 0.0 && !b.loose;
            if by_signed_zero || b.value.is_nan() || in_range && !a.is_finite() {
                return quotient;
            }
        }
        self.ulps(quotient, 2.5).provided(in_range, Cause::Unbounded)
    }
}
