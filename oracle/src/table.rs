//! The table that the marks of floats index: an interval for each, and the formula that gave it.
//!
//! Entries lie in blocks, a row for each field, so that a kernel fills one block for a chunk of lanes.
//! Blocks never move. A sweep frees those that no mark names, so the table's size follows the number of
//! live floats and not the length of the run.

use smallvec::SmallVec;
use warpcheck_ir::Scalar;

use crate::eval::Terms;
use crate::mark::{Bounds, Mark};

/// Entries in a block.
pub(crate) const WIDTH: usize = 32;

/// Past this many live blocks, further floats are taken as unpromised.
const MAX_BLOCKS: usize = (1 << 24) / WIDTH;
/// The fewest blocks that are handed out between two sweeps.
const MIN_ALLOWANCE: usize = 96;

/// One field of each entry of a block.
pub(crate) type Row = [f64; WIDTH];
/// The rows of the fields of [`Terms`].
pub(crate) type TermRows = [Row; 7];

#[inline(always)]
pub(crate) fn terms_at(rows: &TermRows, lane: usize) -> Terms {
    Terms {
        center: rows[0][lane],
        radius: rows[1][lane],
        magnitude: rows[2][lane],
        slack: rows[3][lane],
        largest: rows[4][lane],
        quantum: rows[5][lane],
        divisor: rows[6][lane],
    }
}

#[inline(always)]
pub(crate) fn set_terms(rows: &mut TermRows, lane: usize, terms: Terms) {
    rows[0][lane] = terms.center;
    rows[1][lane] = terms.radius;
    rows[2][lane] = terms.magnitude;
    rows[3][lane] = terms.slack;
    rows[4][lane] = terms.largest;
    rows[5][lane] = terms.quantum;
    rows[6][lane] = terms.divisor;
}

/// How far what uses a float may take it apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// Not at all, and it has no terms.
    Closed,
    /// It was computed as written, but arithmetic that may be rearranged may absorb its terms.
    Firm,
    /// Its own op may be rearranged, also with a function or comparison that uses it.
    Free,
}

impl Kind {
    /// That of arithmetic which `contracts` or not, in code that has some which `absorbs` or not.
    #[inline]
    pub fn of_result(contracts: bool, absorbs: bool) -> Self {
        match (contracts, absorbs) {
            (true, _) => Self::Free,
            (false, true) => Self::Firm,
            (false, false) => Self::Closed,
        }
    }
}

/// What the entries of one block share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tag {
    pub scalar: Scalar,
    pub kind: Kind,
    /// Its terms count roundings at relaxed precision.
    pub relaxed: bool,
}

/// What is known of one float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Entry {
    pub tag: Tag,
    pub low: f64,
    pub high: f64,
    pub terms: Terms,
}

impl Entry {
    #[inline]
    pub fn closed(Bounds { scalar, low, high }: Bounds) -> Self {
        let tag = Tag { scalar, kind: Kind::Closed, relaxed: false };
        Self { tag, low, high, terms: Terms::atom(low, high) }
    }
}

#[derive(Debug)]
pub(crate) struct Block {
    pub tag: Tag,
    /// Buffers may name it. Those are large, and seldom searched.
    lasting: bool,
    /// A kernel filled it, so no interval that a mark names ends near a denormal or an overflow.
    pub usual: bool,
    /// The two ends of the intervals, then the [`TermRows`] unless its kind is closed.
    pub rows: Vec<Row>,
}

impl Block {
    #[inline(always)]
    pub fn terms(&self) -> Option<&TermRows> {
        self.rows.get(2..)?.try_into().ok()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Table {
    pub blocks: Vec<Block>,
    free: Vec<usize>,
    /// The next entry of each block that is being filled one entry at a time.
    open: SmallVec<[(Tag, bool, usize); 4]>,
    /// How many blocks were handed out since they were last swept: passing ones, and lasting ones.
    handed: [usize; 2],
    /// How many more than the fewest may be.
    allowance: [usize; 2],
}

impl Table {
    #[inline]
    pub fn tag(&self, index: usize) -> Tag {
        self.blocks[index / WIDTH].tag
    }

    #[inline]
    pub fn bounds(&self, index: usize) -> Bounds {
        let (block, lane) = (&self.blocks[index / WIDTH], index % WIDTH);
        Bounds { scalar: block.tag.scalar, low: block.rows[0][lane], high: block.rows[1][lane] }
    }

    #[inline]
    pub fn entry(&self, index: usize) -> Entry {
        let (block, bounds) = (&self.blocks[index / WIDTH], self.bounds(index));
        match block.terms().map(|rows| terms_at(rows, index % WIDTH)) {
            Some(terms) => Entry { tag: block.tag, low: bounds.low, high: bounds.high, terms },
            None => Entry::closed(bounds),
        }
    }

    /// The number of a block with any content, unless the table is full.
    #[inline]
    pub fn allocate(&mut self, tag: Tag, lasting: bool) -> Option<usize> {
        let number = self.free.pop().or_else(|| {
            self.blocks.push(Block { tag, lasting, usual: false, rows: Vec::new() });
            Some(self.blocks.len() - 1)
        })?;
        if number == MAX_BLOCKS {
            self.blocks.pop();
            return None;
        }
        let block = &mut self.blocks[number];
        (block.tag, block.lasting, block.usual) = (tag, lasting, false);
        block.rows.resize(if tag.kind == Kind::Closed { 2 } else { 9 }, [0.0; WIDTH]);
        self.handed[usize::from(lasting)] += 1;
        Some(number)
    }

    /// The index of a new entry, unless the table is full.
    #[inline]
    pub fn push(&mut self, entry: Entry, lasting: bool) -> Option<usize> {
        let slot = self.open.iter().position(|open| (open.0, open.1) == (entry.tag, lasting));
        let slot = slot.unwrap_or_else(|| {
            self.open.push((entry.tag, lasting, 0));
            self.open.len() - 1
        });
        let mut index = self.open[slot].2;
        if index.is_multiple_of(WIDTH) {
            index = self.allocate(entry.tag, lasting)? * WIDTH;
        }
        self.open[slot].2 = index + 1;
        let (range, terms) = self.blocks[index / WIDTH].rows.split_at_mut(2);
        (range[0][index % WIDTH], range[1][index % WIDTH]) = (entry.low, entry.high);
        if let Ok(rows) = terms.try_into() {
            set_terms(rows, index % WIDTH, entry.terms);
        }
        Some(index)
    }

    /// The index of a lasting entry like the one at `index`, unless the table is full.
    #[inline]
    pub fn keep(&mut self, index: usize) -> Option<usize> {
        if self.blocks[index / WIDTH].lasting {
            Some(index)
        } else {
            self.push(self.entry(index), true)
        }
    }

    /// Whether enough blocks, lasting or passing, were handed out to pay for a search of the marks.
    #[inline]
    pub fn is_due(&self, lasting: bool) -> bool {
        self.handed[usize::from(lasting)] > MIN_ALLOWANCE + self.allowance[usize::from(lasting)]
    }

    /// Frees the blocks, lasting or passing, that none of `marks` names.
    pub fn sweep<'a>(&mut self, lasting: bool, marks: impl Iterator<Item = &'a [Mark]>) {
        let (mut live, mut searched) = (vec![false; self.blocks.len()], 0);
        for marks in marks {
            searched += marks.len();
            for chunk in marks.chunks(WIDTH) {
                // A chunk that a kernel wrote names one block.
                let first = chunk[0].index().filter(|first| first.is_multiple_of(WIDTH));
                let in_place = |first: usize| {
                    chunk.iter().zip(first..).fold(true, |all, (mark, at)| all & mark.names(at))
                };
                let named = if first.is_some_and(in_place) { &chunk[..1] } else { chunk };
                named.iter().filter_map(|mark| mark.index()).for_each(|at| live[at / WIDTH] = true);
            }
        }
        // Whatever is free already counts as live, so that it is listed once.
        let filling = self.open.iter().filter(|open| !open.2.is_multiple_of(WIDTH));
        filling.map(|open| open.2 / WIDTH).chain(self.free.clone()).for_each(|at| live[at] = true);
        let blocks = self.blocks.iter().zip(live).enumerate();
        let dead = blocks.filter(|(_, (block, live))| block.lasting == lasting && !live);
        self.free.extend(dead.map(|(number, _)| number));
        self.handed[usize::from(lasting)] = 0;
        self.allowance[usize::from(lasting)] = searched / (2 * WIDTH) + self.blocks.len() / 16;
    }

    /// The intervals that `marks` name, which are changed to index the result.
    pub fn export<'a>(self, marks: impl Iterator<Item = &'a mut [Mark]>) -> Vec<Bounds> {
        let mut bounds = Vec::new();
        for float in marks.flat_map(|marks| marks.chunk_by_mut(|a, b| a == b)) {
            let Some(index) = float[0].index() else { continue };
            if float[0].is_exact() {
                float.fill(Mark::EXACT);
            } else {
                float.fill(Mark::bounded(bounds.len()));
                bounds.push(self.bounds(index));
            }
        }
        bounds
    }

    /// Ends a dispatch: only buffers keep their floats, and no later op can take those apart.
    pub fn close(&mut self) {
        self.open.clear();
        self.sweep(false, std::iter::empty());
        for block in self.blocks.iter_mut().filter(|block| block.lasting) {
            block.tag = Tag { kind: Kind::Closed, relaxed: false, ..block.tag };
            block.rows.truncate(2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_keeps_live_floats_and_does_not_grow_with_dead_ones() {
        let bounds = |low: f64| Bounds { scalar: Scalar::F32, low, high: low + 1.0 };
        let (mut table, mut live) = (Table::default(), [(Mark::EXACT, 0.0); 2 * WIDTH]);
        for step in 0..200_000 {
            let index = table.push(Entry::closed(bounds(step as f64)), false).unwrap();
            // The first half stays to the end, and the second is replaced all the time.
            let slot = if step < WIDTH { step } else { WIDTH + step % WIDTH };
            live[slot] = (Mark::bounded(index), step as f64);
            if table.is_due(false) {
                table.sweep(false, std::iter::once(&live.map(|it| it.0)[..]));
            }
        }
        assert!(table.blocks.len() < 2 * MIN_ALLOWANCE, "{} blocks", table.blocks.len());
        for (mark, low) in live {
            assert_eq!(table.bounds(mark.index().unwrap()), bounds(low));
        }
    }
}
