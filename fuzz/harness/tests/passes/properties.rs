//! The IR's text form, the structurizer and each pass, on generated programs that shrink.

use std::cell::{Cell, OnceCell};

use proptest::prelude::{Strategy, TestCaseError, prop_assert_eq};
use proptest::sample::select;
use proptest::test_runner::{TestError, TestRunner};
use warpcheck_compiler::passes::{Pass, Pipeline};
use warpcheck_generator::Profile;
use warpcheck_harness::property::graphs::structurize_keeps_behaviour;
use warpcheck_harness::property::passes::{keeps_behaviour, pipeline_keeps_behaviour};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Op, Prim, text, verify};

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

#[test]
fn a_program_is_valid_and_reads_back_as_it_was_printed() {
    let outcome = runner(64).run(&programs(None), |Program(case)| {
        let printed = text::print(&case);
        let again = text::parse(&printed)?;
        verify(&again.module).map_err(|errors| TestCaseError::fail(errors.to_string()))?;
        prop_assert_eq!(text::print(&again), printed);
        keeps_behaviour(&case, &again.module).map(drop).map_err(TestCaseError::fail)
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn structurizing_keeps_behaviour() {
    let graphs = select(&[Profile::Graph, Profile::Irreducible, Profile::MarkedGraph])
        .prop_flat_map(|profile| programs(Some(profile)));
    let outcome = runner(48).run(&graphs, |Program(case)| {
        structurize_keeps_behaviour(&case, &DeviceProfile::full()).map_err(TestCaseError::fail)
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// The planted pass runs after the drawn ones, and adds where it should subtract.
#[test]
fn a_planted_bug_shrinks_to_a_small_program_and_no_other_pass() {
    let first = OnceCell::new();
    let outcome = runner(64).run(&(passes(), programs(None)), |(earlier, program)| {
        let mut module = program.0.module.clone();
        Pipeline::from_iter(earlier).run(&mut module)?;
        for func in module.funcs.values_mut() {
            for inst in Vec::from_iter(func.all_insts()) {
                if func[inst].op == Op::Prim(Prim::Sub) {
                    func[inst].op = Op::Prim(Prim::Add);
                }
            }
        }
        keeps_behaviour(&program.0, &module).map(drop).map_err(|why| {
            first.get_or_init(|| program.instructions());
            TestCaseError::fail(why)
        })
    });
    let Err(TestError::Fail(_, (earlier, smallest))) = outcome else { panic!("it was not caught") };
    let (first, last) = (first.into_inner().unwrap(), smallest.instructions());
    println!("from {first} to {last} instructions:{smallest:?}");
    assert!(earlier.is_empty() && last <= 30 && last * 4 <= first, "{earlier:?}");
}
