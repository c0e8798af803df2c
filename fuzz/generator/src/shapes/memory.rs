//! Variables and buffers: stores that may alias, and copies.

use warpcheck_ir::{GlobalKind, Prim, Root, Scalar, Type};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Cell, Gen};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("variable", Theme::Memory, 4, variable),
    Shape::new("assign", Theme::Memory, 7, assign),
    Shape::new("fetch", Theme::Memory, 4, fetch),
    Shape::new("copy", Theme::Memory, 3, copy),
    Shape::new("maybe-alias", Theme::Memory, 2, maybe_alias),
    Shape::new("fetch-part", Theme::Memory, 2, fetch_part),
    Shape::new("neighbouring-accesses", Theme::Memory, 2, neighbouring_accesses),
    Shape::new("fill-array", Theme::Memory, 1, fill_array),
    Shape::new("private-global", Theme::Memory, 1, private_global),
];

fn cell_type(g: &mut Gen<'_, '_>) -> Type {
    if g.dice.chance(50) { g.composite_type(2) } else { g.any_type() }
}

fn variable(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = cell_type(g);
    let value = g.operand(ty);
    g.declare(value);
    Some(())
}

/// A cell in scope, or a new variable if there is none.
fn cell(g: &mut Gen<'_, '_>, writable: bool) -> Option<Cell> {
    g.some_cell(|_, cell| cell.writable >= writable)
        .or_else(|| variable(g).and(g.frame.cells.last().cloned()))
}

/// `place = value` or `place op= value`.
fn update(g: &mut Gen<'_, '_>, place: &Cell) {
    let prim = g.dice.among(&g.plan.int_ops).filter(|_| {
        place.ty.basic().is_some_and(|(scalar, _)| scalar.is_int()) && g.dice.chance(50)
    });
    let changed = prim.and_then(|prim| {
        let old = g.load(place);
        g.int_op(prim, old, |g| g.operand(place.ty))
    });
    let value = changed.unwrap_or_else(|| g.storable(place.ty));
    g.store(place, value);
}

pub(super) fn assign(g: &mut Gen<'_, '_>) -> Option<()> {
    let cell = cell(g, true)?;
    let place = g.somewhere_in(cell);
    update(g, &place);
    Some(())
}

pub(super) fn fetch(g: &mut Gen<'_, '_>) -> Option<()> {
    let cell = cell(g, false)?;
    let place = g.somewhere_in(cell);
    let value = g.load(&place);
    g.offer(value);
    Some(())
}

/// Loads a composite and uses one part of it, at times after a store to it. A compiler may load less, and later.
fn fetch_part(g: &mut Gen<'_, '_>) -> Option<()> {
    let cell = g.some_cell(|g, cell| {
        !g.part_types(cell.ty).is_empty() && g.module.pool.types.facts(cell.ty).leaves <= 32
    })?;
    let mut value = g.load(&cell);
    if cell.writable && g.dice.chance(50) {
        let part = g.somewhere_in(cell);
        update(g, &part);
    }
    while let count @ 1.. = g.part_types(g.ty(value)).len() as u32 {
        let index = g.dice.below(count);
        value = g.extract(value, index);
    }
    g.offer(value);
    Some(())
}

/// Loads and stores at small distances from two indexes into a buffer, which a compiler may join into
/// wider ones. The two may overlap.
fn neighbouring_accesses(g: &mut Gen<'_, '_>) -> Option<()> {
    const ROW: u32 = 8;
    let scalar = Some(g.int_scalar()).filter(|&scalar| g.can_store(scalar))?;
    let name = match scalar {
        Scalar::I8 => "bytes",
        Scalar::I16 => "shorts",
        Scalar::I64 => "longs",
        _ => "words",
    };
    let ty = Type::scalar(scalar);
    let (global, id) = (g.named_array(name, ty, ROW * g.plan.invocations())?, g.invocation());
    let row = g.with_bits(Prim::Mul, id, ROW.into());
    let starts = [(); 2].map(|()| {
        if g.dice.chance(45) {
            return row;
        }
        let shift = g.index(ROW / 2);
        g.prim(Prim::Add, &[row, shift])
    });
    let (mut start, mut distance, mut stores) = (starts[0], 0, g.dice.chance(50));
    for _ in 0..g.dice.within(3..=7) {
        let index = g.with_bits(Prim::Add, start, distance);
        let place = Cell { root: Root::Global(global), path: vec![index], ty, writable: true };
        if stores {
            update(g, &place);
        } else {
            let value = g.load(&place);
            g.offer(value);
        }
        distance = (distance + g.dice.pick([1, 1, 1, 1, 2, 4, 0])) % u64::from(ROW / 2 + 1);
        stores ^= g.dice.chance(30);
        start = if g.dice.chance(25) { g.dice.pick(starts) } else { start };
    }
    Some(())
}

/// Copies a cell to a new variable or another place, and often changes one side before the other is read.
fn copy(g: &mut Gen<'_, '_>) -> Option<()> {
    let mut source = cell(g, false)?;
    if g.dice.chance(30) || g.module.pool.types.facts(source.ty).leaves > 16 {
        source = g.somewhere_in(source);
    }
    let value = g.load(&source);
    if source.writable && g.dice.chance(25) {
        let part = g.somewhere_in(source.clone());
        update(g, &part);
    }
    let target = match g.dice.chance(40).then(|| g.place_of(source.ty, true)).flatten() {
        Some(place) => {
            g.store(&place, value);
            place
        }
        None => g.declare(value),
    };
    let mut sides = [source, target];
    g.dice.shuffle(&mut sides);
    let [changed, read] = sides.map(|side| g.somewhere_in(side));
    if changed.writable && g.dice.chance(50) {
        update(g, &changed);
    }
    let value = g.load(&read);
    g.offer(value);
    Some(())
}

/// Loads and stores in turn on two places that may or may not be one.
fn maybe_alias(g: &mut Gen<'_, '_>) -> Option<()> {
    let cell =
        g.some_cell(|g, cell| cell.writable && g.module.pool.types.part(cell.ty, None).is_some())?;
    let twin = g.some_cell(|_, other| other.writable && other.ty == cell.ty)?;
    let places = [g.step_into(&cell, None)?, g.step_into(&twin, None)?];
    for _ in 0..g.dice.within(3..=5) {
        let place = &places[g.dice.below(2) as usize];
        if g.dice.chance(55) {
            update(g, place);
        } else {
            let value = g.load(place);
            g.offer(value);
        }
    }
    Some(())
}

/// A variable that gets its first value part by part.
fn fill_array(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = g.composite_type(1);
    let var = g.b().var(ty);
    let mut parts: Vec<(u32, Type)> = (0..).zip(g.part_types(ty)).collect();
    g.dice.shuffle(&mut parts);
    for (index, part) in parts {
        let (index, value) = (g.word(index), g.storable(part));
        g.b().store(var, &[index], value);
    }
    g.frame.cells.push(Cell { root: var.into(), path: Vec::new(), ty, writable: true });
    Some(())
}

fn private_global(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.privates.len() < 3).then_some(())?;
    let ty = cell_type(g);
    let initial = g.any_const(ty);
    g.privates.push(g.module.add_global("state", ty, GlobalKind::Private(Some(initial))));
    assign(g)
}
