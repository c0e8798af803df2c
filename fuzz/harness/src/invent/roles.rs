//! What a shader does with each integer that it is given, as a hint for the first values to try.
//!
//! A value is followed from its load through copies, variables, calls and conversions to the first
//! instructions that compute with it. Nothing rests on this being exact.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::dr::{Function, Instruction, Operand};
use rustc_hash::FxHashMap;
use spirv::{GlslStd450Op as Glsl, Op, Word};
use warpcheck_ir::launch::Element;
use warpcheck_script::reflect::{Reflection, Shape, TypeId};

/// Sweeps over the code. Each carries values through one more call.
const SWEEPS: usize = 4;
/// The places that one value is followed for, and the steps of each.
const MOST: usize = 8;

/// A use of a number. Of several, the first says most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// It becomes a pointer to this.
    Address(TypeId),
    /// It holds two 16-bit floats.
    Halves,
    /// It holds the bits of a float.
    Float,
    Divisor,
    Shift,
    /// It is ordered against another.
    Bound,
    Factor,
    Index,
    /// It is tested for equality.
    Flag,
    /// It is masked or taken apart.
    Bits,
    Term,
    Other,
}

/// All that is done with a number.
#[derive(Clone, Debug)]
pub(super) struct Usage {
    pub role: Role,
    /// The constants that it is compared with.
    pub keys: BTreeSet<u64>,
}

/// A variable or a specialisation constant, and the indices into it.
type Place = (Word, Vec<Option<u32>>);

pub(super) struct Roles<'a> {
    module: &'a Reflection,
    /// For a value, where it may come from; for a pointer, that of what it points to.
    sources: FxHashMap<Word, BTreeSet<Place>>,
    uses: BTreeMap<Place, Usage>,
}

fn glsl_op(inst: &Instruction) -> Option<Glsl> {
    if let Operand::LiteralExtInstInteger(number) = inst.operands.get(1)? {
        Glsl::from_u32(*number)
    } else {
        None
    }
}

impl Usage {
    fn add(&mut self, other: &Self) {
        self.role = self.role.min(other.role);
        self.keys.extend(other.keys.iter().take(MOST));
    }
}

impl<'a> Roles<'a> {
    /// Follows what is read from `roots` through `functions`.
    pub fn of(
        module: &'a Reflection,
        functions: &[&Function],
        roots: impl Iterator<Item = Word>,
    ) -> Self {
        let sources = roots.map(|id| (id, BTreeSet::from([(id, Vec::new())]))).collect();
        let mut roles = Self { module, sources, uses: BTreeMap::new() };
        let callees: FxHashMap<_, _> = functions.iter().map(|&it| (it.def_id(), it)).collect();
        for _ in 0..SWEEPS {
            for function in functions {
                function.all_inst_iter().for_each(|inst| roles.visit(inst, function, &callees));
            }
        }
        roles
    }

    /// What is done with the number at `path` in `root`; `None` if nothing is.
    pub fn usage(&self, root: Word, path: &[Option<u32>]) -> Option<Usage> {
        let own = self.uses.range((root, Vec::new())..(root + 1, Vec::new()));
        let agree = |(a, b): (&Option<u32>, &Option<u32>)| a.is_none() || b.is_none() || a == b;
        let mut uses =
            own.filter(|((_, used), _)| used.iter().zip(path).all(agree)).map(|(_, usage)| usage);
        let mut all = uses.next()?.clone();
        uses.for_each(|usage| all.add(usage));
        Some(all)
    }

    fn flow(&mut self, from: Word, steps: &[Option<u32>], to: Option<Word>) {
        let (Some(places), Some(to)) = (self.sources.get(&from), to) else { return };
        let deeper =
            |(root, path): &Place| (*root, path.iter().chain(steps).copied().take(MOST).collect());
        let places = Vec::from_iter(places.iter().map(deeper));
        let known = self.sources.entry(to).or_default();
        known.extend(places.into_iter().take(MOST.saturating_sub(known.len())));
    }

    fn note(&mut self, id: Word, role: Role, keys: &BTreeSet<u64>) {
        for place in self.sources.get(&id).into_iter().flatten() {
            let usage = Usage { role, keys: keys.clone() };
            self.uses.entry(place.clone()).and_modify(|it| it.add(&usage)).or_insert(usage);
        }
    }

    fn visit(
        &mut self,
        inst: &Instruction,
        within: &Function,
        callees: &FxHashMap<Option<Word>, &Function>,
    ) {
        let ids = Vec::from_iter(inst.operands.iter().filter_map(Operand::id_ref_any));
        let (module, result) = (self.module, inst.result_id);
        let literals = inst.operands.iter().filter_map(|it| {
            if let Operand::LiteralBit32(number) = it { Some(*number) } else { None }
        });
        let shape = inst.result_type.and_then(|ty| module.shape(TypeId(ty)));
        let element = shape.and_then(|it| it.element_at(0));
        let pointee = inst.result_type.and_then(|ty| module.pointee(ty));
        let roles = match (inst.class.opcode, &ids[..]) {
            (Op::AccessChain | Op::InBoundsAccessChain, [base, indices @ ..]) => {
                self.flow(
                    *base,
                    &Vec::from_iter(indices.iter().map(|&id| module.number(id))),
                    result,
                );
                return indices.iter().for_each(|&id| self.note(id, Role::Index, &BTreeSet::new()));
            }
            (Op::CompositeExtract, &[base]) => {
                return self.flow(base, &Vec::from_iter(literals.map(Some)), result);
            }
            (Op::Store | Op::CopyMemory, &[to, from, ..]) => {
                self.flow(from, &[], Some(to));
                if !is_local(to, within) {
                    self.note(from, Role::Other, &BTreeSet::new());
                }
                return;
            }
            (Op::ReturnValue, &[value]) => return self.flow(value, &[], within.def_id()),
            (Op::FunctionCall, [callee, args @ ..]) => {
                let params = callees.get(&Some(*callee)).into_iter().flat_map(|it| &it.parameters);
                args.iter()
                    .zip(params)
                    .for_each(|(&arg, param)| self.flow(arg, &[], param.result_id));
                return self.flow(*callee, &[], result);
            }
            (Op::ConvertUToPtr | Op::Bitcast, _) if pointee.is_some() => {
                [pointee.map_or(Role::Other, Role::Address); 2]
            }
            (Op::Bitcast, _) if element.is_some_and(|it| it.scalar().is_float()) => {
                [if matches!(shape, Some(Shape::Vector(Element::F16, _))) {
                    Role::Halves
                } else {
                    Role::Float
                }; 2]
            }
            (Op::IAdd, &[base, offset]) if element.is_some_and(|it| it.size() == 8) => {
                self.flow(base, &[], result);
                self.note(base, Role::Term, &BTreeSet::new());
                return self.note(offset, Role::Term, &BTreeSet::new());
            }
            (
                Op::Load
                | Op::CopyObject
                | Op::CopyLogical
                | Op::Bitcast
                | Op::UConvert
                | Op::SConvert
                | Op::Phi
                | Op::VectorShuffle,
                _,
            ) => {
                return ids.iter().for_each(|&id| self.flow(id, &[], result));
            }
            (Op::ArrayLength, _) => return,
            (Op::UDiv | Op::SDiv | Op::UMod | Op::SMod | Op::SRem, _) => {
                [Role::Bound, Role::Divisor]
            }
            (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic, _) => {
                [Role::Bits, Role::Shift]
            }
            (Op::IMul, _) => [Role::Factor; 2],
            (Op::IAdd | Op::ISub, _) => [Role::Term; 2],
            (Op::IEqual | Op::INotEqual | Op::Switch, _) => [Role::Flag; 2],
            (
                Op::BitwiseAnd
                | Op::BitwiseOr
                | Op::BitwiseXor
                | Op::BitFieldUExtract
                | Op::BitFieldSExtract,
                _,
            ) => [Role::Bits; 2],
            (Op::ImageRead | Op::ImageFetch, _) => [Role::Index; 2],
            (op, _)
                if (Op::UGreaterThan as u32..=Op::SLessThanEqual as u32).contains(&(op as u32)) =>
            {
                [Role::Bound; 2]
            }
            (Op::ExtInst, _) => match glsl_op(inst) {
                Some(Glsl::UnpackHalf2x16) => [Role::Halves; 2],
                Some(Glsl::UMin | Glsl::SMin | Glsl::UClamp | Glsl::SClamp) => [Role::Bound; 2],
                _ => [Role::Other; 2],
            },
            _ => [Role::Other; 2],
        };
        let constants = ids.iter().filter_map(|&id| module.number(id)).chain(literals);
        let keys = constants.filter(|_| roles[0] == Role::Flag).map(u64::from).collect();
        ids.iter().enumerate().for_each(|(at, &id)| self.note(id, roles[at.min(1)], &keys));
    }
}

fn is_local(pointer: Word, function: &Function) -> bool {
    let start = function.blocks.iter().take(1).flat_map(|block| &block.instructions);
    start
        .take_while(|it| matches!(it.class.opcode, Op::Variable | Op::Line))
        .any(|it| it.result_id == Some(pointer))
}
