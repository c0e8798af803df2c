//! Translates calls. LLVM, AIR and OpenCL C each have their own names for one shared library.

mod air;
mod floats;
mod geometry;
mod integers;
mod intrinsics;
mod opencl;
mod subgroup;

use warpcheck_ir::{Memory, Order, Scope, Semantics, Type, Value, Values};

use super::super::ast::{Definition, Instruction, Operand};
use super::super::error::{Error, Result};
use super::super::types::{Atom, Run, Ty};
use super::atomic::Atomic;
use super::values::one;
use super::{Held, Lowerer, float, int};

/// A call of a function that has no body.
struct Call<'c, 't> {
    operands: &'c [Operand<'t>],
    args: Vec<Held>,
    result: Ty,
    /// The least stated alignment of its pointers.
    align: u32,
}

/// The values of a call, or `None` if the name or the number of arguments is unknown.
type Outcome = Result<Option<Values>>;

impl<'t> Lowerer<'_, 't> {
    pub(super) fn call(&mut self, name: &str, instruction: &Instruction<'t>) -> Result<Values> {
        let operands = &instruction.operation.args[..];
        if let Some(&callee) = self.cx.program.definitions.get(name) {
            return self.call_defined(callee, operands);
        }
        if name.strip_prefix("llvm.").is_some_and(intrinsics::has_no_effect) {
            return Ok(Values::new());
        }
        let args = operands.iter().map(|arg| self.get(arg)).collect::<Result<_>>();
        let call = |args| Call {
            operands,
            args,
            result: instruction.operation.ty,
            align: instruction.align.unwrap_or(1),
        };
        let demangled = opencl::demangle(name);
        let outcome = args.map(call).and_then(|call| match (name.split_once('.'), demangled) {
            (Some(("llvm", name)), _) => self.llvm_intrinsic(name, &call),
            (Some(("air", name)), _) => self.air_intrinsic(name, &call),
            (_, Some(function)) => self.opencl_builtin(function, &call),
            _ => Ok(None),
        });
        let shown = demangled
            .map_or(format!("`@{name}`"), |function| format!("`{}` (`@{name}`)", function.name));
        let outcome = outcome.map_err(|error| Error {
            message: format!("in {shown}: {}", error.message),
            ..error
        })?;
        outcome.ok_or_else(|| Error::unsupported(format_args!("the function {shown}")))
    }

    fn call_defined(&mut self, callee: Definition, operands: &[Operand<'t>]) -> Result<Values> {
        let mut args = Values::new();
        for operand in operands {
            args.extend(self.get(operand)?.parts);
        }
        let Some(result) = self.b.call(self.cx.funcs[&callee], &args) else {
            return Ok(Values::new());
        };
        let count = self.b.module().pool.types.part_count(self.b.ty(result));
        Ok(count.map_or(one(result), |count| {
            (0..count).map(|index| self.b.extract(result, index)).collect()
        }))
    }

    /// An argument that must be a constant.
    fn literal(&self, arg: &Held) -> Option<u64> {
        self.b.func().const_bits(&self.b.module().pool, *arg.parts.first()?)
    }

    fn result_atom(&self, call: &Call<'_, 't>) -> Result<Atom> {
        Ok(self.cx.program.types.lanes(call.result)?.0)
    }

    /// A function of the shared library. A test gives 1 in a scalar integer, and -1 in a lane of a vector.
    fn library(&mut self, name: &str, signed: bool, args: &[Held], result: Ty) -> Outcome {
        let Ok((to, lanes)) = self.cx.program.types.lanes(result) else { return Ok(None) };
        if let Some(values) = self.geometry(name, args)? {
            return Ok(Some(values));
        }
        let mut is_known = !args.is_empty();
        let values = self.map_lanes(args, |b, lane| {
            let value = if lane[0].atom.is_float() {
                let args: Vec<Value> =
                    lane.iter().map(|&lane| float::from_holder(b, lane)).collect();
                floats::apply(b, name, &args)?
            } else {
                let args: Vec<Value> =
                    lane.iter().map(|lane| int::from_holder(b, lane.parts[0])).collect();
                integers::apply(b, name, int::Width::of(lane[0].atom)?, signed, &args)
            };
            is_known &= value.is_some();
            let Some(value) = value else { return Ok(Values::new()) };
            Ok(one(match (b.ty(value), to) {
                (Type::BOOL, Atom::Int(1)) => value,
                (Type::BOOL, _) => {
                    let truth = b.bits(
                        to.holder(),
                        if lanes.is_some() { int::Width::of(to)?.mask() } else { 1 },
                    );
                    b.select(value, truth, 0)
                }
                (_, Atom::Int(1)) => b.ne(value, 0),
                _ if to.is_float() => float::hold(b, value, to),
                _ => value,
            }))
        })?;
        Ok(is_known.then_some(values))
    }

    /// A barrier, or with no `scope` a fence, that orders the chosen memory.
    fn synchronise(&mut self, scope: Option<Scope>, shared: bool, buffers: bool) -> Outcome {
        let reach = scope.unwrap_or(if buffers { Scope::Device } else { Scope::Workgroup });
        let semantics = match (shared, buffers) {
            (false, false) => Semantics::relaxed(reach),
            (true, false) => Semantics::full(reach, Memory::Shared),
            (false, true) => Semantics::full(reach, Memory::Buffers),
            (true, true) => Semantics::full(reach, Memory::All),
        };
        match scope {
            Some(scope) => self.b.barrier(scope, semantics),
            None if shared || buffers => self.b.fence(semantics),
            None => {}
        }
        Ok(Some(Values::new()))
    }

    /// An atomic in the style of C11: a pointer, its operands, and then perhaps an order, of which 0 is
    /// relaxed. A `cmpxchg` finds the expected value behind a pointer, and leaves the old one there.
    fn c11_atomic(&mut self, name: &str, signed: bool, call: &Call<'_, 't>) -> Result<Values> {
        let count = match name {
            "load" => 1,
            "cmpxchg" => 3,
            _ => 2,
        };
        let operands =
            call.operands.get(..count).ok_or_else(|| Error::invalid("it has too few arguments"))?;
        let is_relaxed = call.args.get(count).and_then(|order| self.literal(order)) == Some(0);
        let order = if is_relaxed { Order::Relaxed } else { Order::AcqRel };
        if count == 1 {
            return self.atomic(
                &Atomic { name, signed, order, atom: self.result_atom(call)? },
                &operands[0],
                &[],
            );
        }
        let (atom, value) = self.get_scalar(&operands[count - 1])?;
        let atomic = Atomic { name, signed, order, atom };
        if count == 2 {
            return self.atomic(&atomic, &operands[0], &[value]);
        }
        let (slot, run) =
            (self.pointer(&operands[1], 4, true)?, [Run { atom, count: 1, offset: 0 }]);
        let expected = slot.load(&mut self.b, &run)[0];
        let [old, succeeded] = self.compare_exchange(&atomic, &operands[0], expected, value)?;
        slot.store(&mut self.b, &run, &[old]);
        Ok(one(if self.result_atom(call)? == Atom::Int(1) { succeeded } else { old }))
    }
}
