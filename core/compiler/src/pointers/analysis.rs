//! Which objects, at which offsets, each pointer can reach.
//!
//! The analysis follows values through blocks, calls and variables, and ignores the order of
//! instructions. All pointers in one aggregate count as one, and so do all pointers that are kept in
//! objects whose own address is taken.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{Event, Func, FuncId, Inst, InstData, Module, Op, Prim, Root, Value};

use super::offsets::Offsets;
use super::{Object, PointerError, shape};

/// A tag keeps the index into an array of buffers above this many bits.
pub(super) const OBJECT_BITS: u32 = 16;
/// After so many changes, the offsets of a pointer lose their bounds.
const CHANGES_BEFORE_WIDENING: u32 = 8;

/// Objects, in order, with the offsets that are possible in each.
pub(super) type Targets = SmallVec<[(Object, Offsets); 1]>;

pub(super) struct Reach {
    /// The number of each object whose address is taken. Null has 0.
    pub(super) tags: BTreeMap<Object, u32>,
    /// For each access through a pointer and each `ptr_remaining`.
    pub(super) targets: FxHashMap<(FuncId, Inst), Targets>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Value(FuncId, Value),
    Result(FuncId),
    /// What an object holds; `None` for all whose address is taken.
    Content(Option<Object>),
}

/// What happens to a pointer on its way from one node to another.
#[derive(Clone, Copy)]
enum Move {
    By(u32),
    ByAnyMultiple(u32),
}

#[derive(Default)]
struct Node {
    /// With how often each entry has changed.
    targets: BTreeMap<Object, (Offsets, u32)>,
    successors: SmallVec<[(usize, Move); 2]>,
}

struct Solver<'a> {
    module: &'a Module,
    tags: BTreeMap<Object, u32>,
    keys: FxHashMap<Key, usize>,
    nodes: Vec<Node>,
    changed: VecDeque<(usize, Object)>,
}

/// The pointer through which an instruction looks at an object.
fn subject(data: &InstData) -> Option<Value> {
    match (data.op, data.place()) {
        (Op::Prim(Prim::PtrRemaining), _) => Some(data.args[0]),
        (_, Some((Root::Pointer, path))) => Some(path[0]),
        _ => None,
    }
}

pub(super) fn analyse(module: &Module) -> Result<Reach, PointerError> {
    let mut tags = BTreeMap::new();
    for (id, func) in &module.funcs {
        for data in func.all_insts().map(|inst| &func[inst]) {
            match data.op {
                Op::Address(root) => tags.extend(Object::of(id, root).map(|object| (object, 0))),
                Op::Foreign(_)
                    if data
                        .args
                        .iter()
                        .chain(&data.results)
                        .any(|&value| module.pool.types.facts(func.ty(value)).pointers) =>
                {
                    return Err(PointerError::Unsupported(
                        "an unknown instruction works on a pointer".into(),
                    ));
                }
                _ => {}
            }
        }
    }
    if tags.len() >> OBJECT_BITS != 0 {
        return Err(PointerError::OverLimit(
            "more than 65,535 objects have their address taken".into(),
        ));
    }
    tags.values_mut().zip(1..).for_each(|(tag, number)| *tag = number);

    let mut solver = Solver {
        module,
        tags,
        keys: FxHashMap::default(),
        nodes: Vec::new(),
        changed: VecDeque::new(),
    };
    module.funcs.iter().for_each(|(id, func)| solver.function(id, func));
    solver.solve();

    let mut targets = FxHashMap::default();
    for (id, func) in &module.funcs {
        for (inst, pointer) in
            func.all_insts().filter_map(|inst| Some((inst, subject(&func[inst])?)))
        {
            let node = solver.keys.get(&Key::Value(id, pointer)).map(|&node| &solver.nodes[node]);
            let all = node
                .into_iter()
                .flat_map(|node| &node.targets)
                .map(|(&object, &(offsets, _))| (object, offsets));
            let space = func.ty(pointer).as_pointer();
            targets.insert(
                (id, inst),
                all.filter(|(object, _)| Some(object.space(module)) == space).collect(),
            );
        }
    }
    Ok(Reach { tags: solver.tags, targets })
}

impl Solver<'_> {
    fn node(&mut self, key: Key) -> usize {
        *self.keys.entry(key).or_insert_with(|| {
            self.nodes.push(Node::default());
            self.nodes.len() - 1
        })
    }

    fn edge(&mut self, from: Key, to: Key, movement: Move) {
        let holds_pointers = |key| match key {
            Key::Value(func, value) => {
                self.module.pool.types.facts(self.module.funcs[func].ty(value)).pointers
            }
            Key::Result(_) | Key::Content(_) => true,
        };
        if holds_pointers(from) && holds_pointers(to) {
            let (from, to) = (self.node(from), self.node(to));
            self.nodes[from].successors.push((to, movement));
        }
    }

    fn pass(&mut self, (from_func, from): (FuncId, &[Value]), (to_func, to): (FuncId, &[Value])) {
        for (&from, &to) in from.iter().zip(to) {
            self.edge(Key::Value(from_func, from), Key::Value(to_func, to), Move::By(0));
        }
    }

    fn function(&mut self, id: FuncId, func: &Func) {
        // The ops whose regions are open, and those of them that are a `Loop`.
        let (mut around, mut loops): (Vec<&InstData>, Vec<&InstData>) = (Vec::new(), Vec::new());
        let params = |owner: &InstData| &func[owner.blocks[0]].params[..];
        for event in func.walk() {
            let inst = match event {
                Event::Inst(inst) => inst,
                Event::ExitInst(inst) => {
                    around.pop();
                    loops.pop_if(|_| func[inst].op == Op::Loop);
                    continue;
                }
                Event::EnterBlock(_) | Event::ExitBlock(_) => continue,
            };
            let data = &func[inst];
            let args = (id, &data.args[..]);
            match (data.op, around.last(), loops.last()) {
                (Op::Loop, ..) => {
                    self.pass(args, (id, params(data)));
                    loops.push(data);
                }
                (Op::For(_), ..) => {
                    self.pass((id, &data.args[2..]), (id, params(data)));
                    self.pass((id, &params(data)[1..]), (id, &data.results));
                }
                (Op::Yield, Some(owner), _) if matches!(owner.op, Op::For(_)) => {
                    self.pass(args, (id, &params(owner)[1..]))
                }
                (Op::Yield, Some(owner), _) | (Op::Break, _, Some(owner)) => {
                    self.pass(args, (id, &owner.results))
                }
                (Op::Continue, _, Some(owner)) => self.pass(args, (id, params(owner))),
                (op, ..) if op.is_branch() => {
                    func.edges(inst).for_each(|(target, passed)| {
                        self.pass((id, passed), (id, &func[target].params))
                    });
                }
                _ => self.instruction(id, func, data),
            }
            if data.op.has_regions() {
                around.push(data);
            }
        }
    }

    fn instruction(&mut self, id: FuncId, func: &Func, data: &InstData) {
        let module = self.module;
        let value = |value: &Value| Key::Value(id, *value);
        let (first, result) = (data.args.first().map(value), data.results.first().map(value));
        let content = |root| {
            Key::Content(Object::of(id, root).filter(|object| !self.tags.contains_key(object)))
        };
        match (data.op, first, result) {
            (Op::Load(root), _, Some(result)) => self.edge(content(root), result, Move::By(0)),
            (Op::Store(root), Some(stored), _) => self.edge(stored, content(root), Move::By(0)),
            (Op::Return, Some(returned), _) => self.edge(returned, Key::Result(id), Move::By(0)),
            (Op::Call(callee), _, result) => {
                if let Some(entry) = module.funcs[callee].entry() {
                    self.pass((id, &data.args), (callee, &module.funcs[callee][entry].params));
                }
                result
                    .into_iter()
                    .for_each(|result| self.edge(Key::Result(callee), result, Move::By(0)));
            }
            (Op::Address(root), _, Some(result)) => {
                let Some(object) = Object::of(id, root) else { return };
                let path = &data.args[usize::from(object.is_arrayed(module))..];
                let node = self.node(result);
                self.add(
                    node,
                    object,
                    shape::locate(module, func, object.ty(module), path).offsets,
                );
            }
            (Op::Offset(stride), Some(base), Some(result)) => {
                let index = func
                    .const_bits(&module.pool, data.args[1])
                    .zip(func.ty(data.args[1]).as_scalar());
                let fixed = index.map(|(bits, scalar)| {
                    Move::By(stride.wrapping_mul(scalar.signed(bits) as u32))
                });
                self.edge(base, result, fixed.unwrap_or(Move::ByAnyMultiple(stride)));
            }
            (
                Op::Prim(Prim::Select) | Op::Construct | Op::Extract(_) | Op::Insert(_),
                _,
                Some(result),
            ) => {
                data.args.iter().for_each(|arg| self.edge(value(arg), result, Move::By(0)));
            }
            _ => {}
        }
    }

    fn add(&mut self, node: usize, object: Object, offsets: Offsets) {
        let targets = &mut self.nodes[node].targets;
        let next = match targets.get(&object) {
            None => (offsets, 0),
            Some(&(old, _)) if old.join(offsets) == old => return,
            Some(&(old, changes)) if changes < CHANGES_BEFORE_WIDENING => {
                (old.join(offsets), changes + 1)
            }
            Some(&(old, changes)) => (old.join(offsets).widen(), changes),
        };
        targets.insert(object, next);
        self.changed.push_back((node, object));
    }

    fn solve(&mut self) {
        while let Some((node, object)) = self.changed.pop_front() {
            let (offsets, _) = self.nodes[node].targets[&object];
            for index in 0..self.nodes[node].successors.len() {
                match self.nodes[node].successors[index] {
                    (next, Move::By(bytes)) => self.add(next, object, offsets.plus(bytes)),
                    (next, Move::ByAnyMultiple(stride)) => {
                        self.add(next, object, offsets.plus_any(stride))
                    }
                }
            }
        }
    }
}
