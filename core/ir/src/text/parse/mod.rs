//! The parser. It reads declarations first and bodies after, so their order in the file is free.

mod body;
mod data;
mod expression;
mod launch;
mod resources;
mod tokens;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::tokens::{Parsed, Tokens};
use super::lexer::{Kind, Token};
use super::{ParseError, VERSION};
use crate::extension::{Extension, Foreign};
use crate::func::{Body, Func, Value, Var};
use crate::launch::{Slot, SpecId};
use crate::module::{
    BufferDecl, Case, DeviceDecl, EntryPoint, FuncId, Global, GlobalData, GlobalKind, Mode, Module,
    Spec, SpecData,
};
use crate::verify::{check_entry_point, check_global};

/// What a name in an expression stands for.
#[derive(Clone, Copy, Debug)]
enum Meaning {
    Value(Value),
    Var(Var),
    Global(Global),
    Spec(Spec),
}

/// The names that all functions share.
#[derive(Default)]
struct Shared<'a> {
    data: FxHashMap<&'a str, Meaning>,
    funcs: FxHashMap<&'a str, FuncId>,
}

/// A function whose body is still to be read.
struct Pending<'a> {
    func: FuncId,
    params: Vec<Token<'a>>,
    body: Tokens<'a>,
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    module: Module,
    shared: Shared<'a>,
    pending: Vec<Pending<'a>>,
    /// Entry points with the names of their functions, which may be declared later.
    entries: Vec<(EntryPoint, Token<'a>)>,
    launch: launch::Reader<'a>,
}

/// Reads a case. Declarations and the launch are checked; function bodies are for [`crate::verify`].
pub fn parse(text: &str) -> Result<Case, ParseError> {
    parse_with(text, &[])
}

/// Like [`parse`], for a text that may use these extension ops.
pub fn parse_with(text: &str, extensions: &[Arc<dyn Extension>]) -> Result<Case, ParseError> {
    read(text, extensions, super::MAX_DATA_BYTES)
}

/// Like [`parse`], for a text whose launch may hold only `data_bytes`. No more is allocated.
pub fn parse_within(text: &str, data_bytes: usize) -> Result<Case, ParseError> {
    read(text, &[], data_bytes.min(super::MAX_DATA_BYTES))
}

fn read(text: &str, extensions: &[Arc<dyn Extension>], data_bytes: usize) -> Parsed<Case> {
    let text = super::decode(text.as_bytes());
    let mut parser = Parser {
        tokens: Tokens::new(&text)?,
        module: Module { extensions: extensions.iter().cloned().collect(), ..Module::default() },
        shared: Shared::default(),
        pending: Vec::new(),
        entries: Vec::new(),
        launch: launch::Reader::new(data_bytes),
    };
    parser.header()?;
    while parser.tokens.peek().kind != Kind::End {
        parser.item()?;
    }
    parser.finish()
}

fn error_at(token: Token<'_>, message: String) -> ParseError {
    ParseError { line: token.line, message }
}

/// Enters a new name in a namespace that allows no shadowing.
fn declare<'a, T>(names: &mut FxHashMap<&'a str, T>, name: Token<'a>, meaning: T) -> Parsed {
    match names.insert(name.text, meaning) {
        None => Ok(()),
        Some(_) => Err(error_at(name, format!("`{}` is declared twice", name.content()))),
    }
}

fn look_up<T: Copy>(names: &FxHashMap<&str, T>, name: Token<'_>, what: &str) -> Parsed<T> {
    let found = names.get(name.text).copied();
    found.ok_or_else(|| error_at(name, format!("there is no {what} `{}`", name.content())))
}

impl Tokens<'_> {
    fn slot(&mut self) -> Parsed<Slot> {
        let set = self.number()?;
        self.expect(":")?;
        Ok(Slot { set, binding: self.number()? })
    }
}

impl<'a> Parser<'a> {
    fn header(&mut self) -> Parsed {
        if !self.tokens.eat("wir")? {
            return Err(self.tokens.expected(&format!("the header `wir {VERSION}`")));
        }
        match self.tokens.number::<u32>()? {
            1..=VERSION => Ok(()),
            other => Err(self.tokens.error(format!(
                "this warpcheck reads format versions up to {VERSION}, not {other}"
            ))),
        }
    }

    fn item(&mut self) -> Parsed {
        match self.tokens.peek().text {
            "global" => self.global(),
            "spec" => self.spec(),
            "foreign" => self.foreign(),
            "entry" => {
                self.tokens.take()?;
                let name = self.tokens.name()?;
                self.tokens.expect("=")?;
                let func = self.tokens.name()?;
                self.entry_point(name, func)
            }
            "@" | "kernel" | "func" | "export" | "import" => self.func(),
            _ => self.launch.item(&mut self.tokens),
        }
    }

    fn global(&mut self) -> Parsed {
        let (tokens, pool) = (&mut self.tokens, &mut self.module.pool);
        tokens.take()?;
        let name = tokens.name()?;
        let attrs = tokens.attrs(pool, None)?;
        tokens.expect(":")?;
        let ty = tokens.ty(pool)?;
        let kind = if tokens.eat("push")? {
            GlobalKind::Push
        } else if tokens.eat("workgroup")? {
            GlobalKind::Workgroup { zeroed: tokens.eat("zeroed")? }
        } else if tokens.eat("private")? {
            GlobalKind::Private(if tokens.eat("=")? {
                Some(tokens.constant(pool, Some(ty))?)
            } else {
                None
            })
        } else if tokens.eat("device")? {
            GlobalKind::Device(DeviceDecl {
                align: tokens.option("align")?.unwrap_or(1),
                coherent: tokens.eat("coherent")?,
            })
        } else if let Some(image) = tokens.image_decl()? {
            GlobalKind::Image(image)
        } else {
            GlobalKind::Buffer(BufferDecl {
                access: tokens.parse(
                    "`read`, `read_write`, `output`, `uniform`, `push`, `workgroup`, `private`, `device` or a kind of image",
                )?,
                slot: tokens.slot()?,
                count: tokens.option("count")?,
                coherent: tokens.eat("coherent")?,
                aliased: tokens.eat("aliased")?,
            })
        };
        let data = GlobalData { name: name.content(), ty, kind, attrs };
        check_global(pool, &data).map_err(|problem| error_at(name, problem))?;
        declare(&mut self.shared.data, name, Meaning::Global(self.module.globals.push(data)))
    }

    fn spec(&mut self) -> Parsed {
        self.tokens.take()?;
        let name = self.tokens.name()?;
        self.tokens.expect("id")?;
        let id = SpecId(self.tokens.number()?);
        self.tokens.expect("=")?;
        let default = self.tokens.constant(&mut self.module.pool, None)?;
        if self.module.pool.bits(default).is_none()
            || self.module.specs.values().any(|spec| spec.id == id)
        {
            return Err(error_at(
                name,
                "a specialisation constant is a scalar with an id of its own".into(),
            ));
        }
        let spec = self.module.specs.push(SpecData { name: name.content(), id, default });
        declare(&mut self.shared.data, name, Meaning::Spec(spec))
    }

    fn foreign(&mut self) -> Parsed {
        let tokens = &mut self.tokens;
        tokens.take()?;
        if tokens.number::<usize>()? != self.module.foreign.len() {
            return Err(tokens.error("foreign instructions are numbered from 0, in order"));
        }
        tokens.expect("=")?;
        let set = if tokens.peek().kind == Kind::Text { Some(tokens.string()?) } else { None };
        let opcode = tokens.number()?;
        let words = tokens
            .list(|tokens| if tokens.eat("_")? { Ok(None) } else { tokens.number().map(Some) })?;
        let capabilities =
            if tokens.eat("capabilities")? { tokens.list(Tokens::number)? } else { Vec::new() };
        let extensions =
            if tokens.eat("extensions")? { tokens.list(Tokens::string)? } else { Vec::new() };
        self.module.foreign.push(Foreign { opcode, set, words, capabilities, extensions });
        Ok(())
    }

    fn entry_point(&mut self, name: Token<'a>, func: Token<'a>) -> Parsed {
        let tokens = &mut self.tokens;
        tokens.expect("size")?;
        tokens.expect("(")?;
        let workgroup_size = tokens.triple()?;
        tokens.expect(")")?;
        let mut modes = BTreeSet::new();
        while tokens.line_goes_on() && !tokens.at("{") {
            modes.insert(if tokens.eat("subgroup_uniform_control_flow")? {
                Mode::SubgroupUniformControlFlow
            } else if tokens.eat("maximal_reconvergence")? {
                Mode::MaximalReconvergence
            } else {
                Mode::Float(
                    tokens.parse("a mode")?,
                    tokens.angled(|tokens| tokens.parse("a float type"))?,
                )
            });
        }
        if self.entries.iter().any(|(entry, _)| entry.name == name.content()) {
            return Err(error_at(name, format!("there are two entry points `{}`", name.content())));
        }
        let entry = EntryPoint {
            name: name.content(),
            func: self.module.funcs.next_key(),
            workgroup_size,
            modes,
        };
        self.entries.push((entry, func));
        Ok(())
    }

    fn func(&mut self) -> Parsed {
        let (flags, _) = self.tokens.marks(&mut self.module.pool)?;
        let (exported, imported) = (self.tokens.eat("export")?, self.tokens.eat("import")?);
        let is_kernel = self.tokens.eat("kernel")?;
        if !is_kernel {
            self.tokens.expect("func")?;
        }
        let name = self.tokens.name()?;
        let (mut params, mut result) = (Vec::new(), None);
        if is_kernel {
            self.entry_point(name, name)?;
        } else {
            params = self.tokens.list(|tokens| tokens.typed_name(&mut self.module.pool))?;
            if self.tokens.eat("->")? {
                result = Some(self.tokens.ty(&mut self.module.pool)?);
            }
        }
        let types: Vec<_> = params.iter().map(|param| param.ty).collect();
        let mut func = Func::new(name.content(), &types, result);
        (func.flags, func.exported) = (flags, exported);
        func.values.values_mut().zip(&params).for_each(|(value, param)| value.attrs = param.attrs);
        let id = self.module.funcs.push(func);
        declare(&mut self.shared.funcs, name, id)?;
        if imported {
            self.module.funcs[id].body = Body::Import;
            return Ok(());
        }
        self.tokens.expect("{")?;
        let params = params.iter().map(|param| param.name).collect();
        self.pending.push(Pending { func: id, params, body: self.tokens.clone() });
        let mut depth = 1_usize;
        while depth > 0 {
            match self.tokens.take()? {
                Token { kind: Kind::End, .. } => {
                    let message = format!(
                        "the file ends inside `{}`, which starts on line {}",
                        name.content(),
                        name.line
                    );
                    return Err(self.tokens.error(message));
                }
                token => {
                    depth = depth + usize::from(token.text == "{") - usize::from(token.text == "}")
                }
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Parsed<Case> {
        for (mut entry, func) in self.entries {
            entry.func = look_up(&self.shared.funcs, func, "function")?;
            check_entry_point(&self.module, &entry).map_err(|problem| {
                error_at(func, format!("entry point `{}`: {problem}", entry.name))
            })?;
            self.module.entry_points.push(entry);
        }
        for pending in self.pending {
            body::parse(&mut self.module, &self.shared, pending)?;
        }
        Ok(Case { launch: self.launch.finish(&self.module)?, module: self.module })
    }
}
