//! Functions, their blocks, and the branches between them.
//!
//! Blocks are read in reverse post-order, whatever order they are listed in, and those that nothing
//! reaches are skipped. Phis become parameters.

use rspirv::spirv::{Decoration, FunctionControl, Op as Spv, StorageClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{
    Attrs, AttrsData, Block, Body, Flag, Flags, Func, FuncId, Location, Merge, Op, Root, Scalar,
    Value, Values,
};

use super::memory::{Base, Place};
use super::types::TypeInfo;
use super::words::{self, Id, Raw};
use super::{Entity, Importer, Position, Result, invalid, unsupported};

pub(super) struct Function<'a> {
    /// From its `OpFunction` up to, but without, its end.
    code: &'a [Raw<'a>],
    /// Its handle, once something has referred to it.
    func: Option<FuncId>,
    /// For each parameter: it is a pointer to a variable that is only read, so its value is passed.
    pub(super) by_value: Vec<bool>,
}

/// A block of the input.
struct Node<'a> {
    label: Id,
    /// What follows the label; never empty.
    code: &'a [Raw<'a>],
    /// Its block, if a path or a merge mark leads to it.
    block: Option<Block>,
    is_reached: bool,
}

/// The value that a phi of `to` takes from `from`, which are numbers of nodes.
#[derive(Clone, Copy)]
struct Incoming {
    from: u32,
    to: u32,
    value: Id,
}

/// The flag for the first two bits of a function, loop or selection control.
fn hints(control: u32) -> Flags {
    match FunctionControl::from_bits_truncate(control) {
        control if control.contains(FunctionControl::INLINE) => Flags::NONE.with(Flag::Expand),
        control if control.contains(FunctionControl::DONT_INLINE) => Flags::NONE.with(Flag::Keep),
        _ => Flags::NONE,
    }
}

fn of<'a>(code: &'a [Raw<'a>], op: Spv) -> impl Iterator<Item = Raw<'a>> {
    code.iter().copied().filter(move |raw| raw.op() == Some(op))
}

impl<'a> Importer<'a> {
    /// Notes where each function is, and asks for those that are exported.
    pub(super) fn find_functions(&mut self, mut code: &'a [Raw<'a>]) -> Result {
        let mut exports = Vec::new();
        while let Some((&first, rest)) = code.split_first() {
            match first.op() {
                Some(Spv::Function) => {}
                Some(Spv::Line | Spv::NoLine | Spv::Nop | Spv::ExtInst) => {
                    code = rest;
                    continue;
                }
                _ => return invalid(format!("{first} stands between functions")),
            }
            let Some(end) = code.iter().position(|raw| raw.op() == Some(Spv::FunctionEnd)) else {
                return invalid(format!("the function that starts at {first} has no end"));
            };
            let id = first.word(1).and_then(|id| {
                self.define(id, Entity::Function(self.functions.len() as u32)).map(|()| id)
            });
            let id = id.map_err(|error| error.at(first))?;
            self.functions.push(Function { code: &code[..end], func: None, by_value: Vec::new() });
            exports.extend(
                self.annotations.linkage(id)?.filter(|(_, imported)| !imported).map(|_| id),
            );
            code = &code[end + 1..];
        }
        exports.into_iter().try_for_each(|id| self.function(id).map(drop))
    }

    /// The function `id` and its number. The first time, it is declared and its body is asked for.
    pub(super) fn function(&mut self, id: Id) -> Result<(FuncId, usize)> {
        let Entity::Function(number) = self.entity(id)? else {
            return invalid(format!("%{id} is no function"));
        };
        let Function { code, func, .. } = self.functions[number as usize];
        if let Some(func) = func {
            return Ok((func, number as usize));
        }
        let TypeInfo::Function { result, params } = self.info(code[0].word(3)?)? else {
            return invalid(format!("%{id} has no function type"));
        };
        let linkage = self.annotations.linkage(id)?;
        let by_value = if linkage.is_none() {
            self.only_read(code, params)
        } else {
            vec![false; params.len()]
        };
        let passed = |(&ty, &by_value): (&Id, &bool)| {
            self.ty(if by_value { self.pointee(ty)?.1 } else { ty })
        };
        let types = params.iter().zip(&by_value).map(passed).collect::<Result<Vec<_>>>()?;
        let debug_name = || {
            self.annotations.name((id, None)).map_or_else(|| format!("f{id}"), ToString::to_string)
        };
        let name = linkage.as_ref().map_or_else(debug_name, |(name, _)| name.clone());
        let mut func = Func::new(name, &types, self.result_ty(*result)?);
        func.flags = hints(code[0].word(2)?);
        match linkage {
            Some((_, true)) => func.body = Body::Import,
            _ => self.wanted.push(number),
        }
        func.exported = matches!(linkage, Some((_, false)));
        let func = self.module.funcs.push(func);
        self.functions[number as usize] = Function { code, func: Some(func), by_value };
        Ok((func, number as usize))
    }

    /// Which parameters point to a variable of the caller that `code` only loads from.
    fn only_read(&self, code: &[Raw<'_>], types: &[Id]) -> Vec<bool> {
        let mut only_read: Vec<bool> = types
            .iter()
            .map(|&ty| matches!(self.pointee(ty), Ok((StorageClass::Function, _))))
            .collect();
        if !only_read.contains(&true) {
            return only_read;
        }
        let params = code
            .iter()
            .filter(|raw| raw.op() == Some(Spv::FunctionParameter))
            .filter_map(|raw| raw.word(1).ok());
        let mut derived: FxHashMap<Id, usize> = params.zip(0..types.len()).collect();
        if derived.keys().any(|&id| self.annotations.has((id, None), Decoration::Aliased)) {
            return vec![false; types.len()];
        }
        // Twice, in case a block is listed before one that dominates it.
        for raw in code.iter().chain(code) {
            match (raw.op(), raw.operands()) {
                (Some(Spv::Load | Spv::FunctionParameter | Spv::Line), _) => {}
                (Some(Spv::AccessChain | Spv::InBoundsAccessChain), &[_, id, base, ..]) => {
                    derived.extend(derived.get(&base).map(|&param| (id, param)));
                }
                (_, words) => words
                    .iter()
                    .filter_map(|word| derived.get(word))
                    .for_each(|&param| only_read[param] = false),
            }
        }
        only_read
    }

    pub(super) fn body(&mut self, number: u32) -> Result {
        let Function { code, func: Some(func), .. } = self.functions[number as usize] else {
            return Ok(());
        };
        let Some(entry) = self.module.funcs[func].entry() else { return Ok(()) };
        self.at = Position::new(func, self.module.funcs[func].add_block(&[]));
        let global_places = self.places.len();
        let start = code.iter().position(|raw| raw.op() == Some(Spv::Label)).unwrap_or(code.len());
        self.parameters(number, &code[..start], entry).map_err(|error| error.at(code[0]))?;
        let mut nodes = self.nodes(&code[start..]).map_err(|error| error.at(code[0]))?;
        let order = self.order(&mut nodes)?;
        let data = &mut self.module.funcs[func];
        // With room for what the structurizer adds, so that large arenas need not move.
        data.insts.reserve(2 * code.len());
        data.values.reserve(2 * code.len());
        data.blocks.reserve(3 * nodes.len());
        for (index, node) in nodes.iter_mut().enumerate().filter(|(_, node)| node.is_reached) {
            node.block = Some(if index == 0 { entry } else { data.add_block(&[]) });
        }
        let incoming = self.phis(&nodes)?;
        for index in order {
            let (Some(block), Some((&end, code))) =
                (nodes[index].block, nodes[index].code.split_last())
            else {
                continue;
            };
            (self.at.block, self.at.attrs) = (block, Attrs::NONE);
            let mut flags = Flags::NONE;
            for &raw in code {
                let outcome = match raw.op() {
                    Some(Spv::Phi | Spv::Nop) => Ok(()),
                    Some(Spv::Line | Spv::NoLine) => self.locate(raw),
                    Some(Spv::SelectionMerge | Spv::LoopMerge) => {
                        self.mark(raw, &mut nodes).map(|hints| flags = hints)
                    }
                    _ => self.instruction(raw),
                };
                outcome.map_err(|error| error.at(raw))?;
            }
            self.terminator(end, index as u32, &nodes, &incoming, flags)
                .map_err(|error| error.at(end))?;
        }

        let data = &mut self.module.funcs[func];
        let prologue = std::mem::take(&mut data[self.at.prologue].insts);
        data[entry].insts.splice(..0, prologue);
        data.body = Body::Cfg(nodes.iter().filter_map(|node| node.block).collect());
        self.at.locals.iter().for_each(|&id| self.entities[id as usize] = Entity::Undefined);
        self.places.truncate(global_places);
        Ok(())
    }

    pub(super) fn define_local(&mut self, id: Id, entity: Entity) -> Result {
        self.define(id, entity)?;
        self.at.locals.push(id);
        Ok(())
    }

    fn parameters(&mut self, number: u32, head: &'a [Raw<'a>], entry: Block) -> Result {
        let params = self.builder().func()[entry].params.clone();
        if of(head, Spv::FunctionParameter).count() != params.len() {
            return invalid("the parameters do not match the function's type");
        }
        for (index, (raw, param)) in of(head, Spv::FunctionParameter).zip(params).enumerate() {
            let (ty, id) = (raw.word(0)?, raw.word(1)?);
            if self.functions[number as usize].by_value[index] {
                let (pointee, attrs) =
                    (self.pointee(ty)?.1, self.annotations.attrs(&mut self.module.pool, id));
                let var = self.builder().var_from(param);
                self.builder().func_mut()[var].attrs = attrs;
                let place =
                    self.add_place(Place::new(Base::Root(Root::Var(var)), ty, pointee, false));
                self.define_local(id, place)?;
            } else {
                self.define_value(id, ty, param)?;
            }
        }
        Ok(())
    }

    fn nodes(&mut self, code: &'a [Raw<'a>]) -> Result<Vec<Node<'a>>> {
        let mut nodes = Vec::new();
        for block in code.chunk_by(|_, next| next.op() != Some(Spv::Label)) {
            let last = block
                .iter()
                .rposition(|raw| !matches!(raw.op(), Some(Spv::Line | Spv::NoLine | Spv::Nop)));
            let (label, code) = (block[0].word(0)?, &block[1..=last.unwrap_or(0)]);
            if code.is_empty() {
                return invalid(format!("the block %{label} is empty"));
            }
            self.define_local(label, Entity::Label(nodes.len() as u32))?;
            nodes.push(Node { label, code, block: None, is_reached: false });
        }
        if nodes.is_empty() {
            invalid("the function has no body and is not imported")
        } else {
            Ok(nodes)
        }
    }

    fn node(&self, label: Id) -> Result<usize> {
        match self.entity(label)? {
            Entity::Label(0) => invalid("the first block cannot be a target"),
            Entity::Label(index) => Ok(index as usize),
            _ => invalid(format!("%{label} is no block")),
        }
    }

    /// The targets of a terminator. `wide` holds the ids of 64-bit integers, if it is a switch.
    fn targets(&self, end: Raw<'a>, wide: impl FnOnce(Id) -> bool) -> Result<SmallVec<[usize; 2]>> {
        match end.op() {
            Some(Spv::Branch) => Ok(SmallVec::from_slice(&[self.node(end.word(0)?)?])),
            Some(Spv::BranchConditional) => {
                Ok([self.node(end.word(2)?)?, self.node(end.word(1)?)?].into())
            }
            Some(Spv::Switch) => {
                let cases = end.from(2)?.chunks(if wide(end.word(0)?) { 3 } else { 2 }).rev();
                std::iter::once(end.word(1)?)
                    .chain(cases.map(|case| case[case.len() - 1]))
                    .map(|label| self.node(label))
                    .collect()
            }
            _ => Ok(SmallVec::new()),
        }
    }

    /// Marks the nodes that a path reaches, and lists them so that each follows its dominators.
    fn order(&self, nodes: &mut [Node<'a>]) -> Result<Vec<usize>> {
        // The width of a switch's labels is that of a selector which has not been read yet.
        let is_wide_type = |ty: Id| matches!(self.entities.get(ty as usize), Some(&Entity::Type(index)) if matches!(self.types[index as usize], TypeInfo::Scalar(Scalar::I64)));
        let has_switch =
            nodes.iter().any(|node| node.code[node.code.len() - 1].op() == Some(Spv::Switch));
        let all = nodes
            .iter()
            .filter(|_| has_switch)
            .flat_map(|node| node.code)
            .filter(|raw| raw.op() != Some(Spv::Line));
        let wide: rustc_hash::FxHashSet<Id> = all
            .filter(|raw| raw.word(0).is_ok_and(is_wide_type))
            .filter_map(|raw| raw.word(1).ok())
            .collect();
        let is_wide = |id: Id| wide.contains(&id) || self.type_of(id).is_ok_and(is_wide_type);
        let targets = |node: &Node<'a>| {
            let end = node.code[node.code.len() - 1];
            self.targets(end, is_wide).map_err(|error| error.at(end))
        };
        nodes[0].is_reached = true;
        let (mut stack, mut order) =
            (vec![(0, targets(&nodes[0])?.into_iter())], Vec::with_capacity(nodes.len()));
        while let Some((index, rest)) = stack.last_mut() {
            match rest.find(|&next| !std::mem::replace(&mut nodes[next].is_reached, true)) {
                Some(next) => stack.push((next, targets(&nodes[next])?.into_iter())),
                None => {
                    order.push(*index);
                    stack.pop();
                }
            }
        }
        order.reverse();
        Ok(order)
    }

    /// Makes a parameter of each phi, and lists what the edges pass, in the order of the edges.
    fn phis(&mut self, nodes: &[Node<'a>]) -> Result<Vec<Incoming>> {
        let mut incoming = Vec::new();
        for (to, node) in (0..).zip(nodes) {
            let Some(block) = node.block else { continue };
            for raw in of(node.code, Spv::Phi) {
                let mut read = || {
                    let ty = self.ty(raw.word(0)?)?;
                    let param = self.builder().func_mut().add_param(block, ty);
                    self.define_value(raw.word(1)?, raw.word(0)?, param)?;
                    for pair in raw.from(2)?.chunks(2) {
                        match self.entity(words::word(pair, 1)?)? {
                            Entity::Label(from) if to > 0 => {
                                incoming.push(Incoming { from, to, value: pair[0] })
                            }
                            _ => return invalid(format!("%{} is no predecessor", pair[1])),
                        }
                    }
                    Ok(())
                };
                read().map_err(|error| error.at(raw))?;
            }
        }
        incoming.sort_by_key(|edge| (edge.from, edge.to));
        Ok(incoming)
    }

    fn locate(&mut self, raw: Raw<'a>) -> Result {
        let mut location = None;
        if raw.op() == Some(Spv::Line) {
            location = Some(Location {
                file: self.text(raw.word(0)?)?,
                line: raw.word(1)?,
                column: raw.word(2)?,
            });
        }
        self.at.attrs = self.module.pool.attrs(AttrsData { location, ..AttrsData::default() });
        Ok(())
    }

    /// Puts a merge mark on the current block, and gives the hints that come with it.
    fn mark(&mut self, raw: Raw<'a>, nodes: &mut [Node<'a>]) -> Result<Flags> {
        let header = self.at.block;
        let mut named = |operand: usize| -> Result<Block> {
            let node = &mut nodes[self.node(raw.word(operand)?)?];
            let mut b = self.builder();
            Ok(*node.block.get_or_insert_with(|| {
                let block = b.new_block(&[]);
                b.switch_to(block);
                // A continue block that nothing reaches still holds its loop's back edge.
                if operand == 1 {
                    let args: Values = b
                        .func()
                        .types(&b.func()[header].params)
                        .into_iter()
                        .map(|ty| b.undef(ty))
                        .collect();
                    b.jump(header, &args);
                } else {
                    b.unreachable();
                }
                block
            }))
        };
        let (merge, control) = match raw.op() {
            Some(Spv::LoopMerge) => {
                (Merge::Loop { exit: named(0)?, latch: named(1)? }, raw.word(2)?)
            }
            _ => (Merge::Selection(named(0)?), raw.word(1)?),
        };
        self.builder().func_mut()[header].merge = Some(merge);
        Ok(hints(control))
    }

    fn terminator(
        &mut self,
        end: Raw<'a>,
        from: u32,
        nodes: &[Node<'a>],
        incoming: &[Incoming],
        flags: Flags,
    ) -> Result {
        let mut args = Values::new();
        let (op, labels): (Op, SmallVec<[Id; 2]>) = match end.op() {
            Some(Spv::Return) => (Op::Return, SmallVec::new()),
            Some(Spv::Unreachable) => (Op::Unreachable, SmallVec::new()),
            Some(Spv::Branch) => (Op::Jump, SmallVec::from_slice(&[end.word(0)?])),
            Some(Spv::ReturnValue) => {
                args.push(self.value(end.word(0)?)?);
                (Op::Return, SmallVec::new())
            }
            Some(Spv::BranchConditional) => {
                args.push(self.value(end.word(0)?)?);
                (Op::Branch, [end.word(1)?, end.word(2)?].into())
            }
            Some(Spv::Switch) => {
                args.push(self.value(end.word(0)?)?);
                self.switch(end, args[0])?
            }
            Some(op) if rspirv::grammar::reflect::is_block_terminator(op) => {
                return unsupported("this way to end a block");
            }
            _ => {
                return invalid(format!(
                    "the block %{} has no terminator",
                    nodes[from as usize].label
                ));
            }
        };
        let mut targets = SmallVec::<[Block; 2]>::new();
        for label in labels {
            let to = self.node(label)?;
            let Some(block) = nodes[to].block.filter(|_| nodes[to].is_reached) else {
                return invalid("the labels do not fit the selector");
            };
            let start = incoming.partition_point(|edge| (edge.from, edge.to) < (from, to as u32));
            let before = args.len();
            for edge in incoming[start..]
                .iter()
                .take_while(|edge| (edge.from, edge.to) == (from, to as u32))
            {
                args.push(self.value(edge.value)?);
            }
            if args.len() - before != self.builder().func()[block].params.len() {
                return invalid(format!("each phi of %{label} needs one value for this block"));
            }
            targets.push(block);
        }
        let mut b = self.builder();
        let inst = b.push(op, &args, &[], &targets);
        b.func_mut()[inst].flags = flags;
        Ok(())
    }

    /// The op, and its targets with the default last. Cases with one target become one arm.
    fn switch(&mut self, end: Raw<'a>, selector: Value) -> Result<(Op, SmallVec<[Id; 2]>)> {
        let Some(scalar) = self.builder().ty(selector).as_scalar().filter(|scalar| scalar.is_int())
        else {
            return invalid("the selector is no integer");
        };
        let width = if scalar == Scalar::I64 { 2 } else { 1 };
        let mut arms = indexmap::IndexMap::<Id, Vec<u64>, rustc_hash::FxBuildHasher>::default();
        for case in end.from(2)?.chunks(width + 1) {
            let target = words::word(case, width)?;
            let bits =
                case[..width].iter().rfold(0_u64, |bits, &word| bits << 32 | u64::from(word));
            arms.entry(target).or_default().push(bits & scalar.mask());
        }
        let targets = arms.keys().copied().chain([end.word(1)?]).collect();
        Ok((Op::BranchTable(self.module.pool.labels(arms.into_values().collect())), targets))
    }
}
