//! Finds the first wrong value with one run of the target, by storing every value to a buffer.
//!
//! A case that shows that value alone needs only the code that computes it, which is most often a
//! single instruction. Storing everything may hide an optimiser's bug; then nothing is gained.

use std::collections::BTreeSet;

use warpcheck_ir::image::ImageOp;
use warpcheck_ir::{Event, FuncId, Op, Root, Space, Value};

use super::edit::{Change, Edit, Editor, Fill};
use super::{Draft, cells, lists};
use crate::error::Result;
use crate::reduce::Shown;
use crate::reduce::launch::workgroups;
use crate::reduce::search::{Form, Search};

/// How many of the earliest wrong values are tried.
const TRIES: usize = 3;
/// Cells beyond this many would pass the limit on the members of a SPIR-V struct.
const MOST_CELLS: usize = 8000;

/// The values that were computed, callees first.
fn computed(draft: &Draft, shown: &Shown) -> Vec<(FuncId, Value)> {
    let module = &draft.0.module;
    let mut values = Vec::new();
    for id in module.live_funcs().unwrap_or_default() {
        let func = &module.funcs[id];
        let defined = func.walk().flat_map(|event| match event {
            Event::Inst(inst) if !func[inst].op.has_regions() => &func[inst].results[..],
            Event::ExitInst(inst) => &func[inst].results[..],
            Event::EnterBlock(block) => &func[block].params[..],
            Event::Inst(_) | Event::ExitBlock(_) => &[],
        });
        let ran =
            |&value: &Value| shown.trace().is_some_and(|trace| trace.value(id, value).is_some());
        values.extend(defined.copied().filter(ran).map(|value| (id, value)));
    }
    values.truncate(MOST_CELLS);
    values
}

/// The values that the target gets wrong, with the likeliest causes first.
fn wrong_values(search: &mut Search<'_, '_, Draft>) -> Result<Vec<(FuncId, Value)>> {
    let mut probed = search.best.clone();
    let mut places = Vec::new();
    for values in computed(&search.best, search.shown()).chunk_by(|a, b| a.0 == b.0) {
        let mut editor = Editor::new(&mut probed.0, values[0].0);
        places
            .extend(values.iter().filter_map(|&it| Some((it, cells::observe(&mut editor, it.1)?))));
        editor.finish();
    }
    let Some(program) = probed.to_program() else { return Ok(Vec::new()) };
    let wrong = search.keeper.wrong_places(program)?;
    places.retain(|(_, place)| wrong.touch(place));
    let mut values: Vec<(FuncId, Value)> = places.into_iter().map(|(value, _)| value).collect();
    let tainted: BTreeSet<_> = values.iter().copied().collect();
    values.sort_by_key(|&(id, value)| {
        let func = &search.best.0.module.funcs[id];
        let Some(inst) = func.def_inst(value) else { return (true, true) };
        let computes =
            !func[inst].op.has_regions() && !matches!(func[inst].op, Op::Load(_) | Op::Call(_));
        (func[inst].args.iter().any(|&arg| tainted.contains(&(id, arg))), !computes)
    });
    Ok(values)
}

/// Edits that make `value` the only output.
fn only_output(draft: &Draft, id: FuncId, value: Value) -> Vec<Edit> {
    let module = &draft.0.module;
    let mut edits = vec![Edit::Code(id, Change::Observe(value))];
    for (id, func) in &module.funcs {
        let is_output = |root| matches!(root, Root::Global(it) if matches!(module.globals[it].space(), Space::Storage | Space::Device ));
        let stores = func.all_insts().filter(|&inst| {
            matches!(func[inst].op, Op::Store(root) if is_output(root))
                || matches!(func[inst].op, Op::Image(ImageOp::Write, ..))
        });
        edits.extend(
            stores.map(|inst| Edit::Code(id, Change::Remove(inst, Vec::new(), Fill::Constant))),
        );
    }
    edits
}

/// Cuts the case down to the first wrong value, if it can be seen.
pub(super) fn isolate(search: &mut Search<'_, '_, Draft>) -> Result<()> {
    if search.shown().failure.differences().is_empty() || workgroups(&search.best.0.launch) != 1 {
        return Ok(());
    }
    for (id, value) in wrong_values(search)?.into_iter().take(TRIES) {
        let func = &search.best.0.module.funcs[id];
        let alone = only_output(&search.best, id, value);
        let operands = func.def_inst(value).into_iter().flat_map(|inst| &func[inst].args);
        let sources = operands.filter_map(|&operand| func.def_inst(operand));
        let frozen =
            sources.map(|inst| lists::removal(id, func, inst, search.shown(), Fill::Input));
        let from_inputs: Vec<Edit> = alone.iter().cloned().chain(frozen).collect();
        if search.offer(search.candidate(&from_inputs))?
            || search.offer(search.candidate(&alone))?
        {
            break;
        }
    }
    Ok(())
}
