//! The property of the AIR writer and the LLVM reader.

use arbitrary::Unstructured;
use warpcheck_compiler::air;
use warpcheck_compiler::front::llvm::{self, import};
use warpcheck_generator::{Config, generate};
use warpcheck_ir::verify;

use super::backend::Reference;

/// AIR that is written and read again computes what the program does. Says whether there was a verdict:
/// the writer may refuse a program.
pub fn air_keeps_behaviour(entropy: &mut Unstructured<'_>) -> Result<bool, String> {
    let mut config = Config::new(air::device());
    config.invocations = 64;
    air::restrict(&mut config.avoid);
    let case = generate(entropy, &config).case;
    let Ok(reference) = Reference::new(&case, &config.device)? else { return Ok(false) };
    let module = verify(&case.module).map_err(|errors| errors.to_string())?;
    let Ok(text) = air::write(module) else { return Ok(false) };
    import(&text, &llvm::Options::default())
        .map_err(|error| error.to_string())
        .and_then(|read| reference.check_module(&read))
        .map_err(|problem| format!("{problem}\n{text}"))?;
    Ok(true)
}
