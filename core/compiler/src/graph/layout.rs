//! Decides where in the structured body each node goes.
//!
//! The nodes form a tree in which every hop leads to a child of its source or of one of its ancestors:
//! the dominator tree, flattened where it is too deep. A child is an *arm*, nested in its parent's `if`,
//! `switch` or `loop`, or a *sequel* that follows it. A lane on a hop runs off the ends of arms and skips
//! sequels until it meets its own, so a sequel needs a guard only if some hop passes it.

use cranelift_entity::SecondaryMap;
use warpcheck_ir::{Block, Func, Merge};

use super::lists::Lists;
use super::routes::{Kind, Node, Routes};

/// Below this many levels, nodes are laid out side by side.
const FLAT_DEPTH: u32 = 32;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    parent: Node,
    pub(super) is_arm: bool,
    /// Its number in a walk that takes arms before sequels; the selector holds these.
    pub(super) position: u32,
    /// The nodes of its subtree.
    pub(super) size: u32,
    pub(super) guarded: bool,
    /// The sequel that a lane meets first after this node's own code and arms.
    pub(super) next: Option<Node>,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) places: SecondaryMap<Node, Place>,
    /// Arms, then sequels in their order.
    pub(super) children: Lists<Node, Node>,
    /// Blocks that a lane names in the selector on its way to them.
    pub(super) selected: SecondaryMap<Block, bool>,
}

impl Layout {
    pub(super) fn new(func: &Func, routes: &Routes) -> Self {
        let mut layout = Self::of_tree(routes, natural_tree(func, routes));
        if let Some(flatter) = layout.flattened(routes) {
            layout = Self::of_tree(routes, flatter);
        }
        for node in routes.kinds.keys() {
            if layout.places[node].next.is_some_and(|next| layout.places[next].guarded) {
                for hop in routes.hops[node].iter().filter(|hop| !layout.places[hop.to].is_arm) {
                    layout.selected[hop.target] = true;
                }
            }
        }
        layout
    }

    /// Works out everything else from `parent` and `is_arm`.
    fn of_tree(routes: &Routes, mut places: SecondaryMap<Node, Place>) -> Self {
        let nodes = || routes.kinds.keys();
        let mut pairs = Vec::with_capacity(routes.kinds.len());
        for arms in [true, false] {
            let wanted = nodes().skip(1).filter(|&node| places[node].is_arm == arms);
            pairs.extend(wanted.map(|node| (places[node].parent, node)));
        }
        let children = Lists::new(routes.kinds.len(), &pairs);
        for node in nodes().rev() {
            places[node].size =
                1 + children[node].iter().map(|&child| places[child].size).sum::<u32>();
        }
        let mut after = SecondaryMap::<Node, Option<Node>>::with_capacity(routes.kinds.len());
        for node in nodes() {
            let (mut end, mut next) = (places[node].position + places[node].size, after[node]);
            for &child in children[node].iter().rev() {
                end -= places[child].size;
                places[child].position = end;
                after[child] = next;
                next = if places[child].is_arm { next } else { Some(child) };
            }
            places[node].next = next;
        }
        let mut farthest = SecondaryMap::<Node, u32>::with_capacity(routes.kinds.len());
        for node in nodes().rev() {
            let mut far =
                routes.hops[node].iter().map(|hop| places[hop.to].position).max().unwrap_or(0);
            for &child in &children[node] {
                places[child].guarded = !places[child].is_arm && far > places[child].position;
                far = far.max(farthest[child]);
            }
            farthest[node] = far;
        }
        Self { places, children, selected: routes.selected.clone() }
    }

    /// The tree in which all that lies below a deep node are its sequels, if that differs.
    fn flattened(&self, routes: &Routes) -> Option<SecondaryMap<Node, Place>> {
        let mut places = self.places.clone();
        let mut depths = SecondaryMap::<Node, u32>::with_capacity(routes.kinds.len());
        let mut moved = SecondaryMap::<Node, bool>::new();
        for (node, kind) in routes.kinds.iter().skip(1) {
            let Place { parent, is_arm, guarded, .. } = places[node];
            depths[node] = depths[parent] + u32::from(is_arm || guarded);
            if depths[parent] >= FLAT_DEPTH && !matches!(kind, Kind::Start(_)) {
                places[node].parent = if moved[parent] { places[parent].parent } else { parent };
                places[node].is_arm = false;
                moved[node] = true;
            }
        }
        moved.values().any(|&moved| moved).then_some(places)
    }
}

/// The dominator tree, with a node as an arm if one edge of a conditional branch is the only way to it.
fn natural_tree(func: &Func, routes: &Routes) -> SecondaryMap<Node, Place> {
    let mut places = SecondaryMap::<Node, Place>::with_capacity(routes.kinds.len());
    let mut reached = SecondaryMap::<Node, bool>::with_capacity(routes.kinds.len());
    let mut tree = Ancestors::default();
    for (node, &kind) in &routes.kinds {
        if node != Node::ENTRY {
            tree.add(node, places[node].parent);
        }
        if let Kind::Loop(id) = kind {
            places[routes.traffic[id].start] =
                Place { parent: node, is_arm: true, ..Place::default() };
        }
        for hop in &routes.hops[node] {
            let first = !std::mem::replace(&mut reached[hop.to], true);
            let place = &mut places[hop.to];
            place.parent = if first { node } else { tree.common(place.parent, node) };
            place.is_arm = first && routes.steps[node].len() > 1;
        }
    }

    // An arm that alone can run off its end may as well follow the branch, one level further out.
    let mut highest = SecondaryMap::<Node, u32>::with_default(u32::MAX);
    for (node, &kind) in routes.kinds.iter().rev() {
        let hops = routes.hops[node].iter().map(|hop| hop.to);
        if let Kind::Block(block) = kind {
            let mut open =
                hops.clone().filter(|&to| !places[to].is_arm || highest[to] <= tree.depth(to));
            let is_merge = |to: Node| match func[block].merge {
                Some(Merge::Selection(exit)) => routes.nodes[exit] == to,
                _ => false,
            };
            let last = match (open.next(), open.next()) {
                (None, _) => hops.clone().max_by_key(|&to| (is_merge(to), places[to].size)),
                (only, None) => only,
                _ => None,
            };
            last.inspect(|&to| places[to].is_arm = false);
        }
        highest[node] = hops.map(|to| tree.depth(to)).fold(highest[node], u32::min);
        places[node].size += 1;
        let Place { parent, size, .. } = places[node];
        highest[parent] = highest[parent].min(highest[node]);
        places[parent].size += size;
    }
    places
}

/// A growing tree with Myers's skew-binary jumps, which find a common ancestor in logarithmic time.
#[derive(Default)]
struct Ancestors(SecondaryMap<Node, Links>);

#[derive(Clone, Copy, Default)]
struct Links {
    parent: Node,
    jump: Node,
    depth: u32,
}

impl Ancestors {
    fn depth(&self, node: Node) -> u32 {
        self.0[node].depth
    }

    fn add(&mut self, node: Node, parent: Node) {
        let once = self.0[parent].jump;
        let twice = self.0[once].jump;
        let even = self.depth(parent) - self.depth(once) == self.depth(once) - self.depth(twice);
        let jump = if even { twice } else { parent };
        self.0[node] = Links { parent, jump, depth: self.depth(parent) + 1 };
    }

    fn common(&self, mut a: Node, mut b: Node) -> Node {
        while a != b {
            if self.depth(a) < self.depth(b) {
                (a, b) = (b, a);
            }
            let (x, y) = (self.0[a], self.0[b]);
            (a, b) = match (x.depth == y.depth, x.jump == y.jump) {
                (true, true) => (x.parent, y.parent),
                (true, false) => (x.jump, y.jump),
                (false, _) => (if self.depth(x.jump) < y.depth { x.parent } else { x.jump }, b),
            };
        }
        a
    }
}
