//! Numbers every graph of up to five blocks, each with at most two targets, in which all are reachable.
//!
//! Naming blocks in the order in which a breadth-first search meets them gives each graph one form: a
//! target is then a block that is known already, or the next new one.

use super::{Node, Skeleton};

const MAX_BLOCKS: usize = 5;

/// How many graphs have up to five blocks with up to two targets each, up to renaming. The order of a
/// block's targets counts, and they may be equal.
pub const SMALL_GRAPHS: u64 = {
    let (mut total, mut blocks) = (0, 1);
    while blocks <= MAX_BLOCKS {
        total += completions(blocks, 0, 1);
        blocks += 1;
    }
    total
};

/// The ways to finish a graph of `blocks` blocks when `done` have their targets and `known` are named.
const fn completions(blocks: usize, done: usize, known: usize) -> u64 {
    if known > blocks || done == known {
        return (known == blocks) as u64;
    }
    let old = known as u64;
    (1 + old + old * old) * completions(blocks, done + 1, known)
        + (2 + 2 * old) * completions(blocks, done + 1, known + 1)
        + completions(blocks, done + 1, known + 2)
}

/// Every list of targets for the next block.
fn choices(known: usize) -> impl Iterator<Item = Vec<usize>> {
    let after =
        move |first: usize| (0..=known.max(first + 1)).map(move |second| vec![first, second]);
    [Vec::new()]
        .into_iter()
        .chain((0..=known).map(|only| vec![only]))
        .chain((0..=known).flat_map(after))
}

/// Takes `count` off `rank` if it can, and otherwise says that the rank lies within it.
fn falls_in(rank: &mut u64, count: u64) -> bool {
    rank.checked_sub(count).map(|rest| *rank = rest).is_none()
}

pub(super) fn graph(index: u64) -> Skeleton {
    let (mut rank, mut known) = (index % SMALL_GRAPHS, 1);
    let blocks = (1..=MAX_BLOCKS).find(|&blocks| falls_in(&mut rank, completions(blocks, 0, 1)));
    let blocks = blocks.expect("the rank is below the total");
    let node = |done: usize| {
        let known_after =
            |targets: &[usize]| targets.iter().fold(known, |known, &target| known.max(target + 1));
        let mut all = choices(known).map(|targets| (known_after(&targets), targets));
        let picked =
            all.find(|&(known, _)| falls_in(&mut rank, completions(blocks, done + 1, known)));
        let (after, targets) = picked.expect("the rank is below the number of completions");
        known = after;
        Node { targets, ..Node::default() }
    };
    (0..blocks).map(node).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{completions, graph};

    /// The part of a graph that its first block reaches, renamed in breadth-first order.
    fn renamed(graph: &[&Vec<usize>]) -> Vec<Vec<usize>> {
        let (mut order, mut result) = (vec![0], Vec::new());
        while let Some(&block) = order.get(result.len()) {
            let name = |&target: &usize| {
                order.extend((!order.contains(&target)).then_some(target));
                order.iter().position(|&known| known == target).unwrap()
            };
            result.push(graph[block].iter().map(name).collect());
        }
        result
    }

    #[test]
    fn the_numbers_give_each_graph_of_three_blocks_once() {
        let pairs = (0..9).map(|pair| vec![pair / 3, pair % 3]);
        let lists: Vec<Vec<usize>> =
            [vec![], vec![0], vec![1], vec![2]].into_iter().chain(pairs).collect();
        let pick =
            |index: usize| [index % 13, index / 13 % 13, index / 169].map(|list| &lists[list]);
        let expected: BTreeSet<_> = (0..13 * 13 * 13).map(|index| renamed(&pick(index))).collect();
        let count: u64 = (1..=3).map(|blocks| completions(blocks, 0, 1)).sum();
        let targets = |index| graph(index).into_iter().map(|node| node.targets).collect::<Vec<_>>();
        assert_eq!(expected.len() as u64, count);
        assert_eq!((0..count).map(targets).collect::<BTreeSet<_>>(), expected);
    }
}
