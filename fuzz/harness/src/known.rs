//! Known bugs, as data: what does not fail a run, and what programs should do without.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpcheck_reports::{FileError, Finding, Kind, KnownStatus, Summary, TargetInfo, read_text};

use crate::error::{Error, Result};
use crate::folder::Record;
use crate::judge::{Context, Failure, Verdict};
use crate::replay::replay_on;
use crate::route::{Route, Target};
use crate::triage::{Dossier, shape};

const FORMAT: u32 = 1;

/// One known bug. A finding matches if it meets every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bug {
    name: String,
    /// Part of the target's name or version.
    target: Option<String>,
    kind: Option<Kind>,
    /// Part of the blame.
    blame: Option<String>,
    /// Part of the message or its signature.
    message: Option<String>,
    /// SPIR-V opcodes that the reduced case holds.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    shape: BTreeSet<String>,
    /// IR ops that the reduced case holds.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    ops: BTreeSet<String>,
    /// The reduced case holds no telling op at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    bare: bool,
    /// The reduced case holds no telling opcode besides those of `shape`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    only: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    avoid: BTreeSet<String>,
    /// A finding's folder, relative to the file.
    repro: Option<PathBuf>,
}

impl Bug {
    fn of(finding: &Finding) -> Self {
        let by_message = !finding.signature.is_empty();
        let trigger = finding.ops.iter().max_by_key(|op| shape::rarity(op));
        Self {
            name: finding.id.clone(),
            target: Some(finding.target.clone()),
            kind: Some(finding.kind),
            blame: (!by_message).then(|| finding.blame.clone()),
            message: by_message.then(|| finding.signature.clone()),
            shape: if by_message { BTreeSet::new() } else { finding.shape.clone() },
            ops: BTreeSet::new(),
            bare: !by_message && finding.shape.is_empty(),
            only: false,
            avoid: trigger
                .filter(|op| finding.ops.len() == 1 || !shape::is_common(op))
                .cloned()
                .into_iter()
                .collect(),
            repro: Some(finding.dir.clone().into()),
        }
    }

    fn concerns(&self, info: &TargetInfo) -> bool {
        self.target
            .as_ref()
            .is_none_or(|part| info.name.contains(part) || info.version.contains(part))
    }

    /// Whether some condition says which bug it is. An empty text is part of any other.
    fn is_specific(&self) -> bool {
        let texts = [&self.blame, &self.message].into_iter().flatten();
        texts.into_iter().any(|text| !text.trim().is_empty())
            || !(self.shape.is_empty() && self.ops.is_empty() && !self.bare)
    }

    /// `command` is the first word of the faulty stage's command.
    fn explains(&self, finding: &Finding, command: &str) -> bool {
        // On a GPU a lost device and a hang are one failure, under either name.
        let is_stall = finding.kind == Kind::Hang
            && self.message.as_deref().is_some_and(|it| it.contains("was lost"));
        self.kind.is_none_or(|kind| kind == finding.kind || is_stall)
            && self
                .blame
                .as_ref()
                .is_none_or(|part| finding.blame.contains(part) || part == command)
            && self
                .message
                .as_ref()
                .is_none_or(|it| finding.message.contains(it) || finding.signature.contains(it))
            && self.shape.is_subset(&finding.shape)
            && self.ops.is_subset(&finding.ops)
            && (!self.only || finding.shape == self.shape)
            && (!self.bare || finding.shape.is_empty())
    }
}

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
                    "bug `{}` would match everything; give it a blame, message, shape or ops",
                    bug.name
                );
                return Err(FileError::invalid(path, why).into());
            }
            bug.repro =
                bug.repro.take().map(|repro| path.parent().unwrap_or(Path::new("")).join(repro));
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
        !self.bugs.iter().any(|bug| bug.concerns(target.info()))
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
    pub(crate) fn explain(&self, Dossier { finding, shown, .. }: &Dossier) -> Option<String> {
        self.first(finding, &shown.route, &shown.failure, |_| true)
    }

    /// The name of the first entry that explains `failure` by its message alone, however it is reduced.
    pub(crate) fn explain_unreduced(&self, failure: &Failure, route: &Route) -> Option<String> {
        let mut finding = Finding::default();
        (finding.kind, finding.signature) = (failure.kind(), failure.symptom.signature());
        finding.message = failure.symptom.to_string();
        let has_signature = !finding.signature.is_empty();
        let by_message =
            |bug: &Bug| has_signature && bug.message.is_some() && !bug.only && !bug.bare;
        self.first(&finding, route, failure, by_message)
    }

    fn first(
        &self,
        finding: &Finding,
        route: &Route,
        failure: &Failure,
        counts: impl Fn(&Bug) -> bool,
    ) -> Option<String> {
        let template = route.compilers.get(failure.index).and_then(|tool| tool.template());
        let command =
            template.as_ref().and_then(|it| it.0[0].rsplit('/').next()).unwrap_or_default();
        let mut bugs = self.bugs.iter().filter(|bug| counts(bug) && bug.concerns(route.info()));
        bugs.find(|bug| bug.explains(finding, command)).map(|bug| bug.name.clone())
    }

    /// What programs for `target` should do without.
    pub(crate) fn avoided(&self, target: &Target) -> impl Iterator<Item = String> {
        self.bugs.iter().filter(|bug| bug.concerns(target.info())).flat_map(|bug| bug.avoid.clone())
    }

    /// Replays each entry on the targets that it concerns, and drops those that pass on all of them.
    pub(crate) fn drop_stale(
        &mut self,
        targets: &[Target],
        cx: &mut Context,
    ) -> Result<Vec<KnownStatus>> {
        let mut statuses = Vec::new();
        for bug in std::mem::take(&mut self.bugs) {
            let concerned: Vec<&Target> =
                targets.iter().filter(|target| bug.concerns(target.info())).collect();
            let repro = bug.repro.as_ref().filter(|dir| dir.exists());
            let mut stale = repro.is_some();
            if let Some(dir) = repro {
                let record = Record::read(dir)?;
                for target in &concerned {
                    // One pass of an intermittent bug says little, and an unusable record nothing.
                    stale &= !record.finding.intermittent
                        && match replay_on(&record, dir, target, cx) {
                            Err(Error::Invalid(_)) => false,
                            verdict => matches!(verdict?, Verdict::Agreed(_)),
                        };
                }
            }
            if !concerned.is_empty() {
                statuses.push(KnownStatus { name: bug.name.clone(), stale });
                self.bugs.extend((!stale).then_some(bug));
            }
        }
        Ok(statuses)
    }
}
