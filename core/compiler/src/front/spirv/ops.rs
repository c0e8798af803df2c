//! Instructions that compute a value, calls, and instructions that the IR has no op for.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{Capability, Decoration, GlslStd450Op as Glsl, GroupOperation, Op as Spv};
use rustc_hash::FxHashMap;
use strum::VariantArray;
use warpcheck_ir::{
    Attrs, Combine, Flag, Foreign, MatrixOp, Op, Prim, Rule, Scalar, Scan, Scope, Type, Value,
    Values,
};

use super::words::{self, Id, Raw};
use super::{Entity, ImportError, Importer, Result, invalid, unsupported};
use crate::back::forms::{self, Form, GLSL, form};

/// The most components of an aggregate that is copied to another layout.
const MAX_LEAVES: u32 = 65_536;

/// Capabilities and extensions that only say how the input was written, so that a foreign
/// instruction does not take them along.
const OF_THE_INPUT: [(Capability, &str); 6] = [
    (Capability::Linkage, "SPV_KHR_linkonce_odr"),
    (Capability::VariablePointers, "SPV_KHR_variable_pointers"),
    (Capability::VariablePointersStorageBuffer, "SPV_KHR_variable_pointers"),
    (Capability::VulkanMemoryModel, "SPV_KHR_vulkan_memory_model"),
    (Capability::VulkanMemoryModelDeviceScope, "SPV_KHR_vulkan_memory_model"),
    (Capability::WorkgroupMemoryExplicitLayoutKHR, "SPV_KHR_workgroup_memory_explicit_layout"),
];

pub(super) fn prim_of(wanted: Form) -> Option<Prim> {
    static PRIMS: LazyLock<FxHashMap<Form, Prim>> =
        LazyLock::new(|| Prim::ALL.iter().map(|&prim| (form(prim), prim)).collect());
    PRIMS.get(&wanted).copied()
}

fn is_contractible(op: Op) -> bool {
    match op {
        Op::Prim(prim) | Op::Matrix(MatrixOp::Map(prim)) => prim.is_contractible(),
        _ => op == Op::Matrix(MatrixOp::Scale),
    }
}

pub(super) fn core_prim(op: Spv) -> Option<Prim> {
    prim_of(Form::Core(op))
}

impl<'a> Importer<'a> {
    /// The id of the type of the value `id`.
    pub(super) fn type_of(&self, id: Id) -> Result<Id> {
        match self.entity(id)? {
            Entity::Value(_, ty) | Entity::Const(_, ty) => Ok(ty),
            Entity::Specialised(index) => Ok(self.specialised[index as usize].ty),
            Entity::Place(index) => Ok(self.places[index as usize].ty),
            Entity::Handle(index) => Ok(self.handles[index as usize].ty),
            _ => invalid(format!("%{id} is no value")),
        }
    }

    pub(super) fn value(&mut self, id: Id) -> Result<Value> {
        match self.entity(id)? {
            Entity::Value(value, _) => Ok(value),
            Entity::Const(constant, _) => Ok(self.builder().constant(constant)),
            Entity::Specialised(_) => self.specialised_value(id),
            Entity::Place(_) => self.place(id).and_then(|place| self.address(&place)),
            Entity::Handle(_) => unsupported("an image or a sampler as a value"),
            _ => invalid(format!("%{id} is no value")),
        }
    }

    pub(super) fn values(&mut self, ids: &[Id]) -> Result<Values> {
        let mut values = Values::new();
        for &id in ids {
            values.push(self.value(id)?);
        }
        Ok(values)
    }

    /// Makes `id`, of the type `ty`, stand for `value`, and gives that its name.
    pub(super) fn define_value(&mut self, id: Id, ty: Id, value: Value) -> Result {
        let (wanted, attrs) = (self.ty(ty)?, self.annotations.attrs(&mut self.module.pool, id));
        let func = &mut self.module.funcs[self.at.func];
        if func.ty(value) != wanted {
            return invalid(format!("the result does not have the type %{ty}"));
        }
        if func[value].attrs == Attrs::NONE && func.as_const(value).is_none() {
            func[value].attrs = attrs;
        }
        self.define_local(id, Entity::Value(value, ty))
    }

    /// Reads an instruction that is no phi, merge or terminator.
    pub(super) fn instruction(&mut self, raw: Raw<'a>) -> Result {
        let Some(op) = raw.op() else {
            return unsupported("an instruction of no known SPIR-V extension");
        };
        if self.image_instruction(op, raw)?
            || self.matrix_transfer(op, raw)?
            || self.memory_instruction(op, raw)?
        {
            return Ok(());
        }
        match op {
            Spv::AssumeTrueKHR | Spv::LifetimeStart | Spv::LifetimeStop => return Ok(()),
            Spv::FunctionCall => return self.call(raw),
            Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR
                if self.text(raw.word(2)?)?.starts_with("NonSemantic.") =>
            {
                return Ok(());
            }
            Spv::CopyObject => {
                if let place @ Entity::Place(_) = self.entity(raw.word(2)?)? {
                    return self.define_local(raw.word(1)?, place);
                }
            }
            _ => {}
        }
        let first_new = self.module.funcs[self.at.func].insts.next_key();
        let &[ty, id, ref operands @ ..] = raw.operands() else { return self.foreign(op, raw) };
        let Some(value) = self.compute(op, ty, operands)? else { return self.foreign(op, raw) };
        let func = &mut self.module.funcs[self.at.func];
        if let Some(data) =
            func.def_inst(value).filter(|&inst| inst >= first_new).map(|inst| &mut func[inst])
        {
            let is_bare = self.annotations.is_bare(id);
            let has = |decoration| !is_bare && self.annotations.has((id, None), decoration);
            // With float controls 2, leave to rearrange is given flag by flag; none is taken.
            let may_contract = is_contractible(data.op)
                && !has(Decoration::NoContraction)
                && !self.capabilities.contains(&(Capability::FloatControls2 as u32));
            let flags = [
                (Flag::Contract, may_contract),
                (Flag::NoSignedWrap, has(Decoration::NoSignedWrap)),
                (Flag::NoUnsignedWrap, has(Decoration::NoUnsignedWrap)),
            ];
            flags
                .into_iter()
                .filter(|&(_, is_set)| is_set)
                .for_each(|(flag, _)| data.flags = data.flags.with(flag));
        }
        self.define_value(id, ty, value)
    }

    /// The result of `op`, or `None` if the IR has no op for it.
    pub(super) fn compute(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Result<Option<Value>> {
        if let Some(value) = self.matrix_op(op, ty, operands)? {
            return Ok(Some(value));
        } else if let Some(prim) = core_prim(op) {
            return self.prim(prim, ty, operands);
        }
        let operand = |index| words::word(operands, index);
        Ok(Some(match op {
            Spv::Undef => {
                let ty = self.ty(ty)?;
                self.builder().undef(ty)
            }
            Spv::CopyObject | Spv::ExpectKHR => self.value(operand(0)?)?,
            Spv::CopyLogical => {
                let (value, from) = (self.value(operand(0)?)?, self.type_of(operand(0)?)?);
                self.copy_logical(value, from, ty)?
            }
            Spv::CompositeConstruct => self.construct(ty, operands)?,
            Spv::CompositeExtract => {
                let (wholes, _) = self.descend(operand(0)?, words::from(operands, 1)?, 0)?;
                wholes[wholes.len() - 1]
            }
            Spv::CompositeInsert => {
                let (part, (wholes, numbers)) = (
                    self.value(operand(0)?)?,
                    self.descend(operand(1)?, words::from(operands, 2)?, 1)?,
                );
                let mut b = self.builder();
                wholes
                    .iter()
                    .zip(numbers)
                    .rfold(part, |part, (&whole, number)| b.insert(whole, number, part))
            }
            Spv::VectorShuffle => {
                let (a, b) = (self.value(operand(0)?)?, self.value(operand(1)?)?);
                // A lane that is left open may be any.
                let pick =
                    |&lane: &u32| if lane == u32::MAX { 0 } else { lane.min(u8::MAX.into()) as u8 };
                let lanes: Vec<u8> = words::from(operands, 2)?.iter().map(pick).collect();
                self.builder().shuffle(a, b, &lanes)
            }
            Spv::IAddCarry => self.pair(ty, [Prim::Add, Prim::UAddCarry], operands)?,
            Spv::ISubBorrow => self.pair(ty, [Prim::Sub, Prim::USubBorrow], operands)?,
            Spv::UMulExtended => self.pair(ty, [Prim::Mul, Prim::UMulHi], operands)?,
            Spv::SMulExtended => self.pair(ty, [Prim::Mul, Prim::SMulHi], operands)?,
            Spv::ConvertPtrToU | Spv::ConvertUToPtr => {
                let (value, ty) = (self.value(operand(0)?)?, self.ty(ty)?);
                self.builder().uconvert(value, ty)
            }
            Spv::SDot
            | Spv::UDot
            | Spv::SUDot
            | Spv::SDotAccSat
            | Spv::UDotAccSat
            | Spv::SUDotAccSat => self.integer_dot(op, ty, operands)?,
            Spv::PtrEqual | Spv::PtrNotEqual => {
                let (args, mut b) = (self.values(operands)?, self.builder());
                let equal = b.prim(Prim::PtrEq, &args);
                if op == Spv::PtrEqual { equal } else { b.lnot(equal) }
            }
            Spv::PtrDiff => {
                let (stride, ty) = (self.pointer_stride(self.type_of(operand(0)?)?)?, self.ty(ty)?);
                let (args, mut b) = (self.values(operands)?, self.builder());
                let bytes = b.prim(Prim::PtrDiff, &args);
                let elements = b.sdiv(bytes, stride);
                b.sconvert(elements, ty)
            }
            Spv::ExtInst if *self.text(operand(0)?)? == *GLSL => {
                return self.glsl(operand(1)?, ty, words::from(operands, 2)?);
            }
            _ => return self.subgroup(op, ty, operands),
        }))
    }

    /// `None` for a bit op on a width that only an extension of Vulkan allows.
    fn prim(&mut self, prim: Prim, ty: Id, operands: &[Id]) -> Result<Option<Value>> {
        let (ty, mut args) = (self.ty(ty)?, self.values(operands)?);
        let (signature, mut b) = (prim.signature(), self.builder());
        let Some(first) = args.first().map(|&first| b.ty(first)) else {
            return Ok(Some(b.value(Op::Prim(prim), &[], ty)));
        };
        if signature.params.first() == Some(&Rule::Of(warpcheck_ir::Class::Int32))
            && first.component() != Some(Scalar::I32)
        {
            return Ok(None);
        }
        for (arg, &rule) in args.iter_mut().zip(signature.params).skip(1) {
            match (rule, b.ty(*arg).as_scalar(), first.component()) {
                (Rule::Exactly(Type::I32), Some(scalar), _) if scalar.is_int() => {
                    *arg = b.uconvert(*arg, Type::I32)
                }
                (Rule::Component, _, Some(scalar)) if prim == Prim::Refract => {
                    *arg = b.fconvert(*arg, Type::scalar(scalar))
                }
                _ => {}
            }
        }
        Ok(Some(match (prim, &args[..]) {
            (Prim::Bitcast, _) if ty.as_pointer().or(first.as_pointer()).is_some() => {
                return unsupported("a bitcast of a pointer");
            }
            (Prim::FConvert, &[value])
                if [first, ty].iter().any(|ty| ty.component() == Some(Scalar::BF16)) =>
            {
                let single = b.fconvert(value, first.with_component(Scalar::F32));
                b.fconvert(single, ty)
            }
            (_, &[value]) if signature.is_conversion() => b.convert(prim, value, ty),
            (
                Prim::Popcount
                | Prim::BallotCount
                | Prim::BallotInclusiveCount
                | Prim::BallotExclusiveCount
                | Prim::BallotLsb
                | Prim::BallotMsb,
                _,
            ) => {
                let count = b.prim(prim, &args);
                b.uconvert(count, ty)
            }
            _ => b.value(Op::Prim(prim), &args, ty),
        }))
    }

    fn construct(&mut self, ty_id: Id, operands: &[Id]) -> Result<Value> {
        let (ty, mut parts) = (self.ty(ty_id)?, Vec::new());
        for part in self.values(operands)? {
            let mut b = self.builder();
            match b.ty(part).lanes() {
                lanes @ 2.. if ty.lanes() > 1 => {
                    parts.extend((0..lanes).map(|lane| b.extract(part, lane.into())))
                }
                _ => parts.push(part),
            }
        }
        self.build(ty_id, parts)
    }

    /// A composite of the type `ty` from parts in the input's order.
    fn build(&mut self, ty: Id, parts: Vec<Value>) -> Result<Value> {
        let (parts, ty) = (self.reorder(ty, parts)?, self.ty(ty)?);
        Ok(self.builder().construct(ty, &parts))
    }

    /// The composite and each part on the way through `indexes` but the last `spared`, and the IR's
    /// number for each index.
    fn descend(
        &mut self,
        composite: Id,
        indexes: &[u32],
        spared: usize,
    ) -> Result<(Values, Vec<u32>)> {
        let (mut ty, mut wholes, mut numbers) =
            (self.type_of(composite)?, self.values(&[composite])?, Vec::new());
        for &index in indexes {
            let (part, number) = self.part(ty, index)?;
            ty = part;
            numbers.push(number);
            if numbers.len() + spared <= indexes.len() {
                wholes.push(self.builder().extract(wholes[wholes.len() - 1], number));
            }
        }
        Ok((wholes, numbers))
    }

    fn copy_logical(&mut self, value: Value, from: Id, to: Id) -> Result<Value> {
        let (source, target) = (self.ty(from)?, self.ty(to)?);
        if from == to || !source.is_aggregate() || !target.is_aggregate() {
            return Ok(value);
        }
        let types = &self.module.pool.types;
        if types.facts(source).leaves > MAX_LEAVES {
            return Err(ImportError::OverLimit(format!(
                "a copy of more than {MAX_LEAVES} components between layouts"
            )));
        }
        let mut parts = Vec::new();
        for index in 0..types.part_count(source).unwrap_or(0) {
            let ((from, number), (to, _)) = (self.part(from, index)?, self.part(to, index)?);
            let part = self.builder().extract(value, number);
            parts.push(self.copy_logical(part, from, to)?);
        }
        self.build(to, parts)
    }

    /// A struct of two ops on the same operands.
    fn pair(&mut self, ty: Id, prims: [Prim; 2], operands: &[Id]) -> Result<Value> {
        let args = self.values(operands)?;
        let parts = prims.map(|prim| self.builder().prim(prim, &args));
        self.build(ty, parts.into())
    }

    fn glsl(&mut self, number: u32, ty: Id, operands: &[Id]) -> Result<Option<Value>> {
        let Some(op) = Glsl::from_u32(number) else {
            return invalid(format!("{GLSL} has no instruction {number}"));
        };
        let prims = match op {
            Glsl::Modf | Glsl::ModfStruct => [Prim::ModfFraction, Prim::Trunc],
            Glsl::Frexp | Glsl::FrexpStruct => [Prim::FrexpMantissa, Prim::FrexpExponent],
            _ => {
                return prim_of(Form::Glsl(op))
                    .map_or(Ok(None), |prim| self.prim(prim, ty, operands));
            }
        };
        let value = self.value(words::word(operands, 0)?)?;
        let [first, second] = prims.map(|prim| self.builder().prim(prim, &[value]));
        let pointer =
            matches!(op, Glsl::Modf | Glsl::Frexp).then(|| words::word(operands, 1)).transpose()?;
        let second_ty = match pointer {
            Some(pointer) => self.pointee(self.type_of(pointer)?)?.1,
            None => self.part(ty, 1)?.0,
        };
        // The exponent may have any width.
        let second_ty = self.ty(second_ty)?;
        let second = self.builder().sconvert(second, second_ty);
        match pointer {
            Some(pointer) => self.store(pointer, second, false).map(|()| Some(first)),
            None => self.build(ty, vec![first, second]).map(Some),
        }
    }

    fn subgroup(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Result<Option<Value>> {
        if !(Spv::GroupNonUniformElect as u32..=Spv::GroupNonUniformQuadSwap as u32)
            .contains(&(op as u32))
        {
            return Ok(None);
        }
        let operand = |index| words::word(operands, index);
        if self.scope(operand(0)?)? != Scope::Subgroup {
            return unsupported("a group that is no subgroup");
        }
        let operation = || operand(1).map(GroupOperation::from_u32);
        if let Some(&combine) =
            Combine::VARIANTS.iter().find(|&&combine| forms::group(combine) == op)
        {
            let scan = match operation()? {
                Some(GroupOperation::Reduce) => Scan::Reduce,
                Some(GroupOperation::InclusiveScan) => Scan::Inclusive,
                Some(GroupOperation::ExclusiveScan) => Scan::Exclusive,
                Some(GroupOperation::ClusteredReduce) => {
                    Scan::Clustered(self.fixed_word(operand(3)?)?.try_into().unwrap_or(0))
                }
                _ => return unsupported("this group operation"),
            };
            let value = self.value(operand(2)?)?;
            return Ok(Some(self.builder().group(combine, scan, value)));
        }
        let (form, args) = match op {
            Spv::GroupNonUniformBallotBitCount => {
                (operation()?.map(Form::BallotCount), words::from(operands, 2)?)
            }
            Spv::GroupNonUniformQuadSwap => {
                (Some(Form::QuadSwap(self.fixed_word(operand(2)?)?)), &operands[1..2])
            }
            _ => (Some(Form::Subgroup(op)), &operands[1..]),
        };
        form.and_then(prim_of)
            .map_or_else(|| invalid("the operands do not fit"), |prim| self.prim(prim, ty, args))
    }

    fn call(&mut self, raw: Raw<'a>) -> Result {
        let (callee, number) = self.function(raw.word(2)?)?;
        let mut args = Values::new();
        for (index, &id) in raw.from(3)?.iter().enumerate() {
            args.push(match self.functions[number].by_value.get(index) {
                Some(true) => self.place(id).and_then(|place| self.load(&place, false))?,
                _ => self.value(id)?,
            });
        }
        let result = self.builder().call(callee, &args);
        result.map_or(Ok(()), |result| self.define_value(raw.word(1)?, raw.word(0)?, result))
    }

    /// Carries an instruction along. The grammar says which of its words are ids.
    fn foreign(&mut self, op: Spv, raw: Raw<'a>) -> Result {
        let Some(grammar) = INSTRUCTION_TABLE.lookup_opcode(op as u32) else {
            return unsupported("this instruction");
        };
        let has = |kind| grammar.operands.iter().any(|operand| operand.kind == kind);
        let has_result = has(OperandKind::IdResult);
        let is_declaration = op.is_constant() || has_result != has(OperandKind::IdResultType);
        if is_declaration
            || rspirv::grammar::reflect::is_block_terminator(op)
            || (op as u32) <= Spv::GroupMemberDecorate as u32 && op != Spv::ExtInst
        {
            return invalid("the instruction cannot stand here");
        }
        let mut foreign = Foreign {
            opcode: op as u32,
            set: None,
            words: Vec::new(),
            capabilities: self.capabilities.clone(),
            extensions: self
                .extensions
                .iter()
                .cloned()
                .chain(grammar.extensions.first().map(ToString::to_string))
                .collect(),
        };
        foreign.capabilities.retain(|&capability| {
            OF_THE_INPUT.iter().all(|&(other, _)| other as u32 != capability)
        });
        foreign
            .extensions
            .retain(|extension| OF_THE_INPUT.iter().all(|&(_, other)| other != extension));
        let mut skipped = if has_result { 2 } else { 0 };
        if op == Spv::ExtInst {
            (foreign.set, foreign.opcode) =
                (Some(self.text(raw.word(2)?)?.to_string()), raw.word(3)?);
            skipped = 4;
        }
        let repeated =
            grammar.operands.last().filter(|last| last.quantifier == OperandQuantifier::ZeroOrMore);
        let mut args = Values::new();
        for (index, &word) in raw.operands().iter().enumerate().skip(skipped) {
            match grammar.operands.get(index).or(repeated).map(|operand| operand.kind) {
                Some(
                    OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics,
                ) => {
                    if self.pointee(self.type_of(word)?).is_ok() {
                        return unsupported("an unknown instruction that takes a pointer");
                    }
                    args.push(self.value(word)?);
                    foreign.words.push(None);
                }
                Some(OperandKind::LiteralString) | None => {
                    return unsupported("an unknown instruction with operands of varying length");
                }
                Some(_) => foreign.words.push(Some(word)),
            }
        }
        let result = if has_result { self.result_ty(raw.word(0)?)? } else { None };
        let id = self.module.foreign.push(foreign);
        let mut b = self.builder();
        let inst = b.push(Op::Foreign(id), &args, result.as_slice(), &[]);
        let result = b.func()[inst].results.first().copied();
        result.map_or(Ok(()), |result| self.define_value(raw.word(1)?, raw.word(0)?, result))
    }
}
