//! The type rules of ops on images and on cooperative matrices.

use super::Typed;
use crate::cooperative::{Accumulation, Cooperative, MatrixOp, Role};
use crate::image::{ImageOp, TexelOffset};
use crate::module::{Access, Global};
use crate::op::Class;
use crate::types::{Space, Type, TypeData};
use crate::verify::{Check, ensure};

impl Typed<'_> {
    pub(super) fn check_image(&self, op: ImageOp, global: Global, offset: TexelOffset) -> Check {
        let global = &self.module.globals[global];
        let image = global.image().ok_or_else(|| format!("`{}` is no image", global.name))?;
        let (params, result) = image
            .signature(op)
            .ok_or_else(|| format!("`{}` is not declared for this op", global.name))?;
        if let ImageOp::Atomic(op, semantics) = op {
            Self::atomic_access(op, semantics)?;
        }
        let (used, unused) = offset.0.split_at(image.offset_axes(op));
        ensure!(used.iter().all(|it| TexelOffset::RANGE.contains(it)), "an offset is from -8 to 7");
        ensure!(unused.iter().all(|&it| it == 0), "it takes an offset on {} axes", used.len());
        self.takes(&params).and(self.gives(result.as_slice()))
    }

    fn cooperative(&self, ty: Type) -> Check<Cooperative> {
        ty.as_cooperative().ok_or_else(|| format!("{} is no cooperative matrix", self.show(ty)))
    }

    pub(super) fn check_matrix(&self, op: MatrixOp) -> Check {
        let ty = self.result()?;
        let result = self.cooperative(ty)?;
        let element = Type::scalar(result.scalar);
        match op {
            MatrixOp::Fill => self.takes(&[element]),
            MatrixOp::Scale => self.takes(&[ty, element]),
            MatrixOp::Map(prim) => {
                ensure!(
                    MatrixOp::MAPPED.contains(&prim),
                    "`{}` is no op on cooperative matrices",
                    prim.name()
                );
                let mut elements = Vec::new();
                for &arg in &self.args {
                    let arg = self.cooperative(arg)?;
                    ensure!(
                        Cooperative { scalar: result.scalar, ..arg } == result,
                        "its matrices differ in shape"
                    );
                    elements.push(Type::scalar(arg.scalar));
                }
                let fits = prim.signature().check(&elements, element).is_ok();
                ensure!(fits, "`{}` does not take and give such elements", prim.name());
                Ok(())
            }
            MatrixOp::MulAdd(accumulation) => {
                let (a, b) = (self.cooperative(self.arg(0)?)?, self.cooperative(self.arg(1)?)?);
                ensure!(
                    [a.role, b.role, result.role] == [Role::A, Role::B, Role::Sum],
                    "its matrices have the wrong roles"
                );
                let fits = (a.rows, a.columns, b.columns) == (result.rows, b.rows, result.columns);
                ensure!(fits, "the sizes of its matrices do not fit");
                let is_float = result.scalar.is_float();
                ensure!(
                    [a, b].iter().all(|it| it.scalar.is_float() == is_float),
                    "it mixes integers and floats"
                );
                ensure!(
                    !is_float || accumulation == Accumulation::default(),
                    "floats have no sign to state, and do not saturate"
                );
                self.takes(&[self.arg(0)?, self.arg(1)?, ty])
            }
        }
    }

    /// Checks a load or store of a `matrix`.
    pub(super) fn check_transfer(&self, matrix: Type, access: Access) -> Check {
        self.cooperative(matrix)?;
        let stride = self.arg(usize::from(access == Access::Output))?;
        ensure!(stride == Type::I32, "its stride must be an i32");
        let (ty, space) = self.place(matrix, access)?;
        ensure!(
            matches!(space, Space::Workgroup | Space::Storage | Space::Device),
            "{space} memory holds no matrices"
        );
        let outer = self
            .data
            .place()
            .and_then(|(root, path)| self.module.place_type(self.func, root, path.split_last()?.1));
        let in_array =
            outer.is_some_and(|it| matches!(self.module.pool.types.get(it), TypeData::Array(_)));
        ensure!(
            in_array && Class::Number.admits(ty),
            "its place must be a number or vector in an array"
        );
        Ok(())
    }
}
