//! How well generated programs expose planted bugs with narrow triggers.

mod bugs;
pub mod feedback;
mod view;

use anyhow::{Context, Result};
use rspirv::binary::Assemble;
use rspirv::dr;
use warpcheck_compiler::back::emit;
use warpcheck_generator::entropy;
use warpcheck_harness::property::pipeline::Checker;
use warpcheck_harness::{RunLimits, Target};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_ir::verify;
use warpcheck_oracle::{Mode, Options, Outcome, run_ir, run_spirv};

use self::bugs::{AREAS, Bug};
use self::view::{Node, View};
use crate::table;

const PROGRAMS: u64 = 4000;
/// The length of a short campaign.
const SHORT: u64 = 1000;
/// A bug's rate is known well enough after this many hits.
const ENOUGH: usize = 10;

/// A generated program, and its SPIR-V.
struct Sample {
    case: warpcheck_ir::Case,
    module: dr::Module,
    instructions: usize,
}

/// Makes the programs that a tool gets.
fn checker() -> Result<Checker> {
    Ok(Checker::new(Target::open(&"spirv-opt".parse()?, &RunLimits::default())?))
}

impl Sample {
    fn new(checker: &Checker, bytes: &[u8]) -> Result<Self> {
        let drawn = checker.case(bytes).ok().context("the generator failed")?;
        let words = emit(verify(&drawn.case().module)?, &drawn.style, drawn.route.device())?;
        let mut module =
            dr::load_words(words.words()).ok().context("rspirv cannot read a module")?;
        let instructions = module.all_inst_iter().count();
        view::add_zeros(&mut module);
        Ok(Self { case: drawn.case().clone(), module, instructions })
    }

    /// The module as `bug` leaves it, if that is triggered.
    fn miscompiled(&self, view: &View<'_>, (_, bug): &Bug) -> Option<Spirv> {
        let code = self.module.functions.iter().flat_map(dr::Function::all_inst_iter);
        let edits: Vec<_> = code.map(|inst| bug(Node { view, inst })).collect();
        edits.iter().find(|edit| edit.is_some())?;
        let mut wrong = self.module.clone();
        let code = wrong.functions.iter_mut().flat_map(dr::Function::all_inst_iter_mut);
        code.zip(edits).for_each(|(inst, edit)| edit.into_iter().for_each(|edit| *inst = edit));
        Spirv::from_words(wrong.assemble()).ok()
    }

    /// The indexes of the `wanted` among `bugs` that make this program go wrong.
    fn exposes(&self, bugs: &[Bug], wanted: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
        let (view, case) = (View::new(&self.module), &self.case);
        let bugs = bugs.iter().enumerate().filter(|&(index, _)| wanted(index));
        let mut triggered: Vec<_> =
            bugs.filter_map(|(index, bug)| Some((index, self.miscompiled(&view, bug)?))).collect();
        if triggered.is_empty() {
            return Ok(Vec::new());
        }
        let options = Options::new(&DeviceProfile::full());
        let Ok(right) = run_ir(verify(&case.module)?, &case.launch, &options).finished() else {
            return Ok(Vec::new());
        };
        let options = options.mode(Mode::Conforming).fuel(20 * right.stats().fuel);
        triggered.retain(|(_, words)| {
            match run_spirv(&SpirvCase::new(words.clone(), case.launch.clone()), &options) {
                Outcome::Finished(run) => !right.compare_execution(&run).is_empty(),
                Outcome::Undefined(_) => true,
                Outcome::Inconclusive(_) => false,
            }
        });
        Ok(triggered.into_iter().map(|(index, _)| index).collect())
    }
}

/// The programs that exposed a bug, up to [`ENOUGH`] of them.
#[derive(Clone, Default)]
struct Hits(Vec<u64>);

impl Hits {
    /// The programs that it takes for each hit.
    fn mean(&self) -> Option<u64> {
        let tried = self.0.get(ENOUGH - 1).map_or(PROGRAMS, |last| last + 1);
        tried.checked_div(self.0.len() as u64)
    }

    fn is_early(&self) -> bool {
        self.0.first().is_some_and(|&first| first < SHORT)
    }
}

fn shown(mean: Option<u64>) -> String {
    mean.map_or("missed".into(), |it| it.to_string())
}

/// Prints the mean number of programs that it takes to expose each bug, and the same by area.
pub fn report(avoid: &[String]) -> Result<()> {
    let mut checker = checker()?;
    checker.source.config.avoid.extend(avoid.iter().cloned());
    let bugs = Vec::from_iter(AREAS.iter().flat_map(|area| area.1).copied());
    let (mut hits, mut instructions) = (vec![Hits::default(); bugs.len()], 0);
    for index in 0..PROGRAMS {
        let sample = Sample::new(&checker, &entropy(1, index))?;
        instructions += sample.instructions as u64;
        for bug in sample.exposes(&bugs, |bug| hits[bug].0.len() < ENOUGH)? {
            hits[bug].0.push(index);
        }
    }
    table(&["Trigger", "Programs for each hit"]);
    for ((name, _), hits) in bugs.iter().zip(&hits) {
        println!("| {name} | {} |", shown(hits.mean()));
    }
    println!("\n{PROGRAMS} programs of {} instructions\n", instructions / PROGRAMS);
    table(&["Area", "Bugs", "Exposed by the first 1,000", "Programs for each hit, median"]);
    for (area, bugs) in AREAS {
        let mut hits = Vec::from_iter(hits.drain(..bugs.len()));
        hits.sort_by_key(|it| it.mean().unwrap_or(u64::MAX));
        let (early, median) =
            (hits.iter().filter(|it| it.is_early()).count(), &hits[hits.len() / 2]);
        println!("| {area} | {} | {early} | {} |", bugs.len(), shown(median.mean()));
    }
    Ok(())
}
