//! Gradients against central differences in `f64`, on the oracle and on lavapipe.

use arbitrary::Unstructured;
use warpcheck_compiler::autodiff::{Options, differentiate};
use warpcheck_compiler::back::{Style, emit};
use warpcheck_generator::entropy;
use warpcheck_harness::property::gradients::{
    Device, Problem, gradient_matches_differences, on_oracle,
};
use warpcheck_harness::route::Form;
use warpcheck_harness::{Context, RunLimits, Target, judge};
use warpcheck_ir::launch::{Check, Expectation, Launch};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Case, Module, Scalar, verify};

fn case(body: &str) -> Case {
    Problem::new(Scalar::F32, "", body, INPUTS).unwrap().case
}

fn check(
    float: Scalar,
    body: &str,
    lane: impl Fn(usize, f64, &[f64]) -> f64,
) -> Result<(), String> {
    let compared = Problem::new(float, "", body, INPUTS)?.check(&on_oracle, lane)?;
    assert!(compared, "it is too steep to compare");
    Ok(())
}

fn check_random(device: Device<'_>, count: u64) {
    let compared = (0..count).filter(|&index| {
        gradient_matches_differences(&mut Unstructured::new(&entropy(6, index)), device)
            .unwrap_or_else(|problem| panic!("{problem}"))
    });
    let compared = compared.count() as u64;
    assert!(compared * 5 > count * 4, "only {compared} of {count} programs were away from kinks");
}

const INPUTS: [f64; 11] = [0.5, -0.25, 0.75, 0.125, -0.5, 1.0, 0.25, -0.75, 0.5, 0.25, 0.0];

#[test]
fn random_gradients_match_finite_differences_on_the_oracle() {
    check_random(&on_oracle, 150);
}

#[test]
fn random_gradients_match_finite_differences_on_lavapipe() {
    let target = Target::open(&"vulkan:llvmpipe".parse().unwrap(), &RunLimits::default()).unwrap();
    let lavapipe = |module: &Module, launch: &Launch| {
        let spirv = emit(verify(module).unwrap(), &Style::default(), target.profile()).unwrap();
        let mut case = SpirvCase::new(spirv, launch.clone());
        // The oracle promises nothing of a loop of compare-and-swaps. With an expectation, here that the
        // input stays as it is, the driver gets the case all the same.
        let (actual, input) = case.launch.buffers.iter().next().unwrap();
        let expected = case.launch.buffers.push(input.clone());
        case.launch.expectations.push(Expectation::new(Check::Same { actual, expected }));
        let trial = judge(&target.route(Form::Spirv, None), case, &mut Context::default()).unwrap();
        trial.contents().cloned().ok_or_else(|| format!("{:?}", trial.verdict))
    };
    check_random(&lavapipe, 30);
}

#[test]
fn a_loop_may_be_longer_than_the_tape() {
    let body = "var a = x[id]\nloop with i = 0 {\nif uge(i, add(id, 126)) {\nbreak\n}
                a = fma(sin(fmul(a, w[0])), 0.015625, a)\ncontinue add(i, 1)\n}\ny[id] = a";
    let lane =
        |n: usize, x: f64, w: &[f64]| (0..n + 126).fold(x, |a, _| a + (a * w[0]).sin() / 64.0);
    check(Scalar::F32, body, lane).unwrap();
}

#[test]
fn only_the_last_store_counts_and_a_return_skips_it() {
    let body = "y[id] = fmul(x[id], w[1])\nif ult(id, 3) {\nreturn\n}\ny[id] = fmul(fmul(x[id], x[id]), w[0])";
    check(Scalar::F32, body, |n, x, w| if n < 3 { x * w[1] } else { x * x * w[0] }).unwrap();
}

#[test]
fn doubles_have_gradients_too() {
    let body = "y[id] = fdiv(fmul(x[id], w[0]), sqrt(fma(w[1], x[id], 2.0)))";
    check(Scalar::F64, body, |_, x, w| x * w[0] / (w[1] * x + 2.0).sqrt()).unwrap();
}

#[test]
fn a_wrong_derivative_is_noticed() {
    let problem = check(Scalar::F32, "y[id] = fmul(sin(x[id]), w[0])", |_, x, w| x * w[0]);
    assert!(problem.unwrap_err().contains("the derivative by input 0"));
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
        let error = differentiate(&case(statement).module, &Options::default()).unwrap_err();
        let message = error.to_string();
        assert!(
            error.is_unsupported() && message.starts_with("line 8: ") && message.contains(problem),
            "{message}"
        );
    }
}

#[test]
fn inputs_are_chosen_by_name_or_binding() {
    let module = case("y[id] = fmul(x[id], w[0])").module;
    for name in ["w", "1", "0:1"] {
        let adjoints = differentiate(&module, &Options::by([name])).unwrap().adjoints;
        assert_eq!(adjoints.iter().map(|it| &it.name[..]).collect::<Vec<_>>(), ["d_w", "d_y"]);
    }
    let error = differentiate(&module, &Options::by(["z"])).unwrap_err();
    assert!(!error.is_unsupported() && error.to_string().contains("no buffer `z`"), "{error}");
}
