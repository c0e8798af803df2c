//! The text form, the verifier, and the walks and edits on parsed code.

use std::collections::BTreeSet;

use proptest::prelude::{ProptestConfig, any};
use proptest::test_runner::RngSeed;
use proptest::{prop_assert_eq, proptest};
use warpcheck_ir::text::{decode, is_wir, parse, print, print_module, show_inst};
use warpcheck_ir::{
    Block, Body, Builder, Copier, Dominators, Func, Module, Op, Prim, Scalar, Source, Substitution,
    Type, verify,
};

const TOUR: &str = include_str!("../../../corpus/ir/tour.wir");

fn kernel(body: &str) -> String {
    format!(
        "wir 1\nglobal src: [i32] read 0:0\nglobal dst: [i32] output 0:1\nkernel main size(1, 1, 1) {{\n{body}\n}}\n"
    )
}

/// The first error of the parser or else of the verifier.
fn error(text: &str) -> String {
    match parse(text) {
        Ok(case) => verify(&case.module).expect_err(text).to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_tour_verifies_and_prints_as_it_is_written() {
    let case = parse(TOUR).unwrap();
    verify(&case.module).unwrap();
    case.launch.check().unwrap();
    assert_eq!(print(&case), TOUR);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let saved = format!(
        "\u{feff}; größe\r\n{}",
        TOUR.trim_end().replace('\n', " ; é\r\n").replace("  ", "\t")
    );
    assert!(is_wir(&decode(saved.as_bytes())) && !is_wir("#!amber"));
    assert_eq!(print(&parse(&saved).unwrap()), TOUR);
}

#[test]
fn no_truncation_panics() {
    let refused = (0..TOUR.len())
        .filter(|&end| !parse(&TOUR[..end]).is_ok_and(|case| verify(&case.module).is_ok()));
    assert!(refused.count() > TOUR.len() * 9 / 10);
}

#[test]
fn names_have_lexical_scope_and_shadow() {
    let body = "let x = src[0]\nif true {\nlet x = add(x, 1)\ndst[0] = x\n}\nlet `a b` = x\ndst[1] = `a b`";
    let printed = print(&parse(&kernel(body)).unwrap());
    assert!(
        printed.contains("let x'2 = add(x, 1)\n    dst[0] = x'2\n  }\n  dst[1] = x\n"),
        "{printed}"
    );
    assert_eq!(print(&parse(&printed).unwrap()), printed);
}

#[test]
fn errors_give_line_and_cause() {
    for (body, wanted) in [
        ("dst[0] = y", "line 5: `y` is not defined here"),
        ("if true {\nlet y = 1\n}\ndst[0] = y", "line 8: `y` is not defined here"),
        ("dst[0] = 4294967296", "line 5: 4294967296 is no i32"),
        ("let y = 1\ny = 2", "line 6: `y` is no variable"),
        ("dst[0] = frob(1)", "line 5: there is no op `frob`"),
        (
            "\ndst[0] = add(src[0], 1i64)",
            "line 6: `add` in function `main`: operand 2 is i64, but it takes i32",
        ),
        ("dst[0] = fadd(src[0], 1)", "operand 1 is i32, but it takes f16, f32 or f64 values"),
        ("src[0] = 1", "`src` is read-only"),
        ("let y = dst[0]", "`dst` is an output"),
        ("let y = src", "run-time array"),
        ("break", "it is in no `loop`"),
        ("loop {\nfor i = 0 while ult 2 {\nbreak\n}\n}", "line 7: `break`"),
        ("for i = 0 while ult 2 {\nif true {\nreturn\n}\n}", "would leave a `for`"),
        ("let y: i32 = if true {\nyield 1\n}", "it passes () where (i32) is needed"),
        ("return\ndst[0] = 1", "code follows it"),
        ("switch 1 {\ncase 1, 1 {\n}\ndefault {\n}\n}", "the label 1 is there twice"),
        ("let v = atomic<load, device, release, buffers>(src[0])", "cannot be release"),
        ("block a:\njump nowhere", "line 6: there is no block `nowhere`"),
        ("block a:\njump a", "the first block cannot be a target"),
        (
            "block a:\nbranch true, b, c\nblock b:\nlet y = src[0]\njump c\nblock c:\ndst[0] = y",
            "line 11: `store` in function `main`: operand 1 is not defined on every path",
        ),
        ("}\nfunc f() {\ncall f()", "it calls itself"),
        (
            "}\nbuffer b = u32 [0 * 999999999999]\nfunc f() {",
            "line 6: a file may hold only 256 MiB",
        ),
        (
            "}\nbuffer b = u32 [0]\nexpect b at 4 == u32 [1]\nfunc f() {",
            "line 7: it reaches byte 8 of `b`",
        ),
    ] {
        let found = error(&kernel(body));
        assert!(found.contains(wanted), "{body}\ngave: {found}");
    }
    assert!(error("wir 2").contains("format versions up to 1"));
    assert!(
        error(&kernel(&format!("dst[0] = {}", "not(".repeat(100_000))))
            .contains("nest only 64 deep")
    );
    assert!(
        error(&format!("wir 1 global g: {}", "[".repeat(100_000))).contains("nest only 32 deep")
    );
}

#[test]
fn deep_nesting_needs_no_stack() {
    let depth = 20_000;
    let text =
        kernel(&format!("{}dst[0] = 1\n{}", "if true {\n".repeat(depth), "}\n".repeat(depth)));
    let module = parse(&text).unwrap().module;
    verify(&module).unwrap();
    let func = module.funcs.values().next().unwrap();
    assert_eq!(func.compacted(&module.pool).all_insts().count(), 3 * depth + 2);
    assert_eq!(parse(&print_module(&module)).unwrap().module.size(), module.size());
}

#[test]
fn queries_see_through_regions_and_calls() {
    let module = parse(TOUR).unwrap().module;
    let main = module.entry_points[0].func;
    let called: Vec<_> =
        module.call_order([main]).unwrap().into_iter().map(|id| &*module.funcs[id].name).collect();
    assert_eq!(called, ["triple", "collatz", "main"]);
    assert_eq!(module.funcs[main].globals().len() + 1, module.globals_reached(main).unwrap().len());
    let func = &module.funcs[main];
    let x = func
        .values
        .keys()
        .find(|&value| module.pool[func[value].attrs].name.as_deref() == Some("x"))
        .unwrap();
    let users: Vec<_> = func.uses(x).map(|inst| func[inst].op.name()).collect();
    assert_eq!(users, ["construct", "for", "switch", "add", "trap", "atomic"]);
    let shift = func.all_insts().find(|&inst| func[inst].op == Op::Prim(Prim::Shl)).unwrap();
    assert_eq!(show_inst(&module, main, shift), "yield add(total, shl(i, shift[0]))");
}

#[test]
fn copies_and_substitutions_keep_code_valid() {
    let body = "let n = src[0]\nlet s = for i = 0 while ult n with t = 0 {\nyield add(t, i)\n}\ndst[0] = s";
    let mut module = parse(&kernel(body)).unwrap().module;
    let func = module.funcs.values_mut().next().unwrap();
    let entry = func.entry().unwrap();
    let original = func[entry].insts[1];
    let mut copier = Copier::default();
    copier.map(func[original].args[1], func[original].results[0]);
    let copy = copier.copy_inst(func, Source::Same, original);
    let mut substitution = Substitution::default();
    substitution.extend(&func[original].results, &func[copy].results);
    substitution.apply(func);
    func[entry].insts.insert(2, copy);
    verify(&module).unwrap();
    let printed = print_module(&module);
    assert!(
        printed.contains(
            "for i'2 = 0 while ult s with t'2 = 0 {\n    yield add(t'2, i'2)\n  }\n  dst[0] = s'2"
        ),
        "{printed}"
    );
}

#[test]
fn pruning_drops_only_what_is_unreached() {
    let mut module = parse(&kernel(
        "call used()\n}\nfunc unused() {\nlet x = src[0]\n}\nfunc used() {\ndst[0] = 1",
    ))
    .unwrap()
    .module;
    assert_eq!((module.prune(), module.prune()), (Ok(true), Ok(false)));
    verify(&module).unwrap();
    let printed = print_module(&module);
    assert!(
        printed.contains("call used()")
            && printed.contains("dst[0] = 1")
            && !printed.contains("src"),
        "{printed}"
    );
}

fn graph(edges: &[(usize, usize)]) -> (Func, Vec<Block>) {
    let mut module = Module::default();
    let id = module.add_kernel("main", [1; 3]);
    let mut b = Builder::new(&mut module, id);
    let blocks: Vec<Block> = edges.iter().map(|_| b.new_block(&[])).collect();
    let condition = b.zero(Type::BOOL);
    for (&block, &(yes, no)) in blocks.iter().zip(edges) {
        b.switch_to(block);
        b.branch(condition, (blocks[yes % edges.len()], &[]), (blocks[no % edges.len()], &[]));
    }
    b.func_mut().body = Body::Cfg(blocks.clone());
    (b.func().clone(), blocks)
}

fn reached_without(func: &Func, removed: Option<Block>) -> BTreeSet<Block> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(func.entry()));
    while let Some(block) = pending.pop() {
        if Some(block) != removed && reached.insert(block) {
            pending.extend(func.successors(block));
        }
    }
    reached
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_dominator_is_a_block_that_no_path_avoids(edges in proptest::collection::vec((0..14_usize, 0..14_usize), 1..14)) {
        let (func, blocks) = graph(&edges);
        let (tree, all) = (Dominators::new(&func), reached_without(&func, None));
        for &above in &blocks {
            let around = reached_without(&func, Some(above));
            for &below in &blocks {
                prop_assert_eq!(tree.dominates(above, below), all.contains(&below) && !around.contains(&below));
            }
        }
    }

    #[test]
    fn every_scalar_reads_back_bit_for_bit(bits in any::<u64>(), shift in 0..64_u32) {
        for scalar in [Scalar::I8, Scalar::I32, Scalar::I64, Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64] {
            let mut module = Module::default();
            let id = module.add_kernel("main", [1; 3]);
            let mut b = Builder::new(&mut module, id);
            let value = b.bits(Type::scalar(scalar), bits << shift);
            b.var_from(value);
            b.ret(None);
            let read = parse(&print_module(&module)).unwrap().module;
            let func = &read.funcs[id];
            let stored = func[func.all_insts().next().unwrap()].args[0];
            prop_assert_eq!((func.ty(stored), func.const_bits(&read.pool, stored)), (Type::scalar(scalar), Some(bits << shift & scalar.mask())));
        }
    }
}
