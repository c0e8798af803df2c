//! A vector on its way through matrices of any shape, some of which come from buffers.

use warpcheck_ir::{Matrix, Prim, Scalar, Type};

use super::geometry::{SMALL, products};
use super::real::{self, Real};
use crate::program::{Gen, Grid};
use crate::shapes::records::bound_matrix;

fn lanes(g: &mut Gen<'_, '_>) -> u8 {
    g.dice.pick([2, 3, 4])
}

/// A matrix of this shape, from at most `depth` ops on others.
fn matrix(g: &mut Gen<'_, '_>, shape: Matrix, depth: u32) -> Real {
    let prim =
        g.dice.pick([Prim::Transpose, Prim::Transpose, Prim::MatMat, Prim::Outer, Prim::MatScale]);
    let Matrix { scalar, columns, rows } = shape;
    // A product of three would overflow `f16`.
    let has_room = prim == Prim::Transpose || scalar != Scalar::F16;
    if depth == 0 || !has_room || !g.plan.allows(prim) || g.dice.chance(45) {
        let most = 2_f64.powi(Grid::tame(scalar).magnitude);
        let bound = g.dice.chance(65).then(|| bound_matrix(g, shape)).flatten();
        return bound.map_or_else(
            || real::input(g, Type::matrix(shape)),
            |it| Real::new(it, (-most, most)),
        );
    }
    match prim {
        Prim::Transpose => {
            let other = matrix(g, Matrix { scalar, columns: rows, rows: columns }, depth - 1);
            Real { value: real::op(g, prim, &[other.value]), ..other }
        }
        Prim::MatMat => {
            let inner = lanes(g);
            let factors = [Matrix { columns: inner, ..shape }, Matrix { rows: inner, ..shape }];
            let factors = factors.map(|it| matrix(g, it, depth - 1));
            products(g, prim, factors, inner.into())
        }
        Prim::Outer => {
            let factors = [rows, columns].map(|it| real::input(g, Type::vector(scalar, it)));
            products(g, prim, factors, 1.0)
        }
        _ => {
            let factors =
                [matrix(g, shape, depth - 1), real::constant(g, Type::scalar(scalar), SMALL)];
            products(g, prim, factors, 1.0)
        }
    }
}

pub(super) fn shape(g: &mut Gen<'_, '_>) -> Option<()> {
    let is_avoided =
        ["matrix", "vector", "mat_vec", "vec_mat"].iter().any(|it| g.plan.config.avoids(it));
    let scalar = real::draw_type(g).filter(|_| !is_avoided)?.component()?;
    let start = Type::vector(scalar, lanes(g));
    let mut vector = real::input(g, start);
    for _ in 0..g.dice.within(1..=2) {
        let (from, to) = (g.ty(vector.value).lanes(), lanes(g));
        vector = real::fit(g, vector, SMALL);
        let (prim, shape) = g.dice.pick([
            (Prim::MatVec, Matrix { scalar, columns: from, rows: to }),
            (Prim::VecMat, Matrix { scalar, columns: to, rows: from }),
        ]);
        let transform = matrix(g, shape, 2);
        if from == to
            && scalar != Scalar::F16
            && g.plan.allows(Prim::Determinant)
            && g.dice.chance(30)
        {
            let determinant = real::op(g, Prim::Determinant, &[transform.value]);
            real::output(g, Real { value: determinant, ..transform });
        }
        let factors = if prim == Prim::MatVec { [transform, vector] } else { [vector, transform] };
        vector = products(g, prim, factors, from.into());
        real::output(g, vector);
    }
    Some(())
}
