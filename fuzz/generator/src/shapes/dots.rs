//! Dot products of integers.

use warpcheck_ir::device::Feature;
use warpcheck_ir::{Prim, Scalar, Type};

use super::Shape;
use crate::plan::Theme;
use crate::program::Gen;

pub(super) const SHAPES: &[Shape] = &[Shape::new("integer-dot", Theme::Integer, 2, dot)];

/// One is often added to a sum, which drivers fuse with it.
fn dot(g: &mut Gen<'_, '_>) -> Option<()> {
    g.plan.supports(Feature::ShaderIntegerDotProduct).then_some(())?;
    let all =
        Prim::ALL.iter().copied().filter(|&prim| prim.is_integer_dot() && g.plan.allows(prim));
    let prim = g.dice.among(&Vec::from_iter(all))?;
    let signature = prim.signature();
    let ty = match signature.subject() {
        Some(_) if g.plan.config.avoids("vector") => return None,
        Some(_) => {
            // Real code has them on narrow lanes, whatever else it computes with.
            let narrow = g.dice.pick([Scalar::I8, Scalar::I8, Scalar::I16]);
            let is_usable = narrow.feature().is_some_and(|it| g.plan.supports(it))
                && !g.plan.config.avoids(&narrow.to_string());
            let scalar = if is_usable && g.dice.chance(50) { narrow } else { g.int_scalar() };
            Type::vector(scalar, g.dice.pick([2, 3, 4, 4]))
        }
        None => Type::I32,
    };
    let mut args = vec![g.varying(ty)];
    args.extend((1..signature.params.len()).map(|_| g.operand(ty)));
    if g.dice.chance(30) {
        args.swap(0, 1);
    }
    let mut value = g.prim(prim, &args);
    if g.dice.chance(25) {
        // The next one shares an operand, and takes this one as its sum if it has any.
        args[1] = g.operand(ty);
        args[2..].fill(value);
        let next = g.prim(prim, &args);
        value = if args.len() == 2 { g.prim(Prim::Add, &[value, next]) } else { next };
    } else if g.dice.chance(40) {
        let sum = g.operand(g.ty(value));
        value = g.prim(Prim::Add, &[value, sum]);
    }
    g.offer_formula(value);
    Some(())
}
