//! Tells whether a loop's own counting is what goes wrong, by writing it another way.
//!
//! Every loop compares and steps, so the shape of a case leaves those ops out. If the case passes once
//! `a < b` is `b > a`, the comparison is the bug, and the loop only happens to hold it.

use std::collections::BTreeSet;

use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::Op;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_reports::Kind;

use crate::error::Result;
use crate::judge::Verdict;
use crate::reduce::{Effort, Shown};
use crate::route::Artifact;

/// Ops that stand for one another.
const TWINS: [[Op; 2]; 6] = [
    [Op::ULessThan, Op::UGreaterThan],
    [Op::SLessThan, Op::SGreaterThan],
    [Op::ULessThanEqual, Op::UGreaterThanEqual],
    [Op::SLessThanEqual, Op::SGreaterThanEqual],
    [Op::IEqual, Op::INotEqual],
    [Op::IAdd, Op::ISub],
];

/// The same value as that of `inst`, by its `twin`. New ids start at `bound`.
fn by_twin(inst: &Instruction, twin: Op, bound: &mut u32) -> Vec<Instruction> {
    let make = |op, id, operands| Instruction::new(op, inst.result_type, id, operands);
    let ([a, b], [first, second]) =
        ([0, 1].map(|at| inst.operands[at].clone()), [*bound, *bound + 1]);
    *bound += 2;
    match twin {
        Op::IEqual | Op::INotEqual => vec![
            make(twin, Some(first), vec![a, b]),
            make(Op::LogicalNot, inst.result_id, vec![Operand::IdRef(first)]),
        ],
        Op::IAdd | Op::ISub => vec![
            make(Op::Not, Some(first), vec![a]),
            make(twin, Some(second), vec![Operand::IdRef(first), b]),
            make(Op::Not, inst.result_id, vec![Operand::IdRef(second)]),
        ],
        _ => vec![make(twin, inst.result_id, vec![b, a])],
    }
}

/// `module` with no `op` in it, if it had one.
fn without(module: &Spirv, [op, twin]: [Op; 2]) -> Option<Spirv> {
    let mut module: dr::Module = warpcheck_script::reflect::load(module).ok()?;
    let (bound, mut is_changed) = (&mut module.header.as_mut()?.bound, false);
    for block in module.functions.iter_mut().flat_map(|it| &mut it.blocks) {
        for inst in std::mem::take(&mut block.instructions) {
            if inst.class.opcode == op {
                block.instructions.extend(by_twin(&inst, twin, bound));
                is_changed = true;
            } else {
                block.instructions.push(inst);
            }
        }
    }
    is_changed.then(|| Spirv::from_words(module.assemble()).ok()).flatten()
}

/// The opcodes with which the loops of a reduced wrong result count, and without which it passes.
pub(super) fn counting(
    shown: &Shown,
    shape: &BTreeSet<String>,
    effort: &Effort,
) -> Result<BTreeSet<String>> {
    let mut needed = BTreeSet::new();
    let is_wanted = shown.failure.kind() == Kind::WrongResult && shape.contains("OpLoopMerge");
    let (Artifact::Spirv(case), true) = (shown.program(), is_wanted) else { return Ok(needed) };
    for pair in TWINS.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]) {
        let Some(shaders) = case.shaders.values().map(|it| without(it, pair)).collect() else {
            continue;
        };
        let other = SpirvCase { shaders, launch: case.launch.clone() };
        if let Err(Verdict::Agreed(_)) = Shown::observe(&shown.route, other.into(), effort)? {
            needed.insert(format!("Op{:?}", pair[0]));
        }
    }
    Ok(needed)
}
