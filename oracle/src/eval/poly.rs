//! Formulas that a device may fuse, reorder and distribute, written with Rust's operators.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::calc::{Calc, Num};
use super::format::Direction;
use super::terms::{Grain, Terms};
use crate::mark::Cause;

/// A formula, with its value on the oracle's own device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Poly {
    pub value: f64,
    pub terms: Terms,
    pub grain: Grain,
    /// Why the terms mean nothing.
    pub lost: Option<Cause>,
}

impl Poly {
    #[inline]
    fn with(self, other: Self, value: f64, terms: Terms) -> Self {
        Self { value, terms, grain: self.grain, lost: self.lost.or(other.lost) }
    }

    /// The same formula with another value on the oracle's own device.
    pub fn valued(self, value: f64) -> Self {
        Self { value, ..self }
    }

    pub fn abs(self) -> Self {
        let terms = Terms { center: self.terms.center.abs(), ..self.terms };
        Self { value: self.value.abs(), terms, ..self }
    }

    /// The sum of the products of two lists that are not empty.
    pub fn dot(a: &[Self], b: &[Self]) -> Self {
        a.iter().zip(b).skip(1).fold(a[0] * b[0], |sum, (&a, &b)| sum + a * b)
    }
}

impl Neg for Poly {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { value: -self.value, terms: self.terms.neg(), ..self }
    }
}

impl Add for Poly {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.with(other, self.value + other.value, self.terms.add(other.terms, self.grain))
    }
}

impl Sub for Poly {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Mul for Poly {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        self.with(other, self.value * other.value, self.terms.mul(other.terms, self.grain))
    }
}

impl Div for Poly {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        let terms = self.terms.mul(other.terms.reciprocal(self.grain), self.grain);
        self.with(other, self.value / other.value, terms)
    }
}

impl Calc {
    /// `num` as an operand that cannot be taken apart.
    #[inline]
    pub fn atom(self, num: Num) -> Poly {
        let lost = num.provided(num.is_finite(), Cause::Special).lost;
        let (terms, grain) = (Terms::atom(num.low, num.high), Grain::of(self.format));
        Poly { value: num.value, terms, grain, lost }
    }

    #[inline]
    pub fn number(self, value: f64) -> Poly {
        self.atom(Num::point(value))
    }

    /// What any arrangement of `poly` may give.
    #[inline]
    pub fn close(self, Poly { value, terms, grain, lost }: Poly) -> Num {
        let error = terms.error(grain);
        let low = self.format.round((terms.center - error, 0.0), Direction::Down);
        let high = self.format.round((terms.center + error, 0.0), Direction::Up);
        Num { value, low, high, loose: true, lost }
            .provided(value.abs() <= self.format.own().max(), Cause::Special)
            .provided(terms.is_bounded(grain), Cause::Contraction)
    }
}
