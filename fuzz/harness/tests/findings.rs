//! From a faulty compiler to reduced, blamed and grouped findings.

mod planted;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use spirv::{Capability, Decoration, Op, StorageClass};
use tempfile::TempDir;
use warpcheck_generator::{Profile, entropy};
use warpcheck_harness::campaign::{self, Settings};
use warpcheck_harness::property::pipeline::{Checked, Checker};
use warpcheck_harness::route::Form;
use warpcheck_harness::{
    Artifact, Context, Existing, KnownBugs, Lowering, OutDir, Record, Reduction, Route, RunLimits,
    Target, Verdict, judge, replay_on,
};
use warpcheck_ir::spirv::Spirv;
use warpcheck_reports::{Finding, Kind, Summary};

use self::planted::SWAPS;

fn open(name: &str) -> Target {
    let mut limits = RunLimits::default();
    limits.time = Duration::from_secs(120);
    Target::open(&name.parse().unwrap(), &limits).unwrap()
}

fn function(
    compile: impl Fn(&Spirv) -> Result<Vec<u32>, String> + Send + Sync + 'static,
) -> Target {
    let compile = move |words: &[u32]| compile(&Spirv::from_words(words.to_vec()).unwrap());
    Target::from_function("planted", Arc::new(compile)).unwrap()
}

fn has(module: &Spirv, op: Op) -> bool {
    module.instructions().any(|inst| inst[0] & 0xffff == op as u32)
}

fn fuzz(target: &Target, cases: u64, adjust: impl FnOnce(&mut Settings)) -> (Summary, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = Settings::new(vec![target.clone()], folder.path());
    (settings.seed, settings.cases, settings.size) = (Some(1), Some(cases), Some(40));
    settings.profile = Some(Profile::Int);
    adjust(&mut settings);
    (campaign::run(&settings, &mut |_| {}).unwrap(), folder)
}

fn reduce((route, program): (Route, Artifact), jobs: usize) -> (Finding, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut reduction = Reduction::new(route, program);
    reduction.jobs = jobs;
    let reduced =
        reduction.run(&OutDir::open(folder.path(), Existing::Refuse, &[]).unwrap(), &mut |_| {});
    (reduced.unwrap().summary.findings.pop().expect("the program fails"), folder)
}

fn replay(dir: &Path, target: &Target) -> Verdict {
    replay_on(&Record::read(dir).unwrap(), dir, target, &mut Context::default()).unwrap()
}

/// The programs of `profile` that `target` gets wrong, each as IR and as SPIR-V.
fn all_failing(target: &Target, profile: Profile) -> impl Iterator<Item = [(Route, Artifact); 2]> {
    let mut checker = Checker::new(target.clone());
    (checker.source.config.profile, checker.source.config.size) = (Some(profile), Some(120));
    (0..200).filter_map(move |index| {
        let drawn = checker.case(&entropy(1, index)).ok()?;
        let trial = judge(&drawn.route, drawn.program.clone(), &mut Context::default()).unwrap();
        matches!(trial.verdict, Verdict::Failed(_))
            .then(|| [(drawn.route, drawn.program), on(target, trial.artifacts[1].clone())])
    })
}

fn failing(target: &Target, profile: Profile) -> [(Route, Artifact); 2] {
    all_failing(target, profile).next().expect("the planted bug shows")
}

fn on(target: &Target, program: Artifact) -> (Route, Artifact) {
    (target.route(program.form(), None), program)
}

fn script(name: &str) -> Artifact {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../corpus/cases").join(name);
    warpcheck_script::read(&path).unwrap().case.into()
}

#[test]
fn a_planted_bug_reduces_to_its_op_from_either_form() {
    let target = planted::target(&[(Op::ISub, Op::IAdd)]);
    for (program, most) in failing(&target, Profile::Control).into_iter().zip([40, 60]) {
        let (finding, folder) = reduce(program, 1);
        assert_eq!(finding.shape, ["OpISub".to_owned()].into());
        assert!(finding.instructions <= most && !finding.ours, "{finding:#?}");
        let dir = folder.path().join(&finding.dir);
        for file in [
            "README.md",
            "repro.amber",
            "repro.shader_test",
            "repro.spvasm",
            "repro.spv",
            "original.amber",
        ] {
            assert!(dir.join(file).is_file(), "{file}");
        }
        assert!(matches!(replay(&dir, &target), Verdict::Failed(_)));
        assert!(matches!(replay(&dir, &open("self")), Verdict::Agreed(_)));
    }
}

#[test]
fn a_script_from_glslang_loses_its_variables() {
    let target = function(|module| {
        let swaps = if has(module, Op::LoopMerge) { &[(Op::IMul, Op::IAdd)][..] } else { &[] };
        Ok(planted::miscompile(module.words(), swaps))
    });
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../bench/kernels/lcg.amber");
    let (finding, _folder) =
        reduce(on(&target, warpcheck_script::read(&path).unwrap().case.into()), 1);
    assert!(finding.reduced && !finding.program.contains("_ptr_Function"), "{}", finding.program);
}

#[test]
fn graph_bodies_reduce_to_the_same_result_on_any_number_of_jobs() {
    let target = planted::target(&[(Op::BitwiseXor, Op::BitwiseOr)]);
    let [program, _] = failing(&target, Profile::Graph);
    let [one, three] = [1, 3].map(|jobs| reduce(program.clone(), jobs).0);
    assert!(one.instructions <= 40 && one.graph.is_empty(), "{one:#?}");
    assert_eq!(
        (&one.id, &one.program, one.instructions),
        (&three.id, &three.program, three.instructions)
    );
}

#[test]
fn a_graph_reduces_although_its_failure_needs_a_latch_that_nothing_reaches() {
    let target = function(|module| {
        let with = |op: Op| module.instructions().filter(move |inst| inst[0] & 0xffff == op as u32);
        for latch in with(Op::LoopMerge).map(|merge| merge[2]) {
            let mut branches =
                [Op::Branch, Op::BranchConditional, Op::Switch].into_iter().flat_map(with);
            assert!(branches.any(|branch| branch[1..].contains(&latch)), "no way to the latch");
        }
        Ok(module.words().to_vec())
    });
    let [program, _] = failing(&target, Profile::MarkedGraph);
    let (finding, _folder) = reduce(program, 1);
    assert!(finding.instructions <= 30 && finding.reduce_calls < 300, "{finding:#?}");
}

#[test]
fn five_bugs_make_five_groups_and_are_not_reduced_again() {
    let (summary, _folder) = fuzz(&planted::target(&SWAPS[..5]), 200, |settings| settings.jobs = 2);
    assert_eq!(summary.findings.len(), 5, "{:#?}", summary.findings);
    for (op, _) in &SWAPS[..5] {
        assert!(
            summary.findings.iter().any(|it| it.shape.contains(&format!("Op{op:?}"))),
            "{op:?}"
        );
    }
    assert!(summary.findings.iter().any(|finding| finding.count > 3));
}

#[test]
fn a_bug_is_one_group_in_a_loop_s_own_test_and_behind_any_kind_of_pointer() {
    let bugs = [
        (Op::SGreaterThanEqual, Op::SGreaterThan, Profile::Control),
        (Op::AtomicUMin, Op::AtomicUMax, Profile::Image),
    ];
    for (right, wrong, profile) in bugs {
        let target = planted::target(&[(right, wrong)]);
        let reduced = |profile, fits: &dyn Fn(&Finding) -> bool| {
            let all = all_failing(&target, profile).map(|[program, _]| reduce(program, 1).0);
            all.into_iter().find(fits).expect("some case has that form")
        };
        let plain = reduced(Profile::Atomic, &|it| it.shape == [format!("Op{right:?}")].into());
        let other = reduced(profile, &|it| it.shape != plain.shape);
        assert!(plain.same_cause(&other), "{other:#?}");
        let mut unrelated = plain;
        unrelated.shape = ["OpIAdd".to_owned()].into();
        assert!(!unrelated.same_cause(&other));
    }
}

#[test]
fn a_bug_that_needs_no_op_does_not_swallow_the_others() {
    // It loses all stores of a module with a variable of the class `Uniform`.
    let with = |swaps: &'static [(Op, Op)]| {
        function(move |module| {
            let is_uniform = |inst: &[u32]| {
                inst[0] & 0xffff == Op::Variable as u32 && inst[3] == StorageClass::Uniform as u32
            };
            let loses = module.instructions().any(is_uniform);
            let kept =
                module.instructions().filter(|inst| !loses || inst[0] & 0xffff != Op::Store as u32);
            Ok(planted::miscompile(
                &Vec::from_iter(module.words()[..5].iter().chain(kept.flatten()).copied()),
                swaps,
            ))
        })
    };
    let run = |swaps, first| {
        fuzz(&with(swaps), 60, |settings| {
            (settings.profile, settings.invocations, settings.first) =
                (Some(Profile::Memory), Some(64), first)
        })
        .0
    };
    // The campaign starts at a case of that bug, so that it has the first group.
    let first = run(&[], 0).findings[0].first_case.unwrap();
    let [alone, beside] = [&[][..], &SWAPS[..10]].map(|swaps| {
        let findings = run(swaps, first).findings;
        findings.iter().filter(|it| it.ops.is_empty()).map(|it| it.count).sum::<u64>()
    });
    // After three reductions in a row that end in it, it may take a case unseen.
    assert!(alone > 0 && beside <= alone + alone / 8, "{alone}, {beside}");
}

#[test]
fn a_frequent_bug_costs_few_runs_after_the_first() {
    let calls = Arc::new(AtomicU32::new(0));
    let counter = calls.clone();
    let target = function(move |module| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(planted::miscompile(module.words(), &[(Op::ISub, Op::IAdd)]))
    });
    let (summary, _folder) = fuzz(&target, 24, |_| {});
    let [finding] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    let calls = u64::from(calls.load(Ordering::Relaxed));
    assert!(
        finding.count >= 6 && calls < 24 + 12 * finding.count + 100,
        "{calls} runs for {} failures",
        finding.count
    );
}

/// What `target` gets wrong in a kernel with this `body`, which has `x` and `y` to read and `out` to write.
fn finding_in(target: &Target, body: &str) -> Finding {
    let text = format!(
        "wir 1\nglobal src: [i32] read 0:0\nglobal out: [i32] output 0:1\nkernel main size(1, 1, 1) {{\n\
         let x = src[0]\nlet y = src[1]\n{body}\n}}\nbuffer src = u32 [77, 5]\nbuffer out = u32 [0]\n\
         pipeline p = main {{\nstorage 0:0 = src\nstorage 0:1 = out\n}}\ndispatch p 1, 1, 1\n"
    );
    let case = warpcheck_ir::text::parse(&text).unwrap();
    reduce((target.route(Form::Ir, Some(&Lowering::default())), case.into()), 1).0
}

#[test]
fn a_bug_of_several_ops_is_one_whichever_division_it_holds_and_two_wrong_divisions_are_two() {
    let swaps = [(Op::UDiv, Op::IMul), (Op::SDiv, Op::IMul)];
    let beside_reversal = function(move |module| {
        Ok(planted::miscompile(
            module.words(),
            if has(module, Op::BitReverse) { &swaps } else { &[] },
        ))
    });
    for (target, is_one) in [(beside_reversal, true), (planted::target(&swaps), false)] {
        let [a, b] = ["udiv", "sdiv"]
            .map(|op| finding_in(&target, &format!("out[0] = bit_reverse({op}(x, y))")));
        assert_eq!((a.same_cause(&b), a.kin.contains("OpSDiv")), (is_one, is_one), "{a:#?}");
    }
}

#[test]
fn a_reduced_case_keeps_one_word_of_memory_and_no_branch_around_a_crash() {
    let wrong =
        finding_in(&planted::target(&[(Op::BitReverse, Op::Not)]), "out[0] = bit_reverse(x)");
    assert!(wrong.instructions <= 24, "{}", wrong.program);
    let crashes = function(|module| {
        assert!(!has(module, Op::BitReverse), "planted");
        Ok(module.words().to_vec())
    });
    let crash = finding_in(&crashes, "out[0] = y\nif eq(x, 0) {\nout[0] = bit_reverse(y)\n}");
    assert!(
        !crash.program.contains("if ") && !crash.program.contains("Branch"),
        "{}",
        crash.program
    );
}

#[test]
fn a_reduced_crash_still_promises_a_value() {
    let crashes = function(|module| {
        let is_stored =
            has(module, Op::BitReverse) && has(module, Op::AccessChain) && has(module, Op::Store);
        let is_local = |inst: &[u32]| {
            inst[0] & 0xffff == Op::Variable as u32 && inst[3] == StorageClass::Function as u32
        };
        assert!(!(is_stored && module.instructions().any(is_local)), "planted");
        Ok(module.words().to_vec())
    });
    let crash = finding_in(&crashes, "var kept: i32\nkept = x\nout[0] = bit_reverse(kept)");
    assert_eq!(crash.program.matches("OpStore").count(), 2, "{}", crash.program);
}

#[test]
fn crashes_group_by_their_message() {
    let target = function(|module| {
        assert!(
            !has(module, Op::SDiv),
            "cannot divide in a module of {} words",
            module.words().len()
        );
        assert!(!has(module, Op::BitReverse), "no such instruction");
        Ok(module.words().to_vec())
    });
    let (summary, _folder) = fuzz(&target, 100, |_| {});
    let mut groups: Vec<_> =
        summary.findings.iter().map(|it| (it.kind, it.signature.as_str())).collect();
    groups.sort_unstable();
    let expected =
        ["panicked: cannot divide in a module of N words", "panicked: no such instruction"];
    assert_eq!(groups, expected.map(|signature| (Kind::Crash, signature)));
    assert!(summary.findings.iter().all(|finding| finding.instructions <= 40));
}

#[test]
fn a_failure_that_does_not_repeat_is_an_intermittent_finding() {
    let calls = AtomicU32::new(0);
    let target = function(move |module| {
        assert_ne!(calls.fetch_add(1, Ordering::Relaxed), 16);
        Ok(module.words().to_vec())
    });
    let (summary, _folder) = fuzz(&target, 6, |_| {});
    let [finding] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    assert!(finding.intermittent && !finding.reduced, "{finding:#?}");
    assert_eq!((finding.repeats.failed, finding.repeats.runs, summary.checked), (1, 20, 6));
}

#[test]
fn the_generator_backs_off_from_what_a_tool_refuses() {
    let target = function(|module| {
        let wide = [2 << 16 | Op::Capability as u32, Capability::Int64 as u32];
        match (module.instructions().any(|inst| inst == wide), has(module, Op::BitCount)) {
            (true, _) => Err("unsupported capability".into()),
            (_, true) => Err("unsupported instruction".into()),
            _ => Ok(module.words().to_vec()),
        }
    });
    let (summary, _folder) = fuzz(&target, 20, |settings| settings.profile = Some(Profile::Narrow));
    assert!(summary.findings.is_empty() && summary.checked >= 18, "{summary:#?}");
    assert!(summary.refusals["unsupported capability"] > 0);
    assert!(summary.targets[0].avoided.len() < 6, "{:?}", summary.targets);
}

#[test]
fn a_tool_that_always_drops_aliased_gets_no_buffer_with_two_bindings() {
    let target = function(|module| {
        let is_aliased = |inst: &[u32]| {
            inst[0] == 3 << 16 | Op::Decorate as u32 && inst[2] == Decoration::Aliased as u32
        };
        let kept = module.instructions().filter(|inst| !is_aliased(inst)).flatten();
        Ok(module.words()[..5].iter().chain(kept).copied().collect())
    });
    let mut checker = Checker::new(target.clone());
    (checker.source.config.profile, checker.source.config.size) =
        (Some(Profile::Memory), Some(120));
    let fails = |index| matches!(checker.check(&entropy(1, index)).unwrap(), Checked::Failed(_));
    let first = (0..200).find(|&index| fails(index)).expect("some program needs the decoration");
    let (summary, _folder) = fuzz(&target, 1, |settings| {
        (settings.first, settings.profile, settings.size) =
            (first, Some(Profile::Memory), Some(120));
    });
    assert!(summary.findings.is_empty() && summary.targets[0].avoided[0].contains("Aliased"));
}

/// A tool that drops `NoContraction` from the modules for which `drops` holds.
fn dropping_no_contraction(drops: fn(&Spirv) -> bool) -> Target {
    function(move |module| {
        let is_dropped = |inst: &[u32]| {
            inst[0] == 3 << 16 | Op::Decorate as u32 && inst[2] == Decoration::NoContraction as u32
        };
        let drops = drops(module);
        let kept = module.instructions().filter(|inst| !(drops && is_dropped(inst))).flatten();
        Ok(module.words()[..5].iter().chain(kept).copied().collect())
    })
}

#[test]
fn a_loosened_promise_is_a_finding_unless_the_tool_never_keeps_it() {
    let floats = |settings: &mut Settings| settings.profile = Some(Profile::Float);
    let (summary, _folder) = fuzz(&dropping_no_contraction(|it| has(it, Op::FSub)), 60, floats);
    let [finding] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    assert!(finding.title.ends_with("a promise is loosened: NoContraction"), "{}", finding.title);

    let (summary, _folder) = fuzz(&dropping_no_contraction(|_| true), 30, floats);
    assert!(summary.findings.is_empty(), "{:#?}", summary.findings);
    assert!(summary.targets[0].avoided[0].contains("NoContraction"));
}

#[test]
fn a_wrong_ordinary_float_is_reduced_and_shown_beside_its_interval() {
    let target = planted::target(&[(Op::FDiv, Op::FMul)]);
    let [program, _] = failing(&target, Profile::FloatOrdinary);
    let (finding, folder) = reduce(program, 1);
    let dir = folder.path().join(&finding.dir);
    let text = |name: &str| std::fs::read_to_string(dir.join(name)).unwrap();
    assert!(finding.differences[0].expected.contains(" to "), "{:?}", finding.differences);
    assert!(text("README.md").contains(&finding.differences[0].expected));
    assert!(text("repro.wir").lines().count() < 30, "{}", text("repro.wir"));
    for script in ["repro.amber", "repro.shader_test"] {
        let case = warpcheck_script::read(&dir.join(script)).unwrap().case;
        let verdict = |target: &Target| {
            let (route, program) = on(target, case.clone().into());
            judge(&route, program, &mut Context::default()).unwrap().verdict
        };
        assert!(matches!(verdict(&open("oracle")), Verdict::Agreed(_)), "{}", text(script));
        assert!(matches!(verdict(&target), Verdict::Failed(_)), "{}", text(script));
    }
}

#[test]
fn a_known_bug_is_avoided_does_not_fail_the_run_and_goes_stale() {
    let target = planted::target(&[(Op::BitReverse, Op::Not)]);
    let (first, folder) = fuzz(&target, 100, |_| {});
    assert_eq!(first.new_findings().count(), 1);
    for file in ["known.toml", "summary.json"] {
        let known = KnownBugs::read(&folder.path().join(file)).unwrap();
        let (steered, _out) = fuzz(&target, 100, |settings| settings.known = known.clone());
        assert!(steered.findings.is_empty() && !steered.known[0].stale);
        let (fixed, _out) = fuzz(&planted::target(&[]), 1, |settings| settings.known = known);
        assert!(fixed.known[0].stale);
    }
    let by_hand = folder.path().join("by hand.toml");
    std::fs::write(&by_hand, "\u{feff}[[bug]]\r\nname = 'reversal'\r\nops = ['bit_reverse']")
        .unwrap();
    let (matched, _out) =
        fuzz(&target, 100, |settings| settings.known = KnownBugs::read(&by_hand).unwrap());
    assert_eq!(matched.findings[0].known.as_deref(), Some("reversal"));
    std::fs::write(&by_hand, "[[bug]]\nname = 'all'").unwrap();
    assert!(KnownBugs::read(&by_hand).is_err());
}

#[test]
fn a_crash_that_is_known_by_its_message_is_not_reduced() {
    let target = function(|module| {
        assert!(!has(module, Op::SDiv), "cannot divide");
        assert!(!has(module, Op::BitReverse), "cannot reverse");
        Ok(module.words().to_vec())
    });
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, "[[bug]]\nname = 'division'\nmessage = 'cannot divide'").unwrap();
    let (summary, _folder) =
        fuzz(&target, 100, |settings| settings.known = KnownBugs::read(list.path()).unwrap());
    let mut groups: Vec<_> =
        summary.findings.iter().map(|it| (it.known.as_deref(), it.reduce_calls > 0)).collect();
    groups.sort_unstable();
    assert_eq!(groups, [(None, true), (Some("division"), false)]);
}

#[test]
fn tools_that_misbehave_each_give_one_kind_of_finding() {
    let mut limits = RunLimits::default();
    (limits.time, limits.output) = (Duration::from_secs(120), 1 << 20);
    for (command, kind) in [
        ("cp {in} {out}", None),
        ("sh -c 'sleep 600 & cp $0 $1' {in} {out}", None),
        ("yes", Some(Kind::Hang)),
        ("true", Some(Kind::InvalidOutput)),
        ("sh -c 'echo garbage > $0' {out}", Some(Kind::InvalidOutput)),
        ("sh -c 'head -c 100 $0 > $1' {in} {out}", Some(Kind::InvalidOutput)),
        ("mkfifo {out}", Some(Kind::InvalidOutput)),
        ("sh -c 'kill -ABRT $$'", Some(Kind::Crash)),
    ] {
        let target = Target::open(&format!("cmd:{command}").parse().unwrap(), &limits).unwrap();
        let (summary, _folder) = fuzz(&target, 2, |settings| settings.reduce = false);
        assert_eq!(summary.checked, 2, "{command}");
        assert_eq!(summary.findings.first().map(|finding| finding.kind), kind, "{command}");
    }
}

#[test]
fn a_tool_that_runs_out_of_memory_is_reported_only_with_a_case_that_passes_the_whole_limit() {
    let mut limits = RunLimits::default();
    (limits.time, limits.memory) = (Duration::from_secs(120), 300 << 20);
    // A tool that always takes 200 MiB passes the lower limit of the steps, whatever the module is.
    for (always, is_reduced) in [("0", true), ("200M", false)] {
        let command = format!(
            "cmd:sh -c 'n={always}; spirv-dis $0 | grep -q OpUDiv && n=900M; \
             head -c $n /dev/zero | tail | (head -c 1 | grep -qa . && sleep 0.2); cp $0 $1' \
             {{in}} {{out}}"
        );
        let target = Target::open(&command.parse().unwrap(), &limits).unwrap();
        let (finding, _folder) = reduce(on(&target, script("negate-udiv.amber")), 1);
        assert!(finding.shape.contains("OpUDiv"), "{finding:#?}");
        assert!(finding.message.contains("300 MiB"), "{finding:#?}");
        assert_eq!(finding.reduced, is_reduced);
    }
}

#[test]
fn a_tool_that_runs_away_into_one_limit_and_then_another_is_a_finding() {
    let mut limits = RunLimits::default();
    (limits.time, limits.memory, limits.output) = (Duration::from_secs(120), 64 << 20, 1 << 20);
    let folder = tempfile::tempdir().unwrap();
    let command = format!(
        "cmd:sh -c 'spirv-dis $0 | grep -q OpUDiv || exec cp $0 $1; mkdir $2/once && exec yes; \
         head -c 200M /dev/zero | tail | sleep 600' {{in}} {{out}} {}",
        folder.path().display()
    );
    let target = Target::open(&command.parse().unwrap(), &limits).unwrap();
    let (finding, _folder) = reduce(on(&target, script("negate-udiv.amber")), 1);
    assert!(finding.message.contains("64 MiB of memory"), "{finding:#?}");
}

#[test]
fn a_users_test_stands_in_for_the_target() {
    let target = open("test:grep -q OpUDiv {in.amber}");
    let (finding, _folder) = reduce(on(&target, script("negate-udiv.amber")), 2);
    assert!(finding.shape.contains("OpUDiv") && finding.instructions <= 30, "{finding:#?}");
}

#[test]
fn spirv_opt_is_blamed_by_pass_where_it_is_old_enough_to_fail() {
    for (file, flags, pass) in [
        ("negate-udiv.amber", "spirv-opt", "--simplify-instructions"),
        (
            "licm-load-past-store.amber",
            "spirv-opt:--ssa-rewrite --loop-invariant-code-motion",
            "--loop-invariant-code-motion",
        ),
    ] {
        let target = open(flags);
        if target.info().version.ends_with("v2023.1") {
            let (finding, _folder) = reduce(on(&target, script(file)), 2);
            assert!(finding.blame.ends_with(pass), "{finding:#?}");
            assert!(finding.instructions < finding.original_instructions * 3 / 4, "{finding:#?}");
        } else {
            let checked = Checker::new(target).check_program(script(file)).unwrap();
            assert!(!matches!(checked, Checked::Discarded(_)), "{checked:?}");
        }
    }
}
