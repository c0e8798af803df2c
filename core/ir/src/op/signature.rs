//! The type rules of the op table.
//!
//! A row names one operand `Of(class)`. That operand's type, `T`, fixes the types of the others.

use crate::types::{Matrix, Scalar, Type};

/// A set of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[expect(missing_docs, reason = "each variant's text says what it is")]
pub enum Class {
    #[strum(to_string = "integers")]
    Int,
    #[strum(to_string = "32-bit integers")]
    Int32,
    #[strum(to_string = "a vector of integers")]
    IntVector,
    #[strum(to_string = "f16, f32 or f64 values")]
    Float,
    #[strum(to_string = "f16 or f32 values")]
    SmallFloat,
    #[strum(to_string = "f32 values")]
    Float32,
    #[strum(to_string = "floats")]
    AnyFloat,
    #[strum(to_string = "a vector of f16, f32 or f64")]
    FloatVector,
    #[strum(to_string = "three f16, f32 or f64 values")]
    FloatTriple,
    #[strum(to_string = "booleans")]
    Bool,
    #[strum(to_string = "a vector of booleans")]
    BoolVector,
    #[strum(to_string = "integers or floats")]
    Number,
    #[strum(to_string = "a scalar or vector, not of bf16")]
    Basic,
    #[strum(to_string = "a vector")]
    Vector,
    #[strum(to_string = "a matrix")]
    Matrix,
    #[strum(to_string = "a square matrix")]
    Square,
    #[strum(to_string = "a pointer")]
    Pointer,
    #[strum(to_string = "any value")]
    Any,
}

impl Class {
    /// Whether `ty` is in the set. Unless its name says otherwise, a class has scalars and vectors.
    pub fn admits(self, ty: Type) -> bool {
        let basic = |test: fn(Scalar) -> bool| ty.basic().is_some_and(|(scalar, _)| test(scalar));
        match self {
            Self::Int => basic(Scalar::is_int),
            Self::Int32 => basic(|scalar| scalar == Scalar::I32),
            Self::IntVector => Self::Int.admits(ty) && ty.lanes() > 1,
            Self::Float => basic(|scalar| scalar.is_float() && scalar != Scalar::BF16),
            Self::SmallFloat => basic(|scalar| matches!(scalar, Scalar::F16 | Scalar::F32)),
            Self::Float32 => basic(|scalar| scalar == Scalar::F32),
            Self::AnyFloat => basic(Scalar::is_float),
            Self::FloatVector => Self::Float.admits(ty) && ty.lanes() > 1,
            Self::FloatTriple => Self::Float.admits(ty) && ty.lanes() == 3,
            Self::Bool => basic(|scalar| scalar == Scalar::Bool),
            Self::BoolVector => Self::Bool.admits(ty) && ty.lanes() > 1,
            Self::Number => basic(|scalar| scalar != Scalar::Bool),
            Self::Basic => basic(|scalar| scalar != Scalar::BF16),
            Self::Vector => ty.lanes() > 1,
            Self::Matrix => ty.as_matrix().is_some(),
            Self::Square => ty.as_matrix().is_some_and(|matrix| matrix.rows == matrix.columns),
            Self::Pointer => ty.as_pointer().is_some(),
            Self::Any => ty.as_cooperative().is_none(),
        }
    }
}

/// The type of an operand or result, in terms of `T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// `T` itself, which must be in this class.
    Of(Class),
    /// `T` again.
    Same,
    /// This type, whatever `T` is.
    Exactly(Type),
    /// As many lanes as `T`, of this scalar.
    Lanes(Scalar),
    /// As many lanes as `T`, of any type in this class.
    Like(Class),
    /// Like [`Rule::Like`], with a component other than that of `T`.
    Other(Class),
    /// Numbers of another type with as many bits in all as `T`.
    SameBits,
    /// One component of `T`.
    Component,
    /// One component of `T`, widened to at least 32 bits.
    Sum,
    /// One `bool`, or one for each lane of `T`.
    Condition,
    /// A vector as long as a column of the matrix `T`.
    Column,
    /// A vector as long as a row of the matrix `T`.
    Row,
    /// The matrix `T`, transposed.
    Transposed,
    /// What `T` can be multiplied by: a matrix with a row for each column of `T`, or any vector.
    Factor,
    /// The matrix that `T` times its [`Rule::Factor`] gives.
    Product,
}

impl Rule {
    /// The one type that the rule allows, or the plainest of several. `last` is the type of the last
    /// operand. `None` if the rule does not apply to `t` or leaves a real choice.
    pub fn resolve(self, t: Type, last: Type) -> Option<Type> {
        let matrix = t.as_matrix();
        match self {
            Self::Of(_) | Self::Same => Some(t),
            Self::Exactly(ty) => Some(ty),
            Self::Lanes(scalar) => Some(t.with_component(scalar)),
            Self::Like(Class::Int) => Some(t.with_component(Scalar::I32)),
            Self::Like(_) | Self::Other(_) | Self::SameBits | Self::Factor => None,
            Self::Component => t.component().map(Type::scalar),
            Self::Sum => t.component().map(|it| Type::scalar(it.max(Scalar::I32))),
            Self::Condition => Some(Type::BOOL),
            Self::Column => matrix.map(Matrix::column),
            Self::Row => matrix.map(|m| Type::vector(m.scalar, m.columns)),
            Self::Transposed => {
                matrix.map(|m| Type::matrix(Matrix { columns: m.rows, rows: m.columns, ..m }))
            }
            Self::Product => Some(Type::matrix(match matrix {
                Some(left) => Matrix { columns: last.as_matrix()?.columns, ..left },
                None => Matrix { scalar: t.component()?, columns: last.lanes(), rows: t.lanes() },
            })),
        }
    }

    /// Whether the rule allows `ty`.
    pub fn admits(self, ty: Type, t: Type, last: Type) -> bool {
        let bits = |ty: Type| ty.basic().map(|(scalar, lanes)| scalar.bits() * u32::from(lanes));
        let brain = |a: Type, b: Type| {
            a.component() == Some(Scalar::BF16) && b.component() != Some(Scalar::F32)
        };
        match self {
            Self::Of(class) => class.admits(ty),
            Self::Like(class) => class.admits(ty) && ty.lanes() == t.lanes(),
            Self::Other(class) => {
                Self::Like(class).admits(ty, t, last) && ty != t && !brain(ty, t) && !brain(t, ty)
            }
            Self::SameBits => Class::Number.admits(ty) && ty != t && bits(ty) == bits(t),
            Self::Condition => ty == Type::BOOL || ty == t.with_component(Scalar::Bool),
            Self::Factor => {
                ty.component() == t.component()
                    && match t.as_matrix() {
                        Some(left) => {
                            ty.as_matrix().is_some_and(|right| right.rows == left.columns)
                        }
                        None => ty.lanes() > 1,
                    }
            }
            _ => self.resolve(t, last) == Some(ty),
        }
    }
}

/// The types that an op takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// One rule for each operand.
    pub params: &'static [Rule],
    /// The rule for the result.
    pub result: Rule,
}

impl Signature {
    /// Which operand has the type `T`, and its class.
    #[inline]
    pub fn subject(self) -> Option<(usize, Class)> {
        self.params.iter().enumerate().find_map(|(index, rule)| match rule {
            Rule::Of(class) => Some((index, *class)),
            _ => None,
        })
    }

    /// Whether the result type has to be stated, as for a conversion.
    pub fn is_conversion(self) -> bool {
        matches!(self.result, Rule::Like(_) | Rule::Other(_) | Rule::SameBits)
    }

    /// `T`, from those operands whose types are known.
    pub(crate) fn subject_type(self, known: impl Iterator<Item = Option<Type>>) -> Option<Type> {
        let mut pairs = self.params.iter().zip(known);
        pairs.find_map(|(rule, ty)| ty.filter(|_| matches!(rule, Rule::Of(_) | Rule::Same)))
    }

    /// The type that a literal takes as operand `index`.
    pub(crate) fn literal_type(self, index: usize, t: Option<Type>) -> Option<Type> {
        match *self.params.get(index)? {
            Rule::Exactly(ty) => Some(ty),
            rule => rule.resolve(t?, t?),
        }
    }

    /// `T` and the type of the last operand.
    fn anchors(self, args: &[Type]) -> (Type, Type) {
        let t = self.subject().and_then(|(index, _)| args.get(index));
        (t.copied().unwrap_or(Type::I32), args.last().copied().unwrap_or(Type::I32))
    }

    /// The result type for operands of these types, unless it has to be stated.
    pub fn infer(self, args: &[Type]) -> Option<Type> {
        let (t, last) = self.anchors(args);
        self.result.resolve(t, last)
    }

    /// Checks operand and result types.
    pub fn check(self, args: &[Type], result: Type) -> Result<(), Misfit> {
        if args.len() != self.params.len() {
            return Err(Misfit::Count);
        }
        if let ([Rule::Of(class), Rule::Same], &[a, b], Rule::Same) =
            (self.params, args, self.result)
            && (a, b) == (result, result)
            && class.admits(a)
        {
            return Ok(());
        }
        let (t, last) = self.anchors(args);
        let subject = self.subject().map(|(index, _)| index);
        let misfit = subject
            .into_iter()
            .chain(0..args.len())
            .find(|&index| !self.params[index].admits(args[index], t, last));
        match misfit {
            Some(index) => Err(Misfit::Operand(index, self.params[index].resolve(t, last))),
            None if self.result.admits(result, t, last) => Ok(()),
            None => Err(Misfit::Result),
        }
    }
}

/// How types fail a [`Signature`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// There are too many or too few operands.
    Count,
    /// This operand is wrong; the type is one that would do.
    Operand(usize, Option<Type>),
    /// The result is wrong.
    Result,
}
