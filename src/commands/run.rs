//! `warpcheck run`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use warpcheck_harness::conform::Judgement;
use warpcheck_ir::launch::{Buffer, Launch};
use warpcheck_reports::Status as TestStatus;

use super::fuzz::progress::say;
use crate::exit::{Problem, Status};
use crate::testing::{Settings, Tested, Tester};

/// Values of each buffer that are printed as text.
const SHOWN: usize = 16;

/// Run one file and check its expectations; on the oracle, look for undefined behaviour too
#[derive(Debug, clap::Args)]
#[command(after_help = "A file without expectations is compared with the oracle.

Examples:
  warpcheck run kernel.amber
  warpcheck run kernel.amber --subgroup-size 8
  warpcheck run repro.shader_test --target vulkan
  warpcheck run case.wir --target self --passes unroll --json")]
pub struct Args {
    /// AmberScript, VkScript, a .wir file, or a lone module in SPIR-V or LLVM text
    file: PathBuf,
    /// Print the result and all buffers as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let tester = args.settings.open()?;
    let tested = tester.test(&args.file)?;
    let Judgement { status, reason, .. } = &tested.judgement;
    if args.json {
        out!("{}", to_json(&args.file, &tester, &tested));
    }
    let exit = match status {
        TestStatus::Pass => Status::Agreed,
        TestStatus::Fail | TestStatus::Crash | TestStatus::Hang => Status::Failed,
        TestStatus::Undefined => Status::NoVerdict,
        TestStatus::Skip => {
            return Err(Problem::new(Status::NoVerdict, reason).in_file(&args.file).into());
        }
        TestStatus::Error => return Err(Problem::invalid(reason).in_file(&args.file).into()),
    };
    if !args.json {
        print(&args.file, &tester, &tested);
    }
    Ok(exit)
}

fn print(path: &Path, tester: &Tester, Tested { judgement, launch, .. }: &Tested) {
    let (file, target) = (path.display(), tester.target.info());
    let on = format!(
        "on {}",
        if target.name.starts_with("vulkan") { &target.version } else { &target.name }
    );
    match (judgement.status, launch.expectations.len()) {
        (TestStatus::Pass, 0) if tester.target.is_oracle() => {
            say(format_args!("{file}: pass: no undefined behaviour"))
        }
        (TestStatus::Pass, 0) => say(format_args!("{file}: pass {on}: it agrees with the oracle")),
        (TestStatus::Pass, 1) => say(format_args!("{file}: pass {on}: its expectation holds")),
        (TestStatus::Pass, count) => {
            say(format_args!("{file}: pass {on}: all {count} expectations hold"))
        }
        (TestStatus::Undefined, _) if judgement.reason.starts_with("undefined") => {
            say(format_args!("{file}: {}", judgement.reason))
        }
        (TestStatus::Undefined, _) => say(format_args!("{file}: undefined: {}", judgement.reason)),
        (status, _) if judgement.differences.is_empty() => {
            say(format_args!("{file}: {status} {on}: {}", judgement.reason))
        }
        (status, _) => say(format_args!("{file}: {status} {on}")),
    }
    for (line, it) in &judgement.differences {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        say(format_args!(
            "{file}{line}: `{}` at byte {}: expected {}, got {}",
            it.buffer, it.offset, it.expected, it.actual
        ));
    }
    if launch.expectations.is_empty() && judgement.status == TestStatus::Pass {
        for (buffer, bytes) in
            buffers(launch, judgement).filter(|(buffer, bytes)| buffer.bytes != **bytes)
        {
            let shown: Vec<_> =
                elements(buffer, bytes).take(SHOWN).map(|bits| buffer.element.show(bits)).collect();
            let count = bytes.len() / buffer.element.size();
            let more = if count > SHOWN {
                format!(" ... ({count} values; --json prints all)")
            } else {
                String::new()
            };
            say(format_args!("  {} = {}{more}", buffer.name, shown.join(" ")));
        }
    }
    judgement.notes.iter().for_each(|note| say(format_args!("note: {note}")));
}

fn buffers<'a>(
    launch: &'a Launch,
    judgement: &'a Judgement,
) -> impl Iterator<Item = (&'a Buffer, &'a Vec<u8>)> {
    launch.buffers.values().zip(judgement.contents.iter().flat_map(|contents| contents.values()))
}

fn elements(buffer: &Buffer, bytes: &[u8]) -> impl Iterator<Item = u64> {
    (0..bytes.len())
        .step_by(buffer.element.size())
        .filter_map(|offset| buffer.element.read(bytes, offset))
}

fn to_json(path: &Path, tester: &Tester, Tested { judgement, launch, .. }: &Tested) -> Value {
    let differences = judgement.differences.iter().map(|(line, it)| {
        json!({ "line": line, "buffer": it.buffer, "offset": it.offset, "expected": it.expected, "actual": it.actual })
    });
    let buffers = buffers(launch, judgement).map(|(buffer, bytes)| {
        // JSON has no number for an infinity or a NaN, so those stay text.
        let value = |text: String| text.parse().map_or(Value::String(text), Value::Number);
        let values: Vec<_> =
            elements(buffer, bytes).map(|bits| value(buffer.element.show(bits))).collect();
        json!({ "name": buffer.name, "type": buffer.element, "values": values })
    });
    json!({
        "format": warpcheck_reports::FORMAT,
        "path": path.to_string_lossy(),
        "target": tester.target.info().name,
        "status": judgement.status,
        "reason": judgement.reason,
        "notes": judgement.notes,
        "differences": differences.collect::<Vec<_>>(),
        "buffers": buffers.collect::<Vec<_>>(),
    })
}
