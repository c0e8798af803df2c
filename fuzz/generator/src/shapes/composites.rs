//! Vectors, arrays and structs as values: taking them apart and putting them together.

use warpcheck_ir::{Prim, Scalar, Type, Value};

use super::Shape;
use crate::plan::Theme;
use crate::program::Gen;

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("insert-chain", Theme::Composite, 4, insert_chain),
    Shape::new("take-part", Theme::Composite, 4, take_part),
    Shape::new("rebuild", Theme::Composite, 2, rebuild),
    Shape::new("swizzle", Theme::Composite, 4, swizzle),
    Shape::new("dynamic-lane", Theme::Composite, 2, dynamic_lane),
];

/// A composite, most often one that is in scope.
fn composite(g: &mut Gen<'_, '_>) -> Value {
    let found = if g.dice.chance(70) {
        g.existing(|g, value| !g.part_types(g.ty(value)).is_empty())
    } else {
        None
    };
    let value = found.unwrap_or_else(|| {
        let ty = g.composite_type(2);
        g.operand(ty)
    });
    g.tamed(value)
}

fn some_part(g: &mut Gen<'_, '_>, whole: Value) -> Option<(u32, Type)> {
    let parts: Vec<(u32, Type)> = (0..).zip(g.part_types(g.ty(whole))).collect();
    g.dice.among(&parts)
}

/// `whole` with a part replaced, at any depth.
fn replaced(g: &mut Gen<'_, '_>, whole: Value) -> Option<Value> {
    let (index, ty) = some_part(g, whole)?;
    let part = if !g.part_types(ty).is_empty() && g.dice.chance(60) {
        let old = g.extract(whole, index);
        replaced(g, old)?
    } else {
        g.storable(ty)
    };
    Some(g.b().insert(whole, index, part))
}

fn insert_chain(g: &mut Gen<'_, '_>) -> Option<()> {
    let mut value = composite(g);
    for _ in 0..g.dice.within(1..=4) {
        g.lend(value);
        value = replaced(g, value)?;
    }
    g.offer(value);
    Some(())
}

fn take_part(g: &mut Gen<'_, '_>) -> Option<()> {
    let mut value = composite(g);
    g.lend(value);
    while let Some((index, _)) = some_part(g, value) {
        value = g.extract(value, index);
        if g.dice.chance(25) {
            break;
        }
    }
    g.offer(value);
    Some(())
}

/// A composite from the parts of another: the same value, or nearly.
fn rebuild(g: &mut Gen<'_, '_>) -> Option<()> {
    let whole = composite(g);
    let (ty, types) = (g.ty(whole), g.part_types(g.ty(whole)));
    let other = if g.dice.chance(30) { g.storable(ty) } else { whole };
    let parts = (0..).zip(&types).map(|(index, &part)| match g.dice.below(8) {
        7 => g.storable(part),
        6 => {
            let alike: Vec<u32> = (0..)
                .zip(&types)
                .filter(|&(_, &other)| other == part)
                .map(|(index, _)| index)
                .collect();
            let index = g.dice.among(&alike).unwrap_or(index);
            g.extract(whole, index)
        }
        5 => g.extract(other, index),
        _ => g.extract(whole, index),
    });
    let parts: Vec<Value> = parts.collect();
    let rebuilt = g.b().construct(ty, &parts);
    g.offer(rebuilt);
    Some(())
}

fn vector(g: &mut Gen<'_, '_>, scalar: Scalar) -> Value {
    let ty = g.waiting(|ty| ty.lanes() > 1 && ty.component() == Some(scalar));
    let ty = ty.unwrap_or_else(|| Type::vector(scalar, g.dice.within(2..=4) as u8));
    g.storable(ty)
}

/// One to three shuffles, each of the one before.
fn swizzle(g: &mut Gen<'_, '_>) -> Option<()> {
    let scalar = g.number_type().component().filter(|_| !g.plan.config.avoids("shuffle"))?;
    let mut value = vector(g, scalar);
    for _ in 0..g.dice.within(1..=3) {
        let mut pair = [value, if g.dice.chance(35) { value } else { vector(g, scalar) }];
        g.dice.shuffle(&mut pair);
        let count = u32::from(g.ty(pair[0]).lanes() + g.ty(pair[1]).lanes());
        let lanes: Vec<u8> = (0..g.dice.within(2..=4)).map(|_| g.dice.below(count) as u8).collect();
        value = g.b().shuffle(pair[0], pair[1], &lanes);
    }
    g.offer(value);
    Some(())
}

fn dynamic_lane(g: &mut Gen<'_, '_>) -> Option<()> {
    let prim = g.dice.pick([Prim::ExtractLane, Prim::InsertLane]);
    let scalar = g.number_type().component().filter(|_| g.plan.allows(prim))?;
    let mut args = vec![vector(g, scalar)];
    if prim == Prim::InsertLane {
        args.push(g.storable(Type::scalar(scalar)));
    }
    let lanes = g.ty(args[0]).lanes().into();
    args.push(if g.dice.chance(25) {
        g.constant_within(Type::I32, 0, u64::from(lanes) - 1)
    } else {
        g.index(lanes)
    });
    let result = g.prim(prim, &args);
    g.offer(result);
    Some(())
}
