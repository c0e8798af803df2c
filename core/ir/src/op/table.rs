//! The op table: the name, type rule and effect of every op that maps values to one value.
//!
//! Ops work lane by lane on vectors unless their rule says otherwise. Undefined behaviour, poison and
//! float accuracy are those of the like-named SPIR-V instruction under core Vulkan.

use super::Effect;
use super::signature::Class::{
    Any, AnyFloat, Basic, Bool, BoolVector, Float, Float32, FloatTriple, FloatVector, Int, Int32,
    IntVector, Matrix, Number, Pointer, SmallFloat, Square, Vector,
};
use super::signature::Rule::{
    Column, Component, Condition, Exactly, Factor, Lanes, Like, Of, Other, Product, Row, Same,
    SameBits, Sum, Transposed,
};
use super::signature::Signature;
use crate::builder::{Builder, Operand};
use crate::func::Value;
use crate::types::{Scalar, Type};

const F32X2: Type = Type::vector(Scalar::F32, 2);
const F32X4: Type = Type::vector(Scalar::F32, 4);
const I32X2: Type = Type::vector(Scalar::I32, 2);

macro_rules! ops {
    (
        inferred { $(
            #[$doc:meta] $op:ident $name:ident($($arg:ident: $rule:expr),*) -> $result:expr, $effect:ident;
        )* }
        stated { $(
            #[$c_doc:meta] $c_op:ident $c_name:ident(a: $c_rule:expr) -> $c_result:expr, $c_effect:ident;
        )* }
    ) => {
        /// An op that maps values to one value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Prim {
            $(#[$doc] $op,)*
            $(#[$c_doc] $c_op,)*
        }

        impl Prim {
            /// Every op of the table.
            pub const ALL: &[Self] = &[$(Self::$op,)* $(Self::$c_op,)*];

            /// Its name in the text form, which is also its method of [`Builder`].
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$op => stringify!($name),)*
                    $(Self::$c_op => stringify!($c_name),)*
                }
            }

            /// The op with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$op),)*
                    $(stringify!($c_name) => Some(Self::$c_op),)*
                    _ => None,
                }
            }

            /// Its type rule.
            pub fn signature(self) -> Signature {
                match self {
                    $(Self::$op => Signature { params: &[$($rule),*], result: $result },)*
                    $(Self::$c_op => Signature { params: &[$c_rule], result: $c_result },)*
                }
            }

            /// What it may do besides giving its result.
            pub fn effect(self) -> Effect {
                match self {
                    $(Self::$op => Effect::$effect,)*
                    $(Self::$c_op => Effect::$c_effect,)*
                }
            }
        }

        impl Builder<'_> {
            $(
                #[$doc]
                pub fn $name(&mut self, $($arg: impl Into<Operand>),*) -> Value {
                    self.prim_on(Prim::$op, &[$($arg.into()),*])
                }
            )*
            $(
                #[$c_doc]
                pub fn $c_name(&mut self, a: Value, to: Type) -> Value {
                    self.convert(Prim::$c_op, a, to)
                }
            )*
        }
    };
}

ops! {
    inferred {
        /// Wrapping sum.
        Add add(a: Of(Int), b: Same) -> Same, Pure;
        /// Wrapping difference.
        Sub sub(a: Of(Int), b: Same) -> Same, Pure;
        /// Wrapping product.
        Mul mul(a: Of(Int), b: Same) -> Same, Pure;
        /// Unsigned quotient. A zero divisor is undefined behaviour.
        UDiv udiv(a: Of(Int), b: Same) -> Same, MayFault;
        /// Signed quotient, toward zero. A zero divisor and `MIN / -1` are undefined behaviour.
        SDiv sdiv(a: Of(Int), b: Same) -> Same, MayFault;
        /// Unsigned remainder. Faults as `udiv` does.
        URem urem(a: Of(Int), b: Same) -> Same, MayFault;
        /// Signed remainder. Faults as `sdiv` does; poison if an operand is negative.
        SRem srem(a: Of(Int), b: Same) -> Same, MayFault;
        /// Signed modulus. Faults as `sdiv` does; poison if an operand is negative.
        SMod smod(a: Of(Int), b: Same) -> Same, MayFault;
        /// Wrapping negation.
        Neg neg(a: Of(Int)) -> Same, Pure;
        /// Wrapping absolute value.
        Abs abs(a: Of(Int)) -> Same, Pure;
        /// -1, 0 or 1.
        Sign sign(a: Of(Int)) -> Same, Pure;
        /// Every bit flipped.
        Not not(a: Of(Int)) -> Same, Pure;
        /// Unsigned minimum.
        UMin umin(a: Of(Int), b: Same) -> Same, Pure;
        /// Unsigned maximum.
        UMax umax(a: Of(Int), b: Same) -> Same, Pure;
        /// Signed minimum.
        SMin smin(a: Of(Int), b: Same) -> Same, Pure;
        /// Signed maximum.
        SMax smax(a: Of(Int), b: Same) -> Same, Pure;
        /// Bitwise and.
        And and(a: Of(Int), b: Same) -> Same, Pure;
        /// Bitwise or.
        Or or(a: Of(Int), b: Same) -> Same, Pure;
        /// Bitwise exclusive or.
        Xor xor(a: Of(Int), b: Same) -> Same, Pure;
        /// Rotation to the left, by `b` modulo the width.
        Rotl rotl(a: Of(Int), b: Same) -> Same, Pure;
        /// Rotation to the right, by `b` modulo the width.
        Rotr rotr(a: Of(Int), b: Same) -> Same, Pure;
        /// Unsigned saturating sum.
        UAddSat uadd_sat(a: Of(Int), b: Same) -> Same, Pure;
        /// Signed saturating sum.
        SAddSat sadd_sat(a: Of(Int), b: Same) -> Same, Pure;
        /// Unsigned saturating difference.
        USubSat usub_sat(a: Of(Int), b: Same) -> Same, Pure;
        /// Signed saturating difference.
        SSubSat ssub_sat(a: Of(Int), b: Same) -> Same, Pure;
        /// 1 if the unsigned sum wraps, else 0.
        UAddCarry uadd_carry(a: Of(Int), b: Same) -> Same, Pure;
        /// 1 if the unsigned difference wraps, else 0.
        USubBorrow usub_borrow(a: Of(Int), b: Same) -> Same, Pure;
        /// The high half of the unsigned product.
        UMulHi umul_hi(a: Of(Int), b: Same) -> Same, Pure;
        /// The high half of the signed product.
        SMulHi smul_hi(a: Of(Int), b: Same) -> Same, Pure;
        /// Unsigned clamp. Poison if `low > high`.
        UClamp uclamp(a: Of(Int), low: Same, high: Same) -> Same, Pure;
        /// Signed clamp. Poison if `low > high`.
        SClamp sclamp(a: Of(Int), low: Same, high: Same) -> Same, Pure;
        /// Shift to the left. Poison if the count is not below the width.
        Shl shl(a: Of(Int), count: Like(Int)) -> Same, Pure;
        /// Shift to the right, filling with zeros. Poison as for `shl`.
        LShr lshr(a: Of(Int), count: Like(Int)) -> Same, Pure;
        /// Shift to the right, filling with the sign. Poison as for `shl`.
        AShr ashr(a: Of(Int), count: Like(Int)) -> Same, Pure;
        /// The number of set bits.
        Popcount popcount(a: Of(Int32)) -> Same, Pure;
        /// The bits in reverse order.
        BitReverse bit_reverse(a: Of(Int32)) -> Same, Pure;
        /// The index of the lowest set bit, or -1.
        FindLsb find_lsb(a: Of(Int32)) -> Same, Pure;
        /// The index of the highest set bit, or -1.
        FindUMsb find_umsb(a: Of(Int32)) -> Same, Pure;
        /// The index of the highest bit that differs from the sign, or -1.
        FindSMsb find_smsb(a: Of(Int32)) -> Same, Pure;
        /// A bit field, zero-extended. Poison if it reaches past the width.
        UBitExtract ubit_extract(a: Of(Int32), offset: Exactly(Type::I32), count: Exactly(Type::I32)) -> Same, Pure;
        /// A bit field, sign-extended. Poison if it reaches past the width.
        SBitExtract sbit_extract(a: Of(Int32), offset: Exactly(Type::I32), count: Exactly(Type::I32)) -> Same, Pure;
        /// `a` with a bit field replaced. Poison if that reaches past the width.
        BitInsert bit_insert(a: Of(Int32), b: Same, offset: Exactly(Type::I32), count: Exactly(Type::I32)) -> Same, Pure;
        /// Wrapping dot product of signed lanes.
        SDot sdot(a: Of(IntVector), b: Same) -> Sum, Pure;
        /// Wrapping dot product of unsigned lanes.
        UDot udot(a: Of(IntVector), b: Same) -> Sum, Pure;
        /// Wrapping dot product of the signed lanes of `a` and the unsigned ones of `b`.
        SUDot sudot(a: Of(IntVector), b: Same) -> Sum, Pure;
        /// `sdot` of the four bytes of each.
        SDot4 sdot4(a: Exactly(Type::I32), b: Exactly(Type::I32)) -> Exactly(Type::I32), Pure;
        /// `udot` of the four bytes of each.
        UDot4 udot4(a: Exactly(Type::I32), b: Exactly(Type::I32)) -> Exactly(Type::I32), Pure;
        /// `sudot` of the four bytes of each.
        SUDot4 sudot4(a: Exactly(Type::I32), b: Exactly(Type::I32)) -> Exactly(Type::I32), Pure;
        /// `sadd_sat(sdot4(a, b), c)`.
        SDot4Sat sdot4_sat(a: Exactly(Type::I32), b: Exactly(Type::I32), c: Exactly(Type::I32)) -> Exactly(Type::I32), Pure;
        /// `uadd_sat(udot4(a, b), c)`.
        UDot4Sat udot4_sat(a: Exactly(Type::I32), b: Exactly(Type::I32), c: Exactly(Type::I32)) -> Exactly(Type::I32), Pure;
        /// `sadd_sat(sudot4(a, b), c)`.
        SUDot4Sat sudot4_sat(a: Exactly(Type::I32), b: Exactly(Type::I32), c: Exactly(Type::I32)) -> Exactly(Type::I32), Pure;
        /// Equal.
        Eq eq(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Different.
        Ne ne(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Unsigned `<`.
        ULt ult(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Unsigned `<=`.
        ULe ule(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Unsigned `>`.
        UGt ugt(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Unsigned `>=`.
        UGe uge(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Signed `<`.
        SLt slt(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Signed `<=`.
        SLe sle(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Signed `>`.
        SGt sgt(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Signed `>=`.
        SGe sge(a: Of(Int), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// Both are true.
        LAnd land(a: Of(Bool), b: Same) -> Same, Pure;
        /// At least one is true.
        LOr lor(a: Of(Bool), b: Same) -> Same, Pure;
        /// Both are true or both are false.
        LEq leq(a: Of(Bool), b: Same) -> Same, Pure;
        /// Exactly one is true.
        LNe lne(a: Of(Bool), b: Same) -> Same, Pure;
        /// The opposite.
        LNot lnot(a: Of(Bool)) -> Same, Pure;
        /// Some lane is true.
        Any any(a: Of(BoolVector)) -> Exactly(Type::BOOL), Pure;
        /// Every lane is true.
        All all(a: Of(BoolVector)) -> Exactly(Type::BOOL), Pure;
        /// `a` where the condition holds, else `b`. Poison in the other one is harmless.
        Select select(condition: Condition, a: Of(Any), b: Same) -> Same, Pure;
        /// One lane. An index past the end is undefined behaviour.
        ExtractLane extract_lane(a: Of(Vector), index: Exactly(Type::I32)) -> Component, MayFault;
        /// `a` with one lane replaced. Faults as `extract_lane` does.
        InsertLane insert_lane(a: Of(Vector), lane: Component, index: Exactly(Type::I32)) -> Same, MayFault;
        /// Sum.
        FAdd fadd(a: Of(Float), b: Same) -> Same, Pure;
        /// Difference.
        FSub fsub(a: Of(Float), b: Same) -> Same, Pure;
        /// Product.
        FMul fmul(a: Of(Float), b: Same) -> Same, Pure;
        /// Quotient.
        FDiv fdiv(a: Of(Float), b: Same) -> Same, Pure;
        /// Remainder with the sign of `a`.
        FRem frem(a: Of(Float), b: Same) -> Same, Pure;
        /// Remainder with the sign of `b`.
        FMod fmod(a: Of(Float), b: Same) -> Same, Pure;
        /// Minimum; either operand if one is NaN.
        FMin fmin(a: Of(Float), b: Same) -> Same, Pure;
        /// Maximum; either operand if one is NaN.
        FMax fmax(a: Of(Float), b: Same) -> Same, Pure;
        /// Minimum; the other operand if one is NaN.
        NMin nmin(a: Of(Float), b: Same) -> Same, Pure;
        /// Maximum; the other operand if one is NaN.
        NMax nmax(a: Of(Float), b: Same) -> Same, Pure;
        /// 0 if `b < a`, else 1.
        Step step(a: Of(Float), b: Same) -> Same, Pure;
        /// `a` reflected at the normal `b`.
        Reflect reflect(a: Of(Float), b: Same) -> Same, Pure;
        /// Negation.
        FNeg fneg(a: Of(Float)) -> Same, Pure;
        /// Absolute value.
        FAbs fabs(a: Of(Float)) -> Same, Pure;
        /// -1, 0 or 1.
        FSign fsign(a: Of(Float)) -> Same, Pure;
        /// Rounded down.
        Floor floor(a: Of(Float)) -> Same, Pure;
        /// Rounded up.
        Ceil ceil(a: Of(Float)) -> Same, Pure;
        /// Rounded toward zero.
        Trunc trunc(a: Of(Float)) -> Same, Pure;
        /// Rounded to the nearest whole number; a tie may go either way.
        Round round(a: Of(Float)) -> Same, Pure;
        /// Rounded to the nearest whole number; a tie goes to the even one.
        RoundEven round_even(a: Of(Float)) -> Same, Pure;
        /// `a - floor(a)`.
        Fract fract(a: Of(Float)) -> Same, Pure;
        /// `a - trunc(a)`.
        ModfFraction modf_fraction(a: Of(Float)) -> Same, Pure;
        /// The significand, with a magnitude in `[0.5, 1)`.
        FrexpMantissa frexp_mantissa(a: Of(Float)) -> Same, Pure;
        /// Square root.
        Sqrt sqrt(a: Of(Float)) -> Same, Pure;
        /// `1 / sqrt(a)`.
        InverseSqrt inverse_sqrt(a: Of(Float)) -> Same, Pure;
        /// `a / length(a)`.
        Normalize normalize(a: Of(Float)) -> Same, Pure;
        /// The exponent that goes with `frexp_mantissa`.
        FrexpExponent frexp_exponent(a: Of(Float)) -> Lanes(Scalar::I32), Pure;
        /// `a` times 2 to a signed power.
        Ldexp ldexp(a: Of(Float), exponent: Like(Int)) -> Same, Pure;
        /// `a * b + c`, fused or not.
        Fma fma(a: Of(Float), b: Same, c: Same) -> Same, Pure;
        /// `fmin(fmax(a, b), c)`. Poison if `b > c`.
        FClamp fclamp(a: Of(Float), b: Same, c: Same) -> Same, Pure;
        /// `nmin(nmax(a, b), c)`. Poison if `b > c`.
        NClamp nclamp(a: Of(Float), b: Same, c: Same) -> Same, Pure;
        /// `a * (1 - c) + b * c`.
        Mix mix(a: Of(Float), b: Same, c: Same) -> Same, Pure;
        /// Hermite interpolation of `c` between the edges. Poison if `a >= b`.
        SmoothStep smooth_step(a: Of(Float), b: Same, c: Same) -> Same, Pure;
        /// `a` if `dot(c, b) < 0`, else `-a`.
        FaceForward face_forward(a: Of(Float), b: Same, c: Same) -> Same, Pure;
        /// `a` refracted at the normal `b`.
        Refract refract(a: Of(Float), b: Same, eta: Component) -> Same, Pure;
        /// e to the power `a`.
        Exp exp(a: Of(SmallFloat)) -> Same, Pure;
        /// 2 to the power `a`.
        Exp2 exp2(a: Of(SmallFloat)) -> Same, Pure;
        /// Natural logarithm.
        Log log(a: Of(SmallFloat)) -> Same, Pure;
        /// Logarithm to base 2.
        Log2 log2(a: Of(SmallFloat)) -> Same, Pure;
        /// Sine.
        Sin sin(a: Of(SmallFloat)) -> Same, Pure;
        /// Cosine.
        Cos cos(a: Of(SmallFloat)) -> Same, Pure;
        /// Tangent.
        Tan tan(a: Of(SmallFloat)) -> Same, Pure;
        /// Arc sine.
        Asin asin(a: Of(SmallFloat)) -> Same, Pure;
        /// Arc cosine.
        Acos acos(a: Of(SmallFloat)) -> Same, Pure;
        /// Arc tangent.
        Atan atan(a: Of(SmallFloat)) -> Same, Pure;
        /// Hyperbolic sine.
        Sinh sinh(a: Of(SmallFloat)) -> Same, Pure;
        /// Hyperbolic cosine.
        Cosh cosh(a: Of(SmallFloat)) -> Same, Pure;
        /// Hyperbolic tangent.
        Tanh tanh(a: Of(SmallFloat)) -> Same, Pure;
        /// Inverse hyperbolic sine.
        Asinh asinh(a: Of(SmallFloat)) -> Same, Pure;
        /// Inverse hyperbolic cosine.
        Acosh acosh(a: Of(SmallFloat)) -> Same, Pure;
        /// Inverse hyperbolic tangent.
        Atanh atanh(a: Of(SmallFloat)) -> Same, Pure;
        /// Degrees to radians.
        Radians radians(a: Of(SmallFloat)) -> Same, Pure;
        /// Radians to degrees.
        Degrees degrees(a: Of(SmallFloat)) -> Same, Pure;
        /// `a` to the power `b`. Poison if `a < 0`, or if `a = 0` and `b <= 0`.
        Pow pow(a: Of(SmallFloat), b: Same) -> Same, Pure;
        /// The angle of the point `(b, a)`. Poison at the origin.
        Atan2 atan2(a: Of(SmallFloat), b: Same) -> Same, Pure;
        /// A neighbouring value that `f16` can hold.
        QuantizeF16 quantize_f16(a: Of(Float32)) -> Same, Pure;
        /// `==`, and false if either is NaN.
        FOEq foeq(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `!=`, and false if either is NaN.
        FONe fone(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `<`, and false if either is NaN.
        FOLt folt(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `<=`, and false if either is NaN.
        FOLe fole(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `>`, and false if either is NaN.
        FOGt fogt(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `>=`, and false if either is NaN.
        FOGe foge(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `==`, and true if either is NaN.
        FUEq fueq(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `!=`, and true if either is NaN.
        FUNe fune(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `<`, and true if either is NaN.
        FULt fult(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `<=`, and true if either is NaN.
        FULe fule(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `>`, and true if either is NaN.
        FUGt fugt(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// `>=`, and true if either is NaN.
        FUGe fuge(a: Of(Float), b: Same) -> Lanes(Scalar::Bool), Pure;
        /// It is NaN.
        IsNan is_nan(a: Of(Float)) -> Lanes(Scalar::Bool), Pure;
        /// It is infinite.
        IsInf is_inf(a: Of(Float)) -> Lanes(Scalar::Bool), Pure;
        /// Dot product.
        Dot dot(a: Of(FloatVector), b: Same) -> Component, Pure;
        /// Euclidean length.
        Length length(a: Of(Float)) -> Component, Pure;
        /// `length(a - b)`.
        Distance distance(a: Of(Float), b: Same) -> Component, Pure;
        /// Cross product.
        Cross cross(a: Of(FloatTriple), b: Same) -> Same, Pure;
        /// Vector times scalar.
        Scale scale(a: Of(FloatVector), b: Component) -> Same, Pure;
        /// Matrix times scalar.
        MatScale mat_scale(a: Of(Matrix), b: Component) -> Same, Pure;
        /// Matrix times column vector.
        MatVec mat_vec(a: Of(Matrix), b: Row) -> Column, Pure;
        /// Row vector times matrix.
        VecMat vec_mat(a: Column, b: Of(Matrix)) -> Row, Pure;
        /// Matrix product.
        MatMat mat_mat(a: Of(Matrix), b: Factor) -> Product, Pure;
        /// Column vector times row vector.
        Outer outer(a: Of(FloatVector), b: Factor) -> Product, Pure;
        /// Rows and columns swapped.
        Transpose transpose(a: Of(Matrix)) -> Transposed, Pure;
        /// Determinant.
        Determinant determinant(a: Of(Square)) -> Component, Pure;
        /// Inverse. Poison if the matrix is singular.
        Inverse inverse(a: Of(Square)) -> Same, Pure;
        /// Packs as two `f16`, the first lane lowest.
        PackHalf2x16 pack_half2x16(a: Exactly(F32X2)) -> Exactly(Type::I32), Pure;
        /// Unpacks two `f16`.
        UnpackHalf2x16 unpack_half2x16(a: Exactly(Type::I32)) -> Exactly(F32X2), Pure;
        /// Packs as two 16-bit fractions of `[0, 1]`, the first lane lowest.
        PackUnorm2x16 pack_unorm2x16(a: Exactly(F32X2)) -> Exactly(Type::I32), Pure;
        /// Unpacks two 16-bit fractions of `[0, 1]`.
        UnpackUnorm2x16 unpack_unorm2x16(a: Exactly(Type::I32)) -> Exactly(F32X2), Pure;
        /// Packs as two 16-bit fractions of `[-1, 1]`, the first lane lowest.
        PackSnorm2x16 pack_snorm2x16(a: Exactly(F32X2)) -> Exactly(Type::I32), Pure;
        /// Unpacks two 16-bit fractions of `[-1, 1]`.
        UnpackSnorm2x16 unpack_snorm2x16(a: Exactly(Type::I32)) -> Exactly(F32X2), Pure;
        /// Packs as four 8-bit fractions of `[0, 1]`, the first lane lowest.
        PackUnorm4x8 pack_unorm4x8(a: Exactly(F32X4)) -> Exactly(Type::I32), Pure;
        /// Unpacks four 8-bit fractions of `[0, 1]`.
        UnpackUnorm4x8 unpack_unorm4x8(a: Exactly(Type::I32)) -> Exactly(F32X4), Pure;
        /// Packs as four 8-bit fractions of `[-1, 1]`, the first lane lowest.
        PackSnorm4x8 pack_snorm4x8(a: Exactly(F32X4)) -> Exactly(Type::I32), Pure;
        /// Unpacks four 8-bit fractions of `[-1, 1]`.
        UnpackSnorm4x8 unpack_snorm4x8(a: Exactly(Type::I32)) -> Exactly(F32X4), Pure;
        /// The `f64` with these words, the low one first.
        PackDouble2x32 pack_double2x32(a: Exactly(I32X2)) -> Exactly(Type::F64), Pure;
        /// The words of an `f64`, the low one first.
        UnpackDouble2x32 unpack_double2x32(a: Exactly(Type::F64)) -> Exactly(I32X2), Pure;
        /// Both point at the same byte, or both are null.
        PtrEq ptr_eq(a: Of(Pointer), b: Same) -> Exactly(Type::BOOL), Pure;
        /// Bytes from `b` to `a`. Poison unless both point into one object.
        PtrDiff ptr_diff(a: Of(Pointer), b: Same) -> Exactly(Type::I32), Pure;
        /// Bytes from `a` to the end of its object or binding.
        PtrRemaining ptr_remaining(a: Of(Pointer)) -> Exactly(Type::I32), Pure;
        /// True in the lowest active lane.
        Elect elect() -> Exactly(Type::BOOL), Convergent;
        /// True in every active lane.
        VoteAll vote_all(a: Exactly(Type::BOOL)) -> Exactly(Type::BOOL), Convergent;
        /// True in some active lane.
        VoteAny vote_any(a: Exactly(Type::BOOL)) -> Exactly(Type::BOOL), Convergent;
        /// The same in every active lane.
        VoteEqual vote_equal(a: Of(Basic)) -> Exactly(Type::BOOL), Convergent;
        /// One bit for each active lane whose operand is true.
        Ballot ballot(a: Exactly(Type::BOOL)) -> Exactly(Type::BALLOT), Convergent;
        /// This lane's bit. Undefined behaviour unless all lanes pass the same.
        InverseBallot inverse_ballot(a: Exactly(Type::BALLOT)) -> Exactly(Type::BOOL), Convergent;
        /// The bit of one lane. Poison past the subgroup size.
        BallotBit ballot_bit(a: Exactly(Type::BALLOT), lane: Exactly(Type::I32)) -> Exactly(Type::BOOL), Convergent;
        /// The set bits below the subgroup size.
        BallotCount ballot_count(a: Exactly(Type::BALLOT)) -> Exactly(Type::I32), Convergent;
        /// The set bits up to this lane's own.
        BallotInclusiveCount ballot_inclusive_count(a: Exactly(Type::BALLOT)) -> Exactly(Type::I32), Convergent;
        /// The set bits below this lane's own.
        BallotExclusiveCount ballot_exclusive_count(a: Exactly(Type::BALLOT)) -> Exactly(Type::I32), Convergent;
        /// The lowest set bit below the subgroup size. Poison if there is none.
        BallotLsb ballot_lsb(a: Exactly(Type::BALLOT)) -> Exactly(Type::I32), Convergent;
        /// The highest set bit below the subgroup size. Poison if there is none.
        BallotMsb ballot_msb(a: Exactly(Type::BALLOT)) -> Exactly(Type::I32), Convergent;
        /// `a` from lane `b`, which must be uniform. Poison if that lane is inactive.
        Broadcast broadcast(a: Of(Basic), b: Exactly(Type::I32)) -> Same, Convergent;
        /// `a` from lane `b`. Poison if that lane is inactive.
        ShuffleLane shuffle_lane(a: Of(Basic), b: Exactly(Type::I32)) -> Same, Convergent;
        /// `a` from this lane's id xor `b`. Poison if that lane is inactive.
        ShuffleXor shuffle_xor(a: Of(Basic), b: Exactly(Type::I32)) -> Same, Convergent;
        /// `a` from `b` lanes below. Poison if that lane is inactive or absent.
        ShuffleUp shuffle_up(a: Of(Basic), b: Exactly(Type::I32)) -> Same, Convergent;
        /// `a` from `b` lanes above. Poison if that lane is inactive or absent.
        ShuffleDown shuffle_down(a: Of(Basic), b: Exactly(Type::I32)) -> Same, Convergent;
        /// `a` from lane `b` of the quad, which must be uniform and below 4.
        QuadBroadcast quad_broadcast(a: Of(Basic), b: Exactly(Type::I32)) -> Same, Convergent;
        /// `a` from the lowest active lane.
        BroadcastFirst broadcast_first(a: Of(Basic)) -> Same, Convergent;
        /// `a` from this lane's id xor 1.
        QuadSwapX quad_swap_x(a: Of(Basic)) -> Same, Convergent;
        /// `a` from this lane's id xor 2.
        QuadSwapY quad_swap_y(a: Of(Basic)) -> Same, Convergent;
        /// `a` from this lane's id xor 3.
        QuadSwapDiagonal quad_swap_diagonal(a: Of(Basic)) -> Same, Convergent;
    }
    stated {
        /// To another width, filling with zeros or dropping high bits.
        UConvert uconvert(a: Of(Int)) -> Other(Int), Pure;
        /// To another width, filling with the sign or dropping high bits.
        SConvert sconvert(a: Of(Int)) -> Other(Int), Pure;
        /// To another float type; `bf16` only to and from `f32`.
        FConvert fconvert(a: Of(AnyFloat)) -> Other(AnyFloat), Pure;
        /// Unsigned integer to float.
        UToF u_to_f(a: Of(Int)) -> Like(Float), Pure;
        /// Signed integer to float.
        SToF s_to_f(a: Of(Int)) -> Like(Float), Pure;
        /// Float to unsigned integer, toward zero. Undefined behaviour if it does not fit.
        FToU f_to_u(a: Of(Float)) -> Like(Int), MayFault;
        /// Float to signed integer, toward zero. Undefined behaviour if it does not fit.
        FToS f_to_s(a: Of(Float)) -> Like(Int), MayFault;
        /// The same bits, the first lane lowest.
        Bitcast bitcast(a: Of(Number)) -> SameBits, Pure;
    }
}

impl Prim {
    /// Whether it is float arithmetic, which is `NoContraction` unless it has
    /// [`Flag::Contract`](super::Flag::Contract). Nothing holds a comparison or a conversion in place.
    pub fn is_contractible(self) -> bool {
        let computes = (Self::FAdd..=Self::Atan2).contains(&self)
            || (Self::Dot..=Self::Inverse).contains(&self);
        let splits = matches!(self, Self::ModfFraction | Self::FrexpMantissa | Self::FrexpExponent);
        computes && self != Self::Transpose && !splits
    }
}

impl Prim {
    /// Whether it is a dot product of integers.
    pub fn is_integer_dot(self) -> bool {
        (Self::SDot..=Self::SUDot4Sat).contains(&self)
    }
}
