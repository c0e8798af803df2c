//! Functions: flat arenas of values, instructions, blocks and variables.
//!
//! Only what the body reaches counts. An edit unlinks an instruction from its block and leaves the
//! arenas as they are, so handles stay valid.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::op::{Flags, Op, Root};
use crate::pool::{Attrs, Const, Pool};
use crate::types::Type;

/// An SSA value of a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// An instruction of a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

/// A block of a function: a region of a structured op, or a node of a graph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// A mutable variable. It lives for one call, and is poison until it is stored to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(u32);
entity_impl!(Var, "var");

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    /// A constant, usable anywhere. A function has one value for each constant.
    Const(Const),
    /// A result of this instruction.
    Result(Inst),
    /// A parameter of this block.
    Param(Block),
}

/// What a [`Value`] is.
#[derive(Clone, Copy, Debug)]
pub struct ValueData {
    /// Its type.
    pub ty: Type,
    /// Its definition.
    pub def: Def,
    /// Its name and decorations.
    pub attrs: Attrs,
}

/// What a [`Var`] is.
#[derive(Clone, Copy, Debug)]
pub struct VarData {
    /// The type that it holds.
    pub ty: Type,
    /// Its name and decorations.
    pub attrs: Attrs,
}

/// What an [`Inst`] is.
#[derive(Clone, Debug)]
pub struct InstData {
    /// What it does.
    pub op: Op,
    /// Every value that it uses.
    pub args: Values,
    /// The values that it defines.
    pub results: Values,
    /// Its regions, or the targets of a branch.
    pub blocks: SmallVec<[Block; 4]>,
    /// Its marks.
    pub flags: Flags,
    /// Its source location.
    pub attrs: Attrs,
    /// Its line in the file that was read, for messages. The text form does not keep it.
    pub line: Option<NonZeroU32>,
}

impl InstData {
    /// The root and path of the place that it names.
    #[inline]
    pub fn place(&self) -> Option<(Root, &[Value])> {
        let (root, skip) = self.op.place()?;
        Some((root, self.args.get(skip..)?))
    }
}

/// Where the lanes that part at a block of a graph meet again, as SPIR-V marks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// At this block.
    Selection(Block),
    /// The block heads a loop.
    Loop {
        /// Where lanes meet after the loop.
        exit: Block,
        /// Where they meet after each round.
        latch: Block,
    },
}

/// What a [`Block`] is.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The values that it takes.
    pub params: Values,
    /// Its instructions; the last one, and only that, is a terminator.
    pub insts: Vec<Inst>,
    /// In a graph: its merge mark.
    pub merge: Option<Merge>,
}

/// The code of a function. The first block takes the function's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// One block, with regions nested in it.
    Structured(Block),
    /// Blocks that branch to one another, in any order but with the entry first, which no branch may
    /// target. They may hold structured ops, whose regions hold no branch.
    Cfg(Vec<Block>),
    /// Another module exports it.
    Import,
}

/// A function.
#[derive(Clone, Debug)]
pub struct Func {
    /// Its name, by which it is imported and exported.
    pub name: String,
    /// The types that it takes.
    pub params: Vec<Type>,
    /// The type that it returns.
    pub result: Option<Type>,
    /// Its code.
    pub body: Body,
    /// Other modules may import it.
    pub exported: bool,
    /// Inlining hints.
    pub flags: Flags,
    /// Its values.
    pub values: PrimaryMap<Value, ValueData>,
    /// Its instructions.
    pub insts: PrimaryMap<Inst, InstData>,
    /// Its blocks.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Its variables.
    pub vars: PrimaryMap<Var, VarData>,
    consts: FxHashMap<Const, Value>,
}

impl Func {
    /// A function whose structured body is one empty block.
    pub fn new(name: impl Into<String>, params: &[Type], result: Option<Type>) -> Self {
        let mut func = Self {
            name: name.into(),
            params: params.to_vec(),
            result,
            body: Body::Import,
            exported: false,
            flags: Flags::NONE,
            values: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            vars: PrimaryMap::new(),
            consts: FxHashMap::default(),
        };
        func.body = Body::Structured(func.add_block(params));
        func
    }

    /// The blocks that are not regions, the entry first.
    #[inline]
    pub fn top_blocks(&self) -> &[Block] {
        match &self.body {
            Body::Structured(block) => std::slice::from_ref(block),
            Body::Cfg(blocks) => blocks,
            Body::Import => &[],
        }
    }

    /// The block that runs first; `None` for an import.
    #[inline]
    pub fn entry(&self) -> Option<Block> {
        self.top_blocks().first().copied()
    }

    /// A new empty block that nothing refers to yet.
    pub fn add_block(&mut self, params: &[Type]) -> Block {
        let block = self.blocks.push(BlockData::default());
        for &ty in params {
            self.add_param(block, ty);
        }
        block
    }

    /// Appends a parameter to `block`.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.values.push(ValueData { ty, def: Def::Param(block), attrs: Attrs::NONE });
        self[block].params.push(value);
        value
    }

    /// A new instruction that is in no block yet.
    pub fn add_inst(&mut self, op: Op, args: &[Value], results: &[Type], blocks: &[Block]) -> Inst {
        let inst = self.insts.push(InstData {
            op,
            args: SmallVec::from_slice(args),
            results: SmallVec::new(),
            blocks: SmallVec::from_slice(blocks),
            flags: Flags::NONE,
            attrs: Attrs::NONE,
            line: None,
        });
        for &ty in results {
            self.add_result(inst, ty);
        }
        inst
    }

    /// Appends a result to `inst`.
    #[inline]
    pub fn add_result(&mut self, inst: Inst, ty: Type) -> Value {
        let value = self.values.push(ValueData { ty, def: Def::Result(inst), attrs: Attrs::NONE });
        self[inst].results.push(value);
        value
    }

    /// A new variable.
    pub fn add_var(&mut self, ty: Type) -> Var {
        self.vars.push(VarData { ty, attrs: Attrs::NONE })
    }

    /// The value of `constant`.
    pub fn constant(&mut self, pool: &Pool, constant: Const) -> Value {
        *self.consts.entry(constant).or_insert_with(|| {
            let ty = pool.const_type(constant);
            self.values.push(ValueData { ty, def: Def::Const(constant), attrs: Attrs::NONE })
        })
    }

    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The types of `values`.
    #[inline]
    pub fn types(&self, values: &[Value]) -> SmallVec<[Type; 4]> {
        // Collecting into a `SmallVec` costs several times as much as this.
        if values.len() <= 4 {
            let mut types = [Type::BOOL; 4];
            types.iter_mut().zip(values).for_each(|(ty, &value)| *ty = self.ty(value));
            return SmallVec::from_buf_and_len(types, values.len());
        }
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// The constant that `value` is.
    #[inline]
    pub fn as_const(&self, value: Value) -> Option<Const> {
        if let Def::Const(constant) = self[value].def { Some(constant) } else { None }
    }

    /// The bits of `value`, if it is a constant scalar.
    #[inline]
    pub fn const_bits(&self, pool: &Pool, value: Value) -> Option<u64> {
        pool.bits(self.as_const(value)?)
    }

    /// The instruction that defines `value`.
    #[inline]
    pub fn def_inst(&self, value: Value) -> Option<Inst> {
        if let Def::Result(inst) = self[value].def { Some(inst) } else { None }
    }

    /// The last instruction of `block`, if it is a terminator.
    #[inline]
    pub fn terminator(&self, block: Block) -> Option<Inst> {
        self[block].insts.last().copied().filter(|&inst| self[inst].op.is_terminator())
    }

    /// The blocks that `block` branches to, repeats included.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        match self.terminator(block) {
            Some(inst) if self[inst].op.is_branch() => &self[inst].blocks,
            _ => &[],
        }
    }

    /// Each target of a verified branch, with the arguments passed to it. Nothing for other ops.
    pub fn edges(&self, inst: Inst) -> impl Iterator<Item = (Block, &[Value])> {
        let data = &self[inst];
        let mut rest = data.args.get(usize::from(data.op != Op::Jump)..).unwrap_or_default();
        data.blocks.iter().filter(|_| data.op.is_branch()).map_while(move |&target| {
            let (args, tail) = rest.split_at_checked(self[target].params.len())?;
            rest = tail;
            Some((target, args))
        })
    }
}

macro_rules! arenas {
    ($($handle:ty => $field:ident: $data:ty;)*) => {$(
        impl Index<$handle> for Func {
            type Output = $data;

            #[inline]
            fn index(&self, handle: $handle) -> &$data {
                &self.$field[handle]
            }
        }

        impl IndexMut<$handle> for Func {
            #[inline]
            fn index_mut(&mut self, handle: $handle) -> &mut $data {
                &mut self.$field[handle]
            }
        }
    )*};
}

arenas! {
    Value => values: ValueData;
    Inst => insts: InstData;
    Block => blocks: BlockData;
    Var => vars: VarData;
}
