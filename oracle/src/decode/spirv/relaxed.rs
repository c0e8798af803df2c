//! `RelaxedPrecision`: what is decorated may keep only 16 bits of its operands and of its result.

use spirv::{Decoration, Op};
use warpcheck_ir::Scalar;

use super::parse::Inst;
use super::{Decoder, Value};
use crate::code::{self, Span, Widening};
use crate::decode::builder::Leaves;

/// How `op` reads and extends its integers, whatever their types say.
fn widening_of(op: Op) -> Option<Widening> {
    match op {
        Op::SDiv
        | Op::SRem
        | Op::SMod
        | Op::SNegate
        | Op::ShiftRightArithmetic
        | Op::SConvert
        | Op::SLessThan
        | Op::SLessThanEqual
        | Op::SGreaterThan
        | Op::SGreaterThanEqual
        | Op::ConvertSToF
        | Op::ConvertFToS => Some(Widening::Signed),
        Op::UDiv
        | Op::UMod
        | Op::ShiftRightLogical
        | Op::UConvert
        | Op::ULessThan
        | Op::ULessThanEqual
        | Op::UGreaterThan
        | Op::UGreaterThanEqual
        | Op::ConvertUToF
        | Op::ConvertFToU => Some(Widening::Unsigned),
        Op::ExtInst | Op::BitCount | Op::Bitcast | Op::BitFieldSExtract | Op::BitFieldUExtract => {
            Some(Widening::Either)
        }
        _ => None,
    }
}

impl Decoder<'_, '_> {
    /// Whether a strict run must allow for less precision in `id`.
    pub(super) fn is_relaxed(&self, id: u32) -> bool {
        self.parsed.relaxed && self.b.strict && self.parsed.has(id, Decoration::RelaxedPrecision)
    }

    /// Whether the result of `inst`, if it has one, is decorated.
    pub(super) fn relaxes(&self, inst: Inst<'_>) -> bool {
        let is_typed = self.parsed.relaxed && inst.word(1).is_ok_and(|id| self.shape(id).is_ok());
        is_typed && inst.word(2).is_ok_and(|id| self.is_relaxed(id))
    }

    /// Whether a member of the struct `type_id` is decorated: the one given, or else any.
    pub(super) fn has_relaxed_member(&self, type_id: u32, member: Option<u32>) -> bool {
        let mut all = self.parsed.decorated(type_id, Decoration::RelaxedPrecision);
        self.b.strict && all.any(|(decorated, _)| member.is_none() || decorated == member)
    }

    /// `value`, which has the type `type_id`, as the instruction `op` may take or give it.
    pub(super) fn relax(&mut self, op: Option<Op>, type_id: u32, value: Span) -> Span {
        let Some(shape) = self
            .shape(type_id)
            .ok()
            .filter(|shape| shape.pointer.is_none() && shape.handle.is_none())
        else {
            return value;
        };
        let widening = match op.and_then(widening_of) {
            Some(own) if own != shape.widening => Widening::Either,
            _ => shape.widening,
        };
        let leaves = self.b.leaves(value);
        let relax = |src: code::Leaf| {
            if !matches!(src.scalar, Scalar::I32 | Scalar::F32) {
                return src;
            }
            let small = |word| src.scalar == Scalar::I32 && widening.keeps(word);
            if self.b.code.constant(src.low).is_some_and(small) {
                return src;
            }
            let dst = self.b.leaf(src.scalar);
            self.b.emit(code::Op::Relax { dst, src, widening });
            dst
        };
        let leaves: Leaves = leaves.into_iter().map(relax).collect();
        self.b.span(&leaves)
    }

    /// `value` as it arrives in `id`: a phi, a parameter, or the result of a function or a call.
    pub(super) fn relax_into(&mut self, id: u32, value: Value) -> Span {
        let Value { typed, type_id, .. } = value;
        if self.is_relaxed(id) { self.relax(None, type_id, typed.value) } else { typed.value }
    }

    /// `value` as it is loaded or stored through `pointer`.
    pub(super) fn relax_through(&mut self, pointer: Value, value: Span) -> Span {
        let pointee = self.shape(pointer.type_id).ok().and_then(|shape| shape.pointer);
        match pointee.filter(|_| self.parsed.relaxed) {
            Some((_, id)) if pointer.relaxed || self.shape(id).is_ok_and(|it| it.holds_relaxed) => {
                self.relax(None, id, value)
            }
            _ => value,
        }
    }
}
