//! What must be known about a function's loops before they are written, from one walk.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{Block, Def, Event, Func, Inst, Op, Pool, Prim, SecondaryMap, Value};

/// A loop whose constant bounds all lie below this may be offered for unrolling.
const SMALL_BOUND: u64 = 33;
/// And only if it has no more levels of loops in it than this.
const SMALL_HEIGHT: u32 = 1;

/// Facts about one `Loop` or `For`.
#[derive(Clone, Default)]
pub(super) struct LoopShape {
    pub(super) continues: SmallVec<[Inst; 2]>,
    /// For each carried value: the instruction, if every round steps it by one constant.
    pub(super) steps: SmallVec<[Option<Inst>; 4]>,
    /// Levels of loops in it.
    height: u32,
    has_large_bound: bool,
}

impl LoopShape {
    /// Whether a compiler that unrolls it fully is left with a program of modest size.
    pub(super) fn is_small(&self) -> bool {
        self.height <= SMALL_HEIGHT && !self.has_large_bound
    }
}

pub(super) struct Shapes {
    /// How many operands each value is, not counting those that continue blocks compute anew.
    pub(super) uses: SecondaryMap<Value, u32>,
    /// Steps that nothing but a continue block needs.
    pub(super) sunk: SecondaryMap<Inst, bool>,
    pub(super) loops: FxHashMap<Inst, LoopShape>,
}

impl Shapes {
    pub(super) fn new(pool: &Pool, func: &Func) -> Self {
        let uses = SecondaryMap::with_capacity(func.values.len());
        let mut shapes = Self { uses, sunk: SecondaryMap::new(), loops: FxHashMap::default() };
        let mut open: Vec<(Block, LoopShape)> = Vec::new();
        let is_large =
            |&value: &Value| func.const_bits(pool, value).is_some_and(|bits| bits >= SMALL_BOUND);
        for event in func.walk() {
            match event {
                Event::Inst(inst) => {
                    let data = &func[inst];
                    data.args.iter().for_each(|&arg| shapes.uses[arg] += 1);
                    match (data.op, open.last_mut()) {
                        (Op::Loop, _) => open.push((data.blocks[0], LoopShape::default())),
                        (Op::For(_), _) => {
                            let has_large_bound = data.args[..2].iter().any(is_large);
                            open.push((
                                data.blocks[0],
                                LoopShape { has_large_bound, ..LoopShape::default() },
                            ));
                        }
                        (Op::Continue, Some((_, shape))) => shape.continues.push(inst),
                        (Op::Prim(prim), Some((body, shape))) if prim.is_int_comparison() => {
                            let tests_carried =
                                data.args.iter().any(|&arg| func[arg].def == Def::Param(*body));
                            shape.has_large_bound |=
                                tests_carried && data.args.iter().any(is_large);
                        }
                        _ => {}
                    }
                }
                Event::ExitInst(inst) if matches!(func[inst].op, Op::Loop | Op::For(_)) => {
                    let Some((body, mut shape)) = open.pop() else { continue };
                    if func[inst].op == Op::Loop {
                        shape.steps = (0..func[body].params.len())
                            .map(|index| step(func, body, &shape, index))
                            .collect();
                        let mut starts = func[inst].args.iter().zip(&shape.steps);
                        shape.has_large_bound |=
                            starts.any(|(start, step)| step.is_some() && is_large(start));
                    }
                    if let Some((_, outer)) = open.last_mut() {
                        outer.height = outer.height.max(shape.height + 1);
                    }
                    shapes.loops.insert(inst, shape);
                }
                Event::ExitInst(_) | Event::EnterBlock(_) | Event::ExitBlock(_) => {}
            }
        }
        shapes
    }

    /// Notes that the continue block of `shape` computes its steps.
    pub(super) fn sink(&mut self, func: &Func, shape: &LoopShape) {
        for &end in &shape.continues {
            for (&next, _) in
                func[end].args.iter().zip(&shape.steps).filter(|(_, step)| step.is_some())
            {
                self.uses[next] -= 1;
                if let Some(inst) = func.def_inst(next) {
                    self.sunk[inst] = self.uses[next] == 0;
                }
            }
        }
    }
}

fn step(func: &Func, body: Block, shape: &LoopShape, index: usize) -> Option<Inst> {
    let mut steps = shape.continues.iter().map(|&end| func.def_inst(func[end].args[index]));
    let first = steps.next()??;
    let data = &func[first];
    let is_step = matches!(data.op, Op::Prim(Prim::Add | Prim::Sub))
        && data.args[0] == func[body].params[index]
        && func.as_const(data.args[1]).is_some();
    let is_alike = |other: Inst| {
        (func[other].op, &func[other].args, func[other].flags) == (data.op, &data.args, data.flags)
    };
    (is_step && steps.all(|other| other.is_some_and(is_alike))).then_some(first)
}
