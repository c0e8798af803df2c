//! Runs one dispatch of [`Code`]: a batch of whole workgroups at a time, each op for all the lanes that
//! are at it. Running in step never counts as synchronisation.

mod access;
mod addresses;
mod atomics;
mod builtins;
mod convergence;
mod copies;
mod endless;
mod flow;
mod fork;
mod images;
mod kernels;
mod lanes;
mod matrices;
mod memory;
mod observe;
mod ops;
mod ordering;
mod races;
mod registers;
mod sampling;
mod subgroup;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use warpcheck_ir::PrimaryMap;
use warpcheck_ir::launch::{BufferId, Launch, Pipeline};

use self::atomics::Locations;
use self::builtins::Promises;
use self::convergence::Convergence;
use self::copies::Copies;
use self::endless::Watch;
use self::flow::Schedule;
use self::fork::Forks;
use self::lanes::{Batch, CHUNK, MAX_LANES, Mask, Who};
use self::memory::Robustness;
pub(crate) use self::memory::Store;
use self::observe::Seen;
pub(crate) use self::observe::Writers;
use self::ordering::Clocks;
use self::races::{Shadow, Target};
use self::registers::Registers;
use crate::choices::Choices;
use crate::code::{Code, Reg};
use crate::decode::{Program, Sources};
use crate::eval::{Evaluator, Refusal};
use crate::mark::{Cause, Mark, Origin};
use crate::options::{Mode, Options};
use crate::outcome::{Fault, FaultKind, Invocation, Overrun, Reason, Stop};
use crate::table::Table;
use crate::trace::Trace;

/// Lanes in a batch: enough to spread the cost of an op, and more as long as all rows stay cached.
const BATCH_LANES: std::ops::RangeInclusive<usize> = 256..=MAX_LANES;
const CACHED_WORDS: usize = 1 << 16;
/// The most words in the register file.
const MAX_REGISTER_WORDS: usize = 1 << 28;

/// The result of a step of a run.
type Ran<T = ()> = Result<T, Box<Stop>>;

fn inconclusive<T>(reason: Reason) -> Ran<T> {
    Err(Box::new(reason.into()))
}

/// What lasts from one dispatch to the next.
#[derive(Default)]
pub(crate) struct World {
    pub buffers: PrimaryMap<BufferId, Store>,
    pub table: Table,
    pub fuel_spent: u64,
    pub loop_rounds: u64,
    pub trace: Option<Trace>,
    /// Kept only with a trace.
    pub writers: BTreeMap<BufferId, Writers>,
    pub contention: Contention,
}

/// What is known of the order in which atomics may arrive. That a later atomic competes with an
/// earlier one shows only later, so a run may have to be repeated with what it learnt.
#[derive(Default)]
pub(crate) struct Contention {
    /// The serial numbers of the episodes in which atomics compete.
    pub known: FxHashSet<u32>,
    /// The episodes of this run so far.
    pub episodes: u32,
    /// This run took a value as promised and then learnt otherwise.
    pub must_repeat: bool,
}

/// One step of a launch.
pub(crate) struct Dispatch<'a> {
    pub code: &'a Code,
    pub sources: &'a Sources<'a>,
    pub launch: &'a Launch,
    pub pipeline: &'a Pipeline,
    pub options: &'a Options,
    pub step: usize,
    pub groups: [u32; 3],
}

struct Machine<'a> {
    code: &'a Code,
    dispatch: &'a Dispatch<'a>,
    world: &'a mut World,
    strict: bool,
    /// The instruction that is running.
    origin: Origin,
    batch: Batch,
    promises: Promises,
    registers: Registers,
    push: Store,
    /// The workgroup memory of the whole batch.
    workgroup: Store,
    robustness: Robustness,
    /// How many stores have changed shared memory.
    changes: u64,
    /// Room for the lanes of one access, each with its position in memory.
    targets: Vec<Target>,
    schedule: Schedule<'a>,
    convergence: Convergence,
    watch: Watch,
    shadow: Shadow,
    clocks: Clocks,
    locations: Locations,
    copies: Copies,
    choices: Choices,
    forks: Forks,
    scratch: Box<kernels::inexact::Scratch>,
    seen: Vec<Option<Seen>>,
}

/// The position of item `index` in a grid of `size`, along X first.
fn position(index: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [index % x, index / x % y, index / x / y]
}

impl Dispatch<'_> {
    /// Runs it, and adds to `runs` how many invocations ran each block.
    pub fn run(&self, world: &mut World, runs: &mut [u64]) -> Result<(), Stop> {
        let count = |size: [u32; 3]| size.iter().fold(1u64, |all, &n| all.saturating_mul(n.into()));
        let (code, groups, group_size) =
            (self.code, count(self.groups), count(self.code.workgroup_size));
        if group_size == 0 {
            return Err(Reason::Invalid("the workgroup size is zero".into()).into());
        }
        if group_size > MAX_LANES as u64 {
            let problem =
                format!("a workgroup of {group_size} invocations; the most is {MAX_LANES}");
            return Err(Reason::Limit(problem).into());
        }
        if groups > Who::MAX_GROUPS {
            let problem =
                format!("a dispatch of {groups} workgroups; the most is {}", Who::MAX_GROUPS);
            return Err(Reason::Limit(problem).into());
        }
        let promises = Promises::new(self)?;
        let roomy = (MAX_REGISTER_WORDS / 16 / code.constants.len())
            .min(group_size as usize * (1 << 20) / code.workgroup_bytes.max(1) as usize);
        let cached = (CACHED_WORDS / code.constants.len()).next_power_of_two();
        let lanes = cached
            .clamp(*BATCH_LANES.start(), *BATCH_LANES.end())
            .min(roomy)
            .min((groups * group_size) as usize);
        let batch = Batch::new(group_size as usize, promises.subgroup_size as usize, lanes);
        if code.constants.len() * batch.chunks * CHUNK > MAX_REGISTER_WORDS {
            return Err(Reason::Limit("the values of one workgroup take over 1 GiB".into()).into());
        }
        let mut machine = Machine {
            code,
            dispatch: self,
            strict: self.options.mode == Mode::Strict,
            origin: Origin::default(),
            promises,
            registers: Registers::new(&code.constants, batch.chunks),
            push: Store::new(self.pipeline.push_constants.clone()),
            workgroup: Store::default(),
            robustness: Robustness::new(self.launch),
            changes: 0,
            targets: Vec::new(),
            schedule: Schedule::new(runs, &batch),
            convergence: Convergence::new(code, &batch),
            watch: Watch::default(),
            shadow: Shadow::new(code, world.buffers.len()),
            clocks: Clocks::default(),
            locations: Locations::default(),
            copies: Copies::default(),
            choices: Choices::default(),
            forks: Forks::default(),
            scratch: Box::default(),
            seen: code.observed.iter().map(|_| None).collect(),
            batch,
            world,
        };
        machine.push.relocate(&self.pipeline.addresses, self.options.mode);
        machine.run(groups as u32).map_err(|stop| *stop)
    }
}

impl Machine<'_> {
    fn run(&mut self, groups: u32) -> Ran {
        self.spend((self.registers.size() / 64 + self.code.blocks.len()) as u64 + 1000)?;
        for first in (0..groups).step_by(self.batch.capacity) {
            self.batch.load(first, self.batch.capacity.min((groups - first) as usize));
            let all = self.batch.all;
            let undef = match self.dispatch.sources.program {
                Program::Ir(_) => Cause::PoisonConstant,
                Program::Spirv(_) => Cause::Undef,
            };
            self.registers.set_marks(Reg::UNDEF, &all, Mark::poison(undef, Origin::default()));
            self.fill_builtins();
            self.reset_workgroup_memory();
            self.clocks.start_batch();
            self.convergence.start_batch();
            self.watch = Watch::new(self.world.fuel_spent, self.registers.size());
            self.spend(all.count() + self.workgroup.bytes.len() as u64 / 8)?;
            self.run_batch()?;
        }
        self.record_trace();
        self.world.table.close();
        Ok(())
    }

    /// Frees the table's entries that nothing names any more, once enough may have gathered.
    #[inline]
    fn tidy(&mut self) {
        let World { table, buffers, .. } = &mut *self.world;
        for lasting in [false, true] {
            if table.is_due(lasting) {
                let buffers = buffers.values().filter(|_| lasting).map(|store| &store.marks[..]);
                let others = [&self.workgroup.marks[..], &self.forks.held];
                table.sweep(lasting, self.registers.all_marks().chain(others).chain(buffers));
            }
        }
    }

    #[inline]
    fn spend(&mut self, fuel: u64) -> Ran {
        self.world.fuel_spent = self.world.fuel_spent.saturating_add(fuel);
        if self.world.fuel_spent <= self.dispatch.options.fuel {
            Ok(())
        } else {
            self.out_of_fuel()
        }
    }

    #[cold]
    fn out_of_fuel(&self) -> Ran {
        let (step, group) = (self.dispatch.step + 1, self.batch.first);
        let place = match self.origin {
            Origin(0) => String::new(),
            origin => format!(", at {}", self.dispatch.sources.site(origin)),
        };
        inconclusive(Reason::OutOfFuel(format!("in step {step}, after {group} workgroups{place}")))
    }

    fn evaluator(&mut self) -> Evaluator<'_> {
        Evaluator {
            formats: &self.code.formats,
            strict: self.strict,
            absorbs: self.code.absorbs,
            origin: self.origin,
            table: &mut self.world.table,
            choices: &mut self.choices,
        }
    }

    fn invocation(&self, who: Who) -> Invocation {
        Invocation {
            step: self.dispatch.step,
            workgroup: position(who.group(), self.dispatch.groups),
            local: position(who.local(), self.code.workgroup_size),
        }
    }

    /// Ends the run: the instruction that is running has undefined behaviour in `lane`.
    #[cold]
    fn fault<T>(&self, kind: FaultKind, lane: usize, message: String) -> Ran<T> {
        let (site, who) = (self.dispatch.sources.site(self.origin), self.batch.who(lane));
        Err(Box::new(Fault::new(kind, message, site, Some(self.invocation(who))).into()))
    }

    /// Ends the run: the access of `lane` is out of bounds.
    #[cold]
    fn overrun<T>(&self, lane: usize, message: String, overrun: Option<Overrun>) -> Ran<T> {
        let (site, who) = (self.dispatch.sources.site(self.origin), self.batch.who(lane));
        let fault = Fault::new(FaultKind::OutOfBounds, message, site, Some(self.invocation(who)));
        Err(Box::new(fault.overrunning(overrun).into()))
    }

    /// Ends the run: devices may differ in what the instruction that is running does in `lane`.
    #[cold]
    fn unpromised<T>(&self, lane: usize, message: &str) -> Ran<T> {
        let (site, who) = (self.dispatch.sources.site(self.origin), self.batch.who(lane));
        inconclusive(Reason::Unpromised(format!(
            "{message}\n  at {site}\n  in {}",
            self.invocation(who)
        )))
    }

    /// Ends the run because `what` has a `mark` that is not exact.
    #[cold]
    fn steered<T>(&self, lane: usize, what: &str, mark: Mark) -> Ran<T> {
        let origin = self.dispatch.sources.explain(mark);
        if mark.is_poison() {
            self.fault(FaultKind::Poison, lane, format!("{what} is poison, from {origin}"))
        } else {
            self.unpromised(lane, &format!("{what} depends on {origin}"))
        }
    }

    #[cold]
    fn refuse<T>(&self, lane: usize, refusal: Refusal, operands: &str) -> Ran<T> {
        match refusal {
            Refusal::Steers(mark) => self.steered(lane, "an operand with illegal values", mark),
            Refusal::Fault(kind) => {
                let what = match kind {
                    FaultKind::DivisionByZero => "the divisor is zero",
                    FaultKind::DivisionOverflow => "the quotient does not fit",
                    FaultKind::Wrap => "the result wraps, although it is marked as not wrapping",
                    _ => "the value does not fit the integer type",
                };
                self.fault(kind, lane, format!("{what} (operands: {operands})"))
            }
        }
    }

    /// Requires `leaf`, which is `what`, to be exact in all `lanes`.
    #[inline]
    fn require_exact(&self, leaf: crate::code::Leaf, lanes: &Mask, what: &str) -> Ran {
        match self.registers.inexact(leaf, lanes).lanes().next() {
            Some(lane) => self.steered(lane, what, self.registers.get(leaf, lane).mark),
            None => Ok(()),
        }
    }
}
