//! AmberScript's data types: scalars, vectors, matrices, image formats and `STRUCT`.

use strum::VariantArray;
use warpcheck_ir::image::{Format, Numeric};
use warpcheck_ir::launch::Element;

use super::{Names, Parser};
use crate::error::{Error, Result};
use crate::layout::{Layout, Packing, dimension};
use crate::number;
use crate::tokens::unexpected;

/// Each `STRUCT`, laid out by both of [`PACKINGS`].
pub(super) type Structs<'a> = Names<'a, [Layout; 2]>;

const PACKINGS: [Packing; 2] = [Packing::Std140, Packing::Std430];
const MAX_FIELDS: usize = 1 << 16;

pub(super) const SCALARS: [(&str, Element); 11] = [
    ("int8", Element::I8),
    ("int16", Element::I16),
    ("int32", Element::I32),
    ("int64", Element::I64),
    ("uint8", Element::U8),
    ("uint16", Element::U16),
    ("uint32", Element::U32),
    ("uint64", Element::U64),
    ("float16", Element::F16),
    ("float", Element::F32),
    ("double", Element::F64),
];

pub(super) fn scalar(name: &str) -> Option<Element> {
    SCALARS.iter().find(|(known, _)| *known == name).map(|&(_, element)| element)
}

/// A scalar, `vecN<scalar>` or `matCxR<scalar>`.
fn numeric(name: &str, packing: Packing, matrix_stride: Option<usize>) -> Option<Layout> {
    let Some((shape, inner)) = name.split_once('<') else {
        return Some(Layout::vector(scalar(name)?, 1));
    };
    let element = scalar(inner.strip_suffix('>')?)?;
    if let Some(rows) = shape.strip_prefix("vec") {
        return Some(Layout::vector(element, dimension(rows)?));
    }
    let (columns, rows) = shape.strip_prefix("mat")?.split_once('x')?;
    Some(Layout::vector(element, dimension(rows)?).array(
        dimension(columns)?,
        packing,
        matrix_stride,
    ))
}

/// The format of an image whose texels are items of the type `name`.
pub(super) fn texel_format(name: &str) -> Option<Format> {
    let plain = numeric(name, Packing::Std430, None).filter(|it| it.fields.len() == it.rows);
    let is_it = |format: &Format| match &plain {
        Some(layout) => {
            (format.element(), format.widths().len()) == (layout.fields[0].1, layout.rows)
                && !format.is_packed()
                && !matches!(format.numeric(), Numeric::Unorm | Numeric::Snorm)
        }
        None => format.vulkan_name() == name,
    };
    Format::VARIANTS.iter().copied().find(is_it)
}

/// An image format that is one word, or whose channels are all alike, such as `R32G32_SFLOAT`.
fn image_format(name: &str) -> Option<Layout> {
    if texel_format(name).is_some_and(Format::is_packed) {
        return Some(Layout::vector(Element::U32, 1));
    }
    let (channels, kind) = name.split_once('_')?;
    let widths: Vec<_> = channels.split(['R', 'G', 'B', 'A', 'D', 'S']).skip(1).collect();
    let width = widths.first().filter(|first| widths.iter().all(|width| width == *first))?;
    let letter = match kind {
        "SFLOAT" => 'f',
        "SINT" | "SNORM" | "SSCALED" => 'i',
        "UINT" | "UNORM" | "USCALED" | "SRGB" => 'u',
        _ => return None,
    };
    let element = format!("{letter}{width}").parse().ok().filter(|_| widths.len() <= 4)?;
    Some(Layout::vector(element, widths.len()))
}

/// The optional numbers of a member of a `STRUCT`.
#[derive(Clone, Copy, Default)]
struct Placement {
    offset: Option<usize>,
    array_stride: Option<usize>,
    matrix_stride: Option<usize>,
}

impl Parser<'_> {
    /// The layout of one item of a buffer of type `name`.
    pub(super) fn data_type(&self, name: &str, packing: Packing) -> Result<Layout> {
        match name.strip_suffix("[]") {
            Some(item) => Ok(self.item(item, packing, None)?.array(1, packing, None)),
            None => self.item(name, packing, None),
        }
    }

    fn item(&self, name: &str, packing: Packing, matrix_stride: Option<usize>) -> Result<Layout> {
        match numeric(name, packing, matrix_stride).or_else(|| image_format(name)) {
            Some(layout) => Ok(layout),
            None if name.contains("_PACK") || name.ends_with("_S8_UINT") => {
                Err(Error::unsupported(format!("the packed image format {name}")))
            }
            None => Ok(self.structs.get(name)?[usize::from(packing == Packing::Std430)].clone()),
        }
    }

    pub(super) fn structure(&mut self) -> Result {
        let (line, name) = (self.tokens.line(), self.tokens.word("the type's name")?);
        let stride = self.tokens.eat("STRIDE").then(|| self.tokens.u32("a stride")).transpose()?;
        self.tokens.end()?;
        let empty = |alignment| Layout { fields: Vec::new(), size: 0, alignment, rows: 1 };
        let mut layouts = [empty(16), empty(1)];
        while let Some(member) = self.tokens.next_in("STRUCT", line)? {
            self.tokens.word("the member's name")?;
            let placement = self.placement()?;
            for (layout, packing) in layouts.iter_mut().zip(PACKINGS) {
                let member = self.member(member, packing, placement)?;
                self.draft.spend(size_of_val(member.fields.as_slice()))?;
                let start =
                    placement.offset.unwrap_or(layout.size.next_multiple_of(member.alignment));
                layout.fields.extend(member.fields.iter().map(|&(at, it)| (start + at, it)));
                layout.size = layout.size.max(start + member.size);
                layout.alignment = layout.alignment.max(member.alignment);
                if layout.fields.len() > MAX_FIELDS || layout.size > u32::MAX as usize {
                    return Err(too_large());
                }
            }
        }
        for layout in &mut layouts {
            if layout.fields.is_empty() {
                return Err(Error::invalid("a STRUCT needs a member"));
            }
            (layout.size, layout.alignment) = match stride.map(|stride| stride as usize) {
                Some(stride) if stride >= layout.size => (stride, 1),
                _ => (layout.stride(), layout.alignment),
            };
        }
        self.structs.declare(name, layouts)
    }

    fn placement(&mut self) -> Result<Placement> {
        let mut placement = Placement::default();
        while let Some(keyword) = self.tokens.next() {
            *match keyword {
                "OFFSET" => &mut placement.offset,
                "ARRAY_STRIDE" => &mut placement.array_stride,
                "MATRIX_STRIDE" => &mut placement.matrix_stride,
                _ => return Err(unexpected(keyword, "OFFSET, ARRAY_STRIDE or MATRIX_STRIDE")),
            } = Some(self.tokens.u32("a number of bytes")? as usize);
        }
        Ok(placement)
    }

    fn member(&self, name: &str, packing: Packing, placement: Placement) -> Result<Layout> {
        let Some((item, count)) = name.strip_suffix(']').and_then(|name| name.split_once('['))
        else {
            return self.item(name, packing, placement.matrix_stride);
        };
        let item = self.item(item, packing, placement.matrix_stride)?;
        let count = number::unsigned(count).filter(|&count| count > 0);
        let count = count.ok_or_else(|| unexpected(name, "an array with a length"))? as usize;
        if count * item.fields.len() > MAX_FIELDS {
            return Err(too_large());
        }
        Ok(item.array(count, packing, placement.array_stride))
    }
}

fn too_large() -> Error {
    Error::limit(format!("the STRUCT is over the limit of {MAX_FIELDS} numbers or 4 GiB"))
}
