//! Evaluates constants. Addresses are known numbers, so constant expressions fold completely.
//!
//! The parser has bounded the nesting that these functions recurse over.

use super::ast::{Binary, Cast, Opcode, Operand, Operation, Term};
use super::error::{Error, Result};
use super::types::{Atom, Shape, Ty, Types};

/// `value` with only its low `bits` bits, extended by zeros or by its sign.
pub(super) fn narrow(value: i128, bits: u32, signed: bool) -> i128 {
    let spare = 128_u32.saturating_sub(bits);
    if signed { value << spare >> spare } else { ((value as u128) << spare >> spare) as i128 }
}

/// What each index of a `getelementptr` adds.
pub(super) enum Stride {
    /// The index times this many bytes.
    Scaled(u64),
    /// This many bytes.
    Field(u64),
}

/// One stride for each index into an array of `element`.
pub(super) fn strides(types: &Types, element: Ty, indexes: &[Operand<'_>]) -> Result<Vec<Stride>> {
    let mut current = None;
    let step = |index: &Operand<'_>| {
        let Some(ty) = current else {
            return Ok(Stride::Scaled(types.size(*current.insert(element))?));
        };
        if !matches!(types.shape(ty), Shape::Struct { .. }) {
            return Ok(Stride::Scaled(types.size(*current.insert(types.part(ty, 0)?.ty))?));
        }
        let lane = match &index.term {
            Term::Splat(lane) => &lane.term,
            Term::Parts(lanes) if !lanes.is_empty() => &lanes[0].term,
            term => term,
        };
        let part = match *lane {
            Term::Bits(field) => types.part(ty, field as u64)?,
            Term::Zero => types.part(ty, 0)?,
            _ => return Err(Error::invalid("a field is picked by a constant")),
        };
        current = Some(part.ty);
        Ok(Stride::Field(part.offset))
    };
    indexes.iter().map(step).collect()
}

pub(super) struct Evaluator<'a> {
    pub(super) types: &'a Types,
    /// The address of a global.
    pub(super) address: &'a dyn Fn(&str) -> Result<u32>,
}

impl Evaluator<'_> {
    /// Calls `visit` with each scalar of a constant: its type, its offset in bits and its value. The scalars
    /// of zeroed aggregates are left out unless `zeros` is set.
    pub(super) fn visit<'t>(
        &self,
        constant: &Operand<'t>,
        at: u64,
        zeros: bool,
        visit: &mut dyn FnMut(Atom, u64, i128),
    ) -> Result<()> {
        let (ty, types) = (constant.ty, self.types);
        let misfit = || Err(Error::invalid("a constant does not have its stated type"));
        let place = |index: u64| {
            let part = types.part(ty, index)?;
            let packed = if let Shape::Vector(atom, _) = types.shape(ty) {
                Some(u64::from(atom.bits()) * index)
            } else {
                None
            };
            Ok::<_, Error>((part.ty, at + packed.unwrap_or(part.offset * 8)))
        };
        let mut each = |count: u64, part: &dyn Fn(usize) -> Operand<'t>| {
            if types.part_count(ty) != Some(count) {
                return misfit();
            }
            (0..count).try_for_each(|index| match (place(index)?, part(index as usize)) {
                ((ty, at), part) if part.ty == ty => self.visit(&part, at, zeros, visit),
                _ => misfit(),
            })
        };
        match (&constant.term, types.shape(ty)) {
            (_, &Shape::Atom(atom)) => visit(atom, at, self.scalar(constant)?),
            (Term::Zero, _) if zeros => {
                types
                    .runs(ty)?
                    .iter()
                    .for_each(|run| (0..run.count).for_each(|_| visit(run.atom, at, 0)));
            }
            (Term::Zero, _) => {}
            (Term::Parts(parts), _) => each(parts.len() as u64, &|index| parts[index].clone())?,
            (Term::Splat(lane), &Shape::Vector(_, lanes)) => {
                each(lanes.into(), &|_| (**lane).clone())?
            }
            (Term::Bytes(bytes), &Shape::Array(byte, _)) => {
                each(bytes.len() as u64, &|index| Operand {
                    ty: byte,
                    term: Term::Bits(bytes[index].into()),
                })?;
            }
            (Term::Expression(_), _) => {
                return Err(Error::unsupported("a constant expression that gives no scalar"));
            }
            _ => return misfit(),
        }
        Ok(())
    }

    /// The bits of a scalar constant; past 128 bits, its sign fills the rest.
    pub(super) fn scalar(&self, constant: &Operand<'_>) -> Result<i128> {
        let value = match &constant.term {
            &Term::Bits(bits) => bits,
            Term::Zero => 0,
            Term::Global(name) => (self.address)(name)?.into(),
            Term::Expression(operation) => self.fold(operation)?,
            _ => return Err(Error::invalid("a scalar constant is needed here")),
        };
        Ok(match self.types.lanes(constant.ty)?.0 {
            Atom::Pointer { .. } => narrow(value, 32, false),
            atom => narrow(value, atom.bits(), false),
        })
    }

    fn signed(&self, constant: &Operand<'_>) -> Result<i128> {
        Ok(narrow(self.scalar(constant)?, self.types.lanes(constant.ty)?.0.bits(), true))
    }

    fn fold(&self, operation: &Operation<'_>) -> Result<i128> {
        let unsupported = || Error::unsupported("this kind of constant expression");
        Ok(match (&operation.opcode, &operation.args[..]) {
            (Opcode::Cast(Cast::SExt), [a]) => self.signed(a)?,
            (
                Opcode::Cast(
                    Cast::Trunc
                    | Cast::ZExt
                    | Cast::PtrToInt
                    | Cast::IntToPtr
                    | Cast::Bitcast
                    | Cast::AddrSpace,
                ),
                [a],
            ) => self.scalar(a)?,
            (Opcode::Select, [condition, a, b]) => {
                self.scalar(if self.scalar(condition)? == 0 { b } else { a })?
            }
            (&Opcode::Gep(element), [base, indexes @ ..]) => {
                let mut address = self.scalar(base)?;
                for (stride, index) in
                    strides(self.types, element, indexes)?.into_iter().zip(indexes)
                {
                    address = address.wrapping_add(match stride {
                        Stride::Scaled(bytes) => self.signed(index)?.wrapping_mul(bytes.into()),
                        Stride::Field(bytes) => bytes.into(),
                    });
                }
                address
            }
            (&Opcode::ICmp(predicate), [a, b]) => {
                let read = if predicate.starts_with('s') { Self::signed } else { Self::scalar };
                let order = read(self, a)?.cmp(&read(self, b)?);
                i128::from(match predicate.trim_start_matches(['s', 'u']) {
                    "eq" => order.is_eq(),
                    "ne" => order.is_ne(),
                    "lt" => order.is_lt(),
                    "le" => order.is_le(),
                    "gt" => order.is_gt(),
                    "ge" => order.is_ge(),
                    _ => return Err(unsupported()),
                })
            }
            (&Opcode::Binary(binary), [a, b]) => {
                let read = if matches!(binary, Binary::SDiv | Binary::SRem | Binary::AShr) {
                    Self::signed
                } else {
                    Self::scalar
                };
                let (a, b) = (read(self, a)?, read(self, b)?);
                match binary {
                    Binary::Add => a.wrapping_add(b),
                    Binary::Sub => a.wrapping_sub(b),
                    Binary::Mul => a.wrapping_mul(b),
                    Binary::UDiv | Binary::SDiv => a.checked_div(b).unwrap_or(0),
                    Binary::URem | Binary::SRem => a.checked_rem(b).unwrap_or(0),
                    Binary::Shl => a.wrapping_shl(b as u32),
                    Binary::LShr | Binary::AShr => a.wrapping_shr(b as u32),
                    Binary::And => a & b,
                    Binary::Or => a | b,
                    Binary::Xor => a ^ b,
                }
            }
            _ => return Err(unsupported()),
        })
    }
}
