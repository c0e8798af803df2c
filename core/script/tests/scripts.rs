//! The readers and writers, on scripts of our own and on public ones if they are at hand.

use std::path::{Path, PathBuf};

use proptest::prelude::any;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{
    Buffer, Check, Contents, Descriptor, Element, Expectation, Launch, Position, Slot, Step,
};
use warpcheck_ir::spirv::{SpirvCase, SpirvVersion};
use warpcheck_script::{
    Error, ErrorKind, Limits, Script, parse_file, tools, write_amber, write_vkscript,
};

const EMPTY: &str = "OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%fn = OpTypeFunction %void
%main = OpFunction %void None %fn
%entry = OpLabel
OpReturn
OpFunctionEnd";

fn parse(text: &str) -> Result<Script, Error> {
    warpcheck_script::parse(text, Path::new(""))
}

fn launch(text: &str) -> Launch {
    parse(text).unwrap().case.launch
}

fn first_contents(launch: &Launch) -> Contents {
    launch.buffers.values().map(|buffer| buffer.bytes.clone()).collect()
}

fn words(launch: &Launch) -> Vec<u32> {
    let bytes = &launch.buffers.values().next().unwrap().bytes;
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn failure(text: &str) -> Error {
    parse(text).and_then(|script| script.validate(&DeviceProfile::full())).unwrap_err()
}

#[test]
fn amber_lays_out_data() {
    let structure = "STRUCT s\nuint32 a\nvec2<uint32> b\nuint32[2] c OFFSET 16 ARRAY_STRIDE 8\nEND";
    for (declaration, expected) in [
        ("vec3<uint32> DATA 1 2 3 4 5 6 END", &[1, 2, 3, 0, 4, 5, 6, 0][..]),
        ("uint32[] STD140 DATA 1 2 END", &[1, 0, 0, 0, 2, 0, 0, 0]),
        ("mat2x2<uint32> STD140 SIZE 1 SERIES_FROM 1 INC_BY 2", &[1, 3, 0, 0, 5, 7, 0, 0]),
        ("int16 DATA -1 0x7 END", &[0x0007_ffff]),
        ("float16 DATA 1.0009 -2 END", &[0xc000_3c00]),
        ("R8G8B8A8_UNORM WIDTH 1 HEIGHT 2 FILL 1", &[0x0101_0101; 2]),
        ("s DATA 1 2 3 4 5 END", &[1, 0, 2, 3, 4, 0, 5, 0]),
    ] {
        let text = format!("{structure}\nBUFFER b DATA_TYPE {declaration}\nEXPECT b EQ_BUFFER b");
        assert_eq!(words(&launch(&text)), expected, "{declaration}");
    }
}

#[test]
fn vkscript_lays_out_data() {
    for (commands, expected) in [
        ("ssbo 0 subdata uvec3 4 1 2 3 4 5 6", &[0, 1, 2, 3, 0, 4, 5, 6][..]),
        ("ssbo layout row_major\nssbo 0 subdata umat2 0 1 2 3 4", &[1, 3, 2, 4]),
        ("ssbo 0 3\nssbo 0:0 subdata float 0 0x7fc00001", &[0x7fc0_0001, 0, 0]),
        ("ubo 0 subdata uint 0 1 2", &[1, 0, 0, 0, 2]),
        ("uniform ubo 0 uint 0 1 2", &[1, 2]),
    ] {
        let text = format!("[test]\n{commands}\nprobe ssbo uint 0 0 >= 0");
        assert_eq!(words(&launch(&text)), expected, "{commands}");
    }
    let text = "[test]\nubo 0 24\nuniform ubo 0 uint 0 1 2\nprobe ssbo uint 0 0 >= 0";
    let padded = parse_file(text, Path::new("a.shader_test"), &Limits::default()).unwrap();
    assert_eq!(words(&padded.case.launch), [1, 0, 0, 0, 2, 0]);
}

#[test]
fn expectations_hold_or_fail_as_in_amber() {
    let buffers = "BUFFER f DATA_TYPE vec3<float> DATA 1 -0.0 nan 100 5 6 END
BUFFER i DATA_TYPE int32 DATA -1 3 END
BUFFER j DATA_TYPE int32 DATA -1 5 END
BUFFER h DATA_TYPE float16 DATA 1.0 END";
    for (holds, fails) in [
        ("f IDX 0 EQ 1 0 nan 100", "f IDX 0 EQ 1 0 0"),
        ("f IDX 16 TOLERANCE 1% EQ 101", "f IDX 16 TOLERANCE 0.9 EQ 101"),
        ("f IDX 16 TOLERANCE 1 2 3 EQ 101 7 9", "f IDX 16 TOLERANCE 3 2 1 EQ 101 7 9"),
        ("i IDX 0 LT 0 4", "i IDX 0 LT 0 3"),
        ("i IDX 0 NE 1", "i IDX 0 NE 0xffffffff"),
        ("i RMSE_BUFFER j TOLERANCE 1.5", "i RMSE_BUFFER j TOLERANCE 1.4"),
        ("i EQ_BUFFER i", "i EQ_BUFFER j"),
        ("h IDX 0 TOLERANCE 0.0007 EQ 1.0006", "h IDX 0 TOLERANCE 0.0005 EQ 1.0006"),
    ] {
        let launch = launch(&format!("{buffers}\nEXPECT {holds}\nEXPECT {fails}"));
        let mut lines: Vec<_> = launch
            .unmet(&first_contents(&launch))
            .iter()
            .map(|it| it.line.unwrap().get())
            .collect();
        lines.dedup();
        assert_eq!(lines, [6], "{holds} / {fails}");
    }
}

#[test]
fn an_expectation_between_steps_checks_a_copy() {
    let launch = launch("[test]\nssbo 0 4\nprobe ssbo uint 0 0 == 0\nssbo 0 subdata uint 0 1");
    let [Step::Copy { to, .. }, Step::Write { .. }] = launch.steps[..] else {
        panic!("{:?}", launch.steps)
    };
    assert!(matches!(launch.expectations[0].check, Check::Values { at, .. } if at.buffer == to));
}

#[test]
fn errors_have_a_kind_a_line_and_a_cause() {
    use ErrorKind::{Invalid, Limit, Unsupported};
    let run = "PIPELINE compute p\nATTACH s\nEND\nRUN p 1 1 1";
    let assembly = |from, to| {
        format!("#!amber\nSHADER compute s SPIRV-ASM\n{}\nEND\n{run}", EMPTY.replace(from, to))
    };
    let glsl = |code| format!("#!amber\nSHADER compute s GLSL\n#version 450\n{code}\nEND\n{run}");
    for (text, kind, line, cause) in [
        (assembly("OpReturn", "OpRetrun"), Invalid, 11, "OpRetrun"),
        (assembly("OpReturn", "OpBranch %void"), Invalid, 11, "invalid SPIR-V"),
        (assembly("Shader", "FutureKHR"), Unsupported, 3, "does not know FutureKHR"),
        (assembly("\"main\"", "\"other\""), Invalid, 3, "no compute entry point `main`"),
        (glsl("void main() { x = 1; }"), Invalid, 4, "undeclared"),
        (
            glsl("layout(binding = 2) buffer B { int x; }; void main() { x = 1; }"),
            Invalid,
            2,
            "binding 2",
        ),
        ("#!amber\nSHADER compute s GLSL\nvoid".into(), Invalid, 2, "ends before the END"),
        ("#!amber\n\nSHADER vertex v PASSTHROUGH".into(), Unsupported, 3, "vertex"),
        ("BUFFER b DATA_TYPE uint8 DATA\n1\n256 END".into(), Invalid, 3, "`256`"),
        ("BUFFER b DATA_TYPE uint8 SIZE 1 FILL 0\nEXPECT b IDX 1 EQ 0".into(), Invalid, 2, "past"),
        ("BUFFER b DATA_TYPE mat4x4<double> SIZE 4000000000 FILL 0".into(), Limit, 1, "limit"),
        ("#!amber\nREPEAT 4000000000\nEND".into(), Limit, 2, "limit"),
        ("#!amber\n# nothing".into(), Invalid, 2, "without running anything"),
        ("[test]\n\nssbo 0 4000000000".into(), Limit, 3, "limit"),
        ("[test]\ndraw rect -1 -1 2 2".into(), Unsupported, 2, "draw"),
    ] {
        let error = failure(&text);
        assert!(
            (error.kind, error.line) == (kind, Some(line)) && error.message.contains(cause),
            "{error:?}"
        );
    }
}

#[test]
fn a_wrong_word_is_invalid_but_a_new_one_is_not() {
    let module = tools::assemble(EMPTY, SpirvVersion::V1_0).unwrap();
    let kind = |capability| {
        let mut words = module.words().to_vec();
        words.splice(5..5, [2 << 16 | spirv::Op::Capability as u32, capability]);
        let module = warpcheck_ir::spirv::Spirv::from_words(words).unwrap();
        tools::means_too_old(
            &module,
            &format!("error: 2: Invalid capability operand: {capability}"),
        )
    };
    assert!(kind(spirv::Capability::LongVectorEXT as u32));
    assert!(!kind(999_999));
}

/// What a script must keep of a launch.
fn essence(case: &SpirvCase) -> impl PartialEq + std::fmt::Debug {
    let launch = &case.launch;
    let mut pipelines = launch.pipelines.clone();
    pipelines.values_mut().for_each(|pipeline| pipeline.name.clear());
    let sizes: Vec<_> = case.shaders.values().map(|it| (it.version(), it.words().len())).collect();
    (sizes, first_contents(launch), pipelines, launch.steps.clone())
}

fn files_in(folder: PathBuf) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let paths = all.into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "amber")).collect()
}

#[test]
fn scripts_read_back_as_they_were_written() {
    let files = files_in(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/cases"));
    assert!(read_back(&files) >= 8);
}

#[test]
#[ignore = "needs WARPCHECK_CONFORMANCE_DIR"]
fn public_scripts_read_back_as_they_were_written() {
    let folder = std::env::var_os("WARPCHECK_CONFORMANCE_DIR").expect("a folder of public tests");
    assert!(read_back(&Vec::from_iter(files_in(folder.into()).into_iter().step_by(7))) > 0);
}

/// Checks each of `files`, and gives the number that VkScript can hold too.
fn read_back(files: &[std::path::PathBuf]) -> usize {
    let mut as_vkscript = 0;
    for file in files {
        let case = match warpcheck_script::read(file) {
            Err(error) if error.kind == ErrorKind::Unsupported => continue,
            result => result.unwrap().case,
        };
        let again = parse(&write_amber(&case, "a comment\\\nEND").unwrap()).unwrap().case;
        assert_eq!(essence(&again), essence(&case), "{file:?}");
        assert!(again.needs().is_superset(&case.needs()), "{file:?}");
        if let Ok(text) = write_vkscript(&case, "[test]") {
            let again = parse(&text).unwrap().case;
            assert_eq!(
                write_vkscript(&again, "").unwrap().matches("probe").count(),
                text.matches("probe").count()
            );
            assert_eq!(
                again.shaders.values().next().unwrap().version(),
                case.shaders.values().next().unwrap().version()
            );
            as_vkscript += 1;
        }
    }
    as_vkscript
}

#[test]
fn any_bits_survive_both_writers() {
    let text = format!(
        "SHADER compute s SPIRV-ASM\n{EMPTY}\nEND\nPIPELINE compute p\nATTACH s\nEND\nRUN p 1 1 1"
    );
    let base = parse(&text).unwrap().case;
    let elements =
        proptest::sample::select(Vec::from_iter(<Element as strum::IntoEnumIterator>::iter()));
    let config = Config { cases: 24, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let check = |(shown, checked, bytes): (Element, Element, [u8; 32])| {
        let mut case = base.clone();
        let buffer = case.launch.buffers.push(Buffer::new("END #", shown, bytes.into()));
        let pipeline = case.launch.pipelines.values_mut().next().unwrap();
        pipeline.bind(Slot { set: 1, binding: 2 }, Descriptor::Storage, buffer);
        let values =
            (8..32).step_by(checked.size()).filter_map(|at| checked.read(&bytes, at)).collect();
        case.launch.expectations.push(Expectation::equal(
            Position { buffer, offset: 8 },
            checked,
            values,
        ));
        for text in [write_amber(&case, "").unwrap(), write_vkscript(&case, "").unwrap()] {
            let launch = launch(&text);
            let mut contents = first_contents(&launch);
            assert_eq!(contents[buffer], bytes, "{text}");
            assert_eq!(launch.unmet(&contents), [], "{text}");
            contents[buffer][8..].fill(0);
            assert_ne!(launch.unmet(&contents), [], "{text}");
        }
        Ok(())
    };
    runner.run(&(elements.clone(), elements, any::<[u8; 32]>()), check).unwrap();
}

/// Whatever a buffer holds at first and at last, a written check fails just when its source does.
#[test]
fn float_checks_keep_their_meaning_in_both_writers() {
    use warpcheck_ir::launch::{Check, Relation};
    let text = format!(
        "SHADER compute s SPIRV-ASM\n{EMPTY}\nEND\nPIPELINE compute p\nATTACH s\nEND\nRUN p 1 1 1"
    );
    let base = parse(&text).unwrap().case;
    let floats =
        [0.0, -0.0, 1.5, -1.5, 3.0, -3.0, f32::INFINITY, -f32::INFINITY, f32::NAN, -f32::NAN];
    let (equal, above, below) = (Relation::Equal, Relation::GreaterOrEqual, Relation::LessOrEqual);
    let claims: [&[(Relation, f32)]; 6] = [
        &[(equal, f32::NAN)],
        &[(equal, 0.0)],
        &[(Relation::Less, 1.5)],
        &[(above, 1.0), (below, 2.0)],
        &[(above, -2.0), (below, -1.0)],
        &[(above, -2.0), (below, 2.0)],
    ];
    for (first, claim) in
        [1.0, f32::INFINITY].into_iter().flat_map(|it| claims.map(|claim| (it, claim)))
    {
        let mut case = base.clone();
        let buffer =
            case.launch.buffers.push(Buffer::new("v", Element::F32, first.to_le_bytes().into()));
        let pipeline = case.launch.pipelines.values_mut().next().unwrap();
        pipeline.bind(Slot { set: 0, binding: 0 }, Descriptor::Storage, buffer);
        case.launch.expectations.extend(claim.iter().map(|&(relation, value)| {
            let (at, values) = (Position { buffer, offset: 0 }, vec![value.to_bits().into()]);
            Expectation::new(Check::Values {
                at,
                element: Element::F32,
                relation,
                tolerance: None,
                values,
            })
        }));
        let amber = write_amber(&case, "warpcheck expects: nonsense").unwrap();
        let only_ours = amber.contains("# warpcheck expects");
        assert_eq!(warpcheck_script::require_amber_checks(&case).is_err(), only_ours, "{amber}");
        for text in [amber, write_vkscript(&case, "").unwrap()] {
            let launch = launch(&text);
            for last in floats {
                let mut contents = first_contents(&launch);
                contents[buffer] = last.to_le_bytes().into();
                let passes = [&launch, &case.launch].map(|it| it.unmet(&contents).is_empty());
                assert_eq!(passes[0], passes[1], "{last} in\n{text}");
            }
        }
    }
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let clean = std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/cases/negate-udiv.amber"),
    )
    .unwrap();
    let case = parse(&clean).unwrap().case;
    for clean in [clean, write_vkscript(&case, "").unwrap()] {
        let saved = format!(
            "\u{feff}{} # Größe",
            clean.trim_end().replace('\n', "\r\n").replace("  ", "\t")
        );
        assert_eq!(
            parse(&warpcheck_ir::text::decode(saved.as_bytes())).unwrap().case,
            parse(&clean).unwrap().case
        );
    }
}
