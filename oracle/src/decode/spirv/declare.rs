//! What stands outside functions: types, constants, and the entry point with its modes.

use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass};
use warpcheck_ir::launch::SpecId;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{Array, FloatMode, Matrix, MatrixLayout, Member, Scalar, Space, Type};

use super::parse::Inst;
use super::{Decoder, Entity, Shape, op_name, unsupported};
use crate::code::{Reconvergence, Source, Widening};
use crate::decode::{Decoded, invalid};
use crate::outcome::Reason;

/// SPIR-V's own limit on the nesting of structs. It bounds recursion over types.
const MAX_DEPTH: u32 = 255;

/// The fast-math flags that give up infinities, NaNs or the sign of zero.
pub(super) const DROPS_SPECIALS: u32 = 0x17;

fn float(width: u32) -> Decoded<Scalar> {
    match width {
        16 => Ok(Scalar::F16),
        32 => Ok(Scalar::F32),
        64 => Ok(Scalar::F64),
        _ => unsupported(format!("{width}-bit floats")),
    }
}

impl Shape {
    pub(super) fn plain(ty: Type) -> Self {
        Self {
            natural: ty,
            explicit: ty,
            pointer: None,
            element: None,
            widening: Widening::Either,
            holds_relaxed: false,
            holds_coherent: false,
            handle: None,
        }
    }
}

impl<'a> Decoder<'a, '_> {
    /// Decodes all declarations, and gives the entry point's function.
    pub(super) fn declare_all(&mut self) -> Decoded<u32> {
        let globals = &self.parsed.globals;
        let name = &self.b.pipeline.entry;
        let named = |inst: &&Inst<'_>| inst.is(Op::EntryPoint) && inst.string(3) == *name;
        let is_compute = |inst: &&Inst<'_>| inst.word(1) == Ok(ExecutionModel::GLCompute as u32);
        let entry = match globals.iter().filter(named).find(is_compute) {
            Some(entry) => entry.word(2)?,
            None if globals.iter().any(|inst| named(&inst)) => {
                return unsupported(format!("entry point `{name}`, which is no compute shader"));
            }
            None => return invalid(format!("the module has no entry point `{name}`")),
        };
        self.b.code.modern_subgroups = self.shader.version() >= SpirvVersion::V1_6;
        for &inst in globals {
            self.b.at(Source::Word(self.b.pipeline.shader, inst.at))?;
            let result = self.declare(inst);
            self.located(inst, result)?;
        }
        let is_mode = |inst: &&Inst<'_>| inst.is(Op::ExecutionMode) || inst.is(Op::ExecutionModeId);
        for &inst in globals.iter().filter(is_mode).filter(|inst| inst.word(1) == Ok(entry)) {
            let result = self.mode(inst);
            self.located(inst, result)?;
        }
        // A constant that is decorated as the workgroup size overrides the mode.
        let is_composite =
            |inst: &&Inst<'_>| inst.is(Op::ConstantComposite) || inst.is(Op::SpecConstantComposite);
        for &inst in globals.iter().filter(is_composite) {
            if self.parsed.decoration(inst.word(2)?, Decoration::BuiltIn)
                == Some(BuiltIn::WorkgroupSize as u32)
            {
                self.workgroup_size(inst, Self::number)?;
            }
        }
        Ok(entry)
    }

    /// Takes the workgroup size from words 3 to 5 of `inst`.
    fn workgroup_size(
        &mut self,
        inst: Inst<'_>,
        read: fn(&mut Self, u32) -> Decoded<u32>,
    ) -> Decoded {
        for axis in 0..3 {
            self.b.code.workgroup_size[axis] = read(self, inst.word(3 + axis)?)?;
        }
        Ok(())
    }

    fn mode(&mut self, inst: Inst<'_>) -> Decoded {
        let level = &mut self.b.code.reconvergence;
        let mode = match ExecutionMode::from_u32(inst.word(2)?) {
            Some(ExecutionMode::LocalSize) => return self.workgroup_size(inst, |_, size| Ok(size)),
            Some(ExecutionMode::LocalSizeId) => return self.workgroup_size(inst, Self::number),
            Some(ExecutionMode::SubgroupUniformControlFlowKHR) => {
                *level = Reconvergence::Subgroup.max(*level);
                return Ok(());
            }
            Some(ExecutionMode::MaximallyReconvergesKHR) => {
                *level = Reconvergence::Maximal;
                return Ok(());
            }
            Some(ExecutionMode::FPFastMathDefault) => {
                let scalar = self.shape(inst.word(3)?)?.natural.component().unwrap_or(Scalar::F32);
                let flags = self.number(inst.word(4)?)?;
                self.fast_math.push((scalar, flags));
                if flags & DROPS_SPECIALS == 0 {
                    self.b.code.formats.set(FloatMode::PreserveSpecials, scalar);
                }
                return Ok(());
            }
            Some(ExecutionMode::DenormPreserve) => FloatMode::PreserveDenormals,
            Some(ExecutionMode::DenormFlushToZero) => FloatMode::FlushDenormals,
            Some(ExecutionMode::SignedZeroInfNanPreserve) => FloatMode::PreserveSpecials,
            Some(ExecutionMode::RoundingModeRTE) => FloatMode::RoundNearest,
            Some(ExecutionMode::RoundingModeRTZ) => FloatMode::RoundToZero,
            Some(ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId) => return Ok(()),
            Some(ExecutionMode::QuadDerivativesKHR | ExecutionMode::RequireFullQuadsKHR) => {
                return Ok(());
            }
            Some(other) => return unsupported(format!("the execution mode {other:?}")),
            None => return unsupported(format!("execution mode {}", inst.word(2)?)),
        };
        self.b.code.formats.set(mode, float(inst.word(3)?)?);
        Ok(())
    }

    /// Keeps a refusal of the declaration of `id` for when something uses it.
    fn deferred(&mut self, id: u32, result: Decoded) -> Decoded {
        match result {
            Err(reason @ (Reason::Unsupported(_) | Reason::Limit(_))) => {
                self.ids.insert(id, Entity::Refused(reason));
                Ok(())
            }
            other => other,
        }
    }

    fn declare(&mut self, inst: Inst<'a>) -> Decoded {
        let Some(op) = inst.op else { return unsupported(op_name(inst.word(0)? & 0xffff)) };
        match op {
            Op::MemoryModel => {
                self.b.code.vulkan_memory_model = inst.word(2)? == MemoryModel::Vulkan as u32
            }
            Op::ExtInstImport => {
                let set = match inst.string(2) {
                    name if name == "GLSL.std.450" => Entity::Glsl,
                    name if name.starts_with("NonSemantic.") || name.contains("DebugInfo") => {
                        Entity::NonSemantic
                    }
                    name => Entity::Refused(Reason::Unsupported(format!(
                        "the instruction set `{name}`"
                    ))),
                };
                self.ids.insert(inst.word(1)?, set);
            }
            Op::TypeForwardPointer => {
                // What it points to is put in when the pointer itself is declared.
                self.ids.insert(inst.word(1)?, Entity::Shape(Shape::plain(Type::I64)));
            }
            _ if op.is_type() || op == Op::TypeVectorIdEXT => {
                let id = inst.word(1)?;
                let result = self
                    .declare_type(op, inst)
                    .map(|shape| drop(self.ids.insert(id, Entity::Shape(shape))));
                return self.deferred(id, result);
            }
            Op::Variable => {
                let result = self.declare_variable(inst);
                return self.deferred(inst.word(2)?, result);
            }
            Op::UntypedVariableKHR => {
                return self.deferred(inst.word(2)?, unsupported("untyped pointers"));
            }
            _ if op.is_constant() || op == Op::Undef => {
                let result = self.declare_constant(op, inst);
                return self.deferred(inst.word(2)?, result);
            }
            _ => {}
        }
        Ok(())
    }

    fn declare_type(&mut self, op: Op, inst: Inst<'a>) -> Decoded<Shape> {
        let id = inst.word(1)?;
        let shape = match op {
            Op::TypeVoid | Op::TypeFunction => Shape::plain(self.types.structure(&[])),
            Op::TypeBool => Shape::plain(Type::BOOL),
            Op::TypeInt => match Scalar::int(inst.word(2)?) {
                Some(scalar) => {
                    let widening =
                        if inst.word(3)? == 0 { Widening::Unsigned } else { Widening::Signed };
                    Shape { widening, ..Shape::plain(Type::scalar(scalar)) }
                }
                None => return unsupported(format!("{}-bit integers", inst.word(2)?)),
            },
            Op::TypeFloat => Shape::plain(Type::scalar(match (inst.word(2)?, inst.words.get(3)) {
                (16, Some(0)) => Scalar::BF16,
                (width, None) => float(width)?,
                (_, Some(encoding)) => return unsupported(format!("float encoding {encoding}")),
            })),
            Op::TypeVector | Op::TypeVectorIdEXT => {
                let lanes =
                    if op == Op::TypeVector { inst.word(3)? } else { self.number(inst.word(3)?)? };
                let Shape { natural, widening, .. } = self.shape(inst.word(2)?)?;
                match (natural.as_scalar(), u8::try_from(lanes)) {
                    (Some(scalar), Ok(lanes @ 2..)) => {
                        Shape { widening, ..Shape::plain(Type::vector(scalar, lanes)) }
                    }
                    (Some(_), _) => return unsupported(format!("vectors of {lanes} components")),
                    (None, _) => return invalid("its component is no scalar"),
                }
            }
            Op::TypeMatrix => match (self.shape(inst.word(2)?)?.natural.basic(), inst.word(3)?) {
                (Some((scalar, rows @ 2..=4)), columns @ 2..=4) if scalar.is_float() => {
                    Shape::plain(Type::matrix(Matrix { scalar, columns: columns as u8, rows }))
                }
                _ => return invalid("a matrix has 2 to 4 columns of 2 to 4 floats"),
            },
            Op::TypeArray | Op::TypeRuntimeArray => {
                let element = self.shape(inst.word(2)?)?;
                let length =
                    if op == Op::TypeArray { Some(self.number(inst.word(3)?)?) } else { None };
                // The validator sees only the defaults of specialisation constants.
                if length.is_some_and(|it| it as i32 <= 0) {
                    return invalid("as it is specialised, the array has no elements");
                }
                let stride = self.parsed.decoration(id, Decoration::ArrayStride);
                let stride = stride.unwrap_or_else(|| self.types.natural_stride(element.explicit));
                Shape {
                    natural: self.types.array(element.natural, length),
                    explicit: self.types.array_with(Array {
                        element: element.explicit,
                        length,
                        stride,
                    }),
                    pointer: None,
                    element: Some(inst.word(2)?),
                    ..element
                }
            }
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => {
                self.declare_handle(op, inst)?
            }
            Op::TypeCooperativeMatrixKHR => self.declare_matrix(inst)?,
            Op::TypeStruct => self.declare_struct(id, inst.rest(2))?,
            Op::TypePointer => match StorageClass::from_u32(inst.word(2)?) {
                Some(class @ StorageClass::PhysicalStorageBuffer) => {
                    Shape { pointer: Some((class, inst.word(3)?)), ..Shape::plain(Type::I64) }
                }
                Some(class) => {
                    self.shape(inst.word(3)?)?;
                    Shape {
                        pointer: Some((class, inst.word(3)?)),
                        ..Shape::plain(Type::pointer(Space::Function))
                    }
                }
                None => return unsupported(format!("storage class {}", inst.word(2)?)),
            },
            _ => return unsupported(format!("Op{op:?}")),
        };
        if self.types.facts(shape.natural).depth > MAX_DEPTH {
            return Err(Reason::Limit(format!("types nest over {MAX_DEPTH} deep")));
        }
        Ok(shape)
    }

    fn declare_struct(&mut self, id: u32, fields: &'a [u32]) -> Decoded<Shape> {
        let shapes = fields.iter().map(|&field| self.shape(field)).collect::<Decoded<Vec<_>>>()?;
        let by_member = |decoration| {
            let mut operands = vec![None; fields.len()];
            for (member, operand) in self.parsed.decorated(id, decoration) {
                member
                    .and_then(|member| operands.get_mut(member as usize))
                    .into_iter()
                    .for_each(|slot| *slot = Some(operand));
            }
            operands
        };
        let [offsets, strides, row_major] =
            [Decoration::Offset, Decoration::MatrixStride, Decoration::RowMajor].map(by_member);
        let mut members: Vec<Member> = Vec::new();
        for (at, shape) in shapes.iter().enumerate() {
            let offset = offsets[at]
                .unwrap_or_else(|| self.types.natural_offset(members.last(), shape.explicit));
            let matrix = strides[at]
                .map(|stride| MatrixLayout { stride, row_major: row_major[at].is_some() });
            members.push(Member { ty: shape.explicit, offset, matrix });
        }
        let natural =
            self.types.structure(&shapes.iter().map(|shape| shape.natural).collect::<Vec<_>>());
        let holds_relaxed =
            self.has_relaxed_member(id, None) || shapes.iter().any(|it| it.holds_relaxed);
        self.fields.insert(id, fields);
        Ok(Shape {
            explicit: self.types.structure_with(members),
            holds_relaxed,
            holds_coherent: self.has_coherent_member(id, None)
                || shapes.iter().any(|it| it.holds_coherent),
            ..Shape::plain(natural)
        })
    }

    fn declare_constant(&mut self, op: Op, inst: Inst<'_>) -> Decoded {
        let ty = self.result_type(inst)?;
        let bits = match op {
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse => 0,
            Op::Constant | Op::SpecConstant => {
                u64::from(inst.word(3)?) | u64::from(inst.word(4).unwrap_or(0)) << 32
            }
            Op::ConstantNull => {
                let zero = self.b.zero(&self.types, ty)?;
                return self.define(inst, zero);
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                return self.op(Op::CompositeConstruct, inst);
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                return self.op(Op::CompositeConstructReplicateEXT, inst);
            }
            Op::SpecConstantOp => {
                let Some(op) = Op::from_u32(inst.word(3)?) else {
                    return unsupported(op_name(inst.word(3)?));
                };
                let words: Vec<u32> = inst.words[..3].iter().chain(inst.rest(4)).copied().collect();
                return self.op(op, Inst { op: Some(op), words: &words, ..inst });
            }
            _ => return self.op(op, inst),
        };
        let Some(scalar) = ty.as_scalar() else { return invalid("its type is no scalar") };
        let id = self.parsed.decoration(inst.word(2)?, Decoration::SpecId);
        let given = id.and_then(|id| self.b.pipeline.specialization.get(&SpecId(id)));
        let bits = given.map_or(bits, |given| given.bits);
        let leaf =
            self.b.constant(scalar, if scalar == Scalar::Bool { (bits != 0).into() } else { bits });
        self.define_leaves(inst, &[leaf])
    }
}
