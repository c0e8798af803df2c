//! Splits text into tokens that know their line.

use std::num::NonZeroU32;

use super::ParseError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An identifier, with its `'N` suffix if it has one.
    Word,
    /// A name in backticks, with them and its suffix.
    Quoted,
    /// A string, with its quotes.
    Text,
    /// A number, with its sign and type suffix.
    Number,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: NonZeroU32,
}

impl Token<'_> {
    pub fn is_word(&self, word: &str) -> bool {
        self.kind == Kind::Word && self.text == word
    }

    /// The content of a word, quoted name or string, without quotes, escapes and suffix.
    pub fn content(&self) -> String {
        let Some(quote) = self.text.chars().next().filter(|first| matches!(first, '`' | '"'))
        else {
            return self.text.split('\'').next().unwrap_or_default().to_owned();
        };
        let (mut content, mut chars) = (String::new(), self.text[1..].chars());
        while let Some(next) = chars.next().filter(|&next| next != quote) {
            content.push(match (next == '\\').then(|| chars.next()).flatten() {
                Some('n') => '\n',
                Some('r') => '\r',
                Some(escaped) => escaped,
                None => next,
            });
        }
        content
    }
}

/// `content` between `quote`s, so that [`Token::content`] gives it back.
pub(super) fn quoted(content: &str, quote: char) -> String {
    let escaped = content.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r");
    format!("{quote}{}{quote}", escaped.replace(quote, &format!("\\{quote}")))
}

#[derive(Clone, Debug)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    line: NonZeroU32,
    brackets: usize,
}

const PAIRS: [&str; 6] = ["->", "==", "!=", "<=", ">=", ".."];

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, line: NonZeroU32::MIN, brackets: 0 }
    }

    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) {
        while self.at < self.text.len() && test(self.byte(0)) {
            self.at += 1;
        }
    }

    /// Passes over space and comments. In brackets, a `;` that follows a token directly is no
    /// comment but the one in `[i32; 4]`.
    fn skip_blanks(&mut self) {
        let start = self.at;
        loop {
            match (self.byte(0), self.byte(1)) {
                (b'\r', b'\n') | (b' ' | b'\t', _) => self.at += 1,
                (b'\n' | b'\r', _) => {
                    (self.at, self.line) = (self.at + 1, self.line.saturating_add(1))
                }
                (b';', _) if self.brackets > 0 && self.at == start => return,
                (b';', _) | (b'/', b'/') => self.take_while(|byte| !matches!(byte, b'\n' | b'\r')),
                _ => return,
            }
        }
    }

    fn suffix(&mut self) {
        if self.byte(0) == b'\'' && self.byte(1).is_ascii_digit() {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
    }

    fn number(&mut self) {
        let hex = self.text[self.at..].trim_start_matches('-').starts_with("0x");
        self.at += 1;
        loop {
            let exponent = !hex && matches!(self.text.as_bytes()[self.at - 1], b'e' | b'E');
            match self.byte(0) {
                b'.' if self.byte(1) != b'.' => {}
                b'-' | b'+' if exponent => {}
                byte if byte.is_ascii_alphanumeric() || byte == b'_' => {}
                _ => return,
            }
            self.at += 1;
        }
    }

    fn string(&mut self, quote: u8) -> Result<(), String> {
        self.at += 1;
        while self.byte(0) != quote {
            if self.byte(0) == b'\\' {
                self.at += 1;
            }
            if self.at >= self.text.len() || matches!(self.byte(0), b'\n' | b'\r') {
                return Err(format!("the closing {} is missing", quote as char));
            }
            self.at += 1;
        }
        self.at += 1;
        Ok(())
    }

    fn scan(&mut self) -> Result<Kind, String> {
        Ok(match (self.byte(0), self.byte(1)) {
            _ if self.at >= self.text.len() => Kind::End,
            (b'a'..=b'z' | b'A'..=b'Z' | b'_', _) => {
                self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                self.suffix();
                Kind::Word
            }
            (b'0'..=b'9', _) | (b'-', b'0'..=b'9') => {
                self.number();
                Kind::Number
            }
            (b'`', _) => {
                self.string(b'`')?;
                self.suffix();
                Kind::Quoted
            }
            (b'"', _) => {
                self.string(b'"')?;
                Kind::Text
            }
            (first, _) if b"()[]{}<>,:;=.*@%-!".contains(&first) => {
                let rest = &self.text[self.at..];
                self.at += if PAIRS.iter().any(|pair| rest.starts_with(pair)) { 2 } else { 1 };
                self.brackets = (self.brackets + usize::from(first == b'['))
                    .saturating_sub(usize::from(first == b']'));
                Kind::Symbol
            }
            _ => {
                let found = self.text[self.at..].chars().next().unwrap_or_default();
                return Err(format!("unexpected character {found:?}"));
            }
        })
    }
}

/// Never ends: past the text it gives [`Kind::End`] again and again.
impl<'a> Iterator for Lexer<'a> {
    type Item = Result<Token<'a>, ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        let before = self.line;
        self.skip_blanks();
        let (start, line) = (self.at, self.line);
        Some(match self.scan() {
            Ok(Kind::End) => Ok(Token { kind: Kind::End, text: "", line: before }),
            Ok(kind) => Ok(Token { kind, text: &self.text[start..self.at], line }),
            Err(message) => Err(ParseError { line, message }),
        })
    }
}
