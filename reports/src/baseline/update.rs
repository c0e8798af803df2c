//! Writes results into a baseline and loses nothing else.
//!
//! The file is read again under a lock, so runs that update it together keep each other's lines. A
//! user's comments, order and `Skip`s stay, and so do the file's mode and any link to it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::FlockOperation;
use warpcheck_ir::text::decode;

use super::line::{Expected, Line};
use super::{Baseline, Entry};
use crate::files::{FileError, write_through};
use crate::test_result::{Status, TestResult};

impl Baseline {
    /// Makes each of `results` the expected one for the test of its name, in the file at `path`,
    /// which need not exist. Gives the baseline as it then is.
    pub fn update(path: &Path, results: &BTreeMap<&str, &TestResult>) -> Result<Self, FileError> {
        let (mut file, mut bytes) = (lock(path).map_err(FileError::writing(path))?, Vec::new());
        file.read_to_end(&mut bytes).map_err(FileError::reading(path))?;
        let old = decode(&bytes);
        let damaged = old.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        if let Some(index) = damaged.filter(|_| str::from_utf8(&bytes).is_err()) {
            let cause = "this line is not UTF-8, so an update would damage it";
            return Err(FileError::at(path, index + 1, cause));
        }
        let lines = Self::parse(&old, path)?.with(results).map_err(|name| {
            FileError::invalid(path, format!("no line can hold the name {name:?}; rename the test"))
        })?;
        let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
        let new: String = lines.iter().flat_map(|line| [line, end]).collect();
        if !old.lines().eq(new.lines()) {
            write_through(path, &new)?;
        }
        Self::parse(&new, path)
    }

    /// The lines of the file with `results` in it, or a name that cannot be written.
    fn with(&self, results: &BTreeMap<&str, &TestResult>) -> Result<Vec<String>, String> {
        let mut added = results.iter().filter(|(name, _)| !self.lists(name)).peekable();
        let mut lines = Vec::new();
        for entry in &self.entries {
            // Comments that touch a line stay with it, and those that open the file stay first.
            let loose = entry.above.iter().rposition(|line| !line.trim().starts_with('#'));
            let (loose, touching) = entry.above.split_at(loose.map_or(0, |last| last + 1));
            lines.extend_from_slice(loose);
            if !lines.is_empty() || touching.len() == usize::from(is_recorded(entry)) {
                while let Some((name, result)) = added.next_if(|it| **it.0 < *entry.line.name) {
                    record(&mut lines, name, result, None)?;
                }
            }
            lines.extend_from_slice(touching);
            match results.get(entry.line.name.as_str()).filter(|it| !holds(entry, it)) {
                None => lines.push(entry.text.clone()),
                Some(result) => {
                    lines.truncate(lines.len() - usize::from(is_recorded(entry)));
                    record(&mut lines, &entry.line.name, result, entry.line.remark.clone())?;
                }
            }
        }
        let (heading, ending) =
            self.below.split_at(if self.entries.is_empty() { self.below.len() } else { 0 });
        lines.extend_from_slice(heading);
        added.try_for_each(|(name, result)| record(&mut lines, name, result, None))?;
        lines.extend_from_slice(ending);
        Ok(lines)
    }
}

/// Opens the file that is at `path` once no other update is at work on it.
fn lock(path: &Path) -> io::Result<File> {
    loop {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        rustix::fs::flock(&file, FlockOperation::LockExclusive)?;
        // The update before this one has put another file in its place.
        if file.metadata()?.ino() == fs::metadata(path)?.ino() {
            return Ok(file);
        }
    }
}

fn holds(entry: &Entry, result: &TestResult) -> bool {
    match entry.expected() {
        Expected::Skip | Expected::Flake => true,
        expected => expected.allows(result.status) && !result.is_intermittent(),
    }
}

/// Whether the comment above `entry` is one that an update wrote.
fn is_recorded(entry: &Entry) -> bool {
    let word = entry.reason().and_then(|reason| Some(reason.split_once(": ")?.0));
    entry.is_recorded_skip() || Status::ALL.iter().any(|it| Some(&*it.to_string()) == word)
}

fn record(
    lines: &mut Vec<String>,
    name: &str,
    result: &TestResult,
    remark: Option<String>,
) -> Result<(), String> {
    let expected = match result.is_intermittent() {
        true => Expected::Flake,
        false => Expected::of(result.status),
    };
    if expected == Expected::Pass {
        lines.extend(remark);
    } else {
        let reason = result.reason.split(['\n', '\r']).next().filter(|it| !it.is_empty());
        lines.extend(reason.map(|reason| format!("# {}: {reason}", result.status)));
        lines.push(Line { name: name.into(), expected, remark }.print().ok_or(name)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn update(path: &Path, results: &[(&str, Status)]) -> Result<Baseline, FileError> {
        let results: Vec<_> =
            results.iter().map(|&(name, it)| TestResult::new(name, it, "why\nmore")).collect();
        Baseline::update(path, &results.iter().map(|it| (it.path.as_str(), it)).collect())
    }

    #[test]
    fn only_the_lines_of_changed_results_change() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        let old = "# head\n\n# mine\nb, fail,0.25 # bug 1\n# crash: old\nd,Crash # bug 2\n\
                   # both\ne,Fail\nf,Fail\nskipped,Skip\n\n# the end\n";
        fs::write(&file, old.replace('\n', "\r\n")).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("file", &link).unwrap();
        let (pass, fail) = (Status::Pass, Status::Fail);
        let results =
            [("a", Status::Skip), ("b", fail), ("d", fail), ("e", pass), ("skipped", pass)];
        update(&link, &results).unwrap();
        let new = "# head\n\n# skip: why\na,Missing\n# mine\nb, fail,0.25 # bug 1\n\
                   # fail: why\nd,Fail # bug 2\n# both\nf,Fail\nskipped,Skip\n\n# the end\n";
        assert_eq!(fs::read_to_string(&file).unwrap(), new.replace('\n', "\r\n"));
        assert!(link.is_symlink());
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_name_is_written_so_that_it_reads_back_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let names = ["a,b", "\"c\"", "d\",Fail", "#e", "f #g", "ü h"];
        update(&file, &names.map(|name| (name, Status::Hang))).unwrap();
        let (baseline, text) = (Baseline::read(&file).unwrap(), fs::read(&file).unwrap());
        assert!(names.iter().all(|name| baseline.lists(name)), "{baseline:?}");
        assert!(update(&file, &[("two\nlines", Status::Fail)]).is_err());
        assert_eq!(fs::read(&file).unwrap(), text);
    }

    #[test]
    fn updates_at_one_time_keep_each_others_lines() {
        let folder = tempfile::tempdir().unwrap();
        let (file, names) = (&folder.path().join("file"), (0..24).map(|it| it.to_string()));
        std::thread::scope(|scope| {
            for name in names.clone() {
                scope.spawn(move || update(file, &[(&name, Status::Fail)]).unwrap());
            }
        });
        let baseline = Baseline::read(file).unwrap();
        assert_eq!(names.filter(|name| baseline.lists(name)).count(), 24);
    }
}
