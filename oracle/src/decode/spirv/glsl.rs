//! The instructions of GLSL.std.450.

use spirv::GlslStd450Op as Glsl;
use warpcheck_ir::{Prim, Scalar};

use super::parse::Inst;
use super::{Decoder, Entity, unsupported};
use crate::decode::{Decoded, invalid};

/// How an instruction is made of the ops of the table.
enum Form {
    One(Prim),
    /// Two results of one operand, as a struct or with the second stored through a pointer.
    Pair([Prim; 2], bool),
    Unsupported,
}

fn form(op: Glsl) -> Form {
    let (modf, frexp) =
        ([Prim::ModfFraction, Prim::Trunc], [Prim::FrexpMantissa, Prim::FrexpExponent]);
    Form::One(match op {
        Glsl::Round => Prim::Round,
        Glsl::RoundEven => Prim::RoundEven,
        Glsl::Trunc => Prim::Trunc,
        Glsl::FAbs => Prim::FAbs,
        Glsl::SAbs => Prim::Abs,
        Glsl::FSign => Prim::FSign,
        Glsl::SSign => Prim::Sign,
        Glsl::Floor => Prim::Floor,
        Glsl::Ceil => Prim::Ceil,
        Glsl::Fract => Prim::Fract,
        Glsl::Radians => Prim::Radians,
        Glsl::Degrees => Prim::Degrees,
        Glsl::Sin => Prim::Sin,
        Glsl::Cos => Prim::Cos,
        Glsl::Tan => Prim::Tan,
        Glsl::Asin => Prim::Asin,
        Glsl::Acos => Prim::Acos,
        Glsl::Atan => Prim::Atan,
        Glsl::Sinh => Prim::Sinh,
        Glsl::Cosh => Prim::Cosh,
        Glsl::Tanh => Prim::Tanh,
        Glsl::Asinh => Prim::Asinh,
        Glsl::Acosh => Prim::Acosh,
        Glsl::Atanh => Prim::Atanh,
        Glsl::Atan2 => Prim::Atan2,
        Glsl::Pow => Prim::Pow,
        Glsl::Exp => Prim::Exp,
        Glsl::Log => Prim::Log,
        Glsl::Exp2 => Prim::Exp2,
        Glsl::Log2 => Prim::Log2,
        Glsl::Sqrt => Prim::Sqrt,
        Glsl::InverseSqrt => Prim::InverseSqrt,
        Glsl::Determinant => Prim::Determinant,
        Glsl::MatrixInverse => Prim::Inverse,
        Glsl::FMin => Prim::FMin,
        Glsl::UMin => Prim::UMin,
        Glsl::SMin => Prim::SMin,
        Glsl::FMax => Prim::FMax,
        Glsl::UMax => Prim::UMax,
        Glsl::SMax => Prim::SMax,
        Glsl::FClamp => Prim::FClamp,
        Glsl::UClamp => Prim::UClamp,
        Glsl::SClamp => Prim::SClamp,
        Glsl::FMix => Prim::Mix,
        Glsl::Step => Prim::Step,
        Glsl::SmoothStep => Prim::SmoothStep,
        Glsl::Fma => Prim::Fma,
        Glsl::Ldexp => Prim::Ldexp,
        Glsl::PackSnorm4x8 => Prim::PackSnorm4x8,
        Glsl::PackUnorm4x8 => Prim::PackUnorm4x8,
        Glsl::PackSnorm2x16 => Prim::PackSnorm2x16,
        Glsl::PackUnorm2x16 => Prim::PackUnorm2x16,
        Glsl::PackHalf2x16 => Prim::PackHalf2x16,
        Glsl::PackDouble2x32 => Prim::PackDouble2x32,
        Glsl::UnpackSnorm2x16 => Prim::UnpackSnorm2x16,
        Glsl::UnpackUnorm2x16 => Prim::UnpackUnorm2x16,
        Glsl::UnpackHalf2x16 => Prim::UnpackHalf2x16,
        Glsl::UnpackSnorm4x8 => Prim::UnpackSnorm4x8,
        Glsl::UnpackUnorm4x8 => Prim::UnpackUnorm4x8,
        Glsl::UnpackDouble2x32 => Prim::UnpackDouble2x32,
        Glsl::Length => Prim::Length,
        Glsl::Distance => Prim::Distance,
        Glsl::Cross => Prim::Cross,
        Glsl::Normalize => Prim::Normalize,
        Glsl::FaceForward => Prim::FaceForward,
        Glsl::Reflect => Prim::Reflect,
        Glsl::Refract => Prim::Refract,
        Glsl::FindILsb => Prim::FindLsb,
        Glsl::FindSMsb => Prim::FindSMsb,
        Glsl::FindUMsb => Prim::FindUMsb,
        Glsl::NMin => Prim::NMin,
        Glsl::NMax => Prim::NMax,
        Glsl::NClamp => Prim::NClamp,
        Glsl::Modf | Glsl::ModfStruct => return Form::Pair(modf, op == Glsl::Modf),
        Glsl::Frexp | Glsl::FrexpStruct => return Form::Pair(frexp, op == Glsl::Frexp),
        Glsl::IMix
        | Glsl::InterpolateAtCentroid
        | Glsl::InterpolateAtSample
        | Glsl::InterpolateAtOffset => {
            return Form::Unsupported;
        }
    })
}

impl Decoder<'_, '_> {
    pub(super) fn extended(&mut self, inst: Inst<'_>) -> Decoded {
        match self.ids.get(&inst.word(3)?) {
            Some(Entity::Glsl) => {}
            Some(Entity::NonSemantic) => return Ok(()),
            Some(Entity::Refused(reason)) => return Err(reason.clone()),
            _ => return invalid("it names no instruction set"),
        }
        let Some(op) = Glsl::from_u32(inst.word(4)?) else {
            return invalid("GLSL.std.450 has no such instruction");
        };
        match form(op) {
            Form::One(prim) => self.table_op(inst, prim, inst.rest(5)),
            Form::Pair(prims, false) => self.pair(inst, prims, inst.rest(5)),
            Form::Pair([first, second], true) => {
                let (x, place) = (self.operand(inst, 5)?, self.place(inst.word(6)?)?);
                let ty = x.ty.with_component(place.ty.component().unwrap_or(Scalar::I32));
                let stored = self.prim(second, self.b.rules, &[x], ty)?;
                self.store(inst.word(6)?, stored, &[])?;
                self.table_op(inst, first, &[inst.word(5)?])
            }
            Form::Unsupported => unsupported(format!("{op:?} of GLSL.std.450")),
        }
    }
}
