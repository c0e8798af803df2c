//! The rates of campaigns, and where their time goes.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rayon::prelude::{IntoParallelIterator, ParallelIterator};
use warpcheck_compiler::back::emit;
use warpcheck_generator::entropy;
use warpcheck_gpu_runner::{Selector, Worker, WorkerConfig};
use warpcheck_harness::campaign::{self, Settings};
use warpcheck_harness::property::pipeline::Checker;
use warpcheck_harness::{KnownBugs, RunLimits, Target};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::verify;
use warpcheck_reports::Summary;

use crate::table;

const SEED: u64 = 1;

fn open(name: &str) -> Result<Target> {
    Ok(Target::open(&name.parse()?, &RunLimits::default())?)
}

fn run(target: &str, cases: u64, change: impl FnOnce(&mut Settings)) -> Result<Summary> {
    let folder = tempfile::tempdir()?;
    let mut settings = Settings::new(vec![open(target)?], folder.path());
    (settings.seed, settings.cases, settings.reduce) = (Some(SEED), Some(cases), false);
    change(&mut settings);
    Ok(campaign::run(&settings, &mut |_| {})?)
}

/// Programs checked for each CPU-second of the search.
fn rate(summary: &Summary) -> f64 {
    summary.checked as f64 / (summary.cpu_seconds.total() - summary.cpu_seconds.reduce)
}

/// Prints a default campaign on `driver` beside those on `self`.
pub fn report(driver: &str, cases: u64) -> Result<()> {
    let on_driver = run(driver, cases, |_| {})?;
    let one_job = run("self", 20 * cases, |_| {})?;
    let two_jobs = run("self", 20 * cases, |settings| settings.jobs = 2)?;
    let alike = run("self", 4 * cases, |settings| {
        (settings.size, settings.invocations) = (Some(192), Some(1024));
    })?;
    table(&["Campaign", "SPIR-V instructions", "Programs a CPU-second", "To the driver's"]);
    for (name, summary) in [
        (on_driver.targets[0].version.as_str(), &on_driver),
        ("`self`", &one_job),
        ("`self --size 192 --invocations 1024`", &alike),
    ] {
        let size = summary.instructions / summary.checked.max(1);
        let ratio = rate(summary) / rate(&on_driver);
        println!("| {name} | {size} | {:.1} | {ratio:.1} |", rate(summary));
    }
    let cpu = on_driver.cpu_seconds;
    println!("\nThe driver's share: {:.1}%", 100.0 * cpu.target / (cpu.total() - cpu.reduce));
    println!("Two jobs to one, on `self`: {:.2}", one_job.wall_seconds / two_jobs.wall_seconds);
    Ok(())
}

/// The modules of the campaign's first `cases` cases.
fn modules(driver: &str, cases: u64, avoid: &[String]) -> Result<Vec<SpirvCase>> {
    let mut checker = Checker::new(open(driver)?);
    checker.source.config.avoid.extend(avoid.iter().cloned());
    let module = |index| {
        let drawn = checker.case(&entropy(SEED, index)).ok()?;
        let words = emit(verify(&drawn.case().module).ok()?, &drawn.style, drawn.route.device());
        Some(SpirvCase::new(words.ok()?, drawn.case().launch.clone()))
    };
    Ok((0..cases).into_par_iter().filter_map(module).collect())
}

/// How many of `modules` `jobs` new workers compile and dispatch a second, in at most `time`.
fn bare_loop(
    selector: &Selector,
    modules: &[SpirvCase],
    jobs: usize,
    time: Duration,
) -> Result<f64> {
    let (next, start) = (AtomicUsize::new(0), Instant::now());
    let job = || -> Result<usize> {
        let (mut worker, mut done) = (Worker::start(&WorkerConfig::new(selector.clone()))?, 0);
        while start.elapsed() < time {
            // Drivers' caches are off, so a module may come again.
            worker.run(&modules[next.fetch_add(1, Ordering::Relaxed) % modules.len()])?;
            done += usize::from(start.elapsed() < time);
        }
        Ok(done)
    };
    let done = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(job)).collect();
        let counts =
            threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("a job panicked"))?);
        counts.sum::<Result<usize>>()
    })?;
    Ok(done as f64 / time.as_secs_f64())
}

/// Prints a default campaign of this `time`, and one with the `known` bugs, each beside a loop that only gives the
/// first `cases` of its modules to the driver.
pub fn overhead(driver: &str, cases: u64, time: Duration, known: &Path) -> Result<()> {
    let jobs = std::thread::available_parallelism()?.get();
    let selector = driver.strip_prefix("vulkan:").map_or(Ok(Selector::Default), str::parse)?;
    table(&[
        "Known bugs",
        "Checked a second",
        "The bare loop",
        "Share",
        "The driver's share of the CPU",
    ]);
    for (name, known) in [("None", KnownBugs::default()), ("Listed", KnownBugs::read(known)?)] {
        let folder = tempfile::tempdir()?;
        let mut settings = Settings::new(vec![open(driver)?], folder.path());
        (settings.seed, settings.jobs, settings.known) = (Some(SEED), jobs, known);
        // What triage does after the search has no part in its rate.
        (settings.time, settings.reduce_time) = (Some(time), Some(Duration::ZERO));
        let summary = campaign::run(&settings, &mut |_| {})?;
        let modules = modules(driver, cases, &summary.targets[0].avoided)?;
        let (bare, cpu) = (bare_loop(&selector, &modules, jobs, time)?, summary.cpu_seconds);
        let whole = summary.checked as f64 / time.as_secs_f64();
        let shares = [whole / bare, cpu.target / (cpu.total() - cpu.reduce)].map(|it| 100.0 * it);
        println!("| {name} | {whole:.1} | {bare:.1} | {:.0}% | {:.0}% |", shares[0], shares[1]);
    }
    Ok(())
}
