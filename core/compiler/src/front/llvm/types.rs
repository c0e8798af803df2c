//! LLVM's types, interned, with the sizes and offsets that the data layout gives them.

use std::collections::BTreeMap;

use cranelift_entity::entity_impl;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use warpcheck_ir::Type;

use super::error::{Error, Result};

/// The most IR values that one LLVM value may become.
const MAX_LEAVES: u64 = 4096;

/// The widest integer.
pub(super) const MAX_INT_BITS: u32 = 1024;

/// The deepest nesting of types, constants and metadata.
pub(super) const MAX_DEPTH: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ty(u32);
entity_impl!(Ty, "ty");

/// The type of one lane or field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Atom {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Pointer { space: u32, bits: u32 },
}

impl Atom {
    pub(super) fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Pointer { bits, .. } => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
        }
    }

    pub(super) fn is_float(self) -> bool {
        !matches!(self, Self::Int(_) | Self::Pointer { .. })
    }

    /// The type of the IR values that hold it. Integers are zero-extended, and a `bfloat` is its bits.
    pub(super) fn holder(self) -> Type {
        match self {
            Self::Int(1) => Type::BOOL,
            Self::Int(33..=64) => Type::I64,
            Self::Int(_) | Self::BFloat | Self::Pointer { .. } => Type::I32,
            Self::Half => Type::F16,
            Self::Float => Type::F32,
            Self::Double => Type::F64,
        }
    }

    /// How many IR values hold it: one, but for an integer past 64 bits, which is a list of words.
    pub(super) fn leaves(self) -> usize {
        if self.bits() > 64 { self.bits().div_ceil(32) as usize } else { 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Void,
    /// A type that has no values here, by its name.
    Other(String),
    Atom(Atom),
    Vector(Atom, u32),
    Array(Ty, u64),
    Struct {
        fields: Vec<Ty>,
        packed: bool,
    },
}

/// Sizes saturate.
#[derive(Clone, Debug, Default)]
struct Facts {
    size: u64,
    align: u64,
    leaves: u64,
    /// The types in it, itself included, with each array element counted.
    nodes: u64,
    /// A part that has no values.
    hole: Option<Ty>,
    /// For each field, its byte offset and its first leaf.
    fields: Vec<(u64, u64)>,
}

/// Equal atoms that lie next to each other in memory: a scalar or a vector.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) atom: Atom,
    pub(super) count: u32,
    pub(super) offset: u32,
}

/// An element or field.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) ty: Ty,
    pub(super) offset: u64,
    pub(super) first_leaf: u64,
}

#[derive(Debug, Default)]
pub(super) struct Types {
    shapes: IndexMap<Shape, Facts, FxBuildHasher>,
    pointer_bits: BTreeMap<u32, u32>,
    /// Alignments in bits that differ from the natural one, by `i`, `f` or `v` and size.
    alignments: BTreeMap<(char, u32), u32>,
}

impl Types {
    /// Takes in a `target datalayout` string.
    pub(super) fn set_layout(&mut self, layout: &str) -> Result<()> {
        for entry in layout.split('-') {
            let mut chars = entry.chars();
            let letter = chars.next().unwrap_or('e');
            let mut numbers = chars.as_str().split(':').map(|number| number.parse::<u32>().ok());
            match (letter, numbers.next().flatten(), numbers.next().flatten()) {
                ('E', ..) => return Err(Error::unsupported("a big-endian data layout")),
                ('p', space, Some(bits @ (32 | 64))) => {
                    self.pointer_bits.insert(space.unwrap_or(0), bits);
                }
                ('i' | 'f' | 'v', Some(size), Some(align))
                    if align >= 8 && align.is_power_of_two() =>
                {
                    self.alignments.insert((letter, size), align);
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn pointer(&mut self, space: u32) -> Ty {
        let bits =
            self.pointer_bits.get(&space).or(self.pointer_bits.get(&0)).copied().unwrap_or(64);
        self.intern(Shape::Atom(Atom::Pointer { space, bits }))
    }

    /// `lanes` of `atom`, or one plain `atom`.
    pub(super) fn lanes_of(&mut self, atom: Atom, lanes: Option<u32>) -> Ty {
        self.intern(lanes.map_or(Shape::Atom(atom), |lanes| Shape::Vector(atom, lanes)))
    }

    pub(super) fn intern(&mut self, shape: Shape) -> Ty {
        if let Some(index) = self.shapes.get_index_of(&shape) {
            return Ty(index as u32);
        }
        if let Shape::Vector(atom, _) = shape {
            self.intern(Shape::Atom(atom));
        }
        let ty = Ty(self.shapes.len() as u32);
        let mut facts = self.measure(&shape, ty);
        facts.size = facts.size.checked_next_multiple_of(facts.align).unwrap_or(u64::MAX);
        self.shapes.insert(shape, facts);
        ty
    }

    fn measure(&self, shape: &Shape, ty: Ty) -> Facts {
        let empty = Facts { align: 1, nodes: 1, ..Facts::default() };
        let run = |atom: Atom, count: u32, letter: char| {
            let bits = u64::from(atom.bits()) * u64::from(count);
            let natural = bits.max(8).next_power_of_two();
            let stated = |bits: u64| {
                self.alignments.get(&(letter, bits.try_into().ok()?)).map(|&a| a.into())
            };
            let align = match letter {
                'i' => stated(natural).or(stated(natural.min(64))).unwrap_or(natural.min(64)),
                _ => stated(bits).unwrap_or(natural),
            };
            let leaves = atom.leaves() as u64 * u64::from(count);
            Facts { size: bits.div_ceil(8), align: align / 8, leaves, ..empty.clone() }
        };
        match *shape {
            Shape::Void => empty,
            Shape::Other(_) => Facts { hole: Some(ty), ..empty },
            Shape::Atom(atom @ Atom::Int(_)) => run(atom, 1, 'i'),
            Shape::Atom(atom @ Atom::Pointer { .. }) => run(atom, 1, 'p'),
            Shape::Atom(atom) => run(atom, 1, 'f'),
            Shape::Vector(atom, count) => run(atom, count, 'v'),
            Shape::Array(element, count) => {
                let Facts { size, align, leaves, nodes, hole, .. } = *self.facts(element);
                let [size, leaves, nodes] =
                    [size, leaves, nodes].map(|each| each.saturating_mul(count));
                Facts {
                    size,
                    align,
                    leaves,
                    nodes: nodes.saturating_add(1),
                    hole,
                    fields: Vec::new(),
                }
            }
            Shape::Struct { ref fields, packed } => fields.iter().fold(empty, |mut all, &field| {
                let field = self.facts(field);
                let align = if packed { 1 } else { field.align };
                let offset = all.size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
                all.fields.push((offset, all.leaves));
                Facts {
                    size: offset.saturating_add(field.size),
                    align: all.align.max(align),
                    leaves: all.leaves.saturating_add(field.leaves),
                    nodes: all.nodes.saturating_add(field.nodes),
                    hole: all.hole.or(field.hole),
                    fields: all.fields,
                }
            }),
        }
    }

    fn facts(&self, ty: Ty) -> &Facts {
        &self.shapes[ty.0 as usize]
    }

    pub(super) fn shape(&self, ty: Ty) -> &Shape {
        self.shapes.get_index(ty.0 as usize).expect("a handle is the index of its shape").0
    }

    /// The atom of a scalar or vector, and the lanes of a vector.
    pub(super) fn lanes(&self, ty: Ty) -> Result<(Atom, Option<u32>)> {
        match *self.shape(ty) {
            Shape::Atom(atom) => Ok((atom, None)),
            Shape::Vector(atom, lanes) => Ok((atom, Some(lanes))),
            _ => Err(self
                .size(ty)
                .err()
                .unwrap_or(Error::invalid("a scalar or vector is needed here"))),
        }
    }

    /// The distance between the elements of an array of `ty`.
    pub(super) fn size(&self, ty: Ty) -> Result<u64> {
        match self.facts(ty).hole.map(|hole| self.shape(hole)) {
            Some(Shape::Other(name)) => Err(Error::unsupported(format_args!("the type `{name}`"))),
            _ => Ok(self.facts(ty).size),
        }
    }

    pub(super) fn align(&self, ty: Ty) -> u32 {
        self.facts(ty).align.min(1 << 30) as u32
    }

    /// Part `index` of a struct or array, or lane `index` of a vector. Only a struct checks the index.
    pub(super) fn part(&self, ty: Ty, index: u64) -> Result<Part> {
        let element = match self.shape(ty) {
            Shape::Struct { fields, .. } => {
                let mut all = fields.iter().zip(&self.facts(ty).fields);
                let field = usize::try_from(index).ok().and_then(|index| all.nth(index));
                let (&ty, &(offset, first_leaf)) = field
                    .ok_or_else(|| Error::invalid(format!("the struct has no field {index}")))?;
                return Ok(Part { ty, offset, first_leaf });
            }
            &Shape::Array(element, _) => Some(element),
            &Shape::Vector(atom, _) => {
                self.shapes.get_index_of(&Shape::Atom(atom)).map(|index| Ty(index as u32))
            }
            _ => None,
        };
        let ty =
            element.ok_or_else(|| Error::invalid("an index goes into a type that has no parts"))?;
        let first_leaf = self.facts(ty).leaves.saturating_mul(index);
        Ok(Part { ty, offset: self.size(ty)?.wrapping_mul(index), first_leaf })
    }

    pub(super) fn part_count(&self, ty: Ty) -> Option<u64> {
        match self.shape(ty) {
            Shape::Struct { fields, .. } => Some(fields.len() as u64),
            &Shape::Array(_, count) => Some(count),
            &Shape::Vector(_, lanes) => Some(lanes.into()),
            Shape::Void | Shape::Other(_) | Shape::Atom(_) => None,
        }
    }

    /// The scalars and vectors in a value of type `ty`, in order.
    pub(super) fn runs(&self, ty: Ty) -> Result<Vec<Run>> {
        self.size(ty)?;
        if self.facts(ty).leaves > MAX_LEAVES || self.facts(ty).nodes > 4 * MAX_LEAVES {
            return Err(Error::limit(format!("a value may hold at most {MAX_LEAVES} scalars")));
        }
        let (mut runs, mut pending) = (Vec::new(), vec![(ty, 0_u32)]);
        while let Some((ty, offset)) = pending.pop() {
            match *self.shape(ty) {
                Shape::Atom(atom) => runs.push(Run { atom, count: 1, offset }),
                Shape::Vector(atom, count) => runs.push(Run { atom, count, offset }),
                _ => {
                    for index in (0..self.part_count(ty).unwrap_or(0)).rev() {
                        let part = self.part(ty, index)?;
                        pending.push((part.ty, offset.wrapping_add(part.offset as u32)));
                    }
                }
            }
        }
        Ok(runs)
    }

    /// The types of the IR values that hold a `ty`.
    pub(super) fn holders(&self, ty: Ty) -> Result<Vec<Type>> {
        let each = |run: Run| {
            std::iter::repeat_n(run.atom.holder(), run.atom.leaves() * run.count as usize)
        };
        Ok(self.runs(ty)?.into_iter().flat_map(each).collect())
    }
}
