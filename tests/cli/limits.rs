//! Files that are within the limits finish or are refused, in 2 GiB of address space.

use std::process::Command;

use crate::common::{Folder, assert_has};

const ONE_STORE: &str = include_str!("../../corpus/faults/big-json.wir");
const ALL_STORES: &str = include_str!("../../corpus/faults/big-buffer.wir");

fn capped(status: i32, source: &str) -> String {
    let folder = Folder::new();
    folder.write("big.wir", source);
    capped_in(&folder, status, "run big.wir")
}

fn capped_in(folder: &Folder, status: i32, line: &str) -> String {
    let mut command = Command::new("prlimit");
    command.args(["--as=2147483648", env!("CARGO_BIN_EXE_warpcheck")]).args(line.split(' '));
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
fn a_large_buffer_is_written_as_json_piece_by_piece() {
    let folder = Folder::new();
    folder.write("big.wir", ONE_STORE);
    let line =
        r#"prlimit --as=2147483648 "$0" run big.wir --json | tail -c 2; exit ${PIPESTATUS[0]}"#;
    let mut command = Command::new("bash");
    command.args(["-c", line, env!("CARGO_BIN_EXE_warpcheck")]).current_dir(folder.0.path());
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"}\n"[..]));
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

#[test]
fn a_folder_of_large_tests_needs_no_more_than_one_of_them() {
    let folder = Folder::new();
    let script = "BUFFER b DATA_TYPE uint32 SIZE 60000000 FILL 1\nEXPECT b IDX 0 EQ 1";
    for copy in 0..4 {
        folder.write(&format!("suite/{copy}.wir"), format!("{ONE_STORE}expect d == u32 [1]\n"));
        folder.write(&format!("suite/{copy}.amber"), script);
    }
    assert_has(&capped_in(&folder, 0, "conform suite -j8"), &["8 pass"]);
}

#[test]
fn a_script_that_would_be_too_long_to_read_is_not_written() {
    let folder = Folder::new();
    let long = "u32 [2, 4000000000 * 7000000]";
    let sized = ONE_STORE.replace("60000000", "7000001");
    folder.write("expects.wir", format!("{sized}expect d == {long}\n"));
    folder.write("holds.wir", ONE_STORE.replace("u32 [1 * 60000000]", long));
    for line in
        ["expects.wir -o out.amber", "holds.wir -o out.amber", "holds.wir -o out.shader_test"]
    {
        let printed = capped_in(&folder, 3, &format!("compile {line}"));
        assert_has(&printed, &["the script would be over the limit"]);
    }
}
