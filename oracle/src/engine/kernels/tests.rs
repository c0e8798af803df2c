//! Every lane that a kernel does gets what the evaluators give it.

use warpcheck_ir::{FloatMode, Prim, Scalar, Type};

use crate::code::{Apply, Code, Family, FloatOp, Leaf, Op, Reg, Rules, Span, VectorOp};
use crate::engine::lanes::{CHUNK, Mask};
use crate::engine::registers::Registers;
use crate::eval::Evaluator;
use crate::mark::{Datum, Origin};
use crate::table::Table;

/// Edge values of a `scalar`.
fn edges(scalar: Scalar) -> Vec<u64> {
    let tiny = f64::from(f32::MIN_POSITIVE);
    let floats = [
        0.0,
        1.0,
        0.3,
        2.5,
        1e-7,
        1e-30,
        3e38,
        2_147_483_648.0,
        tiny,
        tiny / 2.0,
        f64::INFINITY,
        f64::NAN,
    ];
    let (width, top) = (u64::from(scalar.bits()), scalar.mask() >> 1);
    let ints = [0, 1, 2, 7, width - 1, width, 0x0100_0001, 0x9e37_79b9_7f4a_7c15, top, top + 1];
    match scalar.is_float() {
        true => floats.into_iter().flat_map(|x| [x, -x]).map(|x| scalar.encode(x)).collect(),
        false => ints
            .into_iter()
            .flat_map(|x| [x, x.wrapping_neg()])
            .map(|x| x & scalar.mask())
            .collect(),
    }
}

/// Runs the one op of `code` on edge values, and gives how many lanes the kernel did.
fn check(code: &Code, strict: bool, dst: Leaf, args: [Leaf; 4]) -> usize {
    let (chunks, mut done) = (16, 0);
    let mut registers = Registers::new(&code.constants, chunks);
    let mut active = Mask::empty(chunks);
    active.set_range(&(3..chunks * CHUNK), true);
    for (at, &arg) in args.iter().enumerate().filter(|(_, arg)| arg.low != Reg::ZERO) {
        let edges = edges(arg.scalar);
        for lane in 0..chunks * CHUNK {
            let pick = [lane, lane / edges.len(), lane * 7 / 3, lane / 5][at];
            registers.set(arg, lane, Datum::exact(edges[pick % edges.len()]));
        }
    }
    let undone = super::run(&mut registers, (code, strict), 0..1, &active).map(|(_, lanes)| lanes);
    for lane in 0..chunks * CHUNK {
        let actual = registers.get(dst, lane);
        if !active.has(lane) {
            assert_eq!(actual, Datum::default(), "{:?} wrote lane {lane}", code.ops[0]);
        }
        if !active.has(lane) || undone.is_some_and(|undone| undone.has(lane)) {
            continue;
        }
        let operands = args.map(|arg| registers.get(arg, lane));
        let mut evaluator = Evaluator {
            formats: &code.formats,
            strict,
            origin: Origin(0),
            absorbs: code.absorbs,
            table: &mut Default::default(),
            choices: &mut Default::default(),
        };
        let expected = match &code.ops[0] {
            Op::Int(apply) => evaluator.int(apply, operands),
            Op::Float(apply) => evaluator.float(apply, operands),
            _ => unreachable!("only these are built"),
        };
        let is_nan = |datum: Datum| dst.scalar.is_float() && dst.scalar.decode(datum.bits).is_nan();
        let same = expected.is_ok_and(|expected| {
            expected == actual || !strict && is_nan(expected) && is_nan(actual)
        });
        assert!(
            same,
            "{:?} on {operands:x?}: {actual:x?}, not {expected:x?}; {:?}",
            code.ops[0], code.formats
        );
        done += 1;
    }
    done
}

#[test]
fn kernels_agree_with_the_evaluators() {
    let scalars: Vec<Type> = Type::all_basic().filter(|ty| ty.lanes() == 1).collect();
    let modes =
        [FloatMode::RoundNearest, FloatMode::PreserveSpecials, FloatMode::PreserveDenormals];
    let mut done = 0;
    for &prim in Prim::ALL {
        let signature = prim.signature();
        for (&ty, &result) in
            scalars.iter().flat_map(|ty| scalars.iter().map(move |result| (ty, result)))
        {
            let types: Vec<Type> =
                signature.params.iter().filter_map(|rule| rule.resolve(ty, ty)).collect();
            if signature.check(&types, result).is_err() {
                continue;
            }
            let leaf = |at: usize, ty: Option<&Type>| match ty.and_then(|ty| ty.as_scalar()) {
                Some(scalar) => {
                    let low = Reg(2 * at as u32 + 2);
                    Leaf {
                        low,
                        high: if scalar.bits() == 64 { Reg(low.0 + 1) } else { Reg::ZERO },
                        scalar,
                    }
                }
                None => Leaf::ZERO,
            };
            let (dst, args) =
                (leaf(4, Some(&result)), std::array::from_fn(|at| leaf(at, types.get(at))));
            let rules = Rules::default();
            let (op, settings) = match Family::from(prim) {
                Family::Int(op) => (Op::Int(Apply { op, rules, dst, args }), 1),
                Family::Float(op) => (Op::Float(Apply { op, rules, dst, args }), 9),
                _ => continue,
            };
            for setting in 0..settings {
                let mut code =
                    Code { ops: vec![op.clone()], constants: vec![None; 12], ..Code::default() };
                for (_, &mode) in
                    modes.iter().enumerate().filter(|(bit, _)| setting >> bit & 1 == 1)
                {
                    code.formats.set(mode, Scalar::F32);
                }
                done += check(&code, setting < 8, dst, args);
            }
        }
    }
    assert!(done > 100_000, "the kernels did only {done} lanes");
}

/// Edge values, and others that round, in an order that differs with `seed`.
fn sample(seed: usize, lane: usize) -> Datum {
    let (edges, mixed) = (edges(Scalar::F32), (lane * 2 + 1) * (seed * 7919 + 104_729) % 1009);
    let ordinary = || Scalar::F32.encode((mixed as f64 - 400.0) / [64.0, 300.0, 7.0][lane % 3]);
    Datum::exact(edges.get(mixed).filter(|_| lane >= 64).copied().unwrap_or_else(ordinary))
}

#[test]
fn kernels_for_inexact_floats_agree_with_the_evaluators() {
    use FloatOp as F;
    let ops = [F::FAdd, F::FMul, F::FSub, F::FDiv, F::Fma, F::FNeg, F::FAbs, F::FMin, F::NMax];
    let ops =
        [&ops[..], &[F::FOLt, F::FUGe, F::FOEq, F::Sin, F::Sqrt, F::Exp, F::Tanh, F::Mix]].concat();
    let leaf = |reg: usize| Leaf { scalar: Scalar::F32, ..Leaf::word(Reg(reg as u32 + 2)) };
    let (chunks, inputs, mut done) = (4, 4, 0);
    let mut active = Mask::empty(chunks);
    active.set_range(&(3..chunks * CHUNK), true);
    for seed in 0..400 {
        let mut code =
            Code { constants: vec![None; 16], absorbs: seed % 4 != 0, ..Code::default() };
        for (every, mode) in [(3, FloatMode::RoundNearest), (5, FloatMode::PreserveSpecials)] {
            if seed % every == 0 {
                code.formats.set(mode, Scalar::F32);
            }
        }
        let (mut registers, mut table) =
            (Registers::new(&code.constants, chunks), Table::default());
        for (reg, lane) in (0..inputs).flat_map(|reg| active.lanes().map(move |lane| (reg, lane))) {
            registers.set(leaf(reg), lane, sample(seed * 4 + reg, lane));
        }
        let (mut random, mut known) = (seed, inputs);
        let mut below = |limit: usize| {
            random = (random * 1_103_515_245 + 12_345) % (1 << 31);
            (random >> 8) % limit
        };
        for _ in 0..8 {
            let op = ops[below(ops.len()).min(below(ops.len() * 2))];
            let rules = Rules { contract: code.absorbs && below(4) != 0, ..Rules::default() };
            let count = match op {
                F::Fma | F::Mix => 3,
                _ => 2 - usize::from(op.function().is_some() || matches!(op, F::FNeg | F::FAbs)),
            };
            let mut args: [Leaf; 4] =
                std::array::from_fn(|at| leaf(known - 1 - below(2 + 2 * at.min(1))));
            let mut dst = leaf(known);
            code.leaves = [&args[..], &[dst]].concat();
            args[count..].fill(Leaf::ZERO);
            dst.scalar = if op.true_for().is_some() { Scalar::Bool } else { Scalar::F32 };
            let apply = Apply { op, rules, dst, args };
            // A dot product stands in for the one op that has no kernel.
            let spans = [(4, 1), (0, 4)].map(|(start, len)| Span { start, len });
            let dot = Op::Vector { op: VectorOp::Dot, rules, dst: spans[0], args: spans[1] };
            let whole = if op == F::Mix { dot } else { Op::Float(apply) };
            let state = (&mut registers, &mut table, &mut Default::default());
            let rest = super::inexact::run(state, &code, &whole, &active);
            for lane in active.lanes() {
                let (formats, absorbs, choices) =
                    (&code.formats, code.absorbs, &mut Default::default());
                let mut evaluator = Evaluator {
                    formats,
                    strict: true,
                    absorbs,
                    origin: Origin(0),
                    table: &mut table,
                    choices,
                };
                let all: [Datum; 4] =
                    std::array::from_fn(|at| registers.get(code.leaves[at], lane));
                let expected = match op {
                    F::Mix => evaluator.vector(VectorOp::Dot, rules, Scalar::F32, &all)[0],
                    _ => evaluator.float(&apply, args.map(|arg| registers.get(arg, lane))).unwrap(),
                };
                if rest.has(lane) {
                    registers.set(dst, lane, expected);
                    continue;
                }
                let facts = |it: Datum| {
                    (
                        it.bits,
                        it.mark.is_exact(),
                        it.mark.is_lost(),
                        it.mark.index().map(|at| table.entry(at)),
                    )
                };
                assert_eq!(
                    facts(registers.get(dst, lane)),
                    facts(expected),
                    "seed {seed}: {whole:?} on {:x?}",
                    all.map(facts)
                );
                done += 1;
            }
            known += usize::from(dst.scalar.is_float());
        }
    }
    assert!(done > 200_000, "the kernels did only {done} lanes");
}
