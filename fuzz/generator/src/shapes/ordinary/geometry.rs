//! Chains of vector and matrix ops, as in transforms and lighting.

use warpcheck_ir::{Matrix, Prim, Type, Value};

use super::formula::Formula;
use super::real::{self, Real};
use crate::program::Gen;

const OPS: [Prim; 13] = [
    Prim::Dot,
    Prim::MatVec,
    Prim::VecMat,
    Prim::Scale,
    Prim::Normalize,
    Prim::Length,
    Prim::Distance,
    Prim::Cross,
    Prim::Reflect,
    Prim::FaceForward,
    Prim::MatMat,
    Prim::Outer,
    Prim::MatScale,
];

/// Small enough for a product of three, summed over four components, in any float type.
pub(super) const SMALL: real::Range = (-4.0, 4.0);

/// A sum of `count` products of components of `factors`.
pub(super) fn products(g: &mut Gen<'_, '_>, prim: Prim, factors: [Real; 2], count: f64) -> Real {
    let value = real::op(g, prim, &factors.map(|factor| factor.value));
    let size = factors[0].size() * factors[1].size() * count;
    Real {
        bulk: real::product(factors[0], factors[1], value).bulk * count,
        ..Real::new(value, (-size, size))
    }
}

/// A square matrix of inputs, of constants, or of the vectors at hand.
fn matrix(g: &mut Gen<'_, '_>, vectors: &Formula) -> Option<Real> {
    (!g.plan.config.avoids("matrix")).then_some(())?;
    let (scalar, size) = vectors.ty.basic()?;
    let column = |_| match g.dice.below(3) {
        0 => vectors.operand(g, SMALL),
        1 if size < 4 => real::input(g, vectors.ty),
        _ => {
            let part = |_| real::constant(g, Type::scalar(scalar), (-2.0, 2.0)).value;
            let parts: Vec<Value> = (0..size).map(part).collect();
            Real::new(g.b().construct(vectors.ty, &parts), (-2.0, 2.0))
        }
    };
    let columns: Vec<Real> = (0..size).map(column).collect();
    let values: Vec<Value> = columns.iter().map(|column| column.value).collect();
    let mut value =
        g.b().construct(Type::matrix(Matrix { scalar, columns: size, rows: size }), &values);
    if g.dice.chance(25) && g.plan.allows(Prim::Transpose) {
        value = real::op(g, Prim::Transpose, &[value]);
    }
    columns.into_iter().reduce(|all, next| all.or(next, value))
}

/// A vector made from the newest by `prim`.
fn step(g: &mut Gen<'_, '_>, vectors: &Formula, prim: Prim) -> Option<Real> {
    let (scalar, lanes) = vectors.ty.basic()?;
    (g.plan.allows(prim) && (prim != Prim::Cross || lanes == 3)).then_some(())?;
    let (a, count) = (real::fit(g, vectors.newest(), SMALL), f64::from(lanes));
    let b = vectors.operand(g, SMALL);
    let scaled_by = |g: &mut Gen<'_, '_>, factor: Real| {
        let factor = Formula { ty: Type::scalar(scalar), known: vec![factor] }.variant(g, 2);
        let factor = real::modest(g, factor);
        products(g, Prim::Scale, [b, factor], 1.0)
    };
    Some(match prim {
        Prim::Dot => {
            let dot = products(g, prim, [a, b], count);
            scaled_by(g, dot)
        }
        Prim::Length | Prim::Distance => {
            let away = real::fit(g, a, (0.25, 4.0));
            let other = real::fit(g, b, (-4.0, 0.0));
            let args = [away.value, other.value];
            let length = real::op(g, prim, &args[..prim.signature().params.len()]);
            scaled_by(g, Real::new(length, (0.25, 16.0)))
        }
        Prim::Scale => {
            let factor = real::input(g, Type::scalar(scalar));
            products(g, prim, [a, factor], 1.0)
        }
        Prim::Normalize => {
            let last = real::number(g, Type::scalar(scalar), 1.0);
            let away = g.b().insert(a.value, u32::from(lanes) - 1, last.value);
            Real::new(real::op(g, prim, &[away]), (-1.0, 1.0))
        }
        Prim::Cross => products(g, prim, [a, b], 2.0),
        Prim::Reflect => {
            let normal = real::fit(g, b, (-1.0, 1.0));
            let size = a.size() * (1.0 + 2.0 * count);
            let reflected = Real::new(real::op(g, prim, &[a.value, normal.value]), (-size, size));
            Real { bulk: a.bulk * (1.0 + 2.0 * count * normal.bulk.max(1.0).powi(2)), ..reflected }
        }
        Prim::FaceForward => {
            let reference = vectors.operand(g, SMALL);
            let value = real::op(g, prim, &[a.value, b.value, reference.value]);
            Real::new(value, (-a.size(), a.size()))
        }
        _ => {
            let mut transform = matrix(g, vectors)?;
            transform = match prim {
                Prim::MatMat => {
                    let other = matrix(g, vectors)?;
                    products(g, prim, [transform, other], count)
                }
                Prim::Outer => products(g, prim, [a, b], 1.0),
                Prim::MatScale => {
                    let factor = real::constant(g, Type::scalar(scalar), SMALL);
                    products(g, prim, [transform, factor], 1.0)
                }
                _ => transform,
            };
            match prim {
                Prim::VecMat => products(g, prim, [a, transform], count),
                _ => products(g, Prim::MatVec, [transform, a], count),
            }
        }
    })
}

pub(super) fn shape(g: &mut Gen<'_, '_>) -> Option<()> {
    (!g.plan.config.avoids("vector")).then_some(())?;
    let ty = Type::vector(real::draw_type(g)?.component()?, g.dice.pick([3, 2, 3, 4]));
    let mut vectors = Formula::of_inputs(g, ty);
    for _ in 0..g.dice.within(1..=3) {
        let prim = g.dice.pick(OPS);
        let result = step(g, &vectors, prim);
        vectors.known.extend(result);
        if g.dice.chance(30) {
            let (a, b) = (vectors.newest(), vectors.operand(g, real::ANY));
            let lanes: Vec<u8> =
                (0..ty.lanes()).map(|_| g.dice.below(2 * u32::from(ty.lanes())) as u8).collect();
            vectors.known.push(a.or(b, g.b().shuffle(a.value, b.value, &lanes)));
        }
        let steps = g.dice.below(3);
        vectors.grow(g, steps);
    }
    real::output(g, vectors.newest());
    Some(())
}
