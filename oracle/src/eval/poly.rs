//! Sums of products that a device may fuse, reorder and distribute.
//!
//! However such a formula is arranged, each rounding costs at most one unit in the last place of the sum
//! of its terms' magnitudes; and if that sum fits the significand in units of the terms' lowest bit, no
//! step rounds at all.

use std::ops::{Add, Mul, Sub};

use super::calc::{Calc, Num};
use super::format::power_of_two;
use crate::mark::Cause;

/// A formula, with what bounds the error of all its arrangements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Poly {
    /// Its real value, with no rounding.
    real: Num,
    /// The sum of its terms' magnitudes.
    magnitude: f64,
    /// No partial result is larger.
    largest: f64,
    /// Every term is a multiple of this power of two; zero if an operand is no point.
    quantum: f64,
    /// Every partial result is a multiple of this.
    finest: f64,
    steps: f64,
}

/// The value of the lowest set bit of a finite `value`; infinite for zero.
fn lowest_bit(value: f64) -> f64 {
    if value == 0.0 {
        return f64::INFINITY;
    }
    let exponent = (value.to_bits() >> 52 & 0x7ff).max(1) as i32 - 1075;
    power_of_two(exponent + (value.to_bits() | 1 << 52).trailing_zeros() as i32)
}

impl From<Num> for Poly {
    fn from(real: Num) -> Self {
        let magnitude = real.magnitude();
        let quantum = if real.is_point() && real.is_finite() { lowest_bit(real.low) } else { 0.0 };
        let (largest, finest) = (magnitude.max(1.0), quantum.min(1.0));
        Self { real, magnitude, largest, quantum, finest, steps: 0.0 }
    }
}

impl From<f64> for Poly {
    fn from(value: f64) -> Self {
        Num::point(value).into()
    }
}

impl Add for Poly {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            real: self.real.corners(other.real, |a, b| a + b),
            magnitude: self.magnitude + other.magnitude,
            largest: self.largest + other.largest,
            quantum: self.quantum.min(other.quantum),
            finest: self.finest.min(other.finest),
            steps: self.steps + other.steps + 1.0,
        }
    }
}

impl Sub for Poly {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self { real: other.real.neg(), ..other })
    }
}

impl Mul for Poly {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let quantum = self.quantum * other.quantum;
        Self {
            real: self.real.corners(other.real, |a, b| a * b),
            magnitude: self.magnitude * other.magnitude,
            largest: self.largest * other.largest,
            quantum: if quantum.is_nan() { 0.0 } else { quantum },
            finest: self.finest * other.finest,
            steps: self.steps + other.steps + 1.0,
        }
    }
}

impl Poly {
    /// The same formula with another value on the oracle's own device.
    pub fn valued(self, value: f64) -> Self {
        Self { real: Num { value, ..self.real }, ..self }
    }

    pub fn dot(a: &[Num], b: &[Num]) -> Self {
        let products = a.iter().zip(b).map(|(&a, &b)| Self::from(a) * b.into());
        products.reduce(Add::add).unwrap_or_else(|| 0.0.into())
    }
}

impl Calc {
    /// What any arrangement of `poly` may give.
    pub fn close(self, poly: Poly) -> Num {
        let (format, precision) = (self.format, self.format.coarse().precision);
        let real = Num { loose: true, ..poly.real };
        let real = real.provided(poly.largest * 1.01 <= format.max(), Cause::Special);
        if poly.magnitude < poly.quantum * power_of_two(precision) && poly.finest >= format.tiny() {
            return real;
        }
        let rounding = poly.magnitude * power_of_two(1 - precision);
        let flushing = poly.largest * format.tiny();
        let error = (poly.steps + 1.0) * (rounding + flushing) * 1.05;
        self.widen(real, error, error)
    }
}
