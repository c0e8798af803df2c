//! The built-in functions of OpenCL C, which clang calls by their C++ names.

use warpcheck_ir::{Builtin, Order, Prim, Scope, Type, Value, Values};

use super::super::super::error::{Error, Result};
use super::super::super::types::{Atom, Run};
use super::super::arguments::Position;
use super::super::atomic::Atomic;
use super::super::cast::{self, Conversion};
use super::super::int::Width;
use super::super::values::{Lane, one, select};
use super::super::{Held, Lowerer, float};
use super::subgroup::Team;
use super::{Call, Outcome};

/// The bits of `cl_mem_fence_flags`.
const LOCAL_MEMORY: u64 = 1;
const GLOBAL_MEMORY: u64 = 2;

#[derive(Clone, Copy)]
pub(super) struct Demangled<'n> {
    pub(super) name: &'n str,
    /// The first number among its parameters has a sign.
    signed: bool,
}

/// Splits off a name that follows its length.
fn counted(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.split_at_checked(text[..text.len() - rest.len()].parse().ok()?)
}

pub(super) fn demangle(symbol: &str) -> Option<Demangled<'_>> {
    let (name, mut rest) = counted(symbol.strip_prefix("_Z")?)?;
    loop {
        rest = rest.trim_start_matches(['P', 'K', 'V', 'r']);
        let qualified = rest.strip_prefix('U').and_then(counted);
        match qualified.or(rest.strip_prefix("Dv").and_then(|vector| vector.split_once('_'))) {
            Some((_, after)) => rest = after,
            None => {
                return Some(Demangled {
                    name,
                    signed: !rest.starts_with(['h', 't', 'j', 'm', 'b']),
                });
            }
        }
    }
}

/// What a work-item function tells, and its value on an axis that does not exist.
fn work_item(name: &str) -> Option<(Position, u32)> {
    let (builtin, otherwise) = match name.strip_prefix("get_")? {
        "global_size" => return Some((Position::GlobalSize, 1)),
        "global_linear_id" => return Some((Position::GlobalIndex, 0)),
        "global_offset" => return Some((Position::Zero, 0)),
        "global_id" => (Builtin::GlobalId, 0),
        "local_id" => (Builtin::LocalId, 0),
        "group_id" => (Builtin::WorkgroupId, 0),
        "local_linear_id" => (Builtin::LocalIndex, 0),
        "local_size" | "enqueued_local_size" => (Builtin::WorkgroupSize, 1),
        "num_groups" => (Builtin::WorkgroupCount, 1),
        "sub_group_local_id" => (Builtin::LaneId, 0),
        "sub_group_id" => (Builtin::SubgroupId, 0),
        "sub_group_size" | "max_sub_group_size" => (Builtin::SubgroupSize, 0),
        "num_sub_groups" | "enqueued_num_sub_groups" => (Builtin::SubgroupCount, 0),
        _ => return None,
    };
    Some((Position::Builtin(builtin), otherwise))
}

impl<'t> Lowerer<'_, 't> {
    pub(super) fn opencl_builtin(
        &mut self,
        function: Demangled<'_>,
        call: &Call<'_, 't>,
    ) -> Outcome {
        let (Demangled { name, signed }, args) = (function, &call.args[..]);
        if let Some((position, otherwise)) = work_item(name) {
            return self.work_item(position, otherwise, call).map(Some);
        }
        match (name, name.split_once('_').unwrap_or_default(), args) {
            ("get_work_dim", _, []) => Ok(Some(one(self.work_dimensions()))),
            ("barrier" | "work_group_barrier", _, [flags, ..]) => {
                self.opencl_barrier(Some(Scope::Workgroup), flags)
            }
            ("sub_group_barrier", _, [flags, ..]) => {
                self.opencl_barrier(Some(Scope::Subgroup), flags)
            }
            (
                "mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence",
                _,
                [flags, ..],
            ) => self.opencl_barrier(None, flags),
            ("prefetch", ..) => Ok(Some(Values::new())),
            (_, ("atomic" | "atom", operation), [_, ..]) => {
                self.opencl_atomic(operation, signed, call).map(Some)
            }
            (_, ("convert", target), [value]) => self.opencl_convert(target, signed, value, call),
            _ if name.starts_with("sub_group_") => {
                let name = name.trim_start_matches("sub_group_").trim_start_matches("non_uniform_");
                self.subgroup(Team::Subgroup, name, signed, call)
            }
            (_, ("native" | "half" | "fast", name), _) => {
                self.library(name, signed, args, call.result)
            }
            (_, _, [_, _]) if name.starts_with("vload") => self.vector_access(name, call),
            (_, _, [_, _, _]) if name.starts_with("vstore") => self.vector_access(name, call),
            ("select", _, [_, _, condition]) => {
                let is_vector = condition.parts.len() > 1;
                let picked = self.map_lanes(args, |b, lanes| {
                    let least =
                        if is_vector { 1 << (Width::of(lanes[2].atom)?.0 - 1) } else { 1_u64 };
                    let takes_second = b.uge(lanes[2].parts[0], least);
                    Ok(select(b, takes_second, lanes[1].parts, lanes[0].parts))
                });
                picked.map(Some)
            }
            ("any" | "all", _, [value]) => {
                let (prim, last) = (
                    if name == "any" { Prim::Or } else { Prim::And },
                    Width::of(self.lanes(value)?[0].atom)?.0 - 1,
                );
                let total = value.parts[1..]
                    .iter()
                    .fold(value.parts[0], |total, &lane| self.b.prim(prim, &[total, lane]));
                let sign = self.b.lshr(total, last);
                Ok(Some(one(self.b.uconvert(sign, Type::I32))))
            }
            ("shuffle" | "shuffle2", _, [sources @ .., mask]) if !sources.is_empty() => {
                self.opencl_shuffle(sources, mask).map(Some)
            }
            ("fract" | "modf" | "sincos" | "frexp", _, [_, _]) => {
                self.with_second_result(name, call)
            }
            _ => self.library(name, signed, args, call.result),
        }
    }

    fn work_item(
        &mut self,
        position: Position,
        otherwise: u32,
        call: &Call<'_, 't>,
    ) -> Result<Values> {
        let mut value = self.b.word(otherwise);
        match call.args.first().map(|axis| (axis, self.literal(axis))) {
            None => value = self.position(position, 0),
            Some((_, Some(axis @ 0..3))) => value = self.position(position, axis as usize),
            Some((_, Some(_))) => {}
            Some((axis, None)) => {
                for number in 0..3 {
                    let is_asked = self.b.eq(self.lanes(axis)?[0].parts[0], number);
                    let along = self.position(position, number as usize);
                    value = self.b.select(is_asked, along, value);
                }
            }
        }
        let width = Width::of(self.result_atom(call)?)?;
        Ok(one(Width(32).resize(&mut self.b, value, width, false)))
    }

    /// The axes up to the last one that has more than one invocation.
    fn work_dimensions(&mut self) -> Value {
        (1..3).fold(self.b.word(1), |lower, axis| {
            let size = self.position(Position::GlobalSize, axis);
            let is_used = self.b.ugt(size, 1);
            self.b.select(is_used, axis as u32 + 1, lower)
        })
    }

    fn opencl_barrier(&mut self, scope: Option<Scope>, flags: &Held) -> Outcome {
        let flags = self.literal(flags).unwrap_or(u64::MAX);
        self.synchronise(scope, flags & LOCAL_MEMORY != 0, flags & GLOBAL_MEMORY != 0)
    }

    fn opencl_atomic(
        &mut self,
        operation: &str,
        signed: bool,
        call: &Call<'_, 't>,
    ) -> Result<Values> {
        match operation.trim_end_matches("_explicit") {
            "init" => return self.c11_atomic("store", signed, call),
            name @ ("load" | "store" | "exchange") => return self.c11_atomic(name, signed, call),
            "compare_exchange_strong" | "compare_exchange_weak" => {
                return self.c11_atomic("cmpxchg", signed, call);
            }
            name if name.starts_with("fetch_") => {
                return self.c11_atomic(name.trim_start_matches("fetch_"), signed, call);
            }
            _ => {}
        }
        let atom = self.result_atom(call)?;
        let (name, operands) = match operation {
            "inc" => ("add", one(self.b.bits(atom.holder(), 1))),
            "dec" => ("sub", one(self.b.bits(atom.holder(), 1))),
            _ => (operation, call.args[1..].iter().flat_map(|arg| arg.parts.clone()).collect()),
        };
        self.atomic(
            &Atomic { name, signed, order: Order::Relaxed, atom },
            &call.operands[0],
            &operands,
        )
    }

    /// `target` is the type, then perhaps `_sat`, then perhaps a rounding mode.
    fn opencl_convert(
        &mut self,
        target: &str,
        signed: bool,
        value: &Held,
        call: &Call<'_, 't>,
    ) -> Outcome {
        let (to, rounding) =
            (self.result_atom(call)?, target.split_once("_rt").map(|(_, mode)| mode));
        let conversion = Conversion {
            from_signed: signed,
            to_signed: !target.starts_with('u'),
            saturates: target.contains("_sat"),
        };
        let converted = self.map_lanes(std::slice::from_ref(value), |b, lanes| {
            let Lane { atom, parts } = lanes[0];
            let whole = match (atom.is_float(), to.is_float(), rounding) {
                (_, true, Some("z" | "p" | "n")) if atom.bits() >= to.bits() && atom != to => {
                    return Err(Error::unsupported(
                        "rounding to a float in another way than to the nearest",
                    ));
                }
                (true, false, Some("e")) => b.round_even(parts[0]),
                (true, false, Some("p")) => b.ceil(parts[0]),
                (true, false, Some("n")) => b.floor(parts[0]),
                _ => return conversion.apply(b, lanes[0], to),
            };
            conversion.apply(b, Lane { atom, parts: &[whole] }, to)
        });
        converted.map(Some)
    }

    /// `vloadN` and `vstoreN`, with their forms for `half`. The last two arguments are index and pointer.
    fn vector_access(&mut self, name: &str, call: &Call<'_, 't>) -> Outcome {
        let (stored, last) =
            (call.args.first().filter(|_| name.starts_with("vstore")), call.args.len() - 1);
        let (atom, lanes) =
            self.cx.program.types.lanes(stored.map_or(call.result, |value| value.ty))?;
        let (is_half, count) = (name.contains("_half"), lanes.unwrap_or(1));
        if name.contains("_rt") && !name.ends_with("_rte")
            || count > 16
            || is_half && !atom.is_float()
        {
            return Ok(None);
        }
        let run = Run { atom: if is_half { Atom::Half } else { atom }, count, offset: 0 };
        let (bytes, spacing) = (
            run.atom.bits().div_ceil(8),
            if name.contains("a_half") { count.next_power_of_two() } else { count },
        );
        let index = self.lanes(&call.args[last - 1])?[0];
        let index = cast::index(&mut self.b, index, false)?;
        let pointer = self.pointer(&call.operands[last], bytes, stored.is_some())?.moved(
            &mut self.b,
            index,
            bytes * spacing,
        );
        let convert = |b: &mut warpcheck_ir::Builder<'_>, parts: &[Value], to: Atom| -> Values {
            parts
                .iter()
                .map(|&part| if is_half { float::hold(b, part, to) } else { part })
                .collect()
        };
        Ok(Some(if let Some(value) = stored {
            let parts = convert(&mut self.b, &value.parts, run.atom);
            pointer.store(&mut self.b, &[run], &parts);
            Values::new()
        } else {
            let parts = pointer.load(&mut self.b, &[run]);
            convert(&mut self.b, &parts, atom)
        }))
    }

    fn opencl_shuffle(&mut self, sources: &[Held], mask: &Held) -> Result<Values> {
        let all =
            sources.iter().map(|source| self.lanes(source)).collect::<Result<Vec<_>>>()?.concat();
        let mut result = Values::new();
        for lane in self.lanes(mask)? {
            let index = cast::index(&mut self.b, lane, false)?;
            let index = self.b.and(index, all.len() as u32 - 1);
            result.extend(self.pick_lane(&all, Lane { atom: Atom::Int(32), parts: &[index] })?);
        }
        Ok(result)
    }

    /// A function that leaves a second result behind its last argument.
    fn with_second_result(&mut self, name: &str, call: &Call<'_, 't>) -> Outcome {
        let (atom, lanes) = self.cx.program.types.lanes(call.result)?;
        let (first, second, stored) = match name {
            "fract" => (Prim::Fract, Prim::Floor, atom),
            "modf" => (Prim::ModfFraction, Prim::Trunc, atom),
            "sincos" => (Prim::Sin, Prim::Cos, atom),
            _ => (Prim::FrexpMantissa, Prim::FrexpExponent, Atom::Int(32)),
        };
        if call.args[0].ty != call.result {
            return Ok(None);
        }
        let [first, second] = [first, second].map(|prim| {
            call.args[0].parts.iter().map(|&part| self.b.prim(prim, &[part])).collect::<Values>()
        });
        let pointer = self.pointer(&call.operands[1], stored.bits().div_ceil(8), true)?;
        pointer.store(
            &mut self.b,
            &[Run { atom: stored, count: lanes.unwrap_or(1), offset: 0 }],
            &second,
        );
        Ok(Some(first))
    }
}
