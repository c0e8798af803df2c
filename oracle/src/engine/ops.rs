//! Runs ops: through the kernels as far as they go, and lane by lane for the rest.

use std::ops::Range;

use smallvec::SmallVec;
use warpcheck_ir::{ExtensionId, Scalar};

use super::lanes::Mask;
use super::{Machine, Ran, kernels};
use crate::code::{Apply, FloatOp, Index, IntOp, Leaf, Op, Reg, Rules, Span, VectorOp};
use crate::decode::Program;
use crate::eval;
use crate::mark::{Cause, Datum, Mark};
use crate::outcome::FaultKind;

/// Fuel for one lane of an op that no kernel does, and more for floats.
const LANE_FUEL: u64 = 2;
const FLOAT_FUEL: u64 = 20;

/// A value as a message shows it.
pub(super) fn show(scalar: Scalar, bits: u64) -> String {
    match scalar.signed(bits) {
        _ if scalar.is_float() => format!("{:?}", scalar.decode(bits)),
        signed if signed < 0 && scalar.is_int() => format!("{signed} ({bits:#x})"),
        _ => bits.to_string(),
    }
}

impl Machine<'_> {
    #[inline]
    pub(super) fn run_ops(&mut self, mut ops: Range<usize>, active: &Mask) -> Ran {
        if ops.is_empty() {
            return Ok(());
        }
        self.world.fuel_spent += ops.len() as u64 * (active.chunks().count() as u64 + 2);
        while let Some((at, lanes)) =
            kernels::run(&mut self.registers, (self.code, self.strict), ops.clone(), active)
        {
            self.origin = self.code.origins[at];
            self.run_op(&self.code.ops[at], &lanes)?;
            self.tidy();
            ops.start = at + 1;
        }
        Ok(())
    }

    pub(super) fn gather(&self, value: Span, lane: usize) -> SmallVec<[Datum; 8]> {
        self.code.value(value).iter().map(|&leaf| self.registers.get(leaf, lane)).collect()
    }

    #[inline]
    fn operands(&self, [a, b, c, d]: &[Leaf; 4], lane: usize) -> [Datum; 4] {
        let get = |leaf: &Leaf| match leaf.low == Reg::ZERO && !leaf.is_wide() {
            true => Datum::default(),
            false => self.registers.get(*leaf, lane),
        };
        [get(a), get(b), get(c), get(d)]
    }

    pub(super) fn run_op(&mut self, op: &Op, lanes: &Mask) -> Ran {
        match *op {
            Op::Enter(construct) => self.convergence.enter(construct, lanes),
            Op::Meet(construct) => self.convergence.meet(construct, lanes, &self.batch),
            Op::Observe(slot) => self.observe(slot as usize, lanes),
            Op::Poison { cells, mark } => {
                self.spend(u64::from(cells.len) * lanes.words().len() as u64)?;
                let regs = self.code.value(cells).iter().flat_map(|leaf| leaf.regs());
                regs.for_each(|reg| self.registers.set_marks(reg, lanes, mark));
            }
            Op::Move { dst, src } => {
                self.spend(lanes.count() / 4)?;
                for (chunk, live) in lanes.chunks() {
                    let (&words, marked, &marks) = self.registers.chunk(src, chunk);
                    self.registers.set_chunk(dst, (chunk, live), (&words, marked, &marks));
                }
            }
            Op::Select { dst, condition, a, b } => {
                self.spend(lanes.count())?;
                let origin = self.origin;
                for lane in lanes.lanes() {
                    let Datum { bits, mark } = self.registers.get(Leaf::word(condition), lane);
                    let [taken, other] = if bits != 0 { [a, b] } else { [b, a] };
                    if !(mark.is_undecided() || mark.is_undef() && self.strict) {
                        let floor = self.evaluator().kept(mark.as_bits(origin));
                        self.registers.copy(dst, taken, lane, floor);
                        continue;
                    }
                    let [a, b] =
                        [taken, other].map(|reg| self.registers.get(Leaf::word(reg), lane));
                    let both = self.evaluator().either_word(a, b, |scalar| scalar.bits() <= 32);
                    self.registers.set(Leaf::word(dst), lane, both);
                }
            }
            Op::Int(ref apply) => self.int(apply, lanes)?,
            Op::Float(ref apply) => {
                let rest = self.inexact_kernel(op, lanes)?;
                self.float(apply, &rest)?;
                if self.code.doubts && apply.rules.contract && apply.op.contracts() {
                    self.doubt(&[apply.dst], lanes);
                }
            }
            Op::Seal { dst, src } => {
                self.spend(lanes.count() * LANE_FUEL)?;
                for lane in lanes.lanes() {
                    let datum = self.registers.get(src, lane);
                    let mark = self.evaluator().seal(src.scalar, datum, false);
                    self.registers.set(dst, lane, Datum { mark, ..datum });
                }
            }
            Op::Relax { dst, src, widening } => {
                self.spend(lanes.count() * LANE_FUEL)?;
                for lane in lanes.lanes() {
                    let datum = self.registers.get(src, lane);
                    let mark = self.evaluator().relax(src.scalar, datum, widening);
                    self.registers.set(dst, lane, Datum { mark, ..datum });
                }
            }
            Op::Vector { op: vector, rules, dst, args } => {
                let rest = self.inexact_kernel(op, lanes)?;
                self.vector((vector, rules), dst, args, &rest)?;
                if self.code.doubts && rules.contract && vector.contracts() {
                    self.doubt(self.code.value(dst), lanes);
                }
            }
            Op::Group { op, rules, dst, args } => self.group((op, rules), dst, args, lanes)?,
            Op::Extension { id, dst, args } => self.extension(id, dst, args, lanes)?,
            Op::Assume(condition) => {
                self.require_exact(Leaf::word(condition), lanes, "the assumption")?;
                if let Some(lane) = lanes.without(&self.where_true(condition, lanes)).lanes().next()
                {
                    return self.fault(
                        FaultKind::Unreachable,
                        lane,
                        "the assumption is false".into(),
                    );
                }
            }
            Op::Index(ref index) => self.index(index, lanes)?,
            Op::Remaining { dst, pointer, saturate } => {
                self.remaining(dst, pointer, saturate, lanes)?
            }
            Op::Load(ref access) => self.load(access, lanes)?,
            Op::Store(ref access) => self.store(access, lanes)?,
            Op::Padding { pointer, start, end } => self.disturb(pointer, start..end, lanes)?,
            Op::OneBuffer(_) if self.dispatch.options.divergent_indices => {}
            Op::OneBuffer(region) => self.one_buffer(region, lanes)?,
            Op::Resolve { dst, address, align } => self.resolve(dst, address, align, lanes)?,
            Op::Image { act, dst, args } => self.image(act, dst, args, lanes)?,
            Op::Matrix { act, dst, args } => self.matrix(act, dst, args, lanes)?,
            Op::Atomic(ref atomic) => self.atomic(atomic, lanes)?,
            Op::Fence(ordering) => {
                self.spend(lanes.count())?;
                self.fence(ordering, lanes);
            }
            Op::SubgroupBarrier(ordering) => {
                self.spend(lanes.count() * LANE_FUEL)?;
                self.fence(ordering, lanes);
                self.publish_to_subgroup(lanes);
            }
            Op::Copy(ref copy) => lanes.lanes().try_for_each(|lane| self.start_copy(copy, lane))?,
            Op::Wait(tag) => lanes.lanes().try_for_each(|lane| self.wait(tag, lane))?,
        }
        Ok(())
    }

    fn int(&mut self, apply: &Apply<IntOp>, lanes: &Mask) -> Ran {
        self.spend(lanes.count() * LANE_FUEL)?;
        let Apply { op, rules, dst, args: [a, b, c, d] } = *apply;
        let registers = &mut self.registers;
        let marked = |found: Mask, &arg| found.or(&registers.marked(arg, lanes));
        let mut rest = apply.args.iter().fold(Mask::empty(self.batch.chunks), marked);
        dst.regs().for_each(|reg| registers.set_marks(reg, lanes, Mark::EXACT));
        for lane in lanes.without(&rest).lanes() {
            let bits = |leaf| registers.bits(leaf, lane);
            match eval::int(op, rules, a.scalar, [bits(a), bits(b), bits(c), bits(d)]) {
                Ok(bits) => registers.set_bits(dst, lane, bits & dst.scalar.mask()),
                Err(_) => rest.insert(lane),
            }
        }
        for lane in rest.lanes() {
            let args = self.operands(&apply.args, lane);
            match self.evaluator().int(apply, args) {
                Ok(result) => self.registers.set(apply.dst, lane, result),
                Err(refusal) => {
                    let count = if matches!(apply.op, IntOp::Neg | IntOp::Abs) { 1 } else { 2 };
                    let shown = (0..count).map(|at| show(apply.args[at].scalar, args[at].bits));
                    return self.refuse(lane, refusal, &shown.collect::<Vec<_>>().join(" and "));
                }
            }
        }
        Ok(())
    }

    /// Takes away what is promised of `leaves`.
    fn doubt(&mut self, leaves: &[Leaf], lanes: &Mask) {
        let lost = self.evaluator().unpromised(Cause::Contraction);
        for (&leaf, lane) in leaves.iter().flat_map(|leaf| lanes.lanes().map(move |at| (leaf, at)))
        {
            let datum = self.registers.get(leaf, lane);
            self.registers.set(leaf, lane, Datum { mark: datum.mark.max(lost), ..datum });
        }
    }

    /// Runs `op` on those of `lanes` that a kernel for inexact floats can do, and gives the others.
    fn inexact_kernel(&mut self, op: &Op, lanes: &Mask) -> Ran<Mask> {
        if !self.strict {
            return Ok(*lanes);
        }
        let state = (&mut self.registers, &mut self.world.table, &mut *self.scratch);
        let rest = kernels::inexact::run(state, self.code, op, lanes);
        self.spend((lanes.count() - rest.count()) * LANE_FUEL).map(|()| rest)
    }

    fn float(&mut self, apply: &Apply<FloatOp>, lanes: &Mask) -> Ran {
        self.spend(lanes.count() * FLOAT_FUEL)?;
        let plan = self.evaluator().plan(apply);
        for lane in lanes.lanes() {
            let args = self.operands(&apply.args, lane);
            match self.evaluator().planned(&plan, args) {
                Ok(result) => self.registers.set(apply.dst, lane, result),
                Err(refusal) => {
                    return self.refuse(lane, refusal, &show(apply.args[0].scalar, args[0].bits));
                }
            }
        }
        Ok(())
    }

    fn vector(
        &mut self,
        (op, rules): (VectorOp, Rules),
        dst: Span,
        args: Span,
        lanes: &Mask,
    ) -> Ran {
        self.spend(lanes.count() * FLOAT_FUEL * u64::from(args.len + dst.len) / 2)?;
        let scalar = self.code.value(args)[0].scalar;
        for lane in lanes.lanes() {
            let mut operands = self.gather(args, lane);
            operands.iter_mut().for_each(|arg| *arg = self.evaluator().spanned(scalar, *arg));
            let results = self.evaluator().vector(op, rules, scalar, &operands);
            for (&leaf, result) in self.code.value(dst).iter().zip(results) {
                self.registers.set(leaf, lane, result);
            }
        }
        Ok(())
    }

    fn extension(&mut self, id: ExtensionId, dst: Span, args: Span, lanes: &Mask) -> Ran {
        let Program::Ir(module) = self.dispatch.sources.program else { return Ok(()) };
        self.spend(lanes.count() * FLOAT_FUEL)?;
        for lane in lanes.lanes() {
            let operands = self.gather(args, lane);
            let mark =
                operands.iter().map(|arg| arg.mark.as_bits(self.origin)).max().unwrap_or_default();
            let bits: Vec<u64> = operands.iter().map(|arg| arg.bits).collect();
            let results = match module.extensions[id].evaluate(&bits) {
                Some(results) => results,
                None if mark.is_exact() => {
                    let message = format!("the op is undefined for the operands {bits:?}");
                    return self.fault(FaultKind::Extension, lane, message);
                }
                None => return self.steered(lane, "an operand with illegal values", mark),
            };
            for (at, &leaf) in self.code.value(dst).iter().enumerate() {
                let bits = results.get(at).copied().unwrap_or_default() & leaf.scalar.mask();
                self.registers.set(leaf, lane, Datum { bits, mark });
            }
        }
        Ok(())
    }

    fn one_buffer(&mut self, region: Reg, lanes: &Mask) -> Ran {
        self.spend(lanes.count() * LANE_FUEL)?;
        let buffer = |lane| self.registers.get(Leaf::word(region), lane).bits;
        let odd = self.batch.subgroups.iter().find_map(|subgroup| {
            let first = buffer(lanes.lanes_in(subgroup).next()?);
            lanes.lanes_in(subgroup).find(|&lane| buffer(lane) != first)
        });
        let message =
            "lanes pick different buffers of an array, and the pointer is not `NonUniform`";
        odd.map_or(Ok(()), |lane| self.fault(FaultKind::DivergentIndex, lane, message.into()))
    }

    fn index(&mut self, index: &Index, lanes: &Mask) -> Ran {
        self.spend(lanes.count() * LANE_FUEL)?;
        for lane in lanes.lanes() {
            let [at, base] =
                [index.index, Leaf::word(index.base)].map(|it| self.registers.get(it, lane));
            let step = |at: u64, base: u64| {
                let at = u32::try_from(index.index.scalar.signed(at)).ok();
                let inside = index.length.is_none_or(|length| at.is_some_and(|at| at < length));
                let distance = at.map_or(u32::MAX, |at| at.saturating_mul(index.stride));
                inside.then(|| (base as u32).saturating_add(distance))
            };
            if at.mark.is_poison() || !at.mark.is_exact() && self.choices.get(at.mark).is_none() {
                return self.steered(lane, "the index", at.mark);
            }
            let Some(offset) = step(at.bits, base.bits) else {
                let (at, length) = (index.index.scalar.signed(at.bits), index.length.unwrap_or(0));
                let message = format!("index {at} is outside 0..{length}");
                return self.fault(FaultKind::IndexOutOfRange, lane, message);
            };
            let mut mark = Mark::EXACT;
            if !(at.mark.is_exact() && base.mark.is_exact()) {
                let operands = [(index.index.scalar, at), (Scalar::I32, base)];
                mark = match self.evaluator().map_choices(&operands, |bits| step(bits[0], bits[1]))
                {
                    Some(mark) => mark,
                    None if at.mark.is_exact() => base.mark.blurred(self.origin),
                    None => return self.steered(lane, "the index", at.mark),
                };
            }
            self.registers.put(index.dst, lane, offset, mark);
        }
        Ok(())
    }
}
