//! Asks a physical device which images and which products of cooperative matrices it has.

use ash::vk;
use strum::VariantArray;
use warpcheck_ir::Product;
use warpcheck_ir::image::Format;
use warpcheck_ir::launch::Element;

use crate::device::ImageLimits;

pub(super) fn image_limits(
    instance: &ash::Instance,
    handle: vk::PhysicalDevice,
    limits: &vk::PhysicalDeviceLimits,
) -> ImageLimits {
    let features = |&format: &Format| {
        // SAFETY: `handle` is a device of `instance`, and every format is one of Vulkan 1.0.
        let found = unsafe {
            instance.get_physical_device_format_properties(
                handle,
                vk::Format::from_raw(format.vulkan_number()),
            )
        };
        (format, [found.optimal_tiling_features.as_raw(), found.buffer_features.as_raw()])
    };
    ImageLimits {
        formats: Format::VARIANTS.iter().map(features).collect(),
        storage_images: limits.max_per_stage_descriptor_storage_images,
        sampled_images: limits.max_per_stage_descriptor_sampled_images,
        samplers: limits.max_per_stage_descriptor_samplers,
        sides: [
            limits.max_image_dimension1_d,
            limits.max_image_dimension2_d.min(limits.max_image_dimension_cube),
            limits.max_image_dimension3_d,
        ],
        layers: limits.max_image_array_layers,
        buffer_texels: limits.max_texel_buffer_elements,
    }
}

/// Those within a subgroup whose numbers the IR has. The device must have the extension.
pub(super) fn products(
    entry: &ash::Entry,
    instance: &ash::Instance,
    handle: vk::PhysicalDevice,
) -> Vec<Product> {
    use Element as E;
    // In the order of `VkComponentTypeKHR`.
    const ELEMENTS: [Element; 11] =
        [E::F16, E::F32, E::F64, E::I8, E::I16, E::I32, E::I64, E::U8, E::U16, E::U32, E::U64];
    let extension = ash::khr::cooperative_matrix::Instance::new(entry, instance);
    // SAFETY: `handle` is a device of `instance` that has the extension.
    let listed = unsafe { extension.get_physical_device_cooperative_matrix_properties(handle) }
        .unwrap_or_default();
    let product = |it: &vk::CooperativeMatrixPropertiesKHR<'_>| {
        let [a, b, c, result] = [it.a_type, it.b_type, it.c_type, it.result_type]
            .map(|ty| ELEMENTS.get(ty.as_raw() as usize).copied());
        let (elements, saturates) =
            ([a?, b?, c?, result?], it.saturating_accumulation != vk::FALSE);
        Some(Product { rows: it.m_size, columns: it.n_size, inner: it.k_size, elements, saturates })
    };
    listed.iter().filter(|it| it.scope == vk::ScopeKHR::SUBGROUP).filter_map(product).collect()
}
