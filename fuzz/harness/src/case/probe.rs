//! Learns what a tool refuses, so that the generator can do without it.
//!
//! The tool is shown fixed programs, small ones first. A feature, op or style that goes with refusals too
//! often for chance is given up. A refused program is shown again in the conventional style, which tells
//! whether the program or its style is at fault. Unless time runs out, the result depends on the tool
//! alone, so cases stay independent of jobs and shards.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rayon::prelude::*;
use warpcheck_compiler::back;
use warpcheck_generator::{Generated, Profile, entropy};
use warpcheck_ir::device::Feature;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{Access, Scalar};
use warpcheck_process::Cancel;
use warpcheck_reports::{Counts, CpuSeconds, Kind};

use super::{Source, omissions, styles};
use crate::error::{Error, Result};
use crate::judge::{
    Context, Deadline, Failure, Reason, Symptom, Validation, Verdict, judge, signature,
};
use crate::meter::timed;
use crate::route::{Lowering, Trail};

const SEED: u64 = 0x7072_6f62_6573;
/// A tool that accepts this many ordinary programs is not probed further.
const FIRST_LOOK: u64 = 12;
const PER_ROUND: u64 = 40;
/// Hundreds of traits are weighed, so a coincidence must be this unlikely to count.
const SIGNIFICANT: f64 = 3e-4;
/// The size of the programs in each round; `None` is the campaign's own.
const ROUNDS: [Option<u32>; 10] =
    [Some(6), Some(6), Some(20), Some(20), Some(60), Some(60), None, None, None, None];

/// Something that a program holds and the generator can leave out. Earlier kinds win ties.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trait {
    Type(Scalar),
    Feature(Feature),
    /// This version or a later one.
    Version(SpirvVersion),
    WriteOnly,
    Style(String),
    Op(&'static str),
    Shape(&'static str),
    Profile(Profile),
}

impl fmt::Display for Trait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(scalar) => write!(f, "type {scalar}"),
            Self::Feature(feature) => write!(f, "feature {feature}"),
            Self::Version(version) => write!(f, "SPIR-V {version}"),
            Self::WriteOnly => f.write_str("write-only buffers"),
            Self::Op(name) => write!(f, "op {name}"),
            Self::Style(choice) => write!(f, "style {choice}"),
            Self::Shape(name) => write!(f, "shape {name}"),
            Self::Profile(profile) => write!(f, "profile {profile}"),
        }
    }
}

impl Trait {
    fn all(generated: &Generated, style: &back::Style, version: SpirvVersion) -> BTreeSet<Self> {
        let module = &generated.case.module;
        let mut traits = BTreeSet::from([Self::Profile(generated.profile)]);
        traits.extend(module.features().into_iter().map(Self::Feature));
        traits
            .extend((1..=version.minor()).filter_map(SpirvVersion::from_minor).map(Self::Version));
        traits.extend(styles::choices(style).into_iter().map(Self::Style));
        traits.extend(generated.shapes.iter().copied().map(Self::Shape));
        let mut buffers = module.globals.values().filter_map(|global| global.buffer());
        traits.extend(buffers.any(|it| it.access == Access::Output).then_some(Self::WriteOnly));
        for func in module.funcs.values() {
            for inst in func.all_insts() {
                let scalars =
                    func[inst].results.iter().filter_map(|&result| func.ty(result).component());
                let scalars = scalars.filter(|it| ![Scalar::Bool, Scalar::I32].contains(it));
                traits.extend(scalars.map(Self::Type).chain([Self::Op(func[inst].op.name())]));
            }
        }
        traits
    }

    fn is_of_style(&self) -> bool {
        matches!(self, Self::Style(_) | Self::Version(_))
    }

    fn give_up(&self, source: &mut Source) {
        let config = &mut source.config;
        match *self {
            Self::Type(scalar) => _ = config.avoid.insert(scalar.to_string()),
            Self::Feature(feature) => _ = config.device.features.remove(&feature),
            Self::Version(version) => {
                let before = SpirvVersion::from_minor(version.minor() - 1);
                config.device.spirv = config.device.spirv.min(before.unwrap_or(SpirvVersion::V1_0));
            }
            Self::WriteOnly => source.write_only = false,
            Self::Op(name) | Self::Shape(name) => _ = config.avoid.insert(name.into()),
            Self::Style(ref choice) => _ = config.avoid.insert(choice.clone()),
            Self::Profile(profile) => _ = config.avoid.insert(profile.to_string()),
        }
    }
}

/// What probing found out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lessons {
    /// What programs now do without.
    pub avoided: Vec<String>,
    /// How often the tool gave each reason.
    pub refusals: Counts,
    /// The time for probing ran out.
    pub was_cut_short: bool,
    pub cpu: CpuSeconds,
}

/// What a tool made of a probe with these traits.
enum Answer {
    Accepted(BTreeSet<Trait>),
    Refused(String, BTreeSet<Trait>),
}

/// What shows probes to the first tool of a target.
struct Prober<'a> {
    deadline: &'a Deadline,
    /// When it is set, the remaining probes have no answer.
    cancel: &'a Cancel,
}

/// For a trial in which only the tool's acceptance is of interest.
fn context(cancel: &Cancel) -> Context {
    let plain = Context::for_search(Validation::OnFailure, cancel);
    Context { sought: Some(Kind::Crash), heeds_loop_budget: false, ..plain }
}

impl Prober<'_> {
    /// No answer means that the tool failed, which the campaign will report.
    fn show(
        &self,
        source: &Source,
        generated: &Generated,
        style: &back::Style,
        cx: &mut Context,
    ) -> Result<Option<Answer>> {
        let route = source.route(&Lowering { style: style.clone(), ..Lowering::default() });
        let route = self.deadline.apply(&route.head(route.first_of_target() + 1));
        let trial = match judge(&route, generated.case.clone(), cx) {
            Err(Error::Interrupted) => return Ok(None),
            other => other?,
        };
        self.deadline.learn(&trial.verdict, cx.took);
        let ours = Trail(&trial.artifacts[..trial.artifacts.len().min(route.compilers.len())]);
        let module = ours.spirv().and_then(|case| case.shaders.values().next());
        let traits = Trait::all(generated, style, module.map_or(style.version, |it| it.version()));
        Ok(match trial.verdict {
            _ if trial.artifacts.len() > route.compilers.len() => Some(Answer::Accepted(traits)),
            // Our own stages may be unable to write it for this tool.
            Verdict::NoVerdict(why)
                if matches!(why.reason, Reason::Refused | Reason::Unsupported)
                    && trial.reference.is_some() =>
            {
                Some(Answer::Refused(signature::of_refusal(&why.detail), traits))
            }
            // Another compiler takes the text. That is a finding, unless a whole type or feature is missing.
            Verdict::Failed(Failure { symptom: Symptom::Refused(said), .. }) => {
                let whole = traits
                    .into_iter()
                    .filter(|it| matches!(it, Trait::Type(_) | Trait::Feature(_)));
                Some(Answer::Refused(signature::of_refusal(&said), whole.collect()))
            }
            _ => None,
        })
    }

    /// What the tool makes of the probe at `index`.
    fn answers(&self, source: &Source, index: u64, cx: &mut Context) -> Result<Vec<Answer>> {
        let made = timed(&mut cx.cpu.generate, || source.generate(None, &entropy(SEED, index)));
        let Ok((generated, style, _)) = made else { return Ok(Vec::new()) };
        let style = if source.dialect().is_some() { back::Style::default() } else { style };
        let (reason, mut traits) = match self.show(source, &generated, &style, cx)? {
            Some(Answer::Refused(reason, mut traits)) if source.dialect().is_some() => {
                traits.retain(|it| !it.is_of_style() && *it != Trait::WriteOnly);
                return Ok(vec![Answer::Refused(reason, traits)]);
            }
            Some(Answer::Refused(reason, traits)) => (reason, traits),
            other => return Ok(Vec::from_iter(other)),
        };
        Ok(match self.show(source, &generated, &styles::conventional(&style), cx)? {
            Some(Answer::Accepted(plain)) => {
                traits.retain(|it| it.is_of_style() && !plain.contains(it));
                vec![Answer::Accepted(plain), Answer::Refused(reason, traits)]
            }
            Some(Answer::Refused(reason, mut traits)) => {
                traits.retain(|it| !it.is_of_style());
                vec![Answer::Refused(reason, traits)]
            }
            None => Vec::new(),
        })
    }

    /// Shows `count` more probes, and says how many were refused.
    fn round(&self, evidence: &mut Evidence, source: &Source, count: u64) -> Result<usize> {
        let (before, indices) = (evidence.refused.len(), evidence.shown..evidence.shown + count);
        let answered = indices.into_par_iter().filter(|_| !self.cancel.is_set()).map(|index| {
            let mut cx = context(self.cancel);
            Ok((self.answers(source, index, &mut cx)?, cx.cpu))
        });
        for (answers, cpu) in answered.collect::<Result<Vec<_>>>()? {
            evidence.cpu += cpu;
            answers.into_iter().for_each(|answer| evidence.note(answer));
        }
        evidence.shown += count;
        Ok(evidence.refused.len() - before)
    }
}

#[derive(Default)]
struct Evidence {
    shown: u64,
    accepted: Vec<BTreeSet<Trait>>,
    refused: Vec<(String, BTreeSet<Trait>)>,
    refusals: Counts,
    cpu: CpuSeconds,
}

impl Evidence {
    fn note(&mut self, answer: Answer) {
        match answer {
            Answer::Accepted(traits) => self.accepted.push(traits),
            Answer::Refused(reason, traits) => {
                *self.refusals.entry(reason.clone()).or_default() += 1;
                self.refused.push((reason, traits));
            }
        }
    }

    /// The trait that refusals go with too often for chance, and most clearly so.
    ///
    /// Either it is in every program that was refused in some words, or no program with it was accepted.
    fn culprit(&self, given_up: &BTreeSet<Trait>) -> Option<Trait> {
        let mut seen = BTreeMap::<&Trait, (u32, BTreeMap<&str, u32>)>::new();
        let mut wordings = BTreeMap::<&str, u32>::new();
        self.accepted.iter().flatten().for_each(|it| seen.entry(it).or_default().0 += 1);
        for (reason, traits) in &self.refused {
            *wordings.entry(reason).or_default() += 1;
            traits
                .iter()
                .for_each(|it| *seen.entry(it).or_default().1.entry(reason).or_default() += 1);
        }
        let chance = |(accepted, refusals): &(u32, BTreeMap<&str, u32>)| {
            let by_wording = refusals.iter().map(|(reason, &count)| {
                let (worded, compared) =
                    (wordings[reason], wordings[reason] + self.accepted.len() as u32);
                match (count == worded, accepted) {
                    (true, _) => all_among(count, count + accepted, compared),
                    (false, 0) => all_among(count, worded, compared),
                    (false, _) => 1.0,
                }
            });
            by_wording.fold(1.0, f64::min)
        };
        let suspects = seen
            .iter()
            .filter(|(it, _)| !given_up.contains(it))
            .map(|(it, seen)| (chance(seen), *it));
        let (least, culprit) = suspects.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (least < SIGNIFICANT).then(|| culprit.clone())
    }
}

/// The chance that `drawn` things taken at random from `total` are all among `marked` ones.
fn all_among(drawn: u32, marked: u32, total: u32) -> f64 {
    (0..drawn).map(|taken| f64::from(marked - taken) / f64::from(total - taken)).product()
}

/// Narrows `source` to what its target's tools accept and keep. Probes run on the current rayon pool.
/// Those for refusals end when `cancel` is set; the others keep a tool from being blamed, and always run.
pub(crate) fn learn(source: &mut Source, deadline: &Deadline, cancel: &Cancel) -> Result<Lessons> {
    let may_refuse: Vec<bool> = source.target.stages.tools().map(|it| it.may_refuse()).collect();
    let mut lessons = Lessons::default();
    if may_refuse.first() == Some(&true) {
        lessons = learn_refusals(source, &Prober { deadline, cancel })?;
    }
    // Our own text asks for none of what tools omit.
    let may_omit = may_refuse.contains(&true) && source.dialect().is_none();
    let asked = omissions::ALL.par_iter().filter(|_| may_omit).map(|omission| {
        let mut cx = context(&Cancel::default());
        Ok((omission.is_made_by(source, &mut cx)?.then_some(omission), cx.cpu))
    });
    for (made, cpu) in asked.collect::<Result<Vec<_>>>()? {
        lessons.cpu += cpu;
        source.config.avoid.extend(made.map(|omission| omission.avoid.into()));
        lessons.avoided.extend(made.map(|omission| omission.description.into()));
    }
    Ok(lessons)
}

fn learn_refusals(source: &mut Source, prober: &Prober<'_>) -> Result<Lessons> {
    let (mut evidence, mut given_up, mut narrowed) =
        (Evidence::default(), BTreeSet::new(), source.clone());
    narrowed.config.invocations = 64;
    if prober.round(&mut evidence, &narrowed, FIRST_LOOK)? > 0 {
        for size in ROUNDS {
            narrowed.config.size = size.or(source.config.size);
            let refused = prober.round(&mut evidence, &narrowed, PER_ROUND)?;
            if evidence.accepted.is_empty() && size > ROUNDS[0] || size.is_none() && refused <= 2 {
                break;
            }
            while let Some(culprit) = evidence.culprit(&given_up) {
                culprit.give_up(&mut narrowed);
                evidence.refused.retain(|(_, traits)| !traits.contains(&culprit));
                given_up.insert(culprit);
            }
        }
    }
    if evidence.accepted.is_empty() {
        given_up.clear();
    } else {
        narrowed.config.size = source.config.size;
        narrowed.config.invocations = source.config.invocations;
        *source = narrowed;
    }
    Ok(Lessons {
        avoided: given_up.iter().map(Trait::to_string).collect(),
        was_cut_short: prober.cancel.is_set() && !evidence.refusals.is_empty(),
        refusals: evidence.refusals,
        cpu: evidence.cpu,
    })
}
