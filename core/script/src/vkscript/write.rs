//! Writes a case as a script for VkRunner.

use std::collections::{BTreeMap, BTreeSet};

use spirv::{Decoration, Op};
use warpcheck_ir::launch::{
    BufferId, Check, Descriptor, Element, Groups, Launch, Pipeline, Position, Relation,
    Requirement, Slot, SpecId, Step, SubgroupControl, SubgroupSize, Tolerance, View,
};
use warpcheck_ir::spirv::{Spirv, SpirvCase};

use super::types::SCALARS;
use crate::error::{Error, Result};
use crate::number::{self, elements};
use crate::requirement::{self, Spelling, spelling};
use crate::source::assembly_of;
use crate::text::{PER_LINE, Text};

type Slots = BTreeMap<BufferId, (Slot, Descriptor)>;

/// `case` as VkScript, headed by `comment`.
///
/// The format has one shader and one set of whole buffers, and no copies or indirect dispatches; a
/// case that needs more is refused as unsupported. Specialisation values become the defaults.
pub fn write_vkscript(case: &SpirvCase, comment: &str) -> Result<String> {
    let launch = crate::text::with_first_writes_done(&case.launch)?;
    let first = launch.pipelines.values().next().ok_or_else(|| lacks("test without a pipeline"))?;
    if launch.buffers.values().any(|it| it.image.is_some()) || !first.samplers.is_empty() {
        return Err(lacks("images for compute shaders"));
    }
    if !launch.addressed().is_empty() {
        return Err(lacks("device addresses"));
    }
    let alike = |it: &Pipeline| {
        (it.shader, &it.specialization, it.subgroup)
            == (first.shader, &first.specialization, first.subgroup)
    };
    let module = case.shaders.get(first.shader).filter(|_| launch.pipelines.values().all(alike));
    let module = specialized(module.ok_or_else(|| lacks("second shader"))?, first);
    let slots = slots(&launch)?;

    let mut text = Text::default();
    text.comment(comment);
    text.line("[require]");
    requirements(&mut text, case, &module, first.subgroup);
    match assembly_of(&module) {
        Some(assembly) => text.line(format!("\n[compute shader spirv]\n{}", assembly.trim_end())),
        None => {
            text.line("\n[compute shader binary]");
            text.rows(module.words().iter().map(|word| format!("{word:x}")));
        }
    }
    text.line("\n[test]");
    let mut writer = Writer { text, launch: &launch, slots };
    writer.buffers();
    writer.steps()?;
    writer.text.line("");
    launch.expectations.iter().try_for_each(|expectation| writer.check(&expectation.check))?;
    writer.text.finish()
}

fn lacks(what: &str) -> Error {
    Error::unsupported(format!("VkScript has no {what}"))
}

fn requirements(text: &mut Text, case: &SpirvCase, module: &Spirv, subgroup: SubgroupControl) {
    let vulkan = ["1.0", "1.1", "1.1", "1.1", "1.2", "1.2", "1.3"];
    text.line(format!("vulkan {}", vulkan[usize::from(module.version().minor())]));
    let mut lines = BTreeSet::from_iter(requirement::of_capabilities(case).map(String::from));
    for need in case.needs() {
        let name = need.to_string();
        if let Requirement::Feature(feature) = need {
            let Spelling { vkrunner, extension, .. } = spelling(feature);
            lines.extend(extension.filter(|_| !vkrunner).map(String::from));
        }
        lines.insert(match need {
            Requirement::Feature(feature) if spelling(feature).vkrunner => name,
            Requirement::Extension(_) => name,
            Requirement::Named(_) if case.launch.requires.contains(&need) => {
                name.rsplit('.').next().unwrap_or_default().into()
            }
            _ => format!("{}{name}", requirement::COMMENT),
        });
    }
    lines.into_iter().for_each(|line| text.line(line));
    if let Some(SubgroupSize::Exactly(lanes)) = subgroup.size {
        text.line(format!("subgroup_size {lanes}"));
    }
    if subgroup.full {
        text.line(super::FULL_SUBGROUPS);
    }
}

/// The one slot of each bound buffer.
fn slots(launch: &Launch) -> Result<Slots> {
    let (mut slots, mut buffers) = (Slots::new(), BTreeMap::new());
    for (&slot, binding) in launch.pipelines.values().flat_map(|pipeline| &pipeline.bindings) {
        let buffer = binding.views[0].buffer;
        if binding.views != [View::whole(buffer)] {
            return Err(lacks("descriptor arrays, offsets or ranges"));
        }
        let place = (slot, binding.descriptor);
        if *slots.entry(buffer).or_insert(place) != place
            || *buffers.entry(slot).or_insert(buffer) != buffer
        {
            return Err(lacks("way to bind a buffer twice or to change a binding"));
        }
    }
    Ok(slots)
}

/// `module` with the specialisation values of `pipeline` as the defaults of its constants.
fn specialized(module: &Spirv, pipeline: &Pipeline) -> Spirv {
    let mut words = module.words()[..5].to_vec();
    let mut values = BTreeMap::new();
    for instruction in module.instructions() {
        let start = words.len();
        words.extend(instruction);
        match (Op::from_u32(instruction[0] & 0xffff), &mut words[start..]) {
            (Some(Op::Decorate), &mut [_, id, kind, number])
                if kind == Decoration::SpecId as u32 =>
            {
                values
                    .extend(pipeline.specialization.get(&SpecId(number)).map(|value| (id, value)));
            }
            (Some(Op::SpecConstantTrue | Op::SpecConstantFalse), [head, _, id]) => {
                if let Some(value) = values.get(id) {
                    let op =
                        if value.bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
                    *head = *head & !0xffff | op as u32;
                }
            }
            (Some(Op::SpecConstant), [_, _, id, literal @ ..]) => {
                if let Some(value) = values.get(id) {
                    let bits = value.element.integer(value.bits).map_or(value.bits, |it| it as u64);
                    literal
                        .iter_mut()
                        .zip([bits, bits >> 32])
                        .for_each(|(word, it)| *word = it as u32);
                }
            }
            _ => {}
        }
    }
    Spirv::from_words(words).expect("the header is unchanged")
}

struct Writer<'a> {
    text: Text,
    launch: &'a Launch,
    slots: Slots,
}

impl Writer<'_> {
    fn buffers(&mut self) {
        // VkRunner would pad each scalar of a uniform buffer to 16 bytes.
        if self.slots.values().any(|&(_, descriptor)| descriptor == Descriptor::Uniform) {
            self.text.line("ubo layout std430");
        }
        for (buffer, (slot, descriptor)) in self.slots.clone() {
            let content = &self.launch.buffers[buffer];
            self.text.comment(&content.name);
            self.text.line(format!("{} {slot} {}", command(descriptor), content.bytes.len()));
            self.data(
                &format!("{} {slot} subdata", command(descriptor)),
                content.element,
                0,
                &content.bytes,
            );
        }
    }

    fn data(&mut self, head: &str, element: Element, offset: usize, bytes: &[u8]) {
        let (whole, rest) = bytes.split_at(bytes.len() - bytes.len() % element.size());
        self.values(element, offset, &elements(element, whole).collect::<Vec<_>>(), |kind, at| {
            format!("{head} {kind} {at}")
        });
        let rest: Vec<_> = rest.iter().copied().map(u64::from).collect();
        self.values(Element::U8, offset + whole.len(), &rest, |kind, at| {
            format!("{head} {kind} {at}")
        });
    }

    /// Lines of `values`, each opened by `head` of the type's name and the line's offset.
    fn values(
        &mut self,
        element: Element,
        offset: usize,
        values: &[u64],
        head: impl Fn(&str, usize) -> String,
    ) {
        let kind = SCALARS.iter().find(|it| it.0 == element).expect("every element has a name").1;
        let value =
            |&bits: &u64| number::decimal(element, bits).unwrap_or_else(|| format!("{bits:#x}"));
        for (row, values) in values.chunks(PER_LINE).enumerate() {
            if self.text.is_full() {
                break;
            }
            let values: Vec<_> = values.iter().map(value).collect();
            let head = head(kind, offset + row * PER_LINE * element.size());
            self.text.line(format!("{head} {}", values.join(" ")));
        }
    }

    fn slot(&self, buffer: BufferId) -> Result<(Slot, Descriptor)> {
        self.slots.get(&buffer).copied().ok_or_else(|| lacks("buffers that are not bound"))
    }

    fn steps(&mut self) -> Result {
        let (mut entry, mut pushed) = ("main", &[][..]);
        for step in &self.launch.steps {
            match step {
                &Step::Dispatch { pipeline, groups: Groups::Direct([x, y, z]) } => {
                    let pipeline = &self.launch.pipelines[pipeline];
                    if std::mem::replace(&mut entry, &pipeline.entry) != entry {
                        self.text.line(format!("compute entrypoint {entry}"));
                    }
                    if std::mem::replace(&mut pushed, &pipeline.push_constants) != pushed {
                        self.data("push", Element::U32, 0, pushed);
                    }
                    self.text.line(format!("compute {x} {y} {z}"));
                }
                Step::Write { at, bytes } => {
                    let (slot, descriptor) = self.slot(at.buffer)?;
                    let head = format!("{} {slot} subdata", command(descriptor));
                    self.data(
                        &head,
                        self.launch.buffers[at.buffer].element,
                        at.offset as usize,
                        bytes,
                    );
                }
                Step::Dispatch { .. } => return Err(lacks("indirect dispatch")),
                Step::Copy { .. } => return Err(lacks("buffer copies")),
            }
        }
        Ok(())
    }

    fn check(&mut self, check: &Check) -> Result {
        match *check {
            Check::Values { at, element, relation, tolerance, ref values } => {
                self.probe(at, element, relation, tolerance, values)
            }
            // A buffer that is not bound keeps its first content.
            Check::Same { actual, expected } if !self.slots.contains_key(&expected) => {
                let bytes = &self.launch.buffers[expected].bytes;
                let element =
                    if bytes.len().is_multiple_of(4) { Element::U32 } else { Element::U8 };
                let values: Vec<_> = elements(element, bytes).collect();
                self.probe(
                    Position { buffer: actual, offset: 0 },
                    element,
                    Relation::Equal,
                    None,
                    &values,
                )
            }
            Check::Same { .. } | Check::Close { .. } => Err(lacks("comparison of two buffers")),
        }
    }

    fn probe(
        &mut self,
        at: Position,
        element: Element,
        relation: Relation,
        tolerance: Option<Tolerance>,
        values: &[u64],
    ) -> Result {
        let (slot, _) = self.slot(at.buffer)?;
        let comparison = match tolerance.filter(|_| relation == Relation::Equal) {
            Some(_) if !number::is_float(element) => return Err(lacks("tolerance for integers")),
            Some(tolerance) => {
                self.text.line(format!("tolerance {}", number::show_tolerance(tolerance)));
                "~=".into()
            }
            None => relation.to_string(),
        };
        let is_nan = |bits: &u64| element.float(*bits).is_some_and(f64::is_nan);
        if relation != Relation::Equal && values.iter().any(is_nan) {
            return Err(lacks(&format!("`{relation}` with a NaN")));
        }
        let mut offset = at.offset as usize;
        for run in values.chunk_by(|a, b| is_nan(a) == is_nan(b)) {
            let mut probe = |element, comparison: &str, values: &[u64]| {
                self.values(element, offset, values, |kind, at| {
                    format!("probe ssbo {kind} {slot} {at} {comparison}")
                });
            };
            if is_nan(&run[0]) {
                // In VkRunner no NaN equals another. Just the NaNs are above the bits of infinity as
                // unsigned integers and above those of its negative as signed ones.
                let (unsigned, signed, infinity, sign) = match element {
                    Element::F16 => (Element::U16, Element::I16, 0x7c00, 1 << 15),
                    Element::F32 => (Element::U32, Element::I32, 0x7f80 << 16, 1 << 31),
                    _ => (Element::U64, Element::I64, 0x7ff0 << 48, 1 << 63),
                };
                probe(unsigned, ">", &vec![infinity; run.len()]);
                probe(signed, ">", &vec![infinity | sign; run.len()]);
            } else {
                probe(element, &comparison, run);
            }
            offset += run.len() * element.size();
        }
        Ok(())
    }
}

fn command(descriptor: Descriptor) -> &'static str {
    match descriptor {
        Descriptor::Uniform => "ubo",
        _ => "ssbo",
    }
}
