//! A finished run: its buffers, what is promised of each byte, and what it cost.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use warpcheck_ir::launch::{
    BufferId, Check, Contents, Element, Expectation, Launch, PipelineId, Position, Relation,
};
use warpcheck_ir::{PrimaryMap, Scalar};

use crate::compared::Stored;
use crate::difference::{Difference, Expected};
use crate::engine::Writers;
use crate::loosened::Demands;
use crate::mark::{Bounds, Mark, Status};
use crate::outcome::Invocation;
use crate::trace::Trace;

/// What a run cost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Instructions executed, summed over all invocations.
    pub instructions: u64,
    /// The same by name: `Op::name` for the IR, and names such as `OpIAdd` for SPIR-V.
    pub by_op: BTreeMap<String, u64>,
    /// An upper bound on the loop rounds that one subgroup spends on a device that runs both sides of
    /// every branch under a mask: the figure that `Limits::loop_budget` limits.
    pub loop_rounds: u64,
    /// The fuel spent.
    pub fuel: u64,
    /// Some access picks a buffer of an array by an index that must be uniform.
    pub has_uniform_index: bool,
    /// The size of the largest workgroup.
    pub workgroup_size: [u32; 3],
    /// The most workgroup memory of any pipeline.
    pub workgroup_bytes: u32,
}

/// The compared bytes of the buffers that a run may write, by what is promised of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coverage {
    /// Every device gives the same.
    pub exact: u64,
    /// They are floats, or channels of texels, with bounds.
    pub bounded: u64,
    /// Devices may disagree.
    pub unpromised: u64,
    /// They are poison.
    pub poison: u64,
}

/// Poison in a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Poisoned {
    /// Its first byte.
    pub at: Position,
    /// The buffer's name.
    pub name: String,
    /// Where the poison was made, in words.
    pub origin: String,
}

impl fmt::Display for Poisoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` holds poison at byte {}, from {}", self.name, self.at.offset, self.origin)
    }
}

/// What is known of a buffer besides its bytes.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub name: String,
    pub element: Element,
    pub compared: Range<usize>,
    /// One for each byte, or none if all are exact.
    pub marks: Vec<Mark>,
    /// Some step may have written it.
    pub written: bool,
    pub stored: Stored,
    /// Kept only with a trace.
    pub writers: Writers,
}

/// A run that finished.
#[derive(Clone, Debug)]
pub struct Execution(pub(crate) Box<Record>);

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub contents: Contents,
    pub facts: PrimaryMap<BufferId, Facts>,
    pub bounds: Vec<Bounds>,
    /// The origins of the first few lost marks in each buffer, in words.
    pub origins: BTreeMap<Mark, String>,
    pub demands: BTreeMap<PipelineId, Demands>,
    pub stats: Stats,
    pub trace: Option<Trace>,
}

/// One compared element of which something is promised.
struct Promised {
    offset: usize,
    element: Element,
    bounds: Option<Bounds>,
}

fn unsigned(size: usize) -> Element {
    match size {
        1 => Element::U8,
        2 => Element::U16,
        4 => Element::U32,
        _ => Element::U64,
    }
}

pub(crate) fn float_element(scalar: Scalar) -> Option<Element> {
    match scalar {
        Scalar::F16 => Some(Element::F16),
        Scalar::F32 => Some(Element::F32),
        Scalar::F64 => Some(Element::F64),
        _ => None,
    }
}

impl Execution {
    /// The buffers as the oracle's own device leaves them, promised or not.
    pub fn contents(&self) -> &Contents {
        &self.0.contents
    }

    /// Like [`Execution::contents`], by value.
    pub fn into_contents(self) -> Contents {
        self.0.contents
    }

    /// What the run cost.
    pub fn stats(&self) -> &Stats {
        &self.0.stats
    }

    /// The trace, if the options asked for one.
    pub fn trace(&self) -> Option<&Trace> {
        self.0.trace.as_ref()
    }

    /// The invocation that last stored to a byte, if one did and the options asked for a trace.
    pub fn last_writer(&self, at: Position) -> Option<Invocation> {
        self.0.facts.get(at.buffer)?.writers.at(at.offset)
    }

    /// The promised elements in the compared bytes of `buffer`, in order.
    fn promises(&self, buffer: BufferId) -> impl Iterator<Item = Promised> {
        let facts = &self.0.facts[buffer];
        let mark = |at: usize| facts.marks.get(at).copied().unwrap_or_default();
        let fits = move |at: usize, size: usize| {
            at + size <= facts.compared.end && (at..at + size).all(|byte| mark(byte) == mark(at))
        };
        let mut next = facts.compared.start;
        std::iter::from_fn(move || {
            while next < facts.compared.end {
                let offset = next;
                let found = match mark(offset).status() {
                    Status::Exact => [facts.element, Element::U32, Element::U16, Element::U8]
                        .into_iter()
                        .find(|element| {
                            offset.is_multiple_of(element.size()) && fits(offset, element.size())
                        })
                        .map(|element| (element, None)),
                    Status::Bounded(index) => self.0.bounds[index]
                        .element()
                        .filter(|element| {
                            offset.is_multiple_of(element.size()) && fits(offset, element.size())
                        })
                        .map(|element| (element, Some(self.0.bounds[index]))),
                    Status::Unpromised(..) | Status::Poison(..) => None,
                };
                next += found.map_or(1, |(element, _)| element.size());
                if let Some((element, bounds)) = found {
                    return Some(Promised { offset, element, bounds });
                }
            }
            None
        })
    }

    fn differences(&self, buffer: BufferId, actual: &[u8], marks: &[Mark]) -> Vec<Difference> {
        let (facts, ours) = (&self.0.facts[buffer], &self.0.contents[buffer]);
        let compared = facts.compared.clone();
        if marks.is_empty() && actual.get(compared.clone()) == ours.get(compared) {
            return Vec::new();
        }
        let check = |Promised { offset, element, bounds }| {
            let marks = marks.get(offset..offset + element.size()).unwrap_or_default();
            let defined = !marks.iter().any(|mark| mark.is_poison());
            let actual = element.read(actual, offset).filter(|_| defined);
            let bits = element.read(ours, offset)?;
            let (expected, kept) = match bounds {
                None => (Expected::Exactly(bits), actual == Some(bits)),
                Some(bounds) => (bounds.into(), actual.is_some_and(|bits| bounds.admits(bits))),
            };
            let offset = offset as u32;
            (!kept).then(|| Difference {
                buffer,
                name: facts.name.clone(),
                offset,
                element,
                expected,
                actual,
            })
        };
        self.promises(buffer).filter_map(check).collect()
    }

    /// What is promised of the element that a difference of another run names.
    pub(crate) fn promise_at(&self, at: &Difference) -> Option<Expected> {
        let (facts, start) = (self.0.facts.get(at.buffer)?, at.offset as usize);
        let marks = facts.marks.get(start..start + at.element.size()).unwrap_or(&[Mark::EXACT]);
        match marks.iter().max()?.status() {
            Status::Exact => {
                at.element.read(&self.0.contents[at.buffer], start).map(Expected::Exactly)
            }
            Status::Bounded(index) => {
                let bounds = self.0.bounds[index];
                (bounds.scalar.is_float() && bounds.scalar.bytes() as usize == at.element.size())
                    .then(|| bounds.into())
            }
            Status::Unpromised(..) | Status::Poison(..) => None,
        }
    }

    /// Whether every device gives what `at` expects.
    pub(crate) fn keeps(&self, at: &Difference) -> bool {
        self.promise_at(at).is_some_and(|own| at.outside(own).is_none())
    }

    /// Each element of which `other` promises less, with what it does promise.
    pub(crate) fn widened_in(
        &self,
        other: &Self,
    ) -> impl Iterator<Item = (Difference, Option<Expected>)> {
        let written = self.0.facts.iter().filter(|(_, facts)| facts.written);
        // Against no bytes at all, every promise gives a difference.
        let promised = written.flat_map(|(buffer, _)| self.differences(buffer, &[], &[]));
        promised.filter(|at| !at.is_rounded_channel() && !other.keeps(at)).map(|at| {
            let allowed = other.promise_at(&at);
            (Difference { actual: allowed.and_then(|it| at.outside(it)), ..at }, allowed)
        })
    }

    /// How many promises a target would break that left the buffers of `launch` as they were, up to `most`.
    pub fn changes(&self, launch: &Launch, most: usize) -> usize {
        let written = self
            .0
            .facts
            .iter()
            .zip(launch.buffers.values())
            .filter(|((_, facts), _)| facts.written);
        let changed = written.flat_map(|((id, _), before)| {
            let after = &self.0.contents[id];
            self.promises(id).filter(move |&Promised { offset, element, bounds }| {
                let old = element.read(&before.bytes, offset);
                old != element.read(after, offset)
                    && !bounds.zip(old).is_some_and(|(bounds, old)| bounds.admits(old))
            })
        });
        changed.take(most).count()
    }

    /// Every compared element of a target's output that breaks a promise.
    pub fn compare(&self, actual: &Contents) -> Vec<Difference> {
        let bytes = |buffer| actual.get(buffer).map_or(&[][..], Vec::as_slice);
        self.0
            .facts
            .keys()
            .flat_map(|buffer| self.differences(buffer, bytes(buffer), &[]))
            .collect()
    }

    /// Every compared element in which the run of a transformed program fails to refine this one: it
    /// is poison, or its value on the oracle's device breaks a promise of this run.
    ///
    /// That device conforms, so no legal transformation gives a difference, whatever it does to the
    /// accuracy of floats or to bytes that were not promised. Run the transformed program in
    /// [`Mode::Conforming`](crate::Mode::Conforming), which never stops at an unpromised value.
    pub fn compare_execution(&self, transformed: &Self) -> Vec<Difference> {
        let differences = |buffer| {
            let bytes = transformed.0.contents.get(buffer).map_or(&[][..], Vec::as_slice);
            let marks = transformed.0.facts.get(buffer).map_or(&[][..], |facts| &facts.marks);
            self.differences(buffer, bytes, marks)
        };
        self.0.facts.keys().flat_map(differences).collect()
    }

    /// What is promised of the buffers that the run may write, as a script can check it. A bounded
    /// float gives a lower and an upper limit; a NaN gives nothing.
    pub fn expectations(&self) -> Vec<Expectation> {
        let written = self.0.facts.iter().filter(|(_, facts)| facts.written);
        written.flat_map(|(buffer, _)| self.expectations_of(buffer)).collect()
    }

    /// Like [`Execution::expectations`], for any one buffer of the launch.
    pub fn expectations_of(&self, buffer: BufferId) -> Vec<Expectation> {
        let Some(bytes) = self.0.contents.get(buffer) else { return Vec::new() };
        let mut runs: Vec<(usize, Element, Vec<u64>, Vec<u64>)> = Vec::new();
        for Promised { offset, element, bounds } in self.promises(buffer) {
            let (element, low, high) = match bounds {
                Some(Bounds { low, .. }) if low.is_nan() => continue,
                Some(Bounds { scalar, low, high }) => {
                    (element, scalar.encode(low), Some(scalar.encode(high)))
                }
                None => {
                    let bits = element.read(bytes, offset).unwrap_or_default();
                    let float = element.float(0).is_some();
                    (if float { unsigned(element.size()) } else { element }, bits, None)
                }
            };
            match runs.last_mut() {
                Some((start, kind, lows, highs))
                    if *kind == element
                        && highs.is_empty() == high.is_none()
                        && *start + lows.len() * element.size() == offset =>
                {
                    lows.push(low);
                    highs.extend(high);
                }
                _ => runs.push((offset, element, vec![low], high.into_iter().collect())),
            }
        }
        let mut expectations = Vec::new();
        for (offset, element, lows, highs) in runs {
            let at = Position { buffer, offset: offset as u32 };
            let check = |relation, values| {
                Expectation::new(Check::Values { at, element, relation, tolerance: None, values })
            };
            if highs.is_empty() {
                expectations.push(check(Relation::Equal, lows));
            } else {
                expectations.push(check(Relation::GreaterOrEqual, lows));
                expectations.push(check(Relation::LessOrEqual, highs));
            }
        }
        expectations
    }

    /// The first compared byte that holds poison.
    pub fn poison(&self) -> Option<Poisoned> {
        self.0.facts.iter().find_map(|(buffer, facts)| {
            self.poison_in(buffer, facts.compared.start as u32..facts.compared.end as u32)
        })
    }

    /// The first of these bytes that holds poison.
    pub fn poison_in(&self, buffer: BufferId, bytes: Range<u32>) -> Option<Poisoned> {
        let facts = self.0.facts.get(buffer)?;
        let marks = facts.marks.iter().zip(0..bytes.end).skip(bytes.start as usize);
        let (mark, offset) = marks.into_iter().find(|(mark, _)| mark.is_poison())?;
        let Status::Poison(cause, _) = mark.status() else { return None };
        let origin = self.0.origins.get(mark).cloned().unwrap_or_else(|| cause.to_string());
        Some(Poisoned { at: Position { buffer, offset }, name: facts.name.clone(), origin })
    }

    /// Why bytes of the buffers are poison or not promised: the first few causes, with their instructions.
    pub fn causes(&self) -> impl Iterator<Item = &str> {
        self.0.origins.values().map(String::as_str)
    }

    /// How much of the output is promised.
    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        for facts in self.0.facts.values().filter(|facts| facts.written) {
            let Some(marks) = facts.marks.get(facts.compared.clone()) else {
                coverage.exact += facts.compared.len() as u64;
                continue;
            };
            for mark in marks {
                *match mark.status() {
                    Status::Exact => &mut coverage.exact,
                    Status::Bounded(_) => &mut coverage.bounded,
                    Status::Unpromised(..) => &mut coverage.unpromised,
                    Status::Poison(..) => &mut coverage.poison,
                } += 1;
            }
        }
        coverage
    }
}
