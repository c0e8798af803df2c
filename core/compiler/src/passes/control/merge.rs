//! Joins a selection with the one right before it, when each arm of the first decides the second:
//! both test one condition, or the second tests a result for which the first yields constants.

use warpcheck_ir::{Block, Inst, Op, Values};

use super::fold::arm_for;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Verdict, require};

/// The most instructions in an arm of the second that is copied more than once.
const MAX_SHARED: usize = 2;
/// The most instructions in the second, and the most results of the two together.
const MAX_SIZE: usize = 256;
const MAX_RESULTS: usize = 32;

pub fn run(editor: &mut Editor<'_>) {
    editor.each_construct(merge);
}

/// For each arm of `first` that yields, the arm of `second` that then runs.
fn pairs(editor: &Editor<'_>, first: Inst, second: Inst) -> Option<Vec<(Block, Block)>> {
    let code = editor.code();
    let (one, two) = (&code.func[first], &code.func[second]);
    let selects = |op| matches!(op, Op::If | Op::Switch(_));
    if !selects(one.op) || !selects(two.op) {
        return None;
    }
    let slot = one.results.iter().position(|&result| result == two.args[0]);
    // The planted bug takes two comparisons of the same operands for one.
    let operands =
        |data: &warpcheck_ir::InstData| code.binary(data.args[0]).map(|(_, a, b)| (a, b));
    let alike = editor.planted() && operands(one).is_some() && operands(one) == operands(two);
    let same = one.op == two.op && (one.args == two.args || alike);
    let arms = one.blocks.iter().enumerate().filter(|&(_, &arm)| code.end(arm).0 == Op::Yield);
    arms.map(|(at, &arm)| {
        let taken =
            if same { at } else { arm_for(code, second, code.bits(code.end(arm).1[slot?])?) };
        Some((arm, two.blocks[taken]))
    })
    .collect()
}

fn merge(editor: &mut Editor<'_>, second: Inst) -> Verdict {
    let Some(&first) = editor.emitted().last() else { return Ok(Edit::Keep) };
    let Some(pairs) = pairs(editor, first, second) else { return Ok(Edit::Keep) };
    let (code, one, two) = (editor.code(), editor.data(first), editor.data(second));
    require(one.results.len() + two.results.len() <= MAX_RESULTS, Decline::TooLarge)?;
    code.size_within(&two.blocks, MAX_SIZE).ok_or(Decline::TooLarge)?;
    for &taken in &two.blocks {
        let is_shared = pairs.iter().filter(|pair| pair.1 == taken).count() > 1;
        require(!is_shared || code.size_within(&[taken], MAX_SHARED).is_some(), Decline::TooLarge)?;
    }
    require(!editor.summary(second).convergent, Decline::Convergent)?;
    let outer = editor.b.block();
    for (arm, taken) in pairs {
        let end = editor.insts_mut(arm).pop().expect("the arm is finished");
        let mut values = editor.func()[end].args.clone();
        editor.b.switch_to(arm);
        values.extend(editor.paste(taken, &[(&one.results, &values.clone())]));
        if !editor.b.is_terminated() {
            editor.b.push(Op::Yield, &values, &[], &[]);
        }
    }
    editor.b.switch_to(outer);
    editor.effects.forget();
    let func = editor.b.func_mut();
    let results: Values =
        two.results.iter().map(|&result| func.add_result(first, func.ty(result))).collect();
    editor.replace(second, &results)
}
