//! The choices that hold for a whole program.
//!
//! Each program draws its own subset of ops and shapes, with its own weights. Programs that repeat a
//! few things reach interactions that programs with a little of everything do not.

use std::collections::BTreeSet;

use warpcheck_ir::device::Feature;
use warpcheck_ir::{FloatMode, Mode, Prim, Scalar};

use crate::config::{Config, Profile};
use crate::dice::Dice;
use crate::shapes::{self, Shape};

/// The sizes of programs, in hundredths of their mean.
const SIZES: [u32; 8] = [21, 36, 52, 73, 94, 125, 166, 233];

/// A part of the language. Every shape belongs to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Theme {
    Integer,
    /// Formulas of a few ops, as peephole rules match them.
    Formula,
    Control,
    Composite,
    Memory,
    /// Traps, and several dispatches.
    Unusual,
    Narrow,
    ExactFloat,
    BoundedFloat,
    /// Inexact floats in formulas that may be rearranged.
    OrdinaryFloat,
    /// The same, in vectors and matrices.
    Linear,
    /// Dot products of integers.
    Dot,
    FloatAtomic,
    Workgroup,
    Atomic,
    Subgroup,
    Image,
    Address,
    Cooperative,
    /// Code on both sides of the conditions under which optimisations are legal.
    Optimiser,
}

impl Profile {
    /// For each theme: in how many of 100 programs it occurs, and how much it weighs there.
    pub(crate) fn themes(self) -> &'static [(Theme, u32, u32)] {
        use Theme as T;
        match self {
            Self::Int => &[
                (T::Integer, 100, 8),
                (T::Control, 75, 2),
                (T::Composite, 40, 2),
                (T::Memory, 30, 1),
                (T::Dot, 25, 4),
            ],
            Self::Algebra => &[(T::Formula, 100, 8), (T::Narrow, 35, 3), (T::Dot, 15, 6)],
            Self::Control => &[
                (T::Integer, 100, 2),
                (T::Control, 100, 8),
                (T::Composite, 25, 1),
                (T::Memory, 40, 2),
                (T::Unusual, 15, 4),
            ],
            Self::Memory => &[
                (T::Integer, 100, 1),
                (T::Control, 85, 3),
                (T::Composite, 90, 5),
                (T::Memory, 100, 8),
                (T::Narrow, 25, 1),
                (T::ExactFloat, 25, 1),
            ],
            Self::Narrow => &[
                (T::Integer, 100, 8),
                (T::Narrow, 100, 8),
                (T::Dot, 40, 6),
                (T::Control, 70, 2),
                (T::Composite, 50, 2),
                (T::Memory, 50, 2),
            ],
            Self::Float => &[
                (T::Integer, 100, 1),
                (T::ExactFloat, 100, 8),
                (T::BoundedFloat, 100, 6),
                (T::Control, 70, 2),
                (T::Composite, 50, 2),
                (T::Memory, 40, 1),
                (T::Narrow, 25, 1),
            ],
            Self::FloatExact => &[
                (T::Integer, 100, 1),
                (T::ExactFloat, 100, 10),
                (T::Control, 80, 2),
                (T::Composite, 50, 2),
                (T::Memory, 40, 1),
                (T::Narrow, 25, 1),
            ],
            Self::FloatBounded => {
                &[(T::Integer, 100, 1), (T::BoundedFloat, 100, 12), (T::Control, 50, 1)]
            }
            Self::FloatOrdinary => &[
                (T::OrdinaryFloat, 100, 16),
                (T::Linear, 30, 10),
                (T::FloatAtomic, 25, 24),
                (T::Control, 35, 1),
                (T::Workgroup, 20, 0),
                (T::Subgroup, 25, 0),
            ],
            Self::Matrix => &[(T::Linear, 100, 16), (T::Dot, 30, 6), (T::Control, 35, 1)],
            Self::Workgroup => &[
                (T::Integer, 100, 2),
                (T::Workgroup, 100, 10),
                (T::Control, 90, 3),
                (T::Memory, 40, 1),
                (T::Composite, 30, 1),
                (T::Atomic, 30, 2),
                (T::Narrow, 25, 1),
            ],
            Self::Atomic => &[
                (T::Integer, 100, 2),
                (T::Atomic, 100, 10),
                (T::FloatAtomic, 70, 14),
                (T::Control, 90, 3),
                (T::Workgroup, 50, 3),
                (T::Narrow, 25, 1),
            ],
            Self::Subgroup => &[
                (T::Integer, 100, 2),
                (T::Subgroup, 100, 10),
                (T::Control, 90, 3),
                (T::Workgroup, 25, 2),
                (T::Narrow, 35, 1),
                (T::ExactFloat, 25, 1),
            ],
            Self::Image => &[
                (T::Integer, 100, 1),
                (T::Image, 100, 18),
                (T::Control, 80, 2),
                (T::Composite, 25, 1),
                (T::Workgroup, 15, 1),
                (T::Unusual, 10, 1),
            ],
            Self::Address => &[
                (T::Integer, 100, 1),
                (T::Address, 100, 14),
                (T::FloatAtomic, 35, 6),
                (T::Memory, 80, 4),
                (T::Control, 80, 2),
                (T::Narrow, 60, 1),
                (T::ExactFloat, 20, 1),
            ],
            Self::Cooperative => &[
                (T::Integer, 100, 1),
                (T::Cooperative, 100, 30),
                (T::Subgroup, 100, 1),
                (T::Control, 50, 1),
                (T::Workgroup, 50, 1),
            ],
            // These have generators of their own.
            Self::Pointer
            | Self::Graph
            | Self::Irreducible
            | Self::SmallGraph
            | Self::MarkedGraph => &[],
            Self::Mixed => &[
                (T::Integer, 100, 3),
                (T::Control, 90, 3),
                (T::Composite, 60, 2),
                (T::Memory, 60, 2),
                (T::Unusual, 25, 2),
                (T::Narrow, 50, 2),
                (T::ExactFloat, 40, 2),
                (T::BoundedFloat, 20, 2),
                (T::Workgroup, 35, 3),
                (T::Atomic, 35, 3),
                (T::Subgroup, 30, 3),
                (T::OrdinaryFloat, 20, 1),
                (T::Linear, 15, 2),
                (T::Dot, 20, 2),
                (T::FloatAtomic, 15, 3),
                (T::Image, 15, 2),
                (T::Address, 15, 2),
            ],
        }
    }
}

#[derive(Debug)]
pub(crate) struct Plan<'c> {
    pub config: &'c Config,
    pub profile: Profile,
    /// About how many instructions to make.
    pub size: u32,
    pub shapes: Vec<(&'static Shape, u32)>,
    /// The integer types to compute with; `i32` is always among them.
    pub ints: Vec<Scalar>,
    /// The float types to compute with.
    pub floats: Vec<Scalar>,
    /// The integer ops that this program favours.
    pub int_ops: Vec<Prim>,
    /// The float ops that it may compare within bounds.
    pub bounded_ops: Vec<Prim>,
    /// In how many of 100 draws a type is a vector.
    pub vectors: u32,
    /// In how many of 100 draws an operand is a constant.
    pub constants: u32,
    /// In how many of 100 draws a constant is small rather than an edge or random.
    pub small_constants: u32,
    /// The deepest nesting of control flow.
    pub depth: u32,
    /// How many times the usual number of parameters, results and carried values it has.
    pub breadth: u32,
    /// Whether it is a row of short formulas on the inputs, each of which is stored at once.
    pub only_formulas: bool,
    /// Whether arithmetic that cannot wrap may be marked as such.
    pub marks_wraps: bool,
    /// Whether loads and stores may be marked as volatile.
    pub marks_volatile: bool,
    /// Whether all atomic minima and maxima are signed, if they must agree.
    pub signs_atomics: Option<bool>,
    /// In how many of 100 draws ordinary float arithmetic may be rearranged.
    pub contracts: u32,
    pub workgroup_size: [u32; 3],
    pub groups: [u32; 3],
    pub modes: BTreeSet<Mode>,
    themes: BTreeSet<Theme>,
}

impl<'c> Plan<'c> {
    pub fn draw(dice: &mut Dice<'_, '_>, config: &'c Config, profile: Profile) -> Self {
        let mut weights = profile.themes().to_vec();
        if let Some(&(_, percent, weight)) = weights.iter().find(|it| it.0 == Theme::Integer) {
            weights.extend([
                (Theme::Formula, percent, weight),
                (Theme::Optimiser, config.pass_shapes, 4),
            ]);
        }
        weights.retain(|&(theme, percent, _)| dice.chance(percent) && config.can_have(theme));
        let only_formulas = profile == Profile::Algebra;
        // Straight float code is quick to compile, and its rules are many.
        let mean_size =
            config.mean_size * if profile == Profile::FloatOrdinary { 3 } else { 2 } / 2;
        // A vector costs several instructions to observe.
        let vectors = if only_formulas { [0, 0, 0, 5, 25] } else { [0, 0, 10, 25, 60] };
        let mut plan = Self {
            config,
            profile,
            size: config.size.unwrap_or_else(|| mean_size * dice.pick(SIZES) / 100),
            shapes: Vec::new(),
            ints: vec![Scalar::I32],
            floats: Vec::new(),
            int_ops: Vec::new(),
            bounded_ops: Vec::new(),
            vectors: if config.avoids("vector") { 0 } else { dice.pick(vectors) },
            constants: dice.pick([15, 30, 45, 60]),
            small_constants: dice.pick([20, 50, 85]),
            depth: dice.pick([2, 3, 3, 4, 6]).min(config.device.limits.nesting / 4),
            breadth: if dice.chance(12) && !config.avoids("many-values") { 3 } else { 1 },
            only_formulas,
            marks_wraps: dice.chance(15) && !config.avoids("no-wrap"),
            marks_volatile: dice.chance(10) && !config.avoids("volatile"),
            signs_atomics: config.avoids("mixed-sign-atomics").then(|| dice.chance(50)),
            contracts: 100,
            workgroup_size: [1; 3],
            groups: [1; 3],
            modes: BTreeSet::new(),
            themes: weights.iter().map(|&(theme, ..)| theme).collect(),
        };
        for shape in shapes::all().filter(|shape| !config.avoids(shape.name)) {
            if let Some(&(.., weight)) = weights.iter().find(|(theme, ..)| *theme == shape.theme) {
                // These have too few shapes to do without a third of them.
                let least = u32::from(matches!(
                    shape.theme,
                    Theme::OrdinaryFloat
                        | Theme::Linear
                        | Theme::Dot
                        | Theme::FloatAtomic
                        | Theme::Cooperative
                        | Theme::Address
                ));
                plan.shapes.push((
                    shape,
                    weight * shape.weight * dice.pick([1, 0, 0, 1, 2, 5]).max(least),
                ));
            }
        }
        let share = dice.pick([100, 50, 25, 12]);
        plan.int_ops = shapes::INT_OPS
            .iter()
            .filter(|&&(prim, common)| plan.allows(prim) && dice.chance(share + common))
            .map(|&(prim, _)| prim)
            .collect();
        if plan.has(Theme::BoundedFloat) {
            plan.bounded_ops = shapes::bounded_ops().filter(|&prim| plan.allows(prim)).collect();
        }
        if plan.has(Theme::OrdinaryFloat) || plan.has(Theme::Linear) {
            plan.contracts = dice.pick([100, 100, 100, 90, 50]);
        }
        plan.draw_types(dice);
        plan.draw_modes(dice);
        plan.draw_grid(dice);
        plan
    }

    pub fn has(&self, theme: Theme) -> bool {
        self.themes.contains(&theme)
    }

    /// Whether the device has `feature` and the caller has not ruled it out.
    pub fn supports(&self, feature: Feature) -> bool {
        self.config.supports(feature)
    }

    pub fn allows(&self, prim: Prim) -> bool {
        !self.config.avoids(prim.name())
    }

    pub fn workgroup_invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    pub fn workgroups(&self) -> u32 {
        self.groups.iter().product()
    }

    pub fn invocations(&self) -> u32 {
        self.workgroup_invocations() * self.workgroups()
    }

    fn draw_types(&mut self, dice: &mut Dice<'_, '_>) {
        let mut some_of = |scalars: &[Scalar]| {
            let usable = |scalar: &Scalar| {
                scalar.feature().is_none_or(|feature| self.supports(feature))
                    && !self.config.avoids(&scalar.to_string())
            };
            let mut chosen: Vec<Scalar> = scalars.iter().copied().filter(usable).collect();
            dice.shuffle(&mut chosen);
            chosen.truncate(dice.within(1..=3) as usize);
            chosen
        };
        let narrow = if self.has(Theme::Narrow) {
            some_of(&[Scalar::I8, Scalar::I16, Scalar::I64])
        } else {
            Vec::new()
        };
        if [Theme::ExactFloat, Theme::BoundedFloat, Theme::OrdinaryFloat, Theme::Linear]
            .iter()
            .any(|&it| self.has(it))
        {
            self.floats = some_of(&[
                Scalar::F32,
                Scalar::F32,
                Scalar::F32,
                Scalar::F32,
                Scalar::F16,
                Scalar::F64,
            ]);
        }
        self.ints.extend(narrow);
    }

    fn draw_modes(&mut self, dice: &mut Dice<'_, '_>) {
        let mut wanted = Vec::new();
        for mode in [FloatMode::RoundNearest, FloatMode::PreserveSpecials] {
            // A device may need all widths to agree, so all get the mode or none does.
            if self.has(Theme::ExactFloat) && dice.chance(60)
                || self.has(Theme::OrdinaryFloat) && dice.chance(12)
            {
                wanted.extend(
                    self.floats
                        .iter()
                        .chain([&Scalar::F32])
                        .map(|&scalar| Mode::Float(mode, scalar)),
                );
            }
        }
        // Rounding to nearest promises nothing of arithmetic that may be rearranged.
        if self.config.avoids("float-modes") || self.config.avoids("no-contraction") {
            wanted.clear();
        }
        if self.has(Theme::Subgroup) {
            wanted.extend(dice.pick([
                None,
                Some(Mode::MaximalReconvergence),
                Some(Mode::MaximalReconvergence),
                Some(Mode::SubgroupUniformControlFlow),
            ]));
        }
        self.modes = wanted
            .into_iter()
            .filter(|mode| mode.feature().is_some_and(|feature| self.supports(feature)))
            .collect();
    }

    fn draw_grid(&mut self, dice: &mut Dice<'_, '_>) {
        let (device, all) = (&self.config.device, self.config.invocations);
        let is_inexact = matches!(
            self.profile,
            Profile::FloatOrdinary
                | Profile::Matrix
                | Profile::Image
                | Profile::Float
                | Profile::FloatBounded
        );
        let least =
            self.config.inexact_invocations.filter(|_| is_inexact).map_or(all, |it| it.min(all));
        self.workgroup_size = if self.config.avoids("workgroup-size") {
            [64, 1, 1]
        } else if self.has(Theme::Subgroup) {
            let most = device.limits.workgroup_invocations.min(128) / device.subgroup_size;
            let most = if self.config.avoids("subgroup_id") { 1 } else { most };
            [device.subgroup_size * dice.pick([1, 2, 4, 8]).min(most.max(1)), 1, 1]
        } else {
            let size = dice.pick([
                [64, 1, 1],
                [64, 1, 1],
                [64, 1, 1],
                [32, 1, 1],
                [128, 1, 1],
                [8, 8, 1],
                [4, 4, 4],
                [16, 2, 2],
                [7, 3, 1],
                [50, 1, 1],
                [1, 16, 2],
            ]);
            // Few invocations still make two workgroups.
            let fits = 2 * size.iter().product::<u32>() <= least.max(64);
            if fits { size } else { [size[0].div_ceil(4), size[1], size[2]] }
        };
        let needed = least.max(1).div_ceil(self.workgroup_invocations());
        let [y, z] = if needed < 8 {
            [1, 1]
        } else {
            dice.pick([[1, 1], [1, 1], [1, 1], [2, 1], [2, 2], [1, 4]])
        };
        self.groups = [needed.div_ceil(y * z), y, z];
    }
}
