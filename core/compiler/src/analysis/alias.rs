//! Whether two accesses touch the same memory. Indices are compared as linear forms modulo their
//! width, so the answers hold when arithmetic wraps. Each question takes bounded time.

use smallvec::SmallVec;
use warpcheck_ir::{Inst, Prim, Root, Value, Values};

use super::Code;
use super::effects::Effects;

/// The most instructions that are looked through for one index.
const MAX_STEPS: usize = 12;

/// A sum of multiples of values, plus a constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Linear {
    /// Sorted by value; no factor is zero.
    pub terms: SmallVec<[(Value, u64); 2]>,
    pub constant: u64,
    mask: u64,
}

impl Linear {
    /// `value` as a linear form, with each of its terms passed through `rename`.
    pub fn of(code: Code<'_>, value: Value, rename: impl Fn(Value) -> Value) -> Self {
        let scalar = code.func.ty(value).component().expect("an index is an integer");
        let mut form = Self { terms: SmallVec::new(), constant: 0, mask: scalar.mask() };
        let mut pending: SmallVec<[(Value, u64); 8]> = smallvec::smallvec![(value, 1)];
        let mut steps = 0;
        while let Some((value, factor)) = pending.pop() {
            steps += 1;
            if let Some(bits) = code.bits(value) {
                form.constant = form.constant.wrapping_add(bits.wrapping_mul(factor)) & form.mask;
                continue;
            }
            let def = code.binary(value).filter(|_| steps <= MAX_STEPS);
            match (def, def.and_then(|(_, _, b)| code.bits(b))) {
                (Some((Prim::Add, a, b)), _) => pending.extend([(a, factor), (b, factor)]),
                (Some((Prim::Sub, a, b)), _) => {
                    pending.extend([(a, factor), (b, factor.wrapping_neg())]);
                }
                (Some((Prim::Mul, a, _)), Some(by)) => pending.push((a, factor.wrapping_mul(by))),
                (Some((Prim::Shl, a, _)), Some(by)) if by < scalar.bits().into() => {
                    pending.push((a, factor << by));
                }
                _ => match form.terms.binary_search_by_key(&rename(value), |term| term.0) {
                    Ok(at) => form.terms[at].1 = form.terms[at].1.wrapping_add(factor) & form.mask,
                    Err(at) => form.terms.insert(at, (rename(value), factor & form.mask)),
                },
            }
        }
        form.terms.retain(|term| term.1 != 0);
        form
    }
}

/// `index` as a value, or none, plus a constant.
fn offset_from(code: Code<'_>, index: Value) -> (Option<Value>, u64) {
    let sum = || match code.binary(index)? {
        (Prim::Add, base, offset) => Some((Some(base), code.bits(offset)?)),
        _ => None,
    };
    code.bits(index).map(|bits| (None, bits)).or_else(sum).unwrap_or((Some(index), 0))
}

/// How two places stand to one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overlap {
    Never,
    Maybe,
    /// They are the same place.
    Exactly,
}

/// The place of a load or store.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub root: Root,
    pub path: Values,
}

impl Place {
    pub fn of(code: Code<'_>, inst: Inst) -> Option<Self> {
        code.func[inst].place().map(|(root, path)| Self { root, path: path.into() })
    }

    /// Whether its first step picks one of an array of buffers, or is a device address.
    pub fn is_arrayed(&self, code: Code<'_>) -> bool {
        let Root::Global(global) = self.root else { return false };
        code.module.globals[global].is_picked()
    }

    /// The steps at which different indices mean different memory. Two elements of an array of
    /// buffers may be one buffer at any offsets, so nothing is known past different ones.
    pub fn steps<'p>(
        &'p self,
        code: Code<'_>,
        other: &'p Self,
    ) -> Option<impl Iterator<Item = (Value, Value)> + use<'p>> {
        let same_buffer = !self.is_arrayed(code) || self.path.first() == other.path.first();
        let comparable = self.root == other.root && self.root != Root::Pointer && same_buffer;
        comparable.then(|| self.path.iter().copied().zip(other.path.iter().copied()))
    }

    pub fn overlap(&self, code: Code<'_>, effects: &Effects, other: &Self) -> Overlap {
        if self.root != other.root && !effects.may_overlap(self.root, other.root) {
            return Overlap::Never;
        }
        let Some(steps) = self.steps(code, other) else { return Overlap::Maybe };
        let mut same = self.path.len() == other.path.len();
        for (a, b) in steps.filter(|(a, b)| a != b) {
            // Most pairs are one value plus two constants, which is quickly seen.
            let [(first, i), (second, j)] = [a, b].map(|index| offset_from(code, index));
            if first == second && i != j && code.func.ty(a) == code.func.ty(b) {
                return Overlap::Never;
            }
            let [a, b] = [a, b].map(|index| Linear::of(code, index, |value| value));
            let alike = a.mask == b.mask && a.terms == b.terms;
            if alike && a.constant != b.constant {
                return Overlap::Never;
            }
            same &= alike;
        }
        if same { Overlap::Exactly } else { Overlap::Maybe }
    }
}
