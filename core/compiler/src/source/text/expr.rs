//! Expressions as text, with what is needed to nest and to move them.

use warpcheck_ir::{Const, Type};

/// The IR's integers have no sign, and those of text do. It means nothing for other types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// How tightly an expression holds together, by the precedence of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Loose,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equality,
    Relation,
    Shift,
    Sum,
    Product,
    Unary,
    Postfix,
}

impl Binding {
    /// Whether an operand that binds so needs no parentheses beside `self` in any of the languages.
    pub fn plainly_takes(self, operand: Self, is_left: bool) -> bool {
        let least = match self {
            Self::Or | Self::And if operand >= Self::Equality => return true,
            Self::Equality | Self::Relation => return operand >= Self::Sum,
            Self::Loose | Self::Shift => return operand >= Self::Unary,
            Self::Sum => Self::Product,
            _ => Self::Unary,
        };
        operand >= least || is_left && operand == self
    }
}

/// A set of variables, each of which has a bit that others may share.
pub type Cells = u64;

/// What evaluating an expression does and depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub reads: Cells,
    /// It has an effect, or works with other lanes, so it must be evaluated once and in its place.
    pub acts: bool,
    /// It may be undefined where the program does not evaluate it.
    pub faults: bool,
    /// It is no constant expression.
    pub varies: bool,
}

impl Facts {
    pub const VARIES: Self = Self { reads: 0, acts: false, faults: false, varies: true };

    pub fn with(self, other: Self) -> Self {
        Self {
            reads: self.reads | other.reads,
            acts: self.acts | other.acts,
            faults: self.faults | other.faults,
            varies: self.varies | other.varies,
        }
    }

    pub fn of<'a>(all: impl IntoIterator<Item = &'a Expr>) -> Self {
        all.into_iter().fold(Self::default(), |facts, it| facts.with(it.facts))
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub text: String,
    pub binding: Binding,
    pub ty: Type,
    pub sign: Sign,
    pub facts: Facts,
    /// It is so short and harmless that it may be written twice.
    pub is_plain: bool,
    /// Its value, if it spells a constant of the IR.
    pub literal: Option<Const>,
    /// Its outermost operator and operands, for a compound assignment or a negation.
    pub parts: Option<Box<(&'static str, Expr, Expr)>>,
}

impl Expr {
    pub fn new(text: String, binding: Binding, ty: Type, sign: Sign, facts: Facts) -> Self {
        Self { text, binding, ty, sign, facts, is_plain: false, literal: None, parts: None }
    }

    pub fn name(text: String, ty: Type, sign: Sign, facts: Facts) -> Self {
        Self { is_plain: true, ..Self::new(text, Binding::Postfix, ty, sign, facts) }
    }

    /// Its text, in parentheses if it binds less than `least`.
    pub fn within(&self, least: Binding) -> String {
        if self.binding < least { format!("({})", self.text) } else { self.text.clone() }
    }

    /// A part of it, or something else that `suffix` makes of it.
    pub fn then(&self, suffix: &str, ty: Type) -> Self {
        let text = self.within(Binding::Postfix) + suffix;
        let is_plain = self.is_plain && text.len() < 24;
        Self { is_plain, ..Self::new(text, Binding::Postfix, ty, self.sign, self.facts) }
    }

    /// The opposite of a `bool`.
    pub fn negated(&self) -> Self {
        let flipped =
            self.parts.as_ref().filter(|it| it.1.ty.component().is_some_and(|it| !it.is_float()));
        let pairs = [["==", "!="], ["<", ">="], [">", "<="]];
        let flipped = flipped.and_then(|parts| {
            let (operator, left, right) = &**parts;
            let other = pairs
                .iter()
                .find(|pair| pair.contains(operator))?
                .iter()
                .find(|it| *it != operator)?;
            Some(format!("{} {other} {}", left.within(Binding::Sum), right.within(Binding::Sum)))
        });
        match flipped {
            Some(text) => Self::new(text, self.binding, self.ty, self.sign, self.facts),
            None => {
                let text = format!("!{}", self.within(Binding::Postfix));
                Self::new(text, Binding::Unary, self.ty, self.sign, self.facts)
            }
        }
    }
}

/// `all` with commas between them. `a < b, c > d` would read as the arguments of a template.
pub fn listed(all: &[Expr]) -> String {
    let text = |(index, it): (usize, &Expr)| {
        let opens = it.binding < Binding::Shift && it.text.contains(" < ");
        match opens && all[index + 1..].iter().any(|later| later.text.contains('>')) {
            true => format!("({})", it.text),
            false => it.text.clone(),
        }
    };
    all.iter().enumerate().map(text).collect::<Vec<_>>().join(", ")
}

/// The identifiers and numbers in `text`, each with its position.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    pieces
        .filter(|it| !it.is_empty())
        .map(move |it| (it.as_ptr().addr() - text.as_ptr().addr(), it))
}
