//! `compile` and `gen`: what they write checks something, and replaces no input.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::{Folder, assert_has, kernel, reversing};

const EXPECTS_NAN: &str = include_str!("../../corpus/faults/expects-nan.wir");

#[test]
fn expecting_nothing_has_no_verdict() {
    let folder = Folder::new();
    folder.write("racing.amber", kernel("atomicExchange(dst[0], i);", "0"));
    let printed = folder.run(3, "compile racing.amber --expect -o out.amber");
    assert_has(&printed, &["compared 0 of 1 written"]);
    assert!(!folder.0.path().join("out.amber").exists());
}

#[test]
fn what_is_expected_of_a_float_sum_tells_it_from_a_difference() {
    let folder = Folder::new();
    folder.write("sum.amber", include_str!("../../corpus/faults/float-sum.amber"));
    folder.run(0, "compile sum.amber --expect -o out.amber");
    folder.run(0, "run out.amber");
    folder.write("wrong.amber", folder.text("out.amber").replace("OpFAdd", "OpFSub"));
    folder.run(1, "run wrong.amber");
}

#[test]
fn a_program_that_writes_nothing_is_expected_to_change_nothing() {
    let folder = Folder::new();
    folder.write("idle.amber", kernel("", "7"));
    folder.run(0, "compile idle.amber --expect -o out.amber");
    assert_has(&folder.text("out.amber"), &["EQ 0 0 0 0"]);
}

#[test]
fn a_promised_value_that_amber_cannot_check_is_pointed_out() {
    let folder = Folder::new();
    // A zero may have either sign, in a buffer whose infinity Amber cannot read as a float.
    folder.write("zero.wir", EXPECTS_NAN.replace("[1.5, 2.0]", "[0.0, 0x7f800000]"));
    let printed = folder.run(0, "compile zero.wir --expect -o out.amber");
    assert_has(&printed, &["only warpcheck makes every check"]);
}

#[test]
fn a_lone_module_gets_expectations_for_its_default_launch() {
    let folder = Folder::new();
    folder.write("a.amber", reversing("0"));
    folder.run(0, "compile a.amber -o a.spv");
    folder.run(0, "compile a.spv --expect -o b.amber");
    assert_has(&folder.text("b.amber"), &["EQ 3 2 1 0"]);
}

#[test]
fn an_expected_nan_is_checked_in_every_form() {
    let folder = Folder::new();
    folder.write("fails.wir", EXPECTS_NAN);
    for form in ["amber", "shader_test", "wir"] {
        folder.run(0, &format!("compile fails.wir -o out.{form}"));
        folder.run(1, &format!("run out.{form}"));
    }
    folder.write("infinite.wir", EXPECTS_NAN.replace("2.0]", "0x7f800000]"));
    assert_has(
        &folder.run(3, "compile infinite.wir -o lost.amber"),
        &["infinite.wir:11: ", "Amber cannot check"],
    );
}

#[test]
fn no_input_is_replaced_under_any_name() {
    let folder = Folder::new();
    let path = |name| folder.0.path().join(name);
    folder.write("a.amber", reversing("3"));
    folder.run(0, "compile a.amber -o shader.spvasm");
    let script = "#!amber\nSHADER compute s SPIRV-ASM FILE shader.spvasm\nBUFFER b DATA_TYPE uint32 SIZE 4 FILL 0
        PIPELINE compute p\nATTACH s\nBIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN p 1 1 1";
    folder.write("outer.amber", script);
    symlink("a.amber", path("soft.amber")).unwrap();
    fs::hard_link(path("a.amber"), path("hard.wir")).unwrap();
    let before = ["a.amber", "shader.spvasm"].map(|name| folder.bytes(name));
    for line in [
        "compile a.amber -o ./a.amber",
        "compile a.amber -o soft.amber",
        "compile soft.amber -o a.amber",
        "compile a.amber -o hard.wir",
        "compile a.amber --passes default --dump-ir a.amber -o b.wir",
        "compile outer.amber --passes default -o shader.spvasm",
        "gen --target cmd:spirv-as~shader.spvasm~-o~{out} -o shader.spvasm",
    ] {
        assert_has(&folder.run(2, line), &["would replace the input"]);
    }
    assert_eq!(["a.amber", "shader.spvasm"].map(|name| folder.bytes(name)), before);

    folder.run(0, "gen --size 20 -o soft.amber");
    assert!(path("soft.amber").is_symlink() && folder.bytes("a.amber") != before[0]);
}

#[test]
fn scripts_ask_for_what_they_need_in_words_that_amber_and_vkrunner_know() {
    let folder = Folder::with_faults();
    folder.run(0, "compile faults/flush-to-zero.amber -o modes.amber");
    let property = "DEVICE_PROPERTY FloatControlsProperties.shaderDenormFlushToZeroFloat32";
    assert_has(&folder.text("modes.amber"), &[property]);
    for source in ["flush-to-zero", "capability-without-mode"] {
        folder.run(0, &format!("compile faults/{source}.amber -o {source}.shader_test"));
        assert_has(
            &folder.text(&format!("{source}.shader_test")),
            &["\nVK_KHR_shader_float_controls"],
        );
    }
    let zeroed =
        folder.text("faults/doubles.wir") + "require shaderZeroInitializeWorkgroupMemory\n";
    folder.write("zeroed.wir", zeroed);
    folder.run(0, "compile zeroed.wir -o zeroed.shader_test");
    assert!(!folder.text("zeroed.shader_test").contains("\nshaderZero"));
}

#[test]
fn a_module_in_hexadecimal_ends_where_amber_can_tell() {
    let folder = Folder::with_faults();
    // The name would end the shader's text early.
    folder.write("end.wir", folder.text("faults/doubles.wir").replace("main", "END"));
    folder.run(0, "compile end.wir -o end.amber");
    assert_has(&folder.text("end.amber"), &["SPIRV-HEX TARGET_ENV spv1.3", " 0x00END\n"]);
    folder.run(0, "run end.amber");
}
