//! What a reduced case is made of, without what every case is made of.

use std::collections::BTreeSet;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, Op};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Module, Op as IrOp, Prim};

/// How much an op says about the cause of a failure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// Every case has it.
    None,
    /// It may only be there to bring a value to a buffer.
    Glue,
    Telling,
}

/// The names of the greatest weight among `ops`.
fn heaviest(ops: Vec<(Weight, String)>) -> BTreeSet<String> {
    let most = ops.iter().map(|op| op.0).max().filter(|&most| most > Weight::None);
    ops.into_iter().filter(|op| Some(op.0) == most).map(|op| op.1).collect()
}

/// The opcodes that tell `case` from others. What any loop needs counts as the loop.
pub(crate) fn of_spirv(case: &SpirvCase) -> BTreeSet<String> {
    let modules = case.shaders.values().filter_map(crate::words::load);
    let blocks = modules.flat_map(|module| module.functions).flat_map(|function| function.blocks);
    let code: Vec<Instruction> = blocks.flat_map(|block| block.instructions).collect();
    let loops = code.iter().any(|inst| inst.class.opcode == Op::LoopMerge);
    let weigh = |inst: &Instruction| {
        let name = inst.class.opname;
        let counts = matches!(inst.class.opcode, Op::IAdd | Op::ISub)
            || name.contains("Than")
            || name.ends_with("Equal");
        let weight = match inst.class.opcode {
            Op::Variable
            | Op::AccessChain
            | Op::Load
            | Op::Store
            | Op::Branch
            | Op::Return
            | Op::Line => Weight::None,
            Op::SelectionMerge | Op::ReturnValue | Op::Unreachable | Op::NoLine => Weight::None,
            Op::Select
            | Op::Bitcast
            | Op::UConvert
            | Op::SConvert
            | Op::FConvert
            | Op::Phi
            | Op::CopyObject => Weight::Glue,
            Op::CompositeExtract
            | Op::CompositeConstruct
            | Op::BranchConditional
            | Op::InBoundsAccessChain => Weight::Glue,
            _ if loops && counts => Weight::Glue,
            _ => Weight::Telling,
        };
        let extended = match inst.operands.get(1) {
            Some(&Operand::LiteralExtInstInteger(number)) => GlslStd450Op::from_u32(number),
            _ => None,
        };
        (weight, extended.map_or_else(|| format!("Op{name}"), |op| format!("{op:?}")))
    };
    heaviest(code.iter().map(weigh).collect())
}

/// The ops that tell `module` from others.
pub(crate) fn of_ir(module: &Module) -> BTreeSet<String> {
    let ops = module.funcs.values().flat_map(|func| func.all_insts().map(|inst| func[inst].op));
    let weigh = |op: IrOp| {
        let weight = match op {
            IrOp::Load(_) | IrOp::Store(_) => Weight::None,
            _ if op.is_terminator() => Weight::None,
            IrOp::Builtin(_) | IrOp::Extract(_) | IrOp::Construct => Weight::Glue,
            IrOp::Prim(Prim::Select | Prim::Bitcast | Prim::UConvert | Prim::FConvert) => {
                Weight::Glue
            }
            _ => Weight::Telling,
        };
        (weight, op.name().to_owned())
    };
    heaviest(ops.map(weigh).collect())
}

/// Ops that nearly every program needs, from the most needed to the least.
const COMMON: [&str; 18] = [
    "add", "if", "mul", "xor", "and", "or", "eq", "ne", "ult", "slt", "uge", "sge", "select",
    "extract", "sub", "for", "loop", "call",
];

/// How surely `op` marks a bug's trigger: the higher, the less else needs it.
pub(crate) fn rarity(op: &str) -> usize {
    COMMON.iter().position(|common| *common == op).unwrap_or(COMMON.len())
}

/// Whether many unrelated programs hold `op`.
pub(crate) fn is_common(op: &str) -> bool {
    rarity(op) < COMMON.len()
}
