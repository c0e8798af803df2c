//! Every lane that a kernel does gets what the evaluators give it.

use warpcheck_ir::{FloatMode, Prim, Scalar, Type};

use crate::code::{Apply, Code, Family, Leaf, Op, Reg, Rules};
use crate::engine::lanes::{CHUNK, Mask};
use crate::engine::registers::Registers;
use crate::eval::Evaluator;
use crate::mark::{Datum, Origin};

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
