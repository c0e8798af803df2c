//! Loop counters with constant bounds, of every form that ends after a few rounds.
//!
//! Compilers compute trip counts with closed formulas, one for each comparison, and those go wrong at
//! wrap-around, on steps that do not divide the distance, and on swapped operands. Here the count comes
//! from stepping through the loop.

use warpcheck_ir::{Prim, Scalar};

use crate::program::{Gen, edge_values};

/// `index = start; while test(index, limit) { ..; index = advance(index, step) }`, or a variant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counter {
    pub scalar: Scalar,
    pub start: u64,
    pub limit: u64,
    pub step: u64,
    pub advance: Prim,
    pub test: Prim,
    /// The limit is the first operand of the test.
    pub swapped: bool,
    /// The loop goes on while the test is false.
    pub inverted: bool,
    /// The test looks at the advanced index.
    pub tests_next: bool,
    /// The test comes after the body.
    pub at_foot: bool,
}

impl Counter {
    fn next(&self, index: u64) -> u64 {
        self.scalar.mask()
            & match self.advance {
                Prim::Sub => index.wrapping_sub(self.step),
                Prim::Mul => index.wrapping_mul(self.step),
                Prim::Shl => index << self.step,
                Prim::LShr => index >> self.step,
                _ => index.wrapping_add(self.step),
            }
    }

    fn goes_on(&self, index: u64) -> bool {
        let tested = if self.tests_next { self.next(index) } else { index };
        let (a, b) = if self.swapped { (self.limit, tested) } else { (tested, self.limit) };
        let (x, y) = (self.scalar.signed(a), self.scalar.signed(b));
        self.inverted
            != match self.test {
                Prim::Eq => a == b,
                Prim::ULt => a < b,
                Prim::ULe => a <= b,
                Prim::UGt => a > b,
                Prim::UGe => a >= b,
                Prim::SLt => x < y,
                Prim::SLe => x <= y,
                Prim::SGt => x > y,
                Prim::SGe => x >= y,
                _ => a != b,
            }
    }

    /// The index in each round that starts, the one that only fails the test included.
    pub fn indexes(&self, most: u32) -> Option<Vec<u64>> {
        let mut indexes = vec![self.start];
        for _ in 0..=most {
            let index = indexes[indexes.len() - 1];
            if !self.goes_on(index) {
                return Some(indexes);
            }
            indexes.push(self.next(index));
        }
        None
    }

    /// Whether these indexes and the next pass an end of their type, with or without a sign.
    fn wraps(&self, indexes: &[u64]) -> bool {
        let all: Vec<u64> =
            indexes.iter().copied().chain(indexes.last().map(|&it| self.next(it))).collect();
        let signed: Vec<i64> = all.iter().map(|&index| self.scalar.signed(index)).collect();
        let (rises, falls) = (all.is_sorted(), all.iter().rev().is_sorted());
        !(rises && signed.is_sorted() || falls && signed.iter().rev().is_sorted())
    }

    /// The counter of `for (i = 0; i < limit; i++)`.
    pub fn up_to(limit: u32) -> Self {
        Self {
            scalar: Scalar::I32,
            start: 0,
            limit: limit.into(),
            step: 1,
            advance: Prim::Add,
            test: Prim::ULt,
            swapped: false,
            inverted: false,
            tests_next: false,
            at_foot: false,
        }
    }

    /// A counter that ends within `most` rounds. A `plain` one fits a `For`.
    pub fn draw(g: &mut Gen<'_, '_>, most: u32, plain: bool) -> Self {
        let scalar = if g.dice.chance(70) { Scalar::I32 } else { g.int_scalar() };
        let (limit, test) = (g.dice.within(1..=most), g.dice.pick([Prim::ULt, Prim::SLt]));
        let usual = Self { scalar, test, ..Self::up_to(limit) };
        if g.dice.chance(25) {
            return usual;
        }
        let may_be_empty = g.dice.chance(15);
        let (may_wrap, may_test_last) =
            (!g.plan.config.avoids("wrapping-index"), !g.plan.config.avoids("foot-test"));
        let ends = |counter: &Self| {
            counter.indexes(most).is_some_and(|indexes| {
                (may_be_empty || indexes.len() > 1)
                    && (may_wrap || !counter.wraps(&indexes))
                    && (may_test_last || !counter.at_foot)
            })
        };
        (0..8).map(|_| usual.varied(g, most, plain)).find(ends).unwrap_or(usual)
    }

    fn varied(mut self, g: &mut Gen<'_, '_>, most: u32, plain: bool) -> Self {
        let mask = self.scalar.mask();
        self.test = g.comparison_op();
        let dice = &mut g.dice;
        let near = |bits: u64, by: u32| bits.wrapping_add(by.into()).wrapping_sub(4) & mask;
        self.start = match dice.below(4) {
            0 => 0,
            1 | 2 => near(dice.pick([0, 4, 8]), dice.below(9)),
            _ => near(dice.pick(edge_values(self.scalar)), dice.below(9)),
        };
        self.step =
            dice.pick([1, 1, 1, 2, 3, 5, mask, mask, mask - 1, mask - 2, mask / 4 + 1, mask / 3]);
        if !plain {
            self.advance = dice.pick([
                Prim::Add,
                Prim::Add,
                Prim::Add,
                Prim::Add,
                Prim::Sub,
                Prim::Sub,
                Prim::Mul,
                Prim::Shl,
                Prim::LShr,
            ]);
            if matches!(self.advance, Prim::Shl | Prim::LShr) {
                self.step = dice.within(1..=3).into();
            }
            [self.swapped, self.inverted, self.at_foot] =
                [20, 25, 30].map(|share| dice.chance(share));
            self.tests_next = dice.chance(if self.at_foot { 75 } else { 10 });
        }
        let reached = (0..dice.within(0..=most)).fold(self.start, |index, _| self.next(index));
        self.limit = near(reached, dice.pick([4, 4, 4, 3, 5]));
        self
    }
}
