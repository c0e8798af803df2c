//! Builds the IR module: a function for each that the kernel reaches, and a `main` that calls the kernel.

mod access;
mod arguments;
mod atomic;
mod bits;
mod calls;
mod cast;
mod float;
mod function;
mod int;
mod memory;
mod values;
mod wide;

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use warpcheck_ir::{
    Access, Builder, FloatMode, Func, FuncId, Global, GlobalKind, Mode, Module, Op, Root, Scalar,
    Type, Values, Var,
};

use super::Options;
use super::ast::{Definition, Local, Program};
use super::error::Result;
use super::kernel::Kernel;
use super::objects::Objects;
use super::types::Ty;

/// Stack objects up to this size start as zeros, so that `undef` padding cannot poison what is next to it.
const CLEARED_BYTES: u32 = 256;

/// An LLVM value: the IR values that hold its scalars, in order.
#[derive(Clone, Debug)]
struct Held {
    ty: Ty,
    parts: Values,
}

/// What is the same for all functions.
struct Context<'a, 't> {
    program: &'a Program<'t>,
    objects: Objects<'t>,
    funcs: FxHashMap<Definition, FuncId>,
    workgroup_size: [u32; 3],
}

/// Builds one function.
struct Lowerer<'a, 't> {
    b: Builder<'a>,
    cx: &'a Context<'a, 't>,
    definition: Definition,
    locals: SecondaryMap<Local, Option<Held>>,
    cells: FxHashMap<Local, Vec<Var>>,
    written: &'a mut BTreeSet<Global>,
}

impl<'a, 't> Lowerer<'a, 't> {
    fn new(
        b: Builder<'a>,
        cx: &'a Context<'a, 't>,
        definition: Definition,
        written: &'a mut BTreeSet<Global>,
    ) -> Self {
        Self {
            b,
            cx,
            definition,
            locals: SecondaryMap::new(),
            cells: FxHashMap::default(),
            written,
        }
    }
}

pub(super) fn module<'t>(
    program: &Program<'t>,
    kernel: &Kernel<'t>,
    options: &Options,
) -> Result<Module> {
    let mut module = Module::default();
    let mut funcs = FxHashMap::default();
    for &id in &kernel.functions {
        let func = declare(program, id, &mut module)
            .map_err(|error| error.at(program.functions[id].line))?;
        funcs.insert(id, module.funcs.push(func));
    }
    let objects = Objects::new(program, kernel, options, &mut module, &funcs)?;
    clear_small_objects(&mut module);
    let cx = Context { program, objects, funcs, workgroup_size: kernel.workgroup_size };
    let mut written = BTreeSet::new();
    for &id in &kernel.functions {
        let lowerer = Lowerer::new(Builder::new(&mut module, cx.funcs[&id]), &cx, id, &mut written);
        lowerer.function().map_err(|error| error.at(program.functions[id].line))?;
    }
    let main = module.add_kernel("main", kernel.workgroup_size);
    let lowerer =
        Lowerer::new(Builder::new(&mut module, main), &cx, kernel.definition, &mut written);
    lowerer
        .call_kernel(kernel)
        .map_err(|error| error.at(program.functions[kernel.definition].line))?;
    open_buffers(&mut module, &written);
    if options.float_modes {
        ask_for_float_modes(&mut module);
    }
    Ok(module)
}

/// An empty function that takes the scalars of the parameters. A result of several is a struct.
fn declare(program: &Program<'_>, id: Definition, module: &mut Module) -> Result<Func> {
    let function = &program.functions[id];
    let params = function
        .params
        .iter()
        .map(|param| program.types.holders(param.ty))
        .collect::<Result<Vec<_>>>()?;
    let result = match program.types.holders(function.result)?[..] {
        [] => None,
        [only] => Some(only),
        ref several => Some(module.pool.types.structure(several)),
    };
    Ok(Func::new(
        if function.name == "main" { "main.kernel" } else { function.name },
        &params.concat(),
        result,
    ))
}

fn clear_small_objects(module: &mut Module) {
    let is_small = |module: &Module, ty: Type| module.pool.types.facts(ty).size <= CLEARED_BYTES;
    for global in module.globals.keys() {
        let ty = module.globals[global].ty;
        if module.globals[global].kind == GlobalKind::Private(None) && is_small(module, ty) {
            module.globals[global].kind = GlobalKind::Private(Some(module.pool.zero(ty)));
        }
    }
    for id in module.funcs.keys() {
        let mut b = Builder::new(module, id);
        for var in b.func().vars.keys() {
            if is_small(b.module(), b.func()[var].ty) {
                let zero = b.zero(b.func()[var].ty);
                b.store(Root::Var(var), &[], zero);
            }
        }
    }
}

/// Makes the written buffers writable, and coherent too if invocations may talk through them.
fn open_buffers(module: &mut Module, written: &BTreeSet<Global>) {
    let mut ops = module.funcs.values().flat_map(|func| func.insts.values());
    let coherent =
        ops.any(|data| matches!(data.op, Op::Barrier(..) | Op::Fence(_) | Op::Atomic(..)));
    for &global in written {
        if let GlobalKind::Buffer(buffer) = &mut module.globals[global].kind {
            (buffer.access, buffer.coherent) = (Access::ReadWrite, coherent);
        }
    }
}

fn ask_for_float_modes(module: &mut Module) {
    let types = module.funcs.values().flat_map(|func| func.values.values()).map(|value| value.ty);
    let floats: BTreeSet<Scalar> =
        types.filter_map(Type::component).filter(|scalar| scalar.is_float()).collect();
    let modes = [FloatMode::RoundNearest, FloatMode::PreserveSpecials];
    module.entry_points[0].modes =
        floats.into_iter().flat_map(|scalar| modes.map(|mode| Mode::Float(mode, scalar))).collect();
}
