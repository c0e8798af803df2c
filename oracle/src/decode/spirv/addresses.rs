//! Physical pointers. Such a pointer is its device address, a 64-bit integer, until memory is accessed.

use spirv::StorageClass;
use warpcheck_ir::{Scalar, TypeData};

use super::Decoder;
use super::parse::Inst;
use crate::code::{Leaf, Reg};
use crate::decode::Decoded;
use crate::decode::place::Place;

impl Decoder<'_, '_> {
    pub(super) fn is_physical(&self, type_id: u32) -> bool {
        self.shape(type_id)
            .is_ok_and(|it| matches!(it.pointer, Some((StorageClass::PhysicalStorageBuffer, _))))
    }

    /// One step of an access chain: over whole elements if it has a `stride`, and else into a part.
    pub(super) fn physical_step(
        &mut self,
        place: Place,
        index: Leaf,
        stride: Option<u32>,
    ) -> Decoded<Place> {
        if let Some(stride) = stride {
            return Ok(Place {
                pointer: self.b.advance(place.pointer, (index, true), stride),
                ..place
            });
        } else if let TypeData::Array(array) = self.types.get(place.ty)
            && array.length.is_none()
        {
            let pointer = self.b.advance(place.pointer, (index, true), array.stride);
            return Ok(Place { pointer, ty: array.element, ..place });
        }
        let origin = Place { pointer: Leaf::pointer(Reg::ZERO, Reg::ZERO), ..place };
        let part = self.b.step(&self.types, origin, index)?;
        Ok(Place {
            pointer: self.b.advance(place.pointer, (Leaf::word(part.pointer.low), false), 1),
            ..part
        })
    }

    /// `OpConvertPtrToU` or `OpConvertUToPtr`.
    pub(super) fn convert_address(&mut self, inst: Inst<'_>) -> Decoded {
        let (from, to) = (self.scalar(inst.word(3)?)?, self.result_type(inst)?.component());
        let result = self.b.resize(from, to.unwrap_or(Scalar::I64), false);
        self.define_leaves(inst, &[result])
    }
}
