//! The HTML page, with what needs attention first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::changes::changes;
use super::graph::graph;
use super::plot::plot;
use super::{Escaped, duration, folder_link, label, tests_by_target, text, title};
use crate::outcome::count;
use crate::{Counts, Finding, Standing, Status, Summary, TestResult};

/// Findings that start unfolded.
const OPEN: usize = 3;

/// `summary` as a page that needs no other file, with what changed since `earlier`.
pub fn html(summary: &Summary, earlier: Option<&Summary>) -> String {
    text(|out| {
        let (headline, good) =
            (Escaped(summary.headline()), summary.outcome() == crate::Outcome::Agreed);
        writeln!(
            out,
            r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>warpcheck: {headline}</title>
<style>{}</style></head><body>
<p class="quiet">warpcheck {}</p><h1 class="{}">{headline}</h1>"#,
            include_str!("page.css"),
            Escaped(&summary.version),
            if good { "good" } else { "bad" },
        )?;
        overview(out, summary)?;
        if let Some(earlier) = earlier {
            since(out, summary, earlier)?;
        }
        if !summary.findings.is_empty() {
            writeln!(out, "<h2>Findings</h2>")?;
            let mut findings: Vec<_> = summary.findings.iter().collect();
            findings.sort_by_key(|it| (it.known.is_some(), it.kind, Reverse(it.count)));
            findings
                .iter()
                .enumerate()
                .try_for_each(|(index, it)| finding(out, it, index < OPEN))?;
        }
        matrix(out, summary)?;
        timeline(out, summary)?;
        coverage(out, summary)?;
        writeln!(out, "</body></html>")
    })
}

fn overview(out: &mut String, summary: &Summary) -> fmt::Result {
    if summary.interrupted {
        writeln!(out, r#"<p class="warn">The run is incomplete.</p>"#)?;
    }
    let tiles = [
        (summary.cases.to_string(), "cases"),
        (
            format!("{:.1}%", 100.0 * summary.checked as f64 / summary.cases.max(1) as f64),
            "with a verdict",
        ),
        (summary.findings.len().to_string(), "findings, by cause"),
        (duration(summary.cpu_seconds.total()), "of CPU time"),
        (duration(summary.wall_seconds), "by the clock"),
    ];
    write!(out, r#"<div class="tiles">"#)?;
    tiles.iter().try_for_each(|(value, what)| {
        write!(out, "<div><b>{value}</b><small>{what}</small></div>")
    })?;
    writeln!(out, "</div><ul>")?;
    for target in &summary.targets {
        write!(out, "<li><code>{}</code> {}", Escaped(&target.name), Escaped(&target.version))?;
        if !target.avoided.is_empty() {
            write!(
                out,
                "<br><small>Programs did without: {}</small>",
                Escaped(target.avoided.join(", "))
            )?;
        }
        writeln!(out, "</li>")?;
    }
    summary.seed.iter().try_for_each(|seed| writeln!(out, "<li>Seed {seed}</li>"))?;
    for known in summary.known.iter().filter(|known| known.stale) {
        writeln!(
            out,
            r#"<li class="good">The known bug {} no longer shows.</li>"#,
            Escaped(&known.name)
        )?;
    }
    writeln!(out, "</ul>")
}

fn since(out: &mut String, summary: &Summary, earlier: &Summary) -> fmt::Result {
    let changes = changes(summary, earlier);
    writeln!(
        out,
        "<h2>Since the earlier run</h2>{}",
        if changes.is_empty() { "<p>Nothing changed.</p>" } else { "" }
    )?;
    changes.iter().try_for_each(|(heading, lines)| {
        write!(out, "<h3>{heading}</h3><ul>")?;
        lines.iter().try_for_each(|line| writeln!(out, "<li>{}</li>", Escaped(line)))?;
        writeln!(out, "</ul>")
    })
}

fn finding(out: &mut String, it: &Finding, open: bool) -> fmt::Result {
    let open = if open && it.known.is_none() { " open" } else { "" };
    let known =
        it.known.as_ref().map(|name| format!(", known as {}", Escaped(name))).unwrap_or_default();
    let (title, cases, link) = (Escaped(title(it)), count(it.count, "case"), folder_link(it));
    writeln!(
        out,
        r#"<details class="finding"{open}><summary>{title} <small>{}, {cases}{known}</small></summary>"#,
        it.kind
    )?;
    let whose = if it.ours { " in warpcheck's own compiler" } else { "" };
    write!(
        out,
        "<p>Target <code>{}</code>, blame <code>{}</code>{whose}. ",
        Escaped(&it.target),
        Escaped(&it.blame)
    )?;
    match it.reduced {
        true => write!(
            out,
            "Reduced from {} to {} instructions. ",
            it.original_instructions, it.instructions
        )?,
        false => write!(out, "{} instructions, not fully reduced. ", it.instructions)?,
    }
    if it.repeats.failed < it.repeats.runs {
        write!(
            out,
            r#"<span class="warn">It failed in {} of {} runs.</span> "#,
            it.repeats.failed, it.repeats.runs
        )?;
    }
    it.witnesses
        .iter()
        .try_for_each(|by| write!(out, "{} {}. ", Escaped(&by.target), by.verdict))?;
    writeln!(
        out,
        r#"Files: <a href="{link}/README.md">README.md</a>, <a href="{link}/repro.amber">repro.amber</a>.</p>"#
    )?;
    if !it.differences.is_empty() {
        write!(
            out,
            "<table><tr><th>Buffer</th><th>Byte</th><th>Expected</th><th>Actual</th></tr>"
        )?;
        for row in &it.differences {
            let (buffer, expected, actual) =
                (Escaped(&row.buffer), Escaped(&row.expected), Escaped(&row.actual));
            write!(
                out,
                r#"<tr><td>{buffer}</td><td>{}</td><td class="good">{expected}</td><td class="bad">{actual}</td></tr>"#,
                row.offset
            )?;
        }
        writeln!(out, "</table>")?;
    }
    if !it.message.is_empty() {
        writeln!(out, "<pre>{}</pre>", Escaped(&it.message))?;
    }
    write!(out, r#"<div class="program">"#)?;
    if !it.program.is_empty() {
        writeln!(out, "<pre>{}</pre>", Escaped(&it.program))?;
    }
    if !it.graph.is_empty() {
        graph(out, &it.graph)?;
    }
    writeln!(out, "</div></details>")
}

fn matrix(out: &mut String, summary: &Summary) -> fmt::Result {
    let targets = tests_by_target(summary);
    let mut tests = BTreeMap::<&str, BTreeMap<&str, &TestResult>>::new();
    for test in &summary.tests {
        tests.entry(&test.path).or_default().insert(&test.target, test);
    }
    let calm = |it: &&TestResult| it.status == Status::Pass && it.baseline.is_none();
    let surprising = |it: &&TestResult| {
        it.is_new_failure() || it.baseline.is_some_and(|it| it != Standing::Expected)
    };
    let (passing, rest): (Vec<_>, Vec<_>) =
        tests.iter().partition(|(_, row)| row.values().all(calm));
    let (mut new, old): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|(_, row)| row.values().any(surprising));
    new.sort_by_key(|(_, row)| !row.values().any(|it| it.is_new_failure()));
    if !tests.is_empty() {
        writeln!(out, "<h2>Tests</h2>")?;
    }
    let groups = [
        (new, "To look at", " open"),
        (old, "Skipped or failing as expected", ""),
        (passing, "Passing everywhere", ""),
    ];
    for (rows, heading, open) in groups.into_iter().filter(|group| !group.0.is_empty()) {
        write!(
            out,
            r#"<details{open}><summary>{heading}: {}</summary>"#,
            count(rows.len() as u64, "test")
        )?;
        write!(out, r#"<div class="scroll"><table class="matrix"><tr><th>Test</th>"#)?;
        for (target, all) in &targets {
            let passed = all.iter().filter(|test| test.status == Status::Pass).count();
            write!(
                out,
                "<th>{}<br><small>{passed} of {} pass</small></th>",
                Escaped(label(summary, target)),
                all.len()
            )?;
        }
        for (path, row) in rows {
            write!(out, "</tr>\n<tr><td>{}</td>", Escaped(path))?;
            targets.keys().try_for_each(|target| cell(out, row.get(target).copied()))?;
        }
        writeln!(out, "</tr></table></div></details>")?;
    }
    Ok(())
}

fn cell(out: &mut String, test: Option<&TestResult>) -> fmt::Result {
    let Some(test) = test else { return write!(out, r#"<td class="quiet">not run</td>"#) };
    let class = match (test.status, test.baseline) {
        _ if test.is_new_failure() => "bad",
        (Status::Pass, None) => "pass",
        (Status::Skip, None | Some(Standing::Expected)) => "skip",
        _ => "warn",
    };
    let result = format!(
        "{}{}",
        test.status,
        test.baseline.map(|it| format!(" ({it})")).unwrap_or_default()
    );
    match test.reason.as_str() {
        "" => write!(out, r#"<td class="{class}">{result}</td>"#),
        reason => write!(
            out,
            r#"<td><details><summary class="{class}">{result}</summary><pre>{}</pre></details></td>"#,
            Escaped(reason)
        ),
    }
}

fn timeline(out: &mut String, summary: &Summary) -> fmt::Result {
    let (mut rates, mut found) = (Vec::new(), vec![(0.0, 0.0)]);
    let (mut seconds, mut cases) = (0.0, 0);
    // A rate over too short a time is mostly noise.
    let least = summary.timeline.last().map_or(0.0, |last| last.seconds / 40.0);
    for sample in &summary.timeline {
        found.push((sample.seconds, sample.findings as f64));
        if sample.seconds - seconds > least {
            let rate = sample.cases.saturating_sub(cases) as f64 / (sample.seconds - seconds);
            rates.extend([(seconds, rate), (sample.seconds, rate)]);
            (seconds, cases) = (sample.seconds, sample.cases);
        }
    }
    if rates.is_empty() {
        return Ok(());
    }
    writeln!(out, r#"<h2>Over time</h2><div class="columns">"#)?;
    plot(out, "Findings, by cause", &found)?;
    plot(out, "Cases a second", &rates)?;
    writeln!(out, "</div>")
}

fn coverage(out: &mut String, summary: &Summary) -> fmt::Result {
    let coverage = &summary.coverage;
    let charts = [
        ("Why cases got no verdict", &summary.discarded),
        ("What tools said when they refused a case", &summary.refusals),
        ("Cases of each profile", &coverage.profiles),
        ("Cases with each shape of code and control flow", &coverage.shapes),
        ("Cases that each of our passes changed", &summary.passes),
    ];
    if charts.iter().all(|(_, counts)| counts.is_empty()) && coverage.ops_generated.is_empty() {
        return Ok(());
    }
    writeln!(out, r#"<h2>What was tested</h2><div class="columns">"#)?;
    for (heading, counts) in charts.into_iter().filter(|(_, counts)| !counts.is_empty()) {
        bars(out, heading, counts, None)?;
    }
    if !coverage.ops_generated.is_empty() {
        bars(
            out,
            "Cases that hold each op, and that execute it",
            &coverage.ops_generated,
            Some(&coverage.ops_executed),
        )?;
    }
    writeln!(out, "</div>")
}

/// With `part`, each row has that count too, and its bar shows it.
fn bars(out: &mut String, heading: &str, counts: &Counts, part: Option<&Counts>) -> fmt::Result {
    const SHOWN: usize = 12;
    let mut rows: Vec<_> = counts.iter().collect();
    rows.sort_by_key(|&(_, count)| Reverse(count));
    let most = rows.first().map_or(1, |row| *row.1).max(1) as f64;
    let table = |out: &mut String, rows: &[(&String, &u64)]| {
        write!(out, r#"<table class="bars">"#)?;
        for &(name, &count) in rows {
            let part = part.map(|part| part.get(name).copied().unwrap_or(0));
            write!(out, r#"<tr><td>{}</td><td class="number">{count}</td>"#, Escaped(name))?;
            part.iter().try_for_each(|part| write!(out, r#"<td class="number">{part}</td>"#))?;
            writeln!(
                out,
                r#"<td><i style="width:{:.1}%"></i></td></tr>"#,
                100.0 * part.unwrap_or(count) as f64 / most
            )?;
        }
        write!(out, "</table>")
    };
    let (first, rest) = rows.split_at(rows.len().min(SHOWN));
    write!(out, "<section><h3>{heading}</h3>")?;
    table(out, first)?;
    if !rest.is_empty() {
        write!(out, r#"<details><summary class="quiet">{} more</summary>"#, rest.len())?;
        table(out, rest)?;
        write!(out, "</details>")?;
    }
    writeln!(out, "</section>")
}
