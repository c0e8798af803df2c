//! The IR's control flow, structured and in graphs, as blocks and edges.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{
    Block, Body, Cursor, Global, Inst, Labels, Merge, Op, Prim, Scalar, Tag, Type, Value,
};

use super::Decoder;
use crate::code::{Exit, IntOp, Leaf, Span};
use crate::decode::builder::{Label, Typed};
use crate::decode::order::{Node, Order, order};
use crate::decode::{Decoded, invalid};
use crate::trace::BlockKey;

type Moves = SmallVec<[(Span, Span); 4]>;

/// An op whose regions are being decoded.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    inst: Inst,
    /// Where lanes go on after it.
    join: Label,
    /// Its next region.
    region: Label,
    /// Where the next round of a loop is sent.
    next_round: Label,
}

/// The top blocks of a graph body, numbered as the body lists them.
pub(super) struct Graph {
    numbers: FxHashMap<Block, u32>,
    nodes: Vec<Node>,
    order: Order,
}

impl Decoder<'_, '_> {
    pub(super) fn lay_out_graph(&mut self) {
        let func = self.frame.func;
        let Body::Cfg(blocks) = &func.body else { return };
        let graph = self.graphs.entry(self.frame.id).or_insert_with(|| {
            let numbers: FxHashMap<Block, u32> = blocks.iter().copied().zip(0..).collect();
            let number = |block: Block| numbers.get(&block).copied();
            let node = |&block: &Block| {
                let (merge, latch) = match func[block].merge {
                    None => (None, None),
                    Some(Merge::Selection(merge)) => (number(merge), None),
                    Some(Merge::Loop { exit, latch }) => (number(exit), number(latch)),
                };
                Node {
                    successors: func
                        .successors(block)
                        .iter()
                        .filter_map(|&to| number(to))
                        .collect(),
                    merge,
                    latch,
                }
            };
            let nodes: Vec<Node> = blocks.iter().map(node).collect();
            Rc::new(Graph { order: order(&nodes), nodes, numbers })
        });
        self.b.note_graph(&graph.order);
        let ordered: Vec<Block> =
            graph.order.blocks.iter().map(|&at| blocks[at as usize]).collect();
        self.frame.cursor = Cursor::new(&ordered);
        self.frame.graph = Some((Rc::clone(graph), self.b.labels(blocks.len())));
    }

    pub(super) fn enter_block(&mut self, block: Block) -> Decoded {
        if let Some(scope) = self.frame.scopes.last_mut() {
            self.b.start(scope.region);
            scope.region = scope.region.plus(1);
        } else if let Some((graph, first)) = &self.frame.graph {
            self.frame.node = graph.numbers[&block] as usize;
            // The entry has no label: it goes on in the block that was open.
            if self.frame.node > 0 {
                self.b.start(first.plus(self.frame.node));
            }
            if graph.order.is_merge[self.frame.node] {
                self.b.meet(first.plus(self.frame.node));
            }
        }
        self.b.observe_block(BlockKey::Ir(self.frame.id, block));
        self.observe(&self.frame.func[block].params)
    }

    fn moves(&mut self, to: &[Value], from: &[Typed]) -> Decoded<Moves> {
        to.iter().zip(from).map(|(&to, from)| Ok((self.value(to)?, from.value))).collect()
    }

    /// Opens a scope for `inst`, with a label for each of its regions.
    fn open(&mut self, inst: Inst) -> Scope {
        let join = self.b.labels(2 + self.frame.func[inst].blocks.len());
        let scope = Scope { inst, join, next_round: join.plus(1), region: join.plus(2) };
        self.frame.scopes.push(scope);
        scope
    }

    /// The exit that picks one of several edges by `labels`, or else by a condition.
    fn choice(&self, labels: Option<Labels>, by: Typed, falls_through: bool) -> Exit {
        let selector = self.b.first(by.value);
        let Some(labels) = labels else { return Exit::Branch(selector.low) };
        let arms = self.module.pool[labels].iter().zip(0..);
        let mut cases: Vec<_> =
            arms.flat_map(|(arm, edge)| arm.iter().map(move |&label| (label, edge))).collect();
        cases.sort_unstable();
        Exit::Switch { selector, cases, falls_through }
    }

    pub(super) fn open_selection(
        &mut self,
        inst: Inst,
        labels: Option<Labels>,
        args: &[Typed],
    ) -> Decoded {
        let scope = self.open(inst);
        self.b.enter(scope.join);
        (0..self.frame.func[inst].blocks.len())
            .for_each(|arm| self.b.edge(scope.region.plus(arm), &[], None));
        self.b.end(self.choice(labels, args[0], false));
        Ok(())
    }

    /// The parameters of the one region of `inst`.
    fn carried(&self, inst: Inst) -> SmallVec<[Value; 4]> {
        let func = self.frame.func;
        func[func[inst].blocks[0]].params.clone()
    }

    pub(super) fn open_loop(&mut self, inst: Inst, args: &[Typed]) -> Decoded {
        let (scope, moves) = (self.open(inst), self.moves(&self.carried(inst), args)?);
        self.b.edge(scope.region, &moves, Some(scope.join));
        self.b.end(Exit::Jump);
        Ok(())
    }

    pub(super) fn open_for(&mut self, inst: Inst, test: Prim, args: &[Typed]) -> Decoded {
        let (scope, params) = (self.open(inst), self.carried(inst));
        let mut moves = self.moves(&params[1..], &args[3..])?;
        for (&result, &(carried, _)) in self.frame.func[inst].results.iter().zip(&moves) {
            self.define(result, carried);
        }
        let index = Typed { value: self.value(params[0])?, ..args[0] };
        moves.push((index.value, args[0].value));
        self.b.edge(scope.next_round, &moves, Some(scope.join));
        self.b.end(Exit::Jump);
        self.b.start(scope.next_round);
        let goes_on = self.b.prim(
            &self.module.pool.types,
            (test, self.b.rules),
            &[index, args[1]],
            Type::BOOL,
        )?;
        self.b.edge(scope.region, &[], None);
        self.b.edge(scope.join, &[], None);
        self.b.end(Exit::Branch(self.b.first(goes_on).low));
        Ok(())
    }

    pub(super) fn open_resume(&mut self, inst: Inst) -> Decoded {
        let scope = self.open(inst);
        self.b.jump(scope.region, &[]);
        Ok(())
    }

    pub(super) fn close_scope(&mut self, inst: Inst) -> Decoded {
        let (Some(scope), data) = (self.frame.scopes.pop(), &self.frame.func[inst]) else {
            return Ok(());
        };
        if data.op == Op::Loop {
            // All lanes finish a round before any starts the next.
            self.b.start(scope.next_round);
            self.b.jump(scope.join.plus(2), &[]);
        }
        self.b.start(scope.join);
        self.b.meet(scope.join);
        self.observe(&data.results)
    }

    pub(super) fn leave_region(&mut self, args: &[Typed]) -> Decoded {
        let Some(&scope) = self.frame.scopes.last() else {
            return invalid("a yield is outside any region");
        };
        let data = &self.frame.func[scope.inst];
        if let Op::For(_) = data.op {
            let params = self.carried(scope.inst);
            let (index, step) = (self.value(params[0])?, self.value(data.args[2])?);
            let operands = [self.b.first(index), self.b.first(step)];
            let next = self.b.int(IntOp::Add, operands[0].scalar, &operands);
            let mut moves = self.moves(&params[1..], args)?;
            moves.push((index, self.b.span(&[next])));
            self.b.jump(scope.next_round, &moves);
        } else {
            let moves = self.moves(&data.results, args)?;
            self.b.jump(scope.join, &moves);
        }
        Ok(())
    }

    pub(super) fn leave_round(&mut self, is_last: bool, args: &[Typed]) -> Decoded {
        let func = self.frame.func;
        let Some(&scope) = self.frame.scopes.iter().rfind(|scope| func[scope.inst].op == Op::Loop)
        else {
            return invalid("a break or continue is outside any loop");
        };
        let (to, values) = match is_last {
            true => (scope.join, func[scope.inst].results.clone()),
            false => (scope.next_round, self.carried(scope.inst)),
        };
        let moves = self.moves(&values, args)?;
        self.b.jump(to, &moves);
        Ok(())
    }

    pub(super) fn leave_function(&mut self, args: &[Typed]) -> Decoded {
        match self.frame.caller {
            Some((_, after, result)) => {
                self.b.jump(after, args.first().map(|arg| (result, arg.value)).as_slice());
            }
            None => self.b.end(Exit::End),
        }
        Ok(())
    }

    pub(super) fn trap(&mut self, tag: Tag, global: Global, args: &[Typed]) -> Decoded {
        let record: [Leaf; 2] =
            [self.b.constant(Scalar::I32, tag.0.into()), self.b.first(args[0].value)];
        let record = Typed { value: self.b.span(&record), ty: Type::vector(Scalar::I32, 2) };
        self.store(global.into(), record, &args[1..])?;
        let resume = self.outer.iter().chain([&self.frame]).rev().find_map(|frame| {
            frame.scopes.iter().rfind(|scope| frame.func[scope.inst].op == Op::Resume(tag))
        });
        match resume {
            Some(scope) => self.b.jump(scope.join, &[]),
            None => self.b.end(Exit::End),
        }
        Ok(())
    }

    pub(super) fn branch(&mut self, inst: Inst, args: &[Typed]) -> Decoded {
        let Some((graph, first)) = self.frame.graph.clone() else {
            return invalid("a branch is outside a graph");
        };
        let (func, from) = (self.frame.func, self.frame.node);
        let mut moves = Vec::new();
        for (to, values) in func.edges(inst) {
            let values = self.typed(values)?;
            moves.push(self.moves(&func[to].params, &values)?);
        }
        self.b.graph_edges((&graph.nodes, &graph.order, first), from, &moves);
        let falls_through = graph.order.shares_cases(&graph.nodes[from]);
        self.b.end(match func[inst].op {
            Op::Branch => self.choice(None, args[0], false),
            Op::BranchTable(labels) => self.choice(Some(labels), args[0], falls_through),
            _ => Exit::Jump,
        });
        Ok(())
    }
}
