//! Printing images, samplers, and the heads of ops on images and on cooperative matrices.

use super::expression::semantics;
use super::{join, numbered, optional};
use crate::cooperative::MatrixOp;
use crate::image::{Image, ImageDecl, ImageOp, ImageUse, Sampler, TexelOffset};

pub(super) fn image_decl(image: ImageDecl) -> String {
    let ImageDecl { slot, dim, texel, format, usage, coherent } = image;
    let format = format.map_or(texel.to_string(), |format| format.to_string());
    let usage = match usage {
        ImageUse::Storage(access) => format!("{access} {slot}"),
        ImageUse::Sampled(None) => format!("sampled {slot}"),
        ImageUse::Sampled(Some(sampler)) => format!("sampled {slot} sampler {sampler}"),
    };
    format!("{dim} {format} {usage}{}", optional(coherent, "coherent"))
}

pub(super) fn image(image: Image) -> String {
    let Image { dim, format, size, layers, levels } = image;
    format!(
        " {dim} {format} size({}){}{}",
        join(&size[..dim.axes().into()]),
        numbered("layers", dim.is_arrayed().then_some(layers)),
        numbered("levels", (levels != 1).then_some(levels)),
    )
}

pub(super) fn sampler(sampler: Sampler) -> String {
    let (plain, [least, greatest]) = (Sampler::default(), sampler.levels);
    [
        format!("filter({})", join([sampler.magnify, sampler.minify, sampler.mip])),
        optional(sampler.wrap != plain.wrap, &format!("wrap({})", join(sampler.wrap))),
        optional(sampler.border != plain.border, &format!("border {}", sampler.border)),
        optional(sampler.levels != plain.levels, &format!("levels {least}..{greatest}")),
        optional(sampler.unnormalized, "unnormalized"),
    ]
    .concat()
}

fn head(name: &str, parameters: impl IntoIterator<Item = String>) -> String {
    match join(parameters) {
        none if none.is_empty() => name.into(),
        parameters => format!("{name}<{parameters}>"),
    }
}

pub(super) fn image_head(op: ImageOp, TexelOffset(offset): TexelOffset) -> String {
    let own = match op {
        ImageOp::Atomic(op, order) => Some(format!("{op}, {}", semantics(order))),
        ImageOp::Gather(channel) => Some(channel.to_string()),
        _ => None,
    };
    let axes = offset.iter().rposition(|&by| by != 0).map_or(0, |last| last + 1);
    head(op.name(), own.into_iter().chain(offset[..axes].iter().map(i8::to_string)))
}

/// `result` is the type that it gives.
pub(super) fn matrix_head(op: MatrixOp, result: String) -> String {
    let parameters = match op {
        MatrixOp::Fill => [Some(result), None],
        MatrixOp::Map(prim) => {
            [Some(prim.name().into()), prim.signature().is_conversion().then_some(result)]
        }
        MatrixOp::Scale => [None, None],
        MatrixOp::MulAdd(it) => {
            [it.signed.then(|| "signed".into()), it.saturates.then(|| "saturates".into())]
        }
    };
    head(op.name(), parameters.into_iter().flatten())
}
