//! The specialisation constants of a shader, and the values that they start from.

use std::collections::BTreeMap;

use spirv::{Op, Word};
use warpcheck_ir::Role;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{SpecId, SpecValue};
use warpcheck_script::reflect::{Reflection, Shape, TypeId};

/// The constants that share one `SpecId`.
pub(super) struct Setting {
    pub id: SpecId,
    /// The greatest of their defaults, or what the device demands.
    pub start: SpecValue,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Number,
    Switch,
    /// This axis of the workgroup's size.
    Side(usize),
    /// By its name, the size of a subgroup. Zero often means to do without them.
    Lanes,
    /// It must fit the device.
    Fixed,
}

pub(super) fn settings(module: &Reflection, device: &DeviceProfile) -> Vec<Setting> {
    let (sizes, mut settings) = (matrix_sizes(module, device), BTreeMap::new());
    for constant in module.constants() {
        let name = constant.name.to_lowercase().replace('_', "");
        let is_lanes = ["subgroupsize", "warp", "warpsize", "wavesize"].contains(&&name[..]);
        let (kind, bits) = match (sizes.get(&constant.id), constant.axis) {
            (Some(&size), _) => (Kind::Fixed, size.into()),
            _ if is_lanes => (Kind::Lanes, device.subgroup_size.into()),
            (_, Some(axis)) => (Kind::Side(axis), constant.value.bits),
            _ => (if constant.is_bool { Kind::Switch } else { Kind::Number }, constant.value.bits),
        };
        let (id, start) = (constant.spec, SpecValue { bits, ..constant.value });
        let setting = settings.entry(id).or_insert(Setting { id, start, kind });
        setting.start.bits = match (kind, setting.kind) {
            (Kind::Lanes | Kind::Fixed, _) => bits,
            (_, Kind::Lanes | Kind::Fixed) => setting.start.bits,
            _ => bits.max(setting.start.bits),
        };
        setting.kind = setting.kind.max(kind);
    }
    settings.into_values().collect()
}

/// Values for the rows and columns of cooperative matrices, from a product of the device that fits most of them.
fn matrix_sizes(module: &Reflection, device: &DeviceProfile) -> BTreeMap<Word, u32> {
    let types =
        module.declarations().iter().filter(|it| it.class.opcode == Op::TypeCooperativeMatrixKHR);
    let matrices = Vec::from_iter(types.filter_map(|ty| {
        let id = |at: usize| ty.operands.get(at)?.id_ref_any();
        let &Shape::Scalar(element) = module.shape(TypeId(id(0)?))? else { return None };
        let role = Role::from_repr(module.number(id(4)?)?.try_into().ok()?)?;
        Some((role, element.scalar(), [id(2)?, id(3)?]))
    }));
    let fits = device.products.iter().map(|product| {
        let own = matrices.iter().filter_map(|&(role, scalar, ids)| {
            Some((ids, product.matrix(role).filter(|it| it.scalar == scalar)?))
        });
        Vec::from_iter(
            own.flat_map(|(ids, it)| ids.into_iter().zip([it.rows, it.columns].map(u32::from))),
        )
    });
    fits.rev().max_by_key(Vec::len).unwrap_or_default().into_iter().collect()
}
