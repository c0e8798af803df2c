//! Counts cases in order, and folds finished triage into groups of findings.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use warpcheck_reports::{Compared, Counts, Finding};

use super::search::{Bench, Outcome, Searched, Subject};
use super::spool::{self, Entry, Key};
use super::state::State;
use crate::error::Result;
use crate::folder;
use crate::judge::{Discard, Reason, Verdict, signature};
use crate::meter::lock;
use crate::triage::Dossier;
use crate::triage::screen::Cause;

/// Tools may word each refusal differently, so only this many wordings are kept apart.
const MOST_REFUSALS: usize = 100;

pub(super) struct Ledger {
    pub bench: Arc<Bench>,
    pub state: State,
    /// Cases that wait for an earlier one.
    ahead: BTreeMap<u64, Searched>,
    /// The groups that have been written, and not yet announced.
    pub news: Vec<Finding>,
}

fn count(counts: &mut Counts, name: impl ToString) {
    *counts.entry(name.to_string()).or_default() += 1;
}

/// The group that `finding` belongs to. Intermittent failures of one stage cannot be told apart, and a
/// known group takes only what is known.
pub(super) fn group_of(finding: &Finding, groups: &[Finding]) -> Option<usize> {
    let comes_and_goes = |it: &Finding| {
        it.intermittent
            .then(|| (it.kind, it.ours, it.change, it.target.clone(), it.signature.clone()))
    };
    let is_like =
        |it: &Finding| finding.intermittent && comes_and_goes(it) == comes_and_goes(finding);
    let may_take = |it: &Finding| it.known.is_some() == finding.known.is_some();
    groups.iter().position(|it| {
        may_take(it) && (it.id == finding.id || it.same_cause(finding) || is_like(it))
    })
}

impl Ledger {
    pub fn new(bench: Arc<Bench>, state: State) -> Self {
        Self { bench, state, ahead: BTreeMap::new(), news: Vec::new() }
    }

    /// Counts `searched` as soon as all cases before it are counted. `is_spooled` tells a failure that an
    /// earlier run has seen already, and that triage will count.
    pub fn record(&mut self, searched: Searched, is_spooled: impl Fn(Key) -> bool) -> Result<()> {
        self.ahead.insert(searched.position, searched);
        while let Some(next) = self.ahead.remove(&self.state.summary.cases) {
            self.record_next(next, &is_spooled)?;
        }
        Ok(())
    }

    fn record_next(&mut self, searched: Searched, is_spooled: &dyn Fn(Key) -> bool) -> Result<()> {
        let (position, mut is_checked, mut reason) = (searched.position, false, None);
        for (target, outcome) in searched.outcomes.into_iter().enumerate() {
            let key = Key { position, target };
            match outcome {
                Outcome::Discarded(discard, example) => {
                    self.note(&discard, example)?;
                    reason.get_or_insert(discard.reason);
                    continue;
                }
                Outcome::Spooled(entry) if !entry.failure.symptom.is_proof() => {
                    self.state.unconfirmed.insert(key);
                    reason = Some(Reason::Unconfirmed);
                    continue;
                }
                Outcome::Duplicate(group) if !is_spooled(key) => self.add_to(group, key),
                Outcome::Agreed | Outcome::Duplicate(_) | Outcome::Spooled(_) => {}
            }
            is_checked = true;
            self.count_verdict(target);
        }
        let summary = &mut self.state.summary;
        match reason.filter(|_| !is_checked) {
            Some(reason) => {
                count(&mut summary.discarded, reason);
                self.state.undecided.extend((reason == Reason::Unconfirmed).then_some(position));
            }
            None => summary.checked += 1,
        }
        searched.changed.iter().for_each(|pass| count(&mut summary.passes, pass.name()));
        searched.shaders.iter().for_each(|report| report.add_to(&mut summary.shaders));
        summary.cases += 1;
        summary.instructions += searched.instructions;
        summary.compared += searched.compared;
        summary.cpu_seconds += searched.cpu;
        summary.coverage += &searched.coverage;
        Ok(())
    }

    fn count_verdict(&mut self, target: usize) {
        let name = &self.bench.settings.targets[target].info().name;
        count(&mut self.state.summary.checked_by_target, name);
    }

    /// Counts a refusal's wording, and keeps the first case that was discarded for each reason.
    fn note(&mut self, discard: &Discard, example: Option<String>) -> Result<()> {
        if discard.reason == Reason::Refused {
            let (refusals, words) =
                (&mut self.state.summary.refusals, signature::of_refusal(&discard.detail));
            let has_room = refusals.len() < MOST_REFUSALS || refusals.contains_key(&words);
            count(refusals, if has_room { &words } else { "(others)" });
        }
        let (out, name) = (&self.bench.out, format!("discarded/{}.wir", discard.reason));
        let example = example.filter(|_| out.path().join(&name).symlink_metadata().is_err());
        example.map_or(Ok(()), |text| out.write(&name, text))
    }

    fn add_to(&mut self, group: usize, key: Key) {
        let (finding, index) =
            (&mut self.state.summary.findings[group], self.bench.index(key.position));
        finding.count += 1;
        let place = finding.later_cases.partition_point(|&earlier| earlier < index);
        finding.later_cases.insert(place, index);
        finding.later_cases.truncate(Finding::MOST_CASES);
    }

    /// Takes a suspect off the books. Its case has a verdict, unless there is a `reason`.
    fn settle(&mut self, entry: &Entry, reason: Option<Reason>) -> Result<()> {
        self.withdraw(entry.key)?;
        self.state.settled.push(entry.key);
        if self.state.unconfirmed.remove(&entry.key) && reason.is_none() {
            self.count_verdict(entry.key.target);
        }
        let summary = &mut self.state.summary;
        if self.state.undecided.remove(&entry.key.position) {
            summary.discarded.entry(Reason::Unconfirmed.to_string()).and_modify(|it| *it -= 1);
            summary.discarded.retain(|_, count| *count > 0);
            match reason {
                Some(reason) => count(&mut summary.discarded, reason),
                None => {
                    (summary.checked, summary.instructions) =
                        (summary.checked + 1, summary.instructions + entry.instructions)
                }
            }
        }
        Ok(())
    }

    /// Removes the finding that was written for a suspect before its triage was complete.
    fn withdraw(&mut self, key: Key) -> Result<()> {
        for (_, finding) in self.state.unfinished.extract_if(.., |(it, _)| *it == key) {
            self.bench.out.remove(|name| Path::new(name).starts_with(&finding.dir))?;
        }
        Ok(())
    }

    /// The suspect failed only by chance.
    pub fn clear(&mut self, entry: &Entry, verdict: &Verdict) -> Result<()> {
        let (compared, reason) = match verdict {
            Verdict::NoVerdict(discard) => (Compared::default(), Some(discard.reason)),
            Verdict::Agreed(compared) => (*compared, None),
            Verdict::Failed(_) => (Compared::default(), None),
        };
        self.state.summary.compared += compared;
        self.settle(entry, reason)
    }

    /// The suspect belongs to a group.
    pub fn join(&mut self, entry: &Entry, group: usize) -> Result<()> {
        self.add_to(group, entry.key);
        self.settle(entry, None)
    }

    /// Puts a suspect whose triage is complete into its group, or starts one. It was `expected` to have a
    /// group if it was reduced only in case it hides another bug.
    pub fn file(&mut self, entry: &Entry, mut dossier: Dossier, expected: bool) -> Result<()> {
        let group = group_of(&dossier.finding, &self.state.summary.findings);
        for (index, cause) in self.state.causes.iter_mut().enumerate() {
            if Some(index) != group
                && cause.concerns(&dossier.finding.target, &dossier.shown.failure)
            {
                cause.doubt();
            }
        }
        if let Some(group) = group {
            self.state.causes[group].learn(&dossier.finding, expected);
            self.join(entry, group)?;
        } else {
            self.settle(entry, None)?;
            self.write(entry, &mut dossier)?;
            self.state.causes.push(Cause::of(&dossier.finding, &dossier.shown.failure));
            self.state.summary.findings.push(dossier.finding);
        }
        *lock(&self.bench.causes) = self.state.causes[..].into();
        Ok(())
    }

    /// Writes the best case so far of a suspect whose triage was cut short. It stays in the spool.
    pub fn file_unfinished(&mut self, entry: &Entry, mut dossier: Dossier) -> Result<()> {
        if let Some(best) =
            dossier.earlier.in_ir.as_ref().filter(|_| dossier.finding.reduce_calls > 0)
        {
            spool::keep_best(&self.bench.out, entry.key, best)?;
        }
        self.withdraw(entry.key)?;
        // What a case holds before it is reduced says nothing of its cause.
        let (failure, route) = (&dossier.shown.failure, &dossier.shown.route);
        dossier.finding.known = self.bench.known.explain_unreduced(failure, route);
        dossier.describe();
        self.write(entry, &mut dossier)?;
        self.state.unfinished.push((entry.key, dossier.finding));
        Ok(())
    }

    fn write(&mut self, entry: &Entry, dossier: &mut Dossier) -> Result<()> {
        let (Bench { settings, subjects, seed, .. }, finding) =
            (&*self.bench, &mut dossier.finding);
        let (index, Subject { source, avoided, .. }) =
            (self.bench.index(entry.key.position), &subjects[entry.key.target]);
        (finding.seed, finding.first_case) = (Some(*seed), Some(index));
        dossier.campaign = Some(settings.command(&source.target, *seed, index, avoided));
        (finding.found_after_seconds, finding.original_instructions) =
            (entry.seconds, entry.instructions);
        folder::write(&self.bench.out, dossier, |dir| {
            self.state.findings().any(|it| it.dir == dir)
        })?;
        self.news.push(dossier.finding.clone());
        Ok(())
    }
}
