//! The folder into which `conform` and `report` write. Overwriting it removes only what warpcheck
//! wrote there and nobody has changed, and never an input.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use walkdir::WalkDir;
use warpcheck_harness::{Existing, OutDir};
use warpcheck_reports::{FileError, Summary, read_json, render, write_json};

/// These are warpcheck's if the last one is a summary.
const REPORTS: [&str; 4] = ["junit.xml", "report.md", "report.html", Summary::FILE];
const FINDINGS: &str = "findings";
/// The list of the files that were copied in, with a hash of each.
const COPIES: &str = ".copies.json";

/// A locked folder in which no earlier results are left.
pub struct Results {
    out: OutDir,
    copies: BTreeMap<String, u64>,
    /// The folders that findings were given.
    taken: BTreeSet<String>,
}

fn hash(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes)
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

impl Results {
    /// Opens the folder at `path` for a command that reads the files `inputs`.
    pub fn open(path: &Path, overwrite: bool, inputs: &[&Path]) -> anyhow::Result<Self> {
        let earlier = Summary::read(path).ok().map(|summary| summary.command);
        let is_campaign =
            earlier.as_deref().is_some_and(|it| it != "conform" && it != Summary::REPORT);
        if let (Ok(folder), Some(command)) = (path.canonicalize(), &earlier) {
            let is_result = |input: &Path| {
                REPORTS.iter().any(|name| input == folder.join(name))
                    || (command == Summary::REPORT && input.starts_with(folder.join(FINDINGS)))
                    || (is_campaign && input.starts_with(&folder))
            };
            let lost = inputs.iter().find(|it| it.canonicalize().is_ok_and(|it| is_result(&it)));
            if let Some(input) = lost {
                let (path, input) = (path.display(), input.display());
                bail!("--out must be another folder than {path}, which holds the input {input}");
            }
        }
        let existing = match (overwrite, is_campaign) {
            (false, _) => Existing::Refuse,
            (true, true) => Existing::Overwrite,
            (true, false) => Existing::Keep,
        };
        let out = OutDir::open(path, existing)?;
        if earlier.is_some() {
            remove_copies(path)?;
        }
        for file in REPORTS.map(|name| path.join(name)).iter().filter(|file| is_there(file)) {
            match earlier {
                Some(_) => fs::remove_file(file).map_err(FileError::writing(file))?,
                None => bail!("warpcheck did not write {}; give another --out", file.display()),
            }
        }
        Ok(Self { out, copies: BTreeMap::new(), taken: BTreeSet::new() })
    }

    /// Copies the plain files of the finding in `from`, and gives its new folder, relative to this
    /// one. A summary may have come without its folders.
    pub fn copy_finding(&mut self, from: &Path) -> anyhow::Result<String> {
        let mut files = Vec::new();
        for entry in WalkDir::new(from).into_iter().filter(|_| from.is_dir()) {
            let entry = entry.with_context(|| format!("cannot read {}", from.display()))?;
            if entry.file_type().is_file() {
                files.push(entry.path().strip_prefix(from)?.to_owned());
            }
        }
        let name = format!("{FINDINGS}/{}", from.file_name().unwrap_or_default().display());
        let is_free = |dir: &String| {
            let folder = self.out.path().join(dir);
            !self.taken.contains(dir) && !files.iter().any(|file| is_there(&folder.join(file)))
        };
        let numbered = (self.taken.len() + 1..).map(|number| format!("{name}-{number}"));
        let dir =
            [name.clone()].into_iter().chain(numbered).find(is_free).expect("names never end");
        for file in files {
            let (source, copy) = (from.join(&file), Path::new(&dir).join(file));
            let bytes = fs::read(&source).map_err(FileError::reading(&source))?;
            let to = self.out.path().join(&copy);
            fs::create_dir_all(to.parent().expect("it is in a folder"))
                .and_then(|()| fs::write(&to, &bytes))
                .map_err(FileError::writing(&to))?;
            self.copies.insert(copy.to_string_lossy().into(), hash(&bytes));
        }
        self.taken.insert(dir.clone());
        Ok(dir)
    }

    /// Writes `summary` and its reports.
    pub fn write(self, summary: &Summary, earlier: Option<&Summary>) -> Result<(), FileError> {
        if !self.copies.is_empty() {
            write_json(&self.out.path().join(COPIES), &self.copies)?;
        }
        summary.write(self.out.path())?;
        render::write_all(summary, earlier, self.out.path())
    }
}

/// Removes the copies that are as they were made, and the folders that this leaves empty.
fn remove_copies(folder: &Path) -> Result<(), FileError> {
    let list = folder.join(COPIES);
    if !list.is_file() {
        return Ok(());
    }
    let folder = folder.canonicalize().map_err(FileError::reading(folder))?;
    for (name, written) in read_json::<BTreeMap<PathBuf, u64>>(&list)? {
        let file = folder.join(name);
        let is_inside = file.starts_with(&folder) && file.canonicalize().is_ok_and(|it| it == file);
        if is_inside && file.is_file() && fs::read(&file).is_ok_and(|it| hash(&it) == written) {
            fs::remove_file(&file).map_err(FileError::writing(&file))?;
            // The first folder that is not empty ends this, at the latest the one with the list.
            let _ = file.ancestors().skip(1).try_for_each(fs::remove_dir);
        }
    }
    fs::remove_file(&list).map_err(FileError::writing(&list))
}
