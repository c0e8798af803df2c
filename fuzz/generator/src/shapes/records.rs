//! Buffers and push constants with explicit layouts, which come into scope as cells.

use warpcheck_ir::{Access, Global, Matrix, Root, Scalar, Space, Type, TypeData, Value};

use super::Shape;
use super::memory::{assign, fetch};
use crate::plan::Theme;
use crate::program::{Cell, Gen, Laid};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("record", Theme::Memory, 3, record),
    Shape::new("lookup-table", Theme::Memory, 1, lookup_table),
    Shape::new("parameter-block", Theme::Memory, 3, parameter_block),
];

/// A run-time array of some laid-out type, alone or after a header.
fn bind_records(
    g: &mut Gen<'_, '_>,
    name: &'static str,
    access: Access,
    count: u32,
) -> Option<Global> {
    let element = g.laid_out(Space::Storage, 2);
    (g.module.pool.types.facts(element.ty).size <= 256).then_some(())?;
    let mut all = g.laid_array(Space::Storage, element, None);
    let is_narrow = [Scalar::I8, Scalar::I16, Scalar::F16]
        .iter()
        .any(|&it| g.module.pool.types.facts(all.ty).holds(it));
    if g.dice.chance(30) && !(is_narrow && g.plan.config.avoids("narrow-after-header")) {
        all = g.laid_struct(Space::Storage, &[Laid::scalar(Type::I32, 4), all], false);
    }
    g.bind(name, all.ty, access, count)
}

fn element_of(g: &mut Gen<'_, '_>, global: Global, index: Value, writable: bool) -> Option<Cell> {
    let has_header =
        matches!(g.module.pool.types.get(g.module.globals[global].ty), TypeData::Struct(_));
    let path = if has_header { vec![g.word(1), index] } else { vec![index] };
    Some(Cell { root: Root::Global(global), ty: g.b().place_type(global, &path)?, path, writable })
}

/// Brings this invocation's record in a buffer into scope, at times under two bindings.
fn record(g: &mut Gen<'_, '_>) -> Option<()> {
    let count = g.plan.invocations();
    let mut global =
        g.io.named("records").or_else(|| bind_records(g, "records", Access::ReadWrite, count))?;
    let id = g.invocation();
    for _ in 0..2 {
        let cell = element_of(g, global, id, true)?;
        g.frame.cells.push(cell);
        if !g.dice.chance(20) || g.plan.config.avoids("aliased") {
            break;
        }
        global = g.io.named("records_again").or_else(|| g.bind_alias("records_again", global))?;
    }
    assign(g)
}

/// Brings some element of a read-only table into scope.
fn lookup_table(g: &mut Gen<'_, '_>) -> Option<()> {
    const ENTRIES: u32 = 16;
    let table = g.io.named("table").or_else(|| bind_records(g, "table", Access::Read, ENTRIES))?;
    let index = g.index(ENTRIES);
    let cell = element_of(g, table, index, false)?;
    g.frame.cells.push(cell);
    fetch(g)
}

/// Brings a uniform block, or the laid-out part of the push constants, into scope.
fn parameter_block(g: &mut Gen<'_, '_>) -> Option<()> {
    let pushed = g.dice.chance(35).then(|| g.pushed_block()).flatten();
    let cell = pushed.or_else(|| {
        (!g.plan.config.avoids("uniform")).then_some(())?;
        let global = g.io.named("block").or_else(|| {
            let fields = [(); 2].map(|()| g.laid_out(Space::Uniform, 2));
            let block = g.laid_struct(Space::Uniform, &fields, true);
            g.bind("block", block.ty, Access::Uniform, 0)
        })?;
        Some(Cell {
            root: global.into(),
            path: Vec::new(),
            ty: g.module.globals[global].ty,
            writable: false,
        })
    })?;
    for _ in 0..g.dice.within(1..=3) {
        let part = g.somewhere_in(cell.clone());
        let value = g.load(&part);
        g.offer(value);
    }
    g.frame.cells.push(cell);
    Some(())
}

/// A `matrix` from a new uniform or read-only buffer, whose floats are tame.
pub(super) fn bound_matrix(g: &mut Gen<'_, '_>, matrix: Matrix) -> Option<Value> {
    let is_uniform = g.dice.chance(60) && !g.plan.config.avoids("uniform");
    let (space, access) =
        if is_uniform { (Space::Uniform, Access::Uniform) } else { (Space::Storage, Access::Read) };
    let fields = [g.laid_out(space, 0), g.laid_matrix(space, Some(matrix))?];
    let first = g.dice.below(2) as usize;
    let block = g.laid_struct(space, &fields[first..], true);
    let global = g.bind("transform", block.ty, access, 0)?;
    let mut cell = Cell { root: global.into(), path: Vec::new(), ty: block.ty, writable: false };
    while cell.ty != Type::matrix(matrix) {
        cell = g.step_into(&cell, Some(Type::matrix(matrix)))?;
    }
    Some(g.load(&cell))
}

/// At times, stores `matrix` whole in this invocation's record of a new buffer.
pub(super) fn keep_matrix(g: &mut Gen<'_, '_>, matrix: Value) -> Option<()> {
    let (ty, id) = (g.ty(matrix), g.invocation());
    (g.io.named("products").is_none() && g.dice.chance(60)).then_some(())?;
    let field = g.laid_matrix(Space::Storage, ty.as_matrix())?;
    let record = g.laid_struct(Space::Storage, &[field], false);
    let all = g.laid_array(Space::Storage, record, None);
    let global = g.bind("products", all.ty, Access::ReadWrite, g.plan.invocations())?;
    let mut cell = element_of(g, global, id, true)?;
    while cell.ty != ty {
        cell = g.step_into(&cell, Some(ty))?;
    }
    g.b().store(cell.root, &cell.path, matrix);
    Some(())
}
