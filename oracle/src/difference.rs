//! A place where a target's output breaks a promise.

use std::fmt;

use serde::Serialize;
use warpcheck_ir::launch::{BufferId, Element};

/// What is promised of one element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Expected {
    /// These bits, zero-extended.
    Exactly(u64),
    /// A float between these two, both included. A zero may have either sign.
    Between(f64, f64),
    /// Any NaN.
    NaN,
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
    /// The promised value or interval, as text.
    pub fn show_expected(&self) -> String {
        let show = |value: f64| match self.element {
            Element::F64 => format!("{value:?}"),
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
