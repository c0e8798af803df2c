//! The names of types, and the declarations that they need.

use std::fmt::Write;

use warpcheck_ir::{Member, Scalar, Type, TypeData};

use super::Writer;
use super::expr::Sign;
use crate::source::Dialect::{self, Glsl, Hlsl, Slang, Wgsl};

/// What the integers in a type are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flavour {
    pub sign: Sign,
    /// In WGSL: each lone one is an `atomic`.
    pub is_atomic: bool,
}

impl From<Sign> for Flavour {
    fn from(sign: Sign) -> Self {
        Self { sign, is_atomic: false }
    }
}

/// The name of a scalar, and in GLSL what comes before `vec` and `mat`.
fn scalar_names(dialect: Dialect, scalar: Scalar, sign: Sign) -> (&'static str, &'static str) {
    let by_sign = |unsigned, signed| if sign == Sign::Signed { signed } else { unsigned };
    match (scalar, dialect) {
        (Scalar::Bool, _) => ("bool", "b"),
        (Scalar::I32, Wgsl) => by_sign(("u32", ""), ("i32", "")),
        (Scalar::F32, Wgsl) => ("f32", ""),
        (Scalar::F16, Wgsl) => ("f16", ""),
        (Scalar::I8, _) => by_sign(("uint8_t", "u8"), ("int8_t", "i8")),
        (Scalar::I16, _) => by_sign(("uint16_t", "u16"), ("int16_t", "i16")),
        (Scalar::I32, _) => by_sign(("uint", "u"), ("int", "i")),
        (Scalar::I64, _) => by_sign(("uint64_t", "u64"), ("int64_t", "i64")),
        (Scalar::F16, Slang) => ("half", ""),
        (Scalar::F16 | Scalar::BF16, _) => ("float16_t", "f16"),
        (Scalar::F32, _) => ("float", ""),
        (Scalar::F64, _) => ("double", "d"),
    }
}

impl Writer<'_> {
    /// The name of `ty`. The first use of an array or struct declares it.
    pub fn type_name(&mut self, ty: Type, flavour: impl Into<Flavour>) -> String {
        let (flavour, dialect) = (flavour.into(), self.dialect);
        if let Some(scalar) = ty.component() {
            self.need_scalar(scalar);
        }
        let names = |scalar| scalar_names(dialect, scalar, flavour.sign);
        match (self.module.pool.types.get(ty), dialect) {
            (TypeData::Scalar(Scalar::I32), Wgsl) if flavour.is_atomic => {
                format!("atomic<{}>", names(Scalar::I32).0)
            }
            (TypeData::Scalar(scalar), _) => names(scalar).0.into(),
            (TypeData::Vector(scalar, lanes), Wgsl) => format!("vec{lanes}<{}>", names(scalar).0),
            (TypeData::Vector(scalar, lanes), Glsl) => format!("{}vec{lanes}", names(scalar).1),
            (TypeData::Vector(scalar, lanes), Hlsl | Slang) => {
                format!("{}{lanes}", names(scalar).0)
            }
            // A column of ours is a row to HLSL, so indexes and constructors keep their meaning.
            (TypeData::Matrix(it), _) => {
                let (shape, (name, prefix)) =
                    (format!("{}x{}", it.columns, it.rows), names(it.scalar));
                match dialect {
                    Wgsl => format!("mat{shape}<{name}>"),
                    Glsl => format!("{prefix}mat{shape}"),
                    Hlsl | Slang => format!("{name}{shape}"),
                }
            }
            (TypeData::Array(array), Wgsl) => {
                let length = array.length.map(|it| format!(", {it}")).unwrap_or_default();
                format!("array<{}{length}>", self.type_name(array.element, flavour))
            }
            (TypeData::Array(_), Glsl) => self.around(ty, flavour, "").replacen(' ', "", 1),
            _ => self.declared_type(ty, flavour),
        }
    }

    /// `ty` as C declares `name`, with the lengths of arrays after it.
    fn around(&mut self, mut ty: Type, flavour: Flavour, name: &str) -> String {
        let mut lengths = String::new();
        while let TypeData::Array(array) = self.module.pool.types.get(ty) {
            _ = write!(lengths, "[{}]", array.length.map(|it| it.to_string()).unwrap_or_default());
            ty = array.element;
        }
        format!("{} {name}{lengths}", self.type_name(ty, flavour))
    }

    /// `name` with its type, as a variable, parameter or field is declared.
    pub fn typed(&mut self, name: &str, ty: Type, flavour: impl Into<Flavour>) -> String {
        match self.dialect {
            Wgsl => format!("{name}: {}", self.type_name(ty, flavour)),
            Glsl | Hlsl | Slang => self.around(ty, flavour.into(), name),
        }
    }

    fn declared_type(&mut self, ty: Type, flavour: Flavour) -> String {
        if let Some(name) = self.aggregates.get(&(ty, flavour)) {
            return name.clone();
        }
        let (name, text) = match self.module.pool.types.get(ty) {
            TypeData::Struct(members) => {
                let (fields, name) = (self.fields(members, flavour), self.fresh("S"));
                let end = if self.dialect == Wgsl { "" } else { ";" };
                let text = format!("struct {name} {{{fields}}}{end}\n");
                (name, text)
            }
            // HLSL has no other way to name the array that a function returns.
            _ => {
                let name = self.fresh("A");
                let text = format!("typedef {};\n", self.around(ty, flavour, &name));
                (name, text)
            }
        };
        self.declarations += &text;
        self.aggregates.insert((ty, flavour), name.clone());
        name
    }

    /// What stands between the braces of a struct or block. Few fields share a line.
    pub fn fields(&mut self, members: &[Member], flavour: Flavour) -> String {
        let (types, dialect) = (&self.module.pool.types, self.dialect);
        let mut fields = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let next = members.get(index + 1);
            let gap = next.filter(|next| next.offset > types.natural_offset(Some(member), next.ty));
            let mark = match (gap, member.ty.as_matrix()) {
                (Some(next), _) if dialect == Wgsl && self.is_laying_out => {
                    format!("@size({}) ", next.offset - member.offset)
                }
                (_, Some(_)) if dialect.is_like_hlsl() && self.is_laying_out => {
                    if member.matrix.is_some_and(|it| it.row_major) {
                        "column_major "
                    } else {
                        "row_major "
                    }
                    .into()
                }
                _ => String::new(),
            };
            let field = self.typed(&format!("m{index}"), member.ty, flavour);
            fields.push(format!("{mark}{field}{}", if dialect == Wgsl { ',' } else { ';' }));
        }
        match fields.iter().map(String::len).sum::<usize>() {
            ..60 => format!(" {} ", fields.join(" ")),
            _ => format!("\n  {}\n", fields.join("\n  ")),
        }
    }

    fn need_scalar(&mut self, scalar: Scalar) {
        self.extensions.extend(match (scalar, self.dialect) {
            (Scalar::F16, Wgsl) => Some("f16"),
            (Scalar::I8 | Scalar::I16 | Scalar::I64 | Scalar::F16, Glsl) => {
                Some("GL_EXT_shader_explicit_arithmetic_types")
            }
            _ => None,
        });
    }
}
