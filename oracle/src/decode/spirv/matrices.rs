//! Cooperative matrices.

use spirv::{CooperativeMatrixOperands as Operands, MemoryAccess, Op};
use warpcheck_ir::{Cooperative, Major, MatrixOp, Prim, Role, Scalar, Scope, Type};

use super::ops::simple;
use super::parse::Inst;
use super::{Decoder, Shape, unsupported};
use crate::code::{MatrixAct, Span, Transfer};
use crate::decode::place::Layout;
use crate::decode::{Decoded, invalid};
use crate::mark::Cause;

fn cooperative(ty: Type) -> Decoded<Cooperative> {
    ty.as_cooperative().map_or_else(|| invalid("a cooperative matrix is needed"), Ok)
}

impl Decoder<'_, '_> {
    pub(super) fn declare_matrix(&mut self, inst: Inst<'_>) -> Decoded<Shape> {
        if self.scope(inst.word(3)?)? != Scope::Subgroup {
            return unsupported("cooperative matrices that no subgroup holds");
        }
        let mut small = |at| Ok(u8::try_from(self.number(inst.word(at)?)?).ok());
        let numbers = [small(4), small(5), small(6)].into_iter().collect::<Decoded<Vec<_>>>()?;
        let scalar = self
            .shape(inst.word(2)?)?
            .natural
            .as_scalar()
            .filter(|it| !matches!(it, Scalar::Bool | Scalar::BF16));
        match (scalar, &numbers[..], numbers[2].and_then(|it| Role::from_repr(it.into()))) {
            (Some(scalar), &[Some(rows @ 1..), Some(columns @ 1..), _], Some(role)) => {
                Ok(Shape::plain(Type::cooperative(Cooperative { scalar, rows, columns, role })))
            }
            _ => unsupported("cooperative matrices of that size or type"),
        }
    }

    /// Decodes `inst` if it takes or gives a cooperative matrix and does more than move it.
    pub(super) fn matrix_op(&mut self, op: Op, inst: Inst<'_>) -> Option<Decoded> {
        match op {
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
                return Some(self.transfer(op, inst));
            }
            Op::CooperativeMatrixLengthKHR => return Some(self.matrix_length(inst)),
            Op::CompositeExtract if self.operand(inst, 3).ok()?.ty.as_cooperative().is_some() => {
                return Some(unsupported(
                    "single elements of a cooperative matrix that is no variable",
                ));
            }
            _ => {}
        }
        let result = self.result_type(inst).ok()?.as_cooperative()?;
        let value = match op {
            Op::CooperativeMatrixMulAddKHR => self.mul_add(inst, result),
            Op::CompositeConstruct | Op::CompositeConstructReplicateEXT => inst
                .word(3)
                .and_then(|id| self.scalar(id))
                .and_then(|scalar| self.b.fill_matrix(result, scalar)),
            Op::MatrixTimesScalar => self.elementwise(
                inst,
                if result.scalar.is_float() { Prim::FMul } else { Prim::Mul },
                result,
            ),
            Op::Bitcast => self.elementwise(inst, Prim::Bitcast, result),
            Op::CompositeInsert => {
                unsupported("single elements of a cooperative matrix that is no variable")
            }
            _ => self.elementwise(
                inst,
                simple(op).filter(|prim| MatrixOp::MAPPED.contains(prim))?,
                result,
            ),
        };
        Some(value.and_then(|value| self.define(inst, value)))
    }

    fn matrix_length(&mut self, inst: Inst<'_>) -> Decoded {
        let share = self
            .b
            .constant(Scalar::I32, cooperative(self.shape(inst.word(3)?)?.natural)?.share().into());
        let share = self.b.unpromised(share, Cause::MatrixShare);
        self.define_leaves(inst, &[share])
    }

    fn elementwise(&mut self, inst: Inst<'_>, prim: Prim, result: Cooperative) -> Decoded<Span> {
        let mut args = Vec::new();
        for arg in self.operands(inst.rest(3))? {
            args.push(match arg.ty.as_cooperative() {
                Some(_) => arg.value,
                None => self.b.fill_matrix(result, self.b.first(arg.value))?,
            });
        }
        let scalar = args.first().map(|&first| self.b.first(first).scalar);
        if args.len() != prim.signature().params.len()
            || prim == Prim::Bitcast && scalar.map(Scalar::bits) != Some(result.scalar.bits())
        {
            return invalid("its operands do not have the types that it takes");
        }
        self.b.map_matrix((prim, self.rules(inst, scalar)?), &args, result)
    }

    fn mul_add(&mut self, inst: Inst<'_>, result: Cooperative) -> Decoded<Span> {
        let args = self.operands(&[inst.word(3)?, inst.word(4)?, inst.word(5)?])?;
        let matrices @ [a, b, c, _] =
            [cooperative(args[0].ty)?, cooperative(args[1].ty)?, cooperative(args[2].ty)?, result];
        let sizes_fit = [a.rows, a.columns, b.columns, c.rows, c.columns]
            == [result.rows, b.rows, result.columns, result.rows, result.columns];
        if !sizes_fit || matrices.iter().any(|it| it.scalar.is_float() != result.scalar.is_float())
        {
            return invalid("its matrices do not fit one another");
        }
        let flags = Operands::from_bits_truncate(inst.word(6).unwrap_or(0));
        let signs = [
            Operands::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_C_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        ];
        let (signed, saturates) = (
            signs.map(|it| flags.contains(it)),
            flags.contains(Operands::SATURATING_ACCUMULATION_KHR),
        );
        self.b.matrix(
            MatrixAct::MulAdd { matrices, signed, saturates },
            &[0, 1, 2].map(|at| args[at].value),
            Some(result),
        )
    }

    fn transfer(&mut self, op: Op, inst: Inst<'_>) -> Decoded {
        let stored =
            (op == Op::CooperativeMatrixStoreKHR).then(|| self.operand(inst, 2)).transpose()?;
        let (pointer, layout, ty, publish) = match stored {
            Some(stored) => (inst.word(1)?, 3, stored.ty, MemoryAccess::MAKE_POINTER_AVAILABLE),
            None => (inst.word(3)?, 4, self.result_type(inst)?, MemoryAccess::MAKE_POINTER_VISIBLE),
        };
        let Some(major) = Major::from_repr(self.number(inst.word(layout)?)? as usize) else {
            return unsupported("that layout of a cooperative matrix");
        };
        let (stride, operands) = (self.scalar(inst.word(layout + 1)?)?, inst.rest(layout + 2));
        let (place, pointer) = (self.accessed(pointer, operands)?, self.value(pointer)?);
        if place.layout == Layout::Leaves {
            return invalid("a cooperative matrix needs shared memory");
        }
        let transfer = Transfer {
            matrix: cooperative(ty)?,
            major,
            sharing: self.sharing(pointer, operands, publish)?,
        };
        let size = self.types.facts(place.ty).size;
        let value =
            self.b.transfer(transfer, place.pointer, (stride, size), stored.map(|it| it.value))?;
        if stored.is_some() { Ok(()) } else { self.define(inst, value) }
    }
}
