//! Shadow memory: finds data races and forbidden aliasing, and names both accesses.
//!
//! Each granule remembers, for each kind of access, the last one and the earlier one that is hardest to
//! be ordered after. That finds every race that barriers decide. Of three or more readers that are
//! ordered only through atomics it may lose one, so it can miss a race but never invents one. Memory that
//! the dispatch cannot write is not watched.

use rustc_hash::FxHashMap;
use warpcheck_ir::{EntityRef, Scope};

use super::lanes::Who;
use super::memory::Spot;
use super::{Machine, Ran};
use crate::code::{Backing, Code, Home, RegionId, Sharing, Window};
use crate::mark::Origin;
use crate::outcome::FaultKind;

/// A kind of access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Touch {
    Read(Sharing),
    Write(Sharing),
    AtomicRead(Scope),
    AtomicWrite(Scope),
}

impl Touch {
    #[inline]
    fn plane(self) -> usize {
        match self {
            Self::Read(_) => 0,
            Self::Write(_) => 1,
            Self::AtomicRead(_) => 2,
            Self::AtomicWrite(_) => 3,
        }
    }

    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Self::Write(_) | Self::AtomicWrite(_))
    }

    pub fn sharing(self) -> Sharing {
        match self {
            Self::Read(sharing) | Self::Write(sharing) => sharing,
            Self::AtomicRead(_) | Self::AtomicWrite(_) => Sharing::Coherent,
        }
    }

    fn scope(self) -> Option<Scope> {
        match self {
            Self::Read(_) | Self::Write(_) => None,
            Self::AtomicRead(scope) | Self::AtomicWrite(scope) => Some(scope),
        }
    }

    fn name(self) -> &'static str {
        ["read", "write", "atomic read", "atomic write"][self.plane()]
    }
}

/// One execution of an access, by any number of invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Event {
    pub touch: Touch,
    pub time: u32,
    /// It is to workgroup memory.
    pub workgroup: bool,
    origin: Origin,
    region: RegionId,
    size: u8,
}

/// An event's number in the high half and an invocation in the low; zero for no access.
type Stamp = u64;

pub(super) struct Shadow {
    /// For each buffer and then for workgroup memory, if it is watched: for each kind of access, the two
    /// stamps of each granule. A plane is empty until it is needed.
    planes: Vec<Option<[Vec<[Stamp; 2]>; 4]>>,
    events: Vec<Event>,
    numbers: FxHashMap<Event, u32>,
    latest: Option<(Event, u32)>,
}

impl Shadow {
    pub fn new(code: &Code, buffers: usize) -> Self {
        let planes = vec![None; buffers + 1];
        let mut shadow =
            Self { planes, events: Vec::new(), numbers: FxHashMap::default(), latest: None };
        for region in &code.regions {
            if let Home::Shared(Window { backing, written: true, .. }) = region.home
                && let Some(at) = shadow.index(backing)
            {
                shadow.planes[at] = Some(Default::default());
            }
        }
        shadow
    }

    #[inline]
    fn index(&self, backing: Backing) -> Option<usize> {
        match backing {
            Backing::Buffer(buffer) => Some(buffer.index()),
            Backing::Workgroup => Some(self.planes.len() - 1),
            Backing::Push => None,
        }
    }

    #[inline]
    pub fn watches(&self, backing: Backing) -> bool {
        self.index(backing).is_some_and(|at| self.planes[at].is_some())
    }

    pub fn forget_workgroup_memory(&mut self) {
        self.planes.last_mut().into_iter().flatten().flatten().for_each(Vec::clear);
    }

    #[inline]
    fn unpack(&self, stamp: Stamp) -> (Event, Who) {
        (self.events[(stamp >> 32) as usize - 1], Who(stamp as u32))
    }
}

impl Machine<'_> {
    #[inline]
    fn stamp(&mut self, event: Event, who: Who) -> Stamp {
        let shadow = &mut self.shadow;
        let number = match shadow.latest {
            Some((latest, number)) if latest == event => number,
            _ => {
                let number = *shadow.numbers.entry(event).or_insert_with(|| {
                    self.world.fuel_spent += 100;
                    shadow.events.push(event);
                    shadow.events.len() as u32
                });
                shadow.latest = Some((event, number));
                number
            }
        };
        u64::from(number) << 32 | u64::from(who.0)
    }

    /// Records an access by `lane` to `spot`, and checks it against earlier ones.
    #[inline]
    pub(super) fn touch(
        &mut self,
        lane: usize,
        spot: Spot,
        (region, window): (RegionId, &Window),
        touch: Touch,
    ) -> Ran {
        let Some(index) =
            self.shadow.index(spot.backing).filter(|&at| self.shadow.planes[at].is_some())
        else {
            return Ok(());
        };
        self.require_no_copy_at(lane, spot, touch.writes())?;
        let resolved = if window.coherent { Sharing::Coherent } else { Sharing::Private };
        let touch = match touch {
            Touch::Read(Sharing::ByRegion) => Touch::Read(resolved),
            Touch::Write(Sharing::ByRegion) => Touch::Write(resolved),
            other => other,
        };
        let (time, origin, workgroup) =
            (self.clocks.now, self.origin, spot.backing == Backing::Workgroup);
        let event = Event { touch, time, workgroup, origin, region, size: spot.size as u8 };
        let stamp = self.stamp(event, self.batch.who(lane));
        let shift = self.code.granule.trailing_zeros();
        let granules = (self.store_mut(spot.backing).bytes.len() >> shift) + 1;
        // The planes are taken out so that the checks can look at the rest of the machine.
        let Some(mut planes) = self.shadow.planes[index].take() else { return Ok(()) };
        if planes[touch.plane()].is_empty() {
            planes[touch.plane()] = vec![[0; 2]; granules];
            self.world.fuel_spent += granules as u64 / 16;
        }
        for granule in spot.at >> shift..(spot.at + spot.size) >> shift {
            for (plane, stamps) in planes.iter_mut().enumerate() {
                let Some(pair) = stamps.get_mut(granule).filter(|pair| pair[0] != 0) else {
                    continue;
                };
                if plane % 2 == 1 || touch.writes() {
                    for &earlier in pair.iter().filter(|&&earlier| earlier != 0) {
                        self.check_pair(self.shadow.unpack(earlier), event, lane, spot)?;
                    }
                }
                if matches!(touch, Touch::Write(_)) {
                    *pair = [0; 2];
                }
            }
            let pair = &mut planes[touch.plane()][granule];
            *pair = [stamp, if pair[0] == 0 { 0 } else { self.hardest(*pair, event, lane) }];
        }
        self.shadow.planes[index] = Some(planes);
        Ok(())
    }

    /// Of two earlier accesses, the one that an access after `event` is least likely to be ordered after.
    fn hardest(&self, pair: [Stamp; 2], event: Event, lane: usize) -> Stamp {
        let who = self.batch.who(lane);
        let distance = |stamp: Stamp| match Who(stamp as u32) {
            other if stamp == 0 || other == who => 0,
            other if other.group() != who.group() => 3,
            other if self.barrier_orders((self.shadow.unpack(stamp).0, other), event, who) => 0,
            other => 2 - u8::from(self.batch.same_subgroup(other, who)),
        };
        match (distance(pair[0]), distance(pair[1])) {
            (0, 0) => 0,
            (first, second) => pair[usize::from(second > first)],
        }
    }

    /// Whether an atomic of `scope` by one invocation is atomic toward the other.
    pub(super) fn covers(&self, scope: Scope, a: Who, b: Who) -> bool {
        match scope {
            Scope::Invocation => a == b,
            Scope::Subgroup => {
                (self.promises.lanes || !self.strict) && self.batch.same_subgroup(a, b)
            }
            Scope::Workgroup => a.group() == b.group(),
            Scope::Device => true,
        }
    }

    /// Checks two accesses to one granule, of which at least one writes.
    fn check_pair(
        &mut self,
        (earlier, other): (Event, Who),
        event: Event,
        lane: usize,
        spot: Spot,
    ) -> Ran {
        let who = self.batch.who(lane);
        if earlier.region != event.region
            && let (Home::Shared(a), Home::Shared(b)) =
                (self.home(earlier.region), self.home(event.region))
            && a.variable != b.variable
            && !(a.aliased && b.aliased)
        {
            let why = "through two variables that are not both marked as aliased";
            return self.conflict(FaultKind::Aliasing, (earlier, other), event, (lane, spot), why);
        }
        let atomic = match (earlier.touch.scope(), event.touch.scope()) {
            (Some(a), Some(b)) => earlier.size == event.size && self.covers(a.min(b), other, who),
            _ => false,
        };
        if other == who || atomic || self.barrier_orders((earlier, other), event, who) {
            return Ok(());
        }
        let private =
            [earlier, event].iter().any(|event| event.touch.sharing() == Sharing::Private);
        if !private && self.atomics_order((earlier, other), who)? {
            if self.strict {
                return self.unpromised(
                    lane,
                    "two accesses are ordered only if atomics arrive in one order",
                );
            }
            return Ok(());
        }
        let why = match (private, other.group() == who.group()) {
            (true, true) => {
                "with nothing to order them, as the memory is not coherent or the pointer is private"
            }
            (false, true) => "with no barrier on this memory between them",
            (_, false) => "from different workgroups, with nothing to order them",
        };
        self.conflict(FaultKind::DataRace, (earlier, other), event, (lane, spot), why)
    }

    #[cold]
    fn conflict(
        &self,
        kind: FaultKind,
        (earlier, other): (Event, Who),
        event: Event,
        (lane, spot): (usize, Spot),
        why: &str,
    ) -> Ran {
        let region = &self.code.regions[event.region.0 as usize];
        let offset = match region.home {
            Home::Shared(window) if event.workgroup => {
                spot.at % self.code.workgroup_bytes as usize - window.start as usize
            }
            _ => spot.at,
        };
        let message = format!(
            "this {} and an earlier {} touch byte {offset} of `{}` {why}\n  earlier: {}\n  by {}",
            event.touch.name(),
            earlier.touch.name(),
            region.name,
            self.dispatch.sources.site(earlier.origin),
            self.invocation(other),
        );
        self.fault(kind, lane, message)
    }
}
