//! The feature structures that workers query and enable.
//!
//! Each is a header and a run of booleans, so one type stands for all, newer ones than `ash` knows
//! included. A row lists its booleans in order; `_` is one that is never enabled.

use std::ffi::c_void;
use std::ptr;

use ash::vk::{self, StructureType as S};

/// When a device has a structure.
#[derive(Clone, Copy)]
pub(super) enum Since {
    /// From this minor version on.
    Core(u32),
    /// With this extension, until the minor version whose own structure takes it over.
    Extension(&'static str, u32),
    /// In Vulkan 1.1 only.
    Eleven,
}

pub(super) struct Row {
    kind: S,
    pub since: Since,
    names: &'static str,
}

const NEVER: u32 = u32::MAX;

const fn core(kind: S, minor: u32, names: &'static str) -> Row {
    Row { kind, since: Since::Core(minor), names }
}

const fn extension(name: &'static str, until: u32, kind: S, names: &'static str) -> Row {
    Row { kind, since: Since::Extension(name, until), names }
}

/// The first row heads the chain.
#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    core(S::PHYSICAL_DEVICE_FEATURES_2, 0,
        "robustBufferAccess fullDrawIndexUint32 imageCubeArray independentBlend geometryShader \
         tessellationShader sampleRateShading dualSrcBlend logicOp multiDrawIndirect \
         drawIndirectFirstInstance depthClamp depthBiasClamp fillModeNonSolid depthBounds wideLines \
         largePoints alphaToOne multiViewport samplerAnisotropy _ _ _ occlusionQueryPrecise \
         pipelineStatisticsQuery vertexPipelineStoresAndAtomics fragmentStoresAndAtomics _ \
         shaderImageGatherExtended shaderStorageImageExtendedFormats _ \
         shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat \
         shaderUniformBufferArrayDynamicIndexing shaderSampledImageArrayDynamicIndexing \
         shaderStorageBufferArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing \
         shaderClipDistance shaderCullDistance shaderFloat64 shaderInt64 shaderInt16"),
    core(S::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, 2,
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16 \
         storageInputOutput16 _ _ _ variablePointersStorageBuffer variablePointers"),
    core(S::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, 2,
        "_ _ storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8 \
         shaderBufferInt64Atomics shaderSharedInt64Atomics shaderFloat16 shaderInt8 \
         descriptorIndexing _ shaderUniformTexelBufferArrayDynamicIndexing \
         shaderStorageTexelBufferArrayDynamicIndexing shaderUniformBufferArrayNonUniformIndexing \
         shaderSampledImageArrayNonUniformIndexing shaderStorageBufferArrayNonUniformIndexing \
         shaderStorageImageArrayNonUniformIndexing _ shaderUniformTexelBufferArrayNonUniformIndexing \
         shaderStorageTexelBufferArrayNonUniformIndexing _ _ _ _ _ _ _ _ _ \
         runtimeDescriptorArray _ scalarBlockLayout _ uniformBufferStandardLayout \
         shaderSubgroupExtendedTypes _ _ _ bufferDeviceAddress _ _ vulkanMemoryModel \
         vulkanMemoryModelDeviceScope vulkanMemoryModelAvailabilityVisibilityChains _ _ \
         subgroupBroadcastDynamicId"),
    core(S::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, 3,
        "robustImageAccess _ _ _ _ _ shaderTerminateInvocation subgroupSizeControl \
         computeFullSubgroups _ _ \
         shaderZeroInitializeWorkgroupMemory _ shaderIntegerDotProduct maintenance4"),
    Row { kind: S::PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, since: Since::Eleven, names:
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16" },
    Row { kind: S::PHYSICAL_DEVICE_VARIABLE_POINTERS_FEATURES, since: Since::Eleven, names:
        "variablePointersStorageBuffer variablePointers" },
    extension("VK_KHR_8bit_storage", 2, S::PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES,
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8"),
    extension("VK_KHR_shader_atomic_int64", 2, S::PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES,
        "shaderBufferInt64Atomics shaderSharedInt64Atomics"),
    extension("VK_KHR_shader_float16_int8", 2, S::PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
        "shaderFloat16 shaderInt8"),
    extension("VK_EXT_scalar_block_layout", 2, S::PHYSICAL_DEVICE_SCALAR_BLOCK_LAYOUT_FEATURES,
        "scalarBlockLayout"),
    extension("VK_KHR_uniform_buffer_standard_layout", 2,
        S::PHYSICAL_DEVICE_UNIFORM_BUFFER_STANDARD_LAYOUT_FEATURES, "uniformBufferStandardLayout"),
    extension("VK_KHR_shader_subgroup_extended_types", 2,
        S::PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES, "shaderSubgroupExtendedTypes"),
    extension("VK_KHR_vulkan_memory_model", 2, S::PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
        "vulkanMemoryModel vulkanMemoryModelDeviceScope"),
    extension("VK_EXT_subgroup_size_control", 3, S::PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
        "subgroupSizeControl computeFullSubgroups"),
    extension("VK_KHR_zero_initialize_workgroup_memory", 3,
        S::PHYSICAL_DEVICE_ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES,
        "shaderZeroInitializeWorkgroupMemory"),
    extension("VK_KHR_shader_integer_dot_product", 3,
        S::PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES, "shaderIntegerDotProduct"),
    extension("VK_EXT_image_robustness", 3, S::PHYSICAL_DEVICE_IMAGE_ROBUSTNESS_FEATURES,
        "robustImageAccess"),
    extension("VK_KHR_maintenance4", 3, S::PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES, "maintenance4"),
    extension("VK_EXT_robustness2", NEVER, S::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT,
        "robustBufferAccess2"),
    extension("VK_KHR_workgroup_memory_explicit_layout", NEVER,
        S::PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
        "workgroupMemoryExplicitLayout workgroupMemoryExplicitLayoutScalarBlockLayout \
         workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess"),
    extension("VK_KHR_shader_subgroup_uniform_control_flow", NEVER,
        S::PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
        "shaderSubgroupUniformControlFlow"),
    extension("VK_KHR_shader_maximal_reconvergence", NEVER,
        S::PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR, "shaderMaximalReconvergence"),
    extension("VK_KHR_shader_subgroup_rotate", NEVER,
        S::PHYSICAL_DEVICE_SHADER_SUBGROUP_ROTATE_FEATURES_KHR,
        "shaderSubgroupRotate shaderSubgroupRotateClustered"),
    extension("VK_KHR_shader_quad_control", NEVER,
        S::PHYSICAL_DEVICE_SHADER_QUAD_CONTROL_FEATURES_KHR, "shaderQuadControl"),
    extension("VK_KHR_shader_float_controls2", NEVER,
        S::PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR, "shaderFloatControls2"),
    extension("VK_KHR_shader_expect_assume", NEVER,
        S::PHYSICAL_DEVICE_SHADER_EXPECT_ASSUME_FEATURES_KHR, "shaderExpectAssume"),
    extension("VK_KHR_shader_clock", NEVER, S::PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR,
        "shaderSubgroupClock shaderDeviceClock"),
    extension("VK_KHR_cooperative_matrix", NEVER,
        S::PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, "cooperativeMatrix"),
    extension("VK_EXT_shader_atomic_float", NEVER,
        S::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT,
        "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd shaderBufferFloat64Atomics \
         shaderBufferFloat64AtomicAdd shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd \
         shaderSharedFloat64Atomics shaderSharedFloat64AtomicAdd shaderImageFloat32Atomics \
         shaderImageFloat32AtomicAdd"),
    extension("VK_EXT_shader_atomic_float2", NEVER,
        S::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT,
        "shaderBufferFloat16Atomics shaderBufferFloat16AtomicAdd shaderBufferFloat16AtomicMinMax \
         shaderBufferFloat32AtomicMinMax shaderBufferFloat64AtomicMinMax shaderSharedFloat16Atomics \
         shaderSharedFloat16AtomicAdd shaderSharedFloat16AtomicMinMax \
         shaderSharedFloat32AtomicMinMax shaderSharedFloat64AtomicMinMax \
         shaderImageFloat32AtomicMinMax"),
    extension("VK_KHR_shader_bfloat16", NEVER, S::from_raw(1_000_141_000),
        "shaderBFloat16Type shaderBFloat16DotProduct"),
    extension("VK_KHR_shader_untyped_pointers", NEVER, S::from_raw(1_000_387_000),
        "shaderUntypedPointers"),
    extension("VK_KHR_shader_relaxed_extended_instruction", NEVER, S::from_raw(1_000_558_000),
        "shaderRelaxedExtendedInstruction"),
    extension("VK_EXT_shader_replicated_composites", NEVER, S::from_raw(1_000_564_000),
        "shaderReplicatedComposites"),
    extension("VK_KHR_maintenance8", NEVER, S::from_raw(1_000_574_000), "maintenance8"),
    extension("VK_KHR_shader_fma", NEVER, S::from_raw(1_000_579_000),
        "shaderFmaFloat16 shaderFmaFloat32 shaderFmaFloat64"),
    extension("VK_KHR_maintenance9", NEVER, S::from_raw(1_000_584_000), "maintenance9"),
    extension("VK_EXT_shader_long_vector", NEVER, S::from_raw(1_000_635_000), "longVector"),
];

/// Extensions that have no row, with the minor version that made each part of Vulkan.
pub(super) const PROMOTED: [(&str, u32); 16] = [
    ("VK_KHR_get_physical_device_properties2", 1),
    ("VK_KHR_storage_buffer_storage_class", 1),
    ("VK_KHR_relaxed_block_layout", 1),
    ("VK_KHR_16bit_storage", 1),
    ("VK_KHR_variable_pointers", 1),
    // Enabling one of these five by name would call for a feature of a core row, which is left off.
    ("VK_KHR_shader_draw_parameters", 1),
    ("VK_KHR_draw_indirect_count", 2),
    ("VK_KHR_sampler_mirror_clamp_to_edge", 2),
    ("VK_EXT_sampler_filter_minmax", 2),
    ("VK_EXT_shader_viewport_index_layer", 2),
    ("VK_KHR_spirv_1_4", 2),
    ("VK_KHR_shader_float_controls", 2),
    ("VK_KHR_driver_properties", 2),
    ("VK_EXT_descriptor_indexing", 2),
    ("VK_KHR_shader_non_semantic_info", 3),
    ("VK_KHR_shader_terminate_invocation", 3),
];

/// Any feature structure. The largest has 55 booleans.
#[repr(C)]
struct Structure {
    kind: S,
    next: *mut c_void,
    flags: [vk::Bool32; 64],
}

/// Structures that point each to the next.
pub(super) struct Chain {
    rows: Vec<&'static Row>,
    structures: Vec<Structure>,
}

impl Chain {
    /// The structures of `rows`, with the features on that `enabled` picks.
    pub fn new(rows: &[&'static Row], enabled: impl Fn(&str) -> bool) -> Self {
        let structure = |row: &&Row| {
            let mut flags = [vk::FALSE; 64];
            let names = flags.iter_mut().zip(row.names.split_whitespace());
            names.for_each(|(flag, name)| *flag = enabled(name).into());
            Structure { kind: row.kind, next: ptr::null_mut(), flags }
        };
        Self { rows: rows.to_vec(), structures: rows.iter().map(structure).collect() }
    }

    /// Links the structures, and points to the first for as long as the chain is left alone.
    pub fn head(&mut self) -> *mut vk::PhysicalDeviceFeatures2<'_> {
        let first = self.structures.as_mut_ptr();
        for index in 1..self.structures.len() {
            // SAFETY: both indices are inside the vector.
            unsafe { (*first.add(index - 1)).next = first.add(index).cast() };
        }
        first.cast()
    }

    /// The names of the features that are on.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        let structures = self.rows.iter().zip(&self.structures);
        let flags = structures.flat_map(|(row, it)| row.names.split_whitespace().zip(it.flags));
        flags.filter_map(|(name, flag)| (flag != vk::FALSE && name != "_").then_some(name))
    }
}

#[cfg(test)]
mod tests {
    use super::ROWS;

    /// `ash` prints a structure's fields in order, which checks the rows that are long.
    #[test]
    fn core_rows_follow_the_vulkan_headers() {
        let printed = [
            format!("{:#?}", ash::vk::PhysicalDeviceFeatures::default()),
            format!("{:#?}", ash::vk::PhysicalDeviceVulkan11Features::default()),
            format!("{:#?}", ash::vk::PhysicalDeviceVulkan12Features::default()),
            format!("{:#?}", ash::vk::PhysicalDeviceVulkan13Features::default()),
        ];
        for (row, printed) in ROWS.iter().zip(printed) {
            let fields: Vec<_> =
                printed.lines().filter_map(|it| it.trim().strip_suffix(": 0,")).collect();
            for (index, name) in row.names.split_whitespace().enumerate().filter(|it| it.1 != "_") {
                assert_eq!(fields[index].replace('_', ""), name.to_lowercase());
            }
        }
    }
}
