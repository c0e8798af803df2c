//! The workgroup that a pipeline's module asks for, read without trusting the module.

use std::collections::BTreeMap;

use spirv::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};
use warpcheck_ir::launch::{Pipeline, SpecId};
use warpcheck_ir::spirv::Spirv;

/// Never more than the truth: a size that only the driver can work out counts as the least.
pub(crate) struct Shape {
    pub size: Option<[u32; 3]>,
    /// Bytes of workgroup memory, without padding.
    pub shared_bytes: u64,
    /// The first word of each constant that is no expression, after specialisation.
    pub constants: BTreeMap<u32, u32>,
}

pub(crate) fn shape(module: &Spirv, pipeline: &Pipeline) -> Shape {
    let (mut entry, mut entries, mut builtin) = (None, 0, None);
    let (mut literal, mut ids) = (None, None);
    let (mut values, mut bytes) = (BTreeMap::<u32, u32>::new(), BTreeMap::<u32, u64>::new());
    let (mut shared_bytes, mut overlaid) = (0u64, false);
    for words in module.instructions() {
        let of = |id: &u32| bytes.get(id).copied().unwrap_or(0);
        match (Op::from_u32(words[0] & 0xffff), &words[1..]) {
            (Some(Op::Extension), name) => overlaid |= text(name).ends_with(b"explicit_layout"),
            (Some(Op::EntryPoint), &[_, id, ref name @ ..]) => {
                entry = entry.or((text(name) == pipeline.entry.as_bytes()).then_some(id));
                entries += 1;
            }
            (Some(Op::ExecutionMode | Op::ExecutionModeId), &[id, mode, x, y, z])
                if Some(id) == entry =>
            {
                match ExecutionMode::from_u32(mode) {
                    Some(ExecutionMode::LocalSize) => literal = Some([x, y, z]),
                    Some(ExecutionMode::LocalSizeId) => ids = Some([x, y, z]),
                    _ => {}
                }
            }
            (Some(Op::Decorate), &[id, kind, number]) => match Decoration::from_u32(kind) {
                Some(Decoration::BuiltIn) if number == BuiltIn::WorkgroupSize as u32 => {
                    builtin = Some(id)
                }
                Some(Decoration::SpecId) => {
                    values.extend(
                        pipeline.specialization.get(&SpecId(number)).map(|it| (id, it.bits as u32)),
                    );
                }
                _ => {}
            },
            (Some(Op::Constant | Op::SpecConstant), &[_, id, value, ..]) => {
                values.entry(id).or_insert(value);
            }
            (Some(Op::ConstantComposite | Op::SpecConstantComposite), &[_, id, x, y, z])
                if Some(id) == builtin =>
            {
                ids = Some([x, y, z]);
            }
            // Vulkan counts a boolean as 32 bits.
            (Some(Op::TypeBool), &[id]) => drop(bytes.insert(id, 4)),
            (Some(Op::TypeInt | Op::TypeFloat), &[id, width, ..]) => {
                bytes.insert(id, u64::from(width / 8));
            }
            (Some(Op::TypeVector | Op::TypeMatrix), &[id, item, count]) => {
                bytes.insert(id, of(&item).saturating_mul(count.into()));
            }
            (Some(Op::TypeArray), &[id, item, count]) => {
                bytes.insert(
                    id,
                    of(&item).saturating_mul(values.get(&count).map_or(1, |&it| it.into())),
                );
            }
            (Some(Op::TypeStruct), &[id, ref members @ ..]) => {
                bytes.insert(id, members.iter().map(of).fold(0, u64::saturating_add));
            }
            (Some(Op::TypePointer), &[id, _, pointee]) => drop(bytes.insert(id, of(&pointee))),
            (Some(Op::Variable), &[pointer, _, class, ..])
                if class == StorageClass::Workgroup as u32 =>
            {
                let size = of(&pointer);
                shared_bytes = if overlaid {
                    shared_bytes.max(size)
                } else {
                    shared_bytes.saturating_add(size)
                };
            }
            (Some(Op::Function), _) => break,
            _ => {}
        }
    }
    let known = |[x, y, z]: [u32; 3]| Some([*values.get(&x)?, *values.get(&y)?, *values.get(&z)?]);
    // With several entry points, not every variable belongs to this one.
    Shape {
        size: ids.map_or(literal, known),
        shared_bytes: if entries == 1 { shared_bytes } else { 0 },
        constants: values,
    }
}

fn text(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect()
}
