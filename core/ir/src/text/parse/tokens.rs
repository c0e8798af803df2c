//! The parser's view of the text: two tokens of lookahead, and the smallest pieces of the grammar.

use std::num::NonZeroU32;
use std::str::FromStr;

use crate::text::ParseError;
use crate::text::lexer::{Kind, Lexer, Token};

pub(super) type Parsed<T = ()> = Result<T, ParseError>;

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    lexer: Lexer<'a>,
    ahead: [Token<'a>; 2],
    /// The line of the token that was taken last.
    pub line: NonZeroU32,
}

/// A whole number in decimal or hexadecimal, with an optional sign.
pub(super) fn whole_number(text: &str) -> Option<i128> {
    let text = text.replace('_', "");
    let (sign, digits) = text.strip_prefix('-').map_or((1, &*text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some(sign * i128::from(magnitude.ok()?))
}

fn pull<'a>(lexer: &mut Lexer<'a>) -> Parsed<Token<'a>> {
    lexer.next().expect("the lexer never ends")
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Parsed<Self> {
        let mut lexer = Lexer::new(text);
        let ahead = [pull(&mut lexer)?, pull(&mut lexer)?];
        Ok(Self { lexer, ahead, line: NonZeroU32::MIN })
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead[0]
    }

    pub fn second(&self) -> Token<'a> {
        self.ahead[1]
    }

    pub fn take(&mut self) -> Parsed<Token<'a>> {
        let token = self.ahead[0];
        self.ahead = [self.ahead[1], pull(&mut self.lexer)?];
        self.line = token.line;
        Ok(token)
    }

    /// An error on the line of the token that was taken last.
    pub fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError { line: self.line, message: message.into() }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the file".into(),
            _ => format!("`{}`", token.text.chars().take(40).collect::<String>()),
        };
        let line = if token.kind == Kind::End { self.line } else { token.line };
        ParseError { line, message: format!("expected {what}, found {found}") }
    }

    /// Whether the next token is this symbol or word.
    pub fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    /// Whether the line of the last token goes on with something other than `}`.
    pub fn line_goes_on(&self) -> bool {
        self.peek().line == self.line && self.peek().kind != Kind::End && !self.at("}")
    }

    pub fn eat(&mut self, text: &str) -> Parsed<bool> {
        if self.at(text) { self.take().map(|_| true) } else { Ok(false) }
    }

    /// Like [`Self::eat`], for a word that would start something else on a new line.
    pub fn eat_on_line(&mut self, text: &str) -> Parsed<bool> {
        if self.line_goes_on() { self.eat(text) } else { Ok(false) }
    }

    pub fn expect(&mut self, text: &str) -> Parsed {
        if self.eat(text)? { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Parsed<Token<'a>> {
        match self.peek().kind {
            Kind::Word | Kind::Quoted => self.take(),
            _ => Err(self.expected("a name")),
        }
    }

    pub fn string(&mut self) -> Parsed<String> {
        match self.peek().kind {
            Kind::Text => Ok(self.take()?.content()),
            _ => Err(self.expected("a string")),
        }
    }

    /// A token that `T` parses, such as the name of a variant.
    pub fn parse<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        let value = self.peek().text.parse().map_err(|_| self.expected(what))?;
        self.take().map(|_| value)
    }

    /// A whole number that fits in `T`.
    pub fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let number =
            whole_number(self.peek().text).ok_or_else(|| self.expected("a whole number"))?;
        self.take()?;
        T::try_from(number).map_err(|_| self.error(format!("{number} is out of range here")))
    }

    /// The number after `word`, if that comes next on this line.
    pub fn option<T: TryFrom<i128>>(&mut self, word: &str) -> Parsed<Option<T>> {
        if self.eat_on_line(word)? { self.number().map(Some) } else { Ok(None) }
    }

    /// Steps through a list whose opening symbol has been taken: says whether an item follows, and
    /// takes the comma before it or the closing symbol.
    pub fn more(&mut self, first: bool, close: &str) -> Parsed<bool> {
        if !first && !self.at(close) && !self.eat(",")? {
            return Err(self.expected(&format!("`,` or `{close}`")));
        }
        Ok(!self.eat(close)?)
    }

    /// `(item, item, ..)`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while self.more(items.is_empty(), ")")? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `item, item, ..`, with at least one.
    pub fn several<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",")? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `<item>`.
    pub fn angled<T>(&mut self, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("<")?;
        let value = item(self)?;
        self.expect(">").map(|()| value)
    }

    /// Three numbers with commas between them.
    pub fn triple(&mut self) -> Parsed<[u32; 3]> {
        self.several(Self::number)?.try_into().map_err(|_| self.error("expected three numbers"))
    }
}
