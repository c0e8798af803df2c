//! One compute pipeline with its descriptor sets.

use std::collections::BTreeMap;
use std::ffi::CString;

use ash::vk;
use warpcheck_ir::PrimaryMap;
use warpcheck_ir::image::Dim;
use warpcheck_ir::launch::{Binding, BufferId, Descriptor, Pipeline, Slot};
use warpcheck_ir::spirv::Spirv;

use super::resources::Resources;
use super::{Result, failed};
use crate::device::DeviceInfo;
use crate::protocol::Outline;

/// The call in which a driver compiles.
pub(super) const COMPILE: &str = "vkCreateComputePipelines";
/// Every device has this many bytes of push constants. Those that a launch leaves out are zero.
const LEAST_PUSH_BYTES: usize = 128;
const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

type Outlines = PrimaryMap<BufferId, Outline>;

#[derive(Default)]
pub(super) struct Compiled {
    /// The type and number of the descriptors at each slot.
    descriptors: BTreeMap<Slot, (vk::DescriptorType, u32)>,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    pool: vk::DescriptorPool,
    sets: Vec<vk::DescriptorSet>,
    pipeline: vk::Pipeline,
    dynamic_offsets: Vec<u32>,
    pushed: Vec<u8>,
}

fn is_dynamic(binding: &Binding) -> bool {
    binding.views.iter().any(|view| view.dynamic_offset.is_some())
}

fn descriptors(
    pipeline: &Pipeline,
    buffers: &Outlines,
) -> BTreeMap<Slot, (vk::DescriptorType, u32)> {
    use vk::DescriptorType as Type;
    let samplers =
        pipeline.samplers.iter().map(|(&slot, all)| (slot, (Type::SAMPLER, all.len() as u32)));
    let mut found = BTreeMap::from_iter(samplers);
    for (&slot, binding) in &pipeline.bindings {
        let is_texels =
            buffers[binding.views[0].buffer].image.is_some_and(|it| it.dim == Dim::Buffer);
        let ty = match binding.descriptor {
            Descriptor::Storage if is_dynamic(binding) => Type::STORAGE_BUFFER_DYNAMIC,
            Descriptor::Storage => Type::STORAGE_BUFFER,
            Descriptor::Uniform if is_dynamic(binding) => Type::UNIFORM_BUFFER_DYNAMIC,
            Descriptor::Uniform => Type::UNIFORM_BUFFER,
            Descriptor::Image if is_texels => Type::STORAGE_TEXEL_BUFFER,
            Descriptor::Image => Type::STORAGE_IMAGE,
            Descriptor::Sampled if is_texels => Type::UNIFORM_TEXEL_BUFFER,
            Descriptor::Sampled if found.contains_key(&slot) => Type::COMBINED_IMAGE_SAMPLER,
            Descriptor::Sampled => Type::SAMPLED_IMAGE,
        };
        found.insert(slot, (ty, binding.views.len() as u32));
    }
    found
}

impl Compiled {
    pub fn new(
        device: &ash::Device,
        info: &DeviceInfo,
        module: &Spirv,
        pipeline: &Pipeline,
        buffers: &Outlines,
    ) -> Result<Self> {
        let mut this = Self {
            pushed: pipeline.push_constants.clone(),
            descriptors: descriptors(pipeline, buffers),
            ..Self::default()
        };
        this.pushed.resize(this.pushed.len().next_multiple_of(4).max(LEAST_PUSH_BYTES), 0);
        this.create_layout(device)?;
        this.compile(device, module, pipeline, info.required_subgroup_size(pipeline))?;
        Ok(this)
    }

    fn create_layout(&mut self, device: &ash::Device) -> Result {
        for set in 0..self.descriptors.keys().last().map_or(0, |slot| slot.set + 1) {
            let bindings: Vec<_> = (self.descriptors.iter())
                .filter(|(slot, _)| slot.set == set)
                .map(|(slot, &(ty, count))| {
                    vk::DescriptorSetLayoutBinding::default()
                        .binding(slot.binding)
                        .descriptor_type(ty)
                        .descriptor_count(count)
                        .stage_flags(STAGE)
                })
                .collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: the bindings are within the device's limits.
            let layout = unsafe { device.create_descriptor_set_layout(&info, None) };
            self.set_layouts.push(layout.map_err(failed("vkCreateDescriptorSetLayout"))?);
        }
        let ranges = [vk::PushConstantRange {
            stage_flags: STAGE,
            offset: 0,
            size: self.pushed.len() as u32,
        }];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&self.set_layouts)
            .push_constant_ranges(&ranges);
        // SAFETY: the sets and push constants are within the device's limits.
        self.layout = unsafe { device.create_pipeline_layout(&info, None) }
            .map_err(failed("vkCreatePipelineLayout"))?;
        Ok(())
    }

    fn compile(
        &mut self,
        device: &ash::Device,
        module: &Spirv,
        pipeline: &Pipeline,
        lanes: Option<u32>,
    ) -> Result {
        use vk::PipelineShaderStageCreateFlags as Flags;
        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for (id, value) in &pipeline.specialization {
            let (offset, size) = (data.len() as u32, value.element.size());
            entries.push(vk::SpecializationMapEntry { constant_id: id.0, offset, size });
            data.extend(value.bits.to_le_bytes());
        }
        let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let flag = |on: bool, flag| if on { flag } else { Flags::empty() };
        let flags = flag(pipeline.subgroup.full, Flags::REQUIRE_FULL_SUBGROUPS)
            | flag(
                pipeline.subgroup.varying && lanes.is_none(),
                Flags::ALLOW_VARYING_SUBGROUP_SIZE,
            );
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(lanes.unwrap_or(0));
        let entry = CString::new(pipeline.entry.as_str()).unwrap_or_default();

        let info = vk::ShaderModuleCreateInfo::default().code(module.words());
        // SAFETY: an invalid module can at worst take down this worker, which the parent expects.
        let shader = unsafe { device.create_shader_module(&info, None) }
            .map_err(failed("vkCreateShaderModule"))?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(STAGE)
            .module(shader)
            .name(&entry)
            .flags(flags);
        if !entries.is_empty() {
            stage = stage.specialization_info(&specialization);
        }
        if lanes.is_some() {
            stage = stage.push_next(&mut size);
        }
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout)];
        // SAFETY: as above; a pipeline does not need its module once it is made.
        unsafe {
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &info, None);
            device.destroy_shader_module(shader, None);
            self.pipeline = made.map_err(|(_, error)| failed(COMPILE)(error))?[0];
        }
        Ok(())
    }

    /// Gives it the resources that `pipeline` binds, and the addresses that it pushes.
    pub fn connect(
        &mut self,
        device: &ash::Device,
        pipeline: &Pipeline,
        resources: &mut Resources,
    ) -> Result {
        resources.relocate(&mut self.pushed, &pipeline.addresses);
        if self.descriptors.is_empty() {
            return Ok(());
        }
        let sizes = self
            .descriptors
            .values()
            .map(|&(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
        let sizes: Vec<_> = sizes.collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(self.set_layouts.len() as u32)
            .pool_sizes(&sizes);
        // SAFETY: the pool is sized for exactly these layouts.
        unsafe {
            self.pool = device
                .create_descriptor_pool(&info, None)
                .map_err(failed("vkCreateDescriptorPool"))?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.pool)
                .set_layouts(&self.set_layouts);
            self.sets = device
                .allocate_descriptor_sets(&info)
                .map_err(failed("vkAllocateDescriptorSets"))?;
        }
        for (slot, &(ty, count)) in &self.descriptors {
            let (mut buffers, mut texels, mut images) = (Vec::new(), Vec::new(), Vec::new());
            let image = vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL);
            for (binding, &view) in pipeline
                .bindings
                .get(slot)
                .into_iter()
                .flat_map(|it| it.views.iter().map(move |view| (it, view)))
            {
                let held = &resources.held[view.buffer];
                if !binding.descriptor.is_image() {
                    let range =
                        view.span(held.length).expect("the launch was checked").len() as u64;
                    buffers.push(vk::DescriptorBufferInfo {
                        buffer: held.buffer,
                        offset: view.offset.into(),
                        range,
                    });
                    self.dynamic_offsets
                        .extend(is_dynamic(binding).then(|| view.dynamic_offset.unwrap_or(0)));
                } else if held.layout.is_some_and(|it| it.dim == Dim::Buffer) {
                    texels.push(resources.buffer_view(device, view)?);
                } else {
                    images.push(image.image_view(resources.image_view(
                        device,
                        view,
                        binding.descriptor,
                    )?));
                }
            }
            for (at, &sampler) in pipeline.samplers.get(slot).into_iter().flatten().enumerate() {
                images.resize(count as usize, image);
                images[at].sampler = resources.sampler(device, sampler)?;
            }
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[slot.set as usize])
                .dst_binding(slot.binding)
                .descriptor_type(ty);
            let write = write
                .buffer_info(&buffers)
                .texel_buffer_view(&texels)
                .image_info(&images)
                .descriptor_count(count);
            // SAFETY: the list that the type calls for has `count` entries, each aligned and inside its buffer.
            unsafe { device.update_descriptor_sets(&[write], &[]) };
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `commands` is being recorded.
    pub unsafe fn bind(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: all of these were made for one another.
        unsafe {
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            if !self.sets.is_empty() {
                device.cmd_bind_descriptor_sets(
                    commands,
                    point,
                    self.layout,
                    0,
                    &self.sets,
                    &self.dynamic_offsets,
                );
            }
            device.cmd_push_constants(commands, self.layout, STAGE, 0, &self.pushed);
        }
    }

    /// # Safety
    ///
    /// No pending command uses it.
    pub unsafe fn destroy(self, device: &ash::Device) {
        // SAFETY: this value owns them all, and destroying null does nothing.
        unsafe {
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_pipeline_layout(self.layout, None);
            self.set_layouts.iter().for_each(|&it| device.destroy_descriptor_set_layout(it, None));
        }
    }
}
