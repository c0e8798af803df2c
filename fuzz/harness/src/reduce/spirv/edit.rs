//! Edits of a SPIR-V module. Each may leave one that is invalid or undefined; the keeper rejects those.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, ExecutionMode, Op, Word};
use rustc_hash::FxHashMap;

use super::index::{
    Defs, Site, body, branch_to, builtins, constant, fresh_id, id_at, literal, merge_of, slot,
    substitute, successors,
};
use super::nesting;
use super::tidy::{repair_flow, retain_code};

/// A part of a module, outside its functions, from which single instructions can be dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    Capabilities,
    Extensions,
    Modes,
    Annotations,
}

impl Section {
    fn of(self, module: &mut Module) -> &mut Vec<Instruction> {
        match self {
            Self::Capabilities => &mut module.capabilities,
            Self::Extensions => &mut module.extensions,
            Self::Modes => &mut module.execution_modes,
            Self::Annotations => &mut module.annotations,
        }
    }
}

/// A change to a module.
#[derive(Clone, Debug)]
pub(super) enum Change {
    /// Removes an instruction; its result becomes a constant with these components.
    Remove(Site, Vec<u64>),
    /// Replaces an instruction by another id.
    Bypass(Site, Word),
    /// Makes an operand another id.
    Operand(Site, usize, Word),
    /// Makes an operand a constant with these bits in each component.
    Constant(Site, usize, u64),
    /// Turns a conditional branch or a switch into a branch to this label.
    Follow(Site, Word),
    DropCase(Site, usize),
    /// Makes the loop with this merge instruction run once.
    Unloop(Site),
    /// Appends to the block that ends here the block that only it branches to.
    Join(Site),
    /// Makes the branches to the block that holds only this one go where it goes.
    Skip(Site),
    /// Replaces a call by the one block of its callee.
    Inline(Site),
    /// Stores the last index of this access chain to element 0, which the chain then reaches.
    ShowIndex(Site),
    Drop(Section, Instruction),
    /// Drops the last member of a struct, or shortens an array to this length.
    Shorten(Word, u64),
    /// Drops this member of a struct.
    DropMember(Word, u64),
    /// Puts the first part of an array or a struct in its place.
    Unwrap(Word),
    StripDebug {
        keeps_names: bool,
    },
    WorkgroupSize([u32; 3]),
    /// Makes one invocation, which reads these local and workgroup ids from its built-ins.
    Pin {
        local: [u32; 3],
        group: [u32; 3],
    },
}

fn nop() -> Instruction {
    Instruction::new(Op::Nop, None, None, Vec::new())
}

/// Applies `changes`, which were all listed for `module` as it is now.
pub(super) fn apply(module: &mut Module, changes: &[&Change]) {
    let mut map = FxHashMap::default();
    // These keep every site where it is. One may find that an earlier one has taken its instruction.
    changes.iter().for_each(|change| _ = in_place(module, change, &mut map));
    for change in changes.iter().rev() {
        match **change {
            Change::Inline(site) => _ = inline(module, site, &mut map),
            Change::Join(site) => _ = join(module, site, &mut map),
            Change::Skip(site) => _ = skip(module, site),
            Change::ShowIndex(site) => _ = show_index(module, site),
            Change::StripDebug { keeps_names } => strip_debug(module, keeps_names),
            _ => {}
        }
    }
    module.functions.iter_mut().for_each(|it| it.blocks.retain(|block| block.label.is_some()));
    substitute(module, &map);
    retain_code(module, |inst| inst.class.opcode != Op::Nop);
    let moves = |it: &&Change| {
        matches!(
            it,
            Change::Follow(..) | Change::DropCase(..) | Change::Unloop(_) | Change::Join(_)
        )
    };
    if changes.iter().any(moves) {
        repair_flow(module);
    }
}

fn in_place(module: &mut Module, change: &Change, map: &mut FxHashMap<Word, Word>) -> Option<()> {
    match *change {
        Change::Remove(site, ref sample) => {
            let inst = std::mem::replace(slot(module, site), nop());
            map.insert(inst.result_id?, constant(module, inst.result_type?, sample)?);
        }
        Change::Bypass(site, id) => {
            _ = map.insert(std::mem::replace(slot(module, site), nop()).result_id?, id)
        }
        Change::Operand(site, at, id) => {
            *slot(module, site).operands.get_mut(at)? = Operand::IdRef(id)
        }
        Change::Constant(site, at, bits) => {
            let old = id_at(slot(module, site), at)?;
            let ty = Defs::new(module).type_of(old)?;
            slot(module, site).operands[at] = Operand::IdRef(constant(module, ty, &[bits; 4])?);
        }
        Change::Follow(site, label) => {
            *slot(module, site) = branch_to(label);
            let code = &mut module.functions[site.func].blocks[site.block].instructions;
            *code.iter_mut().find(|inst| inst.class.opcode == Op::SelectionMerge)? = nop();
        }
        Change::DropCase(site, case) => {
            let operands = &mut slot(module, site).operands;
            (operands.len() >= 4 + 2 * case)
                .then(|| drop(operands.drain(2 + 2 * case..4 + 2 * case)))?;
        }
        Change::Unloop(site) => unloop(module, site)?,
        Change::Drop(section, ref inst) => section.of(module).retain(|other| other != inst),
        Change::Shorten(ty, length) => shorten(module, ty, length)?,
        Change::DropMember(ty, member) => nesting::drop_member(module, ty, member)?,
        Change::Unwrap(ty) => nesting::unwrap(module, ty)?,
        Change::WorkgroupSize(size) => resize(module, size),
        Change::Pin { local, group } => pin(module, local, group, map)?,
        Change::Join(_)
        | Change::Skip(_)
        | Change::Inline(_)
        | Change::ShowIndex(_)
        | Change::StripDebug { .. } => {}
    }
    Some(())
}

fn unloop(module: &mut Module, site: Site) -> Option<()> {
    let exit = id_at(&std::mem::replace(slot(module, site), nop()), 0)?;
    let blocks = &mut module.functions[site.func].blocks;
    let header = blocks[site.block].label_id()?;
    let latch =
        blocks[site.block..].iter_mut().find(|block| successors(block).contains(&header))?;
    *latch.instructions.last_mut()? = branch_to(exit);
    // The test at the loop's head is taken to pass.
    let test = blocks[site.block..].iter_mut().find(|it| {
        merge_of(it).is_none() && successors(it).len() == 2 && successors(it).contains(&exit)
    })?;
    let onward = successors(test).into_iter().find(|&label| label != exit)?;
    *test.instructions.last_mut()? = branch_to(onward);
    Some(())
}

fn join(module: &mut Module, site: Site, map: &mut FxHashMap<Word, Word>) -> Option<()> {
    let blocks = &mut module.functions[site.func].blocks;
    let [target] = successors(&blocks[site.block])[..] else { return None };
    let next = site.block
        + 1
        + blocks[site.block + 1..].iter().position(|it| it.label_id() == Some(target))?;
    let moved = std::mem::take(&mut blocks[next].instructions);
    blocks[next].label = None;
    map.insert(target, blocks[site.block].label_id()?);
    let code = &mut blocks[site.block].instructions;
    code.pop();
    let merge = code.pop_if(|inst| inst.class.opcode == Op::LoopMerge);
    for inst in moved {
        match (inst.class.opcode, inst.result_id, id_at(&inst, 0)) {
            (Op::Phi, Some(id), Some(only)) => _ = map.insert(id, only),
            _ => code.push(inst),
        }
    }
    let end = code.len().checked_sub(1)?;
    code.splice(end..end, merge);
    Some(())
}

fn skip(module: &mut Module, site: Site) -> Option<()> {
    let target = id_at(slot(module, site), 0)?;
    let blocks = &mut module.functions[site.func].blocks;
    let skipped = blocks[site.block].label_id()?;
    let source = blocks.iter().find(|it| successors(it).contains(&skipped))?.label_id()?;
    blocks[site.block].label = None;
    for inst in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        let stand_in = if inst.class.opcode == Op::Phi { source } else { target };
        let ids = inst.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        ids.filter(|id| **id == skipped).for_each(|id| *id = stand_in);
    }
    Some(())
}

fn inline(module: &mut Module, site: Site, map: &mut FxHashMap<Word, Word>) -> Option<()> {
    let call = slot(module, site).clone();
    let callee =
        module.functions.iter().find(|function| function.def_id() == id_at(&call, 0))?.clone();
    let [only] = &callee.blocks[..] else { return None };
    let arguments = call.operands[1..].iter().filter_map(Operand::id_ref_any);
    let mut renamed: FxHashMap<Word, Word> =
        callee.parameters.iter().filter_map(|it| it.result_id).zip(arguments).collect();
    let mut code = only.instructions.clone();
    for inst in &mut code {
        for id in inst.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
            *id = renamed.get(id).copied().unwrap_or(*id);
        }
        if let Some(id) = &mut inst.result_id {
            *id = *renamed.entry(*id).or_insert_with(|| fresh_id(module));
        }
    }
    map.extend(call.result_id.zip(id_at(&code.pop()?, 0)));
    let (variables, code): (Vec<_>, Vec<_>) =
        code.into_iter().partition(|inst| inst.class.opcode == Op::Variable);
    let blocks = &mut module.functions[site.func].blocks;
    blocks[site.block].instructions.splice(site.at..=site.at, code);
    blocks[0].instructions.splice(0..0, variables);
    Some(())
}

fn show_index(module: &mut Module, site: Site) -> Option<()> {
    let chain = slot(module, site).clone();
    let (defs, last) = (Defs::new(module), chain.operands.len().checked_sub(1)?);
    let (mut index, element) = (id_at(&chain, last)?, id_at(defs.get(chain.result_type?)?, 1)?);
    let index_type = defs.type_of(index)?;
    slot(module, site).operands[last] = Operand::IdRef(constant(module, index_type, &[])?);
    let mut code = Vec::new();
    if index_type != element {
        let operands = vec![Operand::IdRef(index)];
        index = fresh_id(module);
        code.push(Instruction::new(Op::Bitcast, Some(element), Some(index), operands));
    }
    code.push(Instruction::new(
        Op::Store,
        None,
        None,
        [chain.result_id?, index].map(Operand::IdRef).into(),
    ));
    module.functions[site.func].blocks[site.block]
        .instructions
        .splice(site.at + 1..site.at + 1, code);
    Some(())
}

fn shorten(module: &mut Module, ty: Word, length: u64) -> Option<()> {
    let at = module.types_global_values.iter().position(|inst| inst.result_id == Some(ty))?;
    if module.types_global_values[at].class.opcode == Op::TypeStruct {
        module.types_global_values[at].operands.truncate(length as usize);
        let gone = |inst: &Instruction| {
            inst.class.opname.starts_with("Member")
                && id_at(inst, 0) == Some(ty)
                && literal(inst, 1) >= Some(length)
        };
        module.annotations.retain(|inst| !gone(inst));
        module.debug_names.retain(|inst| !gone(inst));
        return Some(());
    }
    let counter = Defs::new(module).type_of(id_at(&module.types_global_values[at], 1)?)?;
    let id = constant(module, counter, &[length])?;
    let declarations = &mut module.types_global_values;
    declarations[at].operands[1] = Operand::IdRef(id);
    // The length must be declared before the array.
    let from = declarations
        .iter()
        .position(|inst| inst.result_id == Some(id))
        .filter(|&from| from > at)?;
    declarations[at..=from].rotate_right(1);
    Some(())
}

fn strip_debug(module: &mut Module, keeps_names: bool) {
    let named = |inst: &&Instruction| matches!(inst.operands.first(), Some(Operand::LiteralString(name)) if name.starts_with("NonSemantic."));
    let sets: Vec<Word> =
        module.ext_inst_imports.iter().filter(named).filter_map(|inst| inst.result_id).collect();
    let means_something = |inst: &Instruction| match inst.class.opcode {
        Op::Line | Op::NoLine => false,
        Op::ExtInst => id_at(inst, 0).is_none_or(|set| !sets.contains(&set)),
        _ => true,
    };
    retain_code(module, means_something);
    module.types_global_values.retain(means_something);
    module.debug_string_source.clear();
    module.debug_names.retain(|_| keeps_names);
    module.debug_module_processed.clear();
}

pub(super) fn is_size_mode(mode: &Instruction) -> bool {
    matches!(
        mode.operands.get(1),
        Some(Operand::ExecutionMode(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId))
    )
}

/// The workgroup size of the first entry point, before specialisation.
pub(super) fn workgroup_size(module: &Module) -> [u32; 3] {
    let defs = Defs::new(module);
    let overriding =
        builtins(module).find(|it| it.1 == BuiltIn::WorkgroupSize).and_then(|it| defs.get(it.0));
    let mode = module.execution_modes.iter().find(|mode| is_size_mode(mode));
    let source = overriding.map(|inst| (inst, 0)).or(mode.map(|inst| (inst, 2)));
    [0, 1, 2].map(|axis| {
        let read = |(inst, first): (&Instruction, usize)| {
            literal(inst, first + axis).or_else(|| defs.bits(id_at(inst, first + axis)?))
        };
        source.and_then(read).map_or(1, |size| size as u32)
    })
}

fn resize(module: &mut Module, size: [u32; 3]) {
    module
        .annotations
        .retain(|inst| inst.operands.get(2) != Some(&Operand::BuiltIn(BuiltIn::WorkgroupSize)));
    module.execution_modes.retain(|mode| !is_size_mode(mode));
    for entry in module.entry_points.iter().filter_map(|entry| id_at(entry, 1)) {
        let head = [Operand::IdRef(entry), Operand::ExecutionMode(ExecutionMode::LocalSize)];
        let operands = head.into_iter().chain(size.map(Operand::LiteralBit32)).collect();
        module.execution_modes.push(Instruction::new(Op::ExecutionMode, None, None, operands));
    }
}

fn pin(
    module: &mut Module,
    local: [u32; 3],
    group: [u32; 3],
    map: &mut FxHashMap<Word, Word>,
) -> Option<()> {
    let size = workgroup_size(module).map(u64::from);
    let (local, group) = (local.map(u64::from), group.map(u64::from));
    let (defs, kinds) = (Defs::new(module), builtins(module).collect::<FxHashMap<_, _>>());
    let loads = body(module).filter(|(_, inst)| inst.class.opcode == Op::Load).filter_map(
        |(site, load)| {
            let pointer = id_at(load, 0)?;
            let whole = match kinds.get(&defs.root(pointer))? {
                BuiltIn::LocalInvocationId => local,
                BuiltIn::WorkgroupId => group,
                BuiltIn::GlobalInvocationId => {
                    [0, 1, 2].map(|axis| group[axis] * size[axis] + local[axis])
                }
                BuiltIn::LocalInvocationIndex => {
                    [(local[2] * size[1] + local[1]) * size[0] + local[0]; 3]
                }
                _ => return None,
            };
            let axis = if pointer == defs.root(pointer) {
                0
            } else {
                defs.bits(id_at(defs.get(pointer)?, 1)?)?
            };
            Some(Change::Remove(site, whole.get(axis as usize..)?.to_vec()))
        },
    );
    for load in loads.collect::<Vec<_>>() {
        in_place(module, &load, map)?;
    }
    resize(module, [1; 3]);
    Some(())
}
