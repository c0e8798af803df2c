//! Reduction of IR cases, with structured or graph bodies.

mod bold;
mod cells;
mod edit;
mod lists;
mod probe;
mod retype;
mod sampler;
mod sweep;
mod window;

use std::collections::BTreeSet;

use warpcheck_ir::{
    Attrs, Builtin, Case, ConstData, Flags, Func, GlobalKind, Inst, Module, Op, Prim, Root, Space,
    Type, Value,
};

use self::cells::{Moved, Outputs};
use self::edit::Edit;
use super::launch;
use super::search::{Form, Search, Size};
use super::{Keeper, Shown};
use crate::error::Result;
use crate::route::Artifact;

/// An IR program under reduction.
#[derive(Clone)]
struct Draft(Case);

impl Form for Draft {
    type Edit = Edit;

    fn size(&self) -> Size {
        let (module, launch) = (&self.0.module, &self.0.launch);
        let lanes = module.entry_points.iter().map(|it| launch::volume(it.workgroup_size)).max();
        let invocations = launch::workgroups(launch).saturating_mul(lanes.unwrap_or(1));
        let (mut code, mut data, mut noise) = (0, launch::bulk(launch), launch::noise(launch));
        data += module.entry_points.iter().map(|entry| entry.modes.len() as u64).sum::<u64>();
        for func in module.funcs.values() {
            code += 4 * func.all_blocks().map(|it| 1 + func[it].params.len() as u64).sum::<u64>();
            for inst in func.all_insts() {
                let values = func[inst].args.iter().chain(&func[inst].results);
                code += weight(module, func, inst);
                data += values.map(|&value| oddness(func.ty(value))).sum::<u64>();
                data += u64::from(func[inst].flags != Flags::NONE);
                noise +=
                    func[inst].args.iter().map(|&arg| magnitude(module, func, arg)).sum::<u64>();
            }
        }
        [invocations, code, data, noise]
    }

    fn edited(&self, edits: &[Edit], sweep: bool) -> Option<Self> {
        let mut draft = self.clone();
        let case = &mut draft.0;
        edit::apply(case, edits)?;
        if sweep {
            sweep::sweep(&mut case.module);
        }
        let run: BTreeSet<&str> =
            case.launch.pipelines.values().map(|it| it.entry.as_str()).collect();
        case.module.entry_points.retain(|entry| run.contains(entry.name.as_str()));
        case.module.prune().ok()?;
        let globals = &case.module.globals;
        launch::tidy(&mut case.launch, |slot| globals.values().any(|it| it.is_bound_at(slot)));
        if globals.values().all(|global| global.kind != GlobalKind::Push) {
            case.launch.pipelines.values_mut().for_each(|pipeline| {
                pipeline.push_constants.clear();
                pipeline.addresses.clear();
            });
        }
        Some(draft)
    }

    fn to_program(&self) -> Option<Artifact> {
        Some(self.0.clone().into())
    }
}

/// Whether `inst` loads from a fixed place of a buffer, or converts what such a load gave.
fn is_input(module: &Module, func: &Func, inst: Inst) -> bool {
    let source = match func[inst].op {
        Op::Prim(Prim::UConvert | Prim::FConvert) => func.def_inst(func[inst].args[0]),
        _ => Some(inst),
    };
    source.is_some_and(|load| {
        matches!(func[load].op, Op::Load(Root::Global(it)) if module.globals[it].space() == Space::Storage)
            && func[load].args.iter().all(|&step| func.as_const(step).is_some())
    })
}

/// Whether a case does more than to load, compute one op and store.
fn has_several_ops(draft: &Draft) -> bool {
    let module = &draft.0.module;
    let ops = module.funcs.values().flat_map(|func| func.all_insts().map(move |inst| (func, inst)));
    let mut computing = ops.filter(|&(func, inst)| {
        !is_input(module, func, inst)
            && !matches!(func[inst].op, Op::Store(_) | Op::Return | Op::Prim(Prim::Select))
    });
    computing.nth(1).is_some()
}

/// What an instruction costs a reader. Inputs weigh least, so that they can replace anything else.
fn weight(module: &Module, func: &Func, inst: Inst) -> u64 {
    let data = &func[inst];
    let operands = data.args.len() as u64;
    match data.op {
        _ if is_input(module, func, inst) => 2,
        Op::Builtin(Builtin::LaneId) => 9,
        Op::Call(_) => 24 + operands,
        op if op.has_regions() => 16 + operands + 8 * data.results.len() as u64,
        _ => 8 + operands + 4 * data.blocks.len() as u64,
    }
}

/// How far a type is from a 32-bit scalar.
fn oddness(ty: Type) -> u64 {
    let width = |bits| 16 * u64::from(!matches!(bits, 1 | 32));
    ty.basic().map_or(64, |(scalar, lanes)| u64::from(lanes - 1) + width(scalar.bits()))
}

/// The significant bits of a constant operand.
fn magnitude(module: &Module, func: &Func, value: Value) -> u64 {
    let Some(constant) = func.as_const(value) else { return 0 };
    match (module.pool.splat_bits(constant), &module.pool[constant]) {
        (Some(bits), _) => (u64::BITS - bits.leading_zeros()).into(),
        (None, ConstData::Composite(..)) => 65,
        (None, _) => 0,
    }
}

fn of_launch(
    list: fn(&warpcheck_ir::launch::Launch) -> Vec<launch::Edit>,
) -> impl Fn(&Draft, &Shown) -> Vec<Edit> {
    move |draft, _| list(&draft.0.launch).into_iter().map(Edit::Launch).collect()
}

fn start<'a, 'j>(keeper: &'a mut Keeper<'j>) -> Option<Search<'a, 'j, Draft>> {
    let draft = Draft(keeper.best().program().as_ir()?.clone());
    Some(Search::new(keeper, draft))
}

/// Cuts the launch of the keeper's program to one invocation if it can, in at most three runs.
pub(crate) fn pin(keeper: &mut Keeper<'_>) -> Result<()> {
    start(keeper).map_or(Ok(()), |mut search| window::pin(&mut search))
}

/// The keeper's program with each op named `op` replaced by the value that it had. Its operands are
/// stored instead, so that nothing else that is wrong is hidden.
pub(crate) fn without_op(keeper: &mut Keeper<'_>, op: &str) -> Option<Artifact> {
    let search = start(keeper)?;
    let mut edits = Vec::new();
    if launch::workgroups(&search.best.0.launch) == 1 {
        edits = lists::operands_of(&search.best, |it| it.name() == op);
    }
    edits.extend(lists::removals_of(&search.best, search.shown(), |it| it.name() == op));
    search.best.edited(&edits, false).filter(|_| !edits.is_empty())?.to_program()
}

/// Moves as many buffers into cells as the failure allows.
fn gather(search: &mut Search<'_, '_, Draft>, outputs: Outputs) -> Result<()> {
    for moved in [Moved::All, Moved::Storage, Moved::Cells] {
        if search.offer(search.candidate(&[Edit::Gather(moved, outputs)]))? {
            break;
        }
    }
    Ok(())
}

/// Shrinks the keeper's program, if it is IR.
pub(super) fn reduce(keeper: &mut Keeper<'_>) -> Result<()> {
    let Some(mut search) = start(keeper) else { return Ok(()) };
    if !search.shown().is_wrong_result() {
        let everything = lists::removals_of(&search.best, search.shown(), |_| true);
        search.offer(search.candidate(&everything))?;
    }
    // The user's own shader keeps its outputs, or it would lose their names.
    let may_replace_outputs = search.shown().route.shader.is_none();
    search.until_stable(|search| {
        search.bisect(of_launch(launch::extras))?;
        window::pin(search)?;
        search.sweep()?;
        if may_replace_outputs && has_several_ops(&search.best) {
            sampler::isolate(search)?;
        }
        window::shrink(search)?;
        if may_replace_outputs && has_several_ops(&search.best) {
            probe::isolate(search)?;
        }
        search.bisect(lists::unreachable)?;
        search.bisect(lists::never_ran)?;
        search.bisect(lists::straighten)?;
        search.bisect(lists::to_inputs)?;
        search.each(lists::control)?;
        search.each(lists::memory)?;
        search.each(lists::bypasses)?;
        search.bisect(lists::to_constants)?;
        if may_replace_outputs {
            gather(search, Outputs::Apart)?;
        }
        search.offer(search.candidate(&[Edit::Unlane]))?;
        search.each(lists::types)
    })?;
    if may_replace_outputs {
        gather(&mut search, Outputs::OverInputs)?;
    }
    search.each(of_launch(launch::fewer_groups))?;
    search.each(of_launch(launch::truncations))?;
    search.bisect(lists::marks)?;
    search.bisect(of_launch(launch::zeroings))?;
    search.bisect(of_launch(launch::smaller_words))?;
    search.bisect(|draft: &Draft, _: &Shown| lists::constants(draft, |_| 1))?;
    search.bisect(|draft: &Draft, _: &Shown| lists::constants(draft, |bits| bits & 7))?;
    if search.shown().route.shader.is_some() {
        return Ok(());
    }
    let plain = without_names(search.best.0.clone());
    keeper.adopt(plain.into()).map(drop)
}

/// Takes most of the keeper's program away in few runs that fail.
pub(super) fn cut_boldly(keeper: &mut Keeper<'_>) -> Result<()> {
    start(keeper).map_or(Ok(()), |mut search| bold::reduce(&mut search))
}

/// The program without the names and locations of a larger one, which would only mislead.
fn without_names(mut program: Case) -> Case {
    let module = &mut program.module;
    for func in module.funcs.values_mut() {
        *func = func.compacted(&module.pool);
        func.values.values_mut().for_each(|value| value.attrs = Attrs::NONE);
        func.vars.values_mut().for_each(|var| var.attrs = Attrs::NONE);
        func.insts.values_mut().for_each(|inst| (inst.attrs, inst.line) = (Attrs::NONE, None));
    }
    program
}
