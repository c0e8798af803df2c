//! The few values that a word may have after a float's interval left a conversion or a branch open.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::mark::{Cause, Mark, Origin, Status};

/// The most values in one choice.
pub(crate) const MAX_VALUES: usize = 8;
/// Past this many different choices in one run, further words are taken as unpromised.
const MAX_CHOICES: usize = 1 << 16;

pub(crate) type Values = SmallVec<[u32; MAX_VALUES]>;

/// The sets of values that marks with [`Cause::Choice`] index. Such marks live only in registers.
#[derive(Debug, Default)]
pub(crate) struct Choices {
    sets: Vec<Values>,
    numbers: FxHashMap<Values, u32>,
}

impl Choices {
    /// The values of a word with this mark, if it is a choice.
    pub fn get(&self, mark: Mark) -> Option<&Values> {
        match mark.status() {
            Status::Unpromised(Cause::Choice, Origin(number)) => self.sets.get(number as usize),
            _ => None,
        }
    }

    /// The mark of a word that has one of `values`, unless those are too many.
    pub fn mark(&mut self, mut values: Values) -> Option<Mark> {
        values.sort_unstable();
        values.dedup();
        let number = match self.numbers.get(&values) {
            Some(&number) => number,
            None if values.len() == 1 => return Some(Mark::EXACT),
            None if values.len() > MAX_VALUES || self.sets.len() == MAX_CHOICES => return None,
            None => {
                self.numbers.insert(values.clone(), self.sets.len() as u32);
                self.sets.push(values);
                self.sets.len() as u32 - 1
            }
        };
        Some(Mark::unpromised(Cause::Choice, Origin(number)))
    }
}
