//! What a caller asks of the generator.

use std::collections::BTreeSet;

use warpcheck_ir::Cooperative;
use warpcheck_ir::device::{DeviceProfile, Feature};

use crate::dice::Dice;
use crate::plan::Theme;

/// The part of the language that a program dwells on. All have integers and control flow.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Profile {
    /// Booleans and 32-bit integers, alone and in vectors.
    Int,
    /// Loops, switches, calls, early exits, traps and several dispatches.
    Control,
    /// Arrays, structs, explicit layouts and accesses that may alias.
    Memory,
    /// 8-, 16- and 64-bit integers.
    Narrow,
    /// Floats of every width, in the next two modes.
    Float,
    /// Floats whose every bit is promised, and which steer branches.
    FloatExact,
    /// Floats that are compared within the error that Vulkan allows.
    FloatBounded,
    /// Workgroup memory, barriers and asynchronous copies.
    Workgroup,
    /// Atomics in buffers and workgroup memory.
    Atomic,
    /// Subgroup operations.
    Subgroup,
    /// Any of these in one program.
    Mixed,
    /// Untyped pointers, and accesses of any type through them.
    Pointer,
    /// Random control-flow graphs in which each loop has one entry.
    Graph,
    /// Random control-flow graphs with jumps into loops.
    Irreducible,
    /// The graphs of up to five blocks.
    SmallGraph,
    /// Graphs with merge marks that are legal but unusual SPIR-V, to be emitted block for block.
    MarkedGraph,
    /// Nothing but short formulas on the inputs, many to a program.
    Algebra,
    /// Undecorated float formulas, accumulations and vector chains, compared within bounds.
    FloatOrdinary,
    /// Storage images, sampled images and texel buffers.
    Image,
    /// Memory that is reached by its device address.
    Address,
    /// Cooperative matrices, at the sizes that the device has.
    Cooperative,
    /// Trees of vectors and matrices, and dot products of integers.
    Matrix,
}

impl Profile {
    /// How often a campaign with no profile draws each one.
    const SHARES: &[(Self, u32)] = &[
        (Self::Int, 12),
        (Self::Algebra, 26),
        (Self::Control, 22),
        (Self::Memory, 12),
        (Self::Narrow, 10),
        (Self::Float, 4),
        (Self::FloatExact, 4),
        (Self::FloatBounded, 2),
        (Self::FloatOrdinary, 24),
        (Self::Matrix, 7),
        (Self::Workgroup, 5),
        (Self::Atomic, 8),
        (Self::Subgroup, 8),
        (Self::Mixed, 10),
        (Self::Pointer, 3),
        (Self::Graph, 2),
        (Self::Irreducible, 2),
        (Self::SmallGraph, 1),
        (Self::MarkedGraph, 8),
        (Self::Image, 12),
        (Self::Address, 8),
        (Self::Cooperative, 3),
    ];

    pub(crate) fn draw(dice: &mut Dice<'_, '_>, config: &Config) -> Self {
        let usable = Self::SHARES
            .iter()
            .filter(|&&(profile, _)| !config.avoids(profile.into()) && config.can_make(profile));
        dice.weighted(&usable.copied().collect::<Vec<_>>()).unwrap_or(Self::Int)
    }
}

/// What programs can do without, besides ops, types, shapes and profiles.
pub const TRAITS: &[&str] = &[
    "aliased",
    "any-scan",
    "combined-sampler",
    "float-modes",
    "foot-test",
    "kept-bool",
    "many-values",
    "matrix",
    "mixed-sign-atomics",
    "narrow-after-header",
    "no-contraction",
    "no-wrap",
    "ordered-atomics",
    "push",
    "push-layouts",
    "sampled-integers",
    "storage-cube",
    "subgroup-barrier",
    "subgroup-bools",
    "uniform",
    "unroll-hint",
    "vector",
    "volatile",
    "workgroup-memory",
    "workgroup-size",
    "wrapping-index",
];

/// Everything that a case depends on besides its bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// What the target can run.
    pub device: DeviceProfile,
    /// `None` draws one for each program.
    pub profile: Option<Profile>,
    /// About how many IR instructions a program has; `None` draws a size for each.
    pub size: Option<u32>,
    /// The mean of the sizes that are drawn.
    pub mean_size: u32,
    /// In how many of 100 programs the shapes for warpcheck's own passes occur.
    pub pass_shapes: u32,
    /// The least number of invocations, each with inputs of its own.
    pub invocations: u32,
    /// If that is fewer, the least number for the profiles of inexact floats, which cost the oracle most.
    pub inexact_invocations: Option<u32>,
    /// Names of ops, scalar types, shapes, profiles and [`TRAITS`] to leave out. An op that addressing
    /// and guards need, such as `add`, can still occur there.
    pub avoid: BTreeSet<String>,
}

/// The default of [`Config::mean_size`].
pub(crate) const MEAN_SIZE: u32 = 192;

impl Config {
    /// Programs of every profile and of mixed sizes, with 1,024 invocations or more.
    pub fn new(device: DeviceProfile) -> Self {
        Self {
            device,
            profile: None,
            size: None,
            mean_size: MEAN_SIZE,
            pass_shapes: 35,
            invocations: 1024,
            inexact_invocations: None,
            avoid: BTreeSet::new(),
        }
    }

    pub(crate) fn avoids(&self, name: &str) -> bool {
        self.avoid.contains(name)
    }

    /// Whether the device has `feature` and the caller has not ruled it out.
    pub(crate) fn supports(&self, feature: Feature) -> bool {
        self.device.has(feature) && !self.avoids(feature.into())
    }

    /// Whether programs of `profile` can hold what it is about.
    pub fn can_make(&self, profile: Profile) -> bool {
        profile.themes().iter().all(|&(theme, percent, _)| percent < 100 || self.can_have(theme))
    }

    /// Whether the device has what `theme` is about, and the caller has not ruled it out.
    pub(crate) fn can_have(&self, theme: Theme) -> bool {
        let all = |features: &[Feature]| features.iter().all(|&it| self.supports(it));
        match theme {
            Theme::Subgroup => self.has_subgroups(),
            Theme::Image => all(&[Feature::Images]) && !self.avoids("image"),
            Theme::Address => {
                all(&[Feature::BufferDeviceAddress, Feature::ShaderInt64])
                    && !self.avoids("address")
                    && !self.avoids("i64")
            }
            Theme::Cooperative => {
                all(&[
                    Feature::CooperativeMatrix,
                    Feature::VulkanMemoryModel,
                    Feature::VulkanMemoryModelDeviceScope,
                ]) && self.has_subgroups()
                    && self.device.subgroup_size >= Cooperative::LEAST_LANES
                    && !self.device.products.is_empty()
            }
            Theme::Linear => !self.avoids("vector"),
            Theme::Dot => all(&[Feature::ShaderIntegerDotProduct]),
            _ => true,
        }
    }

    /// Whether lanes can be numbered without knowing how the device maps invocations to them.
    pub(crate) fn has_subgroups(&self) -> bool {
        let device = &self.device;
        let fixed = device.min_subgroup_size == device.max_subgroup_size;
        device.has(Feature::SubgroupBasic)
            && device.has(Feature::ComputeFullSubgroups)
            && (fixed || device.has(Feature::SubgroupSizeControl))
            && (4..=device.limits.workgroup_invocations).contains(&device.subgroup_size)
            && (device.subgroup_size <= 64 || !self.avoids("workgroup-size"))
            && !(self.avoids("subgroup_id") && self.avoids("workgroup-size"))
            && !["subgroup", "lane_id"].iter().any(|name| self.avoids(name))
    }
}
