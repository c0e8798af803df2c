//! Checks that the parts of a launch fit one another, so that running it cannot go out of bounds.

use crate::image::{Dim, Texel};
use crate::launch::{
    Addresses, Binding, BufferId, Check, Descriptor, Expectation, Groups, Launch, Pipeline,
    Position, Slot, Step,
};
use crate::verify::{Check as Outcome, ensure};

/// A part of a launch that does not fit the rest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {problem}")]
#[non_exhaustive]
pub struct LaunchError {
    /// The pipeline, step or expectation, in words.
    pub subject: String,
    /// What is wrong with it.
    pub problem: String,
}

impl Launch {
    /// Checks that every buffer and pipeline that is named exists, and that every binding, write,
    /// copy and expectation lies inside its buffer.
    pub fn check(&self) -> Result<(), LaunchError> {
        let error = |subject: String| |problem| LaunchError { subject, problem };
        for (id, buffer) in &self.buffers {
            self.check_buffer(id).map_err(error(format!("buffer `{}`", buffer.name)))?;
        }
        for pipeline in self.pipelines.values() {
            self.check_pipeline(pipeline)
                .map_err(error(format!("pipeline `{}`", pipeline.name)))?;
        }
        for (index, step) in self.steps.iter().enumerate() {
            self.check_step(step).map_err(error(format!("step {}", index + 1)))?;
        }
        for (index, expectation) in self.expectations.iter().enumerate() {
            let subject = match expectation.line {
                Some(line) => format!("line {line}"),
                None => format!("expectation {}", index + 1),
            };
            self.check_expectation(expectation).map_err(error(subject))?;
        }
        Ok(())
    }

    fn length(&self, buffer: BufferId) -> Outcome<usize> {
        Ok(self.buffers.get(buffer).ok_or("it names a buffer that does not exist")?.bytes.len())
    }

    fn check_inside(&self, at: Position, bytes: usize) -> Outcome {
        let (length, end) = (self.length(at.buffer)?, at.offset as usize + bytes);
        ensure!(
            end <= length,
            "it reaches byte {end} of `{}`, which has {length}",
            self.buffers[at.buffer].name
        );
        Ok(())
    }

    fn check_same_length(&self, a: BufferId, b: BufferId) -> Outcome {
        let lengths = (self.length(a)?, self.length(b)?);
        ensure!(
            lengths.0 == lengths.1,
            "one buffer has {} bytes and the other {}",
            lengths.0,
            lengths.1
        );
        Ok(())
    }

    pub(crate) fn check_buffer(&self, id: BufferId) -> Outcome {
        let buffer = &self.buffers[id];
        if let Some(image) = buffer.image {
            image.check()?;
            let (needed, given) = (image.bytes(), buffer.bytes.len());
            ensure!(
                needed == given as u64,
                "the image takes {needed} bytes, and {given} are given"
            );
        }
        buffer.addresses.keys().try_for_each(|&at| self.check_address(id, at))?;
        let Some(range) = &buffer.compared else { return Ok(()) };
        ensure!(range.start <= range.end, "its compared range ends before it starts");
        self.check_inside(Position { buffer: id, offset: range.end }, 0)
    }

    /// Checks the address that `buffer` holds at this offset.
    pub fn check_address(&self, buffer: BufferId, at: u32) -> Result<(), String> {
        let buffer = &self.buffers[buffer];
        ensure!(buffer.image.is_none(), "an image holds no addresses");
        self.check_held(&buffer.addresses, at, buffer.bytes.len())
    }

    /// Checks one of the `addresses` in something of `length` bytes.
    fn check_held(&self, addresses: &Addresses, at: u32, length: usize) -> Outcome {
        let is_alone = addresses.range(at.saturating_sub(7)..=at.saturating_add(7)).count() == 1;
        ensure!(
            at.is_multiple_of(4) && is_alone && at as usize + 8 <= length,
            "there is no room for an address at byte {at}"
        );
        let to = addresses[&at];
        self.check_inside(to, 0)?;
        ensure!(self.buffers[to.buffer].image.is_none(), "an image has no address");
        Ok(())
    }

    pub(crate) fn check_pipeline(&self, pipeline: &Pipeline) -> Outcome {
        for (&slot, binding) in &pipeline.bindings {
            self.check_binding(slot, binding)?;
        }
        for (slot, samplers) in &pipeline.samplers {
            ensure!(!samplers.is_empty(), "binding {slot} has no sampler");
            samplers.iter().try_for_each(|sampler| sampler.check())?;
            let Some(binding) = pipeline.bindings.get(slot) else { continue };
            let pairs =
                binding.descriptor == Descriptor::Sampled && binding.views.len() == samplers.len();
            ensure!(pairs, "binding {slot} needs one sampled image for each sampler");
            for (view, sampler) in binding.views.iter().zip(samplers) {
                let Some(image) = self.buffers[view.buffer].image else { continue };
                ensure!(image.dim != Dim::Buffer, "a texel buffer takes no sampler");
                ensure!(
                    image.format.texel() == Texel::Float || !sampler.is_linear(),
                    "integers cannot be filtered"
                );
            }
        }
        let length = pipeline.push_constants.len();
        pipeline
            .addresses
            .keys()
            .try_for_each(|&at| self.check_held(&pipeline.addresses, at, length))
    }

    fn check_binding(&self, slot: Slot, binding: &Binding) -> Outcome {
        ensure!(!binding.views.is_empty(), "binding {slot} has no buffer");
        let mut kinds = Vec::new();
        for view in &binding.views {
            let span = view.span(self.length(view.buffer)?).filter(|span| !span.is_empty());
            let (name, image) = (&self.buffers[view.buffer].name, self.buffers[view.buffer].image);
            ensure!(span.is_some(), "binding {slot} is empty or reaches outside `{name}`");
            let is_texel_buffer = image.is_some_and(|image| image.dim == Dim::Buffer);
            if binding.descriptor.is_image() {
                let image = image.ok_or_else(|| {
                    format!("binding {slot} needs an image, which `{name}` is not")
                })?;
                let is_whole = (view.offset, view.range, view.dynamic_offset) == (0, None, None);
                ensure!(is_whole, "binding {slot} shows only part of the image `{name}`");
                ensure!(view.level < image.levels, "`{name}` has no level {}", view.level);
                kinds.push(is_texel_buffer);
            } else {
                ensure!(
                    image.is_none() || is_texel_buffer,
                    "binding {slot} needs a buffer, and `{name}` is an image"
                );
            }
        }
        ensure!(
            kinds.windows(2).all(|it| it[0] == it[1]),
            "binding {slot} mixes images and texel buffers"
        );
        Ok(())
    }

    pub(crate) fn check_step(&self, step: &Step) -> Outcome {
        match *step {
            Step::Dispatch { pipeline, groups } => {
                ensure!(
                    self.pipelines.is_valid(pipeline),
                    "it names a pipeline that does not exist"
                );
                let Groups::Indirect(at) = groups else { return Ok(()) };
                ensure!(
                    at.offset % 4 == 0,
                    "the offset of indirect counts must be a multiple of 4"
                );
                self.check_inside(at, 12)
            }
            Step::Write { at, ref bytes } => self.check_inside(at, bytes.len()),
            Step::Copy { from, to } => self.check_same_length(from, to),
        }
    }

    pub(crate) fn check_expectation(&self, expectation: &Expectation) -> Outcome {
        match expectation.check {
            Check::Values { at, element, ref values, .. } => {
                self.check_inside(at, values.len() * element.size())
            }
            Check::Same { actual, expected } | Check::Close { actual, expected, .. } => {
                self.check_same_length(actual, expected)
            }
        }
    }
}
