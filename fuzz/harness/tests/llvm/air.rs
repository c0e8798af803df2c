//! AIR that we write means what the program does, to `lli` and to our own reader; and AIR as Metal writes it.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use warpcheck_compiler::air;
use warpcheck_generator::{Config, Profile, entropy, generate};
use warpcheck_harness::property::air::air_keeps_behaviour;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::Slot;
use warpcheck_ir::{Case, verify};
use warpcheck_oracle::{Mode, Options, run_ir};

use crate::{executed, imported, launch, lli};

/// Programs of one workgroup with their text. Nearly all must have one.
fn programs(profile: Profile, count: u64, avoid: &[&str]) -> Vec<(Case, String)> {
    let mut config = Config::new(air::device());
    (config.profile, config.invocations) = (Some(profile), 64);
    config.avoid = avoid.iter().map(|&name| name.into()).collect::<BTreeSet<_>>();
    air::restrict(&mut config.avoid);
    let (mut written, mut refusals) = (Vec::new(), Vec::new());
    for index in 0..count {
        let case = generate(&mut Unstructured::new(&entropy(8, index)), &config).case;
        match air::write(verify(&case.module).unwrap()) {
            Ok(text) => written.push((case, text)),
            Err(error) => refusals.push(error.to_string()),
        }
    }
    assert!(refusals.len() as u64 * 10 <= count, "{profile}: {refusals:?}");
    written
}

#[test]
fn generated_programs_agree_with_lli() {
    for profile in
        [Profile::Int, Profile::Control, Profile::Memory, Profile::Narrow, Profile::Irreducible]
    {
        for (case, text) in programs(profile, 4, &["f16", "f32", "barrier", "fence", "atomic"]) {
            let (pipeline, used) =
                (case.launch.pipelines.values().next().unwrap(), case.module.entry_points[0].func);
            let slots = case
                .module
                .globals_reached(used)
                .unwrap()
                .into_iter()
                .filter_map(|global| case.module.globals[global].buffer());
            let bound: Vec<_> = slots
                .map(|buffer| buffer.slot)
                .map(|slot: Slot| pipeline.bindings[&slot].views[0].buffer)
                .collect();
            let before: Vec<&[u8]> =
                bound.iter().map(|&buffer| &case.launch.buffers[buffer].bytes[..]).collect();
            let expected = executed(&case).unwrap();
            let mut contents = expected.contents().clone();
            bound
                .iter()
                .zip(lli::run(&text, &before, 64))
                .for_each(|(&buffer, bytes)| contents[buffer] = bytes);
            assert!(
                expected.compare(&contents).is_empty(),
                "{}\n{text}",
                expected.compare(&contents)[0]
            );
        }
    }
}

#[test]
fn generated_programs_come_back_through_the_reader() {
    let checked = (0..100).filter(|&index| {
        air_keeps_behaviour(&mut Unstructured::new(&entropy(8, index)))
            .unwrap_or_else(|problem| panic!("{problem}"))
    });
    assert!(checked.count() >= 90);
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect()
}

#[test]
fn the_collatz_kernel_counts_steps() {
    let module = imported(include_str!("../../../../corpus/cases/collatz.air.ll"));
    let seeds: Vec<u8> = [0_u32, 1, 6, 27, 9].into_iter().flat_map(u32::to_le_bytes).collect();
    let execution =
        executed(&Case { module, launch: launch(&[&seeds, &[7; 20], &4_u32.to_le_bytes()], 1) })
            .unwrap();
    assert_eq!(words(execution.contents().values().nth(1).unwrap()), [0, 0, 8, 111, 0x0707_0707]);
}

/// Typed pointers, numbered values and blocks without labels, as older compilers write them.
#[test]
fn simd_functions_follow_metal() {
    let text = r#"
        %"struct.metal::_atomic" = type { i32 }
        define void @"simd test"([8 x i32] addrspace(1)* nocapture "air-buffer-no-alias", i16, i32) local_unnamed_addr #0 {
          %4 = zext i16 %1 to i32
          %5 = icmp eq i32 %2, 0
          br i1 %5, label %6, label %25
        ; <label>:6:
          %7 = tail call i32 @air.simd_sum.u.i32(i32 %4) #1
          %8 = tail call i32 @air.simd_prefix_exclusive_sum.u.i32(i32 %4)
          %9 = tail call i32 @air.simd_shuffle_up.u.i32(i32 %4, i16 2)
          %10 = tail call i32 @air.simd_shuffle_rotate_down.u.i32(i32 %4, i16 3)
          %11 = icmp ugt i16 %1, 4
          %12 = tail call i64 @air.simd_ballot.i64(i1 %11)
          %13 = trunc i64 %12 to i32
          %14 = tail call i32 @air.quad_broadcast.u.i32(i32 %4, i16 1)
          %15 = tail call fast float @air.convert.f.f32.u.i16(i16 %1)
          %16 = tail call i32 @air.convert.s.i32.f.f32(float -1.0e+10)
          %17 = insertvalue [8 x i32] zeroinitializer, i32 %7, 0
          %18 = insertvalue [8 x i32] %17, i32 %8, 1
          %19 = insertvalue [8 x i32] %18, i32 %9, 2
          %20 = insertvalue [8 x i32] %19, i32 %10, 3
          %21 = insertvalue [8 x i32] %20, i32 %13, 4
          %22 = insertvalue [8 x i32] %21, i32 %14, 5
          %23 = insertvalue [8 x i32] %22, i32 %16, 6
          getelementptr inbounds [8 x i32], [8 x i32] addrspace(1)* %0, i32 %4
          store [8 x i32] %23, [8 x i32] addrspace(1)* %24, align 4, !tbaa !4
          br label %25
          ret void
        }
        !air.kernel = !{!0}
        !0 = !{void ([8 x i32] addrspace(1)*, i16, i32)* @"simd test", !{}, !{!1, !2, !3}}
        !1 = !{i32 0, !"air.buffer", !"air.location_index", i32 0, i32 1, !"air.read_write"}
        !2 = !{i32 1, !"air.thread_index_in_simdgroup"}
        !3 = !{i32 2, !"air.simdgroup_index_in_threadgroup"}"#;
    let options = Options::new(&DeviceProfile::full().with_subgroup_size(8)).mode(Mode::Conforming);
    let execution = run_ir(verify(&imported(text)).unwrap(), &launch(&[&[0; 256]], 1), &options)
        .finished()
        .unwrap();
    let row = |lane: u32| {
        [
            28,
            (0..lane).sum(),
            if lane < 2 { lane } else { lane - 2 },
            (lane + 3) % 8,
            0xe0,
            lane & 4 | 1,
            1 << 31,
            0,
        ]
    };
    assert_eq!(
        words(execution.contents().values().next().unwrap()),
        (0..8).flat_map(row).collect::<Vec<_>>()
    );
}
