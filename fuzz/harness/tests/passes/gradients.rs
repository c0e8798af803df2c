//! Gradients against central differences in `f64`, on the oracle and on lavapipe.

use arbitrary::Unstructured;
use warpcheck_compiler::autodiff::{Options, differentiate};
use warpcheck_compiler::back::{Style, emit};
use warpcheck_generator::entropy;
use warpcheck_harness::{Response, RunLimits, Target};
use warpcheck_ir::launch::{Contents, Launch};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Case, Module, text, verify};
use warpcheck_reports::CpuSeconds;

use crate::formulas::{Formula, LANES, WEIGHTS};

/// `inputs` holds `x`, then `w`. Two workgroups share `w`.
fn case(functions: &str, body: &str, inputs: &[f64]) -> Case {
    let (x, w) = inputs.split_at(LANES);
    let source = format!(
        "wir 1\nglobal x: [f32] read 0:0\nglobal w: [f32] read 0:1\nglobal y: [f32] read_write 0:2\n{functions}
         kernel main size(4, 1, 1) {{\nlet id = global_id()[0]\n{body}\n}}
         buffer x = f32 {x:?}\nbuffer w = f32 {w:?}\nbuffer y = f32 [0.0 * {LANES}]
         pipeline main = main {{\nstorage 0:0 = x\nstorage 0:1 = w\nstorage 0:2 = y\n}}\ndispatch main 2, 1, 1"
    );
    text::parse(&source).unwrap_or_else(|error| panic!("{error}\n{source}"))
}

type Device<'a> = &'a dyn Fn(&Module, &Launch) -> Contents;

fn oracle(module: &Module, launch: &Launch) -> Contents {
    crate::run(module, launch)
        .unwrap_or_else(|problem| panic!("{problem}\n{}", text::print_module(module)))
}

/// Checks the gradient of the outputs, the one of lane `n` weighted by `n + 1`, against that of `lane`.
fn check(
    device: Device<'_>,
    case: &Case,
    inputs: &[f64],
    lane: impl Fn(usize, f64, &[f64]) -> f64,
) {
    let gradient = differentiate(&case.module, &Options::default()).unwrap();
    let mut launch = gradient.launch(&case.launch);
    let find = |launch: &Launch, name: &str| {
        launch.buffers.iter().find(|(_, it)| it.name == name).map(|it| it.0)
    };
    let seeds = find(&launch, "d_y").unwrap();
    launch.buffers[seeds].bytes =
        (1..=LANES).flat_map(|weight| (weight as f32).to_le_bytes()).collect();
    let contents = device(&gradient.module, &launch);
    let bytes = ["d_x", "d_w"]
        .into_iter()
        .filter_map(|name| find(&launch, name))
        .flat_map(|id| contents[id].chunks(4));
    let found: Vec<f64> =
        bytes.map(|word| f32::from_le_bytes(word.try_into().unwrap()).into()).collect();
    assert_eq!(found.len(), inputs.len());
    let total = |at: usize, by: f64| -> f64 {
        let mut moved = inputs.to_vec();
        moved[at] += by;
        (0..LANES).map(|n| (n + 1) as f64 * lane(n, moved[n], &moved[LANES..])).sum()
    };
    let slopes: Vec<f64> =
        (0..inputs.len()).map(|at| (total(at, 1e-6) - total(at, -1e-6)) / 2e-6).collect();
    for (found, slope) in found.iter().zip(&slopes) {
        let close = (found - slope).abs() <= 2e-3 * (1.0 + slope.abs());
        assert!(close, "{found} is not {slope}, among {slopes:?}\n{}", text::print(case));
    }
}

fn check_random(device: Device<'_>, count: u64) {
    let mut near_kinks = 0;
    for index in 0..count {
        let bytes = entropy(6, index);
        let entropy = &mut Unstructured::new(&bytes);
        let inputs: Vec<f64> = (0..LANES + WEIGHTS)
            .map(|_| f64::from(entropy.arbitrary::<i16>().unwrap()) / 32768.0)
            .collect();
        let formula = Formula::draw(entropy, 1 + WEIGHTS, 1 + index as u32 % 3).unwrap();
        let lane = |n, x: f64, w: &[f64], margin: &mut f64| {
            x * w[0] + formula.evaluate(n, &[&[x], w].concat(), margin)
        };
        let mut margin = 1.0;
        (0..LANES).for_each(|n| _ = lane(n, inputs[n], &inputs[LANES..], &mut margin));
        if margin < 1e-3 {
            near_kinks += 1;
            continue;
        }
        let (functions, body) = formula.code();
        check(device, &case(functions, &body, &inputs), &inputs, |n, x, w| lane(n, x, w, &mut 1.0));
    }
    assert!(near_kinks * 5 < count, "{near_kinks} programs were near a kink");
}

const INPUTS: [f64; 11] = [0.5, -0.25, 0.75, 0.125, -0.5, 1.0, 0.25, -0.75, 0.5, 0.25, 0.0];

#[test]
fn random_gradients_match_finite_differences_on_the_oracle() {
    check_random(&oracle, 150);
}

#[test]
fn random_gradients_match_finite_differences_on_lavapipe() {
    let target = Target::open(&"vulkan:llvmpipe".parse().unwrap(), &RunLimits::default()).unwrap();
    let lavapipe = |module: &Module, launch: &Launch| {
        let spirv = emit(verify(module).unwrap(), &Style::default(), target.profile()).unwrap();
        match target
            .run(&SpirvCase::new(spirv, launch.clone()), &mut CpuSeconds::default())
            .unwrap()
        {
            Response::Finished(output) => output.contents().clone(),
            other => panic!("{other:?}"),
        }
    };
    check_random(&lavapipe, 30);
}

#[test]
fn a_loop_may_be_longer_than_the_tape() {
    let body = "var a = x[id]\nloop with i = 0 {\nif uge(i, add(id, 126)) {\nbreak\n}
                a = fma(sin(fmul(a, w[0])), 0.015625, a)\ncontinue add(i, 1)\n}\ny[id] = a";
    let lane =
        |n: usize, x: f64, w: &[f64]| (0..n + 126).fold(x, |a, _| a + (a * w[0]).sin() / 64.0);
    check(&oracle, &case("", body, &INPUTS), &INPUTS, lane);
}

#[test]
fn only_the_last_store_counts_and_a_return_skips_it() {
    let body = "y[id] = fmul(x[id], w[1])\nif ult(id, 3) {\nreturn\n}\ny[id] = fmul(fmul(x[id], x[id]), w[0])";
    check(
        &oracle,
        &case("", body, &INPUTS),
        &INPUTS,
        |n, x, w| if n < 3 { x * w[1] } else { x * x * w[0] },
    );
}

#[test]
fn what_has_no_derivative_is_a_located_error() {
    for (statement, problem) in [
        ("y[id] = bitcast<f32>(add(bitcast<i32>(x[id]), 1))", "`bitcast`: it takes apart the bits"),
        (
            "y[id] = reduce<fadd>(x[id])",
            "`reduce`: it traps, is opaque, or involves other invocations",
        ),
        ("y[id] = fadd(y[id], x[id])", "`load`: the kernel also writes this buffer"),
        ("y[id] = frexp_mantissa(x[id])", "`frexp_mantissa`: no derivative is known"),
        (
            "let r = loop with a = x[id] {\nif fogt(a, 9.0) {\nbreak a\n}\ncontinue exp(a)\n}\ny[id] = r",
            "`loop`: it is not a counted loop",
        ),
    ] {
        let error =
            differentiate(&case("", statement, &INPUTS).module, &Options::default()).unwrap_err();
        let message = error.to_string();
        assert!(
            error.is_unsupported() && message.starts_with("line 8: ") && message.contains(problem),
            "{message}"
        );
    }
}

#[test]
fn inputs_are_chosen_by_name_or_binding() {
    let module = case("", "y[id] = fmul(x[id], w[0])", &INPUTS).module;
    for name in ["w", "1", "0:1"] {
        let adjoints = differentiate(&module, &Options::by([name])).unwrap().adjoints;
        assert_eq!(adjoints.iter().map(|it| &it.name[..]).collect::<Vec<_>>(), ["d_w", "d_y"]);
    }
    let error = differentiate(&module, &Options::by(["z"])).unwrap_err();
    assert!(!error.is_unsupported() && error.to_string().contains("no buffer `z`"), "{error}");
}
