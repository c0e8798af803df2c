//! Times the oracle in strict mode, with every check on, in CPU time and as ratios from one run.
//!
//! Run it with `cargo run --release`. Arguments pick the sections: `lcg`, `scaling`, `generated`.

use std::hint::black_box;
use std::path::{Path, PathBuf};

use arbitrary::Unstructured;
use rustix::time::{ClockId, clock_gettime};
use strum::IntoEnumIterator;
use warpcheck_generator::{Config, Profile, entropy, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Buffer, BufferId, Groups, PipelineId, Step};
use warpcheck_ir::{Case, text, verify};
use warpcheck_oracle::{Execution, Options, run_ir, run_spirv};

const INVOCATIONS: u32 = 1024;
const ROUNDS: u32 = 1000;

/// The least CPU time of `repeats` calls, in milliseconds, and the last result.
fn time<T>(repeats: u32, mut work: impl FnMut() -> T) -> (f64, T) {
    let now = || {
        let now = clock_gettime(ClockId::ProcessCPUTime);
        now.tv_sec as f64 * 1e3 + now.tv_nsec as f64 / 1e6
    };
    let once = |_| {
        let (start, result) = (now(), black_box(work()));
        (now() - start, result)
    };
    (0..repeats)
        .map(once)
        .reduce(|best, next| (best.0.min(next.0), next.1))
        .expect("there is a repeat")
}

fn kernel(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(name)
}

/// A kernel in the text form, with a launch of this many invocations.
fn case(name: &str, invocations: u32) -> Case {
    let source =
        std::fs::read_to_string(kernel(&format!("{name}.wir"))).expect("the kernel exists");
    let mut case = text::parse(&source).expect("the kernel parses");
    let series: Vec<u32> = (0..invocations).collect();
    case.launch
        .buffers
        .values_mut()
        .for_each(|buffer| *buffer = Buffer::from_words(buffer.name.clone(), &series));
    let groups = Groups::Direct([invocations / 64, 1, 1]);
    case.launch.steps = vec![Step::Dispatch { pipeline: PipelineId::from_u32(0), groups }];
    case
}

fn time_ir(case: &Case, options: &Options) -> (f64, Execution) {
    let module = verify(&case.module).expect("the kernel is valid");
    time(10, || run_ir(module, &case.launch, options).finished().expect("the kernel finishes"))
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

fn lcg(options: &Options) {
    let (native, expected) = time(10, native);
    let script = warpcheck_script::read(&kernel("lcg.amber")).expect("glslang compiles the kernel");
    let spirv =
        time(10, || run_spirv(&script.case, options).finished().expect("the kernel finishes"));
    let runs =
        [("the IR", time_ir(&case("lcg", INVOCATIONS), options)), ("glslang's SPIR-V", spirv)];
    println!("lcg, scalar native code: {native:.2} ms");
    for (name, (ms, execution)) in &runs {
        assert_eq!(execution.contents()[BufferId::from_u32(1)], expected);
        println!("lcg, oracle from {name}: {ms:.2} ms, {:.2} times native", ms / native);
    }
}

fn scaling(options: &Options) {
    for name in ["lcg", "divergent", "barriers", "float", "bounded"] {
        let [(small, execution), (large, _)] =
            [1, 10].map(|scale| time_ir(&case(name, INVOCATIONS * scale), options));
        let rate = execution.stats().instructions as f64 / small / 1e3;
        let growth = large / small;
        println!(
            "{name}: {small:.2} ms, {rate:.0} million instructions a second; ten times the invocations take {growth:.1} times as long"
        );
    }
}

fn generated(options: &Options) {
    const CASES: u32 = 40;
    for profile in Profile::iter() {
        let mut config = Config::new(options.device.clone());
        config.profile = Some(profile);
        let (mut total, mut size, mut fuel, mut finished) = (0.0, 0, 0, 0);
        for index in 0..CASES {
            let case = generate(&mut Unstructured::new(&entropy(1, index.into())), &config).case;
            let module = verify(&case.module).expect("generated programs are valid");
            let (ms, outcome) = time(3, || run_ir(module, &case.launch, options));
            (total, size) = (total + ms, size + case.module.size());
            if let Ok(execution) = outcome.finished() {
                (fuel, finished) = (fuel + execution.stats().fuel, finished + 1);
            }
        }
        let (mean, size, unit) =
            (total / f64::from(CASES), size / CASES as usize, total * 1e6 / fuel as f64);
        println!(
            "{profile}: {mean:.2} ms for {size} instructions; {finished} of {CASES} finish; {unit:.1} ns a unit of fuel"
        );
    }
}

fn main() {
    let options = Options::new(&DeviceProfile::full());
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let sections: [(&str, fn(&Options)); 3] =
        [("lcg", lcg), ("scaling", scaling), ("generated", generated)];
    for (name, section) in sections {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            section(&options);
        }
    }
}
