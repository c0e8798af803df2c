//! SPIRV-Tools as the programs on `PATH`. What they refuse comes back in their own words.

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::Spirv;

use super::installed::{Answer, Tool};
use crate::error::Result;

pub(super) fn assemble(text: &str) -> Answer<Vec<u8>> {
    Tool::AS.run(&["--target-env", "spv1.6"], text.as_bytes())
}

pub(super) fn disassemble(module: &Spirv) -> Answer<String> {
    let text = Tool::DIS.run(&[], &module.to_bytes())?;
    Ok(text.map(|bytes| warpcheck_ir::text::decode(&bytes).into()))
}

pub(super) fn validate(module: &Spirv, device: &DeviceProfile) -> Answer<()> {
    Ok(Tool::VAL.run(&super::validator_flags(module, device), &module.to_bytes())?.map(drop))
}

pub(super) fn version() -> Result<String> {
    Ok(Tool::VAL.ask("--version")?.split_whitespace().take(2).collect::<Vec<_>>().join(" "))
}
