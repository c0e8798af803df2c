//! Integers past 64 bits, as lists of words with the lowest first. Optimisers make them out of loop
//! counts, wide products and small aggregates, none of which is divided.

use warpcheck_ir::{Builder, Prim, Value, Values};

use super::super::ast::Binary;
use super::super::error::{Error, Result};
use super::super::types::Atom;
use super::bits::Bits;
use super::int::Width;
use super::values::{Lane, select};

/// The width of the highest word.
fn top(bits: u32) -> Width {
    Width((bits - 1) % 32 + 1)
}

/// `x + y` or `x - y`.
fn sum(b: &mut Builder<'_>, [op, overflow]: [Prim; 2], x: &[Value], y: &[Value]) -> Values {
    let mut carry = b.word(0);
    let word = |(&x, &y): (&Value, &Value)| {
        let (partial, first) = (b.prim(op, &[x, y]), b.prim(overflow, &[x, y]));
        let (total, second) = (b.prim(op, &[partial, carry]), b.prim(overflow, &[partial, carry]));
        carry = b.or(first, second);
        total
    };
    x.iter().zip(y).map(word).collect()
}

fn product(b: &mut Builder<'_>, x: &[Value], y: &[Value]) -> Values {
    let mut total = Values::from_elem(b.word(0), x.len());
    for (index, &factor) in y.iter().enumerate() {
        for (start, half) in [(index, Prim::Mul), (index + 1, Prim::UMulHi)] {
            let row: Values =
                x[..x.len() - start].iter().map(|&word| b.prim(half, &[word, factor])).collect();
            let rest = sum(b, [Prim::Add, Prim::UAddCarry], &total[start..], &row);
            total[start..].copy_from_slice(&rest);
        }
    }
    total
}

fn shift_by(b: &mut Builder<'_>, op: Binary, bits: u32, x: &[Value], count: u32) -> Values {
    let (atom, mut all) = (Atom::Int(bits), Bits::default());
    if op == Binary::Shl {
        all.fill(b.word(0), count);
    }
    all.push_extended(b, Lane { atom, parts: x }, op == Binary::AShr, count);
    all.scalar(b, atom, if op == Binary::Shl { 0 } else { count })
}

fn shift(b: &mut Builder<'_>, op: Binary, bits: u32, x: &[Value], count: Value) -> Values {
    if let Some(count) = b.func().const_bits(&b.module().pool, count) {
        return shift_by(b, op, bits, x, count as u32 % bits);
    }
    (0..=(bits - 1).ilog2()).fold(Values::from_slice(x), |x, place| {
        let (shifted, bit) = (shift_by(b, op, bits, &x, 1 << place), b.and(count, 1_u32 << place));
        let is_set = b.ne(bit, 0);
        select(b, is_set, &shifted, &x)
    })
}

pub(super) fn binary(
    b: &mut Builder<'_>,
    op: Binary,
    bits: u32,
    x: &[Value],
    y: &[Value],
) -> Result<Values> {
    let mut bitwise = |prim| x.iter().zip(y).map(|(&x, &y)| b.prim(prim, &[x, y])).collect();
    let mut words: Values = match op {
        Binary::And => bitwise(Prim::And),
        Binary::Or => bitwise(Prim::Or),
        Binary::Xor => bitwise(Prim::Xor),
        Binary::Add => sum(b, [Prim::Add, Prim::UAddCarry], x, y),
        Binary::Sub => sum(b, [Prim::Sub, Prim::USubBorrow], x, y),
        Binary::Mul => product(b, x, y),
        Binary::Shl | Binary::LShr | Binary::AShr => shift(b, op, bits, x, y[0]),
        Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem => {
            return Err(Error::unsupported(format_args!("dividing an `i{bits}`")));
        }
    };
    words[x.len() - 1] = top(bits).wrap(b, words[x.len() - 1]);
    Ok(words)
}

/// Compares the highest words that differ.
pub(super) fn compare(
    b: &mut Builder<'_>,
    test: Prim,
    bits: u32,
    x: &[Value],
    y: &[Value],
) -> Value {
    let signed = test.name().starts_with('s');
    let unsigned = Prim::from_name(&test.name().replace('s', "u")).unwrap_or(test);
    (1..x.len()).fold(b.prim(unsigned, &[x[0], y[0]]), |lower, index| {
        let is_top = index + 1 == x.len();
        let words = [x[index], y[index]].map(|word| top(bits).extend(b, word, signed && is_top));
        let (same, here) =
            (b.prim(Prim::Eq, &words), b.prim(if is_top { test } else { unsigned }, &words));
        b.select(same, lower, here)
    })
}
