//! Replaces a `loop` that never repeats by selections: what follows an `if` that may break moves into
//! the one arm that goes on, until every `break` is last and can be a `yield`.

use warpcheck_ir::{Block, Func, Inst, Op, Substitution, Type, Value, Values};

use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Verdict, require};

/// The most levels of nesting that this adds.
const MAX_DEPTH: usize = 12;

/// The new content of a block: `insts`, of which the last is a terminator or a selection that is to
/// give the loop's results.
struct Layout {
    block: Block,
    insts: Vec<Inst>,
}

#[derive(Default)]
struct Plan {
    layouts: Vec<Layout>,
    /// What the results of selections become, where the code after them has moved into an arm.
    joins: Substitution,
}

/// A copy of the `break`, in no block yet, with `results` replaced by what `end` yields.
fn copy_break(
    func: &mut Func,
    joins: &Substitution,
    original: Inst,
    results: &[Value],
    end: Inst,
) -> Inst {
    let mut yielded = Substitution::default();
    yielded.extend(results, &func[end].args);
    let args: Values =
        func[original].args.iter().map(|&arg| yielded.resolve(joins.resolve(arg))).collect();
    func.add_inst(Op::Break, &args, &[], &[])
}

fn plan(editor: &mut Editor<'_>, body: Block) -> Result<Plan, Decline> {
    let mut plan = Plan::default();
    let mut pending = vec![(body, editor.func()[body].insts.clone(), 0)];
    while let Some((block, mut insts, depth)) = pending.pop() {
        require(depth <= MAX_DEPTH, Decline::TooLarge)?;
        let at = (0..insts.len() - 1).find(|&at| editor.summary(insts[at]).breaks);
        let rest = insts.split_off(at.map_or(insts.len(), |at| at + 1));
        if let Some(at) = at {
            let (code, data) = (editor.code(), editor.data(insts[at]));
            let onward = data.blocks.iter().filter(|&&arm| code.end(arm).0 == Op::Yield).count();
            let only_breaks = matches!(rest[..], [end] if code.func[end].op == Op::Break);
            // Lanes with different selectors need not be together in an arm of a switch.
            let is_movable = !only_breaks
                && onward == 1
                && (data.op == Op::If || !editor.summary_of(&rest).convergent);
            require(onward == 0 || is_movable || only_breaks, Decline::Shape)?;
            for &arm in &data.blocks {
                let mut own = editor.func()[arm].insts.clone();
                if let Some(end) = own.pop_if(|end| editor.func()[*end].op == Op::Yield) {
                    if is_movable {
                        plan.joins.extend(&data.results, &editor.func()[end].args);
                        own.extend(&rest);
                    } else {
                        own.push(copy_break(
                            editor.b.func_mut(),
                            &plan.joins,
                            rest[0],
                            &data.results,
                            end,
                        ));
                    }
                }
                pending.push((arm, own, depth + 1));
            }
        }
        plan.layouts.push(Layout { block, insts });
    }
    Ok(plan)
}

pub(super) fn unwrap(editor: &mut Editor<'_>, inst: Inst) -> Verdict {
    let data = editor.data(inst);
    if data.op != Op::Loop || editor.block_summary(data.blocks[0]).continues {
        return Ok(Edit::Keep);
    }
    let body = data.blocks[0];
    let plan = plan(editor, body)?;
    let types: Vec<Type> = editor.func().types(&data.results).to_vec();
    let func = editor.b.func_mut();
    let mut replaced = plan.joins;
    replaced.extend(&func[body].params, &data.args);
    for Layout { block, mut insts } in plan.layouts {
        let last = insts[insts.len() - 1];
        if func[last].op == Op::Break {
            func[last].op = Op::Yield;
        } else if func[last].op.has_regions() {
            func[last].results.clear();
            let results: Values = types.iter().map(|&ty| func.add_result(last, ty)).collect();
            insts.push(func.add_inst(Op::Yield, &results, &[], &[]));
        }
        func[block].insts = insts;
    }
    replaced.apply_in(func, &[body]);
    // Code has moved into arms, so what was known of them no longer holds.
    editor.effects.forget();
    let values = editor.adopt(body);
    editor.replace(inst, &values)
}
