//! Cuts for a failure whose runs are dear, while those that pass cost little.
//!
//! Halving would fail dozens of times on the way down. Here the boldest cuts come first, drawn at random
//! and many of each size, so that every failure takes most of what is left.

use rand_core::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use warpcheck_ir::Op;

use super::edit::Edit;
use super::{Draft, lists};
use crate::error::Result;
use crate::reduce::search::Search;

/// How many edits in 64 a candidate leaves out, in the order in which that is tried.
const SPARED: [u32; 9] = [0, 2, 4, 8, 14, 22, 32, 42, 52];
/// Candidates that are run at once. Few fail, so two in a batch seldom do.
const BATCH: usize = 4;
const BATCHES: usize = 8;

pub(super) fn reduce(search: &mut Search<'_, '_, Draft>) -> Result<()> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let is_effect = |op| {
        matches!(op, Op::Store(_) | Op::Atomic(..) | Op::Call(_) | Op::Barrier(..))
            || matches!(op, Op::If | Op::Switch(_) | Op::Loop | Op::For(_))
    };
    search.until_stable(|search| {
        let (draft, shown) = (&search.best, search.shown());
        // Without an effect goes all that only it needed, so these cuts reach furthest.
        let lists = [
            lists::removals_of(draft, shown, is_effect),
            lists::removals_of(draft, shown, |_| true),
        ];
        for spared in SPARED {
            for edits in &lists {
                for _ in 0..if spared == 0 { 1 } else { BATCHES } {
                    let cut =
                        |draw| search.candidate(&drawn(edits, spared, draw % 2 == 0, &mut random));
                    let batch = (0..if spared == 0 { 1 } else { BATCH }).map(cut).collect();
                    if search.first(batch)?.is_some() || search.keeper.is_spent() {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    })
}

/// All of `edits` but `spared` in 64. What a bug needs often lies together, so those may be `adjacent`.
fn drawn(edits: &[Edit], spared: u32, adjacent: bool, random: &mut impl RngCore) -> Vec<Edit> {
    let start = random.next_u32() as usize % edits.len().max(1);
    let is_spared =
        |index: usize| (index + start) % edits.len() * 64 < spared as usize * edits.len();
    let kept = edits.iter().enumerate().filter(|&(index, _)| match adjacent {
        true => !is_spared(index),
        false => random.next_u32() % 64 >= spared,
    });
    kept.map(|(_, edit)| edit.clone()).collect()
}
