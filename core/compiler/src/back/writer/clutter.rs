//! What other compilers' passes leave in a function: copies, blocks cut in two, blocks that nothing
//! reaches, and blocks out of the usual order.
//!
//! Each choice hangs on an opcode and not on a position, so it survives the reduction of a program.

use std::collections::VecDeque;

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::Op as Spv;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{Id, Section, Writer};

#[derive(Clone)]
struct Inst {
    op: Spv,
    operands: SmallVec<[u32; 6]>,
}

impl Inst {
    fn new(op: Spv, operands: &[u32]) -> Self {
        Self { op, operands: operands.into() }
    }

    /// Its result's type and id, if it has both.
    fn result(&self) -> Option<(Id, Id)> {
        let first = INSTRUCTION_TABLE.get(self.op).operands.first()?;
        (first.kind == OperandKind::IdResultType).then(|| (self.operands[0], self.operands[1]))
    }
}

struct Block {
    label: Id,
    insts: Vec<Inst>,
}

impl Block {
    fn find(&self, op: Spv) -> Option<&Inst> {
        self.insts.iter().rfind(|inst| inst.op == op)
    }

    fn phis(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.insts.iter_mut().filter(|inst| inst.op == Spv::Phi)
    }
}

/// The instructions of `section`, or `None` if one has an opcode that only an extension knows.
fn decode(section: &Section) -> Option<Vec<Inst>> {
    let (mut insts, mut rest) = (Vec::new(), &section.words[..]);
    while let Some(&head) = rest.first() {
        let (words, tail) = rest.split_at_checked(head as usize >> 16)?;
        insts.push(Inst::new(Spv::from_u32(head & 0xffff)?, words.get(1..)?));
        rest = tail;
    }
    Some(insts)
}

/// What the edits need to know of the ids outside functions.
#[derive(Default)]
struct Known {
    /// Pointer types, those of images and samplers, and `void`.
    no_phi: FxHashSet<Id>,
    decorated: FxHashSet<Id>,
    /// 64-bit integer types, and their values.
    wide: FxHashSet<Id>,
}

impl Known {
    fn learn(&mut self, inst: &Inst) {
        match (inst.op, &inst.operands[..]) {
            (
                Spv::TypePointer
                | Spv::TypeVoid
                | Spv::TypeImage
                | Spv::TypeSampler
                | Spv::TypeSampledImage,
                &[id, ..],
            ) => self.no_phi.insert(id),
            (Spv::Decorate, &[id, ..]) => self.decorated.insert(id),
            (Spv::TypeInt, &[id, 64, _]) => self.wide.insert(id),
            _ => inst
                .result()
                .is_some_and(|(ty, id)| self.wide.contains(&ty) && self.wide.insert(id)),
        };
    }

    fn successors(&self, block: &Block) -> SmallVec<[Id; 4]> {
        match block.insts.last().map(|end| (end.op, &end.operands[..])) {
            Some((Spv::Branch, &[to])) => smallvec![to],
            Some((Spv::BranchConditional, &[_, yes, no, ..])) => smallvec![no, yes],
            Some((Spv::Switch, &[selector, default, ref cases @ ..])) => {
                let width = 1 + usize::from(self.wide.contains(&selector));
                let targets = cases.chunks_exact(width + 1).rev().map(|case| case[width]);
                [default].into_iter().chain(targets).collect()
            }
            _ => SmallVec::new(),
        }
    }
}

impl Writer<'_> {
    /// Adds to each of the `functions` what the style asks for.
    pub(super) fn clutter<'s>(&mut self, functions: impl Iterator<Item = &'s mut Section>) {
        let style = self.style;
        if !(style.copies || style.split_blocks || style.dead_code || style.breadth_first) {
            return;
        }
        let mut known = Known::default();
        let outside = [&self.annotations, &self.declarations].map(decode);
        let [Some(annotations), Some(declarations)] = outside else { return };
        annotations.iter().chain(&declarations).for_each(|inst| known.learn(inst));
        for section in functions.filter(|section| !section.overflowed) {
            let Some(mut insts) = decode(section) else { continue };
            insts.iter().for_each(|inst| known.learn(inst));
            insts.pop();
            let (mut out, mut blocks) = (Section::default(), Vec::<Block>::new());
            for inst in insts {
                match (inst.op, blocks.last_mut()) {
                    (Spv::Label, _) => {
                        blocks.push(Block { label: inst.operands[0], insts: vec![] })
                    }
                    (_, Some(block)) => block.insts.push(inst),
                    (_, None) => out.put(inst.op, &inst.operands),
                }
            }
            blocks = self.relay_results(blocks, &known);
            if style.dead_code {
                blocks = self.with_dead_blocks(blocks);
            }
            if style.breadth_first {
                order_by_distance(&mut blocks, &known);
            }
            for Block { label, insts } in blocks {
                out.put(Spv::Label, &[label]);
                insts.iter().for_each(|inst| out.put(inst.op, &inst.operands));
            }
            out.put(Spv::FunctionEnd, &[]);
            *section = out;
        }
        if style.dead_code {
            let ty = self.ty(warpcheck_ir::Type::I32);
            let class = rspirv::spirv::StorageClass::Private;
            let pointer = self.pointer_ty(class, ty);
            self.declare(Spv::Variable, pointer, &[class as u32]);
        }
    }

    /// Sends the results of some opcodes through a copy, or through a phi in a new block. The copy or
    /// phi takes over the id, so no use has to change.
    fn relay_results(&mut self, blocks: Vec<Block>, known: &Known) -> Vec<Block> {
        let style = self.style;
        let chosen =
            |op: Spv, salt: usize| style.at(2 * op as usize + salt, &[true, false, false, false]);
        let (mut pieces, mut last_piece) = (Vec::new(), FxHashMap::default());
        for block in blocks {
            let may_split = style.split_blocks && block.find(Spv::LoopMerge).is_none();
            let mut piece = Block { label: block.label, insts: Vec::new() };
            for mut inst in block.insts {
                let movable = !matches!(inst.op, Spv::Phi | Spv::Undef | Spv::Variable);
                let result =
                    inst.result().filter(|(_, id)| movable && !known.decorated.contains(id));
                let is_value = result.is_some_and(|(ty, _)| !known.no_phi.contains(&ty));
                let splits = may_split && is_value && chosen(inst.op, 0);
                let copies =
                    style.copies && (is_value || inst.op == Spv::AccessChain) && chosen(inst.op, 1);
                let Some((ty, id)) = result.filter(|_| splits || copies) else {
                    piece.insts.push(inst);
                    continue;
                };
                let source = self.id();
                inst.operands[1] = source;
                piece.insts.push(inst);
                if splits {
                    let (label, phi) =
                        (self.id(), Inst::new(Spv::Phi, &[ty, id, source, piece.label]));
                    piece.insts.push(Inst::new(Spv::Branch, &[label]));
                    pieces.push((
                        std::mem::replace(&mut piece, Block { label, insts: vec![phi] }),
                        block.label,
                    ));
                } else {
                    piece.insts.push(Inst::new(Spv::CopyObject, &[ty, id, source]));
                }
            }
            last_piece.insert(block.label, piece.label);
            pieces.push((piece, block.label));
        }
        for (first, _) in pieces.iter_mut().filter(|(piece, whole)| piece.label == *whole) {
            let parents = first.phis().flat_map(|phi| phi.operands.iter_mut().skip(3).step_by(2));
            parents.for_each(|parent| *parent = last_piece.get(parent).copied().unwrap_or(*parent));
        }
        pieces.into_iter().map(|(piece, _)| piece).collect()
    }

    /// Puts before the merge of each selection a block that goes there and that nothing reaches, as
    /// front ends do with the code after a `return`.
    fn with_dead_blocks(&mut self, blocks: Vec<Block>) -> Vec<Block> {
        let merges: FxHashSet<Id> = blocks
            .iter()
            .filter_map(|it| Some(it.find(Spv::SelectionMerge)?.operands[0]))
            .collect();
        let mut all = Vec::new();
        for mut block in blocks {
            if merges.contains(&block.label) {
                let mut dead = Block { label: self.id(), insts: Vec::new() };
                for phi in block.phis() {
                    let value = self.undef(phi.operands[0]);
                    phi.operands.extend([value, dead.label]);
                }
                dead.insts.push(Inst::new(Spv::Branch, &[block.label]));
                all.push(dead);
            }
            all.push(block);
        }
        all
    }
}

/// Sorts `blocks` by their distance from the entry, which keeps each after those that dominate it, and
/// reverses the edges of each phi. Blocks that nothing reaches come last.
fn order_by_distance(blocks: &mut [Block], known: &Known) {
    let by_label: FxHashMap<Id, &Block> = blocks.iter().map(|block| (block.label, block)).collect();
    let mut ranks = FxHashMap::default();
    let mut pending: VecDeque<Id> = blocks.first().map(|entry| entry.label).into_iter().collect();
    while let Some(label) = pending.pop_front() {
        let next = ranks.len();
        if *ranks.entry(label).or_insert(next) == next {
            pending.extend(by_label.get(&label).into_iter().flat_map(|it| known.successors(it)));
        }
    }
    blocks.sort_by_key(|block| ranks.get(&block.label).copied().unwrap_or(usize::MAX));
    for phi in blocks.iter_mut().flat_map(Block::phis) {
        phi.operands[2..].as_chunks_mut::<2>().0.reverse();
    }
}
