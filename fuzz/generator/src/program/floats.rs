//! Floats whose every bit Vulkan promises, apart from the sign of zero.
//!
//! Each lies on a [`Grid`], so it is finite and normal. An op is applied only if its result needs no
//! rounding, or if the entry point asks for rounding to nearest. No zero is ever bitcast.

use warpcheck_ir::{FloatMode, Mode, Prim, Scalar, Type, Value};

use super::frame::Cached;
use super::io::SPECIALS;
use super::{Domain, Facts, Gen, Grid};

const COMPARISONS: [Prim; 12] = [
    Prim::FOLt,
    Prim::FOGt,
    Prim::FOLe,
    Prim::FOGe,
    Prim::FOEq,
    Prim::FONe,
    Prim::FULt,
    Prim::FUGt,
    Prim::FULe,
    Prim::FUGe,
    Prim::FUEq,
    Prim::FUNe,
];

impl Gen<'_, '_> {
    pub fn grid(&self, value: Value) -> Grid {
        self.facts(value).grid
    }

    pub fn on_grid(&mut self, value: Value, grid: Grid) -> Value {
        self.know(value, |facts| Facts { grid, ..facts })
    }

    /// Whether a correctly rounded result on `grid` has one promised value.
    pub fn is_promised(&self, grid: Grid, scalar: Scalar) -> bool {
        let rounds = scalar != Scalar::F64
            && self.plan.modes.contains(&Mode::Float(FloatMode::RoundNearest, scalar));
        grid.is_exact(scalar) || (rounds && grid.is_in_range(scalar))
    }

    pub fn float_comparison_op(&mut self) -> Option<Prim> {
        Some(self.dice.pick(COMPARISONS)).filter(|&prim| self.plan.allows(prim))
    }

    pub fn float_comparison(&mut self, lanes: u8) -> Option<Value> {
        let (ty, prim) =
            (Type::vector(self.dice.among(&self.plan.floats)?, lanes), self.float_comparison_op()?);
        let args = [self.varying(ty), self.operand(ty)];
        Some(self.prim(prim, &args))
    }

    /// A float from a new column of the input, which holds an `f32`.
    pub fn float_input(&mut self, domain: Domain, scalar: Scalar) -> Value {
        let word = self.input(domain);
        let float = self.convert(Prim::Bitcast, word, Type::F32);
        self.convert(Prim::FConvert, float, Type::scalar(scalar))
    }

    /// Input `number` among the floats or vectors of type `ty` in a domain. It is loaded only once.
    pub fn recurring_floats(&mut self, number: usize, ty: Type, domain: Domain) -> Value {
        let (scalar, lanes) = ty.basic().unwrap_or((Scalar::F32, 1));
        let key = Cached::Floats(number, ty, domain);
        self.cached(key, |g| match lanes {
            1 => g.float_input(domain, scalar),
            _ => {
                // Vectors share a few inputs, each in an order of its own.
                let lane = |at: u8| {
                    g.recurring_floats(
                        (number + usize::from(at) * (number + 1)) % 7,
                        Type::scalar(scalar),
                        domain,
                    )
                };
                let parts = Vec::from_iter((0..lanes).map(lane));
                g.b().construct(ty, &parts)
            }
        })
    }

    /// An `f32` that may be infinite or NaN. It is loaded as a float, since a bitcast need not keep those.
    pub fn special_input(&mut self) -> Option<Value> {
        let (specials, id) = (self.specials()?, self.invocation());
        let offset = self.dice.below(SPECIALS);
        let mixed = self.with_bits(Prim::LShr, id, (offset % 6).into());
        let moved = self.with_bits(Prim::Add, mixed, offset.into());
        let index = self.with_bits(Prim::And, moved, (SPECIALS - 1).into());
        Some(self.b().load(specials, &[index]))
    }

    pub fn fresh_float(&mut self, scalar: Scalar) -> Value {
        let (tame, ty) = (Grid::tame(scalar), Type::scalar(scalar));
        if self.dice.chance(35) {
            let word = self.varying(Type::I32);
            let word = self.at_most(word, (1 << tame.magnitude) - 1);
            let prim = self.dice.pick([Prim::UToF, Prim::SToF]);
            let float = self.convert(prim, word, ty);
            return self.on_grid(float, Grid { fraction: 0, ..tame });
        }
        let fine = Grid { magnitude: 6, fraction: 18 };
        let grid = if scalar == Scalar::F32
            && self.is_promised(fine.sum(fine), scalar)
            && self.dice.chance(50)
        {
            fine
        } else {
            tame
        };
        let float = self.float_input(Domain::OnGrid(grid), scalar);
        self.on_grid(float, grid)
    }

    /// `value` times `2^exponent`, which is exact if that stays in range.
    pub fn scaled(&mut self, value: Value, exponent: i32) -> Value {
        let factor = self.power_of_two(self.ty(value), exponent);
        let (grid, scaled) = (self.grid(value), self.prim(Prim::FMul, &[value, factor]));
        self.on_grid(
            scaled,
            Grid { magnitude: grid.magnitude + exponent, fraction: grid.fraction - exponent },
        )
    }

    /// A float near `value` that lies on `grid`.
    pub fn snapped(&mut self, mut value: Value, grid: Grid) -> Value {
        let (ty, own) = (self.ty(value), self.grid(value));
        self.frame.used[value] = true;
        if own.magnitude > grid.magnitude {
            let [low, high] = [-1.0, 1.0]
                .map(|sign| self.b().operand(sign * 2_f64.powi(grid.magnitude), Some(ty)));
            let prim = self.dice.pick([Prim::FClamp, Prim::NClamp]);
            value = self.prim(prim, &[value, low, high]);
        }
        if own.fraction > grid.fraction {
            let prim = self.dice.pick([Prim::Trunc, Prim::Floor, Prim::Ceil, Prim::RoundEven]);
            let large = self.scaled(value, grid.fraction);
            let whole = self.prim(prim, &[large]);
            value = self.scaled(whole, -grid.fraction);
        }
        if own.join(grid) == grid { value } else { self.on_grid(value, grid) }
    }

    /// `value`, or a tame float near it.
    pub fn tamed(&mut self, value: Value) -> Value {
        self.frame.used[value] = true;
        match self.ty(value).basic() {
            Some((scalar, _)) if scalar.is_float() => self.snapped(value, Grid::tame(scalar)),
            _ => value,
        }
    }

    /// Integers that depend on all bits of the floats in `value`, but not on the sign of a zero.
    pub fn float_bits(&mut self, value: Value) -> Value {
        let (ty, grid) = (self.ty(value), self.grid(value));
        let words = ty.with_component(Scalar::I32);
        let shifted = Grid { magnitude: grid.magnitude + grid.fraction, fraction: 0 };
        if shifted.magnitude < 31 && shifted.is_in_range(self.scalar(value)) {
            let whole = if grid.fraction == 0 { value } else { self.scaled(value, grid.fraction) };
            return self.convert(Prim::FToS, whole, words);
        }
        let single = self.convert(Prim::FConvert, value, ty.with_component(Scalar::F32));
        let zero = self.with_bits(Prim::FOEq, single, 0);
        let one = self.power_of_two(self.ty(single), 0);
        let signed = self.prim(Prim::Select, &[zero, one, single]);
        self.convert(Prim::Bitcast, signed, words)
    }
}
