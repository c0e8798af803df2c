//! Decides what type each object whose address is taken will have, and redeclares it.

use std::collections::BTreeMap;

use strum::VariantArray;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{
    Access, AtomicOp, Const, ConstData, Func, FuncId, GlobalData, GlobalKind, InstData, Module, Op,
    Pool, Root, Scalar, Space, Type, TypeData, Types,
};

use super::analysis::Reach;
use super::offsets::Offsets;
use super::shape::{self, Shape};
use super::{Object, PointerError};

/// The most components in one access that may have to be split.
const MAX_LEAVES: u32 = 65_536;
/// The largest initial value that is converted to another type.
const MAX_INITIAL_BYTES: u32 = 1 << 24;

/// How an object is kept once pointers are gone.
#[derive(Clone, Copy)]
pub(super) struct Storage {
    pub(super) root: Root,
    pub(super) space: Space,
    pub(super) is_arrayed: bool,
    /// Its type in the input, which typed paths follow.
    pub(super) declared: Type,
    pub(super) ty: Type,
    /// The scalar that it consists of, unless it has kept its type.
    pub(super) cell: Option<Scalar>,
    /// Some store covers only part of a cell.
    pub(super) has_partial_stores: bool,
    /// It must be set to zero before its first use, so that no cell is partly poison.
    pub(super) needs_clearing: bool,
}

pub(super) type Plan = BTreeMap<Object, Storage>;

#[derive(Clone, Copy)]
struct Use {
    offsets: Offsets,
    shape: Shape,
    through_pointer: bool,
    writes: bool,
    atomic: bool,
}

#[derive(Default)]
struct Usage {
    uses: Vec<Use>,
    /// The distance to its end is asked for.
    measured: bool,
    /// The length of its run-time array is asked for.
    counted: bool,
    /// An op names it that cannot be rewritten for another type.
    pinned: bool,
    /// A function other than its own reaches it.
    escapes: bool,
}

fn scalars(types: &Types, ty: Type) -> impl Iterator<Item = Scalar> + use<> {
    let facts = types.facts(ty);
    Scalar::VARIANTS.iter().copied().filter(move |&scalar| facts.holds(scalar))
}

fn is_host_visible(space: Space) -> bool {
    matches!(space, Space::Storage | Space::Uniform | Space::Push)
}

/// Also drops from `reach` the targets at which an access would be undefined.
pub(super) fn plan(
    module: &mut Module,
    reach: &mut Reach,
    device: &DeviceProfile,
) -> Result<Plan, PointerError> {
    let mut usages: BTreeMap<Object, Usage> =
        reach.tags.keys().map(|&object| (object, Usage::default())).collect();
    for (id, func) in &module.funcs {
        for inst in func.all_insts() {
            let data = &func[inst];
            let Some(targets) = reach.targets.get_mut(&(id, inst)) else {
                note_typed(module, id, data, &mut usages);
                continue;
            };
            let template = accessed(func, data);
            targets.retain_mut(|(object, offsets)| {
                let Some(usage) = usages.get_mut(object) else { return false };
                if let Some(template) = template {
                    let Some(defined) =
                        defined_offsets(module, *object, Use { offsets: *offsets, ..template })
                    else {
                        return false;
                    };
                    *offsets = defined;
                    usage.uses.push(Use { offsets: defined, through_pointer: true, ..template });
                }
                usage.measured |= template.is_none();
                usage.escapes |= matches!(*object, Object::Var(owner, _) if owner != id);
                true
            });
        }
    }

    let mut plan = Plan::new();
    for (&object, usage) in &usages {
        plan.insert(object, choose(module, object, usage, device)?);
    }
    // Uninitialised bytes that are copied into a shared cell would spoil its other bytes.
    let merges = plan.values().any(|storage| storage.has_partial_stores);
    let is_aliased = |module: &Module, object| matches!(object, Object::Global(global) if module.globals[global].buffer().is_some_and(|buffer| buffer.aliased));
    let merges_in_alias = plan
        .iter()
        .any(|(&object, storage)| storage.has_partial_stores && is_aliased(module, object));
    for (&object, storage) in &mut plan {
        storage.has_partial_stores |=
            merges_in_alias && is_aliased(module, object) && storage.cell == Some(Scalar::I32);
        let is_private = matches!(storage.space, Space::Function | Space::Private);
        storage.needs_clearing = if is_private {
            merges
        } else {
            storage.has_partial_stores && storage.space == Space::Workgroup
        };
        redeclare(module, object, &usages[&object], storage)?;
    }
    Ok(plan)
}

/// What a load, store or atomic does, at offset 0.
fn accessed(func: &Func, data: &InstData) -> Option<Use> {
    let (writes, atomic) = match data.op {
        Op::Load(_) => (false, false),
        Op::Store(_) => (true, false),
        Op::Atomic(op, ..) => (op != AtomicOp::Load, true),
        _ => return None,
    };
    let shape = func.ty(*data.results.first().or(data.args.first())?).into();
    Some(Use { offsets: Offsets::exactly(0), shape, through_pointer: false, writes, atomic })
}

fn note_typed(module: &Module, id: FuncId, data: &InstData, usages: &mut BTreeMap<Object, Usage>) {
    let func = &module.funcs[id];
    for object in data.op.roots().filter_map(|root| Object::of(id, root)) {
        let Some(usage) = usages.get_mut(&object) else { continue };
        match (data.op, accessed(func, data), data.place()) {
            (
                Op::Trap(..) | Op::AsyncCopy { .. } | Op::MatrixLoad(..) | Op::MatrixStore(..),
                ..,
            ) => usage.pinned = true,
            (Op::Length(_), ..) => usage.counted = true,
            (_, Some(template), Some((_, path))) => {
                let at = shape::locate(
                    module,
                    func,
                    object.ty(module),
                    &path[usize::from(object.is_arrayed(module))..],
                );
                usage.uses.push(Use { offsets: at.offsets, shape: at.shape, ..template });
            }
            _ => {}
        }
    }
}

/// The offsets of `access` that are aligned, inside `object`, and allowed to write if it does.
fn defined_offsets(module: &Module, object: Object, access: Use) -> Option<Offsets> {
    let types = &module.pool.types;
    if access.writes
        && matches!(object, Object::Global(global) if !module.globals[global].is_writable())
    {
        return None;
    }
    // A storage buffer reaches to the end of its binding, whatever its type says.
    let size = if object.space(module) == Space::Storage {
        i32::MAX as u32
    } else {
        types.facts(object.ty(module)).size
    };
    let alignment = scalars(types, access.shape.ty).map(Scalar::bytes).min()?;
    access.offsets.at_most(size.checked_sub(access.shape.size(types))?)?.aligned(alignment)
}

fn choose(
    module: &mut Module,
    object: Object,
    usage: &Usage,
    device: &DeviceProfile,
) -> Result<Storage, PointerError> {
    let (declared, space, types) = (object.ty(module), object.space(module), &module.pool.types);
    let root = match object {
        Object::Var(_, var) => Root::Var(var),
        Object::Global(global) => Root::Global(global),
    };
    let is_arrayed = object.is_arrayed(module);
    let kept = Storage {
        root,
        space,
        is_arrayed,
        declared,
        ty: declared,
        cell: None,
        has_partial_stores: false,
        needs_clearing: false,
    };
    let too_large = |access: &Use| types.facts(access.shape.ty).leaves > MAX_LEAVES;
    let over_limit = || {
        PointerError::OverLimit(format!(
            "an access through a pointer has more than {MAX_LEAVES} components"
        ))
    };
    let indirect = || usage.uses.iter().filter(|access| access.through_pointer);
    if indirect().any(too_large) {
        return Err(over_limit());
    }
    let is_words = matches!(types.get(declared), TypeData::Array(array) if (array.element, array.stride) == (Type::I32, 4));
    let is_measurable =
        !usage.measured || space != Space::Storage || (is_words && types.facts(declared).runtime);
    let fits = is_measurable
        && indirect().all(|access| shape::fits(types, declared, access.offsets, access.shape));
    // An array of words that only pointers reach is memory that has no type yet.
    let is_untyped = is_words && !usage.pinned && indirect().count() == usage.uses.len();
    if fits && (!is_untyped || usage.uses.is_empty()) {
        return Ok(kept);
    }
    if usage.uses.iter().any(too_large) {
        return Err(over_limit());
    }

    let element = element(module, object, usage, device)?;
    let types = &mut module.pool.types;
    let size = types.facts(declared).size;
    let ty = types.array(
        element,
        (space != Space::Storage).then(|| size.div_ceil(types.natural_stride(element))),
    );
    if usage.pinned && ty != declared {
        return Err(PointerError::Unsupported(
            "a trap or an asynchronous copy names memory that is accessed as another type".into(),
        ));
    }
    let cell = element.component();
    let is_partial = |access: &Use| {
        scalars(types, access.shape.ty).any(|scalar| Some(scalar.bytes()) < cell.map(Scalar::bytes))
    };
    let has_partial_stores = usage.uses.iter().any(|access| access.writes && is_partial(access));
    Ok(Storage { ty, cell, has_partial_stores, ..kept })
}

/// The element of the array that the object becomes.
fn element(
    module: &Module,
    object: Object,
    usage: &Usage,
    device: &DeviceProfile,
) -> Result<Type, PointerError> {
    let (declared, space, types) = (object.ty(module), object.space(module), &module.pool.types);
    if space == Space::Uniform {
        return Ok(Type::vector(Scalar::I32, 4));
    }
    let used: Vec<Scalar> = Scalar::VARIANTS
        .iter()
        .copied()
        .filter(|&scalar| {
            usage.uses.iter().any(|access| types.facts(access.shape.ty).holds(scalar))
        })
        .collect();
    let is_storable = |scalar: Scalar| {
        let is_declared = scalars(types, declared).any(|other| other.bits() == scalar.bits());
        let is_computable =
            used.contains(&scalar) || scalar.feature().is_none_or(|feature| device.has(feature));
        is_computable
            && (is_declared
                || scalar.storage_feature(space).is_none_or(|feature| device.has(feature)))
    };
    // A buffer's length in wide elements would hide its last bytes.
    let is_counted = space == Space::Storage && (usage.measured || usage.counted);
    let narrowest = scalars(types, declared).map(Scalar::bytes).min().unwrap_or(4).min(4);
    let is_exact = |ty: Type| !is_counted || types.facts(ty).size <= narrowest;

    if let ([scalar], [first, ..]) = (&used[..], &usage.uses[..])
        && is_storable(*scalar)
    {
        let (ty, stride) = (first.shape.ty, types.natural_stride(first.shape.ty));
        let is_whole =
            |access: &Use| access.shape == ty.into() && access.offsets.remainder(stride) == Some(0);
        if ty.basic().is_some()
            && stride == types.facts(ty).size
            && is_exact(ty)
            && usage.uses.iter().all(is_whole)
        {
            return Ok(ty);
        }
        if is_exact(Type::scalar(*scalar)) {
            return Ok(Type::scalar(*scalar));
        }
    }
    let mut atomics =
        usage.uses.iter().filter(|access| access.atomic).map(|access| access.shape.ty);
    if let Some(ty) = atomics.next() {
        let mixed = || {
            PointerError::Unsupported(
                "32- and 64-bit atomics on memory that has no fitting type".into(),
            )
        };
        return if atomics.all(|other| other == ty) { Ok(ty) } else { Err(mixed()) };
    }
    // A buffer of narrow types may end inside a word.
    let bytes = match used.iter().map(|scalar| scalar.bytes()).min() {
        _ if is_host_visible(space) && narrowest < 4 => {
            used.iter().fold(narrowest, |least, scalar| least.min(scalar.bytes()))
        }
        Some(least) if least < 4 && used.iter().all(|scalar| scalar.bytes() == least) => least,
        _ => 4,
    };
    // There are no atomics on halves.
    let written = || {
        usage
            .uses
            .iter()
            .filter(|access| access.writes)
            .flat_map(|access| scalars(types, access.shape.ty))
    };
    let is_written_in_part = |cell: Scalar| written().any(|scalar| scalar.bytes() < cell.bytes());
    let cell = [bytes, narrowest]
        .into_iter()
        .filter_map(|bytes| Scalar::int(bytes * 8))
        .find(|&cell| is_storable(cell) && !is_written_in_part(cell));
    Ok(Type::scalar(cell.unwrap_or(Scalar::I32)))
}

fn redeclare(
    module: &mut Module,
    object: Object,
    usage: &Usage,
    storage: &mut Storage,
) -> Result<(), PointerError> {
    let zero = |pool: &mut Pool, storage: &mut Storage| {
        std::mem::take(&mut storage.needs_clearing).then(|| pool.zero(storage.ty))
    };
    match object {
        // Nothing recurses, so one invocation never has two of the variable at once.
        Object::Var(func, var) if usage.escapes => {
            let attrs = module.funcs[func][var].attrs;
            let name = module.pool[attrs].name.as_deref().unwrap_or("local").to_owned();
            let kind = GlobalKind::Private(zero(&mut module.pool, storage));
            storage.root =
                Root::Global(module.globals.push(GlobalData { name, ty: storage.ty, kind, attrs }));
        }
        Object::Var(func, var) => module.funcs[func][var].ty = storage.ty,
        Object::Global(global) => {
            let data = &mut module.globals[global];
            data.ty = storage.ty;
            match &mut data.kind {
                GlobalKind::Private(Some(initial))
                    if !matches!(module.pool[*initial], ConstData::Undef(_)) =>
                {
                    storage.needs_clearing = false;
                    if storage.ty != storage.declared {
                        *initial = convert(&mut module.pool, *initial, storage.ty)?;
                    }
                }
                GlobalKind::Private(initial) => *initial = zero(&mut module.pool, storage),
                GlobalKind::Workgroup { zeroed } => storage.needs_clearing &= !*zeroed,
                GlobalKind::Buffer(buffer) if buffer.access == Access::Output => {
                    if storage.has_partial_stores
                        || usage.uses.iter().any(|access| access.atomic || !access.writes)
                    {
                        buffer.access = Access::ReadWrite;
                    }
                }
                GlobalKind::Buffer(_)
                | GlobalKind::Push
                | GlobalKind::Device(_)
                | GlobalKind::Image(_) => {}
            }
        }
    }
    Ok(())
}

/// The constant of type `ty` that has the bytes of `constant`, and zeros for padding and poison.
fn convert(pool: &mut Pool, constant: Const, ty: Type) -> Result<Const, PointerError> {
    fn write(pool: &Pool, constant: Const, shape: Shape, bytes: &mut [u8]) {
        match &pool[constant] {
            ConstData::Scalar(scalar, bits) => {
                bytes
                    .iter_mut()
                    .zip(&bits.to_le_bytes()[..scalar.bytes() as usize])
                    .for_each(|(to, &byte)| *to = byte);
            }
            ConstData::Composite(_, parts) => {
                for (&part, (start, shape)) in parts.iter().zip(shape.parts(&pool.types)) {
                    write(pool, part, shape, bytes.get_mut(start as usize..).unwrap_or_default());
                }
            }
            ConstData::Zero(_) | ConstData::Undef(_) => {}
        }
    }
    fn read(pool: &mut Pool, shape: Shape, bytes: &[u8]) -> Const {
        if let Some(scalar) = shape.ty.as_scalar() {
            return pool.scalar(
                scalar,
                bytes[..scalar.bytes() as usize]
                    .iter()
                    .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            );
        }
        let parts = shape
            .parts(&pool.types)
            .into_iter()
            .map(|(start, part)| read(pool, part, &bytes[start as usize..]))
            .collect();
        pool.composite(shape.ty, parts)
    }

    let size = pool.types.facts(ty).size;
    if matches!(pool[constant], ConstData::Zero(_)) {
        return Ok(pool.zero(ty));
    } else if size > MAX_INITIAL_BYTES {
        return Err(PointerError::OverLimit(
            "an initial value of more than 16 MiB is accessed as another type".into(),
        ));
    }
    let mut bytes = vec![0; size as usize];
    write(pool, constant, pool.const_type(constant).into(), &mut bytes);
    Ok(read(pool, ty.into(), &bytes))
}
