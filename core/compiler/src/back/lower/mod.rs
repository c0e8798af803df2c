//! Rewrites what SPIR-V cannot say into what it can. A module that needs nothing is not copied.
//!
//! No lowering adds undefined behaviour or a race, and lanes that met in the input still meet.

mod arithmetic;
mod bfloat;
mod memory;
mod traps;

use std::borrow::Cow;

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{
    Block, Body, Builtin, Func, FuncId, GlobalData, GlobalKind, InstData, Mode, Module, Op, Scalar,
    Type, verify,
};

use super::forms::{Form, form};
use super::{EmitError, Style};
use crate::pointers::PointerError;
use crate::rewrite::{expand, prepend};

/// How often the lowering of an extension op may itself use extension ops.
const EXTENSION_DEPTH: usize = 16;

/// Which lowerings a module may need. The arenas are scanned, which is quicker than a walk, so code
/// that has been unlinked counts too.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Work {
    extensions: bool,
    pointers: bool,
    graphs: bool,
    bfloat: bool,
    arithmetic: bool,
    copies: bool,
    buffer_arrays: bool,
    traps: bool,
    sizes: bool,
}

impl Work {
    fn of(module: &Module, device: &DeviceProfile) -> Self {
        let mut work = Self::default();
        let lacks_bfloat = !device.has(Feature::ShaderBFloat16Type);
        let mut see = |ty: Type| {
            if ty == Type::I32 || ty == Type::BOOL {
                return;
            }
            let facts = module.pool.types.facts(ty);
            work.pointers |= facts.pointers;
            work.bfloat |= lacks_bfloat && facts.holds(Scalar::BF16);
        };
        module.globals.values().for_each(|global| see(global.ty));
        for func in module.funcs.values() {
            func.values.values().for_each(|value| see(value.ty));
            func.vars.values().for_each(|var| see(var.ty));
            func.params.iter().chain(&func.result).for_each(|&ty| see(ty));
        }
        let has_buffer_arrays = module
            .globals
            .values()
            .filter_map(GlobalData::buffer)
            .any(|buffer| buffer.count.is_some());
        let entries = &module.entry_points;
        let sizes_differ =
            entries.iter().any(|entry| entry.workgroup_size != entries[0].workgroup_size);
        for func in module.funcs.values() {
            work.graphs |= matches!(func.body, Body::Cfg(_));
            for data in func.insts.values() {
                match data.op {
                    Op::Prim(prim) => work.arithmetic |= form(prim) == Form::Lowered,
                    Op::AsyncCopy { .. } | Op::AsyncWait(_) => work.copies = true,
                    Op::Extension(_) => work.extensions = true,
                    Op::Trap(..) | Op::Resume(_) => work.traps = true,
                    Op::Builtin(Builtin::WorkgroupSize) => work.sizes |= sizes_differ,
                    _ => {}
                }
            }
            work.buffer_arrays |= has_buffer_arrays
                && func
                    .all_insts()
                    .any(|inst| memory::buffer_choice(module, func, &func[inst], device).is_some());
        }
        work
    }
}

pub(crate) fn lower<'m>(
    module: Cow<'m, Module>,
    style: &Style,
    device: &DeviceProfile,
) -> Result<Cow<'m, Module>, EmitError> {
    let mut work = Work::of(&module, device);
    if work == Work::default() {
        return Ok(module);
    }
    let mut module = module.into_owned();
    if work.extensions {
        lower_extensions(&mut module)?;
        work = Work::of(&module, device);
    }
    if work.copies {
        module.funcs.keys().for_each(|func| memory::lower_copies(&mut module, func));
    }
    // Traps go first, so that pointers may give their log another type.
    let has_trap = |func: &Func| {
        func.all_insts().any(|inst| matches!(func[inst].op, Op::Trap(..) | Op::Resume(_)))
    };
    if work.traps && module.funcs.values().any(has_trap) {
        crate::graph::structurize(&mut module);
        traps::lower(&mut module);
    }
    if work.pointers {
        crate::pointers::lower_for(&mut module, device).map_err(|error| match error {
            PointerError::Unsupported(what) => EmitError::Unsupported(what),
            PointerError::OverLimit(what) => EmitError::OverLimit(what),
        })?;
        work = Work::of(&module, device);
    }
    if work.sizes {
        pass_workgroup_size(&mut module);
    }
    if work.graphs {
        structurize(&mut module, style.keep_graphs && !work.buffer_arrays, style);
    }
    if work.bfloat {
        bfloat::lower(&mut module, device)?;
    }
    for func in module.funcs.keys() {
        if work.arithmetic {
            arithmetic::lower(&mut module, func);
        }
        if work.buffer_arrays {
            memory::lower_buffer_arrays(&mut module, func, device)?;
        }
    }
    Ok(Cow::Owned(module))
}

fn lower_extensions(module: &mut Module) -> Result<(), EmitError> {
    let is_extension = |data: &InstData| matches!(data.op, Op::Extension(_));
    for _ in 0..EXTENSION_DEPTH {
        for func in module.funcs.keys() {
            expand(module, func, is_extension, |b, _, data| {
                let Op::Extension(id) = data.op else { return None };
                let extension = b.module().extensions[id].clone();
                Some(extension.lower(b, &data.args))
            });
        }
        verify(module).map_err(|errors| {
            EmitError::Invalid(format!("an extension op was lowered to invalid code: {errors}"))
        })?;
        if !module.funcs.values().any(|func| func.all_insts().any(|inst| is_extension(&func[inst])))
        {
            return Ok(());
        }
    }
    Err(EmitError::Invalid("an extension op is lowered to itself".into()))
}

/// Where entry points differ in size, each leaves its own in a private variable.
fn pass_workgroup_size(module: &mut Module) {
    let ty = Builtin::WorkgroupSize.ty();
    let size = module.add_global("workgroup_size", ty, GlobalKind::Private(None));
    for func in module.funcs.keys() {
        let is_size = |data: &InstData| data.op == Op::Builtin(Builtin::WorkgroupSize);
        expand(module, func, is_size, |b, _, _| Some(b.load(size, &[])));
    }
    for entry in module.entry_points.clone() {
        prepend(module, entry.func, |b| {
            let sides = entry.workgroup_size.map(|side| b.word(side));
            let value = b.construct(ty, &sides);
            b.store(size, &[], value);
        });
    }
}

/// Structurizes every graph but those that are to be written as they are.
fn structurize(module: &mut Module, may_keep: bool, style: &Style) {
    let maximal =
        module.entry_points.iter().any(|entry| entry.modes.contains(&Mode::MaximalReconvergence));
    let distinct_targets = maximal || style.version >= SpirvVersion::V1_6;
    let kept: Vec<(FuncId, Body)> = module
        .funcs
        .iter_mut()
        .filter(|(_, func)| may_keep && is_writable_graph(func, distinct_targets))
        .map(|(id, func)| (id, std::mem::replace(&mut func.body, Body::Import)))
        .collect();
    crate::graph::structurize(module);
    kept.into_iter().for_each(|(id, body)| module.funcs[id].body = body);
}

/// Whether `func` is a marked graph whose every block can be one block of SPIR-V.
fn is_writable_graph(func: &Func, distinct_targets: bool) -> bool {
    let Body::Cfg(blocks) = &func.body else { return false };
    let fits = |&block: &Block| {
        let Some(end) = func.terminator(block) else { return false };
        let mut edges: Vec<_> = func.edges(end).collect();
        edges.sort_unstable();
        // A phi has one value for each predecessor, however many edges come from it.
        let may_repeat = !(distinct_targets && func[end].op == Op::Branch);
        edges
            .windows(2)
            .all(|pair| pair[0].0 != pair[1].0 || (may_repeat && pair[0].1 == pair[1].1))
            && func[block].insts.iter().all(|&inst| !func[inst].op.has_regions())
    };
    blocks.iter().any(|&block| func[block].merge.is_some()) && blocks.iter().all(fits)
}
