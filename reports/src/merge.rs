//! Several summaries as one. The result does not depend on their order.

use std::collections::BTreeMap;

use crate::counts::{Sample, add_counts};
use crate::finding::Finding;
use crate::summary::Summary;

/// Shards that do not add up to one run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MergeError {
    /// One is not there.
    #[error("shard {index}/{count} of {run} is missing")]
    Missing {
        /// The run.
        run: String,
        /// Which part.
        index: u32,
        /// Of how many.
        count: u32,
    },
    /// One is there more than once.
    #[error("shard {index}/{count} of {run} is given more than once")]
    Repeated {
        /// The run.
        run: String,
        /// Which part.
        index: u32,
        /// Of how many.
        count: u32,
    },
}

/// Samples in a merged timeline.
const SAMPLES: u32 = 120;

impl Summary {
    /// The shards that are missing from `parts` or repeated in them. Summaries belong to one run if
    /// they have the same command, seed, target names and number of shards.
    pub fn shard_errors(parts: &[Self]) -> Vec<MergeError> {
        const MOST_NAMED: usize = 100;
        let mut runs = BTreeMap::<_, BTreeMap<u32, u32>>::new();
        for part in parts.iter().filter(|part| part.shard.count() > 1) {
            let names: Vec<&str> = part.targets.iter().map(|info| info.name.as_str()).collect();
            let seed = part.seed.map(|seed| format!(" with seed {seed}")).unwrap_or_default();
            let run = format!("`{}` on {}{seed}", part.command, names.join(", "));
            let seen = runs.entry((run, part.shard.count())).or_default();
            *seen.entry(part.shard.index()).or_default() += 1;
        }
        let errors = runs.iter().flat_map(|((run, count), seen)| {
            (1..=*count).filter_map(move |index| match seen.get(&index) {
                None => Some(MergeError::Missing { run: run.clone(), index, count: *count }),
                Some(1) => None,
                Some(_) => Some(MergeError::Repeated { run: run.clone(), index, count: *count }),
            })
        });
        errors.take(MOST_NAMED).collect()
    }

    /// The sum of `parts`. Findings with one cause become one, which keeps the record and `dir` of
    /// the earliest case.
    pub fn merge(parts: &[Self]) -> Self {
        let mut whole = Self::new("report");
        whole.seed = parts.first().and_then(|first| first.seed);
        whole.seed = whole.seed.filter(|&seed| parts.iter().all(|part| part.seed == Some(seed)));
        for part in parts {
            whole.cases = whole.cases.saturating_add(part.cases);
            whole.checked = whole.checked.saturating_add(part.checked);
            whole.compared += part.compared;
            whole.suspects = whole.suspects.saturating_add(part.suspects);
            whole.instructions = whole.instructions.saturating_add(part.instructions);
            whole.cpu_seconds += part.cpu_seconds;
            whole.wall_seconds = whole.wall_seconds.max(part.wall_seconds);
            whole.interrupted |= part.interrupted;
            whole.coverage += &part.coverage;
            add_counts(&mut whole.discarded, &part.discarded);
            add_counts(&mut whole.checked_by_target, &part.checked_by_target);
            add_counts(&mut whole.refusals, &part.refusals);
            add_counts(&mut whole.passes, &part.passes);
            whole.targets.extend_from_slice(&part.targets);
            whole.known.extend_from_slice(&part.known);
            whole.tests.extend_from_slice(&part.tests);
        }
        whole.targets.sort();
        whole.targets.dedup();
        whole.known.sort_by(|a, b| (&a.name, a.stale).cmp(&(&b.name, b.stale)));
        whole.known.dedup_by(|a, b| a.name == b.name);
        whole.tests.sort_by(|a, b| (&a.path, &a.target).cmp(&(&b.path, &b.target)));
        whole.findings = merge_findings(parts);
        whole.timeline = merge_timelines(parts, &whole.findings);
        whole
    }
}

fn merge_findings(parts: &[Summary]) -> Vec<Finding> {
    let mut all: Vec<&Finding> = parts.iter().flat_map(|part| &part.findings).collect();
    all.sort_by_key(|finding| (finding.first_case, &finding.id, &finding.dir));
    let mut groups: Vec<Finding> = Vec::new();
    for finding in all {
        match groups.iter_mut().find(|group| group.id == finding.id || group.same_cause(finding)) {
            Some(group) => {
                group.count = group.count.saturating_add(finding.count);
                group.later_cases.extend(finding.first_case.iter().chain(&finding.later_cases));
                group.later_cases.sort_unstable();
                group.later_cases.truncate(Finding::MOST_CASES);
                group.found_after_seconds =
                    group.found_after_seconds.min(finding.found_after_seconds);
            }
            None => groups.push(finding.clone()),
        }
    }
    groups
}

/// Progress as if all parts had started together.
fn merge_timelines(parts: &[Summary], findings: &[Finding]) -> Vec<Sample> {
    if let [only] = parts {
        return only.timeline.clone();
    }
    let ends = parts.iter().filter_map(|part| part.timeline.last());
    let Some(end) = ends.map(|sample| sample.seconds).reduce(f64::max) else { return Vec::new() };
    (1..=SAMPLES)
        .map(|step| {
            let seconds = end * (f64::from(step) / f64::from(SAMPLES));
            let found = findings.iter().filter(|finding| finding.found_after_seconds <= seconds);
            let cases = parts.iter().map(|part| cases_at(&part.timeline, seconds));
            Sample {
                seconds,
                cases: cases.fold(0, u64::saturating_add),
                findings: found.count() as u64,
            }
        })
        .collect()
}

/// The cases done at `seconds`, taking progress between two samples to be even.
fn cases_at(timeline: &[Sample], seconds: f64) -> u64 {
    let passed = timeline.partition_point(|sample| sample.seconds <= seconds);
    let before = passed.checked_sub(1).map(|last| timeline[last]).unwrap_or_default();
    timeline.get(passed).map_or(before.cases, |after| {
        let share = (seconds - before.seconds) / (after.seconds - before.seconds);
        before
            .cases
            .saturating_add((after.cases.saturating_sub(before.cases) as f64 * share) as u64)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Shard;

    fn part(shard: &str, first_case: u64, shape: &[&str]) -> Summary {
        let finding = Finding {
            id: format!("wrong-result-{}", shape.join("")),
            count: 2,
            first_case: Some(first_case),
            shape: shape.iter().map(|&name| name.into()).collect(),
            ..Finding::default()
        };
        let shard = shard.parse().unwrap();
        Summary { shard, cases: 10, findings: vec![finding], ..Summary::new("fuzz") }
    }

    #[test]
    fn findings_with_one_cause_merge_in_any_order() {
        let mut parts = [
            part("1/3", 9, &["UDiv", "IMul"]),
            part("2/3", 4, &["UDiv"]),
            part("3/3", 5, &["Not"]),
        ];
        let whole = Summary::merge(&parts);
        let groups: Vec<_> = whole.findings.iter().map(|f| (f.first_case, f.count)).collect();
        assert_eq!((whole.cases, groups), (30, vec![(Some(4), 4), (Some(5), 2)]));
        parts.reverse();
        assert_eq!(Summary::merge(&parts), whole);
        assert_eq!(Summary::shard_errors(&parts), []);
    }

    #[test]
    fn missing_and_repeated_shards_are_named() {
        let errors = Summary::shard_errors(&[part("1/2", 0, &[]), part("1/2", 0, &[])]);
        assert!(matches!(
            errors[..],
            [MergeError::Repeated { index: 1, .. }, MergeError::Missing { index: 2, .. }]
        ));
    }

    #[test]
    fn shards_divide_the_cases_between_them() {
        let shards: Vec<Shard> = (1..=3).map(|i| format!("{i}/3").parse().unwrap()).collect();
        let mut items: Vec<u64> =
            shards.iter().flat_map(|s| (0..s.share(10)).map(|at| s.item(at))).collect();
        items.sort_unstable();
        assert_eq!(items, (0..10).collect::<Vec<_>>());
        assert!(
            ["0/3", "4/3", "1/0", "1", "a/b"].iter().all(|text| text.parse::<Shard>().is_err())
        );
    }
}
