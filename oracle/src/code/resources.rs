//! The ops on images and on cooperative matrices.

use warpcheck_ir::image::{Image, Texel};
use warpcheck_ir::{Cooperative, Major};

use super::{Leaf, Sharing};

/// How a region shows an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Picture {
    pub image: Image,
    /// The level that counts as the first.
    pub base: u32,
    pub levels: u32,
}

/// What is asked of a sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sampling {
    AtLevel,
    /// At a level that gradients give, which devices work out in their own ways.
    ByGradient,
    /// This channel of four texels.
    Gather(u8),
}

/// What is done with an image. An access says which numbers it takes the texel for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ImageAct {
    Read(Texel, Sharing),
    Write(Texel, Sharing),
    /// Gives a pointer to a texel, for an atomic.
    Point,
    Sample(Texel, Sampling),
    Size,
    Levels,
}

/// The operands of an [`ImageAct`]. Those that it does not take are zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ImageArgs<T = Leaf> {
    /// The number of a region.
    pub image: T,
    /// An index into [`Code::samplers`](super::Code::samplers).
    pub sampler: T,
    pub level: T,
    pub offset: [T; 3],
    pub position: [T; 4],
    pub texel: [T; 4],
}

impl<T: Copy> ImageArgs<T> {
    pub fn from_fn(at: impl Fn(usize) -> T) -> Self {
        Self {
            image: at(0),
            sampler: at(1),
            level: at(2),
            offset: [3, 4, 5].map(&at),
            position: [6, 7, 8, 9].map(&at),
            texel: [10, 11, 12, 13].map(&at),
        }
    }

    /// In the order of [`Self::from_fn`].
    pub fn to_vec(self) -> Vec<T> {
        [&[self.image, self.sampler, self.level][..], &self.offset, &self.position, &self.texel]
            .concat()
    }
}

/// A load or store of a cooperative matrix. Its operands are a pointer, a stride in bytes, and what is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub matrix: Cooperative,
    pub major: Major,
    pub sharing: Sharing,
}

/// What a subgroup does with cooperative matrices.
///
/// Of a matrix of `n` elements in row order, leaf `k` of lane `l` in a subgroup of `s` holds element
/// `(l + k * s) % n`. Spare leaves thus hold copies, so ops on single elements need not know `s`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MatrixAct {
    /// Checks that all lanes have the same operand.
    Agree,
    Load(Transfer),
    Store(Transfer),
    MulAdd {
        /// Both factors, the sum and the result.
        matrices: [Cooperative; 4],
        signed: [bool; 4],
        saturates: bool,
    },
}
