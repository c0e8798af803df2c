//! Writes the ops that are no control flow, as LLVM instructions or `air.*` intrinsics.

use warpcheck_ir::{Combine, InstData, Op, Prim, Scalar, Scan, Scope, Type};

use super::control::{Typed, Writer};
use super::{Result, memory, types, unsupported};

#[derive(Clone, Copy)]
enum Form {
    /// An instruction with two operands of one type.
    Binary(&'static str),
    /// The same with a constant, in every lane, before or after the only operand.
    Before(f64, &'static str),
    After(&'static str, f64),
    /// An instruction whose operands each have their type.
    Plain(&'static str),
    /// An intrinsic, named after the type of its first operand.
    Air(&'static str),
    /// An intrinsic that takes a lane as a `ushort`.
    Across(&'static str),
    /// The instructions for a narrower and for a wider result.
    Cast(&'static str, &'static str),
    /// `air.convert`, with the kinds of the result and the operand.
    Convert(char, char),
    Shift,
    Compare,
    /// Several instructions, from [`Writer::composed`].
    Composed,
    None,
}

fn form(prim: Prim) -> Form {
    use Prim as P;
    match prim {
        P::Add
        | P::Sub
        | P::Mul
        | P::UDiv
        | P::SDiv
        | P::URem
        | P::SRem
        | P::And
        | P::Or
        | P::Xor => Form::Binary(prim.name()),
        P::FAdd | P::FSub | P::FMul | P::FDiv | P::FRem => Form::Binary(prim.name()),
        P::SMod => Form::Binary("srem"),
        P::LAnd => Form::Binary("and"),
        P::LOr => Form::Binary("or"),
        P::LNe => Form::Binary("xor"),
        P::LEq | P::PtrEq => Form::Binary("icmp eq"),
        P::Neg => Form::Before(0.0, "sub"),
        P::Not | P::LNot => Form::After("xor", -1.0),
        P::Radians => Form::After("fmul", std::f64::consts::PI / 180.0),
        P::Degrees => Form::After("fmul", 180.0 / std::f64::consts::PI),
        P::IsNan => Form::After("fcmp uno", 0.0),
        P::Shl | P::LShr | P::AShr => Form::Shift,
        P::Eq | P::Ne | P::ULt | P::ULe | P::UGt | P::UGe | P::SLt | P::SLe | P::SGt | P::SGe => {
            Form::Compare
        }
        P::FOEq
        | P::FONe
        | P::FOLt
        | P::FOLe
        | P::FOGt
        | P::FOGe
        | P::FUEq
        | P::FUNe
        | P::FULt
        | P::FULe
        | P::FUGt
        | P::FUGe => Form::Compare,
        P::Select => Form::Plain("select"),
        P::FNeg => Form::Plain("fneg"),
        P::ExtractLane => Form::Plain("extractelement"),
        P::InsertLane => Form::Plain("insertelement"),
        P::Abs => Form::Air("abs.s"),
        P::UMin => Form::Air("min.u"),
        P::UMax => Form::Air("max.u"),
        P::SMin => Form::Air("min.s"),
        P::SMax => Form::Air("max.s"),
        P::UClamp => Form::Air("clamp.u"),
        P::SClamp => Form::Air("clamp.s"),
        P::UAddSat => Form::Air("add_sat.u"),
        P::SAddSat => Form::Air("add_sat.s"),
        P::USubSat => Form::Air("sub_sat.u"),
        P::SSubSat => Form::Air("sub_sat.s"),
        P::UMulHi => Form::Air("mul_hi.u"),
        P::SMulHi => Form::Air("mul_hi.s"),
        P::Rotl => Form::Air("rotate"),
        P::BitReverse => Form::Air("reverse_bits"),
        P::UBitExtract => Form::Air("extract_bits.u"),
        P::SBitExtract => Form::Air("extract_bits.s"),
        P::BitInsert => Form::Air("insert_bits.u"),
        P::FMin | P::NMin => Form::Air("fmin"),
        P::FMax | P::NMax => Form::Air("fmax"),
        P::FClamp | P::NClamp => Form::Air("clamp"),
        P::FSign => Form::Air("sign"),
        P::RoundEven => Form::Air("rint"),
        P::InverseSqrt => Form::Air("rsqrt"),
        P::Popcount
        | P::Any
        | P::All
        | P::FAbs
        | P::Floor
        | P::Ceil
        | P::Trunc
        | P::Round
        | P::Fract
        | P::Sqrt => Form::Air(prim.name()),
        P::Fma
        | P::Mix
        | P::Dot
        | P::Exp
        | P::Exp2
        | P::Log
        | P::Log2
        | P::Pow
        | P::Sin
        | P::Cos
        | P::Tan => Form::Air(prim.name()),
        P::Asin
        | P::Acos
        | P::Atan
        | P::Atan2
        | P::Sinh
        | P::Cosh
        | P::Tanh
        | P::Asinh
        | P::Acosh
        | P::Atanh => Form::Air(prim.name()),
        P::Broadcast => Form::Across("simd_broadcast"),
        P::ShuffleLane => Form::Across("simd_shuffle"),
        P::ShuffleXor => Form::Across("simd_shuffle_xor"),
        P::ShuffleUp => Form::Across("simd_shuffle_up"),
        P::ShuffleDown => Form::Across("simd_shuffle_down"),
        P::QuadBroadcast => Form::Across("quad_broadcast"),
        P::BroadcastFirst => Form::Across("simd_broadcast_first"),
        P::UConvert => Form::Cast("trunc", "zext"),
        P::SConvert => Form::Cast("trunc", "sext"),
        P::FConvert => Form::Cast("fptrunc", "fpext"),
        P::Bitcast | P::PackDouble2x32 | P::UnpackDouble2x32 => Form::Cast("bitcast", "bitcast"),
        P::UToF => Form::Convert('f', 'u'),
        P::SToF => Form::Convert('f', 's'),
        P::FToU => Form::Convert('u', 'f'),
        P::FToS => Form::Convert('s', 'f'),
        P::Sign
        | P::Rotr
        | P::UAddCarry
        | P::USubBorrow
        | P::FindLsb
        | P::FindUMsb
        | P::FindSMsb
        | P::IsInf
        | P::Step => Form::Composed,
        P::PtrDiff | P::Elect | P::VoteAll | P::VoteAny => Form::Composed,
        P::FMod
        | P::Reflect
        | P::ModfFraction
        | P::FrexpMantissa
        | P::FrexpExponent
        | P::Ldexp
        | P::Normalize
        | P::SmoothStep
        | P::SDot
        | P::UDot
        | P::SUDot
        | P::SDot4
        | P::UDot4
        | P::SUDot4
        | P::SDot4Sat
        | P::UDot4Sat
        | P::SUDot4Sat => Form::None,
        P::FaceForward
        | P::Refract
        | P::QuantizeF16
        | P::Length
        | P::Distance
        | P::Cross
        | P::Scale => Form::None,
        P::MatScale
        | P::MatVec
        | P::VecMat
        | P::MatMat
        | P::Outer
        | P::Transpose
        | P::Determinant
        | P::Inverse => Form::None,
        P::PackHalf2x16
        | P::UnpackHalf2x16
        | P::PackUnorm2x16
        | P::UnpackUnorm2x16
        | P::PackSnorm2x16
        | P::UnpackSnorm2x16 => Form::None,
        P::PackUnorm4x8
        | P::UnpackUnorm4x8
        | P::PackSnorm4x8
        | P::UnpackSnorm4x8
        | P::PtrRemaining => Form::None,
        P::VoteEqual
        | P::Ballot
        | P::InverseBallot
        | P::BallotBit
        | P::BallotCount
        | P::BallotInclusiveCount => Form::None,
        P::BallotExclusiveCount
        | P::BallotLsb
        | P::BallotMsb
        | P::QuadSwapX
        | P::QuadSwapY
        | P::QuadSwapDiagonal => Form::None,
    }
}

pub(super) fn is_written(prim: Prim) -> bool {
    !matches!(form(prim), Form::None)
}

/// The end of the name of a SIMD-group intrinsic.
fn signed_suffix(ty: Type, signed: bool) -> String {
    let sign = ty
        .component()
        .filter(|scalar| scalar.is_int())
        .map_or("", |_| if signed { "s." } else { "u." });
    format!("{sign}{}", types::suffix(ty))
}

impl Writer<'_> {
    fn call(&mut self, name: &str, result: Option<Type>, args: &[String]) -> Result<Option<Typed>> {
        let Some(ty) = result else {
            self.line(format!("call void @{name}({})", args.join(", ")));
            return Ok(None);
        };
        let ty_name = self.typed(ty, "")?.ty_name;
        self.compute(ty, format_args!("call {ty_name} @{name}({})", args.join(", "))).map(Some)
    }

    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        result: Option<Type>,
        args: &[Typed],
    ) -> Result<Option<Typed>> {
        let ty_name =
            result.map_or(Ok("void".into()), |ty| self.typed(ty, "").map(|typed| typed.ty_name))?;
        let params: Vec<&str> = args.iter().map(|arg| &*arg.ty_name).collect();
        let attribute = if ["barrier", "simd_", "quad_"].iter().any(|word| name.contains(word)) {
            " convergent"
        } else {
            ""
        };
        self.declarations
            .insert(format!("declare {ty_name} @air.{name}({}){attribute}", params.join(", ")));
        self.call(
            &format!("air.{name}"),
            result,
            &args.iter().map(Typed::to_string).collect::<Vec<_>>(),
        )
    }

    fn pure(&mut self, name: &str, result: Type, args: &[Typed]) -> Result<Typed> {
        Ok(self.intrinsic(name, Some(result), args)?.expect("a result was asked for"))
    }

    /// A value that has the type already stays as it is.
    pub(super) fn cast(&mut self, instruction: &str, value: &Typed, to: Type) -> Result<Typed> {
        let name = self.typed(to, "")?.ty_name;
        if value.ty == to {
            Ok(value.clone())
        } else {
            self.compute(to, format_args!("{instruction} {value} to {name}"))
        }
    }

    fn splat(&self, ty: Type, value: f64) -> Result<Typed> {
        self.typed(ty, types::splat(ty, value))
    }

    fn apply(&mut self, prim: Prim, args: &[&Typed]) -> Result<Typed> {
        let (args, types): (Vec<Typed>, Vec<Type>) =
            args.iter().map(|&arg| (arg.clone(), arg.ty)).unzip();
        self.prim(prim, prim.signature().infer(&types).unwrap_or(Type::I32), &args)
    }

    fn prim(&mut self, prim: Prim, ty: Type, args: &[Typed]) -> Result<Typed> {
        let bits = |ty: Type| ty.component().map(Scalar::bits);
        match form(prim) {
            Form::Binary(name) => {
                self.compute(ty, format_args!("{name} {}, {}", args[0], args[1].text))
            }
            Form::Before(constant, name) => {
                self.compute(ty, format!("{name} {}, {}", self.splat(ty, constant)?, args[0].text))
            }
            Form::After(name, constant) => self.compute(
                ty,
                format_args!("{name} {}, {}", args[0], types::splat(args[0].ty, constant)),
            ),
            Form::Plain(name) => self.compute(
                ty,
                format_args!(
                    "{name} {}",
                    args.iter().map(Typed::to_string).collect::<Vec<_>>().join(", ")
                ),
            ),
            Form::Air(name) => {
                self.pure(&format!("{name}.{}", types::suffix(args[0].ty)), ty, args)
            }
            Form::Across(name) => {
                let lane =
                    args.get(1).map(|lane| self.cast("trunc", lane, Type::I16)).transpose()?;
                self.pure(
                    &format!("{name}.{}", signed_suffix(ty, false)),
                    ty,
                    &[&args[..1], lane.as_slice()].concat(),
                )
            }
            Form::Cast(narrower, wider) => {
                self.cast(if bits(ty) < bits(args[0].ty) { narrower } else { wider }, &args[0], ty)
            }
            Form::Convert(to, from) => self.pure(
                &format!("convert.{to}.{}.{from}.{}", types::suffix(ty), types::suffix(args[0].ty)),
                ty,
                args,
            ),
            Form::Shift => {
                let count = self.prim(Prim::UConvert, ty, &args[1..])?;
                self.compute(ty, format_args!("{} {}, {}", prim.name(), args[0], count.text))
            }
            Form::Compare => {
                let test = prim
                    .name()
                    .strip_prefix('f')
                    .map_or(format!("icmp {}", prim.name()), |test| format!("fcmp {test}"));
                self.compute(ty, format_args!("{test} {}, {}", args[0], args[1].text))
            }
            Form::Composed => self.composed(prim, ty, args),
            Form::None => unsupported(format_args!("`{}`", prim.name())),
        }
    }

    /// The zeros at one end of each lane, or the width if it has no other bits.
    fn zeros(&mut self, name: &str, value: &Typed) -> Result<Typed> {
        self.pure(
            &format!("{name}.{}", types::suffix(value.ty)),
            value.ty,
            &[value.clone(), self.typed(Type::BOOL, "false")?],
        )
    }

    fn composed(&mut self, prim: Prim, ty: Type, args: &[Typed]) -> Result<Typed> {
        let [minus_one, zero, one, last] =
            [-1.0, 0.0, 1.0, 31.0].map(|value| self.splat(ty, value));
        match (prim, args) {
            (Prim::Sign, [x]) => self.apply(Prim::SClamp, &[x, &minus_one?, &one?]),
            (Prim::Rotr, [x, count]) => {
                let back = self.apply(Prim::Neg, &[count])?;
                self.apply(Prim::Rotl, &[x, &back])
            }
            (Prim::UAddCarry, [x, y]) => {
                let sum = self.apply(Prim::Add, &[x, y])?;
                self.composed(Prim::USubBorrow, ty, &[sum, x.clone()])
            }
            (Prim::USubBorrow, [x, y]) => {
                let is_below = self.apply(Prim::ULt, &[x, y])?;
                self.cast("zext", &is_below, ty)
            }
            (Prim::FindLsb, [x]) => {
                let (is_zero, count) = (self.apply(Prim::Eq, &[x, &zero?])?, self.zeros("ctz", x)?);
                self.apply(Prim::Select, &[&is_zero, &minus_one?, &count])
            }
            (Prim::FindUMsb, [x]) => {
                let count = self.zeros("clz", x)?;
                self.apply(Prim::Sub, &[&last?, &count])
            }
            (Prim::FindSMsb, [x]) => {
                let sign = self.apply(Prim::AShr, &[x, &last?])?;
                let differing = self.apply(Prim::Xor, &[x, &sign])?;
                self.apply(Prim::FindUMsb, &[&differing])
            }
            (Prim::IsInf, [x]) => {
                let size = self.apply(Prim::FAbs, &[x])?;
                self.apply(Prim::FOEq, &[&size, &self.splat(x.ty, f64::INFINITY)?])
            }
            (Prim::Step, [edge, x]) => {
                let is_below = self.apply(Prim::FOLt, &[x, edge])?;
                self.apply(Prim::Select, &[&is_below, &zero?, &one?])
            }
            (Prim::PtrDiff, [x, y]) => {
                let (x, y) = (self.cast("ptrtoint", x, ty)?, self.cast("ptrtoint", y, ty)?);
                self.apply(Prim::Sub, &[&x, &y])
            }
            (Prim::Elect, _) => self.pure("simd_is_first", ty, args),
            (Prim::VoteAll, _) => self.pure("simd_all", ty, args),
            (Prim::VoteAny, _) => self.pure("simd_any", ty, args),
            _ => unsupported(format_args!("`{}`", prim.name())),
        }
    }

    fn group(&mut self, combine: Combine, scan: Scan, value: &Typed) -> Result<Typed> {
        let name = match combine {
            Combine::Add | Combine::FAdd => "sum",
            Combine::Mul | Combine::FMul => "product",
            Combine::UMin | Combine::SMin | Combine::FMin => "min",
            Combine::UMax | Combine::SMax | Combine::FMax => "max",
            Combine::And | Combine::LAnd => "and",
            Combine::Or | Combine::LOr => "or",
            Combine::Xor | Combine::LNe => "xor",
        };
        let prefix = match (scan, name) {
            (Scan::Reduce, _) => "",
            (Scan::Inclusive, "sum" | "product") => "prefix_inclusive_",
            (Scan::Exclusive, "sum" | "product") => "prefix_exclusive_",
            _ => {
                return unsupported(format_args!(
                    "`{}<{combine}>`",
                    Op::Group(combine, scan).name()
                ));
            }
        };
        let word = self.cast("zext", value, types::stored(value.ty))?;
        let suffix = signed_suffix(word.ty, matches!(combine, Combine::SMin | Combine::SMax));
        let total = self.pure(&format!("simd_{prefix}{name}.{suffix}"), word.ty, &[word])?;
        self.cast("trunc", &total, value.ty)
    }

    fn insert(&mut self, whole: &Typed, index: usize, part: &Typed) -> Result<Typed> {
        let (name, kind) =
            if whole.ty.is_aggregate() { ("insertvalue", "") } else { ("insertelement", "i32 ") };
        self.compute(whole.ty, format_args!("{name} {whole}, {part}, {kind}{index}"))
    }

    fn extract(&mut self, whole: &Typed, index: u32, ty: Type) -> Result<Typed> {
        let (name, kind) =
            if whole.ty.is_aggregate() { ("extractvalue", "") } else { ("extractelement", "i32 ") };
        self.compute(ty, format_args!("{name} {whole}, {kind}{index}"))
    }

    fn construct(&mut self, ty: Type, parts: &[Typed]) -> Result<Typed> {
        parts.iter().enumerate().try_fold(self.typed(ty, "undef")?, |whole, (index, part)| {
            self.insert(&whole, index, part)
        })
    }

    fn shuffle(&mut self, ty: Type, picks: &[u8], x: &Typed, y: &Typed) -> Result<Typed> {
        if x.ty == y.ty {
            let mask: Vec<String> = picks.iter().map(|pick| format!("i32 {pick}")).collect();
            return self.compute(
                ty,
                format_args!(
                    "shufflevector {x}, {y}, <{} x i32> <{}>",
                    picks.len(),
                    mask.join(", ")
                ),
            );
        }
        let lane = |&pick: &u8| {
            let (source, index) =
                pick.checked_sub(x.ty.lanes()).map_or((x, pick), |index| (y, index));
            self.extract(source, index.into(), ty.component().map_or(ty, Type::scalar))
        };
        let lanes = picks.iter().map(lane).collect::<Result<Vec<_>>>()?;
        self.construct(ty, &lanes)
    }

    /// Writes an instruction, and gives its result if it has one.
    pub(super) fn operation(&mut self, data: &InstData, args: &[Typed]) -> Result<Option<Typed>> {
        let result = data.results.first().map(|&value| self.func.ty(value));
        let ty = result.or(args.first().map(|arg| arg.ty)).unwrap_or(Type::I32);
        Ok(Some(match data.op {
            Op::Prim(prim) => self.prim(prim, ty, args)?,
            Op::Builtin(builtin) => self.typed(ty, format!("%{}", <&str>::from(builtin)))?,
            Op::Construct => self.construct(ty, args)?,
            Op::Extract(index) => self.extract(&args[0], index, ty)?,
            Op::Insert(index) => self.insert(&args[0], index as usize, &args[1])?,
            Op::Shuffle(picks) => {
                self.shuffle(ty, &picks[..ty.lanes().into()], &args[0], &args[1])?
            }
            Op::Group(combine, scan) => self.group(combine, scan, &args[0])?,
            Op::Address(_) => self.place(data, ty)?.pointer,
            Op::Load(_) => self.place(data, ty).and_then(|place| self.load(&place))?,
            Op::Store(_) => {
                return self
                    .place(data, ty)
                    .and_then(|place| self.store(&place, &args[0]))
                    .map(|()| None);
            }
            Op::Atomic(op, _, semantics) => {
                return self
                    .place(data, ty)
                    .and_then(|place| self.atomic(op, semantics, &place, &args[..op.operands()]));
            }
            Op::Offset(stride) => {
                let index = self.prim(Prim::SConvert, Type::I32, &args[1..])?;
                let bytes = self.apply(Prim::Mul, &[&index, &self.word(stride)?])?;
                self.compute(ty, format_args!("getelementptr i8, {}, {bytes}", args[0]))?
            }
            Op::Barrier(scope, semantics) => {
                let args =
                    [self.word(memory::flags(semantics.memory))?, self.word(memory::scope(scope))?];
                return self.intrinsic(
                    if scope == Scope::Subgroup { "simdgroup.barrier" } else { "wg.barrier" },
                    None,
                    &args,
                );
            }
            Op::Fence(semantics) => {
                let words = [
                    memory::flags(semantics.memory),
                    memory::order(semantics.order),
                    memory::scope(semantics.scope),
                ];
                return self.intrinsic(
                    "atomic.fence",
                    None,
                    &words.map(|word| self.word(word)).into_iter().collect::<Result<Vec<_>>>()?,
                );
            }
            Op::Call(callee) => {
                let all: Vec<String> = args
                    .iter()
                    .map(Typed::to_string)
                    .chain(self.needs[callee].arguments(self.module, false))
                    .collect();
                return self.call(&callee.to_string(), result, &all);
            }
            op @ (Op::Spec(_)
            | Op::Length(_)
            | Op::AsyncCopy { .. }
            | Op::AsyncWait(_)
            | Op::Extension(_)
            | Op::Image(..)
            | Op::Matrix(_)
            | Op::MatrixLoad(..)
            | Op::MatrixStore(..)
            | Op::Foreign(_)
            | Op::Resume(_)
            | Op::Trap(..)) => {
                return unsupported(format_args!("`{}`", op.name()));
            }
            Op::If
            | Op::Switch(_)
            | Op::Loop
            | Op::For(_)
            | Op::Yield
            | Op::Break
            | Op::Continue
            | Op::Return
            | Op::Unreachable
            | Op::Jump
            | Op::Branch
            | Op::BranchTable(_) => {
                unreachable!("control flow is written with the blocks")
            }
        }))
    }
}
