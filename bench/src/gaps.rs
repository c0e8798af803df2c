//! What real shaders hold and generated programs do not: opcodes, decorations, operand masks and pairs of ops.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use warpcheck_compiler::back;
use warpcheck_generator::entropy;
use warpcheck_harness::property::pipeline::Checker;
use warpcheck_harness::{Opcode, RunLimits, Target};
use warpcheck_ir::spirv::Spirv;
use warpcheck_ir::verify;

use crate::table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Opcode,
    Decoration,
    Mask,
    /// One op takes the result of another.
    Pair,
}

type Traits = BTreeSet<(Kind, String)>;

fn name(inst: &Instruction) -> String {
    Opcode::of(inst).to_string().trim_start_matches("Op").into()
}

/// Whether `op` only hands a value on, so that no rewrite rule is about it.
fn is_glue(op: Op) -> bool {
    matches!(
        op,
        Op::Load
            | Op::Store
            | Op::Variable
            | Op::AccessChain
            | Op::Phi
            | Op::FunctionCall
            | Op::ReturnValue
    ) || matches!(
        op,
        Op::CompositeConstruct | Op::CompositeExtract | Op::CompositeInsert | Op::CopyObject
    )
}

fn traits(module: &Spirv) -> Traits {
    let (module, mut traits) =
        (warpcheck_script::reflect::load(module).unwrap_or_default(), Traits::new());
    let code = module.functions.iter().flat_map(|it| &it.blocks).flat_map(|it| &it.instructions);
    let makers: FxHashMap<_, _> = code.clone().filter_map(|it| Some((it.result_id?, it))).collect();
    for inst in code.chain(&module.annotations).chain(&module.types_global_values) {
        let own = name(inst);
        for operand in &inst.operands {
            traits.extend(match operand {
                Operand::Decoration(it) => Some((Kind::Decoration, format!("{it:?}"))),
                Operand::MemoryAccess(_)
                | Operand::ImageOperands(_)
                | Operand::LoopControl(_)
                | Operand::SelectionControl(_) => Some((Kind::Mask, format!("{own} {operand}"))),
                Operand::IdRef(id) if !is_glue(inst.class.opcode) && inst.result_id.is_some() => {
                    let maker = makers.get(id).filter(|it| !is_glue(it.class.opcode));
                    maker.map(|maker| (Kind::Pair, format!("{own}({})", name(maker))))
                }
                _ => None,
            });
        }
        traits.insert((Kind::Opcode, own));
    }
    traits
}

/// Compares the `.spv` and `.pairs` files in `folder` with this many default programs.
pub fn report(folder: &Path, programs: u64) -> Result<()> {
    let mut checker = Checker::new(Target::open(&"oracle".parse()?, &RunLimits::default())?);
    checker.source.config.invocations = 64;
    let generated = (0..programs).into_par_iter().filter_map(|index| {
        let drawn = checker.case(&entropy(1, index)).ok()?;
        let module = verify(&drawn.case().module).ok()?;
        Some(traits(&back::emit(module, &drawn.style, &checker.source.config.device).ok()?))
    });
    let generated = generated.reduce(Traits::new, |mut all, more| {
        all.extend(more);
        all
    });
    let mut real = BTreeMap::<_, u32>::new();
    for entry in std::fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        let held = match path.extension().is_some_and(|it| it == "pairs") {
            true => {
                std::fs::read_to_string(path)?.lines().map(|it| (Kind::Pair, it.into())).collect()
            }
            false => {
                Spirv::from_bytes(&std::fs::read(path)?).map(|it| traits(&it)).unwrap_or_default()
            }
        };
        held.into_iter().for_each(|it| *real.entry(it).or_default() += 1);
    }
    table(&["Kind", "In the shaders", "Not generated", "Those, with the shaders that have them"]);
    for kind in [Kind::Opcode, Kind::Decoration, Kind::Mask, Kind::Pair] {
        let all = Vec::from_iter(real.iter().filter(|it| it.0.0 == kind));
        let mut lacking = Vec::from_iter(all.iter().filter(|it| !generated.contains(it.0)));
        lacking.sort_by_key(|it| std::cmp::Reverse(it.1));
        let names =
            Vec::from_iter(lacking.iter().map(|((_, name), count)| format!("{name} {count}")));
        println!("| {kind:?} | {} | {} | {} |", all.len(), lacking.len(), names.join(", "));
    }
    Ok(())
}
