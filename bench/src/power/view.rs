//! A SPIR-V module as a peephole optimiser sees it: through bitcasts, and variables that are stored once.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{GlslStd450Op, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

/// The definitions of a module.
#[derive(Default)]
pub struct View<'m> {
    definitions: FxHashMap<Word, &'m dr::Instruction>,
    /// What each pointer is given, if it is stored to exactly once.
    stored: FxHashMap<Word, Option<Word>>,
    /// The null constant of each type.
    zeros: FxHashMap<Word, Word>,
}

/// An instruction, from which its operands' definitions can be reached.
#[derive(Clone, Copy)]
pub struct Node<'m> {
    pub view: &'m View<'m>,
    pub inst: &'m dr::Instruction,
}

impl<'m> View<'m> {
    pub fn new(module: &'m dr::Module) -> Self {
        let mut view = Self::default();
        for inst in module.all_inst_iter() {
            view.definitions.extend(inst.result_id.map(|id| (id, inst)));
            if inst.class.opcode == Op::ConstantNull {
                view.zeros.extend(inst.result_type.zip(inst.result_id));
            }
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

    /// Operand `at`, if it is a constant `f32`.
    pub fn float(self, at: usize) -> Option<f32> {
        let constant = self.arg(at)?.is(&[Op::Constant])?;
        (constant.ty()?.is(&[Op::TypeFloat])?.literal(0)? == 32).then_some(())?;
        constant.literal(0).map(f32::from_bits)
    }

    /// Operand `at`, if it is a constant of any type.
    pub fn fixed(self, at: usize) -> Option<Self> {
        self.arg(at)?.is(&[Op::Constant, Op::ConstantComposite, Op::ConstantNull])
    }

    /// Itself, if it is a pointer into this class of storage.
    pub fn points_into(self, class: StorageClass) -> Option<Self> {
        (self.ty()?.inst.operands.first() == Some(&Operand::StorageClass(class))).then_some(self)
    }

    /// The first operand that has one of these opcodes.
    pub fn any_arg(self, ops: &[Op]) -> Option<Self> {
        (0..self.operands()).find_map(|at| self.arg(at)?.is(ops))
    }

    /// A copy that is another instruction of GLSL.std.450.
    pub fn with_glsl(self, op: GlslStd450Op) -> dr::Instruction {
        self.edited(|operands| operands[1] = Operand::LiteralExtInstInteger(op as u32))
    }

    /// An instruction that gives zeros.
    pub fn zeroed(self) -> Option<dr::Instruction> {
        let zero = self.view.zeros.get(&self.inst.result_type?)?;
        let mut copy = self.with_op(Op::CopyObject);
        copy.operands = vec![Operand::IdRef(*zero)];
        Some(copy)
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

/// Gives every type of numbers in `module` a null constant, for [`Node::zeroed`].
pub fn add_zeros(module: &mut dr::Module) {
    let Some(header) = &mut module.header else { return };
    let numbers = [Op::TypeInt, Op::TypeFloat, Op::TypeVector, Op::TypeMatrix];
    let types = module.types_global_values.iter().filter(|it| numbers.contains(&it.class.opcode));
    let zeros = Vec::from_iter(types.map(|ty| {
        header.bound += 1;
        dr::Instruction::new(Op::ConstantNull, ty.result_id, Some(header.bound - 1), Vec::new())
    }));
    module.types_global_values.extend(zeros);
}
