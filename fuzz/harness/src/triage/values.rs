//! The bytes of a buffer as values of the types that the shader declares for them.

use std::collections::BTreeMap;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use warpcheck_ir::launch::{BufferId, Contents, Element, View};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_oracle::Expected;
use warpcheck_reports::Difference;

use crate::judge::Failure;

/// How many values of an input are shown.
const SHOWN: usize = 24;

pub(crate) struct Values<'a> {
    case: &'a SpirvCase,
    module: Module,
    /// The module comes from our IR, whose integers have no sign and read as signed.
    is_ours: bool,
}

impl<'a> Values<'a> {
    pub fn of(case: &'a SpirvCase, is_ours: bool) -> Self {
        let module = case.shaders.values().next().and_then(crate::words::load).unwrap_or_default();
        Self { case, module, is_ours }
    }

    fn definition(&self, id: Word) -> Option<&Instruction> {
        self.module.types_global_values.iter().find(|inst| inst.result_id == Some(id))
    }

    /// The number in a decoration of `id`, or of one of its members.
    fn decoration(&self, id: Word, member: Option<u32>, kind: Decoration) -> Option<u32> {
        let head = [Operand::IdRef(id)].into_iter().chain(member.map(Operand::LiteralBit32));
        let head: Vec<_> = head.chain([Operand::Decoration(kind)]).collect();
        self.module.annotations.iter().find_map(|inst| {
            match inst.operands.strip_prefix(&head[..])? {
                &[Operand::LiteralBit32(number)] => Some(number),
                _ => None,
            }
        })
    }

    /// The type of the first variable that `is_wanted`.
    fn block(&self, is_wanted: impl Fn(&Instruction) -> bool) -> Option<Word> {
        let mut all = self.module.types_global_values.iter();
        let variable = all.find(|inst| inst.class.opcode == Op::Variable && is_wanted(inst))?;
        self.definition(variable.result_type?)?.operands.get(1)?.id_ref_any()
    }

    fn block_of(&self, buffer: BufferId) -> Option<Word> {
        let mut bindings = self.case.launch.pipelines.values().next()?.bindings.iter();
        let whole = [View::whole(buffer)];
        let (slot, _) = bindings.find(|(_, binding)| binding.views == whole)?;
        self.block(|inst| {
            let number = |kind| self.decoration(inst.result_id?, None, kind);
            (number(Decoration::DescriptorSet), number(Decoration::Binding))
                == (Some(slot.set), Some(slot.binding))
        })
    }

    /// The type of the scalar at `offset` within `ty`. Each scalar is aligned to its size.
    fn element(&self, mut ty: Word, mut offset: u32) -> Option<Element> {
        loop {
            let inst = self.definition(ty)?;
            let number = |at: usize| inst.operands.get(at).map(Operand::unwrap_literal_bit32);
            let mut inner = 0;
            match inst.class.opcode {
                Op::TypeInt => {
                    let sign = if self.is_ours || number(1) == Some(1) { 'i' } else { 'u' };
                    return format!("{sign}{}", number(0)?).parse().ok();
                }
                Op::TypeFloat => return format!("f{}", number(0)?).parse().ok(),
                Op::TypeVector | Op::TypeMatrix => {}
                Op::TypeArray | Op::TypeRuntimeArray => {
                    offset = offset.checked_rem(self.decoration(
                        ty,
                        None,
                        Decoration::ArrayStride,
                    )?)?;
                }
                Op::TypeStruct => {
                    let start = |member| {
                        Some((self.decoration(ty, Some(member), Decoration::Offset)?, member))
                    };
                    let starts = (0..inst.operands.len() as u32).filter_map(start);
                    let (start, member) = starts.filter(|&(start, _)| start <= offset).max()?;
                    (offset, inner) = (offset - start, member as usize);
                }
                _ => return None,
            }
            ty = inst.operands.get(inner)?.id_ref_any()?;
        }
    }

    fn list(&self, block: Option<Word>, plain: Element, bytes: &[u8]) -> String {
        if bytes.iter().all(|&byte| byte == 0) {
            return format!("{} bytes of zeros", bytes.len());
        }
        let (mut words, mut offset, mut last) = (Vec::new(), 0, None);
        for _ in 0..SHOWN {
            let own = block.and_then(|block| self.element(block, offset as u32));
            let element = own.filter(|it| offset % it.size() == 0).unwrap_or(plain);
            let Some(value) = bytes.get(offset..offset + element.size()) else { break };
            let kind = last
                .replace(element)
                .is_none_or(|last| last != element)
                .then(|| format!("{element} "));
            words.push(kind.unwrap_or_default() + &element.show(bits(value.iter().copied())));
            offset += element.size();
        }
        words.extend(
            (offset < bytes.len()).then(|| format!("and {} more bytes", bytes.len() - offset)),
        );
        words.join(", ")
    }

    /// What each buffer holds at the start, and the push constants, each with its name.
    pub fn inputs(&self) -> Vec<[String; 2]> {
        let launch = &self.case.launch;
        let buffers = launch.buffers.iter();
        let buffers = buffers
            .map(|(id, it)| [it.name.clone(), self.list(self.block_of(id), it.element, &it.bytes)]);
        let class = Operand::StorageClass(StorageClass::PushConstant);
        let block = self.block(|inst| inst.operands.first() == Some(&class));
        let pushed =
            launch.pipelines.values().filter(|it| block.is_some() && !it.push_constants.is_empty());
        let pushed = pushed.map(|it| {
            ["Push constants".into(), self.list(block, Element::U32, &it.push_constants)]
        });
        buffers.chain(pushed).collect()
    }

    /// The first values that differ in `failure` from the `right` contents.
    pub fn differences(&self, failure: &Failure, right: &Contents) -> Vec<Difference> {
        let (plain, Some(mismatch)) = (failure.differences(), failure.symptom.mismatch()) else {
            return Vec::new();
        };
        let mut bytes = BTreeMap::new();
        for it in &mismatch.raw {
            if let (Expected::Exactly(right), Some(wrong)) = (it.expected, it.actual) {
                let pairs = right
                    .to_le_bytes()
                    .into_iter()
                    .zip(wrong.to_le_bytes())
                    .take(it.element.size());
                bytes.extend((it.offset..).map(|offset| (it.buffer, offset)).zip(pairs));
            }
        }
        let expected =
            |buffer: BufferId, offset: u32| right.get(buffer)?.get(offset as usize).copied();
        let retyped = |it: &warpcheck_oracle::Difference| {
            let mut own = bytes
                .range((it.buffer, it.offset)..(it.buffer, it.offset + it.element.size() as u32));
            let (&(buffer, offset), _) = own.find(|(_, (right, wrong))| right != wrong)?;
            let element = self.element(self.block_of(buffer)?, offset)?;
            let (size, name) = (element.size() as u32, it.name.clone());
            let start = offset - offset % size;
            let pair =
                |at| bytes.get(&(buffer, at)).copied().or(expected(buffer, at).map(|it| (it, it)));
            let (right, wrong): (Vec<u8>, Vec<u8>) =
                (start..start + size).map(pair).collect::<Option<_>>()?;
            let [expected, actual] =
                [right, wrong].map(|bytes| element.show(bits(bytes.into_iter())));
            (expected != actual).then_some(Difference {
                buffer: name,
                offset: start,
                expected,
                actual,
            })
        };
        let raw = mismatch.raw.iter().map(retyped).chain(std::iter::repeat(None));
        let mut all: Vec<_> =
            plain.into_iter().zip(raw).map(|(plain, own)| own.unwrap_or(plain)).collect();
        all.dedup();
        all
    }
}

fn bits(bytes: impl DoubleEndedIterator<Item = u8>) -> u64 {
    bytes.rev().fold(0, |bits, byte| bits << 8 | u64::from(byte))
}
