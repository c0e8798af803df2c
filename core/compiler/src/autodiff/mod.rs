//! Reverse-mode differentiation, from a kernel to a kernel.
//!
//! The new kernel takes a *seed* buffer for each float output, and adds the product of the seeds and
//! the Jacobian to a *gradient* buffer for each input. It computes again what it needs of the
//! original, and writes none of its outputs.

mod activity;
mod buffers;
mod reverse;
mod rules;

use std::fmt;
use std::num::NonZeroU32;

use warpcheck_ir::launch::Slot;
use warpcheck_ir::{Flags, Inst, Location, Module, verify};

use crate::analysis::Code;
use crate::passes::{self, Pass, Pipeline};

/// These leave one function of `if`, `switch` and `for` on SSA values, where that is possible.
const BEFORE: &[Pass] = &[
    Pass::Inline,
    Pass::RemoveReturns,
    Pass::Split,
    Pass::Promote,
    Pass::Simplify,
    Pass::DeadCode,
    Pass::Propagate,
    Pass::MergeBranches,
    Pass::FoldBranches,
    Pass::NumberValues,
    Pass::Hoist,
    Pass::RaiseLoops,
    Pass::DeadStores,
    Pass::DeadCode,
];

/// These drop what was computed or recorded again for nothing.
const AFTER: &[Pass] = &[
    Pass::Split,
    Pass::Promote,
    Pass::Simplify,
    Pass::NumberValues,
    Pass::DeadCode,
    Pass::DeadStores,
    Pass::DeadCode,
    Pass::DeadGlobals,
];

/// What to differentiate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The entry point's name. It may be left out if there is only one.
    pub entry: Option<String>,
    /// The buffers to differentiate by: names, or bindings as `2` or `0:2`. With none, every buffer
    /// from which floats are read.
    pub inputs: Vec<String>,
}

impl Options {
    /// Differentiates the only entry point by these buffers.
    pub fn by(inputs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { entry: None, inputs: inputs.into_iter().map(Into::into).collect() }
    }
}

/// What an added buffer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// It holds the weight of each value of an output. The kernel leaves zeros where it has used it.
    Seed,
    /// The kernel adds the derivatives by an input to it.
    Gradient,
}

/// A storage buffer that the new kernel needs. It has the layout of its original.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Adjoint {
    /// Its name: `d_` and that of the original.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// Where the original is bound.
    pub original: Slot,
    /// Where it is to be bound.
    pub slot: Slot,
}

/// A kernel that computes gradients.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gradient {
    /// The module. Its one entry point has the name and size of the original.
    pub module: Module,
    /// The buffers that it adds.
    pub adjoints: Vec<Adjoint>,
}

/// The place in the input that an error is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The line of the file that was read.
    pub line: Option<NonZeroU32>,
    /// The place in the source that the file was compiled from.
    pub location: Option<Location>,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        self.location.iter().try_for_each(|location| write!(f, "{location}: "))
    }
}

/// Why there is no gradient.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options do not fit the module.
    #[error("{0}")]
    Options(String),
    /// An instruction has no derivative here.
    #[error("{site}cannot differentiate `{op}`: {reason}")]
    #[non_exhaustive]
    NoDerivative {
        /// Where it is.
        site: Site,
        /// The name of its op.
        op: &'static str,
        /// Why not.
        reason: &'static str,
    },
    /// The module is invalid, or the optimiser cannot take it.
    #[error(transparent)]
    Passes(#[from] passes::Error),
}

impl Error {
    /// Whether the input is valid, but beyond what can be differentiated.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::NoDerivative { .. } | Self::Passes(passes::Error::Prepare { .. }))
    }

    fn at(code: Code<'_>, inst: Inst, reason: &'static str) -> Self {
        let data = &code.func[inst];
        let site =
            Site { line: data.line, location: code.module.pool[data.attrs].location.clone() };
        Self::NoDerivative { site, op: data.op.name(), reason }
    }
}

/// Makes the kernel that computes the gradient of an entry point.
///
/// ```
/// use warpcheck_compiler::autodiff::{Options, Role, differentiate};
///
/// let case = warpcheck_ir::text::parse(
///     "wir 1
///      global x: [f32] read 0:0
///      global y: [f32] output 0:1
///      kernel main size(64, 1, 1) {
///        let id = global_id()[0]
///        y[id] = fmul(x[id], sin(x[0]))
///      }",
/// )?;
/// let gradient = differentiate(&case.module, &Options::default())?;
/// let added: Vec<_> = gradient.adjoints.iter().map(|it| (&it.name[..], it.role, it.slot.binding)).collect();
/// assert_eq!(added, [("d_x", Role::Gradient, 2), ("d_y", Role::Seed, 3)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn differentiate(module: &Module, options: &Options) -> Result<Gradient, Error> {
    verify(module).map_err(passes::Error::Invalid)?;
    let entry = match (&options.entry, &module.entry_points[..]) {
        (Some(name), _) => {
            module.entry_point(name).ok_or(format!("there is no entry point `{name}`"))
        }
        (None, [only]) => Ok(only),
        (None, all) => {
            Err(format!("there are {} entry points; name the one to differentiate", all.len()))
        }
    };
    let entry = entry.map_err(Error::Options)?.clone();
    let inputs = buffers::find_inputs(module, &options.inputs)?;
    let mut result = module.clone();
    result.entry_points = vec![entry];
    result.funcs.values_mut().for_each(|func| (func.exported, func.flags) = (false, Flags::NONE));
    Pipeline::from_iter(BEFORE.iter().copied()).run(&mut result)?;

    let kernel = result.entry_points[0].func;
    let activity = activity::analyse(
        Code { module: &result, func: &result.funcs[kernel] },
        inputs.as_deref(),
    )?;
    let (adjoints, globals) = buffers::declare(&mut result, module, &activity)?;
    reverse::replace_body(&mut result, kernel, &activity, &globals)?;
    Pipeline::from_iter(AFTER.iter().copied()).run(&mut result)?;
    Ok(Gradient { module: result, adjoints })
}
