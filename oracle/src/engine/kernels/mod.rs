//! The common ops, for whole rows at a time.
//!
//! A kernel does only the lanes that it is sure of, and leaves the others to the evaluators, which know
//! every case. A test holds the two to the same results.

mod float;
pub(super) mod inexact;
mod int;
mod operand;
mod sweep;
#[cfg(test)]
mod tests;

use std::ops::Range;

use warpcheck_ir::Scalar;

use self::sweep::Sweep;
pub(super) use self::sweep::{CHUNK, Chunk, nonzero};
use super::lanes::Mask;
use super::registers::{Registers, Rows};
use crate::code::{Apply, Code, Leaf, Op, Reg};
use crate::eval::{Denormals, Direction};

/// The destination and operands of `op`, if it has a kernel.
#[inline]
fn plan(code: &Code, strict: bool, op: &Op) -> Option<(Reg, [Reg; 4])> {
    let lows = |[a, b, c, d]: &[Leaf; 4]| [a.low, b.low, c.low, d.low];
    let unary = |src| [src, Reg::ZERO, Reg::ZERO, Reg::ZERO];
    match *op {
        Op::Move { dst, src } => Some((dst, unary(src))),
        Op::Select { dst, condition, a, b } => Some((dst, [condition, a, b, Reg::ZERO])),
        Op::Index(ref index) if index.index.scalar == Scalar::I32 => {
            Some((index.dst, [index.base, index.index.low, Reg::ZERO, Reg::ZERO]))
        }
        Op::Int(Apply { rules, dst, ref args, .. }) => {
            let wide = dst.is_wide() || args.iter().any(|arg| arg.is_wide());
            (!wide && !rules.no_signed_wrap && !rules.no_unsigned_wrap)
                .then(|| (dst.low, lows(args)))
        }
        Op::Float(Apply { op, rules, dst, ref args }) => {
            let format = code.formats.get(Scalar::F32);
            let single =
                |leaf: Leaf| matches!(leaf.scalar, Scalar::F32 | Scalar::I32 | Scalar::Bool);
            let usual = format.denormals != Denormals::Flushed
                && format.direction() == Direction::Nearest
                && rules.rounding.is_none();
            let rearranged = strict && (code.absorbs && op.contracts() || rules.relaxed);
            (single(dst) && single(args[0]) && usual && !rearranged).then(|| (dst.low, lows(args)))
        }
        Op::Seal { dst, src } if src.scalar == Scalar::F32 => Some((dst.low, unary(src.low))),
        _ => None,
    }
}

/// Runs `ops` on the `active` lanes until one is left undone for some of them: its index, and those.
pub(super) fn run(
    registers: &mut Registers,
    (code, strict): (&Code, bool),
    ops: Range<usize>,
    active: &Mask,
) -> Option<(usize, Mask)> {
    let Rows { chunks, words, marked, ever_marked } = registers.rows();
    let (live, mut unsure) = (active.words(), Mask::empty(chunks));
    let row = |reg: Reg| reg.index() * chunks..(reg.index() + 1) * chunks;
    for at in ops {
        let op = &code.ops[at];
        let Some((dst, args)) = plan(code, strict, op) else {
            if matches!(op, Op::Enter(_) | Op::Meet(_)) && !code.uses_groups {
                continue;
            }
            return Some((at, *active));
        };
        let (before, rest) = words.split_at_mut(row(dst).start);
        let (out, after) = rest.split_at_mut(chunks);
        let operand = |reg: Reg| match reg.0.checked_sub(dst.0 + 1) {
            Some(later) => &after[row(Reg(later))],
            None => &before[row(reg)],
        };
        let operands = [operand(args[0]), operand(args[1]), operand(args[2]), operand(args[3])];
        let mut rows = Sweep { out, args: operands, live, unsure: unsure.words_mut() };
        match *op {
            Op::Select { .. } => {
                rows.checked(|[first, a, b, _]| (if first != 0 { a } else { b }, false))
            }
            Op::Index(ref index) => int::index(&mut rows, index),
            Op::Int(ref apply) => {
                int::apply(&mut rows, apply.op, apply.args[0].scalar, apply.dst.scalar)
            }
            Op::Float(ref apply) => {
                float::apply(
                    &mut rows,
                    apply.op,
                    apply.rules,
                    code.formats.get(Scalar::F32),
                    strict,
                );
            }
            Op::Seal { .. } => float::seal(&mut rows),
            _ => rows.total(|a, _| a),
        }
        for (at, &arg) in
            args.iter().enumerate().filter(|(_, arg)| !ever_marked[arg.index()].is_empty())
        {
            for (chunk, (unsure, &marks)) in
                rows.unsure.iter_mut().zip(&marked[row(arg)]).enumerate()
            {
                // What a selection does not choose is harmless.
                *unsure |= match (op, at) {
                    (Op::Select { .. }, 1) if marks != 0 => marks & nonzero(&operands[0][chunk]),
                    (Op::Select { .. }, 2) if marks != 0 => marks & !nonzero(&operands[0][chunk]),
                    _ => marks,
                };
            }
        }
        if !ever_marked[dst.index()].is_empty() {
            marked[row(dst)].iter_mut().zip(live).for_each(|(marked, live)| *marked &= !live);
        }
        if !unsure.is_empty() {
            unsure = unsure.and(active);
            if !unsure.is_empty() {
                return Some((at, unsure));
            }
        }
    }
    None
}
