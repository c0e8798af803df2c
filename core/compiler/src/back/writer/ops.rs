//! Instructions that neither branch nor touch memory, and the signedness that each needs.

use rspirv::spirv::{
    Capability, Decoration, GlslStd450Op as Glsl, GroupOperation, Op as Spv, Scope,
};
use warpcheck_ir::device::Feature;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{
    Builtin, Combine, Effect, Flag, Flags, ForeignId, FuncId, Inst, InstData, Op, Prim, Rule,
    Scalar, Scan, Type, Value,
};

use super::Id;
use super::body::{Code, Home, Ids, Val};
use super::types::is_int;
use crate::back::forms::{self, Form, GLSL, form};
use crate::back::{EmitError, Integers};

/// How an op reads its integers, if their sign matters to it.
fn reads_signed(prim: Prim) -> Option<bool> {
    use Prim as P;
    match prim {
        P::UDiv
        | P::URem
        | P::UMin
        | P::UMax
        | P::UAddCarry
        | P::USubBorrow
        | P::UMulHi
        | P::UClamp
        | P::LShr
        | P::FindUMsb
        | P::UBitExtract
        | P::ULt
        | P::ULe
        | P::UGt
        | P::UGe
        | P::UConvert
        | P::UToF
        | P::FToU => Some(false),
        P::SDiv
        | P::SRem
        | P::SMod
        | P::Abs
        | P::Sign
        | P::SMin
        | P::SMax
        | P::SMulHi
        | P::SClamp
        | P::AShr
        | P::FindSMsb
        | P::SBitExtract
        | P::SLt
        | P::SLe
        | P::SGt
        | P::SGe
        | P::SConvert
        | P::SToF
        | P::FToS => Some(true),
        _ => None,
    }
}

/// Whether SPIR-V wants an unsigned result.
fn gives_unsigned(prim: Prim) -> bool {
    use Prim as P;
    matches!(
        prim,
        P::UDiv | P::URem | P::UAddCarry | P::USubBorrow | P::UMulHi | P::UConvert | P::FToU
    ) || (prim.effect() == Effect::Convergent && prim.signature().result != Rule::Same)
}

/// Whether SPIR-V wants the operands to have the very type of the result.
fn is_tied(prim: Prim) -> bool {
    use Prim as P;
    matches!(
        prim,
        P::UDiv
            | P::URem
            | P::BitReverse
            | P::UBitExtract
            | P::SBitExtract
            | P::BitInsert
            | P::Select
            | P::ExtractLane
            | P::InsertLane
    ) || matches!(form(prim), Form::High(_))
        || prim.effect() == Effect::Convergent
}

impl Code<'_, '_> {
    /// Writes any instruction that has no blocks and does not end a region.
    pub(super) fn instruction(&mut self, inst: Inst) {
        let data = &self.func[inst];
        let ty = data.results.first().map_or(Type::I32, |&result| self.func.ty(result));
        if let Some(feature) = data.op.subgroup_feature() {
            self.subgroup_capability(feature, data);
        }
        if data.op.effect() > Effect::Read && !matches!(data.op, Op::Store(_)) {
            self.last_load = None;
        }
        let plain = self.w.signed;
        let result = match data.op {
            Op::Prim(_) if self.shapes.sunk[inst] => None,
            Op::Prim(prim) => match self.spec_op(prim, data, ty) {
                Some(val) => return self.homes[data.results[0]] = Home::Specialised(val),
                None => {
                    let val = self.prim(prim, &data.args, ty, data.flags);
                    if self.relaxed.contains(&inst) {
                        self.w.decorate(val.id, Decoration::RelaxedPrecision, &[]);
                    }
                    Some(val)
                }
            },
            Op::Spec(spec) => {
                return self.homes[data.results[0]] =
                    Home::Specialised(Val { id: self.w.spec(spec), signed: plain });
            }
            Op::Builtin(Builtin::WorkgroupSize) => {
                return self.homes[data.results[0]] =
                    Home::Register(Val { id: self.w.workgroup_size(), signed: false });
            }
            Op::Builtin(builtin) => {
                let (variable, ty) = (self.w.builtin(builtin), self.w.signed_ty(ty, false));
                self.used.insert(variable);
                Some(Val { id: self.op(Spv::Load, ty, &[variable]), signed: false })
            }
            Op::Construct => Some(self.construct(&data.args, ty)),
            Op::Extract(index) => Some(self.extract(data.args[0], index, ty)),
            Op::Insert(index) => Some(self.insert(data.args[0], index, data.args[1])),
            Op::Shuffle(picks) => Some(self.compose(
                Spv::VectorShuffle,
                &data.args,
                ty,
                &picks.map(u32::from)[..ty.lanes().into()],
            )),
            Op::Group(combine, scan) => Some(self.group(combine, scan, data.args[0])),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Length(_) => self.access(data),
            Op::Image(op, image, offset) => self.image(op, image, offset, data),
            Op::Matrix(op) => Some(self.matrix(op, data, ty)),
            Op::MatrixLoad(_, major) | Op::MatrixStore(_, major) => self.transfer(major, data),
            Op::Barrier(scope, semantics) => return self.barrier(Some(scope), semantics),
            Op::Fence(semantics) => return self.barrier(None, semantics),
            Op::Call(callee) => Some(Val { id: self.call(callee, &data.args), signed: plain }),
            Op::Foreign(foreign) => self.foreign(foreign, data),
            Op::Return => {
                let ids = self.get_all(&data.args);
                if let (Some(pointer), &[result]) = (self.result_pointer, &ids[..]) {
                    self.out.put(Spv::Store, &[pointer, result]);
                    return self.end(Spv::Return, &[]);
                }
                return self.end(if ids.is_empty() { Spv::Return } else { Spv::ReturnValue }, &ids);
            }
            Op::Unreachable => return self.end(Spv::Unreachable, &[]),
            Op::Address(_)
            | Op::Offset(_)
            | Op::AsyncCopy { .. }
            | Op::AsyncWait(_)
            | Op::Extension(_)
            | Op::Trap(..)
            | Op::Resume(_)
            | Op::If
            | Op::Switch(_)
            | Op::Loop
            | Op::For(_)
            | Op::Yield
            | Op::Break
            | Op::Continue
            | Op::Jump
            | Op::Branch
            | Op::BranchTable(_) => return self.not_lowered(data.op),
        };
        if let (Some(val), Some(&value)) = (result, data.results.first()) {
            self.define(value, val);
        }
    }

    fn not_lowered(&mut self, op: Op) {
        self.w.fail(EmitError::Unsupported(format!("`{}` could not be lowered", op.name())));
    }

    fn subgroup_capability(&mut self, feature: Feature, data: &InstData) {
        self.w.capability(Capability::GroupNonUniform);
        self.w.capability(match feature {
            Feature::SubgroupVote => Capability::GroupNonUniformVote,
            Feature::SubgroupArithmetic => Capability::GroupNonUniformArithmetic,
            Feature::SubgroupBallot => Capability::GroupNonUniformBallot,
            Feature::SubgroupShuffle => Capability::GroupNonUniformShuffle,
            Feature::SubgroupShuffleRelative => Capability::GroupNonUniformShuffleRelative,
            Feature::SubgroupClustered => Capability::GroupNonUniformClustered,
            Feature::SubgroupQuad => Capability::GroupNonUniformQuad,
            _ => Capability::GroupNonUniform,
        });
        let scalar = data.args.first().and_then(|&arg| self.func.ty(arg).component());
        if matches!(scalar, Some(Scalar::I8 | Scalar::I16 | Scalar::I64 | Scalar::F16)) {
            self.w.require(Feature::ShaderSubgroupExtendedTypes);
        }
    }

    /// The signedness of the first integer among `values` that has one.
    pub(super) fn sign_among(&self, values: &[Value]) -> bool {
        let ints = values.iter().filter(|&&value| is_int(self.func.ty(value)));
        ints.into_iter().find_map(|&value| self.sign(value)).unwrap_or(self.w.signed)
    }

    pub(super) fn prim(&mut self, prim: Prim, args: &[Value], ty: Type, flags: Flags) -> Val {
        if let Form::Dot { op, packed } = form(prim) {
            return self.integer_dot(op, packed, args, ty);
        }
        let (style, tied) = (self.w.style, is_tied(prim));
        let signed = match style.integers {
            _ if prim == Prim::FrexpExponent => true,
            _ if gives_unsigned(prim) => false,
            Integers::Signless => false,
            Integers::Signed => reads_signed(prim).unwrap_or_else(|| self.sign_among(args)),
            Integers::Mixed if tied => self.sign_among(args),
            Integers::Mixed => style.at(self.w.bound as usize, &[false, true]),
        };
        let mut operands = Ids::new();
        for (&arg, rule) in args.iter().zip(prim.signature().params) {
            let is_subject = matches!(rule, Rule::Of(_) | Rule::Same | Rule::Component);
            operands.push(match self.sign(arg) {
                _ if prim == Prim::Ldexp => self.get_as(arg, true),
                _ if !is_subject && prim.effect() == Effect::Convergent => self.lane(arg),
                _ if is_subject && (tied || style.integers == Integers::Signed) => {
                    self.get_as(arg, signed)
                }
                Some(own) => self.get_as(arg, own),
                None => self.get_as(arg, signed),
            });
        }
        let result = self.w.signed_ty(ty, signed);
        let subgroup = Scope::Subgroup as u32;
        let id = match form(prim) {
            Form::Core(Spv::Select) if self.func.ty(args[0]) == Type::BOOL => {
                self.select(ty, signed, [operands[0], operands[1], operands[2]])
            }
            Form::Core(op) => self.op(op, result, &operands),
            Form::Glsl(op) => self.glsl(op, result, &operands),
            Form::High(op) => {
                let pair = self.w.other_ty(Spv::TypeStruct, &[result, result]);
                let both = self.op(op, pair, &operands);
                self.op(Spv::CompositeExtract, result, &[both, 1])
            }
            Form::GlslField(op, field) => {
                let float = self.w.ty(self.func.ty(args[0]));
                let second = if op == Glsl::FrexpStruct {
                    self.w.signed_ty(ty.with_component(Scalar::I32), true)
                } else {
                    float
                };
                let pair = self.w.other_ty(Spv::TypeStruct, &[float, second]);
                let both = self.glsl(op, pair, &operands);
                self.op(Spv::CompositeExtract, result, &[both, field])
            }
            Form::Subgroup(op) => {
                operands.insert(0, self.w.word(subgroup));
                self.op(op, result, &operands)
            }
            Form::BallotCount(operation) => {
                let operands = [self.w.word(subgroup), operation as u32, operands[0]];
                self.op(Spv::GroupNonUniformBallotBitCount, result, &operands)
            }
            Form::QuadSwap(direction) => {
                let operands = [self.w.word(subgroup), operands[0], self.w.word(direction)];
                self.op(Spv::GroupNonUniformQuadSwap, result, &operands)
            }
            Form::Lowered | Form::Dot { .. } => {
                self.not_lowered(Op::Prim(prim));
                0
            }
        };
        if prim.is_contractible() && !flags.has(Flag::Contract) {
            self.w.decorate(id, Decoration::NoContraction, &[]);
        }
        self.decorate_wrap(id, prim, flags);
        Val { id, signed }
    }

    /// An unsigned operand of a subgroup op. A constant is never written as a null.
    fn lane(&mut self, value: Value) -> Id {
        match self
            .func
            .const_bits(&self.w.module.pool, value)
            .filter(|_| self.func.ty(value) == Type::I32)
        {
            Some(bits) => self.w.word(bits as u32),
            None => self.get_as(value, false),
        }
    }

    /// Before SPIR-V 1.4 the promise is dropped, which only defines more.
    pub(super) fn decorate_wrap(&mut self, id: Id, prim: Prim, flags: Flags) {
        if flags == Flags::NONE || self.w.target.version < SpirvVersion::V1_4 {
            return;
        }
        let takes_both = matches!(prim, Prim::Add | Prim::Sub | Prim::Mul | Prim::Shl);
        if flags.has(Flag::NoSignedWrap) && (takes_both || prim == Prim::Neg) {
            self.w.decorate(id, Decoration::NoSignedWrap, &[]);
        }
        if flags.has(Flag::NoUnsignedWrap) && takes_both {
            self.w.decorate(id, Decoration::NoUnsignedWrap, &[]);
        }
    }

    fn glsl(&mut self, op: Glsl, ty: Id, operands: &[Id]) -> Id {
        let (set, id) = (self.w.import(GLSL), self.w.id());
        self.out.put_all(Spv::ExtInst as u32, &[&[ty, id, set, op as u32], operands]);
        id
    }

    /// Leaves an op on constants to the driver's specialisation, if the style asks for that and no
    /// operands could make it undefined.
    fn spec_op(&mut self, prim: Prim, data: &InstData, ty: Type) -> Option<Val> {
        use Prim as P;
        let (func, pool, plain) = (self.func, &self.w.module.pool, self.w.signed);
        let is_known = |&arg: &Value| {
            matches!(self.homes[arg], Home::Specialised(_)) || func.const_bits(pool, arg).is_some()
        };
        if !self.w.style.spec_ops || ty.as_scalar().is_none() || !data.args.iter().all(is_known) {
            return None;
        }
        let second = data.args.get(1).and_then(|&arg| func.const_bits(pool, arg));
        let is_total = match prim {
            P::Shl | P::LShr | P::AShr => second? < ty.component()?.bits().into(),
            P::SDiv => (1..128).contains(&second?),
            P::UDiv | P::URem => !plain && second? != 0,
            P::Select => !ty.component()?.is_float(),
            P::Add | P::Sub | P::Mul | P::Neg | P::Not | P::And | P::Or | P::Xor | P::SConvert => {
                true
            }
            P::LAnd | P::LOr | P::LEq | P::LNe | P::LNot => true,
            _ => prim.is_int_comparison(),
        };
        let Form::Core(op) = form(prim) else { return None };
        is_total.then(|| {
            let mut operands = self.get_all(&data.args);
            operands.insert(0, op as u32);
            let ty = self.w.ty(ty);
            let id = self.w.declare(Spv::SpecConstantOp, ty, &operands);
            self.w.name_from(id, func[data.results[0]].attrs);
            Val { id, signed: plain }
        })
    }

    fn group(&mut self, combine: Combine, scan: Scan, value: Value) -> Val {
        let signed = match combine {
            Combine::UMin | Combine::UMax => false,
            Combine::SMin | Combine::SMax if self.w.style.integers == Integers::Signed => true,
            _ => self.sign_among(&[value]),
        };
        let (operation, cluster) = match scan {
            Scan::Reduce => (GroupOperation::Reduce, None),
            Scan::Inclusive => (GroupOperation::InclusiveScan, None),
            Scan::Exclusive => (GroupOperation::ExclusiveScan, None),
            Scan::Clustered(size) => {
                (GroupOperation::ClusteredReduce, Some(self.w.word(size.into())))
            }
        };
        let head =
            [self.w.word(Scope::Subgroup as u32), operation as u32, self.get_as(value, signed)];
        let operands: Ids = head.into_iter().chain(cluster).collect();
        let ty = self.w.signed_ty(self.func.ty(value), signed);
        Val { id: self.op(forms::group(combine), ty, &operands), signed }
    }

    fn call(&mut self, callee: FuncId, args: &[Value]) -> Id {
        let written = &self.w.funcs[callee];
        self.used.extend(&written.variables);
        self.nesting = self.nesting.max(self.depth + written.nesting);
        let mut operands = Ids::from_slice(&[written.id]);
        for &arg in args {
            let mut id = self.get_plain(arg);
            if self.w.takes_pointers() {
                let ty = self.w.ty(self.func.ty(arg));
                let variable = self.variable(ty);
                self.out.put(Spv::Store, &[variable, id]);
                id = variable;
            }
            operands.push(id);
        }
        let callee = &self.w.module.funcs[callee];
        let ty = self.w.result_ty(callee.result);
        let Some(out) = self.w.out_parameter(callee) else {
            return self.op(Spv::FunctionCall, ty, &operands);
        };
        if out == args.len() {
            operands.push(self.variable(ty));
        }
        let void = self.w.result_ty(None);
        self.op(Spv::FunctionCall, void, &operands);
        self.op(Spv::Load, ty, &[operands[1 + out]])
    }

    /// Its integers are unsigned in every style, since nothing says what it would accept.
    fn foreign(&mut self, foreign: ForeignId, data: &InstData) -> Option<Val> {
        let foreign = &self.w.module.foreign[foreign];
        self.w.capabilities.extend(&foreign.capabilities);
        self.w.extensions.extend(foreign.extensions.iter().map(String::as_str));
        let mut args = data.args.iter();
        let mut operands: Ids = match &foreign.set {
            Some(set) => Ids::from_slice(&[self.w.import(set), foreign.opcode]),
            None => Ids::new(),
        };
        operands.extend(
            foreign.words.iter().filter_map(|word| word.or_else(|| Some(self.lane(*args.next()?)))),
        );
        let opcode = if foreign.set.is_some() { Spv::ExtInst as u32 } else { foreign.opcode };
        let ty = match data.results.first() {
            Some(&result) => self.w.signed_ty(self.func.ty(result), false),
            None if foreign.set.is_some() => self.w.result_ty(None),
            None => {
                self.out.put_all(opcode, &[&operands]);
                return None;
            }
        };
        let id = self.w.id();
        self.out.put_all(opcode, &[&[ty, id], &operands]);
        Some(Val { id, signed: false })
    }
}
