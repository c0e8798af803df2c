//! What each test is expected to do on one driver, as `name,Result` lines in deqp-runner's manner.
//!
//! Tests that pass are not listed. The comments above a line belong to it, and survive an update.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use warpcheck_reports::{Standing, Status, TestResult};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
enum Expected {
    #[strum(to_string = "Pass", serialize = "Warn")]
    Pass,
    #[strum(to_string = "Fail", serialize = "ExpectedFail")]
    Fail,
    Crash,
    #[strum(to_string = "Timeout", serialize = "Hang")]
    Timeout,
    Skip,
    #[strum(to_string = "Flake", serialize = "KnownFlake")]
    Flake,
}

impl Expected {
    fn of(status: Status) -> Self {
        match status {
            Status::Pass => Self::Pass,
            Status::Fail | Status::Undefined | Status::Error => Self::Fail,
            Status::Crash => Self::Crash,
            Status::Hang => Self::Timeout,
            Status::Skip => Self::Skip,
        }
    }
}

#[derive(Clone, Debug)]
struct Entry {
    expected: Expected,
    comments: Vec<String>,
}

/// The tests that are not expected to pass.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// Comments that a blank line parts from every entry.
    header: Vec<String>,
    entries: BTreeMap<String, Entry>,
}

impl Baseline {
    /// Parses `text`, the content of the file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let (mut baseline, mut comments) = (Self::default(), Vec::new());
        let end = if text.contains('\n') { '\n' } else { '\r' };
        let lines = text.trim_start_matches('\u{feff}').split_terminator(end).map(str::trim);
        for (number, line) in (1..).zip(lines) {
            let invalid =
                |cause: &str| Error::Invalid(format!("{}:{number}: {cause}", path.display()));
            if line.starts_with('#') {
                comments.push(line.into());
            } else if line.trim_matches(',').is_empty() {
                baseline.header.append(&mut comments);
            } else {
                let wanted =
                    "expected a test's name, a comma, and Fail, Crash, Timeout, Skip or Flake";
                let (name, expected) = entry(line).ok_or_else(|| invalid(wanted))?;
                let entry = Entry { expected, comments: std::mem::take(&mut comments) };
                if baseline.entries.insert(name, entry).is_some_and(|old| old.expected != expected)
                {
                    return Err(invalid("an earlier line gives this test another result"));
                }
            }
        }
        baseline.header.append(&mut comments);
        Ok(baseline)
    }

    /// The name that the baseline has for the test at `path`: the longest one that ends the path.
    pub fn name_of(&self, path: &Path) -> Option<&str> {
        let mut parts = path.iter();
        let tails = std::iter::from_fn(|| Some(parts.as_path()).filter(|_| parts.next().is_some()));
        tails
            .filter_map(Path::to_str)
            .find_map(|tail| Some(self.entries.get_key_value(tail)?.0.as_str()))
    }

    /// Why the test is not to be run, if it is listed as `Skip`.
    pub fn skips(&self, name: &str) -> Option<&str> {
        let entry = self.entries.get(name).filter(|entry| entry.expected == Expected::Skip)?;
        Some(
            entry
                .comments
                .last()
                .map_or("the baseline skips it", |it| it.trim_start_matches(['#', ' '])),
        )
    }

    /// How `status` stands to what is expected of the test; `None` if it passes as it should.
    pub fn standing(&self, name: &str, status: Status) -> Option<Standing> {
        let expected = self.entries.get(name).map_or(Expected::Pass, |entry| entry.expected);
        Some(match (expected, Expected::of(status)) {
            (Expected::Pass, Expected::Pass) => return None,
            (Expected::Flake, _) => Standing::Flake,
            (expected, actual) if expected == actual => Standing::Expected,
            (_, Expected::Pass) => Standing::UnexpectedPass,
            (_, Expected::Skip) => Standing::NewSkip,
            _ => Standing::NewFailure,
        })
    }

    /// Makes `result` the expected one for the test.
    pub fn record(&mut self, name: &str, result: &TestResult) {
        let expected = match result.baseline {
            Some(Standing::Flake) => Expected::Flake,
            _ => Expected::of(result.status),
        };
        if expected == Expected::Pass {
            self.entries.remove(name);
        } else if self.entries.get(name).is_none_or(|entry| entry.expected != expected) {
            let comments = result.reason.lines().take(1).map(|line| format!("# {line}")).collect();
            self.entries.insert(name.into(), Entry { expected, comments });
        }
    }
}

/// A name, in quotes if it needs them, and a result. Later columns are deqp-runner's timings.
fn entry(line: &str) -> Option<(String, Expected)> {
    let (name, rest) = match line.strip_prefix('"') {
        Some(quoted) => {
            quoted.split_once("\",").map(|(name, rest)| (name.replace("\"\"", "\""), rest))?
        }
        None => line.split_once(',').map(|(name, rest)| (name.trim().into(), rest))?,
    };
    let result = rest.split([',', '#']).next()?.trim().trim_matches('"');
    Some((name.trim_start_matches("./").into(), result.parse().ok()?))
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.header.iter().try_for_each(|comment| writeln!(f, "{comment}"))?;
        if !self.header.is_empty() {
            writeln!(f)?;
        }
        for (name, Entry { expected, comments }) in &self.entries {
            comments.iter().try_for_each(|comment| writeln!(f, "{comment}"))?;
            match name.contains([',', '"']) || name.starts_with(['#', ' ']) {
                true => writeln!(f, "\"{}\",{expected}", name.replace('"', "\"\""))?,
                false => writeln!(f, "{name},{expected}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Baseline> {
        Baseline::parse(text, Path::new("b.csv"))
    }

    #[test]
    fn an_update_keeps_comments_and_other_tests() {
        let text =
            "\u{feff}# head\r\n\r\n# why\r\na.amber,Fail,0.25\r\nb.amber,Crash\r\nc.amber, skip";
        let mut baseline = parse(text).unwrap();
        baseline.record("a.amber", &TestResult::new("", Status::Fail, "other words"));
        baseline.record("b.amber", &TestResult::new("", Status::Pass, ""));
        baseline.record("d,\"e\".amber", &TestResult::new("", Status::Hang, "slow\nvery"));
        let updated =
            "# head\n\n# why\na.amber,Fail\nc.amber,Skip\n# slow\n\"d,\"\"e\"\".amber\",Timeout\n";
        assert_eq!(baseline.to_string(), updated);
        assert_eq!(parse(updated).unwrap().to_string(), updated);
        assert_eq!(parse(&updated.replace('\n', "\r")).unwrap().to_string(), updated);
    }

    #[test]
    fn results_are_told_apart() {
        let baseline = parse("x/a.amber,Fail\nb.amber,Flake").unwrap();
        assert_eq!(baseline.name_of(Path::new("/suite/x/a.amber")), Some("x/a.amber"));
        assert_eq!(baseline.name_of(Path::new("/suite/xx/a.amber")), None);
        assert_eq!(baseline.standing("x/a.amber", Status::Fail), Some(Standing::Expected));
        assert_eq!(baseline.standing("x/a.amber", Status::Crash), Some(Standing::NewFailure));
        assert_eq!(baseline.standing("x/a.amber", Status::Pass), Some(Standing::UnexpectedPass));
        assert_eq!(baseline.standing("b.amber", Status::Fail), Some(Standing::Flake));
        assert_eq!(baseline.standing("c.amber", Status::Pass), None);
        assert!(parse("\na.amber;Fail").unwrap_err().to_string().starts_with("b.csv:2: "));
    }
}
