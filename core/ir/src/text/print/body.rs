//! Printing the statements of one function.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::names::Namespace;
use super::{Names, decorations, join, literal, marks, optional};
use crate::dominators::Dominators;
use crate::func::{Block, Body, Func, Inst, Merge, Value, Var};
use crate::module::{FuncId, Module};
use crate::op::{Flags, Op, Root};
use crate::pool::{Attrs, Labels};
use crate::types::Scalar;
use crate::walk::Event;

/// Past this depth, regions are no longer indented, so that the text stays linear in size.
const MAX_INDENT: usize = 40;

/// The most instructions that are nested into one statement.
const MAX_NESTED: usize = 6;

pub(super) struct BodyPrinter<'a> {
    pub module: &'a Module,
    pub func: &'a Func,
    pub names: &'a Names,
    pub values: SecondaryMap<Value, String>,
    pub vars: SecondaryMap<Var, String>,
    /// For an instruction that is printed inside another's statement: that other one.
    pub hosts: SecondaryMap<Inst, Option<Inst>>,
    id: FuncId,
    order: Vec<Block>,
    labels: SecondaryMap<Block, usize>,
    uses: SecondaryMap<Value, u32>,
    namespace: Namespace,
    anonymous: usize,
    /// The structured ops around the current statement, and how many regions each has opened.
    around: Vec<(Inst, usize)>,
    indent: usize,
    text: String,
    /// An instruction whose statement is wanted, and that statement once it is printed.
    sought: Option<(Inst, String)>,
}

/// The blocks as they are listed if that defines values before their uses, else in an order that does.
fn block_order(func: &Func) -> Vec<Block> {
    if !matches!(func.body, Body::Cfg(_)) {
        return func.top_blocks().to_vec();
    }
    let mut defined = SecondaryMap::<Value, bool>::new();
    for event in func.walk() {
        let new = match event {
            Event::EnterBlock(block) => &func[block].params,
            Event::Inst(inst)
                if func[inst]
                    .args
                    .iter()
                    .any(|&arg| !defined[arg] && func.as_const(arg).is_none()) =>
            {
                return Dominators::new(func).definition_order(func);
            }
            Event::Inst(inst) => &func[inst].results,
            Event::ExitInst(_) | Event::ExitBlock(_) => continue,
        };
        new.iter().for_each(|&value| defined[value] = true);
    }
    func.top_blocks().to_vec()
}

impl<'a> BodyPrinter<'a> {
    pub fn new(module: &'a Module, names: &'a Names, id: FuncId) -> Self {
        let func = &module.funcs[id];
        let (order, mut labels) = (block_order(func), SecondaryMap::new());
        order.iter().enumerate().for_each(|(index, &block)| labels[block] = index);
        Self {
            module,
            func,
            names,
            values: SecondaryMap::new(),
            vars: SecondaryMap::new(),
            hosts: SecondaryMap::new(),
            id,
            order,
            labels,
            uses: func.use_counts(),
            namespace: names.data.clone(),
            anonymous: 0,
            around: Vec::new(),
            indent: 0,
            text: String::new(),
            sought: None,
        }
    }

    /// The whole function; `kernel` has the settings of its entry point, if it is printed as one.
    pub fn print(mut self, kernel: Option<String>) -> String {
        self.run(kernel);
        self.text
    }

    /// The first line of the statement that holds `inst`.
    pub fn find(mut self, inst: Inst) -> String {
        self.sought = Some((inst, self.func[inst].op.name().into()));
        self.run(None);
        self.sought.map(|(_, text)| text).unwrap_or_default()
    }

    fn run(&mut self, kernel: Option<String>) {
        let (func, pool) = (self.func, &self.module.pool);
        let params = match func.entry() {
            Some(entry) => self.typed(&func[entry].params),
            None => join(
                func.params
                    .iter()
                    .enumerate()
                    .map(|(index, &ty)| format!("v{index}: {}", pool.types.show(ty))),
            ),
        };
        let name = &self.names.funcs[self.id];
        let result =
            func.result.map(|ty| format!(" -> {}", pool.types.show(ty))).unwrap_or_default();
        let head = kernel.map_or(format!("func {name}({params}){result}"), |settings| {
            format!("kernel {name} {settings}")
        });
        let before =
            marks(pool, func.flags, Attrs::NONE) + if func.exported { "export " } else { "" };
        if func.body == Body::Import {
            return self.line(&format!("{before}import {head}"));
        }
        self.line(&format!("{before}{head} {{"));
        self.indent = 1;
        self.declare_vars();
        for event in func.walk_blocks(&self.order.clone()) {
            match event {
                Event::EnterBlock(block) => self.enter(block),
                Event::Inst(inst) if self.hosts[inst].is_none() => self.statement(inst),
                Event::ExitInst(inst) => self.exit(inst),
                Event::Inst(_) | Event::ExitBlock(_) => {}
            }
        }
        self.text += "}\n";
    }

    fn line(&mut self, text: &str) {
        self.text.extend(std::iter::repeat_n("  ", self.indent.min(MAX_INDENT)));
        self.text.extend([text, "\n"]);
    }

    /// A line that stands one level further out than the code around it.
    fn outdented(&mut self, text: &str) {
        self.indent -= 1;
        self.line(text);
        self.indent += 1;
    }

    fn declare_vars(&mut self) {
        let (func, pool) = (self.func, &self.module.pool);
        let mut seen = BTreeSet::new();
        for root in func.insts_in(&self.order.clone()).flat_map(|inst| func[inst].op.roots()) {
            let Root::Var(var) = root else { continue };
            if seen.insert(var) {
                let attrs = func[var].attrs;
                self.vars[var] = match &pool[attrs].name {
                    Some(name) => self.namespace.fresh(name),
                    None => format!("var{}", seen.len() - 1),
                };
                self.line(&format!(
                    "var {}{}: {}",
                    self.vars[var],
                    decorations(pool, attrs),
                    pool.types.show(func[var].ty)
                ));
            }
        }
    }

    /// Names `value`, and gives the text that introduces it.
    fn bind(&mut self, value: Value) -> String {
        let (pool, attrs) = (&self.module.pool, self.func[value].attrs);
        self.values[value] = match &pool[attrs].name {
            Some(name) => self.namespace.fresh(name),
            None => {
                self.anonymous += 1;
                format!("v{}", self.anonymous - 1)
            }
        };
        format!("{}{}", self.values[value], decorations(pool, attrs))
    }

    fn typed(&mut self, values: &[Value]) -> String {
        let (func, types) = (self.func, &self.module.pool.types);
        join(
            values
                .iter()
                .map(|&value| format!("{}: {}", self.bind(value), types.show(func.ty(value)))),
        )
    }

    /// Picks the instructions of `block` that are printed inside the statement that uses them: those
    /// that parsing would put back at the same place.
    fn nest(&mut self, block: Block) {
        let (func, insts) = (self.func, &self.func[block].insts);
        let mut rest = &insts[..];
        while let [before @ .., host] = rest {
            let mut operands = self.text_order(*host);
            rest = before;
            while let (Some(operand), [earlier @ .., last]) = (operands.pop(), rest) {
                let data = &func[*last];
                let fits = data.results[..] == [operand]
                    && self.uses[operand] == 1
                    && data.blocks.is_empty()
                    && (data.flags, data.attrs, func[operand].attrs)
                        == (Flags::NONE, func[*host].attrs, Attrs::NONE);
                if fits && before.len() - rest.len() < MAX_NESTED {
                    self.hosts[*last] = Some(*host);
                    operands.extend(self.text_order(*last));
                    rest = earlier;
                }
            }
        }
    }

    /// The operands as they are written: a place comes before the values that go with it.
    fn text_order(&self, inst: Inst) -> Vec<Value> {
        let data = &self.func[inst];
        let mut args = data.args.to_vec();
        args.rotate_left(data.op.place().map_or(0, |(_, skip)| skip).min(data.args.len()));
        args
    }

    fn enter(&mut self, block: Block) {
        self.nest(block);
        let func = self.func;
        let Some((owner, opened)) = self.around.last_mut() else {
            if matches!(func.body, Body::Cfg(_)) {
                self.block_label(block);
            }
            return;
        };
        let (owner, index) = (*owner, *opened);
        *opened += 1;
        match func[owner].op {
            Op::If
                if index > 0
                    && !matches!(func[block].insts[..], [only] if self.is_implied(only)) =>
            {
                self.outdented("} else {")
            }
            Op::Switch(labels) => {
                if index > 0 {
                    self.outdented("}");
                }
                self.outdented(&format!("{} {{", self.arm(owner, labels, index)));
            }
            _ => {}
        }
    }

    fn arm(&self, inst: Inst, labels: Labels, index: usize) -> String {
        let selector = self.func[inst].args.first().and_then(|&arg| self.func.ty(arg).as_scalar());
        match self.module.pool[labels].get(index) {
            Some(list) => format!(
                "case {}",
                join(
                    list.iter()
                        .filter_map(|&label| literal(selector.unwrap_or(Scalar::I64), label))
                )
            ),
            None => "default".into(),
        }
    }

    fn block_label(&mut self, block: Block) {
        let data = &self.func[block];
        let has_params = !data.params.is_empty() && Some(block) != self.func.entry();
        let params =
            if has_params { format!("({})", self.typed(&data.params)) } else { String::new() };
        let merge = match data.merge {
            None => String::new(),
            Some(Merge::Selection(exit)) => format!(" merge b{}", self.labels[exit]),
            Some(Merge::Loop { exit, latch }) => {
                format!(" merge b{} latch b{}", self.labels[exit], self.labels[latch])
            }
        };
        self.outdented(&format!("block b{}{params}{merge}:", self.labels[block]));
    }

    fn exit(&mut self, inst: Inst) {
        self.around.pop();
        for _ in 0..self.levels(inst) {
            self.indent -= 1;
            self.line("}");
        }
    }

    fn levels(&self, inst: Inst) -> usize {
        1 + usize::from(matches!(self.func[inst].op, Op::Switch(_)))
    }

    /// Whether the parser supplies this terminator by itself.
    fn is_implied(&self, inst: Inst) -> bool {
        let data = &self.func[inst];
        let implied = match self.around.last() {
            Some(&(owner, _)) if self.func[owner].op == Op::Loop => Some(Op::Continue),
            Some(_) => Some(Op::Yield),
            None => matches!(self.func.body, Body::Structured(_)).then_some(Op::Return),
        };
        Some(data.op) == implied
            && data.args.is_empty()
            && (data.flags, data.attrs) == (Flags::NONE, Attrs::NONE)
    }

    fn statement(&mut self, inst: Inst) {
        if self.is_implied(inst) {
            return;
        }
        let data = &self.func[inst];
        let bound = match data.results[..] {
            [] => String::new(),
            [result] if !data.op.has_regions() => format!("let {} = ", self.bind(result)),
            _ => format!("let {} = ", self.typed(&data.results)),
        };
        let action = match data.op {
            op if op.has_regions() => self.head(inst) + " {",
            op if op.is_branch() => self.branch(inst),
            _ => self.expression(inst),
        };
        let text = format!("{}{bound}{action}", marks(&self.module.pool, data.flags, data.attrs));
        self.line(&text);
        if let Some((sought, found)) = &mut self.sought
            && self.hosts[*sought].unwrap_or(*sought) == inst
        {
            *found = text.trim_end_matches(" {").into();
        }
        if data.op.has_regions() {
            self.around.push((inst, 0));
            self.indent += self.levels(inst);
        }
    }

    /// A structured op up to its first brace.
    fn head(&mut self, inst: Inst) -> String {
        let (func, data) = (self.func, &self.func[inst]);
        let mut args: Vec<String> = data.args.iter().map(|&arg| self.operand(arg, None)).collect();
        let mut params = data.blocks.iter().take(1).flat_map(|&body| &func[body].params);
        let mut text = data.op.name().to_owned();
        match data.op {
            Op::Resume(tag) => return format!("{text}<{}>", tag.0),
            Op::For(test) if args.len() >= 3 => {
                let index = params.next().map(|&index| self.bind(index)).unwrap_or_default();
                text += &format!(" {index} = {} while {} {}", args[0], test.name(), args[1]);
                if func.const_bits(&self.module.pool, data.args[2]) != Some(1) {
                    text += &format!(" step {}", args[2]);
                }
                args.drain(..3);
            }
            Op::Loop => {}
            _ => return format!("{text} {}", join(args)),
        }
        let carried =
            join(params.zip(&args).map(|(&param, arg)| format!("{} = {arg}", self.bind(param))));
        text + &optional(!args.is_empty(), &format!("with {carried}"))
    }

    fn branch(&self, inst: Inst) -> String {
        let data = &self.func[inst];
        let targets = self.func.edges(inst).map(|(block, args)| match args {
            [] => format!("b{}", self.labels[block]),
            _ => format!("b{}({})", self.labels[block], self.operands(args)),
        });
        let selector = || self.operands(&data.args[..data.args.len().min(1)]);
        match data.op {
            Op::BranchTable(labels) => {
                let arms = targets.enumerate().map(|(index, target)| {
                    format!(" {} -> {target}", self.arm(inst, labels, index))
                });
                format!("branch_table {} {{{} }}", selector(), arms.collect::<String>())
            }
            Op::Branch => format!("branch {}, {}", selector(), join(targets)),
            _ => format!("jump {}", join(targets)),
        }
    }
}
