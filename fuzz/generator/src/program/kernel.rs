//! Whole programs: their kernels, and the launch that runs them.

use std::collections::{BTreeMap, BTreeSet};

use warpcheck_ir::device::Feature;
use warpcheck_ir::launch::{
    Buffer, BufferId, Descriptor, Element, Groups, Launch, Position, Requirement, Step,
    SubgroupSize,
};
use warpcheck_ir::{Access, Case, FuncId, Global, Module, Op, Prim, Scalar, Space, Type, Value};

use super::inputs::Sampler;
use super::io::{Backing, Port, SPECIALS, element};
use super::{Domain, Frame, Gen, Io};
use crate::Generated;
use crate::dice::Dice;
use crate::plan::{Plan, Theme};

const OUTPUT: Port = Port::Output(Scalar::I32);

/// What an output holds before the run: a word that shows in a report, and a normal float.
const UNWRITTEN: u8 = 0x4d;

/// A kernel, and the buffer that holds its group counts if it is dispatched indirectly.
type Dispatch = (FuncId, Option<Global>);

pub(crate) fn build<'a>(dice: Dice<'a, '_>, plan: Plan<'a>) -> Generated {
    let mut module = Module::default();
    let frame = kernel_frame(&mut module, &plan, "main");
    let mut g = Gen {
        dice,
        plan,
        module,
        frame,
        io: Io::default(),
        callees: Vec::new(),
        privates: Vec::new(),
        inlined: 0,
        needs_maintenance8: false,
        dictionary: Vec::new(),
        guards: Vec::new(),
        shapes: BTreeSet::new(),
    };
    let chained =
        g.plan.has(Theme::Unusual) && !g.plan.config.avoids("dispatches") && g.dice.chance(50);
    let dispatches = if chained { g.two_kernels() } else { vec![g.kernel(|_| ())] };
    g.finish(&dispatches)
}

fn kernel_frame(module: &mut Module, plan: &Plan<'_>, name: &str) -> Frame {
    let func = module.add_kernel(name, plan.workgroup_size);
    module.entry_points.iter_mut().for_each(|entry| entry.modes.clone_from(&plan.modes));
    Frame::new(func, module.funcs[func].top_blocks()[0], true)
}

impl Gen<'_, '_> {
    /// Fills the current kernel, after `prologue`.
    fn kernel(&mut self, prologue: impl FnOnce(&mut Self)) -> Dispatch {
        self.frame.context.may_return = !self.communicates();
        let id = self.invocation();
        self.lend(id);
        self.row(Port::Input);
        self.row(OUTPUT);
        prologue(self);
        for _ in 0..self.dice.within(1..=3) {
            let domain = self.word_domain();
            let word = self.input(domain);
            self.offer(word);
        }
        while self.has_room() {
            if self.plan.only_formulas { self.formulas() } else { self.statement() }
        }
        self.leave(Op::Return, &[], &[]);
        (self.frame.func, None)
    }

    /// A second kernel that reads what other invocations of the first wrote, and may take its group
    /// counts from it.
    fn two_kernels(&mut self) -> Vec<Dispatch> {
        self.shapes.insert("dispatches");
        let (size, last) = (self.plan.size, u64::from(self.plan.invocations()) - 1);
        self.plan.size /= 2;
        let mut counts = None;
        let first = self.kernel(|g| {
            let word = g.input(Domain::Word);
            g.output(word);
            counts = if g.dice.chance(60) { g.write_counts(word) } else { None };
        });
        let written = self.io.output_columns();
        self.frame = kernel_frame(&mut self.module, &self.plan, "second");
        self.plan.size = size;
        // The first kernel's columns are read only now, and its functions would write them again.
        self.callees.clear();
        let (second, _) = self.kernel(|g| {
            let dst = g.table(OUTPUT).global;
            g.redeclare(dst, |buffer| buffer.access = Access::ReadWrite);
            let (id, end) = (g.invocation(), g.bits(Type::I32, last));
            let mirror = g.prim(Prim::Sub, &[end, id]);
            let row = g.row_of(OUTPUT, mirror);
            // Columns of inexact floats cannot be told from the others, but the first one is exact.
            let column = if g.plan.has(Theme::BoundedFloat) || g.plan.has(Theme::Image) {
                0
            } else {
                g.dice.below(written)
            };
            let index = g.b().add(row, column);
            let earlier = g.b().load(dst, &[index]);
            g.offer(earlier);
        });
        vec![first, (second, counts)]
    }

    /// Has invocation 0 write group counts that depend on `word` and are at most the plan's.
    fn write_counts(&mut self, word: Value) -> Option<Global> {
        let counts = self.named_array("counts", Type::I32, 3)?;
        let (id, groups) = (self.invocation(), self.plan.groups);
        let first = self.with_bits(Prim::Eq, id, 0);
        self.when(first, |g| {
            let fewer = g.at_most(word, u64::from(groups[0] / 2));
            let all = groups.map(|count| g.word(count));
            let x = g.prim(Prim::Sub, &[all[0], fewer]);
            for (axis, count) in (0..).zip([x, all[1], all[2]]) {
                let axis = g.word(axis);
                g.b().store(counts, &[axis], count);
            }
        });
        Some(counts)
    }

    /// Gives every table its row length, and every buffer its content.
    fn buffers(
        &mut self,
        launch: &mut Launch,
        sampler: &mut Sampler<'_>,
    ) -> (BTreeMap<Global, BufferId>, Vec<u8>) {
        let (module, rows) = (&mut self.module, self.plan.invocations() as usize);
        let mut buffers = BTreeMap::new();
        for (&port, table) in &self.io.tables {
            let (columns, name) = (table.columns.max(1), module.globals[table.global].name.clone());
            let length = module.pool.scalar(Scalar::I32, columns.into());
            for &(func, inst) in &table.scalings {
                let func = &mut module.funcs[func];
                func[inst].args[1] = func.constant(&module.pool, length);
            }
            let buffer = match port {
                Port::Input => {
                    let domains = self.io.domains.iter().cycle().take(rows * columns as usize);
                    Buffer::from_words(
                        name,
                        &domains.map(|&domain| sampler.word(domain)).collect::<Vec<_>>(),
                    )
                }
                Port::Output(scalar) => Buffer::new(
                    name,
                    element(scalar),
                    vec![UNWRITTEN; rows * (columns * scalar.bytes()) as usize],
                ),
            };
            buffers.insert(table.global, launch.buffers.push(buffer));
        }
        let mut push = Vec::new();
        let parameters =
            self.io.parameters.iter().flatten().map(|&global| (global, Backing::Random(0)));
        for (global, backing) in self.io.backings.iter().copied().chain(parameters) {
            let (data, types) = (&module.globals[global], &module.pool.types);
            let elements = match backing {
                Backing::Random(elements) => elements,
                Backing::Specials => {
                    let words: Vec<u32> =
                        (0..SPECIALS).map(|_| sampler.word(Domain::Special)).collect();
                    buffers.insert(
                        global,
                        launch.buffers.push(Buffer::from_words(&data.name, &words)),
                    );
                    continue;
                }
                Backing::Alias(original) => {
                    buffers.insert(global, buffers[&original]);
                    continue;
                }
            };
            let size = types.facts(data.ty).size
                + elements * types.open_end(data.ty).map_or(0, |it| it.stride);
            let mut bytes = vec![0; size as usize];
            sampler.fill(types, data.ty, None, &mut bytes);
            bytes.resize(
                bytes.len().next_multiple_of(if data.space() == Space::Uniform { 16 } else { 4 }),
                0,
            );
            let item =
                types.part(data.ty, None).and_then(Type::as_scalar).filter(|it| it.is_float());
            let shown = item.map_or(Element::U32, element);
            if data.space() == Space::Push {
                push = bytes;
            } else {
                buffers.insert(global, launch.buffers.push(Buffer::new(&data.name, shown, bytes)));
            }
        }
        (buffers, push)
    }

    fn finish(mut self, dispatches: &[Dispatch]) -> Generated {
        let mut launch = Launch::default();
        launch
            .requires
            .extend(self.needs_maintenance8.then_some(Requirement::Feature(Feature::Maintenance8)));
        let dictionary = std::mem::take(&mut self.dictionary);
        let mut sampler = Sampler::new(self.dice.bits(), &dictionary);
        let (buffers, push) = self.buffers(&mut launch, &mut sampler);
        let common = self.resources(&mut launch, &buffers, &mut sampler);
        let device = &self.plan.config.device;
        for &(func, counts) in dispatches {
            let name = &self.module.funcs[func].name;
            let mut pipeline = common.clone();
            (pipeline.name, pipeline.entry) = (name.clone(), name.clone());
            for (&global, &buffer) in &buffers {
                let Some(declared) = self.module.globals[global].buffer() else { continue };
                let descriptor = if declared.access == Access::Uniform {
                    Descriptor::Uniform
                } else {
                    Descriptor::Storage
                };
                pipeline.bind(declared.slot, descriptor, buffer);
            }
            pipeline.push_constants.clone_from(&push);
            pipeline.specialization.clone_from(&self.io.specialization);
            if self.plan.has(Theme::Subgroup) {
                let varies = device.min_subgroup_size != device.max_subgroup_size;
                pipeline.subgroup.full = true;
                pipeline.subgroup.size =
                    varies.then_some(SubgroupSize::Exactly(device.subgroup_size));
            }
            let indirect = counts
                .map(|counts| Groups::Indirect(Position { buffer: buffers[&counts], offset: 0 }));
            let pipeline = launch.pipelines.push(pipeline);
            launch.steps.push(Step::Dispatch {
                pipeline,
                groups: indirect.unwrap_or(Groups::Direct(self.plan.groups)),
            });
        }
        Generated {
            case: Case { module: self.module, launch },
            profile: self.plan.profile,
            shapes: self.shapes,
            guards: self.guards,
        }
    }
}
