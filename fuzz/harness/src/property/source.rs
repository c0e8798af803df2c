//! The property of the writer of shading languages that needs no compiler.

use arbitrary::Unstructured;
use strum::VariantArray;
use warpcheck_compiler::source::{self, Dialect, Syntax};
use warpcheck_generator::{Config, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::verify;

/// Any program is refused, or written with an entry point and with brackets that pair up. Says whether it was
/// written.
pub fn source_is_well_formed(entropy: &mut Unstructured<'_>) -> Result<bool, String> {
    let dialect = *entropy.choose(Dialect::VARIANTS).unwrap_or(&Dialect::Wgsl);
    let syntax = Syntax::drawn(entropy.arbitrary().unwrap_or(0), dialect);
    let mut config = Config::new(DeviceProfile::full());
    config.invocations = 64;
    // The rest hold what the language lacks.
    if entropy.ratio(3, 4).unwrap_or(true) {
        dialect.restrict(&mut config.device, &mut config.avoid);
    }
    let case = generate(entropy, &config).case;
    let module = verify(&case.module).map_err(|errors| errors.to_string())?;
    let Ok(text) = source::write(module, &case.launch, dialect, &syntax) else { return Ok(false) };
    is_well_formed(&text).then_some(true).ok_or_else(|| format!("this is no {dialect}:\n{text}"))
}

fn is_well_formed(text: &str) -> bool {
    let mut open = Vec::new();
    let pairs = text.chars().all(|it| match "([{".find(it) {
        Some(kind) => {
            open.push(kind);
            true
        }
        None => ")]}".find(it).is_none_or(|kind| open.pop() == Some(kind)),
    });
    pairs && open.is_empty() && text.contains(" main(") && !text.contains('$')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_and_can_fail() {
        let check = |index| {
            source_is_well_formed(&mut Unstructured::new(&warpcheck_generator::entropy(0, index)))
        };
        assert!((0..200).filter(|&index| check(index).unwrap()).count() > 150);
        for broken in
            ["void main() {", "void main() { f(x]; }", "void main() { f($0); }", "void f() {}"]
        {
            assert!(!is_well_formed(broken), "{broken}");
        }
    }
}
