//! Trees of scalars, vectors and matrices of any shape, some of which come from buffers.
//!
//! Terms recur often, and most sizes in a tree are the same, since many rules need one matrix twice. The trees are
//! too shallow to overflow.

use warpcheck_ir::{Flag, Matrix, Prim as P, Scalar, Type, Value};

use super::identities;
use super::real::{self, Real};
use crate::program::{Domain, Gen, Grid, MAX_REPEATS};
use crate::shapes::records::{bound_matrix, keep_matrix};

struct Linear {
    scalar: Scalar,
    size: u8,
    /// Whether all numbers are so small and round that nothing rounds. Only then is a determinant promised.
    is_coarse: bool,
    known: Vec<Value>,
    /// A value that another shape made, and that is not used yet.
    given: Option<Value>,
}

impl Linear {
    fn new(g: &mut Gen<'_, '_>, scalar: Scalar, size: u8) -> Self {
        Self { scalar, size, is_coarse: g.dice.chance(25), known: Vec::new(), given: None }
    }

    fn lanes(&self, g: &mut Gen<'_, '_>) -> u8 {
        if g.dice.chance(65) { self.size } else { g.dice.pick([2, 3, 4]) }
    }

    fn vector(&self, lanes: u8) -> Type {
        Type::vector(self.scalar, lanes)
    }

    fn matrix(&self, columns: u8, rows: u8) -> Type {
        Type::matrix(Matrix { scalar: self.scalar, columns, rows })
    }

    fn leaf(&mut self, g: &mut Gen<'_, '_>, ty: Type) -> Value {
        if g.dice.chance(18) {
            return real::small_constant(g, ty);
        }
        let first = g.dice.below(4) as usize;
        let input = |g: &mut Gen<'_, '_>, number: usize, ty| {
            g.recurring_floats(
                number % 4,
                ty,
                match self.is_coarse {
                    true => Domain::OnGrid(Grid { magnitude: 1, fraction: 0 }),
                    false => Domain::Real(-2.0, 2.0, self.scalar),
                },
            )
        };
        let Some(matrix) = ty.as_matrix() else { return input(g, first, ty) };
        let is_bound = !self.is_coarse && self.scalar != Scalar::F16 && g.dice.chance(50);
        is_bound.then(|| bound_matrix(g, matrix)).flatten().unwrap_or_else(|| {
            let columns = 0..matrix.columns.into();
            let columns = Vec::from_iter(
                columns.map(|it: usize| input(g, first + it, self.vector(matrix.rows))),
            );
            g.b().construct(ty, &columns)
        })
    }

    fn term(&mut self, g: &mut Gen<'_, '_>, ty: Type, depth: u32) -> Value {
        let given = self.given.take_if(|it| g.ty(*it) == ty);
        let recent = self.known.iter().rev().copied().find(|&it| g.ty(it) == ty);
        let value = given.or(recent.filter(|_| g.dice.chance(if depth == 0 { 45 } else { 20 })));
        let value = value.or_else(|| {
            let below = depth.checked_sub(1).filter(|_| g.dice.chance(85))?;
            (0..3).find_map(|_| match (ty.as_matrix(), ty.lanes()) {
                (Some(shape), _) => self.new_matrix(g, shape, below),
                (None, 1) => self.new_scalar(g, below),
                (None, lanes) => self.new_vector(g, lanes, below),
            })
        });
        let value = value.unwrap_or_else(|| self.leaf(g, ty));
        self.known.push(value);
        value
    }

    fn apply(&mut self, g: &mut Gen<'_, '_>, prim: P, types: &[Type], depth: u32) -> Option<Value> {
        let has_matrix = types.iter().any(|it| it.as_matrix().is_some());
        (g.plan.allows(prim) && !(has_matrix && g.plan.config.avoids("matrix"))).then_some(())?;
        let args = Vec::from_iter(types.iter().map(|&ty| {
            // Scalars lead away from matrices, so they are kept short.
            let depth = if ty.as_scalar().is_some() && g.dice.chance(60) { 0 } else { depth };
            self.term(g, ty, depth)
        }));
        Some(real::op(g, prim, &args))
    }

    /// A term of type `whole`, with one part replaced.
    fn replaced(&mut self, g: &mut Gen<'_, '_>, whole: Type, depth: u32) -> Option<Value> {
        let parts = g.part_types(whole);
        let (whole, part) = (self.term(g, whole, depth), self.term(g, parts[0], depth.min(1)));
        let index = g.dice.below(parts.len() as u32);
        Some(g.b().insert(whole, index, part))
    }

    fn part_of(&mut self, g: &mut Gen<'_, '_>, whole: Type, depth: u32) -> Option<Value> {
        (whole.as_matrix().is_none() || !g.plan.config.avoids("matrix")).then_some(())?;
        let (index, whole) =
            (g.dice.below(g.part_types(whole).len() as u32), self.term(g, whole, depth));
        Some(g.b().extract(whole, index))
    }

    /// A term of type `ty`, which a loop multiplies by a square matrix a few times.
    fn carried(&mut self, g: &mut Gen<'_, '_>, prim: P, ty: Type, size: u8) -> Option<Value> {
        let has_room = g.can_nest() && g.frame.context.repeats * 2 <= MAX_REPEATS;
        let is_avoided = ["matrix", "input-loop"].iter().any(|it| g.plan.config.avoids(it));
        (has_room && !is_avoided && self.scalar != Scalar::F16 && g.plan.allows(prim))
            .then_some(())?;
        let (start, factor) = (self.term(g, ty, 0), self.term(g, self.matrix(size, size), 0));
        let rounds = g.input(Domain::Between(0, 2));
        Some(
            g.b().times(rounds, &[start], |b, _, carried| {
                let next = b.prim(prim, &[carried[0], factor]);
                b.flag(Flag::Contract);
                vec![next]
            })[0],
        )
    }

    fn new_matrix(&mut self, g: &mut Gen<'_, '_>, shape: Matrix, depth: u32) -> Option<Value> {
        let (Matrix { columns, rows, .. }, own, inner) =
            (shape, Type::matrix(shape), self.lanes(g));
        match g.dice.below(16) {
            0..=4 => self.apply(g, P::Transpose, &[self.matrix(rows, columns)], depth),
            5..=9 => {
                let factors = [self.matrix(inner, rows), self.matrix(columns, inner)];
                self.apply(g, P::MatMat, &factors, depth)
            }
            10 | 11 => self.apply(g, P::MatScale, &[own, self.vector(1)], depth),
            12 | 13 => {
                self.apply(g, P::Outer, &[self.vector(rows), self.vector(columns)], depth.min(1))
            }
            14 => self.replaced(g, own, depth),
            _ => self.carried(g, P::MatMat, own, columns),
        }
    }

    fn new_vector(&mut self, g: &mut Gen<'_, '_>, lanes: u8, depth: u32) -> Option<Value> {
        let (own, other) = (self.vector(lanes), self.lanes(g));
        match g.dice.below(32) {
            0..=7 => {
                self.apply(g, P::MatVec, &[self.matrix(other, lanes), self.vector(other)], depth)
            }
            8..=11 => {
                self.apply(g, P::VecMat, &[self.vector(other), self.matrix(lanes, other)], depth)
            }
            12..=15 => self.apply(g, P::Scale, &[own, self.vector(1)], depth),
            16..=18 => self.part_of(g, self.matrix(other, lanes), depth),
            19..=23 => {
                let prim = g.dice.pick([P::FAdd, P::FSub, P::FSub, P::FMul]);
                self.apply(g, prim, &[own, own], depth)
            }
            24 if g.dice.chance(30) => self.apply(g, P::Fma, &[own; 3], depth.min(1)),
            24 => self.apply(g, P::FNeg, &[own], depth),
            25 | 26 if lanes == 3 => self.apply(g, P::Cross, &[own, own], depth),
            25 | 26 => self.apply(g, P::Reflect, &[own, own], depth.min(1)),
            27 if !self.is_coarse => self.apply(g, P::Normalize, &[own], depth.min(1)),
            28 | 29 => {
                let sources = [(); 2].map(|()| self.term(g, self.vector(other), depth));
                let picks =
                    Vec::from_iter((0..lanes).map(|_| g.dice.below(2 * u32::from(other)) as u8));
                Some(g.b().shuffle(sources[0], sources[1], &picks))
            }
            30 => self.replaced(g, own, depth),
            _ => self.carried(g, P::VecMat, own, lanes),
        }
    }

    fn new_scalar(&mut self, g: &mut Gen<'_, '_>, depth: u32) -> Option<Value> {
        let size = self.lanes(g);
        let vector = self.vector(size);
        match g.dice.below(10) {
            0..=2 if self.is_coarse => {
                self.apply(g, P::Determinant, &[self.matrix(size, size)], depth.min(1))
            }
            0 | 1 => self.apply(g, P::Length, &[vector], depth),
            2 => self.apply(g, P::Distance, &[vector, vector], depth),
            3..=7 => self.apply(g, P::Dot, &[vector, vector], depth),
            _ => self.part_of(g, vector, depth),
        }
    }

    fn depth(&self, g: &mut Gen<'_, '_>) -> u32 {
        if self.scalar == Scalar::F16 { 1 } else { g.dice.pick([1, 2, 2]) }
    }
}

fn output(g: &mut Gen<'_, '_>, value: Value) {
    if g.ty(value).lanes() <= 2 && g.dice.chance(35) {
        return identities::consume(g, value, (-40.0, 40.0));
    }
    real::output(g, Real::new(value, real::ANY));
}

/// Stores a short tree on `vectors`, which another shape made.
pub(in crate::shapes) fn consume(g: &mut Gen<'_, '_>, vectors: &[Value]) {
    let (given, lanes) = (vectors[vectors.len() - 1], g.ty(vectors[0]).lanes());
    let known = vectors[..vectors.len() - 1].to_vec();
    let mut linear = Linear {
        scalar: g.scalar(given),
        size: lanes,
        is_coarse: false,
        known,
        given: Some(given),
    };
    let result =
        if g.dice.chance(30) { linear.new_scalar(g, 0) } else { linear.new_vector(g, lanes, 0) };
    result.into_iter().chain(linear.given).for_each(|it| output(g, it));
}

pub(super) fn shape(g: &mut Gen<'_, '_>) -> Option<()> {
    let scalar = real::draw_type(g).filter(|_| !g.plan.config.avoids("vector"))?.component()?;
    let size = g.dice.pick([2, 2, 3, 3, 4]);
    let mut linear = Linear::new(g, scalar, size);
    for _ in 0..g.dice.within(2..=4) {
        let (depth, lanes) = (linear.depth(g), linear.lanes(g));
        let result = match g.dice.below(3) {
            0 => linear.new_scalar(g, depth),
            1 if !g.plan.config.avoids("matrix") => {
                let shape = Matrix { scalar, columns: linear.lanes(g), rows: lanes };
                let Some(matrix) = linear.new_matrix(g, shape, depth) else { continue };
                if keep_matrix(g, matrix).is_some() {
                    continue;
                }
                let column = g.dice.below(shape.columns.into());
                Some(g.b().extract(matrix, column))
            }
            _ => linear.new_vector(g, lanes, depth),
        };
        result.into_iter().for_each(|it| output(g, it));
        linear.known.clear();
    }
    Some(())
}
