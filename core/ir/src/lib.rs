//! The intermediate representation and test cases of warpcheck.
//!
//! A [`Module`] is SSA code in structured or graph form; a [`launch::Launch`] says how to run it and
//! what must come out; a [`Case`] is both. This crate says what ops exist and which programs are well
//! formed. It evaluates nothing, so the compiler and the oracle can both depend on it.

mod builder;
mod cooperative;
pub mod device;
mod dominators;
mod edit;
mod extension;
mod func;
pub mod image;
pub mod launch;
mod launch_check;
mod module;
mod needs;
mod op;
mod pool;
mod query;
pub mod spirv;
pub mod text;
mod types;
mod verify;
mod walk;

pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

pub use self::builder::{Builder, Operand};
pub use self::cooperative::{Accumulation, Cooperative, Major, MatrixOp, Product, Role};
pub use self::dominators::Dominators;
pub use self::edit::{Copier, Source, Substitution};
pub use self::extension::{Extension, ExtensionId, Foreign, ForeignId};
pub use self::func::{
    Block, BlockData, Body, Def, Func, Inst, InstData, Merge, Value, ValueData, Values, Var,
    VarData,
};
pub use self::launch_check::LaunchError;
pub use self::module::{
    Access, BufferDecl, Case, DeviceDecl, EntryPoint, FloatMode, FuncId, Global, GlobalData,
    GlobalKind, Mode, Module, Spec, SpecData,
};
pub use self::op::{
    AtomicOp, Builtin, Class, Combine, Effect, Flag, Flags, Memory, Misfit, Op, Order, Prim, Root,
    Rule, Scan, Scope, Semantics, Signature, Tag,
};
pub use self::pool::{Attrs, AttrsData, Const, ConstData, Labels, Location, Pool};
pub use self::query::Recursion;
pub use self::types::{
    Array, MAX_TYPE_DEPTH, Matrix, MatrixLayout, Member, Scalar, Space, Type, TypeData, TypeFacts,
    Types,
};
pub use self::verify::{Verified, VerifyError, VerifyErrors, verify};
pub use self::walk::{Cursor, Event};
