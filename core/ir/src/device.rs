//! What a target can run: an input to the generator, the back end and the oracle.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::cooperative::Product;
use crate::launch::Element;
use crate::spirv::SpirvVersion;

/// An optional ability of a device. It prints as the name of its Vulkan feature or property.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is a name from the Vulkan specification")]
pub enum Feature {
    ShaderInt8,
    ShaderInt16,
    ShaderInt64,
    ShaderFloat16,
    ShaderFloat64,
    ShaderBFloat16Type,
    StorageBuffer8BitAccess,
    UniformAndStorageBuffer8BitAccess,
    StoragePushConstant8,
    StorageBuffer16BitAccess,
    UniformAndStorageBuffer16BitAccess,
    StoragePushConstant16,
    ShaderBufferInt64Atomics,
    ShaderSharedInt64Atomics,
    VariablePointers,
    VariablePointersStorageBuffer,
    VulkanMemoryModel,
    VulkanMemoryModelDeviceScope,
    ScalarBlockLayout,
    UniformBufferStandardLayout,
    WorkgroupMemoryExplicitLayout,
    ShaderZeroInitializeWorkgroupMemory,
    ShaderStorageBufferArrayDynamicIndexing,
    ShaderStorageBufferArrayNonUniformIndexing,
    RobustBufferAccess,
    RobustBufferAccess2,
    Maintenance4,
    Maintenance8,
    Maintenance9,
    SubgroupBasic,
    SubgroupVote,
    SubgroupArithmetic,
    SubgroupBallot,
    SubgroupShuffle,
    SubgroupShuffleRelative,
    SubgroupClustered,
    SubgroupQuad,
    ShaderSubgroupExtendedTypes,
    SubgroupBroadcastDynamicId,
    SubgroupSizeControl,
    ComputeFullSubgroups,
    ShaderSubgroupUniformControlFlow,
    ShaderMaximalReconvergence,
    /// Each float width may have its own rounding and denormal mode.
    FloatControlsIndependence,
    #[strum(serialize = "shaderRoundingModeRTEFloat16")]
    ShaderRoundingModeRTEFloat16,
    #[strum(serialize = "shaderRoundingModeRTEFloat32")]
    ShaderRoundingModeRTEFloat32,
    #[strum(serialize = "shaderRoundingModeRTEFloat64")]
    ShaderRoundingModeRTEFloat64,
    #[strum(serialize = "shaderRoundingModeRTZFloat16")]
    ShaderRoundingModeRTZFloat16,
    #[strum(serialize = "shaderRoundingModeRTZFloat32")]
    ShaderRoundingModeRTZFloat32,
    #[strum(serialize = "shaderRoundingModeRTZFloat64")]
    ShaderRoundingModeRTZFloat64,
    ShaderSignedZeroInfNanPreserveFloat16,
    ShaderSignedZeroInfNanPreserveFloat32,
    ShaderSignedZeroInfNanPreserveFloat64,
    ShaderDenormPreserveFloat16,
    ShaderDenormPreserveFloat32,
    ShaderDenormPreserveFloat64,
    ShaderDenormFlushToZeroFloat16,
    ShaderDenormFlushToZeroFloat32,
    ShaderDenormFlushToZeroFloat64,
    BufferDeviceAddress,
    ShaderIntegerDotProduct,
    CooperativeMatrix,
    /// Images, samplers and texel buffers, which every device has and not every tool.
    Images,
    ImageCubeArray,
    RobustImageAccess,
    ShaderImageGatherExtended,
    ShaderStorageImageExtendedFormats,
    ShaderStorageImageReadWithoutFormat,
    ShaderStorageImageWriteWithoutFormat,
    ShaderBufferFloat16Atomics,
    ShaderBufferFloat16AtomicAdd,
    ShaderBufferFloat16AtomicMinMax,
    ShaderBufferFloat32Atomics,
    ShaderBufferFloat32AtomicAdd,
    ShaderBufferFloat32AtomicMinMax,
    ShaderBufferFloat64Atomics,
    ShaderBufferFloat64AtomicAdd,
    ShaderBufferFloat64AtomicMinMax,
    ShaderSharedFloat16Atomics,
    ShaderSharedFloat16AtomicAdd,
    ShaderSharedFloat16AtomicMinMax,
    ShaderSharedFloat32Atomics,
    ShaderSharedFloat32AtomicAdd,
    ShaderSharedFloat32AtomicMinMax,
    ShaderSharedFloat64Atomics,
    ShaderSharedFloat64AtomicAdd,
    ShaderSharedFloat64AtomicMinMax,
    ShaderImageFloat32Atomics,
    ShaderImageFloat32AtomicAdd,
    ShaderImageFloat32AtomicMinMax,
}

/// Sizes that a device accepts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// Invocations in one workgroup.
    pub workgroup_invocations: u32,
    /// The workgroup size along each axis.
    pub workgroup_size: [u32; 3],
    /// Workgroups along each axis.
    pub workgroup_count: [u32; 3],
    /// Bytes of workgroup memory.
    pub workgroup_bytes: u32,
    /// Bytes of push constants.
    pub push_constant_bytes: u32,
    /// Storage buffers in one shader.
    pub storage_buffers: u32,
    /// Uniform buffers in one shader.
    pub uniform_buffers: u32,
    /// Bytes in one storage binding.
    pub storage_range: u32,
    /// Bytes in one uniform binding.
    pub uniform_range: u32,
    /// Rounds of all loops together, for one subgroup, after which the driver leaves loops early.
    pub loop_budget: Option<u32>,
    /// Levels of nested control flow that the driver gets right.
    pub nesting: u32,
    /// The bits with which a sampler tells apart the points between two texels, and between two levels.
    #[serde(default = "least_filter_bits")]
    pub filter_bits: u32,
}

fn least_filter_bits() -> u32 {
    4
}

impl Default for Limits {
    /// What every Vulkan device has.
    fn default() -> Self {
        Self {
            workgroup_invocations: 128,
            workgroup_size: [128, 128, 64],
            workgroup_count: [65_535; 3],
            workgroup_bytes: 16_384,
            push_constant_bytes: 128,
            storage_buffers: 4,
            uniform_buffers: 12,
            storage_range: 1 << 27,
            uniform_range: 16_384,
            loop_budget: None,
            nesting: 1023,
            filter_bits: least_filter_bits(),
        }
    }
}

/// The features and limits of a device, or of a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceProfile {
    /// The newest SPIR-V that it takes.
    pub spirv: SpirvVersion,
    /// What it supports.
    pub features: BTreeSet<Feature>,
    /// The subgroup size of a pipeline that neither asks for one nor lets it vary.
    pub subgroup_size: u32,
    /// The least size that a subgroup can have.
    pub min_subgroup_size: u32,
    /// The greatest size that a subgroup can have.
    pub max_subgroup_size: u32,
    /// Sizes that it accepts.
    pub limits: Limits,
    /// The products of cooperative matrices that it has.
    #[serde(default)]
    pub products: Vec<Product>,
}

impl DeviceProfile {
    /// A Vulkan 1.0 device with nothing optional.
    pub fn minimal() -> Self {
        Self {
            spirv: SpirvVersion::V1_0,
            features: BTreeSet::new(),
            subgroup_size: 32,
            min_subgroup_size: 32,
            max_subgroup_size: 32,
            limits: Limits::default(),
            products: Vec::new(),
        }
    }

    /// A device with every feature but those that define more behaviour or need recent tools.
    pub fn full() -> Self {
        let left_out = [Feature::Maintenance8, Feature::Maintenance9, Feature::ShaderBFloat16Type];
        let product = |[factor, sum]: [Element; 2]| Product {
            rows: 16,
            columns: 8,
            inner: 16,
            elements: [factor, factor, sum, sum],
            saturates: false,
        };
        let types = [
            [Element::F16; 2],
            [Element::F16, Element::F32],
            [Element::U8, Element::U32],
            [Element::I8, Element::I32],
        ];
        Self {
            products: types.map(product).into(),
            spirv: SpirvVersion::V1_6,
            features: Feature::iter().filter(|feature| !left_out.contains(feature)).collect(),
            limits: Limits {
                workgroup_invocations: 1024,
                workgroup_size: [1024, 1024, 64],
                workgroup_bytes: 32_768,
                push_constant_bytes: 256,
                storage_buffers: 32,
                uniform_range: 65_536,
                ..Limits::default()
            },
            ..Self::minimal()
        }
    }

    /// Whether the device supports `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// The same device with subgroups of exactly `size` lanes.
    #[must_use]
    pub fn with_subgroup_size(self, size: u32) -> Self {
        Self { subgroup_size: size, min_subgroup_size: size, max_subgroup_size: size, ..self }
    }
}
