//! Integers of any width up to 64 bits, kept zero-extended in an `i32` or `i64`.

use warpcheck_ir::{Builder, Prim, Type, Value, Values};

use super::super::ast::Binary;
use super::super::constants::narrow;
use super::super::error::{Error, Result};
use super::super::types::Atom;
use super::values::{Lane, one};
use super::wide;

/// The bits of an integer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Width(pub(super) u32);

/// The integer that a holder stands for: an `i1` is held as a `bool`, and computed with as 0 or 1.
pub(super) fn from_holder(b: &mut Builder<'_>, value: Value) -> Value {
    if b.ty(value) == Type::BOOL { b.select(value, 1, 0) } else { value }
}

impl Width {
    /// The width of an integer of up to 64 bits, or that of an address.
    pub(super) fn of(atom: Atom) -> Result<Self> {
        match atom {
            Atom::Int(bits @ ..=64) => Ok(Self(bits)),
            Atom::Int(bits) => {
                Err(Error::unsupported(format_args!("this operation on an `i{bits}`")))
            }
            Atom::Pointer { .. } => Ok(Self(32)),
            _ => Err(Error::invalid("an integer is needed here")),
        }
    }

    pub(super) fn ty(self) -> Type {
        if self.0 > 32 { Type::I64 } else { Type::I32 }
    }

    /// The unused bits above it.
    pub(super) fn spare(self) -> u32 {
        self.0.next_multiple_of(32) - self.0
    }

    pub(super) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.0)
    }

    /// The least and the greatest value.
    pub(super) fn range(self, signed: bool) -> (i128, i128) {
        let count = 1_i128 << self.0;
        if signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    pub(super) fn hold(self, b: &mut Builder<'_>, value: Value) -> Value {
        if self.0 == 1 { b.ne(value, 0) } else { value }
    }

    /// Clears the spare bits.
    pub(super) fn wrap(self, b: &mut Builder<'_>, value: Value) -> Value {
        if self.spare() == 0 { value } else { b.and(value, self.mask()) }
    }

    /// Moves it to the top of its holder.
    pub(super) fn raise(self, b: &mut Builder<'_>, value: Value) -> Value {
        if self.spare() == 0 { value } else { b.shl(value, self.spare()) }
    }

    /// Fills the spare bits with the sign, if it has one.
    pub(super) fn extend(self, b: &mut Builder<'_>, value: Value, signed: bool) -> Value {
        if !signed || self.spare() == 0 {
            return value;
        }
        let raised = self.raise(b, value);
        b.ashr(raised, self.spare())
    }

    pub(super) fn resize(self, b: &mut Builder<'_>, value: Value, to: Self, signed: bool) -> Value {
        if let Some(bits) = b.func().const_bits(&b.module().pool, value) {
            return b.bits(to.ty(), narrow(bits.into(), self.0, signed) as u64 & to.mask());
        }
        let extends = signed && to.0 > self.0;
        let value = self.extend(b, value, extends);
        let value =
            b.convert(if extends { Prim::SConvert } else { Prim::UConvert }, value, to.ty());
        if extends || to.0 < self.0 { to.wrap(b, value) } else { value }
    }

    pub(super) fn binary(self, b: &mut Builder<'_>, op: Binary, x: Value, y: Value) -> Value {
        let x = self.extend(b, x, matches!(op, Binary::SDiv | Binary::SRem | Binary::AShr));
        let y = match op {
            Binary::SDiv | Binary::SRem => self.extend(b, y, true),
            // A count out of range gives poison, which a `freeze` may make harmless in LLVM only.
            Binary::Shl | Binary::LShr | Binary::AShr => {
                let most = self.0.next_multiple_of(32) - 1;
                let count = self.resize(b, y, Self(32), false);
                match b.func().const_bits(&b.module().pool, count) {
                    Some(count) => b.word(count as u32 & most),
                    None => b.and(count, most),
                }
            }
            _ => y,
        };
        let (result, spills) = match op {
            Binary::Add => (b.add(x, y), true),
            Binary::Sub => (b.sub(x, y), true),
            Binary::Mul => (b.mul(x, y), true),
            Binary::UDiv => (b.udiv(x, y), false),
            Binary::SDiv => (b.sdiv(x, y), true),
            Binary::URem => (b.urem(x, y), false),
            // SPIR-V's remainder is poison for negative operands.
            Binary::SRem => {
                let quotient = b.sdiv(x, y);
                let product = b.mul(quotient, y);
                (b.sub(x, product), true)
            }
            Binary::Shl => (b.shl(x, y), true),
            Binary::LShr => (b.lshr(x, y), false),
            Binary::AShr => (b.ashr(x, y), true),
            Binary::And => (b.and(x, y), false),
            Binary::Or => (b.or(x, y), false),
            Binary::Xor => (b.xor(x, y), false),
        };
        if spills { self.wrap(b, result) } else { result }
    }
}

pub(super) fn binary(b: &mut Builder<'_>, op: Binary, x: Lane<'_>, y: Lane<'_>) -> Result<Values> {
    let (first, second) = (x.parts[0], y.parts[0]);
    Ok(one(match (x.atom, op) {
        (Atom::Int(bits @ 65..), _) => return wide::binary(b, op, bits, x.parts, y.parts),
        (Atom::Int(1), Binary::And) => b.land(first, second),
        (Atom::Int(1), Binary::Or) => b.lor(first, second),
        (Atom::Int(1), Binary::Xor) => b.lne(first, second),
        (atom, _) => {
            let (width, first, second) =
                (Width::of(atom)?, from_holder(b, first), from_holder(b, second));
            let result = width.binary(b, op, first, second);
            width.hold(b, result)
        }
    }))
}

pub(super) fn compare(b: &mut Builder<'_>, test: &str, x: Lane<'_>, y: Lane<'_>) -> Result<Value> {
    let prim = Prim::from_name(test).filter(|prim| prim.is_int_comparison());
    let prim = prim.ok_or_else(|| Error::invalid(format!("`{test}` is no predicate of `icmp`")))?;
    if let Atom::Int(bits @ 65..) = x.atom {
        return Ok(wide::compare(b, prim, bits, x.parts, y.parts));
    }
    let width = Width::of(x.atom)?;
    // Addresses may have their top bit set, which those of a wider pointer would not.
    let prim = match x.atom {
        Atom::Pointer { .. } => Prim::from_name(&test.replace('s', "u")).unwrap_or(prim),
        _ => prim,
    };
    let operands = [x, y].map(|lane| {
        let value = from_holder(b, lane.parts[0]);
        width.extend(b, value, test.starts_with('s'))
    });
    Ok(b.prim(prim, &operands))
}
