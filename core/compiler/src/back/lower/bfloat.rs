//! `bf16` for devices without it: its bits travel in an `i16`, or in an `i32` if that is missing too.

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::{Builder, Func, InstData, Module, Op, Prim, Scalar, SecondaryMap, Type, Value};

use crate::back::EmitError;
use crate::rewrite::{Retyping, expand};

pub(super) fn lower(module: &mut Module, device: &DeviceProfile) -> Result<(), EmitError> {
    let carrier = if device.has(Feature::ShaderInt16) { Scalar::I16 } else { Scalar::I32 };
    let host_sees_one = |func: &Func| {
        func.globals().into_iter().map(|global| &module.globals[global]).any(|global| {
            global.is_laid_out() && module.pool.types.facts(global.ty).holds(Scalar::BF16)
        })
    };
    if carrier == Scalar::I32 && module.funcs.values().any(host_sees_one) {
        return Err(EmitError::MissingFeature(Feature::ShaderInt16));
    }
    let is_bfloat = |ty: Type| ty.component() == Some(Scalar::BF16);
    let converts = |data: &InstData| matches!(data.op, Op::Prim(Prim::FConvert | Prim::Bitcast));
    // For each conversion, whether its operand and its result were `bf16`.
    let mut sides = SecondaryMap::<_, SecondaryMap<_, [bool; 2]>>::new();
    for (id, func) in &module.funcs {
        for inst in func.all_insts().filter(|&inst| converts(&func[inst])) {
            sides[id][inst] =
                [func[inst].args[0], func[inst].results[0]].map(|value| is_bfloat(func.ty(value)));
        }
    }
    Retyping::new(
        &mut module.pool,
        |ty| if is_bfloat(ty) { ty.with_component(carrier) } else { ty },
    )
    .apply(module);
    for func in module.funcs.keys() {
        expand(module, func, converts, |b, inst, data| {
            let (value, to) = (data.args[0], b.ty(data.results[0]));
            let is_bitcast = data.op == Op::Prim(Prim::Bitcast);
            Some(match sides[func][inst] {
                [false, false] => {
                    b.append(inst);
                    return None;
                }
                _ if is_bitcast && carrier == Scalar::I16 => b.bitcast(value, to),
                [true, _] if is_bitcast => pack(b, value, to),
                [false, _] if is_bitcast => unpack(b, value, to),
                [true, _] => widen(b, value, to),
                [false, _] => narrow(b, value, to),
            })
        });
    }
    Ok(())
}

fn widen(b: &mut Builder<'_>, bits: Value, to: Type) -> Value {
    let word = b.uconvert(bits, to.with_component(Scalar::I32));
    let high = b.shl(word, 16);
    b.bitcast(high, to)
}

/// Rounds to nearest even, and keeps a NaN a NaN.
fn narrow(b: &mut Builder<'_>, float: Value, to: Type) -> Value {
    let word = b.bitcast(float, to.with_component(Scalar::I32));
    let high = b.lshr(word, 16);
    let odd = b.and(high, 1);
    let bias = b.add(odd, 0x7fff);
    let biased = b.add(word, bias);
    let rounded = b.lshr(biased, 16);
    let magnitude = b.and(word, i32::MAX);
    let (is_nan, quiet) = (b.ugt(magnitude, 0x7f80_0000), b.or(high, 0x40));
    let bits = b.select(is_nan, quiet, rounded);
    b.uconvert(bits, to)
}

fn lanes(b: &mut Builder<'_>, value: Value) -> Vec<Value> {
    match b.ty(value).lanes() {
        1 => vec![value],
        count => (0..count).map(|lane| b.extract(value, lane.into())).collect(),
    }
}

fn gather(b: &mut Builder<'_>, parts: &[Value]) -> Value {
    match (parts, b.ty(parts[0]).component()) {
        ([_, _, ..], Some(scalar)) => b.construct(Type::vector(scalar, parts.len() as u8), parts),
        _ => parts[0],
    }
}

/// A bitcast from halves that each have an `i32` to themselves.
fn pack(b: &mut Builder<'_>, halves: Value, to: Type) -> Value {
    if b.ty(halves).lanes() % 2 == 1 {
        let tight = b.uconvert(halves, b.ty(halves).with_component(Scalar::I16));
        return b.bitcast(tight, to);
    }
    let join = |b: &mut Builder<'_>, pair: &[Value]| {
        let high = b.shl(pair[1], 16);
        b.or(pair[0], high)
    };
    let words: Vec<Value> = lanes(b, halves).chunks(2).map(|pair| join(b, pair)).collect();
    let words = gather(b, &words);
    b.bitcast(words, to)
}

/// The reverse of [`pack`].
fn unpack(b: &mut Builder<'_>, value: Value, to: Type) -> Value {
    if to.lanes() % 2 == 1 {
        let tight = b.bitcast(value, to.with_component(Scalar::I16));
        return b.uconvert(tight, to);
    }
    let words = b.bitcast(value, Type::vector(Scalar::I32, to.lanes() / 2));
    let halves: Vec<Value> = lanes(b, words)
        .into_iter()
        .flat_map(|word| [b.and(word, 0xffff), b.lshr(word, 16)])
        .collect();
    gather(b, &halves)
}
