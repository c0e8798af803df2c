//! Type declarations.

use std::sync::Arc;

use rspirv::spirv::{Decoration, FPEncoding, Op as Spv, StorageClass};
use warpcheck_ir::image::ImageDecl;
use warpcheck_ir::{
    Array, Class, MAX_TYPE_DEPTH, Matrix, MatrixLayout, Member, Scalar, Space, Type, TypeData,
};

use super::words::{Id, Raw};
use super::{Entity, ImportError, Importer, Result, invalid, unsupported};

/// The most names of fields that one variable keeps.
const MAX_FIELD_NAMES: usize = 1024;

/// What a type id stands for.
pub(super) enum TypeInfo {
    Void,
    Function {
        result: Id,
        params: Vec<Id>,
    },
    Scalar(Scalar),
    /// A vector, matrix or array.
    Repeated {
        ty: Type,
        element: Id,
    },
    /// The IR orders fields by offset, so each comes with its number there.
    Struct {
        ty: Type,
        fields: Vec<(Id, u32)>,
    },
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    /// An array of buffers.
    Descriptors {
        block: Id,
        count: Option<u32>,
    },
    Matrix(Type),
    /// An image with a sampler or without, or only a sampler. Slot and usage are the variable's to give.
    Handle {
        image: Option<ImageDecl>,
        sampler: bool,
    },
}

fn space(class: StorageClass) -> Result<Space> {
    Ok(match class {
        StorageClass::Function => Space::Function,
        StorageClass::Private => Space::Private,
        StorageClass::Workgroup => Space::Workgroup,
        StorageClass::StorageBuffer => Space::Storage,
        StorageClass::Uniform => Space::Uniform,
        StorageClass::PushConstant => Space::Push,
        other => return unsupported(format!("a pointer into the {other:?} class as a value")),
    })
}

impl Importer<'_> {
    pub(super) fn info(&self, id: Id) -> Result<&TypeInfo> {
        match self.entity(id)? {
            Entity::Type(index) => Ok(&self.types[index as usize]),
            _ => invalid(format!("%{id} is no type")),
        }
    }

    /// The type of values whose type is `id`.
    pub(super) fn ty(&self, id: Id) -> Result<Type> {
        match *self.info(id)? {
            TypeInfo::Scalar(scalar) => Ok(Type::scalar(scalar)),
            TypeInfo::Repeated { ty, .. } | TypeInfo::Struct { ty, .. } | TypeInfo::Matrix(ty) => {
                Ok(ty)
            }
            TypeInfo::Pointer { class: StorageClass::PhysicalStorageBuffer, .. } => Ok(Type::I64),
            TypeInfo::Handle { .. } => {
                unsupported("an image or a sampler in an array, or as a value")
            }
            TypeInfo::Pointer { class, .. } => space(class).map(Type::pointer),
            TypeInfo::Descriptors { .. } => unsupported("an array of blocks as a value"),
            TypeInfo::Void | TypeInfo::Function { .. } => {
                invalid(format!("no value has the type %{id}"))
            }
        }
    }

    pub(super) fn result_ty(&self, id: Id) -> Result<Option<Type>> {
        if matches!(self.info(id)?, TypeInfo::Void) { Ok(None) } else { self.ty(id).map(Some) }
    }

    pub(super) fn pointee(&self, id: Id) -> Result<(StorageClass, Id)> {
        match *self.info(id)? {
            TypeInfo::Pointer { class, pointee } => Ok((class, pointee)),
            _ => invalid(format!("%{id} is no pointer type")),
        }
    }

    /// The type of part `index` of the composite type `id`, and that part's number in the IR.
    pub(super) fn part(&self, id: Id, index: u32) -> Result<(Id, u32)> {
        let part = match self.info(id)? {
            &TypeInfo::Repeated { ty, element } => {
                (self.module.pool.types.part_count(ty) > Some(index)).then_some((element, index))
            }
            TypeInfo::Struct { fields, .. } => fields.get(index as usize).copied(),
            TypeInfo::Matrix(_) => return unsupported("single elements of a cooperative matrix"),
            _ => None,
        };
        part.map_or_else(|| invalid(format!("the type %{id} has no part {index}")), Ok)
    }

    /// `parts` of the composite type `id`, in the IR's order.
    pub(super) fn reorder<T: Copy>(&self, id: Id, parts: Vec<T>) -> Result<Vec<T>> {
        if self.module.pool.types.part_count(self.ty(id)?) != Some(parts.len() as u32) {
            return invalid(format!("the type %{id} does not have {} parts", parts.len()));
        }
        let mut ordered = parts.clone();
        for (index, part) in (0..).zip(parts) {
            ordered[self.part(id, index)?.1 as usize] = part;
        }
        Ok(ordered)
    }

    /// The names of the fields in the type `id`, depth first and in the IR's order.
    pub(super) fn field_names(&self, id: Id) -> Vec<Arc<str>> {
        let (mut names, mut pending) = (Vec::new(), vec![id]);
        while let Some(id) = pending.pop().filter(|_| names.len() < MAX_FIELD_NAMES) {
            match self.info(id) {
                Ok(&TypeInfo::Repeated { element, .. }) => pending.push(element),
                Ok(TypeInfo::Struct { fields, .. }) => {
                    let mut fields: Vec<_> = fields.iter().zip(0..).collect();
                    fields.sort_by_key(|&(&(_, number), _)| number);
                    let name = |index| {
                        self.annotations.name((id, Some(index))).cloned().unwrap_or_default()
                    };
                    names.extend(fields.iter().map(|&(_, index)| name(index)));
                    pending.extend(fields.iter().rev().map(|&(&(ty, _), _)| ty));
                }
                _ => {}
            }
        }
        names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        names
    }

    pub(super) fn is_block(&self, id: Id) -> bool {
        [Decoration::Block, Decoration::BufferBlock]
            .iter()
            .any(|&kind| self.annotations.has((id, None), kind))
    }

    pub(super) fn declare_type(&mut self, op: Spv, raw: Raw<'_>) -> Result<Entity> {
        let info = match op {
            Spv::TypeVoid => TypeInfo::Void,
            Spv::TypeBool => TypeInfo::Scalar(Scalar::Bool),
            Spv::TypeInt => match Scalar::int(raw.word(1)?) {
                Some(scalar) => {
                    self.signed_types.extend((raw.word(2)? != 0).then_some(raw.word(0)?));
                    TypeInfo::Scalar(scalar)
                }
                None => return unsupported(format!("integers of {} bits", raw.word(1)?)),
            },
            Spv::TypeFloat => {
                TypeInfo::Scalar(match (raw.word(1)?, raw.word(2).ok().map(FPEncoding::from_u32)) {
                    (16, None) => Scalar::F16,
                    (32, None) => Scalar::F32,
                    (64, None) => Scalar::F64,
                    (16, Some(Some(FPEncoding::BFloat16KHR))) => Scalar::BF16,
                    (bits, _) => return unsupported(format!("this kind of {bits}-bit float")),
                })
            }
            Spv::TypeVector | Spv::TypeVectorIdEXT | Spv::TypeMatrix => {
                let element = raw.word(1)?;
                let count = if op == Spv::TypeVectorIdEXT {
                    self.fixed_word(raw.word(2)?)?
                } else {
                    raw.word(2)?
                };
                let (part, Ok(count @ 2..=4)) = (self.ty(element)?, u8::try_from(count)) else {
                    return unsupported(format!("a vector or matrix of {count} parts"));
                };
                let ty = match (op, part.basic()) {
                    (Spv::TypeMatrix, Some((scalar, rows))) if Class::FloatVector.admits(part) => {
                        Type::matrix(Matrix { scalar, columns: count, rows })
                    }
                    (Spv::TypeVector | Spv::TypeVectorIdEXT, Some((scalar, 1))) => {
                        Type::vector(scalar, count)
                    }
                    _ => return invalid(format!("%{element} cannot be a part of this type")),
                };
                TypeInfo::Repeated { ty, element }
            }
            Spv::TypeArray => {
                let length = self.fixed_word(raw.word(2)?)?;
                self.array(raw.word(0)?, raw.word(1)?, Some(length))?
            }
            Spv::TypeRuntimeArray => self.array(raw.word(0)?, raw.word(1)?, None)?,
            Spv::TypeStruct => self.structure(raw.word(0)?, raw.from(1)?)?,
            Spv::TypeImage | Spv::TypeSampler | Spv::TypeSampledImage => {
                self.handle_type(op, raw)?
            }
            Spv::TypeCooperativeMatrixKHR => self.matrix_type(raw)?,
            Spv::TypeForwardPointer => {
                TypeInfo::Pointer { class: StorageClass::PhysicalStorageBuffer, pointee: 0 }
            }
            Spv::TypePointer => {
                let Some(class) = StorageClass::from_u32(raw.word(1)?) else {
                    return invalid("an unknown storage class");
                };
                self.info(raw.word(2)?)?;
                TypeInfo::Pointer { class, pointee: raw.word(2)? }
            }
            Spv::TypeFunction => {
                TypeInfo::Function { result: raw.word(1)?, params: raw.from(2)?.to_vec() }
            }
            _ => return unsupported("this type"),
        };
        if let TypeInfo::Repeated { ty, .. } | TypeInfo::Struct { ty, .. } = info {
            let facts = self.module.pool.types.facts(ty);
            if facts.depth > MAX_TYPE_DEPTH || facts.size == u32::MAX {
                return Err(ImportError::OverLimit(format!(
                    "a type may nest {MAX_TYPE_DEPTH} deep and must be smaller than 4 GiB"
                )));
            }
        }
        self.types.push(info);
        Ok(Entity::Type(self.types.len() as u32 - 1))
    }

    fn array(&mut self, id: Id, element: Id, length: Option<u32>) -> Result<TypeInfo> {
        let (part, stride) =
            (self.ty(element)?, self.annotations.literal((id, None), Decoration::ArrayStride));
        let facts = self.module.pool.types.facts(part);
        if length == Some(0) {
            return invalid("an array has no elements");
        } else if self.is_block(element) && (stride.is_none() || facts.runtime) {
            return Ok(TypeInfo::Descriptors { block: element, count: length });
        } else if stride.is_some_and(|stride| stride < facts.size && part.as_matrix().is_none()) {
            return unsupported("an array whose elements reach into one another");
        }
        let types = &mut self.module.pool.types;
        let stride = stride.unwrap_or(types.natural_stride(part));
        Ok(TypeInfo::Repeated {
            ty: types.array_with(Array { element: part, length, stride }),
            element,
        })
    }

    fn structure(&mut self, id: Id, field_ids: &[Id]) -> Result<TypeInfo> {
        let types = &self.module.pool.types;
        let mut members: Vec<Member> = Vec::with_capacity(field_ids.len());
        for (index, &field) in (0..).zip(field_ids) {
            let (ty, subject) = (self.ty(field)?, (id, Some(index)));
            let mut innermost = ty;
            while let TypeData::Array(array) = types.get(innermost) {
                innermost = array.element;
            }
            let row_major = self.annotations.has(subject, Decoration::RowMajor);
            let stride = self.annotations.literal(subject, Decoration::MatrixStride);
            let matrix =
                stride.map(|stride| MatrixLayout { stride, row_major }).filter(|&layout| {
                    innermost.as_matrix().is_some_and(|matrix| layout != matrix.natural_layout())
                });
            let offset = self.annotations.literal(subject, Decoration::Offset);
            members.push(Member {
                ty,
                offset: offset.unwrap_or_else(|| types.natural_offset(members.last(), ty)),
                matrix,
            });
        }
        let mut order: Vec<usize> = (0..members.len()).collect();
        order.sort_by_key(|&index| members[index].offset);
        let sorted: Vec<Member> = order.iter().map(|&index| members[index]).collect();
        let overlap = |pair: &[Member]| {
            pair[0].offset.saturating_add(types.member_size(&pair[0])) > pair[1].offset
        };
        if sorted.is_empty() || sorted.windows(2).any(overlap) {
            return unsupported("a struct that is empty, or whose fields reach into one another");
        }
        let mut fields: Vec<(Id, u32)> = field_ids.iter().map(|&field| (field, 0)).collect();
        (0..).zip(order).for_each(|(number, index)| fields[index].1 = number);
        Ok(TypeInfo::Struct { ty: self.module.pool.types.structure_with(sorted), fields })
    }
}
