//! Draws the images of a program: only such as every device with their features has.

use strum::VariantArray;
use warpcheck_ir::device::Feature;
use warpcheck_ir::image::{
    Border, Dim, Filter, Format, Image, ImageDecl, ImageUse, Sampler, Texel, Wrap,
};
use warpcheck_ir::{Access, GlobalKind};

use super::super::atomics::COMMUTING;
use crate::program::{Gen, Texture};

/// Every device binds this many storage images.
const MOST: usize = 4;
/// Every device has images this long, and this deep.
const LONGEST: u32 = 4096;
const DEEPEST: u32 = 256;

/// What an image is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Each invocation has a texel of its own.
    Owned,
    /// All invocations apply atomics to a few texels.
    Contended,
    /// It is only read.
    Sampled,
}

impl Purpose {
    fn of(texture: &Texture) -> Self {
        match (texture.declared.usage, texture.contended) {
            (ImageUse::Sampled(_), _) => Self::Sampled,
            (_, Some(_)) => Self::Contended,
            (_, None) => Self::Owned,
        }
    }
}

/// An image for `purpose`, at times a new one.
pub(super) fn texture(g: &mut Gen<'_, '_>, purpose: Purpose) -> Option<Texture> {
    let known =
        Vec::from_iter(g.io.textures.iter().copied().filter(|it| Purpose::of(it) == purpose));
    let alike =
        g.io.textures
            .iter()
            .filter(|it| (Purpose::of(it) == Purpose::Sampled) == (purpose == Purpose::Sampled));
    if alike.count() == MOST || !known.is_empty() && g.dice.chance(60) {
        return g.dice.among(&known);
    }
    let dim = if g.dice.chance(30) { Dim::Plane } else { g.dice.among(Dim::VARIANTS)? };
    (dim != Dim::Cubes || g.plan.supports(Feature::ImageCubeArray)).then_some(())?;
    let config = g.plan.config;
    let is_storage_cube = dim.is_cube() && purpose != Purpose::Sampled;
    let is_avoided =
        config.avoids(&dim.to_string()) || is_storage_cube && config.avoids("storage-cube");
    (!is_avoided).then_some(())?;
    let format = format(g, dim, purpose)?;
    let mut image = match purpose {
        Purpose::Owned => holding(g, dim, format, g.plan.invocations())?,
        Purpose::Contended => holding(g, dim, format, 24)?,
        Purpose::Sampled => small(g, dim, format),
    };
    if g.dice.chance(if purpose == Purpose::Sampled { 60 } else { 10 }) {
        image.levels = g.dice.within(1..=image.most_levels());
    }
    let level = if purpose == Purpose::Sampled && g.dice.chance(25) {
        g.dice.below(image.levels)
    } else {
        0
    };
    let [slot, beside] = g.image_slots();
    let usage = match purpose {
        Purpose::Sampled if dim == Dim::Buffer => ImageUse::Sampled(None),
        Purpose::Sampled if config.avoids("combined-sampler") => ImageUse::Sampled(Some(beside)),
        Purpose::Sampled => ImageUse::Sampled(Some(g.dice.pick([slot, beside]))),
        Purpose::Contended => ImageUse::Storage(Access::ReadWrite),
        Purpose::Owned => ImageUse::Storage(g.dice.pick([
            Access::ReadWrite,
            Access::ReadWrite,
            Access::Output,
            Access::Read,
        ])),
    };
    let omits = usage == ImageUse::Storage(Access::Output)
        && g.plan.supports(Feature::ShaderStorageImageWriteWithoutFormat)
        && g.dice.chance(30);
    let is_stated = purpose != Purpose::Sampled && !omits;
    let declared = ImageDecl {
        slot,
        dim,
        texel: format.texel(),
        format: is_stated.then_some(format),
        usage,
        coherent: purpose != Purpose::Sampled && g.dice.chance(20),
    };
    let global = g.module.add_global("image", declared.texel.ty(), GlobalKind::Image(declared));
    let contended =
        (purpose == Purpose::Contended).then(|| g.dice.below(COMMUTING.len() as u32) as usize);
    let texture =
        Texture { global, declared, image, level, sampler: sampler(g, format), contended };
    g.io.textures.push(texture);
    Some(texture)
}

fn format(g: &mut Gen<'_, '_>, dim: Dim, purpose: Purpose) -> Option<Format> {
    if purpose == Purpose::Contended || purpose == Purpose::Owned && g.dice.chance(20) {
        return Some(g.dice.pick([Format::R32ui, Format::R32i]));
    }
    if purpose == Purpose::Owned
        && g.plan.supports(Feature::ShaderImageFloat32Atomics)
        && !g.plan.config.avoids("f32")
        && g.dice.chance(15)
    {
        return Some(Format::R32f);
    }
    let extends = dim != Dim::Buffer
        && g.plan.supports(Feature::ShaderStorageImageExtendedFormats)
        && g.dice.chance(50);
    let floats = g.dice.chance(60) && !g.plan.config.avoids("f32");
    let usable = |format: &Format| {
        (extends || !format.is_extended()) && (format.texel() == Texel::Float) == floats
    };
    g.dice.among(&Vec::from_iter(Format::VARIANTS.iter().copied().filter(usable)))
}

/// An image with at least this many texels.
fn holding(g: &mut Gen<'_, '_>, dim: Dim, format: Format, texels: u32) -> Option<Image> {
    let mut image = Image::new(dim, format, [1; 3]);
    if dim.is_arrayed() {
        image.layers *= g.dice.within(1..=3);
    }
    let mut left = texels.div_ceil(image.layers);
    if dim.is_cube() {
        image.size[..2].fill((left - 1).isqrt() + 1);
        return Some(image);
    }
    for axis in 1..usize::from(dim.axes()) {
        image.size[axis] = g.dice.pick([4, 8, 5, 16, 3]);
        left = left.div_ceil(image.size[axis]);
    }
    image.size[0] = left;
    (left <= if dim == Dim::Volume { DEEPEST } else { LONGEST }).then_some(image)
}

fn small(g: &mut Gen<'_, '_>, dim: Dim, format: Format) -> Image {
    let mut image = Image::new(dim, format, [1; 3]);
    image.size[..dim.axes().into()].fill_with(|| g.dice.pick([4, 8, 2, 5, 7, 1, 12]));
    if dim.is_cube() {
        image.size[..2].fill(g.dice.pick([8, 4, 6]));
    }
    if dim.is_arrayed() {
        image.layers *= g.dice.within(1..=3);
    }
    image
}

fn sampler(g: &mut Gen<'_, '_>, format: Format) -> Sampler {
    let mut sampler = Sampler::default();
    let mut filter = || {
        if format.always_filters() && g.dice.chance(50) { Filter::Linear } else { Filter::Nearest }
    };
    (sampler.magnify, sampler.minify, sampler.mip) = (filter(), filter(), filter());
    sampler.wrap.fill_with(|| g.dice.among(Wrap::VARIANTS).unwrap_or_default());
    let borders = Border::VARIANTS
        .iter()
        .copied()
        .filter(|it| it.is_int() != (format.texel() == Texel::Float));
    sampler.border = g.dice.among(&Vec::from_iter(borders)).unwrap_or_default();
    sampler.levels = g.dice.pick([[0, 1000], [0, 1000], [0, 1], [1, 2], [0, 0]]);
    sampler
}
