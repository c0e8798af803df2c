//! Cuts LLVM IR text into tokens. Names and strings keep their escapes.

use std::fmt;

use super::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'t> {
    /// `%name`
    Local(&'t str),
    /// `@name`
    Global(&'t str),
    /// `!name` or `!7`
    Meta(&'t str),
    /// `#7` or `#dbg_value`
    Hash(&'t str),
    /// `name:`
    Label(&'t str),
    Word(&'t str),
    Number(&'t str),
    Text(&'t str),
    Punct(char),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(name) => write!(f, "`%{name}`"),
            Self::Global(name) => write!(f, "`@{name}`"),
            Self::Meta(name) => write!(f, "`!{name}`"),
            Self::Hash(name) => write!(f, "`#{name}`"),
            Self::Label(name) => write!(f, "`{name}:`"),
            Self::Word(text) | Self::Number(text) => write!(f, "`{text}`"),
            Self::Text(_) => f.write_str("a string"),
            Self::Punct(c) => write!(f, "`{c}`"),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

/// A token with its line.
pub(super) type Spanned<'t> = (Token<'t>, u32);

fn split_name(text: &str) -> (&str, &str) {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-+$._\\".contains(byte);
    text.split_at(text.bytes().take_while(in_name).count())
}

/// The content of the string that `text` starts with, and what follows it.
fn split_quoted(text: &str) -> Option<Result<(&str, &str)>> {
    let parts = text.strip_prefix('"')?.split_once('"');
    Some(parts.ok_or_else(|| Error::invalid("a string does not end on its line")))
}

fn token(text: &str, first: char) -> Result<(Token<'_>, &str)> {
    let after = &text[first.len_utf8()..];
    if let '%' | '@' = first {
        let (name, rest) = split_quoted(after).unwrap_or(Ok(split_name(after)))?;
        if name.is_empty() {
            return Err(Error::invalid(format!("a name must follow `{first}`")));
        }
        return Ok((if first == '%' { Token::Local(name) } else { Token::Global(name) }, rest));
    }
    if let '!' | '#' = first {
        return Ok(match split_name(after) {
            ("", rest) => (Token::Punct(first), rest),
            (name, rest) => {
                (if first == '!' { Token::Meta(name) } else { Token::Hash(name) }, rest)
            }
        });
    }
    if "=,*()[]{}<>|^:".contains(first) {
        return Ok((Token::Punct(first), after));
    }
    let (name, rest) = split_quoted(text).unwrap_or(Ok(split_name(text)))?;
    Ok(match (first, rest.strip_prefix(':')) {
        _ if rest.len() == text.len() => {
            return Err(Error::invalid(format!("unexpected character {first:?}")));
        }
        (_, Some(rest)) => (Token::Label(name), rest),
        ('"', None) => (Token::Text(name), rest),
        ('0'..='9' | '-' | '+', None) => (Token::Number(name), rest),
        (_, None) => (Token::Word(name), rest),
    })
}

/// All tokens; the last one is [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<Spanned<'_>>> {
    let (mut tokens, mut last) = (Vec::new(), 1);
    for (line, number) in text.lines().zip(1..) {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next().filter(|&first| first != ';') {
            let (token, after) = token(rest, first).map_err(|error| error.at(number))?;
            tokens.push((token, number));
            rest = after.trim_start();
        }
        last = number;
    }
    tokens.push((Token::End, last));
    Ok(tokens)
}

/// The bytes that a string with `\XX` escapes stands for.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16);
    loop {
        let (byte, used) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => digit(high)
                .zip(digit(low))
                .map_or((b'\\', 1), |(high, low)| ((high * 16 + low) as u8, 3)),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[used..];
    }
}
