//! A case for every op at every type, on edge values: the suite in `corpus/ops`.
//!
//! Each operand has a table of 16 values, and 256 invocations run through all pairs of the first two.
//! The op is applied to scalars and to vectors. Only undefined behaviour is kept out; the oracle knows
//! which results are poison or inexact, and compares the rest.

mod resources;

use std::collections::BTreeMap;

use strum::VariantArray;
use warpcheck_ir::launch::{Buffer, Descriptor, Groups, Launch, Pipeline, Step};
use warpcheck_ir::{
    Access, AtomicOp, Builder, Builtin, Case, Combine, FloatMode, FuncId, Global, Mode, Module, Op,
    Prim, Root, Scalar, Scan, Scope, Semantics, Type, Value,
};

use crate::program::{edge_values, element};
use crate::shapes::float_domain;
use crate::typing::{Choices, Instance};

const WORKGROUP: u32 = 128;
const INVOCATIONS: u32 = 256;

/// Every case, by its path in the suite without the extension, such as `i32/udiv`.
pub fn cases() -> BTreeMap<String, Case> {
    let mut cases = BTreeMap::from_iter(resources::cases());
    for &scalar in Scalar::VARIANTS {
        for &prim in Prim::ALL {
            let signature = prim.signature();
            let others = if signature.is_conversion() { Scalar::VARIANTS } else { &[Scalar::I32] };
            for &other in
                others.iter().filter(|_| signature.subject().is_some() || scalar == Scalar::I32)
            {
                let target =
                    if signature.is_conversion() { format!("-to-{other}") } else { String::new() };
                let instances = instances(prim, scalar, other);
                if !instances.is_empty() {
                    cases.insert(
                        format!("{scalar}/{}{target}", prim.name()),
                        case(&[Op::Prim(prim)], &instances),
                    );
                }
            }
        }
        let same = |lanes, count| Instance {
            params: vec![Type::vector(scalar, lanes); count],
            result: Type::vector(scalar, lanes),
        };
        for &combine in
            Combine::VARIANTS.iter().filter(|combine| combine.class().admits(Type::scalar(scalar)))
        {
            let scans = [Scan::Reduce, Scan::Inclusive, Scan::Exclusive]
                .map(|scan| Op::Group(combine, scan));
            let clusters = [1, 2, 4].map(|size| Op::Group(combine, Scan::Clustered(size)));
            cases.insert(
                format!("{scalar}/scan-{combine}"),
                case(&scans, &[same(1, 1), same(2, 1)]),
            );
            cases.insert(format!("{scalar}/clustered-{combine}"), case(&clusters, &[same(1, 1)]));
        }
        for &atomic in AtomicOp::VARIANTS.iter().filter(|op| op.takes(Type::scalar(scalar))) {
            let op = Op::Atomic(atomic, Root::Pointer, Semantics::relaxed(Scope::Device));
            cases.insert(
                format!("{scalar}/atomic-{atomic}"),
                case(&[op], &[same(1, 1 + atomic.operands())]),
            );
        }
    }
    cases
}

/// The narrowest and the widest types that `prim` takes with these components.
fn instances(prim: Prim, scalar: Scalar, other: Scalar) -> Vec<Instance> {
    let shapes = [(1, 1), (2, 2), (2, 3), (3, 3), (4, 3), (4, 4)].into_iter();
    let mut all: Vec<Instance> = shapes
        .filter_map(|(lanes, columns)| Choices { scalar, lanes, columns, other }.apply(prim))
        .collect();
    if all.len() > 2 {
        all.drain(1..all.len() - 1);
    }
    all.dedup();
    all
}

/// The 16 values of operand `index`.
fn table(op: Op, index: usize, scalar: Scalar, result: Scalar) -> [u64; 16] {
    let prim = if let Op::Prim(prim) = op { prim } else { Prim::FAdd };
    if !scalar.is_float() {
        let scalar = stored(scalar);
        let counts = |bits: u64| {
            [
                0,
                1,
                2,
                3,
                4,
                5,
                7,
                8,
                12,
                16,
                bits / 2 - 1,
                bits / 2,
                bits - 2,
                bits - 1,
                bits,
                bits + 1,
            ]
        };
        return match (prim, index) {
            (Prim::UDiv | Prim::SDiv | Prim::URem | Prim::SRem | Prim::SMod, 1) => {
                edge_values(scalar).map(|edge| if edge == 0 { 10 } else { edge })
            }
            (Prim::Shl | Prim::LShr | Prim::AShr, 1) => counts(result.bits().into()),
            (Prim::UBitExtract | Prim::SBitExtract, 1..) | (Prim::BitInsert, 2..) => counts(32),
            (Prim::ShuffleLane | Prim::BallotBit, 1) => counts(8),
            (Prim::Ldexp, 1) => counts(8).map(|count| count.wrapping_sub(4) & scalar.mask()),
            _ => edge_values(scalar),
        };
    }
    let (most, least) = if scalar == Scalar::F16 {
        (65504.0, 2_f64.powi(-14))
    } else {
        (2_f64.powi(127), 2_f64.powi(-126))
    };
    let values = if matches!(prim, Prim::FToU | Prim::FToS) {
        // The greatest floats that fit, with few enough digits for every width.
        let top = 2_f64.powi(
            (result.bits() - u32::from(prim == Prim::FToS)).min(if scalar == Scalar::F16 {
                16
            } else {
                64
            }) as i32,
        );
        let sign = if prim == Prim::FToS { -1.0 } else { 1.0 };
        let near = top - top / 128.0;
        [
            0.0,
            -0.0,
            0.5,
            -0.75,
            1.0,
            1.5,
            2.5,
            99.75,
            least,
            top / 2.0,
            near,
            sign * near,
            sign * 1.0,
            sign * 1.5,
            sign * 2.5,
            sign * top / 2.0,
        ]
    } else {
        let (low, high) = float_domain(prim, index);
        let inside = |share: f64| f64::from(low) + f64::from(high - low) * share;
        [
            0.0,
            -0.0,
            1.0,
            -1.0,
            0.5,
            -2.5,
            1.5,
            most,
            least,
            least / 4.0,
            f64::INFINITY,
            f64::NAN,
            inside(0.0),
            inside(0.3),
            inside(0.71),
            inside(1.0),
        ]
    };
    values.map(|value| scalar.encode(value))
}

/// How a `scalar` is kept in a buffer.
fn stored(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Bool => Scalar::I32,
        Scalar::BF16 => Scalar::I16,
        other => other,
    }
}

struct Kernel {
    module: Module,
    launch: Launch,
    pipeline: Pipeline,
    func: FuncId,
}

impl Kernel {
    fn b(&mut self) -> Builder<'_> {
        Builder::new(&mut self.module, self.func)
    }

    fn buffer(
        &mut self,
        name: &str,
        access: Access,
        scalar: Scalar,
        values: impl IntoIterator<Item = u64>,
    ) -> Global {
        let (element, mut bytes) = (element(stored(scalar)), Vec::new());
        values.into_iter().for_each(|bits| element.push(&mut bytes, bits));
        let binding = self.module.globals.len() as u32;
        let buffer = self.launch.buffers.push(Buffer::new(name, element, bytes));
        self.pipeline.bind(
            warpcheck_ir::BufferDecl::new(binding, access).slot,
            Descriptor::Storage,
            buffer,
        );
        self.module.add_buffer(name, binding, access, Type::scalar(stored(scalar)))
    }

    /// A `ty` from `table`, starting at the entry `pick`; `taken` counts the components so far.
    fn operand(&mut self, table: Global, pick: Value, ty: Type, taken: &mut u32) -> Value {
        let Some(scalar) = ty.as_scalar() else {
            let (count, part) =
                (self.module.pool.types.part_count(ty), self.module.pool.types.part(ty, None));
            let parts: Vec<Value> = (0..count.unwrap_or(0))
                .flat_map(|_| part)
                .map(|part| self.operand(table, pick, part, taken))
                .collect();
            return self.b().construct(ty, &parts);
        };
        let mut b = self.b();
        let moved = if *taken == 0 { pick } else { b.add(pick, *taken) };
        let index = b.and(moved, 15);
        let value = b.load(table, &[index]);
        *taken += 1;
        if scalar == Scalar::Bool { b.ugt(value, 0xffff) } else { b.bitcast(value, ty) }
    }

    /// Stores each component of `value` in a stretch of `dst` of its own.
    fn output(&mut self, dst: Global, id: Value, value: Value, stretches: &mut u32) {
        let ty = self.b().ty(value);
        let Some(scalar) = ty.as_scalar() else {
            for index in 0..self.module.pool.types.part_count(ty).unwrap_or(0) {
                let part = self.b().extract(value, index);
                self.output(dst, id, part, stretches);
            }
            return;
        };
        let mut b = self.b();
        let index = if *stretches == 0 { id } else { b.add(id, *stretches * INVOCATIONS) };
        let value = if scalar == Scalar::Bool {
            b.select(value, 1, 0)
        } else {
            b.bitcast(value, Type::scalar(stored(scalar)))
        };
        b.store(dst, &[index], value);
        *stretches += 1;
    }

    fn invocation(&mut self, by_lane: bool) -> Value {
        let mut b = self.b();
        let position = b.builtin(if by_lane { Builtin::WorkgroupId } else { Builtin::GlobalId });
        let mut id = b.extract(position, 0);
        if by_lane {
            id = b.mul(id, WORKGROUP);
            let [subgroup, size] =
                [Builtin::SubgroupId, Builtin::SubgroupSize].map(|builtin| b.builtin(builtin));
            let first = b.mul(subgroup, size);
            id = b.add(id, first);
            let lane = b.builtin(Builtin::LaneId);
            id = b.add(id, lane);
        }
        b.name(id, "id")
    }

    /// Picks that let a vote go either way: 32 lanes share two entries in the first workgroup, and one
    /// in the second.
    fn voters(&mut self, id: Value) -> Value {
        let mut b = self.b();
        let (shared, odd, first) = (b.lshr(id, 5), b.and(id, 1), b.ult(id, WORKGROUP));
        let apart = b.select(first, odd, 0);
        b.add(shared, apart)
    }

    /// Replaces the operands that would be undefined behaviour.
    fn defuse(&mut self, op: Op, args: &mut [Value]) {
        let (Op::Prim(prim), mut b) = (op, self.b()) else { return };
        match (prim, args) {
            (Prim::SDiv | Prim::SRem | Prim::SMod, [a, divisor]) => {
                let ty = b.ty(*a);
                let least = b.bits(ty, ty.component().map_or(0, |scalar| 1 << (scalar.bits() - 1)));
                let tests = [b.eq(*a, least), b.eq(*divisor, -1)];
                let overflows = b.land(tests[0], tests[1]);
                *divisor = b.select(overflows, 1, *divisor);
            }
            (Prim::ExtractLane | Prim::InsertLane, [vector, .., index]) => {
                *index = b.urem(*index, u32::from(b.ty(*vector).lanes()))
            }
            (
                Prim::Broadcast
                | Prim::QuadBroadcast
                | Prim::ShuffleXor
                | Prim::ShuffleUp
                | Prim::ShuffleDown,
                [_, lane],
            ) => *lane = b.word(3),
            (Prim::InverseBallot, [bits]) => *bits = b.broadcast_first(*bits),
            _ => {}
        }
    }
}

/// Applies each of `ops` at each of `instances`, which differ only in their lanes. An atomic works on
/// a cell that holds its first operand.
fn case(ops: &[Op], instances: &[Instance]) -> Case {
    let mut module = Module::default();
    let func = module.add_kernel("main", [WORKGROUP, 1, 1]);
    let mut kernel =
        Kernel { module, launch: Launch::default(), pipeline: Pipeline::new("main", "main"), func };
    let (op, first) = (ops[0], &instances[0]);
    let component = |ty: &Type| ty.component().unwrap_or(Scalar::I32);
    let (result, scalars): (_, Vec<Scalar>) =
        (component(&first.result), first.params.iter().map(component).collect());
    let tables: Vec<Global> = (scalars.iter().zip(["a", "b", "c", "d"]).enumerate())
        .map(|(index, (&scalar, name))| {
            kernel.buffer(name, Access::Read, scalar, table(op, index, scalar, result))
        })
        .collect();
    let stretches = instances
        .iter()
        .map(|instance| kernel.module.pool.types.facts(instance.result).leaves)
        .sum::<u32>()
        * ops.len() as u32;
    let blank = |stretches| std::iter::repeat_n(0, (stretches * INVOCATIONS) as usize);
    let dst = kernel.buffer("dst", Access::Output, result, blank(stretches));
    kernel.pipeline.subgroup.full = op.subgroup_feature().is_some();
    let id = kernel.invocation(kernel.pipeline.subgroup.full);
    let mut picks = vec![if op == Op::Prim(Prim::VoteEqual) { kernel.voters(id) } else { id }];
    for index in 1..scalars.len() {
        let mut b = kernel.b();
        let next =
            if index == 1 { b.lshr(id, 4) } else { b.add(picks[index - 2], picks[index - 1]) };
        picks.push(next);
    }
    let mut written = 0;
    for instance in instances {
        let mut args: Vec<Value> = (0..tables.len())
            .map(|index| {
                kernel.operand(tables[index], picks[index], instance.params[index], &mut 0)
            })
            .collect();
        kernel.defuse(op, &mut args);
        for &op in ops {
            let value = if let Op::Atomic(atomic, _, semantics) = op {
                let cells = kernel.buffer("cells", Access::ReadWrite, result, blank(1));
                kernel.b().store(cells, &[id], args[0]);
                kernel.b().atomic(atomic, semantics, cells, &[id], &args[1..]).unwrap_or(args[0])
            } else {
                kernel.b().value(op, &args, instance.result)
            };
            kernel.output(dst, id, value, &mut written);
        }
    }
    kernel.b().ret(None);
    let Kernel { mut module, mut launch, pipeline, .. } = kernel;
    let floats = scalars
        .iter()
        .chain([&result])
        .filter(|&&scalar| scalar.is_float() && scalar != Scalar::BF16);
    module.entry_points[0].modes =
        floats.map(|&scalar| Mode::Float(FloatMode::PreserveSpecials, scalar)).collect();
    let pipeline = launch.pipelines.push(pipeline);
    launch
        .steps
        .push(Step::Dispatch { pipeline, groups: Groups::Direct([INVOCATIONS / WORKGROUP, 1, 1]) });
    Case { module, launch }
}
