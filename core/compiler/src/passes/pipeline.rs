//! Lists of passes, and running them.

use std::fmt;
use std::str::FromStr;

use warpcheck_ir::{Body, Module, VerifyErrors, verify};

use super::editor::Session;
use super::{Dump, Pass, Report};
use crate::analysis::effects::Effects;

/// A pipeline may add this many instructions, and this many for each one of its input.
const GROWTH: (usize, usize) = (2048, 3);

/// Why a pipeline stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is not a valid module.
    #[error("{0}")]
    Invalid(VerifyErrors),
    /// The input cannot be brought into the form that passes take.
    #[error("{message}")]
    #[non_exhaustive]
    Prepare {
        /// What stands in the way.
        message: String,
    },
    /// A pass made the module invalid, which is a bug in that pass.
    #[error("the pass `{pass}` made the module invalid: {errors}")]
    Broken {
        /// The pass.
        pass: Pass,
        /// What it broke.
        errors: VerifyErrors,
    },
}

/// A name that is no pass or pipeline.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no pass `{0}`; use `default`, `random`, `none`, or some of: {names}",
    names = Pass::ALL.iter().map(|pass| pass.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownPass(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Pass(Pass),
    Random,
}

/// Passes to run in turn. It parses from and prints as their names with commas.
///
/// ```
/// use warpcheck_compiler::passes::{Pass, Pipeline};
///
/// let pipeline: Pipeline = "promote,unroll".parse()?;
/// assert_eq!(pipeline.passes(), [Pass::Promote, Pass::Unroll]);
/// # Ok::<(), warpcheck_compiler::passes::UnknownPass>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline {
    items: Vec<Item>,
    seed: u64,
}

impl Default for Pipeline {
    /// The passes that make a program run fewer instructions.
    fn default() -> Self {
        super::DEFAULT.iter().copied().collect()
    }
}

impl FromIterator<Pass> for Pipeline {
    fn from_iter<I: IntoIterator<Item = Pass>>(passes: I) -> Self {
        Self { items: passes.into_iter().map(Item::Pass).collect(), seed: 0 }
    }
}

impl FromStr for Pipeline {
    type Err = UnknownPass;

    fn from_str(list: &str) -> Result<Self, UnknownPass> {
        let mut items = Vec::new();
        for name in list.split(',').map(str::trim) {
            match name {
                "none" => {}
                "random" => items.push(Item::Random),
                "default" => items.extend(Self::default().items),
                _ => {
                    let pass = Pass::ALL.iter().find(|pass| pass.name() == name);
                    items.push(Item::Pass(*pass.ok_or_else(|| UnknownPass(name.into()))?));
                }
            }
        }
        Ok(Self { items, seed: 0 })
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.passes().into_iter().map(Pass::name).collect();
        f.write_str(&if names.is_empty() { "none".into() } else { names.join(",") })
    }
}

/// The next number of the SplitMix64 sequence, below `count`.
fn draw(state: &mut u64, count: usize) -> usize {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ mixed >> 31) % count as u64) as usize
}

impl Pipeline {
    /// No passes. Running it changes nothing.
    pub fn none() -> Self {
        Self::from_iter([])
    }

    /// Passes drawn by `seed`: one time in five `default`, and else any passes in any order.
    pub fn random(seed: u64) -> Self {
        Self { items: vec![Item::Random], seed }
    }

    /// The same pipeline, with `random` in it drawn by `seed`.
    #[must_use]
    pub fn with_seed(&self, seed: u64) -> Self {
        Self { items: self.items.clone(), seed }
    }

    /// The passes that it runs.
    pub fn passes(&self) -> Vec<Pass> {
        let (mut passes, state) = (Vec::new(), &mut { self.seed });
        for item in &self.items {
            match *item {
                Item::Pass(pass) => passes.push(pass),
                Item::Random if draw(state, 5) == 0 => passes.extend(super::DEFAULT),
                Item::Random => {
                    // These expose values and loops to the others.
                    let first = [Pass::Inline, Pass::Promote, Pass::FoldBranches, Pass::RaiseLoops];
                    passes.extend(first.into_iter().filter(|_| draw(state, 2) == 0));
                    // Loop passes need their loops whole, so at times some of them come next.
                    let loops = &Pass::ALL[Pass::RaiseLoops as usize..];
                    let count = draw(state, 3) * 5;
                    passes.extend((0..count).map(|_| loops[draw(state, loops.len())]));
                    let count = 2 + draw(state, 18);
                    passes.extend((0..count).map(|_| Pass::ALL[draw(state, Pass::ALL.len())]));
                }
            }
        }
        passes
    }

    /// Its first `count` passes, which do exactly what they do in the whole.
    #[must_use]
    pub fn prefix(&self, count: usize) -> Self {
        self.passes().into_iter().take(count).collect()
    }

    /// Runs the passes, and verifies the module after each one that changes it.
    pub fn run(&self, module: &mut Module) -> Result<Report, Error> {
        self.run_observed(module, |_, _| {})
    }

    /// Like [`Pipeline::run`], and keeps every version of the module.
    pub fn run_dumped(&self, module: &mut Module) -> Result<(Report, Dump), Error> {
        let mut dump = Dump::default();
        dump.push("input", verify(module).map_err(Error::Invalid)?.module());
        let report = self.run_observed(module, |pass, module| dump.push(pass.name(), module))?;
        Ok((report, dump))
    }

    /// Like [`Pipeline::run`], and calls `observe` after each pass that changes the module.
    pub fn run_observed(
        &self,
        module: &mut Module,
        mut observe: impl FnMut(Pass, &Module),
    ) -> Result<Report, Error> {
        verify(module).map_err(Error::Invalid)?;
        self.drive(module, &mut |pass, module| {
            observe(
                pass,
                verify(module).map_err(|errors| Error::Broken { pass, errors })?.module(),
            );
            Ok(())
        })
    }

    /// Like [`Pipeline::run`] in about half the time, since it verifies nothing. The module must be
    /// valid, or this may panic.
    pub fn run_unverified(&self, module: &mut Module) -> Result<Report, Error> {
        self.drive(module, &mut |_, _| Ok(()))
    }

    fn drive(
        &self,
        module: &mut Module,
        changed: &mut dyn FnMut(Pass, &Module) -> Result<(), Error>,
    ) -> Result<Report, Error> {
        let (passes, mut report) = (self.passes(), Report::default());
        if passes.is_empty() {
            return Ok(report);
        }
        prepare(module)?;
        let mut budget = GROWTH.0 + GROWTH.1 * module.size();
        let planted = planted_bug();
        let mut effects = Effects::new(module);
        for pass in passes {
            let tally = report.0.entry(pass).or_default();
            let before = tally.fired;
            let planted = planted == Some(pass);
            pass.run(
                module,
                &mut Session { tally, budget: &mut budget, effects: &mut effects, planted },
            );
            if tally.fired > before {
                changed(pass, module)?;
                // No pass gives a function a new effect, but these two renumber functions and globals.
                if matches!(pass, Pass::Inline | Pass::DeadGlobals) {
                    effects = Effects::new(module);
                }
            }
        }
        for func in module.funcs.values_mut().filter(|func| func.body != Body::Import) {
            *func = func.compacted(&module.pool);
        }
        Ok(report)
    }
}

/// Turns pointers into typed places and graphs into structured bodies.
fn prepare(module: &mut Module) -> Result<(), Error> {
    crate::pointers::lower(module)
        .map_err(|error| Error::Prepare { message: error.to_string() })?;
    crate::graph::structurize(module);
    Ok(())
}

/// The pass that is to leave out a check, so that campaigns can be shown to catch it.
fn planted_bug() -> Option<Pass> {
    if !cfg!(feature = "planted-bugs") {
        return None;
    }
    let name = std::env::var("WARPCHECK_PLANTED_BUG").ok()?;
    Pass::ALL.iter().copied().find(|pass| pass.name() == name)
}
