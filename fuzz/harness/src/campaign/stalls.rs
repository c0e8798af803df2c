//! Keeps one bug from holding a GPU up for most of a campaign.
//!
//! A shader that the GPU has to give up stops every worker for seconds, whatever becomes of its process. While
//! that has cost too much, the profiles that do it far more often than the rest are left out.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use warpcheck_generator::Profile;

use crate::meter::lock;

/// The part of the time that stalls may take before any profile is left out.
const TOLERATED: f64 = 0.1;
/// How many times as often as the others a profile must stall.
const WORSE: u64 = 3;

/// The record of one target.
pub(super) struct Stalls {
    start: Instant,
    tallies: Mutex<BTreeMap<&'static str, Tally>>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    cases: u64,
    stalls: u64,
    stalled: Duration,
}

impl Stalls {
    pub fn since(start: Instant) -> Self {
        Self { start, tallies: Mutex::default() }
    }

    /// Notes a case that held the GPU up for so long, if at all.
    pub fn note(&self, profile: Profile, stalled: Duration) {
        let mut tallies = lock(&self.tallies);
        let tally = tallies.entry(profile.into()).or_default();
        tally.cases += 1;
        tally.stalls += u64::from(!stalled.is_zero());
        tally.stalled += stalled;
    }

    /// Whether cases of `profile` are left out for now.
    pub fn bars(&self, profile: Profile) -> bool {
        let tallies = lock(&self.tallies);
        let own = tallies.get(<&str>::from(profile)).copied().unwrap_or_default();
        let stalled: Duration = tallies.values().map(|tally| tally.stalled).sum();
        // Against those that are no worse, or a profile that is left out would shield the next.
        let milder = tallies.values().filter(|it| it.stalls * own.cases < own.stalls * it.cases);
        let (cases, stalls) = milder.fold((0, 0), |sum, it| (sum.0 + it.cases, sum.1 + it.stalls));
        stalled > self.start.elapsed().mul_f64(TOLERATED)
            && own.stalls * cases > WORSE * stalls.max(1) * own.cases
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_profile_that_stalls_far_more_than_others_is_left_out_and_only_for_a_while() {
        let run = |elapsed: u64, others: u64| {
            let stalls = Stalls::since(Instant::now() - Duration::from_secs(elapsed));
            for (profile, cases, bad) in [(Profile::Int, 50, 2), (Profile::Control, others, 2)] {
                for case in 0..cases {
                    stalls.note(profile, Duration::from_secs(if case < bad { 2 } else { 0 }));
                }
            }
            [Profile::Int, Profile::Control].map(|profile| stalls.bars(profile))
        };
        assert_eq!(run(10, 2000), [true, false]);
        assert_eq!([run(90, 2000), run(10, 60), run(10, 0)], [[false; 2]; 3]);
    }

    #[test]
    fn one_stall_is_enough_in_a_profile_that_has_had_few_cases() {
        let stalls = Stalls::since(Instant::now());
        (0..100).for_each(|_| stalls.note(Profile::Int, Duration::ZERO));
        stalls.note(Profile::Pointer, Duration::from_secs(5));
        assert_eq!([Profile::Int, Profile::Pointer].map(|it| stalls.bars(it)), [false, true]);
    }
}
