//! Small trees on few inputs, with no guard between their ops, as the rules of float algebra match them.
//!
//! A rule is about one family of ops, and most need constants, one value twice, or two operands of one form.
//! So a tree keeps to a family and a habit. Its inputs are then given the widest ranges that it can take.

use warpcheck_ir::{Prim as P, Scalar, Type, Value};

use super::real::{self, Range, Real};
use super::terms::{Term, VARIABLES};
use crate::program::{Domain, Gen};

#[rustfmt::skip]
const FAMILIES: [&[P]; 9] = [
    &[P::FAdd, P::FSub, P::FMul, P::FDiv, P::FNeg],
    &[P::FAdd, P::FSub, P::FMul, P::FMul, P::FNeg, P::Fma, P::Mix],
    &[P::FNeg, P::FAbs, P::FAbs, P::FSign, P::FMul, P::FDiv, P::FSub, P::Select],
    &[P::Sqrt, P::Sqrt, P::InverseSqrt, P::FMul, P::FMul, P::FDiv, P::Pow, P::FAbs],
    &[P::Exp2, P::Exp2, P::Log2, P::Log2, P::Exp, P::Log, P::Pow, P::FMul, P::FMul, P::FAdd],
    &[P::FMin, P::FMax, P::FMin, P::FMax, P::FClamp, P::Select, P::FNeg, P::FAdd],
    &[P::Select, P::Select, P::Step, P::FClamp, P::FNeg, P::FAbs, P::FMul, P::FAdd, P::FSub],
    &[P::Floor, P::Ceil, P::Trunc, P::RoundEven, P::Fract, P::FMod, P::FRem, P::FSub, P::FSub, P::FAdd, P::FNeg],
    &[P::Sin, P::Cos, P::Sin, P::Cos, P::Tan, P::Atan, P::Asin, P::Acos, P::FNeg, P::FNeg, P::FAbs, P::FMul, P::FDiv],
];

/// Ops that no family has.
const OTHERS: [P; 9] = [
    P::NMin,
    P::NMax,
    P::NClamp,
    P::SmoothStep,
    P::Round,
    P::Atan2,
    P::Tanh,
    P::Radians,
    P::Degrees,
];

/// The ranges of inputs, with those first that show the most mistakes.
const RANGES: [(f32, f32); 4] = [(-2.0, 2.0), (-2.0, -0.5), (0.5, 2.0), (-0.875, 0.875)];

/// What most often stands beside the operand from which an op goes on.
#[derive(Clone, Copy)]
enum Habit {
    Constants,
    /// A part of that operand.
    Repeats,
    /// Something of its form.
    Twins,
    Variables,
}

struct Trees {
    ty: Type,
    family: &'static [P],
    habit: Habit,
}

impl Trees {
    fn new(g: &mut Gen<'_, '_>, ty: Type) -> Self {
        Self { ty, family: g.dice.pick(FAMILIES), habit: Self::habit(g) }
    }

    fn habit(g: &mut Gen<'_, '_>) -> Habit {
        use Habit as H;
        g.dice.pick([H::Constants, H::Constants, H::Repeats, H::Repeats, H::Twins, H::Variables])
    }

    fn prim(&self, g: &mut Gen<'_, '_>) -> Option<P> {
        let family = match g.dice.below(32) {
            0 => &OTHERS,
            1..=4 => g.dice.pick(FAMILIES),
            _ => self.family,
        };
        let fits = |prim: P| {
            let operands = vec![self.ty; prim.signature().params.len()];
            prim == P::Select || prim.signature().check(&operands, self.ty).is_ok()
        };
        g.dice.among(family).filter(|&prim| g.plan.allows(prim) && fits(prim))
    }

    /// `term` with another last operand, or at times another op.
    fn twin(&self, g: &mut Gen<'_, '_>, term: &Term) -> Term {
        match term {
            Term::Op(prim, operands) => {
                let takes =
                    |it: &P| it.signature().params.len() == operands.len() && *it != P::Select;
                if let Some(other) = self.prim(g).filter(takes).filter(|_| g.dice.chance(40)) {
                    return Term::Op(other, operands.clone());
                }
                let mut operands = operands.clone();
                let at = if g.dice.chance(70) { operands.len() - 1 } else { 0 };
                operands[at] = self.twin(g, &operands[at]);
                Term::Op(*prim, operands)
            }
            Term::Number(_) => Term::Number(real::some_number(g)),
            Term::Variable(at) => Term::Variable((at + 1) % VARIABLES),
            Term::Choice(..) => Term::Variable(1),
        }
    }

    fn beside(&self, g: &mut Gen<'_, '_>, term: &Term) -> Term {
        let parts = term.parts();
        match if g.dice.chance(75) { self.habit } else { Self::habit(g) } {
            Habit::Constants => Term::Number(real::some_number(g)),
            Habit::Twins if parts.len() <= 4 => self.twin(g, term),
            Habit::Variables => Term::Variable(g.dice.pick([1, 1, 2])),
            Habit::Repeats | Habit::Twins => {
                let is_near = parts.len() > 1 && g.dice.chance(50);
                if is_near { parts[1] } else { g.dice.among(&parts).unwrap_or(term) }.clone()
            }
        }
    }

    /// An op on `term`.
    fn grown(&self, g: &mut Gen<'_, '_>, term: &Term) -> Option<Term> {
        let prim = self.prim(g)?;
        let count = prim.signature().params.len();
        let mut operands = vec![term.clone()];
        if matches!(prim, P::FClamp | P::NClamp) && g.dice.chance(50) {
            operands.extend([g.dice.pick([0.0, 0.0, -1.0]), 1.0].map(Term::Number));
            return Some(Term::Op(prim, operands));
        }
        if prim == P::FDiv && g.dice.chance(25) {
            return Some(Term::Op(prim, vec![Term::Number(1.0), term.clone()]));
        }
        let wanted = if prim == P::Select { 2 } else { count };
        operands.extend((1..wanted).map(|_| self.beside(g, term)));
        // Where the order means nothing, most compilers put a constant last.
        let commutes = matches!(prim, P::FAdd | P::FMul | P::FMin | P::FMax | P::Select);
        let stays = commutes && matches!(operands[1], Term::Number(_));
        if wanted > 1 && g.dice.chance(if stays { 15 } else { 45 }) {
            operands.swap(0, g.dice.within(1..=wanted as u32 - 1) as usize);
        }
        if prim != P::Select {
            return Some(Term::Op(prim, operands));
        }
        // The arms are often what is compared, as in a minimum or an absolute value.
        let mut arms = [0, 1].map(|at| match g.dice.chance(60) {
            true => operands[at].clone(),
            false => self.beside(g, term),
        });
        g.dice.shuffle(&mut arms);
        let common = g.dice.pick([P::FOLt, P::FOGt, P::FOLe, P::FOGe]);
        let test = if g.dice.chance(50) && g.plan.allows(common) {
            common
        } else {
            g.float_comparison_op()?
        };
        Some(Term::Choice(test, [operands, arms.into()].concat()))
    }

    /// The first choice among [`RANGES`] under which `term` can be computed, and its range then.
    fn ranges(&self, term: &Term, given: Option<Real>) -> Option<([usize; VARIABLES], Range)> {
        let limit = if self.ty.component() == Some(Scalar::F16) { 200.0 } else { 20_000.0 };
        let (parts, all) = (term.parts(), RANGES.len());
        let choices = (0..all.pow(3)).map(|it| [it / all / all, it / all % all, it % all]);
        let is_free = |at| parts.contains(&&Term::Variable(at)) && (at > 0 || given.is_none());
        let free = [0, 1, 2].map(is_free);
        choices.filter(|choice| (0..VARIABLES).all(|at| free[at] || choice[at] == 0)).find_map(
            |choice| {
                let mut ranges = choice.map(|it| (RANGES[it].0.into(), RANGES[it].1.into()));
                ranges[0] = given.map_or(ranges[0], |it| (it.low, it.high));
                Some((choice, term.range(&ranges, limit)?))
            },
        )
    }

    /// A tree of about `depth` ops above its first variable, which may be `given`.
    fn tree(&self, g: &mut Gen<'_, '_>, depth: u32, given: Option<Real>) -> Option<Real> {
        let mut term = Term::Variable(0);
        let (mut choice, mut range) = self.ranges(&term, given)?;
        for _ in 0..depth {
            let attempt = |_| {
                let grown = self.grown(g, &term)?;
                Some((self.ranges(&grown, given)?, grown))
            };
            let Some(found) = (0..4).find_map(attempt) else { break };
            ((choice, range), term) = found;
        }
        let mut made = Vec::from_iter(given.map(|it| (&Term::Variable(0), it.value)));
        Some(Real::new(self.emit(g, &term, choice, &mut made), range))
    }

    fn emit<'t>(
        &self,
        g: &mut Gen<'_, '_>,
        term: &'t Term,
        choice: [usize; VARIABLES],
        made: &mut Vec<(&'t Term, Value)>,
    ) -> Value {
        if let Some(&(_, value)) = made.iter().find(|it| it.0 == term) {
            return value;
        }
        let args = Vec::from_iter(term.operands().iter().map(|it| self.emit(g, it, choice, made)));
        let value = match *term {
            Term::Variable(at) => {
                let (low, high) = RANGES[choice[at]];
                g.recurring_floats(
                    at,
                    self.ty,
                    Domain::Real(low, high, self.ty.component().unwrap_or(Scalar::F32)),
                )
            }
            Term::Number(number) => real::number(g, self.ty, number).value,
            Term::Op(prim, _) => real::op(g, prim, &args),
            Term::Choice(test, _) => {
                let mut condition = g.b().prim(test, &args[..2]);
                // A second test of one of its operands, as in the check of a range.
                if let Some(other) = g.float_comparison_op().filter(|_| g.dice.chance(30)) {
                    let mut operands =
                        [args[g.dice.below(2) as usize], args[g.dice.pick([0, 1, 2, 3])]];
                    if operands[0] == operands[1] {
                        let number = real::some_number(g);
                        operands[1] = real::number(g, self.ty, number).value;
                    }
                    let (second, join) =
                        (g.b().prim(other, &operands), g.dice.pick([P::LAnd, P::LAnd, P::LOr]));
                    condition = g.b().prim(join, &[condition, second]);
                }
                g.b().prim(P::Select, &[condition, args[2], args[3]])
            }
        };
        made.push((term, value));
        value
    }
}

/// A float or a vector of them from up to two ops on inputs, for another shape to use.
pub(in crate::shapes) fn produce(g: &mut Gen<'_, '_>, ty: Type) -> Option<Value> {
    let depth = g.dice.pick([1, 1, 2]);
    Trees::new(g, ty).tree(g, depth, None).map(|it| it.value)
}

/// Stores up to two ops on `value`, which another shape made and which lies in `range`.
pub(in crate::shapes) fn consume(g: &mut Gen<'_, '_>, value: Value, range: Range) {
    let (given, depth) = (Real::new(value, range), g.dice.pick([1, 1, 2]));
    let result = Trees::new(g, g.ty(value)).tree(g, depth, Some(given));
    real::output(g, result.unwrap_or(given));
}

pub(super) fn shape(g: &mut Gen<'_, '_>) -> Option<()> {
    let drawn = real::draw_type(g)?;
    // A vector costs several instructions to observe.
    let ty = if g.dice.chance(20) { drawn } else { Type::scalar(drawn.component()?) };
    for _ in 0..g.dice.within(3..=8) {
        let depth = g.dice.pick([2, 3, 3, 4]);
        let result = Trees::new(g, ty).tree(g, depth, None)?;
        real::output(g, result);
    }
    Some(())
}
