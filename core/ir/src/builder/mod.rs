//! Builds the code of a function by appending to one block at a time.
//!
//! The builder checks nothing and never fails: ill-typed input gives a module that the verifier
//! rejects. Every row of the op table is a method too.

mod control;
mod memory;
mod resources;

use std::num::NonZeroU32;

use crate::extension::ExtensionId;
use crate::func::{Block, Func, Inst, Value, Values};
use crate::module::{FuncId, Module, Spec};
use crate::op::{Builtin, Combine, Flag, Op, Prim, Scan};
use crate::pool::{Attrs, Const, Pool};
use crate::types::{Scalar, Type};

/// A value, or a literal that takes the type which its place calls for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operand {
    /// A value.
    Value(Value),
    /// A whole number; an `i32` unless its place says otherwise.
    Int(i128),
    /// A fraction; an `f32` unless its place says otherwise.
    Float(f64),
    /// A truth value.
    Bool(bool),
}

macro_rules! operands {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Operand {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

operands!(Value => Value, i32 => Int, u32 => Int, i64 => Int, u64 => Int, f64 => Float, bool => Bool);

/// Appends instructions to a function.
///
/// ```
/// use warpcheck_ir::{Access, Builder, Builtin, Module, Type, verify};
///
/// let mut module = Module::default();
/// let data = module.add_buffer("data", 0, Access::ReadWrite, Type::I32);
/// let main = module.add_kernel("main", [64, 1, 1]);
/// let mut b = Builder::new(&mut module, main);
/// let id = b.builtin(Builtin::LocalIndex);
/// let old = b.load(data, &[id]);
/// let small = b.ult(old, 100);
/// b.when(small, |b| {
///     let new = b.mul(old, 3);
///     b.store(data, &[id], new);
/// });
/// b.ret(None);
/// assert!(verify(&module).is_ok());
/// ```
#[derive(Debug)]
pub struct Builder<'m> {
    module: &'m mut Module,
    func: FuncId,
    block: Block,
    attrs: Attrs,
    line: Option<NonZeroU32>,
}

impl<'m> Builder<'m> {
    /// Starts at the end of the entry block of `func`.
    ///
    /// # Panics
    /// If `func` is an import, which has no block.
    pub fn new(module: &'m mut Module, func: FuncId) -> Self {
        let block = module.funcs[func].entry().expect("only a function with a body is built");
        Self::at_end(module, func, block)
    }

    /// Starts at the end of `block`.
    pub fn at_end(module: &'m mut Module, func: FuncId, block: Block) -> Self {
        Self { module, func, block, attrs: Attrs::NONE, line: None }
    }

    /// The module.
    #[inline]
    pub fn module(&self) -> &Module {
        self.module
    }

    /// The module, to add globals or functions.
    pub fn module_mut(&mut self) -> &mut Module {
        self.module
    }

    /// The module's types, constants and attributes.
    #[inline]
    pub fn pool(&mut self) -> &mut Pool {
        &mut self.module.pool
    }

    /// Which function is being built.
    pub fn func_id(&self) -> FuncId {
        self.func
    }

    /// The function.
    #[inline]
    pub fn func(&self) -> &Func {
        &self.module.funcs[self.func]
    }

    /// The function, for edits that the builder has no method for.
    #[inline]
    pub fn func_mut(&mut self) -> &mut Func {
        &mut self.module.funcs[self.func]
    }

    /// The block being appended to.
    #[inline]
    pub fn block(&self) -> Block {
        self.block
    }

    /// Goes on at the end of `block`.
    #[inline]
    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    /// The parameters of the current block.
    pub fn params(&self) -> Values {
        self.func()[self.block].params.clone()
    }

    /// Whether the current block has its terminator.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.func().terminator(self.block).is_some()
    }

    /// Gives the instructions that follow this source location and input line.
    #[inline]
    pub fn locate(&mut self, attrs: Attrs, line: Option<NonZeroU32>) {
        (self.attrs, self.line) = (attrs, line);
    }

    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.func().ty(value)
    }

    /// Gives `value` a debug name. Constants have none.
    pub fn name(&mut self, value: Value, name: &str) -> Value {
        if self.func().as_const(value).is_none() {
            let attrs = self.func()[value].attrs;
            self.func_mut()[value].attrs = self.pool().named(attrs, name);
        }
        value
    }

    /// Sets `flag` on the instruction that was appended last.
    pub fn flag(&mut self, flag: Flag) {
        if let Some(&inst) = self.func()[self.block].insts.last() {
            let data = &mut self.func_mut()[inst];
            data.flags = data.flags.with(flag);
        }
    }

    /// Appends any instruction.
    pub fn push(&mut self, op: Op, args: &[Value], results: &[Type], blocks: &[Block]) -> Inst {
        let func = &mut self.module.funcs[self.func];
        let inst = func.add_inst(op, args, results, blocks);
        (func[inst].attrs, func[inst].line) = (self.attrs, self.line);
        self.append(inst);
        inst
    }

    /// Appends an instruction that exists already, as a pass does when it rebuilds a block.
    #[inline]
    pub fn append(&mut self, inst: Inst) {
        self.module.funcs[self.func][self.block].insts.push(inst);
    }

    /// Appends an instruction with one result and no regions.
    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.push(op, args, &[ty], &[]);
        self.func()[inst].results[0]
    }

    /// The value of `constant`.
    pub fn constant(&mut self, constant: Const) -> Value {
        self.module.funcs[self.func].constant(&self.module.pool, constant)
    }

    /// A scalar or vector with these bits in each lane.
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        let constant = self.pool().splat(ty, bits);
        self.constant(constant)
    }

    /// An `i32`.
    pub fn word(&mut self, word: u32) -> Value {
        self.bits(Type::I32, word.into())
    }

    /// The zero, `false` or null of `ty`.
    pub fn zero(&mut self, ty: Type) -> Value {
        self.bits(ty, 0)
    }

    /// Poison.
    pub fn undef(&mut self, ty: Type) -> Value {
        let constant = self.pool().undef(ty);
        self.constant(constant)
    }

    /// `operand` as a value; a literal takes the type `wanted` if it can.
    pub fn operand(&mut self, operand: impl Into<Operand>, wanted: Option<Type>) -> Value {
        let wanted = wanted.and_then(|ty| Some((ty, ty.basic()?.0)));
        match (operand.into(), wanted) {
            (Operand::Value(value), _) => value,
            (Operand::Int(int), Some((ty, scalar))) if scalar.is_int() => self.bits(ty, int as u64),
            (Operand::Int(int), Some((ty, scalar))) if scalar.is_float() => {
                self.bits(ty, scalar.encode(int as f64))
            }
            (Operand::Int(int), _) => self.word(int as u32),
            (Operand::Float(float), Some((ty, scalar))) if scalar.is_float() => {
                self.bits(ty, scalar.encode(float))
            }
            (Operand::Float(float), _) => self.bits(Type::F32, Scalar::F32.encode(float)),
            (Operand::Bool(truth), Some((ty, Scalar::Bool))) => self.bits(ty, truth.into()),
            (Operand::Bool(truth), _) => self.bits(Type::BOOL, truth.into()),
        }
    }

    /// Applies an op of the table whose result type follows from its operands.
    pub fn prim(&mut self, prim: Prim, args: &[Value]) -> Value {
        let ty = prim.signature().infer(&self.func().types(args));
        self.value(Op::Prim(prim), args, ty.unwrap_or(Type::I32))
    }

    /// Like [`Builder::prim`], with literals allowed.
    pub fn prim_on(&mut self, prim: Prim, operands: &[Operand]) -> Value {
        let signature = prim.signature();
        let t = signature.subject_type(operands.iter().map(|operand| match *operand {
            Operand::Value(value) => Some(self.ty(value)),
            _ => None,
        }));
        let args: Values = (0..operands.len())
            .map(|index| self.operand(operands[index], signature.literal_type(index, t)))
            .collect();
        self.prim(prim, &args)
    }

    /// Applies a conversion of the table. A value that has the type already is returned as it is.
    pub fn convert(&mut self, prim: Prim, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.value(Op::Prim(prim), &[value], to) }
    }

    /// A value given by the launch.
    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.value(Op::Builtin(builtin), &[], builtin.ty())
    }

    /// The value of a specialisation constant.
    pub fn spec(&mut self, spec: Spec) -> Value {
        let ty = self.module.pool.const_type(self.module.specs[spec].default);
        self.value(Op::Spec(spec), &[], ty)
    }

    /// A vector, matrix, array or struct of `parts`.
    pub fn construct(&mut self, ty: Type, parts: &[Value]) -> Value {
        self.value(Op::Construct, parts, ty)
    }

    /// The scalar `value` in each of `lanes` lanes.
    pub fn splat(&mut self, value: Value, lanes: u8) -> Value {
        match self.ty(value).as_scalar() {
            Some(scalar) if lanes > 1 => {
                self.construct(Type::vector(scalar, lanes), &vec![value; lanes.into()])
            }
            _ => value,
        }
    }

    /// One part of a composite.
    pub fn extract(&mut self, composite: Value, index: u32) -> Value {
        let ty = self.module.pool.types.part(self.ty(composite), Some(index.into()));
        self.value(Op::Extract(index), &[composite], ty.unwrap_or(Type::I32))
    }

    /// A composite with one part replaced.
    pub fn insert(&mut self, composite: Value, index: u32, part: Value) -> Value {
        self.value(Op::Insert(index), &[composite, part], self.ty(composite))
    }

    /// Two to four lanes of `a` and `b`, numbered through both.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: &[u8]) -> Value {
        let picks = std::array::from_fn(|index| lanes.get(index).copied().unwrap_or(0));
        let scalar = self.ty(a).component().unwrap_or(Scalar::I32);
        self.value(Op::Shuffle(picks), &[a, b], Type::vector(scalar, lanes.len().min(5) as u8))
    }

    /// A reduction or scan over the subgroup.
    pub fn group(&mut self, combine: Combine, scan: Scan, value: Value) -> Value {
        self.value(Op::Group(combine, scan), &[value], self.ty(value))
    }

    /// Calls `callee`, and gives its result if it has one.
    pub fn call(&mut self, callee: FuncId, args: &[Value]) -> Option<Value> {
        let result = self.module.funcs[callee].result;
        let inst = self.push(Op::Call(callee), args, result.as_slice(), &[]);
        self.func()[inst].results.first().copied()
    }

    /// Applies a registered op.
    pub fn extension(&mut self, id: ExtensionId, args: &[Value]) -> Value {
        self.value(Op::Extension(id), args, self.module.extensions[id].result())
    }
}
