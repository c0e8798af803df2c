//! Instructions as words, with access to operands that cannot go out of range.

use std::fmt;

use rspirv::spirv::Op as Spv;
use warpcheck_ir::spirv::Spirv;

use super::{Result, invalid};

/// A result id.
pub(super) type Id = u32;

/// One instruction.
#[derive(Clone, Copy)]
pub(super) struct Raw<'a> {
    operands: &'a [u32],
    op: Option<Spv>,
    /// Its position in the module, counted from 1.
    number: u32,
}

pub(super) fn split(spirv: &Spirv) -> Result<Vec<Raw<'_>>> {
    let mut instructions = Vec::with_capacity(spirv.words().len() / 4);
    let mut read = 5;
    for (words, number) in spirv.instructions().zip(1..) {
        instructions.push(Raw {
            operands: &words[1..],
            op: Spv::from_u32(words[0] & 0xffff),
            number,
        });
        read += words.len();
    }
    if read < spirv.words().len() {
        return invalid(format!(
            "instruction {} at word {read} has no length or is cut short",
            instructions.len() + 1
        ));
    }
    Ok(instructions)
}

/// The string that `words` start with, and how many of them it takes.
pub(super) fn string(words: &[u32]) -> Result<(String, usize)> {
    let bytes: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    if bytes.len() == words.len() * 4 {
        return invalid("a string has no end");
    }
    Ok((String::from_utf8_lossy(&bytes).into_owned(), bytes.len() / 4 + 1))
}

impl<'a> Raw<'a> {
    /// `None` if no known extension has this opcode.
    pub(super) fn op(self) -> Option<Spv> {
        self.op
    }

    pub(super) fn operands(self) -> &'a [u32] {
        self.operands
    }

    pub(super) fn word(self, index: usize) -> Result<u32> {
        word(self.operands, index)
    }

    /// The operands from `index` on.
    pub(super) fn from(self, index: usize) -> Result<&'a [u32]> {
        from(self.operands, index)
    }

    /// The string at `index`, and the operands after it.
    pub(super) fn string(self, index: usize) -> Result<(String, &'a [u32])> {
        let (text, length) = string(self.from(index)?)?;
        Ok((text, self.from(index + length)?))
    }
}

pub(super) fn word(operands: &[u32], index: usize) -> Result<u32> {
    operands.get(index).map_or_else(|| invalid("too few operands"), |&word| Ok(word))
}

pub(super) fn from(operands: &[u32], index: usize) -> Result<&[u32]> {
    operands.get(index..).map_or_else(|| invalid("too few operands"), Ok)
}

impl fmt::Display for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "instruction {}", self.number)?;
        self.op.map_or(Ok(()), |op| write!(f, ", Op{op:?}"))
    }
}
