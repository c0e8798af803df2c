//! Conversions between any two scalar types.

use warpcheck_ir::{Builder, Op, Prim, Type, Value, Values};

use super::super::ast::Cast;
use super::super::error::{Error, Result};
use super::super::types::{Atom, Ty};
use super::bits::Bits;
use super::int::{self, Width};
use super::values::{Lane, one};
use super::{Held, Lowerer, float};

/// How a conversion reads and writes integers.
#[derive(Clone, Copy, Default)]
pub(super) struct Conversion {
    pub(super) from_signed: bool,
    pub(super) to_signed: bool,
    /// A value that does not fit becomes the nearest that does, and NaN becomes 0.
    pub(super) saturates: bool,
}

/// An integer as an `i32`.
pub(super) fn index(b: &mut Builder<'_>, lane: Lane<'_>, signed: bool) -> Result<Value> {
    if lane.atom.is_float() {
        return Err(Error::invalid("an index must be an integer"));
    }
    Ok(Conversion { from_signed: signed, ..Conversion::default() }.apply(b, lane, Atom::Int(32))?
        [0])
}

impl Conversion {
    pub(super) fn apply(self, b: &mut Builder<'_>, lane: Lane<'_>, to: Atom) -> Result<Values> {
        let value = float::from_holder(b, lane);
        Ok(one(match (lane.atom.is_float(), to.is_float()) {
            (true, true) => float::hold(b, value, to),
            (true, false) => self.float_to_int(b, value, Width::of(to)?),
            (false, true) => {
                let value = int::from_holder(b, value);
                let value = Width::of(lane.atom)?.extend(b, value, self.from_signed);
                let prim = if self.from_signed { Prim::SToF } else { Prim::UToF };
                let value = b.value(Op::Prim(prim), &[value], float::working_type(to));
                float::hold(b, value, to)
            }
            (false, false) if lane.atom.bits().max(to.bits()) > 64 => {
                let mut bits = Bits::default();
                bits.push_extended(b, lane, self.from_signed, to.bits());
                return Ok(bits.scalar(b, to, 0));
            }
            (false, false) => {
                let value = int::from_holder(b, value);
                self.int_to_int(b, value, Width::of(lane.atom)?, Width::of(to)?)
            }
        }))
    }

    fn int_to_int(self, b: &mut Builder<'_>, mut value: Value, from: Width, to: Width) -> Value {
        if self.saturates {
            let (own, wanted) = (from.range(self.from_signed), to.range(self.to_signed));
            let (low, high) = (own.0.max(wanted.0) as u64, own.1.min(wanted.1) as u64);
            value = from.extend(b, value, self.from_signed);
            value = if self.from_signed { b.sclamp(value, low, high) } else { b.umin(value, high) };
            value = from.wrap(b, value);
        }
        let value = from.resize(b, value, to, self.from_signed);
        to.hold(b, value)
    }

    /// A value out of range is only poison in LLVM, so SPIR-V must never be asked to convert it.
    fn float_to_int(self, b: &mut Builder<'_>, value: Value, to: Width) -> Value {
        let value = if b.ty(value) == Type::F16 { b.fconvert(value, Type::F32) } else { value };
        let (low, high) = to.range(self.to_signed);
        let (not_below, not_above) = (b.foge(value, low as f64), b.folt(value, (high + 1) as f64));
        let fits = b.land(not_below, not_above);
        let safe = b.select(fits, value, 0.0);
        let mut result = b.value(
            Op::Prim(if self.to_signed { Prim::FToS } else { Prim::FToU }),
            &[safe],
            to.ty(),
        );
        if self.saturates {
            let (below, above) = (b.folt(value, low as f64), b.foge(value, (high + 1) as f64));
            result = b.select(below, low as u64, result);
            result = b.select(above, high as u64, result);
        }
        let result = to.wrap(b, result);
        to.hold(b, result)
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn convert(
        &mut self,
        conversion: Conversion,
        value: &Held,
        to: Ty,
    ) -> Result<Values> {
        let to = self.cx.program.types.lanes(to)?.0;
        self.map_lanes(std::slice::from_ref(value), |b, lanes| conversion.apply(b, lanes[0], to))
    }

    pub(super) fn cast(&mut self, kind: Cast, value: &Held, to: Ty) -> Result<Values> {
        let types = &self.cx.program.types;
        let (from, (atom, lanes)) = (types.lanes(value.ty)?.0, types.lanes(to)?);
        let floats = match kind {
            Cast::Bitcast if from == atom => return Ok(value.parts.clone()),
            Cast::Bitcast => {
                let mut bits = Bits::default();
                self.lanes(value)?.into_iter().for_each(|lane| bits.push(&mut self.b, lane));
                if u64::from(bits.len()) != u64::from(atom.bits()) * u64::from(lanes.unwrap_or(1)) {
                    return Err(Error::invalid("a `bitcast` must keep the number of bits"));
                }
                return Ok(bits.scalars(&mut self.b, atom, lanes.unwrap_or(1)));
            }
            Cast::Trunc
            | Cast::ZExt
            | Cast::SExt
            | Cast::PtrToInt
            | Cast::IntToPtr
            | Cast::AddrSpace => (false, false),
            Cast::FpTrunc | Cast::FpExt => (true, true),
            Cast::FpToUi | Cast::FpToSi => (true, false),
            Cast::UiToFp | Cast::SiToFp => (false, true),
        };
        if floats != (from.is_float(), atom.is_float()) {
            return Err(Error::invalid("the cast does not go between these types"));
        }
        let from_signed = matches!(kind, Cast::SExt | Cast::SiToFp);
        self.convert(
            Conversion { from_signed, to_signed: kind == Cast::FpToSi, saturates: false },
            value,
            to,
        )
    }
}
