//! Edits of IR code. Each may leave a program that is invalid or undefined; the keeper rejects those.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ir::launch::BufferId;
use warpcheck_ir::{
    Block, Body, Builtin, Case, Const, ConstData, Copier, Cursor, Def, Event, Flags, Func, FuncId,
    Global, Inst, Merge, Op, Pool, Source, Substitution, Type, Value, Values, Var,
};

use super::cells::{self, Cells};
use super::{retype, sweep};
use crate::reduce::launch;

/// The components of a value in the oracle's run. Those that are missing are zero.
pub(super) type Sample = Vec<u64>;

/// What stands in for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fill {
    Constant,
    /// A load from a buffer, which a compiler cannot fold.
    Input,
}

/// A change to a case.
#[derive(Clone, Debug)]
pub(super) enum Edit {
    Code(FuncId, Change),
    /// Moves what buffers hold at fixed places into one small buffer.
    Gather(cells::Moved, cells::Outputs),
    Retype(retype::Mapping),
    DropModes,
    /// Numbers invocations by their workgroup rather than by their subgroup, so that the case can be
    /// run on devices with subgroups of any size.
    Unlane,
    Launch(launch::Edit),
}

/// A change to one function.
#[derive(Clone, Debug)]
pub(super) enum Change {
    /// Removes an instruction, with a sample for each result.
    Remove(Inst, Vec<Sample>, Fill),
    /// Makes a parameter or one of several results a constant.
    Fix(Value, Sample),
    /// Replaces an instruction by another value.
    Bypass(Inst, Value),
    /// Makes an operand a scalar or splat constant.
    Operand(Inst, usize, u64),
    /// Replaces a structured op by one run of one of its regions.
    Flatten(Inst, usize),
    DropArm(Inst, usize),
    Inline(Inst),
    /// Turns a branch into a jump along one of its edges.
    Follow(Inst, usize),
    /// Appends to a block the block that only it jumps to.
    Join(Block),
    /// Leads the branches to a block that only jumps straight to its target.
    Skip(Block),
    /// Drops a block that no path reaches, with the mark that names it.
    Bury(Block),
    /// Gives each part of a variable that is reached by constant steps a variable of its own.
    Split(Var),
    Unflag(Inst),
    /// Stores a value to a buffer where it is defined.
    Observe(Value),
}

/// Applies `edits`, which were all listed for `case` as it is now.
pub(super) fn apply(case: &mut Case, edits: &[Edit]) -> Option<()> {
    let mut by_func = BTreeMap::<FuncId, Vec<&Change>>::new();
    for edit in edits {
        if let Edit::Code(func, change) = edit {
            by_func.entry(*func).or_default().push(change);
        }
    }
    for (id, changes) in by_func {
        let mut editor = Editor::new(case, id);
        for change in changes {
            // An earlier change of the same batch may have removed what this one names.
            let _ = editor.change(change);
        }
        editor.finish();
    }
    let of_launch = edits
        .iter()
        .filter_map(|edit| if let Edit::Launch(edit) = edit { Some(edit) } else { None });
    launch::apply(&mut case.launch, of_launch);
    for edit in edits {
        match edit {
            Edit::Code(..) | Edit::Launch(_) => {}
            Edit::Gather(moved, outputs) => cells::gather(case, *moved, *outputs)?,
            Edit::Unlane => {
                let insts = case.module.funcs.values_mut().flat_map(|func| func.insts.values_mut());
                for inst in insts.filter(|inst| inst.op == Op::Builtin(Builtin::LaneId)) {
                    inst.op = Op::Builtin(Builtin::LocalIndex);
                }
            }
            Edit::Retype(mapping) => retype::apply(case, *mapping)?,
            Edit::DropModes => case.module.entry_points.iter_mut().for_each(|e| e.modes.clear()),
        }
    }
    Some(())
}

/// The constant of type `ty` with these components; zero for all but scalars and vectors.
pub(super) fn constant(pool: &mut Pool, ty: Type, sample: &[u64]) -> Const {
    let Some((scalar, lanes)) = ty.basic() else { return pool.zero(ty) };
    let part = |lane: usize| pool.scalar(scalar, sample.get(lane).copied().unwrap_or(0));
    let parts: Vec<Const> = (0..lanes.into()).map(part).collect();
    if lanes == 1 { parts[0] } else { pool.composite(ty, parts) }
}

/// The components of a scalar or vector constant that holds no poison.
pub(super) fn components(pool: &Pool, constant: Const) -> Option<Sample> {
    match &pool[constant] {
        ConstData::Composite(_, parts) => parts.iter().map(|&part| pool.bits(part)).collect(),
        _ => Some(vec![pool.bits(constant)?]),
    }
}

/// Edits one function, and knows which block holds each instruction.
pub(super) struct Editor<'a> {
    pub case: &'a mut Case,
    pub id: FuncId,
    homes: FxHashMap<Inst, Block>,
    /// The blocks that no path reached before any change, and that are to stay.
    spared: FxHashSet<Block>,
    substitution: Substitution,
    cells: Option<Cells>,
}

impl<'a> Editor<'a> {
    pub fn new(case: &'a mut Case, id: FuncId) -> Self {
        let func = &case.module.funcs[id];
        let homes = func
            .all_blocks()
            .flat_map(|block| func[block].insts.iter().map(move |&inst| (inst, block)))
            .collect();
        let spared = sweep::unreachable(func);
        Self { case, id, homes, spared, substitution: Substitution::default(), cells: None }
    }

    /// Adds a cell. Gives the buffer that it is in, its index there, and its place.
    pub fn add_cell(&mut self, ty: Type, bytes: &[u8]) -> (Global, u64, (BufferId, Range<u32>)) {
        let cells = self.cells.get_or_insert_with(|| Cells::find_or_create(self.case));
        let (index, bytes) = cells.push(self.case, ty, bytes);
        (cells.global, index, (cells.buffer, bytes))
    }

    pub fn finish(self) {
        if let Some(cells) = self.cells {
            cells.commit(self.case);
        }
        let func = &mut self.case.module.funcs[self.id];
        sweep::drop_unreachable(func, &self.spared);
        self.substitution.apply(func);
        if let Body::Cfg(blocks) = &func.body
            && let [only] = blocks[..]
        {
            func.body = Body::Structured(only);
        }
    }

    pub fn func(&mut self) -> &mut Func {
        &mut self.case.module.funcs[self.id]
    }

    pub fn constant(&mut self, ty: Type, sample: &[u64]) -> Value {
        let module = &mut self.case.module;
        let constant = constant(&mut module.pool, ty, sample);
        module.funcs[self.id].constant(&module.pool, constant)
    }

    /// Appends to `code` a new instruction with one result.
    pub fn emit(&mut self, code: &mut Vec<Inst>, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.func().add_inst(op, args, &[ty], &[]);
        code.push(inst);
        self.func()[inst].results[0]
    }

    /// Puts `code` in the place of `inst`, and `results` in the place of its results. If `code` ends
    /// the block, what followed goes.
    pub fn replace(&mut self, inst: Inst, code: Vec<Inst>, results: &[Value]) -> Option<()> {
        let block = *self.homes.get(&inst)?;
        let func = &mut self.case.module.funcs[self.id];
        let at = func[block].insts.iter().position(|&other| other == inst)?;
        let ends = code.last().is_some_and(|&last| func[last].op.is_terminator());
        let end = if ends { func[block].insts.len() } else { at + 1 };
        self.homes.extend(code.iter().map(|&inst| (inst, block)));
        func[block].insts.splice(at..end, code);
        self.substitution.extend(&func[inst].results, results);
        Some(())
    }

    fn change(&mut self, change: &Change) -> Option<()> {
        match *change {
            Change::Remove(inst, ref samples, fill) => self.remove(inst, samples, fill)?,
            Change::Fix(value, ref sample) => {
                let ty = self.func().ty(value);
                let constant = self.constant(ty, sample);
                self.substitution.insert(value, constant);
            }
            Change::Bypass(inst, value) => self.replace(inst, Vec::new(), &[value])?,
            Change::Operand(inst, at, bits) => {
                let old = *self.func()[inst].args.get(at)?;
                let ty = self.func().ty(old);
                self.func()[inst].args[at] = self.constant(ty, &[bits; 4]);
            }
            Change::Flatten(inst, region) => self.flatten(inst, region)?,
            Change::DropArm(inst, arm) => {
                let Op::Switch(labels) = self.func()[inst].op else { return None };
                let mut arms = self.case.module.pool[labels].to_vec();
                (arm < arms.len()).then(|| arms.remove(arm))?;
                self.func()[inst].op = Op::Switch(self.case.module.pool.labels(arms));
                self.func()[inst].blocks.remove(arm);
            }
            Change::Inline(call) => self.inline(call)?,
            Change::Follow(branch, edge) => {
                let block = *self.homes.get(&branch)?;
                let func = self.func();
                let (target, args) =
                    func.edges(branch).nth(edge).map(|(to, args)| (to, args.to_vec()))?;
                func[block].merge =
                    func[block].merge.filter(|mark| matches!(mark, Merge::Loop { .. }));
                let jump = func.add_inst(Op::Jump, &args, &[], &[target]);
                self.replace(branch, vec![jump], &[])?;
            }
            Change::Join(block) => self.join(block)?,
            Change::Skip(block) => self.skip(block)?,
            Change::Bury(block) => _ = self.spared.remove(&block),
            Change::Split(var) => cells::split(&mut self.case.module, self.id, var)?,
            Change::Unflag(inst) => self.func()[inst].flags = Flags::NONE,
            Change::Observe(value) => _ = cells::observe(self, value)?,
        }
        Some(())
    }

    fn remove(&mut self, inst: Inst, samples: &[Sample], fill: Fill) -> Option<()> {
        let (mut code, mut values) = (Vec::new(), Vec::new());
        for (result, sample) in self.func()[inst].results.clone().into_iter().zip(samples) {
            let ty = self.func().ty(result);
            let loaded = (fill == Fill::Input).then(|| cells::input(self, &mut code, ty, sample));
            values.push(loaded.flatten().unwrap_or_else(|| self.constant(ty, sample)));
        }
        self.replace(inst, code, &values)
    }

    fn flatten(&mut self, inst: Inst, region: usize) -> Option<()> {
        let data = self.func()[inst].clone();
        let block = *data.blocks.get(region)?;
        let params = self.func()[block].params.clone();
        let first_break = (data.op == Op::Loop).then(|| self.disarm_exits(block)).flatten();
        let mut code = self.func()[block].insts.clone();
        let last = *code.last()?;
        let end = self.func()[last].clone();
        let results = match (end.op, data.op) {
            (Op::Yield, _) | (Op::Break, Op::Loop) => Some(end.args),
            (Op::Continue, Op::Loop) => {
                // What the loop would give if it left at the start of its second round.
                let carried = |at: usize| {
                    let given = first_break.as_ref()?.get(at)?;
                    Some(end.args[params.iter().position(|param| param == given)?])
                };
                let types = self.func().types(&data.results).into_iter().enumerate();
                Some(
                    types
                        .map(|(at, ty)| carried(at).unwrap_or_else(|| self.constant(ty, &[])))
                        .collect(),
                )
            }
            _ => None,
        };
        code.truncate(code.len() - usize::from(results.is_some()));
        let mut initial = data.args.to_vec();
        if let Op::For(_) = data.op {
            initial.drain(1..3);
        }
        self.replace(inst, code, &results.unwrap_or_default())?;
        self.substitution.extend(&params, &initial);
        Some(())
    }

    /// Turns the nested `Break`s and `Continue`s of the loop with this body into `Yield`s, and gives
    /// the operands of the first `Break`.
    fn disarm_exits(&mut self, body: Block) -> Option<Values> {
        let (mut cursor, mut open, mut first_break) =
            (Cursor::new(&[body]), Vec::<Inst>::new(), None);
        while let Some(event) = cursor.next(self.func()) {
            match event {
                Event::Inst(inst) => match (self.func()[inst].op, open.last().copied()) {
                    (Op::Loop, _) => cursor.skip_regions(),
                    (op @ (Op::Break | Op::Continue), Some(owner)) => {
                        let func = self.func();
                        let types = func.types(&func[owner].results);
                        let zeros = types.into_iter().map(|ty| self.constant(ty, &[])).collect();
                        let args = std::mem::replace(&mut self.func()[inst].args, zeros);
                        self.func()[inst].op = Op::Yield;
                        first_break = first_break.or((op == Op::Break).then_some(args));
                    }
                    (op, _) => open.extend(op.has_regions().then_some(inst)),
                },
                Event::ExitInst(_) => _ = open.pop(),
                Event::EnterBlock(_) | Event::ExitBlock(_) => {}
            }
        }
        first_break
    }

    fn inline(&mut self, call: Inst) -> Option<()> {
        let Op::Call(callee) = self.func()[call].op else { return None };
        let module = &mut self.case.module;
        let callee = module.funcs[callee].clone();
        let Body::Structured(body) = callee.body else { return None };
        let func = &mut module.funcs[self.id];
        let mut copier = Copier::default();
        callee[body].params.iter().zip(&func[call].args).for_each(|(&p, &arg)| copier.map(p, arg));
        let copy = copier.copy_region(func, Source::Other(&callee, &module.pool), body);
        let mut code = func[copy].insts.clone();
        let end = code.pop().filter(|&end| func[end].op == Op::Return)?;
        let results = func[end].args.clone();
        self.replace(call, code, &results)
    }

    /// The jump that ends `block`, and its target, if the block is still in the graph.
    fn jump_from(&mut self, block: Block) -> Option<(Inst, Block)> {
        let func = self.func();
        let jump = func.terminator(block).filter(|&end| func[end].op == Op::Jump)?;
        let target = func[jump].blocks[0];
        (target != block && func.top_blocks().contains(&block)).then_some((jump, target))
    }

    fn join(&mut self, block: Block) -> Option<()> {
        let (jump, target) = self.jump_from(block)?;
        let func = &mut self.case.module.funcs[self.id];
        let edges = func.top_blocks().iter().flat_map(|&from| func.successors(from));
        (edges.filter(|&&to| to == target).count() == 1).then_some(())?;
        self.substitution.extend(&func[target].params, &func[jump].args);
        func[block].merge = func[block].merge.or(func[target].merge);
        let code = func[target].insts.clone();
        self.replace(jump, code, &[])?;
        sweep::drop_unreachable(&mut self.case.module.funcs[self.id], &self.spared);
        Some(())
    }

    fn skip(&mut self, block: Block) -> Option<()> {
        let (jump, target) = self.jump_from(block)?;
        let func = self.func();
        let (params, passed) = (func[block].params.clone(), func[jump].args.clone());
        for from in func.top_blocks().to_vec() {
            let Some(end) = func.terminator(from).filter(|&end| func[end].op.is_branch()) else {
                continue;
            };
            let selector = usize::from(func[end].op != Op::Jump);
            let mut args: Values = func[end].args[..selector].into();
            for (to, given) in func.edges(end) {
                let through = |&value: &Value| {
                    params.iter().position(|&p| p == value).map_or(value, |at| given[at])
                };
                args.extend(if to == block {
                    passed.iter().map(through).collect()
                } else {
                    given.to_vec()
                });
            }
            func[end].args = args;
            func[end].blocks.iter_mut().filter(|to| **to == block).for_each(|to| *to = target);
        }
        sweep::drop_unreachable(&mut self.case.module.funcs[self.id], &self.spared);
        Some(())
    }

    /// Puts `code` right after the definition of `value`.
    pub fn insert_after(&mut self, value: Value, code: Vec<Inst>) -> Option<()> {
        let func = &mut self.case.module.funcs[self.id];
        let (block, at) = match func[value].def {
            Def::Const(_) => return None,
            Def::Param(block) => (block, 0),
            Def::Result(inst) => {
                let block = *self.homes.get(&inst)?;
                (block, func[block].insts.iter().position(|&other| other == inst)? + 1)
            }
        };
        self.homes.extend(code.iter().map(|&inst| (inst, block)));
        func[block].insts.splice(at..at, code);
        Some(())
    }
}
