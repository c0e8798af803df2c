//! The suspects that wait for triage, in lanes of those that might have one cause.
//!
//! Lanes go on side by side, those without a group first. Within a lane, suspects are filed in order of
//! case, so that groups do not depend on timing; later ones are screened ahead on spare threads. A run
//! that the clock ends cannot be repeated anyway. There a duplicate need not wait for its turn, and
//! several suspects of a lane are reduced at once.

use std::collections::BTreeMap;

use warpcheck_reports::{Change, Kind, Summary};

use super::ledger::Ledger;
use super::spool::{self, Entry, Key};
use super::task::Learnt;
use crate::error::Result;
use crate::judge::{Stage, Symptom};
use crate::triage::screen;
use crate::triage::{Dossier, Lead};

/// A target, with the stage, kind, signature and standing of a failure.
type Name = (usize, Stage, Kind, String, Change);

#[derive(Default)]
pub(super) struct Lanes {
    lanes: BTreeMap<Name, Lane>,
    /// As of the last [`Leave`].
    abreast: usize,
}

#[derive(Default)]
struct Lane {
    suspects: BTreeMap<Key, (Entry, Progress)>,
    /// Counts the reductions that have ended, since each may change what screening finds.
    round: u64,
}

enum Progress {
    Waiting,
    /// Since this round.
    Screening(u64),
    /// In this round it belonged to this group.
    Duplicate(u64, usize),
    /// In this round it belonged to none.
    Fresh(u64, Box<Lead>),
    /// In this round it belonged to none while a reduction was under way, and it is screened again.
    Deferred(u64),
    /// It is being reduced, though it may be expected to belong to a group.
    Following(Option<usize>),
}

impl Progress {
    fn has_task(&self) -> bool {
        matches!(self, Self::Screening(_) | Self::Following(_))
    }
}

/// What a thread is to do with a suspect.
pub(super) enum Task {
    Screen,
    Follow(Box<Lead>),
    Audit(usize),
}

/// What triage may begin just now.
#[derive(Clone, Copy, Default)]
pub(super) struct Leave {
    pub tasks: usize,
    pub may_audit: bool,
    pub may_stall: bool,
    /// How many reductions one lane may have under way besides that of its head.
    pub abreast: usize,
}

fn stalls(entry: &Entry) -> bool {
    matches!(entry.failure.symptom, Symptom::Stalled)
}

fn name(Entry { key, failure, .. }: &Entry) -> Name {
    (key.target, failure.stage, failure.kind(), failure.symptom.signature(), failure.change)
}

fn is_wrong(name: &Name) -> bool {
    name.2 == Kind::WrongResult
}

/// Sorts tasks by rank and case. A crash tells its cause unreduced and a wrong result does not, so one of
/// those goes first, unless they are being served.
fn put_in_turn(wanted: &mut [(u8, Key, Name)], is_served: bool) {
    wanted.sort();
    if !is_served && let Some(at) = wanted.iter().position(|(_, _, name)| is_wrong(name)) {
        wanted[..=at].rotate_right(1);
    }
}

/// The first group that a suspect cannot be told from without reducing it.
fn first_group(entry: &Entry, ledger: &Ledger) -> Option<usize> {
    let target = &ledger.bench.settings.targets[entry.key.target].info().name;
    ledger.state.causes.iter().position(|cause| cause.concerns(target, &entry.failure))
}

impl Lanes {
    /// Adds a suspect, unless it waits already.
    pub fn add(&mut self, entry: Entry) {
        if !self.holds(entry.key) {
            self.lanes
                .entry(name(&entry))
                .or_default()
                .suspects
                .insert(entry.key, (entry, Progress::Waiting));
        }
    }

    /// Adds those in the spool that are not settled.
    pub fn add_spooled(&mut self, ledger: &Ledger) -> Result<()> {
        let is_open = |Entry { key, .. }: &Entry| {
            key.target < ledger.bench.subjects.len() && !ledger.state.settled.contains(key)
        };
        spool::entries(&ledger.bench.out)?.into_iter().filter(is_open).for_each(|it| self.add(it));
        Ok(())
    }

    pub fn holds(&self, key: Key) -> bool {
        self.lanes.values().any(|lane| lane.suspects.contains_key(&key))
    }

    pub fn len(&self) -> usize {
        self.lanes.values().map(|lane| lane.suspects.len()).sum()
    }

    /// How many suspects are being reduced that seem to have a new cause.
    pub fn leads(&self) -> usize {
        let all = self.lanes.values().flat_map(|lane| lane.suspects.values());
        all.filter(|(_, progress)| matches!(progress, Progress::Following(None))).count()
    }

    /// Files the suspects that need no more runs, and gives tasks for the others.
    pub fn advance(
        &mut self,
        ledger: &mut Ledger,
        Leave { tasks: most, may_audit, may_stall, abreast }: Leave,
    ) -> Result<Vec<(Entry, Task)>> {
        self.abreast = abreast;
        let (counted, mut wanted) = (ledger.state.summary.cases, Vec::new());
        for (name, lane) in &mut self.lanes {
            lane.file_duplicates(ledger, may_audit)?;
            let Some((head, progress)) = lane.head(ledger) else { continue };
            let is_due = may_stall || !stalls(head) || !matches!(progress, Progress::Waiting);
            if head.key.position >= counted || !is_due {
                continue;
            }
            let ready =
                lane.suspects.values().skip(1).filter(|(entry, _)| entry.key.position < counted);
            let has_group = first_group(head, ledger).is_some();
            if !progress.has_task() {
                wanted.push((u8::from(has_group), head.key, name.clone()));
            }
            let is_in_vain =
                matches!(progress, Progress::Following(_)) && ledger.bench.settings.time.is_none();
            if has_group && !is_in_vain && !stalls(head) {
                let is_followed = |it: &&(Entry, Progress)| matches!(it.1, Progress::Following(_));
                let spare = abreast.saturating_sub(ready.clone().filter(is_followed).count());
                let waiting =
                    ready.clone().filter(|it| matches!(it.1, Progress::Waiting)).take(most);
                let fresh =
                    ready.clone().filter(|it| matches!(it.1, Progress::Fresh(..))).take(spare);
                let outdated = ready
                    .filter(|it| matches!(it.1, Progress::Deferred(round) if round < lane.round));
                let further = fresh.chain(waiting).map(|it| (2, it));
                let further = further.chain(outdated.take(abreast).map(|it| (3, it)));
                wanted.extend(further.map(|(rank, (entry, _))| (rank, entry.key, name.clone())));
            }
        }
        let is_served = self.lanes.iter().any(|(name, lane)| is_wrong(name) && lane.has_task());
        put_in_turn(&mut wanted, is_served);
        let start = |(_, key, name): (u8, Key, Name)| {
            let lane = self.lanes.get_mut(&name)?;
            let (entry, progress) = lane.suspects.get_mut(&key)?;
            let task;
            (task, *progress) = match std::mem::replace(progress, Progress::Waiting) {
                Progress::Fresh(round, lead) if round == lane.round => {
                    (Task::Follow(lead), Progress::Following(None))
                }
                Progress::Duplicate(round, group) if round == lane.round => {
                    (Task::Audit(group), Progress::Following(Some(group)))
                }
                _ => (Task::Screen, Progress::Screening(lane.round)),
            };
            Some((entry.clone(), task))
        };
        Ok(wanted.into_iter().take(most).filter_map(start).collect())
    }

    /// Takes in what a task has found out about a suspect.
    pub fn learn(&mut self, key: Key, learnt: Learnt, ledger: &mut Ledger) -> Result<()> {
        let Some(lane) = self.lanes.values_mut().find(|lane| lane.suspects.contains_key(&key))
        else {
            return Ok(());
        };
        let Some((mut entry, progress)) = lane.suspects.remove(&key) else { return Ok(()) };
        let is_head = lane.suspects.keys().next().is_none_or(|&first| key < first);
        // A lead holds much memory, so few are kept.
        let is_lead =
            |it: &&(Entry, Progress)| matches!(it.1, Progress::Following(_) | Progress::Fresh(..));
        let is_busy = !is_head && lane.suspects.values().filter(is_lead).count() > self.abreast;
        let is_timed = ledger.bench.settings.time.is_some();
        let next = match (learnt, progress) {
            (Learnt::Cleared(verdict), _) => return ledger.clear(&entry, &verdict),
            (Learnt::Changed(failure), _) => {
                entry.failure = failure;
                self.add(entry);
                return Ok(());
            }
            (Learnt::Followed(dossier), progress) => {
                lane.round += 1;
                return ledger.file(
                    &entry,
                    *dossier,
                    matches!(progress, Progress::Following(Some(_))),
                );
            }
            (_, Progress::Following(Some(group))) => return ledger.join(&entry, group),
            (Learnt::Unfinished(dossier), _) => {
                ledger.file_unfinished(&entry, *dossier)?;
                Progress::Waiting
            }
            (Learnt::Duplicate(group), _) if is_timed && !is_head => {
                return ledger.join(&entry, group);
            }
            (Learnt::Duplicate(group), Progress::Screening(round)) => {
                Progress::Duplicate(round, group)
            }
            (Learnt::Fresh(lead), Progress::Screening(round)) if !is_busy => {
                Progress::Fresh(round, lead)
            }
            (Learnt::Duplicate(_) | Learnt::Fresh(_), _) => Progress::Deferred(lane.round),
        };
        lane.suspects.insert(key, (entry, next));
        Ok(())
    }

    /// When triage must end: writes the first suspect of each lane that has nothing to show yet, if it is
    /// known to be a fault.
    pub fn write_unfinished(&mut self, ledger: &mut Ledger) -> Result<()> {
        for lane in self.lanes.values_mut() {
            if let Some(head) = lane.suspects.first_entry()
                && let Progress::Following(Some(group)) = head.get().1
            {
                ledger.join(&head.remove().0, group)?;
            }
            let is_shown =
                ledger.state.unfinished.iter().any(|(key, _)| lane.suspects.contains_key(key));
            let Some((entry, progress)) = lane.head(ledger) else { continue };
            let is_fault = entry.failure.symptom.is_proof()
                || matches!(progress, Progress::Fresh(..) | Progress::Following(_));
            if is_fault && !is_shown && first_group(entry, ledger).is_none() {
                let (suspect, best) = spool::get(&ledger.bench, entry)?;
                let shown =
                    best.as_ref().filter(|_| stalls(entry)).unwrap_or(&suspect).recalled()?;
                ledger.file_unfinished(entry, Dossier::unreduced(shown, suspect))?;
            }
        }
        Ok(())
    }

    /// The ledger's summary as others get to see it: with unfinished findings, and with the number of
    /// suspects that no finding stands for.
    pub fn summary(&self, ledger: &Ledger) -> Summary {
        let mut summary = ledger.state.summary.clone();
        let new = || self.lanes.iter().filter(|(name, _)| name.4 == Change::New);
        summary.suspects = new().map(|(_, lane)| lane.suspects.len() as u64).sum();
        for (key, finding) in &ledger.state.unfinished {
            let lane = new().find(|(_, lane)| lane.suspects.contains_key(key));
            let alike = lane
                .map(|(name, lane)| if name.3.is_empty() { 1 } else { lane.suspects.len() as u64 });
            summary.suspects = summary.suspects.saturating_sub(alike.unwrap_or(0));
            summary.findings.push(finding.clone());
            summary.findings.last_mut().into_iter().for_each(|it| it.count = alike.unwrap_or(1));
        }
        summary.findings.sort_by(|a, b| (a.first_case, &a.target).cmp(&(b.first_case, &b.target)));
        summary.sort_by_change();
        summary
    }
}

impl Lane {
    fn has_task(&self) -> bool {
        self.suspects.values().any(|(_, progress)| progress.has_task())
    }

    /// The suspect whose turn it is. Against the clock, that is the smallest of those that stall a GPU.
    fn head(&self, ledger: &Ledger) -> Option<&(Entry, Progress)> {
        let (first, mut all) = (self.suspects.values().next()?, self.suspects.values());
        if !stalls(&first.0) || ledger.bench.settings.time.is_none() {
            return Some(first);
        }
        let is_begun = |(entry, progress): &&(Entry, Progress)| {
            !matches!(progress, Progress::Waiting)
                || ledger.state.unfinished.iter().any(|it| it.0 == entry.key)
        };
        all.find(is_begun).or(self.suspects.values().min_by_key(|(entry, _)| entry.instructions))
    }

    /// Files suspects from the head on, as long as their group is known.
    fn file_duplicates(&mut self, ledger: &mut Ledger, may_audit: bool) -> Result<()> {
        while let Some(head) = self.suspects.first_entry() {
            let ((entry, progress), settings) = (head.get(), &ledger.bench.settings);
            let (target, causes) =
                (&settings.targets[entry.key.target].info().name, &ledger.state.causes);
            let group = match *progress {
                _ if entry.key.position >= ledger.state.summary.cases => None,
                _ if progress.has_task() => None,
                Progress::Duplicate(round, group)
                    if round == self.round || settings.time.is_some() =>
                {
                    let count = ledger.state.summary.findings[group].count + 1;
                    let is_audited =
                        may_audit && round == self.round && causes[group].audits(count);
                    Some(group).filter(|_| !is_audited)
                }
                _ if !settings.reduce && entry.failure.symptom.is_proof() => {
                    screen::by_likeness(target, &entry.failure, causes)
                }
                _ => screen::by_message(target, &entry.failure, causes),
            };
            let Some(group) = group else { break };
            ledger.join(&head.remove().0, group)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Change, Key, Kind, Stage, put_in_turn};

    #[test]
    fn one_wrong_result_goes_before_new_crashes() {
        let order = |is_served| {
            let kinds = [Kind::Crash, Kind::WrongResult, Kind::Crash, Kind::WrongResult];
            let task = |(position, kind)| {
                let name = (0, Stage::Executor, kind, String::new(), Change::New);
                (u8::from(kind == Kind::WrongResult), Key { position, target: 0 }, name)
            };
            let mut wanted: Vec<_> = (0..).zip(kinds).map(task).collect();
            put_in_turn(&mut wanted, is_served);
            wanted.iter().map(|(_, key, _)| key.position).collect::<Vec<_>>()
        };
        assert_eq!([order(false), order(true)], [[1, 0, 2, 3], [0, 2, 1, 3]]);
    }
}
