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

use self::bugs::{BUGS, Bug};
use self::view::{Node, View};
use crate::table;

const PROGRAMS: u64 = 4000;
/// A bug's rate is known well enough after this many hits.
const ENOUGH: u32 = 10;

/// A generated program, and its SPIR-V.
struct Sample {
    case: warpcheck_ir::Case,
    module: dr::Module,
}

/// Makes the programs that a tool gets.
fn checker() -> Result<Checker> {
    Ok(Checker::new(Target::open(&"spirv-opt".parse()?, &RunLimits::default())?))
}

impl Sample {
    fn new(checker: &Checker, bytes: &[u8]) -> Result<Self> {
        let drawn = checker.case(bytes).ok().context("the generator failed")?;
        let words = emit(verify(&drawn.case().module)?, &drawn.style, drawn.route.device())?;
        let module = dr::load_words(words.words()).ok().context("rspirv cannot read a module")?;
        Ok(Self { case: drawn.case().clone(), module })
    }

    fn instructions(&self) -> usize {
        self.module.all_inst_iter().count()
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

    /// The indexes of the bugs among the `wanted` that make this program go wrong.
    fn exposes(&self, wanted: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
        let (view, case) = (View::new(&self.module), &self.case);
        let bugs = BUGS.iter().enumerate().filter(|&(index, _)| wanted(index));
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

/// Prints the mean number of programs that it takes to expose each bug.
pub fn report(avoid: &[String]) -> Result<()> {
    let mut checker = checker()?;
    checker.source.config.avoid.extend(avoid.iter().cloned());
    // For each bug: its hits, and the programs that it was tried on.
    let mut tallies = vec![(0_u32, PROGRAMS); BUGS.len()];
    let mut instructions = 0;
    for index in 0..PROGRAMS {
        let sample = Sample::new(&checker, &entropy(1, index))?;
        instructions += sample.instructions() as u64;
        for bug in sample.exposes(|bug| tallies[bug].0 < ENOUGH)? {
            let hits = tallies[bug].0 + 1;
            tallies[bug] = (hits, if hits == ENOUGH { index + 1 } else { PROGRAMS });
        }
    }
    table(&["Trigger", "Programs for each hit"]);
    let means = tallies.iter().map(|&(hits, tried)| tried.checked_div(hits.into()));
    let mut rows: Vec<_> = means.map(|mean| mean.unwrap_or(u64::MAX)).zip(BUGS).collect();
    rows.sort_by_key(|&(mean, _)| mean);
    for &(mean, (name, _)) in &rows {
        println!(
            "| {name} | {} |",
            if mean > PROGRAMS { "missed".into() } else { mean.to_string() }
        );
    }
    let found = rows.iter().filter(|(mean, _)| *mean <= PROGRAMS).count();
    println!(
        "\n{found} of {} in {PROGRAMS} programs of {} instructions; the median takes {}",
        BUGS.len(),
        instructions / PROGRAMS,
        rows[rows.len() / 2].0
    );
    Ok(())
}
