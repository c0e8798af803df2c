//! The file around the code of functions: its head, names and declarations.

pub(super) mod expr;
pub(super) mod globals;
pub(super) mod images;
mod literals;
pub(super) mod stmt;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use warpcheck_ir::{FuncId, Global, Module, SecondaryMap, Spec, Type};

use self::expr::Sign;
use self::globals::Declared;
use self::types::Flavour;
use super::body::{self, Callee};
use super::{Dialect, Habit, Lack, Result, Syntax};

/// A file that is being written. Whatever code needs is declared when it is first used.
pub(super) struct Writer<'m> {
    pub module: &'m Module,
    pub dialect: Dialect,
    pub syntax: &'m Syntax,
    /// The sign of the integers in variables, parameters, arrays and structs.
    pub home: Sign,
    /// Those of GLSL and WGSL that the code needs. Each language takes its own.
    pub extensions: BTreeSet<&'static str>,
    pub globals: FxHashMap<Global, Declared>,
    pub specs: SecondaryMap<Spec, String>,
    pub callees: FxHashMap<FuncId, Callee>,
    declarations: String,
    aggregates: FxHashMap<(Type, Flavour), String>,
    constants: FxHashMap<u32, String>,
    /// The names of functions of our own, by their text.
    helpers: BTreeMap<String, String>,
    /// The types that are declared now are those of a buffer.
    is_laying_out: bool,
    names: u32,
}

impl<'m> Writer<'m> {
    pub fn new(module: &'m Module, dialect: Dialect, syntax: &'m Syntax) -> Result<Self> {
        let mut writer = Self {
            module,
            dialect,
            syntax,
            home: if syntax.habits.contains(&Habit::Signed) {
                Sign::Signed
            } else {
                Sign::Unsigned
            },
            extensions: BTreeSet::new(),
            globals: FxHashMap::default(),
            specs: SecondaryMap::new(),
            callees: FxHashMap::default(),
            declarations: String::new(),
            aggregates: FxHashMap::default(),
            constants: FxHashMap::default(),
            helpers: BTreeMap::new(),
            is_laying_out: false,
            names: 0,
        };
        writer.declare_globals().map(|()| writer)
    }

    pub fn write(mut self) -> Result<String> {
        let order = self.module.call_order([self.module.entry_points[0].func]);
        let mut code = String::new();
        for func in order.map_err(|_| Lack("recursion".into()))? {
            code += "\n";
            body::write(&mut self, func, &mut code)?;
        }
        let mut head =
            String::from(if self.dialect == Dialect::Glsl { "#version 450\n" } else { "" });
        head.extend(self.extensions.iter().filter_map(|name| {
            match (self.dialect, name.starts_with("GL_")) {
                (Dialect::Wgsl, false) => Some(format!("enable {name};\n")),
                (Dialect::Glsl, true) => Some(format!("#extension {name} : require\n")),
                _ => None,
            }
        }));
        if self.dialect == Dialect::Glsl {
            let [x, y, z] = self.module.entry_points[0].workgroup_size;
            head += &format!(
                "layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;\n"
            );
        }
        Ok((head + &self.declarations + &code).trim_start().into())
    }

    /// A name that nothing else has. With these prefixes, no language has a word for it.
    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// A new name that shows `wish`, which may be any text. No reserved word ends in `_` and digits.
    pub fn named(&mut self, wish: &str) -> String {
        let words = wish.split(|it: char| !it.is_ascii_alphanumeric());
        let words = words.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("gl"));
        let stem = words.collect::<Vec<_>>().join("_");
        let stem = stem.trim_start_matches(|it: char| !it.is_ascii_alphabetic());
        self.fresh(&format!("{:.32}_", if stem.is_empty() { "x" } else { stem }).replace("__", "_"))
    }

    /// The name of the function with this `text`, in which `$` stands for that name.
    pub fn helper(&mut self, wish: &str, text: &str) -> String {
        if !self.helpers.contains_key(text) {
            let name = self.named(wish);
            self.declarations.extend([&text.replace('$', &name)[..], "\n"]);
            self.helpers.insert(text.into(), name);
        }
        self.helpers[text].clone()
    }
}
