//! Identities of algebra, and one form for each expression: constants on the right, and gathered.
//!
//! No rule adds an instruction, uses an operand that the original ignores (it could be poison), or
//! changes float arithmetic.

use warpcheck_ir::{Flags, Inst, Op, Prim, Type, Value, Values};

use super::{composites, fold};
use crate::analysis::interval::{Outcomes, Range};
use crate::passes::editor::{Edit, Editor};

/// The most rules that are applied to one instruction in a walk.
const MAX_STEPS: usize = 6;

/// What an instruction is equal to.
pub(super) enum Simpler {
    Value(Value),
    /// A constant with these bits in each lane.
    Bits(u64),
    Op(Op, Values),
}

fn op(prim: Prim, args: &[Value]) -> Simpler {
    Simpler::Op(Op::Prim(prim), args.into())
}

pub fn run(editor: &mut Editor<'_>) {
    editor.each_inst(|editor, inst| {
        let mut edit = Edit::Keep;
        for _ in 0..MAX_STEPS {
            let &[result] = &editor.func()[inst].results[..] else { break };
            let ty = editor.func().ty(result);
            match simpler(editor, inst, ty) {
                None => break,
                Some(Simpler::Value(value)) => return editor.replace(inst, &[value]),
                Some(Simpler::Bits(bits)) => {
                    let value = editor.b.bits(ty, bits);
                    return editor.replace(inst, &[value]);
                }
                Some(Simpler::Op(op, args)) => {
                    let data = &mut editor.b.func_mut()[inst];
                    // A promise not to wrap was about the old operands.
                    (data.op, data.args, data.flags, edit) = (op, args, Flags::NONE, Edit::Changed);
                }
            }
        }
        Ok(edit)
    });
}

fn simpler(editor: &mut Editor<'_>, inst: Inst, ty: Type) -> Option<Simpler> {
    let Op::Prim(prim) = editor.func()[inst].op else {
        let folded = fold::constant_parts(editor, inst).map(Simpler::Value);
        return folded.or_else(|| composites::simpler(editor, inst, ty));
    };
    let args = editor.func()[inst].args.clone();
    if let Some(value) = fold::constant_of(editor, prim, &args, ty) {
        return Some(Simpler::Value(value));
    }
    match (prim, &args[..]) {
        (Prim::ExtractLane | Prim::InsertLane, _) => composites::simpler(editor, inst, ty),
        (Prim::Select, &[condition, a, b]) => select(editor, condition, a, b, ty),
        (_, &[a]) => unary(editor, prim, a, ty),
        (_, &[a, b]) if !editor.func().ty(a).component()?.is_float() => binary(editor, prim, a, b),
        _ => None,
    }
}

fn unary(editor: &Editor<'_>, prim: Prim, a: Value, ty: Type) -> Option<Simpler> {
    let (Op::Prim(inner), args) = editor.code().def(a)? else { return None };
    let source = editor.func().ty(*args.first()?);
    let width = |ty: Type| ty.component().map(|scalar| scalar.bits());
    let middle = editor.func().ty(a);
    let widened = width(source) < width(middle);
    Some(match (prim, inner) {
        (Prim::Neg, Prim::Neg) | (Prim::Not, Prim::Not) | (Prim::LNot, Prim::LNot) => {
            Simpler::Value(args[0])
        }
        (Prim::Neg, Prim::Sub) => op(Prim::Sub, &[args[1], args[0]]),
        (Prim::Abs, Prim::Abs | Prim::Neg) => op(Prim::Abs, args),
        (Prim::LNot, _) => op(Outcomes::of(inner)?.negated().test()?, args),
        (Prim::Bitcast, Prim::Bitcast) if source == ty => Simpler::Value(args[0]),
        (Prim::UConvert | Prim::SConvert, Prim::UConvert | Prim::SConvert)
            if widened && source == ty =>
        {
            Simpler::Value(args[0])
        }
        (Prim::UConvert, Prim::UConvert) | (Prim::SConvert, Prim::SConvert) if widened => {
            op(prim, args)
        }
        _ => return None,
    })
}

fn select(editor: &Editor<'_>, condition: Value, a: Value, b: Value, ty: Type) -> Option<Simpler> {
    let code = editor.code();
    let is_truth = code.func.ty(condition) == ty;
    let chosen = |arm: Value, side: usize| match code.def(arm) {
        Some((Op::Prim(Prim::Select), args)) if args[0] == condition => args[side],
        _ => arm,
    };
    Some(match (code.bits(condition), code.bits(a), code.bits(b), code.def(condition)) {
        (Some(0), ..) => Simpler::Value(b),
        (Some(_), ..) => Simpler::Value(a),
        _ if a == b => Simpler::Value(a),
        (_, Some(1), Some(0), _) if is_truth => Simpler::Value(condition),
        (_, Some(0), Some(1), _) if is_truth => op(Prim::LNot, &[condition]),
        (.., Some((Op::Prim(Prim::LNot), &[inner]))) => op(Prim::Select, &[inner, b, a]),
        _ if (chosen(a, 1), chosen(b, 2)) != (a, b) => {
            op(Prim::Select, &[condition, chosen(a, 1), chosen(b, 2)])
        }
        (.., Some((Op::Prim(test), &[x, y]))) if (x, y) == (a, b) || (x, y) == (b, a) => {
            let holds = Outcomes::of(test)?;
            match if x == a { test } else { holds.swapped().test()? } {
                Prim::ULt | Prim::ULe => op(Prim::UMin, &[a, b]),
                Prim::UGt | Prim::UGe => op(Prim::UMax, &[a, b]),
                Prim::SLt | Prim::SLe => op(Prim::SMin, &[a, b]),
                Prim::SGt | Prim::SGe => op(Prim::SMax, &[a, b]),
                Prim::Eq => Simpler::Value(b),
                _ => Simpler::Value(a),
            }
        }
        _ => return None,
    })
}

/// Whether the op is both commutative and associative.
fn gathers(prim: Prim) -> bool {
    use Prim::{Add, And, LAnd, LEq, LNe, LOr, Mul, Or, SMax, SMin, UMax, UMin, Xor};
    matches!(prim, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | LAnd | LOr | LEq | LNe)
}

fn binary(editor: &mut Editor<'_>, prim: Prim, a: Value, b: Value) -> Option<Simpler> {
    let code = editor.code();
    let is_constant = |value| code.func.as_const(value).is_some();
    let holds = Outcomes::of(prim);
    if is_constant(a) && !is_constant(b) {
        let swapped =
            holds.and_then(|holds| holds.swapped().test()).or(gathers(prim).then_some(prim));
        return match (swapped, prim, code.bits(a)) {
            (Some(swapped), ..) => Some(op(swapped, &[b, a])),
            (_, Prim::Sub, Some(0)) => Some(op(Prim::Neg, &[b])),
            (_, Prim::Shl | Prim::LShr | Prim::AShr | Prim::UDiv | Prim::URem, Some(0)) => {
                Some(Simpler::Bits(0))
            }
            _ => None,
        };
    }
    if a == b {
        return Some(match prim {
            Prim::Sub | Prim::Xor | Prim::LNe | Prim::URem | Prim::USubSat => Simpler::Bits(0),
            Prim::LEq | Prim::UDiv | Prim::SDiv => Simpler::Bits(1),
            Prim::Add | Prim::Mul => return None,
            _ if gathers(prim) => Simpler::Value(a),
            _ => Simpler::Bits(holds?.has(Outcomes::EQUAL).into()),
        });
    }
    if is_constant(b) {
        return with_constant(editor, prim, a, b).or_else(|| gather(editor, prim, a, b));
    }
    let other = |x: Value, y: Value, known: Value| {
        [(x, y), (y, x)].into_iter().find(|pair| pair.0 == known)
    };
    Some(match (prim, code.binary(a), code.binary(b), code.def(b)) {
        (Prim::Add, Some((Prim::Sub, x, y)), ..) if y == b => Simpler::Value(x),
        (Prim::Add, _, Some((Prim::Sub, x, y)), _) if y == a => Simpler::Value(x),
        (Prim::Add, .., Some((Op::Prim(Prim::Neg), &[x]))) => op(Prim::Sub, &[a, x]),
        (Prim::Sub, .., Some((Op::Prim(Prim::Neg), &[x]))) => op(Prim::Add, &[a, x]),
        (Prim::Sub, Some((Prim::Add, x, y)), ..) | (Prim::Xor, Some((Prim::Xor, x, y)), ..) => {
            Simpler::Value(other(x, y, b)?.1)
        }
        (Prim::And, Some((Prim::Or, x, y)), ..) | (Prim::Or, Some((Prim::And, x, y)), ..) => {
            Simpler::Value(other(x, y, b)?.0)
        }
        _ => return None,
    })
}

/// Identities for a constant right operand with equal lanes.
fn with_constant(editor: &mut Editor<'_>, prim: Prim, a: Value, b: Value) -> Option<Simpler> {
    use Prim::{
        AShr, Add, And, LAnd, LEq, LNe, LOr, LShr, Mul, Or, Rotl, Rotr, SDiv, Shl, Sub, UDiv, UMax,
        UMin, URem, Xor,
    };
    let (bits, ty) = (editor.code().bits(b)?, editor.func().ty(a));
    let scalar = ty.component()?;
    let ones = bits == scalar.mask();
    Some(match (prim, bits) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr | Rotl | Rotr | UMax | LOr | LNe, 0)
        | (Mul | UDiv | SDiv | LAnd | LEq, 1) => Simpler::Value(a),
        (Mul | And | UMin | LAnd, 0) | (URem, 1) => Simpler::Bits(0),
        (LEq, 0) | (LNe, 1) => op(Prim::LNot, &[a]),
        (And | UMin, _) if ones => Simpler::Value(a),
        (Or | UMax | LOr, _) if ones => Simpler::Value(b),
        (Xor, _) if ones => op(Prim::Not, &[a]),
        (Mul | SDiv, _) if ones => op(Prim::Neg, &[a]),
        (Sub, _) => op(Add, &[a, editor.b.bits(ty, bits.wrapping_neg())]),
        _ => {
            let possible = Outcomes::between(Range::full(scalar), Range::exactly(scalar, bits));
            Simpler::Bits(possible.decides(Outcomes::of(prim)?)?.into())
        }
    })
}

/// Joins the constant right operand with one of the op that gives the left.
fn gather(editor: &mut Editor<'_>, prim: Prim, a: Value, b: Value) -> Option<Simpler> {
    let (code, ty) = (editor.code(), editor.func().ty(a));
    if let (Prim::Eq | Prim::Ne, Some((Op::Prim(Prim::Select), &[condition, x, y]))) =
        (prim, code.def(a))
    {
        let [x, y, b] = [code.bits(x)?, code.bits(y)?, code.bits(b)?];
        let truth = code.func.ty(condition);
        let [x, y] =
            [x, y].map(|arm| editor.b.bits(truth, ((arm == b) == (prim == Prim::Eq)).into()));
        return (truth.lanes() == ty.lanes()).then(|| op(Prim::Select, &[condition, x, y]));
    }
    let (inner, x, y) = code.binary(a)?;
    // An ordering does not survive moving a term across it, since the sum may wrap.
    let is_equation =
        matches!(prim, Prim::Eq | Prim::Ne) || editor.planted() && prim.is_int_comparison();
    let joined = match (prim, inner) {
        _ if prim == inner && gathers(prim) => fold::constant_of(editor, prim, &[y, b], ty)?,
        (_, Prim::Add) if is_equation => fold::constant_of(editor, Prim::Sub, &[b, y], ty)?,
        (Prim::Eq | Prim::Ne, Prim::Xor) => fold::constant_of(editor, Prim::Xor, &[b, y], ty)?,
        (Prim::Shl | Prim::LShr | Prim::AShr, _) if prim == inner => {
            let (total, width) =
                (code.bits(y)?.saturating_add(code.bits(b)?), u64::from(ty.component()?.bits()));
            if total >= width && prim != Prim::AShr {
                return Some(Simpler::Bits(0));
            }
            editor.b.bits(code.func.ty(b), total.min(width - 1))
        }
        _ => return None,
    };
    Some(op(prim, &[x, joined]))
}
