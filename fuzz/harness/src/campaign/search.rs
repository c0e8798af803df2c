//! The search: it makes a case, judges it on each target, and spools what fails. It never looks further.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use warpcheck_compiler::passes::Pass;
use warpcheck_generator::entropy;
use warpcheck_ir::text;
use warpcheck_process::Cancel;
use warpcheck_reports::{Change, Compared, Coverage, CpuSeconds, ShaderReport};

use super::Settings;
use super::spool::{self, Entry, Key};
use super::stalls::Stalls;
use crate::case::{Case, Drawn, Library, Origin, Source, op_counts};
use crate::error::Result;
use crate::folder::OutDir;
use crate::judge::{Context, Deadline, Discard, Reason, Validation, Verdict};
use crate::known::KnownBugs;
use crate::meter::lock;
use crate::route::{Artifact, Route, Trail, instructions};
use crate::triage::Suspect;
use crate::triage::blame::Witnesses;
use crate::triage::screen::{self, Cause};

/// Of the modules that `self` or a tool gets right, one in this many is validated all the same.
const VALIDATED: u64 = 64;

/// A form of a shader that has been too slow to compile this often is tried no more.
const PATIENCE: u32 = 2;

/// A target with the programs that it gets, and what has been learnt of it.
pub(super) struct Subject {
    pub source: Source,
    /// The user's shaders, if cases are made from those.
    pub library: Option<Library>,
    /// What the user and the known bugs have its programs do without.
    pub avoided: Vec<String>,
    pub deadline: Deadline,
    pub stalls: Stalls,
    /// How often each of the user's shaders, as it was given or not, has been too slow to compile.
    pub slow: Mutex<BTreeMap<(Arc<str>, bool), u32>>,
}

/// What all threads of a campaign share.
pub(super) struct Bench {
    pub settings: Settings,
    pub out: OutDir,
    pub seed: u64,
    pub subjects: Vec<Subject>,
    /// Without the stale entries.
    pub known: KnownBugs,
    pub witnesses: Witnesses,
    /// Those of the groups so far. An index into them stays right.
    pub causes: Mutex<Arc<[Cause]>>,
    /// The least index that was discarded for each reason. Only that case needs to be kept.
    pub first_discards: Mutex<BTreeMap<Reason, u64>>,
    pub start: Instant,
    /// The time that earlier runs spent on the campaign.
    pub earlier_seconds: f64,
    /// Ends all work.
    pub cancel: Cancel,
}

/// One case on every target.
#[derive(Default)]
pub(super) struct Searched {
    pub position: u64,
    pub cpu: CpuSeconds,
    pub coverage: Coverage,
    pub changed: BTreeSet<Pass>,
    pub instructions: u64,
    pub compared: Compared,
    pub outcomes: Vec<Outcome>,
    /// What it adds to the reports on the user's shaders.
    pub shaders: Vec<ShaderReport>,
}

/// One case on one target.
pub(super) enum Outcome {
    Agreed,
    /// With the case as a file, if it may be the first for this reason.
    Discarded(Discard, Option<String>),
    /// It fails with the very message of this group.
    Duplicate(usize),
    Spooled(Box<Entry>),
}

impl Bench {
    pub fn index(&self, position: u64) -> u64 {
        self.settings.first.wrapping_add(self.settings.shard.item(position))
    }

    /// The time by the clock, over all resumptions.
    pub fn seconds(&self) -> f64 {
        self.earlier_seconds + self.start.elapsed().as_secs_f64()
    }

    pub fn causes(&self) -> Arc<[Cause]> {
        lock(&self.causes).clone()
    }

    /// Whether no further case can get a verdict.
    pub fn is_barren(&self) -> bool {
        self.subjects.iter().all(|it| it.library.as_ref().is_some_and(Library::is_barren))
    }

    /// The case of `key`, with a report on its shader if it is made from one.
    pub fn draw(
        &self,
        Key { position, target }: Key,
        cx: &mut Context,
    ) -> Result<(Result<Drawn, Discard>, Option<ShaderReport>)> {
        let (index, Subject { source, library, .. }) =
            (self.index(position), &self.subjects[target]);
        Ok(match library {
            Some(library) => {
                library.draw(index, source, cx).map(|(drawn, report)| (drawn, Some(report)))?
            }
            None => (source.draw(Some(index), &entropy(self.seed, index), cx), None),
        })
    }

    pub fn search(&self, position: u64) -> Result<Searched> {
        let is_sampled =
            self.settings.validate_all || self.index(position).is_multiple_of(VALIDATED);
        let validation = if is_sampled { Validation::Always } else { Validation::OnFailure };
        let mut searched = Searched { position, ..Searched::default() };
        for target in 0..self.subjects.len() {
            let (key, mut cx) =
                (Key { position, target }, Context::for_search(validation, &self.cancel));
            let ((drawn, report), before) = (self.draw(key, &mut cx)?, searched.compared);
            let outcome = match drawn {
                Ok(drawn) => self.try_on(key, drawn, &mut searched, &mut cx)?,
                Err(discard) => self.discarded(key, discard, None),
            };
            if let Some(mut report) = report {
                report.cases = 1;
                (report.compared.values, report.compared.written) = (
                    searched.compared.values - before.values,
                    searched.compared.written - before.written,
                );
                match &outcome {
                    Outcome::Discarded(why, _) => report.no_verdict = Some(why.detail.clone()),
                    Outcome::Agreed => report.agreed = 1,
                    Outcome::Duplicate(_) | Outcome::Spooled(_) => report.failed = 1,
                }
                searched.shaders.push(report);
            }
            searched.outcomes.push(outcome);
            searched.changed.extend(cx.changed);
            searched.cpu += cx.cpu;
        }
        Ok(searched)
    }

    fn try_on(
        &self,
        key: Key,
        drawn: Drawn,
        searched: &mut Searched,
        cx: &mut Context,
    ) -> Result<Outcome> {
        let Subject { source, deadline, stalls, slow, .. } = &self.subjects[key.target];
        let Drawn { program, route, reference, origin, .. } = drawn;
        let (profile, shapes) = match origin {
            Origin::Generated(profile, shapes) => (Some(profile), shapes),
            Origin::Shader => (None, BTreeSet::new()),
        };
        // A user who asks for so many cases wants just those checked.
        if let Some(profile) =
            profile.filter(|&it| self.settings.cases.is_none() && stalls.bars(it))
        {
            let why = format!("{profile} programs keep holding the GPU up");
            return Ok(self.discarded(
                key,
                Reason::StallsDevice.because(why),
                Some((&program, &route)),
            ));
        }
        let form = route.shader.clone().map(|name| (name, program.as_ir().is_none()));
        if form
            .as_ref()
            .is_some_and(|form| lock(slow).get(form).is_some_and(|&count| count >= PATIENCE))
        {
            return Ok(self.discarded(
                key,
                Reason::SlowCompile
                    .because("the driver keeps taking longer than --timeout to compile it"),
                None,
            ));
        }
        let (coverage, ops) = (&mut searched.coverage, op_counts(&program));
        let once = |name: &str| (name.to_owned(), 1);
        coverage.profiles.extend(profile.map(|it| once(it.into())));
        coverage.shapes.extend(shapes.into_iter().map(once));
        coverage.ops_generated.extend(ops.keys().copied().map(once));
        let reference = match reference {
            Ok(reference) => reference,
            Err(discard) => return Ok(self.discarded(key, discard, Some((&program, &route)))),
        };
        let executed = reference.stats().by_op.iter();
        let executed = executed.filter(|&(op, &count)| count > 0 && ops.contains_key(op.as_str()));
        coverage.ops_executed.extend(executed.map(|(op, _)| once(op)));

        let mut route = deadline.apply(&route);
        let mut trial =
            source.judge(&mut route, Case { program, reference: Some(reference) }, cx)?;
        deadline.learn(&trial.verdict, cx.took);
        if let (Some(form), Verdict::NoVerdict(Discard { reason: Reason::SlowCompile, .. })) =
            (form, &trial.verdict)
        {
            *lock(slow).entry(form).or_default() += 1;
        }
        profile.into_iter().for_each(|it| stalls.note(it, cx.stalled));
        let ours = &trial.artifacts[..trial.artifacts.len().min(route.first_of_target() + 1)];
        let size = Trail(ours).spirv().map_or(0, instructions);
        let program = trial.artifacts.swap_remove(0);
        let (outcome, is_verdict) = match trial.verdict {
            Verdict::Agreed(_) => (Outcome::Agreed, true),
            // The changed target lists it.
            Verdict::Failed(failure)
                if route.is_baseline() && failure.change == Change::Inherited =>
            {
                (Outcome::Agreed, true)
            }
            Verdict::NoVerdict(discard) => {
                let is_counted = discard.reason == Reason::NothingCompared;
                searched.compared += if is_counted { trial.compared } else { Compared::default() };
                (self.discarded(key, discard, Some((&program, &route))), false)
            }
            Verdict::Failed(failure) => {
                let is_proof = failure.symptom.is_proof();
                let group = screen::by_message(&route.info().name, &failure, &self.causes());
                let spooled = || spool::put(self, key, &Suspect { route, program, failure }, size);
                let outcome = match group {
                    Some(group) => Outcome::Duplicate(group),
                    None => Outcome::Spooled(Box::new(spooled()?)),
                };
                (outcome, is_proof || group.is_some())
            }
        };
        if is_verdict {
            searched.instructions = searched.instructions.max(size);
            // A run that left no buffers says nothing of how much can be compared.
            searched.compared +=
                if trial.compared.values > 0 { trial.compared } else { Compared::default() };
        }
        Ok(outcome)
    }

    fn discarded(&self, key: Key, discard: Discard, case: Option<(&Artifact, &Route)>) -> Outcome {
        let index = self.index(key.position);
        let first = *lock(&self.first_discards)
            .entry(discard.reason)
            .and_modify(|it| *it = index.min(*it))
            .or_insert(index);
        let example = (first == index).then(|| {
            let heading = format!("Case {index}: {discard}");
            let mut text: String = heading.lines().map(|line| format!("; {line}\n")).collect();
            let printable = case.filter(|_| discard.reason != Reason::Invalid);
            if let Some((Artifact::Ir(case), route)) = printable {
                let (passes, style) = (route.lowering().passes, route.lowering().style);
                text += &format!(
                    "; Compiled with passes {passes} and style {style}\n{}",
                    text::print(case)
                );
            }
            text
        });
        Outcome::Discarded(discard, example)
    }
}
