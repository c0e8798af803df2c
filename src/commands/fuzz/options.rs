//! The settings of a campaign, from flags and from a TOML file with the same names.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use warpcheck_generator::Profile;
use warpcheck_harness::campaign::Settings;
use warpcheck_harness::{
    Avoid, Existing, KnownBugs, OutDir, RunLimits, Shaders, Target, TargetSpec,
};
use warpcheck_reports::{Shard, read_text};

use crate::files::Reader;

const DEFAULT_OUT: &str = "warpcheck-out";
const MOST_JOBS: usize = 1024;
const MOST_SIZE: u32 = 100_000;
const MOST_INVOCATIONS: u32 = 1 << 17;

/// What may be set both by a flag and in a settings file.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Options {
    /// What to test: oracle, self, vulkan[:INDEX|NAME|ICD.json], vulkan-compile[:...], spirv-opt[:FLAGS],
    /// naga, tint, glslang, slang, dxc, cmd:TEMPLATE, or a chain such as 'A => B => vulkan'; may be repeated
    /// [default: vulkan]
    #[arg(long, value_name = "T")]
    #[serde(deserialize_with = "one_or_many")]
    target: Vec<String>,
    /// A baseline, such as the build before a change; what fails there too does not fail the run
    #[arg(long, value_name = "T")]
    against: Option<String>,
    /// Make cases from these shaders, scripts or folders, in place of random programs; may be repeated
    #[arg(long, value_name = "PATH")]
    #[serde(deserialize_with = "one_or_many")]
    from: Vec<PathBuf>,
    /// Define a macro for the GLSL files of --from; may be repeated
    #[arg(short = 'D', long, value_name = "NAME[=TEXT]")]
    #[serde(deserialize_with = "one_or_many")]
    define: Vec<String>,
    /// Look here for the files that those include, after their own folders; may be repeated
    #[arg(short = 'I', long, value_name = "DIR")]
    #[serde(deserialize_with = "one_or_many")]
    include: Vec<PathBuf>,
    /// The kind of program, such as int, control, memory or float [default: a mix of all]
    #[arg(long, value_name = "P")]
    profile: Option<String>,
    /// Send programs through our own passes: names with commas, default, random or none
    /// [default: random for self, otherwise none]
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// Decides every case [default: from the clock]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many programs, over all shards [default: until stopped]
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// The index of the first case
    #[arg(long, value_name = "N")]
    first: Option<u64>,
    /// How long to search, such as 90s, 5m or 8h
    #[arg(long, value_name = "TIME")]
    #[serde(deserialize_with = "time")]
    time: Option<String>,
    /// How long confirming and reducing may run on after that [default: a minute, or a tenth of --time]
    #[arg(long, value_name = "TIME")]
    #[serde(deserialize_with = "time")]
    reduce_time: Option<String>,
    /// Cases checked at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Do only part I of N of the cases, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Stop at this many new findings
    #[arg(long, value_name = "FINDINGS")]
    stop_after: Option<NonZeroU64>,
    /// Write findings as they are found
    #[arg(long)]
    no_reduce: bool,
    /// Bugs that do not fail the run: a TOML list, or the summary.json of an earlier run; may be repeated
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "one_or_many")]
    known: Vec<PathBuf>,
    /// The folder for results [default: the first of warpcheck-out, warpcheck-out-2, ... that is free]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// About how many IR instructions each program has [default: mixed]
    #[arg(long, value_name = "N")]
    size: Option<NonZeroU32>,
    /// The least invocations of each program, each with inputs of its own [default: 1024; 256 for inexact floats and vulkan-compile; 64 for self]
    #[arg(long, value_name = "N")]
    invocations: Option<NonZeroU32>,
    /// Ops, scalar types, shapes, profiles and styles for programs to do without
    #[arg(long, value_name = "NAMES", value_delimiter = ',', long_help = avoid_help())]
    #[serde(deserialize_with = "one_or_many")]
    avoid: Vec<String>,
    /// Another target to ask about each finding; for a wrong result, installed drivers always are
    #[arg(long, value_name = "T")]
    #[serde(deserialize_with = "one_or_many")]
    witness: Vec<String>,
    /// How long one run of a target may take [default: 10s]
    #[arg(long, value_name = "TIME")]
    #[serde(deserialize_with = "time")]
    timeout: Option<String>,
    /// How much memory one run of a command may use [default: 2048]
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<NonZeroU32>,
    /// Validate every module that self or a tool gets right, instead of one in 64
    #[arg(long)]
    validate_all: bool,
    /// Run drivers under the Khronos validation layer, and report what it says
    #[arg(long)]
    validation_layer: bool,
}

fn avoid_help() -> String {
    let shapes: Vec<&str> = warpcheck_generator::shape_names().collect();
    format!(
        "Names for programs to do without: ops such as smod, scalar types such as f16, profiles, styles \
         such as integers=signless, and these.\n\nTraits: {}\n\nShapes: {}",
        warpcheck_generator::TRAITS.join(", "),
        shapes.join(", ")
    )
}

fn one_or_many<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Either<T> {
        One(T),
        Many(Vec<T>),
    }
    Ok(match Either::deserialize(from)? {
        Either::One(one) => vec![one],
        Either::Many(many) => many,
    })
}

/// A time as the command line would give it.
fn time<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a time such as \"90s\", or a number of seconds")]
    enum Either {
        Text(String),
        Seconds(f64),
    }
    Ok(Some(match Either::deserialize(from)? {
        Either::Text(text) => text,
        Either::Seconds(seconds) => seconds.to_string(),
    }))
}

/// A length of time. A bare number is seconds.
fn duration(flag: &str, text: &str) -> anyhow::Result<Duration> {
    const LONGEST: Duration = Duration::from_secs(1 << 32);
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.map_or_else(|| humantime::parse_duration(text), Ok);
    Ok(time
        .map_err(|error| {
            anyhow!("{flag} takes a time such as 90s, 5m or 8h, not `{text}`: {error}")
        })?
        .min(LONGEST))
}

/// The limits that `--timeout` and `--memory-limit` ask for.
pub fn limits(timeout: Option<&str>, mebibytes: Option<NonZeroU32>) -> anyhow::Result<RunLimits> {
    limits_from(RunLimits::default(), timeout, mebibytes)
}

/// The same, with other defaults.
pub fn limits_from(
    mut limits: RunLimits,
    timeout: Option<&str>,
    mebibytes: Option<NonZeroU32>,
) -> anyhow::Result<RunLimits> {
    limits.time = timeout.map_or(Ok(limits.time), |text| duration("--timeout", text))?;
    ensure!(!limits.time.is_zero(), "--timeout must be more than zero");
    limits.memory = mebibytes.map_or(limits.memory, |size| u64::from(size.get()) << 20);
    Ok(limits)
}

/// Opens each named target once.
pub fn open_targets(names: &[String], limits: &RunLimits) -> anyhow::Result<Vec<Target>> {
    let distinct = names.iter().enumerate().filter(|&(at, name)| !names[..at].contains(name));
    distinct.map(|(_, name)| Ok(Target::open(&name.parse()?, limits)?)).collect()
}

/// The number of jobs that `--jobs` asks for.
pub fn jobs(asked: Option<NonZeroUsize>) -> anyhow::Result<usize> {
    let jobs =
        asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    ensure!(asked.is_none() || jobs <= MOST_JOBS, "--jobs may be at most {MOST_JOBS}");
    Ok(jobs.min(MOST_JOBS))
}

/// The profile with this name.
pub fn profile(name: &str) -> anyhow::Result<Profile> {
    let names = <Profile as strum::VariantNames>::VARIANTS;
    name.parse()
        .map_err(|_| anyhow!("unknown profile `{name}`; the profiles are {}", names.join(", ")))
}

impl Options {
    /// Reads a settings file. Paths in it are relative to its folder.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mut options: Self = toml::from_str(&read_text(path)?)
            .map_err(|error| anyhow!("{}: {error}", path.display()))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        options
            .known
            .iter_mut()
            .chain(&mut options.out)
            .chain(&mut options.from)
            .chain(&mut options.include)
            .for_each(|it| *it = folder.join(&*it));
        for target in
            options.target.iter_mut().chain(&mut options.witness).chain(&mut options.against)
        {
            let spec = target
                .parse::<TargetSpec>()
                .map_err(|error| anyhow!("{}: {error}", path.display()))?;
            *target = spec.relative_to(folder).to_string();
        }
        Ok(options)
    }

    /// These options, with those that are not set taken from `file`.
    pub fn or(self, file: Self) -> Self {
        fn list<T>(first: Vec<T>, second: Vec<T>) -> Vec<T> {
            if first.is_empty() { second } else { first }
        }
        Self {
            target: list(self.target, file.target),
            against: self.against.or(file.against),
            from: list(self.from, file.from),
            define: list(self.define, file.define),
            include: list(self.include, file.include),
            profile: self.profile.or(file.profile),
            passes: self.passes.or(file.passes),
            seed: self.seed.or(file.seed),
            cases: self.cases.or(file.cases),
            first: self.first.or(file.first),
            time: self.time.or(file.time),
            reduce_time: self.reduce_time.or(file.reduce_time),
            jobs: self.jobs.or(file.jobs),
            shard: self.shard.or(file.shard),
            stop_after: self.stop_after.or(file.stop_after),
            no_reduce: self.no_reduce || file.no_reduce,
            known: list(self.known, file.known),
            out: self.out.or(file.out),
            size: self.size.or(file.size),
            invocations: self.invocations.or(file.invocations),
            avoid: list(self.avoid, file.avoid),
            witness: list(self.witness, file.witness),
            timeout: self.timeout.or(file.timeout),
            memory_limit: self.memory_limit.or(file.memory_limit),
            validate_all: self.validate_all || file.validate_all,
            validation_layer: self.validation_layer || file.validation_layer,
        }
    }

    /// Checks the options, and then opens the targets.
    pub fn into_settings(mut self, existing: Existing) -> anyhow::Result<Settings> {
        let mut settings = Settings::new(Vec::new(), "");
        settings.existing = existing;
        settings.profile = self.profile.as_deref().map(profile).transpose()?;
        settings.passes = self.passes.map(|list| list.parse()).transpose()?;
        settings.time = self.time.map(|text| duration("--time", &text)).transpose()?;
        settings.reduce_time =
            self.reduce_time.map(|text| duration("--reduce-time", &text)).transpose()?;
        settings.size = self.size.map(NonZeroU32::get);
        ensure!(settings.size <= Some(MOST_SIZE), "--size may be at most {MOST_SIZE}");
        settings.invocations = self.invocations.map(NonZeroU32::get);
        ensure!(
            settings.invocations <= Some(MOST_INVOCATIONS),
            "--invocations may be at most {MOST_INVOCATIONS}"
        );
        (settings.seed, settings.cases, settings.first) =
            (self.seed, self.cases, self.first.unwrap_or(0));
        (settings.jobs, settings.shard) = (jobs(self.jobs)?, self.shard.unwrap_or_default());
        settings.stop_after = self.stop_after.map(NonZeroU64::get);
        let names = self.avoid.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
        settings.avoid = names.map(str::parse::<Avoid>).collect::<Result<_, _>>()?;
        (settings.reduce, settings.validate_all) = (!self.no_reduce, self.validate_all);
        for path in &self.known {
            settings.known.extend(KnownBugs::read(path)?);
        }
        if self.from.is_empty() {
            ensure!(self.define.is_empty() && self.include.is_empty(), "-D and -I need --from");
        } else {
            let shapes = settings.profile.is_some()
                || settings.size.is_some()
                || settings.invocations.is_some();
            ensure!(
                !shapes,
                "--profile, --size and --invocations shape random programs, which --from replaces"
            );
            let paths = |flag: &'static str, all: &[PathBuf]| {
                Vec::from_iter(all.iter().map(|it| format!("{flag}={}", it.display())))
            };
            let defines = self.define.iter().map(|it| format!("--define={it}")).collect();
            let flags =
                [paths("--from", &self.from), defines, paths("--include", &self.include)].concat();
            let out = self
                .out
                .as_deref()
                .or((existing != Existing::Refuse).then_some(Path::new(DEFAULT_OUT)));
            let (shaders, inputs) =
                super::from::read(&self.from, &Reader::for_glsl(self.define, self.include), out)?;
            (settings.from, settings.inputs) = (Some(Shaders { flags, ..shaders }.into()), inputs);
        }
        let mut limits = limits(self.timeout.as_deref(), self.memory_limit)?;
        limits.validation_layer = self.validation_layer;
        if self.target.is_empty() {
            self.target.push("vulkan".into());
        }
        settings.targets = open_targets(&self.target, &limits)?;
        settings.against =
            open_targets(self.against.as_slice(), &limits).context("--against")?.pop();
        settings.witnesses = open_targets(&self.witness, &limits)?;
        settings.out = match self.out {
            Some(out) => out,
            None if existing == Existing::Refuse => OutDir::create_unused()?,
            None => DEFAULT_OUT.into(),
        };
        Ok(settings)
    }
}
