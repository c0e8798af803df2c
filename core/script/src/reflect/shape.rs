//! The types of memory that a launch provides, with their names and layout.

use std::sync::Arc;

use warpcheck_ir::launch::Element;

/// A type of the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub u32);

/// A type with an explicit layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One number.
    Scalar(Element),
    /// So many adjacent numbers.
    Vector(Element, u32),
    /// Columns of numbers.
    Matrix(Matrix),
    /// Items at a stride.
    Array {
        /// One of them.
        item: Arc<Shape>,
        /// Bytes from one to the next.
        stride: u32,
        /// How many there are, unless the launch decides.
        length: Option<u32>,
    },
    /// Members at offsets.
    Struct(Arc<[Member]>),
    /// The device address of a value of this type.
    Address(TypeId),
}

/// A matrix in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// The type of its numbers.
    pub element: Element,
    /// Its columns.
    pub columns: u32,
    /// Its rows.
    pub rows: u32,
    /// Bytes from one column to the next, or from one row if it is stored by rows.
    pub stride: u32,
    /// It is stored by rows.
    pub by_rows: bool,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its name, which is empty in a stripped module.
    pub name: String,
    /// Bytes from the start of the struct.
    pub offset: u32,
    /// Its type.
    pub shape: Shape,
}

/// A number of a block, which stands for its like in every item of the arrays around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name of the member that it is part of.
    pub name: String,
    /// The indices that lead to it; `None` for any index into an array or a matrix.
    pub path: Vec<Option<u32>>,
    /// Where it lies in the first items.
    pub offset: u32,
    /// Its type.
    pub element: Element,
    /// What it points to, if it is an address.
    pub pointee: Option<TypeId>,
    /// The stride and length of each array around it, from the outermost.
    pub repeats: Vec<(u32, Option<u32>)>,
}

impl Shape {
    /// The bytes to its end, if an array without a length has so many `items`. It saturates.
    pub fn size(&self, items: u32) -> u32 {
        match self {
            Self::Scalar(element) => element.size() as u32,
            Self::Vector(element, lanes) => (element.size() as u32).saturating_mul(*lanes),
            Self::Matrix(it) => {
                it.stride.saturating_mul(if it.by_rows { it.rows } else { it.columns })
            }
            Self::Array { stride, length, .. } => stride.saturating_mul(length.unwrap_or(items)),
            Self::Struct(members) => {
                let last = members.iter().max_by_key(|member| member.offset);
                last.map_or(0, |it| it.offset.saturating_add(it.shape.size(items)))
            }
            Self::Address(_) => 8,
        }
    }

    /// The type of the number at `offset`, if each is aligned to its size.
    pub fn element_at(&self, offset: u32) -> Option<Element> {
        match self {
            Self::Scalar(element)
            | Self::Vector(element, _)
            | Self::Matrix(Matrix { element, .. }) => Some(*element),
            Self::Array { item, stride, .. } => item.element_at(offset.checked_rem(*stride)?),
            Self::Struct(members) => {
                let member =
                    members.iter().filter(|it| it.offset <= offset).max_by_key(|it| it.offset)?;
                member.shape.element_at(offset - member.offset)
            }
            Self::Address(_) => Some(Element::U64),
        }
    }

    /// Its first fields, up to `most`.
    pub fn fields(&self, most: usize) -> Vec<Field> {
        let whole = Field {
            name: String::new(),
            path: Vec::new(),
            offset: 0,
            element: Element::U64,
            pointee: None,
            repeats: Vec::new(),
        };
        let (mut fields, mut pending) = (Vec::new(), vec![(self, whole)]);
        while let Some((shape, mut at)) = pending.pop().filter(|_| fields.len() < most) {
            let part = |index: u32, offset: u32| Field {
                path: [&at.path[..], &[Some(index)]].concat(),
                offset: at.offset.saturating_add(offset),
                ..at.clone()
            };
            match *shape {
                Self::Scalar(element) => fields.push(Field { element, ..at }),
                Self::Address(pointee) => fields.push(Field { pointee: Some(pointee), ..at }),
                Self::Vector(element, lanes) => {
                    fields.extend(
                        (0..lanes).map(|lane| Field {
                            element,
                            ..part(lane, lane * element.size() as u32)
                        }),
                    );
                }
                Self::Matrix(Matrix { element, columns, rows, stride, by_rows }) => {
                    let (outer, inner) = if by_rows { (rows, columns) } else { (columns, rows) };
                    at.path.extend([None; 2]);
                    at.repeats
                        .extend([(stride, Some(outer)), (element.size() as u32, Some(inner))]);
                    fields.push(Field { element, ..at });
                }
                Self::Array { ref item, stride, length } => {
                    at.path.push(None);
                    at.repeats.push((stride, length));
                    pending.push((item, at));
                }
                Self::Struct(ref members) => {
                    pending.extend(members.iter().enumerate().rev().map(|(index, it)| {
                        (
                            &it.shape,
                            Field { name: it.name.clone(), ..part(index as u32, it.offset) },
                        )
                    }))
                }
            }
        }
        fields
    }
}

impl Field {
    /// Calls `visit` with each offset at which it lies whole within `length` bytes, in order.
    pub fn each_offset(&self, length: usize, visit: &mut impl FnMut(usize)) {
        fn walk(
            at: usize,
            repeats: &[(u32, Option<u32>)],
            last: usize,
            visit: &mut impl FnMut(usize),
        ) {
            let [(stride, count), inner @ ..] = repeats else { return visit(at) };
            let count = if *stride == 0 { 1 } else { count.unwrap_or(u32::MAX) };
            for start in (at..=last).step_by((*stride).max(1) as usize).take(count as usize) {
                if inner.is_empty() { visit(start) } else { walk(start, inner, last, visit) }
            }
        }
        if let Some(last) =
            length.checked_sub(self.element.size()).filter(|&last| self.offset as usize <= last)
        {
            walk(self.offset as usize, &self.repeats, last, visit);
        }
    }
}
