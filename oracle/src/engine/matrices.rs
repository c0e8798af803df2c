//! Loads, stores and products of cooperative matrices, each done once for a subgroup.

use warpcheck_ir::{Cooperative, Major};

use super::lanes::Mask;
use super::subgroup::Subgroup;
use super::{Machine, Ran, inconclusive};
use crate::code::{Leaf, MatrixAct, Span, Transfer};
use crate::mark::{Datum, Mark};
use crate::outcome::{FaultKind, Reason};

/// The most alignment that a matrix in memory needs.
const MAX_ALIGNMENT: u32 = 16;

impl Machine<'_> {
    pub(super) fn matrix(&mut self, act: MatrixAct, dst: Span, args: Span, mask: &Mask) -> Ran {
        self.spend(mask.count() * u64::from(args.len + dst.len))?;
        let (dst, args) = (self.code.value(dst), self.code.value(args));
        for at in 0..self.batch.subgroups.len() {
            let lanes = self.batch.subgroups[at].clone();
            let subgroup = Subgroup {
                active: mask.lanes_in(&lanes).collect(),
                lanes,
                mask,
                floor: Mark::EXACT,
            };
            if subgroup.active.is_empty() {
                continue;
            }
            self.require_whole(&subgroup)?;
            match act {
                MatrixAct::Agree => self.require_uniform(args, &subgroup)?,
                MatrixAct::Load(transfer) => {
                    let elements = self.transfer(transfer, args, None, &subgroup)?;
                    self.spread(&elements, dst, &subgroup);
                }
                MatrixAct::Store(transfer) => {
                    let elements = self.collect(transfer.matrix, &args[2..], &subgroup);
                    self.transfer(transfer, args, Some(&elements), &subgroup)?;
                }
                MatrixAct::MulAdd { matrices, signed, saturates } => {
                    let elements = self.multiply((matrices, signed, saturates), args, &subgroup)?;
                    self.spread(&elements, dst, &subgroup);
                }
            }
        }
        Ok(())
    }

    /// Requires all lanes of the subgroup to be here, on every device.
    fn require_whole(&self, subgroup: &Subgroup<'_>) -> Ran {
        let (first, count) = (subgroup.active[0], subgroup.lanes.len());
        let workgroup = &self.batch.workgroups[self.batch.slot(first)];
        if count < Cooperative::LEAST_LANES as usize {
            inconclusive(Reason::Unsupported(format!(
                "cooperative matrices in a subgroup of {count} lanes"
            )))
        } else if subgroup.active.len() < count {
            let message = "only some lanes of the subgroup reach this op on a cooperative matrix";
            self.fault(FaultKind::SubgroupOperand, first, message.into())
        } else if self.strict
            && (self.convergence.loose.any_in(&subgroup.lanes)
                || !self.promises.lanes && !subgroup.mask.all_in(workgroup))
        {
            self.unpromised(first, "the lanes that hold a cooperative matrix need not be together")
        } else {
            Ok(())
        }
    }

    /// The elements of a matrix, in row order.
    fn collect(&self, matrix: Cooperative, leaves: &[Leaf], subgroup: &Subgroup<'_>) -> Vec<Datum> {
        let (start, count) = (subgroup.lanes.start, subgroup.lanes.len());
        (0..matrix.elements() as usize)
            .map(|at| self.registers.get(leaves[at / count], start + at % count))
            .collect()
    }

    fn spread(&mut self, elements: &[Datum], leaves: &[Leaf], subgroup: &Subgroup<'_>) {
        let places =
            leaves.iter().flat_map(|&leaf| subgroup.lanes.clone().map(move |lane| (leaf, lane)));
        places
            .zip(elements.iter().cycle())
            .for_each(|((leaf, lane), &datum)| self.registers.set(leaf, lane, datum));
    }

    /// Writes `stored`, or else reads the elements.
    fn transfer(
        &mut self,
        Transfer { matrix, major, sharing }: Transfer,
        args: &[Leaf],
        stored: Option<&[Datum]>,
        subgroup: &Subgroup<'_>,
    ) -> Ran<Vec<Datum>> {
        self.require_uniform(&args[..2], subgroup)?;
        self.spend(4 * u64::from(matrix.elements()))?;
        let (first, size) = (subgroup.lanes.start, matrix.scalar.bytes());
        let stride = u32::try_from(self.registers.bits(args[1], first)).unwrap_or(u32::MAX);
        let run = size * u32::from(if major == Major::Rows { matrix.columns } else { matrix.rows });
        let (offset, align) = (self.registers.word(args[0].low, first), run.min(MAX_ALIGNMENT));
        if !(offset.is_multiple_of(align) && stride.is_multiple_of(align)) {
            let message = format!(
                "the matrix needs an alignment of {align}, and has offset {offset} and stride {stride}"
            );
            return self.fault(FaultKind::Misaligned, first, message);
        } else if stored.is_some() && stride < run {
            let message = format!("a stride of {stride} bytes makes the stored elements overlap");
            return self.fault(FaultKind::DataRace, first, message);
        }
        let mut elements = Vec::new();
        for (at, lane) in (0..matrix.elements()).zip(subgroup.lanes.clone().cycle()) {
            let (row, column) = (at / u32::from(matrix.columns), at % u32::from(matrix.columns));
            let [outer, inner] = if major == Major::Rows { [row, column] } else { [column, row] };
            let distance = outer.saturating_mul(stride).saturating_add(inner * size);
            let address = self.address(args[0], lane, distance, matrix.scalar);
            match stored {
                Some(stored) => self.write(lane, address, sharing, stored[at as usize])?,
                None => elements.push(self.read(lane, address, sharing)?),
            }
        }
        Ok(elements)
    }

    fn multiply(
        &mut self,
        (matrices, signed, saturates): ([Cooperative; 4], [bool; 4], bool),
        mut args: &[Leaf],
        subgroup: &Subgroup<'_>,
    ) -> Ran<Vec<Datum>> {
        let [a, b, sum] = [0, 1, 2].map(|at| {
            let (own, rest) = args.split_at(matrices[at].share() as usize);
            args = rest;
            self.collect(matrices[at], own, subgroup)
        });
        let (inner, columns) = (usize::from(matrices[0].columns), usize::from(matrices[1].columns));
        self.spend(10 * (sum.len() * inner) as u64)?;
        let scalars = matrices.map(|matrix| matrix.scalar);
        let element = |(at, &start): (usize, &Datum)| {
            let pairs: Vec<_> = (0..inner)
                .map(|k| [a[at / columns * inner + k], b[k * columns + at % columns]])
                .collect();
            match scalars[3].is_float() {
                true => self.evaluator().float_product(scalars, &pairs, start),
                false => self.evaluator().integer_product(
                    [0, 1, 2, 3].map(|at| (scalars[at], signed[at])),
                    saturates,
                    &pairs,
                    start,
                ),
            }
        };
        Ok(sum.iter().enumerate().map(element).collect())
    }
}
