//! `warpcheck report`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use warpcheck_harness::{Existing, OutDir};
use warpcheck_reports::{MergeError, Summary, render, write_atomic};

use crate::exit::Status;

/// How far below a named folder results are looked for.
const DEPTH: usize = 3;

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
    let dirs = find(&args.dirs, &args.out)?;
    let mut parts = dirs.iter().map(|dir| read(dir)).collect::<anyhow::Result<Vec<_>>>()?;
    let earlier = args.since.as_deref().map(Summary::read).transpose()?;
    let errors = Summary::shard_errors(&parts);
    let faults = errors.iter().map(MergeError::to_string).collect::<Vec<_>>().join("\n");
    ensure!(errors.iter().all(|error| matches!(error, MergeError::Missing { .. })), "{faults}");
    tell_drivers_apart(&mut parts);

    let out = OutDir::open(
        &args.out,
        if args.overwrite { Existing::Overwrite } else { Existing::Refuse },
    )?;
    let mut summary = Summary::merge(&parts);
    summary.interrupted |= !errors.is_empty();
    let mut taken = BTreeSet::new();
    for finding in &mut summary.findings {
        let from = PathBuf::from(&finding.dir);
        finding.dir =
            format!("findings/{}", from.file_name().unwrap_or_default().to_string_lossy());
        while !taken.insert(finding.dir.clone()) {
            finding.dir.push('+');
        }
        copy_files(&from, &out.path().join(&finding.dir))?;
    }
    render::write_all(&summary, earlier.as_ref(), out.path())?;
    summary.write(out.path())?;
    let (cases, findings, page) =
        (summary.cases, summary.findings.len(), out.path().join("report.html"));
    out!(
        "merged {} summaries: {cases} cases, {findings} findings; see {}",
        parts.len(),
        page.display()
    );
    ensure!(errors.is_empty(), "the report is incomplete:\n{faults}");
    Ok(match summary.new_findings().next() {
        Some(_) => Status::Failed,
        None => super::conform::status(&summary, false),
    })
}

/// The folders with a summary at or below `roots`.
fn find(roots: &[PathBuf], out: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let out = out.canonicalize().ok();
    let mut found = Vec::new();
    for root in roots {
        let start =
            root.canonicalize().with_context(|| format!("cannot read {}", root.display()))?;
        let (before, mut work) = (found.len(), vec![(start, 0)]);
        while let Some((dir, depth)) = work.pop() {
            if depth > 0 && Some(&dir) == out.as_ref() {
                continue;
            }
            if dir.join(Summary::FILE).exists() {
                ensure!(
                    Some(&dir) != out.as_ref(),
                    "--out must be another folder than {}",
                    root.display()
                );
                ensure!(!found.contains(&dir), "{} is given more than once", dir.display());
                found.push(dir);
            } else if depth < DEPTH {
                let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
                work.extend(entries.map(|entry| (entry.path(), depth + 1)));
            }
        }
        ensure!(found.len() > before, "there is no {} in {}", Summary::FILE, root.display());
    }
    found.sort();
    Ok(found)
}

/// The summary in `dir`, with the whole path of each finding's folder.
fn read(dir: &Path) -> anyhow::Result<Summary> {
    let mut summary = Summary::read(dir)?;
    for finding in &mut summary.findings {
        let inside =
            Path::new(&finding.dir).components().all(|it| matches!(it, Component::Normal(_)));
        if !inside || finding.dir.is_empty() {
            bail!("{}: the folder of finding {} is not inside it", dir.display(), finding.id);
        }
        finding.dir = dir.join(&finding.dir).to_string_lossy().into();
    }
    Ok(summary)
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

/// Copies the plain files of a finding's folder. A summary may have come without its folders.
fn copy_files(from: &Path, to: &Path) -> anyhow::Result<()> {
    let Ok(entries) = fs::read_dir(from) else {
        eprintln!("note: {} is missing, so the report has no reproducer for it", from.display());
        return Ok(());
    };
    fs::create_dir_all(to).with_context(|| format!("cannot write {}", to.display()))?;
    for entry in
        entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
    {
        let bytes = fs::read(entry.path())
            .with_context(|| format!("cannot read {}", entry.path().display()))?;
        write_atomic(&to.join(entry.file_name()), bytes)?;
    }
    Ok(())
}
