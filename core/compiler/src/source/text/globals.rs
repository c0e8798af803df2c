//! The declarations of buffers, variables and specialisation constants.

use warpcheck_ir::image::ImageOp;
use warpcheck_ir::launch::Slot;
use warpcheck_ir::{
    Access, AtomicOp, BufferDecl, Const, Global, GlobalData, GlobalKind, Member, Op, Root,
    SpecData, Type, TypeData, Types,
};

use super::Writer;
use super::expr::Sign;
use super::types::Flavour;
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::{Habit, Result, lacks};

/// A global as code refers to it.
#[derive(Clone, Debug)]
pub struct Declared {
    /// The text of the whole.
    pub text: String,
    pub flavour: Flavour,
    /// The name of an image's sampler.
    pub sampler: Option<String>,
    /// Some op on it is atomic.
    pub has_atomics: bool,
}

fn has_row_major(types: &Types, ty: Type) -> bool {
    match types.get(ty) {
        TypeData::Array(array) => has_row_major(types, array.element),
        TypeData::Struct(members) => members
            .iter()
            .any(|it| it.matrix.is_some_and(|it| it.row_major) || has_row_major(types, it.ty)),
        _ => false,
    }
}

/// The sign that `op` needs its cell to have.
pub fn atomic_sign(op: AtomicOp) -> Option<Sign> {
    match op {
        AtomicOp::UMin | AtomicOp::UMax => Some(Sign::Unsigned),
        AtomicOp::SMin | AtomicOp::SMax => Some(Sign::Signed),
        _ => None,
    }
}

impl Writer<'_> {
    pub(super) fn declare_globals(&mut self) -> Result<()> {
        let module = self.module;
        let ops = module.funcs.values().flat_map(|func| func.all_insts().map(|it| func[it].op));
        let atomics = ops.filter_map(|op| match op {
            Op::Atomic(op, Root::Global(global), _)
            | Op::Image(ImageOp::Atomic(op, _), global, _) => Some((global, op)),
            _ => None,
        });
        let atomics: Vec<(Global, AtomicOp)> = atomics.collect();
        // HLSL says how a matrix lies where its struct is declared, so buffers come first.
        let mut order = Vec::from_iter(module.globals.iter());
        order.sort_by_key(|(_, data)| !data.is_laid_out());
        for (global, data) in order {
            let own = Vec::from_iter(atomics.iter().filter(|it| it.0 == global).map(|it| it.1));
            let mut signs = own.iter().filter_map(|&op| atomic_sign(op));
            let sign = signs.next().unwrap_or(self.home);
            if signs.any(|other| other != sign) {
                return lacks("signed and unsigned atomic minima or maxima on one variable");
            }
            let has_atomics = !own.is_empty();
            let flavour = Flavour { sign, is_atomic: has_atomics && self.dialect == Wgsl };
            let mut declared =
                Declared { text: self.named(&data.name), flavour, sampler: None, has_atomics };
            self.is_laying_out = data.is_laid_out();
            let text = self.declaration(data, &mut declared)?;
            self.is_laying_out = false;
            self.declarations.extend([&text[..], "\n"]);
            self.globals.insert(global, declared);
        }
        for (spec, data) in module.specs.iter() {
            self.specs[spec] = self.declare_spec(data);
        }
        Ok(())
    }

    pub(super) fn binding(&self, Slot { set, binding }: Slot, more: &str) -> String {
        match self.dialect {
            Wgsl => format!("@group({set}) @binding({binding})"),
            Glsl => format!("layout(set = {set}, binding = {binding}{more})"),
            Hlsl | Slang => format!("[[vk::binding({binding}, {set})]]"),
        }
    }

    fn declaration(&mut self, data: &GlobalData, declared: &mut Declared) -> Result<String> {
        let (buffer, typed) = match data.kind {
            GlobalKind::Image(image) => return self.image_declaration(image, declared),
            GlobalKind::Device(_) => return lacks("device addresses"),
            GlobalKind::Buffer(_) | GlobalKind::Push if self.dialect == Glsl => {
                return Ok(self.block(data, declared));
            }
            GlobalKind::Buffer(_) | GlobalKind::Push if self.dialect != Wgsl => {
                return Ok(self.view(data, declared));
            }
            _ => (data.buffer(), self.typed(&declared.text, data.ty, declared.flavour)),
        };
        Ok(match (data.kind, buffer, self.dialect) {
            (_, Some(buffer), _) => {
                let space = match buffer.access {
                    Access::Uniform => "uniform",
                    Access::Read => "storage, read",
                    Access::ReadWrite | Access::Output => "storage, read_write",
                };
                format!("{} var<{space}> {typed};", self.binding(buffer.slot, ""))
            }
            (GlobalKind::Private(initial), _, dialect) => {
                let initial = initial.map(|it| self.initialiser(it)).transpose()?;
                let initial = initial.map(|it| format!(" = {it}")).unwrap_or_default();
                let space = match dialect {
                    Wgsl => "var<private> ",
                    Glsl => "",
                    Hlsl | Slang => "static ",
                };
                format!("{space}{typed}{initial};")
            }
            (GlobalKind::Push, ..) => format!("var<immediate> {typed};"),
            (_, _, Wgsl) => format!("var<workgroup> {typed};"),
            (GlobalKind::Workgroup { zeroed: true }, ..) => {
                self.extensions.insert("GL_EXT_null_initializer");
                format!("shared {typed} = {{}};")
            }
            (_, _, Glsl) => format!("shared {typed};"),
            (_, _, Hlsl | Slang) => format!("groupshared {typed};"),
        })
    }

    fn initialiser(&mut self, constant: Const) -> Result<String> {
        let (value, pool) = (self.literal(constant, self.home), &self.module.pool);
        if self.dialect == Wgsl && value.facts.varies {
            return lacks("a global that starts as an infinity, a NaN or a denormal");
        }
        let way = self.syntax.way(Habit::Initialisers, "private", 2);
        Ok(match pool.bits(constant).filter(|_| value.ty == Type::I32).zip(way) {
            Some((bits, 0)) => self.computed(bits as u32, self.home).text,
            Some((bits, _)) if self.dialect == Wgsl => self.computed(bits as u32, self.home).text,
            // A second call would give another value.
            None if way.is_none() || value.ty.basic().is_none() || self.dialect == Wgsl => {
                value.text
            }
            _ => {
                let (calls, once) = (self.named("calls"), self.named("first"));
                let (ty, zero) =
                    (self.type_name(value.ty, self.home), self.zero(value.ty, self.home).text);
                let space = if self.dialect == Glsl { "" } else { "static " };
                self.declarations += &format!(
                    "{space}uint {calls} = 0u;\n{ty} {once}() {{\n  if ({calls}++ == 0u) return {};\n  return {zero};\n}}\n",
                    value.text
                );
                once + "()"
            }
        })
    }

    /// A buffer of GLSL. One that is a struct is a block of its fields.
    fn block(&mut self, data: &GlobalData, declared: &Declared) -> String {
        let types = &self.module.pool.types;
        let rows = if has_row_major(types, data.ty) { ", row_major" } else { "" };
        let head = match data.buffer() {
            None => format!("layout(push_constant, std430{rows}) uniform"),
            Some(BufferDecl { slot, access: Access::Uniform, .. }) => {
                self.binding(slot, &format!(", std140{rows}")) + " uniform"
            }
            Some(BufferDecl { slot, access, coherent, .. }) => {
                format!(
                    "{} {}buffer",
                    self.binding(slot, &format!(", std430{rows}")),
                    qualifiers(access, coherent)
                )
            }
        };
        let (name, flavour) = (&declared.text, declared.flavour);
        let (fields, instance) = match types.get(data.ty) {
            TypeData::Struct(members) => (self.fields(members, flavour), format!(" {name}")),
            _ => (format!(" {}; ", self.typed(name, data.ty, flavour)), String::new()),
        };
        format!("{head} {} {{{fields}}}{instance};", self.fresh("B"))
    }

    /// A buffer of HLSL or Slang: elements without end, or one struct.
    fn view(&mut self, data: &GlobalData, declared: &mut Declared) -> String {
        let (name, flavour) = (declared.text.clone(), declared.flavour);
        let storage = data.buffer().filter(|it| it.access != Access::Uniform);
        let content = match self.module.pool.types.get(data.ty) {
            TypeData::Array(array) if storage.is_some() => self.type_name(array.element, flavour),
            shape => {
                declared.text += if storage.is_some() { "[0]" } else { "" };
                if matches!(shape, TypeData::Struct(_)) {
                    self.type_name(data.ty, flavour)
                } else {
                    let fields =
                        self.fields(&[Member { ty: data.ty, offset: 0, matrix: None }], flavour);
                    let holder = self.fresh("S");
                    self.declarations += &format!("struct {holder} {{{fields}}};\n");
                    declared.text += ".m0";
                    holder
                }
            }
        };
        let view = match storage {
            None => "ConstantBuffer",
            Some(BufferDecl { access: Access::Read, .. }) => "StructuredBuffer",
            Some(BufferDecl { coherent: true, .. }) => "globallycoherent RWStructuredBuffer",
            Some(_) => "RWStructuredBuffer",
        };
        let place =
            data.buffer().map_or("[[vk::push_constant]]".into(), |it| self.binding(it.slot, ""));
        format!("{place} {view}<{content}> {name};")
    }

    fn declare_spec(&mut self, data: &SpecData) -> String {
        let (name, value, id) =
            (self.named(&data.name), self.literal(data.default, self.home), data.id.0);
        let typed = self.typed(&name, value.ty, self.home);
        let head = match self.dialect {
            Wgsl => format!("@id({id}) override"),
            Glsl => format!("layout(constant_id = {id}) const"),
            Hlsl | Slang => format!("[[vk::constant_id({id})]] const"),
        };
        self.declarations += &format!("{head} {typed} = {};\n", value.text);
        name
    }
}

/// The memory qualifiers of GLSL, each with a space after it.
pub(super) fn qualifiers(access: Access, coherent: bool) -> String {
    let access = match access {
        Access::Read => "readonly ",
        Access::Output => "writeonly ",
        Access::ReadWrite | Access::Uniform => "",
    };
    format!("{}{access}", if coherent { "coherent " } else { "" })
}
