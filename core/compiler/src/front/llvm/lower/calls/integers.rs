//! The library's functions of integers, for any width up to 64 bits.

use warpcheck_ir::{Builder, Prim, Type, Value};

use super::super::super::ast::Binary;
use super::super::int::Width;

/// Integers of one width and sign.
struct Integers<'b, 'm> {
    b: &'b mut Builder<'m>,
    width: Width,
    signed: bool,
}

/// `None` if there is no such function. Overflow tests give a `bool`.
pub(super) fn apply(
    b: &mut Builder<'_>,
    name: &str,
    width: Width,
    signed: bool,
    args: &[Value],
) -> Option<Value> {
    Integers { b, width, signed }.apply(name, args)
}

impl Integers<'_, '_> {
    fn either(&self, unsigned: Prim, signed: Prim) -> Prim {
        if self.signed { signed } else { unsigned }
    }

    fn binary(&mut self, op: Binary, x: Value, y: Value) -> Value {
        self.width.binary(self.b, op, x, y)
    }

    fn extend(&mut self, value: Value) -> Value {
        self.width.extend(self.b, value, self.signed)
    }

    fn extreme(&mut self, greatest: bool, x: Value, y: Value) -> Value {
        let prim = if greatest {
            self.either(Prim::UMax, Prim::SMax)
        } else {
            self.either(Prim::UMin, Prim::SMin)
        };
        let args = [self.extend(x), self.extend(y)];
        let result = self.b.prim(prim, &args);
        self.width.wrap(self.b, result)
    }

    /// At the top of its holder, a narrow integer saturates where the holder does.
    fn saturating(&mut self, prim: Prim, x: Value, y: Value) -> Value {
        let args = [x, y].map(|value| self.width.raise(self.b, value));
        let result = self.b.prim(prim, &args);
        self.b.lshr(result, self.width.spare())
    }

    fn high_product(&mut self, x: Value, y: Value) -> Value {
        let args = [self.width.raise(self.b, x), self.extend(y)];
        let high = self.b.prim(self.either(Prim::UMulHi, Prim::SMulHi), &args);
        self.width.wrap(self.b, high)
    }

    /// Whether `low` is all of the double-width integer `high:low`.
    fn fits(&mut self, high: Value, low: Value) -> Value {
        let last = self.b.bits(self.width.ty(), (self.width.0 - 1).into());
        let fill = if self.signed {
            self.binary(Binary::AShr, low, last)
        } else {
            self.b.zero(self.width.ty())
        };
        self.b.eq(high, fill)
    }

    fn saturating_mad(&mut self, x: Value, y: Value, z: Value) -> Value {
        let (high, product) = (self.high_product(x, y), self.binary(Binary::Mul, x, y));
        let (low, ty) = (self.binary(Binary::Add, product, z), self.width.ty());
        let (extended, zero, unit) = (self.extend(z), self.b.zero(ty), self.b.bits(ty, 1));
        let (carry, borrow) =
            (self.b.ult(low, z), self.b.prim(self.either(Prim::ULt, Prim::SLt), &[extended, zero]));
        let [carry, borrow] = [carry, borrow].map(|is_set| self.b.select(is_set, unit, zero));
        let high = self.binary(Binary::Add, high, carry);
        let high = self.binary(Binary::Sub, high, borrow);
        let (fits, extended) = (self.fits(high, low), self.extend(high));
        let is_negative = self.b.prim(self.either(Prim::ULt, Prim::SLt), &[extended, zero]);
        let (least, greatest) = self.width.range(self.signed);
        let greatest = self.b.bits(ty, greatest as u64);
        let limit = self.b.select(is_negative, least as u64 & self.width.mask(), greatest);
        self.b.select(fits, low, limit)
    }

    /// Half the sum, without overflow.
    fn average(&mut self, rounds_up: bool, x: Value, y: Value) -> Value {
        let (differing, unit) = (self.b.xor(x, y), self.b.bits(self.width.ty(), 1));
        let half =
            self.binary(if self.signed { Binary::AShr } else { Binary::LShr }, differing, unit);
        let base = self.binary(if rounds_up { Binary::Or } else { Binary::And }, x, y);
        self.binary(if rounds_up { Binary::Sub } else { Binary::Add }, base, half)
    }

    /// A 32-bit op on each word, the lowest first.
    fn on_words(&mut self, prim: Prim, x: Value) -> (Value, Option<Value>) {
        let high = (self.width.ty() == Type::I64).then(|| self.b.lshr(x, 32));
        let mut word = |value| {
            let word = self.b.uconvert(value, Type::I32);
            self.b.prim(prim, &[word])
        };
        (word(x), high.map(word))
    }

    fn count(&mut self, prim: Prim, x: Value) -> Value {
        let (low, high) = self.on_words(prim, x);
        let b = &mut *self.b;
        // Setting bit 5 adds 32 to an index, and leaves the -1 of an empty word as it is.
        let count = match (prim, high.map(|high| (high, b.or(high, 32)))) {
            (_, None) => low,
            (Prim::Popcount, Some((high, _))) => b.add(low, high),
            (Prim::FindLsb, Some((_, high))) => b.umin(low, high),
            (_, Some((_, high))) => b.smax(low, high),
        };
        let count = match prim {
            Prim::Popcount => count,
            Prim::FindLsb => b.umin(count, self.width.0),
            _ => b.sub(self.width.0 - 1, count),
        };
        b.uconvert(count, self.width.ty())
    }

    fn reverse_bits(&mut self, x: Value) -> Value {
        let reversed = match self.on_words(Prim::BitReverse, x) {
            (only, None) => only,
            (low, Some(high)) => {
                let [low, high] = [low, high].map(|word| self.b.uconvert(word, Type::I64));
                let raised = self.b.shl(low, 32);
                self.b.or(raised, high)
            }
        };
        self.b.lshr(reversed, self.width.spare())
    }

    fn swap_bytes(&mut self, x: Value) -> Value {
        (0..self.width.0).step_by(8).fold(self.b.zero(self.width.ty()), |done, start| {
            let (done, rest) = (self.b.shl(done, 8), self.b.lshr(x, start));
            let byte = self.b.and(rest, 0xff);
            self.b.or(done, byte)
        })
    }

    /// One word of `x:y`, shifted by `count` modulo the width.
    fn funnel(&mut self, left: bool, x: Value, y: Value, count: Value) -> Value {
        let bits = self.b.bits(self.width.ty(), self.width.0.into());
        let count = self.b.urem(count, bits);
        let rest = self.b.sub(bits, count);
        let high = self.binary(Binary::Shl, x, if left { count } else { rest });
        let low = self.binary(Binary::LShr, y, if left { rest } else { count });
        let (both, stays) = (self.b.or(high, low), self.b.eq(count, 0));
        self.b.select(stays, if left { x } else { y }, both)
    }

    /// The lowest `count` bits set, and `offset` in this width.
    fn field(&mut self, offset: Value, count: Value) -> (Value, Value) {
        let [offset, count] = [offset, count].map(|value| self.b.uconvert(value, self.width.ty()));
        let all = self.b.bits(self.width.ty(), self.width.mask());
        let (above, is_whole) =
            (self.binary(Binary::Shl, all, count), self.b.uge(count, self.width.0));
        let mask = self.b.xor(above, all);
        (self.b.select(is_whole, all, mask), offset)
    }

    fn extract_bits(&mut self, x: Value, offset: Value, count: Value) -> Value {
        let (mask, offset) = self.field(offset, count);
        let rest = self.binary(Binary::LShr, x, offset);
        let field = self.b.and(rest, mask);
        if !self.signed {
            return field;
        }
        let lower = self.b.lshr(mask, 1);
        let sign = self.b.xor(mask, lower);
        let flipped = self.b.xor(field, sign);
        self.binary(Binary::Sub, flipped, sign)
    }

    /// The bits of `y` where `mask` has a 1, and those of `x` elsewhere.
    fn blend(&mut self, x: Value, y: Value, mask: Value) -> Value {
        let differing = self.b.xor(x, y);
        let changed = self.b.and(differing, mask);
        self.b.xor(x, changed)
    }

    fn apply(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        Some(match (name, args) {
            ("min" | "max", &[x, y]) => self.extreme(name == "max", x, y),
            ("min3" | "max3" | "clamp", &[x, y, z]) => {
                let inner = self.extreme(name != "min3", x, y);
                self.extreme(name == "max3", inner, z)
            }
            ("median3", &[x, y, z]) => {
                let (low, high) = (self.extreme(false, x, y), self.extreme(true, x, y));
                return self.apply("clamp", &[z, low, high]);
            }
            ("abs", &[x, ..]) if !self.signed => x,
            ("abs", &[x, ..]) => {
                let x = self.extend(x);
                self.b.abs(x)
            }
            ("abs_diff" | "absdiff", &[x, y]) => {
                let (low, high) = (self.extreme(false, x, y), self.extreme(true, x, y));
                self.binary(Binary::Sub, high, low)
            }
            ("add_sat" | "addsat", &[x, y]) => {
                self.saturating(self.either(Prim::UAddSat, Prim::SAddSat), x, y)
            }
            ("sub_sat" | "subsat", &[x, y]) => {
                self.saturating(self.either(Prim::USubSat, Prim::SSubSat), x, y)
            }
            ("hadd" | "rhadd", &[x, y]) => self.average(name == "rhadd", x, y),
            ("mul_hi" | "mulhi", &[x, y]) => self.high_product(x, y),
            ("mul24", &[x, y]) => self.binary(Binary::Mul, x, y),
            ("mad_hi" | "madhi" | "mad24", &[x, y, z]) => {
                let product = if name == "mad24" {
                    self.binary(Binary::Mul, x, y)
                } else {
                    self.high_product(x, y)
                };
                self.binary(Binary::Add, product, z)
            }
            ("mad_sat" | "madsat", &[x, y, z]) => self.saturating_mad(x, y, z),
            ("add_overflows" | "sub_overflows", &[x, y]) => {
                let op = if name == "add_overflows" { Binary::Add } else { Binary::Sub };
                let (limited, wrapped) =
                    (self.apply(&name.replace("overflows", "sat"), args)?, self.binary(op, x, y));
                self.b.ne(limited, wrapped)
            }
            ("mul_overflows", &[x, y]) => {
                let (high, low) = (self.high_product(x, y), self.binary(Binary::Mul, x, y));
                let fits = self.fits(high, low);
                self.b.lnot(fits)
            }
            ("clz", &[x, ..]) => self.count(Prim::FindUMsb, x),
            ("ctz", &[x, ..]) => self.count(Prim::FindLsb, x),
            ("popcount", &[x]) => self.count(Prim::Popcount, x),
            ("reverse_bits" | "bit_reverse", &[x]) => self.reverse_bits(x),
            ("bswap", &[x]) => self.swap_bytes(x),
            ("rotate", &[x, count]) => self.funnel(true, x, x, count),
            ("fshl" | "fshr", &[x, y, count]) => self.funnel(name == "fshl", x, y, count),
            ("extract_bits", &[x, offset, count]) => self.extract_bits(x, offset, count),
            ("insert_bits", &[x, y, offset, count]) => {
                let (mask, offset) = self.field(offset, count);
                let (mask, y) =
                    (self.binary(Binary::Shl, mask, offset), self.binary(Binary::Shl, y, offset));
                self.blend(x, y, mask)
            }
            ("bitselect", &[x, y, mask]) => self.blend(x, y, mask),
            ("upsample", &[high, low]) if self.width.0 <= 32 => {
                let [high, low] =
                    [high, low].map(|half| self.b.uconvert(half, Width(2 * self.width.0).ty()));
                let raised = self.b.shl(high, self.width.0);
                self.b.or(raised, low)
            }
            _ => return None,
        })
    }
}
