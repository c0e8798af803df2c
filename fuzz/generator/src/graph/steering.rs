//! What each block of a skeleton has to do so that every invocation ends.

use std::collections::VecDeque;

use super::Skeleton;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Steering {
    /// It lies on no cycle, and may go anywhere.
    Free,
    /// Without fuel it takes the target with this index, which is nearest to a return.
    Toward(usize),
    /// No return can be reached from it, so without fuel it returns from the middle of its code.
    Trapped,
}

pub(super) fn plan(skeleton: &Skeleton) -> Vec<Steering> {
    let mut predecessors = vec![Vec::new(); skeleton.len()];
    // Every block of a cycle lies between the ends of one of its edges that lead to lower numbers.
    let mut farthest_source = vec![None; skeleton.len()];
    for (block, node) in skeleton.iter().enumerate() {
        for (index, &target) in node.targets.iter().enumerate() {
            predecessors[target].push((block, index));
            if target <= block {
                farthest_source[target] = Some(block);
            }
        }
    }
    let start = |node: &super::Node| {
        if node.targets.is_empty() { Steering::Free } else { Steering::Trapped }
    };
    let mut plan: Vec<Steering> = skeleton.iter().map(start).collect();
    let mut queue: VecDeque<usize> =
        (0..plan.len()).filter(|&block| plan[block] == Steering::Free).collect();
    while let Some(target) = queue.pop_front() {
        for &(block, index) in &predecessors[target] {
            if plan[block] == Steering::Trapped {
                plan[block] = Steering::Toward(index);
                queue.push_back(block);
            }
        }
    }
    let mut spanned = None;
    for (block, steering) in plan.iter_mut().enumerate() {
        spanned = spanned.max(farthest_source[block]);
        if spanned < Some(block) {
            *steering = Steering::Free;
        }
    }
    plan
}
