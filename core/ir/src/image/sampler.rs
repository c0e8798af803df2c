//! Samplers. Their words print as AmberScript spells them.

use serde::{Deserialize, Serialize};

/// How texels or levels are chosen.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Filter {
    /// The nearest one.
    #[default]
    Nearest,
    /// Those around, weighted by distance.
    Linear,
}

/// What lies outside an image. The discriminant is Vulkan's number.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Wrap {
    /// The image again.
    #[default]
    Repeat,
    /// The image, mirrored each time.
    MirroredRepeat,
    /// The texel at the edge.
    ClampToEdge,
    /// The border's colour.
    ClampToBorder,
}

/// The colour of the border. The discriminant is Vulkan's number.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Border {
    #[default]
    FloatTransparentBlack,
    IntTransparentBlack,
    FloatOpaqueBlack,
    IntOpaqueBlack,
    FloatOpaqueWhite,
    IntOpaqueWhite,
}

impl Border {
    /// Whether it goes with images of integers.
    pub fn is_int(self) -> bool {
        self as u8 % 2 == 1
    }

    /// Red, green, blue and alpha.
    pub fn colour(self) -> [u8; 4] {
        [[0; 4], [0, 0, 0, 1], [1; 4]][self as usize / 2]
    }
}

/// How an image is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampler {
    /// At a level of zero or less.
    pub magnify: Filter,
    /// At other levels.
    pub minify: Filter,
    /// Between levels.
    pub mip: Filter,
    /// Along each axis.
    pub wrap: [Wrap; 3],
    /// The colour of the border.
    pub border: Border,
    /// The least and the greatest level.
    pub levels: [u16; 2],
    /// Coordinates count texels, and not the image's size.
    pub unnormalized: bool,
}

impl Default for Sampler {
    /// The nearest texel of any level, with the image repeated.
    fn default() -> Self {
        Self {
            magnify: Filter::Nearest,
            minify: Filter::Nearest,
            mip: Filter::Nearest,
            wrap: [Wrap::Repeat; 3],
            border: Border::default(),
            levels: [0, 1000],
            unnormalized: false,
        }
    }
}

impl Sampler {
    /// Whether it weighs texels in any way.
    pub fn is_linear(self) -> bool {
        [self.magnify, self.minify, self.mip].contains(&Filter::Linear)
    }

    /// Says why Vulkan has no such sampler.
    pub fn check(self) -> Result<(), String> {
        let clamps =
            self.wrap[..2].iter().all(|it| matches!(it, Wrap::ClampToEdge | Wrap::ClampToBorder));
        let is_plain =
            self.magnify == self.minify && self.mip == Filter::Nearest && self.levels == [0; 2];
        if self.levels[0] > self.levels[1] {
            Err("a sampler's least level is above its greatest".into())
        } else if self.unnormalized && !(clamps && is_plain) {
            Err("unnormalized coordinates need one filter, level 0 and clamping".into())
        } else {
            Ok(())
        }
    }
}
