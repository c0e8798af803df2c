//! Images, device addresses, dot products and cooperative matrices: answers worked out from the specification, what
//! a device may give in their place, and what is undefined.

use warpcheck_oracle::{Execution, Mode};

use crate::{Kernel, allows, options, run_text, words};

/// A [`Kernel`] with more items in its launch.
struct Fixture(Kernel, &'static str);

impl Fixture {
    fn run(&self, body: &str) -> Result<Execution, String> {
        let text =
            self.0.text(body).replace("pipeline main", &format!("{}\npipeline main", self.1));
        run_text(&text, &options(Mode::Strict)).finished().map_err(|stop| stop.slug().to_string())
    }

    #[track_caller]
    fn value(&self, expression: &str) -> u32 {
        let run = self.run(&format!("dst[0] = {expression}")).unwrap();
        let word = words(&run)[0];
        assert!(!allows(&run, 0, word ^ 1), "{expression} is not exact");
        word
    }

    #[track_caller]
    fn stop(&self, body: &str) -> String {
        self.run(body).err().unwrap_or_else(|| panic!("it finishes: {body}"))
    }

    /// Which of `floats` a device may give for `expression`.
    #[track_caller]
    fn admits<const N: usize>(&self, expression: &str, floats: [f32; N]) -> [bool; N] {
        let run = self.run(&format!("dst[0] = bitcast<i32>({expression})")).unwrap();
        floats.map(|float| allows(&run, 0, float.to_bits()))
    }
}

const STORAGE: Fixture = Fixture(
    Kernel {
        globals: "global t: i32x4 image2d r32ui read_write 0:2",
        pipeline: "image 0:2 = t",
        ..Kernel::ONE
    },
    "buffer t image2d r32ui size(3, 2) = u32 [10, 11, 12, 20, 21, 22]",
);

#[test]
fn texels_lie_in_rows_and_missing_channels_are_zero_and_one() {
    let channel = |at| STORAGE.value(&format!("image_read(t, const<i32x2>(2, 1))[{at}]"));
    assert_eq!([0, 1, 2, 3].map(channel), [22, 0, 0, 1]);
    assert_eq!([0, 1].map(|axis| STORAGE.value(&format!("image_size(t)[{axis}]"))), [3, 2]);
}

#[test]
fn outside_an_image_a_read_is_undefined_and_a_write_does_nothing() {
    assert_eq!(STORAGE.stop("dst[0] = image_read(t, const<i32x2>(3, 0))[0]"), "out-of-bounds");
    let body = "image_write(t, const<i32x2>(3, 0), const<i32x4>(7, 7, 7, 7))
        dst[0] = image_read(t, const<i32x2>(0, 1))[0]";
    assert_eq!(words(&STORAGE.run(body).unwrap())[0], 20);
}

#[test]
fn writes_to_one_texel_race_and_atomics_on_it_do_not() {
    let pair = Fixture(Kernel { size: 2, ..STORAGE.0 }, STORAGE.1);
    let write = |x| format!("image_write(t, construct<i32x2>({x}, 0), const<i32x4>(7, 7, 7, 7))");
    assert_eq!(pair.stop(&write("1")), "data-race");
    pair.run(&write("local_index()")).unwrap();
    let run = pair.run("let old = image_atomic<add, device>(t, const<i32x2>(1, 0), 5)").unwrap();
    assert_eq!(run.contents().values().last().unwrap()[4], 21);
}

/// Four texels, of 0, 0.2, 0.4 and 1, and a second level of two.
fn sampled(sampler: &'static str) -> Fixture {
    let globals = "global t: f32x4 image1d float sampled 0:2 sampler 0:2";
    Fixture(
        Kernel { globals, pipeline: sampler, ..Kernel::ONE },
        "buffer t image1d r8 size(4) levels 2 = u8 [0, 51, 102, 255, 153, 204]",
    )
}

#[test]
fn a_filtered_value_is_near_its_blend_and_not_near_a_texel() {
    let linear = sampled("sampled 0:2 = t\nsampler 0:2 = filter(linear, linear, nearest)");
    let halfway = "image_sample(t, 0.75, 0.0)[0]";
    assert_eq!(
        linear.admits(halfway, [0.7, 0.72, 0.4, 0.55, 0.85, 1.0]),
        [true, true, false, false, false, false]
    );
    assert_eq!(linear.admits("image_sample(t, 0.5, 1.0)[0]", [0.7, 0.3]), [true, false]);
    assert_eq!(linear.admits("image_fetch(t, 1, 1)[0]", [0.8, 0.2, 0.804]), [true, false, false]);
    assert_eq!(linear.value("image_levels(t)"), 2);
}

#[test]
fn each_wrap_finds_its_own_texel_outside_the_image() {
    let texels = [0.2, 0.4, 1.0, 0.0];
    let outside = |sampler| sampled(sampler).admits("image_sample(t, 1.375, 0.0)[0]", texels);
    let found = [
        "sampled 0:2 = t\nsampler 0:2 = filter(nearest, nearest, nearest) wrap(repeat, repeat, repeat)",
        "sampled 0:2 = t\nsampler 0:2 = filter(nearest, nearest, nearest) wrap(mirrored_repeat, repeat, repeat)",
        "sampled 0:2 = t\nsampler 0:2 = filter(nearest, nearest, nearest) wrap(clamp_to_edge, repeat, repeat)",
        "sampled 0:2 = t\nsampler 0:2 = filter(nearest, nearest, nearest) wrap(clamp_to_border, repeat, repeat)",
    ]
    .map(outside);
    assert_eq!(found, [0, 1, 2, 3].map(|row| [0, 1, 2, 3].map(|column| row == column)));
}

#[test]
fn on_the_edge_of_two_texels_either_is_the_nearest() {
    let nearest = sampled("sampled 0:2 = t\nsampler 0:2 = filter(nearest, nearest, nearest)");
    let found = nearest.admits("image_sample(t, 0.5, 0.0)[0]", [0.2, 0.4, 0.0, 1.0]);
    assert_eq!(found, [true, true, false, false]);
}

const HEAP: Fixture = Fixture(
    Kernel {
        globals: "global links: [i64] read 0:2\nglobal heap: [i32] device align 4",
        pipeline: "storage 0:2 = links",
        ..Kernel::ONE
    },
    "buffer heap = u32 [5, 6, 7, 8]\nbuffer links = u64 [0, 0]\naddress links = heap at 4",
);

#[test]
fn an_address_reaches_its_own_buffer_and_no_further() {
    assert_eq!(HEAP.value("heap[links[0]][1]"), 7);
    assert_eq!(HEAP.value("heap[sub(links[0], 4i64)][0]"), 5);
    assert_eq!(HEAP.stop("dst[0] = heap[links[0]][3]"), "out-of-bounds");
    assert_eq!(HEAP.stop("dst[0] = heap[links[1]][0]"), "out-of-bounds");
    assert_eq!(HEAP.stop("dst[0] = heap[add(links[0], 2i64)][0]"), "misaligned");
}

#[test]
fn the_number_of_an_address_is_not_promised_but_a_distance_is() {
    assert!(allows(&HEAP.run("dst[0] = uconvert<i32>(links[0])").unwrap(), 0, 12345));
    assert_eq!(HEAP.value("uconvert<i32>(sub(add(links[0], 8i64), links[0]))"), 8);
}

#[test]
fn writes_through_addresses_race() {
    let pair = Fixture(Kernel { size: 2, ..HEAP.0 }, HEAP.1);
    assert_eq!(pair.stop("heap[links[0]][0] = 1"), "data-race");
    pair.run("heap[links[0]][local_index()] = 1").unwrap();
}

#[test]
fn a_dot_product_gives_each_side_its_own_sign() {
    let plain = Fixture(Kernel::ONE, "");
    // The bytes are 255 or -1 and 2, times 254 or -2 and 3.
    let dot = |op| plain.value(&format!("{op}(0x02ff, 0x03fe)")) as i32;
    assert_eq!(["udot4", "sdot4", "sudot4"].map(dot), [64_776, 8, -248]);
    assert_eq!(plain.value("sdot4_sat(0x02ff, 0x03fe, 0x7ffffffe)"), 0x7fff_ffff);
}

const TILES: Fixture =
    Fixture(Kernel { size: 32, words: 64, pipeline: "subgroups full", ..Kernel::ONE }, "");

#[test]
fn a_matrix_product_takes_rows_by_columns() {
    let body = "let a = matrix_load<rows, matrix_a<i32, 8, 8>>(src[0], 8)
        let b = matrix_load<columns, matrix_b<i32, 8, 8>>(src[0], 8)
        matrix_store<rows>(dst[0], matrix_mul_add(a, b, matrix_fill<matrix_sum<i32, 8, 8>>(1)), 8)";
    let element = |at: u32| (0..8).map(|k| (at / 8 * 8 + k) * (at % 8 * 8 + k)).sum::<u32>() + 1;
    let run = TILES.run(body).unwrap();
    assert_eq!(words(&run), Vec::from_iter((0..64).map(element)));
    assert!(!allows(&run, 9, element(10)));
}

#[test]
fn a_matrix_needs_all_its_lanes_and_stays_in_its_buffer() {
    let store =
        |at| format!("matrix_store<rows>(dst[{at}], matrix_fill<matrix_sum<i32, 8, 8>>(1), 8)");
    TILES.run(&store(0)).unwrap();
    assert_eq!(TILES.stop(&store(4)), "out-of-bounds");
    assert_eq!(TILES.stop(&format!("if ult(lane_id(), 5) {{ {} }}", store(0))), "subgroup-operand");
}

#[test]
fn a_sum_over_the_only_subgroup_is_promised_by_local_id() {
    let run = TILES.run("dst[local_index()] = reduce<add>(src[local_index()])").unwrap();
    assert!(allows(&run, 3, 496) && !allows(&run, 3, 495));
    let scan = TILES.run("dst[local_index()] = inclusive<add>(src[local_index()])").unwrap();
    assert!(allows(&scan, 3, 495));
}
