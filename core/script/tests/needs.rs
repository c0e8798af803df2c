//! What a module asks of a device and of its pipeline, as read from its instructions.

use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_script::Script;
use warpcheck_script::reflect::{Kind, Reflection};

/// A module with a buffer `%b` and a workgroup variable `%w`, each one `%t`, which is the type `ty`.
fn case([head, modes, globals]: [&str; 3], ty: &str, code: &str) -> SpirvCase {
    let text = format!(
        "; Version: 1.5\nOpCapability Shader\n{head}\nOpMemoryModel Logical GLSL450
         OpEntryPoint GLCompute %main \"main\" %block %w\n{modes}
         OpDecorate %block DescriptorSet 0\nOpDecorate %block Binding 3
         OpMemberDecorate %s 0 Offset 0
         %void = OpTypeVoid\n%fn = OpTypeFunction %void\n%u = OpTypeInt 32 1\n%t = {ty}
         %c0 = OpConstant %u 0\n%c1 = OpConstant %u 1\n%sg = OpConstant %u 3\n%x = OpConstantNull %t
         %s = OpTypeStruct %t\n%ps = OpTypePointer StorageBuffer %s
         %pb = OpTypePointer StorageBuffer %t\n%pw = OpTypePointer Workgroup %t
         %block = OpVariable %ps StorageBuffer\n%w = OpVariable %pw Workgroup\n{globals}
         %main = OpFunction %void None %fn\n%entry = OpLabel
         %b = OpAccessChain %pb %block %c0\n{code}\nOpReturn\nOpFunctionEnd"
    );
    let script = Script::from_assembly(&text).unwrap();
    SpirvCase { launch: Launch::default(), ..script.case }
}

fn needs(case: &SpirvCase) -> String {
    Vec::from_iter(case.needs().iter().map(ToString::to_string)).join(" ")
}

#[test]
fn features_follow_from_instructions_and_storage_classes() {
    let [word, long, float] = ["OpTypeInt 32 0", "OpTypeInt 64 0", "OpTypeFloat 32"];
    let lane = "%id = OpIAdd %u %c1 %c1\n%r = OpGroupNonUniformBroadcast %t %sg %x %id";
    for (ty, code, expected) in [
        (word, "%r = OpAtomicIAdd %t %w %c1 %c0 %x", ""),
        (long, "%r = OpAtomicIAdd %t %w %c1 %c0 %x", "shaderSharedInt64Atomics"),
        (long, "OpAtomicStore %b %c1 %c0 %x", "shaderBufferInt64Atomics"),
        (float, "%r = OpAtomicExchange %t %b %c1 %c0 %x", "shaderBufferFloat32Atomics"),
        (float, "%r = OpAtomicFAddEXT %t %w %c1 %c0 %x", "shaderSharedFloat32AtomicAdd"),
        (word, "%r = OpGroupNonUniformRotateKHR %t %sg %x %c1", ""),
        (
            word,
            "%r = OpGroupNonUniformRotateKHR %t %sg %x %c1 %c1",
            "shaderSubgroupRotateClustered",
        ),
        (word, "%r = OpGroupNonUniformBroadcast %t %sg %x %c1", ""),
        (word, lane, "subgroupBroadcastDynamicId"),
        (long, "%r = OpGroupNonUniformIAdd %t %sg Reduce %x", "shaderSubgroupExtendedTypes"),
    ] {
        assert_eq!(needs(&case([""; 3], ty, code)), expected, "{code} on {ty}");
    }
}

#[test]
fn opposite_modes_need_independence_and_a_bare_capability_needs_some_width() {
    let modes =
        "OpExecutionMode %main RoundingModeRTE 32\nOpExecutionMode %main RoundingModeRTZ 16";
    let case = case(["OpCapability DenormPreserve", modes, ""], "OpTypeFloat 32", "");
    assert!(needs(&case).starts_with("floatControlsIndependence "), "{}", needs(&case));
    let all: Vec<_> = case.alternatives().flatten().map(|it| it.to_string()).collect();
    assert_eq!(all, [16, 32, 64].map(|width| format!("shaderDenormPreserveFloat{width}")));
}

#[test]
fn bindings_are_found_beside_a_size_by_id_and_debug_information() {
    let parts = [
        "%debug = OpExtInstImport \"NonSemantic.Notes\"",
        "OpExecutionModeId %main LocalSizeId %c1 %c1 %c1",
        "%note = OpExtInst %void %debug 1 %c1",
    ];
    let case = case(parts, "OpTypeFloat 32", "");
    let module = Reflection::new(case.shaders.values().next().unwrap()).unwrap();
    let variables = module.variables("main").unwrap();
    assert!(
        matches!(&variables[..], [it] if matches!(it.kind, Kind::Bound(slot, ..) if slot.binding == 3))
    );
}
