//! Fusion of a `for` with the one before it. Only arithmetic may stand between them, and it moves up.

use rustc_hash::FxHashSet;
use warpcheck_ir::{Inst, Op, Value};

use super::dependence::{self, Part};
use super::{body_size, build_for, each_for, paste_round};
use crate::analysis::counted::Counted;
use crate::analysis::effects::is_speculatable;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, require};

/// The most instructions between the two loops.
const MAX_BETWEEN: usize = 16;

pub fn run(editor: &mut Editor<'_>) {
    each_for(editor, |editor, second| {
        let (code, emitted) = (editor.code(), editor.emitted());
        let mut recent = emitted.iter().enumerate().rev().take(MAX_BETWEEN + 1);
        let Some((at, first)) = recent.find_map(|(at, &inst)| Some((at, Counted::of(code, inst)?)))
        else {
            return Ok(Edit::Keep);
        };
        let bounds = |it: &Counted| (it.test, [it.start, it.limit, it.step]);
        require(bounds(&first) == bounds(second), Decline::UnknownBounds)?;
        require(code.end(first.body).0 == Op::Yield, Decline::EarlyExit)?;
        body_size(editor, &first).and(body_size(editor, second))?;
        let between = &emitted[at + 1..];
        require(between.iter().all(|&inst| is_speculatable(code, inst)), Decline::Speculation)?;
        let results = code.func[first.inst].results.clone();
        let needs_first = |inst: Inst| code.func[inst].args.iter().any(|arg| results.contains(arg));
        require(
            !between.iter().copied().chain(code.tree(second.inst)).any(needs_first),
            Decline::ScalarDependence,
        )?;
        let mut local: FxHashSet<Value> = code.defined_in(first.body);
        local.extend(code.defined_in(second.body));
        let [one, two] = [&first, second].map(|it| code.straight(it.body).to_vec());
        let parts =
            [Part { insts: &one, index: first.index }, Part { insts: &two, index: second.index }];
        dependence::check(editor, parts, &local)?;

        editor.insts_mut(editor.b.block()).remove(at);
        let (initial, split) = ([&first.initial[..], &second.initial].concat(), results.len());
        let fused =
            build_for(editor, first.test, bounds(&first).1, &initial, |editor, index, carried| {
                let mut next = paste_round(editor, &first, index, &carried[..split]);
                next.extend(paste_round(editor, second, index, &carried[split..]));
                next
            });
        editor.forward(&results, &fused[..split]);
        editor.replace(second.inst, &fused[split..])
    });
}
