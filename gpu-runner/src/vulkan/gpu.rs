//! A logical device, with the memory and command buffer that its jobs reuse.

use std::ffi::CString;

use ash::vk;

use super::features::Chain;
use super::{Adapter, Result, failed};
use crate::protocol::{Extras, Failure};

const LEAST_ALLOCATION: u64 = 1 << 20;

pub(super) struct Gpu {
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub pool: vk::CommandPool,
    pub commands: vk::CommandBuffer,
    pub fence: vk::Fence,
    memory_types: Vec<vk::MemoryPropertyFlags>,
    /// Where shaders find their buffers.
    local: Allocation,
    /// What the host fills and reads, through one buffer.
    host: Allocation,
    staging: vk::Buffer,
    mapped: *mut u8,
}

#[derive(Default)]
struct Allocation {
    memory: vk::DeviceMemory,
    size: u64,
}

impl Gpu {
    pub fn open(instance: &ash::Instance, adapter: &Adapter, extras: &Extras) -> Result<Self> {
        // Robustness hides out-of-range accesses, and changes the code that a driver makes.
        let mut chain = Chain::new(&adapter.rows, |name| match name {
            "robustBufferAccess" => extras.robust,
            "robustBufferAccess2" => extras.robust2,
            _ => adapter.info.features.contains(name),
        });
        let names =
            adapter.enabled.iter().copied().chain(extras.extensions.iter().map(String::as_str));
        let names: Vec<_> = names.filter_map(|name| CString::new(name).ok()).collect();
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let family = adapter.queue_family;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names);
        info.p_next = chain.head().cast_const().cast();

        // SAFETY: the device has every feature and extension named, and they outlive the call.
        unsafe {
            let device = instance
                .create_device(adapter.handle, &info, None)
                .map_err(failed("vkCreateDevice"))?;
            let memory = instance.get_physical_device_memory_properties(adapter.handle);
            Ok(Self {
                queue: device.get_device_queue(family, 0),
                device,
                pool: vk::CommandPool::null(),
                commands: vk::CommandBuffer::null(),
                fence: vk::Fence::null(),
                memory_types: memory
                    .memory_types_as_slice()
                    .iter()
                    .map(|it| it.property_flags)
                    .collect(),
                local: Allocation::default(),
                host: Allocation::default(),
                staging: vk::Buffer::null(),
                mapped: std::ptr::null_mut(),
            })
        }
    }

    /// Makes what a submission to a queue of this `family` needs. A driver with no hardware may have none of it.
    pub fn prepare_to_submit(&mut self, family: u32) -> Result {
        let device = &self.device;
        // SAFETY: the device was opened with a queue of that family.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            self.pool =
                device.create_command_pool(&info, None).map_err(failed("vkCreateCommandPool"))?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(1);
            self.commands = device
                .allocate_command_buffers(&info)
                .map_err(failed("vkAllocateCommandBuffers"))?[0];
            self.fence =
                device.create_fence(&Default::default(), None).map_err(failed("vkCreateFence"))?;
        }
        Ok(())
    }

    /// A buffer with no memory yet, and what memory it needs.
    pub fn buffer(
        &self,
        size: u64,
        usage: vk::BufferUsageFlags,
    ) -> Result<(vk::Buffer, vk::MemoryRequirements)> {
        let usage = usage | vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size.max(4)).usage(usage);
        // SAFETY: the size is not zero.
        unsafe {
            let buffer =
                self.device.create_buffer(&info, None).map_err(failed("vkCreateBuffer"))?;
            Ok((buffer, self.device.get_buffer_memory_requirements(buffer)))
        }
    }

    /// Memory of the first type that has the first of `wishes` that any has.
    fn allocate(
        &self,
        size: u64,
        types: u32,
        wishes: [vk::MemoryPropertyFlags; 2],
    ) -> Result<Allocation> {
        let allowed = || (0..).zip(&self.memory_types).filter(|(index, _)| types >> index & 1 == 1);
        let found =
            wishes.iter().find_map(|&wish| allowed().find(|(_, flags)| flags.contains(wish)));
        let (index, _) = found.ok_or_else(|| Failure::OutOfMemory("buffers".into()))?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(index);
        // SAFETY: the type is one of the device's.
        let memory = unsafe { self.device.allocate_memory(&info, None) };
        Ok(Allocation { memory: memory.map_err(failed("vkAllocateMemory"))?, size })
    }

    /// At least `size` bytes for shaders. All buffers of one usage allow the same `types`.
    pub fn local_memory(&mut self, size: u64, types: u32) -> Result<vk::DeviceMemory> {
        if size > self.local.size {
            // SAFETY: the buffers of earlier jobs are gone, and freeing null does nothing.
            unsafe { self.device.free_memory(std::mem::take(&mut self.local).memory, None) };
            let wishes = [vk::MemoryPropertyFlags::DEVICE_LOCAL, vk::MemoryPropertyFlags::empty()];
            self.local = self.allocate(size.next_multiple_of(LEAST_ALLOCATION), types, wishes)?;
        }
        Ok(self.local.memory)
    }

    /// The staging buffer and its first `size` bytes. The device must be idle.
    pub fn staging(&mut self, size: usize) -> Result<(vk::Buffer, &mut [u8])> {
        if size as u64 >= self.host.size {
            self.grow_staging((size as u64 + 1).next_multiple_of(LEAST_ALLOCATION))?;
        }
        // SAFETY: the mapping is coherent and larger than `size`, and `self` stays borrowed.
        Ok((self.staging, unsafe { std::slice::from_raw_parts_mut(self.mapped, size) }))
    }

    fn grow_staging(&mut self, size: u64) -> Result {
        use vk::MemoryPropertyFlags as Flags;
        let (buffer, needs) = self.buffer(size, vk::BufferUsageFlags::empty())?;
        // Reading uncached memory would cost more than the rest of a small job.
        let coherent = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let host = self.allocate(
            needs.size,
            needs.memory_type_bits,
            [coherent | Flags::HOST_CACHED, coherent],
        )?;
        // SAFETY: no command is pending, and the new memory fits the new buffer.
        unsafe {
            self.device
                .bind_buffer_memory(buffer, host.memory, 0)
                .map_err(failed("vkBindBufferMemory"))?;
            let mapped = self.device.map_memory(host.memory, 0, vk::WHOLE_SIZE, Default::default());
            self.mapped = mapped.map_err(failed("vkMapMemory"))?.cast();
            self.device.destroy_buffer(self.staging, None);
            self.device.free_memory(self.host.memory, None);
        }
        (self.staging, self.host) = (buffer, Allocation { size, ..host });
        Ok(())
    }
}
