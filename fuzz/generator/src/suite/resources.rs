//! The suite's cases for images, device addresses and cooperative matrices, written in the text form.

use strum::VariantArray;
use warpcheck_ir::image::{Dim, Format, Image, Numeric, Texel, Wrap};
use warpcheck_ir::launch::Element;
use warpcheck_ir::{AtomicOp, Case, Type, text};

/// The invocations of a case for images or addresses.
const COUNT: usize = 48;

pub(super) fn cases() -> impl Iterator<Item = (String, Case)> {
    let mut all = Vec::new();
    for &format in Format::VARIANTS {
        all.push((format!("image/storage-{format}"), storage(Dim::Plane, format)));
        all.push((format!("image/fetch-{format}"), fetch(Dim::Plane, format)));
    }
    for &dim in Dim::VARIANTS {
        all.push((format!("image/storage-{dim}"), storage(dim, Format::R32ui)));
        all.extend(
            (!dim.is_cube()).then(|| (format!("image/fetch-{dim}"), fetch(dim, Format::Rgba8ui))),
        );
        for filter in ["nearest", "linear"].into_iter().filter(|_| dim != Dim::Buffer) {
            all.push((
                format!("image/{filter}-{dim}"),
                sample(dim, "image_sample(t, p, level)", filter, Wrap::Repeat),
            ));
        }
        all.extend((dim.axes() == 2).then(|| {
            (
                format!("image/gather-{dim}"),
                sample(dim, "image_gather<1>(t, p)", "nearest", Wrap::Repeat),
            )
        }));
    }
    for &wrap in Wrap::VARIANTS {
        all.push((
            format!("image/{wrap}"),
            sample(Dim::Plane, "image_sample<-2, 1>(t, p, level)", "linear", wrap),
        ));
    }
    for &op in AtomicOp::VARIANTS
        .iter()
        .filter(|op| op.takes(Type::I32) && op.operands() > 0 && **op != AtomicOp::Store)
    {
        all.push((format!("image/atomic-{op}"), image_atomic(op)));
    }
    all.extend(ADDRESSES.map(|(name, code)| (format!("address/{name}"), addresses(code))));
    for [factor, sum] in [
        [Element::F16; 2],
        [Element::F16, Element::F32],
        [Element::U8, Element::U32],
        [Element::I8, Element::I32],
    ] {
        let inner = if factor.size() == 1 { 32 } else { 16 };
        for size @ [rows, columns, inner] in [[8; 3], [16, 8, inner], [16, 16, inner]] {
            all.push((
                format!("matrix/{factor}-{sum}-{rows}x{columns}x{inner}"),
                product([factor, sum], size),
            ));
        }
    }
    all.into_iter().map(|(name, source)| {
        let case = text::parse(&format!("wir 1\n{source}"))
            .unwrap_or_else(|error| panic!("the suite's {name} is wrong: {error}"));
        (name, case)
    })
}

/// So many different numbers. Floats are small multiples of a quarter.
fn numbers(element: Element, count: usize) -> String {
    let number = |index: usize| {
        let bits =
            (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - 8 * element.size());
        element.show(if element.scalar().is_float() {
            element.scalar().encode((bits % 17) as f64 / 4.0 - 2.0)
        } else {
            bits
        })
    };
    format!("{element} [{}]", Vec::from_iter((0..count).map(number)).join(", "))
}

/// An image of 48 texels, or for cubes a multiple, with a second level if it is `sampled`.
fn image(dim: Dim, format: Format, sampled: bool) -> Image {
    let (size, layers) = match dim {
        Dim::Line | Dim::Buffer => ([48, 1, 1], 1),
        Dim::Lines => ([16, 1, 1], 3),
        Dim::Plane => ([8, 6, 1], 1),
        Dim::Planes => ([4, 4, 1], 3),
        Dim::Volume => ([4, 4, 3], 1),
        Dim::Cube => ([4, 4, 1], 6),
        Dim::Cubes => ([2, 2, 1], 12),
    };
    Image { dim, format, size, layers, levels: if sampled && dim != Dim::Buffer { 2 } else { 1 } }
}

fn declare(name: &str, image: Image) -> String {
    let Image { dim, format, size, layers, levels } = image;
    let sides = Vec::from_iter(size[..dim.axes().into()].iter().map(u32::to_string)).join(", ");
    let count = image.bytes() as usize / format.element().size();
    let texels = match format.numeric() {
        // These stay finite and normal.
        Numeric::Float if format.is_packed() => format!(
            "u32 {:?}",
            Vec::from_iter((0..count as u32).map(|at| 0x701c_0380 + at * 0x0040_1003))
        ),
        _ => numbers(format.element(), count),
    };
    format!(
        "buffer {name} {dim} {format} size({sides}) layers {layers} levels {levels} = {texels}\n"
    )
}

fn vector(scalar: &str, parts: &[String]) -> String {
    match parts {
        [only] => only.clone(),
        _ => format!("construct<{scalar}x{}>({})", parts.len(), parts.join(", ")),
    }
}

/// The texel of the first level that invocation `id` has for itself.
fn position(image: Image) -> String {
    let sides = image.size[..image.dim.axes().into()]
        .iter()
        .chain([&image.layers])
        .take(image.dim.texel_lanes().into());
    let parts = sides.scan(1, |before, side| {
        Some(format!("urem(udiv(id, {}), {side})", std::mem::replace(before, *before * side)))
    });
    vector("i32", &Vec::from_iter(parts))
}

/// A case whose `code` has `id` and writes `dst`, which holds values of type `ty`, and `sizes`.
fn kernel(
    [globals, code]: [&str; 2],
    (ty, element): (Type, Element),
    [buffers, bindings]: [&str; 2],
) -> String {
    let (scalar, lanes) = ty.basic().expect("results are scalars or vectors");
    let name = if lanes == 1 { scalar.to_string() } else { format!("{scalar}x{lanes}") };
    format!(
        "global dst: [{name}] output 0:0\n{globals}\nkernel main size({COUNT}, 1, 1) {{\nlet id = global_id()[0]\n{code}\n}}
         buffer dst = {element} [0 * {}]\n{buffers}\npipeline main = main {{\nstorage 0:0 = dst\n{bindings}\n}}\ndispatch main 1, 1, 1\n",
        2 * COUNT * usize::from(lanes)
    )
}

/// The type of a texel, as code and as a buffer have it.
fn texel(format: Format) -> (Type, Element, String) {
    let texel = format.texel();
    (texel.ty(), Element::of(texel.scalar(), texel == Texel::Sint), format!("{}x4", texel.scalar()))
}

/// Code that stores the integers of a size, and one more, in the second half of `dst`.
fn store_size(image: Image, level: &str, last: &str) -> String {
    let lanes = image.dim.size_lanes();
    let part = |at| {
        if at >= lanes {
            "0".into()
        } else if lanes == 1 {
            "size".into()
        } else {
            format!("size[{at}]")
        }
    };
    let all = vector("i32", &[part(0), part(1), part(2), last.into()]);
    let all =
        if image.format.texel() == Texel::Float { format!("u_to_f<f32x4>({all})") } else { all };
    format!("let size = image_size(t{level})\ndst[add(id, {COUNT})] = {all}")
}

fn storage(dim: Dim, format: Format) -> String {
    let (image, (ty, element, name)) = (image(dim, format, false), texel(format));
    let globals = format!(
        "global t: {name} {dim} {format} read 0:1\nglobal copy: {name} {dim} {format} output 0:2"
    );
    let code = format!(
        "let texel = image_read(t, {own})\ndst[id] = texel\n{}\nlet other = sub({}, id)\nimage_write(copy, {}, texel)",
        store_size(image, "", "0"),
        COUNT - 1,
        position(image).replace("id", "other"),
        own = position(image)
    );
    kernel(
        [&globals, &code],
        (ty, element),
        [&(declare("t", image) + &declare("copy", image)), "image 0:1 = t\nimage 0:2 = copy"],
    )
}

fn fetch(dim: Dim, format: Format) -> String {
    let (image, (ty, element, name)) = (image(dim, format, true), texel(format));
    let (first, level, levels) =
        if dim == Dim::Buffer { ("", "", "0") } else { (", 0", ", and(id, 1)", "image_levels(t)") };
    let code = format!(
        "dst[id] = image_fetch(t, {}{first})\n{}",
        position(image),
        store_size(image, level, levels)
    );
    kernel(
        [&format!("global t: {name} {dim} {} sampled 0:1", format.texel()), &code],
        (ty, element),
        [&declare("t", image), "sampled 0:1 = t"],
    )
}

/// Points lie inside the image and around it.
fn sample(dim: Dim, op: &str, filter: &str, wrap: Wrap) -> String {
    let (format, lanes) = (Format::Rgba8, usize::from(dim.sample_lanes()));
    let coordinate = |axis: usize| {
        format!(
            "fsub(fmul(u_to_f<f32>(urem(mul(id, {}), 47)), 0.046875), 0.609375)",
            [5, 11, 19, 29][axis]
        )
    };
    let code = format!(
        "let p = {}\nlet level = u_to_f<f32>(and(id, 1))\ndst[id] = {op}",
        vector("f32", &Vec::from_iter((0..lanes).map(coordinate)))
    );
    let bindings = format!(
        "sampled 0:1 = t\nsampler 0:1 = filter({filter}, {filter}, nearest) wrap({wrap}, {wrap}, {wrap}) border float_opaque_white"
    );
    kernel(
        [&format!("global t: f32x4 {dim} float sampled 0:1 sampler 0:1"), &code],
        (format.texel().ty(), Element::F32),
        [&declare("t", image(dim, format, true)), &bindings],
    )
}

fn image_atomic(op: AtomicOp) -> String {
    let format =
        if matches!(op, AtomicOp::SMin | AtomicOp::SMax) { Format::R32i } else { Format::R32ui };
    let image = image(Dim::Plane, format, false);
    let expected = if op.operands() > 1 { ", add(image_read(t, p)[0], and(id, 1))" } else { "" };
    let code = format!(
        "let p = {}\ndst[id] = image_atomic<{op}, device>(t, p, mul(id, 0x12345679){expected})",
        position(image)
    );
    kernel(
        [&format!("global t: i32x4 image2d {format} read_write 0:1"), &code],
        (Type::I32, Element::U32),
        [&declare("t", image), "image 0:1 = t"],
    )
}

/// Code that has the address of `heap` as `base`, and that of an invocation's own 16 bytes in it as `own`.
const ADDRESSES: [(&str, &str); 7] = [
    ("load", "dst[id] = pair[own][1]"),
    ("store", "pair[own][0] = id\ndst[id] = pair[own][0]"),
    ("index", "dst[id] = words[base][mul(id, 3)]"),
    ("atomic", "dst[id] = atomic<add, device>(pair[own][1], id)"),
    ("backwards", "dst[id] = pair[add(add(base, 760), sconvert<i64>(mul(id, -8)))][0]"),
    ("difference", "dst[id] = uconvert<i32>(sub(own, base))"),
    ("halves", "dst[id] = pair[bitcast<i64>(bitcast<i32x2>(link[links[0]][0]))][1]"),
];

fn addresses(code: &str) -> String {
    let globals = "global links: [i64] read 0:1\nglobal pair: {i32, i32} device align 8\nglobal words: [i32] device align 4
                   global link: {i64} device align 8";
    let code =
        format!("let base = links[1]\nlet own = add(base, uconvert<i64>(mul(id, 16)))\n{code}");
    let buffers = format!(
        "buffer heap = {}\nbuffer node = u64 [0]\nbuffer links = u64 [0, 0]
         address node at 0 = heap at 24\naddress links at 0 = node at 0\naddress links at 8 = heap at 0",
        numbers(Element::U32, 4 * COUNT)
    );
    kernel([globals, &code], (Type::I32, Element::U32), [&buffers, "storage 0:1 = links"])
}

/// Each subgroup stores `a * b + c`, and then twice that by columns.
fn product([factor, sum]: [Element; 2], [rows, columns, inner]: [usize; 3]) -> String {
    /// Enough for subgroups of eight.
    const TILES: usize = 2 * 8;
    let (f, s, tile) = (factor.scalar(), sum.scalar(), rows * columns);
    let (signed, add) = (
        if factor.is_signed() { "<signed>" } else { "" },
        if s.is_float() { "fadd" } else { "add" },
    );
    format!(
        "global a: [{f}] read 0:0\nglobal c: [{s}] read 0:1\nglobal dst: [{s}] output 0:2
         kernel main size(64, 1, 1) {{
           let left = matrix_load<rows, matrix_a<{f}, {rows}, {inner}>>(a[0], {inner})
           let right = matrix_load<columns, matrix_b<{f}, {inner}, {columns}>>(a[32], {inner})
           let total = matrix_mul_add{signed}(left, right, matrix_load<rows, matrix_sum<{s}, {rows}, {columns}>>(c[0], {columns}))
           let start = mul(subgroup_id(), {})
           matrix_store<rows>(dst[start], total, {columns})
           matrix_store<columns>(dst[add(start, {tile})], matrix_map<{add}>(total, total), {rows})
         }}
         buffer a = {}\nbuffer c = {}\nbuffer dst = {sum} [0 * {}]
         pipeline main = main {{\nstorage 0:0 = a\nstorage 0:1 = c\nstorage 0:2 = dst\nsubgroups full\n}}\ndispatch main 1, 1, 1\n",
        2 * tile, numbers(factor, 32 + rows * inner), numbers(sum, tile), TILES * tile
    )
}
