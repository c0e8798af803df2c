//! What a reduced case is made of, without what every case is made of.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::INSTRUCTION_TABLE;
use rspirv::spirv::{GlslStd450Op, Op};
use warpcheck_ir::spirv::{Spirv, SpirvCase};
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

/// What an instruction does. It is shown as a finding's shape names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// An opcode of SPIR-V itself.
    Core(Op),
    /// One of `GLSL.std.450`.
    Extended(GlslStd450Op),
}

impl Opcode {
    /// That of `inst`.
    pub fn of(inst: &Instruction) -> Self {
        let extended = match inst.operands.get(1) {
            Some(&Operand::LiteralExtInstInteger(number)) => GlslStd450Op::from_u32(number),
            _ => None,
        };
        extended.map_or(Self::Core(inst.class.opcode), Self::Extended)
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(op) => write!(f, "Op{}", INSTRUCTION_TABLE.get(*op).opname),
            Self::Extended(op) => write!(f, "{op:?}"),
        }
    }
}

fn weight(op: Op) -> Weight {
    match op {
        Op::Variable | Op::AccessChain | Op::Load | Op::Store | Op::Branch | Op::Return => {
            Weight::None
        }
        Op::SelectionMerge | Op::ReturnValue | Op::Unreachable | Op::Line | Op::NoLine => {
            Weight::None
        }
        Op::Select | Op::Bitcast | Op::UConvert | Op::SConvert | Op::FConvert => Weight::Glue,
        Op::Phi | Op::CopyObject | Op::CompositeExtract | Op::CompositeConstruct => Weight::Glue,
        Op::BranchConditional | Op::InBoundsAccessChain => Weight::Glue,
        _ => Weight::Telling,
    }
}

/// The opcodes that tell `case` from others. What any loop needs counts as the loop.
pub(crate) fn of_spirv(case: &SpirvCase) -> BTreeSet<String> {
    let modules = case.shaders.values().filter_map(|it| warpcheck_script::reflect::load(it).ok());
    let blocks = modules.flat_map(|module| module.functions).flat_map(|function| function.blocks);
    let code: Vec<Instruction> = blocks.flat_map(|block| block.instructions).collect();
    let loops = code.iter().any(|inst| inst.class.opcode == Op::LoopMerge);
    let weigh = |inst: &Instruction| {
        let (op, word) = (inst.class.opcode, inst.class.opname);
        let counts =
            matches!(op, Op::IAdd | Op::ISub) || word.contains("Than") || word.ends_with("Equal");
        (if loops && counts { Weight::Glue } else { weight(op) }, Opcode::of(inst).to_string())
    };
    heaviest(code.iter().map(weigh).collect())
}

/// An opcode that a module holds, or an unusual form of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub opcode: String,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Any,
    /// Its result has 8 or 16 bits.
    Narrow,
    /// It has 64.
    Wide,
    /// A loop has these controls.
    Hint(u32),
}

impl Mark {
    /// Whether it hands bits on as they are.
    pub fn only_moves(&self) -> bool {
        const MOVES: &str =
            "OpCompositeExtract OpCompositeConstruct OpCopyObject OpBitcast OpInBoundsAccessChain";
        MOVES.split(' ').any(|it| it == self.opcode)
    }

    pub fn has_form_of(&self, other: &Self) -> bool {
        self.form == other.form
    }

    pub fn is_hint(&self) -> bool {
        matches!(self.form, Form::Hint(_))
    }
}

/// All that `module` holds and not every module does.
pub(crate) fn marks(module: &Spirv) -> BTreeSet<Mark> {
    let (module, mut widths) =
        (warpcheck_script::reflect::load(module).unwrap_or_default(), BTreeMap::new());
    for inst in &module.types_global_values {
        let form = match (inst.class.opcode, inst.operands.first()) {
            (Op::TypeInt | Op::TypeFloat, Some(Operand::LiteralBit32(8 | 16))) => Form::Narrow,
            (Op::TypeInt | Op::TypeFloat, Some(Operand::LiteralBit32(64))) => Form::Wide,
            (Op::TypeVector, Some(&Operand::IdRef(lane))) => {
                *widths.get(&Some(lane)).unwrap_or(&Form::Any)
            }
            _ => continue,
        };
        widths.insert(inst.result_id, form);
    }
    let code = module.functions.iter().flat_map(|it| &it.blocks).flat_map(|it| &it.instructions);
    let forms = |inst: &Instruction| {
        let own = match inst.operands.get(2) {
            Some(Operand::LoopControl(hint)) if !hint.is_empty() => Form::Hint(hint.bits()),
            _ => *widths.get(&inst.result_type).unwrap_or(&Form::Any),
        };
        [Form::Any, own].map(|form| Mark { opcode: Opcode::of(inst).to_string(), form })
    };
    code.filter(|inst| weight(inst.class.opcode) != Weight::None).flat_map(forms).collect()
}

/// Whether one of these opcodes or ops points at a bug. Control flow and glue are in countless bugs.
pub(crate) fn tells<'a>(names: impl IntoIterator<Item = &'a String>) -> bool {
    const STRUCTURE: &str = "OpLoopMerge OpSelectionMerge OpBranch OpBranchConditional OpSwitch OpFunctionCall \
        OpPhi OpSelect OpBitcast OpCopyObject OpCompositeExtract OpCompositeConstruct OpAccessChain \
        OpInBoundsAccessChain OpUConvert OpSConvert OpFConvert if for loop switch call select extract construct";
    names.into_iter().any(|name| STRUCTURE.split(' ').all(|it| it != name))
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
