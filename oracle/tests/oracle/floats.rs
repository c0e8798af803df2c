//! Float bounds admit what Vulkan allows, and little more.

use std::path::Path;

use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use warpcheck_oracle::{Execution, Mode, run_spirv};

use crate::{Kernel, allows, options};

fn run(modes: &'static str, expression: &str) -> Execution {
    Kernel { modes, ..Kernel::ONE }.strict(&format!("at<f32>(address(dst[0])) = {expression}"))
}

/// Checks which floats a device may give, and which not.
#[track_caller]
fn bounds(modes: &'static str, expression: &str, allowed: &[f32], refused: &[f32]) {
    let execution = run(modes, expression);
    for value in allowed {
        assert!(allows(&execution, 0, value.to_bits()), "{expression} may be {value:?}");
    }
    for value in refused {
        assert!(!allows(&execution, 0, value.to_bits()), "{expression} may not be {value:?}");
    }
}

fn ulps(value: f32, count: i32) -> f32 {
    f32::from_bits(value.to_bits().wrapping_add_signed(count))
}

#[test]
fn rounding_follows_the_mode() {
    let (sum, above) = ("fadd(1.0, 1.0e-7)", ulps(1.0, 1));
    bounds("", sum, &[1.0, above], &[ulps(1.0, -1), ulps(1.0, 2)]);
    bounds("round_nearest<f32>", sum, &[above], &[1.0]);
    bounds("round_to_zero<f32>", sum, &[1.0], &[above]);
    bounds("", "fadd(1.0, 1.0e-30)", &[1.0, above], &[ulps(1.0, -1)]);
    // Rounding through f64 would make this a tie, and round it down.
    let odd = "u_to_f<f32>(bitcast<i64>(construct<i32x2>(1, 0x80000080)))";
    bounds("round_nearest<f32>", odd, &[ulps(9.223_372e18, 1)], &[9.223_372e18]);
}

#[test]
fn functions_have_their_stated_errors() {
    bounds("round_nearest<f32>", "fdiv(9.0, 3.0)", &[ulps(3.0, -2), ulps(3.0, 2)], &[ulps(3.0, 4)]);
    bounds("", "sqrt(9.0)", &[ulps(3.0, -5), ulps(3.0, 5)], &[ulps(3.0, 16)]);
    bounds("", "exp2(3.0)", &[ulps(8.0, 9)], &[ulps(8.0, 11)]);
    bounds("", "log(1.0)", &[4.0e-7, -4.0e-7], &[6.0e-7]);
    bounds("", "sin(0.0)", &[4.8e-4], &[5.0e-4]);
    bounds("", "sin(4.0)", &[77.0], &[]);
    bounds("", "round(2.5)", &[2.0, 3.0], &[4.0]);
    bounds("", "fmod(7.0, 2.0)", &[1.0], &[0.0, -1.0]);
    bounds("", "fmod(6.0, 2.0)", &[0.0, 2.0], &[]);
}

#[test]
fn zeros_denormals_and_specials_are_free_unless_a_mode_binds_them() {
    bounds("", "fmul(-1.0, 0.0)", &[0.0, -0.0], &[1.0e-30]);
    bounds("preserve_specials<f32>", "fmul(-1.0, 0.0)", &[-0.0], &[0.0]);
    bounds("preserve_specials<f32>", "floor(-0.0)", &[0.0, -0.0], &[-1.0]);
    let tiny = f32::MIN_POSITIVE / 2.0;
    bounds("", "fmul(1.1754944e-38, 0.5)", &[tiny, 0.0, -0.0], &[f32::MIN_POSITIVE]);
    bounds("preserve_denormals<f32>", "fmul(1.1754944e-38, 0.5)", &[tiny], &[0.0]);
    bounds("", "fmul(3.0e38, 2.0)", &[1.0], &[]);
    let modes = "preserve_specials<f32> round_nearest<f32>";
    bounds(modes, "fmul(3.0e38, 2.0)", &[f32::INFINITY], &[f32::MAX]);
    bounds(modes, "fmul(fmul(3.0e38, 2.0), 0.0)", &[f32::NAN, -ulps(f32::NAN, 5)], &[0.0]);
}

#[test]
fn a_zero_from_arithmetic_that_may_be_rearranged_has_either_sign() {
    let kernel = Kernel { modes: "preserve_specials<f32> round_nearest<f32>", ..Kernel::ONE };
    for (mark, is_free) in [("@contract", true), ("", false)] {
        let sum = kernel
            .strict(&format!("{mark} let sum = fadd(1.0, -1.0)\nat<f32>(address(dst[0])) = sum"));
        let allowed = [0.0, -0.0, 1.0].map(|value: f32| allows(&sum, 0, value.to_bits()));
        assert_eq!(allowed, [true, is_free, false]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    /// The host, in several arrangements, stands in for other devices.
    #[test]
    fn formulas_admit_every_usual_arrangement(seeds in any::<[(i16, u8); 4]>()) {
        let [a, b, c, d] = seeds.map(|(digits, scale)| f32::from(digits) * 1.1f32.powi(i32::from(scale) - 160));
        let dot = format!("dot(construct<f32x2>({a:e}, {b:e}), construct<f32x2>({c:e}, {d:e}))");
        bounds("", &dot, &[a * c + b * d, a.mul_add(c, b * d), b.mul_add(d, a * c)], &[3.0e38]);
        let mix = format!("mix({a:e}, {b:e}, {c:e})");
        bounds("", &mix, &[a * (1.0 - c) + b * c, a + c * (b - a), c.mul_add(b, (-c).mul_add(a, a))], &[3.0e38]);
        bounds("", &format!("fadd(fmul({a:e}, {b:e}), {c:e})"), &[a * b + c, a.mul_add(b, c)], &[3.0e38]);
        bounds("", &format!("length(construct<f32x2>({a:e}, {b:e}))"), &[a.hypot(b), (a * a + b * b).sqrt()], &[]);
    }
}

#[test]
fn a_trip_through_a_narrower_type_may_be_dropped_unless_it_is_decorated() {
    let run = |decoration: &str, stored: &str| {
        let text = format!(
            "#!amber\nSHADER compute trip SPIRV-ASM TARGET_ENV spv1.4
             OpCapability Shader\nOpCapability Float16\nOpCapability RoundingModeRTE
             OpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\" %data
             OpExecutionMode %main LocalSize 1 1 1\nOpExecutionMode %main RoundingModeRTE 16
             OpDecorate %block Block\nOpMemberDecorate %block 0 Offset 0
             OpDecorate %data DescriptorSet 0\nOpDecorate %data Binding 0\n{decoration}
             %void = OpTypeVoid\n%type = OpTypeFunction %void\n%int = OpTypeInt 32 0
             %f32 = OpTypeFloat 32\n%f16 = OpTypeFloat 16\n%block = OpTypeStruct %f32
             %whole = OpTypePointer StorageBuffer %block\n%part = OpTypePointer StorageBuffer %f32
             %data = OpVariable %whole StorageBuffer\n%zero = OpConstant %int 0
             %main = OpFunction %void None %type\n%entry = OpLabel
             %place = OpAccessChain %part %data %zero\n%given = OpLoad %f32 %place
             %half = OpFConvert %f16 %given\n%back = OpFConvert %f32 %half
             OpStore %place %back\nOpReturn\nOpFunctionEnd\nEND
             BUFFER unused DATA_TYPE float DATA 0 END\nBUFFER dst DATA_TYPE float DATA {stored} END
             PIPELINE compute main\nATTACH trip
             BIND BUFFER dst AS storage DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN main 1 1 1\n"
        );
        let script = warpcheck_script::parse(&text, Path::new(".")).unwrap();
        run_spirv(&script.case, &options(Mode::Strict)).finished().unwrap()
    };
    let admitted = |execution: Execution| {
        [1.0, 1.0001, 1.000_976_6_f32].map(|value| allows(&execution, 0, value.to_bits()))
    };
    assert_eq!(admitted(run("", "1.0001")), [true, true, false]);
    assert_eq!(admitted(run("", "1.0")), [true, false, false]);
    assert_eq!(admitted(run("OpDecorate %half NoContraction", "1.0001")), [true, false, false]);
}
