//! Program, graph and input generators of warpcheck.
//!
//! [`generate`] turns any bytes into a case that is valid, ends, and has no undefined behaviour on its
//! inputs. It evaluates nothing: it knows bounds on each value, and guards an op where they fall short.

mod config;
mod dice;
pub mod graph;
mod guard;
mod plan;
pub mod pointers;
mod program;
mod shapes;
pub mod suite;
mod typing;

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use rand_core::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use warpcheck_ir::Case;

pub use self::config::{Config, Profile, TRAITS};
use self::dice::Dice;
use self::guard::Guard;
use self::plan::Plan;
pub use self::shapes::shape_names;

/// A generated case, and how it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Generated {
    /// The program with its launch. It has no expectations; the oracle supplies the right values.
    pub case: Case,
    /// The profile that it was drawn from.
    pub profile: Profile,
    /// The names of the shapes in it.
    pub shapes: BTreeSet<&'static str>,
    guards: Vec<Guard>,
}

/// The bytes from which case `index` of the campaign with this seed is generated.
pub fn entropy(seed: u64, index: u64) -> Vec<u8> {
    let stream = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
    let mut bytes = vec![0; 1 << 15];
    Xoshiro256PlusPlus::seed_from_u64(stream ^ index).fill_bytes(&mut bytes);
    bytes
}

/// Makes a case. Fewer bytes give a smaller program, and none still give one.
pub fn generate(entropy: &mut Unstructured<'_>, config: &Config) -> Generated {
    let mut dice = Dice::new(entropy);
    let profile = config.profile.unwrap_or_else(|| Profile::draw(&mut dice, config));
    let mut generated = match profile {
        Profile::Graph => graph::reducible(dice, config),
        Profile::Irreducible => graph::irreducible(dice, config),
        Profile::SmallGraph => graph::any_small(dice, config),
        Profile::MarkedGraph => graph::marked(dice, config),
        Profile::Pointer => {
            let case = pointers::generate(entropy, config);
            Generated { case, profile, shapes: BTreeSet::new(), guards: Vec::new() }
        }
        _ => {
            let plan = Plan::draw(&mut dice, config, profile);
            program::build(dice, plan)
        }
    };
    if config.avoids("no-contraction") {
        generated.case.module.allow_contraction();
    }
    generated
}

/// Makes case `index` of a campaign. That differs from [`generate`] only if the profile is set to
/// [`Profile::SmallGraph`], whose graphs then come in turn.
pub fn generate_nth(index: u64, entropy: &mut Unstructured<'_>, config: &Config) -> Generated {
    match config.profile {
        Some(Profile::SmallGraph) => graph::small(index, entropy, config),
        _ => generate(entropy, config),
    }
}
