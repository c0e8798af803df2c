//! Images and samplers: their types, their variables and their instructions.

use rspirv::spirv::{Capability, Decoration, ImageOperands, Op as Spv, StorageClass};
use warpcheck_ir::image::{Dim, ImageDecl, ImageOp, ImageUse, Texel, TexelOffset};
use warpcheck_ir::launch::Slot;
use warpcheck_ir::{Access, Global, InstData, Scalar, Scope, Space, Type};

use super::body::{Code, Ids, Val};
use super::{Id, Writer};

fn is_combined(image: ImageDecl) -> bool {
    image.usage == ImageUse::Sampled(Some(image.slot))
}

impl Writer<'_> {
    fn channel_ty(&mut self, image: ImageDecl) -> Id {
        self.signed_ty(Type::scalar(image.texel.scalar()), image.texel == Texel::Sint)
    }

    fn image_ty(&mut self, image: ImageDecl) -> Id {
        let storage = matches!(image.usage, ImageUse::Storage(_));
        let capabilities = match image.dim {
            Dim::Line | Dim::Lines => Some([Capability::Sampled1D, Capability::Image1D]),
            Dim::Cubes => Some([Capability::SampledCubeArray, Capability::ImageCubeArray]),
            Dim::Buffer => Some([Capability::SampledBuffer, Capability::ImageBuffer]),
            Dim::Plane | Dim::Planes | Dim::Volume | Dim::Cube => None,
        };
        capabilities.into_iter().for_each(|both| self.capability(both[usize::from(storage)]));
        if image.format.is_some_and(|format| format.is_extended()) {
            self.capability(Capability::StorageImageExtendedFormats);
        }
        let (channel, format) = (self.channel_ty(image), image.format.map_or(0, |it| it as u32));
        let operands = [
            channel,
            image.dim.spirv() as u32,
            0,
            image.dim.is_arrayed().into(),
            0,
            1 + u32::from(storage),
            format,
        ];
        self.other_ty(Spv::TypeImage, &operands)
    }

    fn sampled_ty(&mut self, image: ImageDecl) -> Id {
        let image = self.image_ty(image);
        self.other_ty(Spv::TypeSampledImage, &[image])
    }

    /// The type that the variable of `image` holds.
    pub(super) fn handle_ty(&mut self, image: ImageDecl) -> Id {
        if is_combined(image) { self.sampled_ty(image) } else { self.image_ty(image) }
    }

    pub(super) fn decorate_image(&mut self, variable: Id, image: ImageDecl) {
        self.bind(variable, image.slot);
        let qualifiers = [
            (image.usage == ImageUse::Storage(Access::Read), Decoration::NonWritable),
            (image.usage == ImageUse::Storage(Access::Output), Decoration::NonReadable),
            (image.coherent && !self.target.vulkan_memory_model, Decoration::Coherent),
        ];
        qualifiers.into_iter().filter(|it| it.0).for_each(|it| self.decorate(variable, it.1, &[]));
    }

    /// The variable of the sampler at `slot`, and its type.
    fn sampler(&mut self, slot: Slot) -> (Id, Id) {
        let ty = self.other_ty(Spv::TypeSampler, &[]);
        if !self.samplers.contains_key(&slot) {
            let pointer = self.pointer_ty(StorageClass::UniformConstant, ty);
            let id = self.declare(Spv::Variable, pointer, &[StorageClass::UniformConstant as u32]);
            self.bind(id, slot);
            self.samplers.insert(slot, id);
        }
        (self.samplers[&slot], ty)
    }
}

impl Code<'_, '_> {
    /// The image in `variable`, with its sampler if `samples`.
    fn handle(&mut self, variable: Id, image: ImageDecl, samples: bool) -> Id {
        let held = self.w.handle_ty(image);
        let loaded = self.op(Spv::Load, held, &[variable]);
        match image.usage {
            _ if is_combined(image) == samples => loaded,
            ImageUse::Sampled(Some(slot)) if samples => {
                let ((sampler, ty), both) = (self.w.sampler(slot), self.w.sampled_ty(image));
                self.used.insert(sampler);
                let sampler = self.op(Spv::Load, ty, &[sampler]);
                self.op(Spv::SampledImage, both, &[loaded, sampler])
            }
            _ => {
                let ty = self.w.image_ty(image);
                self.op(Spv::Image, ty, &[loaded])
            }
        }
    }

    /// The mask and the operands for a `level`, an `offset`, and sharing under the Vulkan memory model.
    fn image_operands(
        &mut self,
        (op, image): (ImageOp, ImageDecl),
        level: Option<Id>,
        offset: TexelOffset,
    ) -> Ids {
        let offset = (offset != TexelOffset::default()).then(|| {
            let axes = &offset.0[..image.offset_axes(op)];
            let lanes: Ids = axes
                .iter()
                .map(|&by| self.w.scalar(Scalar::I32, u64::from(by as u32), true))
                .collect();
            let ty = self.w.signed_ty(Type::vector(Scalar::I32, lanes.len() as u8), true);
            if lanes.len() == 1 {
                lanes[0]
            } else {
                self.w.declare(Spv::ConstantComposite, ty, &lanes)
            }
        });
        let scope = (image.coherent && self.w.target.vulkan_memory_model)
            .then(|| self.scope(Scope::Device));
        let publish = if op == ImageOp::Write {
            ImageOperands::MAKE_TEXEL_AVAILABLE
        } else {
            ImageOperands::MAKE_TEXEL_VISIBLE
        };
        let all = [
            (level, ImageOperands::LOD),
            (offset, ImageOperands::CONST_OFFSET),
            (scope, publish | ImageOperands::NON_PRIVATE_TEXEL),
        ];
        let mask = all.iter().filter(|it| it.0.is_some()).fold(0, |mask, it| mask | it.1.bits());
        (mask != 0)
            .then_some(mask)
            .into_iter()
            .chain(all.into_iter().filter_map(|it| it.0))
            .collect()
    }

    pub(super) fn image(
        &mut self,
        op: ImageOp,
        global: Global,
        offset: TexelOffset,
        data: &InstData,
    ) -> Option<Val> {
        let (image, variable) = (self.w.module.globals[global].image()?, self.w.global(global).id);
        self.used.insert(variable);
        image.features(op).for_each(|feature| self.w.require(feature));
        let signed = image.texel == Texel::Sint;
        let first = data.args.first().map(|&arg| self.get_as(arg, true));
        let rest: Ids = data
            .args
            .iter()
            .skip(1)
            .map(|&arg| self.get_as(arg, signed || op == ImageOp::Fetch))
            .collect();
        if let ImageOp::Atomic(op, semantics) = op {
            let channel = self.w.channel_ty(image);
            let (pointer, sample) =
                (self.w.pointer_ty(StorageClass::Image, channel), self.w.word(0));
            let texel = self.op(Spv::ImageTexelPointer, pointer, &[variable, first?, sample]);
            let id = self.atomic(
                (op, semantics),
                (texel, channel),
                (Type::scalar(image.texel.scalar()), Space::Image),
                &rest,
            )?;
            return Some(Val { id, signed });
        }
        let samples = matches!(op, ImageOp::Sample | ImageOp::Gather(_));
        let mut operands: Ids =
            std::iter::once(self.handle(variable, image, samples)).chain(first).collect();
        let (instruction, capability) = match op {
            ImageOp::Read => (
                Spv::ImageRead,
                image.format.is_none().then_some(Capability::StorageImageReadWithoutFormat),
            ),
            ImageOp::Write => (
                Spv::ImageWrite,
                image.format.is_none().then_some(Capability::StorageImageWriteWithoutFormat),
            ),
            ImageOp::Fetch | ImageOp::Atomic(..) => (Spv::ImageFetch, None),
            ImageOp::Sample => (Spv::ImageSampleExplicitLod, None),
            ImageOp::Gather(_) => (Spv::ImageGather, None),
            ImageOp::Size if first.is_some() => {
                (Spv::ImageQuerySizeLod, Some(Capability::ImageQuery))
            }
            ImageOp::Size => (Spv::ImageQuerySize, Some(Capability::ImageQuery)),
            ImageOp::Levels => (Spv::ImageQueryLevels, Some(Capability::ImageQuery)),
        };
        capability.into_iter().for_each(|it| self.w.capability(it));
        match op {
            ImageOp::Write => operands.push(rest[0]),
            ImageOp::Gather(channel) => operands.push(self.w.word(channel.into())),
            _ => {}
        }
        if !matches!(op, ImageOp::Size | ImageOp::Levels) {
            let level = rest.first().copied().filter(|_| op != ImageOp::Write);
            operands.extend(self.image_operands((op, image), level, offset));
        }
        let Some(&result) = data.results.first() else {
            self.out.put(instruction, &operands);
            return None;
        };
        let ty = self.w.signed_ty(self.func.ty(result), signed);
        Some(Val { id: self.op(instruction, ty, &operands), signed })
    }
}
