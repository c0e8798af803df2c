//! The values that a block can use, and the code that makes new ones. All of it is defined on any input.

use warpcheck_ir::{Builder, Prim, Scalar, Type, Value};

use crate::Config;
use crate::dice::Dice;

pub(super) const PAIR: Type = Type::vector(Scalar::I32, 2);

/// How many values a block hands down to those that it dominates.
const KEPT: usize = 10;

const ARITHMETIC: [Prim; 9] = [
    Prim::Add,
    Prim::Sub,
    Prim::Xor,
    Prim::Mul,
    Prim::Add,
    Prim::Or,
    Prim::And,
    Prim::UMin,
    Prim::SMax,
];

const COMPARISONS: [Prim; 4] = [Prim::ULt, Prim::SLt, Prim::UGe, Prim::SGt];

#[derive(Clone, Default)]
pub(super) struct Scope {
    /// The newest comes last.
    pub(super) values: Vec<Value>,
    /// Pointers to words that belong to the invocation.
    pub(super) anchors: Vec<Value>,
}

impl Scope {
    /// What is left for a dominated block.
    pub(super) fn inherited(&self, dice: &mut Dice<'_, '_>) -> Self {
        let mut scope = self.clone();
        while scope.values.len() > KEPT {
            scope.values.remove(dice.below(scope.values.len() as u32) as usize);
        }
        scope
    }

    /// A value of type `ty`, which is more often a new one than an old one, and sometimes a constant.
    pub(super) fn pick(&self, dice: &mut Dice<'_, '_>, b: &mut Builder<'_>, ty: Type) -> Value {
        let fitting: Vec<Value> = self
            .anchors
            .iter()
            .chain(&self.values)
            .copied()
            .filter(|&value| b.ty(value) == ty)
            .collect();
        let recent = &fitting[if dice.chance(50) { fitting.len().saturating_sub(3) } else { 0 }..];
        let picked = dice.among(recent).filter(|_| ty.as_pointer().is_some() || !dice.chance(12));
        picked.unwrap_or_else(|| {
            let random = dice.bits();
            b.bits(ty, dice.pick([1, 0, 2, 7, u64::MAX, 1 << 31, random]))
        })
    }

    pub(super) fn comparison(&self, dice: &mut Dice<'_, '_>, b: &mut Builder<'_>) -> Value {
        let operands = [self.pick(dice, b, Type::I32), self.pick(dice, b, Type::I32)];
        b.prim(dice.pick(COMPARISONS), &operands)
    }

    /// Adds a value of type `ty`, or a word that is read or written through a pointer.
    pub(super) fn compute(
        &mut self,
        dice: &mut Dice<'_, '_>,
        b: &mut Builder<'_>,
        config: &Config,
        ty: Type,
    ) {
        let (x, y) = (self.pick(dice, b, ty), self.pick(dice, b, ty));
        let value = match (ty, dice.below(6)) {
            (_, 0) if !config.avoids("select") => {
                let condition = self.comparison(dice, b);
                b.select(condition, x, y)
            }
            (Type::BOOL, 1 | 2) => b.prim(dice.pick([Prim::LAnd, Prim::LOr, Prim::LNe]), &[x, y]),
            (Type::BOOL, _) => self.comparison(dice, b),
            (PAIR, 1..4) => {
                let word = self.pick(dice, b, Type::I32);
                b.insert(x, dice.below(2), word)
            }
            (Type::I32 | PAIR, _) => {
                let prim = Some(dice.pick(ARITHMETIC)).filter(|prim| !config.avoids(prim.name()));
                b.prim(prim.unwrap_or(Prim::Add), &[x, y])
            }
            _ => {
                let word = self.pick(dice, b, Type::I32);
                b.store_at(x, word);
                b.load_at(y, Type::I32)
            }
        };
        self.values.push(value);
    }
}

/// A word that depends on all of `value`, or on what it points at.
pub(super) fn as_word(b: &mut Builder<'_>, value: Value) -> Value {
    match b.ty(value) {
        Type::I32 => value,
        Type::BOOL => b.select(value, 5, 3),
        PAIR => {
            let (low, high) = (b.extract(value, 0), b.extract(value, 1));
            b.sub(low, high)
        }
        _ => b.load_at(value, Type::I32),
    }
}
