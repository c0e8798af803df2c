//! Tells which related opcodes a wrong result would show through as well.
//!
//! A bug that needs several ops together seldom cares which comparison or which division is among them. If the
//! reduced case still fails with another in that place, a case that holds the other one is the same bug.

use std::collections::BTreeSet;

use rspirv::binary::Assemble;
use rspirv::dr::Instruction;
use rspirv::grammar::INSTRUCTION_TABLE;
use rspirv::spirv::{GlslStd450Op as Glsl, Op};
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_reports::{Finding, Kind};

use super::shape::Opcode::{self, Core, Extended};
use crate::error::Result;
use crate::reduce::{Effort, Shown};
use crate::route::Artifact;

/// Opcodes that take and give the same types, and do alike.
#[rustfmt::skip]
const FAMILIES: [&[Opcode]; 10] = [
    &[
        Core(Op::IEqual), Core(Op::INotEqual),
        Core(Op::ULessThan), Core(Op::ULessThanEqual), Core(Op::UGreaterThan), Core(Op::UGreaterThanEqual),
        Core(Op::SLessThan), Core(Op::SLessThanEqual), Core(Op::SGreaterThan), Core(Op::SGreaterThanEqual),
    ],
    &[
        Core(Op::FOrdLessThan), Core(Op::FOrdLessThanEqual), Core(Op::FOrdEqual),
        Core(Op::FOrdGreaterThan), Core(Op::FOrdGreaterThanEqual), Core(Op::FUnordNotEqual),
    ],
    &[Core(Op::IAdd), Core(Op::ISub)],
    &[Core(Op::UDiv), Core(Op::SDiv), Core(Op::UMod), Core(Op::SRem), Core(Op::SMod)],
    &[Core(Op::BitwiseAnd), Core(Op::BitwiseOr), Core(Op::BitwiseXor)],
    &[Core(Op::LogicalAnd), Core(Op::LogicalOr)],
    &[Core(Op::SDot), Core(Op::UDot), Core(Op::SUDot)],
    &[Core(Op::SDotAccSat), Core(Op::UDotAccSat), Core(Op::SUDotAccSat)],
    &[Extended(Glsl::SMin), Extended(Glsl::SMax), Extended(Glsl::UMin), Extended(Glsl::UMax)],
    &[Extended(Glsl::FMin), Extended(Glsl::FMax), Extended(Glsl::NMin), Extended(Glsl::NMax)],
];

/// `module` with the opcode `new` in each place of `old`.
fn swapped(module: &Spirv, old: Opcode, new: Opcode) -> Option<Spirv> {
    let mut module = warpcheck_script::reflect::load(module).ok()?;
    let is_old = |inst: &&mut Instruction| Opcode::of(inst) == old;
    for inst in module.all_inst_iter_mut().filter(is_old) {
        match new {
            Core(op) => inst.class = INSTRUCTION_TABLE.get(op),
            Extended(op) => {
                inst.operands[1] = rspirv::dr::Operand::LiteralExtInstInteger(op as u32)
            }
        }
    }
    Spirv::from_words(module.assemble()).ok()
}

/// The opcodes with which the reduced case of `finding` fails too, each in the place of one of its own.
pub(super) fn kin(shown: &Shown, finding: &Finding, effort: &Effort) -> Result<BTreeSet<String>> {
    let mut kin = BTreeSet::new();
    // Where one op is wrong by itself, a wrong relative of it is another bug.
    let is_wanted = finding.kind == Kind::WrongResult && finding.core().count() > 1;
    let (Artifact::Spirv(case), true) = (shown.program(), is_wanted) else { return Ok(kin) };
    for family in FAMILIES {
        let (held, others): (Vec<Opcode>, Vec<Opcode>) =
            family.iter().partition(|it| finding.shape.contains(&it.to_string()));
        for (old, &new) in held.into_iter().flat_map(|old| others.iter().map(move |new| (old, new)))
        {
            let shaders = case.shaders.values().map(|it| swapped(it, old, new)).collect();
            let (Some(shaders), false) = (shaders, kin.contains(&new.to_string())) else {
                continue;
            };
            let other = SpirvCase { shaders, launch: case.launch.clone() };
            let seen = Shown::observe(&shown.route, other.into(), effort)?;
            if seen.is_ok_and(|it| shown.failure.is_repeated_by(&it.failure)) {
                kin.insert(new.to_string());
            }
        }
    }
    Ok(kin)
}
