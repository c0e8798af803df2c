//! Kernels for `f32`. In a strict run they do only the lanes whose result is exactly promised.

use super::int::low_word;
use super::sweep::Sweep;
use crate::code::{FloatOp, Rules};
use crate::eval::Format;

/// Whether `value` is infinite, NaN, denormal, or so small that it may have been one.
#[inline(always)]
fn odd(value: f32) -> bool {
    !((value.abs() > f32::MIN_POSITIVE) & (value.abs() <= f32::MAX) | (value == 0.0))
}

/// What a strict run doubts.
#[derive(Clone, Copy)]
struct Doubts {
    strict: bool,
    /// A zero result needs a mark, since its type preserves a sign that the op does not.
    zero: bool,
}

impl Doubts {
    /// `f` gives a lane's result, and whether another device may give another.
    #[inline(always)]
    fn sweep(self, rows: &mut Sweep<'_>, f: impl Fn(f32, f32) -> (f32, bool)) {
        rows.checked(move |[a, b, ..]| {
            let (a, b) = (f32::from_bits(a), f32::from_bits(b));
            let (result, inexact) = f(a, b);
            let doubt = inexact | odd(a) | odd(b) | odd(result) | self.zero & (result == 0.0);
            (result.to_bits(), self.strict & doubt)
        });
    }
}

/// Leaves floats whose bits are free to the evaluator.
pub(super) fn seal(rows: &mut Sweep<'_>) {
    rows.checked(|[a, ..]| (a, !f32::from_bits(a).is_finite() | (a << 1 == 0)));
}

pub(super) fn apply(rows: &mut Sweep<'_>, op: FloatOp, rules: Rules, format: Format, strict: bool) {
    let free = format.rounding.is_none();
    let doubts =
        |keeps_sign: bool| Doubts { strict, zero: format.preserves && (rules.fast || !keeps_sign) };
    match op {
        FloatOp::FAdd | FloatOp::FSub => {
            let flip = if op == FloatOp::FSub { 1 << 31 } else { 0 };
            doubts(!free).sweep(rows, move |a, b| {
                let b = f32::from_bits(b.to_bits() ^ flip);
                (a + b, free & (((a + b) - a != b) | ((a + b) - b != a)))
            });
        }
        FloatOp::FMul => doubts(true).sweep(rows, move |a, b| {
            let inexact = f64::from(a) * f64::from(b) != f64::from(a * b);
            (a * b, inexact & (free | (a * b == 0.0)))
        }),
        FloatOp::FDiv => doubts(false).sweep(rows, |a, b| (a / b, true)),
        FloatOp::FNeg => doubts(true).sweep(rows, |a, _| (-a, false)),
        FloatOp::FAbs => doubts(false).sweep(rows, |a, _| (a.abs(), false)),
        FloatOp::Floor => doubts(false).sweep(rows, |a, _| (a.floor(), false)),
        FloatOp::Ceil => doubts(false).sweep(rows, |a, _| (a.ceil(), false)),
        FloatOp::Trunc => doubts(false).sweep(rows, |a, _| (a.trunc(), false)),
        FloatOp::RoundEven => doubts(false).sweep(rows, |a, _| (a.round_ties_even(), false)),
        FloatOp::FMin | FloatOp::NMin | FloatOp::FMax | FloatOp::NMax => {
            let (least, zero) =
                (matches!(op, FloatOp::FMin | FloatOp::NMin), strict && format.preserves);
            rows.checked(move |[a, b, ..]| {
                let (x, y) = (f32::from_bits(a), f32::from_bits(b));
                let result = if (x < y) == least { a } else { b };
                (result, odd(x) | odd(y) | (x == y) & (a != b) | zero & (result << 1 == 0))
            });
        }
        FloatOp::UToF | FloatOp::SToF => {
            let (least, zero) =
                (if op == FloatOp::UToF { 0 } else { -(1 << 24) }, strict && format.preserves);
            rows.checked(move |[a, ..]| {
                let a = a as i32;
                ((a as f32).to_bits(), (a < least) | (a > 1 << 24) | zero & (a == 0))
            });
        }
        FloatOp::FToU | FloatOp::FToS => {
            let least = if op == FloatOp::FToU { 0.0 } else { -2e9 };
            rows.checked(move |[a, ..]| {
                let a = f32::from_bits(a);
                (low_word(a.trunc().into()), !((a >= least) & (a <= 2e9)))
            });
        }
        _ => {
            let Some(truth) = op.true_for() else { return rows.decline() };
            let [less, equal, greater] = [1, 2, 4].map(|bit| truth & bit != 0);
            rows.checked(move |[a, b, ..]| {
                let (a, b) = (f32::from_bits(a), f32::from_bits(b));
                (u32::from(less & (a < b) | equal & (a == b) | greater & (a > b)), odd(a) | odd(b))
            });
        }
    }
}
