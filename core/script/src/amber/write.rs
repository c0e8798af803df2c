//! Writes a case as AmberScript.
//!
//! Amber reads a buffer's expectations in the buffer's one type. A buffer whose content or
//! expectations do not all fit its own type is written as unsigned integers, and its checks
//! are put in terms of those.

use std::collections::{BTreeMap, BTreeSet};

use warpcheck_ir::device::Feature;
use warpcheck_ir::image::{Dim, Filter};
use warpcheck_ir::launch::{
    Addresses, Binding, Buffer, BufferId, Check, Descriptor, Element, Groups, Launch, Pipeline,
    PipelineId, Requirement, Slot, Step, SubgroupControl, SubgroupSize, View,
};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{EntityRef, PrimaryMap};

use super::checks::{Checks, expected};
use super::image::{amber_has, image_head, sampler_line};
use super::record::Record;
use super::types::SCALARS;
use crate::error::{Error, Result};
use crate::number::{self, decimal, elements};
use crate::reflect::{Kind, Reflection, Resource, Shape};
use crate::requirement::{self, spelling};
use crate::source::assembly_of;
use crate::text::Text;

/// `case` as AmberScript, headed by `comment`.
///
/// An indirect dispatch is written as `RUN pipeline INDIRECT buffer OFFSET n`, which only warpcheck
/// reads. A host write after the first step has no form, and is refused as unsupported.
pub fn write_amber(case: &SpirvCase, comment: &str) -> Result<String> {
    write_amber_with_gaps(case, comment).map(|(script, _)| script)
}

/// What only warpcheck understands of a script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AmberGaps {
    /// The first thing that is in words of warpcheck's own, so that Amber refuses the script.
    pub lack: Option<Lack>,
    /// Some check stands in a comment.
    pub skips_checks: bool,
}

/// What AmberScript has no words for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Lack {
    /// A cube, an array, several levels, or texels that must be given as bits.
    #[strum(to_string = "such image")]
    Image,
    /// Device addresses.
    #[strum(to_string = "device addresses")]
    Addresses,
    /// A sampler that filters between levels.
    #[strum(to_string = "filter between levels")]
    MipFilter,
    /// A dispatch whose counts are in a buffer.
    #[strum(to_string = "indirect dispatch")]
    Indirect,
}

/// The script of [`write_amber`], and what Amber misses of it.
pub fn write_amber_with_gaps(case: &SpirvCase, comment: &str) -> Result<(String, AmberGaps)> {
    let launch = crate::text::with_first_writes_done(&case.launch)?;
    let buffers = unique(launch.buffers.values().map(|buffer| buffer.name.as_str()));
    let pipelines = unique(launch.pipelines.values().map(|pipeline| pipeline.name.as_str()));
    let types = buffer_types(&launch);
    let mut writer = Writer { text: Text::default(), buffers, types, lack: None };
    writer.text.line("#!amber");
    writer.text.comment(comment);
    writer.requirements(case);
    for (id, module) in &case.shaders {
        let head =
            |format| format!("\nSHADER compute {id} {format} TARGET_ENV spv{}", module.version());
        match assembly_of(module) {
            Some(assembly) => {
                writer.text.line(head("SPIRV-ASM"));
                writer.text.line(assembly.trim_end());
                writer.text.line("END");
            }
            None => {
                writer.text.line(head("SPIRV-HEX"));
                let mut bytes =
                    Vec::from_iter(module.to_bytes().iter().map(|byte| format!("{byte:#04x}")));
                // Amber never gets past white space after the last byte.
                bytes.last_mut().into_iter().for_each(|last| last.push_str("END"));
                writer.text.rows(bytes.into_iter());
            }
        }
    }
    writer.text.line("");
    let blocks = Blocks::of(case, &launch);
    launch
        .buffers
        .iter()
        .for_each(|(id, buffer)| writer.buffer(id, buffer, blocks.buffers.get(&id)));
    for (id, buffer) in &launch.buffers {
        let holder = writer.name(id).to_owned();
        writer.addresses(&holder, &buffer.addresses);
    }
    for ((id, pipeline), name) in launch.pipelines.iter().zip(&pipelines) {
        writer.pipeline(&launch, pipeline, (name, blocks.pushed.get(&id)));
    }
    writer.text.line("");
    launch.steps.iter().try_for_each(|step| writer.step(step, &pipelines))?;
    writer.text.line("");
    let mut checks = Checks::new(&launch, &writer.buffers, &writer.types, writer.text);
    checks.write()?;
    let gaps = AmberGaps { lack: writer.lack, skips_checks: checks.beyond_amber.is_some() };
    Ok((checks.text.finish()?, gaps))
}

/// Fails if [`write_amber`] would write an expectation of `case` that only warpcheck checks.
pub fn require_amber_checks(case: &SpirvCase) -> Result {
    let launch = crate::text::with_first_writes_done(&case.launch)?;
    let names: Vec<_> = launch.buffers.values().map(|buffer| buffer.name.clone()).collect();
    let types = buffer_types(&launch);
    let mut checks = Checks::new(&launch, &names, &types, Text::default());
    checks.write()?;
    checks.beyond_amber.map_or(Ok(()), Err)
}

/// Names that are distinct single words.
fn unique<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let clean = |name: &str| {
        let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.contains(|c: char| c.is_ascii_lowercase())
            || name.starts_with(|c: char| c.is_ascii_digit())
            || name.starts_with("push_")
            || name.starts_with("sampler_")
        {
            name.insert(0, '_');
        }
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    names.map(clean).collect()
}

pub(super) fn type_name(element: Element) -> &'static str {
    SCALARS.iter().find(|(_, known)| *known == element).expect("every element has a name").0
}

/// The type in which each buffer is written.
fn buffer_types(launch: &Launch) -> PrimaryMap<BufferId, Element> {
    let checks = || launch.expectations.iter().map(|expectation| &expectation.check);
    let choose = |(id, buffer): (BufferId, &Buffer)| {
        let own = checks().filter_map(|check| match check {
            Check::Values { at, element, values, .. } if at.buffer == id => {
                Some((at, *element, values))
            }
            _ => None,
        });
        let fits = |element: Element| {
            let writable = |bits| !number::is_float(element) || decimal(element, bits).is_some();
            buffer.bytes.len().is_multiple_of(element.size())
                && elements(element, &buffer.bytes).all(writable)
                && own.clone().all(|(at, checked, values)| {
                    checked == element
                        && (at.offset as usize).is_multiple_of(element.size())
                        && values.iter().all(|&bits| expected(element, bits).is_some())
                })
        };
        let sizes = own.clone().map(|(at, element, _)| at.offset as usize | element.size());
        let size = 1 << sizes.fold(buffer.bytes.len() | 4, |all, it| all | it).trailing_zeros();
        let first = own.clone().next().map_or(buffer.element, |(_, element, _)| element);
        let raw = number::unsigned_element(first.size());
        let all_as_wide = own.clone().all(|(_, element, _)| element.size() == raw.size());
        match fits(first) {
            true => first,
            false if size == 4 && all_as_wide && buffer.bytes.len().is_multiple_of(raw.size()) => {
                raw
            }
            false => number::unsigned_element(size),
        }
    };
    launch.buffers.iter().map(choose).collect()
}

/// How the shaders declare the bytes that may be written with their names.
#[derive(Default)]
struct Blocks {
    buffers: BTreeMap<BufferId, Shape>,
    pushed: BTreeMap<PipelineId, Shape>,
}

impl Blocks {
    fn of(case: &SpirvCase, launch: &Launch) -> Self {
        let mut blocks = Self::default();
        let modules =
            Vec::from_iter(case.shaders.values().map(|module| Reflection::new(module).ok()));
        for (id, pipeline) in &launch.pipelines {
            let module = modules.get(pipeline.shader.index()).into_iter().flatten();
            for variable in module.flat_map(|it| it.variables(&pipeline.entry)).flatten() {
                match variable.kind {
                    Kind::Push(shape) => drop(blocks.pushed.insert(id, shape)),
                    Kind::Bound(slot, _, Resource::Buffer(_, shape)) => {
                        let views =
                            pipeline.bindings.get(&slot).into_iter().flat_map(|it| &it.views);
                        views.filter(|it| **it == View::whole(it.buffer)).for_each(|it| {
                            blocks.buffers.entry(it.buffer).or_insert_with(|| shape.clone());
                        });
                    }
                    Kind::Bound(..) => {}
                }
            }
        }
        // Amber checks and copies a buffer in its one type.
        for mut check in launch.expectations.iter().map(|it| it.check.clone()) {
            check.buffers_mut().into_iter().for_each(|buffer| drop(blocks.buffers.remove(buffer)));
        }
        if launch.steps.iter().any(|step| matches!(step, Step::Copy { .. })) {
            blocks.buffers.clear();
        }
        blocks
    }
}

struct Writer {
    text: Text,
    buffers: Vec<String>,
    types: PrimaryMap<BufferId, Element>,
    lack: Option<Lack>,
}

impl Writer {
    fn lacks(&mut self, lack: Lack) {
        self.text.comment(&format!("Amber has no {lack}, so only warpcheck reads this."));
        self.lack.get_or_insert(lack);
    }

    fn name(&self, buffer: BufferId) -> &str {
        &self.buffers[buffer.index()]
    }

    fn requirements(&mut self, case: &SpirvCase) {
        let extensions = requirement::of_capabilities(case);
        let mut lines =
            BTreeSet::from_iter(extensions.map(|name| format!("DEVICE_EXTENSION {name}")));
        for need in case.needs() {
            match need {
                Requirement::Feature(Feature::Images) => continue,

                Requirement::Feature(feature) => {
                    let spelling = spelling(feature);
                    lines.extend(spelling.extension.map(|name| format!("DEVICE_EXTENSION {name}")));
                    lines.insert(
                        spelling.amber.unwrap_or(format!("{}{feature}", requirement::COMMENT)),
                    )
                }
                Requirement::Extension(name) => lines.insert(format!("DEVICE_EXTENSION {name}")),
                _ if case.launch.requires.contains(&need) => {
                    lines.insert(format!("DEVICE_FEATURE {need}"))
                }
                _ => lines.insert(format!("{}{need}", requirement::COMMENT)),
            };
        }
        lines.into_iter().for_each(|line| self.text.line(line));
    }

    fn buffer(&mut self, id: BufferId, buffer: &Buffer, block: Option<&Shape>) {
        let (name, element) = (self.name(id).to_owned(), self.types[id]);
        let Some(image) = buffer.image else {
            return self.data(&name, (element, block), &buffer.bytes, &buffer.addresses);
        };
        let raw = (element != image.format.element()).then(|| type_name(element));
        if raw.is_some() || !amber_has(image) {
            self.lacks(Lack::Image);
        }
        self.values(&image_head(&name, image, raw), element, &buffer.bytes);
    }

    fn data(
        &mut self,
        name: &str,
        (element, block): (Element, Option<&Shape>),
        bytes: &[u8],
        addresses: &Addresses,
    ) {
        // Amber cannot read a script with addresses in any case.
        let record = block
            .and_then(|it| Record::of(it, bytes.len()))
            .filter(|it| it.has_one_width() || !addresses.is_empty());
        if record.and_then(|it| it.write(name, bytes, &mut self.text)).is_some() {
            return;
        }
        let head = format!("BUFFER {name} DATA_TYPE {}", type_name(element));
        let mut values = elements(element, bytes);
        let first = values.next().unwrap_or(0);
        if values.all(|bits| bits == first) {
            let count = bytes.len() / element.size();
            return self.text.line(format!("{head} SIZE {count} FILL {}", value(element, first)));
        }
        self.values(&head, element, bytes);
    }

    fn addresses(&mut self, holder: &str, addresses: &Addresses) {
        if !addresses.is_empty() {
            self.lacks(Lack::Addresses);
        }
        for (at, to) in addresses {
            self.text.line(format!(
                "ADDRESS {holder} OFFSET {at} OF {} OFFSET {}",
                self.name(to.buffer),
                to.offset
            ));
        }
    }

    fn values(&mut self, head: &str, element: Element, bytes: &[u8]) {
        let values = elements(element, bytes);
        self.text.line(format!("{head} DATA"));
        self.text.rows(values.map(|bits| value(element, bits)));
        self.text.line("END");
    }

    fn pipeline(
        &mut self,
        launch: &Launch,
        pipeline: &Pipeline,
        (name, block): (&str, Option<&Shape>),
    ) {
        let (shader, pushed) = (pipeline.shader, &pipeline.push_constants);
        if !pushed.is_empty() {
            let element = if pushed.len().is_multiple_of(4) { Element::U32 } else { Element::U8 };
            self.data(&format!("push_{name}"), (element, block), pushed, &pipeline.addresses);
            self.addresses(&format!("push_{name}"), &pipeline.addresses);
        }
        let sampler = |slot: Slot, index: usize| {
            format!("sampler_{name}_{}_{}_{index}", slot.set, slot.binding)
        };
        for (&slot, all) in &pipeline.samplers {
            for (index, &it) in all.iter().enumerate() {
                if it.mip == Filter::Linear {
                    self.lacks(Lack::MipFilter);
                }
                self.text.line(sampler_line(&sampler(slot, index), it));
            }
        }
        self.text.line(format!("\nPIPELINE compute {name}"));
        let mut attach = format!("  ATTACH {shader} ENTRY_POINT {}", pipeline.entry);
        for (id, constant) in &pipeline.specialization {
            let raw = number::unsigned_element(constant.element.size());
            let element =
                decimal(constant.element, constant.bits).map_or(raw, |_| constant.element);
            let (kind, value) = (type_name(element), value(element, constant.bits));
            attach += &format!(" SPECIALIZE {} AS {kind} {value}", id.0);
        }
        self.text.line(attach);
        if pipeline.subgroup != SubgroupControl::default() {
            self.text.line(format!("  SUBGROUP {shader}"));
            self.subgroup(pipeline.subgroup);
        }
        let place = |slot: Slot| format!("DESCRIPTOR_SET {} BINDING {}", slot.set, slot.binding);
        for (&slot, binding) in &pipeline.bindings {
            let is_buffer = launch.buffers[binding.views[0].buffer]
                .image
                .is_some_and(|it| it.dim == Dim::Buffer);
            let usage = match (binding.descriptor, is_buffer) {
                (Descriptor::Storage, _) => "storage".into(),
                (Descriptor::Uniform, _) => "uniform".into(),
                (Descriptor::Image, true) => "storage_texel_buffer".into(),
                (Descriptor::Image, false) => "storage_image".into(),
                (Descriptor::Sampled, true) => "uniform_texel_buffer".into(),
                _ if pipeline.samplers.contains_key(&slot) => {
                    format!("combined_image_sampler SAMPLER {}", sampler(slot, 0))
                }
                (Descriptor::Sampled, false) => "sampled_image".into(),
            };
            self.text.line(self.binding(binding, &usage, &place(slot)));
        }
        for (&slot, all) in
            pipeline.samplers.iter().filter(|(slot, _)| !pipeline.bindings.contains_key(slot))
        {
            let names = Vec::from_iter((0..all.len()).map(|index| sampler(slot, index))).join(" ");
            self.text.line(format!(
                "  BIND SAMPLER{} {names} {}",
                if all.len() > 1 { "_ARRAY" } else { "" },
                place(slot)
            ));
        }
        if !pushed.is_empty() {
            self.text.line(format!("  BIND BUFFER push_{name} AS push_constant"));
        }
        self.text.line("END");
    }

    fn subgroup(&mut self, control: SubgroupControl) {
        let size = control.size.map(|size| match size {
            SubgroupSize::Min => "REQUIRED_SIZE MIN".into(),
            SubgroupSize::Max => "REQUIRED_SIZE MAX".into(),
            SubgroupSize::Exactly(lanes) => format!("REQUIRED_SIZE {lanes}"),
        });
        let full = control.full.then(|| "FULLY_POPULATED on".into());
        let varying = control.varying.then(|| "VARYING_SIZE on".into());
        let lines: [Option<String>; 3] = [full, varying, size];
        lines.into_iter().flatten().for_each(|line| self.text.line(format!("    {line}")));
        self.text.line("  END");
    }

    fn binding(&self, Binding { views, .. }: &Binding, usage: &str, place: &str) -> String {
        let list =
            |show: &dyn Fn(&View) -> String| views.iter().map(show).collect::<Vec<_>>().join(" ");
        let dynamic = views.iter().any(|view| view.dynamic_offset.is_some());
        let mut line = format!(
            "  BIND BUFFER{} {} AS {usage}{} {place}",
            if views.len() > 1 { "_ARRAY" } else { "" },
            list(&|view| self.name(view.buffer).into()),
            if dynamic { "_dynamic" } else { "" },
        );
        if dynamic {
            line +=
                &format!(" OFFSET {}", list(&|view| view.dynamic_offset.unwrap_or(0).to_string()));
        }
        if views[0].level != 0 {
            line += &format!(" BASE_MIP_LEVEL {}", views[0].level);
        }
        if views.iter().any(|view| view.offset != 0) {
            line += &format!(" DESCRIPTOR_OFFSET {}", list(&|view| view.offset.to_string()));
        }
        if views.iter().any(|view| view.range.is_some()) {
            let ranges = list(&|view| view.range.map_or(-1, i64::from).to_string());
            line += &format!(" DESCRIPTOR_RANGE {ranges}");
        }
        line
    }

    fn step(&mut self, step: &Step, pipelines: &[String]) -> Result {
        let line = match *step {
            Step::Dispatch { pipeline, groups: Groups::Direct([x, y, z]) } => {
                format!("RUN {} {x} {y} {z}", pipelines[pipeline.index()])
            }
            Step::Dispatch { pipeline, groups: Groups::Indirect(at) } => {
                self.lacks(Lack::Indirect);
                let (pipeline, buffer) = (&pipelines[pipeline.index()], self.name(at.buffer));
                format!("RUN {pipeline} INDIRECT {buffer} OFFSET {}", at.offset)
            }
            Step::Copy { from, to } => format!("COPY {} TO {}", self.name(from), self.name(to)),
            Step::Write { .. } => {
                return Err(Error::unsupported(
                    "AmberScript cannot write to a buffer between runs",
                ));
            }
        };
        self.text.line(line);
        Ok(())
    }
}

pub(super) fn value(element: Element, bits: u64) -> String {
    match element {
        // Amber reads a decimal through a signed 64-bit integer.
        Element::U64 if bits > i64::MAX as u64 => format!("{bits:#x}"),
        _ => decimal(element, bits)
            .expect("a buffer's type is one in which all its values can be written"),
    }
}
