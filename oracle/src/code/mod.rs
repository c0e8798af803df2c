//! The flat register code that both decoders write and the engine runs.
//!
//! One [`Code`] is one entry point with its calls inlined, its specialisation applied and its
//! descriptors resolved. Every value is a list of scalar leaves in 32-bit registers. Blocks are numbered
//! so that always running the lowest one that has lanes waiting makes lanes meet as early as they can.

mod families;
mod operands;
mod resources;

use std::ops::Range;

use warpcheck_ir::image::Sampler;
use warpcheck_ir::launch::{BufferId, ShaderId};
use warpcheck_ir::{
    AtomicOp, Builtin, Combine, ExtensionId, FuncId, Global, Inst, Scalar, Scan, Scope, Tag, Var,
};

pub(crate) use self::families::{DerivedOp, Family, FloatOp, IntOp, LaneOp, VectorOp};
pub(crate) use self::resources::{ImageAct, ImageArgs, MatrixAct, Picture, Sampling, Transfer};
use crate::eval::{Direction, Formats};
use crate::mark::{Mark, Origin};
use crate::trace::{BlockKey, ValueKey};

/// A row of 32 bits for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reg(pub u32);

impl Reg {
    /// Always zero.
    pub const ZERO: Self = Self(0);
    /// Always undefined.
    pub const UNDEF: Self = Self(1);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One scalar, zero-extended. A pointer is an `I64` with its offset low and its region high.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Leaf {
    pub low: Reg,
    /// [`Reg::ZERO`] unless the scalar has 64 bits.
    pub high: Reg,
    pub scalar: Scalar,
}

impl Leaf {
    pub const ZERO: Self = Self::word(Reg::ZERO);

    pub const fn word(low: Reg) -> Self {
        Self { low, high: Reg::ZERO, scalar: Scalar::I32 }
    }

    pub const fn pointer(region: Reg, offset: Reg) -> Self {
        Self { low: offset, high: region, scalar: Scalar::I64 }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self.scalar, Scalar::I64 | Scalar::F64)
    }

    pub fn regs(self) -> impl Iterator<Item = Reg> {
        [self.low, self.high].into_iter().take(1 + usize::from(self.is_wide()))
    }
}

/// A value: adjacent entries of [`Code::leaves`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

/// What a program was made from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// Nothing in particular.
    Unknown,
    Inst(FuncId, Inst),
    Var(FuncId, Var),
    Global(Global),
    /// The instruction that starts at this word.
    Word(ShaderId, u32),
    /// The same, for one that is not executed.
    Declaration(ShaderId, u32),
}

/// What an instruction's decorations and the entry point's modes say of it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rules {
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
    /// Signed remainders of negative numbers are defined.
    pub negative_remainders: bool,
    /// It may be fused and rearranged.
    pub contract: bool,
    /// It may ignore signed zeros, infinities and NaNs whatever the entry point's mode.
    pub fast: bool,
    /// It rounds this way whatever the entry point's mode.
    pub rounding: Option<Direction>,
    /// It may compute 32-bit floats with 16 bits.
    pub relaxed: bool,
}

/// How an integer of which a device kept only 16 bits gets its other bits back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Widening {
    Signed,
    Unsigned,
    Either,
}

impl Widening {
    /// Whether that gives `word` again.
    pub fn keeps(self, word: u32) -> bool {
        match self {
            Self::Signed => i16::try_from(word as i32).is_ok(),
            Self::Unsigned => word < 1 << 16,
            Self::Either => word < 1 << 15,
        }
    }
}

/// An op on one component. Unused operands are zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Apply<T> {
    pub op: T,
    pub rules: Rules,
    pub dst: Leaf,
    pub args: [Leaf; 4],
}

/// An op on the lanes of a subgroup.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GroupOp {
    Lane(LaneOp),
    Combine(Combine, Scan),
    /// A rotation within clusters of this size, or within the subgroup.
    Rotate(Option<u32>),
}

/// A set of kinds of shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Classes {
    pub workgroup: bool,
    pub buffers: bool,
    pub images: bool,
}

/// One kind of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Buffers,
    Workgroup,
    Images,
}

/// How a barrier or an atomic orders other accesses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ordering {
    pub scope: Scope,
    pub acquire: Classes,
    pub release: Classes,
    /// Its release makes earlier writes available in its scope.
    pub makes_available: bool,
    /// Its acquire makes visible what is available in its scope.
    pub makes_visible: bool,
}

/// How far a plain access takes part in synchronisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sharing {
    /// Fully if its region is coherent, and else not at all.
    ByRegion,
    /// Nothing orders it with other invocations.
    Private,
    /// Barriers order it, and it is available or visible in this scope. Beyond that, a release or an
    /// acquire must make it so.
    Within(Scope),
}

impl Sharing {
    /// That of memory which is coherent or not.
    pub fn of_memory(coherent: bool) -> Self {
        if coherent { Self::Within(Scope::Device) } else { Self::Private }
    }
}

/// A load or store of the leaves of `value`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub pointer: Leaf,
    pub value: Span,
    /// Where [`Code::offsets`] lists each leaf's distance from the pointer.
    pub offsets: u32,
    pub sharing: Sharing,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Atomic {
    pub update: AtomicOp,
    pub ordering: Ordering,
    pub pointer: Leaf,
    /// Gets the old value, and gives the access its type.
    pub dst: Leaf,
    pub value: Leaf,
    pub expected: Leaf,
    /// Something reads `dst`.
    pub used: bool,
}

/// One end of an asynchronous copy.
#[derive(Clone, Debug)]
pub(crate) struct CopyEnd {
    pub region: RegionId,
    pub index: Leaf,
    pub stride: u32,
    pub length: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct AsyncCopy {
    pub tag: Tag,
    pub to: CopyEnd,
    pub from: CopyEnd,
    pub count: Leaf,
    /// The offset and type of each leaf of an element.
    pub parts: Vec<(u32, Scalar)>,
}

/// `dst = base + index * stride`, which sticks at `u32::MAX` when it leaves the address space.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Index {
    pub dst: Reg,
    pub base: Reg,
    pub index: Leaf,
    pub stride: u32,
    /// The index must be below this.
    pub length: Option<u32>,
}

/// An instruction. It affects active lanes only.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Move {
        dst: Reg,
        src: Reg,
    },
    Select {
        dst: Reg,
        condition: Reg,
        a: Reg,
        b: Reg,
    },
    Poison {
        cells: Span,
        mark: Mark,
    },
    Int(Apply<IntOp>),
    Float(Apply<FloatOp>),
    /// Marks what is not promised of a float whose bits are about to be seen, or just were.
    Seal {
        dst: Leaf,
        src: Leaf,
    },
    /// Marks what is not promised of a 32-bit number at relaxed precision.
    Relax {
        dst: Leaf,
        src: Leaf,
        widening: Widening,
    },
    Vector {
        op: VectorOp,
        rules: Rules,
        dst: Span,
        args: Span,
    },
    Group {
        op: GroupOp,
        rules: Rules,
        dst: Span,
        args: Span,
    },
    Extension {
        id: ExtensionId,
        dst: Span,
        args: Span,
    },
    /// Undefined behaviour if the register is false.
    Assume(Reg),
    Index(Index),
    /// The bytes from the pointer to the end of its region; past it, zero or poison.
    Remaining {
        dst: Reg,
        pointer: Leaf,
        saturate: bool,
    },
    Load(Access),
    Store(Access),
    /// The bytes from `start` to `end` past the pointer are padding inside what was just stored there.
    Padding {
        pointer: Leaf,
        start: u32,
        end: u32,
    },
    /// Turns a device address, which `align` must divide, into a pointer.
    Resolve {
        dst: Leaf,
        address: Leaf,
        align: u32,
    },
    /// `args` are laid out as [`ImageArgs`] says.
    Image {
        act: ImageAct,
        dst: Span,
        args: Span,
    },
    Matrix {
        act: MatrixAct,
        dst: Span,
        args: Span,
    },
    Atomic(Atomic),
    Fence(Ordering),
    /// Where the lanes of a subgroup wait for one another.
    SubgroupBarrier(Ordering),
    Copy(Box<AsyncCopy>),
    Wait(Tag),
    /// The region in this register must be the same in all lanes of a subgroup.
    OneBuffer(Reg),
    /// Lanes enter the construct with this number.
    Enter(u32),
    /// Lanes reach the merge of the construct with this number.
    Meet(u32),
    /// Records this entry of [`Code::observed`].
    Observe(u32),
}

/// How a block ends. Its edges are listed in [`Block::edges`].
#[derive(Clone, Debug)]
pub(crate) enum Exit {
    Jump,
    /// To the first edge if true, else to the second.
    Branch(Reg),
    /// To the edge paired with the selector's value in the sorted `cases`, or else to the last edge.
    Switch {
        selector: Leaf,
        cases: Vec<(u64, u32)>,
        falls_through: bool,
    },
    /// Goes on once the whole workgroup has come.
    Barrier(Ordering),
    /// The invocation is over.
    End,
    Unreachable,
}

/// A way out of a block, with ops that only the lanes that take it run.
#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub to: u32,
    pub ops: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub ops: Range<usize>,
    pub edges: Range<usize>,
    pub exit: Exit,
    /// The instruction that ends it.
    pub origin: Origin,
    /// The origins of the instructions that start in it.
    pub origins: Range<usize>,
    /// If it heads a loop: one more than the loops inside it. Else zero.
    pub loops: u32,
}

impl Block {
    /// The edge that a lane takes if what steers it has these bits.
    pub fn edge_for(&self, bits: u64) -> usize {
        match &self.exit {
            Exit::Branch(_) => self.edges.start + usize::from(bits == 0),
            Exit::Switch { cases, .. } => match cases.binary_search_by_key(&bits, |case| case.0) {
                Ok(case) => self.edges.start + cases[case].1 as usize,
                Err(_) => self.edges.end - 1,
            },
            Exit::Jump | Exit::Barrier(_) | Exit::End | Exit::Unreachable => self.edges.start,
        }
    }
}

/// An index into [`Code::regions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegionId(pub u32);

/// Memory that several invocations see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Backing {
    Buffer(BufferId),
    Push,
    Workgroup,
}

/// A stretch of shared memory, as one variable shows it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub backing: Backing,
    pub class: Class,
    /// It is reached by device addresses, which no robustness guards.
    pub addressed: bool,
    pub start: u32,
    pub len: u32,
    pub writable: bool,
    pub coherent: bool,
    pub aliased: bool,
    /// The mark that its bytes have when a workgroup starts.
    pub initial: Mark,
    /// The first region of its variable.
    pub variable: RegionId,
    /// The code may write to it.
    pub written: bool,
}

/// Where a region's content is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Home {
    Null,
    /// In registers, with offsets that count leaves.
    Leaves(Span),
    /// In registers of this many bytes each, with offsets that count bytes.
    Packed(Span, u32),
    Shared(Window),
}

/// An object that pointers can point into. The first region is the null pointer's.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub name: String,
    pub home: Home,
    pub picture: Option<Picture>,
}

/// Among whom lanes that have parted are promised to meet again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reconvergence {
    #[default]
    Workgroup,
    Subgroup,
    Maximal,
}

/// An entry point, ready to run.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    pub ops: Vec<Op>,
    /// The origin of each op.
    pub origins: Vec<Origin>,
    pub leaves: Vec<Leaf>,
    pub offsets: Vec<u32>,
    /// For each register, its value if it is a constant.
    pub constants: Vec<Option<u32>>,
    pub builtins: Vec<(Builtin, Span)>,
    pub regions: Vec<Region>,
    /// The region of each buffer that has a device address.
    pub addressed: Vec<(BufferId, RegionId)>,
    pub samplers: Vec<Sampler>,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u32,
    /// The size in bytes of the smallest access to shared memory, up to 4.
    pub granule: u32,
    pub formats: Formats,
    pub reconvergence: Reconvergence,
    pub loop_count: u32,
    /// Some loop has no mark, so lanes may reach one barrier at different times.
    pub free_loops: bool,
    /// It has ops whose result depends on which lanes are together.
    pub uses_groups: bool,
    /// It has float arithmetic that may be rearranged, and that may absorb any other.
    pub absorbs: bool,
    /// Nothing is promised of that arithmetic.
    pub doubts: bool,
    /// It declares the Vulkan memory model.
    pub vulkan_memory_model: bool,
    /// It has atomics.
    pub uses_atomics: bool,
    /// Its SPIR-V is 1.6 or later, where subgroups are full and their size may vary.
    pub modern_subgroups: bool,
    pub observed: Vec<(ValueKey, Span)>,
    pub observed_blocks: Vec<(BlockKey, u32)>,
}

impl Code {
    #[inline]
    pub fn value(&self, span: Span) -> &[Leaf] {
        &self.leaves[span.range()]
    }

    #[inline]
    pub fn constant(&self, reg: Reg) -> Option<u32> {
        self.constants[reg.index()]
    }

    /// The bits of `leaf`, if it is a constant.
    pub fn constant_bits(&self, leaf: Leaf) -> Option<u64> {
        Some(u64::from(self.constant(leaf.low)?) | u64::from(self.constant(leaf.high)?) << 32)
    }

    pub fn uses_builtin(&self, test: impl Fn(Builtin) -> bool) -> bool {
        self.builtins.iter().any(|&(builtin, _)| test(builtin))
    }
}
