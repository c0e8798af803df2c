//! The IR's ops on images and on cooperative matrices.

use warpcheck_ir::image::{ImageDecl, ImageOp, ImageUse, TexelOffset};
use warpcheck_ir::{Cooperative, Flag, Flags, Global, Major, MatrixOp, Prim, Scalar, Type};

use super::Decoder;
use super::memory::ordering;
use crate::code::{ImageAct, ImageArgs, MatrixAct, Rules, Sampling, Sharing, Span, Transfer};
use crate::decode::builder::{Leaves, Typed};
use crate::decode::place::Usage;
use crate::decode::resources::{ImageType, fill};
use crate::decode::{Decoded, invalid};

fn cooperative(ty: Type) -> Decoded<Cooperative> {
    ty.as_cooperative().map_or_else(|| invalid("a cooperative matrix is needed"), Ok)
}

impl Decoder<'_, '_> {
    fn handles(&mut self, global: Global, image: ImageDecl) -> Decoded<ImageArgs> {
        if let Some(&known) = self.images.get(&global) {
            return Ok(known);
        }
        let data = &self.module.globals[global];
        let ImageDecl { slot, dim, texel, format, usage, coherent } = image;
        let ty = ImageType { dim, texel, format, storage: matches!(usage, ImageUse::Storage(_)) };
        let rights = Usage { writable: data.is_writable(), coherent, aliased: false, image: true };
        let mut args = ImageArgs::of(self.b.images(&data.name, (slot, Some(1)), ty, rights)?[0]);
        if let ImageUse::Sampled(Some(sampler)) = usage {
            args.sampler = self.b.samplers(&data.name, sampler, Some(1))?[0];
        }
        self.images.insert(global, args);
        Ok(args)
    }

    pub(super) fn image(
        &mut self,
        op: ImageOp,
        global: Global,
        offset: TexelOffset,
        operands: &[Typed],
    ) -> Decoded<Span> {
        let Some(image) = self.module.globals[global].image() else {
            return invalid("an image is needed");
        };
        let mut args = self.handles(global, image)?;
        args.offset = offset.0.map(|by| self.b.constant(Scalar::I32, by as u64));
        let [first, second] = [0, 1]
            .map(|at| operands.get(at).map_or_else(Leaves::new, |it| self.b.leaves(it.value)));
        match op {
            ImageOp::Size => fill(std::slice::from_mut(&mut args.level), &first),
            ImageOp::Fetch | ImageOp::Sample => {
                fill(std::slice::from_mut(&mut args.level), &second)
            }
            ImageOp::Write => fill(&mut args.texel, &second),
            ImageOp::Read | ImageOp::Atomic(..) | ImageOp::Gather(_) | ImageOp::Levels => {}
        }
        fill(&mut args.position, &first);
        let (texel, scalar) = (image.texel, image.texel.scalar());
        let (act, result) = match op {
            ImageOp::Read | ImageOp::Fetch => {
                (ImageAct::Read(texel, Sharing::ByRegion), (scalar, 4))
            }
            ImageOp::Write => (ImageAct::Write(texel, Sharing::ByRegion), (scalar, 0)),
            ImageOp::Sample => (ImageAct::Sample(texel, Sampling::AtLevel), (scalar, 4)),
            ImageOp::Gather(channel) => {
                (ImageAct::Sample(texel, Sampling::Gather(channel)), (scalar, 4))
            }
            ImageOp::Size => (ImageAct::Size, (Scalar::I32, image.dim.size_lanes().into())),
            ImageOp::Levels => (ImageAct::Levels, (Scalar::I32, 1)),
            ImageOp::Atomic(op, semantics) => {
                let pointer = self.b.image(ImageAct::Point, args, (Scalar::I64, 1));
                let values: Leaves =
                    operands[1..].iter().map(|it| self.b.first(it.value)).collect();
                return Ok(self.b.atomic(
                    (op, ordering(semantics)),
                    (self.b.first(pointer), scalar),
                    &values,
                ));
            }
        };
        Ok(self.b.image(act, args, result))
    }

    pub(super) fn matrix(
        &mut self,
        op: MatrixOp,
        flags: Flags,
        args: &[Typed],
        ty: Type,
    ) -> Decoded<Span> {
        let result = cooperative(ty)?;
        let mut values: Vec<Span> = args.iter().map(|arg| arg.value).collect();
        let prim = match op {
            MatrixOp::Fill => return self.b.fill_matrix(result, self.b.first(values[0])),
            MatrixOp::MulAdd(accumulation) => {
                let matrices = [cooperative(args[0].ty)?, cooperative(args[1].ty)?, result, result];
                let act = MatrixAct::MulAdd {
                    matrices,
                    signed: [accumulation.signed; 4],
                    saturates: accumulation.saturates,
                };
                return self.b.matrix(act, &values, Some(result));
            }
            MatrixOp::Scale => {
                values[1] = self.b.fill_matrix(result, self.b.first(values[1]))?;
                if result.scalar.is_float() { Prim::FMul } else { Prim::Mul }
            }
            MatrixOp::Map(prim) => prim,
        };
        let rules = Rules {
            contract: flags.has(Flag::Contract) || !prim.is_contractible(),
            ..self.b.rules
        };
        self.b.map_matrix((prim, rules), &values, result)
    }

    /// `args` are the stride and the path.
    pub(super) fn transfer(
        &mut self,
        (global, major): (Global, Major),
        ty: Type,
        stored: Option<Span>,
        args: &[Typed],
    ) -> Decoded<Span> {
        let (types, place) = (&self.module.pool.types, self.place(global.into(), &args[1..], ty)?);
        let transfer =
            Transfer { matrix: cooperative(ty)?, major, sharing: self.sharing(global.into()) };
        self.b.transfer(
            transfer,
            place.pointer,
            (self.b.first(args[0].value), types.facts(place.ty).size),
            stored,
        )
    }
}
