//! Sets of lanes, and how a batch of workgroups is laid out in lanes.

use std::ops::Range;

pub(super) use super::kernels::CHUNK;

/// The most lanes in a batch, and so in a workgroup.
pub(super) const MAX_LANES: usize = 1024;

/// A set of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mask {
    words: [u32; MAX_LANES / CHUNK],
    len: usize,
}

/// The set bits of `word`, lowest first.
#[inline]
pub(super) fn bits(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

/// Each chunk that `range` touches, with its bits there.
fn pieces(range: &Range<usize>) -> impl Iterator<Item = (usize, u32)> {
    (range.start / CHUNK..range.end.div_ceil(CHUNK)).map(|chunk| {
        let start = range.start.saturating_sub(chunk * CHUNK);
        let end = (range.end - chunk * CHUNK).min(CHUNK);
        (chunk, ((1u64 << end) - (1u64 << start)) as u32)
    })
}

impl Mask {
    #[inline]
    pub fn empty(chunks: usize) -> Self {
        Self { words: [0; MAX_LANES / CHUNK], len: chunks }
    }

    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words[..self.len]
    }

    #[inline]
    pub fn words_mut(&mut self) -> &mut [u32] {
        &mut self.words[..self.len]
    }

    /// Each chunk that has a lane of the set, with its word.
    #[inline]
    pub fn chunks(&self) -> impl Iterator<Item = (usize, u32)> {
        self.words().iter().copied().enumerate().filter(|&(_, word)| word != 0)
    }

    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = usize> + use<'_> {
        let (mut rest, mut word, mut end) = (self.words().iter(), 0u32, 0);
        std::iter::from_fn(move || {
            while word == 0 {
                (word, end) = (*rest.next()?, end + CHUNK);
            }
            let lane = end - CHUNK + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(lane)
        })
    }

    pub fn lanes_in(&self, range: &Range<usize>) -> impl Iterator<Item = usize> {
        pieces(range).flat_map(|(chunk, part)| {
            bits(self.words[chunk] & part).map(move |bit| chunk * CHUNK + bit)
        })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline]
    pub fn count(&self) -> u64 {
        self.words().iter().map(|word| word.count_ones()).sum::<u32>().into()
    }

    #[inline]
    pub fn has(&self, lane: usize) -> bool {
        self.words[lane / CHUNK] >> (lane % CHUNK) & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, lane: usize) {
        self.words[lane / CHUNK] |= 1 << (lane % CHUNK);
    }

    pub fn any_in(&self, range: &Range<usize>) -> bool {
        pieces(range).any(|(chunk, part)| self.words[chunk] & part != 0)
    }

    pub fn all_in(&self, range: &Range<usize>) -> bool {
        pieces(range).all(|(chunk, part)| self.words[chunk] & part == part)
    }

    pub fn set_range(&mut self, range: &Range<usize>, present: bool) {
        for (chunk, part) in pieces(range) {
            self.words[chunk] = self.words[chunk] & !part | if present { part } else { 0 };
        }
    }

    #[inline]
    fn zip(mut self, other: &Self, f: impl Fn(u32, u32) -> u32) -> Self {
        self.words.iter_mut().zip(other.words).for_each(|(word, other)| *word = f(*word, other));
        self
    }

    #[inline]
    pub fn and(self, other: &Self) -> Self {
        self.zip(other, |a, b| a & b)
    }

    #[inline]
    pub fn or(self, other: &Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    #[inline]
    pub fn without(self, other: &Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

/// An invocation of a dispatch: its workgroup's number, then its index in that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Who(pub u32);

impl Who {
    /// The most workgroups in a dispatch.
    pub const MAX_GROUPS: u64 = (1 << 32) / MAX_LANES as u64;

    #[inline]
    pub fn new(group: u32, local: u32) -> Self {
        Self(group * MAX_LANES as u32 + local)
    }

    #[inline]
    pub fn group(self) -> u32 {
        self.0 / MAX_LANES as u32
    }

    #[inline]
    pub fn local(self) -> u32 {
        self.0 % MAX_LANES as u32
    }
}

/// The workgroups that run side by side. Subgroups are runs of adjacent local indices.
#[derive(Clone, Debug)]
pub(super) struct Batch {
    pub subgroup_size: usize,
    /// Invocations in a workgroup.
    pub group_size: usize,
    /// The most workgroups.
    pub capacity: usize,
    pub chunks: usize,
    /// The number of the first workgroup.
    pub first: u32,
    pub workgroups: Vec<Range<usize>>,
    pub subgroups: Vec<Range<usize>>,
    /// The invocation in each lane, with workgroups counted from `first`.
    relative: Vec<Who>,
    pub all: Mask,
}

impl Batch {
    /// A batch of about `lanes` lanes.
    pub fn new(group_size: usize, subgroup_size: usize, lanes: usize) -> Self {
        let capacity = (lanes / group_size).max(1);
        let chunks = (capacity * group_size).div_ceil(CHUNK);
        let who = |lane: usize| Who::new((lane / group_size) as u32, (lane % group_size) as u32);
        Self {
            subgroup_size,
            group_size,
            capacity,
            chunks,
            first: 0,
            workgroups: Vec::new(),
            subgroups: Vec::new(),
            relative: (0..chunks * CHUNK).map(who).collect(),
            all: Mask::empty(chunks),
        }
    }

    /// Moves on to `count` workgroups from number `first`.
    pub fn load(&mut self, first: u32, count: usize) {
        self.first = first;
        if count == self.workgroups.len() {
            return;
        }
        let (size, width) = (self.group_size, self.subgroup_size);
        self.workgroups = (0..count).map(|group| group * size..(group + 1) * size).collect();
        let split = |group: &Range<usize>| {
            let end = group.end;
            group.clone().step_by(width).map(move |start| start..end.min(start + width))
        };
        self.subgroups = self.workgroups.iter().flat_map(split).collect();
        self.all = Mask::empty(self.chunks);
        self.workgroups.iter().for_each(|group| self.all.set_range(group, true));
    }

    #[inline]
    pub fn who(&self, lane: usize) -> Who {
        Who(self.relative[lane].0 + Who::new(self.first, 0).0)
    }

    /// The place in the batch of the workgroup of `lane`.
    #[inline]
    pub fn slot(&self, lane: usize) -> usize {
        self.relative[lane].group() as usize
    }

    /// The lane of an invocation of this batch.
    #[inline]
    pub fn lane(&self, who: Who) -> usize {
        (who.group() - self.first) as usize * self.group_size + who.local() as usize
    }

    /// Whether two invocations are in one subgroup.
    #[inline]
    pub fn same_subgroup(&self, a: Who, b: Who) -> bool {
        ((a.0 ^ b.0) as usize) < self.subgroup_size
    }
}
