//! Device features as scripts name them.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;
use warpcheck_ir::device::Feature;
use warpcheck_ir::launch::Requirement;
use warpcheck_ir::spirv::{SpirvCase, SpirvVersion};

/// Opens a comment that names a feature which Amber and VkRunner would refuse to read.
pub(crate) const COMMENT: &str = "# requires: ";

/// The requirement that a script means by `name`, with or without its structure in front.
pub(crate) fn parse(name: &str) -> Requirement {
    if name.starts_with("VK_") {
        return Requirement::Extension(name.into());
    }
    let bare = match name.rsplit_once('.') {
        Some(("SubgroupSupportedOperations", class)) => format!("subgroup{class}"),
        Some(("SubgroupSupportedStages", "compute")) => "subgroupBasic".into(),
        Some((_, bare)) => bare.into(),
        None => name.into(),
    };
    let known = Feature::iter().find(|&feature| bare.eq_ignore_ascii_case(feature.into()));
    known.map_or_else(|| Requirement::Named(name.into()), Requirement::Feature)
}

/// The requirements in the comments of `text`.
pub(crate) fn in_comments(text: &str) -> impl Iterator<Item = Requirement> {
    let names = text.lines().filter_map(|line| line.strip_prefix(COMMENT)).map(str::trim);
    names.map(parse).filter(|requirement| !matches!(requirement, Requirement::Named(_)))
}

/// The oldest SPIR-V that a script with these requirements can mean.
pub(crate) fn version_floor(requires: &BTreeSet<Requirement>) -> SpirvVersion {
    let asks = requires.contains(&Requirement::Extension("VK_KHR_spirv_1_4".into()));
    if asks { SpirvVersion::V1_4 } else { SpirvVersion::V1_0 }
}

/// The extensions of capabilities that `case` declares, even if it uses none of their features.
pub(crate) fn of_capabilities(case: &SpirvCase) -> impl Iterator<Item = &'static str> {
    case.alternatives().filter_map(|features| match features.first() {
        Some(&Requirement::Feature(feature)) => spelling(feature).extension,
        _ => None,
    })
}

/// Whether Vulkan gives `feature` as a property of float controls.
fn is_float_control(feature: Feature) -> bool {
    let modes = ["shaderRoundingMode", "shaderSignedZero", "shaderDenorm"];
    modes.iter().any(|mode| <&str>::from(feature).starts_with(mode))
}

/// The extension that brings the feature `name`, if that is one for atomics on floats.
fn float_atomics_extension(name: &str) -> Option<&'static str> {
    let is_second = name.contains("Float16") || name.ends_with("MinMax");
    (name.contains("Float") && name.contains("Atomic")).then_some(if is_second {
        "VK_EXT_shader_atomic_float2"
    } else {
        "VK_EXT_shader_atomic_float"
    })
}

/// How the two tools ask for a feature.
pub(crate) struct Spelling {
    /// Amber's line, if it has one.
    pub amber: Option<String>,
    /// Whether VkRunner knows the bare name.
    pub vkrunner: bool,
    /// The extension that brings it.
    pub extension: Option<&'static str>,
}

pub(crate) fn spelling(feature: Feature) -> Spelling {
    use Feature as F;
    let line = |name: String| Some(format!("DEVICE_FEATURE {name}"));
    let plain = |amber, vkrunner| Spelling { amber, vkrunner, extension: None };
    let only = |amber, extension| Spelling { amber, vkrunner: false, extension: Some(extension) };
    let (structure, extension) = match feature {
        F::ShaderInt16
        | F::ShaderInt64
        | F::ShaderFloat64
        | F::RobustBufferAccess
        | F::ImageCubeArray
        | F::ShaderImageGatherExtended
        | F::ShaderStorageImageExtendedFormats
        | F::ShaderStorageImageReadWithoutFormat
        | F::ShaderStorageImageWriteWithoutFormat
        | F::ShaderStorageBufferArrayDynamicIndexing => {
            return plain(line(feature.to_string()), true);
        }
        F::SubgroupBasic
        | F::SubgroupVote
        | F::SubgroupArithmetic
        | F::SubgroupBallot
        | F::SubgroupShuffle
        | F::SubgroupShuffleRelative
        | F::SubgroupClustered
        | F::SubgroupQuad => {
            let name = feature.to_string();
            let (initial, rest) = name["subgroup".len()..].split_at(1);
            let class = format!("SubgroupSupportedOperations.{}{rest}", initial.to_lowercase());
            return plain(line(class), false);
        }
        F::ShaderInt8 | F::ShaderFloat16 => ("Float16Int8Features", "VK_KHR_shader_float16_int8"),
        F::StorageBuffer8BitAccess
        | F::UniformAndStorageBuffer8BitAccess
        | F::StoragePushConstant8 => ("Storage8BitFeatures", "VK_KHR_8bit_storage"),
        F::StorageBuffer16BitAccess
        | F::UniformAndStorageBuffer16BitAccess
        | F::StoragePushConstant16 => ("Storage16BitFeatures", "VK_KHR_16bit_storage"),
        F::VariablePointers | F::VariablePointersStorageBuffer => {
            ("VariablePointerFeatures", "VK_KHR_variable_pointers")
        }
        F::SubgroupSizeControl | F::ComputeFullSubgroups => {
            ("SubgroupSizeControl", "VK_EXT_subgroup_size_control")
        }
        F::ShaderSubgroupExtendedTypes => {
            ("ShaderSubgroupExtendedTypesFeatures", "VK_KHR_shader_subgroup_extended_types")
        }
        F::VulkanMemoryModel | F::VulkanMemoryModelDeviceScope => {
            ("VulkanMemoryModelFeatures", "VK_KHR_vulkan_memory_model")
        }
        F::ShaderZeroInitializeWorkgroupMemory => {
            ("ZeroInitializeWorkgroupMemoryFeatures", "VK_KHR_zero_initialize_workgroup_memory")
        }
        F::ShaderBufferInt64Atomics | F::ShaderSharedInt64Atomics => {
            ("", "VK_KHR_shader_atomic_int64")
        }
        F::BufferDeviceAddress => ("BufferDeviceAddressFeatures", "VK_KHR_buffer_device_address"),
        F::CooperativeMatrix => ("CooperativeMatrixFeaturesKHR", "VK_KHR_cooperative_matrix"),
        F::ShaderIntegerDotProduct => return only(None, "VK_KHR_shader_integer_dot_product"),
        _ if let Some(extension) = float_atomics_extension(feature.into()) => {
            return only(None, extension);
        }
        F::ScalarBlockLayout => ("", "VK_EXT_scalar_block_layout"),
        F::ShaderSubgroupUniformControlFlow => {
            return only(None, "VK_KHR_shader_subgroup_uniform_control_flow");
        }
        F::ShaderMaximalReconvergence => return only(None, "VK_KHR_shader_maximal_reconvergence"),
        F::WorkgroupMemoryExplicitLayout => {
            return only(None, "VK_KHR_workgroup_memory_explicit_layout");
        }
        _ if is_float_control(feature) => {
            let property = format!("DEVICE_PROPERTY FloatControlsProperties.{feature}");
            return only(Some(property), "VK_KHR_shader_float_controls");
        }
        _ => return plain(None, false),
    };
    let amber = line(format!("{structure}.{feature}")).filter(|_| !structure.is_empty());
    // VkRunner takes a name that it does not know for an extension, and skips the test.
    let is_unknown =
        matches!(feature, F::ShaderSubgroupExtendedTypes | F::ShaderZeroInitializeWorkgroupMemory);
    Spelling { amber, vkrunner: !is_unknown, extension: Some(extension) }
}
