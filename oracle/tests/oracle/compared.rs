//! The count of stored values, and of those that are compared.

use warpcheck_oracle::{Compared, Mode};

use crate::{options, run_text};

/// Runs `body` once on 40 words, with `after` as the last step.
fn compared(body: &str, after: &str) -> (u64, u64) {
    let text = format!(
        "wir 1
        global d: [i32] read_write 0:0
        kernel main size(1, 1, 1) {{
          {body}
        }}
        buffer d = u32 [7 * 40]
        pipeline p = main {{
          storage 0:0 = d
        }}
        dispatch p 1, 1, 1
        {after}"
    );
    let Compared { values, written } =
        run_text(&text, &options(Mode::Strict)).finished().unwrap().compared();
    (values, written)
}

#[test]
fn only_stored_values_count_even_if_they_stay_the_same() {
    assert_eq!(compared("let unused = d[3]", ""), (0, 0));
    assert_eq!(compared("d[0] = 7\nd[15] = 1\nd[16] = 1\nd[16] = 2\nd[39] = 0", ""), (4, 4));
}

#[test]
fn poison_is_written_and_not_compared() {
    assert_eq!(compared("d[1] = shl(d[0], mul(d[0], 9))\nd[2] = 5", ""), (1, 2));
}

#[test]
fn what_the_host_overwrote_does_not_count() {
    assert_eq!(compared("d[1] = 1\nd[17] = 2", "write d at 4 = u32 [3]"), (1, 1));
}
