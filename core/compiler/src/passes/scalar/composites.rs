//! Identities of the ops that build and take apart vectors, matrices, arrays and structs.

use smallvec::smallvec;
use warpcheck_ir::{Inst, Op, Prim, Type, Value, Values};

use super::simplify::Simpler;
use crate::analysis::Code;
use crate::passes::editor::Editor;

/// The longest chain of inserts and shuffles that is looked through.
const MAX_CHAIN: usize = 64;

/// Where a part comes from: itself, or a part of an earlier composite.
enum Origin {
    Value(Value),
    Part(Value, u32),
}

fn origin(code: Code<'_>, mut whole: Value, mut index: u32) -> Origin {
    for _ in 0..MAX_CHAIN {
        (whole, index) = match code.def(whole) {
            Some((Op::Construct, parts)) => return Origin::Value(parts[index as usize]),
            Some((Op::Insert(at), args)) if at == index => return Origin::Value(args[1]),
            Some((Op::Insert(_), args)) => (args[0], index),
            Some((Op::Shuffle(picks), args)) => {
                let (pick, left) = (picks[index as usize], code.func.ty(args[0]).lanes());
                if pick < left { (args[0], pick.into()) } else { (args[1], (pick - left).into()) }
            }
            _ => break,
        };
    }
    Origin::Part(whole, index)
}

pub(super) fn simpler(editor: &Editor<'_>, inst: Inst, ty: Type) -> Option<Simpler> {
    let code = editor.code();
    let (op, args) = (code.func[inst].op, &code.func[inst].args[..]);
    let lane = |index: Value| {
        let lanes = code.func.ty(args[0]).lanes();
        code.bits(index).filter(|&lane| lane < lanes.into()).map(|lane| lane as u32)
    };
    match op {
        Op::Prim(Prim::ExtractLane) => {
            Some(Simpler::Op(Op::Extract(lane(args[1])?), args[..1].into()))
        }
        Op::Prim(Prim::InsertLane) => {
            Some(Simpler::Op(Op::Insert(lane(args[2])?), args[..2].into()))
        }
        Op::Extract(index) => match origin(code, args[0], index) {
            Origin::Value(value) => Some(Simpler::Value(value)),
            Origin::Part(whole, at) => {
                (whole != args[0]).then(|| Simpler::Op(Op::Extract(at), smallvec![whole]))
            }
        },
        Op::Insert(index) => match (code.def(args[0]), code.def(args[1])) {
            (_, Some((Op::Extract(at), &[whole]))) if (whole, at) == (args[0], index) => {
                Some(Simpler::Value(whole))
            }
            (Some((Op::Insert(at), &[whole, _])), _) if at == index => {
                Some(Simpler::Op(op, smallvec![whole, args[1]]))
            }
            _ => {
                let count = code.module.pool.types.part_count(ty).filter(|&count| count <= 16)?;
                let part = |at| match origin(code, code.func[inst].results[0], at) {
                    Origin::Value(value) => Some(value),
                    Origin::Part(..) => None,
                };
                Some(Simpler::Op(Op::Construct, (0..count).map(part).collect::<Option<Values>>()?))
            }
        },
        Op::Construct => regroup(code, args, ty),
        Op::Shuffle(picks) => {
            let same =
                code.func.ty(args[0]) == ty && (0..ty.lanes()).all(|at| picks[at as usize] == at);
            same.then_some(Simpler::Value(args[0]))
        }
        _ => None,
    }
}

/// A composite whose parts are all taken from one of its own type, or from at most two vectors.
fn regroup(code: Code<'_>, parts: &[Value], ty: Type) -> Option<Simpler> {
    let taken = |&part: &Value| match code.def(part)? {
        (Op::Extract(at), &[whole]) => Some((whole, at)),
        _ => None,
    };
    let sources: Vec<(Value, u32)> = parts.iter().map(taken).collect::<Option<_>>()?;
    let first = sources.first()?.0;
    if code.func.ty(first) == ty
        && sources.iter().zip(0..).all(|(&source, at)| source == (first, at))
    {
        return Some(Simpler::Value(first));
    }
    let second =
        sources.iter().map(|source| source.0).find(|&whole| whole != first).unwrap_or(first);
    let (mut picks, left) = ([0; 4], code.func.ty(first).lanes());
    for (pick, &(whole, at)) in picks.iter_mut().zip(&sources) {
        if ty.lanes() == 1
            || code.func.ty(whole).lanes() == 1
            || (whole != first && whole != second)
        {
            return None;
        }
        *pick = at as u8 + if whole == first { 0 } else { left };
    }
    Some(Simpler::Op(Op::Shuffle(picks), smallvec![first, second]))
}
