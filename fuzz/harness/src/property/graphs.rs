//! Structurizing a graph keeps what it computes, and emits each reachable block once.

use arbitrary::Unstructured;
use warpcheck_compiler::graph::structurize;
use warpcheck_generator::{Config, Profile, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Body, Case, Dominators, Inst, Module, text};

use super::backend::Reference;

/// A random graph of any kind, for a device that has everything.
pub fn draw(entropy: &mut Unstructured<'_>) -> Case {
    let mut config = Config::new(DeviceProfile::full());
    let profiles = [Profile::Graph, Profile::Irreducible, Profile::MarkedGraph];
    config.profile = entropy.choose(&profiles).ok().copied();
    config.invocations = 64;
    generate(entropy, &config).case
}

/// Checks our structurizer on a case that the oracle can run. An error holds the case as text.
pub fn structurize_keeps_behaviour(case: &Case, device: &DeviceProfile) -> Result<(), String> {
    let mut structured = case.module.clone();
    structurize(&mut structured);
    is_structured_form(case, &structured, device)
}

/// Checks that `structured` is the module of `case` with structured bodies and the same instructions.
pub fn is_structured_form(
    case: &Case,
    structured: &Module,
    device: &DeviceProfile,
) -> Result<(), String> {
    let reference = Reference::new(case, device)?.map_err(|why| why.to_string());
    let checked = reference.and_then(|reference| reference.check_module(structured));
    let checked = checked.and_then(|()| has_each_block_once(&case.module, structured));
    checked.map_err(|why| format!("{why}\n{}", text::print(case)))
}

/// The verifier has shown that no instruction has two places, so it is enough that each has one.
fn has_each_block_once(graphs: &Module, structured: &Module) -> Result<(), String> {
    for (before, after) in graphs.funcs.values().zip(structured.funcs.values()) {
        let mut kept: Vec<Inst> = after.all_insts().collect();
        kept.sort_unstable();
        let mut code = before
            .insts_in(Dominators::new(before).reverse_postorder())
            .filter(|&inst| !before[inst].op.is_branch());
        if matches!(after.body, Body::Cfg(_)) || !code.all(|inst| kept.binary_search(&inst).is_ok())
        {
            return Err(format!("`{}` is still a graph, or has lost code", after.name));
        }
    }
    Ok(())
}
