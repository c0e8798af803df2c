//! The parts of a `for`, and how many rounds it runs. Nothing is known of an index that may wrap.

use warpcheck_ir::{Block, Inst, Op, Prim, Scalar, Value, Values};

use super::Code;
use super::interval::{Outcomes, Range};

/// A `for`.
#[derive(Clone, Debug)]
pub(crate) struct Counted {
    pub inst: Inst,
    pub test: Prim,
    pub start: Value,
    pub limit: Value,
    pub step: Value,
    pub initial: Values,
    pub body: Block,
    pub index: Value,
    pub carried: Values,
    pub scalar: Scalar,
}

impl Counted {
    pub fn of(code: Code<'_>, inst: Inst) -> Option<Self> {
        let data = &code.func[inst];
        let Op::For(test) = data.op else { return None };
        let (body, args) = (data.blocks[0], &data.args);
        let (&index, carried) = code.func[body].params.split_first()?;
        Some(Self {
            inst,
            test,
            start: args[0],
            limit: args[1],
            step: args[2],
            initial: args[3..].into(),
            body,
            index,
            carried: carried.into(),
            scalar: code.func.ty(index).as_scalar()?,
        })
    }

    pub fn is_signed(&self) -> bool {
        (Prim::SLt..=Prim::SGe).contains(&self.test)
    }

    pub fn is_inclusive(&self) -> bool {
        Outcomes::of(self.test).is_some_and(|holds| holds.has(Outcomes::EQUAL))
    }

    /// The step, if it is a constant that moves the index toward the limit.
    pub fn stride(&self, code: Code<'_>) -> Option<i128> {
        let stride = i128::from(self.scalar.signed(code.bits(self.step)?));
        let toward = match self.test {
            Prim::ULt | Prim::ULe | Prim::SLt | Prim::SLe => stride > 0,
            Prim::UGt | Prim::UGe | Prim::SGt | Prim::SGe => stride < 0,
            _ => false,
        };
        toward.then_some(stride)
    }

    /// How the index stands to the start, if it cannot wrap on its way to a limit in this range.
    pub fn direction(&self, code: Code<'_>, limit: Range) -> Option<Outcomes> {
        let (stride, signed) = (self.stride(code)?, self.is_signed());
        let (all, limit) = (Range::full(self.scalar).view(signed), limit.view(signed));
        let slack = i128::from(!self.is_inclusive());
        let (less, greater) = Outcomes::sides(signed);
        if stride > 0 {
            (limit.1 - slack + stride <= all.1).then_some(greater.or_equal())
        } else {
            (limit.0 + slack + stride >= all.0).then_some(less.or_equal())
        }
    }

    /// Whether the start and the limit are constants that give at least one round.
    pub fn surely_runs(&self, code: Code<'_>) -> bool {
        let range = |bound| Some(Range::exactly(self.scalar, code.bits(bound)?));
        let outcome =
            range(self.start).zip(range(self.limit)).map(|(a, b)| Outcomes::between(a, b));
        outcome.zip(Outcomes::of(self.test)).is_some_and(|(outcome, holds)| outcome.has(holds))
    }

    /// Each value of the index, if the bounds are constants and there are at most `most` rounds.
    pub fn indices(&self, code: Code<'_>, most: usize) -> Option<Vec<u64>> {
        let (start, step) = (code.bits(self.start)?, code.bits(self.step)?);
        let holds = Outcomes::of(self.test)?;
        let limit = Range::exactly(self.scalar, code.bits(self.limit)?);
        let next = |index: &u64| Some(index.wrapping_add(step) & self.scalar.mask());
        let runs =
            |&index: &u64| Outcomes::between(Range::exactly(self.scalar, index), limit).has(holds);
        let all: Vec<u64> =
            std::iter::successors(Some(start), next).take_while(runs).take(most + 1).collect();
        (all.len() <= most).then_some(all)
    }
}
