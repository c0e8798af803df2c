//! Float arithmetic and comparisons. A `bfloat` is held as its bits, and computed with as an `f32`.

use warpcheck_ir::{Builder, Prim, Type, Value};

use super::super::error::{Error, Result};
use super::super::types::Atom;
use super::values::Lane;

/// The float that a lane holds. Any other lane stays as it is.
pub(super) fn from_holder(b: &mut Builder<'_>, lane: Lane<'_>) -> Value {
    if lane.atom != Atom::BFloat {
        return lane.parts[0];
    }
    let bits = b.shl(lane.parts[0], 16);
    b.bitcast(bits, Type::F32)
}

/// The type that an `atom` is computed in.
pub(super) fn working_type(atom: Atom) -> Type {
    if atom == Atom::BFloat { Type::F32 } else { atom.holder() }
}

/// Any float as the holder of the nearest `atom`.
pub(super) fn hold(b: &mut Builder<'_>, value: Value, atom: Atom) -> Value {
    let value = b.fconvert(value, working_type(atom));
    if atom != Atom::BFloat {
        return value;
    }
    let bits = b.bitcast(value, Type::I32);
    let odd = b.ubit_extract(bits, 16, 1);
    let bias = b.add(odd, 0x7fff);
    let rounded = b.add(bits, bias);
    let (high, is_nan) = (b.lshr(rounded, 16), b.is_nan(value));
    b.select(is_nan, 0x7fc0, high)
}

/// `fadd`, `fneg` and the like, which the IR calls by the same names.
pub(super) fn arithmetic(b: &mut Builder<'_>, name: &str, lanes: &[Lane<'_>]) -> Result<Value> {
    let prim = Prim::from_name(name).filter(|_| lanes[0].atom.is_float());
    let prim = prim.ok_or_else(|| Error::invalid(format!("`{name}` takes floats")))?;
    let args: Vec<Value> = lanes.iter().map(|&lane| from_holder(b, lane)).collect();
    let result = b.prim(prim, &args);
    Ok(hold(b, result, lanes[0].atom))
}

pub(super) fn compare(b: &mut Builder<'_>, test: &str, x: Lane<'_>, y: Lane<'_>) -> Result<Value> {
    let args = [from_holder(b, x), from_holder(b, y)];
    Ok(match test {
        "true" | "false" => b.operand(test == "true", None),
        "ord" | "uno" => {
            let [first, second] = args.map(|arg| b.is_nan(arg));
            let either = b.lor(first, second);
            if test == "uno" { either } else { b.lnot(either) }
        }
        _ => {
            let prim = Prim::from_name(&format!("f{test}"))
                .filter(|prim| (Prim::FOEq..=Prim::FUGe).contains(prim));
            b.prim(
                prim.ok_or_else(|| Error::invalid(format!("`{test}` is no predicate of `fcmp`")))?,
                &args,
            )
        }
    })
}
