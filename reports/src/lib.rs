//! Finding records and report formats of warpcheck.
//!
//! A [`Summary`] is what every command leaves in `summary.json`, and all that a report is made from.

mod baseline;
mod counts;
mod files;
mod finding;
mod merge;
mod outcome;
pub mod render;
mod shader;
mod shard;
mod summary;
mod test_result;

pub use self::baseline::Baseline;
pub use self::counts::{Compared, Counts, Coverage, CpuSeconds, Sample, add_counts};
pub use self::files::{FileError, read_json, read_text, write_atomic, write_json, write_through};
pub use self::finding::{Change, Difference, Finding, Kind, Repeats, StageInfo, Verdict, Witness};
pub use self::merge::MergeError;
pub use self::outcome::{Objection, Outcome};
pub use self::shader::ShaderReport;
pub use self::shard::{Shard, ShardError};
pub use self::summary::{EarlierVersion, FORMAT, KnownStatus, Source, Summary, TargetInfo};
pub use self::test_result::{Standing, Status, TestResult};
