//! From the bits of a texel's channel to the number that a shader sees, and back. No float mode binds either.

use warpcheck_ir::Scalar;
use warpcheck_ir::image::{Numeric, Texel};

use super::Evaluator;
use super::calc::{Calc, Num};
use super::format::{Format, power_of_two};
use crate::mark::{Bounds, Cause, Datum, Mark};
use crate::table::Entry;

/// Red, green, blue and alpha. An integer stands as its value.
pub(crate) type Colour = [Num; 4];

/// The share of one step by which a fraction other than 0, 1 and -1 may be off when it is read.
const READ_ERROR: f64 = 1.0 / 16.0;

/// One channel of a format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Channel {
    pub numeric: Numeric,
    pub width: u32,
}

fn plain(scalar: Scalar) -> Calc {
    Calc { format: Format::plain(scalar) }
}

impl Channel {
    fn mask(self) -> u64 {
        (1 << self.width) - 1
    }

    /// The least and the greatest integer that it holds.
    fn range(self) -> [f64; 2] {
        let half = power_of_two(self.width as i32 - 1);
        match self.numeric {
            Numeric::Snorm | Numeric::Sint => [-half, half - 1.0],
            Numeric::Unorm | Numeric::Uint | Numeric::Float => [0.0, 2.0 * half - 1.0],
        }
    }

    /// The type in which memory holds it, unless it shares a word.
    pub fn scalar(self) -> Scalar {
        match (self.numeric, self.width) {
            (Numeric::Float, 16) => Scalar::F16,
            (Numeric::Float, 32) => Scalar::F32,
            (_, width) => Scalar::int(width).unwrap_or(Scalar::I32),
        }
    }

    /// What one rounding to its precision may change of a number that is no larger than `magnitude`.
    pub fn step(self, magnitude: f64) -> f64 {
        match self.numeric {
            Numeric::Float => {
                let precision = (self.width as i32 - 5).min(10);
                (magnitude * power_of_two(-precision)).max(Format::plain(Scalar::F16).tiny())
            }
            _ => 1.0 / self.range()[1],
        }
    }

    /// The number that a field stands for, which is one of the integers in `whole`.
    fn meaning(self, whole: Num) -> Num {
        let scale = self.range()[1];
        match self.numeric {
            Numeric::Uint | Numeric::Sint => whole,
            Numeric::Unorm | Numeric::Snorm => {
                let fraction = whole.rising(|it| (it / scale).max(-1.0));
                let slack = |end: f64| if end.fract() == 0.0 { 0.0 } else { READ_ERROR / scale };
                let (low, high) =
                    (fraction.low - slack(fraction.low), fraction.high + slack(fraction.high));
                Num { low, high, ..fraction }
            }
            Numeric::Float => {
                let half = whole.rising(|it| Scalar::F16.decode((it as u64) << (15 - self.width)));
                plain(Scalar::F16).admit(half)
            }
        }
    }

    /// The number in a field with these bits.
    pub fn unpack(self, bits: u64) -> Num {
        let bits = (bits & self.mask()) as f64;
        self.meaning(Num::point(if bits > self.range()[1] {
            bits - (self.mask() + 1) as f64
        } else {
            bits
        }))
    }

    /// The integers that a device may store for `num`, in a field that is no `f16` or `f32`.
    fn rounded(self, num: Num) -> Num {
        let [least, most] = self.range();
        let scaled = match self.numeric {
            Numeric::Uint | Numeric::Sint => {
                return num.provided((least..=most).contains(&num.value), Cause::Texel);
            }
            Numeric::Unorm | Numeric::Snorm => {
                let clamped = num.rising(|it| it.clamp(least.max(-1.0), 1.0) * most);
                // The product is rounded to a float first, which may carry it past an integer.
                let slack = if clamped.is_point() && clamped.value.fract() == 0.0 {
                    0.0
                } else {
                    most * power_of_two(-22)
                };
                Num {
                    low: (clamped.low - slack).max(least),
                    high: (clamped.high + slack).min(most),
                    ..clamped
                }
            }
            Numeric::Float => {
                let half = plain(Scalar::F16).convert(num.rising(|it| it.max(0.0)), 0.0);
                let bits = |it: f64| {
                    (Scalar::F16.encode(it.abs()) as f64) / power_of_two(15 - self.width as i32)
                };
                half.rising(bits).provided(half.high < 64_000.0, Cause::Special)
            }
        };
        let low = if self.numeric == Numeric::Snorm && scaled.low == -most {
            least
        } else {
            scaled.low.floor()
        };
        Num { value: scaled.value.round(), low, high: scaled.high.ceil(), ..scaled }
    }
}

impl Evaluator<'_> {
    /// An `f32` as the set of values that the hardware for images may take it for.
    pub fn coordinate(&mut self, datum: Datum) -> Num {
        let datum = self.spanned(Scalar::F32, datum);
        self.unrounded(plain(Scalar::F32), datum)
    }

    /// The number in a channel that has bytes of its own.
    pub fn read_channel(&self, channel: Channel, stored: Datum) -> Num {
        let scalar = channel.scalar();
        if scalar.is_float() {
            return self.operand(plain(scalar), stored);
        }
        let num = channel.unpack(stored.bits);
        if stored.mark.is_exact() {
            return num;
        }
        let [least, most] = channel.range();
        let bounds = self.index(scalar, stored.mark).map(|index| self.table.bounds(index));
        match bounds.filter(|it| least <= it.low && it.high <= most) {
            Some(Bounds { low, high, .. }) => {
                Num { value: num.value, ..channel.meaning(Num { low, high, ..num }) }
            }
            None => num.lose(Cause::Texel),
        }
    }

    /// `num` as a shader gets it. Nothing is promised of it if `taint` is lost.
    pub fn texel_result(&mut self, texel: Texel, num: Num, taint: Mark) -> Datum {
        let result = match texel {
            Texel::Float => {
                let calc = plain(Scalar::F32);
                self.result(calc, calc.convert(num, 0.0))
            }
            _ if num.is_point() && num.lost.is_none() => {
                Datum::exact(u64::from(num.value as i64 as u32))
            }
            _ => Datum {
                bits: u64::from(num.value as i64 as u32),
                mark: self.unpromised(Cause::Texel),
            },
        };
        self.inherit(result, &[Datum { bits: 0, mark: taint }])
    }

    /// What memory holds after `values` are written to `channels`, which share one scalar. The first is lowest.
    pub fn write_channels(&mut self, channels: &[Channel], values: &[Datum]) -> Datum {
        let scalar = channels[0].scalar();
        if scalar.is_float() {
            let num = self.coordinate(values[0]);
            let result = self.result(plain(scalar), plain(scalar).convert(num, 0.0));
            return self.inherit(result, &values[..1]);
        }
        let (mut word, mut shift) = (Num::point(0.0), 1.0);
        for (&channel, &value) in channels.iter().zip(values) {
            let num = match channel.numeric {
                Numeric::Uint => {
                    Num::point(value.bits as f64).provided(value.mark.is_exact(), Cause::Inexact)
                }
                Numeric::Sint => Num::point(Scalar::I32.decode(value.bits))
                    .provided(value.mark.is_exact(), Cause::Inexact),
                _ => self.coordinate(value),
            };
            word = word.corners(channel.rounded(num), |word, field| word + field * shift);
            shift *= power_of_two(channel.width as i32);
        }
        let mark = match word.lost {
            Some(cause) => self.unpromised(cause),
            None if word.is_point() || !self.strict => Mark::EXACT,
            None => {
                self.enter(Entry::closed(Bounds { scalar, low: word.low, high: word.high }), false)
            }
        };
        self.inherit(Datum { bits: scalar.encode(word.value), mark }, &values[..channels.len()])
    }
}
