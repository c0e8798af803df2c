//! Checks that the parts of a launch fit one another, so that running it cannot go out of bounds.

use crate::launch::{BufferId, Check, Expectation, Groups, Launch, Pipeline, Position, Step};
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
            self.check_compared(id).map_err(error(format!("buffer `{}`", buffer.name)))?;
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

    pub(crate) fn check_compared(&self, buffer: BufferId) -> Outcome {
        let Some(range) = &self.buffers[buffer].compared else { return Ok(()) };
        ensure!(range.start <= range.end, "its compared range ends before it starts");
        self.check_inside(Position { buffer, offset: range.end }, 0)
    }

    pub(crate) fn check_pipeline(&self, pipeline: &Pipeline) -> Outcome {
        for (slot, binding) in &pipeline.bindings {
            ensure!(!binding.views.is_empty(), "binding {slot} has no buffer");
            for view in &binding.views {
                let span = view.span(self.length(view.buffer)?).filter(|span| !span.is_empty());
                ensure!(
                    span.is_some(),
                    "binding {slot} is empty or reaches outside `{}`",
                    self.buffers[view.buffer].name
                );
            }
        }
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
