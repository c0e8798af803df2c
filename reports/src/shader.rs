//! What a campaign learnt of one of the user's shaders.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::counts::Compared;
use crate::outcome::count;

/// The cases that were made from one shader or script. Each counts once for each target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShaderReport {
    /// Its file, and its entry point if the file has several.
    pub name: String,
    /// All cases.
    pub cases: u64,
    /// Those on which the target agreed with the oracle.
    pub agreed: u64,
    /// Those on which it did not, when it was first asked.
    pub failed: u64,
    /// What the verdicts rest on.
    pub compared: Compared,
    /// The blocks of its code.
    pub blocks: u64,
    /// Those that its launches reach.
    pub blocks_reached: u64,
    /// Why no case has a verdict, if none has.
    pub no_verdict: Option<String>,
    /// The undefined behaviour that every launch meets.
    pub fault: Option<String>,
    /// What only some launches meet.
    pub notes: Vec<String>,
    /// The CPU time of the search for its launches.
    pub search_seconds: f64,
}

impl ShaderReport {
    /// One without cases, for this reason.
    pub fn new(name: &str, why: &str) -> Self {
        Self { name: name.into(), no_verdict: Some(why.into()), ..Self::default() }
    }

    /// Adds it to the report of its name in `all`, which is in order of name.
    pub fn add_to(&self, all: &mut Vec<Self>) {
        let whole = match all.binary_search_by(|it| it.name.cmp(&self.name)) {
            Ok(at) => &mut all[at],
            Err(at) => return all.insert(at, self.clone()),
        };
        if whole.cases == 0 {
            return whole.clone_from(self);
        }
        whole.cases = whole.cases.saturating_add(self.cases);
        whole.agreed = whole.agreed.saturating_add(self.agreed);
        whole.failed = whole.failed.saturating_add(self.failed);
        whole.compared += self.compared;
        (whole.blocks, whole.blocks_reached) =
            (whole.blocks.max(self.blocks), whole.blocks_reached.max(self.blocks_reached));
        whole.no_verdict.take_if(|_| self.no_verdict.is_none());
        whole.fault = whole.fault.take().or_else(|| self.fault.clone());
    }
}

impl fmt::Display for ShaderReport {
    /// What came of it, without its name and notes.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.no_verdict, &self.fault) {
            (Some(_), Some(fault)) => {
                write!(f, "the shader is at fault: every launch meets {fault}")
            }
            (Some(why), None) => write!(f, "no verdict: {why}"),
            (None, _) => {
                write!(f, "{} of {} agree", self.agreed, count(self.cases, "case"))?;
                if self.failed > 0 {
                    write!(f, " and {} fail", self.failed)?;
                }
                write!(
                    f,
                    "; {} of {} reached; {}",
                    self.blocks_reached,
                    count(self.blocks, "block"),
                    self.compared
                )
            }
        }
    }
}
