//! Programs whose control flow is a graph: any graph, every small one, or an unusual structured one.
//!
//! A skeleton says which block goes where, and `program` fills it with values that flow through block
//! parameters and steer each invocation along a path of its own. Every invocation has fuel for a few
//! dozen blocks, after which it takes the shortest way out.

mod marked;
mod program;
mod random;
mod small;
mod steering;
mod values;

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use warpcheck_ir::device::Feature;

pub use self::small::SMALL_GRAPHS;
use crate::dice::Dice;
use crate::{Config, Generated, Profile};

/// A merge mark, by the numbers of the blocks that it names.
#[derive(Clone, Copy, Debug)]
enum Mark {
    Selection(usize),
    Loop { exit: usize, latch: usize },
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// None for a return. The last target of a switch is its default.
    targets: Vec<usize>,
    /// It ends in a switch, whatever the number of its targets.
    is_switch: bool,
    mark: Option<Mark>,
}

/// A graph without code. The first node runs first, and may be a target.
type Skeleton = Vec<Node>;

/// What the code in a skeleton may use.
#[derive(Clone, Copy, Debug, Default)]
struct Freedom {
    /// It has to be valid SPIR-V as it stands.
    is_marked: bool,
    /// It records which lanes run each block together.
    counts_lanes: bool,
}

/// About how many instructions the code of one block has.
const BLOCK_SIZE: u32 = 12;

fn block_count(dice: &mut Dice<'_, '_>, config: &Config) -> u32 {
    config
        .size
        .map_or_else(|| dice.pick([4, 6, 8, 10, 14, 20, 30]), |size| (size / BLOCK_SIZE).max(2))
}

fn finish(
    dice: Dice<'_, '_>,
    config: &Config,
    profile: Profile,
    skeleton: &Skeleton,
    freedom: Freedom,
) -> Generated {
    let case = program::build(dice, config, skeleton, freedom);
    Generated { case, profile, shapes: BTreeSet::new(), guards: Vec::new() }
}

/// A random graph in which every loop has one entry.
pub(crate) fn reducible(mut dice: Dice<'_, '_>, config: &Config) -> Generated {
    let skeleton = random::graph(&mut dice, config, true);
    finish(dice, config, Profile::Graph, &skeleton, Freedom::default())
}

/// A random graph with back edges to anywhere.
pub(crate) fn irreducible(mut dice: Dice<'_, '_>, config: &Config) -> Generated {
    let skeleton = random::graph(&mut dice, config, false);
    finish(dice, config, Profile::Irreducible, &skeleton, Freedom::default())
}

/// A graph with merge marks that obey SPIR-V's rules.
pub(crate) fn marked(mut dice: Dice<'_, '_>, config: &Config) -> Generated {
    let needed = [Feature::ShaderMaximalReconvergence, Feature::SubgroupArithmetic];
    let may_count = config.has_subgroups()
        && !config.avoids("reduce")
        && !config.avoids("subgroup_id")
        && needed
            .iter()
            .all(|&feature| config.device.has(feature) && !config.avoids(feature.into()));
    let freedom = Freedom { is_marked: true, counts_lanes: dice.chance(30) && may_count };
    let skeleton = marked::graph(&mut dice, config, freedom.counts_lanes);
    finish(dice, config, Profile::MarkedGraph, &skeleton, freedom)
}

pub(crate) fn any_small(mut dice: Dice<'_, '_>, config: &Config) -> Generated {
    let skeleton = small::graph(dice.bits());
    finish(dice, config, Profile::SmallGraph, &skeleton, Freedom::default())
}

/// Random code in graph number `index`, modulo [`SMALL_GRAPHS`]. Graphs with fewer blocks come first.
pub fn small(index: u64, entropy: &mut Unstructured<'_>, config: &Config) -> Generated {
    finish(
        Dice::new(entropy),
        config,
        Profile::SmallGraph,
        &small::graph(index),
        Freedom::default(),
    )
}
