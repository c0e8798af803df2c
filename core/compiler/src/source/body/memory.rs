//! Variables and places, and what loads and stores them.

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ir::{
    Attrs, Block, Event, Global, InstData, Op, Root, Scalar, Type, TypeData, Value, Var,
};

use super::{Body, cells};
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::text::expr::{Binding, Expr, Facts, Sign};
use crate::source::text::stmt::Stmt;
use crate::source::{Habit, Result, lacks};

/// Something that can be assigned.
pub(super) struct Place {
    pub expr: Expr,
    /// The text before its last step, and that index, if it is computed.
    last: Option<(String, Expr)>,
    /// WGSL lets only its atomic functions touch it.
    pub is_atomic: bool,
    /// It is part of a vector, so nothing can point at it.
    pub is_lane: bool,
}

impl From<Expr> for Place {
    fn from(expr: Expr) -> Self {
        Self { expr, last: None, is_atomic: false, is_lane: false }
    }
}

impl Body<'_, '_> {
    /// Declares the variables that cannot wait for their first store, since that is partial, or in a block that
    /// ends before their last use.
    pub(super) fn declare_vars(&mut self) {
        let func = self.func;
        let (mut open, mut homes) = (Vec::<Block>::new(), FxHashMap::<Var, Block>::default());
        let (mut early, mut seen) = (Vec::new(), FxHashSet::default());
        for event in func.walk() {
            match event {
                Event::EnterBlock(block) => open.push(block),
                Event::ExitBlock(_) => _ = open.pop(),
                Event::Inst(inst) => {
                    let Some((Root::Var(var), path)) = func[inst].place() else { continue };
                    let starts = path.is_empty() && matches!(func[inst].op, Op::Store(_));
                    let is_within = match homes.get(&var) {
                        Some(home) => open.contains(home),
                        None => starts,
                    };
                    homes.entry(var).or_insert(open[open.len() - 1]);
                    early.extend((!is_within && seen.insert(var)).then_some(var));
                }
                Event::ExitInst(_) => {}
            }
        }
        early.into_iter().for_each(|var| self.declare_var(var, None));
    }

    fn declare_var(&mut self, var: Var, initial: Option<Expr>) {
        let name = self.name(self.func[var].attrs, "x");
        self.declare(name.clone(), self.func[var].ty, self.w.home, initial);
        self.vars.insert(var, name);
    }

    pub(super) fn place(&mut self, data: &InstData) -> Result<Place> {
        let (module, (root, path)) = (self.w.module, data.place().expect("the op names a place"));
        let facts = Facts { reads: cells(root), ..Facts::VARIES };
        let (expr, is_atomic) = match root {
            Root::Var(var) => {
                (Expr::name(self.vars[&var].clone(), self.func[var].ty, self.w.home, facts), false)
            }
            Root::Global(global) => {
                let it = &self.w.globals[&global];
                (
                    Expr::name(it.text.clone(), module.globals[global].ty, it.flavour.sign, facts),
                    it.flavour.is_atomic,
                )
            }
            Root::Pointer => return lacks("untyped pointers"),
        };
        let mut place = Place::from(expr);
        for &step in path {
            let (types, whole) = (&module.pool.types, &place.expr);
            let is_lane = matches!(types.get(whole.ty), TypeData::Vector(..));
            let count = types.part_count(whole.ty).unwrap_or(i32::MAX as u32);
            let fixed = self.func.const_bits(&module.pool, step).filter(|&it| it < count.into());
            place = match fixed {
                Some(index) => self.part(whole, index as u32).into(),
                None => {
                    let index = self.index(step);
                    let part = whole.then(
                        &format!("[{}]", index.text),
                        types.part(whole.ty, None).expect("it has parts"),
                    );
                    let facts = Facts { faults: true, ..part.facts.with(index.facts) };
                    let last = Some((whole.text.clone(), index));
                    Place {
                        expr: Expr { facts, is_plain: false, ..part },
                        last,
                        is_atomic: false,
                        is_lane,
                    }
                }
            };
            place.is_lane = is_lane;
        }
        place.is_atomic = is_atomic && !place.is_lane && place.expr.ty == Type::I32;
        Ok(place)
    }

    /// A compiler refuses a constant index that is out of range, even in code that never runs.
    fn index(&mut self, step: Value) -> Expr {
        let index = self.take(step);
        let index = if index.ty == Type::I32 {
            index
        } else {
            self.resized(index, Scalar::I32, Sign::Signed)
        };
        if index.facts.acts { self.bind(index, Attrs::NONE) } else { self.hidden(index) }
    }

    pub(super) fn load(&mut self, data: &InstData) -> Result<Expr> {
        let Place { expr, is_atomic, .. } = self.place(data)?;
        self.flush(0);
        if is_atomic {
            return Ok(Expr {
                text: format!("atomicLoad(&{})", expr.text),
                is_plain: false,
                ..expr
            });
        }
        let is_cast = expr.ty.basic().is_some()
            && self.w.syntax.way(Habit::Constructors, "load", 3) == Some(0);
        Ok(if is_cast { self.w.cast(expr.clone(), expr.ty, expr.sign) } else { expr })
    }

    pub(super) fn store(&mut self, data: &InstData) -> Result<()> {
        let (mut value, (root, _)) = (self.take(data.args[0]), data.place().expect("it stores"));
        if let Root::Var(var) = root
            && !self.vars.contains_key(&var)
        {
            self.declare_var(var, Some(value));
            return Ok(());
        }
        // Languages differ in when they find the place.
        if value.facts.acts && data.args.len() > 1 {
            value = self.bind(value, Attrs::NONE);
        }
        let place = self.place(data)?;
        self.flush(cells(root));
        self.assign(&place, value);
        Ok(())
    }

    pub(super) fn assign(&mut self, place: &Place, value: Expr) {
        let text = self.assignment(place, value, false);
        self.out.push(Stmt::Act(text));
    }

    /// The text that stores `value`. It is compound where it can be, if that is `usual` there or a habit.
    pub(super) fn assignment(&mut self, place: &Place, value: Expr, is_usual: bool) -> String {
        let Expr { ty, sign, .. } = place.expr;
        let mut value = self.w.assigned(value, sign);
        if place.is_atomic {
            return format!("atomicStore(&{}, {})", place.expr.text, value.text);
        }
        let is_compound = |(operator, left, _): &mut (&str, Expr, Expr)| {
            ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"].contains(operator)
                && left.text == place.expr.text
                && (is_usual || self.shows(Habit::Compound, operator))
        };
        let is_own_sign = value.sign == sign;
        let (operator, mut value) = match value.parts.take_if(|it| is_own_sign && is_compound(it)) {
            Some(parts) => (parts.0, parts.2),
            None => ("", value),
        };
        let mut target = self.target(place, &mut value);
        let is_one = ty == Type::I32 && ["1", "1u", "1i"].contains(&&value.text[..]);
        if is_one && ["+", "-"].contains(&operator) {
            let is_prefix = self.dialect() != Wgsl
                && self.w.syntax.way(Habit::Compound, "prefix", 2) == Some(0);
            return if is_prefix {
                format!("{operator}{operator}{target}")
            } else {
                format!("{target}{operator}{operator}")
            };
        }
        if ty.lanes() > 1
            && value.ty == ty
            && self.dialect() != Wgsl
            && self.shows(Habit::Swizzles, "target")
        {
            let turned = self.swizzle((1..=ty.lanes()).map(|lane| lane % ty.lanes()));
            (target, value) = (target + &turned, value.then(&turned, ty));
        }
        format!("{target} {operator}= {}", value.text)
    }

    /// The left side of an assignment. A habit may give it an effect, on which `value` then depends.
    fn target(&mut self, place: &Place, value: &mut Expr) -> String {
        let Some((whole, index)) = place.last.as_ref().filter(|_| !self.is_bare) else {
            return place.expr.text.clone();
        };
        let is_ordered =
            matches!(self.dialect(), Wgsl | Glsl) && value.ty == Type::I32 && value.facts.varies;
        match self.w.syntax.way(Habit::Effects, "place", 2) {
            Some(0) if is_ordered => {
                let index = self.w.signed(index.clone(), value.sign);
                let cell = self.temporary(index);
                let call = self.exchanged(&cell, std::mem::replace(value, cell.clone()));
                format!("{whole}[{}]", call.text)
            }
            Some(_) if self.dialect() != Wgsl => {
                format!("{whole}[{}++]", self.temporary(index.clone()).text)
            }
            _ if self.dialect() == Wgsl && !place.is_lane && self.shows(Habit::Inout, "place") => {
                let pointer = Expr::new(
                    format!("&{}", place.expr.text),
                    Binding::Unary,
                    value.ty,
                    value.sign,
                    Facts::VARIES,
                );
                format!("*{}", self.bind(pointer, Attrs::NONE).text)
            }
            _ => place.expr.text.clone(),
        }
    }

    pub(super) fn length(&mut self, global: Global, data: &InstData) -> Result<Expr> {
        let array = self.place(data)?.expr.text;
        let (text, sign) = match self.dialect() {
            Wgsl => (format!("arrayLength(&{array})"), Sign::Unsigned),
            Glsl => (format!("{array}.length()"), Sign::Signed),
            Hlsl | Slang => {
                let text = format!(
                    "uint $() {{\n  uint count, stride;\n  {array}.GetDimensions(count, stride);\n  return count;\n}}"
                );
                (
                    self.w.helper(&format!("{}_length", self.w.module.globals[global].name), &text)
                        + "()",
                    Sign::Unsigned,
                )
            }
        };
        Ok(Expr::new(text, Binding::Postfix, Type::I32, sign, Facts::VARIES))
    }
}
