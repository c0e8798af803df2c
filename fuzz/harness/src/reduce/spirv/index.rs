//! Look-ups in a SPIR-V module, and the making of constants.

use rspirv::dr::{Block, Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Op, Word};
use rustc_hash::FxHashMap;

/// Where an instruction of a function's body is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub func: usize,
    pub block: usize,
    pub at: usize,
}

/// Every instruction in a function's body, with its site.
pub(super) fn body(module: &Module) -> impl Iterator<Item = (Site, &Instruction)> {
    module.functions.iter().enumerate().flat_map(|(func, function)| {
        function.blocks.iter().enumerate().flat_map(move |(block, data)| {
            data.instructions
                .iter()
                .enumerate()
                .map(move |(at, inst)| (Site { func, block, at }, inst))
        })
    })
}

/// The instruction at `site`.
pub(super) fn slot(module: &mut Module, site: Site) -> &mut Instruction {
    &mut module.functions[site.func].blocks[site.block].instructions[site.at]
}

/// The id that operand `at` is.
pub(super) fn id_at(inst: &Instruction, at: usize) -> Option<Word> {
    inst.operands.get(at)?.id_ref_any()
}

/// Every id that an instruction uses, its type included.
pub(super) fn used_ids(inst: &Instruction) -> impl Iterator<Item = Word> + '_ {
    inst.result_type.into_iter().chain(inst.operands.iter().filter_map(Operand::id_ref_any))
}

pub(super) fn literal(inst: &Instruction, at: usize) -> Option<u64> {
    match *inst.operands.get(at)? {
        Operand::LiteralBit32(bits) => Some(bits.into()),
        Operand::LiteralBit64(bits) => Some(bits),
        _ => None,
    }
}

/// The blocks that `block` branches to.
pub(super) fn successors(block: &Block) -> Vec<Word> {
    let Some(end) = block.instructions.last() else { return Vec::new() };
    let first = match end.class.opcode {
        Op::Branch => 0,
        Op::BranchConditional | Op::Switch => 1,
        _ => return Vec::new(),
    };
    end.operands.iter().skip(first).filter_map(Operand::id_ref_any).collect()
}

/// The merge instruction of `block`.
pub(super) fn merge_of(block: &Block) -> Option<&Instruction> {
    block
        .instructions
        .iter()
        .rfind(|inst| matches!(inst.class.opcode, Op::SelectionMerge | Op::LoopMerge))
}

pub(super) fn branch_to(label: Word) -> Instruction {
    Instruction::new(Op::Branch, None, None, vec![Operand::IdRef(label)])
}

/// The ids that are decorated as built-ins.
pub(super) fn builtins(module: &Module) -> impl Iterator<Item = (Word, BuiltIn)> + '_ {
    module.annotations.iter().filter_map(|inst| match inst.operands[..] {
        [Operand::IdRef(id), _, Operand::BuiltIn(builtin)] => Some((id, builtin)),
        _ => None,
    })
}

/// The instruction that defines each id.
pub(super) struct Defs<'a>(FxHashMap<Word, &'a Instruction>);

impl<'a> Defs<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self(module.all_inst_iter().filter_map(|inst| Some((inst.result_id?, inst))).collect())
    }

    pub fn get(&self, id: Word) -> Option<&'a Instruction> {
        self.0.get(&id).copied()
    }

    pub fn opcode(&self, id: Word) -> Option<Op> {
        Some(self.get(id)?.class.opcode)
    }

    pub fn type_of(&self, id: Word) -> Option<Word> {
        self.get(id)?.result_type
    }

    /// The bits of a scalar constant, or the default of a specialisation constant.
    pub fn bits(&self, id: Word) -> Option<u64> {
        literal(
            self.get(id)
                .filter(|inst| matches!(inst.class.opcode, Op::Constant | Op::SpecConstant))?,
            0,
        )
    }

    /// The variable or parameter that a pointer points into.
    pub fn root(&self, mut pointer: Word) -> Word {
        for _ in 0..self.0.len() {
            let chained = |inst: &&Instruction| {
                matches!(
                    inst.class.opcode,
                    Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject
                )
            };
            let Some(base) = self.get(pointer).filter(chained).and_then(|inst| id_at(inst, 0))
            else {
                break;
            };
            pointer = base;
        }
        pointer
    }
}

/// An id that the module does not use yet.
pub(super) fn fresh_id(module: &mut Module) -> Word {
    let header = module.header.as_mut().expect("a loaded module has a header");
    header.bound += 1;
    header.bound - 1
}

/// The id of a declaration, which is added unless the module has it.
pub(super) fn declare(module: &mut Module, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
    let is_builtin = |id| builtins(module).any(|(decorated, _)| decorated == id);
    let same = module.types_global_values.iter().filter(|inst| {
        (inst.class.opcode, inst.result_type, &inst.operands) == (op, Some(ty), &operands)
    });
    let known = same.filter_map(|inst| inst.result_id).find(|&id| !is_builtin(id));
    known.unwrap_or_else(|| {
        let id = fresh_id(module);
        module.types_global_values.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    })
}

/// The constant of type `ty` with these components; the null constant for all but scalars and vectors.
pub(super) fn constant(module: &mut Module, ty: Word, sample: &[u64]) -> Option<Word> {
    let declared =
        module.types_global_values.iter().find(|inst| inst.result_id == Some(ty))?.clone();
    let bits = sample.first().copied().unwrap_or(0);
    let (op, operands) = match (declared.class.opcode, literal(&declared, 0)) {
        (Op::TypeBool, _) => {
            (if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, Vec::new())
        }
        (Op::TypeInt | Op::TypeFloat, Some(64)) => {
            (Op::Constant, vec![Operand::LiteralBit64(bits)])
        }
        (Op::TypeInt | Op::TypeFloat, Some(width @ 1..=32)) => {
            let spare = 32 - width;
            let signed = declared.class.opcode == Op::TypeInt && literal(&declared, 1) == Some(1);
            let word = (bits as u32) << spare;
            let word = if signed { (word as i32 >> spare) as u32 } else { word >> spare };
            (Op::Constant, vec![Operand::LiteralBit32(word)])
        }
        (Op::TypeVector, _) => {
            // The components of a valid vector are scalars, so this goes one level deep.
            let (component, lanes) = (id_at(&declared, 0)?, literal(&declared, 1)? as usize);
            let part = |lane| {
                constant(module, component, sample.get(lane..).unwrap_or_default())
                    .map(Operand::IdRef)
            };
            (Op::ConstantComposite, (0..lanes).map(part).collect::<Option<_>>()?)
        }
        (Op::TypeMatrix | Op::TypeArray | Op::TypeStruct, _) => (Op::ConstantNull, Vec::new()),
        _ => return None,
    };
    Some(declare(module, op, ty, operands))
}

/// Replaces each use of a key of `map` by its value, following chains.
pub(super) fn substitute(module: &mut Module, map: &FxHashMap<Word, Word>) {
    let in_code = module.functions.iter_mut().flat_map(|function| function.all_inst_iter_mut());
    for id in in_code.flat_map(|inst| &mut inst.operands).filter_map(Operand::id_ref_any_mut) {
        *id = std::iter::successors(Some(*id), |id| map.get(id).copied())
            .take(map.len() + 1)
            .last()
            .unwrap_or(*id);
    }
}
