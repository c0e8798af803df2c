//! `BUFFER` and its initialisers.

use warpcheck_ir::launch::{Buffer, BufferId, Element, Position};

use super::Parser;
use super::types::texel_format;
use crate::error::{Error, Result};
use crate::layout::{Layout, Packing, store};
use crate::number::{self, Hex};
use crate::tokens::{Tokens, unexpected};

impl<'a> Parser<'a> {
    pub(super) fn buffer(&mut self) -> Result {
        let name = self.tokens.word("the buffer's name")?;
        let kind = self.tokens.word("DATA_TYPE")?;
        if !matches!(kind, "DATA_TYPE" | "FORMAT") {
            return Err(unexpected(kind, "DATA_TYPE or FORMAT"));
        }
        let type_name = self.tokens.word("a data type")?;
        let packing = if self.tokens.eat("STD140") { Packing::Std140 } else { Packing::Std430 };
        self.tokens.eat("STD430");
        let layout = self.data_type(type_name, packing)?;
        let bytes = match self.tokens.next() {
            None if kind == "FORMAT" => Vec::new(),
            Some(_) if kind == "FORMAT" => {
                return Err(Error::unsupported("buffers for attachments"));
            }
            Some("DATA") => self.data(&layout)?,
            Some("SIZE") => {
                let items = self.tokens.u32("a number of items")?;
                self.sized(&layout, items as usize)?
            }
            Some("WIDTH") => {
                let (width, height) = (self.tokens.u32("a width")?, self.tokens.keyed("HEIGHT")?);
                self.sized(&layout, width as usize * height as usize)?
            }
            word => return Err(unexpected(word.unwrap_or_default(), "DATA or SIZE")),
        };
        self.declare_buffer(name, type_name, layout, bytes).map(drop)
    }

    pub(super) fn declare_buffer(
        &mut self,
        name: &'a str,
        type_name: &str,
        layout: Layout,
        bytes: Vec<u8>,
    ) -> Result<BufferId> {
        let first = layout.fields[0].1;
        let alike = layout.fields.iter().all(|field| field.1 == first);
        let buffer = Buffer::new(name, if alike { first } else { Element::U8 }, bytes);
        self.draft.spend(size_of_val(layout.fields.as_slice()))?;
        self.layouts.push(layout);
        let id = self.draft.launch.buffers.push(buffer);
        self.formats.extend(
            texel_format(type_name)
                .filter(|it| it.bytes() as usize == self.layouts[id].stride())
                .map(|it| (id, it)),
        );
        self.buffers.declare(name, id).map(|()| id)
    }

    /// `ADDRESS buffer OFFSET n OF buffer OFFSET n`, which only warpcheck reads.
    pub(super) fn address(&mut self) -> Result {
        let (holder, at) = (*self.buffers.named(&mut self.tokens)?, self.tokens.keyed("OFFSET")?);
        self.tokens.expect("OF")?;
        let to = Position {
            buffer: *self.buffers.named(&mut self.tokens)?,
            offset: self.tokens.keyed("OFFSET")?,
        };
        self.draft.launch.buffers[holder].addresses.insert(at, to);
        self.draft.addressed.insert(to.buffer);
        self.draft.launch.check_address(holder, at).map_err(Error::invalid)
    }

    pub(super) fn data(&mut self, layout: &Layout) -> Result<Vec<u8>> {
        let (line, mut bytes, mut index) = (self.tokens.line(), Vec::new(), 0);
        while let Some(word) = self.tokens.next_in("DATA", line)? {
            if index % layout.fields.len() == 0 {
                self.draft.spend(layout.stride())?;
                bytes.resize(bytes.len() + layout.stride(), 0);
            }
            let field = layout.field(index);
            store(&mut bytes, field, number::bits(word, field.1, Hex::Value)?);
            index += 1;
        }
        Ok(bytes)
    }

    pub(super) fn sized(&mut self, layout: &Layout, items: usize) -> Result<Vec<u8>> {
        self.draft.spend(items.saturating_mul(layout.stride().max(layout.fields.len())))?;
        let mut bytes = vec![0; items * layout.stride()];
        let fields = (0..items * layout.fields.len()).map(|index| layout.field(index));
        match self.tokens.word("FILL, SERIES_FROM or FILE")? {
            "FILL" => {
                let (word, mut item) = (self.tokens.word("a value")?, vec![0; layout.stride()]);
                for &field in &layout.fields {
                    store(&mut item, field, number::bits(word, field.1, Hex::Value)?);
                }
                bytes = item.repeat(items);
            }
            "SERIES_FROM" => {
                let mut series = Series::parse(&mut self.tokens)?;
                fields.for_each(|field| store(&mut bytes, field, series.take(field.1)));
            }
            "FILE" if self.tokens.eat("TEXT") => {
                let (name, content) = self.file()?;
                let text = warpcheck_ir::text::decode(&content);
                let mut tokens = Tokens::new(&text, 1);
                for field in fields {
                    let word =
                        tokens.next_anywhere().ok_or(Error::invalid("it has too few values"));
                    let bits = word.and_then(|word| number::bits(word, field.1, Hex::Value));
                    let located =
                        |it: Error| Error::invalid(format!("{name}:{}: {it}", tokens.line()));
                    store(&mut bytes, field, bits.map_err(located)?);
                }
            }
            "FILE" if self.tokens.eat("PNG") => return Err(Error::unsupported("PNG images")),
            "FILE" => {
                self.tokens.expect("BINARY")?;
                let (_, content) = self.file()?;
                let rest = bytes.get(content.len()..).unwrap_or_default();
                bytes = [&content, rest].concat();
            }
            word => return Err(unexpected(word, "FILL, SERIES_FROM or FILE")),
        }
        Ok(bytes)
    }
}

/// The next value of a series and its step, both as integers and as floats.
struct Series {
    integer: [i128; 2],
    float: [f64; 2],
}

impl Series {
    fn parse(tokens: &mut Tokens<'_>) -> Result<Self> {
        let number = |tokens: &mut Tokens<'_>| {
            let word = tokens.word("a number")?;
            let float = number::float(word).ok_or_else(|| unexpected(word, "a number"))?;
            Ok::<_, Error>((number::integer(word).unwrap_or(float as i128), float))
        };
        let start = number(tokens)?;
        tokens.expect("INC_BY")?;
        let step = number(tokens)?;
        Ok(Self { integer: [start.0, step.0], float: [start.1, step.1] })
    }

    fn take(&mut self, element: Element) -> u64 {
        let (integer, float) = (self.integer[0], self.float[0]);
        self.integer[0] = integer.wrapping_add(self.integer[1]);
        self.float[0] += self.float[1];
        match number::is_float(element) {
            true => number::float_bits(element, float),
            false => number::wrap(element, integer),
        }
    }
}
