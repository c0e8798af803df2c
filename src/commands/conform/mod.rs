//! `warpcheck conform`. Its exit status is the outcome of the summary that it reports.

mod keys;
mod print;
mod setup;
mod suite;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use warpcheck_harness::{interrupt, stable_hash};
use warpcheck_reports::{Baseline, Shard, Status as TestStatus, Summary, TargetInfo, add_counts};

use self::suite::{Done, Suite};
use super::fuzz::options::jobs;
use super::fuzz::progress::stop_on_signals;
use crate::discover::{self, File};
use crate::exit::Status;
use crate::files::Form;
use crate::output::say;
use crate::results::Results;
use crate::testing::Settings;

/// Run folders of tests, and compare the results with a baseline
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  warpcheck conform corpus/ops --target vulkan
  warpcheck conform VK-GL-CTS/external/vulkancts/data/vulkan/amber --target vulkan --out results
  warpcheck conform tests --target vulkan --baseline mine.csv --update-baseline
  warpcheck conform tests --target vulkan --baseline mine.csv --shard 2/4")]
pub struct Args {
    /// Test files, and folders to search for .amber, .shader_test, .vkscript and .wir files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The tests that are expected not to pass, as lines of `name,Fail`
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write this run's results into the baseline
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Fail on unexpected passes and new skips too, so that the baseline stays true
    #[arg(long, requires = "baseline")]
    strict: bool,
    /// Run only this part of the tests
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Tests run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The folder for summary.json and the reports [default: write none]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results in the folder
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let started = Instant::now();
    let files = discover::find(&args.paths, |path| {
        matches!(Form::of_extension(path), Some(Form::Amber | Form::VkScript | Form::Wir))
    })?;
    let (baseline, keys) = match &args.baseline {
        Some(path) => {
            let is_new = args.update_baseline && !path.exists();
            let baseline = if is_new { Baseline::default() } else { Baseline::read(path)? };
            let keys = keys::keys(&files, &baseline, path);
            (Some(baseline), keys)
        }
        None => (None, vec![String::new(); files.len()]),
    };
    let mut summary = Summary::new("conform");
    (summary.shard, summary.strict) = (args.shard, args.strict);
    summary.settings.extend(args.settings.deciding().map(|(flag, value)| (flag.into(), value)));
    summary.settings.insert("the list of tests".into(), fingerprint(&files));
    let suite = Suite { tester: args.settings.open()?, baseline };
    let inputs = files.iter().map(|file| &*file.path).chain(args.baseline.as_deref());
    let inputs: Vec<_> = inputs.collect();
    let out = args.out.map(|path| Results::open(&path, args.overwrite, &inputs)).transpose()?;
    stop_on_signals();

    let mine = (0..).zip(files.iter().zip(&keys)).filter(|&(index, _)| args.shard.owns(index));
    let mine = mine.map(|(_, (file, key))| (file, key.as_str()));
    let mut done = suite.test_all(mine, jobs(args.jobs)?, |result| {
        print::result(result, args.update_baseline);
    })?;

    let update = args.baseline.filter(|_| args.update_baseline);
    let fault =
        (!interrupt::requested()).then(|| setup::check(&suite.tester, &done, update.is_some()));
    summary.interrupted = interrupt::requested();
    summary.objections.extend(fault.filter(|_| !summary.interrupted).transpose()?.flatten());
    match update {
        Some(path) if summary.interrupted || !summary.objections.is_empty() || done.is_empty() => {
            say(format_args!("{} is left as it was", path.display()));
        }
        Some(path) => record(&mut done, &path)?,
        None => {}
    }
    summarize(&mut summary, done, suite.tester.target.info());
    summary.wall_seconds = started.elapsed().as_secs_f64();
    if files.is_empty() {
        say("there are no .amber, .shader_test, .vkscript or .wir files there");
    }
    print::summary(&summary);
    out.map(|out| out.write(&summary, None)).transpose()?;
    Ok(summary.outcome().into())
}

/// Shards take turns through the list of tests, so shards of two lists leave tests out.
fn fingerprint(files: &[File]) -> String {
    let names: Vec<_> = files.iter().map(|file| file.path.file_name()).collect();
    let hash = stable_hash(format!("{names:?}"));
    format!("{} files, {hash:016x}", files.len())
}

/// Writes the results into the baseline at `path`, and holds them against what it then says.
fn record(done: &mut [Done<'_>], path: &Path) -> anyhow::Result<()> {
    let baseline = Baseline::update(path, &done.iter().map(|it| (it.key, &it.result)).collect())?;
    for Done { key, result, .. } in done {
        result.baseline = baseline.standing(key, result.status);
    }
    say(format_args!("updated {}", path.display()));
    Ok(())
}

fn summarize(summary: &mut Summary, done: Vec<Done<'_>>, target: &TargetInfo) {
    for Done { result, passes, cpu, .. } in done {
        summary.cases += 1;
        match result.status {
            status if status == TestStatus::Pass || status.blames_target() => summary.checked += 1,
            other => *summary.discarded.entry(other.to_string()).or_default() += 1,
        }
        summary.compared += result.compared;
        summary.cpu_seconds += cpu;
        add_counts(&mut summary.passes, &passes);
        summary.tests.push(result);
    }
    summary.tests.sort_by(|a, b| a.path.cmp(&b.path));
    summary.checked_by_target.insert(target.name.clone(), summary.checked);
    summary.targets.push(target.clone());
}
