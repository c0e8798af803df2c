//! Files that are within the limits finish or are refused, in 2 GiB of address space.

use std::process::Command;

use crate::common::{Folder, assert_has};

const ONE_STORE: &str = include_str!("../../corpus/faults/big-json.wir");
const ALL_STORES: &str = include_str!("../../corpus/faults/big-buffer.wir");

fn capped(status: i32, source: &str) -> String {
    let folder = Folder::new();
    folder.write("big.wir", source);
    let mut command = Command::new("prlimit");
    command.args(["--as=2147483648", env!("CARGO_BIN_EXE_warpcheck"), "run", "big.wir"]);
    let output = command.current_dir(folder.0.path()).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{printed}");
    printed
}

#[test]
fn a_large_buffer_costs_little_where_it_is_not_touched() {
    capped(0, &ONE_STORE.replace("d[0] = 1", "d[0] = add(d[0], 1)"));
}

#[test]
fn a_buffer_that_is_too_large_to_watch_is_refused() {
    let far_end = ALL_STORES.replace("global_id()[0]", "sub(67108863, global_id()[0])");
    assert_has(&capped(3, &far_end), &["looking for races"]);
}

#[test]
fn poison_in_a_buffer_that_is_too_large_to_mark_is_refused() {
    assert_has(
        &capped(3, &ONE_STORE.replace("d[0] = 1", "d[0] = shl(d[0], 40)")),
        &["over 64 MiB"],
    );
}
