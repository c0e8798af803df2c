//! One line of a baseline that names a test: `name,Result`, then any columns and a comment.

use csv::{QuoteStyle, ReaderBuilder, Trim, WriterBuilder};

use crate::test_result::Status;

/// What a line says of its test. Every result that deqp-runner writes is one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub(super) enum Expected {
    #[strum(to_string = "Pass", serialize = "Warn", serialize = "UnexpectedPass")]
    Pass,
    Fail,
    Crash,
    #[strum(to_string = "Timeout", serialize = "Hang")]
    Timeout,
    /// It goes wrong in a way that the line does not tell.
    #[strum(to_string = "ExpectedFail")]
    AnyFailure,
    /// It is not to be run.
    Skip,
    /// It is tried, and gives no result because the target lacks something.
    #[strum(to_string = "Missing", serialize = "UnexpectedImprovement(Skip)")]
    Missing,
    #[strum(to_string = "Flake", serialize = "KnownFlake")]
    Flake,
}

impl Expected {
    pub fn of(status: Status) -> Self {
        match status {
            Status::Pass => Self::Pass,
            Status::Fail | Status::Undefined | Status::Error => Self::Fail,
            Status::Crash => Self::Crash,
            Status::Hang => Self::Timeout,
            Status::Skip => Self::Missing,
        }
    }

    pub fn allows(self, status: Status) -> bool {
        match self {
            Self::Flake => true,
            Self::Skip => status == Status::Skip,
            Self::AnyFailure => !matches!(status, Status::Pass | Status::Skip),
            _ => self == Self::of(status),
        }
    }

    fn parse(word: &str) -> Option<Self> {
        let improved = || word.strip_prefix("UnexpectedImprovement(")?.strip_suffix(')');
        word.parse().ok().or_else(|| improved()?.parse().ok())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub name: String,
    pub expected: Expected,
    /// The comment at its end, from the `#` on.
    pub remark: Option<String>,
}

impl Line {
    /// Reads `text`, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut reader = ReaderBuilder::new();
        reader.has_headers(false).trim(Trim::All).buffer_capacity(text.len() + 1);
        let record = reader.from_reader(text.trim().as_bytes()).into_records().next();
        let record = record.and_then(Result::ok).unwrap_or_default();
        let results = "Fail, Crash, Timeout, Missing, Skip or Flake";
        let (Some(name), Some(word)) = (record.get(0).filter(|it| !it.is_empty()), record.get(1))
        else {
            return Err(format!("expected a test's name, a comma, and {results}"));
        };
        let word = word.split('#').next().unwrap_or_default().trim().trim_matches('"');
        let expected = Expected::parse(word)
            .ok_or_else(|| format!("`{word}` is no result; expected {results}"))?;
        let remark = text.match_indices('#').nth(name.matches('#').count());
        Ok(Self {
            name: name.trim_start_matches("./").into(),
            expected,
            remark: remark.map(|(start, _)| text[start..].into()),
        })
    }

    /// The line without its end, unless its name is one that no line can hold.
    pub fn print(&self) -> Option<String> {
        let mut writer = WriterBuilder::new();
        writer.quote_style(QuoteStyle::Necessary).comment(Some(b'#'));
        let mut writer = writer.from_writer(Vec::new());
        writer.write_record([&self.name, &self.expected.to_string()]).ok()?;
        let mut text = String::from_utf8(writer.into_inner().ok()?).ok()?.trim_end().to_owned();
        self.remark.iter().for_each(|remark| text.extend([" ", remark]));
        let reads_back = Self::parse(&text).is_ok_and(|line| line.name == self.name);
        (reads_back && !text.contains(['\n', '\r'])).then_some(text)
    }
}
