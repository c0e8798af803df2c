//! Operations across a subgroup: Metal's SIMD-group and quad functions, and OpenCL's `sub_group_*`.

use warpcheck_ir::{Builder, Builtin, Combine, Prim, Scalar, Scan, Type, Value};

use super::super::super::error::Result;
use super::super::super::types::Atom;
use super::super::int::{self, Width};
use super::super::values::{Lane, one};
use super::super::{Lowerer, cast};
use super::{Call, Outcome};

/// The lanes that work together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Team {
    Subgroup,
    Quad,
}

fn combine_named(name: &str, atom: Atom, signed: bool) -> Option<Combine> {
    Some(match (name, atom.is_float(), signed) {
        ("sum" | "add", true, _) => Combine::FAdd,
        ("product" | "mul", true, _) => Combine::FMul,
        ("min", true, _) => Combine::FMin,
        ("max", true, _) => Combine::FMax,
        ("sum" | "add", false, _) => Combine::Add,
        ("product" | "mul", false, _) => Combine::Mul,
        ("min", false, true) => Combine::SMin,
        ("max", false, true) => Combine::SMax,
        ("min", false, false) => Combine::UMin,
        ("max", false, false) => Combine::UMax,
        ("and" | "or" | "xor", false, _) => name.parse().ok()?,
        _ => return None,
    })
}

/// Splits off the words that say which lanes contribute.
fn scan_named(name: &str) -> (Scan, &str) {
    let kinds = [
        ("prefix_inclusive_", Scan::Inclusive),
        ("prefix_exclusive_", Scan::Exclusive),
        ("scan_inclusive_", Scan::Inclusive),
        ("scan_exclusive_", Scan::Exclusive),
        ("reduce_", Scan::Reduce),
    ];
    kinds
        .into_iter()
        .find_map(|(start, scan)| Some((scan, name.strip_prefix(start)?)))
        .unwrap_or((Scan::Reduce, name))
}

fn combined(
    b: &mut Builder<'_>,
    team: Team,
    combine: Combine,
    scan: Scan,
    lane: Lane<'_>,
    signed: bool,
) -> Result<Value> {
    let scan = if team == Team::Quad { Scan::Clustered(4) } else { scan };
    if lane.atom.is_float() {
        return Ok(b.group(combine, scan, lane.parts[0]));
    }
    // At the top of the holder, the identity of `min` and `max` is also that of the narrow type.
    let (width, value) = (Width::of(lane.atom)?, int::from_holder(b, lane.parts[0]));
    let is_raised = signed && matches!(combine, Combine::SMin | Combine::SMax);
    let value = if is_raised { width.raise(b, value) } else { value };
    let total = b.group(combine, scan, value);
    let total = if is_raised { b.lshr(total, width.spare()) } else { width.wrap(b, total) };
    Ok(width.hold(b, total))
}

/// `value` from the lane that `name` and `operand` pick. A lane that would read past an end of its team
/// keeps its own value.
fn shuffled(
    b: &mut Builder<'_>,
    team: Team,
    name: &str,
    value: Value,
    operand: Value,
) -> Option<Value> {
    let size = if team == Team::Quad { b.word(4) } else { b.builtin(Builtin::SubgroupSize) };
    let (lane, last) = (b.builtin(Builtin::LaneId), b.sub(size, 1));
    let own = b.and(lane, last);
    let source = match name {
        "shuffle" | "broadcast" => operand,
        "shuffle_xor" => b.xor(own, operand),
        "shuffle_up" | "shuffle_rotate_up" => b.sub(own, operand),
        "shuffle_down" | "shuffle_rotate_down" => b.add(own, operand),
        _ => return None,
    };
    let source = if name.contains("rotate") { b.and(source, last) } else { source };
    let (is_inside, first) = (b.ult(source, size), b.sub(lane, own));
    let source = b.select(is_inside, source, own);
    let source = b.add(first, source);
    Some(b.shuffle_lane(value, source))
}

impl<'t> Lowerer<'_, 't> {
    pub(super) fn subgroup(
        &mut self,
        team: Team,
        name: &str,
        signed: bool,
        call: &Call<'_, 't>,
    ) -> Outcome {
        let (scan, combination) = scan_named(name);
        let Some(first) = call.args.first() else { return self.vote(team, name, None, call) };
        let lane = self.lanes(first)?[0];
        if let Some(combine) = combine_named(combination, lane.atom, signed)
            .filter(|_| team == Team::Subgroup || scan == Scan::Reduce)
        {
            return self
                .map_lanes(&call.args[..1], |b, lanes| {
                    combined(b, team, combine, scan, lanes[0], signed).map(one)
                })
                .map(Some);
        }
        match (name, &call.args[1..]) {
            ("broadcast_first", []) if team == Team::Subgroup => {
                Ok(Some(first.parts.iter().map(|&part| self.b.broadcast_first(part)).collect()))
            }
            (_, [operand]) => {
                let operand = self.lanes(operand)?[0];
                let operand = cast::index(&mut self.b, operand, false)?;
                Ok(first
                    .parts
                    .iter()
                    .map(|&part| shuffled(&mut self.b, team, name, part, operand))
                    .collect())
            }
            _ => self.vote(team, name, Some(lane.parts[0]), call),
        }
    }

    fn vote(
        &mut self,
        team: Team,
        name: &str,
        operand: Option<Value>,
        call: &Call<'_, 't>,
    ) -> Outcome {
        let (atom, b) =
            (self.cx.program.types.lanes(call.result).map(|(atom, _)| atom), &mut self.b);
        let condition = match operand {
            Some(value) if b.ty(value) != Type::BOOL => b.ne(value, 0),
            Some(value) => value,
            None => b.operand(true, None),
        };
        let result = match (team, name) {
            (Team::Subgroup, "all") => b.vote_all(condition),
            (Team::Subgroup, "any") => b.vote_any(condition),
            (Team::Quad, "all") => b.group(Combine::LAnd, Scan::Clustered(4), condition),
            (Team::Quad, "any") => b.group(Combine::LOr, Scan::Clustered(4), condition),
            (Team::Subgroup, "is_first" | "elect") => b.prim(Prim::Elect, &[]),
            (Team::Subgroup, "ballot" | "active_threads_mask") => {
                let ballot = b.ballot(condition);
                return Ok(Some(match (atom?, self.cx.program.types.part_count(call.result)) {
                    (_, Some(_)) => self.scatter(ballot),
                    (Atom::Int(64), None) => {
                        let low = b.shuffle(ballot, ballot, &[0, 1]);
                        one(b.bitcast(low, Type::scalar(Scalar::I64)))
                    }
                    (_, None) => one(b.extract(ballot, 0)),
                }));
            }
            _ => return Ok(None),
        };
        Ok(Some(one(if atom? == Atom::Int(1) { result } else { int::from_holder(b, result) })))
    }
}
