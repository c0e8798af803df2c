//! Raises a `loop` to a `for`. The body must be a header, one guard that breaks on a comparison of a
//! carried value with one from outside, and the rest; it continues only at its end, with that value
//! moved by a step from outside.
//!
//! The header runs once more than the rest, so a copy of it follows the `for`, with the guard's arm.

use warpcheck_ir::{Block, Def, Inst, Op, Prim, Value, Values};

use super::{MAX_BODY, build_for};
use crate::analysis::Code;
use crate::analysis::interval::Outcomes;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Verdict, require};

struct Raising {
    /// Where the guard stands in the body.
    at: usize,
    exit: Block,
    test: Prim,
    /// Which carried value is the index.
    slot: usize,
    limit: Value,
    step: Value,
    descends: bool,
}

pub fn run(editor: &mut Editor<'_>) {
    if !editor.may_hold(|op| op == Op::Loop) {
        return;
    }
    editor.each_construct(|editor, inst| {
        if editor.func()[inst].op != Op::Loop {
            return Ok(Edit::Keep);
        }
        let raising = plan(editor, editor.func()[inst].blocks[0])?;
        apply(editor, inst, &raising)
    });
}

fn is_outside(code: Code<'_>, body: Block, value: Value) -> bool {
    match code.func[value].def {
        Def::Const(_) => true,
        Def::Param(block) => block != body,
        Def::Result(inst) => !code.func[body].insts.contains(&inst),
    }
}

fn plan(editor: &mut Editor<'_>, body: Block) -> Result<Raising, Decline> {
    require(editor.code().end(body).0 == Op::Continue, Decline::Shape)?;
    let insts = editor.code().straight(body).to_vec();
    let at = insts.iter().position(|&inst| editor.summary(inst).breaks).ok_or(Decline::Shape)?;
    let (code, guard) = (editor.code(), editor.data(insts[at]));
    require(guard.op == Op::If && guard.results.is_empty(), Decline::Shape)?;
    let side = guard
        .blocks
        .iter()
        .position(|&arm| code.func[arm].insts.len() == 1 && code.end(arm).0 == Op::Yield);
    let side = side.ok_or(Decline::Shape)?;
    let exit = guard.blocks[1 - side];
    require(code.end(exit).0 == Op::Break, Decline::Shape)?;
    let (test, a, b) = code.binary(guard.args[0]).ok_or(Decline::Shape)?;
    let holds = Outcomes::of(test).ok_or(Decline::Shape)?;
    let holds = if side == 0 { holds } else { holds.negated() };
    let params = &code.func[body].params;
    let counts = |(holds, index, limit): (Outcomes, Value, Value)| {
        let slot = params.iter().position(|&param| param == index)?;
        let (step, descends) = match code.binary(code.end(body).1[slot])? {
            (Prim::Add, x, step) | (Prim::Add, step, x) if x == index => (step, false),
            (Prim::Sub, x, step) if x == index => (step, true),
            _ => return None,
        };
        // The planted bug takes a limit that the loop reassigns for its first value.
        let is_fixed = is_outside(code, body, limit) || editor.planted() && params.contains(&limit);
        let raising = Raising { at, exit, test: holds.test()?, slot, limit, step, descends };
        (is_fixed && is_outside(code, body, step)).then_some(raising)
    };
    let raising = [(holds, a, b), (holds.swapped(), b, a)].into_iter().find_map(counts);
    let raising = raising.ok_or(Decline::UnknownBounds)?;
    let header: usize = insts[..at].iter().flat_map(|&inst| code.tree(inst)).take(MAX_BODY).count();
    require(header < MAX_BODY, Decline::TooLarge)?;
    let mut last = insts[..at].to_vec();
    last.extend(code.straight(exit));
    let (last, rest) = (editor.summary_of(&last), editor.summary_of(&insts[at + 1..]));
    require(
        ![last, rest].iter().any(|part| part.breaks || part.continues || part.returns),
        Decline::EarlyExit,
    )?;
    require(!last.convergent, Decline::Convergent)?;
    editor.spend(header)?;
    Ok(raising)
}

fn apply(editor: &mut Editor<'_>, inst: Inst, raising: &Raising) -> Verdict {
    let data = editor.data(inst);
    let (body, last) = (data.blocks[0], editor.b.new_block(&[]));
    let params = editor.func()[body].params.clone();
    let func = editor.b.func_mut();
    func[body].insts.remove(raising.at);
    func[last].insts = [&func[body].insts[..raising.at], &func[raising.exit].insts].concat();
    for block in [body, last] {
        let end = func.terminator(block).expect("the block is finished");
        func[end].op = Op::Yield;
    }
    let step = match editor.code().bits(raising.step) {
        _ if !raising.descends => raising.step,
        Some(bits) => editor.b.bits(editor.func().ty(raising.step), bits.wrapping_neg()),
        None => editor.b.neg(raising.step),
    };
    let limit = params
        .iter()
        .position(|&param| param == raising.limit)
        .map_or(raising.limit, |at| data.args[at]);
    // The index is also carried, since the code after the loop may need its last value.
    let bounds = [data.args[raising.slot], limit, step];
    let finals = build_for(editor, raising.test, bounds, &data.args, |editor, index, carried| {
        let mut values = Values::from(carried);
        values[raising.slot] = index;
        editor.paste(body, &[(&params, &values)])
    });
    let raised = *editor.emitted().last().expect("the loop was just appended");
    editor.b.func_mut()[raised].flags = data.flags;
    let results = editor.paste(last, &[(&params, &finals)]);
    editor.replace(inst, &results)
}
