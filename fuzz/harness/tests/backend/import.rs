//! The SPIR-V front end.

use std::path::{Path, PathBuf};

use arbitrary::Unstructured;
use warpcheck_compiler::back::{Style, emit};
use warpcheck_compiler::front::spirv::{ImportError, Options, import};
use warpcheck_generator::entropy;
use warpcheck_harness::property::backend::{import_keeps_behaviour, import_survives};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::{Spirv, SpirvCase, SpirvVersion};
use warpcheck_ir::{Op, PrimaryMap, verify};
use warpcheck_oracle::{Mode, run_spirv};
use warpcheck_script::tools;

use crate::{holds, parse, styles, validate};

/// A module whose entry point turns `%x`, the first word of a buffer, into `%y`.
fn assemble(preamble: &str, annotations: &str, declarations: &str, body: &str) -> Spirv {
    let text = format!(
        "OpCapability Shader\n{preamble}\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\"\n\
         OpExecutionMode %main LocalSize 1 1 1\n{annotations}\nOpDecorate %S Block\nOpMemberDecorate %S 0 Offset 0\n\
         OpDecorate %buffer DescriptorSet 0\nOpDecorate %buffer Binding 0\n%void = OpTypeVoid\n%fn = OpTypeFunction %void\n\
         %u = OpTypeInt 32 0\n%bool = OpTypeBool\n%S = OpTypeStruct %u\n%pS = OpTypePointer StorageBuffer %S\n\
         %pu = OpTypePointer StorageBuffer %u\n%buffer = OpVariable %pS StorageBuffer\n%zero = OpConstant %u 0\n\
         %one = OpConstant %u 1\n{declarations}\n%main = OpFunction %void None %fn\n%entry = OpLabel\n\
         %p = OpAccessChain %pu %buffer %zero\n%x = OpLoad %u %p\n{body}\nOpStore %p %y\nOpReturn\nOpFunctionEnd\n"
    );
    tools::assemble(&text, SpirvVersion::V1_3).unwrap()
}

fn recompile(spirv: &Spirv, options: &Options) -> Result<Spirv, String> {
    let (mut style, device) = (Style::default(), DeviceProfile::full());
    style.version = spirv.version();
    let module = import(spirv, options).map_err(|error| error.to_string())?;
    let spirv =
        emit(verify(&module).unwrap(), &style, &device).map_err(|error| error.to_string())?;
    validate(&spirv, &device);
    Ok(spirv)
}

/// The case with each pipeline's shader read and written again.
fn recompile_case(case: &SpirvCase) -> Result<SpirvCase, String> {
    let (mut shaders, mut launch) = (PrimaryMap::new(), case.launch.clone());
    for pipeline in launch.pipelines.values_mut() {
        pipeline.shader = shaders
            .push(recompile(&case.shaders[pipeline.shader], &Options::for_pipeline(pipeline))?);
    }
    Ok(SpirvCase { shaders, launch })
}

fn meets_expectations(case: &SpirvCase) -> Result<(), String> {
    let options = warpcheck_oracle::Options::new(&DeviceProfile::full()).mode(Mode::Conforming);
    let execution = run_spirv(case, &options).finished().map_err(|stop| stop.to_string())?;
    case.launch.unmet(execution.contents()).first().map_or(Ok(()), |unmet| Err(unmet.to_string()))
}

/// Checks that the module, read and written again, turns `input` into `output`.
fn maps(spirv: Spirv, specialisation: &str, input: u32, output: u32) {
    let launch = parse(&format!(
        "wir 1\nkernel main size(1, 1, 1) {{\n}}\nbuffer data = u32 [{input}]\n\
         pipeline main = main {{\nstorage 0:0 = data\n{specialisation}\n}}\ndispatch main 1, 1, 1\nexpect data == u32 [{output}]\n"
    ));
    assert_eq!(
        recompile_case(&SpirvCase::new(spirv, launch.launch))
            .and_then(|case| meets_expectations(&case)),
        Ok(())
    );
}

#[test]
fn generated_programs_survive_the_round_trip() {
    holds(25, import_keeps_behaviour);
}

#[test]
fn an_irreducible_graph_without_merges_and_out_of_order_is_read() {
    let body = "%low = OpULessThan %bool %x %ten\nOpBranchConditional %low %a %b\n\
                %later = OpLabel\nOpBranchConditional %more %a %end\n\
                %a = OpLabel\n%xa = OpPhi %u %x %entry %yb %later\n%ya = OpIAdd %u %xa %one\nOpBranch %b\n\
                %b = OpLabel\n%xb = OpPhi %u %x %entry %ya %a %zero %dead\n%yb = OpIAdd %u %xb %xb\n\
                %more = OpULessThan %bool %yb %ten\nOpBranch %later\n%dead = OpLabel\nOpBranch %b\n\
                %end = OpLabel\n%y = OpCopyObject %u %yb";
    for (input, output) in [(0, 14), (11, 22)] {
        maps(assemble("", "", "%ten = OpConstant %u 10", body), "", input, output);
    }
}

#[test]
fn a_specialised_length_follows_the_pipeline() {
    let declarations = "%n = OpSpecConstant %u 1\n%k = OpSpecConstant %u 7\n%length = OpSpecConstantOp %u IAdd %n %one\n\
                        %A = OpTypeArray %u %length\n%pA = OpTypePointer Private %A\n%pe = OpTypePointer Private %u\n\
                        %array = OpVariable %pA Private\n%sum = OpSpecConstantOp %u IAdd %k %length";
    let body = "%e = OpAccessChain %pe %array %x\nOpStore %e %sum\n%y = OpLoad %u %e";
    let spirv = assemble("", "OpDecorate %n SpecId 1\nOpDecorate %k SpecId 2", declarations, body);
    let module = import(&spirv, &Options::default()).unwrap();
    assert_eq!(module.specs.values().map(|spec| spec.id.0).collect::<Vec<_>>(), [2]);
    maps(spirv, "spec 1 = u32 5\nspec 2 = u32 100", 5, 106);
}

#[test]
fn a_length_from_a_quotient_that_overflows_is_refused() {
    let with_divisor = |divisor: u32| {
        let declarations = format!(
            "%n = OpSpecConstant %u 0x80000000\n%d = OpConstant %u {divisor}\n%q = OpSpecConstantOp %u SDiv %n %d\n\
             %length = OpSpecConstantOp %u BitwiseAnd %q %one\n%more = OpSpecConstantOp %u IAdd %length %one\n\
             %A = OpTypeArray %u %more\n%pA = OpTypePointer Private %A\n%array = OpVariable %pA Private"
        );
        let body = "%all = OpLoad %A %array\n%y = OpCompositeExtract %u %all 0";
        import(&assemble("", "", &declarations, body), &Options::default())
    };
    assert!(with_divisor(2).is_ok());
    assert!(with_divisor(u32::MAX).is_err());
}

#[test]
fn fields_need_not_be_in_the_order_of_their_offsets() {
    let annotations = "OpMemberDecorate %R 0 Offset 4\nOpMemberDecorate %R 1 Offset 0";
    let body = "%r = OpCompositeConstruct %R %x %one\n%s = OpCompositeInsert %R %x %c 1\n%a = OpCompositeExtract %u %r 0\n\
                %b = OpCompositeExtract %u %s 0\n%y = OpISub %u %a %b";
    maps(
        assemble(
            "",
            annotations,
            "%R = OpTypeStruct %u %u\n%c = OpConstantComposite %R %one %zero",
            body,
        ),
        "",
        9,
        8,
    );
}

#[test]
fn names_lines_decorations_and_unknown_instructions_survive() {
    let preamble = "OpExtension \"SPV_AMD_shader_trinary_minmax\"\n%amd = OpExtInstImport \"SPV_AMD_shader_trinary_minmax\"";
    let annotations = "%file = OpString \"sum.comp\"\nOpName %buffer \"totals\"\nOpName %S \"Totals\"\nOpName %y \"middle\"\nOpMemberName %S 0 \"total\"\n\
                       OpDecorate %y RelaxedPrecision\nOpDecorate %buffer Restrict";
    let spirv = assemble(
        preamble,
        annotations,
        "",
        "OpLine %file 12 3\n%y = OpExtInst %u %amd UMid3AMD %x %zero %one",
    );
    let module = import(&spirv, &Options::default()).unwrap();
    assert!(
        module
            .funcs
            .values()
            .any(|func| func.all_insts().any(|inst| matches!(func[inst].op, Op::Foreign(_))))
    );
    let text = tools::disassemble(&recompile(&spirv, &Options::default()).unwrap()).unwrap();
    let kept = [
        "OpString \"sum.comp\"",
        " 12 3",
        "%Totals = OpTypeStruct",
        "OpDecorate %totals Restrict",
        "OpDecorate %middle RelaxedPrecision",
        "OpMemberName %Totals 0 \"total\"",
        "UMid3AMD",
    ];
    for wanted in kept {
        assert!(text.contains(wanted), "`{wanted}` is missing from\n{text}");
    }
}

#[test]
fn errors_say_what_is_wrong_and_where() {
    let error = |declarations, body| {
        import(&assemble("", "", declarations, body), &Options::default()).err()
    };
    let image = "%f = OpTypeFloat 32\n%I = OpTypeImage %f 2D 0 0 1 2 R32f\n%pI = OpTypePointer UniformConstant %I\n%i = OpVariable %pI UniformConstant";
    assert_eq!(error(image, "%y = OpIAdd %u %x %x"), None);
    assert!(
        matches!(error(image, "%h = OpLoad %I %i\n%y = OpIAdd %u %x %x"), Some(ImportError::Unsupported(what)) if what.contains("image"))
    );
    assert!(
        matches!(error("", "%y = OpIAdd %u %x %y"), Some(ImportError::Invalid(what)) if what.contains("instruction 23, OpIAdd"))
    );
    assert!(matches!(
        error("%t = OpConstantTrue %bool", "%y = OpIAdd %u %x %t"),
        Some(ImportError::Invalid(_))
    ));
}

#[test]
fn damaged_modules_never_cause_a_panic() {
    let (tour, device) = (crate::emit::tour(), DeviceProfile::full());
    let emitted = styles(&device)
        .into_iter()
        .map(|style| emit(verify(&tour.module).unwrap(), &style, &device).unwrap());
    let scripts = scripts_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/cases"));
    let shaders = scripts
        .iter()
        .filter_map(|path| warpcheck_script::read(path).ok())
        .flat_map(|script| script.case.shaders);
    let rounds = std::env::var("WARPCHECK_CASES").map_or(60, |cases| cases.parse().unwrap());
    let (mut read, mut refused) = (0, 0);
    for (spirv, index) in emitted.chain(shaders.map(|(_, spirv)| spirv)).zip(0..) {
        for round in 0..rounds {
            let (bytes, mut words) = (entropy(index, round / 1000), spirv.words().to_vec());
            let mut dice = Unstructured::new(&bytes[(round % 1000 * 32) as usize..]);
            for _ in 0..dice.int_in_range(1..=2).unwrap() {
                let [at, other] = [(); 2].map(|()| dice.choose_index(words.len()).unwrap());
                match dice.choose_index(16).unwrap() {
                    0 => words.truncate(at + 1),
                    1 => words[at] = dice.arbitrary().unwrap(),
                    2..=4 => words[at] ^= 1 << dice.choose_index(32).unwrap(),
                    5..=8 => words[at] = words[other],
                    _ => {
                        words[at] =
                            words[at].wrapping_add_signed(dice.int_in_range(-4..=4).unwrap())
                    }
                }
            }
            *(if import_survives(words).unwrap() { &mut read } else { &mut refused }) += 1;
        }
    }
    assert!(read > 50 && refused > 50, "{read} were read and {refused} refused");
}

fn scripts_in(folder: &Path) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let paths = all.into_iter().map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "amber" || it == "shader_test"))
        .collect()
}

/// How many scripts in `folder` pass on the oracle once recompiled, and those that pass only as
/// they are.
fn recompile_scripts(folder: &Path) -> (usize, Vec<String>) {
    let (mut passing, mut lost) = (0, Vec::new());
    for path in scripts_in(folder) {
        let Ok(script) = warpcheck_script::read(&path) else { continue };
        match recompile_case(&script.case).and_then(|case| meets_expectations(&case)) {
            Ok(()) => passing += 1,
            Err(_) if meets_expectations(&script.case).is_err() => {}
            Err(problem) => lost.push(format!("{}: {problem}", path.display())),
        }
    }
    (passing, lost)
}

#[test]
fn the_small_cases_still_pass_once_recompiled() {
    let (passing, lost) =
        recompile_scripts(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/cases"));
    assert!(passing > 0 && lost.is_empty(), "{lost:#?}");
}

#[test]
#[ignore = "needs WARPCHECK_CONFORMANCE_DIR"]
fn conformance_tests_still_pass_once_recompiled() {
    let folder = std::env::var_os("WARPCHECK_CONFORMANCE_DIR").expect("a folder of public tests");
    let (passing, lost) = recompile_scripts(Path::new(&folder));
    eprintln!("{passing} conformance tests pass on the oracle once recompiled");
    assert!(passing > 0 && lost.is_empty(), "{lost:#?}");
}
