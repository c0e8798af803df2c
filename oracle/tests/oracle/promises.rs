//! What strict runs promise of atomics and subgroups, and what an execution tells its users.

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::Position;
use warpcheck_ir::{FuncId, text, verify};
use warpcheck_oracle::{Execution, Expected, Mode, Options, run_ir};

use crate::{Kernel, allows, dst, options, run_text, words};

/// Which of the first words of `dst` are promised.
fn promised<const N: usize>(execution: &Execution) -> [bool; N] {
    std::array::from_fn(|index| !allows(execution, index, 0xdead_beef))
}

#[test]
fn atomics_that_commute_promise_their_final_value_and_no_other() {
    let kernel = Kernel { size: 64, groups: 20, ..Kernel::ONE };
    let execution = kernel.strict(
        "let id = global_id()[0]
         let ticket = atomic<add, device>(dst[0], 3)
         let a = atomic<sub, device>(dst[0], 1)
         let b = atomic<exchange, device>(dst[1], id)
         let c = atomic<umax, device>(dst[2], ticket)
         let d = atomic<add, device>(dst[3], 1)
         let e = atomic<xor, device>(dst[3], 1)",
    );
    assert_eq!((promised(&execution), words(&execution)[0]), ([true, false, false, false], 2560));
}

#[test]
fn a_later_atomic_takes_back_the_promise_of_an_earlier_one() {
    let body = "let id = global_id()[0]
                if eq(id, 0) {
                  dst[1] = atomic<add, device>(dst[0], 1)
                }
                if eq(id, 999) {
                  let old = atomic<add, device>(dst[0], 1)
                }";
    assert_eq!(promised(&Kernel { groups: 999, ..Kernel::ONE }.strict(body)), [true, true]);
    assert_eq!(promised(&Kernel { groups: 1000, ..Kernel::ONE }.strict(body)), [true, false]);
}

#[test]
fn barriers_settle_atomics() {
    let kernel = Kernel { size: 8, groups: 4, globals: "global sum: i32 workgroup", ..Kernel::ONE };
    let execution = kernel.strict(
        "let first = eq(local_index(), 0)
         if first {
           atomic<store, workgroup>(sum, 7)
         }
         barrier<workgroup, workgroup, acq_rel, shared>()
         let old = atomic<add, workgroup>(sum, 1)
         barrier<workgroup, workgroup, acq_rel, shared>()
         if first {
           dst[workgroup_id()[0]] = atomic<exchange, workgroup>(sum, 0)
         }",
    );
    assert_eq!((promised(&execution), words(&execution)), ([true; 4], vec![15; 4]));
}

const LANES: Kernel = Kernel { size: 64, words: 64, pipeline: "subgroups full", ..Kernel::ONE };
const LANE: &str = "let id = add(mul(subgroup_id(), subgroup_size()), lane_id())\n";

#[test]
fn lanes_are_promised_only_under_their_own_numbering() {
    let sum = "dst[id] = reduce<add>(src[id])";
    assert_eq!(promised(&LANES.strict(&format!("{LANE}{sum}"))), [true]);
    assert_eq!(promised(&LANES.strict(&format!("let id = local_index()\n{sum}"))), [false]);
    assert_eq!(promised(&LANES.strict(&format!("{LANE}dst[id] = local_index()"))), [false]);
    let partial = Kernel { pipeline: "", ..LANES }.text(&format!("{LANE}{sum}"));
    assert_eq!(
        run_text(&partial, &options(Mode::Strict)).finished().unwrap_err().slug(),
        "unpromised"
    );
    assert_eq!(words(&run_text(&partial, &options(Mode::Conforming)).finished().unwrap())[0], 496);
}

#[test]
fn reconvergence_is_promised_as_far_as_the_mode_goes() {
    let count = "dst[id] = reduce<add>(1)";
    let parted = "if eq(and(id, 1), 1) {\ndst[id] = 5\n}";
    for (body, expected) in [
        (format!("{parted}\n{count}"), [true, true, true]),
        (format!("if ult(id, 32) {{\n{parted}\n{count}\n}}"), [false, true, true]),
        (format!("if ult(id, 5) {{\n{count}\n}}"), [false, false, true]),
        (format!("if eq(id, 1) {{\nreturn\n}}\n{count}"), [false, false, true]),
        (format!("for i = 0 while ult id {{\n{parted}\n}}\n{count}"), [true, true, true]),
        (
            format!("switch id {{\ncase 0, 1 {{\n{count}\n}}\ndefault {{\n}}\n}}"),
            [false, false, false],
        ),
    ] {
        let found = ["", "subgroup_uniform_control_flow", "maximal_reconvergence"].map(|modes| {
            promised::<1>(&Kernel { modes, ..LANES }.strict(&format!("{LANE}{body}")))[0]
        });
        assert_eq!(found, expected, "{body}");
    }
}

#[test]
fn a_transformed_program_may_define_more_but_not_less() {
    let conforming = |body: &str| {
        run_text(&Kernel::ONE.text(body), &options(Mode::Conforming)).finished().unwrap()
    };
    let source = Kernel::ONE
        .strict("dst[0] = shl(1, 40)\ndst[1] = 0\ndst[2] = bitcast<i32>(fdiv(1.0, 3.0))");
    assert_eq!(source.poison().unwrap().at, Position { buffer: dst(), offset: 0 });
    let third = "dst[2] = bitcast<i32>(fmul(1.0, 0.33333337))";
    assert_eq!(source.compare_execution(&conforming(&format!("dst[0] = 9\n{third}"))), []);
    let differences =
        source.compare_execution(&conforming("dst[1] = shl(0, 40)\ndst[2] = bitcast<i32>(0.3334)"));
    let [poison, far] = &differences[..] else { panic!("{differences:?}") };
    assert_eq!((poison.offset, poison.expected, poison.actual), (4, Expected::Exactly(0), None));
    assert!(
        matches!(far.expected, Expected::Between(..)) && far.to_string().ends_with("got 0.3334"),
        "{far}"
    );
}

#[test]
fn expectations_hold_exactly_where_the_comparison_does() {
    let source = Kernel::ONE
        .text("dst[0] = shl(1, 40)\ndst[1] = 6\ndst[2] = bitcast<i32>(fdiv(1.0, 3.0))\ndst[3] = 8")
        .replace("buffer dst", "buffer dst compare 0..12");
    let mut launch = text::parse(&source).unwrap().launch;
    let execution = run_text(&source, &options(Mode::Strict)).finished().unwrap();
    launch.expectations = execution.expectations();
    let mut refused = 0;
    for (index, change) in (0..4).flat_map(|index| (-5..=5).map(move |change| (index, change))) {
        let word = words(&execution)[index].wrapping_add_signed(change);
        let mut contents = execution.contents().clone();
        contents[dst()][4 * index..][..4].copy_from_slice(&word.to_le_bytes());
        assert_eq!(launch.unmet(&contents).is_empty(), allows(&execution, index, word));
        refused += u32::from(!allows(&execution, index, word));
    }
    assert_eq!(refused, 10 + 4);
}

#[test]
fn the_trace_and_the_counts_follow_what_ran() {
    let source = Kernel { size: 4, ..Kernel::ONE }.text(
        "let id = global_id()[0]
         let wild = shl(1, mul(id, 11))
         for i = 0 while ult id {
           let scaled = mul(add(i, 2), 10)
           dst[id] = scaled
         }
         if eq(id, 9) {
           let never = sub(id, 1)
           loop {
             break
           }
         }",
    );
    let case = text::parse(&source).unwrap();
    let options = Options::new(&DeviceProfile::full()).trace(true);
    let execution =
        run_ir(verify(&case.module).unwrap(), &case.launch, &options).finished().unwrap();
    let (trace, main) = (execution.trace().unwrap(), FuncId::from_u32(0));
    let func = &case.module.funcs[main];
    let range = |name: &str| {
        let named =
            |value| case.module.pool[func.values[value].attrs].name.as_deref() == Some(name);
        trace.range(main, func.values.keys().find(|&value| named(value)).unwrap())
    };
    assert_eq!(
        [range("scaled"), range("wild"), range("never")],
        [Some(20..=40), Some(0..=0xffff_ffff), None]
    );
    assert_eq!(func.all_blocks().filter(|&block| !trace.ran(main, block)).count(), 2);
    assert_eq!(
        execution.last_writer(Position { buffer: dst(), offset: 9 }).unwrap().local,
        [2, 0, 0]
    );
    // Four tests of the counted loop, and one round for each loop that a mask may run through.
    assert_eq!((execution.stats().by_op["store"], execution.stats().loop_rounds), (6, 4 + 2));
}

#[test]
fn a_store_of_a_whole_struct_may_write_its_inner_padding() {
    let ty = "{i32, i32 at 8}";
    let whole = format!("at<{ty}>(address(dst[0])) = construct<{ty}>(1, 2)");
    assert_eq!(promised(&Kernel::ONE.strict(&whole)), [true, false, true, true]);
}
