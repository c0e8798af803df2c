//! The one error of this crate.

use std::fmt;

/// Whose problem an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input breaks the rules of its format.
    Invalid,
    /// The input may be right, but it uses something that we or the installed tools do not know.
    Unsupported,
    /// The input is past one of the [`Limits`](crate::Limits).
    Limit,
    /// An outside tool is missing or broken.
    Tool,
    /// The input is right, and the tool that compiled it made invalid SPIR-V.
    Miscompiled,
}

/// Why a script or a module could not be read, written or validated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Error {
    /// Whose problem it is.
    pub kind: ErrorKind,
    /// The line of the input, from 1.
    pub line: Option<u32>,
    /// The cause.
    pub message: String,
    /// The instruction that the validator blames, from 1.
    pub(crate) instruction: Option<usize>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, line: None, message: message.into(), instruction: None }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("unsupported: {what}"))
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// Puts the error on `line`, unless it has one.
    pub(crate) fn at(mut self, line: u32) -> Self {
        self.line.get_or_insert(line);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;
