//! The size of subgroups, where a reproducer's right values depend on it.

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::launch::{Launch, Requirement, SubgroupSize};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_oracle::{Options, run_spirv};

/// Those that devices have.
const SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

/// The subgroup size of `device`, if `case` leaves it open and is undefined or misses its expectations at another.
pub(super) fn needed(case: &SpirvCase, device: &DeviceProfile) -> Option<u32> {
    let passes = |&lanes: &u32| {
        let run =
            run_spirv(case, &Options::new(&device.clone().with_subgroup_size(lanes))).finished();
        run.is_ok_and(|run| case.launch.unmet(run.contents()).is_empty())
    };
    let is_open = case.launch.pipelines.values().all(|it| it.subgroup.size.is_none());
    let is_subgroups = |need: &Requirement| {
        matches!(need, Requirement::Feature(_))
            && need.to_string().to_lowercase().contains("subgroup")
    };
    let may_matter = is_open
        && device.has(Feature::SubgroupSizeControl)
        && case.needs().iter().any(is_subgroups);
    (may_matter && !SIZES.iter().all(passes)).then_some(device.subgroup_size)
}

/// Makes each pipeline of `launch` ask for subgroups of so many `lanes`, or for any.
pub(super) fn require(launch: &mut Launch, lanes: Option<u32>) {
    launch
        .pipelines
        .values_mut()
        .for_each(|it| it.subgroup.size = lanes.map(SubgroupSize::Exactly));
}
