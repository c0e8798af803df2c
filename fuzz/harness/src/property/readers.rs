//! Any bytes are refused with an error, or read into something that the rest of warpcheck can take.
//!
//! Each property says whether the bytes were read. A panic anywhere is a failure too.

use std::path::Path;

use warpcheck_compiler::back::{self, Style};
use warpcheck_compiler::front::llvm;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Buffer, Descriptor, Groups, Launch, Pipeline, Slot, Step};
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_ir::{Verified, text, verify};
use warpcheck_oracle::{Options, run_ir, run_spirv};

/// Cases with more data than this are read but not run.
const MOST_BYTES: usize = 1 << 16;

fn brief_run() -> Options {
    Options::new(&DeviceProfile::full()).fuel(200_000)
}

fn is_small(launch: &Launch) -> bool {
    launch.buffers.values().map(|buffer| buffer.bytes.len()).sum::<usize>() <= MOST_BYTES
}

/// The back end may lack something for a valid module, but must not call it invalid.
fn emits(module: Verified<'_>) -> Result<(), String> {
    match back::emit(module, &Style::default(), &DeviceProfile::full()) {
        Err(error) if !error.is_unsupported() => {
            Err(format!("a valid module is not emitted: {error}"))
        }
        _ => Ok(()),
    }
}

/// A valid `.wir` file prints as one that reads back the same, and can be run and emitted.
pub fn wir_reads_back(bytes: &[u8]) -> Result<bool, String> {
    let Ok(case) = text::parse(&text::decode(bytes)) else { return Ok(false) };
    let Ok(module) = verify(&case.module) else { return Ok(false) };
    if !is_small(&case.launch) {
        return Ok(true);
    }
    let printed = text::print(&case);
    let again = text::parse(&printed)
        .map_err(|error| format!("{error}, in the printed form\n{printed}"))?;
    verify(&again.module).map_err(|errors| format!("{errors}, in the printed form\n{printed}"))?;
    if text::print(&again) != printed {
        return Err(format!("this reads back as something else\n{printed}"));
    }
    run_ir(module, &case.launch, &brief_run());
    emits(module).map(|()| true)
}

/// The front end and the oracle each take or refuse a `.spv` file, valid or not.
pub fn spirv_is_survived(bytes: &[u8]) -> Result<bool, String> {
    let Ok(module) = Spirv::from_bytes(bytes) else { return Ok(false) };
    let (mut launch, mut pipeline) = (Launch::default(), Pipeline::new("main", "main"));
    for binding in 0..4 {
        let buffer =
            launch.buffers.push(Buffer::from_words(format!("b{binding}"), &[binding; 1024]));
        pipeline.bind(Slot { set: 0, binding }, Descriptor::Storage, buffer);
    }
    let pipeline = launch.pipelines.push(pipeline);
    launch.steps.push(Step::Dispatch { pipeline, groups: Groups::Direct([1; 3]) });
    run_spirv(&SpirvCase::new(module.clone(), launch), &brief_run());
    super::backend::import_survives(module.words().to_vec())
}

/// LLVM text that is read gives a valid module.
pub fn llvm_gives_valid_ir(bytes: &[u8]) -> Result<bool, String> {
    let Ok(module) = llvm::import(&text::decode(bytes), &llvm::Options::default()) else {
        return Ok(false);
    };
    emits(verify(&module).map_err(|errors| errors.to_string())?).map(|()| true)
}

/// A script that is read has a launch whose parts fit, and the oracle can be given it. Files that it
/// names are looked for in `folder`.
pub fn script_gives_valid_launch(bytes: &[u8], folder: &Path) -> Result<bool, String> {
    let mut limits = warpcheck_script::Limits::default();
    limits.buffer_bytes = MOST_BYTES as u64;
    let read = warpcheck_script::parse_file(&text::decode(bytes), &folder.join("script"), &limits);
    let Ok(script) = read else { return Ok(false) };
    script.case.launch.check().map_err(|error| error.to_string())?;
    run_spirv(&script.case, &brief_run());
    Ok(true)
}
