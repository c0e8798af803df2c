//! Ops that a language has no name for, from those that it has.

use warpcheck_ir::{Builder, Func, InstData, Module, Op, Prim, Scalar, Type, Value};

use crate::rewrite::expand;
use crate::source::{Dialect, Result, lacks, spelling};

/// Whether `prim` can be written in any language.
pub(in crate::source) fn has_substitute(prim: Prim) -> bool {
    use Prim as P;
    prim.is_integer_dot() && !matches!(prim, P::SDot4Sat | P::UDot4Sat | P::SUDot4Sat)
        || matches!(prim, P::UAddCarry | P::USubBorrow | P::UMulHi | P::SMulHi | P::Select)
        || matches!(prim, P::UBitExtract | P::SBitExtract | P::BitInsert | P::Bitcast)
        || matches!(prim, P::FRem | P::FMod | P::Outer)
        || matches!(prim, P::Normalize | P::Reflect | P::Refract | P::FaceForward)
}

fn is_unnamed(func: &Func, data: &InstData, dialect: Dialect) -> Option<Prim> {
    let Op::Prim(prim) = data.op else { return None };
    let subject = prim.signature().subject().map_or(Type::I32, |(at, _)| func.ty(data.args[at]));
    spelling::of(dialect, prim, subject, func.ty(data.results[0])).is_none().then_some(prim)
}

pub(super) fn rewrite(module: &mut Module, dialect: Dialect) -> Result<()> {
    for id in module.funcs.keys() {
        // A substitute may use another.
        loop {
            let func = &module.funcs[id];
            let mut prims = Vec::from_iter(
                func.all_insts().filter_map(|it| is_unnamed(func, &func[it], dialect)),
            );
            prims.dedup();
            if let Some(prim) = prims.iter().find(|&&prim| !has_substitute(prim)) {
                return lacks(format!("the op {}", prim.name()));
            } else if prims.is_empty() {
                break;
            }
            let is_listed =
                |data: &InstData| matches!(data.op, Op::Prim(prim) if prims.contains(&prim));
            expand(module, id, is_listed, |b, inst, data| {
                let Some(prim) = is_unnamed(b.func(), data, dialect) else {
                    b.append(inst);
                    return None;
                };
                Some(build(b, prim, &data.args, b.ty(data.results[0])))
            });
        }
    }
    Ok(())
}

fn build(b: &mut Builder<'_>, prim: Prim, args: &[Value], result: Type) -> Value {
    match (prim, args) {
        (Prim::Select, &[condition, yes, no]) => {
            b.if_else(condition, |_| vec![yes], |_| vec![no])[0]
        }
        (Prim::Bitcast, &[x]) => regroup(b, x, result),
        (Prim::UAddCarry, &[x, y]) => {
            let sum = b.add(x, y);
            let wraps = b.ult(sum, x);
            bit(b, wraps, result)
        }
        (Prim::USubBorrow, &[x, y]) => {
            let wraps = b.ult(x, y);
            bit(b, wraps, result)
        }
        (Prim::UMulHi, &[x, y]) => high_product(b, x, y),
        (Prim::SMulHi, &[x, y]) => {
            [(x, y), (y, x)].into_iter().fold(b.umul_hi(x, y), |high, (x, y)| {
                let sign = b.ashr(x, scalar(result).bits() - 1);
                let excess = b.and(sign, y);
                b.sub(high, excess)
            })
        }
        (Prim::UBitExtract | Prim::SBitExtract | Prim::BitInsert, _) => field(b, prim, args),
        (_, &[x, y]) if prim.is_integer_dot() => dot(b, prim, [x, y], result),
        (Prim::FRem | Prim::FMod, &[x, y]) => {
            let quotient = b.fdiv(x, y);
            let whole = if prim == Prim::FRem { b.trunc(quotient) } else { b.floor(quotient) };
            let product = b.fmul(y, whole);
            b.fsub(x, product)
        }
        (Prim::Outer, &[column, row]) => {
            let columns = Vec::from_iter(lanes(b, row).into_iter().map(|it| b.scale(column, it)));
            b.construct(result, &columns)
        }
        // What is left is geometry on scalars, which is the same along one axis of the plane.
        _ => {
            let (zero, count) =
                (b.bits(result, 0), args.len() - usize::from(prim == Prim::Refract));
            let plane = Type::vector(scalar(result), 2);
            let vectors =
                Vec::from_iter(args[..count].iter().map(|&it| b.construct(plane, &[it, zero])));
            let vector = b.prim(prim, &[&vectors, &args[count..]].concat());
            b.extract(vector, 0)
        }
    }
}

fn scalar(ty: Type) -> Scalar {
    ty.component().expect("the op takes numbers")
}

fn lanes(b: &mut Builder<'_>, value: Value) -> Vec<Value> {
    match b.ty(value).lanes() {
        1 => vec![value],
        count => (0..count).map(|lane| b.extract(value, lane.into())).collect(),
    }
}

fn from_lanes(b: &mut Builder<'_>, lanes: &[Value]) -> Value {
    match *lanes {
        [only] => only,
        _ => b.construct(Type::vector(scalar(b.ty(lanes[0])), lanes.len() as u8), lanes),
    }
}

fn bit(b: &mut Builder<'_>, condition: Value, ty: Type) -> Value {
    let [one, zero] = [1, 0].map(|bits| b.bits(ty, bits));
    b.select(condition, one, zero)
}

/// Long multiplication with halves for digits.
fn high_product(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    let half = scalar(b.ty(x)).bits() / 2;
    let digits = |b: &mut Builder<'_>, it: Value| (b.and(it, (1u64 << half) - 1), b.lshr(it, half));
    let ((x0, x1), (y0, y1)) = (digits(b, x), digits(b, y));
    let mut step =
        |x, y, carried: &[Value]| carried.iter().fold(b.mul(x, y), |sum, &it| b.add(sum, it));
    let low = step(x0, y0, &[]);
    let (first, second, top) = (step(x1, y0, &[]), step(x0, y1, &[]), step(x1, y1, &[]));
    let carry = b.lshr(low, half);
    let middle = b.add(first, carry);
    let (middle_low, middle_high) = digits(b, middle);
    let other = b.add(second, middle_low);
    let other_high = b.lshr(other, half);
    let sum = b.add(top, middle_high);
    b.add(sum, other_high)
}

fn field(b: &mut Builder<'_>, prim: Prim, args: &[Value]) -> Value {
    let &[base, .., offset, count] = args else {
        unreachable!("a field has an offset and a count")
    };
    let (ty, is_empty, width) = (b.ty(base), b.eq(count, 0), b.word(32));
    // An empty field may lie at bit 32, so counts are masked.
    let spread = |b: &mut Builder<'_>, count: Value| {
        let count = b.and(count, 31);
        from_lanes(b, &vec![count; ty.lanes().into()])
    };
    let spare = b.sub(width, count);
    let (spare, offset) = (spread(b, spare), spread(b, offset));
    if prim == Prim::BitInsert {
        let all = b.bits(ty, u32::MAX.into());
        let low = b.lshr(all, spare);
        let (mask, moved) = (b.shl(low, offset), b.shl(args[1], offset));
        let changes = b.xor(base, moved);
        let changes = b.and(changes, mask);
        let changed = b.xor(base, changes);
        return b.select(is_empty, base, changed);
    }
    let low = b.lshr(base, offset);
    let high = b.shl(low, spare);
    let field = if prim == Prim::SBitExtract { b.ashr(high, spare) } else { b.lshr(high, spare) };
    let zero = b.bits(ty, 0);
    b.select(is_empty, zero, field)
}

fn dot(b: &mut Builder<'_>, prim: Prim, operands: [Value; 2], result: Type) -> Value {
    let signs = match prim {
        Prim::SDot | Prim::SDot4 => [true, true],
        Prim::UDot | Prim::UDot4 => [false, false],
        _ => [true, false],
    };
    let [xs, ys] = [0, 1].map(|side| {
        let (value, is_signed) = (operands[side], signs[side]);
        if b.ty(value).lanes() == 1 {
            let op = if is_signed { Prim::SBitExtract } else { Prim::UBitExtract };
            let byte = |index: u32| {
                let [offset, count] = [8 * index, 8].map(|it| b.word(it));
                b.prim(op, &[value, offset, count])
            };
            return Vec::from_iter((0..4).map(byte));
        }
        let wide = match b.ty(value).with_component(scalar(result)) {
            wide if wide == b.ty(value) => value,
            wide => b.convert(if is_signed { Prim::SConvert } else { Prim::UConvert }, value, wide),
        };
        lanes(b, wide)
    });
    let products = Vec::from_iter(xs.into_iter().zip(ys).map(|(x, y)| b.mul(x, y)));
    products.into_iter().reduce(|sum, it| b.add(sum, it)).expect("a vector has lanes")
}

/// A bitcast to another number of lanes, by shifts.
fn regroup(b: &mut Builder<'_>, value: Value, to: Type) -> Value {
    let cast = |b: &mut Builder<'_>, it: Value, to: Type| {
        if b.ty(it) == to { it } else { b.bitcast(it, to) }
    };
    let [old, new] =
        [b.ty(value), to].map(|ty| Scalar::int(scalar(ty).bits()).expect("it is a number"));
    let bits = cast(b, value, b.ty(value).with_component(old));
    let (parts, lane) = (lanes(b, bits), Type::scalar(new));
    let mut made = Vec::new();
    if old.bits() > new.bits() {
        for (part, shift) in parts
            .iter()
            .flat_map(|&it| (0..old.bits()).step_by(new.bits() as usize).map(move |by| (it, by)))
        {
            let moved = if shift == 0 { part } else { b.lshr(part, shift) };
            made.push(b.uconvert(moved, lane));
        }
    } else {
        for group in parts.chunks((new.bits() / old.bits()) as usize) {
            made.push((1..).zip(&group[1..]).fold(
                b.uconvert(group[0], lane),
                |all, (index, &part): (u32, _)| {
                    let wide = b.uconvert(part, lane);
                    let moved = b.shl(wide, index * old.bits());
                    b.or(all, moved)
                },
            ));
        }
    }
    let whole = from_lanes(b, &made);
    cast(b, whole, to)
}
