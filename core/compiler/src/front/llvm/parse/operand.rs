//! Parses types, attributes and values.

use warpcheck_ir::Scalar;

use super::super::ast::{Binary, Cast, Operand, Term};
use super::super::error::{Error, Result};
use super::super::lexer::{Token, unescape};
use super::super::types::{Atom, MAX_INT_BITS, Shape, Ty};
use super::{Named, Parser};

/// The attributes of a parameter or argument that matter.
#[derive(Default)]
pub(super) struct Attributes {
    pub(super) align: Option<u32>,
    pub(super) byval: Option<Ty>,
}

fn shape_of(word: &str) -> Option<Shape> {
    Some(match word {
        "void" => Shape::Void,
        "half" => Shape::Atom(Atom::Half),
        "bfloat" => Shape::Atom(Atom::BFloat),
        "float" => Shape::Atom(Atom::Float),
        "double" => Shape::Atom(Atom::Double),
        "ptr" | "target" | "label" | "metadata" | "token" | "opaque" | "fp128" | "x86_fp80"
        | "ppc_fp128" => Shape::Other(word.into()),
        _ => match word.strip_prefix('i')?.parse().ok()? {
            bits @ 1..=MAX_INT_BITS => Shape::Atom(Atom::Int(bits)),
            _ => Shape::Other(word.into()),
        },
    })
}

fn starts_expression(word: &str) -> bool {
    let others = [
        "getelementptr",
        "icmp",
        "fcmp",
        "select",
        "extractelement",
        "insertelement",
        "shufflevector",
    ];
    others.contains(&word) || word.parse::<Binary>().is_ok() || word.parse::<Cast>().is_ok()
}

fn starts_value(word: &str) -> bool {
    let plain = [
        "true",
        "false",
        "null",
        "none",
        "undef",
        "poison",
        "zeroinitializer",
        "splat",
        "c",
        "asm",
    ];
    plain.contains(&word) || starts_expression(word)
}

fn literal(text: &str, atom: Atom) -> Option<i128> {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let scalar = match atom {
        Atom::Int(_) => {
            return text.parse().ok().or(text.parse::<u128>().ok().map(|bits| bits as i128));
        }
        Atom::Pointer { .. } => return None,
        Atom::Half => Scalar::F16,
        Atom::BFloat => Scalar::BF16,
        Atom::Float => Scalar::F32,
        Atom::Double => Scalar::F64,
    };
    let bits = match (text.split_at_checked(3), text.strip_prefix("0x"), atom) {
        (Some(("0xH", digits)), _, Atom::Half) | (Some(("0xR", digits)), _, Atom::BFloat) => {
            hex(digits)?
        }
        (_, Some(digits), _) => scalar.encode(f64::from_bits(hex(digits)?)),
        (_, None, _) => scalar.encode(text.parse().ok()?),
    };
    Some(bits.into())
}

impl<'t> Parser<'_, 't> {
    pub(super) fn intern(&mut self, shape: Shape) -> Ty {
        self.program.types.intern(shape)
    }

    pub(super) fn named_type(&mut self, name: &'t str) -> Result<Ty> {
        let start = match self.named.get(name) {
            Some(&Named::Known(ty)) => return Ok(ty),
            Some(&Named::At(start)) => start,
            None => return Err(Error::invalid(format!("the type `%{name}` is not defined"))),
        };
        let opaque = self.intern(Shape::Other(format!("%{name}")));
        self.named.insert(name, Named::Known(opaque));
        if self.tokens[start].0 == Token::Word("opaque") {
            return Ok(opaque);
        }
        let back = std::mem::replace(&mut self.at, start);
        let ty = self.ty()?;
        self.at = back;
        self.named.insert(name, Named::Known(ty));
        Ok(ty)
    }

    /// A type. What a pointer points at is dropped, and a function type stands for its result.
    pub(super) fn ty(&mut self) -> Result<Ty> {
        let mut ty = self.nested(Self::base_type)?;
        loop {
            if let Some(space) = self.address_space()? {
                self.punct('*')?;
                ty = self.program.types.pointer(space);
            } else if self.eat_punct('*') {
                ty = self.program.types.pointer(0);
            } else if self.peek() == Token::Punct('(') {
                self.skip()?;
            } else {
                return Ok(ty);
            }
        }
    }

    fn base_type(&mut self) -> Result<Ty> {
        let shape = match self.take() {
            Token::Word("ptr") => {
                let space = self.address_space()?.unwrap_or(0);
                return Ok(self.program.types.pointer(space));
            }
            Token::Local(_)
                if matches!(self.peek(), Token::Punct('*') | Token::Word("addrspace")) =>
            {
                Shape::Void
            }
            Token::Local(name) => return self.named_type(name),
            Token::Punct('{') => Shape::Struct { fields: self.list('}', Self::ty)?, packed: false },
            Token::Punct('<') if self.eat_punct('{') => {
                let fields = self.list('}', Self::ty)?;
                self.punct('>')?;
                Shape::Struct { fields, packed: true }
            }
            Token::Punct('[') => {
                let count = self.number()?;
                Shape::Array(self.element(']')?, count)
            }
            Token::Punct('<') if self.eat_word("vscale") => {
                return Err(Error::unsupported("a scalable vector"));
            }
            Token::Punct('<') => {
                let (lanes, element) = (self.number()?, self.element('>')?);
                match self.program.types.shape(element) {
                    &Shape::Atom(atom) if lanes > 0 => Shape::Vector(atom, lanes),
                    Shape::Other(_) => return Ok(element),
                    _ => return Err(Error::invalid("a vector has one or more scalars")),
                }
            }
            found @ Token::Word(word) => {
                shape_of(word).map_or_else(|| self.unexpected("a type", found), Ok)?
            }
            found => return self.unexpected("a type", found),
        };
        Ok(self.intern(shape))
    }

    fn element(&mut self, close: char) -> Result<Ty> {
        self.expect(Token::Word("x"))?;
        let element = self.ty()?;
        self.punct(close).map(|()| element)
    }

    /// Keywords, flags and attributes, up to the next type or value.
    pub(super) fn attributes(&mut self) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        loop {
            match self.peek() {
                Token::Word(word) if shape_of(word).is_none() && !starts_value(word) => {
                    self.take();
                    match word {
                        "align" => attributes.align = Some(self.alignment()?),
                        "cc" => _ = self.take(),
                        "byval" if self.eat_punct('(') => {
                            attributes.byval = Some(self.ty()?);
                            self.punct(')')?;
                        }
                        "byval" => return Err(Error::unsupported("`byval` without a type")),
                        _ if self.peek() == Token::Punct('(') => self.skip()?,
                        _ => {}
                    }
                }
                Token::Text(_) => self.at += 1,
                Token::Punct('=') if matches!(self.peek_second(), Token::Text(_)) => self.at += 1,
                _ => return Ok(attributes),
            }
        }
    }

    pub(super) fn alignment(&mut self) -> Result<u32> {
        let align = Some(self.number::<u64>()?).filter(|align| align.is_power_of_two());
        Ok(align.ok_or_else(|| Error::invalid("an alignment is a power of two"))?.min(1 << 30)
            as u32)
    }

    /// A type and a value.
    pub(super) fn operand(&mut self) -> Result<Operand<'t>> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    pub(super) fn operand_of(&mut self, ty: Ty) -> Result<Operand<'t>> {
        match self.peek() {
            Token::Local(name) if self.depth == 0 => {
                self.take();
                Ok(Operand { ty, term: Term::Local(self.names.local(name.into())) })
            }
            _ => self.constant_of(ty),
        }
    }

    pub(super) fn constant_of(&mut self, ty: Ty) -> Result<Operand<'t>> {
        self.nested(|parser| parser.term(ty)).map(|term| Operand { ty, term })
    }

    fn term(&mut self, ty: Ty) -> Result<Term<'t>> {
        Ok(match self.take() {
            Token::Global(name) => Term::Global(name),
            Token::Word("true") => Term::Bits(1),
            Token::Word("false" | "null" | "none" | "undef" | "poison" | "zeroinitializer") => {
                Term::Zero
            }
            found @ Token::Number(text) => match *self.program.types.shape(ty) {
                Shape::Other(_) => Term::Zero,
                Shape::Atom(atom) => match literal(text, atom) {
                    Some(bits) => Term::Bits(bits),
                    None if atom.bits() > 128 => {
                        return Err(Error::unsupported("a literal past 128 bits"));
                    }
                    None => return self.unexpected("a literal of the stated type", found),
                },
                _ => return self.unexpected("a constant of the stated type", found),
            },
            Token::Word("c") => match self.take() {
                Token::Text(text) => Term::Bytes(unescape(text)),
                found => return self.unexpected("a string", found),
            },
            Token::Word("splat") => {
                self.punct('(')?;
                let lane = self.operand()?;
                self.punct(')')?;
                Term::Splat(Box::new(lane))
            }
            Token::Punct('<') if self.eat_punct('{') => {
                let parts = self.list('}', Self::operand)?;
                self.punct('>')?;
                Term::Parts(parts)
            }
            Token::Punct('<') => Term::Parts(self.list('>', Self::operand)?),
            Token::Punct('[') => Term::Parts(self.list(']', Self::operand)?),
            Token::Punct('{') => Term::Parts(self.list('}', Self::operand)?),
            Token::Word(word) if starts_expression(word) => {
                Term::Expression(Box::new(self.expression(word)?))
            }
            Token::Word("blockaddress") => return Err(Error::unsupported("`blockaddress`")),
            found => return self.unexpected("a value", found),
        })
    }
}
