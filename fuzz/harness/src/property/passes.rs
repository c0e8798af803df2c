//! The property of the optimiser: a pass keeps what a generated program computes.

use arbitrary::Unstructured;
use warpcheck_compiler::passes::{Pass, Pipeline, Report};
use warpcheck_generator::{Config, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Case, Module};

use super::backend::Reference;

/// The pass that `entropy` chooses.
pub fn draw_pass(entropy: &mut Unstructured<'_>) -> Pass {
    Pass::ALL[entropy.choose_index(Pass::ALL.len()).unwrap_or(0)]
}

/// A program, and passes for it that end in `pass`.
pub(super) fn draw(pass: Pass, entropy: &mut Unstructured<'_>) -> (Case, Pipeline) {
    let earlier = Pipeline::random(entropy.arbitrary().unwrap_or(0))
        .prefix(entropy.choose_index(6).unwrap_or(0));
    let mut config = Config::new(DeviceProfile::full());
    config.invocations = 32;
    (generate(entropy, &config).case, earlier.passes().into_iter().chain([pass]).collect())
}

/// Runs `pass` on a generated program, at times after other passes, and compares the oracle's runs
/// before and after. Gives what the passes did; `None` if the oracle cannot judge the program.
pub fn pass_keeps_behaviour(
    pass: Pass,
    entropy: &mut Unstructured<'_>,
) -> Result<Option<Report>, String> {
    let (case, pipeline) = draw(pass, entropy);
    pipeline_keeps_behaviour(&case, &pipeline)
}

/// Like [`pass_keeps_behaviour`], for a given case and passes.
pub fn pipeline_keeps_behaviour(
    case: &Case,
    pipeline: &Pipeline,
) -> Result<Option<Report>, String> {
    let (mut module, blame) =
        (case.module.clone(), |problem: String| format!("with passes {pipeline}: {problem}"));
    let report = pipeline.run(&mut module).map_err(|error| blame(error.to_string()))?;
    if report.changed().next().is_none() {
        return Ok(Some(report));
    }
    Ok(keeps_behaviour(case, &module).map_err(blame)?.then_some(report))
}

/// Checks that `module` computes what `case` does. Gives whether the oracle could judge that.
pub fn keeps_behaviour(case: &Case, module: &Module) -> Result<bool, String> {
    let device = DeviceProfile::full();
    let Ok(reference) = Reference::new(case, &device)? else { return Ok(false) };
    reference.check_module(module).map(|()| true)
}
