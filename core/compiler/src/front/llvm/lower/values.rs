//! Translates the instructions that compute values, lane by lane.

use warpcheck_ir::{Builder, Value, Values};

use super::super::ast::{Instruction, Opcode, Operation};
use super::super::error::{Error, Result};
use super::super::types::{Atom, Ty};
use super::{Held, Lowerer, cast, float, int};

/// One scalar of an LLVM value.
#[derive(Clone, Copy)]
pub(super) struct Lane<'v> {
    pub(super) atom: Atom,
    pub(super) parts: &'v [Value],
}

pub(super) fn one(value: Value) -> Values {
    Values::from_slice(&[value])
}

pub(super) fn select(b: &mut Builder<'_>, condition: Value, yes: &[Value], no: &[Value]) -> Values {
    yes.iter().zip(no).map(|(&yes, &no)| b.select(condition, yes, no)).collect()
}

fn misfit() -> Error {
    Error::invalid("the operands do not fit the instruction")
}

impl<'t> Lowerer<'_, 't> {
    /// The lanes of a vector, or the one of a scalar.
    pub(super) fn lanes<'v>(&self, held: &'v Held) -> Result<Vec<Lane<'v>>> {
        let atom = self.cx.program.types.lanes(held.ty)?.0;
        Ok(held.parts.chunks(atom.leaves()).map(|parts| Lane { atom, parts }).collect())
    }

    /// Applies `each` to the first lanes of `args`, then to the second and so on. A scalar is in every lane.
    pub(super) fn map_lanes(
        &mut self,
        args: &[Held],
        mut each: impl FnMut(&mut Builder<'_>, &[Lane<'_>]) -> Result<Values>,
    ) -> Result<Values> {
        let all = args.iter().map(|arg| self.lanes(arg)).collect::<Result<Vec<_>>>()?;
        let (count, mut result) = (all.iter().map(Vec::len).max().unwrap_or(0), Values::new());
        if all.iter().any(|lanes| lanes.len() != 1 && lanes.len() != count) {
            return Err(Error::invalid("the vectors have different lengths"));
        }
        for index in 0..count {
            let lanes: Vec<Lane<'_>> = all.iter().map(|lanes| lanes[index % lanes.len()]).collect();
            result.extend(each(&mut self.b, &lanes)?);
        }
        Ok(result)
    }

    pub(super) fn operation(&mut self, instruction: &Instruction<'t>) -> Result<Values> {
        let Operation { ref opcode, ref args, ty } = instruction.operation;
        match *opcode {
            Opcode::Call(name) => return self.call(name, instruction),
            Opcode::Alloca(_) => return self.alloca(instruction),
            Opcode::Gep(element) => return self.element_address(element, args),
            Opcode::Load(None) => return self.load(&args[0], ty, instruction.align),
            Opcode::Store(None) => return self.store(&args[0], &args[1], instruction.align),
            Opcode::Load(_)
            | Opcode::Store(_)
            | Opcode::AtomicRmw { .. }
            | Opcode::CmpXchg(_)
            | Opcode::Fence => {
                return self.atomic_instruction(&instruction.operation);
            }
            Opcode::Unsupported(ref what) => return Err(Error::unsupported(what)),
            _ => {}
        }
        let args = args.iter().map(|arg| self.get(arg)).collect::<Result<Vec<_>>>()?;
        match (opcode, &args[..]) {
            (&Opcode::Binary(op), _) => {
                self.map_lanes(&args, |b, lanes| int::binary(b, op, lanes[0], lanes[1]))
            }
            (&Opcode::ICmp(test), _) => {
                self.map_lanes(&args, |b, lanes| int::compare(b, test, lanes[0], lanes[1]).map(one))
            }
            (&Opcode::FCmp(test), _) => self
                .map_lanes(&args, |b, lanes| float::compare(b, test, lanes[0], lanes[1]).map(one)),
            (&Opcode::Float(name), _) => {
                self.map_lanes(&args, |b, lanes| float::arithmetic(b, name, lanes).map(one))
            }
            (&Opcode::Cast(kind), [value]) => self.cast(kind, value, ty),
            // Nothing here is ever poison.
            (Opcode::Freeze, [value]) => Ok(value.parts.clone()),
            (Opcode::Select, [condition, yes, no]) if yes.ty == no.ty => {
                match condition.parts[..] {
                    [condition] => Ok(select(&mut self.b, condition, &yes.parts, &no.parts)),
                    _ => self.map_lanes(&args, |b, lanes| {
                        Ok(select(b, lanes[0].parts[0], lanes[1].parts, lanes[2].parts))
                    }),
                }
            }
            (Opcode::ExtractElement, [vector, index]) => {
                self.pick_lane(&self.lanes(vector)?, self.lanes(index)?[0])
            }
            (Opcode::InsertElement, [vector, lane, index]) => {
                self.replace_lane(vector, lane, index)
            }
            (Opcode::ShuffleVector, [a, b, mask]) => {
                let (all, mut result) = ([self.lanes(a)?, self.lanes(b)?].concat(), Values::new());
                for index in self.lanes(mask)? {
                    result.extend(self.pick_lane(&all, index)?);
                }
                Ok(result)
            }
            (Opcode::ExtractValue(path), [whole]) => {
                Ok(Values::from_slice(&whole.parts[self.leaves_at(whole.ty, path, ty)?]))
            }
            (Opcode::InsertValue(path), [whole, part]) => {
                let mut parts = whole.parts.clone();
                parts[self.leaves_at(whole.ty, path, part.ty)?].copy_from_slice(&part.parts);
                Ok(parts)
            }
            (Opcode::Phi(_), _) => {
                Err(Error::invalid("a phi must come first, in a block that has predecessors"))
            }
            _ => Err(misfit()),
        }
    }

    /// Which leaves of a `whole` hold the `part` at `path`.
    fn leaves_at(&self, whole: Ty, path: &[u64], part: Ty) -> Result<std::ops::Range<usize>> {
        let (types, mut ty, mut start) = (&self.cx.program.types, whole, 0);
        for &index in path {
            if types.part_count(ty) <= Some(index) {
                return Err(Error::invalid(format!("the aggregate has no part {index}")));
            }
            let step = types.part(ty, index)?;
            (ty, start) = (step.ty, start + step.first_leaf as usize);
        }
        if ty == part { Ok(start..start + types.holders(ty)?.len()) } else { Err(misfit()) }
    }

    /// The lane that `index` names. An index out of range, which gives poison in LLVM, picks some lane.
    pub(super) fn pick_lane(&mut self, lanes: &[Lane<'_>], index: Lane<'_>) -> Result<Values> {
        let index = cast::index(&mut self.b, index, false)?;
        if let Some(known) = self.b.func().const_bits(&self.b.module().pool, index) {
            return Ok(Values::from_slice(lanes[known as usize % lanes.len()].parts));
        }
        Ok(lanes.iter().zip(0_u32..).skip(1).fold(
            Values::from_slice(lanes[0].parts),
            |other, (lane, number)| {
                let picked = self.b.eq(index, number);
                select(&mut self.b, picked, lane.parts, &other)
            },
        ))
    }

    fn replace_lane(&mut self, vector: &Held, new: &Held, index: &Held) -> Result<Values> {
        let (lanes, index) = (self.lanes(vector)?, self.lanes(index)?[0]);
        let index = cast::index(&mut self.b, index, false)?;
        let known = self.b.func().const_bits(&self.b.module().pool, index);
        let lane = |(old, number): (Lane<'_>, u64)| match known {
            Some(known) => Values::from_slice(if known == number { &new.parts } else { old.parts }),
            None => {
                let picked = self.b.eq(index, number);
                select(&mut self.b, picked, &new.parts, old.parts)
            }
        };
        Ok(lanes.into_iter().zip(0..).flat_map(lane).collect())
    }
}
