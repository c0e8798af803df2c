//! Fission: splits a body at the first point where neither half uses a value of the other and their
//! accesses meet only within a round. What follows from the index alone is computed in both halves.

use rustc_hash::FxHashMap;
use warpcheck_ir::{Inst, Op, Value, Values};

use super::dependence::{self, Part};
use super::{body_size, build_for, each_for, is_free, tied_values};
use crate::analysis::Code;
use crate::analysis::counted::Counted;
use crate::passes::Decline;
use crate::passes::editor::{Editor, require};

/// The most points at which a split is tried.
const MAX_TRIES: usize = 4;

/// For each carried value, the first of `insts` that uses or gives it; and the points in `insts`
/// that no value crosses.
fn cuts(code: Code<'_>, counted: &Counted, insts: &[Inst]) -> (Vec<usize>, Vec<usize>) {
    let mut spans: FxHashMap<Value, (usize, usize)> = FxHashMap::default();
    for (at, &inst) in insts.iter().enumerate() {
        spans.extend(code.func[inst].results.iter().map(|&result| (result, (at, at))));
        for &arg in code.tree(inst).flat_map(|inst| &code.func[inst].args) {
            if spans.contains_key(&arg) || counted.carried.contains(&arg) {
                spans.entry(arg).or_insert((at, at)).1 = at;
            }
        }
    }
    let (mut homes, mut ties): (Vec<usize>, Vec<(usize, usize)>) =
        (Vec::new(), spans.values().copied().collect());
    for (param, next) in counted.carried.iter().zip(code.end(counted.body).1) {
        let span = [param, next].into_iter().filter_map(|value| spans.get(value).copied());
        let span = span.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, 0));
        // A value that moves to another place ties the whole body together.
        ties.push(if next != param && counted.carried.contains(next) {
            (0, insts.len())
        } else {
            span
        });
        homes.push(span.0);
    }
    (
        homes,
        (1..insts.len())
            .filter(|&cut| ties.iter().all(|tie| tie.1 < cut || cut <= tie.0))
            .collect(),
    )
}

pub fn run(editor: &mut Editor<'_>) {
    each_for(editor, |editor, counted| {
        let size = body_size(editor, counted)?;
        let code = editor.code();
        let (tied, local) = (tied_values(code, counted.body), code.defined_in(counted.body));
        let (free, insts): (Vec<Inst>, Vec<Inst>) =
            code.straight(counted.body).iter().partition(|&&inst| is_free(code, &tied, inst));
        let next: Values = code.end(counted.body).1.into();
        let (homes, cuts) = cuts(code, counted, &insts);
        require(!cuts.is_empty(), Decline::ScalarDependence)?;
        let mut found = Err(Decline::Shape);
        for &cut in cuts.iter().take(MAX_TRIES) {
            let parts =
                [&insts[..cut], &insts[cut..]].map(|insts| Part { insts, index: counted.index });
            found = found.or_else(|_| dependence::check(editor, parts, &local).map(|()| cut));
        }
        let cut = found?;
        editor.spend(size - insts.len())?;

        let mut results = counted.initial.clone();
        for half in [0..cut, cut..insts.len()] {
            let slots: Vec<usize> =
                (0..homes.len()).filter(|&slot| half.contains(&homes[slot])).collect();
            let pick =
                |values: &[Value]| -> Values { slots.iter().map(|&slot| values[slot]).collect() };
            let body = editor.b.new_block(&[]);
            let end = editor.b.func_mut().add_inst(Op::Yield, &pick(&next), &[], &[]);
            *editor.insts_mut(body) = [&free[..], &insts[half.clone()], &[end]].concat();
            let bounds = [counted.start, counted.limit, counted.step];
            let values = build_for(
                editor,
                counted.test,
                bounds,
                &pick(&counted.initial),
                |editor, index, carried| {
                    editor.paste(
                        body,
                        &[(&[counted.index], &[index]), (&pick(&counted.carried), carried)],
                    )
                },
            );
            slots.iter().zip(values).for_each(|(&slot, value)| results[slot] = value);
        }
        editor.replace(counted.inst, &results)
    });
}
