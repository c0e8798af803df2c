//! Questions about code, each answered by one walk.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use crate::func::{Func, Inst, Value};
use crate::module::{FuncId, Global, Module};
use crate::op::{Op, Root};

impl Func {
    /// The instructions that use `value`.
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Inst> {
        self.all_insts().filter(move |&inst| self[inst].args.contains(&value))
    }

    /// How many operands each value is.
    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::with_capacity(self.values.len());
        self.all_insts().flat_map(|inst| &self[inst].args).for_each(|&arg| counts[arg] += 1);
        counts
    }

    /// The functions that it calls directly.
    pub fn callees(&self) -> BTreeSet<FuncId> {
        let callee =
            |inst| if let Op::Call(callee) = self.insts[inst].op { Some(callee) } else { None };
        self.all_insts().filter_map(callee).collect()
    }

    /// The globals that it names itself.
    pub fn globals(&self) -> BTreeSet<Global> {
        let roots = self.all_insts().flat_map(|inst| self[inst].op.roots());
        roots
            .filter_map(|root| if let Root::Global(global) = root { Some(global) } else { None })
            .collect()
    }
}

/// A function that calls itself, directly or through others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recursion(pub FuncId);

impl Module {
    /// `roots` and all functions that they reach, each after those that it calls.
    pub fn call_order(
        &self,
        roots: impl IntoIterator<Item = FuncId>,
    ) -> Result<Vec<FuncId>, Recursion> {
        #[derive(Clone, Copy, Default)]
        enum State {
            #[default]
            New,
            Open,
            Done,
        }
        let mut states = SecondaryMap::<FuncId, State>::new();
        let mut order = Vec::new();
        let mut stack = vec![(None, roots.into_iter().collect::<BTreeSet<_>>().into_iter())];
        while let Some((caller, callees)) = stack.last_mut() {
            let Some(callee) = callees.next() else {
                if let Some(caller) = *caller {
                    states[caller] = State::Done;
                    order.push(caller);
                }
                stack.pop();
                continue;
            };
            match states[callee] {
                State::Done => {}
                State::Open => return Err(Recursion(callee)),
                State::New => {
                    states[callee] = State::Open;
                    stack.push((Some(callee), self.funcs[callee].callees().into_iter()));
                }
            }
        }
        Ok(order)
    }

    /// The functions that entry points and exports reach, each after those that it calls.
    pub fn live_funcs(&self) -> Result<Vec<FuncId>, Recursion> {
        let exports = self.funcs.iter().filter(|(_, func)| func.exported).map(|(id, _)| id);
        self.call_order(self.entry_points.iter().map(|entry| entry.func).chain(exports))
    }

    /// The globals that `func` names, itself or through calls.
    pub fn globals_reached(&self, func: FuncId) -> Result<BTreeSet<Global>, Recursion> {
        Ok(self.call_order([func])?.into_iter().flat_map(|id| self.funcs[id].globals()).collect())
    }

    /// The instructions of all functions.
    pub fn size(&self) -> usize {
        self.funcs.values().map(|func| func.all_insts().count()).sum()
    }
}
