//! Types and constants as LLVM writes them. The verifier has bounded the depth that these recurse over.

use warpcheck_ir::{Const, ConstData, Pool, Scalar, Space, Type, TypeData, Types};

use super::{Result, unsupported};

/// The most scalars in one value.
const MAX_LEAVES: u32 = 4096;

fn scalar_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::F16 => "half".into(),
        Scalar::BF16 => "bfloat".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => {
            format!("i{}", scalar.bits())
        }
    }
}

pub(super) fn basic_name(scalar: Scalar, lanes: u8) -> String {
    if lanes == 1 { scalar_name(scalar) } else { format!("<{lanes} x {}>", scalar_name(scalar)) }
}

/// How the name of an intrinsic spells a scalar or vector.
pub(super) fn suffix(ty: Type) -> String {
    let (scalar, lanes) = ty.basic().unwrap_or((Scalar::I32, 1));
    let name = if scalar == Scalar::Bool { "i1".into() } else { scalar.to_string() };
    if lanes == 1 { name } else { format!("v{lanes}{name}") }
}

pub(super) fn pointer_name(space: Space) -> &'static str {
    match space {
        Space::Function | Space::Private => "ptr",
        Space::Storage | Space::Device | Space::Image => "ptr addrspace(1)",
        Space::Uniform | Space::Push => "ptr addrspace(2)",
        Space::Workgroup => "ptr addrspace(3)",
    }
}

/// The type of a value.
pub(super) fn name(types: &Types, ty: Type) -> Result<String> {
    Ok(match types.get(ty) {
        _ if types.facts(ty).leaves > MAX_LEAVES => {
            return unsupported(format_args!("a value of more than {MAX_LEAVES} scalars"));
        }
        TypeData::Scalar(scalar) => scalar_name(scalar),
        TypeData::Vector(scalar, lanes) => basic_name(scalar, lanes),
        TypeData::Matrix(_) | TypeData::Cooperative(_) => return unsupported("a matrix"),
        TypeData::Pointer(space) => pointer_name(space).into(),
        TypeData::Array(array) => {
            format!("[{} x {}]", array.length.unwrap_or(0), name(types, array.element)?)
        }
        TypeData::Struct(members) => {
            let fields =
                members.iter().map(|member| name(types, member.ty)).collect::<Result<Vec<_>>>()?;
            format!("{{ {} }}", fields.join(", "))
        }
    })
}

/// An LLVM type whose parts lie where those of an IR type do.
pub(super) struct Layout {
    pub(super) name: String,
    pub(super) size: u32,
    pub(super) align: u32,
}

/// What holds a scalar or vector in memory, where a `bool` is a word.
pub(super) fn stored(ty: Type) -> Type {
    if ty.component() == Some(Scalar::Bool) { ty.with_component(Scalar::I32) } else { ty }
}

/// `None` if LLVM would lay the type out in another way.
pub(super) fn layout(types: &Types, ty: Type) -> Option<Layout> {
    match types.get(ty) {
        TypeData::Scalar(_) | TypeData::Vector(..) | TypeData::Pointer(_) => {
            let size = types.natural_stride(ty);
            Some(Layout { name: name(types, stored(ty)).ok()?, size, align: size })
        }
        TypeData::Matrix(_) | TypeData::Cooperative(_) => None,
        TypeData::Array(array) => {
            let (element, length) = (layout(types, array.element)?, array.length.unwrap_or(0));
            let name = format!("[{length} x {}]", element.name);
            (element.size == array.stride).then(|| Layout {
                name,
                size: element.size * length,
                ..element
            })
        }
        TypeData::Struct(members) => {
            let (mut names, mut size, mut align) = (Vec::new(), 0_u32, 1);
            for member in members {
                let field = layout(types, member.ty).filter(|field| {
                    size.checked_next_multiple_of(field.align) == Some(member.offset)
                })?;
                (size, align) = (member.offset.checked_add(field.size)?, align.max(field.align));
                names.push(field.name);
            }
            Some(Layout {
                name: format!("{{ {} }}", names.join(", ")),
                size: size.checked_next_multiple_of(align)?,
                align,
            })
        }
    }
}

/// The type to declare a variable with.
pub(super) fn declared(types: &Types, ty: Type) -> String {
    layout(types, ty).map_or_else(
        || format!("[{} x i32]", types.facts(ty).size.div_ceil(4)),
        |layout| layout.name,
    )
}

fn scalar(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => scalar.signed(bits).to_string(),
        Scalar::F16 => format!("0xH{bits:04X}"),
        Scalar::BF16 => format!("0xR{bits:04X}"),
        Scalar::F32 | Scalar::F64 => format!("0x{:016X}", scalar.decode(bits).to_bits()),
    }
}

/// A scalar or vector with `value` in each lane.
pub(super) fn splat(ty: Type, value: f64) -> String {
    let (component, lanes) = ty.basic().unwrap_or((Scalar::I32, 1));
    let lane = scalar(component, component.encode(value));
    if lanes == 1 {
        lane
    } else {
        format!("<{}>", vec![format!("{} {lane}", scalar_name(component)); lanes.into()].join(", "))
    }
}

pub(super) fn constant(pool: &Pool, handle: Const) -> Result<String> {
    Ok(match &pool[handle] {
        &ConstData::Scalar(component, bits) => scalar(component, bits),
        ConstData::Zero(ty) => {
            if ty.as_pointer().is_some() { "null" } else { "zeroinitializer" }.into()
        }
        ConstData::Undef(_) => "undef".into(),
        ConstData::Composite(ty, parts) => {
            let part = |&part: &Const| {
                Ok(format!(
                    "{} {}",
                    name(&pool.types, pool.const_type(part))?,
                    constant(pool, part)?
                ))
            };
            let parts = parts.iter().map(part).collect::<Result<Vec<_>>>()?.join(", ");
            match pool.types.get(*ty) {
                TypeData::Array(_) => format!("[{parts}]"),
                TypeData::Struct(_) => format!("{{ {parts} }}"),
                _ => format!("<{parts}>"),
            }
        }
    })
}
