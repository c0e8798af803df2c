//! The pass manager: lists, growth, depth and dumps.

use warpcheck_compiler::passes::{Decline, Error, Pass, Pipeline};
use warpcheck_ir::{Module, text};

fn module(functions: &str, body: &str) -> Module {
    let source = format!(
        "wir 1\nglobal data: [i32] read_write 0:0\n{functions}\nkernel main size(1, 1, 1) {{\n{body}\n}}"
    );
    text::parse(&source).unwrap().module
}

#[test]
fn lists_parse_and_print() {
    let pipeline: Pipeline = "fold, none,dead-code".parse().unwrap();
    assert_eq!(pipeline.to_string(), "fold,dead-code");
    assert_eq!(pipeline.prefix(0).to_string(), "none");
    assert_eq!("default".parse(), Ok(Pipeline::default()));
    let error = "fold,unrol".parse::<Pipeline>().unwrap_err().to_string();
    assert!(error.contains("`unrol`") && error.contains("unroll-partly"), "{error}");
    let random = "random".parse::<Pipeline>().unwrap().with_seed(7);
    assert_eq!(
        random.to_string().parse::<Pipeline>().unwrap().passes(),
        Pipeline::random(7).passes()
    );
    let drawn: Vec<Pass> = (0..50).flat_map(|seed| Pipeline::random(seed).passes()).collect();
    assert!(Pass::ALL.iter().all(|pass| drawn.contains(pass)));
}

#[test]
fn recursion_is_a_clear_error() {
    let error = Pipeline::default()
        .run(&mut module("func f() {\ncall f()\nreturn\n}", "call f()"))
        .unwrap_err();
    assert!(
        matches!(error, Error::Invalid(_)) && error.to_string().contains("cannot recurse"),
        "{error}"
    );
}

#[test]
fn growth_is_bounded() {
    let doubling = |level: u32| {
        format!("func f{level}() {{\ncall f{0}()\ncall f{0}()\nreturn\n}}\n", level - 1)
    };
    let functions = format!(
        "func f0() {{\ndata[0] = 1\nreturn\n}}\n{}",
        (1..40).map(doubling).collect::<String>()
    );
    let loops =
        format!("{}data[i] = i\n{}", "for i = 0 while ult 4 {\n".repeat(12), "}\n".repeat(12));
    for (mut module, list) in
        [(module(&functions, "call f39()"), "inline"), (module("", &loops), "unroll-partly,peel")]
    {
        let before = module.size();
        let report = [list; 8].join(",").parse::<Pipeline>().unwrap().run(&mut module).unwrap();
        assert!(module.size() <= 4 * before + 4096, "{list}: {before} became {}", module.size());
        assert!(
            report.tallies().any(|(_, tally)| tally.declined.contains_key(&Decline::OverBudget)),
            "{report}"
        );
    }
}

#[test]
fn depth_costs_no_stack() {
    let open = "if ult(data[0], n) {\nfor i = 0 while ult data[1] {\nn = add(n, i)\n".repeat(1500);
    let mut module = module("", &format!("var n = 5\n{open}{}data[2] = n", "}\n}\n".repeat(1500)));
    let report = Pipeline::from_iter(Pass::ALL.iter().copied()).run(&mut module).unwrap();
    assert!(report.changed().any(|pass| pass == Pass::Promote));
}

#[test]
fn a_dump_has_each_version_that_differs() {
    let mut module = module("", "let `<b>` = data[1]\ndata[0] = add(mul(`<b>`, `<b>`), add(2, 3))");
    let (_, dump) = "unroll,fold".parse::<Pipeline>().unwrap().run_dumped(&mut module).unwrap();
    let (text, page) = (dump.text(), dump.html());
    assert!(text.contains("; ---- fold ----") && !text.contains("unroll"), "{text}");
    assert_eq!(page.matches("<details").count(), 2);
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>"), "{page}");
    assert!(page.lines().any(|line| line.starts_with("<ins>") && line.contains('5')), "{page}");
}
