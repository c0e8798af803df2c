//! Where the parts of a type lie in memory, and which part lies at an offset.

use smallvec::SmallVec;
use warpcheck_ir::{Func, MatrixLayout, Member, Module, Scalar, Type, TypeData, Types, Value};

use super::offsets::Offsets;

/// A type, with the matrix layout that the field around it imposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub(super) ty: Type,
    /// On a vector, it is that of the row-major matrix whose column this is.
    layout: Option<MatrixLayout>,
}

impl From<Type> for Shape {
    fn from(ty: Type) -> Self {
        Self { ty, layout: None }
    }
}

impl Shape {
    pub(super) fn size(self, types: &Types) -> u32 {
        types.member_size(&Member { ty: self.ty, offset: 0, matrix: self.layout })
    }

    /// The distance between the parts of anything but a struct, and their shape.
    fn elements(self, types: &Types) -> Option<(u32, Self)> {
        match types.get(self.ty) {
            TypeData::Scalar(_)
            | TypeData::Pointer(_)
            | TypeData::Cooperative(_)
            | TypeData::Struct(_) => None,
            TypeData::Array(array) => Some((array.stride, Self { ty: array.element, ..self })),
            TypeData::Vector(scalar, _) => {
                let stride = self
                    .layout
                    .filter(|layout| layout.row_major)
                    .map_or(scalar.bytes(), |layout| layout.stride);
                Some((stride, Type::scalar(scalar).into()))
            }
            TypeData::Matrix(matrix) => {
                Some(match self.layout.unwrap_or(matrix.natural_layout()) {
                    MatrixLayout { row_major: true, .. } => {
                        (matrix.scalar.bytes(), Self { ty: matrix.column(), ..self })
                    }
                    MatrixLayout { stride, .. } => (stride, matrix.column().into()),
                })
            }
        }
    }

    /// The offset and shape of part `index`, which exists.
    pub(super) fn part(self, types: &Types, index: u32) -> (u32, Self) {
        match (types.get(self.ty), self.elements(types)) {
            (TypeData::Struct(members), _) => {
                let member = members[index as usize];
                (member.offset, Self { ty: member.ty, layout: member.matrix })
            }
            (_, Some((stride, element))) => (stride.wrapping_mul(index), element),
            (_, None) => (0, self),
        }
    }

    /// The offsets and shapes of all its parts.
    pub(super) fn parts(self, types: &Types) -> Vec<(u32, Self)> {
        (0..types.part_count(self.ty).unwrap_or(0)).map(|index| self.part(types, index)).collect()
    }
}

/// A typed path, as a byte offset.
pub(super) struct Located {
    pub(super) shape: Shape,
    pub(super) constant: u32,
    /// Indexes with their strides, to be added to the constant.
    pub(super) terms: SmallVec<[(Value, u32); 2]>,
    pub(super) offsets: Offsets,
}

/// Follows a verified `path` from the start of `ty`.
pub(super) fn locate(module: &Module, func: &Func, ty: Type, path: &[Value]) -> Located {
    let types = &module.pool.types;
    let mut at = Located {
        shape: ty.into(),
        constant: 0,
        terms: SmallVec::new(),
        offsets: Offsets::exactly(0),
    };
    for &step in path {
        match (func.const_bits(&module.pool, step), at.shape.elements(types)) {
            (None, Some((stride, element))) => {
                at.offsets = at.offsets.plus_element(stride, types.part_count(at.shape.ty));
                at.terms.push((step, stride));
                at.shape = element;
            }
            (index, _) => {
                let (offset, part) = at.shape.part(types, index.unwrap_or(0) as u32);
                (at.constant, at.offsets, at.shape) =
                    (at.constant.wrapping_add(offset), at.offsets.plus(offset), part);
            }
        }
    }
    at
}

/// One step of a path that is recovered from an offset.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// To this part, which starts so many bytes in.
    Fixed { index: u32, start: u32 },
    /// To the offset divided by this stride, going on with the remainder.
    Divide(u32),
}

/// The way to a place that an access covers exactly.
pub(super) struct Route {
    pub(super) steps: SmallVec<[Step; 4]>,
    /// The type there: the wanted one, or an integer of its size.
    pub(super) ty: Type,
}

/// The one route in `ty` that serves an access of `wanted` at every one of `offsets`.
pub(super) fn route(types: &Types, ty: Type, mut offsets: Offsets, wanted: Shape) -> Option<Route> {
    let (mut here, mut steps) = (Shape::from(ty), SmallVec::new());
    let bytes = u64::from(wanted.size(types));
    loop {
        if offsets.constant() == Some(0) {
            // Floats may not keep every bit pattern, so only integers can hold other types.
            let holds = |(stored, wanted): (Scalar, Scalar)| {
                stored.is_int() && stored.bits() == wanted.bits()
            };
            if here == wanted || here.ty.as_scalar().zip(wanted.ty.as_scalar()).is_some_and(holds) {
                return Some(Route { steps, ty: here.ty });
            }
        }
        let is_inside = types.facts(here.ty).runtime
            || u64::from(offsets.high) + bytes <= here.size(types).into();
        let is_interleaved =
            !here.ty.is_aggregate() && here.layout.is_some_and(|layout| layout.row_major);
        if !is_inside || is_interleaved {
            return None;
        }
        let index = match (types.get(here.ty), here.elements(types)) {
            (TypeData::Struct(members), _) => members
                .partition_point(|member| member.offset <= offsets.low)
                .checked_sub(1)? as u32,
            (_, Some((0, _)) | None) => return None,
            (_, Some((stride, _))) if offsets.low / stride == offsets.high / stride => {
                offsets.low / stride
            }
            (_, Some((stride, element))) => {
                steps.push(Step::Divide(stride));
                (offsets, here) = (offsets.modulo(stride), element);
                continue;
            }
        };
        let (start, part) = here.part(types, index);
        steps.push(Step::Fixed { index, start });
        (offsets, here) = (offsets.plus(start.wrapping_neg()), part);
    }
}

/// Whether the access has a route, as a whole or part by part.
pub(super) fn fits(types: &Types, ty: Type, offsets: Offsets, wanted: Shape) -> bool {
    route(types, ty, offsets, wanted).is_some()
        || (wanted.ty.as_scalar().is_none()
            && wanted
                .parts(types)
                .into_iter()
                .all(|(start, part)| fits(types, ty, offsets.plus(start), part)))
}
