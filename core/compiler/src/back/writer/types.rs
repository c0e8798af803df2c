//! Type declarations.
//!
//! Vulkan wants offsets and strides on what is in a buffer and forbids them elsewhere, so an array or
//! struct has a laid-out and a plain twin. Values and variables always have the plain one.

use std::sync::Arc;

use rspirv::spirv::{Capability, Decoration, FPEncoding, Op as Spv, StorageClass};
use warpcheck_ir::device::Feature;
use warpcheck_ir::{Member, Scalar, Type, TypeData};

use super::{Id, Writer, literal};
use crate::back::EmitError;

const MAX_MEMBERS: usize = 16_383;

pub(super) fn is_int(ty: Type) -> bool {
    ty.basic().is_some_and(|(scalar, _)| scalar.is_int())
}

impl Writer<'_> {
    /// The type of values and variables.
    pub(super) fn ty(&mut self, ty: Type) -> Id {
        self.signed_ty(ty, self.signed)
    }

    /// The plain type, with this signedness if it is an integer or a vector of them.
    pub(super) fn signed_ty(&mut self, ty: Type, signed: bool) -> Id {
        self.data_ty(ty, signed && is_int(ty))
    }

    /// The type as memory holds it.
    pub(super) fn stored_ty(&mut self, ty: Type, laid_out: bool) -> Id {
        if ty.is_aggregate() { self.data_ty(ty, laid_out) } else { self.ty(ty) }
    }

    pub(super) fn pointer_ty(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.other_ty(Spv::TypePointer, &[class as u32, pointee])
    }

    pub(super) fn other_ty(&mut self, op: Spv, operands: &[u32]) -> Id {
        let key = (op, operands.into());
        if let Some(&id) = self.other_types.get(&key) {
            return id;
        }
        let id = self.declare_ty(op, operands);
        self.other_types.insert(key, id);
        id
    }

    pub(super) fn declare_ty(&mut self, op: Spv, operands: &[u32]) -> Id {
        let id = self.id();
        self.declarations.put_all(op as u32, &[&[id], operands]);
        id
    }

    fn data_ty(&mut self, ty: Type, variant: bool) -> Id {
        if let Some(&id) = self.data_types.get(&(ty, variant)) {
            return id;
        }
        let id = match self.module.pool.types.get(ty) {
            TypeData::Scalar(scalar) => self.scalar_ty(scalar, variant),
            TypeData::Vector(scalar, lanes) => {
                let lane = self.data_ty(Type::scalar(scalar), variant);
                self.declare_ty(Spv::TypeVector, &[lane, lanes.into()])
            }
            TypeData::Matrix(matrix) => {
                let column = self.ty(matrix.column());
                self.declare_ty(Spv::TypeMatrix, &[column, matrix.columns.into()])
            }
            TypeData::Pointer(_) => {
                self.fail(EmitError::Unsupported("a pointer that could not be lowered".into()));
                0
            }
            TypeData::Cooperative(matrix) => self.matrix_ty(matrix),
            TypeData::Array(array) => {
                let element = self.stored_ty(array.element, variant);
                let id = match array.length.map(|length| self.word(length)) {
                    Some(length) => self.declare_ty(Spv::TypeArray, &[element, length]),
                    None => self.declare_ty(Spv::TypeRuntimeArray, &[element]),
                };
                if variant {
                    self.decorate(id, Decoration::ArrayStride, &[array.stride]);
                }
                id
            }
            TypeData::Struct(members) => self.struct_ty(members, variant),
        };
        self.data_types.insert((ty, variant), id);
        id
    }

    fn scalar_ty(&mut self, scalar: Scalar, signed: bool) -> Id {
        let needs = match scalar {
            Scalar::Bool => return self.declare_ty(Spv::TypeBool, &[]),
            Scalar::I8 => Some((Feature::ShaderInt8, Capability::Int8)),
            Scalar::I16 => Some((Feature::ShaderInt16, Capability::Int16)),
            Scalar::I64 => Some((Feature::ShaderInt64, Capability::Int64)),
            Scalar::F16 => Some((Feature::ShaderFloat16, Capability::Float16)),
            Scalar::F64 => Some((Feature::ShaderFloat64, Capability::Float64)),
            Scalar::BF16 => Some((Feature::ShaderBFloat16Type, Capability::BFloat16TypeKHR)),
            Scalar::I32 | Scalar::F32 => None,
        };
        if let Some((feature, capability)) = needs {
            self.require(feature);
            self.capability(capability);
        }
        if scalar == Scalar::BF16 {
            self.extensions.insert("SPV_KHR_bfloat16");
            self.declare_ty(Spv::TypeFloat, &[16, FPEncoding::BFloat16KHR as u32])
        } else if scalar.is_float() {
            self.declare_ty(Spv::TypeFloat, &[scalar.bits()])
        } else {
            self.declare_ty(Spv::TypeInt, &[scalar.bits(), signed.into()])
        }
    }

    /// A new struct type, distinct from all others.
    pub(super) fn struct_ty(&mut self, members: &[Member], laid_out: bool) -> Id {
        self.limit(members.len(), MAX_MEMBERS, "fields in a struct");
        let fields: Vec<Id> =
            members.iter().map(|member| self.stored_ty(member.ty, laid_out)).collect();
        let id = self.declare_ty(Spv::TypeStruct, &fields);
        for (index, member) in members.iter().enumerate().filter(|_| laid_out) {
            self.decorate_member(id, index, Decoration::Offset, &[member.offset]);
            let mut innermost = member.ty;
            while let TypeData::Array(array) = self.module.pool.types.get(innermost) {
                innermost = array.element;
            }
            if let Some(matrix) = innermost.as_matrix() {
                let layout = member.matrix.unwrap_or(matrix.natural_layout());
                let major =
                    if layout.row_major { Decoration::RowMajor } else { Decoration::ColMajor };
                self.decorate_member(id, index, major, &[]);
                self.decorate_member(id, index, Decoration::MatrixStride, &[layout.stride]);
            }
        }
        id
    }

    /// Names the fields of `ty`, whose id is `id`, and of the structs in it. `names` are depth first,
    /// and a struct keeps the first ones that it is given.
    pub(super) fn name_fields(
        &mut self,
        id: Id,
        ty: Type,
        laid_out: bool,
        names: &mut std::slice::Iter<'_, Arc<str>>,
    ) {
        if !self.style.debug || names.len() == 0 {
            return;
        }
        match self.module.pool.types.get(ty) {
            TypeData::Array(array) => {
                let element = self.stored_ty(array.element, laid_out);
                self.name_fields(element, array.element, laid_out, names);
            }
            TypeData::Struct(members) => {
                let is_new = self.named_structs.insert(id);
                for (index, name) in (0..members.len() as u32).zip(names.by_ref()) {
                    if is_new && !name.is_empty() {
                        self.names.put_all(Spv::MemberName as u32, &[&[id, index], &literal(name)]);
                    }
                }
                for member in members {
                    let field = self.stored_ty(member.ty, laid_out);
                    self.name_fields(field, member.ty, laid_out, names);
                }
            }
            _ => {}
        }
    }

    pub(super) fn decorate_member(
        &mut self,
        id: Id,
        index: usize,
        decoration: Decoration,
        literals: &[u32],
    ) {
        let head = [id, index as u32, decoration as u32];
        self.annotations.put_all(Spv::MemberDecorate as u32, &[&head, literals]);
    }
}
