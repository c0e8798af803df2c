//! Generated graphs compute the same as graphs, as structured code, as SPIR-V and on lavapipe.

use arbitrary::Unstructured;
use warpcheck_compiler::back::{Style, emit};
use warpcheck_compiler::front::spirv;
use warpcheck_compiler::graph::structurize;
use warpcheck_generator::graph::SMALL_GRAPHS;
use warpcheck_generator::{Config, Profile, entropy, generate, generate_nth};
use warpcheck_harness::property::graphs::{is_structured_form, structurize_keeps_behaviour};
use warpcheck_harness::route::Form;
use warpcheck_harness::{Artifact, Context, Lowering, RunLimits, Target, Verdict, judge};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Body, Case, Func, Op, Type, text, verify};
use warpcheck_oracle::{Options, run_ir};

const RANDOM: [Profile; 3] = [Profile::Graph, Profile::Irreducible, Profile::MarkedGraph];

fn config(profile: Profile) -> Config {
    let mut config = Config::new(DeviceProfile::full().with_subgroup_size(8));
    (config.profile, config.invocations) = (Some(profile), 8);
    config
}

fn case(config: &Config, index: u64) -> Case {
    generate_nth(index, &mut Unstructured::new(&entropy(5, index)), config).case
}

fn kernel(case: &mut Case) -> &mut Func {
    &mut case.module.funcs[case.module.entry_points[0].func]
}

fn keeps_behaviour(config: &Config, indexes: impl Iterator<Item = u64>) {
    for index in indexes {
        structurize_keeps_behaviour(&case(config, index), &config.device)
            .unwrap_or_else(|why| panic!("{why}"));
    }
}

#[test]
fn small_graphs_keep_their_behaviour() {
    keeps_behaviour(
        &config(Profile::SmallGraph),
        (0..300).chain((300..SMALL_GRAPHS).step_by(2999)),
    );
}

#[test]
fn random_graphs_keep_their_behaviour() {
    RANDOM.into_iter().for_each(|profile| keeps_behaviour(&config(profile), 0..80));
}

/// These are deep enough to be flattened, and to have loops joined.
#[test]
fn large_graphs_keep_their_behaviour() {
    for mut config in RANDOM.map(config) {
        config.size = Some(4000);
        keeps_behaviour(&config, 0..3);
    }
}

#[test]
fn swapped_arms_are_noticed() {
    let (config, mut noticed) = (config(Profile::Irreducible), 0);
    for original in (0..40).map(|index| case(&config, index)) {
        let mut broken = original.clone();
        structurize(&mut broken.module);
        let func = kernel(&mut broken);
        let first = func.all_insts().find(|&inst| func[inst].op == Op::If);
        first.inspect(|&inst| func[inst].blocks.swap(0, 1));
        noticed +=
            u32::from(is_structured_form(&original, &broken.module, &config.device).is_err());
    }
    assert!(noticed >= 30, "{noticed}");
}

#[test]
fn inputs_reach_most_blocks_within_a_small_loop_budget() {
    for mut config in RANDOM.map(config) {
        config.invocations = 256;
        let (mut blocks, mut ran) = (0, 0);
        for case in (0..30).map(|index| case(&config, index)) {
            let run = |case: &Case| {
                run_ir(
                    verify(&case.module).unwrap(),
                    &case.launch,
                    &Options::new(&config.device).trace(true),
                )
            };
            let (execution, (id, func)) =
                (run(&case).finished().unwrap(), case.module.funcs.iter().next().unwrap());
            blocks += func.top_blocks().len();
            ran += func
                .top_blocks()
                .iter()
                .filter(|&&block| execution.trace().unwrap().ran(id, block))
                .count();
            let mut structured = case.clone();
            structurize(&mut structured.module);
            assert!(run(&structured).finished().unwrap().stats().loop_rounds < 4000);
        }
        assert!(ran * 100 >= blocks * 80, "{:?}: {ran} of {blocks}", config.profile);
    }
}

/// Structured code that goes out as SPIR-V and comes back in has no need of a selector. An early
/// `continue` may need one, to get to the code that the back end puts in the continue block.
#[test]
fn structured_spirv_comes_back_without_a_selector() {
    let mut config = config(Profile::Control);
    config.avoid.extend(["trap", "dispatches"].map(String::from));
    let continues_early = |func: &Func| {
        let count = |op| func.all_insts().filter(|&inst| func[inst].op == op).count();
        count(Op::Continue) > count(Op::Loop)
    };
    let cases: Vec<Case> = (0..60)
        .map(|index| case(&config, index))
        .filter(|case| !case.module.funcs.values().any(continues_early))
        .collect();
    assert!(cases.len() >= 30);
    for case in cases {
        let words = emit(verify(&case.module).unwrap(), &Style::default(), &config.device).unwrap();
        let mut module = spirv::import(&words, &spirv::Options::default()).unwrap();
        structurize(&mut module);
        let vars = module.funcs.values().flat_map(|func| func.vars.values());
        let selectors = vars
            .filter(|var| {
                var.ty == Type::I32 && module.pool[var.attrs].name.as_deref() == Some("next")
            })
            .count();
        assert_eq!(
            selectors,
            0,
            "{}\n{}",
            text::print_module(&case.module),
            text::print_module(&module)
        );
    }
}

/// Lanes part in a loop with two back edges, and must all be at the barrier after it.
#[test]
fn lanes_of_an_unmarked_graph_meet_at_its_barriers() {
    let source = "wir 1
        global out: [i32] read_write 0:0
        global tile: [i32; 8] workgroup
        kernel main size(8, 1, 1) {
        block b0:
          let id = local_index()
          jump b1(id, 0)
        block b1(x: i32, n: i32):
          branch ugt(x, 5), b4(n), b2
        block b2:
          branch eq(and(x, 1), 0), b1(add(x, 1), add(n, 1)), b3
        block b3:
          branch eq(x, 5), b4(add(n, 10)), b1(add(x, 2), add(n, 1))
        block b4(steps: i32):
          tile[id] = steps
          barrier<workgroup, workgroup, acq_rel, shared>()
          out[id] = tile[sub(7, id)]
          return
        }
        buffer out = u32 [0 * 8]
        pipeline main = main { storage 0:0 = out }
        dispatch main 1, 1, 1
        expect out == u32 [0, 0, 10, 11, 11, 12, 12, 13]";
    let mut case = text::parse(source).unwrap();
    structurize(&mut case.module);
    let outcome =
        run_ir(verify(&case.module).unwrap(), &case.launch, &Options::new(&DeviceProfile::full()));
    assert!(case.launch.unmet(outcome.finished().unwrap().contents()).is_empty());
}

fn agrees_on(target: &str, profile: Profile, count: u64) {
    let target = Target::open(&target.parse().unwrap(), &RunLimits::default()).unwrap();
    let mut config = Config::new(target.profile().clone());
    (config.profile, config.invocations) = (Some(profile), 64);
    for index in 0..count {
        let mut case = generate(&mut Unstructured::new(&entropy(6, index)), &config).case;
        assert!(matches!(kernel(&mut case).body, Body::Cfg(_)));
        let mut lowering = Lowering::default();
        lowering.style.keep_graphs = profile == Profile::MarkedGraph;
        let route = target.route(Form::Ir, Some(&lowering));
        let program = Artifact::from(case.clone());
        let verdict = judge(&route, program, &mut Context::default()).unwrap().verdict;
        assert!(
            matches!(verdict, Verdict::Agreed(_)),
            "{verdict:?}\n{}",
            text::print_module(&case.module)
        );
    }
}

#[test]
fn marked_graphs_are_valid_spirv_as_they_stand() {
    agrees_on("self", Profile::MarkedGraph, 60);
}

#[test]
fn structurized_graphs_validate_and_agree_on_lavapipe() {
    for profile in [Profile::Graph, Profile::Irreducible, Profile::SmallGraph] {
        agrees_on("vulkan:lavapipe", profile, 4);
    }
}
