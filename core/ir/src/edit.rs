//! The edits that every transformation shares: substitution, copying and pruning.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::func::{Block, Def, Func, Inst, InstData, Merge, Value, Values, Var};
use crate::module::{FuncId, Global, Module, Spec};
use crate::op::Op;
use crate::pool::Pool;
use crate::query::Recursion;

/// Replacements of values by other values. Chains are followed, so they must not form a cycle.
#[derive(Clone, Debug, Default)]
pub struct Substitution {
    map: FxHashMap<Value, Value>,
}

impl Substitution {
    /// Makes every use of `old` a use of `new`.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.map.insert(old, new);
        }
    }

    /// Replaces each of `old` by the value at the same place in `new`.
    pub fn extend(&mut self, old: &[Value], new: &[Value]) {
        old.iter().zip(new).for_each(|(&old, &new)| self.insert(old, new));
    }

    /// Whether it replaces nothing.
    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    /// What `value` becomes.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.map.get(&value) {
            value = next;
        }
        value
    }

    /// Rewrites the operands of one instruction.
    pub fn apply_to(&self, func: &mut Func, inst: Inst) {
        func[inst].args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
    }

    /// Rewrites every operand in `blocks`.
    pub fn apply_in(&self, func: &mut Func, blocks: &[Block]) {
        if !self.is_empty() {
            func.edit_insts(blocks, |func, inst| self.apply_to(func, inst));
        }
    }

    /// Rewrites every operand in the body.
    pub fn apply(&self, func: &mut Func) {
        let blocks = func.top_blocks().to_vec();
        self.apply_in(func, &blocks);
    }
}

/// Where code is copied from.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// The function that is copied into. Unmapped values and all variables stay as they are.
    Same,
    /// Another function with the same pool. Its variables get new ones, and every value from outside
    /// the copied code must be a constant or mapped.
    Other(&'a Func, &'a Pool),
}

/// Copies code, and remembers what each value became.
#[derive(Clone, Debug, Default)]
pub struct Copier {
    values: FxHashMap<Value, Value>,
    vars: FxHashMap<Var, Var>,
}

impl Copier {
    /// Makes copies use `new` for `old`.
    pub fn map(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    /// What `value` of the source is in `func`.
    pub fn value(&self, func: &mut Func, source: Source<'_>, value: Value) -> Value {
        match (self.values.get(&value), source) {
            (Some(&mapped), _) => mapped,
            (None, Source::Other(from, pool)) => match from[value].def {
                Def::Const(constant) => func.constant(pool, constant),
                _ => value,
            },
            (None, Source::Same) => value,
        }
    }

    /// Copies `block` with all that is nested in it. A parameter that is mapped already is left out
    /// of the copy, so the copy's instructions can be spliced in where those values are known.
    pub fn copy_region(&mut self, func: &mut Func, source: Source<'_>, block: Block) -> Block {
        self.copy_blocks(func, source, &[block])[0]
    }

    /// Like [`Copier::copy_region`] for several blocks. Branches among them go to the copies.
    pub fn copy_blocks(
        &mut self,
        func: &mut Func,
        source: Source<'_>,
        blocks: &[Block],
    ) -> Vec<Block> {
        let copies: Vec<Block> = blocks.iter().map(|_| func.add_block(&[])).collect();
        let tops: FxHashMap<Block, Block> = blocks.iter().copied().zip(copies.clone()).collect();
        let top = |block: Block| tops.get(&block).copied().unwrap_or(block);
        let mut pending: Vec<_> = blocks.iter().copied().zip(copies.clone()).collect();
        let mut fresh = Vec::new();
        while let Some((old, new)) = pending.pop() {
            let data = from(func, source)[old].clone();
            for param in data.params {
                if !(tops.contains_key(&old) && self.values.contains_key(&param)) {
                    let described = from(func, source)[param];
                    let copy = func.add_param(new, described.ty);
                    func[copy].attrs = described.attrs;
                    self.map(param, copy);
                }
            }
            func[new].merge = data.merge.map(|merge| match merge {
                Merge::Selection(exit) => Merge::Selection(top(exit)),
                Merge::Loop { exit, latch } => Merge::Loop { exit: top(exit), latch: top(latch) },
            });
            for inst in data.insts {
                let copy = self.copy_shell(func, source, inst);
                for index in 0..func[copy].blocks.len() {
                    let old = func[copy].blocks[index];
                    let nested = func[copy].op.has_regions().then(|| func.add_block(&[]));
                    pending.extend(nested.map(|nested| (old, nested)));
                    func[copy].blocks[index] = nested.unwrap_or_else(|| top(old));
                }
                func[new].insts.push(copy);
                fresh.push(copy);
            }
        }
        // Operands come last: in a graph, a use may be listed before its definition.
        fresh.into_iter().for_each(|inst| self.map_args(func, source, inst));
        copies
    }

    /// Copies one instruction with its regions. The copy is in no block yet.
    pub fn copy_inst(&mut self, func: &mut Func, source: Source<'_>, inst: Inst) -> Inst {
        let copy = self.copy_shell(func, source, inst);
        self.map_args(func, source, copy);
        if func[copy].op.has_regions() {
            let regions = func[copy].blocks.clone();
            for param in regions.iter().flat_map(|&region| &from(func, source)[region].params) {
                self.values.remove(param);
            }
            func[copy].blocks = self.copy_blocks(func, source, &regions).into();
        }
        copy
    }

    /// A copy with results of its own, whose operands and blocks are still those of the source.
    fn copy_shell(&mut self, func: &mut Func, source: Source<'_>, inst: Inst) -> Inst {
        let old = &from(func, source)[inst];
        // Cloning a `SmallVec` goes element by element.
        let [args, results] = [&old.args, &old.results].map(|list| Values::from_slice(list));
        let blocks = SmallVec::from_slice(&old.blocks);
        let mut data = InstData { args, results: Values::new(), blocks, ..*old };
        if let Source::Other(other, _) = source {
            data.op = data.op.map_vars(|var| {
                *self.vars.entry(var).or_insert_with(|| func.vars.push(other[var]))
            });
        }
        let copy = func.insts.push(data);
        for result in results {
            let described = from(func, source)[result];
            let value = func.add_result(copy, described.ty);
            func[value].attrs = described.attrs;
            self.map(result, value);
        }
        copy
    }

    fn map_args(&self, func: &mut Func, source: Source<'_>, inst: Inst) {
        for at in 0..func[inst].args.len() {
            func[inst].args[at] = self.value(func, source, func[inst].args[at]);
        }
    }
}

fn from<'a>(func: &'a Func, source: Source<'a>) -> &'a Func {
    if let Source::Other(other, _) = source { other } else { func }
}

impl Func {
    /// The same function with arenas that hold only what the body reaches. All handles change.
    #[must_use]
    pub fn compacted(&self, pool: &Pool) -> Self {
        let mut copy = Self::new(self.name.clone(), &[], self.result);
        let mut copier = Copier::default();
        copier.values.reserve(self.values.len() / 2);
        let blocks = copier.copy_blocks(&mut copy, Source::Other(self, pool), self.top_blocks());
        copy.body = match self.body {
            crate::Body::Structured(_) => crate::Body::Structured(blocks[0]),
            crate::Body::Cfg(_) => crate::Body::Cfg(blocks),
            crate::Body::Import => crate::Body::Import,
        };
        (copy.params, copy.exported, copy.flags) = (self.params.clone(), self.exported, self.flags);
        copy
    }
}

impl Module {
    /// Lets all of its float arithmetic be rearranged.
    pub fn allow_contraction(&mut self) {
        for data in self.funcs.values_mut().flat_map(|func| func.insts.values_mut()) {
            if matches!(data.op, Op::Prim(prim) if prim.is_contractible()) {
                data.flags = data.flags.with(crate::Flag::Contract);
            }
        }
    }

    /// Drops the functions, globals and specialisation constants that no entry point or export
    /// reaches, and says whether there were any. Their handles change.
    pub fn prune(&mut self) -> Result<bool, Recursion> {
        let mut funcs = SecondaryMap::<FuncId, bool>::new();
        let mut globals = SecondaryMap::<Global, bool>::new();
        let mut specs = SecondaryMap::<Spec, bool>::new();
        for id in self.live_funcs()? {
            let func = &self.funcs[id];
            funcs[id] = true;
            func.globals().into_iter().for_each(|global| globals[global] = true);
            for inst in func.all_insts() {
                if let Op::Spec(spec) = func[inst].op {
                    specs[spec] = true;
                }
            }
        }
        let count = |module: &Self| module.funcs.len() + module.globals.len() + module.specs.len();
        let before = count(self);
        let funcs = retain(&mut self.funcs, &funcs);
        let globals = retain(&mut self.globals, &globals);
        let specs = retain(&mut self.specs, &specs);
        self.entry_points.iter_mut().for_each(|entry| entry.func = funcs[entry.func]);
        for data in self.funcs.values_mut().flat_map(|func| func.insts.values_mut()) {
            data.op = match data.op {
                Op::Call(callee) => Op::Call(funcs[callee]),
                Op::Spec(spec) => Op::Spec(specs[spec]),
                op => op.map_globals(|global| globals[global]),
            };
        }
        Ok(count(self) < before)
    }
}

/// Keeps the marked entries, and gives the new handle of each.
fn retain<K: cranelift_entity::EntityRef, V>(
    map: &mut PrimaryMap<K, V>,
    keep: &SecondaryMap<K, bool>,
) -> SecondaryMap<K, K> {
    let mut renamed = SecondaryMap::with_default(K::new(0));
    for (key, value) in std::mem::take(map).into_iter().filter(|&(key, _)| keep[key]) {
        renamed[key] = map.push(value);
    }
    renamed
}
