//! `campaign.json`: the counts of a campaign's first so many cases, and its groups of findings.
//!
//! It is replaced atomically, and only after the folders that it names are complete. Together with the spool
//! it holds every failure that was seen, once.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcheck_reports::{Change, FileError, Finding, Sample, Summary, read_json};

use super::settings::{Identity, Settings};
use super::spool::{self, Key};
use crate::error::{Error, Result};
use crate::folder::{Existing, OutDir};
use crate::known::KnownBugs;
use crate::triage::screen::Cause;

const FILE: &str = "campaign.json";
const FORMAT: u32 = 1;
/// Where the list of known bugs goes once the user has edited `known.toml`.
const OTHER_LIST: &str = "known.generated.toml";
/// The timeline is thinned to half when it grows to this many samples.
const MOST_SAMPLES: usize = 240;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    identity: Identity,
    pub finished: bool,
    /// Its findings are those whose triage is complete.
    pub summary: Summary,
    /// One for each of them.
    pub causes: Vec<Cause>,
    sample_seconds: f64,
    /// The findings that were written for suspects whose triage was cut short.
    #[serde(default)]
    pub unfinished: Vec<(Key, Finding)>,
    /// Suspects that are counted, and whose files may still be there.
    #[serde(default)]
    pub settled: Vec<Key>,
    /// Suspects whose target has no verdict on the case until they are confirmed.
    #[serde(default)]
    pub unconfirmed: BTreeSet<Key>,
    /// The positions of cases that have no verdict on any target until then.
    #[serde(default)]
    pub undecided: BTreeSet<u64>,
}

impl State {
    /// The state to go on from: that in `out` if it may be resumed, or else a fresh one.
    pub fn open(out: &OutDir, settings: &Settings) -> Result<Self> {
        let (path, shown) = (out.path().join(FILE), out.path().display());
        let refusal = |what: &str, advice: &str| {
            Err(Error::Setup(format!(
                "{shown} {what}; give another --out, {advice}or --overwrite to replace it"
            )))
        };
        if !path.exists() {
            let is_used = out.path().join(Summary::FILE).exists();
            return if is_used {
                refusal("already holds results", "")
            } else {
                Ok(Self::fresh(settings))
            };
        }
        let mut state: Self = read_json(&path)?;
        if state.format != FORMAT || state.causes.len() != state.summary.findings.len() {
            return Err(FileError::invalid(&path, "this warpcheck cannot resume it").into());
        }
        let identity = settings.identity(settings.seed.or(state.summary.seed).unwrap_or_default());
        if let Some(difference) = identity.difference(&state.identity, &state.summary, settings) {
            return refusal(&format!("holds another campaign ({difference})"), "");
        } else if state.finished && settings.existing != Existing::Keep {
            return refusal("holds a finished campaign", "--resume to go on with it, ");
        }
        spool::remove(out, &std::mem::take(&mut state.settled))?;
        // A killed run may have written a finding that it did not get to count. Its suspect is still there.
        let is_counted =
            |name: &str| state.findings().any(|it| Path::new(name).starts_with(&it.dir));
        out.remove(|name| name.starts_with("findings/") && !is_counted(name))?;
        (state.finished, state.summary.interrupted) = (false, false);
        (state.summary.settings, state.identity) = (identity.shared_by_shards(), identity);
        state.summary.search_seconds.get_or_insert(state.summary.wall_seconds);
        state.summary.take_over();
        Ok(state)
    }

    fn fresh(settings: &Settings) -> Self {
        let now = std::time::UNIX_EPOCH.elapsed();
        let clock = now.map_or(0, |time| time.as_micros() as u64 % 1_000_000_000);
        // Shards that were given no seed must still agree on one.
        let seed = settings.seed.unwrap_or(if settings.shard.count() > 1 { 0 } else { clock });
        let (mut summary, identity) = (Summary::new("fuzz"), settings.identity(seed));
        (summary.seed, summary.shard) = (Some(seed), settings.shard);
        summary.settings = identity.shared_by_shards();
        Self {
            format: FORMAT,
            identity,
            finished: false,
            summary,
            causes: Vec::new(),
            sample_seconds: 0.25,
            unfinished: Vec::new(),
            settled: Vec::new(),
            unconfirmed: BTreeSet::new(),
            undecided: BTreeSet::new(),
        }
    }

    /// All that have a folder.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.summary.findings.iter().chain(self.unfinished.iter().map(|(_, finding)| finding))
    }

    /// Adds a sample to the timeline if one is due, or if this is the `last`.
    pub fn sample(&mut self, last: bool) {
        let summary = &mut self.summary;
        let (seconds, cases) = (summary.wall_seconds, summary.cases);
        if last
            || summary.timeline.last().is_none_or(|it| seconds >= it.seconds + self.sample_seconds)
        {
            summary.timeline.push(Sample {
                seconds,
                cases,
                findings: summary.findings.len() as u64,
            });
        }
        if summary.timeline.len() >= MOST_SAMPLES {
            summary.timeline = summary.timeline.iter().copied().skip(1).step_by(2).collect();
            self.sample_seconds *= 2.0;
        }
    }

    /// Writes the state, with `summary` as what others get to see of it, and perhaps with its reports.
    pub fn save(&mut self, out: &OutDir, summary: &Summary, with_reports: bool) -> Result<()> {
        // A folder without a state is not resumed, and a finished state promises a complete summary.
        if !self.finished {
            out.write_json(FILE, self)?;
        }
        match with_reports {
            true => out.publish(summary, None)?,
            false => out.write_json(Summary::FILE, summary)?,
        }
        let list = [KnownBugs::FILE, OTHER_LIST].into_iter().find(|name| out.is_free(name));
        let mut findings = self.summary.findings.clone();
        findings.retain(|finding| finding.change == Change::New);
        if let Some(list) = list.filter(|_| !findings.is_empty()) {
            findings.sort_by_key(|finding| finding.first_case);
            out.write(list, KnownBugs::of(&findings).to_toml())?;
        }
        if self.finished {
            out.write_json(FILE, self)?;
        }
        spool::remove(out, &std::mem::take(&mut self.settled))
    }
}
