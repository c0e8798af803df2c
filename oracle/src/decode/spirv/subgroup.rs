//! The instructions on the lanes of a subgroup.

use spirv::{GroupOperation, Op};
use warpcheck_ir::{Combine, Prim, Scan, Scope};

use super::parse::Inst;
use super::{Decoder, unsupported};
use crate::code::GroupOp;
use crate::decode::{Decoded, invalid};

/// The op of the table that `op` is, and the word at which its operands start.
fn simple(op: Op) -> Option<(Prim, usize)> {
    Some(match op {
        Op::GroupNonUniformElect => (Prim::Elect, 4),
        Op::GroupNonUniformAll => (Prim::VoteAll, 4),
        Op::GroupNonUniformAny => (Prim::VoteAny, 4),
        Op::GroupNonUniformAllEqual => (Prim::VoteEqual, 4),
        Op::GroupNonUniformBroadcast => (Prim::Broadcast, 4),
        Op::GroupNonUniformBroadcastFirst => (Prim::BroadcastFirst, 4),
        Op::GroupNonUniformBallot => (Prim::Ballot, 4),
        Op::GroupNonUniformInverseBallot => (Prim::InverseBallot, 4),
        Op::GroupNonUniformBallotBitExtract => (Prim::BallotBit, 4),
        Op::GroupNonUniformBallotFindLSB => (Prim::BallotLsb, 4),
        Op::GroupNonUniformBallotFindMSB => (Prim::BallotMsb, 4),
        Op::GroupNonUniformShuffle => (Prim::ShuffleLane, 4),
        Op::GroupNonUniformShuffleXor => (Prim::ShuffleXor, 4),
        Op::GroupNonUniformShuffleUp => (Prim::ShuffleUp, 4),
        Op::GroupNonUniformShuffleDown => (Prim::ShuffleDown, 4),
        Op::GroupNonUniformQuadBroadcast => (Prim::QuadBroadcast, 4),
        Op::SubgroupBallotKHR => (Prim::Ballot, 3),
        Op::SubgroupFirstInvocationKHR => (Prim::BroadcastFirst, 3),
        Op::SubgroupReadInvocationKHR => (Prim::Broadcast, 3),
        Op::SubgroupAllKHR => (Prim::VoteAll, 3),
        Op::SubgroupAnyKHR => (Prim::VoteAny, 3),
        Op::SubgroupAllEqualKHR => (Prim::VoteEqual, 3),
        _ => return None,
    })
}

fn combine(op: Op) -> Option<Combine> {
    Some(match op {
        Op::GroupNonUniformIAdd => Combine::Add,
        Op::GroupNonUniformFAdd => Combine::FAdd,
        Op::GroupNonUniformIMul => Combine::Mul,
        Op::GroupNonUniformFMul => Combine::FMul,
        Op::GroupNonUniformSMin => Combine::SMin,
        Op::GroupNonUniformUMin => Combine::UMin,
        Op::GroupNonUniformFMin => Combine::FMin,
        Op::GroupNonUniformSMax => Combine::SMax,
        Op::GroupNonUniformUMax => Combine::UMax,
        Op::GroupNonUniformFMax => Combine::FMax,
        Op::GroupNonUniformBitwiseAnd => Combine::And,
        Op::GroupNonUniformBitwiseOr => Combine::Or,
        Op::GroupNonUniformBitwiseXor => Combine::Xor,
        Op::GroupNonUniformLogicalAnd => Combine::LAnd,
        Op::GroupNonUniformLogicalOr => Combine::LOr,
        Op::GroupNonUniformLogicalXor => Combine::LNe,
        _ => return None,
    })
}

impl Decoder<'_, '_> {
    fn scan(&mut self, inst: Inst<'_>) -> Decoded<Scan> {
        Ok(match GroupOperation::from_u32(inst.word(4)?) {
            Some(GroupOperation::Reduce) => Scan::Reduce,
            Some(GroupOperation::InclusiveScan) => Scan::Inclusive,
            Some(GroupOperation::ExclusiveScan) => Scan::Exclusive,
            Some(GroupOperation::ClusteredReduce) => {
                Scan::Clustered(u8::try_from(self.number(inst.word(6)?)?).unwrap_or(u8::MAX))
            }
            _ => return unsupported("partitioned subgroup operations"),
        })
    }

    /// An op whose result has the type of the first of `ids`.
    fn lanes(&mut self, inst: Inst<'_>, op: GroupOp, ids: &[u32]) -> Decoded {
        let (args, ty) = (self.operands(ids)?, self.result_type(inst)?);
        if ty.basic().is_none()
            || args[0].ty != ty
            || args[1..].iter().any(|arg| arg.value.len != 1)
        {
            return invalid("its operands do not fit its result type");
        }
        let value = self.b.group(&self.types, op, &args, ty)?;
        self.define(inst, value)
    }

    /// Decodes `inst`, which is either a subgroup instruction or not supported.
    pub(super) fn subgroup(&mut self, op: Op, inst: Inst<'_>) -> Decoded {
        let scoped = Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32;
        if scoped.contains(&(op as u32)) && self.scope(inst.word(3)?)? != Scope::Subgroup {
            return unsupported(format!("Op{op:?} on more or less than a subgroup"));
        }
        if let Some((prim, first)) = simple(op) {
            return self.table_op(inst, prim, inst.rest(first));
        }
        if let Some(combine) = combine(op) {
            let scan = self.scan(inst)?;
            return self.lanes(inst, GroupOp::Combine(combine, scan), &[inst.word(5)?]);
        }
        match op {
            Op::GroupNonUniformBallotBitCount => {
                let prim = match self.scan(inst)? {
                    Scan::Inclusive => Prim::BallotInclusiveCount,
                    Scan::Exclusive => Prim::BallotExclusiveCount,
                    Scan::Reduce | Scan::Clustered(_) => Prim::BallotCount,
                };
                self.table_op(inst, prim, &[inst.word(5)?])
            }
            Op::GroupNonUniformQuadSwap => {
                let swaps = [Prim::QuadSwapX, Prim::QuadSwapY, Prim::QuadSwapDiagonal];
                let Some(&prim) = swaps.get(self.number(inst.word(5)?)? as usize) else {
                    return invalid("its direction is not 0, 1 or 2");
                };
                self.table_op(inst, prim, &[inst.word(4)?])
            }
            Op::GroupNonUniformRotateKHR => {
                let cluster = inst.words.get(6).map(|&id| self.number(id)).transpose()?;
                self.lanes(inst, GroupOp::Rotate(cluster), &[inst.word(4)?, inst.word(5)?])
            }
            Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR => {
                let combine =
                    if op == Op::GroupNonUniformQuadAllKHR { Combine::LAnd } else { Combine::LOr };
                self.lanes(inst, GroupOp::Combine(combine, Scan::Clustered(4)), &[inst.word(3)?])
            }
            _ => unsupported(format!("Op{op:?}")),
        }
    }
}
