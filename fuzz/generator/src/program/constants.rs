//! Constants: small ones, those at the edges of a type, and those near others in the program.

use warpcheck_ir::{Const, Scalar, Type, TypeData, Value};

use super::{Facts, Gen, Grid};

/// Integers at which arithmetic changes its behaviour.
pub(crate) fn edge_values(scalar: Scalar) -> [u64; 16] {
    let (bits, all) = (u64::from(scalar.bits()), scalar.mask());
    let (sign, half) = (1 << (bits - 1), 1 << (bits / 2));
    [
        0,
        1,
        all,
        2,
        sign,
        sign - 1,
        all - 1,
        sign + 1,
        bits - 1,
        bits,
        half - 1,
        half,
        sign >> 1,
        3,
        7,
        all ^ (half - 1),
    ]
}

/// Integers that identities pair with `bits`.
pub(crate) fn related(bits: u64) -> [u64; 8] {
    [
        bits,
        bits,
        bits.wrapping_neg(),
        !bits,
        bits.wrapping_add(1),
        bits.wrapping_sub(1),
        bits << 1,
        1 << (bits % 32),
    ]
}

impl Gen<'_, '_> {
    /// A scalar or vector with these bits in each lane.
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.b().bits(ty, bits)
    }

    /// An `i32`.
    pub fn word(&mut self, word: u32) -> Value {
        self.b().word(word)
    }

    /// Makes inputs favour the neighbourhood of `bits`.
    pub fn remember(&mut self, bits: u64) {
        self.dictionary.push(bits);
    }

    /// The bits of an integer that is worth testing with.
    pub fn int_bits(&mut self, scalar: Scalar) -> u64 {
        let dice = &mut self.dice;
        let power = 1_u64 << dice.below(scalar.bits());
        let bits = if dice.chance(self.plan.small_constants) {
            let limit = dice.pick([4, 9, 20]);
            let small = u64::from(dice.below(limit));
            if dice.chance(20) { small.wrapping_neg() } else { small }
        } else {
            match dice.below(10) {
                0..=3 => dice.pick(edge_values(scalar)),
                4 | 5 => {
                    dice.pick([power, power, power - 1, power.wrapping_neg(), power + 1, !power])
                }
                6 | 7 => {
                    let earlier = dice.among(&self.dictionary).unwrap_or(power);
                    dice.pick(related(earlier))
                }
                8 => dice.bits() >> dice.below(64),
                _ => dice.bits(),
            }
        };
        self.remember(bits & scalar.mask());
        bits & scalar.mask()
    }

    fn scalar_bits(&mut self, scalar: Scalar) -> u64 {
        if scalar.is_int() {
            return self.int_bits(scalar);
        }
        if scalar == Scalar::Bool {
            return self.dice.below(2).into();
        }
        let Grid { magnitude, fraction } = Grid::tame(scalar);
        let size = match self.dice.chance(60) {
            true => self.dice.pick([1.0, 0.0, 2.0, 0.5, 1.0, 3.0, 4.0]),
            false => {
                f64::from(self.dice.below(1 << (magnitude + fraction))) / f64::from(1 << fraction)
            }
        };
        scalar.encode(if size > 0.0 && self.dice.chance(30) { -size } else { size })
    }

    /// A constant of any type; its floats are tame.
    pub fn any_const(&mut self, ty: Type) -> Const {
        match self.module.pool.types.get(ty) {
            TypeData::Scalar(scalar) | TypeData::Vector(scalar, _)
                if ty.lanes() == 1 || self.dice.chance(50) =>
            {
                let bits = self.scalar_bits(scalar);
                self.module.pool.splat(ty, bits)
            }
            _ if self.dice.chance(12) => self.module.pool.zero(ty),
            _ => {
                let parts =
                    self.part_types(ty).into_iter().map(|part| self.any_const(part)).collect();
                self.module.pool.composite(ty, parts)
            }
        }
    }

    /// [`Gen::any_const`] as a value.
    pub fn constant(&mut self, ty: Type) -> Value {
        let constant = self.any_const(ty);
        self.b().constant(constant)
    }

    /// An integer constant whose lanes lie in `low..=high`.
    pub fn constant_within(&mut self, ty: Type, low: u64, high: u64) -> Value {
        let scalar = ty.component().unwrap_or(Scalar::I32);
        let mut lanes = Vec::new();
        for _ in 0..if self.dice.chance(50) { 1 } else { ty.lanes() } {
            let bits = self.int_bits(scalar);
            let span = (high - low).saturating_add(1);
            lanes.push(if (low..=high).contains(&bits) {
                bits
            } else {
                self.dice.pick([low + bits % span, high])
            });
        }
        let pool = &mut self.module.pool;
        let constant = match lanes[..] {
            [bits] => pool.splat(ty, bits),
            _ => {
                let parts = lanes.iter().map(|&bits| pool.scalar(scalar, bits)).collect();
                pool.composite(ty, parts)
            }
        };
        let (least, most) = lanes
            .iter()
            .fold((high, low), |(least, most), &bits| (least.min(bits), most.max(bits)));
        let value = self.b().constant(constant);
        self.know(value, |facts| facts.bounded(least..=most))
    }

    /// The float `2^exponent` in each lane.
    pub fn power_of_two(&mut self, ty: Type, exponent: i32) -> Value {
        let value = self.b().operand(2_f64.powi(exponent), Some(ty));
        self.know(value, |facts| Facts {
            grid: Grid { magnitude: exponent, fraction: -exponent },
            ..facts
        })
    }
}
