//! Sorts the IR's op table by the part of the oracle that gives each op its meaning. A new row of the
//! table breaks the build here, and then in the evaluator of its family.

use warpcheck_ir::Prim;

macro_rules! families {
    ($(#[$doc:meta] $family:ident($name:ident): $($op:ident)*;)*) => {
        $(
            #[$doc]
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub(crate) enum $name { $($op,)* }
        )*

        /// An op of the table, by family.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Family { $(#[$doc] $family($name),)* }

        impl From<Prim> for Family {
            fn from(prim: Prim) -> Self {
                match prim { $($(Prim::$op => Self::$family($name::$op),)*)* }
            }
        }
    };
}

families! {
    /// Maps integers or booleans to one, component by component.
    Int(IntOp): Add Sub Mul UDiv SDiv URem SRem SMod Neg Abs Sign Not UMin UMax SMin SMax And Or Xor
        Rotl Rotr UAddSat SAddSat USubSat SSubSat UAddCarry USubBorrow UMulHi SMulHi UClamp SClamp
        Shl LShr AShr Popcount BitReverse FindLsb FindUMsb FindSMsb UBitExtract SBitExtract BitInsert
        Eq Ne ULt ULe UGt UGe SLt SLe SGt SGe LAnd LOr LEq LNe LNot UConvert SConvert;
    /// Takes or gives a float, component by component.
    Float(FloatOp): FAdd FSub FMul FDiv FRem FMod FMin FMax NMin NMax Step FNeg FAbs FSign Floor Ceil
        Trunc Round RoundEven Fract ModfFraction FrexpMantissa FrexpExponent Sqrt InverseSqrt Ldexp
        Fma FClamp NClamp Mix SmoothStep Exp Exp2 Log Log2 Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh
        Asinh Acosh Atanh Radians Degrees Pow Atan2 QuantizeF16 FOEq FONe FOLt FOLe FOGt FOGe FUEq
        FUNe FULt FULe FUGt FUGe IsNan IsInf FConvert UToF SToF FToU FToS;
    /// Takes or gives several floats at once.
    Vector(VectorOp): Dot Length Distance Cross Normalize Reflect Refract FaceForward Determinant
        Inverse PackHalf2x16 UnpackHalf2x16 PackUnorm2x16 UnpackUnorm2x16 PackSnorm2x16
        UnpackSnorm2x16 PackUnorm4x8 UnpackUnorm4x8 PackSnorm4x8 UnpackSnorm4x8;
    /// Depends on other lanes, or on the lane's place among them.
    Lane(LaneOp): Elect VoteAll VoteAny VoteEqual Ballot InverseBallot BallotBit BallotCount
        BallotInclusiveCount BallotExclusiveCount BallotLsb BallotMsb Broadcast ShuffleLane ShuffleXor
        ShuffleUp ShuffleDown QuadBroadcast BroadcastFirst QuadSwapX QuadSwapY QuadSwapDiagonal;
    /// Is built from other ops, or is only a renaming of registers.
    Derived(DerivedOp): Any All Select ExtractLane InsertLane Scale MatScale MatVec VecMat MatMat Outer
        Transpose PackDouble2x32 UnpackDouble2x32 PtrEq PtrDiff PtrRemaining Bitcast
        SDot UDot SUDot SDot4 UDot4 SUDot4 SDot4Sat UDot4Sat SUDot4Sat;
}
