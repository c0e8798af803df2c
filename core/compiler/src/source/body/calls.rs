//! The heads of functions, calls and returns, and the built-in values that travel as parameters.

use std::collections::BTreeSet;

use warpcheck_ir::{Block, Builtin, FuncId, InstData, Mode, Op, Scalar, Type};

use super::{Body, GLOBALS};
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::spelling::{self, Given};
use crate::source::text::expr::{Binding, Expr, Facts, Sign, listed};
use crate::source::text::stmt::Stmt;
use crate::source::{ENTRY, Habit, Result, lacks};

/// How a function gives its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outlet {
    Returned,
    /// In this parameter, which is also read.
    Shared(usize),
    /// In one more parameter.
    Extra,
}

/// A function that has been written.
#[derive(Clone, Debug)]
pub(in crate::source) struct Callee {
    name: String,
    /// Its last parameters. WGSL knows that a parameter is uniform, but never that a global is.
    builtins: BTreeSet<Builtin>,
    outlet: Outlet,
}

impl Body<'_, '_> {
    pub(super) fn head(&mut self, id: FuncId, entry: Block) -> Result<String> {
        let (func, dialect, home) = (self.func, self.dialect(), self.w.home);
        let is_entry = id == self.w.module.entry_points[0].func;
        let outlet = match func.result.filter(|_| self.shows(Habit::Inout, "result")) {
            Some(ty) => {
                func.params.iter().position(|&it| it == ty).map_or(Outlet::Extra, Outlet::Shared)
            }
            None => Outlet::Returned,
        };
        let mut params = Vec::new();
        for (index, &value) in func[entry].params.iter().enumerate() {
            let (mut name, ty) = (self.name(func[value].attrs, "p"), func.ty(value));
            if outlet == Outlet::Shared(index) {
                params.push(self.outlet_parameter("inout", &mut name, ty));
            } else {
                params.push(self.w.typed(&name, ty, home));
            }
            self.values[value] = Some(Expr::name(name, ty, home, Facts::VARIES));
        }
        if let (Outlet::Extra, Some(ty)) = (outlet, func.result) {
            let mut name = self.w.named("result");
            params.push(self.outlet_parameter("out", &mut name, ty));
        }
        let builtins = self.passed_builtins();
        for &(builtin, mark) in &builtins {
            let name = self.w.named(builtin.into());
            let typed = self.w.typed(&name, builtin.ty(), Sign::Unsigned);
            params.push(match dialect {
                _ if !is_entry => typed,
                Wgsl => format!("@builtin({mark}) {typed}"),
                _ => format!("{typed} : {mark}"),
            });
            self.builtins.insert(builtin, name);
        }
        let name = if is_entry { ENTRY.into() } else { self.w.named(&func.name) };
        let result =
            func.result.filter(|_| outlet == Outlet::Returned).map(|ty| self.w.type_name(ty, home));
        let (marks, params) = (
            if is_entry { self.entry_marks() } else { [const { String::new() }; 2] },
            params.join(", "),
        );
        let head = match (dialect, result) {
            (Wgsl, Some(result)) => format!("fn {name}({params}) -> {result}"),
            (Wgsl, None) => format!("fn {name}({params})"),
            (_, result) => format!("{} {name}({params})", result.as_deref().unwrap_or("void")),
        };
        let builtins = builtins.into_iter().map(|it| it.0).collect();
        self.w.callees.insert(id, Callee { name, builtins, outlet });
        Ok(marks.join(&head))
    }

    /// Declares the parameter `name`, which then becomes the text of its value.
    fn outlet_parameter(&mut self, way: &str, name: &mut String, ty: Type) -> String {
        let text = match self.dialect() {
            Wgsl => format!("{name}: ptr<function, {}>", self.w.type_name(ty, self.w.home)),
            _ => format!("{way} {}", self.w.typed(name, ty, self.w.home)),
        };
        if self.dialect() == Wgsl {
            *name = format!("(*{name})");
        }
        self.outlet = Some(name.clone());
        text
    }

    fn passed_builtins(&self) -> Vec<(Builtin, &'static str)> {
        let mut all = BTreeSet::new();
        for inst in self.func.all_insts() {
            match self.func[inst].op {
                Op::Builtin(builtin) => _ = all.insert(builtin),
                Op::Call(callee) => all.extend(&self.w.callees[&callee].builtins),
                _ => {}
            }
        }
        let passed = |it| match spelling::builtin(self.dialect(), it)? {
            Given::Parameter(mark) => Some((it, mark)),
            Given::Anywhere(_) | Given::Size => None,
        };
        all.into_iter().filter_map(passed).collect()
    }

    /// What comes before the head of the entry point, and after it.
    fn entry_marks(&mut self) -> [String; 2] {
        let entry = &self.w.module.entry_points[0];
        let [x, y, z] = entry.workgroup_size;
        let is_maximal = entry.modes.contains(&Mode::MaximalReconvergence);
        let mut after = String::new();
        let before = match self.dialect() {
            Wgsl => format!("@compute @workgroup_size({x}, {y}, {z})\n"),
            Hlsl => format!("[numthreads({x}, {y}, {z})]\n"),
            Slang => {
                let mode = if is_maximal { " [MaximallyReconverges]" } else { "" };
                format!("[shader(\"compute\")] [numthreads({x}, {y}, {z})]{mode}\n")
            }
            Glsl => {
                if is_maximal {
                    self.w.extensions.insert("GL_EXT_maximal_reconvergence");
                    after += " [[maximally_reconverges]]";
                } else if entry.modes.contains(&Mode::SubgroupUniformControlFlow) {
                    self.w.extensions.insert("GL_EXT_subgroup_uniform_control_flow");
                    after += " [[subgroup_uniform_control_flow]]";
                }
                String::new()
            }
        };
        [before, after]
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Result<Expr> {
        self.need_subgroups(Op::Builtin(builtin));
        let (text, facts) = match spelling::builtin(self.dialect(), builtin) {
            Some(Given::Anywhere(text)) if builtin == Builtin::WorkgroupSize => {
                (text.into(), Facts::default())
            }
            Some(Given::Anywhere(text)) => (text.into(), Facts::VARIES),
            Some(Given::Parameter(_)) => (self.builtins[&builtin].clone(), Facts::VARIES),
            Some(Given::Size) => {
                let sides = self.w.module.entry_points[0].workgroup_size;
                let sides = sides.map(|it| self.w.number(Scalar::I32, it.into(), Sign::Unsigned));
                return Ok(self.w.construct(builtin.ty(), Sign::Unsigned, sides.into()));
            }
            None => return lacks(format!("the built-in {}", <&str>::from(builtin))),
        };
        Ok(Expr::name(text, builtin.ty(), Sign::Unsigned, facts))
    }

    pub(super) fn call(&mut self, id: FuncId, data: &InstData) -> Option<Expr> {
        let (Callee { name, builtins, outlet }, home) = (self.w.callees[&id].clone(), self.w.home);
        let args = self.take_all(&data.args);
        let mut args = Vec::from_iter(args.into_iter().map(|it| self.w.assigned(it, home)));
        self.flush(GLOBALS);
        let result = data.results.first().map(|&it| (it, self.func.ty(it)));
        let cell = result.filter(|_| outlet != Outlet::Returned).map(|(value, ty)| {
            let at = if let Outlet::Shared(index) = outlet { index } else { args.len() };
            let (name, initial) = (self.name(self.func[value].attrs, "t"), args.get(at).cloned());
            let cell = self.declare(name, ty, home, initial);
            let text = format!("{}{}", if self.dialect() == Wgsl { "&" } else { "" }, cell.text);
            args.splice(at..args.len().min(at + 1), [Expr { text, ..cell.clone() }]);
            cell
        });
        args.extend(builtins.iter().map(|it| {
            Expr::name(self.builtins[it].clone(), it.ty(), Sign::Unsigned, Facts::VARIES)
        }));
        let text = format!("{name}({})", listed(&args));
        if let Some((_, ty)) = result.filter(|&(value, _)| cell.is_none() && self.uses[value] > 0) {
            let facts = Facts { acts: true, varies: true, ..Facts::of(&args) };
            return Some(Expr::new(text, Binding::Postfix, ty, home, facts));
        }
        self.out.push(Stmt::Act(text));
        cell
    }

    pub(super) fn give_back(&mut self, result: Option<Expr>) {
        let mut text = result.map(|it| self.w.assigned(it, self.w.home).text);
        if let Some(outlet) = &self.outlet {
            self.out.extend(text.take().map(|it| Stmt::Act(format!("{outlet} = {it}"))));
        }
        self.out.push(Stmt::Return(text));
    }
}
