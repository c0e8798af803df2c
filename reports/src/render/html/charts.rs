//! The page's charts: progress over time, and what the programs were made of.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::plot::plot;
use crate::{Counts, Summary};

pub(super) fn timeline(summary: &Summary) -> Markup {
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
    html! {
        @if !rates.is_empty() {
            h2 { "Over time" }
            div.columns { (plot("Findings, by cause", &found)) (plot("Cases a second", &rates)) }
        }
    }
}

pub(super) fn coverage(summary: &Summary) -> Markup {
    let coverage = &summary.coverage;
    let executed = Some(&coverage.ops_executed);
    let charts = [
        ("Why cases got no verdict", &summary.discarded, None),
        ("What tools said when they refused a case", &summary.refusals, None),
        ("Cases of each profile", &coverage.profiles, None),
        ("Cases with each shape of code and control flow", &coverage.shapes, None),
        ("Cases that each of our passes changed", &summary.passes, None),
        ("Cases that hold each op, and that execute it", &coverage.ops_generated, executed),
    ];
    let charts: Vec<_> = charts.into_iter().filter(|(_, counts, _)| !counts.is_empty()).collect();
    html! {
        @if !charts.is_empty() {
            h2 { "What was tested" }
            div.columns { @for (heading, counts, part) in charts { (bars(heading, counts, part)) } }
        }
    }
}

/// With `part`, each row has that count too, and its bar shows it.
fn bars(heading: &str, counts: &Counts, part: Option<&Counts>) -> Markup {
    const SHOWN: usize = 12;
    let mut rows: Vec<_> = counts.iter().collect();
    rows.sort_by_key(|&(_, count)| Reverse(count));
    let most = rows.first().map_or(1, |row| *row.1).max(1) as f64;
    let row = |&(name, &count): &(&String, &u64)| {
        let part = part.map(|part| part.get(name).copied().unwrap_or(0));
        let width = format!("width:{:.1}%", 100.0 * part.unwrap_or(count) as f64 / most);
        html! {
            tr {
                td { (name) }
                td.number { (count) }
                @if let Some(part) = part { td.number { (part) } }
                td { i style=(width) {} }
            }
        }
    };
    let (first, rest) = rows.split_at(rows.len().min(SHOWN));
    html! {
        section {
            h3 { (heading) }
            table.bars { @for it in first { (row(it)) } }
            @if !rest.is_empty() {
                details {
                    summary.quiet { (rest.len()) " more" }
                    table.bars { @for it in rest { (row(it)) } }
                }
            }
        }
    }
}
