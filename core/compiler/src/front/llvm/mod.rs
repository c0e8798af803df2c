//! Reads the LLVM IR text of a Metal AIR or OpenCL C kernel.
//!
//! The result is a valid module with graph bodies and one entry point, `main`. It refines the input:
//! where LLVM has poison or `undef` and SPIR-V would have undefined behaviour, it has some fixed value.
//!
//! Vectors and aggregates become their scalars. LLVM's pointers cross address spaces, pass through
//! integers and lie in memory, so each becomes a 32-bit address in one flat space, and `points_to` says
//! which buffers and variables an access has to choose between.

mod ast;
mod constants;
mod error;
mod kernel;
mod lexer;
mod lower;
mod objects;
mod parse;
mod points_to;
#[cfg(test)]
mod tests;
mod types;

use warpcheck_ir::{Module, verify};

pub use self::error::{Error, ErrorKind};

/// What the text does not say about a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The kernel to take, if there are several.
    pub kernel: Option<String>,
    /// The workgroup size. Without it: the kernel's `reqd_work_group_size`, or else 64, 1, 1.
    pub workgroup_size: Option<[u32; 3]>,
    /// The bytes behind each workgroup-memory argument. Without it, they share what is left of 16 KiB.
    pub local_bytes: Option<u32>,
    /// Ask the device to round to nearest and to keep signed zeros, infinities and NaNs, as LLVM does.
    pub float_modes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { kernel: None, workgroup_size: None, local_bytes: None, float_modes: true }
    }
}

/// Whether `text` looks like LLVM IR rather than another language.
pub fn is_llvm(text: &str) -> bool {
    let starts =
        ["define ", "define\t", "target datalayout", "target triple", "source_filename", "!air."];
    let mut lines = text.lines().map(str::trim_start);
    lines.any(|line| starts.iter().any(|start| line.starts_with(start)))
}

/// Translates one kernel with the functions that it calls.
///
/// Buffers are `[i32]` in descriptor set 0, bound at their `air.location_index` or else at their position
/// among the buffer arguments. Arguments passed by value are push constants, laid out as a C struct.
pub fn import(text: &str, options: &Options) -> Result<Module, Error> {
    let program = parse::program(&lexer::tokens(text)?)?;
    let kernel = kernel::Kernel::find(&program, options)?;
    let module = lower::module(&program, &kernel, options)?;
    if let Err(errors) = verify(&module) {
        let error = Error::invalid(format!("{}: {}", errors[0].subject, errors[0].problem));
        return Err(errors[0].line.map_or(error.clone(), |line| error.at(line.get())));
    }
    Ok(module)
}
