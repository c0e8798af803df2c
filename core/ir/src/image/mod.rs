//! Images, texel buffers and samplers: how a program declares and uses them, and how a launch holds them.

mod format;
mod sampler;

use serde::{Deserialize, Serialize};

pub use self::format::{Format, Numeric};
pub use self::sampler::{Border, Filter, Sampler, Wrap};
use crate::launch::Slot;
use crate::module::Access;
use crate::op::{AtomicOp, Semantics};
use crate::types::{Scalar, Type};

/// How an image is addressed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[expect(missing_docs, reason = "each variant's text says what it is")]
pub enum Dim {
    #[strum(serialize = "image1d")]
    Line,
    #[strum(serialize = "image1d_array")]
    Lines,
    #[strum(serialize = "image2d")]
    Plane,
    #[strum(serialize = "image2d_array")]
    Planes,
    #[strum(serialize = "image3d")]
    Volume,
    #[strum(serialize = "cube")]
    Cube,
    #[strum(serialize = "cube_array")]
    Cubes,
    #[strum(serialize = "texel_buffer")]
    Buffer,
}

impl Dim {
    /// The one that an `OpTypeImage` with these operands has.
    pub fn from_spirv(dim: u32, arrayed: bool) -> Option<Self> {
        let all = <Self as strum::VariantArray>::VARIANTS.iter().copied();
        all.into_iter().find(|it| (it.spirv() as u32, it.is_arrayed()) == (dim, arrayed))
    }

    /// Its `Dim` in SPIR-V.
    pub fn spirv(self) -> spirv::Dim {
        match self {
            Self::Line | Self::Lines => spirv::Dim::Dim1D,
            Self::Plane | Self::Planes => spirv::Dim::Dim2D,
            Self::Volume => spirv::Dim::Dim3D,
            Self::Cube | Self::Cubes => spirv::Dim::DimCube,
            Self::Buffer => spirv::Dim::DimBuffer,
        }
    }

    /// Whether it is an array of images.
    pub fn is_arrayed(self) -> bool {
        matches!(self, Self::Lines | Self::Planes | Self::Cubes)
    }

    /// Whether its layers are faces, six to a cube.
    pub fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::Cubes)
    }

    /// The axes of one layer.
    pub fn axes(self) -> u8 {
        match self {
            Self::Line | Self::Lines | Self::Buffer => 1,
            Self::Plane | Self::Planes | Self::Cube | Self::Cubes => 2,
            Self::Volume => 3,
        }
    }

    /// The integers that name a texel: one for each axis, then the layer or face.
    pub fn texel_lanes(self) -> u8 {
        self.axes() + u8::from(self.is_arrayed() || self.is_cube())
    }

    /// The floats that name a point to sample: a position or a direction, then the element of an array.
    pub fn sample_lanes(self) -> u8 {
        self.size_lanes() + u8::from(self.is_cube())
    }

    /// The numbers of its size: one for each axis, then the length of an array.
    pub fn size_lanes(self) -> u8 {
        self.axes() + u8::from(self.is_arrayed())
    }
}

/// The numbers that a shader reads from an image, or writes to it. Each has 32 bits.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Texel {
    Float,
    Sint,
    Uint,
}

impl Texel {
    /// The type of one channel.
    pub fn scalar(self) -> Scalar {
        if self == Self::Float { Scalar::F32 } else { Scalar::I32 }
    }

    /// The type of all four.
    pub fn ty(self) -> Type {
        Type::vector(self.scalar(), 4)
    }
}

/// How a program reaches an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageUse {
    /// As a storage image, in any way but [`Access::Uniform`].
    Storage(Access),
    /// As a sampled image, with the sampler at this slot if it has one. At its own slot, the two are combined.
    Sampled(Option<Slot>),
}

/// An image that a pipeline binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageDecl {
    /// Where it is bound.
    pub slot: Slot,
    /// How it is addressed.
    pub dim: Dim,
    /// What it gives and takes.
    pub texel: Texel,
    /// Its format, if the program states one.
    pub format: Option<Format>,
    /// What may be done with it.
    pub usage: ImageUse,
    /// Barriers and atomics can order accesses to it between invocations.
    pub coherent: bool,
}

/// What is done with an image. Each variant gives its operands as `[..]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    /// `[position]`: a texel of a storage image. Outside the image, that is undefined behaviour.
    Read,
    /// `[position, texel]`: writes a storage image. Outside the image, it does nothing.
    Write,
    /// `[position, operands..]`, on a storage image with one channel of 32 bits.
    Atomic(AtomicOp, Semantics),
    /// `[position, level]`: a texel of a sampled image. A texel buffer takes no level.
    Fetch,
    /// `[point, level]`: what the sampler gives there. Both are floats.
    Sample,
    /// `[point]`: this channel of the four texels around the point.
    Gather(u8),
    /// `[level]`: the size. A storage image or a texel buffer takes no level.
    Size,
    /// `[]`: the levels of a sampled image.
    Levels,
}

impl ImageOp {
    /// Its name in the text form.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "image_read",
            Self::Write => "image_write",
            Self::Atomic(..) => "image_atomic",
            Self::Fetch => "image_fetch",
            Self::Sample => "image_sample",
            Self::Gather(_) => "image_gather",
            Self::Size => "image_size",
            Self::Levels => "image_levels",
        }
    }
}

/// Texels by which a fetch, a sample or a gather is moved along each axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TexelOffset(pub [i8; 3]);

impl TexelOffset {
    /// What every device allows on each axis.
    pub const RANGE: std::ops::RangeInclusive<i8> = -8..=7;
}

impl ImageDecl {
    /// The types that `op` takes and gives on this image; `None` if it does not apply.
    pub fn signature(self, op: ImageOp) -> Option<(Vec<Type>, Option<Type>)> {
        let (dim, texel) = (self.dim, self.texel.ty());
        let position = Type::vector(Scalar::I32, dim.texel_lanes());
        let point = Type::vector(Scalar::F32, dim.sample_lanes());
        let has_levels = matches!(self.usage, ImageUse::Sampled(_)) && dim != Dim::Buffer;
        let level = has_levels.then_some(Type::I32);
        Some(match (op, self.usage) {
            (ImageOp::Read, ImageUse::Storage(Access::Read | Access::ReadWrite)) => {
                (vec![position], Some(texel))
            }
            (ImageOp::Write, ImageUse::Storage(Access::Output | Access::ReadWrite)) => {
                (vec![position, texel], None)
            }
            (ImageOp::Atomic(op, _), ImageUse::Storage(Access::ReadWrite)) => {
                let scalar = Type::scalar(self.texel.scalar());
                self.format.filter(|format| format.widths() == [32] && op.takes(scalar))?;
                let params = [position, scalar, scalar][..=op.operands()].to_vec();
                (params, (op != AtomicOp::Store).then_some(scalar))
            }
            (ImageOp::Fetch, ImageUse::Sampled(_)) if !dim.is_cube() => {
                (std::iter::once(position).chain(level).collect(), Some(texel))
            }
            (ImageOp::Sample, ImageUse::Sampled(Some(_))) if has_levels => {
                (vec![point, Type::F32], Some(texel))
            }
            (ImageOp::Gather(..4), ImageUse::Sampled(Some(_))) if dim.axes() == 2 => {
                (vec![point], Some(texel))
            }
            (ImageOp::Size, _) => {
                (Vec::from_iter(level), Some(Type::vector(Scalar::I32, dim.size_lanes())))
            }
            (ImageOp::Levels, _) if has_levels => (Vec::new(), Some(Type::I32)),
            _ => return None,
        })
    }

    /// The axes on which `op` may have an offset.
    pub fn offset_axes(self, op: ImageOp) -> usize {
        let takes = matches!(op, ImageOp::Fetch | ImageOp::Sample | ImageOp::Gather(_));
        if takes && !self.dim.is_cube() && self.dim != Dim::Buffer {
            self.dim.axes().into()
        } else {
            0
        }
    }
}

/// How the bytes of a launch's buffer are an image: level after level, and in each, layer after layer of
/// rows, with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// How it is addressed.
    pub dim: Dim,
    /// How a texel is stored.
    pub format: Format,
    /// The texels of the first level along each axis; 1 on an axis that it lacks.
    pub size: [u32; 3],
    /// Its layers, of which a cube has six.
    pub layers: u32,
    /// Its levels, each half as large as the one before.
    pub levels: u32,
}

impl Image {
    /// An image of one level, with one layer or one cube.
    pub fn new(dim: Dim, format: Format, size: [u32; 3]) -> Self {
        Self { dim, format, size, layers: if dim.is_cube() { 6 } else { 1 }, levels: 1 }
    }

    /// The texels of `level` along each axis.
    pub fn extent(self, level: u32) -> [u32; 3] {
        self.size.map(|side| side.checked_shr(level).unwrap_or(0).max(1))
    }

    /// The bytes before `level`. It saturates.
    pub fn offset(self, level: u32) -> u64 {
        let row = u64::from(self.layers) * u64::from(self.format.bytes());
        let bytes =
            |level| self.extent(level).iter().fold(row, |all, &n| all.saturating_mul(n.into()));
        (0..level.min(u32::BITS)).map(bytes).fold(0, u64::saturating_add)
    }

    /// The bytes of all levels.
    pub fn bytes(self) -> u64 {
        self.offset(self.levels)
    }

    /// The most levels that an image of its size has.
    pub fn most_levels(self) -> u32 {
        let longest = self.size.into_iter().fold(1, u32::max);
        if self.dim == Dim::Buffer { 1 } else { longest.ilog2() + 1 }
    }

    /// Says why Vulkan has no such image.
    pub fn check(self) -> Result<(), String> {
        let Self { dim, size, layers, levels, .. } = self;
        let unit = if dim.is_cube() { 6 } else { 1 };
        let problem = if size.contains(&0) || layers == 0 || levels == 0 {
            "an image cannot be empty".into()
        } else if size[dim.axes().into()..].iter().any(|&side| side != 1) {
            format!("a {dim} has only {} axes", dim.axes())
        } else if dim.is_cube() && size[0] != size[1] {
            "the faces of a cube are square".into()
        } else if !layers.is_multiple_of(unit) || (!dim.is_arrayed() && layers != unit) {
            format!("a {dim} cannot have {layers} layers")
        } else if levels > self.most_levels() {
            format!("it has room for only {} levels", self.most_levels())
        } else {
            return Ok(());
        };
        Err(problem)
    }
}
