//! Code that changes nothing, in a way that no compiler can see.
//!
//! It rests on a zero that only the launch makes one: the number of workgroups along z, shifted far right.

use warpcheck_ir::{Builder, Builtin, Inst, Module, Op, Prim, Scalar, Type, Value};

use crate::invent::Dice;

/// About how many instructions of a module get some.
const SITES: u64 = 12;

pub(super) fn add(module: &mut Module, dice: &mut Dice) {
    let size: u64 = module.funcs.values().map(|func| func.all_insts().count() as u64).sum();
    for id in module.funcs.keys() {
        for block in Vec::from_iter(module.funcs[id].all_blocks()) {
            let insts = std::mem::take(&mut module.funcs[id][block].insts);
            let mut b = Builder::at_end(module, id, block);
            for inst in insts {
                match b.func()[inst].op {
                    Op::Store(_) if dice.one_in(size / SITES / 2 + 1) => guard(&mut b, inst, dice),
                    Op::Prim(_) | Op::Load(_) | Op::Store(_) if dice.one_in(size / SITES + 1) => {
                        disguise(&mut b, inst, dice)
                    }
                    _ => b.append(inst),
                }
            }
        }
    }
}

fn zero(b: &mut Builder<'_>) -> Value {
    let (counts, shift) = (b.builtin(Builtin::WorkgroupCount), b.word(12));
    let depth = b.extract(counts, 2);
    b.prim(Prim::LShr, &[depth, shift])
}

/// Appends `store` under a condition that always holds, or after a wrong one that never runs.
fn guard(b: &mut Builder<'_>, store: Inst, dice: &mut Dice) {
    let (data, operands) = (b.func()[store].clone(), [zero(b), b.word(0)]);
    if dice.one_in(2) || b.ty(data.args[0]).basic().is_none() {
        let always = b.prim(Prim::Eq, &operands);
        return b.when(always, |b| b.append(store));
    }
    b.append(store);
    let never = b.prim(Prim::Ne, &operands);
    b.when(never, |b| {
        let mut args = data.args.clone();
        args[0] = b.zero(b.ty(args[0]));
        let dead = b.push(data.op, &args, &[], &[]);
        b.func_mut()[dead].flags = data.flags;
    });
}

/// Appends `inst` with one operand computed anew.
fn disguise(b: &mut Builder<'_>, inst: Inst, dice: &mut Dice) {
    let args = b.func()[inst].args.clone();
    let is_plain = |&at: &usize| {
        b.func().as_const(args[at]).is_none()
            && matches!(b.ty(args[at]).basic(), Some((Scalar::I32 | Scalar::F32, 1)))
    };
    if let Some(at) = dice.any(&Vec::from_iter((0..args.len()).filter(is_plain))) {
        let (value, hidden, ty) = (args[at], zero(b), b.ty(args[at]));
        b.func_mut()[inst].args[at] = if ty == Type::I32 && !dice.one_in(4) {
            b.prim(
                dice.pick([Prim::Add, Prim::Sub, Prim::Xor, Prim::Or, Prim::Shl, Prim::UMax]),
                &[value, hidden],
            )
        } else {
            let (nought, other) = (b.word(0), b.zero(ty));
            let always = b.prim(Prim::Eq, &[hidden, nought]);
            b.prim(Prim::Select, &[always, value, other])
        };
    }
    b.append(inst);
}
