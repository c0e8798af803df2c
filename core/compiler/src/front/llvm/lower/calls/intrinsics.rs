//! The `llvm.*` intrinsics.

use warpcheck_ir::{Type, Values};

use super::super::super::ast::Binary;
use super::super::super::error::Result;
use super::super::cast::{self, Conversion};
use super::super::values::{Lane, one};
use super::super::{Held, Lowerer, float, int};
use super::{Call, Outcome};

/// Whether the intrinsic only informs an optimiser or a debugger.
pub(super) fn has_no_effect(name: &str) -> bool {
    let starts = [
        "dbg.",
        "lifetime.",
        "assume",
        "experimental.noalias.",
        "donothing",
        "sideeffect",
        "prefetch",
        "var.annotation",
    ];
    starts.iter().any(|start| name.starts_with(start))
}

/// The library's name for an intrinsic, and whether it reads signed integers.
fn library_name(name: &str) -> (&str, bool) {
    match name {
        "smin" | "smax" | "umin" | "umax" => (&name[1..], name.starts_with('s')),
        "minnum" | "minimumnum" => ("fmin", true),
        "maxnum" | "maximumnum" => ("fmax", true),
        "ctlz" => ("clz", false),
        "cttz" => ("ctz", false),
        "ctpop" => ("popcount", false),
        "bitreverse" => ("reverse_bits", false),
        "fmuladd" => ("fma", true),
        "nearbyint" | "roundeven" => ("rint", true),
        "powi" => ("pown", true),
        _ => (name, true),
    }
}

impl<'t> Lowerer<'_, 't> {
    pub(super) fn llvm_intrinsic(&mut self, name: &str, call: &Call<'_, 't>) -> Outcome {
        let (words, args) = (name.split('.').collect::<Vec<_>>(), &call.args[..]);
        match (&words[..], args) {
            (["memcpy" | "memmove" | "memset", ..], [_, source, bytes, ..]) => {
                let (bytes, source) = (self.lanes(bytes)?[0], self.lanes(source)?[0]);
                let (to, bytes) = (
                    self.pointer(&call.operands[0], call.align, true)?,
                    cast::index(&mut self.b, bytes, false)?,
                );
                if words[0] == "memset" {
                    to.fill(&mut self.b, source.parts[0], bytes);
                } else {
                    let from = self.pointer(&call.operands[1], call.align, false)?;
                    to.copy_from(&mut self.b, &from, bytes, words[0] == "memmove");
                }
                Ok(Some(Values::new()))
            }
            (["trap" | "debugtrap" | "ubsantrap"], _) => Ok(Some(Values::new())),
            (
                ["expect" | "canonicalize" | "annotation" | "ssa" | "launder" | "strip", ..],
                [value, ..],
            ) => Ok(Some(value.parts.clone())),
            (["is", "constant", ..], [_]) => Ok(Some(one(self.b.zero(Type::BOOL)))),
            (["ptrmask", ..], [_, _]) => {
                let masked = self.map_lanes(args, |b, lanes| {
                    cast::index(b, lanes[1], true).map(|mask| one(b.and(lanes[0].parts[0], mask)))
                });
                masked.map(Some)
            }
            ([kind @ ("sadd" | "uadd" | "ssub" | "usub"), "sat", ..], _) => self.library(
                &format!("{}_sat", &kind[1..]),
                kind.starts_with('s'),
                args,
                call.result,
            ),
            (
                [
                    kind @ ("sadd" | "uadd" | "ssub" | "usub" | "smul" | "umul"),
                    "with",
                    "overflow",
                    ..,
                ],
                [x, y],
            ) if x.ty == y.ty => {
                let Ok(op) = kind[1..].parse() else { return Ok(None) };
                let wrapped =
                    self.map_lanes(args, |b, lanes| int::binary(b, op, lanes[0], lanes[1]))?;
                let flag = self.cx.program.types.part(call.result, 1)?.ty;
                let flags = self.library(
                    &format!("{}_overflows", &kind[1..]),
                    kind.starts_with('s'),
                    args,
                    flag,
                )?;
                Ok(flags.map(|flags| wrapped.into_iter().chain(flags).collect()))
            }
            ([kind @ ("scmp" | "ucmp"), ..], [x, y]) if x.ty == y.ty => {
                self.three_way(&kind[..1], call).map(Some)
            }
            ([kind @ ("fptosi" | "fptoui"), "sat", ..], [value]) => {
                let conversion =
                    Conversion { from_signed: true, to_signed: *kind == "fptosi", saturates: true };
                self.convert(conversion, value, call.result).map(Some)
            }
            (
                ["vector", "reduce", kind, ..] | ["experimental", "vector", "reduce", kind, ..],
                _,
            ) => self.reduce(kind, call),
            ([name, ..], _) => {
                let (name, signed) = library_name(name);
                self.library(name, signed, args, call.result)
            }
            ([], _) => Ok(None),
        }
    }

    /// -1, 0 or 1. `sign` is the first letter of the predicates.
    fn three_way(&mut self, sign: &str, call: &Call<'_, 't>) -> Result<Values> {
        let width = int::Width::of(self.result_atom(call)?)?;
        self.map_lanes(&call.args, |b, lanes| {
            let below = int::compare(b, &format!("{sign}lt"), lanes[0], lanes[1])?;
            let (above, zero) =
                (int::compare(b, &format!("{sign}gt"), lanes[0], lanes[1])?, b.zero(width.ty()));
            let other = b.select(above, 1, zero);
            Ok(one(b.select(below, width.mask(), other)))
        })
    }

    /// Combines all lanes of all arguments, from the first on.
    fn reduce(&mut self, kind: &str, call: &Call<'_, 't>) -> Outcome {
        let (atom, ty) = (self.result_atom(call)?, call.result);
        let lanes =
            call.args.iter().map(|arg| self.lanes(arg)).collect::<Result<Vec<_>>>()?.concat();
        let Some((first, rest)) =
            lanes.split_first().filter(|_| lanes.iter().all(|lane| lane.atom == atom))
        else {
            return Ok(None);
        };
        let mut total = Values::from_slice(first.parts);
        for &lane in rest {
            let pair = [Lane { atom, parts: &total }, lane];
            total = match (kind, kind.parse::<Binary>()) {
                (_, Ok(op)) => int::binary(&mut self.b, op, pair[0], pair[1])?,
                ("fadd" | "fmul", _) => one(float::arithmetic(&mut self.b, kind, &pair)?),
                _ => {
                    let (name, signed) = library_name(kind);
                    let args = pair.map(|lane| Held { ty, parts: Values::from_slice(lane.parts) });
                    let Some(next) = self.library(name, signed, &args, ty)? else {
                        return Ok(None);
                    };
                    next
                }
            };
        }
        Ok(Some(total))
    }
}
