//! Each pass on generated programs.

use std::cell::Cell;

use arbitrary::Unstructured;
use proptest::prelude::{TestCaseError, any};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use warpcheck_compiler::passes::Pass;
use warpcheck_generator::entropy;
use warpcheck_harness::property::passes::pass_keeps_behaviour;

/// Each pass is tried until it has changed this many programs, which may take this many tries.
const CHANGED: u32 = 4;
const TRIES: u32 = 400;

#[test]
fn every_pass_keeps_behaviour() {
    for (&pass, stream) in Pass::ALL.iter().zip(0..) {
        let (changed, judged, discarded) = (Cell::new(0), Cell::new(0), Cell::new(0));
        let config = Config {
            cases: 4,
            failure_persistence: None,
            max_shrink_iters: 0,
            ..Config::default()
        };
        let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        while changed.get() < CHANGED && judged.get() + discarded.get() < TRIES {
            let mut runner = TestRunner::new_with_rng(config.clone(), rng);
            let outcome = runner.run(&any::<u64>(), |index| {
                let report =
                    pass_keeps_behaviour(pass, &mut Unstructured::new(&entropy(stream, index)));
                let report = report.map_err(TestCaseError::fail)?;
                (if report.is_some() { &judged } else { &discarded }).update(|count| count + 1);
                changed.update(|count| {
                    count + u32::from(report.is_some_and(|it| it.changed().any(|it| it == pass)))
                });
                Ok(())
            });
            outcome.unwrap_or_else(|failure| panic!("`{pass}`: {failure}"));
            rng = runner.new_rng();
        }
        assert!(
            changed.get() >= CHANGED,
            "`{pass}` changed only {} of {TRIES} programs",
            changed.get()
        );
        assert!(discarded.get() * 4 <= judged.get(), "the oracle cannot judge many programs");
    }
}
