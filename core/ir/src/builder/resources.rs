//! Building ops on images and on cooperative matrices.

use super::Builder;
use crate::cooperative::{Cooperative, Major, MatrixOp};
use crate::func::{Value, Values};
use crate::image::{ImageOp, TexelOffset};
use crate::module::Global;
use crate::op::Op;
use crate::types::Type;

impl Builder<'_> {
    /// Does `op` to an image, and gives its result if it has one.
    pub fn image(
        &mut self,
        op: ImageOp,
        image: Global,
        offset: TexelOffset,
        args: &[Value],
    ) -> Option<Value> {
        let signature = self.module.globals[image].image().and_then(|it| it.signature(op));
        let result = signature.map_or(Some(Type::I32), |(_, result)| result);
        let inst = self.push(Op::Image(op, image, offset), args, result.as_slice(), &[]);
        self.func()[inst].results.first().copied()
    }

    /// An op that gives a `matrix`.
    pub fn matrix(&mut self, op: MatrixOp, args: &[Value], matrix: Cooperative) -> Value {
        self.value(Op::Matrix(op), args, Type::cooperative(matrix))
    }

    /// Reads a `matrix` from an element of an array on.
    pub fn matrix_load(
        &mut self,
        matrix: Cooperative,
        (global, path): (Global, &[Value]),
        major: Major,
        stride: Value,
    ) -> Value {
        let args: Values = std::iter::once(stride).chain(path.iter().copied()).collect();
        self.value(Op::MatrixLoad(global, major), &args, Type::cooperative(matrix))
    }

    /// Writes a `matrix` from an element of an array on.
    pub fn matrix_store(
        &mut self,
        matrix: Value,
        (global, path): (Global, &[Value]),
        major: Major,
        stride: Value,
    ) {
        let args: Values = [matrix, stride].into_iter().chain(path.iter().copied()).collect();
        self.push(Op::MatrixStore(global, major), &args, &[], &[]);
    }
}
