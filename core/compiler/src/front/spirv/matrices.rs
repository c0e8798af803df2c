//! Cooperative matrices.

use rspirv::spirv::{CooperativeMatrixOperands as Operands, Op as Spv};
use warpcheck_ir::{
    Access, Accumulation, Cooperative, Major, MatrixOp, Role, Root, Scope, Type, Value,
};

use super::ops::core_prim;
use super::types::TypeInfo;
use super::words::{self, Id, Raw};
use super::{Importer, Result, invalid, unsupported};

impl<'a> Importer<'a> {
    pub(super) fn matrix_type(&mut self, raw: Raw<'_>) -> Result<TypeInfo> {
        let (scalar, scope) = (self.ty(raw.word(1)?)?.as_scalar(), self.scope(raw.word(2)?)?);
        let [rows, columns] =
            [self.fixed_word(raw.word(3)?)?, self.fixed_word(raw.word(4)?)?].map(u8::try_from);
        match (
            scalar,
            scope,
            rows,
            columns,
            Role::from_repr(self.fixed_word(raw.word(5)?)? as usize),
        ) {
            (Some(scalar), Scope::Subgroup, Ok(rows), Ok(columns), Some(role)) => {
                Ok(TypeInfo::Matrix(Type::cooperative(Cooperative { scalar, rows, columns, role })))
            }
            _ => unsupported("this kind of cooperative matrix"),
        }
    }

    /// The result of `op`, if it computes a cooperative matrix.
    pub(super) fn matrix_op(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Result<Option<Value>> {
        if op == Spv::CooperativeMatrixLengthKHR {
            return unsupported("single elements of a cooperative matrix");
        }
        let Some(matrix) = self.ty(ty).ok().and_then(Type::as_cooperative) else { return Ok(None) };
        let (op, operands) = match op {
            Spv::Undef | Spv::CopyObject | Spv::CompositeExtract | Spv::CompositeInsert => {
                return Ok(None);
            }
            Spv::CompositeConstruct => (MatrixOp::Fill, operands),
            Spv::MatrixTimesScalar => (MatrixOp::Scale, operands),
            Spv::CooperativeMatrixMulAddKHR => {
                let (flags, saturating) = (
                    words::word(operands, 3).unwrap_or(0),
                    Operands::SATURATING_ACCUMULATION_KHR.bits(),
                );
                let signs = flags & (saturating - 1);
                if signs != 0 && signs != saturating - 1 {
                    return unsupported("a product of signed and unsigned matrices");
                }
                let accumulation =
                    Accumulation { signed: signs != 0, saturates: flags & saturating != 0 };
                (MatrixOp::MulAdd(accumulation), &operands[..operands.len().min(3)])
            }
            _ => match core_prim(op).filter(|prim| MatrixOp::MAPPED.contains(prim)) {
                Some(prim) => (MatrixOp::Map(prim), operands),
                None => return unsupported("this op on a cooperative matrix"),
            },
        };
        let args = self.values(operands)?;
        Ok(Some(self.builder().matrix(op, &args, matrix)))
    }

    /// Reads the instruction if it loads or stores a cooperative matrix, and says whether it did.
    pub(super) fn matrix_transfer(&mut self, op: Spv, raw: Raw<'a>) -> Result<bool> {
        let (pointer, layout, denied) = match op {
            Spv::CooperativeMatrixLoadKHR => (2, 3, Access::Output),
            Spv::CooperativeMatrixStoreKHR => (0, 2, Access::Read),
            _ => return Ok(false),
        };
        let (place, major) = (self.place(raw.word(pointer)?)?, self.fixed_word(raw.word(layout)?)?);
        let (Root::Global(global), Some(major)) =
            (self.root(&place, &[denied])?, Major::from_repr(major as usize))
        else {
            return unsupported(
                "a cooperative matrix behind a variable pointer, or in that layout",
            );
        };
        let stride = self.value(raw.word(layout + 1)?)?;
        let stride = self.builder().uconvert(stride, Type::I32);
        if op == Spv::CooperativeMatrixStoreKHR {
            let matrix = self.value(raw.word(1)?)?;
            self.builder().matrix_store(matrix, (global, &place.path), major, stride);
            return Ok(true);
        }
        let Some(matrix) = self.ty(raw.word(0)?)?.as_cooperative() else {
            return invalid("it gives no cooperative matrix");
        };
        let value = self.builder().matrix_load(matrix, (global, &place.path), major, stride);
        self.define_value(raw.word(1)?, raw.word(0)?, value).map(|()| true)
    }
}
