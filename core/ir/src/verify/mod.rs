//! The verifier. It takes time linear in the module, apart from dominators.
//!
//! A valid module obeys these rules.
//!
//! - Types nest at most [`MAX_TYPE_DEPTH`](crate::MAX_TYPE_DEPTH) deep. Fields are in order and do not
//!   overlap. Only a storage buffer holds a run-time array, as a whole or as its last field. Buffers
//!   hold no `bool`, and only variables and private globals hold pointers.
//! - Constants match their types.
//! - Every block ends in its one terminator, and every block and instruction has one place.
//! - A value is used only inside the region that defines it, after its definition. In a graph the
//!   definition dominates the use; an unreachable block may use the values of all reachable blocks
//!   and of unreachable ones that are listed before it.
//! - Every instruction has the operands, results and regions that its [`Op`](crate::Op) describes.
//! - Read-only memory is not written, and an output is not read.
//! - Functions do not recurse, and none calls an entry point.

mod body;
mod declarations;
mod inst;

use std::fmt;
use std::num::NonZeroU32;
use std::ops::Deref;

use crate::func::Inst;
use crate::module::{FuncId, Module};
use crate::query::Recursion;

/// The most errors that one call of [`verify`] lists.
const MAX_ERRORS: usize = 20;

/// A module that [`verify`] has accepted. It borrows the module, which therefore stays valid.
#[derive(Clone, Copy, Debug)]
pub struct Verified<'m>(&'m Module);

impl<'m> Verified<'m> {
    /// The module, for as long as it is borrowed.
    pub fn module(self) -> &'m Module {
        self.0
    }
}

impl Deref for Verified<'_> {
    type Target = Module;

    fn deref(&self) -> &Module {
        self.0
    }
}

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VerifyError {
    /// The instruction at fault, unless a declaration is.
    pub inst: Option<(FuncId, Inst)>,
    /// The line of the file that was read.
    pub line: Option<NonZeroU32>,
    /// The function and instruction, or the declaration, in words.
    pub subject: String,
    /// What is wrong with it.
    pub problem: String,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        write!(f, "{}: {}", self.subject, self.problem)
    }
}

/// The broken rules of a module; never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyErrors(Vec<VerifyError>);

impl Deref for VerifyErrors {
    type Target = [VerifyError];

    fn deref(&self) -> &[VerifyError] {
        &self.0
    }
}

impl fmt::Display for VerifyErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for VerifyErrors {}

/// Why something is invalid, as a clause for a message.
pub(crate) type Check<T = ()> = Result<T, String>;

/// Fails with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;

pub(crate) use self::declarations::{check_entry_point, check_global, check_type};

/// Checks every rule of the IR.
pub fn verify(module: &Module) -> Result<Verified<'_>, VerifyErrors> {
    let mut errors = declarations::check(module);
    if errors.is_empty() {
        for id in module.funcs.keys() {
            body::check(module, id, &mut errors);
        }
    }
    if errors.is_empty()
        && let Err(Recursion(id)) = module.call_order(module.funcs.keys())
    {
        let func = &module.funcs[id];
        errors.push(VerifyError {
            inst: None,
            line: func.all_insts().find_map(|inst| func[inst].line),
            subject: format!("function `{}`", func.name),
            problem: "it calls itself, and shaders cannot recurse".into(),
        });
    }
    errors.truncate(MAX_ERRORS);
    if errors.is_empty() { Ok(Verified(module)) } else { Err(VerifyErrors(errors)) }
}
