//! A place where a target's output breaks a promise.

use std::fmt;

use serde::Serialize;
use warpcheck_ir::Scalar;
use warpcheck_ir::launch::{BufferId, Element};

use crate::mark::Bounds;

/// What is promised of one element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Expected {
    /// These bits, zero-extended.
    Exactly(u64),
    /// A number between these two, both included. A zero may have either sign.
    Between(f64, f64),
    /// Any NaN.
    NaN,
}

impl From<Bounds> for Expected {
    fn from(Bounds { low, high, .. }: Bounds) -> Self {
        if low.is_nan() { Self::NaN } else { Self::Between(low, high) }
    }
}

/// An element that is not what it must be.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its buffer.
    pub buffer: BufferId,
    /// That buffer's name.
    pub name: String,
    /// Bytes from the buffer's start.
    pub offset: u32,
    /// Its type.
    pub element: Element,
    /// What is promised.
    pub expected: Expected,
    /// The bits that were found; `None` if they are poison, or past the end of the output.
    pub actual: Option<u64>,
}

impl Difference {
    /// The float type of its size.
    fn scalar(&self) -> Scalar {
        match self.element.size() {
            2 => Scalar::F16,
            8 => Scalar::F64,
            _ => Scalar::F32,
        }
    }

    /// The same as an element.
    pub(crate) fn float_element(&self) -> Element {
        crate::execution::float_element(self.scalar()).unwrap_or(self.element)
    }

    /// Whether it expects one of several integers.
    pub(crate) fn is_rounded_channel(&self) -> bool {
        matches!(self.expected, Expected::Between(..)) && self.element.scalar().is_int()
    }

    /// Bits that `allowed` admits and that are not expected, if there are any.
    pub(crate) fn outside(&self, allowed: Expected) -> Option<u64> {
        let scalar = self.scalar();
        let ends = match allowed {
            Expected::Exactly(bits) => [bits; 2],
            Expected::Between(low, high) if low == high && low == 0.0 => {
                [-0.0, 0.0].map(|zero| scalar.encode(zero))
            }
            Expected::Between(low, high) => [low, high].map(|end| scalar.encode(end)),
            Expected::NaN => [scalar.encode(f64::NAN); 2],
        };
        ends.into_iter().find(|&bits| match self.expected {
            Expected::Exactly(own) => bits != own,
            Expected::Between(low, high) => !(low..=high).contains(&scalar.decode(bits)),
            Expected::NaN => !scalar.decode(bits).is_nan(),
        })
    }

    /// The promised value or interval, as text.
    pub fn show_expected(&self) -> String {
        let show = |value: f64| match self.element {
            Element::F64 => format!("{value:?}"),
            _ if self.is_rounded_channel() => value.to_string(),
            _ => format!("{:?}", value as f32),
        };
        match self.expected {
            Expected::Exactly(bits) => self.element.show(bits),
            Expected::Between(low, high) if low == high => show(high),
            Expected::Between(low, high) => format!("{} to {}", show(low), show(high)),
            Expected::NaN => "NaN".into(),
        }
    }

    /// The value that was found, as text.
    pub fn show_actual(&self) -> String {
        self.actual.map_or_else(|| "no defined value".into(), |bits| self.element.show(bits))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (expected, actual) = (self.show_expected(), self.show_actual());
        write!(f, "`{}` at byte {}: expected {expected}, got {actual}", self.name, self.offset)
    }
}
