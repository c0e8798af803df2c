//! SPIR-V with a line changed: uses of `OpUndef`, debug information, and promises that a compiler takes away.

use std::path::Path;

use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{FloatMode, Scalar};
use warpcheck_oracle::{Loosened, Mode, Options, Outcome, Promise, run_spirv};

use crate::{corpus, options};

type Edits<'a> = &'a [(&'a str, &'a str)];

#[track_caller]
fn edited(name: &str, edits: Edits<'_>) -> SpirvCase {
    let mut text = std::fs::read_to_string(corpus("faults").join(name)).unwrap();
    for (old, new) in edits {
        assert!(text.contains(old), "no `{old}` in {text}");
        text = text.replace(old, new);
    }
    warpcheck_script::parse(&text, Path::new(".")).unwrap().case
}

#[test]
fn undef_is_any_value_and_no_poison() {
    let case = edited("undef-and-zero.amber", &[]);
    let execution = run_spirv(&case, &options(Mode::Strict)).finished().unwrap();
    assert_eq!((execution.compared().values, case.launch.unmet(execution.contents())), (1, vec![]));

    let masked = edited("undef-and-zero.amber", &[("%6 %uint_0", "%6 %uint_5")]);
    let execution = run_spirv(&masked, &options(Mode::Strict)).finished().unwrap();
    assert_eq!((execution.compared().values, execution.poison()), (0, None));
}

#[test]
fn an_undef_divisor_is_undefined_unless_it_is_guarded() {
    let dead = ("%x = OpLoad %v %p0", "%x = OpUndef %v");
    let guarded = edited("undef-guarded-divisor.amber", &[dead]);
    let execution = run_spirv(&guarded, &options(Mode::Conforming)).finished().unwrap();
    assert_eq!(guarded.launch.unmet(execution.contents()), []);
    assert!(!matches!(run_spirv(&guarded, &options(Mode::Strict)), Outcome::Undefined(_)));

    let bare = edited("undef-guarded-divisor.amber", &[dead, ("%twelves %d", "%twelves %y")]);
    assert!(matches!(run_spirv(&bare, &options(Mode::Conforming)), Outcome::Undefined(_)));
}

#[test]
fn a_block_gets_no_buffer_of_the_other_kind() {
    let case = edited("undef-and-zero.amber", &[("AS storage", "AS uniform")]);
    let stop = run_spirv(&case, &options(Mode::Strict)).finished().unwrap_err();
    assert!(stop.to_string().contains("not the kind of buffer"), "{stop}");
}

#[test]
fn no_specialisation_may_leave_an_array_or_a_workgroup_empty() {
    let runs = |length: u32, size: u32| {
        let declared = "%length = OpSpecConstant %uint 1\n%array = OpTypeArray %uint %length\n\
            %width = OpSpecConstant %uint 1\n%one = OpConstant %uint 1\n%three = OpTypeVector %uint 3\n\
            %size = OpSpecConstantComposite %three %width %one %one\n%uint_0 =";
        let decorated = "OpDecorate %length SpecId 0\nOpDecorate %width SpecId 1\n\
            OpDecorate %size BuiltIn WorkgroupSize\nOpDecorate %data Binding 0";
        let attached = format!(
            "ENTRY_POINT main SPECIALIZE 0 AS uint32 {length} SPECIALIZE 1 AS uint32 {size}"
        );
        let edits = [
            ("%uint_0 =", declared),
            ("OpDecorate %data Binding 0", decorated),
            ("ENTRY_POINT main", &attached),
        ];
        run_spirv(&edited("undef-and-zero.amber", &edits), &options(Mode::Strict))
            .finished()
            .is_ok()
    };
    assert_eq!([runs(2, 1), runs(0, 1), runs(2, 0)], [true, false, false]);
}

#[test]
fn debug_information_may_follow_a_terminator() {
    let import = "OpExtension \"SPV_KHR_non_semantic_info\"\n%notes = OpExtInstImport \"NonSemantic.Notes\"\n%glsl =";
    let note = "OpReturn\n%note = OpExtInst %void %notes 1";
    let case = edited("undef-guarded-divisor.amber", &[("%glsl =", import), ("OpReturn", note)]);
    let execution = run_spirv(&case, &options(Mode::Strict)).finished().unwrap();
    assert_eq!(case.launch.unmet(execution.contents()), []);
}

/// What a compiler loosens that makes the edits `more` to a product of two floats that has had `edits`.
#[track_caller]
fn loosened(edits: Edits<'_>, more: Edits<'_>) -> Option<Loosened> {
    let [source, output] =
        [edits, &[edits, more].concat()].map(|edits| edited("flush-to-zero.amber", edits));
    let run = |options: &Options| run_spirv(&source, options).finished().ok();
    let promised = run(&options(Mode::Strict)).unwrap();
    let ran = run_spirv(&output, &options(Mode::Conforming)).finished().unwrap();
    promised.loosened(run, (&output, &ran), &options(Mode::Strict))
}

const INPUTS: &str = "8388608 1056964608";
/// 1.1 and 1.7, whose product rounds.
const ROUNDING: (&str, &str) = (INPUTS, "1066192077 1071225242");

#[test]
fn a_lost_mode_is_found_where_it_widens_a_result() {
    let mode = |mode| Some(Promise::Mode(mode, Scalar::F32));
    let promise = |edits: Edits<'_>, more: Edits<'_>| loosened(edits, more).map(|it| it.promise);
    let preserve = ("DenormFlushToZero", "DenormPreserve");
    assert_eq!(promise(&[], &[]), None);
    assert_eq!(promise(&[], &[preserve]), mode(FloatMode::FlushDenormals));
    assert_eq!(promise(&[ROUNDING], &[preserve]), None);

    let nearest = [("DenormFlushToZero", "RoundingModeRTE"), ROUNDING];
    let found = loosened(&nearest, &[("OpExecutionMode %main RoundingModeRTE 32", "")]).unwrap();
    assert_eq!(
        found.to_string(),
        "without RoundingModeRTE 32, `data` at byte 8 may be 1.87 to 1.8700001, where it had to be 1.8700001"
    );
}

#[test]
fn a_lost_no_contraction_is_found_where_it_widens_a_result() {
    let chain = [
        ("%r = OpBitcast %u %m", "%s = OpFSub %f %m %fb\n%r = OpBitcast %u %s"),
        ("%void = ", "OpDecorate %s NoContraction\n%void = "),
    ];
    let bare = [("OpDecorate %s NoContraction", "")];
    let promise = |inputs| loosened(&[chain[0], chain[1], inputs], &bare).map(|it| it.promise);
    assert_eq!(promise(ROUNDING), Some(Promise::NoContraction));
    // With 2 and 4, no step rounds.
    assert_eq!(promise((INPUTS, "1073741824 1082130432")), None);
}

#[test]
fn a_legal_rearrangement_with_other_bounds_loosens_nothing() {
    // `%dead` is decorated and goes, and `m * b - b` becomes `(m + m) * b - m * b - b`.
    let source = [
        (
            "%r = OpBitcast %u %m",
            "%dead = OpFAdd %f %m %m\n%n = OpFMul %f %m %fb\n%s = OpFSub %f %n %fb\n%r = OpBitcast %u %s",
        ),
        ("%void = ", "OpDecorate %dead NoContraction\n%void = "),
        ROUNDING,
    ];
    let rearranged = [
        ("OpDecorate %dead NoContraction", ""),
        ("%s = OpFSub %f %n", "%t = OpFMul %f %dead %fb\n%w = OpFSub %f %t %n\n%s = OpFSub %f %w"),
    ];
    assert_eq!(loosened(&source, &rearranged), None);
}

#[test]
fn folding_beside_decorated_arithmetic_loosens_nothing() {
    let formula = "%sum = OpFAdd %f %k0 %k1\n%q = OpFDiv %f %zero %sum
        %mix = OpExtInst %f %glsl FMix %q %k2 %k3\n%p = OpFMul %f %mix %k4
        %h = OpExtInst %f %glsl Sinh %p\n%m = OpFMul %f %h %h";
    let numbers = ["0.34406704", "0.5", "0.073321536", "0.25", "0.3375"].iter().enumerate();
    let constants: String =
        numbers.map(|(at, it)| format!("%k{at} = OpConstant %f {it}\n")).collect();
    let source = [
        ("%m = OpFMul %f %fa %fb", formula),
        ("%undef =", &format!("{constants}%zero = OpConstant %f 0\n%undef =")),
        ("%void = ", "OpDecorate %sum NoContraction\nOpDecorate %mix NoContraction\n%void = "),
        ("OpExecutionMode %main DenormFlushToZero 32", ""),
    ];
    let folded = [
        ("OpDecorate %sum NoContraction", ""),
        ("%sum = OpFAdd %f %k0 %k1\n%q = OpFDiv %f %zero %sum", "%q = OpCopyObject %f %zero"),
    ];
    assert_eq!(loosened(&source, &folded), None);
}
