//! Markdown that is short enough for the summary of a CI job.

use std::fmt::{self, Write};

use super::changes::changes;
use super::{
    avoided, duration, extent, how_often, is_notable, label, link, route, sections, targets,
    tests_by_target, title, versions,
};
use crate::outcome::count;
use crate::{Finding, Status, Summary};

/// Rows in one list.
const MOST: usize = 100;

/// One line of text that Markdown shows as it is, also in a table.
fn plain(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default().chars().take(300);
    let inert = line
        .filter(|c| !c.is_control())
        .flat_map(|c| "\\`*_[]|~#$@!".contains(c).then_some('\\').into_iter().chain([c]));
    maud::html! { (inert.collect::<String>()) }.into_string()
}

fn rows(out: &mut String, rows: impl Iterator<Item = String>) -> fmt::Result {
    let rows: Vec<_> = rows.collect();
    rows.iter().take(MOST).try_for_each(|row| writeln!(out, "{row}"))?;
    match rows.len().saturating_sub(MOST) {
        0 => Ok(()),
        more => writeln!(out, "\nreport.html has {more} more."),
    }
}

/// `summary` as Markdown, with what changed since `earlier`.
pub fn markdown(summary: &Summary, earlier: Option<&Summary>) -> String {
    let mut text = String::new();
    document(&mut text, summary, earlier).expect("writing to a string cannot fail");
    text
}

fn document(out: &mut String, summary: &Summary, earlier: Option<&Summary>) -> fmt::Result {
    let (headline, cpu) = (summary.headline(), duration(summary.cpu_seconds.total()));
    writeln!(out, "# warpcheck: {}\n", plain(&headline))?;
    writeln!(out, "{}, in {cpu} of CPU time.\n", extent(summary))?;
    if summary.interrupted {
        writeln!(out, "**The run is incomplete.**\n")?;
    }
    for (name, infos) in targets(summary) {
        let verdicts = count(summary.verdicts(name), "verdict");
        writeln!(out, "- {}: {}; {verdicts}", plain(name), plain(&versions(&infos)))?;
        avoided(&infos)
            .map_or(Ok(()), |names| writeln!(out, "  - Programs did without: {}", plain(&names)))?;
    }
    let more = summary.against().into_iter().filter(|it| !headline.contains(&it.why));
    list(out, "Also", more.map(|it| it.why).collect())?;
    for (heading, lines) in earlier.map(|earlier| changes(summary, earlier)).unwrap_or_default() {
        list(out, heading, lines)?;
    }
    sections(summary).try_for_each(|(heading, listed)| findings(out, heading, listed))?;
    tests(out, summary)?;
    let mut shaders = Vec::from_iter(&summary.shaders);
    // The list may be cut short.
    shaders.sort_by_key(|it| (it.failed == 0, it.fault.is_none(), it.no_verdict.is_none()));
    list(
        out,
        "Shaders",
        shaders.iter().map(|it| format!("{}: {it}", it.name).replace("\n ", "")).collect(),
    )?;
    let discarded = summary.discarded.iter().map(|(why, count)| format!("{why}: {count}"));
    list(out, "Cases without a verdict", discarded.collect())
}

fn list(out: &mut String, heading: &str, lines: Vec<String>) -> fmt::Result {
    if !lines.is_empty() {
        writeln!(out, "\n## {heading}\n")?;
    }
    rows(out, lines.iter().map(|line| format!("- {}", plain(line))))
}

fn findings(out: &mut String, heading: &str, findings: &[Finding]) -> fmt::Result {
    writeln!(
        out,
        "\n## {heading}\n\n| Finding | What | Blame | Cases | Instructions | Known as |\n|---|---|---|--:|--:|---|"
    )?;
    // The list may be cut short, and new findings must not be what it loses.
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort_by_key(|it| it.known.is_some());
    let row = findings.into_iter().map(|it| {
        let (id, link) = (plain(&it.id), link(it, "README.md"));
        let often = how_often(it.repeats, it.intermittent).map(|often| format!(" ({often})"));
        let what = plain(&title(it)) + &often.unwrap_or_default();
        let blame = [plain(&it.blame), plain(&route(it))].into_iter().filter(|it| !it.is_empty());
        let blame = blame.collect::<Vec<_>>().join(", in ");
        let known = plain(it.known.as_deref().unwrap_or_default());
        format!(
            "| [{id}]({link}) | {what} | {blame} | {} | {} | {known} |",
            it.count, it.instructions
        )
    });
    rows(out, row)
}

fn tests(out: &mut String, summary: &Summary) -> fmt::Result {
    if summary.tests.is_empty() {
        return Ok(());
    }
    let names: String = Status::ALL.iter().map(|status| format!(" {status} |")).collect();
    writeln!(out, "\n## Tests\n\n| Target |{names}\n|---|{}", "--:|".repeat(Status::ALL.len()))?;
    for (target, tests) in tests_by_target(summary) {
        let cell =
            |&status| format!(" {} |", tests.iter().filter(|test| test.status == status).count());
        writeln!(
            out,
            "| {} |{}",
            plain(label(summary, target)),
            Status::ALL.iter().map(cell).collect::<String>()
        )?;
    }
    let mut notable: Vec<_> = summary.tests.iter().filter(|it| is_notable(it)).collect();
    notable.sort_by_key(|test| !test.is_new_failure());
    if !notable.is_empty() {
        writeln!(out, "\n| Test | Target | Result | Reason |\n|---|---|---|---|")?;
    }
    let row = notable.into_iter().map(|it| {
        let (path, target) = (plain(&it.path), plain(label(summary, &it.target)));
        format!("| {path} | {target} | {} | {} |", it.label(), plain(&it.reason))
    });
    rows(out, row)
}
