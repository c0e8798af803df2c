//! The range of every integer and boolean scalar, in one walk.
//!
//! A range holds wherever the value is not poison, and uses the conditions under which the value is
//! computed. It therefore says nothing about a copy of the instruction in another place.

use rustc_hash::FxHashMap;
use warpcheck_ir::{Block, Builtin, Event, Inst, Op, Prim, Scalar, SecondaryMap, Value};

use super::Code;
use super::counted::Counted;
use super::interval::{Outcomes, Range, Span};

/// What the conditions around a point have shown.
#[derive(Clone, Copy, Debug)]
enum Fact {
    Range(Value, Option<Range>),
    Order((Value, Value), Option<Outcomes>),
}

/// The ranges of a function.
#[derive(Debug, Default)]
pub(crate) struct Ranges {
    values: FxHashMap<Value, Range>,
    orders: FxHashMap<(Value, Value), Outcomes>,
    /// What the facts in force have replaced.
    undo: Vec<Fact>,
    decided: SecondaryMap<Inst, Option<bool>>,
}

impl Ranges {
    pub fn new(code: Code<'_>) -> Self {
        let (func, mut ranges) = (code.func, Self::default());
        ranges.values.reserve(64);
        let (mut owners, mut marks) = (Vec::new(), Vec::new());
        for event in func.walk() {
            match event {
                Event::Inst(inst) if func[inst].op.has_regions() => {
                    ranges.decided[inst] = ranges.decide(code, inst);
                    owners.push(inst);
                }
                Event::Inst(inst) => {
                    if let [result] = func[inst].results[..] {
                        let range = ranges.compute(code, inst, result);
                        ranges.values.extend(
                            range
                                .filter(|range| range.is_informative())
                                .map(|range| (result, range)),
                        );
                    }
                }
                Event::EnterBlock(block) => {
                    marks.push(ranges.undo.len());
                    if let Some(&owner) = owners.last() {
                        ranges.enter(code, owner, block);
                    }
                }
                Event::ExitBlock(_) => {
                    let mark = marks.pop().expect("the block was entered");
                    for fact in ranges.undo.split_off(mark).into_iter().rev() {
                        ranges.swap(fact);
                    }
                }
                Event::ExitInst(inst) => {
                    owners.pop();
                    ranges.leave(code, inst);
                }
            }
        }
        ranges
    }

    /// The range of `value`, if it is an integer or boolean scalar.
    pub fn get(&self, code: Code<'_>, value: Value) -> Option<Range> {
        let scalar = code.func.ty(value).as_scalar().filter(|scalar| !scalar.is_float())?;
        let exact = code.bits(value).map(|bits| Range::exactly(scalar, bits));
        Some(
            exact
                .or_else(|| self.values.get(&value).copied())
                .unwrap_or_else(|| Range::full(scalar)),
        )
    }

    /// For an `if`, the arm that it always takes; for a `for`, whether it runs its body at all.
    pub fn decided(&self, inst: Inst) -> Option<bool> {
        self.decided[inst]
    }

    fn int(&self, code: Code<'_>, value: Value) -> Range {
        self.get(code, value).expect("the value is an integer or boolean scalar")
    }

    fn decide(&self, code: Code<'_>, inst: Inst) -> Option<bool> {
        let args = &code.func[inst].args;
        match code.func[inst].op {
            Op::If => self.int(code, args[0]).only().map(|bits| bits == 1).or_else(|| {
                let (test, a, b) = code.binary(args[0])?;
                self.compare(code, test, a, b)
            }),
            Op::For(test) => self.compare(code, test, args[0], args[1]),
            _ => None,
        }
    }

    fn compare(&self, code: Code<'_>, test: Prim, a: Value, b: Value) -> Option<bool> {
        let holds = Outcomes::of(test)?;
        let mut possible = Outcomes::between(self.get(code, a)?, self.get(code, b)?);
        if a == b {
            possible = Outcomes::EQUAL;
        } else if let Some(&known) = self.orders.get(&(a, b)) {
            possible = possible.and(known);
        }
        possible.decides(holds)
    }

    /// Puts `fact` in force, and gives the one that it replaces.
    fn swap(&mut self, fact: Fact) -> Fact {
        match fact {
            Fact::Range(value, Some(range)) => Fact::Range(value, self.values.insert(value, range)),
            Fact::Range(value, None) => Fact::Range(value, self.values.remove(&value)),
            Fact::Order(pair, Some(known)) => Fact::Order(pair, self.orders.insert(pair, known)),
            Fact::Order(pair, None) => Fact::Order(pair, self.orders.remove(&pair)),
        }
    }

    fn learn(&mut self, fact: Fact) {
        let old = self.swap(fact);
        self.undo.push(old);
    }

    fn assume(&mut self, code: Code<'_>, condition: Value, truth: bool) {
        self.learn(Fact::Range(condition, Some(Range::exactly(Scalar::Bool, truth.into()))));
        if let Some((test, a, b)) = code.binary(condition)
            && let Some(holds) = Outcomes::of(test)
        {
            self.assume_order(code, if truth { holds } else { holds.negated() }, a, b);
        }
    }

    fn assume_order(&mut self, code: Code<'_>, holds: Outcomes, a: Value, b: Value) {
        for (holds, a, b) in [(holds, a, b), (holds.swapped(), b, a)] {
            let known = self.orders.get(&(a, b)).map_or(holds, |known| known.and(holds));
            self.learn(Fact::Order((a, b), Some(known)));
            let narrowed = self.int(code, a).narrowed(holds, self.int(code, b));
            self.learn(Fact::Range(a, Some(narrowed)));
        }
    }

    fn enter(&mut self, code: Code<'_>, owner: Inst, block: Block) {
        let data = &code.func[owner];
        if data.op == Op::If {
            self.assume(code, data.args[0], block == data.blocks[0]);
        } else if let Some(counted) = Counted::of(code, owner) {
            let mark = self.undo.len();
            let holds = Outcomes::of(counted.test).expect("the test is a comparison");
            if let Some(onward) = counted.direction(code, self.int(code, counted.limit)) {
                self.assume_order(code, onward, counted.index, counted.start);
            }
            self.assume_order(code, holds, counted.index, counted.limit);
            // The index exists only in the body, so its range outlasts the facts.
            let kept = Fact::Range(counted.index, self.values.get(&counted.index).copied());
            self.undo.insert(mark, kept);
        }
    }

    fn leave(&mut self, code: Code<'_>, inst: Inst) {
        let data = &code.func[inst];
        if !matches!(data.op, Op::If | Op::Switch(_)) {
            return;
        }
        let yields = |&arm: &Block| Some(code.end(arm)).filter(|end| end.0 == Op::Yield);
        for (slot, &result) in data.results.iter().enumerate() {
            let ends = data.blocks.iter().filter_map(yields);
            let range = ends.filter_map(|end| self.get(code, end.1[slot])).reduce(Range::union);
            self.values.extend(range.map(|range| (result, range)));
        }
        if let (Op::If, &[yes, no]) = (data.op, &data.blocks[..])
            && yields(&yes).is_some() != yields(&no).is_some()
        {
            self.assume(code, data.args[0], yields(&yes).is_some());
        }
    }

    fn compute(&self, code: Code<'_>, inst: Inst, result: Value) -> Option<Range> {
        let data = &code.func[inst];
        let scalar = code.func.ty(result).as_scalar().filter(|scalar| !scalar.is_float())?;
        let arg = |index: usize| self.get(code, *data.args.get(index)?);
        let below = |extent: &dyn Fn([u32; 3]) -> i128| {
            let entries = &code.module.entry_points;
            let closed = code.module.funcs.values().all(|func| !func.exported);
            let most = entries.iter().map(|entry| extent(entry.workgroup_size)).max();
            most.filter(|_| closed).map(|most| Range::unsigned(scalar, Span(0, most - 1)))
        };
        match data.op {
            Op::Builtin(Builtin::LocalIndex) => {
                below(&|size| size.map(i128::from).iter().product())
            }
            Op::Extract(axis) if code.def(data.args[0])?.0 == Op::Builtin(Builtin::LocalId) => {
                below(&|size| size[axis as usize].into())
            }
            Op::Prim(Prim::Select) => Some(arg(1)?.union(arg(2)?)),
            Op::Prim(test) if test.is_int_comparison() => {
                let truth = self.compare(code, test, data.args[0], data.args[1])?;
                Some(Range::exactly(scalar, truth.into()))
            }
            Op::Prim(prim) => arg(0)?.apply(prim, arg(1), scalar),
            _ => None,
        }
    }
}
