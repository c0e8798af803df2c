//! Writes [`Code`]: registers, values and blocks. It refuses programs past the oracle's size limits.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpcheck_ir::device::Feature;
use warpcheck_ir::launch::{Launch, Pipeline, Requirement};
use warpcheck_ir::{Builtin, FuncId, Scalar, Scope, Type, TypeData, Types, Value};

use super::Decoded;
use super::order::{Node, Order};
use crate::code::{
    Block, Code, Edge, Exit, Home, Leaf, Op, Ordering, Reconvergence, Reg, Region, Rules, Source,
    Span,
};
use crate::mark::Origin;
use crate::options::{Mode, Options};
use crate::outcome::Reason;
use crate::trace::{BlockKey, ValueKey};

/// The most ops, and the most instructions, in an entry point with its calls inlined.
const MAX_OPS: usize = 1 << 22;
/// The most components in one value or private variable.
const MAX_VALUE_LEAVES: u32 = 1 << 20;
/// The most components in all values together.
const MAX_LEAVES: usize = 1 << 24;

/// A block that may not have been started yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Label(pub u32);

impl Label {
    /// The label `count` after this one, of those that were made together.
    pub fn plus(self, count: usize) -> Self {
        Self(self.0 + count as u32)
    }
}

/// A value and its type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Typed {
    pub value: Span,
    pub ty: Type,
}

pub(super) type Leaves = SmallVec<[Leaf; 4]>;

pub(super) struct Builder<'a> {
    pub code: Code,
    pub launch: &'a Launch,
    pub pipeline: &'a Pipeline,
    pub strict: bool,
    pub tracing: bool,
    /// The only values of the IR that are traced.
    pub watched: Option<FxHashSet<(FuncId, Value)>>,
    /// What every instruction starts from.
    pub rules: Rules,
    /// The instruction being decoded.
    pub origin: Origin,
    /// Something is stored through a pointer whose region is not a constant.
    pub writes_anywhere: bool,
    sources: &'a mut Vec<Source>,
    constants: FxHashMap<u32, Reg>,
    /// The block that each label names.
    labels: Vec<u32>,
    /// The first op, edge and origin of the open block.
    open: (usize, usize, usize),
    free_branches: bool,
}

impl<'a> Builder<'a> {
    /// A builder with its first block open.
    pub fn new(
        launch: &'a Launch,
        pipeline: &'a Pipeline,
        options: &Options,
        sources: &'a mut Vec<Source>,
    ) -> Self {
        let code = Code {
            constants: vec![Some(0), None],
            regions: vec![Region { name: "null".into(), home: Home::Null, picture: None }],
            granule: 4,
            ..Code::default()
        };
        let maintenance8 = launch.requires.contains(&Requirement::Feature(Feature::Maintenance8));
        Self {
            code,
            launch,
            pipeline,
            strict: options.mode == Mode::Strict,
            tracing: options.trace,
            watched: options.watched.clone(),
            rules: Rules { negative_remainders: maintenance8, ..Rules::default() },
            origin: Origin::default(),
            writes_anywhere: false,
            open: (0, 0, sources.len()),
            sources,
            constants: FxHashMap::from_iter([(0, Reg::ZERO)]),
            labels: Vec::new(),
            free_branches: false,
        }
    }

    /// A new origin for `source`.
    pub fn origin_of(&mut self, source: Source) -> Decoded<Origin> {
        let over = self.code.ops.len().max(self.code.blocks.len()) > MAX_OPS
            || self.sources.len() >= Origin::LIMIT.min(MAX_OPS * 2)
            || self.code.leaves.len().max(self.code.offsets.len()).max(self.labels.len())
                > MAX_LEAVES;
        if over {
            let problem = format!("with its calls inlined, the program has over {MAX_OPS} steps");
            return Err(Reason::Limit(problem));
        }
        self.sources.push(source);
        Ok(Origin(self.sources.len() as u32 - 1))
    }

    /// Starts on an instruction.
    pub fn at(&mut self, source: Source) -> Decoded {
        self.origin = self.origin_of(source)?;
        Ok(())
    }

    /// Keeps the declarations that were decoded so far from counting as executed instructions.
    pub fn forget_declarations(&mut self) {
        self.open.2 = self.sources.len();
    }

    pub fn emit(&mut self, op: Op) {
        self.code.ops.push(op);
        self.code.origins.push(self.origin);
    }

    pub fn reg(&mut self) -> Reg {
        self.code.constants.push(None);
        Reg(self.code.constants.len() as u32 - 1)
    }

    pub fn leaf(&mut self, scalar: Scalar) -> Leaf {
        let low = self.reg();
        Leaf { low, high: if scalar.bits() == 64 { self.reg() } else { Reg::ZERO }, scalar }
    }

    pub fn word(&mut self, bits: u32) -> Reg {
        *self.constants.entry(bits).or_insert_with(|| {
            self.code.constants.push(Some(bits));
            Reg(self.code.constants.len() as u32 - 1)
        })
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u64) -> Leaf {
        let bits = bits & scalar.mask();
        Leaf { low: self.word(bits as u32), high: self.word((bits >> 32) as u32), scalar }
    }

    pub fn span(&mut self, leaves: &[Leaf]) -> Span {
        let start = self.code.leaves.len() as u32;
        self.code.leaves.extend_from_slice(leaves);
        Span { start, len: leaves.len() as u32 }
    }

    pub fn leaves(&self, value: Span) -> Leaves {
        SmallVec::from_slice(self.code.value(value))
    }

    /// The first leaf of `value`.
    pub fn first(&self, value: Span) -> Leaf {
        self.code.value(value).first().copied().unwrap_or(Leaf::ZERO)
    }

    /// Refuses a value or variable of more than the limit of components.
    pub fn check_size(&self, leaves: u32) -> Decoded {
        if leaves > MAX_VALUE_LEAVES || self.code.leaves.len() > MAX_LEAVES {
            let problem = format!("a value or variable has over {MAX_VALUE_LEAVES} components");
            return Err(Reason::Limit(problem));
        }
        Ok(())
    }

    /// A value of type `ty`, with each leaf made by `make`.
    fn build(
        &mut self,
        types: &Types,
        ty: Type,
        make: fn(&mut Self, Scalar) -> Leaf,
    ) -> Decoded<Span> {
        self.check_size(types.facts(ty).leaves)?;
        let start = self.code.leaves.len() as u32;
        self.push_leaves(types, ty, make);
        Ok(Span { start, len: self.code.leaves.len() as u32 - start })
    }

    fn push_leaves(&mut self, types: &Types, ty: Type, make: fn(&mut Self, Scalar) -> Leaf) {
        let leaves = types.facts(ty).leaves;
        match types.get(ty) {
            _ if leaves == 0 => {}
            TypeData::Array(array) => {
                (0..array.length.unwrap_or(0))
                    .for_each(|_| self.push_leaves(types, array.element, make));
            }
            TypeData::Struct(members) => {
                members.iter().for_each(|member| self.push_leaves(types, member.ty, make));
            }
            _ => {
                for _ in 0..leaves {
                    let scalar = ty.component().or(ty.as_cooperative().map(|matrix| matrix.scalar));
                    let leaf = make(self, scalar.unwrap_or(Scalar::I64));
                    self.code.leaves.push(leaf);
                }
            }
        }
    }

    /// New registers for a value of type `ty`.
    pub fn fresh(&mut self, types: &Types, ty: Type) -> Decoded<Span> {
        self.build(types, ty, Self::leaf)
    }

    pub fn zero(&mut self, types: &Types, ty: Type) -> Decoded<Span> {
        self.build(types, ty, |_, scalar| Leaf { scalar, ..Leaf::ZERO })
    }

    pub fn undef(&mut self, types: &Types, ty: Type) -> Decoded<Span> {
        self.build(types, ty, |_, scalar| Leaf {
            low: Reg::UNDEF,
            high: if scalar.bits() == 64 { Reg::UNDEF } else { Reg::ZERO },
            scalar,
        })
    }

    /// The value whose leaves are those of `parts` in turn.
    pub fn concat(&mut self, parts: &[Span]) -> Decoded<Span> {
        let len = parts.iter().fold(0u32, |sum, part| sum.saturating_add(part.len));
        self.check_size(len)?;
        let start = self.code.leaves.len() as u32;
        parts.iter().for_each(|part| self.code.leaves.extend_from_within(part.range()));
        Ok(Span { start, len })
    }

    /// `whole` with `part`, which lies inside it, replaced by `new`.
    pub fn replace(&mut self, whole: Span, part: Span, new: Span) -> Decoded<Span> {
        let (end, before) = (part.start + part.len, part.start - whole.start);
        let after = Span { start: end, len: whole.start + whole.len - end };
        self.concat(&[Span { len: before, ..whole }, new, after])
    }

    /// The registers that the engine fills with `builtin`.
    pub fn builtin(&mut self, builtin: Builtin) -> Span {
        if let Some(&(_, value)) = self.code.builtins.iter().find(|&&(known, _)| known == builtin) {
            return value;
        }
        let leaves: Leaves = (0..builtin.ty().lanes()).map(|_| self.leaf(Scalar::I32)).collect();
        let value = self.span(&leaves);
        self.code.builtins.push((builtin, value));
        value
    }

    /// Copies each value of `pairs` to the registers that it is paired with, all at the same moment.
    pub fn assign(&mut self, pairs: &[(Span, Span)]) {
        let mut moves = SmallVec::<[(Reg, Reg); 8]>::new();
        for &(to, from) in pairs {
            for (to, from) in self.code.value(to).iter().zip(self.code.value(from)) {
                moves.extend(to.regs().zip([from.low, from.high]).filter(|(to, from)| to != from));
            }
        }
        // Only invalid SPIR-V, which defines an id twice, can ask for a constant to be overwritten.
        moves.retain(|&mut (to, _)| to != Reg::UNDEF && self.code.constant(to).is_none());
        if moves.len() > 1 {
            let mut overwritten = FxHashSet::default();
            for (dst, src) in &mut moves {
                if overwritten.contains(src) {
                    let saved = self.reg();
                    self.emit(Op::Move { dst: saved, src: *src });
                    *src = saved;
                }
                overwritten.insert(*dst);
            }
        }
        moves.into_iter().for_each(|(dst, src)| self.emit(Op::Move { dst, src }));
    }

    /// Records `value` in the trace, if there is one.
    pub fn observe(&mut self, key: ValueKey, value: Span) {
        if self.tracing && value.len > 0 {
            self.emit(Op::Observe(self.code.observed.len() as u32));
            self.code.observed.push((key, value));
        }
    }

    /// Records in the trace whether the open block runs.
    pub fn observe_block(&mut self, key: BlockKey) {
        if self.tracing {
            self.code.observed_blocks.push((key, self.code.blocks.len() as u32));
        }
    }

    /// The first of `count` new labels.
    pub fn labels(&mut self, count: usize) -> Label {
        let first = self.labels.len();
        self.labels.resize(first + count, u32::MAX);
        Label(first as u32)
    }

    /// Takes note of what a graph's marks leave open.
    pub fn note_graph(&mut self, order: &Order) {
        self.code.free_loops |= order.free_loops;
        self.free_branches |= order.free_branches || order.free_loops;
    }

    /// Names the open block, which must be empty.
    pub fn start(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.code.blocks.len() as u32;
    }

    /// Lanes enter the construct that merges at `merge`.
    pub fn enter(&mut self, merge: Label) {
        if self.strict {
            self.emit(Op::Enter(merge.0));
        }
    }

    /// Lanes reach `merge`.
    pub fn meet(&mut self, merge: Label) {
        if self.strict {
            self.emit(Op::Meet(merge.0));
        }
    }

    /// Adds an edge to the open block, after which only edges may be added to it. Lanes that take it
    /// get `moves`, and enter the construct that merges at `enters`.
    pub fn edge(&mut self, to: Label, moves: &[(Span, Span)], enters: Option<Label>) {
        let first = self.code.ops.len();
        self.assign(moves);
        enters.into_iter().for_each(|merge| self.enter(merge));
        self.code.edges.push(Edge { to: to.0, ops: first..self.code.ops.len() });
    }

    /// Adds an edge for each successor of block `from` of a graph, whose first block has label `first`.
    pub fn graph_edges(
        &mut self,
        (nodes, order, first): (&[Node], &Order, Label),
        from: usize,
        moves: &[impl AsRef<[(Span, Span)]>],
    ) {
        let merge = |node: &Node| node.merge.map(|merge| first.plus(merge as usize));
        if let Some(merge) = merge(&nodes[from]).filter(|_| nodes[from].latch.is_none()) {
            self.enter(merge);
        }
        for (to, moves) in nodes[from].successors.iter().map(|&to| to as usize).zip(moves) {
            let enters_loop =
                nodes[to].latch.is_some() && order.position[from] < order.position[to];
            self.edge(first.plus(to), moves.as_ref(), merge(&nodes[to]).filter(|_| enters_loop));
        }
    }

    /// Closes the open block and opens the next.
    pub fn end(&mut self, exit: Exit) {
        let (first_op, first_edge, first_origin) = self.open;
        self.open = (self.code.ops.len(), self.code.edges.len(), self.sources.len());
        let last_op = self.code.edges.get(first_edge).map_or(self.open.0, |edge| edge.ops.start);
        self.code.blocks.push(Block {
            ops: first_op..last_op,
            edges: first_edge..self.open.1,
            exit,
            origin: self.origin,
            origins: first_origin..self.open.2,
            loops: 0,
        });
    }

    pub fn jump(&mut self, to: Label, moves: &[(Span, Span)]) {
        self.edge(to, moves, None);
        self.end(Exit::Jump);
    }

    /// Waits for the invocations of `scope`. One for the workgroup ends the block.
    pub fn barrier(&mut self, scope: Scope, ordering: Ordering) {
        match scope {
            Scope::Invocation => self.emit(Op::Fence(ordering)),
            Scope::Subgroup => {
                self.code.uses_groups = true;
                self.emit(Op::SubgroupBarrier(ordering));
            }
            Scope::Workgroup | Scope::Device => {
                let next = self.labels(1);
                self.edge(next, &[], None);
                self.end(Exit::Barrier(ordering));
                self.start(next);
            }
        }
    }

    /// Resolves labels, and works out what the engine needs to know of the code as a whole.
    pub fn finish(mut self) -> Code {
        let mut code = std::mem::take(&mut self.code);
        code.edges.iter_mut().for_each(|edge| edge.to = self.labels[edge.to as usize]);
        if self.free_branches {
            code.reconvergence = code.reconvergence.min(Reconvergence::Subgroup);
        }
        for region in code.regions.iter_mut().filter(|_| self.writes_anywhere) {
            if let Home::Shared(window) = &mut region.home {
                window.written = window.writable;
            }
        }
        weigh_loops(&mut code);
        if code.uses_atomics {
            find_used_atomics(&mut code);
        }
        // Code that runs once would gain less than this costs.
        if code.loop_count > 0 {
            super::moves::forward(&mut code);
        }
        code
    }
}

fn weigh_loops(code: &mut Code) {
    let mut last = vec![None; code.blocks.len()];
    for (at, block) in code.blocks.iter().enumerate() {
        for edge in code.edges[block.edges.clone()].iter().filter(|edge| edge.to as usize <= at) {
            last[edge.to as usize] = Some(at);
        }
    }
    let heads: Vec<usize> = (0..last.len()).filter(|&at| last[at].is_some()).collect();
    code.loop_count = heads.len() as u32;
    for (rank, &head) in heads.iter().enumerate() {
        let end = heads.partition_point(|&other| Some(other) <= last[head]);
        code.blocks[head].loops = (end - rank) as u32;
    }
}

fn find_used_atomics(code: &mut Code) {
    let read = code.read_registers();
    // A dynamic load may read any variable, but a value gets into one only by an op that reads it.
    for op in &mut code.ops {
        if let Op::Atomic(atomic) = op {
            atomic.used = read[atomic.dst.low.index()]
                || read[atomic.dst.high.index()] && atomic.dst.is_wide();
        }
    }
}

/// Part `index` of a value.
pub(super) fn part(types: &Types, whole: Typed, index: u32) -> Option<Typed> {
    types.part_count(whole.ty).filter(|&count| index < count)?;
    let ty = types.part(whole.ty, Some(index.into()))?;
    let (before, len) = (leaves_before(types, whole.ty, index), types.facts(ty).leaves);
    (before.checked_add(len)? <= whole.value.len)
        .then(|| Typed { value: Span { start: whole.value.start + before, len }, ty })
}

/// How many leaves of a `ty` come before its part `index`.
pub(super) fn leaves_before(types: &Types, ty: Type, index: u32) -> u32 {
    let leaves = |ty| types.facts(ty).leaves;
    match types.get(ty) {
        TypeData::Struct(members) => members
            .iter()
            .take(index as usize)
            .fold(0, |sum, member| leaves(member.ty).saturating_add(sum)),
        _ => types.part(ty, None).map_or(0, |part| leaves(part).saturating_mul(index)),
    }
}
