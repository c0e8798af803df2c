//! Asynchronous copies. A copy counts as touching its data both when it starts and when it is waited
//! for, and in between nobody may touch the destination or write the source.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpcheck_ir::Tag;

use super::lanes::Mask;
use super::memory::{Address, Spot};
use super::races::Touch;
use super::{Machine, Ran};
use crate::code::{AsyncCopy, Backing, CopyEnd, Home, RegionId, Sharing};
use crate::mark::Origin;
use crate::outcome::FaultKind;

/// A copy that has not been waited for.
struct Pending {
    tag: Tag,
    origin: Origin,
    touches: Vec<(RegionId, Spot, Touch)>,
}

/// The copies that hold one granule.
struct Hold {
    count: u32,
    written: bool,
    origin: Origin,
}

#[derive(Default)]
pub(super) struct Copies {
    by_lane: BTreeMap<usize, Vec<Pending>>,
    holds: FxHashMap<(Backing, usize), Hold>,
}

impl Copies {
    /// Whether none is under way.
    pub fn is_idle(&self) -> bool {
        self.holds.is_empty()
    }
}

impl Machine<'_> {
    fn granules(&self, spot: Spot) -> impl Iterator<Item = (Backing, usize)> + use<> {
        (spot.at..spot.at + spot.size)
            .step_by(self.code.granule as usize)
            .map(move |at| (spot.backing, at))
    }

    #[inline]
    pub(super) fn require_no_copy_at(&self, lane: usize, spot: Spot, writes: bool) -> Ran {
        if self.copies.is_idle() {
            return Ok(());
        }
        let mut holds = self.granules(spot).filter_map(|granule| self.copies.holds.get(&granule));
        let Some(hold) = holds.find(|hold| hold.written || writes) else { return Ok(()) };
        let end = if hold.written { "touches the destination" } else { "writes the source" };
        let copy = self.dispatch.sources.site(hold.origin);
        self.fault(FaultKind::AsyncCopy, lane, format!("this {end} of {copy} before its wait"))
    }

    pub(super) fn require_no_copies(&self, lanes: &Mask) -> Ran {
        let Some((&lane, pending)) = self.copies.by_lane.iter().find(|&(&lane, _)| lanes.has(lane))
        else {
            return Ok(());
        };
        let copy = self.dispatch.sources.site(pending[0].origin);
        self.fault(
            FaultKind::AsyncCopy,
            lane,
            format!("the invocation ends without waiting for {copy}"),
        )
    }

    /// The value of an index or count of a copy.
    fn amount(&self, leaf: crate::code::Leaf, lane: usize) -> Ran<u64> {
        let datum = self.registers.get(leaf, lane);
        if datum.mark.is_exact() {
            Ok(datum.bits)
        } else {
            self.steered(lane, "an index or count", datum.mark)
        }
    }

    /// The offset of element `element` of a copy at one of its ends.
    fn element(&self, end: &CopyEnd, lane: usize, element: u64) -> Ran<u32> {
        let index = self.amount(end.index, lane)?.saturating_add(element);
        if let Some(length) = end.length.filter(|&length| index >= length.into()) {
            return self.fault(
                FaultKind::IndexOutOfRange,
                lane,
                format!("index {index} is outside 0..{length}"),
            );
        }
        Ok(u32::try_from(index).map_or(u32::MAX, |index| index.saturating_mul(end.stride)))
    }

    pub(super) fn start_copy(&mut self, copy: &AsyncCopy, lane: usize) -> Ran {
        let mut pending = Pending { tag: copy.tag, origin: self.origin, touches: Vec::new() };
        for element in 0..self.amount(copy.count, lane)? {
            self.spend(10 + 50 * copy.parts.len() as u64)?;
            let starts =
                [self.element(&copy.from, lane, element)?, self.element(&copy.to, lane, element)?];
            for &(offset, scalar) in &copy.parts {
                let [from, to] =
                    [(&copy.from, starts[0]), (&copy.to, starts[1])].map(|(end, start)| Address {
                        region: end.region,
                        offset: start.saturating_add(offset),
                        scalar,
                    });
                let datum = self.read(lane, from, Sharing::ByRegion)?;
                self.write(lane, to, Sharing::ByRegion, datum)?;
                for (address, touch) in
                    [(from, Touch::Read(Sharing::ByRegion)), (to, Touch::Write(Sharing::ByRegion))]
                {
                    if let Home::Shared(window) = *self.home(address.region)
                        && let Some(spot) = self.spot(lane, address, &window, touch.writes())?
                    {
                        pending.touches.push((address.region, spot, touch));
                    }
                }
            }
        }
        for &(_, spot, touch) in &pending.touches {
            for granule in self.granules(spot) {
                let hold = Hold { count: 0, written: touch.writes(), origin: self.origin };
                self.copies.holds.entry(granule).or_insert(hold).count += 1;
            }
        }
        self.copies.by_lane.entry(lane).or_default().push(pending);
        self.spend(50)
    }

    pub(super) fn wait(&mut self, tag: Tag, lane: usize) -> Ran {
        let all = self.copies.by_lane.remove(&lane).unwrap_or_default();
        self.spend(all.len() as u64)?;
        let (done, rest): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|pending| pending.tag == tag);
        if done.is_empty() {
            let message = format!("the invocation has no copy with tag {} under way", tag.0);
            return self.fault(FaultKind::AsyncCopy, lane, message);
        }
        if !rest.is_empty() {
            self.copies.by_lane.insert(lane, rest);
        }
        let touches = || done.iter().flat_map(|pending| &pending.touches);
        for granule in touches().flat_map(|&(_, spot, _)| self.granules(spot)).collect::<Vec<_>>() {
            match self.copies.holds.get_mut(&granule) {
                Some(hold) if hold.count > 1 => hold.count -= 1,
                _ => drop(self.copies.holds.remove(&granule)),
            }
        }
        for &(region, spot, touch) in touches() {
            if let Home::Shared(window) = *self.home(region) {
                self.touch(lane, spot, (region, &window), touch)?;
            }
        }
        Ok(())
    }
}
