//! Software pipelining of loads. A load whose place follows from the index alone, and whose memory
//! the loop does not write, is made one round early under the loop's own test, and carried.

use warpcheck_ir::{Inst, Op, Value, Values};

use super::{body_size, build_for, build_guard, each_for, is_free, tied_values};
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, require};

/// The most loads of one loop that are made early.
const MAX_LOADS: usize = 4;

pub fn run(editor: &mut Editor<'_>) {
    each_for(editor, |editor, counted| {
        let size = body_size(editor, counted)?;
        let summary = editor.block_summary(counted.body);
        let code = editor.code();
        let (tied, all) = (tied_values(code, counted.body), code.straight(counted.body));
        let is_candidate = |&inst: &Inst| {
            let data = &code.func[inst];
            matches!(data.op, Op::Load(_))
                && !data.args.is_empty()
                && data.args.iter().all(|arg| !tied.contains(arg))
        };
        let mut loads: Vec<Inst> = all.iter().copied().filter(is_candidate).collect();
        if loads.is_empty() {
            return Ok(Edit::Keep);
        }
        require(!summary.ordered, Decline::Ordered)?;
        require(!summary.convergent, Decline::Convergent)?;
        loads.retain(|&load| {
            editor.effects.own(code, load).reads & summary.writes == 0 || editor.planted()
        });
        loads.truncate(MAX_LOADS);
        require(!loads.is_empty(), Decline::MemoryDependence)?;
        let mut early: Vec<Inst> =
            all.iter().copied().filter(|&inst| is_free(code, &tied, inst)).collect();
        let loaded: Values = loads.iter().map(|&load| code.func[load].results[0]).collect();
        editor.spend(2 * size)?;

        early.extend(&loads);
        early.push(editor.b.func_mut().add_inst(Op::Yield, &loaded, &[], &[]));
        let fetch = editor.b.new_block(&[]);
        *editor.insts_mut(fetch) = early;
        editor.insts_mut(counted.body).retain(|inst| !loads.contains(inst));
        let prefetch = |editor: &mut Editor<'_>, index: Value| {
            let runs = editor.b.prim(counted.test, &[index, counted.limit]);
            let unread: Values =
                loaded.iter().map(|&value| editor.b.zero(editor.func().ty(value))).collect();
            build_guard(editor, runs, &unread, |editor| {
                editor.paste(fetch, &[(&[counted.index], &[index])])
            })
        };
        let initial = [&counted.initial[..], &prefetch(editor, counted.start)].concat();
        let params = [&counted.carried[..], &loaded].concat();
        let bounds = [counted.start, counted.limit, counted.step];
        let results =
            build_for(editor, counted.test, bounds, &initial, |editor, index, carried| {
                let following = editor.b.add(index, counted.step);
                let fetched = prefetch(editor, following);
                let mut next =
                    editor.paste(counted.body, &[(&[counted.index], &[index]), (&params, carried)]);
                next.extend(fetched);
                next
            });
        editor.replace(counted.inst, &results)
    });
}
