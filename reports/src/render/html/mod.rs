//! The HTML page, with what needs attention first. It has no script and loads nothing.

mod charts;
mod findings;
mod graph;
mod matrix;
mod plot;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::changes::changes;
use super::{avoided, duration, extent, printable, sections, targets, versions};
use crate::outcome::count;
use crate::{Outcome, Summary};

/// `summary` as a page that needs no other file, with what changed since `earlier`.
pub fn html(summary: &Summary, earlier: Option<&Summary>) -> String {
    let headline = summary.headline();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "warpcheck: " (headline) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                p.quiet { "warpcheck " (summary.version) }
                h1 class=(if summary.outcome() == Outcome::Agreed { "good" } else { "bad" }) { (headline) }
                @for objection in summary.against().iter().filter(|it| !headline.contains(&it.why)) {
                    p.bad { "Also: " (objection.why) }
                }
                (overview(summary))
                @if let Some(earlier) = earlier { (since(summary, earlier)) }
                @for (heading, listed) in sections(summary) { (findings::findings(heading, listed)) }
                (matrix::matrix(summary)) (shaders(summary))
                (charts::timeline(summary))
                (charts::coverage(summary))
            }
        }
    };
    printable(&page.into_string()) + "\n"
}

fn overview(summary: &Summary) -> Markup {
    let share = 100.0 * summary.checked as f64 / summary.cases.max(1) as f64;
    let tiles = [
        (summary.cases.to_string(), "cases"),
        (format!("{share:.1}%"), "with a verdict"),
        (summary.findings.len().to_string(), "findings, by cause"),
        (duration(summary.cpu_seconds.total()), "of CPU time"),
        (duration(summary.wall_seconds), "by the clock"),
    ];
    html! {
        @if summary.interrupted { p.warn { "The run is incomplete." } }
        div.tiles { @for (value, what) in tiles { div { b { (value) } small { (what) } } } }
        p { (extent(summary)) "." }
        ul {
            @for (name, infos) in targets(summary) {
                li {
                    code { (name) } " " (versions(&infos)) ": "
                    span.bad[summary.verdicts(name) == 0] { (count(summary.verdicts(name), "verdict")) }
                    @if let Some(names) = avoided(&infos) {
                        br;
                        small { "Programs did without: " (names) }
                    }
                }
            }
            @if let Some(seed) = summary.seed { li { "Seed " (seed) } }
            @for known in summary.known.iter().filter(|known| known.stale) {
                li.good { "The known bug " (known.name) " no longer shows." }
            }
        }
    }
}

fn since(summary: &Summary, earlier: &Summary) -> Markup {
    let changes = changes(summary, earlier);
    html! {
        h2 { "Since the earlier run" }
        @if changes.is_empty() { p { "Nothing changed." } }
        @for (heading, lines) in changes {
            h3 { (heading) }
            ul { @for line in lines { li { (line) } } }
        }
    }
}

fn shaders(summary: &Summary) -> Markup {
    html! {
        @if !summary.shaders.is_empty() {
            h2 { "Shaders" }
            ul {
                @for shader in &summary.shaders {
                    li {
                        code { (shader.name) } " "
                        span.bad[shader.failed > 0 || shader.fault.is_some()].warn[shader.no_verdict.is_some() && shader.fault.is_none()] { (shader) }
                        @for note in &shader.notes { br; small { (note) } }
                    }
                }
            }
        }
    }
}
