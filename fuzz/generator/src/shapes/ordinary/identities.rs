//! Small trees on few inputs, with no guard between their ops, as the rules of float algebra match them.
//!
//! An op is applied only where the range of its operand already lies in its domain. Terms recur often, since many
//! rules need one value twice.

use warpcheck_ir::{Prim, Type};

use super::real::{self, Range, Real};
use crate::program::{Domain, Gen};

const POSITIVE: Range = (0.01, 256.0);
const MODEST: Range = (-20.0, 20.0);

/// An op, its domain, and a function that is monotonic there and spans its results.
type Unary = (Prim, Range, fn(f64) -> f64);

const UNARY: &[Unary] = &[
    (Prim::FNeg, MODEST, |x| -x),
    (Prim::FNeg, MODEST, |x| -x),
    (Prim::Sqrt, POSITIVE, f64::sqrt),
    (Prim::InverseSqrt, POSITIVE, |x| x.sqrt().recip()),
    (Prim::Exp, (-3.0, 3.0), f64::exp),
    (Prim::Exp2, (-4.0, 4.0), f64::exp2),
    (Prim::Log, POSITIVE, f64::ln),
    (Prim::Log2, POSITIVE, f64::log2),
    (Prim::Floor, MODEST, f64::floor),
    (Prim::Ceil, MODEST, f64::ceil),
    (Prim::Trunc, MODEST, f64::trunc),
    (Prim::RoundEven, MODEST, f64::round_ties_even),
    (Prim::Atan, MODEST, f64::atan),
    (Prim::Tanh, (-4.0, 4.0), f64::tanh),
];

/// Ops whose results lie between -1 and 1.
const BOUNDED: [(Prim, Range); 4] = [
    (Prim::Sin, (-3.0, 3.0)),
    (Prim::Cos, (-3.0, 3.0)),
    (Prim::Fract, MODEST),
    (Prim::FSign, MODEST),
];

fn is_in(real: Real, (low, high): Range) -> bool {
    low <= real.low && real.high <= high
}

struct Trees {
    ty: Type,
    /// The inputs, and then the terms of the current tree.
    terms: Vec<Real>,
}

impl Trees {
    fn apply(&self, g: &mut Gen<'_, '_>, prim: Prim, args: &[Real], ends: &[f64]) -> Option<Real> {
        let fits = prim.signature().check(&vec![self.ty; args.len()], self.ty).is_ok();
        let range =
            ends.iter().fold((f64::MAX, f64::MIN), |(low, high), &it| (low.min(it), high.max(it)));
        let values = Vec::from_iter(args.iter().map(|it| it.value));
        let real =
            (fits && g.plan.allows(prim)).then(|| Real::new(real::op(g, prim, &values), range))?;
        // A negation can be moved into the formula that it stands on.
        Some(Real { bulk: if prim == Prim::FNeg { args[0].bulk } else { real.bulk }, ..real })
    }

    fn operand(&mut self, g: &mut Gen<'_, '_>, depth: u32) -> Real {
        match g.dice.below(10) {
            0..=2 => real::constant(g, self.ty, MODEST),
            3..=5 => g.dice.among(&self.terms).expect("there are inputs"),
            _ => self.tree(g, depth),
        }
    }

    fn tree(&mut self, g: &mut Gen<'_, '_>, depth: u32) -> Real {
        let Some(below) = depth.checked_sub(1) else { return self.terms[g.dice.pick([0, 0, 1])] };
        let first = self.tree(g, below);
        let made = (0..3).find_map(|_| self.node(g, first, below)).unwrap_or(first);
        self.terms.push(made);
        made
    }

    fn node(&mut self, g: &mut Gen<'_, '_>, a: Real, depth: u32) -> Option<Real> {
        match g.dice.below(20) {
            0..=5 => {
                let (prim, _, f) = g.dice.among(UNARY).filter(|it| is_in(a, it.1))?;
                self.apply(g, prim, &[a], &[f(a.low), f(a.high)])
            }
            6 => {
                let (prim, _) = g.dice.among(&BOUNDED).filter(|it| is_in(a, it.1))?;
                self.apply(g, prim, &[a], &[-1.0, 1.0])
            }
            7 => g.plan.allows(Prim::FAbs).then(|| real::abs(g, a)),
            8 => {
                let range = g.dice.pick([(0.0, 1.0), (0.0, 1.0), (-1.0, 1.0)]);
                Some(real::clamp(g, a, range))
            }
            9 => {
                let power = g.dice.pick([2.0, 0.5, -1.0, 3.0, 1.0, -0.5, 4.0, 1.5]);
                let exponent = real::number(g, self.ty, power);
                is_in(a, (0.25, 4.0)).then_some(())?;
                self.apply(g, Prim::Pow, &[a, exponent], &[a.low.powf(power), a.high.powf(power)])
            }
            _ => {
                let mut pair = [a, if g.dice.chance(15) { a } else { self.operand(g, depth) }];
                g.dice.shuffle(&mut pair);
                self.binary(g, pair)
            }
        }
    }

    fn binary(&mut self, g: &mut Gen<'_, '_>, [a, b]: [Real; 2]) -> Option<Real> {
        use Prim as P;
        let prim = g.dice.pick([
            P::FAdd,
            P::FAdd,
            P::FSub,
            P::FSub,
            P::FMul,
            P::FMul,
            P::FMul,
            P::FDiv,
            P::FDiv,
            P::FMin,
            P::FMax,
            P::Select,
        ]);
        g.plan.allows(prim).then_some(())?;
        match prim {
            P::FDiv => {
                let is_safe = (is_in(b, (0.125, 20.0)) || is_in(b, (-20.0, -0.125)))
                    && a.bulk <= real::limit(g, a);
                let value = is_safe.then(|| real::op(g, prim, &[a.value, b.value]))?;
                Some(real::product(a, Real::new(value, (b.high.recip(), b.low.recip())), value))
            }
            // The arms are often what is compared, as in a minimum or an absolute value.
            P::Select => {
                let test = g.float_comparison_op()?;
                let condition = g.b().prim(test, &[a.value, b.value]);
                let mut arms = [a, if g.dice.chance(50) { b } else { self.operand(g, 1) }];
                g.dice.shuffle(&mut arms);
                Some(
                    arms[0]
                        .or(arms[1], g.b().prim(prim, &[condition, arms[0].value, arms[1].value])),
                )
            }
            _ => Some(real::combine(g, prim, a, b)),
        }
    }
}

pub(super) fn shape(g: &mut Gen<'_, '_>) -> Option<()> {
    let scalar = real::draw_type(g)?.component()?;
    let input = |_| {
        let (low, high) =
            g.dice.pick([(0.5, 2.0), (0.5, 2.0), (-2.0, 2.0), (-2.0, 2.0), (-2.0, -0.5)]);
        Real::new(g.float_input(Domain::Real(low, high, scalar), scalar), (low.into(), high.into()))
    };
    let mut trees = Trees { ty: Type::scalar(scalar), terms: (0..2).map(input).collect() };
    for _ in 0..g.dice.within(3..=8) {
        let depth = g.dice.pick([2, 2, 3]);
        let result = trees.tree(g, depth);
        real::output(g, result);
        trees.terms.truncate(2);
    }
    Some(())
}
