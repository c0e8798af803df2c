//! Runs end, whatever they are given.

use std::fmt::Write;

use proptest::prelude::{ProptestConfig, any};
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use warpcheck_ir::launch::ShaderId;
use warpcheck_ir::spirv::Spirv;
use warpcheck_oracle::{Mode, run_spirv};

use crate::{Kernel, corpus, files, options, run_text, words};

fn slug(kernel: &Kernel, body: &str) -> &'static str {
    let options = options(Mode::Conforming).fuel(3_000_000);
    run_text(&kernel.text(body), &options)
        .finished()
        .map_or_else(|stop| stop.slug(), |_| "finished")
}

#[test]
fn only_a_loop_that_cannot_end_is_called_endless() {
    let count_to = |limit: &str| format!("for i = 0 while ult {limit} {{\ndst[0] = i\n}}");
    assert_eq!(slug(&Kernel::ONE, &count_to("20000")), "finished");
    assert_eq!(slug(&Kernel::ONE, &count_to("-1")), "out-of-fuel");
    assert_eq!(
        slug(&Kernel::ONE, &format!("loop {{\n{}\ncontinue\n}}", count_to("50"))),
        "endless-loop"
    );
    let until =
        |step: &str, test: &str| format!("loop {{\n{step}\nif {test} {{\nbreak\n}}\ncontinue\n}}");
    assert_eq!(
        slug(&Kernel::ONE, &until("dst[0] = add(dst[0], 1)", "eq(dst[0], 0)")),
        "out-of-fuel"
    );
    // Memory stays as it is for a long time, and then changes.
    let slow = "loop with i = 0 {\ndst[0] = lshr(i, 14)\nif eq(dst[0], 1) {\nbreak\n}\ncontinue add(i, 1)\n}";
    assert_eq!(slug(&Kernel::ONE, slow), "finished");
    assert_eq!(slug(&Kernel::ONE, &until("", "eq(atomic<load, device>(dst[0]), 1)")), "unpromised");
}

#[test]
fn huge_programs_and_dispatches_are_refused() {
    assert_eq!(
        slug(&Kernel { size: 1024, groups: 65_535, ..Kernel::ONE }, "return"),
        "out-of-fuel"
    );
    assert_eq!(slug(&Kernel::ONE, "var huge: [i32; 100000000]\nhuge[0] = 1"), "over-limit");
}

#[test]
fn a_long_irreducible_graph_runs() {
    let (rungs, mut body) = (5_000, String::from("block entry:\njump a0(global_id()[0])\n"));
    for rung in 0..rungs {
        let next = rung + 1;
        write!(
            body,
            "block a{rung}(x: i32):\nbranch eq(and(x, 3), 0), b{rung}(add(x, 1)), c{rung}(x)\n\
             block b{rung}(x: i32):\njump c{rung}(add(x, 1))\n\
             block c{rung}(x: i32):\nbranch eq(and(x, 1), 1), b{rung}(x), a{next}(add(x, 4))\n"
        )
        .unwrap();
    }
    write!(body, "block a{rungs}(x: i32):\ndst[global_id()[0]] = x\nreturn").unwrap();
    let end = 4 * rungs;
    assert_eq!(
        words(&Kernel { size: 4, ..Kernel::ONE }.strict(&body)),
        [end + 2, end + 2, end + 2, end + 6]
    );
}

#[test]
fn damaged_spirv_never_panics() {
    let paths = files(&corpus("cases"), &["amber"])
        .into_iter()
        .chain(files(&corpus("undefined"), &["amber"]));
    let cases: Vec<_> = paths.map(|path| warpcheck_script::read(&path).unwrap().case).collect();
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let config = ProptestConfig { cases: config.cases * 8, ..config };
    let refusals = std::cell::Cell::new(0);
    let damage = any::<(Index, bool, [(Index, Index, u8); 2])>();
    let check = |(case, strict, edits): (Index, bool, [(Index, Index, u8); 2])| {
        let mut case = case.get(&cases).clone();
        let mut words = case.shaders[ShaderId::FIRST].words().to_vec();
        for (at, from, how) in edits {
            let (at, other) = (5 + at.index(words.len() - 5), *from.get(&words));
            words[at] = match how % 8 {
                0 | 1 => other,
                2 => words[at].wrapping_add(1),
                3 => words[at] & !0xffff | from.index(370) as u32,
                4 => words[at] ^ 1 << (how / 8),
                5 => u32::MAX,
                _ => words[at],
            };
        }
        case.shaders[ShaderId::FIRST] = Spirv::from_words(words).unwrap();
        let options = options(if strict { Mode::Strict } else { Mode::Conforming })
            .fuel(50_000)
            .trace(strict);
        refusals.set(
            refusals.get()
                + u32::from(
                    run_spirv(&case, &options)
                        .finished()
                        .is_err_and(|stop| stop.slug() == "invalid"),
                ),
        );
        Ok(())
    };
    TestRunner::new(config.clone()).run(&damage, check).unwrap();
    assert!(refusals.get() > config.cases / 4 && refusals.get() < config.cases);
}
