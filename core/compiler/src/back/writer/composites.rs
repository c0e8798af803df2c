//! Building vectors, matrices, arrays and structs, and taking them apart.

use rspirv::spirv::Op as Spv;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{Op, Scalar, Type, Value, Values};

use super::Id;
use super::body::{Code, Home, Ids, Val};

/// Aggregates are taken apart up to this many components.
const MAX_LEAVES: usize = 65_536;

impl Code<'_, '_> {
    /// An instruction whose operands and result all have one component type.
    pub(super) fn compose(&mut self, op: Spv, args: &[Value], ty: Type, literals: &[u32]) -> Val {
        let has_aggregate =
            ty.is_aggregate() || args.iter().any(|&arg| self.func.ty(arg).is_aggregate());
        let signed = if has_aggregate { self.w.signed } else { self.sign_among(args) };
        let mut operands: Ids = args.iter().map(|&arg| self.get_as(arg, signed)).collect();
        operands.extend_from_slice(literals);
        let ty = self.w.signed_ty(ty, signed);
        Val { id: self.op(op, ty, &operands), signed }
    }

    /// The op and operands that gave `value`, if the style folds them into their user.
    fn source(&self, value: Value) -> Option<(Op, &[Value])> {
        let data = &self.func[self.func.def_inst(value).filter(|_| self.w.style.deep_indexes)?];
        Some((data.op, &data.args))
    }

    /// The composite and index that `value` was extracted by.
    fn extracted(&self, value: Value) -> Option<(Value, u32)> {
        if let (Op::Extract(index), &[whole]) = self.source(value)? {
            Some((whole, index))
        } else {
            None
        }
    }

    /// Inserts each of `parts` into an undefined value.
    fn assemble_by_inserts(&mut self, parts: &[Value], ty: Type) -> Val {
        let signed = if ty.is_aggregate() { self.w.signed } else { self.sign_among(parts) };
        let ty = self.w.signed_ty(ty, signed);
        let mut id = self.w.undef(ty);
        for (index, &part) in (0..).zip(parts) {
            let part = self.get_as(part, signed);
            id = self.op(Spv::CompositeInsert, ty, &[part, id, index]);
        }
        Val { id, signed }
    }

    pub(super) fn construct(&mut self, mut parts: &[Value], ty: Type) -> Val {
        if let Some(constant) = self.specialised(parts, ty) {
            return constant;
        } else if self.w.style.undef_inserts && !parts.is_empty() {
            return self.assemble_by_inserts(parts, ty);
        }
        let mut operands = Values::new();
        while let Some(&first) = parts.first() {
            let lanes = |whole: Value| self.func.ty(whole).lanes();
            let is_next = |&whole: &Value| {
                (2..ty.lanes()).contains(&lanes(whole))
                    && (0..lanes(whole)).all(|lane| {
                        parts.get(usize::from(lane)).and_then(|&part| self.extracted(part))
                            == Some((whole, lane.into()))
                    })
            };
            let vector = self.extracted(first).map(|(whole, _)| whole).filter(is_next);
            operands.push(vector.unwrap_or(first));
            parts = &parts[vector.map_or(1, lanes).into()..];
        }
        self.compose(Spv::CompositeConstruct, &operands, ty, &[])
    }

    /// A vector of constants, some of them special, if the style declares those.
    fn specialised(&mut self, parts: &[Value], ty: Type) -> Option<Val> {
        let is_special = |&part: &Value| matches!(self.homes[part], Home::Specialised(it) if it.signed == self.w.signed);
        let is_known = |part: &Value| {
            is_special(part) || self.func.const_bits(&self.w.module.pool, *part).is_some()
        };
        let is_constant = parts.iter().any(is_special) && parts.iter().all(is_known);
        (self.w.style.spec_ops && ty.basic().is_some() && is_constant).then(|| {
            let (operands, ty) = (self.get_all(parts), self.w.ty(ty));
            Val {
                id: self.w.declare(Spv::SpecConstantComposite, ty, &operands),
                signed: self.w.signed,
            }
        })
    }

    pub(super) fn extract(&mut self, mut whole: Value, index: u32, ty: Type) -> Val {
        let mut indexes = Ids::from_slice(&[index]);
        while let Some((outer, index)) = self.extracted(whole) {
            indexes.insert(0, index);
            whole = outer;
        }
        self.compose(Spv::CompositeExtract, &[whole], ty, &indexes)
    }

    pub(super) fn insert(&mut self, whole: Value, index: u32, mut part: Value) -> Val {
        let (mut indexes, mut replaced) = (Ids::from_slice(&[index]), (whole, index));
        while let Some((Op::Insert(index), &[old, inner])) = self.source(part)
            && self.extracted(old) == Some(replaced)
        {
            indexes.push(index);
            (part, replaced) = (inner, (old, index));
        }
        self.compose(Spv::CompositeInsert, &[part, whole], self.func.ty(whole), &indexes)
    }

    /// The number of parts of a composite that is about to be taken apart; 0 if it is too large.
    pub(super) fn part_count(&mut self, ty: Type) -> u32 {
        let types = &self.w.module.pool.types;
        self.w.limit(
            types.facts(ty).leaves as usize,
            MAX_LEAVES,
            "components in an aggregate that is copied part by part",
        );
        types.part_count(ty).filter(|_| self.w.error.is_none()).unwrap_or(0)
    }

    /// A select on one `bool`. Before SPIR-V 1.4, that can only choose between scalars.
    pub(super) fn select(
        &mut self,
        ty: Type,
        signed: bool,
        [mut condition, yes, no]: [Id; 3],
    ) -> Id {
        let result = self.w.signed_ty(ty, signed);
        match ty.basic() {
            _ if self.w.target.version >= SpirvVersion::V1_4 => {}
            Some((_, 1)) => {}
            Some((_, lanes)) => {
                let mask = self.w.ty(ty.with_component(Scalar::Bool));
                condition = self.op(Spv::CompositeConstruct, mask, &[condition; 4][..lanes.into()]);
            }
            None => {
                let mut parts = Vec::new();
                for index in 0..self.part_count(ty) {
                    let part = self.w.module.pool.types.part(ty, Some(index.into())).unwrap_or(ty);
                    let part_id = self.w.ty(part);
                    let [yes, no] = [yes, no]
                        .map(|whole| self.op(Spv::CompositeExtract, part_id, &[whole, index]));
                    parts.push(self.select(part, self.w.signed, [condition, yes, no]));
                }
                return self.op(Spv::CompositeConstruct, result, &parts);
            }
        }
        self.op(Spv::Select, result, &[condition, yes, no])
    }
}
