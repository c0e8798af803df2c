//! The printer. It takes any module, so that an invalid one can be looked at.

mod body;
mod expression;
mod launch;
mod names;
mod resources;

use cranelift_entity::{EntityRef, PrimaryMap};

use self::body::BodyPrinter;
use self::names::{Namespace, spell};
use super::VERSION;
use super::lexer::quoted;
use crate::extension::Foreign;
use crate::func::Inst;
use crate::module::{Case, EntryPoint, FuncId, Global, GlobalData, GlobalKind, Mode, Module, Spec};
use crate::op::Flags;
use crate::pool::{Attrs, Const, ConstData, Pool};
use crate::types::{MAX_TYPE_DEPTH, Scalar};

/// A whole `.wir` file.
pub fn print(case: &Case) -> String {
    print_module(&case.module) + &launch::print(&case.launch)
}

/// A `.wir` file with no launch.
pub fn print_module(module: &Module) -> String {
    let names = Names::new(module);
    let mut declarations = Vec::new();
    declarations.extend(
        module.globals.iter().map(|(id, data)| global(&module.pool, &names.globals[id], data)),
    );
    declarations.extend(module.specs.iter().map(|(id, spec)| {
        format!(
            "spec {} id {} = {}",
            names.specs[id],
            spec.id.0,
            show_const(&module.pool, spec.default)
        )
    }));
    declarations.extend(module.foreign.iter().map(|(id, form)| foreign(id.index(), form)));
    let mut text = format!("wir {VERSION}\n");
    if !declarations.is_empty() {
        text += &format!("\n{}\n", declarations.join("\n"));
    }
    // `kernel` declares a function and its entry point at once, if that keeps their order.
    let entries = &module.entry_points;
    let as_kernels = entries.is_sorted_by(|a, b| a.func < b.func)
        && entries.iter().all(|entry| {
            let func = &module.funcs[entry.func];
            entry.name == func.name && func.params.is_empty() && func.result.is_none()
        });
    for id in module.funcs.keys() {
        let kernel = entries.iter().find(|entry| as_kernels && entry.func == id);
        text += "\n";
        text += &BodyPrinter::new(module, &names, id).print(kernel.map(settings));
    }
    for entry in entries.iter().filter(|_| !as_kernels) {
        text += &format!(
            "\nentry {} = {} {}\n",
            spell(&entry.name),
            names.funcs[entry.func],
            settings(entry)
        );
    }
    text
}

/// The statement that holds `inst`, as [`print`] writes it, without its regions.
pub fn show_inst(module: &Module, func: FuncId, inst: Inst) -> String {
    BodyPrinter::new(module, &Names::new(module), func).find(inst)
}

/// A constant as the text form writes it.
pub fn show_const(pool: &Pool, constant: Const) -> String {
    constant_text(pool, constant, false, 0)
}

/// `bare` leaves out the type of a scalar, for a place that gives it one.
fn constant_text(pool: &Pool, constant: Const, bare: bool, depth: u32) -> String {
    match &pool[constant] {
        _ if depth > MAX_TYPE_DEPTH + 2 => "...".into(),
        &ConstData::Scalar(scalar, bits) => match literal(scalar, bits) {
            Some(text) if bare || matches!(scalar, Scalar::Bool | Scalar::I32 | Scalar::F32) => {
                text
            }
            Some(text) => format!("{text}{scalar}"),
            None => format!("bits<{scalar}>({bits:#x})"),
        },
        ConstData::Composite(ty, parts) => {
            let parts = parts.iter().map(|&part| constant_text(pool, part, true, depth + 1));
            format!("const<{}>({})", pool.types.show(*ty), join(parts))
        }
        ConstData::Zero(ty) => format!("zero<{}>", pool.types.show(*ty)),
        ConstData::Undef(ty) => format!("undef<{}>", pool.types.show(*ty)),
    }
}

/// The literal that reads back as these bits, if there is one.
fn literal(scalar: Scalar, bits: u64) -> Option<String> {
    if scalar == Scalar::Bool {
        return Some((bits != 0).to_string());
    }
    if scalar.is_int() {
        let signed = scalar.signed(bits);
        return Some(if signed.unsigned_abs() < 100_000 {
            signed.to_string()
        } else {
            format!("{bits:#x}")
        });
    }
    let value = scalar.decode(bits);
    let reads_back = |text: &String| {
        text.parse().is_ok_and(|read: f64| read.is_finite() && scalar.encode(read) == bits)
    };
    [format!("{:?}", value as f32), format!("{value:?}")].into_iter().find(reads_back)
}

fn join<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// ` word` if `present`.
fn optional(present: bool, word: &str) -> String {
    if present { format!(" {word}") } else { String::new() }
}

/// ` word NUMBER` if there is a number.
fn numbered(word: &str, number: Option<u32>) -> String {
    number.map(|number| format!(" {word} {number}")).unwrap_or_default()
}

fn decorations(pool: &Pool, attrs: Attrs) -> String {
    let data = &pool[attrs];
    let fields = join(data.fields.iter().map(|name| quoted(name, '"')));
    let words = data.decorations.iter().map(|words| format!(" @decorate({})", join(words)));
    optional(!fields.is_empty(), &format!("@fields({fields})")) + &words.collect::<String>()
}

/// What comes before a statement or function.
fn marks(pool: &Pool, flags: Flags, attrs: Attrs) -> String {
    let mut text: String = flags.iter().map(|flag| format!(" @{flag}")).collect();
    if let Some(location) = &pool[attrs].location {
        text += &format!(
            " @at({}, {}, {})",
            quoted(&location.file, '"'),
            location.line,
            location.column
        );
    }
    text += &decorations(pool, attrs);
    if text.is_empty() { text } else { format!("{} ", &text[1..]) }
}

/// The names that all functions share.
struct Names {
    data: Namespace,
    globals: PrimaryMap<Global, String>,
    specs: PrimaryMap<Spec, String>,
    funcs: PrimaryMap<FuncId, String>,
}

impl Names {
    fn new(module: &Module) -> Self {
        let (mut data, mut funcs) = (Namespace::default(), Namespace::default());
        Self {
            globals: module.globals.values().map(|global| data.fresh(&global.name)).collect(),
            specs: module.specs.values().map(|spec| data.fresh(&spec.name)).collect(),
            funcs: module.funcs.values().map(|func| funcs.fresh(&func.name)).collect(),
            data,
        }
    }
}

fn global(pool: &Pool, name: &str, data: &GlobalData) -> String {
    let kind = match data.kind {
        GlobalKind::Buffer(buffer) => format!(
            "{} {}{}{}{}",
            buffer.access,
            buffer.slot,
            numbered("count", buffer.count),
            optional(buffer.coherent, "coherent"),
            optional(buffer.aliased, "aliased")
        ),
        GlobalKind::Push => "push".into(),
        GlobalKind::Workgroup { zeroed } => format!("workgroup{}", optional(zeroed, "zeroed")),
        GlobalKind::Device(device) => format!(
            "device{}{}",
            numbered("align", Some(device.align).filter(|&it| it != 1)),
            optional(device.coherent, "coherent")
        ),
        GlobalKind::Image(image) => resources::image_decl(image),
        GlobalKind::Private(None) => "private".into(),
        GlobalKind::Private(Some(initial)) => format!("private = {}", show_const(pool, initial)),
    };
    format!("global {name}{}: {} {kind}", decorations(pool, data.attrs), pool.types.show(data.ty))
}

fn foreign(index: usize, form: &Foreign) -> String {
    let set = form.set.as_ref().map(|set| quoted(set, '"') + " ").unwrap_or_default();
    let words = form.words.iter().map(|word| word.map_or("_".into(), |word| word.to_string()));
    let extensions = join(form.extensions.iter().map(|name| quoted(name, '"')));
    format!(
        "foreign {index} = {set}{}({}){}{}",
        form.opcode,
        join(words),
        optional(
            !form.capabilities.is_empty(),
            &format!("capabilities({})", join(&form.capabilities))
        ),
        optional(!form.extensions.is_empty(), &format!("extensions({extensions})")),
    )
}

fn settings(entry: &EntryPoint) -> String {
    let modes = entry.modes.iter().map(|mode| match mode {
        Mode::Float(mode, scalar) => format!(" {mode}<{scalar}>"),
        Mode::SubgroupUniformControlFlow => " subgroup_uniform_control_flow".into(),
        Mode::MaximalReconvergence => " maximal_reconvergence".into(),
    });
    format!("size({}){}", join(entry.workgroup_size), modes.collect::<String>())
}
