//! `warpcheck report`. Its exit status is the outcome of the summary that it writes.

mod inputs;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use warpcheck_reports::{MergeError, Objection, Outcome, Summary};

use crate::exit::Status;
use crate::results::Results;

/// Merge the results of runs and shards into one summary, JUnit file, Markdown file and HTML page
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  warpcheck report warpcheck-out --out report
  warpcheck report shard-1 shard-2 shard-3 --out merged
  warpcheck report artifacts --since last-night --out tonight")]
pub struct Args {
    /// Folders that hold a summary.json, or that hold such folders
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// The folder for the report, which gets a copy of each finding
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// An earlier run or report, to show what is new and what is fixed
    #[arg(long, value_name = "DIR")]
    since: Option<PathBuf>,
    /// Replace the results in the folder
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let found = inputs::find(&args.dirs, &args.out, args.since.as_deref())?;
    let (dirs, mut parts): (Vec<_>, Vec<_>) =
        found.into_iter().map(|it| (it.dir, it.summary)).unzip();
    let earlier = args.since.as_deref().map(Summary::read).transpose()?;
    let errors = Summary::shard_errors(&parts);
    let faults = errors.iter().map(MergeError::to_string).collect::<Vec<_>>().join("\n");
    ensure!(errors.iter().all(|error| matches!(error, MergeError::Missing { .. })), "{faults}");
    tell_drivers_apart(&mut parts);

    let mut summary = Summary::merge(&parts);
    summary.interrupted |= !errors.is_empty();
    summary.objections.extend(errors.iter().map(|it| Objection::new(Outcome::Invalid, it)));
    let read: Vec<_> = dirs.iter().chain(&args.since).map(|dir| dir.join(Summary::FILE)).collect();
    let read: Vec<_> = read.iter().map(PathBuf::as_path).collect();
    let mut out = Results::open(&args.out, args.overwrite, &read)?;
    let mut lost = summary.all_findings().filter(|it| !Path::new(&it.dir).is_dir());
    if let Some(first) = lost.next() {
        let more =
            Some(lost.by_ref().count()).filter(|&it| it > 0).map(|it| format!(" or for {it} more"));
        let (dir, more) = (&first.dir, more.unwrap_or_default());
        eprintln!("note: {dir} is missing, so the report has no reproducer for it{more}");
    }
    drop(lost);
    for finding in summary.all_findings_mut() {
        finding.dir = out.copy_finding(Path::new(&finding.dir))?;
    }
    out.write(&summary, earlier.as_ref())?;

    let (merged, cases, findings) = (parts.len(), summary.cases, summary.findings.len());
    let (compared, page) = (summary.compared, args.out.join("report.html"));
    out!("merged {merged} summaries: {cases} cases, {findings} findings; {compared}");
    summary.against().iter().for_each(|objection| out!("{}", objection.why));
    out!("see {}", page.display());
    Ok(summary.outcome().into())
}

/// Gives tests a column of their own where one target name stood for several drivers.
fn tell_drivers_apart(parts: &mut [Summary]) {
    let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
    for target in parts.iter().flat_map(|part| &part.targets) {
        versions.entry(target.name.clone()).or_default().insert(target.version.clone());
    }
    for Summary { targets, tests, .. } in parts {
        if let [target] = &targets[..]
            && versions[&target.name].len() > 1
        {
            tests
                .iter_mut()
                .for_each(|test| test.target = format!("{} ({})", target.name, target.version));
        }
    }
}
