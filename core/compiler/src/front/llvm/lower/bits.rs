//! Strings of bits, which bitcasts, loads and stores cut up anew.

use warpcheck_ir::{Builder, Scalar, Type, Value, Values};

use super::super::types::Atom;
use super::int::{self, Width};
use super::values::{Lane, one};

const WORD_PAIR: Type = Type::vector(Scalar::I32, 2);

/// Up to 32 bits, zero-extended in an `i32`.
#[derive(Clone, Copy)]
struct Chunk {
    value: Value,
    start: u32,
    end: u32,
}

/// The lowest bit comes first, and zeros follow the last.
#[derive(Default)]
pub(super) struct Bits(Vec<Chunk>);

impl Bits {
    pub(super) fn len(&self) -> u32 {
        self.0.last().map_or(0, |chunk| chunk.end)
    }

    /// Appends `count` bits, which must be all that the `i32` has.
    pub(super) fn push_word(&mut self, value: Value, count: u32) {
        let start = self.len();
        self.0.push(Chunk { value, start, end: start + count });
    }

    /// Appends `count` bits from copies of a word that is all zeros, or whole words of any.
    pub(super) fn fill(&mut self, word: Value, count: u32) {
        (0..count).step_by(32).for_each(|done| self.push_word(word, (count - done).min(32)));
    }

    pub(super) fn push(&mut self, b: &mut Builder<'_>, lane: Lane<'_>) {
        let (first, bits) = (lane.parts[0], lane.atom.bits());
        let words = match b.ty(first) {
            Type::I64 | Type::F64 => {
                let pair = b.bitcast(first, WORD_PAIR);
                Values::from_slice(&[b.extract(pair, 0), b.extract(pair, 1)])
            }
            Type::F32 => one(b.bitcast(first, Type::I32)),
            Type::F16 => {
                let half = b.bitcast(first, Type::I16);
                one(b.uconvert(half, Type::I32))
            }
            Type::BOOL => one(int::from_holder(b, first)),
            _ => Values::from_slice(lane.parts),
        };
        for (index, done) in (0..bits).step_by(32).enumerate() {
            self.push_word(
                words.get(index).copied().unwrap_or_else(|| b.word(0)),
                (bits - done).min(32),
            );
        }
    }

    /// Appends an integer, and at least `more` copies of its sign if it has one.
    pub(super) fn push_extended(
        &mut self,
        b: &mut Builder<'_>,
        lane: Lane<'_>,
        signed: bool,
        more: u32,
    ) {
        self.push(b, lane);
        if signed {
            let sign = self.word(b, self.len() - 1, 1);
            self.fill(b.neg(sign), more.next_multiple_of(32));
        }
    }

    /// `count` bits from `start` on, at most 32, as an `i32`.
    pub(super) fn word(&self, b: &mut Builder<'_>, start: u32, count: u32) -> Value {
        let (end, mut word) = (start + count, None);
        let later = &self.0[self.0.partition_point(|chunk| chunk.end <= start)..];
        for chunk in later.iter().take_while(|chunk| chunk.start < end) {
            let mut part = match chunk.start.cmp(&start) {
                std::cmp::Ordering::Less => b.lshr(chunk.value, start - chunk.start),
                std::cmp::Ordering::Equal => chunk.value,
                std::cmp::Ordering::Greater => b.shl(chunk.value, chunk.start - start),
            };
            if chunk.end > end {
                part = Width(count).wrap(b, part);
            }
            word = Some(word.map_or(part, |lower| b.or(lower, part)));
        }
        word.unwrap_or_else(|| b.word(0))
    }

    /// The holders of the `atom` at `start`.
    pub(super) fn scalar(&self, b: &mut Builder<'_>, atom: Atom, start: u32) -> Values {
        let bits = if let Atom::Pointer { .. } = atom { 32 } else { atom.bits() };
        let words: Values = (0..bits)
            .step_by(32)
            .map(|done| self.word(b, start + done, (bits - done).min(32)))
            .collect();
        one(match atom.holder() {
            ty @ (Type::I64 | Type::F64) => {
                let pair = b.construct(WORD_PAIR, &words);
                b.bitcast(pair, ty)
            }
            Type::F32 => b.bitcast(words[0], Type::F32),
            Type::F16 => {
                let half = b.uconvert(words[0], Type::I16);
                b.bitcast(half, Type::F16)
            }
            Type::BOOL => b.ne(words[0], 0),
            _ => return words,
        })
    }

    /// The holders of `count` atoms from the start.
    pub(super) fn scalars(&self, b: &mut Builder<'_>, atom: Atom, count: u32) -> Values {
        (0..count).flat_map(|index| self.scalar(b, atom, index * atom.bits())).collect()
    }
}
