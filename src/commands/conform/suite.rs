//! Tests against the baseline. A surprise is run again, and a failure that was seen stays one.

use rayon::ThreadPoolBuilder;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use warpcheck_harness::interrupt;
use warpcheck_reports::{Baseline, Counts, CpuSeconds, Repeats, Standing, Status, TestResult};

use crate::discover::File;
use crate::files::is_large;
use crate::testing::Tester;

/// The runs from which the rate of an intermittent failure is told.
const RUNS: usize = 5;

/// What all tests of a run share.
pub struct Suite {
    pub tester: Tester,
    pub baseline: Option<Baseline>,
}

/// What came of one test.
pub struct Done<'a> {
    pub file: &'a File,
    /// Its name in the baseline.
    pub key: &'a str,
    pub result: TestResult,
    /// It was given to the tester.
    pub tried: bool,
    /// It has a shader for the target to run.
    pub dispatched: bool,
    pub passes: Counts,
    pub cpu: CpuSeconds,
}

impl Suite {
    /// Runs each file against the line of its key, `jobs` at once, until an interrupt. Large tests
    /// run alone, so that a suite needs no more memory than its largest; they come last in the result.
    /// Fails only for what would stop any other test too.
    pub fn test_all<'a>(
        &self,
        tests: impl Iterator<Item = (&'a File, &'a str)>,
        jobs: usize,
        tell: impl Fn(&TestResult) + Sync,
    ) -> anyhow::Result<Vec<Done<'a>>> {
        let go_on = || !interrupt::requested();
        // The signal that interrupts a test may also have killed its target.
        let test = |(file, key)| {
            let done = go_on().then(|| self.test(file, key)).filter(|_| go_on())?;
            Some(done.inspect(|done| tell(&done.result)))
        };
        let (large, small): (Vec<_>, Vec<_>) =
            tests.partition(|(file, _)| go_on() && file.fault().is_none() && is_large(&file.path));
        // Each thread takes address space, so these run before there is a pool.
        let large: Vec<_> = large.into_iter().filter_map(test).collect::<anyhow::Result<_>>()?;
        let pool = ThreadPoolBuilder::new().num_threads(jobs).stack_size(8 << 20).build()?;
        let small: anyhow::Result<Vec<_>> =
            pool.install(|| small.into_par_iter().filter_map(test).collect());
        Ok(small?.into_iter().chain(large).collect())
    }

    fn test<'a>(&self, file: &'a File, key: &'a str) -> anyhow::Result<Done<'a>> {
        let mut done = Done {
            file,
            key,
            result: self.result(file, key, Status::Skip, ""),
            tried: false,
            dispatched: false,
            passes: Counts::new(),
            cpu: CpuSeconds::default(),
        };
        done.result = match (self.baseline.as_ref().and_then(|it| it.skips(key)), file.fault()) {
            (Some(reason), _) => self.result(file, key, Status::Skip, reason),
            (None, Some(fault)) => self.result(file, key, Status::Error, fault),
            (None, None) => self.confirmed(&mut done)?,
        };
        Ok(done)
    }

    fn confirmed(&self, done: &mut Done<'_>) -> anyhow::Result<TestResult> {
        let first = self.once(done)?;
        let is_surprise = (first.is_new_failure() && first.status.blames_target())
            || first.baseline == Some(Standing::UnexpectedPass);
        if !is_surprise || self.tester.target.is_oracle() {
            return Ok(first);
        }
        let mut runs = vec![first, self.once(done)?];
        let count = |runs: &[TestResult], wanted: fn(Status) -> bool| {
            runs.iter().filter(|it| wanted(it.status)).count() as u32
        };
        if count(&runs, Status::blames_target) != 1 || count(&runs, |it| it == Status::Pass) != 1 {
            return Ok(runs.swap_remove(0));
        }
        while runs.len() < RUNS && count(&runs, |it| it == Status::Hang) == 0 {
            runs.push(self.once(done)?);
        }
        let repeats =
            Repeats { failed: count(&runs, Status::blames_target), runs: runs.len() as u32 };
        // A busy machine is enough to pass a time limit once. It gives no wrong value and no crash.
        let is_fault = |it: &TestResult| {
            it.is_new_failure() && matches!(it.status, Status::Fail | Status::Crash)
        };
        let fault = runs.iter().position(is_fault);
        let mut result = runs.swap_remove(fault.unwrap_or(0));
        result.repeats = Some(repeats);
        if fault.is_none() {
            result.baseline = Some(Standing::Flake);
        }
        Ok(result)
    }

    fn once(&self, done: &mut Done<'_>) -> anyhow::Result<TestResult> {
        let tested = self.tester.test(&done.file.path)?;
        (done.tried, done.dispatched) =
            (true, tested.launch().is_some_and(|it| !it.pipelines.is_empty()));
        done.passes = tested.context.changed.iter().map(|pass| (pass.name().into(), 1)).collect();
        done.cpu += tested.context.cpu;
        let judgement = tested.judgement;
        let notes = judgement.notes.iter().filter(|_| judgement.status != Status::Pass);
        let reason = notes.fold(judgement.reason, |all, note| format!("{all}\n{note}"));
        let mut result = self.result(done.file, done.key, judgement.status, &reason);
        result.compared = judgement.compared;
        Ok(result)
    }

    fn result(&self, file: &File, key: &str, status: Status, reason: &str) -> TestResult {
        let mut result = TestResult::new(&file.name, status, reason);
        result.target = self.tester.target.info().name.clone();
        result.baseline = self.baseline.as_ref().and_then(|it| it.standing(key, status));
        result
    }
}
