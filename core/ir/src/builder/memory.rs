//! Building accesses to memory, and synchronisation.

use super::{Builder, Operand};
use crate::func::{Value, Values, Var};
use crate::module::Global;
use crate::op::{AtomicOp, Op, Root, Scope, Semantics, Tag};
use crate::types::{Space, Type};

fn join(first: &[Value], path: &[Value]) -> Values {
    first.iter().chain(path).copied().collect()
}

impl Builder<'_> {
    /// A new variable, which holds poison.
    pub fn var(&mut self, ty: Type) -> Var {
        self.func_mut().add_var(ty)
    }

    /// A new variable, with `value` stored to it here.
    pub fn var_from(&mut self, value: impl Into<Operand>) -> Var {
        let value = self.operand(value, None);
        let var = self.var(self.ty(value));
        self.store(var, &[], value);
        var
    }

    /// The type of a place in a variable or global.
    pub fn place_type(&self, root: impl Into<Root>, path: &[Value]) -> Option<Type> {
        self.module.place_type(self.func(), root.into(), path)
    }

    /// Reads a place in a variable or global.
    pub fn load(&mut self, root: impl Into<Root>, path: &[Value]) -> Value {
        let root = root.into();
        self.value(Op::Load(root), path, self.place_type(root, path).unwrap_or(Type::I32))
    }

    /// Writes a place.
    pub fn store(&mut self, root: impl Into<Root>, path: &[Value], value: impl Into<Operand>) {
        let root = root.into();
        let value = self.operand(value, self.place_type(root, path));
        self.push(Op::Store(root), &join(&[value], path), &[], &[]);
    }

    /// Reads a `ty` through a pointer.
    pub fn load_at(&mut self, pointer: Value, ty: Type) -> Value {
        self.value(Op::Load(Root::Pointer), &[pointer], ty)
    }

    /// Writes through a pointer.
    pub fn store_at(&mut self, pointer: Value, value: Value) {
        self.store(Root::Pointer, &[pointer], value);
    }

    /// Accesses a place atomically, and gives the old value unless `op` is a store. A load through
    /// a pointer reads an `i32`.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        semantics: Semantics,
        root: impl Into<Root>,
        path: &[Value],
        operands: &[Value],
    ) -> Option<Value> {
        let root = root.into();
        let ty = self.place_type(root, path).or(operands.first().map(|&value| self.ty(value)));
        let result = (op != AtomicOp::Store).then(|| ty.unwrap_or(Type::I32));
        let op = Op::Atomic(op, root, semantics);
        let inst = self.push(op, &join(operands, path), result.as_slice(), &[]);
        self.func()[inst].results.first().copied()
    }

    /// The elements of the run-time array that `path` reaches.
    pub fn len(&mut self, global: Global, path: &[Value]) -> Value {
        self.value(Op::Length(global), path, Type::I32)
    }

    /// A pointer to a place in a variable or global.
    pub fn address(&mut self, root: impl Into<Root>, path: &[Value]) -> Value {
        let root = root.into();
        let space = self.module.place_space(self.func(), root, path).unwrap_or(Space::Function);
        self.value(Op::Address(root), path, Type::pointer(space))
    }

    /// `pointer` moved by `index` times `stride` bytes.
    pub fn offset(&mut self, pointer: Value, index: impl Into<Operand>, stride: u32) -> Value {
        let index = self.operand(index, None);
        self.value(Op::Offset(stride), &[pointer, index], self.ty(pointer))
    }

    /// Waits for every invocation of `scope`, and orders memory.
    pub fn barrier(&mut self, scope: Scope, semantics: Semantics) {
        self.push(Op::Barrier(scope, semantics), &[], &[], &[]);
    }

    /// Orders memory without waiting.
    pub fn fence(&mut self, semantics: Semantics) {
        self.push(Op::Fence(semantics), &[], &[], &[]);
    }

    /// Starts copying `count` elements, from an index of one array to an index of another.
    pub fn async_copy(
        &mut self,
        tag: Tag,
        to: (Global, Value),
        from: (Global, Value),
        count: Value,
    ) {
        self.push(Op::AsyncCopy { tag, to: to.0, from: from.0 }, &[to.1, from.1, count], &[], &[]);
    }

    /// Finishes the copies with `tag`.
    pub fn async_wait(&mut self, tag: Tag) {
        self.push(Op::AsyncWait(tag), &[], &[], &[]);
    }

    /// Records `tag` and `address` at a place in `log`, and leaves to the tag's resume point.
    pub fn trap(&mut self, tag: Tag, log: Global, path: &[Value], address: Value) {
        self.push(Op::Trap(tag, log), &join(&[address], path), &[], &[]);
    }
}
