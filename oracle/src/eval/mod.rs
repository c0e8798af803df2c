//! The meaning of ops for one lane: the value on the oracle's own device, and what is promised of it.

mod calc;
mod float;
mod format;
mod functions;
mod int;
mod poly;
mod vector;

use warpcheck_ir::Scalar;

use self::calc::{Calc, Num};
pub(crate) use self::format::{Denormals, Direction, Format, Formats};
pub(crate) use self::int::int;
use crate::code::{Apply, IntOp};
use crate::mark::{Bounds, Cause, Datum, Mark, Origin, Status};
use crate::outcome::FaultKind;

/// Why exact operands give no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trouble {
    Poison(Cause),
    Fault(FaultKind),
}

/// Why an op ends the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Fault(FaultKind),
    /// An operand with this mark decides whether the op is defined.
    Steers(Mark),
}

/// Past this many bounded floats in one run, further ones are taken as unpromised.
const MAX_BOUNDS: usize = 1 << 22;

/// Evaluates the instruction at `origin`.
pub(crate) struct Evaluator<'a> {
    pub formats: &'a Formats,
    pub strict: bool,
    pub origin: Origin,
    /// The table that bounded marks index.
    pub bounds: &'a mut Vec<Bounds>,
}

impl Evaluator<'_> {
    #[inline]
    pub fn int(&self, apply: &Apply<IntOp>, args: [Datum; 4]) -> Result<Datum, Refusal> {
        let marks = args.map(|arg| arg.mark.as_bits(self.origin));
        let mut mark = marks.into_iter().max().unwrap_or_default();
        let (scalar, mut rules) = (apply.args[0].scalar, apply.rules);
        if !mark.is_exact() {
            let signed = matches!(apply.op, IntOp::SDiv | IntOp::SRem | IntOp::SMod);
            if (signed || matches!(apply.op, IntOp::UDiv | IntOp::URem)) && !marks[1].is_exact() {
                return Err(Refusal::Steers(marks[1]));
            }
            let may_wrap = rules.no_signed_wrap || rules.no_unsigned_wrap;
            if signed && args[1].bits == scalar.mask() || may_wrap && self.strict {
                return Err(Refusal::Steers(mark));
            }
            (rules.no_signed_wrap, rules.no_unsigned_wrap) = (false, false);
        }
        let bits = match int(apply.op, rules, scalar, args.map(|arg| arg.bits)) {
            Ok(bits) => bits & apply.dst.scalar.mask(),
            Err(Trouble::Fault(kind)) => return Err(Refusal::Fault(kind)),
            Err(Trouble::Poison(cause)) => {
                if !mark.is_poison() {
                    mark = Mark::poison(cause, self.origin);
                }
                0
            }
        };
        Ok(Datum { bits, mark })
    }

    /// The mark of a value that devices may disagree on; exact for one device.
    pub fn unpromised(&self, cause: Cause) -> Mark {
        if self.strict { Mark::unpromised(cause, self.origin) } else { Mark::EXACT }
    }

    /// A float operand as the set of values that an op under `calc` may take it for.
    #[inline(always)]
    fn operand(&self, calc: Calc, datum: Datum) -> Num {
        let scalar = calc.format.scalar;
        let num = Num::point(decode(scalar, datum.bits));
        if datum.mark.is_exact() {
            return calc.admit(num);
        }
        calc.admit(match datum.mark.status() {
            Status::Exact => num,
            Status::Bounded(index) if self.bounds[index].scalar == scalar => {
                let Bounds { low, high, .. } = self.bounds[index];
                Num { low, high, loose: true, ..num }
            }
            Status::Bounded(_) | Status::Unpromised(..) | Status::Poison(..) => {
                num.lose(Cause::Inexact)
            }
        })
    }

    /// The result of an op under `calc`.
    fn result(&mut self, calc: Calc, num: Num) -> Datum {
        let format = calc.format;
        let value = format.settle(num.value);
        let bits = format.scalar.encode(value);
        if !self.strict {
            return Datum::exact(bits);
        }
        let num = calc.admit(Num { low: num.low.min(value), high: num.high.max(value), ..num });
        // Where the type does not preserve the sign of zero, every zero is loose without being marked.
        let loose = value == 0.0 && num.loose && self.formats.get(format.scalar).preserves;
        let mark = match num.lost {
            Some(cause) => self.unpromised(cause),
            None if num.low == num.high && !loose => Mark::EXACT,
            None => self.bounded(Bounds { scalar: format.scalar, low: num.low, high: num.high }),
        };
        Datum { bits, mark }
    }

    fn bounded(&mut self, bounds: Bounds) -> Mark {
        if self.bounds.last() != Some(&bounds) {
            if self.bounds.len() == MAX_BOUNDS {
                return self.unpromised(Cause::Inexact);
            }
            self.bounds.push(bounds);
        }
        Mark::bounded(self.bounds.len() - 1)
    }

    /// The mark of a float whose bits become visible, through an op that preserves zeros, infinities
    /// and NaNs or through one that does not.
    pub fn seal(&mut self, scalar: Scalar, datum: Datum, preserves: bool) -> Mark {
        let value = decode(scalar, datum.bits);
        let (low, high) = match datum.mark.status() {
            Status::Exact => (value, value),
            Status::Bounded(index) => (self.bounds[index].low, self.bounds[index].high),
            Status::Unpromised(..) | Status::Poison(..) => return datum.mark,
        };
        let special = !(low.is_finite() && high.is_finite());
        if special && !preserves {
            self.unpromised(Cause::Special)
        } else if self.strict
            && datum.mark.is_exact()
            && (value.is_nan() || value == 0.0 && !preserves)
        {
            self.bounded(Bounds { scalar, low, high })
        } else {
            datum.mark
        }
    }
}

#[inline(always)]
fn decode(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        Scalar::F64 => f64::from_bits(bits),
        _ => scalar.decode(bits),
    }
}

/// `result`, unless one of `args` passes on a mark that promises nothing.
#[inline]
fn inherit(result: Datum, args: &[Datum]) -> Datum {
    match args.iter().map(|arg| arg.mark).max().filter(|mark| mark.is_lost()) {
        Some(mark) if mark.is_poison() || !result.mark.is_poison() => Datum { mark, ..result },
        _ => result,
    }
}
