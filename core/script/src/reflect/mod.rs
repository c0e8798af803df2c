//! What the entry points of a module need from a pipeline, with types and names.
//!
//! The module need not be valid. One pass reads its declarations, since types come before their uses.

mod load;
mod shape;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rspirv::dr::{Function, Instruction, Module, Operand};
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Word};
use warpcheck_ir::image::{Dim, Format, Texel};
use warpcheck_ir::launch::{Descriptor, Element, Slot, SpecId, SpecValue};
use warpcheck_ir::spirv::Spirv;

pub use self::load::load;
pub use self::shape::{Field, Matrix, Member, Shape, TypeId};
use crate::error::{Error, Result};

/// Types that are nested deeper have no shape.
const DEEPEST: u32 = 64;

/// A module, with its declarations at hand.
pub struct Reflection {
    module: Module,
    /// The place of each id among the types, constants and variables.
    declared: BTreeMap<Word, usize>,
    /// By id, member and decoration, with the first number of each.
    decorations: BTreeMap<(Word, Option<u32>, u32), Option<u32>>,
    names: BTreeMap<(Word, Option<u32>), String>,
    /// With their depth.
    shapes: BTreeMap<Word, (Shape, u32)>,
}

/// A variable that a pipeline gives its content.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its id.
    pub id: Word,
    /// Its name, or that of its block; empty in a stripped module.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

/// What a [`Variable`] holds.
#[derive(Clone, Debug)]
pub enum Kind {
    /// The push constants.
    Push(Shape),
    /// One descriptor, or an array of them.
    Bound(Slot, Count, Resource),
}

/// How many descriptors a variable has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// It is no array.
    Single,
    /// An array of so many.
    Fixed(u32),
    /// An array whose length the pipeline decides.
    Open,
}

/// What one descriptor shows.
#[derive(Clone, Debug)]
pub enum Resource {
    /// A storage or uniform buffer.
    Buffer(Descriptor, Shape),
    /// An image or a texel buffer.
    Image(ImageType),
    /// A sampler alone.
    Sampler,
}

/// An image as a shader declares it.
#[derive(Clone, Copy, Debug)]
pub struct ImageType {
    /// Storage or sampled.
    pub descriptor: Descriptor,
    /// How it is addressed.
    pub dim: Dim,
    /// What it gives and takes.
    pub texel: Texel,
    /// Its format, if that is stated.
    pub format: Option<Format>,
    /// It is combined with a sampler.
    pub has_sampler: bool,
}

/// A specialisation constant.
#[derive(Clone, Debug)]
pub struct Constant {
    /// Its id in the module.
    pub id: Word,
    /// The number by which a pipeline sets it. Several may share one.
    pub spec: SpecId,
    /// Its name, which may be empty.
    pub name: String,
    /// Its default.
    pub value: SpecValue,
    /// It is a `bool`.
    pub is_bool: bool,
    /// The axis of the workgroup's size that it is.
    pub axis: Option<usize>,
}

fn literal(operand: Option<&Operand>) -> Option<u32> {
    if let Operand::LiteralBit32(number) = operand? { Some(*number) } else { None }
}

fn id_at(instruction: &Instruction, at: usize) -> Option<Word> {
    instruction.operands.get(at)?.id_ref_any()
}

impl Reflection {
    /// Fails if the module has instructions that our parser does not know.
    pub fn new(module: &Spirv) -> Result<Self> {
        let module = load(module).map_err(Error::unsupported)?;
        let (mut decorations, mut names) = (BTreeMap::new(), BTreeMap::new());
        for note in module.annotations.iter().chain(&module.debug_names) {
            let (Some(id), member) = (id_at(note, 0), literal(note.operands.get(1))) else {
                continue;
            };
            match &note.operands[1 + usize::from(member.is_some())..] {
                [Operand::LiteralString(name)] => drop(names.insert((id, member), name.clone())),
                [Operand::Decoration(kind), rest @ ..] => {
                    let number = if let [Operand::BuiltIn(it)] = rest {
                        Some(*it as u32)
                    } else {
                        literal(rest.first())
                    };
                    decorations.insert((id, member, *kind as u32), number);
                }
                _ => {}
            }
        }
        let places = module.types_global_values.iter().enumerate();
        let declared = places.filter_map(|(place, it)| Some((it.result_id?, place))).collect();
        let mut this = Self { module, declared, decorations, names, shapes: BTreeMap::new() };
        for place in 0..this.module.types_global_values.len() {
            let declaration = &this.module.types_global_values[place];
            let depths = declaration
                .operands
                .iter()
                .filter_map(|it| Some(this.shapes.get(&it.id_ref_any()?)?.1));
            let (id, depth) = (declaration.result_id, 1 + depths.max().unwrap_or(0));
            let shape = this.shape_of(declaration).filter(|_| depth <= DEEPEST);
            this.shapes.extend(id.zip(shape.map(|shape| (shape, depth))));
        }
        Ok(this)
    }

    /// The type, constant or variable with this id.
    pub fn declaration(&self, id: Word) -> Option<&Instruction> {
        Some(&self.module.types_global_values[*self.declared.get(&id)?])
    }

    /// All types, constants and variables.
    pub fn declarations(&self) -> &[Instruction] {
        &self.module.types_global_values
    }

    /// The value of a 32-bit constant that cannot be specialised.
    pub fn number(&self, id: Word) -> Option<u32> {
        literal(self.declaration(id).filter(|it| it.class.opcode == Op::Constant)?.operands.first())
    }

    /// The layout of a type, if a buffer can hold it.
    pub fn shape(&self, TypeId(id): TypeId) -> Option<&Shape> {
        self.shapes.get(&id).map(|(shape, _)| shape)
    }

    fn decoration(&self, id: Word, member: Option<u32>, kind: Decoration) -> Option<Option<u32>> {
        self.decorations.get(&(id, member, kind as u32)).copied()
    }

    fn name(&self, id: Word, member: Option<u32>) -> String {
        self.names.get(&(id, member)).cloned().unwrap_or_default()
    }

    fn shape_of(&self, ty: &Instruction) -> Option<Shape> {
        let (id, number) = (ty.result_id?, |at| literal(ty.operands.get(at)));
        let part = |at| self.shape(TypeId(id_at(ty, at)?));
        Some(match (ty.class.opcode, part(0)) {
            (Op::TypeInt, _) => Shape::Scalar(
                format!("{}{}", if number(1)? == 1 { 'i' } else { 'u' }, number(0)?)
                    .parse()
                    .ok()?,
            ),
            // One with an encoding of its own counts as its bits.
            (Op::TypeFloat, _) => Shape::Scalar(
                format!("{}{}", if ty.operands.len() > 1 { 'u' } else { 'f' }, number(0)?)
                    .parse()
                    .ok()?,
            ),
            (Op::TypeVector, Some(&Shape::Scalar(element))) => {
                Shape::Vector(element, number(1).filter(|&lanes| lanes <= 16)?)
            }
            (Op::TypeMatrix, Some(&Shape::Vector(element, rows))) => Shape::Matrix(Matrix {
                element,
                columns: number(1)?,
                rows,
                stride: 0,
                by_rows: false,
            }),
            (Op::TypeArray | Op::TypeRuntimeArray, Some(item)) => Shape::Array {
                item: Arc::new(item.clone()),
                stride: self.decoration(id, None, Decoration::ArrayStride)??,
                length: id_at(ty, 1).and_then(|length| self.number(length)),
            },
            (Op::TypeStruct, _) => Shape::Struct(
                (0..ty.operands.len())
                    .map(|at| self.member(ty, at as u32))
                    .collect::<Option<_>>()?,
            ),
            (Op::TypePointer, _) => Shape::Address(self.pointee(id)?),
            _ => return None,
        })
    }

    /// What a type of device addresses points to.
    pub fn pointee(&self, pointer: Word) -> Option<TypeId> {
        match self.declaration(pointer)?.operands[..] {
            [Operand::StorageClass(StorageClass::PhysicalStorageBuffer), Operand::IdRef(id)] => {
                Some(TypeId(id))
            }
            _ => None,
        }
    }

    fn member(&self, of: &Instruction, index: u32) -> Option<Member> {
        let (id, ty) = (of.result_id?, id_at(of, index as usize)?);
        let decoration = |kind| self.decoration(id, Some(index), kind);
        // A pointer may be declared after the struct that holds it.
        let mut shape =
            self.pointee(ty).map(Shape::Address).or_else(|| self.shape(TypeId(ty)).cloned())?;
        let mut inner = &mut shape;
        while let Shape::Array { item, .. } = inner {
            inner = Arc::make_mut(item);
        }
        if let Shape::Matrix(matrix) = inner {
            (matrix.stride, matrix.by_rows) = (
                decoration(Decoration::MatrixStride)??,
                decoration(Decoration::RowMajor).is_some(),
            );
        }
        Some(Member {
            name: self.name(id, Some(index)),
            offset: decoration(Decoration::Offset)??,
            shape,
        })
    }

    /// The name and function of each compute entry point.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Word)> {
        self.module.entry_points.iter().filter_map(|entry| match &entry.operands[..] {
            [
                Operand::ExecutionModel(ExecutionModel::GLCompute),
                Operand::IdRef(id),
                Operand::LiteralString(name),
                ..,
            ] => Some((name.as_str(), *id)),
            _ => None,
        })
    }

    /// The ids that the compute entry point of this name and its callees refer to.
    fn reached(&self, entry: &str) -> Result<BTreeSet<Word>> {
        let missing = || Error::invalid(format!("the shader has no compute entry point `{entry}`"));
        let (_, entry) = self.entries().find(|it| it.0 == entry).ok_or_else(missing)?;
        let functions: BTreeMap<_, _> =
            self.module.functions.iter().map(|it| (it.def_id(), it)).collect();
        let (mut reached, mut work) = (BTreeSet::from([entry]), vec![entry]);
        while let Some(id) = work.pop() {
            let code = functions.get(&Some(id)).into_iter().flat_map(|it| it.all_inst_iter());
            let ids =
                code.flat_map(|instruction| &instruction.operands).filter_map(Operand::id_ref_any);
            work.extend(ids.filter(|&id| reached.insert(id)));
        }
        Ok(reached)
    }

    /// The function of `entry`, and those that it calls.
    pub fn functions(&self, entry: &str) -> Result<Vec<&Function>> {
        let reached = self.reached(entry)?;
        Ok(self
            .module
            .functions
            .iter()
            .filter(|it| it.def_id().is_some_and(|id| reached.contains(&id)))
            .collect())
    }

    /// The variables that `entry` uses and a pipeline must provide. Several may share a slot.
    pub fn variables(&self, entry: &str) -> Result<Vec<Variable>> {
        let used =
            self.reached(entry)?.into_iter().filter_map(|id| Some((id, self.declaration(id)?)));
        used.filter_map(|(id, it)| self.variable(id, it)).collect()
    }

    fn variable(&self, id: Word, variable: &Instruction) -> Option<Result<Variable>> {
        let (Op::Variable, Some(&Operand::StorageClass(class))) =
            (variable.class.opcode, variable.operands.first())
        else {
            return None;
        };
        let held = self.declaration(id_at(self.declaration(variable.result_type?)?, 1)?)?;
        let (count, ty) = match held.class.opcode {
            Op::TypeArray | Op::TypeRuntimeArray => {
                let length = id_at(held, 1).and_then(|length| self.number(length));
                (length.map_or(Count::Open, Count::Fixed), self.declaration(id_at(held, 0)?)?)
            }
            _ => (Count::Single, held),
        };
        let name = Some(self.name(id, None))
            .filter(|it| !it.is_empty())
            .unwrap_or(self.name(ty.result_id?, None));
        let kind = if class == StorageClass::PushConstant {
            let shape = self.shape(TypeId(ty.result_id?)).cloned();
            shape
                .map(Kind::Push)
                .ok_or_else(|| Error::unsupported("the type of the push constants"))
        } else {
            let number = |kind| self.decoration(id, None, kind).flatten();
            let slot = Slot {
                set: number(Decoration::DescriptorSet)?,
                binding: number(Decoration::Binding)?,
            };
            let resource = self
                .resource(class, ty)
                .ok_or_else(|| Error::unsupported(format!("the kind of resource at {slot}")));
            resource.map(|it| Kind::Bound(slot, count, it))
        };
        Some(kind.map(|kind| Variable { id, name, kind }))
    }

    fn resource(&self, class: StorageClass, ty: &Instruction) -> Option<Resource> {
        let (id, has_sampler) = (ty.result_id?, ty.class.opcode == Op::TypeSampledImage);
        if class != StorageClass::UniformConstant {
            let is_uniform = class == StorageClass::Uniform
                && self.decoration(id, None, Decoration::BufferBlock).is_none();
            let descriptor = if is_uniform { Descriptor::Uniform } else { Descriptor::Storage };
            return Some(Resource::Buffer(descriptor, self.shape(TypeId(id))?.clone()));
        } else if ty.class.opcode == Op::TypeSampler {
            return Some(Resource::Sampler);
        }
        let image = if has_sampler { self.declaration(id_at(ty, 0)?)? } else { ty };
        let [
            Operand::IdRef(texel),
            Operand::Dim(dim),
            _,
            Operand::LiteralBit32(arrayed),
            Operand::LiteralBit32(0),
            Operand::LiteralBit32(sampled),
            Operand::ImageFormat(format),
            ..,
        ] = image.operands[..]
        else {
            return None;
        };
        let texel = match self.shape(TypeId(texel))? {
            Shape::Scalar(Element::F32) => Texel::Float,
            Shape::Scalar(Element::I32) => Texel::Sint,
            Shape::Scalar(Element::U32) => Texel::Uint,
            _ => return None,
        };
        let dim = Dim::from_spirv(dim as u32, arrayed != 0)?;
        Some(Resource::Image(ImageType {
            descriptor: if sampled == 2 { Descriptor::Image } else { Descriptor::Sampled },
            dim,
            texel,
            format: Format::from_spirv(format as u32),
            has_sampler: has_sampler && dim != Dim::Buffer,
        }))
    }

    /// The specialisation constants.
    pub fn constants(&self) -> Vec<Constant> {
        let is_size = |id| {
            self.decoration(id, None, Decoration::BuiltIn)
                == Some(Some(BuiltIn::WorkgroupSize as u32))
        };
        let built_in = self
            .declarations()
            .iter()
            .filter(|it| it.result_id.is_some_and(is_size))
            .map(|it| &it.operands[..]);
        let by_id = self.module.execution_modes.iter().filter_map(|it| match &it.operands[..] {
            [_, Operand::ExecutionMode(ExecutionMode::LocalSizeId), sizes @ ..] => Some(sizes),
            _ => None,
        });
        let sizes = Vec::from_iter(built_in.chain(by_id));
        let constant = |it: &Instruction| {
            let id = it.result_id?;
            let spec = SpecId(self.decoration(id, None, Decoration::SpecId)??);
            let (element, bits) = match (self.shape(TypeId(it.result_type?)), it.operands.first()) {
                (Some(&Shape::Scalar(element)), Some(&Operand::LiteralBit32(bits))) => {
                    (element, bits.into())
                }
                (Some(&Shape::Scalar(element)), Some(&Operand::LiteralBit64(bits))) => {
                    (element, bits)
                }
                _ => (Element::U32, u64::from(it.class.opcode == Op::SpecConstantTrue)),
            };
            let axis = sizes
                .iter()
                .find_map(|size| size.iter().position(|side| side.id_ref_any() == Some(id)));
            let value = SpecValue { element, bits: crate::number::wrap(element, bits.into()) };
            Some(Constant {
                id,
                spec,
                name: self.name(id, None),
                value,
                is_bool: it.operands.is_empty(),
                axis,
            })
        };
        self.declarations().iter().filter_map(constant).collect()
    }
}
