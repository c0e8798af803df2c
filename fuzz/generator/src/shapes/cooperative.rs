//! Products of cooperative matrices, which each subgroup stores in a tile of its own.

use warpcheck_ir::{
    Access, Accumulation, Builtin, Cooperative, Global, Major, MatrixOp, Memory, Prim, Product,
    Role, Scalar, Type, Value,
};

use super::Shape;
use super::workgroups::{barrier, can_synchronise};
use crate::plan::Theme;
use crate::program::{Gen, Uniformity};

pub(super) const SHAPES: &[Shape] =
    &[Shape::new("matrix-product", Theme::Cooperative, 10, product)];

/// Starts and strides are multiples of this many elements, which aligns any matrix.
const ALIGNED: u32 = 16;
/// The different starts of a factor.
const STARTS: u32 = 16;

/// The longer side of `matrix`, with the widest gap after it.
fn widest_stride(matrix: Cooperative) -> u32 {
    u32::from(matrix.rows.max(matrix.columns)).next_multiple_of(ALIGNED) + ALIGNED
}

/// The elements that `matrix` spans at most.
fn span(matrix: Cooperative) -> u32 {
    widest_stride(matrix) * u32::from(matrix.rows.max(matrix.columns))
}

/// An order, and a stride that keeps the rows or columns of `matrix` apart.
fn layout(g: &mut Gen<'_, '_>, matrix: Cooperative) -> (Major, Value) {
    let (major, tight) =
        g.dice.pick([(Major::Rows, matrix.columns), (Major::Columns, matrix.rows)]);
    let stride = if g.dice.chance(60) { tight.into() } else { widest_stride(matrix) };
    (major, g.word(stride))
}

/// The read-only numbers of type `scalar` that matrices are loaded from.
fn factors(g: &mut Gen<'_, '_>, scalar: Scalar) -> Option<Global> {
    let name = match scalar {
        Scalar::I8 => "factors_i8",
        Scalar::F16 => "factors_f16",
        Scalar::I32 => "factors_i32",
        Scalar::F32 => "factors_f32",
        _ => return None,
    };
    g.io.named(name).or_else(|| {
        let all = g
            .plan
            .config
            .device
            .products
            .iter()
            .flat_map(|it| [it.matrix(Role::A), it.matrix(Role::B)]);
        let (longest, ty) =
            (all.flatten().map(span).max()?, g.module.pool.types.array(Type::scalar(scalar), None));
        g.bind(name, ty, Access::Read, longest + STARTS * ALIGNED)
    })
}

fn load(g: &mut Gen<'_, '_>, matrix: Cooperative) -> Option<Value> {
    let (source, word) = (factors(g, matrix.scalar)?, g.uniform_word(Uniformity::Subgroup));
    let start = g.at_most(word, (STARTS - 1).into());
    let (start, (major, stride)) =
        (g.with_bits(Prim::Mul, start, ALIGNED.into()), layout(g, matrix));
    Some(g.b().matrix_load(matrix, (source, &[start]), major, stride))
}

/// A small number that all lanes have.
fn number(g: &mut Gen<'_, '_>, scalar: Scalar) -> Value {
    let (number, ty) = (g.dice.pick([0, 1, 2, -1, 3, -2]), Some(Type::scalar(scalar)));
    if scalar.is_float() { g.b().operand(f64::from(number), ty) } else { g.b().operand(number, ty) }
}

/// A matrix from memory or of one number, at times changed element by element.
fn operand(g: &mut Gen<'_, '_>, matrix: Cooperative) -> Option<Value> {
    let value = if g.dice.chance(if matrix.role == Role::Sum { 50 } else { 90 }) {
        load(g, matrix)?
    } else {
        let number = number(g, matrix.scalar);
        g.b().matrix(MatrixOp::Fill, &[number], matrix)
    };
    if g.dice.chance(15) { changed(g, value, matrix) } else { Some(value) }
}

fn changed(g: &mut Gen<'_, '_>, value: Value, matrix: Cooperative) -> Option<Value> {
    let prim = match matrix.scalar.is_float() {
        true => g.dice.pick([Prim::FAdd, Prim::FSub, Prim::FMul, Prim::FNeg]),
        false => g.dice.pick([Prim::Add, Prim::Sub, Prim::Mul, Prim::Neg]),
    };
    let (op, other) = match prim {
        _ if g.dice.chance(25) => (MatrixOp::Scale, Some(number(g, matrix.scalar))),
        Prim::FNeg | Prim::Neg => (MatrixOp::Map(prim), None),
        _ => (MatrixOp::Map(prim), Some(load(g, matrix)?)),
    };
    let args = Vec::from_iter(std::iter::once(value).chain(other));
    Some(if g.plan.config.avoids(op.name()) { value } else { g.b().matrix(op, &args, matrix) })
}

/// Whether programs may have the numbers of `product`, and an op of the IR does it.
fn is_usable(g: &Gen<'_, '_>, product: Product) -> bool {
    let [a, b, sum, result] = product.elements;
    let has = |scalar: Scalar| {
        g.can_store(scalar)
            && scalar.feature().is_none_or(|it| g.plan.supports(it))
            && !g.plan.config.avoids(&scalar.to_string())
    };
    a == b
        && sum == result
        && a.is_signed() == sum.is_signed()
        && has(a.scalar())
        && has(sum.scalar())
}

/// Stores `value` in the subgroup's tile of `tiles`.
fn store(g: &mut Gen<'_, '_>, value: Value, matrix: Cooperative, tiles: Global, tile: Value) {
    let (start, (major, stride)) =
        (g.with_bits(Prim::Mul, tile, span(matrix).into()), layout(g, matrix));
    g.b().matrix_store(value, (tiles, &[start]), major, stride);
}

/// `value`, after a way through workgroup memory.
fn staged(g: &mut Gen<'_, '_>, value: Value, matrix: Cooperative, subgroups: u32) -> Option<Value> {
    can_synchronise(g)?;
    let ty =
        g.module.pool.types.array(Type::scalar(matrix.scalar), Some(subgroups * matrix.elements()));
    let (tiles, subgroup) = (g.workgroup_memory(ty, false)?, g.b().builtin(Builtin::SubgroupId));
    let start = g.with_bits(Prim::Mul, subgroup, matrix.elements().into());
    let [(stored, stride), (loaded, again)] = [(); 2]
        .map(|()| g.dice.pick([(Major::Rows, matrix.columns), (Major::Columns, matrix.rows)]));
    let [stride, again] = [stride, again].map(|it| g.word(it.into()));
    g.b().matrix_store(value, (tiles, &[start]), stored, stride);
    barrier(g, Memory::Shared);
    Some(g.b().matrix_load(matrix, (tiles, &[start]), loaded, again))
}

fn product(g: &mut Gen<'_, '_>) -> Option<()> {
    // Which lane stores an element is open, so a second store to a tile would race with the first.
    let runs_once = g.frame.is_kernel && g.frame.context.repeats == 1;
    let avoided = ["matrix_load", "matrix_store", "matrix_mul_add", "matrix_fill"]
        .iter()
        .any(|it| g.plan.config.avoids(it));
    (runs_once && !avoided && g.frame.context.lanes_known && g.rely_on(Uniformity::Workgroup))
        .then_some(())?;
    let usable = Vec::from_iter(
        g.plan.config.device.products.iter().copied().filter(|&it| is_usable(g, it)),
    );
    let product = g.dice.among(&usable)?;
    let (a, b, sum) =
        (product.matrix(Role::A)?, product.matrix(Role::B)?, product.matrix(Role::Sum)?);
    let subgroups = g.plan.workgroup_invocations() / g.plan.config.device.subgroup_size;
    factors(g, a.scalar).and(factors(g, sum.scalar))?;
    let ty = g.module.pool.types.array(Type::scalar(sum.scalar), None);
    let tiles = g.bind("tiles", ty, Access::Output, g.plan.workgroups() * subgroups * span(sum))?;

    let op = MatrixOp::MulAdd(Accumulation {
        signed: !sum.scalar.is_float() && product.elements[0].is_signed(),
        saturates: product.saturates,
    });
    let initial = operand(g, sum)?;
    let total = g.b().var_from(initial);
    let accumulate = |g: &mut Gen<'_, '_>| {
        let args = [operand(g, a)?, operand(g, b)?, g.b().load(total, &[])];
        let mut more = g.b().matrix(op, &args, sum);
        if g.dice.chance(25) {
            let args = [operand(g, a)?, args[1], more];
            more = g.b().matrix(op, &args, sum);
        }
        g.b().store(total, &[], more);
        Some(())
    };
    accumulate(g)?;
    if g.can_nest() && g.dice.chance(40) {
        let condition = g.condition(Uniformity::Workgroup);
        g.when(condition, |g| _ = accumulate(g));
    }
    let mut value = g.b().load(total, &[]);
    if g.dice.chance(40) {
        value = changed(g, value, sum)?;
    }
    if g.dice.chance(40) {
        value = staged(g, value, sum, subgroups).unwrap_or(value);
    }
    let (workgroup, subgroup) = (g.workgroup(), g.b().builtin(Builtin::SubgroupId));
    let first = g.with_bits(Prim::Mul, workgroup, subgroups.into());
    let tile = g.prim(Prim::Add, &[first, subgroup]);
    store(g, value, sum, tiles, tile);
    Some(())
}
