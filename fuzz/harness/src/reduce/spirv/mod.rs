//! Reduction of SPIR-V by edits of its own instructions, which keep whatever they do not remove as it
//! was written.

mod edit;
mod index;
mod lists;
mod nesting;
mod polish;
mod tidy;

use std::collections::{BTreeMap, BTreeSet};

use rspirv::binary::Assemble;
use rspirv::dr::{Module, Operand};
use rspirv::spirv::{Decoration, Op};
use warpcheck_ir::PrimaryMap;
use warpcheck_ir::launch::{Launch, ShaderId, Slot, Step};
use warpcheck_ir::spirv::{Spirv, SpirvCase};

use warpcheck_script::reflect;

use self::edit::Change;
use self::index::{Defs, body, id_at, literal};
use super::launch;
use super::search::{Form, Search, Size};
use super::{Keeper, Shown};
use crate::error::Result;
use crate::route::Artifact;

/// A module with more instructions than this gains too little from [`polish`] for the runs that it takes.
const POLISHED: u64 = 120;

/// A SPIR-V case under reduction.
#[derive(Clone)]
struct Draft {
    modules: PrimaryMap<ShaderId, Module>,
    launch: Launch,
}

#[derive(Clone, Debug)]
enum Edit {
    Code(ShaderId, Change),
    Launch(launch::Edit),
}

impl Form for Draft {
    type Edit = Edit;

    fn size(&self) -> Size {
        let lanes = self.modules.values().map(|it| launch::volume(edit::workgroup_size(it))).max();
        let invocations = launch::workgroups(&self.launch).saturating_mul(lanes.unwrap_or(1));
        let (mut code, mut data, mut noise) =
            (0, launch::bulk(&self.launch), launch::noise(&self.launch));
        for module in self.modules.values() {
            let defs = Defs::new(module);
            // Code weighs more than the few constants that may replace it.
            code += module.all_inst_iter().count() as u64 + 5 * body(module).count() as u64;
            for inst in module.all_inst_iter() {
                // And a call more than a small callee, which can then be inlined at each.
                code += 60 * u64::from(inst.class.opcode == Op::FunctionCall);
                data += inst.operands.len() as u64;
                let constants = inst.operands.iter().filter_map(|it| defs.bits(it.id_ref_any()?));
                noise +=
                    constants.map(|bits| u64::from(u64::BITS - bits.leading_zeros())).sum::<u64>();
            }
        }
        [invocations, code, data, noise]
    }

    fn edited(&self, edits: &[Edit], sweep: bool) -> Option<Self> {
        let mut launch = self.launch.clone();
        launch::apply(
            &mut launch,
            edits
                .iter()
                .filter_map(|it| if let Edit::Launch(edit) = it { Some(edit) } else { None }),
        );
        launch::tidy(&mut launch, |_| true);
        let mut modules = PrimaryMap::new();
        let mut renamed = BTreeMap::new();
        for (shader, module) in &self.modules {
            let pipelines = launch.pipelines.values().filter(|pipeline| pipeline.shader == shader);
            let entries: Vec<Operand> =
                pipelines.map(|it| Operand::LiteralString(it.entry.clone())).collect();
            if entries.is_empty() {
                continue;
            }
            let mut module = module.clone();
            let own = edits.iter().filter_map(|edit| match edit {
                Edit::Code(id, change) if *id == shader => Some(change),
                _ => None,
            });
            edit::apply(&mut module, &own.collect::<Vec<_>>());
            module
                .entry_points
                .retain(|entry| entry.operands.get(2).is_some_and(|name| entries.contains(name)));
            let functions: Vec<_> =
                module.entry_points.iter().map(|entry| id_at(entry, 1)).collect();
            module.execution_modes.retain(|mode| functions.contains(&id_at(mode, 0)));
            tidy::sweep(&mut module, sweep);
            tidy::renumber(&mut module);
            renamed.insert(shader, modules.push(module));
        }
        launch
            .pipelines
            .values_mut()
            .for_each(|pipeline| pipeline.shader = renamed[&pipeline.shader]);
        let slots: BTreeSet<Slot> = modules.values().flat_map(declared_slots).collect();
        launch::tidy(&mut launch, |slot| slots.contains(&slot));
        let pushes = Operand::StorageClass(rspirv::spirv::StorageClass::PushConstant);
        if !modules
            .values()
            .flat_map(|it| &it.types_global_values)
            .any(|inst| inst.operands.contains(&pushes))
        {
            launch.pipelines.values_mut().for_each(|pipeline| {
                pipeline.push_constants.clear();
                pipeline.addresses.clear();
            });
        }
        (!modules.is_empty()).then_some(Self { modules, launch })
    }

    fn to_program(&self) -> Option<Artifact> {
        let shaders = self.modules.values().map(|module| Spirv::from_words(module.assemble()).ok());
        Some(Artifact::Spirv(SpirvCase {
            shaders: shaders.collect::<Option<_>>()?,
            launch: self.launch.clone(),
        }))
    }
}

/// The workgroup size of a valid module's first entry point, before specialisation.
pub(crate) fn workgroup_size(module: &Spirv) -> Option<[u32; 3]> {
    Some(edit::workgroup_size(&reflect::load(module).ok()?))
}

fn declared_slots(module: &Module) -> Vec<Slot> {
    let numbers = |wanted: Decoration| -> BTreeMap<_, _> {
        let matching = module.annotations.iter().filter(|inst| {
            inst.class.opcode == Op::Decorate
                && inst.operands.get(1) == Some(&Operand::Decoration(wanted))
        });
        matching.filter_map(|inst| Some((id_at(inst, 0)?, literal(inst, 2)? as u32))).collect()
    };
    let sets = numbers(Decoration::DescriptorSet);
    let slot = |(id, binding)| Slot { set: sets.get(&id).copied().unwrap_or(0), binding };
    numbers(Decoration::Binding).into_iter().map(slot).collect()
}

fn of_launch(list: fn(&Launch) -> Vec<launch::Edit>) -> impl Fn(&Draft, &Shown) -> Vec<Edit> {
    move |draft, _| list(&draft.launch).into_iter().map(Edit::Launch).collect()
}

/// Cuts a single dispatch to the invocation that should have written a wrong value.
fn pin(search: &mut Search<'_, '_, Draft>) -> Result<()> {
    let launch = &search.best.launch;
    let ([Step::Dispatch { pipeline, .. }], Some(culprit)) =
        (&launch.steps[..], search.shown().culprit())
    else {
        return Ok(());
    };
    let pin = Edit::Code(
        launch.pipelines[*pipeline].shader,
        Change::Pin { local: culprit.local, group: culprit.workgroup },
    );
    search.offer(search.candidate(&[pin, Edit::Launch(launch::Edit::Groups(0, [1; 3]))])).map(drop)
}

/// Turns an access that the target sends out of bounds into a wrong value, which reduces further and
/// which any driver shows.
fn show_wrong_index(search: &mut Search<'_, '_, Draft>) -> Result<()> {
    if search.shown().is_wrong_result()
        && search.shown().failure.symptom.mismatch().is_none()
        && search.best.size()[0] == 1
    {
        for show in lists::indices(&search.best, search.shown()) {
            let mut edits = lists::effects(&search.best, search.shown());
            edits.push(show);
            if search.offer(search.candidate(&edits))? {
                break;
            }
        }
    }
    Ok(())
}

/// Shrinks the keeper's program, if it is SPIR-V that can be parsed.
pub(super) fn reduce(keeper: &mut Keeper<'_>) -> Result<()> {
    let Artifact::Spirv(case) = keeper.best().program() else { return Ok(()) };
    let modules = case.shaders.values().map(|module| reflect::load(module).ok());
    let Some(modules) = modules.collect() else { return Ok(()) };
    let draft = Draft { modules, launch: case.launch.clone() };
    let mut search = Search::new(keeper, draft);
    search.sweep()?;
    search.bisect(lists::debug)?;
    search.bisect(of_launch(launch::extras))?;
    pin(&mut search)?;
    search.until_stable(|search| {
        search.each(of_launch(launch::fewer_groups))?;
        search.each(lists::workgroups)?;
        search.sweep()?;
        search.bisect(lists::never_ran)?;
        search.bisect(lists::effects)?;
        search.bisect(lists::forwards)?;
        show_wrong_index(search)?;
        search.each(lists::earlier_values)?;
        search.bisect(lists::to_constants)?;
        search.each(lists::control)?;
        search.bisect(lists::joins)?;
        search.each(lists::bypasses)
    })?;
    search.bisect(lists::constants)?;
    search.each(lists::types)?;
    if search.shown().instructions() <= POLISHED {
        search.until_stable(|search| {
            search.each(polish::blocks)?;
            search.each(polish::reuses)?;
            search.each(polish::nesting)?;
            search.each(polish::shared_constants)
        })?;
    }
    search.bisect(lists::declarations)?;
    search.each(of_launch(launch::truncations))?;
    search.bisect(of_launch(launch::zeroings))?;
    search.bisect(of_launch(launch::smaller_words))
}
