//! How much of what a run stored is compared, so that a pass can say what it rests on.
//!
//! A store sets one bit for each byte. Counting looks at 64 bytes at a time, and at single bytes only
//! where something was stored in a buffer that has marks.

use std::collections::BTreeMap;
use std::ops::Range;

use warpcheck_ir::launch::BufferId;

use crate::execution::{Execution, Facts};
use crate::mark::Status;

/// The values, in the compared bytes of all buffers, that a run stored to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compared {
    /// Those of which something is promised.
    pub values: u64,
    /// All of them, even where a store left the value as it was.
    pub written: u64,
}

/// The bytes of a buffer whose content a shader stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stored(Vec<u64>);

/// The bits of word `index` that stand for `bytes`.
fn mask(index: usize, bytes: &Range<usize>) -> u64 {
    let below = |at: usize| ((1u128 << at.saturating_sub(index * 64).min(64)) - 1) as u64;
    below(bytes.end) & !below(bytes.start)
}

/// How many of the aligned groups of `size` bits in `word` have one set.
fn groups(word: u64, size: usize) -> u64 {
    let any = (0..size).fold(0, |any, shift| any | word >> shift);
    (any & (u64::MAX / ((1 << size) - 1))).count_ones().into()
}

impl Stored {
    /// None of `len` bytes. The default keeps no account at all.
    pub fn none(len: usize) -> Self {
        Self(vec![0; len / 64 + 2])
    }

    /// Notes a store of one scalar.
    #[inline(always)]
    pub fn insert(&mut self, at: usize, size: usize) {
        if let Some([low, high]) = self.0.get_mut(at / 64..at / 64 + 2) {
            let bits = u128::from((1u64 << size) - 1) << (at % 64);
            *low |= bits as u64;
            *high |= (bits >> 64) as u64;
        }
    }

    /// Notes that the host replaced `bytes`.
    pub fn remove(&mut self, bytes: Range<usize>) {
        let words = self.0.iter_mut().enumerate().take(bytes.end.div_ceil(64));
        words.skip(bytes.start / 64).for_each(|(index, word)| *word &= !mask(index, &bytes));
    }
}

impl Execution {
    /// How many values the run stored, and how many of them [`Execution::compare`] looks at. A value
    /// is an element of its buffer's type.
    pub fn compared(&self) -> Compared {
        let mut total = Compared::default();
        for facts in self.0.facts.values().filter(|facts| facts.written) {
            let size = facts.element.size();
            for (index, &word) in facts.stored.0.iter().enumerate().filter(|it| *it.1 != 0) {
                let stored = word & mask(index, &facts.compared);
                let promised = match facts.marks.is_empty() {
                    true => stored,
                    false => (0..64)
                        .filter(|bit| stored >> bit & 1 == 1)
                        .filter(|bit| self.is_promised(facts, index * 64 + bit))
                        .fold(0, |bits, bit| bits | 1 << bit),
                };
                total.written += groups(stored, size);
                total.values += groups(promised, size);
            }
        }
        total
    }

    /// How many of the values that the run stored lie in any of these bytes of these buffers.
    pub fn written_among(&self, ranges: impl IntoIterator<Item = (BufferId, Range<usize>)>) -> u64 {
        let mut words = BTreeMap::<(BufferId, usize), u64>::new();
        for (buffer, bytes) in ranges {
            let Some(facts) = self.0.facts.get(buffer) else { continue };
            let stored = facts.stored.0.iter().enumerate().take(bytes.end.div_ceil(64));
            for (index, word) in stored.skip(bytes.start / 64).filter(|it| *it.1 != 0) {
                let bits = word & mask(index, &bytes) & mask(index, &facts.compared);
                *words.entry((buffer, index)).or_default() |= bits;
            }
        }
        let size = |buffer| self.0.facts[buffer].element.size();
        words.into_iter().map(|((buffer, _), word)| groups(word, size(buffer))).sum()
    }

    fn is_promised(&self, facts: &Facts, at: usize) -> bool {
        let mark = facts.marks[at];
        match mark.status() {
            Status::Exact => true,
            // Bounds say nothing of a part of a float.
            Status::Bounded(index) => self.0.bounds[index].element().is_some_and(|element| {
                let start = at - at % element.size();
                (start..start + element.size())
                    .all(|byte| facts.compared.contains(&byte) && facts.marks[byte] == mark)
            }),
            Status::Unpromised(..) | Status::Poison(..) => false,
        }
    }
}
