//! The SPIR-V instruction for each op. The SPIR-V front end reads these tables backwards.

use rspirv::spirv::{
    BuiltIn, Capability, ExecutionMode, GlslStd450Op as Glsl, GroupOperation, Op as Spv,
};
use warpcheck_ir::{AtomicOp, Builtin, Combine, FloatMode, Prim};

/// The name of the one extended instruction set that ops map to.
pub(crate) const GLSL: &str = "GLSL.std.450";

/// How SPIR-V writes an op of the table. Operands keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Core(Spv),
    Glsl(Glsl),
    /// The second of the two integers that the instruction gives.
    High(Spv),
    /// This field of the struct that the instruction gives.
    GlslField(Glsl, u32),
    /// With the subgroup scope before the operands.
    Subgroup(Spv),
    BallotCount(GroupOperation),
    /// With this direction.
    QuadSwap(u32),
    /// There is no instruction.
    Lowered,
}

pub(crate) fn form(prim: Prim) -> Form {
    match prim {
        Prim::Add => Form::Core(Spv::IAdd),
        Prim::Sub => Form::Core(Spv::ISub),
        Prim::Mul => Form::Core(Spv::IMul),
        Prim::UDiv => Form::Core(Spv::UDiv),
        Prim::SDiv => Form::Core(Spv::SDiv),
        Prim::URem => Form::Core(Spv::UMod),
        Prim::SRem => Form::Core(Spv::SRem),
        Prim::SMod => Form::Core(Spv::SMod),
        Prim::Neg => Form::Core(Spv::SNegate),
        Prim::Not => Form::Core(Spv::Not),
        Prim::And => Form::Core(Spv::BitwiseAnd),
        Prim::Or => Form::Core(Spv::BitwiseOr),
        Prim::Xor => Form::Core(Spv::BitwiseXor),
        Prim::Shl => Form::Core(Spv::ShiftLeftLogical),
        Prim::LShr => Form::Core(Spv::ShiftRightLogical),
        Prim::AShr => Form::Core(Spv::ShiftRightArithmetic),
        Prim::Popcount => Form::Core(Spv::BitCount),
        Prim::BitReverse => Form::Core(Spv::BitReverse),
        Prim::UBitExtract => Form::Core(Spv::BitFieldUExtract),
        Prim::SBitExtract => Form::Core(Spv::BitFieldSExtract),
        Prim::BitInsert => Form::Core(Spv::BitFieldInsert),
        Prim::Eq => Form::Core(Spv::IEqual),
        Prim::Ne => Form::Core(Spv::INotEqual),
        Prim::ULt => Form::Core(Spv::ULessThan),
        Prim::ULe => Form::Core(Spv::ULessThanEqual),
        Prim::UGt => Form::Core(Spv::UGreaterThan),
        Prim::UGe => Form::Core(Spv::UGreaterThanEqual),
        Prim::SLt => Form::Core(Spv::SLessThan),
        Prim::SLe => Form::Core(Spv::SLessThanEqual),
        Prim::SGt => Form::Core(Spv::SGreaterThan),
        Prim::SGe => Form::Core(Spv::SGreaterThanEqual),
        Prim::LAnd => Form::Core(Spv::LogicalAnd),
        Prim::LOr => Form::Core(Spv::LogicalOr),
        Prim::LEq => Form::Core(Spv::LogicalEqual),
        Prim::LNe => Form::Core(Spv::LogicalNotEqual),
        Prim::LNot => Form::Core(Spv::LogicalNot),
        Prim::Any => Form::Core(Spv::Any),
        Prim::All => Form::Core(Spv::All),
        Prim::Select => Form::Core(Spv::Select),
        Prim::ExtractLane => Form::Core(Spv::VectorExtractDynamic),
        Prim::InsertLane => Form::Core(Spv::VectorInsertDynamic),
        Prim::FAdd => Form::Core(Spv::FAdd),
        Prim::FSub => Form::Core(Spv::FSub),
        Prim::FMul => Form::Core(Spv::FMul),
        Prim::FDiv => Form::Core(Spv::FDiv),
        Prim::FRem => Form::Core(Spv::FRem),
        Prim::FMod => Form::Core(Spv::FMod),
        Prim::FNeg => Form::Core(Spv::FNegate),
        Prim::QuantizeF16 => Form::Core(Spv::QuantizeToF16),
        Prim::FOEq => Form::Core(Spv::FOrdEqual),
        Prim::FONe => Form::Core(Spv::FOrdNotEqual),
        Prim::FOLt => Form::Core(Spv::FOrdLessThan),
        Prim::FOLe => Form::Core(Spv::FOrdLessThanEqual),
        Prim::FOGt => Form::Core(Spv::FOrdGreaterThan),
        Prim::FOGe => Form::Core(Spv::FOrdGreaterThanEqual),
        Prim::FUEq => Form::Core(Spv::FUnordEqual),
        Prim::FUNe => Form::Core(Spv::FUnordNotEqual),
        Prim::FULt => Form::Core(Spv::FUnordLessThan),
        Prim::FULe => Form::Core(Spv::FUnordLessThanEqual),
        Prim::FUGt => Form::Core(Spv::FUnordGreaterThan),
        Prim::FUGe => Form::Core(Spv::FUnordGreaterThanEqual),
        Prim::IsNan => Form::Core(Spv::IsNan),
        Prim::IsInf => Form::Core(Spv::IsInf),
        Prim::Dot => Form::Core(Spv::Dot),
        Prim::Scale => Form::Core(Spv::VectorTimesScalar),
        Prim::MatScale => Form::Core(Spv::MatrixTimesScalar),
        Prim::MatVec => Form::Core(Spv::MatrixTimesVector),
        Prim::VecMat => Form::Core(Spv::VectorTimesMatrix),
        Prim::MatMat => Form::Core(Spv::MatrixTimesMatrix),
        Prim::Outer => Form::Core(Spv::OuterProduct),
        Prim::Transpose => Form::Core(Spv::Transpose),
        Prim::UConvert => Form::Core(Spv::UConvert),
        Prim::SConvert => Form::Core(Spv::SConvert),
        Prim::FConvert => Form::Core(Spv::FConvert),
        Prim::UToF => Form::Core(Spv::ConvertUToF),
        Prim::SToF => Form::Core(Spv::ConvertSToF),
        Prim::FToU => Form::Core(Spv::ConvertFToU),
        Prim::FToS => Form::Core(Spv::ConvertFToS),
        Prim::Bitcast => Form::Core(Spv::Bitcast),
        Prim::Abs => Form::Glsl(Glsl::SAbs),
        Prim::Sign => Form::Glsl(Glsl::SSign),
        Prim::UMin => Form::Glsl(Glsl::UMin),
        Prim::UMax => Form::Glsl(Glsl::UMax),
        Prim::SMin => Form::Glsl(Glsl::SMin),
        Prim::SMax => Form::Glsl(Glsl::SMax),
        Prim::UClamp => Form::Glsl(Glsl::UClamp),
        Prim::SClamp => Form::Glsl(Glsl::SClamp),
        Prim::FindLsb => Form::Glsl(Glsl::FindILsb),
        Prim::FindUMsb => Form::Glsl(Glsl::FindUMsb),
        Prim::FindSMsb => Form::Glsl(Glsl::FindSMsb),
        Prim::FMin => Form::Glsl(Glsl::FMin),
        Prim::FMax => Form::Glsl(Glsl::FMax),
        Prim::NMin => Form::Glsl(Glsl::NMin),
        Prim::NMax => Form::Glsl(Glsl::NMax),
        Prim::Step => Form::Glsl(Glsl::Step),
        Prim::Reflect => Form::Glsl(Glsl::Reflect),
        Prim::FAbs => Form::Glsl(Glsl::FAbs),
        Prim::FSign => Form::Glsl(Glsl::FSign),
        Prim::Floor => Form::Glsl(Glsl::Floor),
        Prim::Ceil => Form::Glsl(Glsl::Ceil),
        Prim::Trunc => Form::Glsl(Glsl::Trunc),
        Prim::Round => Form::Glsl(Glsl::Round),
        Prim::RoundEven => Form::Glsl(Glsl::RoundEven),
        Prim::Fract => Form::Glsl(Glsl::Fract),
        Prim::Sqrt => Form::Glsl(Glsl::Sqrt),
        Prim::InverseSqrt => Form::Glsl(Glsl::InverseSqrt),
        Prim::Normalize => Form::Glsl(Glsl::Normalize),
        Prim::Ldexp => Form::Glsl(Glsl::Ldexp),
        Prim::Fma => Form::Glsl(Glsl::Fma),
        Prim::FClamp => Form::Glsl(Glsl::FClamp),
        Prim::NClamp => Form::Glsl(Glsl::NClamp),
        Prim::Mix => Form::Glsl(Glsl::FMix),
        Prim::SmoothStep => Form::Glsl(Glsl::SmoothStep),
        Prim::FaceForward => Form::Glsl(Glsl::FaceForward),
        Prim::Refract => Form::Glsl(Glsl::Refract),
        Prim::Exp => Form::Glsl(Glsl::Exp),
        Prim::Exp2 => Form::Glsl(Glsl::Exp2),
        Prim::Log => Form::Glsl(Glsl::Log),
        Prim::Log2 => Form::Glsl(Glsl::Log2),
        Prim::Sin => Form::Glsl(Glsl::Sin),
        Prim::Cos => Form::Glsl(Glsl::Cos),
        Prim::Tan => Form::Glsl(Glsl::Tan),
        Prim::Asin => Form::Glsl(Glsl::Asin),
        Prim::Acos => Form::Glsl(Glsl::Acos),
        Prim::Atan => Form::Glsl(Glsl::Atan),
        Prim::Sinh => Form::Glsl(Glsl::Sinh),
        Prim::Cosh => Form::Glsl(Glsl::Cosh),
        Prim::Tanh => Form::Glsl(Glsl::Tanh),
        Prim::Asinh => Form::Glsl(Glsl::Asinh),
        Prim::Acosh => Form::Glsl(Glsl::Acosh),
        Prim::Atanh => Form::Glsl(Glsl::Atanh),
        Prim::Radians => Form::Glsl(Glsl::Radians),
        Prim::Degrees => Form::Glsl(Glsl::Degrees),
        Prim::Pow => Form::Glsl(Glsl::Pow),
        Prim::Atan2 => Form::Glsl(Glsl::Atan2),
        Prim::Length => Form::Glsl(Glsl::Length),
        Prim::Distance => Form::Glsl(Glsl::Distance),
        Prim::Cross => Form::Glsl(Glsl::Cross),
        Prim::Determinant => Form::Glsl(Glsl::Determinant),
        Prim::Inverse => Form::Glsl(Glsl::MatrixInverse),
        Prim::PackHalf2x16 => Form::Glsl(Glsl::PackHalf2x16),
        Prim::UnpackHalf2x16 => Form::Glsl(Glsl::UnpackHalf2x16),
        Prim::PackUnorm2x16 => Form::Glsl(Glsl::PackUnorm2x16),
        Prim::UnpackUnorm2x16 => Form::Glsl(Glsl::UnpackUnorm2x16),
        Prim::PackSnorm2x16 => Form::Glsl(Glsl::PackSnorm2x16),
        Prim::UnpackSnorm2x16 => Form::Glsl(Glsl::UnpackSnorm2x16),
        Prim::PackUnorm4x8 => Form::Glsl(Glsl::PackUnorm4x8),
        Prim::UnpackUnorm4x8 => Form::Glsl(Glsl::UnpackUnorm4x8),
        Prim::PackSnorm4x8 => Form::Glsl(Glsl::PackSnorm4x8),
        Prim::UnpackSnorm4x8 => Form::Glsl(Glsl::UnpackSnorm4x8),
        Prim::PackDouble2x32 => Form::Glsl(Glsl::PackDouble2x32),
        Prim::UnpackDouble2x32 => Form::Glsl(Glsl::UnpackDouble2x32),
        Prim::Elect => Form::Subgroup(Spv::GroupNonUniformElect),
        Prim::VoteAll => Form::Subgroup(Spv::GroupNonUniformAll),
        Prim::VoteAny => Form::Subgroup(Spv::GroupNonUniformAny),
        Prim::VoteEqual => Form::Subgroup(Spv::GroupNonUniformAllEqual),
        Prim::Ballot => Form::Subgroup(Spv::GroupNonUniformBallot),
        Prim::InverseBallot => Form::Subgroup(Spv::GroupNonUniformInverseBallot),
        Prim::BallotBit => Form::Subgroup(Spv::GroupNonUniformBallotBitExtract),
        Prim::BallotLsb => Form::Subgroup(Spv::GroupNonUniformBallotFindLSB),
        Prim::BallotMsb => Form::Subgroup(Spv::GroupNonUniformBallotFindMSB),
        Prim::Broadcast => Form::Subgroup(Spv::GroupNonUniformBroadcast),
        Prim::ShuffleLane => Form::Subgroup(Spv::GroupNonUniformShuffle),
        Prim::ShuffleXor => Form::Subgroup(Spv::GroupNonUniformShuffleXor),
        Prim::ShuffleUp => Form::Subgroup(Spv::GroupNonUniformShuffleUp),
        Prim::ShuffleDown => Form::Subgroup(Spv::GroupNonUniformShuffleDown),
        Prim::QuadBroadcast => Form::Subgroup(Spv::GroupNonUniformQuadBroadcast),
        Prim::BroadcastFirst => Form::Subgroup(Spv::GroupNonUniformBroadcastFirst),
        Prim::UAddCarry => Form::High(Spv::IAddCarry),
        Prim::USubBorrow => Form::High(Spv::ISubBorrow),
        Prim::UMulHi => Form::High(Spv::UMulExtended),
        Prim::SMulHi => Form::High(Spv::SMulExtended),
        Prim::ModfFraction => Form::GlslField(Glsl::ModfStruct, 0),
        Prim::FrexpMantissa => Form::GlslField(Glsl::FrexpStruct, 0),
        Prim::FrexpExponent => Form::GlslField(Glsl::FrexpStruct, 1),
        Prim::BallotCount => Form::BallotCount(GroupOperation::Reduce),
        Prim::BallotInclusiveCount => Form::BallotCount(GroupOperation::InclusiveScan),
        Prim::BallotExclusiveCount => Form::BallotCount(GroupOperation::ExclusiveScan),
        Prim::QuadSwapX => Form::QuadSwap(0),
        Prim::QuadSwapY => Form::QuadSwap(1),
        Prim::QuadSwapDiagonal => Form::QuadSwap(2),
        Prim::Rotl
        | Prim::Rotr
        | Prim::UAddSat
        | Prim::SAddSat
        | Prim::USubSat
        | Prim::SSubSat
        | Prim::PtrEq
        | Prim::PtrDiff
        | Prim::PtrRemaining => Form::Lowered,
    }
}

/// Whether the op computes with floats, so that a compiler could fuse or rearrange it.
pub(crate) fn is_contractible(prim: Prim) -> bool {
    let computes =
        (Prim::FAdd..=Prim::Atan2).contains(&prim) || (Prim::Dot..=Prim::Inverse).contains(&prim);
    computes && prim != Prim::Transpose && !matches!(form(prim), Form::GlslField(..))
}

pub(crate) fn group(combine: Combine) -> Spv {
    match combine {
        Combine::Add => Spv::GroupNonUniformIAdd,
        Combine::Mul => Spv::GroupNonUniformIMul,
        Combine::UMin => Spv::GroupNonUniformUMin,
        Combine::UMax => Spv::GroupNonUniformUMax,
        Combine::SMin => Spv::GroupNonUniformSMin,
        Combine::SMax => Spv::GroupNonUniformSMax,
        Combine::And => Spv::GroupNonUniformBitwiseAnd,
        Combine::Or => Spv::GroupNonUniformBitwiseOr,
        Combine::Xor => Spv::GroupNonUniformBitwiseXor,
        Combine::FAdd => Spv::GroupNonUniformFAdd,
        Combine::FMul => Spv::GroupNonUniformFMul,
        Combine::FMin => Spv::GroupNonUniformFMin,
        Combine::FMax => Spv::GroupNonUniformFMax,
        Combine::LAnd => Spv::GroupNonUniformLogicalAnd,
        Combine::LOr => Spv::GroupNonUniformLogicalOr,
        Combine::LNe => Spv::GroupNonUniformLogicalXor,
    }
}

pub(crate) fn atomic(op: AtomicOp) -> Spv {
    match op {
        AtomicOp::Load => Spv::AtomicLoad,
        AtomicOp::Store => Spv::AtomicStore,
        AtomicOp::Exchange => Spv::AtomicExchange,
        AtomicOp::CompareExchange => Spv::AtomicCompareExchange,
        AtomicOp::Add => Spv::AtomicIAdd,
        AtomicOp::Sub => Spv::AtomicISub,
        AtomicOp::And => Spv::AtomicAnd,
        AtomicOp::Or => Spv::AtomicOr,
        AtomicOp::Xor => Spv::AtomicXor,
        AtomicOp::UMin => Spv::AtomicUMin,
        AtomicOp::UMax => Spv::AtomicUMax,
        AtomicOp::SMin => Spv::AtomicSMin,
        AtomicOp::SMax => Spv::AtomicSMax,
    }
}

pub(crate) fn builtin(builtin: Builtin) -> BuiltIn {
    match builtin {
        Builtin::GlobalId => BuiltIn::GlobalInvocationId,
        Builtin::LocalId => BuiltIn::LocalInvocationId,
        Builtin::LocalIndex => BuiltIn::LocalInvocationIndex,
        Builtin::WorkgroupId => BuiltIn::WorkgroupId,
        Builtin::WorkgroupCount => BuiltIn::NumWorkgroups,
        Builtin::WorkgroupSize => BuiltIn::WorkgroupSize,
        Builtin::SubgroupSize => BuiltIn::SubgroupSize,
        Builtin::LaneId => BuiltIn::SubgroupLocalInvocationId,
        Builtin::SubgroupId => BuiltIn::SubgroupId,
        Builtin::SubgroupCount => BuiltIn::NumSubgroups,
        Builtin::LaneMaskEq => BuiltIn::SubgroupEqMask,
        Builtin::LaneMaskGe => BuiltIn::SubgroupGeMask,
        Builtin::LaneMaskGt => BuiltIn::SubgroupGtMask,
        Builtin::LaneMaskLe => BuiltIn::SubgroupLeMask,
        Builtin::LaneMaskLt => BuiltIn::SubgroupLtMask,
    }
}

pub(crate) fn float_mode(mode: FloatMode) -> (ExecutionMode, Capability) {
    match mode {
        FloatMode::RoundNearest => (ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE),
        FloatMode::RoundToZero => (ExecutionMode::RoundingModeRTZ, Capability::RoundingModeRTZ),
        FloatMode::PreserveSpecials => {
            (ExecutionMode::SignedZeroInfNanPreserve, Capability::SignedZeroInfNanPreserve)
        }
        FloatMode::PreserveDenormals => (ExecutionMode::DenormPreserve, Capability::DenormPreserve),
        FloatMode::FlushDenormals => {
            (ExecutionMode::DenormFlushToZero, Capability::DenormFlushToZero)
        }
    }
}
