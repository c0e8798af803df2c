//! How a run can end. What the program did is a value, never an error of the oracle.

use std::fmt;

use warpcheck_ir::launch::BufferId;

use crate::execution::Execution;

/// How a run ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// Every step ran, with no undefined behaviour.
    Finished(Execution),
    /// The program has undefined behaviour on these inputs.
    Undefined(Fault),
    /// The oracle cannot tell.
    Inconclusive(Reason),
}

impl Outcome {
    /// The execution, or why there is none.
    pub fn finished(self) -> Result<Execution, Stop> {
        match self {
            Self::Finished(execution) => Ok(execution),
            Self::Undefined(fault) => Err(Stop::Undefined(fault)),
            Self::Inconclusive(reason) => Err(Stop::Inconclusive(reason)),
        }
    }
}

impl From<Result<Execution, Stop>> for Outcome {
    fn from(result: Result<Execution, Stop>) -> Self {
        match result {
            Ok(execution) => Self::Finished(execution),
            Err(Stop::Undefined(fault)) => Self::Undefined(fault),
            Err(Stop::Inconclusive(reason)) => Self::Inconclusive(reason),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished(execution) => {
                write!(f, "finished after {} instructions", execution.stats().instructions)
            }
            Self::Undefined(fault) => fault.fmt(f),
            Self::Inconclusive(reason) => reason.fmt(f),
        }
    }
}

/// Why a run did not finish.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The program has undefined behaviour.
    #[error(transparent)]
    Undefined(#[from] Fault),
    /// The oracle cannot tell.
    #[error(transparent)]
    Inconclusive(#[from] Reason),
}

impl Stop {
    /// A short name to count by: the kind of the fault, or of the reason.
    pub fn slug(&self) -> &'static str {
        match self {
            Self::Undefined(fault) => fault.kind().into(),
            Self::Inconclusive(reason) => reason.slug(),
        }
    }
}

/// Why the oracle gives no verdict.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The module or the launch is malformed.
    #[error("invalid input: {0}")]
    Invalid(String),
    /// The module uses this, which the oracle does not run.
    #[error("the oracle does not support {0}")]
    Unsupported(String),
    /// The program is larger than the oracle takes.
    #[error("over the oracle's limits: {0}")]
    Limit(String),
    /// The fuel ran out here.
    #[error("out of fuel {0}")]
    OutOfFuel(String),
    /// What happens depends on something that devices may disagree on.
    #[error("no behaviour is promised: {0}")]
    Unpromised(String),
}

impl Reason {
    /// A short name to count by.
    pub fn slug(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid",
            Self::Unsupported(_) => "unsupported",
            Self::Limit(_) => "over-limit",
            Self::OutOfFuel(_) => "out-of-fuel",
            Self::Unpromised(_) => "unpromised",
        }
    }
}

/// A kind of undefined behaviour.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// An integer is divided by zero.
    DivisionByZero,
    /// The least signed integer is divided by -1.
    DivisionOverflow,
    /// Arithmetic wraps although it is marked as not wrapping.
    Wrap,
    /// A float is converted to an integer that cannot hold it.
    Conversion,
    /// An index leaves an array, vector or matrix of fixed size.
    IndexOutOfRange,
    /// An access leaves its buffer, image or variable, or goes through a null pointer or a stray address.
    OutOfBounds,
    /// An access is not aligned to the size of its components.
    Misaligned,
    /// Memory that may only be read is written.
    ReadOnly,
    /// Poison steers a branch or an address, or is used where some values are illegal.
    Poison,
    /// Code that is marked unreachable runs, or an assumption is false.
    Unreachable,
    /// Two invocations touch the same bytes, one of them writing, in no fixed order.
    DataRace,
    /// Two variables that are not both marked as aliased touch the same bytes, one of them writing.
    Aliasing,
    /// Only some invocations of a workgroup reach a barrier.
    DivergentBarrier,
    /// Lanes of a subgroup access different buffers of an array, and that is not marked.
    DivergentIndex,
    /// An operand of a subgroup op is not uniform or out of its range, or lanes are missing from an op on a
    /// cooperative matrix.
    SubgroupOperand,
    /// Data of an asynchronous copy is touched early, or copies and waits do not pair up.
    AsyncCopy,
    /// A loop provably never ends.
    EndlessLoop,
    /// An extension op refuses its operands.
    Extension,
    /// A dispatch has more workgroups than the device allows.
    Dispatch,
}

/// An instruction or declaration of the program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// It, as text.
    pub text: String,
    /// Its line in the file that the IR was read from.
    pub line: Option<u32>,
    /// Its place in the source that it was compiled from, as debug information gives it.
    pub location: Option<String>,
}

impl Site {
    pub(crate) fn new(text: String) -> Self {
        Self { text, line: None, location: None }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.text)?;
        match (self.line, &self.location) {
            (Some(line), Some(location)) => write!(f, " (line {line}, from {location})"),
            (Some(line), None) => write!(f, " (line {line})"),
            (None, Some(location)) => write!(f, " ({location})"),
            (None, None) => Ok(()),
        }
    }
}

/// One invocation of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invocation {
    /// The index of its dispatch among the launch's steps.
    pub step: usize,
    /// Its workgroup's position in the dispatch.
    pub workgroup: [u32; 3],
    /// Its position in the workgroup.
    pub local: [u32; 3],
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([x, y, z], [gx, gy, gz]) = (self.local, self.workgroup);
        write!(f, "invocation ({x}, {y}, {z}) of workgroup ({gx}, {gy}, {gz})")
    }
}

/// Undefined behaviour, with the instruction, the invocation and the values that led to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: FaultKind,
    message: String,
    site: Site,
    invocation: Option<Invocation>,
    overrun: Option<Overrun>,
}

/// What an access that is out of bounds has missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overrun {
    /// It needs this buffer to have this many bytes.
    Buffer(BufferId, u32),
    /// It lies outside this image.
    Image(BufferId),
    /// It goes through this number, which is no device address.
    Address(u64),
}

impl Fault {
    pub(crate) fn new(
        kind: FaultKind,
        message: String,
        site: Site,
        invocation: Option<Invocation>,
    ) -> Self {
        Self(Box::new(Details { kind, message, site, invocation, overrun: None }))
    }

    pub(crate) fn overrunning(mut self, overrun: Option<Overrun>) -> Self {
        self.0.overrun = overrun;
        self
    }

    /// What it has missed, if it is an access out of bounds that another launch might allow.
    pub fn overrun(&self) -> Option<Overrun> {
        self.0.overrun
    }

    /// Its kind.
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// What happened, with the values, and for a race with the other access.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The instruction at which it showed.
    pub fn site(&self) -> &Site {
        &self.0.site
    }

    /// The invocation that ran the instruction; `None` for a fault of a whole dispatch.
    pub fn invocation(&self) -> Option<Invocation> {
        self.0.invocation
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, message, site, invocation, .. } = &*self.0;
        write!(f, "undefined behaviour ({kind}): {message}\n  at {site}")?;
        match invocation {
            Some(invocation) => write!(f, "\n  in {invocation}, step {}", invocation.step + 1),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}
