//! Graphs that are valid structured SPIR-V, in the forms that front ends for shading languages rarely write.
//!
//! They have cases that fall through or share a block, defaults in the middle, arms that are a bare
//! `break`, loops that never repeat or are one block, continue constructs with selections in them, merges
//! that head the next construct, and merges and continue targets that nothing reaches.

use super::{Mark, Node, Skeleton, block_count};
use crate::Config;
use crate::dice::Dice;

const MAX_DEPTH: u32 = 5;

/// Where code may go besides straight on.
#[derive(Clone, Copy, Default)]
struct Scope {
    loop_exit: Option<usize>,
    latch: Option<usize>,
    switch_exit: Option<usize>,
    /// A continue construct may be left only at its end.
    is_sealed: bool,
    depth: u32,
}

impl Scope {
    fn exits(self) -> Vec<usize> {
        [self.loop_exit, self.latch, self.switch_exit].into_iter().flatten().collect()
    }
}

struct Maker<'a, 'u, 'd> {
    dice: &'a mut Dice<'u, 'd>,
    nodes: Vec<Node>,
    is_target: Vec<bool>,
    /// The blocks as they must be listed.
    order: Vec<usize>,
    budget: usize,
    has_switches: bool,
    /// Only headers, merges, continue targets and cases may have several predecessors.
    is_maximal: bool,
}

pub(super) fn graph(dice: &mut Dice<'_, '_>, config: &Config, is_maximal: bool) -> Skeleton {
    let budget = block_count(dice, config) as usize + 2;
    let has_switches = !config.avoids("switch") && !config.avoids("branch_table");
    let mut maker = Maker {
        dice,
        nodes: Vec::new(),
        is_target: Vec::new(),
        order: Vec::new(),
        budget,
        has_switches,
        is_maximal,
    };
    let first = maker.block();
    maker.order.push(first);
    let mut open = Some(first);
    while let Some(block) = open.filter(|_| maker.has_room()) {
        open = maker.construct(block, Scope::default());
    }
    let mut numbers = vec![0; maker.nodes.len()];
    maker.order.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
    let renumbered = |&block: &usize| {
        let Node { targets, is_switch, mark } = &maker.nodes[block];
        let mark = mark.map(|mark| match mark {
            Mark::Selection(exit) => Mark::Selection(numbers[exit]),
            Mark::Loop { exit, latch } => Mark::Loop { exit: numbers[exit], latch: numbers[latch] },
        });
        Node {
            targets: targets.iter().map(|&target| numbers[target]).collect(),
            is_switch: *is_switch,
            mark,
        }
    };
    maker.order.iter().map(renumbered).collect()
}

impl Maker<'_, '_, '_> {
    fn has_room(&self) -> bool {
        self.nodes.len() < self.budget
    }

    fn block(&mut self) -> usize {
        self.nodes.push(Node::default());
        self.is_target.push(false);
        self.nodes.len() - 1
    }

    fn go(&mut self, block: usize, targets: &[usize]) {
        targets.iter().for_each(|&target| self.is_target[target] = true);
        self.nodes[block].targets = targets.to_vec();
    }

    fn go_either(&mut self, block: usize, mut targets: [usize; 2]) {
        self.dice.shuffle(&mut targets);
        self.go(block, &targets);
    }

    /// Lists `block`, and gives it unless nothing reaches it.
    fn open(&mut self, block: usize) -> Option<usize> {
        self.order.push(block);
        self.is_target[block].then_some(block)
    }

    fn follow(&mut self, block: usize) -> usize {
        let next = self.block();
        self.go(block, &[next]);
        self.order.push(next);
        next
    }

    /// Fills the code from `start` on, which then goes to `end` unless it leaves in another way.
    fn region(&mut self, start: usize, end: usize, scope: Scope) {
        let scope = Scope { depth: scope.depth + 1, ..scope };
        self.order.push(start);
        let Some(last) = self.sequence(start, scope) else { return };
        match self.dice.among(&scope.exits()).filter(|&exit| exit != end) {
            Some(exit) if self.dice.chance(20) => self.go(last, &[exit]),
            Some(exit) if self.dice.chance(15) => self.go_either(last, [end, exit]),
            _ if !scope.is_sealed && self.dice.chance(8) => {}
            _ => self.go(last, &[end]),
        }
    }

    fn sequence(&mut self, mut block: usize, scope: Scope) -> Option<usize> {
        while self.has_room() && scope.depth < MAX_DEPTH && self.dice.chance(50) {
            block = self.construct(block, scope)?;
        }
        Some(block)
    }

    /// Ends `block` with some construct, and gives the block after it, if that can be reached.
    fn construct(&mut self, block: usize, scope: Scope) -> Option<usize> {
        match (self.dice.below(10), self.dice.among(&scope.exits())) {
            (0..3, _) => self.repetition(block, scope),
            (3..5, _) if self.has_switches => self.switch(block, scope),
            (5..7, Some(exit)) => {
                let next = self.block();
                self.go_either(block, [next, exit]);
                self.open(next)
            }
            (7, _) => Some(self.follow(block)),
            _ => self.selection(block, scope),
        }
    }

    fn selection(&mut self, header: usize, scope: Scope) -> Option<usize> {
        let (merge, first) = (self.block(), self.block());
        let (second, is_own) = match (self.dice.below(8), self.dice.among(&scope.exits())) {
            (0..3, _) => (merge, false),
            (3, Some(exit)) => (exit, false),
            (4, _) if !self.is_maximal => (first, false),
            _ => (self.block(), true),
        };
        self.nodes[header].mark = Some(Mark::Selection(merge));
        self.go_either(header, [first, second]);
        self.region(first, merge, scope);
        if is_own {
            self.region(second, merge, scope);
        }
        self.open(merge)
    }

    fn switch(&mut self, header: usize, scope: Scope) -> Option<usize> {
        let merge = self.block();
        let cases: Vec<usize> = (0..self.dice.within(1..=4)).map(|_| self.block()).collect();
        let default = self.dice.among(&cases).filter(|_| self.dice.chance(75)).unwrap_or(merge);
        let mut targets = Vec::new();
        for &case in cases.iter().chain([&merge]) {
            let labels = if case == default || case == merge {
                self.dice.pick([0, 0, 0, 1])
            } else {
                self.dice.pick([1, 1, 2])
            };
            targets.extend(std::iter::repeat_n(case, labels));
        }
        targets.push(default);
        self.go(header, &targets);
        (self.nodes[header].mark, self.nodes[header].is_switch) =
            (Some(Mark::Selection(merge)), true);
        for (index, &case) in cases.iter().enumerate() {
            let next = cases.get(index + 1).copied().filter(|_| self.dice.chance(40));
            self.region(case, next.unwrap_or(merge), Scope { switch_exit: Some(merge), ..scope });
        }
        self.open(merge)
    }

    fn repetition(&mut self, before: usize, scope: Scope) -> Option<usize> {
        let is_free = scope.depth == 0 && before != 0 && self.dice.chance(50);
        let (header, exit) = (if is_free { before } else { self.follow(before) }, self.block());
        if self.dice.chance(12) {
            self.nodes[header].mark = Some(Mark::Loop { exit, latch: header });
            self.go_either(header, [header, exit]);
            return self.open(exit);
        }
        let (body, latch) = (self.block(), self.block());
        self.nodes[header].mark = Some(Mark::Loop { exit, latch });
        match self.dice.below(6) {
            0 | 1 => self.go_either(header, [body, exit]),
            2 => self.go_either(header, [body, latch]),
            _ => self.go(header, &[body]),
        }
        let inside =
            Scope { loop_exit: Some(exit), latch: Some(latch), switch_exit: None, ..scope };
        let end = if self.dice.chance(15) { exit } else { latch };
        self.region(body, end, inside);
        match self.open(latch) {
            None => self.nodes[latch].targets = vec![header],
            Some(latch) => {
                let sealed = Scope {
                    is_sealed: true,
                    depth: scope.depth.max(MAX_DEPTH - 2) + 1,
                    ..Scope::default()
                };
                let last = self
                    .sequence(latch, sealed)
                    .expect("nothing leaves a continue construct early");
                if self.is_target[exit] && self.dice.chance(60) {
                    self.go(last, &[header]);
                } else {
                    self.go_either(last, [header, exit]);
                }
            }
        }
        self.open(exit)
    }
}
