//! What bounds every arrangement of a formula of sums, products and quotients.
//!
//! Multiplied out, a formula is a sum of terms. In any order, no partial sum is larger than all the
//! terms of one sign together, and each rounding costs at most one unit in the last place of that. If
//! it fits the significand in units of the terms' lowest bit, no step rounds at all.
//!
//! This assumes that a device adds no terms of its own, and that where it multiplies out, no term meets
//! more roundings than the sums and products around it have steps.
//!
//! Nothing here branches, so that kernels can apply it to whole rows.

use super::format::{Denormals, Format, power_of_two};

/// The larger of two numbers, in one instruction.
#[inline(always)]
pub(crate) fn most(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The smaller of two numbers, in one instruction.
#[inline(always)]
pub(crate) fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The value of the lowest set bit of a finite `value`; infinite for zero.
#[inline(always)]
fn lowest_bit(value: f64) -> f64 {
    let bits = value.abs().to_bits();
    let rest = if bits << 12 == 0 { 0.0 } else { f64::from_bits(bits & bits.wrapping_sub(1)) };
    if bits == 0 { f64::INFINITY } else { value.abs() - rest }
}

/// What one step of a formula may cost in some format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grain {
    /// The relative error of a rounding in either direction.
    unit: f64,
    /// How many units make one.
    units: f64,
    /// The absolute error of a result too small for that.
    flush: f64,
    max: f64,
    /// The largest divisor with a promised quotient, and the inverse of the smallest.
    max_divisor: f64,
}

impl Grain {
    #[inline]
    pub fn of(format: Format) -> Self {
        let coarse = format.coarse();
        let kept = format.denormals == Denormals::Kept;
        Self {
            unit: power_of_two(1 - coarse.precision),
            units: power_of_two(coarse.precision - 1),
            flush: format.tiny() * if kept { power_of_two(1 - coarse.precision) } else { 1.0 },
            max: format.max(),
            max_divisor: power_of_two(-coarse.least_exponent),
        }
    }
}

/// A formula, reduced to what bounds all its arrangements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Terms {
    /// Its real value, with each operand in the middle of its interval.
    pub center: f64,
    /// How far operands and the roundings inside its products may move that.
    pub radius: f64,
    /// The sum of its terms' magnitudes.
    pub magnitude: f64,
    /// The relative errors, summed, of the roundings that `radius` does not hold yet. A later term may
    /// be added before them and make them larger.
    pub slack: f64,
    /// No partial result is larger.
    pub largest: f64,
    /// Every term is a multiple of this power of two.
    pub quantum: f64,
    /// No product of the divisors of a single term is larger, nor its inverse.
    pub divisor: f64,
}

impl Terms {
    /// An operand that cannot be taken apart.
    #[inline(always)]
    pub fn atom(low: f64, high: f64) -> Self {
        let radius = (high - low) * 0.5;
        let (center, largest) = (low + radius, most(low.abs(), high.abs()));
        let (magnitude, quantum) = (center.abs(), lowest_bit(center));
        Self { center, radius, magnitude, slack: 0.0, largest, quantum, divisor: 1.0 }
    }

    /// Whether it is one number, with no step that could be moved and no doubt of flushing.
    #[inline(always)]
    pub fn is_plain(self, grain: Grain) -> bool {
        (self.radius + self.slack == 0.0) & (self.quantum >= grain.flush)
    }

    /// No partial sum is larger.
    #[inline(always)]
    fn peak(self) -> f64 {
        (self.magnitude + self.center.abs()) * 0.5 + self.radius
    }

    /// Whether every arrangement gives `center`.
    #[inline(always)]
    pub fn is_exact(self, grain: Grain) -> bool {
        (self.radius == 0.0)
            & (self.peak() < self.quantum * 2.0 * grain.units)
            & (self.quantum >= grain.flush * most(self.largest, 1.0))
    }

    /// The error if every step rounds, and every operand and sum is flushed.
    #[inline(always)]
    fn doubt(self, grain: Grain) -> f64 {
        let flushes = self.slack * grain.units * 2.0 + 1.0;
        self.radius + self.slack * (1.0 + self.slack) * self.peak() + flushes * grain.flush
    }

    /// How far from `center` any arrangement may be.
    #[inline(always)]
    pub fn error(self, grain: Grain) -> f64 {
        if self.is_exact(grain) { 0.0 } else { self.doubt(grain) }
    }

    /// Whether no arrangement overflows, divides out of range or rounds too often to be bounded.
    #[inline(always)]
    pub fn is_bounded(self, grain: Grain) -> bool {
        let error = self.error(grain);
        (self.largest * (1.0 + 16.0 * grain.unit) + error <= grain.max)
            & (self.center.abs() + error <= grain.max)
            & (self.divisor <= grain.max_divisor)
            & (self.slack <= 1.0)
    }

    #[inline(always)]
    pub fn neg(self) -> Self {
        Self { center: -self.center, ..self }
    }

    #[inline(always)]
    pub fn add(self, other: Self, grain: Grain) -> Self {
        Self {
            center: self.center + other.center,
            radius: self.radius + other.radius,
            magnitude: self.magnitude + other.magnitude,
            slack: self.slack + other.slack + grain.unit,
            largest: self.largest + other.largest,
            quantum: least(self.quantum, other.quantum),
            divisor: 1.0,
        }
    }

    #[inline(always)]
    pub fn mul(self, other: Self, grain: Grain) -> Self {
        let spread = |a: f64, b: f64| a * (other.magnitude + b) + b * self.magnitude;
        let unrounded = Self {
            center: self.center * other.center,
            radius: spread(self.radius, other.radius),
            magnitude: self.magnitude * other.magnitude,
            slack: self.slack + other.slack + grain.unit,
            largest: most(self.largest * other.largest, most(self.largest, other.largest)),
            // That of zero is infinite, and that of a quotient zero.
            quantum: most(self.quantum * other.quantum, 0.0),
            divisor: self.divisor * other.divisor,
        };
        // The error of one factor meets each term of the other, and those need not cancel.
        let inherited = spread(self.doubt(grain), other.doubt(grain));
        // A partial product that is flushed takes the remaining factors with it.
        let flushed = (unrounded.slack * grain.units + unrounded.largest) * grain.flush;
        let radius = inherited + (unrounded.magnitude + inherited) * grain.unit + flushed;
        let exact = unrounded.is_exact(grain);
        Self {
            radius: if exact { 0.0 } else { radius },
            slack: if exact { unrounded.slack } else { 0.0 },
            ..unrounded
        }
    }

    /// One over it, with room for the 2.5 units of a division.
    #[inline(always)]
    pub fn reciprocal(self, grain: Grain) -> Self {
        let (size, error) = (self.center.abs(), self.error(grain));
        let (center, widest) = (1.0 / self.center, 1.0 / most(size - error, 0.0));
        let divisor = most(size + error, widest);
        Self {
            center,
            radius: widest - center.abs() + widest * 3.0 * grain.unit,
            magnitude: center.abs(),
            slack: 0.0,
            // A device may divide by one factor at a time, and none is smaller than this allows.
            largest: most(self.largest, 1.0) * widest,
            quantum: 0.0,
            divisor: if self.is_bounded(grain) { divisor } else { f64::INFINITY },
        }
    }

    /// Whether some of its terms cancel.
    #[inline(always)]
    pub fn cancels(self) -> bool {
        self.magnitude > self.center.abs()
    }

    /// The formula as the operand of a function, which may begin by multiplying each term by a constant.
    /// The function's own bound covers that rounding only for what does not cancel.
    #[inline(always)]
    pub fn rescaled(self, grain: Grain) -> Self {
        Self { radius: self.radius + (self.magnitude - self.center.abs()) * grain.unit, ..self }
    }

    /// The formula as finer arithmetic sees it, which does not add its own terms at this `grain`.
    pub fn settled(self, grain: Grain) -> Self {
        let radius = if self.is_bounded(grain) { self.error(grain) } else { f64::INFINITY };
        Self { radius, slack: if radius == 0.0 { f64::MIN_POSITIVE } else { 0.0 }, ..self }
    }

    /// The formula with each of its terms cut to a coarser `grain`.
    pub fn truncated(self, grain: Grain) -> Self {
        let cut = (self.magnitude + self.radius) * grain.unit + grain.flush;
        Self { radius: self.radius + if self.is_exact(grain) { 0.0 } else { cut }, ..self }
    }

    /// What covers both of two formulas.
    pub fn either(self, other: Self) -> Self {
        let low = least(self.center - self.radius, other.center - other.radius);
        let hull = Self::atom(low, most(self.center + self.radius, other.center + other.radius));
        Self {
            magnitude: most(hull.magnitude, most(self.magnitude, other.magnitude)),
            slack: most(self.slack, other.slack),
            largest: most(self.largest, other.largest),
            quantum: least(self.quantum, other.quantum),
            divisor: most(self.divisor, other.divisor),
            ..hull
        }
    }
}
