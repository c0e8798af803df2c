//! SPIRV-Tools linked into this process. Refusals are worded as the programs word them.

use ::spirv_tools::TargetEnv;
use ::spirv_tools::assembler::{self, Assembler, AssemblerOptions, DisassembleOptions};
use ::spirv_tools::val::{self, Validator, ValidatorOptions};
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::{Spirv, SpirvVersion};

use super::installed::Answer;
use crate::error::Result;

pub(super) fn assemble(text: &str) -> Answer<Vec<u8>> {
    let options = AssemblerOptions { preserve_numeric_ids: false };
    let binary = assembler::create(Some(TargetEnv::Universal_1_6)).assemble(text, options);
    Ok(binary.map(|binary| binary.as_bytes().into()).map_err(|error| {
        let line = error.diagnostic.as_ref().map_or(0, |it| it.line) + 1;
        format!("error: {line}: 1: {}", diagnostic(error))
    }))
}

pub(super) fn disassemble(module: &Spirv) -> Answer<String> {
    let options = DisassembleOptions {
        print: false,
        color: false,
        indent: true,
        show_byte_offset: false,
        no_header: false,
        use_friendly_names: true,
        comment: false,
    };
    let tools = assembler::create(Some(TargetEnv::Universal_1_6));
    Ok(tools
        .disassemble(module.words(), options)
        .map(Option::unwrap_or_default)
        .map_err(diagnostic))
}

pub(super) fn validate(module: &Spirv, device: &DeviceProfile) -> Answer<()> {
    let options = ValidatorOptions {
        relax_block_layout: Some(device.spirv >= SpirvVersion::V1_3),
        uniform_buffer_standard_layout: device.has(Feature::UniformBufferStandardLayout),
        scalar_block_layout: device.has(Feature::ScalarBlockLayout),
        ..ValidatorOptions::default()
    };
    let env = module.version().vulkan_env().parse().ok();
    Ok(val::create(env).validate(module.words(), Some(options)).map_err(|error| {
        let place = error.diagnostic.as_ref().map(|it| format!("line {}: ", it.index));
        format!("error: {}{}", place.unwrap_or_default(), diagnostic(error))
    }))
}

pub(super) fn version() -> Result<String> {
    Ok("the bundled SPIRV-Tools".into())
}

fn diagnostic(error: ::spirv_tools::Error) -> String {
    error.diagnostic.map_or(error.inner.to_string(), |it| format!("{}\n{}", it.message, it.notes))
}
