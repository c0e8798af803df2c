//! Files that are whole or absent, whenever the process dies and however full the disk is.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use warpcheck_ir::text::decode;

/// A file that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The system refused to read it.
    #[error("cannot read {}: {error}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// Why.
        error: io::Error,
    },
    /// The system refused to write it. An earlier version of it is intact.
    #[error("cannot write {}: {error}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// Why.
        error: io::Error,
    },
    /// Its content is wrong.
    #[error("{}: {message}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        message: String,
    },
    /// One of its lines is wrong.
    #[error("{}:{line}: {message}", path.display())]
    Line {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong.
        message: String,
    },
}

impl FileError {
    /// Turns the failure to read `path` into an error.
    pub fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Read { path: path.into(), error }
    }

    /// Turns the failure to write `path` into an error.
    pub fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Write { path: path.into(), error }
    }

    /// Says what is wrong with the content of `path`.
    pub fn invalid(path: &Path, message: impl ToString) -> Self {
        Self::Invalid { path: path.into(), message: message.to_string() }
    }

    /// Says what is wrong with a `line` of `path`.
    pub fn at(path: &Path, line: usize, message: impl ToString) -> Self {
        Self::Line { path: path.into(), line, message: message.to_string() }
    }
}

/// Replaces `path` by a file that holds `bytes`, or leaves it as it was.
pub fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), FileError> {
    replace(path, bytes.as_ref(), None).map_err(FileError::writing(path))
}

/// As [`write_atomic`], for a file that the user named: a link to it stays a link, and it keeps its
/// mode.
pub fn write_through(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), FileError> {
    let written = match path.metadata() {
        Ok(old) if old.is_file() => path
            .canonicalize()
            .and_then(|file| replace(&file, bytes.as_ref(), Some(old.permissions()))),
        Err(_) if !path.is_symlink() => replace(path, bytes.as_ref(), None),
        // A pipe, a device or a dangling link has no content to keep.
        _ => std::fs::write(path, bytes),
    };
    written.map_err(FileError::writing(path))
}

fn replace(path: &Path, bytes: &[u8], mode: Option<Permissions>) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut file = tempfile::Builder::new()
        .prefix(".partial-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder.unwrap_or(Path::new(".")))?;
    mode.map_or(Ok(()), |mode| file.as_file().set_permissions(mode))?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Replaces `path` by `value` as indented JSON, or leaves it as it was.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), FileError> {
    let json =
        serde_json::to_string_pretty(value).map_err(|error| FileError::invalid(path, error))?;
    write_atomic(path, json + "\n")
}

/// Reads a text file as users save it.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    Ok(decode(&std::fs::read(path).map_err(FileError::reading(path))?).into())
}

/// Reads a JSON file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    // Nothing may ever write to a FIFO.
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        return Err(FileError::invalid(path, "this is not a plain file"));
    }
    serde_json::from_str(&read_text(path)?).map_err(|error| FileError::invalid(path, error))
}
