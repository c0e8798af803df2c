//! Runs one job as one submission: upload, each step with a barrier after it, and download.
//!
//! Nothing is cleaned up after a failure, because the parent then replaces the worker.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use ash::vk;
use warpcheck_ir::launch::{Groups, PipelineId, Step};

use super::gpu::Gpu;
use super::pipeline::{Buffers, Compiled};
use super::{Result, failed};
use crate::device::DeviceInfo;
use crate::protocol::Job;

pub(super) fn run(
    gpu: &mut Gpu,
    info: &DeviceInfo,
    job: &Job,
    bytes: &mut [u8],
    submitting: impl FnOnce(),
) -> Result {
    let buffers = create_buffers(gpu, job)?;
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
                    let compiled =
                        entry.insert(Compiled::new(&gpu.device, info, module, pipeline)?);
                    if !pipeline.bindings.is_empty() {
                        compiled.create_sets(&gpu.device, pipeline, &buffers)?;
                    }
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

    submitting();
    let Gpu { ref device, queue, pool, commands, fence, .. } = *gpu;
    let begin =
        vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
    let submit = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
    // SAFETY: the command buffer is idle at the start, and the fence shows that it is again before
    // anything that it uses is destroyed.
    unsafe {
        device.begin_command_buffer(commands, &begin).map_err(failed("vkBeginCommandBuffer"))?;
        Recorder { device, commands, staging }.record(job, &buffers, &pipelines);
        device.end_command_buffer(commands).map_err(failed("vkEndCommandBuffer"))?;
        device.queue_submit(queue, &[submit], fence).map_err(failed("vkQueueSubmit"))?;
        device.wait_for_fences(&[fence], true, u64::MAX).map_err(failed("vkWaitForFences"))?;
        device.reset_fences(&[fence]).map_err(failed("vkResetFences"))?;
        device
            .reset_command_pool(pool, Default::default())
            .map_err(failed("vkResetCommandPool"))?;
        pipelines.into_values().for_each(|pipeline| pipeline.destroy(device));
        buffers.values().for_each(|&(buffer, _)| device.destroy_buffer(buffer, None));
    }
    bytes.copy_from_slice(gpu.staging(bytes.len())?.1);
    Ok(())
}

/// Each gets a `VkBuffer` of its own, since robust access may stray anywhere inside one.
fn create_buffers(gpu: &mut Gpu, job: &Job) -> Result<Buffers> {
    use vk::BufferUsageFlags as Usage;
    let usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::INDIRECT_BUFFER;
    let (mut buffers, mut offsets, mut end, mut types) =
        (Buffers::new(), Vec::new(), 0u64, u32::MAX);
    for &length in job.lengths.values() {
        let (buffer, needs) = gpu.buffer(length as u64, usage)?;
        let offset = end.next_multiple_of(needs.alignment);
        buffers.push((buffer, length));
        offsets.push(offset);
        (end, types) = (offset + needs.size, types & needs.memory_type_bits);
    }
    let memory = gpu.local_memory(end, types)?;
    for (&(buffer, _), offset) in buffers.values().zip(offsets) {
        // SAFETY: the offset is aligned, and the memory reaches past the buffer's end.
        unsafe { gpu.device.bind_buffer_memory(buffer, memory, offset) }
            .map_err(failed("vkBindBufferMemory"))?;
    }
    Ok(buffers)
}

/// A command buffer that is being recorded.
struct Recorder<'a> {
    device: &'a ash::Device,
    commands: vk::CommandBuffer,
    staging: vk::Buffer,
}

impl Recorder<'_> {
    fn record(&self, job: &Job, buffers: &Buffers, pipelines: &BTreeMap<PipelineId, Compiled>) {
        let mut staged = 0;
        for &(buffer, length) in buffers.values() {
            self.copy((self.staging, staged), (buffer, 0), length);
            staged += length;
        }
        self.barrier();
        for step in &job.steps {
            match *step {
                Step::Dispatch { pipeline, groups } => {
                    self.dispatch(&pipelines[&pipeline], groups, buffers)
                }
                Step::Write { at, ref bytes } => {
                    self.copy(
                        (self.staging, staged),
                        (buffers[at.buffer].0, at.offset as usize),
                        bytes.len(),
                    );
                    staged += bytes.len();
                }
                Step::Copy { from, to } if from == to => {}
                Step::Copy { from, to } => {
                    self.copy((buffers[from].0, 0), (buffers[to].0, 0), buffers[to].1)
                }
            }
            self.barrier();
        }
        buffers.values().fold(0, |offset, &(buffer, length)| {
            self.copy((buffer, 0), (self.staging, offset), length);
            offset + length
        });
        self.barrier();
    }

    fn dispatch(&self, pipeline: &Compiled, groups: Groups, buffers: &Buffers) {
        // SAFETY: direct counts are within the limits, and indirect ones inside their buffer.
        unsafe {
            pipeline.bind(self.device, self.commands);
            match groups {
                Groups::Direct([x, y, z]) => self.device.cmd_dispatch(self.commands, x, y, z),
                Groups::Indirect(at) => {
                    self.device.cmd_dispatch_indirect(
                        self.commands,
                        buffers[at.buffer].0,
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
