//! SPIR-V into the IR.
