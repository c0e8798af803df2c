//! Rotations and saturating arithmetic, from ops that are defined for all operands.

use warpcheck_ir::{Builder, FuncId, InstData, Module, Op, Prim, Value};

use crate::back::forms::{Form, form};
use crate::rewrite::expand;

pub(super) fn lower(module: &mut Module, func: FuncId) {
    let lacks_form =
        |data: &InstData| matches!(data.op, Op::Prim(prim) if form(prim) == Form::Lowered);
    expand(module, func, lacks_form, |b, inst, data| {
        let built = match (data.op, &data.args[..]) {
            (Op::Prim(prim), &[x, y]) => build(b, prim, x, y),
            _ => None,
        };
        if built.is_none() {
            b.append(inst);
        }
        built
    });
}

fn build(b: &mut Builder<'_>, prim: Prim, x: Value, y: Value) -> Option<Value> {
    let ty = b.ty(x);
    let scalar = ty.component()?;
    let top = scalar.bits() - 1;
    Some(match prim {
        Prim::Rotl | Prim::Rotr => {
            let (forward, backward) =
                match b.func().as_const(y).and_then(|y| b.pool().splat_bits(y)) {
                    Some(count) => (
                        b.bits(ty, count & u64::from(top)),
                        b.bits(ty, count.wrapping_neg() & u64::from(top)),
                    ),
                    None => {
                        let negated = b.neg(y);
                        (b.and(y, top), b.and(negated, top))
                    }
                };
            let (left, right) =
                if prim == Prim::Rotl { (forward, backward) } else { (backward, forward) };
            let (high, low) = (b.shl(x, left), b.lshr(x, right));
            b.or(high, low)
        }
        Prim::UAddSat => {
            let sum = b.add(x, y);
            let wrapped = b.ult(sum, x);
            b.select(wrapped, scalar.mask(), sum)
        }
        Prim::USubSat => {
            let (difference, wrapped) = (b.sub(x, y), b.ult(x, y));
            b.select(wrapped, 0, difference)
        }
        Prim::SAddSat | Prim::SSubSat => {
            let result = if prim == Prim::SAddSat { b.add(x, y) } else { b.sub(x, y) };
            let flipped = b.xor(x, result);
            let could_wrap = b.xor(y, if prim == Prim::SAddSat { result } else { x });
            let both = b.and(flipped, could_wrap);
            let wrapped = b.slt(both, 0);
            let sign = b.ashr(x, top);
            let bound = b.xor(sign, scalar.mask() >> 1);
            b.select(wrapped, bound, result)
        }
        _ => return None,
    })
}
