//! The list of what warpcheck wrote in an output folder, with a hash of each content.
//!
//! A line is added before its file is written, so after a kill the list still covers every file of ours.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use warpcheck_ir::text::decode;
use warpcheck_reports::{FileError, Summary, write_atomic};

use super::out_dir::RESULTS;
use crate::error::Result;
use crate::known::KnownBugs;
use crate::meter::stable_hash;

const FILE: &str = ".written";
/// The list is written anew when this many of its lines are outdated.
const MOST_OUTDATED: usize = 2000;

#[derive(Debug)]
pub(super) struct Journal {
    folder: PathBuf,
    /// The latest hashes of each file: a write that was cut short leaves the one before.
    hashes: BTreeMap<String, Vec<u64>>,
    lines: usize,
}

fn line(name: &str, hash: u64) -> String {
    format!("{hash:016x} {name}\n")
}

impl Journal {
    /// That of `folder`. Nothing is written until something is noted.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(FileError::reading(folder))?;
        let (path, mut journal) =
            (folder.join(FILE), Self { folder, hashes: BTreeMap::new(), lines: 0 });
        if !path.is_file() {
            journal.adopt();
            return Ok(journal);
        }
        let bytes = fs::read(&path).map_err(FileError::reading(&path))?;
        for (hash, name) in decode(&bytes).lines().filter_map(|line| line.split_once(' ')) {
            let is_inside =
                Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
            if let (Ok(hash), true) = (u64::from_str_radix(hash, 16), is_inside) {
                journal.hashes.entry(name.into()).or_default().push(hash);
            }
        }
        Ok(journal)
    }

    /// Takes on the results in a folder that has no list, as release 0.1.2 left it. What has been touched
    /// since its summary was written, or since the finding that it belongs to, is somebody else's.
    fn adopt(&mut self) {
        let Ok(summary) = Summary::read(&self.folder) else { return };
        let in_finding = ["README.md", "finding.json", "output.amber", "original.", "repro"];
        let mut files = Vec::from(RESULTS.map(|name| (name.to_owned(), Summary::FILE.to_owned())));
        let folders = summary.findings.iter().map(|it| (&it.dir[..], &in_finding[..]));
        for (folder, starts) in folders.chain([("discarded", &[""][..])]) {
            let entries = fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten();
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            let ours = names.filter(|name| starts.iter().any(|start| name.starts_with(start)));
            let record = Some(format!("{folder}/finding.json")).filter(|_| folder != "discarded");
            let record = record.unwrap_or(Summary::FILE.into());
            files.extend(ours.map(|name| (format!("{folder}/{name}"), record.clone())));
        }
        let written =
            |name: &str| fs::metadata(self.folder.join(name)).and_then(|it| it.modified());
        for (name, record) in files {
            let later = written(&name).ok().zip(written(&record).ok());
            let is_touched = later.is_none_or(|(file, record)| {
                file.duration_since(record).is_ok_and(|gap| gap.as_secs() > 0)
            });
            if let Some(hash) =
                self.hash_of(&name).filter(|_| !is_touched || RESULTS.contains(&&*name))
            {
                self.hashes.insert(name, vec![hash]);
            }
        }
        let known = stable_hash(KnownBugs::of(&summary.findings).to_toml());
        self.hashes.insert(KnownBugs::FILE.into(), vec![known]);
    }

    /// That of a plain file which is not reached through a link.
    fn hash_of(&self, name: &str) -> Option<u64> {
        let path = self.folder.join(name);
        (path.is_file() && path.canonicalize().ok()? == path)
            .then(|| fs::read(path).ok().map(stable_hash))?
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.hashes.keys().map(String::as_str)
    }

    pub fn has_written(&self, name: &str) -> bool {
        self.hashes.contains_key(name)
    }

    /// Whether the file is as warpcheck wrote it.
    pub fn is_ours(&self, name: &str) -> bool {
        self.hashes
            .get(name)
            .is_some_and(|all| self.hash_of(name).is_some_and(|it| all.contains(&it)))
    }

    /// Notes that the file is about to get these `bytes`.
    pub fn note(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let (hash, hashes) = (stable_hash(bytes), self.hashes.entry(name.into()).or_default());
        hashes.push(hash);
        hashes.drain(..hashes.len().saturating_sub(3));
        if self.lines == 0 || self.lines > self.hashes.len() + MOST_OUTDATED {
            return self.rewrite();
        }
        self.lines += 1;
        let path = self.folder.join(FILE);
        let file = File::options().append(true).create(true).open(&path);
        let appended = file.and_then(|mut file| file.write_all(line(name, hash).as_bytes()));
        Ok(appended.map_err(FileError::writing(&path))?)
    }

    pub fn forget(&mut self, name: &str) {
        self.hashes.remove(name);
    }

    /// Gives up for good the files whose names `matches`.
    pub fn disown(&mut self, matches: impl Fn(&str) -> bool) -> Result<()> {
        self.hashes.retain(|name, _| !matches(name));
        self.rewrite()
    }

    fn rewrite(&mut self) -> Result<()> {
        let lines = self.hashes.iter().flat_map(|(name, all)| all.iter().map(|&it| line(name, it)));
        self.lines = self.hashes.len().max(1);
        Ok(write_atomic(&self.folder.join(FILE), lines.collect::<String>())?)
    }
}
