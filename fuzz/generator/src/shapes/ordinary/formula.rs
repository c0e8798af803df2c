//! Random formulas over every op that works component by component.

use warpcheck_ir::{Prim, Scalar, Type, Value};

use super::real::{self, ANY, Range, Real};
use crate::program::Gen;

const POSITIVE: Range = (0.25, 16.0);
const SMALL: Range = (-4.0, 4.0);
const UNIT: Range = (0.0, 1.0);

/// An op, the range of each operand in which its error is bounded, and the range of its result there.
const FUNCTIONS: &[(Prim, &[Range], Range)] = &[
    (Prim::Sqrt, &[POSITIVE], (0.5, 4.0)),
    (Prim::InverseSqrt, &[POSITIVE], (0.25, 2.0)),
    (Prim::Exp, &[(-2.75, 2.75)], (0.06, 16.0)),
    (Prim::Exp2, &[SMALL], (0.0625, 16.0)),
    (Prim::Log, &[POSITIVE], (-1.4, 2.75)),
    (Prim::Log2, &[POSITIVE], (-2.0, 4.0)),
    (Prim::Pow, &[(0.25, 4.0), (-2.0, 4.0)], (0.003, 256.0)),
    (Prim::Sin, &[(-3.0, 3.0)], (-1.0, 1.0)),
    (Prim::Cos, &[(-3.0, 3.0)], (-1.0, 1.0)),
    (Prim::Tan, &[(-1.25, 1.25)], (-3.1, 3.1)),
    (Prim::Asin, &[(-0.875, 0.875)], (-1.1, 1.1)),
    (Prim::Acos, &[(-0.875, 0.875)], (0.5, 2.7)),
    (Prim::Atan, &[ANY], (-1.6, 1.6)),
    (Prim::Atan2, &[ANY, POSITIVE], (-1.6, 1.6)),
    (Prim::Sinh, &[(-3.0, 3.0)], (-10.1, 10.1)),
    (Prim::Cosh, &[(-3.0, 3.0)], (1.0, 10.1)),
    (Prim::Tanh, &[SMALL], (-1.0, 1.0)),
    (Prim::Asinh, &[(-2.0, 4.0)], (-1.5, 2.1)),
    (Prim::Acosh, &[(1.25, 16.0)], (0.69, 3.5)),
    (Prim::Atanh, &[(-0.875, 0.875)], (-1.4, 1.4)),
    (Prim::Radians, &[(-20.0, 20.0)], (-0.35, 0.35)),
    (Prim::Degrees, &[(-2.0, 2.0)], (-115.0, 115.0)),
    (Prim::FMod, &[(-16.0, 16.0), (0.5, 4.0)], (-4.0, 4.0)),
    (Prim::FRem, &[(-16.0, 16.0), (0.5, 4.0)], (-4.0, 4.0)),
    (Prim::Fract, &[ANY], UNIT),
    (Prim::ModfFraction, &[ANY], (-1.0, 1.0)),
    (Prim::FSign, &[ANY], (-1.0, 1.0)),
    (Prim::Step, &[ANY, ANY], UNIT),
    (Prim::SmoothStep, &[(-2.0, 0.0), (0.5, 4.0), ANY], UNIT),
    (Prim::FClamp, &[ANY, (-2.0, 0.0), (0.5, 4.0)], (-2.0, 4.0)),
    (Prim::NClamp, &[ANY, (-2.0, 0.0), (0.5, 4.0)], (-2.0, 4.0)),
];

const ROUNDINGS: [Prim; 5] = [Prim::Floor, Prim::Ceil, Prim::Trunc, Prim::Round, Prim::RoundEven];

/// Values of one type, the newest last.
#[derive(Clone)]
pub(super) struct Formula {
    pub ty: Type,
    pub known: Vec<Real>,
}

impl Formula {
    /// One to three inputs of type `ty`.
    pub fn of_inputs(g: &mut Gen<'_, '_>, ty: Type) -> Self {
        let most = if ty.lanes() == 1 { 3 } else { 2 };
        Self { ty, known: (0..g.dice.within(1..=most)).map(|_| real::input(g, ty)).collect() }
    }

    pub fn newest(&self) -> Real {
        self.known[self.known.len() - 1]
    }

    /// A constant or a known value in `range`.
    pub fn operand(&self, g: &mut Gen<'_, '_>, range: Range) -> Real {
        match g.dice.among(&self.known).filter(|_| !g.dice.chance(g.plan.constants)) {
            Some(known) => real::fit(g, known, range),
            None => real::constant(g, self.ty, range),
        }
    }

    /// One operand in each of `ranges`. Most often the newest value is among them.
    fn operands(&self, g: &mut Gen<'_, '_>, ranges: &[Range]) -> Vec<Real> {
        let newest = g.dice.below(ranges.len() as u32) as usize;
        let operand = |(at, &range): (usize, &Range)| match at == newest && g.dice.chance(90) {
            true => real::fit(g, self.newest(), range),
            false => self.operand(g, range),
        };
        ranges.iter().enumerate().map(operand).collect()
    }

    pub fn comparison(&self, g: &mut Gen<'_, '_>) -> Option<Value> {
        let prim = g.float_comparison_op()?;
        let args = self.operands(g, &[ANY, ANY]);
        Some(g.b().prim(prim, &[args[0].value, args[1].value]))
    }

    fn function(&self, g: &mut Gen<'_, '_>) -> Option<Real> {
        // Compilers have most rules for roots, powers and logarithms.
        let table = if g.dice.chance(50) { &FUNCTIONS[..7] } else { FUNCTIONS };
        let (prim, ranges, result) = g.dice.among(table)?;
        let fits = prim.signature().check(&vec![self.ty; ranges.len()], self.ty).is_ok();
        (fits && g.plan.allows(prim)).then_some(())?;
        let args: Vec<Value> = self.operands(g, ranges).iter().map(|arg| arg.value).collect();
        Some(Real::new(real::op(g, prim, &args), result))
    }

    /// A trip through another float type, with some arithmetic there, or through an integer.
    fn conversion(&self, g: &mut Gen<'_, '_>) -> Option<Real> {
        let other = g.dice.among(&g.plan.floats).filter(|&it| Some(it) != self.ty.component());
        let prims = match other.filter(|_| g.dice.chance(70)) {
            Some(_) => [Prim::FConvert; 2],
            None => g.dice.pick([[Prim::FToS, Prim::SToF], [Prim::FToU, Prim::UToF]]),
        };
        let has_room = prims[0] == Prim::FConvert || self.ty.component() != Some(Scalar::F16);
        (has_room && prims.iter().all(|&prim| g.plan.allows(prim))).then_some(())?;
        let range = if prims[0] == Prim::FToU { (0.5, 20.0) } else { (-20.0, 20.0) };
        let source = real::fit(g, self.newest(), range);
        let scalar = other.filter(|_| prims[0] == Prim::FConvert).unwrap_or(Scalar::I32);
        let ty = self.ty.with_component(scalar);
        let mut there = Real { value: g.b().convert(prims[0], source.value, ty), ..source };
        if scalar.is_float() {
            there = real::modest(g, there);
            let steps = g.dice.below(3);
            there = Self { ty, known: vec![there] }.grow(g, steps);
        } else {
            (there.low, there.high) = (there.low.trunc(), there.high.trunc());
            // None of these takes a number further from zero, or past it.
            let (prim, bits) = match prims[0] {
                Prim::FToU => g.dice.pick([(Prim::UMin, 7), (Prim::UDiv, 3), (Prim::And, 6)]),
                _ => g.dice.pick([(Prim::SMin, 7), (Prim::SMax, 0), (Prim::SDiv, 3)]),
            };
            if g.dice.chance(50) && g.plan.allows(prim) {
                let value = g.with_bits(prim, there.value, bits);
                there = Real { value, low: there.low.min(0.0), high: there.high.max(0.0), ..there };
            }
        }
        let there = if scalar.is_float() { real::fit(g, there, (-1000.0, 1000.0)) } else { there };
        Some(Real { value: g.b().convert(prims[1], there.value, self.ty), ..there })
    }

    fn apply(&self, g: &mut Gen<'_, '_>, prim: Prim) -> Option<Real> {
        g.plan.allows(prim).then_some(())?;
        Some(match prim {
            Prim::FNeg => {
                let a = self.newest();
                Real { value: real::op(g, prim, &[a.value]), low: -a.high, high: -a.low, ..a }
            }
            Prim::FAbs => real::abs(g, self.newest()),
            Prim::FDiv => {
                let args = self.operands(g, &[ANY, POSITIVE]);
                let value = real::op(g, prim, &[args[0].value, args[1].value]);
                let inverse = Real::new(value, (1.0 / args[1].high, 1.0 / args[1].low));
                real::product(args[0], inverse, value)
            }
            Prim::Fma | Prim::Mix => {
                let last = if prim == Prim::Mix { UNIT } else { ANY };
                let [a, b, c] = self.operands(g, &[ANY, ANY, last])[..] else { return None };
                let value = real::op(g, prim, &[a.value, b.value, c.value]);
                let product = real::product(a, b, value);
                let (low, high) = (product.low + c.low, product.high + c.high);
                match prim {
                    Prim::Mix => {
                        Real { bulk: (a.bulk + b.bulk) * (1.0 + c.bulk), ..a.or(b, value) }
                    }
                    _ => Real { value, low, high, bulk: product.bulk + c.bulk },
                }
            }
            Prim::Select => {
                let (condition, args) = (self.comparison(g)?, self.operands(g, &[ANY, ANY]));
                args[0].or(args[1], g.b().prim(prim, &[condition, args[0].value, args[1].value]))
            }
            _ if ROUNDINGS.contains(&prim) => {
                let a = self.newest();
                Real::new(real::op(g, prim, &[a.value]), (a.low.floor(), a.high.ceil()))
            }
            _ => {
                let args = self.operands(g, &[ANY, ANY]);
                real::combine(g, prim, args[0], args[1])
            }
        })
    }

    fn step(&self, g: &mut Gen<'_, '_>) -> Option<Real> {
        let prim = match g.dice.below(32) {
            0..=7 => g.dice.pick([Prim::FAdd, Prim::FAdd, Prim::FSub]),
            8..=13 => Prim::FMul,
            14 | 15 => Prim::FDiv,
            16..=18 => g.dice.pick([Prim::FNeg, Prim::FNeg, Prim::FAbs]),
            19 | 20 => g.dice.pick([Prim::Fma, Prim::Mix]),
            21 | 22 => g.dice.pick([
                Prim::FMin,
                Prim::FMax,
                Prim::FMin,
                Prim::FMax,
                Prim::NMin,
                Prim::NMax,
            ]),
            23 | 24 => Prim::Select,
            25 => g.dice.pick(ROUNDINGS),
            26 | 27 => return self.conversion(g),
            _ => return self.function(g),
        };
        self.apply(g, prim)
    }

    /// Appends about `steps` ops, and gives the last result.
    pub fn grow(&mut self, g: &mut Gen<'_, '_>, steps: u32) -> Real {
        for _ in 0..steps {
            let result = self.step(g);
            self.known.extend(result);
        }
        self.newest()
    }

    /// The result of up to `most` more ops, which leave this formula as it is.
    pub fn variant(&self, g: &mut Gen<'_, '_>, most: u32) -> Real {
        let steps = g.dice.within(1..=most);
        self.clone().grow(g, steps)
    }
}

/// A few formulas on the same inputs.
pub(super) fn shape(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = real::draw_type(g)?;
    let mut formula = Formula::of_inputs(g, ty);
    for _ in 0..g.dice.within(1..=4) {
        // Half of them go on from the one before, whose result then has two uses.
        if g.dice.chance(50) {
            formula.known.truncate(3);
            g.dice.shuffle(&mut formula.known);
        }
        let steps = g.dice.pick([2, 3, 3, 4, 5, 8]);
        let result = formula.grow(g, steps);
        real::output(g, result);
    }
    Some(())
}
