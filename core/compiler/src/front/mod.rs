//! Readers of other languages into the IR.

pub mod llvm;
pub mod spirv;
