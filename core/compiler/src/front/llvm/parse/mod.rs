//! Parses the top level of a module. Nesting is refused past [`MAX_DEPTH`], which bounds the recursion.

mod function;
mod instruction;
mod operand;

use rustc_hash::FxHashMap;

use self::function::Names;
use super::ast::{Meta, Program, Variable};
use super::error::{Error, Result};
use super::lexer::{Spanned, Token};
use super::types::{MAX_DEPTH, Ty};

/// A named type is parsed when it is first needed, since it may be used before its line.
#[derive(Clone, Copy)]
enum Named {
    At(usize),
    Known(Ty),
}

struct Parser<'a, 't> {
    tokens: &'a [Spanned<'t>],
    at: usize,
    depth: u32,
    program: Program<'t>,
    named: FxHashMap<&'t str, Named>,
    names: Names<'t>,
}

pub(super) fn program<'t>(tokens: &[Spanned<'t>]) -> Result<Program<'t>> {
    let (program, named, names) = Default::default();
    let mut parser = Parser { tokens, at: 0, depth: 0, program, named, names };
    for (index, window) in tokens.windows(4).enumerate() {
        match [window[0].0, window[1].0, window[2].0, window[3].0] {
            [Token::Local(name), Token::Punct('='), Token::Word("type"), _] => {
                parser.named.insert(name, Named::At(index + 3));
            }
            [Token::Word("target"), Token::Word("datalayout"), _, Token::Text(layout)] => {
                parser.program.types.set_layout(layout).map_err(|error| error.at(window[0].1))?;
            }
            _ => {}
        }
    }
    while parser.peek() != Token::End {
        parser.item().map_err(|error| error.at(parser.line()))?;
    }
    Ok(parser.program)
}

impl<'t> Parser<'_, 't> {
    fn peek(&self) -> Token<'t> {
        self.tokens[self.at].0
    }

    fn peek_second(&self) -> Token<'t> {
        self.tokens.get(self.at + 1).map_or(Token::End, |token| token.0)
    }

    /// The line of the token that was taken last.
    fn line(&self) -> u32 {
        self.tokens[self.at.saturating_sub(1)].1
    }

    fn is_on_same_line(&self) -> bool {
        self.peek() != Token::End && self.tokens[self.at].1 == self.line()
    }

    fn take(&mut self) -> Token<'t> {
        let token = self.peek();
        self.at += usize::from(token != Token::End);
        token
    }

    fn eat(&mut self, token: Token<'_>) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    fn eat_punct(&mut self, punct: char) -> bool {
        self.eat(Token::Punct(punct))
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.eat(Token::Word(word))
    }

    /// The error for having taken `found` instead of `wanted`.
    fn unexpected<T>(&self, wanted: &str, found: Token<'_>) -> Result<T> {
        Err(Error::invalid(format!("expected {wanted}, found {found}")).at(self.line()))
    }

    fn expect(&mut self, wanted: Token<'_>) -> Result<()> {
        let found = self.take();
        if found == wanted { Ok(()) } else { self.unexpected(&wanted.to_string(), found) }
    }

    fn punct(&mut self, punct: char) -> Result<()> {
        self.expect(Token::Punct(punct))
    }

    fn word(&mut self) -> Result<&'t str> {
        match self.take() {
            Token::Word(word) => Ok(word),
            found => self.unexpected("a keyword", found),
        }
    }

    fn number<N: std::str::FromStr>(&mut self) -> Result<N> {
        let found = self.take();
        let number = if let Token::Number(text) = found { text.parse().ok() } else { None };
        number.map_or_else(|| self.unexpected("a count or index", found), Ok)
    }

    /// Items with commas between them, up to and including `close`.
    fn list<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat_punct(close) {
            if !items.is_empty() {
                self.punct(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Error::limit(format!(
                "types, constants and metadata may nest only {MAX_DEPTH} deep"
            )));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Passes over one token, or over a bracket with all that is in it.
    fn skip(&mut self) -> Result<()> {
        let mut open = 0_usize;
        loop {
            match self.take() {
                Token::Punct('(' | '[' | '{' | '<') => open += 1,
                Token::Punct(')' | ']' | '}' | '>') if open > 0 => open -= 1,
                found @ (Token::End | Token::Punct(')' | ']' | '}' | '>')) => {
                    return self.unexpected("brackets that match", found);
                }
                _ => {}
            }
            if open == 0 {
                return Ok(());
            }
        }
    }

    fn skip_line(&mut self) -> Result<()> {
        while self.is_on_same_line() {
            self.skip()?;
        }
        Ok(())
    }

    fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.punct('(')?;
        let space = self.number()?;
        self.punct(')').map(|()| Some(space))
    }

    fn item(&mut self) -> Result<()> {
        match self.take() {
            Token::Word("define") => self.function(),
            Token::Global(name) => self.variable(name),
            Token::Meta(name) => {
                let line = self.line();
                self.punct('=')?;
                let node = self.meta()?;
                self.program.metadata.insert(name, (node, line));
                Ok(())
            }
            Token::Local(name) if self.named.contains_key(name) => {
                self.named_type(name).and(self.skip_line())
            }
            Token::Word(
                "declare" | "attributes" | "target" | "source_filename" | "module" | "uselistorder",
            )
            | Token::Punct('^') => self.skip_line(),
            Token::Word(comdat) if comdat.starts_with('$') => self.skip_line(),
            found => self.unexpected("a definition or declaration", found),
        }
    }

    fn variable(&mut self, name: &'t str) -> Result<()> {
        let (line, mut space, mut is_external) = (self.line(), 0, false);
        self.punct('=')?;
        let is_constant = loop {
            space = self.address_space()?.unwrap_or(space);
            match self.word()? {
                "alias" | "ifunc" => return self.skip_line(),
                kind @ ("global" | "constant") => break kind == "constant",
                "external" | "extern_weak" => is_external = true,
                _ if self.peek() == Token::Punct('(') => self.skip()?,
                _ => {}
            }
        };
        let ty = self.ty()?;
        let initial = if is_external { None } else { Some(self.constant_of(ty)?) };
        let variable = Variable { line, ty, space, is_constant, initial };
        if self.program.variables.insert(name, variable).is_some() {
            return Err(Error::invalid(format!("`@{name}` is defined twice")));
        }
        self.skip_line()
    }

    /// One operand of a metadata node. A typed value counts as its number or the global in it.
    fn meta(&mut self) -> Result<Meta<'t>> {
        self.eat_word("distinct");
        let close = match (self.peek(), self.peek_second()) {
            (Token::Punct('!'), Token::Punct('{')) => Some('}'),
            (Token::Meta(_), Token::Punct('(')) => Some(')'),
            _ => None,
        };
        if let Some(close) = close {
            self.at += 2;
            let item = |parser: &mut Self| {
                let field = if let Token::Label(field) = parser.peek() { field } else { "" };
                parser.eat(Token::Label(field));
                Ok((field, parser.meta()?))
            };
            return self.nested(|parser| parser.list(close, item)).map(Meta::Node);
        }
        let start = self.at;
        self.skip()?;
        while self.is_on_same_line() && !matches!(self.peek(), Token::Punct(',' | '}' | ')')) {
            self.skip()?;
        }
        let mut tokens = self.tokens[start..self.at].iter().rev().map(|token| token.0);
        let global =
            |token| if let Token::Global(name) = token { Some(Meta::Global(name)) } else { None };
        Ok(match self.tokens[self.at - 1].0 {
            Token::Meta(name) => Meta::Ref(name),
            Token::Text(text) => Meta::Text(text),
            Token::Number(text) => text.parse().map_or(Meta::Other, Meta::Int),
            _ => tokens.find_map(global).unwrap_or(Meta::Other),
        })
    }
}
