//! One chunk of `f32`s with their intervals and formulas, laid out for the kernels of inexact floats.

use warpcheck_ir::Scalar;

use super::sweep::CHUNK;
use crate::code::Reg;
use crate::engine::lanes::bits;
use crate::engine::registers::Registers;
use crate::eval::{Grain, Terms};
use crate::mark::Mark;
use crate::table::{Kind, Row, Table, Tag, TermRows, WIDTH, set_terms, terms_at};

const TINY: f64 = f32::MIN_POSITIVE as f64;
/// The last place of an `f32`, in the bits of an `f64`.
const LAST: u64 = 1 << 29;

/// Whether `value` is zero, or a normal `f32` that was never near being flushed.
#[inline(always)]
pub(super) fn is_usual(value: f64) -> bool {
    (value == 0.0) | (value.abs() > TINY) & (value.abs() <= f32::MAX.into())
}

/// The next `f32` from a usual real number, `up` or down. `rest` is what its `f64` leaves out.
#[inline(always)]
pub(super) fn round((value, rest): (f64, f64), up: bool) -> f64 {
    let outward = if value < 0.0 { -rest } else { rest };
    let bits =
        value.to_bits().wrapping_add((outward > 0.0).into()).wrapping_sub((outward < 0.0).into());
    let carry = if (value > 0.0) == up { LAST - 1 } else { 0 };
    f64::from_bits(bits.wrapping_add(carry) & !(LAST - 1))
}

/// What any arrangement of `terms` may give, and whether that cannot be trusted.
#[inline(always)]
pub(super) fn close(terms: Terms, grain: Grain) -> (f64, f64, bool) {
    let error = terms.error(grain);
    let (low, high) = (terms.center - error, terms.center + error);
    let usual = is_usual(low) & is_usual(high) & terms.is_bounded(grain);
    (round((low, 0.0), false), round((high, 0.0), true), !usual)
}

/// One bit for each lane for which `test` holds.
#[inline(always)]
pub(super) fn lanes_where(mut test: impl FnMut(usize) -> bool) -> u32 {
    let mut found = 0;
    for lane in 0..CHUNK {
        found |= u64::from(test(lane)) << lane;
    }
    found as u32
}

#[derive(Clone, Default)]
#[repr(C, align(64))]
pub(super) struct Operand {
    /// On the oracle's own device.
    pub value: Row,
    pub low: Row,
    pub high: Row,
    pub terms: TermRows,
    /// The lanes that have a mark.
    pub marked: u32,
    /// The lanes whose own op may be rearranged.
    pub free: u32,
}

impl Operand {
    /// Takes the `live` lanes of one chunk of `reg`, with their terms if those are `wanted` or some lane
    /// is free. Gives the lanes that it cannot take.
    #[inline(always)]
    pub fn load(
        &mut self,
        (registers, table): (&Registers, &Table),
        reg: Reg,
        (chunk, live): (usize, u32),
        wanted: bool,
    ) -> u32 {
        let (words, marked, marks) = registers.chunk(reg, chunk);
        let words = *words;
        for (value, word) in self.value.iter_mut().zip(&words) {
            *value = f32::from_bits(*word).into();
        }
        (self.marked, self.free) = (marked & live, 0);
        let fits = |tag: Tag| tag.scalar == Scalar::F32 && !tag.relaxed;
        let first = self.marked.trailing_zeros() as usize;
        let index = marks.get(first).and_then(|mark| mark.index());
        let mut block = None;
        if let Some(index) = index.filter(|index| index % WIDTH == first && self.marked == live) {
            let in_place = lanes_where(|lane| marks[lane].names(index - first + lane));
            block = (in_place & live == live && fits(table.tag(index))).then_some(index);
        }
        let mut refused = 0;
        match block.map(|index| &table.blocks[index / WIDTH]) {
            Some(block) => {
                (self.low, self.high) = (block.rows[0], block.rows[1]);
                self.free = if block.tag.kind == Kind::Free { live } else { 0 };
                match block.terms() {
                    _ if !wanted && self.free == 0 => {}
                    Some(terms) => self.terms = *terms,
                    None => self.take_as_atoms(),
                }
                if block.usual {
                    return 0;
                }
            }
            None => {
                (self.low, self.high) = (self.value, self.value);
                if wanted {
                    self.take_as_atoms();
                }
                for lane in bits(self.marked) {
                    let index = marks[lane].index().filter(|&index| fits(table.tag(index)));
                    let Some(entry) = index.map(|index| table.entry(index)) else {
                        refused |= 1 << lane;
                        continue;
                    };
                    (self.low[lane], self.high[lane]) = (entry.low, entry.high);
                    set_terms(&mut self.terms, lane, entry.terms);
                    self.free |= u32::from(entry.tag.kind == Kind::Free) << lane;
                }
            }
        }
        refused | lanes_where(|lane| !(is_usual(self.low[lane]) & is_usual(self.high[lane])))
    }

    #[inline(always)]
    fn take_as_atoms(&mut self) {
        for lane in 0..CHUNK {
            set_terms(&mut self.terms, lane, Terms::atom(self.low[lane], self.high[lane]));
        }
    }

    #[inline(always)]
    pub fn terms(&self, lane: usize) -> Terms {
        terms_at(&self.terms, lane)
    }

    /// Sets one lane to the floats around two real numbers, or to the `nearest`. `true` if those cannot
    /// be trusted.
    #[inline(always)]
    pub fn set_rounded(
        &mut self,
        lane: usize,
        value: f64,
        [low, high]: [(f64, f64); 2],
        nearest: bool,
    ) -> bool {
        self.value[lane] = value;
        self.low[lane] = if nearest { f64::from(low.0 as f32) } else { round(low, false) };
        self.high[lane] = if nearest { f64::from(high.0 as f32) } else { round(high, true) };
        !(is_usual(low.0) & is_usual(high.0))
    }

    #[inline(always)]
    pub fn negate(&mut self) {
        for at in 0..CHUNK {
            (self.value[at], self.terms[0][at]) = (-self.value[at], -self.terms[0][at]);
            (self.low[at], self.high[at]) = (-self.high[at], -self.low[at]);
        }
    }

    /// Widens the free lanes to all that their formulas may give, also [`Terms::rescaled`] if the op
    /// `rescales`. Gives those that cannot be trusted, and those with an exact value whose terms cancel.
    #[inline(always)]
    pub fn unround(&mut self, grain: Grain, rescales: bool) -> u32 {
        if self.free == 0 {
            return 0;
        }
        let free = self.free;
        free & lanes_where(
            #[inline(always)]
            |lane| {
                let terms = self.terms(lane);
                let terms = if rescales { terms.rescaled(grain) } else { terms };
                let (low, high, doubt) = close(terms, grain);
                let is_free = u64::from(free) >> lane & 1 == 1;
                self.low[lane] = if is_free { low } else { self.low[lane] };
                self.high[lane] = if is_free { high } else { self.high[lane] };
                doubt | (low == high) & terms.cancels()
            },
        )
    }

    /// Gives the `live` lanes of one chunk of `reg` these floats, as a new block of the table. `false` if
    /// that is full.
    #[inline(always)]
    pub fn save(
        &self,
        (registers, table): (&mut Registers, &mut Table),
        reg: Reg,
        (chunk, live): (usize, u32),
        kind: Kind,
    ) -> bool {
        let Some(number) = table.allocate(Tag { scalar: Scalar::F32, kind, relaxed: false }, false)
        else {
            return false;
        };
        let exact = lanes_where(|lane| self.low[lane] == self.high[lane]);
        let (mut words, mut marks) = ([0; CHUNK], [Mark::EXACT; CHUNK]);
        for lane in 0..CHUNK {
            words[lane] = (self.value[lane] as f32).to_bits();
            marks[lane] = Mark::indexed(number * WIDTH + lane, exact >> lane & 1 == 1);
        }
        let marked = if kind == Kind::Closed { !exact } else { u32::MAX };
        registers.set_chunk(reg, (chunk, live), (&words, marked, &marks));
        // These stores miss the cache, and the loads above would have to wait for them.
        table.blocks[number].usual = true;
        let rows = &mut table.blocks[number].rows;
        (rows[0], rows[1]) = (self.low, self.high);
        if kind != Kind::Closed {
            rows[2..].copy_from_slice(&self.terms);
        }
        true
    }
}
