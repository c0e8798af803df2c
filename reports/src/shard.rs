//! The division of a run into equal parts.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One of the equal parts of a run, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u32,
    count: u32,
}

/// Text that names no shard.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a shard is written I/N with I from 1 to N, such as 2/4, and `{0}` is not")]
pub struct ShardError(String);

impl Shard {
    /// The only part of an undivided run.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Which part it is.
    pub fn index(self) -> u32 {
        self.index
    }

    /// How many parts there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// The index in the whole run of this shard's item number `position`, both counted from 0.
    pub fn item(self, position: u64) -> u64 {
        position * u64::from(self.count) + u64::from(self.index - 1)
    }

    /// Whether the item at `index` of the whole run is this shard's.
    pub fn owns(self, index: u64) -> bool {
        index % u64::from(self.count) == u64::from(self.index - 1)
    }

    /// How many of `total` items are this shard's.
    pub fn share(self, total: u64) -> u64 {
        total.saturating_sub(u64::from(self.index - 1)).div_ceil(self.count.into())
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        text.split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)))
            .filter(|&(index, count)| (1..=count).contains(&index))
            .map(|(index, count)| Self { index, count })
            .ok_or_else(|| ShardError(text.into()))
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
