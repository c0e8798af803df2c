//! Loads, stores and atomics at a byte offset of one object, as accesses to typed places.
//!
//! A store to part of a cell that other invocations can reach clears and sets its bits atomically, and
//! every load of part of such a cell is atomic too, so that bytes which did not race still do not.

use warpcheck_ir::{
    AtomicOp, Builder, ConstData, Flags, InstData, Op, Scalar, Scope, Semantics, Space, Type,
    Value, Values,
};

use super::offsets::Offsets;
use super::shape::{self, Route, Shape, Step};
use super::storage::Storage;

/// A byte offset: a value plus a constant.
#[derive(Clone, Copy)]
pub(super) struct At {
    pub(super) value: Value,
    pub(super) extra: u32,
    /// What the sum can be.
    pub(super) known: Offsets,
}

impl At {
    fn plus(self, bytes: u32) -> Self {
        Self { extra: self.extra.wrapping_add(bytes), known: self.known.plus(bytes), ..self }
    }

    pub(super) fn sum(self, b: &mut Builder<'_>) -> Value {
        match self.known.constant() {
            Some(offset) => b.word(offset),
            None => add(b, self.value, self.extra),
        }
    }
}

/// `value` plus a constant, folded where that is easy.
pub(super) fn add(b: &mut Builder<'_>, value: Value, constant: u32) -> Value {
    match b.func().const_bits(&b.module().pool, value) {
        Some(bits) => b.word((bits as u32).wrapping_add(constant)),
        None if constant == 0 => value,
        None => b.add(value, constant),
    }
}

pub(super) fn divide(b: &mut Builder<'_>, value: Value, divisor: u32) -> Value {
    match divisor {
        1 => value,
        _ if divisor.is_power_of_two() => b.lshr(value, divisor.ilog2()),
        _ => b.udiv(value, divisor),
    }
}

/// Accesses to one object.
pub(super) struct Accessor<'b, 'm> {
    pub(super) b: &'b mut Builder<'m>,
    pub(super) storage: Storage,
    /// Which buffer, if the object is an array of them.
    pub(super) buffer: Option<Value>,
    pub(super) flags: Flags,
}

impl Accessor<'_, '_> {
    fn route(&self, at: At, wanted: Shape) -> Option<Route> {
        shape::route(&self.b.module().pool.types, self.storage.ty, at.known, wanted)
    }

    fn path(&mut self, route: &Route, mut at: At) -> Values {
        let b = &mut *self.b;
        let mut path: Values = self.buffer.into_iter().collect();
        for &step in &route.steps {
            match step {
                Step::Fixed { index, start } => {
                    path.push(b.word(index));
                    at.extra = at.extra.wrapping_sub(start);
                }
                Step::Divide(stride) => {
                    let offset = add(b, at.value, at.extra);
                    let index = divide(b, offset, stride);
                    path.push(index);
                    // What no later step reads is swept away.
                    let start = b.mul(index, stride);
                    (at.value, at.extra) = (b.sub(offset, start), 0);
                }
            }
        }
        path
    }

    fn push(
        &mut self,
        op: Op,
        operands: &[Value],
        path: &[Value],
        result: Option<Type>,
    ) -> Option<Value> {
        let args: Values = operands.iter().chain(path).copied().collect();
        let inst = self.b.push(op, &args, result.as_slice(), &[]);
        self.b.func_mut()[inst].flags = self.flags;
        self.b.func()[inst].results.first().copied()
    }

    /// Does what the load, store or atomic `data` does, to `shape` at `at`.
    pub(super) fn perform(&mut self, data: &InstData, at: At, shape: Shape) -> Option<Value> {
        match data.op {
            Op::Store(_) => {
                self.store(at, shape, data.args[0]);
                None
            }
            Op::Atomic(op, _, semantics) => {
                let result = (op != AtomicOp::Store).then_some(shape.ty);
                let Some(route) = self.route(at, shape) else {
                    return result.map(|ty| self.b.undef(ty));
                };
                let path = self.path(&route, at);
                self.push(
                    Op::Atomic(op, self.storage.root, semantics),
                    &data.args[..op.operands()],
                    &path,
                    result,
                )
            }
            _ => Some(self.load(at, shape)),
        }
    }

    fn load(&mut self, at: At, shape: Shape) -> Value {
        if let Some(route) = self.route(at, shape) {
            let path = self.path(&route, at);
            let value = self.push(Op::Load(self.storage.root), &[], &path, Some(route.ty));
            return self.b.bitcast(value.expect("a load has a result"), shape.ty);
        }
        match (shape.ty.as_scalar(), self.storage.cell) {
            (None, _) => {
                let parts = shape.parts(&self.b.module().pool.types);
                let parts: Vec<Value> = parts
                    .into_iter()
                    .map(|(start, part)| self.load(at.plus(start), part))
                    .collect();
                self.b.construct(shape.ty, &parts)
            }
            (Some(Scalar::Bool), Some(cell)) if cell != Scalar::Bool => {
                let word = self.load(at, Type::I32.into());
                self.b.ne(word, 0)
            }
            (Some(scalar), Some(cell)) if scalar.bytes() > cell.bytes() => {
                let pieces = pieces(scalar, cell);
                let whole = self.load(at, pieces.into());
                self.b.bitcast(whole, shape.ty)
            }
            (Some(scalar), Some(cell)) if scalar.bytes() < cell.bytes() => {
                self.load_partial(at, scalar, cell)
            }
            // Only an access that is misaligned or outside the object gets here.
            (Some(_), _) => self.b.undef(shape.ty),
        }
    }

    fn store(&mut self, at: At, shape: Shape, value: Value) {
        if let Some(route) = self.route(at, shape) {
            let (path, value) = (self.path(&route, at), self.b.bitcast(value, route.ty));
            self.push(Op::Store(self.storage.root), &[value], &path, None);
            return;
        }
        let constant = self.b.func().as_const(value);
        if constant.is_some_and(|constant| matches!(self.b.pool()[constant], ConstData::Undef(_))) {
            return;
        }
        match (shape.ty.as_scalar(), self.storage.cell) {
            (None, _) => {
                for (index, (start, part)) in (0..).zip(shape.parts(&self.b.module().pool.types)) {
                    let value = match constant
                        .and_then(|constant| self.b.pool().const_part(constant, index))
                    {
                        Some(part) => self.b.constant(part),
                        None => self.b.extract(value, index),
                    };
                    self.store(at.plus(start), part, value);
                }
            }
            (Some(Scalar::Bool), Some(cell)) if cell != Scalar::Bool => {
                let word = self.b.select(value, 1, 0);
                self.store(at, Type::I32.into(), word);
            }
            (Some(scalar), Some(cell)) if scalar.bytes() > cell.bytes() => {
                let pieces = pieces(scalar, cell);
                let split = self.b.bitcast(value, pieces);
                self.store(at, pieces.into(), split);
            }
            (Some(scalar), Some(cell)) if scalar.bytes() < cell.bytes() => {
                self.store_partial(at, scalar, cell, value)
            }
            (Some(_), _) => {}
        }
    }

    /// The path of the cell around `at`, and how many bits into it `at` is.
    fn cell_around(&mut self, at: At, cell: Scalar) -> Option<(Values, Value)> {
        let ty = Type::scalar(cell);
        let route =
            self.route(At { known: at.known.rounded_down(cell.bytes()), ..at }, ty.into())?;
        let shift = match at.known.remainder(cell.bytes()) {
            Some(byte) => self.b.word(byte * 8),
            None => {
                let offset = at.sum(self.b);
                let byte = self.b.and(offset, cell.bytes() - 1);
                self.b.shl(byte, 3)
            }
        };
        Some((self.path(&route, at), shift))
    }

    /// The atomic op, if other invocations may be changing other parts of a cell.
    fn shared(&self, op: AtomicOp) -> Option<Op> {
        let scope = match self.storage.space {
            Space::Storage | Space::Device | Space::Image => Scope::Device,
            Space::Workgroup => Scope::Workgroup,
            Space::Function | Space::Private | Space::Uniform | Space::Push => return None,
        };
        self.storage.has_partial_stores.then_some(Op::Atomic(
            op,
            self.storage.root,
            Semantics::relaxed(scope),
        ))
    }

    fn load_cell(&mut self, path: &[Value], cell: Scalar) -> Value {
        let op = self.shared(AtomicOp::Load).unwrap_or(Op::Load(self.storage.root));
        self.push(op, &[], path, Some(Type::scalar(cell))).expect("a load has a result")
    }

    fn load_partial(&mut self, at: At, scalar: Scalar, cell: Scalar) -> Value {
        let ty = Type::scalar(scalar);
        let Some((path, shift)) = self.cell_around(at, cell) else { return self.b.undef(ty) };
        let whole = self.load_cell(&path, cell);
        let b = &mut *self.b;
        let low = b.lshr(whole, shift);
        if scalar.is_int() {
            return b.uconvert(low, ty);
        }
        let word = b.uconvert(low, Type::I32);
        if scalar.bytes() == 4 {
            return b.bitcast(word, ty);
        }
        // By way of a pair, which needs no 16-bit integers.
        let half = b.and(word, 0xffff);
        let pair = b.bitcast(half, Type::vector(scalar, 2));
        b.extract(pair, 0)
    }

    fn store_partial(&mut self, at: At, scalar: Scalar, cell: Scalar, mut value: Value) {
        let Some((path, shift)) = self.cell_around(at, cell) else { return };
        let (b, ty) = (&mut *self.b, Type::scalar(cell));
        if scalar.is_float() && scalar.bytes() == 2 {
            let pair = b.splat(value, 2);
            let word = b.bitcast(pair, Type::I32);
            value = b.and(word, 0xffff);
        } else if scalar.is_float() {
            value = b.bitcast(value, Type::I32);
        }
        let (wide, ones) = (b.uconvert(value, ty), b.bits(ty, scalar.mask()));
        let (bits, field) = (b.shl(wide, shift), b.shl(ones, shift));
        let others = b.not(field);
        if let Some((clear, set)) = self.shared(AtomicOp::And).zip(self.shared(AtomicOp::Or)) {
            self.push(clear, &[others], &path, Some(ty));
            self.push(set, &[bits], &path, Some(ty));
        } else {
            let old = self.load_cell(&path, cell);
            let kept = self.b.and(old, others);
            let new = self.b.or(kept, bits);
            self.push(Op::Store(self.storage.root), &[new], &path, None);
        }
    }
}

/// A vector of smaller integers with the bits of `scalar`: cells, unless there would be eight.
fn pieces(scalar: Scalar, cell: Scalar) -> Type {
    match scalar.bytes() / cell.bytes() {
        count @ ..=4 => Type::vector(cell, count as u8),
        _ => Type::vector(Scalar::I32, 2),
    }
}
