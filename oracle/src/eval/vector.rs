//! The meaning of ops that take or give several floats at once.

use std::ops::{Add, Mul};

use smallvec::{SmallVec, smallvec};
use warpcheck_ir::{Combine, Scalar};

use super::Evaluator;
use super::calc::{Calc, Num};
use super::float::round;
use super::format::Format;
use super::formula::usable;
use super::poly::Poly;
use crate::code::{Rules, VectorOp};
use crate::mark::{Cause, Datum, Mark};
use crate::table::Kind;

type Nums = SmallVec<[Num; 4]>;
type Polys = SmallVec<[Poly; 8]>;

/// The components of a result.
pub(crate) type Data = SmallVec<[Datum; 4]>;

/// The determinant of what the bit sets `columns` and `rows` pick from a matrix of `size` rows. The
/// recursion is as deep as the matrix is wide.
fn minor(matrix: &[Poly], size: usize, columns: u32, rows: u32) -> Poly {
    let (column, rest) = (columns.trailing_zeros() as usize, columns & (columns - 1));
    let picked = (0..size).filter(|row| rows >> row & 1 == 1);
    let terms = picked.enumerate().map(|(at, row)| {
        let entry = matrix[column * size + row];
        let entry = if at % 2 == 0 { entry } else { -entry };
        if rest == 0 { entry } else { entry * minor(matrix, size, rest, rows & !(1 << row)) }
    });
    terms.reduce(Add::add).expect("a minor has a row")
}

impl Calc {
    fn length(self, x: &[Poly]) -> Num {
        self.sqrt(self.close(Poly::dot(x, x)))
    }

    fn refract(self, incident: &[Poly], normal: &[Poly], eta: Poly) -> Polys {
        let (one, dot) = (self.number(1.0), Poly::dot(normal, incident));
        let k = self.close(one - eta * eta * (one - dot * dot));
        let bend = eta * dot + self.atom(self.sqrt(k));
        let zero = Num { lost: k.lost, ..Num::point(0.0) }.provided(k.high < 0.0, Cause::Inexact);
        let component = |(&i, &n): (&Poly, &Poly)| match k.value < 0.0 {
            true => self.atom(zero),
            false => eta * i - bend * n,
        };
        incident.iter().zip(normal).map(component).collect()
    }

    /// The inverse, of which Vulkan promises no accuracy; `None` if there is none.
    fn inverse(self, matrix: &[Poly]) -> Option<Nums> {
        let size = matrix.len().isqrt();
        let all = (1 << size) - 1;
        let determinant = minor(matrix, size, all, all).value;
        let entry = |at: usize| {
            let (column, row) = (at / size, at % size);
            let cofactor = minor(matrix, size, all ^ 1 << row, all ^ 1 << column).value;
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

    /// The rules of an op that no mode binds.
    fn modeless(&self, rules: Rules, scalar: Scalar) -> Calc {
        Calc {
            format: if self.relaxes(rules, scalar) {
                Format::RELAXED
            } else {
                Format::plain(scalar)
            },
        }
    }

    /// `args` as formulas, which an op may take apart or not.
    fn polys(&self, calc: Calc, args: &[Datum], apart: bool) -> Polys {
        let poly = |&arg: &Datum| match apart {
            true => self.formula(calc, arg),
            false => calc.atom(self.operand(calc, arg)),
        };
        args.iter().map(poly).collect()
    }

    /// The results of an op that inherits the error of the formulas that `spell` makes of `args`.
    fn spelled(
        &mut self,
        calc: Calc,
        kind: Kind,
        args: &[Datum],
        spell: impl Fn(&[Poly]) -> Polys,
    ) -> Data {
        let own = spell(&self.polys(calc, args, kind == Kind::Free));
        let absorbed = (kind == Kind::Firm).then(|| spell(&self.polys(calc, args, true)));
        let result = |(&poly, &open): (&Poly, &Poly)| {
            let open = (kind != Kind::Closed).then(|| (kind, usable(open, open.terms)));
            let result = self.open_result(calc, calc.close(poly), open);
            self.inherit(result, args)
        };
        own.iter().zip(absorbed.as_ref().unwrap_or(&own)).map(result).collect()
    }

    /// Applies `op` to the components of all its operands in turn. `scalar` is the type of the floats.
    pub fn vector(&mut self, op: VectorOp, rules: Rules, scalar: Scalar, args: &[Datum]) -> Data {
        let (calc, half) = (self.modeless(rules, scalar), Format::plain(Scalar::F16));
        let (kind, middle) = (self.kind_of_result(rules), args.len() / 2);
        let polys = || self.polys(calc, args, kind == Kind::Free);
        let num = |&arg: &Datum| match kind {
            Kind::Free => self.unrounded(calc, arg),
            Kind::Closed | Kind::Firm => self.operand(calc, arg),
        };
        let nums = || args.iter().map(num).collect::<Nums>();
        let norm = |field, signed| Norm { field, signed };
        let pack = |norm: Norm| {
            let word = self.pack(&nums(), norm.field.bits(), |x| {
                let whole = round(calc.mul(norm.clamp(x), norm.scale()));
                (whole.value as i64 as u64, whole)
            });
            smallvec![self.inherit(word, args)]
        };
        let word = Datum { mark: args[0].mark.as_bits(self.origin), ..args[0] };
        let mut sources = args;
        let mut unpacked = |nums: Nums| {
            sources = std::slice::from_ref(&word);
            nums
        };
        let results: Nums = match op {
            VectorOp::Dot => {
                return self.spelled(calc, kind, args, |all| {
                    smallvec![Poly::dot(&all[..middle], &all[middle..])]
                });
            }
            VectorOp::Length => smallvec![calc.length(&polys())],
            VectorOp::Distance => {
                let all = polys();
                let apart: Polys = all.iter().zip(&all[middle..]).map(|(&a, &b)| a - b).collect();
                smallvec![calc.length(&apart)]
            }
            VectorOp::Cross => {
                return self.spelled(calc, kind, args, |all| {
                    let component =
                        |(i, j): (usize, usize)| all[i] * all[3 + j] - all[3 + i] * all[j];
                    [(1, 2), (2, 0), (0, 1)].into_iter().map(component).collect()
                });
            }
            VectorOp::Normalize => {
                return self.spelled(calc, kind, args, |all| {
                    let length = calc.atom(calc.length(all));
                    all.iter().map(|&x| x / length).collect()
                });
            }
            VectorOp::Reflect => {
                return self.spelled(calc, kind, args, |all| {
                    let (incident, normal) = all.split_at(middle);
                    let twice = calc.number(2.0) * Poly::dot(normal, incident);
                    incident.iter().zip(normal).map(|(&i, &n)| i - twice * n).collect()
                });
            }
            VectorOp::Refract => {
                return self.spelled(calc, kind, args, |all| {
                    calc.refract(&all[..middle], &all[middle..2 * middle], all[2 * middle])
                });
            }
            VectorOp::FaceForward => {
                let (all, size) = (polys(), args.len() / 3);
                let dot = calc.close(Poly::dot(&all[size..2 * size], &all[2 * size..]));
                let decided = dot.high < 0.0 || dot.low >= 0.0;
                let turn = |n: Num| {
                    let n = Num {
                        lost: n.lost.or(dot.lost),
                        ..if dot.value < 0.0 { n } else { n.neg() }
                    };
                    if decided { n } else { n.hull(n.neg()) }
                };
                nums().into_iter().take(size).map(turn).collect()
            }
            VectorOp::Determinant => {
                let size = args.len().isqrt();
                let whole = |all: &[Poly]| minor(all, size, (1 << size) - 1, (1 << size) - 1);
                let determinant = calc.close(whole(&polys()));
                if determinant.is_point() {
                    return self.spelled(calc, kind, args, |all| smallvec![whole(all)]);
                }
                smallvec![determinant.lose(Cause::Unbounded)]
            }
            VectorOp::Inverse => match calc.inverse(&polys()) {
                Some(inverse) => inverse,
                None => {
                    let poison = Datum { bits: 0, mark: Mark::poison(Cause::Domain, self.origin) };
                    return smallvec![poison; args.len()];
                }
            },
            VectorOp::PackHalf2x16 => {
                let word = self.pack(&nums(), 16, |x| {
                    let x = Calc { format: half }.convert(x, 0.0);
                    (Scalar::F16.encode(x.value), x.provided(!x.holds_zero(), Cause::Inexact))
                });
                return smallvec![self.inherit(word, args)];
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
        let result = |num| {
            let result = self.result(calc, num);
            self.inherit(result, sources)
        };
        results.into_iter().map(result).collect()
    }

    /// The sum, product, minimum or maximum of floats, taken in any order.
    pub fn combine(
        &mut self,
        combine: Combine,
        rules: Rules,
        scalar: Scalar,
        args: &[Datum],
    ) -> Datum {
        let calc = self.modeless(rules, scalar);
        let (f, identity): (fn(f64, f64) -> f64, f64) = match combine {
            Combine::FMin => (f64::min, f64::INFINITY),
            Combine::FMax => (f64::max, f64::NEG_INFINITY),
            _ => {
                let product = combine == Combine::FMul;
                let all = |all: &[Poly]| {
                    let all = all.iter().copied().reduce(if product { Mul::mul } else { Add::add });
                    smallvec![all.unwrap_or(calc.number(product.into()))]
                };
                return self.spelled(calc, self.kind_of_result(rules), args, all)[0];
            }
        };
        let nums = args.iter().map(|&arg| self.unrounded(calc, arg));
        let num = nums.reduce(|a, b| a.corners(b, f)).unwrap_or(Num::point(identity));
        let mut result = self.result(calc, num);
        if num.value.is_nan() {
            result.mark = Mark::poison(Cause::Domain, self.origin);
        }
        self.inherit(result, args)
    }
}
