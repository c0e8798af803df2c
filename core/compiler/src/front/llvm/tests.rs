//! What is refused, and how. What is accepted is run where the oracle is at hand.

use warpcheck_ir::{Access, GlobalKind};

use super::{Error, ErrorKind, Options, import, is_llvm};

const COLLATZ: &str = include_str!("../../../../../corpus/cases/collatz.air.ll");

fn refusal(text: &str) -> Error {
    import(text, &Options::default()).unwrap_err()
}

fn kernel(body: &str) -> String {
    format!("define spir_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}\n")
}

#[test]
fn air_metadata_gives_bindings_and_use_gives_access() {
    let module = import(
        &COLLATZ.replace("location_index\", i32 0", "location_index\", i32 7"),
        &Options::default(),
    )
    .unwrap();
    let buffers = module.globals.values().filter_map(|global| global.buffer());
    let found: Vec<_> = buffers.map(|buffer| (buffer.slot.binding, buffer.access)).collect();
    assert_eq!(found, [(7, Access::Read), (1, Access::ReadWrite), (2, Access::Read)]);
    assert_eq!(
        (&*module.entry_points[0].name, module.entry_points[0].workgroup_size),
        ("main", [64, 1, 1])
    );
}

#[test]
fn only_buffers_count_toward_bindings() {
    let text = "define spir_kernel void @k(i8, ptr addrspace(3), ptr addrspace(2), i64, ptr addrspace(1)) !reqd_work_group_size !0 {
        store i8 %0, ptr addrspace(1) %4
        ret void }
        !0 = !{i32 2, i32 3, i32 4}";
    let module = import(text, &Options::default()).unwrap();
    let bindings = module.globals.values().filter_map(|global| Some(global.buffer()?.slot.binding));
    assert_eq!(bindings.collect::<Vec<_>>(), [0, 1]);
    let push = module.globals.values().find(|global| global.kind == GlobalKind::Push).unwrap();
    assert_eq!(module.pool.types.facts(push.ty).size, 16);
    assert_eq!(module.entry_points[0].workgroup_size, [2, 3, 4]);
}

#[test]
fn the_form_of_the_text_does_not_matter() {
    let plain = warpcheck_ir::text::print_module(&import(COLLATZ, &Options::default()).unwrap());
    let varied = format!("\u{feff}; größe\n{}", COLLATZ.trim_end())
        .replace("  ", "\t")
        .replace('\n', "\r\n");
    let varied = warpcheck_ir::text::decode(varied.as_bytes());
    assert!(is_llvm(&varied) && !is_llvm("#!amber\nSHADER compute"));
    assert_eq!(
        warpcheck_ir::text::print_module(&import(&varied, &Options::default()).unwrap()),
        plain
    );
}

#[test]
fn refusals_name_the_thing_and_its_line() {
    let cases = [
        (
            COLLATZ.replace("air.max.u", "air.sample_texture_2d"),
            ErrorKind::Unsupported,
            25,
            "air.sample_texture_2d.i32",
        ),
        (
            COLLATZ.replace("air.thread_position_in_grid", "air.vertex_id"),
            ErrorKind::Unsupported,
            70,
            "air.vertex_id",
        ),
        (kernel("%x = add i32 %y, 1"), ErrorKind::Invalid, 2, "`%y`"),
        (kernel("%x = add i32 1, 1\n%y = add i64 %x, 1"), ErrorKind::Invalid, 3, "`%x`"),
        (kernel("br label %nowhere"), ErrorKind::Invalid, 2, "`%nowhere`"),
        (kernel("%x = frob i32 1"), ErrorKind::Invalid, 2, "`frob`"),
        (kernel("call void @k(ptr addrspace(1) %p)"), ErrorKind::Unsupported, 2, "recursion"),
        (kernel("%x = load fp128, ptr addrspace(1) %p"), ErrorKind::Unsupported, 2, "`fp128`"),
        (
            kernel("%q = load ptr, ptr addrspace(1) %p\nstore i8 0, ptr %q"),
            ErrorKind::Unsupported,
            3,
            "host",
        ),
        (
            kernel(
                "%x = load i64, ptr addrspace(1) %p\n%q = inttoptr i64 %x to ptr\nstore i8 0, ptr %q",
            ),
            ErrorKind::Unsupported,
            4,
            "host",
        ),
        (
            kernel("%x = load [99999999999 x i8], ptr addrspace(1) %p"),
            ErrorKind::Limit,
            2,
            "scalars",
        ),
        (kernel("%x = alloca [99999999999 x i8]\nstore i8 0, ptr %x"), ErrorKind::Limit, 2, "KiB"),
        (kernel(&format!("%x = alloca {}", "[1 x ".repeat(100_000))), ErrorKind::Limit, 2, "deep"),
    ];
    for (text, kind, line, named) in cases {
        let error = refusal(&text);
        assert!(
            (error.kind, error.line) == (kind, Some(line)) && error.message.contains(named),
            "{named}: {error}"
        );
    }
}

#[test]
fn a_debug_location_is_part_of_the_message() {
    let debug = r#"!0 = !DILocation(line: 12, column: 5, scope: !1)
        !1 = distinct !DISubprogram(name: "k", file: !2, flags: DIFlagPrototyped | DIFlagArtificial)
        !2 = !DIFile(filename: "sort.cl", directory: "/")"#;
    let error = refusal(&(kernel("call void @_Z6printfPKc(ptr null), !dbg !0") + debug));
    assert_eq!(
        error.to_string(),
        "line 2: the function `printf` (`@_Z6printfPKc`) is not supported (from sort.cl:12:5)"
    );
}

#[test]
fn one_of_several_kernels_must_be_named() {
    let text = kernel("") + &kernel("").replace("@k", "@other");
    assert_eq!(refusal(&text).message, "name one of the kernels `k`, `other`");
    let module =
        import(&text, &Options { kernel: Some("other".into()), ..Options::default() }).unwrap();
    assert!(module.funcs.values().map(|func| &func.name).eq(["other", "main"]));
}

/// Uses most of the syntax, with spaces around every token that is worth replacing.
const DENSE: &str = r#"
%S = type <{ i8 , [ 2 x %T ] , %S* }>
%T = type { half , <3 x i16> }
@text = addrspace(2) constant [ 3 x i8 ] c"a\00b"
@table = constant { ptr , i65 } { ptr getelementptr ( i8 , ptr @table , i64 1 ) , i65 -2 }
@tile = addrspace(3) global [ 4 x i32 ] undef
define { bfloat , i1 } @f ( ptr byval( %S ) %s , <2 x i8> %v ) {
  %h = bitcast <2 x i8> %v to bfloat
  %n = fmul fast bfloat %h , 0xR3F80
  %r = insertvalue { bfloat , i1 } poison , bfloat %n , 0
  ret { bfloat , i1 } %r
}
define spir_kernel void @k ( ptr addrspace(1) %p , i32 %i ) {
  %a = alloca %S , i32 2 , align 4
  %g = getelementptr inbounds %S , ptr %a , i32 %i , i32 1 , i64 0 , i32 1
  %w = load <3 x i16> , ptr %g , align 1
  call void @llvm.memmove.p0.p0.i32 ( ptr %a , ptr @table , i32 %i , i1 false )
  %s = shufflevector <3 x i16> %w , <3 x i16> splat ( i16 3 ) , <2 x i32> < i32 0 , i32 4 >
  %t = trunc <2 x i16> %s to <2 x i8>
  %c = call { bfloat , i1 } @f ( ptr %a , <2 x i8> %t )
  %x = cmpxchg ptr addrspace(3) @tile , i32 0 , i32 %i acq_rel monotonic
  %e = extractvalue { i32 , i1 } %x , 1
  switch i32 %i , label %end [ i32 1 , label %more ]
more:
  %m = call i32 @_Z5clampiii ( i32 %i , i32 0 , i32 9 )
  %y = call <2 x float> @_Z6vload2jPU3AS1Kf ( i32 %m , ptr addrspace(1) %p )
  %z = call float @llvm.vector.reduce.fmax.v2f32 ( <2 x float> %y )
  %u = call i32 @air.convert.u.i32.f.f32 ( float %z )
  %l = extractelement <3 x i16> %w , i32 %u
  br label %end
end:
  %o = phi i16 [ 1 , %0 ] , [ %l , %more ]
  %q = select i1 %e , i16 %o , i16 ptrtoint ( ptr addrspace(2) @text to i16 )
  store i16 %q , ptr addrspace(1) %p
  ret void
}"#;

#[test]
fn damaged_text_gives_an_error_or_a_module_but_no_panic() {
    import(DENSE, &Options::default()).unwrap();
    let words: Vec<&str> = DENSE.split(' ').collect();
    let odd = [
        "",
        "i1",
        "i129",
        "void",
        "double",
        "{}",
        "<1 x ptr>",
        "undef",
        "-1",
        "4294967296",
        "%a",
        "%w",
        "@f",
        "é",
    ];
    for (index, word) in (0..words.len())
        .flat_map(|index| [0, 3, 6, 9].map(|step| (index, odd[(index + step) % odd.len()])))
    {
        let mut changed = words.clone();
        changed[index] = word;
        // A type is also replaced everywhere, which keeps definitions and uses in step.
        let texts = [changed.join(" "), DENSE.replace(words[index], word)];
        let is_type = words[index].starts_with(['i', 'f', 'b'])
            && word.starts_with(['i', 'v', 'd', '{', '<']);
        for text in &texts[..1 + usize::from(is_type)] {
            if let Err(error) = import(text, &Options::default()) {
                assert!(
                    error.line.is_some() || error.message.contains("spir_kernel"),
                    "{error}\n{text}"
                );
            }
        }
    }
}
