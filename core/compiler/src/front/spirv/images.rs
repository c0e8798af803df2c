//! Images and samplers. Their values are followed back to their variables, and each pair of an image and a
//! sampler that is used becomes one global.

use rspirv::spirv::{Decoration, ImageOperands, Op as Spv};
use warpcheck_ir::image::{Dim, Format, ImageDecl, ImageOp, ImageUse, Texel, TexelOffset};
use warpcheck_ir::launch::Slot;
use warpcheck_ir::{Access, AtomicOp, Global, GlobalKind, Semantics, Type, Value, Values};

use super::types::TypeInfo;
use super::words::{self, Id, Raw};
use super::{Entity, Importer, Result, invalid, unsupported};

/// What an id holds, or points to.
#[derive(Clone, Copy, Default)]
pub(super) struct Handle {
    pub(super) ty: Id,
    /// The variable of an image, and its declaration.
    image: Option<(Id, ImageDecl)>,
    /// The variable of a sampler.
    sampler: Option<Id>,
    /// The position, if it points to a texel.
    texel: Option<Value>,
}

impl<'a> Importer<'a> {
    pub(super) fn handle_type(&mut self, op: Spv, raw: Raw<'_>) -> Result<TypeInfo> {
        if op == Spv::TypeSampler {
            return Ok(TypeInfo::Handle { image: None, sampler: true });
        }
        let texel = match *self.info(raw.word(1)?)? {
            TypeInfo::Handle { image, .. } if op == Spv::TypeSampledImage => {
                return Ok(TypeInfo::Handle { image, sampler: true });
            }
            _ if self.ty(raw.word(1)?)? == Type::F32 => Texel::Float,
            _ if self.ty(raw.word(1)?)? != Type::I32 => {
                return unsupported("an image of other than 32-bit numbers");
            }
            _ if self.signed_types.contains(&raw.word(1)?) => Texel::Sint,
            _ => Texel::Uint,
        };
        let is_plain = raw.word(5)? == 0;
        let Some(dim) = Dim::from_spirv(raw.word(2)?, raw.word(4)? != 0).filter(|_| is_plain)
        else {
            return unsupported("this kind of image");
        };
        let (usage, format) = match raw.word(6)? {
            2 => (ImageUse::Storage(Access::ReadWrite), Format::from_spirv(raw.word(7)?)),
            _ => (ImageUse::Sampled(None), None),
        };
        let image = ImageDecl {
            slot: Slot { set: 0, binding: 0 },
            dim,
            texel,
            format,
            usage,
            coherent: false,
        };
        Ok(TypeInfo::Handle { image: Some(image), sampler: false })
    }

    /// The variable `id`, which holds the type `held`.
    pub(super) fn handle_variable(&mut self, id: Id, held: Id) -> Result<Entity> {
        let TypeInfo::Handle { image, sampler } = *self.info(held)? else {
            return unsupported("this uniform constant");
        };
        let (slot, has) = (self.slot(id)?, |it| self.annotations.has((id, None), it));
        let declared = |image: ImageDecl| {
            let usage = match image.usage {
                ImageUse::Sampled(_) => {
                    ImageUse::Sampled((sampler && image.dim != Dim::Buffer).then_some(slot))
                }
                _ if has(Decoration::NonWritable) => ImageUse::Storage(Access::Read),
                _ if has(Decoration::NonReadable) => ImageUse::Storage(Access::Output),
                usage => usage,
            };
            let coherent = matches!(usage, ImageUse::Storage(_)) && self.is_coherent(id, id);
            (id, ImageDecl { slot, usage, coherent, ..image })
        };
        let handle = Handle {
            image: image.map(declared),
            sampler: sampler.then_some(id),
            ..Handle::default()
        };
        Ok(self.add_handle(handle))
    }

    fn add_handle(&mut self, handle: Handle) -> Entity {
        self.handles.push(handle);
        Entity::Handle(self.handles.len() as u32 - 1)
    }

    fn handle(&self, id: Id) -> Result<Handle> {
        match self.entity(id)? {
            Entity::Handle(index) => Ok(self.handles[index as usize]),
            _ => unsupported("an image or a sampler that is no variable of the module"),
        }
    }

    /// The global for the image of `handle`, with its sampler if it `samples`.
    fn image_global(&mut self, handle: Handle, samples: bool) -> Result<(Global, ImageDecl)> {
        let Some((id, mut image)) = handle.image else { return invalid("an image is needed") };
        let sampler = handle.sampler.filter(|&sampler| samples && sampler != id);
        if let Some(sampler) = sampler {
            if image.usage != ImageUse::Sampled(None) {
                return unsupported("a combined image with another sampler");
            }
            image.usage = ImageUse::Sampled(Some(self.slot(sampler)?));
        }
        let name =
            self.annotations.name((id, None)).map_or_else(|| format!("g{id}"), ToString::to_string);
        let module = &mut self.module;
        let global = self
            .images
            .entry((id, sampler))
            .or_insert_with(|| module.add_global(name, image.texel.ty(), GlobalKind::Image(image)));
        Ok((*global, image))
    }

    /// `value` as a `ty`, with lanes dropped or zeros added.
    fn fitted(&mut self, value: Value, ty: Type) -> Result<Value> {
        let mut b = self.builder();
        let own = b.ty(value);
        let Some(scalar) = ty.component().filter(|&it| own.basic().is_some_and(|own| own.0 == it))
        else {
            return unsupported("numbers of that width for an image");
        };
        if own == ty {
            return Ok(value);
        }
        let lane = |at: u8| match own.lanes() {
            lanes if at >= lanes => b.zero(Type::scalar(scalar)),
            1 => value,
            _ => b.extract(value, at.into()),
        };
        let lanes: Values = (0..ty.lanes()).map(lane).collect();
        Ok(if lanes.len() == 1 { lanes[0] } else { b.construct(ty, &lanes) })
    }

    /// The level and the offset among the image operands in `words`.
    fn image_operands(
        &mut self,
        words: &[u32],
        image: ImageDecl,
    ) -> Result<(Option<Id>, TexelOffset)> {
        let (mut level, mut offset, mut at) = (None, TexelOffset::default(), 0);
        for operand in ImageOperands::from_bits_retain(words.first().copied().unwrap_or(0)).iter() {
            let mut next = || {
                at += 1;
                words::word(words, at)
            };
            match operand {
                ImageOperands::LOD => level = Some(next()?),
                ImageOperands::CONST_OFFSET => {
                    let (constant, pool) = (self.fixed(next()?)?, &mut self.module.pool);
                    for (by, axis) in offset.0.iter_mut().zip(0..image.dim.axes().into()) {
                        let lane = pool.const_part(constant, axis).unwrap_or(constant);
                        let lane = pool.bits(lane).and_then(|bits| i8::try_from(bits as i32).ok());
                        *by = lane
                            .filter(|it| TexelOffset::RANGE.contains(it))
                            .map_or_else(|| unsupported("that offset"), Ok)?;
                    }
                }
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    _ = next()?
                }
                ImageOperands::SIGN_EXTEND if image.texel == Texel::Sint => {}
                ImageOperands::ZERO_EXTEND if image.texel == Texel::Uint => {}
                ImageOperands::NON_PRIVATE_TEXEL
                | ImageOperands::VOLATILE_TEXEL
                | ImageOperands::NONTEMPORAL => {}
                other => return unsupported(format!("the image operand {other:?}")),
            }
        }
        Ok((level, offset))
    }

    /// Does `op` to an image, with `given` made to fit it and any that are missing as zero.
    fn apply(
        &mut self,
        op: ImageOp,
        (global, image): (Global, ImageDecl),
        offset: TexelOffset,
        given: &[Value],
    ) -> Result<Option<Value>> {
        let Some((params, _)) = image.signature(op) else {
            return unsupported("an op that the image is not declared for");
        };
        let mut args = Values::new();
        for (at, ty) in params.into_iter().enumerate() {
            args.push(match given.get(at) {
                Some(&value) => self.fitted(value, ty)?,
                None => self.builder().zero(ty),
            });
        }
        Ok(self.builder().image(op, global, offset, &args))
    }

    pub(super) fn image_atomic(
        &mut self,
        texel: u32,
        (op, semantics): (AtomicOp, Semantics),
        values: &[Value],
    ) -> Result<Option<Value>> {
        let handle = self.handles[texel as usize];
        let (image, args) =
            (self.image_global(handle, false)?, [handle.texel.as_slice(), values].concat());
        self.apply(ImageOp::Atomic(op, semantics), image, TexelOffset::default(), &args)
    }

    /// Reads the instruction if it is about images, and says whether it was.
    pub(super) fn image_instruction(&mut self, op: Spv, raw: Raw<'a>) -> Result<bool> {
        let passed = match op {
            Spv::Load | Spv::CopyObject
                if !matches!(self.entity(raw.word(2)?)?, Entity::Handle(_)) =>
            {
                return Ok(false);
            }
            Spv::Load | Spv::CopyObject | Spv::Image => self.handle(raw.word(2)?)?,
            Spv::SampledImage => {
                Handle { sampler: self.handle(raw.word(3)?)?.sampler, ..self.handle(raw.word(2)?)? }
            }
            Spv::ImageTexelPointer => {
                Handle { texel: Some(self.value(raw.word(3)?)?), ..self.handle(raw.word(2)?)? }
            }
            _ => return self.image_access(op, raw),
        };
        let entity = self.add_handle(Handle { ty: raw.word(0)?, ..passed });
        self.define_local(raw.word(1)?, entity).map(|()| true)
    }

    fn image_access(&mut self, instruction: Spv, raw: Raw<'a>) -> Result<bool> {
        // With the numbers of operands that are values and that come before the image operands.
        let (op, values, fixed) = match instruction {
            Spv::ImageRead => (ImageOp::Read, 1, 1),
            Spv::ImageWrite => (ImageOp::Write, 2, 2),
            Spv::ImageFetch => (ImageOp::Fetch, 1, 1),
            Spv::ImageSampleExplicitLod => (ImageOp::Sample, 1, 1),
            Spv::ImageGather => {
                (ImageOp::Gather(self.fixed_word(raw.word(4)?)?.min(4) as u8), 1, 2)
            }
            Spv::ImageQuerySize => (ImageOp::Size, 0, 0),
            Spv::ImageQuerySizeLod => (ImageOp::Size, 1, 1),
            Spv::ImageQueryLevels => (ImageOp::Levels, 0, 0),
            _ => return Ok(false),
        };
        let operands = raw.from(if op == ImageOp::Write { 0 } else { 2 })?;
        let handle = self.handle(words::word(operands, 0)?)?;
        let image =
            self.image_global(handle, matches!(op, ImageOp::Sample | ImageOp::Gather(_)))?;
        let (level, offset) = self.image_operands(words::from(operands, 1 + fixed)?, image.1)?;
        let given = self.values(&[&operands[1..1 + values], level.as_slice()].concat())?;
        if let Some(result) = self.apply(op, image, offset, &given)? {
            let result = self.fitted(result, self.ty(raw.word(0)?)?)?;
            self.define_value(raw.word(1)?, raw.word(0)?, result)?;
        }
        Ok(true)
    }
}
