//! The values that a launch gives to invocations, and which of them every device agrees on.
//!
//! Vulkan ties no local id to any lane. A program may rely on one of the two numberings, and whatever
//! it takes from the other is not promised.

use warpcheck_ir::Builtin;
use warpcheck_ir::launch::SubgroupSize;
use warpcheck_ir::spirv::SpirvVersion;

use super::{Dispatch, Machine, position};
use crate::decode::Program;
use crate::mark::{Cause, Mark, Origin};
use crate::outcome::Reason;

/// What every device agrees on in one dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Promises {
    pub subgroup_size: u32,
    /// The subgroup size is fixed.
    pub size: bool,
    /// Subgroups are full as well.
    pub full: bool,
    /// Invocations are told apart by subgroup and lane, so results that depend on those are promised.
    pub lanes: bool,
    /// Invocations are told apart by local id.
    pub locals: bool,
}

impl Promises {
    pub fn new(dispatch: &Dispatch<'_>) -> Result<Self, Reason> {
        let (code, device) = (dispatch.code, &dispatch.options.device);
        let control = dispatch.pipeline.subgroup;
        let subgroup_size = match control.size {
            Some(SubgroupSize::Exactly(size)) => size,
            Some(SubgroupSize::Min) => device.min_subgroup_size,
            Some(SubgroupSize::Max) => device.max_subgroup_size,
            None => device.subgroup_size,
        };
        if !subgroup_size.is_power_of_two() || subgroup_size > 128 {
            return Err(Reason::Invalid(format!("no subgroup has {subgroup_size} lanes")));
        }
        // The IR may be written as any SPIR-V that the device takes.
        let may_be_modern = matches!(dispatch.sources.program, Program::Ir(_))
            && device.spirv >= SpirvVersion::V1_6;
        let may_vary = control.varying || code.modern_subgroups || may_be_modern;
        let size = control.size.is_some()
            || !may_vary
            || device.min_subgroup_size == device.max_subgroup_size;
        let full = size
            && (control.full || code.modern_subgroups)
            && code.workgroup_size[0] % subgroup_size == 0;
        let uses = |builtin| code.uses_builtin(|used| used == builtin);
        let uses_locals =
            uses(Builtin::GlobalId) || uses(Builtin::LocalId) || uses(Builtin::LocalIndex);
        let lanes = full && (!uses_locals || uses(Builtin::SubgroupId) && uses(Builtin::LaneId));
        Ok(Self { subgroup_size, size, full, lanes, locals: !lanes })
    }
}

/// The lowest `count` of 128 bits.
pub(super) fn low_lanes(count: u32) -> u128 {
    1u128.checked_shl(count).map_or(u128::MAX, |bit| bit - 1)
}

impl Machine<'_> {
    pub(super) fn fill_builtins(&mut self) {
        let (code, promises, all) = (self.code, self.promises, self.batch.all);
        let (size, width, groups) =
            (code.workgroup_size, promises.subgroup_size, self.dispatch.groups);
        let subgroups = (self.batch.group_size as u32).div_ceil(width);
        for &(builtin, value) in &code.builtins {
            for (axis, leaf) in code.value(value).iter().enumerate() {
                let word = |mask: u128| ((mask & low_lanes(width)) >> (32 * axis)) as u32;
                let local = |index: u32| position(index, size)[axis];
                // Each is the sum of a part that depends on the workgroup and one that does not.
                let of_group = |group: u32| match builtin {
                    Builtin::GlobalId => position(group, groups)[axis].wrapping_mul(size[axis]),
                    Builtin::WorkgroupId => position(group, groups)[axis],
                    _ => 0,
                };
                let of_local = |index: u32| match builtin {
                    Builtin::GlobalId | Builtin::LocalId => local(index),
                    Builtin::LocalIndex => index,
                    Builtin::WorkgroupId => 0,
                    Builtin::WorkgroupCount => groups[axis],
                    Builtin::WorkgroupSize => size[axis],
                    Builtin::SubgroupSize => width,
                    Builtin::LaneId => index % width,
                    Builtin::SubgroupId => index / width,
                    Builtin::SubgroupCount => subgroups,
                    Builtin::LaneMaskEq => word(1 << (index % width)),
                    Builtin::LaneMaskGe => word(!low_lanes(index % width)),
                    Builtin::LaneMaskGt => word(!low_lanes(index % width + 1)),
                    Builtin::LaneMaskLe => word(low_lanes(index % width + 1)),
                    Builtin::LaneMaskLt => word(low_lanes(index % width)),
                };
                let row = self.registers.row_mut(leaf.low);
                let count = self.batch.group_size;
                row[..count].iter_mut().zip(0..).for_each(|(word, index)| *word = of_local(index));
                for (slot, lanes) in self.batch.workgroups.iter().enumerate().rev() {
                    let base = of_group(self.batch.first + slot as u32);
                    row.copy_within(..count, lanes.start);
                    row[lanes.clone()].iter_mut().for_each(|word| *word = word.wrapping_add(base));
                }
                let promised = match builtin {
                    Builtin::GlobalId | Builtin::LocalId => promises.locals || size[axis] == 1,
                    Builtin::LocalIndex => promises.locals,
                    Builtin::WorkgroupId | Builtin::WorkgroupCount | Builtin::WorkgroupSize => true,
                    Builtin::SubgroupSize => promises.size,
                    Builtin::SubgroupCount => promises.full,
                    Builtin::SubgroupId => promises.lanes || promises.full && subgroups == 1,
                    Builtin::LaneId
                    | Builtin::LaneMaskEq
                    | Builtin::LaneMaskGe
                    | Builtin::LaneMaskGt
                    | Builtin::LaneMaskLe
                    | Builtin::LaneMaskLt => promises.lanes,
                };
                if self.strict && !promised {
                    let cause = if builtin == Builtin::LaneId {
                        Cause::LaneNumber
                    } else {
                        Cause::LaneMapping
                    };
                    let mark = Mark::unpromised(cause, Origin::default());
                    self.registers.set_marks(leaf.low, &all, mark);
                }
            }
        }
    }
}
