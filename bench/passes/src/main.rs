//! The `default` pipeline beside the `spirv-opt -O` on PATH, on the same SPIR-V.
//!
//! Inputs are generated programs, written as glslang would. Our time covers reading, the passes,
//! writing, and verifying before and after. That of `spirv-opt` leaves out validation and starting the process.
//! The oracle counts executed instructions, on the programs that both compile correctly.
//!
//! Usage: `cargo run --release [-- PROGRAMS]`. With `-- PROGRAMS ops`, it also lists the opcodes.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

use arbitrary::Unstructured;
use rustix::time::{ClockId, clock_gettime};
use warpcheck_compiler::back::{Style, emit};
use warpcheck_compiler::front::spirv::{self, import};
use warpcheck_compiler::passes::Pipeline;
use warpcheck_generator::{Config, entropy, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::{Spirv, SpirvCase, SpirvVersion};
use warpcheck_ir::verify;
use warpcheck_oracle::{Mode, Options, run_ir, run_spirv};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn own_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The CPU time of all finished children. It moves in ticks, which even out over many runs.
fn child_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: f64 = fields.skip(13).take(2).filter_map(|field| field.parse::<f64>().ok()).sum();
    Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
}

/// Whether `spirv-opt` succeeds, and its CPU time.
fn spirv_opt(folder: &Path, args: &[&str]) -> Result<(bool, f64)> {
    let before = child_seconds()?;
    let mut command = Command::new("spirv-opt");
    let status = command
        .args(args)
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    Ok((status.success(), child_seconds()? - before))
}

#[derive(Default)]
struct Totals {
    programs: u32,
    instructions: usize,
    /// Reading, passes, writing.
    ours: [f64; 3],
    theirs: f64,
    /// Of the input, of our output, and of theirs.
    executed: [u64; 3],
    log_ratios: f64,
    by_op: BTreeMap<String, [u64; 3]>,
}

fn measure(size: u32, index: u64, folder: &Path, totals: &mut Totals) -> Result<()> {
    let device = DeviceProfile::full();
    let mut config = Config::new(device.clone());
    (config.size, config.invocations) = (Some(size), 32);
    let bytes = (0..=size / 1000).flat_map(|part| entropy(part.into(), index)).collect::<Vec<u8>>();
    let case = generate(&mut Unstructured::new(&bytes), &config).case;
    let input = emit(verify(&case.module)?, &Style::glslang(SpirvVersion::V1_3), &device)?;

    let start = own_seconds();
    let mut module = import(&input, &spirv::Options::default())?;
    let read = own_seconds();
    Pipeline::default().run_unverified(&mut module)?;
    let optimised = own_seconds();
    let ours = emit(verify(&module)?, &Style::default(), &device)?;
    let times = [read - start, optimised - read, own_seconds() - optimised];

    std::fs::write(folder.join("in.spv"), input.to_bytes())?;
    let (succeeded, seconds) =
        spirv_opt(folder, &["-O", "--skip-validation", "in.spv", "-o", "out.spv"])?;
    let options = Options::new(&device);
    let (true, Ok(reference)) =
        (succeeded, run_ir(verify(&case.module)?, &case.launch, &options).finished())
    else {
        return Ok(());
    };
    let theirs = Spirv::from_bytes(&std::fs::read(folder.join("out.spv"))?)?;
    let options = options.mode(Mode::Conforming);
    let runs = [&input, &ours, &theirs].map(|words| {
        let run = run_spirv(&SpirvCase::new(words.clone(), case.launch.clone()), &options)
            .finished()
            .ok();
        run.filter(|run| reference.compare_execution(run).is_empty())
    });
    let [Some(before), Some(ours), Some(theirs)] = &runs else {
        return if runs[0].is_some() && runs[1].is_none() {
            Err(format!("we miscompile program {index} of size {size}").into())
        } else {
            Ok(())
        };
    };
    totals.programs += 1;
    totals.instructions += input.instructions().count();
    totals.theirs += seconds - spirv_opt(folder, &["--version"])?.1;
    totals.log_ratios +=
        (ours.stats().instructions as f64 / theirs.stats().instructions as f64).ln();
    for (at, run) in [before, ours, theirs].into_iter().enumerate() {
        totals.ours[at] += times[at];
        totals.executed[at] += run.stats().instructions;
        run.stats()
            .by_op
            .iter()
            .for_each(|(op, count)| totals.by_op.entry(op.clone()).or_default()[at] += count);
    }
    Ok(())
}

fn main() -> Result<()> {
    let programs: u64 = std::env::args().nth(1).map_or(Ok(60), |count| count.parse())?;
    let folder = tempfile::tempdir()?;
    println!(
        "{}",
        String::from_utf8_lossy(&Command::new("spirv-opt").arg("--version").output()?.stdout)
    );
    println!(
        "| Programs | Mean instructions | Ours, ms (read + passes + write) | Per instruction, µs | `spirv-opt -O`, ms | Speed ratio | Executed, ours / input | Executed, ours / theirs (geometric mean) |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (size, share) in [(100, 1), (300, 1), (1000, 3), (4000, 10)] {
        let mut totals = Totals::default();
        (0..programs.div_ceil(share))
            .try_for_each(|index| measure(size, index, folder.path(), &mut totals))?;
        let (count, ours) = (f64::from(totals.programs), totals.ours.iter().sum::<f64>());
        let [read, passes, write] = totals.ours.map(|seconds| 1e3 * seconds / count);
        let [before, executed, theirs] = totals.executed.map(|count| count as f64);
        println!(
            "| {count} | {:.0} | {read:.2} + {passes:.2} + {write:.2} | {:.2} | {:.1} | {:.1} | {:.2} | {:.2} ({:.2}) |",
            totals.instructions as f64 / count,
            1e6 * ours / totals.instructions as f64,
            1e3 * totals.theirs / count,
            totals.theirs / ours,
            executed / before,
            executed / theirs,
            (totals.log_ratios / count).exp(),
        );
        if std::env::args().nth(2).is_some() {
            let gaps = totals
                .by_op
                .iter()
                .filter(|(_, counts)| counts[1].abs_diff(counts[2]) * 200 > totals.executed[2]);
            gaps.for_each(|(op, [before, ours, theirs])| {
                eprintln!("{op}: input {before}, ours {ours}, theirs {theirs}")
            });
        }
    }
    Ok(())
}
