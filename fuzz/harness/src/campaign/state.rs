//! `campaign.json`: all that a campaign has done, which is always its first so many cases.
//!
//! It is replaced atomically, and only after the folders that it names are complete. Whatever else a
//! killed run left is removed on resuming and done again, so nothing is lost or counted twice.

use serde::{Deserialize, Serialize};
use warpcheck_reports::{FileError, Sample, Summary, read_json, write_atomic, write_json};

use super::settings::{Identity, Settings};
use crate::error::{Error, Result};
use crate::folder::{Existing, OutDir};
use crate::known::KnownBugs;
use crate::triage::screen::Cause;

const FILE: &str = "campaign.json";
const FORMAT: u32 = 1;
/// The timeline is thinned to half when it grows to this many samples.
const MOST_SAMPLES: usize = 240;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    identity: Identity,
    pub finished: bool,
    pub summary: Summary,
    /// One for each of the summary's findings.
    pub causes: Vec<Cause>,
    sample_seconds: f64,
}

impl State {
    /// The state to go on from: that in `out` if it may be resumed, or else a fresh one.
    pub fn open(out: &OutDir, settings: &Settings) -> Result<Self> {
        let path = out.path().join(FILE);
        if !path.exists() {
            out.require_unused()?;
            return Ok(Self::fresh(settings));
        }
        let mut state: Self = read_json(&path)?;
        if state.format != FORMAT || state.causes.len() != state.summary.findings.len() {
            return Err(FileError::invalid(&path, "this warpcheck cannot resume it").into());
        }
        let seed = settings.seed.or(state.summary.seed).unwrap_or_default();
        let shown = out.path().display();
        if let Some(difference) = settings.identity(seed).difference(&state.identity) {
            return Err(Error::Setup(format!(
                "{shown} holds another campaign ({difference}); give another --out, or --overwrite to replace it"
            )));
        }
        if state.finished && settings.existing != Existing::Keep {
            return Err(Error::Setup(format!(
                "{shown} holds a finished campaign; give another --out, --resume to extend it, or --overwrite to replace it"
            )));
        }
        let findings = &state.summary.findings;
        out.remove_where("findings", |name| findings.iter().all(|finding| finding.id != name))?;
        (state.finished, state.summary.interrupted) = (false, false);
        state.identity = settings.identity(seed);
        state.summary.take_over();
        Ok(state)
    }

    fn fresh(settings: &Settings) -> Self {
        let clock = || {
            std::time::UNIX_EPOCH
                .elapsed()
                .map_or(0, |time| time.as_micros() as u64 % 1_000_000_000)
        };
        // Shards that were given no seed must still agree on one.
        let seed =
            settings.seed.unwrap_or_else(|| if settings.shard.count() > 1 { 0 } else { clock() });
        let mut summary = Summary::new("fuzz");
        (summary.seed, summary.shard) = (Some(seed), settings.shard);
        let identity = settings.identity(seed);
        Self {
            format: FORMAT,
            identity,
            finished: false,
            summary,
            causes: Vec::new(),
            sample_seconds: 0.25,
        }
    }

    /// Adds a sample to the timeline if one is due, or if this is the `last`.
    pub fn sample(&mut self, last: bool) {
        let summary = &mut self.summary;
        let due =
            summary.timeline.last().map_or(0.0, |sample| sample.seconds + self.sample_seconds);
        if summary.wall_seconds >= due || last {
            let findings = summary.findings.len() as u64;
            summary.timeline.push(Sample {
                seconds: summary.wall_seconds,
                cases: summary.cases,
                findings,
            });
        }
        if summary.timeline.len() >= MOST_SAMPLES {
            summary.timeline = summary.timeline.iter().copied().skip(1).step_by(2).collect();
            self.sample_seconds *= 2.0;
        }
    }

    /// Writes the state, with `summary` as what others get to see of it.
    pub fn save(&self, out: &OutDir, summary: &Summary) -> Result<()> {
        let state = || write_json(&out.path().join(FILE), self);
        // A folder without a state is not resumed, and a finished state promises a complete summary.
        if !self.finished {
            state()?;
        }
        summary.write(out.path())?;
        if !summary.findings.is_empty() {
            write_atomic(
                &out.path().join("known.toml"),
                KnownBugs::of(&summary.findings).to_toml(),
            )?;
        }
        if self.finished {
            state()?;
        }
        Ok(())
    }
}
