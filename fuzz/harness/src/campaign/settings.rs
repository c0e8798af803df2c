//! What a campaign is asked to do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpcheck_compiler::passes::Pipeline;
use warpcheck_generator::Profile;
use warpcheck_reports::{Shard, Summary};

use crate::case::{Avoid, Shaders};
use crate::folder::Existing;
use crate::known::KnownBugs;
use crate::route::Target;

/// The settings of a campaign.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// Every case goes to each of these.
    pub targets: Vec<Target>,
    /// A baseline. What fails there too does not fail the run.
    pub against: Option<Target>,
    /// Asked about each finding, besides the other targets and, for a wrong result, the installed drivers.
    pub witnesses: Vec<Target>,
    /// Cases are made from these, in place of generated programs.
    pub from: Option<Arc<Shaders>>,
    /// `None` mixes all.
    pub profile: Option<Profile>,
    /// About how many IR instructions a program has; `None` mixes sizes.
    pub size: Option<u32>,
    /// The least invocations of a program; `None` leaves that to the target.
    pub invocations: Option<u32>,
    /// Names of ops, types, shapes and styles to leave out.
    pub avoid: Vec<Avoid>,
    /// Our passes; `None` is random ones for `self` and none for other targets.
    pub passes: Option<Pipeline>,
    /// `None` takes that of the run being resumed, or else one from the clock.
    pub seed: Option<u64>,
    /// The index of the first case.
    pub first: u64,
    /// The cases of all shards together; `None` has no end.
    pub cases: Option<u64>,
    /// How long the search may take, over all resumptions.
    pub time: Option<Duration>,
    /// How long triage may run on after the search. `None` is a minute or a tenth of `time`, whichever is
    /// more, and without a `time` as long as it takes.
    pub reduce_time: Option<Duration>,
    /// How many cases are checked at once.
    pub jobs: usize,
    /// This run's part of the cases.
    pub shard: Shard,
    /// Ends the search at this many new groups of findings.
    pub stop_after: Option<u64>,
    /// Whether findings are reduced.
    pub reduce: bool,
    /// Whether every module for `self` or a tool is validated, rather than a sample and those that fail.
    pub validate_all: bool,
    /// Bugs that do not fail the run.
    pub known: KnownBugs,
    /// The folder for results.
    pub out: PathBuf,
    /// Files that the settings were read from, which must survive even in that folder.
    pub inputs: Vec<PathBuf>,
    /// With [`Existing::Refuse`], an unfinished run of the same cases is still resumed.
    pub existing: Existing,
}

impl Settings {
    /// One job without end on `targets`, with reduction.
    pub fn new(targets: Vec<Target>, out: impl Into<PathBuf>) -> Self {
        Self {
            targets,
            against: None,
            witnesses: Vec::new(),
            from: None,
            profile: None,
            size: None,
            invocations: None,
            avoid: Vec::new(),
            passes: None,
            seed: None,
            first: 0,
            cases: None,
            time: None,
            reduce_time: None,
            jobs: 1,
            shard: Shard::WHOLE,
            stop_after: None,
            reduce: true,
            validate_all: false,
            known: KnownBugs::default(),
            out: out.into(),
            inputs: Vec::new(),
            existing: Existing::Refuse,
        }
    }

    pub(super) fn time_to_reduce(&self) -> Option<Duration> {
        self.reduce_time.or(self.time.map(|time| (time / 10).max(Duration::from_secs(60))))
    }

    /// The command that makes the case of this `index` for `target` again, which did without `avoided`.
    pub(super) fn command(
        &self,
        target: &Target,
        seed: u64,
        index: u64,
        avoided: &[String],
    ) -> String {
        let Identity(all) = self.identity(seed);
        let shaping = ["--seed", "--profile", "--size", "--invocations", "--passes"];
        let flags = all.into_iter().filter(|(name, _)| shaping.contains(&name.as_str())).chain([
            (TARGET.into(), target.info().name.clone()),
            ("--avoid".into(), avoided.join(",")),
            ("--first".into(), index.to_string()),
            ("--cases".into(), "1".into()),
        ]);
        let words =
            flags.filter(|(_, value)| !value.is_empty()).flat_map(|(name, value)| [name, value]);
        format!(
            "warpcheck fuzz {}",
            shell_words::join(self.from.iter().flat_map(|it| it.flags.clone()).chain(words))
        )
    }

    pub(super) fn identity(&self, seed: u64) -> Identity {
        let targets = self.targets.iter().map(|it| {
            format!(
                "{}{} ({})",
                if it.info().is_baseline { "against " } else { "" },
                it.info().name,
                it.info().version
            )
        });
        Identity(vec![
            (VERSION.into(), env!("CARGO_PKG_VERSION").into()),
            (TARGET.into(), targets.collect::<Vec<_>>().join(", ")),
            ("--seed".into(), seed.to_string()),
            ("--shard".into(), self.shard.to_string()),
            ("--first".into(), self.first.to_string()),
            ("--profile".into(), self.profile.map(|it| it.to_string()).unwrap_or_default()),
            ("--size".into(), self.size.map(|it| it.to_string()).unwrap_or_default()),
            ("--invocations".into(), self.invocations.map(|it| it.to_string()).unwrap_or_default()),
            (
                "--avoid".into(),
                self.avoid.iter().map(Avoid::to_string).collect::<Vec<_>>().join(","),
            ),
            (
                "--passes".into(),
                self.passes.clone().map(|it| it.with_seed(0).to_string()).unwrap_or_default(),
            ),
            (FROM.into(), self.from.as_ref().map(|it| it.fingerprint()).unwrap_or_default()),
            ("--no-reduce".into(), (!self.reduce).to_string()),
            ("--known".into(), format!("{:016x}", self.known.fingerprint())),
        ])
    }
}

/// The settings that decide what the cases and findings are, each with its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity(Vec<(String, String)>);

const VERSION: &str = "warpcheck version";
const TARGET: &str = "--target";
const FROM: &str = "--from";

impl Identity {
    /// A setting's value, which is empty if its version of warpcheck did not have it.
    fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    /// Those that decide the cases, and that all shards of a run must have alike.
    pub fn shared_by_shards(&self) -> BTreeMap<String, String> {
        let own = [VERSION, TARGET, "--seed", "--shard", "--no-reduce", "--known"];
        let is_shared = |(name, value): &&(String, String)| {
            !(own.contains(&name.as_str()) || name == FROM && value.is_empty())
        };
        self.0.iter().filter(is_shared).cloned().collect()
    }

    /// How `self`, which is that of `settings`, differs from an `earlier` run with this `summary`, other than
    /// in the version of warpcheck.
    pub fn difference(
        &self,
        earlier: &Self,
        summary: &Summary,
        settings: &Settings,
    ) -> Option<String> {
        // Another version of warpcheck may describe the same target otherwise.
        let names = settings.targets.iter().map(|target| &target.info().name);
        let is_upgrade = earlier.get(VERSION) != self.get(VERSION)
            && names.eq(summary.targets.iter().map(|target| &target.name));
        let mut compared =
            self.0.iter().filter(|(name, _)| name != VERSION && !(is_upgrade && name == TARGET));
        compared.find_map(|(name, now)| {
            let then = earlier.get(name);
            (then != now).then(|| format!("{name} was `{then}` and is now `{now}`"))
        })
    }
}
