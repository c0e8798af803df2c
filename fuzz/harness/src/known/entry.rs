//! One known bug, and the evidence on which it takes a failure for its own.
//!
//! Evidence is the same stack, a message in the target's own words, or a fully reduced case that needs what
//! the bug needs. How a process ended is none, nor is a loop or a branch.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warpcheck_ir::Prim;
use warpcheck_reports::{Finding, Kind};

use super::exhibit::Exhibit;
use crate::judge::crash::{self, Crash};
use crate::judge::signature::normalise;
use crate::judge::{Failure, Symptom};
use crate::route::Route;
use crate::triage::{Dossier, shape};

/// A failure matches if it meets every condition that is given, and there is evidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Bug {
    pub name: String,
    /// Part of the target's name or version, or of the name of one of its stages.
    target: Option<String>,
    kind: Option<Kind>,
    /// Part of the blame.
    blame: Option<String>,
    /// Part of the message or its signature.
    message: Option<String>,
    /// The innermost calls of a crash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stack: Vec<String>,
    /// SPIR-V opcodes that the reduced case holds.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    shape: BTreeSet<String>,
    /// IR ops that the reduced case holds.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    ops: BTreeSet<String>,
    /// The reduced case holds no telling op at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    bare: bool,
    /// The reduced case holds no telling opcode besides those of `shape`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    only: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub avoid: BTreeSet<String>,
    /// A finding's folder, relative to the file.
    pub repro: Option<PathBuf>,
    /// What is in that folder.
    #[serde(skip)]
    pub exhibit: Option<Exhibit>,
}

/// The offset in a label such as `liba.so+0x1f`, and the module before it.
fn unnamed(label: &str) -> Option<(&str, &str)> {
    label.rsplit_once("+0x")
}

impl Bug {
    /// The entry for `finding`, which holds wherever its target is installed.
    pub fn of(finding: &Finding) -> Self {
        let by_message = !finding.signature.is_empty();
        let crash = Crash::of(finding);
        let stack = crash.labels();
        let words =
            if stack.is_empty() { finding.signature.clone() } else { normalise(&crash.cause) };
        let stage = finding.stages.iter().find(|stage| stage.faulty);
        let is_trigger =
            |op: &&String| Prim::ALL.iter().any(|it| it.name() == *op) && !shape::is_common(op);
        let mut triggers = finding.ops.iter().filter(is_trigger);
        Self {
            name: finding.id.clone(),
            target: Some(stage.map_or(&finding.target, |stage| &stage.name).clone()),
            kind: Some(finding.kind),
            blame: (!by_message)
                .then(|| finding.blame.split(',').next().unwrap_or_default().into()),
            message: Some(words).filter(|words| !words.is_empty()),
            shape: if by_message { BTreeSet::new() } else { finding.shape.clone() },
            bare: !by_message && finding.reduced && finding.shape.is_empty(),
            avoid: triggers.next_back().cloned().into_iter().collect(),
            repro: Some(finding.dir.clone().into()),
            stack,
            ..Self::default()
        }
    }

    pub fn concerns(&self, route: &Route) -> bool {
        let (info, stages) = (route.info(), route.first_of_target()..=route.compilers.len());
        let mut names = stages.map(|index| route.identity(index).0);
        self.target.as_ref().is_none_or(|part| {
            info.name.contains(part) || info.version.contains(part) || names.any(|it| it == *part)
        })
    }

    /// Whether some condition says which bug it is. An empty text is part of any other.
    pub fn is_specific(&self) -> bool {
        let mut texts = [&self.blame, &self.message].into_iter().flatten().chain(&self.stack);
        texts.any(|text| !text.trim().is_empty()) || self.describes_program()
    }

    fn describes_program(&self) -> bool {
        self.bare
            || self.only && self.message.is_some()
            || !self.shape.is_empty()
            || !self.ops.is_empty()
    }

    /// Whether it explains `failure`, however that is reduced.
    pub fn explains_unreduced(&self, failure: &Failure, route: &Route) -> bool {
        let symptom = &failure.symptom;
        !self.describes_program()
            && self.fits(failure, route, &route.identity(failure.index).0)
            && symptom.names_cause()
            && self.is_named_by(symptom)
    }

    pub fn has_message_of(&self, finding: &Finding) -> bool {
        let says = |part: &String| {
            !crash::is_generic(part)
                && (finding.message.contains(part) || finding.signature.contains(part))
        };
        self.target
            .as_ref()
            .is_none_or(|part| finding.target.contains(part) || finding.blame.contains(part))
            && self.kind.is_none_or(|kind| kind == finding.kind)
            && !self.describes_program()
            && self.message.as_ref().is_some_and(says)
    }

    pub fn explains(&self, dossier: &Dossier) -> bool {
        let Dossier { finding, shown, .. } = dossier;
        let (symptom, exhibit) = (&shown.failure.symptom, self.exhibit.as_ref());
        if !self.fits(&shown.failure, &shown.route, &finding.blame) || self.is_elsewhere(symptom) {
            return false;
        } else if exhibit.is_some_and(|it| it.is_the_case(shown) && it.admits(symptom)) {
            return true;
        }
        let has_shape = finding.needs(&self.shape)
            && self.ops.is_subset(&finding.ops)
            && (!self.only
                || [finding.shape.len(), finding.core().count()].contains(&self.shape.len()))
            && (!self.bare || finding.shape.is_empty());
        // A case that is fully reduced passes without any one of its ops, and without the blamed pass.
        let needs_pass = self.blame.as_ref().is_some_and(|it| it.starts_with("--"));
        let needs_op = shape::tells(self.shape.iter().chain(&self.ops));
        let has_trigger = || match exhibit {
            Some(it) => it.admits(symptom) && it.is_needed_by(dossier, &self.shape, needs_pass),
            None => needs_pass || needs_op,
        };
        has_shape
            && (self.is_named_by(symptom) && (finding.reduced || symptom.names_cause())
                || finding.reduced && has_trigger())
    }

    /// Whether the conditions on the failure itself hold.
    fn fits(&self, failure: &Failure, route: &Route, blame: &str) -> bool {
        let template = route.compilers.get(failure.index).and_then(|tool| tool.template());
        let command = template.as_ref().and_then(|it| it.0[0].rsplit('/').next());
        let (kind, message) = (failure.kind(), failure.symptom.to_string());
        // On a GPU a lost device and a hang are one failure, under either name.
        let is_stall =
            kind == Kind::Hang && self.message.as_deref().is_some_and(|it| it.contains("was lost"));
        let says = |part: &String| {
            message.contains(part)
                || failure.symptom.signature().contains(part)
                || message.lines().any(|line| normalise(line).contains(part))
        };
        self.concerns(route)
            && self.kind.is_none_or(|own| own == kind || is_stall)
            && self
                .blame
                .as_ref()
                .is_none_or(|part| blame.contains(part) || Some(&part[..]) == command)
            && self.message.as_ref().is_none_or(says)
    }

    /// Whether the failure has its stack or, if it gives none, has its message among the target's own words.
    fn is_named_by(&self, symptom: &Symptom) -> bool {
        if !self.stack.is_empty() {
            let calls = symptom.crash().calls;
            // A library may have been copied under another name.
            let is_same = |(own, theirs): (&String, String)| {
                *own == theirs
                    || unnamed(own).zip(unnamed(&theirs)).is_some_and(|(a, b)| a.1 == b.1)
            };
            let labels = calls.iter().map(|it| it.label());
            return calls.len() >= self.stack.len() && self.stack.iter().zip(labels).all(is_same);
        }
        self.message.as_ref().filter(|part| !crash::is_generic(part)).is_some_and(|part| {
            symptom.own_words().iter().any(|line| line.contains(part))
                || symptom.names_cause() && symptom.signature().contains(part)
        })
    }

    /// Whether the failure is a crash in another function or library. Other offsets may be another build's.
    fn is_elsewhere(&self, symptom: &Symptom) -> bool {
        let calls = symptom.crash().calls;
        let (Some(own), Some(top)) = (self.stack.first(), calls.first()) else { return false };
        !self.is_named_by(symptom)
            && match unnamed(own) {
                Some((module, _)) => top.module.as_deref() != Some(module),
                None => top.function.is_some() && calls.iter().all(|it| it.label() != *own),
            }
    }
}
