//! Atomics of all three dialects. What SPIR-V has no instruction for is a compare-and-swap loop.

use warpcheck_ir::{
    AtomicOp, Builder, Memory, Op, Order, Prim, Root, Scope, Semantics, Space, Type, Value, Values,
};

use super::super::ast::{Opcode, Operand, Operation};
use super::super::error::{Error, Result};
use super::super::types::Atom;
use super::Lowerer;
use super::access::Pointer;

/// What an atomic does to the old value.
#[derive(Clone, Copy)]
enum Update {
    Native(AtomicOp),
    Float(Prim),
    Nand,
}

impl Update {
    fn named(name: &str, signed: bool, is_float: bool) -> Option<Self> {
        Some(Self::Native(match (name, is_float) {
            ("load", _) => AtomicOp::Load,
            ("store", _) => AtomicOp::Store,
            ("xchg" | "exchange", _) => AtomicOp::Exchange,
            ("cmpxchg", _) => AtomicOp::CompareExchange,
            ("add" | "fadd", true) => return Some(Self::Float(Prim::FAdd)),
            ("sub" | "fsub", true) => return Some(Self::Float(Prim::FSub)),
            ("min" | "fmin", true) => return Some(Self::Float(Prim::NMin)),
            ("max" | "fmax", true) => return Some(Self::Float(Prim::NMax)),
            ("nand", false) => return Some(Self::Nand),
            ("min", false) if signed => AtomicOp::SMin,
            ("max", false) if signed => AtomicOp::SMax,
            ("min", false) => AtomicOp::UMin,
            ("max", false) => AtomicOp::UMax,
            ("add" | "sub" | "and" | "or" | "xor" | "umin" | "umax", false) => name.parse().ok()?,
            _ => return None,
        }))
    }
}

/// The order that goes with one of LLVM's orderings.
fn order_named(ordering: &str) -> Order {
    match ordering {
        "unordered" | "monotonic" => Order::Relaxed,
        "acquire" => Order::Acquire,
        "release" => Order::Release,
        _ => Order::AcqRel,
    }
}

fn native(
    b: &mut Builder<'_>,
    op: AtomicOp,
    order: Order,
    place: Value,
    ty: Type,
    operands: &[Value],
) -> Values {
    let scope = if b.ty(place) == Type::pointer(Space::Workgroup) {
        Scope::Workgroup
    } else {
        Scope::Device
    };
    let order = match (op, order) {
        (AtomicOp::Load, Order::Release) | (AtomicOp::Store, Order::Acquire) => Order::Relaxed,
        (AtomicOp::Load, Order::AcqRel) => Order::Acquire,
        (AtomicOp::Store, Order::AcqRel) => Order::Release,
        _ => order,
    };
    let semantics = Semantics {
        scope,
        order,
        memory: if order == Order::Relaxed { Memory::None } else { Memory::All },
    };
    let args: Values = operands.iter().copied().chain([place]).collect();
    let inst = b.push(
        Op::Atomic(op, Root::Pointer, semantics),
        &args,
        (op != AtomicOp::Store).then_some(ty).as_slice(),
        &[],
    );
    b.func()[inst].results.clone()
}

/// Replaces the integer at `place` by what `change` makes of it, and gives the old one.
fn retry(
    b: &mut Builder<'_>,
    order: Order,
    place: Value,
    ty: Type,
    change: impl FnOnce(&mut Builder<'_>, Value) -> Value,
) -> Values {
    let first = native(b, AtomicOp::Load, Order::Relaxed, place, ty, &[]);
    b.repeat(&first, &[ty], |b, expected| {
        let new = change(b, expected[0]);
        let seen = native(b, AtomicOp::CompareExchange, order, place, ty, &[new, expected[0]]);
        let succeeded = b.eq(seen[0], expected[0]);
        b.when(succeeded, |b| b.break_with(&seen));
        seen.into_vec()
    })
}

/// One atomic access. The operands of `cmpxchg` are the expected value and then the new one.
pub(super) struct Atomic<'n> {
    pub(super) name: &'n str,
    pub(super) signed: bool,
    pub(super) order: Order,
    pub(super) atom: Atom,
}

impl<'t> Lowerer<'_, 't> {
    /// Gives the old value, unless it is a store.
    pub(super) fn atomic(
        &mut self,
        atomic: &Atomic<'_>,
        pointer: &Operand<'t>,
        operands: &[Value],
    ) -> Result<Values> {
        let (&Atomic { name, signed, order, atom }, ty) =
            (atomic, if atomic.atom.bits() == 64 { Type::I64 } else { Type::I32 });
        let update = Update::named(name, signed, atom.is_float());
        let update = update
            .ok_or_else(|| Error::unsupported(format_args!("the atomic operation `{name}`")))?;
        if !matches!(atom, Atom::Int(32 | 64) | Atom::Float | Atom::Double) {
            return Err(Error::unsupported(
                "an atomic on something other than a 32- or 64-bit number",
            ));
        }
        if operands.len() != if let Update::Native(op) = update { op.operands() } else { 1 } {
            return Err(Error::invalid(format!(
                "the atomic `{name}` has the wrong number of operands"
            )));
        }
        let mut pointer: Pointer = self.pointer(pointer, 4, name != "load")?;
        let (b, count) = (&mut self.b, pointer.targets.len());
        pointer.targets.retain(|target| {
            matches!(
                b.module().place_space(b.func(), target.root, &[]),
                Some(Space::Storage | Space::Workgroup)
            )
        });
        if pointer.targets.is_empty() && count > 0 {
            return Err(Error::unsupported("an atomic on private memory"));
        }
        let old =
            pointer.reach(b, (name != "store").then_some(ty).as_slice(), |b, place| match update {
                Update::Native(op) => {
                    let operands: Values =
                        operands.iter().rev().map(|&operand| b.bitcast(operand, ty)).collect();
                    native(b, op, order, place, ty, &operands)
                }
                Update::Float(prim) => retry(b, order, place, ty, |b, old| {
                    let old = b.bitcast(old, atom.holder());
                    let new = b.prim(prim, &[old, operands[0]]);
                    b.bitcast(new, ty)
                }),
                Update::Nand => retry(b, order, place, ty, |b, old| {
                    let both = b.and(old, operands[0]);
                    b.not(both)
                }),
            });
        Ok(old.into_iter().map(|old| b.bitcast(old, atom.holder())).collect())
    }

    /// The old value of a `cmpxchg`, and whether it was the expected one.
    pub(super) fn compare_exchange(
        &mut self,
        atomic: &Atomic<'_>,
        pointer: &Operand<'t>,
        expected: Value,
        new: Value,
    ) -> Result<[Value; 2]> {
        let old =
            self.atomic(&Atomic { name: "cmpxchg", ..*atomic }, pointer, &[expected, new])?[0];
        let bits = [old, expected]
            .map(|value| self.b.bitcast(value, Atom::Int(atomic.atom.bits()).holder()));
        Ok([old, self.b.prim(Prim::Eq, &bits)])
    }

    pub(super) fn atomic_instruction(&mut self, operation: &Operation<'t>) -> Result<Values> {
        let atomic = |name, ordering, atom| Atomic {
            name,
            signed: true,
            order: order_named(ordering),
            atom,
        };
        match (&operation.opcode, &operation.args[..]) {
            (&Opcode::Load(Some(ordering)), [pointer]) => self.atomic(
                &atomic("load", ordering, self.cx.program.types.lanes(operation.ty)?.0),
                pointer,
                &[],
            ),
            (&Opcode::Store(Some(ordering)), [value, pointer]) => {
                let (atom, value) = self.get_scalar(value)?;
                self.atomic(&atomic("store", ordering, atom), pointer, &[value])
            }
            (&Opcode::AtomicRmw { operation, ordering }, [pointer, value]) => {
                let (atom, value) = self.get_scalar(value)?;
                self.atomic(&atomic(operation, ordering, atom), pointer, &[value])
            }
            (&Opcode::CmpXchg(ordering), [pointer, expected, new]) => {
                let ((atom, expected), new) = (self.get_scalar(expected)?, self.get_scalar(new)?.1);
                Ok(Values::from_slice(&self.compare_exchange(
                    &atomic("cmpxchg", ordering, atom),
                    pointer,
                    expected,
                    new,
                )?))
            }
            _ => {
                self.b.fence(Semantics::full(Scope::Device, Memory::All));
                Ok(Values::new())
            }
        }
    }
}
