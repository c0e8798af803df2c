//! Turns the marks of floats into intervals and formulas, and those back into marks.

use warpcheck_ir::Scalar;

use super::calc::{Calc, Num};
use super::format::Format;
use super::poly::Poly;
use super::terms::{Grain, Terms};
use super::{Evaluator, decode};
use crate::choices::Values;
use crate::code::Widening;
use crate::mark::{Bounds, Cause, Datum, Mark};
use crate::table::{Entry, Kind, Tag};

impl Evaluator<'_> {
    /// The entry of `mark`, if it has one for a `scalar`.
    #[inline(always)]
    pub(super) fn index(&self, scalar: Scalar, mark: Mark) -> Option<usize> {
        mark.index().filter(|&index| self.table.tag(index).scalar == scalar)
    }

    #[inline(always)]
    pub(super) fn kind(&self, mark: Mark) -> Kind {
        mark.index().map_or(Kind::Closed, |index| self.table.tag(index).kind)
    }

    /// A float as the set of values that an op under `calc` may take it for.
    #[inline(always)]
    pub(super) fn operand(&self, calc: Calc, datum: Datum) -> Num {
        let scalar = calc.format.scalar;
        let num = Num::point(decode(scalar, datum.bits));
        if datum.mark.is_exact() {
            return calc.admit(num);
        }
        calc.admit(match self.index(scalar, datum.mark).map(|index| self.table.bounds(index)) {
            Some(Bounds { low, high, .. }) => Num { low, high, loose: true, ..num },
            None => num.lose(Cause::Inexact),
        })
    }

    /// Like [`Self::operand`], for an op that may be rearranged with the one that gave the float.
    #[inline(always)]
    pub(super) fn unrounded(&self, calc: Calc, datum: Datum) -> Num {
        match self.kind(datum.mark) {
            Kind::Free => calc.admit(calc.close(self.formula(calc, datum))),
            Kind::Closed | Kind::Firm => self.operand(calc, datum),
        }
    }

    /// Like [`Self::unrounded`], for an op that may [rescale](Terms::rescaled) the float.
    pub(super) fn rescaled(&self, calc: Calc, datum: Datum) -> Num {
        if self.kind(datum.mark) != Kind::Free {
            return self.operand(calc, datum);
        }
        let poly = self.formula(calc, datum);
        calc.admit(calc.close(Poly { terms: poly.terms.rescaled(poly.grain), ..poly }))
    }

    /// A float as a formula that arithmetic under `calc` may take apart.
    #[inline(always)]
    pub(super) fn formula(&self, calc: Calc, datum: Datum) -> Poly {
        let index = self.index(calc.format.scalar, datum.mark);
        let Some(index) = index.filter(|&index| self.table.tag(index).kind != Kind::Closed) else {
            return calc.atom(self.operand(calc, datum));
        };
        let Entry { tag, mut terms, .. } = self.table.entry(index);
        if tag.relaxed && !calc.format.relaxed {
            terms = terms.settled(Grain::of(Format::RELAXED));
        }
        Poly {
            value: decode(tag.scalar, datum.bits),
            terms,
            grain: Grain::of(calc.format),
            lost: None,
        }
    }

    /// The result of an op under `calc`, which nothing can take apart.
    #[inline]
    pub(super) fn result(&mut self, calc: Calc, num: Num) -> Datum {
        self.open_result(calc, num, None)
    }

    /// The result of an op under `calc`, with its formula if that may be taken apart.
    #[inline]
    pub(super) fn open_result(
        &mut self,
        calc: Calc,
        num: Num,
        open: Option<(Kind, Terms)>,
    ) -> Datum {
        let Format { scalar, relaxed, .. } = calc.format;
        let value = calc.format.settle(num.value);
        let bits = match scalar {
            Scalar::F32 => (value as f32).to_bits().into(),
            _ => scalar.encode(value),
        };
        if !self.strict {
            return Datum::exact(bits);
        }
        let Num { low, high, loose, lost, .. } = calc.admit(num.hull(Num::point(value)));
        // Where the type does not preserve the sign of zero, every zero is loose without being marked.
        let exact = low == high && !(value == 0.0 && loose && self.formats.get(scalar).preserves);
        let mark = match (lost, open) {
            (Some(cause), _) => self.unpromised(cause),
            (None, Some((kind, terms))) => {
                self.enter(Entry { tag: Tag { scalar, kind, relaxed }, low, high, terms }, exact)
            }
            (None, None) if exact => Mark::EXACT,
            (None, None) => self.enter(Entry::closed(Bounds { scalar, low, high }), false),
        };
        Datum { bits, mark }
    }

    #[inline]
    pub(super) fn enter(&mut self, entry: Entry, exact: bool) -> Mark {
        let index = self.table.push(entry, false);
        index.map_or_else(|| self.unpromised(Cause::Inexact), |index| Mark::indexed(index, exact))
    }

    /// `result`, unless one of `args` passes on a mark that promises nothing.
    #[inline]
    pub(super) fn inherit(&self, result: Datum, args: &[Datum]) -> Datum {
        let lost = args.iter().filter(|arg| arg.mark.is_lost());
        match lost.map(|arg| arg.mark.derived(self.origin)).max() {
            Some(mark) if mark.is_poison() || !result.mark.is_poison() => {
                Datum { mark: self.kept(mark), ..result }
            }
            _ => result,
        }
    }

    /// The mark of a float whose bits become visible, through an op that preserves zeros, infinities
    /// and NaNs or through one that does not.
    #[inline]
    pub fn seal(&mut self, scalar: Scalar, datum: Datum, preserves: bool) -> Mark {
        let datum = self.spanned(scalar, datum);
        let value = decode(scalar, datum.bits);
        let own = Bounds { scalar, low: value, high: value };
        let bounds = match datum.mark.index() {
            _ if datum.mark.is_lost() => return datum.mark,
            Some(index) if !datum.mark.is_exact() => self.table.bounds(index),
            _ => own,
        };
        let special = !(bounds.low.is_finite() && bounds.high.is_finite());
        let has_other_bits = value.is_nan() || value == 0.0 && !preserves;
        if special && !preserves {
            self.unpromised(Cause::Special)
        } else if self.strict && datum.mark.is_exact() && has_other_bits {
            let index = self.index(scalar, datum.mark);
            index.map_or_else(|| self.enter(Entry::closed(own), false), Mark::bounded)
        } else {
            datum.mark
        }
    }

    /// The mark of a 32-bit number of which a device may keep only 16 bits.
    pub fn relax(&mut self, scalar: Scalar, datum: Datum, widening: Widening) -> Mark {
        if datum.mark.is_lost() {
            let values = self.choices.get(datum.mark);
            let fits = values.is_none_or(|all| all.iter().all(|&word| widening.keeps(word)));
            return if fits { datum.mark } else { self.unpromised(Cause::Relaxed) };
        }
        if !scalar.is_float() {
            let fits = datum.mark.is_exact() && widening.keeps(datum.bits as u32);
            return if fits { Mark::EXACT } else { self.unpromised(Cause::Relaxed) };
        }
        let entry = self.index(scalar, datum.mark).map(|index| self.table.entry(index));
        if entry.is_some_and(|entry| entry.tag.relaxed) {
            return datum.mark;
        }
        let calc = Calc { format: Format::RELAXED };
        let num = self.operand(calc, datum);
        let open = entry
            .filter(|entry| entry.tag.kind != Kind::Closed)
            .map(|entry| (entry.tag.kind, entry.terms.truncated(Grain::of(calc.format))));
        let num = num.provided(num.magnitude() <= calc.format.max(), Cause::Relaxed);
        self.open_result(calc, calc.widen(num, 0.0, 0.0), open).mark
    }

    /// `datum` with bounds in place of a choice between floats of type `scalar`.
    #[inline]
    pub fn spanned(&mut self, scalar: Scalar, datum: Datum) -> Datum {
        let values =
            self.choices.get(datum.mark).filter(|_| scalar.is_float() && scalar.bits() <= 32);
        let Some(values) = values else { return datum };
        let all = || values.iter().map(|&bits| decode(scalar, bits.into()));
        if !all().all(f64::is_finite) {
            return datum;
        }
        let (low, high) = (all().fold(f64::MAX, f64::min), all().fold(f64::MIN, f64::max));
        Datum { mark: self.enter(Entry::closed(Bounds { scalar, low, high }), false), ..datum }
    }

    /// Like [`Self::either`], for two values of type `scalar`.
    pub fn either_of(&mut self, scalar: Scalar, a: Datum, b: Datum) -> Datum {
        let [a, b] = [a, b].map(|datum| self.spanned(scalar, datum));
        self.either(scalar.is_float().then_some(scalar), scalar.bits() <= 32, a, b)
    }

    /// Like [`Self::either`], for bits of unknown type. `fits` says which floats they can be all of.
    pub fn either_word(&mut self, a: Datum, b: Datum, fits: impl Fn(Scalar) -> bool) -> Datum {
        let [x, y] = [a, b].map(|it| it.mark.index().map(|index| self.table.tag(index).scalar));
        let float = x.or(y).filter(|&scalar| x == y || fits(scalar));
        let [a, b] = [a, b].map(|datum| float.map_or(datum, |scalar| self.spanned(scalar, datum)));
        self.either(float, (a.bits | b.bits) >> 32 == 0, a, b)
    }

    /// What covers both `a` and `b`, of which devices may give either. They are floats of type `float`,
    /// or else whole words if `words`. The bits are those of `a`.
    fn either(&mut self, float: Option<Scalar>, words: bool, a: Datum, b: Datum) -> Datum {
        let worst = a.mark.max(b.mark);
        let own =
            |datum: Datum| datum.mark.is_exact().then(|| Values::from_slice(&[datum.bits as u32]));
        let values = |datum: Datum| own(datum).or_else(|| self.choices.get(datum.mark).cloned());
        let covering = match (float, values(a), values(b)) {
            _ if a == b || a.mark.is_poison() && b.mark.is_poison() => Some(a.mark),
            _ if worst.is_poison() => Some(self.unpromised(Cause::MaybePoison)),
            (Some(scalar), ..) if !worst.is_lost() => self.hull(scalar, a, b),
            (None, Some(mut all), Some(more)) if words => {
                all.extend(more);
                self.choices.mark(all)
            }
            _ => worst.is_lost().then(|| worst.blurred(self.origin)),
        };
        Datum { mark: covering.unwrap_or_else(|| self.unpromised(Cause::Inexact)), ..a }
    }

    fn hull(&mut self, scalar: Scalar, a: Datum, b: Datum) -> Option<Mark> {
        let entry = |datum: Datum| match self.index(scalar, datum.mark) {
            Some(index) => Some(self.table.entry(index)),
            None => datum.mark.is_exact().then(|| {
                let value = decode(scalar, datum.bits);
                Entry::closed(Bounds { scalar, low: value, high: value })
            }),
        };
        let finite = |entry: &Entry| entry.low.is_finite() && entry.high.is_finite();
        let [x, y] = [entry(a).filter(finite)?, entry(b).filter(finite)?];
        let relaxed = x.tag.relaxed && y.tag.relaxed;
        let terms = |entry: Entry| match entry.tag.relaxed && !relaxed {
            true => entry.terms.settled(Grain::of(Format::RELAXED)),
            false => entry.terms,
        };
        let (tag, terms) =
            (Tag { scalar, kind: x.tag.kind.max(y.tag.kind), relaxed }, terms(x).either(terms(y)));
        let exact = a.bits == b.bits && a.mark.is_exact() && b.mark.is_exact();
        Some(
            self.enter(
                Entry { tag, low: x.low.min(y.low), high: x.high.max(y.high), terms },
                exact,
            ),
        )
    }
}
