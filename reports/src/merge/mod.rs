//! Several summaries as one. The result does not depend on their order, and it passes only if each
//! of them does.

mod causes;
mod shards;

pub(crate) use self::causes::Causes;
pub use self::shards::MergeError;
use crate::counts::{Sample, add_counts};
use crate::finding::Finding;
use crate::outcome::Objection;
use crate::summary::{Source, Summary};

/// Samples in a merged timeline.
const SAMPLES: u32 = 120;

impl Summary {
    /// The runs that this counts: those that it was merged from, or else itself.
    pub fn sources(&self) -> Vec<Source> {
        if self.command == Self::REPORT {
            return self.merged_from.clone();
        }
        let settings = self.settings.iter().filter(|(_, value)| !value.is_empty());
        let settings: String = settings.map(|(name, value)| format!(", {name} {value}")).collect();
        let run = format!("{}, shard {}{settings}", self.run_name(), self.shard);
        vec![Source { run, microseconds: (self.wall_seconds * 1e6) as u64 }]
    }

    /// What speaks against this run and would be lost in a sum, which is `strict` or not.
    fn carried_objections(&self, strict: bool) -> impl Iterator<Item = Objection> {
        let doubts = self.doubts().into_iter().filter(|_| self.command != Self::REPORT);
        let own = doubts.chain(self.outdated().filter(|_| !strict)).map(|it| {
            let why = format!("{} in {}", it.why, self.run_name());
            if it.target.is_some() { it } else { Objection { why, ..it } }
        });
        own.chain(self.objections.iter().cloned())
    }

    /// The sum of `parts`. Findings with one cause become one, which keeps the record and `dir` of
    /// the earliest case, and is known only if every run knew it.
    pub fn merge(parts: &[Self]) -> Self {
        let mut whole = Self::new(Self::REPORT);
        let mut with_tests = parts.iter().filter(|part| !part.tests.is_empty()).peekable();
        whole.strict = with_tests.peek().is_some() && with_tests.all(|part| part.strict);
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
            whole.objections.extend(part.carried_objections(whole.strict));
            whole.merged_from.extend(part.sources());
            whole.targets.extend_from_slice(&part.targets);
            whole.known.extend_from_slice(&part.known);
            whole.tests.extend_from_slice(&part.tests);
            part.shaders.iter().for_each(|it| it.add_to(&mut whole.shaders));
        }
        whole.objections.sort();
        whole.objections.dedup();
        whole.merged_from.sort();
        whole.targets.sort();
        whole.targets.dedup();
        whole.known.sort_by(|a, b| (&a.name, a.stale).cmp(&(&b.name, b.stale)));
        whole.known.dedup_by(|a, b| a.name == b.name);
        whole.tests.sort_by(|a, b| (&a.path, &a.target).cmp(&(&b.path, &b.target)));
        whole.findings = merge_findings(parts);
        whole.sort_by_change();
        whole.timeline = merge_timelines(parts, &whole.findings);
        whole
    }
}

fn merge_findings(parts: &[Summary]) -> Vec<Finding> {
    let mut all: Vec<&Finding> = parts.iter().flat_map(Summary::all_findings).collect();
    all.sort_by_key(|finding| (finding.first_case, &finding.id, &finding.dir));
    let (mut groups, mut causes) = (Vec::<Finding>::new(), Causes::default());
    for finding in all {
        let Some(group) = causes.find(finding).map(|index| &mut groups[index]) else {
            causes.push(finding);
            groups.push(finding.clone());
            continue;
        };
        group.count = group.count.saturating_add(finding.count);
        group.later_cases.extend(finding.first_case.iter().chain(&finding.later_cases));
        group.found_after_seconds = group.found_after_seconds.min(finding.found_after_seconds);
        group.known = group.known.take().filter(|_| finding.known.is_some());
    }
    for group in &mut groups {
        group.later_cases.sort_unstable();
        group.later_cases.truncate(Finding::MOST_CASES);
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
