//! The launch for a file that has none.

use warpcheck_harness::Cancel;
use warpcheck_harness::invent::Launches;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::{Spirv, SpirvCase};

use crate::exit::{Problem, Status};

/// What a search finds for the first compute entry point of `module`.
pub fn invent(module: &Spirv, device: &DeviceProfile, seed: u64) -> Result<Launches, Problem> {
    let case = SpirvCase::new(module.clone(), Launch::default());
    Launches::search(&case, None, device, (seed, &Cancel::default()))
        .map_err(|why| Problem::new(Status::NoVerdict, why.detail))
}
