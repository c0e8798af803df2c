//! The edits that lowerings share: replacing instructions, and replacing types.
//!
//! Each takes time linear in the module.

use rustc_hash::FxHashMap;
use warpcheck_ir::{
    Array, Block, Builder, Const, ConstData, FuncId, GlobalKind, Inst, InstData, Member, Module,
    Pool, Substitution, Type, TypeData, Value,
};

/// Replaces each instruction of `func` that `select` picks by what `expand` builds in its place.
/// `expand` gives the value that stands for the result. What it builds is not visited.
pub(crate) fn expand(
    module: &mut Module,
    func: FuncId,
    select: impl Fn(&InstData) -> bool,
    mut expand: impl FnMut(&mut Builder<'_>, Inst, &InstData) -> Option<Value>,
) {
    let code = &module.funcs[func];
    let holds_one = |&block: &Block| code[block].insts.iter().any(|&inst| select(&code[inst]));
    let blocks: Vec<Block> = code.all_blocks().filter(holds_one).collect();
    let mut substitution = Substitution::default();
    for block in blocks {
        let insts = std::mem::take(&mut module.funcs[func][block].insts);
        let mut b = Builder::at_end(module, func, block);
        for inst in insts {
            if !select(&b.func()[inst]) {
                b.append(inst);
                continue;
            }
            let data = b.func()[inst].clone();
            let first_new = b.func().insts.next_key();
            b.locate(data.attrs, data.line);
            if let (Some(new), Some(&old)) = (expand(&mut b, inst, &data), data.results.first()) {
                if b.func().def_inst(new).is_some_and(|def| def >= first_new) {
                    b.func_mut()[new].attrs = b.func()[old].attrs;
                }
                substitution.insert(old, new);
            }
        }
    }
    substitution.apply(&mut module.funcs[func]);
}

/// Puts what `build` builds at the very start of `func`.
pub(crate) fn prepend(module: &mut Module, func: FuncId, build: impl FnOnce(&mut Builder<'_>)) {
    let mut b = Builder::new(module, func);
    let block = b.block();
    let code = std::mem::take(&mut b.func_mut()[block].insts);
    build(&mut b);
    b.func_mut()[block].insts.extend(code);
}

/// A replacement of types that are no aggregates, carried into aggregates and constants.
pub(crate) struct Retyping<F> {
    leaf: F,
    aggregates: FxHashMap<Type, Type>,
    consts: FxHashMap<Const, Const>,
}

impl<F: Fn(Type) -> Type> Retyping<F> {
    /// An aggregate keeps its layout unless a part changes size. A constant keeps its bits.
    pub(crate) fn new(pool: &mut Pool, leaf: F) -> Self {
        let mut this =
            Self { leaf, aggregates: FxHashMap::default(), consts: FxHashMap::default() };
        for old in pool.types.aggregates() {
            let types = &mut pool.types;
            let same_size = |ty: Type| types.facts(ty).size == types.facts(this.ty(ty)).size;
            let new = match types.get(old) {
                TypeData::Array(array) if same_size(array.element) => {
                    types.array_with(Array { element: this.ty(array.element), ..array })
                }
                TypeData::Array(array) => types.array(this.ty(array.element), array.length),
                TypeData::Struct(members) if members.iter().all(|member| same_size(member.ty)) => {
                    let retyped = |member: &Member| Member { ty: this.ty(member.ty), ..*member };
                    types.structure_with(members.iter().map(retyped).collect())
                }
                TypeData::Struct(members) => {
                    let fields: Vec<Type> =
                        members.iter().map(|member| this.ty(member.ty)).collect();
                    types.structure(&fields)
                }
                _ => old,
            };
            this.aggregates.insert(old, new);
        }
        for old in pool.consts() {
            let ty = this.ty(pool.const_type(old));
            if ty == pool.const_type(old) {
                continue;
            }
            let new = match pool[old].clone() {
                ConstData::Scalar(_, bits) => pool.splat(ty, bits),
                ConstData::Zero(_) => pool.zero(ty),
                ConstData::Undef(_) => pool.undef(ty),
                ConstData::Composite(_, parts) => {
                    pool.composite(ty, parts.iter().map(|&part| this.constant(part)).collect())
                }
            };
            this.consts.insert(old, new);
        }
        this
    }

    /// What `ty` becomes.
    pub(crate) fn ty(&self, ty: Type) -> Type {
        if ty.is_aggregate() {
            self.aggregates.get(&ty).copied().unwrap_or(ty)
        } else {
            (self.leaf)(ty)
        }
    }

    fn constant(&self, constant: Const) -> Const {
        self.consts.get(&constant).copied().unwrap_or(constant)
    }

    /// Changes every declaration, value and constant operand. Instructions keep their ops.
    pub(crate) fn apply(&self, module: &mut Module) {
        for global in module.globals.values_mut() {
            global.ty = self.ty(global.ty);
            if let GlobalKind::Private(Some(initial)) = &mut global.kind {
                *initial = self.constant(*initial);
            }
        }
        for func in module.funcs.values_mut() {
            let declared = func.params.iter_mut().chain(&mut func.result);
            declared
                .chain(func.vars.values_mut().map(|var| &mut var.ty))
                .for_each(|ty| *ty = self.ty(*ty));
            let mut substitution = Substitution::default();
            for value in func.values.keys() {
                match func.as_const(value) {
                    Some(old) => {
                        substitution.insert(value, func.constant(&module.pool, self.constant(old)))
                    }
                    None => func[value].ty = self.ty(func.ty(value)),
                }
            }
            substitution.apply(func);
        }
    }
}
