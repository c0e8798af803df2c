//! What an instruction does. Each variant gives its operands as `[..]`, in order.

mod signature;
mod table;
mod threads;

pub use self::signature::{Class, Misfit, Rule, Signature};
pub use self::table::Prim;
pub use self::threads::{AtomicOp, Builtin, Combine, Memory, Order, Scan, Scope, Semantics, Tag};
use crate::cooperative::{Major, MatrixOp};
use crate::extension::{ExtensionId, ForeignId};
use crate::func::Var;
use crate::image::{ImageOp, TexelOffset};
use crate::module::{FuncId, Global, Spec};
use crate::pool::Labels;

/// What an op may do besides giving its result, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Effect {
    /// Nothing; at worst the result is poison. It may be moved, repeated or dropped.
    Pure,
    /// Some operands are undefined behaviour. It may be dropped, but not run speculatively.
    MayFault,
    /// The result depends on which lanes run it together. It must not cross control flow.
    Convergent,
    /// Reads memory, and may fault.
    Read,
    /// Writes memory, and may fault.
    Write,
    /// Anything: it may read and write all memory, synchronise, or leave.
    Unknown,
}

/// Where an access starts.
///
/// The access's last operands are its *path*. From a variable or global, each step picks a field (by
/// an `i32` constant), an element, a column or a lane (by a signed integer); a global that is an array
/// of buffers takes the buffer's index first, and one in device memory an address.
/// A step out of range is undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// A variable of the function.
    Var(Var),
    /// A global.
    Global(Global),
    /// The path is one pointer. Any type may be accessed, at any offset that its components'
    /// size divides; leaving the pointer's object is undefined behaviour.
    Pointer,
}

impl From<Var> for Root {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl From<Global> for Root {
    fn from(global: Global) -> Self {
        Self::Global(global)
    }
}

/// The operation of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A row of the op table.
    Prim(Prim),
    /// `[]`: a value given by the launch.
    Builtin(Builtin),
    /// `[]`: the value of a specialisation constant.
    Spec(Spec),
    /// `[parts..]`: a vector, matrix, array or struct, from exactly one value for each part.
    Construct,
    /// `[composite]`: one part.
    Extract(u32),
    /// `[composite, part]`: the composite with one part replaced.
    Insert(u32),
    /// `[a, b]`: lanes of two vectors, numbered through both. Entries past the result's lanes are 0.
    Shuffle([u8; 4]),
    /// `[value]`: a reduction or scan over the subgroup.
    Group(Combine, Scan),

    /// `[path..]`: reads memory.
    Load(Root),
    /// `[value, path..]`: writes memory.
    Store(Root),
    /// `[operands.., path..]`, in storage or workgroup memory. A failed exchange is relaxed.
    Atomic(AtomicOp, Root, Semantics),
    /// `[path..]` to a run-time array of a global: how many elements fit in the binding.
    Length(Global),
    /// `[path..]`: a pointer to that place. Not for [`Root::Pointer`].
    Address(Root),
    /// `[pointer, index]`: the pointer moved by the signed index times this many bytes, modulo 2^32.
    /// It may leave its object, as long as it is not accessed there.
    Offset(u32),
    /// An access to an image, or a question about it.
    Image(ImageOp, Global, TexelOffset),
    /// An op on cooperative matrices.
    Matrix(MatrixOp),
    /// `[stride, path..]`: a cooperative matrix that starts at an element of an array, in workgroup, storage
    /// or device memory. The stride counts the size of such an element from one row or column to the next.
    MatrixLoad(Global, Major),
    /// `[matrix, stride, path..]`: the reverse.
    MatrixStore(Global, Major),
    /// `[]`: waits for every invocation of the scope, subgroup or workgroup, and orders memory.
    Barrier(Scope, Semantics),
    /// `[]`: orders memory without waiting.
    Fence(Semantics),
    /// `[to_index, from_index, count]`: starts this invocation's copy of elements between two arrays
    /// of one element type, one in workgroup memory and one in a storage buffer. Until the wait, it is
    /// undefined behaviour to touch the destination, write the source, or end the invocation.
    AsyncCopy {
        /// Names the copy for its wait.
        tag: Tag,
        /// The destination.
        to: Global,
        /// The source.
        from: Global,
    },
    /// `[]`: finishes this invocation's copies with the tag. Undefined behaviour if there are none.
    AsyncWait(Tag),

    /// `[arguments..]`: calls a function.
    Call(FuncId),
    /// `[arguments..]`: an op that a library user registered.
    Extension(ExtensionId),
    /// `[arguments..]`: a SPIR-V instruction that is carried along without being understood.
    Foreign(ForeignId),

    /// `[condition]`, with regions for true and for false. They yield the results.
    If,
    /// `[selector]`, with a region for each list of labels and a last one for the default. They yield
    /// the results. Arms do not fall through, and `Break` and `Continue` in them belong to the loop.
    Switch(Labels),
    /// `[initial..]`, with one region that takes the carried values. `Continue` starts the next
    /// round, and `Break` gives the results.
    Loop,
    /// `[start, limit, step, initial..]`, with one region that takes the index and the carried values
    /// and yields the next ones; the last ones are the results. It runs while this integer comparison
    /// of index and limit holds, and the index advances by wrapping addition. No `Break`, `Continue`
    /// or `Return` may leave it.
    For(Prim),
    /// `[]`, with one region and no results. A trap with this tag inside it, at any depth of calls,
    /// goes on after it. No `Break` or `Continue` may leave it.
    Resume(Tag),

    /// `[values..]`: ends a region of `If`, `Switch`, `For` or `Resume`.
    Yield,
    /// `[results..]`: leaves the innermost `Loop`.
    Break,
    /// `[carried..]`: starts the next round of the innermost `Loop`.
    Continue,
    /// `[]` or `[result]`: leaves the function.
    Return,
    /// `[address, path..]`: stores the `i32x2` of tag and address in a storage buffer, then leaves to
    /// the innermost `Resume` with the tag. With none, it ends the invocation.
    Trap(Tag, Global),
    /// `[]`: undefined behaviour.
    Unreachable,

    /// `[arguments..]`: goes to another block of a graph body.
    Jump,
    /// `[condition, arguments for true.., arguments for false..]`: goes to one of two blocks.
    Branch,
    /// `[selector, arguments for each target in turn..]`: goes to the block for the selector's list
    /// of labels, or else to the last one. A block may be a target more than once.
    BranchTable(Labels),
}

impl Op {
    /// What the op itself may do. For an op with regions, their content comes on top; for
    /// [`Op::Extension`], the module knows better.
    #[inline]
    pub fn effect(self) -> Effect {
        match self {
            Self::Prim(prim) => prim.effect(),
            Self::Builtin(_)
            | Self::Spec(_)
            | Self::Construct
            | Self::Extract(_)
            | Self::Insert(_)
            | Self::Shuffle(_)
            | Self::Offset(_)
            | Self::If
            | Self::Switch(_)
            | Self::Loop
            | Self::For(_)
            | Self::Resume(_) => Effect::Pure,
            Self::Length(_) | Self::Address(_) => Effect::MayFault,
            Self::Group(..) | Self::Matrix(_) => Effect::Convergent,
            Self::Image(ImageOp::Size | ImageOp::Levels, ..) => Effect::MayFault,
            Self::Image(ImageOp::Write, ..) => Effect::Write,
            Self::Image(ImageOp::Atomic(..), ..) | Self::MatrixLoad(..) | Self::MatrixStore(..) => {
                Effect::Unknown
            }
            Self::Image(..) => Effect::Read,
            Self::Load(_) => Effect::Read,
            Self::Store(_) => Effect::Write,
            Self::Atomic(..)
            | Self::Barrier(..)
            | Self::Fence(_)
            | Self::AsyncCopy { .. }
            | Self::AsyncWait(_)
            | Self::Call(_)
            | Self::Extension(_)
            | Self::Foreign(_)
            | Self::Yield
            | Self::Break
            | Self::Continue
            | Self::Return
            | Self::Trap(..)
            | Self::Unreachable
            | Self::Jump
            | Self::Branch
            | Self::BranchTable(_) => Effect::Unknown,
        }
    }

    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self.is_branch()
            || matches!(
                self,
                Self::Yield
                    | Self::Break
                    | Self::Continue
                    | Self::Return
                    | Self::Trap(..)
                    | Self::Unreachable
            )
    }

    /// Whether the instruction's blocks are targets in a graph.
    #[inline]
    pub fn is_branch(self) -> bool {
        matches!(self, Self::Jump | Self::Branch | Self::BranchTable(_))
    }

    /// Whether the instruction's blocks are regions nested in it.
    #[inline]
    pub fn has_regions(self) -> bool {
        matches!(self, Self::If | Self::Switch(_) | Self::Loop | Self::For(_) | Self::Resume(_))
    }

    /// For an op that names a place: its root, and how many operands come before the path.
    #[inline]
    pub fn place(self) -> Option<(Root, usize)> {
        match self {
            Self::Load(root) | Self::Address(root) => Some((root, 0)),
            Self::Store(root) => Some((root, 1)),
            Self::Atomic(op, root, _) => Some((root, op.operands())),
            Self::Length(global) => Some((global.into(), 0)),
            Self::Trap(_, global) | Self::MatrixLoad(global, _) => Some((global.into(), 1)),
            Self::MatrixStore(global, _) => Some((global.into(), 2)),
            _ => None,
        }
    }

    /// Every variable and global that the op names.
    pub fn roots(self) -> impl Iterator<Item = Root> {
        let pair = match self {
            Self::AsyncCopy { to, from, .. } => [Some(to.into()), Some(from.into())],
            Self::Image(_, image, _) => [Some(image.into()), None],
            _ => [self.place().map(|(root, _)| root).filter(|&root| root != Root::Pointer), None],
        };
        pair.into_iter().flatten()
    }

    /// The op with each variable that it names replaced.
    #[must_use]
    pub fn map_vars(mut self, map: impl FnOnce(Var) -> Var) -> Self {
        if let Self::Load(Root::Var(var))
        | Self::Store(Root::Var(var))
        | Self::Address(Root::Var(var))
        | Self::Atomic(_, Root::Var(var), _) = &mut self
        {
            *var = map(*var);
        }
        self
    }

    /// The op with each global that it names replaced.
    #[must_use]
    pub fn map_globals(mut self, mut map: impl FnMut(Global) -> Global) -> Self {
        match &mut self {
            Self::Load(Root::Global(global))
            | Self::Store(Root::Global(global))
            | Self::Address(Root::Global(global))
            | Self::Atomic(_, Root::Global(global), _)
            | Self::Length(global)
            | Self::Image(_, global, _)
            | Self::MatrixLoad(global, _)
            | Self::MatrixStore(global, _)
            | Self::Trap(_, global) => *global = map(*global),
            Self::AsyncCopy { to, from, .. } => (*to, *from) = (map(*to), map(*from)),
            _ => {}
        }
        self
    }

    /// The names of all that are neither a [`Prim`] nor a [`Builtin`].
    pub const OWN_NAMES: [&str; 50] = [
        "spec",
        "construct",
        "extract",
        "insert",
        "shuffle",
        "reduce",
        "inclusive",
        "exclusive",
        "clustered",
        "load",
        "store",
        "atomic",
        "len",
        "address",
        "offset",
        "image_read",
        "image_write",
        "image_atomic",
        "image_fetch",
        "image_sample",
        "image_gather",
        "image_size",
        "image_levels",
        "matrix_fill",
        "matrix_map",
        "matrix_scale",
        "matrix_mul_add",
        "matrix_load",
        "matrix_store",
        "barrier",
        "fence",
        "async_copy",
        "async_wait",
        "call",
        "ext",
        "foreign",
        "if",
        "switch",
        "loop",
        "for",
        "resume",
        "yield",
        "break",
        "continue",
        "return",
        "trap",
        "unreachable",
        "jump",
        "branch",
        "branch_table",
    ];

    /// The kind of op, without what it refers to: for messages and statistics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prim(prim) => prim.name(),
            Self::Builtin(builtin) => builtin.into(),
            Self::Spec(_) => "spec",
            Self::Construct => "construct",
            Self::Extract(_) => "extract",
            Self::Insert(_) => "insert",
            Self::Shuffle(_) => "shuffle",
            Self::Group(_, Scan::Reduce) => "reduce",
            Self::Group(_, Scan::Inclusive) => "inclusive",
            Self::Group(_, Scan::Exclusive) => "exclusive",
            Self::Group(_, Scan::Clustered(_)) => "clustered",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Atomic(..) => "atomic",
            Self::Length(_) => "len",
            Self::Address(_) => "address",
            Self::Offset(_) => "offset",
            Self::Image(op, ..) => op.name(),
            Self::Matrix(op) => op.name(),
            Self::MatrixLoad(..) => "matrix_load",
            Self::MatrixStore(..) => "matrix_store",
            Self::Barrier(..) => "barrier",
            Self::Fence(_) => "fence",
            Self::AsyncCopy { .. } => "async_copy",
            Self::AsyncWait(_) => "async_wait",
            Self::Call(_) => "call",
            Self::Extension(_) => "ext",
            Self::Foreign(_) => "foreign",
            Self::If => "if",
            Self::Switch(_) => "switch",
            Self::Loop => "loop",
            Self::For(_) => "for",
            Self::Resume(_) => "resume",
            Self::Yield => "yield",
            Self::Break => "break",
            Self::Continue => "continue",
            Self::Return => "return",
            Self::Trap(..) => "trap",
            Self::Unreachable => "unreachable",
            Self::Jump => "jump",
            Self::Branch => "branch",
            Self::BranchTable(_) => "branch_table",
        }
    }
}

impl Prim {
    /// Whether it compares two integers.
    pub fn is_int_comparison(self) -> bool {
        (Self::Eq..=Self::SGe).contains(&self)
    }
}

/// A mark on an instruction or function.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Flag {
    /// This float op may be fused and rearranged. Without the flag it is `NoContraction`.
    Contract,
    /// Signed overflow is undefined behaviour.
    NoSignedWrap,
    /// Unsigned overflow is undefined behaviour.
    NoUnsignedWrap,
    /// This access must happen, and happen once.
    Volatile,
    /// A hint to unroll a loop, flatten a selection or inline a function.
    Expand,
    /// A hint not to.
    Keep,
}

/// A set of [`Flag`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u8);

impl Flags {
    /// No flags.
    pub const NONE: Self = Self(0);

    /// Whether `flag` is in the set.
    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        self.0 >> flag as u8 & 1 == 1
    }

    /// The set with `flag` in it.
    #[must_use]
    pub fn with(self, flag: Flag) -> Self {
        Self(self.0 | 1 << flag as u8)
    }

    /// The flags in the set.
    pub fn iter(self) -> impl Iterator<Item = Flag> {
        <Flag as strum::VariantArray>::VARIANTS.iter().copied().filter(move |&flag| self.has(flag))
    }
}
