//! Constants, and the casts and constructors that any expression may need.

use warpcheck_ir::{Const, ConstData, Scalar, Type};

use super::Writer;
use super::expr::{Binding, Expr, Facts, Sign, listed};
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::Habit;

impl Writer<'_> {
    /// `constant`, with `sign` if it is a scalar or vector. Poison is written as zero. In HLSL and Slang an
    /// array or struct is a list, which only a declaration takes.
    pub fn literal(&mut self, constant: Const, sign: Sign) -> Expr {
        let pool = &self.module.pool;
        let ty = pool.const_type(constant);
        let sign = if ty.is_aggregate() { self.home } else { sign };
        let expr = match pool[constant] {
            ConstData::Scalar(scalar, bits) => self.number(scalar, bits, sign),
            ConstData::Composite(_, ref parts) => {
                let parts = Vec::from_iter(parts.iter().map(|&part| self.literal(part, sign)));
                self.construct(ty, sign, parts)
            }
            ConstData::Zero(_) | ConstData::Undef(_) => self.zero(ty, sign),
        };
        Expr { literal: Some(constant), ..expr }
    }

    pub fn zero(&mut self, ty: Type, sign: Sign) -> Expr {
        let types = &self.module.pool.types;
        if let Some(scalar) = ty.as_scalar() {
            return self.number(scalar, 0, sign);
        } else if self.dialect == Wgsl {
            let text = self.type_name(ty, sign) + "()";
            return Expr::new(text, Binding::Postfix, ty, sign, Facts::default());
        }
        let parts =
            (0..types.part_count(ty).unwrap_or(0)).filter_map(|it| types.part(ty, Some(it.into())));
        let parts = parts.map(|part| self.zero(part, sign)).collect();
        self.construct(ty, sign, parts)
    }

    pub fn number(&mut self, scalar: Scalar, bits: u64, sign: Sign) -> Expr {
        let (ty, dialect) = (Type::scalar(scalar), self.dialect);
        let name = self.type_name(ty, sign);
        let text = match (scalar, sign) {
            (Scalar::Bool, _) => (bits != 0).to_string(),
            _ if scalar.is_float() => return self.float(scalar, bits),
            (_, Sign::Signed) if scalar.bits() >= 32 && bits == 1 << (scalar.bits() - 1) => {
                format!("{name}({})", self.number(scalar, bits, Sign::Unsigned).text)
            }
            (_, sign) => {
                let digits = match sign {
                    Sign::Signed => scalar.signed(bits).to_string(),
                    Sign::Unsigned if bits > 9999 => format!("{bits:#x}"),
                    Sign::Unsigned => bits.to_string(),
                };
                let mark = if sign == Sign::Unsigned { "u" } else { "" };
                match (scalar, dialect) {
                    (Scalar::I32, Wgsl) if sign == Sign::Signed => digits + "i",
                    (Scalar::I32, _) => digits + mark,
                    (Scalar::I64, Glsl) => format!("{digits}{mark}l"),
                    (Scalar::I64, _) => format!("{digits}{mark}ll"),
                    _ => format!("{name}({digits})"),
                }
            }
        };
        signed_text(text, ty, sign)
    }

    fn float(&mut self, scalar: Scalar, bits: u64) -> Expr {
        let (ty, value) = (Type::scalar(scalar), scalar.decode(bits));
        let fraction = match scalar {
            Scalar::F64 => 52,
            Scalar::F32 => 23,
            _ => 10,
        };
        // A compiler may flush a small literal, and has none for infinity, or perhaps for -0.
        let is_tiny = bits != 0 && (bits & scalar.mask() >> 1) >> fraction == 0;
        if value.is_finite() && !is_tiny {
            // The other languages may compute with a literal's digits before they round it.
            let digits = if self.dialect == Wgsl {
                format!("{:?}", value as f32)
            } else {
                format!("{value:?}")
            };
            let suffix = match (scalar, self.dialect) {
                (Scalar::F16, Glsl) => "hf",
                (Scalar::F16, _) => "h",
                (Scalar::F64, Glsl) => "lf",
                (Scalar::F64, _) => "l",
                (_, Glsl) => "",
                _ => "f",
            };
            return signed_text(digits + suffix, ty, Sign::Unsigned);
        }
        let text = match (self.dialect, scalar) {
            // WGSL refuses a constant expression that is not finite, so the bits pass through a function.
            (Wgsl, Scalar::F16) => {
                let function = self.helper(
                    "half_of",
                    "fn $(bits: u32) -> f16 { return bitcast<vec2<f16>>(bits).x; }",
                );
                format!("{function}({bits:#x}u)")
            }
            (Wgsl, _) => {
                let function = self
                    .helper("float_of", "fn $(bits: u32) -> f32 { return bitcast<f32>(bits); }");
                format!("{function}({bits:#x}u)")
            }
            (Hlsl, Scalar::F64) => format!("asdouble({:#x}u, {:#x}u)", bits as u32, bits >> 32),
            _ => {
                let int = Scalar::int(scalar.bits()).expect("each float has an integer as wide");
                let bits = self.number(int, bits, Sign::Unsigned);
                return self.bitcast(bits, ty);
            }
        };
        Expr::new(text, Binding::Postfix, ty, Sign::Unsigned, Facts::VARIES)
    }

    /// `value` as a `ty`, which has as many lanes unless the text is WGSL.
    pub fn bitcast(&mut self, value: Expr, ty: Type) -> Expr {
        let (value, to) = (self.signed(value, Sign::Unsigned), self.type_name(ty, Sign::Unsigned));
        let [from, into] = [value.ty, ty].map(|it| it.component().expect("numbers are cast"));
        let name = match (self.dialect, from, into) {
            (Wgsl, ..) => &format!("bitcast<{to}>"),
            (Glsl, _, Scalar::F16) => "uint16BitsToFloat16",
            (Glsl, _, Scalar::F32) => "uintBitsToFloat",
            (Glsl, _, Scalar::F64) => "uint64BitsToDouble",
            (Glsl, Scalar::F16, _) => "float16BitsToUint16",
            (Glsl, Scalar::F32, _) => "floatBitsToUint",
            (Glsl, ..) => "doubleBitsToUint64",
            (_, _, Scalar::F32) => "asfloat",
            (_, Scalar::F32, _) => "asuint",
            (Hlsl, _, Scalar::F16) => "asfloat16",
            (Hlsl, Scalar::F16, _) => "asuint16",
            (Hlsl, _, Scalar::F64) => {
                let text =
                    "double $(uint64_t bits) { return asdouble(uint(bits), uint(bits >> 32)); }";
                &self.helper("double_of", text)
            }
            (Hlsl, ..) => {
                let text = "uint64_t $(double x) {\n  uint low, high;\n  asuint(x, low, high);\n  \
                            return (uint64_t(high) << 32) | low;\n}";
                &self.helper("bits_of", text)
            }
            (Slang, ..) => &format!("bit_cast<{to}>"),
        };
        let facts = Facts { varies: value.facts.varies || self.dialect != Wgsl, ..value.facts };
        Expr::new(format!("{name}({})", value.text), Binding::Postfix, ty, Sign::Unsigned, facts)
    }

    /// `value` with the bits that it has and this `sign`.
    pub fn signed(&mut self, value: Expr, sign: Sign) -> Expr {
        if value.sign == sign || !value.ty.component().is_some_and(Scalar::is_int) {
            return value;
        } else if let Some(constant) = value.literal {
            return self.literal(constant, sign);
        }
        let ty = value.ty;
        if self.dialect == Wgsl
            && value.facts.varies
            && self.syntax.shows(Habit::Constructors, "sign")
        {
            let text = format!("bitcast<{}>({})", self.type_name(ty, sign), value.text);
            return Expr::new(text, Binding::Postfix, ty, sign, value.facts);
        }
        self.cast(value, ty, sign)
    }

    /// `value` for a place of this `sign`, which may convert it.
    pub fn assigned(&mut self, value: Expr, sign: Sign) -> Expr {
        let is_implicit = match self.dialect {
            Wgsl => false,
            Glsl => sign == Sign::Unsigned && value.ty.component() == Some(Scalar::I32),
            Hlsl | Slang => value.literal.is_none(),
        };
        match is_implicit && value.sign != sign && self.syntax.shows(Habit::Implicit, "assignment")
        {
            true => Expr { parts: None, ..value },
            false => self.signed(value, sign),
        }
    }

    /// The conversion of `value` to a `ty`.
    pub fn cast(&mut self, value: Expr, ty: Type, sign: Sign) -> Expr {
        let name = self.type_name(ty, sign);
        if self.dialect.is_like_hlsl() && self.syntax.shows(Habit::Constructors, "cast") {
            let text = format!("({name}){}", value.within(Binding::Postfix));
            return Expr::new(text, Binding::Unary, ty, sign, value.facts);
        }
        Expr::new(format!("{name}({})", value.text), Binding::Postfix, ty, sign, value.facts)
    }

    /// A composite of `parts`, which have the right sign.
    pub fn construct(&mut self, ty: Type, sign: Sign, mut parts: Vec<Expr>) -> Expr {
        let (facts, mut name) = (Facts::of(&parts), self.type_name(ty, sign));
        let way = self.syntax.way(
            Habit::Constructors,
            if ty.is_aggregate() { "aggregate" } else { "vector" },
            2,
        );
        let is_splat =
            ty.lanes() > 1 && !facts.acts && parts.iter().all(|it| it.text == parts[0].text);
        if is_splat && self.dialect != Hlsl {
            parts.truncate(1);
        } else if ty.lanes() > 2 && way == Some(0) {
            let at = usize::from(ty.lanes() == 4 && facts.varies);
            let pair = parts.drain(at..at + 2).collect();
            let scalar = ty.component().expect("a vector has one");
            let pair = self.construct(Type::vector(scalar, 2), sign, pair);
            parts.insert(at, pair);
        } else if self.dialect == Wgsl && way == Some(1) {
            name.truncate(name.find('<').unwrap_or(name.len()));
        }
        let text = match self.dialect.is_like_hlsl() && ty.is_aggregate() {
            true => format!("{{{}}}", listed(&parts)),
            false => format!("{name}({})", listed(&parts)),
        };
        Expr::new(text, Binding::Postfix, ty, sign, facts)
    }

    /// A constant of the module that computes `bits`, an `i32`.
    pub fn computed(&mut self, bits: u32, sign: Sign) -> Expr {
        let known = self.constants.get(&bits).cloned();
        let name = known.unwrap_or_else(|| {
            let other = bits.wrapping_mul(0x9e37_79b9) >> 24 | 1;
            let text = match self.syntax.seed.wrapping_add(bits.into()) % 6 {
                0 => format!("{}u + {}u", bits - bits % other, bits % other),
                1 => format!("{}u * {other}u + {}u", bits / other, bits % other),
                2 => format!("~{:#x}u", !bits),
                3 => format!("({:#x}u << 8u) | {}u", bits >> 8, bits & 0xff),
                4 if self.dialect == Wgsl => format!("select({other}u, {bits}u, -{other} < 0)"),
                4 => format!("-{other} < 0 ? {bits}u : {other}u"),
                _ => format!("min({bits}u, {}u)", bits | other),
            };
            let name = self.fresh("K");
            self.declarations += &match self.dialect {
                Wgsl => format!("const {name} = {text};\n"),
                Glsl => format!("const uint {name} = {text};\n"),
                Hlsl | Slang => format!("static const uint {name} = {text};\n"),
            };
            self.constants.insert(bits, name.clone());
            name
        });
        self.signed(Expr::name(name, Type::I32, Sign::Unsigned, Facts::default()), sign)
    }
}

fn signed_text(text: String, ty: Type, sign: Sign) -> Expr {
    let binding = if text.starts_with('-') { Binding::Unary } else { Binding::Postfix };
    Expr { binding, ..Expr::name(text, ty, sign, Facts::default()) }
}
