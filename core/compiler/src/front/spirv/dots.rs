//! Dot products of integers. The IR has them at 32 and 64 bits, and saturating only for packed bytes.

use rspirv::spirv::Op as Spv;
use warpcheck_ir::{Prim, Scalar, Type, Value};

use super::ops::prim_of;
use super::words::{self, Id};
use super::{Importer, Result, invalid};
use crate::back::forms::Form;

impl Importer<'_> {
    pub(super) fn integer_dot(&mut self, op: Spv, ty: Id, operands: &[Id]) -> Result<Value> {
        let (plain, signed) = match op {
            Spv::SDot | Spv::SDotAccSat => (Spv::SDot, [true, true]),
            Spv::UDot | Spv::UDotAccSat => (Spv::UDot, [false, false]),
            _ => (Spv::SUDot, [true, false]),
        };
        words::word(operands, 1 + usize::from(op != plain))?;
        let (ty, args) = (self.ty(ty)?, self.values(&operands[..2 + usize::from(op != plain)])?);
        let mut b = self.builder();
        let packed = b.ty(args[0]) == Type::I32;
        let Some(dot) = prim_of(Form::Dot { op: plain, packed }) else {
            return invalid("it is no dot product");
        };
        if let Some(whole) = prim_of(Form::Dot { op, packed }).filter(|_| packed && ty == Type::I32)
        {
            return Ok(b.prim(whole, &args));
        }
        let widen = |signed: bool| if signed { Prim::SConvert } else { Prim::UConvert };
        let factors = [0, 1].map(|at| match b.ty(args[at]) {
            own if !packed && ty == Type::I64 => {
                b.convert(widen(signed[at]), args[at], own.with_component(Scalar::I64))
            }
            _ => args[at],
        });
        let sum = b.prim(dot, &factors);
        let sum = b.convert(widen(signed[0]), sum, ty);
        Ok(args.get(2).map_or(sum, |&start| {
            b.prim(if signed[0] { Prim::SAddSat } else { Prim::UAddSat }, &[sum, start])
        }))
    }
}
