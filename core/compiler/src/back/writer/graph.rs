//! Graphs that carry merge marks, block for block.

use rspirv::spirv::Op as Spv;
use warpcheck_ir::{Block, EntityRef, Func, Merge, Op, SecondaryMap};

use super::body::{Code, Home, Ids, Join, Val};

/// The blocks that branches and marks lead to from the entry, each before those that it dominates,
/// and each construct before its merge.
fn layout(func: &Func, entry: Block) -> Vec<Block> {
    let next = |block: Block| {
        let marked = match func[block].merge {
            Some(Merge::Selection(exit)) => [Some(exit), None],
            Some(Merge::Loop { exit, latch }) => [Some(exit), Some(latch)],
            None => [None; 2],
        };
        marked.into_iter().flatten().chain(func.successors(block).iter().rev().copied())
    };
    let mut seen = SecondaryMap::<Block, bool>::new();
    seen[entry] = true;
    let (mut stack, mut order) = (vec![(entry, next(entry))], Vec::new());
    while let Some((block, targets)) = stack.last_mut() {
        match targets.find(|&target| !std::mem::replace(&mut seen[target], true)) {
            Some(target) => stack.push((target, next(target))),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Code<'_, '_> {
    pub(super) fn graph(&mut self, blocks: &[Block]) {
        let func = self.func;
        let order = layout(func, blocks[0]);
        let mut joins = SecondaryMap::<Block, Option<Join>>::new();
        order[1..].iter().for_each(|&block| joins[block] = Some(self.join(&func[block].params)));
        // The first block of SPIR-V cannot head a loop, and nothing branches to it.
        let join =
            |block: Block| joins[block].expect("a verified graph never goes back to its entry");
        // The merge blocks of the constructs that are open.
        let mut open: Vec<Block> = Vec::new();
        for &block in &order {
            if let Some(join) = joins[block] {
                self.enter(join);
                // An edge that is not taken may store to the variables too, so they are read at once.
                for (id, &param) in self.taken(join).into_iter().zip(&func[block].params) {
                    self.homes[param] = Home::Register(Val { id, signed: self.w.signed });
                    self.w.name_from(id, func[param].attrs);
                }
            }
            open.pop_if(|exit| *exit == block);
            self.set_depth(open.len() as u32);
            let Some((&end, insts)) = func[block].insts.split_last() else { continue };
            for &inst in insts.iter().chain(Some(&end).filter(|&&end| !func[end].op.is_branch())) {
                self.locate(func[inst].attrs);
                self.instruction(inst);
            }
            let data = &func[end];
            if !data.op.is_branch() {
                continue;
            }
            self.locate(data.attrs);
            let selector = (data.op != Op::Jump).then(|| self.get(data.args[0]));
            let mut edges: Vec<_> = func.edges(end).collect();
            edges.sort_by_key(|&(target, _)| target);
            edges.dedup_by_key(|&mut (target, _)| target);
            for (target, args) in edges {
                let ids = self.get_all(args);
                self.feed(join(target), &ids);
            }
            let control = self.w.hint(data.flags, end.index(), false);
            match func[block].merge {
                Some(Merge::Selection(exit)) if selector.is_some() && exit != blocks[0] => {
                    self.out.put(Spv::SelectionMerge, &[self.label(join(exit)), control]);
                    open.push(exit);
                }
                Some(Merge::Loop { exit, latch }) if ![exit, latch].contains(&blocks[0]) => {
                    self.out.put(
                        Spv::LoopMerge,
                        &[self.label(join(exit)), self.label(join(latch)), control],
                    );
                    open.push(exit);
                }
                _ => {}
            }
            let labels: Ids = data.blocks.iter().map(|&target| self.label(join(target))).collect();
            match (selector, data.op) {
                (Some(selector), Op::BranchTable(lists)) => {
                    self.switch(data.args[0], selector, lists, &labels)
                }
                (Some(condition), _) => {
                    self.end(Spv::BranchConditional, &[condition.id, labels[0], labels[1]])
                }
                (None, _) => self.end(Spv::Branch, &labels),
            }
        }
    }
}
