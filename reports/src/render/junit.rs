//! JUnit XML: a suite for each target, with a case for each test and each finding.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Escaped, text, title};
use crate::{Finding, Status, Summary, TestResult};

struct Case {
    name: String,
    /// The child element, if it did not pass.
    element: Option<&'static str>,
    message: String,
    detail: String,
}

fn of_test(test: &TestResult) -> Case {
    let element = match test.status {
        Status::Pass => None,
        _ if !test.is_new_failure() => Some("skipped"),
        Status::Error => Some("error"),
        _ => Some("failure"),
    };
    let standing = test.baseline.map(|it| format!(" ({it})")).unwrap_or_default();
    let message =
        format!("{}{standing}: {}", test.status, test.reason.lines().next().unwrap_or_default());
    Case { name: test.path.clone(), element, message, detail: test.reason.clone() }
}

fn of_finding(finding: &Finding) -> Case {
    let values = finding.differences.iter().map(|it| {
        format!(
            "{} at byte {}: expected {}, got {}\n",
            it.buffer, it.offset, it.expected, it.actual
        )
    });
    let detail =
        format!("{}{}\nReproducer: {}", values.collect::<String>(), finding.message, finding.dir);
    let element = Some(if finding.known.is_some() { "skipped" } else { "failure" });
    Case { name: finding.id.clone(), element, message: title(finding), detail }
}

/// `summary` as JUnit XML. Failures that a baseline or a known bug explains count as skipped.
pub fn junit(summary: &Summary) -> String {
    let mut suites = BTreeMap::<&str, Vec<Case>>::new();
    for test in &summary.tests {
        suites.entry(&test.target).or_default().push(of_test(test));
    }
    for (target, &checked) in &summary.checked_by_target {
        let of_tests = suites.get(target.as_str()).map_or(0, Vec::len);
        if summary.command != "conform" && checked > of_tests as u64 {
            let case = Case {
                name: "random programs".into(),
                element: None,
                message: String::new(),
                detail: String::new(),
            };
            suites.entry(target).or_default().push(case);
        }
    }
    for finding in &summary.findings {
        suites.entry(&finding.target).or_default().push(of_finding(finding));
    }
    let totals = |cases: Vec<&Case>| {
        let of = |element| cases.iter().filter(|case| case.element == Some(element)).count();
        let (tests, failures, errors, skipped) =
            (cases.len(), of("failure"), of("error"), of("skipped"));
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#)
    };
    text(|out| {
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        let all = totals(suites.values().flatten().collect());
        writeln!(out, r#"<testsuites name="warpcheck" {all} time="{:.3}">"#, summary.wall_seconds)?;
        for (target, cases) in &suites {
            let target = Escaped(target);
            writeln!(out, r#"  <testsuite name="{target}" {}>"#, totals(cases.iter().collect()))?;
            for Case { name, element, message, detail } in cases {
                write!(out, r#"    <testcase classname="{target}" name="{}">"#, Escaped(name))?;
                if let Some(element) = element {
                    write!(
                        out,
                        r#"<{element} message="{}">{}</{element}>"#,
                        Escaped(message),
                        Escaped(detail)
                    )?;
                }
                writeln!(out, "</testcase>")?;
            }
            writeln!(out, "  </testsuite>")?;
        }
        writeln!(out, "</testsuites>")
    })
}
