//! Small edits to a graph that let it come out in its natural shape.

use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use warpcheck_ir::{Block, Body, Dominators, Func, Inst, Merge, Op, Pool, Value, Values};

use super::LoopForest;

/// A target with the arguments passed to it.
pub(super) type Edge = (Block, Values);

pub(super) fn edges_of(func: &Func, branch: Inst) -> Vec<Edge> {
    func.edges(branch).map(|(target, args)| (target, Values::from_slice(args))).collect()
}

fn set_edges(func: &mut Func, branch: Inst, op: Op, edges: Vec<Edge>) {
    let data = &mut func[branch];
    data.op = op;
    data.args.truncate(usize::from(op != Op::Jump));
    data.blocks.clear();
    for (target, args) in edges {
        data.blocks.push(target);
        data.args.extend(args);
    }
}

/// Makes one edge of those edges of a branch that have the same target and arguments.
pub(super) fn join_equal_edges(func: &mut Func, pool: &mut Pool) {
    for index in 0..func.top_blocks().len() {
        let Some(branch) = func.terminator(func.top_blocks()[index]) else { continue };
        match func[branch].op {
            Op::Branch if func[branch].blocks[0] == func[branch].blocks[1] => {
                let mut edges = edges_of(func, branch);
                edges.dedup();
                let op = if edges.len() == 1 { Op::Jump } else { Op::Branch };
                set_edges(func, branch, op, edges);
            }
            Op::BranchTable(labels) => {
                let mut edges = edges_of(func, branch);
                let Some(default) = edges.pop() else { continue };
                let mut arms = IndexMap::<Edge, Vec<u64>, FxBuildHasher>::default();
                for (edge, list) in edges.into_iter().zip(&pool[labels]) {
                    if edge != default {
                        arms.entry(edge).or_default().extend(list);
                    }
                }
                let (mut edges, lists): (Vec<_>, Vec<_>) = arms.into_iter().unzip();
                let op =
                    if edges.is_empty() { Op::Jump } else { Op::BranchTable(pool.labels(lists)) };
                edges.push(default);
                set_edges(func, branch, op, edges);
            }
            _ => {}
        }
    }
}

/// Sends edges to a marked latch that holds no code straight to the header, so each becomes a `continue`.
pub(super) fn skip_empty_latches(func: &mut Func) {
    let mut is_merge = SecondaryMap::<Block, bool>::new();
    let mut latches = Vec::new();
    for &block in func.top_blocks() {
        let Some(merge) = func[block].merge else { continue };
        let (Merge::Selection(exit) | Merge::Loop { exit, .. }) = merge;
        is_merge[exit] = true;
        if let Merge::Loop { latch, .. } = merge
            && let [jump] = func[latch].insts[..]
            && func[jump].op == Op::Jump
            && func[jump].blocks[0] == block
            && func[latch].merge.is_none()
        {
            latches.push((block, latch, jump));
        }
    }
    if latches.is_empty() {
        return;
    }
    let dominators = Dominators::new(func);
    let mut jumps = SecondaryMap::<Block, Option<Inst>>::new();
    for (header, latch, jump) in latches {
        if !is_merge[latch] && dominators.dominates(header, latch) {
            jumps[latch] = Some(jump);
        }
    }
    for &block in dominators.reverse_postorder() {
        if func.successors(block).iter().all(|&target| jumps[target].is_none()) {
            continue;
        }
        let Some(branch) = func.terminator(block) else { continue };
        let mut edges = edges_of(func, branch);
        for (target, args) in &mut edges {
            let Some(jump) = jumps[*target] else { continue };
            let params = &func[*target].params;
            let passed = |value: &Value| {
                params.iter().position(|param| param == value).map_or(*value, |index| args[index])
            };
            (*target, *args) = (func[jump].blocks[0], func[jump].args.iter().map(passed).collect());
        }
        set_edges(func, branch, func[branch].op, edges);
    }
}

/// An edge, as its branch and its place among that one's targets.
type BackEdge = (Inst, usize);

/// The header and the back edges of each unmarked loop that has several.
pub(super) fn loops_without_latch(func: &Func, forest: &LoopForest) -> Vec<(Block, Vec<BackEdge>)> {
    let mut edges = Vec::new();
    for &block in forest.order() {
        let Some(branch) = func.terminator(block) else { continue };
        for (index, &target) in func.successors(block).iter().enumerate() {
            if forest.is_back_edge(block, target)
                && !matches!(func[target].merge, Some(Merge::Loop { .. }))
            {
                edges.push((target, (branch, index)));
            }
        }
    }
    edges.sort_unstable();
    let loops = edges.chunk_by(|a, b| a.0 == b.0).filter(|edges| edges.len() > 1);
    loops.map(|edges| (edges[0].0, edges.iter().map(|edge| edge.1).collect())).collect()
}

/// Gives each of those loops one latch, where its lanes meet after every round.
pub(super) fn add_latches(func: &mut Func, forest: &LoopForest) {
    for (header, back_edges) in loops_without_latch(func, forest) {
        let latch = func.add_block(&func.types(&func[header].params));
        let jump = func.add_inst(Op::Jump, &func[latch].params.clone(), &[], &[header]);
        func[latch].insts.push(jump);
        back_edges.into_iter().for_each(|(branch, index)| func[branch].blocks[index] = latch);
        if let Body::Cfg(blocks) = &mut func.body {
            blocks.push(latch);
        }
    }
}
