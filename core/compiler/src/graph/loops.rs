//! The loop forest of any graph body, irreducible ones included.
//!
//! A loop is a strongly connected set of blocks, and its header is the first of them in reverse
//! postorder. The loops inside it are those that remain without the header. Each level is found by
//! Kosaraju's backward search, so the cost is `O(edges * depth)`.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use warpcheck_ir::{Block, Dominators, Func, Merge};

use super::lists::Lists;

/// A loop of a [`LoopForest`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Copy, Debug)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
}

/// Which reachable blocks lie in which loops.
///
/// A block with a loop mark always heads a loop, and that loop also holds the paths from it that lead
/// to a `break` or `return`: all blocks that it dominates and its marked exit does not.
#[derive(Clone, Debug)]
pub struct LoopForest {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    order: Vec<Block>,
    ranks: SecondaryMap<Block, u32>,
}

impl LoopForest {
    /// The loops of `func`. Cycles nested deeper than `max_depth` count as part of the loop around them.
    pub fn new(func: &Func, max_depth: u32) -> Self {
        let dominators = Dominators::new(func);
        let order = dominators.reverse_postorder().to_vec();
        let mut ranks = SecondaryMap::with_capacity(func.blocks.len());
        order.iter().zip(0..).for_each(|(&block, rank)| ranks[block] = rank);
        let mut edges = marked_edges(func, &dominators);
        for &block in &order {
            edges.extend(func.successors(block).iter().map(|&target| (target, block)));
        }
        let predecessors = Lists::new(func.blocks.len(), &edges);
        let mut forest =
            Self { loops: PrimaryMap::new(), innermost: SecondaryMap::new(), order, ranks };
        forest.split(&predecessors, max_depth);
        forest
    }

    fn split(&mut self, predecessors: &Lists<Block, Block>, max_depth: u32) {
        let mut settled = SecondaryMap::<Block, bool>::new();
        let mut pending = vec![(None, self.order.clone())];
        let mut search = Vec::new();
        while let Some((parent, blocks)) = pending.pop() {
            let depth = self.depth(parent) + 1;
            for header in blocks {
                if self.innermost[header] != parent || settled[header] {
                    continue;
                }
                let (id, mut members) = (self.loops.next_key(), Vec::new());
                search.extend_from_slice(&predecessors[header]);
                while let Some(block) = search.pop() {
                    if self.innermost[block] == parent && !settled[block] {
                        self.innermost[block] = Some(id);
                        members.push(block);
                        search.extend_from_slice(&predecessors[block]);
                    }
                }
                settled[header] = true;
                if !members.is_empty() {
                    self.loops.push(LoopData { header, parent, depth });
                    members.sort_unstable_by_key(|&block| self.ranks[block]);
                    pending.extend((depth < max_depth).then_some((Some(id), members)));
                }
            }
        }
    }

    /// Every loop, each after the one around it.
    pub fn loops(&self) -> impl Iterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// The smallest loop that holds `block`.
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The first block of a loop. In an irreducible loop, others can be entered from outside too.
    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.header(id) == block)
    }

    /// The loop around this one.
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent
    }

    /// How many loops hold `id`, itself included; 0 for no loop.
    pub fn depth(&self, id: Option<Loop>) -> u32 {
        id.map_or(0, |id| self.loops[id].depth)
    }

    /// The reachable blocks in reverse postorder.
    pub(super) fn order(&self) -> &[Block] {
        &self.order
    }

    /// Whether an edge between these blocks starts a new round of some loop.
    pub(super) fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.ranks[to] <= self.ranks[from]
    }
}

/// A made-up back edge, as `(header, block)`, from each block that marks put into a loop. They lead only
/// to dominators, so even senseless marks leave the reverse postorder as it is.
fn marked_edges(func: &Func, dominators: &Dominators) -> Vec<(Block, Block)> {
    let mut edges = Vec::new();
    let mut ends = SecondaryMap::<Block, Option<Block>>::new();
    let mut around = SecondaryMap::<Block, Option<Block>>::new();
    let mut inside = SecondaryMap::<Block, Option<Block>>::new();
    for &block in dominators.reverse_postorder() {
        let Some(idom) = dominators.idom(block) else { continue };
        let outer = ends[block].map_or(inside[idom], |header| around[header]);
        (around[block], inside[block]) = (outer, outer);
        edges.extend(outer.map(|header| (header, block)));
        if let Some(Merge::Loop { exit, .. }) = func[block].merge
            && (dominators.dominates(block, exit) || !dominators.is_reachable(exit))
        {
            ends[exit].get_or_insert(block);
            inside[block] = Some(block);
            edges.push((block, block));
        }
    }
    edges
}
