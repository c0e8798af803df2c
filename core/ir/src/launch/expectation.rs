//! What a test says that its buffers must hold.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::{BufferId, Position};
use crate::types::Scalar;

/// The type of a number in a buffer, as the host reads it: little-endian, with a sign.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names are Rust's own")]
pub enum Element {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Element {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The bits of the element at `offset`, zero-extended, if it lies inside `bytes`.
    pub fn read(self, bytes: &[u8], offset: usize) -> Option<u64> {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(bytes.get(offset..offset.checked_add(self.size())?)?);
        Some(u64::from_le_bytes(word))
    }

    /// Appends an element with these bits.
    pub fn push(self, bytes: &mut Vec<u8>, bits: u64) {
        bytes.extend_from_slice(&bits.to_le_bytes()[..self.size()]);
    }

    /// The value of these bits, if this is a float type.
    pub fn float(self, bits: u64) -> Option<f64> {
        match self {
            Self::F16 => Some(half::f16::from_bits(bits as u16).to_f64()),
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The value of these bits, if this is an integer type.
    pub fn integer(self, bits: u64) -> Option<i128> {
        let spare = 64 - 8 * self.size();
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some(bits.into()),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Some(((bits << spare) as i64 >> spare).into())
            }
            Self::F16 | Self::F32 | Self::F64 => None,
        }
    }

    /// The value of these bits in decimal.
    pub fn show(self, bits: u64) -> String {
        match (self.integer(bits), self.float(bits)) {
            (Some(integer), _) => integer.to_string(),
            (_, Some(float)) if self != Self::F64 => format!("{:?}", float as f32),
            _ => format!("{:?}", f64::from_bits(bits)),
        }
    }
}

/// How an actual value must stand to the expected one.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
pub enum Relation {
    /// Equal, within the tolerance if there is one.
    #[strum(serialize = "==")]
    Equal,
    /// Different.
    #[strum(serialize = "!=")]
    NotEqual,
    /// Less.
    #[strum(serialize = "<")]
    Less,
    /// Less or equal.
    #[strum(serialize = "<=")]
    LessOrEqual,
    /// Greater.
    #[strum(serialize = ">")]
    Greater,
    /// Greater or equal.
    #[strum(serialize = ">=")]
    GreaterOrEqual,
}

/// How far an actual value may be from the expected one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tolerance {
    /// By this much.
    Absolute(f64),
    /// By this many hundredths of the expected value.
    Percent(f64),
}

/// A condition on the content of buffers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Check {
    /// Adjacent elements stand in a relation to given values.
    Values {
        /// The first element.
        at: Position,
        /// Their type.
        element: Element,
        /// The relation of each actual value to its expected one.
        relation: Relation,
        /// Slack for [`Relation::Equal`].
        tolerance: Option<Tolerance>,
        /// The bits of each expected value, zero-extended.
        values: Vec<u64>,
    },
    /// Two buffers hold the same bytes.
    Same {
        /// The buffer under test.
        actual: BufferId,
        /// The buffer with the right content.
        expected: BufferId,
    },
    /// The root mean square difference of two buffers' elements is small.
    Close {
        /// The buffer under test.
        actual: BufferId,
        /// The buffer with the right content.
        expected: BufferId,
        /// The greatest difference allowed.
        limit: f64,
    },
}

/// A check, and where it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expectation {
    /// The condition.
    pub check: Check,
    /// Its line in the file that it came from.
    pub line: Option<NonZeroU32>,
}

impl Expectation {
    /// An expectation that came from no file.
    pub fn new(check: Check) -> Self {
        Self { check, line: None }
    }

    /// The elements from `at` on are exactly `values`.
    pub fn equal(at: Position, element: Element, values: Vec<u64>) -> Self {
        Self::new(Check::Values { at, element, relation: Relation::Equal, tolerance: None, values })
    }
}

impl Check {
    /// The buffers that it looks at.
    pub fn buffers_mut(&mut self) -> Vec<&mut BufferId> {
        match self {
            Self::Values { at, .. } => vec![&mut at.buffer],
            Self::Same { actual, expected } | Self::Close { actual, expected, .. } => {
                vec![actual, expected]
            }
        }
    }
}

impl Element {
    /// The scalar that holds it.
    pub fn scalar(self) -> Scalar {
        match self {
            Self::U8 | Self::I8 => Scalar::I8,
            Self::U16 | Self::I16 => Scalar::I16,
            Self::U32 | Self::I32 => Scalar::I32,
            Self::U64 | Self::I64 => Scalar::I64,
            Self::F16 => Scalar::F16,
            Self::F32 => Scalar::F32,
            Self::F64 => Scalar::F64,
        }
    }

    /// The element for a `scalar`, which is `signed` or not if it is an integer. A `bool` is a word, and a
    /// `bf16` its bits.
    pub fn of(scalar: Scalar, signed: bool) -> Self {
        let [unsigned, with_sign] = match scalar {
            Scalar::I8 => [Self::U8, Self::I8],
            Scalar::I16 | Scalar::BF16 => [Self::U16, Self::I16],
            Scalar::I32 | Scalar::Bool => [Self::U32, Self::I32],
            Scalar::I64 => [Self::U64, Self::I64],
            Scalar::F16 => [Self::F16; 2],
            Scalar::F32 => [Self::F32; 2],
            Scalar::F64 => [Self::F64; 2],
        };
        if signed { with_sign } else { unsigned }
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}
