//! The stack of a process at the moment of a fault.
//!
//! A tracer process follows every thread and descendant with `ptrace`, and reads the stack from outside.
//! So it needs nothing of the program, and works when a stack has overflowed. It prints what it finds on
//! the standard error that it shares with the program. Where `ptrace` is refused there is no stack.

mod symbols;
mod tracer;
mod unwind;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::tracer::{traced, watch_this_process};

/// Opens the line on which the tracer gives a stack.
const MARK: &str = "\nwarpcheck-stack ";

/// One call.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// Its name without parameters, if the file has symbols.
    pub function: Option<String>,
    /// The name of the program or library; none for code that was generated at run time.
    pub module: Option<String>,
    /// The address within that file, as `addr2line` takes it.
    pub offset: u64,
    /// The source file and line, if there is debug information.
    pub source: Option<String>,
}

impl Frame {
    /// The function, or else the module and offset.
    pub fn label(&self) -> String {
        match (&self.function, &self.module) {
            (Some(function), _) => function.clone(),
            (None, Some(module)) => format!("{module}+{:#x}", self.offset),
            (None, None) => "(generated code)".into(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label())?;
        if let (Some(_), Some(module)) = (&self.function, &self.module) {
            write!(f, " ({module}+{:#x})", self.offset)?;
        }
        self.source.iter().try_for_each(|source| write!(f, " at {source}"))
    }
}

/// Where a fault happened. It is empty if that is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    /// The innermost calls first. After an overflow, the calls that repeat, by name.
    pub frames: Vec<Frame>,
    /// It has run out of room.
    pub overflowed: bool,
}

impl Stack {
    /// Takes the tracer's lines out of what a process has `printed`, and gives the first stack. Later
    /// faults are those of a handler.
    pub fn take_from(printed: &mut String) -> Self {
        let mut first = None;
        while let Some(start) = printed.find(MARK) {
            let text = &printed[start + MARK.len()..];
            let length = text.find('\n').map_or(text.len(), |end| end + 1);
            first = first.or(serde_json::from_str(&text[..length]).ok());
            printed.replace_range(start..start + MARK.len() + length, "");
        }
        first.unwrap_or_default()
    }

    /// Whether nothing is known.
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.overflowed {
            writeln!(f, "stack overflow; these calls repeat:")?;
        }
        self.frames.iter().enumerate().try_for_each(|(depth, it)| writeln!(f, "#{depth} {it}"))
    }
}
