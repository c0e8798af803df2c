//! Floats as shaders use them: with no decoration, through loops, calls, memory and branches.

use std::path::Path;

use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use warpcheck_oracle::{Compared, Execution, Mode, Outcome, run_spirv};

use crate::{Kernel, allows, dst, options};

/// Runs `code` in one workgroup of 32 invocations. It sees `i`, and the arrays `x`, of 256 floats
/// between -2 and 2, and `y`, of 32 zeros.
fn shader(declarations: &str, code: &str, mode: Mode) -> Outcome {
    let input = |at: u32| format!("{:?}", (at * 7919 % 401) as f32 / 100.3 - 1.997);
    let inputs: Vec<String> = (0..256).map(input).collect();
    let text = format!(
        "#!amber\nSHADER compute shader GLSL TARGET_ENV spv1.6\n#version 450
         #extension GL_KHR_shader_subgroup_arithmetic : require
         #extension GL_EXT_shader_explicit_arithmetic_types : require
         layout(local_size_x = 32) in;
         layout(binding = 0) buffer X {{ float x[]; }};
         layout(binding = 1) buffer Y {{ float y[]; }};\n{declarations}
         void main() {{\n{code}\n}}\nEND
         BUFFER x DATA_TYPE float DATA {} END\nBUFFER y DATA_TYPE float SIZE 32 FILL 0
         PIPELINE compute main\nATTACH shader
         BIND BUFFER x AS storage DESCRIPTOR_SET 0 BINDING 0
         BIND BUFFER y AS storage DESCRIPTOR_SET 0 BINDING 1\nEND\nRUN main 1 1 1\n",
        inputs.join(" ")
    );
    let script = warpcheck_script::parse(&text, Path::new("."));
    let mut options = options(mode);
    let device = &mut options.device;
    (device.subgroup_size, device.min_subgroup_size, device.max_subgroup_size) = (8, 8, 8);
    run_spirv(&script.unwrap_or_else(|error| panic!("{error}\n{code}")).case, &options)
}

const INDEX: &str = "#define i gl_LocalInvocationIndex\nshared float part[32];";

#[track_caller]
fn strict(code: &str) -> Execution {
    shader(INDEX, code, Mode::Strict).finished().unwrap_or_else(|stop| panic!("{stop}\n{code}"))
}

/// Checks that all that `code` writes is compared, and that each of `mistakes` in it is noticed.
#[track_caller]
fn notices(declarations: &str, code: &str, mistakes: &[(&str, &str)]) {
    let reference = shader(declarations, code, Mode::Strict).finished().unwrap();
    assert_eq!(reference.compared(), Compared { values: 32, written: 32 }, "{code}");
    let differs = |code: &str| {
        let run = shader(declarations, code, Mode::Conforming).finished().unwrap();
        !reference.compare(run.contents()).is_empty()
    };
    assert!(!differs(code));
    for (right, wrong) in mistakes {
        assert!(differs(&code.replacen(right, wrong, 1)), "`{wrong}` for `{right}` in {code}");
    }
}

#[test]
fn one_mistake_is_noticed_in_an_axpy_of_each_width() {
    for ty in ["float16_t", "float", "double"] {
        let code = format!("y[i] = float({ty}(1.3) * {ty}(x[i]) + {ty}(x[i + 32]));");
        notices(INDEX, &code, &[(") + ", ") - "), (" * ", " + "), ("32", "33"), ("1.3", "1.32")]);
    }
}

#[test]
fn one_mistake_is_noticed_in_a_long_dot_product() {
    let code = "float s = 0; for (uint k = 0; k < 200; k++) s += x[k] * x[k + i]; y[i] = s;";
    notices(INDEX, code, &[("+=", "-="), ("200", "199"), (" * ", " + "), ("x[k] ", "x[k + 1] ")]);
}

#[test]
fn one_mistake_is_noticed_in_a_softmax_through_workgroup_memory() {
    let code = "float top = x[0]; for (int k = 1; k < 32; k++) top = max(top, x[k]);
        float e = exp(x[i] - top); part[i] = e; barrier();
        for (uint n = 16; n > 0; n /= 2) { if (i < n) part[i] += part[i + n]; barrier(); }
        y[i] = e / part[0];";
    notices(INDEX, code, &[("exp", "exp2"), ("+=", "*="), ("e / ", "e * "), ("n > 0", "n > 1")]);
}

#[test]
fn one_mistake_is_noticed_in_a_layer_norm_through_subgroup_sums() {
    let index = "#define i (gl_SubgroupID * 8 + gl_SubgroupInvocationID)";
    let code = "float mean = subgroupAdd(x[i]) / 8, d = x[i] - mean;
        y[i] = d * inversesqrt(subgroupAdd(d * d) / 8 + 1e-3) * x[i + 32];";
    let mistakes = [("- mean", "+ mean"), ("inversesqrt", "sqrt"), ("+ 1e-3", "- 1e-3")];
    notices(index, code, &mistakes);
}

#[test]
fn one_mistake_is_noticed_in_a_gelu() {
    let gelu = format!("{INDEX}\nfloat cube(float v) {{ return v * v * v; }}");
    let code =
        "float v = x[i]; y[i] = 0.5 * v * (1 + tanh(0.79788456 * (v + 0.044715 * cube(v))));";
    notices(&gelu, code, &[("tanh", "atan"), ("v + ", "v - "), ("0.044715", "0.0448")]);
}

#[test]
fn one_mistake_is_noticed_in_an_n_body_step() {
    let code = "vec3 p = vec3(x[3 * i], x[3 * i + 1], x[3 * i + 2]), a = vec3(0);
        for (int k = 0; k < 96; k += 3) {
            vec3 d = vec3(x[k], x[k + 1], x[k + 2]) - p;
            a += d * abs(x[k + 100]) / pow(dot(d, d) + 0.01, 1.5);
        }
        y[i] = p.x + (x[i + 200] + a.x * 0.1) * 0.1;";
    notices(INDEX, code, &[("- p", "+ p"), ("a.x", "a.y"), ("+ 0.01", "+ 0.011"), ("abs", "")]);
}

#[test]
fn one_mistake_is_noticed_in_a_lighting_formula() {
    let code = "vec3 n = normalize(vec3(x[i], x[i + 32], 1)), l = normalize(vec3(1, 2, 3));
        vec3 h = normalize(l + vec3(0, 0, 1));
        float diffuse = max(dot(n, l), 0), shine = diffuse > 0 ? pow(max(dot(n, h), 0.001), 16) : 0;
        y[i] = clamp(mix(0.1, 0.8, diffuse) + 0.2 * shine, 0, 1);";
    let mistakes = [("max", "min"), ("l + ", "l - "), ("n, h", "n, l"), ("0.1, 0.8", "0.8, 0.1")];
    notices(INDEX, code, &mistakes);
}

#[test]
fn the_interval_of_a_sine_that_is_iterated_does_not_grow() {
    let code = "float s = x[i]; for (int k = 0; k < 200; k++) s = 0.7 * sin(s) + 0.1; y[i] = s;";
    notices(INDEX, code, &[("0.7", "0.71"), ("sin", "cos")]);
}

/// A float that is 3 or very near it, and so is on either side of 3.
const THREE: &str = "float three = (x[i] * x[i] + 1) * 3 / (x[i] * x[i] + 1);";

/// Checks which floats a device may leave in `y[0]`, and which not.
#[track_caller]
fn leaves(code: &str, allowed: &[f32], refused: &[f32]) {
    let execution = strict(&format!("{THREE}\n{code}"));
    let all = allowed.iter().map(|it| (it, true)).chain(refused.iter().map(|it| (it, false)));
    for (value, expected) in all {
        assert_eq!(allows(&execution, 0, value.to_bits()), expected, "{value} after {code}");
    }
}

#[test]
fn an_open_branch_gives_up_only_what_its_ways_differ_in() {
    let arms = "float r = 1, s = 7; if (three < 3) { r = 1.5; s = 7; }";
    leaves(&format!("{arms} y[i] = r;"), &[1.0, 1.5], &[0.9, 1.6]);
    leaves(&format!("{arms} y[i] = s;"), &[7.0], &[7.000001]);
    leaves("y[i] = three < 3 ? x[0] * 0 + 4 : 5;", &[4.0, 5.0], &[3.9, 5.1]);
    leaves("y[i] = three; if (three < 3) return; y[i] = 2 * three;", &[3.0, 6.0], &[2.9, 6.1]);
    leaves("y[i] = 8; if (three < 3 && i > 0) y[i] = 9;", &[8.0], &[9.0]);
    leaves("int n = 0; while (n < three) n++; y[i] = n;", &[3.0, 4.0], &[2.0, 5.0]);
}

#[test]
fn an_open_conversion_gives_one_of_a_few_integers() {
    leaves("y[i] = int(three) * 10;", &[20.0, 30.0], &[19.0, 31.0]);
    leaves("y[i] = int(three) / 2;", &[1.0], &[1.5]);
    leaves("y[i] = int(three + 0.5);", &[3.0], &[2.0, 4.0]);
    leaves("float a[4] = float[](1, 2, 3, 4); y[i] = a[int(three)];", &[3.0, 4.0], &[2.9, 4.1]);
    let store = "float a[4] = float[](1, 2, 3, 4); a[int(three)] = 9;";
    leaves(&format!("{store} y[i] = a[1];"), &[2.0], &[9.0]);
    leaves(&format!("{store} y[i] = a[2];"), &[3.0, 9.0], &[2.0]);
    let switch = "switch (int(three)) { case 1: y[i] = 9; break; case 2: y[i] = three; break;";
    leaves(&format!("{switch} default: y[i] = 4; }}"), &[3.0, 4.0], &[9.0]);
}

#[test]
fn an_open_branch_ends_the_run_if_a_way_is_undefined_or_needs_company() {
    for code in [
        "y[i + (three < 3 ? 0 : 1) - (three > 3 ? 0 : 1)] = 1;",
        "if (three != 3) y[i + 32] = 1;",
        "if (three < 3) atomicAdd(count, 1);",
    ] {
        let declarations = format!("{INDEX}\nshared uint count;");
        let code = format!("float three = sqrt(9 + 0 * x[i]);\n{code}");
        let stop = shader(&declarations, &code, Mode::Strict).finished().unwrap_err();
        assert_eq!(stop.slug(), "unpromised", "{code}: {stop}");
    }
}

#[test]
fn relaxed_precision_widens_only_what_it_decorates() {
    let near = |code: &str, exact: f32| {
        let execution = strict(code);
        [1.000_5, 1.01].map(|factor: f32| allows(&execution, 0, (exact * factor).to_bits()))
    };
    assert_eq!(near("mediump float a = x[0]; y[i] = a * a;", 1.997 * 1.997), [true, false]);
    assert_eq!(near("mediump float a = x[0]; y[i] = x[0] * x[0];", 1.997 * 1.997), [false; 2]);
    let sum = |start: u32| format!("mediump uint a = i + {start}; y[i] = a + a;");
    assert_eq!(strict(&sum(1000)).compared().values, 32);
    assert_eq!(strict(&sum(40_000)).compared().values, 0);
    assert_eq!(strict("y[i] = gl_SubgroupInvocationID < 1000 ? 1 : 2;").compared().values, 32);
    assert_eq!(strict("y[i] = gl_SubgroupInvocationID < 2 ? 1 : 2;").compared().values, 0);
}

#[test]
fn nothing_is_promised_of_a_product_that_overflows_in_some_order() {
    let product = |factors: usize| {
        let code = format!("y[i] = float(float16_t(y[i]){});", " * 31.0hf".repeat(factors));
        strict(&code).compared().values
    };
    assert_eq!([product(3), product(4)], [32, 0]);
}

#[test]
fn terms_that_cancel_exactly_may_each_meet_a_later_factor() {
    // 3072 - 3071, which a device may multiply out.
    let one = "float big = y[i] + 3072, one = big - 3071;";
    let near = |code: &str, value: f32| {
        let execution = strict(&format!("{one} y[i] = {code};"));
        [1.000_05, 1.01].map(|factor: f32| allows(&execution, 0, (value * factor).to_bits()))
    };
    for (code, value) in [
        ("one * 0.3", 0.3),
        ("degrees(one)", 1f32.to_degrees()),
        ("radians(one)", 1f32.to_radians()),
        ("exp(one)", 1f32.exp()),
        ("pow(3, one)", 3.0),
        ("max(one, one) * 0.3", 0.3),
        ("floor(one) * 0.3", 0.3),
        ("ldexp(one, 1) * 0.3", 0.6),
        ("float(float16_t(one)) * 0.3", 0.3),
        ("determinant(mat2(big, 3071, 1, 1)) * 0.3", 0.3),
    ] {
        assert_eq!(near(code, value), [true, false], "{code}");
    }
    for code in ["one", "max(one, 0.5) * 2 - 1", "floor(one)", "exp(y[i])"] {
        assert_eq!(near(code, 1.0), [false; 2], "{code}");
    }
    // Lavapipe gives the first, and NVIDIA the second.
    leaves("y[i] = 0.1 + step(3, y[i]);", &[0.1 + 1.0 - 1.0], &[0.100_001]);
    assert!(allows(&strict("y[i] = degrees(mix(3, 0, y[i] + 1));"), 0, 3.8e-6f32.to_bits()));
}

#[test]
fn a_sum_may_absorb_the_spelling_of_a_decorated_step() {
    let run = |sum: &str| {
        let code = format!("{sum} let r = fadd(0.1, step(3.0, 0.0))\n dst[0] = bitcast<i32>(r)");
        let execution = Kernel::ONE.strict(&code);
        [0.1 + 1.0 - 1.0, 0.100_001].map(|value: f32| allows(&execution, 0, value.to_bits()))
    };
    assert_eq!([run("@contract"), run("")], [[true, false], [false, false]]);
}

#[test]
fn a_negation_may_absorb_a_decorated_product() {
    let allowed = |negation: &str| {
        let execution = Kernel::ONE.strict(&format!(
            "@contract let t = fsub(3.0, bitcast<f32>(add(src[0], 0x3f800000)))
             let p = fmul(t, 0.1)
             {negation} let r = fneg(p)
             dst[0] = bitcast<i32>(r)"
        ));
        [-0.2, 0.1 - 0.3, -0.200_001].map(|value: f32| allows(&execution, 0, value.to_bits()))
    };
    assert_eq!([allowed("@contract"), allowed("")], [[true, true, false], [true, false, false]]);
}

#[test]
fn a_sum_may_absorb_a_product_through_a_minimum_that_is_folded_away() {
    let factor = 0.237_850_49_f32;
    let (apart, fused) = (-factor * factor - 1.5, (-factor).mul_add(factor, -1.5));
    assert_ne!(apart, fused);
    let kernel = Kernel { modes: "round_nearest<f32>", size: 32, words: 32, ..Kernel::ONE };
    let allowed = |product: &str, pick: &str, sum: &str| {
        let execution = kernel.strict(&format!(
            "let x = bitcast<f32>(add(src[0], {}))
             {product} let p = fmul(x, {factor})
             {sum} let r = fsub({pick}, 1.5)
             dst[local_index()] = bitcast<i32>(r)",
            (-factor).to_bits()
        ));
        [apart, fused].map(|value| allows(&execution, 0, value.to_bits()))
    };
    for pick in ["nmin(p, p)", "fmax(p, -9.0)", "fclamp(p, -9.0, 9.0)"] {
        for product in ["", "@contract"] {
            assert_eq!(allowed(product, pick, "@contract"), [true, true], "{product} {pick}");
        }
        assert_eq!(allowed("", pick, ""), [true, false], "{pick}");
    }
}

#[test]
fn a_trip_from_an_integer_to_a_float_and_back_may_be_dropped() {
    let kernel = Kernel { modes: "round_nearest<f32>", ..Kernel::ONE };
    let trip = kernel.strict("dst[0] = f_to_s<i32>(s_to_f<f32>(add(src[1], 16777216)))");
    assert!(allows(&trip, 0, 16_777_216) && allows(&trip, 0, 16_777_217));
    let small = kernel.strict("dst[0] = f_to_s<i32>(s_to_f<f32>(add(src[1], 6)))");
    assert!(small.contents()[dst()][0] == 7 && !allows(&small, 0, 8));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    /// The host stands in for compilers that fuse, reassociate, distribute and take reciprocals.
    #[test]
    fn chains_admit_every_rearrangement_and_no_other_formula(seeds in any::<[(i16, u8); 4]>()) {
        let [a, b, c, d] = seeds.map(|(digits, scale)| (f32::from(digits) + 0.3) * 1.05f32.powi(i32::from(scale) - 300));
        let chain = |steps: [(&str, f32); 3], arrangements: &[f32]| {
            let mut code = format!("let v0 = fneg({:e})\n", -a);
            for (at, (op, operand)) in steps.iter().enumerate() {
                code += &format!("@contract let v{} = {op}(v{at}, {operand:e})\n", at + 1);
            }
            let execution = Kernel::ONE.strict(&format!("{code}dst[0] = bitcast<i32>(v3)"));
            for value in arrangements {
                assert!(allows(&execution, 0, value.to_bits()), "{value:e} from {code}");
            }
            assert!(!allows(&execution, 0, 3.0e38f32.to_bits()), "nothing is promised of {code}");
        };
        chain([("fadd", b), ("fadd", c), ("fsub", b)], &[a + b + c - b, a + c, (a - b) + (c + b)]);
        chain([("fadd", b), ("fmul", c), ("fadd", d)], &[(a + b).mul_add(c, d), a * c + (b * c + d), a * c + d + b * c]);
        chain([("fmul", b), ("fmul", c), ("fdiv", d)], &[a * b * c / d, a * (b * (c * d.recip())), a / d * (c * b)]);
        chain([("fsub", b), ("fdiv", c), ("fdiv", d)], &[(a - b) / (c * d), a / c / d - b / c / d, (a - b) * (c.recip() * d.recip())]);
    }
}
