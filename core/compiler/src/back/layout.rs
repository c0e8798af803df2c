//! Vulkan's rules for the offsets and strides in a buffer, and which of them a type obeys.

use rustc_hash::FxHashMap;
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::{GlobalData, MatrixLayout, Member, Scalar, Space, Type, TypeData, Types};

use super::EmitError;

/// A set of layout rules, from strict to lax.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rules {
    /// std140 or std430.
    Standard,
    /// A vector field needs only its component's alignment. Part of Vulkan 1.1.
    Relaxed,
    /// Everything needs only its component's alignment.
    Scalar,
}

impl Rules {
    pub(super) fn is_relaxed(self) -> bool {
        self == Self::Relaxed
    }
}

/// The strictest rules that the buffer or push constants obey, if the device has them.
pub(super) fn check(
    types: &Types,
    global: &GlobalData,
    device: &DeviceProfile,
) -> Result<Rules, EmitError> {
    let uniform = global.space() == Space::Uniform;
    let packed = uniform.then_some(Feature::UniformBufferStandardLayout);
    let candidates = [
        (Rules::Standard, uniform, None),
        (Rules::Relaxed, uniform, None),
        (Rules::Standard, false, packed),
        (Rules::Relaxed, false, packed),
        (Rules::Scalar, false, Some(Feature::ScalarBlockLayout)),
    ];
    let mut missing = None;
    for (rules, extended, feature) in candidates {
        let mut checker =
            Checker { types, rules, extended, outermost: global.ty, known: FxHashMap::default() };
        if checker.alignment(global.ty, None).is_some() {
            match feature.filter(|&feature| !device.has(feature)) {
                None => return Ok(rules),
                lacking => missing = missing.or(lacking),
            }
        }
    }
    let misaligned = || {
        EmitError::Unsupported(format!("`{}` has a layout that Vulkan does not allow", global.name))
    };
    Err(missing.map_or_else(misaligned, EmitError::MissingFeature))
}

struct Checker<'a> {
    types: &'a Types,
    rules: Rules,
    /// Aggregates and matrices are aligned to 16 bytes, as in std140.
    extended: bool,
    outermost: Type,
    known: FxHashMap<Type, Option<u32>>,
}

impl Checker<'_> {
    fn vector(&self, scalar: Scalar, lanes: u8) -> u32 {
        let lanes = if self.rules == Rules::Scalar { 1 } else { lanes.next_power_of_two() };
        scalar.bytes() * u32::from(lanes)
    }

    fn widen(&self, alignment: u32) -> u32 {
        if self.extended { alignment.max(16) } else { alignment }
    }

    /// The alignment of `ty`, or `None` if something in it breaks the rules.
    fn alignment(&mut self, ty: Type, layout: Option<MatrixLayout>) -> Option<u32> {
        let types = self.types;
        match types.get(ty) {
            TypeData::Scalar(scalar) => Some(scalar.bytes()),
            TypeData::Vector(scalar, lanes) => Some(self.vector(scalar, lanes)),
            TypeData::Pointer(_) | TypeData::Cooperative(_) => None,
            TypeData::Matrix(matrix) => {
                let MatrixLayout { stride, row_major } = layout.unwrap_or(matrix.natural_layout());
                let lanes = if row_major { matrix.columns } else { matrix.rows };
                let alignment = self.widen(self.vector(matrix.scalar, lanes));
                let fits = stride >= matrix.scalar.bytes() * u32::from(lanes);
                (fits && stride.is_multiple_of(alignment)).then_some(alignment)
            }
            TypeData::Array(array) => {
                let alignment = self.alignment(array.element, layout)?;
                let alignment = self.widen(alignment);
                let size =
                    types.member_size(&Member { ty: array.element, offset: 0, matrix: layout });
                (array.stride >= size && array.stride.is_multiple_of(alignment))
                    .then_some(alignment)
            }
            TypeData::Struct(members) => {
                if let Some(&known) = self.known.get(&ty) {
                    return known;
                }
                let alignment = self.structure(members, ty == self.outermost);
                self.known.insert(ty, alignment);
                alignment
            }
        }
    }

    fn structure(&mut self, members: &[Member], is_outermost: bool) -> Option<u32> {
        let (mut widest, mut free) = (1, 0);
        let mut loose = Vec::new();
        for member in members {
            let alignment = self.alignment(member.ty, member.matrix)?;
            let size = self.types.member_size(member);
            let needed = match member.ty.basic() {
                Some((scalar, _)) if self.rules.is_relaxed() => {
                    loose.push((member.offset, size));
                    scalar.bytes()
                }
                _ => alignment,
            };
            if member.offset < free || !member.offset.is_multiple_of(needed) {
                return None;
            }
            free = member.offset + size;
            if member.ty.basic().is_none() && self.rules != Rules::Scalar {
                free = free.checked_next_multiple_of(alignment)?;
            }
            widest = widest.max(alignment);
        }
        let alignment = self.widen(widest);
        // Wherever the struct starts, a vector must not straddle a 16-byte boundary needlessly.
        let period = if is_outermost { 16 } else { alignment as usize };
        let straddles = |&(offset, size): &(u32, u32)| {
            (0..16).step_by(period).any(|base| (base + offset % 16) % 16 + size.min(16) > 16)
        };
        (!loose.iter().any(straddles)).then_some(alignment)
    }
}
