//! Replaces each instruction that makes, moves or follows a pointer, or names a redeclared object.

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ir::{
    Block, Builder, Builtin, Effect, EntityRef, FuncId, Inst, InstData, Memory, Module, Op, Prim,
    Root, Scalar, Scope, Semantics, Space, Type, TypeData, Value,
};

use super::access::{Accessor, At, add, divide};
use super::analysis::{OBJECT_BITS, Reach};
use super::offsets::Offsets;
use super::shape::{self, Shape};
use super::storage::{Plan, Storage};
use super::{Object, TAG_AND_OFFSET};
use crate::rewrite::{expand, prepend};

struct Rewriter<'a> {
    reach: &'a Reach,
    plan: &'a Plan,
    func: FuncId,
    /// The tag and offset of the pointers whose instruction has been replaced.
    split: FxHashMap<Value, [Value; 2]>,
}

pub(super) fn rewrite(module: &mut Module, reach: &Reach, plan: &Plan) {
    for func in module.funcs.keys() {
        let first_new = Inst::new(module.funcs[func].insts.len());
        let is_affected = |data: &InstData| match (data.op, data.op.place()) {
            (
                Op::Address(_)
                | Op::Offset(_)
                | Op::Prim(Prim::PtrEq | Prim::PtrDiff | Prim::PtrRemaining),
                _,
            ) => true,
            (_, Some((root, _))) => Object::of(func, root).is_none_or(|object| {
                plan.get(&object)
                    .is_some_and(|storage| storage.root != root || storage.ty != storage.declared)
            }),
            _ => false,
        };
        let mut rewriter = Rewriter { reach, plan, func, split: FxHashMap::default() };
        expand(module, func, is_affected, |b, inst, data| rewriter.instruction(b, inst, data));
        sweep(module, func, first_new);
    }
    clear(module, plan);
}

/// An index as 32 bits, times `stride`.
fn scale(b: &mut Builder<'_>, index: Value, stride: u32) -> Value {
    if let Some((bits, scalar)) =
        b.func().const_bits(&b.module().pool, index).zip(b.ty(index).as_scalar())
    {
        return b.word(stride.wrapping_mul(scalar.signed(bits) as u32));
    }
    let index = b.sconvert(index, Type::I32);
    if stride == 1 { index } else { b.mul(index, stride) }
}

fn sum(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    match [x, y].map(|value| b.func().const_bits(&b.module().pool, value)) {
        [Some(bits), _] => add(b, y, bits as u32),
        [_, Some(bits)] => add(b, x, bits as u32),
        _ => b.add(x, y),
    }
}

/// The buffer, offset and shape of a typed place.
fn locate(b: &mut Builder<'_>, storage: Storage, path: &[Value]) -> (Option<Value>, At, Shape) {
    let (buffer, path) = path.split_at(usize::from(storage.is_arrayed));
    let located = shape::locate(b.module(), b.func(), storage.declared, path);
    let mut value = b.word(0);
    for (index, stride) in located.terms {
        let term = scale(b, index, stride);
        value = sum(b, value, term);
    }
    (
        buffer.first().copied(),
        At { value, extra: located.constant, known: located.offsets },
        located.shape,
    )
}

/// The bytes in the object, or in its binding.
fn size(b: &mut Builder<'_>, storage: Storage, buffer: Option<Value>) -> Value {
    let types = &b.module().pool.types;
    match (storage.root, types.get(storage.ty)) {
        (Root::Global(global), TypeData::Array(array)) if array.length.is_none() => {
            let length = b.len(global, buffer.as_slice());
            scale(b, length, array.stride)
        }
        _ => b.word(types.facts(storage.declared).size),
    }
}

impl Rewriter<'_> {
    fn parts(&self, b: &mut Builder<'_>, pointer: Value) -> [Value; 2] {
        self.split
            .get(&pointer)
            .copied()
            .unwrap_or_else(|| [0, 1].map(|lane| b.extract(pointer, lane)))
    }

    fn pointer(
        &mut self,
        b: &mut Builder<'_>,
        data: &InstData,
        parts: [Value; 2],
    ) -> Option<Value> {
        self.split.insert(data.results[0], parts);
        Some(b.construct(TAG_AND_OFFSET, &parts))
    }

    fn instruction(&mut self, b: &mut Builder<'_>, inst: Inst, data: &InstData) -> Option<Value> {
        if let Some((object, path)) =
            data.place().and_then(|(root, path)| Some((Object::of(self.func, root)?, path)))
        {
            return self.typed(b, data, object, path);
        }
        match data.op {
            Op::Offset(stride) => {
                let ([tag, offset], bytes) =
                    (self.parts(b, data.args[0]), scale(b, data.args[1], stride));
                let moved = sum(b, offset, bytes);
                self.pointer(b, data, [tag, moved])
            }
            Op::Prim(Prim::PtrEq) => {
                let lanes = b.eq(data.args[0], data.args[1]);
                Some(b.all(lanes))
            }
            Op::Prim(Prim::PtrDiff) => {
                let [[_, to], [_, from]] = [0, 1].map(|index| self.parts(b, data.args[index]));
                Some(b.sub(to, from))
            }
            _ => self.indirect(b, inst, data),
        }
    }

    fn typed(
        &mut self,
        b: &mut Builder<'_>,
        data: &InstData,
        object: Object,
        path: &[Value],
    ) -> Option<Value> {
        let storage = self.plan[&object];
        let (buffer, at, shape) = locate(b, storage, path);
        match (data.op, b.module().pool.types.get(shape.ty)) {
            (Op::Address(_), _) => {
                let index = buffer.map_or(b.word(0), |index| scale(b, index, 1 << OBJECT_BITS));
                let parts = [add(b, index, self.reach.tags[&object]), at.sum(b)];
                self.pointer(b, data, parts)
            }
            (Op::Length(_), TypeData::Array(array)) => {
                let end = size(b, storage, buffer);
                let end = b.umax(end, at.extra);
                let bytes = b.sub(end, at.extra);
                Some(divide(b, bytes, array.stride))
            }
            // A variable that has only moved keeps its paths.
            (op, _) if storage.ty == storage.declared => {
                let op = if matches!(op, Op::Store(_)) {
                    Op::Store(storage.root)
                } else {
                    Op::Load(storage.root)
                };
                let results = b.func().types(&data.results);
                let inst = b.push(op, &data.args, &results, &[]);
                b.func_mut()[inst].flags = data.flags;
                b.func()[inst].results.first().copied()
            }
            _ => Accessor { b, storage, buffer, flags: data.flags }.perform(data, at, shape),
        }
    }

    /// An access through a pointer, or the distance to the end of its object.
    fn indirect(&mut self, b: &mut Builder<'_>, inst: Inst, data: &InstData) -> Option<Value> {
        let targets = &self.reach.targets[&(self.func, inst)];
        let [tag, offset] = self.parts(b, *data.args.last()?);
        let ty = b.ty(*data.results.first().or(data.args.first())?);
        let perform = |b: &mut Builder<'_>, &(object, known): &(Object, Offsets)| {
            let storage = self.plan[&object];
            let buffer = storage.is_arrayed.then(|| b.lshr(tag, OBJECT_BITS));
            if data.op == Op::Prim(Prim::PtrRemaining) {
                let end = size(b, storage, buffer);
                return Some(b.sub(end, offset));
            }
            Accessor { b, storage, buffer, flags: data.flags }.perform(
                data,
                At { value: offset, extra: 0, known },
                ty.into(),
            )
        };
        match &targets[..] {
            [] => data.results.first().map(|_| b.undef(ty)),
            [only] => perform(b, only),
            [listed @ .., _] => {
                let has_index = targets.iter().any(|(object, _)| self.plan[object].is_arrayed);
                let number = if has_index { b.and(tag, (1 << OBJECT_BITS) - 1) } else { tag };
                let labels =
                    listed.iter().map(|(object, _)| vec![self.reach.tags[object].into()]).collect();
                b.switch(number, labels, |b, arm| perform(b, &targets[arm]).into_iter().collect())
                    .first()
                    .copied()
            }
        }
    }
}

/// Drops the pure instructions from `first` on whose results nothing uses.
fn sweep(module: &mut Module, func: FuncId, first: Inst) {
    let func = &mut module.funcs[func];
    let mut uses = func.use_counts();
    let mut dead = FxHashSet::default();
    let mut pending: Vec<Inst> = (first.index()..func.insts.len()).map(Inst::new).collect();
    while let Some(inst) = pending.pop() {
        let data = &func[inst];
        let is_pure = data.op.effect() == Effect::Pure && !data.op.has_regions();
        if inst >= first
            && is_pure
            && data.results.iter().all(|&result| uses[result] == 0)
            && dead.insert(inst)
        {
            data.args.iter().for_each(|&arg| uses[arg] -= 1);
            pending.extend(data.args.iter().filter_map(|&arg| func.def_inst(arg)));
        }
    }
    let blocks: Vec<Block> = func.all_blocks().filter(|_| !dead.is_empty()).collect();
    blocks.into_iter().for_each(|block| func[block].insts.retain(|inst| !dead.contains(inst)));
}

/// Sets to zero the variables and workgroup memory that the plan asks for.
fn clear(module: &mut Module, plan: &Plan) {
    let mut shared = Vec::new();
    for (&object, storage) in plan.iter().filter(|(_, storage)| storage.needs_clearing) {
        match object {
            Object::Var(func, var) => prepend(module, func, |b| {
                let zero = b.zero(storage.ty);
                b.store(var, &[], zero);
            }),
            Object::Global(global) if storage.space == Space::Workgroup => {
                shared.push((global, storage))
            }
            Object::Global(_) => {}
        }
    }
    for entry in module.entry_points.clone().into_iter().filter(|_| !shared.is_empty()) {
        let reached = module.globals_reached(entry.func).unwrap_or_default();
        prepend(module, entry.func, |b| {
            let (first, step) =
                (b.builtin(Builtin::LocalIndex), b.word(entry.workgroup_size.iter().product()));
            for &(global, storage) in shared.iter().filter(|(global, _)| reached.contains(global)) {
                let cells = b.module().pool.types.part_count(storage.ty).unwrap_or(0);
                let (cells, zero) =
                    (b.word(cells), b.zero(Type::scalar(storage.cell.unwrap_or(Scalar::I32))));
                b.count(Prim::ULt, [first, cells, step], &[], |b, index, _| {
                    b.store(global, &[index], zero);
                    Vec::new()
                });
            }
            b.barrier(Scope::Workgroup, Semantics::full(Scope::Workgroup, Memory::Shared));
        });
    }
}
