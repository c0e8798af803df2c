//! Fills a skeleton with code, and makes its launch.
//!
//! Each block mixes its number and its values into a digest, which is the output. The digest and the fuel
//! go from block to block either as parameters or in variables.

use rand_core::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use warpcheck_ir::launch::{Buffer, Descriptor, Groups, Launch, Pipeline, Step, SubgroupSize};
use warpcheck_ir::{
    Access, Block, Body, Builder, Builtin, Case, Combine, Dominators, Global, Merge, Mode, Module,
    Op, Scan, SecondaryMap, Space, Type, Value, Var,
};

use super::steering::{self, Steering};
use super::values::{PAIR, Scope, as_word};
use super::{Freedom, Mark, Node, Skeleton};
use crate::Config;
use crate::dice::Dice;

/// The words of input and of output for one invocation.
const ROW: u32 = 4;

/// The most blocks on cycles that an invocation runs before it heads for a return.
const MAX_FUEL: u32 = 31;

/// What holds at the end of a block.
#[derive(Clone)]
struct State {
    scope: Scope,
    digest: Value,
    fuel: Value,
}

struct Maker<'a, 'u, 'd> {
    dice: Dice<'u, 'd>,
    config: &'a Config,
    freedom: Freedom,
    b: Builder<'a>,
    blocks: Vec<Block>,
    /// The types to compute with, each as often as it is wanted.
    types: Vec<Type>,
    /// The digest and the fuel, unless they are parameters.
    cells: Option<[Var; 2]>,
    /// A hash of the lanes that ran each block together.
    company: Option<Var>,
    output: Global,
    /// The first word of the invocation's row.
    row: Value,
    /// A word that is the same for a whole workgroup.
    uniform: Value,
}

pub(super) fn build(
    dice: Dice<'_, '_>,
    config: &Config,
    skeleton: &Skeleton,
    freedom: Freedom,
) -> Case {
    let device = &config.device;
    let size =
        if freedom.counts_lanes { device.subgroup_size } else { config.invocations.clamp(1, 64) };
    let groups = config.invocations.div_ceil(size).max(1);
    let mut module = Module::default();
    let input = module.add_buffer("input", 0, Access::Read, Type::I32);
    let output = module.add_buffer("output", 1, Access::ReadWrite, Type::I32);
    let main = module.add_kernel("main", [size, 1, 1]);
    module.entry_points[0].modes.extend(freedom.counts_lanes.then_some(Mode::MaximalReconvergence));

    let mut b = Builder::new(&mut module, main);
    let (row, uniform) = locate(&mut b, size, freedom.counts_lanes);
    let (blocks, types) = (Vec::new(), vec![Type::I32; 4]);
    let mut maker = Maker {
        dice,
        config,
        freedom,
        b,
        blocks,
        types,
        cells: None,
        company: None,
        output,
        row,
        uniform,
    };
    let mut random = Xoshiro256PlusPlus::seed_from_u64(maker.dice.bits());
    let start = maker.prologue(input);
    maker.fill(skeleton, start);

    let words: Vec<u32> = (0..groups * size * ROW).map(|_| random.next_u32()).collect();
    let (mut launch, mut pipeline) = (Launch::default(), Pipeline::new("main", "main"));
    for (global, words) in [(input, &words), (output, &vec![0; words.len()])] {
        let data = &module.globals[global];
        let buffer = launch.buffers.push(Buffer::from_words(&data.name, words));
        pipeline.bind(data.buffer().expect("both are buffers").slot, Descriptor::Storage, buffer);
    }
    if freedom.counts_lanes {
        pipeline.subgroup.full = true;
        pipeline.subgroup.size = (device.min_subgroup_size != device.max_subgroup_size)
            .then_some(SubgroupSize::Exactly(size));
    }
    let pipeline = launch.pipelines.push(pipeline);
    launch.steps.push(Step::Dispatch { pipeline, groups: Groups::Direct([groups, 1, 1]) });
    Case { module, launch }
}

/// The invocation's row, and a hash of its workgroup.
fn locate(b: &mut Builder<'_>, size: u32, by_lane: bool) -> (Value, Value) {
    let (groups, ids) = (
        b.builtin(Builtin::WorkgroupId),
        b.builtin(if by_lane { Builtin::LaneId } else { Builtin::GlobalId }),
    );
    let group = b.extract(groups, 0);
    let id = if by_lane {
        let (subgroup, first) = (b.builtin(Builtin::SubgroupId), b.mul(group, size));
        let skipped = b.mul(subgroup, size);
        let first = b.add(first, skipped);
        b.add(first, ids)
    } else {
        b.extract(ids, 0)
    };
    (b.mul(id, ROW), b.mul(group, 0x9e37_79b1_u32))
}

impl Maker<'_, '_, '_> {
    fn column(&mut self, column: u32) -> [Value; 1] {
        [self.b.add(self.row, column)]
    }

    fn prologue(&mut self, input: Global) -> State {
        let read = |column| {
            let index = self.column(column);
            self.b.load(input, &index)
        };
        let mut scope = Scope { values: (0..ROW).map(read).collect(), anchors: Vec::new() };
        self.types.extend(self.dice.chance(50).then_some(Type::BOOL));
        self.types.extend((self.dice.chance(30) && !self.config.avoids("vector")).then_some(PAIR));
        if self.dice.chance(30) && !self.freedom.is_marked && !self.config.avoids("address") {
            let space = self.dice.pick([Space::Function, Space::Storage]);
            for column in 1..ROW {
                let (index, var) = (
                    self.column(column),
                    (space == Space::Function).then(|| self.b.var_from(column)),
                );
                scope.anchors.push(match var {
                    Some(var) => self.b.address(var, &[]),
                    None => self.b.address(self.output, &index),
                });
            }
            self.types.extend([Type::pointer(space); 2]);
        }
        let (digest, fuel) = (scope.values[0], self.b.and(scope.values[1], MAX_FUEL));
        self.cells =
            self.dice.chance(30).then(|| [digest, fuel].map(|value| self.b.var_from(value)));
        self.company = self.freedom.counts_lanes.then(|| self.b.var_from(0));
        State { scope, digest, fuel }
    }

    /// Makes the blocks with their marks, and gives them branches that have no operands yet.
    fn outline(&mut self, skeleton: &Skeleton) -> Dominators {
        let entry = self.b.block();
        self.blocks = skeleton.iter().map(|_| self.b.new_block(&[])).collect();
        let blocks = &self.blocks;
        self.b.jump(blocks[0], &[]);
        for (&block, node) in blocks.iter().zip(skeleton) {
            self.b.switch_to(block);
            self.b.push(
                Op::Jump,
                &[],
                &[],
                &node.targets.iter().map(|&target| blocks[target]).collect::<Vec<_>>(),
            );
            self.b.func_mut()[block].merge = node.mark.map(|mark| match mark {
                Mark::Selection(exit) => Merge::Selection(blocks[exit]),
                Mark::Loop { exit, latch } => {
                    Merge::Loop { exit: blocks[exit], latch: blocks[latch] }
                }
            });
        }
        self.b.func_mut().body =
            Body::Cfg([entry].into_iter().chain(blocks.iter().copied()).collect());
        self.b.switch_to(entry);
        Dominators::new(self.b.func())
    }

    fn fill(&mut self, skeleton: &Skeleton, start: State) {
        let (dominators, steering, entry) =
            (self.outline(skeleton), steering::plan(skeleton), self.b.block());
        let mut edges = vec![0; skeleton.len()];
        skeleton
            .iter()
            .flat_map(|node| &node.targets)
            .chain([&0])
            .for_each(|&target| edges[target] += 1);
        let mut numbers = SecondaryMap::<Block, usize>::new();
        for (number, &block) in self.blocks.iter().enumerate() {
            numbers[block] = number;
            if dominators.is_reachable(block) && (edges[number] > 1 || self.dice.chance(25)) {
                let own: Vec<Type> =
                    (0..self.dice.below(4)).filter_map(|_| self.dice.among(&self.types)).collect();
                for ty in [Type::I32; 2].into_iter().filter(|_| self.cells.is_none()).chain(own) {
                    self.b.func_mut().add_param(block, ty);
                }
            }
        }
        self.b.func_mut()[entry].insts.pop();
        let args = self.arguments(&start, self.blocks[0]);
        self.b.jump(self.blocks[0], &args);
        let mut states = SecondaryMap::<Block, Option<State>>::new();
        for block in dominators.definition_order(self.b.func()).into_iter().skip(1) {
            let (node, above) = (&skeleton[numbers[block]], dominators.idom(block));
            self.b.switch_to(block);
            self.b.func_mut()[block].insts.clear();
            if above.is_none() && node.targets.is_empty() && self.dice.chance(70) {
                self.b.unreachable();
                continue;
            }
            let above = above.and_then(|above| states[above].as_ref()).unwrap_or(&start);
            let state = self.code(numbers[block] as u32, above, steering[numbers[block]]);
            self.terminator(node, &state, steering[numbers[block]]);
            states[block] = Some(state);
        }
    }

    fn mix(&mut self, digest: Value, value: Value) -> Value {
        let (scaled, word) = (self.b.mul(digest, 0x0019_660d), as_word(&mut self.b, value));
        self.b.add(scaled, word)
    }

    fn code(&mut self, number: u32, above: &State, steering: Steering) -> State {
        let (mut scope, params) = (above.scope.inherited(&mut self.dice), self.b.params());
        let ([mut digest, mut fuel], own) = match (self.cells, &params[..]) {
            (Some(cells), own) => (cells.map(|cell| self.b.load(cell, &[])), own),
            (None, [digest, fuel, own @ ..]) => ([*digest, *fuel], own),
            (None, own) => ([above.digest, above.fuel], own),
        };
        let first_new = scope.values.len();
        scope.values.extend(own);
        for _ in 0..self.dice.below(3) {
            let ty = self.dice.among(&self.types).unwrap_or(Type::I32);
            scope.compute(&mut self.dice, &mut self.b, self.config, ty);
        }
        let (older, label) =
            (self.dice.among(&scope.values[..first_new]), self.b.word(2 * number + 1));
        for value in scope.values[first_new..].iter().copied().chain(older).chain([label]) {
            digest = self.mix(digest, value);
        }
        scope.values.push(digest);
        if let Some(company) = self.company {
            let (old, lanes) =
                (self.b.load(company, &[]), self.b.group(Combine::Add, Scan::Reduce, self.row));
            let new = self.mix(old, lanes);
            self.b.store(company, &[], new);
        }
        if steering != Steering::Free {
            fuel = self.b.sub(fuel, 1);
        }
        for (cell, value) in self.cells.into_iter().flatten().zip([digest, fuel]) {
            self.b.store(cell, &[], value);
        }
        if steering == Steering::Trapped {
            let (is_spent, index, output) = (self.b.slt(fuel, 0), self.column(0), self.output);
            self.b.when(is_spent, |b| {
                b.store(output, &index, digest);
                b.ret(None);
            });
        }
        State { scope, digest, fuel }
    }

    fn arguments(&mut self, state: &State, target: Block) -> Vec<Value> {
        let types = self.b.func().types(&self.b.func()[target].params);
        let mut args = if self.cells.is_some() || types.is_empty() {
            Vec::new()
        } else {
            vec![state.digest, state.fuel]
        };
        for &ty in &types[args.len()..] {
            args.push(state.scope.pick(&mut self.dice, &mut self.b, ty));
        }
        args
    }

    /// A number below `count`, a power of two, that differs between invocations or only between workgroups.
    fn choice(&mut self, state: &State, count: u32) -> Value {
        let source = if self.dice.chance(12) { self.uniform } else { state.digest };
        let high = self.b.lshr(source, self.dice.within(12..=28));
        self.b.and(high, count - 1)
    }

    fn condition(&mut self, state: &State, steering: Steering) -> Value {
        let condition = match self.dice.below(16) {
            0 => state.scope.comparison(&mut self.dice, &mut self.b),
            1 => state.scope.pick(&mut self.dice, &mut self.b, Type::BOOL),
            _ => {
                let choice = self.choice(state, 4);
                self.b.ult(choice, self.dice.pick([2, 2, 1, 3]))
            }
        };
        match steering {
            Steering::Toward(0) => {
                let is_spent = self.b.slt(state.fuel, 0);
                self.b.lor(condition, is_spent)
            }
            Steering::Toward(_) => {
                let has_fuel = self.b.sge(state.fuel, 0);
                self.b.land(condition, has_fuel)
            }
            Steering::Free | Steering::Trapped => condition,
        }
    }

    fn terminator(&mut self, node: &Node, state: &State, steering: Steering) {
        let mut edges: Vec<(Block, Vec<Value>)> = Vec::new();
        for &target in &node.targets {
            // A phi of SPIR-V has one value for each predecessor.
            let (block, is_shared) =
                (self.blocks[target], self.freedom.is_marked || self.dice.chance(50));
            let earlier = edges.iter().find(|edge| edge.0 == block).filter(|_| is_shared).cloned();
            edges.push(earlier.unwrap_or_else(|| (block, self.arguments(state, block))));
        }
        let edges: Vec<(Block, &[Value])> =
            edges.iter().map(|(block, args)| (*block, &args[..])).collect();
        match edges[..] {
            [] => self.leave(state),
            [(block, args)] if !node.is_switch => self.b.jump(block, args),
            [yes, no] if !node.is_switch => {
                let condition = self.condition(state, steering);
                self.b.branch(condition, yes, no);
            }
            _ => {
                let count = (edges.len() as u32).next_power_of_two();
                let mut values: Vec<u32> = (0..count).collect();
                self.dice.shuffle(&mut values);
                let (first, choice) =
                    (self.dice.pick([0, 0, 5, u32::MAX, (1 << 31) - 2]), self.choice(state, count));
                let (label, mut selector) =
                    (|index: usize| values[index].wrapping_add(first), self.b.add(choice, first));
                if let Steering::Toward(index) = steering {
                    let is_spent = self.b.slt(state.fuel, 0);
                    selector = self.b.select(is_spent, label(index), selector);
                }
                let labels = (0..edges.len() - 1).map(|index| vec![label(index).into()]).collect();
                self.b.branch_table(selector, labels, &edges);
            }
        }
    }

    fn leave(&mut self, state: &State) {
        let digest = state
            .scope
            .anchors
            .iter()
            .fold(state.digest, |digest, &anchor| self.mix(digest, anchor));
        let company = self.company.map(|company| self.b.load(company, &[]));
        for (column, value) in (0..).zip([digest].into_iter().chain(company)) {
            let index = self.column(column);
            self.b.store(self.output, &index, value);
        }
        self.b.ret(None);
    }
}
