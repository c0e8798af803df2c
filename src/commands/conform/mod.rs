//! `warpcheck conform`.

mod discover;
mod keys;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::iter::{IntoParallelIterator, ParallelIterator};
use warpcheck_harness::{Existing, OutDir, interrupt};
use warpcheck_reports::{
    Baseline, Counts, CpuSeconds, Shard, Standing, Status as TestStatus, Summary, TestResult,
    add_counts,
};

use self::discover::{File, find};
use super::fuzz::options::jobs;
use super::fuzz::progress::{say, stop_on_signals};
use crate::exit::Status;
use crate::testing::{Settings, Tester};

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

struct Suite {
    tester: Tester,
    baseline: Option<Baseline>,
    updating: bool,
}

struct Done {
    /// Its name in the baseline.
    key: String,
    result: TestResult,
    passes: Counts,
    cpu: CpuSeconds,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let started = Instant::now();
    let files = find(&args.paths)?;
    anyhow::ensure!(
        !files.is_empty(),
        "there are no .amber, .shader_test, .vkscript or .wir files there"
    );
    let baseline = args
        .baseline
        .as_deref()
        .map(|path| read_baseline(path, args.update_baseline))
        .transpose()?;
    let suite = Suite { tester: args.settings.open()?, baseline, updating: args.update_baseline };
    let existing = if args.overwrite { Existing::Overwrite } else { Existing::Refuse };
    let out = args.out.as_deref().map(|path| OutDir::open(path, existing)).transpose()?;
    stop_on_signals();

    let keys = match suite.baseline.as_ref().zip(args.baseline.as_deref()) {
        Some((baseline, path)) => keys::keys(&files, baseline, path),
        None => vec![String::new(); files.len()],
    };
    let mine: Vec<_> = (0..)
        .zip(files.iter().zip(keys))
        .filter(|(index, _)| args.shard.owns(*index))
        .map(|it| it.1)
        .collect();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs(args.jobs)?)
        .stack_size(8 << 20)
        .build()?;
    let test = |(file, key)| Some(suite.test(file, key)).filter(|_| !interrupt::requested());
    let wanted = mine.into_par_iter().filter(|_| !interrupt::requested());
    let done: Vec<_> = pool.install(|| wanted.filter_map(test).collect::<anyhow::Result<_>>())?;

    if let (true, Some(path)) = (args.update_baseline, &args.baseline) {
        Baseline::update(path, &done.iter().map(|it| (it.key.as_str(), &it.result)).collect())?;
        say(format_args!("updated {}", path.display()));
    }
    let mut summary = summarize(done, &suite.tester);
    (summary.shard, summary.wall_seconds) = (args.shard, started.elapsed().as_secs_f64());
    summary.interrupted = interrupt::requested();
    print_skips(&summary);
    say(totals(&summary));
    if let Some(out) = out {
        summary.write(out.path())?;
        warpcheck_reports::render::write_all(&summary, None, out.path())?;
    }
    Ok(if args.update_baseline { Status::Agreed } else { status(&summary, args.strict) })
}

fn read_baseline(path: &Path, may_be_new: bool) -> anyhow::Result<Baseline> {
    Ok(if may_be_new && !path.exists() { Baseline::default() } else { Baseline::read(path)? })
}

impl Suite {
    fn test(&self, file: &File, key: String) -> anyhow::Result<Done> {
        let baseline = self.baseline.as_ref();
        let mut done = Done {
            key,
            result: TestResult::new(&file.name, TestStatus::Skip, ""),
            passes: Counts::new(),
            cpu: CpuSeconds::default(),
        };
        match (baseline.and_then(|it| it.skips(&done.key)), file.fault()) {
            (Some(reason), _) => done.result.reason = reason.into(),
            (None, Some(fault)) => {
                done.result = TestResult::new(&file.name, TestStatus::Error, fault)
            }
            (None, None) => {
                let tested = self.tester.test(&file.path)?;
                let notes = tested
                    .judgement
                    .notes
                    .iter()
                    .filter(|_| tested.judgement.status != TestStatus::Pass);
                done.result.reason = notes
                    .fold(tested.judgement.reason.clone(), |all, note| format!("{all}\n{note}"));
                (done.result.status, done.cpu) = (tested.judgement.status, tested.cpu);
                done.passes = tested.passes.changed().map(|pass| (pass.name().into(), 1)).collect();
            }
        }
        let result = &mut done.result;
        result.target = self.tester.target.info().name.clone();
        result.baseline = baseline.and_then(|it| it.standing(&done.key, result.status));
        let may_vary =
            matches!(result.status, TestStatus::Fail | TestStatus::Crash | TestStatus::Hang);
        let surprise = (result.is_new_failure() && may_vary)
            || result.baseline == Some(Standing::UnexpectedPass);
        if surprise && !self.tester.target.is_oracle() {
            let again = self.tester.test(&file.path)?;
            done.cpu += again.cpu;
            if (again.judgement.status == TestStatus::Pass) != (result.status == TestStatus::Pass) {
                result.baseline = Some(Standing::Flake);
            }
        }
        let worth_a_line = match result.baseline {
            None => result.is_new_failure(),
            Some(Standing::NewSkip) => !self.updating,
            Some(standing) => standing != Standing::Expected,
        };
        if worth_a_line {
            let standing = result.baseline.map(|it| format!(" ({it})")).unwrap_or_default();
            let reason =
                result.reason.lines().fold(String::new(), |all, line| format!("{all}\n    {line}"));
            say(format_args!("{}{standing}: {}{reason}", result.status, result.path));
        }
        Ok(done)
    }
}

fn summarize(done: Vec<Done>, tester: &Tester) -> Summary {
    let mut summary = Summary::new("conform");
    summary.targets.push(tester.target.info().clone());
    for Done { result, passes, cpu, .. } in done {
        summary.cases += 1;
        match result.status {
            TestStatus::Pass | TestStatus::Fail | TestStatus::Crash | TestStatus::Hang => {
                summary.checked += 1
            }
            other => *summary.discarded.entry(other.to_string()).or_default() += 1,
        }
        summary.cpu_seconds += cpu;
        add_counts(&mut summary.passes, &passes);
        summary.tests.push(result);
    }
    summary.checked_by_target.insert(tester.target.info().name.clone(), summary.checked);
    summary
}

/// Skips are many and alike, so they are counted by reason.
fn print_skips(summary: &Summary) {
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for test in
        summary.tests.iter().filter(|it| it.status == TestStatus::Skip && it.baseline.is_none())
    {
        let reason = test.reason.lines().next().unwrap_or_default();
        let reason = reason
            .split_once(": ")
            .filter(|it| it.0.starts_with("line "))
            .map_or(reason, |it| it.1);
        reasons.entry(reason).or_default().push(&test.path);
    }
    for (reason, paths) in reasons {
        let more =
            if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
        say(format_args!("skip: {}{more}\n    {reason}", paths[0]));
    }
}

fn totals(summary: &Summary) -> String {
    let (mut statuses, mut standings) = (BTreeMap::new(), BTreeMap::new());
    for test in &summary.tests {
        *statuses.entry(test.status).or_insert(0) += 1;
        test.baseline.into_iter().for_each(|standing| *standings.entry(standing).or_insert(0) += 1);
    }
    let statuses: Vec<_> =
        statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
    let standings: String =
        standings.iter().map(|(standing, count)| format!("; {standing}: {count}")).collect();
    let (end, target) =
        (if summary.interrupted { "; interrupted" } else { "" }, &summary.targets[0]);
    format!(
        "{} tests on {} ({}): {}{standings}{end}",
        summary.cases,
        target.name,
        target.version,
        statuses.join(", ")
    )
}

/// The exit status for the tests of `summary`.
pub fn status(summary: &Summary, strict: bool) -> Status {
    let any_new = |statuses: &[TestStatus]| {
        summary.tests.iter().any(|it| it.is_new_failure() && statuses.contains(&it.status))
    };
    let stale =
        |it: &TestResult| matches!(it.baseline, Some(Standing::UnexpectedPass | Standing::NewSkip));
    let all_expected = !summary.tests.is_empty()
        && summary.tests.iter().all(|it| it.baseline == Some(Standing::Expected));
    if any_new(&[TestStatus::Fail, TestStatus::Crash, TestStatus::Hang])
        || (strict && summary.tests.iter().any(stale))
    {
        Status::Failed
    } else if any_new(&[TestStatus::Error]) {
        Status::Invalid
    } else if any_new(&[TestStatus::Undefined])
        || (summary.checked == 0 && !all_expected)
        || summary.interrupted
    {
        Status::NoVerdict
    } else {
        Status::Agreed
    }
}
