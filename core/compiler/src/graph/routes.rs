//! Cuts a graph into one acyclic graph for each loop and one for the function.
//!
//! In each, an inner loop is a single node. An edge of the input becomes a route: out of some loops by
//! `break`, then one forward hop or a `continue`, then into some loops by a hop from their starts.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use warpcheck_ir::{Block, Func};

use super::lists::Lists;
use super::{Loop, LoopForest};

/// A node of the acyclic graphs. Every hop leads to a higher number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node(u32);
entity_impl!(Node, "node");

impl Node {
    /// The function's entry block.
    pub(super) const ENTRY: Self = Self(0);
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Block(Block),
    /// A loop, as the code around it sees it.
    Loop(Loop),
    /// The point where each round of a loop starts.
    Start(Loop),
}

/// A forward move within one acyclic graph.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hop {
    pub(super) to: Node,
    /// The block where the whole route ends.
    pub(super) target: Block,
}

/// The first step of a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Hop(Node),
    Break,
    Continue,
}

/// How lanes enter and leave one loop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub(super) node: Node,
    pub(super) start: Node,
    /// A round may begin at another block than the header.
    pub(super) side_entries: bool,
    /// One of the blocks that lanes leave for.
    pub(super) exit: Option<Block>,
    /// There are others.
    pub(super) several_exits: bool,
    /// Some lanes then leave the loop around this one too.
    pub(super) then_break: bool,
    /// Some start its next round.
    pub(super) then_continue: bool,
}

#[derive(Debug)]
pub(super) struct Routes {
    pub(super) kinds: PrimaryMap<Node, Kind>,
    pub(super) nodes: SecondaryMap<Block, Node>,
    pub(super) traffic: SecondaryMap<Loop, Traffic>,
    pub(super) hops: Lists<Node, Hop>,
    /// One for each successor of a block.
    pub(super) steps: Lists<Node, Step>,
    /// Blocks that a lane must name to be let into or out of a loop.
    pub(super) selected: SecondaryMap<Block, bool>,
    /// Blocks with one edge to them, which leaves no loop: their parameters are just its arguments.
    pub(super) renamed: SecondaryMap<Block, bool>,
}

impl Routes {
    pub(super) fn new(func: &Func, forest: &LoopForest) -> Self {
        let mut kinds = PrimaryMap::with_capacity(forest.order().len());
        let mut nodes = SecondaryMap::with_capacity(func.blocks.len());
        let mut traffic = SecondaryMap::<Loop, Traffic>::new();
        for &block in forest.order() {
            if let Some(id) = forest.headed_by(block) {
                traffic[id].node = kinds.push(Kind::Loop(id));
                traffic[id].start = kinds.push(Kind::Start(id));
            }
            nodes[block] = kinds.push(Kind::Block(block));
        }
        let mut router = Router { forest, nodes, traffic, hops: Vec::new(), exits: Vec::new() };
        let mut steps = Vec::new();
        let mut reached = SecondaryMap::<Block, bool>::new();
        let mut renamed = SecondaryMap::new();
        for &block in forest.order() {
            for &target in func.successors(block) {
                let step = router.route(block, target);
                steps.push((router.nodes[block], step));
                renamed[target] =
                    !std::mem::replace(&mut reached[target], true) && step != Step::Break;
            }
        }
        let Router { nodes, traffic, mut hops, exits, .. } = router;
        for id in forest.loops() {
            let target = forest.header(id);
            hops.push((traffic[id].start, Hop { to: nodes[target], target }));
        }
        let mut selected = SecondaryMap::new();
        for (id, target) in exits {
            selected[target] |= traffic[id].several_exits;
        }
        for &(from, hop) in &hops {
            selected[hop.target] |=
                matches!(kinds[from], Kind::Start(id) if traffic[id].side_entries);
        }
        let (hops, steps) = (Lists::new(kinds.len(), &hops), Lists::new(kinds.len(), &steps));
        Self { kinds, nodes, traffic, hops, steps, selected, renamed }
    }
}

struct Router<'a> {
    forest: &'a LoopForest,
    nodes: SecondaryMap<Block, Node>,
    traffic: SecondaryMap<Loop, Traffic>,
    hops: Vec<(Node, Hop)>,
    exits: Vec<(Loop, Block)>,
}

impl Router<'_> {
    fn route(&mut self, source: Block, target: Block) -> Step {
        let forest = self.forest;
        let (mut from, mut from_loop) = (self.nodes[source], forest.innermost(source));
        let (mut to, mut to_loop) = (self.nodes[target], forest.innermost(target));
        let mut left: Option<Loop> = None;
        while from_loop != to_loop {
            if let Some(id) = from_loop.filter(|_| forest.depth(from_loop) >= forest.depth(to_loop))
            {
                if let Some(inner) = left.replace(id) {
                    self.traffic[inner].then_break = true;
                }
                let traffic = &mut self.traffic[id];
                traffic.several_exits |= *traffic.exit.get_or_insert(target) != target;
                self.exits.push((id, target));
                (from, from_loop) = (traffic.node, forest.parent(id));
            } else if let Some(id) = to_loop {
                self.enter(id, Hop { to, target });
                (to, to_loop) = (self.traffic[id].node, forest.parent(id));
            }
        }
        let hop = Hop { to, target };
        let step = match from_loop.filter(|_| to <= from) {
            Some(id) => {
                self.enter(id, hop);
                left.inspect(|&inner| self.traffic[inner].then_continue = true);
                Step::Continue
            }
            None => {
                self.hops.push((from, hop));
                Step::Hop(to)
            }
        };
        if left.is_some() { Step::Break } else { step }
    }

    fn enter(&mut self, id: Loop, hop: Hop) {
        if hop.target != self.forest.header(id) {
            self.traffic[id].side_entries = true;
            self.hops.push((self.traffic[id].start, hop));
        }
    }
}
