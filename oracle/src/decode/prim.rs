//! Splits the ops of the table into ops on single components.

use smallvec::{SmallVec, smallvec};
use warpcheck_ir::{Prim, Scalar, Type, Types};

use super::builder::{Builder, Leaves, Typed};
use super::{Decoded, invalid};
use crate::code::{
    Apply, DerivedOp, Family, FloatOp, GroupOp, IntOp, Leaf, Op, Reg, Rules, Span, VectorOp,
};
use crate::eval;
use crate::mark::{Cause, Mark};

fn padded(args: &[Leaf]) -> [Leaf; 4] {
    std::array::from_fn(|at| args.get(at).copied().unwrap_or(Leaf::ZERO))
}

impl Builder<'_> {
    /// An integer op on one component. On constants it gives a constant, which is how specialisation
    /// constants come by their values.
    fn int_with(&mut self, op: IntOp, rules: Rules, result: Scalar, args: &[Leaf]) -> Leaf {
        let args = padded(args);
        if let [Some(a), Some(b), Some(c), Some(d)] = args.map(|arg| self.code.constant_bits(arg))
            && let Ok(bits) = eval::int(op, rules, args[0].scalar, [a, b, c, d])
        {
            return self.constant(result, bits);
        }
        let dst = self.leaf(result);
        self.emit(Op::Int(Apply { op, rules, dst, args }));
        dst
    }

    pub fn int(&mut self, op: IntOp, result: Scalar, args: &[Leaf]) -> Leaf {
        self.int_with(op, self.rules, result, args)
    }

    fn float(&mut self, op: FloatOp, rules: Rules, result: Scalar, args: &[Leaf]) -> Leaf {
        let dst = self.leaf(result);
        self.emit(Op::Float(Apply { op, rules, dst, args: padded(args) }));
        dst
    }

    /// An integer at another width.
    pub fn resize(&mut self, leaf: Leaf, to: Scalar, signed: bool) -> Leaf {
        match leaf.scalar == to {
            true => leaf,
            false => self.int(if signed { IntOp::SConvert } else { IntOp::UConvert }, to, &[leaf]),
        }
    }

    fn select(&mut self, condition: Leaf, a: Leaf, b: Leaf) -> Leaf {
        if let Some(known) = self.code.constant(condition.low) {
            return if known == 0 { Leaf { scalar: a.scalar, ..b } } else { a };
        }
        let mut half = |a: Reg, b: Reg| {
            let dst = self.reg();
            self.emit(Op::Select { dst, condition: condition.low, a, b });
            dst
        };
        let low = half(a.low, b.low);
        Leaf { low, high: if a.is_wide() { half(a.high, b.high) } else { Reg::ZERO }, ..a }
    }

    /// `leaf`, marked with what a bitcast need not keep of a float.
    fn seal(&mut self, src: Leaf) -> Leaf {
        if !self.strict || !src.scalar.is_float() {
            return src;
        }
        let dst = self.leaf(src.scalar);
        self.emit(Op::Seal { dst, src });
        dst
    }

    /// The bits of `from` as leaves of type `to`, the first lowest.
    fn bitcast(&mut self, from: &[Leaf], to: Scalar) -> Leaves {
        let as_int = |leaf: Leaf| Leaf {
            scalar: Scalar::int(leaf.scalar.bits()).unwrap_or(Scalar::I32),
            ..leaf
        };
        let from: Leaves = from.iter().map(|&leaf| as_int(self.seal(leaf))).collect();
        let (have, want) = (from[0].scalar.bits(), to.bits());
        let int = as_int(Leaf { scalar: to, ..Leaf::ZERO }).scalar;
        let mut pieces = Leaves::new();
        for group in from.chunks((want / have).max(1) as usize) {
            let mut whole =
                self.resize(group[0], if want > have { int } else { group[0].scalar }, false);
            for (&piece, at) in group[1..].iter().zip(1..) {
                let piece = self.resize(piece, int, false);
                let count = self.constant(int, u64::from(at * have));
                let piece = self.int(IntOp::Shl, int, &[piece, count]);
                whole = self.int(IntOp::Or, int, &[whole, piece]);
            }
            pieces.push(self.resize(whole, int, false));
            for at in 1..have / want {
                let count = self.constant(whole.scalar, u64::from(at * want));
                let piece = self.int(IntOp::LShr, whole.scalar, &[whole, count]);
                pieces.push(self.resize(piece, int, false));
            }
        }
        pieces.into_iter().map(|leaf| self.seal(Leaf { scalar: to, ..leaf })).collect()
    }

    fn dot(&mut self, rules: Rules, a: impl Iterator<Item = Leaf>, b: &[Leaf]) -> Leaf {
        let args: SmallVec<[Leaf; 8]> = a.chain(b.iter().copied()).collect();
        let (leaf, args) = (self.leaf(b[0].scalar), self.span(&args));
        let dst = self.span(&[leaf]);
        self.emit(Op::Vector { op: VectorOp::Dot, rules, dst, args });
        leaf
    }

    /// The product of two matrices in column order; `a` has `rows` rows.
    fn product(&mut self, rules: Rules, a: &[Leaf], rows: usize, b: &[Leaf]) -> Leaves {
        let entries =
            b.chunks(a.len() / rows).flat_map(|column| (0..rows).map(move |row| (column, row)));
        entries
            .map(|(column, row)| self.dot(rules, a[row..].iter().copied().step_by(rows), column))
            .collect()
    }

    /// For each lane of a vector of `lanes`, whether `index` picks it. One of them must be.
    fn picks(&mut self, index: Leaf, lanes: usize) -> Leaves {
        let checked = Leaf::word(self.index(Reg::ZERO, index, 1, Some(lanes as u32)));
        let pick = |lane: usize| {
            let lane = self.constant(Scalar::I32, lane as u64);
            self.int(IntOp::Eq, Scalar::Bool, &[checked, lane])
        };
        (0..lanes).map(pick).collect()
    }

    /// The dot product of two vectors of integers, or of the bytes of two words, which are `signed` or not. It
    /// wraps, but adding `start` saturates.
    pub fn integer_dot(
        &mut self,
        factors: [&[Leaf]; 2],
        signed: [bool; 2],
        start: Option<Leaf>,
        scalar: Scalar,
    ) -> Leaf {
        let factors = factors.map(|lanes| {
            if lanes.len() == 1 { self.bitcast(lanes, Scalar::I8) } else { lanes.into() }
        });
        let may_overflow = start.is_some() && 2 * factors[0][0].scalar.bits() + 3 > scalar.bits();
        let (mut sum, mut magnitude) = (self.constant(scalar, 0), self.constant(Scalar::I64, 0));
        for pair in factors[0].iter().zip(&factors[1]).map(|(&a, &b)| [a, b]) {
            let operands = [0, 1].map(|at| self.resize(pair[at], scalar, signed[at]));
            let product = self.int(IntOp::Mul, scalar, &operands);
            sum = self.int(IntOp::Add, scalar, &[sum, product]);
            if may_overflow {
                magnitude = self.add_magnitude(magnitude, pair, signed);
            }
        }
        let Some(start) = start else { return sum };
        if may_overflow {
            let most = self
                .constant(Scalar::I64, (scalar.mask() >> u32::from(signed[0])).min(u64::MAX - 1));
            let fits = self.int(IntOp::ULe, Scalar::Bool, &[magnitude, most]);
            let open = self.unpromised(sum, Cause::DotOverflow);
            sum = self.select(fits, sum, open);
        }
        self.int(if signed[0] { IntOp::SAddSat } else { IntOp::UAddSat }, scalar, &[sum, start])
    }

    /// `total` plus the magnitude of the product of `pair`, in 64 bits that saturate.
    fn add_magnitude(&mut self, total: Leaf, pair: [Leaf; 2], signed: [bool; 2]) -> Leaf {
        let sizes = [0, 1].map(|at| {
            let wide = self.resize(pair[at], Scalar::I64, signed[at]);
            if signed[at] { self.int(IntOp::Abs, Scalar::I64, &[wide]) } else { wide }
        });
        let [low, high] = [IntOp::Mul, IntOp::UMulHi].map(|op| self.int(op, Scalar::I64, &sizes));
        let [zero, all] = [0, u64::MAX].map(|bits| self.constant(Scalar::I64, bits));
        let fits = self.int(IntOp::Eq, Scalar::Bool, &[high, zero]);
        let product = self.select(fits, low, all);
        self.int(IntOp::UAddSat, Scalar::I64, &[total, product])
    }

    /// A copy of `leaf` of which nothing is promised.
    pub fn unpromised(&mut self, leaf: Leaf, cause: Cause) -> Leaf {
        if !self.strict {
            return leaf;
        }
        let copy = self.leaf(leaf.scalar);
        let (cells, source) = (self.span(&[copy]), self.span(&[leaf]));
        self.assign(&[(cells, source)]);
        self.emit(Op::Poison { cells, mark: Mark::unpromised(cause, self.origin) });
        copy
    }

    fn derived(&mut self, op: DerivedOp, rules: Rules, args: &[Typed], result: Type) -> Leaves {
        let operand =
            |at: usize| args.get(at).map_or_else(Leaves::new, |arg| self.leaves(arg.value));
        let (a, b, c) = (operand(0), operand(1), operand(2));
        let scalar = result.component().unwrap_or(Scalar::I64);
        let rows = args[0].ty.as_matrix().map_or(1, |matrix| usize::from(matrix.rows));
        match op {
            DerivedOp::Any | DerivedOp::All => {
                let op = if op == DerivedOp::Any { IntOp::LOr } else { IntOp::LAnd };
                smallvec![a[1..].iter().fold(a[0], |all, &next| self.int(op, scalar, &[all, next]))]
            }
            DerivedOp::Select => {
                let pairs = a.iter().cycle().zip(b.iter().zip(&c));
                pairs.map(|(&condition, (&a, &b))| self.select(condition, a, b)).collect()
            }
            DerivedOp::ExtractLane => {
                let picks = self.picks(b[0], a.len()).into_iter().zip(a.iter().copied()).skip(1);
                smallvec![picks.fold(a[0], |found, (pick, lane)| self.select(pick, lane, found))]
            }
            DerivedOp::InsertLane => {
                let picks = self.picks(c[0], a.len()).into_iter().zip(a);
                picks.map(|(pick, lane)| self.select(pick, b[0], lane)).collect()
            }
            DerivedOp::Scale | DerivedOp::MatScale | DerivedOp::Outer => {
                let pairs = b.iter().flat_map(|&b| a.iter().map(move |&a| [a, b]));
                pairs.map(|pair| self.float(FloatOp::FMul, rules, scalar, &pair)).collect()
            }
            DerivedOp::MatVec | DerivedOp::VecMat | DerivedOp::MatMat => {
                self.product(rules, &a, rows, &b)
            }
            DerivedOp::Transpose => {
                (0..rows).flat_map(|row| a[row..].iter().copied().step_by(rows)).collect()
            }
            DerivedOp::PackDouble2x32 | DerivedOp::UnpackDouble2x32 | DerivedOp::Bitcast => {
                self.bitcast(&a, scalar)
            }
            DerivedOp::SDot | DerivedOp::SDot4 | DerivedOp::SDot4Sat => {
                smallvec![self.integer_dot([&a, &b], [true; 2], c.first().copied(), scalar)]
            }
            DerivedOp::UDot | DerivedOp::UDot4 | DerivedOp::UDot4Sat => {
                smallvec![self.integer_dot([&a, &b], [false; 2], c.first().copied(), scalar)]
            }
            DerivedOp::SUDot | DerivedOp::SUDot4 | DerivedOp::SUDot4Sat => {
                smallvec![self.integer_dot([&a, &b], [true, false], c.first().copied(), scalar)]
            }
            DerivedOp::PtrEq => smallvec![self.int(IntOp::Eq, scalar, &[a[0], b[0]])],
            DerivedOp::PtrDiff => {
                let same =
                    self.int(IntOp::Eq, Scalar::Bool, &[a[0].high, b[0].high].map(Leaf::word));
                let apart = self.int(IntOp::Sub, scalar, &[a[0].low, b[0].low].map(Leaf::word));
                smallvec![self.select(same, apart, Leaf::word(Reg::UNDEF))]
            }
            DerivedOp::PtrRemaining => {
                let dst = self.reg();
                self.emit(Op::Remaining { dst, pointer: a[0], saturate: false });
                smallvec![Leaf::word(dst)]
            }
        }
    }

    /// An op on the lanes of a subgroup.
    pub fn group(
        &mut self,
        types: &Types,
        op: GroupOp,
        args: &[Typed],
        result: Type,
    ) -> Decoded<Span> {
        let (dst, args) = (self.fresh(types, result)?, self.joined(args)?);
        self.code.uses_groups = true;
        self.emit(Op::Group { op, rules: self.rules, dst, args });
        Ok(dst)
    }

    /// The leaves of all `args` in turn.
    pub fn joined(&mut self, args: &[Typed]) -> Decoded<Span> {
        self.concat(&args.iter().map(|arg| arg.value).collect::<SmallVec<[Span; 4]>>())
    }

    /// An op of the table. If it works component by component, its operands need only have as many
    /// components as the result or one; else their types must fit its signature.
    pub fn prim(
        &mut self,
        types: &Types,
        (prim, rules): (Prim, Rules),
        args: &[Typed],
        result: Type,
    ) -> Decoded<Span> {
        let family = Family::from(prim);
        let leaves = match family {
            Family::Int(_) | Family::Float(_) => {
                let fits = |arg: &Typed| {
                    arg.ty.basic().is_some_and(|(_, lanes)| lanes == 1 || lanes == result.lanes())
                };
                let Some((scalar, lanes)) = result.basic().filter(|_| args.iter().all(fits)) else {
                    return invalid("its operands and result differ in shape");
                };
                let component = |lane: u8| {
                    let pick = |arg: &Typed| {
                        self.code.value(arg.value)[usize::from(lane) % arg.value.len as usize]
                    };
                    let args: Leaves = args.iter().map(pick).collect();
                    match family {
                        Family::Float(op) => self.float(op, rules, scalar, &args),
                        Family::Int(op) => self.int_with(op, rules, scalar, &args),
                        _ => unreachable!("the family was just matched"),
                    }
                };
                (0..lanes).map(component).collect()
            }
            Family::Vector(op) => {
                let (dst, args) = (self.fresh(types, result)?, self.joined(args)?);
                self.emit(Op::Vector { op, rules, dst, args });
                return Ok(dst);
            }
            Family::Lane(op) => return self.group(types, GroupOp::Lane(op), args, result),
            Family::Derived(op) => self.derived(op, rules, args, result),
        };
        Ok(self.span(&leaves))
    }
}
