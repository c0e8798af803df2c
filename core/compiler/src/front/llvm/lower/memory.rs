//! Translates `alloca`, `getelementptr`, `load` and `store`.

use warpcheck_ir::{Root, Value, Values};

use super::super::ast::{Instruction, Operand, Term};
use super::super::constants::{Stride, strides};
use super::super::error::{Error, Result};
use super::super::points_to::{Object, Origin};
use super::super::types::{Atom, Ty};
use super::access::{Pointer, advance};
use super::values::one;
use super::{Lowerer, cast};

impl<'t> Lowerer<'_, 't> {
    /// An address into one of `objects`. For a write, those that are constant are left out.
    pub(super) fn pointer_into(
        &mut self,
        address: Value,
        objects: &[Object],
        align: u32,
        writes: bool,
    ) -> Result<Pointer> {
        let known = &self.cx.objects;
        let mut targets: Vec<_> =
            objects.iter().filter_map(|&object| known.storage[object]).collect();
        if targets.is_empty()
            && known.points_to.object(Origin::Host).is_some_and(|host| objects.contains(&host))
        {
            return Err(Error::unsupported("following a pointer that the host left in a buffer"));
        }
        targets.retain(|target| target.is_writable || !writes);
        targets.sort_by_key(|target| target.address);
        for target in targets.iter().filter(|_| writes) {
            if let Root::Global(global) = target.root {
                self.written.insert(global);
            }
        }
        Ok(Pointer { address, targets, align })
    }

    pub(super) fn pointer(
        &mut self,
        operand: &Operand<'t>,
        align: u32,
        writes: bool,
    ) -> Result<Pointer> {
        let (Atom::Pointer { .. }, address) = self.get_scalar(operand)? else {
            return Err(Error::invalid("a pointer is needed here"));
        };
        self.pointer_into(
            address,
            &self.cx.objects.points_to.of(self.definition, operand),
            align,
            writes,
        )
    }

    pub(super) fn alloca(&mut self, instruction: &Instruction<'t>) -> Result<Values> {
        let (cx, Some(local)) = (self.cx, instruction.result) else { return Ok(Values::new()) };
        if let Some(&ty) = cx.objects.cells.get(&(self.definition, local)) {
            let var = |ty| {
                let zero = self.b.zero(ty);
                self.b.var_from(zero)
            };
            self.cells.insert(local, cx.program.types.holders(ty)?.into_iter().map(var).collect());
        }
        Ok(one(self.b.word(cx.objects.address(Origin::Stack(self.definition, local)).unwrap_or(0))))
    }

    pub(super) fn element_address(&mut self, element: Ty, args: &[Operand<'t>]) -> Result<Values> {
        let strides = strides(&self.cx.program.types, element, &args[1..])?;
        let args = args.iter().map(|arg| self.get(arg)).collect::<Result<Vec<_>>>()?;
        self.map_lanes(&args, |b, lanes| {
            let step = |address, (stride, &index): (&Stride, _)| {
                let (index, bytes) = match *stride {
                    Stride::Scaled(bytes) => (cast::index(b, index, true)?, bytes),
                    Stride::Field(bytes) => (b.word(1), bytes),
                };
                Ok(advance(b, address, index, bytes as u32))
            };
            strides.iter().zip(&lanes[1..]).try_fold(lanes[0].parts[0], step).map(one)
        })
    }

    pub(super) fn load(
        &mut self,
        pointer: &Operand<'t>,
        ty: Ty,
        align: Option<u32>,
    ) -> Result<Values> {
        if let Term::Local(local) = pointer.term
            && let Some(vars) = self.cells.get(&local)
        {
            return Ok(vars.iter().map(|&var| self.b.load(var, &[])).collect());
        }
        let types = &self.cx.program.types;
        Ok(self
            .pointer(pointer, align.unwrap_or(types.align(ty)), false)?
            .load(&mut self.b, &types.runs(ty)?))
    }

    pub(super) fn store(
        &mut self,
        value: &Operand<'t>,
        pointer: &Operand<'t>,
        align: Option<u32>,
    ) -> Result<Values> {
        let (types, value) = (&self.cx.program.types, self.get(value)?);
        if let Term::Local(local) = pointer.term
            && let Some(vars) = self.cells.get(&local)
        {
            vars.iter().zip(value.parts).for_each(|(&var, part)| self.b.store(var, &[], part));
        } else {
            let pointer = self.pointer(pointer, align.unwrap_or(types.align(value.ty)), true)?;
            pointer.store(&mut self.b, &types.runs(value.ty)?, &value.parts);
        }
        Ok(Values::new())
    }
}
