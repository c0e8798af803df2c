//! Accesses to device memory. The style decides how an address becomes a pointer, and how that is moved.

use rspirv::spirv::{Decoration, Op as Spv, StorageClass};
use warpcheck_ir::{DeviceDecl, Func, Module, Scalar, Type, TypeData, Value};

use super::Id;
use super::body::{Code, Ids};
use crate::back::{Chains, Integers};

const CLASS: StorageClass = StorageClass::PhysicalStorageBuffer;

/// What is known of a place in device memory.
#[derive(Clone, Copy)]
pub(super) struct Addressed {
    pub coherent: bool,
    /// What divides its address.
    pub align: u32,
    is_scalar: bool,
    /// The stride of the array, if it is a scalar or vector in one.
    stride: Option<u32>,
    /// Its index there is an `i32` and no constant.
    steps_back: bool,
}

impl Addressed {
    /// The place that `path` reaches in a `ty`.
    pub fn new(
        module: &Module,
        func: &Func,
        (mut ty, decl): (Type, DeviceDecl),
        path: &[Value],
    ) -> Self {
        let (types, mut distances, mut stride) = (&module.pool.types, decl.align, None);
        for &step in path {
            let constant = func.const_bits(&module.pool, step);
            stride = None;
            distances |= match types.get(ty) {
                TypeData::Struct(members) => members[constant.unwrap_or(0) as usize].offset,
                TypeData::Array(array) => {
                    stride.insert(array.stride).wrapping_mul(constant.unwrap_or(1) as u32)
                }
                _ => 1,
            };
            ty = types.part(ty, constant).unwrap_or(ty);
        }
        let sizes = <Scalar as strum::VariantArray>::VARIANTS
            .iter()
            .filter(|&&it| types.facts(ty).holds(it));
        let align = sizes.map(|it| it.bytes()).fold(1 << distances.trailing_zeros(), u32::max);
        Self {
            coherent: decl.coherent,
            align,
            is_scalar: ty.as_scalar().is_some(),
            steps_back: path
                .last()
                .is_some_and(|&it| func.ty(it) == Type::I32 && func.as_const(it).is_none()),
            stride: stride.filter(|_| ty.basic().is_some()),
        }
    }
}

impl Code<'_, '_> {
    /// `address` as a pointer of the type `pointer`.
    pub(super) fn pointer_from(&mut self, address: Value, pointer: Id) -> Id {
        let address = self.get_as(address, false);
        if self.w.style.integers != Integers::Mixed {
            return self.op(Spv::ConvertUToPtr, pointer, &[address]);
        }
        let pair = self.w.signed_ty(Type::vector(Scalar::I32, 2), false);
        let words = self.op(Spv::Bitcast, pair, &[address]);
        self.op(Spv::Bitcast, pointer, &[words])
    }

    /// The pointer that `steps` lead to from `base`. Each is an index and the id of the type that it gives.
    pub(super) fn physical_chain(&mut self, base: Id, steps: &[(Id, Id)], place: Addressed) -> Id {
        let Some(&(last, stored)) = steps.last() else { return base };
        let (ty, chains) = (self.w.pointer_ty(CLASS, stored), self.w.style.chains);
        let mut operands: Ids =
            std::iter::once(base).chain(steps.iter().map(|step| step.0)).collect();
        let stride = place.stride.filter(|_| chains == Chains::InBounds);
        if stride.is_some() {
            operands[steps.len()] = self.w.word(0);
        }
        let pointer = self.op(Spv::AccessChain, ty, &operands);
        if let Some(stride) = stride {
            let stepping = self.w.declare_ty(Spv::TypePointer, &[CLASS as u32, stored]);
            self.w.decorate(stepping, Decoration::ArrayStride, &[stride]);
            let first = self.op(Spv::Bitcast, stepping, &[pointer]);
            if !place.steps_back {
                return self.op(Spv::PtrAccessChain, stepping, &[first, last]);
            }
            // The others go one step too far and come back, which takes the first element a negative step.
            let (one, int) = (self.w.word(1), self.w.signed_ty(Type::I32, false));
            let second = self.op(Spv::PtrAccessChain, stepping, &[first, one]);
            let rest = self.op(Spv::ISub, int, &[last, one]);
            self.op(Spv::PtrAccessChain, stepping, &[second, rest])
        } else if chains == Chains::Split && place.is_scalar {
            let integer = self.w.signed_ty(Type::I64, false);
            let address = self.op(Spv::ConvertPtrToU, integer, &[pointer]);
            self.op(Spv::ConvertUToPtr, ty, &[address])
        } else {
            pointer
        }
    }
}
