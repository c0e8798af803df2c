//! Finds the finding that has the same cause as another, without looking at all of them.
//!
//! The index only narrows the search, to findings that share the id, the signature, or the blame and
//! an op. [`Finding::same_cause`] decides.

use std::collections::{BTreeSet, HashMap};

use crate::finding::{Change, Finding, Kind};

/// What two findings with one cause agree in.
type Class<'a> = (Kind, bool, Change, &'a str);

/// The findings of one class and blame, by shape. Of equal shapes only the first counts.
#[derive(Default)]
struct Shapes<'a> {
    exact: HashMap<&'a BTreeSet<String>, usize>,
    /// For each op, the shapes that have it.
    having: HashMap<&'a str, Vec<usize>>,
    /// Each shape under one of its ops, the rarest when it came.
    filed: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Shapes<'a> {
    fn rarest<'b>(&self, shape: &'b BTreeSet<String>) -> Option<&'b str> {
        shape.iter().map(String::as_str).min_by_key(|op| self.having.get(op).map_or(0, Vec::len))
    }

    fn insert(&mut self, shape: &'a BTreeSet<String>, index: usize) {
        if *self.exact.entry(shape).or_insert(index) == index {
            self.rarest(shape)
                .into_iter()
                .for_each(|op| self.filed.entry(op).or_default().push(index));
            shape.iter().for_each(|op| self.having.entry(op).or_default().push(index));
        }
    }

    /// At least every shape that equals `shape`, holds it, or lies within it.
    fn near(&self, shape: &'a BTreeSet<String>) -> impl Iterator<Item = usize> {
        let larger = self.rarest(shape).and_then(|op| self.having.get(op));
        let smaller = shape.iter().filter_map(|op| self.filed.get(op.as_str()));
        self.exact
            .get(shape)
            .into_iter()
            .chain(larger.into_iter().chain(smaller).flatten())
            .copied()
    }
}

/// Findings, numbered in the order in which they came.
#[derive(Default)]
pub(crate) struct Causes<'a> {
    findings: Vec<&'a Finding>,
    ids: HashMap<&'a str, usize>,
    signatures: HashMap<(Class<'a>, &'a str), usize>,
    /// By class, blame, and whether the signature decides.
    shapes: HashMap<(Class<'a>, &'a str, bool), Shapes<'a>>,
}

fn class(finding: &Finding) -> Class<'_> {
    (finding.kind, finding.ours, finding.change, &finding.target)
}

fn is_signed(finding: &Finding) -> bool {
    !finding.signature.is_empty() && finding.kind != Kind::WrongResult
}

impl<'a> Causes<'a> {
    pub fn push(&mut self, finding: &'a Finding) {
        let index = self.findings.len();
        self.findings.push(finding);
        self.ids.entry(&finding.id).or_insert(index);
        self.signatures.entry((class(finding), &finding.signature)).or_insert(index);
        let key = (class(finding), finding.blame.as_str(), is_signed(finding));
        self.shapes.entry(key).or_default().insert(&finding.shape, index);
    }

    /// The findings that may have the cause of `finding`.
    fn near(&self, finding: &'a Finding) -> impl Iterator<Item = usize> {
        let signed = self.signatures.get(&(class(finding), &finding.signature)).copied();
        let shapes = [false, true]
            .into_iter()
            .filter(|&signed| !(signed && is_signed(finding)))
            .filter_map(|signed| self.shapes.get(&(class(finding), &finding.blame, signed)));
        shapes.flat_map(|shapes| shapes.near(&finding.shape)).chain(signed)
    }

    /// The number of the first finding with the id or the cause of `finding`.
    pub fn find(&self, finding: &'a Finding) -> Option<usize> {
        let same = self.near(finding).filter(|&index| self.findings[index].same_cause(finding));
        same.chain(self.ids.get(finding.id.as_str()).copied()).min()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::{ProptestConfig, Strategy, prop_assert_eq, proptest};
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn finding() -> impl Strategy<Value = Finding> {
        let word = |words: &'static [&str]| select(words).prop_map(String::from);
        let kind = select(&[Kind::WrongResult, Kind::Crash]);
        let shape = btree_set(word(&["a", "b", "c", "d", "OpLoopMerge"]), 0..4);
        (0..40_u32, kind, word(&["tool", "--pass"]), word(&["", "x", "y"]), shape).prop_map(
            |(id, kind, blame, signature, shape)| Finding {
                id: id.to_string(),
                kind,
                blame,
                signature,
                shape,
                ..Finding::default()
            },
        )
    }

    #[test]
    fn a_finding_is_held_against_few_others_however_many_there_are() {
        let numbered = |number: usize| {
            let (mut finding, own) = (Finding::default(), number.to_string());
            finding.shape.insert("OpIAdd".into());
            match number % 3 {
                0 => finding.shape.extend([own]),
                1 => finding.blame = own,
                _ => (finding.kind, finding.signature) = (Kind::Crash, own),
            }
            finding
        };
        let (all, mut causes) = (Vec::from_iter((0..3000).map(numbered)), Causes::default());
        all.iter().for_each(|finding| causes.push(finding));
        let most = all.iter().map(|finding| causes.near(finding).count()).max();
        assert!(matches!(most, Some(1..=4)), "{most:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            failure_persistence: None,
            rng_seed: RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_index_finds_what_a_search_of_all_finds(all in vec(finding(), 0..24)) {
            let mut causes = Causes::default();
            for (end, new) in all.iter().enumerate() {
                let first = all[..end].iter().position(|it| it.id == new.id || it.same_cause(new));
                prop_assert_eq!(causes.find(new), first);
                causes.push(new);
            }
        }
    }
}
