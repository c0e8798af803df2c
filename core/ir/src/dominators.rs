//! Dominators of a graph body, by Lengauer and Tarjan's algorithm with path compression.
//!
//! It takes `O(edges * log blocks)` time on any graph, irreducible ones included.

use cranelift_entity::SecondaryMap;

use crate::func::{Block, Func};

/// Which blocks lie on every path from the entry to which others. Merge marks are not edges.
#[derive(Clone, Debug)]
pub struct Dominators {
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Option<Node>>,
}

/// A reachable block: its parent, and the interval of tree positions that its subtree takes.
#[derive(Clone, Copy, Debug)]
struct Node {
    idom: Option<Block>,
    start: usize,
    end: usize,
}

/// A depth-first search, with blocks numbered in the order of their discovery.
#[derive(Default)]
struct Search {
    blocks: Vec<Block>,
    parents: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
    postorder: Vec<Block>,
}

impl Search {
    fn new(func: &Func) -> Self {
        let mut search = Self::default();
        let mut numbers = SecondaryMap::<Block, Option<usize>>::new();
        let mut stack = Vec::new();
        let mut found = func.entry().map(|entry| (entry, None));
        loop {
            if let Some((block, from)) = found.take() {
                let number = *numbers[block].get_or_insert_with(|| {
                    stack.push((search.blocks.len(), func.successors(block).iter().rev()));
                    search.blocks.push(block);
                    search.parents.push(from.unwrap_or(0));
                    search.predecessors.push(Vec::new());
                    search.blocks.len() - 1
                });
                search.predecessors[number].extend(from);
            }
            let Some((number, successors)) = stack.last_mut() else { return search };
            found = successors.next().map(|&next| (next, Some(*number)));
            if found.is_none() {
                search.postorder.push(search.blocks[*number]);
                stack.pop();
            }
        }
    }

    /// The immediate dominator of each block, by number. The entry's is itself.
    fn immediate_dominators(&self) -> Vec<usize> {
        let count = self.blocks.len();
        let mut forest = Forest {
            ancestor: vec![None; count],
            best: (0..count).collect(),
            semi: (0..count).collect(),
            path: Vec::new(),
        };
        let mut idom = vec![0; count];
        let mut waiting = vec![Vec::new(); count];
        for node in (1..count).rev() {
            for &predecessor in &self.predecessors[node] {
                let best = forest.best_above(predecessor);
                forest.semi[node] = forest.semi[node].min(forest.semi[best]);
            }
            waiting[forest.semi[node]].push(node);
            let parent = self.parents[node];
            forest.ancestor[node] = Some(parent);
            for below in std::mem::take(&mut waiting[parent]) {
                let best = forest.best_above(below);
                idom[below] = if forest.semi[best] < forest.semi[below] { best } else { parent };
            }
        }
        for node in 1..count {
            if idom[node] != forest.semi[node] {
                idom[node] = idom[idom[node]];
            }
        }
        idom
    }
}

struct Forest {
    ancestor: Vec<Option<usize>>,
    best: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<(usize, usize)>,
}

impl Forest {
    /// The node with the least semidominator on the path from `start` up to, but without, its root.
    fn best_above(&mut self, start: usize) -> usize {
        let mut node = start;
        while let Some(above) = self.ancestor[node].filter(|&above| self.ancestor[above].is_some())
        {
            self.path.push((node, above));
            node = above;
        }
        while let Some((node, above)) = self.path.pop() {
            if self.semi[self.best[above]] < self.semi[self.best[node]] {
                self.best[node] = self.best[above];
            }
            self.ancestor[node] = self.ancestor[above];
        }
        self.best[start]
    }
}

impl Dominators {
    /// The dominators of the top blocks of `func`.
    pub fn new(func: &Func) -> Self {
        let search = Search::new(func);
        let idom = search.immediate_dominators();
        let mut sizes = vec![1; idom.len()];
        for node in (1..idom.len()).rev() {
            sizes[idom[node]] += sizes[node];
        }
        let mut nodes = SecondaryMap::new();
        let mut next_free = vec![0; idom.len()];
        for (node, &block) in search.blocks.iter().enumerate() {
            let start = next_free[idom[node]];
            next_free[idom[node]] += sizes[node];
            next_free[node] = start + 1;
            let idom = (node != 0).then(|| search.blocks[idom[node]]);
            nodes[block] = Some(Node { idom, start, end: start + sizes[node] });
        }
        let mut order = search.postorder;
        order.reverse();
        Self { order, nodes }
    }

    /// The reachable blocks, each after those that dominate it.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// Whether some path leads from the entry to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].is_some()
    }

    /// The nearest other block that dominates `block`; `None` for the entry and unreachable blocks.
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.nodes[block]?.idom
    }

    /// Whether both are reachable and every path to `below` passes `above`, or they are one block.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        match (self.nodes[above], self.nodes[below]) {
            (Some(above), Some(below)) => (above.start..above.end).contains(&below.start),
            _ => false,
        }
    }

    /// The reachable blocks in reverse postorder, then the others as `func` lists them. In this order
    /// every value of a valid function is defined before it is used.
    pub fn definition_order(&self, func: &Func) -> Vec<Block> {
        let unreachable = func.top_blocks().iter().filter(|&&block| !self.is_reachable(block));
        self.order.iter().chain(unreachable).copied().collect()
    }
}
