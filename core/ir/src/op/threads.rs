//! The vocabulary of ops by which invocations know and reach one another.

use crate::types::{Scalar, Type};

/// A value that the launch gives to each invocation.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Builtin {
    /// Position in the dispatch.
    GlobalId,
    /// Position in the workgroup.
    LocalId,
    /// [`Builtin::LocalId`] as one number.
    LocalIndex,
    /// The workgroup's position in the dispatch.
    WorkgroupId,
    /// Workgroups in the dispatch.
    WorkgroupCount,
    /// Invocations in a workgroup.
    WorkgroupSize,
    /// Lanes in a subgroup.
    SubgroupSize,
    /// Position in the subgroup.
    LaneId,
    /// The subgroup's position in the workgroup.
    SubgroupId,
    /// Subgroups in a workgroup.
    SubgroupCount,
    /// This lane's bit.
    LaneMaskEq,
    /// The bits of this lane and those above it.
    LaneMaskGe,
    /// The bits of the lanes above this one.
    LaneMaskGt,
    /// The bits of this lane and those below it.
    LaneMaskLe,
    /// The bits of the lanes below this one.
    LaneMaskLt,
}

impl Builtin {
    /// Its type.
    pub fn ty(self) -> Type {
        match self {
            Self::GlobalId
            | Self::LocalId
            | Self::WorkgroupId
            | Self::WorkgroupCount
            | Self::WorkgroupSize => Type::vector(Scalar::I32, 3),
            Self::LocalIndex
            | Self::SubgroupSize
            | Self::LaneId
            | Self::SubgroupId
            | Self::SubgroupCount => Type::I32,
            Self::LaneMaskEq
            | Self::LaneMaskGe
            | Self::LaneMaskGt
            | Self::LaneMaskLe
            | Self::LaneMaskLt => Type::BALLOT,
        }
    }
}

/// How the values of a subgroup's lanes are combined.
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
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "each is the op of the same name in the op table")]
pub enum Combine {
    Add,
    Mul,
    UMin,
    UMax,
    SMin,
    SMax,
    And,
    Or,
    Xor,
    FAdd,
    FMul,
    FMin,
    FMax,
    LAnd,
    LOr,
    LNe,
}

impl Combine {
    /// The types that it takes.
    pub fn class(self) -> super::Class {
        match self {
            Self::FAdd | Self::FMul | Self::FMin | Self::FMax => super::Class::Float,
            Self::LAnd | Self::LOr | Self::LNe => super::Class::Bool,
            _ => super::Class::Int,
        }
    }
}

/// Which active lanes contribute to a lane's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scan {
    /// All.
    Reduce,
    /// This one and those below it.
    Inclusive,
    /// Those below it.
    Exclusive,
    /// Those in its cluster of this many lanes, a power of two.
    Clustered(u8),
}

/// An atomic access to a 32- or 64-bit integer, or to a float. All but `Store` give the old value.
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
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "each is the op of the same name in the op table")]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    /// Takes the new value, then the expected one.
    #[strum(serialize = "compare_exchange")]
    CompareExchange,
    Add,
    Sub,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    FMin,
    FMax,
}

impl AtomicOp {
    /// Whether it is arithmetic on floats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FMin | Self::FMax)
    }

    /// Whether it works on a `ty`.
    pub fn takes(self, ty: Type) -> bool {
        match ty {
            Type::I32 | Type::I64 => !self.is_float(),
            Type::F16 | Type::F32 | Type::F64 => self.is_float() || self <= Self::Exchange,
            _ => false,
        }
    }

    /// How many values it takes before the path.
    pub fn operands(self) -> usize {
        match self {
            Self::Load => 0,
            Self::CompareExchange => 2,
            _ => 1,
        }
    }
}

/// A set of invocations, from small to large.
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
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// This invocation alone.
    Invocation,
    /// Its subgroup.
    Subgroup,
    /// Its workgroup.
    Workgroup,
    /// The whole dispatch.
    Device,
}

/// How an atomic or a barrier orders other accesses.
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
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    /// Not at all.
    Relaxed,
    /// Later accesses stay after it.
    Acquire,
    /// Earlier accesses stay before it.
    Release,
    /// Both.
    AcqRel,
}

/// Which memory is ordered.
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
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Memory {
    /// None; goes with [`Order::Relaxed`], and only with it.
    None,
    /// Workgroup memory.
    Shared,
    /// Storage buffers, device memory and images that are `coherent`.
    Buffers,
    /// Both.
    All,
}

/// The memory semantics of an atomic or a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Semantics {
    /// Toward whom.
    pub scope: Scope,
    /// In which direction.
    pub order: Order,
    /// On what.
    pub memory: Memory,
}

impl Semantics {
    /// Atomic within `scope`, and ordering nothing.
    pub const fn relaxed(scope: Scope) -> Self {
        Self { scope, order: Order::Relaxed, memory: Memory::None }
    }

    /// Orders `memory` both ways within `scope`.
    pub const fn full(scope: Scope, memory: Memory) -> Self {
        Self { scope, order: Order::AcqRel, memory }
    }
}

/// Pairs a copy with its wait, or a trap with its resume point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub u32);
