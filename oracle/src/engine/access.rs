//! Loads and stores for many lanes at once. Lanes that go to one region, inside its bounds, share the
//! work of finding it; all others take the way of a single lane, which explains what is wrong.

use std::ops::Range;

use super::lanes::Mask;
use super::memory::{Address, Spot};
use super::races::{Target, Touch};
use super::{Machine, Ran};
use crate::code::{Access, Backing, Home, Leaf, Reg, RegionId, Span, Window};
use crate::mark::{Cause, Datum, Mark};

/// One leaf of an access.
#[derive(Clone, Copy)]
struct Transfer {
    touch: Touch,
    /// The register with each lane's offset, and what is added to it.
    offsets: Reg,
    distance: u32,
    leaf: Leaf,
}

impl Machine<'_> {
    pub(super) fn load(&mut self, access: &Access, lanes: &Mask) -> Ran {
        self.access(access, Touch::Read(access.sharing), lanes)
    }

    pub(super) fn store(&mut self, access: &Access, lanes: &Mask) -> Ran {
        self.access(access, Touch::Write(access.sharing), lanes)
    }

    /// Withdraws the promise from the bytes of a buffer that are this far from `pointer`.
    pub(super) fn disturb(&mut self, pointer: Leaf, bytes: Range<u32>, lanes: &Mask) -> Ran {
        let mark = self.evaluator().unpromised(Cause::Padding);
        for lane in lanes.lanes() {
            let [start, end] =
                [bytes.start, bytes.end].map(|at| self.address(pointer, lane, at, pointer.scalar));
            if let Home::Shared(window @ Window { backing: Backing::Buffer(_), .. }) =
                *self.home(start.region)
            {
                let [start, end] =
                    [start, end].map(|at| (window.start + at.offset.min(window.len)) as usize);
                self.spend(1 + (end - start) as u64 / 16)?;
                self.store_mut(window.backing).set_marks(start..end, mark);
            }
        }
        Ok(())
    }

    fn access(&mut self, access: &Access, touch: Touch, lanes: &Mask) -> Ran {
        let (code, pointer) = (self.code, access.pointer);
        self.spend(lanes.count() * u64::from(access.value.len) * 2)?;
        let open = self.registers.inexact(pointer, lanes);
        open.lanes().try_for_each(|lane| self.access_any(access, touch, lane))?;
        let mut waiting = lanes.without(&open);
        while !waiting.is_empty() {
            let first = waiting.lanes().next().unwrap_or_default();
            let (region, mut together) =
                (self.address(pointer, first, 0, pointer.scalar).region, waiting);
            if code.constant(pointer.high).is_none() {
                let regions = self.registers.row(pointer.high);
                together = Mask::empty(self.batch.chunks);
                waiting
                    .lanes()
                    .filter(|&lane| regions[lane] == regions[first])
                    .for_each(|lane| together.insert(lane));
            }
            waiting = waiting.without(&together);
            for (&leaf, &distance) in
                code.value(access.value).iter().zip(&code.offsets[access.offsets as usize..])
            {
                let transfer = Transfer { touch, offsets: pointer.low, distance, leaf };
                let plain = !(self.strict && leaf.scalar.is_float() && touch.writes());
                let rest = match code.regions[region.0 as usize].home {
                    Home::Shared(ref window) => {
                        self.shared(transfer, (region, window), &together)?
                    }
                    Home::Leaves(cells) => self.private(transfer, cells, 0, &together),
                    Home::Packed(cells, granule) if plain && leaf.scalar.bits() == 8 * granule => {
                        self.private(transfer, cells, granule.trailing_zeros(), &together)
                    }
                    Home::Packed(..) | Home::Null => together,
                };
                for lane in rest.lanes() {
                    let address = self.address(pointer, lane, distance, leaf.scalar);
                    if touch.writes() {
                        self.write(lane, address, access.sharing, self.registers.get(leaf, lane))?;
                    } else {
                        let mut datum = self.read(lane, address, access.sharing)?;
                        datum.bits &= leaf.scalar.mask();
                        self.registers.set(leaf, lane, datum);
                    }
                }
            }
        }
        Ok(())
    }

    /// An access of one lane to one of a few addresses.
    #[cold]
    fn access_any(&mut self, access: &Access, touch: Touch, lane: usize) -> Ran {
        let (code, pointer) = (self.code, access.pointer);
        let (mark, own) =
            (self.registers.get(pointer, lane).mark, self.registers.word(pointer.low, lane));
        let offsets =
            self.choices.get(mark).filter(|_| self.registers.mark(pointer.high, lane).is_exact());
        let Some(mut offsets) = offsets.cloned() else {
            return self.steered(lane, "the address", mark);
        };
        offsets.sort_unstable_by_key(|&offset| offset != own);
        for (&leaf, &distance) in
            code.value(access.value).iter().zip(&code.offsets[access.offsets as usize..])
        {
            let (new, mut found) = (self.registers.get(leaf, lane), None);
            let new = if touch.writes() { self.sealed(leaf.scalar, new) } else { new };
            for &offset in &offsets {
                let address = self.address(pointer, lane, 0, leaf.scalar);
                let address = Address { offset: offset.saturating_add(distance), ..address };
                let reached = self.read(lane, address, access.sharing).and_then(|old| {
                    let [a, b] = match (touch.writes(), offset == own) {
                        (false, _) => [found.unwrap_or(old), old],
                        (true, true) => [new, old],
                        (true, false) => [old, new],
                    };
                    let both = self.evaluator().either_of(leaf.scalar, a, b);
                    found = Some(both);
                    if touch.writes() {
                        self.write(lane, address, access.sharing, both)
                    } else {
                        Ok(())
                    }
                });
                match reached {
                    Err(_) if offset != own => return self.steered(lane, "the address", mark),
                    reached => reached?,
                }
            }
            if let Some(datum) = found.filter(|_| !touch.writes()) {
                self.registers.set(
                    leaf,
                    lane,
                    Datum { bits: datum.bits & leaf.scalar.mask(), ..datum },
                );
            }
        }
        Ok(())
    }

    /// Moves to or from registers of which each holds `1 << shift` units of offset. Gives the lanes left.
    fn private(&mut self, transfer: Transfer, cells: Span, shift: u32, lanes: &Mask) -> Mask {
        let Transfer { touch, offsets, distance, leaf } = transfer;
        let (cells, mut rest) = (self.code.value(cells), Mask::empty(self.batch.chunks));
        for lane in lanes.lanes() {
            let offset = self.registers.word(offsets, lane).saturating_add(distance);
            let cell =
                cells.get((offset >> shift) as usize).filter(|_| offset.trailing_zeros() >= shift);
            // In a packed variable, a bounded float may be a piece of a wider one.
            let whole = |cell: &&Leaf| {
                self.registers.mark(cell.low, lane).index().is_none() || cell.scalar.is_float()
            };
            let Some(&cell) =
                cell.filter(|cell| cell.scalar.bits() == leaf.scalar.bits()).filter(whole)
            else {
                rest.insert(lane);
                continue;
            };
            let (to, from) = if touch.writes() { (cell, leaf) } else { (leaf, cell) };
            self.registers.copy(to.low, from.low, lane, Mark::EXACT);
            if leaf.is_wide() {
                self.registers.copy(to.high, from.high, lane, Mark::EXACT);
            }
        }
        rest
    }

    /// Moves to or from shared memory. Gives the lanes left.
    fn shared(
        &mut self,
        transfer: Transfer,
        (region, window): (RegionId, &Window),
        lanes: &Mask,
    ) -> Ran<Mask> {
        let Transfer { touch, offsets, distance, leaf } = transfer;
        let (backing, size) = (window.backing, leaf.scalar.bytes() as usize);
        if touch.writes() && !window.writable {
            return Ok(*lanes);
        }
        let stride =
            if backing == Backing::Workgroup { self.code.workgroup_bytes as usize } else { 0 };
        let (mut targets, mut rest) =
            (std::mem::take(&mut self.targets), Mask::empty(self.batch.chunks));
        targets.clear();
        let offsets = self.registers.row(offsets);
        let (start, end) = (window.start as usize, (window.len as usize + 1).saturating_sub(size));
        let fits = |offset: u32| {
            let offset = offset as usize + distance as usize;
            offset < end && offset & (size - 1) == 0
        };
        for (slot, group) in self.batch.workgroups.iter().enumerate() {
            let (base, own) = (start + distance as usize + slot * stride, &offsets[group.clone()]);
            let target = |(lane, &offset): (usize, &u32)| (lane, base + offset as usize);
            // No offset is larger than all of them or-ed, so most often that one check is enough.
            let all_fit = || {
                fits(own.iter().fold(0, |all, it| all | it)) && fits(0)
                    || own.iter().all(|&it| fits(it))
            };
            if lanes.all_in(group) && all_fit() {
                targets.extend(group.clone().zip(own).map(target));
                continue;
            }
            for lane in lanes.lanes_in(group) {
                match fits(offsets[lane]) {
                    true => targets.push(target((lane, &offsets[lane]))),
                    false => rest.insert(lane),
                }
            }
        }
        self.touch_all(&targets, size, (region, window), touch)?;
        if touch.writes() {
            self.deposit_all(&targets, backing, leaf, lanes);
        } else {
            self.fetch_all(&targets, backing, leaf, &lanes.without(&rest));
        }
        self.targets = targets;
        Ok(rest)
    }

    /// Stores `leaf` at `targets`, which are among `lanes`.
    fn deposit_all(&mut self, targets: &[Target], backing: Backing, leaf: Leaf, lanes: &Mask) {
        let size = leaf.scalar.bytes() as usize;
        let is_watched = self.world.trace.is_some() && backing != Backing::Workgroup;
        let is_sealed = self.strict && leaf.scalar.is_float();
        let is_word =
            leaf.scalar.bits() == 32 && targets.iter().fold(0, |all, it| all | it.1) % 4 == 0;
        if !is_word
            || is_watched
            || is_sealed
            || !self.forks.journals.is_empty()
            || !self.registers.marked(leaf, lanes).is_empty()
        {
            for &(lane, at) in targets {
                let datum = self.sealed(leaf.scalar, self.registers.get(leaf, lane));
                self.deposit(lane, Spot { backing, at, size }, datum);
            }
            return;
        }
        let (row, store) = (
            self.registers.row(leaf.low),
            match backing {
                Backing::Buffer(buffer) => &mut self.world.buffers[buffer],
                Backing::Push => &mut self.push,
                Backing::Workgroup => &mut self.workgroup,
            },
        );
        let (words, marks) = (store.bytes.as_chunks_mut().0, store.marks.as_chunks_mut().0);
        let mut changes = 0;
        for &(lane, at) in targets {
            let new = row[lane].to_le_bytes();
            changes += u64::from(std::mem::replace(&mut words[at / 4], new) != new);
            marks.get_mut(at / 4).into_iter().for_each(|marks| *marks = [Mark::EXACT; 4]);
        }
        if backing != Backing::Workgroup {
            targets.iter().for_each(|&(_, at)| store.stored.insert(at, 4));
        }
        self.changes += changes;
    }

    /// Loads `leaf` from `targets`, which are those of `lanes`.
    fn fetch_all(&mut self, targets: &[Target], backing: Backing, leaf: Leaf, lanes: &Mask) {
        let (size, mut marked) = (leaf.scalar.bytes() as usize, false);
        let store = match backing {
            Backing::Buffer(buffer) => &self.world.buffers[buffer],
            Backing::Push => &self.push,
            Backing::Workgroup => &self.workgroup,
        };
        if leaf.scalar.bits() == 32 {
            let row = self.registers.row_mut(leaf.low);
            for &(lane, at) in targets {
                row[lane] = store.bits(at, 4) as u32;
                marked |=
                    store.marks.get(at..at + 4).is_some_and(|marks| *marks != [Mark::EXACT; 4]);
            }
            if !marked {
                return self.registers.set_marks(leaf.low, lanes, Mark::EXACT);
            }
        }
        for &(lane, at) in targets {
            let mut datum = self.fetch(Spot { backing, at, size });
            datum.bits &= leaf.scalar.mask();
            self.registers.set(leaf, lane, datum);
        }
    }
}
