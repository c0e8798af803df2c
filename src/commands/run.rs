//! `warpcheck run`.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use warpcheck_harness::conform::Judgement;
use warpcheck_ir::launch::{Buffer, Element};
use warpcheck_reports::Status as TestStatus;

use crate::exit::{Problem, Status};
use crate::output::{self, say};
use crate::testing::{Settings, Tested, Tester};

/// Values of each buffer that are printed as text.
const SHOWN: usize = 16;

/// Run one file and check its expectations; on the oracle, look for undefined behaviour too
#[derive(Debug, clap::Args)]
#[command(after_help = "A file without expectations is compared with the oracle.

Examples:
  warpcheck run kernel.amber
  warpcheck run kernel.amber --subgroup-size 8
  warpcheck run blur.comp -DRADIUS=3 --target vulkan
  warpcheck run repro.shader_test --target vulkan
  warpcheck run case.wir --target self --passes unroll --json")]
pub struct Args {
    /// AmberScript, VkScript, a .wir file, or a lone module in SPIR-V, GLSL or LLVM text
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
        output::print(|out| {
            serde_json::to_writer(&mut *out, &Json::of(&args.file, &tester, &tested))?;
            writeln!(out)
        });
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

fn print(path: &Path, tester: &Tester, tested: &Tested) {
    let (judgement, compared) = (&tested.judgement, tested.judgement.compared);
    let expectations = tested.launch().map_or(0, |launch| launch.expectations.len());
    let (file, target) = (path.display(), tester.target.info());
    let on = format!(
        "on {}",
        if target.name.starts_with("vulkan") { &target.version } else { &target.name }
    );
    match (judgement.status, expectations) {
        (TestStatus::Pass, _) if tester.target.only_compiles() => {
            say(format_args!("{file}: pass {on}: it compiles, and nothing was run"))
        }
        (TestStatus::Pass, 0) if tester.target.is_oracle() => {
            let (values, written) = (compared.values, compared.written);
            say(format_args!(
                "{file}: pass: no undefined behaviour; {values} of {written} written values are promised"
            ))
        }
        (TestStatus::Pass, 0) => {
            say(format_args!("{file}: pass {on}: it agrees with the oracle; {compared}"))
        }
        (TestStatus::Pass, 1) => {
            say(format_args!("{file}: pass {on}: its expectation holds; {compared}"))
        }
        (TestStatus::Pass, count) => {
            say(format_args!("{file}: pass {on}: all {count} expectations hold; {compared}"))
        }
        (TestStatus::Undefined, _) if judgement.reason.starts_with("undefined") => {
            say(format_args!("{file}: {}", judgement.reason))
        }
        (TestStatus::Undefined, _) => say(format_args!("{file}: undefined: {}", judgement.reason)),
        (status, _) if judgement.differences.is_empty() => {
            say(format_args!("{file}: {status} {on}: {}", judgement.reason))
        }
        (status, _) => say(format_args!("{file}: {status} {on}; {compared}")),
    }
    for (line, it) in &judgement.differences {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        say(format_args!(
            "{file}{line}: `{}` at byte {}: expected {}, got {}",
            it.buffer, it.offset, it.expected, it.actual
        ));
    }
    if expectations == 0 && judgement.status == TestStatus::Pass {
        for (buffer, bytes) in buffers(tested).filter(|(buffer, bytes)| buffer.bytes != **bytes) {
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

fn buffers(tested: &Tested) -> impl Iterator<Item = (&Buffer, &Vec<u8>)> {
    let contents =
        tested.trial.iter().filter_map(|trial| trial.contents()).flat_map(|it| it.values());
    tested.launch().into_iter().flat_map(|launch| launch.buffers.values()).zip(contents)
}

fn elements(buffer: &Buffer, bytes: &[u8]) -> impl Iterator<Item = u64> {
    (0..bytes.len())
        .step_by(buffer.element.size())
        .filter_map(|offset| buffer.element.read(bytes, offset))
}

/// What `--json` prints. The values are made as they are written, since there may be millions.
#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    result: Value,
    buffers: Vec<JsonBuffer<'a>>,
}

#[derive(Serialize)]
struct JsonBuffer<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    element: Element,
    #[serde(serialize_with = "values")]
    values: (&'a Buffer, &'a [u8]),
}

fn values<S: Serializer>(&(buffer, bytes): &(&Buffer, &[u8]), to: S) -> Result<S::Ok, S::Error> {
    // JSON has no number for an infinity or a NaN, so those stay text.
    let value = |text: String| text.parse().map_or(Value::String(text), Value::Number);
    to.collect_seq(elements(buffer, bytes).map(|bits| value(buffer.element.show(bits))))
}

impl<'a> Json<'a> {
    fn of(path: &Path, tester: &Tester, tested: &'a Tested) -> Self {
        let judgement = &tested.judgement;
        let differences = judgement.differences.iter().map(|(line, it)| {
            json!({ "line": line, "buffer": it.buffer, "offset": it.offset, "expected": it.expected, "actual": it.actual })
        });
        let result = json!({
            "format": warpcheck_reports::FORMAT,
            "path": path.to_string_lossy(),
            "target": tester.target.info().name,
            "status": judgement.status,
            "reason": judgement.reason,
            "compared": judgement.compared,
            "notes": judgement.notes,
            "differences": differences.collect::<Vec<_>>(),
        });
        let buffers = buffers(tested).map(|(buffer, bytes)| JsonBuffer {
            name: &buffer.name,
            element: buffer.element,
            values: (buffer, bytes),
        });
        Self { result, buffers: buffers.collect() }
    }
}
