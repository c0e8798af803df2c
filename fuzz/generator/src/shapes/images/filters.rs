//! Positions and points as filters compute them, and what they make of the texels.

use warpcheck_ir::image::{Dim, ImageOp, Numeric, Texel, TexelOffset};
use warpcheck_ir::{Op, Prim, Scalar, Type, Value};

use super::declare::{Purpose, texture};
use super::{admits, observe, real, sides, vector};
use crate::program::{Domain, Gen, MAX_REPEATS, Texture, Uniformity};
use crate::shapes::loops::enter_loop;
use crate::shapes::ordinary;

/// The size of `texture` at `level`, as the device tells it, if that has the lanes of a position.
fn queried(g: &mut Gen<'_, '_>, texture: Texture, level: Value) -> Option<Value> {
    admits(g, texture, ImageOp::Size).filter(|()| !texture.image.dim.is_cube())?;
    let (params, _) = texture.declared.signature(ImageOp::Size)?;
    g.b().image(ImageOp::Size, texture.global, TexelOffset::default(), &[level][..params.len()])
}

fn constants(g: &mut Gen<'_, '_>, lanes: impl IntoIterator<Item = u32>) -> Value {
    let pool = &mut g.module.pool;
    let parts = Vec::from_iter(lanes.into_iter().map(|it| pool.scalar(Scalar::I32, it.into())));
    let ty = Type::vector(Scalar::I32, parts.len() as u8);
    let constant = if let [only] = parts[..] { only } else { pool.composite(ty, parts) };
    g.b().constant(constant)
}

/// `position`, brought inside an image of this `size`.
fn inside(g: &mut Gen<'_, '_>, position: Value, size: Value) -> Value {
    let prim = g.dice.pick([Prim::SClamp, Prim::SClamp, Prim::SMin, Prim::UMin, Prim::URem]);
    let prim = if g.plan.allows(prim) && g.plan.allows(Prim::SMax) { prim } else { Prim::URem };
    if prim == Prim::URem {
        return g.b().prim(prim, &[position, size]);
    }
    let (zero, last) = (g.bits(g.ty(size), 0), g.with_bits(Prim::Sub, size, 1));
    match prim {
        Prim::SClamp => g.prim(prim, &[position, zero, last]),
        Prim::SMin => {
            let natural = g.prim(Prim::SMax, &[position, zero]);
            g.prim(prim, &[natural, last])
        }
        _ => g.prim(prim, &[position, last]),
    }
}

/// Fetches the texels around one, or the same at each level in a loop.
pub(super) fn neighbourhood(g: &mut Gen<'_, '_>) -> Option<()> {
    let texture = texture(g, Purpose::Sampled)?;
    admits(g, texture, ImageOp::Fetch)?;
    let (has_levels, deepest) = (texture.image.dim != Dim::Buffer, g.dice.below(texture.levels()));
    let extent = sides(texture, deepest);
    let fetch = |g: &mut Gen<'_, '_>, args: [Value; 2]| {
        g.b().image(
            ImageOp::Fetch,
            texture.global,
            TexelOffset::default(),
            &args[..1 + usize::from(has_levels)],
        )
    };
    // A centre in the lower half has room above it, so that some neighbours need no guard.
    let centre =
        Vec::from_iter(extent.iter().map(|side| g.input(Domain::Between(0, (side - 1) / 2))));
    let (centre, level) = (vector(g, &centre), g.word(deepest));
    if deepest > 0
        && g.can_nest()
        && g.frame.context.repeats * 4 <= MAX_REPEATS
        && g.dice.chance(50)
    {
        let ty = texture.declared.texel.ty();
        let add = if texture.declared.texel == Texel::Float { Prim::FAdd } else { Prim::Add };
        let body = g.region(&[Type::I32, ty], |g, params| {
            enter_loop(g, deepest + 1, Uniformity::Workgroup);
            let texel = fetch(g, [centre, params[0]]).unwrap_or(params[1]);
            let sum = g.b().prim(add, &[params[1], texel]);
            g.b().push(Op::Yield, &[sum], &[], &[]);
        });
        let args = [g.word(0), g.word(deepest + 1), g.word(1), g.b().zero(ty)];
        let inst = g.b().push(Op::For(Prim::ULt), &args, &[ty], &[body]);
        g.output(g.func()[inst].results[0]);
        return Some(());
    }
    let size = g.dice.chance(50).then(|| queried(g, texture, level)).flatten();
    let (size, mut texels) = (size.unwrap_or_else(|| constants(g, extent.clone())), Vec::new());
    for _ in 0..g.dice.within(1..=3) {
        let is_guarded = g.dice.chance(50);
        let steps = Vec::from_iter(extent.iter().map(|side| match is_guarded {
            true => g.dice.pick([1, -1, 0, 2, -9]) as u32,
            false => g.dice.below(side / 2 + 1),
        }));
        let steps = constants(g, steps);
        let moved = g.prim(Prim::Add, &[centre, steps]);
        let position = if is_guarded { inside(g, moved, size) } else { moved };
        texels.push(fetch(g, [position, level])?);
    }
    match texture.declared.texel {
        Texel::Float => blend(g, texture, &texels),
        _ => texels.into_iter().for_each(|it| observe(g, texture, ImageOp::Fetch, it)),
    }
    Some(())
}

/// The range of the channels of a texture of floats.
pub(super) fn channel_range(texture: Texture) -> (f64, f64) {
    match texture.image.format.numeric() {
        Numeric::Unorm => (0.0, 1.0),
        Numeric::Snorm => (-1.0, 1.0),
        _ => (-128.0, 128.0),
    }
}

/// Stores a little arithmetic on whole `texels` of floats.
pub(super) fn blend(g: &mut Gen<'_, '_>, texture: Texture, texels: &[Value]) {
    if let [first, rest @ ..] = texels
        && !rest.is_empty()
        && g.dice.chance(70)
    {
        let prim = g.dice.pick([Prim::FAdd, Prim::FAdd, Prim::FSub, Prim::FMul, Prim::FMax]);
        let prim = if g.plan.allows(prim) { prim } else { Prim::FAdd };
        let all = rest.iter().fold(*first, |all, &next| ordinary::op(g, prim, &[all, next]));
        return g.output(all);
    }
    for &texel in texels {
        match g.dice.chance(75) && !g.plan.config.avoids("vector") {
            true => ordinary::transform(g, &[texel]),
            false => ordinary::consume(g, texel, channel_range(texture)),
        }
    }
}

/// A point in a flat `texture` with no layers that is computed, and no input as it stands.
pub(super) fn point(g: &mut Gen<'_, '_>, texture: Texture) -> Option<Value> {
    let dim = texture.image.dim;
    (!dim.is_cube() && !dim.is_arrayed()).then_some(())?;
    let ty = Type::vector(Scalar::F32, dim.axes());
    match g.dice.below(6) {
        0 => Some(ordinary::small_constant(g, ty)),
        // The middle of a texel.
        1 | 2 if g.plan.allows(Prim::FDiv) && g.plan.allows(Prim::SToF) => {
            let first = g.word(0);
            let size = queried(g, texture, first)?;
            let position = Vec::from_iter(sides(texture, 0).iter().map(|&side| g.index(side)));
            let position = vector(g, &position);
            let [position, size] = [position, size].map(|it| g.convert(Prim::SToF, it, ty));
            let half = g.b().operand(0.5, Some(ty));
            let middle = ordinary::op(g, Prim::FAdd, &[position, half]);
            Some(ordinary::op(g, Prim::FDiv, &[middle, size]))
        }
        // What another texture says.
        3 if texture.declared.texel == Texel::Float => {
            admits(g, texture, ImageOp::Sample)?;
            let lanes = Vec::from_iter((0..dim.axes()).map(|_| real(g, 0.0, 1.0)));
            let args = [vector(g, &lanes), g.b().zero(Type::F32)];
            let texel =
                g.b().image(ImageOp::Sample, texture.global, TexelOffset::default(), &args)?;
            Some(match dim.axes() {
                1 => g.b().extract(texel, 0),
                axes => g.b().shuffle(texel, texel, &[0, 1, 2][..axes.into()]),
            })
        }
        _ => ordinary::produce(g, ty),
    }
}

/// A texel for `texture` that is not made channel by channel.
pub(super) fn whole_texel(g: &mut Gen<'_, '_>, texture: Texture, position: Value) -> Option<Value> {
    let (ty, is_float) = (texture.declared.texel.ty(), texture.declared.texel == Texel::Float);
    // A packed format has no sign.
    let is_signed = is_float && !texture.image.format.is_packed();
    match g.dice.below(3) {
        0 if is_signed => Some(ordinary::small_constant(g, ty)),
        0 if !is_float => Some(g.constant_within(ty, 0, 1)),
        1 if is_signed => ordinary::produce(g, ty),
        _ => {
            admits(g, texture, ImageOp::Read)?;
            let old =
                g.b().image(ImageOp::Read, texture.global, TexelOffset::default(), &[position])?;
            // Channels of one width can trade places.
            let is_even =
                texture.image.format.widths().len() == 4 && !texture.image.format.is_packed();
            match g.dice.below(3) {
                0 if is_even => Some(g.b().shuffle(old, old, &[2, 1, 0, 3])),
                1 if is_float => {
                    let half = g.b().operand(0.5, Some(ty));
                    Some(ordinary::op(g, Prim::FMul, &[old, half]))
                }
                _ => copied(g, texture),
            }
        }
    }
}

/// A texel of a sampled image, which `target` can hold.
fn copied(g: &mut Gen<'_, '_>, target: Texture) -> Option<Value> {
    let source = texture(g, Purpose::Sampled)?;
    let (from, to) = (source.image.format, target.image.format);
    let fits = from == to
        || from.texel() == to.texel()
            && !to.is_packed()
            && (to.texel() == Texel::Float || to.widths()[0] == 32);
    admits(g, source, ImageOp::Fetch).filter(|()| fits)?;
    let position = Vec::from_iter(sides(source, 0).iter().map(|&side| g.index(side)));
    let args = [vector(g, &position), g.word(0)];
    let count = 1 + usize::from(source.image.dim != Dim::Buffer);
    g.b().image(ImageOp::Fetch, source.global, TexelOffset::default(), &args[..count])
}
