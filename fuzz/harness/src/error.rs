//! What stops the harness itself. What a target does to a case is never an error, but a verdict.

use std::io;

use warpcheck_reports::FileError;

/// Why work could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A driver or tool is missing or unusable, or the settings make no sense.
    #[error("{0}")]
    Setup(String),
    /// The input is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] FileError),
    /// A temporary file could not be made.
    #[error("cannot write to the temporary folder {}: {}", std::env::temp_dir().display(), .0)]
    Scratch(io::Error),
    /// The user asked to stop, or the time for the work is up.
    #[error("interrupted")]
    Interrupted,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
