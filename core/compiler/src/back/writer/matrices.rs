//! Cooperative matrices. Their integers are unsigned in every style, since a product states its own signs.

use rspirv::spirv::{
    Capability, CooperativeMatrixOperands as Operands, Decoration, MemoryAccess, Op as Spv, Scope,
};
use warpcheck_ir::{Cooperative, Flag, InstData, Major, MatrixOp, Type};

use super::body::{Code, Ids, Val};
use super::{Id, Writer};
use crate::back::forms::{Form, form};

impl Writer<'_> {
    pub(super) fn matrix_ty(&mut self, matrix: Cooperative) -> Id {
        self.capability(Capability::CooperativeMatrixKHR);
        self.extensions.insert("SPV_KHR_cooperative_matrix");
        let element = self.signed_ty(Type::scalar(matrix.scalar), false);
        let numbers =
            [Scope::Subgroup as u32, matrix.rows.into(), matrix.columns.into(), matrix.role as u32];
        let [scope, rows, columns, role] = numbers.map(|number| self.word(number));
        self.declare_ty(Spv::TypeCooperativeMatrixKHR, &[element, scope, rows, columns, role])
    }
}

impl Code<'_, '_> {
    pub(super) fn matrix(&mut self, op: MatrixOp, data: &InstData, ty: Type) -> Val {
        let mut operands: Ids = data.args.iter().map(|&arg| self.get_as(arg, false)).collect();
        let is_float = ty.as_cooperative().is_some_and(|matrix| matrix.scalar.is_float());
        let (instruction, contracts) = match op {
            MatrixOp::Fill => (Spv::CompositeConstruct, false),
            MatrixOp::Scale => (Spv::MatrixTimesScalar, is_float),
            MatrixOp::Map(prim) => match form(prim) {
                Form::Core(instruction) => (instruction, prim.is_contractible()),
                _ => unreachable!("only core instructions are mapped"),
            },
            MatrixOp::MulAdd(accumulation) => {
                let saturating = Operands::SATURATING_ACCUMULATION_KHR;
                let signs = Operands::from_bits_truncate(saturating.bits() - 1);
                let flags = [(accumulation.signed, signs), (accumulation.saturates, saturating)];
                operands.extend(
                    flags.into_iter().filter(|it| it.0).map(|it| it.1.bits()).reduce(|a, b| a | b),
                );
                (Spv::CooperativeMatrixMulAddKHR, false)
            }
        };
        let ty = self.w.ty(ty);
        let id = self.op(instruction, ty, &operands);
        if contracts && !data.flags.has(Flag::Contract) {
            self.w.decorate(id, Decoration::NoContraction, &[]);
        }
        Val { id, signed: self.w.signed }
    }

    /// A load or a store.
    pub(super) fn transfer(&mut self, major: Major, data: &InstData) -> Option<Val> {
        let (root, path) = data.place()?;
        let place = self.place(root, path);
        let mut operands = Ids::from_slice(&[self.pointer(&place)]);
        let (&stride, stored) = data.args[..data.args.len() - path.len()].split_last()?;
        operands.extend(self.get_all(stored));
        operands.extend([self.w.word(major as u32), self.get_as(stride, false)]);
        let publish = if stored.is_empty() {
            MemoryAccess::MAKE_POINTER_VISIBLE
        } else {
            MemoryAccess::MAKE_POINTER_AVAILABLE
        };
        operands.extend(self.memory_operands(data, &place, publish));
        let Some(&result) = data.results.first() else {
            self.out.put(Spv::CooperativeMatrixStoreKHR, &operands);
            return None;
        };
        let ty = self.w.ty(self.func.ty(result));
        Some(Val {
            id: self.op(Spv::CooperativeMatrixLoadKHR, ty, &operands),
            signed: self.w.signed,
        })
    }
}
