//! What a SPIR-V case asks of a Vulkan device, read from its modules and pipelines.

use std::collections::BTreeSet;

use spirv::{Capability, ExecutionMode, Op, StorageClass};

use super::{Requirement, uses};
use crate::device::Feature;
use crate::spirv::{Spirv, SpirvCase};

impl SpirvCase {
    /// The launch's own requirements, with those that follow from the capabilities, extensions,
    /// execution modes and instructions of its modules and from its pipelines' subgroup controls.
    pub fn needs(&self) -> BTreeSet<Requirement> {
        let mut needs = self.launch.requires.clone();
        for module in self.shaders.values() {
            needs.extend(module_needs(module));
        }
        if !self.launch.addressed().is_empty() {
            needs.insert(Requirement::Feature(Feature::BufferDeviceAddress));
        }
        for control in self.launch.pipelines.values().map(|pipeline| pipeline.subgroup) {
            if control.full {
                needs.insert(Requirement::Feature(Feature::ComputeFullSubgroups));
            }
            if control.varying || control.size.is_some() {
                needs.insert(Requirement::Feature(Feature::SubgroupSizeControl));
            }
        }
        needs
    }

    /// For each capability that any of several features allows: those features. A device needs one of
    /// them even if no instruction uses the capability.
    pub fn alternatives(&self) -> impl Iterator<Item = Vec<Requirement>> {
        let instructions = self.shaders.values().flat_map(Spirv::instructions);
        instructions.filter_map(|words| match (Op::from_u32(words[0] & 0xffff), &words[1..]) {
            (Some(Op::Capability), &[number]) => alternatives(Capability::from_u32(number)?),
            _ => None,
        })
    }
}

fn alternatives(capability: Capability) -> Option<Vec<Requirement>> {
    use Capability as C;
    let each = |stem: &str, parts: &[&str], end: &str| {
        parts.iter().map(|part| named(&format!("shader{stem}{part}{end}"))).collect()
    };
    let atomics = |end| each("", &["Buffer", "Shared"], end);
    let with_images = |end| each("", &["Buffer", "Shared", "Image"], end);
    let widths = |stem| each(stem, &["Float16", "Float32", "Float64"], "");
    Some(match capability {
        C::DenormPreserve => widths("DenormPreserve"),
        C::DenormFlushToZero => widths("DenormFlushToZero"),
        C::SignedZeroInfNanPreserve => widths("SignedZeroInfNanPreserve"),
        C::RoundingModeRTE => widths("RoundingModeRTE"),
        C::RoundingModeRTZ => widths("RoundingModeRTZ"),
        C::FMAKHR => widths("Fma"),
        C::Int64Atomics => atomics("Int64Atomics"),
        C::AtomicFloat16AddEXT => atomics("Float16AtomicAdd"),
        C::AtomicFloat32AddEXT => with_images("Float32AtomicAdd"),
        C::AtomicFloat64AddEXT => atomics("Float64AtomicAdd"),
        C::AtomicFloat16MinMaxEXT => atomics("Float16AtomicMinMax"),
        C::AtomicFloat32MinMaxEXT => with_images("Float32AtomicMinMax"),
        C::AtomicFloat64MinMaxEXT => atomics("Float64AtomicMinMax"),
        C::ShaderClockKHR => each("", &["Subgroup", "Device"], "Clock"),
        _ => return None,
    })
}

fn module_needs(module: &Spirv) -> Vec<Requirement> {
    let mut needs = Vec::from_iter(uses::features(module).iter().map(|name| named(name)));
    for words in module.instructions() {
        needs.extend(match (Op::from_u32(words[0] & 0xffff), &words[1..]) {
            (Some(Op::Capability), &[number]) => capability(number),
            (Some(Op::Extension), name) => extension(name),
            (Some(Op::ExecutionMode | Op::ExecutionModeId), &[_, mode, ref operands @ ..]) => {
                ExecutionMode::from_u32(mode).and_then(|mode| execution_mode(mode, operands))
            }
            (Some(Op::Variable), &[_, _, class, _]) if class == StorageClass::Workgroup as u32 => {
                Some(Requirement::Feature(Feature::ShaderZeroInitializeWorkgroupMemory))
            }
            _ => None,
        });
    }
    needs
}

/// A feature by its Vulkan name.
fn named(name: &str) -> Requirement {
    name.parse().map_or_else(|_| Requirement::Named(name.into()), Requirement::Feature)
}

fn capability(number: u32) -> Option<Requirement> {
    use Capability as C;
    let Some(capability) = C::from_u32(number) else {
        return Some(Requirement::Named(format!("SPIR-V capability {number}")));
    };
    Some(named(match capability {
        C::Shader | C::Matrix | C::DeviceGroup | C::ShaderNonUniform => return None,
        // What a device can do with a format is asked of each image.
        C::Sampled1D | C::Image1D | C::SampledBuffer | C::ImageBuffer | C::ImageQuery => {
            return None;
        }
        C::StorageImageExtendedFormats | C::DerivativeControl | C::InputAttachment => return None,
        // Execution modes and instructions say which of these is meant.
        _ if alternatives(capability).is_some() => return None,
        C::ImageCubeArray | C::SampledCubeArray => "imageCubeArray",
        C::ImageGatherExtended => "shaderImageGatherExtended",
        C::StorageImageReadWithoutFormat => "shaderStorageImageReadWithoutFormat",
        C::StorageImageWriteWithoutFormat => "shaderStorageImageWriteWithoutFormat",
        C::SampledImageArrayDynamicIndexing => "shaderSampledImageArrayDynamicIndexing",
        C::StorageImageArrayDynamicIndexing => "shaderStorageImageArrayDynamicIndexing",
        C::SampledImageArrayNonUniformIndexing => "shaderSampledImageArrayNonUniformIndexing",
        C::StorageImageArrayNonUniformIndexing => "shaderStorageImageArrayNonUniformIndexing",
        C::UniformTexelBufferArrayDynamicIndexing => "shaderUniformTexelBufferArrayDynamicIndexing",
        C::StorageTexelBufferArrayDynamicIndexing => "shaderStorageTexelBufferArrayDynamicIndexing",
        C::UniformTexelBufferArrayNonUniformIndexing => {
            "shaderUniformTexelBufferArrayNonUniformIndexing"
        }
        C::StorageTexelBufferArrayNonUniformIndexing => {
            "shaderStorageTexelBufferArrayNonUniformIndexing"
        }
        C::Int8 => "shaderInt8",
        C::Int16 => "shaderInt16",
        C::Int64 => "shaderInt64",
        C::Float16 => "shaderFloat16",
        C::Float64 => "shaderFloat64",
        C::BFloat16TypeKHR => "shaderBFloat16Type",
        C::BFloat16DotProductKHR => "shaderBFloat16DotProduct",
        C::StorageBuffer8BitAccess => "storageBuffer8BitAccess",
        C::UniformAndStorageBuffer8BitAccess => "uniformAndStorageBuffer8BitAccess",
        C::StoragePushConstant8 => "storagePushConstant8",
        C::StorageBuffer16BitAccess => "storageBuffer16BitAccess",
        C::UniformAndStorageBuffer16BitAccess => "uniformAndStorageBuffer16BitAccess",
        C::StoragePushConstant16 => "storagePushConstant16",
        C::StorageInputOutput16 => "storageInputOutput16",
        C::VariablePointers => "variablePointers",
        C::VariablePointersStorageBuffer => "variablePointersStorageBuffer",
        C::VulkanMemoryModel => "vulkanMemoryModel",
        C::VulkanMemoryModelDeviceScope => "vulkanMemoryModelDeviceScope",
        C::WorkgroupMemoryExplicitLayoutKHR => "workgroupMemoryExplicitLayout",
        C::WorkgroupMemoryExplicitLayout8BitAccessKHR => "workgroupMemoryExplicitLayout8BitAccess",
        C::WorkgroupMemoryExplicitLayout16BitAccessKHR => {
            "workgroupMemoryExplicitLayout16BitAccess"
        }
        C::StorageBufferArrayDynamicIndexing => "shaderStorageBufferArrayDynamicIndexing",
        C::UniformBufferArrayDynamicIndexing => "shaderUniformBufferArrayDynamicIndexing",
        C::StorageBufferArrayNonUniformIndexing => "shaderStorageBufferArrayNonUniformIndexing",
        C::UniformBufferArrayNonUniformIndexing => "shaderUniformBufferArrayNonUniformIndexing",
        C::RuntimeDescriptorArray => "runtimeDescriptorArray",
        C::PhysicalStorageBufferAddresses => "bufferDeviceAddress",
        C::GroupNonUniform => "subgroupBasic",
        C::GroupNonUniformVote => "subgroupVote",
        C::GroupNonUniformArithmetic => "subgroupArithmetic",
        C::GroupNonUniformBallot => "subgroupBallot",
        C::GroupNonUniformShuffle => "subgroupShuffle",
        C::GroupNonUniformShuffleRelative => "subgroupShuffleRelative",
        C::GroupNonUniformClustered => "subgroupClustered",
        C::GroupNonUniformQuad => "subgroupQuad",
        C::GroupNonUniformRotateKHR => "shaderSubgroupRotate",
        C::QuadControlKHR => "shaderQuadControl",
        C::SubgroupBallotKHR => "VK_EXT_shader_subgroup_ballot",
        C::SubgroupVoteKHR => "VK_EXT_shader_subgroup_vote",
        C::DotProduct | C::DotProductInputAll => "shaderIntegerDotProduct",
        C::DotProductInput4x8Bit | C::DotProductInput4x8BitPacked => "shaderIntegerDotProduct",
        C::FloatControls2 => "shaderFloatControls2",
        C::ExpectAssumeKHR => "shaderExpectAssume",
        C::CooperativeMatrixKHR => "cooperativeMatrix",
        C::LongVectorEXT => "longVector",
        C::UntypedPointersKHR => "shaderUntypedPointers",
        C::ReplicatedCompositesEXT => "shaderReplicatedComposites",
        other => return Some(Requirement::Named(format!("SPIR-V capability {other:?}"))),
    }))
}

/// Only extensions that no capability or execution mode gives away need a row.
fn extension(words: &[u32]) -> Option<Requirement> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    let name = String::from_utf8(bytes.collect()).ok()?;
    Some(Requirement::Extension(match name.as_str() {
        "SPV_KHR_non_semantic_info" => "VK_KHR_shader_non_semantic_info".into(),
        "SPV_KHR_relaxed_extended_instruction" => {
            "VK_KHR_shader_relaxed_extended_instruction".into()
        }
        _ if name.starts_with("SPV_AMD_") || name.starts_with("SPV_GOOGLE_") => {
            name.replacen("SPV", "VK", 1)
        }
        _ => return None,
    }))
}

fn execution_mode(mode: ExecutionMode, operands: &[u32]) -> Option<Requirement> {
    use ExecutionMode as M;
    Some(match mode {
        M::LocalSizeId => named("maintenance4"),
        M::SubgroupUniformControlFlowKHR => named("shaderSubgroupUniformControlFlow"),
        M::MaximallyReconvergesKHR => named("shaderMaximalReconvergence"),
        M::DenormPreserve
        | M::DenormFlushToZero
        | M::SignedZeroInfNanPreserve
        | M::RoundingModeRTE
        | M::RoundingModeRTZ => named(&format!("shader{mode:?}Float{}", operands.first()?)),
        _ => return None,
    })
}
