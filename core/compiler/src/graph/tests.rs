//! Shapes and sizes of the output. That it computes the same is checked where the oracle is at hand.

use warpcheck_ir::{
    Block, Body, Builder, Builtin, Event, Func, Merge, Module, Op, Prim, Type, verify,
};

use super::{LoopForest, structurize};

/// A kernel in which one value flows through a parameter of every block.
fn kernel(graph: &[Vec<usize>]) -> (Module, Vec<Block>) {
    let mut module = Module::default();
    let main = module.add_kernel("main", [1, 1, 1]);
    let mut b = Builder::new(&mut module, main);
    let (entry, blocks) =
        (b.block(), graph.iter().map(|_| b.new_block(&[Type::I32])).collect::<Vec<_>>());
    let id = b.builtin(Builtin::LocalIndex);
    b.jump(blocks[0], &[id]);
    for (&block, successors) in blocks.iter().zip(graph) {
        b.switch_to(block);
        let x = [b.mul(b.params()[0], 3)];
        let edges: Vec<_> = successors.iter().map(|&next| (blocks[next], &x[..])).collect();
        match edges[..] {
            [] => b.ret(None),
            [(only, args)] => b.jump(only, args),
            [yes, no] => {
                let condition = b.ult(x[0], 9);
                b.branch(condition, yes, no);
            }
            _ => b.branch_table(
                x[0],
                (1..edges.len() as u64).map(|label| vec![label]).collect(),
                &edges,
            ),
        }
    }
    b.func_mut().body = Body::Cfg([entry].into_iter().chain(blocks.clone()).collect());
    (module, blocks)
}

fn main_of(module: &Module) -> &Func {
    &module.funcs[module.entry_points[0].func]
}

/// The control flow of the output, with `x` for the code of a block and `?` for a read of a variable.
fn outline(mut module: Module) -> String {
    structurize(&mut module);
    verify(&module).unwrap();
    let func = main_of(&module);
    let word = |event| match event {
        Event::EnterBlock(_) => Some("{"),
        Event::ExitBlock(_) => Some("}"),
        Event::Inst(inst) => match func[inst].op {
            Op::Prim(Prim::Mul) => Some("x"),
            Op::Load(_) => Some("?"),
            op => (op.has_regions() || op.is_terminator() && op != Op::Yield).then(|| op.name()),
        },
        Event::ExitInst(_) => None,
    };
    func.walk().filter_map(word).collect::<Vec<_>>().join(" ")
}

fn depth(outline: &str) -> usize {
    let step = |depth: &mut usize, c| {
        *depth = *depth + usize::from(c == '{') - usize::from(c == '}');
        Some(*depth)
    };
    outline.chars().scan(0, step).max().unwrap() - 1
}

#[test]
fn structured_graphs_need_no_variable() {
    let cases: [(&[Vec<usize>], &str); 5] = [
        (&[vec![1, 2], vec![3], vec![3], vec![]], "{ x if { x } { x } x return }"),
        (
            &[vec![1, 3], vec![2], vec![1], vec![]],
            "{ x if { } { x return } loop { x x continue } unreachable }",
        ),
        (&[vec![1, 2], vec![0], vec![]], "{ loop { x if { } { break } x continue } x return }"),
        (&[vec![0, 1], vec![]], "{ loop { x if { } { break } continue } x return }"),
        (&[vec![1, 1, 2, 3], vec![3], vec![3], vec![]], "{ x switch { x } { x } { } x return }"),
    ];
    for (graph, expected) in cases {
        assert_eq!(outline(kernel(graph).0), expected);
    }
}

#[test]
fn a_loop_mark_keeps_the_path_to_a_break_inside() {
    let graph = [vec![1, 2], vec![4], vec![3, 4], vec![0], vec![]];
    let (mut module, blocks) = kernel(&graph);
    let func = module.funcs.values_mut().next().unwrap();
    assert_eq!(LoopForest::new(func, 9).innermost(blocks[1]), None);
    func[blocks[0]].merge = Some(Merge::Loop { exit: blocks[4], latch: blocks[3] });
    assert_eq!(
        outline(module),
        "{ loop { x if { x break } { } x if { } { break } x continue } x return }"
    );
}

#[test]
fn irreducible_loops_nest_by_their_first_block() {
    let (module, blocks) = kernel(&[vec![1, 2], vec![2], vec![3], vec![2, 4], vec![1, 5], vec![]]);
    let forest = LoopForest::new(main_of(&module), 9);
    let depths: Vec<u32> =
        blocks.iter().map(|&block| forest.depth(forest.innermost(block))).collect();
    assert!(matches!(depths[..], [0, 1, 2, 2, 1, 0] | [0, 1, 1, 1, 1, 0]), "{depths:?}");
}

#[test]
fn long_graphs_stay_shallow() {
    const LAST: usize = 3000;
    let families: [fn(usize) -> Vec<usize>; 6] = [
        |i| vec![i + 1, LAST],
        |i| vec![i + 1, i.saturating_sub(1)],
        |i| vec![i + 1, LAST - i],
        |i| vec![i + 1, (i * 7919 + 13) % LAST],
        |i| if i % 3 == 0 { vec![i + 1, i + 2] } else { vec![i + 1, LAST] },
        |i| vec![i + 1, i.saturating_sub(5), (i + 7).min(LAST)],
    ];
    for family in families {
        let graph: Vec<_> = (0..LAST).map(family).chain([vec![]]).collect();
        let outline = outline(kernel(&graph).0);
        assert_eq!(outline.matches('x').count(), LAST + 1);
        assert!(depth(&outline) <= 70, "{}", depth(&outline));
    }
}
