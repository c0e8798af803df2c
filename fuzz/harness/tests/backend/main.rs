//! The back end, the pointer lowering, the SPIR-V reader and the linker, judged by the oracle and by
//! `spirv-val`.

mod emit;
mod import;
mod link;
mod pointers;

use arbitrary::Unstructured;
use spirv::Op as Spv;
use warpcheck_compiler::back::Style;
use warpcheck_generator::entropy;
use warpcheck_harness::property::backend::{Emitted, Reference};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::Spirv;
use warpcheck_ir::{Case, text};
use warpcheck_script::tools;

fn parse(source: &str) -> Case {
    text::parse(source).unwrap_or_else(|error| panic!("{error}"))
}

fn pass<T>(outcome: Result<T, String>) -> T {
    outcome.unwrap_or_else(|problem| panic!("{problem}"))
}

/// Fails on invalid SPIR-V, but not on an extension that the installed validator does not know.
fn validate(spirv: &Spirv, device: &DeviceProfile) {
    if let Err(error) = tools::validate(spirv, device)
        && error.kind != warpcheck_script::ErrorKind::Unsupported
    {
        panic!("{error}\n{}", tools::disassemble(spirv).unwrap_or_default());
    }
}

/// The default style, glslang's and some random ones.
fn styles(device: &DeviceProfile) -> Vec<Style> {
    let random = (0..6)
        .map(|index| Style::arbitrary_for(&mut Unstructured::new(&entropy(3, index)), device));
    [Style::default(), Style::glslang(device.spirv)].into_iter().chain(random).collect()
}

/// Runs a case, and checks that it meets its expectations.
fn reference<'a>(case: &'a Case, device: &'a DeviceProfile) -> Reference<'a> {
    let reference = pass(Reference::new(case, device)).unwrap_or_else(|reason| panic!("{reason}"));
    assert!(!case.launch.expectations.is_empty());
    assert_eq!(case.launch.unmet(reference.execution().contents()), []);
    reference
}

/// Checks a case in many styles, and gives its SPIR-V in the default one.
fn check(case: &Case, device: &DeviceProfile) -> Spirv {
    let reference = reference(case, device);
    let mut all: Vec<Spirv> = styles(device)
        .iter()
        .map(|style| pass(reference.check_emitted(&case.module, style)))
        .collect();
    all.iter().step_by(2).for_each(|spirv| validate(spirv, device));
    all.swap_remove(0)
}

/// Checks a property on `count` cases, of which at most one in twenty may be discarded. The variable
/// `WARPCHECK_CASES` asks for another number.
fn holds(count: u64, property: fn(&mut Unstructured<'_>) -> Result<Emitted, String>) {
    let count =
        std::env::var("WARPCHECK_CASES").map_or(count, |cases| cases.parse().expect("a number"));
    let mut discarded = 0;
    for index in 0..count {
        match property(&mut Unstructured::new(&entropy(5, index))) {
            Ok(Some((spirv, device))) => validate(&spirv, &device),
            Ok(None) => discarded += 1,
            Err(problem) => panic!("case {index}: {problem}"),
        }
    }
    assert!(discarded * 20 <= count, "{discarded} of {count} cases were discarded");
}

/// The operands of each instruction with this opcode.
fn find(spirv: &Spirv, op: Spv) -> impl Iterator<Item = &[u32]> {
    spirv
        .instructions()
        .filter(move |words| words[0] & 0xffff == op as u32)
        .map(|words| &words[1..])
}
