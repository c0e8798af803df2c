//! WGSL's rule that barriers and subgroup ops stand in control flow that it can see to be uniform.
//!
//! This errs toward "varies": it knows one fact for each variable, and one for each function over all its
//! calls. Facts only ever turn to "varies", so the walks end.

use rustc_hash::FxHashSet;
use warpcheck_ir::{
    Access, Block, Builtin, Effect, Func, FuncId, GlobalKind, Inst, Module, Op, Prim, Root, Value,
    Var,
};

use crate::source::{Result, lacks};

/// What may differ between the invocations of a workgroup.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Varying {
    Value(FuncId, Value),
    Var(FuncId, Var),
    /// Who calls the function.
    Callers(FuncId),
    Result(FuncId),
    /// Who is in a round of the loop.
    Rounds(FuncId, Inst),
}

/// The ways out of a region other than its end.
#[derive(Clone, Copy, Default)]
struct Exits {
    jumps: bool,
    returns: bool,
}

struct Walk<'a> {
    module: &'a Module,
    id: FuncId,
    func: &'a Func,
    varying: &'a mut FxHashSet<Varying>,
    offender: &'a mut Option<&'static str>,
    /// Who runs the current instruction varies.
    is_split: bool,
}

pub(super) fn check(module: &Module) -> Result<()> {
    let needs = |op: Op| op.effect() == Effect::Convergent || matches!(op, Op::Barrier(..));
    if !module.funcs.values().any(|func| func.insts.values().any(|it| needs(it.op))) {
        return Ok(());
    }
    let (mut varying, mut offender) = (FxHashSet::default(), None);
    loop {
        let known = varying.len();
        for (id, func) in module.funcs.iter() {
            let is_split = varying.contains(&Varying::Callers(id));
            let mut walk =
                Walk { module, id, func, varying: &mut varying, offender: &mut offender, is_split };
            func.entry().into_iter().for_each(|entry| _ = walk.region(entry, None, None));
        }
        match offender {
            Some(op) => {
                return lacks(format!("a {op} where it cannot see that control flow is uniform"));
            }
            None if varying.len() == known => return Ok(()),
            None => {}
        }
    }
}

impl Walk<'_> {
    fn varies(&self, values: &[Value]) -> bool {
        self.is_split
            || values.iter().any(|&it| self.varying.contains(&Varying::Value(self.id, it)))
    }

    fn note(&mut self, fact: Varying, holds: bool) {
        self.varying.extend(holds.then_some(fact));
    }

    fn pass(&mut self, values: &[Value], to: FuncId, targets: &[Value]) {
        for (&value, &target) in values.iter().zip(targets) {
            self.note(Varying::Value(to, target), self.varies(&[value]));
        }
    }

    /// Walks a region of `owner`, within the loop `round`.
    fn region(&mut self, block: Block, owner: Option<Inst>, round: Option<Inst>) -> Exits {
        let (func, id, mut exits) = (self.func, self.id, Exits::default());
        for &inst in &func[block].insts {
            let data = &func[inst];
            let mut varies = self.varies(&data.args);
            match (data.op, round) {
                (Op::If | Op::Switch(_) | Op::Loop | Op::For(_), _) => {
                    let inner = self.construct(inst, round);
                    exits = Exits {
                        jumps: exits.jumps | inner.jumps,
                        returns: exits.returns | inner.returns,
                    };
                    continue;
                }
                (Op::Yield, _) => {
                    let owner = &func[owner.expect("a yield is in a region")];
                    self.pass(&data.args, id, &owner.results);
                    self.pass(&data.args, id, func[block].params.get(1..).unwrap_or_default());
                }
                (Op::Break, Some(round)) => self.pass(&data.args, id, &func[round].results),
                (Op::Continue, Some(round)) => {
                    self.pass(&data.args, id, &func[func[round].blocks[0]].params)
                }
                (Op::Return, _) => self.note(Varying::Result(id), varies),
                (Op::Call(callee), _) => {
                    let code = &self.module.funcs[callee];
                    self.pass(&data.args, callee, code.entry().map_or(&[], |it| &code[it].params));
                    self.note(Varying::Callers(callee), self.is_split);
                    varies |= self.varying.contains(&Varying::Result(callee));
                }
                (Op::Store(Root::Var(var)), _) => self.note(Varying::Var(id, var), varies),
                (Op::Load(root), _) => varies |= !self.is_steady(root),
                (Op::Builtin(builtin), _) => {
                    use Builtin as B;
                    varies |= !matches!(
                        builtin,
                        B::WorkgroupId
                            | B::WorkgroupCount
                            | B::WorkgroupSize
                            | B::SubgroupSize
                            | B::SubgroupCount
                    );
                }
                (op, _) if op.effect() == Effect::Convergent || matches!(op, Op::Barrier(..)) => {
                    let is_relative = matches!(
                        op,
                        Op::Prim(Prim::ShuffleXor | Prim::ShuffleUp | Prim::ShuffleDown)
                    );
                    if self.varies(if is_relative { &data.args[1..] } else { &[] }) {
                        *self.offender = Some(op.name());
                    }
                    varies = true;
                }
                (op, _) => varies |= op.effect() > Effect::MayFault,
            }
            exits.jumps |= matches!(data.op, Op::Break | Op::Continue);
            exits.returns |= data.op == Op::Return;
            if let (Op::Break | Op::Continue | Op::Return, Some(round)) = (data.op, round) {
                self.note(Varying::Rounds(id, round), self.is_split);
            }
            data.results.iter().for_each(|&result| self.note(Varying::Value(id, result), varies));
        }
        exits
    }

    fn is_steady(&self, root: Root) -> bool {
        match root {
            Root::Var(var) => !self.varying.contains(&Varying::Var(self.id, var)),
            Root::Global(global) => match self.module.globals[global].kind {
                GlobalKind::Buffer(buffer) => {
                    matches!(buffer.access, Access::Uniform | Access::Read)
                }
                kind => kind == GlobalKind::Push,
            },
            Root::Pointer => false,
        }
    }

    /// Invocations are together again after a construct only if none can leave it on the way.
    fn construct(&mut self, inst: Inst, outer: Option<Inst>) -> Exits {
        let (func, id, before) = (self.func, self.id, self.is_split);
        let (data, mut round) = (&func[inst], outer);
        let params = &func[data.blocks[0]].params;
        let inside = match data.op {
            Op::Loop => {
                self.pass(&data.args, id, params);
                round = Some(inst);
                before || self.varying.contains(&Varying::Rounds(id, inst))
            }
            Op::For(_) => {
                self.pass(&data.args[3..], id, &params[1..]);
                self.pass(&data.args[3..], id, &data.results);
                self.note(Varying::Value(id, params[0]), self.varies(&data.args[..3]));
                self.varies(&data.args[..3])
            }
            _ => self.varies(&data.args),
        };
        let (mut exits, mut after) = (Exits::default(), false);
        for &block in &data.blocks {
            self.is_split = inside;
            let arm = self.region(block, Some(inst), round);
            exits = Exits { jumps: exits.jumps | arm.jumps, returns: exits.returns | arm.returns };
            after |= self.is_split;
        }
        exits.jumps &= round == outer;
        self.is_split = if exits.jumps || exits.returns { after } else { before };
        if let Some(round) = outer.filter(|_| exits.jumps || exits.returns) {
            self.note(Varying::Rounds(id, round), after);
        }
        exits
    }
}
