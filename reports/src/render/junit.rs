//! JUnit XML: a suite for each target, with a case for each test, finding and other objection.
//!
//! It has a failure or an error exactly if the run does not pass. What the target did wrong is a
//! failure, and what kept the run from a verdict is an error.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{
    avoided, extent, how_often, printable, route, targets, tests_by_target, title, versions,
};
use crate::{Change, Finding, Objection, Outcome, Status, Summary, TestResult};

/// The suite for what is about no one target.
const RUN: &str = "warpcheck";

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn error() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Error)
}

fn case(name: &str, mut status: TestCaseStatus, message: &str, detail: &str) -> TestCase {
    status.set_message(message).set_description(detail);
    TestCase::new(name, status)
}

fn of_test(test: &TestResult, strict: bool) -> TestCase {
    let status = match test.status {
        _ if strict && test.is_surprise() => failure(),
        Status::Pass => TestCaseStatus::success(),
        _ if !test.is_new_failure() => TestCaseStatus::skipped(),
        status if status.blames_target() => failure(),
        _ => error(),
    };
    let message = format!("{}: {}", test.label(), test.reason.lines().next().unwrap_or_default());
    let mut case = case(&test.path, status, message.trim_end_matches(": "), &test.reason);
    if test.compared.written > 0 {
        case.set_system_out(test.compared.to_string());
    }
    case
}

fn of_finding(finding: &Finding) -> TestCase {
    let values = finding.differences.iter().map(|it| {
        format!("{} at byte {}: expected {}, got {}", it.buffer, it.offset, it.expected, it.actual)
    });
    let detail = values
        .chain([finding.message.clone(), finding.stack.to_string(), route(finding)])
        .chain(how_often(finding.repeats, finding.intermittent))
        .chain([format!("Reproducer: {}", finding.dir)]);
    let detail: Vec<_> = detail.filter(|line| !line.is_empty()).collect();
    let (status, title) = match (finding.change, &finding.known) {
        (Change::New, None) => (failure(), title(finding)),
        (Change::New, Some(_)) => (TestCaseStatus::skipped(), title(finding)),
        (change, _) => (TestCaseStatus::skipped(), format!("{change}: {}", title(finding))),
    };
    case(&finding.id, status, &title, &detail.join("\n"))
}

fn of_objection(objection: &Objection) -> TestCase {
    let status = if objection.outcome == Outcome::Failed { failure() } else { error() };
    let name = if objection.target.is_some() { "random programs" } else { &objection.why };
    case(name, status, &objection.why, "")
}

/// `summary` as JUnit XML. Failures that a baseline or a known bug explains count as skipped.
pub fn junit(summary: &Summary) -> String {
    let (targets, objections) = (targets(summary), summary.unitemised());
    let mut suites = BTreeMap::<&str, Vec<TestCase>>::new();
    for (target, tests) in tests_by_target(summary) {
        suites.insert(target, tests.iter().map(|it| of_test(it, summary.strict)).collect());
    }
    let dead = BTreeSet::from_iter(objections.iter().filter_map(|it| it.target.as_deref()));
    for &target in targets.keys() {
        let cases = suites.entry(target).or_default();
        let beyond_tests = summary.verdicts(target) > cases.len() as u64;
        if summary.command != "conform" && beyond_tests && !dead.contains(target) {
            cases.push(TestCase::new("random programs", TestCaseStatus::success()));
        }
    }
    for finding in summary.all_findings() {
        suites.entry(&finding.target).or_default().push(of_finding(finding));
    }
    for shader in &summary.shaders {
        // What fails is a finding's failure.
        let passes = shader.no_verdict.is_none() && shader.failed == 0;
        let status = if passes { TestCaseStatus::success() } else { TestCaseStatus::skipped() };
        suites.entry("shaders").or_default().push(case(
            &shader.name,
            status,
            &shader.to_string(),
            &shader.notes.join("\n"),
        ));
    }
    for objection in &objections {
        let suite = objection.target.as_deref().unwrap_or(RUN);
        suites.entry(suite).or_default().push(of_objection(objection));
    }
    let all = format!("The whole run: {}; {}", summary.headline(), extent(summary));
    let mut report = Report::new(RUN);
    report.set_time(Duration::try_from_secs_f64(summary.wall_seconds).unwrap_or_default());
    for (name, mut cases) in suites {
        let mut suite = TestSuite::new(name);
        if let Some(infos) = targets.get(name) {
            suite.add_property(("version", versions(infos).as_str()));
            suite.add_properties(avoided(infos).as_deref().map(|names| ("avoided", names)));
            suite.add_property(("verdicts", summary.verdicts(name).to_string().as_str()));
        }
        suite.set_system_out(&all);
        for case in &mut cases {
            case.set_classname(name);
        }
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    printable(&report.to_string().expect("writing to a string cannot fail"))
}
