//! A logical device, with the memory and command buffer that its jobs reuse.

use std::ffi::CString;

use ash::vk;
use warpcheck_ir::launch::ADDRESS_ALIGNMENT;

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
    /// Where shaders find their buffers, and their images.
    local: [Allocation; 2],
    /// The device gives out addresses.
    has_addresses: bool,
    /// What the host fills and reads, through one buffer.
    host: Allocation,
    staging: vk::Buffer,
    mapped: *mut u8,
}

#[derive(Default)]
struct Allocation {
    memory: vk::DeviceMemory,
    size: u64,
    /// The bit of its type.
    kind: u32,
}

/// What an allocation for shaders holds.
#[derive(Clone, Copy)]
pub(super) enum Pool {
    Buffers,
    Images,
}

impl Gpu {
    pub fn open(instance: &ash::Instance, adapter: &Adapter, extras: &Extras) -> Result<Self> {
        // Robustness hides out-of-range accesses, and changes the code that a driver makes.
        let mut chain = Chain::new(&adapter.rows, |name| match name {
            "robustBufferAccess" => extras.robust,
            "robustBufferAccess2" => extras.robust2,
            "robustImageAccess" => extras.robust_images,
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
                local: Default::default(),
                has_addresses: adapter.info.features.contains("bufferDeviceAddress"),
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
        let mut info =
            vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(index);
        let mut addressable =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        if self.has_addresses {
            info = info.push_next(&mut addressable);
        }
        // SAFETY: the type is one of the device's.
        let memory = unsafe { self.device.allocate_memory(&info, None) };
        Ok(Allocation {
            memory: memory.map_err(failed("vkAllocateMemory"))?,
            size,
            kind: 1 << index,
        })
    }

    /// Memory for shaders in which objects with these `needs` fit side by side, and the offset of each.
    pub fn place(
        &mut self,
        pool: Pool,
        needs: &[vk::MemoryRequirements],
    ) -> Result<(vk::DeviceMemory, Vec<u64>)> {
        let (mut end, types) =
            (0u64, needs.iter().fold(u32::MAX, |all, it| all & it.memory_type_bits));
        let place = |it: &vk::MemoryRequirements| {
            let offset = end.next_multiple_of(it.alignment.max(ADDRESS_ALIGNMENT.into()));
            end = offset + it.size;
            offset
        };
        let (offsets, at) = (needs.iter().map(place).collect(), pool as usize);
        if end > self.local[at].size || (end > 0 && self.local[at].kind & types == 0) {
            // SAFETY: the objects of earlier jobs are gone, and freeing null does nothing.
            unsafe { self.device.free_memory(std::mem::take(&mut self.local[at]).memory, None) };
            let wishes = [vk::MemoryPropertyFlags::DEVICE_LOCAL, vk::MemoryPropertyFlags::empty()];
            self.local[at] =
                self.allocate(end.next_multiple_of(LEAST_ALLOCATION), types, wishes)?;
        }
        Ok((self.local[at].memory, offsets))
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
