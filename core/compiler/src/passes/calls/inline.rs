//! Inlining, from the entry points down, so that code is copied once for each place that it ends up
//! in. The first copy of a function is free; further ones come out of the pipeline's budget.

use warpcheck_ir::{
    Body, Copier, Event, Flag, Func, FuncId, Inst, Module, Op, SecondaryMap, Source,
};

use super::returns::{self, has_early_return};
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Session, Verdict, require};

/// The deepest nesting of control flow that inlining makes.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Default)]
struct Callee {
    size: usize,
    depth: usize,
    returns_early: bool,
    is_copied: bool,
}

fn measure(func: &Func) -> Callee {
    let (mut callee, mut depth) =
        (Callee { returns_early: has_early_return(func), ..Callee::default() }, 0);
    for event in func.walk() {
        match event {
            Event::Inst(_) => callee.size += 1,
            Event::EnterBlock(_) => (depth, callee.depth) = (depth + 1, callee.depth.max(depth)),
            Event::ExitBlock(_) => depth -= 1,
            Event::ExitInst(_) => {}
        }
    }
    callee
}

pub fn run(module: &mut Module, session: &mut Session<'_>) {
    let Ok(order) = module.live_funcs() else { return };
    let mut callees = SecondaryMap::<FuncId, Callee>::new();
    let mut needed = SecondaryMap::<FuncId, bool>::with_default(true);
    for id in order.iter().flat_map(|&id| module.funcs[id].callees()) {
        needed[id] = module.funcs[id].exported;
        callees[id].size = 1;
    }
    let called: Vec<FuncId> = order.iter().copied().filter(|&id| callees[id].size > 0).collect();
    if called.is_empty() {
        return;
    }
    let planted = std::mem::take(&mut session.planted);
    for id in called {
        let is_kept = module.funcs[id].flags.has(Flag::Keep);
        if let Some(mut editor) = Editor::new(module, id, session).filter(|_| !is_kept) {
            returns::run(&mut editor);
        }
        callees[id] = measure(&module.funcs[id]);
    }
    session.planted = planted;
    let before = session.tally.fired;
    for &id in order.iter().rev() {
        let Some(mut editor) = Editor::new(module, id, session).filter(|_| needed[id]) else {
            continue;
        };
        editor.each_inst(|editor, inst| {
            let Op::Call(id) = editor.func()[inst].op else { return Ok(Edit::Keep) };
            inline(editor, inst, id, &mut callees[id]).inspect_err(|_| needed[id] = true)
        });
    }
    if session.tally.fired > before {
        module.prune().expect("inlining makes no recursion");
    }
}

fn inline(editor: &mut Editor<'_>, call: Inst, id: FuncId, callee: &mut Callee) -> Verdict {
    let source = &editor.code().module.funcs[id];
    let Body::Structured(body) = source.body else { return Err(Decline::Shape) };
    require(!source.flags.has(Flag::Keep), Decline::Hint)?;
    require(!callee.returns_early, Decline::EarlyExit)?;
    require(editor.depth() + callee.depth <= MAX_DEPTH, Decline::TooLarge)?;
    editor.spend(if callee.is_copied { callee.size } else { 0 })?;
    callee.is_copied = true;
    let (mut data, caller, planted) = (editor.data(call), editor.b.func_id(), editor.planted());
    let module = editor.b.module_mut();
    let source = std::mem::replace(&mut module.funcs[id], Func::new("", &[], None));
    if planted && source.params.iter().eq(source.params.iter().rev()) {
        data.args.reverse();
    }
    let (func, mut copier) = (&mut module.funcs[caller], Copier::default());
    source[body].params.iter().zip(&data.args).for_each(|(&param, &arg)| copier.map(param, arg));
    let copy = copier.copy_region(func, Source::Other(&source, &module.pool), body);
    if let Some(end) = func.terminator(copy).filter(|&end| func[end].op == Op::Return) {
        func[end].op = Op::Yield;
    }
    module.funcs[id] = source;
    editor.splice(copy, &data.results)
}
