//! Checks of how a function's blocks, terminators and values fit together.

use cranelift_entity::SecondaryMap;

use super::inst::{self, same_types};
use super::{Check, VerifyError, check_type, ensure};
use crate::dominators::Dominators;
use crate::func::{Block, Body, Def, Func, Inst, Merge, Value};
use crate::module::{FuncId, Module};
use crate::op::Op;
use crate::types::Type;
use crate::walk::Event;

/// A structured op whose regions are being checked.
#[derive(Clone, Copy)]
struct Enclosing {
    inst: Inst,
    /// The loop that `Break` and `Continue` would go to.
    target: Option<Inst>,
    inside_for: bool,
}

struct Checker<'a> {
    module: &'a Module,
    func: &'a Func,
    dominators: Option<Dominators>,
    is_top: SecondaryMap<Block, bool>,
    is_open: SecondaryMap<Block, bool>,
    homes: SecondaryMap<Value, Option<Block>>,
    blocks: Vec<Block>,
    enclosing: Vec<Enclosing>,
}

pub(super) fn check(module: &Module, id: FuncId, errors: &mut Vec<VerifyError>) {
    let func = &module.funcs[id];
    let error = |inst: Option<Inst>, problem: String| {
        let mut subject = format!("function `{}`", func.name);
        if let Some(data) = inst.map(|inst| &func[inst]) {
            subject = format!("`{}` in {subject}", data.op.name());
            if let Some(location) = &module.pool[data.attrs].location {
                subject = format!("{subject} ({location})");
            }
        }
        let line = inst.and_then(|inst| func[inst].line);
        VerifyError { inst: inst.map(|inst| (id, inst)), line, subject, problem }
    };
    if let Err((inst, problem)) = check_frame(module, func) {
        return errors.push(error(inst, problem));
    }
    let dominators = matches!(func.body, Body::Cfg(_)).then(|| Dominators::new(func));
    let order =
        dominators.as_ref().map_or(func.top_blocks().to_vec(), |tree| tree.definition_order(func));
    let mut checker = Checker {
        module,
        func,
        dominators,
        is_top: SecondaryMap::with_capacity(func.blocks.len()),
        is_open: SecondaryMap::with_capacity(func.blocks.len()),
        homes: SecondaryMap::with_capacity(func.values.len()),
        blocks: Vec::new(),
        enclosing: Vec::new(),
    };
    order.iter().for_each(|&block| checker.is_top[block] = true);
    for event in func.walk_blocks(&order) {
        if let Err(problem) = checker.step(event) {
            let inst = match event {
                Event::Inst(inst) | Event::ExitInst(inst) => Some(inst),
                Event::EnterBlock(block) | Event::ExitBlock(block) => {
                    func[block].insts.last().copied()
                }
            };
            errors.push(error(inst, problem));
        }
    }
}

/// Checks what later steps rely on in order not to panic or loop: that handles exist, and that blocks
/// and instructions form a tree.
fn check_frame(module: &Module, func: &Func) -> Result<(), (Option<Inst>, String)> {
    let fail = |inst, problem: &str| Err((inst, problem.to_owned()));
    let declared =
        func.params.iter().copied().chain(func.result).chain(func.vars.values().map(|var| var.ty));
    for ty in declared {
        check_value_type(module, ty).map_err(|problem| (None, problem))?;
    }
    let tops = func.top_blocks();
    if !tops.iter().all(|&block| func.blocks.is_valid(block)) || func.body == Body::Cfg(Vec::new())
    {
        return fail(None, "its body names no block, or one that does not exist");
    }
    let mut seen_blocks = SecondaryMap::<Block, bool>::with_capacity(func.blocks.len());
    let mut seen_insts = SecondaryMap::<Inst, bool>::with_capacity(func.insts.len());
    for event in func.walk() {
        match event {
            Event::EnterBlock(block) => {
                let data = &func[block];
                if std::mem::replace(&mut seen_blocks[block], true) {
                    return fail(None, "a block has two places");
                }
                if !data.insts.iter().all(|&inst| func.insts.is_valid(inst))
                    || !data.params.iter().all(|&value| func.values.is_valid(value))
                {
                    return fail(None, "a block holds something of another function");
                }
            }
            Event::Inst(inst) => {
                let data = &func[inst];
                if std::mem::replace(&mut seen_insts[inst], true) {
                    return fail(Some(inst), "it has two places");
                }
                if !data.args.iter().chain(&data.results).all(|&value| func.values.is_valid(value))
                    || !data.blocks.iter().all(|&block| func.blocks.is_valid(block))
                {
                    return fail(Some(inst), "it names a value or block of another function");
                }
            }
            Event::ExitInst(_) | Event::ExitBlock(_) => {}
        }
    }
    match func.entry() {
        Some(entry) if func.types(&func[entry].params)[..] != func.params[..] => {
            fail(None, "its first block does not take its parameters")
        }
        _ => Ok(()),
    }
}

#[inline]
fn check_value_type(module: &Module, ty: Type) -> Check {
    if ty.as_scalar().is_some() {
        return Ok(());
    }
    if ty.is_aggregate() {
        ensure!(!module.pool.types.facts(ty).runtime, "a value cannot hold a run-time array");
        return Ok(());
    }
    check_type(&module.pool.types, ty)
}

impl Checker<'_> {
    fn step(&mut self, event: Event) -> Check {
        let func = self.func;
        match event {
            Event::EnterBlock(block) => {
                self.blocks.push(block);
                self.is_open[block] = true;
                self.define(&func[block].params, Def::Param(block))?;
                self.check_merge(block)
            }
            Event::ExitBlock(block) => {
                self.blocks.pop();
                self.is_open[block] = false;
                ensure!(func.terminator(block).is_some(), "its block has no terminator");
                Ok(())
            }
            Event::Inst(inst) => {
                let outcome = self.check_inst(inst);
                if !func[inst].op.has_regions() {
                    return outcome.and(self.define(&func[inst].results, Def::Result(inst)));
                }
                let outer = self.enclosing.last();
                let target = match func[inst].op {
                    Op::Loop => Some(inst),
                    Op::For(_) | Op::Resume(_) => None,
                    _ => outer.and_then(|outer| outer.target),
                };
                let inside_for = matches!(func[inst].op, Op::For(_))
                    || outer.is_some_and(|outer| outer.inside_for);
                self.enclosing.push(Enclosing { inst, target, inside_for });
                outcome
            }
            Event::ExitInst(inst) => {
                self.enclosing.pop();
                self.define(&func[inst].results, Def::Result(inst))
            }
        }
    }

    fn define(&mut self, values: &[Value], def: Def) -> Check {
        let mut outcome = Ok(());
        for &value in values {
            let again =
                std::mem::replace(&mut self.homes[value], self.blocks.last().copied()).is_some();
            if again || self.func[value].def != def {
                outcome = Err(format!("{value} is defined in two places"));
            }
            outcome = outcome.and(check_value_type(self.module, self.func.ty(value)));
        }
        outcome
    }

    fn is_visible(&self, value: Value) -> bool {
        let Some(home) = self.homes[value] else { return self.func.as_const(value).is_some() };
        self.is_open[home]
            || self.dominators.as_ref().is_some_and(|tree| {
                let here = self.blocks[0];
                self.is_top[home] && (tree.dominates(home, here) || !tree.is_reachable(here))
            })
    }

    fn check_merge(&self, block: Block) -> Check {
        let named = match self.func[block].merge {
            None => return Ok(()),
            Some(Merge::Selection(exit)) => [block, exit, exit],
            Some(Merge::Loop { exit, latch }) => [block, exit, latch],
        };
        let in_graph = self.dominators.is_some() && named.iter().all(|&block| self.is_top[block]);
        ensure!(in_graph, "a merge mark must be on, and name, blocks of a graph");
        Ok(())
    }

    fn check_inst(&self, inst: Inst) -> Check {
        let (func, data) = (self.func, &self.func[inst]);
        if let Some(index) = data.args.iter().position(|&arg| !self.is_visible(arg)) {
            return Err(format!("operand {} is not defined on every path to here", index + 1));
        }
        inst::check(self.module, func, data)?;
        if !data.op.is_terminator() {
            return Ok(());
        }
        let last = self.blocks.last().and_then(|&block| func[block].insts.last());
        ensure!(last == Some(&inst), "code follows it in its block");
        let around = self.enclosing.last();
        let passes =
            |wanted: &[Type]| same_types(self.module, &func.types(&data.args), wanted, "it passes");
        let target = || {
            let target = around.and_then(|around| around.target);
            target
                .map(|target| &func[target])
                .ok_or("it is in no `loop`, or would leave a `for` or `resume`")
        };
        match data.op {
            Op::Yield => {
                let owner =
                    around.map(|around| &func[around.inst]).filter(|owner| owner.op != Op::Loop);
                passes(
                    &func.types(
                        &owner.ok_or("it ends no `if`, `switch`, `for` or `resume`")?.results,
                    ),
                )
            }
            Op::Break => passes(&func.types(&target()?.results)),
            Op::Continue => passes(&func.types(&target()?.args)),
            Op::Return => {
                ensure!(!around.is_some_and(|around| around.inside_for), "it would leave a `for`");
                passes(func.result.as_slice())
            }
            op if op.is_branch() => self.check_branch(inst),
            _ => Ok(()),
        }
    }

    fn check_branch(&self, inst: Inst) -> Check {
        let (func, data) = (self.func, &self.func[inst]);
        ensure!(
            self.dominators.is_some() && self.enclosing.is_empty(),
            "it ends no block of a graph"
        );
        let mut wanted = Vec::new();
        for &target in &data.blocks {
            ensure!(self.is_top[target], "a target is no block of this graph");
            ensure!(Some(target) != func.entry(), "the first block cannot be a target");
            wanted.extend(func.types(&func[target].params));
        }
        let passed = &data.args[usize::from(data.op != Op::Jump)..];
        same_types(self.module, &func.types(passed), &wanted, "it passes")
    }
}
