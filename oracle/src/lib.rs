//! The reference interpreter of warpcheck.
//!
//! [`run_ir`] and [`run_spirv`] run a launch on the CPU and say what Vulkan promises of it: an
//! [`Execution`] whose bytes are each exact, bounded or unpromised, a [`Fault`] that explains its
//! undefined behaviour, or the [`Reason`] why there is no verdict. No input makes them panic.
//!
//! Two decoders feed one flat register code, which an engine runs for many invocations at once.
//! Nothing here is shared with the compiler, so that a mistake in either shows as a difference.

mod addresses;
mod choices;
mod code;
mod compared;
mod decode;
mod difference;
mod engine;
mod eval;
mod execution;
mod loosened;
mod mark;
mod options;
mod outcome;
mod run;
mod table;
mod trace;

use warpcheck_ir::Verified;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::SpirvCase;

pub use self::compared::Compared;
pub use self::difference::{Difference, Expected};
pub use self::execution::{Coverage, Execution, Poisoned, Stats};
pub use self::loosened::{Loosened, Promise};
pub use self::options::{Mode, Options};
pub use self::outcome::{Fault, FaultKind, Invocation, Outcome, Overrun, Reason, Site, Stop};
pub use self::run::Progress;
pub use self::trace::{Observed, Trace};

/// Runs every step of `launch` on a module of the IR.
pub fn run_ir(module: Verified<'_>, launch: &Launch, options: &Options) -> Outcome {
    run::run(&decode::Program::Ir(&module), launch, options, &mut Progress::default()).into()
}

/// Runs every step of a case whose code is SPIR-V. The words need not have been validated, but only
/// some of the ways in which a module can be invalid are reported.
pub fn run_spirv(case: &SpirvCase, options: &Options) -> Outcome {
    run_spirv_counted(case, options).0
}

/// Like [`run_spirv`], with how far the run got.
pub fn run_spirv_counted(case: &SpirvCase, options: &Options) -> (Outcome, Progress) {
    let mut progress = Progress::default();
    (
        run::run(&decode::Program::Spirv(&case.shaders), &case.launch, options, &mut progress)
            .into(),
        progress,
    )
}
