//! Brings values to the uses that lie outside the region which defines them.
//!
//! Each such value gets one variable, stored to at the definition and loaded at those uses. Yielding it
//! instead would cost an operand at every exit of every region on the way.

use cranelift_entity::SecondaryMap;
use warpcheck_ir::{Block, Cursor, Event, Func, Inst, Op, Root, Value, Values, Var};

/// What each parameter of the graph has become. That is never itself renamed.
pub(super) type Renames = SecondaryMap<Value, Option<Value>>;

/// Needs every definition to precede its uses, both in the text and when the function runs.
pub(super) fn repair(func: &mut Func, renames: &Renames) {
    let mut homes = SecondaryMap::<Value, Option<Block>>::with_capacity(func.values.len());
    let mut is_open = SecondaryMap::<Block, bool>::with_capacity(func.blocks.len());
    let mut is_stale = SecondaryMap::<Block, bool>::new();
    let mut vars = SecondaryMap::<Value, Option<Var>>::new();
    // For each variable, its last load and the block of that.
    let mut loaded = SecondaryMap::<Var, Option<(Value, Block)>>::new();
    let mut loads = SecondaryMap::<Inst, Vec<Inst>>::new();
    let (mut open, mut stale) = (Vec::new(), Vec::new());
    let mut cursor = Cursor::new(func.top_blocks());
    while let Some(event) = cursor.next(func) {
        match event {
            Event::EnterBlock(block) => {
                open.push(block);
                is_open[block] = true;
                func[block].params.iter().for_each(|&param| homes[param] = Some(block));
            }
            Event::ExitBlock(block) => {
                open.pop();
                is_open[block] = false;
            }
            Event::ExitInst(_) => {}
            Event::Inst(inst) => {
                let here = open[open.len() - 1];
                func[inst].results.iter().for_each(|&result| homes[result] = Some(here));
                for index in 0..func[inst].args.len() {
                    let arg = &mut func[inst].args[index];
                    *arg = renames[*arg].unwrap_or(*arg);
                    let value = *arg;
                    let Some(home) = homes[value].filter(|&home| !is_open[home]) else { continue };
                    let var = *vars[value].get_or_insert_with(|| func.add_var(func.ty(value)));
                    let known = loaded[var].filter(|&(_, block)| block == here);
                    let (copy, _) = *loaded[var].insert(known.unwrap_or_else(|| {
                        let load =
                            func.add_inst(Op::Load(Root::Var(var)), &[], &[func.ty(value)], &[]);
                        loads[inst].push(load);
                        (func[load].results[0], here)
                    }));
                    func[inst].args[index] = copy;
                    for block in [home, here] {
                        stale.extend(
                            (!std::mem::replace(&mut is_stale[block], true)).then_some(block),
                        );
                    }
                }
            }
        }
    }
    for block in stale {
        let mut insts = Vec::new();
        let store = |func: &mut Func, values: Values, insts: &mut Vec<Inst>| {
            for (value, var) in values.into_iter().filter_map(|value| Some((value, vars[value]?))) {
                insts.push(func.add_inst(Op::Store(Root::Var(var)), &[value], &[], &[]));
            }
        };
        store(func, func[block].params.clone(), &mut insts);
        for inst in std::mem::take(&mut func[block].insts) {
            insts.extend(loads.get(inst).into_iter().flatten().chain([&inst]));
            store(func, func[inst].results.clone(), &mut insts);
        }
        func[block].insts = insts;
    }
}
