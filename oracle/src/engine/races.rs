//! Shadow memory: finds data races and forbidden aliasing, and names both accesses.
//!
//! Each granule remembers, for each kind of access, the last one and the earlier one that is hardest to
//! be ordered after. That finds every race that barriers decide. Of three or more readers that are
//! ordered only through atomics it may lose one, so it can miss a race but never invents one. Memory that
//! the dispatch cannot write is not watched.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{EntityRef, Scope};

use super::lanes::{MAX_LANES, Who};
use super::memory::Spot;
use super::ordering::Gap;
use super::{Machine, Ran};
use crate::code::{Backing, Class, Code, Home, RegionId, Sharing, Window};
use crate::mark::Origin;
use crate::outcome::{FaultKind, Reason};

/// The granules of all planes together.
const MAX_GRANULES: usize = (512 << 20) / size_of::<[Stamp; 2]>();
/// The granules by which a plane grows.
const STRIDE: usize = 1 << 20;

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

    /// The scope in which it is available or visible by itself; `None` if it is private.
    #[inline]
    pub fn reach(self, vulkan_memory_model: bool) -> Option<Scope> {
        match self {
            Self::Read(Sharing::Within(scope)) | Self::Write(Sharing::Within(scope)) => Some(scope),
            Self::Read(_) | Self::Write(_) => None,
            _ if vulkan_memory_model => self.scope(),
            Self::AtomicRead(_) | Self::AtomicWrite(_) => Some(Scope::Device),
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
    pub class: Class,
    origin: Origin,
    region: RegionId,
    size: u8,
}

/// An event's number in the high half and an invocation in the low; zero for no access.
type Stamp = u64;

type Planes = [Vec<[Stamp; 2]>; 4];

/// A lane, and the position of its access.
pub(super) type Target = (usize, usize);

/// The latest events that barriers do and do not order before an access, for a whole workgroup. Lanes that run in step
/// ask about the same ones.
#[derive(Clone, Copy)]
struct Answers {
    ordered: u64,
    unordered: u64,
}

impl Answers {
    const NONE: Self = Self { ordered: u64::MAX, unordered: u64::MAX };
}

#[derive(Default)]
pub(super) struct Shadow {
    /// For each buffer and then for workgroup memory, if it is watched: for each kind of access, the two
    /// stamps of each granule. A plane is empty until it is needed, and reaches only as far as accesses do.
    planes: Vec<Option<Planes>>,
    granules: usize,
    events: Vec<Event>,
    numbers: FxHashMap<Event, u32>,
    latest: Option<(Event, u32)>,
    /// Two variables are bound to one buffer.
    may_alias: bool,
}

impl Shadow {
    pub fn new(code: &Code, buffers: usize) -> Self {
        let mut shadow = Self { planes: vec![None; buffers + 1], ..Self::default() };
        let mut variables = vec![None; buffers];
        for region in &code.regions {
            let Home::Shared(Window { backing, written, variable, .. }) = region.home else {
                continue;
            };
            if let Some(at) = shadow.index(backing).filter(|_| written) {
                shadow.planes[at] = Some(Default::default());
            }
            if let Backing::Buffer(buffer) = backing {
                shadow.may_alias |= *variables[buffer.index()].get_or_insert(variable) != variable;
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

    pub fn forget_workgroup_memory(&mut self) {
        for plane in self.planes.last_mut().into_iter().flatten().flatten() {
            self.granules -= plane.len();
            plane.clear();
        }
    }

    #[inline]
    fn unpack(&self, stamp: Stamp) -> (&Event, Who) {
        (&self.events[(stamp >> 32) as usize - 1], Who(stamp as u32))
    }
}

impl Machine<'_> {
    /// The stamp of `event`, without its invocation.
    #[inline]
    fn stamp(&mut self, event: Event) -> Stamp {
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
        u64::from(number) << 32
    }

    /// Records an access by `lane` to `spot`, and checks it against earlier ones.
    pub(super) fn touch(
        &mut self,
        lane: usize,
        spot: Spot,
        region: (RegionId, &Window),
        touch: Touch,
    ) -> Ran {
        self.touch_all(&[(lane, spot.at)], spot.size, region, touch)
    }

    /// Like [`Self::touch`], for each of several lanes and the position at which it accesses `size` bytes.
    pub(super) fn touch_all(
        &mut self,
        targets: &[Target],
        size: usize,
        (region, window): (RegionId, &Window),
        touch: Touch,
    ) -> Ran {
        let backing = window.backing;
        // The planes are taken out so that the checks can look at the rest of the machine.
        let Some((index, mut planes)) = self
            .shadow
            .index(backing)
            .and_then(|index| Some((index, self.shadow.planes[index].take()?)))
        else {
            return Ok(());
        };
        let resolved = Sharing::of_memory(window.coherent);
        let touch = match touch {
            Touch::Read(Sharing::ByRegion) => Touch::Read(resolved),
            Touch::Write(Sharing::ByRegion) => Touch::Write(resolved),
            other => other,
        };
        let (time, origin, class) = (self.clocks.now, self.origin, window.class);
        let event = Event { touch, time, class, origin, region, size: size as u8 };
        let (stamp, shift) = (self.stamp(event), self.code.granule.trailing_zeros());
        let (own, replaces) = (touch.plane(), matches!(touch, Touch::Write(_)));
        let granules = (self.store_of(backing).bytes.len() >> shift) + 1;
        if planes[own].len() < granules {
            let end = targets.iter().map(|&(_, at)| (at + size) >> shift).max().unwrap_or(0);
            self.extend(&mut planes, own, (end + 1).next_multiple_of(STRIDE).min(granules))?;
        }
        let conflicts =
            |&plane: &usize| !planes[plane].is_empty() && (plane % 2 == 1 || touch.writes());
        let conflicting: SmallVec<[usize; 4]> = (0..planes.len()).filter(conflicts).collect();
        let is_plain = size == 1 << shift
            && own < 2
            && planes[2..].iter().all(Vec::is_empty)
            && !self.shadow.may_alias
            && self.copies.is_idle();
        let mut rest = targets;
        while let Some((&(lane, at), later)) = rest.split_first() {
            if is_plain && let done @ 1.. = self.touch_ordered(&mut planes, rest, (&event, stamp)) {
                rest = &rest[done..];
                continue;
            }
            rest = later;
            let (spot, who) = (Spot { backing, at, size }, self.batch.who(lane));
            self.require_no_copy_at(lane, spot, touch.writes())?;
            // The granules of one scalar mostly have one history.
            let mut checked = 0;
            #[expect(clippy::needless_range_loop, reason = "the granule indexes several planes")]
            for granule in at >> shift..(at + size) >> shift {
                for &plane in &conflicting {
                    let pair = &mut planes[plane][granule];
                    for earlier in if replaces { std::mem::take(pair) } else { *pair } {
                        let is_own = Who(earlier as u32) == who && !self.shadow.may_alias;
                        if earlier != 0 && earlier != checked && !is_own {
                            self.check_pair(earlier, &event, lane, spot)?;
                            checked = earlier;
                        }
                    }
                }
                let pair = &mut planes[own][granule];
                let alone = pair[0] == 0 || Who(pair[0] as u32) == who;
                *pair = [
                    stamp | u64::from(who.0),
                    if alone { pair[1] } else { self.hardest(*pair, &event, who) },
                ];
            }
        }
        self.shadow.planes[index] = Some(planes);
        Ok(())
    }

    /// How hard it is to order the accesses of two invocations: 1 in a subgroup, 2 in a workgroup, and else 3.
    #[inline(always)]
    fn apart(&self, a: Who, b: Who) -> u8 {
        if a.group() == b.group() { 2 - u8::from(self.batch.same_subgroup(a, b)) } else { 3 }
    }

    /// 0 if an `earlier` access is ordered before `event`, and else how far [`apart`](Self::apart) they are; `None` if
    /// that takes a closer look.
    #[inline(always)]
    fn distance(
        &self,
        earlier: Stamp,
        event: &Event,
        who: Who,
        answers: &mut Answers,
    ) -> Option<u8> {
        // An access from another workgroup leaves bits below those of its event, and so finds no answer.
        let key = (earlier ^ u64::from(who.0)) / MAX_LANES as u64;
        if key == answers.ordered || earlier == 0 || Who(earlier as u32) == who {
            return Some(0);
        } else if key == answers.unordered {
            return Some(self.apart(Who(earlier as u32), who));
        }
        self.first_distance((earlier, key), event, who, answers)
    }

    #[inline(never)]
    fn first_distance(
        &self,
        (earlier, key): (Stamp, u64),
        event: &Event,
        who: Who,
        answers: &mut Answers,
    ) -> Option<u8> {
        let (earlier_event, other) = self.shadow.unpack(earlier);
        if other.group() != who.group() {
            return Some(self.apart(other, who));
        } else if self.barrier_orders_all(earlier_event, event, who)? {
            answers.ordered = key;
            return Some(0);
        }
        answers.unordered = key;
        Some(self.apart(other, who))
    }

    /// Records plain accesses of one granule each by one workgroup, for as long as its barriers explain all
    /// that came before. Gives how many that were.
    fn touch_ordered(
        &self,
        [reads, writes, ..]: &mut Planes,
        targets: &[Target],
        (event, stamp): (&Event, Stamp),
    ) -> usize {
        let (shift, first) = (self.code.granule.trailing_zeros(), targets[0].0);
        let (group, base) =
            (self.batch.workgroups[self.batch.slot(first)].clone(), self.batch.who(first));
        let (reads, writes) = (&mut reads[..], &mut writes[..]);
        let [mut of_write, mut of_first, mut of_second] = [Answers::NONE; 3];
        for (done, &(lane, at)) in targets.iter().enumerate() {
            let (who, granule) = (Who(base.0 + (lane - first) as u32), at >> shift);
            // A plain write leaves no second stamp.
            let written = writes.get(granule).map_or(0, |pair| pair[0]);
            if lane >= group.end || self.distance(written, event, who, &mut of_write) != Some(0) {
                return done;
            }
            let (own, pair) =
                (stamp | u64::from(who.0), reads.get(granule).copied().unwrap_or_default());
            let (Some(first), Some(second)) = (
                self.distance(pair[0], event, who, &mut of_first),
                self.distance(pair[1], event, who, &mut of_second),
            ) else {
                return done;
            };
            if !event.touch.writes() {
                let is_alone = pair[0] == 0 || Who(pair[0] as u32) == who;
                let kept = match (first, second) {
                    (0, 0) if !is_alone => 0,
                    _ if first >= second && !is_alone => pair[0],
                    _ => pair[1],
                };
                reads[granule] = [own, kept];
            } else if first | second == 0 {
                reads.get_mut(granule).into_iter().for_each(|pair| *pair = [0; 2]);
                writes[granule][0] = own;
            } else {
                return done;
            }
        }
        targets.len()
    }

    /// Gives plane `own` and every other one in use the same length, of at least `granules`.
    fn extend(&mut self, planes: &mut Planes, own: usize, granules: usize) -> Ran {
        let granules = planes.iter().map(Vec::len).fold(granules, usize::max);
        for (index, plane) in planes.iter_mut().enumerate() {
            if plane.len() == granules || (plane.is_empty() && index != own) {
                continue;
            }
            let more = granules - plane.len();
            self.shadow.granules += more;
            if self.shadow.granules > MAX_GRANULES {
                let reason = Reason::Limit("looking for races takes over 512 MiB".into());
                return Err(Box::new(reason.into()));
            }
            self.world.fuel_spent += more as u64 / 16;
            if plane.is_empty() {
                *plane = vec![[0; 2]; granules];
            } else {
                plane.reserve_exact(more);
                plane.resize(granules, [0; 2]);
            }
        }
        Ok(())
    }

    /// Of two earlier accesses, the one that an access after `event` is least likely to be ordered after.
    #[inline]
    fn hardest(&self, pair: [Stamp; 2], event: &Event, who: Who) -> Stamp {
        let distance = |stamp: Stamp| match Who(stamp as u32) {
            other if stamp == 0 || other == who => 0,
            other
                if other.group() == who.group()
                    && self.barrier_orders(self.shadow.unpack(stamp), event, who) =>
            {
                0
            }
            other => self.apart(other, who),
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
    #[inline]
    fn check_pair(&mut self, earlier: Stamp, event: &Event, lane: usize, spot: Spot) -> Ran {
        let (earlier, other) = self.shadow.unpack(earlier);
        if !self.shadow.may_alias
            && self.barrier_orders((earlier, other), event, self.batch.who(lane))
        {
            return Ok(());
        }
        self.examine((*earlier, other), *event, lane, spot)
    }

    #[inline(never)]
    fn examine(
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
            (Some(a), Some(b)) => {
                (earlier.size, earlier.region) == (event.size, event.region)
                    && self.covers(a.min(b), other, who)
            }
            _ => false,
        };
        if other == who || atomic || self.barrier_orders((&earlier, other), &event, who) {
            return Ok(());
        }
        let gap = self.gap((&earlier, other), &event, who);
        if let Some(gap) = gap
            && self.atomics_order((earlier, other), gap, who)?
        {
            if self.strict {
                return self.unpromised(
                    lane,
                    "two accesses are ordered only if atomics arrive in one order",
                );
            }
            return Ok(());
        }
        let bridges = |gap| self.barriers_bridge((&earlier, other), gap, who);
        let why = match (gap, other.group() == who.group()) {
            (None, true) => {
                "with nothing to order them, as the memory is not coherent or the pointer is private"
            }
            (Some(gap), true) if bridges(Gap { invisible: false, ..gap }) => {
                "and nothing makes the write visible in a scope that holds both invocations"
            }
            (_, true) if bridges(Gap::default()) => {
                "and nothing makes the write available in a scope that holds both invocations"
            }
            (_, true) => "with no barrier on this memory between them",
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
            Home::Shared(window) if event.class == Class::Workgroup => {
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
