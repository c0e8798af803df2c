//! Known bugs, as data: what does not fail a run, and what programs should do without.

mod entry;
mod exhibit;

use std::path::{Path, PathBuf};

use rayon::prelude::{IntoParallelIterator, ParallelIterator};
use serde::{Deserialize, Serialize};
use warpcheck_reports::{CpuSeconds, FileError, Finding, Kind, KnownStatus, Summary, read_text};

use self::entry::Bug;
use self::exhibit::Exhibit;
use crate::error::{Error, Result};
use crate::folder::Record;
use crate::judge::{Context, Failure, Verdict};
use crate::replay::replay_on;
use crate::route::{Route, Target, TargetSpec};
use crate::triage::Dossier;

const FORMAT: u32 = 1;

/// A list of known bugs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownBugs {
    #[serde(default = "first_format")]
    format: u32,
    #[serde(default, rename = "bug", skip_serializing_if = "Vec::is_empty")]
    bugs: Vec<Bug>,
    /// The files that it was read from.
    #[serde(skip)]
    files: Vec<PathBuf>,
}

fn first_format() -> u32 {
    1
}

impl Default for KnownBugs {
    fn default() -> Self {
        Self { format: FORMAT, bugs: Vec::new(), files: Vec::new() }
    }
}

impl KnownBugs {
    /// The name of the list that a campaign writes.
    pub(crate) const FILE: &str = "known.toml";

    /// Reads a TOML list, or takes all findings of a `summary.json` or of the folder that holds one.
    pub fn read(path: &Path) -> Result<Self> {
        let path = &if path.is_dir() { path.join(Summary::FILE) } else { path.into() };
        let text = &read_text(path)?;
        let mut known = if text.trim_start().starts_with('{') {
            Self::of(&Summary::read_file(path)?.findings)
        } else {
            toml::from_str(text).map_err(|error| FileError::invalid(path, error))?
        };
        if known.format != FORMAT {
            let why =
                format!("it has format {}, and this warpcheck reads format {FORMAT}", known.format);
            return Err(FileError::invalid(path, why).into());
        }
        for bug in &mut known.bugs {
            if !bug.is_specific() {
                let why = format!(
                    "bug `{}` would match everything; give it a blame, message, stack, shape or ops",
                    bug.name
                );
                return Err(FileError::invalid(path, why).into());
            }
            bug.repro =
                bug.repro.take().map(|repro| path.parent().unwrap_or(Path::new("")).join(repro));
            bug.exhibit = bug.repro.as_deref().and_then(Exhibit::read);
        }
        known.files.push(path.clone());
        Ok(known)
    }

    /// The entries that would match `findings`.
    pub(crate) fn of(findings: &[Finding]) -> Self {
        Self { bugs: findings.iter().map(Bug::of).collect(), ..Self::default() }
    }

    /// Whether it lists nothing for `target`.
    pub(crate) fn is_silent_on(&self, target: &Target) -> bool {
        !self.bugs.iter().any(|bug| bug.concerns(&target.stages))
    }

    /// Adds the entries of `more`.
    pub fn extend(&mut self, more: Self) {
        self.bugs.extend(more.bugs);
        self.files.extend(more.files);
    }

    /// The files and folders that it rests on.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        self.files.iter().chain(self.bugs.iter().flat_map(|bug| &bug.repro)).cloned().collect()
    }

    /// Equal for lists with the same entries, wherever their files are.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut portable = self.clone();
        portable.bugs.iter_mut().for_each(|bug| bug.repro = None);
        crate::meter::stable_hash(portable.to_toml())
    }

    pub(crate) fn to_toml(&self) -> String {
        toml::to_string(self).unwrap_or_default()
    }

    /// The name of the first entry that explains a finding.
    pub(crate) fn explain(&self, dossier: &Dossier) -> Option<String> {
        self.bugs.iter().find(|bug| bug.explains(dossier)).map(|bug| bug.name.clone())
    }

    /// The name of the first entry that explains `failure` by its message or stack, however it is reduced.
    pub(crate) fn explain_unreduced(&self, failure: &Failure, route: &Route) -> Option<String> {
        self.bugs
            .iter()
            .find(|bug| bug.explains_unreduced(failure, route))
            .map(|bug| bug.name.clone())
    }

    /// The name of the entry that has the message of `finding`, which is against a tool that is on no route.
    pub(crate) fn explain_message(&self, finding: &Finding) -> Option<String> {
        self.bugs.iter().find(|bug| bug.has_message_of(finding)).map(|bug| bug.name.clone())
    }

    /// What programs for `target` should do without.
    pub(crate) fn avoided(&self, target: &Target) -> impl Iterator<Item = String> {
        self.bugs
            .iter()
            .filter(|bug| bug.concerns(&target.stages))
            .flat_map(|bug| bug.avoid.clone())
    }

    /// Replays each entry on the targets that it concerns, on the threads of the current pool, and drops those that
    /// pass on all of them.
    pub(crate) fn drop_stale(
        &mut self,
        targets: &[Target],
        cpu: &mut CpuSeconds,
    ) -> Result<Vec<KnownStatus>> {
        self.bugs.retain(|bug| targets.iter().any(|target| bug.concerns(&target.stages)));
        let replay = |mut bug: Bug| {
            let mut cx = Context::default();
            Ok((standing(&mut bug, targets, &mut cx)?, bug, cx.cpu))
        };
        let replayed = std::mem::take(&mut self.bugs).into_par_iter().map(replay);
        let mut statuses = Vec::new();
        for (standing, mut bug, spent) in replayed.collect::<Result<Vec<_>>>()? {
            *cpu += spent;
            if standing != Standing::Elsewhere {
                statuses.push(KnownStatus {
                    name: bug.name.clone(),
                    stale: standing == Standing::Stale,
                });
            }
            if standing == Standing::Untried {
                bug.avoid.clear();
            }
            self.bugs.extend((standing >= Standing::Untried).then_some(bug));
        }
        Ok(statuses)
    }
}

/// What a reproducer says of its bug on a target. Of several targets, the last in this order counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It passes, but the bug was found with the tool reading or writing another language.
    Elsewhere,
    /// It passes.
    Stale,
    /// It is in a language that the tool does not read here. The bug may show, but is no reason to steer.
    Untried,
    /// It fails, or nothing speaks against that.
    Holds,
}

fn standing(bug: &mut Bug, targets: &[Target], cx: &mut Context) -> Result<Standing> {
    let Some(dir) = bug.repro.clone().filter(|dir| dir.exists()) else {
        return Ok(Standing::Holds);
    };
    let (record, mut standing) = (Record::read(&dir)?, Standing::Elsewhere);
    let recorded = record.target.parse::<TargetSpec>();
    for target in targets {
        if !bug.concerns(&target.stages) {
            continue;
        }
        // One pass of an intermittent bug says little, and an unusable record nothing. A hang would stop a GPU.
        let is_tried =
            !(record.finding.intermittent || record.finding.kind == Kind::Hang && target.is_gpu());
        let verdict = match is_tried.then(|| replay_on(&record, &dir, target, cx)) {
            None | Some(Err(Error::Invalid(_))) => None,
            verdict => verdict.transpose()?,
        };
        let is_same_way = recorded.iter().all(|it| it.starts_as(&target.stages));
        standing = standing.max(match (&verdict, is_same_way) {
            (Some(Verdict::Agreed(_)), true) => Standing::Stale,
            (Some(Verdict::Agreed(_)), false) => Standing::Elsewhere,
            (Some(Verdict::NoVerdict(_)) | None, false) => Standing::Untried,
            (Some(Verdict::Failed(_)), _) | (_, true) => Standing::Holds,
        });
        if let (Some(Verdict::Failed(failure)), Some(exhibit)) = (verdict, &mut bug.exhibit) {
            exhibit.replayed(&failure);
        }
    }
    Ok(standing)
}
