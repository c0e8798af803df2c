//! Interned types, each with an explicit byte layout.
//!
//! Scalars, vectors, matrices and pointers are encoded in the handle, so they mean the same in every
//! module. Arrays and structs are interned: equal handles are equal types, layout included.

use std::fmt;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use strum::VariantArray;

use crate::cooperative::Cooperative;

/// The type of one component. Integers have no sign; the op that reads one gives it a sign.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    /// Can be moved, stored, bitcast and converted to and from `f32`; it has no arithmetic.
    BF16,
    F32,
    F64,
}

impl Scalar {
    /// Its width; 1 for `bool`.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// Its size in memory. A `bool`, which buffers cannot hold, takes 4 bytes elsewhere.
    #[inline]
    pub const fn bytes(self) -> u32 {
        if matches!(self, Self::Bool) { 4 } else { self.bits() / 8 }
    }

    /// A value with all of its bits set.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Whether it is an integer.
    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it is a float, `bf16` included.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The integer of this many bits.
    pub fn int(bits: u32) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|int| int.bits() == bits)
    }

    /// `bits` read as a signed number of this width.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }

    /// The bits of the value of this type that is nearest to `value`.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 => half::f16::from_f64(value).to_bits().into(),
            Self::BF16 => half::bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            _ => value as i64 as u64 & self.mask(),
        }
    }

    /// The value of `bits`; integers are read as signed.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Self::BF16 => half::bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ => self.signed(bits) as f64,
        }
    }
}

/// Where memory lives.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    /// The variables of one call.
    Function,
    /// The globals of one invocation.
    Private,
    /// Shared by a workgroup.
    Workgroup,
    /// A storage buffer.
    Storage,
    /// A uniform buffer.
    Uniform,
    /// Push constants.
    Push,
    /// Whatever a device address leads to. No untyped pointer does.
    Device,
    /// The texels of an image, which no path or pointer reaches.
    Image,
}

/// A type. Arrays and structs have a meaning only together with their module's [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(Repr);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    Basic(Scalar, u8),
    Matrix(Matrix),
    Pointer(Space),
    Cooperative(Cooperative),
    Aggregate(u32),
}

/// The shape of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Matrix {
    /// `f16`, `f32` or `f64`.
    pub scalar: Scalar,
    /// 2 to 4.
    pub columns: u8,
    /// 2 to 4: the lanes of one column.
    pub rows: u8,
}

impl Matrix {
    /// The type of one column.
    pub fn column(self) -> Type {
        Type::vector(self.scalar, self.rows)
    }

    /// Columns one after the other, each aligned as a vector.
    pub fn natural_layout(self) -> MatrixLayout {
        MatrixLayout { stride: vector_align(self.scalar, self.rows), row_major: false }
    }
}

#[expect(missing_docs, reason = "each constant is the scalar of the same name")]
impl Type {
    pub const BOOL: Self = Self::scalar(Scalar::Bool);
    pub const I8: Self = Self::scalar(Scalar::I8);
    pub const I16: Self = Self::scalar(Scalar::I16);
    pub const I32: Self = Self::scalar(Scalar::I32);
    pub const I64: Self = Self::scalar(Scalar::I64);
    pub const F16: Self = Self::scalar(Scalar::F16);
    pub const BF16: Self = Self::scalar(Scalar::BF16);
    pub const F32: Self = Self::scalar(Scalar::F32);
    pub const F64: Self = Self::scalar(Scalar::F64);
}

impl Type {
    /// One bit for each lane of a subgroup: `i32x4`.
    pub const BALLOT: Self = Self::vector(Scalar::I32, 4);

    /// The type of one `scalar`.
    #[inline]
    pub const fn scalar(scalar: Scalar) -> Self {
        Self(Repr::Basic(scalar, 1))
    }

    /// A vector of 2 to 4 lanes, or the scalar itself for one lane.
    #[inline]
    pub const fn vector(scalar: Scalar, lanes: u8) -> Self {
        Self(Repr::Basic(scalar, lanes))
    }

    /// A matrix.
    pub const fn matrix(matrix: Matrix) -> Self {
        Self(Repr::Matrix(matrix))
    }

    /// A cooperative matrix.
    pub const fn cooperative(matrix: Cooperative) -> Self {
        Self(Repr::Cooperative(matrix))
    }

    /// Its description, if this is a cooperative matrix.
    #[inline]
    pub fn as_cooperative(self) -> Option<Cooperative> {
        if let Repr::Cooperative(matrix) = self.0 { Some(matrix) } else { None }
    }

    /// An untyped pointer into `space`.
    pub const fn pointer(space: Space) -> Self {
        Self(Repr::Pointer(space))
    }

    /// The component type and lane count of a scalar or vector.
    #[inline]
    pub fn basic(self) -> Option<(Scalar, u8)> {
        if let Repr::Basic(scalar, lanes) = self.0 { Some((scalar, lanes)) } else { None }
    }

    /// The component type of a scalar, vector or matrix.
    #[inline]
    pub fn component(self) -> Option<Scalar> {
        match self.0 {
            Repr::Basic(scalar, _) | Repr::Matrix(Matrix { scalar, .. }) => Some(scalar),
            Repr::Pointer(_) | Repr::Cooperative(_) | Repr::Aggregate(_) => None,
        }
    }

    /// The scalar, if this is exactly one.
    #[inline]
    pub fn as_scalar(self) -> Option<Scalar> {
        if let Repr::Basic(scalar, 1) = self.0 { Some(scalar) } else { None }
    }

    /// The shape, if this is a matrix.
    #[inline]
    pub fn as_matrix(self) -> Option<Matrix> {
        if let Repr::Matrix(matrix) = self.0 { Some(matrix) } else { None }
    }

    /// The address space, if this is a pointer.
    #[inline]
    pub fn as_pointer(self) -> Option<Space> {
        if let Repr::Pointer(space) = self.0 { Some(space) } else { None }
    }

    /// Whether this is an array or a struct.
    #[inline]
    pub fn is_aggregate(self) -> bool {
        matches!(self.0, Repr::Aggregate(_))
    }

    /// The lanes of a vector; 1 for everything else.
    #[inline]
    pub fn lanes(self) -> u8 {
        self.basic().map_or(1, |(_, lanes)| lanes)
    }

    /// As many lanes of `scalar` as this type has.
    #[must_use]
    #[inline]
    pub fn with_component(self, scalar: Scalar) -> Self {
        Self::vector(scalar, self.lanes())
    }

    /// Every scalar and vector type.
    pub fn all_basic() -> impl Iterator<Item = Self> {
        Scalar::VARIANTS.iter().flat_map(|&scalar| (1..=4).map(move |n| Self::vector(scalar, n)))
    }
}

/// How a matrix lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixLayout {
    /// Bytes from one column to the next, or from one row to the next if `row_major`.
    pub stride: u32,
    /// The components of a row are adjacent, instead of those of a column.
    pub row_major: bool,
}

/// A field of a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// Its type.
    pub ty: Type,
    /// Bytes from the start of the struct.
    pub offset: u32,
    /// The layout of the matrix, or of the matrices in the array, that it is; `None` is natural.
    pub matrix: Option<MatrixLayout>,
}

/// Equal elements at a fixed distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// The element type.
    pub element: Type,
    /// `None` for an array that reaches the end of its buffer.
    pub length: Option<u32>,
    /// Bytes from one element to the next.
    pub stride: u32,
}

/// What a [`Type`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeData<'a> {
    /// One component.
    Scalar(Scalar),
    /// Two to four components.
    Vector(Scalar, u8),
    /// Columns of floats.
    Matrix(Matrix),
    /// An address that moves by bytes.
    Pointer(Space),
    /// A matrix that a subgroup holds.
    Cooperative(Cooperative),
    /// An array.
    Array(Array),
    /// A struct.
    Struct(&'a [Member]),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Aggregate {
    Array(Array),
    Struct(Box<[Member]>),
}

/// Facts about a type that would otherwise take a walk over it. Sizes saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeFacts {
    /// Bytes up to the end of the last component; a run-time array counts as empty.
    pub size: u32,
    /// Its alignment under std430.
    pub align: u32,
    /// Scalars and pointers in it.
    pub leaves: u32,
    /// Levels of arrays and structs.
    pub depth: u32,
    /// It is, or holds, a run-time array.
    pub runtime: bool,
    /// It is, or holds, a pointer.
    pub pointers: bool,
    /// It is, or holds, a cooperative matrix.
    pub cooperative: bool,
    scalars: u16,
}

impl TypeFacts {
    /// Whether a `scalar` occurs anywhere in the type.
    pub fn holds(self, scalar: Scalar) -> bool {
        self.scalars >> scalar as u16 & 1 == 1
    }
}

/// The arrays and structs of a module. A type is always interned after its parts.
#[derive(Clone, Debug, Default)]
pub struct Types {
    aggregates: IndexSet<Aggregate, FxBuildHasher>,
    facts: Vec<TypeFacts>,
}

fn vector_align(scalar: Scalar, lanes: u8) -> u32 {
    scalar.bytes() * u32::from(lanes).next_power_of_two()
}

fn round_up(size: u32, align: u32) -> u32 {
    size.checked_next_multiple_of(align).unwrap_or(u32::MAX)
}

impl Types {
    /// What `ty` is.
    #[inline]
    pub fn get(&self, ty: Type) -> TypeData<'_> {
        match ty.0 {
            Repr::Basic(scalar, 1) => TypeData::Scalar(scalar),
            Repr::Basic(scalar, lanes) => TypeData::Vector(scalar, lanes),
            Repr::Matrix(matrix) => TypeData::Matrix(matrix),
            Repr::Pointer(space) => TypeData::Pointer(space),
            Repr::Cooperative(matrix) => TypeData::Cooperative(matrix),
            Repr::Aggregate(index) => match &self.aggregates[index as usize] {
                Aggregate::Array(array) => TypeData::Array(*array),
                Aggregate::Struct(members) => TypeData::Struct(members),
            },
        }
    }

    /// Every array and struct, parts first.
    pub fn aggregates(&self) -> impl Iterator<Item = Type> + use<> {
        (0..self.aggregates.len() as u32).map(|index| Type(Repr::Aggregate(index)))
    }

    /// Size, alignment and content of `ty`.
    #[inline]
    pub fn facts(&self, ty: Type) -> TypeFacts {
        let leaf = |size, align, leaves: u32, scalar: Option<Scalar>| TypeFacts {
            size,
            align,
            leaves,
            depth: 0,
            runtime: false,
            pointers: scalar.is_none(),
            cooperative: false,
            scalars: scalar.map_or(0, |scalar| 1 << scalar as u16),
        };
        match ty.0 {
            Repr::Basic(scalar, lanes) => {
                let count = u32::from(lanes);
                leaf(scalar.bytes() * count, vector_align(scalar, lanes), count, Some(scalar))
            }
            Repr::Matrix(Matrix { scalar, columns, rows }) => {
                let (align, columns) = (vector_align(scalar, rows), u32::from(columns));
                leaf(align * columns, align, columns * u32::from(rows), Some(scalar))
            }
            Repr::Pointer(_) => leaf(8, 8, 1, None),
            Repr::Cooperative(matrix) => {
                let (bytes, share) = (matrix.scalar.bytes(), matrix.share());
                TypeFacts {
                    cooperative: true,
                    ..leaf(bytes * share, bytes, share, Some(matrix.scalar))
                }
            }
            Repr::Aggregate(index) => self.facts[index as usize],
        }
    }

    /// An array with the std430 stride.
    pub fn array(&mut self, element: Type, length: Option<u32>) -> Type {
        self.array_with(Array { element, length, stride: self.natural_stride(element) })
    }

    /// An array with any stride.
    pub fn array_with(&mut self, array: Array) -> Type {
        let (element, length) = (self.facts(array.element), array.length.unwrap_or(0));
        let facts = TypeFacts {
            size: array.stride.saturating_mul(length),
            leaves: element.leaves.saturating_mul(length),
            depth: element.depth + 1,
            runtime: element.runtime || array.length.is_none(),
            ..element
        };
        self.intern(Aggregate::Array(array), facts)
    }

    /// The std430 stride of an array of `element`.
    pub fn natural_stride(&self, element: Type) -> u32 {
        let facts = self.facts(element);
        round_up(facts.size, facts.align)
    }

    /// A struct with std430 offsets.
    pub fn structure(&mut self, fields: &[Type]) -> Type {
        let mut members: Vec<Member> = Vec::with_capacity(fields.len());
        for &ty in fields {
            let offset = self.natural_offset(members.last(), ty);
            members.push(Member { ty, offset, matrix: None });
        }
        self.structure_with(members)
    }

    /// The std430 offset of a field of type `ty` that follows `previous`.
    pub fn natural_offset(&self, previous: Option<&Member>, ty: Type) -> u32 {
        let end = previous.map_or(0, |member| {
            let end = member.offset.saturating_add(self.member_size(member));
            if member.ty.is_aggregate() { round_up(end, self.facts(member.ty).align) } else { end }
        });
        round_up(end, self.facts(ty).align)
    }

    /// The bytes that `member` covers.
    pub fn member_size(&self, member: &Member) -> u32 {
        match (member.ty.as_matrix(), member.matrix) {
            (Some(matrix), Some(layout)) => layout
                .stride
                .saturating_mul(if layout.row_major { matrix.rows } else { matrix.columns }.into()),
            _ => self.facts(member.ty).size,
        }
    }

    /// A struct with any offsets.
    pub fn structure_with(&mut self, members: Vec<Member>) -> Type {
        let mut facts =
            TypeFacts { size: 0, align: 1, leaves: 0, scalars: 0, ..self.facts(Type::I8) };
        for member in &members {
            let part = self.facts(member.ty);
            facts.size = facts.size.max(member.offset.saturating_add(self.member_size(member)));
            facts.align = facts.align.max(part.align);
            facts.leaves = facts.leaves.saturating_add(part.leaves);
            facts.depth = facts.depth.max(part.depth);
            facts.runtime |= part.runtime;
            facts.pointers |= part.pointers;
            facts.cooperative |= part.cooperative;
            facts.scalars |= part.scalars;
        }
        facts.depth += 1;
        self.intern(Aggregate::Struct(members.into()), facts)
    }

    fn intern(&mut self, aggregate: Aggregate, facts: TypeFacts) -> Type {
        let (index, new) = self.aggregates.insert_full(aggregate);
        if new {
            self.facts.push(facts);
        }
        Type(Repr::Aggregate(index as u32))
    }

    /// How many lanes, columns, elements or fields `ty` has; `None` if that is not a fixed number.
    pub fn part_count(&self, ty: Type) -> Option<u32> {
        match self.get(ty) {
            TypeData::Scalar(_) | TypeData::Pointer(_) | TypeData::Cooperative(_) => None,
            TypeData::Vector(_, lanes) => Some(lanes.into()),
            TypeData::Matrix(matrix) => Some(matrix.columns.into()),
            TypeData::Array(array) => array.length,
            TypeData::Struct(members) => Some(members.len() as u32),
        }
    }

    /// The run-time array that `ty` is, or that it ends in.
    pub fn open_end(&self, ty: Type) -> Option<Array> {
        match self.get(ty) {
            TypeData::Array(array) => array.length.is_none().then_some(array),
            TypeData::Struct(members) => self.open_end(members.last()?.ty),
            _ => None,
        }
    }

    /// The type of part `index` of `ty`. Only a struct needs the index, and only there is it checked.
    pub fn part(&self, ty: Type, index: Option<u64>) -> Option<Type> {
        match self.get(ty) {
            TypeData::Scalar(_) | TypeData::Pointer(_) | TypeData::Cooperative(_) => None,
            TypeData::Vector(scalar, _) => Some(Type::scalar(scalar)),
            TypeData::Matrix(matrix) => Some(matrix.column()),
            TypeData::Array(array) => Some(array.element),
            TypeData::Struct(members) => Some(members.get(usize::try_from(index?).ok()?)?.ty),
        }
    }

    /// `ty` as the text form writes it.
    pub fn show(&self, ty: Type) -> impl fmt::Display + '_ {
        Shown { types: self, ty, depth: 0 }
    }
}

/// The deepest nesting of arrays and structs in a valid module. Code may recurse over a verified
/// type or constant, since this bounds the depth.
pub const MAX_TYPE_DEPTH: u32 = 32;

struct Shown<'a> {
    types: &'a Types,
    ty: Type,
    depth: u32,
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types = self.types;
        let part = |ty| Shown { types, ty, depth: self.depth + 1 };
        match types.get(self.ty) {
            _ if self.depth > MAX_TYPE_DEPTH => f.write_str("..."),
            TypeData::Scalar(scalar) => write!(f, "{scalar}"),
            TypeData::Vector(scalar, lanes) => write!(f, "{scalar}x{lanes}"),
            TypeData::Matrix(Matrix { scalar, columns, rows }) => {
                write!(f, "{scalar}x{columns}x{rows}")
            }
            TypeData::Pointer(space) => write!(f, "ptr<{space}>"),
            TypeData::Cooperative(matrix) => matrix.fmt(f),
            TypeData::Array(array) => {
                write!(f, "[{}", part(array.element))?;
                if let Some(length) = array.length {
                    write!(f, "; {length}")?;
                }
                if array.stride != types.natural_stride(array.element) {
                    write!(f, " stride {}", array.stride)?;
                }
                f.write_str("]")
            }
            TypeData::Struct(members) => {
                f.write_str("{")?;
                for (index, member) in members.iter().enumerate() {
                    let previous = index.checked_sub(1).map(|index| &members[index]);
                    write!(f, "{}{}", if index == 0 { "" } else { ", " }, part(member.ty))?;
                    if member.offset != types.natural_offset(previous, member.ty) {
                        write!(f, " at {}", member.offset)?;
                    }
                    if let Some(MatrixLayout { stride, row_major }) = member.matrix {
                        write!(f, " {} {stride}", if row_major { "rows" } else { "columns" })?;
                    }
                }
                f.write_str("}")
            }
        }
    }
}
