//! Finding records and report formats of warpcheck.
//!
//! A [`Summary`] is what every command leaves in `summary.json`, and all that a report is made from.

mod files;
mod finding;
mod merge;
pub mod render;
mod summary;

pub use self::files::{FileError, read_json, write_atomic, write_json};
pub use self::finding::{Difference, Finding, Kind, Repeats, Verdict, Witness};
pub use self::merge::MergeError;
pub use self::summary::{
    Counts, Coverage, CpuSeconds, EarlierVersion, FORMAT, KnownStatus, Sample, Shard, ShardError,
    Standing, Status, Summary, TargetInfo, TestResult, add_counts,
};
