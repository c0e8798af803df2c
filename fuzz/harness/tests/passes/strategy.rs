//! Generated programs as proptest values, which shrink to small programs.
//!
//! The generator makes a valid program of any bytes, stops when they run out, and takes zero for the
//! plainest choice. So a program shrinks by losing the end of its choices, and then by having single
//! ones set to zero, which leaves the later ones in their places.

use std::fmt;

use arbitrary::Unstructured;
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::{Strategy, any};
use proptest::sample::select;
use proptest::test_runner::{Config as RunnerConfig, RngAlgorithm, TestRng, TestRunner};
use warpcheck_compiler::passes::Pass;
use warpcheck_generator::{Config, Profile, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Case, text};

/// Words of choices, which are enough for the largest size.
const WORDS: usize = 1024;

/// A generated case. A failure shows it as a `.wir` file.
pub struct Program(pub Case);

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", text::print(&self.0))
    }
}

impl Program {
    pub fn instructions(&self) -> usize {
        self.0.module.funcs.values().map(|func| func.all_insts().count()).sum()
    }
}

/// Programs of `profile`, or of any.
pub fn programs(profile: Option<Profile>) -> impl Strategy<Value = Program> {
    let choices = vec(weighted(0.99, any::<u64>().no_shrink()), WORDS);
    // It is nearly always drawn as all of them, and shrinks towards none.
    let length = (0..WORDS << 10).prop_map(|words| words.min(WORDS));
    (1..400_u32, length, choices).prop_map(move |(size, length, choices)| {
        let words = choices[..length].iter().map(|word| word.unwrap_or(0));
        let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        let mut config = Config::new(DeviceProfile::full());
        (config.profile, config.size, config.invocations) = (profile, Some(size), 32);
        Program(generate(&mut Unstructured::new(&bytes), &config).case)
    })
}

/// A few passes, which shrink to none.
pub fn passes() -> impl Strategy<Value = Vec<Pass>> {
    vec(select(Pass::ALL), 0..6)
}

/// A runner of `cases` cases, which are the same each time.
pub fn runner(cases: u32) -> TestRunner {
    let max_shrink_iters = 4 * WORDS as u32;
    let config = RunnerConfig {
        cases,
        failure_persistence: None,
        max_shrink_iters,
        ..RunnerConfig::default()
    };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}
