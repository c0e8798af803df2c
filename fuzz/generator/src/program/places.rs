//! Finding places in the cells that are in scope.

use warpcheck_ir::{Flag, Root, Type, TypeData, Value};

use super::{Cell, Gen};

impl Gen<'_, '_> {
    /// A new variable that holds `value`, in scope until the region ends.
    pub fn declare(&mut self, value: Value) -> Cell {
        let value = self.tamed(value);
        let cell = Cell {
            root: self.b().var_from(value).into(),
            path: Vec::new(),
            ty: self.ty(value),
            writable: true,
        };
        self.frame.cells.push(cell.clone());
        cell
    }

    /// A cell in scope that passes `test`; recent ones are likelier.
    pub fn some_cell(&mut self, test: impl Fn(&Self, &Cell) -> bool) -> Option<Cell> {
        let private = |&global| Cell {
            root: Root::Global(global),
            path: Vec::new(),
            ty: self.module.globals[global].ty,
            writable: true,
        };
        let all = self.frame.cells.iter().rev().cloned().chain(self.privates.iter().map(private));
        let mut fitting: Vec<Cell> = all.filter(|cell| test(self, cell)).collect();
        let [a, b] = [(); 2].map(|()| self.dice.below(fitting.len() as u32) as usize);
        (!fitting.is_empty()).then(|| fitting.swap_remove(a.min(b)))
    }

    fn holds(&self, whole: Type, wanted: Type) -> bool {
        whole == wanted
            || match self.module.pool.types.get(whole) {
                TypeData::Struct(members) => {
                    members.iter().any(|member| self.holds(member.ty, wanted))
                }
                _ => self
                    .module
                    .pool
                    .types
                    .part(whole, None)
                    .is_some_and(|part| self.holds(part, wanted)),
            }
    }

    /// A part of `cell` that holds a `wanted`, or any part. `None` if it has no such part.
    pub fn step_into(&mut self, cell: &Cell, wanted: Option<Type>) -> Option<Cell> {
        let types = &self.module.pool.types;
        let count = types.part_count(cell.ty)?;
        let (step, ty) = if let TypeData::Struct(members) = types.get(cell.ty) {
            let fields = (0..count).zip(members).map(|(index, member)| (index, member.ty));
            let fitting: Vec<_> = fields
                .filter(|&(_, ty)| wanted.is_none_or(|wanted| self.holds(ty, wanted)))
                .collect();
            let (index, ty) = self.dice.among(&fitting)?;
            (self.word(index), ty)
        } else {
            let (ty, index) = (types.part(cell.ty, None)?, self.dice.below(count));
            (if self.dice.chance(55) { self.word(index) } else { self.index(count) }, ty)
        };
        Some(Cell { path: [&cell.path[..], &[step]].concat(), ty, ..*cell })
    }

    /// `cell` or a part of it, at any depth.
    pub fn somewhere_in(&mut self, mut cell: Cell) -> Cell {
        while self.dice.chance(80) || self.module.pool.types.facts(cell.ty).leaves > 16 {
            let Some(part) = self.step_into(&cell, None) else { break };
            cell = part;
        }
        cell
    }

    /// A place of type `ty` in some cell that is in scope.
    pub fn place_of(&mut self, ty: Type, writable: bool) -> Option<Cell> {
        let mut cell =
            self.some_cell(|g, cell| cell.writable >= writable && g.holds(cell.ty, ty))?;
        while cell.ty != ty {
            cell = self.step_into(&cell, Some(ty))?;
        }
        Some(cell)
    }

    pub fn load(&mut self, cell: &Cell) -> Value {
        let value = self.b().load(cell.root, &cell.path);
        self.mark_volatile();
        value
    }

    /// At times, says of the last access that it must happen as it stands.
    fn mark_volatile(&mut self) {
        if self.plan.marks_volatile && self.dice.chance(30) {
            self.b().flag(Flag::Volatile);
        }
    }

    pub fn store(&mut self, cell: &Cell, value: Value) {
        let value = self.tamed(value);
        self.b().store(cell.root, &cell.path, value);
        self.mark_volatile();
    }

    /// Loads a `ty` from some cell that is in scope.
    pub fn load_some(&mut self, ty: Type) -> Option<Value> {
        // An index is an operand too; drawing it must not lead back here without end.
        if !self.has_room() {
            return None;
        }
        let place = self.place_of(ty, false)?;
        Some(self.load(&place))
    }
}
