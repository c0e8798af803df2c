//! Types for buffers, with any padding and matrix layout that Vulkan's base rules allow.

use warpcheck_ir::{Array, Matrix, MatrixLayout, Member, Scalar, Space, Type};

use super::Gen;

/// A type, with what a struct or array around it must know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Laid {
    pub ty: Type,
    /// How the matrix lies that it is, or is an array of. Only a field can say so.
    matrix: Option<MatrixLayout>,
    align: u32,
}

impl Laid {
    pub fn scalar(ty: Type, bytes: u32) -> Self {
        Self { ty, matrix: None, align: bytes }
    }
}

/// In a uniform buffer, all but scalars and vectors are aligned to 16 bytes.
fn widened(align: u32, space: Space) -> u32 {
    if space == Space::Uniform { align.max(16) } else { align }
}

impl Gen<'_, '_> {
    fn fits_in(&self, scalar: Scalar, space: Space) -> bool {
        scalar.storage_feature(space).is_none_or(|it| self.plan.supports(it))
            && !self.plan.config.avoids(&scalar.to_string())
    }

    fn padding(&mut self, align: u32) -> u32 {
        align * self.dice.pick([0, 0, 0, 1, 2])
    }

    /// A type for `space` that nests up to `depth` deep, and needs no field around it.
    pub fn laid_out(&mut self, space: Space, depth: u32) -> Laid {
        match self.dice.below(if depth == 0 { 1 } else { 4 }) {
            0 => {
                let scalar = self.number_type().component().filter(|&it| self.fits_in(it, space));
                let ty =
                    Type::vector(scalar.unwrap_or(Scalar::I32), self.dice.pick([1, 1, 2, 3, 4]));
                Laid::scalar(ty, self.module.pool.types.facts(ty).align)
            }
            1 => {
                let (element, length) = (self.laid_out(space, depth - 1), self.dice.within(1..=3));
                self.laid_array(space, element, Some(length))
            }
            _ => {
                let field = |_| {
                    let matrix =
                        self.dice.chance(25).then(|| self.laid_matrix(space, None)).flatten();
                    matrix.unwrap_or_else(|| self.laid_out(space, depth - 1))
                };
                let fields = Vec::from_iter((0..depth.max(1) + 1).map(field));
                let count = self.dice.within(1..=fields.len() as u32) as usize;
                self.laid_struct(space, &fields[..count], true)
            }
        }
    }

    /// A matrix, or at times an array of them, to be a field. It has this `shape`, or any.
    pub fn laid_matrix(&mut self, space: Space, shape: Option<Matrix>) -> Option<Laid> {
        let scalar = self.dice.among(&self.plan.floats).unwrap_or(Scalar::F32);
        let [columns, rows] = [(); 2].map(|()| self.dice.within(2..=4) as u8);
        let matrix = shape.unwrap_or(Matrix { scalar, columns, rows });
        (self.fits_in(matrix.scalar, space) && !self.plan.config.avoids("matrix")).then_some(())?;
        let row_major = self.dice.chance(50);
        let lanes = if row_major { matrix.columns } else { matrix.rows };
        let align = widened(matrix.scalar.bytes() * u32::from(lanes).next_power_of_two(), space);
        let layout = MatrixLayout { stride: align * self.dice.pick([1, 1, 1, 2]), row_major };
        let one = Laid { ty: Type::matrix(matrix), matrix: Some(layout), align };
        Some(if self.dice.chance(25) { self.laid_array(space, one, Some(2)) } else { one })
    }

    fn size_of(&self, Laid { ty, matrix, .. }: Laid) -> u32 {
        self.module.pool.types.member_size(&Member { ty, offset: 0, matrix })
    }

    pub fn laid_array(&mut self, space: Space, element: Laid, length: Option<u32>) -> Laid {
        let align = widened(element.align, space);
        let padding = if length.is_some() { self.padding(align) } else { 0 };
        let stride = self.size_of(element).next_multiple_of(align) + padding;
        let ty = self.module.pool.types.array_with(Array { element: element.ty, length, stride });
        Laid { ty, align, ..element }
    }

    /// A struct of `fields`, with gaps between them if it `may_pad`.
    pub fn laid_struct(&mut self, space: Space, fields: &[Laid], may_pad: bool) -> Laid {
        let (mut members, mut end) = (Vec::new(), 0_u32);
        for &field in fields {
            let offset = end.next_multiple_of(field.align)
                + if may_pad { self.padding(field.align) } else { 0 };
            end = (offset + self.size_of(field)).next_multiple_of(if field.ty.basic().is_some() {
                1
            } else {
                field.align
            });
            members.push(Member { ty: field.ty, offset, matrix: field.matrix });
        }
        let align = widened(fields.iter().map(|it| it.align).max().unwrap_or(1), space);
        Laid { ty: self.module.pool.types.structure_with(members), matrix: None, align }
    }
}
