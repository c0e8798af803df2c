//! Images and texel buffers. Floats and all that is sampled may be inexact, and go straight to the output.

mod declare;
mod filters;

use warpcheck_ir::image::{Dim, ImageOp, Numeric, Texel, TexelOffset};
use warpcheck_ir::{AtomicOp, Memory, Prim, Scalar, Scope, Type, Value};

use self::declare::{Purpose, texture};
use super::atomics::{COMMUTING, any_op, semantics, signed};
use super::{Shape, ordinary};
use crate::plan::Theme;
use crate::program::{Domain, Gen, Texture};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("own-texel", Theme::Image, 6, own_texel),
    Shape::new("contended-texel", Theme::Image, 1, contended),
    Shape::new("texel-fetch", Theme::Image, 3, fetch),
    Shape::new("neighbourhood", Theme::Image, 3, filters::neighbourhood),
    Shape::new("sampling", Theme::Image, 5, sample),
    Shape::new("image-query", Theme::Image, 1, query),
];

/// Whether `op` can be done to `texture` here, and what it gives has a place to go.
fn admits(g: &mut Gen<'_, '_>, texture: Texture, op: ImageOp) -> Option<()> {
    let declared = texture.declared;
    declared.signature(op)?;
    let allowed =
        !g.plan.config.avoids(op.name()) && declared.features(op).all(|it| g.plan.supports(it));
    let samples_integers = op == ImageOp::Sample && declared.texel != Texel::Float;
    let allowed = allowed && !(samples_integers && g.plan.config.avoids("sampled-integers"));
    (allowed && g.reserve_output(declared.texel.scalar())).then_some(())
}

/// `op` with the sign of the texels, if signs must not be mixed.
fn fitted(g: &Gen<'_, '_>, texture: Texture, op: AtomicOp) -> AtomicOp {
    signed(op, g.plan.signs_atomics.map(|_| texture.declared.texel == Texel::Sint))
}

/// Does `op`, and sees to what it gives.
fn apply(g: &mut Gen<'_, '_>, texture: Texture, op: ImageOp, offset: TexelOffset, args: &[Value]) {
    args.iter().for_each(|&arg| g.frame.used[arg] = true);
    let value = g.b().image(op, texture.global, offset, args);
    value.into_iter().for_each(|value| observe(g, texture, op, value));
}

fn observe(g: &mut Gen<'_, '_>, texture: Texture, op: ImageOp, value: Value) {
    let is_float = g.scalar(value) == Scalar::F32;
    if !is_float && !matches!(op, ImageOp::Sample | ImageOp::Gather(_)) {
        g.offer_formula(value);
    } else if is_float && g.ty(value).lanes() == 4 && g.dice.chance(35) {
        filters::blend(g, texture, &[value]);
    } else if g.ty(value).lanes() == 4 && g.dice.chance(60) {
        let channel = g.dice.below(4);
        let part = g.b().extract(value, channel);
        match is_float && g.dice.chance(50) {
            true => ordinary::consume(g, part, filters::channel_range(texture)),
            false => g.output(part),
        }
    } else {
        g.output(value);
    }
}

fn vector(g: &mut Gen<'_, '_>, parts: &[Value]) -> Value {
    let ty = Type::vector(g.scalar(parts[0]), parts.len() as u8);
    if let [only] = *parts { only } else { g.b().construct(ty, parts) }
}

/// How many texels there are at `level` along each lane of a position.
fn sides(texture: Texture, level: u32) -> Vec<u32> {
    let (image, dim) = (texture.image, texture.image.dim);
    let axes = image.extent(texture.level + level).into_iter().take(dim.axes().into());
    axes.chain([image.layers]).take(dim.texel_lanes().into()).collect()
}

/// The position of the texel with this number.
fn numbered(g: &mut Gen<'_, '_>, texture: Texture, mut number: Value) -> Value {
    let (sides, mut parts) = (sides(texture, 0), Vec::new());
    for &side in &sides[..sides.len() - 1] {
        parts.push(g.with_bits(Prim::URem, number, side.into()));
        number = g.with_bits(Prim::UDiv, number, side.into());
    }
    parts.push(number);
    vector(g, &parts)
}

/// A texel whose integers fit the format of `texture`.
fn texel(g: &mut Gen<'_, '_>, texture: Texture) -> Value {
    let format = texture.image.format;
    let channels = [0, 1, 2, 3].map(|channel| {
        let spare = 32 - format.widths().get(channel).copied().unwrap_or(32);
        let (low, high) = match format.numeric() {
            Numeric::Uint | Numeric::Sint => {
                let (word, shift) = (
                    g.operand(Type::I32),
                    if format.texel() == Texel::Uint { Prim::LShr } else { Prim::AShr },
                );
                return if spare == 0 { word } else { g.with_bits(shift, word, spare.into()) };
            }
            Numeric::Unorm => (-0.25, 1.25),
            Numeric::Snorm => (-1.25, 1.25),
            Numeric::Float => (if format.is_packed() { 0.0 } else { -4.0 }, 4.0),
        };
        real(g, low, high)
    });
    vector(g, &channels)
}

fn own_texel(g: &mut Gen<'_, '_>) -> Option<()> {
    let (texture, id) = (texture(g, Purpose::Owned)?, g.invocation());
    let (position, scalar) =
        (numbered(g, texture, id), Type::scalar(texture.declared.texel.scalar()));
    let mut done = None;
    for _ in 0..g.dice.within(2..=4) {
        let atomic = any_op(g, scalar)?;
        let atomic = fitted(g, texture, atomic);
        let atomic = ImageOp::Atomic(atomic, semantics(g, atomic, Scope::Device, Memory::Buffers));
        let op = g.dice.pick([ImageOp::Write, ImageOp::Read, atomic]);
        let Some(()) = admits(g, texture, op) else { continue };
        let mut args = vec![position];
        match op {
            ImageOp::Write => {
                let whole = g.dice.chance(60).then(|| filters::whole_texel(g, texture, position));
                args.push(whole.flatten().unwrap_or_else(|| texel(g, texture)));
            }
            ImageOp::Atomic(op, _) => args.extend((0..op.operands()).map(|_| g.storable(scalar))),
            _ => {}
        }
        apply(g, texture, op, TexelOffset::default(), &args);
        done = Some(());
    }
    done
}

fn contended(g: &mut Gen<'_, '_>) -> Option<()> {
    let texture = texture(g, Purpose::Contended)?;
    let atomic = g.dice.among(COMMUTING[texture.contended?])?;
    let atomic = fitted(g, texture, atomic);
    let op = ImageOp::Atomic(atomic, semantics(g, atomic, Scope::Device, Memory::Buffers));
    admits(g, texture, op)?;
    let number = g.index(sides(texture, 0).iter().product());
    let args = [numbered(g, texture, number), g.operand(Type::I32)];
    g.b().image(op, texture.global, TexelOffset::default(), &args).map(drop)
}

fn offset(g: &mut Gen<'_, '_>, texture: Texture, op: ImageOp) -> TexelOffset {
    let mut offset = TexelOffset::default();
    if g.dice.chance(40) {
        offset.0[..texture.declared.offset_axes(op)]
            .fill_with(|| g.dice.pick([1, -1, 0, 2, -3, 7, -8]));
    }
    offset
}

fn fetch(g: &mut Gen<'_, '_>) -> Option<()> {
    let texture = texture(g, Purpose::Sampled)?;
    admits(g, texture, ImageOp::Fetch)?;
    let (deepest, offset) = (g.dice.below(texture.levels()), offset(g, texture, ImageOp::Fetch));
    let parts =
        Vec::from_iter(sides(texture, deepest).into_iter().zip(offset.0).map(|(side, moved)| {
            let inside = if g.dice.chance(15) {
                g.constant_within(Type::I32, 0, (side - 1).into())
            } else {
                g.index(side)
            };
            if moved == 0 {
                inside
            } else {
                g.with_bits(Prim::Sub, inside, u64::from(moved as u32))
            }
        }));
    let mut args = vec![vector(g, &parts)];
    if texture.image.dim != Dim::Buffer {
        args.push(if g.dice.chance(50) { g.word(deepest) } else { g.index(deepest + 1) });
    }
    apply(g, texture, ImageOp::Fetch, offset, &args);
    if deepest > 0 && g.dice.chance(30) {
        // What lies inside one level lies inside the first.
        args[1] = g.word(0);
        apply(g, texture, ImageOp::Fetch, offset, &args);
    }
    Some(())
}

fn real(g: &mut Gen<'_, '_>, low: f32, high: f32) -> Value {
    g.float_input(Domain::Real(low, high, Scalar::F32), Scalar::F32)
}

fn sample(g: &mut Gen<'_, '_>) -> Option<()> {
    let texture = texture(g, Purpose::Sampled)?;
    let op =
        if g.dice.chance(35) { ImageOp::Gather(g.dice.below(4) as u8) } else { ImageOp::Sample };
    admits(g, texture, op)?;
    let (dim, (low, high)) = (texture.image.dim, g.dice.pick([(0.0, 1.0), (-1.5, 2.5)]));
    let computed = g.dice.chance(60).then(|| filters::point(g, texture)).flatten();
    let mut args = vec![computed.unwrap_or_else(|| {
        let mut parts = match dim.is_cube() {
            true => Vec::from([(); 3].map(|()| real(g, -1.0, 1.0))),
            false => Vec::from_iter((0..dim.axes()).map(|_| real(g, low, high))),
        };
        parts.extend(dim.is_arrayed().then(|| real(g, -1.0, 4.0)));
        vector(g, &parts)
    })];
    if op == ImageOp::Sample {
        let fixed = g.dice.pick([0.0, 0.0, 1.0, 0.25, 2.0]);
        args.push(if g.dice.chance(50) {
            g.b().operand(fixed, Some(Type::F32))
        } else {
            real(g, -1.0, 4.0)
        });
    }
    // Two that differ in one thing must not be taken for one.
    for round in 0..g.dice.pick([1, 1, 2]) {
        let op = if let ImageOp::Gather(channel) = op {
            ImageOp::Gather((channel + round) % 4)
        } else {
            op
        };
        let offset = offset(g, texture, op);
        if round > 0 && op == ImageOp::Sample && offset == TexelOffset::default() {
            args[1] = real(g, -1.0, 4.0);
        }
        apply(g, texture, op, offset, &args);
    }
    Some(())
}

fn query(g: &mut Gen<'_, '_>) -> Option<()> {
    let purpose = g.dice.pick([Purpose::Sampled, Purpose::Sampled, Purpose::Owned]);
    let (texture, op) =
        (texture(g, purpose)?, g.dice.pick([ImageOp::Size, ImageOp::Size, ImageOp::Levels]));
    admits(g, texture, op)?;
    let (params, _) = texture.declared.signature(op)?;
    let args = Vec::from_iter(params.iter().map(|_| g.index(texture.levels())));
    apply(g, texture, op, TexelOffset::default(), &args);
    Some(())
}
