//! The meaning of ops for one lane: the value on the oracle's own device, and what is promised of it.

mod calc;
mod float;
mod format;
mod formula;
mod functions;
mod int;
mod marks;
mod poly;
mod product;
mod terms;
mod texel;
mod vector;
mod words;

use warpcheck_ir::Scalar;

pub(crate) use self::calc::{Calc, Num};
pub(crate) use self::format::{Denormals, Direction, Format, Formats};
pub(crate) use self::functions::WAVE_ERROR;
pub(crate) use self::int::int;
pub(crate) use self::terms::{Grain, Terms, least, most};
pub(crate) use self::texel::{Channel, Colour};
use crate::choices::Choices;
use crate::code::{Apply, IntOp};
use crate::mark::{Cause, Datum, Mark, Origin};
use crate::outcome::FaultKind;
use crate::table::Table;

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

/// Evaluates the instruction at `origin`.
pub(crate) struct Evaluator<'a> {
    pub formats: &'a Formats,
    pub strict: bool,
    /// The code has arithmetic that may be rearranged, and may absorb any other.
    pub absorbs: bool,
    pub origin: Origin,
    pub table: &'a mut Table,
    pub choices: &'a mut Choices,
}

impl Evaluator<'_> {
    #[inline]
    pub fn int(&mut self, apply: &Apply<IntOp>, args: [Datum; 4]) -> Result<Datum, Refusal> {
        let marks = args.map(|arg| arg.mark.as_bits(self.origin));
        let mut mark = marks.into_iter().max().unwrap_or_default();
        let (scalar, mut rules) = (apply.args[0].scalar, apply.rules);
        if !mark.is_exact() {
            if let Some(known) = self.despite_marks(apply, args) {
                return Ok(known);
            }
            let signed = matches!(apply.op, IntOp::SDiv | IntOp::SRem | IntOp::SMod);
            if (signed || matches!(apply.op, IntOp::UDiv | IntOp::URem)) && !marks[1].is_exact() {
                return Err(Refusal::Steers(args[1].mark.max(marks[1])));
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
        Ok(Datum { bits, mark: self.kept(mark) })
    }

    /// `mark`, of which one device keeps only poison.
    #[inline]
    pub fn kept(&self, mark: Mark) -> Mark {
        if self.strict || mark.is_poison() { mark } else { Mark::EXACT }
    }

    /// The mark of a value that devices may disagree on; exact for one device.
    pub fn unpromised(&self, cause: Cause) -> Mark {
        if self.strict { Mark::unpromised(cause, self.origin) } else { Mark::EXACT }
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
