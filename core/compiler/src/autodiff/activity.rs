//! Which values depend on the inputs, and whether the kernel can be computed again and reversed.

use std::collections::BTreeSet;

use warpcheck_ir::launch::Slot;
use warpcheck_ir::{
    Event, Flag, Global, Inst, Op, Prim, Root, Scalar, SecondaryMap, Type, Types, Value,
};

use super::Error;
use crate::analysis::Code;
use crate::analysis::effects::is_arithmetic;

/// The deepest nesting of control flow. It bounds the recursion of the reverse sweep.
const MAX_DEPTH: usize = 24;
/// The most scalars in one value that has a derivative.
const MAX_LEAVES: u32 = 256;

pub(super) struct Activity {
    pub inputs: BTreeSet<Global>,
    /// The buffers that are written.
    pub outputs: BTreeSet<Global>,
    pub values: SecondaryMap<Value, bool>,
}

pub(super) fn holds_floats(types: &Types, ty: Type) -> bool {
    [Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64]
        .into_iter()
        .any(|scalar| types.facts(ty).holds(scalar))
}

/// Whether the op's result is constant between its jumps, so that its derivative is zero.
fn is_stepwise(prim: Prim) -> bool {
    use Prim::{Ceil, FSign, FToS, FToU, Floor, FrexpExponent, Round, RoundEven, Step, Trunc};
    (Prim::FOEq..=Prim::IsInf).contains(&prim)
        || matches!(
            prim,
            Floor | Ceil | Trunc | Round | RoundEven | FSign | Step | FToU | FToS | FrexpExponent
        )
}

/// Why `inst` cannot be run again at another time, if it cannot.
fn obstacle(code: Code<'_>, inst: Inst, outputs: &BTreeSet<Global>) -> Option<&'static str> {
    let data = &code.func[inst];
    let buffer = |global: Global| code.module.globals[global].buffer();
    let is_written = |global: Global| {
        let meets = |(a, b): (warpcheck_ir::BufferDecl, warpcheck_ir::BufferDecl)| {
            a.slot == b.slot || a.aliased && b.aliased
        };
        outputs.iter().any(|&output| buffer(global).zip(buffer(output)).is_some_and(meets))
    };
    Some(match data.op {
        _ if data.flags.has(Flag::Volatile) => "a volatile access cannot be repeated",
        Op::Load(Root::Global(global)) if is_written(global) => {
            "the kernel also writes this buffer"
        }
        Op::Load(Root::Global(global)) if !code.module.globals[global].is_writable() => {
            return None;
        }
        Op::Load(Root::Global(global)) | Op::Store(Root::Global(global))
            if buffer(global).is_some() =>
        {
            return None;
        }
        Op::Load(_) | Op::Store(_) => {
            "only buffers, and variables with constant indices, are supported"
        }
        Op::Loop => "it is not a counted loop, or the code around an early exit has two ways on",
        Op::Call(_) => "the function cannot be inlined",
        Op::If | Op::Switch(_) | Op::For(_) | Op::Yield | Op::Return | Op::Unreachable => {
            return None;
        }
        _ if is_arithmetic(code, inst) => return None,
        _ => "it traps, is opaque, or involves other invocations",
    })
}

/// `wanted` holds the bindings of the inputs, if the user has named them.
pub(super) fn analyse(code: Code<'_>, wanted: Option<&[Slot]>) -> Result<Activity, Error> {
    let (func, types) = (code.func, &code.module.pool.types);
    let stored = |inst: Inst| {
        if let Op::Store(Root::Global(global)) = func[inst].op { Some(global) } else { None }
    };
    let outputs: BTreeSet<Global> = func.all_insts().filter_map(stored).collect();
    let mut activity = Activity { inputs: BTreeSet::new(), outputs, values: SecondaryMap::new() };
    // Where each value flows to.
    let mut flows = SecondaryMap::<Value, Vec<Value>>::new();
    let (mut open, mut pending) = (Vec::new(), Vec::new());
    for event in func.walk() {
        let Event::Inst(inst) = event else {
            open.pop_if(|_| matches!(event, Event::ExitInst(_)));
            continue;
        };
        let data = &func[inst];
        let too_deep = (open.len() > MAX_DEPTH).then_some("control flow nests more than 24 deep");
        if let Some(reason) = obstacle(code, inst, &activity.outputs).or(too_deep) {
            return Err(Error::at(code, inst, reason));
        }
        let mut pass_on = |from: &[Value], owner: Inst| {
            let carried = func[func[owner].blocks[0]].params.get(1..).unwrap_or_default();
            for to in [&func[owner].results[..], carried] {
                from.iter().zip(to).for_each(|(&from, &to)| flows[from].push(to));
            }
        };
        match (data.op, open.last()) {
            (Op::For(_), _) => pass_on(&data.args[3..], inst),
            (Op::Yield, Some(&owner)) => pass_on(&data.args, owner),
            (Op::Load(Root::Global(global)), _) => {
                let slot = code.module.globals[global].buffer().map(|buffer| buffer.slot);
                let is_wanted =
                    slot.is_some_and(|slot| wanted.is_none_or(|wanted| wanted.contains(&slot)));
                if is_wanted && holds_floats(types, func.ty(data.results[0])) {
                    activity.inputs.insert(global);
                    pending.push(data.results[0]);
                }
            }
            (Op::Prim(prim), _) if is_stepwise(prim) => {}
            _ => data.args.iter().for_each(|&arg| flows[arg].extend(&data.results)),
        }
        open.extend(data.op.has_regions().then_some(inst));
    }
    while let Some(value) = pending.pop() {
        let (ty, inst) = (func.ty(value), func.def_inst(value));
        match inst.map(|inst| (inst, func[inst].op)) {
            Some((inst, Op::Prim(_) | Op::Extension(_))) if !holds_floats(types, ty) => {
                return Err(Error::at(
                    code,
                    inst,
                    "it takes apart the bits of a float that depends on an input",
                ));
            }
            Some((inst, _)) if types.facts(ty).leaves > MAX_LEAVES => {
                return Err(Error::at(code, inst, "its value has more than 256 scalars"));
            }
            _ if holds_floats(types, ty) && !activity.values[value] => {
                activity.values[value] = true;
                pending.extend(&flows[value]);
            }
            _ => {}
        }
    }
    Ok(activity)
}
