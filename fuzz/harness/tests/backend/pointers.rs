//! The lowering of untyped pointers.

use spirv::{Capability, Op as Spv};
use warpcheck_compiler::pointers::{self, PointerError};
use warpcheck_harness::property::backend::pointer_lowering_keeps_behaviour;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{AtomicOp, Case, Module, Op};

use crate::emit::kernel;
use crate::{check, find, holds, parse, pass, reference};

/// Checks the case as SPIR-V and without its pointers, and gives the latter.
fn lowered(case: &Case) -> Module {
    let device = DeviceProfile::full();
    let variable = [Capability::VariablePointers, Capability::VariablePointersStorageBuffer]
        .map(|capability| capability as u32);
    assert!(
        find(&check(case, &device), Spv::Capability).all(|words| !variable.contains(&words[0]))
    );
    let mut module = case.module.clone();
    assert_eq!(pointers::lower(&mut module), Ok(true));
    pass(reference(case, &device).check_module(&module));
    module
}

fn type_of(module: &Module, name: &str) -> String {
    let global = module.globals.values().find(|global| global.name == name).unwrap();
    module.pool.types.show(global.ty).to_string()
}

/// Each invocation stores one byte of the first word, after reading it.
fn bytes_of_one_word() -> Case {
    parse(
        "wir 1\nglobal data: [i32] read_write 0:0\nkernel main size(4, 1, 1) {\n\
         let p = offset<1>(address(data), local_index())\nat<i8>(p) = add(at<i8>(p), 1)\n}\n\
         buffer data = u32 [0x0403ff01]\npipeline main = main {\nstorage 0:0 = data\n}\n\
         dispatch main 1, 1, 1\nexpect data == u32 [0x05040002]\n",
    )
}

#[test]
fn generated_programs_keep_their_results() {
    holds(40, pointer_lowering_keeps_behaviour);
}

#[test]
fn uses_that_agree_give_a_typed_array() {
    let body = "let p = offset<8>(address(cells), id)\nat<f32x2>(p) = construct<f32x2>(u_to_f<f32>(x), 2.0)\n\
                let y = f_to_u<i32>(at<f32x2>(p)[0])";
    let module =
        lowered(&kernel("global cells: [i32; 8] workgroup", body, "1, 2, 3, 4", "1, 2, 3, 4"));
    assert_eq!(type_of(&module, "cells"), "[f32x2; 4]");
}

#[test]
fn a_type_that_fits_is_kept_and_one_that_does_not_becomes_words() {
    let case = |access: &str| {
        let body = format!("record[0] = 7\nrecord[1][0] = 5\nrecord[1][1] = 6\nlet y = {access}");
        kernel("global record: {i32, [i32; 2]} private", &body, "0, 1, 0, 1", "5, 6, 5, 6")
    };
    assert_eq!(
        type_of(&lowered(&case("at<i32>(address(record[1][x]))")), "record"),
        "{i32, [i32; 2]}"
    );
    assert_eq!(
        type_of(&lowered(&case("at<i32>(offset<4>(address(record[1]), x))")), "record"),
        "[i32; 3]"
    );
}

#[test]
fn an_initial_value_and_a_row_major_matrix_keep_their_bytes() {
    let body = "m[0] = construct<f32x2x2>(construct<f32x2>(1.0, 2.0), construct<f32x2>(3.0, 4.0))\n\
                let y = add(f_to_u<i32>(at<f32>(offset<4>(address(m), x))), uconvert<i32>(at<i8>(offset<1>(address(table), x))))";
    let globals = "global m: {f32x2x2 rows 8} private\nglobal table: i32 private = 0x40302010";
    lowered(&kernel(globals, body, "0, 1, 2, 3", "17, 35, 50, 68"));
}

#[test]
fn narrow_stores_into_a_shared_word_are_atomic() {
    let (case, device) = (bytes_of_one_word(), DeviceProfile::full());
    let mut module = lowered(&case);
    assert_eq!(type_of(&module, "data"), "[i32]");
    assert_eq!(
        find(&check(&case, &device), Spv::AtomicAnd).count(),
        0,
        "this device can store bytes"
    );

    // The planted bug: a plain load of the word, which races with the neighbours' stores.
    for data in module.funcs.values_mut().flat_map(|func| func.insts.values_mut()) {
        if let Op::Atomic(AtomicOp::Load, root, _) = data.op {
            data.op = Op::Load(root);
        }
    }
    assert!(reference(&case, &device).check_module(&module).unwrap_err().contains("race"));
}

#[test]
fn pointers_between_modules_are_refused() {
    let mut module =
        parse("wir 1\nexport func first(p: ptr<storage>) -> i32 {\nreturn at<i32>(p)\n}\n").module;
    assert!(
        matches!(pointers::lower(&mut module), Err(PointerError::Unsupported(problem)) if problem.contains("`first`"))
    );
}
