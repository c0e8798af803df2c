//! Printing buffers, pipelines, steps and expectations.

use cranelift_entity::PrimaryMap;

use super::names::{Namespace, spell};
use super::{join, numbered, optional, resources};
use crate::launch::{
    BufferId, Check, Element, Groups, Launch, Pipeline, PipelineId, Position, Requirement, Step,
    SubgroupControl, SubgroupSize, Tolerance,
};
use crate::text::lexer::quoted;
use crate::types::Scalar;

const ITEMS_PER_LINE: usize = 8;

/// A number of a buffer; a float that no decimal gives back is written as its bits.
fn number(element: Element, bits: u64) -> String {
    let float = match element {
        Element::F16 => Scalar::F16,
        Element::F32 => Scalar::F32,
        Element::F64 => Scalar::F64,
        _ => return element.show(bits),
    };
    super::literal(float, bits).unwrap_or_else(|| format!("{bits:#x}"))
}

fn numbers(element: Element, values: &[u64]) -> String {
    let runs = values.chunk_by(|a, b| a == b).flat_map(|run| match run.len() {
        ..4 => vec![number(element, run[0]); run.len()],
        count => vec![format!("{} * {count}", number(element, run[0]))],
    });
    let items: Vec<String> = runs.collect();
    if items.len() <= ITEMS_PER_LINE {
        return format!("{element} [{}]", join(items));
    }
    let lines: String =
        items.chunks(ITEMS_PER_LINE).map(|line| format!("  {},\n", join(line))).collect();
    format!("{element} [\n{lines}]")
}

fn data(element: Element, bytes: &[u8]) -> String {
    let element = if bytes.len().is_multiple_of(element.size()) { element } else { Element::U8 };
    let values: Vec<u64> =
        bytes.chunks(element.size()).filter_map(|chunk| element.read(chunk, 0)).collect();
    numbers(element, &values)
}

struct Printer {
    buffers: PrimaryMap<BufferId, String>,
    pipelines: PrimaryMap<PipelineId, String>,
}

pub(super) fn print(launch: &Launch) -> String {
    let (mut buffers, mut pipelines) = (Namespace::default(), Namespace::default());
    let printer = Printer {
        buffers: launch.buffers.values().map(|buffer| buffers.fresh(&buffer.name)).collect(),
        pipelines: launch
            .pipelines
            .values()
            .map(|pipeline| pipelines.fresh(&pipeline.name))
            .collect(),
    };
    let requirements = launch.requires.iter().map(|requirement| match requirement {
        Requirement::Feature(feature) => format!("require {feature}\n"),
        Requirement::Named(name) => format!("require {}\n", quoted(name, '"')),
        Requirement::Extension(name) => format!("require extension {}\n", quoted(name, '"')),
    });
    let buffers = launch.buffers.iter().map(|(id, buffer)| {
        let compared =
            buffer.compared.as_ref().map(|range| format!(" compare {range:?}")).unwrap_or_default();
        format!(
            "buffer {}{}{compared} = {}\n",
            printer.buffers[id],
            buffer.image.map(resources::image).unwrap_or_default(),
            data(buffer.element, &buffer.bytes)
        )
    });
    let printer = &printer;
    let addresses = launch.buffers.iter().flat_map(|(buffer, data)| {
        data.addresses.iter().map(move |(&offset, &to)| {
            format!(
                "address {} = {}\n",
                printer.position(Position { buffer, offset }),
                printer.position(to)
            )
        })
    });
    let sections: [String; 5] = [
        requirements.collect(),
        buffers.chain(addresses).collect(),
        launch.pipelines.iter().map(|(id, pipeline)| printer.pipeline(id, pipeline)).collect(),
        launch.steps.iter().map(|step| printer.step(step) + "\n").collect(),
        launch
            .expectations
            .iter()
            .map(|expectation| format!("expect {}\n", printer.check(&expectation.check)))
            .collect(),
    ];
    sections
        .iter()
        .filter(|section| !section.is_empty())
        .flat_map(|section| ["\n", section])
        .collect()
}

impl Printer {
    fn position(&self, Position { buffer, offset }: Position) -> String {
        self.buffers[buffer].clone() + &numbered("at", (offset != 0).then_some(offset))
    }

    fn pipeline(&self, id: PipelineId, pipeline: &Pipeline) -> String {
        let mut text = format!("pipeline {} = {} {{\n", self.pipelines[id], spell(&pipeline.entry));
        for (slot, binding) in &pipeline.bindings {
            let views = binding.views.iter().map(|view| {
                let start = self.position(Position { buffer: view.buffer, offset: view.offset });
                start
                    + &numbered("range", view.range)
                    + &numbered("dynamic", view.dynamic_offset)
                    + &numbered("level", (view.level != 0).then_some(view.level))
            });
            text += &format!("  {} {slot} = {}\n", binding.descriptor, join(views));
        }
        for (slot, samplers) in &pipeline.samplers {
            text += &format!(
                "  sampler {slot} = {}\n",
                join(samplers.iter().copied().map(resources::sampler))
            );
        }
        if !pipeline.push_constants.is_empty() {
            text += &format!(
                "  push = {}\n",
                data(Element::U32, &pipeline.push_constants).replace('\n', "\n  ")
            );
        }
        for (&at, &to) in &pipeline.addresses {
            text += &format!("  address push at {at} = {}\n", self.position(to));
        }
        for (id, value) in &pipeline.specialization {
            text += &format!(
                "  spec {} = {} {}\n",
                id.0,
                value.element,
                number(value.element, value.bits)
            );
        }
        if pipeline.subgroup != SubgroupControl::default() {
            let SubgroupControl { full, varying, size } = pipeline.subgroup;
            let size = match size {
                None => String::new(),
                Some(SubgroupSize::Min) => " size min".into(),
                Some(SubgroupSize::Max) => " size max".into(),
                Some(SubgroupSize::Exactly(lanes)) => format!(" size {lanes}"),
            };
            text += &format!(
                "  subgroups{}{}{size}\n",
                optional(full, "full"),
                optional(varying, "varying")
            );
        }
        text + "}\n"
    }

    fn step(&self, step: &Step) -> String {
        match *step {
            Step::Dispatch { pipeline, groups: Groups::Direct(counts) } => {
                format!("dispatch {} {}", self.pipelines[pipeline], join(counts))
            }
            Step::Dispatch { pipeline, groups: Groups::Indirect(at) } => {
                format!("dispatch {} indirect {}", self.pipelines[pipeline], self.position(at))
            }
            Step::Write { at, ref bytes } => {
                format!("write {} = {}", self.position(at), data(Element::U32, bytes))
            }
            Step::Copy { from, to } => {
                format!("copy {} to {}", self.buffers[from], self.buffers[to])
            }
        }
    }

    fn check(&self, check: &Check) -> String {
        match *check {
            Check::Values { at, element, relation, tolerance, ref values } => {
                let slack = match tolerance {
                    None => String::new(),
                    Some(Tolerance::Absolute(amount)) => format!(" within {amount:?}"),
                    Some(Tolerance::Percent(amount)) => format!(" within {amount:?}%"),
                };
                format!("{} {relation} {}{slack}", self.position(at), numbers(element, values))
            }
            Check::Same { actual, expected } => {
                format!("{} matches {}", self.buffers[actual], self.buffers[expected])
            }
            Check::Close { actual, expected, limit } => format!(
                "{} matches {} within {limit:?}",
                self.buffers[actual], self.buffers[expected]
            ),
        }
    }
}
