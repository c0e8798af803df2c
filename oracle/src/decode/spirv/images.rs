//! Images and samplers. An image is the number of its region, a sampler its index, and the two combined
//! are a pair. Their variables hold those numbers as constants.

use spirv::{Decoration, ImageOperands, Op};
use warpcheck_ir::image::{Dim, Format, Texel};
use warpcheck_ir::{Scalar, Scope, Type};

use super::parse::Inst;
use super::sharing::is_coherent;
use super::{Decoder, Shape, Target, Value, unsupported};
use crate::code::{self, Home, ImageAct, ImageArgs, Leaf, Reg, Sampling, Sharing, Span, Widening};
use crate::decode::builder::Leaves;
use crate::decode::place::{Layout, Usage};
use crate::decode::resources::{ImageType, fill};
use crate::decode::{Decoded, invalid};

/// A type whose values the launch gives.
#[derive(Clone, Copy, Debug)]
pub(super) struct Handle {
    image: Option<ImageType>,
    sampler: bool,
}

/// What the image operands of an instruction say, besides level and offset.
#[derive(Default)]
struct Extras {
    mask: u32,
    /// The four offsets of a gather.
    offsets: Option<Leaves>,
    /// In which the access is available or visible.
    scope: Option<Scope>,
}

impl Extras {
    fn has(&self, operand: ImageOperands) -> bool {
        self.mask & operand.bits() != 0
    }
}

impl Decoder<'_, '_> {
    pub(super) fn declare_handle(&mut self, op: Op, inst: Inst<'_>) -> Decoded<Shape> {
        let image = match op {
            Op::TypeSampler => None,
            Op::TypeSampledImage => self.shape(inst.word(2)?)?.handle.and_then(|it| it.image),
            _ => Some(self.image_type(inst)?),
        };
        let ty = Type::vector(Scalar::I32, 1 + u8::from(op == Op::TypeSampledImage));
        Ok(Shape {
            handle: Some(Handle { image, sampler: op != Op::TypeImage }),
            ..Shape::plain(ty)
        })
    }

    fn image_type(&self, inst: Inst<'_>) -> Decoded<ImageType> {
        let texel = match self.shape(inst.word(2)?)? {
            Shape { natural: Type::F32, .. } => Texel::Float,
            Shape { natural: Type::I32, widening: Widening::Signed, .. } => Texel::Sint,
            Shape { natural: Type::I32, .. } => Texel::Uint,
            _ => return unsupported("images of other than 32-bit numbers"),
        };
        match Dim::from_spirv(inst.word(3)?, inst.word(5)? != 0) {
            _ if inst.word(6)? != 0 => unsupported("multisampled images"),
            Some(dim) => Ok(ImageType {
                dim,
                texel,
                format: Format::from_spirv(inst.word(8)?),
                storage: inst.word(7)? == 2,
            }),
            None => unsupported("that kind of image"),
        }
    }

    /// Gives a variable of images or samplers its handles.
    pub(super) fn bind_handles(&mut self, inst: Inst<'_>) -> Decoded<Value> {
        let ((_, _, shape), id, parsed) =
            (self.pointee(inst.word(1)?)?, inst.word(2)?, self.parsed);
        let Some(handle) = shape.handle else {
            return unsupported("uniform constants that are no images or samplers");
        };
        let count =
            if shape.element.is_some() { self.types.part_count(shape.natural) } else { Some(1) };
        let (name, slot) = (parsed.name(id), self.slot(id)?);
        let bind = |ty: ImageType| {
            let writable = ty.storage && !parsed.has(id, Decoration::NonWritable);
            let usage = Usage {
                writable,
                coherent: is_coherent(parsed, id),
                aliased: parsed.has(id, Decoration::Aliased),
                image: true,
            };
            self.b.images(&name, (slot, count), ty, usage)
        };
        let images = handle.image.map(bind).transpose()?.unwrap_or_default();
        // A texel buffer may be declared with a sampler, which it has no use for.
        let samplers = match handle.image {
            _ if !handle.sampler => Leaves::new(),
            Some(ImageType { dim: Dim::Buffer, .. }) => images.iter().map(|_| Leaf::ZERO).collect(),
            _ => self.b.samplers(&name, slot, count)?,
        };
        let cells: Leaves =
            itertools::interleave(images.iter().copied(), samplers.iter().copied()).collect();
        let mut ty = shape.natural;
        if let Some(element) = shape.element {
            ty = self
                .types
                .array(self.shape(element)?.natural, Some(images.len().max(samplers.len()) as u32));
        }
        let cells = self.b.span(&cells);
        let region = self.b.region(name, Home::Leaves(cells));
        self.point_at(inst, region, Some(Target::Memory(ty, Layout::Leaves)))
    }

    /// The handles behind `pointer`, as constants if they are known. Lanes must agree on others, unless `user` or the pointer says otherwise.
    pub(super) fn load_handles(&mut self, pointer: u32, user: u32) -> Decoded<Span> {
        let place = self.place(pointer)?;
        if let Some(cells) = self.b.cells(place, self.types.facts(place.ty).leaves) {
            return Ok(cells);
        }
        let value = self.b.load(&self.types, place, Sharing::Private)?;
        if ![pointer, user].iter().any(|&id| self.parsed.has(id, Decoration::NonUniform)) {
            self.b.emit(code::Op::OneBuffer(self.b.first(value).low));
        }
        Ok(value)
    }

    /// The type of the image that values of `type_id` name, and operands with the handles in `value`.
    fn image_of(&self, type_id: u32, value: Span) -> Decoded<(ImageType, ImageArgs)> {
        let Some(ty) = self.shape(type_id)?.handle.and_then(|it| it.image) else {
            return invalid("an image is needed");
        };
        let sampler = self.b.code.value(value).get(1).copied().unwrap_or(Leaf::ZERO);
        Ok((ty, ImageArgs { sampler, ..ImageArgs::of(self.b.first(value)) }))
    }

    /// The components of `id`, with integers at 32 bits.
    fn numbers(&mut self, id: u32) -> Decoded<Leaves> {
        let value = self.operands(&[id])?[0].value;
        let leaves = self.b.leaves(value);
        let widen = |leaf: Leaf| match leaf.scalar {
            Scalar::F32 => Ok(leaf),
            scalar if scalar.is_int() => Ok(self.b.resize(leaf, Scalar::I32, true)),
            other => unsupported(format!("operands of type {other} for an image")),
        };
        leaves.into_iter().map(widen).collect()
    }

    /// Reads the image operands in `words` into `args`.
    fn extras(&mut self, words: &[u32], args: &mut ImageArgs) -> Decoded<Extras> {
        let mut extras = Extras { mask: words.first().copied().unwrap_or(0), ..Extras::default() };
        let mut ids = words.iter().skip(1).copied();
        let mut next = || ids.next().map_or_else(|| invalid("an image operand is missing"), Ok);
        for operand in ImageOperands::from_bits_retain(extras.mask).iter() {
            match operand {
                ImageOperands::LOD => {
                    fill(std::slice::from_mut(&mut args.level), &self.numbers(next()?)?)
                }
                ImageOperands::GRAD => _ = (next()?, next()?),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => {
                    fill(&mut args.offset, &self.numbers(next()?)?)
                }
                ImageOperands::CONST_OFFSETS => extras.offsets = Some(self.numbers(next()?)?),
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    extras.scope = Some(self.scope(next()?)?)
                }
                ImageOperands::NON_PRIVATE_TEXEL
                | ImageOperands::VOLATILE_TEXEL
                | ImageOperands::SIGN_EXTEND
                | ImageOperands::ZERO_EXTEND
                | ImageOperands::NONTEMPORAL => {}
                other => return unsupported(format!("the image operand {other:?}")),
            }
        }
        Ok(extras)
    }

    /// Decodes `inst` if it is about images.
    pub(super) fn image_op(&mut self, op: Op, inst: Inst<'_>) -> Option<Decoded> {
        Some(match op {
            Op::SampledImage => self.op(Op::CompositeConstruct, inst),
            Op::Image => self.operand(inst, 3).and_then(|both| {
                self.define(inst, Span { len: both.value.len.min(1), ..both.value })
            }),
            Op::ImageTexelPointer => self.texel_pointer(inst),
            Op::ImageQuerySize | Op::ImageQuerySizeLod | Op::ImageQueryLevels => {
                self.query(op, inst)
            }
            Op::ImageRead
            | Op::ImageFetch
            | Op::ImageWrite
            | Op::ImageSampleExplicitLod
            | Op::ImageGather => self.access_image(op, inst),
            _ => return None,
        })
    }

    fn texel_pointer(&mut self, inst: Inst<'_>) -> Decoded {
        let (pointer, handles) =
            (self.value(inst.word(3)?)?, self.load_handles(inst.word(3)?, inst.word(2)?)?);
        let (ty, mut args) = self.image_of(self.pointee(pointer.type_id)?.1, handles)?;
        fill(&mut args.position[..ty.dim.texel_lanes().into()], &self.numbers(inst.word(4)?)?);
        let texel = self.b.image(ImageAct::Point, args, (Scalar::I64, 1));
        self.declare_value(inst, texel, None).map(drop)
    }

    fn query(&mut self, op: Op, inst: Inst<'_>) -> Decoded {
        let image = self.value(inst.word(3)?)?;
        let (_, mut args) = self.image_of(image.type_id, image.typed.value)?;
        if op == Op::ImageQuerySizeLod {
            fill(std::slice::from_mut(&mut args.level), &self.numbers(inst.word(4)?)?);
        }
        let act = if op == Op::ImageQueryLevels { ImageAct::Levels } else { ImageAct::Size };
        let value =
            self.b.image(act, args, (Scalar::I32, self.result_type(inst)?.lanes().min(4).into()));
        self.define(inst, value)
    }

    fn access_image(&mut self, op: Op, inst: Inst<'_>) -> Decoded {
        let first = if op == Op::ImageWrite { 1 } else { 3 };
        let image = self.value(inst.word(first)?)?;
        let (ty, mut args) = self.image_of(image.type_id, image.typed.value)?;
        let samples = matches!(op, Op::ImageSampleExplicitLod | Op::ImageGather);
        let lanes = if samples { ty.dim.sample_lanes() } else { ty.dim.texel_lanes() };
        fill(&mut args.position[..lanes.into()], &self.numbers(inst.word(first + 1)?)?);
        let has_third = matches!(op, Op::ImageWrite | Op::ImageGather);
        let extras = self.extras(inst.rest(first + 2 + usize::from(has_third)), &mut args)?;
        let texel = match ty.texel {
            _ if extras.has(ImageOperands::SIGN_EXTEND) => Texel::Sint,
            _ if extras.has(ImageOperands::ZERO_EXTEND) => Texel::Uint,
            own => own,
        };
        let sharing = match extras.has(ImageOperands::NON_PRIVATE_TEXEL) {
            _ if !self.b.code.vulkan_memory_model => Sharing::ByRegion,
            true => Sharing::Within(extras.scope.unwrap_or(Scope::Invocation)),
            false => Sharing::Private,
        };
        let act = match op {
            Op::ImageWrite => {
                args.texel = [Leaf::word(Reg::UNDEF); 4];
                fill(&mut args.texel, &self.numbers(inst.word(3)?)?);
                self.b.image(ImageAct::Write(texel, sharing), args, (Scalar::I32, 0));
                return Ok(());
            }
            Op::ImageGather => {
                ImageAct::Sample(texel, Sampling::Gather(self.number(inst.word(5)?)? as u8))
            }
            _ if !samples => ImageAct::Read(texel, sharing),
            _ if extras.has(ImageOperands::GRAD) => ImageAct::Sample(texel, Sampling::ByGradient),
            _ => ImageAct::Sample(texel, Sampling::AtLevel),
        };
        let result = (texel.scalar(), usize::from(self.result_type(inst)?.lanes().min(4)));
        let Some(offsets) = extras.offsets else {
            let value = self.b.image(act, args, result);
            return self.define(inst, value);
        };
        // Each offset gives the last texel of a gather of its own.
        let mut texels = Leaves::new();
        for offset in offsets.chunks(2) {
            fill(&mut args.offset, offset);
            let four = self.b.image(act, args, (result.0, 4));
            texels.push(self.b.code.value(four)[3]);
        }
        self.define_leaves(inst, &texels)
    }
}
