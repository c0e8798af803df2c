//! The first part of a reduction in which each run that fails holds a GPU up for seconds.
//!
//! Only candidates that are much smaller are run, so that few failures take most of the case away.

use std::time::Duration;

use super::{Keeper, Shown, ir};
use crate::error::Result;
use crate::route::{Artifact, Route, instructions};

/// The percentage of its SPIR-V instructions that a candidate may keep, in each round.
const KEPT: [u64; 2] = [70, 88];
/// With less time than this, a reduction is pressed, and ends after few cuts.
const AMPLE: Duration = Duration::from_secs(30 * 60);
const CUTS_WHEN_PRESSED: u32 = 5;
/// With less time than this, two cuts are enough.
const ONE_MORE: Duration = Duration::from_secs(8);

/// What a candidate must achieve to be run.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    kept: u64,
    pub cuts: u32,
}

impl Bar {
    pub fn admits(self, route: &Route, program: &Artifact, best: &Shown) -> bool {
        let emitted = program.as_ir().and_then(|case| route.lowering().emit(case, route.device()));
        emitted.is_some_and(|it| 100 * instructions(&it) <= self.kept * best.instructions())
    }

    /// Whether the cuts so far are all that the time `left` is worth.
    pub fn is_enough(self, left: Duration) -> bool {
        left < AMPLE && self.cuts >= CUTS_WHEN_PRESSED || left < ONE_MORE && self.cuts >= 2
    }
}

/// Says whether there is time for a whole reduction afterwards.
pub(super) fn reduce(keeper: &mut Keeper<'_>) -> Result<bool> {
    let cuts = |keeper: &Keeper<'_>| keeper.bar.map_or(0, |bar| bar.cuts);
    for kept in KEPT {
        loop {
            keeper.bar = Some(Bar { kept, cuts: cuts(keeper) });
            ir::cut_boldly(keeper)?;
            let after_bold = cuts(keeper);
            ir::reduce(keeper)?;
            if cuts(keeper) == after_bold {
                break;
            }
        }
    }
    keeper.bar = None;
    Ok(keeper.time_left() >= AMPLE)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::time::Instant;

    use arbitrary::Unstructured;
    use warpcheck_generator::{Config, Profile, entropy, generate};

    use super::*;
    use crate::reduce::Effort;
    use crate::route::{Form, Target};

    /// The sizes before and after, and the runs that failed, with a tool that dies on two opcodes together.
    fn reduced(may_stall: bool) -> (u64, u64, u32) {
        let failures = Arc::new(AtomicU32::new(0));
        let counter = failures.clone();
        let tool = move |words: &[u32]| {
            let holds = |op: spirv::Op| {
                words
                    .iter()
                    .any(|&word| word & 0xffff == op as u32 && (3..40).contains(&(word >> 16)))
            };
            if holds(spirv::Op::Switch) && holds(spirv::Op::IMul) {
                counter.fetch_add(1, Ordering::Relaxed);
                panic!("stuck");
            }
            Ok(words.to_vec())
        };
        let target = Target::from_function("tool", Arc::new(tool)).unwrap();
        let mut config = Config::new(target.profile().clone());
        (config.profile, config.invocations) = (Some(Profile::Control), 8);
        let until = Some(Instant::now() + AMPLE / 2);
        let effort = Effort { may_stall, until, ..Effort::whole(1).unwrap() };
        let failing = (0..).find_map(|index| {
            let case = generate(&mut Unstructured::new(&entropy(1, index)), &config).case;
            let shown =
                Shown::observe(&target.route(Form::Ir, None), case.into(), &effort).unwrap();
            shown.ok().filter(|shown| shown.instructions() > 600)
        });
        let mut keeper = Keeper::new(*failing.unwrap(), &effort, 3000, None);
        let before = keeper.best().instructions();
        failures.store(0, Ordering::Relaxed);
        crate::reduce::reduce(&mut keeper).unwrap();
        (before, keeper.best().instructions(), failures.load(Ordering::Relaxed))
    }

    #[test]
    fn a_few_failures_take_most_of_a_case_away() {
        let ((before, after, failures), (_, _, usual)) = (reduced(true), reduced(false));
        assert!(
            5 * after < before && failures <= 8 && usual > 2 * failures,
            "{before} {after} {failures} {usual}"
        );
    }
}
