//! The state of the function that is being generated.

use warpcheck_ir::{Block, FuncId, Root, SecondaryMap, Tag, Type, Value};

use super::facts::{Facts, Uniformity};
use super::inputs::Domain;
use super::io::Port;

/// Memory that this invocation alone may touch now, and that holds defined values throughout.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub root: Root,
    /// The path from the root to the cell.
    pub path: Vec<Value>,
    pub ty: Type,
    pub writable: bool,
}

/// A loop that the current code may leave.
#[derive(Clone, Debug)]
pub(crate) struct Exits {
    /// The types that `break` passes.
    pub results: Vec<Type>,
    /// What `continue` must pass first so that the loop ends; `None` if it may not be used.
    pub next_round: Option<Vec<Value>>,
    /// The types of the other carried values.
    pub carried: Vec<Type>,
    /// The invocations that must leave together.
    pub together: Uniformity,
}

/// A value that is computed once and then reused while it is in scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cached {
    /// The invocation's number in the dispatch.
    Invocation,
    /// Its number in the workgroup.
    Local,
    /// The first index of its row of a buffer.
    Row(Port),
    /// One of several inputs of this type and domain.
    Floats(usize, Type, Domain),
}

/// What a region changes, and gives back when it ends.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub block: Block,
    /// The invocations that are together here.
    pub flow: Uniformity,
    /// Under maximal reconvergence: it is promised which lanes are here together.
    pub lanes_known: bool,
    /// Levels of control flow around here, those of callers included.
    pub depth: u32,
    /// How often this code can run in one call.
    pub repeats: u32,
    pub exits: Option<Exits>,
    pub may_return: bool,
    /// The tags of the resume points around here.
    pub resumes: Vec<Tag>,
    /// Where the region's own values, cells and cached values start in the frame's lists.
    pub starts: [usize; 3],
}

#[derive(Debug)]
pub(crate) struct Frame {
    pub func: FuncId,
    pub is_kernel: bool,
    pub context: Context,
    /// The values in scope, oldest first.
    pub values: Vec<Value>,
    pub cells: Vec<Cell>,
    pub cached: Vec<(Cached, Value)>,
    pub facts: SecondaryMap<Value, Option<Facts>>,
    /// Values that something has been computed from.
    pub used: SecondaryMap<Value, bool>,
    /// Where values go that nothing else uses, once there are any.
    pub digest: Option<Root>,
    /// The most loop rounds in one call.
    pub rounds: u32,
    /// The invocations that must be together at a call.
    pub needs: Uniformity,
}

impl Frame {
    pub fn new(func: FuncId, block: Block, is_kernel: bool) -> Self {
        let context = Context {
            block,
            flow: Uniformity::Workgroup,
            lanes_known: true,
            depth: 0,
            repeats: 1,
            exits: None,
            may_return: false,
            resumes: Vec::new(),
            starts: [0; 3],
        };
        Self {
            func,
            is_kernel,
            context,
            values: Vec::new(),
            cells: Vec::new(),
            cached: Vec::new(),
            facts: SecondaryMap::new(),
            used: SecondaryMap::new(),
            digest: None,
            rounds: 0,
            needs: Uniformity::Divergent,
        }
    }
}
