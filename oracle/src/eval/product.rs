//! One element of a product of cooperative matrices.
//!
//! Vulkan leaves order and precision to the device. The oracle assumes that a product has at least the
//! precision of its factors, and a sum that of the result.

use warpcheck_ir::Scalar;

use super::Evaluator;
use super::calc::{Calc, Num};
use super::format::{Format, power_of_two};
use crate::mark::{Cause, Datum, Mark};

/// The greatest power of two that divides `value`; infinity for zero.
fn grain(value: f64) -> f64 {
    let (fraction, exponent) = libm::frexp(value.abs());
    let digits = (fraction * power_of_two(53)) as u64;
    if digits == 0 {
        f64::INFINITY
    } else {
        libm::scalbn(1.0, exponent - 53 + digits.trailing_zeros() as i32)
    }
}

impl Evaluator<'_> {
    /// `start` plus the products of `pairs`. `scalars` are the types of both factors, of `start` and of the result.
    pub fn float_product(
        &mut self,
        scalars: [Scalar; 4],
        pairs: &[[Datum; 2]],
        start: Datum,
    ) -> Datum {
        let [a, b, c, result] = scalars.map(|scalar| Calc { format: Format::plain(scalar) });
        let narrow = |x: Calc, y: Calc| if x.format.precision < y.format.precision { x } else { y };
        let (factors, sums) = (narrow(narrow(a, b), result), narrow(c, result));
        let mut total = self.unrounded(c, start);
        let (mut magnitude, mut finest) = (total.magnitude(), grain(total.value));
        for &[x, y] in pairs {
            let (x, y) = (self.unrounded(a, x), self.unrounded(b, y));
            let real = x.corners(y, |x, y| x * y);
            let product = factors.convert(real, 0.0).hull(real);
            total = total.corners(Num { value: real.value, ..product }, |sum, term| sum + term);
            (magnitude, finest) = (magnitude + product.magnitude(), finest.min(grain(real.value)));
        }
        let format = sums.format.promised();
        let is_exact = total.is_point()
            && finest >= format.tiny()
            && magnitude <= finest * power_of_two(format.precision);
        let steps = pairs.len() as f64 + 1.0;
        // A device may align all terms to the largest and drop what is below, which costs two units a step.
        let error = if is_exact {
            0.0
        } else {
            steps * (magnitude * power_of_two(2 - format.precision) + format.tiny())
        };
        let total = Num { low: total.low - error, high: total.high + error, ..total };
        let total =
            result.convert(total.provided(magnitude + error <= format.max(), Cause::Special), 0.0);
        let datum = self.result(result, total);
        self.inherit(self.inherit(datum, pairs.as_flattened()), &[start])
    }

    /// The same for integers, each with its type and whether it is signed.
    pub fn integer_product(
        &self,
        types: [(Scalar, bool); 4],
        saturates: bool,
        pairs: &[[Datum; 2]],
        start: Datum,
    ) -> Datum {
        let read = |datum: Datum, (scalar, signed): (Scalar, bool)| match signed {
            true => i128::from(scalar.signed(datum.bits)),
            false => i128::from(datum.bits),
        };
        let (scalar, signed) = types[3];
        let most = i128::from(scalar.mask() >> u32::from(signed));
        let least = if signed { -most - 1 } else { 0 };
        let all = pairs.as_flattened().iter().chain([&start]);
        let mut mark = all.map(|datum| datum.mark.as_bits(self.origin)).max().unwrap_or_default();
        let (mut sum, mut magnitude) = (0i128, 0i128);
        for &[a, b] in pairs {
            let (a, b) = (read(a, types[0]), read(b, types[1]));
            sum = sum.wrapping_add(a.wrapping_mul(b));
            magnitude = magnitude.saturating_add(a.saturating_mul(b).saturating_abs());
        }
        sum = sum.wrapping_add(read(start, types[2]));
        if saturates {
            sum = sum.clamp(least, most);
            mark = mark.max(if magnitude > most {
                self.unpromised(Cause::DotOverflow)
            } else {
                Mark::EXACT
            });
        }
        Datum { bits: sum as u64 & scalar.mask(), mark: self.kept(mark) }
    }
}
