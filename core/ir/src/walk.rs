//! The one traversal of a function's code. It keeps its own stack, so depth costs no call stack.

use crate::func::{Block, Func, Inst};

/// A step of a walk, in the order of the text form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A block starts.
    EnterBlock(Block),
    /// An instruction is reached; its regions, if it has any, follow.
    Inst(Inst),
    /// The last region of this instruction has ended. Only for ops that have regions.
    ExitInst(Inst),
    /// A block ends.
    ExitBlock(Block),
}

#[derive(Clone, Copy, Debug)]
enum Frame {
    Waiting(Block),
    InBlock(Block, usize),
    InInst(Inst, usize),
}

/// A walk that does not borrow the function, so the code may be edited between steps.
///
/// It reads each list when it gets there. Edits ahead of it are therefore seen, and after
/// [`Event::EnterBlock`] or [`Event::ExitBlock`] that block's instructions may be replaced at will.
#[derive(Clone, Debug)]
pub struct Cursor {
    stack: Vec<Frame>,
}

impl Cursor {
    /// Walks `blocks` in turn, with all that is nested in them.
    pub fn new(blocks: &[Block]) -> Self {
        Self { stack: blocks.iter().rev().map(|&block| Frame::Waiting(block)).collect() }
    }

    /// The next step.
    #[inline]
    pub fn next(&mut self, func: &Func) -> Option<Event> {
        let top = self.stack.last_mut()?;
        Some(match *top {
            Frame::Waiting(block) => {
                *top = Frame::InBlock(block, 0);
                Event::EnterBlock(block)
            }
            Frame::InBlock(block, ref mut next) => match func[block].insts.get(*next) {
                Some(&inst) => {
                    *next += 1;
                    if func[inst].op.has_regions() {
                        self.stack.push(Frame::InInst(inst, 0));
                    }
                    Event::Inst(inst)
                }
                None => {
                    self.stack.pop();
                    Event::ExitBlock(block)
                }
            },
            Frame::InInst(inst, ref mut next) => match func[inst].blocks.get(*next) {
                Some(&block) => {
                    *next += 1;
                    self.stack.push(Frame::InBlock(block, 0));
                    Event::EnterBlock(block)
                }
                None => {
                    self.stack.pop();
                    Event::ExitInst(inst)
                }
            },
        })
    }

    /// Right after [`Event::Inst`]: passes over that instruction's regions, and its exit.
    pub fn skip_regions(&mut self) {
        if let Some(Frame::InInst(_, 0)) = self.stack.last() {
            self.stack.pop();
        }
    }
}

impl Func {
    /// Every step through the body.
    pub fn walk(&self) -> impl Iterator<Item = Event> + use<'_> {
        self.walk_blocks(self.top_blocks())
    }

    /// Every step through `blocks`.
    pub fn walk_blocks(&self, blocks: &[Block]) -> impl Iterator<Item = Event> + use<'_> {
        let mut cursor = Cursor::new(blocks);
        std::iter::from_fn(move || cursor.next(self))
    }

    /// Every instruction of the body, each before those nested in it.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + use<'_> {
        self.insts_in(self.top_blocks())
    }

    /// Every instruction in `blocks`, each before those nested in it.
    pub fn insts_in(&self, blocks: &[Block]) -> impl Iterator<Item = Inst> + use<'_> {
        self.walk_blocks(blocks)
            .filter_map(|event| if let Event::Inst(inst) = event { Some(inst) } else { None })
    }

    /// Every block of the body, each before those nested in it.
    pub fn all_blocks(&self) -> impl Iterator<Item = Block> + use<'_> {
        self.walk().filter_map(|event| {
            if let Event::EnterBlock(block) = event { Some(block) } else { None }
        })
    }

    /// Calls `edit` on every instruction in `blocks`, each before those nested in it.
    pub fn edit_insts(&mut self, blocks: &[Block], mut edit: impl FnMut(&mut Self, Inst)) {
        let mut cursor = Cursor::new(blocks);
        while let Some(event) = cursor.next(self) {
            if let Event::Inst(inst) = event {
                edit(self, inst);
            }
        }
    }
}
