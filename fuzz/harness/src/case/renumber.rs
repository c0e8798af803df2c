//! A shader whose local and global ids are computed from its lanes.
//!
//! Many shaders take local index `i` to be lane `i % size` of subgroup `i / size`. Vulkan does not promise that,
//! so nothing is promised of what they write. In full subgroups, this form makes it true.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Module, Operand};
use spirv::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass, Word};
use warpcheck_ir::spirv::{Spirv, SpirvVersion};
use warpcheck_script::reflect;

/// The id that is decorated as `builtin`.
fn find(module: &Module, builtin: BuiltIn) -> Option<Word> {
    let note = module
        .annotations
        .iter()
        .find(|it| it.operands.last() == Some(&Operand::BuiltIn(builtin)))?;
    note.operands[0].id_ref_any()
}

/// `module` in that form, if it has one entry point. The result has not been validated.
pub(super) fn by_lanes(module: &Spirv) -> Option<Spirv> {
    let lists_all = module.version() >= SpirvVersion::V1_4;
    let mut b = Builder::new_from_module(
        reflect::load(module).ok().filter(|it| it.entry_points.len() == 1)?,
    );
    let entry = b.module_ref().entry_points[0].operands.get(1)?.id_ref_any();
    let function = b.module_ref().functions.iter().position(|it| it.def_id() == entry)?;
    let word = b.type_int(32, 0);
    let triple = b.type_vector(word, 3);
    let inputs = [
        (BuiltIn::SubgroupId, word),
        (BuiltIn::SubgroupSize, word),
        (BuiltIn::SubgroupLocalInvocationId, word),
        (BuiltIn::WorkgroupId, triple),
    ];
    let inputs = inputs.map(|(builtin, ty)| (input(&mut b, builtin, ty), ty));
    let outputs = [
        (BuiltIn::LocalInvocationIndex, word),
        (BuiltIn::LocalInvocationId, triple),
        (BuiltIn::GlobalInvocationId, triple),
    ];
    let outputs = outputs.map(|(builtin, ty)| make_private(&mut b, builtin, [ty, word], lists_all));
    let size = workgroup_size(&mut b, [word, triple])?;

    // The code is built in a block of its own, and then moved behind the variables.
    b.select_function(Some(function)).ok()?;
    b.begin_block(None).ok()?;
    let [subgroup, lanes, lane, group] = inputs.map(|(id, ty)| b.load(ty, None, id, None, []).ok());
    let first = b.i_mul(word, None, subgroup?, lanes?).ok()?;
    let index = b.i_add(word, None, first, lane?).ok()?;
    let (mut rest, mut position) = (index, Vec::new());
    for axis in 0..3 {
        let side = b.composite_extract(word, None, size, [axis]).ok()?;
        position.push(b.u_mod(word, None, rest, side).ok()?);
        rest = b.u_div(word, None, rest, side).ok()?;
    }
    let local = b.composite_construct(triple, None, position).ok()?;
    let corner = b.i_mul(triple, None, group?, size).ok()?;
    let global = b.i_add(triple, None, corner, local).ok()?;
    for (variable, value) in outputs.into_iter().zip([index, local, global]) {
        variable.map_or(Ok(()), |variable| b.store(variable, value, None, [])).ok()?;
    }
    let mut module = b.module();
    let blocks = &mut module.functions[function].blocks;
    let (code, start) = (blocks.pop()?.instructions, &mut blocks.first_mut()?.instructions);
    let at =
        start.iter().rposition(|it| it.class.opcode == Op::Variable).map_or(0, |last| last + 1);
    start.splice(at..at, code);
    Spirv::from_words(module.assemble()).ok()
}

/// The variable for `builtin`, which is declared and listed if it was not.
fn input(b: &mut Builder, builtin: BuiltIn, ty: Word) -> Word {
    let id = find(b.module_ref(), builtin).unwrap_or_else(|| {
        let pointer = b.type_pointer(None, StorageClass::Input, ty);
        let id = b.variable(pointer, None, StorageClass::Input, None);
        b.decorate(id, Decoration::BuiltIn, [Operand::BuiltIn(builtin)]);
        id
    });
    let listed = &mut b.module_mut().entry_points[0].operands;
    listed.extend(Some(Operand::IdRef(id)).filter(|it| !listed.contains(it)));
    id
}

/// Turns the variable for `builtin` into a private one. `types` are its own and that of a component.
fn make_private(
    b: &mut Builder,
    builtin: BuiltIn,
    types: [Word; 2],
    lists_all: bool,
) -> Option<Word> {
    let id = find(b.module_ref(), builtin)?;
    let [whole, part] = types.map(|ty| b.type_pointer(None, StorageClass::Private, ty));
    let (module, own) = (b.module_mut(), Operand::IdRef(id));
    module.annotations.retain(|it| it.operands.first() != Some(&own));
    module.types_global_values.retain(|it| it.result_id != Some(id));
    let listed = &mut module.entry_points[0].operands;
    listed.retain(|it| *it != own);
    listed.extend(lists_all.then_some(own.clone()));
    let chains = module
        .all_inst_iter_mut()
        .filter(|it| matches!(it.class.opcode, Op::AccessChain | Op::InBoundsAccessChain));
    chains
        .filter(|it| it.operands.first() == Some(&own))
        .for_each(|it| it.result_type = Some(part));
    let class = vec![Operand::StorageClass(StorageClass::Private)];
    b.insert_types_global_values(
        InsertPoint::End,
        Instruction::new(Op::Variable, Some(whole), Some(id), class),
    );
    Some(id)
}

fn workgroup_size(b: &mut Builder, [word, triple]: [Word; 2]) -> Option<Word> {
    find(b.module_ref(), BuiltIn::WorkgroupSize).or_else(|| {
        let sides = b.module_ref().execution_modes.iter().find_map(|it| match &it.operands[..] {
            [
                _,
                Operand::ExecutionMode(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId),
                sides @ ..,
            ] => Some(sides.to_vec()),
            _ => None,
        });
        let side = |it: Operand| {
            if let Operand::LiteralBit32(side) = it {
                Some(b.constant_bit32(word, side))
            } else {
                it.id_ref_any()
            }
        };
        let sides = sides?.into_iter().map(side).collect::<Option<Vec<_>>>()?;
        Some(b.spec_constant_composite(triple, sides))
    })
}
