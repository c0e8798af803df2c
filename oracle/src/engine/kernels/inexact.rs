//! Kernels for the common ops on `f32`s that have intervals and formulas.
//!
//! They leave to the evaluators every lane that comes near a denormal, an overflow or the edge of a domain.

use std::f64::consts::PI;

use warpcheck_ir::Scalar;

use super::operand::{Operand, close, is_usual, lanes_where};
use super::sweep::{CHUNK, widest};
use crate::code::{Apply, Code, FloatOp, Leaf, Op, Rules, VectorOp};
use crate::engine::lanes::{Mask, bits};
use crate::engine::registers::Registers;
use crate::eval::{Calc, Denormals, Direction, Format, Grain, Num, Terms, WAVE_ERROR, least, most};
use crate::mark::Mark;
use crate::table::{Kind, Table, set_terms};

/// With fewer lanes in a chunk, the evaluators are faster.
const MIN_LANES: u32 = 3;

/// Room for the operands and the result of one chunk.
#[derive(Default)]
pub(in crate::engine) struct Scratch {
    args: [Operand; 3],
    out: Operand,
}

/// What a kernel does.
#[derive(Clone, Copy)]
enum Work {
    /// A sum, difference or product, with a result of this kind.
    Step(FloatOp, Kind),
    /// A quotient, a fused product or a dot product that may be rearranged.
    Formula(Option<FloatOp>),
    /// A negation or an absolute value that may be rearranged.
    Sign(FloatOp),
    Extreme {
        smaller: bool,
    },
    /// A comparison that holds for these orderings.
    Compare(u8),
    /// A sine or a cosine.
    Wave(fn(f64) -> f64),
    Function(fn(Calc, Num) -> Num),
}

impl Work {
    fn of(op: FloatOp, rules: Rules, absorbs: bool) -> Option<Self> {
        Some(match op {
            FloatOp::FAdd | FloatOp::FSub | FloatOp::FMul => {
                Self::Step(op, Kind::of_result(rules.contract, absorbs))
            }
            FloatOp::FDiv | FloatOp::Fma if rules.contract => Self::Formula(Some(op)),
            FloatOp::FNeg | FloatOp::FAbs if rules.contract => Self::Sign(op),
            FloatOp::FMin | FloatOp::NMin => Self::Extreme { smaller: true },
            FloatOp::FMax | FloatOp::NMax => Self::Extreme { smaller: false },
            FloatOp::Sin => Self::Wave(libm::sin),
            FloatOp::Cos => Self::Wave(libm::cos),
            _ => op.true_for().map(Self::Compare).or(op.function().map(Self::Function))?,
        })
    }
}

/// The sum of two floats, and what its `f64` leaves out.
#[inline(always)]
fn sum(a: f64, b: f64) -> (f64, f64) {
    let (sum, back) = (a + b, a + b - a);
    (sum, (a - (sum - back)) + (b - back))
}

/// Whether two floats that are between `low` and `high` apart may be ordered as `truth` lists.
#[inline(always)]
fn may_be(truth: u8, low: f64, high: f64) -> bool {
    (truth & 1 != 0) & (low < 0.0)
        | (truth & 2 != 0) & (low <= 0.0) & (high >= 0.0)
        | (truth & 4 != 0) & (high > 0.0)
}

impl Scratch {
    /// The interval of one op as it is written. Gives the lanes that cannot be trusted, as all below do.
    #[inline(always)]
    fn written(&mut self, op: FloatOp, nearest: bool) -> u32 {
        let Self { args: [a, b, _], out } = self;
        if op == FloatOp::FMul {
            return lanes_where(
                #[inline(always)]
                |at| {
                    let [p, q, r, s] = [
                        a.low[at] * b.low[at],
                        a.low[at] * b.high[at],
                        a.high[at] * b.low[at],
                        a.high[at] * b.high[at],
                    ];
                    let (low, high) =
                        (least(least(p, q), least(r, s)), most(most(p, q), most(r, s)));
                    out.set_rounded(
                        at,
                        a.value[at] * b.value[at],
                        [(low, 0.0), (high, 0.0)],
                        nearest,
                    )
                },
            );
        }
        lanes_where(
            #[inline(always)]
            |at| {
                out.set_rounded(
                    at,
                    a.value[at] + b.value[at],
                    [sum(a.low[at], b.low[at]), sum(a.high[at], b.high[at])],
                    nearest,
                )
            },
        )
    }

    /// Gives the result the terms that `f` makes of those of the operands and of its own.
    #[inline(always)]
    fn spell(&mut self, f: impl Fn(Terms, Terms, Terms) -> Terms) {
        let Self { args: [a, b, _], out } = self;
        for lane in 0..CHUNK {
            let terms = f(a.terms(lane), b.terms(lane), out.terms(lane));
            set_terms(&mut out.terms, lane, terms);
        }
    }

    /// Gives the result the interval of its terms, but in the lanes that have `kept` theirs.
    #[inline(always)]
    fn close(&mut self, grain: Grain, kept: u32) -> u32 {
        let out = &mut self.out;
        !kept
            & lanes_where(
                #[inline(always)]
                |lane| {
                    let ((low, high, doubt), value) =
                        (close(out.terms(lane), grain), f64::from(out.value[lane] as f32));
                    let keeps = u64::from(kept) >> lane & 1 == 1;
                    out.low[lane] = if keeps { out.low[lane] } else { least(low, value) };
                    out.high[lane] = if keeps { out.high[lane] } else { most(high, value) };
                    doubt
                },
            )
    }

    #[inline(always)]
    fn step(&mut self, op: FloatOp, kind: Kind, format: Format, live: u32) -> u32 {
        let grain = Grain::of(format);
        if op == FloatOp::FSub {
            self.args[1].negate();
        }
        // Only the terms bound a lane that may be rearranged, unless its operands are plain numbers.
        let unmarked = live & !(self.args[0].marked | self.args[1].marked);
        let unsure = if kind == Kind::Free && unmarked == 0 {
            let Self { args: [a, b, _], out } = self;
            for at in 0..CHUNK {
                let (a, b) = (a.value[at], b.value[at]);
                out.value[at] = if op == FloatOp::FMul { a * b } else { a + b };
            }
            0
        } else {
            self.written(op, format.rounding.is_some())
        };
        match op {
            _ if kind == Kind::Closed => {}
            FloatOp::FMul => self.spell(
                #[inline(always)]
                |a, b, _| a.mul(b, grain),
            ),
            _ => self.spell(
                #[inline(always)]
                |a, b, _| a.add(b, grain),
            ),
        }
        if kind != Kind::Free {
            return unsure;
        }
        let [a, b, _] = &self.args;
        let is_plain = |lane| a.terms(lane).is_plain(grain) & b.terms(lane).is_plain(grain);
        let plain = if unmarked == 0 { 0 } else { unmarked & lanes_where(is_plain) };
        unsure | self.close(grain, plain)
    }

    #[inline(always)]
    fn quotient(&mut self, grain: Grain) -> u32 {
        (0..CHUNK)
            .for_each(|at| self.out.value[at] = self.args[0].value[at] / self.args[1].value[at]);
        self.spell(
            #[inline(always)]
            |a, b, _| a.mul(b.reciprocal(grain), grain),
        );
        self.close(grain, 0)
    }

    /// Adds the product of the first two operands to the result, or makes it that if it is the `first`.
    #[inline(always)]
    fn add_product(&mut self, grain: Grain, first: bool) {
        for at in 0..CHUNK {
            let product = self.args[0].value[at] * self.args[1].value[at];
            self.out.value[at] = if first { product } else { self.out.value[at] + product };
        }
        match first {
            true => self.spell(
                #[inline(always)]
                |a, b, _| a.mul(b, grain),
            ),
            false => self.spell(
                #[inline(always)]
                |a, b, sum| sum.add(a.mul(b, grain), grain),
            ),
        }
    }

    #[inline(always)]
    fn sign(&mut self, op: FloatOp) {
        let Self { args: [a, ..], out } = self;
        out.clone_from(a);
        if op == FloatOp::FNeg {
            return out.negate();
        }
        for at in 0..CHUNK {
            let (low, high) = (a.low[at], a.high[at]);
            (out.value[at], out.terms[0][at]) = (a.value[at].abs(), a.terms[0][at].abs());
            (out.low[at], out.high[at]) = (most(most(low, -high), 0.0), most(-low, high));
        }
    }

    #[inline(always)]
    fn extreme(&mut self, smaller: bool) -> u32 {
        let Self { args: [a, b, _], out } = self;
        let pick = |x: f64, y: f64| if (x < y) == smaller { x } else { y };
        lanes_where(
            #[inline(always)]
            |at| {
                out.value[at] = pick(a.value[at], b.value[at]);
                out.low[at] = least(pick(a.low[at], b.low[at]), out.value[at]);
                out.high[at] = most(pick(a.high[at], b.high[at]), out.value[at]);
                (a.value[at] == b.value[at]) & (a.value[at].to_bits() != b.value[at].to_bits())
            },
        )
    }

    /// The lanes in which a comparison holds, and those in which its intervals leave it open.
    #[inline(always)]
    fn compare(&self, truth: u8, grain: Grain) -> (u32, u32) {
        let [a, b, _] = &self.args;
        let ends = |at: usize| (a.low[at] - b.high[at], a.high[at] - b.low[at]);
        let mut yes = lanes_where(|at| may_be(truth, ends(at).0, ends(at).1));
        let mut no = lanes_where(|at| may_be(!truth, ends(at).0, ends(at).1));
        if a.free | b.free != 0 {
            let mut open = [0.0; CHUNK];
            let unsure = lanes_where(
                #[inline(always)]
                |at| {
                    open[at] = a.terms(at).add(b.terms(at).neg(), grain).error(grain);
                    !open[at].is_finite()
                },
            );
            let apart = |at: usize| a.terms[0][at] - b.terms[0][at];
            let any = |truth| {
                unsure | lanes_where(|at| may_be(truth, apart(at) - open[at], apart(at) + open[at]))
            };
            yes |= any(truth) & (a.free | b.free);
            no |= any(!truth) & (a.free | b.free);
        }
        (yes, yes & no)
    }

    #[inline(always)]
    fn wave(&mut self, f: fn(f64) -> f64, live: u32) -> u32 {
        let Self { args: [a, ..], out } = self;
        bits(live).for_each(|at| out.value[at] = f(a.value[at]));
        lanes_where(
            #[inline(always)]
            |at| {
                let reach = most(a.value[at] - a.low[at], a.high[at] - a.value[at]);
                let (value, error) = (out.value[at], WAVE_ERROR + reach);
                let ends = [(value - error, -error), (value + error, error)];
                out.set_rounded(at, value, ends, false) | (most(-a.low[at], a.high[at]) > PI)
            },
        )
    }

    #[inline(always)]
    fn function(&mut self, f: fn(Calc, Num) -> Num, calc: Calc, live: u32) -> u32 {
        let (Self { args: [a, ..], out }, mut unsure) = (self, 0);
        for at in bits(live) {
            let num = f(
                calc,
                Num { low: a.low[at], high: a.high[at], loose: true, ..Num::point(a.value[at]) },
            );
            let value = f64::from(num.value as f32);
            (out.value[at], out.low[at], out.high[at]) =
                (value, least(num.low, value), most(num.high, value));
            unsure |= u32::from(num.lost.is_some()) << at;
        }
        unsure
    }
}

/// What `op` is to a kernel: its work, rules, result and operands.
fn plan<'a>(code: &'a Code, op: &'a Op) -> Option<(Work, Rules, Leaf, &'a [Leaf])> {
    let (work, rules, dst, args) = match *op {
        Op::Float(Apply { op, rules, dst, ref args }) => {
            let count = args.iter().take_while(|arg| arg.scalar.is_float()).count();
            (Work::of(op, rules, code.absorbs)?, rules, dst, &args[..count])
        }
        Op::Vector { op: VectorOp::Dot, rules, dst, args } if rules.contract => {
            (Work::Formula(None), rules, *code.value(dst).first()?, code.value(args))
        }
        _ => return None,
    };
    let format = code.formats.get(Scalar::F32);
    let usual = format.denormals == Denormals::Either && format.direction() == Direction::Nearest;
    let result = if matches!(work, Work::Compare(_)) { Scalar::Bool } else { Scalar::F32 };
    let single = !args.is_empty()
        && args.iter().all(|arg| arg.scalar == Scalar::F32)
        && dst.scalar == result;
    (usual && single && rules.rounding.is_none() && !rules.relaxed)
        .then_some((work, rules, dst, args))
}

/// Runs `op` of a strict run on as many of `lanes` as it can, and gives the others.
pub(in crate::engine) fn run(
    (registers, table, scratch): (&mut Registers, &mut Table, &mut Scratch),
    code: &Code,
    op: &Op,
    lanes: &Mask,
) -> Mask {
    let Some((work, rules, dst, args)) = plan(code, op) else { return *lanes };
    let (format, mut rest) = (code.formats.get(Scalar::F32), *lanes);
    let (grain, calc) = (Grain::of(format), Calc { format: format.bare() });
    let wants_terms = !matches!(
        work,
        Work::Step(_, Kind::Closed) | Work::Extreme { .. } | Work::Wave(_) | Work::Function(_)
    );
    let rescales = matches!(work, Work::Wave(_) | Work::Function(_));
    widest(
        #[inline(always)]
        || {
            for (chunk, live) in lanes.chunks().filter(|(_, live)| live.count_ones() >= MIN_LANES) {
                let (source, part) = ((&*registers, &*table), (chunk, live));
                let (mut unsure, mut kind) = (0, Kind::Closed);
                if let Work::Formula(None) = work {
                    for (at, (&a, &b)) in args.iter().zip(&args[args.len() / 2..]).enumerate() {
                        unsure |= scratch.args[0].load(source, a.low, part, true)
                            | scratch.args[1].load(source, b.low, part, true);
                        scratch.add_product(grain, at == 0);
                    }
                } else {
                    for (operand, &arg) in scratch.args.iter_mut().zip(args) {
                        unsure |= operand.load(source, arg.low, part, wants_terms);
                        if rules.contract && (!wants_terms || matches!(work, Work::Sign(_))) {
                            unsure |= operand.unround(grain, rescales);
                        }
                        if matches!(work, Work::Extreme { .. }) {
                            // A single number with a mark has terms, which the result may keep.
                            let single = lanes_where(|at| operand.low[at] == operand.high[at]);
                            unsure |= operand.marked & single;
                        }
                    }
                }
                unsure |= match work {
                    Work::Step(op, own) => {
                        kind = own;
                        scratch.step(op, kind, format, live)
                    }
                    Work::Formula(op) => {
                        kind = Kind::Free;
                        if op == Some(FloatOp::Fma) {
                            scratch.out.clone_from(&scratch.args[2]);
                            scratch.add_product(grain, false);
                        }
                        if op == Some(FloatOp::FDiv) {
                            scratch.quotient(grain)
                        } else {
                            scratch.close(grain, 0)
                        }
                    }
                    Work::Sign(op) => {
                        kind = Kind::Free;
                        scratch.sign(op);
                        !scratch.args[0].free
                    }
                    Work::Extreme { smaller } => scratch.extreme(smaller),
                    Work::Wave(f) => scratch.wave(f, live & !unsure),
                    Work::Function(f) => scratch.function(f, calc, live & !unsure),
                    Work::Compare(truth) => {
                        let (holds, open) = scratch.compare(truth, grain);
                        let (words, done) =
                            (std::array::from_fn(|at| holds >> at & 1), live & !(unsure | open));
                        registers.set_chunk(
                            dst.low,
                            (chunk, done),
                            (&words, 0, &[Mark::EXACT; CHUNK]),
                        );
                        rest.words_mut()[chunk] &= !done;
                        continue;
                    }
                };
                let out = &scratch.out;
                unsure |= lanes_where(|at| {
                    let signed_zero = format.preserves & (out.value[at] == 0.0);
                    !(is_usual(out.low[at]) & is_usual(out.high[at]) & is_usual(out.value[at]))
                        | signed_zero
                });
                if live & !unsure != 0
                    && out.save((registers, table), dst.low, (chunk, live & !unsure), kind)
                {
                    rest.words_mut()[chunk] &= unsure;
                }
            }
        },
    );
    rest
}
