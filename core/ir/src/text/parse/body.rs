//! Parsing the statements of one function, with an explicit stack of open regions.

use rustc_hash::FxHashMap;

use super::tokens::{Parsed, Tokens};
use super::{Meaning, Pending, Shared, error_at};
use crate::builder::Builder;
use crate::func::{Block, Body, Inst, Merge, Value, Values};
use crate::module::Module;
use crate::op::{Flags, Op, Prim, Root, Tag};
use crate::pool::{Attrs, AttrsData, Location, Pool};
use crate::text::lexer::{Kind, Token};
use crate::types::Type;

/// A name being introduced, with the type that was written for it.
#[derive(Clone, Copy)]
pub(super) struct Binder<'a, T = Option<Type>> {
    pub name: Token<'a>,
    pub attrs: Attrs,
    pub ty: T,
}

impl<'a> Tokens<'a> {
    fn binder(&mut self, pool: &mut Pool) -> Parsed<Binder<'a>> {
        let name = self.name()?;
        let attrs = self.attrs(pool, Some(name))?;
        Ok(Binder { name, attrs, ty: if self.eat(":")? { Some(self.ty(pool)?) } else { None } })
    }

    pub(super) fn typed_name(&mut self, pool: &mut Pool) -> Parsed<Binder<'a, Type>> {
        let Binder { name, attrs, ty } = self.binder(pool)?;
        Ok(Binder { name, attrs, ty: ty.ok_or_else(|| self.expected("`:` and a type"))? })
    }

    /// The `@flag`, `@decorate(..)` and `@at("file", line, column)` before a statement or function.
    pub(super) fn marks(&mut self, pool: &mut Pool) -> Parsed<(Flags, Attrs)> {
        let (mut flags, mut data) = (Flags::NONE, AttrsData::default());
        while self.eat("@")? {
            if self.eat("decorate")? {
                data.decorations.push(self.list(Self::number)?);
            } else if self.eat("at")? {
                self.expect("(")?;
                let file = self.string()?.into();
                let line = self.expect(",").and_then(|()| self.number())?;
                let column = self.expect(",").and_then(|()| self.number())?;
                self.expect(")")?;
                data.location = Some(Location { file, line, column });
            } else {
                flags = flags.with(self.parse("a flag")?);
            }
        }
        Ok((flags, pool.attrs(data)))
    }
}

/// A structured op whose regions are being read.
struct Open<'a> {
    inst: Inst,
    outer: Block,
    results: Vec<Binder<'a>>,
    /// The types of the first `yield` or `break` for it.
    passed: Option<Vec<Type>>,
    labels: Vec<Vec<u64>>,
    /// The length of the list of shadowed names when it was opened.
    scope: usize,
    /// Where on the stack the innermost loop is, this op included.
    innermost_loop: Option<usize>,
}

pub(super) struct BodyParser<'a, 'm> {
    pub tokens: Tokens<'a>,
    pub builder: Builder<'m>,
    pub shared: &'m Shared<'a>,
    pub locals: FxHashMap<&'a str, Meaning>,
    pub depth: u32,
    shadowed: Vec<(&'a str, Option<Meaning>)>,
    open: Vec<Open<'a>>,
    /// Blocks of a graph by name, with their first mention until they are defined.
    labels: FxHashMap<&'a str, (Block, Option<Token<'a>>)>,
}

pub(super) fn parse<'a>(module: &mut Module, shared: &Shared<'a>, pending: Pending<'a>) -> Parsed {
    let mut parser = BodyParser {
        tokens: pending.body,
        builder: Builder::new(module, pending.func),
        shared,
        locals: FxHashMap::default(),
        depth: 0,
        shadowed: Vec::new(),
        open: Vec::new(),
        labels: FxHashMap::default(),
    };
    for (name, value) in pending.params.into_iter().zip(parser.builder.params()) {
        parser.bind(name, Meaning::Value(value));
    }
    loop {
        if !parser.tokens.eat("}")? {
            parser.statement()?;
        } else if parser.open.is_empty() {
            break;
        } else {
            parser.close_region()?;
        }
    }
    parser.end_block(Op::Return);
    let undefined = parser.labels.values().filter_map(|&(block, mention)| Some((block, mention?)));
    match undefined.min_by_key(|&(block, _)| block) {
        Some((_, name)) => Err(error_at(name, format!("there is no block `{}`", name.content()))),
        None => Ok(()),
    }
}

impl<'a> BodyParser<'a, '_> {
    fn bind(&mut self, name: Token<'a>, meaning: Meaning) {
        self.shadowed.push((name.text, self.locals.insert(name.text, meaning)));
    }

    fn bind_value(&mut self, binder: Binder<'a>, value: Value) -> Parsed {
        self.check_type(binder, value)?;
        let func = self.builder.func_mut();
        if func.as_const(value).is_none() && func[value].attrs == Attrs::NONE {
            func[value].attrs = binder.attrs;
        }
        self.bind(binder.name, Meaning::Value(value));
        Ok(())
    }

    fn check_type(&self, binder: Binder<'a>, value: Value) -> Parsed {
        let (found, types) = (self.builder.ty(value), &self.builder.module().pool.types);
        match binder.ty.filter(|&written| written != found) {
            Some(written) => Err(error_at(
                binder.name,
                format!(
                    "`{}` is {}, not {}",
                    binder.name.content(),
                    types.show(found),
                    types.show(written)
                ),
            )),
            None => Ok(()),
        }
    }

    /// Supplies the terminator that may be left out before a `}`.
    fn end_block(&mut self, implied: Op) {
        if !self.builder.is_terminated() {
            self.builder.locate(Attrs::NONE, Some(self.tokens.line));
            self.builder.push(implied, &[], &[], &[]);
        }
    }

    fn statement(&mut self) -> Parsed {
        let (flags, attrs) = self.tokens.marks(self.builder.pool())?;
        self.builder.locate(attrs, Some(self.tokens.peek().line));
        let (block, before) = (self.builder.block(), self.builder.func().insts.len());
        match self.tokens.peek().text {
            "var" => self.variable()?,
            "block" => self.block_label()?,
            "let" => {
                self.tokens.take()?;
                let names = self.tokens.several(|tokens| tokens.binder(self.builder.pool()))?;
                self.tokens.expect("=")?;
                self.definition(names)?;
            }
            "if" | "switch" | "loop" | "for" | "resume" => self.definition(Vec::new())?,
            "yield" => self.leave(Op::Yield)?,
            "break" => self.leave(Op::Break)?,
            "continue" => self.leave(Op::Continue)?,
            "return" => self.leave(Op::Return)?,
            "unreachable" => self.leave(Op::Unreachable)?,
            "trap" => self.trap()?,
            "jump" | "branch" | "branch_table" => self.branch()?,
            _ => self.store_or_effect()?,
        }
        let func = self.builder.func_mut();
        if let Some(&inst) = func[block].insts.last().filter(|_| func.insts.len() > before) {
            func[inst].flags = flags;
        }
        Ok(())
    }

    fn variable(&mut self) -> Parsed {
        self.tokens.take()?;
        let binder = self.tokens.binder(self.builder.pool())?;
        let var = if self.tokens.eat("=")? {
            let value = self.value(binder.ty)?;
            self.check_type(binder, value)?;
            self.builder.var_from(value)
        } else {
            self.builder.var(binder.ty.ok_or_else(|| self.tokens.expected("`:` or `=`"))?)
        };
        let ty = self.builder.func()[var].ty;
        if self.builder.pool().types.facts(ty).runtime {
            return Err(error_at(binder.name, "a variable cannot hold a run-time array".into()));
        }
        self.builder.func_mut()[var].attrs = binder.attrs;
        self.bind(binder.name, Meaning::Var(var));
        Ok(())
    }

    /// What follows `let names =`, or a structured op with no results.
    fn definition(&mut self, results: Vec<Binder<'a>>) -> Parsed {
        let (op, args, params) = if self.tokens.eat("if")? {
            (Op::If, vec![self.value(None)?], Vec::new())
        } else if self.tokens.eat("switch")? {
            let selector = self.value(None)?;
            self.tokens.expect("{")?;
            (Op::Switch(self.builder.pool().labels(Vec::new())), vec![selector], Vec::new())
        } else if self.tokens.eat("resume")? {
            (Op::Resume(Tag(self.tokens.angled(Tokens::number)?)), Vec::new(), Vec::new())
        } else if self.tokens.eat("loop")? {
            let (params, args) = self.carried()?;
            (Op::Loop, args, params)
        } else if self.tokens.eat("for")? {
            self.for_head()?
        } else if let [binder] = results[..] {
            let value = self.value(binder.ty)?;
            return self.bind_value(binder, value);
        } else {
            return Err(self
                .tokens
                .error("only `if`, `switch`, `loop` and `for` give several values"));
        };
        let inst = self.builder.push(op, &args, &[], &[]);
        let innermost_loop = match op {
            Op::Loop => Some(self.open.len()),
            _ => self.open.last().and_then(|open| open.innermost_loop),
        };
        let (outer, scope) = (self.builder.block(), self.shadowed.len());
        self.open.push(Open {
            inst,
            outer,
            results,
            passed: None,
            labels: Vec::new(),
            scope,
            innermost_loop,
        });
        self.open_region(params)
    }

    /// `name = value`: the name with the value's type, and the value.
    fn initial(&mut self) -> Parsed<(Binder<'a, Type>, Value)> {
        let binder = self.tokens.binder(self.builder.pool())?;
        self.tokens.expect("=")?;
        let value = self.value(binder.ty)?;
        self.check_type(binder, value)?;
        Ok((Binder { name: binder.name, attrs: binder.attrs, ty: self.builder.ty(value) }, value))
    }

    /// `with name = value, ..`, if it is there.
    fn carried(&mut self) -> Parsed<(Vec<Binder<'a, Type>>, Vec<Value>)> {
        let mut pairs = Vec::new();
        while self.tokens.eat(if pairs.is_empty() { "with" } else { "," })? {
            pairs.push(self.initial()?);
        }
        Ok(pairs.into_iter().unzip())
    }

    fn for_head(&mut self) -> Parsed<(Op, Vec<Value>, Vec<Binder<'a, Type>>)> {
        let (index, start) = self.initial()?;
        self.tokens.expect("while")?;
        let test = Prim::from_name(self.tokens.peek().text).filter(|test| test.is_int_comparison());
        let test =
            test.ok_or_else(|| self.tokens.expected("an integer comparison such as `ult`"))?;
        self.tokens.take()?;
        let limit = self.value(Some(index.ty))?;
        let step = if self.tokens.eat("step")? {
            self.value(Some(index.ty))?
        } else {
            self.builder.bits(index.ty, 1)
        };
        let (params, initial) = self.carried()?;
        Ok((
            Op::For(test),
            [vec![start, limit, step], initial].concat(),
            [vec![index], params].concat(),
        ))
    }

    fn case_labels(&mut self, selector: Type) -> Parsed<Vec<u64>> {
        let pool = self.builder.pool();
        self.tokens.several(|tokens| {
            let label = tokens.constant(pool, Some(selector))?;
            pool.bits(label).ok_or_else(|| tokens.error("a label is one integer"))
        })
    }

    /// Reads up to the `{` of the next region of the innermost open op, and enters it.
    fn open_region(&mut self, params: Vec<Binder<'a, Type>>) -> Parsed {
        let top = self.open.len() - 1;
        let inst = self.open[top].inst;
        if matches!(self.builder.func()[inst].op, Op::Switch(_)) && !self.tokens.eat("default")? {
            if !self.tokens.eat("case")? {
                return Err(self.tokens.expected("`case`, or `default` as the last arm"));
            }
            let labels = self.case_labels(self.builder.ty(self.builder.func()[inst].args[0]))?;
            self.open[top].labels.push(labels);
        }
        self.tokens.expect("{")?;
        let block = self.builder.new_block(&[]);
        self.builder.func_mut()[inst].blocks.push(block);
        self.enter(block, params);
        Ok(())
    }

    fn enter(&mut self, block: Block, params: Vec<Binder<'a, Type>>) {
        self.builder.switch_to(block);
        for param in params {
            let value = self.builder.func_mut().add_param(block, param.ty);
            self.builder.func_mut()[value].attrs = param.attrs;
            self.bind(param.name, Meaning::Value(value));
        }
    }

    fn close_region(&mut self) -> Parsed {
        let top = &self.open[self.open.len() - 1];
        let (inst, scope, cases) = (top.inst, top.scope, top.labels.len());
        let (op, regions) = (self.builder.func()[inst].op, self.builder.func()[inst].blocks.len());
        self.end_block(if op == Op::Loop { Op::Continue } else { Op::Yield });
        for (name, earlier) in self.shadowed.drain(scope..).rev() {
            match earlier {
                Some(meaning) => self.locals.insert(name, meaning),
                None => self.locals.remove(name),
            };
        }
        match op {
            Op::If if regions == 1 && self.tokens.eat("else")? => {
                return self.open_region(Vec::new());
            }
            Op::If if regions == 1 => {
                let empty = self.builder.region(&[], Op::Yield, |_, _| Vec::new());
                self.builder.func_mut()[inst].blocks.push(empty);
            }
            Op::Switch(_) if regions == cases => return self.open_region(Vec::new()),
            Op::Switch(_) => self.tokens.expect("}")?,
            _ => {}
        }
        let open = self.open.pop().expect("a region is open");
        if let Op::Switch(_) = op {
            self.builder.func_mut()[inst].op = Op::Switch(self.builder.pool().labels(open.labels));
        }
        self.builder.switch_to(open.outer);
        for (index, binder) in open.results.into_iter().enumerate() {
            let ty = binder.ty.or_else(|| open.passed.as_ref()?.get(index).copied());
            let ty = ty.ok_or_else(|| {
                error_at(binder.name, format!("nothing gives `{}` a value", binder.name.content()))
            })?;
            let value = self.builder.func_mut().add_result(inst, ty);
            self.bind_value(binder, value)?;
        }
        Ok(())
    }

    fn leave(&mut self, op: Op) -> Parsed {
        self.tokens.take()?;
        let innermost_loop = self.open.last().and_then(|open| open.innermost_loop);
        let owner = if op == Op::Yield { self.open.len().checked_sub(1) } else { innermost_loop };
        let func = self.builder.func();
        let wanted: Vec<Option<Type>> = match (op, owner.map(|index| &self.open[index])) {
            (Op::Yield | Op::Break, Some(open)) => {
                open.results.iter().map(|binder| binder.ty).collect()
            }
            (Op::Continue, Some(open)) => {
                func.types(&func[open.inst].args).into_iter().map(Some).collect()
            }
            _ => vec![func.result],
        };
        let mut values = Values::new();
        while if values.is_empty() { self.tokens.line_goes_on() } else { self.tokens.eat(",")? } {
            values.push(self.value(wanted.get(values.len()).copied().flatten())?);
        }
        if let (Op::Yield | Op::Break, Some(index)) = (op, owner) {
            self.open[index].passed.get_or_insert(self.builder.func().types(&values).to_vec());
        }
        self.builder.push(op, &values, &[], &[]);
        Ok(())
    }

    fn trap(&mut self) -> Parsed {
        self.tokens.take()?;
        let tag = Tag(self.tokens.angled(Tokens::number)?);
        self.tokens.expect("(")?;
        let place = self.place()?;
        let Root::Global(log) = place.root else {
            return Err(self.tokens.error("a trap records to a buffer"));
        };
        self.tokens.expect(",")?;
        let address = self.value(None)?;
        self.builder.trap(tag, log, &place.path, address);
        self.tokens.expect(")")
    }

    fn label(&mut self) -> Parsed<Block> {
        let name = self.tokens.name()?;
        Ok(self
            .labels
            .entry(name.text)
            .or_insert_with(|| (self.builder.new_block(&[]), Some(name)))
            .0)
    }

    /// `block NAME(params) [merge B [latch B]]:`. The first one names the entry.
    fn block_label(&mut self) -> Parsed {
        self.tokens.take()?;
        let (name, current) = (self.tokens.peek(), self.builder.block());
        let is_first = matches!(self.builder.func().body, Body::Structured(_));
        if !self.open.is_empty() || (is_first && !self.builder.func()[current].insts.is_empty()) {
            return Err(self
                .tokens
                .error("blocks make up a whole function, from its first statement on"));
        }
        if is_first {
            self.builder.func_mut().body = Body::Cfg(Vec::new());
            self.labels.insert(name.text, (current, Some(name)));
        }
        let block = self.label()?;
        if self
            .labels
            .insert(name.text, (block, None))
            .is_some_and(|(_, mention)| mention.is_none())
        {
            return Err(error_at(name, format!("there are two blocks `{}`", name.content())));
        }
        let params = match self.tokens.at("(") {
            true => self.tokens.list(|tokens| tokens.typed_name(self.builder.pool()))?,
            false => Vec::new(),
        };
        if self.tokens.eat("merge")? {
            let exit = self.label()?;
            let merge = if self.tokens.eat("latch")? {
                Merge::Loop { exit, latch: self.label()? }
            } else {
                Merge::Selection(exit)
            };
            self.builder.func_mut()[block].merge = Some(merge);
        }
        if let Body::Cfg(blocks) = &mut self.builder.func_mut().body {
            blocks.push(block);
        }
        self.enter(block, params);
        self.tokens.expect(":")
    }

    /// `NAME` or `NAME(arguments)`.
    fn target(&mut self, args: &mut Vec<Value>, targets: &mut Vec<Block>) -> Parsed {
        targets.push(self.label()?);
        if self.tokens.at("(") {
            args.extend(self.arguments(&[])?);
        }
        Ok(())
    }

    fn branch(&mut self) -> Parsed {
        let keyword = self.tokens.take()?.text;
        let (mut args, mut targets) = (Vec::new(), Vec::new());
        let op = if keyword == "jump" {
            self.target(&mut args, &mut targets)?;
            Op::Jump
        } else if keyword == "branch" {
            args.push(self.value(None)?);
            for _ in 0..2 {
                self.tokens.expect(",")?;
                self.target(&mut args, &mut targets)?;
            }
            Op::Branch
        } else {
            args.push(self.value(None)?);
            self.tokens.expect("{")?;
            let mut labels = Vec::new();
            while self.tokens.eat("case")? {
                labels.push(self.case_labels(self.builder.ty(args[0]))?);
                self.tokens.expect("->")?;
                self.target(&mut args, &mut targets)?;
            }
            self.tokens.expect("default").and_then(|()| self.tokens.expect("->"))?;
            self.target(&mut args, &mut targets)?;
            self.tokens.expect("}")?;
            Op::BranchTable(self.builder.pool().labels(labels))
        };
        self.builder.push(op, &args, &[], &targets);
        Ok(())
    }

    fn store_or_effect(&mut self) -> Parsed {
        if !matches!(self.tokens.peek().kind, Kind::Word | Kind::Quoted) {
            return Err(self.tokens.expected("a statement"));
        }
        if !self.at_place() {
            if !self.at_operation() {
                let name = self.tokens.take()?;
                self.meaning(name)?;
                return Err(error_at(
                    name,
                    format!("`{}` is no variable; declare one with `var`", name.content()),
                ));
            }
            return self.operation().map(drop);
        }
        let place = self.place()?;
        self.tokens.expect("=")?;
        let value = self.value(place.ty)?;
        if place.root == Root::Pointer && place.ty != Some(self.builder.ty(value)) {
            return Err(self.tokens.error("the value does not have the type that `at` names"));
        }
        self.builder.store(place.root, &place.path, value);
        Ok(())
    }
}
