//! Dead code elimination by marking from effects. It also removes results of selections and values of
//! loops that only feed one another, and loops without effects.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{Block, Def, Event, Func, Inst, Op, SecondaryMap, Value, Values};

use crate::passes::editor::{Edit, Editor};

#[derive(Clone, Copy)]
enum Item {
    Inst(Inst),
    Value(Value),
}

#[derive(Default)]
struct Liveness {
    parents: SecondaryMap<Inst, Option<Inst>>,
    owners: SecondaryMap<Block, Option<Inst>>,
    /// The `yield`s, `break`s and `continue`s that go to each op.
    ends: FxHashMap<Inst, SmallVec<[Inst; 4]>>,
    insts: SecondaryMap<Inst, bool>,
    values: SecondaryMap<Value, bool>,
    pending: Vec<Item>,
}

impl Liveness {
    fn new(editor: &Editor<'_>) -> Self {
        let (code, func) = (editor.code(), editor.func());
        let mut live =
            Self { values: SecondaryMap::with_capacity(func.values.len()), ..Self::default() };
        live.parents.resize(func.insts.len());
        live.insts.resize(func.insts.len());
        // Each open op, with the innermost loop around or at it.
        let mut open: Vec<(Inst, Option<Inst>)> = Vec::new();
        for event in func.walk() {
            let Event::Inst(inst) = event else {
                open.pop_if(|_| matches!(event, Event::ExitInst(_)));
                continue;
            };
            let (parent, around) =
                open.last().map_or((None, None), |&(op, around)| (Some(op), around));
            let op = func[inst].op;
            live.parents[inst] = parent;
            if op.has_regions() {
                func[inst].blocks.iter().for_each(|&block| live.owners[block] = Some(inst));
                open.push((inst, if op == Op::Loop { Some(inst) } else { around }));
            } else if matches!(op, Op::Yield | Op::Break | Op::Continue) {
                let target =
                    if op == Op::Yield { parent } else { around }.expect("the body is valid");
                live.ends.entry(target).or_default().push(inst);
            } else if !editor.effects.own(code, inst).is_droppable() {
                let is_unused_atomic =
                    matches!(op, Op::Atomic(..)) && !func[inst].results.is_empty();
                if !(editor.planted() && is_unused_atomic) {
                    live.pending.push(Item::Inst(inst));
                }
            }
        }
        while let Some(item) = live.pending.pop() {
            match item {
                Item::Inst(inst) if !live.insts[inst] => live.mark_inst(func, inst),
                Item::Value(value) if !live.values[value] => live.mark_value(func, value),
                _ => {}
            }
        }
        live
    }

    fn mark_inst(&mut self, func: &Func, inst: Inst) {
        let data = &func[inst];
        self.insts[inst] = true;
        self.pending.extend(self.parents[inst].map(Item::Inst));
        let needed = match data.op {
            Op::Loop => {
                self.pending
                    .extend(self.ends.get(&inst).into_iter().flatten().copied().map(Item::Inst));
                0
            }
            Op::Yield | Op::Break | Op::Continue => 0,
            Op::For(_) => 3,
            _ => data.args.len(),
        };
        self.pending.extend(data.args[..needed].iter().copied().map(Item::Value));
    }

    fn mark_value(&mut self, func: &Func, value: Value) {
        self.values[value] = true;
        let (inst, list) = match (func[value].def, func.def_inst(value)) {
            (_, Some(inst)) => (inst, &func[inst].results),
            (Def::Param(block), _) if self.owners[block].is_some() => {
                (self.owners[block].expect("it was just checked"), &func[block].params)
            }
            _ => return,
        };
        self.pending.push(Item::Inst(inst));
        let data = &func[inst];
        if !data.op.has_regions() {
            return;
        }
        let mut slot = list.iter().position(|&other| other == value).expect("it is defined there");
        let is_result = func.def_inst(value).is_some();
        let end = match data.op {
            Op::Loop if is_result => Op::Break,
            Op::Loop => {
                self.pending.push(Item::Value(data.args[slot]));
                Op::Continue
            }
            Op::For(_) if !is_result && slot == 0 => return,
            Op::For(_) => {
                slot -= usize::from(!is_result);
                let tied = [
                    data.args[slot + 3],
                    data.results[slot],
                    func[data.blocks[0]].params[slot + 1],
                ];
                self.pending.extend(tied.map(Item::Value));
                Op::Yield
            }
            _ => Op::Yield,
        };
        let ends = self
            .ends
            .get(&inst)
            .into_iter()
            .flatten()
            .map(|&inst| &func[inst])
            .filter(|data| data.op == end);
        self.pending.extend(ends.map(|data| Item::Value(data.args[slot])));
    }

    /// Keeps those of `values`, past the first `skip`, whose counterparts in `guide` are live.
    fn filter(&self, values: &mut Values, skip: usize, guide: &[Value]) {
        let mut keep =
            std::iter::repeat_n(true, skip).chain(guide.iter().map(|&value| self.values[value]));
        values.retain(|_| keep.next().unwrap_or(true));
    }

    /// Removes the dead results and carried values of a structured op, and says whether it had any.
    fn trim(&self, func: &mut Func, inst: Inst) -> bool {
        let (results, body) = (func[inst].results.clone(), func[inst].blocks[0]);
        let skip = usize::from(matches!(func[inst].op, Op::For(_)));
        let carried: Values = func[body].params[skip..].into();
        if results.iter().chain(&carried).all(|&value| self.values[value]) {
            return false;
        }
        for &end in self.ends.get(&inst).into_iter().flatten() {
            let guide = if func[end].op == Op::Continue { &carried } else { &results };
            self.filter(&mut func[end].args, 0, guide);
        }
        self.filter(&mut func[inst].results, 0, &results);
        self.filter(&mut func[inst].args, 3 * skip, &carried);
        self.filter(&mut func[body].params, skip, &carried);
        true
    }
}

pub fn run(editor: &mut Editor<'_>) {
    let live = Liveness::new(editor);
    editor.each_inst(|editor, inst| {
        let op = editor.func()[inst].op;
        Ok(if !live.insts[inst] && !op.is_terminator() {
            Edit::Remove
        } else if op.has_regions() && live.trim(editor.b.func_mut(), inst) {
            Edit::Changed
        } else {
            Edit::Keep
        })
    });
}
