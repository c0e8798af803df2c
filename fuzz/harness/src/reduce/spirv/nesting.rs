//! Takes levels and members out of the types in memory, and the matching indices out of access chains.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, Word};

use super::index::{Defs, Site, body, constant, id_at, literal, slot};

/// One index of an access chain.
pub(super) struct Index {
    site: Site,
    operand: usize,
    id: Word,
    /// The type that it goes into.
    pub outer: Word,
    /// Its value, if that is constant.
    pub bits: Option<u64>,
}

/// The indices of all access chains, each chain's in order.
pub(super) fn indices(module: &Module, defs: &Defs<'_>) -> Vec<Index> {
    let mut all = Vec::new();
    let mut walk = |site, chain: &Instruction| {
        let mut outer = id_at(defs.get(defs.type_of(id_at(chain, 0)?)?)?, 1)?;
        for operand in 1..chain.operands.len() {
            let (id, declared) = (id_at(chain, operand)?, defs.get(outer)?);
            let bits = defs.bits(id);
            all.push(Index { site, operand, id, outer, bits });
            let member = if declared.class.opcode == Op::TypeStruct { bits? } else { 0 };
            outer = id_at(declared, member as usize)?;
        }
        Some(())
    };
    let is_chain = |op| matches!(op, Op::AccessChain | Op::InBoundsAccessChain);
    for (site, chain) in body(module).filter(|(_, inst)| is_chain(inst.class.opcode)) {
        walk(site, chain);
    }
    all
}

fn indices_into(module: &Module, ty: Word) -> Vec<Index> {
    let all = indices(module, &Defs::new(module));
    all.into_iter().filter(|index| index.outer == ty).collect()
}

/// The member of `ty` that a name or a decoration is about.
fn member_of(inst: &Instruction, ty: Word) -> Option<u64> {
    literal(inst, 1)
        .filter(|_| inst.class.opname.starts_with("Member") && id_at(inst, 0) == Some(ty))
}

/// Drops a `member` of the struct `ty`. The others keep their offsets.
pub(super) fn drop_member(module: &mut Module, ty: Word, member: u64) -> Option<()> {
    for index in indices_into(module, ty).into_iter().filter(|it| it.bits > Some(member)) {
        let counter = Defs::new(module).type_of(index.id)?;
        let lower = constant(module, counter, &[index.bits? - 1])?;
        slot(module, index.site).operands[index.operand] = Operand::IdRef(lower);
    }
    let declared = module.types_global_values.iter_mut().find(|it| it.result_id == Some(ty))?;
    declared.operands.remove(member as usize);
    for section in [&mut module.annotations, &mut module.debug_names] {
        section.retain(|inst| member_of(inst, ty) != Some(member));
        for inst in section {
            if let Some(later) = member_of(inst, ty).filter(|&it| it > member) {
                inst.operands[1] = Operand::LiteralBit32(later as u32 - 1);
            }
        }
    }
    Some(())
}

/// Puts the first part of the array or struct `ty` in its place, wherever a type holds it or points to it.
pub(super) fn unwrap(module: &mut Module, ty: Word) -> Option<()> {
    let part = id_at(Defs::new(module).get(ty)?, 0)?;
    for index in indices_into(module, ty).into_iter().rev() {
        slot(module, index.site).operands.remove(index.operand);
    }
    // A matrix has its layout from the member that holds it.
    let offset = Operand::Decoration(Decoration::Offset);
    let is_layout =
        |it: &&Instruction| member_of(it, ty) == Some(0) && !it.operands.contains(&offset);
    let layout: Vec<Instruction> = module.annotations.iter().filter(is_layout).cloned().collect();
    for holder in &mut module.types_global_values {
        let operands = (0..).zip(&mut holder.operands);
        for (member, operand) in operands.filter(|it| *it.1 == Operand::IdRef(ty)) {
            *operand = Operand::IdRef(part);
            for mut inst in layout.iter().filter(|_| holder.class.opcode == Op::TypeStruct).cloned()
            {
                inst.operands[0] = Operand::IdRef(holder.result_id?);
                inst.operands[1] = Operand::LiteralBit32(member);
                module.annotations.push(inst);
            }
        }
    }
    Some(())
}
