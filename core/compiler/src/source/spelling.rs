//! What each language calls the ops of the op table, the reductions and the built-in values.

use warpcheck_ir::{Builtin, Combine, Prim, Scalar, Scan, Type};

use super::Dialect::{self, Glsl, Hlsl, Slang, Wgsl};
use super::text::expr::Binding;
use super::text::expr::Sign::{self, Signed, Unsigned};

/// The shape of an op's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Infix(&'static str, Binding),
    Prefix(&'static str),
    Call(&'static str),
    /// `$0`, `$1` and so on stand for the operands, and `$T` for the type of the result.
    Template(&'static str),
    /// A statement that leaves the result in `$o`. `$x` is a variable for this other result.
    Statement(&'static str, Spare),
    /// The form for scalars, once for each lane.
    Lanewise,
    /// A constructor of the result's type.
    Conversion,
    /// The body has code for it.
    Special,
}

/// The type of a result that nobody wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spare {
    None,
    /// That of the first operand.
    Operand,
    /// A signed integer for each lane.
    Exponent,
}

/// An op's text, and the signs that it gives to integers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spelling {
    pub form: Form,
    /// That of the operands of the op's own type; either will do if it is `None`.
    pub takes: Option<Sign>,
    /// That of counts, offsets and other such operands.
    pub others: Sign,
    /// That of the result, where it is not that of the operands.
    pub gives: Option<Sign>,
}

impl Form {
    fn any(self) -> Spelling {
        Spelling { form: self, takes: None, others: Unsigned, gives: None }
    }

    fn on(self, sign: Sign) -> Spelling {
        Spelling { takes: Some(sign), ..self.any() }
    }
}

impl Spelling {
    fn giving(self, sign: Sign) -> Self {
        Self { gives: Some(sign), ..self }
    }

    fn with_others(self, others: Sign) -> Self {
        Self { others, ..self }
    }
}

/// How `dialect` writes `prim` on a subject of type `ty`, with a result of type `result`.
pub(super) fn of(dialect: Dialect, prim: Prim, ty: Type, result: Type) -> Option<Spelling> {
    integer(dialect, prim, ty)
        .or_else(|| logic(dialect, prim, ty))
        .or_else(|| float(dialect, prim, ty))
        .or_else(|| conversion(dialect, prim, ty, result))
        .or_else(|| subgroup(dialect, prim))
}

/// A function by its names in WGSL, GLSL and HLSL. One that is empty does not exist.
fn call(dialect: Dialect, [wgsl, glsl, hlsl]: [&'static str; 3]) -> Option<Form> {
    let name = match dialect {
        Wgsl => wgsl,
        Glsl => glsl,
        Hlsl | Slang => hlsl,
    };
    (!name.is_empty()).then_some(if name.contains('$') {
        Form::Template(name)
    } else {
        Form::Call(name)
    })
}

fn integer(dialect: Dialect, prim: Prim, ty: Type) -> Option<Spelling> {
    use Form::{Call, Infix, Prefix, Statement, Template};
    let named = |names| call(dialect, names);
    // HLSL does not promise that signed arithmetic wraps.
    let wrapping = |form: Form| if dialect.is_like_hlsl() { form.on(Unsigned) } else { form.any() };
    let in_glsl = dialect == Glsl && ty.component() == Some(Scalar::I32);
    let index = |form: Form, sign| match dialect {
        Glsl => form.on(sign).giving(Signed),
        Wgsl | Hlsl | Slang => form.on(sign),
    };
    let field = |form: Form, sign| {
        form.on(sign).with_others(if dialect == Glsl { Signed } else { Unsigned })
    };
    let extract =
        ["extractBits", "bitfieldExtract", if dialect == Slang { "bitfieldExtract" } else { "" }];
    let highest = ["firstLeadingBit", "findMSB", "firstbithigh"];
    Some(match prim {
        Prim::Add => wrapping(Infix("+", Binding::Sum)),
        Prim::Sub => wrapping(Infix("-", Binding::Sum)),
        Prim::Mul => wrapping(Infix("*", Binding::Product)),
        Prim::UDiv => Infix("/", Binding::Product).on(Unsigned),
        Prim::SDiv => Infix("/", Binding::Product).on(Signed),
        Prim::URem => Infix("%", Binding::Product).on(Unsigned),
        Prim::SRem | Prim::SMod => Infix("%", Binding::Product).on(Signed),
        Prim::Neg if dialect == Wgsl => Prefix("-").on(Signed),
        Prim::Neg => wrapping(Prefix("-")),
        Prim::Abs => Call("abs").on(Signed),
        Prim::Sign => named(["sign", "sign", "$T(sign($0))"])?.on(Signed),
        Prim::Not => Prefix("~").any(),
        Prim::UMin => Call("min").on(Unsigned),
        Prim::UMax => Call("max").on(Unsigned),
        Prim::SMin => Call("min").on(Signed),
        Prim::SMax => Call("max").on(Signed),
        Prim::And => Infix("&", Binding::BitAnd).any(),
        Prim::Or => Infix("|", Binding::BitOr).any(),
        Prim::Xor => Infix("^", Binding::BitXor).any(),
        Prim::UClamp => Call("clamp").on(Unsigned),
        Prim::SClamp => Call("clamp").on(Signed),
        Prim::Shl => wrapping(Infix("<<", Binding::Shift)),
        Prim::LShr => Infix(">>", Binding::Shift).on(Unsigned),
        Prim::AShr => Infix(">>", Binding::Shift).on(Signed),
        Prim::UAddCarry if in_glsl => Statement("uaddCarry($0, $1, $o)", Spare::None).on(Unsigned),
        Prim::USubBorrow if in_glsl => {
            Statement("usubBorrow($0, $1, $o)", Spare::None).on(Unsigned)
        }
        Prim::UMulHi if in_glsl => {
            Statement("umulExtended($0, $1, $o, $x)", Spare::Operand).on(Unsigned)
        }
        Prim::SMulHi if in_glsl => {
            Statement("imulExtended($0, $1, $o, $x)", Spare::Operand).on(Signed)
        }
        Prim::Popcount => index(named(["countOneBits", "bitCount", "countbits"])?, Unsigned),
        Prim::BitReverse => named(["reverseBits", "bitfieldReverse", "reversebits"])?.on(Unsigned),
        Prim::FindLsb => index(named(["firstTrailingBit", "findLSB", "firstbitlow"])?, Unsigned),
        Prim::FindUMsb => index(named(highest)?, Unsigned),
        Prim::FindSMsb if dialect.is_like_hlsl() => Template("$T(firstbithigh($0))").on(Signed),
        Prim::FindSMsb => index(named(highest)?, Signed),
        Prim::UBitExtract => field(named(extract)?, Unsigned),
        Prim::SBitExtract => field(named(extract)?, Signed),
        Prim::BitInsert if dialect == Slang => Call("bitfieldInsert").on(Unsigned),
        Prim::BitInsert => field(named(["insertBits", "bitfieldInsert", ""])?, Unsigned),
        Prim::SDot if dialect == Wgsl => Call("dot").on(Signed),
        Prim::UDot if dialect != Glsl && ty.component() == Some(Scalar::I32) => {
            Call("dot").on(Unsigned)
        }
        Prim::SDot4 if dialect == Slang => {
            Template("dot4add_i8packed($0, $1, 0)").any().giving(Signed)
        }
        Prim::UDot4 if dialect == Slang => Template("dot4add_u8packed($0, $1, 0u)").any(),
        Prim::SDot4 => named(["dot4I8Packed", "", ""])?.any().giving(Signed),
        Prim::UDot4 => named(["dot4U8Packed", "", ""])?.any(),
        _ => return None,
    })
}

fn logic(dialect: Dialect, prim: Prim, ty: Type) -> Option<Spelling> {
    use Form::{Call, Infix, Lanewise, Prefix, Special};
    let is_vector = ty.lanes() > 1;
    let compare = |operator: &'static str, name| match operator {
        _ if dialect == Glsl && is_vector => Call(name),
        "==" | "!=" => Infix(operator, Binding::Equality),
        _ => Infix(operator, Binding::Relation),
    };
    let (less, at_most) = (compare("<", "lessThan"), compare("<=", "lessThanEqual"));
    let (more, at_least) = (compare(">", "greaterThan"), compare(">=", "greaterThanEqual"));
    let join = |eager: Form, name, lazy: Form| match (dialect, is_vector) {
        (Wgsl, _) => eager,
        (Slang, true) => Call(name),
        (_, true) => Lanewise,
        (_, false) => lazy,
    };
    Some(match prim {
        // With no float mode, a NaN is poison, so ordered and unordered comparisons are the same.
        Prim::Eq | Prim::LEq | Prim::FOEq | Prim::FUEq => compare("==", "equal").any(),
        Prim::LNe if dialect == Glsl && !is_vector => Infix("^^", Binding::Loose).any(),
        Prim::Ne | Prim::LNe | Prim::FONe | Prim::FUNe => compare("!=", "notEqual").any(),
        Prim::ULt | Prim::FOLt | Prim::FULt => less.on(Unsigned),
        Prim::ULe | Prim::FOLe | Prim::FULe => at_most.on(Unsigned),
        Prim::UGt | Prim::FOGt | Prim::FUGt => more.on(Unsigned),
        Prim::UGe | Prim::FOGe | Prim::FUGe => at_least.on(Unsigned),
        Prim::SLt => less.on(Signed),
        Prim::SLe => at_most.on(Signed),
        Prim::SGt => more.on(Signed),
        Prim::SGe => at_least.on(Signed),
        Prim::LAnd => join(Infix("&", Binding::BitAnd), "and", Infix("&&", Binding::And)).any(),
        Prim::LOr => join(Infix("|", Binding::BitOr), "or", Infix("||", Binding::Or)).any(),
        Prim::LNot if dialect == Glsl && is_vector => Call("not").any(),
        Prim::LNot => Prefix("!").any(),
        Prim::Any => Call("any").any(),
        Prim::All => Call("all").any(),
        Prim::Select if ty.basic().is_some() || dialect == Glsl => Special.any(),
        Prim::ExtractLane | Prim::InsertLane => Special.any(),
        _ => return None,
    })
}

fn float(dialect: Dialect, prim: Prim, ty: Type) -> Option<Spelling> {
    use Form::{Call, Infix, Prefix, Statement, Template};
    let named = |names| call(dialect, names);
    let is_hlsl = dialect.is_like_hlsl();
    let beyond_hlsl = |name| (dialect != Hlsl).then_some(Call(name));
    // Only GLSL has these for scalars.
    let geometric = |names| named(names).filter(|_| ty.lanes() > 1 || dialect == Glsl);
    let form = match prim {
        Prim::FAdd => Infix("+", Binding::Sum),
        Prim::FSub => Infix("-", Binding::Sum),
        Prim::MatVec | Prim::VecMat | Prim::MatMat if is_hlsl => Template("mul($1, $0)"),
        Prim::FMul | Prim::Scale | Prim::MatScale | Prim::MatVec | Prim::VecMat | Prim::MatMat => {
            Infix("*", Binding::Product)
        }
        Prim::FDiv => Infix("/", Binding::Product),
        Prim::FRem if dialect == Wgsl => Infix("%", Binding::Product),
        Prim::FRem => named(["", "", "fmod"])?,
        Prim::FMod => named(["", "mod", ""])?,
        Prim::FMin | Prim::NMin => Call("min"),
        Prim::FMax | Prim::NMax => Call("max"),
        Prim::FClamp | Prim::NClamp => Call("clamp"),
        Prim::FNeg => Prefix("-"),
        Prim::FAbs => Call("abs"),
        Prim::FSign => named(["sign", "sign", "$T(sign($0))"])?,
        Prim::RoundEven => {
            named(["round", "roundEven", if dialect == Slang { "rint" } else { "round" }])?
        }
        Prim::Fract => named(["fract", "fract", "frac"])?,
        Prim::InverseSqrt => named(["inverseSqrt", "inversesqrt", "rsqrt"])?,
        Prim::Fma => named(["fma", "fma", "mad"])?,
        Prim::Mix => named(["mix", "mix", "lerp"])?,
        Prim::SmoothStep => Call("smoothstep"),
        Prim::Atan2 => named(["atan2", "atan", "atan2"])?,
        Prim::Reflect | Prim::Refract | Prim::Normalize => geometric([prim.name(); 3])?,
        Prim::FaceForward => geometric(["faceForward", "faceforward", "faceforward"])?,
        Prim::Asinh | Prim::Acosh | Prim::Atanh => beyond_hlsl(prim.name())?,
        Prim::ModfFraction if dialect == Wgsl => Template("modf($0).fract"),
        Prim::ModfFraction => Statement("$o = modf($0, $x)", Spare::Operand),
        Prim::FrexpMantissa if dialect == Wgsl => Template("frexp($0).fract"),
        Prim::FrexpExponent if dialect == Wgsl => Template("frexp($0).exp"),
        // HLSL's own `frexp` and `ldexp` have a float for an exponent, and are not exact.
        Prim::FrexpMantissa if dialect != Hlsl => Statement("$o = frexp($0, $x)", Spare::Exponent),
        Prim::FrexpExponent if dialect != Hlsl => Statement("frexp($0, $o)", Spare::None),
        Prim::Ldexp => beyond_hlsl("ldexp")?,
        Prim::QuantizeF16 => named(["quantizeToF16", "", ""])?,
        Prim::IsNan => named(["", "isnan", "isnan"])?,
        Prim::IsInf => named(["", "isinf", "isinf"])?,
        Prim::Outer => named(["", "outerProduct", ""])?,
        Prim::Inverse => named(["", "inverse", ""])?,
        Prim::Step | Prim::Floor | Prim::Ceil | Prim::Trunc | Prim::Round | Prim::Sqrt => {
            Call(prim.name())
        }
        Prim::Exp | Prim::Exp2 | Prim::Log | Prim::Log2 | Prim::Pow => Call(prim.name()),
        Prim::Sin | Prim::Cos | Prim::Tan | Prim::Asin | Prim::Acos | Prim::Atan => {
            Call(prim.name())
        }
        Prim::Sinh | Prim::Cosh | Prim::Tanh | Prim::Radians | Prim::Degrees => Call(prim.name()),
        Prim::Dot | Prim::Length | Prim::Distance | Prim::Cross => Call(prim.name()),
        Prim::Transpose | Prim::Determinant => Call(prim.name()),
        _ => return None,
    };
    // HLSL's other functions would round a double to a float.
    let takes_doubles = matches!(
        form,
        Infix(..) | Prefix(_) | Call("min" | "max" | "clamp" | "abs" | "mad" | "transpose")
    );
    (dialect != Hlsl || takes_doubles || ty.component() != Some(Scalar::F64)).then_some(())?;
    Some(form.any().with_others(Signed).giving(Signed))
}

fn conversion(dialect: Dialect, prim: Prim, ty: Type, result: Type) -> Option<Spelling> {
    use Form::{Conversion, Special};
    let packing =
        |wgsl, glsl| call(dialect, [wgsl, glsl, if dialect == Slang { glsl } else { "" }]);
    let form = match prim {
        Prim::UConvert | Prim::UToF | Prim::FToU | Prim::FConvert => {
            return Some(Conversion.on(Unsigned));
        }
        Prim::SConvert | Prim::SToF | Prim::FToS => {
            return Some(Conversion.on(Signed).giving(Signed));
        }
        Prim::Bitcast if dialect == Wgsl || ty.lanes() == result.lanes() => Special,
        Prim::PackHalf2x16 if dialect == Hlsl => {
            Form::Template("(f32tof16($0.x) | (f32tof16($0.y) << 16))")
        }
        Prim::UnpackHalf2x16 if dialect == Hlsl => {
            Form::Template("f16tof32(uint2($0 & 0xffffu, $0 >> 16))")
        }
        Prim::UnpackHalf2x16 if dialect == Slang => Form::Call("unpackHalf2x16ToFloat"),
        Prim::UnpackUnorm2x16 if dialect == Slang => Form::Call("unpackUnorm2x16ToFloat"),
        Prim::UnpackSnorm2x16 if dialect == Slang => Form::Call("unpackSnorm2x16ToFloat"),
        Prim::UnpackUnorm4x8 if dialect == Slang => Form::Call("unpackUnorm4x8ToFloat"),
        Prim::UnpackSnorm4x8 if dialect == Slang => Form::Call("unpackSnorm4x8ToFloat"),
        Prim::PackHalf2x16 => packing("pack2x16float", "packHalf2x16")?,
        Prim::UnpackHalf2x16 => packing("unpack2x16float", "unpackHalf2x16")?,
        Prim::PackUnorm2x16 => packing("pack2x16unorm", "packUnorm2x16")?,
        Prim::UnpackUnorm2x16 => packing("unpack2x16unorm", "unpackUnorm2x16")?,
        Prim::PackSnorm2x16 => packing("pack2x16snorm", "packSnorm2x16")?,
        Prim::UnpackSnorm2x16 => packing("unpack2x16snorm", "unpackSnorm2x16")?,
        Prim::PackUnorm4x8 => packing("pack4x8unorm", "packUnorm4x8")?,
        Prim::UnpackUnorm4x8 => packing("unpack4x8unorm", "unpackUnorm4x8")?,
        Prim::PackSnorm4x8 => packing("pack4x8snorm", "packSnorm4x8")?,
        Prim::UnpackSnorm4x8 => packing("unpack4x8snorm", "unpackSnorm4x8")?,
        Prim::PackDouble2x32 => call(dialect, ["", "packDouble2x32", "asdouble($0.x, $0.y)"])?,
        Prim::UnpackDouble2x32 if dialect.is_like_hlsl() => {
            Form::Statement("asuint($0, $o.x, $o.y)", Spare::None)
        }
        Prim::UnpackDouble2x32 => call(dialect, ["", "unpackDouble2x32", ""])?,
        _ => return None,
    };
    Some(form.any())
}

fn subgroup(dialect: Dialect, prim: Prim) -> Option<Spelling> {
    let shared = |name, hlsl| [name, name, hlsl];
    let names = match prim {
        Prim::Elect => shared("subgroupElect", "WaveIsFirstLane"),
        Prim::VoteAll => shared("subgroupAll", "WaveActiveAllTrue"),
        Prim::VoteAny => shared("subgroupAny", "WaveActiveAnyTrue"),
        Prim::VoteEqual => ["", "subgroupAllEqual", "all(WaveActiveAllEqual($0))"],
        Prim::Ballot => shared("subgroupBallot", "WaveActiveBallot"),
        Prim::InverseBallot => ["", "subgroupInverseBallot", ""],
        Prim::BallotBit => ["", "subgroupBallotBitExtract", ""],
        Prim::BallotCount => ["", "subgroupBallotBitCount", ""],
        Prim::BallotInclusiveCount => ["", "subgroupBallotInclusiveBitCount", ""],
        Prim::BallotExclusiveCount => ["", "subgroupBallotExclusiveBitCount", ""],
        Prim::BallotLsb => ["", "subgroupBallotFindLSB", ""],
        Prim::BallotMsb => ["", "subgroupBallotFindMSB", ""],
        Prim::Broadcast => shared("subgroupBroadcast", "WaveReadLaneAt"),
        Prim::ShuffleLane => shared("subgroupShuffle", "WaveReadLaneAt"),
        Prim::ShuffleXor => {
            shared("subgroupShuffleXor", "WaveReadLaneAt($0, WaveGetLaneIndex() ^ $1)")
        }
        Prim::ShuffleUp => shared("subgroupShuffleUp", ""),
        Prim::ShuffleDown => shared("subgroupShuffleDown", ""),
        Prim::BroadcastFirst => shared("subgroupBroadcastFirst", "WaveReadLaneFirst"),
        Prim::QuadBroadcast => ["quadBroadcast", "subgroupQuadBroadcast", "QuadReadLaneAt"],
        Prim::QuadSwapX => ["quadSwapX", "subgroupQuadSwapHorizontal", "QuadReadAcrossX"],
        Prim::QuadSwapY => ["quadSwapY", "subgroupQuadSwapVertical", "QuadReadAcrossY"],
        Prim::QuadSwapDiagonal => {
            ["quadSwapDiagonal", "subgroupQuadSwapDiagonal", "QuadReadAcrossDiagonal"]
        }
        _ => return None,
    };
    Some(call(dialect, names)?.any())
}

/// The template of a reduction or scan, and the sign that it needs.
pub(super) fn group(
    dialect: Dialect,
    combine: Combine,
    scan: Scan,
) -> Option<(String, Option<Sign>)> {
    use Combine as C;
    let (name, wave, operator, sign) = match combine {
        C::Add | C::FAdd => ("Add", "Sum", Some('+'), None),
        C::Mul | C::FMul => ("Mul", "Product", Some('*'), None),
        C::UMin | C::FMin => ("Min", "Min", None, Some(Unsigned)),
        C::UMax | C::FMax => ("Max", "Max", None, Some(Unsigned)),
        C::SMin => ("Min", "Min", None, Some(Signed)),
        C::SMax => ("Max", "Max", None, Some(Signed)),
        C::LAnd | C::LOr | C::LNe if dialect != Glsl => return None,
        C::And | C::LAnd => ("And", "BitAnd", None, None),
        C::Or | C::LOr => ("Or", "BitOr", None, None),
        C::Xor | C::LNe => ("Xor", "BitXor", None, None),
    };
    let template = match (dialect, scan) {
        (Wgsl | Glsl, Scan::Reduce) => format!("subgroup{name}($0)"),
        (Glsl, Scan::Clustered(lanes)) => format!("subgroupClustered{name}($0, {lanes}u)"),
        (_, Scan::Clustered(_)) => return None,
        (Wgsl, _) if operator.is_none() => return None,
        (Wgsl | Glsl, Scan::Inclusive) => format!("subgroupInclusive{name}($0)"),
        (Wgsl | Glsl, Scan::Exclusive) => format!("subgroupExclusive{name}($0)"),
        (Hlsl | Slang, Scan::Reduce) => format!("WaveActive{wave}($0)"),
        (Hlsl | Slang, Scan::Inclusive) => format!("(WavePrefix{wave}($0) {} $0)", operator?),
        (Hlsl | Slang, Scan::Exclusive) => operator.map(|_| format!("WavePrefix{wave}($0)"))?,
    };
    Some((template, sign.or(dialect.is_like_hlsl().then_some(Unsigned))))
}

/// How a program comes by a built-in value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Given {
    /// By this text, anywhere.
    Anywhere(&'static str),
    /// As a parameter of the entry point, with this attribute or semantic.
    Parameter(&'static str),
    /// It is written out.
    Size,
}

pub(super) fn builtin(dialect: Dialect, builtin: Builtin) -> Option<Given> {
    let slang = |name| if dialect == Slang { name } else { "" };
    let [wgsl, glsl, hlsl] = match builtin {
        Builtin::WorkgroupSize if dialect != Glsl => return Some(Given::Size),
        Builtin::WorkgroupSize => ["", "gl_WorkGroupSize", ""],
        Builtin::GlobalId => {
            ["global_invocation_id", "gl_GlobalInvocationID", "SV_DispatchThreadID"]
        }
        Builtin::LocalId => ["local_invocation_id", "gl_LocalInvocationID", "SV_GroupThreadID"],
        Builtin::LocalIndex => {
            ["local_invocation_index", "gl_LocalInvocationIndex", "SV_GroupIndex"]
        }
        Builtin::WorkgroupId => ["workgroup_id", "gl_WorkGroupID", "SV_GroupID"],
        Builtin::WorkgroupCount => {
            ["num_workgroups", "gl_NumWorkGroups", slang("WorkgroupCount()")]
        }
        Builtin::SubgroupSize => ["subgroup_size", "gl_SubgroupSize", "WaveGetLaneCount()"],
        Builtin::LaneId => {
            ["subgroup_invocation_id", "gl_SubgroupInvocationID", "WaveGetLaneIndex()"]
        }
        Builtin::SubgroupId => ["subgroup_id", "gl_SubgroupID", slang("WaveGetWaveIndex()")],
        Builtin::SubgroupCount => ["num_subgroups", "gl_NumSubgroups", slang("WaveGetNumWaves()")],
        Builtin::LaneMaskEq => ["", "gl_SubgroupEqMask", ""],
        Builtin::LaneMaskGe => ["", "gl_SubgroupGeMask", ""],
        Builtin::LaneMaskGt => ["", "gl_SubgroupGtMask", ""],
        Builtin::LaneMaskLe => ["", "gl_SubgroupLeMask", ""],
        Builtin::LaneMaskLt => ["", "gl_SubgroupLtMask", ""],
    };
    match dialect {
        Wgsl => (!wgsl.is_empty()).then_some(Given::Parameter(wgsl)),
        Glsl => Some(Given::Anywhere(glsl)),
        Hlsl | Slang if hlsl.starts_with("SV_") => Some(Given::Parameter(hlsl)),
        Hlsl | Slang => (!hlsl.is_empty()).then_some(Given::Anywhere(hlsl)),
    }
}
