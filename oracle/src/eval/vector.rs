//! The meaning of ops that take or give several floats at once.

use std::ops::{Add, Mul};

use smallvec::{SmallVec, smallvec};
use warpcheck_ir::{Combine, Scalar};

use super::calc::{Calc, Num};
use super::float::{is_small, round};
use super::format::Format;
use super::poly::Poly;
use super::{Evaluator, inherit};
use crate::code::{Rules, VectorOp};
use crate::mark::{Cause, Datum, Mark};

type Nums = SmallVec<[Num; 4]>;

/// The components of a result.
pub(crate) type Data = SmallVec<[Datum; 4]>;

/// The determinant of what the bit sets `columns` and `rows` pick from a matrix of `size` rows. The
/// recursion is as deep as the matrix is wide.
fn minor(matrix: &[Num], size: usize, columns: u32, rows: u32) -> Poly {
    let (column, rest) = (columns.trailing_zeros() as usize, columns & (columns - 1));
    let picked = (0..size).filter(|row| rows >> row & 1 == 1);
    let mut terms = picked.map(|row| {
        let entry = Poly::from(matrix[column * size + row]);
        if rest == 0 { entry } else { entry * minor(matrix, size, rest, rows & !(1 << row)) }
    });
    let first = terms.next().unwrap_or_else(|| 1.0.into());
    terms
        .enumerate()
        .fold(first, |sum, (at, term)| if at % 2 == 0 { sum - term } else { sum + term })
}

impl Calc {
    fn length(self, x: &[Num]) -> Num {
        self.sqrt(self.close(Poly::dot(x, x)))
    }

    fn refract(self, incident: &[Num], normal: &[Num], eta: Num) -> Nums {
        let (one, eta, dot) = (Poly::from(1.0), Poly::from(eta), Poly::dot(normal, incident));
        let k = self.close(one - eta * eta * (one - dot * dot));
        let bend = eta * dot + self.sqrt(k).into();
        let component = |(&i, &n): (&Num, &Num)| match k.value < 0.0 {
            true => Num { lost: k.lost, ..Num::point(0.0) }.provided(k.high < 0.0, Cause::Inexact),
            false => self.close(eta * i.into() - bend * n.into()),
        };
        incident.iter().zip(normal).map(component).collect()
    }

    /// The inverse, of which Vulkan promises no accuracy; `None` if there is none.
    fn inverse(self, matrix: &[Num]) -> Option<Nums> {
        let size = matrix.len().isqrt();
        let all = (1 << size) - 1;
        let determinant = self.close(minor(matrix, size, all, all)).value;
        let entry = |at: usize| {
            let (column, row) = (at / size, at % size);
            let cofactor = self.close(minor(matrix, size, all ^ 1 << row, all ^ 1 << column)).value;
            let sign = if (column + row) % 2 == 0 { 1.0 } else { -1.0 };
            Num::point(sign * cofactor / determinant).lose(Cause::Unbounded)
        };
        (determinant != 0.0).then(|| (0..matrix.len()).map(entry).collect())
    }
}

/// Fractions of `[0, 1]` or `[-1, 1]` in fields of equal width.
#[derive(Clone, Copy)]
struct Norm {
    field: Scalar,
    signed: bool,
}

impl Norm {
    fn scale(self) -> Num {
        Num::point((self.field.mask() >> u32::from(self.signed)) as f64)
    }

    fn clamp(self, x: Num) -> Num {
        x.rising(|x| x.clamp(if self.signed { -1.0 } else { 0.0 }, 1.0))
    }

    fn unpack(self, calc: Calc, word: u64) -> Nums {
        let component = |at: u32| {
            let bits = word >> (at * self.field.bits()) & self.field.mask();
            let whole = if self.signed { self.field.signed(bits) } else { bits as i64 };
            let quotient = calc.div(Num::point(whole as f64), self.scale());
            // The clamp is there for the least signed field, and need not be applied above.
            quotient.rising(|x| if whole as f64 <= -self.scale().value - 1.0 { -1.0 } else { x })
        };
        (0..32 / self.field.bits()).map(component).collect()
    }
}

impl Evaluator<'_> {
    /// Joins fields of `width` bits, each a function of one float, the first lowest.
    fn pack(&self, nums: &[Num], width: u32, field: impl Fn(Num) -> (u64, Num)) -> Datum {
        let (mut word, mut decided, mut lost) = (0, true, None);
        for (&num, at) in nums.iter().zip(0..) {
            let (bits, range) = field(num);
            word |= (bits & ((1 << width) - 1)) << (at * width);
            (decided, lost) = (decided && range.is_point(), lost.or(range.lost));
        }
        self.whole(word, decided, lost)
    }

    /// Applies `op` to the components of all its operands in turn. `scalar` is the type of the floats.
    pub fn vector(&mut self, op: VectorOp, rules: Rules, scalar: Scalar, args: &[Datum]) -> Data {
        let (calc, half) = (Calc { format: Format::plain(scalar) }, Format::plain(Scalar::F16));
        let nums: SmallVec<[Num; 16]> = args.iter().map(|&arg| self.operand(calc, arg)).collect();
        let (a, b) = nums.split_at(nums.len() / 2);
        let norm = |field, signed| Norm { field, signed };
        let pack = |norm: Norm| {
            let word = self.pack(&nums, norm.field.bits(), |x| {
                let whole = round(calc.mul(norm.clamp(x), norm.scale()));
                (whole.value as i64 as u64, whole)
            });
            smallvec![inherit(word, args)]
        };
        let word = Datum { mark: args[0].mark.as_bits(self.origin), ..args[0] };
        let mut sources = args;
        let mut unpacked = |nums: Nums| {
            sources = std::slice::from_ref(&word);
            nums
        };
        let results: Nums = match op {
            VectorOp::Dot => {
                let dot = calc.close(Poly::dot(a, b));
                let small = nums.iter().chain([&dot]).all(|&num| is_small(calc.format, num));
                smallvec![dot.provided(small || !rules.contract, Cause::Contraction)]
            }
            VectorOp::Length => smallvec![calc.length(&nums)],
            VectorOp::Distance => {
                let apart = a.iter().zip(b).map(|(&a, &b)| Poly::from(a) - b.into());
                let squares = apart.map(|apart| apart * apart).fold(Poly::from(0.0), Add::add);
                smallvec![calc.sqrt(calc.close(squares))]
            }
            VectorOp::Cross => [(1, 2), (2, 0), (0, 1)]
                .into_iter()
                .map(|(i, j)| Poly::from(a[i]) * b[j].into() - Poly::from(b[i]) * a[j].into())
                .map(|poly| calc.close(poly))
                .collect(),
            VectorOp::Normalize => {
                let length = calc.length(&nums);
                nums.iter().map(|&x| calc.div(x, length)).collect()
            }
            VectorOp::Reflect => {
                let twice = Poly::from(2.0) * Poly::dot(b, a);
                a.iter()
                    .zip(b)
                    .map(|(&i, &n)| calc.close(Poly::from(i) - twice * n.into()))
                    .collect()
            }
            VectorOp::Refract => calc.refract(a, &b[..a.len()], b[a.len()]),
            VectorOp::FaceForward => {
                let (normal, rest) = nums.split_at(nums.len() / 3);
                let dot = calc.close(Poly::dot(&rest[..normal.len()], &rest[normal.len()..]));
                let decided = dot.lost.is_none() && (dot.high < 0.0 || dot.low >= 0.0);
                let turn = |&n: &Num| if dot.value < 0.0 { n } else { n.neg() };
                normal.iter().map(turn).map(|n| n.provided(decided, Cause::Inexact)).collect()
            }
            VectorOp::Determinant => {
                let size = nums.len().isqrt();
                let determinant = calc.close(minor(&nums, size, (1 << size) - 1, (1 << size) - 1));
                smallvec![determinant.provided(determinant.is_point(), Cause::Unbounded)]
            }
            VectorOp::Inverse => match calc.inverse(&nums) {
                Some(inverse) => inverse,
                None => {
                    let poison = Datum { bits: 0, mark: Mark::poison(Cause::Domain, self.origin) };
                    return smallvec![poison; args.len()];
                }
            },
            VectorOp::PackHalf2x16 => {
                let word = self.pack(&nums, 16, |x| {
                    let x = Calc { format: half }.convert(x, 0.0);
                    (Scalar::F16.encode(x.value), x.provided(!x.holds_zero(), Cause::Inexact))
                });
                return smallvec![inherit(word, args)];
            }
            VectorOp::UnpackHalf2x16 => {
                let field =
                    |shift: u32| Num::point(Scalar::F16.decode(word.bits >> shift & 0xffff));
                unpacked(
                    [0, 16].into_iter().map(|at| Calc { format: half }.admit(field(at))).collect(),
                )
            }
            VectorOp::PackUnorm2x16 => return pack(norm(Scalar::I16, false)),
            VectorOp::PackSnorm2x16 => return pack(norm(Scalar::I16, true)),
            VectorOp::PackUnorm4x8 => return pack(norm(Scalar::I8, false)),
            VectorOp::PackSnorm4x8 => return pack(norm(Scalar::I8, true)),
            VectorOp::UnpackUnorm2x16 => unpacked(norm(Scalar::I16, false).unpack(calc, word.bits)),
            VectorOp::UnpackSnorm2x16 => unpacked(norm(Scalar::I16, true).unpack(calc, word.bits)),
            VectorOp::UnpackUnorm4x8 => unpacked(norm(Scalar::I8, false).unpack(calc, word.bits)),
            VectorOp::UnpackSnorm4x8 => unpacked(norm(Scalar::I8, true).unpack(calc, word.bits)),
        };
        results.into_iter().map(|num| inherit(self.result(calc, num), sources)).collect()
    }

    /// The sum, product, minimum or maximum of floats, taken in any order.
    pub fn combine(&mut self, combine: Combine, scalar: Scalar, args: &[Datum]) -> Datum {
        let calc = Calc { format: Format::plain(scalar) };
        let nums = args.iter().map(|&arg| self.operand(calc, arg));
        let extreme = |nums: &mut dyn Iterator<Item = Num>, f: fn(f64, f64) -> f64, identity| {
            nums.reduce(|a, b| a.corners(b, f)).unwrap_or(Num::point(identity))
        };
        let num = match combine {
            Combine::FMin => extreme(&mut { nums }, f64::min, f64::INFINITY),
            Combine::FMax => extreme(&mut { nums }, f64::max, f64::NEG_INFINITY),
            Combine::FMul => calc.close(nums.map(Poly::from).fold(1.0.into(), Mul::mul)),
            _ => calc.close(nums.map(Poly::from).fold(0.0.into(), Add::add)),
        };
        let mut result = self.result(calc, num);
        if num.value.is_nan() && matches!(combine, Combine::FMin | Combine::FMax) {
            result.mark = Mark::poison(Cause::Domain, self.origin);
        }
        inherit(result, args)
    }
}
