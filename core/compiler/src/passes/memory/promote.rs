//! Turns variables into SSA values: each structured op passes on the variables that it assigns.
//!
//! A variable whose first access is a whole store that comes before all others on every path is
//! passed on only inside the block of that store, so temporaries cost nothing outside it.

use warpcheck_ir::{
    Block, Event, Flag, GlobalKind, Inst, Module, Op, Root, SecondaryMap, Type, Value, Values, Var,
};

use super::{constant_step, variable_access};
use crate::analysis::Code;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Rewrite, Session, Verdict, require};

/// The most scalars in a variable that is promoted although its parts are accessed.
const MAX_LEAVES: u32 = 64;

pub fn run(module: &mut Module, session: &mut Session<'_>) {
    localize(module, session);
    crate::passes::each(module, session, |editor| {
        if let Some(mut promotion) = plan(editor) {
            editor.rewrite(&mut promotion);
        }
    });
}

/// Makes variables of the private globals that only one kernel names.
fn localize(module: &mut Module, session: &mut Session<'_>) {
    if !module.globals.values().any(|global| matches!(global.kind, GlobalKind::Private(_))) {
        return;
    }
    let mut users = SecondaryMap::<_, u32>::new();
    module.funcs.values().flat_map(|func| func.globals()).for_each(|global| users[global] += 1);
    for entry in &module.entry_points {
        let func = &mut module.funcs[entry.func];
        let Some(body) = func.entry() else { continue };
        let mut vars = SecondaryMap::<_, Option<Var>>::new();
        let pinned = func.all_insts().filter(|&inst| {
            matches!(func[inst].op, Op::Address(_)) || func[inst].flags.has(Flag::Volatile)
        });
        for root in pinned.flat_map(|inst| func[inst].op.roots()) {
            if let Root::Global(global) = root {
                users[global] += 1;
            }
        }
        let mut stores = Vec::new();
        for global in func.globals().into_iter().filter(|&global| users[global] == 1) {
            let GlobalKind::Private(initial) = module.globals[global].kind else { continue };
            let var = func.add_var(module.globals[global].ty);
            vars[global] = Some(var);
            session.tally.fired += 1;
            if let Some(initial) = initial.map(|initial| func.constant(&module.pool, initial)) {
                stores.push(func.add_inst(Op::Store(var.into()), &[initial], &[], &[]));
            }
        }
        func[body].insts.splice(..0, stores);
        func.edit_insts(&[body], |func, inst| {
            if let Op::Load(root) | Op::Store(root) = &mut func[inst].op
                && let Root::Global(global) = *root
            {
                *root = vars[global].map_or(*root, Root::Var);
            }
        });
    }
}

/// What is known of a variable that the function names.
#[derive(Clone, Copy)]
struct Usage {
    verdict: Result<(), Decline>,
    /// The block outside which its value is never needed, and that block's depth.
    home: Option<(Block, usize)>,
}

#[derive(Default)]
struct Promotion {
    chosen: SecondaryMap<Var, bool>,
    /// The variables that each structured op passes on, sorted.
    assigned: SecondaryMap<Inst, Vec<Var>>,
    current: SecondaryMap<Var, Option<Value>>,
    /// Each open op, with the values that its variables had before it.
    open: Vec<(Inst, Values)>,
    loops: Vec<Inst>,
}

fn check_path(code: Code<'_>, mut ty: Type, path: &[Value]) -> Result<(), Decline> {
    require(
        path.is_empty() || code.module.pool.types.facts(ty).leaves <= MAX_LEAVES,
        Decline::TooLarge,
    )?;
    for &step in path {
        match constant_step(code, ty, step) {
            Some((_, part)) => ty = part,
            None => {
                return require(
                    ty.lanes() > 1 && code.func.ty(step) == Type::I32,
                    Decline::DynamicIndex,
                );
            }
        }
    }
    Ok(())
}

fn plan(editor: &mut Editor<'_>) -> Option<Promotion> {
    let (code, func) = (editor.code(), editor.func());
    if func.vars.is_empty() {
        return None;
    }
    let mut usages = SecondaryMap::<Var, Option<Usage>>::new();
    let (mut blocks, mut resumes) = (Vec::new(), Vec::new());
    for event in func.walk() {
        match event {
            Event::EnterBlock(block) => blocks.push(block),
            Event::ExitBlock(_) => drop(blocks.pop()),
            Event::Inst(inst) if matches!(func[inst].op, Op::Resume(_)) => {
                resumes.push((inst, blocks.len()))
            }
            Event::ExitInst(inst) => drop(resumes.pop_if(|resume| resume.0 == inst)),
            Event::Inst(inst) => {
                let Some((var, path)) = variable_access(code, inst) else { continue };
                let (is_store, depth) = (matches!(func[inst].op, Op::Store(_)), blocks.len() - 1);
                let home = (is_store && path == Ok(&[])).then_some((blocks[depth], depth));
                let usage = usages[var].get_or_insert(Usage { verdict: Ok(()), home });
                if usage.home.is_some_and(|(home, depth)| blocks.get(depth) != Some(&home)) {
                    usage.home = None;
                }
                usage.verdict =
                    usage.verdict.and(path.and_then(|path| check_path(code, func[var].ty, path)));
                // A trap passes no values to its resume point.
                if is_store && !resumes.is_empty() {
                    usage.verdict = usage.verdict.and(Err(Decline::EarlyExit));
                }
            }
        }
    }
    let mut promotion = Promotion::default();
    for (var, usage) in usages.iter() {
        promotion.chosen[var] = usage.and_then(|usage| editor.count(usage.verdict)).is_some();
    }
    if !promotion.chosen.values().any(|&chosen| chosen) {
        return None;
    }
    let (func, mut open) = (editor.func(), vec![Vec::new()]);
    for event in func.walk() {
        match event {
            Event::Inst(inst) => match func[inst].op {
                Op::Store(Root::Var(var)) if promotion.chosen[var] => open.last_mut()?.push(var),
                op if op.has_regions() => open.push(Vec::new()),
                _ => {}
            },
            Event::ExitInst(inst) => {
                let mut vars = open.pop()?;
                vars.retain(|&var| {
                    usages[var].and_then(|usage| usage.home).is_none_or(|home| home.1 < open.len())
                });
                vars.sort_unstable();
                vars.dedup();
                open.last_mut()?.extend(&vars);
                promotion.assigned[inst] = vars;
            }
            Event::EnterBlock(_) | Event::ExitBlock(_) => {}
        }
    }
    Some(promotion)
}

impl Promotion {
    fn value(&self, editor: &mut Editor<'_>, var: Var) -> Value {
        self.current[var].unwrap_or_else(|| editor.b.undef(editor.func()[var].ty))
    }

    fn values(&self, editor: &mut Editor<'_>, op: Inst) -> Values {
        self.assigned[op].iter().map(|&var| self.value(editor, var)).collect()
    }

    /// `whole` and each part of it along `path`.
    fn descend(editor: &mut Editor<'_>, whole: Value, path: &[Value]) -> Values {
        let mut parts: Values = [whole][..].into();
        for &step in path {
            let outer = parts[parts.len() - 1];
            parts.push(
                match editor.code().bits(step).filter(|_| Self::is_fixed(editor, outer, step)) {
                    Some(index) => editor.b.extract(outer, index as u32),
                    None => editor.b.extract_lane(outer, step),
                },
            );
        }
        parts
    }

    fn is_fixed(editor: &Editor<'_>, whole: Value, step: Value) -> bool {
        constant_step(editor.code(), editor.func().ty(whole), step).is_some()
    }

    fn store(&mut self, editor: &mut Editor<'_>, var: Var, mut value: Value, path: &[Value]) {
        if let Some((_, outer)) = path.split_last() {
            let whole = self.value(editor, var);
            for (&whole, &step) in Self::descend(editor, whole, outer).iter().zip(path).rev() {
                value = match constant_step(editor.code(), editor.func().ty(whole), step) {
                    Some((index, _)) => editor.b.insert(whole, index, value),
                    None => editor.b.insert_lane(whole, value, step),
                };
            }
        }
        self.current[var] = Some(value);
    }

    /// Gives each variable of `op` the new value that `define` makes.
    fn redefine(
        &mut self,
        editor: &mut Editor<'_>,
        op: Inst,
        define: impl Fn(&mut warpcheck_ir::Func, Type) -> Value,
    ) {
        for &var in &self.assigned[op] {
            let func = editor.b.func_mut();
            let value = define(func, func[var].ty);
            func[value].attrs = func[var].attrs;
            self.current[var] = Some(value);
        }
    }
}

impl Rewrite for Promotion {
    fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let passed = match editor.func()[inst].op {
            Op::Load(Root::Var(var)) if self.chosen[var] => {
                let (whole, path) = (self.value(editor, var), editor.func()[inst].args.clone());
                let parts = Self::descend(editor, whole, &path);
                return editor.replace(inst, &parts[path.len()..]);
            }
            Op::Store(Root::Var(var)) if self.chosen[var] => {
                let args = editor.func()[inst].args.clone();
                self.store(editor, var, args[0], &args[1..]);
                return Ok(Edit::Remove);
            }
            Op::Yield => self.values(editor, self.open.last().expect("a yield is in a region").0),
            Op::Break | Op::Continue => {
                self.values(editor, *self.loops.last().expect("it is in a loop"))
            }
            op if op.has_regions() => {
                let values = self.values(editor, inst);
                self.open.push((inst, values.clone()));
                self.loops.extend((op == Op::Loop).then_some(inst));
                if matches!(op, Op::Loop | Op::For(_)) { values } else { return Ok(Edit::Keep) }
            }
            _ => return Ok(Edit::Keep),
        };
        editor.b.func_mut()[inst].args.extend(passed);
        Ok(Edit::Keep)
    }

    fn enter(&mut self, editor: &mut Editor<'_>, owner: Inst) {
        let block = editor.b.block();
        if matches!(editor.func()[owner].op, Op::Loop | Op::For(_)) {
            return self.redefine(editor, owner, |func, ty| func.add_param(block, ty));
        }
        let (_, before) = self.open.last().expect("the op is open");
        for (&var, &value) in self.assigned[owner].iter().zip(before) {
            // The planted bug lets a constant that one arm stored reach the next arm.
            if !(editor.planted()
                && self.current[var].is_some_and(|it| editor.func().as_const(it).is_some()))
            {
                self.current[var] = Some(value);
            }
        }
    }

    fn after(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        self.open.pop();
        self.loops.pop_if(|open| *open == inst);
        self.redefine(editor, inst, |func, ty| func.add_result(inst, ty));
        Ok(Edit::Keep)
    }
}
