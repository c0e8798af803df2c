//! Graph bodies: their loops, and the structurizer that turns any of them into a structured body.
//!
//! The structurizer emits each reachable block exactly once and drops the others. Lanes that reach a
//! block in the same round of its loops therefore run it together, so the only thing that merge marks
//! can add is which blocks belong to a loop; [`LoopForest`] takes that from them.
//!
//! Where `if`, `switch`, `break` and `continue` cannot say where a lane goes, the lane notes its target
//! in one selector variable and skips guarded code until it gets there. That one device serves shared
//! arms, fall-through, exits of several levels and side entries into loops alike.
//!
//! The stages are `tidy`, `loops`, `routes`, `layout`, `build` and `scope`. None recurses, and together
//! they take `O(edges * (log blocks + loop depth))` time, with the loop depth capped.

mod build;
mod layout;
mod lists;
mod loops;
mod routes;
mod scope;
#[cfg(test)]
mod tests;
mod tidy;

use warpcheck_ir::{Body, Effect, Func, FuncId, Module, Op};

use self::layout::Layout;
pub use self::loops::{Loop, LoopForest};
use self::routes::Routes;

/// Loops nested deeper than this become part of the loop around them.
const LOOP_DEPTH: u32 = 16;

/// The same where lanes cooperate. Joining two loops changes which lanes meet, so it is done only at a
/// depth that SPIR-V refuses anyway.
const COOPERATIVE_LOOP_DEPTH: u32 = 1024;

/// Gives every function of a valid module a structured body, and says whether any had a graph.
///
/// The control flow that this adds nests at most 70 deep, unless a function has barriers, subgroup ops
/// or calls as well as more than 16 levels of loops.
pub fn structurize(module: &mut Module) -> bool {
    let graphs = module.funcs.iter().filter(|(_, func)| matches!(func.body, Body::Cfg(_)));
    let graphs: Vec<FuncId> = graphs.map(|(id, _)| id).collect();
    graphs.iter().for_each(|&id| structurize_func(module, id));
    !graphs.is_empty()
}

fn structurize_func(module: &mut Module, id: FuncId) {
    let func = &mut module.funcs[id];
    tidy::join_equal_edges(func, &mut module.pool);
    tidy::skip_empty_latches(func);
    let forest = find_loops(func);
    let routes = Routes::new(func, &forest);
    let layout = Layout::new(func, &routes);
    let renames = build::build(module, id, &forest, &routes, &layout);
    scope::repair(&mut module.funcs[id], &renames);
}

fn find_loops(func: &mut Func) -> LoopForest {
    let forest = LoopForest::new(func, LOOP_DEPTH);
    let is_cut = forest.loops().any(|id| forest.depth(Some(id)) == LOOP_DEPTH);
    if !is_cut && tidy::loops_without_latch(func, &forest).is_empty() || !lanes_may_cooperate(func)
    {
        return forest;
    }
    let forest = LoopForest::new(func, COOPERATIVE_LOOP_DEPTH);
    tidy::add_latches(func, &forest);
    LoopForest::new(func, COOPERATIVE_LOOP_DEPTH)
}

fn lanes_may_cooperate(func: &Func) -> bool {
    func.all_insts().map(|inst| func[inst].op).any(|op| {
        op.effect() == Effect::Convergent
            || matches!(op, Op::Barrier(..) | Op::Call(_) | Op::Foreign(_) | Op::Extension(_))
    })
}
