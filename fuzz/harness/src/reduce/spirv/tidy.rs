//! Makes a module whole again after edits, and removes what nothing needs.

use rspirv::dr::{Function, Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::index::{
    Defs, body, branch_to, builtins, constant, id_at, merge_of, substitute, successors, used_ids,
};

/// Drops the blocks that no path reaches, and makes phis agree with the edges that are left. A block
/// that a merge instruction still names stays, empty.
pub(super) fn repair_flow(module: &mut Module) {
    let mut map = FxHashMap::default();
    for func in 0..module.functions.len() {
        drop_unreachable(&mut module.functions[func]);
        let mut entries = FxHashMap::<Word, Vec<Word>>::default();
        for block in &module.functions[func].blocks {
            for target in successors(block) {
                let sources = entries.entry(target).or_default();
                sources.extend(block.label_id().filter(|label| !sources.contains(label)));
            }
        }
        let defined: FxHashSet<Word> =
            module.all_inst_iter().filter_map(|inst| inst.result_id).collect();
        let phis: Vec<_> = body(module)
            .filter(|(site, inst)| site.func == func && inst.class.opcode == Op::Phi)
            .map(|(site, inst)| (site, inst.clone()))
            .collect();
        for (site, phi) in phis {
            let label = module.functions[func].blocks[site.block].label_id();
            let mut operands = Vec::new();
            for &source in label.and_then(|label| entries.get(&label)).into_iter().flatten() {
                let given =
                    phi.operands.chunks_exact(2).find(|pair| pair[1] == Operand::IdRef(source));
                let value =
                    given.and_then(|pair| pair[0].id_ref_any()).filter(|id| defined.contains(id));
                let value = value.or_else(|| constant(module, phi.result_type?, &[]));
                operands.extend([value.unwrap_or(0), source].map(Operand::IdRef));
            }
            let slot = &mut module.functions[func].blocks[site.block].instructions[site.at];
            // A phi that the edit left with one edge has no choice to make.
            if let ([Operand::IdRef(only), _], Some(id), true) =
                (&operands[..], phi.result_id, operands != phi.operands)
            {
                map.insert(id, *only);
                *slot = Instruction::new(Op::Nop, None, None, Vec::new());
            } else if sorted(&operands) != sorted(&phi.operands) {
                slot.operands = operands;
            }
        }
    }
    substitute(module, &map);
    retain_code(module, |inst| inst.class.opcode != Op::Nop);
}

fn sorted(operands: &[Operand]) -> Vec<Word> {
    let mut ids: Vec<Word> = operands.iter().filter_map(Operand::id_ref_any).collect();
    ids.sort_unstable();
    ids
}

fn drop_unreachable(function: &mut Function) {
    let blocks: FxHashMap<Word, _> =
        function.blocks.iter().filter_map(|it| Some((it.label_id()?, it))).collect();
    let (mut reached, mut named) = (FxHashSet::default(), FxHashMap::default());
    let mut pending: Vec<Word> =
        function.blocks.first().and_then(|entry| entry.label_id()).into_iter().collect();
    while let Some(label) = pending.pop() {
        let Some(block) = blocks.get(&label).filter(|_| reached.insert(label)) else { continue };
        pending.extend(successors(block));
        if let Some(merge) = merge_of(block) {
            let unreachable = Instruction::new(Op::Unreachable, None, None, Vec::new());
            named.extend(id_at(merge, 0).map(|exit| (exit, unreachable)));
            named.extend(id_at(merge, 1).map(|latch| (latch, branch_to(label))));
        }
    }
    function.blocks.retain_mut(|block| {
        let label = block.label_id().unwrap_or_default();
        reached.contains(&label)
            || named.remove(&label).map(|end| block.instructions = vec![end]).is_some()
    });
}

pub(super) fn retain_code(module: &mut Module, keep: impl Fn(&Instruction) -> bool) {
    let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks);
    blocks.for_each(|block| block.instructions.retain(&keep));
}

/// Whether an instruction of a body matters even if its result is unused.
fn acts(inst: &Instruction) -> bool {
    inst.result_id.is_none()
        || inst.class.opcode == Op::FunctionCall
        || inst.class.opname.starts_with("Atomic")
}

/// Removes the declarations and functions that no entry point needs; with `code`, also the instructions
/// whose results are unused, and the stores to variables that nothing reads.
pub(super) fn sweep(module: &mut Module, code: bool) {
    let defs = Defs::new(module);
    let local_target = |store: &Instruction| {
        let root = defs.root(id_at(store, 0).filter(|_| code && store.class.opcode == Op::Store)?);
        let private = [StorageClass::Function, StorageClass::Private, StorageClass::Workgroup];
        let class =
            defs.get(root).filter(|it| it.class.opcode == Op::Variable)?.operands.first()?;
        private.map(Operand::StorageClass).contains(class).then_some(root)
    };
    // What else becomes live with an id: a function's body, a variable's stores, a decoration's operands.
    let mut brings = FxHashMap::<Word, Vec<Word>>::default();
    for function in &module.functions {
        for inst in function.all_inst_iter().filter(|it| {
            !code
                || acts(it)
                || it.class.opcode == Op::FunctionParameter
                || it.class.opcode == Op::Label
        }) {
            let owner = local_target(inst).or(function.def_id()).unwrap_or_default();
            brings.entry(owner).or_default().extend(used_ids(inst).chain(inst.result_id));
        }
    }
    for inst in &module.annotations {
        brings.entry(id_at(inst, 0).unwrap_or_default()).or_default().extend(used_ids(inst));
    }
    let mut pending: Vec<Word> =
        module.entry_points.iter().filter_map(|entry| id_at(entry, 1)).collect();
    pending.extend(
        module
            .execution_modes
            .iter()
            .chain(&module.debug_string_source)
            .filter(|it| it.result_id.is_none())
            .flat_map(used_ids),
    );
    pending.extend(builtins(module).filter(|it| it.1 == BuiltIn::WorkgroupSize).map(|it| it.0));
    pending.extend(
        module
            .annotations
            .iter()
            .filter(|it| it.class.opname.starts_with("Group"))
            .flat_map(used_ids),
    );
    let mut live = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if live.insert(id) {
            pending.extend(defs.get(id).into_iter().flat_map(used_ids));
            pending.extend(brings.get(&id).into_iter().flatten());
        }
    }
    let is_needed = |inst: &Instruction| match inst.result_id {
        Some(id) => live.contains(&id),
        None => used_ids(inst).all(|id| live.contains(&id)),
    };
    module.functions.retain(|function| function.def.as_ref().is_some_and(is_needed));
    retain_code(module, is_needed);
    for section in [
        &mut module.ext_inst_imports,
        &mut module.debug_string_source,
        &mut module.debug_names,
        &mut module.annotations,
        &mut module.types_global_values,
    ] {
        section.retain(is_needed);
    }
    for entry in &mut module.entry_points {
        entry.operands.retain(|operand| operand.id_ref_any().is_none_or(|id| live.contains(&id)));
    }
}

/// Numbers the ids from 1, in the order of their definitions.
pub(super) fn renumber(module: &mut Module) {
    let numbers: FxHashMap<Word, Word> =
        module.all_inst_iter().filter_map(|inst| inst.result_id).zip(1..).collect();
    let bound = numbers.len() as Word + 1;
    for inst in module.all_inst_iter_mut() {
        let operands = inst.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        let ids = operands.chain(&mut inst.result_id).chain(&mut inst.result_type);
        ids.for_each(|id| *id = numbers.get(id).copied().unwrap_or(bound));
    }
    module.header.iter_mut().for_each(|header| header.bound = bound);
}
