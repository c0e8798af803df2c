//! The instructions that compute values.

use smallvec::SmallVec;
use spirv::{Decoration, Op};
use warpcheck_ir::{Class, Prim, Rule, Scalar, Type};

use super::declare::DROPS_SPECIALS;
use super::parse::Inst;
use super::sharing::split_memory_operands;
use super::{Decoder, unsupported};
use crate::code::{self, Family, Leaf, Reg, Rules, Span};
use crate::decode::builder::{Leaves, Typed, part};
use crate::decode::{Decoded, invalid};
use crate::eval::Direction;

/// The fast-math flags that let an op be fused or rearranged.
const REARRANGES: u32 = 0x7_0018;

/// The op of the table that `op` is, with the same operands.
pub(super) fn simple(op: Op) -> Option<Prim> {
    Some(match op {
        Op::IAdd => Prim::Add,
        Op::ISub => Prim::Sub,
        Op::IMul => Prim::Mul,
        Op::UDiv => Prim::UDiv,
        Op::SDiv => Prim::SDiv,
        Op::UMod => Prim::URem,
        Op::SRem => Prim::SRem,
        Op::SMod => Prim::SMod,
        Op::SNegate => Prim::Neg,
        Op::Not => Prim::Not,
        Op::BitwiseAnd => Prim::And,
        Op::BitwiseOr => Prim::Or,
        Op::BitwiseXor => Prim::Xor,
        Op::ShiftLeftLogical => Prim::Shl,
        Op::ShiftRightLogical => Prim::LShr,
        Op::ShiftRightArithmetic => Prim::AShr,
        Op::BitCount => Prim::Popcount,
        Op::BitReverse => Prim::BitReverse,
        Op::BitFieldUExtract => Prim::UBitExtract,
        Op::BitFieldSExtract => Prim::SBitExtract,
        Op::BitFieldInsert => Prim::BitInsert,
        Op::IEqual => Prim::Eq,
        Op::INotEqual => Prim::Ne,
        Op::ULessThan => Prim::ULt,
        Op::ULessThanEqual => Prim::ULe,
        Op::UGreaterThan => Prim::UGt,
        Op::UGreaterThanEqual => Prim::UGe,
        Op::SLessThan => Prim::SLt,
        Op::SLessThanEqual => Prim::SLe,
        Op::SGreaterThan => Prim::SGt,
        Op::SGreaterThanEqual => Prim::SGe,
        Op::LogicalAnd => Prim::LAnd,
        Op::LogicalOr => Prim::LOr,
        Op::LogicalEqual => Prim::LEq,
        Op::LogicalNotEqual => Prim::LNe,
        Op::LogicalNot => Prim::LNot,
        Op::Any => Prim::Any,
        Op::All => Prim::All,
        Op::Select => Prim::Select,
        Op::VectorExtractDynamic => Prim::ExtractLane,
        Op::VectorInsertDynamic => Prim::InsertLane,
        Op::FAdd => Prim::FAdd,
        Op::FSub => Prim::FSub,
        Op::FMul => Prim::FMul,
        Op::FDiv => Prim::FDiv,
        Op::FRem => Prim::FRem,
        Op::FMod => Prim::FMod,
        Op::FNegate => Prim::FNeg,
        Op::FmaKHR => Prim::Fma,
        Op::QuantizeToF16 => Prim::QuantizeF16,
        Op::FOrdEqual => Prim::FOEq,
        Op::FOrdNotEqual => Prim::FONe,
        Op::FOrdLessThan => Prim::FOLt,
        Op::FOrdLessThanEqual => Prim::FOLe,
        Op::FOrdGreaterThan => Prim::FOGt,
        Op::FOrdGreaterThanEqual => Prim::FOGe,
        Op::FUnordEqual => Prim::FUEq,
        Op::FUnordNotEqual => Prim::FUNe,
        Op::FUnordLessThan => Prim::FULt,
        Op::FUnordLessThanEqual => Prim::FULe,
        Op::FUnordGreaterThan => Prim::FUGt,
        Op::FUnordGreaterThanEqual => Prim::FUGe,
        Op::IsNan => Prim::IsNan,
        Op::IsInf => Prim::IsInf,
        Op::Dot => Prim::Dot,
        Op::VectorTimesScalar => Prim::Scale,
        Op::MatrixTimesScalar => Prim::MatScale,
        Op::MatrixTimesVector => Prim::MatVec,
        Op::VectorTimesMatrix => Prim::VecMat,
        Op::MatrixTimesMatrix => Prim::MatMat,
        Op::OuterProduct => Prim::Outer,
        Op::Transpose => Prim::Transpose,
        Op::PtrEqual => Prim::PtrEq,
        Op::UConvert => Prim::UConvert,
        Op::SConvert => Prim::SConvert,
        Op::FConvert => Prim::FConvert,
        Op::ConvertUToF => Prim::UToF,
        Op::ConvertSToF => Prim::SToF,
        Op::ConvertFToU => Prim::FToU,
        Op::ConvertFToS => Prim::FToS,
        _ => return None,
    })
}

impl Decoder<'_, '_> {
    /// What the decorations of the result of `inst` say, for an op on a `scalar`.
    pub(super) fn rules(&self, inst: Inst<'_>, scalar: Option<Scalar>) -> Decoded<Rules> {
        let (id, parsed) = (inst.word(2)?, self.parsed);
        let default = self
            .fast_math
            .iter()
            .find(|default| Some(default.0) == scalar)
            .map(|default| default.1);
        let flags = parsed.decoration(id, Decoration::FPFastMathMode).or(default);
        let directions = [Direction::Nearest, Direction::Zero, Direction::Up, Direction::Down];
        let rounding = parsed.decoration(id, Decoration::FPRoundingMode);
        Ok(Rules {
            no_signed_wrap: parsed.has(id, Decoration::NoSignedWrap),
            no_unsigned_wrap: parsed.has(id, Decoration::NoUnsignedWrap),
            contract: !parsed.has(id, Decoration::NoContraction)
                && flags.is_none_or(|flags| flags & REARRANGES != 0),
            fast: flags.is_some_and(|flags| flags & DROPS_SPECIALS != 0),
            rounding: rounding.and_then(|mode| directions.get(mode as usize).copied()),
            ..self.b.rules
        })
    }

    /// An op of the table, once its operands are seen to be what the builder needs.
    pub(super) fn prim(
        &mut self,
        prim: Prim,
        rules: Rules,
        args: &[Typed],
        result: Type,
    ) -> Decoded<Span> {
        let signature = prim.signature();
        let mut fits = args.len() == signature.params.len();
        if !matches!(Family::from(prim), Family::Int(_) | Family::Float(_)) {
            // SPIR-V takes an index or a lane's id at any width.
            let relaxed = |rule: Rule, ty: Type| {
                let is_int = ty.as_scalar().is_some_and(Scalar::is_int);
                if rule == Rule::Exactly(Type::I32) && is_int { Type::I32 } else { ty }
            };
            let params = signature.params.iter().zip(args);
            let types: SmallVec<[Type; 4]> =
                params.map(|(&rule, arg)| relaxed(rule, arg.ty)).collect();
            fits = fits && signature.check(&types, relaxed(signature.result, result)).is_ok();
        }
        match fits {
            true => self.b.prim(&self.types, (prim, rules), args, result),
            false if args.iter().any(|arg| arg.ty.component() == Some(Scalar::BF16)) => {
                unsupported(format!("`{}` on bfloat16", prim.name()))
            }
            false => invalid("its operands do not have the types that it takes"),
        }
    }

    /// Defines the result of `inst` as `prim` of the values with these ids.
    pub(super) fn table_op(&mut self, inst: Inst<'_>, prim: Prim, ids: &[u32]) -> Decoded {
        let args = self.operands(ids)?;
        let rules = self.rules(inst, args.first().and_then(|arg| arg.ty.component()))?;
        let value = self.prim(prim, rules, &args, self.result_type(inst)?)?;
        self.define(inst, value)
    }

    /// Defines the result of `inst` as a struct of two ops on the values with these ids.
    pub(super) fn pair(&mut self, inst: Inst<'_>, prims: [Prim; 2], ids: &[u32]) -> Decoded {
        let (args, result) = (self.operands(ids)?, self.result_type(inst)?);
        let mut parts = [Span::default(); 2];
        for ((part, prim), index) in parts.iter_mut().zip(prims).zip(0..) {
            let Some(ty) = self.types.part(result, Some(index)) else {
                return invalid("its result is no pair");
            };
            *part = self.prim(prim, self.b.rules, &args, ty)?;
        }
        let value = self.b.concat(&parts)?;
        self.define(inst, value)
    }

    fn nested(&self, whole: Typed, path: &[u32]) -> Decoded<Typed> {
        match path.iter().try_fold(whole, |whole, &index| part(&self.types, whole, index)) {
            Some(part) => Ok(part),
            None => invalid("an index is outside the composite"),
        }
    }

    fn shuffle(&mut self, inst: Inst<'_>) -> Decoded {
        let args = [self.operand(inst, 3)?, self.operand(inst, 4)?];
        let both = self.b.joined(&args)?;
        let pick = |&lane: &u32| match lane {
            u32::MAX => Some(Leaf { low: Reg::UNDEF, ..self.b.first(both) }),
            _ => self.b.code.value(both).get(lane as usize).copied(),
        };
        match inst.rest(5).iter().map(pick).collect::<Option<Leaves>>() {
            Some(leaves) => self.define_leaves(inst, &leaves),
            None => invalid("a component is outside the vectors"),
        }
    }

    fn bitcast(&mut self, inst: Inst<'_>) -> Decoded {
        match (self.operand(inst, 3)?, self.result_type(inst)?) {
            (from, to) if from.ty.as_pointer().or(to.as_pointer()).is_some() => {
                unsupported("casts of pointers")
            }
            (from, to) if from.ty == to => self.define(inst, from.value),
            _ => self.table_op(inst, Prim::Bitcast, inst.rest(3)),
        }
    }

    /// An integer dot product whose operands are `signed` or not, perhaps added to a third.
    fn integer_dot(&mut self, inst: Inst<'_>, signed: [bool; 2], accumulates: bool) -> Decoded {
        let Some(scalar) = self.result_type(inst)?.as_scalar() else {
            return invalid("its result is no scalar");
        };
        let [a, b] = [self.operand(inst, 3)?, self.operand(inst, 4)?];
        let start = accumulates.then(|| self.scalar(inst.word(5)?)).transpose()?;
        if a.ty != b.ty
            || !Class::Int.admits(a.ty)
            || a.ty.lanes() == 1 && a.ty != Type::I32
            || !scalar.is_int()
        {
            return invalid("its operands do not have the types that it takes");
        }
        let [a, b] = [a, b].map(|factor| self.b.leaves(factor.value));
        let sum = self.b.integer_dot([&a, &b], signed, start, scalar);
        self.define_leaves(inst, &[sum])
    }

    /// Decodes an instruction that is no part of control flow.
    pub(super) fn op(&mut self, op: Op, inst: Inst<'_>) -> Decoded {
        if let Some(done) = self.matrix_op(op, inst) {
            return done;
        } else if let Some(prim) = simple(op) {
            return self.table_op(inst, prim, inst.rest(3));
        }
        let value = match op {
            Op::Undef => self.b.undef(&self.types, self.result_type(inst)?)?,
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => {
                let source = self.value(inst.word(3)?)?;
                let value = self.relax_into(inst.word(2)?, source);
                self.declare_value(inst, value, source.target)?;
                self.qualify(inst.word(2)?, source);
                return self.observe(inst.word(2)?);
            }
            Op::CompositeConstruct => {
                let parts = self.operands(inst.rest(3))?;
                self.b.joined(&parts)?
            }
            Op::CompositeConstructReplicateEXT => {
                let count = self.types.part_count(self.result_type(inst)?).unwrap_or(0);
                self.b.check_size(count)?;
                let part = self.operand(inst, 3)?.value;
                self.b.concat(&vec![part; count as usize])?
            }
            Op::CompositeExtract => {
                let whole = self.operand(inst, 3)?;
                self.nested(whole, inst.rest(4))?.value
            }
            Op::CompositeInsert => {
                let (new, whole) = (self.operand(inst, 3)?, self.operand(inst, 4)?);
                self.b.replace(whole.value, self.nested(whole, inst.rest(5))?.value, new.value)?
            }
            Op::PtrNotEqual => {
                let args = self.operands(inst.rest(3))?;
                let same = Typed {
                    value: self.prim(Prim::PtrEq, self.b.rules, &args, Type::BOOL)?,
                    ty: Type::BOOL,
                };
                self.prim(Prim::LNot, self.b.rules, &[same], Type::BOOL)?
            }
            Op::Load if self.shape(inst.word(1)?)?.handle.is_some() => {
                self.load_handles(inst.word(3)?, inst.word(2)?)?
            }
            Op::Load => self.load(inst.word(3)?, inst.rest(4))?,
            Op::Store => {
                let value = self.operand(inst, 2)?.value;
                return self.store(inst.word(1)?, value, inst.rest(3));
            }
            Op::CopyMemory => {
                let (first, second) = split_memory_operands(inst.rest(3));
                let value =
                    self.load(inst.word(2)?, if second.is_empty() { first } else { second })?;
                return self.store(inst.word(1)?, value, first);
            }
            Op::AssumeTrueKHR => {
                let condition = self.scalar(inst.word(1)?)?;
                self.b.emit(code::Op::Assume(condition.low));
                return Ok(());
            }
            Op::ControlBarrier => {
                let (scope, ordering) = (self.scope(inst.word(1)?)?, self.ordering(inst, 2)?);
                self.b.barrier(scope, ordering);
                return Ok(());
            }
            Op::MemoryBarrier => {
                let ordering = self.ordering(inst, 1)?;
                self.b.emit(code::Op::Fence(ordering));
                return Ok(());
            }
            Op::Variable => return self.private_variable(inst),
            Op::AccessChain | Op::InBoundsAccessChain => return self.access_chain(inst, false),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                return self.access_chain(inst, true);
            }
            Op::PtrDiff => return self.pointer_difference(inst),
            Op::ConvertPtrToU | Op::ConvertUToPtr => return self.convert_address(inst),
            Op::ArrayLength => return self.array_length(inst),
            Op::VectorShuffle => return self.shuffle(inst),
            Op::Bitcast => return self.bitcast(inst),
            Op::IAddCarry => return self.pair(inst, [Prim::Add, Prim::UAddCarry], inst.rest(3)),
            Op::ISubBorrow => return self.pair(inst, [Prim::Sub, Prim::USubBorrow], inst.rest(3)),
            Op::UMulExtended => return self.pair(inst, [Prim::Mul, Prim::UMulHi], inst.rest(3)),
            Op::SMulExtended => return self.pair(inst, [Prim::Mul, Prim::SMulHi], inst.rest(3)),
            Op::SDot | Op::SDotAccSat => {
                return self.integer_dot(inst, [true, true], op != Op::SDot);
            }
            Op::UDot | Op::UDotAccSat => {
                return self.integer_dot(inst, [false, false], op != Op::UDot);
            }
            Op::SUDot | Op::SUDotAccSat => {
                return self.integer_dot(inst, [true, false], op != Op::SUDot);
            }
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => return self.extended(inst),
            _ => {
                let done = self.atomic(op, inst).or_else(|| self.image_op(op, inst));
                return done.unwrap_or_else(|| self.subgroup(op, inst));
            }
        };
        self.define(inst, value)
    }
}
