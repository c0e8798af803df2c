//! The SPIR-V back end.
//!
//! [`emit`] takes any valid module and gives SPIR-V that is valid for Vulkan on the device, or says
//! what the device lacks. It first lowers what SPIR-V has no instruction for, and then writes words in
//! one pass. Time is linear in the module, and nothing recurses but over types.

pub(crate) mod forms;
mod layout;
pub(crate) mod lower;
mod style;
mod target;
mod writer;

use std::borrow::Cow;

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::{Spirv, SpirvVersion};
use warpcheck_ir::{Module, Verified, verify};

pub use self::style::{Chains, Hints, Integers, Loops, Style, ValueForm};
use self::target::Target;

/// Why a module cannot be emitted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EmitError {
    /// The device lacks a feature.
    #[error("the program needs the device feature {0}")]
    MissingFeature(Feature),
    /// The device takes only older SPIR-V.
    #[error("the program needs SPIR-V {0}, which the device does not take")]
    MissingVersion(SpirvVersion),
    /// Vulkan has no way to express this.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// The output would pass a limit of SPIR-V or of the device.
    #[error("over a limit: {0}")]
    OverLimit(String),
    /// The module is invalid, calls an import, or has an extension op that is lowered to invalid code.
    #[error("{0}")]
    Invalid(String),
}

impl EmitError {
    /// Whether the program is fine, and only this device or back end cannot take it.
    pub fn is_unsupported(&self) -> bool {
        !matches!(self, Self::Invalid(_))
    }
}

/// Writes `module` as SPIR-V for `device`.
///
/// What no entry point reaches is left out. A module with no entry point becomes a library, with
/// imports and exports, which a linker takes but a driver does not.
pub fn emit(
    module: Verified<'_>,
    style: &Style,
    device: &DeviceProfile,
) -> Result<Spirv, EmitError> {
    write(Cow::Borrowed(module.module()), style, device)
}

/// Verifies `module` and writes it as [`emit`] does, but lowers it in place instead of in a copy.
pub fn emit_owned(
    module: Module,
    style: &Style,
    device: &DeviceProfile,
) -> Result<Spirv, EmitError> {
    verify(&module).map_err(|errors| EmitError::Invalid(errors.to_string()))?;
    write(Cow::Owned(module), style, device)
}

fn write(
    module: Cow<'_, Module>,
    style: &Style,
    device: &DeviceProfile,
) -> Result<Spirv, EmitError> {
    let module = lower::lower(module, style, device)?;
    let target = Target::choose(&module, style, device)?;
    writer::write(&module, style, &target)
}
