//! Reads and writes at an address, in pieces that its alignment allows.

use warpcheck_ir::{Builder, Op, Prim, Scalar, Type, Value, Values};

use super::super::objects::Storage;
use super::super::types::{Atom, Run};
use super::bits::Bits;
use super::values::{Lane, one};

/// A copy or fill of more pieces than this is a loop.
const UNROLLED_PIECES: u32 = 32;

/// An address, with what is known about it.
#[derive(Clone)]
pub(super) struct Pointer {
    pub(super) address: Value,
    /// The objects that it may point into, by rising address.
    pub(super) targets: Vec<Storage>,
    pub(super) align: u32,
}

/// `address` as a value, if it needs one, plus a constant.
fn split(b: &Builder<'_>, address: Value) -> (Option<Value>, u32) {
    let (func, pool) = (b.func(), &b.module().pool);
    let sum = func
        .def_inst(address)
        .map(|inst| &func[inst])
        .filter(|data| data.op == Op::Prim(Prim::Add));
    match (
        func.const_bits(pool, address),
        sum.and_then(|sum| Some((sum.args[0], func.const_bits(pool, sum.args[1])?))),
    ) {
        (Some(constant), _) => (None, constant as u32),
        (None, Some((value, constant))) => (Some(value), constant as u32),
        (None, None) => (Some(address), 0),
    }
}

/// `address` plus `index` times `stride`. The constant part stays last, where the next step finds it.
pub(super) fn advance(b: &mut Builder<'_>, address: Value, index: Value, stride: u32) -> Value {
    let (mut value, mut constant) = split(b, address);
    if let Some(index) = b.func().const_bits(&b.module().pool, index) {
        constant = constant.wrapping_add((index as u32).wrapping_mul(stride));
    } else {
        let bytes = if stride == 1 { index } else { b.mul(index, stride) };
        value = Some(value.map_or(bytes, |value| b.add(value, bytes)));
    }
    match value {
        Some(value) if constant == 0 => value,
        Some(value) => b.add(value, constant),
        None => b.word(constant),
    }
}

/// The offset and size of each aligned piece of `bytes` bytes at `start`.
fn pieces(start: u32, bytes: u32, align: u32) -> impl Iterator<Item = (u32, u32)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let offset = start + done;
        let size = 1 << (offset | align | 4).trailing_zeros().min((bytes - done).checked_ilog2()?);
        done += size;
        Some((offset, size))
    })
}

fn piece_type(bytes: u32) -> Type {
    Type::scalar(Scalar::int(bytes * 8).expect("a piece has 1, 2 or 4 bytes"))
}

fn bytes_of(run: Run) -> u32 {
    (run.atom.bits() * run.count).div_ceil(8)
}

fn at(b: &mut Builder<'_>, place: Value, offset: u32) -> Value {
    if offset == 0 { place } else { b.offset(place, offset, 1) }
}

impl Pointer {
    /// Runs `access` on the IR pointer that the address stands for. It gives values of the types `results`;
    /// they are zeros if the address points nowhere, which is undefined behaviour in LLVM.
    pub(super) fn reach(
        &self,
        b: &mut Builder<'_>,
        results: &[Type],
        mut access: impl FnMut(&mut Builder<'_>, Value) -> Values,
    ) -> Values {
        let mut within = |b: &mut Builder<'_>, target: Storage| {
            let (start, base) = (b.address(target.root, &[]), b.word(target.address));
            let offset = advance(b, self.address, base, u32::MAX);
            let place = b.offset(start, offset, 1);
            access(b, place)
        };
        match self.targets[..] {
            [] => results.iter().map(|&ty| b.zero(ty)).collect(),
            [only] => within(b, only),
            [_, ref later @ ..] => {
                let index = later.iter().zip(1_u32..).fold(b.word(0), |lower, (target, number)| {
                    let is_past = b.uge(self.address, target.address);
                    b.select(is_past, number, lower)
                });
                let labels = (0..later.len() as u64).map(|label| vec![label]).collect();
                b.switch(index, labels, |b, index| within(b, self.targets[index]).into_vec())
            }
        }
    }

    /// The pointer moved by `index` times `stride` bytes.
    pub(super) fn moved(&self, b: &mut Builder<'_>, index: Value, stride: u32) -> Self {
        let align = 1 << (self.align | stride).trailing_zeros();
        Self {
            address: advance(b, self.address, index, stride),
            targets: self.targets.clone(),
            align,
        }
    }

    /// Whether `run` can be accessed as floats rather than as bits.
    fn holds_floats(&self, run: Run) -> bool {
        run.atom == Atom::Float && (self.align | run.offset).is_multiple_of(4)
    }

    pub(super) fn load(&self, b: &mut Builder<'_>, runs: &[Run]) -> Values {
        let holders = |run: &Run| {
            std::iter::repeat_n(run.atom.holder(), run.atom.leaves() * run.count as usize)
        };
        let results: Vec<Type> = runs.iter().flat_map(holders).collect();
        self.reach(b, &results, |b, place| {
            let mut values = Values::new();
            for &run in runs {
                let mut bits = Bits::default();
                for (offset, size) in pieces(run.offset, bytes_of(run), self.align) {
                    let place = at(b, place, offset);
                    if self.holds_floats(run) {
                        values.push(b.load_at(place, Type::F32));
                    } else {
                        let piece = b.load_at(place, piece_type(size));
                        bits.push_word(b.uconvert(piece, Type::I32), size * 8);
                    }
                }
                if !self.holds_floats(run) {
                    values.extend(bits.scalars(b, run.atom, run.count));
                }
            }
            values
        })
    }

    pub(super) fn store(&self, b: &mut Builder<'_>, runs: &[Run], mut values: &[Value]) {
        let mut stores = Vec::new();
        for &run in runs {
            let (own, mut bits) = (
                values.split_off(..run.atom.leaves() * run.count as usize).unwrap_or_default(),
                Bits::default(),
            );
            let pieces = pieces(run.offset, bytes_of(run), self.align);
            if self.holds_floats(run) {
                stores.extend(pieces.map(|(offset, _)| offset).zip(own.iter().copied()));
                continue;
            }
            own.chunks(run.atom.leaves())
                .for_each(|parts| bits.push(b, Lane { atom: run.atom, parts }));
            for (offset, size) in pieces {
                let word = bits.word(b, (offset - run.offset) * 8, size * 8);
                stores.push((offset, b.uconvert(word, piece_type(size))));
            }
        }
        self.write(b, &stores);
    }

    /// Stores each value at its offset.
    fn write(&self, b: &mut Builder<'_>, stores: &[(u32, Value)]) {
        self.reach(b, &[], |b, place| {
            for &(offset, value) in stores {
                let place = at(b, place, offset);
                b.store_at(place, value);
            }
            Values::new()
        });
    }

    /// Writes `bytes` bytes. `source` gives the piece of a type at an index times a stride.
    fn write_all(
        &self,
        b: &mut Builder<'_>,
        bytes: Value,
        align: u32,
        backward: Option<Value>,
        source: impl Fn(&mut Builder<'_>, Type, Value, u32) -> Value,
    ) {
        let (unit, known) =
            (align.min(4), b.func().const_bits(&b.module().pool, bytes).map(|bytes| bytes as u32));
        if let Some(bytes) = known.filter(|&bytes| bytes <= UNROLLED_PIECES * unit) {
            let piece = |(offset, size)| {
                let index = b.word(offset);
                (offset, source(b, piece_type(size), index, 1))
            };
            let stores: Vec<_> = pieces(0, bytes, unit).map(piece).collect();
            return self.write(b, &stores);
        }
        let sweep = |b: &mut Builder<'_>, size: u32, first: Value, end: Value| {
            let step = b.word(1);
            b.count(Prim::ULt, [first, end, step], &[], |b, index, _| {
                let index = backward.map_or(index, |backward| {
                    let flipped = b.not(index);
                    let mirrored = b.add(flipped, end);
                    b.select(backward, mirrored, index)
                });
                let piece = source(b, piece_type(size), index, size);
                self.moved(b, index, size).write(b, &[(0, piece)]);
                Vec::new()
            });
        };
        let is_even = unit == 1 || known.is_some_and(|bytes| bytes % unit == 0);
        // An overlapping copy must be one sweep, so that it can run in either direction.
        let unit = if is_even || backward.is_none() { unit } else { 1 };
        let (zero, count) = (b.word(0), b.lshr(bytes, unit.ilog2()));
        sweep(b, unit, zero, count);
        if unit > 1 && !is_even {
            let done = b.mul(count, unit);
            sweep(b, 1, done, bytes);
        }
    }

    pub(super) fn copy_from(
        &self,
        b: &mut Builder<'_>,
        from: &Self,
        bytes: Value,
        may_overlap: bool,
    ) {
        let backward = may_overlap.then(|| b.ugt(self.address, from.address));
        self.write_all(b, bytes, self.align.min(from.align), backward, |b, ty, index, stride| {
            from.moved(b, index, stride).reach(b, &[ty], |b, place| one(b.load_at(place, ty)))[0]
        });
    }

    /// Sets `bytes` bytes to the `i32` `byte`.
    pub(super) fn fill(&self, b: &mut Builder<'_>, byte: Value, bytes: Value) {
        let word = b.mul(byte, 0x0101_0101);
        self.write_all(b, bytes, self.align, None, |b, ty, _, _| b.uconvert(word, ty));
    }
}
