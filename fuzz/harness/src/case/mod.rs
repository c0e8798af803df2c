//! What is sent along a route, and where cases come from.

mod avoid;
mod neutral;
mod omissions;
pub(crate) mod probe;
mod renumber;
mod shaders;
mod source;
mod styles;

use std::collections::BTreeMap;

use warpcheck_oracle::Execution;

pub use self::avoid::{Avoid, UnknownName};
pub(crate) use self::shaders::Library;
pub use self::shaders::{Shader, Shaders};
pub(crate) use self::source::Origin;
pub use self::source::{Drawn, Source};
use crate::route::Artifact;

/// A program with its launch.
#[derive(Clone, Debug)]
pub struct Case {
    /// As IR or SPIR-V.
    pub program: Artifact,
    /// The oracle's strict run of it, if that is at hand.
    pub reference: Option<Execution>,
}

impl<T: Into<Artifact>> From<T> for Case {
    fn from(program: T) -> Self {
        Self { program: program.into(), reference: None }
    }
}

/// How many instructions there are of each op; nothing unless `program` is IR.
pub(crate) fn op_counts(program: &Artifact) -> BTreeMap<&'static str, u32> {
    let mut counts = BTreeMap::new();
    for func in program.as_ir().iter().flat_map(|case| case.module.funcs.values()) {
        func.all_insts().for_each(|inst| *counts.entry(func[inst].op.name()).or_default() += 1);
    }
    counts
}
