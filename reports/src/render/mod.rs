//! A summary as JUnit XML, Markdown and one HTML page.
//!
//! Names and messages come from users' files and from tools under test, so each format escapes all
//! of them. The page has no script and loads nothing.

mod changes;
mod graph;
mod html;
mod junit;
mod markdown;
mod plot;

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::path::Path;

pub use self::html::html;
pub use self::junit::junit;
pub use self::markdown::markdown;
use crate::{FileError, Finding, Status, Summary, TestResult, write_atomic};

/// The name and text of `junit.xml`, `report.md` and `report.html`. With an `earlier` run, the last
/// two say what is new and what is gone.
pub fn files(summary: &Summary, earlier: Option<&Summary>) -> [(&'static str, String); 3] {
    [
        ("junit.xml", junit(summary)),
        ("report.md", markdown(summary, earlier)),
        ("report.html", html(summary, earlier)),
    ]
}

/// Writes the [`files`] into `dir`.
pub fn write_all(
    summary: &Summary,
    earlier: Option<&Summary>,
    dir: &Path,
) -> Result<(), FileError> {
    files(summary, earlier).iter().try_for_each(|(name, text)| write_atomic(&dir.join(name), text))
}

/// Prints as text in XML and HTML, also inside an attribute.
struct Escaped<T>(T);

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| match c {
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '&' => f.write_str("&amp;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            '\n' | '\t' => f.write_char(c),
            // XML has no way to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(c),
        })
    }
}

/// The text that `write` makes.
fn text(write: impl FnOnce(&mut String) -> fmt::Result) -> String {
    let mut text = String::new();
    write(&mut text).expect("writing to a string cannot fail");
    text
}

fn title(finding: &Finding) -> String {
    match finding.title.as_str() {
        "" => format!("{} in {}", finding.kind, finding.target),
        title => title.into(),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..180.0 => format!("{seconds:.0} s"),
        ..10_800.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

const STATUSES: [Status; 7] = [
    Status::Pass,
    Status::Fail,
    Status::Crash,
    Status::Hang,
    Status::Undefined,
    Status::Error,
    Status::Skip,
];

fn tests_by_target(summary: &Summary) -> BTreeMap<&str, Vec<&TestResult>> {
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    summary
        .tests
        .iter()
        .for_each(|test| targets.entry(test.target.as_str()).or_default().push(test));
    targets
}

/// The driver or tool behind a target's name, if only one goes by it.
fn label<'a>(summary: &'a Summary, name: &'a str) -> &'a str {
    let mut named = summary.targets.iter().filter(|target| target.name == name);
    let only = named.next().filter(|first| named.all(|it| it.version == first.version));
    only.filter(|it| name.starts_with("vulkan") && !it.version.is_empty())
        .map_or(name, |it| &it.version)
}

/// A relative link to a finding's folder, in which nothing can be taken for a scheme or for markup.
fn folder_link(finding: &Finding) -> String {
    let byte = |byte: u8| match byte {
        b'/' | b'-' | b'_' | b'.' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("./{}", finding.dir.bytes().map(byte).collect::<String>())
}
