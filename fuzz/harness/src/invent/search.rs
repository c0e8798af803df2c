//! A walk over recipes, with the oracle as its judge.
//!
//! A launch tells something if it is defined and changes values that are promised. The walk keeps those that
//! reach new blocks. Its effort is counted in the oracle's work, so its result depends on the seed alone.

use std::collections::{BTreeMap, BTreeSet};

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::launch::{Launch, SubgroupControl};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_oracle::{Execution, Fault, Options, Outcome, run_spirv_counted};
use warpcheck_process::Cancel;

use super::dice::Dice;
use super::plan::Plan;
use super::recipe::Recipe;
use crate::judge::{Discard, Reason};
use crate::meter::caught;

/// The work of one search, in the oracle's fuel. That is about half a second.
const EFFORT: u64 = 120_000_000;
/// It goes on for this many times as long while no launch tells anything.
const PATIENCE: u64 = 5;
/// The fuel for one invented launch, at first.
const FUEL: u64 = 6_000_000;
/// What that grows to, while launches keep running out of it.
const MOST_FUEL: u64 = 100_000_000;
/// What a run costs besides its fuel: for itself, for each word of code, and for each byte of memory.
const OVERHEAD: [u64; 3] = [150_000, 40, 2];
/// Guesses that are tried before any is refined.
const GUESSES: usize = 4;
/// Changed values beyond these add little.
const PLENTY: usize = 512;

/// A launch that ran to its end.
#[derive(Clone)]
pub(super) struct Found {
    pub recipe: Recipe,
    /// Indices into the plan's labels.
    pub blocks: BTreeSet<usize>,
    /// The promised values that differ from what was there before.
    changes: usize,
    merit: f64,
}

/// Something that kept launches from telling anything.
pub(super) struct Obstacle {
    pub count: u32,
    pub recipe: Recipe,
    pub why: Discard,
}

pub(super) struct Search<'a> {
    plan: &'a Plan,
    options: Options,
    spent: u64,

    /// Those that tell something and reached a new block, in order.
    pub kept: Vec<Found>,
    pub best: Option<Found>,
    /// Of those that did not end, the one that entered most blocks first.
    frontier: Option<(usize, Recipe)>,
    reached: BTreeSet<usize>,
    /// By reason, and for faults by kind and instruction.
    pub obstacles: BTreeMap<(Reason, String), Obstacle>,
}

/// Why `recipe` has no run that ended.
enum Setback {
    Fault(Fault),
    /// The device has no room for its workgroups, or cannot fill their subgroups.
    Misfit,
    Other(Discard),
}

impl<'a> Search<'a> {
    pub fn new(plan: &'a Plan, device: &DeviceProfile) -> Self {
        let fuel = if plan.is_given { Options::DEFAULT_FUEL } else { FUEL };
        Self {
            plan,
            options: Options::new(device).watch([]).fuel(fuel),
            spent: 0,

            kept: Vec::new(),
            best: None,
            frontier: None,
            reached: BTreeSet::new(),
            obstacles: BTreeMap::new(),
        }
    }

    pub fn run(&mut self, dice: &mut Dice, cancel: &Cancel) {
        let mut guesses = 0;
        for round in 0.. {
            let best = self.best.as_ref();
            let has_found = best.is_some_and(|it| it.changes > 0);
            let is_complete = best.is_some_and(|it| it.changes >= PLENTY)
                && self.reached.len() == self.plan.labels.len();
            let is_stuck = best.is_none()
                && self.obstacles.keys().all(|it| it.0 == Reason::Unsupported)
                && round >= 2 * GUESSES;
            let effort = if has_found { EFFORT } else { EFFORT * PATIENCE };
            if cancel.is_set() || is_stuck || self.spent > effort || is_complete && round > 1 {
                break;
            }
            let parent = match dice.below(8) {
                _ if round < GUESSES => None,
                0 => None,
                1..3 if !has_found => None,
                3..6 if !has_found => self.frontier.as_ref().map(|it| &it.1),
                1 if has_found => {
                    Some(&self.kept[dice.below(self.kept.len() as u64) as usize].recipe)
                }
                _ => best.map(|it| &it.recipe),
            };
            let mut recipe = parent.cloned().unwrap_or_else(|| self.plan.guess(guesses, dice));
            guesses += usize::from(parent.is_none());
            let changes = if parent.is_some() { dice.pick([1, 1, 2, 3]) } else { 0 };
            (0..changes).for_each(|_| recipe.mutate(self.plan, dice));
            if let Some((found, _)) = self.attempt(&mut recipe) {
                self.keep(found);
            }
        }
        self.tighten();
    }

    fn keep(&mut self, found: Found) {
        if found.changes > 0 && !found.blocks.is_subset(&self.reached) {
            self.reached.extend(&found.blocks);
            self.kept.push(found.clone());
        }
        // Steps that gain nothing are taken too, since a size may need its strides to change first.
        if self.best.as_ref().is_none_or(|best| found.merit >= best.merit) {
            self.best = Some(found);
        }
    }

    /// Cuts the buffers of the best launch down to what it touches.
    fn tighten(&mut self) {
        let Some(mut best) = self.best.take_if(|it| it.changes > 0) else { return };
        let limit = self.spent + EFFORT / 4;
        for (id, room) in &self.plan.rooms {
            let length = |recipe: &Recipe| room.length(recipe.items[id], recipe.images);
            while length(&best.recipe) > 1024 && self.spent < limit {
                let mut recipe = best.recipe.clone();
                recipe.items[id] /= 2;
                let smaller = (recipe.items[id] > 0 && length(&recipe) < length(&best.recipe))
                    .then(|| self.execute(&recipe).ok());
                let Some((found, _)) = smaller.flatten().filter(|it| it.0.merit >= best.merit)
                else {
                    break;
                };
                best = found;
            }
        }
        self.best = Some(best);
    }

    /// Runs `recipe`, which is mended as far as its faults say how.
    pub fn attempt(&mut self, recipe: &mut Recipe) -> Option<(Found, (SpirvCase, Execution))> {
        let robust = self.options.device.has(Feature::RobustImageAccess);
        loop {
            let before = recipe.clone();
            match self.execute(recipe) {
                Ok((found, run)) => {
                    if found.changes == 0 {
                        self.note::<()>(None, nothing_told(&run.1), before);
                    }
                    return Some((found, run));
                }
                Err(Setback::Misfit) if recipe.subgroups != SubgroupControl::default() => {
                    recipe.subgroups = SubgroupControl::default()
                }
                Err(Setback::Misfit) => {
                    return self.note(
                        None,
                        Reason::OverLimit.because("its workgroups do not fit the device"),
                        before,
                    );
                }
                Err(Setback::Other(why)) => {
                    if why.reason == Reason::OutOfFuel && self.kept.is_empty() {
                        self.options.fuel =
                            self.options.fuel.max((self.options.fuel / 3 * 4).min(MOST_FUEL));
                    }
                    return self.note(None, why, before);
                }
                Err(Setback::Fault(fault)) => {
                    let is_mended = self.spent <= EFFORT * (PATIENCE + 1)
                        && recipe.mend(self.plan, &fault, robust);
                    if !is_mended || fault.overrun().is_none() {
                        self.note::<()>(Some(&fault), Reason::Undefined.because(&fault), before);
                    }
                    is_mended.then_some(())?;
                }
            }
        }
    }

    /// Counts an obstacle, and gives nothing.
    fn note<T>(&mut self, fault: Option<&Fault>, why: Discard, recipe: Recipe) -> Option<T> {
        let key = (
            why.reason,
            fault.map(|it| format!("{} {}", it.kind(), it.site())).unwrap_or_default(),
        );
        self.obstacles.entry(key).or_insert(Obstacle { count: 0, recipe, why }).count += 1;
        None
    }

    pub fn allow_any_fuel(&mut self) {
        self.options.fuel = self.options.fuel.max(MOST_FUEL);
    }

    fn execute(&mut self, recipe: &Recipe) -> Result<(Found, (SpirvCase, Execution)), Setback> {
        let case =
            SpirvCase { shaders: self.plan.case.shaders.clone(), launch: recipe.launch(self.plan) };
        let words: usize = case.shaders.values().map(|it| it.words().len()).sum();
        let bytes: usize = case.launch.buffers.values().map(|it| it.bytes.len()).sum();
        self.spent += OVERHEAD[0] + OVERHEAD[1] * words as u64 + OVERHEAD[2] * bytes as u64;
        let outcome = caught(|| run_spirv_counted(&case, &self.options));
        let (outcome, progress) = outcome.map_err(|panic| {
            Setback::Other(Reason::InternalError.because(format!("the oracle {panic}")))
        })?;
        self.spent += progress.work;
        let is_cut = matches!(
            &outcome,
            Outcome::Undefined(_) | Outcome::Inconclusive(warpcheck_oracle::Reason::Unpromised(_))
        );
        if is_cut && self.frontier.as_ref().is_none_or(|it| progress.blocks >= it.0) {
            self.frontier = Some((progress.blocks, recipe.clone()));
        }
        let run = match outcome {
            Outcome::Finished(run) => run,
            Outcome::Undefined(fault) => return Err(Setback::Fault(fault)),
            Outcome::Inconclusive(why) => return Err(Setback::Other(why.into())),
        };
        if !self.plan.is_given {
            fits(&run, &case.launch, &self.options.device)?;
        }
        let ran = |&at: &usize| {
            run.trace()
                .is_some_and(|it| it.label_ran(self.plan.labels[at].0, self.plan.labels[at].1))
        };
        let blocks: BTreeSet<_> = (0..self.plan.labels.len()).filter(ran).collect();
        let changes = run.changes(&case.launch, PLENTY);
        let compared = run.compared();
        let parts = [
            if changes > 0 { 10.0 } else { 0.0 },
            blocks.len() as f64 / self.plan.labels.len().max(1) as f64,
            0.07 * f64::from(changes.max(1).ilog2()),
            0.2 * (4 * compared.values / compared.written.max(1)) as f64 / 4.0,
            if recipe.images.is_robust { -0.2 } else { 0.0 },
            // A launch that is dear leaves little of the effort for others.
            -0.03 * f64::from(((run.stats().fuel + 2 * bytes as u64) >> 19).max(1).ilog2()),
        ];
        Ok((
            Found { recipe: recipe.clone(), blocks, changes, merit: parts.iter().sum() },
            (case, run),
        ))
    }
}

impl Found {
    pub fn tells(&self) -> bool {
        self.changes > 0
    }
}

fn nothing_told(run: &Execution) -> Discard {
    match run.causes().next().filter(|_| run.compared().written > 0) {
        Some(cause) => {
            Reason::Unpromised.because(format!("nothing is promised of what it writes: {cause}"))
        }
        None => Reason::NothingCompared.because("no launch was found in which it changes a value"),
    }
}

/// Requires the device to have room for the workgroups of `run`, and patience for its loops.
fn fits(run: &Execution, launch: &Launch, device: &DeviceProfile) -> Result<(), Setback> {
    let (stats, limits, size) = (run.stats(), &device.limits, run.stats().workgroup_size);
    let has_matrices = stats.by_op.keys().any(|op| op.starts_with("OpCooperativeMatrix"));
    let lanes = if has_matrices { device.max_subgroup_size } else { device.subgroup_size };
    let must_fill = has_matrices || launch.pipelines.values().any(|it| it.subgroup.full);
    if limits.loop_budget.is_some_and(|budget| stats.loop_rounds > u64::from(budget) / 2) {
        Err(Setback::Other(
            Reason::LoopBudget.because("its loops take more rounds than the driver allows"),
        ))
    } else if size.iter().product::<u32>() > limits.workgroup_invocations
        || size.iter().zip(limits.workgroup_size).any(|(&side, most)| side > most)
        || stats.workgroup_bytes > limits.workgroup_bytes
        || must_fill && !size[0].is_multiple_of(lanes)
    {
        Err(Setback::Misfit)
    } else {
        Ok(())
    }
}
