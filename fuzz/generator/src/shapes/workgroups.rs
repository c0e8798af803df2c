//! Invocations that talk through memory, free of races by construction.
//!
//! Shared memory goes through phases with a barrier between them. In a writing phase each invocation
//! has a slot of its own; in a reading phase nobody writes. A shape ends with a barrier, so it can run
//! again in a loop or another call.

use warpcheck_ir::device::Feature;
use warpcheck_ir::{Flag, Global, Memory, Op, Prim, Root, Scope, Semantics, Tag, Type, Value};

use super::Shape;
use super::loops::enter_loop;
use crate::plan::Theme;
use crate::program::{Cell, Domain, Gen, MAX_REPEATS, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("exchange", Theme::Workgroup, 8, exchange),
    Shape::new("buffer-exchange", Theme::Workgroup, 2, buffer_exchange),
    Shape::new("tree-reduction", Theme::Workgroup, 2, tree_reduction),
    Shape::new("zeroed-memory", Theme::Workgroup, 1, zeroed_memory),
    Shape::new("async-copies", Theme::Workgroup, 2, async_copies),
    Shape::new("spare-barrier", Theme::Workgroup, 1, spare_barrier),
];

pub(super) fn can_synchronise(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.plan.has(Theme::Workgroup)
        && !g.plan.config.avoids("barrier")
        && g.rely_on(Uniformity::Workgroup))
    .then_some(())
}

/// A workgroup barrier that orders at least `memory`, at times beside another that a compiler may
/// merge with it.
pub(super) fn barrier(g: &mut Gen<'_, '_>, memory: Memory) {
    let mut memories = vec![g.dice.pick([memory, memory, memory, Memory::All])];
    if g.dice.chance(25) {
        memories.push(g.dice.pick([memory, memory, Memory::Shared]));
        g.dice.shuffle(&mut memories);
    }
    for memory in memories {
        g.b().barrier(Scope::Workgroup, Semantics::full(Scope::Workgroup, memory));
    }
}

/// A different slot for each invocation of the workgroup.
fn own_slot(g: &mut Gen<'_, '_>) -> Value {
    let (local, count) = (g.local(), g.plan.workgroup_invocations());
    match g.dice.below(4) {
        1 => {
            let last = g.word(count - 1);
            g.prim(Prim::Sub, &[last, local])
        }
        2 if count.is_power_of_two() => {
            let mask = g.dice.below(count);
            g.with_bits(Prim::Xor, local, mask.into())
        }
        3 => {
            let by = g.dice.below(count);
            let moved = g.with_bits(Prim::Add, local, by.into());
            g.with_bits(Prim::URem, moved, count.into())
        }
        _ => local,
    }
}

/// Runs some statements with `cell` in scope. Nothing among them may leave, since a barrier follows.
pub(super) fn phase(g: &mut Gen<'_, '_>, cell: Option<Cell>, most: u32) {
    let (outer, position) = (g.frame.context.clone(), g.frame.cells.len());
    let lent = cell.is_some();
    g.frame.cells.extend(cell);
    (g.frame.context.exits, g.frame.context.may_return) = (None, false);
    g.frame.context.depth += 1;
    if g.can_nest() {
        g.statements(most);
    }
    g.frame.context = outer;
    if lent {
        g.frame.cells.remove(position);
    }
}

/// Everyone writes a slot, and then reads the slots of others. `base` is the workgroup's first slot.
fn exchange_through(
    g: &mut Gen<'_, '_>,
    global: Global,
    ty: Type,
    base: Option<Value>,
    memory: Memory,
) {
    let slot = |g: &mut Gen<'_, '_>, index: Value, writable| {
        let path = vec![base.map_or(index, |base| g.prim(Prim::Add, &[base, index]))];
        Cell { root: Root::Global(global), path, ty, writable }
    };
    let index = own_slot(g);
    let (own, value) = (slot(g, index, true), g.storable(ty));
    g.store(&own, value);
    let most = g.dice.pick([0, 0, 2]);
    phase(g, Some(own), most);
    barrier(g, memory);
    for _ in 0..g.dice.within(1..=2) {
        let index =
            if g.dice.chance(50) { own_slot(g) } else { g.index(g.plan.workgroup_invocations()) };
        let other = slot(g, index, false);
        let part = g.somewhere_in(other.clone());
        let value = g.load(&part);
        g.offer(value);
        let most = g.dice.pick([0, 2]);
        phase(g, Some(other), most);
    }
    barrier(g, memory);
}

pub(super) fn tile(g: &mut Gen<'_, '_>, element: Type, slots: u32, zeroed: bool) -> Option<Global> {
    let ty = g.module.pool.types.array(element, Some(slots * g.plan.workgroup_invocations()));
    g.workgroup_memory(ty, zeroed)
}

fn exchange(g: &mut Gen<'_, '_>) -> Option<()> {
    can_synchronise(g)?;
    let ty = g.any_type();
    let tile = tile(g, ty, 1, false)?;
    exchange_through(g, tile, ty, None, Memory::Shared);
    Some(())
}

fn buffer_exchange(g: &mut Gen<'_, '_>) -> Option<()> {
    can_synchronise(g)?;
    // A buffer of its own, since one exchange may run inside a phase of another.
    let ty = g.module.pool.types.array(Type::I32, None);
    let mailbox = g.bind("mailbox", ty, warpcheck_ir::Access::ReadWrite, g.plan.invocations())?;
    g.redeclare(mailbox, |buffer| buffer.coherent = true);
    let workgroup = g.workgroup();
    let base = g.with_bits(Prim::Mul, workgroup, g.plan.workgroup_invocations().into());
    exchange_through(g, mailbox, Type::I32, Some(base), Memory::Buffers);
    Some(())
}

/// Combines the values of a power of two of the invocations, halving the active ones in each round of
/// a loop with a barrier in it. Another barrier must follow before `tile` is written again.
pub(super) fn reduce(
    g: &mut Gen<'_, '_>,
    tile: Global,
    value: Value,
    (prim, contracts): (Prim, bool),
) -> Value {
    let (local, rounds) = (g.local(), g.plan.workgroup_invocations().ilog2());
    g.b().store(tile, &[local], value);
    barrier(g, Memory::Shared);
    let body = g.region(&[Type::I32], |g, round| {
        enter_loop(g, rounds, Uniformity::Workgroup);
        let half = g.b().lshr(1 << (rounds - 1), round[0]);
        let active = g.b().ult(local, half);
        g.b().when(active, |b| {
            let partner = b.add(local, half);
            let pair = [b.load(tile, &[local]), b.load(tile, &[partner])];
            let combined = b.prim(prim, &pair);
            if contracts {
                b.flag(Flag::Contract);
            }
            b.store(tile, &[local], combined);
        });
        barrier(g, Memory::Shared);
        g.leave(Op::Yield, &[], &[]);
    });
    let bounds = [0, rounds, 1].map(|word| g.word(word));
    g.construct(Op::For(Prim::ULt), &bounds, &[], &[body]);
    g.b().load(tile, &bounds[..1])
}

fn tree_reduction(g: &mut Gen<'_, '_>) -> Option<()> {
    let rounds = g.plan.workgroup_invocations().ilog2();
    (rounds > 0 && g.frame.context.repeats * rounds <= MAX_REPEATS).then_some(())?;
    can_synchronise(g)?;
    let ty = g.int_type();
    let (tile, value) = (tile(g, ty, 1, false)?, g.varying(ty));
    let prim = g.dice.pick([Prim::Add, Prim::Xor, Prim::UMax, Prim::Sub, Prim::SMin]);
    let total = reduce(g, tile, value, (prim, false));
    g.offer(total);
    barrier(g, Memory::Shared);
    Some(())
}

/// Some invocations write to memory that starts as zeros, and all read it.
fn zeroed_memory(g: &mut Gen<'_, '_>) -> Option<()> {
    g.plan.supports(Feature::ShaderZeroInitializeWorkgroupMemory).then_some(())?;
    can_synchronise(g)?;
    let ty = g.any_type();
    let (tile, condition) = (tile(g, ty, 1, true)?, g.condition(Uniformity::Divergent));
    g.when(condition, |g| {
        let (slot, value) = (own_slot(g), g.storable(ty));
        g.b().store(tile, &[slot], value);
    });
    barrier(g, Memory::Shared);
    let index = g.index(g.plan.workgroup_invocations());
    let value = g.b().load(tile, &[index]);
    g.offer(value);
    barrier(g, Memory::Shared);
    Some(())
}

/// Copies input to slots of its own, changes one, and copies them on to the output.
fn async_copies(g: &mut Gen<'_, '_>) -> Option<()> {
    (!g.plan.config.avoids("async_copy")).then_some(())?;
    let slots = g.dice.within(1..=3);
    let (tile, local) = (tile(g, Type::I32, slots, false)?, g.local());
    // Tags differ between shapes, since other copies may run before the wait.
    let tag = Tag(tile.as_u32());
    let (first, all) = (g.with_bits(Prim::Mul, local, slots.into()), g.word(slots));
    let source = g.input_columns(Domain::Word, slots);
    g.b().async_copy(tag, (tile, first), source, all);
    phase(g, None, 2);
    g.b().async_wait(tag);
    let within = g.index(slots);
    let slot = g.prim(Prim::Add, &[first, within]);
    let (old, new) = (g.b().load(tile, &[slot]), g.varying(Type::I32));
    g.offer(old);
    g.b().store(tile, &[slot], new);
    if g.dice.chance(60) {
        let (target, count) = (g.output_columns(slots), g.index(slots + 1));
        g.b().async_copy(tag, target, (tile, first), count);
        phase(g, None, 1);
        g.b().async_wait(tag);
    }
    Some(())
}

/// A barrier or fence that nothing needs.
fn spare_barrier(g: &mut Gen<'_, '_>) -> Option<()> {
    let memory = g.dice.pick([Memory::Shared, Memory::Buffers, Memory::All]);
    if g.dice.chance(50) && !g.plan.config.avoids("fence") {
        let scope = g.dice.pick([Scope::Workgroup, Scope::Device]);
        g.b().fence(Semantics::full(scope, memory));
    } else {
        can_synchronise(g)?;
        barrier(g, memory);
    }
    Some(())
}
