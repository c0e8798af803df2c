//! What each test is expected to do on one driver, as `name,Result` lines in deqp-runner's manner.
//!
//! Tests that pass are not listed. The text is kept line by line, so an update changes only the
//! lines of results that changed.

mod line;
mod update;

use std::collections::BTreeMap;
use std::path::Path;

use warpcheck_ir::text::decode;

use self::line::{Expected, Line};
use crate::files::FileError;
use crate::test_result::{Standing, Status};

/// A line that names a test, and the text since the last such line.
#[derive(Clone, Debug)]
struct Entry {
    above: Vec<String>,
    text: String,
    line: Line,
}

impl Entry {
    /// The comment right above the line.
    fn reason(&self) -> Option<&str> {
        Some(self.above.last()?.trim().strip_prefix('#')?.trim())
    }

    /// Baselines exist in which an update wrote `Skip` for a missing feature, and only the reason
    /// above such a line tells it from a user's.
    fn is_recorded_skip(&self) -> bool {
        let lacks = |reason: &str| {
            reason.starts_with("the target lacks ")
                || reason.starts_with("the program needs the device feature ")
                || (reason.starts_with("line ") && reason.contains(": unsupported: "))
        };
        self.line.expected == Expected::Skip && self.reason().is_some_and(lacks)
    }

    fn expected(&self) -> Expected {
        if self.is_recorded_skip() { Expected::Missing } else { self.line.expected }
    }
}

/// The tests that are not expected to pass.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    entries: Vec<Entry>,
    /// The text after the last entry.
    below: Vec<String>,
    /// The first entry of each name.
    index: BTreeMap<String, usize>,
}

impl Baseline {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::parse(&decode(&std::fs::read(path).map_err(FileError::reading(path))?), path)
    }

    /// Parses `text`, the content of the file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self, FileError> {
        let mut baseline = Self::default();
        for (number, text) in (1..).zip(text.lines()) {
            if text.trim().starts_with('#') || text.trim().trim_matches(',').is_empty() {
                baseline.below.push(text.into());
                continue;
            }
            let line = Line::parse(text).map_err(|cause| FileError::at(path, number, cause))?;
            if baseline.entry(&line.name).is_some_and(|old| old.line.expected != line.expected) {
                let cause = "an earlier line gives this test another result";
                return Err(FileError::at(path, number, cause));
            }
            baseline.index.entry(line.name.clone()).or_insert(baseline.entries.len());
            let above = std::mem::take(&mut baseline.below);
            baseline.entries.push(Entry { above, text: text.into(), line });
        }
        Ok(baseline)
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.index.get(name).map(|&index| &self.entries[index])
    }

    /// Whether a line has this name.
    pub fn lists(&self, name: &str) -> bool {
        self.index.contains_key(name)
    }

    /// Why the test is not to be run, if its user listed it as `Skip`.
    pub fn skips(&self, name: &str) -> Option<&str> {
        let entry = self.entry(name).filter(|entry| entry.expected() == Expected::Skip)?;
        Some(entry.reason().unwrap_or("the baseline skips it"))
    }

    /// How `status` stands to what is expected of the test; `None` if it passes as it should.
    pub fn standing(&self, name: &str, status: Status) -> Option<Standing> {
        Some(match (self.entry(name).map_or(Expected::Pass, Entry::expected), status) {
            (Expected::Pass, Status::Pass) => return None,
            (Expected::Flake, _) => Standing::Flake,
            (expected, _) if expected.allows(status) => Standing::Expected,
            (_, Status::Pass) => Standing::UnexpectedPass,
            (_, Status::Skip) => Standing::NewSkip,
            _ => Standing::NewFailure,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Baseline, FileError> {
        Baseline::parse(text, Path::new("b.csv"))
    }

    #[test]
    fn every_result_of_deqp_runner_is_read() {
        let results = [
            ("Pass", Status::Pass),
            ("Warn", Status::Pass),
            ("Fail", Status::Fail),
            ("Crash", Status::Crash),
            ("Timeout", Status::Hang),
            ("Skip", Status::Skip),
            ("Missing", Status::Skip),
            ("Flake", Status::Crash),
            ("KnownFlake", Status::Fail),
            ("ExpectedFail", Status::Crash),
            ("UnexpectedImprovement(Pass)", Status::Pass),
            ("UnexpectedImprovement(Warn)", Status::Pass),
            ("UnexpectedImprovement(Fail)", Status::Fail),
            ("UnexpectedImprovement(Skip)", Status::Skip),
        ];
        for (word, status) in results {
            let baseline = parse(&format!("a,{word},0.25")).unwrap();
            let standing = baseline.standing("a", status);
            assert!(
                matches!(standing, None | Some(Standing::Expected | Standing::Flake)),
                "{word}"
            );
            assert_eq!(baseline.skips("a").is_some(), word == "Skip");
        }
    }

    #[test]
    fn results_are_told_apart() {
        let baseline = parse("a,Fail\nb,Missing\n# the target lacks shaderInt8\nc,Skip").unwrap();
        assert_eq!(baseline.standing("a", Status::Crash), Some(Standing::NewFailure));
        assert_eq!(baseline.standing("a", Status::Pass), Some(Standing::UnexpectedPass));
        assert_eq!(baseline.standing("a", Status::Skip), Some(Standing::NewSkip));
        assert_eq!(baseline.standing("b", Status::Fail), Some(Standing::NewFailure));
        assert_eq!(baseline.skips("c"), None);
        assert_eq!(baseline.standing("c", Status::Skip), Some(Standing::Expected));
        assert_eq!(baseline.standing("d", Status::Pass), None);
    }

    #[test]
    fn a_wrong_line_is_named() {
        for text in ["\na;Fail", "\na,Fial", "a,Fail\n./a,Crash", "\n,Fail"] {
            assert!(parse(text).unwrap_err().to_string().starts_with("b.csv:2: "), "{text}");
        }
    }
}
