//! The text form of a case, `.wir`.
//!
//! Printing and parsing are inverse: a parsed print has the same instructions in the same order, and
//! prints the same again. Neither recurses over nested code.

mod lexer;
mod parse;
mod print;

use std::borrow::Cow;
use std::num::NonZeroU32;

pub use self::parse::{parse, parse_with, parse_within};
pub use self::print::{print, print_module, show_const, show_inst};

/// The version of the format that is written, and the newest that is read.
pub const VERSION: u32 = 1;

/// The most bytes that the buffers of one file may hold together.
pub const MAX_DATA_BYTES: usize = 1 << 28;

/// The deepest nesting of one expression.
pub const MAX_EXPRESSION_DEPTH: u32 = 64;

/// Words that start a statement or stand for a value, and so need quoting as names.
const KEYWORDS: &[&str] = &[
    "block",
    "branch",
    "branch_table",
    "break",
    "call",
    "case",
    "continue",
    "default",
    "else",
    "ext",
    "false",
    "for",
    "if",
    "jump",
    "let",
    "loop",
    "resume",
    "return",
    "step",
    "switch",
    "trap",
    "true",
    "unreachable",
    "var",
    "while",
    "with",
    "yield",
];

/// Whether `name` is one that the printer makes up, such as `v12`, and so is no debug name.
fn is_anonymous(name: &str) -> bool {
    let digits = name.strip_prefix("var").or(name.strip_prefix('v'));
    digits.is_some_and(|digits| {
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// Why a text is no case.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// Where.
    pub line: NonZeroU32,
    /// What is wrong.
    pub message: String,
}

/// The text of a user's file, in any of the formats that warpcheck reads.
///
/// It is UTF-8 unless a byte-order mark says UTF-16, and damaged characters become U+FFFD. In a file
/// without a line feed, carriage returns end the lines.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\n') { text } else { text.replace('\r', "\n").into() }
}

/// Whether the first word of `text`, after any comments, is `wir`.
pub fn is_wir(text: &str) -> bool {
    lexer::Lexer::new(text)
        .next()
        .is_some_and(|first| first.is_ok_and(|token| token.is_word("wir")))
}
