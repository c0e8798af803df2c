//! Tests a compiler written in Rust. This one rewrites `x * 2` as `x + x`, and gets it wrong when the
//! 2 comes first, so the example ends by printing a reduced bug report.

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand, load_words};
use rspirv::spirv::Op;

fn main() -> Result<(), warpcheck::Error> {
    match warpcheck::Tester::compiler(optimise)?.profile("int")?.run(0..2000) {
        Ok(stats) => panic!("the bug was missed in {} programs", stats.checked),
        Err(error) => match error.bug() {
            Some(bug) => println!("{bug}"),
            None => return Err(error),
        },
    }
    Ok(())
}

fn optimise(words: &[u32]) -> Result<Vec<u32>, String> {
    let mut module = load_words(words).map_err(|error| error.to_string())?;
    let is_two = |inst: &&Instruction| {
        inst.class.opcode == Op::Constant && inst.operands == [Operand::LiteralBit32(2)]
    };
    let twos = module.types_global_values.iter().filter(is_two).filter_map(|inst| inst.result_id);
    let twos: Vec<Operand> = twos.map(Operand::IdRef).collect();
    for inst in module.all_inst_iter_mut().filter(|inst| inst.class.opcode == Op::IMul) {
        if inst.operands.iter().any(|operand| twos.contains(operand)) {
            let twice = vec![inst.operands[0].clone(); 2];
            *inst = Instruction::new(Op::IAdd, inst.result_type, inst.result_id, twice);
        }
    }
    Ok(module.assemble())
}
