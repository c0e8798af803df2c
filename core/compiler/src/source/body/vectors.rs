//! Vectors and other composites, and their parts.

use warpcheck_ir::{InstData, Op, Prim, Type, TypeData};

use super::Body;
use crate::source::text::expr::{Binding, Expr, Facts, listed};
use crate::source::text::stmt::Stmt;
use crate::source::{Habit, Result};

impl Body<'_, '_> {
    /// The letters of these `lanes`, after a dot.
    pub(super) fn swizzle(&self, lanes: impl IntoIterator<Item = u8>) -> String {
        let letters = if self.w.syntax.way(Habit::Swizzles, "letters", 2) == Some(0) {
            b"rgba"
        } else {
            b"xyzw"
        };
        std::iter::once('.')
            .chain(lanes.into_iter().map(|lane| letters[usize::from(lane)].into()))
            .collect()
    }

    /// Part `index` of `whole`.
    pub(super) fn part(&self, whole: &Expr, index: u32) -> Expr {
        let types = &self.w.module.pool.types;
        let suffix = match types.get(whole.ty) {
            TypeData::Struct(_) => format!(".m{index}"),
            TypeData::Vector(..) => self.swizzle([index as u8]),
            _ => format!("[{index}]"),
        };
        whole.then(&suffix, types.part(whole.ty, Some(index.into())).expect("the part is verified"))
    }

    /// These `lanes` of `vector`, perhaps by way of its reverse.
    fn picked(&self, vector: &Expr, lanes: &[u8], ty: Type) -> Expr {
        let last = vector.ty.lanes() - 1;
        if self.w.syntax.way(Habit::Swizzles, "twice", 2) == Some(0) {
            let reverse = vector.then(&self.swizzle((0..=last).rev()), vector.ty);
            return reverse.then(&self.swizzle(lanes.iter().map(|lane| last - lane)), ty);
        }
        vector.then(&self.swizzle(lanes.iter().copied()), ty)
    }

    pub(super) fn composite(&mut self, data: &InstData, ty: Type) -> Expr {
        let mut args = self.take_all(&data.args);
        let natural = args.iter().find(|it| it.literal.is_none()).unwrap_or(&args[0]).sign;
        let sign = if ty.is_aggregate() { self.w.home } else { natural };
        match data.op {
            Op::Extract(index) if args[0].ty.lanes() > 1 && !args[0].is_plain => {
                self.picked(&args[0], &[index as u8], ty)
            }
            Op::Extract(index) => self.part(&args[0], index),
            Op::Insert(index) => {
                let copy = self.temporary(args.remove(0));
                let part = self.w.assigned(args.remove(0), copy.sign);
                self.out.push(Stmt::Act(format!(
                    "{} = {}",
                    self.part(&copy, index).text,
                    part.text
                )));
                copy
            }
            Op::Shuffle(lanes) => self.shuffle(args, &lanes[..ty.lanes().into()], ty),
            _ => {
                let parts = args.into_iter().map(|it| self.w.signed(it, sign)).collect();
                self.w.construct(ty, sign, parts)
            }
        }
    }

    fn shuffle(&mut self, mut args: Vec<Expr>, lanes: &[u8], ty: Type) -> Expr {
        let (split, scalar) = (args[0].ty.lanes(), ty.component().expect("it is a vector"));
        let runs = Vec::from_iter(lanes.chunk_by(|a, b| (*a < split) == (*b < split)));
        let sign = args[usize::from(lanes[0] >= split)].sign;
        for (side, arg) in args.iter_mut().enumerate() {
            // What is not picked from is still evaluated, if it acts.
            let count = runs.iter().filter(|run| usize::from(run[0] >= split) == side).count();
            if count > 1 || count == 0 && arg.facts.acts {
                *arg = self.plain(arg.clone());
            }
        }
        let mut parts = Vec::new();
        for run in runs {
            let (side, lanes) = (
                usize::from(run[0] >= split),
                run.iter().map(|&it| if it < split { it } else { it - split }),
            );
            let part = self.picked(
                &args[side],
                &Vec::from_iter(lanes),
                Type::vector(scalar, run.len() as u8),
            );
            parts.push(self.w.signed(part, sign));
        }
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let text = format!("{}({})", self.w.type_name(ty, sign), listed(&parts));
        Expr::new(text, Binding::Postfix, ty, sign, Facts::of(&parts))
    }

    /// `prim` on each lane of `args`.
    pub(super) fn lanewise(&mut self, prim: Prim, args: Vec<Expr>, ty: Type) -> Result<Expr> {
        let args = Vec::from_iter(args.into_iter().map(|it| self.plain(it)));
        let (mut parts, lane) =
            (Vec::<Expr>::new(), Type::scalar(ty.component().expect("it is a vector")));
        for index in 0..ty.lanes().into() {
            let operands = args.iter().map(|it| self.part(it, index)).collect();
            let part = self.prim(prim, operands, lane)?;
            parts.push(match parts.first() {
                Some(first) => self.w.signed(part, first.sign),
                None => part,
            });
        }
        Ok(self.w.construct(ty, parts[0].sign, parts))
    }
}
