//! An output folder that one run has to itself, and that never loses earlier results unasked.

use std::fs::File;
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;
use warpcheck_reports::FileError;

use crate::error::{Error, Result};

/// What runs write into their folder, and what overwriting therefore removes.
const OURS: [&str; 9] = [
    "summary.json",
    "campaign.json",
    "known.toml",
    "findings",
    "discarded",
    "best",
    "junit.xml",
    "report.md",
    "report.html",
];

/// What to do with a folder that is not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Stop with an error.
    Refuse,
    /// Leave it as it is, to go on with it.
    Keep,
    /// Remove the results in it, and leave all other files alone.
    Overwrite,
}

/// A folder for results, locked until this is dropped.
#[derive(Debug)]
pub struct OutDir {
    path: PathBuf,
    _lock: File,
}

impl OutDir {
    /// Creates and locks the folder at `path`.
    pub fn open(path: &Path, existing: Existing) -> Result<Self> {
        std::fs::create_dir_all(path).map_err(FileError::writing(path))?;
        let lock = File::open(path).map_err(FileError::reading(path))?;
        // Where the file system has no locks, the folder goes without.
        if rustix::fs::flock(&lock, FlockOperation::NonBlockingLockExclusive)
            == Err(rustix::io::Errno::WOULDBLOCK)
        {
            return Err(Error::Setup(format!(
                "another warpcheck is writing to {}",
                path.display()
            )));
        }
        let out = Self { path: path.into(), _lock: lock };
        out.remove_where("", |name| name.starts_with(".partial-"))?;
        match existing {
            Existing::Refuse => out.require_unused()?,
            Existing::Overwrite => out.remove_where("", |name| OURS.contains(&name))?,
            Existing::Keep => {}
        }
        Ok(out)
    }

    /// The first of `warpcheck-out`, `warpcheck-out-2` and so on that does not exist.
    pub fn unused_name() -> PathBuf {
        let name = |number| {
            if number == 1 { "warpcheck-out".into() } else { format!("warpcheck-out-{number}") }
        };
        (1..)
            .map(|number: u32| PathBuf::from(name(number)))
            .find(|path| !path.exists())
            .unwrap_or_default()
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if the folder holds anything that a run would replace.
    pub(crate) fn require_unused(&self) -> Result<()> {
        match OURS.iter().find(|name| self.path.join(name).symlink_metadata().is_ok()) {
            None => Ok(()),
            Some(name) => Err(Error::Setup(format!(
                "{} already holds results ({name}); give another --out, or --overwrite to replace them",
                self.path.display()
            ))),
        }
    }

    /// Removes the entries of the subfolder `within` whose names `matches`.
    pub(crate) fn remove_where(&self, within: &str, matches: impl Fn(&str) -> bool) -> Result<()> {
        for entry in std::fs::read_dir(self.path.join(within)).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(&matches) {
                let (path, is_dir) =
                    (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                let removed = if is_dir {
                    std::fs::remove_dir_all(&path)
                } else {
                    std::fs::remove_file(&path)
                };
                removed.map_err(FileError::writing(&path))?;
            }
        }
        Ok(())
    }
}
