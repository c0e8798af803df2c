//! Which passes of the `spirv-opt` on PATH ever change generated programs. One that never does is
//! not being tested.

use std::process::Command;

use anyhow::{Context, Result};
use warpcheck_compiler::back::emit;
use warpcheck_generator::entropy;
use warpcheck_harness::property::pipeline::Checker;
use warpcheck_harness::route::{RunLimits, SPIRV_OPT_PASSES, SPIRV_OPT_PREPARATION, Target};
use warpcheck_ir::verify;

use crate::{clock, table};

const PROGRAMS: u64 = 100;

/// Prints, for each pass, the share of programs that it changes as they are, and after preparation.
pub fn report() -> Result<()> {
    let checker = Checker::new(Target::open(&"spirv-opt".parse()?, &RunLimits::default())?);
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("in.spv");
    let optimise = |flags: &[&str]| {
        let mut command = Command::new("spirv-opt");
        command.arg("--skip-validation").args(flags).arg(&file).args(["-o", "-"]);
        clock::run(&mut command).map(|(_, output)| output)
    };
    let mut changed = SPIRV_OPT_PASSES.map(|pass| ([0_u64; 2], pass));
    for index in 0..PROGRAMS {
        let drawn = checker.case(&entropy(1, index)).ok().context("the generator failed")?;
        let words = emit(verify(&drawn.case().module)?, &drawn.style, drawn.route.device())?;
        std::fs::write(&file, words.to_bytes())?;
        for (column, preparation) in [&[][..], &SPIRV_OPT_PREPARATION].into_iter().enumerate() {
            let Some(before) = optimise(preparation)? else { continue };
            std::fs::write(&file, &before)?;
            for (counts, pass) in &mut changed {
                counts[column] += u64::from(optimise(&[pass])?.is_some_and(|it| it != before));
            }
        }
    }
    changed.sort_by_key(|&([bare, prepared], _)| bare.max(prepared));
    table(&["Pass", "Programs changed", "After inlining and SSA"]);
    for (counts, pass) in changed {
        let [bare, prepared] = counts.map(|count| 100 * count / PROGRAMS);
        println!("| `{pass}` | {bare}% | {prepared}% |");
    }
    Ok(())
}
