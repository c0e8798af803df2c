//! A SPIR-V module as a peephole optimiser sees it: through bitcasts, and variables that are stored once.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{GlslStd450Op, Op, Word};
use rustc_hash::FxHashMap;

/// The definitions of a module.
pub struct View<'m> {
    definitions: FxHashMap<Word, &'m dr::Instruction>,
    /// What each pointer is given, if it is stored to exactly once.
    stored: FxHashMap<Word, Option<Word>>,
}

/// An instruction, from which its operands' definitions can be reached.
#[derive(Clone, Copy)]
pub struct Node<'m> {
    pub view: &'m View<'m>,
    pub inst: &'m dr::Instruction,
}

impl<'m> View<'m> {
    pub fn new(module: &'m dr::Module) -> Self {
        let mut view = Self { definitions: FxHashMap::default(), stored: FxHashMap::default() };
        for inst in module.all_inst_iter() {
            view.definitions.extend(inst.result_id.map(|id| (id, inst)));
            if let (Op::Store, [Operand::IdRef(pointer), Operand::IdRef(value), ..]) =
                (inst.class.opcode, &inst.operands[..])
            {
                view.stored.entry(*pointer).and_modify(|it| *it = None).or_insert(Some(*value));
            }
        }
        view
    }

    fn node(&'m self, id: Word) -> Option<Node<'m>> {
        Some(Node { view: self, inst: self.definitions.get(&id)? })
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.inst, other.inst)
    }
}

impl Node<'_> {
    pub fn op(self) -> Op {
        self.inst.class.opcode
    }

    /// Itself, if it has one of these opcodes.
    pub fn is(self, ops: &[Op]) -> Option<Self> {
        ops.contains(&self.op()).then_some(self)
    }

    /// Itself, if it is this instruction of GLSL.std.450, whose operands start at 2.
    pub fn is_glsl(self, op: GlslStd450Op) -> Option<Self> {
        let number = Operand::LiteralExtInstInteger(op as u32);
        (self.inst.operands.get(1) == Some(&number)).then_some(self)
    }

    pub fn operands(self) -> usize {
        self.inst.operands.len()
    }

    /// The very instruction that operand `at` names.
    pub fn raw(self, at: usize) -> Option<Self> {
        self.view.node(self.inst.operands.get(at)?.id_ref_any()?)
    }

    /// The instruction that computes operand `at`.
    pub fn arg(self, at: usize) -> Option<Self> {
        let mut node = self.raw(at)?;
        // A variable that is stored once may hold itself, in a loop.
        for _ in 0..8 {
            let source = match node.op() {
                Op::Bitcast => node.raw(0).filter(|source| source.width() == node.width()),
                Op::Load => {
                    let variable = node.raw(0)?.is(&[Op::Variable]).filter(|it| it.operands() == 1);
                    variable.and_then(|it| {
                        self.view.node((*self.view.stored.get(&it.inst.result_id?)?)?)
                    })
                }
                _ => None,
            };
            node = if let Some(source) = source { source } else { break };
        }
        Some(node)
    }

    pub fn ty(self) -> Option<Self> {
        self.view.node(self.inst.result_type?)
    }

    /// The bits of its integer type, or of that of its lanes.
    pub fn width(self) -> Option<u32> {
        let ty = self.ty()?;
        let scalar = if ty.op() == Op::TypeVector { ty.raw(0)? } else { ty };
        scalar.is(&[Op::TypeInt])?.literal(0)
    }

    pub fn literal(self, at: usize) -> Option<u32> {
        if let Operand::LiteralBit32(bits) = self.inst.operands.get(at)? {
            Some(*bits)
        } else {
            None
        }
    }

    /// Operand `at`, if it is a constant 32-bit integer.
    pub fn constant(self, at: usize) -> Option<u32> {
        self.arg(at)?.is(&[Op::Constant]).filter(|it| it.width() == Some(32))?.literal(0)
    }

    /// A copy with another opcode.
    pub fn with_op(self, op: Op) -> dr::Instruction {
        let dr::Instruction { result_type, result_id, operands, .. } = self.inst.clone();
        dr::Instruction::new(op, result_type, result_id, operands)
    }

    /// An instruction that gives the value of `source` instead.
    pub fn with_value(self, source: Self) -> Option<dr::Instruction> {
        let op = if self.ty() == source.ty() { Op::CopyObject } else { Op::Bitcast };
        let mut copy = self.with_op(op);
        copy.operands = vec![Operand::IdRef(source.inst.result_id?)];
        Some(copy)
    }

    /// A copy whose operands `edit` has changed.
    pub fn edited(self, edit: impl FnOnce(&mut Vec<Operand>)) -> dr::Instruction {
        let mut copy = self.inst.clone();
        edit(&mut copy.operands);
        copy
    }
}
