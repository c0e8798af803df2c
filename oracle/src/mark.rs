//! What is known of a value besides its bits.
//!
//! Every component of every lane, and every byte of memory, carries a [`Mark`]. Marks are ordered from
//! exact to poison, so the mark of a result is at least the greatest mark of its operands.

use strum::VariantArray;
use warpcheck_ir::Scalar;
use warpcheck_ir::launch::Element;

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
    /// The word has one of a few values, which its origin indexes. This and the next two causes say
    /// something of the bits, so every other one outranks them.
    #[strum(to_string = "a float that is not exact")]
    Choice,
    /// The word is the number of some lane.
    #[strum(to_string = "how invocations are grouped into subgroups")]
    LaneNumber,
    /// It is a device address or half of one, moved by a known distance.
    #[strum(to_string = "a device address")]
    Address,
    /// As poison, `OpUndef` itself: any value, which taints nothing. Else, something made from that.
    #[strum(to_string = "an undefined constant")]
    Undef,
    /// The IR's `undef`, which is poison.
    #[strum(to_string = "an undefined constant")]
    PoisonConstant,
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
    #[strum(to_string = "the bits of a device address")]
    AddressBits,
    #[strum(to_string = "a texel that the image's format or sampler leaves open")]
    Texel,
    #[strum(to_string = "an integer dot product that overflows before it saturates")]
    DotOverflow,
    #[strum(to_string = "how a cooperative matrix is spread over lanes")]
    MatrixShare,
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
    #[strum(to_string = "float arithmetic that has no bound in some arrangement")]
    Contraction,
    #[strum(to_string = "a float function with no promised accuracy here")]
    Unbounded,
    #[strum(to_string = "a number beyond the range of relaxed precision")]
    Relaxed,
    #[strum(to_string = "a value that is poison if an inexact float turns out otherwise")]
    MaybePoison,
    #[strum(to_string = "an infinity or NaN that need not be preserved")]
    Special,
}

/// The floats that a device may give, or the integers to which it may round a channel of a texel. Where it holds zero, that may have either sign; if its ends are
/// NaN, it stands for any NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub scalar: Scalar,
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    /// Whether the number with these bits is one of them.
    pub fn admits(self, bits: u64) -> bool {
        if self.scalar.is_int() {
            return (bits.wrapping_sub(self.low as i64 as u64) & self.scalar.mask()) as f64
                <= self.high - self.low;
        }
        let value = self.scalar.decode(bits);
        if self.low.is_nan() { value.is_nan() } else { self.low <= value && value <= self.high }
    }

    /// The type of buffer element in which they are a range, if there is one.
    pub fn element(self) -> Option<Element> {
        let signed = self.low < 0.0;
        let fits = match self.scalar {
            Scalar::BF16 | Scalar::Bool => false,
            scalar => scalar.is_float() || self.high <= (scalar.mask() >> u32::from(signed)) as f64,
        };
        fits.then(|| Element::of(self.scalar, signed))
    }
}

/// A packed [`Status`]. An exact float may have an entry in the run's table too, for its formula.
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
    pub const ADDRESS: Self = Self(Self::UNPROMISED | (Cause::Address as u32) << 24);
    const BOUNDED: u32 = 1 << 30;
    const UNPROMISED: u32 = 2 << 30;
    const POISON: u32 = 3 << 30;

    #[inline(always)]
    pub fn bounded(index: usize) -> Self {
        Self::indexed(index, false)
    }

    /// A float with an entry in the table, whose bits are `exact` or not.
    #[inline(always)]
    pub fn indexed(index: usize, exact: bool) -> Self {
        Self(index as u32 + 1 + if exact { 0 } else { Self::BOUNDED })
    }

    /// Its entry in the table.
    #[inline(always)]
    pub fn index(self) -> Option<usize> {
        (self != Self::EXACT && !self.is_lost()).then(|| (self.0 % Self::BOUNDED - 1) as usize)
    }

    /// Whether its entry is the one at `index`.
    #[inline(always)]
    pub fn names(self, index: usize) -> bool {
        self.0 & !Self::BOUNDED == index as u32 + 1
    }

    pub fn unpromised(cause: Cause, origin: Origin) -> Self {
        Self(Self::UNPROMISED | (cause as u32) << 24 | origin.0)
    }

    pub fn poison(cause: Cause, origin: Origin) -> Self {
        Self(Self::POISON | (cause as u32) << 24 | origin.0)
    }

    /// Whether every device gives these bits.
    #[inline]
    pub fn is_exact(self) -> bool {
        self.0 < Self::BOUNDED
    }

    #[inline]
    pub fn is_poison(self) -> bool {
        self.0 >= Self::POISON
    }

    /// Whether nothing at all is promised of the value.
    #[inline]
    pub fn is_lost(self) -> bool {
        self.0 >= Self::UNPROMISED
    }

    /// Whether it is some ordinary value, which only the accuracy of floats leaves open.
    pub fn is_undecided(self) -> bool {
        use Cause::{Choice, Contraction, Inexact, Unbounded};
        matches!(self.status(), Status::Unpromised(Choice | Inexact | Contraction | Unbounded, _))
    }

    /// The mark without what it says of one register's word, for a value made from that at `origin`.
    #[inline]
    pub fn blurred(self, origin: Origin) -> Self {
        if self.is_from(Cause::Choice) {
            Self::unpromised(Cause::Inexact, origin)
        } else if self.is_from(Cause::LaneNumber) {
            Self::unpromised(Cause::LaneMapping, Origin(0))
        } else if self == Self::ADDRESS {
            Self::unpromised(Cause::AddressBits, origin)
        } else {
            self
        }
    }

    /// Whether it is not promised because of `cause`, and no poison.
    #[inline]
    pub fn is_from(self, cause: Cause) -> bool {
        self.0 >> 24 == Self::unpromised(cause, Origin(0)).0 >> 24
    }

    /// Whether it is `OpUndef`, moved about or mapped one to one.
    #[inline]
    pub fn is_undef(self) -> bool {
        self.0 >> 24 == Self::poison(Cause::Undef, Origin(0)).0 >> 24
    }

    /// The mark of something computed at `origin` from a value of which nothing is promised.
    #[inline]
    pub fn derived(self, origin: Origin) -> Self {
        if self.is_undef() { Self::unpromised(Cause::Undef, origin) } else { self.blurred(origin) }
    }

    /// The mark of something computed at `origin` from the value's bits, of which bounds say nothing.
    #[inline]
    pub fn as_bits(self, origin: Origin) -> Self {
        if self.is_exact() {
            Self::EXACT
        } else if self.is_lost() {
            self.derived(origin)
        } else {
            Self::unpromised(Cause::Inexact, origin)
        }
    }

    #[inline]
    pub fn status(self) -> Status {
        if !self.is_lost() {
            let index = self.0.checked_sub(Self::BOUNDED + 1);
            return index.map_or(Status::Exact, |at| Status::Bounded(at as usize));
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
