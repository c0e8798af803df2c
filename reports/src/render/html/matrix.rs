//! The page's table of tests and targets, with the rows that need a look first.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::outcome::count;
use crate::render::{is_notable, label, tests_by_target};
use crate::{Standing, Status, Summary, TestResult};

pub(super) fn matrix(summary: &Summary) -> Markup {
    let targets = tests_by_target(summary);
    let mut tests = BTreeMap::<&str, Vec<&TestResult>>::new();
    summary.tests.iter().for_each(|test| tests.entry(&test.path).or_default().push(test));
    let calm = |it: &&TestResult| it.status == Status::Pass && it.baseline.is_none();
    let (passing, rest): (Vec<_>, Vec<_>) = tests.iter().partition(|(_, row)| row.iter().all(calm));
    let (mut new, old): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|(_, row)| row.iter().any(|it| is_notable(it)));
    new.sort_by_key(|(_, row)| !row.iter().any(|it| it.is_new_failure()));
    let groups = [
        (new, "To look at", true),
        (old, "Skipped or failing as expected", false),
        (passing, "Passing everywhere", false),
    ];
    html! {
        @if !tests.is_empty() { h2 { "Tests" } }
        @for (rows, heading, open) in groups.into_iter().filter(|group| !group.0.is_empty()) {
            details open[open] {
                summary { (heading) ": " (count(rows.len() as u64, "test")) }
                div.scroll { table.matrix {
                    tr {
                        th { "Test" }
                        @for (target, all) in &targets {
                            @let passed = all.iter().filter(|it| it.status == Status::Pass).count();
                            th { (label(summary, target)) br; small { (passed) " of " (all.len()) " pass" } }
                        }
                    }
                    @for (path, row) in rows {
                        tr { td { (path) } @for target in targets.keys() { (cell(row, target)) } }
                    }
                } }
            }
        }
    }
}

/// Merged runs may each have a result for one test on one target, and none hides another.
fn cell(row: &[&TestResult], target: &str) -> Markup {
    let tests: Vec<_> = row.iter().filter(|test| test.target == target).collect();
    html! {
        td {
            @if tests.is_empty() { span.quiet { "not run" } }
            @for test in tests {
                @if test.reason.is_empty() {
                    div class=(class(test)) { (test.label()) }
                } @else {
                    details { summary class=(class(test)) { (test.label()) } pre { (test.reason) } }
                }
            }
        }
    }
}

fn class(test: &TestResult) -> &'static str {
    match (test.status, test.baseline) {
        _ if test.is_new_failure() => "bad",
        (Status::Pass, None) => "pass",
        (Status::Skip, None | Some(Standing::Expected)) => "skip",
        _ => "warn",
    }
}
