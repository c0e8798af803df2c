//! Joins modules by their imports and exports, and drops what is then unused.
//!
//! Functions link by name. Variables link by the name in their `LinkageAttributes` decoration, buffers
//! by their slot, and specialisation constants by their id. Time is linear in the modules.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rspirv::spirv::{Decoration, LinkageType};
use rustc_hash::FxHashMap;
use warpcheck_ir::{
    Array, Attrs, Const, ConstData, Def, EntityRef, EntryPoint, ExtensionId, ForeignId, Func,
    FuncId, Global, GlobalData, GlobalKind, Member, Module, Op, Pool, Recursion, Spec, SpecData,
    Type, TypeData, ValueData, Verified,
};

/// Why modules do not link.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// Two modules export this name, or have an entry point of it.
    #[error("`{0}` is defined twice")]
    Duplicate(String),
    /// Two modules disagree on the type of this.
    #[error("`{0}` has different types in two modules")]
    Mismatch(String),
    /// An entry point needs this, and nothing exports it.
    #[error("`{0}` is imported, and no module exports it")]
    Unresolved(String),
    /// This function calls itself by way of another module.
    #[error("`{0}` calls itself, and shaders cannot recurse")]
    Recursion(String),
}

/// Links `modules` into one valid module.
///
/// If any has an entry point, the result is a program: it exports nothing, and keeps only what entry
/// points reach. Otherwise it is a library, which keeps its exports and may still import.
pub fn link(modules: &[Verified<'_>]) -> Result<Module, LinkError> {
    let mut linked = Module::default();
    let mut variables = BTreeMap::new();
    for module in modules {
        Merger::new(module, &mut linked.pool).merge(&mut linked, &mut variables)?;
    }

    let mut exports = BTreeMap::new();
    for (id, func) in
        linked.funcs.iter().filter(|(_, func)| func.exported && func.entry().is_some())
    {
        if exports.insert(func.name.clone(), id).is_some() {
            return Err(LinkError::Duplicate(func.name.clone()));
        }
    }
    let mut resolved = FxHashMap::default();
    for (id, import) in linked.funcs.iter().filter(|(_, func)| func.entry().is_none()) {
        let export = *exports.entry(import.name.clone()).or_insert(id);
        let is_entry = linked.entry_points.iter().any(|entry| entry.func == export);
        if is_entry
            || (&import.params, import.result)
                != (&linked.funcs[export].params, linked.funcs[export].result)
        {
            return Err(LinkError::Mismatch(import.name.clone()));
        }
        resolved.insert(id, export);
    }
    let is_program = !linked.entry_points.is_empty();
    for func in linked.funcs.values_mut() {
        func.exported &= !is_program;
        for data in func.insts.values_mut() {
            if let Op::Call(callee) = &mut data.op {
                *callee = resolved.get(callee).copied().unwrap_or(*callee);
            }
        }
    }
    linked
        .prune()
        .map_err(|Recursion(func)| LinkError::Recursion(linked.funcs[func].name.clone()))?;
    let funcs = linked.funcs.values().filter(|func| func.entry().is_none()).map(|func| &func.name);
    let globals = linked
        .globals
        .values()
        .filter(|global| is_imported(&linked.pool, global))
        .map(|global| &global.name);
    match funcs.chain(globals).next().filter(|_| is_program) {
        Some(name) => Err(LinkError::Unresolved(name.clone())),
        None => Ok(linked),
    }
}

/// The words of the name by which a variable links, and its kind of linkage.
fn linkage<'p>(pool: &'p Pool, global: &GlobalData) -> Option<(&'p [u32], u32)> {
    pool[global.attrs].decorations.iter().find_map(|words| match words[..] {
        [decoration, ref name @ .., kind] if decoration == Decoration::LinkageAttributes as u32 => {
            Some((name, kind))
        }
        _ => None,
    })
}

/// Whether another module has to define the variable.
pub(crate) fn is_imported(pool: &Pool, global: &GlobalData) -> bool {
    linkage(pool, global).is_some_and(|(_, kind)| kind == LinkageType::Import as u32)
}

/// What the handles of one module become in the linked one.
struct Merger<'m> {
    from: &'m Module,
    types: FxHashMap<Type, Type>,
    consts: Vec<Const>,
    globals: Vec<Global>,
    specs: Vec<Spec>,
}

impl<'m> Merger<'m> {
    fn new(from: &'m Module, pool: &mut Pool) -> Self {
        let mut this = Self {
            from,
            types: FxHashMap::default(),
            consts: Vec::new(),
            globals: Vec::new(),
            specs: Vec::new(),
        };
        for old in from.pool.types.aggregates() {
            let new = match from.pool.types.get(old) {
                TypeData::Array(array) => {
                    pool.types.array_with(Array { element: this.ty(array.element), ..array })
                }
                TypeData::Struct(members) => pool.types.structure_with(
                    members
                        .iter()
                        .map(|&member| Member { ty: this.ty(member.ty), ..member })
                        .collect(),
                ),
                _ => old,
            };
            this.types.insert(old, new);
        }
        for old in from.pool.consts() {
            let ty = this.ty(from.pool.const_type(old));
            this.consts.push(match &from.pool[old] {
                &ConstData::Scalar(scalar, bits) => pool.scalar(scalar, bits),
                ConstData::Composite(_, parts) => {
                    pool.composite(ty, parts.iter().map(|part| this.consts[part.index()]).collect())
                }
                ConstData::Zero(_) => pool.zero(ty),
                ConstData::Undef(_) => pool.undef(ty),
            });
        }
        this
    }

    fn ty(&self, ty: Type) -> Type {
        self.types.get(&ty).copied().unwrap_or(ty)
    }

    fn attrs(&self, pool: &mut Pool, attrs: Attrs) -> Attrs {
        if attrs == Attrs::NONE { attrs } else { pool.attrs(self.from.pool[attrs].clone()) }
    }

    fn merge(
        mut self,
        into: &mut Module,
        variables: &mut BTreeMap<Vec<u32>, Global>,
    ) -> Result<(), LinkError> {
        let earlier: Vec<Global> = into.globals.keys().collect();
        for global in self.from.globals.values() {
            let merged = self.global(global, into, &earlier, variables)?;
            self.globals.push(merged);
        }
        let known: BTreeMap<_, _> =
            into.specs.iter().map(|(spec, data)| (data.id, (spec, data.default))).collect();
        for spec in self.from.specs.values() {
            let default = self.consts[spec.default.index()];
            self.specs.push(match known.get(&spec.id) {
                Some(&(other, its_default)) if its_default == default => other,
                Some(_) => return Err(LinkError::Mismatch(spec.name.clone())),
                None => into.specs.push(SpecData { default, ..spec.clone() }),
            });
        }
        let bases = [into.funcs.len(), into.extensions.len(), into.foreign.len()];
        self.from
            .extensions
            .values()
            .for_each(|extension| _ = into.extensions.push(extension.clone()));
        self.from.foreign.values().for_each(|foreign| _ = into.foreign.push(foreign.clone()));
        for func in self.from.funcs.values() {
            let copy = self.func(func, &mut into.pool, bases);
            into.funcs.push(copy);
        }
        for entry in &self.from.entry_points {
            if into.entry_point(&entry.name).is_some() {
                return Err(LinkError::Duplicate(entry.name.clone()));
            }
            into.entry_points.push(EntryPoint {
                func: FuncId::new(bases[0] + entry.func.index()),
                ..entry.clone()
            });
        }
        Ok(())
    }

    fn global(
        &self,
        old: &GlobalData,
        into: &mut Module,
        earlier: &[Global],
        variables: &mut BTreeMap<Vec<u32>, Global>,
    ) -> Result<Global, LinkError> {
        let mut new = GlobalData {
            ty: self.ty(old.ty),
            attrs: self.attrs(&mut into.pool, old.attrs),
            ..old.clone()
        };
        if let GlobalKind::Private(Some(initial)) = &mut new.kind {
            *initial = self.consts[initial.index()];
        }
        if let Some((name, _)) = linkage(&self.from.pool, old) {
            let global = match variables.entry(name.to_vec()) {
                Entry::Vacant(slot) => return Ok(*slot.insert(into.globals.push(new))),
                Entry::Occupied(slot) => *slot.get(),
            };
            let other = &mut into.globals[global];
            match [&new, other].map(|side| is_imported(&into.pool, side)) {
                _ if (new.ty, new.space()) != (other.ty, other.space()) => {
                    return Err(LinkError::Mismatch(new.name));
                }
                [false, false] => return Err(LinkError::Duplicate(new.name)),
                [false, true] => *other = new,
                [true, _] => {}
            }
            return Ok(global);
        }
        let is_bound = matches!(new.kind, GlobalKind::Buffer(_) | GlobalKind::Push);
        for &global in earlier.iter().filter(|_| is_bound) {
            let other = &mut into.globals[global];
            match (&mut other.kind, &mut new.kind) {
                (a, b) if a == b && other.ty == new.ty => return Ok(global),
                // Two views of one buffer.
                (GlobalKind::Buffer(a), GlobalKind::Buffer(b)) if a.slot == b.slot => {
                    (a.aliased, b.aliased) = (true, true)
                }
                (GlobalKind::Push, GlobalKind::Push) => return Err(LinkError::Mismatch(new.name)),
                _ => {}
            }
        }
        Ok(into.globals.push(new))
    }

    /// A copy whose values, instructions, blocks and variables keep their handles.
    fn func(&self, old: &Func, pool: &mut Pool, [funcs, extensions, foreign]: [usize; 3]) -> Func {
        let mut new = Func::new(old.name.clone(), &[], old.result.map(|ty| self.ty(ty)));
        new.params = old.params.iter().map(|&ty| self.ty(ty)).collect();
        (new.body, new.exported, new.flags) = (old.body.clone(), old.exported, old.flags);
        (new.insts, new.blocks, new.vars) =
            (old.insts.clone(), old.blocks.clone(), old.vars.clone());
        for value in old.values.values() {
            match value.def {
                Def::Const(constant) => new.constant(pool, self.consts[constant.index()]),
                def => new.values.push(ValueData {
                    ty: self.ty(value.ty),
                    def,
                    attrs: self.attrs(pool, value.attrs),
                }),
            };
        }
        for var in new.vars.values_mut() {
            (var.ty, var.attrs) = (self.ty(var.ty), self.attrs(pool, var.attrs));
        }
        for inst in old.all_insts() {
            let data = &mut new[inst];
            data.attrs = self.attrs(pool, data.attrs);
            data.op = match data.op {
                Op::Call(callee) => Op::Call(FuncId::new(funcs + callee.index())),
                Op::Extension(id) => Op::Extension(ExtensionId::new(extensions + id.index())),
                Op::Foreign(id) => Op::Foreign(ForeignId::new(foreign + id.index())),
                Op::Spec(spec) => Op::Spec(self.specs[spec.index()]),
                Op::Switch(labels) => Op::Switch(pool.labels(self.from.pool[labels].to_vec())),
                Op::BranchTable(labels) => {
                    Op::BranchTable(pool.labels(self.from.pool[labels].to_vec()))
                }
                op => op.map_globals(|global| self.globals[global.index()]),
            };
        }
        new
    }
}
