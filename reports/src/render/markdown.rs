//! Markdown that is short enough for the summary of a CI job.

use std::fmt::{self, Write};

use super::changes::changes;
use super::{STATUSES, duration, folder_link, label, tests_by_target, text, title};
use crate::{Standing, Summary, TestResult};

/// Rows in one list.
const MOST: usize = 100;

/// One line of text that Markdown shows as it is, also in a table.
fn plain(text: &str) -> String {
    let line =
        text.lines().next().unwrap_or_default().chars().take(300).filter(|c| !c.is_control());
    let escaped = line.map(|c| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' | '!' => format!("\\{c}"),
        _ => c.to_string(),
    });
    escaped.collect()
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
    text(|out| {
        writeln!(out, "# warpcheck: {}\n", plain(&summary.headline()))?;
        let cpu = duration(summary.cpu_seconds.total());
        writeln!(
            out,
            "{} of {} cases got a verdict, in {cpu} of CPU time.\n",
            summary.checked, summary.cases
        )?;
        if summary.interrupted {
            writeln!(out, "**The run is incomplete.**\n")?;
        }
        rows(
            out,
            summary
                .targets
                .iter()
                .map(|it| format!("- {}: {}", plain(&it.name), plain(&it.version))),
        )?;
        for (heading, lines) in earlier.map(|earlier| changes(summary, earlier)).unwrap_or_default()
        {
            writeln!(out, "\n## {heading}\n")?;
            rows(out, lines.iter().map(|line| format!("- {}", plain(line))))?;
        }
        findings(out, summary)?;
        tests(out, summary)?;
        if !summary.discarded.is_empty() {
            writeln!(out, "\n## Cases without a verdict\n")?;
            rows(
                out,
                summary.discarded.iter().map(|(why, count)| format!("- {}: {count}", plain(why))),
            )?;
        }
        Ok(())
    })
}

fn findings(out: &mut String, summary: &Summary) -> fmt::Result {
    if summary.findings.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "\n## Findings\n\n| Finding | What | Blame | Cases | Instructions | Known as |\n|---|---|---|--:|--:|---|"
    )?;
    let row = summary.findings.iter().map(|it| {
        let (id, link, what, blame) =
            (plain(&it.id), folder_link(it), plain(&title(it)), plain(&it.blame));
        let known = plain(it.known.as_deref().unwrap_or_default());
        format!(
            "| [{id}]({link}/README.md) | {what} | {blame} | {} | {} | {known} |",
            it.count, it.instructions
        )
    });
    rows(out, row)
}

fn tests(out: &mut String, summary: &Summary) -> fmt::Result {
    if summary.tests.is_empty() {
        return Ok(());
    }
    let names: String = STATUSES.iter().map(|status| format!(" {status} |")).collect();
    writeln!(out, "\n## Tests\n\n| Target |{names}\n|---|{}", "--:|".repeat(STATUSES.len()))?;
    for (target, tests) in tests_by_target(summary) {
        let cell =
            |&status| format!(" {} |", tests.iter().filter(|test| test.status == status).count());
        writeln!(
            out,
            "| {} |{}",
            plain(label(summary, target)),
            STATUSES.iter().map(cell).collect::<String>()
        )?;
    }
    let notable = |it: &&TestResult| {
        it.is_new_failure() || it.baseline.is_some_and(|it| it != Standing::Expected)
    };
    let mut notable: Vec<_> = summary.tests.iter().filter(notable).collect();
    notable.sort_by_key(|test| !test.is_new_failure());
    if !notable.is_empty() {
        writeln!(out, "\n| Test | Target | Result | Reason |\n|---|---|---|---|")?;
    }
    let row = notable.into_iter().map(|it| {
        let standing = it.baseline.map(|it| format!(" ({it})")).unwrap_or_default();
        let (path, target) = (plain(&it.path), plain(label(summary, &it.target)));
        format!("| {path} | {target} | {}{standing} | {} |", it.status, plain(&it.reason))
    });
    rows(out, row)
}
