//! Ways to choose programs, each judged by the planted bugs that it finds for a fixed cost.
//!
//! A strategy is charged its own CPU time, and for each program that it submits what `spirv-opt` and
//! the validator take for one of that size.

use anyhow::Result;
use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use strum::IntoEnumIterator;
use warpcheck_compiler::passes::Pipeline;
use warpcheck_generator::entropy;
use warpcheck_harness::property::pipeline::Checker;

use super::bugs::integers::BUGS;
use super::view::{Node, View};
use super::{Sample, checker};
use crate::clock::time;
use crate::table;

const BUDGET_MS: f64 = 10_000.0;
const TRIALS: u64 = 8;
/// A tool's time for a program, and for each of its instructions.
const TOOL_MS: (f64, f64) = (12.0, 0.03);
/// A strategy that selects takes the best of this many programs.
const CANDIDATES: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
enum Strategy {
    /// What campaigns do.
    Plain,
    /// Favours programs in which one op feeds another in ways that have been rare so far.
    RarePairs,
    /// Favours programs that many of our passes change.
    PassActivity,
    /// Every other program is one that found a bug, with the later part of its bytes drawn anew.
    MutateFindings,
    /// Eight times the inputs, which reach branches that the usual ones miss.
    MoreInputs,
    /// An eighth of the inputs.
    FewerInputs,
    /// Programs of half the size.
    Smaller,
    /// Programs of twice the size.
    Larger,
}

/// An op, the op of one of its operands, and whether it also has a constant operand.
type Pair = (Op, Op, bool);

fn pairs(sample: &Sample) -> FxHashSet<Pair> {
    let view = &View::new(&sample.module);
    let code = sample.module.functions.iter().flat_map(|function| function.all_inst_iter());
    let of = |node: Node<'_>| -> Vec<Pair> {
        let args: Vec<Op> =
            (0..node.operands()).filter_map(|at| node.arg(at)).map(Node::op).collect();
        args.iter().map(|&arg| (node.op(), arg, args.contains(&Op::Constant))).collect()
    };
    code.flat_map(|inst| of(Node { view, inst })).collect()
}

struct Trial {
    strategy: Strategy,
    checker: Checker,
    seed: u64,
    drawn: u64,
    seen: FxHashMap<Pair, u32>,
    finders: Vec<Vec<u8>>,
}

impl Trial {
    fn new(strategy: Strategy, seed: u64) -> Result<Self> {
        let mut checker = checker()?;
        let config = &mut checker.source.config;
        match strategy {
            Strategy::MoreInputs => config.invocations *= 8,
            Strategy::FewerInputs => config.invocations /= 8,
            Strategy::Smaller => config.mean_size /= 2,
            Strategy::Larger => config.mean_size *= 2,
            _ => {}
        }
        let (seen, finders) = Default::default();
        Ok(Self { strategy, checker, seed, drawn: 0, seen, finders })
    }

    fn draw(&mut self) -> Vec<u8> {
        self.drawn += 1;
        entropy(self.seed, self.drawn)
    }

    /// The bytes of the candidate with the best score for its cost. Candidates get few inputs.
    fn select(&mut self, score: impl Fn(&Self, &Sample) -> f64) -> Result<Vec<u8>> {
        let mut hasty = self.checker.clone();
        hasty.source.config.invocations = 256;
        let mut best = (f64::MIN, Vec::new());
        for _ in 0..CANDIDATES {
            let bytes = self.draw();
            let sample = Sample::new(&hasty, &bytes)?;
            let worth = score(self, &sample) / tool_time(&sample);
            best = if worth > best.0 { (worth, bytes) } else { best };
        }
        Ok(best.1)
    }

    fn choose(&mut self) -> Result<(Sample, Vec<u8>)> {
        let bytes = match self.strategy {
            Strategy::RarePairs => self.select(|trial, sample| {
                let rarity = |pair| 1.0 / f64::from(1 + trial.seen.get(&pair).unwrap_or(&0));
                pairs(sample).into_iter().map(rarity).sum()
            })?,
            Strategy::PassActivity => self.select(|_, sample| {
                let report = Pipeline::default().run_unverified(&mut sample.case.module.clone());
                report.map_or(0.0, |report| report.changed().count() as f64)
            })?,
            Strategy::MutateFindings if self.drawn % 2 == 1 && !self.finders.is_empty() => {
                let mut bytes = self.draw();
                let parent = &self.finders[usize::from(bytes[0]) % self.finders.len()];
                // The first bytes decide the style and the plan, and later ones the code.
                let kept = 200 + 2 * usize::from(bytes[1]);
                bytes[..kept].copy_from_slice(&parent[..kept]);
                bytes
            }
            _ => self.draw(),
        };
        let sample = Sample::new(&self.checker, &bytes)?;
        if self.strategy == Strategy::RarePairs {
            pairs(&sample).into_iter().for_each(|pair| *self.seen.entry(pair).or_default() += 1);
        }
        Ok((sample, bytes))
    }

    /// The distinct bugs found, and the programs submitted.
    fn run(mut self) -> Result<(usize, u64)> {
        let (mut found, mut programs, mut spent) = (FxHashSet::default(), 0, 0.0);
        while spent < BUDGET_MS {
            let (ms, chosen) = time(|| self.choose());
            let (sample, bytes) = chosen?;
            let new = sample.exposes(BUGS, |bug| !found.contains(&bug))?;
            self.finders.extend((!new.is_empty()).then_some(bytes));
            found.extend(new);
            (programs, spent) = (programs + 1, spent + ms + tool_time(&sample));
        }
        Ok((found.len(), programs))
    }
}

fn tool_time(sample: &Sample) -> f64 {
    TOOL_MS.0 + TOOL_MS.1 * sample.instructions as f64
}

/// Prints the bugs that each strategy finds, as a mean over trials with its standard error.
pub fn report() -> Result<()> {
    table(&["Strategy", "Programs", "Distinct bugs in 10 CPU-seconds"]);
    for strategy in Strategy::iter() {
        let trials = (0..TRIALS).map(|seed| Trial::new(strategy, seed)?.run());
        let (bugs, programs): (Vec<usize>, Vec<u64>) = trials.collect::<Result<_>>()?;
        let count = TRIALS as f64;
        let mean = bugs.iter().sum::<usize>() as f64 / count;
        let spread: f64 = bugs.iter().map(|&bugs| (bugs as f64 - mean).powi(2)).sum();
        let error = (spread / (count - 1.0) / count).sqrt();
        let programs = programs.iter().sum::<u64>() / TRIALS;
        println!("| {strategy:?} | {programs} | {mean:.1} ± {error:.1} |");
    }
    Ok(())
}
