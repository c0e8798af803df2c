//! One compute pipeline with its descriptor sets.

use std::ffi::CString;

use ash::vk;
use warpcheck_ir::PrimaryMap;
use warpcheck_ir::launch::{Binding, BufferId, Descriptor, Pipeline};
use warpcheck_ir::spirv::Spirv;

use super::{Result, failed};
use crate::device::DeviceInfo;

/// The call in which a driver compiles.
pub(super) const COMPILE: &str = "vkCreateComputePipelines";
/// Every device has this many bytes of push constants. Those that a launch leaves out are zero.
const LEAST_PUSH_BYTES: usize = 128;
const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

/// Each buffer of a job, with its length.
pub(super) type Buffers = PrimaryMap<BufferId, (vk::Buffer, usize)>;

#[derive(Default)]
pub(super) struct Compiled {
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

fn descriptor_type(binding: &Binding) -> vk::DescriptorType {
    match (binding.descriptor, is_dynamic(binding)) {
        (Descriptor::Storage, false) => vk::DescriptorType::STORAGE_BUFFER,
        (Descriptor::Storage, true) => vk::DescriptorType::STORAGE_BUFFER_DYNAMIC,
        (Descriptor::Uniform, false) => vk::DescriptorType::UNIFORM_BUFFER,
        (Descriptor::Uniform, true) => vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC,
    }
}

impl Compiled {
    pub fn new(
        device: &ash::Device,
        info: &DeviceInfo,
        module: &Spirv,
        pipeline: &Pipeline,
    ) -> Result<Self> {
        let mut this = Self { pushed: pipeline.push_constants.clone(), ..Self::default() };
        this.pushed.resize(this.pushed.len().next_multiple_of(4).max(LEAST_PUSH_BYTES), 0);
        this.create_layout(device, pipeline)?;
        this.compile(device, module, pipeline, info.required_subgroup_size(pipeline))?;
        Ok(this)
    }

    fn create_layout(&mut self, device: &ash::Device, pipeline: &Pipeline) -> Result {
        for set in 0..pipeline.bindings.keys().last().map_or(0, |slot| slot.set + 1) {
            let bindings: Vec<_> = (pipeline.bindings.iter())
                .filter(|(slot, _)| slot.set == set)
                .map(|(slot, binding)| {
                    vk::DescriptorSetLayoutBinding::default()
                        .binding(slot.binding)
                        .descriptor_type(descriptor_type(binding))
                        .descriptor_count(binding.views.len() as u32)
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

    pub fn create_sets(
        &mut self,
        device: &ash::Device,
        pipeline: &Pipeline,
        buffers: &Buffers,
    ) -> Result {
        let size = |it: &Binding| vk::DescriptorPoolSize {
            ty: descriptor_type(it),
            descriptor_count: it.views.len() as u32,
        };
        let sizes: Vec<_> = pipeline.bindings.values().map(size).collect();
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
        for (slot, binding) in &pipeline.bindings {
            let mut views = Vec::new();
            for view in &binding.views {
                let (buffer, length) = buffers[view.buffer];
                let range = view.span(length).expect("the launch was checked").len() as u64;
                views.push(vk::DescriptorBufferInfo { buffer, offset: view.offset.into(), range });
                self.dynamic_offsets
                    .extend(is_dynamic(binding).then(|| view.dynamic_offset.unwrap_or(0)));
            }
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[slot.set as usize])
                .dst_binding(slot.binding)
                .descriptor_type(descriptor_type(binding))
                .buffer_info(&views);
            // SAFETY: every view is aligned and inside its buffer.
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
