//! Times SPIR-V in to structured SPIR-V out on the families of `cfgs.py`, beside SPIR-T.
//!
//! Run it with `cargo run --release`. It needs `python3` and `spirv-as`. With a `.spv` file as its
//! argument it compiles only that, and prints milliseconds and peak kilobytes.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use rustix::time::{ClockId, clock_gettime};
use warpcheck_compiler::back::{Style, emit_owned};
use warpcheck_compiler::front::spirv::{Options, import};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::Spirv;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 5;
const OP_LABEL: u32 = 248;

/// SPIR-T recurses, and overflows a default stack at about 5,000 blocks.
const SPIRT_STACK: usize = 1 << 30;

fn input(family: &str, blocks: u32) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(format!("{family}-{blocks}.spv"));
    if !path.exists() {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("cfgs.py");
        let mut python = Command::new("python3");
        let mut python = python
            .arg(script)
            .args([family, &blocks.to_string(), "1", "spvasm"])
            .stdout(Stdio::piped())
            .spawn()?;
        let text = python.stdout.take().ok_or("no pipe")?;
        let assembled = Command::new("spirv-as")
            .args(["--target-env", "vulkan1.1", "-", "-o"])
            .arg(&path)
            .stdin(text)
            .status()?;
        if !(python.wait()?.success() && assembled.success()) {
            return Err(format!("cannot make {}", path.display()).into());
        }
    }
    Ok(path)
}

fn ours(bytes: &[u8]) -> Result<Vec<u8>> {
    let module = import(&Spirv::from_bytes(bytes)?, &Options::default().without_verification())?;
    Ok(emit_owned(module, &Style::default(), &DeviceProfile::full())?.to_bytes())
}

fn spirt(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut module =
        spirt::Module::lower_from_spv_bytes(Rc::new(spirt::Context::new()), bytes.to_vec())?;
    spirt::passes::legalize::structurize_func_cfgs(&mut module);
    Ok(module
        .lift_to_spv_module_emitter()?
        .words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect())
}

/// The least CPU time of several rounds in milliseconds, and the blocks of the output.
fn measure(compile: fn(&[u8]) -> Result<Vec<u8>>, bytes: &[u8]) -> Result<(f64, usize)> {
    let now = || {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
    };
    let (mut least, mut output) = (f64::INFINITY, Vec::new());
    for _ in 0..ROUNDS {
        let start = now();
        output = compile(bytes)?;
        least = least.min(now() - start);
    }
    Ok((
        least,
        Spirv::from_bytes(&output)?
            .instructions()
            .filter(|words| words[0] & 0xffff == OP_LABEL)
            .count(),
    ))
}

/// Milliseconds and peak kilobytes for an irreducible graph, in a process of its own.
fn in_child(blocks: u32) -> Result<(f64, f64)> {
    let output = Command::new(std::env::current_exe()?)
        .arg(input("irreducible", blocks)?)
        .stderr(Stdio::inherit())
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    let (time, memory) = text.trim().split_once(' ').ok_or("the child failed")?;
    Ok((time.parse()?, memory.parse()?))
}

fn main() -> Result<()> {
    if let Some(path) = std::env::args_os().nth(1) {
        let (time, _) = measure(ours, &std::fs::read(path)?)?;
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak")?;
        println!("{time} {}", peak.trim_end_matches("kB").trim());
        return Ok(());
    }
    println!("10,000 blocks    ours ms  SPIR-T ms  ratio  our blocks  SPIR-T blocks");
    for family in ["chain", "acyclic", "reducible"] {
        let bytes = std::fs::read(input(family, 10_000)?)?;
        let (time, blocks) = measure(ours, &bytes)?;
        let peer = std::thread::Builder::new().stack_size(SPIRT_STACK);
        let peer = peer.spawn(move || measure(spirt, &bytes).map_err(|error| error.to_string()))?;
        let (peer_time, peer_blocks) = peer.join().map_err(|_| "SPIR-T panicked")??;
        println!(
            "{family:15} {time:8.1} {peer_time:10.1} {:6.1} {blocks:11} {peer_blocks:14}",
            peer_time / time
        );
    }
    let (small, large) = (in_child(10_000)?, in_child(100_000)?);
    println!("irreducible, 10,000 blocks: {:.1} ms, {} kB", small.0, small.1);
    println!("irreducible, 100,000 blocks: {:.1} ms, {} kB", large.0, large.1);
    println!("ratios: {:.1} in time, {:.1} in memory", large.0 / small.0, large.1 / small.1);
    Ok(())
}
