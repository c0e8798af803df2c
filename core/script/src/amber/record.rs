//! A buffer as a `STRUCT` with the shader's names, for people to read and edit.
//!
//! Every member is declared as scalars at stated offsets. Amber reads no array with a length there, and keeps to the
//! offsets only where all scalars have one width.

use warpcheck_ir::launch::Element;

use super::write::type_name;
use crate::number::decimal;
use crate::reflect::Shape;
use crate::text::{PER_LINE, Text};

const MOST_SCALARS: usize = 1024;

struct Member {
    name: String,
    offset: usize,
    element: Element,
    count: usize,
}

/// The layout of each item of a buffer.
pub(super) struct Record {
    members: Vec<Member>,
    stride: usize,
}

/// The one type of all numbers in `shape`, if there are no gaps between them.
fn tight(shape: &Shape) -> Option<Element> {
    match shape {
        Shape::Scalar(element) | Shape::Vector(element, _) => Some(*element),
        Shape::Matrix(it) => Some(it.element)
            .filter(|_| shape.size(1) == it.rows * it.columns * it.element.size() as u32),
        Shape::Array { item, stride, .. } => tight(item).filter(|_| item.size(1) == *stride),
        Shape::Struct(_) => None,
        Shape::Address(_) => Some(Element::U64),
    }
}

impl Record {
    /// For a buffer of `length` bytes that holds `block`. There is none if a plain list of numbers says as much.
    pub fn of(block: &Shape, length: usize) -> Option<Self> {
        let Shape::Struct(members) = block else { return None };
        let (item, stride) = match &members[..] {
            [only] if only.offset == 0 => match &only.shape {
                Shape::Struct(_) => return Self::of(&only.shape, length),
                Shape::Array { item, stride, .. } if matches!(**item, Shape::Struct(_)) => {
                    (&**item, *stride as usize)
                }
                Shape::Array { .. } => return None,
                _ => (block, length),
            },
            _ => (block, length),
        };
        let mut record = Self { members: Vec::new(), stride };
        record.add(item, String::new(), 0)?;
        let ends = record.members.iter().map(|it| it.offset + it.count * it.element.size());
        let starts = record.members.iter().skip(1).map(|it| it.offset).chain([stride]);
        let is_ordered = ends.zip(starts).all(|(end, next)| end <= next);
        let scalars: usize = record.members.iter().map(|it| it.count).sum();
        (is_ordered
            && (1..=MOST_SCALARS).contains(&scalars)
            && length.checked_rem(stride) == Some(0))
        .then_some(record)
    }

    pub fn has_one_width(&self) -> bool {
        self.members.is_sorted_by(|a, b| a.element.size() == b.element.size())
    }

    fn add(&mut self, shape: &Shape, name: String, offset: usize) -> Option<()> {
        let room = self.stride.saturating_sub(offset);
        match (tight(shape), shape) {
            _ if self.members.len() >= MOST_SCALARS => return None,
            (Some(element), _) => {
                let count = (shape.size(u32::MAX) as usize).min(room) / element.size();
                self.members.extend((count > 0).then_some(Member { name, offset, element, count }));
            }
            (_, Shape::Struct(members)) => {
                for member in members.iter() {
                    let own = Some(&member.name).filter(|it| !it.is_empty())?;
                    let name = if name.is_empty() { own.clone() } else { format!("{name}_{own}") };
                    self.add(&member.shape, name, offset + member.offset as usize)?;
                }
            }
            (_, Shape::Array { item, stride, length }) => {
                let starts = (0..room)
                    .step_by((*stride).max(1) as usize)
                    .take(length.unwrap_or(u32::MAX) as usize);
                starts.enumerate().try_for_each(|(index, start)| {
                    self.add(item, format!("{name}_{index}"), offset + start)
                })?;
            }
            (_, Shape::Matrix(it)) => {
                let (length, lanes) =
                    if it.by_rows { (it.rows, it.columns) } else { (it.columns, it.rows) };
                self.add(
                    &Shape::Array {
                        item: Shape::Vector(it.element, lanes).into(),
                        stride: it.stride,
                        length: Some(length),
                    },
                    name,
                    offset,
                )?;
            }
            _ => return None,
        }
        Some(())
    }

    /// Declares the buffer `name` with these `bytes`, unless the record cannot hold them exactly.
    pub fn write(&self, name: &str, bytes: &[u8], text: &mut Text) -> Option<()> {
        let (mut items, mut rest) = (Vec::new(), bytes.to_vec());
        for item in rest.chunks_mut(self.stride) {
            let mut take = |it: &Member| {
                let own = &mut item[it.offset..][..it.count * it.element.size()];
                let words = crate::number::elements(it.element, own).map(|bits| {
                    decimal(it.element, bits).map(|_| super::write::value(it.element, bits))
                });
                let words = words.collect::<Option<Vec<_>>>();
                own.fill(0);
                words
            };
            items.push(self.members.iter().map(&mut take).collect::<Option<Vec<_>>>()?);
        }
        rest.iter().all(|&byte| byte == 0).then_some(())?;
        let names = Vec::from_iter(self.members.iter().enumerate().map(|(at, it)| {
            let name = it.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && self.members[..at].iter().all(|other| other.name != it.name);
            if is_plain { name } else { format!("m{at}_{name}") }
        }));
        text.line(format!("STRUCT {name}_type STRIDE {}", self.stride));
        for (Member { offset, element, count, .. }, name) in self.members.iter().zip(&names) {
            for index in 0..*count {
                let lane = if *count > 1 { format!("[{index}]") } else { String::new() };
                let offset = offset + index * element.size();
                text.line(format!("  {} {name}{lane} OFFSET {offset}", type_name(*element)));
            }
        }
        text.line(format!("END\nBUFFER {name} DATA_TYPE {name}_type DATA"));
        if let [only] = &items[..] {
            for (words, name) in only.iter().zip(&names) {
                let mut label = Some(format!(" # {name}"));
                words.chunks(PER_LINE).for_each(|row| {
                    text.line(format!("  {}{}", row.join(" "), label.take().unwrap_or_default()))
                });
            }
        } else {
            items.iter().for_each(|item| text.line(format!("  {}", item.concat().join(" "))));
        }
        text.line("END");
        Some(())
    }
}
