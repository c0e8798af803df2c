//! Writes what is around the code: signatures, globals, declarations and the kernel's metadata.
//!
//! AIR hands buffers and positions to the kernel as arguments, so every function takes those that it needs.

use std::collections::BTreeSet;

use warpcheck_ir::{
    Access, Builtin, EntryPoint, FloatMode, FuncId, Global, GlobalKind, Mode, Module, Op, Scalar,
    Type, TypeData,
};

use super::control::Writer;
use super::{Result, WORKGROUP_SIZE, types, unsupported};

const PREAMBLE: &str = "target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-f32:32:32-f64:64:64-\
    v16:16:16-v24:32:32-v32:32:32-v48:64:64-v64:64:64-v96:128:128-v128:128:128-v192:256:256-v256:256:256-n8:16:32\"\n\
    target triple = \"air64-apple-macosx14.0.0\"";

/// The role of the kernel argument that gives `builtin`.
pub(super) fn role(builtin: Builtin) -> Option<&'static str> {
    Some(match builtin {
        Builtin::GlobalId => "thread_position_in_grid",
        Builtin::LocalId => "thread_position_in_threadgroup",
        Builtin::LocalIndex => "thread_index_in_threadgroup",
        Builtin::WorkgroupId => "threadgroup_position_in_grid",
        Builtin::WorkgroupCount => "threadgroups_per_grid",
        Builtin::WorkgroupSize => "threads_per_threadgroup",
        Builtin::SubgroupSize => "threads_per_simdgroup",
        Builtin::LaneId => "thread_index_in_simdgroup",
        Builtin::SubgroupId => "simdgroup_index_in_threadgroup",
        Builtin::SubgroupCount => "simdgroups_per_threadgroup",
        Builtin::LaneMaskEq
        | Builtin::LaneMaskGe
        | Builtin::LaneMaskGt
        | Builtin::LaneMaskLe
        | Builtin::LaneMaskLt => return None,
    })
}

/// What a function is handed besides its own parameters.
#[derive(Clone, Default)]
pub(super) struct Needs {
    globals: BTreeSet<Global>,
    builtins: BTreeSet<Builtin>,
}

pub(super) type AllNeeds = warpcheck_ir::SecondaryMap<FuncId, Needs>;

/// The pointer to a global.
pub(super) fn global_name(module: &Module, global: Global) -> String {
    let is_shared = matches!(module.globals[global].kind, GlobalKind::Workgroup { .. });
    format!("{}{global}", if is_shared { '@' } else { '%' })
}

impl Needs {
    /// Each with its type. The kernel makes the private globals itself.
    pub(super) fn arguments(&self, module: &Module, is_kernel: bool) -> Vec<String> {
        let is_passed = |&&global: &&Global| match module.globals[global].kind {
            GlobalKind::Workgroup { .. } => false,
            GlobalKind::Private(_) => !is_kernel,
            GlobalKind::Buffer(_)
            | GlobalKind::Push
            | GlobalKind::Device(_)
            | GlobalKind::Image(_) => true,
        };
        let pointer = |&global: &Global| {
            format!("{} %{global}", types::pointer_name(module.globals[global].space()))
        };
        let position = |&builtin: &Builtin| {
            format!(
                "{} %{}",
                types::basic_name(Scalar::I32, builtin.ty().lanes()),
                <&str>::from(builtin)
            )
        };
        self.globals
            .iter()
            .filter(is_passed)
            .map(pointer)
            .chain(self.builtins.iter().map(position))
            .collect()
    }
}

fn check(module: &Module) -> Result<&EntryPoint> {
    let [entry] = &module.entry_points[..] else {
        return unsupported("a module without exactly one entry point");
    };
    if entry.workgroup_size != WORKGROUP_SIZE {
        return unsupported("a workgroup size other than 64, 1, 1");
    }
    for mode in &entry.modes {
        match mode {
            Mode::Float(FloatMode::RoundToZero | FloatMode::FlushDenormals, _) => {
                return unsupported("floats that do not follow IEEE 754");
            }
            Mode::MaximalReconvergence | Mode::SubgroupUniformControlFlow => {
                return unsupported("where lanes reconverge");
            }
            Mode::Float(..) => {}
        }
    }
    Ok(entry)
}

pub(super) fn write(module: &Module) -> Result<String> {
    let entry = check(module)?;
    let order = module.call_order([entry.func]).expect("a verified module does not recurse");
    let mut needs = AllNeeds::new();
    for &id in &order {
        let func = &module.funcs[id];
        let mut own = Needs { globals: func.globals(), builtins: BTreeSet::new() };
        for inst in func.all_insts() {
            if let Op::Builtin(builtin) = func[inst].op {
                own.builtins.insert(builtin);
            }
        }
        for callee in func.callees() {
            own.globals.extend(&needs[callee].globals);
            own.builtins.extend(&needs[callee].builtins);
        }
        needs[id] = own;
    }
    let (mut sections, mut declarations) = (vec![PREAMBLE.to_owned()], BTreeSet::new());
    let metadata = metadata(module, &needs[entry.func])?;
    let globals = needs[entry.func].globals.iter().map(|&global| (global, &module.globals[global]));
    for (global, data) in
        globals.clone().filter(|(_, data)| matches!(data.kind, GlobalKind::Workgroup { .. }))
    {
        sections.push(format!(
            "@{global} = internal addrspace(3) global {} undef, align 32",
            types::declared(&module.pool.types, data.ty)
        ));
    }
    for &id in &order {
        let mut writer = Writer::new(module, id, &needs, &mut declarations)?;
        for (global, data) in globals.clone().filter(|_| id == entry.func) {
            if let GlobalKind::Private(initial) = data.kind {
                writer.variable(&format!("%{global}"), data.ty, initial)?;
            }
        }
        sections.push(writer.function(id == entry.func)?);
    }
    sections.extend(declarations);
    sections.push(metadata);
    Ok(sections.join("\n\n") + "\n")
}

/// What Metal calls the elements of a buffer, with their size.
fn element(module: &Module, ty: Type) -> (String, u32) {
    let element =
        if let TypeData::Array(array) = module.pool.types.get(ty) { array.element } else { ty };
    let (scalar, lanes) = element.basic().unwrap_or((Scalar::I32, 1));
    let name = match scalar {
        Scalar::I8 => "uchar",
        Scalar::I16 => "ushort",
        Scalar::Bool | Scalar::I32 => "uint",
        Scalar::I64 => "ulong",
        Scalar::F16 => "half",
        Scalar::BF16 => "bfloat",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    };
    let size = module.pool.types.natural_stride(Type::vector(scalar, lanes));
    (if lanes == 1 { name.into() } else { format!("{name}{lanes}") }, size)
}

fn metadata(module: &Module, needs: &Needs) -> Result<String> {
    let (mut arguments, mut bindings) = (Vec::new(), BTreeSet::new());
    for &global in &needs.globals {
        let buffer = match module.globals[global].kind {
            GlobalKind::Buffer(buffer) if buffer.access == Access::Uniform => {
                return unsupported("a uniform buffer");
            }
            GlobalKind::Buffer(buffer) if buffer.aliased => {
                return unsupported("buffers that overlap");
            }
            GlobalKind::Buffer(buffer) if buffer.count.is_some() => {
                return unsupported("an array of buffers");
            }
            GlobalKind::Buffer(buffer) if buffer.slot.set != 0 => {
                return unsupported("a descriptor set other than 0");
            }
            GlobalKind::Buffer(buffer) if !bindings.insert(buffer.slot) => {
                return unsupported("two buffers with one binding");
            }
            GlobalKind::Buffer(buffer) => buffer,
            GlobalKind::Push => return unsupported("push constants"),
            GlobalKind::Device(_) => return unsupported("a device address"),
            GlobalKind::Image(_) => return unsupported("an image"),
            GlobalKind::Workgroup { zeroed: true } => {
                return unsupported("zeroed workgroup memory");
            }
            GlobalKind::Workgroup { .. } | GlobalKind::Private(_) => continue,
        };
        let (access, (name, size)) = (
            if buffer.access == Access::Read { "read" } else { "read_write" },
            element(module, module.globals[global].ty),
        );
        arguments.push(format!(
            "!\"air.buffer\", !\"air.location_index\", i32 {}, i32 1, !\"air.{access}\", !\"air.address_space\", i32 1, \
             !\"air.arg_type_size\", i32 {size}, !\"air.arg_type_align_size\", i32 {size}, \
             !\"air.arg_type_name\", !\"{name}\", !\"air.arg_name\", !\"{global}\"",
            buffer.slot.binding
        ));
    }
    for &builtin in &needs.builtins {
        let (name, ty) = (<&str>::from(builtin), element(module, builtin.ty()).0);
        let Some(role) = role(builtin) else { return unsupported(format_args!("`{name}`")) };
        arguments.push(format!(
            "!\"air.{role}\", !\"air.arg_type_name\", !\"{ty}\", !\"air.arg_name\", !\"{name}\""
        ));
    }
    let list: Vec<String> = (0..arguments.len()).map(|index| format!("!{}", index + 5)).collect();
    let nodes = arguments
        .iter()
        .enumerate()
        .map(|(index, argument)| format!("\n!{} = !{{i32 {index}, {argument}}}", index + 5));
    Ok(format!(
        "!air.kernel = !{{!0}}\n!air.version = !{{!3}}\n!air.language_version = !{{!4}}\n\n\
         !0 = !{{ptr @kernel, !1, !2}}\n!1 = !{{}}\n!2 = !{{{}}}\n!3 = !{{i32 2, i32 6, i32 0}}\n\
         !4 = !{{!\"Metal\", i32 3, i32 1, i32 0}}{}",
        list.join(", "),
        nodes.collect::<String>()
    ))
}
