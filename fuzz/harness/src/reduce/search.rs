//! The greedy driver: it keeps the smallest failing program so far, and tries edits of it.
//!
//! A candidate reaches the [`Keeper`] only if it is smaller, so every search ends. Several candidates
//! are judged at once, and the first in order wins: the result does not depend on the number of jobs.

use super::{Keeper, Shown};
use crate::error::Result;
use crate::route::Artifact;

/// Invocations, code, data and the magnitude of numbers, in order of importance.
pub(super) type Size = [u64; 4];

/// A representation of programs that the driver can shrink.
pub(super) trait Form: Sized {
    type Edit;

    fn size(&self) -> Size;

    /// The program after `edits`, which were all listed for this very program. With `sweep`, code that
    /// no longer matters goes too. The result need not be valid.
    fn edited(&self, edits: &[Self::Edit], sweep: bool) -> Option<Self>;

    fn to_program(&self) -> Option<Artifact>;
}

/// A list of edits for a program, given what its run showed.
pub(super) trait Lister<F: Form>: Fn(&F, &Shown) -> Vec<F::Edit> {}

impl<F: Form, L: Fn(&F, &Shown) -> Vec<F::Edit>> Lister<F> for L {}

/// A reduction in progress.
pub(super) struct Search<'a, 'j, F> {
    pub keeper: &'a mut Keeper<'j>,
    pub best: F,
    /// Whether candidates lose their dead code. False while the failure needs some of it.
    sweep: bool,
}

impl<'a, 'j, F: Form> Search<'a, 'j, F> {
    /// Starts from `best`, which must be the program that `keeper` holds.
    pub fn new(keeper: &'a mut Keeper<'j>, best: F) -> Self {
        Self { keeper, best, sweep: true }
    }

    pub fn shown(&self) -> &Shown {
        self.keeper.best()
    }

    pub fn candidate(&self, edits: &[F::Edit]) -> Option<F> {
        self.best.edited(edits, self.sweep)
    }

    /// Repeats `round` until it gains nothing.
    pub fn until_stable(&mut self, mut round: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let before = self.best.size();
            round(self)?;
            if self.best.size() == before || self.keeper.is_spent() {
                return Ok(());
            }
        }
    }

    /// Drops dead code, and learns whether the failure needs any.
    pub fn sweep(&mut self) -> Result<()> {
        let swept = self.best.edited(&[], true).filter(|swept| swept.size() < self.best.size());
        self.sweep = swept.is_none() || self.offer(swept)?;
        Ok(())
    }

    /// Takes `candidate` if it is smaller and fails in the same way.
    pub fn offer(&mut self, candidate: Option<F>) -> Result<bool> {
        Ok(self.first(vec![candidate])?.is_some())
    }

    /// Takes the first of `candidates` that is smaller and fails in the same way, and gives its index.
    pub fn first(&mut self, mut candidates: Vec<Option<F>>) -> Result<Option<usize>> {
        let size = self.best.size();
        let programs: Vec<Option<Artifact>> = candidates
            .iter()
            .map(|form| form.as_ref().filter(|form| form.size() < size)?.to_program())
            .collect();
        let winner = self.keeper.adopt_first_program(programs)?;
        if let Some(form) = winner.and_then(|index| candidates.swap_remove(index)) {
            self.best = form;
        }
        Ok(winner)
    }

    /// Tries the listed edits one at a time. For edits that exclude each other.
    pub fn each(&mut self, list: impl Lister<F>) -> Result<()> {
        self.scan(&list, 1)
    }

    /// Tries the listed edits all at once, then in halves, and so on down to one at a time.
    pub fn bisect(&mut self, list: impl Lister<F>) -> Result<()> {
        let mut chunk = list(&self.best, self.shown()).len();
        while chunk > 0 {
            self.scan(&list, chunk)?;
            let left = list(&self.best, self.shown()).len();
            chunk = if chunk == 1 { 0 } else { chunk.min(left).div_ceil(2) };
        }
        Ok(())
    }

    /// One pass over the list in runs of `chunk`. After a success the list is made anew, and the pass
    /// goes on at the same place.
    fn scan(&mut self, list: &impl Lister<F>, chunk: usize) -> Result<()> {
        let mut edits = list(&self.best, self.shown());
        let mut start = 0;
        while start < edits.len() && !self.keeper.is_spent() {
            let runs = edits[start..].chunks(chunk).take(self.keeper.width());
            let candidates: Vec<_> = runs.map(|run| self.candidate(run)).collect();
            let tried = candidates.len();
            match self.first(candidates)? {
                Some(index) => {
                    start += index * chunk;
                    edits = list(&self.best, self.shown());
                }
                None => start += tried * chunk,
            }
        }
        Ok(())
    }
}
