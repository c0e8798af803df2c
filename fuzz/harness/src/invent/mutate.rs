//! Small changes to a recipe: random ones, and those that a fault asks for.

use warpcheck_ir::image::{Filter, Wrap};
use warpcheck_ir::launch::BufferId;
use warpcheck_oracle::{Fault, FaultKind, Overrun};

use super::constants::Kind;
use super::dice::Dice;
use super::guess::SPANS;
use super::plan::{Input, Plan, Room};
use super::recipe::{Fill, MOST_BYTES, Recipe};
use super::roles::Role;

/// The most texels along a side of an image.
const LONGEST_SIDE: u32 = 128;

/// A number near `now`, or one that sizes often are.
fn nudged(now: u64, dice: &mut Dice) -> u64 {
    let (small, power) = (dice.below(5), 1 << dice.below(11));
    dice.pick([
        small,
        small,
        power,
        power,
        now * 2,
        now * 4,
        now / 2,
        now + 1,
        now.saturating_sub(1),
    ])
    .min(1 << 16)
}

impl Plan {
    /// How many integer inputs the shader reads that the search chooses.
    pub fn integers(&self) -> usize {
        let free = [true, false].into_iter().flat_map(|parameters| self.free_inputs(parameters));
        free.filter(|&at| !self.is_given && !self.inputs[at].field.element.scalar().is_float())
            .count()
            + self.settings.iter().filter(|it| it.kind == Kind::Number).count()
    }

    /// The inputs that the search may change. A script keeps its integer parameters.
    fn free_inputs(&self, parameters: bool) -> Vec<usize> {
        let is_free = |it: &Input| {
            let is_address = it.field.pointee.is_some()
                || it.usage.as_ref().is_none_or(|it| matches!(it.role, Role::Address(_)));
            let is_structural =
                self.is_given && it.is_parameter && !it.field.element.scalar().is_float();
            !is_address && !is_structural
        };
        (0..self.inputs.len())
            .filter(|&at| self.inputs[at].is_parameter == parameters && is_free(&self.inputs[at]))
            .collect()
    }
}

impl Recipe {
    /// Makes one random change.
    pub fn mutate(&mut self, plan: &Plan, dice: &mut Dice) {
        let (parameters, data) = (plan.free_inputs(true), plan.free_inputs(false));
        let settings = Vec::from_iter(
            (0..plan.settings.len()).filter(|&at| plan.settings[at].kind != Kind::Fixed),
        );
        let images = Vec::from_iter(
            plan.rooms.keys().filter(|&id| matches!(plan.rooms[id], Room::Image(_))),
        );
        let weights = [
            2 * parameters.len().min(12),
            data.len().min(8),
            2 * settings.len().min(6),
            2 * images.len().min(3),
            3 * usize::from(!plan.is_given),
            1,
        ];
        let mut roll = dice.below(weights.iter().sum::<usize>() as u64) as usize;
        let kind = weights
            .iter()
            .position(|&weight| roll.checked_sub(weight).map(|rest| roll = rest).is_none());
        match (kind, dice.any(&parameters), dice.any(&data), dice.any(&settings), dice.any(&images))
        {
            (Some(0), Some(at), ..) => self.change_parameter(plan, at, &parameters, dice),
            (Some(1), _, Some(at), ..) => self.fills[at] = other_data(&plan.inputs[at], dice),
            (Some(2), _, _, Some(at), _) => self.change_constant(plan, at, dice),
            (Some(3), .., Some(image)) => self.change_images(image, &images, dice),
            (Some(4), ..) => self.groups[dice.pick([0, 0, 1, 1, 2])] = dice.pick([1, 2, 2, 3, 4]),
            _ => self.seed = dice.bits(),
        }
    }

    fn change_parameter(&mut self, plan: &Plan, at: usize, all: &[usize], dice: &mut Dice) {
        let (input, old) = (&plan.inputs[at], self.fills[at]);
        let values = Vec::from_iter(all.iter().filter_map(|&at| {
            if let Fill::Exactly(bits) = self.fills[at] { Some(bits) } else { None }
        }));
        let [one, other] = [0; 2].map(|_| dice.any(&values).unwrap_or(1));
        let usage = input.usage.as_ref();
        let new = match (old, dice.below(8)) {
            (Fill::Halves(_), _) => Fill::Halves(dice.pick(SPANS)),
            (Fill::Floats(_), 0) => Fill::Exactly(0),
            _ if input.field.element.scalar().is_float()
                || usage.is_some_and(|it| it.role == Role::Float) =>
            {
                Fill::Floats(dice.pick(SPANS))
            }
            (_, ..4) if usage.is_some_and(|it| !it.keys.is_empty()) => Fill::Keys,
            (_, ..3) if usage.is_some_and(|it| it.role == Role::Bits) => Fill::AnyBits,
            (_, 0) => Fill::Exactly(one),
            (_, 1) => Fill::Exactly(one.saturating_mul(other).min(1 << 16)),
            (Fill::Exactly(now), _) => Fill::Exactly(nudged(now, dice)),
            _ => Fill::Exactly(nudged(1, dice)),
        };
        // Sizes that are equal often have to stay so.
        let (is_joint, role) =
            (dice.one_in(6) && matches!(old, Fill::Exactly(1..)), usage.map(|it| it.role));
        let by_role = dice.one_in(2);
        for &other in all {
            let is_like = self.fills[other] == old
                && (!by_role || plan.inputs[other].usage.as_ref().map(|it| it.role) == role);
            if other == at || is_joint && is_like {
                self.fills[other] = new;
            }
        }
    }

    fn change_constant(&mut self, plan: &Plan, at: usize, dice: &mut Dice) {
        let (setting, now) = (&plan.settings[at], self.constants[at]);
        let element = setting.start.element;
        self.subgroups = plan.subgroups;
        self.constants[at] = match setting.kind {
            Kind::Switch => now ^ 1,
            Kind::Side(_) if dice.one_in(4) => plan.lanes,
            Kind::Side(_) => 1 << dice.below(9),
            Kind::Lanes => dice.pick([0, plan.lanes, 32]),
            _ if element.scalar().is_float() => {
                element.scalar().encode(dice.pick([0.0, 0.25, 0.5, 1.0, 2.0, -1.0]))
            }
            _ => nudged(now.min(1 << 16), dice) & u64::MAX >> (65 - 8 * element.size()),
        };
    }

    fn change_images(&mut self, image: BufferId, all: &[BufferId], dice: &mut Dice) {
        let (side, images) = (dice.pick([4, 8, 13, 16, 32, 64]), &mut self.images);
        match dice.below(9) {
            0 => self.items[image] = side,
            1 => all.iter().for_each(|&image| self.items[image] = side),
            2 => images.texels = Some(dice.pick(SPANS)),
            3 => images.is_tame ^= true,
            4 => images.has_levels ^= true,
            5 => images.is_oblong ^= true,
            6 => images.is_robust = false,
            7 => images.filter = dice.pick([Filter::Nearest, Filter::Linear]),
            _ => images.wrap = dice.pick([Wrap::Repeat, Wrap::MirroredRepeat, Wrap::ClampToEdge]),
        }
    }

    /// Makes the change that may avoid `fault`, and says whether there is one.
    pub fn mend(&mut self, plan: &Plan, fault: &Fault, has_robust_images: bool) -> bool {
        let before = self.clone();
        match (fault.overrun(), fault.kind()) {
            _ if plan.is_given => {}
            (Some(Overrun::Buffer(id, end)), _) if end <= MOST_BYTES => {
                let (room, now) = (&plan.rooms[id], self.items[id]);
                // The first access to overrun is seldom the furthest.
                let enough = (0..20)
                    .map(|bits| now.saturating_mul(1 << bits))
                    .find(|&items| room.length(items, self.images) >= end);
                self.items[id] = enough.map_or(now, |items| items.max(now * 4));
            }
            (Some(Overrun::Image(id)), _)
                if self.items[id] < if has_robust_images { 32 } else { LONGEST_SIDE } =>
            {
                self.items[id] *= 2;
            }
            (Some(Overrun::Image(_)), _) if !self.images.has_levels => {
                self.images.has_levels = true
            }
            (Some(Overrun::Image(_)), _) => self.images.is_robust = has_robust_images,
            (_, FaultKind::DataRace) => self.groups = [1; 3],
            _ => {}
        }
        *self != before
    }
}

fn other_data(input: &Input, dice: &mut Dice) -> Fill {
    let (span, bound) = (dice.pick(SPANS), 1 << dice.below(9));
    match input.usage.as_ref().map(|it| it.role) {
        _ if input.field.element.scalar().is_float() => {
            if dice.one_in(12) {
                Fill::Exactly(0)
            } else {
                Fill::Floats(span)
            }
        }
        Some(Role::Float) if !dice.one_in(3) => Fill::Floats(span),
        Some(Role::Halves) if !dice.one_in(3) => Fill::Halves(span),
        _ => {
            let step = dice.pick([1, 1, 2, 4, 16]);
            dice.pick([
                Fill::Within(0, bound),
                Fill::Within(0, bound),
                Fill::Within(1, bound + 1),
                Fill::Series(step),
                Fill::Keys,
                Fill::AnyBits,
                Fill::Halves(span),
            ])
        }
    }
}
