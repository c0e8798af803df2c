//! How a program meets the host: its buffers, and each invocation's place in them.
//!
//! The input and the outputs are tables with a row for each invocation. They gain a column whenever a
//! shape needs one, so the row lengths are filled in when the program is finished.

use std::collections::BTreeMap;

use warpcheck_ir::launch::{Element, SpecId, SpecValue};
use warpcheck_ir::{
    Access, BufferDecl, Builtin, FuncId, Global, GlobalKind, Inst, Prim, Scalar, Space, SpecData,
    Type, Value,
};

use super::frame::Cached;
use super::{Cell, Domain, Gen, Heap, Laid, Texture, Uniformity};
use crate::plan::Theme;

/// A table with a row for each invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Port {
    Input,
    /// Results of this type. They are stored as they are, so the oracle can compare them within bounds.
    Output(Scalar),
}

#[derive(Debug)]
pub(super) struct Table {
    pub global: Global,
    pub columns: u32,
    /// The multiplications by the row length.
    pub scalings: Vec<(FuncId, Inst)>,
}

/// What a buffer other than a table starts with.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Backing {
    /// Random values of its type; a run-time array has this many elements.
    Random(u32),
    /// [`SPECIALS`] floats, among them infinities and NaNs.
    Specials,
    /// It is bound to the same buffer as this other global.
    Alias(Global),
}

#[derive(Debug, Default)]
pub(crate) struct Io {
    pub(super) tables: BTreeMap<Port, Table>,
    pub(super) domains: Vec<Domain>,
    pub(super) backings: Vec<(Global, Backing)>,
    /// Uniform buffer and push constants, as far as they exist.
    pub(super) parameters: [Option<Global>; 2],
    pub(super) specialization: BTreeMap<SpecId, SpecValue>,
    pub(super) shared_digest: Option<Global>,
    /// Buffers that shapes made, by a name for their role.
    named: BTreeMap<&'static str, Global>,
    pub textures: Vec<Texture>,
    pub(super) heaps: Vec<Heap>,
    /// The bindings of buffers.
    bindings: u32,
    workgroup_bytes: u32,
}

/// The length of the buffer of special floats.
pub(super) const SPECIALS: u32 = 32;

/// Fields of the uniform buffer and of the push constants.
pub(super) const PARAMETERS: usize = 4;

impl Io {
    pub fn output_columns(&self) -> u32 {
        self.tables.get(&Port::Output(Scalar::I32)).map_or(0, |table| table.columns)
    }

    /// The buffer that was bound under `name`.
    pub fn named(&self, name: &str) -> Option<Global> {
        self.named.get(name).copied()
    }
}

impl Gen<'_, '_> {
    fn declare_buffer(&mut self, name: &str, ty: Type, access: Access) -> Global {
        self.io.bindings += 1;
        self.module.add_global(
            name,
            ty,
            GlobalKind::Buffer(BufferDecl::new(self.io.bindings - 1, access)),
        )
    }

    /// Whether one more buffer may be bound. Room is kept for the input and the output.
    fn can_bind(&self) -> bool {
        let kept = [Port::Input, Port::Output(Scalar::I32)]
            .iter()
            .filter(|port| !self.io.tables.contains_key(port));
        self.io.bindings + (kept.count() as u32)
            < self.plan.config.device.limits.storage_buffers.min(12)
    }

    /// A new storage buffer, if the device allows another.
    pub fn bind(
        &mut self,
        name: &'static str,
        ty: Type,
        access: Access,
        elements: u32,
    ) -> Option<Global> {
        let global = self.can_bind().then(|| self.declare_buffer(name, ty, access))?;
        self.io.backings.push((global, Backing::Random(elements)));
        self.io.named.insert(name, global);
        Some(global)
    }

    /// The run-time array of `element`s with this name, which is bound on first use.
    pub fn named_array(
        &mut self,
        name: &'static str,
        element: Type,
        elements: u32,
    ) -> Option<Global> {
        self.io.named(name).or_else(|| {
            let ty = self.module.pool.types.array(element, None);
            self.bind(name, ty, Access::ReadWrite, elements)
        })
    }

    pub(super) fn specials(&mut self) -> Option<Global> {
        self.io.named("specials").or_else(|| {
            let global = self.named_array("specials", Type::F32, SPECIALS)?;
            self.redeclare(global, |buffer| buffer.access = Access::Read);
            self.io.backings.last_mut()?.1 = Backing::Specials;
            Some(global)
        })
    }

    /// A second binding of the buffer `original`.
    pub fn bind_alias(&mut self, name: &'static str, original: Global) -> Option<Global> {
        let alias = self.bind(name, self.module.globals[original].ty, Access::ReadWrite, 0)?;
        self.io.backings.last_mut()?.1 = Backing::Alias(original);
        [original, alias]
            .into_iter()
            .for_each(|global| self.redeclare(global, |buffer| buffer.aliased = true));
        Some(alias)
    }

    pub fn redeclare(&mut self, global: Global, change: impl FnOnce(&mut BufferDecl)) {
        if let GlobalKind::Buffer(buffer) = &mut self.module.globals[global].kind {
            change(buffer);
        }
    }

    /// New workgroup memory, if the device has room for it.
    pub fn workgroup_memory(&mut self, ty: Type, zeroed: bool) -> Option<Global> {
        // Drivers pad as they like, so count every component as 16 bytes at most and 4 at least.
        let facts = self.module.pool.types.facts(ty);
        let total = self.io.workgroup_bytes + facts.size.max(facts.leaves * 4) * 2 + 16;
        let config = self.plan.config;
        (total <= config.device.limits.workgroup_bytes && !config.avoids("workgroup-memory")).then(
            || {
                self.io.workgroup_bytes = total;
                self.module.add_global("tile", ty, GlobalKind::Workgroup { zeroed })
            },
        )
    }

    /// Whether `scalar` can be kept in a storage buffer.
    pub fn can_store(&self, scalar: Scalar) -> bool {
        scalar != Scalar::Bool
            && scalar
                .storage_feature(Space::Storage)
                .is_none_or(|feature| self.plan.supports(feature))
    }

    pub(super) fn shared_digest(&mut self) -> Global {
        let kind = GlobalKind::Private(Some(self.module.pool.zero(Type::I32)));
        *self
            .io
            .shared_digest
            .get_or_insert_with(|| self.module.add_global("digest", Type::I32, kind))
    }

    pub(super) fn cached(&mut self, key: Cached, make: impl FnOnce(&mut Self) -> Value) -> Value {
        self.frame
            .cached
            .iter()
            .find(|(known, _)| *known == key)
            .map(|&(_, value)| value)
            .unwrap_or_else(|| {
                let value = make(self);
                self.frame.cached.push((key, value));
                value
            })
    }

    /// The number of a position in a box with these sides, from a built-in that gives the position.
    fn flattened(&mut self, builtin: Builtin, sides: [u32; 3]) -> Value {
        let position = self.b().builtin(builtin);
        let mut number = self.extract(position, 0);
        for axis in (1..3).filter(|&axis| sides[axis] > 1) {
            let along = self.extract(position, axis as u32);
            let scaled =
                self.with_bits(Prim::Mul, along, sides[..axis].iter().product::<u32>().into());
            number = self.prim(Prim::Add, &[number, scaled]);
        }
        self.know(number, |facts| facts.bounded(0..=u64::from(sides.iter().product::<u32>()) - 1))
    }

    /// The workgroup's number in the dispatch.
    pub fn workgroup(&mut self) -> Value {
        let number = self.flattened(Builtin::WorkgroupId, self.plan.groups);
        self.mark_uniform(number, Uniformity::Workgroup)
    }

    /// The invocation's number in its workgroup. With subgroup ops it follows the lanes, since Vulkan
    /// does not say which invocation a lane is.
    pub fn local(&mut self) -> Value {
        self.cached(Cached::Local, |g| {
            let number = if g.plan.has(Theme::Subgroup) && g.plan.config.avoids("subgroup_id") {
                g.b().builtin(Builtin::LaneId)
            } else if g.plan.has(Theme::Subgroup) {
                let mut b = g.b();
                let [subgroup, size, lane] =
                    [Builtin::SubgroupId, Builtin::SubgroupSize, Builtin::LaneId]
                        .map(|builtin| b.builtin(builtin));
                let first = b.mul(subgroup, size);
                b.add(first, lane)
            } else if g.dice.chance(50) {
                g.b().builtin(Builtin::LocalIndex)
            } else {
                g.flattened(Builtin::LocalId, g.plan.workgroup_size)
            };
            let last = u64::from(g.plan.workgroup_invocations()) - 1;
            g.know(number, |facts| facts.bounded(0..=last))
        })
    }

    /// The invocation's number in the dispatch.
    pub fn invocation(&mut self) -> Value {
        self.cached(Cached::Invocation, |g| {
            let number = if g.plan.has(Theme::Subgroup) {
                let (workgroup, local) = (g.workgroup(), g.local());
                let first =
                    g.with_bits(Prim::Mul, workgroup, g.plan.workgroup_invocations().into());
                g.prim(Prim::Add, &[first, local])
            } else {
                g.flattened(
                    Builtin::GlobalId,
                    [0, 1, 2].map(|axis| g.plan.workgroup_size[axis] * g.plan.groups[axis]),
                )
            };
            g.b().name(number, "id")
        })
    }

    pub(super) fn table(&mut self, port: Port) -> &mut Table {
        if !self.io.tables.contains_key(&port) {
            let (name, access, element) = match port {
                Port::Input => ("src".to_owned(), Access::Read, Type::I32),
                Port::Output(Scalar::I32) => ("dst".to_owned(), Access::Output, Type::I32),
                Port::Output(scalar) => {
                    (format!("dst_{scalar}"), Access::Output, Type::scalar(scalar))
                }
            };
            let ty = self.module.pool.types.array(element, None);
            let global = self.declare_buffer(&name, ty, access);
            self.io.tables.insert(port, Table { global, columns: 0, scalings: Vec::new() });
        }
        self.io.tables.get_mut(&port).expect("the table was just made")
    }

    /// The first index of the row of `invocation`.
    pub(super) fn row_of(&mut self, port: Port, invocation: Value) -> Value {
        let row = self.b().mul(invocation, 1);
        let scaling = self.func().def_inst(row).map(|inst| (self.frame.func, inst));
        self.table(port).scalings.extend(scaling);
        row
    }

    pub(super) fn row(&mut self, port: Port) -> Value {
        self.cached(Cached::Row(port), |g| {
            let invocation = g.invocation();
            g.row_of(port, invocation)
        })
    }

    /// Adds `count` columns, and gives the table with this invocation's index of the first.
    fn columns(&mut self, port: Port, count: u32) -> (Global, Value) {
        let row = self.row(port);
        let table = self.table(port);
        let (global, column) = (table.global, table.columns);
        table.columns += count;
        (global, if column == 0 { row } else { self.b().add(row, column) })
    }

    /// New columns of the input: the table, and this invocation's index of the first.
    pub fn input_columns(&mut self, domain: Domain, count: u32) -> (Global, Value) {
        self.io.domains.extend((0..count).map(|_| domain));
        self.columns(Port::Input, count)
    }

    /// Like [`Gen::input_columns`], for the output.
    pub fn output_columns(&mut self, count: u32) -> (Global, Value) {
        self.columns(Port::Output(Scalar::I32), count)
    }

    /// An `i32` from a new column of the input.
    pub fn input(&mut self, domain: Domain) -> Value {
        let (src, index) = self.input_columns(domain, 1);
        let word = self.b().load(src, &[index]);
        match domain {
            Domain::Between(low, high) => {
                self.know(word, |facts| facts.bounded(low.into()..=high.into()))
            }
            _ => word,
        }
    }

    /// Whether [`Gen::output`] can take this type.
    pub fn reserve_output(&mut self, scalar: Scalar) -> bool {
        let port = Port::Output(scalar);
        let possible =
            self.io.tables.contains_key(&port) || (self.can_store(scalar) && self.can_bind());
        if possible {
            self.table(port);
        }
        possible
    }

    /// Stores each component of an `i32` or float value in a new column of the output of its type.
    pub fn output(&mut self, value: Value) {
        self.frame.used[value] = true;
        let Some(scalar) = self.ty(value).as_scalar() else {
            for index in 0..self.part_types(self.ty(value)).len() as u32 {
                let part = self.b().extract(value, index);
                self.output(part);
            }
            return;
        };
        let (dst, index) = self.columns(Port::Output(scalar), 1);
        self.b().store(dst, &[index], value);
    }

    /// The uniform buffer at 0, or the push constants at 1. Those may go on with an address, and with a
    /// laid-out block.
    pub(super) fn parameters(&mut self, index: usize) -> Global {
        let global = self.io.parameters[index].unwrap_or_else(|| {
            let mut fields = vec![Laid::scalar(Type::I32, 4); PARAMETERS];
            if index == 1 {
                fields.extend(self.plan.has(Theme::Address).then_some(Laid::scalar(Type::I64, 8)));
                let has_block =
                    self.plan.has(Theme::Memory) && !self.plan.config.avoids("push-layouts");
                let block = has_block.then(|| self.laid_out(Space::Push, 2));
                // With all that stands before it, that fits the 128 bytes of every device.
                fields.extend(block.filter(|it| {
                    it.ty.is_aggregate() && self.module.pool.types.facts(it.ty).size <= 96
                }));
            }
            let ty = self.laid_struct(Space::Push, &fields, false).ty;
            if index == 0 {
                self.declare_buffer("uniforms", ty, Access::Uniform)
            } else {
                self.module.add_global("push", ty, GlobalKind::Push)
            }
        });
        *self.io.parameters[index].insert(global)
    }

    /// The laid-out block of the push constants, if they have one.
    pub fn pushed_block(&mut self) -> Option<Cell> {
        let global = (!self.plan.config.avoids("push")).then(|| self.parameters(1))?;
        let fields = self.part_types(self.module.globals[global].ty);
        let ty = fields.last().copied().filter(|it| it.is_aggregate())?;
        Some(Cell {
            root: global.into(),
            path: vec![self.word(fields.len() as u32 - 1)],
            ty,
            writable: false,
        })
    }

    /// An `i32` that is the same in the whole workgroup.
    pub fn parameter(&mut self) -> Value {
        let word = match self.dice.below(8) {
            0 if !self.plan.config.avoids("spec") => self.spec_constant(Scalar::I32),
            kind @ (1..=4) if !self.plan.config.avoids(["uniform", "push"][kind as usize % 2]) => {
                let index = kind as usize % 2;
                let global = self.parameters(index);
                let field = self.dice.below(PARAMETERS as u32);
                if self.dice.chance(20) {
                    let whole = self.b().load(global, &[]);
                    self.b().extract(whole, field)
                } else {
                    let field = self.word(field);
                    self.b().load(global, &[field])
                }
            }
            _ => self.workgroup(),
        };
        self.mark_uniform(word, Uniformity::Workgroup)
    }

    /// A new specialisation constant, an integer or a `bool`, which the pipeline may override.
    pub fn spec_constant(&mut self, scalar: Scalar) -> Value {
        let (id, default) =
            (SpecId(self.module.specs.len() as u32), self.any_const(Type::scalar(scalar)));
        let spec = self.module.specs.push(SpecData { name: "tuning".into(), id, default });
        if self.dice.chance(60) {
            let given = self.any_const(Type::scalar(scalar));
            let bits = self.module.pool.bits(given).unwrap_or(0);
            self.io.specialization.insert(id, SpecValue { element: element(scalar), bits });
        }
        let value = self.b().spec(spec);
        self.mark_uniform(value, Uniformity::Workgroup)
    }
}

/// How the host shows a `scalar`.
pub(crate) fn element(scalar: Scalar) -> Element {
    match scalar {
        Scalar::I8 => Element::U8,
        Scalar::I16 | Scalar::BF16 => Element::U16,
        Scalar::I32 | Scalar::Bool => Element::U32,
        Scalar::I64 => Element::U64,
        Scalar::F16 => Element::F16,
        Scalar::F32 => Element::F32,
        Scalar::F64 => Element::F64,
    }
}
