//! The module's variables: buffers, push constants, workgroup and private memory, and built-ins.

use rspirv::spirv::{Capability, Decoration, Op as Spv, StorageClass};
use strum::VariantArray;
use warpcheck_ir::device::Feature;
use warpcheck_ir::launch::Slot;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{
    Access, BufferDecl, Builtin, ConstData, Global, GlobalData, GlobalKind, Member, Scalar, Space,
    TypeData,
};

use super::{Id, Writer};
use crate::back::{EmitError, forms};

/// A global's variable. One in device memory has none, and its id is that of its pointer type.
#[derive(Clone, Copy)]
pub(super) struct Declared {
    pub(super) id: Id,
    pub(super) class: StorageClass,
    /// The `Block` struct, if the host sees this memory.
    pub(super) block: Option<Id>,
}

impl Writer<'_> {
    pub(super) fn global(&mut self, global: Global) -> Declared {
        if let Some(declared) = self.globals[global] {
            return declared;
        }
        let data = &self.module.globals[global];
        let class = match data.space() {
            Space::Storage if self.target.buffer_block => StorageClass::Uniform,
            Space::Storage => {
                self.extension_before(SpirvVersion::V1_3, "SPV_KHR_storage_buffer_storage_class");
                StorageClass::StorageBuffer
            }
            Space::Uniform => StorageClass::Uniform,
            Space::Push => StorageClass::PushConstant,
            Space::Workgroup => StorageClass::Workgroup,
            Space::Private | Space::Function => StorageClass::Private,
            Space::Device => StorageClass::PhysicalStorageBuffer,
            Space::Image => StorageClass::UniformConstant,
        };
        let block = data.is_laid_out().then(|| self.block(data));
        let handle = data.image().map(|image| self.handle_ty(image));
        let mut ty = block.or(handle).unwrap_or_else(|| self.ty(data.ty));
        self.name_fields(
            ty,
            data.ty,
            block.is_some(),
            &mut self.module.pool[data.attrs].fields.iter(),
        );
        if let Some(count) = data.buffer().and_then(|buffer| buffer.count) {
            let length = self.word(count);
            ty = self.declare_ty(Spv::TypeArray, &[ty, length]);
        }
        let initial = match data.kind {
            GlobalKind::Private(Some(initial))
                if !matches!(self.module.pool[initial], ConstData::Undef(_)) =>
            {
                Some(self.constant(initial, self.signed))
            }
            GlobalKind::Workgroup { zeroed: true } => {
                self.require(Feature::ShaderZeroInitializeWorkgroupMemory);
                Some(self.null(ty))
            }
            _ => None,
        };
        let pointer = self.pointer_ty(class, ty);
        if data.space() == Space::Device {
            self.require(Feature::BufferDeviceAddress);
            self.capability(Capability::PhysicalStorageBufferAddresses);
            self.extension_before(SpirvVersion::V1_5, "SPV_KHR_physical_storage_buffer");
            return *self.globals[global].insert(Declared { id: pointer, class, block });
        }
        let operands: Vec<u32> = std::iter::once(class as u32).chain(initial).collect();
        let id = self.declare(Spv::Variable, pointer, &operands);
        if let Some(buffer) = data.buffer() {
            self.bind(id, buffer.slot);
            if buffer.aliased {
                self.decorate(id, Decoration::Aliased, &[]);
            }
        }
        if let Some(image) = data.image() {
            self.decorate_image(id, image);
        }
        if !self.is_library() && crate::link::is_imported(&self.module.pool, data) {
            self.fail(EmitError::Invalid(format!(
                "`{}` is imported, and no linked module exports it",
                data.name
            )));
        }
        self.name(id, &data.name);
        self.decorate_from(id, data.attrs);
        *self.globals[global].insert(Declared { id, class, block })
    }

    pub(super) fn bind(&mut self, variable: Id, slot: Slot) {
        self.decorate(variable, Decoration::DescriptorSet, &[slot.set]);
        self.decorate(variable, Decoration::Binding, &[slot.binding]);
    }

    /// The struct that the global is, or that is wrapped around it.
    fn block(&mut self, data: &GlobalData) -> Id {
        let types = &self.module.pool.types;
        let wrapper = [Member { ty: data.ty, offset: 0, matrix: None }];
        let members =
            if let TypeData::Struct(members) = types.get(data.ty) { members } else { &wrapper };
        let block = self.struct_ty(members, true);
        self.name_from(block, data.attrs);
        let storage = data.space() == Space::Storage;
        let kind = if storage && self.target.buffer_block {
            Decoration::BufferBlock
        } else {
            Decoration::Block
        };
        self.decorate(block, kind, &[]);
        let rights = match data.kind {
            GlobalKind::Buffer(BufferDecl { access, coherent, .. }) if storage => {
                Some((access, coherent))
            }
            GlobalKind::Device(device) => Some((Access::ReadWrite, device.coherent)),
            _ => None,
        };
        if let Some((access, coherent)) = rights {
            let qualifiers = [
                (access == Access::Read, Decoration::NonWritable),
                (access == Access::Output, Decoration::NonReadable),
                (coherent && !self.target.vulkan_memory_model, Decoration::Coherent),
            ];
            for (_, qualifier) in qualifiers.into_iter().filter(|&(applies, _)| applies) {
                (0..members.len())
                    .for_each(|index| self.decorate_member(block, index, qualifier, &[]));
            }
        }
        let held = Scalar::VARIANTS.iter().filter(|&&scalar| types.facts(data.ty).holds(scalar));
        held.for_each(|&scalar| self.narrow_storage(scalar, data.space()));
        block
    }

    fn narrow_storage(&mut self, scalar: Scalar, space: Space) {
        let Some(feature) = scalar.storage_feature(space) else { return };
        self.require(feature);
        self.capability(match (scalar.bits(), space) {
            (8, Space::Uniform) => Capability::UniformAndStorageBuffer8BitAccess,
            (8, Space::Push) => Capability::StoragePushConstant8,
            (8, _) => Capability::StorageBuffer8BitAccess,
            (_, Space::Uniform) => Capability::UniformAndStorageBuffer16BitAccess,
            (_, Space::Push) => Capability::StoragePushConstant16,
            _ => Capability::StorageBuffer16BitAccess,
        });
        if scalar.bits() == 8 {
            self.extension_before(SpirvVersion::V1_5, "SPV_KHR_8bit_storage");
        } else {
            self.extension_before(SpirvVersion::V1_3, "SPV_KHR_16bit_storage");
        }
    }

    /// The unsigned input variable that holds `builtin`.
    pub(super) fn builtin(&mut self, builtin: Builtin) -> Id {
        if let Some(&id) = self.builtins.get(&builtin) {
            return id;
        }
        let ty = self.signed_ty(builtin.ty(), false);
        let pointer = self.pointer_ty(StorageClass::Input, ty);
        let id = self.declare(Spv::Variable, pointer, &[StorageClass::Input as u32]);
        self.decorate(id, Decoration::BuiltIn, &[forms::builtin(builtin) as u32]);
        self.name(id, builtin.into());
        self.builtins.insert(builtin, id);
        id
    }
}
