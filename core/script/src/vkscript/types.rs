//! VkScript's data types, which are GLSL's.

use warpcheck_ir::launch::Element;

use crate::error::Result;
use crate::layout::{Layout, Packing, dimension};
use crate::tokens::{Tokens, unexpected};

/// Each element with its scalar's name and the prefix of its vectors and matrices.
pub(super) const SCALARS: [(Element, &str, &str); 11] = [
    (Element::I8, "int8_t", "i8"),
    (Element::I16, "int16_t", "i16"),
    (Element::I32, "int", "i"),
    (Element::I64, "int64_t", "i64"),
    (Element::U8, "uint8_t", "u8"),
    (Element::U16, "uint16_t", "u16"),
    (Element::U32, "uint", "u"),
    (Element::U64, "uint64_t", "u64"),
    (Element::F16, "float16_t", "f16"),
    (Element::F32, "float", ""),
    (Element::F64, "double", "d"),
];

/// How one kind of buffer is laid out.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub packing: Packing,
    pub row_major: bool,
}

impl Rules {
    /// Reads the rest of a `layout` command. What it does not name returns to the default.
    pub fn parse(tokens: &mut Tokens<'_>, packing: Packing) -> Result<Self> {
        let mut rules = Self { packing, row_major: false };
        while let Some(word) = tokens.next() {
            match word {
                "std140" => rules.packing = Packing::Std140,
                "std430" => rules.packing = Packing::Std430,
                "row_major" | "column_major" => rules.row_major = word == "row_major",
                _ => return Err(unexpected(word, "std140, std430, row_major or column_major")),
            }
        }
        Ok(rules)
    }

    /// The layout of the type that the next word names, with the padding of an array's item.
    pub fn item(self, tokens: &mut Tokens<'_>, as_array: bool) -> Result<Layout> {
        let name = tokens.word("a type")?;
        let layout = SCALARS.iter().find_map(|&(element, scalar, prefix)| match name == scalar {
            true => Some(Layout::vector(element, 1)),
            false => self.shape(name.strip_prefix(prefix)?, element),
        });
        let layout = layout.ok_or_else(|| unexpected(name, "a type such as uint or vec4"))?;
        Ok(if as_array { layout.array(1, self.packing, None) } else { layout })
    }

    fn shape(self, name: &str, element: Element) -> Option<Layout> {
        if let Some(rows) = name.strip_prefix("vec") {
            return Some(Layout::vector(element, dimension(rows)?));
        }
        let sides = name.strip_prefix("mat")?;
        let (columns, rows) = sides.split_once('x').unwrap_or((sides, sides));
        let (columns, rows) = (dimension(columns)?, dimension(rows)?);
        Some(match self.row_major {
            true => Layout::row_major(element, columns, rows, self.packing),
            false => Layout::vector(element, rows).array(columns, self.packing, None),
        })
    }
}
