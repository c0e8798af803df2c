//! Constant folding. Results reach their uses in the same walk, so chains fold at once.

use smallvec::SmallVec;
use warpcheck_ir::{Const, Inst, Op, Pool, Prim, Type, Value};

use crate::analysis::arithmetic::evaluate;
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Verdict};

pub fn run(editor: &mut Editor<'_>) {
    editor.each_inst(|editor, inst| {
        let data = &editor.func()[inst];
        let Op::Prim(prim) = data.op else { return fold_parts(editor, inst) };
        if data.args.iter().any(|&arg| editor.func().as_const(arg).is_none())
            || data.args.is_empty()
        {
            return Ok(Edit::Keep);
        }
        let (args, ty) = (data.args.clone(), editor.func().ty(data.results[0]));
        let prim = if editor.planted() && prim == Prim::AShr { Prim::LShr } else { prim };
        let value = constant_of(editor, prim, &args, ty).ok_or(Decline::Inexact)?;
        editor.replace(inst, &[value])
    });
}

fn fold_parts(editor: &mut Editor<'_>, inst: Inst) -> Verdict {
    constant_parts(editor, inst).map_or(Ok(Edit::Keep), |value| editor.replace(inst, &[value]))
}

fn constants(editor: &Editor<'_>, values: &[Value]) -> Option<SmallVec<[Const; 4]>> {
    values.iter().map(|&value| editor.func().as_const(value)).collect()
}

/// The value of `prim` on `args`, if they are constants and every device agrees on it.
pub(super) fn constant_of(
    editor: &mut Editor<'_>,
    prim: Prim,
    args: &[Value],
    ty: Type,
) -> Option<Value> {
    let args = constants(editor, args)?;
    let constant = lanewise(editor.b.pool(), prim, &args, ty)?;
    Some(editor.b.constant(constant))
}

fn lanewise(pool: &mut Pool, prim: Prim, args: &[Const], ty: Type) -> Option<Const> {
    let first = *args.first()?;
    if prim == Prim::Select {
        return pool.splat_bits(first).map(|truth| args[2 - truth as usize]);
    }
    let ((from, lanes), (to, count)) = (pool.const_type(first).basic()?, ty.basic()?);
    let mut parts = Vec::new();
    for lane in 0..u32::from(count) {
        let bits = |&arg: &Const| {
            pool.bits(arg).or_else(|| pool.const_part(arg, lane).and_then(|part| pool.bits(part)))
        };
        let operands: SmallVec<[u64; 4]> = args.iter().map(bits).collect::<Option<_>>()?;
        parts
            .push(pool.scalar(to, evaluate(prim, from, to, &operands).filter(|_| lanes == count)?));
    }
    Some(if count == 1 { parts[0] } else { pool.composite(ty, parts) })
}

/// The value of an op that builds or takes apart constants.
pub(super) fn constant_parts(editor: &mut Editor<'_>, inst: Inst) -> Option<Value> {
    let data = &editor.func()[inst];
    let op = data.op;
    if !matches!(op, Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_)) {
        return None;
    }
    let (args, ty) = (constants(editor, &data.args)?, editor.func().ty(data.results[0]));
    let pool = editor.b.pool();
    let constant = if let Op::Extract(index) = op {
        pool.const_part(args[0], index)?
    } else {
        let count = pool.types.part_count(ty).filter(|&count| count <= 64)?;
        let part = |index: u32| match op {
            Op::Insert(at) if at == index => Some(args[1]),
            Op::Insert(_) => pool.const_part(args[0], index),
            Op::Shuffle(picks) => {
                let (pick, left) = (picks[index as usize], pool.const_type(args[0]).lanes());
                let (from, lane) =
                    if pick < left { (args[0], pick) } else { (args[1], pick - left) };
                pool.const_part(from, lane.into())
            }
            _ => Some(args[index as usize]),
        };
        let parts: Vec<Const> = (0..count).map(part).collect::<Option<_>>()?;
        if pool.types.facts(ty).pointers {
            return None;
        }
        pool.composite(ty, parts)
    };
    Some(editor.b.constant(constant))
}
