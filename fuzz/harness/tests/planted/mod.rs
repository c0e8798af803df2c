//! A compiler with planted bugs: it writes one opcode in place of another.

use std::sync::Arc;

use spirv::Op;
use warpcheck_harness::Target;

/// Each opcode with the wrong one that replaces it.
pub const SWAPS: [(Op, Op); 20] = [
    (Op::SDiv, Op::IMul),
    (Op::ShiftRightArithmetic, Op::ShiftRightLogical),
    (Op::BitReverse, Op::Not),
    (Op::SGreaterThanEqual, Op::SGreaterThan),
    (Op::BitFieldSExtract, Op::BitFieldUExtract),
    (Op::ISub, Op::IAdd),
    (Op::IMul, Op::IAdd),
    (Op::BitwiseOr, Op::BitwiseXor),
    (Op::BitwiseXor, Op::BitwiseOr),
    (Op::BitwiseAnd, Op::BitwiseOr),
    (Op::ShiftLeftLogical, Op::ShiftRightLogical),
    (Op::ShiftRightLogical, Op::ShiftRightArithmetic),
    (Op::UDiv, Op::UMod),
    (Op::UMod, Op::UDiv),
    (Op::SNegate, Op::Not),
    (Op::Not, Op::SNegate),
    (Op::SLessThan, Op::ULessThan),
    (Op::UGreaterThan, Op::SGreaterThan),
    (Op::IEqual, Op::INotEqual),
    (Op::IAdd, Op::ISub),
];

/// `words` with every one of `swaps` made.
pub fn miscompile(words: &[u32], swaps: &[(Op, Op)]) -> Vec<u32> {
    let (mut words, mut at) = (words.to_vec(), 5);
    while let Some(word) = words.get_mut(at) {
        if let Some(&(_, wrong)) = swaps.iter().find(|(right, _)| *right as u32 == *word & 0xffff) {
            *word = *word & !0xffff | wrong as u32;
        }
        at += (*word as usize >> 16).max(1);
    }
    words
}

/// The compiler with these bugs.
pub fn target(swaps: &[(Op, Op)]) -> Target {
    let swaps = swaps.to_vec();
    Target::from_function("planted", Arc::new(move |words| Ok(miscompile(words, &swaps)))).unwrap()
}
