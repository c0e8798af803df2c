//! What `conform` says on the terminal: each surprise as it comes, and then the totals.

use std::collections::BTreeMap;

use warpcheck_reports::{Standing, Status, Summary, TestResult};

use crate::output::say;

/// Prints `result` if it is news. New skips are not while they are being recorded.
pub fn result(result: &TestResult, updating: bool) {
    let is_news = match result.baseline {
        None => result.is_new_failure(),
        Some(Standing::NewSkip) => !updating,
        Some(standing) => standing != Standing::Expected,
    };
    if is_news {
        let reason: String = result.reason.lines().flat_map(|line| ["\n    ", line]).collect();
        say(format_args!("{}: {}{reason}", result.label(), result.path));
    }
}

/// Prints how the run ended.
pub fn summary(summary: &Summary) {
    skips(summary);
    let (mut statuses, mut standings) = (BTreeMap::new(), BTreeMap::new());
    for test in &summary.tests {
        *statuses.entry(test.status).or_insert(0) += 1;
        test.baseline.into_iter().for_each(|standing| *standings.entry(standing).or_insert(0) += 1);
    }
    let statuses: Vec<_> =
        statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
    let standings: String =
        standings.iter().map(|(standing, count)| format!("; {standing}: {count}")).collect();
    let (Summary { cases, compared, .. }, target) = (summary, &summary.targets[0]);
    let (name, version, statuses) = (&target.name, &target.version, statuses.join(", "));
    say(format_args!("{cases} tests on {name} ({version}): {statuses}{standings}; {compared}"));
    summary.against().iter().for_each(|objection| say(&objection.why));
}

/// Skips are many and alike, so they are counted by reason.
fn skips(summary: &Summary) {
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for test in summary.tests.iter().filter(|it| it.status == Status::Skip && it.baseline.is_none())
    {
        let reason = test.reason.lines().next().unwrap_or_default();
        let reason = reason
            .split_once(": ")
            .filter(|it| it.0.starts_with("line "))
            .map_or(reason, |it| it.1);
        reasons.entry(reason).or_default().push(&test.path);
    }
    for (reason, paths) in reasons {
        let more =
            if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
        say(format_args!("skip: {}{more}\n    {reason}", paths[0]));
    }
}
