//! What code may do besides giving its results.
//!
//! Memory is split into 64 classes, so a summary is a few words and all of them together take linear
//! time. Roots that may overlap share a class. Atomics, barriers, fences, asynchronous copies, traps
//! and volatile accesses count as touching all shared memory; pointers and opaque ops, all memory.

use std::ops::BitOrAssign;

use warpcheck_ir::image::ImageOp;
use warpcheck_ir::{
    Block, Effect, EntityRef, Event, Flag, FuncId, Global, Inst, Module, Op, Prim, Root,
    SecondaryMap, Space, Value,
};

use super::Code;

/// A set of memory classes.
pub(crate) type Classes = u64;

const VARIABLES: Classes = (1 << 24) - 1;
/// The classes that other invocations can reach.
pub(crate) const SHARED: Classes = !0 << 32;
const ALIASED: Classes = 1 << 63;

/// An upper bound on what some code does.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Summary {
    pub reads: Classes,
    pub writes: Classes,
    /// It synchronises, traps or is opaque, so it may not be dropped, repeated or reordered.
    pub ordered: bool,
    /// It depends on which lanes run it together.
    pub convergent: bool,
    /// It holds a `break` of the loop around it.
    pub breaks: bool,
    /// It holds a `continue` of the loop around it.
    pub continues: bool,
    pub returns: bool,
    pub traps: bool,
}

impl Summary {
    /// Whether control may leave it other than by its end.
    pub fn leaves(self) -> bool {
        self.breaks || self.continues || self.returns || self.traps
    }

    /// Whether only its results can be observed.
    pub fn is_droppable(self) -> bool {
        self.writes == 0 && !self.ordered && !self.leaves()
    }

    /// The classes that one of the two writes and the other touches.
    pub fn conflicts(self, other: Self) -> Classes {
        self.writes & (other.reads | other.writes) | other.writes & self.reads
    }

    fn fencing(classes: Classes) -> Self {
        Self { reads: classes, writes: classes, ordered: true, ..Self::default() }
    }
}

impl BitOrAssign for Summary {
    fn bitor_assign(&mut self, other: Self) {
        self.reads |= other.reads;
        self.writes |= other.writes;
        self.ordered |= other.ordered;
        self.convergent |= other.convergent;
        self.breaks |= other.breaks;
        self.continues |= other.continues;
        self.returns |= other.returns;
        self.traps |= other.traps;
    }
}

/// The summaries of a module's functions, and of the structured ops of one of them.
#[derive(Debug)]
pub(crate) struct Effects {
    globals: SecondaryMap<Global, Classes>,
    calls: SecondaryMap<FuncId, Option<Summary>>,
    nested: SecondaryMap<Inst, Option<Summary>>,
}

impl Effects {
    pub fn new(module: &Module) -> Self {
        let mut slots = rustc_hash::FxHashMap::<_, u32>::default();
        let buffers = module.globals.values().filter_map(|data| data.buffer());
        buffers.for_each(|buffer| *slots.entry(buffer.slot).or_default() += 1);
        let mut globals = SecondaryMap::new();
        for (global, data) in &module.globals {
            // Two addresses may be one, and so may two images.
            let is_loose =
                matches!(data.space(), Space::Device | Space::Image) && data.is_writable();
            let aliased =
                is_loose || data.buffer().is_some_and(|it| it.aliased || slots[&it.slot] > 1);
            globals[global] = match data.space() {
                _ if aliased => ALIASED,
                _ if !data.is_writable() => 0,
                Space::Private => 1 << (24 + global.index() % 8),
                _ => 1 << (32 + global.index() % 31),
            };
        }
        let mut effects = Self { globals, calls: SecondaryMap::new(), nested: SecondaryMap::new() };
        if module.funcs.len() > 1 {
            for id in module.call_order(module.funcs.keys()).unwrap_or_default() {
                let code = Code { module, func: &module.funcs[id] };
                let called = module.entry_points.iter().all(|entry| entry.func != id);
                let Some(body) = code.func.entry().filter(|_| called) else { continue };
                effects.forget();
                let mut summary = Summary { returns: false, ..effects.of_block(code, body) };
                if code.func.values.values().all(|value| value.ty.as_pointer().is_none()) {
                    summary.reads &= !VARIABLES;
                    summary.writes &= !VARIABLES;
                }
                effects.calls[id] = Some(summary);
            }
        }
        effects
    }

    /// Drops what is known of the current function, before another is looked at.
    pub fn forget(&mut self) {
        self.nested.clear();
    }

    /// The classes of `root`. Memory that nothing can write has none.
    pub fn classes(&self, root: Root) -> Classes {
        match root {
            Root::Var(var) => 1 << (var.index() % 24),
            Root::Global(global) => self.globals[global],
            Root::Pointer => !0,
        }
    }

    /// Whether two different roots may be the same memory.
    pub fn may_overlap(&self, a: Root, b: Root) -> bool {
        self.classes(a) & self.classes(b) & ALIASED != 0 || a == Root::Pointer || b == Root::Pointer
    }

    /// The summary of `inst` with its regions. It is kept, so they may lose code but not gain any.
    pub fn of(&mut self, code: Code<'_>, inst: Inst) -> Summary {
        let func = code.func;
        if !func[inst].op.has_regions() {
            return self.own(code, inst);
        }
        let mut pending = vec![inst];
        while let Some(&next) = pending.last().filter(|_| self.nested[inst].is_none()) {
            let (mut summary, waiting) = (Summary::default(), pending.len());
            for &child in func[next].blocks.iter().flat_map(|&block| &func[block].insts) {
                match self.nested[child] {
                    Some(known) => summary |= known,
                    None if func[child].op.has_regions() => pending.push(child),
                    None => summary |= self.own(code, child),
                }
            }
            if pending.len() == waiting {
                if func[next].op == Op::Loop {
                    (summary.breaks, summary.continues) = (false, false);
                }
                self.nested[next] = Some(summary);
                pending.pop();
            }
        }
        self.nested[inst].expect("it was just computed")
    }

    /// The summary of `insts` together.
    pub fn of_all(&mut self, code: Code<'_>, insts: &[Inst]) -> Summary {
        let mut summary = Summary::default();
        insts.iter().for_each(|&inst| summary |= self.of(code, inst));
        summary
    }

    pub fn of_block(&mut self, code: Code<'_>, block: Block) -> Summary {
        self.of_all(code, &code.func[block].insts)
    }

    /// The summary of `inst` without its regions.
    pub fn own(&self, code: Code<'_>, inst: Inst) -> Summary {
        let (data, none) = (&code.func[inst], Summary::default());
        let opaque = Summary { convergent: true, ..Summary::fencing(!0) };
        match data.op {
            Op::Load(root) | Op::Store(root) if data.flags.has(Flag::Volatile) => {
                Summary::fencing(SHARED | self.classes(root))
            }
            Op::Load(root) => Summary { reads: self.classes(root), ..none },
            Op::Store(root) => Summary { writes: self.classes(root), ..none },
            Op::Atomic(..) | Op::Fence(_) | Op::AsyncCopy { .. } | Op::AsyncWait(_) => {
                Summary::fencing(SHARED)
            }
            Op::Image(ImageOp::Atomic(..), ..) => Summary::fencing(SHARED),
            Op::Image(ImageOp::Write, image, _) => Summary { writes: self.globals[image], ..none },
            Op::Image(ImageOp::Size | ImageOp::Levels, ..) => none,
            Op::Image(_, image, _) => Summary { reads: self.globals[image], ..none },
            Op::MatrixLoad(global, _) => {
                Summary { reads: self.globals[global], convergent: true, ..none }
            }
            Op::MatrixStore(global, _) => {
                Summary { writes: self.globals[global], convergent: true, ..none }
            }
            Op::Barrier(..) => Summary { convergent: true, ..Summary::fencing(SHARED) },
            Op::Trap(..) => Summary { traps: true, ..Summary::fencing(SHARED) },
            Op::Call(callee) => self.calls[callee].unwrap_or(Summary { traps: true, ..opaque }),
            Op::Break => Summary { breaks: true, ..none },
            Op::Continue => Summary { continues: true, ..none },
            Op::Return => Summary { returns: true, ..none },
            Op::Yield | Op::Unreachable => none,
            op => match code.module.effect(op) {
                Effect::Pure | Effect::MayFault => none,
                Effect::Convergent => Summary { convergent: true, ..none },
                _ => opaque,
            },
        }
    }
}

/// Whether `inst` only maps its operands to its results, though some operands may be undefined.
pub(crate) fn is_arithmetic(code: Code<'_>, inst: Inst) -> bool {
    let op = code.func[inst].op;
    !op.has_regions() && code.module.effect(op) <= Effect::MayFault
}

/// Whether `inst` may run where it did not before, whatever its operands are, poison included.
pub(crate) fn is_speculatable(code: Code<'_>, inst: Inst) -> bool {
    let data = &code.func[inst];
    let safe_divisor = |divisor: Value| {
        let mask = code.func.ty(divisor).component().map(|scalar| scalar.mask());
        code.bits(divisor).is_some_and(|bits| bits != 0 && Some(bits) != mask)
    };
    match data.op {
        _ if data.flags.has(Flag::NoSignedWrap) || data.flags.has(Flag::NoUnsignedWrap) => false,
        Op::Prim(Prim::UDiv | Prim::URem | Prim::SDiv) => safe_divisor(data.args[1]),
        op => !op.has_regions() && code.module.effect(op) == Effect::Pure,
    }
}

/// The `break`s and `continue`s that belong to the loop with this body.
pub(crate) fn loop_exits(code: Code<'_>, body: Block) -> Vec<Inst> {
    let (mut cursor, mut exits) = (warpcheck_ir::Cursor::new(&[body]), Vec::new());
    while let Some(event) = cursor.next(code.func) {
        let Event::Inst(inst) = event else { continue };
        match code.func[inst].op {
            Op::Break | Op::Continue => exits.push(inst),
            Op::Loop | Op::For(_) | Op::Resume(_) => cursor.skip_regions(),
            _ => {}
        }
    }
    exits
}
