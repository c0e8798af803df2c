//! Which device a user means.

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::device::DeviceInfo;

/// A choice among Vulkan devices. Its text is what follows `vulkan:` in a target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selector {
    /// The first discrete GPU, or else the most GPU-like device.
    #[default]
    Default,
    /// The device at this position in [`devices`](crate::devices).
    Index(usize),
    /// The first device whose name or driver contains this, in any case.
    Name(String),
    /// The default device of the driver that this manifest describes.
    Icd(PathBuf),
}

impl Selector {
    /// The position of the chosen device.
    pub(crate) fn choose(&self, devices: &[DeviceInfo]) -> Option<usize> {
        match self {
            Self::Default | Self::Icd(_) => (0..devices.len()).min_by_key(|&at| devices[at].kind),
            Self::Index(index) => (*index < devices.len()).then_some(*index),
            Self::Name(name) => {
                let name = name.to_lowercase().replace("lavapipe", "llvmpipe");
                devices.iter().position(|device| device.to_string().to_lowercase().contains(&name))
            }
        }
    }
}

impl FromStr for Selector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.parse() {
            Ok(index) => Self::Index(index),
            Err(_) if text.is_empty() => Self::Default,
            Err(_) if text.ends_with(".json") => Self::Icd(text.into()),
            Err(_) => Self::Name(text.into()),
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => Ok(()),
            Self::Index(index) => index.fmt(f),
            Self::Name(name) => name.fmt(f),
            Self::Icd(path) => path.display().fmt(f),
        }
    }
}
