//! What each value was, and which blocks ran.

use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ir::launch::ShaderId;
use warpcheck_ir::{Block, FuncId, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ValueKey {
    Ir(FuncId, Value),
    Spirv(ShaderId, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BlockKey {
    Ir(FuncId, Block),
    Spirv(ShaderId, u32),
}

/// What one value was, over all invocations, calls and rounds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observed {
    /// The least and greatest bits of any component, read as unsigned. It covers the whole type if a
    /// component was ever poison or not exactly promised.
    pub range: RangeInclusive<u64>,
    /// The bits of each component, the first time that it was computed.
    pub sample: Vec<u64>,
    /// It was always exactly `sample`.
    pub constant: bool,
}

impl Observed {
    pub(crate) fn widen(&mut self, range: RangeInclusive<u64>) {
        self.range = *self.range.start().min(range.start())..=*self.range.end().max(range.end());
    }
}

/// The values and blocks of one run.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    values: FxHashMap<ValueKey, Observed>,
    pub(crate) blocks: FxHashSet<BlockKey>,
}

impl Trace {
    pub(crate) fn record(&mut self, key: ValueKey, new: Observed) {
        match self.values.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(new)),
            Entry::Occupied(entry) => {
                let old = entry.into_mut();
                old.constant &= new.constant && new.sample == old.sample;
                old.widen(new.range);
            }
        }
    }

    /// What a value of the IR was; `None` if it was never computed, or is a constant never used.
    pub fn value(&self, func: FuncId, value: Value) -> Option<&Observed> {
        self.values.get(&ValueKey::Ir(func, value))
    }

    /// The [`Observed::range`] of a value of the IR.
    pub fn range(&self, func: FuncId, value: Value) -> Option<RangeInclusive<u64>> {
        self.value(func, value).map(|observed| observed.range.clone())
    }

    /// Whether any invocation entered a block of the IR.
    pub fn ran(&self, func: FuncId, block: Block) -> bool {
        self.blocks.contains(&BlockKey::Ir(func, block))
    }

    /// What a result id inside a SPIR-V function was; `None` if it was never computed.
    pub fn id(&self, shader: ShaderId, id: u32) -> Option<&Observed> {
        self.values.get(&ValueKey::Spirv(shader, id))
    }

    /// Whether any invocation entered the SPIR-V block with this label.
    pub fn label_ran(&self, shader: ShaderId, label: u32) -> bool {
        self.blocks.contains(&BlockKey::Spirv(shader, label))
    }
}
