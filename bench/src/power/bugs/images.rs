//! Bugs in what leads to and from images.

use rspirv::dr::Operand;
use rspirv::spirv::{GlslStd450Op as Glsl, ImageOperands, Op};

use super::{Bug, Node, dropped, pair, when};

const SAMPLE: &[Op] = &[Op::ImageSampleExplicitLod];
const FETCH: &[Op] = &[Op::ImageFetch];
const READS: &[Op] = &[Op::ImageSampleExplicitLod, Op::ImageFetch, Op::ImageRead];

fn has_offset(node: Node<'_>) -> Option<()> {
    let is_offset = |operand: &Operand| matches!(operand, Operand::ImageOperands(mask) if mask.contains(ImageOperands::CONST_OFFSET));
    when(node.inst.operands.iter().any(is_offset))
}

pub const BUGS: &[Bug] = &[
    ("an offset at a later level", |n| {
        when(n.is(FETCH)?.constant(3)? > 0).and(has_offset(n))?;
        n.zeroed()
    }),
    ("a gather of alpha with an offset", |n| {
        when(n.is(&[Op::ImageGather])?.constant(2)? == 3).and(has_offset(n))?;
        n.zeroed()
    }),
    ("a copy of a texel", |n| n.is(&[Op::ImageWrite])?.arg(2)?.is(READS).map(|_| dropped())),
    ("a write of a constant", |n| n.is(&[Op::ImageWrite])?.fixed(2).map(|_| dropped())),
    ("a write of a product", |n| {
        n.is(&[Op::ImageWrite])?.arg(2)?.is(&[Op::FMul, Op::VectorTimesScalar]).map(|_| dropped())
    }),
    ("a sum taken for an offset", |n| {
        n.is(FETCH)?.arg(1)?.is(&[Op::IAdd])?.arg(1)?.is(&[Op::ConstantComposite])?;
        n.zeroed()
    }),
    ("a clamped position", |n| {
        let position = n.is(FETCH)?.arg(1)?;
        position.is_glsl(Glsl::SClamp).or(position.is_glsl(Glsl::SMin)).and_then(|_| n.zeroed())
    }),
    ("a scaled point", |n| pair(n, SAMPLE, 1, &[Op::FMul, Op::FDiv, Op::VectorTimesScalar])),
    ("a constant point", |n| n.is(SAMPLE)?.fixed(1).and_then(|_| n.zeroed())),
    ("a point from a texel", |n| {
        n.is(SAMPLE)?.arg(1)?.is(&[Op::VectorShuffle, Op::CompositeExtract])?.arg(0)?.is(READS)?;
        n.zeroed()
    }),
    ("a swizzled texel", |n| pair(n, &[Op::VectorShuffle], 0, READS)),
    ("a weighted texel", |n| pair(n, &[Op::Dot, Op::VectorTimesScalar], 0, READS)),
    ("a sum of two texels", |n| {
        n.is(&[Op::FAdd])?.arg(0)?.is(READS).and(n.arg(1)?.is(READS))?;
        n.with_value(n.raw(0)?)
    }),
    ("a size as a float", |n| {
        pair(
            n,
            &[Op::ConvertSToF, Op::ConvertUToF],
            0,
            &[Op::ImageQuerySizeLod, Op::ImageQuerySize],
        )
    }),
    ("a level that a loop counts", |n| pair(n, FETCH, 3, &[Op::Phi])),
];
