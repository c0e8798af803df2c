//! The edits that are worth trying once a module is small: each saves a few lines that a reader would
//! otherwise have to rule out.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op, Word};

use super::edit::Change;
use super::index::{body, id_at, merge_of, successors};
use super::lists::{for_insts, for_modules};
use super::{Draft, Edit, nesting};
use crate::reduce::Shown;

/// How many earlier ids are tried in the place of one.
const STAND_INS: usize = 2;

/// Lets an earlier pointer or load of the same type stand for a later one, the same one first. A result then
/// overwrites an input, and its own place goes.
pub(super) fn reuses(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        let is_access = view.is_pointer(inst) || inst.class.opcode == Op::Load;
        let own = body(view.module).filter(|(at, _)| at.func == site.func && is_access);
        let before = own.take_while(|&(at, _)| at != site).map(|(_, other)| other);
        let kind = |it: &Instruction| (it.class.opcode, it.result_type);
        let mut alike: Vec<&Instruction> = before.filter(|it| kind(it) == kind(inst)).collect();
        alike.sort_by_key(|it| it.operands != inst.operands);
        let ids = alike.into_iter().filter_map(|it| it.result_id).take(STAND_INS);
        ids.map(|id| Change::Bypass(site, id)).collect::<Vec<_>>()
    })
}

/// Lets another constant of the same type stand for one that is used once.
pub(super) fn shared_constants(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        let uses = |id: Word| {
            let operands = view.module.all_inst_iter().flat_map(|it| &it.operands);
            operands.filter(|it| **it == Operand::IdRef(id)).count()
        };
        let mut changes = Vec::new();
        for at in (0..inst.operands.len()).filter(|_| !view.is_pointer(inst)) {
            let is_lone = |&id: &Word| view.defs.opcode(id) == Some(Op::Constant) && uses(id) == 1;
            let Some(lone) = id_at(inst, at).filter(is_lone) else { continue };
            let ids = view.module.types_global_values.iter().filter_map(|it| it.result_id);
            let mut others: Vec<Word> = ids
                .filter(|&id| id != lone && view.defs.opcode(id) == Some(Op::Constant))
                .filter(|&id| view.defs.type_of(id) == view.defs.type_of(lone))
                .collect();
            others.sort_by_key(|&id| view.defs.bits(id));
            changes
                .extend(others.into_iter().take(STAND_INS).map(|id| Change::Operand(site, at, id)));
        }
        changes
    })
}

/// Joins the blocks of a construct that only follow one another, and branches past empty ones.
pub(super) fn blocks(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        let blocks = &view.module.functions[site.func].blocks;
        let target = id_at(inst, 0).filter(|_| inst.class.opcode == Op::Branch)?;
        let next = blocks.iter().find(|it| it.label_id() == Some(target))?;
        let entries = blocks.iter().filter(|it| successors(it).contains(&target)).count();
        let label = Operand::IdRef(blocks[site.block].label_id()?);
        let is_named = blocks.iter().filter_map(merge_of).any(|it| it.operands.contains(&label));
        if site.at == 0 && site.block > 0 && !is_named {
            return Some(Change::Skip(site));
        }
        let has_one_merge = merge_of(&blocks[site.block]).and(merge_of(next)).is_none();
        (entries == 1 && has_one_merge).then_some(Change::Join(site))
    })
}

/// Drops the members that no access chain names, and the arrays and structs of which only the first part is used.
pub(super) fn nesting(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_modules(draft, shown, |view| {
        let indices = nesting::indices(view.module, &view.defs);
        let is_block = |ty| {
            let blocks = [Decoration::Block, Decoration::BufferBlock].map(Operand::Decoration);
            let mut own = view.module.annotations.iter().filter(|it| id_at(it, 0) == Some(ty));
            own.any(|it| blocks.iter().any(|block| it.operands.contains(block)))
        };
        let mut changes = Vec::new();
        for (inst, ty) in view.module.types_global_values.iter().rev().map(|it| (it, it.result_id))
        {
            let Some(ty) = ty else { continue };
            let used = Vec::from_iter(indices.iter().filter(|it| it.outer == ty).map(|it| it.bits));
            match (inst.class.opcode, inst.operands.len() as u64) {
                _ if used.is_empty() => {}
                (Op::TypeStruct, members @ 2..) => {
                    let unused = (0..members).filter(|&member| !used.contains(&Some(member)));
                    changes.extend(unused.map(|member| Change::DropMember(ty, member)));
                }
                (Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray, _)
                    if !is_block(ty) && used.iter().all(Option::is_some) =>
                {
                    changes.push(Change::Unwrap(ty));
                }
                _ => {}
            }
        }
        changes
    })
}
