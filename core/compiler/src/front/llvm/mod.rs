//! LLVM IR text into the IR.
