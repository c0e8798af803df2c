//! Runs one job as one submission: upload, each step with a barrier after it, and download.
//!
//! Nothing is cleaned up after a failure, because the parent then replaces the worker.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use ash::vk;
use warpcheck_ir::launch::{Descriptor, Groups, Pipeline, PipelineId, Step};

use super::gpu::Gpu;
use super::pipeline::Compiled;
use super::resources::{Resources, WHOLE, regions};
use super::{Result, failed};
use crate::device::{DeviceInfo, DeviceKind};
use crate::protocol::Job;

pub(super) fn run(
    gpu: &mut Gpu,
    info: &DeviceInfo,
    job: &Job,
    bytes: &mut [u8],
    submitting: impl FnOnce(),
) -> Result {
    let mut resources = Resources::new(gpu, job)?;
    job.buffers.values().fold(&mut *bytes, |rest, outline| {
        let (own, rest) = rest.split_at_mut(outline.length);
        resources.relocate(own, &outline.addresses);
        rest
    });
    let mut pipelines = BTreeMap::new();
    // The staging buffer holds the buffers end to end, and then the data of each write.
    let mut uploads = vec![&*bytes];
    for step in &job.steps {
        match step {
            Step::Write { bytes, .. } => uploads.push(bytes),
            Step::Copy { .. } => {}
            &Step::Dispatch { pipeline: id, .. } => {
                if let (Entry::Vacant(entry), pipeline) = (pipelines.entry(id), &job.pipelines[id])
                {
                    let module = &job.shaders[pipeline.shader];
                    let compiled = entry.insert(Compiled::new(
                        &gpu.device,
                        info,
                        module,
                        pipeline,
                        &job.buffers,
                    )?);
                    compiled.connect(&gpu.device, pipeline, &mut resources)?;
                }
            }
        }
    }
    let (staging, mapped) = gpu.staging(uploads.iter().map(|upload| upload.len()).sum())?;
    uploads.iter().fold(mapped, |rest, upload| {
        let (here, rest) = rest.split_at_mut(upload.len());
        here.copy_from_slice(upload);
        rest
    });

    let recorder =
        Recorder { device: &gpu.device, commands: gpu.commands, staging, resources: &resources };
    if info.kind == DeviceKind::Cpu {
        submit(gpu, || recorder.rehearse(&pipelines))?;
    }
    submitting();
    submit(gpu, || recorder.record(job, &pipelines))?;
    // SAFETY: every submission has ended.
    unsafe {
        pipelines.into_values().for_each(|pipeline| pipeline.destroy(&gpu.device));
        resources.destroy(&gpu.device);
    }
    bytes.copy_from_slice(gpu.staging(bytes.len())?.1);
    Ok(())
}

/// Runs the commands that `record` gives, to their end.
fn submit(gpu: &Gpu, record: impl FnOnce()) -> Result {
    let Gpu { ref device, queue, pool, commands, fence, .. } = *gpu;
    let begin =
        vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
    let submit = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
    // SAFETY: the command buffer is idle at the start, and the fence shows that it is again.
    unsafe {
        device.begin_command_buffer(commands, &begin).map_err(failed("vkBeginCommandBuffer"))?;
        record();
        device.end_command_buffer(commands).map_err(failed("vkEndCommandBuffer"))?;
        device.queue_submit(queue, &[submit], fence).map_err(failed("vkQueueSubmit"))?;
        device.wait_for_fences(&[fence], true, u64::MAX).map_err(failed("vkWaitForFences"))?;
        device.reset_fences(&[fence]).map_err(failed("vkResetFences"))?;
        device.reset_command_pool(pool, Default::default()).map_err(failed("vkResetCommandPool"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    In,
    Out,
}

/// A command buffer that is being recorded.
struct Recorder<'a> {
    device: &'a ash::Device,
    commands: vk::CommandBuffer,
    staging: vk::Buffer,
    resources: &'a Resources,
}

impl Recorder<'_> {
    /// Dispatches no workgroups of each pipeline. Lavapipe compiles at the first dispatch, and that time must not be
    /// taken for the shader's.
    fn rehearse(&self, pipelines: &BTreeMap<PipelineId, Compiled>) {
        self.prepare_images();
        pipelines.values().for_each(|it| self.dispatch(it, Groups::Direct([0; 3])));
        self.barrier();
    }

    fn record(&self, job: &Job, pipelines: &BTreeMap<PipelineId, Compiled>) {
        let (held, mut staged) = (&self.resources.held, 0);
        for it in held.values() {
            self.copy((self.staging, staged), (it.buffer, 0), it.length);
            staged += it.length;
        }
        self.prepare_images();
        self.barrier();
        for step in &job.steps {
            match *step {
                Step::Dispatch { pipeline, groups } => {
                    self.copy_images(&job.pipelines[pipeline], Direction::In);
                    self.dispatch(&pipelines[&pipeline], groups);
                    self.copy_images(&job.pipelines[pipeline], Direction::Out);
                }
                Step::Write { at, ref bytes } => {
                    self.copy(
                        (self.staging, staged),
                        (held[at.buffer].buffer, at.offset as usize),
                        bytes.len(),
                    );
                    staged += bytes.len();
                }
                Step::Copy { from, to } if from == to => {}
                Step::Copy { from, to } => {
                    self.copy((held[from].buffer, 0), (held[to].buffer, 0), held[to].length)
                }
            }
            self.barrier();
        }
        held.values().fold(0, |offset, it| {
            self.copy((it.buffer, 0), (self.staging, offset), it.length);
            offset + it.length
        });
        self.barrier();
    }

    /// Gives every image the layout that it keeps.
    fn prepare_images(&self) {
        let images =
            self.resources.held.values().map(|it| it.image).filter(|&it| it != vk::Image::null());
        let barrier = vk::ImageMemoryBarrier::default()
            .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .new_layout(vk::ImageLayout::GENERAL)
            .subresource_range(WHOLE);
        let barriers: Vec<_> = images.map(|image| barrier.image(image)).collect();
        let stages = [vk::PipelineStageFlags::TOP_OF_PIPE, vk::PipelineStageFlags::TRANSFER];
        if !barriers.is_empty() {
            // SAFETY: the images have memory, and hold nothing yet.
            unsafe {
                self.device.cmd_pipeline_barrier(
                    self.commands,
                    stages[0],
                    stages[1],
                    Default::default(),
                    &[],
                    &[],
                    &barriers,
                )
            };
        }
    }

    /// Fills the images of `pipeline` from their buffers, or reads back those that it may have written.
    fn copy_images(&self, pipeline: &Pipeline, direction: Direction) {
        let wanted =
            |it: Descriptor| it.is_image() && (direction == Direction::In || it.is_writable());
        let views =
            pipeline.bindings.values().filter(|it| wanted(it.descriptor)).flat_map(|it| &it.views);
        for id in BTreeSet::from_iter(views.map(|view| view.buffer)) {
            let (held, general) = (&self.resources.held[id], vk::ImageLayout::GENERAL);
            let Some(regions) =
                held.layout.filter(|_| held.image != vk::Image::null()).map(regions)
            else {
                continue;
            };
            if direction == Direction::Out {
                self.barrier();
            }
            // SAFETY: the buffer is as large as the image.
            unsafe {
                match direction {
                    Direction::In => self.device.cmd_copy_buffer_to_image(
                        self.commands,
                        held.buffer,
                        held.image,
                        general,
                        &regions,
                    ),
                    Direction::Out => self.device.cmd_copy_image_to_buffer(
                        self.commands,
                        held.image,
                        general,
                        held.buffer,
                        &regions,
                    ),
                }
            }
            if direction == Direction::In {
                self.barrier();
            }
        }
    }

    fn dispatch(&self, pipeline: &Compiled, groups: Groups) {
        // SAFETY: direct counts are within the limits, and indirect ones inside their buffer.
        unsafe {
            pipeline.bind(self.device, self.commands);
            match groups {
                Groups::Direct([x, y, z]) => self.device.cmd_dispatch(self.commands, x, y, z),
                Groups::Indirect(at) => {
                    self.device.cmd_dispatch_indirect(
                        self.commands,
                        self.resources.held[at.buffer].buffer,
                        at.offset.into(),
                    );
                }
            }
        }
    }

    fn copy(&self, from: (vk::Buffer, usize), to: (vk::Buffer, usize), length: usize) {
        let region = vk::BufferCopy {
            src_offset: from.1 as u64,
            dst_offset: to.1 as u64,
            size: length as u64,
        };
        if length > 0 {
            // SAFETY: the launch was checked, so both ranges are inside their buffers.
            unsafe { self.device.cmd_copy_buffer(self.commands, from.0, to.0, &[region]) };
        }
    }

    /// Makes every write so far visible to every later command, and to the host.
    fn barrier(&self) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let reads = Access::SHADER_READ | Access::UNIFORM_READ | Access::TRANSFER_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(writes | reads | Access::INDIRECT_COMMAND_READ | Access::HOST_READ);
        let work = Stage::COMPUTE_SHADER | Stage::TRANSFER | Stage::DRAW_INDIRECT;
        // SAFETY: a compute queue has all of these stages.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.commands,
                work,
                work | Stage::HOST,
                Default::default(),
                &[barrier],
                &[],
                &[],
            );
        }
    }
}
