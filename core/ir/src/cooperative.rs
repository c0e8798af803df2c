//! Cooperative matrices: values that the lanes of a subgroup hold together.
//!
//! All lanes of the subgroup must run each op on one together, with the same place, stride and scalar.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::launch::Element;
use crate::op::Prim;
use crate::types::Scalar;

/// What a matrix is in `a * b + sum`. The discriminant is SPIR-V's number.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::FromRepr,
    strum::VariantArray,
)]
#[expect(missing_docs, reason = "each variant's text says what it is")]
pub enum Role {
    #[strum(serialize = "matrix_a")]
    A,
    #[strum(serialize = "matrix_b")]
    B,
    #[strum(serialize = "matrix_sum")]
    Sum,
}

/// The type of a cooperative matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cooperative {
    /// An integer or a float.
    pub scalar: Scalar,
    /// Its rows.
    pub rows: u8,
    /// Its columns.
    pub columns: u8,
    /// Where it stands in a product.
    pub role: Role,
}

impl Cooperative {
    /// The fewest lanes that hold a matrix.
    pub const LEAST_LANES: u32 = 8;

    /// Rows times columns.
    pub fn elements(self) -> u32 {
        u32::from(self.rows) * u32::from(self.columns)
    }

    /// The most elements that one lane holds.
    pub fn share(self) -> u32 {
        self.elements().div_ceil(Self::LEAST_LANES)
    }
}

impl fmt::Display for Cooperative {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}, {}, {}>", self.role, self.scalar, self.rows, self.columns)
    }
}

/// Which elements of a matrix are adjacent in memory. The discriminant is SPIR-V's number.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::FromRepr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Major {
    /// Those of a row.
    Rows,
    /// Those of a column.
    Columns,
}

/// How a product of integer matrices reads its numbers. One of floats has the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Accumulation {
    /// They are signed.
    pub signed: bool,
    /// Adding the sum saturates. The result is poison if the product itself overflows.
    pub saturates: bool,
}

/// An op that gives a cooperative matrix. Each variant gives its operands as `[..]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {
    /// `[scalar]`: that in every element.
    Fill,
    /// `[matrices..]`: one of [`MatrixOp::MAPPED`], element by element.
    Map(Prim),
    /// `[matrix, scalar]`: each element times that.
    Scale,
    /// `[a, b, sum]`: `a * b + sum`.
    MulAdd(Accumulation),
}

impl MatrixOp {
    /// The ops of the table that SPIR-V has for cooperative matrices.
    pub const MAPPED: [Prim; 18] = {
        use Prim as P;
        [
            P::Add,
            P::Sub,
            P::Mul,
            P::UDiv,
            P::SDiv,
            P::Neg,
            P::FAdd,
            P::FSub,
            P::FMul,
            P::FDiv,
            P::FNeg,
            P::UConvert,
            P::SConvert,
            P::FConvert,
            P::UToF,
            P::SToF,
            P::FToU,
            P::FToS,
        ]
    };

    /// Its name in the text form.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fill => "matrix_fill",
            Self::Map(_) => "matrix_map",
            Self::Scale => "matrix_scale",
            Self::MulAdd(_) => "matrix_mul_add",
        }
    }
}

/// A product that a device has: `rows` by `inner`, times `inner` by `columns`, plus a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Product {
    /// Vulkan's M.
    pub rows: u32,
    /// Vulkan's N.
    pub columns: u32,
    /// Vulkan's K.
    pub inner: u32,
    /// The elements of `a`, `b`, the sum and the result.
    pub elements: [Element; 4],
    /// Adding the sum saturates.
    pub saturates: bool,
}

impl Product {
    /// Its matrix in `role`; `None` if no type of the IR is that large.
    pub fn matrix(self, role: Role) -> Option<Cooperative> {
        let [rows, columns] = match role {
            Role::A => [self.rows, self.inner],
            Role::B => [self.inner, self.columns],
            Role::Sum => [self.rows, self.columns],
        };
        let scalar = self.elements[role as usize].scalar();
        Some(Cooperative {
            scalar,
            rows: rows.try_into().ok()?,
            columns: columns.try_into().ok()?,
            role,
        })
    }
}
