//! The buffers, images, views and samplers of one job.
//!
//! Every buffer of a launch is a `VkBuffer` of its own, since robust access may stray anywhere inside one.
//! An image is a copy of its buffer, which is made before each dispatch that binds it and read back after.

use std::collections::BTreeMap;

use ash::vk;
use warpcheck_ir::PrimaryMap;
use warpcheck_ir::image::{Dim, Filter, Image, Sampler};
use warpcheck_ir::launch::{ADDRESS_ALIGNMENT, Addresses, BufferId, Descriptor, View};

use super::gpu::{Gpu, Pool};
use super::{Result, failed};
use crate::protocol::{Failure, Job};

pub(super) struct Held {
    pub buffer: vk::Buffer,
    pub length: usize,
    pub layout: Option<Image>,
    /// Null unless some pipeline binds it as an image.
    pub image: vk::Image,
    address: u64,
}

#[derive(Default)]
pub(super) struct Resources {
    pub held: PrimaryMap<BufferId, Held>,
    image_views: Vec<vk::ImageView>,
    buffer_views: Vec<vk::BufferView>,
    samplers: Vec<vk::Sampler>,
}

/// All levels and layers.
pub(super) const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: vk::REMAINING_MIP_LEVELS,
    base_array_layer: 0,
    layer_count: vk::REMAINING_ARRAY_LAYERS,
};

fn format(image: Image) -> vk::Format {
    vk::Format::from_raw(image.format.vulkan_number())
}

fn extent([width, height, depth]: [u32; 3]) -> vk::Extent3D {
    vk::Extent3D { width, height, depth }
}

/// Where each level of `image` lies in its buffer.
pub(super) fn regions(image: Image) -> Vec<vk::BufferImageCopy> {
    let region = |level| {
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(WHOLE.aspect_mask)
            .mip_level(level)
            .layer_count(image.layers);
        vk::BufferImageCopy::default()
            .buffer_offset(image.offset(level))
            .image_subresource(layers)
            .image_extent(extent(image.extent(level)))
    };
    (0..image.levels).map(region).collect()
}

impl Resources {
    pub fn new(gpu: &mut Gpu, job: &Job) -> Result<Self> {
        let mut bound = BTreeMap::<BufferId, Vec<Descriptor>>::new();
        for binding in job
            .pipelines
            .values()
            .flat_map(|it| it.bindings.values())
            .filter(|it| it.descriptor.is_image())
        {
            binding
                .views
                .iter()
                .for_each(|view| bound.entry(view.buffer).or_default().push(binding.descriptor));
        }
        let mut this = Self::default();
        this.create_buffers(gpu, job, &bound)?;
        this.create_images(gpu, &bound)?;
        Ok(this)
    }

    fn create_buffers(
        &mut self,
        gpu: &mut Gpu,
        job: &Job,
        bound: &BTreeMap<BufferId, Vec<Descriptor>>,
    ) -> Result {
        use vk::BufferUsageFlags as Usage;
        let mut needs = Vec::new();
        for (id, outline) in &job.buffers {
            let is_texels = |kind| {
                outline.image.is_some_and(|it| it.dim == Dim::Buffer)
                    && bound.get(&id).is_some_and(|it| it.contains(&kind))
            };
            let optional = [
                (outline.addressed, Usage::SHADER_DEVICE_ADDRESS),
                (is_texels(Descriptor::Image), Usage::STORAGE_TEXEL_BUFFER),
                (is_texels(Descriptor::Sampled), Usage::UNIFORM_TEXEL_BUFFER),
            ];
            let always = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::INDIRECT_BUFFER;
            let usage = optional.into_iter().filter(|it| it.0).fold(always, |all, it| all | it.1);
            let (buffer, need) = gpu.buffer(outline.length as u64, usage)?;
            self.held.push(Held {
                buffer,
                length: outline.length,
                layout: outline.image,
                image: vk::Image::null(),
                address: 0,
            });
            needs.push(need);
        }
        let (memory, offsets) = gpu.place(Pool::Buffers, &needs)?;
        for ((held, outline), offset) in
            self.held.values_mut().zip(job.buffers.values()).zip(offsets)
        {
            // SAFETY: the offset is aligned, and the memory reaches past the buffer's end.
            unsafe { gpu.device.bind_buffer_memory(held.buffer, memory, offset) }
                .map_err(failed("vkBindBufferMemory"))?;
            if outline.addressed {
                // SAFETY: the device has the feature, and the buffer and its memory were made for this.
                held.address = unsafe {
                    gpu.device.get_buffer_device_address(
                        &vk::BufferDeviceAddressInfo::default().buffer(held.buffer),
                    )
                };
                let crosses = held.address >> 32 != (held.address + held.length as u64) >> 32;
                if crosses || !held.address.is_multiple_of(ADDRESS_ALIGNMENT.into()) {
                    return Err(Failure::OutOfMemory("a buffer at an aligned address".into()));
                }
            }
        }
        Ok(())
    }

    fn create_images(
        &mut self,
        gpu: &mut Gpu,
        bound: &BTreeMap<BufferId, Vec<Descriptor>>,
    ) -> Result {
        use vk::ImageUsageFlags as Usage;
        let (mut images, mut needs) = (Vec::new(), Vec::new());
        for (&id, descriptors) in bound {
            let Some(image) = self.held[id].layout.filter(|it| it.dim != Dim::Buffer) else {
                continue;
            };
            let usages = descriptors
                .iter()
                .map(|&it| if it == Descriptor::Image { Usage::STORAGE } else { Usage::SAMPLED });
            let info = vk::ImageCreateInfo::default()
                .flags(if image.dim.is_cube() {
                    vk::ImageCreateFlags::CUBE_COMPATIBLE
                } else {
                    Default::default()
                })
                .image_type(vk::ImageType::from_raw(i32::from(image.dim.axes()) - 1))
                .format(format(image))
                .extent(extent(image.size))
                .mip_levels(image.levels)
                .array_layers(image.layers)
                .samples(vk::SampleCountFlags::TYPE_1)
                .usage(usages.fold(Usage::TRANSFER_SRC | Usage::TRANSFER_DST, |all, it| all | it));
            // SAFETY: the device has the format for these uses, and the image is within its limits.
            unsafe {
                self.held[id].image =
                    gpu.device.create_image(&info, None).map_err(failed("vkCreateImage"))?;
                needs.push(gpu.device.get_image_memory_requirements(self.held[id].image));
            }
            images.push(self.held[id].image);
        }
        let (memory, offsets) = gpu.place(Pool::Images, &needs)?;
        for (image, offset) in images.into_iter().zip(offsets) {
            // SAFETY: the offset is aligned, and the memory reaches past the image's end.
            unsafe { gpu.device.bind_image_memory(image, memory, offset) }
                .map_err(failed("vkBindImageMemory"))?;
        }
        Ok(())
    }

    /// Puts `addresses` into `bytes`.
    pub fn relocate(&self, bytes: &mut [u8], addresses: &Addresses) {
        for (&at, to) in addresses {
            let address = self.held[to.buffer].address + u64::from(to.offset);
            bytes[at as usize..][..8].copy_from_slice(&address.to_le_bytes());
        }
    }

    pub fn image_view(
        &mut self,
        device: &ash::Device,
        view: View,
        descriptor: Descriptor,
    ) -> Result<vk::ImageView> {
        let held = &self.held[view.buffer];
        let image = held.layout.expect("the launch was checked");
        let kind = match image.dim {
            Dim::Line | Dim::Buffer => vk::ImageViewType::TYPE_1D,
            Dim::Lines => vk::ImageViewType::TYPE_1D_ARRAY,
            Dim::Plane => vk::ImageViewType::TYPE_2D,
            Dim::Planes => vk::ImageViewType::TYPE_2D_ARRAY,
            Dim::Volume => vk::ImageViewType::TYPE_3D,
            Dim::Cube => vk::ImageViewType::CUBE,
            Dim::Cubes => vk::ImageViewType::CUBE_ARRAY,
        };
        let levels = if descriptor == Descriptor::Image { 1 } else { image.levels - view.level };
        let range = WHOLE.base_mip_level(view.level).level_count(levels);
        let info = vk::ImageViewCreateInfo::default()
            .image(held.image)
            .view_type(kind)
            .format(format(image))
            .subresource_range(range);
        // SAFETY: the image has that type and those levels.
        let made = unsafe { device.create_image_view(&info, None) }
            .map_err(failed("vkCreateImageView"))?;
        self.image_views.push(made);
        Ok(made)
    }

    pub fn buffer_view(&mut self, device: &ash::Device, view: View) -> Result<vk::BufferView> {
        let held = &self.held[view.buffer];
        let format = format(held.layout.expect("the launch was checked"));
        let info = vk::BufferViewCreateInfo::default()
            .buffer(held.buffer)
            .format(format)
            .range(held.length as u64);
        // SAFETY: the buffer holds whole texels of a format that the device has for it.
        let made = unsafe { device.create_buffer_view(&info, None) }
            .map_err(failed("vkCreateBufferView"))?;
        self.buffer_views.push(made);
        Ok(made)
    }

    pub fn sampler(&mut self, device: &ash::Device, sampler: Sampler) -> Result<vk::Sampler> {
        let [magnify, minify] = [sampler.magnify, sampler.minify]
            .map(|it| vk::Filter::from_raw((it == Filter::Linear).into()));
        let [u, v, w] = sampler.wrap.map(|it| vk::SamplerAddressMode::from_raw(it as i32));
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(magnify)
            .min_filter(minify)
            .mipmap_mode(vk::SamplerMipmapMode::from_raw((sampler.mip == Filter::Linear).into()))
            .address_mode_u(u)
            .address_mode_v(v)
            .address_mode_w(w)
            .border_color(vk::BorderColor::from_raw(sampler.border as i32))
            .min_lod(sampler.levels[0].into())
            .max_lod(sampler.levels[1].into())
            .unnormalized_coordinates(sampler.unnormalized);
        // SAFETY: the sampler was checked.
        let made =
            unsafe { device.create_sampler(&info, None) }.map_err(failed("vkCreateSampler"))?;
        self.samplers.push(made);
        Ok(made)
    }

    /// # Safety
    ///
    /// No pending command uses any of them.
    pub unsafe fn destroy(self, device: &ash::Device) {
        // SAFETY: this value owns them all, and destroying null does nothing.
        unsafe {
            self.samplers.into_iter().for_each(|it| device.destroy_sampler(it, None));
            self.image_views.into_iter().for_each(|it| device.destroy_image_view(it, None));
            self.buffer_views.into_iter().for_each(|it| device.destroy_buffer_view(it, None));
            for held in self.held.values() {
                device.destroy_image(held.image, None);
                device.destroy_buffer(held.buffer, None);
            }
        }
    }
}
