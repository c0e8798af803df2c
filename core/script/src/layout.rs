//! Where the numbers of a script's data lie in a buffer.

use warpcheck_ir::launch::Element;

/// The rules by which arrays and matrices are padded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    Std140,
    Std430,
}

/// The numbers of one item, in the order in which a script lists them. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    /// The offset and type of each number.
    pub fields: Vec<(usize, Element)>,
    /// Bytes to the end of the item.
    pub size: usize,
    pub alignment: usize,
    /// Numbers in a vector or a column, which tolerances cycle through.
    pub rows: usize,
}

impl Layout {
    /// A vector, or a scalar if it has one row.
    pub fn vector(element: Element, rows: usize) -> Self {
        let fields = (0..rows).map(|row| (row * element.size(), element)).collect();
        let alignment = rows.next_power_of_two() * element.size();
        Self { fields, size: rows * element.size(), alignment, rows }
    }

    /// A matrix whose numbers are listed by column but stored by row.
    pub fn row_major(element: Element, columns: usize, rows: usize, packing: Packing) -> Self {
        let stored = Self::vector(element, columns).array(rows, packing, None);
        let listed = (0..columns * rows).map(|at| stored.fields[at % rows * columns + at / rows]);
        Self { fields: listed.collect(), rows, ..stored }
    }

    /// `count` of these, which is also a matrix of `count` columns.
    pub fn array(&self, count: usize, packing: Packing, stride: Option<usize>) -> Self {
        let alignment = match packing {
            Packing::Std140 => self.alignment.max(16),
            Packing::Std430 => self.alignment,
        };
        let stride = stride.unwrap_or(self.size.next_multiple_of(alignment));
        let item = |index| self.fields.iter().map(move |&(at, it)| (index * stride + at, it));
        let size = (count * stride).max(count.saturating_sub(1) * stride + self.size);
        Self { fields: (0..count).flat_map(item).collect(), size, alignment, rows: self.rows }
    }

    /// Bytes from one item to the next.
    pub fn stride(&self) -> usize {
        self.size.next_multiple_of(self.alignment)
    }

    /// The offset and type of the number at `index` of a list of items.
    pub fn field(&self, index: usize) -> (usize, Element) {
        let (offset, element) = self.fields[index % self.fields.len()];
        (index / self.fields.len() * self.stride() + offset, element)
    }
}

/// The 2, 3 or 4 in the name of a vector or matrix.
pub(crate) fn dimension(text: &str) -> Option<usize> {
    text.parse().ok().filter(|count| (2..=4).contains(count))
}

/// Writes `bits` at `offset`, which lies inside `bytes`.
pub(crate) fn store(bytes: &mut [u8], (offset, element): (usize, Element), bits: u64) {
    bytes[offset..][..element.size()].copy_from_slice(&bits.to_le_bytes()[..element.size()]);
}
