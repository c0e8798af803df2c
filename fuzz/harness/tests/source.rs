//! The writer of shading languages, against naga and glslang.

#[path = "../../../adapters/naga-fuzz/src/lib.rs"]
mod naga_in_process;

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use strum::{VariantArray, VariantNames};
use warpcheck_compiler::source::{self, Dialect, Habit, Syntax};
use warpcheck_generator::{Profile, entropy};
use warpcheck_harness::property::pipeline::{Checked, Checker};
use warpcheck_harness::{RunLimits, Target};
use warpcheck_ir::{GlobalKind, text, verify};

fn naga(edit: fn(&str) -> String) -> Target {
    let compile = move |text: &str| naga_in_process::compile(&edit(text));
    Target::from_front_end("naga", Dialect::Wgsl, Arc::new(compile)).unwrap()
}

fn named(name: &str) -> Target {
    Target::open(&name.parse().unwrap(), &RunLimits::default()).unwrap()
}

/// The programs that `target` gets right, and what it does with the others.
fn outcomes(target: Target, avoid: &str, count: u64) -> (usize, Vec<String>) {
    let mut checker = Checker::new(target);
    checker.source.config.invocations = 64;
    checker.source.avoid(avoid.split(' ').map(|name| name.parse().unwrap()));
    let others = (0..count).into_par_iter().filter_map(|index| {
        match checker.check(&entropy(1, index)).unwrap() {
            Checked::Agreed => None,
            Checked::Discarded(why) => Some(format!("case {index}: no verdict: {why}")),
            Checked::Failed(failure) => Some(format!("case {index}: {failure:?}")),
        }
    });
    let others: Vec<_> = others.collect();
    (count as usize - others.len(), others)
}

/// Each failure or refusal must be one of the compiler's `known` bugs.
#[track_caller]
fn assert_agrees((agreed, others): (usize, Vec<String>), known: &[&str]) {
    let excused = ["no verdict: unpromised", "no verdict: unsupported"];
    let is_new = |it: &&String| !known.iter().chain(&excused).any(|words| it.contains(words));
    assert_eq!(Vec::from_iter(others.iter().filter(is_new)), [""; 0]);
    assert!(agreed >= 9 * others.len(), "{agreed} agreed, and these did not: {others:#?}");
}

const NAGA_TRIGGERS: &str = "spec elect buffer-exchange";

#[test]
fn naga_gives_the_oracles_values_for_wgsl() {
    let known = [
        "explicit layout",
        "OpImageQuerySizeLod",
        "FrexpStruct",
        "field accessor",
        "<< operation",
        "automatic conversions",
    ];
    assert_agrees(outcomes(naga(str::to_owned), NAGA_TRIGGERS, 400), &known);
}

#[test]
fn layouts_keep_their_offsets() {
    // With these gone, most of each program reads and writes laid-out buffers.
    let others = "variable assign fetch copy maybe-alias fetch-part neighbouring-accesses fill-array private-global";
    let profiles = Profile::VARIANTS.iter().filter(|&&it| it != "memory").copied();
    let avoid =
        Vec::from_iter(profiles.chain([NAGA_TRIGGERS, others, "f16 abs syntax=initialisers"]))
            .join(" ");
    for (target, count) in [(naga(str::to_owned), 150), (named("glslang"), 40)] {
        assert_agrees(outcomes(target, &avoid, count), &["<< operation"]);
    }
}

#[test]
fn glslang_gives_the_oracles_values_for_glsl() {
    // Debian 12's glslang folds narrow integers wrongly, does not know maximal reconvergence, and can forget the
    // capability for `f16`.
    let outcomes = outcomes(named("glslang"), "spec abs srem smod shaderMaximalReconvergence", 200);
    assert_agrees(outcomes, &["Invalid use of 8- or 16-bit result"]);
}

#[test]
fn glslang_gives_the_oracles_values_for_hlsl() {
    let avoid = "spec subgroup frem vector buffer-exchange syntax=initialisers";
    assert_agrees(outcomes(named("glslang:hlsl"), avoid, 100), &[]);
}

#[test]
fn a_bug_in_the_order_of_evaluation_is_seen() {
    // The right side of an assignment would then be read before the left has changed it.
    let late = naga(|text| text.replace("let old = *cell; *cell = value;", "let old = *cell;"));
    let (_, others) = outcomes(late, NAGA_TRIGGERS, 30);
    assert!(others.iter().any(|it| it.contains("wrong-result")), "{others:#?}");
}

#[test]
fn each_habit_shows_in_each_language_that_has_it() {
    for &dialect in Dialect::VARIANTS {
        let mut checker = Checker::new(named("oracle"));
        let config = &mut checker.source.config;
        config.invocations = 64;
        dialect.restrict(&mut config.device, &mut config.avoid);
        let mut unseen =
            BTreeSet::from_iter(Habit::VARIANTS.iter().copied().filter(|it| it.is_in(dialect)));
        for seed in 0..400 {
            if unseen.is_empty() {
                break;
            }
            let drawn = checker.case(&entropy(2, seed)).unwrap();
            let case = drawn.case();
            let written = |habits: &[Habit]| {
                let syntax = Syntax { seed, habits: habits.iter().copied().collect() };
                source::write(verify(&case.module).unwrap(), &case.launch, dialect, &syntax)
            };
            let plain = written(&[]);
            unseen.retain(|&habit| written(&[habit]) == plain);
        }
        assert_eq!(unseen, BTreeSet::new(), "{dialect}");
    }
}

#[test]
fn wgsl_has_a_barrier_only_where_its_own_analysis_finds_uniform_flow() {
    let write = |test: &str| {
        let case = text::parse(&format!(
            "wir 1\nglobal fixed: [i32] read 0:0\nglobal loose: [i32] read_write 0:1\n\
             kernel main size(4, 1, 1) {{\n{test}\nbarrier<workgroup, workgroup, acq_rel, shared>()\n}}"
        ));
        let case = case.unwrap();
        source::write(
            verify(&case.module).unwrap(),
            &case.launch,
            Dialect::Wgsl,
            &Syntax::default(),
        )
    };
    let leaving = |value| format!("if eq({value}, 7) {{\nreturn\n}}");
    for uniform in ["fixed[0]", "workgroup_id()[0]"] {
        assert!(write(&leaving(uniform)).is_ok(), "{uniform}");
    }
    for varying in ["loose[0]", "and(local_index(), 0)", "fixed[local_index()]"] {
        assert!(write(&leaving(varying)).unwrap_err().to_string().contains("uniform"), "{varying}");
    }
    assert!(write("if eq(local_index(), 0) {\nloose[0] = 1\n}").is_ok());
}

#[test]
fn a_chain_through_hlsl_gets_nothing_that_its_registers_cannot_bind() {
    let draws_push_constants = |name: &str| {
        let target = Target::open(&name.parse().unwrap(), &RunLimits::default()).unwrap();
        let mut checker = Checker::new(target);
        checker.source.config.profile = Some(Profile::Memory);
        let mut drawn = (0..20).filter_map(|index| checker.case(&entropy(1, index)).ok());
        drawn.any(|it| {
            it.case().module.globals.values().any(|global| global.kind == GlobalKind::Push)
        })
    };
    let names = ["glslang:hlsl", "cmd:cp {in.hlsl} {out.hlsl} => glslang:hlsl"];
    assert_eq!(names.map(draws_push_constants), [true, false]);
}
