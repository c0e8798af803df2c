//! Finds promises about floats that a compiler's output no longer makes.
//!
//! One conforming run cannot show that, since the oracle's device may keep a promise that it is not held
//! to. So the output also runs strictly. A wider interval proves nothing by itself, because a legal
//! rearrangement has other bounds. It counts only if giving the promise back narrows it again.

use std::collections::BTreeMap;
use std::fmt;

use warpcheck_ir::launch::PipelineId;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{FloatMode, Scalar};

use crate::code::{Code, Op, Rules};
use crate::difference::{Difference, Expected};
use crate::eval::Formats;
use crate::execution::Execution;
use crate::options::{Mode, Options};

/// Something that a program asks of float arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Promise {
    /// An execution mode for one type.
    Mode(FloatMode, Scalar),
    /// That arithmetic is done as it is written.
    NoContraction,
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Mode(mode, scalar) = self else { return f.write_str("NoContraction") };
        let name = match mode {
            FloatMode::RoundNearest => "RoundingModeRTE",
            FloatMode::RoundToZero => "RoundingModeRTZ",
            FloatMode::PreserveSpecials => "SignedZeroInfNanPreserve",
            FloatMode::PreserveDenormals => "DenormPreserve",
            FloatMode::FlushDenormals => "DenormFlushToZero",
        };
        write!(f, "{name} {}", scalar.bits())
    }
}

/// A value that a device may get wrong in a compiler's output, since that lacks a promise of its source.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Loosened {
    /// What the output lacks.
    pub promise: Promise,
    /// What the source promises, beside a value that only the output allows.
    pub difference: Difference,
    /// All that the output allows; `None` if that is any value.
    pub allowed: Option<Expected>,
}

impl fmt::Display for Loosened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { promise, difference, allowed } = self;
        let mut difference = difference.clone();
        if matches!(allowed, Some(Expected::Between(..))) {
            difference.element = difference.float_element();
        }
        let allowed = allowed.map(|expected| Difference { expected, ..difference.clone() });
        write!(
            f,
            "without {promise}, `{}` at byte {} may be {}, where it had to be {}",
            difference.name,
            difference.offset,
            allowed.map_or("anything".into(), |it| it.show_expected()),
            difference.show_expected(),
        )
    }
}

/// What the code of one pipeline asks of floats.
#[derive(Clone, Debug)]
pub(crate) struct Demands {
    formats: Formats,
    /// The ops that could be rearranged and must not be.
    precise: usize,
    absorbs: bool,
}

/// What a run takes in place of what its code asks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Assumed {
    modes: Vec<(PipelineId, FloatMode, Scalar)>,
    /// Whether all arithmetic may be rearranged, or none.
    contract: Option<bool>,
    /// Nothing is promised of arithmetic that may be rearranged, which shows what depends on any.
    doubts: bool,
}

impl Op {
    /// Its rules, if it is arithmetic that may be rearranged unless it is decorated.
    fn contraction(&mut self) -> Option<&mut Rules> {
        match self {
            Self::Float(apply) if apply.op.contracts() => Some(&mut apply.rules),
            Self::Vector { op, rules, .. } if op.contracts() => Some(rules),
            _ => None,
        }
    }
}

impl Assumed {
    /// Changes the `code` of a pipeline to suit, and gives what it then asks.
    pub fn apply(&self, pipeline: PipelineId, code: &mut Code) -> Demands {
        for &(_, mode, scalar) in self.modes.iter().filter(|it| it.0 == pipeline) {
            code.formats.set(mode, scalar);
        }
        let (mut precise, mut absorbs) = (0, false);
        for rules in code.ops.iter_mut().filter_map(Op::contraction) {
            rules.contract = self.contract.unwrap_or(rules.contract);
            precise += usize::from(!rules.contract);
            absorbs |= rules.contract;
        }
        (code.absorbs, code.doubts) = (absorbs, self.doubts);
        Demands { formats: code.formats.clone(), precise, absorbs }
    }

    /// What may be missing `after` a compiler that was there `before`.
    fn lost(before: &BTreeMap<PipelineId, Demands>, after: &BTreeMap<PipelineId, Demands>) -> Self {
        let mut lost = Self::default();
        for (&id, before) in before {
            let Some(after) = after.get(&id) else { continue };
            let kept = Vec::from_iter(after.formats.modes());
            let missing = before.formats.modes().filter(|mode| !kept.contains(mode));
            lost.modes.extend(missing.map(|(mode, scalar)| (id, mode, scalar)));
            if after.absorbs && after.precise < before.precise {
                lost.contract = Some(false);
            }
        }
        lost
    }

    /// Each promise that it gives back, with all the others.
    fn without_each(&self) -> impl Iterator<Item = (Promise, Self)> {
        let modes = self.modes.iter().map(|own| {
            let modes = self.modes.iter().filter(|it| *it != own).copied().collect();
            (Promise::Mode(own.1, own.2), Self { modes, ..*self })
        });
        let rest = Self { contract: None, ..self.clone() };
        modes.chain(self.contract.map(|_| (Promise::NoContraction, rest)))
    }
}

impl Execution {
    /// A promise of this strict run that a compiler's `output` does not make, if that widens a result.
    ///
    /// `ran` is any run of the output, and `source` runs again what gave this one. Nothing runs unless
    /// the output has lost a float mode or decorated arithmetic.
    pub fn loosened(
        &self,
        source: impl Fn(&Options) -> Option<Self>,
        (output, ran): (&SpirvCase, &Self),
        options: &Options,
    ) -> Option<Loosened> {
        let lost = Assumed::lost(&self.0.demands, &ran.0.demands);
        let under = |assumed| Options { assumed, ..options.clone().mode(Mode::Strict) };
        let run = |assumed| crate::run_spirv(output, &under(assumed)).finished().ok();
        lost.without_each().next()?;
        self.widened_in(&run(Assumed::default())?).next()?;
        let restored = run(lost.clone())?;
        lost.without_each().find_map(|(promise, others)| {
            let loose = run(others)?;
            let mut wider: Vec<_> = self.widened_in(&loose).collect();
            wider.retain(|(at, _)| restored.keeps(at));
            if promise == Promise::NoContraction && !wider.is_empty() {
                // In the source, the value must owe its interval to decorations, and not depend on any
                // arithmetic without one.
                let decorated = source(&under(Assumed { doubts: true, ..Assumed::default() }))?;
                let free = source(&under(Assumed { contract: Some(true), ..Assumed::default() }))?;
                wider.retain(|(at, _)| decorated.keeps(at) && !free.keeps(at));
            }
            let (difference, allowed) = wider.into_iter().next()?;
            Some(Loosened { promise, difference, allowed })
        })
    }
}
