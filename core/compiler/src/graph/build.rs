//! Moves the instructions of a graph into the structured body that a [`Layout`] describes.
//!
//! A block's parameters travel as the operands of `yield`, `break` and `continue`, unless the block is
//! named in the selector: then they wait in variables. Uses of the old parameters remain, and so may uses
//! outside the region of a definition; `scope` puts both right.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use warpcheck_ir::{
    Attrs, Block, Body, Builder, FuncId, Inst, Merge, Module, Op, Type, Value, Values, Var,
};

use super::layout::Layout;
use super::routes::{Kind, Node, Routes, Step};
use super::scope::Renames;
use super::tidy::{Edge, edges_of};
use super::{Loop, LoopForest};

type Types = SmallVec<[Type; 4]>;

enum Task {
    /// Emits a node with its subtree.
    Place(Node),
    /// Goes on at the end of a block, with these values on their way to the next node.
    Resume(Block, Values),
    /// Starts on an edge.
    Take(Edge, Step),
    /// Ends a region of an `if` or `switch`, if it is still open.
    Close,
    /// Passes on the lanes that have left this loop.
    Leave(Loop),
}

struct Emitter<'a> {
    b: Builder<'a>,
    forest: &'a LoopForest,
    routes: &'a Routes,
    layout: &'a Layout,
    tasks: Vec<Task>,
    carried: Values,
    selector: Option<Var>,
    waiting: SecondaryMap<Value, Option<Var>>,
    renames: Renames,
}

pub(super) fn build(
    module: &mut Module,
    id: FuncId,
    forest: &LoopForest,
    routes: &Routes,
    layout: &Layout,
) -> Renames {
    let mut emitter = Emitter {
        b: Builder::new(module, id),
        forest,
        routes,
        layout,
        tasks: vec![Task::Place(Node::ENTRY)],
        carried: Values::new(),
        selector: None,
        waiting: SecondaryMap::new(),
        renames: Renames::new(),
    };
    let entry = emitter.b.block();
    while let Some(task) = emitter.tasks.pop() {
        emitter.run(task);
    }
    let func = emitter.b.func_mut();
    func[entry].merge = None;
    func.body = Body::Structured(entry);
    emitter.renames
}

impl Emitter<'_> {
    fn run(&mut self, task: Task) {
        match task {
            Task::Place(node) => self.place(node),
            Task::Resume(block, carried) => {
                self.b.switch_to(block);
                self.carried = carried;
            }
            Task::Take(edge, step) => self.take(edge, step),
            Task::Close if self.b.is_terminated() => {}
            Task::Close => self.end(Op::Yield),
            Task::Leave(id) => self.leave(id),
        }
    }

    fn end(&mut self, op: Op) {
        let carried = std::mem::take(&mut self.carried);
        self.b.push(op, &carried, &[], &[]);
    }

    fn selector(&mut self) -> Var {
        *self.selector.get_or_insert_with(|| {
            let var = self.b.var(Type::I32);
            self.b.func_mut()[var].attrs = self.b.pool().named(Attrs::NONE, "next");
            var
        })
    }

    fn selected(&mut self) -> Value {
        let selector = self.selector();
        self.b.load(selector, &[])
    }

    fn select(&mut self, label: Value) {
        let selector = self.selector();
        self.b.store(selector, &[], label);
    }

    fn label(&mut self, block: Block) -> Value {
        self.b.word(self.layout.places[self.routes.nodes[block]].position)
    }

    /// The first label inside a loop, and how many more there are.
    fn labels_in(&self, id: Loop) -> (u32, u32) {
        let start = self.layout.places[self.routes.traffic[id].start];
        (start.position, start.size - 1)
    }

    /// The parameters that need values at run time.
    fn params(&self, block: Block) -> Values {
        if self.routes.renamed[block] { Values::new() } else { self.b.func()[block].params.clone() }
    }

    fn waiting(&mut self, param: Value) -> Var {
        *self.waiting[param].get_or_insert_with(|| self.b.var(self.b.ty(param)))
    }

    /// The types of the values that go with a lane on its way to `target`.
    fn luggage(&self, target: Option<Block>) -> Types {
        let target = target.filter(|&target| !self.layout.selected[target]);
        target.map(|target| self.b.func().types(&self.params(target))).unwrap_or_default()
    }

    /// The values of the parameters of `block`, for a lane that has got there.
    fn arrive(&mut self, block: Block) -> Values {
        if !self.layout.selected[block] {
            return std::mem::take(&mut self.carried);
        }
        let params = self.params(block);
        let load = |param| {
            let var = self.waiting(param);
            self.b.load(var, &[])
        };
        params.into_iter().map(load).collect()
    }

    fn bind(&mut self, params: &[Value], values: &[Value]) {
        let func = self.b.func_mut();
        for (&param, &value) in params.iter().zip(values) {
            let value = self.renames[value].unwrap_or(value);
            self.renames[param] = Some(value);
            if func[value].attrs == Attrs::NONE && func.as_const(value).is_none() {
                func[value].attrs = func[param].attrs;
            }
        }
    }

    /// Hands over an edge's arguments, by whichever means its target takes them.
    fn pass(&mut self, (target, args): Edge) {
        let params = self.b.func()[target].params.clone();
        self.carried.clear();
        if self.routes.renamed[target] {
            self.bind(&params, &args);
        } else if self.layout.selected[target] {
            for (param, arg) in params.into_iter().zip(args) {
                let var = self.waiting(param);
                self.b.store(var, &[], arg);
            }
        } else {
            self.carried = args;
        }
    }

    fn take(&mut self, edge: Edge, step: Step) {
        let target = edge.0;
        if step == Step::Continue && self.plain_loop(target).is_some() {
            return self.b.continue_with(&edge.1);
        }
        self.pass(edge);
        if self.layout.selected[target] {
            let label = self.label(target);
            self.select(label);
        }
        match step {
            Step::Hop(to) => {
                self.tasks.extend(self.layout.places[to].is_arm.then_some(Task::Place(to)))
            }
            Step::Break => self.end(Op::Break),
            Step::Continue => self.end(Op::Continue),
        }
    }

    /// The loop that `block` heads, if every round starts there. The loop then carries its parameters.
    fn plain_loop(&self, block: Block) -> Option<Loop> {
        self.forest.headed_by(block).filter(|&id| !self.routes.traffic[id].side_entries)
    }

    fn place(&mut self, node: Node) {
        let (layout, kind) = (self.layout, self.routes.kinds[node]);
        if layout.places[node].guarded {
            let selected = self.selected();
            let wanted = match kind {
                Kind::Block(_) => self.b.eq(selected, layout.places[node].position),
                Kind::Loop(id) | Kind::Start(id) => {
                    let (first, more) = self.labels_in(id);
                    self.b.ule(selected, first + more)
                }
            };
            let (then, skip) = (self.b.new_block(&[]), self.empty_arm());
            self.b.push(Op::If, &[wanted], &[], &[then, skip]);
            self.tasks.extend([Task::Resume(self.b.block(), Values::new()), Task::Close]);
            self.b.switch_to(then);
        }
        let sequels = layout.children[node].iter().filter(|&&child| !layout.places[child].is_arm);
        self.tasks.extend(sequels.rev().map(|&child| Task::Place(child)));
        match kind {
            Kind::Block(block) => self.place_block(node, block),
            Kind::Loop(id) => self.place_loop(id),
            Kind::Start(_) => {}
        }
    }

    fn empty_arm(&mut self) -> Block {
        self.b.region(&[], Op::Yield, |_, _| Vec::new())
    }

    fn place_loop(&mut self, id: Loop) {
        let (header, traffic) = (self.forest.header(id), self.routes.traffic[id]);
        let initial = if traffic.side_entries { Values::new() } else { self.arrive(header) };
        let body = self.b.new_block(&self.b.func().types(&initial));
        self.bind(&self.params(header), &self.b.func()[body].params.clone());
        let inst = self.b.push(Op::Loop, &initial, &self.luggage(traffic.exit), &[body]);
        let func = self.b.func_mut();
        if let (Some(Merge::Loop { .. }), Some(branch)) =
            (func[header].merge, func.terminator(header))
        {
            func[inst].flags = std::mem::take(&mut func[branch].flags);
            (func[inst].attrs, func[inst].line) = (func[branch].attrs, func[branch].line);
        }
        let results = func[inst].results.clone();
        let outer = Task::Resume(self.b.block(), results);
        self.tasks.extend([Task::Leave(id), outer, Task::Place(traffic.start)]);
        self.b.switch_to(body);
    }

    fn leave(&mut self, id: Loop) {
        let traffic = self.routes.traffic[id];
        let stays = !self.routes.hops[traffic.node].is_empty();
        if traffic.exit.is_none() {
            self.b.unreachable();
        }
        let Some(outer) = self.forest.parent(id) else { return };
        if traffic.then_break && (traffic.then_continue || stays) {
            let ((first, more), selected) = (self.labels_in(outer), self.selected());
            let offset = self.b.sub(selected, first);
            let outside = self.b.ugt(offset, more);
            self.b.when(outside, |b| b.break_with(&[]));
        } else if traffic.then_break {
            self.end(Op::Break);
        }
        if traffic.then_continue {
            let header = self.forest.header(outer);
            let values = self.plain_loop(header).map(|_| self.arrive(header)).unwrap_or_default();
            if stays {
                let (selected, label) = (self.selected(), self.label(header));
                let again = self.b.eq(selected, label);
                self.b.when(again, |b| b.continue_with(&values));
            } else {
                self.b.continue_with(&values);
            }
        }
    }

    fn place_block(&mut self, node: Node, block: Block) {
        let mut insts = std::mem::take(&mut self.b.func_mut()[block].insts);
        if node != Node::ENTRY && self.plain_loop(block).is_none() {
            let values = self.arrive(block);
            self.bind(&self.params(block), &values);
        }
        let branch = insts.pop_if(|&mut last| self.b.func()[last].op.is_branch());
        let here = self.b.block();
        self.b.func_mut()[here].insts.append(&mut insts);
        let Some(branch) = branch else { return };
        let mut edges = edges_of(self.b.func(), branch);
        match self.routes.steps[node] {
            [step] => self.take(edges.swap_remove(0), step),
            _ => self.place_branch(node, branch, edges),
        }
    }

    fn place_branch(&mut self, node: Node, branch: Inst, edges: Vec<Edge>) {
        let (layout, steps) = (self.layout, &self.routes.steps[node]);
        let (op, condition) = (self.b.func()[branch].op, self.b.func()[branch].args[0]);

        // Stores for an edge that is not taken do no harm, so they can precede the branch and save an arm.
        let is_early = |index: usize| {
            let skips = matches!(steps[index], Step::Hop(to) if !layout.places[to].is_arm);
            skips && op == Op::Branch && edges[0].0 != edges[1].0 && layout.selected[edges[index].0]
        };
        let early = [is_early(0), is_early(1)];
        if early == [true, true] {
            let labels = [self.label(edges[0].0), self.label(edges[1].0)];
            edges.into_iter().for_each(|edge| self.pass(edge));
            let label = self.b.select(condition, labels[0], labels[1]);
            return self.select(label);
        }

        // With no way on, the last `continue` or `break` follows the branch instead of being an arm.
        let goes_on = !self.routes.hops[node].is_empty();
        let last = (0..steps.len())
            .max_by_key(|&index| steps[index] == Step::Continue)
            .filter(|_| !goes_on);
        let next = layout.places[node].next.filter(|&next| goes_on && !layout.places[next].guarded);
        let results = self.luggage(next.map(|next| match self.routes.kinds[next] {
            Kind::Block(block) => block,
            Kind::Loop(id) | Kind::Start(id) => self.forest.header(id),
        }));

        let mut regions = SmallVec::<[Block; 4]>::new();
        let mut arms = Vec::new();
        for (index, (edge, &step)) in edges.into_iter().zip(steps).enumerate() {
            regions.push(if early.get(index) == Some(&true) {
                self.take(edge, step);
                self.empty_arm()
            } else if last == Some(index) {
                self.tasks.push(Task::Take(edge, step));
                self.empty_arm()
            } else {
                let region = self.b.new_block(&[]);
                arms.extend([
                    Task::Resume(region, Values::new()),
                    Task::Take(edge, step),
                    Task::Close,
                ]);
                region
            });
        }
        let func = self.b.func_mut();
        func[branch].op =
            if let Op::BranchTable(labels) = op { Op::Switch(labels) } else { Op::If };
        func[branch].args.truncate(1);
        func[branch].blocks = regions;
        let results = results.into_iter().map(|ty| func.add_result(branch, ty)).collect();
        self.b.append(branch);
        self.tasks.push(Task::Resume(self.b.block(), results));
        self.tasks.extend(arms.into_iter().rev());
    }
}
