//! Exit statuses, and the errors that are about an input file.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use warpcheck_compiler::front::{llvm, spirv};
use warpcheck_compiler::{autodiff, back, passes};
use warpcheck_ir::text::ParseError;
use warpcheck_reports::Outcome;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Everything agreed, or every failure was expected.
    Agreed = 0,
    /// There is a new finding or a failed expectation.
    Failed = 1,
    /// The usage or the input is wrong, or a driver or tool is missing.
    Invalid = 2,
    /// The program is undefined, unsupported or over a limit, or nothing was checked.
    NoVerdict = 3,
    /// `git bisect run` is to pass this commit over.
    Skip = 125,
}

impl Status {
    /// The status for an error that ended a command.
    pub fn of(error: &anyhow::Error) -> Self {
        let script =
            || Some(Problem::from(error.downcast_ref::<warpcheck_script::Error>()?.clone()).status);
        error.downcast_ref::<Problem>().map(|it| it.status).or_else(script).unwrap_or(Self::Invalid)
    }
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Agreed => Self::Agreed,
            Outcome::Failed => Self::Failed,
            Outcome::Invalid => Self::Invalid,
            Outcome::NoVerdict => Self::NoVerdict,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// Why a file could not be read, compiled or written. It prints as `file:line: cause`.
#[derive(Debug, thiserror::Error)]
pub struct Problem {
    pub status: Status,
    path: Option<PathBuf>,
    line: Option<u32>,
    message: String,
    /// A tool is missing or broken, so other files would fare no better.
    is_of_setup: bool,
}

impl Problem {
    /// A line that opens `message`, as in `line 3: cause`, becomes the problem's line.
    pub fn new(status: Status, message: impl ToString) -> Self {
        let message = message.to_string();
        let place = message.strip_prefix("line ").and_then(|rest| rest.split_once(": "));
        match place.and_then(|(line, cause)| Some((line.parse().ok()?, cause))) {
            Some((line, cause)) => Self {
                status,
                path: None,
                line: Some(line),
                message: cause.into(),
                is_of_setup: false,
            },
            None => Self { status, path: None, line: None, message, is_of_setup: false },
        }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(Status::Invalid, message)
    }

    fn invalid_unless(unsupported: bool, message: impl ToString) -> Self {
        Self::new(if unsupported { Status::NoVerdict } else { Status::Invalid }, message)
    }

    pub fn is_of_setup(&self) -> bool {
        self.is_of_setup
    }

    /// What is wrong, without where.
    pub fn cause(&self) -> &str {
        &self.message
    }

    #[must_use]
    pub fn in_file(self, path: &Path) -> Self {
        Self { path: Some(path.into()), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}:{line}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl From<warpcheck_script::Error> for Problem {
    fn from(error: warpcheck_script::Error) -> Self {
        use warpcheck_script::ErrorKind;
        match error.kind {
            ErrorKind::Miscompiled => Self::new(Status::Failed, error),
            ErrorKind::Tool => Self { is_of_setup: true, ..Self::invalid(error) },
            kind => Self::invalid_unless(
                matches!(kind, ErrorKind::Unsupported | ErrorKind::Limit),
                error,
            ),
        }
    }
}

impl From<ParseError> for Problem {
    fn from(error: ParseError) -> Self {
        Self { line: Some(error.line.get()), ..Self::invalid(error.message) }
    }
}

impl From<llvm::Error> for Problem {
    fn from(error: llvm::Error) -> Self {
        Self::invalid_unless(error.kind != llvm::ErrorKind::Invalid, error)
    }
}

impl From<spirv::ImportError> for Problem {
    fn from(error: spirv::ImportError) -> Self {
        Self::invalid_unless(error.is_unsupported(), error)
    }
}

impl From<back::EmitError> for Problem {
    fn from(error: back::EmitError) -> Self {
        Self::invalid_unless(error.is_unsupported(), error)
    }
}

impl From<autodiff::Error> for Problem {
    fn from(error: autodiff::Error) -> Self {
        Self::invalid_unless(error.is_unsupported(), error)
    }
}

impl From<passes::Error> for Problem {
    fn from(error: passes::Error) -> Self {
        match error {
            passes::Error::Broken { .. } => Self::new(Status::Failed, error),
            passes::Error::Prepare { .. } => Self::new(Status::NoVerdict, error),
            _ => Self::invalid(error),
        }
    }
}
