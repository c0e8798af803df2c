//! A known bug's reproducer, as evidence for whether a reduced case shows the same bug.

use std::collections::BTreeSet;
use std::path::Path;

use strum::IntoEnumIterator;
use warpcheck_ir::launch::Element;
use warpcheck_ir::spirv::Spirv;
use warpcheck_reports::{Difference, Finding};

use crate::folder::Record;
use crate::judge::crash::Crash;
use crate::judge::{Failure, Symptom};
use crate::reduce::Shown;
use crate::triage::Dossier;
use crate::triage::shape::{self, Mark};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Exhibit {
    finding: Finding,
    module: Spirv,
    marks: BTreeSet<Mark>,
    /// Its signature on each target that it has been replayed on and fails on in the recorded way.
    signatures: Option<Vec<String>>,
    /// Somewhere it gave other values than it once did, so a second bug may be at work in it.
    has_changed: bool,
}

/// Whether the wrong value `now` is the one that was recorded, perhaps in another type.
fn is_same_value(now: &warpcheck_oracle::Difference, then: &Difference) -> bool {
    let Some(bits) = now.actual else { return now.show_actual() == then.actual };
    let skipped = then.offset.wrapping_sub(now.offset) as usize;
    let shows = |element: Element| {
        element.show(bits >> (8 * skipped) & u64::MAX >> (64 - 8 * element.size())) == then.actual
    };
    skipped < now.element.size() && Element::iter().any(shows)
}

impl Exhibit {
    pub fn read(dir: &Path) -> Option<Self> {
        let finding = Record::read(dir).ok()?.finding;
        let bytes = warpcheck_script::read_bytes(&dir.join("repro.spv"), &Default::default());
        let module = Spirv::from_bytes(&bytes.ok()?).ok()?;
        Some(Self {
            finding,
            marks: shape::marks(&module),
            module,
            signatures: None,
            has_changed: false,
        })
    }

    /// Notes how it fails now.
    pub fn replayed(&mut self, failure: &Failure) {
        let is_alike = failure.kind() == self.finding.kind;
        self.signatures
            .get_or_insert_default()
            .extend(is_alike.then(|| failure.symptom.signature()));
        let (now, then) = (failure.symptom.mismatch(), self.finding.differences.first());
        let first = now.and_then(|mismatch| mismatch.raw.first());
        self.has_changed |= now.is_some() != then.is_some()
            || first.zip(then).is_some_and(|(now, then)| !is_same_value(now, then));
    }

    /// Whether nothing in `symptom` speaks against it.
    pub fn admits(&self, symptom: &Symptom) -> bool {
        let recorded = Crash::of(&self.finding);
        self.signatures.as_ref().is_none_or(|all| all.contains(&symptom.signature()))
            && !recorded.differs_from(&symptom.crash())
    }

    pub fn is_the_case(&self, shown: &Shown) -> bool {
        shown.spirv().and_then(|case| case.shaders.values().next()) == Some(&self.module)
    }

    /// Whether the reduced `case` needs the ops of `shape` in the form that this one does. Where those
    /// are only control flow and no pass `is_blamed`, it must also compute nothing that this one does not,
    /// or fail for the same ops with which its loops count.
    pub fn is_needed_by(&self, case: &Dossier, shape: &BTreeSet<String>, is_blamed: bool) -> bool {
        let counts_alike =
            !case.finding.counting.is_empty() && case.finding.counting == self.finding.counting;
        let modules = case.shown.spirv().into_iter().flat_map(|case| case.shaders.values());
        let theirs: BTreeSet<Mark> = modules.flat_map(shape::marks).collect();
        let shape = if shape.is_empty() { &self.finding.shape } else { shape };
        let mut needed = self.marks.iter().filter(|mark| shape.contains(&mark.opcode));
        let tells =
            is_blamed || counts_alike || shape::tells(shape) || needed.clone().any(Mark::is_hint);
        let is_held = |mark: &Mark| {
            theirs.contains(mark)
                || case.finding.kin.contains(&mark.opcode)
                    && theirs.iter().any(|it| it.has_form_of(mark))
        };
        let is_aside = |mark: &Mark| mark.only_moves() && shape.contains("OpLoopMerge");
        self.finding.reduced
            && needed.all(is_held)
            && (tells || !self.has_changed && theirs.difference(&self.marks).all(is_aside))
    }
}
