//! Ops that the IR carries without knowing them.

use std::fmt;

use cranelift_entity::entity_impl;

use crate::builder::Builder;
use crate::func::Value;
use crate::op::Effect;
use crate::types::Type;

/// An [`Extension`] registered with a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExtensionId(u32);
entity_impl!(ExtensionId, "extension");

/// An op defined by a library user. The oracle calls `evaluate` and the compiler calls `lower`, so
/// each checks the other.
pub trait Extension: Send + Sync {
    /// Its name in the text form, where it is written `ext.NAME(..)`.
    fn name(&self) -> &str;

    /// The types of its operands, each a scalar or vector.
    fn params(&self) -> Vec<Type>;

    /// The type of its result, a scalar or vector.
    fn result(&self) -> Type;

    /// What passes must assume that it does. By default: anything.
    fn effect(&self) -> Effect {
        Effect::Unknown
    }

    /// Its result for one invocation, or `None` for undefined behaviour. Operands and result are the
    /// zero-extended bits of each component in turn. A poison operand makes the result poison.
    fn evaluate(&self, operands: &[u64]) -> Option<Vec<u64>>;

    /// Builds it from other ops.
    fn lower(&self, builder: &mut Builder<'_>, operands: &[Value]) -> Value;
}

impl fmt::Debug for dyn Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ext.{}", self.name())
    }
}

/// A [`Foreign`] instruction of a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ForeignId(u32);
entity_impl!(ForeignId, "foreign");

/// The form of a SPIR-V instruction that the front end does not know. It has at most one result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Foreign {
    /// The opcode, or the instruction's number in `set`.
    pub opcode: u32,
    /// The extended instruction set that it belongs to.
    pub set: Option<String>,
    /// Its words after the result id: a literal, or `None` for the next operand.
    pub words: Vec<Option<u32>>,
    /// The capabilities to declare for it.
    pub capabilities: Vec<u32>,
    /// The SPIR-V extensions to declare for it.
    pub extensions: Vec<String>,
}
