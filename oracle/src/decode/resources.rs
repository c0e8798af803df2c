//! Images, samplers, device addresses and cooperative matrices, as both decoders write them.

use warpcheck_ir::image::{Dim, Format, Texel};
use warpcheck_ir::launch::{Descriptor, Slot};
use warpcheck_ir::{Cooperative, Prim, Scalar, Type, Types};

use super::builder::{Builder, Leaves, Typed};
use super::place::Usage;
use super::{Decoded, invalid};
use crate::code::{
    Backing, Home, ImageAct, ImageArgs, IntOp, Leaf, MatrixAct, Op, Picture, Rules, Span, Transfer,
    Window,
};

/// What a program says of an image.
#[derive(Clone, Copy, Debug)]
pub(super) struct ImageType {
    pub dim: Dim,
    pub texel: Texel,
    pub format: Option<Format>,
    pub storage: bool,
}

impl ImageArgs {
    /// The operands of an op on `image`, of which all others are zero so far.
    pub(super) fn of(image: Leaf) -> Self {
        Self { image, ..Self::from_fn(|_| Leaf::ZERO) }
    }
}

/// Puts `from` into the first places of `to`, as far as there are any.
pub(super) fn fill(to: &mut [Leaf], from: &[Leaf]) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = from);
}

impl Builder<'_> {
    /// The handle of each image of a variable that is bound at `slot`.
    pub fn images(
        &mut self,
        name: &str,
        (slot, count): (Slot, Option<u32>),
        ty: ImageType,
        usage: Usage,
    ) -> Decoded<Leaves> {
        let (first, count) = self.buffers(name, slot, count, usage)?;
        let binding = &self.pipeline.bindings[&slot];
        let mut handles = Leaves::new();
        for (view, region) in binding.views.iter().zip(first.0..first.0 + count) {
            let buffer = &self.launch.buffers[view.buffer];
            let fits = |image: &warpcheck_ir::image::Image| {
                image.dim == ty.dim
                    && (image.format.texel() == Texel::Float) == (ty.texel == Texel::Float)
                    && (!ty.storage || ty.format.is_none_or(|format| format == image.format))
                    && ty.storage == (binding.descriptor == Descriptor::Image)
            };
            let Some(image) = buffer.image.filter(fits) else {
                let numbers = ty.format.map_or(ty.texel.to_string(), |format| format.to_string());
                let kind = if ty.storage { "storage" } else { "sampled" };
                return invalid(format!(
                    "`{name}` is a {kind} {} of {numbers}, which `{}` at {slot} is not",
                    ty.dim, buffer.name
                ));
            };
            let levels = if ty.storage { 1 } else { image.levels - view.level };
            self.code.regions[region as usize].picture =
                Some(Picture { image, base: view.level, levels });
            self.code.granule = self.code.granule.min(image.format.element().size() as u32);
            handles.push(self.constant(Scalar::I32, region.into()));
        }
        Ok(handles)
    }

    /// The handle of each sampler of a variable that is bound at `slot`.
    pub fn samplers(&mut self, name: &str, slot: Slot, count: Option<u32>) -> Decoded<Leaves> {
        let bound = self.pipeline.samplers.get(&slot).map_or(&[][..], Vec::as_slice);
        let Some(bound) = bound.get(..count.map_or(bound.len().max(1), |count| count as usize))
        else {
            return invalid(format!(
                "pipeline `{}` binds too few samplers at {slot}, for `{name}`",
                self.pipeline.name
            ));
        };
        let first = self.code.samplers.len();
        self.code.samplers.extend(bound);
        Ok((first..self.code.samplers.len())
            .map(|at| self.constant(Scalar::I32, at as u64))
            .collect())
    }

    /// An op on an image, which gives `count` of `scalar`.
    pub fn image(
        &mut self,
        act: ImageAct,
        args: ImageArgs,
        (scalar, count): (Scalar, usize),
    ) -> Span {
        if matches!(act, ImageAct::Write(..) | ImageAct::Point) {
            self.note_write(Leaf { high: args.image.low, ..args.image });
        }
        let dst: Leaves = (0..count).map(|_| self.leaf(scalar)).collect();
        let (dst, args) = (self.span(&dst), self.span(&args.to_vec()));
        self.emit(Op::Image { act, dst, args });
        dst
    }

    /// The pointer that a device `address` stands for. `align` must divide it.
    pub fn resolve(&mut self, address: Leaf, align: u32) -> Leaf {
        if self.code.addressed.is_empty() {
            for id in self.launch.addressed() {
                let buffer = &self.launch.buffers[id];
                let usage = Usage { writable: true, coherent: false, aliased: true, image: false };
                let window = self.window(Backing::Buffer(id), 0, buffer.bytes.len() as u32, usage);
                let region = self.region(
                    buffer.name.clone(),
                    Home::Shared(Window { addressed: true, ..window }),
                );
                self.code.addressed.push((id, region));
            }
        }
        let dst = self.leaf(Scalar::I64);
        self.emit(Op::Resolve { dst, address, align: align.max(1) });
        dst
    }

    /// A device `address` moved by `index` times `stride` bytes.
    pub fn advance(&mut self, address: Leaf, (index, signed): (Leaf, bool), stride: u32) -> Leaf {
        let operands =
            [self.resize(index, Scalar::I64, signed), self.constant(Scalar::I64, stride.into())];
        match self.int(IntOp::Mul, Scalar::I64, &operands) {
            distance if self.code.constant_bits(distance) == Some(0) => address,
            distance => self.int(IntOp::Add, Scalar::I64, &[address, distance]),
        }
    }

    /// An op that a whole subgroup does, which gives a `result` or nothing.
    pub fn matrix(
        &mut self,
        act: MatrixAct,
        args: &[Span],
        result: Option<Cooperative>,
    ) -> Decoded<Span> {
        let dst = result
            .map(|it| self.fresh(&Types::default(), Type::cooperative(it)))
            .transpose()?
            .unwrap_or_default();
        let args = self.concat(args)?;
        self.code.uses_groups = true;
        self.emit(Op::Matrix { act, dst, args });
        Ok(dst)
    }

    /// A `matrix` with `scalar` in every element.
    pub fn fill_matrix(&mut self, matrix: Cooperative, scalar: Leaf) -> Decoded<Span> {
        if self.code.constant_bits(scalar).is_none() {
            let operand = self.span(&[scalar]);
            self.matrix(MatrixAct::Agree, &[operand], None)?;
        }
        Ok(self.span(&vec![scalar; matrix.share() as usize]))
    }

    /// `prim` of each element of `args`, which are matrices of the shape of `result`.
    pub fn map_matrix(
        &mut self,
        prim: (Prim, Rules),
        args: &[Span],
        result: Cooperative,
    ) -> Decoded<Span> {
        if args.iter().any(|arg| arg.len != result.share()) {
            return invalid("its matrices differ in shape");
        }
        let mut parts = Vec::new();
        for at in 0..result.share() {
            let element = |arg: &Span| {
                let value = Span { start: arg.start + at, len: 1 };
                Typed { value, ty: Type::scalar(self.first(value).scalar) }
            };
            let elements: Vec<_> = args.iter().map(element).collect();
            parts.push(self.prim(
                &Types::default(),
                prim,
                &elements,
                Type::scalar(result.scalar),
            )?);
        }
        self.concat(&parts)
    }

    /// Stores `stored` or else loads a matrix at `pointer`. `stride` counts elements of `size` bytes.
    pub fn transfer(
        &mut self,
        transfer: Transfer,
        pointer: Leaf,
        (stride, size): (Leaf, u32),
        stored: Option<Span>,
    ) -> Decoded<Span> {
        let zero = self.constant(Scalar::I64, 0);
        let operands = [pointer, self.advance(zero, (stride, false), size)];
        let operands = self.span(&operands);
        self.code.granule = self.code.granule.min(transfer.matrix.scalar.bytes());
        let Some(stored) = stored else {
            return self.matrix(MatrixAct::Load(transfer), &[operands], Some(transfer.matrix));
        };
        self.note_write(pointer);
        self.matrix(MatrixAct::Store(transfer), &[operands, stored], None)
    }
}
