//! Parses function definitions, and numbers the values and blocks that have no name.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::super::ast::{Function, Instruction, Label, Local, Opcode, Param};
use super::super::error::{Error, Result};
use super::super::lexer::Token;
use super::super::types::Shape;
use super::Parser;

/// The names in one function, numbered as they are first met.
#[derive(Default)]
pub(super) struct Names<'t> {
    locals: IndexSet<Cow<'t, str>, FxBuildHasher>,
    labels: IndexSet<Cow<'t, str>, FxBuildHasher>,
    defined: SecondaryMap<Local, bool>,
    unnamed: u64,
}

impl<'t> Names<'t> {
    pub(super) fn local(&mut self, name: Cow<'t, str>) -> Local {
        Local::new(self.locals.insert_full(name).0)
    }

    pub(super) fn label(&mut self, name: Cow<'t, str>) -> Label {
        Label::new(self.labels.insert_full(name).0)
    }

    /// The name of the next definition: the stated one, or else the next number.
    fn next(&mut self, stated: Option<&'t str>) -> Cow<'t, str> {
        let name = stated.map_or_else(|| self.unnamed.to_string().into(), Cow::Borrowed);
        if let Ok(number) = name.parse::<u32>() {
            self.unnamed = u64::from(number) + 1;
        }
        name
    }

    fn define(&mut self, stated: Option<&'t str>) -> Result<Local> {
        let name = self.next(stated);
        let local = self.local(name);
        if std::mem::replace(&mut self.defined[local], true) {
            return Err(Error::invalid(format!(
                "`%{}` is defined twice",
                self.locals[local.index()]
            )));
        }
        Ok(local)
    }
}

impl<'t> Parser<'_, 't> {
    pub(super) fn function(&mut self) -> Result<()> {
        let (line, start) = (self.line(), self.at);
        self.attributes()?;
        let is_spir_kernel =
            self.tokens[start..self.at].iter().any(|token| token.0 == Token::Word("spir_kernel"));
        let result = self.ty()?;
        let name = match self.take() {
            Token::Global(name) => name,
            found => return self.unexpected("the function's name", found),
        };
        self.punct('(')?;
        let params = self.list(')', Self::param)?.into_iter().flatten().collect();
        let mut workgroup_size = None;
        while !self.eat_punct('{') {
            if let (Token::Meta("reqd_work_group_size"), Token::Meta(node)) =
                (self.peek(), self.peek_second())
            {
                workgroup_size = Some(node);
            }
            self.skip()?;
        }
        let blocks = self.blocks()?;
        let locals = std::mem::take(&mut self.names).locals.into_iter().collect();
        let function =
            Function { name, line, is_spir_kernel, workgroup_size, params, result, locals, blocks };
        match self.program.definitions.insert(name, self.program.functions.push(function)) {
            Some(_) => Err(Error::invalid(format!("`@{name}` is defined twice")).at(line)),
            None => Ok(()),
        }
    }

    fn param(&mut self) -> Result<Option<Param>> {
        if self.eat_word("...") {
            return Ok(None);
        }
        let (ty, byval) = (self.ty()?, self.attributes()?.byval);
        let name = self.stated_name();
        Ok(Some(Param { local: self.names.define(name)?, ty, byval }))
    }

    fn stated_name(&mut self) -> Option<&'t str> {
        let Token::Local(name) = self.peek() else { return None };
        self.take();
        Some(name)
    }

    fn blocks(&mut self) -> Result<PrimaryMap<Label, Vec<Instruction<'t>>>> {
        let mut blocks = SecondaryMap::<Label, Option<usize>>::new();
        let mut bodies = Vec::new();
        while bodies.is_empty() || !self.eat_punct('}') {
            let stated = if let Token::Label(name) = self.peek() { Some(name) } else { None };
            self.at += usize::from(stated.is_some());
            let name = self.names.next(stated);
            if blocks[self.names.label(name.clone())].replace(bodies.len()).is_some() {
                return Err(Error::invalid(format!("the block `%{name}` is defined twice")));
            }
            bodies.push(self.block()?);
        }
        for instruction in bodies.iter().flatten() {
            let opcode = &instruction.operation.opcode;
            let labels = if let Opcode::Phi(labels) = opcode { labels } else { opcode.targets() };
            if let Some(label) = labels.iter().find(|&&label| blocks[label].is_none()) {
                let name = &self.names.labels[label.index()];
                return Err(Error::invalid(format!("the block `%{name}` is not defined"))
                    .at(instruction.line));
            }
        }
        Ok(blocks.values().flatten().map(|&index| std::mem::take(&mut bodies[index])).collect())
    }

    fn block(&mut self) -> Result<Vec<Instruction<'t>>> {
        let mut block: Vec<Instruction<'t>> = Vec::new();
        while !block.last().is_some_and(|last| last.operation.opcode.is_terminator()) {
            if let Token::Hash(_) = self.peek() {
                self.take();
                self.skip_line()?;
                continue;
            }
            let (line, stated) = (self.tokens[self.at].1, self.stated_name());
            if stated.is_some() {
                self.punct('=')?;
            }
            let mut instruction = self.instruction(line)?;
            if stated.is_some()
                || *self.program.types.shape(instruction.operation.ty) != Shape::Void
            {
                instruction.result = Some(self.names.define(stated)?);
            }
            block.push(instruction);
        }
        Ok(block)
    }
}
