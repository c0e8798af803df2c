//! Launches for a shader that has none, and more of them for one that has.
//!
//! Reflection says what may be chosen, the shader's uses of its inputs give first guesses, and a search
//! with the oracle turns those into launches that are defined, change values, and reach many blocks.

mod constants;
mod dice;
mod guess;
mod mutate;
mod plan;
mod recipe;
mod roles;
mod search;

use std::collections::BTreeSet;

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_oracle::Execution;
use warpcheck_process::Cancel;

pub(crate) use self::dice::Dice;
use self::plan::Plan;
use self::recipe::Recipe;
use self::search::{Found, Obstacle, Search};
use crate::judge::{Discard, Reason};

/// With no more integer inputs than these, a search tries enough of their values to blame the shader.
const FEW_INTEGERS: usize = 4;

/// What a search found for one shader on one device.
pub struct Launches {
    plan: Plan,
    device: DeviceProfile,
    /// The best first, and then each that reaches most of the remaining blocks.
    telling: Vec<Found>,
    /// What to run if none tells anything.
    fallback: Recipe,
    /// The commonest first.
    obstacles: Vec<Obstacle>,
}

/// Undefined behaviour that launches have met.
pub struct Encounter {
    /// One of them.
    pub launch: Launch,
    /// The fault, in words.
    pub fault: String,
}

/// Why no launch of a shader tells anything.
pub enum Failing {
    /// Every launch that got anywhere met this.
    Faulty(Encounter),
    /// None is defined, and the search may be to blame. This is the commonest fault.
    Unfit(Encounter),
    /// The oracle can say nothing of them.
    Obscure(Discard),
}

impl Failing {
    /// The words before the fault of [`Failing::Unfit`].
    pub const UNFIT: &str = "no defined launch was found; the commonest fault is";
}

impl Launches {
    /// Searches from the launch of `case`. If it has no pipeline, launches are invented for `entry` of its first
    /// module, or for the first entry point. The result is incomplete once `cancel` is set.
    pub fn search(
        case: &SpirvCase,
        entry: Option<&str>,
        device: &DeviceProfile,
        (seed, cancel): (u64, &Cancel),
    ) -> Result<Self, Discard> {
        let (plan, mut dice) = (Plan::new(case, entry, device)?, Dice::new(seed, 0));
        let mut search = Search::new(&plan, device);
        let first = plan.guess(0, &mut dice);
        let own =
            plan.is_given.then(|| search.attempt(&mut first.clone())).flatten().map(|it| it.0);
        search.run(&mut dice, cancel);
        let mut obstacles = Vec::from_iter(search.obstacles.into_values());
        // Writing nothing is what most launches do that miss the point.
        obstacles.sort_by_key(|it| {
            (it.why.reason == Reason::NothingCompared, std::cmp::Reverse(it.count))
        });
        let fallback = obstacles.first().map_or(first, |it| it.recipe.clone());
        let mut telling = Vec::from_iter(own.into_iter().chain(search.best).filter(Found::tells));
        let mut reached = BTreeSet::from_iter(telling.iter().flat_map(|it| it.blocks.clone()));
        let gain =
            |found: &Found, reached: &BTreeSet<usize>| found.blocks.difference(reached).count();
        while let Some(next) = search
            .kept
            .iter()
            .max_by_key(|it| gain(it, &reached))
            .filter(|it| gain(it, &reached) > 0)
        {
            reached.extend(&next.blocks);
            telling.push(next.clone());
        }
        Ok(Self { plan, device: device.clone(), telling, fallback, obstacles })
    }

    /// The launch that tells most, or else one that shows why none does.
    pub fn best(&self) -> Launch {
        self.telling.first().map_or(&self.fallback, |it| &it.recipe).launch(&self.plan)
    }

    /// Why no launch tells anything, if none does.
    pub fn failing(&self) -> Option<Failing> {
        let first = self.obstacles.first().filter(|_| self.telling.is_empty())?;
        let others = self.obstacles[1..]
            .iter()
            .filter(|it| it.why.reason != Reason::NothingCompared)
            .map(|it| it.count)
            .sum::<u32>();
        // A few launches of any shader go wrong earlier, as by dividing by a size of zero. Among many integers
        // the search may miss those that fit together, and most faults would then be its own.
        let is_certain = self.plan.integers() <= FEW_INTEGERS && others <= first.count / 2;
        Some(match first.why.reason {
            Reason::Undefined if is_certain => Failing::Faulty(self.encounter(first)),
            Reason::Undefined => Failing::Unfit(self.encounter(first)),
            _ => Failing::Obscure(first.why.clone()),
        })
    }

    /// The undefined behaviour that only some launches met, the commonest first.
    pub fn encounters(&self) -> impl Iterator<Item = Encounter> {
        let faults = self
            .obstacles
            .iter()
            .filter(|it| it.why.reason == Reason::Undefined && !self.telling.is_empty());
        faults.map(|it| self.encounter(it))
    }

    fn encounter(&self, obstacle: &Obstacle) -> Encounter {
        Encounter { launch: obstacle.recipe.launch(&self.plan), fault: obstacle.why.detail.clone() }
    }

    /// Whether the shader has anything to write to.
    pub fn has_output(&self) -> bool {
        let launch = &self.plan.case.launch;
        let mut bindings = launch.pipelines.values().flat_map(|it| it.bindings.values());
        bindings.any(|it| it.descriptor.is_writable())
            || self.plan.inputs.iter().any(|it| it.link.is_some())
    }

    /// Whether some launch reads outside an image, and so asks for `robustImageAccess`.
    pub fn needs_robust_images(&self) -> bool {
        self.telling.iter().any(|it| it.recipe.images.is_robust)
    }

    /// The blocks that the cases up to the `nth` reach, and all that there are.
    pub fn blocks(&self, nth: u64) -> [u64; 2] {
        let used = self.telling.iter().take(nth.saturating_add(1).try_into().unwrap_or(usize::MAX));
        [BTreeSet::from_iter(used.flat_map(|it| &it.blocks)).len(), self.plan.labels.len()]
            .map(|count| count as u64)
    }

    /// The `nth` case, with the oracle's run of it. The first ones are the launches that were found. Later ones
    /// have other data, or differ in some other small way.
    pub(crate) fn nth(&self, nth: u64, dice: &mut Dice) -> Option<(SpirvCase, Execution)> {
        const TRIES: usize = 3;
        let found = &self.telling[nth.checked_rem(self.telling.len() as u64)? as usize];
        let mut search = Search::new(&self.plan, &self.device);
        search.allow_any_fuel();
        let tries = if nth < self.telling.len() as u64 { 0 } else { TRIES };
        let fresh = (0..tries).map(|_| {
            let mut recipe = Recipe { seed: dice.bits(), ..found.recipe.clone() };
            (0..dice.below(3)).for_each(|_| recipe.mutate(&self.plan, dice));
            recipe
        });
        fresh
            .chain([found.recipe.clone()])
            .find_map(|mut it| search.attempt(&mut it).filter(|it| it.0.tells()))
            .map(|it| it.1)
    }
}
