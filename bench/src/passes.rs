//! The `default` pipeline beside the `spirv-opt -O` on PATH, on the same SPIR-V.
//!
//! Inputs are generated programs, written as glslang would. Our time covers reading, the passes,
//! writing, and verifying before and after. That of `spirv-opt` leaves out validation and starting the
//! process. The oracle counts executed instructions, on the programs that both compile correctly.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use warpcheck_compiler::back::{Style, emit, emit_owned};
use warpcheck_compiler::front::spirv::{self, import};
use warpcheck_compiler::passes::Pipeline;
use warpcheck_generator::{Config, entropy, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::{Spirv, SpirvCase, SpirvVersion};
use warpcheck_ir::verify;
use warpcheck_oracle::{Mode, Options, run_ir, run_spirv};

use crate::clock::{self, time};
use crate::table;

#[derive(Default)]
struct Totals {
    programs: u32,
    instructions: usize,
    /// Milliseconds, and then instructions executed: ours and theirs.
    time: [f64; 2],
    executed: [u64; 2],
}

fn optimise(input: &Spirv, device: &DeviceProfile) -> Result<Spirv> {
    let mut module = import(input, &spirv::Options::default())?;
    Pipeline::default().run_unverified(&mut module)?;
    Ok(emit_owned(module, &Style::default(), device)?)
}

/// What `spirv-opt -O` makes of `input` unless it fails, and its time beyond that of starting it.
fn peer(input: &Spirv, folder: &Path) -> Result<Option<(f64, Spirv)>> {
    std::fs::write(folder.join("in.spv"), input.to_bytes())?;
    let run = |args: &[&str]| clock::run(Command::new("spirv-opt").args(args).current_dir(folder));
    let (ms, Some(output)) = run(&["-O", "--skip-validation", "in.spv", "-o", "-"])? else {
        return Ok(None);
    };
    Ok(Some((ms - run(&["--version"])?.0, Spirv::from_bytes(&output)?)))
}

fn measure(size: u32, index: u64, folder: &Path, totals: &mut Totals) -> Result<()> {
    let device = DeviceProfile::full();
    let mut config = Config::new(device.clone());
    (config.size, config.invocations) = (Some(size), 32);
    let bytes = (0..=size / 1000).flat_map(|part| entropy(part.into(), index)).collect::<Vec<u8>>();
    let case = generate(&mut Unstructured::new(&bytes), &config).case;
    let input = emit(verify(&case.module)?, &Style::glslang(SpirvVersion::V1_3), &device)?;
    let (our_time, ours) = time(|| optimise(&input, &device));
    let options = Options::new(&device);
    let reference = run_ir(verify(&case.module)?, &case.launch, &options).finished();
    let (Some((their_time, theirs)), Ok(reference)) = (peer(&input, folder)?, reference) else {
        return Ok(());
    };
    let options = options.mode(Mode::Conforming);
    let [ours, theirs] = [ours?, theirs].map(|words| {
        let run = run_spirv(&SpirvCase::new(words, case.launch.clone()), &options).finished().ok();
        run.filter(|run| reference.compare_execution(run).is_empty())
    });
    ensure!(ours.is_some(), "we miscompile program {index} of size {size}");
    let Some((ours, theirs)) = ours.zip(theirs) else { return Ok(()) };
    totals.programs += 1;
    totals.instructions += input.instructions().count();
    for (at, (ms, run)) in [(our_time, ours), (their_time, theirs)].into_iter().enumerate() {
        totals.time[at] += ms;
        totals.executed[at] += run.stats().instructions;
    }
    Ok(())
}

/// Prints a row for each size of program.
pub fn report() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let version = clock::run(Command::new("spirv-opt").arg("--version"))?.1.unwrap_or_default();
    println!("{}", String::from_utf8_lossy(&version));
    table(&[
        "Programs",
        "SPIR-V instructions",
        "`--passes default`",
        "For each instruction",
        "`spirv-opt -O`",
        "Ratio",
        "Instructions executed, ours to theirs",
    ]);
    let mut all = [0.0; 2];
    for (size, programs) in [(100, 100), (300, 100), (1000, 30), (4000, 10)] {
        let mut totals = Totals::default();
        (0..programs).try_for_each(|index| measure(size, index, folder.path(), &mut totals))?;
        all = [0, 1].map(|side| all[side] + totals.time[side]);
        let count = f64::from(totals.programs);
        let [ours, theirs] = totals.time.map(|ms| ms / count);
        let instructions = totals.instructions as f64 / count;
        println!(
            "| {count} | {instructions:.0} | {ours:.2} ms | {:.2} µs | {theirs:.1} ms | {:.1} | {:.2} |",
            1e3 * ours / instructions,
            theirs / ours,
            totals.executed[0] as f64 / totals.executed[1] as f64,
        );
    }
    println!("\nAll programs together: {:.1}", all[1] / all[0]);
    Ok(())
}
