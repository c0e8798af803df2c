//! Numbers as scripts write them.

use half::f16;
use warpcheck_ir::launch::{Element, Tolerance};

use crate::error::Result;
use crate::tokens::unexpected;

/// What a hexadecimal number means where a float is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hex {
    /// Its value, as in AmberScript.
    Value,
    /// The float's bits, as in VkScript.
    Bits,
}

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").or(word.strip_prefix("0X"))?, 16).ok()
}

pub(crate) fn integer(word: &str) -> Option<i128> {
    let negative = || word.strip_prefix('-').and_then(hexadecimal).map(|it| -i128::from(it));
    hexadecimal(word).map(i128::from).or_else(negative).or_else(|| word.parse().ok())
}

pub(crate) fn unsigned(word: &str) -> Option<u32> {
    integer(word)?.try_into().ok()
}

pub(crate) fn float(word: &str) -> Option<f64> {
    hexadecimal(word).map(|value| value as f64).or_else(|| word.parse().ok())
}

pub(crate) fn is_float(element: Element) -> bool {
    element.float(0).is_some()
}

/// The low bits of `value` that fit `element`.
pub(crate) fn wrap(element: Element, value: i128) -> u64 {
    value as u64 & u64::MAX >> (64 - 8 * element.size())
}

/// The bits of the float `element` for `value`. Amber cuts a 16-bit float short instead of rounding.
pub(crate) fn float_bits(element: Element, value: f64) -> u64 {
    match element {
        Element::F16 => {
            let nearest = f16::from_f32(value as f32);
            let too_far = nearest.is_finite() && nearest.to_f32().abs() > (value as f32).abs();
            u64::from(nearest.to_bits() - u16::from(too_far))
        }
        Element::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The bits of `word` as an `element`. An integer may be written with either sign.
pub(crate) fn bits(word: &str, element: Element, hex: Hex) -> Result<u64> {
    let width = 8 * element.size();
    let bits = if is_float(element) && !(hex == Hex::Bits && hexadecimal(word).is_some()) {
        float(word).map(|value| float_bits(element, value))
    } else {
        let whole = || float(word).filter(|value| value.fract() == 0.0).map(|value| value as i128);
        let fits = |value: &i128| (-(1 << (width - 1))..1 << width).contains(value);
        integer(word).or_else(whole).filter(fits).map(|value| wrap(element, value))
    };
    bits.ok_or_else(|| unexpected(word, &format!("a number that fits {element}")))
}

/// A number, or a number and `%`.
pub(crate) fn tolerance(word: &str) -> Option<Tolerance> {
    let amount = |text: &str| text.parse().ok().filter(|amount: &f64| *amount >= 0.0);
    let word = word.trim_end_matches(',');
    match word.strip_suffix('%') {
        Some(percent) => amount(percent).map(Tolerance::Percent),
        None => amount(word).map(Tolerance::Absolute),
    }
}

pub(crate) fn show_tolerance(tolerance: Tolerance) -> String {
    match tolerance {
        Tolerance::Absolute(amount) => amount.to_string(),
        Tolerance::Percent(amount) => format!("{amount}%"),
    }
}

/// A decimal that reads back as exactly `bits`, if both tools' readers have one.
pub(crate) fn decimal(element: Element, bits: u64) -> Option<String> {
    let Some(value) = element.float(bits) else { return Some(element.show(bits)) };
    let subnormal_half = element == Element::F16 && bits & 0x7c00 == 0 && bits & 0x3ff != 0;
    // Amber takes a number for a float only if it has a point.
    let text = element.show(bits);
    let text = if text.contains('.') { text } else { text.replacen('e', ".0e", 1) };
    let exact = float(&text).is_some_and(|read| float_bits(element, read) == bits);
    (value.is_finite() && !subnormal_half && exact).then_some(text)
}

/// The unsigned integer of `size` bytes.
pub(crate) fn unsigned_element(size: usize) -> Element {
    match size {
        1 => Element::U8,
        2 => Element::U16,
        4 => Element::U32,
        _ => Element::U64,
    }
}

/// The whole elements of `bytes`.
pub(crate) fn elements(element: Element, bytes: &[u8]) -> impl Iterator<Item = u64> + Clone {
    (0..bytes.len()).step_by(element.size()).filter_map(move |offset| element.read(bytes, offset))
}
