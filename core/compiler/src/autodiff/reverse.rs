//! The reverse sweep. A block is reversed by computing it again and then visiting its instructions
//! last first. Each active value has a variable that collects its adjoint.
//!
//! A `for` is reversed in chunks from its end: it is replayed up to the chunk's end while a ring of
//! [`TAPE`] entries records what it carries, and the chunk's rounds are then reversed from the ring.
//! With `n` rounds, that is about `n + n * n / (2 * TAPE)` replayed rounds, or none if no derivative
//! needs what is carried. The recursion is as deep as the control flow, which `activity` bounds.

use warpcheck_ir::{
    Block, Body, Builder, Copier, FuncId, Global, Inst, InstData, Module, Op, Root, SecondaryMap,
    Source, Type, Value, Values, Var,
};

use super::activity::{Activity, holds_floats};
use super::buffers::{Shadows, add_atomically};
use super::{Error, rules};
use crate::analysis::Code;
use crate::analysis::counted::Counted;

/// The rounds that one replay records; a power of two.
const TAPE: u32 = 64;

struct Sweep<'a> {
    activity: &'a Activity,
    shadows: &'a Shadows,
    /// The latest copy of each original value.
    copies: Copier,
    adjoints: SecondaryMap<Value, Option<Var>>,
    error: Option<Error>,
}

pub(super) fn replace_body(
    module: &mut Module,
    kernel: FuncId,
    activity: &Activity,
    shadows: &Shadows,
) -> Result<(), Error> {
    let (old, new) = (module.funcs[kernel].top_blocks()[0], module.funcs[kernel].add_block(&[]));
    let mut sweep = Sweep {
        activity,
        shadows,
        copies: Copier::default(),
        adjoints: SecondaryMap::new(),
        error: None,
    };
    let mut b = Builder::at_end(module, kernel, new);
    sweep.block(&mut b, old, &[]);
    b.ret(None);
    let func = &mut module.funcs[kernel];
    func.body = Body::Structured(new);
    let insts = &func.insts;
    let is_output = |inst: &Inst| matches!(insts[*inst].op, Op::Store(Root::Global(it)) if activity.outputs.contains(&it));
    func.blocks.values_mut().for_each(|block| block.insts.retain(|inst| !is_output(inst)));
    sweep.error.map_or(Ok(()), Err)
}

fn code<'a>(b: &'a Builder<'_>) -> Code<'a> {
    Code { module: b.module(), func: b.func() }
}

/// Calls `visit` with the path to, and the value of, each part of `whole` that holds floats and for
/// whose type `is_leaf` holds.
fn each_leaf(
    b: &mut Builder<'_>,
    path: &[Value],
    whole: Value,
    is_leaf: fn(Type) -> bool,
    visit: &mut dyn FnMut(&mut Builder<'_>, &[Value], Value),
) {
    let (types, ty) = (&b.module().pool.types, b.ty(whole));
    match types.part_count(ty).filter(|_| !is_leaf(ty)) {
        _ if !holds_floats(types, ty) => {}
        None => visit(b, path, whole),
        Some(count) => (0..count).for_each(|index| {
            let (step, part) = (b.word(index), b.extract(whole, index));
            each_leaf(b, &[path, &[step]].concat(), part, is_leaf, visit);
        }),
    }
}

impl Sweep<'_> {
    fn fail(&mut self, b: &Builder<'_>, inst: Inst, reason: &'static str) {
        self.error = Some(Error::at(code(b), inst, reason));
    }

    fn primal(&self, b: &mut Builder<'_>, values: &[Value]) -> Values {
        values.iter().map(|&value| self.copies.value(b.func_mut(), Source::Same, value)).collect()
    }

    fn adjoint(&self, b: &mut Builder<'_>, value: Value) -> Option<Value> {
        self.adjoints[value].map(|var| b.load(var, &[]))
    }

    /// Adds `amount` to a part of the adjoint of `value`.
    fn add(&self, b: &mut Builder<'_>, value: Value, path: &[Value], amount: Value) {
        let Some(var) = self.adjoints[value] else { return };
        each_leaf(b, path, amount, |ty| ty.basic().is_some(), &mut |b, path, amount| {
            let old = b.load(var, path);
            let sum = b.fadd(old, amount);
            b.store(var, path, sum);
        });
    }

    /// Appends a copy of the code of `block`, and gives what it yields.
    fn replay(&mut self, b: &mut Builder<'_>, block: Block) -> Values {
        for inst in code(b).straight(block).to_vec() {
            let copy = self.copies.copy_inst(b.func_mut(), Source::Same, inst);
            b.append(copy);
        }
        let yielded: Values = code(b).end(block).1.into();
        self.primal(b, &yielded)
    }

    /// Reverses `block`, whose yield gives `results`.
    fn block(&mut self, b: &mut Builder<'_>, block: Block, results: &[Value]) {
        self.replay(b, block);
        let (insts, func) = (code(b).straight(block).to_vec(), b.func());
        let defined =
            func[block].params.iter().chain(insts.iter().flat_map(|&inst| &func[inst].results));
        for value in
            defined.copied().filter(|&value| self.activity.values[value]).collect::<Values>()
        {
            let zero = b.zero(b.ty(value));
            self.adjoints[value] = Some(b.var_from(zero));
        }
        for (&result, value) in results.iter().zip(Values::from(code(b).end(block).1)) {
            self.pass(b, result, value);
        }
        for inst in insts.into_iter().rev() {
            let data = b.func()[inst].clone();
            b.locate(data.attrs, data.line);
            self.inst(b, inst, &data);
        }
    }

    /// Adds the adjoint of `from` to that of `to`.
    fn pass(&self, b: &mut Builder<'_>, from: Value, to: Value) {
        if let Some(amount) = self.adjoint(b, from) {
            self.add(b, to, &[], amount);
        }
    }

    fn inst(&mut self, b: &mut Builder<'_>, inst: Inst, data: &InstData) {
        let args = self.primal(b, &data.args);
        match data.op {
            Op::If | Op::Switch(_) => {
                let arm = |&arm: &Block| {
                    b.region(&[], Op::Yield, |b, _| {
                        self.block(b, arm, &data.results);
                        Vec::new()
                    })
                };
                let arms: Vec<Block> = data.blocks.iter().map(arm).collect();
                b.push(data.op, &args, &[], &arms);
            }
            Op::For(_) => {
                self.counted(b, &Counted::of(code(b), inst).expect("it is a `for`"), data)
            }
            Op::Store(Root::Global(global)) => self.store(b, global, data.args[0], &args[1..]),
            _ => {
                if let Some(amount) =
                    data.results.first().and_then(|&result| self.adjoint(b, result))
                {
                    self.value(b, inst, data, &args, amount);
                }
            }
        }
    }

    /// The seed goes to the last value that was stored, so it is cleared for the earlier ones.
    fn store(&mut self, b: &mut Builder<'_>, global: Global, value: Value, path: &[Value]) {
        let Some(seeds) = self.shadows[global] else { return };
        let (seed, zero) = (b.load(seeds, path), b.zero(b.ty(value)));
        b.store(seeds, path, zero);
        self.add(b, value, &[], seed);
    }

    /// Hands `amount`, the adjoint of the instruction's one result, on to its operands.
    fn value(
        &mut self,
        b: &mut Builder<'_>,
        inst: Inst,
        data: &InstData,
        args: &[Value],
        amount: Value,
    ) {
        let operands = &data.args;
        match data.op {
            Op::Load(Root::Global(global)) => {
                let buffer = self.shadows[global].expect("an active load is of an input");
                each_leaf(b, args, amount, |_| false, &mut |b, path, amount| {
                    if add_atomically(b, buffer, path, amount).is_none() {
                        self.fail(b, inst, "an input must hold scalars or vectors of f32 or f64");
                    }
                });
            }
            Op::Construct => {
                for (&operand, index) in operands.iter().zip(0..) {
                    let part = b.extract(amount, index);
                    self.add(b, operand, &[], part);
                }
            }
            Op::Extract(index) => {
                let step = b.word(index);
                self.add(b, operands[0], &[step], amount);
            }
            Op::Insert(index) => {
                let (part, zero) = (b.extract(amount, index), b.zero(b.ty(args[1])));
                let rest = b.insert(amount, index, zero);
                self.add(b, operands[0], &[], rest);
                self.add(b, operands[1], &[], part);
            }
            Op::Shuffle(picks) => {
                let left = b.ty(args[0]).lanes();
                for (&pick, lane) in picks.iter().zip(0..b.ty(amount).lanes()) {
                    let (from, pick) = if pick < left { (0, pick) } else { (1, pick - left) };
                    let (step, part) = (b.word(pick.into()), b.extract(amount, lane.into()));
                    self.add(b, operands[from], &[step], part);
                }
            }
            Op::Prim(prim) => {
                let result = self.primal(b, &data.results)[0];
                for (at, &operand) in
                    operands.iter().enumerate().filter(|(_, it)| self.activity.values[**it])
                {
                    match rules::pull_back(b, prim, args, result, amount, at) {
                        Some(share) => self.add(b, operand, &[], share),
                        None => self.fail(b, inst, "no derivative is known for it"),
                    }
                }
            }
            _ => self.fail(b, inst, "no derivative is known for it"),
        }
    }

    /// Makes the parameters of the loop's body stand for those of round `round`.
    fn enter_round(
        &mut self,
        b: &mut Builder<'_>,
        counted: &Counted,
        round: Value,
        carried: &[Value],
    ) {
        let bounds = self.primal(b, &[counted.start, counted.step]);
        let round = b.uconvert(round, b.ty(counted.index));
        let distance = b.mul(round, bounds[1]);
        self.copies.map(counted.index, b.add(bounds[0], distance));
        counted
            .carried
            .iter()
            .zip(carried)
            .for_each(|(&param, &value)| self.copies.map(param, value));
    }

    /// The adjoints of the loop's results hold, between rounds, those of what it carries.
    fn counted(&mut self, b: &mut Builder<'_>, counted: &Counted, data: &InstData) {
        if code(b).end(counted.body).0 != Op::Yield {
            return;
        }
        let (args, zero) = (self.primal(b, &data.args), b.word(0));
        let rounds = b.count(counted.test, [args[0], args[1], args[2]], &[zero], |b, _, count| {
            vec![b.add(count[0], 1)]
        })[0];
        let tape_for = |&value: &Value| {
            let element = b.ty(value);
            let ty = b.pool().types.array(element, Some(TAPE));
            b.var(ty)
        };
        let tapes: Vec<Var> = counted.carried.iter().map(tape_for).collect();
        let spare = b.add(rounds, TAPE - 1);
        let chunks = b.udiv(spare, TAPE);
        b.times(chunks, &[], |b, chunk, _| {
            let done = b.mul(chunk, TAPE);
            let end = b.sub(rounds, done);
            b.times(end, &args[3..], |b, round, carried| {
                let slot = b.and(round, TAPE - 1);
                tapes.iter().zip(carried).for_each(|(&tape, &value)| b.store(tape, &[slot], value));
                self.enter_round(b, counted, round, carried);
                self.replay(b, counted.body).to_vec()
            });
            let (length, last) = (b.umin(end, TAPE), b.sub(end, 1));
            b.times(length, &[], |b, back, _| {
                let round = b.sub(last, back);
                let slot = b.and(round, TAPE - 1);
                let carried: Values = tapes.iter().map(|&tape| b.load(tape, &[slot])).collect();
                self.enter_round(b, counted, round, &carried);
                self.block(b, counted.body, &data.results);
                for (&result, &param) in data.results.iter().zip(&counted.carried) {
                    if let Some((var, amount)) = self.adjoints[result].zip(self.adjoint(b, param)) {
                        b.store(var, &[], amount);
                    }
                }
                Vec::new()
            });
            Vec::new()
        });
        data.results
            .iter()
            .zip(&counted.initial)
            .for_each(|(&result, &initial)| self.pass(b, result, initial));
    }
}
