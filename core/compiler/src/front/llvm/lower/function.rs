//! Translates the blocks of one function. Phis become block parameters, and unreachable blocks are dropped.

use std::num::NonZeroU32;

use cranelift_entity::{EntityRef, SecondaryMap};
use warpcheck_ir::{AttrsData, Block, Body, Type, Value, Values};

use super::super::ast::{Function, Instruction, Label, Local, Opcode, Operand, Operation, Term};
use super::super::error::{Error, Result};
use super::super::points_to::Origin;
use super::super::types::{Atom, Shape, Ty};
use super::{Held, Lowerer, int};

/// The most IR instructions that one function may become.
const MAX_INSTRUCTIONS: usize = 4_000_000;

type Blocks = SecondaryMap<Label, Option<Block>>;

/// The reachable blocks, each after those that dominate it.
fn preorder(function: &Function<'_>) -> Vec<Label> {
    let mut seen = SecondaryMap::<Label, bool>::new();
    let (mut order, mut pending) = (Vec::new(), vec![Label::new(0)]);
    while let Some(label) = pending.pop() {
        if !std::mem::replace(&mut seen[label], true) {
            order.push(label);
            let last = function.blocks[label].last();
            pending.extend(
                last.into_iter().flat_map(|last| last.operation.opcode.targets().iter().rev()),
            );
        }
    }
    order
}

fn phis<'f, 't>(
    block: &'f [Instruction<'t>],
) -> impl Iterator<Item = (&'f Instruction<'t>, &'f [Label])> {
    block.iter().map_while(|instruction| match &instruction.operation.opcode {
        Opcode::Phi(labels) => Some((instruction, &labels[..])),
        _ => None,
    })
}

impl<'a, 't> Lowerer<'a, 't> {
    fn source(&self) -> &'a Function<'t> {
        &self.cx.program.functions[self.definition]
    }

    pub(super) fn function(mut self) -> Result<()> {
        let (program, function) = (self.cx.program, self.source());
        self.take_params()?;
        let (order, mut blocks) = (preorder(function), Blocks::new());
        blocks[order[0]] = Some(self.b.block());
        for &label in &order[1..] {
            let block = *blocks[label].insert(self.b.new_block(&[]));
            for (phi, _) in phis(&function.blocks[label]) {
                let types = program
                    .types
                    .holders(phi.operation.ty)
                    .map_err(|error| program.locate(error, phi))?;
                let parts =
                    types.into_iter().map(|ty| self.b.func_mut().add_param(block, ty)).collect();
                self.define(phi.result, phi.operation.ty, parts)?;
            }
        }
        for (index, &label) in order.iter().enumerate() {
            self.b.switch_to(blocks[label].expect("a reachable block was made above"));
            let done = if index == 0 { 0 } else { phis(&function.blocks[label]).count() };
            for instruction in &function.blocks[label][done..] {
                let location = program
                    .location(instruction)
                    .map(|location| AttrsData { location: Some(location), ..AttrsData::default() });
                let attrs = location.map(|attrs| self.b.pool().attrs(attrs)).unwrap_or_default();
                self.b.locate(attrs, NonZeroU32::new(instruction.line));
                self.instruction(instruction, label, &blocks)
                    .map_err(|error| program.locate(error, instruction))?;
            }
        }
        self.b.func_mut().body =
            Body::Cfg(order.into_iter().filter_map(|label| blocks[label]).collect());
        Ok(())
    }

    fn take_params(&mut self) -> Result<()> {
        let (cx, mut values) = (self.cx, self.b.params().into_iter());
        for param in &self.source().params {
            let mut parts: Values =
                values.by_ref().take(cx.program.types.holders(param.ty)?.len()).collect();
            if let (Some(ty), [passed]) = (param.byval, &mut parts[..]) {
                let (own, align) =
                    (Origin::Stack(self.definition, param.local), cx.program.types.align(ty));
                let from = self.pointer_into(
                    *passed,
                    &cx.objects.points_to.passed(self.definition, param.local),
                    align,
                    false,
                )?;
                *passed = self.b.word(cx.objects.address(own).unwrap_or(0));
                let to = self.pointer_into(
                    *passed,
                    cx.objects.points_to.object(own).as_slice(),
                    align,
                    true,
                )?;
                let bytes = self.b.word(cx.program.types.size(ty)? as u32);
                to.copy_from(&mut self.b, &from, bytes, false);
            }
            self.define(Some(param.local), param.ty, parts)?;
        }
        Ok(())
    }

    fn define(&mut self, local: Option<Local>, ty: Ty, parts: Values) -> Result<()> {
        let Some(local) = local else { return Ok(()) };
        if self.b.func().types(&parts)[..] != self.cx.program.types.holders(ty)?[..] {
            return Err(Error::invalid(
                "the types of the operands and the result do not go together",
            ));
        }
        let name = &self.source().locals[local];
        if let (&[only], false) = (&parts[..], name.starts_with(|c: char| c.is_ascii_digit())) {
            self.b.name(only, name);
        }
        self.locals[local] = Some(Held { ty, parts });
        Ok(())
    }

    pub(super) fn get(&mut self, operand: &Operand<'t>) -> Result<Held> {
        let Term::Local(local) = operand.term else { return self.constant(operand) };
        let problem = match &self.locals[local] {
            Some(held) if held.ty == operand.ty => return Ok(held.clone()),
            Some(_) => "does not have the type that is stated here",
            None => "is not defined on every path to here",
        };
        Err(Error::invalid(format!("`%{}` {problem}", self.source().locals[local])))
    }

    /// A scalar operand that one IR value holds.
    pub(super) fn get_scalar(&mut self, operand: &Operand<'t>) -> Result<(Atom, Value)> {
        match (self.cx.program.types.shape(operand.ty), &self.get(operand)?.parts[..]) {
            (&Shape::Atom(atom), &[value]) => Ok((atom, value)),
            (Shape::Atom(atom), _) => {
                Err(Error::unsupported(format_args!("this use of an `i{}`", atom.bits())))
            }
            _ => Err(Error::invalid("a scalar is needed here")),
        }
    }

    fn constant(&mut self, constant: &Operand<'t>) -> Result<Held> {
        let (cx, b, mut parts) = (self.cx, &mut self.b, Values::new());
        cx.program.types.runs(constant.ty)?;
        cx.objects.evaluate(cx.program, |evaluator| {
            evaluator.visit(constant, 0, true, &mut |atom, _, value| {
                for leaf in 0..atom.leaves() as u32 {
                    let spare = (64 + 32 * leaf).saturating_sub(atom.bits());
                    parts.push(b.bits(
                        atom.holder(),
                        (value >> (32 * leaf).min(127)) as u64 & u64::MAX >> spare,
                    ));
                }
            })
        })?;
        Ok(Held { ty: constant.ty, parts })
    }

    fn instruction(
        &mut self,
        instruction: &Instruction<'t>,
        label: Label,
        blocks: &Blocks,
    ) -> Result<()> {
        if self.b.func().insts.len() > MAX_INSTRUCTIONS {
            return Err(Error::limit(format!(
                "a function may become only {MAX_INSTRUCTIONS} instructions"
            )));
        }
        let operation = &instruction.operation;
        if operation.opcode.is_terminator() {
            return self.terminator(operation, label, blocks);
        }
        let parts = self.operation(instruction)?;
        self.define(instruction.result, operation.ty, parts)
    }

    /// The target's block, with what its phis take from `from`.
    fn edge(&mut self, from: Label, to: Label, blocks: &Blocks) -> Result<(Block, Values)> {
        let mut args = Values::new();
        for (phi, labels) in phis(&self.source().blocks[to]) {
            let index = labels
                .binary_search(&from)
                .map_err(|_| Error::invalid("the phi lacks a value for one of its predecessors"));
            let held = index.and_then(|index| self.get(&phi.operation.args[index]));
            args.extend(held.map_err(|error| error.at(phi.line))?.parts);
        }
        Ok((blocks[to].expect("the target of a reachable block is reachable"), args))
    }

    fn terminator(
        &mut self,
        operation: &Operation<'t>,
        label: Label,
        blocks: &Blocks,
    ) -> Result<()> {
        let edges = operation
            .opcode
            .targets()
            .iter()
            .map(|&to| self.edge(label, to, blocks))
            .collect::<Result<Vec<_>>>()?;
        let edges: Vec<(Block, &[Value])> =
            edges.iter().map(|(block, args)| (*block, &args[..])).collect();
        match (&operation.opcode, &operation.args[..], &edges[..]) {
            (Opcode::Ret, [], _) => self.b.ret(None),
            (Opcode::Ret, [result], _) => {
                let parts = self.get(result)?.parts;
                let packed = self.b.func().result.filter(|ty: &Type| ty.is_aggregate());
                let result =
                    packed.map(|ty| self.b.construct(ty, &parts)).or(parts.first().copied());
                self.b.ret(result);
            }
            (Opcode::Br(_), [], &[(target, args)]) => self.b.jump(target, args),
            (Opcode::Br(_), [condition], &[yes, no]) => {
                let condition = self.get_scalar(condition)?.1;
                self.b.branch(condition, yes, no);
            }
            (Opcode::Switch(_), [selector, cases @ ..], _) => {
                let selector = self.get_scalar(selector)?.1;
                let selector = int::from_holder(&mut self.b, selector);
                let case = |case| {
                    self.cx.objects.evaluate(self.cx.program, |evaluator| {
                        Ok(vec![evaluator.scalar(case)? as u64])
                    })
                };
                let labels = cases.iter().map(case).collect::<Result<_>>()?;
                self.b.branch_table(selector, labels, &edges);
            }
            _ => self.b.unreachable(),
        }
        Ok(())
    }
}
