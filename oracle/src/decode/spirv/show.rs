//! One instruction as text, with the names and the source line that the module gives.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{GlslStd450Op, Op, StorageClass};
use warpcheck_ir::spirv::Spirv;

use super::parse::instructions;
use crate::outcome::Site;

/// The most operands that are shown.
const MAX_OPERANDS: usize = 12;

/// The name of an opcode, such as `OpIAdd`.
pub(crate) fn op_name(opcode: u32) -> String {
    Op::from_u32(opcode).map_or_else(|| format!("opcode {opcode}"), |op| format!("Op{op:?}"))
}

/// Whether word `index` of an `op` is a number rather than an id.
fn is_literal(op: Option<Op>, index: usize) -> bool {
    match op {
        Some(Op::Store | Op::CopyMemory | Op::Constant | Op::SpecConstant | Op::ExecutionMode) => {
            index >= 3
        }
        Some(Op::Load | Op::CompositeExtract | Op::BranchConditional | Op::ArrayLength) => {
            index >= 4
        }
        Some(Op::CompositeInsert | Op::VectorShuffle) => index >= 5,
        Some(Op::ImageRead | Op::ImageFetch | Op::ImageSampleExplicitLod) => index == 5,
        Some(Op::ImageGather) => index == 6,
        Some(Op::ImageWrite) => index == 4,
        Some(Op::TypeInt | Op::TypeFloat) => index >= 2,
        Some(Op::TypeVector | Op::TypeMatrix | Op::SpecConstantOp) => index == 3,
        Some(Op::Switch) => index >= 3 && index % 2 == 1,
        Some(op) => {
            let reduces = (Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32)
                .contains(&(op as u32));
            index == 4 && (reduces || op == Op::GroupNonUniformBallotBitCount)
        }
        None => true,
    }
}

/// The instruction that starts at word `at`.
pub(crate) fn site(shader: &Spirv, at: u32) -> Site {
    let (mut names, mut files, mut types) =
        (FxHashMap::default(), FxHashMap::default(), FxHashSet::default());
    let mut location = None;
    for inst in instructions(shader) {
        let word = |index| inst.word(index).unwrap_or_default();
        if inst.at == at {
            let id =
                |id: u32| format!("%{}", names.get(&id).cloned().unwrap_or_else(|| id.to_string()));
            let mut text = op_name(word(0) & 0xffff);
            let has_result = types.contains(&word(1)) && inst.words.len() > 2;
            if has_result {
                text = format!("{} = {text}", id(word(2)));
            }
            for index in (if has_result { 3 } else { 1 }..inst.words.len()).take(MAX_OPERANDS) {
                let named = match (inst.op, index) {
                    (Some(Op::ExtInst), 3) => continue,
                    (Some(Op::ExtInst), 4) => {
                        GlslStd450Op::from_u32(word(4)).map(|op| format!("{op:?}"))
                    }
                    (Some(Op::Variable), 3) => {
                        StorageClass::from_u32(word(3)).map(|class| format!("{class:?}"))
                    }
                    _ => is_literal(inst.op, index).then(|| word(index).to_string()),
                };
                let _ = write!(text, " {}", named.unwrap_or_else(|| id(word(index))));
            }
            return Site { text, line: None, location };
        }
        match inst.op {
            Some(Op::Name) if word(2) != 0 => drop(names.insert(word(1), inst.string(2))),
            Some(Op::String) => drop(files.insert(word(1), inst.string(2))),
            Some(Op::Line) => {
                let file = files
                    .get(&word(1))
                    .filter(|file| !file.is_empty())
                    .map_or("shader", String::as_str);
                location = Some(format!("{file}:{}", word(2)));
            }
            Some(
                Op::NoLine | Op::Branch | Op::BranchConditional | Op::Switch | Op::FunctionEnd,
            ) => location = None,
            Some(op) if (Op::TypeVoid as u32..=Op::TypeFunction as u32).contains(&(op as u32)) => {
                types.insert(word(1));
            }
            _ => {}
        }
    }
    Site::new(format!("word {at}"))
}
