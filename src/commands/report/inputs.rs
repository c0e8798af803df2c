//! The summaries that a report is made from: every run at any depth, and none of them twice.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use walkdir::WalkDir;
use warpcheck_reports::{Source, Summary};

/// A folder with a summary.
pub struct Input {
    pub dir: PathBuf,
    /// Each finding has the whole path of its folder.
    pub summary: Summary,
    /// The user named this very folder.
    named: bool,
}

/// The runs at or below `roots`, and those reports there that count other runs. What is in `out` or
/// `since` and is a report is not looked at.
pub fn find(roots: &[PathBuf], out: &Path, since: Option<&Path>) -> anyhow::Result<Vec<Input>> {
    let apart: Vec<_> = since.into_iter().chain([out]).flat_map(Path::canonicalize).collect();
    let mut found = BTreeMap::new();
    for root in roots {
        let start =
            root.canonicalize().with_context(|| format!("cannot read {}", root.display()))?;
        let before = found.len();
        for dir in walk(&start).with_context(|| format!("cannot search {}", root.display()))? {
            let input = Input { summary: read(&dir)?, named: dir == start, dir: dir.clone() };
            if input.named || !is_report(&input) || !apart.contains(&dir) {
                let twice = found.insert(dir.clone(), input).is_some();
                ensure!(!twice, "{} is given more than once", dir.display());
            }
        }
        ensure!(found.len() > before, "there is no {} in {}", Summary::FILE, root.display());
    }
    let (mut reports, mut inputs): (Vec<_>, Vec<_>) = found.into_values().partition(is_report);
    let has_runs = !inputs.is_empty();
    let mut counted: BTreeSet<_> = inputs.iter().flat_map(|it| it.summary.sources()).collect();
    reports.sort_by_key(|it| Reverse(it.summary.merged_from.len()));
    for report in reports {
        match is_counted(&report, &counted, has_runs)? {
            true => {
                eprintln!("note: {} is a report of runs that are counted", report.dir.display())
            }
            false => {
                counted.extend(report.summary.sources());
                inputs.push(report);
            }
        }
    }
    Ok(inputs)
}

fn is_report(input: &Input) -> bool {
    input.summary.command == Summary::REPORT
}

/// Whether the runs of `report` are among the `counted`. A report that merely lies among runs may
/// have seen them before they were resumed or repeated.
fn is_counted(report: &Input, counted: &BTreeSet<Source>, has_runs: bool) -> anyhow::Result<bool> {
    let lies_among_runs = has_runs && !report.named;
    let runs = BTreeSet::from_iter(counted.iter().map(|source| &source.run));
    let (shared, own): (Vec<_>, Vec<_>) = (report.summary.merged_from.iter())
        .partition(|it| counted.contains(it) || (lies_among_runs && runs.contains(&it.run)));
    match (shared.first(), own.first()) {
        (None, None) => Ok(lies_among_runs),
        (Some(shared), Some(own)) => bail!(
            "{} is a report of {}, which is counted already, and of {}, which is not; \
             give either the report or its runs",
            report.dir.display(),
            shared.run,
            own.run
        ),
        (shared, _) => Ok(shared.is_some()),
    }
}

/// The real paths of the folders at or below `root` that have a summary.
fn walk(root: &Path) -> Result<BTreeSet<PathBuf>, walkdir::Error> {
    let (mut dirs, mut seen) = (BTreeSet::new(), BTreeSet::new());
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| {
        entry.file_type().is_dir() && entry.path().canonicalize().map_or(true, |it| seen.insert(it))
    }) {
        let is_dangling = |path: &Path| path.is_symlink() && !path.exists();
        match entry {
            Ok(entry) if entry.path().join(Summary::FILE).symlink_metadata().is_ok() => {
                dirs.insert(entry.path().canonicalize().unwrap_or(entry.into_path()));
            }
            Ok(_) => {}
            Err(it) if it.loop_ancestor().is_some() || it.path().is_some_and(is_dangling) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(dirs)
}

fn read(dir: &Path) -> anyhow::Result<Summary> {
    let mut summary = Summary::read(dir)?;
    for finding in summary.all_findings_mut() {
        let inside =
            Path::new(&finding.dir).components().all(|it| matches!(it, Component::Normal(_)));
        if !inside || finding.dir.is_empty() {
            bail!("{}: the folder of finding {} is not inside it", dir.display(), finding.id);
        }
        finding.dir = dir.join(&finding.dir).to_string_lossy().into();
    }
    Ok(summary)
}
