//! The common ops on exact operands, a chunk of lanes at a time, written so that the compiler turns
//! each into vector instructions.
//!
//! A kernel does only the lanes that it is sure of. It leaves the others untouched for the evaluators,
//! which know every case; a property test holds the two to the same results.

use std::ops::Range;

use warpcheck_ir::Scalar;

use super::lanes::{CHUNK, Mask};
use super::registers::{Chunk, Registers, Rows};
use crate::code::{Apply, Code, FloatOp, Index, IntOp, Leaf, Op, Reg};
use crate::eval::{Denormals, Direction, Format};

/// Runs `ops` on the `active` lanes until one is left undone for some of them: its index, and those.
#[expect(unsafe_code, reason = "AVX2 is chosen at run time; the benchmark shows what it is worth")]
pub(super) fn run(
    registers: &mut Registers,
    (code, strict): (&Code, bool),
    ops: Range<usize>,
    active: &Mask,
) -> Option<(usize, Mask)> {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(
            rows: Rows<'_>,
            code: (&Code, bool),
            ops: Range<usize>,
            active: &Mask,
        ) -> Option<(usize, Mask)> {
            run_ops(rows, code, ops, active)
        }
        // SAFETY: the processor was just seen to have AVX2, which is all that the function needs.
        return unsafe { with_avx2(registers.rows(), (code, strict), ops, active) };
    }
    run_ops(registers.rows(), (code, strict), ops, active)
}

/// One bit for each lane that passes `test`.
#[inline(always)]
pub(super) fn lanes_where(test: impl Fn(usize) -> bool) -> u32 {
    let mut word = 0;
    for lane in 0..CHUNK {
        word |= if test(lane) { 1 << lane } else { 0 };
    }
    word
}

/// Fills `out` from `f`. No lane is left undone.
#[inline(always)]
fn fill(out: &mut Chunk, f: impl Fn(usize) -> u32) -> u32 {
    for (lane, word) in out.iter_mut().enumerate() {
        *word = f(lane);
    }
    0
}

/// What works out one chunk of a result.
#[derive(Clone, Copy)]
enum Kernel<'a> {
    Move,
    Select,
    Index(&'a Index),
    Int(IntOp, Scalar, Scalar),
    /// On `f32`; the flags say that the run is strict, and that the op may ignore signed zeros.
    Float(FloatOp, Format, bool, bool),
    Seal,
}

/// The kernel for `op`, with its destination and operands.
#[inline(always)]
fn plan<'a>(code: &Code, strict: bool, op: &'a Op) -> Option<(Kernel<'a>, Reg, [Reg; 3])> {
    let lows = |[a, b, c, _]: &[Leaf; 4]| [a.low, b.low, c.low];
    Some(match *op {
        Op::Move { dst, src } => (Kernel::Move, dst, [src; 3]),
        Op::Select { dst, condition, a, b } => (Kernel::Select, dst, [condition, a, b]),
        Op::Index(ref index) if index.index.scalar == Scalar::I32 => {
            (Kernel::Index(index), index.dst, [index.base, index.index.low, Reg::ZERO])
        }
        Op::Int(Apply { op, rules, dst, ref args }) => {
            let wide = dst.is_wide() || args.iter().any(|arg| arg.is_wide());
            if wide || rules.no_signed_wrap || rules.no_unsigned_wrap {
                return None;
            }
            (Kernel::Int(op, args[0].scalar, dst.scalar), dst.low, lows(args))
        }
        Op::Float(Apply { op, rules, dst, ref args }) => {
            let format = code.formats.get(Scalar::F32);
            let single =
                |leaf: Leaf| matches!(leaf.scalar, Scalar::F32 | Scalar::I32 | Scalar::Bool);
            let usual =
                format.denormals != Denormals::Flushed && format.direction() == Direction::Nearest;
            let rearranged = strict && rules.contract && op.contracts();
            if !(single(dst) && single(args[0]) && usual) || rearranged || rules.rounding.is_some()
            {
                return None;
            }
            (Kernel::Float(op, format, strict, rules.fast), dst.low, lows(args))
        }
        Op::Seal { dst, src } if src.scalar == Scalar::F32 => (Kernel::Seal, dst.low, [src.low; 3]),
        _ => return None,
    })
}

#[inline(always)]
fn run_ops(
    rows: Rows<'_>,
    (code, strict): (&Code, bool),
    ops: Range<usize>,
    active: &Mask,
) -> Option<(usize, Mask)> {
    let Rows { chunks, words, marked } = rows;
    let mut undone = Mask::empty(chunks);
    for at in ops {
        let op = &code.ops[at];
        let Some((kernel, dst, [a, b, c])) = plan(code, strict, op) else {
            if matches!(op, Op::Enter(_) | Op::Meet(_)) && !code.uses_groups {
                continue;
            }
            return Some((at, *active));
        };
        let (dst, a, b, c) =
            (dst.index() * chunks, a.index() * chunks, b.index() * chunks, c.index() * chunks);
        let mut any_undone = 0;
        for (chunk, &live) in active.words().iter().enumerate() {
            if live == 0 {
                continue;
            }
            let (dst, a, b, c) = (dst + chunk, a + chunk, b + chunk, c + chunk);
            let mut out = [0; CHUNK];
            let (x, y, z) = (&words[a], &words[b], &words[c]);
            let mut unsure = marked[a] | marked[b] | marked[c];
            match kernel {
                Kernel::Move => out = *x,
                Kernel::Select => {
                    fill(&mut out, |i| if x[i] != 0 { y[i] } else { z[i] });
                    if unsure != 0 {
                        let first = lanes_where(|i| x[i] != 0);
                        unsure = marked[a] | marked[b] & first | marked[c] & !first;
                    }
                }
                Kernel::Index(index) => unsure |= offset(index, &mut out, x, y),
                Kernel::Int(op, from, to) => unsure |= int(op, (from, to), &mut out, [x, y, z]),
                Kernel::Float(op, format, strict, fast) => {
                    unsure |= float(op, (format, strict, fast), &mut out, x, y);
                }
                Kernel::Seal => {
                    out = *x;
                    unsure |= lanes_where(|i| !f32::from_bits(x[i]).is_finite() | (x[i] << 1 == 0));
                }
            }
            let (done, old) = (live & !unsure, &mut words[dst]);
            if done == u32::MAX {
                *old = out;
            } else {
                for (lane, word) in old.iter_mut().enumerate() {
                    let keep = if done & 1 << lane == 0 { u32::MAX } else { 0 };
                    *word = *word & keep | out[lane] & !keep;
                }
            }
            marked[dst] &= !done;
            undone.words_mut()[chunk] = live & unsure;
            any_undone |= live & unsure;
        }
        if any_undone != 0 {
            return Some((at, undone));
        }
    }
    None
}

#[inline(always)]
fn offset(index: &Index, out: &mut Chunk, base: &Chunk, at: &Chunk) -> u32 {
    let stride = index.stride;
    // Below this limit, and from a base below 2^31, the sum cannot wrap.
    let limit = index.length.unwrap_or(u32::MAX).min((1u32 << stride.leading_zeros().min(31)) >> 1);
    fill(out, |i| base[i].wrapping_add(at[i].wrapping_mul(stride)));
    lanes_where(|i| (at[i] >= limit) | (base[i] >> 31 != 0))
}

#[inline(always)]
fn int(op: IntOp, (from, to): (Scalar, Scalar), out: &mut Chunk, [a, b, c]: [&Chunk; 3]) -> u32 {
    let (width, mask) = (from.bits(), to.mask() as u32);
    let spare = 32 - width;
    // Signed operands are compared, and shifted, with their sign in the top bit.
    let (sa, sb) = (|i: usize| (a[i] << spare) as i32, |i: usize| (b[i] << spare) as i32);
    let far = || lanes_where(|i| b[i] >= width);
    // A quotient of 32-bit integers is exact in `f64` once it is rounded toward zero.
    let quotient = |i: usize| {
        let whole = (f64::from(a[i]) / f64::from(b[i].max(1))).trunc();
        (whole + 4_503_599_627_370_496.0).to_bits() as u32
    };
    match op {
        IntOp::Add => fill(out, |i| a[i].wrapping_add(b[i]) & mask),
        IntOp::Sub => fill(out, |i| a[i].wrapping_sub(b[i]) & mask),
        IntOp::Mul => fill(out, |i| a[i].wrapping_mul(b[i]) & mask),
        IntOp::Neg => fill(out, |i| a[i].wrapping_neg() & mask),
        IntOp::Abs => fill(out, |i| sa(i).unsigned_abs() >> spare),
        IntOp::Sign => fill(out, |i| sa(i).signum() as u32 & mask),
        IntOp::Not | IntOp::LNot => fill(out, |i| !a[i] & mask),
        IntOp::And | IntOp::LAnd => fill(out, |i| a[i] & b[i] & mask),
        IntOp::Or | IntOp::LOr => fill(out, |i| (a[i] | b[i]) & mask),
        IntOp::Xor | IntOp::LNe => fill(out, |i| (a[i] ^ b[i]) & mask),
        IntOp::UMin => fill(out, |i| a[i].min(b[i])),
        IntOp::UMax => fill(out, |i| a[i].max(b[i])),
        IntOp::SMin => fill(out, |i| sa(i).min(sb(i)) as u32 >> spare),
        IntOp::SMax => fill(out, |i| sa(i).max(sb(i)) as u32 >> spare),
        IntOp::Shl => fill(out, |i| a[i].wrapping_shl(b[i]) & mask) | far(),
        IntOp::LShr => fill(out, |i| a[i].wrapping_shr(b[i])) | far(),
        IntOp::AShr => fill(out, |i| sa(i).wrapping_shr(b[i]) as u32 >> spare) | far(),
        IntOp::UDiv => fill(out, quotient) | lanes_where(|i| b[i] == 0),
        IntOp::URem | IntOp::SRem | IntOp::SMod => {
            let sign = if op == IntOp::URem { 0 } else { 1 << (width - 1) };
            fill(out, |i| a[i].wrapping_sub(quotient(i).wrapping_mul(b[i])));
            lanes_where(|i| (b[i] == 0) | ((a[i] | b[i]) & sign != 0))
        }
        IntOp::SDiv => {
            let whole = |i| (f64::from(sa(i)) / f64::from(sb(i) | i32::from(b[i] == 0))).trunc();
            fill(out, |i| (whole(i) + 6_755_399_441_055_744.0).to_bits() as u32 & mask);
            lanes_where(|i| (b[i] == 0) | (sa(i) == i32::MIN) & (b[i] == mask))
        }
        IntOp::Eq | IntOp::LEq => fill(out, |i| u32::from(a[i] == b[i])),
        IntOp::Ne => fill(out, |i| u32::from(a[i] != b[i])),
        IntOp::ULt | IntOp::USubBorrow => fill(out, |i| u32::from(a[i] < b[i])),
        IntOp::ULe => fill(out, |i| u32::from(a[i] <= b[i])),
        IntOp::UGt => fill(out, |i| u32::from(a[i] > b[i])),
        IntOp::UGe => fill(out, |i| u32::from(a[i] >= b[i])),
        IntOp::SLt => fill(out, |i| u32::from(sa(i) < sb(i))),
        IntOp::SLe => fill(out, |i| u32::from(sa(i) <= sb(i))),
        IntOp::SGt => fill(out, |i| u32::from(sa(i) > sb(i))),
        IntOp::SGe => fill(out, |i| u32::from(sa(i) >= sb(i))),
        IntOp::UConvert => fill(out, |i| a[i] & mask),
        IntOp::SConvert => fill(out, |i| (sa(i) >> spare) as u32 & mask),
        IntOp::UAddCarry => fill(out, |i| u32::from(a[i] > !b[i] & mask)),
        IntOp::UAddSat => fill(out, |i| a[i].saturating_add(b[i]).min(mask)),
        IntOp::USubSat => fill(out, |i| a[i].saturating_sub(b[i])),
        IntOp::SAddSat => fill(out, |i| sa(i).saturating_add(sb(i)) as u32 >> spare),
        IntOp::SSubSat => fill(out, |i| sa(i).saturating_sub(sb(i)) as u32 >> spare),
        IntOp::UMulHi => fill(out, |i| ((u64::from(a[i] << spare) * u64::from(b[i])) >> 32) as u32),
        IntOp::SMulHi => {
            fill(out, |i| ((i64::from(sa(i)) * i64::from(sb(i))) >> 32) as u32 >> spare)
        }
        IntOp::Rotl | IntOp::Rotr => {
            let flip = if op == IntOp::Rotl { 1 } else { u32::MAX };
            let left = |i: usize| b[i].wrapping_mul(flip) & (width - 1);
            fill(out, |i| {
                (a[i].wrapping_shl(left(i)) | (a[i] >> 1).wrapping_shr(width - 1 - left(i))) & mask
            })
        }
        IntOp::UClamp => fill(out, |i| a[i].max(b[i]).min(c[i])) | lanes_where(|i| b[i] > c[i]),
        IntOp::SClamp => {
            let sc = |i: usize| (c[i] << spare) as i32;
            fill(out, |i| sa(i).max(sb(i)).min(sc(i)) as u32 >> spare)
                | lanes_where(|i| sb(i) > sc(i))
        }
        IntOp::Popcount => fill(out, |i| a[i].count_ones()),
        IntOp::BitReverse => fill(out, |i| a[i].reverse_bits() >> spare),
        IntOp::FindLsb => fill(out, |i| highest(a[i] & a[i].wrapping_neg()) & mask),
        IntOp::FindUMsb => fill(out, |i| highest(a[i]) & mask),
        IntOp::FindSMsb => fill(out, |i| highest((sa(i) ^ sa(i) >> 31) as u32 >> spare) & mask),
        IntOp::UBitExtract | IntOp::SBitExtract => {
            let top = |i: usize| a[i].wrapping_shl(32u32.wrapping_sub(b[i]).wrapping_sub(c[i]));
            let (back, some) =
                (|i: usize| c[i].wrapping_neg(), |i: usize| if c[i] == 0 { 0 } else { mask });
            match op {
                IntOp::UBitExtract => fill(out, |i| top(i).wrapping_shr(back(i)) & some(i)),
                _ => fill(out, |i| (top(i) as i32).wrapping_shr(back(i)) as u32 & some(i)),
            };
            lanes_where(|i| b[i].saturating_add(c[i]) > width)
        }
        IntOp::BitInsert => u32::MAX,
    }
}

/// The index of the highest set bit, or all ones.
#[inline(always)]
fn highest(word: u32) -> u32 {
    31u32.wrapping_sub(word.leading_zeros())
}

#[inline(always)]
fn float(
    op: FloatOp,
    (format, strict, fast): (Format, bool, bool),
    out: &mut Chunk,
    a: &Chunk,
    b: &Chunk,
) -> u32 {
    let flip = if op == FloatOp::FSub { 1 << 31 } else { 0 };
    let (x, y) = (|i: usize| f32::from_bits(a[i]), |i: usize| f32::from_bits(b[i] ^ flip));
    // Finite, and clear of the denormals.
    let usual = |value: f32| (value.abs() > f32::MIN_POSITIVE) & (value.abs() <= f32::MAX);
    let odd = |value: f32| !usual(value) & (value != 0.0);
    let rounds = format.rounding.is_some();
    let mut signed_zero_kept = !fast;
    let mut unsure = match op {
        FloatOp::FAdd | FloatOp::FSub => {
            signed_zero_kept &= rounds;
            fill(out, |i| (x(i) + y(i)).to_bits());
            let exact = |i| ((x(i) + y(i)) - x(i) == y(i)) & ((x(i) + y(i)) - y(i) == x(i));
            if strict && !rounds { lanes_where(|i| !exact(i)) } else { 0 }
        }
        FloatOp::FMul => {
            fill(out, |i| (x(i) * y(i)).to_bits());
            let real = |i| f64::from(x(i)) * f64::from(y(i));
            let inexact = |i| real(i) != f64::from(x(i) * y(i));
            if strict { lanes_where(|i| inexact(i) & (!rounds | (x(i) * y(i) == 0.0))) } else { 0 }
        }
        FloatOp::FDiv if !strict => fill(out, |i| (x(i) / y(i)).to_bits()),
        FloatOp::FNeg => fill(out, |i| a[i] ^ 1 << 31),
        FloatOp::FAbs | FloatOp::Floor | FloatOp::Ceil | FloatOp::Trunc => {
            signed_zero_kept = false;
            match op {
                FloatOp::FAbs => fill(out, |i| a[i] << 1 >> 1),
                FloatOp::Floor => fill(out, |i| x(i).floor().to_bits()),
                FloatOp::Ceil => fill(out, |i| x(i).ceil().to_bits()),
                _ => fill(out, |i| x(i).trunc().to_bits()),
            }
        }
        FloatOp::FMin | FloatOp::NMin | FloatOp::FMax | FloatOp::NMax => {
            signed_zero_kept = false;
            let least = matches!(op, FloatOp::FMin | FloatOp::NMin);
            fill(out, |i| if (x(i) < y(i)) == least { a[i] } else { b[i] });
            lanes_where(|i| x(i).is_nan() | y(i).is_nan() | (x(i) == y(i)) & (a[i] != b[i]))
        }
        FloatOp::UToF | FloatOp::SToF => {
            fill(out, |i| (a[i] as i32 as f32).to_bits());
            let least = if op == FloatOp::UToF { 0 } else { -(1 << 24) };
            let loose_zero = strict && format.preserves;
            return lanes_where(|i| {
                ((a[i] as i32) < least) | (a[i] as i32 > 1 << 24) | loose_zero & (a[i] == 0)
            });
        }
        FloatOp::FToU | FloatOp::FToS => {
            fill(out, |i| (f64::from(x(i).trunc()) + 6_755_399_441_055_744.0).to_bits() as u32);
            let least = if op == FloatOp::FToU { 0.0 } else { -2e9 };
            return !lanes_where(|i| (x(i) >= least) & (x(i) <= 2e9));
        }
        _ => {
            let Some(truth) = op.true_for() else { return u32::MAX };
            let [less, equal, greater] = [1, 2, 4].map(|bit| truth & bit != 0);
            fill(out, |i| {
                u32::from(less & (x(i) < y(i)) | equal & (x(i) == y(i)) | greater & (x(i) > y(i)))
            });
            return lanes_where(|i| odd(x(i)) | odd(y(i)));
        }
    };
    let result = |i: usize| f32::from_bits(out[i]);
    if strict {
        let loose_zero = format.preserves && !signed_zero_kept;
        unsure |= lanes_where(|i| {
            odd(x(i)) | odd(y(i)) | odd(result(i)) | loose_zero & (result(i) == 0.0)
        });
    }
    unsure
}

#[cfg(test)]
mod tests;
