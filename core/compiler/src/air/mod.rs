//! Writes a module as the LLVM IR text of a Metal AIR kernel, with opaque pointers.
//!
//! The text refines the module: it is defined wherever the module is. Buffers keep their bindings as
//! `air.location_index`. AIR has no place for a workgroup size, so only [`WORKGROUP_SIZE`] is accepted.

mod control;
mod kernel;
mod memory;
mod ops;
mod types;

use std::collections::BTreeSet;

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{Builtin, Prim, Verified};

/// The workgroup size that a reader of the text is taken to use.
pub const WORKGROUP_SIZE: [u32; 3] = [64, 1, 1];

/// Something in a module that AIR cannot say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("AIR cannot express {0}")]
pub struct Error(String);

type Result<T> = std::result::Result<T, Error>;

fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error(what.to_string()))
}

/// The text of a module that has one entry point.
pub fn write(module: Verified<'_>) -> Result<String> {
    kernel::write(&module)
}

/// A device with the types that Metal has. It lacks subgroups, since AIR does not say where lanes meet.
pub fn device() -> DeviceProfile {
    let mut device = DeviceProfile::full();
    device.spirv = SpirvVersion::V1_5;
    device.features = BTreeSet::from([
        Feature::ShaderInt8,
        Feature::ShaderInt16,
        Feature::ShaderInt64,
        Feature::ShaderFloat16,
        Feature::StorageBuffer8BitAccess,
        Feature::StorageBuffer16BitAccess,
    ]);
    device
}

/// Adds to a generator's list of names to avoid all that [`write`] refuses.
pub fn restrict(avoid: &mut BTreeSet<String>) {
    let names = "workgroup-size uniform push aliased matrix bf16 pointer dispatches spec len trap async_copy zeroed-memory clustered";
    let prims = Prim::ALL.iter().filter(|&&prim| !ops::is_written(prim)).map(|prim| prim.name());
    let builtins = <Builtin as strum::VariantArray>::VARIANTS
        .iter()
        .filter(|&&builtin| kernel::role(builtin).is_none());
    avoid
        .extend(names.split(' ').chain(prims).chain(builtins.map(<&str>::from)).map(str::to_owned));
}
