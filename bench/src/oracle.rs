//! The oracle in strict mode, with every check on.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Buffer, BufferId, Groups, PipelineId, Step};
use warpcheck_ir::{text, verify};
use warpcheck_oracle::{Execution, Options, Outcome, run_ir, run_spirv};

use crate::clock::{self, best_of};
use crate::table;

const INVOCATIONS: u32 = 1024;
const ROUNDS: u32 = 1000;
const REPEATS: u32 = 20;

fn kernel(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(name)
}

fn timed(run: impl Fn(&Options) -> Outcome) -> Result<(f64, Execution)> {
    let options = Options::new(&DeviceProfile::full());
    let (ms, outcome) = best_of(REPEATS, || run(&options));
    Ok((ms, outcome.finished().map_err(|stop| anyhow!("{stop}"))?))
}

/// Times a kernel in the text form, with a launch of this many invocations.
fn from_ir(name: &str, invocations: u32) -> Result<(f64, Execution)> {
    let mut case = text::parse(&std::fs::read_to_string(kernel(&format!("{name}.wir")))?)?;
    let series: Vec<u32> = (0..invocations).collect();
    for buffer in case.launch.buffers.values_mut() {
        match buffer.image {
            Some(_) => buffer.bytes = (0..buffer.bytes.len()).map(|at| (at * 157) as u8).collect(),
            None => *buffer = Buffer::from_words(buffer.name.clone(), &series),
        }
    }
    let groups = Groups::Direct([invocations / 64, 1, 1]);
    case.launch.steps = vec![Step::Dispatch { pipeline: PipelineId::from_u32(0), groups }];
    let module = verify(&case.module)?;
    timed(|options| run_ir(module, &case.launch, options))
}

/// One invocation after the other. `black_box` keeps the compiler from running several at once.
fn native() -> Vec<u8> {
    let invocation = |id: u32| {
        let round = |x: u32, i: u32| {
            let y = x.wrapping_mul(1_664_525).wrapping_add(i);
            y ^ y >> 13
        };
        black_box((0..black_box(ROUNDS)).fold(black_box(id), round))
    };
    (0..INVOCATIONS).map(invocation).flat_map(u32::to_le_bytes).collect()
}

fn lcg(vyre: Option<&Path>) -> Result<()> {
    let (native, expected) = best_of(REPEATS, native);
    let peer = vyre.map(|program| clock::run(&mut Command::new(program))).transpose()?;
    let script = warpcheck_script::read(&kernel("lcg.amber"))?;
    table(&["`lcg`", "Time", "Time, to native", "Speed, to vyre-reference"]);
    println!("| Scalar native code | {native:.2} ms | | |");
    if let Some((ms, output)) = &peer {
        ensure!(output.as_ref() == Some(&expected), "vyre-reference gives other values");
        println!("| vyre-reference 0.7.2 | {ms:.0} ms | {:.0} | |", ms / native);
    }
    let runs = [
        ("the IR", from_ir("lcg", INVOCATIONS)?),
        ("glslang's SPIR-V", timed(|options| run_spirv(&script.case, options))?),
    ];
    for (form, (ms, execution)) in runs {
        ensure!(
            execution.contents()[BufferId::from_u32(1)] == expected,
            "{form} gives other values"
        );
        let gain = peer.as_ref().map(|(theirs, _)| format!("{:.0}", theirs / ms));
        let gain = gain.unwrap_or_default();
        println!("| The oracle, from {form} | {ms:.2} ms | {:.1} | {gain} |", ms / native);
    }
    Ok(())
}

/// Prints the `lcg` kernel beside its peers, and how each kernel scales.
pub fn report(vyre: Option<&Path>) -> Result<()> {
    lcg(vyre)?;
    println!();
    table(&[
        "Kernel",
        "Time",
        "Million instructions a second",
        "Time for ten times the invocations",
    ]);
    for name in
        ["lcg", "divergent", "barriers", "float", "bounded", "ordinary", "product", "images"]
    {
        let (small, execution) = from_ir(name, INVOCATIONS)?;
        let (large, _) = from_ir(name, 10 * INVOCATIONS)?;
        let rate = execution.stats().instructions as f64 / small / 1e3;
        println!("| `{name}` | {small:.2} ms | {rate:.0} | {:.1} |", large / small);
    }
    Ok(())
}
