//! Parsing types, literals, constants and attributes.

use strum::VariantArray;

use super::tokens::{Parsed, Tokens, whole_number};
use crate::builder::Operand;
use crate::cooperative::Cooperative;
use crate::pool::{Attrs, AttrsData, Const, Pool};
use crate::text::lexer::{Kind, Token};
use crate::types::{Array, MAX_TYPE_DEPTH, Matrix, MatrixLayout, Member, Scalar, Type};
use crate::verify::check_type;

/// A scalar, vector or matrix type such as `f32x3x2`.
fn simple_type(word: &str) -> Option<Type> {
    let mut parts = word.split('x');
    let scalar = parts.next()?.parse().ok()?;
    let sides: Vec<u8> =
        parts.map(|side| side.parse().ok().filter(|&side| side > 1)).collect::<Option<_>>()?;
    match sides[..] {
        [] => Some(Type::scalar(scalar)),
        [lanes] => Some(Type::vector(scalar, lanes)),
        [columns, rows] => Some(Type::matrix(Matrix { scalar, columns, rows })),
        _ => None,
    }
}

/// The bits of `literal` as a `scalar`, if it is of that kind and in range, signed or unsigned.
pub(super) fn literal_bits(literal: Operand, scalar: Scalar) -> Option<u64> {
    let float =
        |value: f64| Some(scalar.encode(value)).filter(|&bits| scalar.decode(bits).is_finite());
    match literal {
        Operand::Int(int) if scalar.is_int() => {
            let range = -(1 << (scalar.bits() - 1))..=i128::from(scalar.mask());
            range.contains(&int).then_some(int as u64 & scalar.mask())
        }
        Operand::Int(int) if scalar.is_float() => float(int as f64),
        Operand::Float(value) if scalar.is_float() => float(value),
        Operand::Bool(truth) if scalar == Scalar::Bool => Some(truth.into()),
        _ => None,
    }
}

impl Tokens<'_> {
    pub(super) fn ty(&mut self, pool: &mut Pool) -> Parsed<Type> {
        self.type_at(pool, 0)
    }

    fn check_depth(&self, depth: u32) -> Parsed {
        if depth > MAX_TYPE_DEPTH {
            Err(self.error(format!("types may nest only {MAX_TYPE_DEPTH} deep")))
        } else {
            Ok(())
        }
    }

    fn type_at(&mut self, pool: &mut Pool, depth: u32) -> Parsed<Type> {
        self.check_depth(depth)?;
        let ty = if self.eat("[")? {
            let element = self.type_at(pool, depth + 1)?;
            let length = if self.eat(";")? { Some(self.number()?) } else { None };
            let stride = self.option("stride")?.unwrap_or(pool.types.natural_stride(element));
            self.expect("]")?;
            pool.types.array_with(Array { element, length, stride })
        } else if self.eat("{")? {
            let mut members = Vec::new();
            while self.more(members.is_empty(), "}")? {
                let ty = self.type_at(pool, depth + 1)?;
                let offset =
                    self.option("at")?.unwrap_or(pool.types.natural_offset(members.last(), ty));
                let columns =
                    self.option("columns")?.map(|stride| MatrixLayout { stride, row_major: false });
                let rows =
                    self.option("rows")?.map(|stride| MatrixLayout { stride, row_major: true });
                members.push(Member { ty, offset, matrix: columns.or(rows) });
            }
            pool.types.structure_with(members)
        } else if let Ok(role) = self.peek().text.parse() {
            self.take()?;
            Type::cooperative(self.angled(|tokens| {
                let scalar = tokens.parse("a scalar type")?;
                let mut side = || tokens.expect(",").and_then(|()| tokens.number());
                Ok(Cooperative { scalar, rows: side()?, columns: side()?, role })
            })?)
        } else if self.eat("ptr")? {
            Type::pointer(self.angled(|tokens| tokens.parse("an address space"))?)
        } else {
            let ty = simple_type(self.peek().text).ok_or_else(|| self.expected("a type"))?;
            self.take().map(|_| ty)?
        };
        check_type(&pool.types, ty).map(|()| ty).map_err(|problem| self.error(problem))
    }

    pub(super) fn at_literal(&self) -> bool {
        self.peek().kind == Kind::Number || self.at("true") || self.at("false")
    }

    /// A number or truth value, and the type that its suffix gives it.
    pub(super) fn literal(&mut self) -> Parsed<(Operand, Option<Scalar>)> {
        if !self.at_literal() {
            return Err(self.expected("a number"));
        }
        let text = self.take()?.text;
        if let Ok(truth) = text.parse() {
            return Ok((Operand::Bool(truth), None));
        }
        let suffixes =
            Scalar::VARIANTS.iter().rev().filter(|scalar| scalar.is_int() || !text.contains("0x"));
        let mut suffixed = suffixes
            .filter_map(|&scalar| Some((text.strip_suffix(&scalar.to_string())?, Some(scalar))));
        let (digits, suffix) = suffixed.next().unwrap_or((text, None));
        let float =
            || digits.parse().ok().filter(|value: &f64| value.is_finite()).map(Operand::Float);
        let literal = whole_number(digits).map(Operand::Int).or_else(float);
        Ok((literal.ok_or_else(|| self.error(format!("`{text}` is no number")))?, suffix))
    }

    /// `literal` as a constant of the type `wanted` if that is a scalar or vector, else of its own.
    pub(super) fn fit(
        &self,
        pool: &mut Pool,
        literal: Operand,
        wanted: Option<Type>,
    ) -> Parsed<Const> {
        let (own, shown) = match literal {
            Operand::Float(value) => (Scalar::F32, format!("{value:?}")),
            Operand::Bool(truth) => (Scalar::Bool, truth.to_string()),
            Operand::Int(int) => (Scalar::I32, int.to_string()),
            Operand::Value(value) => (Scalar::I32, value.to_string()),
        };
        let (scalar, lanes) = wanted.and_then(Type::basic).unwrap_or((own, 1));
        let bits = literal_bits(literal, scalar)
            .ok_or_else(|| self.error(format!("{shown} is no {scalar}")))?;
        Ok(pool.splat(Type::vector(scalar, lanes), bits))
    }

    pub(super) fn at_constant(&self) -> bool {
        matches!(self.peek().text, "const" | "zero" | "undef" | "bits") && self.second().text == "<"
    }

    pub(super) fn constant(&mut self, pool: &mut Pool, wanted: Option<Type>) -> Parsed<Const> {
        self.constant_at(pool, wanted, 0)
    }

    fn constant_at(&mut self, pool: &mut Pool, wanted: Option<Type>, depth: u32) -> Parsed<Const> {
        // Vectors and matrices add two levels to those of arrays and structs.
        self.check_depth(depth.saturating_sub(2))?;
        if !self.at_constant() {
            let (literal, suffix) = self.literal()?;
            return self.fit(pool, literal, suffix.map(Type::scalar).or(wanted));
        }
        let form = self.take()?.text;
        let ty = self.angled(|tokens| tokens.ty(pool))?;
        if pool.types.facts(ty).runtime {
            return Err(self.error("a value cannot hold a run-time array"));
        }
        match form {
            "zero" => Ok(pool.zero(ty)),
            "undef" => Ok(pool.undef(ty)),
            "bits" => match (ty.basic(), &self.list(Self::number::<u64>)?[..]) {
                (Some((scalar, _)), &[bits]) if bits <= scalar.mask() => Ok(pool.splat(ty, bits)),
                _ => {
                    Err(self.error("`bits` takes one number that fits in a scalar or vector type"))
                }
            },
            _ => {
                let mut index = 0;
                let parts = self.list(|tokens| {
                    let wanted = pool.types.part(ty, Some(index));
                    index += 1;
                    let part = tokens.constant_at(pool, wanted, depth + 1)?;
                    let fits = Some(pool.const_type(part)) == wanted;
                    fits.then_some(part)
                        .ok_or_else(|| tokens.error(format!("part {index} does not fit the type")))
                })?;
                if pool.types.part_count(ty) != Some(parts.len() as u32) {
                    return Err(self.error(format!(
                        "{} does not have {} parts",
                        pool.types.show(ty),
                        parts.len()
                    )));
                }
                Ok(pool.composite(ty, parts))
            }
        }
    }

    /// The decorations that follow on this line, together with the debug name that `name` gives.
    pub(super) fn attrs(&mut self, pool: &mut Pool, name: Option<Token<'_>>) -> Parsed<Attrs> {
        let named = name.filter(|name| !crate::text::is_anonymous(name.text));
        let mut data =
            AttrsData { name: named.map(|name| name.content().into()), ..AttrsData::default() };
        if self.second().is_word("fields") && self.eat_on_line("@")? {
            self.take()?;
            data.fields = self.list(|tokens| tokens.string().map(Into::into))?;
        }
        while self.second().is_word("decorate") && self.eat_on_line("@")? {
            self.take()?;
            data.decorations.push(self.list(Self::number)?);
        }
        Ok(pool.attrs(data))
    }
}
