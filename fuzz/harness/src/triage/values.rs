//! The bytes of a buffer as values of the types that the shader declares for them.

use std::collections::BTreeMap;

use warpcheck_ir::launch::{BufferId, Contents, Element, Pipeline, View};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_oracle::Expected;
use warpcheck_reports::Difference;
use warpcheck_script::reflect::{Kind, Reflection, Resource, Shape, Variable};

use crate::judge::Failure;

/// How many values of an input are shown.
const SHOWN: usize = 24;

pub(crate) struct Values<'a> {
    case: &'a SpirvCase,
    /// Those of the first pipeline.
    variables: Vec<Variable>,
    /// The module comes from our IR, whose integers have no sign and read as signed.
    is_ours: bool,
}

impl<'a> Values<'a> {
    pub fn of(case: &'a SpirvCase, is_ours: bool) -> Self {
        let reflect = |it: &Pipeline| {
            Reflection::new(case.shaders.get(it.shader)?).ok()?.variables(&it.entry).ok()
        };
        let variables = case.launch.pipelines.values().next().and_then(reflect).unwrap_or_default();
        Self { case, variables, is_ours }
    }

    fn block_of(&self, buffer: BufferId) -> Option<&Shape> {
        let (bindings, whole) =
            (&self.case.launch.pipelines.values().next()?.bindings, [View::whole(buffer)]);
        self.variables.iter().find_map(|variable| match &variable.kind {
            Kind::Bound(slot, _, Resource::Buffer(_, block))
                if bindings.get(slot)?.views == whole =>
            {
                Some(block)
            }
            _ => None,
        })
    }

    fn element(&self, block: &Shape, offset: u32) -> Option<Element> {
        block.element_at(offset).map(|it| Element::of(it.scalar(), self.is_ours || it.is_signed()))
    }

    fn list(&self, block: Option<&Shape>, plain: Element, bytes: &[u8]) -> String {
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
        let block = self
            .variables
            .iter()
            .find_map(|it| if let Kind::Push(block) = &it.kind { Some(block) } else { None });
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
