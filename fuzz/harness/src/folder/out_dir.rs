//! An output folder that one run has to itself. Warpcheck removes or replaces only what it wrote there and
//! nobody has changed, and never one of the run's inputs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::FlockOperation;
use serde::Serialize;
use warpcheck_reports::{FileError, Summary, render, write_atomic};

use super::journal::Journal;
use crate::error::{Error, Result};
use crate::meter::lock;

/// The files that must say what the last run did, and so can have no other name.
pub(super) const RESULTS: [&str; 5] =
    [Summary::FILE, "campaign.json", "junit.xml", "report.md", "report.html"];

/// What to do with a folder that holds results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Stop with an error.
    Refuse,
    /// Leave them as they are, to go on with them.
    Keep,
    /// Remove them.
    Overwrite,
}

/// A folder for results, locked until this is dropped. Names are relative to it.
#[derive(Debug)]
pub struct OutDir {
    path: PathBuf,
    journal: Mutex<Journal>,
    _lock: File,
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `name`, `name-2`, `name-3` and so on.
fn numbered(name: &str) -> impl Iterator<Item = String> {
    [name.into()].into_iter().chain((2_u32..).map(move |number| format!("{name}-{number}")))
}

impl OutDir {
    /// Creates and locks the folder at `path`, for a run that reads these files and folders.
    pub fn open(path: &Path, existing: Existing, inputs: &[PathBuf]) -> Result<Self> {
        fs::create_dir_all(path).map_err(FileError::writing(path))?;
        let handle = File::open(path).map_err(FileError::reading(path))?;
        let shown = path.display();
        // Where the file system has no locks, the folder goes without.
        let locked = rustix::fs::flock(&handle, FlockOperation::NonBlockingLockExclusive);
        if locked == Err(rustix::io::Errno::WOULDBLOCK) {
            return Err(Error::Setup(format!("another warpcheck is writing to {shown}")));
        }
        let mut journal = Journal::open(path)?;
        let within = inputs_within(path, inputs)?;
        let is_input = |name: &str| within.iter().any(|input| Path::new(name).starts_with(input));
        for name in RESULTS.into_iter().filter(|name| is_there(&path.join(name))) {
            let advice = match existing {
                _ if !journal.has_written(name) => "warpcheck did not write; give another --out",
                _ if is_input(name) => "is an input of this run; give another --out",
                Existing::Refuse => {
                    "holds results; give another --out, or --overwrite to replace them"
                }
                Existing::Keep | Existing::Overwrite => continue,
            };
            return Err(Error::Setup(format!("{shown} already has a {name}, which {advice}")));
        }
        journal.disown(is_input)?;
        let out = Self { path: path.into(), journal: journal.into(), _lock: handle };
        if existing == Existing::Overwrite {
            out.remove(|_| true)?;
            RESULTS.into_iter().try_for_each(|name| out.make_room(name))?;
        }
        Ok(out)
    }

    /// Makes the first of `warpcheck-out`, `warpcheck-out-2` and so on that does not exist.
    pub fn create_unused() -> Result<PathBuf> {
        let made =
            numbered("warpcheck-out").map(PathBuf::from).find_map(|path| {
                match fs::create_dir(&path) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => None,
                    made => Some(made.map_err(FileError::writing(&path)).map(|()| path.clone())),
                }
            });
        Ok(made.expect("numbers never end")?)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether `name` can be written without the loss of anybody's file.
    pub(crate) fn is_free(&self, name: &str) -> bool {
        !is_there(&self.path.join(name)) || lock(&self.journal).is_ours(name)
    }

    /// Moves a changed file from under a name that results must have.
    fn make_room(&self, name: &str) -> Result<()> {
        if self.is_free(name) {
            return Ok(());
        }
        let edited = format!("{name}.edited");
        let aside = numbered(&edited).map(|it| self.path.join(it)).find(|it| !is_there(it));
        let aside = aside.expect("numbers never end");
        Ok(fs::rename(self.path.join(name), &aside).map_err(FileError::writing(&aside))?)
    }

    /// Writes the file `name`, whole or not at all. Another's file of that name is renamed first.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path.join(name);
        self.make_room(name)?;
        // A removal may take an empty folder away.
        let mut journal = lock(&self.journal);
        journal.note(name, bytes.as_ref())?;
        fs::create_dir_all(path.parent().unwrap_or(&self.path))
            .map_err(FileError::writing(&path))?;
        Ok(write_atomic(&path, bytes)?)
    }

    pub(crate) fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string_pretty(value);
        self.write(name, json.map_err(|error| FileError::invalid(Path::new(name), error))? + "\n")
    }

    /// Writes `summary` and its reports, with what has changed `since` an earlier run.
    pub fn publish(&self, summary: &Summary, since: Option<&Summary>) -> Result<()> {
        render::files(summary, since).iter().try_for_each(|(name, text)| self.write(name, text))?;
        self.write_json(Summary::FILE, summary)
    }

    /// The first of `wanted`, `wanted-2` and so on that is not `taken`, and in which these `files` can be
    /// written.
    pub fn folder_for(&self, wanted: &str, files: &[&str], taken: impl Fn(&str) -> bool) -> String {
        let suits = |folder: &String| {
            let is_plain = self.path.join(folder).symlink_metadata().map_or(true, |it| it.is_dir());
            is_plain
                && !taken(folder)
                && files.iter().all(|it| self.is_free(&format!("{folder}/{it}")))
        };
        numbered(wanted).find(suits).expect("numbers never end")
    }

    /// Removes our files whose names `matches`, and the folders that this leaves empty.
    pub(crate) fn remove(&self, matches: impl Fn(&str) -> bool) -> Result<()> {
        let mut journal = lock(&self.journal);
        for name in
            journal.names().filter(|name| matches(name)).map(String::from).collect::<Vec<_>>()
        {
            let path = self.path.join(&name);
            if journal.is_ours(&name) {
                fs::remove_file(&path).map_err(FileError::writing(&path))?;
                let mut folders = path.ancestors().skip(1).take_while(|it| *it != self.path);
                let _ = folders.try_for_each(fs::remove_dir);
            }
            journal.forget(&name);
        }
        Ok(())
    }

    /// The names of the files that warpcheck wrote in `folder`, and that are still there.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let journal = lock(&self.journal);
        let names = journal.names().filter(|name| Path::new(name).starts_with(folder));
        names.filter(|name| self.path.join(name).is_file()).map(String::from).collect()
    }
}

/// Those of `inputs` that lie within `folder`, relative to it.
fn inputs_within(folder: &Path, inputs: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let folder = folder.canonicalize().map_err(FileError::reading(folder))?;
    let within =
        |input: &PathBuf| Some(input.canonicalize().ok()?.strip_prefix(&folder).ok()?.into());
    Ok(inputs.iter().filter_map(within).filter(|it: &PathBuf| it != Path::new("")).collect())
}
