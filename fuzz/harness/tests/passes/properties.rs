//! The IR's text form, the structurizer and each pass, on generated programs that shrink.

use std::cell::{Cell, OnceCell};
use std::fmt::Debug;

use proptest::prelude::{Just, Strategy, TestCaseError, prop_assert_eq};
use proptest::sample::select;
use proptest::test_runner::{TestError, TestRunner};
use warpcheck_compiler::graph::structurize;
use warpcheck_compiler::passes::{Pass, Pipeline};
use warpcheck_generator::Profile;
use warpcheck_harness::property::graphs::{is_structured_form, structurize_keeps_behaviour};
use warpcheck_harness::property::passes::{keeps_behaviour, pipeline_keeps_behaviour};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Case, Module, Op, Prim, text, verify};

use crate::strategy::{Program, passes, programs, runner};

/// Each pass is tried until it has changed this many programs, which may take this many tries.
const CHANGED: u32 = 4;
const TRIES: u32 = 400;

#[test]
fn every_pass_keeps_behaviour() {
    let (inputs, mut runner) = ((passes(), programs(None)), runner(4));
    for &pass in Pass::ALL {
        let (changed, judged, discarded) = (Cell::new(0), Cell::new(0), Cell::new(0));
        while changed.get() < CHANGED && judged.get() + discarded.get() < TRIES {
            runner = TestRunner::new_with_rng(runner.config().clone(), runner.new_rng());
            let outcome = runner.run(&inputs, |(earlier, Program(case))| {
                let pipeline: Pipeline = earlier.into_iter().chain([pass]).collect();
                let report =
                    pipeline_keeps_behaviour(&case, &pipeline).map_err(TestCaseError::fail)?;
                (if report.is_some() { &judged } else { &discarded }).update(|count| count + 1);
                changed.update(|count| {
                    count + u32::from(report.is_some_and(|it| it.changed().any(|it| it == pass)))
                });
                Ok(())
            });
            outcome.unwrap_or_else(|failure| panic!("`{pass}`: {failure}"));
        }
        assert!(
            changed.get() >= CHANGED,
            "`{pass}` changed only {} of {TRIES} programs",
            changed.get()
        );
        assert!(discarded.get() * 4 <= judged.get(), "the oracle cannot judge many programs");
    }
}

/// Holds `print` to text that reads back as the same program.
fn reads_back(case: &Case, print: impl Fn(&Case) -> String) -> Result<(), TestCaseError> {
    let again = text::parse(&print(case))?;
    verify(&again.module).map_err(|errors| TestCaseError::fail(errors.to_string()))?;
    keeps_behaviour(case, &again.module).map_err(TestCaseError::fail)?;
    prop_assert_eq!(text::print(&again), text::print(case));
    Ok(())
}

#[test]
fn a_program_is_valid_and_reads_back_as_it_was_printed() {
    let outcome = runner(64).run(&programs(None), |Program(case)| reads_back(&case, text::print));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn graphs() -> impl Strategy<Value = Program> {
    select(&[Profile::Graph, Profile::Irreducible, Profile::MarkedGraph])
        .prop_flat_map(|profile| programs(Some(profile)))
}

#[test]
fn structurizing_keeps_behaviour() {
    let outcome = runner(48).run(&graphs(), |Program(case)| {
        structurize_keeps_behaviour(&case, &DeviceProfile::full()).map_err(TestCaseError::fail)
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// The planted bug: `module` subtracts where it should add.
fn subtract(module: &mut Module) {
    for func in module.funcs.values_mut() {
        for inst in Vec::from_iter(func.all_insts()) {
            if func[inst].op == Op::Prim(Prim::Add) {
                func[inst].op = Op::Prim(Prim::Sub);
            }
        }
    }
}

/// The least input on which `property` fails. Its program must be a small part of the first one.
fn shrunk<T: Debug>(
    inputs: impl Strategy<Value = (T, Program)>,
    property: impl Fn(T, &Case) -> Result<(), TestCaseError>,
) -> T {
    let first = OnceCell::new();
    let outcome = runner(64).run(&inputs, |(rest, program)| {
        property(rest, &program.0).inspect_err(|_| _ = first.set(program.instructions()))
    });
    let Err(TestError::Fail(_, (rest, smallest))) = outcome else { panic!("it was not caught") };
    let (first, last) = (first.into_inner().unwrap(), smallest.instructions());
    println!("from {first} to {last} instructions:{smallest:?}");
    assert!(last <= 60 && last * 3 <= first);
    rest
}

#[test]
fn a_bug_planted_in_a_pass_shrinks_to_a_small_program_and_no_other_pass() {
    let earlier = shrunk((passes(), programs(None)), |earlier, case| {
        let mut module = case.module.clone();
        Pipeline::from_iter(earlier).run(&mut module)?;
        subtract(&mut module);
        keeps_behaviour(case, &module).map(drop).map_err(TestCaseError::fail)
    });
    assert_eq!(earlier, []);
}

#[test]
fn a_bug_planted_in_the_printer_shrinks_to_a_small_program() {
    shrunk((Just(()), programs(Some(Profile::Int))), |(), case| {
        reads_back(case, |case| text::print(case).replace(" add(", " sub("))
    });
}

#[test]
fn a_bug_planted_in_the_structurizer_shrinks_to_a_small_graph() {
    shrunk((Just(()), graphs()), |(), case| {
        let mut module = case.module.clone();
        structurize(&mut module);
        subtract(&mut module);
        is_structured_form(case, &module, &DeviceProfile::full()).map_err(TestCaseError::fail)
    });
}
