//! Keeping integer ops defined: operands are used bare when their facts allow, and guarded otherwise.

use std::ops::RangeInclusive;

use warpcheck_ir::device::Feature;
use warpcheck_ir::{Prim, Scalar, Type, Value};

use super::Gen;
use crate::guard::Guard;

impl Gen<'_, '_> {
    /// Runs `fix` on `raw` unless that is known to lie in `safe`, where `fix` must change nothing.
    fn guard(
        &mut self,
        raw: Value,
        safe: RangeInclusive<u64>,
        fix: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        self.frame.used[raw] = true;
        if self.facts(raw).is_within(&safe) {
            return raw;
        }
        let block = self.frame.context.block;
        let start = self.func()[block].insts.len();
        let guarded = fix(self);
        let insts = self.func()[block].insts[start..].to_vec();
        self.guards.push(Guard { func: self.frame.func, raw, guarded, safe, insts });
        guarded
    }

    /// `value` if it is at most `high`, else some value that is.
    pub fn at_most(&mut self, value: Value, high: u64) -> Value {
        let ty = self.ty(value);
        if self.func().as_const(value).is_some() && self.facts(value).high > high {
            return self.constant_within(ty, 0, high);
        }
        self.guard(value, 0..=high, |g| match high.wrapping_add(1) {
            count if count.is_power_of_two() && g.dice.chance(85) => {
                g.with_bits(Prim::And, value, high)
            }
            count if g.dice.chance(70) => g.with_bits(Prim::URem, value, count),
            _ => g.with_bits(Prim::UMin, value, high),
        })
    }

    /// An `i32` below `count`.
    pub fn index(&mut self, count: u32) -> Value {
        let fits = |g: &Self, value| g.ty(value) == Type::I32 && g.facts(value).high < count.into();
        let found = if self.dice.chance(60) { self.existing(fits) } else { None };
        let value = found.unwrap_or_else(|| self.varying(Type::I32));
        self.at_most(value, u64::from(count) - 1)
    }

    /// `value` if it is no zero, and no -1 either if `signed`.
    fn divisor(&mut self, value: Value, signed: bool) -> Value {
        let (ty, all) = (self.ty(value), self.scalar(value).mask());
        let high = all - u64::from(signed);
        if self.func().as_const(value).is_some() && !self.facts(value).is_within(&(1..=high)) {
            return self.constant_within(ty, 1, high);
        }
        let guarded = self.guard(value, 1..=high, |g| {
            if !signed && g.dice.chance(50) {
                return g.with_bits(Prim::UMax, value, 1);
            }
            let bad = if signed {
                let moved = g.with_bits(Prim::Add, value, 1);
                g.with_bits(Prim::ULe, moved, 1)
            } else {
                g.with_bits(Prim::Eq, value, 0)
            };
            let instead = g.constant_within(ty, 1, high);
            g.prim(Prim::Select, &[bad, instead, value])
        });
        self.know(guarded, |facts| facts.bounded(facts.low.max(1)..=facts.high.min(high)))
    }

    /// An offset and a count that select a field of 32 bits.
    fn bit_field(&mut self) -> [Value; 2] {
        let split = self.dice.within(0..=32);
        [split, 32 - split].map(|most| {
            let value =
                if self.dice.chance(30) { self.word(most) } else { self.operand(Type::I32) };
            self.at_most(value, most.into())
        })
    }

    /// Applies an integer op of the table to `a` and, if it takes one, `b` of the same type. Further
    /// operands are drawn. `None` if the op does not take this type.
    pub fn int_op(
        &mut self,
        prim: Prim,
        a: Value,
        b: impl FnOnce(&mut Self) -> Value,
    ) -> Option<Value> {
        let (ty, scalar, signature) = (self.ty(a), self.scalar(a), prim.signature());
        signature.subject().filter(|(_, class)| class.admits(ty) && self.plan.allows(prim))?;
        let positive = scalar.mask() >> 1;
        let args = match prim {
            _ if signature.params.len() == 1 => vec![a],
            Prim::UBitExtract | Prim::SBitExtract => [&[a][..], &self.bit_field()].concat(),
            Prim::BitInsert => [[a, b(self)], self.bit_field()].concat(),
            Prim::UDiv | Prim::URem | Prim::SDiv => {
                let b = b(self);
                // Only the least number overflows when it is divided by -1.
                let overflows =
                    prim == Prim::SDiv && self.facts(a).range().contains(&(positive + 1));
                vec![a, self.divisor(b, overflows)]
            }
            Prim::SRem | Prim::SMod
                if self.plan.supports(Feature::Maintenance8) && self.dice.chance(70) =>
            {
                let b = b(self);
                self.needs_maintenance8 = true;
                vec![a, self.divisor(b, true)]
            }
            Prim::SRem | Prim::SMod => {
                let b = b(self);
                let b = self.at_most(b, positive);
                let b = if self.func().as_const(b).is_some() && self.facts(b).low == 0 {
                    self.constant_within(ty, 1, positive)
                } else {
                    b
                };
                vec![self.at_most(a, positive), self.positive(b)]
            }
            Prim::Shl | Prim::LShr | Prim::AShr => {
                let mut count = b(self);
                count = self.at_most(count, u64::from(scalar.bits()) - 1);
                if scalar != Scalar::I32 && self.dice.chance(30) {
                    count = self.convert(Prim::UConvert, count, ty.with_component(Scalar::I32));
                }
                vec![a, count]
            }
            Prim::UClamp | Prim::SClamp => {
                let (min, max) = if prim == Prim::UClamp {
                    (Prim::UMin, Prim::UMax)
                } else {
                    (Prim::SMin, Prim::SMax)
                };
                if self.dice.chance(60) {
                    let mut bounds = [(); 2].map(|()| self.int_bits(scalar));
                    bounds.sort_by_key(|&bits| {
                        if prim == Prim::UClamp { bits } else { bits ^ (positive + 1) }
                    });
                    vec![a, self.bits(ty, bounds[0]), self.bits(ty, bounds[1])]
                } else {
                    let bounds = [b(self), self.operand(ty)];
                    vec![a, self.prim(min, &bounds), self.prim(max, &bounds)]
                }
            }
            _ => vec![a, b(self)],
        };
        Some(self.prim(prim, &args))
    }

    /// A value that is not negative, with 1 in place of 0.
    fn positive(&mut self, value: Value) -> Value {
        self.guard(value, 1..=u64::MAX, |g| g.with_bits(Prim::UMax, value, 1))
    }
}
