//! Why LLVM IR was refused, and where.

use std::fmt;

use warpcheck_ir::Location;

/// The reason for an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is no well-formed kernel.
    Invalid,
    /// It uses something that has no translation.
    Unsupported,
    /// It is too large or too deeply nested.
    Limit,
}

/// A refusal. It prints with its line, and with the source location if the text has debug information.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The reason.
    pub kind: ErrorKind,
    /// What is wrong.
    pub message: String,
    /// The line of the LLVM text, counted from 1.
    pub line: Option<u32>,
    /// The instruction's `!dbg` location.
    pub location: Option<Location>,
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), line: None, location: None }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(super) fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{what} is not supported"))
    }

    pub(super) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// The error at `line`, unless it has a line already.
    pub(super) fn at(mut self, line: u32) -> Self {
        self.line.get_or_insert(line);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)?;
        self.location.as_ref().map_or(Ok(()), |location| write!(f, " (from {location})"))
    }
}

impl std::error::Error for Error {}
