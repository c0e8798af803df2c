//! Random graphs: forward edges first, then back edges.

use super::{Node, Skeleton, block_count};
use crate::Config;
use crate::dice::Dice;

/// The immediate dominator of each block of a graph whose edges all lead to higher numbers.
fn dominators(forward: &Skeleton) -> Vec<Option<usize>> {
    let mut idom: Vec<Option<usize>> = vec![None; forward.len()];
    idom[0] = Some(0);
    for (block, node) in forward.iter().enumerate() {
        for &target in node.targets.iter().filter(|_| idom[block].is_some()).collect::<Vec<_>>() {
            let (mut a, mut b) = (block, idom[target].unwrap_or(block));
            while a != b {
                (a, b) = (a.min(b), idom[a.max(b)].unwrap_or(0));
            }
            idom[target] = Some(a);
        }
    }
    idom
}

/// Some blocks return early, some loops have no exit, and now and then a block cannot be reached.
pub(super) fn graph(dice: &mut Dice<'_, '_>, config: &Config, reducible: bool) -> Skeleton {
    let count = block_count(dice, config) as usize;
    let (span, branches, back_edges) =
        (dice.pick([2, 3, 5, 8, 30]), dice.pick([30, 50, 80]), dice.pick([15, 30, 30, 50, 0]));
    let switches = if config.avoids("switch") || config.avoids("branch_table") {
        0
    } else {
        dice.pick([0, 10, 30])
    };
    let mut skeleton = vec![Node::default(); count];
    let mut is_target = vec![false; count];
    for block in 0..count - 1 {
        let is_switch = dice.chance(switches);
        let width =
            if is_switch { dice.within(1..=5) } else { 1 + u32::from(dice.chance(branches)) };
        let ahead = |_| (block + 1 + dice.below(span) as usize).min(count - 1);
        let mut targets: Vec<usize> = (0..width).map(ahead).collect();
        if !is_target[block + 1] && !dice.chance(3) {
            targets[0] = block + 1;
        } else if block > 0 && dice.chance(12) {
            targets.clear();
        }
        targets.iter().for_each(|&target| is_target[target] = true);
        skeleton[block] = Node { is_switch: is_switch && !targets.is_empty(), targets, mark: None };
    }
    let idom = dominators(&skeleton);
    for (block, node) in skeleton.iter_mut().enumerate() {
        let has_room =
            node.is_switch || node.targets.len() == 1 || node.targets.is_empty() && dice.chance(25);
        if has_room && dice.chance(if reducible { back_edges } else { back_edges + 25 }) {
            node.targets.push(match reducible {
                true => (0..dice.below(4)).fold(block, |above, _| idom[above].unwrap_or(above)),
                false => block.saturating_sub(dice.below(span + 1) as usize),
            });
        }
        dice.shuffle(&mut node.targets);
    }
    skeleton
}
