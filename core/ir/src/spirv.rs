//! SPIR-V as opaque words, and cases whose code is SPIR-V.

use std::fmt;

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

use crate::launch::{Launch, ShaderId};

/// The first word of every SPIR-V module.
pub const MAGIC: u32 = 0x0723_0203;

/// A SPIR-V version, 1.0 to 1.6.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SpirvVersion(u8);

impl SpirvVersion {
    /// SPIR-V 1.0, which every Vulkan device takes.
    pub const V1_0: Self = Self(0);
    /// SPIR-V 1.3, from Vulkan 1.1.
    pub const V1_3: Self = Self(3);
    /// SPIR-V 1.4, from Vulkan 1.2 or `VK_KHR_spirv_1_4`.
    pub const V1_4: Self = Self(4);
    /// SPIR-V 1.5, from Vulkan 1.2.
    pub const V1_5: Self = Self(5);
    /// SPIR-V 1.6, from Vulkan 1.3.
    pub const V1_6: Self = Self(6);

    /// Version `1.minor`, if there is one.
    pub fn from_minor(minor: u8) -> Option<Self> {
        (minor <= Self::V1_6.0).then_some(Self(minor))
    }

    /// The number after the dot.
    pub fn minor(self) -> u8 {
        self.0
    }

    /// The oldest Vulkan environment that takes this version, as SPIRV-Tools spells it.
    pub fn vulkan_env(self) -> &'static str {
        match self.0 {
            0 => "vulkan1.0",
            1..=3 => "vulkan1.1",
            4 => "vulkan1.1spv1.4",
            5 => "vulkan1.2",
            _ => "vulkan1.3",
        }
    }
}

impl fmt::Display for SpirvVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// The words of one module, in host byte order. Nothing past the header has been checked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spirv {
    words: Vec<u32>,
}

/// Why some bytes are no SPIR-V module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HeaderError {
    /// The length is no multiple of four.
    #[error("the module is cut short: {0} bytes is not a whole number of words")]
    PartialWord(usize),
    /// There are fewer than five words.
    #[error("the module is cut short: its header needs 5 words and there are {0}")]
    Short(usize),
    /// The first word is wrong.
    #[error("not SPIR-V: the first word is {0:#010x}")]
    Magic(u32),
    /// The second word names no released version.
    #[error("unknown SPIR-V version word {0:#010x}")]
    Version(u32),
}

impl Spirv {
    /// Checks the header, and swaps bytes if the module has the other byte order.
    pub fn from_words(mut words: Vec<u32>) -> Result<Self, HeaderError> {
        if words.len() < 5 {
            return Err(HeaderError::Short(words.len()));
        }
        if words[0] == MAGIC.swap_bytes() {
            words.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        match (words[0], words[1].to_be_bytes()) {
            (MAGIC, [0, 1, 0..=6, 0]) => Ok(Self { words }),
            (MAGIC, _) => Err(HeaderError::Version(words[1])),
            (other, _) => Err(HeaderError::Magic(other)),
        }
    }

    /// Reads the content of a `.spv` file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, HeaderError> {
        match bytes.as_chunks() {
            (words, []) => {
                Self::from_words(words.iter().copied().map(u32::from_le_bytes).collect())
            }
            _ => Err(HeaderError::PartialWord(bytes.len())),
        }
    }

    /// All words, header first.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The content of a `.spv` file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The version in the header.
    pub fn version(&self) -> SpirvVersion {
        SpirvVersion(self.words[1].to_be_bytes()[2])
    }

    /// The words of each instruction. Ends early at one whose length is zero or past the end.
    pub fn instructions(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = &self.words[5..];
        std::iter::from_fn(move || {
            let length = (*rest.first()? >> 16) as usize;
            let (instruction, tail) = rest.split_at_checked(length).filter(|_| length > 0)?;
            rest = tail;
            Some(instruction)
        })
    }
}

/// Shaders in SPIR-V with their launch: what scripts describe, and what drivers run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpirvCase {
    /// The modules that the launch's pipelines name.
    pub shaders: PrimaryMap<ShaderId, Spirv>,
    /// Buffers, dispatches and expectations.
    pub launch: Launch,
}

impl SpirvCase {
    /// A case with one module, [`ShaderId::FIRST`].
    pub fn new(shader: Spirv, launch: Launch) -> Self {
        Self { shaders: PrimaryMap::from_iter([shader]), launch }
    }
}
