//! Which accesses happen before which: through barriers, and through atomics that release and acquire.
//!
//! Time advances at every fence. A lane's accesses are *released* up to its last releasing fence, and a
//! barrier *publishes* what is released to the lanes that take part. Atomics only log their releases and
//! acquires; the log is searched when barriers do not explain a pair of accesses.
//!
//! Under the Vulkan memory model the later lane must acquire too, and where an access does not reach the
//! other lane by itself, the release must make it available or the acquire make it visible.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ir::Scope;

use super::lanes::{Batch, CHUNK, Mask, Who};
use super::races::Event;
use super::{Machine, Ran};
use crate::code::{Class, Classes, Ordering};

/// For each class of memory, first plainly and then flushed: the time before which accesses
/// are covered.
type Times = [u32; 6];

fn slot(class: Class, flushed: bool) -> usize {
    class as usize + 3 * usize::from(flushed)
}

fn advance(times: &mut Times, (classes, flushes): (Classes, bool), now: u32) {
    for (class, ordered) in [
        (Class::Buffers, classes.buffers),
        (Class::Workgroup, classes.workgroup),
        (Class::Images, classes.images),
    ] {
        if ordered {
            times[slot(class, false)] = now;
            if flushes {
                times[slot(class, true)] = now;
            }
        }
    }
}

impl Ordering {
    fn released(self) -> (Classes, bool) {
        (self.release, self.makes_available)
    }

    fn acquired(self) -> (Classes, bool) {
        (self.acquire, self.makes_visible)
    }
}

/// What two accesses by different lanes leave to a release and an acquire, besides their order.
#[derive(Clone, Copy, Default)]
pub(super) struct Gap {
    /// The earlier one is a write that is not available to the other lane.
    pub unavailable: bool,
    /// The later one is a read to which that write is not visible.
    pub invisible: bool,
}

/// What a lane has acquired, which counts only under the Vulkan memory model.
#[derive(Clone, Copy, Default)]
struct Acquired {
    /// From its subgroup, its workgroup and the device: just after the time of its last acquire.
    last: [Times; 3],
    /// With its subgroup and its workgroup: the time of the last barrier.
    met: [u32; 2],
    /// From each of those: the time of the last barrier before an acquire.
    after_barrier: [Times; 2],
    /// The time of its last fence.
    fenced: u32,
}

impl Acquired {
    fn acquire(&mut self, ordering: Ordering, now: u32) {
        for level in 0..ordering.scope as usize {
            advance(&mut self.last[level], ordering.acquired(), now + 1);
            if let Some(&met) = self.met.get(level) {
                advance(&mut self.after_barrier[level], ordering.acquired(), met);
            }
        }
    }

    /// The lane has passed a barrier of `scope`, whose own acquire was its last fence.
    fn meet(&mut self, scope: Scope, now: u32) {
        for level in 0..scope as usize {
            self.met[level] = now;
            let slots = self.after_barrier[level].iter_mut().zip(self.last[level]);
            slots.filter(|&(_, last)| last > self.fenced).for_each(|(time, _)| *time = now);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct LaneClock {
    /// Toward its subgroup, its workgroup and the device.
    released: [Times; 3],
    to_subgroup: Times,
    to_workgroup: Times,
}

/// An atomic write that releases.
struct Release {
    who: Who,
    scope: Scope,
    times: Times,
    /// The release whose sequence it continues.
    previous: Option<usize>,
}

/// An atomic read of a value that was released.
struct Acquire {
    release: usize,
    scope: Scope,
    /// When it acquired; `None` until a fence does that for it.
    time: Option<u32>,
}

#[derive(Default)]
pub(super) struct Clocks {
    pub now: u32,
    /// Whether each lane has a clock of its own. Until a workgroup parts at a fence, its lanes share one.
    is_split: bool,
    /// Empty until the batch's first fence.
    lanes: Vec<LaneClock>,
    /// Empty too under the GLSL450 memory model.
    acquired: Vec<Acquired>,
    releases: Vec<Release>,
    acquires: BTreeMap<Who, Vec<Acquire>>,
    /// The times of each workgroup's barriers, kept only if there are atomics.
    barriers: FxHashMap<u32, Vec<u32>>,
}

impl Clocks {
    pub fn start_batch(&mut self) {
        self.is_split = false;
        self.lanes.clear();
        self.acquired.clear();
    }

    /// Which clock `who` has.
    #[inline]
    fn of(&self, batch: &Batch, who: Who) -> usize {
        if self.is_split { batch.lane(who) } else { (who.group() - batch.first) as usize }
    }

    fn count(&self, batch: &Batch) -> usize {
        if self.is_split { batch.chunks * CHUNK } else { batch.workgroups.len() }
    }

    /// The clocks that `lanes` have and no others.
    fn owned_by(&mut self, batch: &Batch, lanes: &Mask) -> Mask {
        fn spread<T: Copy + Default>(shared: &mut Vec<T>, batch: &Batch) {
            let own = |lane| shared.get(batch.slot(lane)).copied().unwrap_or_default();
            if !shared.is_empty() {
                *shared = (0..batch.chunks * CHUNK).map(own).collect();
            }
        }
        if self.is_split {
            return *lanes;
        }
        let mut whole = Mask::empty(batch.chunks);
        for (slot, group) in batch.workgroups.iter().enumerate() {
            if lanes.all_in(group) {
                whole.insert(slot);
            } else if lanes.any_in(group) {
                self.is_split = true;
                spread(&mut self.lanes, batch);
                spread(&mut self.acquired, batch);
                return *lanes;
            }
        }
        whole
    }

    /// Whether a barrier has published to its workgroup what `who` did at `time`.
    pub fn published(&self, batch: &Batch, who: Who, class: Class, time: u32) -> bool {
        self.lanes
            .get(self.of(batch, who))
            .is_some_and(|clock| time < clock.to_workgroup[slot(class, false)])
    }

    /// Whether `group` passed a barrier after `from` and no later than `to`.
    fn barrier_between(&self, group: u32, from: u32, to: u32) -> bool {
        let times = self.barriers.get(&group).map_or(&[][..], Vec::as_slice);
        times.get(times.partition_point(|&time| time <= from)).is_some_and(|&time| time <= to)
    }
}

impl Machine<'_> {
    pub(super) fn fence(&mut self, ordering: Ordering, lanes: &Mask) {
        let clocks = &mut self.clocks;
        clocks.now += 1;
        let owned = clocks.owned_by(&self.batch, lanes);
        clocks.lanes.resize(clocks.count(&self.batch), LaneClock::default());
        for lane in owned.lanes() {
            let reach = &mut clocks.lanes[lane].released[..ordering.scope as usize];
            reach.iter_mut().for_each(|times| advance(times, ordering.released(), clocks.now));
        }
        if self.code.vulkan_memory_model {
            clocks.acquired.resize(clocks.lanes.len(), Acquired::default());
            for lane in owned.lanes() {
                clocks.acquired[lane].fenced = clocks.now;
                clocks.acquired[lane].acquire(ordering, clocks.now);
            }
        }
        if ordering.acquire != Classes::default() && !clocks.acquires.is_empty() {
            for lane in lanes.lanes() {
                let acquires = clocks.acquires.get_mut(&self.batch.who(lane)).into_iter().flatten();
                let waiting = acquires.rev().take_while(|acquire| acquire.time.is_none());
                waiting.for_each(|acquire| acquire.time = Some(clocks.now));
            }
        }
    }

    /// `lanes`, which are whole workgroups, have passed a barrier.
    pub(super) fn publish_to_workgroup(&mut self, lanes: &Mask) {
        for lane in self.clocks.owned_by(&self.batch, lanes).lanes() {
            let clock = &mut self.clocks.lanes[lane];
            (clock.to_subgroup, clock.to_workgroup) = (clock.released[0], clock.released[1]);
            if let Some(acquired) = self.clocks.acquired.get_mut(lane) {
                acquired.meet(Scope::Workgroup, self.clocks.now);
            }
        }
        for group in self
            .batch
            .workgroups
            .iter()
            .filter(|group| self.code.uses_atomics && lanes.has(group.start))
        {
            let times =
                self.clocks.barriers.entry(self.batch.who(group.start).group()).or_default();
            times.push(self.clocks.now);
        }
    }

    /// `lanes` have passed a subgroup barrier. It orders nothing if other lanes may be the ones to meet.
    pub(super) fn publish_to_subgroup(&mut self, lanes: &Mask) {
        if self.promises.lanes || !self.strict {
            let sure = lanes.without(&self.convergence.loose);
            for lane in self.clocks.owned_by(&self.batch, &sure).lanes() {
                let clock = &mut self.clocks.lanes[lane];
                clock.to_subgroup = clock.released[0];
                if let Some(acquired) = self.clocks.acquired.get_mut(lane) {
                    acquired.meet(Scope::Subgroup, self.clocks.now);
                }
            }
        }
    }

    /// The gap between an earlier access by another invocation and `event`; `None` if one is private.
    #[inline]
    pub(super) fn gap(
        &self,
        (earlier, other): (&Event, Who),
        event: &Event,
        who: Who,
    ) -> Option<Gap> {
        let reaches = |event: &Event| {
            let scope = event.touch.reach(self.code.vulkan_memory_model)?;
            Some(!earlier.touch.writes() || self.covers(scope, other, who))
        };
        let (available, visible) = (reaches(earlier)?, reaches(event)?);
        Some(Gap { unavailable: !available, invisible: !visible && !event.touch.writes() })
    }

    /// Whether barriers put an earlier access by another invocation before `event`.
    #[inline]
    pub(super) fn barrier_orders(
        &self,
        (earlier, other): (&Event, Who),
        event: &Event,
        who: Who,
    ) -> bool {
        let gap = self.gap((earlier, other), event, who);
        gap.is_some_and(|gap| self.barriers_bridge((earlier, other), gap, who))
    }

    /// [`Self::barrier_orders`] for `who` and any other invocation of its workgroup, if that is the same for all.
    pub(super) fn barrier_orders_all(
        &self,
        earlier: &Event,
        event: &Event,
        who: Who,
    ) -> Option<bool> {
        let reaches = [earlier, event].map(|it| it.touch.reach(self.code.vulkan_memory_model));
        let is_narrow = |reach: &Option<Scope>| reach.is_some_and(|it| it < Scope::Workgroup);
        (!self.clocks.is_split && !reaches.iter().any(is_narrow)).then_some(())?;
        let Some(gap) = self.gap((earlier, who), event, who) else { return Some(false) };
        let [near, far] = self.carried((earlier, who), gap, who);
        (far || !near).then_some(far)
    }

    /// Whether barriers carry an earlier access over `gap` to `who`.
    #[inline]
    pub(super) fn barriers_bridge(
        &self,
        (earlier, other): (&Event, Who),
        gap: Gap,
        who: Who,
    ) -> bool {
        other.group() == who.group() && {
            let [near, far] = self.carried((earlier, other), gap, who);
            far || near && self.batch.same_subgroup(other, who)
        }
    }

    /// The same within one workgroup: if the two share a subgroup, and whether or not they do.
    #[inline]
    fn carried(&self, (earlier, other): (&Event, Who), gap: Gap, who: Who) -> [bool; 2] {
        let Some(clock) = self.clocks.lanes.get(self.clocks.of(&self.batch, other)) else {
            return [false; 2];
        };
        let [from, to] = [gap.unavailable, gap.invisible].map(|it| slot(earlier.class, it));
        let acquired = self.clocks.acquired.get(self.clocks.of(&self.batch, who));
        let carries = |published: &Times, level: usize| {
            earlier.time < published[from]
                && acquired.is_none_or(|it| earlier.time < it.after_barrier[level][to])
        };
        [carries(&clock.to_subgroup, 0), carries(&clock.to_workgroup, 1)]
    }

    /// Logs that `lane` read a value that `release` wrote or continued.
    pub(super) fn acquire(&mut self, lane: usize, ordering: Ordering, release: usize) {
        let time = (ordering.acquire != Classes::default()).then_some(self.clocks.now);
        if self.code.vulkan_memory_model {
            let (clocks, mut alone) = (&mut self.clocks, Mask::empty(self.batch.chunks));
            alone.insert(lane);
            for own in clocks.owned_by(&self.batch, &alone).lanes() {
                clocks.acquired.resize(clocks.count(&self.batch), Acquired::default());
                clocks.acquired[own].acquire(ordering, clocks.now);
            }
        }
        let acquires = self.clocks.acquires.entry(self.batch.who(lane)).or_default();
        if acquires
            .last()
            .is_none_or(|last| last.release != release || last.time.is_none() && time.is_some())
        {
            acquires.push(Acquire { release, scope: ordering.scope, time });
        }
    }

    /// Logs what an atomic write by `lane` releases, and gives the head of the location's sequence.
    pub(super) fn release(
        &mut self,
        lane: usize,
        ordering: Ordering,
        previous: Option<usize>,
    ) -> Option<usize> {
        let own = self.clocks.of(&self.batch, self.batch.who(lane));
        let fenced = self.clocks.lanes.get(own).zip((ordering.scope as usize).checked_sub(1));
        let mut times = fenced.map_or(Times::default(), |(clock, level)| clock.released[level]);
        advance(&mut times, ordering.released(), self.clocks.now);
        if times == Times::default() {
            return previous;
        }
        let (who, scope) = (self.batch.who(lane), ordering.scope);
        self.clocks.releases.push(Release { who, scope, times, previous });
        self.world.fuel_spent += 20;
        Some(self.clocks.releases.len() - 1)
    }

    /// Whether `who` has acquired since an earlier access, as far as `gap` needs it to.
    fn has_acquired(&self, (earlier, other): (Event, Who), gap: Gap, who: Who) -> bool {
        let Some(acquired) = self.clocks.acquired.get(self.clocks.of(&self.batch, who)) else {
            return true;
        };
        let mut levels =
            acquired.last.iter().zip([Scope::Subgroup, Scope::Workgroup, Scope::Device]);
        levels.any(|(times, scope)| {
            earlier.time < times[slot(earlier.class, gap.invisible)]
                && (!gap.invisible || self.covers(scope, other, who))
        })
    }

    /// Whether a chain of releases and acquires carries an earlier access over `gap` to what `who` does now.
    pub(super) fn atomics_order(
        &mut self,
        (earlier, other): (Event, Who),
        gap: Gap,
        who: Who,
    ) -> Ran<bool> {
        if !self.has_acquired((earlier, other), gap, who) {
            return Ok(false);
        }
        let [slot, own] = [false, gap.unavailable].map(|it| slot(earlier.class, it));
        let clocks = &self.clocks;
        let (mut work, mut seen, mut found) =
            (vec![(who, clocks.now)], FxHashSet::default(), false);
        let mut steps = 0;
        'search: while let Some((reader, until)) = work.pop() {
            let group = Who::new(reader.group(), 0)..=Who(reader.0 | Who(u32::MAX).local());
            for (&mate, acquire) in clocks
                .acquires
                .range(group)
                .flat_map(|(mate, all)| all.iter().rev().map(move |one| (mate, one)))
            {
                steps += 1;
                let in_time = acquire.time.is_some_and(|time| {
                    time <= until
                        && (mate == reader || clocks.barrier_between(mate.group(), time, until))
                });
                let mut next = Some(acquire.release).filter(|_| in_time);
                while let Some(at) =
                    next.filter(|&at| seen.insert((at, mate.group(), acquire.scope)))
                {
                    let Release { who: writer, scope, times, previous } = clocks.releases[at];
                    (next, steps) = (previous, steps + 4);
                    if times[slot] <= earlier.time
                        || !self.covers(scope.min(acquire.scope), writer, mate)
                    {
                        continue;
                    }
                    found = if writer == other {
                        earlier.time < times[own]
                    } else {
                        writer.group() == other.group()
                            && clocks.barrier_between(other.group(), earlier.time, times[slot])
                    };
                    if found {
                        break 'search;
                    }
                    work.push((writer, times[slot]));
                }
            }
        }
        self.spend(steps).map(|()| found)
    }
}
