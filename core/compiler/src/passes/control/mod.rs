//! Passes on selections.

pub(super) mod fold;
pub(super) mod merge;
mod once;

use warpcheck_ir::{Flag, Op, Values};

use super::Decline;
use super::editor::{Edit, Editor, require};
use crate::analysis::effects::{is_arithmetic, is_speculatable};

/// The most instructions in the two arms of an `if` that is converted, unless a hint asks for it.
const MAX_ARMS: usize = 4;

/// Runs both arms of a small `if`, and selects the results.
pub fn if_convert(editor: &mut Editor<'_>) {
    editor.each_construct(|editor, inst| {
        let (code, data) = (editor.code(), editor.data(inst));
        let (Op::If, &[yes, no]) = (data.op, &data.blocks[..]) else { return Ok(Edit::Keep) };
        require(!data.flags.has(Flag::Keep), Decline::Hint)?;
        require(code.end(yes).0 == Op::Yield && code.end(no).0 == Op::Yield, Decline::EarlyExit)?;
        let most = if data.flags.has(Flag::Expand) { 8 * MAX_ARMS } else { MAX_ARMS };
        require(code.straight(yes).len() + code.straight(no).len() <= most, Decline::TooLarge)?;
        let arms = [code.straight(yes), code.straight(no)].concat();
        let is_safe =
            |&inst| is_speculatable(code, inst) || editor.planted() && is_arithmetic(code, inst);
        require(arms.iter().all(is_safe), Decline::Speculation)?;
        require(
            data.results.iter().all(|&result| code.func.ty(result).basic().is_some()),
            Decline::Shape,
        )?;
        let pairs: Vec<_> =
            code.end(yes).1.iter().copied().zip(code.end(no).1.iter().copied()).collect();
        arms.into_iter().for_each(|inst| editor.b.append(inst));
        let choose = |(a, b)| if a == b { a } else { editor.b.select(data.args[0], a, b) };
        let values: Values = pairs.into_iter().map(choose).collect();
        editor.replace(inst, &values)
    });
}
