//! Physical pointers. As a value, one is its `i64` address; memory is reached through a global for the
//! type that it points to.

use rspirv::spirv::StorageClass;
use warpcheck_ir::{
    AttrsData, DeviceDecl, Global, GlobalData, GlobalKind, Root, Type, TypeData, Value,
};

use super::memory::{Base, Place};
use super::types::TypeInfo;
use super::words::{Id, Raw};
use super::{Entity, Importer, Result, invalid, unsupported};

impl Importer<'_> {
    /// Reads the `OpTypePointer` that an `OpTypeForwardPointer` announced.
    pub(super) fn complete_pointer(&mut self, raw: Raw<'_>) -> Result {
        let (class, pointee) = (StorageClass::PhysicalStorageBuffer, raw.word(2)?);
        match self.entity(raw.word(0)?)? {
            Entity::Type(index)
                if self.pointee(raw.word(0)?)? == (class, 0) && raw.word(1)? == class as u32 =>
            {
                self.types[index as usize] = TypeInfo::Pointer { class, pointee };
                Ok(())
            }
            _ => invalid(format!("%{} is defined twice", raw.word(0)?)),
        }
    }

    /// The place at `address`, which has the pointer type `ty`.
    pub(super) fn device_place(&mut self, ty: Id, address: Value) -> Result<Place> {
        let (_, pointee) = self.pointee(ty)?;
        if !self.pointees.contains_key(&pointee) {
            let own = self.annotations.name((pointee, None)).cloned();
            let name = own.as_deref().map_or_else(|| format!("at{pointee}"), Into::into);
            let kind = GlobalKind::Device(DeviceDecl {
                align: 1,
                coherent: self.is_coherent(pointee, pointee),
            });
            let attrs = self.module.pool.attrs(AttrsData {
                name: own,
                fields: self.field_names(pointee),
                ..AttrsData::default()
            });
            let global =
                self.module.globals.push(GlobalData { name, ty: self.ty(pointee)?, kind, attrs });
            self.pointees.insert(pointee, global);
        }
        let mut place =
            Place::new(Base::Root(Root::Global(self.pointees[&pointee])), ty, pointee, false);
        place.path.push(address);
        Ok(place)
    }

    /// `address` moved by a signed `index` times `stride` bytes.
    pub(super) fn advance(&mut self, address: Value, index: Value, stride: u32) -> Value {
        let mut b = self.builder();
        let index = b.sconvert(index, Type::I64);
        let distance = b.mul(index, stride);
        b.add(address, distance)
    }

    /// The address that `path` leads to in `global`.
    pub(super) fn device_address(&mut self, global: Global, path: &[Value]) -> Result<Value> {
        let (mut ty, mut address) = (self.module.globals[global].ty, path[0]);
        for &step in &path[1..] {
            let (types, known) = (
                &self.module.pool.types,
                self.module.funcs[self.at.func].const_bits(&self.module.pool, step),
            );
            let Some(part) = types.part(ty, known) else {
                return invalid("an index picks no part of its type");
            };
            address = match types.get(ty) {
                TypeData::Struct(members) => match members[known.unwrap_or(0) as usize] {
                    member if member.matrix.is_some() => {
                        return unsupported(
                            "a pointer to a matrix with a layout of its own, as a value",
                        );
                    }
                    member => self.builder().add(address, member.offset),
                },
                TypeData::Array(array) => self.advance(address, step, array.stride),
                _ => self.advance(address, step, types.natural_stride(part)),
            };
            ty = part;
        }
        Ok(address)
    }
}
