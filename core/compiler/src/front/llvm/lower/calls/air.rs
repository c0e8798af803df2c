//! The `air.*` intrinsics. After the function, a name has `s` or `u` if signs matter, and then types.

use warpcheck_ir::{Prim, Scope, Type, Value};

use super::super::super::types::Atom;
use super::super::cast::Conversion;
use super::super::values::one;
use super::super::{Lowerer, float, int};
use super::subgroup::Team;
use super::{Call, Outcome};

/// The bits of Metal's `mem_flags`.
const DEVICE_MEMORY: u64 = 1;
const THREADGROUP_MEMORY: u64 = 2;

impl<'t> Lowerer<'_, 't> {
    pub(super) fn air_intrinsic(&mut self, name: &str, call: &Call<'_, 't>) -> Outcome {
        let (words, args) = (name.split('.').collect::<Vec<_>>(), &call.args[..]);
        let signed = !words.contains(&"u");
        match (&words[..], args) {
            (
                [team @ ("wg" | "simdgroup"), "barrier"] | [team @ "atomic", "fence"],
                [flags, ..],
            ) => {
                let flags = self.literal(flags).unwrap_or(u64::MAX);
                let scope = [("wg", Scope::Workgroup), ("simdgroup", Scope::Subgroup)]
                    .into_iter()
                    .find(|(name, _)| name == team);
                self.synchronise(
                    scope.map(|(_, scope)| scope),
                    flags & THREADGROUP_MEMORY != 0,
                    flags & DEVICE_MEMORY != 0,
                )
            }
            (["atomic", "global" | "local", operation, ..], _) => {
                self.c11_atomic(operation, signed, call).map(Some)
            }
            (["convert", ..], [_]) if self.result_atom(call)? == Atom::Int(1) => {
                let truth = self.map_lanes(args, |b, lanes| {
                    let value = float::from_holder(b, lanes[0]);
                    let value = int::from_holder(b, value);
                    Ok(one(if lanes[0].atom.is_float() {
                        b.fune(value, 0.0)
                    } else {
                        b.ne(value, 0)
                    }))
                });
                truth.map(Some)
            }
            (["convert", to, _, from, _], [value]) => {
                let saturates = *from == "f" && *to != "f";
                self.convert(
                    Conversion { from_signed: *from == "s", to_signed: *to == "s", saturates },
                    value,
                    call.result,
                )
                .map(Some)
            }
            ([test @ ("all" | "any"), ..], [value]) => {
                let prim = if *test == "all" { Prim::LAnd } else { Prim::LOr };
                Ok(value.parts.iter().copied().reduce(|x, y| self.b.prim(prim, &[x, y])).map(one))
            }
            ([direction @ ("pack" | "unpack"), format, ..], [value]) => {
                let Some(prim) = Prim::from_name(&format!("{direction}_{format}")) else {
                    return Ok(None);
                };
                let to = self.result_atom(call)?;
                let mut as_type = |value: Value, ty: Type| match self.b.ty(value).component() {
                    Some(scalar) if scalar.is_float() => self.b.fconvert(value, ty),
                    _ => value,
                };
                let parts: Vec<Value> =
                    value.parts.iter().map(|&part| as_type(part, Type::F32)).collect();
                let result = self.on_vectors(prim, &[&parts]);
                let held =
                    |part| if to.is_float() { float::hold(&mut self.b, part, to) } else { part };
                Ok(result.map(|parts| parts.into_iter().map(held).collect()))
            }
            ([function, ..], _) => match function.split_once('_') {
                Some(("simd", name)) => self.subgroup(Team::Subgroup, name, signed, call),
                Some(("quad", name)) => self.subgroup(Team::Quad, name, signed, call),
                Some(("fast" | "precise", name)) => self.library(name, signed, args, call.result),
                _ => self.library(function, signed, args, call.result),
            },
            ([], _) => Ok(None),
        }
    }
}
