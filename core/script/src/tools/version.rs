//! Finds the SPIR-V version of a module whose script does not state one.

use std::collections::BTreeSet;

use spirv::{Capability, Op, StorageClass};
use warpcheck_ir::spirv::{Spirv, SpirvVersion};

/// The version in the comment with which a disassembler opens its text.
pub(crate) fn stated_version(text: &str) -> Option<SpirvVersion> {
    let mut header =
        text.lines().map(str::trim).take_while(|it| it.is_empty() || it.starts_with(';'));
    let minor = header.find_map(|line| line.strip_prefix("; Version: 1."))?;
    SpirvVersion::from_minor(minor.parse().ok()?)
}

/// `module` with another version in its header.
pub(crate) fn with_version(module: &Spirv, version: SpirvVersion) -> Spirv {
    let mut words = module.words().to_vec();
    words[1] = u32::from_be_bytes([0, 1, version.minor(), 0]);
    Spirv::from_words(words).expect("the header was valid and the version is a released one")
}

/// The oldest version that has what `module` uses without declaring an extension for it.
pub(crate) fn least_version(module: &Spirv) -> SpirvVersion {
    let decoded = || module.instructions().map(|it| (Op::from_u32(it[0] & 0xffff), &it[1..]));
    let ends_string = |word: &u32| word >> 24 == 0;
    let mut extensions = String::new();
    let mut interface = BTreeSet::<u32>::new();
    for (op, operands) in decoded() {
        match (op, operands) {
            (Some(Op::Extension), name) => {
                extensions.extend(name.iter().flat_map(|it| it.to_le_bytes()).map(char::from));
            }
            (Some(Op::EntryPoint), [_, _, rest @ ..]) => {
                interface.extend(rest.iter().skip_while(|word| !ends_string(word)).skip(1));
            }
            _ => {}
        }
    }
    let unless = |extension, minor| if extensions.contains(extension) { 0 } else { minor };
    let capability = |number| {
        use Capability as C;
        match C::from_u32(number) {
            Some(C::VulkanMemoryModel) => unless("vulkan_memory_model", 5).max(3),
            Some(C::WorkgroupMemoryExplicitLayoutKHR) => 4,
            Some(C::StorageBuffer16BitAccess) => unless("16bit_storage", 3),
            Some(C::StorageBuffer8BitAccess) => unless("8bit_storage", 5),
            Some(C::VariablePointers | C::VariablePointersStorageBuffer) => {
                unless("variable_pointers", 3)
            }
            _ if (C::GroupNonUniform as u32..=C::GroupNonUniformQuad as u32).contains(&number) => 3,
            _ => 0,
        }
    };
    let minors = decoded().map(|instruction| match instruction {
        (Some(Op::Capability), &[number]) => capability(number),
        (Some(Op::CopyLogical | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff), _) => 4,
        (Some(Op::ExecutionModeId | Op::DecorateId), _) => 2,
        (Some(Op::ModuleProcessed), _) => 1,
        (Some(Op::Variable), &[_, id, class, ..]) => match StorageClass::from_u32(class) {
            Some(StorageClass::Input | StorageClass::Output) => 0,
            _ if interface.contains(&id) => 4,
            Some(StorageClass::StorageBuffer) => {
                unless("storage_buffer_storage_class", 3).min(unless("variable_pointers", 3))
            }
            _ => 0,
        },
        _ => 0,
    });
    minors.max().and_then(SpirvVersion::from_minor).unwrap_or(SpirvVersion::V1_0)
}
