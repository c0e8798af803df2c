//! The passes that act on value ranges: folding, guard elimination and zero-trip removal.

use warpcheck_ir::{Flags, Op, Prim};

use super::has_for;
use crate::analysis::ranges::Ranges;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, require};

pub fn fold(editor: &mut Editor<'_>) {
    let ranges = Ranges::new(editor.code());
    editor.each_inst(|editor, inst| {
        let (code, data) = (editor.code(), &editor.func()[inst]);
        let (Op::Prim(_) | Op::Builtin(_) | Op::Extract(_), &[result]) =
            (data.op, &data.results[..])
        else {
            return Ok(Edit::Keep);
        };
        if let Some(bits) = ranges.get(code, result).and_then(|range| range.only()) {
            let value = editor.b.bits(code.func.ty(result), bits);
            return editor.replace(inst, &[value]);
        }
        let (Op::Prim(prim), &[a, b]) = (data.op, &data.args[..]) else { return Ok(Edit::Keep) };
        let Some((x, y)) = ranges.get(code, a).zip(ranges.get(code, b)) else {
            return Ok(Edit::Keep);
        };
        let signed = matches!(prim, Prim::SMin | Prim::SMax);
        let (below, above) =
            (x.view(signed).1 <= y.view(signed).0, y.view(signed).1 <= x.view(signed).0);
        let is_mask = y.only().is_some_and(|bits| bits & bits.wrapping_add(1) == 0);
        let positive = x.signed.0 >= 0 && y.signed.0 >= 0;
        let unsigned = match prim {
            Prim::UMin | Prim::SMin if below => return editor.replace(inst, &[a]),
            Prim::UMin | Prim::SMin if above => return editor.replace(inst, &[b]),
            Prim::UMax | Prim::SMax if above => return editor.replace(inst, &[a]),
            Prim::UMax | Prim::SMax if below => return editor.replace(inst, &[b]),
            Prim::And if below && is_mask => return editor.replace(inst, &[a]),
            Prim::URem if x.unsigned.1 < y.unsigned.0 || editor.planted() && below => {
                return editor.replace(inst, &[a]);
            }
            Prim::SDiv if positive => Prim::UDiv,
            Prim::SRem | Prim::SMod if positive => Prim::URem,
            _ => return Ok(Edit::Keep),
        };
        let data = &mut editor.b.func_mut()[inst];
        (data.op, data.flags) = (Op::Prim(unsigned), Flags::NONE);
        Ok(Edit::Changed)
    });
}

pub fn dead_guards(editor: &mut Editor<'_>) {
    let ranges = Ranges::new(editor.code());
    editor.each_inst(|editor, inst| {
        if editor.func()[inst].op != Op::If {
            return Ok(Edit::Keep);
        }
        let (code, data) = (editor.code(), editor.data(inst));
        // The planted bug takes `a < b` to hold when it holds for the least values of both.
        let guessed =
            code.binary(data.args[0]).filter(|_| editor.planted()).and_then(|(test, a, b)| {
                (test == Prim::ULt
                    && ranges.get(code, a)?.unsigned.0 < ranges.get(code, b)?.unsigned.0)
                    .then_some(true)
            });
        let truth = ranges.decided(inst).or(guessed).ok_or(Decline::UnknownBounds)?;
        editor.splice(data.blocks[usize::from(!truth)], &data.results)
    });
}

pub fn dead_loops(editor: &mut Editor<'_>) {
    if !has_for(editor) {
        return;
    }
    let ranges = Ranges::new(editor.code());
    editor.each_inst(|editor, inst| {
        if !matches!(editor.func()[inst].op, Op::For(_)) {
            return Ok(Edit::Keep);
        }
        let args = editor.func()[inst].args.clone();
        // The planted bug forgets that an inclusive limit may equal the start.
        let is_empty =
            ranges.decided(inst) == Some(false) || editor.planted() && args[0] == args[1];
        require(is_empty, Decline::UnknownBounds)?;
        editor.replace(inst, &args[3..])
    });
}
