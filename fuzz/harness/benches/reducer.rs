//! Our reducer beside `spirv-reduce`, on planted single-op miscompiles in programs of about 1,000
//! SPIR-V instructions.
//!
//! `cargo bench -p warpcheck-harness --bench reducer -- [N]` runs `spirv-reduce` on the first N cases.
//! Its test keeps a module whose result on the oracle changes under the bug.

#[path = "../tests/planted/mod.rs"]
mod planted;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use warpcheck_generator::{Profile, entropy};
use warpcheck_harness::property::pipeline::Checker;
use warpcheck_harness::route::Form;
use warpcheck_harness::{Artifact, Context, Existing, OutDir, Reduction, Route, Verdict, judge};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::ShaderId;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_oracle::{Mode, Options, run_spirv};

use self::planted::{SWAPS, miscompile};

/// The instructions of a result, the runs of the target, and whether the result is defined.
type Row = (u64, u64, bool);

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [folder, bug, module] = &args[..] {
        return ExitCode::from(u8::from(!is_interesting(
            Path::new(folder),
            bug.parse().unwrap(),
            Path::new(module),
        )));
    }
    let with_peer = args.first().map_or(SWAPS.len(), |count| count.parse().unwrap());
    let mut columns: [Vec<Row>; 3] = Default::default();
    println!("| Bug | Before | From IR | From SPIR-V | spirv-reduce |\n|---|---|---|---|---|");
    for (bug, (right, wrong)) in SWAPS.into_iter().enumerate() {
        let (route, program, case) = failing_case(bug);
        let direct = planted::target(&SWAPS[bug..=bug]).route(Form::Spirv, None);
        let before = case.shaders[ShaderId::FIRST].instructions().count();
        let rows = [
            Some(ours(route, program)),
            Some(ours(direct, case.clone().into())),
            (bug < with_peer).then(|| peer(bug, &case)),
        ];
        let cells = rows.map(|row| row.map(show).unwrap_or_default());
        println!("| {right:?} as {wrong:?} | {before} | {} |", cells.join(" | "));
        columns.iter_mut().zip(rows).for_each(|(column, row)| column.extend(row));
    }
    let medians = columns.map(|rows| {
        let median = |pick: fn(&Row) -> u64| {
            let mut values: Vec<u64> = rows.iter().map(pick).collect();
            values.sort_unstable();
            values.get(values.len() / 2).copied().unwrap_or(0)
        };
        let defined = rows.iter().filter(|row| row.2).count();
        format!(
            "{} in {} runs; {defined} of {} defined",
            median(|row| row.0),
            median(|row| row.1),
            rows.len()
        )
    });
    println!("| Median | | {} |", medians.join(" | "));
    ExitCode::SUCCESS
}

fn show((instructions, calls, defined): Row) -> String {
    format!("{instructions} in {calls} runs{}", if defined { "" } else { ", undefined" })
}

/// The first program of 850 to 1,300 instructions that shows the bug.
fn failing_case(bug: usize) -> (Route, Artifact, SpirvCase) {
    let mut checker = Checker::new(planted::target(&SWAPS[bug..=bug]));
    checker.source.config.size = Some(420);
    let failing = (0..).find_map(|index| {
        checker.source.config.profile =
            Some([Profile::Control, Profile::Int, Profile::Memory][(bug + index) % 3]);
        let drawn = checker.case(&entropy(bug as u64, index as u64)).ok()?;
        let trial = judge(&drawn.route, drawn.program.clone(), &mut Context::default()).unwrap();
        let case = trial.artifacts.get(1)?.as_spirv().cloned().filter(|it| {
            (850..=1300).contains(&it.shaders[ShaderId::FIRST].instructions().count())
        })?;
        matches!(trial.verdict, Verdict::Failed(_)).then_some((drawn.route, drawn.program, case))
    });
    failing.unwrap()
}

fn is_defined(case: &SpirvCase) -> bool {
    run_spirv(case, &Options::new(&DeviceProfile::full()))
        .finished()
        .is_ok_and(|run| run.poison().is_none())
}

fn ours(route: Route, program: Artifact) -> Row {
    let folder = tempfile::tempdir().unwrap();
    let out = OutDir::open(folder.path(), Existing::Refuse, &[]).unwrap();
    let reduced = Reduction::new(route, program).run(&out, &mut |_| {}).unwrap();
    let finding = &reduced.summary.findings[0];
    let script =
        warpcheck_script::read(&folder.path().join(&finding.dir).join("repro.amber")).unwrap();
    (finding.instructions, finding.reduce_calls, is_defined(&script.case))
}

fn with_module(folder: &Path, module: &Path) -> SpirvCase {
    let launch = postcard::from_bytes(&std::fs::read(folder.join("launch")).unwrap()).unwrap();
    SpirvCase::new(Spirv::from_bytes(&std::fs::read(module).unwrap()).unwrap(), launch)
}

fn peer(bug: usize, case: &SpirvCase) -> Row {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("launch"), postcard::to_stdvec(&case.launch).unwrap()).unwrap();
    std::fs::write(path("in.spv"), case.shaders[ShaderId::FIRST].to_bytes()).unwrap();
    let test =
        [std::env::current_exe().unwrap(), folder.path().into()].map(|it| it.display().to_string());
    std::fs::write(
        path("test.sh"),
        format!("#!/bin/sh\nexec {} {bug} \"$1\"\n", shell_words::join(test)),
    )
    .unwrap();
    std::fs::set_permissions(path("test.sh"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new("spirv-reduce");
    command.args(["--scalar-block-layout", "in.spv", "-o", "out.spv", "--", "./test.sh"]);
    command.current_dir(folder.path()).output().expect("spirv-reduce is installed");
    let result = with_module(
        folder.path(),
        &path(if path("out.spv").exists() { "out.spv" } else { "in.spv" }),
    );
    let calls = std::fs::metadata(path("calls")).map_or(0, |file| file.len());
    (result.shaders[ShaderId::FIRST].instructions().count() as u64, calls, is_defined(&result))
}

/// What a user could test with a second implementation, which does not notice undefined values.
fn is_interesting(folder: &Path, bug: usize, module: &Path) -> bool {
    let mut calls =
        std::fs::File::options().create(true).append(true).open(folder.join("calls")).unwrap();
    calls.write_all(b".").unwrap();
    let case = with_module(folder, module);
    let wrong =
        Spirv::from_words(miscompile(case.shaders[ShaderId::FIRST].words(), &SWAPS[bug..=bug]))
            .unwrap();
    let options = Options::new(&DeviceProfile::full()).mode(Mode::Conforming).fuel(1 << 25);
    let run =
        |case: &SpirvCase| run_spirv(case, &options).finished().ok().map(|run| run.into_contents());
    run(&case).is_some_and(|right| run(&SpirvCase::new(wrong, case.launch.clone())) != Some(right))
}
