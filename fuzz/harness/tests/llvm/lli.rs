//! Runs an AIR kernel under `lli`, one invocation after the other, with its intrinsics written in LLVM.

use std::process::Command;

use crate::output_of;

/// `value` in each lane of `ty`.
fn splat(ty: &str, value: i64) -> String {
    match ty.trim_matches(['<', '>']).split_once(" x ") {
        Some((lanes, lane)) => {
            format!("<{}>", vec![format!("{lane} {value}"); lanes.parse().unwrap()].join(", "))
        }
        None => value.to_string(),
    }
}

/// The body of an integer intrinsic, from the Metal specification. In it, `T` is the type of `%a`, `W` is
/// twice as wide, `#` is how LLVM's intrinsics spell `T`, and `S` is `s` or `u`.
fn body(function: &str, ty: &str, bits: i64, wide: &str) -> String {
    let pair = |name: &str| format!("%r = call T @llvm.{name}.#(T %a, T %b)");
    let field = |value: &str| {
        let lanes = ty.trim_matches(['<', '>']).split_once(" x ").map(|(lanes, _)| lanes);
        match lanes {
            Some(lanes) => format!(
                "%{value}0 = insertelement T undef, i32 %{value}, i32 0\n%{value}1 = shufflevector T %{value}0, T undef, <{lanes} x i32> zeroinitializer\n%{value}w = zext T %{value}1 to W"
            ),
            None => format!("%{value}w = zext T %{value} to W"),
        }
    };
    let [one, width, top] = [1, bits, 2 * bits - 1].map(|value| splat(wide, value));
    match function {
        "min" | "max" => pair(&format!("S{function}")),
        "add_sat" | "sub_sat" => pair(&format!("S{}", function.replace('_', "."))),
        "clamp" => {
            "%m = call T @llvm.Smax.#(T %a, T %b)\n%r = call T @llvm.Smin.#(T %m, T %c)".into()
        }
        "abs" | "clz" | "ctz" => {
            format!("%r = call T @llvm.{}.#(T %a, i1 false)", function.replace('c', "ct"))
        }
        "popcount" => "%r = call T @llvm.ctpop.#(T %a)".into(),
        "reverse_bits" => "%r = call T @llvm.bitreverse.#(T %a)".into(),
        "rotate" => "%r = call T @llvm.fshl.#(T %a, T %a, T %b)".into(),
        "any" | "all" => format!(
            "%r = call i1 @llvm.vector.reduce.{}.#(T %a)",
            if function == "any" { "or" } else { "and" }
        ),
        "mul_hi" => format!(
            "%x = EXT T %a to W\n%y = EXT T %b to W\n%p = mul W %x, %y\n%h = lshr W %p, {width}\n%r = trunc W %h to T"
        ),
        "extract_bits" => format!(
            "{}\n{}\n%x = zext T %a to W\n%down = lshr W %x, %bw\n%by = sub W {top}, %cw\n%up = shl W %down, %by\n%top = shl W %up, {one}\n\
             %back = SHR W %top, %by\n%field = SHR W %back, {one}\n%r = trunc W %field to T",
            field("b"),
            field("c")
        ),
        "insert_bits" => format!(
            "{}\n{}\n%bit = shl W {one}, %dw\n%ones = sub W %bit, {one}\n%wide = shl W %ones, %cw\n%mask = trunc W %wide to T\n%y = zext T %b to W\n\
             %up = shl W %y, %cw\n%new = trunc W %up to T\n%x = xor T %a, %new\n%change = and T %x, %mask\n%r = xor T %a, %change",
            field("c"),
            field("d")
        ),
        _ => panic!("no definition of air.{function}"),
    }
}

/// A definition for the line `declare RESULT @air.NAME(PARAMS)`.
fn definition(declaration: &str) -> String {
    let (result, rest) = declaration.trim_start_matches("declare ").split_once(" @air.").unwrap();
    let (name, params) = rest.trim_end_matches(')').split_once('(').unwrap();
    let (words, params): (Vec<&str>, Vec<&str>) =
        (name.split('.').collect(), params.split(", ").collect());
    let (ty, suffix, signed) = (params[0], words[words.len() - 1], words.contains(&"s"));
    let bits: i64 = suffix.rsplit('i').next().unwrap().parse().unwrap();
    let wide = ty.replace(&format!("i{bits}"), &format!("i{}", 2 * bits));
    let [extend, shift, sign] = if signed { ["sext", "ashr", "s"] } else { ["zext", "lshr", "u"] };
    let words_for =
        [("EXT", extend), ("SHR", shift), ("S", sign), ("T", ty), ("W", &wide), ("#", suffix)];
    let body = words_for
        .iter()
        .fold(body(words[0], ty, bits, &wide), |body, (word, meaning)| body.replace(word, meaning));
    let params: Vec<String> =
        params.iter().zip("abcd".chars()).map(|(ty, name)| format!("{ty} %{name}")).collect();
    format!("define {result} @air.{name}({}) {{\n{body}\nret {result} %r\n}}", params.join(", "))
}

/// Declares each `llvm.*` function that `text` calls on a line of its own, with plain operands.
fn declarations(text: &str) -> String {
    let calls = text.lines().filter_map(|line| line.split_once("call ")?.1.split_once(" @llvm."));
    let declare = |(result, rest): (&str, &str)| {
        let (name, args) = rest.trim_end_matches(')').split_once('(').unwrap();
        let types: Vec<&str> =
            args.split(", ").map(|arg| arg.rsplit_once(' ').unwrap().0).collect();
        format!("declare {result} @llvm.{name}({})\n", types.join(", "))
    };
    calls.map(declare).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// The buffers after `lanes` invocations of one workgroup. They are the kernel's first arguments.
pub(crate) fn run(text: &str, buffers: &[&[u8]], lanes: u32) -> Vec<Vec<u8>> {
    let kept = text.lines().filter(|line| !line.starts_with("target ") && !line.starts_with('!'));
    let lines: Vec<String> = kept
        .map(|line| if line.starts_with("declare") { definition(line) } else { line.into() })
        .collect();
    let mut program = lines.join("\n") + "\n";
    program += &declarations(&program);
    let (mut args, mut writes) = (Vec::new(), String::new());
    for (index, bytes) in buffers.iter().enumerate() {
        let content: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
        program += &format!(
            "@buffer{index} = addrspace(1) global [{} x i8] c\"{content}\", align 64\n",
            bytes.len()
        );
        args.push(format!("ptr addrspace(1) @buffer{index}"));
        writes += &format!(
            "call i64 @write(i32 1, ptr addrspace(1) @buffer{index}, i64 {})\n",
            bytes.len()
        );
    }
    let params = text.split_once("@kernel(").unwrap().1.split_once(") {").unwrap().0;
    args.extend(params.split(", ").skip(buffers.len()).map(|param| {
        match param.rsplit('%').next().unwrap() {
            "global_id" | "local_id" => "<3 x i32> %id".into(),
            "local_index" => "i32 %lane".into(),
            "workgroup_id" => "<3 x i32> zeroinitializer".into(),
            "workgroup_count" => "<3 x i32> <i32 1, i32 1, i32 1>".into(),
            "workgroup_size" => format!("<3 x i32> <i32 {lanes}, i32 1, i32 1>"),
            other => panic!("no value for {other}"),
        }
    }));
    program += &format!(
        "declare i64 @write(i32, ptr addrspace(1), i64)
        define i32 @main() {{
        entry: br label %again
        again: %lane = phi i32 [0, %entry], [%next, %again]
          %id = insertelement <3 x i32> zeroinitializer, i32 %lane, i32 0
          call void @kernel({})
          %next = add i32 %lane, 1
          %more = icmp ult i32 %next, {lanes}
          br i1 %more, label %again, label %done
        done: {writes} ret i32 0 }}",
        args.join(", ")
    );
    let output = output_of(
        Command::new("lli-14").args(["-opaque-pointers", "-jit-kind=mcjit", "-O1"]),
        program.as_bytes(),
    );
    let mut rest = &output[..];
    buffers.iter().map(|bytes| rest.split_off(..bytes.len()).unwrap().to_vec()).collect()
}
