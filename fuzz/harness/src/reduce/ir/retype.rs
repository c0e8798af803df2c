//! Replaces types by plainer ones throughout a small case: a vector by one lane, a width by 32 bits.

use warpcheck_ir::{Case, Const, Def, Func, Inst, Module, Op, Pool, Prim, Scalar, Type, Value};

use super::cells::Cells;
use super::edit::{Editor, components, constant};

/// Which types change.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mapping {
    /// Every vector becomes this lane of it.
    Lane(u8),
    /// Every integer and float becomes a 32-bit one.
    Words,
}

impl Mapping {
    fn ty(self, ty: Type) -> Type {
        match (self, ty.basic()) {
            (Self::Lane(_), Some((scalar, _))) => Type::scalar(scalar),
            (Self::Words, Some((scalar, _))) if scalar.is_int() => ty.with_component(Scalar::I32),
            (Self::Words, Some((scalar, _))) if scalar.is_float() => ty.with_component(Scalar::F32),
            _ => ty,
        }
    }

    /// What the components of a scalar or vector become.
    fn components(self, scalar: Scalar, components: &[u64]) -> Vec<u64> {
        let word = |&bits: &u64| match scalar {
            Scalar::Bool | Scalar::F32 => bits,
            _ if scalar.is_int() => scalar.signed(bits) as u64,
            _ => Scalar::F32.encode(scalar.decode(bits)),
        };
        match self {
            Self::Lane(lane) => vec![*pick(components, lane)],
            Self::Words => components.iter().map(word).collect(),
        }
    }

    fn constant(self, pool: &mut Pool, old: Const) -> Option<Const> {
        let ty = pool.const_type(old);
        let (scalar, components) = (ty.basic()?.0, components(pool, old)?);
        Some(constant(pool, self.ty(ty), &self.components(scalar, &components)))
    }
}

fn pick<T>(items: &[T], lane: u8) -> &T {
    &items[usize::from(lane).min(items.len() - 1)]
}

/// The mappings that would change something in `module`.
pub(super) fn mappings(module: &Module) -> Vec<Mapping> {
    let types: Vec<Type> = module
        .funcs
        .values()
        .flat_map(|func| func.all_insts().flat_map(|inst| func.types(&func[inst].results)))
        .collect();
    let lanes = types.iter().map(|ty| ty.lanes()).max().filter(|&lanes| lanes > 1).unwrap_or(0);
    let words = types.iter().any(|&ty| Mapping::Words.ty(ty) != ty);
    (0..lanes).map(Mapping::Lane).chain(words.then_some(Mapping::Words)).collect()
}

pub(super) fn apply(case: &mut Case, mapping: Mapping) -> Option<()> {
    for id in case.module.funcs.keys().collect::<Vec<_>>() {
        let func = &case.module.funcs[id];
        let idle: Vec<(Inst, Value)> = func
            .all_insts()
            .filter_map(|inst| Some((inst, stand_in(func, inst, mapping)?)))
            .collect();
        let mut editor = Editor::new(case, id);
        for (inst, value) in idle {
            editor.replace(inst, Vec::new(), &[value])?;
        }
        editor.finish();
        retype_func(&mut case.module.pool, &mut case.module.funcs[id], mapping);
    }
    if let Some(cells) = Cells::find(case) {
        retype_cells(case, cells, mapping)?;
    }
    Some(())
}

/// The operand that replaces an instruction which has nothing left to do under `mapping`.
fn stand_in(func: &Func, inst: Inst, mapping: Mapping) -> Option<Value> {
    let data = &func[inst];
    let (&first, &result) = (data.args.first()?, data.results.first()?);
    let of_vector = func.ty(first).lanes() > 1 && !is_builtin(func, first);
    match (data.op, mapping) {
        (Op::Construct, Mapping::Lane(lane)) if func.ty(result).lanes() > 1 => {
            Some(*pick(&data.args, lane))
        }
        (Op::Insert(at), Mapping::Lane(lane)) if of_vector => {
            Some(data.args[usize::from(at == u32::from(lane))])
        }
        (Op::Extract(_) | Op::Shuffle(_), Mapping::Lane(_)) => of_vector.then_some(first),
        (Op::Prim(Prim::Any | Prim::All | Prim::ExtractLane), Mapping::Lane(_)) => Some(first),
        (Op::Prim(Prim::UConvert | Prim::SConvert | Prim::FConvert), Mapping::Words) => Some(first),
        _ => None,
    }
}

fn is_builtin(func: &Func, value: Value) -> bool {
    func.def_inst(value).is_some_and(|inst| matches!(func[inst].op, Op::Builtin(_)))
}

fn retype_func(pool: &mut Pool, func: &mut Func, mapping: Mapping) {
    for value in func.values.keys().collect::<Vec<_>>() {
        if !matches!(func[value].def, Def::Const(_)) && !is_builtin(func, value) {
            func[value].ty = mapping.ty(func[value].ty);
        }
    }
    func.vars.values_mut().for_each(|var| var.ty = mapping.ty(var.ty));
    func.params.iter_mut().chain(&mut func.result).for_each(|ty| *ty = mapping.ty(*ty));
    for inst in func.all_insts().collect::<Vec<_>>() {
        for at in 0..func[inst].args.len() {
            let old = func.as_const(func[inst].args[at]);
            if let Some(new) = old.and_then(|old| mapping.constant(pool, old)) {
                func[inst].args[at] = func.constant(pool, new);
            }
        }
    }
}

fn retype_cells(case: &mut Case, mut cells: Cells, mapping: Mapping) -> Option<()> {
    let members = std::mem::take(&mut cells.members);
    let old = std::mem::take(&mut case.launch.buffers[cells.buffer].bytes);

    for member in members {
        let size = case.module.pool.types.member_size(&member) as usize;
        let mut bytes = old.get(member.offset as usize..)?.get(..size)?.to_vec();
        let ty = mapping.ty(member.ty);
        if let (Some((from, _)), Some((to, _))) = (member.ty.basic(), ty.basic()) {
            let read =
                |part: &[u8]| part.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let components: Vec<u64> = bytes.chunks(from.bytes() as usize).map(read).collect();
            let write = |bits: u64| bits.to_le_bytes().into_iter().take(to.bytes() as usize);
            bytes = mapping.components(from, &components).into_iter().flat_map(write).collect();
        }
        cells.push(case, ty, &bytes);
    }
    cells.commit(case);
    Some(())
}
