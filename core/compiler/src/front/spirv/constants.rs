//! Constants, and those that depend on specialisation.
//!
//! The latter are computed at the start of each function that uses them. They are also folded under
//! the pipeline's values, for the places where the IR needs a number.

use rspirv::spirv::{Decoration, Op as Spv};
use warpcheck_ir::launch::SpecId;
use warpcheck_ir::{Attrs, Const, Scalar, Spec, SpecData, Type, Value};

use super::ops::core_prim;
use super::words::{self, Id, Raw};
use super::{Entity, Importer, Result, invalid, unsupported};
use crate::analysis::arithmetic::evaluate;

/// A constant that depends on specialisation.
pub(super) struct Specialised<'a> {
    pub(super) ty: Id,
    source: Source<'a>,
    /// Its value under the pipeline's specialisation, if that could be worked out.
    folded: Option<Const>,
    /// A declaration relies on `folded`.
    frozen: bool,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    /// The pipeline sets it. It is declared in the IR once a function uses it.
    Leaf {
        id: SpecId,
        default: Const,
        declared: Option<Spec>,
    },
    Op(Spv, &'a [u32]),
}

impl<'a> Source<'a> {
    /// The operands that are ids.
    fn inputs(self) -> &'a [Id] {
        match self {
            Self::Leaf { .. } => &[],
            Self::Op(Spv::CompositeExtract, operands) => operands.get(..1).unwrap_or(operands),
            Self::Op(Spv::CompositeInsert | Spv::VectorShuffle, operands) => {
                operands.get(..2).unwrap_or(operands)
            }
            Self::Op(_, operands) => operands,
        }
    }
}

impl<'a> Importer<'a> {
    pub(super) fn declare_constant(&mut self, op: Spv, raw: Raw<'a>) -> Result<Entity> {
        let (ty_id, id, operands) = (raw.word(0)?, raw.word(1)?, raw.from(2)?);
        let ty = self.ty(ty_id)?;
        let pool = &mut self.module.pool;
        if pool.types.facts(ty).runtime {
            return invalid("a constant holds a run-time array");
        }
        let constant = match (op, ty.as_scalar()) {
            (Spv::Undef, _) => pool.undef(ty),
            (Spv::ConstantNull, _) => pool.zero(ty),
            (Spv::ConstantTrue | Spv::SpecConstantTrue, Some(Scalar::Bool)) => pool.splat(ty, 1),
            (Spv::ConstantFalse | Spv::SpecConstantFalse, Some(Scalar::Bool)) => pool.splat(ty, 0),
            (Spv::Constant | Spv::SpecConstant, Some(scalar)) if scalar != Scalar::Bool => {
                let high = if scalar.bits() == 64 { words::word(operands, 1)? } else { 0 };
                pool.splat(ty, u64::from(high) << 32 | u64::from(words::word(operands, 0)?))
            }
            (Spv::ConstantComposite | Spv::SpecConstantComposite, _) => {
                return self.derive(ty_id, Source::Op(Spv::CompositeConstruct, operands));
            }
            (Spv::SpecConstantOp, _) => {
                let Some(op) = Spv::from_u32(raw.word(2)?) else {
                    return invalid("an unknown opcode");
                };
                return self.derive(ty_id, Source::Op(op, raw.from(3)?));
            }
            (
                Spv::ConstantTrue
                | Spv::SpecConstantTrue
                | Spv::ConstantFalse
                | Spv::SpecConstantFalse
                | Spv::Constant
                | Spv::SpecConstant,
                _,
            ) => {
                return invalid("the constant does not fit its type");
            }
            _ => return unsupported("this kind of constant"),
        };
        let is_special =
            matches!(op, Spv::SpecConstant | Spv::SpecConstantTrue | Spv::SpecConstantFalse);
        let Some(spec_id) = self
            .annotations
            .literal((id, None), Decoration::SpecId)
            .filter(|_| is_special)
            .map(SpecId)
        else {
            return Ok(Entity::Const(constant, ty_id));
        };
        let given = self.options.specialization.get(&spec_id);
        let folded = given.map_or(constant, |&bits| {
            pool.splat(ty, if ty == Type::BOOL { (bits != 0).into() } else { bits })
        });
        let source = Source::Leaf { id: spec_id, default: constant, declared: None };
        let frozen = ty == Type::BF16;
        self.specialised.push(Specialised { ty: ty_id, source, folded: Some(folded), frozen });
        Ok(Entity::Specialised(self.specialised.len() as u32 - 1))
    }

    fn derive(&mut self, ty: Id, source: Source<'a>) -> Result<Entity> {
        let mut inputs = Vec::new();
        let mut is_special = false;
        for &input in source.inputs() {
            inputs.push(match self.entity(input)? {
                Entity::Const(constant, ty) => Some((constant, ty)),
                Entity::Specialised(index) => {
                    let input = &self.specialised[index as usize];
                    is_special = true;
                    input.folded.map(|constant| (constant, input.ty))
                }
                _ => return invalid(format!("%{input} is no constant")),
            });
        }
        let folded = match (source, inputs.into_iter().collect::<Option<Vec<_>>>()) {
            (Source::Op(op, operands), Some(inputs)) => {
                self.fold(op, ty, &inputs, &operands[inputs.len()..])?
            }
            _ => None,
        };
        if folded.is_some_and(|constant| Ok(self.module.pool.const_type(constant)) != self.ty(ty)) {
            return invalid("the constant does not fit its type");
        }
        if let Some(constant) = folded.filter(|_| !is_special) {
            return Ok(Entity::Const(constant, ty));
        }
        self.specialised.push(Specialised { ty, source, folded, frozen: false });
        Ok(Entity::Specialised(self.specialised.len() as u32 - 1))
    }

    fn fold(
        &mut self,
        op: Spv,
        ty_id: Id,
        inputs: &[(Const, Id)],
        literals: &[u32],
    ) -> Result<Option<Const>> {
        let ty = self.ty(ty_id)?;
        match (op, inputs) {
            _ if self.module.pool.types.facts(ty).cooperative => Ok(None),
            (Spv::CompositeConstruct, _) => {
                for (index, &(part, _)) in (0..).zip(inputs) {
                    if self.module.pool.const_type(part) != self.ty(self.part(ty_id, index)?.0)? {
                        return invalid(format!("part {index} has the wrong type"));
                    }
                }
                let parts = self.reorder(ty_id, inputs.iter().map(|&(part, _)| part).collect())?;
                Ok(Some(self.module.pool.composite(ty, parts)))
            }
            (Spv::CompositeExtract, &[(mut constant, mut ty_id)]) => {
                for &index in literals {
                    let (part_ty, number) = self.part(ty_id, index)?;
                    let Some(part) = self.module.pool.const_part(constant, number) else {
                        return Ok(None);
                    };
                    (constant, ty_id) = (part, part_ty);
                }
                Ok(Some(constant))
            }
            (Spv::Select, &[(condition, _), (yes, _), (no, _)]) => {
                let pool = &self.module.pool;
                let chosen = pool.bits(condition).map(|bits| if bits == 0 { no } else { yes });
                Ok(chosen.filter(|&chosen| pool.const_type(chosen) == ty))
            }
            _ => {
                let pool = &mut self.module.pool;
                let result = || {
                    let bits: Option<Vec<u64>> =
                        inputs.iter().map(|&(input, _)| pool.bits(input)).collect();
                    let (prim, bits) = (core_prim(op)?, bits?);
                    let types: Vec<Type> = inputs.iter().map(|it| pool.const_type(it.0)).collect();
                    prim.signature().check(&types, ty).ok()?;
                    evaluate(prim, types.first()?.as_scalar()?, ty.as_scalar()?, &bits)
                };
                Ok(result().map(|bits| pool.splat(ty, bits)))
            }
        }
    }

    /// The constant `id`, which from now on no pipeline can change.
    pub(super) fn fixed(&mut self, id: Id) -> Result<Const> {
        let constant = match self.entity(id)? {
            Entity::Const(constant, _) => return Ok(constant),
            Entity::Specialised(index) => self.specialised[index as usize].folded,
            _ => return unsupported(format!("%{id} where the IR needs a constant")),
        };
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if let Entity::Specialised(index) = self.entity(id)? {
                let input = &mut self.specialised[index as usize];
                if !std::mem::replace(&mut input.frozen, true) {
                    pending.extend(input.source.inputs());
                }
            }
        }
        constant.map_or_else(
            || {
                unsupported(format!(
                    "a declaration depends on %{id}, whose value cannot be worked out"
                ))
            },
            Ok,
        )
    }

    pub(super) fn fixed_word(&mut self, id: Id) -> Result<u32> {
        let constant = self.fixed(id)?;
        let word = self.module.pool.bits(constant).and_then(|bits| u32::try_from(bits).ok());
        word.map_or_else(|| invalid(format!("%{id} is no 32-bit number")), Ok)
    }

    /// The value of the specialised constant `id` in the function that is being read.
    pub(super) fn specialised_value(&mut self, id: Id) -> Result<Value> {
        let resumed = (self.at.block, self.at.attrs);
        (self.at.block, self.at.attrs) = (self.at.prologue, Attrs::NONE);
        // Inputs are declared before their users, so this ends.
        let mut pending = vec![(id, false)];
        while let Some((id, has_inputs)) = pending.pop() {
            let Entity::Specialised(index) = self.entity(id)? else { continue };
            let Specialised { ty, source, folded, frozen } = self.specialised[index as usize];
            let value = match (source, folded) {
                _ if self.at.specialised.contains_key(&id) => continue,
                (_, Some(constant)) if frozen => self.builder().constant(constant),
                (Source::Leaf { id: spec_id, default, declared }, _) => {
                    let spec =
                        declared.map_or_else(|| self.declare_spec(id, spec_id, default), Ok)?;
                    self.specialised[index as usize].source =
                        Source::Leaf { id: spec_id, default, declared: Some(spec) };
                    self.builder().spec(spec)
                }
                (Source::Op(op, operands), _) if has_inputs => {
                    match self.compute(op, ty, operands)? {
                        Some(value) if self.builder().ty(value) == self.ty(ty)? => value,
                        _ => return invalid(format!("Op{op:?} cannot give the constant %{id}")),
                    }
                }
                (Source::Op(..), _) => {
                    pending.push((id, true));
                    pending.extend(source.inputs().iter().map(|&input| (input, false)));
                    continue;
                }
            };
            self.at.specialised.insert(id, value);
        }
        (self.at.block, self.at.attrs) = resumed;
        Ok(self.at.specialised[&id])
    }

    fn declare_spec(&mut self, id: Id, spec_id: SpecId, default: Const) -> Result<Spec> {
        match self.module.specs.iter().find(|(_, other)| other.id == spec_id) {
            Some((spec, other)) if other.default == default => Ok(spec),
            Some(_) => unsupported(format!(
                "two different specialisation constants with the id {}",
                spec_id.0
            )),
            None => {
                let name = self
                    .annotations
                    .name((id, None))
                    .map_or_else(|| format!("spec{}", spec_id.0), ToString::to_string);
                Ok(self.module.specs.push(SpecData { name, id: spec_id, default }))
            }
        }
    }
}
