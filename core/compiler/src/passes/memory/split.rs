//! Splits array and struct variables whose first index is always a constant, one level at a time.

use warpcheck_ir::{Op, Root, SecondaryMap, Type, Var};

use super::{constant_step, variable_access};
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, require};

/// The most scalars in a variable that is split.
const MAX_LEAVES: u32 = 64;

pub fn run(editor: &mut Editor<'_>) {
    let mut settled = 0;
    // Each round looks only at the variables that the one before it made.
    while editor.func().vars.values().skip(settled).any(|var| var.ty.is_aggregate()) {
        let count = editor.func().vars.len();
        let parts = plan(editor, settled);
        settled = count;
        if editor.func().vars.len() > count {
            apply(editor, &parts);
        }
    }
}

/// Makes the variables for the parts of each variable that can be split.
fn plan(editor: &mut Editor<'_>, settled: usize) -> SecondaryMap<Var, Vec<Var>> {
    let code = editor.code();
    let mut verdicts = SecondaryMap::<Var, Option<Result<(), Decline>>>::new();
    for (var, path) in code.func.all_insts().filter_map(|inst| variable_access(code, inst)) {
        let ty = code.func[var].ty;
        let verdict = path.and_then(|path| {
            require(code.module.pool.types.facts(ty).leaves <= MAX_LEAVES, Decline::TooLarge)?;
            let is_constant =
                path.first().is_none_or(|&step| constant_step(code, ty, step).is_some());
            require(is_constant || editor.planted(), Decline::DynamicIndex)
        });
        if ty.is_aggregate() {
            verdicts[var] = Some(verdicts[var].unwrap_or(Ok(())).and(verdict));
        }
    }
    let mut parts = SecondaryMap::new();
    for (var, verdict) in verdicts.iter().skip(settled) {
        if verdict.and_then(|verdict| editor.count(verdict)).is_some() {
            let (types, ty) = (&editor.code().module.pool.types, editor.func()[var].ty);
            let indices = 0..types.part_count(ty).unwrap_or(0);
            let part_types: Vec<Type> =
                indices.filter_map(|at| types.part(ty, Some(at.into()))).collect();
            parts[var] = part_types.into_iter().map(|ty| editor.b.var(ty)).collect();
        }
    }
    parts
}

fn apply(editor: &mut Editor<'_>, parts: &SecondaryMap<Var, Vec<Var>>) {
    editor.each_inst(|editor, inst| {
        let Some((Root::Var(var), skip)) = editor.func()[inst].op.place() else {
            return Ok(Edit::Keep);
        };
        if parts[var].is_empty() {
            return Ok(Edit::Keep);
        }
        let (data, ty) = (editor.data(inst), editor.func()[var].ty);
        if let Some(&step) = data.args.get(skip) {
            let index = constant_step(editor.code(), ty, step).map_or(0, |step| step.0);
            let data = &mut editor.b.func_mut()[inst];
            data.op = data.op.map_vars(|_| parts[var][index as usize]);
            data.args.remove(skip);
            return Ok(Edit::Changed);
        }
        if let Op::Load(_) = data.op {
            let values: Vec<_> = parts[var].iter().map(|&part| editor.b.load(part, &[])).collect();
            let whole = editor.b.construct(ty, &values);
            return editor.replace(inst, &[whole]);
        }
        for (&part, index) in parts[var].iter().zip(0..) {
            let value = editor.b.extract(data.args[0], index);
            editor.b.store(part, &[], value);
        }
        Ok(Edit::Remove)
    });
}
