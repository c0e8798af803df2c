//! The register file: a row of words for each register, and a mark for each lane that needs one.

use super::kernels::Chunk;
use super::lanes::{CHUNK, Mask, bits};
use crate::code::{Leaf, Reg};
use crate::mark::{Datum, Mark};

#[derive(Clone)]
pub(super) struct Registers {
    chunks: usize,
    /// The rows, from `skip` on, where they start on a cache line.
    words: Vec<u32>,
    skip: usize,
    /// For each chunk of each register, the lanes that have a mark.
    marked: Vec<u32>,
    /// For each register that ever had a mark, those of its lanes. Only marked lanes count.
    marks: Vec<Vec<Mark>>,
}

/// The register file as kernels see it, indexed by `register * chunks + chunk`.
pub(super) struct Rows<'a> {
    pub chunks: usize,
    pub words: &'a mut [Chunk],
    pub marked: &'a mut [u32],
    /// For each register, a list that is empty if it never had a mark.
    pub ever_marked: &'a [Vec<Mark>],
}

impl Registers {
    /// Registers that hold the given constants, and zero elsewhere.
    pub fn new(constants: &[Option<u32>], chunks: usize) -> Self {
        let (lanes, line) = (chunks * CHUNK, 16);
        let mut words = vec![0; constants.len() * lanes + line];
        let skip = words.as_ptr().align_offset(line * 4).min(line);
        for (row, constant) in words[skip..].chunks_exact_mut(lanes).zip(constants) {
            constant.iter().for_each(|&bits| row.fill(bits));
        }
        let marked = vec![0; constants.len() * chunks];
        Self { chunks, words, skip, marked, marks: vec![Vec::new(); constants.len()] }
    }

    /// Words in all.
    pub fn size(&self) -> usize {
        self.words.len()
    }

    #[inline(always)]
    pub fn rows(&mut self) -> Rows<'_> {
        let words = self.words[self.skip..].as_chunks_mut().0;
        Rows { chunks: self.chunks, words, marked: &mut self.marked, ever_marked: &self.marks }
    }

    #[inline]
    fn at(&self, reg: Reg, lane: usize) -> usize {
        self.skip + reg.index() * self.chunks * CHUNK + lane
    }

    #[inline]
    pub fn row(&self, reg: Reg) -> &[u32] {
        &self.words[self.at(reg, 0)..][..self.chunks * CHUNK]
    }

    #[inline]
    pub fn row_mut(&mut self, reg: Reg) -> &mut [u32] {
        let start = self.at(reg, 0);
        &mut self.words[start..][..self.chunks * CHUNK]
    }

    /// The bits of `leaf`, whatever its mark.
    #[inline(always)]
    pub fn bits(&self, leaf: Leaf, lane: usize) -> u64 {
        u64::from(self.word(leaf.low, lane)) | u64::from(self.word(leaf.high, lane)) << 32
    }

    /// Sets the bits of `leaf`, and leaves its mark.
    #[inline(always)]
    pub fn set_bits(&mut self, leaf: Leaf, lane: usize, bits: u64) {
        let (low, high) = (self.at(leaf.low, lane), self.at(leaf.high, lane));
        self.words[low] = bits as u32;
        if leaf.is_wide() {
            self.words[high] = (bits >> 32) as u32;
        }
    }

    /// Moves one lane, with at least the mark `floor`.
    #[inline(always)]
    pub fn copy(&mut self, dst: Reg, src: Reg, lane: usize, floor: Mark) {
        self.put(dst, lane, self.word(src, lane), self.mark(src, lane).max(floor));
    }

    #[inline(always)]
    pub fn word(&self, reg: Reg, lane: usize) -> u32 {
        self.words[self.at(reg, lane)]
    }

    #[inline(always)]
    pub fn mark(&self, reg: Reg, lane: usize) -> Mark {
        let marked =
            self.marked[reg.index() * self.chunks + lane / CHUNK] >> (lane % CHUNK) & 1 == 1;
        if marked { self.marks[reg.index()][lane] } else { Mark::EXACT }
    }

    /// The marks of all registers, with some that no longer count.
    pub fn all_marks(&self) -> impl Iterator<Item = &[Mark]> {
        self.marks.iter().map(Vec::as_slice)
    }

    /// The lanes of `among` in which `leaf` is not exact.
    #[inline]
    pub fn inexact(&self, leaf: Leaf, among: &Mask) -> Mask {
        let marked = self.marked(leaf, among);
        if marked.is_empty() {
            return marked;
        }
        let mut found = Mask::empty(self.chunks);
        let inexact = marked.lanes().filter(|&lane| !self.get(leaf, lane).mark.is_exact());
        inexact.for_each(|lane| found.insert(lane));
        found
    }

    /// The lanes of `among` in which `leaf` has a mark.
    #[inline]
    pub fn marked(&self, leaf: Leaf, among: &Mask) -> Mask {
        let (low, high) = (leaf.low.index() * self.chunks, leaf.high.index() * self.chunks);
        let mut found = *among;
        for (chunk, word) in found.words_mut().iter_mut().enumerate() {
            *word &= self.marked[low + chunk] | self.marked[high + chunk];
        }
        found
    }

    #[inline(always)]
    pub fn get(&self, leaf: Leaf, lane: usize) -> Datum {
        let low = Datum { bits: self.word(leaf.low, lane).into(), mark: self.mark(leaf.low, lane) };
        if !leaf.is_wide() {
            return low;
        }
        let bits = low.bits | u64::from(self.word(leaf.high, lane)) << 32;
        Datum { bits, mark: low.mark.max(self.mark(leaf.high, lane)) }
    }

    fn marks_mut(&mut self, reg: Reg) -> &mut [Mark] {
        let marks = &mut self.marks[reg.index()];
        if marks.is_empty() {
            *marks = vec![Mark::EXACT; self.chunks * CHUNK];
        }
        marks
    }

    #[inline(always)]
    pub fn put(&mut self, reg: Reg, lane: usize, word: u32, mark: Mark) {
        let (at, bit) = (self.at(reg, lane), 1 << (lane % CHUNK));
        self.words[at] = word;
        let marked = &mut self.marked[reg.index() * self.chunks + lane / CHUNK];
        if mark == Mark::EXACT {
            *marked &= !bit;
        } else {
            *marked |= bit;
            self.marks_mut(reg)[lane] = mark;
        }
    }

    #[inline(always)]
    pub fn set(&mut self, leaf: Leaf, lane: usize, datum: Datum) {
        self.put(leaf.low, lane, datum.bits as u32, datum.mark);
        if leaf.is_wide() {
            self.put(leaf.high, lane, (datum.bits >> 32) as u32, datum.mark);
        }
    }

    /// One chunk of `reg`: its words, the lanes that have a mark, and marks that count in those lanes.
    #[inline(always)]
    pub fn chunk(&self, reg: Reg, chunk: usize) -> (&Chunk, u32, &[Mark; CHUNK]) {
        let marks =
            self.marks[reg.index()].as_chunks().0.get(chunk).unwrap_or(&[Mark::EXACT; CHUNK]);
        (&self.row(reg).as_chunks().0[chunk], self.marked[reg.index() * self.chunks + chunk], marks)
    }

    /// Sets the `live` lanes of one chunk of `reg` to what [`Self::chunk`] gives.
    #[inline(always)]
    pub fn set_chunk(
        &mut self,
        reg: Reg,
        (chunk, live): (usize, u32),
        (words, marked, marks): (&Chunk, u32, &[Mark; CHUNK]),
    ) {
        fn blend<T: Copy>(to: &mut [T; CHUNK], from: &[T; CHUNK], live: u32) {
            match live {
                u32::MAX => *to = *from,
                _ => bits(live).for_each(|lane| to[lane] = from[lane]),
            }
        }
        blend(&mut self.row_mut(reg).as_chunks_mut().0[chunk], words, live);
        let own = &mut self.marked[reg.index() * self.chunks + chunk];
        *own = *own & !live | marked & live;
        if marked & live != 0 {
            blend(&mut self.marks_mut(reg).as_chunks_mut().0[chunk], marks, live);
        }
    }

    /// Gives `mark` to the `lanes` of `reg`, and leaves their bits.
    pub fn set_marks(&mut self, reg: Reg, lanes: &Mask, mark: Mark) {
        for (chunk, word) in lanes.chunks() {
            let marked = &mut self.marked[reg.index() * self.chunks + chunk];
            if mark == Mark::EXACT {
                *marked &= !word;
                continue;
            }
            // Only the marks of lanes that are marked and stay so need to be kept.
            let kept = *marked & !word;
            *marked |= word;
            let marks = &mut self.marks_mut(reg)[chunk * CHUNK..][..CHUNK];
            if kept == 0 {
                marks.fill(mark);
            } else {
                bits(word).for_each(|bit| marks[bit] = mark);
            }
        }
    }
}
