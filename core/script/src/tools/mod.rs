//! The assembler, disassembler and validator of SPIRV-Tools, and glslang.
//!
//! By default these are the programs on `PATH`; the `bundled-tools` feature links SPIRV-Tools in.
//! An error of kind [`Invalid`](ErrorKind::Invalid) always means that the input is wrong: a missing
//! tool, a crashed one and one that is too old for the input each give another kind.

mod glslang;
mod installed;
#[cfg_attr(feature = "bundled-tools", path = "bundled.rs")]
#[cfg_attr(not(feature = "bundled-tools"), path = "programs.rs")]
mod spirv_tools;
mod version;

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::{Spirv, SpirvVersion};

pub use self::glslang::compile_glsl;
pub(crate) use self::glslang::{Language, compile, glslang_version, preprocess};
use self::installed::Tool;
pub(crate) use self::version::{least_version, stated_version, with_version};
use crate::error::{Error, ErrorKind, Result};

/// Assembles `text` as a module of `version`. An error has its line in `text`.
pub fn assemble(text: &str, version: SpirvVersion) -> Result<Spirv> {
    // The assembler knows every instruction only at the newest version.
    match spirv_tools::assemble(text)? {
        Ok(bytes) => Ok(with_version(&module(&bytes)?, version)),
        Err(said) => {
            // "error: LINE: COLUMN: cause"
            let parts: Vec<_> = said.splitn(4, ": ").collect();
            match (parts.get(1).and_then(|line| line.parse().ok()), parts.get(3)) {
                (Some(line), Some(cause)) => Err(assembler_error(cause).at(line)),
                _ => Err(assembler_error(&said)),
            }
        }
    }
}

/// Assembles `text` at the version in its header comment, or else at the least that it needs.
pub fn assemble_any(text: &str) -> Result<Spirv> {
    let module = assemble(text, SpirvVersion::V1_0)?;
    Ok(with_version(&module, stated_version(text).unwrap_or_else(|| least_version(&module))))
}

fn assembler_error(cause: &str) -> Error {
    let vendors = ["KHR", "EXT", "NV", "AMD", "INTEL", "ARM", "QCOM"];
    let name = cause.strip_prefix("Invalid ").and_then(|rest| rest.split('\'').nth(1));
    match name.filter(|name| vendors.iter().any(|vendor| name.ends_with(vendor))) {
        Some(name) => too_old(name),
        None => Error::invalid(cause.trim()),
    }
}

fn too_old(what: &str) -> Error {
    let tools = version().unwrap_or_else(|_| "SPIRV-Tools".into());
    Error::unsupported(format!("{tools} does not know {what}; put a newer one on PATH"))
}

/// The assembly text of `module`, with its version in a header comment.
pub fn disassemble(module: &Spirv) -> Result<String> {
    spirv_tools::disassemble(module)?.map_err(|said| validator_error(module, &said))
}

/// Validates `module` for Vulkan, with the block layouts that `device` allows.
pub fn validate(module: &Spirv, device: &DeviceProfile) -> Result {
    spirv_tools::validate(module, device)?.map_err(|said| validator_error(module, &said))
}

/// The arguments with which `spirv-val` validates `module` for `device`.
pub fn validator_flags(module: &Spirv, device: &DeviceProfile) -> Vec<&'static str> {
    let scalar = device.has(Feature::ScalarBlockLayout);
    let optional = [
        (device.spirv >= SpirvVersion::V1_3, "--relax-block-layout"),
        (device.has(Feature::UniformBufferStandardLayout), "--uniform-buffer-standard-layout"),
        (scalar, "--scalar-block-layout"),
        (
            scalar && device.has(Feature::WorkgroupMemoryExplicitLayout),
            "--workgroup-scalar-block-layout",
        ),
        (device.has(Feature::Maintenance4), "--allow-localsizeid"),
        (
            device.has(Feature::Maintenance9) && installed::knows_wide_bit_ops(),
            installed::WIDE_BITS,
        ),
    ];
    let flags = optional.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag));
    ["--target-env", module.version().vulkan_env()].into_iter().chain(flags).collect()
}

/// Whether `message`, from a program of SPIRV-Tools that refused `module`, only shows that the
/// program is older than something in the module.
pub fn means_too_old(module: &Spirv, message: &str) -> bool {
    let unknown_word = ["Invalid opcode", " operand: ", "has invalid mask component"];
    let unknown_version = ["Unrecognized target env", "Invalid SPIR-V binary version 1.6"];
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    // A second parser with a recent grammar tells a new word from a wrong one.
    let parses = || crate::reflect::load(module).is_ok();
    has(&unknown_version) || (message.contains("Invalid ") && has(&unknown_word) && parses())
}

fn validator_error(module: &Spirv, said: &str) -> Error {
    let said = said.find("error: ").map_or(said, |start| &said[start + "error: ".len()..]).trim();
    let place = said.strip_prefix("line ").unwrap_or(said).split_once(": ");
    let (instruction, cause) = match place.map(|(index, cause)| (index.parse().ok(), cause)) {
        Some((Some(index), cause)) => (said.starts_with("line ").then_some(index), cause),
        _ => (None, said),
    };
    if means_too_old(module, said) {
        return too_old(&format!("part of this module ({cause})"));
    }
    Error { instruction, ..Error::invalid(format!("invalid SPIR-V: {cause}")) }
}

/// Runs `spirv-opt` with `flags`.
pub(crate) fn optimize(input: &Spirv, flags: &[String]) -> Result<Spirv> {
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    match Tool::OPT.run(&flags, &input.to_bytes())? {
        Ok(bytes) => module(&bytes),
        Err(said) => Err(Error::invalid(format!("spirv-opt failed: {said}"))),
    }
}

/// The name and version of the SPIRV-Tools in use, such as `SPIRV-Tools v2023.1`.
pub fn version() -> Result<String> {
    spirv_tools::version()
}

fn module(bytes: &[u8]) -> Result<Spirv> {
    Spirv::from_bytes(bytes).map_err(|error| Error::new(ErrorKind::Tool, error.to_string()))
}
