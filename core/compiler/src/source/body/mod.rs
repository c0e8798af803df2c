//! The code of one function.
//!
//! A value with one use in its own block waits, as an expression, to be written into that use. It gets a
//! name as soon as a statement would come between that changes what it reads, or must not pass it.

mod calls;
mod control;
mod images;
mod loops;
mod memory;
mod operators;
mod ops;
mod threads;
mod vectors;

use rustc_hash::FxHashMap;
use warpcheck_ir::{
    Attrs, Block, Builtin, EntityRef, Func, FuncId, Inst, InstData, Op, Root, SecondaryMap, Type,
    Value, Var,
};

pub(super) use self::calls::Callee;
use self::loops::Round;
use super::text::Writer;
use super::text::expr::{Cells, Expr, Facts, Sign};
use super::text::stmt::{self, Stmt};
use super::{Dialect, Habit, Result, lacks};

/// A longer expression gets a name.
const LONGEST: usize = 72;
/// The bits of [`Cells`] that stand for a function's variables, for globals, and for what loops carry.
const LOCALS: Cells = (1 << 24) - 1;
const GLOBALS: Cells = LOCALS << 24;
const MEMORY: Cells = LOCALS | GLOBALS;

fn cells(root: Root) -> Cells {
    match root {
        Root::Var(var) => 1 << (var.index() % 24),
        Root::Global(global) => 1 << (24 + global.index() % 24),
        Root::Pointer => MEMORY,
    }
}

struct Body<'w, 'm> {
    w: &'w mut Writer<'m>,
    func: &'m Func,
    /// How often each value is used, where a use in another block counts twice.
    uses: SecondaryMap<Value, u32>,
    values: SecondaryMap<Value, Option<Expr>>,
    /// The values of this block that wait for their use, oldest first.
    waiting: Vec<Value>,
    /// The statements of this block so far.
    out: Vec<Stmt>,
    vars: FxHashMap<Var, String>,
    builtins: FxHashMap<Builtin, String>,
    /// The parameter through which the result goes.
    outlet: Option<String>,
    /// The innermost loop.
    round: Option<Round>,
    /// The text is for the head of a loop, where no habit may add a statement.
    is_bare: bool,
}

pub(super) fn write(w: &mut Writer<'_>, id: FuncId, text: &mut String) -> Result<()> {
    let func = &w.module.funcs[id];
    let Some(entry) = func.entry() else { return lacks(format!("the import `{}`", func.name)) };
    let mut body = Body {
        w,
        func,
        uses: uses(func),
        values: SecondaryMap::new(),
        waiting: Vec::new(),
        out: Vec::new(),
        vars: FxHashMap::default(),
        builtins: FxHashMap::default(),
        outlet: None,
        round: None,
        is_bare: false,
    };
    let head = body.head(id, entry)?;
    body.declare_vars();
    body.straight(entry)?;
    let mut code = std::mem::take(&mut body.out);
    match func.result.filter(|_| body.outlet.is_none() && !stmt::leaves(&code)) {
        // It is never reached, but compilers cannot know.
        Some(ty) => {
            let zero = body.w.zero(ty, body.w.home);
            let zero = body.usable(zero);
            code.extend(body.out.drain(..).chain([Stmt::Return(Some(zero.text))]));
        }
        None => _ = code.pop_if(|last| matches!(last, Stmt::Return(None))),
    }
    text.extend([&head[..], " {\n"]);
    stmt::print(code, w.dialect, w.syntax, text);
    text.push_str("}\n");
    Ok(())
}

fn uses(func: &Func) -> SecondaryMap<Value, u32> {
    let (mut uses, mut homes) = (SecondaryMap::new(), SecondaryMap::<Value, Option<Block>>::new());
    for block in func.all_blocks() {
        for data in func[block].insts.iter().map(|&inst| &func[inst]) {
            data.args
                .iter()
                .for_each(|&arg| uses[arg] += if homes[arg] == Some(block) { 1 } else { 2 });
            data.results.iter().for_each(|&result| homes[result] = Some(block));
        }
    }
    uses
}

impl<'m> Body<'_, 'm> {
    fn dialect(&self) -> Dialect {
        self.w.dialect
    }

    fn shows(&self, habit: Habit, site: &str) -> bool {
        self.w.syntax.shows(habit, site)
    }

    /// A new name, after that in `attrs` if there is one.
    fn name(&mut self, attrs: Attrs, prefix: &str) -> String {
        match &self.w.module.pool[attrs].name {
            Some(name) => self.w.named(name),
            None => self.w.fresh(prefix),
        }
    }

    /// The text of `value` for one of its uses.
    fn take(&mut self, value: Value) -> Expr {
        if let Some(constant) = self.func.as_const(value) {
            let bits =
                self.w.module.pool.bits(constant).filter(|_| self.func.ty(value) == Type::I32);
            let literal = match bits
                .filter(|&bits| bits > 4 && self.shows(Habit::Constants, &(bits % 4).to_string()))
            {
                Some(bits) => self.w.computed(bits as u32, self.w.home),
                None => self.w.literal(constant, self.w.home),
            };
            return self.usable(literal);
        }
        let known = match self.waiting.iter().rposition(|&it| it == value) {
            Some(at) => self.values[self.waiting.remove(at)].take(),
            None => self.values[value].clone(),
        };
        known.expect("a value is written before its use")
    }

    fn take_all(&mut self, values: &[Value]) -> Vec<Expr> {
        values.iter().map(|&value| self.take(value)).collect()
    }

    /// `expr`, with a name if it is a list.
    fn usable(&mut self, expr: Expr) -> Expr {
        if expr.text.starts_with('{') { self.bind(expr, Attrs::NONE) } else { expr }
    }

    /// Evaluates `expr` now, and gives the name of its value.
    fn bind(&mut self, expr: Expr, attrs: Attrs) -> Expr {
        let name = self.name(attrs, "v");
        let text = match self.dialect() {
            Dialect::Wgsl => format!("let {name} = {}", expr.text),
            _ => {
                format!("{} = {}", self.w.typed(&name, expr.ty, expr.sign), self.initialiser(&expr))
            }
        };
        self.out.push(Stmt::Declare { name: name.clone(), text });
        Expr::name(name, expr.ty, expr.sign, Facts::VARIES)
    }

    /// A declaration may have a list in place of a constructor.
    fn initialiser(&mut self, expr: &Expr) -> String {
        let types = &self.w.module.pool.types;
        if self.dialect() != Dialect::Wgsl
            && expr.ty.as_scalar().is_none()
            && self.shows(Habit::Constructors, "list")
        {
            let name = self.w.type_name(expr.ty, expr.sign);
            let count = types.part_count(expr.ty).unwrap_or(0) as usize;
            if let Some(parts) =
                ops::arguments(&expr.text, &name).filter(|it| it.1 == count && count > 1)
            {
                return format!("{{{}}}", parts.0);
            }
        }
        expr.text.clone()
    }

    /// `expr`, with a name if it could not be written twice.
    fn plain(&mut self, expr: Expr) -> Expr {
        if expr.is_plain { expr } else { self.bind(expr, Attrs::NONE) }
    }

    /// `expr`, with a name unless it is short and keeps its value while memory changes.
    fn settled(&mut self, expr: Expr) -> Expr {
        if expr.facts.reads & MEMORY == 0 { self.plain(expr) } else { self.bind(expr, Attrs::NONE) }
    }

    /// `expr`, as something that the language does not evaluate while it compiles.
    fn hidden(&mut self, expr: Expr) -> Expr {
        if expr.facts.varies { expr } else { self.bind(expr, Attrs::NONE) }
    }

    /// The declaration of a variable.
    fn declaration(&mut self, name: &str, ty: Type, sign: Sign, initial: Option<Expr>) -> String {
        let initial = initial.map(|it| self.w.assigned(it, sign));
        match (self.dialect(), initial) {
            (Dialect::Wgsl, Some(initial)) => format!("var {name} = {}", initial.text),
            (Dialect::Wgsl, None) => format!("var {}", self.w.typed(name, ty, sign)),
            (_, Some(initial)) => {
                format!("{} = {}", self.w.typed(name, ty, sign), self.initialiser(&initial))
            }
            (_, None) => self.w.typed(name, ty, sign),
        }
    }

    fn declare(&mut self, name: String, ty: Type, sign: Sign, initial: Option<Expr>) -> Expr {
        let text = self.declaration(&name, ty, sign, initial);
        self.out.push(Stmt::Declare { name: name.clone(), text });
        Expr::name(name, ty, sign, Facts::VARIES)
    }

    /// A variable that starts as `initial`, and that only its maker uses.
    fn temporary(&mut self, initial: Expr) -> Expr {
        let name = self.w.fresh("t");
        self.declare(name, initial.ty, initial.sign, Some(initial))
    }

    /// Evaluates the waiting values that act, or read any of `cells`.
    fn flush(&mut self, cells: Cells) {
        for value in std::mem::take(&mut self.waiting) {
            match self.values[value].take_if(|it| it.facts.acts || it.facts.reads & cells != 0) {
                Some(expr) => self.values[value] = Some(self.bind(expr, self.func[value].attrs)),
                None => self.waiting.push(value),
            }
        }
    }

    /// Makes `expr` the text of `value`.
    fn define(&mut self, value: Value, expr: Expr) {
        // Nothing waits beside a value that acts, unless their order does not matter.
        if expr.facts.acts {
            self.flush(GLOBALS);
        }
        let is_lasting = expr.is_plain && expr.facts.reads & MEMORY == 0;
        let attrs = self.func[value].attrs;
        let waits = self.uses[value] == 1
            && expr.text.len() <= LONGEST
            && !expr.text.starts_with('{')
            && self.w.module.pool[attrs].name.is_none();
        if waits && !is_lasting {
            self.waiting.push(value);
        }
        self.values[value] = Some(if is_lasting || waits { expr } else { self.bind(expr, attrs) });
    }

    /// Writes `block` into the current one, and gives what it yields.
    fn straight(&mut self, block: Block) -> Result<Option<Vec<Expr>>> {
        for &inst in &self.func[block].insts {
            let data = &self.func[inst];
            if data.op == Op::Yield {
                return Ok(Some(self.take_all(&data.args)));
            } else if let Some(expr) = self.inst(inst, data)? {
                self.define(data.results[0], expr);
            }
        }
        Ok(None)
    }

    /// The statements that `write` makes, as a block of their own.
    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Vec<Stmt>, T)> {
        let outer = (std::mem::take(&mut self.out), std::mem::take(&mut self.waiting));
        let made = write(self)?;
        self.waiting = outer.1;
        Ok((std::mem::replace(&mut self.out, outer.0), made))
    }

    fn bare<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.is_bare = true;
        let made = write(self);
        self.is_bare = false;
        made
    }

    /// Writes `inst`, and gives its result unless it has seen to that.
    fn inst(&mut self, inst: Inst, data: &'m InstData) -> Result<Option<Expr>> {
        let ty = data.results.first().map_or(Type::BOOL, |&it| self.func.ty(it));
        Ok(Some(match data.op {
            Op::Prim(prim) => {
                let args = self.take_all(&data.args);
                self.prim(prim, args, ty)?
            }
            Op::Builtin(builtin) => self.builtin(builtin)?,
            Op::Spec(spec) => {
                Expr::name(self.w.specs[spec].clone(), ty, self.w.home, Facts::default())
            }
            Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) => {
                self.composite(data, ty)
            }
            Op::Group(combine, scan) => self.group(combine, scan, data.args[0])?,
            Op::Load(_) => self.load(data)?,
            Op::Length(global) => self.length(global, data)?,
            Op::Atomic(op, _, semantics) => return self.atomic(op, semantics, data),
            Op::Image(op, global, offset) => return self.image(op, global, offset, data),
            Op::Call(callee) => return Ok(self.call(callee, data)),
            Op::Store(_) => return self.store(data).map(|()| None),
            Op::Barrier(scope, semantics) => {
                return self.barrier(Some(scope), semantics).map(|()| None);
            }
            Op::Fence(semantics) => return self.barrier(None, semantics).map(|()| None),
            Op::If => return self.branch(data),
            Op::Switch(labels) => return self.switch(labels, data).map(|()| None),
            Op::Loop => return self.repeat(inst).map(|()| None),
            Op::For(test) => return self.count(test, data).map(|()| None),
            Op::Break | Op::Continue | Op::Return | Op::Unreachable => {
                self.leave(data);
                return Ok(None);
            }
            op => return lacks(format!("the op {}", op.name())),
        }))
    }
}
