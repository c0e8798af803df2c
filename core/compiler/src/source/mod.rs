//! Writes a module as WGSL, GLSL, HLSL or Slang: one printer with four dialects.
//!
//! The text is defined wherever the module is, and keeps to what both its language and SPIR-V define.
//! Its entry point is `main`, and it states its bindings. It promises less of floats, since every op may be
//! rearranged: [`loosen`] gives a module that meaning.

mod abilities;
mod body;
mod prepare;
mod spelling;
mod syntax;
mod text;

use warpcheck_ir::launch::Launch;
use warpcheck_ir::{Access, BufferDecl, Flag, GlobalData, Mode, Module, Op, Verified};

pub use self::syntax::{Habit, Syntax};

/// The name of the entry point in every text.
pub const ENTRY: &str = "main";

/// A shading language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Dialect {
    /// With the `f16` and `subgroups` extensions where a program needs them.
    Wgsl,
    /// Version 450 for Vulkan.
    Glsl,
    /// With `vk::` attributes, and the same meaning in the language versions 2018 and 2021.
    Hlsl,
    /// Without the GLSL module.
    #[strum(serialize = "Slang")]
    Slang,
}

impl Dialect {
    /// Whether it is HLSL, or grew from it.
    fn is_like_hlsl(self) -> bool {
        matches!(self, Self::Hlsl | Self::Slang)
    }
}

/// Something in a module that a language cannot say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{dialect} cannot express {what}")]
pub struct Error {
    dialect: Dialect,
    what: String,
}

/// What is lacking, in words.
struct Lack(String);

type Result<T> = std::result::Result<T, Lack>;

fn lacks<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Lack(what.to_string()))
}

/// The text of a module that has one entry point. A specialisation constant has the value that the
/// pipelines of `launch` give it as its default.
pub fn write(
    module: Verified<'_>,
    launch: &Launch,
    dialect: Dialect,
    syntax: &Syntax,
) -> std::result::Result<String, Error> {
    prepare::prepare(&module, launch, dialect)
        .and_then(|module| text::Writer::new(&module, dialect, syntax)?.write())
        .map_err(|Lack(what)| Error { dialect, what })
}

/// Whether the text can be run on `launch`. WGSL takes a binding to hold its whole type, padding included.
pub fn can_launch(module: &Module, launch: &Launch, dialect: Dialect) -> bool {
    let types = &module.pool.types;
    let is_whole = |global: &GlobalData, buffer: BufferDecl, length: u32| {
        let facts = types.facts(global.ty);
        let align = if buffer.access == Access::Uniform { 16 } else { facts.align };
        match types.open_end(global.ty) {
            Some(array) => length > facts.size && (length - facts.size) % array.stride < 4,
            None => length >= facts.size.next_multiple_of(align),
        }
    };
    let used = module
        .entry_points
        .iter()
        .flat_map(|it| module.globals_reached(it.func).unwrap_or_default());
    let mut buffers = used.map(|it| &module.globals[it]).filter_map(|it| Some((it, it.buffer()?)));
    dialect != Dialect::Wgsl
        || buffers.all(|(global, buffer)| {
            let views = launch
                .pipelines
                .values()
                .filter_map(|it| it.bindings.get(&buffer.slot))
                .flat_map(|it| &it.views);
            let mut spans =
                views.filter_map(|view| view.span(launch.buffers[view.buffer].bytes.len()));
            spans.all(|span| is_whole(global, buffer, span.len() as u32))
        })
}

/// Whether `module` promises more of its floats than its text does.
pub fn is_strict(module: &Module) -> bool {
    let has_mode = |mode: &Mode| matches!(mode, Mode::Float(..));
    module.entry_points.iter().any(|entry| entry.modes.iter().any(has_mode))
        || module.funcs.values().any(|func| {
            func.all_insts().any(|inst| {
                matches!(func[inst].op, Op::Prim(prim) if prim.is_contractible())
                    && !func[inst].flags.has(Flag::Contract)
            })
        })
}

/// Takes from `module` the promises about floats that its text does not make.
pub fn loosen(module: &mut Module) {
    for entry in &mut module.entry_points {
        entry.modes.retain(|mode| !matches!(mode, Mode::Float(..)));
    }
    module.allow_contraction();
}
