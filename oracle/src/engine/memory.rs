//! One lane's access to one scalar: bounds, alignment, robust buffer access, and marks carried through memory.

use warpcheck_ir::Scalar;
use warpcheck_ir::device::Feature;
use warpcheck_ir::launch::{Launch, Requirement};

use super::lanes::Mask;
use super::races::Touch;
use super::{Machine, Ran};
use crate::code::{Backing, Class, Home, Leaf, Reg, RegionId, Sharing, Span, Window};
use crate::compared::Stored;
use crate::mark::{Cause, Datum, Mark};
use crate::outcome::{FaultKind, Overrun};

/// Bytes that invocations share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    pub bytes: Vec<u8>,
    /// One for each byte, or none while all are exact.
    pub marks: Vec<Mark>,
    /// Kept only for buffers.
    pub stored: Stored,
    /// There is no room for marks.
    pub unmarkable: bool,
    /// It needed marks all the same, so the run counts for nothing.
    pub lost_marks: bool,
}

impl Store {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub fn buffer(bytes: Vec<u8>) -> Self {
        Self { stored: Stored::none(bytes.len()), ..Self::new(bytes) }
    }

    #[inline(always)]
    pub fn bits(&self, at: usize, size: usize) -> u64 {
        match self.bytes[at..at + size] {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            ref bytes => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        }
    }

    #[inline(always)]
    pub fn set_marks(&mut self, bytes: std::ops::Range<usize>, mark: Mark) {
        if self.marks.is_empty() && mark != Mark::EXACT {
            match self.unmarkable {
                true => self.lost_marks |= !mark.is_exact(),
                false => self.marks = vec![Mark::EXACT; self.bytes.len()],
            }
        }
        match self.marks.get_mut(bytes) {
            Some(marks @ [_, _, _, _]) => marks.copy_from_slice(&[mark; 4]),
            Some(marks) => marks.fill(mark),
            None => {}
        }
    }
}

/// What the launch asks the device to do with accesses outside a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Robustness {
    None,
    /// `robustBufferAccess`.
    Loose,
    /// `robustBufferAccess2`, and whether a write has been dropped.
    Tight(bool),
}

impl Robustness {
    pub fn new(launch: &Launch) -> Self {
        let asks = |feature| launch.requires.contains(&Requirement::Feature(feature));
        match (asks(Feature::RobustBufferAccess2), asks(Feature::RobustBufferAccess)) {
            (true, _) => Self::Tight(false),
            (false, true) => Self::Loose,
            (false, false) => Self::None,
        }
    }
}

/// Where one lane's access to one scalar goes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub region: RegionId,
    pub offset: u32,
    pub scalar: Scalar,
}

/// Bytes of shared memory that lie inside their window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Spot {
    pub backing: Backing,
    pub at: usize,
    pub size: usize,
}

impl Machine<'_> {
    #[inline]
    pub(super) fn store_of(&self, backing: Backing) -> &Store {
        match backing {
            Backing::Buffer(buffer) => &self.world.buffers[buffer],
            Backing::Push => &self.push,
            Backing::Workgroup => &self.workgroup,
        }
    }

    #[inline]
    pub(super) fn store_mut(&mut self, backing: Backing) -> &mut Store {
        match backing {
            Backing::Buffer(buffer) => &mut self.world.buffers[buffer],
            Backing::Push => &mut self.push,
            Backing::Workgroup => &mut self.workgroup,
        }
    }

    pub(super) fn reset_workgroup_memory(&mut self) {
        let size = self.code.workgroup_bytes as usize;
        if size == 0 {
            return;
        }
        self.workgroup = Store::new(vec![0; size * self.batch.workgroups.len()]);
        let windows = self.code.regions.iter().filter_map(|region| match region.home {
            Home::Shared(window) if window.backing == Backing::Workgroup => Some(window),
            _ => None,
        });
        // Where blocks overlay one another, one that starts as zeros makes its bytes zero for all.
        let (zeroed, others): (Vec<Window>, Vec<Window>) =
            windows.partition(|window| window.initial.is_exact());
        for window in others.iter().chain(&zeroed) {
            for slot in 0..self.batch.workgroups.len() {
                let start = slot * size + window.start as usize;
                self.workgroup.set_marks(start..start + window.len as usize, window.initial);
            }
        }
        self.shadow.forget_workgroup_memory();
        self.locations.forget_workgroup_memory();
    }

    /// Where `pointer` points in `lane`, for an access to a `scalar` this far from it.
    #[inline]
    pub(super) fn address(
        &self,
        pointer: Leaf,
        lane: usize,
        distance: u32,
        scalar: Scalar,
    ) -> Address {
        let region = self.registers.word(pointer.high, lane);
        let region = RegionId(if (region as usize) < self.code.regions.len() { region } else { 0 });
        Address {
            region,
            offset: self.registers.word(pointer.low, lane).saturating_add(distance),
            scalar,
        }
    }

    #[inline]
    pub(super) fn home(&self, region: RegionId) -> &Home {
        &self.code.regions[region.0 as usize].home
    }

    /// The length of a region, in the units of its offsets.
    fn extent(&self, region: RegionId) -> u32 {
        match *self.home(region) {
            Home::Null => 0,
            Home::Leaves(cells) => cells.len,
            Home::Packed(cells, granule) => cells.len * granule,
            Home::Shared(window) => window.len,
        }
    }

    #[cold]
    pub(super) fn out_of_bounds<T>(&self, lane: usize, address: Address) -> Ran<T> {
        let name = &self.code.regions[address.region.0 as usize].name;
        let (offset, size, extent) =
            (address.offset, address.scalar.bytes(), self.extent(address.region));
        let message = match self.home(address.region) {
            Home::Null => "the pointer is null".into(),
            Home::Leaves(_) => {
                format!("component {offset} is outside `{name}`, which has {extent}")
            }
            _ if offset == u32::MAX => {
                format!("a negative or huge index leaves `{name}`, which has {extent} bytes")
            }
            _ => {
                let offset = offset as i32;
                format!("{size} bytes at offset {offset} are outside `{name}`, which has {extent}")
            }
        };
        let overrun = match *self.home(address.region) {
            Home::Shared(Window { backing: Backing::Buffer(buffer), start, .. }) => offset
                .checked_add(start)
                .and_then(|at| at.checked_add(size))
                .map(|end| Overrun::Buffer(buffer, end)),
            _ => None,
        };
        self.overrun(lane, message, overrun)
    }

    #[inline]
    fn require_aligned(&self, lane: usize, address: Address) -> Ran {
        let (offset, size) = (address.offset, address.scalar.bytes());
        if offset & (size - 1) == 0 {
            return Ok(());
        }
        let name = &self.code.regions[address.region.0 as usize].name;
        let message = format!("{size} bytes are accessed at offset {offset} of `{name}`");
        self.fault(FaultKind::Misaligned, lane, message)
    }

    /// The bytes at `address`; `None` if they are outside a buffer and the device makes that harmless.
    #[inline]
    pub(super) fn spot(
        &mut self,
        lane: usize,
        address: Address,
        window: &Window,
        write: bool,
    ) -> Ran<Option<Spot>> {
        let size = address.scalar.bytes() as usize;
        if write && !window.writable {
            let name = &self.code.regions[address.region.0 as usize].name;
            return self.fault(FaultKind::ReadOnly, lane, format!("`{name}` may only be read"));
        }
        if address.offset as usize + size > window.len as usize {
            return self.stray(lane, address, window, write).map(|()| None);
        }
        self.require_aligned(lane, address)?;
        let mut at = window.start as usize + address.offset as usize;
        if window.backing == Backing::Workgroup {
            at += self.batch.slot(lane) * self.code.workgroup_bytes as usize;
        }
        Ok(Some(Spot { backing: window.backing, at, size }))
    }

    #[cold]
    fn stray(&mut self, lane: usize, address: Address, window: &Window, write: bool) -> Ran {
        if window.class == Class::Images {
            return self.outside_image(lane, address.region, "the texel");
        }
        if self.robustness == Robustness::None
            || window.addressed
            || !matches!(window.backing, Backing::Buffer(_))
        {
            return self.out_of_bounds(lane, address);
        }
        // The range may be rounded up, and an offset that does not fit 32 bits may wrap back into it.
        let rounded = u64::from(window.len).next_multiple_of(if window.writable { 4 } else { 256 });
        let clear = u64::from(address.offset) >= rounded && address.offset != u32::MAX;
        if self.strict && (self.robustness == Robustness::Loose || write && !clear) {
            let message =
                "an access outside a buffer may touch any of it, and disturb those nearby";
            return self.unpromised(lane, message);
        }
        if self.robustness != Robustness::Loose && (write || !clear) {
            self.robustness = Robustness::Tight(true);
        }
        Ok(())
    }

    /// The mark of a scalar of `size` bytes whose pieces have `marks`.
    #[inline]
    fn join(&self, marks: impl Iterator<Item = Mark> + Clone, size: usize) -> Mark {
        let most = marks.clone().max().unwrap_or_default();
        let whole = || marks.clone().all(|mark| mark == most);
        match most.index() {
            Some(index)
                if self.world.table.tag(index).scalar.bytes() as usize == size && whole() =>
            {
                most
            }
            None if (most.is_undef() || most == Mark::ADDRESS) && whole() => most,
            _ => marks.map(|mark| mark.as_bits(self.origin)).max().unwrap_or_default(),
        }
    }

    #[inline(always)]
    pub(super) fn fetch(&self, spot: Spot) -> Datum {
        let store = self.store_of(spot.backing);
        let mark = match store.marks.get(spot.at..spot.at + spot.size) {
            None | Some([Mark::EXACT] | [Mark::EXACT, Mark::EXACT, Mark::EXACT, Mark::EXACT]) => {
                Mark::EXACT
            }
            // A float with bounds, as it was stored.
            Some(&[mark, b, c, d])
                if [b, c, d] == [mark; 3]
                    && mark
                        .index()
                        .is_some_and(|it| self.world.table.tag(it).scalar.bytes() == 4) =>
            {
                mark
            }
            Some(marks) => self.join(marks.iter().copied(), spot.size),
        };
        Datum { bits: store.bits(spot.at, spot.size), mark }
    }

    #[inline(always)]
    pub(super) fn overwrite(&mut self, spot: Spot, datum: Datum) {
        let store = self.store_mut(spot.backing);
        match &mut store.bytes[spot.at..spot.at + spot.size] {
            bytes @ [_, _, _, _] => bytes.copy_from_slice(&(datum.bits as u32).to_le_bytes()),
            bytes => bytes.copy_from_slice(&datum.bits.to_le_bytes()[..spot.size]),
        }
        store.set_marks(spot.at..spot.at + spot.size, datum.mark);
    }

    /// `mark` as shared memory can hold it.
    fn lasting(&mut self, backing: Backing, mark: Mark) -> Mark {
        match mark.index().filter(|_| backing != Backing::Workgroup) {
            Some(index) => match self.world.table.keep(index) {
                Some(index) => Mark::indexed(index, mark.is_exact()),
                None => self.evaluator().unpromised(Cause::Inexact),
            },
            None if mark == Mark::ADDRESS => mark,
            None => mark.blurred(self.origin),
        }
    }

    #[inline(always)]
    pub(super) fn deposit(&mut self, lane: usize, spot: Spot, mut datum: Datum) {
        if datum.mark != Mark::EXACT {
            datum.mark = self.lasting(spot.backing, datum.mark);
        }
        if let Some(depth) = self.forks.journals.len().checked_sub(1) {
            let old = self.fetch(spot);
            self.forks.journals[depth].push((spot, old));
            self.forks.held.push(old.mark);
        }
        let store = self.store_mut(spot.backing);
        store.stored.insert(spot.at, spot.size);
        let changed = store.bits(spot.at, spot.size) != datum.bits;
        self.changes += u64::from(changed);
        self.overwrite(spot, datum);
        if self.world.trace.is_some() && self.dispatch.options.watched.is_none() {
            self.note_writer(lane, spot);
        }
    }

    /// The registers that hold the scalar at `address` of a packed variable.
    fn pieces(&self, lane: usize, address: Address, cells: Span, granule: u32) -> Ran<&[Leaf]> {
        let (first, count) =
            ((address.offset / granule) as usize, (address.scalar.bytes() / granule).max(1));
        let Some(pieces) = self.code.value(cells).get(first..first + count as usize) else {
            return self.out_of_bounds(lane, address);
        };
        self.require_aligned(lane, address).map(|()| pieces)
    }

    #[inline]
    fn cell(&self, lane: usize, address: Address, cells: Span) -> Ran<Leaf> {
        match self.code.value(cells).get(address.offset as usize) {
            Some(&cell) => Ok(cell),
            None => self.out_of_bounds(lane, address),
        }
    }

    #[inline]
    pub(super) fn read(&mut self, lane: usize, address: Address, sharing: Sharing) -> Ran<Datum> {
        match self.code.regions[address.region.0 as usize].home {
            Home::Null => self.out_of_bounds(lane, address),
            Home::Leaves(cells) => Ok(self.registers.get(self.cell(lane, address, cells)?, lane)),
            Home::Packed(cells, granule) => {
                let pieces = self.pieces(lane, address, cells, granule)?.iter();
                let data = pieces.map(|&piece| self.registers.get(piece, lane));
                let bits =
                    data.clone().rev().fold(0, |bits, piece| bits << (8 * granule) | piece.bits);
                let mark = self.join(data.map(|piece| piece.mark), address.scalar.bytes() as usize);
                Ok(Datum { bits, mark })
            }
            Home::Shared(ref window) => {
                let Some(spot) = self.spot(lane, address, window, false)? else {
                    let zero = self.robustness == Robustness::Tight(false);
                    let mark = if zero {
                        Mark::EXACT
                    } else {
                        self.evaluator().unpromised(Cause::Robustness)
                    };
                    return Ok(Datum { bits: 0, mark });
                };
                self.touch(lane, spot, (address.region, window), Touch::Read(sharing))?;
                Ok(self.fetch(spot))
            }
        }
    }

    /// `datum` as it is once a float's bits can be read as something else.
    #[inline]
    pub(super) fn sealed(&mut self, scalar: Scalar, datum: Datum) -> Datum {
        if !self.strict || !scalar.is_float() {
            return datum;
        }
        let preserves = self.code.formats.get(scalar).preserves;
        Datum { mark: self.evaluator().seal(scalar, datum, preserves), ..datum }
    }

    #[inline]
    pub(super) fn write(
        &mut self,
        lane: usize,
        address: Address,
        sharing: Sharing,
        datum: Datum,
    ) -> Ran {
        match self.code.regions[address.region.0 as usize].home {
            Home::Null => return self.out_of_bounds(lane, address),
            Home::Leaves(cells) => {
                self.registers.set(self.cell(lane, address, cells)?, lane, datum)
            }
            Home::Packed(cells, granule) => {
                let count = self.pieces(lane, address, cells, granule)?.len();
                let Datum { bits, mark } = self.sealed(address.scalar, datum);
                let pieces =
                    &self.code.value(cells)[(address.offset / granule) as usize..][..count];
                for (piece, at) in pieces.iter().zip(0..) {
                    let word = bits >> (8 * granule * at) & piece.scalar.mask();
                    self.registers.put(piece.low, lane, word as u32, mark.blurred(self.origin));
                }
            }
            Home::Shared(ref window) => {
                if let Some(spot) = self.spot(lane, address, window, true)? {
                    self.touch(lane, spot, (address.region, window), Touch::Write(sharing))?;
                    let datum = self.sealed(address.scalar, datum);
                    self.deposit(lane, spot, datum);
                }
            }
        }
        Ok(())
    }

    pub(super) fn remaining(
        &mut self,
        dst: Reg,
        pointer: Leaf,
        saturate: bool,
        lanes: &Mask,
    ) -> Ran {
        self.spend(lanes.count())?;
        for lane in lanes.lanes() {
            let address = self.address(pointer, lane, 0, Scalar::I8);
            let rest = self.extent(address.region).checked_sub(address.offset);
            let mut mark = self.registers.get(pointer, lane).mark;
            if rest.is_none() && !saturate || address.region == RegionId(0) {
                mark = Mark::poison(Cause::StrayPointer, self.origin);
            }
            self.registers.put(dst, lane, rest.unwrap_or(0), mark);
        }
        Ok(())
    }
}
