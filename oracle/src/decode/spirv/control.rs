//! Functions: their graphs, phis, branches and calls.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::Op;
use warpcheck_ir::Type;

use super::parse::{Function, Inst};
use super::{Decoder, Entity, Value, op_name, unsupported};
use crate::code::{Exit, Source, Span};
use crate::decode::builder::Label;
use crate::decode::order::{Node, Order, order};
use crate::decode::{Decoded, invalid};
use crate::outcome::Reason;
use crate::trace::BlockKey;

/// Pairs of a phi's id and the id of a value that it takes.
type Phis = SmallVec<[(u32, u32); 4]>;

/// The blocks of a function, numbered as the module lists them.
pub(super) struct Graph {
    nodes: Vec<Node>,
    order: Order,
    /// For each block that ends in a switch: its cases, sorted, each with its place among the successors.
    cases: FxHashMap<usize, Vec<(u64, u32)>>,
    /// For each pair of a block and its successor: each phi there, and the value that it takes.
    phis: FxHashMap<(u32, u32), Phis>,
}

/// One inlined call.
pub(super) struct Frame<'a> {
    id: u32,
    function: &'a Function<'a>,
    graph: Rc<Graph>,
    /// The label of the first block.
    first: Label,
    /// The place in the order of the block that is open, and of its next instruction.
    cursor: (usize, usize),
    /// The call, where it goes on, and the registers of its result. `None` for the entry point.
    caller: Option<(Inst<'a>, Label, Span)>,
}

impl<'a> Decoder<'a, '_> {
    /// Whether `id` is a 64-bit integer, given those that its function defines.
    fn is_wide(&self, id: u32, locals: &FxHashSet<u32>) -> bool {
        locals.contains(&id)
            || matches!(self.ids.get(&id), Some(Entity::Value(value)) if value.typed.ty == Type::I64)
    }

    fn graph(&self, function: &Function<'_>) -> Decoded<Graph> {
        let numbers: FxHashMap<u32, u32> =
            function.blocks.iter().map(|block| block.0).zip(0..).collect();
        let number = |label: u32| match numbers.get(&label) {
            Some(&number) => Ok(number),
            None => invalid(format!("%{label} is no block of its function")),
        };
        let all = function.blocks.iter().flat_map(|block| &block.1).chain(&function.params);
        let is_i64 = |id: &u32| matches!(self.ids.get(id), Some(Entity::Shape(shape)) if shape.natural == Type::I64);
        let wide = all
            .filter(|inst| inst.words.get(1).is_some_and(is_i64))
            .filter_map(|inst| inst.word(2).ok())
            .collect();
        let (mut nodes, mut cases, mut phis) =
            (Vec::new(), FxHashMap::default(), FxHashMap::<_, SmallVec<_>>::default());
        for (at, (_, insts)) in function.blocks.iter().enumerate() {
            let mut node = Node::default();
            let mut read = |inst: Inst<'_>| -> Decoded {
                match inst.op {
                    Some(Op::Phi) => {
                        for pair in inst.rest(3).chunks_exact(2) {
                            phis.entry((number(pair[1])?, at as u32))
                                .or_default()
                                .push((inst.word(2)?, pair[0]));
                        }
                    }
                    Some(Op::SelectionMerge) => node.merge = Some(number(inst.word(1)?)?),
                    Some(Op::LoopMerge) => {
                        (node.merge, node.latch) =
                            (Some(number(inst.word(1)?)?), Some(number(inst.word(2)?)?));
                    }
                    Some(Op::Branch) => node.successors = [number(inst.word(1)?)?][..].into(),
                    Some(Op::BranchConditional) => {
                        node.successors = [number(inst.word(2)?)?, number(inst.word(3)?)?].into();
                    }
                    Some(Op::Switch) => {
                        let width = 1 + usize::from(self.is_wide(inst.word(1)?, &wide));
                        let (default, mut edges, mut list) =
                            (number(inst.word(2)?)?, FxHashMap::default(), Vec::new());
                        node.successors.clear();
                        for case in inst.rest(3).chunks_exact(width + 1) {
                            let to = number(case[width])?;
                            if to != default {
                                let edge = *edges.entry(to).or_insert_with(|| {
                                    node.successors.push(to);
                                    node.successors.len() as u32 - 1
                                });
                                list.push((
                                    case[..width]
                                        .iter()
                                        .rev()
                                        .fold(0, |all, &word| all << 32 | u64::from(word)),
                                    edge,
                                ));
                            }
                        }
                        node.successors.push(default);
                        cases.insert(at, list);
                    }
                    _ => {}
                }
                Ok(())
            };
            insts.iter().try_for_each(|&inst| self.located(inst, read(inst)))?;
            if node.successors.contains(&0) {
                return invalid("a branch goes to the entry block of its function");
            }
            nodes.push(node);
        }
        Ok(Graph { order: order(&nodes), nodes, cases, phis })
    }

    /// Starts on function `id`, in the block that is open.
    fn push_frame(
        &mut self,
        id: u32,
        args: &[Value],
        caller: Option<(Inst<'a>, Label, Span)>,
    ) -> Decoded {
        let Some(function) = self.parsed.functions.get(&id) else {
            return invalid(format!("%{id} is no function"));
        };
        if function.blocks.is_empty() {
            return unsupported(format!(
                "calls to `{}`, which is not linked in",
                self.parsed.name(id)
            ));
        }
        if self.frames.len() > self.parsed.functions.len() {
            return invalid("functions call themselves");
        }
        if args.len() != function.params.len() {
            return invalid("the function takes another number of arguments");
        }
        if !self.graphs.contains_key(&id) {
            self.graphs.insert(id, Rc::new(self.graph(function)?));
        }
        let graph = Rc::clone(&self.graphs[&id]);
        self.b.note_graph(&graph.order);
        let first = self.b.labels(function.blocks.len());
        self.frames.push(Frame {
            id,
            function,
            graph: Rc::clone(&graph),
            first,
            cursor: (0, 0),
            caller,
        });
        for (&param, arg) in function.params.iter().zip(args) {
            let value = self.relax_into(param.word(2)?, *arg);
            self.declare_value(param, value, arg.target)?;
            self.qualify(param.word(2)?, *arg);
            self.observe(param.word(2)?)?;
        }
        for &block in &graph.order.blocks {
            for &phi in function.blocks[block as usize].1.iter().filter(|inst| inst.is(Op::Phi)) {
                let value = self.b.fresh(&self.types, self.result_type(phi)?)?;
                self.declare_value(phi, value, None)?;
            }
        }
        Ok(())
    }

    pub(super) fn inline_all(&mut self, entry: u32) -> Decoded {
        self.push_frame(entry, &[], None)?;
        while let Some(frame) = self.frames.last_mut() {
            let (position, index) = frame.cursor;
            let Some(block) = frame.graph.order.blocks.get(position).map(|&block| block as usize)
            else {
                if let Some((call, after, _)) = self.frames.pop().and_then(|frame| frame.caller) {
                    self.b.start(after);
                    self.observe(call.word(2)?)?;
                }
                continue;
            };
            let (label, insts) = &frame.function.blocks[block];
            if index == 0 {
                // The entry has no label: it goes on in the block that was open.
                if block > 0 {
                    self.b.start(frame.first.plus(block));
                }
                if frame.graph.order.is_merge[block] {
                    self.b.meet(frame.first.plus(block));
                }
                self.b.observe_block(BlockKey::Spirv(self.b.pipeline.shader, *label));
            }
            let Some(&inst) = insts.get(index) else {
                return invalid(format!(
                    "block %{label} of `{}` has no terminator",
                    self.parsed.name(frame.id)
                ));
            };
            let ends = inst.ends_block();
            frame.cursor = if ends { (position + 1, 0) } else { (position, index + 1) };
            if ends && index + 1 < insts.len() {
                return invalid(format!("block %{label} goes on after its terminator"));
            }
            self.b.at(Source::Word(self.b.pipeline.shader, inst.at))?;
            let result = self.inst(inst, block);
            self.located(inst, result)?;
        }
        Ok(())
    }

    fn inst(&mut self, inst: Inst<'a>, block: usize) -> Decoded {
        let Some(op) = inst.op else { return unsupported(op_name(inst.word(0)? & 0xffff)) };
        match op {
            Op::SelectionMerge | Op::LoopMerge => {}
            Op::Phi => self.observe(inst.word(2)?)?,
            Op::Branch | Op::BranchConditional | Op::Switch => self.branch(inst, block)?,
            Op::Unreachable => self.b.end(Exit::Unreachable),
            Op::Return | Op::ReturnValue => {
                let mut value = Span::default();
                if op == Op::ReturnValue {
                    let mut returned = self.value(inst.word(1)?)?;
                    let frame = self.frames.last().map(|frame| (frame.id, frame.caller));
                    if let Some((function, Some((call, ..)))) = frame {
                        returned.typed.value = self.relax_into(function, returned);
                        returned.typed.value = self.relax_into(call.word(2)?, returned);
                    }
                    value = returned.typed.value;
                }
                match self.frames.last().and_then(|frame| frame.caller) {
                    Some((_, _, result)) if result.len != value.len => {
                        return invalid("it does not return what its function does");
                    }
                    Some((_, after, result)) => self.b.jump(after, &[(result, value)]),
                    None => self.b.end(Exit::End),
                }
            }
            Op::FunctionCall => {
                let args =
                    inst.rest(4).iter().map(|&id| self.value(id)).collect::<Decoded<Vec<_>>>()?;
                let result = self.b.fresh(&self.types, self.result_type(inst)?)?;
                self.declare_value(inst, result, None)?;
                let after = self.b.labels(1);
                self.push_frame(inst.word(3)?, &args, Some((inst, after, result)))?;
            }
            _ => {
                let addresses =
                    matches!(op, Op::Variable | Op::AccessChain | Op::InBoundsAccessChain);
                self.relaxing = (!addresses && self.relaxes(inst)).then_some(op);
                self.b.rules.relaxed = self.relaxing.is_some();
                self.op(op, inst)?;
                (self.relaxing, self.b.rules.relaxed) = (None, false);
            }
        }
        Ok(())
    }

    fn branch(&mut self, inst: Inst<'_>, from: usize) -> Decoded {
        let frame =
            self.frames.last().ok_or_else(|| Reason::Invalid("it is in no function".into()))?;
        let (graph, first) = (Rc::clone(&frame.graph), frame.first);
        let exit = match inst.op {
            Some(Op::BranchConditional) => Exit::Branch(self.scalar(inst.word(1)?)?.low),
            Some(Op::Switch) => {
                let selector = self.scalar(inst.word(1)?)?;
                let mut cases = graph.cases.get(&from).cloned().unwrap_or_default();
                cases.iter_mut().for_each(|case| case.0 &= selector.scalar.mask());
                cases.sort_unstable();
                Exit::Switch {
                    selector,
                    cases,
                    falls_through: graph.order.shares_cases(&graph.nodes[from]),
                }
            }
            _ => Exit::Jump,
        };
        let mut moves = SmallVec::<[SmallVec<[(Span, Span); 4]>; 2]>::new();
        for &to in &graph.nodes[from].successors {
            let phis = graph.phis.get(&(from as u32, to)).into_iter().flatten();
            let pair =
                |&(phi, value): &(u32, u32)| match (self.value(phi)?.typed, self.value(value)?) {
                    (to, from) if to.ty == from.typed.ty => {
                        Ok((to.value, self.relax_into(phi, from)))
                    }
                    _ => invalid(format!("%{value} does not have the type of its phi %{phi}")),
                };
            moves.push(phis.map(pair).collect::<Decoded<_>>()?);
        }
        self.b.graph_edges((&graph.nodes, &graph.order, first), from, &moves);
        self.b.end(exit);
        Ok(())
    }
}
