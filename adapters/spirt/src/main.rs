//! Lowers a SPIR-V module to SPIR-T, structurizes it and lifts it back.
//!
//! It behaves as warpcheck expects of a tool: exit 1 with a message refuses the module, and a panic
//! is a crash.

use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [input, output] = &paths[..] else {
        eprintln!("usage: warpcheck-spirt IN.spv OUT.spv");
        return ExitCode::from(2);
    };
    let context = Rc::new(spirt::Context::new());
    let result = spirt::Module::lower_from_spv_file(context, input).and_then(|mut module| {
        spirt::passes::legalize::structurize_func_cfgs(&mut module);
        module.lift_to_spv_file(output)
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
