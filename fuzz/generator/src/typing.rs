//! Concrete types for the rows of the op table.

use warpcheck_ir::{Class, Matrix, Prim, Rule, Scalar, Type};

/// The free choices in a type rule.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choices {
    /// The component of `T`.
    pub scalar: Scalar,
    /// The lanes of `T`, or the rows of a matrix.
    pub lanes: u8,
    /// The columns of a matrix, and the free side of a product.
    pub columns: u8,
    /// The component of a conversion's result, or of a shift's count.
    pub other: Scalar,
}

/// Operand and result types that an op accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Instance {
    pub params: Vec<Type>,
    pub result: Type,
}

impl Choices {
    /// The types that these choices give `prim`, if it accepts them.
    pub fn apply(self, prim: Prim) -> Option<Instance> {
        let Self { scalar, lanes, columns, other } = self;
        let signature = prim.signature();
        let matrix = |columns, rows| Type::matrix(Matrix { scalar, columns, rows });
        let t = match signature.subject() {
            Some((_, Class::Matrix | Class::Square)) => (lanes > 1
                && Class::Float.admits(Type::scalar(scalar)))
            .then(|| matrix(columns, lanes))?,
            _ => Type::vector(scalar, lanes),
        };
        let factor =
            t.as_matrix().map_or(Type::vector(scalar, columns), |left| matrix(lanes, left.columns));
        let resolve = |rule: &Rule| match rule {
            Rule::Like(_) | Rule::Other(_) => Some(t.with_component(other)),
            Rule::SameBits => {
                let count = scalar.bits() * u32::from(lanes) / other.bits();
                (1..=4).contains(&count).then(|| Type::vector(other, count as u8))
            }
            Rule::Factor => Some(factor),
            Rule::Condition => Some(t.with_component(Scalar::Bool)),
            rule => rule.resolve(t, factor),
        };
        let params: Vec<Type> = signature.params.iter().map(resolve).collect::<Option<_>>()?;
        let result = resolve(&signature.result)?;
        signature.check(&params, result).is_ok().then_some(Instance { params, result })
    }
}
