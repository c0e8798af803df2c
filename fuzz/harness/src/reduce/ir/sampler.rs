//! Tries every op of a case on its own, with operands that it had, in one run of the target.
//!
//! A bug in a single op then needs no more reduction, however deep in loops it was met, and even if its
//! only effect was to make the program undefined.

use std::collections::BTreeSet;
use std::ops::Range;

use warpcheck_ir::launch::{BufferId, Groups, Launch, Pipeline, Step};
use warpcheck_ir::{Case, Effect, Func, FuncId, Inst, Module, Op, Prim, Type, Value};

use warpcheck_reports::Kind;

use super::edit::{Editor, Sample};
use super::{Draft, cells};
use crate::error::Result;
use crate::reduce::Shown;
use crate::reduce::search::Search;

/// Each has up to five cells, and a SPIR-V struct has a limit on its members.
const MOST_SPECIMENS: usize = 1500;

/// One op with its result type and operands. An operand that was a constant stays one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Specimen {
    prim: Prim,
    result: Type,
    operands: Vec<(Type, Sample, bool)>,
}

#[derive(Clone, Copy)]
enum Moment {
    First,
    Least,
    Greatest,
}

fn operand(
    module: &Module,
    shown: &Shown,
    id: FuncId,
    value: Value,
    moment: Moment,
) -> Option<(Type, Sample, bool)> {
    let func = &module.funcs[id];
    let ty = func.ty(value);
    let (scalar, lanes) = ty.basic()?;
    if let Some(constant) = func.as_const(value) {
        return Some((ty, super::edit::components(&module.pool, constant)?, true));
    }
    let observed = shown.trace()?.value(id, value)?;
    let sample = match moment {
        Moment::Least if scalar.is_int() => vec![*observed.range.start(); lanes.into()],
        Moment::Greatest if scalar.is_int() => vec![*observed.range.end(); lanes.into()],
        _ => observed.sample.clone(),
    };
    Some((ty, sample, false))
}

fn specimens(module: &Module, shown: &Shown) -> BTreeSet<Specimen> {
    let of = |id: FuncId, func: &Func, inst: Inst, moment: Moment| {
        let Op::Prim(prim) = func[inst].op else { return None };
        let result = func[inst].results[0];
        // Operands that never met may be undefined together.
        let is_safe = prim.effect() == Effect::Pure
            || (prim.effect() == Effect::MayFault && matches!(moment, Moment::First));
        shown.trace()?.value(id, result).filter(|_| is_safe)?;
        let operands = func[inst].args.iter().map(|&arg| operand(module, shown, id, arg, moment));
        Some(Specimen { prim, result: func.ty(result), operands: operands.collect::<Option<_>>()? })
    };
    let mut all = BTreeSet::new();
    for moment in [Moment::First, Moment::Greatest, Moment::Least] {
        for (id, func) in &module.funcs {
            let room = MOST_SPECIMENS - all.len();
            all.extend(func.all_insts().filter_map(|inst| of(id, func, inst, moment)).take(room));
        }
    }
    all
}

type Place = Option<(BufferId, Range<u32>)>;

/// A case that stores the result of each specimen, and where.
fn exhibit(like: &Case, specimens: &[Specimen]) -> (Draft, Vec<Place>) {
    let (mut module, mut launch) = (Module::default(), Launch::default());
    let main = module.add_kernel("main", [1; 3]);
    module.entry_points[0].modes = like.module.entry_points[0].modes.clone();
    launch.requires = like.launch.requires.clone();
    let pipeline = launch.pipelines.push(Pipeline::new("main", "main"));
    launch.steps.push(Step::Dispatch { pipeline, groups: Groups::Direct([1; 3]) });
    let mut case = Case { module, launch };
    let mut editor = Editor::new(&mut case, main);
    let (mut code, mut places) = (Vec::new(), Vec::new());
    for specimen in specimens {
        let mut args = Vec::new();
        for &(ty, ref sample, is_constant) in &specimen.operands {
            let loaded = (!is_constant).then(|| cells::input(&mut editor, &mut code, ty, sample));
            args.push(loaded.flatten().unwrap_or_else(|| editor.constant(ty, sample)));
        }
        let value = editor.emit(&mut code, Op::Prim(specimen.prim), &args, specimen.result);
        places.push(cells::output(&mut editor, &mut code, value));
    }
    let func = editor.func();
    code.push(func.add_inst(Op::Return, &[], &[], &[]));
    let body = func.top_blocks()[0];
    func[body].insts = code;
    editor.finish();
    (Draft(case), places)
}

/// Cuts the case down to one op, if one fails on its own.
pub(super) fn isolate(search: &mut Search<'_, '_, Draft>) -> Result<()> {
    let specimens: Vec<Specimen> =
        specimens(&search.best.0.module, search.shown()).into_iter().collect();
    let suspects = match search.shown().failure.kind() {
        _ if specimens.is_empty() => return Ok(()),
        Kind::WrongResult => wrong_ones(search, &specimens)?,
        Kind::Crash | Kind::InvalidOutput => fatal_one(search, &specimens)?.into_iter().collect(),
        Kind::Hang => return Ok(()),
    };
    for suspect in suspects {
        if search.offer(Some(exhibit(&search.best.0, std::slice::from_ref(suspect)).0))? {
            break;
        }
    }
    Ok(())
}

/// The plainest few of the specimens whose results are wrong.
fn wrong_ones<'a>(
    search: &mut Search<'_, '_, Draft>,
    specimens: &'a [Specimen],
) -> Result<Vec<&'a Specimen>> {
    const TRIES: usize = 2;
    let (all, places) = exhibit(&search.best.0, specimens);
    let wrong = search.keeper.wrong_places(all.0.into())?;
    let shows = |place: &Place| place.as_ref().is_some_and(|place| wrong.touch(place));
    let mut suspects: Vec<&Specimen> =
        specimens.iter().zip(&places).filter(|it| shows(it.1)).map(|it| it.0).collect();
    suspects
        .sort_by_key(|it| it.operands.iter().map(|operand| super::oddness(operand.0)).sum::<u64>());
    suspects.truncate(TRIES);
    Ok(suspects)
}

/// The specimen that bisection ends at, if all of them together fail as the case does.
fn fatal_one<'a>(
    search: &mut Search<'_, '_, Draft>,
    mut specimens: &'a [Specimen],
) -> Result<Option<&'a Specimen>> {
    let mut fail =
        |some: &[Specimen]| search.keeper.fails_alike(exhibit(&search.best.0, some).0.0.into());
    if !fail(specimens)? {
        return Ok(None);
    }
    while specimens.len() > 1 {
        let (first, second) = specimens.split_at(specimens.len() / 2);
        specimens = if fail(first)? { first } else { second };
    }
    Ok(specimens.first())
}
