//! Passes that give a `for` other bounds: normalisation, strip-mining and tightening. All need an
//! index that cannot wrap.

use warpcheck_ir::{Op, Prim};

use super::{Facts, body_size, build_times, index_after, paste_round, rounds};
use crate::analysis::effects::is_arithmetic;
use crate::analysis::interval::Outcomes;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, require};

/// The rounds in one strip.
const STRIP: u32 = 4;

pub fn normalize(editor: &mut Editor<'_>) {
    Facts::each_for(editor, |editor, facts, counted| {
        let code = editor.code();
        if (counted.test, code.bits(counted.start), code.bits(counted.step))
            == (Prim::ULt, Some(0), Some(1))
        {
            return Ok(Edit::Keep);
        }
        let unchecked = counted.stride(code).filter(|_| editor.planted());
        let stride = unchecked.map_or_else(|| facts.stride(editor, counted), Ok)?;
        body_size(editor, counted)?;
        let count = rounds(editor, counted, stride);
        let results = build_times(editor, count, &counted.initial, |editor, round, carried| {
            let index = index_after(editor, counted, round);
            paste_round(editor, counted, index, carried)
        });
        editor.replace(counted.inst, &results)
    });
}

pub fn strip_mine(editor: &mut Editor<'_>) {
    Facts::each_for(editor, |editor, facts, counted| {
        let stride = facts.stride(editor, counted)?;
        facts.check_convergence(editor, counted)?;
        body_size(editor, counted)?;
        require(editor.depth() < 16, Decline::TooLarge)?;
        editor.spend(16)?;
        let count = rounds(editor, counted, stride);
        // Rounding up by adding first could wrap.
        let (whole, rest) = (editor.b.udiv(count, STRIP), editor.b.urem(count, STRIP));
        let partial = editor.b.umin(rest, i32::from(!editor.planted()));
        let strips = editor.b.add(whole, partial);
        let results = build_times(editor, strips, &counted.initial, |editor, strip, carried| {
            let done = editor.b.mul(strip, STRIP);
            let left = editor.b.sub(count, done);
            let length = editor.b.umin(left, STRIP);
            build_times(editor, length, carried, |editor, offset, carried| {
                let round = editor.b.add(done, offset);
                let index = index_after(editor, counted, round);
                paste_round(editor, counted, index, carried)
            })
        });
        editor.replace(counted.inst, &results)
    });
}

/// Takes a body that only computes, then does all else under one test of the index against a value
/// from outside. Once that test fails it fails for good, so the loop may end there.
pub fn tighten(editor: &mut Editor<'_>) {
    Facts::each_for(editor, |editor, facts, counted| {
        let code = editor.code();
        let Some((&guard, before)) = code.straight(counted.body).split_last() else {
            return Ok(Edit::Keep);
        };
        let data = editor.data(guard);
        let (Op::If, Some((test, a, b))) =
            (data.op, data.args.first().and_then(|&it| code.binary(it)))
        else {
            return Ok(Edit::Keep);
        };
        let Some(holds) =
            Outcomes::of(test).filter(|_| (a == counted.index) != (b == counted.index))
        else {
            return Ok(Edit::Keep);
        };
        let (holds, bound) = if a == counted.index { (holds, b) } else { (holds.swapped(), a) };
        let own = Outcomes::of(counted.test).expect("the test is a comparison");
        let busy = match holds {
            _ if holds == own || editor.planted() && holds == own.or_equal() => 0,
            _ if holds == own.negated() => 1,
            _ => return Err(Decline::Shape),
        };
        let idle = data.blocks[1 - busy];
        require(code.straight(idle).is_empty() && code.end(idle).0 == Op::Yield, Decline::Shape)?;
        let when_idle = code.end(counted.body).1.iter().map(|&value| {
            data.results
                .iter()
                .position(|&result| result == value)
                .map_or(value, |at| code.end(idle).1[at])
        });
        require(when_idle.eq(counted.carried.iter().copied()), Decline::ScalarDependence)?;
        require(before.iter().all(|&inst| is_arithmetic(code, inst)), Decline::Shape)?;
        let is_local = counted.carried.contains(&bound)
            || code.func.def_inst(bound).is_some_and(|it| before.contains(&it));
        require(!is_local, Decline::UnknownBounds)?;
        let nearer = match (facts.stride(editor, counted)? > 0, counted.is_signed()) {
            (true, false) => Prim::UMin,
            (true, true) => Prim::SMin,
            (false, false) => Prim::UMax,
            (false, true) => Prim::SMax,
        };
        require(!editor.summary(guard).convergent, Decline::Convergent)?;
        // The bound may be poison where the loop runs no round.
        let runs = editor.b.prim(counted.test, &[counted.start, counted.limit]);
        let tighter = editor.b.prim(nearer, &[counted.limit, bound]);
        let limit = editor.b.select(runs, tighter, counted.limit);
        let always = editor.b.operand(busy == 0, None);
        let func = editor.b.func_mut();
        (func[counted.inst].args[1], func[guard].args[0]) = (limit, always);
        Ok(Edit::Changed)
    });
}
