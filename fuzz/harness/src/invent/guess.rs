//! Recipes to start from. Each gives all sizes one value, since that keeps them consistent with one another.

use warpcheck_ir::image::{Filter, Wrap};

use super::constants::Kind;
use super::dice::Dice;
use super::plan::{Input, Plan, Room};
use super::recipe::{Fill, Images, Recipe, Span};
use super::roles::Role;

pub(super) const SPANS: [Span; 6] = [
    Span(-2.0, 2.0),
    Span(0.125, 1.0),
    Span(0.0, 1.0),
    Span(1.0, 8.0),
    Span(-20.0, 20.0),
    Span(0.01, 0.1),
];
/// Parts of names that stand for a position, of which zero is always one.
const POSITIONS: [&str; 7] = ["offset", "misalign", "base", "start", "first", "origin", "pad"];

/// The choices that shape a whole recipe.
#[derive(Clone, Copy)]
struct Theme {
    size: u64,
    /// `None` makes each stride that much larger than the one before, as in a dense tensor.
    stride: Option<u64>,
    /// For parameters whose use says little.
    other: u64,
    /// Integers in data that may be indices are below this.
    indices: u64,
    /// No integer in data is larger.
    is_tame: bool,
    data: Span,
    /// The least width of a workgroup that constants decide.
    lanes: u64,
}

impl Theme {
    fn nth(nth: usize, lanes: u64, dice: &mut Dice) -> Self {
        let size = [32, 8, 64, 256, 1, 16, 4, 128]
            .get(nth)
            .copied()
            .unwrap_or_else(|| 1 << dice.below(10));
        let plain = Self {
            size,
            stride: Some(size),
            other: 0,
            indices: 8,
            is_tame: false,
            data: SPANS[nth % 2],
            lanes: 32,
        };
        if nth < 2 {
            return plain;
        }
        Self {
            stride: dice.pick([Some(size), None, None, Some(1), Some((size * size).min(1024))]),
            other: dice.pick([0, 1, size]),
            indices: dice.pick([1, 1, 2, 8, size]),
            is_tame: dice.one_in(2),
            lanes: dice.pick([1, lanes, lanes, 32, 64, 128, 256]),
            ..plain
        }
    }

    /// `rank` counts the strides just before `input`.
    fn fill(self, input: &Input, rank: u32) -> Fill {
        let (name, is_float) =
            (input.field.name.to_lowercase(), input.field.element.scalar().is_float());
        let span = if input.is_parameter { SPANS[1] } else { self.data };
        let Some(usage) = &input.usage else {
            // What the shader only writes starts as something that it is unlikely to write.
            return if input.is_parameter {
                Fill::Keep
            } else if is_float {
                Fill::Floats(Span(-99.0, -99.0))
            } else {
                Fill::Exactly(99)
            };
        };
        match (usage.role, input.is_parameter) {
            _ if input.field.pointee.is_some() => Fill::Keep,
            _ if is_float => Fill::Floats(span),
            (Role::Address(_), _) => Fill::Keep,
            (Role::Float, _) => Fill::Floats(span),
            (Role::Halves, _) => Fill::Halves(span),
            (Role::Divisor, true) => Fill::Exactly(self.size),
            (_, true) if POSITIONS.iter().any(|part| name.contains(part)) => Fill::Exactly(0),
            (Role::Bound, true) => Fill::Exactly(self.size),
            (Role::Factor, true) => {
                Fill::Exactly(self.stride.unwrap_or(self.size.clamp(4, 16).pow(rank % 4)))
            }
            (Role::Shift | Role::Index, true) => Fill::Exactly(0),
            (Role::Flag | Role::Bits | Role::Term | Role::Other, true) => Fill::Exactly(self.other),
            (Role::Divisor, false) => Fill::Within(1, 9),
            (Role::Bound, false) if self.other == self.size => Fill::Exactly(self.size),
            (Role::Index, false) if self.indices == self.size => Fill::Series(1),
            (Role::Flag, false) if !usage.keys.is_empty() => Fill::Keys,
            (Role::Bits | Role::Other, false) if !self.is_tame => Fill::AnyBits,
            (_, false) => Fill::Within(0, self.indices),
        }
    }
}

impl Plan {
    /// For each input, how many strides lead up to it. Strides of one tensor differ only in their last letter.
    fn ranks(&self) -> impl Iterator<Item = u32> {
        let stem = |input: &Input| input.field.name.chars().rev().skip(1).collect::<String>();
        self.inputs.iter().scan((None, 0), move |(last, rank), input| {
            let own = input
                .usage
                .as_ref()
                .filter(|it| input.is_parameter && it.role == Role::Factor)
                .map(|_| stem(input));
            *rank = if own.is_some() && *last == own { *rank + 1 } else { 0 };
            *last = own;
            Some(*rank)
        })
    }

    /// The `nth` recipe to start from. For a script, the first is its own launch.
    pub fn guess(&self, nth: usize, dice: &mut Dice) -> Recipe {
        let theme = Theme::nth(nth, self.lanes, dice);
        let images = Images {
            texels: Some(SPANS[2]).filter(|_| !self.is_given || nth > 0),
            is_tame: theme.is_tame,
            has_levels: nth % 2 == 1,
            is_oblong: false,
            is_narrow: nth > 2 && dice.one_in(4),
            is_robust: false,
            filter: if nth.is_multiple_of(3) { Filter::Linear } else { Filter::Nearest },
            wrap: Wrap::ClampToEdge,
        };
        // A script's integers may be counts and indices, so only floats in its data change at first.
        let is_free = |it: &Input| {
            !self.is_given
                || nth > 0
                    && !it.is_parameter
                    && it.usage.is_some()
                    && it.field.element.scalar().is_float()
        };
        let has_plane = self.settings.iter().any(|it| it.kind == Kind::Side(1));
        let constants = self
            .settings
            .iter()
            .map(|it| match (it.kind, it.start.bits) {
                // Such a default only stands in for what the application will choose.
                (Kind::Side(0), ..=1) if has_plane => theme.lanes.min(8),
                (Kind::Side(0), ..=1) => theme.lanes,
                (Kind::Side(0), _) if nth % 4 == 2 && self.subgroups.full => self.lanes,
                (Kind::Lanes, bits) if nth >= 2 => dice.pick([bits, 0, 32]),
                (Kind::Number, 0)
                    if nth >= 4 && it.start.element.integer(0).is_some() && dice.one_in(4) =>
                {
                    theme.other
                }
                (_, bits) => bits,
            })
            .collect();
        let items = self.rooms.values().map(|room| match room {
            Room::Image(_) => theme.size.clamp(8, 32) as u32,
            _ => (4..=8)
                .rev()
                .map(|bits| 1 << bits)
                .find(|&items| room.length(items, images) <= 8 << 10)
                .unwrap_or(8),
        });
        Recipe {
            seed: dice.bits(),
            fills: self
                .inputs
                .iter()
                .zip(self.ranks())
                .map(|(it, rank)| match is_free(it) {
                    // Data that steers may need other values in each buffer.
                    true if nth >= 4 && !it.is_parameter && dice.one_in(2) => {
                        Theme::nth(nth, self.lanes, dice).fill(it, rank)
                    }
                    true => theme.fill(it, rank),
                    false => Fill::Keep,
                })
                .collect(),
            constants,
            items: items.collect(),
            groups: if nth == 0 { [2, 1, 1] } else { [1; 3] },
            images,
            subgroups: self.subgroups,
        }
    }
}
