//! The reducer's own buffer: a struct with one field, or *cell*, for each input and output that a
//! reduced case still needs.
//!
//! Inputs in cells replace code without giving a compiler constants to fold. Outputs in cells show any
//! value directly. In the end the other buffers move into cells, and disappear.

use std::collections::BTreeMap;
use std::ops::Range;

use warpcheck_ir::launch::{Buffer, BufferId, Descriptor, Element, Slot};
use warpcheck_ir::{
    Access, BufferDecl, Builtin, Case, Func, FuncId, Global, GlobalKind, Inst, Member, Module, Op,
    Pool, Prim, Root, Scalar, Space, Type, TypeData, Value, Var,
};

use super::edit::Editor;
use crate::reduce::launch::volume;

const NAME: &str = "data";

/// The buffer of cells. New cells become part of its type with [`Cells::commit`].
pub(super) struct Cells {
    pub global: Global,
    pub buffer: BufferId,
    pub members: Vec<Member>,
}

impl Cells {
    pub fn find(case: &Case) -> Option<Self> {
        let types = &case.module.pool.types;
        let (global, data) = case.module.globals.iter().next_back()?;
        let declared =
            data.buffer().filter(|it| it.access == Access::ReadWrite && it.count.is_none())?;
        let binding = case.launch.pipelines.values().next()?.bindings.get(&declared.slot)?;
        let TypeData::Struct(members) = types.get(data.ty) else { return None };
        let is_ours = data.name.starts_with(NAME) && !types.facts(data.ty).runtime;
        is_ours.then(|| Self { global, buffer: binding.views[0].buffer, members: members.to_vec() })
    }

    fn create(case: &mut Case) -> Self {
        let declared =
            case.module.globals.values().filter_map(|global| Some(global.buffer()?.slot));
        let bound = case.launch.pipelines.values().flat_map(|pipeline| pipeline.bindings.keys());
        let taken: Vec<Slot> = declared.chain(bound.copied()).collect();
        let mut declared = BufferDecl::new(0, Access::ReadWrite);
        while taken.contains(&declared.slot) {
            declared.slot.binding += 1;
        }
        let mut name = String::from(NAME);
        while case.module.globals.values().any(|global| global.name == name)
            || case.launch.buffers.values().any(|buffer| buffer.name == name)
        {
            name.push('_');
        }
        let global = case.module.add_global(&name, Type::I32, GlobalKind::Buffer(declared));
        let buffer = case.launch.buffers.push(Buffer::new(name, Element::U32, Vec::new()));
        for pipeline in case.launch.pipelines.values_mut() {
            pipeline.bind(declared.slot, Descriptor::Storage, buffer);
        }
        Self { global, buffer, members: Vec::new() }
    }

    pub fn find_or_create(case: &mut Case) -> Self {
        Self::find(case).unwrap_or_else(|| Self::create(case))
    }

    /// Appends a cell that starts as `bytes` and then zeros. Gives its index and its place.
    pub fn push(&mut self, case: &mut Case, ty: Type, bytes: &[u8]) -> (u64, Range<u32>) {
        let types = &case.module.pool.types;
        let offset = types.natural_offset(self.members.last(), ty);
        let end = offset + types.facts(ty).size;
        self.members.push(Member { ty, offset, matrix: None });
        let content = &mut case.launch.buffers[self.buffer].bytes;
        content.resize(offset as usize, 0);
        content.extend_from_slice(bytes);
        content.resize(end.next_multiple_of(4) as usize, 0);
        (self.members.len() as u64 - 1, offset..end)
    }

    pub fn commit(self, case: &mut Case) {
        case.module.globals[self.global].ty = case.module.pool.types.structure_with(self.members);
    }
}

/// How a value of type `ty` is kept in a cell: narrow types need features to be stored, so they widen.
fn stored_as(ty: Type) -> Option<(Type, Option<Prim>)> {
    Some(match ty.basic()?.0 {
        Scalar::I32 | Scalar::I64 | Scalar::F32 | Scalar::F64 => (ty, None),
        Scalar::I8 | Scalar::I16 => (ty.with_component(Scalar::I32), Some(Prim::UConvert)),
        Scalar::F16 | Scalar::BF16 => (ty.with_component(Scalar::F32), Some(Prim::FConvert)),
        Scalar::Bool => (ty.with_component(Scalar::I32), Some(Prim::Select)),
    })
}

/// Appends to `code` the load of a new cell that holds `sample`.
pub(super) fn input(
    editor: &mut Editor<'_>,
    code: &mut Vec<Inst>,
    ty: Type,
    sample: &[u64],
) -> Option<Value> {
    let (stored, conversion) = stored_as(ty).filter(|&(_, by)| by != Some(Prim::Select))?;
    let (from, to) = (ty.component()?, stored.component()?);
    let widen = |&bits: &u64| {
        if conversion == Some(Prim::FConvert) { to.encode(from.decode(bits)) } else { bits }
    };
    let bytes = sample
        .iter()
        .map(widen)
        .flat_map(|bits| bits.to_le_bytes().into_iter().take(to.bytes() as usize));
    let (cells, index, _) = editor.add_cell(stored, &bytes.collect::<Vec<u8>>());
    let index = editor.constant(Type::I32, &[index]);
    let loaded = editor.emit(code, Op::Load(cells.into()), &[index], stored);
    Some(conversion.map_or(loaded, |prim| editor.emit(code, Op::Prim(prim), &[loaded], ty)))
}

/// Stores `value` to a new cell right where it is defined.
pub(super) fn observe(editor: &mut Editor<'_>, value: Value) -> Option<(BufferId, Range<u32>)> {
    let mut code = Vec::new();
    let place = output(editor, &mut code, value)?;
    editor.insert_after(value, code)?;
    Some(place)
}

/// Appends to `code` the store of `value` to a new cell, which has an element for each invocation of a
/// workgroup.
pub(super) fn output(
    editor: &mut Editor<'_>,
    code: &mut Vec<Inst>,
    value: Value,
) -> Option<(BufferId, Range<u32>)> {
    let (stored, conversion) = stored_as(editor.func().ty(value))?;
    let lanes =
        u32::try_from(volume(editor.case.module.entry_points.first()?.workgroup_size)).ok()?;
    let cell =
        if lanes == 1 { stored } else { editor.case.module.pool.types.array(stored, Some(lanes)) };
    let (cells, index, place) = editor.add_cell(cell, &[]);
    let shown = match conversion {
        None => value,
        Some(Prim::Select) => {
            let args = [value, editor.constant(stored, &[1; 4]), editor.constant(stored, &[])];
            editor.emit(code, Op::Prim(Prim::Select), &args, stored)
        }
        Some(prim) => editor.emit(code, Op::Prim(prim), &[value], stored),
    };
    let mut args = vec![shown, editor.constant(Type::I32, &[index])];
    if lanes > 1 {
        args.push(editor.emit(code, Op::Builtin(Builtin::LocalIndex), &[], Type::I32));
    }
    code.push(editor.func().add_inst(Op::Store(cells.into()), &args, &[], &[]));
    Some(place)
}

/// A load or store, with the constant steps that its path starts with.
struct Use {
    func: FuncId,
    inst: Inst,
    steps: Vec<u64>,
}

/// Every use of `root` in `funcs`, with as many constant steps as all of them have. `None` unless all
/// are loads and stores, and that is at least one step.
fn fixed_uses<'a>(
    pool: &Pool,
    funcs: impl Iterator<Item = (FuncId, &'a Func)>,
    root: Root,
) -> Option<Vec<Use>> {
    let mut uses = Vec::new();
    for (id, func) in funcs {
        for inst in
            func.all_insts().filter(|&inst| func[inst].op.roots().any(|named| named == root))
        {
            matches!(func[inst].op, Op::Load(_) | Op::Store(_)).then_some(())?;
            let steps = func[inst].place()?.1.iter().map_while(|&step| func.const_bits(pool, step));
            uses.push(Use { func: id, inst, steps: steps.collect() });
        }
    }
    let depth = uses.iter().map(|it| it.steps.len()).min().filter(|&depth| depth > 0)?;
    uses.iter_mut().for_each(|it| it.steps.truncate(depth));
    Some(uses)
}

/// Makes a load or store start at `root` and `path` instead of at its constant steps.
fn redirect(func: &mut Func, access: &Use, root: Root, path: Option<Value>) {
    let data = &mut func[access.inst];
    let first = usize::from(matches!(data.op, Op::Store(_)));
    data.op = if first == 1 { Op::Store(root) } else { Op::Load(root) };
    data.args.drain(first..first + access.steps.len());
    data.args.insert_many(first, path);
}

/// The type and byte offset of the part of `ty` that `steps` reach. `None` inside or at a matrix.
fn locate(pool: &Pool, ty: Type, steps: &[u64]) -> Option<(Type, usize)> {
    steps.iter().try_fold((ty, 0usize), |(ty, offset), &step| {
        let step = usize::try_from(step).ok()?;
        let (part, distance) = match pool.types.get(ty) {
            TypeData::Vector(scalar, _) => {
                (Type::scalar(scalar), step.checked_mul(scalar.bytes() as usize)?)
            }
            TypeData::Array(array) => (array.element, step.checked_mul(array.stride as usize)?),
            TypeData::Struct(members) => {
                let member = members.get(step).filter(|member| member.matrix.is_none())?;
                (member.ty, member.offset as usize)
            }
            TypeData::Scalar(_)
            | TypeData::Matrix(_)
            | TypeData::Pointer(_)
            | TypeData::Cooperative(_) => return None,
        };
        Some((part, offset.checked_add(distance)?))
    })
}

/// Replaces a variable by one for each of its parts that is used.
pub(super) fn split(module: &mut Module, id: FuncId, var: Var) -> Option<()> {
    let func = &mut module.funcs[id];
    let uses = fixed_uses(&module.pool, [(id, &*func)].into_iter(), var.into())?;
    let mut parts = BTreeMap::new();
    for access in &uses {
        let part = |ty, &step: &u64| module.pool.types.part(ty, Some(step));
        let ty = access.steps.iter().try_fold(func[var].ty, part)?;
        let part = *parts.entry(&access.steps).or_insert_with(|| func.add_var(ty));
        redirect(func, access, part.into(), None);
    }
    Some(())
}

/// The uses of a buffer or of the push constants, each with the type and first content of its place.
fn movable(case: &Case, global: Global) -> Option<Vec<(Use, Type, Vec<u8>)>> {
    let (module, pipeline) = (&case.module, case.launch.pipelines.values().next()?);
    let content = match module.globals[global].kind {
        GlobalKind::Push => &pipeline.push_constants[..],
        GlobalKind::Buffer(BufferDecl { slot, count: None, .. }) => {
            let view = pipeline.bindings.get(&slot)?.views[0];
            let bytes = &case.launch.buffers[view.buffer].bytes;
            &bytes[view.span(bytes.len())?]
        }
        _ => return None,
    };
    let uses = fixed_uses(&module.pool, module.funcs.iter(), global.into())?;
    let placed = uses.into_iter().map(|access| {
        let (ty, offset) = locate(&module.pool, module.globals[global].ty, &access.steps)?;
        let facts = Some(module.pool.types.facts(ty)).filter(|facts| !facts.runtime)?;
        Some((access, ty, content.get(offset..)?.get(..facts.size as usize)?.to_vec()))
    });
    placed.collect()
}

/// The buffers that [`gather`] moves. A failure may need the layout of another.
#[derive(Clone, Copy, Debug)]
pub(super) enum Moved {
    All,
    /// Storage buffers that are arrays of scalars, and the cells.
    Storage,
    /// The cells alone, so that those which are no longer used go.
    Cells,
}

/// Where [`gather`] puts what is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outputs {
    Apart,
    /// In an earlier cell of the same type, if there is one.
    OverInputs,
}

/// Moves those of some buffers that are only used at fixed places into a new buffer of cells.
pub(super) fn gather(case: &mut Case, which: Moved, outputs: Outputs) -> Option<()> {
    let (module, cells) = (&case.module, Cells::find(case).map(|it| it.global));
    let is_plain = |global: Global| {
        let element = module.pool.types.part(module.globals[global].ty, None);
        module.globals[global].space() == Space::Storage
            && element.is_some_and(|it| it.as_scalar().is_some())
    };
    let globals = module.globals.keys().filter(|&global| match which {
        Moved::All => true,
        Moved::Storage => cells == Some(global) || is_plain(global),
        Moved::Cells => cells == Some(global),
    });
    let moved: Vec<_> =
        globals.filter_map(|global| Some((global, movable(case, global)?))).collect();
    moved.first()?;
    for &(global, _) in &moved {
        // Frees the name and the slot for the new buffer.
        let data = &mut case.module.globals[global];
        if let Some(declared) = data.buffer() {
            for binding in case
                .launch
                .pipelines
                .values_mut()
                .filter_map(|it| it.bindings.remove(&declared.slot))
            {
                case.launch.buffers[binding.views[0].buffer].name.push_str("_old");
            }
        }
        (data.name, data.kind) = (String::new(), GlobalKind::Private(None));
    }
    let mut cells = Cells::create(case);
    let mut indices = BTreeMap::new();
    for (global, uses) in &moved {
        for (access, ty, bytes) in uses {
            let is_store = matches!(case.module.funcs[access.func][access.inst].op, Op::Store(_));
            let mut earlier = (0..).zip(&cells.members).filter(|(_, cell)| cell.ty == *ty);
            let shared = earlier
                .next()
                .filter(|_| is_store && outputs == Outputs::OverInputs)
                .map(|it| it.0);
            let index = *indices
                .entry((global, &access.steps))
                .or_insert_with(|| shared.unwrap_or_else(|| cells.push(case, *ty, bytes).0));
            let index = case.module.pool.scalar(Scalar::I32, index);
            let func = &mut case.module.funcs[access.func];
            let index = func.constant(&case.module.pool, index);
            redirect(func, access, cells.global.into(), Some(index));
        }
    }
    cells.commit(case);
    Some(())
}
