//! Runs the steps of a launch in order, and gathers the [`Execution`].

use std::collections::{BTreeMap, BTreeSet};

use warpcheck_ir::launch::{BufferId, Groups, Launch, PipelineId, Step};

use crate::code::{Backing, Code, Home, Op, Window};
use crate::decode::{Program, Sources};
use crate::engine::{Contention, Dispatch, Store, World};
use crate::execution::{Execution, Facts, Record, Stats};
use crate::loosened::Demands;
use crate::mark::Mark;
use crate::options::Options;
use crate::outcome::{Fault, FaultKind, Reason, Site, Stop};
use crate::trace::Trace;

/// The most causes of poison and unpromised bytes that an execution spells out besides the first
/// poison of each buffer.
const MAX_CAUSES: usize = 4;

/// The bytes of the buffers, from the smallest on, that may hold anything but exact values. Their
/// marks take four times as much.
const MAX_MARKED: usize = 64 << 20;

/// What decoding one op costs, in units of fuel.
const DECODING: u64 = 100;

/// How far a run got, however it ended.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// What it cost, in units of fuel.
    pub work: u64,
    /// The blocks that it entered, with each call written out.
    pub blocks: usize,
}

/// A decoded pipeline, and how many invocations ran each of its blocks.
struct Decoded {
    code: Code,
    demands: Demands,
    runs: Vec<u64>,
}

struct Run<'a> {
    launch: &'a Launch,
    options: &'a Options,
    sources: Sources<'a>,
    pipelines: BTreeMap<PipelineId, Decoded>,
    world: World,
    written: BTreeSet<BufferId>,
}

pub(crate) fn run(
    program: &Program<'_>,
    launch: &Launch,
    options: &Options,
    progress: &mut Progress,
) -> Result<Execution, Stop> {
    launch.check().map_err(|error| Reason::Invalid(error.to_string()))?;
    let mut run = Run {
        launch,
        options,
        sources: Sources::new(*program),
        pipelines: BTreeMap::new(),
        world: World::default(),
        written: BTreeSet::new(),
    };
    // What is learnt changes marks but no values, so the second time round nothing new is.
    loop {
        let known = std::mem::take(&mut run.world.contention.known);
        run.world = World {
            buffers: launch
                .buffers
                .values()
                .map(|buffer| Store::buffer(buffer.bytes.clone()))
                .collect(),
            trace: options.trace.then(Trace::default),
            contention: Contention { known, ..Contention::default() },
            ..World::default()
        };
        let (mut stores, mut total) = (Vec::from_iter(run.world.buffers.values_mut()), 0);
        stores.sort_by_key(|store| store.bytes.len());
        for store in stores {
            total += store.bytes.len();
            store.unmarkable = total > MAX_MARKED;
        }
        for (store, buffer) in run.world.buffers.values_mut().zip(launch.buffers.values()) {
            store.relocate(&buffer.addresses, options.mode);
        }
        run.pipelines.values_mut().for_each(|pipeline| pipeline.runs.fill(0));
        let result =
            launch.steps.iter().enumerate().try_for_each(|(index, step)| run.step(index, step));
        progress.blocks =
            run.pipelines.values().flat_map(|it| &it.runs).filter(|&&runs| runs > 0).count();
        progress.work += run.world.fuel_spent
            + run.pipelines.values().map(|it| DECODING * it.code.ops.len() as u64).sum::<u64>();
        if run.world.buffers.values().any(|store| store.lost_marks) {
            return Err(too_many_marks());
        }
        if !run.world.contention.must_repeat {
            return result.map(|()| run.finish());
        }
    }
}

fn too_many_marks() -> Stop {
    Reason::Limit("inexact or undefined values in buffers of over 64 MiB".into()).into()
}

impl Run<'_> {
    fn step(&mut self, index: usize, step: &Step) -> Result<(), Stop> {
        match *step {
            Step::Write { at, ref bytes } => {
                let (store, start) = (&mut self.world.buffers[at.buffer], at.offset as usize);
                store.bytes[start..start + bytes.len()].copy_from_slice(bytes);
                store.set_marks(start..start + bytes.len(), Mark::EXACT);
                store.stored.remove(start..start + bytes.len());
            }
            Step::Copy { from, to } => {
                let [source, copy] = [from, to].map(|buffer| &self.world.buffers[buffer]);
                if copy.lost_marks || (copy.unmarkable && !source.marks.is_empty()) {
                    return Err(too_many_marks());
                }
                self.world.buffers[to] = self.world.buffers[from].clone();
                self.world.fuel_spent += self.world.buffers[to].bytes.len() as u64 / 32;
                self.written.insert(to);
            }
            Step::Dispatch { pipeline: id, groups } => {
                let groups = self.groups(index, groups)?;
                if !self.pipelines.contains_key(&id) {
                    let mut code = self.sources.decode(self.launch, id, self.options)?;
                    let demands = self.options.assumed.apply(id, &mut code);
                    for region in &code.regions {
                        if let Home::Shared(Window {
                            backing: Backing::Buffer(buffer),
                            writable: true,
                            written: true,
                            ..
                        }) = region.home
                        {
                            self.written.insert(buffer);
                        }
                    }
                    self.pipelines
                        .insert(id, Decoded { runs: vec![0; code.blocks.len()], code, demands });
                }
                if let Some(Decoded { code, runs, .. }) = self.pipelines.get_mut(&id) {
                    let (launch, options, sources) = (self.launch, self.options, &self.sources);
                    let pipeline = &launch.pipelines[id];
                    Dispatch { code, sources, launch, pipeline, options, step: index, groups }
                        .run(&mut self.world, runs)?;
                }
            }
        }
        Ok(())
    }

    fn groups(&self, step: usize, groups: Groups) -> Result<[u32; 3], Stop> {
        let fault = |kind, message| {
            Stop::from(Fault::new(
                kind,
                message,
                Site::new(format!("dispatch of step {}", step + 1)),
                None,
            ))
        };
        let counts = match groups {
            Groups::Direct(counts) => counts,
            Groups::Indirect(at) => {
                let (store, start) = (&self.world.buffers[at.buffer], at.offset as usize);
                let marks = store.marks.get(start..start + 12).unwrap_or_default();
                if let Some(&mark) = marks.iter().max().filter(|mark| !mark.is_exact()) {
                    let message =
                        format!("the workgroup count comes from {}", self.sources.explain(mark));
                    return Err(match mark.is_poison() {
                        true => fault(FaultKind::Poison, message),
                        false => Reason::Unpromised(message).into(),
                    });
                }
                [0, 4, 8].map(|offset| store.bits(start + offset, 4) as u32)
            }
        };
        let most = self.options.device.limits.workgroup_count;
        if counts.iter().zip(most).any(|(&count, most)| count > most) {
            return Err(fault(
                FaultKind::Dispatch,
                format!("{counts:?} workgroups; the most are {most:?}"),
            ));
        }
        Ok(counts)
    }

    fn finish(self) -> Execution {
        let World { mut buffers, table, fuel_spent, loop_rounds, trace, mut writers, .. } =
            self.world;
        let bounds = table.export(buffers.values_mut().map(|store| &mut store.marks[..]));
        let mut stats = Stats { loop_rounds, fuel: fuel_spent, ..Stats::default() };
        for Decoded { code, runs, .. } in self.pipelines.values() {
            self.sources.count(code, runs, &mut stats.by_op);
            stats.workgroup_size =
                std::cmp::max_by_key(stats.workgroup_size, code.workgroup_size, |size| {
                    size.iter().product::<u32>()
                });
            stats.workgroup_bytes = stats.workgroup_bytes.max(code.workgroup_bytes);
            stats.has_uniform_index |= code.ops.iter().any(|op| matches!(op, Op::OneBuffer(_)));
        }
        stats.instructions = stats.by_op.values().sum();
        let mut record = Record {
            contents: Default::default(),
            facts: Default::default(),
            bounds,
            origins: BTreeMap::new(),
            demands: self.pipelines.into_iter().map(|(id, it)| (id, it.demands)).collect(),
            stats,
            trace,
        };
        for ((id, Store { bytes, marks, stored, .. }), buffer) in
            buffers.into_iter().zip(self.launch.buffers.values())
        {
            let range = buffer.compared.as_ref();
            let compared =
                range.map_or(0..bytes.len(), |range| range.start as usize..range.end as usize);
            let seen = marks.get(compared.clone()).unwrap_or_default();
            let first_poison = seen.iter().find(|mark| mark.is_poison());
            let mut lost: Vec<Mark> = first_poison.into_iter().copied().collect();
            for &mark in marks.iter().filter(|mark| mark.is_lost()) {
                if lost.len() <= MAX_CAUSES && !lost.contains(&mark) {
                    lost.push(mark);
                }
            }
            for mark in lost {
                record.origins.entry(mark).or_insert_with(|| self.sources.explain(mark));
            }
            record.contents.push(bytes);
            record.facts.push(Facts {
                name: buffer.name.clone(),
                element: buffer.element,
                compared,
                marks,
                written: self.written.contains(&id),
                stored,
                writers: writers.remove(&id).unwrap_or_default(),
            });
        }
        Execution(Box::new(record))
    }
}
