//! The optimiser: passes over structured bodies, and the pipelines that run them.
//!
//! Every pass refines: it may define what was undefined, never the reverse. It decides before it
//! edits, and each refusal is counted. Its time is linear in the program for a given nesting depth.

mod calls;
mod control;
mod dump;
mod editor;
mod loops;
mod memory;
mod pipeline;
mod report;
mod scalar;

use std::fmt;

use warpcheck_ir::Module;

pub use self::dump::Dump;
use self::editor::{Editor, Session};
pub use self::pipeline::{Error, Pipeline, UnknownPass};
pub use self::report::{Decline, Report, Tally};

/// Runs a pass on each function that has a body.
fn each(module: &mut Module, session: &mut Session<'_>, pass: fn(&mut Editor<'_>)) {
    for id in module.funcs.keys() {
        if let Some(mut editor) = Editor::new(module, id, session) {
            pass(&mut editor);
        }
    }
}

/// Runs a pass that works across functions.
fn whole(module: &mut Module, session: &mut Session<'_>, pass: fn(&mut Module, &mut Session<'_>)) {
    pass(module, session);
}

macro_rules! passes {
    ($(#[doc = $doc:literal] $pass:ident $name:literal $scope:ident $run:path;)*) => {
        /// A transformation that keeps what a program computes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Pass {
            $(#[doc = $doc] #[serde(rename = $name)] $pass,)*
        }

        impl Pass {
            /// Every pass.
            pub const ALL: &[Self] = &[$(Self::$pass),*];

            /// Its name in a list of passes.
            pub fn name(self) -> &'static str {
                match self { $(Self::$pass => $name,)* }
            }

            /// What it does, in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$pass => $doc.trim_start(),)* }
            }

            fn run(self, module: &mut Module, session: &mut Session<'_>) {
                match self { $(Self::$pass => $scope(module, session, $run),)* }
            }
        }
    };
}

passes! {
    /// Gives each part of an array or struct variable a variable of its own.
    Split "split" each memory::split::run;
    /// Turns variables, and the private globals of one kernel, into SSA values.
    Promote "promote" whole memory::promote::run;
    /// Replaces a load by the value last stored to or loaded from its place.
    ForwardStores "forward-stores" each memory::forward::run;
    /// Removes stores that are overwritten or never read.
    DeadStores "dead-stores" whole memory::dead_stores::run;
    /// Removes buffers, globals and functions that nothing uses.
    DeadGlobals "dead-globals" whole memory::dead_globals;
    /// Removes a barrier that repeats the one before it.
    DeadBarriers "dead-barriers" each memory::dead_barriers;
    /// Computes ops on constants.
    Fold "fold" each scalar::fold::run;
    /// Replaces what a selection gives or a loop carries, if that is always one value.
    Propagate "propagate" each scalar::propagate::run;
    /// Applies identities of algebra, and puts expressions in one form.
    Simplify "simplify" each scalar::simplify::run;
    /// Replaces multiplications and divisions by shifts, masks and running sums.
    ReduceStrength "reduce-strength" each scalar::strength::run;
    /// Computes each expression once.
    NumberValues "number-values" each scalar::numbering::run;
    /// Removes code whose results nothing needs.
    DeadCode "dead-code" each scalar::dead_code::run;
    /// Removes constant branches and loops that never repeat, and flattens guards.
    FoldBranches "fold-branches" each control::fold::run;
    /// Joins two selections when the first decides the second.
    MergeBranches "merge-branches" each control::merge::run;
    /// Replaces a small selection by `select`.
    IfConvert "if-convert" each control::if_convert;
    /// Leaves each function one `return`, at its end.
    RemoveReturns "remove-returns" each calls::returns::run;
    /// Replaces calls by the code that they call.
    Inline "inline" whole calls::inline::run;
    /// Turns a `loop` that counts into a `for`.
    RaiseLoops "raise-loops" each loops::raise::run;
    /// Moves what every round computes alike out of the loop.
    Hoist "hoist" each loops::hoist::run;
    /// Replaces a short `for` by a copy of its body for each round.
    Unroll "unroll" each loops::unroll::fully;
    /// Runs several rounds of a `for` in one, and the rest in a second loop.
    UnrollPartly "unroll-partly" each loops::unroll::partly;
    /// Runs the first round of a `for` before the loop.
    Peel "peel" each loops::unroll::peel;
    /// Splits a `for` into a loop over strips and a loop within each.
    StripMine "strip-mine" each loops::bounds::strip_mine;
    /// Joins neighbouring `for`s with the same bounds.
    Fuse "fuse" each loops::fuse::run;
    /// Splits a `for` whose body has independent parts.
    Fission "fission" each loops::fission::run;
    /// Makes a `for` count from 0 by 1.
    NormalizeBounds "normalize-bounds" each loops::bounds::normalize;
    /// Simplifies ops by the ranges of their operands, such as a loop's index.
    FoldRanges "fold-ranges" each loops::ranged::fold;
    /// Removes an `if` that the ranges and conditions around it decide.
    DeadGuards "dead-guards" each loops::ranged::dead_guards;
    /// Moves a test of the index from the body of a `for` into its limit.
    TightenBounds "tighten-bounds" each loops::bounds::tighten;
    /// Removes a `for` that runs no round.
    DeadLoops "dead-loops" each loops::ranged::dead_loops;
    /// Loads in each round of a `for` what the next one needs.
    PipelineLoads "pipeline-loads" each loops::pipeline::run;
}

const DEFAULT: &[Pass] = &[
    Pass::Inline,
    Pass::Split,
    Pass::Promote,
    Pass::Simplify,
    Pass::DeadCode,
    Pass::MergeBranches,
    Pass::FoldBranches,
    Pass::Hoist,
    Pass::RaiseLoops,
    Pass::Unroll,
    Pass::Simplify,
    Pass::Split,
    Pass::Promote,
    Pass::FoldRanges,
    Pass::Propagate,
    Pass::FoldBranches,
    Pass::IfConvert,
    Pass::NumberValues,
    Pass::ForwardStores,
    Pass::DeadStores,
    Pass::DeadCode,
    Pass::ReduceStrength,
    Pass::DeadBarriers,
    Pass::DeadGlobals,
];

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
