//! What is known of a value besides its bits.
//!
//! Every component of every lane, and every byte of memory, carries a [`Mark`]. Marks are ordered from
//! exact to poison, so the mark of a result is at least the greatest mark of its operands.

use strum::VariantArray;
use warpcheck_ir::Scalar;

/// An index into the run's table of [`Source`](crate::code::Source)s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin(pub u32);

impl Origin {
    /// How many origins a mark can tell apart.
    pub const LIMIT: usize = 1 << 24;
}

/// Why a value is poison, or is not promised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub(crate) enum Cause {
    #[strum(to_string = "an undefined constant")]
    Undef,
    #[strum(to_string = "a read of uninitialised memory")]
    Uninitialised,
    #[strum(to_string = "a shift by the width or more")]
    Shift,
    #[strum(to_string = "a bit field that reaches past the width")]
    BitField,
    #[strum(to_string = "a signed remainder with a negative operand")]
    NegativeRemainder,
    #[strum(to_string = "a clamp whose bounds are the wrong way round")]
    Clamp,
    #[strum(to_string = "an operand outside the function's domain")]
    Domain,
    #[strum(to_string = "a lane that is inactive or absent")]
    InactiveLane,
    #[strum(to_string = "a pointer outside its object")]
    StrayPointer,
    #[strum(to_string = "an access outside its buffer")]
    Robustness,
    #[strum(to_string = "padding inside a value that was stored whole")]
    Padding,
    #[strum(to_string = "the order in which atomics arrive")]
    AtomicOrder,
    #[strum(to_string = "how invocations are grouped into subgroups")]
    LaneMapping,
    #[strum(to_string = "lanes that need not be together")]
    Reconvergence,
    #[strum(to_string = "a float that is not exact")]
    Inexact,
    #[strum(to_string = "an infinity or NaN that need not be preserved")]
    Special,
    #[strum(to_string = "float arithmetic that may be rearranged")]
    Contraction,
    #[strum(to_string = "a float function with no promised accuracy here")]
    Unbounded,
}

/// The floats that a device may give. Where it holds zero, that may have either sign; if its ends are
/// NaN, it stands for any NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub scalar: Scalar,
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    /// Whether the float with these bits is one of them.
    pub fn admits(self, bits: u64) -> bool {
        let value = self.scalar.decode(bits);
        if self.low.is_nan() { value.is_nan() } else { self.low <= value && value <= self.high }
    }
}

/// A packed [`Status`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark(u32);

/// What a [`Mark`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// Every device gives these bits.
    Exact,
    /// A float within the [`Bounds`] at this index of the run's table.
    Bounded(usize),
    /// Devices may disagree.
    Unpromised(Cause, Origin),
    /// It is poison.
    Poison(Cause, Origin),
}

impl Mark {
    pub const EXACT: Self = Self(0);
    const UNPROMISED: u32 = 2 << 30;
    const POISON: u32 = 3 << 30;

    pub fn bounded(index: usize) -> Self {
        Self(index as u32 + 1)
    }

    pub fn unpromised(cause: Cause, origin: Origin) -> Self {
        Self(Self::UNPROMISED | (cause as u32) << 24 | origin.0)
    }

    pub fn poison(cause: Cause, origin: Origin) -> Self {
        Self(Self::POISON | (cause as u32) << 24 | origin.0)
    }

    #[inline]
    pub fn is_exact(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn is_poison(self) -> bool {
        self.0 >= Self::POISON
    }

    #[inline]
    pub fn is_bounded(self) -> bool {
        !self.is_exact() && !self.is_lost()
    }

    /// Whether nothing at all is promised of the value.
    #[inline]
    pub fn is_lost(self) -> bool {
        self.0 >= Self::UNPROMISED
    }

    /// The mark of something computed at `origin` from the value's bits, of which bounds say nothing.
    #[inline]
    pub fn as_bits(self, origin: Origin) -> Self {
        if self.is_exact() || self.is_lost() {
            self
        } else {
            Self::unpromised(Cause::Inexact, origin)
        }
    }

    #[inline]
    pub fn status(self) -> Status {
        if !self.is_lost() {
            return self.0.checked_sub(1).map_or(Status::Exact, |at| Status::Bounded(at as usize));
        }
        let cause = Cause::VARIANTS[(self.0 >> 24 & 63) as usize];
        let origin = Origin(self.0 & (Origin::LIMIT as u32 - 1));
        if self.is_poison() {
            Status::Poison(cause, origin)
        } else {
            Status::Unpromised(cause, origin)
        }
    }
}

/// One component of one lane: its zero-extended bits on the oracle's own device, and its mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Datum {
    pub bits: u64,
    pub mark: Mark,
}

impl Datum {
    pub fn exact(bits: u64) -> Self {
        Self { bits, mark: Mark::EXACT }
    }
}
