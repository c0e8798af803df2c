//! Passes on loops, and what they share.

pub(super) mod bounds;
mod dependence;
pub(super) mod fission;
pub(super) mod fuse;
pub(super) mod hoist;
pub(super) mod pipeline;
pub(super) mod raise;
pub(super) mod ranged;
pub(super) mod unroll;

use rustc_hash::FxHashSet;
use warpcheck_ir::{Block, Inst, Op, Prim, Type, Value, Values};

use super::Decline;
use super::editor::{Edit, Editor, Verdict, require};
use crate::analysis::Code;
use crate::analysis::counted::Counted;
use crate::analysis::effects::is_speculatable;
use crate::analysis::interval::Range;
use crate::analysis::ranges::Ranges;
use crate::analysis::uniformity::Uniformity;

/// The most instructions in a body that a pass copies or takes apart.
const MAX_BODY: usize = 256;

/// Shows `step` every `for` whose body can end, inner ones first.
fn each_for(editor: &mut Editor<'_>, mut step: impl FnMut(&mut Editor<'_>, &Counted) -> Verdict) {
    if !has_for(editor) {
        return;
    }
    editor.each_construct(|editor, inst| {
        let Some(counted) = Counted::of(editor.code(), inst) else { return Ok(Edit::Keep) };
        require(editor.code().end(counted.body).0 == Op::Yield, Decline::EarlyExit)?;
        step(editor, &counted)
    });
}

fn has_for(editor: &Editor<'_>) -> bool {
    editor.may_hold(|op| matches!(op, Op::For(_)))
}

fn body_size(editor: &Editor<'_>, counted: &Counted) -> Result<usize, Decline> {
    editor.code().size_within(&[counted.body], MAX_BODY).ok_or(Decline::TooLarge)
}

/// What passes that regroup a loop's rounds need to know.
struct Facts {
    ranges: Ranges,
    uniformity: Uniformity,
}

impl Facts {
    /// Like [`each_for`], with the facts.
    fn each_for(
        editor: &mut Editor<'_>,
        step: impl Fn(&mut Editor<'_>, &Self, &Counted) -> Verdict,
    ) {
        if has_for(editor) {
            let code = editor.code();
            let facts = Self {
                ranges: Ranges::new(code),
                uniformity: Uniformity::new(code, editor.effects),
            };
            each_for(editor, |editor, counted| step(editor, &facts, counted));
        }
    }

    /// Lanes that run a convergent op in one round must stay together, which they do if all lanes
    /// have the same rounds.
    fn check_convergence(&self, editor: &mut Editor<'_>, counted: &Counted) -> Result<(), Decline> {
        let bounds = [counted.start, counted.limit, counted.step];
        let is_uniform = bounds.iter().all(|&bound| self.uniformity.holds(editor.code(), bound));
        require(is_uniform || !editor.block_summary(counted.body).convergent, Decline::Convergent)
    }

    /// The step, if the index reaches the limit by it without wrapping.
    fn stride(&self, editor: &Editor<'_>, counted: &Counted) -> Result<i128, Decline> {
        let code = editor.code();
        let stride = counted.stride(code).ok_or(Decline::UnknownBounds)?;
        let limit = self.ranges.get(code, counted.limit).unwrap_or(Range::full(counted.scalar));
        counted.direction(code, limit).map(|_| stride).ok_or(Decline::MayWrap)
    }
}

/// Appends the number of rounds of a loop that does not wrap.
fn rounds(editor: &mut Editor<'_>, counted: &Counted, stride: i128) -> Value {
    let (b, start, limit) = (&mut editor.b, counted.start, counted.limit);
    let mut count = if stride > 0 { b.sub(limit, start) } else { b.sub(start, limit) };
    if stride.abs() > 1 {
        count = b.sub(count, i32::from(!counted.is_inclusive()));
        count = b.udiv(count, stride.unsigned_abs() as u64);
    }
    if stride.abs() > 1 || counted.is_inclusive() {
        count = b.add(count, 1);
    }
    let runs = b.prim(counted.test, &[start, limit]);
    b.select(runs, count, 0)
}

/// Appends the value that the index has after `count` rounds.
fn index_after(editor: &mut Editor<'_>, counted: &Counted, count: Value) -> Value {
    let distance = editor.b.mul(count, counted.step);
    editor.b.add(counted.start, distance)
}

/// Appends a copy of one round, and gives what it carries on.
fn paste_round(
    editor: &mut Editor<'_>,
    counted: &Counted,
    index: Value,
    carried: &[Value],
) -> Values {
    editor.paste(counted.body, &[(&[counted.index], &[index]), (&counted.carried, carried)])
}

/// Appends a `for` whose body `fill` builds from the index and the carried values.
fn build_for(
    editor: &mut Editor<'_>,
    test: Prim,
    bounds: [Value; 3],
    initial: &[Value],
    fill: impl FnOnce(&mut Editor<'_>, Value, &[Value]) -> Values,
) -> Values {
    let args = [&bounds, initial].concat();
    let body = editor.region(&args[2..], |editor, params| fill(editor, params[0], &params[1..]));
    editor.structured(Op::For(test), &args, initial, &[body])
}

/// [`build_for`] from 0 by 1 up to `count`.
fn build_times(
    editor: &mut Editor<'_>,
    count: Value,
    initial: &[Value],
    fill: impl FnOnce(&mut Editor<'_>, Value, &[Value]) -> Values,
) -> Values {
    let ty: Type = editor.func().ty(count);
    let bounds = [editor.b.zero(ty), count, editor.b.bits(ty, 1)];
    build_for(editor, Prim::ULt, bounds, initial, fill)
}

/// Appends an `if` that gives what `fill` does where `condition` holds, and else `otherwise`.
fn build_guard(
    editor: &mut Editor<'_>,
    condition: Value,
    otherwise: &[Value],
    fill: impl FnOnce(&mut Editor<'_>) -> Values,
) -> Values {
    let yes = editor.region(&[], |editor, _| fill(editor));
    let no = editor.region(&[], |_, _| otherwise.into());
    editor.structured(Op::If, &[condition], otherwise, &[yes, no])
}

/// The values of a `for`'s body that depend on more than the index and what is outside the loop, or
/// that cannot be computed just anywhere.
fn tied_values(code: Code<'_>, body: Block) -> FxHashSet<Value> {
    let mut tied: FxHashSet<Value> = code.func[body].params[1..].iter().copied().collect();
    for &inst in code.straight(body) {
        if !is_free(code, &tied, inst) {
            tied.extend(&code.func[inst].results);
        }
    }
    tied
}

fn is_free(code: Code<'_>, tied: &FxHashSet<Value>, inst: Inst) -> bool {
    is_speculatable(code, inst) && code.func[inst].args.iter().all(|arg| !tied.contains(arg))
}
