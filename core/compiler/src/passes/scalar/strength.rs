//! Strength reduction: powers of two into shifts and masks, multiples of an index into running sums.

use warpcheck_ir::{Flags, Inst, Op, Prim, Value};

use crate::analysis::counted::Counted;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Rewrite, Verdict, require};

struct Reduce;

pub fn run(editor: &mut Editor<'_>) {
    editor.rewrite(&mut Reduce);
}

impl Rewrite for Reduce {
    fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let data = &editor.func()[inst];
        let (Op::Prim(prim), &[a, b]) = (data.op, &data.args[..]) else { return Ok(Edit::Keep) };
        let Some(bits) = editor.code().bits(b).filter(|bits| bits.is_power_of_two()) else {
            return Ok(Edit::Keep);
        };
        let (prim, operand) = match prim {
            Prim::Mul => (Prim::Shl, bits.ilog2().into()),
            Prim::UDiv => (Prim::LShr, bits.ilog2().into()),
            Prim::URem => (Prim::And, bits - 1),
            Prim::SDiv => {
                // A shift rounds down, and the quotient toward zero.
                require(editor.planted(), Decline::Inexact)?;
                (Prim::AShr, bits.ilog2().into())
            }
            _ => return Ok(Edit::Keep),
        };
        let operand = editor.b.bits(editor.func().ty(b), operand);
        let data = &mut editor.b.func_mut()[inst];
        (data.op, data.args, data.flags) = (Op::Prim(prim), [a, operand][..].into(), Flags::NONE);
        Ok(Edit::Changed)
    }

    fn after(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let code = editor.code();
        let Some(counted) = Counted::of(code, inst) else { return Ok(Edit::Keep) };
        let multiple = |&inst: &Inst| {
            let result = *code.func[inst].results.first()?;
            let (Prim::Mul, a, factor) = code.binary(result)? else { return None };
            (a == counted.index).then_some((inst, result, factor, code.bits(factor)?))
        };
        let found: Option<(Inst, Value, Value, u64)> =
            code.straight(counted.body).iter().find_map(multiple);
        let (Some((product, result, factor, by)), Op::Yield) = (found, code.end(counted.body).0)
        else {
            return Ok(Edit::Keep);
        };
        let step = code.bits(counted.step).ok_or(Decline::UnknownBounds)?;
        let ty = code.func.ty(result);
        let first = match code.bits(counted.start) {
            Some(start) => editor.b.bits(ty, start.wrapping_mul(by)),
            None => editor.b.mul(counted.start, factor),
        };
        let stride = editor.b.bits(ty, step.wrapping_mul(by));
        let func = editor.b.func_mut();
        let sum = func.add_param(counted.body, ty);
        func[inst].args.push(first);
        func.add_result(inst, ty);
        // The product's place in the body goes to the next sum.
        let next = func.add_inst(Op::Prim(Prim::Add), &[sum, stride], &[ty], &[]);
        func[counted.body]
            .insts
            .iter_mut()
            .filter(|slot| **slot == product)
            .for_each(|slot| *slot = next);
        let (end, next) =
            (func.terminator(counted.body).expect("the body is finished"), func[next].results[0]);
        func[end].args.push(next);
        editor.forward_late(result, sum);
        Ok(Edit::Changed)
    }
}
