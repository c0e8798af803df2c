//! A parsed LLVM module, without the flags and attributes that a translation may drop.

use std::borrow::Cow;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use warpcheck_ir::Location;

use super::error::{Error, Result};
use super::lexer::unescape;
use super::types::{Ty, Types};

/// A parameter or instruction result of one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Local(u32);
entity_impl!(Local, "local");

/// A basic block of one function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Label(u32);
entity_impl!(Label, "label");

/// A function with a body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Definition(u32);
entity_impl!(Definition, "definition");

#[derive(Clone, Debug)]
pub(super) struct Operand<'t> {
    pub(super) ty: Ty,
    pub(super) term: Term<'t>,
}

#[derive(Clone, Debug)]
pub(super) enum Term<'t> {
    Local(Local),
    Global(&'t str),
    /// An integer, sign-extended, or the bits of a float.
    Bits(i128),
    /// Also `null`, `undef` and `poison`.
    Zero,
    Parts(Vec<Operand<'t>>),
    Splat(Box<Operand<'t>>),
    Bytes(Vec<u8>),
    Expression(Box<Operation<'t>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Cast {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    PtrToInt,
    IntToPtr,
    Bitcast,
    #[strum(serialize = "addrspacecast")]
    AddrSpace,
}

/// What an instruction does. Each variant gives its operands as `[..]`.
#[derive(Clone, Debug)]
pub(super) enum Opcode<'t> {
    /// `[a, b]`
    Binary(Binary),
    /// `[a]` or `[a, b]`: `fneg`, `fadd` and the like, by name.
    Float(&'t str),
    /// `[a, b]`, with the predicate.
    ICmp(&'t str),
    /// `[a, b]`, with the predicate.
    FCmp(&'t str),
    /// `[a]`
    Cast(Cast),
    /// `[a]`
    Freeze,
    /// `[condition, a, b]`
    Select,
    /// `[one for each label..]`, sorted by label.
    Phi(Vec<Label>),
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, lane, index]`
    InsertElement,
    /// `[a, b, mask]`
    ShuffleVector,
    /// `[aggregate]`
    ExtractValue(Vec<u64>),
    /// `[aggregate, part]`
    InsertValue(Vec<u64>),
    /// `[]` or `[count]`
    Alloca(Ty),
    /// `[pointer, indexes..]`
    Gep(Ty),
    /// `[pointer]`, with the ordering if it is atomic.
    Load(Option<&'t str>),
    /// `[value, pointer]`, with the ordering if it is atomic.
    Store(Option<&'t str>),
    /// `[pointer, value]`
    AtomicRmw { operation: &'t str, ordering: &'t str },
    /// `[pointer, expected, new]`, with the ordering.
    CmpXchg(&'t str),
    /// `[]`
    Fence,
    /// `[arguments..]`
    Call(&'t str),
    /// `[]` or `[result]`
    Ret,
    /// `[]` or `[condition]`
    Br(Vec<Label>),
    /// `[selector, cases..]`, with a label for each case and then the default.
    Switch(Vec<Label>),
    /// `[]`
    Unreachable,
    /// Something that is an error only in code that the kernel can reach.
    Unsupported(String),
}

impl Opcode<'_> {
    pub(super) fn targets(&self) -> &[Label] {
        if let Self::Br(labels) | Self::Switch(labels) = self { labels } else { &[] }
    }

    pub(super) fn is_terminator(&self) -> bool {
        matches!(self, Self::Ret | Self::Br(_) | Self::Switch(_) | Self::Unreachable)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Operation<'t> {
    pub(super) opcode: Opcode<'t>,
    pub(super) args: Vec<Operand<'t>>,
    /// The type of the result.
    pub(super) ty: Ty,
}

#[derive(Debug)]
pub(super) struct Instruction<'t> {
    pub(super) operation: Operation<'t>,
    pub(super) result: Option<Local>,
    /// The stated alignment; for a call, the least among its pointer arguments.
    pub(super) align: Option<u32>,
    pub(super) line: u32,
    pub(super) debug: Option<&'t str>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Param {
    pub(super) local: Local,
    pub(super) ty: Ty,
    /// It points at a copy of this type that belongs to the call.
    pub(super) byval: Option<Ty>,
}

#[derive(Debug)]
pub(super) struct Function<'t> {
    pub(super) name: &'t str,
    pub(super) line: u32,
    pub(super) is_spir_kernel: bool,
    pub(super) workgroup_size: Option<&'t str>,
    pub(super) params: Vec<Param>,
    pub(super) result: Ty,
    pub(super) locals: PrimaryMap<Local, Cow<'t, str>>,
    /// The entry comes first. Every block ends in its only terminator.
    pub(super) blocks: PrimaryMap<Label, Vec<Instruction<'t>>>,
}

impl<'t> Function<'t> {
    pub(super) fn instructions(&self) -> impl Iterator<Item = &Instruction<'t>> {
        self.blocks.values().flatten()
    }
}

#[derive(Debug)]
pub(super) struct Variable<'t> {
    pub(super) line: u32,
    pub(super) ty: Ty,
    pub(super) space: u32,
    pub(super) is_constant: bool,
    pub(super) initial: Option<Operand<'t>>,
}

/// An operand of a metadata node.
#[derive(Clone, Debug)]
pub(super) enum Meta<'t> {
    Ref(&'t str),
    Text(&'t str),
    Int(i64),
    Global(&'t str),
    /// Each item has its field name, or none.
    Node(Vec<(&'t str, Meta<'t>)>),
    Other,
}

#[derive(Debug, Default)]
pub(super) struct Program<'t> {
    pub(super) types: Types,
    pub(super) functions: PrimaryMap<Definition, Function<'t>>,
    pub(super) definitions: FxHashMap<&'t str, Definition>,
    pub(super) variables: FxHashMap<&'t str, Variable<'t>>,
    /// Numbered and named nodes, with their lines.
    pub(super) metadata: FxHashMap<&'t str, (Meta<'t>, u32)>,
}

impl<'t> Program<'t> {
    /// The items of a node, or of the node that `meta` refers to.
    pub(super) fn items<'p>(&'p self, meta: &'p Meta<'t>) -> Result<&'p [(&'t str, Meta<'t>)]> {
        let node = match meta {
            Meta::Ref(name) => {
                &self
                    .metadata
                    .get(name)
                    .ok_or_else(|| Error::invalid(format!("`!{name}` is not defined")))?
                    .0
            }
            _ => meta,
        };
        if let Meta::Node(items) = node {
            Ok(items)
        } else {
            Err(Error::invalid("a metadata node is needed"))
        }
    }

    fn field<'p>(&'p self, meta: &'p Meta<'t>, name: &str) -> Option<&'p Meta<'t>> {
        self.items(meta).ok()?.iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// Where the instruction was in the source, by its `!dbg`.
    pub(super) fn location(&self, instruction: &Instruction<'t>) -> Option<Location> {
        let node = &Meta::Ref(instruction.debug?);
        let number = |name| match self.field(node, name)? {
            &Meta::Int(number) => u32::try_from(number).ok(),
            _ => None,
        };
        let file = self.field(self.field(node, "scope")?, "file")?;
        let Meta::Text(file) = self.field(file, "filename")? else { return None };
        let file = String::from_utf8_lossy(&unescape(file)).into();
        Some(Location {
            file,
            line: number("line").filter(|&line| line > 0)?,
            column: number("column").unwrap_or(0),
        })
    }

    /// `error`, placed at `instruction`.
    pub(super) fn locate(&self, error: Error, instruction: &Instruction<'t>) -> Error {
        Error { location: self.location(instruction), ..error.at(instruction.line) }
    }
}
