//! Decides whether a device can run a case, so that a driver never sees what it may mishandle.

use ash::vk::FormatFeatureFlags as Can;
use warpcheck_ir::image::{Dim, Image, Sampler, Texel};
use warpcheck_ir::launch::{Descriptor, Groups, Launch, Pipeline, Requirement, Step, SubgroupSize};
use warpcheck_ir::spirv::SpirvCase;

use crate::device::DeviceInfo;
use crate::matrices;
use crate::shape::{Shape, shape};

/// Drivers size tables by the highest binding number.
const MAX_BINDING: u32 = 65_535;

/// The name of what is missing.
type Support = Result<(), String>;

fn within(what: &str, amount: impl Into<u64>, limit: impl Into<u64>) -> Support {
    match (amount.into(), limit.into()) {
        (amount, limit) if amount <= limit => Ok(()),
        (amount, limit) => Err(format!("{what} of {amount} (the device has {limit})")),
    }
}

impl DeviceInfo {
    /// The first feature, extension or limit that `case` needs and this device lacks.
    pub fn lacks(&self, case: &SpirvCase) -> Option<String> {
        self.check(case).err()
    }

    fn check(&self, case: &SpirvCase) -> Support {
        let newest = case.shaders.values().map(|module| module.version()).max();
        if let Some(version) = newest.filter(|&version| version > self.profile.spirv) {
            return Err(format!("SPIR-V {version}"));
        }
        if let Some(need) = case.needs().into_iter().find(|need| !self.meets(need)) {
            return Err(need.to_string());
        }
        if let Some(all) = case.alternatives().find(|all| !all.iter().any(|it| self.meets(it))) {
            return Err(Vec::from_iter(all.iter().map(ToString::to_string)).join(" or "));
        }
        for step in &case.launch.steps {
            if let Step::Dispatch { groups: Groups::Direct(counts), .. } = step {
                let mut axes = counts.iter().zip(self.profile.limits.workgroup_count);
                axes.try_for_each(|(&count, limit)| {
                    within("maxComputeWorkGroupCount", count, limit)
                })?;
            }
        }
        case.launch.pipelines.values().try_for_each(|pipeline| {
            let module = case.shaders.get(pipeline.shader).ok_or("a shader for the pipeline")?;
            self.check_bindings(pipeline, &case.launch)?;
            self.check_images(pipeline, &case.launch)?;
            let (shape, has_matrices) = (shape(module, pipeline), matrices::has_matrices(module));
            if has_matrices {
                matrices::check(module, &shape.constants, &self.profile.products)?;
            }
            self.check_workgroup(pipeline, shape, has_matrices)
        })
    }

    fn meets(&self, need: &Requirement) -> bool {
        let name = need.to_string();
        self.features.contains(name.rsplit('.').next().unwrap_or_default())
            || self.extensions.contains(&name)
    }

    fn check_bindings(&self, pipeline: &Pipeline, launch: &Launch) -> Support {
        let (limits, more) = (&self.profile.limits, self.binding_limits);
        within(
            "maxPushConstantsSize",
            pipeline.push_constants.len() as u64,
            limits.push_constant_bytes,
        )?;
        for slot in pipeline.bindings.keys().chain(pipeline.samplers.keys()) {
            within("maxBoundDescriptorSets", u64::from(slot.set) + 1, more.sets)?;
            within("a binding number", slot.binding, MAX_BINDING)?;
        }
        let storage = (
            limits.storage_buffers,
            more.dynamic_storage_buffers,
            limits.storage_range,
            more.storage_alignment,
        );
        let uniform = (
            limits.uniform_buffers,
            more.dynamic_uniform_buffers,
            limits.uniform_range,
            more.uniform_alignment,
        );
        for (kind, (count, dynamic, range, alignment)) in
            [(Descriptor::Storage, storage), (Descriptor::Uniform, uniform)]
        {
            let bindings = pipeline.bindings.values().filter(|binding| binding.descriptor == kind);
            let views = bindings.flat_map(|binding| &binding.views);
            within(
                &format!("maxPerStageDescriptor{kind:?}Buffers"),
                views.clone().count() as u64,
                count,
            )?;
            let moving = views.clone().filter(|view| view.dynamic_offset.is_some()).count();
            within(&format!("maxDescriptorSet{kind:?}BuffersDynamic"), moving as u64, dynamic)?;
            for view in views {
                let span = view.span(launch.buffers[view.buffer].bytes.len()).unwrap_or_default();
                within(&format!("max{kind:?}BufferRange"), span.len() as u64, range)?;
                if !u64::from(view.offset | view.dynamic_offset.unwrap_or(0))
                    .is_multiple_of(alignment)
                {
                    return Err(format!("min{kind:?}BufferOffsetAlignment below {alignment}"));
                }
            }
        }
        Ok(())
    }

    fn check_images(&self, pipeline: &Pipeline, launch: &Launch) -> Support {
        let limits = &self.image_limits;
        within(
            "maxPerStageDescriptorSamplers",
            pipeline.samplers.values().flatten().count() as u64,
            limits.samplers,
        )?;
        let separate =
            pipeline.samplers.iter().filter(|(slot, _)| !pipeline.bindings.contains_key(slot));
        let separate: Vec<Sampler> =
            separate.flat_map(|(_, samplers)| samplers.iter().copied()).collect();
        let (mut storage, mut sampled) = (0u32, 0u32);
        for (slot, binding) in pipeline.bindings.iter().filter(|(_, it)| it.descriptor.is_image()) {
            let filters =
                pipeline.samplers.get(slot).unwrap_or(&separate).iter().any(|it| it.is_linear());
            for image in binding.views.iter().filter_map(|view| launch.buffers[view.buffer].image) {
                *if binding.descriptor == Descriptor::Image {
                    &mut storage
                } else {
                    &mut sampled
                } += 1;
                self.check_image(image, binding.descriptor, filters)?;
            }
        }
        within("maxPerStageDescriptorStorageImages", storage, limits.storage_images)?;
        within("maxPerStageDescriptorSampledImages", sampled, limits.sampled_images)
    }

    fn check_image(&self, image: Image, descriptor: Descriptor, filters: bool) -> Support {
        let (limits, is_buffer) = (&self.image_limits, image.dim == Dim::Buffer);
        let needed = match (descriptor, is_buffer) {
            (Descriptor::Image, true) => Can::STORAGE_TEXEL_BUFFER,
            (Descriptor::Image, false) => Can::STORAGE_IMAGE,
            (_, true) => Can::UNIFORM_TEXEL_BUFFER,
            _ if filters && image.format.texel() == Texel::Float => {
                Can::SAMPLED_IMAGE_FILTER_LINEAR
            }
            _ => Can::SAMPLED_IMAGE,
        };
        if limits
            .formats
            .get(&image.format)
            .is_none_or(|it| it[usize::from(is_buffer)] & needed.as_raw() == 0)
        {
            return Err(format!("{needed:?} for {}", image.format.vulkan_name()));
        } else if image.dim == Dim::Cubes && !self.features.contains("imageCubeArray") {
            return Err("imageCubeArray".into());
        }
        let longest = if is_buffer {
            limits.buffer_texels
        } else {
            limits.sides[usize::from(image.dim.axes()) - 1]
        };
        within("an image's side", image.size.into_iter().fold(0, u32::max), longest)?;
        within("maxImageArrayLayers", image.layers, limits.layers)
    }

    /// The subgroup size that `pipeline` requires on this device.
    pub(crate) fn required_subgroup_size(&self, pipeline: &Pipeline) -> Option<u32> {
        pipeline.subgroup.size.map(|size| match size {
            SubgroupSize::Min => self.profile.min_subgroup_size,
            SubgroupSize::Max => self.profile.max_subgroup_size,
            SubgroupSize::Exactly(lanes) => lanes,
        })
    }

    fn check_workgroup(&self, pipeline: &Pipeline, shape: Shape, has_matrices: bool) -> Support {
        let (profile, control) = (&self.profile, pipeline.subgroup);
        within("maxComputeSharedMemorySize", shape.shared_bytes, profile.limits.workgroup_bytes)?;
        let size = shape.size.unwrap_or([1; 3]);
        let mut axes = size.iter().zip(profile.limits.workgroup_size);
        axes.try_for_each(|(&size, limit)| within("maxComputeWorkGroupSize", size, limit))?;
        let invocations =
            size.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
        within(
            "maxComputeWorkGroupInvocations",
            invocations,
            profile.limits.workgroup_invocations,
        )?;

        let required = self.required_subgroup_size(pipeline);
        if let Some(lanes) = required {
            if !(profile.min_subgroup_size..=profile.max_subgroup_size).contains(&lanes) {
                return Err(format!("a subgroup size of {lanes}"));
            }
            let subgroups = invocations.div_ceil(lanes.max(1).into());
            within("maxComputeWorkgroupSubgroups", subgroups, self.binding_limits.sized_subgroups)?;
        }
        let usual = if control.varying || has_matrices {
            profile.max_subgroup_size
        } else {
            profile.subgroup_size
        };
        match shape.size {
            Some([width, ..])
                if (control.full || has_matrices)
                    && !width.is_multiple_of(required.unwrap_or(usual)) =>
            {
                Err(format!("full subgroups in a workgroup of width {width}"))
            }
            _ => Ok(()),
        }
    }
}
