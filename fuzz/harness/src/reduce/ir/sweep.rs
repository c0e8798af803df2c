//! Removes the code that cannot affect a buffer. It shares nothing with the compiler's own pass, which
//! may be what is being reduced.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ir::{
    Block, Body, Def, Effect, Event, Func, FuncId, Global, Inst, Merge, Module, Op, Root, Space,
    Value,
};

/// Sweeps every function, callees first.
pub(super) fn sweep(module: &mut Module) {
    let Ok(order) = module.live_funcs() else { return };
    let mut read = BTreeSet::new();
    for func in order.iter().map(|&id| &module.funcs[id]) {
        let ops = func.all_insts().map(|inst| func[inst].op);
        read.extend(ops.filter(|op| !matches!(op, Op::Store(_))).flat_map(Op::roots));
    }
    let unread: BTreeSet<Global> = module
        .globals
        .iter()
        .filter(|&(id, data)| {
            matches!(data.space(), Space::Workgroup | Space::Private)
                && !read.contains(&Root::Global(id))
        })
        .map(|(id, _)| id)
        .collect();
    let mut quiet = BTreeSet::new();
    for &id in &order {
        let func = &mut module.funcs[id];
        let acts = |op: Op| match op {
            Op::Store(Root::Var(_)) | Op::Yield | Op::Break | Op::Continue => false,
            Op::Store(Root::Global(global)) => !unread.contains(&global),
            Op::Call(callee) => !quiet.contains(&callee),
            Op::Extension(_) => false,
            _ => op.effect() >= Effect::Write,
        };
        Liveness::new(func, acts).remove_dead(func);
        let mut ops = func.all_insts().map(|inst| func[inst].op);
        if ops.all(|op| !acts(op) || op == Op::Return || op.is_branch()) {
            drop(ops);
            quiet.insert(id);
        }
    }
    order.into_iter().for_each(|id| drop_unused_params(module, id));
}

/// The blocks of a graph that a path reaches, or that are `spared` and named by the mark of such a block.
fn reached(func: &Func, entry: Block, spared: &FxHashSet<Block>) -> FxHashSet<Block> {
    let (mut reached, mut pending) = (FxHashSet::default(), vec![entry]);
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            pending.extend(func.successors(block));
            let named = match func[block].merge {
                None => Vec::new(),
                Some(Merge::Selection(exit)) => vec![exit],
                Some(Merge::Loop { exit, latch }) => vec![exit, latch],
            };
            pending.extend(named.into_iter().filter(|named| spared.contains(named)));
        }
    }
    reached
}

/// The blocks of a graph that no path reaches.
pub(super) fn unreachable(func: &Func) -> FxHashSet<Block> {
    let Body::Cfg(blocks) = &func.body else { return FxHashSet::default() };
    let reached = reached(func, blocks[0], &FxHashSet::default());
    blocks.iter().copied().filter(|block| !reached.contains(block)).collect()
}

/// Drops the blocks of a graph that no path reaches, and the marks that name them. Those that are
/// `spared` stay as long as a mark names them: a failure may need an unreachable merge or latch.
pub(super) fn drop_unreachable(func: &mut Func, spared: &FxHashSet<Block>) {
    let Body::Cfg(mut blocks) = func.body.clone() else { return };
    let reached = reached(func, blocks[0], spared);
    blocks.retain(|block| reached.contains(block));
    for &block in &blocks {
        func[block].merge = func[block].merge.filter(|&merge| match merge {
            Merge::Selection(exit) => reached.contains(&exit),
            Merge::Loop { exit, latch } => reached.contains(&exit) && reached.contains(&latch),
        });
    }
    func.body = Body::Cfg(blocks);
}

fn drop_unused_params(module: &mut Module, id: FuncId) {
    let func = &mut module.funcs[id];
    let Some(entry) = func.entry().filter(|_| !func.exported) else { return };
    let uses = func.use_counts();
    let unused: Vec<usize> =
        (0..func.params.len()).rev().filter(|&at| uses[func[entry].params[at]] == 0).collect();
    for &at in &unused {
        func.params.remove(at);
        func[entry].params.remove(at);
    }
    for caller in module.funcs.values_mut().filter(|_| !unused.is_empty()) {
        let calls: Vec<Inst> =
            caller.all_insts().filter(|&inst| caller[inst].op == Op::Call(id)).collect();
        for call in calls {
            unused.iter().for_each(|&at| _ = caller[call].args.remove(at));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Inst(Inst),
    Value(Value),
    Place(Root),
}

/// What is needed, as reachability in a graph of "this needs that".
#[derive(Default)]
struct Liveness {
    needs: FxHashMap<Node, Vec<Node>>,
    /// The operands that only pass a value on to a parameter or result.
    passes_to: FxHashMap<(Inst, usize), Value>,
    live: FxHashSet<Node>,
}

impl Liveness {
    fn new(func: &Func, acts: impl Fn(Op) -> bool) -> Self {
        let mut this = Self::default();
        let (mut pending, mut open) = (Vec::new(), Vec::new());
        for event in func.walk() {
            match event {
                Event::Inst(inst) => {
                    this.add(func, inst, &open);
                    pending.extend(acts(func[inst].op).then_some(Node::Inst(inst)));
                    open.extend(func[inst].op.has_regions().then_some(inst));
                }
                Event::ExitInst(_) => _ = open.pop(),
                Event::EnterBlock(_) | Event::ExitBlock(_) => {}
            }
        }
        pending.extend(
            func.entry().iter().flat_map(|&entry| &func[entry].params).map(|&p| Node::Value(p)),
        );
        while let Some(node) = pending.pop() {
            if this.live.insert(node) {
                pending.extend(this.needs.get(&node).into_iter().flatten());
                if let Node::Value(value) = node
                    && let Def::Result(inst) = func[value].def
                {
                    pending.push(Node::Inst(inst));
                }
            }
        }
        this
    }

    fn need(&mut self, user: Node, used: Node) {
        self.needs.entry(user).or_default().push(used);
    }

    fn pass(&mut self, inst: Inst, first: usize, targets: &[Value]) {
        let operands = targets.iter().enumerate().map(|(at, &target)| ((inst, first + at), target));
        self.passes_to.extend(operands);
    }

    /// Adds the needs of `inst`, which lies within the ops `open`, outermost first.
    fn add(&mut self, func: &Func, inst: Inst, open: &[Inst]) {
        let (data, node) = (&func[inst], Node::Inst(inst));
        let params = |owner: Inst| &func[func[owner].blocks[0]].params[..];
        let in_loop = open.iter().copied().rfind(|&outer| func[outer].op == Op::Loop);
        match (data.op, open.last().copied(), in_loop) {
            (Op::Yield, Some(owner), _) | (Op::Break, _, Some(owner)) => {
                self.need(Node::Inst(owner), node);
                self.pass(inst, 0, &func[owner].results);
            }
            (Op::Continue, _, Some(owner)) => {
                self.need(Node::Inst(owner), node);
                self.pass(inst, 0, params(owner));
            }
            (Op::Loop, ..) => self.pass(inst, 0, params(inst)),
            (Op::For(_), ..) => {
                self.pass(inst, 3, &data.results);
                self.need(node, Node::Value(params(inst)[0]));
                for (&param, &result) in params(inst)[1..].iter().zip(&data.results) {
                    self.need(Node::Value(param), Node::Value(result));
                    self.need(Node::Value(result), Node::Value(param));
                }
            }
            (op, ..) if op.is_branch() => {
                let mut first = usize::from(op != Op::Jump);
                for &target in &data.blocks {
                    self.pass(inst, first, &func[target].params);
                    first += func[target].params.len();
                }
            }
            (Op::Store(root), ..) => self.need(Node::Place(root), node),
            (op, ..) => op.roots().for_each(|root| self.need(node, Node::Place(root))),
        }
        if let Some(&parent) = open.last() {
            self.need(node, Node::Inst(parent));
        }
        for (at, &arg) in data.args.iter().enumerate() {
            let user = self.passes_to.get(&(inst, at)).map_or(node, |&target| Node::Value(target));
            self.need(user, Node::Value(arg));
        }
    }

    fn remove_dead(&self, func: &mut Func) {
        let is_live = |value: Value| self.live.contains(&Node::Value(value));
        let blocks: Vec<Block> = func.all_blocks().collect();
        for block in blocks {
            func[block].params.retain(|&mut param| is_live(param));
            func[block].insts.retain(|&inst| self.live.contains(&Node::Inst(inst)));
            for inst in func[block].insts.clone() {
                let data = &mut func[inst];
                if data.op.has_regions() {
                    data.results.retain(|&mut result| is_live(result));
                }
                let args = std::mem::take(&mut data.args).into_iter().enumerate();
                let needed = |at| self.passes_to.get(&(inst, at)).is_none_or(|&to| is_live(to));
                data.args = args.filter(|&(at, _)| needed(at)).map(|(_, arg)| arg).collect();
            }
        }
    }
}
