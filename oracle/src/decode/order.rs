//! The order in which the blocks of a graph are laid out, and so the places where lanes meet.
//!
//! With merge marks, a construct comes before its merge block and a loop's body before its continue
//! target. Without them, each loop is kept in one piece. Either way every block comes after its
//! dominators, and unreachable blocks are left out. The time is nearly linear in the graph's size.

use smallvec::SmallVec;

/// A block of a graph whose entry is block 0.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    pub successors: SmallVec<[u32; 2]>,
    pub merge: Option<u32>,
    /// The continue target, if it is marked as the head of a loop.
    pub latch: Option<u32>,
}

/// A layout of a graph.
#[derive(Clone, Debug, Default)]
pub(super) struct Order {
    /// The reachable blocks.
    pub blocks: Vec<u32>,
    /// The place of each block in `blocks`; `u32::MAX` if it is unreachable.
    pub position: Vec<u32>,
    /// Whether each block is the merge of a reachable one.
    pub is_merge: Vec<bool>,
    /// How many reachable blocks branch to each.
    pub predecessors: Vec<u32>,
    /// Some loop is not a marked one with one back edge.
    pub free_loops: bool,
    /// Some conditional branch is not covered by marks.
    pub free_branches: bool,
}

impl Order {
    /// Whether a target of `node` other than its merge can be reached in more than one way.
    pub fn shares_cases(&self, node: &Node) -> bool {
        let mut cases: Vec<u32> =
            node.successors.iter().copied().filter(|&to| Some(to) != node.merge).collect();
        cases.sort_unstable();
        cases.windows(2).any(|pair| pair[0] == pair[1])
            || cases.iter().any(|&to| self.predecessors[to as usize] > 1)
    }
}

const NONE: u32 = u32::MAX;

/// A depth-first search from the entry.
struct Search {
    preorder: Vec<u32>,
    reverse_postorder: Vec<u32>,
    /// The preorder numbers of each block's subtree.
    subtree: Vec<std::ops::Range<u32>>,
}

fn search(nodes: &[Node], marks: bool) -> Search {
    // What is visited first is laid out last.
    let targets = |block: u32| {
        let node = &nodes[block as usize];
        let marked = node.merge.into_iter().chain(node.latch).filter(move |_| marks);
        marked.chain(node.successors.iter().rev().copied())
    };
    let (mut preorder, mut postorder) = (vec![0], Vec::new());
    let mut subtree = vec![NONE..NONE; nodes.len()];
    subtree[0].start = 0;
    let mut stack = vec![(0, targets(0))];
    while let Some((block, rest)) = stack.last_mut() {
        if let Some(next) = rest.find(|&next| subtree[next as usize].start == NONE) {
            subtree[next as usize].start = preorder.len() as u32;
            preorder.push(next);
            stack.push((next, targets(next)));
        } else {
            subtree[*block as usize].end = preorder.len() as u32;
            postorder.push(*block);
            stack.pop();
        }
    }
    postorder.reverse();
    Search { preorder, reverse_postorder: postorder, subtree }
}

/// Reverse postorder, with the blocks of each loop moved up to its header.
fn loops_together(nodes: &[Node], search: &Search) -> Vec<u32> {
    let mut sources = vec![SmallVec::<[u32; 2]>::new(); nodes.len()];
    for &block in &search.preorder {
        nodes[block as usize].successors.iter().for_each(|&to| sources[to as usize].push(block));
    }
    let mut header = vec![NONE; nodes.len()];
    let mut outermost: Vec<u32> = (0..nodes.len() as u32).collect();
    for &head in search.preorder.iter().rev() {
        let mut work = sources[head as usize].to_vec();
        while let Some(mut block) = work.pop() {
            while outermost[block as usize] != block {
                let above = outermost[outermost[block as usize] as usize];
                outermost[block as usize] = above;
                block = above;
            }
            let inside =
                search.subtree[head as usize].contains(&search.subtree[block as usize].start);
            if inside && block != head {
                (header[block as usize], outermost[block as usize]) = (head, head);
                work.extend(&sources[block as usize]);
            }
        }
    }
    let mut members = vec![SmallVec::<[u32; 2]>::new(); nodes.len()];
    let mut stack = Vec::new();
    for &block in search.reverse_postorder.iter().rev() {
        match header[block as usize] {
            NONE => stack.push(block),
            head => members[head as usize].push(block),
        }
    }
    let mut order = Vec::with_capacity(search.preorder.len());
    while let Some(block) = stack.pop() {
        order.push(block);
        stack.extend(&members[block as usize]);
    }
    order
}

/// Whether each block but the first comes after one that branches to it, which puts dominators first.
fn flows_forward(nodes: &[Node], blocks: &[u32]) -> bool {
    let mut reached = vec![false; nodes.len()];
    reached[0] = true;
    blocks.iter().all(|&block| {
        let ready = reached[block as usize];
        nodes[block as usize].successors.iter().for_each(|&to| reached[to as usize] = true);
        ready
    })
}

/// Lays out a graph of at least one block, whose edges and marks all name blocks of it.
pub(super) fn order(nodes: &[Node]) -> Order {
    let plain = search(nodes, false);
    let mut blocks = if nodes.iter().any(|node| node.merge.is_some()) {
        search(nodes, true).reverse_postorder
    } else {
        loops_together(nodes, &plain)
    };
    blocks.retain(|&block| plain.subtree[block as usize].start != NONE);
    let misleading = !flows_forward(nodes, &blocks);
    if misleading {
        blocks = plain.reverse_postorder;
    }
    let mut position = vec![NONE; nodes.len()];
    let (mut is_merge, mut is_latch) = (vec![false; nodes.len()], vec![false; nodes.len()]);
    for (&block, at) in blocks.iter().zip(0..) {
        position[block as usize] = at;
        nodes[block as usize].merge.into_iter().for_each(|to| is_merge[to as usize] = true);
        nodes[block as usize].latch.into_iter().for_each(|to| is_latch[to as usize] = true);
    }
    let (mut free_loops, mut free_branches) = (misleading, misleading);
    let (mut predecessors, mut last_source) = (vec![0; nodes.len()], vec![NONE; nodes.len()]);
    for &block in &blocks {
        let node = &nodes[block as usize];
        for to in node.successors.iter().map(|&to| to as usize) {
            let earlier = std::mem::replace(&mut last_source[to], block);
            if earlier != block {
                predecessors[to] += 1;
                let goes_back = |from: u32| from != NONE && position[from as usize] >= position[to];
                free_loops |= goes_back(block) && (nodes[to].latch.is_none() || goes_back(earlier));
            }
        }
        let parts = node.successors.iter().any(|&to| to != node.successors[0]);
        let leaves =
            node.successors.iter().any(|&to| is_merge[to as usize] || is_latch[to as usize]);
        free_branches |= parts && node.merge.is_none() && !leaves;
    }
    Order { blocks, position, is_merge, predecessors, free_loops, free_branches }
}
