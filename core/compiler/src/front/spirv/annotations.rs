//! Names and decorations, by the id that they are on.

use std::sync::Arc;

use rspirv::spirv::{Decoration, LinkageType, Op as Spv};
use rustc_hash::FxHashMap;
use warpcheck_ir::{Attrs, AttrsData, Pool};

use super::words::{self, Id, Raw};
use super::{ImportError, Result};

/// The most decorations on one id or field, so that looking one up is quick.
const MAX_DECORATIONS: usize = 64;

/// Decorations that the IR has no word for, and that stay valid wherever the back end puts them.
const CARRIED: [Decoration; 5] = [
    Decoration::RelaxedPrecision,
    Decoration::Restrict,
    Decoration::Uniform,
    Decoration::FPRoundingMode,
    Decoration::LinkageAttributes,
];

/// An id, or a field of a struct type.
pub(super) type Subject = (Id, Option<u32>);

#[derive(Default)]
pub(super) struct Annotations<'a> {
    /// No greater id has a name or a decoration.
    last: Id,
    names: FxHashMap<Subject, Arc<str>>,
    /// Each is the decoration's number followed by its literals.
    decorations: FxHashMap<Subject, Vec<&'a [u32]>>,
}

impl<'a> Annotations<'a> {
    pub(super) fn add(&mut self, op: Spv, raw: Raw<'a>) -> Result {
        let id = raw.word(0)?;
        self.last = self.last.max(id);
        let group = || self.decorations.get(&(id, None)).cloned().unwrap_or_default();
        match op {
            Spv::Name => _ = self.names.insert((id, None), raw.string(1)?.0.into()),
            Spv::MemberName => {
                _ = self.names.insert((id, Some(raw.word(1)?)), raw.string(2)?.0.into())
            }
            Spv::Decorate => self.decorate((id, None), &[raw.from(1)?])?,
            Spv::MemberDecorate => self.decorate((id, Some(raw.word(1)?)), &[raw.from(2)?])?,
            Spv::GroupDecorate => {
                let group = group();
                raw.from(1)?
                    .iter()
                    .try_for_each(|&target| self.decorate((target, None), &group))?;
            }
            _ => {
                let group = group();
                raw.from(1)?
                    .chunks_exact(2)
                    .try_for_each(|pair| self.decorate((pair[0], Some(pair[1])), &group))?;
            }
        }
        Ok(())
    }

    fn decorate(&mut self, subject: Subject, decorations: &[&'a [u32]]) -> Result {
        self.last = self.last.max(subject.0);
        let list = self.decorations.entry(subject).or_default();
        for &decoration in decorations {
            words::word(decoration, 0)?;
            if !list.contains(&decoration) {
                list.push(decoration);
            }
        }
        if list.len() > MAX_DECORATIONS {
            return Err(ImportError::OverLimit(format!(
                "%{} has more than {MAX_DECORATIONS} decorations",
                subject.0
            )));
        }
        Ok(())
    }

    pub(super) fn name(&self, subject: Subject) -> Option<&Arc<str>> {
        self.names.get(&subject).filter(|name| !name.is_empty())
    }

    /// The literals of a decoration, if `subject` has it.
    fn find(&self, subject: Subject, decoration: Decoration) -> Option<&'a [u32]> {
        self.decorations
            .get(&subject)?
            .iter()
            .find(|words| words[0] == decoration as u32)
            .map(|words| &words[1..])
    }

    pub(super) fn has(&self, subject: Subject, decoration: Decoration) -> bool {
        self.find(subject, decoration).is_some()
    }

    pub(super) fn literal(&self, subject: Subject, decoration: Decoration) -> Option<u32> {
        self.find(subject, decoration)?.first().copied()
    }

    /// The name by which `id` is linked, and whether it is imported.
    pub(super) fn linkage(&self, id: Id) -> Result<Option<(String, bool)>> {
        let Some(literals) = self.find((id, None), Decoration::LinkageAttributes) else {
            return Ok(None);
        };
        let (name, length) = words::string(literals)?;
        Ok(Some((name, words::word(literals, length)? == LinkageType::Import as u32)))
    }

    /// The name of `id`, and the decorations that are carried along.
    pub(super) fn describe(&self, id: Id) -> AttrsData {
        let all = self.decorations.get(&(id, None)).into_iter().flatten();
        let carried =
            all.filter(|words| CARRIED.iter().any(|&decoration| decoration as u32 == words[0]));
        let decorations = carried.map(|words| words.to_vec()).collect();
        AttrsData { name: self.name((id, None)).cloned(), decorations, ..AttrsData::default() }
    }

    /// Whether `id` has neither a name nor a decoration.
    pub(super) fn is_bare(&self, id: Id) -> bool {
        id > self.last
            || !(self.names.contains_key(&(id, None)) || self.decorations.contains_key(&(id, None)))
    }

    pub(super) fn attrs(&self, pool: &mut Pool, id: Id) -> Attrs {
        if self.is_bare(id) { Attrs::NONE } else { pool.attrs(self.describe(id)) }
    }
}
