//! The back end.

use std::sync::Arc;

use spirv::{Capability, Decoration, Op as Spv};
use warpcheck_compiler::back::{EmitError, Hints, Loops, Style, emit};
use warpcheck_compiler::front::spirv::{Options, import};
use warpcheck_harness::property::backend::emission_keeps_behaviour;
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::{Spirv, SpirvVersion};
use warpcheck_ir::{Access, Builder, Extension, Module, Op, Type, Value, verify};

use crate::{check, find, holds, parse, pass, reference, styles, validate};

/// The tour of the language, with float arithmetic whose result is promised.
pub fn tour() -> warpcheck_ir::Case {
    parse(&include_str!("../../../../corpus/ir/tour.wir").replace("@contract ", ""))
}

/// A kernel of four invocations that replaces each word `x` of a buffer by `y`.
pub fn kernel(declarations: &str, body: &str, input: &str, output: &str) -> warpcheck_ir::Case {
    parse(&format!(
        "wir 1\nglobal data: [i32] read_write 0:0\n{declarations}\nkernel main size(4, 1, 1) {{\n\
         let id = local_index()\nlet x = data[id]\n{body}\ndata[id] = y\n}}\nbuffer data = u32 [{input}]\n\
         pipeline main = main {{\nstorage 0:0 = data\n}}\ndispatch main 1, 1, 1\nexpect data == u32 [{output}]\n"
    ))
}

fn emitted(module: &Module, style: &Style, device: &DeviceProfile) -> Result<Spirv, EmitError> {
    emit(verify(module).unwrap(), style, device)
}

/// Fibonacci numbers: a loop whose values swap, and one of which is used after it.
fn fibonacci() -> warpcheck_ir::Case {
    let body = "let y: i32 = loop with i = 0, a = x, b = 1 {\nif uge(i, 6) {\nbreak a\n}\ncontinue add(i, 1), b, sub(add(a, b), 0)\n}";
    kernel("", body, "0, 1, 2, 3", "8, 13, 18, 23")
}

#[test]
fn every_style_keeps_the_results_of_generated_programs() {
    holds(50, emission_keeps_behaviour);
}

#[test]
fn the_tour_of_the_language_compiles() {
    check(&tour(), &DeviceProfile::full());
}

#[test]
fn a_barrier_after_a_release_acquires_under_the_vulkan_memory_model() {
    let mut style = Style::default();
    style.vulkan_memory_model = true;
    for between in [
        "fence<workgroup, release, shared>()\nbarrier<workgroup, workgroup, acq_rel, buffers>()",
        "barrier<workgroup, workgroup, release, shared>()",
    ] {
        let body = format!("tile[id] = x\n{between}\nlet y = tile[xor(id, 1)]");
        let case = kernel("global tile: [i32; 4] workgroup", &body, "1, 2, 3, 4", "2, 1, 4, 3");
        pass(reference(&case, &DeviceProfile::full()).check_emitted(&case.module, &style));
    }
}

#[test]
fn only_an_op_that_stays_within_15_bits_is_relaxed() {
    let mut style = Style::default();
    style.relaxed = true;
    let relaxed = |mask: u32| {
        let case =
            kernel("", &format!("let y = add(and(x, {mask}), 1)"), "1, 2, 3, 4", "2, 3, 4, 5");
        let spirv =
            pass(reference(&case, &DeviceProfile::full()).check_emitted(&case.module, &style));
        find(&spirv, Spv::Decorate)
            .filter(|it| it[1] == spirv::Decoration::RelaxedPrecision as u32)
            .count()
    };
    assert_eq!(relaxed(0x3fff), relaxed(0x7fff) + 1);
}

#[test]
fn clutter_shows_and_leaves_valid_code_with_the_same_results() {
    type Choice = fn(&mut Style);
    let choices: [(Spv, Choice); 4] = [
        (Spv::Constant, |style| style.twin_constants = true),
        (Spv::CopyObject, |style| style.copies = true),
        (Spv::Phi, |style| style.split_blocks = true),
        (Spv::Label, |style| style.dead_code = true),
    ];
    let (case, device) = (tour(), DeviceProfile::full());
    let reference = reference(&case, &device);
    let written = |style: &Style| {
        let spirv = pass(reference.check_emitted(&case.module, style));
        validate(&spirv, &device);
        spirv
    };
    let mut all = Style::default();
    all.version = SpirvVersion::V1_5;
    for (op, choose) in choices {
        let before = find(&written(&all), op).count();
        choose(&mut all);
        assert!(find(&written(&all), op).count() > before, "{all}");
    }
    let usual = written(&all);
    all.breadth_first = true;
    assert!(find(&written(&all), Spv::Label).ne(find(&usual, Spv::Label)));
}

#[test]
fn arrays_of_two_layouts_match_although_constants_have_twins() {
    let body = "var copy: [i32; 2]\ncopy = rows[id]\nlet y = copy[and(x, 1)]";
    let source = kernel("global rows: [[i32; 2]] read 0:1", body, "0 * 4", "0 * 4");
    let (mut style, device) = (Style::default(), DeviceProfile::full());
    (style.version, style.twin_constants) = (SpirvVersion::V1_5, true);
    let spirv = emitted(&source.module, &style, &device).unwrap();
    assert_eq!(find(&spirv, Spv::CopyLogical).count(), 1);
    validate(&spirv, &device);
}

/// Each bug is a wrong back end: the right one, with one kind of instruction written wrongly.
#[test]
fn bugs_planted_in_the_back_end_are_caught() {
    type Bug = fn(&mut [u32]);
    let bugs: [(Spv, Bug); 4] = [
        (Spv::ISub, |words| words.swap(3, 4)),
        (Spv::BranchConditional, |words| words.swap(2, 3)),
        (Spv::UGreaterThanEqual, |words| words[0] = words[0] & !0xffff | Spv::UGreaterThan as u32),
        // The lost copy: a phi keeps its first value.
        (Spv::Phi, |words| words[words.len() - 2] = words[3]),
    ];
    let (case, device) = (fibonacci(), DeviceProfile::full());
    let reference = reference(&case, &device);
    let right = pass(reference.check_emitted(&case.module, &Style::default()));
    for (op, bug) in bugs {
        let mut words = right.words()[..5].to_vec();
        let mut is_first = true;
        for instruction in right.instructions() {
            let start = words.len();
            words.extend(instruction);
            // The first phi is the counter, without which the loop would not end.
            if instruction[0] & 0xffff == op as u32
                && !(op == Spv::Phi && std::mem::take(&mut is_first))
            {
                bug(&mut words[start..]);
            }
        }
        let wrong = Spirv::from_words(words).unwrap();
        validate(&wrong, &device);
        assert!(reference.check_spirv(&wrong).is_err(), "a wrong Op{op:?} went unnoticed");
    }
}

#[test]
fn a_missing_feature_is_named() {
    let case = kernel("", "let y = uconvert<i32>(mul(uconvert<i64>(x), 3))", "1 * 4", "3 * 4");
    let error = emitted(&case.module, &Style::default(), &DeviceProfile::minimal()).unwrap_err();
    assert_eq!(error, EmitError::MissingFeature(Feature::ShaderInt64));
    assert!(error.is_unsupported() && error.to_string().contains("shaderInt64"));
}

#[test]
fn a_layout_asks_for_the_feature_that_allows_it() {
    let needs = |declaration: &str, place: &str| {
        let case = kernel(declaration, &format!("let y = {place}"), "0 * 4", "0 * 4");
        if let Ok(spirv) = emitted(&case.module, &Style::default(), &DeviceProfile::full()) {
            validate(&spirv, &DeviceProfile::full());
        }
        emitted(&case.module, &Style::default(), &DeviceProfile::minimal()).err()
    };
    let missing = |feature| Some(EmitError::MissingFeature(feature));
    assert_eq!(needs("global g: [i32; 4 stride 16] uniform 0:1", "g[x]"), None);
    assert_eq!(
        needs("global g: [i32; 4] uniform 0:1", "g[x]"),
        missing(Feature::UniformBufferStandardLayout)
    );
    assert_eq!(
        needs("global g: [i32x3 stride 12] read 0:1", "g[x][0]"),
        missing(Feature::ScalarBlockLayout)
    );
    assert_eq!(
        needs("global g: {i32, i32x2 at 4} read 0:1", "g[0]"),
        Some(EmitError::MissingVersion(SpirvVersion::V1_3))
    );
    assert!(matches!(
        needs("global g: {i32, i32 at 6} read 0:1", "g[0]"),
        Some(EmitError::Unsupported(_))
    ));
}

#[test]
fn only_what_is_used_is_declared() {
    let unused = "global wide: [i64] read 0:1\nfunc idle() -> i64 {\nreturn wide[0]\n}";
    let spirv = check(
        &kernel(unused, "let y = not(x)", "0 * 4", "4294967295 * 4"),
        &DeviceProfile::minimal(),
    );
    assert_eq!(find(&spirv, Spv::Capability).collect::<Vec<_>>(), [[Capability::Shader as u32]]);
    assert_eq!(find(&spirv, Spv::Extension).chain(find(&spirv, Spv::ExtInstImport)).count(), 0);
    assert_eq!(
        find(&spirv, Spv::Decorate).filter(|words| words[1] == Decoration::Binding as u32).count(),
        1
    );
    assert_eq!(find(&spirv, Spv::Function).count(), 1);
}

#[test]
fn the_version_never_lets_the_subgroup_size_vary() {
    let case = kernel("", "let y = subgroup_size()", "0 * 4", "32 * 4");
    let mut device = DeviceProfile::full();
    let version = |wanted, device: &DeviceProfile| {
        emitted(&case.module, &Style::glslang(wanted), device).unwrap().version()
    };
    assert_eq!(version(SpirvVersion::V1_0, &device), SpirvVersion::V1_3);
    assert_eq!(version(SpirvVersion::V1_6, &device), SpirvVersion::V1_6);
    device.min_subgroup_size = 8;
    assert_eq!(version(SpirvVersion::V1_6, &device), SpirvVersion::V1_5);
}

#[test]
fn only_flagged_float_ops_may_be_contracted() {
    let body =
        "let f = u_to_f<f32>(x)\n@contract let g = fmul(f, f)\nlet y = f_to_u<i32>(fadd(g, f))";
    let spirv = check(&kernel("", body, "0, 1, 2, 3", "0, 2, 6, 12"), &DeviceProfile::minimal());
    let strict =
        find(&spirv, Spv::Decorate).filter(|words| words[1] == Decoration::NoContraction as u32);
    assert_eq!(
        strict.map(|words| words[0]).collect::<Vec<_>>(),
        find(&spirv, Spv::FAdd).map(|words| words[1]).collect::<Vec<_>>()
    );
}

#[test]
fn bfloat_works_natively_and_in_either_integer() {
    let body = "let pair = bitcast<bf16x2>(x)\nlet sum = fadd(fconvert<f32>(pair[0]), fconvert<f32>(pair[1]))\n\
                let y = bitcast<i32>(construct<bf16x2>(fconvert<bf16>(sum), pair[0]))";
    let case = kernel(
        "",
        body,
        "0x3f804000, 0x40004000, 0xbf804040, 0x42c84120",
        "0x40004040, 0x40004080, 0x40404000, 0x412042dc",
    );
    let mut native = DeviceProfile::full();
    native.features.insert(Feature::ShaderBFloat16Type);
    let reference = reference(&case, &native);
    let spirv = pass(reference.check_emitted(&case.module, &Style::default()));
    assert_eq!(find(&spirv, Spv::FConvert).count(), 3);
    for device in [DeviceProfile::full(), DeviceProfile::minimal()] {
        assert_eq!(find(&check(&case, &device), Spv::FConvert).count(), 0);
    }
}

#[test]
fn traps_cross_calls_loops_and_other_resume_points() {
    let helper = "global log: [i32x2] read_write 0:0 aliased\nfunc risky(x: i32, id: i32) -> i32 {\n\
                  for i = 0 while ult 4 {\nif eq(add(i, 1), x) {\nswitch x {\ncase 1 {\ntrap<1>(log[add(id, 2)], i)\n}\n\
                  case 2 {\ntrap<2>(log[add(id, 2)], i)\n}\ndefault {\ntrap<3>(log[add(id, 2)], i)\n}\n}\n}\n}\nreturn 100\n}";
    let body = "var sum: i32\nsum = 0\nresume<2> {\nresume<1> {\nsum = call risky(x, id)\n}\nsum = add(sum, 10)\n}\nlet y = add(sum, 1000)";
    let mut case =
        kernel(helper, body, "0, 1, 2, 3, 9 * 8", "1110, 1010, 1000, 3, 9, 9, 1, 0, 2, 1, 3, 2");
    for global in case.module.globals.values_mut() {
        if let warpcheck_ir::GlobalKind::Buffer(buffer) = &mut global.kind {
            buffer.aliased = true;
        }
    }
    check(&case, &DeviceProfile::minimal());
}

/// Rotates by 8, and is lowered to the op that it is given.
struct RotateByte(warpcheck_ir::Prim);

impl Extension for RotateByte {
    fn name(&self) -> &str {
        "rotate_byte"
    }

    fn params(&self) -> Vec<Type> {
        vec![Type::I32]
    }

    fn result(&self) -> Type {
        Type::I32
    }

    fn evaluate(&self, operands: &[u64]) -> Option<Vec<u64>> {
        Some(vec![(operands[0] as u32).rotate_left(8).into()])
    }

    fn lower(&self, b: &mut Builder<'_>, operands: &[Value]) -> Value {
        b.prim_on(self.0, &[operands[0].into(), 8.into()])
    }
}

#[test]
fn an_extension_op_is_lowered_and_its_lowering_is_checked() {
    use warpcheck_ir::Prim;
    let with = |lowering| {
        let mut case =
            kernel("", "let y = not(x)", "1, 0x01020304, 0xff000000, 0", "256, 0x02030401, 255, 0");
        let id = case.module.add_extension(Arc::new(RotateByte(lowering)));
        let insts = case.module.funcs.values_mut().flat_map(|func| func.insts.values_mut());
        insts
            .filter(|data| data.op == Op::Prim(Prim::Not))
            .for_each(|data| data.op = Op::Extension(id));
        case
    };
    let (device, style) = (DeviceProfile::minimal(), Style::default());
    check(&with(Prim::Rotl), &device);
    let wrong = with(Prim::Shl);
    assert!(reference(&wrong, &device).check_emitted(&wrong.module, &style).is_err());
    assert!(matches!(emitted(&with(Prim::Eq).module, &style, &device), Err(EmitError::Invalid(_))));
}

#[test]
fn entry_points_each_see_their_own_workgroup_size() {
    let case = parse(
        "wir 1\nglobal data: [i32] read_write 0:0\nfunc note(at: i32) {\ndata[at] = workgroup_size()[0]\n}\n\
         kernel a size(2, 1, 1) {\ncall note(local_index())\n}\nkernel b size(1, 1, 1) {\ncall note(2)\n}\n\
         buffer data = u32 [0 * 3]\npipeline a = a {\nstorage 0:0 = data\n}\npipeline b = b {\nstorage 0:0 = data\n}\n\
         dispatch a 1, 1, 1\ndispatch b 1, 1, 1\nexpect data == u32 [2, 2, 1]\n",
    );
    check(&case, &DeviceProfile::full());
}

#[test]
fn each_form_of_loop_has_its_shape() {
    let body = "let y: i32 = for i = 0 while ult 5 with sum = x {\nyield add(sum, i)\n}";
    let (case, device) = (kernel("", body, "0, 1, 2, 3", "10, 11, 12, 13"), DeviceProfile::full());
    for (loops, blocks) in
        [(Loops::Head, 6), (Loops::Header, 5), (Loops::Foot, 5), (Loops::OneBlock, 3)]
    {
        let mut style = Style::default();
        style.loops = loops;
        let spirv = pass(reference(&case, &device).check_emitted(&case.module, &style));
        validate(&spirv, &device);
        assert_eq!(find(&spirv, Spv::Label).count(), blocks, "{loops}");
    }
}

#[test]
fn spirv_opt_recognises_the_default_loop() {
    let body = "let y: i32 = loop with i = 0, sum = x {\nif slt(i, 5) {\n} else {\nbreak sum\n}\ncontinue add(i, 1), add(sum, i)\n}";
    let case = kernel("", body, "0 * 4", "10 * 4");
    let mut style = Style::default();
    style.hints = Hints::Expand;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("loop.spv");
    std::fs::write(
        &file,
        emitted(&case.module, &style, &DeviceProfile::full()).unwrap().to_bytes(),
    )
    .unwrap();
    let status = std::process::Command::new("spirv-opt")
        .arg("--loop-unroll")
        .arg(&file)
        .arg("-o")
        .arg(&file)
        .status();
    assert!(status.unwrap().success());
    assert_eq!(
        find(&Spirv::from_bytes(&std::fs::read(&file).unwrap()).unwrap(), Spv::LoopMerge).count(),
        0
    );
}

#[test]
fn a_marked_graph_can_be_written_block_for_block() {
    let (case, device) = (tour(), DeviceProfile::full());
    let reference = reference(&case, &device);
    for mut style in styles(&device) {
        // These two add blocks to any function.
        (style.split_blocks, style.dead_code) = (false, false);
        let first = pass(reference.check_emitted(&case.module, &style));
        let graph = import(&first, &Options::default()).unwrap();
        style.keep_graphs = true;
        let second = pass(reference.check_emitted(&graph, &style));
        validate(&second, &device);
        for op in [Spv::Label, Spv::LoopMerge, Spv::SelectionMerge] {
            assert_eq!(
                find(&second, op).count(),
                find(&first, op).count(),
                "Op{op:?} with {style}"
            );
        }
    }
}

#[test]
fn deep_nesting_is_refused_without_using_the_stack() {
    let nested = |depth: u32| {
        let mut module = Module::default();
        let data = module.add_buffer("data", 0, Access::Read, Type::I32);
        let main = module.add_kernel("main", [1, 1, 1]);
        let mut b = Builder::new(&mut module, main);
        let first = b.word(0);
        let word = b.load(data, &[first]);
        let (condition, mut end) = (b.eq(word, 0), Op::Return);
        for _ in 0..depth {
            let arms = [b.new_block(&[]), b.region(&[], Op::Yield, |_, _| Vec::new())];
            b.push(Op::If, &[condition], &[], &arms);
            b.push(std::mem::replace(&mut end, Op::Yield), &[], &[], &[]);
            b.switch_to(arms[0]);
        }
        b.push(end, &[], &[], &[]);
        module
    };
    let (style, mut device) = (Style::default(), DeviceProfile::full());
    assert!(emitted(&nested(1023), &style, &device).is_ok());
    assert!(matches!(emitted(&nested(50_000), &style, &device), Err(EmitError::OverLimit(_))));
    device.limits.nesting = 80;
    assert!(matches!(emitted(&nested(81), &style, &device), Err(EmitError::OverLimit(_))));
}

#[test]
fn styles_survive_json_and_simplify_to_the_default() {
    for mut style in styles(&DeviceProfile::full()) {
        assert_eq!(
            serde_json::from_str::<Style>(&serde_json::to_string(&style).unwrap()).unwrap(),
            style
        );
        while let Some(simpler) = style.simplifications().pop() {
            style = simpler;
        }
        assert_eq!(style.to_string(), Style::default().to_string());
    }
}
