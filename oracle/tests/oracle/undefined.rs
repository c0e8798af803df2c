//! Each kind of undefined behaviour is refused and explained, and its near twin is accepted.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use strum::VariantArray;
use warpcheck_ir::{Builder, Extension, Type, Value, text, verify};
use warpcheck_oracle::{FaultKind, Mode, Outcome, run_ir, run_spirv};

use crate::{Kernel, corpus, files, options, run_text, words};

fn run_file(path: &Path, mode: Mode) -> Outcome {
    if path.extension().is_some_and(|extension| extension == "wir") {
        return run_text(&std::fs::read_to_string(path).unwrap(), &options(mode));
    }
    let case = warpcheck_script::read(path).unwrap().case;
    let outcome = run_spirv(&case, &options(mode));
    if let Outcome::Finished(execution) = &outcome {
        assert!(case.launch.unmet(execution.contents()).is_empty(), "{}", path.display());
    }
    outcome
}

#[test]
fn each_kind_is_refused_and_its_twin_accepted() {
    // An extension op cannot be named by a file alone; it has the next test.
    let mut kinds = HashSet::from([FaultKind::Extension]);
    for path in files(&corpus("undefined"), &["wir", "amber"]) {
        let (name, extension) = (path.display(), path.extension().unwrap().to_str().unwrap());
        if path.file_stem().unwrap().to_str().unwrap().ends_with(".twin") {
            continue;
        }
        let kind = path.parent().unwrap().file_name().unwrap().to_str().unwrap().parse().unwrap();
        match run_file(&path, Mode::Conforming) {
            Outcome::Undefined(fault) => assert_eq!(fault.kind(), kind, "{name}: {fault}"),
            other => panic!("{name}: {other}"),
        }
        assert!(run_file(&path, Mode::Strict).finished().is_err(), "{name}");
        let twin = path.with_extension(format!("twin.{extension}"));
        let execution = run_file(&twin, Mode::Conforming)
            .finished()
            .unwrap_or_else(|stop| panic!("{name}: {stop}"));
        assert_eq!(execution.poison(), None, "{name}");
        assert!(!matches!(run_file(&twin, Mode::Strict), Outcome::Undefined(_)), "{name}");
        kinds.insert(kind);
    }
    assert_eq!(kinds.len(), FaultKind::VARIANTS.len());
}

struct Halve;

impl Extension for Halve {
    fn name(&self) -> &str {
        "halve"
    }

    fn params(&self) -> Vec<Type> {
        vec![Type::I32]
    }

    fn result(&self) -> Type {
        Type::I32
    }

    fn evaluate(&self, operands: &[u64]) -> Option<Vec<u64>> {
        (operands[0] & 1 == 0).then(|| vec![operands[0] / 2])
    }

    fn lower(&self, builder: &mut Builder<'_>, operands: &[Value]) -> Value {
        builder.lshr(operands[0], 1)
    }
}

#[test]
fn an_extension_op_may_refuse_its_operands() {
    let run = |operand: u32| {
        let source = Kernel::ONE.text(&format!("dst[0] = ext.halve({operand})"));
        let case = text::parse_with(&source, &[Arc::new(Halve)]).unwrap();
        run_ir(verify(&case.module).unwrap(), &case.launch, &options(Mode::Strict)).finished()
    };
    assert_eq!(words(&run(14).unwrap())[0], 7);
    assert_eq!(run(15).unwrap_err().slug(), "extension");
}

#[test]
fn explanations_name_instructions_invocations_and_values() {
    let explained = |file: &str, parts: &[&str]| {
        let message = run_file(&corpus("undefined").join(file), Mode::Conforming).to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    };
    explained(
        "division-by-zero/selected-too-late.wir",
        &["12 and 0", "udiv(12, x)", "line 10", "invocation (2, 0, 0)"],
    );
    explained(
        "data-race/missing-barrier.wir",
        &["byte 4 of `tile`", "line 10", "line 11", "invocation (1, 0, 0)", "invocation (0, 0, 0)"],
    );
    explained("data-race/glsl-reduction.amber", &["`sums`", "OpLoad", "OpStore"]);
    explained(
        "poison/uninitialised-branch.wir",
        &["uninitialised", "var x", "invocation (1, 0, 0)"],
    );
    explained("poison/shift-steers-address.wir", &["the index is poison", "lshr"]);
    explained("out-of-bounds/past-the-binding.wir", &["offset 16", "`src`", "has 16"]);
    explained("divergent-barrier/in-a-branch.wir", &["only 2 of", "invocation (2, 0, 0)"]);
}

#[test]
fn a_fault_in_spirv_gives_its_source_line() {
    let script = r#"#!amber
SHADER compute shader SPIRV-ASM
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
%file = OpString "blur.comp"
OpName %zero "zero"
%void = OpTypeVoid
%kernel = OpTypeFunction %void
%uint = OpTypeInt 32 0
%zero = OpConstant %uint 0
%main = OpFunction %void None %kernel
%entry = OpLabel
OpLine %file 17 3
%bad = OpUDiv %uint %zero %zero
OpReturn
OpFunctionEnd
END
PIPELINE compute pipeline
ATTACH shader
END
RUN pipeline 1 1 1
"#;
    let case = warpcheck_script::parse(script, Path::new(".")).unwrap().case;
    let message = run_spirv(&case, &options(Mode::Strict)).to_string();
    assert!(message.contains("OpUDiv %zero %zero` (blur.comp:17)"), "{message}");
}
