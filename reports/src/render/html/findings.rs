//! The page's findings, the new ones first.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::graph::graph;
use crate::outcome::count;
use crate::render::{how_often, link, stage, title};
use crate::{Change, Finding};

/// Findings that start unfolded.
const OPEN: usize = 3;

pub(super) fn findings(heading: &str, findings: &[Finding]) -> Markup {
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort_by_key(|it| (it.known.is_some(), it.kind, Reverse(it.count)));
    html! {
        h2 { (heading) }
        @for (index, it) in findings.into_iter().enumerate() {
            details.finding open[index < OPEN && it.known.is_none() && it.change == Change::New] {
                summary {
                    (title(it)) " "
                    small {
                        (it.kind) ", " (count(it.count, "case"))
                        @if let Some(name) = &it.known { ", known as " (name) }
                    }
                    @if let Some(often) = how_often(it.repeats, it.intermittent) {
                        " " small.warn { (often) }
                    }
                }
                (facts(it))
                (evidence(it))
            }
        }
    }
}

fn facts(it: &Finding) -> Markup {
    html! {
        p {
            "Target " code { (it.target) } ", blame " code { (it.blame) }
            @if it.ours { " in warpcheck's own compiler" }
            ". "
            @if it.reduced {
                "Reduced from " (it.original_instructions) " to " (it.instructions) " instructions. "
            } @else {
                (it.instructions) " instructions, not fully reduced. "
            }
            @for by in &it.witnesses { (by.target) " " (by.verdict) ". " }
            "Files: " a href=(link(it, "README.md")) { "README.md" }
            ", " a href=(link(it, "repro.amber")) { "repro.amber" } "."
        }
        @if !it.stages.is_empty() {
            ol {
                @for step in &it.stages {
                    li.bad[step.faulty] {
                        (stage(step))
                        @if let Some(file) = &step.output { " wrote " a href=(link(it, file)) { (file) } }
                    }
                }
            }
        }
    }
}

fn evidence(it: &Finding) -> Markup {
    html! {
        @if !it.differences.is_empty() {
            table {
                tr { th { "Buffer" } th { "Byte" } th { "Expected" } th { "Actual" } }
                @for row in &it.differences {
                    tr {
                        td { (row.buffer) } td { (row.offset) }
                        td.good { (row.expected) } td.bad { (row.actual) }
                    }
                }
            }
        }
        @if !it.message.is_empty() { pre { (it.message) } }
        @if !it.stack.is_empty() { pre { (it.stack) } }
        div.program {
            @if !it.program.is_empty() { pre { (it.program) } }
            @if !it.graph.is_empty() { (graph(&it.graph)) }
        }
    }
}
