//! The formats of texels: each one that SPIR-V can name, but for those of 64-bit integers.

use serde::{Deserialize, Serialize};

use super::Texel;
use crate::launch::Element;

/// What the bits of a channel stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    /// A fraction of `[0, 1]`.
    Unorm,
    /// A fraction of `[-1, 1]`.
    Snorm,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// A float. One of 10 or 11 bits is an `f16` without its sign and its lowest bits.
    Float,
}

macro_rules! formats {
    ($($format:ident = $spirv:literal, $glsl:literal, $name:literal, $vulkan:literal, $widths:expr, $numeric:ident;)*) => {
        /// How a texel is stored. It prints as GLSL names it, and its discriminant is SPIR-V's number.
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
            strum::Display, strum::EnumString, strum::FromRepr, strum::VariantArray,
        )]
        #[repr(u8)]
        #[non_exhaustive]
        pub enum Format {
            $(#[doc = $name] #[strum(serialize = $glsl)] $format = $spirv,)*
        }

        impl Format {
            /// Its name in Vulkan, without `VK_FORMAT_`.
            pub fn vulkan_name(self) -> &'static str {
                match self { $(Self::$format => $name,)* }
            }

            /// Its `VkFormat`.
            pub fn vulkan_number(self) -> i32 {
                match self { $(Self::$format => $vulkan,)* }
            }

            /// The bits of each channel, from red on, which is the lowest.
            pub fn widths(self) -> &'static [u32] {
                match self { $(Self::$format => &$widths,)* }
            }

            /// What its channels stand for.
            pub fn numeric(self) -> Numeric {
                match self { $(Self::$format => Numeric::$numeric,)* }
            }
        }
    };
}

formats! {
    Rgba32f = 1, "rgba32f", "R32G32B32A32_SFLOAT", 109, [32, 32, 32, 32], Float;
    Rgba16f = 2, "rgba16f", "R16G16B16A16_SFLOAT", 97, [16, 16, 16, 16], Float;
    R32f = 3, "r32f", "R32_SFLOAT", 100, [32], Float;
    Rgba8 = 4, "rgba8", "R8G8B8A8_UNORM", 37, [8, 8, 8, 8], Unorm;
    Rgba8Snorm = 5, "rgba8_snorm", "R8G8B8A8_SNORM", 38, [8, 8, 8, 8], Snorm;
    Rg32f = 6, "rg32f", "R32G32_SFLOAT", 103, [32, 32], Float;
    Rg16f = 7, "rg16f", "R16G16_SFLOAT", 83, [16, 16], Float;
    R11fG11fB10f = 8, "r11f_g11f_b10f", "B10G11R11_UFLOAT_PACK32", 122, [11, 11, 10], Float;
    R16f = 9, "r16f", "R16_SFLOAT", 76, [16], Float;
    Rgba16 = 10, "rgba16", "R16G16B16A16_UNORM", 91, [16, 16, 16, 16], Unorm;
    Rgb10A2 = 11, "rgb10_a2", "A2B10G10R10_UNORM_PACK32", 64, [10, 10, 10, 2], Unorm;
    Rg16 = 12, "rg16", "R16G16_UNORM", 77, [16, 16], Unorm;
    Rg8 = 13, "rg8", "R8G8_UNORM", 16, [8, 8], Unorm;
    R16 = 14, "r16", "R16_UNORM", 70, [16], Unorm;
    R8 = 15, "r8", "R8_UNORM", 9, [8], Unorm;
    Rgba16Snorm = 16, "rgba16_snorm", "R16G16B16A16_SNORM", 92, [16, 16, 16, 16], Snorm;
    Rg16Snorm = 17, "rg16_snorm", "R16G16_SNORM", 78, [16, 16], Snorm;
    Rg8Snorm = 18, "rg8_snorm", "R8G8_SNORM", 17, [8, 8], Snorm;
    R16Snorm = 19, "r16_snorm", "R16_SNORM", 71, [16], Snorm;
    R8Snorm = 20, "r8_snorm", "R8_SNORM", 10, [8], Snorm;
    Rgba32i = 21, "rgba32i", "R32G32B32A32_SINT", 108, [32, 32, 32, 32], Sint;
    Rgba16i = 22, "rgba16i", "R16G16B16A16_SINT", 96, [16, 16, 16, 16], Sint;
    Rgba8i = 23, "rgba8i", "R8G8B8A8_SINT", 42, [8, 8, 8, 8], Sint;
    R32i = 24, "r32i", "R32_SINT", 99, [32], Sint;
    Rg32i = 25, "rg32i", "R32G32_SINT", 102, [32, 32], Sint;
    Rg16i = 26, "rg16i", "R16G16_SINT", 82, [16, 16], Sint;
    Rg8i = 27, "rg8i", "R8G8_SINT", 21, [8, 8], Sint;
    R16i = 28, "r16i", "R16_SINT", 75, [16], Sint;
    R8i = 29, "r8i", "R8_SINT", 14, [8], Sint;
    Rgba32ui = 30, "rgba32ui", "R32G32B32A32_UINT", 107, [32, 32, 32, 32], Uint;
    Rgba16ui = 31, "rgba16ui", "R16G16B16A16_UINT", 95, [16, 16, 16, 16], Uint;
    Rgba8ui = 32, "rgba8ui", "R8G8B8A8_UINT", 41, [8, 8, 8, 8], Uint;
    R32ui = 33, "r32ui", "R32_UINT", 98, [32], Uint;
    Rgb10A2ui = 34, "rgb10_a2ui", "A2B10G10R10_UINT_PACK32", 68, [10, 10, 10, 2], Uint;
    Rg32ui = 35, "rg32ui", "R32G32_UINT", 101, [32, 32], Uint;
    Rg16ui = 36, "rg16ui", "R16G16_UINT", 81, [16, 16], Uint;
    Rg8ui = 37, "rg8ui", "R8G8_UINT", 20, [8, 8], Uint;
    R16ui = 38, "r16ui", "R16_UINT", 74, [16], Uint;
    R8ui = 39, "r8ui", "R8_UINT", 13, [8], Uint;
}

impl Format {
    /// The format of an `OpTypeImage`; `None` if it is unknown, or one of 64 bits.
    pub fn from_spirv(number: u32) -> Option<Self> {
        Self::from_repr(number.try_into().ok()?)
    }

    /// The bytes of one texel.
    pub fn bytes(self) -> u32 {
        self.widths().iter().sum::<u32>() / 8
    }

    /// Whether its channels share one word.
    pub fn is_packed(self) -> bool {
        !self.widths()[0].is_multiple_of(8)
    }

    /// What a shader gets from it.
    pub fn texel(self) -> Texel {
        match self.numeric() {
            Numeric::Unorm | Numeric::Snorm | Numeric::Float => Texel::Float,
            Numeric::Uint => Texel::Uint,
            Numeric::Sint => Texel::Sint,
        }
    }

    /// The type of a channel in memory, or of the word that all share.
    pub fn element(self) -> Element {
        match (self.numeric(), self.widths()[0]) {
            (Numeric::Float, 16) => Element::F16,
            (Numeric::Float, 32) => Element::F32,
            (Numeric::Snorm | Numeric::Sint, 8) => Element::I8,
            (Numeric::Snorm | Numeric::Sint, 16) => Element::I16,
            (Numeric::Sint, _) => Element::I32,
            (_, 8) => Element::U8,
            (_, 16) => Element::U16,
            _ => Element::U32,
        }
    }

    /// Whether a storage image of it needs `shaderStorageImageExtendedFormats`.
    pub fn is_extended(self) -> bool {
        let is_plain = match *self.widths() {
            [32] | [8, 8, 8, 8] | [32, 32, 32, 32] => true,
            [16, 16, 16, 16] => !matches!(self.numeric(), Numeric::Unorm | Numeric::Snorm),
            _ => false,
        };
        !is_plain
    }

    /// Whether every device filters it linearly.
    pub fn always_filters(self) -> bool {
        match (self.numeric(), self.widths()[0]) {
            (Numeric::Unorm | Numeric::Snorm, width) => width < 16,
            (Numeric::Float, width) => width < 32,
            (Numeric::Uint | Numeric::Sint, _) => false,
        }
    }
}
