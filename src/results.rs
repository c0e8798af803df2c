//! The folder into which `conform` and `report` write.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use walkdir::WalkDir;
use warpcheck_harness::{Existing, OutDir};
use warpcheck_reports::{FileError, Summary};

/// A locked folder in which no earlier results are left.
pub struct Results {
    out: OutDir,
    /// The folders that findings were given.
    taken: BTreeSet<String>,
}

impl Results {
    /// Opens the folder at `path` for a command that reads the files `inputs`.
    pub fn open(path: &Path, overwrite: bool, inputs: &[&Path]) -> anyhow::Result<Self> {
        let existing = if overwrite { Existing::Overwrite } else { Existing::Refuse };
        let inputs: Vec<PathBuf> = inputs.iter().map(PathBuf::from).collect();
        Ok(Self { out: OutDir::open(path, existing, &inputs)?, taken: BTreeSet::new() })
    }

    /// Copies the plain files of the finding in `from`, and gives its new folder, relative to this
    /// one. A summary may have come without its folders.
    pub fn copy_finding(&mut self, from: &Path) -> anyhow::Result<String> {
        let mut files = Vec::new();
        for entry in WalkDir::new(from).into_iter().filter(|_| from.is_dir()) {
            let entry = entry.with_context(|| format!("cannot read {}", from.display()))?;
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(from)?.to_string_lossy().into_owned();
                files.push((name, entry.into_path()));
            }
        }
        let wanted = format!("findings/{}", from.file_name().unwrap_or_default().display());
        let names: Vec<&str> = files.iter().map(|(name, _)| name.as_str()).collect();
        let dir = self.out.folder_for(&wanted, &names, |dir| self.taken.contains(dir));
        for (name, source) in &files {
            self.out.write(
                &format!("{dir}/{name}"),
                fs::read(source).map_err(FileError::reading(source))?,
            )?;
        }
        self.taken.insert(dir.clone());
        Ok(dir)
    }

    /// Writes `summary` and its reports.
    pub fn write(self, summary: &Summary, earlier: Option<&Summary>) -> anyhow::Result<()> {
        Ok(self.out.publish(summary, earlier)?)
    }
}
