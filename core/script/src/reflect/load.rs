//! SPIR-V words as `rspirv`'s editable module.

use rspirv::binary::{Consumer, ParseAction, ParseState, parse_words};
use rspirv::dr::{Instruction, Loader, Module, ModuleHeader};
use rspirv::spirv::Op;
use warpcheck_ir::spirv::Spirv;

/// `rspirv`'s loader finds no section for `OpExecutionModeId`, nor for `OpExtInst` outside a function.
/// They pass through it under the opcode of a neighbour.
struct Disguiser {
    loader: Loader,
    seen_function: bool,
}

fn relabel(inst: &mut Instruction, op: Op) {
    inst.class = Instruction::new(op, None, None, Vec::new()).class;
}

impl Consumer for Disguiser {
    fn initialize(&mut self) -> ParseAction {
        self.loader.initialize()
    }

    fn finalize(&mut self) -> ParseAction {
        self.loader.finalize()
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        self.loader.consume_header(header)
    }

    fn consume_instruction(&mut self, mut inst: Instruction) -> ParseAction {
        match inst.class.opcode {
            Op::Function => self.seen_function = true,
            Op::ExecutionModeId => relabel(&mut inst, Op::ExecutionMode),
            Op::ExtInst if !self.seen_function => relabel(&mut inst, Op::Undef),
            // It only describes the source.
            Op::ExtInstWithForwardRefsKHR if !self.seen_function => return ParseAction::Continue,
            _ => {}
        }
        self.loader.consume_instruction(inst)
    }
}

/// The instructions of `module`, if all are in `rspirv`'s grammar.
pub fn load(module: &Spirv) -> Result<Module, ParseState> {
    let mut disguiser = Disguiser { loader: Loader::new(), seen_function: false };
    parse_words(module.words(), &mut disguiser)?;
    let mut module = disguiser.loader.module();
    for mode in &mut module.execution_modes {
        if mode.operands.iter().skip(1).any(|operand| operand.id_ref_any().is_some()) {
            relabel(mode, Op::ExecutionModeId);
        }
    }
    for inst in &mut module.types_global_values {
        if inst.class.opcode == Op::Undef && !inst.operands.is_empty() {
            relabel(inst, Op::ExtInst);
        }
    }
    Ok(module)
}
