//! Splits a script into statements of words. `#` starts a comment, and `\` continues a line.

use crate::error::{Error, Result};
use crate::number;

/// A position in a script.
#[derive(Clone)]
pub(crate) struct Tokens<'a> {
    rest: &'a str,
    line: u32,
}

impl<'a> Tokens<'a> {
    /// The start of `text`, whose first line has the number `line`.
    pub fn new(text: &'a str, line: u32) -> Self {
        Self { rest: text, line }
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    /// Moves past the end of this line and returns what was left of it.
    fn take_line(&mut self) -> &'a str {
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        self.line += u32::from(!rest.is_empty());
        self.rest = rest;
        line
    }

    /// The next word of this statement.
    pub fn next(&mut self) -> Option<&'a str> {
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c != '\n' && c.is_whitespace());
            match self.rest.strip_prefix('\\') {
                Some(after) if after.lines().next().is_none_or(|it| it.trim().is_empty()) => {
                    self.take_line();
                }
                _ => break,
            }
        }
        let ends =
            |&(at, c): &(usize, char)| c.is_whitespace() || c == '#' || (c == '\\' && at > 0);
        let end = self.rest.char_indices().find(ends).map_or(self.rest.len(), |(at, _)| at);
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        (!word.is_empty()).then_some(word)
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    /// The next word, on this line or a later one.
    pub fn next_anywhere(&mut self) -> Option<&'a str> {
        while !self.rest.is_empty() {
            match self.next() {
                Some(word) => return Some(word),
                None => self.take_line(),
            };
        }
        None
    }

    /// The next word of a block that `END` closes, or `None` at that `END`.
    pub fn next_in(&mut self, block: &str, start: u32) -> Result<Option<&'a str>> {
        match self.next_anywhere() {
            Some(word) => Ok((word != "END").then_some(word)),
            None => Err(unclosed(block, start)),
        }
    }

    /// The lines after this one, untouched, up to one that starts with `END`, or to an `END` that
    /// follows the last byte of a module in hexadecimal, as Amber needs it.
    pub fn raw_block(&mut self, block: &str) -> Result<&'a str> {
        self.end()?;
        let start = self.line;
        self.take_line();
        let text = self.rest;
        while !self.rest.is_empty() {
            let length = text.len() - self.rest.len();
            let first = self.rest.lines().next().and_then(|line| Tokens::new(line, 0).next());
            if first == Some("END") {
                self.next();
                return Ok(&text[..length]);
            }
            let bytes =
                self.rest.lines().next().and_then(|line| line.trim_end().strip_suffix("0x00END"));
            if let Some(bytes) = bytes {
                let end = length + bytes.len() + "0x00".len();
                self.rest = &text[end + "END".len()..];
                return Ok(&text[..end]);
            }
            self.take_line();
        }
        Err(unclosed(block, start))
    }

    /// The next word of this statement, which must be there.
    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.next().ok_or_else(|| Error::invalid(format!("expected {what}, but the line ends")))
    }

    /// A file name, which may be in double quotes.
    pub fn path(&mut self) -> Result<&'a str> {
        let quoted = self.rest.trim_start_matches([' ', '\t']).strip_prefix('"');
        match quoted.and_then(|rest| rest.split_once('"')).filter(|it| !it.0.contains('\n')) {
            Some((path, rest)) => {
                self.rest = rest;
                Ok(path)
            }
            None => self.word("a file name"),
        }
    }

    /// Takes the next word if it is `keyword`.
    pub fn eat(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.next().is_some()
    }

    pub fn expect(&mut self, keyword: &str) -> Result {
        match self.word(keyword)? {
            word if word == keyword => Ok(()),
            word => Err(unexpected(word, keyword)),
        }
    }

    pub fn u32(&mut self, what: &str) -> Result<u32> {
        let word = self.word(what)?;
        number::unsigned(word).ok_or_else(|| unexpected(word, what))
    }

    /// The number after `keyword`, which must come next.
    pub fn keyed(&mut self, keyword: &str) -> Result<u32> {
        self.expect(keyword)?;
        self.u32("a number")
    }

    pub fn groups(&mut self) -> Result<[u32; 3]> {
        let what = "a workgroup count";
        Ok([self.u32(what)?, self.u32(what)?, self.u32(what)?])
    }

    /// Checks that the statement has no more words.
    pub fn end(&mut self) -> Result {
        self.next().map_or(Ok(()), |word| Err(unexpected(word, "the end of the line")))
    }
}

fn unclosed(block: &str, start: u32) -> Error {
    Error::invalid(format!("the file ends before the END of this {block}")).at(start)
}

pub(crate) fn unexpected(word: &str, wanted: &str) -> Error {
    let shown: String = word.chars().take(60).flat_map(char::escape_debug).collect();
    Error::invalid(format!("expected {wanted}, found `{shown}`"))
}
