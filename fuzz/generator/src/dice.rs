//! Choices drawn from a fuzzer's bytes. When they run out, every choice is the first one.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;

pub(crate) struct Dice<'u, 'd> {
    entropy: &'u mut Unstructured<'d>,
}

impl<'u, 'd> Dice<'u, 'd> {
    pub fn new(entropy: &'u mut Unstructured<'d>) -> Self {
        Self { entropy }
    }

    pub fn is_spent(&self) -> bool {
        self.entropy.is_empty()
    }

    /// 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.entropy.arbitrary().unwrap_or(0)
    }

    /// A number below `limit`, or 0 if that is 0.
    pub fn below(&mut self, limit: u32) -> u32 {
        match limit {
            0 | 1 => 0,
            2..=32 => u32::from(self.entropy.arbitrary::<u8>().unwrap_or(0)) % limit,
            33..=4096 => u32::from(self.entropy.arbitrary::<u16>().unwrap_or(0)) % limit,
            _ => self.entropy.arbitrary::<u32>().unwrap_or(0) % limit,
        }
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        range.start() + self.below(range.end().saturating_sub(*range.start()) + 1)
    }

    /// True in about `percent` of 100 draws.
    pub fn chance(&mut self, percent: u32) -> bool {
        u32::from(!self.entropy.arbitrary::<u8>().unwrap_or(0)) * 100 < percent * 256
    }

    /// One of `items`, if there are any.
    pub fn among<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len() as u32) as usize).copied()
    }

    /// One of a list that is not empty.
    pub fn pick<T: Copy, const N: usize>(&mut self, items: [T; N]) -> T {
        const { assert!(N > 0) };
        items[self.below(N as u32) as usize]
    }

    /// One of `items`, each as often as its weight says.
    pub fn weighted<T: Copy>(&mut self, items: &[(T, u32)]) -> Option<T> {
        let mut draw = self.below(items.iter().map(|(_, weight)| weight).sum());
        items.iter().find_map(|&(item, weight)| {
            let hit = draw < weight;
            draw = draw.wrapping_sub(weight);
            hit.then_some(item)
        })
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for end in (1..items.len()).rev() {
            items.swap(end, end - self.below(end as u32 + 1) as usize);
        }
    }
}
