//! The edits worth trying on an IR case, by family. The oracle's trace says what ran and what each
//! value was, so that most of them leave the right result as it is.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use warpcheck_ir::{Block, Body, Flags, Func, FuncId, Inst, Module, Op, Root, Value};

use super::edit::{Change, Edit, Fill, Sample};
use super::{Draft, is_input, retype, sweep};
use crate::reduce::Shown;

/// The changes that `list` gives for each instruction.
fn for_insts<I: IntoIterator<Item = Change>>(
    draft: &Draft,
    mut list: impl FnMut(&Module, FuncId, &Func, Inst) -> I,
) -> Vec<Edit> {
    let module = &draft.0.module;
    let mut edits = Vec::new();
    for (id, func) in &module.funcs {
        for inst in func.all_insts() {
            edits.extend(list(module, id, func, inst).into_iter().map(|it| Edit::Code(id, it)));
        }
    }
    edits
}

fn sample(shown: &Shown, id: FuncId, value: Value) -> Sample {
    let observed = shown.trace().and_then(|trace| trace.value(id, value));
    observed.map(|observed| observed.sample.clone()).unwrap_or_default()
}

fn ran(shown: &Shown, id: FuncId, block: Block) -> bool {
    shown.trace().is_none_or(|trace| trace.ran(id, block))
}

fn remove(id: FuncId, func: &Func, inst: Inst, shown: &Shown, fill: Fill) -> Change {
    let samples = func[inst].results.iter().map(|&result| sample(shown, id, result));
    Change::Remove(inst, samples.collect(), fill)
}

/// Replaces `inst` by the values that it had.
pub(super) fn removal(id: FuncId, func: &Func, inst: Inst, shown: &Shown, fill: Fill) -> Edit {
    Edit::Code(id, remove(id, func, inst, shown, fill))
}

/// Replaces every instruction that `matches` by the values that it had.
pub(super) fn removals_of(draft: &Draft, shown: &Shown, matches: impl Fn(Op) -> bool) -> Vec<Edit> {
    for_insts(draft, |_, id, func, inst| {
        let op = func[inst].op;
        (!op.is_terminator() && matches(op)).then(|| remove(id, func, inst, shown, Fill::Input))
    })
}

/// Stores the operands of every instruction that `matches`, unless such an instruction made them.
pub(super) fn operands_of(draft: &Draft, matches: impl Fn(Op) -> bool) -> Vec<Edit> {
    let mut seen = BTreeSet::new();
    for_insts(draft, |_, id, func, inst| {
        let operands = func[inst].args.iter().copied().filter(|_| matches(func[inst].op));
        let others = operands
            .filter(|&it| func.def_inst(it).is_some_and(|source| !matches(func[source].op)));
        others.filter(|&it| seen.insert((id, it))).map(Change::Observe).collect::<Vec<_>>()
    })
}

/// Removes the code that never ran, with the choices that always went one way.
pub(super) fn never_ran(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, |_, id, func, inst| {
        let data = &func[inst];
        let mut taken = (0..data.blocks.len()).filter(|&at| ran(shown, id, data.blocks[at]));
        match (data.op, taken.next(), taken.next()) {
            (Op::If | Op::Switch(_), Some(only), None) => Some(Change::Flatten(inst, only)),
            (Op::Branch | Op::BranchTable(_), Some(only), None) => Some(Change::Follow(inst, only)),
            (Op::For(_), None, _) => Some(remove(id, func, inst, shown, Fill::Constant)),
            _ => None,
        }
    })
}

/// Replaces instructions by loads of the values that they had.
pub(super) fn to_inputs(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, |module, id, func, inst| {
        let wanted = !func[inst].op.is_terminator() && !is_input(module, func, inst);
        wanted.then(|| remove(id, func, inst, shown, Fill::Input))
    })
}

/// Replaces values by the constants that they were.
pub(super) fn to_constants(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    let mut edits = for_insts(draft, |_, id, func, inst| match func[inst].results[..] {
        [] => Vec::new(),
        [_] => vec![remove(id, func, inst, shown, Fill::Constant)],
        ref several => several.iter().map(|&it| Change::Fix(it, sample(shown, id, it))).collect(),
    });
    for (id, func) in &draft.0.module.funcs {
        let params = func.all_blocks().flat_map(|block| &func[block].params);
        edits.extend(params.map(|&it| Edit::Code(id, Change::Fix(it, sample(shown, id, it)))));
    }
    edits
}

/// Makes control flow plainer, one construct at a time.
pub(super) fn control(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, |_, id, func, inst| {
        let blocks = &func[inst].blocks;
        let taken = (0..blocks.len()).filter(|&at| ran(shown, id, blocks[at]));
        match func[inst].op {
            Op::Call(_) => vec![Change::Inline(inst)],
            Op::Branch | Op::BranchTable(_) => taken.map(|at| Change::Follow(inst, at)).collect(),
            op if op.has_regions() => {
                let arms = if let Op::Switch(_) = op { blocks.len() - 1 } else { 0 };
                // A compiler can fail on code that never runs.
                let idle = (0..blocks.len()).filter(|&at| {
                    !shown.is_wrong_result()
                        && !ran(shown, id, blocks[at])
                        && func[blocks[at]].insts.len() > 1
                });
                let flattened = taken.chain(idle).map(|at| Change::Flatten(inst, at));
                flattened.chain((0..arms).map(|arm| Change::DropArm(inst, arm))).collect()
            }
            _ => Vec::new(),
        }
    })
}

/// Removes the blocks of a graph that no path reaches.
pub(super) fn unreachable(draft: &Draft, _: &Shown) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, func) in &draft.0.module.funcs {
        let dead = sweep::unreachable(func);
        let blocks = func.top_blocks().iter().filter(|block| dead.contains(block));
        edits.extend(blocks.map(|&block| Edit::Code(id, Change::Bury(block))));
    }
    edits
}

/// Removes the blocks of a graph that only lead on.
pub(super) fn straighten(draft: &Draft, _: &Shown) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, func) in &draft.0.module.funcs {
        let Body::Cfg(blocks) = &func.body else { continue };
        for &block in blocks {
            if let [target] = *func.successors(block) {
                let entries = blocks.iter().flat_map(|&from| func.successors(from));
                if entries.filter(|&&to| to == target).count() == 1 {
                    edits.push(Edit::Code(id, Change::Join(block)));
                } else if func[block].insts.len() == 1 && block != blocks[0] {
                    edits.push(Edit::Code(id, Change::Skip(block)));
                }
            }
        }
    }
    edits
}

/// Replaces loads by what was last stored there, and composite variables by their parts.
pub(super) fn memory(draft: &Draft, _: &Shown) -> Vec<Edit> {
    let mut stored = FxHashMap::<(FuncId, Root, Vec<Value>), Value>::default();
    let mut split = BTreeSet::new();
    for_insts(draft, |_, id, func, inst| {
        let (root, path) = func[inst].place()?;
        if let Root::Var(var) = root
            && !path.is_empty()
            && split.insert((id, var))
        {
            return Some(Change::Split(var));
        }
        let place = (id, root, path.to_vec());
        match func[inst].op {
            Op::Load(_) => Some(Change::Bypass(inst, *stored.get(&place)?)),
            Op::Store(_) => stored.insert(place, func[inst].args[0]).and(None),
            _ => None,
        }
    })
}

/// Replaces an instruction by one of its operands, or by an operand of one, of the same type.
pub(super) fn bypasses(draft: &Draft, _: &Shown) -> Vec<Edit> {
    for_insts(draft, |_, _, func, inst| {
        let data = &func[inst];
        let (&[result], None) = (&data.results[..], data.op.place()) else { return Vec::new() };
        let other_typed = data.args.iter().filter(|&&arg| func.ty(arg) != func.ty(result));
        let sources = other_typed.filter_map(|&arg| func.def_inst(arg));
        let beyond = sources
            .filter(|&source| func[source].op.place().is_none())
            .flat_map(|it| &func[it].args);
        let fitting = data.args.iter().chain(beyond).copied();
        let values: BTreeSet<Value> = fitting
            .filter(|&it| func.ty(it) == func.ty(result) && func.as_const(it).is_none())
            .collect();
        values.into_iter().map(|value| Change::Bypass(inst, value)).collect()
    })
}

/// Makes large integer constants small: `plain` gives the bits to try for some bits.
pub(super) fn constants(draft: &Draft, plain: impl Fn(u64) -> u64) -> Vec<Edit> {
    for_insts(draft, |module, _, func, inst| {
        let data = &func[inst];
        let operands = data.op.place().map_or(data.args.len(), |(_, before_path)| before_path);
        let changes = data.args[..operands].iter().enumerate().filter_map(|(at, &arg)| {
            func.ty(arg).basic().filter(|(scalar, _)| scalar.is_int())?;
            let bits = module.pool.splat_bits(func.as_const(arg)?).unwrap_or(u64::MAX);
            (bits > 8 && plain(bits) < bits).then(|| Change::Operand(inst, at, plain(bits)))
        });
        changes.collect::<Vec<_>>()
    })
}

/// Drops hints, wrap flags and execution modes.
pub(super) fn marks(draft: &Draft, _: &Shown) -> Vec<Edit> {
    let mut edits = for_insts(draft, |_, _, func, inst| {
        (func[inst].flags != Flags::NONE).then_some(Change::Unflag(inst))
    });
    let entries = &draft.0.module.entry_points;
    edits.extend(entries.iter().any(|entry| !entry.modes.is_empty()).then_some(Edit::DropModes));
    edits
}

pub(super) fn types(draft: &Draft, _: &Shown) -> Vec<Edit> {
    retype::mappings(&draft.0.module).into_iter().map(Edit::Retype).collect()
}
