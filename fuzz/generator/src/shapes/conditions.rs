//! Conditions that imply, exclude or just miss one another, from which compilers reason about ranges.

use warpcheck_ir::{Op, Prim, Scalar, Type, Value};

use super::Shape;
use super::branches::filled_arm;
use crate::plan::Theme;
use crate::program::{Domain, Facts, Gen, Uniformity, related};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("related-tests", Theme::Formula, 3, related_tests),
    Shape::new("implied-branch", Theme::Control, 4, implied_branch),
    Shape::new("maybe-set", Theme::Control, 2, maybe_set),
];

/// A value, and what it is tested against again and again.
struct Subject {
    value: Value,
    other: Option<Value>,
    seed: u64,
}

impl Subject {
    fn draw(g: &mut Gen<'_, '_>, ty: Type) -> Self {
        // Inputs favour the constants of the program, which a computed value seldom meets.
        let is_fresh = ty == Type::I32 && g.dice.chance(50);
        let value = if is_fresh { g.input(Domain::Word) } else { g.varying(ty) };
        let other = g.dice.chance(25).then(|| g.varying(ty));
        Self { value, other, seed: g.int_bits(g.scalar(value)) }
    }

    fn bound(&self, g: &mut Gen<'_, '_>) -> u64 {
        let near = self.seed.wrapping_add(g.dice.below(7).into()).wrapping_sub(3);
        let related = g.dice.pick(related(self.seed));
        let bits = g.dice.pick([near, near, related, 0]) & g.scalar(self.value).mask();
        g.remember(bits);
        bits
    }

    /// A test, and what is known of the value where it holds.
    fn test(&self, g: &mut Gen<'_, '_>) -> (Value, Facts) {
        let (prim, bound, facts) = (g.comparison_op(), self.bound(g), g.facts(self.value));
        if let Some(other) = self.other.filter(|_| g.dice.chance(70)) {
            let mut args = [self.value, other];
            g.dice.shuffle(&mut args);
            return (g.prim(prim, &args), facts);
        }
        if g.dice.chance(20) {
            let (change, by) = (g.dice.pick([Prim::Add, Prim::And]), self.bound(g));
            let changed = g.with_bits(change, self.value, by);
            return (g.with_bits(prim, changed, bound), facts);
        }
        let (low, high) = match prim {
            Prim::Eq => (bound, bound),
            Prim::Ne if bound == 0 => (1, u64::MAX),
            Prim::ULt => (0, bound.saturating_sub(1)),
            Prim::ULe => (0, bound),
            Prim::UGt => (bound.saturating_add(1), u64::MAX),
            Prim::UGe => (bound, u64::MAX),
            _ => (0, u64::MAX),
        };
        let known = facts.low.max(low)..=facts.high.min(high);
        (
            g.with_bits(prim, self.value, bound),
            if known.is_empty() { facts } else { facts.bounded(known) },
        )
    }
}

/// Two to four tests of one value, joined by logic.
fn related_tests(g: &mut Gen<'_, '_>) -> Option<()> {
    let joins = [Prim::LAnd, Prim::LOr, Prim::LAnd, Prim::LOr, Prim::LNe, Prim::LEq];
    joins.iter().chain(&[Prim::LNot]).all(|&prim| g.plan.allows(prim)).then_some(())?;
    let ty = g.int_type();
    let subject = Subject::draw(g, ty);
    let (mut result, _) = subject.test(g);
    for _ in 0..g.dice.pick([1, 1, 1, 2, 3]) {
        let (mut next, _) = subject.test(g);
        if g.dice.chance(15) {
            next = g.prim(Prim::LNot, &[next]);
        }
        let join = g.dice.pick(joins);
        result = g.prim(join, &[result, next]);
    }
    g.offer(result);
    Some(())
}

/// A selection on a test of the subject, with up to `more` of them in its arms. Code in the first arm
/// does without the guards that the test makes needless, so it cannot be moved out.
fn ladder(g: &mut Gen<'_, '_>, subject: &Subject, results: &[Type], more: u32) -> Vec<Value> {
    let (before, (condition, inside)) = (g.facts(subject.value), subject.test(g));
    let nested = (more > 0).then(|| g.dice.pick([0, 1, 1]));
    let arms = [(0, inside), (1, before)].map(|(position, facts)| {
        g.know(subject.value, |_| facts);
        g.lend(subject.value);
        if nested != Some(position) || !g.can_nest() {
            return filled_arm(g, condition, results, 0);
        }
        g.arm(condition, |g| {
            let values = ladder(g, subject, results, more - 1);
            g.leave(Op::Yield, &[], &values);
        })
    });
    g.construct(Op::If, &[condition], results, &arms).to_vec()
}

fn implied_branch(g: &mut Gen<'_, '_>) -> Option<()> {
    g.can_nest().then_some(())?;
    let ty = Type::scalar(g.int_scalar());
    let subject = Subject::draw(g, ty);
    g.func().as_const(subject.value).is_none().then_some(())?;
    for _ in 0..g.dice.pick([1, 1, 2]) {
        let (results, more) = ([g.dice.pick([ty, ty, Type::BOOL])], g.dice.pick([1, 0, 1, 2, 4]));
        ladder(g, &subject, &results, more);
    }
    Some(())
}

/// A variable that is set under a condition and read only under the same one. Elsewhere it is
/// undefined, which a compiler may exploit but must not spread.
fn maybe_set(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.can_nest() && g.plan.allows(Prim::Select)).then_some(())?;
    let (ty, condition) = (g.number_type(), g.condition(Uniformity::Divergent));
    let var = g.b().var(ty);
    g.when(condition, |g| {
        let value = g.storable(ty);
        g.b().store(var, &[], value);
    });
    g.statements(1);
    // A float that is undefined may be a NaN, which a move may assume away.
    if g.dice.chance(30) && ty.component().is_some_and(Scalar::is_int) {
        let args = [condition, g.b().load(var, &[]), g.storable(ty)];
        let chosen = g.prim(Prim::Select, &args);
        g.offer(chosen);
    } else {
        g.when(condition, |g| {
            let value = g.b().load(var, &[]);
            g.offer(value);
            g.statements(1);
        });
    }
    Some(())
}
