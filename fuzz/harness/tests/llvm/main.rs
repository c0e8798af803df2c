//! The LLVM front end and the AIR writer, against native builds and LLVM's own `lli`.
//!
//! These tests need `clang-14`, `lli-14` and lavapipe, and fail without them.

mod air;
mod lli;
mod opencl;
mod scalars;

use std::io::{Seek, Write};
use std::process::Command;

use warpcheck_compiler::front::llvm::{Options, import};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Buffer, Descriptor, Element, Groups, Launch, Pipeline, Slot, Step};
use warpcheck_ir::{Case, Module, verify};
use warpcheck_oracle::{Execution, run_ir};

/// What a command that succeeds prints, given `input`.
fn output_of(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    let output = command
        .stdin(file)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn imported(text: &str) -> Module {
    import(text, &Options::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// One dispatch of `groups` workgroups, with the buffers bound in order.
fn launch(buffers: &[&[u8]], groups: u32) -> Launch {
    let (mut launch, mut pipeline) = (Launch::default(), Pipeline::new("main", "main"));
    for (binding, bytes) in (0..).zip(buffers) {
        let buffer = launch.buffers.push(Buffer::new(
            format!("buffer{binding}"),
            Element::U32,
            bytes.to_vec(),
        ));
        pipeline.bind(Slot { set: 0, binding }, Descriptor::Storage, buffer);
    }
    let pipeline = launch.pipelines.push(pipeline);
    launch.steps.push(Step::Dispatch { pipeline, groups: Groups::Direct([groups, 1, 1]) });
    launch
}

/// A run of the oracle that checks for undefined behaviour.
fn executed(case: &Case) -> Result<Execution, String> {
    let options = warpcheck_oracle::Options::new(&DeviceProfile::full().with_subgroup_size(8));
    run_ir(verify(&case.module).unwrap(), &case.launch, &options)
        .finished()
        .map_err(|stop| stop.to_string())
}

/// The index of the first 32-bit word that differs.
fn first_difference(found: &[u8], expected: &[u8]) -> Option<usize> {
    assert_eq!(found.len(), expected.len());
    found.chunks(4).zip(expected.chunks(4)).position(|(found, expected)| found != expected)
}
