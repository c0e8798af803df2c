//! The kernels of `corpus/opencl` give what their native builds give.

use std::path::{Path, PathBuf};
use std::process::Command;

use warpcheck_compiler::back::{Style, emit};
use warpcheck_compiler::front::llvm::{Options, import};
use warpcheck_generator::entropy;
use warpcheck_harness::route::Form;
use warpcheck_harness::{Context, RunLimits, Target, judge};
use warpcheck_ir::launch::Contents;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Case, GlobalKind, verify};

use crate::{executed, first_difference, launch, output_of};

const BYTES: usize = 16384;

const BUILDS: [&str; 10] = [
    "-target spir64 -cl-std=CL1.2 -O0",
    "-target spir64 -cl-std=CL1.2 -O1",
    "-target spir64 -cl-std=CL1.2 -O2",
    "-target spir64 -cl-std=CL1.2 -Os",
    "-target spir64 -cl-std=CL1.2 -O0 -g",
    "-target spir64 -cl-std=CL1.2 -O1 -g",
    "-target spir64 -cl-std=CL1.2 -O2 -g",
    "-target spir64 -cl-std=CL1.2 -Os -g",
    "-target spir -cl-std=CL2.0 -O0 -fno-discard-value-names -mllvm -opaque-pointers",
    "-target spir -cl-std=CL2.0 -O3",
];

fn corpus() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/opencl")
}

fn native(kernel: &Path, input: &[u8]) -> Vec<u8> {
    let (folder, support) = (tempfile::tempdir().unwrap(), corpus().join("native"));
    let program = folder.path().join("native");
    let mut clang = Command::new("clang-14");
    clang.arg(support.join("main.c"));
    output_of(clang.args(["-c", "-o"]).arg(folder.path().join("main.o")), &[]);
    let mut clang = Command::new("clang-14");
    clang
        .args(["-w", "-cl-std=CL1.2", "-O0", "-include"])
        .arg(support.join("builtins.h"))
        .arg(kernel);
    output_of(clang.arg(folder.path().join("main.o")).args(["-lm", "-o"]).arg(&program), &[]);
    output_of(&mut Command::new(program), input)
}

fn check(
    kernel: &Path,
    build: &str,
    [input, expected]: [&[u8]; 2],
    lavapipe: &Target,
) -> Result<(), String> {
    let text = output_of(
        Command::new("clang-14")
            .args(build.split(' '))
            .args(["-S", "-emit-llvm", "-o", "-"])
            .arg(kernel),
        &[],
    );
    let module = import(&String::from_utf8(text).unwrap(), &Options::default())
        .map_err(|error| error.to_string())?;
    let mut case = Case { module, launch: launch(&[input, &[0; BYTES]], 4) };
    if case.module.globals.values().any(|global| global.kind == GlobalKind::Push) {
        case.launch
            .pipelines
            .values_mut()
            .for_each(|pipeline| pipeline.push_constants = 200_u32.to_le_bytes().into());
    }
    let compare = |contents: &Contents, place: &str| match first_difference(
        contents.values().nth(1).unwrap(),
        expected,
    ) {
        Some(word) => Err(format!("word {word} differs on {place}")),
        None => Ok(()),
    };
    compare(executed(&case)?.contents(), "the oracle")?;
    let words = emit(verify(&case.module).unwrap(), &Style::default(), lavapipe.profile())
        .map_err(|error| error.to_string())?;
    let spirv = SpirvCase::new(words, case.launch);
    let options = warpcheck_oracle::Options::new(lavapipe.profile());
    let emitted = warpcheck_oracle::run_spirv(&spirv, &options)
        .finished()
        .map_err(|stop| format!("as SPIR-V: {stop}"))?;
    compare(emitted.contents(), "the oracle, as SPIR-V")?;
    let trial = judge(&lavapipe.route(Form::Spirv, None), spirv, &mut Context::default()).unwrap();
    compare(trial.contents().ok_or_else(|| format!("{:?}", trial.verdict))?, "lavapipe")
}

/// Checks each kernel in `count` builds, which differ from one kernel to the next.
fn check_kernels(count: usize) {
    let lavapipe =
        Target::open(&"vulkan:lavapipe".parse().unwrap(), &RunLimits::default()).unwrap();
    let files = std::fs::read_dir(corpus()).unwrap().map(|entry| entry.unwrap().path());
    let mut kernels: Vec<PathBuf> =
        files.filter(|path| path.extension().is_some_and(|end| end == "cl")).collect();
    kernels.sort();
    assert!(kernels.len() >= 15);
    let (input, mut failures) = (&entropy(7, 0)[..BYTES], Vec::new());
    for (index, kernel) in kernels.iter().enumerate() {
        let expected = native(kernel, input);
        assert_ne!(expected, [0; BYTES]);
        for build in BUILDS.into_iter().cycle().skip(index).take(count) {
            let outcome = check(kernel, build, [input, &expected], &lavapipe);
            failures.extend(
                outcome
                    .err()
                    .map(|why| format!("{} {build}: {why}", kernel.file_name().unwrap().display())),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn each_kernel_gives_what_its_native_build_gives() {
    check_kernels(1);
}

#[test]
#[ignore = "takes more than a minute"]
fn each_kernel_does_so_in_every_build() {
    check_kernels(BUILDS.len());
}
