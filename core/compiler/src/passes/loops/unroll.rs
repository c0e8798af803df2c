//! Full and partial unrolling, and peeling. Each copy of a body comes out of the pipeline's budget.

use warpcheck_ir::{Flag, Op};

use super::{Facts, body_size, build_for, build_guard, each_for, index_after, paste_round, rounds};
use crate::analysis::interval::Outcomes;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, require};

/// The most rounds, and instructions in all of them, of a loop that is unrolled fully. A hint allows
/// eight times as many.
const MAX_FULL: (usize, usize) = (16, 96);

pub fn fully(editor: &mut Editor<'_>) {
    each_for(editor, |editor, counted| {
        let (code, flags) = (editor.code(), editor.func()[counted.inst].flags);
        require(!flags.has(Flag::Keep), Decline::Hint)?;
        let bounds = [counted.start, counted.limit, counted.step];
        require(bounds.iter().all(|&bound| code.bits(bound).is_some()), Decline::UnknownBounds)?;
        let scale = if flags.has(Flag::Expand) { 8 } else { 1 };
        let mut indices = counted.indices(code, scale * MAX_FULL.0).ok_or(Decline::TooLarge)?;
        let size = code.size_within(&[counted.body], scale * MAX_FULL.1 / indices.len().max(1));
        let growth = size.ok_or(Decline::TooLarge)? * indices.len().saturating_sub(1);
        if editor.planted() {
            // Takes an inclusive limit for an exclusive one.
            indices.retain(|&index| Some(index) != code.bits(counted.limit));
        }
        editor.spend(growth)?;
        let mut carried = counted.initial.clone();
        for index in indices {
            let index = editor.b.bits(editor.func().ty(counted.index), index);
            carried = paste_round(editor, counted, index, &carried);
        }
        editor.replace(counted.inst, &carried)
    });
}

/// The loop itself stays, for the rounds that are left over.
pub fn partly(editor: &mut Editor<'_>) {
    Facts::each_for(editor, |editor, facts, counted| {
        require(!editor.func()[counted.inst].flags.has(Flag::Keep), Decline::Hint)?;
        let stride = facts.stride(editor, counted)?;
        facts.check_convergence(editor, counted)?;
        let size = body_size(editor, counted)?;
        let factor: u32 = if size <= 16 { 4 } else { 2 };
        editor.spend(size * factor as usize)?;
        let count = rounds(editor, counted, stride);
        let whole = editor.b.and(count, -i64::from(factor));
        let middle = index_after(editor, counted, if editor.planted() { count } else { whole });
        let leap = editor
            .b
            .bits(editor.func().ty(counted.index), (stride as u64).wrapping_mul(factor.into()));
        let (less, greater) = Outcomes::sides(counted.is_signed());
        let test = if stride > 0 { less } else { greater }.test().expect("a side is a comparison");
        let bounds = [counted.start, middle, leap];
        let carried =
            build_for(editor, test, bounds, &counted.initial, |editor, mut index, carried| {
                let mut carried = paste_round(editor, counted, index, carried);
                for _ in 1..factor {
                    index = editor.b.add(index, counted.step);
                    carried = paste_round(editor, counted, index, &carried);
                }
                carried
            });
        editor.b.func_mut()[counted.inst].args =
            [middle, counted.limit, counted.step].into_iter().chain(carried).collect();
        Ok(Edit::Changed)
    });
}

pub fn peel(editor: &mut Editor<'_>) {
    Facts::each_for(editor, |editor, facts, counted| {
        let flags = editor.func()[counted.inst].flags;
        require(!flags.has(Flag::Keep), Decline::Hint)?;
        facts.check_convergence(editor, counted)?;
        editor.spend(body_size(editor, counted)?)?;
        let peeled = |editor: &mut Editor<'_>| {
            let carried = paste_round(editor, counted, counted.start, &counted.initial);
            let next = match [counted.start, counted.step].map(|bound| editor.code().bits(bound)) {
                [Some(start), Some(step)] => {
                    editor.b.bits(editor.func().ty(counted.index), start.wrapping_add(step))
                }
                _ => editor.b.add(counted.start, counted.step),
            };
            let args = [&[next, counted.limit, counted.step], &carried[..]].concat();
            editor.structured(Op::For(counted.test), &args, &carried, &[counted.body])
        };
        let results = if facts.ranges.decided(counted.inst) == Some(true) || editor.planted() {
            peeled(editor)
        } else {
            let runs = editor.b.prim(counted.test, &[counted.start, counted.limit]);
            build_guard(editor, runs, &counted.initial, peeled)
        };
        editor.replace(counted.inst, &results)
    });
}
