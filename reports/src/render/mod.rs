//! A summary as JUnit XML, Markdown and one HTML page.
//!
//! Names and messages come from users' files and from tools under test, so each format keeps all
//! of them text. Each says what [`Summary::outcome`] says, and shows every target.

mod changes;
mod html;
mod junit;
mod markdown;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::html::html;
pub use self::junit::junit;
pub use self::markdown::markdown;
use crate::{
    Compared, FileError, Finding, Repeats, StageInfo, Standing, Summary, TargetInfo, TestResult,
    write_atomic,
};

/// The name and text of `junit.xml`, `report.md` and `report.html`. With an `earlier` run, the last
/// two say what is new and what is gone.
pub fn files(summary: &Summary, earlier: Option<&Summary>) -> [(&'static str, String); 3] {
    [
        ("junit.xml", junit(summary)),
        ("report.md", markdown(summary, earlier)),
        ("report.html", html(summary, earlier)),
    ]
}

/// Writes the [`files`] into `dir`.
pub fn write_all(
    summary: &Summary,
    earlier: Option<&Summary>,
    dir: &Path,
) -> Result<(), FileError> {
    files(summary, earlier).iter().try_for_each(|(name, text)| write_atomic(&dir.join(name), text))
}

/// A whole document without the characters that XML cannot hold and that a terminal would obey.
fn printable(document: &str) -> String {
    let barred = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    document.replace(barred, "\u{fffd}")
}

fn title(finding: &Finding) -> String {
    match finding.title.as_str() {
        "" => format!("{} in {}", finding.kind, finding.target),
        title => title.into(),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..180.0 => format!("{seconds:.0} s"),
        ..10_800.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// How much got a verdict, and what the verdicts rest on.
fn extent(summary: &Summary) -> String {
    let Summary { checked, cases, compared, .. } = summary;
    match *checked > 0 && *compared == Compared::default() {
        // Its writer did not count values, or its targets give none.
        true => format!("{checked} of {cases} cases got a verdict"),
        false => format!("{checked} of {cases} cases got a verdict; {compared}"),
    }
}

/// How often something failed, if it did not always.
fn how_often(repeats: Repeats, intermittent: bool) -> Option<String> {
    (intermittent || repeats.failed < repeats.runs).then(|| format!("intermittent: {repeats}"))
}

/// A stage of a finding's route, with its version.
fn stage(stage: &StageInfo) -> String {
    let notes = [stage.version.as_str(), if stage.faulty { "at fault" } else { "" }];
    match notes.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("; ") {
        notes if notes.is_empty() => stage.name.clone(),
        notes => format!("{} ({notes})", stage.name),
    }
}

/// The stages that a finding's reproducer goes through, in one line.
fn route(finding: &Finding) -> String {
    finding.stages.iter().map(stage).collect::<Vec<_>>().join(" => ")
}

/// Every target by name, whether or not it gave a verdict, with each driver or tool behind the name.
fn targets(summary: &Summary) -> BTreeMap<&str, Vec<&TargetInfo>> {
    let counted = summary.checked_by_target.keys().map(|name| (name.as_str(), Vec::new()));
    let mut targets: BTreeMap<_, _> = counted.collect();
    summary.targets.iter().for_each(|it| targets.entry(&it.name).or_default().push(it));
    targets
}

fn versions(targets: &[&TargetInfo]) -> String {
    let versions = BTreeSet::from_iter(targets.iter().map(|it| it.version.as_str()));
    let role = if targets.iter().any(|it| it.is_baseline) { " (the baseline)" } else { "" };
    Vec::from_iter(versions).join("; ") + role
}

/// All that the programs of `targets` did without.
fn avoided(targets: &[&TargetInfo]) -> Option<String> {
    let names = BTreeSet::from_iter(targets.iter().flat_map(|it| &it.avoided).map(String::as_str));
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

/// Each list of findings that has any, under its heading.
fn sections(summary: &Summary) -> impl Iterator<Item = (&'static str, &[Finding])> {
    let Summary { findings, inherited, fixed, .. } = summary;
    [
        ("Findings", &findings[..]),
        ("Inherited from the baseline", inherited),
        ("Fixed since the baseline", fixed),
    ]
    .into_iter()
    .filter(|(_, findings)| !findings.is_empty())
}

/// Whether a reader should look at `test`.
fn is_notable(test: &TestResult) -> bool {
    test.is_new_failure() || test.baseline.is_some_and(|it| it != Standing::Expected)
}

fn tests_by_target(summary: &Summary) -> BTreeMap<&str, Vec<&TestResult>> {
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    summary
        .tests
        .iter()
        .for_each(|test| targets.entry(test.target.as_str()).or_default().push(test));
    targets
}

/// The driver or tool behind a target's name, if only one goes by it.
fn label<'a>(summary: &'a Summary, name: &'a str) -> &'a str {
    let mut named = summary.targets.iter().filter(|target| target.name == name);
    let only = named.next().filter(|first| named.all(|it| it.version == first.version));
    only.filter(|it| name.starts_with("vulkan") && !it.version.is_empty())
        .map_or(name, |it| &it.version)
}

/// A relative link to a file of a finding, in which nothing can be taken for a scheme or for markup.
fn link(finding: &Finding, file: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    format!("./{}", utf8_percent_encode(&format!("{}/{file}", finding.dir), RESERVED))
}
