//! What is new and what is gone since an earlier run.

use std::collections::BTreeMap;

use super::title;
use crate::merge::Causes;
use crate::{Status, Summary};

/// Each heading with its lines. Headings with none are left out.
pub(super) fn changes(now: &Summary, earlier: &Summary) -> Vec<(&'static str, Vec<String>)> {
    let only_in = |one: &Summary, other: &Summary| {
        let mut causes = Causes::default();
        other.findings.iter().for_each(|finding| causes.push(finding));
        let own = one.findings.iter().filter(|finding| causes.find(finding).is_none());
        own.map(|finding| format!("{}: {}", finding.id, title(finding))).collect()
    };
    let before: BTreeMap<_, _> =
        earlier.tests.iter().map(|it| ((&it.path, &it.target), it.status)).collect();
    let tests = |wanted: fn(Status, Status) -> bool| {
        let changed = now.tests.iter().filter_map(|test| {
            let old = *before.get(&(&test.path, &test.target))?;
            let line = || format!("{} on {}: {old}, now {}", test.path, test.target, test.status);
            (old != test.status && wanted(old, test.status)).then(line)
        });
        changed.collect()
    };
    let all: [(_, Vec<_>); 5] = [
        ("New findings", only_in(now, earlier)),
        ("Findings that are fixed, or were not hit this time", only_in(earlier, now)),
        ("Tests that broke", tests(|old, _| old == Status::Pass)),
        ("Tests that are fixed", tests(|_, new| new == Status::Pass)),
        ("Other changes", tests(|old, new| old != Status::Pass && new != Status::Pass)),
    ];
    all.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}
