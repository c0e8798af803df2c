//! Float formulas before they are code, and whether each of their ops stays inside its domain.
//!
//! That is tried at the corners of the inputs' ranges and at a few points between. A miss costs only the
//! comparison of some values, since an op outside its domain gives poison and no undefined behaviour.

use std::f64::consts::PI;

use warpcheck_ir::Prim;

use super::real::{ANY, Range};

/// The inputs of a formula.
pub(super) const VARIABLES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Term {
    Variable(usize),
    Number(f64),
    Op(Prim, Vec<Term>),
    /// This comparison of the first two chooses between the other two.
    Choice(Prim, Vec<Term>),
}

/// Where each variable stands in its range, from 0 to 1.
const POINTS: [[f64; VARIABLES]; 12] = [
    [0.0, 0.0, 0.0],
    [0.0, 0.0, 1.0],
    [0.0, 1.0, 0.0],
    [0.0, 1.0, 1.0],
    [1.0, 0.0, 0.0],
    [1.0, 0.0, 1.0],
    [1.0, 1.0, 0.0],
    [1.0, 1.0, 1.0],
    [0.5, 0.5, 0.5],
    [0.33, 0.6, 0.2],
    [0.7, 0.31, 0.5],
    [0.49, 0.8, 0.67],
];

type Samples = [f64; POINTS.len()];

/// An op, the range of each operand in which its error is bounded, and roughly what it computes.
type Meaning = (Prim, &'static [Range], fn(&[f64]) -> f64);

const POSITIVE: Range = (0.01, 4096.0);
const ANGLE: Range = (-3.1, 3.1);
const INSIDE: Range = (-0.9, 0.9);
const SMALL: Range = (-5.0, 5.0);
/// A divisor may also have the other sign.
const DIVISOR: Range = (0.05, 4096.0);

fn clamp(x: &[f64]) -> f64 {
    if x[1] <= x[2] { x[0].clamp(x[1], x[2]) } else { f64::NAN }
}

const MEANINGS: &[Meaning] = &[
    (Prim::FAdd, &[ANY, ANY], |x| x[0] + x[1]),
    (Prim::FSub, &[ANY, ANY], |x| x[0] - x[1]),
    (Prim::FMul, &[ANY, ANY], |x| x[0] * x[1]),
    (Prim::FDiv, &[ANY, DIVISOR], |x| x[0] / x[1]),
    (Prim::FMod, &[ANY, DIVISOR], |x| x[0] - x[1] * (x[0] / x[1]).floor()),
    (Prim::FRem, &[ANY, DIVISOR], |x| x[0] % x[1]),
    (Prim::Fma, &[ANY, ANY, ANY], |x| x[0] * x[1] + x[2]),
    (Prim::Mix, &[ANY, ANY, ANY], |x| x[0] + (x[1] - x[0]) * x[2]),
    (Prim::FNeg, &[ANY], |x| -x[0]),
    (Prim::FAbs, &[ANY], |x| x[0].abs()),
    (Prim::FSign, &[ANY], |x| if x[0] == 0.0 { 0.0 } else { x[0].signum() }),
    (Prim::FMin, &[ANY, ANY], |x| x[0].min(x[1])),
    (Prim::FMax, &[ANY, ANY], |x| x[0].max(x[1])),
    (Prim::NMin, &[ANY, ANY], |x| x[0].min(x[1])),
    (Prim::NMax, &[ANY, ANY], |x| x[0].max(x[1])),
    (Prim::FClamp, &[ANY, ANY, ANY], clamp),
    (Prim::NClamp, &[ANY, ANY, ANY], clamp),
    (Prim::Step, &[ANY, ANY], |x| f64::from(x[1] >= x[0])),
    (Prim::SmoothStep, &[ANY, ANY, ANY], |x| match x[1] - x[0] {
        width @ 0.1.. => ((x[2] - x[0]) / width).clamp(0.0, 1.0),
        _ => f64::NAN,
    }),
    (Prim::Floor, &[ANY], |x| x[0].floor()),
    (Prim::Ceil, &[ANY], |x| x[0].ceil()),
    (Prim::Trunc, &[ANY], |x| x[0].trunc()),
    (Prim::Round, &[ANY], |x| x[0].round()),
    (Prim::RoundEven, &[ANY], |x| x[0].round_ties_even()),
    (Prim::Fract, &[ANY], |x| x[0] - x[0].floor()),
    (Prim::Sqrt, &[POSITIVE], |x| x[0].sqrt()),
    (Prim::InverseSqrt, &[POSITIVE], |x| x[0].sqrt().recip()),
    (Prim::Exp, &[SMALL], |x| libm::exp(x[0])),
    (Prim::Exp2, &[(-8.0, 8.0)], |x| libm::exp2(x[0])),
    (Prim::Log, &[POSITIVE], |x| libm::log(x[0])),
    (Prim::Log2, &[POSITIVE], |x| libm::log2(x[0])),
    (Prim::Pow, &[POSITIVE, SMALL], |x| libm::pow(x[0], x[1])),
    (Prim::Sin, &[ANGLE], |x| libm::sin(x[0])),
    (Prim::Cos, &[ANGLE], |x| libm::cos(x[0])),
    (Prim::Tan, &[(-1.3, 1.3)], |x| libm::tan(x[0])),
    (Prim::Asin, &[INSIDE], |x| libm::asin(x[0])),
    (Prim::Acos, &[INSIDE], |x| libm::acos(x[0])),
    (Prim::Atan, &[ANY], |x| libm::atan(x[0])),
    (Prim::Atan2, &[ANY, DIVISOR], |x| libm::atan2(x[0], x[1])),
    (Prim::Tanh, &[SMALL], |x| libm::tanh(x[0])),
    (Prim::Radians, &[ANY], |x| x[0] * PI / 180.0),
    (Prim::Degrees, &[ANY], |x| x[0] * 180.0 / PI),
];

fn span(samples: &Samples) -> Range {
    samples.iter().fold((f64::MAX, f64::MIN), |(low, high), &it| (low.min(it), high.max(it)))
}

fn admits(domain: Range, (low, high): Range) -> bool {
    domain.0 <= low && high <= domain.1 || domain == DIVISOR && high <= -domain.0
}

impl Term {
    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Op(_, operands) | Self::Choice(_, operands) => operands,
            Self::Variable(_) | Self::Number(_) => &[],
        }
    }

    /// Itself and all below it, outermost first.
    pub fn parts(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.operands().iter().flat_map(Self::parts)).collect()
    }

    /// Its range, if with variables in these `ranges` every op is in its domain and gives at most `limit`.
    pub fn range(&self, ranges: &[Range; VARIABLES], limit: f64) -> Option<Range> {
        self.samples(ranges, limit).map(|samples| span(&samples))
    }

    fn samples(&self, ranges: &[Range; VARIABLES], limit: f64) -> Option<Samples> {
        let operands = self.operands().iter().map(|it| it.samples(ranges, limit));
        let operands = operands.collect::<Option<Vec<Samples>>>()?;
        let samples: Samples = match *self {
            Self::Variable(at) => {
                POINTS.map(|point| ranges[at].0 + point[at] * (ranges[at].1 - ranges[at].0))
            }
            Self::Number(number) => [number; POINTS.len()],
            // Either arm may be chosen anywhere, so the two take turns, and the extremes of both are kept.
            Self::Choice(..) => {
                let (first, second) = (span(&operands[2]), span(&operands[3]));
                let mut samples = std::array::from_fn(|point| operands[2 + point % 2][point]);
                samples[10..].copy_from_slice(&[first.0.min(second.0), first.1.max(second.1)]);
                samples
            }
            Self::Op(prim, _) => {
                let (_, domains, meaning) = MEANINGS.iter().find(|it| it.0 == prim)?;
                let mut all = domains.iter().zip(&operands);
                all.all(|(&domain, operand)| admits(domain, span(operand))).then_some(())?;
                std::array::from_fn(|point| {
                    meaning(&[0, 1, 2].map(|at| operands.get(at).map_or(0.0, |it| it[point])))
                })
            }
        };
        samples.iter().all(|it| it.abs() <= limit).then_some(samples)
    }
}
