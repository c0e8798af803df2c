//! One case on a driver that is loaded into this very process, so that a debugger sees it.

use warpcheck_ir::spirv::SpirvCase;

use crate::config::WorkerConfig;
use crate::protocol;
use crate::vulkan::{Instance, Runner};
use crate::worker::{Outcome, StartError, job, outcome};

pub(crate) fn run(config: &WorkerConfig, case: &SpirvCase) -> Result<Outcome, StartError> {
    let failed = |error: std::io::Error| StartError::Failed(error.to_string());
    for (name, value) in config.command().map_err(failed)?.get_envs() {
        if let Some(value) = value.filter(|_| name != protocol::ROLE.variable) {
            // SAFETY: whoever sets `in_process` promises that no other thread reads the environment.
            unsafe { std::env::set_var(name, value) };
        }
    }
    let instance = Instance::open(config.validation).map_err(StartError::NoDriver)?;
    let mut adapters = instance.adapters();
    let devices: Vec<_> = adapters.iter().map(|adapter| adapter.info.clone()).collect();
    let Some(index) = config.selector.choose(&devices) else {
        return Err(StartError::NoSuchDevice { selector: config.selector.clone(), devices });
    };
    let mut runner = Runner::new(instance, adapters.swap_remove(index), config.reach);
    let mut bytes: Vec<u8> =
        case.launch.buffers.values().flat_map(|it| &it.bytes).copied().collect();
    let failure = runner.run(&job(case), &mut bytes, || {}).err();
    // The driver's threads are still running, so its library must stay loaded.
    std::mem::forget(runner);
    outcome(case, failure, &bytes[..]).map_err(failed)
}
