//! Memory as the decoders see it: regions, paths into them, loads and stores.
//!
//! A private variable that is only reached by typed paths is a list of registers, and offsets into it
//! count leaves; an access at a constant offset is then just a move. All other offsets count bytes.

use warpcheck_ir::launch::Slot;
use warpcheck_ir::{AtomicOp, MatrixLayout, Scalar, Type, TypeData, Types};

use super::builder::{Builder, leaves_before};
use super::{Decoded, invalid};
use crate::code::{
    Access, Atomic, Backing, Class, Home, Index, IntOp, Leaf, Op, Ordering, Reg, Region, RegionId,
    Sharing, Span, Window,
};
use crate::mark::{Cause, Mark, Origin};
use crate::outcome::Reason;

/// The most bytes of workgroup memory.
const MAX_WORKGROUP_BYTES: u32 = 1 << 20;

/// How the leaves of a place lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// One after the other, counted in leaves.
    Leaves,
    /// As the type says, with this layout for its matrices.
    Bytes(Option<MatrixLayout>),
    /// A column of a row-major matrix, whose lanes are this many bytes apart.
    Strided(u32),
}

/// Typed memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub pointer: Leaf,
    pub ty: Type,
    pub layout: Layout,
}

/// What a variable says of the buffer that it is bound to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Usage {
    pub writable: bool,
    pub coherent: bool,
    pub aliased: bool,
    /// It is an image or a texel buffer.
    pub image: bool,
}

/// The distance between the parts of a `ty` that is no struct, and their layout.
fn stride(types: &Types, ty: Type, layout: Layout) -> (u32, Layout) {
    match (types.get(ty), layout) {
        (_, Layout::Leaves) => (leaves_before(types, ty, 1), layout),
        (TypeData::Array(array), _) => (array.stride, layout),
        (TypeData::Matrix(matrix), Layout::Bytes(given)) => {
            match given.unwrap_or(matrix.natural_layout()) {
                MatrixLayout { stride, row_major: true } => {
                    (matrix.scalar.bytes(), Layout::Strided(stride))
                }
                MatrixLayout { stride, row_major: false } => (stride, Layout::Bytes(None)),
            }
        }
        (_, Layout::Strided(stride)) => (stride, Layout::Bytes(None)),
        _ => (ty.component().map_or(0, Scalar::bytes), Layout::Bytes(None)),
    }
}

/// Calls `visit` with the offset and type of each leaf of a `ty` at offset `at`.
pub(super) fn each_leaf(
    types: &Types,
    (ty, layout): (Type, Layout),
    at: u32,
    visit: &mut dyn FnMut(u32, Scalar),
) {
    match types.get(ty) {
        _ if types.facts(ty).leaves == 0 => {}
        TypeData::Scalar(scalar) => visit(at, scalar),
        TypeData::Pointer(_) => visit(at, Scalar::I64),
        TypeData::Cooperative(matrix) => (0..matrix.share())
            .for_each(|leaf| visit(at.saturating_add(leaf * matrix.scalar.bytes()), matrix.scalar)),
        TypeData::Struct(members) => {
            for member in members {
                let part = (member.ty, Layout::Bytes(member.matrix));
                each_leaf(types, part, at.saturating_add(member.offset), visit);
            }
        }
        TypeData::Vector(..) | TypeData::Matrix(_) | TypeData::Array(_) => {
            let (stride, layout) = stride(types, ty, layout);
            let Some(part) = types.part(ty, None) else { return };
            for index in 0..types.part_count(ty).unwrap_or(0) {
                each_leaf(
                    types,
                    (part, layout),
                    at.saturating_add(stride.saturating_mul(index)),
                    visit,
                );
            }
        }
    }
}

impl Builder<'_> {
    pub fn region(&mut self, name: String, home: Home) -> RegionId {
        self.code.regions.push(Region { name, home, picture: None });
        RegionId(self.code.regions.len() as u32 - 1)
    }

    /// A pointer to the start of `region`.
    pub fn pointer(&mut self, region: RegionId) -> Leaf {
        Leaf::pointer(self.word(region.0), Reg::ZERO)
    }

    /// Makes `cells` poison, as a variable that nothing was stored to.
    pub fn uninitialised(&mut self, cells: Span) {
        self.emit(Op::Poison { cells, mark: Mark::poison(Cause::Uninitialised, self.origin) });
    }

    pub fn window(&self, backing: Backing, start: u32, len: u32, usage: Usage) -> Window {
        let Usage { writable, coherent, aliased, image } = usage;
        let variable = RegionId(self.code.regions.len() as u32);
        let initial = Mark::EXACT;
        Window {
            backing,
            class: match backing {
                Backing::Workgroup => Class::Workgroup,
                _ if image => Class::Images,
                _ => Class::Buffers,
            },
            addressed: false,
            start,
            len,
            writable,
            coherent,
            aliased,
            initial,
            variable,
            written: false,
        }
    }

    /// One region for each buffer of a variable that is bound at `slot`: the first, and how many. A
    /// `count` of `None` takes all that are bound.
    pub fn buffers(
        &mut self,
        name: &str,
        slot: Slot,
        count: Option<u32>,
        usage: Usage,
    ) -> Decoded<(RegionId, u32)> {
        let (launch, pipeline) = (self.launch, self.pipeline);
        let views = pipeline.bindings.get(&slot).map_or(&[][..], |binding| &binding.views);
        let Some(views) = views.get(..count.map_or(views.len().max(1), |count| count as usize))
        else {
            let pipeline = &pipeline.name;
            return invalid(format!(
                "pipeline `{pipeline}` binds too few buffers at {slot}, for `{name}`"
            ));
        };
        if pipeline.bindings[&slot].descriptor.is_image() != usage.image {
            return invalid(format!(
                "pipeline `{}` binds the wrong kind of descriptor at {slot}, for `{name}`",
                pipeline.name
            ));
        }
        let variable = RegionId(self.code.regions.len() as u32);
        for view in views {
            let buffer = &launch.buffers[view.buffer];
            let span = view.span(buffer.bytes.len()).unwrap_or(0..0);
            let (start, len) = (span.start as u32, span.len() as u32);
            let window = self.window(Backing::Buffer(view.buffer), start, len, usage);
            self.code.granule = self.code.granule.min(1 << (start | 4).trailing_zeros());
            self.region(buffer.name.clone(), Home::Shared(Window { variable, ..window }));
        }
        Ok((variable, views.len() as u32))
    }

    pub fn push_constants(&mut self) -> RegionId {
        let usage = Usage { writable: false, coherent: false, aliased: true, image: false };
        let window =
            self.window(Backing::Push, 0, self.pipeline.push_constants.len() as u32, usage);
        self.region("push constants".into(), Home::Shared(window))
    }

    /// A region of workgroup memory, which starts as poison from `origin` or else as zeros. All that
    /// are `overlaid` start at the same byte.
    pub fn workgroup(
        &mut self,
        name: String,
        len: u32,
        origin: Option<Origin>,
        overlaid: bool,
    ) -> Decoded<RegionId> {
        let start = if overlaid { 0 } else { self.code.workgroup_bytes };
        let end = start.saturating_add(len);
        if end > MAX_WORKGROUP_BYTES {
            return Err(Reason::Limit(format!(
                "over {MAX_WORKGROUP_BYTES} bytes of workgroup memory"
            )));
        }
        self.code.workgroup_bytes = self.code.workgroup_bytes.max(end.next_multiple_of(16));
        let usage = Usage { writable: true, coherent: true, aliased: true, image: false };
        let initial =
            origin.map_or(Mark::EXACT, |origin| Mark::poison(Cause::Uninitialised, origin));
        let window = Window { initial, ..self.window(Backing::Workgroup, start, len, usage) };
        Ok(self.region(name, Home::Shared(window)))
    }

    /// `base + index * stride`, with the index checked against `length`.
    pub fn index(&mut self, base: Reg, index: Leaf, stride: u32, length: Option<u32>) -> Reg {
        let known = self.code.constant_bits(index).map(|bits| index.scalar.signed(bits));
        let known = known.and_then(|index| u32::try_from(index).ok());
        let distance = known
            .filter(|&index| length.is_none_or(|length| index < length))
            .map(|index| index.saturating_mul(stride));
        match (self.code.constant(base), distance) {
            (_, Some(0)) => base,
            (Some(base), Some(distance)) => self.word(base.saturating_add(distance)),
            _ => {
                let dst = self.reg();
                self.emit(Op::Index(Index { dst, base, index, stride, length }));
                dst
            }
        }
    }

    /// The part of `place` that `index` picks.
    pub fn step(&mut self, types: &Types, place: Place, index: Leaf) -> Decoded<Place> {
        let known = self.code.constant_bits(index);
        let Some(ty) = types.part(place.ty, known) else {
            return invalid("an index picks no part of its type");
        };
        let (low, layout) = if let TypeData::Struct(members) = types.get(place.ty) {
            let field = known.unwrap_or(0) as u32;
            let member = members[field as usize];
            let (offset, layout) = match place.layout {
                Layout::Leaves => (leaves_before(types, place.ty, field), Layout::Leaves),
                _ => (member.offset, Layout::Bytes(member.matrix)),
            };
            let one = self.constant(Scalar::I32, 1);
            (self.index(place.pointer.low, one, offset, None), layout)
        } else {
            let (stride, layout) = stride(types, place.ty, place.layout);
            (self.index(place.pointer.low, index, stride, types.part_count(place.ty)), layout)
        };
        Ok(Place { pointer: Leaf { low, ..place.pointer }, ty, layout })
    }

    /// `pointer` moved by a signed `index` times `stride`, modulo 2^32.
    pub fn offset(&mut self, pointer: Leaf, index: Leaf, stride: u32) -> Leaf {
        let index = self.resize(index, Scalar::I32, true);
        let stride = self.constant(Scalar::I32, stride.into());
        let distance = self.int(IntOp::Mul, Scalar::I32, &[index, stride]);
        Leaf {
            low: self.int(IntOp::Add, Scalar::I32, &[Leaf::word(pointer.low), distance]).low,
            ..pointer
        }
    }

    /// The number of elements of the run-time array at `place`.
    pub fn length(&mut self, types: &Types, place: Place) -> Decoded<Leaf> {
        let TypeData::Array(array) = types.get(place.ty) else {
            return invalid("it takes the length of something that is no array");
        };
        let dst = self.reg();
        self.emit(Op::Remaining { dst, pointer: place.pointer, saturate: true });
        let stride = self.constant(Scalar::I32, array.stride.max(1).into());
        Ok(self.int(IntOp::UDiv, Scalar::I32, &[Leaf::word(dst), stride]))
    }

    /// The registers that hold `count` leaves at `place`, if it is a constant place in registers.
    pub fn cells(&self, place: Place, count: u32) -> Option<Span> {
        let region = self.code.regions.get(self.code.constant(place.pointer.high)? as usize)?;
        let (Home::Leaves(cells), offset) = (region.home, self.code.constant(place.pointer.low)?)
        else {
            return None;
        };
        (offset.checked_add(count)? <= cells.len)
            .then(|| Span { start: cells.start + offset, len: count })
    }

    fn access(
        &mut self,
        types: &Types,
        place: Place,
        value: Span,
        sharing: Sharing,
    ) -> Decoded<Access> {
        let offsets = self.code.offsets.len() as u32;
        if value.len != types.facts(place.ty).leaves {
            return invalid("the value does not have the type that the pointer points to");
        }
        if place.layout == Layout::Leaves {
            self.code.offsets.extend(0..value.len);
        } else {
            each_leaf(types, (place.ty, place.layout), 0, &mut |at, _| self.code.offsets.push(at));
            let sizes = self.code.value(value).iter().map(|leaf| leaf.scalar.bytes());
            self.code.granule = sizes.fold(self.code.granule, u32::min);
        }
        Ok(Access { pointer: place.pointer, value, offsets, sharing })
    }

    /// Takes note that the code may write through `pointer`.
    pub fn note_write(&mut self, pointer: Leaf) {
        match self.code.constant(pointer.high).and_then(|at| self.code.regions.get_mut(at as usize))
        {
            Some(Region { home: Home::Shared(window), .. }) => window.written = true,
            Some(_) => {}
            None => self.writes_anywhere = true,
        }
    }

    pub fn load(&mut self, types: &Types, place: Place, sharing: Sharing) -> Decoded<Span> {
        let value = self.fresh(types, place.ty)?;
        match self.cells(place, value.len) {
            Some(cells) => self.assign(&[(value, cells)]),
            None => {
                let access = self.access(types, place, value, sharing)?;
                self.emit(Op::Load(access));
            }
        }
        Ok(value)
    }

    /// A device may write the padding between the parts of a value that is stored whole.
    fn disturb_padding(&mut self, Access { pointer, value, offsets, .. }: Access) {
        let parts = self.code.offsets[offsets as usize..].iter().zip(self.code.value(value));
        let mut parts: Vec<_> =
            parts.map(|(&at, leaf)| (at, at.saturating_add(leaf.scalar.bytes()))).collect();
        parts.sort_unstable();
        for pair in parts.windows(2).filter(|pair| pair[0].1 < pair[1].0) {
            self.emit(Op::Padding { pointer, start: pair[0].1, end: pair[1].0 });
        }
    }

    pub fn store(&mut self, types: &Types, place: Place, value: Span, sharing: Sharing) -> Decoded {
        match self.cells(place, value.len) {
            Some(cells) => self.assign(&[(cells, value)]),
            None => {
                let access = self.access(types, place, value, sharing)?;
                self.note_write(place.pointer);
                self.emit(Op::Store(access));
                let whole = place.ty.is_aggregate() || place.ty.as_matrix().is_some();
                if self.strict && whole && place.layout != Layout::Leaves {
                    self.disturb_padding(access);
                }
            }
        }
        Ok(())
    }

    /// An atomic access to a `scalar`, with the new and the expected value as far as it takes them.
    pub fn atomic(
        &mut self,
        (update, ordering): (AtomicOp, Ordering),
        (pointer, scalar): (Leaf, Scalar),
        operands: &[Leaf],
    ) -> Span {
        let dst = self.leaf(scalar);
        let operand = |at: usize| operands.get(at).copied().unwrap_or(Leaf::ZERO);
        let (value, expected) = (operand(0), operand(1));
        if !operands.is_empty() {
            self.note_write(pointer);
        }
        self.code.uses_atomics = true;
        self.code.granule = self.code.granule.min(scalar.bytes());
        self.emit(Op::Atomic(Atomic {
            update,
            ordering,
            pointer,
            dst,
            value,
            expected,
            used: true,
        }));
        self.span(&[dst])
    }
}
