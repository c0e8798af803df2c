//! The frame of one function: where its values are kept, and the blocks where paths meet.

use std::collections::BTreeSet;

use rspirv::spirv::{Decoration, FunctionControl, LinkageType, Op as Spv, StorageClass};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpcheck_ir::{
    Attrs, Body, Const, ConstData, EntityRef, Flag, Flags, Func, FuncId, Inst, Location,
    SecondaryMap, Type, Value, Var,
};

use super::memory::Loaded;
use super::shapes::Shapes;
use super::types::is_int;
use super::{Id, MAX_NESTING, Section, Writer, Written, literal, relaxed};
use crate::back::{EmitError, Hints, ValueForm};

const MAX_PARAMS: usize = 255;
const MAX_VARIABLES: usize = 524_287;

pub(super) type Ids = SmallVec<[Id; 8]>;

/// An id, and the signedness of its type if that is an integer.
#[derive(Clone, Copy)]
pub(super) struct Val {
    pub(super) id: Id,
    pub(super) signed: bool,
}

/// Where a value is.
#[derive(Clone, Copy, Default)]
pub(super) enum Home {
    /// Nowhere, as only unreachable code can find.
    #[default]
    Missing,
    Register(Val),
    /// A constant that is known once the pipeline is specialised.
    Specialised(Val),
    /// In this variable, to be loaded at each use.
    Variable(Val),
}

/// A block that takes values from its predecessors; an index into [`Code::joins`].
#[derive(Clone, Copy)]
pub(super) struct Join(usize);

struct JoinData {
    label: Id,
    /// The type of each value, and its phi or variable.
    cells: SmallVec<[(Id, Id); 2]>,
    /// For each edge, the block that it leaves and then a value for each cell.
    incoming: SmallVec<[Id; 8]>,
}

/// A function that is being written.
pub(super) struct Code<'w, 'a> {
    pub(super) w: &'w mut Writer<'a>,
    pub(super) func: &'a Func,
    pub(super) shapes: Shapes,
    /// The instructions that get `RelaxedPrecision`.
    pub(super) relaxed: FxHashSet<Inst>,
    pub(super) out: Section,
    /// The open block; `None` after a terminator.
    pub(super) block: Option<Id>,
    pub(super) homes: SecondaryMap<Value, Home>,
    /// The module's variables that it uses.
    pub(super) used: BTreeSet<Id>,
    /// Levels of control flow around the open block.
    pub(super) depth: u32,
    /// The greatest depth so far, with that of callees.
    pub(super) nesting: u32,
    /// The latest load in the open block, unless memory may have changed since.
    pub(super) last_load: Option<Loaded>,
    /// The parameter through which the result is stored, if it is not returned.
    pub(super) result_pointer: Option<Id>,
    vars: SecondaryMap<Var, Option<Id>>,
    variables: Section,
    joins: Vec<JoinData>,
    /// The joins whose phis go at each of these positions in `out`.
    phis: Vec<(usize, Join)>,
    location: Option<&'a Location>,
}

/// Writes the function, whose callees have all been written.
pub(super) fn write(w: &mut Writer<'_>, id: FuncId) -> Section {
    let func = &w.module.funcs[id];
    let mut code = Code {
        shapes: Shapes::new(&w.module.pool, func),
        relaxed: if w.style.relaxed {
            relaxed::harmless(w.module, func)
        } else {
            FxHashSet::default()
        },
        w,
        func,
        out: Section { words: Vec::with_capacity(8 * func.insts.len()), overflowed: false },
        block: None,
        homes: SecondaryMap::with_capacity(func.values.len()),
        used: BTreeSet::new(),
        depth: 0,
        nesting: 0,
        last_load: None,
        result_pointer: None,
        vars: SecondaryMap::new(),
        variables: Section::default(),
        joins: Vec::with_capacity(func.blocks.len()),
        phis: Vec::new(),
        location: None,
    };
    let (result, mut section) = code.signature(id);
    if func.entry().is_some() {
        let label = code.w.id();
        section.put(Spv::Label, &[label]);
        code.block = Some(label);
    }
    match &func.body {
        Body::Structured(block) => code.structured(*block),
        Body::Cfg(blocks) => code.graph(blocks),
        Body::Import => {}
    }
    code.assemble(&mut section);
    code.w.funcs[id] = Written { id: result, variables: code.used, nesting: code.nesting };
    section
}

impl Writer<'_> {
    pub(super) fn takes_pointers(&self) -> bool {
        self.style.pointer_arguments && !self.is_library()
    }

    /// The position of the parameter through which `func` gives its result, if the style asks for one.
    /// It is the first, or else one more than `func` has.
    pub(super) fn out_parameter(&self, func: &Func) -> Option<usize> {
        let wanted = self.takes_pointers() && self.style.out_parameters;
        let result = func.result.filter(|_| wanted && func.params.len() < MAX_PARAMS)?;
        Some(if func.params.first() == Some(&result) { 0 } else { func.params.len() })
    }

    pub(super) fn result_ty(&mut self, ty: Option<Type>) -> Id {
        match ty {
            Some(ty) => self.ty(ty),
            None => self.other_ty(Spv::TypeVoid, &[]),
        }
    }

    /// The control mask, whose first bit asks to expand and whose second asks not to.
    pub(super) fn hint(&self, flags: Flags, site: usize, may_expand: bool) -> u32 {
        let (expand, keep) = (FunctionControl::INLINE.bits(), FunctionControl::DONT_INLINE.bits());
        let offered = if may_expand { expand } else { 0 };
        match self.style.hints {
            _ if flags.has(Flag::Expand) => expand,
            _ if flags.has(Flag::Keep) => keep,
            Hints::None => 0,
            Hints::Expand => offered,
            Hints::Keep => keep,
            Hints::Mixed => self.style.at(site, &[0, offered, offered, keep]),
        }
    }
}

impl<'a> Code<'_, 'a> {
    fn signature(&mut self, id: FuncId) -> (Id, Section) {
        let (w, func) = (&mut *self.w, self.func);
        w.limit(func.params.len(), MAX_PARAMS, "parameters");
        let out = w.out_parameter(func);
        let mut types = vec![w.result_ty(func.result.filter(|_| out.is_none()))];
        let added = func.result.filter(|_| out == Some(func.params.len()));
        for &param in func.params.iter().chain(&added) {
            let ty = w.ty(param);
            types.push(if w.takes_pointers() {
                w.pointer_ty(StorageClass::Function, ty)
            } else {
                ty
            });
        }
        let (ty, result) = (w.other_ty(Spv::TypeFunction, &types), w.id());
        let is_entry = w.module.entry_points.iter().any(|entry| entry.func == id);
        let control = if is_entry { 0 } else { w.hint(func.flags, id.index(), true) };
        let mut section = Section::default();
        section.put(Spv::Function, &[types[0], result, control, ty]);
        w.name(result, &func.name);
        let imported = func.entry().is_none();
        if w.is_library() && (imported || func.exported) {
            let mut linkage = literal(&func.name);
            linkage.push(if imported { LinkageType::Import } else { LinkageType::Export } as u32);
            w.decorate(result, Decoration::LinkageAttributes, &linkage);
        } else if imported {
            w.fail(EmitError::Invalid(format!(
                "`{}` is imported, and no linked module exports it",
                func.name
            )));
        }
        for (index, &ty) in types[1..].iter().enumerate() {
            let val = Val { id: w.id(), signed: w.signed };
            section.put(Spv::FunctionParameter, &[ty, val.id]);
            if out == Some(index) {
                self.result_pointer = Some(val.id);
            }
            if let Some(&param) = func.entry().and_then(|entry| func[entry].params.get(index)) {
                w.name_from(val.id, func[param].attrs);
                w.decorate_from(val.id, func[param].attrs);
                self.homes[param] =
                    if w.takes_pointers() { Home::Variable(val) } else { Home::Register(val) };
            }
        }
        (result, section)
    }

    /// Appends variables and code, with the phis put in their places.
    fn assemble(&mut self, section: &mut Section) {
        self.w.limit(self.variables.words.len() / 4, MAX_VARIABLES, "variables in a function");
        section.words.reserve(2 * self.out.words.len());
        section.append(&self.variables);
        let mut copied = 0;
        for &(position, Join(join)) in &self.phis {
            section.words.extend_from_slice(&self.out.words[copied..position]);
            copied = position;
            let JoinData { cells, incoming, .. } = &self.joins[join];
            for (index, &(ty, id)) in cells.iter().enumerate() {
                let edges = incoming.chunks(cells.len() + 1);
                let pairs: Ids = edges.flat_map(|edge| [edge[index + 1], edge[0]]).collect();
                let op = if pairs.is_empty() { Spv::Undef } else { Spv::Phi };
                section.put_all(op as u32, &[&[ty, id], &pairs]);
            }
        }
        section.words.extend_from_slice(&self.out.words[copied..]);
        section.overflowed |= self.out.overflowed;
        section.put(Spv::FunctionEnd, &[]);
    }

    /// Appends an instruction that has a result.
    pub(super) fn op(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Id {
        let id = self.w.id();
        self.out.put_all(op as u32, &[&[ty, id], operands]);
        id
    }

    pub(super) fn start(&mut self, label: Id) {
        self.out.put(Spv::Label, &[label]);
        (self.block, self.location, self.last_load) = (Some(label), None, None);
    }

    pub(super) fn end(&mut self, op: Spv, operands: &[u32]) {
        self.out.put(op, operands);
        self.block = None;
    }

    pub(super) fn set_depth(&mut self, depth: u32) {
        self.w.limit(depth as usize, MAX_NESTING as usize, "levels of control flow");
        (self.depth, self.nesting) = (depth, self.nesting.max(depth));
    }

    /// Makes the source location in `attrs` that of the instructions that follow.
    pub(super) fn locate(&mut self, attrs: Attrs) {
        if !self.w.style.debug || (attrs == Attrs::NONE && self.location.is_none()) {
            return;
        }
        let location = self.w.module.pool[attrs].location.as_ref();
        match location {
            _ if location == self.location => {}
            Some(Location { file, line, column }) => {
                self.out.put(Spv::Line, &[self.w.file(file), *line, *column])
            }
            None => self.out.put(Spv::NoLine, &[]),
        }
        self.location = location;
    }

    /// A new variable that holds the type with the id `ty`.
    pub(super) fn variable(&mut self, ty: Id) -> Id {
        self.variable_from(ty, None)
    }

    fn variable_from(&mut self, ty: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.w.pointer_ty(StorageClass::Function, ty), self.w.id());
        let head = [pointer, id, StorageClass::Function as u32];
        self.variables.put_all(Spv::Variable as u32, &[&head, initial.as_slice()]);
        id
    }

    pub(super) fn var(&mut self, var: Var) -> Id {
        self.vars[var].unwrap_or_else(|| self.declare_var(var, None))
    }

    /// Makes a store of `value` the initialiser of `var`, if the style asks for that, and if the
    /// store runs once and before any other access.
    pub(super) fn initialise(&mut self, var: Var, value: Value) -> bool {
        let is_first = self.vars[var].is_none()
            && self.depth == 0
            && matches!(self.func.body, Body::Structured(_));
        let is_defined =
            |constant: Const| !matches!(self.w.module.pool[constant], ConstData::Undef(_));
        let applies = self.w.style.initializers
            && is_first
            && self.func.as_const(value).is_some_and(is_defined);
        if applies {
            let initial = self.get_plain(value);
            self.declare_var(var, Some(initial));
        }
        applies
    }

    fn declare_var(&mut self, var: Var, initial: Option<Id>) -> Id {
        let ty = self.w.ty(self.func[var].ty);
        let id = self.variable_from(ty, initial);
        let fields = &self.w.module.pool[self.func[var].attrs].fields;
        self.w.name_fields(ty, self.func[var].ty, false, &mut fields.iter());
        self.w.name_from(id, self.func[var].attrs);
        self.w.decorate_from(id, self.func[var].attrs);
        *self.vars[var].insert(id)
    }

    /// The signedness that `value` has without a cast; `None` for a constant, which has both.
    pub(super) fn sign(&self, value: Value) -> Option<bool> {
        match self.homes[value] {
            Home::Register(val) | Home::Specialised(val) | Home::Variable(val) => Some(val.signed),
            Home::Missing => None,
        }
    }

    /// `value`, with the signedness that it has.
    pub(super) fn get(&mut self, value: Value) -> Val {
        let signed = self.sign(value).unwrap_or(self.w.signed);
        Val { id: self.get_as(value, signed), signed }
    }

    /// `value`, with the signedness that memory has.
    pub(super) fn get_plain(&mut self, value: Value) -> Id {
        self.get_as(value, self.w.signed)
    }

    pub(super) fn get_all(&mut self, values: &[Value]) -> Ids {
        values.iter().map(|&value| self.get_plain(value)).collect()
    }

    /// `value`, with this signedness if it is an integer.
    pub(super) fn get_as(&mut self, value: Value, signed: bool) -> Id {
        let ty = self.func.ty(value);
        let val = match (self.homes[value], self.func.as_const(value)) {
            (_, Some(constant)) => return self.w.constant(constant, signed),
            (Home::Register(val) | Home::Specialised(val), _) => val,
            (Home::Variable(val), _) => {
                let ty = self.w.signed_ty(ty, val.signed);
                Val { id: self.op(Spv::Load, ty, &[val.id]), ..val }
            }
            (Home::Missing, _) => {
                let ty = self.w.signed_ty(ty, signed);
                return self.w.undef(ty);
            }
        };
        self.cast(val, ty, signed)
    }

    pub(super) fn cast(&mut self, val: Val, ty: Type, signed: bool) -> Id {
        if val.signed == signed || !is_int(ty) {
            return val.id;
        }
        let ty = self.w.signed_ty(ty, signed);
        self.op(Spv::Bitcast, ty, &[val.id])
    }

    /// Makes the result of the last instruction stand for `value`.
    pub(super) fn define(&mut self, value: Value, val: Val) {
        let attrs = self.func[value].attrs;
        let described = &self.w.module.pool[attrs];
        // A decoration may restrict how its result is used.
        let is_local = self.w.style.values == ValueForm::Locals
            && described.decorations.is_empty()
            && (described.name.is_some() || self.shapes.uses[value] > 1);
        let mut kept = val;
        if is_local {
            let ty = self.w.signed_ty(self.func.ty(value), val.signed);
            kept.id = self.variable(ty);
            self.out.put(Spv::Store, &[kept.id, val.id]);
        }
        if attrs != Attrs::NONE {
            self.w.name_from(kept.id, attrs);
            self.w.decorate_from(val.id, attrs);
        }
        self.homes[value] = if is_local { Home::Variable(kept) } else { Home::Register(kept) };
    }

    fn uses_phis(&self) -> bool {
        self.w.style.values == ValueForm::Phis
    }

    /// A new block that takes values of the same types as `like`.
    pub(super) fn join(&mut self, like: &[Value]) -> Join {
        let label = self.w.id();
        let mut cells = SmallVec::new();
        for &value in like {
            let ty = self.w.ty(self.func.ty(value));
            cells.push((ty, if self.uses_phis() { self.w.id() } else { self.variable(ty) }));
        }
        self.joins.push(JoinData { label, cells, incoming: SmallVec::new() });
        Join(self.joins.len() - 1)
    }

    pub(super) fn label(&self, join: Join) -> Id {
        self.joins[join.0].label
    }

    pub(super) fn is_reached(&self, join: Join) -> bool {
        !self.joins[join.0].incoming.is_empty()
    }

    /// Records an edge from the open block that passes `ids`, and gives the label to branch to.
    pub(super) fn feed(&mut self, join: Join, ids: &[Id]) -> Id {
        let uses_phis = self.uses_phis();
        let data = &mut self.joins[join.0];
        data.incoming.extend(self.block);
        data.incoming.extend_from_slice(ids);
        for (&(_, variable), &id) in data.cells.iter().zip(ids).filter(|_| !uses_phis) {
            self.out.put(Spv::Store, &[variable, id]);
        }
        data.label
    }

    /// Ends the open block with a branch to `join`.
    pub(super) fn jump(&mut self, join: Join, ids: &[Id]) {
        let label = self.feed(join, ids);
        self.end(Spv::Branch, &[label]);
    }

    pub(super) fn enter(&mut self, join: Join) {
        self.start(self.label(join));
        if self.uses_phis() && !self.joins[join.0].cells.is_empty() {
            self.phis.push((self.out.words.len(), join));
        }
    }

    /// Makes `values` stand for what `join` takes.
    pub(super) fn bind(&mut self, join: Join, values: &[Value]) {
        for (&(_, id), &value) in self.joins[join.0].cells.iter().zip(values) {
            let val = Val { id, signed: self.w.signed };
            self.homes[value] =
                if self.uses_phis() { Home::Register(val) } else { Home::Variable(val) };
            self.w.name_from(id, self.func[value].attrs);
            self.w.decorate_from(id, self.func[value].attrs);
        }
    }

    /// What `join` takes, read here and now.
    pub(super) fn taken(&mut self, join: Join) -> Ids {
        let cells = self.joins[join.0].cells.clone();
        let uses_phis = self.uses_phis();
        cells
            .into_iter()
            .map(|(ty, id)| if uses_phis { id } else { self.op(Spv::Load, ty, &[id]) })
            .collect()
    }

    /// Opens a merge block that gives `results`, and closes it again if no branch reaches it.
    pub(super) fn merge(&mut self, join: Join, results: &[Value]) {
        if self.is_reached(join) {
            self.enter(join);
            self.bind(join, results);
        } else {
            self.start(self.label(join));
            self.end(Spv::Unreachable, &[]);
        }
    }
}
