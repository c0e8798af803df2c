//! Settles the choices that depend on the program, the style and the device together.

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::image::ImageOp;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{FuncId, Mode, Module, Op, Order, Prim, Scalar, Scope, SecondaryMap, Space};

use super::{EmitError, Style, layout};

/// What kind of SPIR-V to write.
pub(super) struct Target<'a> {
    pub(super) device: &'a DeviceProfile,
    pub(super) version: SpirvVersion,
    pub(super) vulkan_memory_model: bool,
    /// Some fence releases, and may count on a barrier to carry that to other invocations.
    pub(super) releasing_fences: bool,
    pub(super) buffer_block: bool,
    /// Some image is coherent, so what orders buffers must order images too.
    pub(super) shared_images: bool,
    /// The functions to write, each after those that it calls.
    pub(super) funcs: Vec<FuncId>,
}

impl<'a> Target<'a> {
    pub(super) fn choose(
        module: &Module,
        style: &Style,
        device: &'a DeviceProfile,
    ) -> Result<Self, EmitError> {
        let funcs = match module.entry_points.as_slice() {
            [] => module.live_funcs(),
            [entry] if module.funcs.len() == 1 => Ok(vec![entry.func]),
            entries => module.call_order(entries.iter().map(|entry| entry.func)),
        };
        let funcs = funcs.map_err(|_| EmitError::Invalid("a function calls itself".into()))?;
        let require = |feature| {
            if device.has(feature) { Ok(()) } else { Err(EmitError::MissingFeature(feature)) }
        };

        let mut least = SpirvVersion::V1_0;
        let (mut subgroups, mut releasing_fences, mut matrices) = (false, false, false);
        let mut used = SecondaryMap::<_, bool>::new();
        for func in funcs.iter().map(|&id| &module.funcs[id]) {
            matrices |=
                func.values.values().any(|value| module.pool.types.facts(value.ty).cooperative);
            for data in func.all_insts().map(|inst| &func[inst]) {
                if let Some(feature) = data.op.subgroup_feature() {
                    require(feature)?;
                    subgroups = true;
                }
                match data.op {
                    Op::Prim(Prim::Broadcast | Prim::QuadBroadcast)
                        if func.as_const(data.args[1]).is_none() =>
                    {
                        require(Feature::SubgroupBroadcastDynamicId)?;
                        least = SpirvVersion::V1_5;
                    }
                    Op::Atomic(_, _, semantics)
                    | Op::Image(ImageOp::Atomic(_, semantics), ..)
                    | Op::Barrier(_, semantics)
                    | Op::Fence(semantics) => {
                        subgroups |= semantics.scope == Scope::Subgroup;
                        releasing_fences |= matches!(data.op, Op::Fence(_))
                            && matches!(semantics.order, Order::Release | Order::AcqRel);
                    }
                    // The instruction may come from any version, so it gets the newest that is safe.
                    Op::Foreign(_) => least = least.max(device.spirv.min(SpirvVersion::V1_5)),
                    _ => {}
                }
                if let Some((warpcheck_ir::Root::Global(global), _)) = data.op.place() {
                    used[global] = true;
                }
            }
        }

        let mut bytes_in_buffers = false;
        if matrices {
            require(Feature::CooperativeMatrix).and(require(Feature::VulkanMemoryModel))?;
            subgroups = true;
        }
        let mut needs_vulkan_1_1 = subgroups;
        for global in used.iter().filter(|(_, used)| **used).map(|(id, _)| &module.globals[id]) {
            needs_vulkan_1_1 |= global.space() == Space::Device;
            if global.is_laid_out() {
                needs_vulkan_1_1 |= layout::check(&module.pool.types, global, device)?.is_relaxed();
                bytes_in_buffers |= module.pool.types.facts(global.ty).holds(Scalar::I8);
            }
        }
        let modes = module.entry_points.iter().flat_map(|entry| &entry.modes);
        needs_vulkan_1_1 |= modes.into_iter().any(|mode| !matches!(mode, Mode::Float(..)));
        let vulkan_memory_model = (style.vulkan_memory_model || matrices)
            && device.has(Feature::VulkanMemoryModel)
            && device.spirv >= SpirvVersion::V1_3;
        if needs_vulkan_1_1 || vulkan_memory_model {
            least = least.max(SpirvVersion::V1_3);
        }
        if least > device.spirv {
            return Err(EmitError::MissingVersion(least));
        }
        let size_may_vary = subgroups && device.min_subgroup_size != device.max_subgroup_size;
        let most = if size_may_vary { device.spirv.min(SpirvVersion::V1_5) } else { device.spirv };
        // Matrices need full subgroups, which the newest version gives whatever the pipeline asks.
        let version = if matrices { most } else { style.version.clamp(least, most) };
        let shared_images =
            module.globals.values().any(|it| it.image().is_some_and(|it| it.coherent));
        let buffer_block = (style.buffer_block || device.spirv == SpirvVersion::V1_0)
            && version < SpirvVersion::V1_4
            && !bytes_in_buffers;
        Ok(Self {
            device,
            version,
            vulkan_memory_model,
            releasing_fences,
            buffer_block,
            shared_images,
            funcs,
        })
    }
}
