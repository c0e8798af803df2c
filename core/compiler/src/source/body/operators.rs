//! Infix operators, and the habits that show in operands.

use warpcheck_ir::{Attrs, Effect, Prim, Scalar, Type};

use super::Body;
use crate::source::Dialect::{Glsl, Hlsl, Wgsl};
use crate::source::Habit;
use crate::source::text::expr::{Binding, Expr, Facts, Sign};

impl Body<'_, '_> {
    /// An operator of the op table, with the habits that show in its operands.
    pub(super) fn operation(
        &mut self,
        prim: Prim,
        (mut operator, mut binding): (&'static str, Binding),
        mut args: [Expr; 2],
        ty: Type,
    ) -> Expr {
        if matches!(prim, Prim::LAnd | Prim::LOr) && ty == Type::BOOL {
            if self.dialect() == Wgsl && self.shows(Habit::ShortCircuit, prim.name()) {
                (operator, binding) =
                    if prim == Prim::LAnd { ("&&", Binding::And) } else { ("||", Binding::Or) };
            }
            let is_guarded = self.w.syntax.way(Habit::ShortCircuit, prim.name(), 2) == Some(0);
            if is_guarded && !self.is_bare && self.dialect() != Hlsl {
                return self.guarded(prim, args);
            } else if binding <= Binding::And && args[1].facts.acts {
                args[1] = self.bind(args[1].clone(), Attrs::NONE);
            }
        } else if self.dialect() == Wgsl {
            self.exchange(prim, &mut args);
        }
        if self.shows(Habit::Implicit, prim.name())
            && args[0].facts.varies
            && args[0].literal.is_none()
        {
            self.shorten(binding, ty, &mut args[1]);
        }
        let has_comma =
            self.dialect() != Wgsl && !self.is_bare && !args[0].is_plain && args[0].facts.varies;
        if has_comma && self.w.syntax.way(Habit::Comma, prim.name(), 3) == Some(0) {
            let (name, first) = (self.w.fresh("t"), &args[0]);
            self.declare(name.clone(), first.ty, first.sign, None);
            args[0] = Expr::new(
                format!("({name} = {}, {name})", first.text),
                Binding::Postfix,
                first.ty,
                first.sign,
                first.facts,
            );
        }
        self.infix(operator, binding, args, ty)
    }

    /// `a && b` as `(a || (t = false)) && t`, where `t` starts as `b`; and `a || b` likewise.
    fn guarded(&mut self, prim: Prim, [first, second]: [Expr; 2]) -> Expr {
        let mut operators = [("||", Binding::Or), ("&&", Binding::And)];
        operators.rotate_left(usize::from(prim == Prim::LOr));
        let (cell, settled) = (
            self.temporary(second),
            self.w.number(Scalar::Bool, (prim == Prim::LOr).into(), Sign::Unsigned),
        );
        let effect = match self.dialect() {
            Wgsl => self.stored(&cell, settled),
            _ => Expr { text: format!("({} = {})", cell.text, settled.text), ..cell.clone() },
        };
        let [(inner, inner_binding), (outer, outer_binding)] = operators;
        let left = self.infix(inner, inner_binding, [first, effect], Type::BOOL);
        self.infix(outer, outer_binding, [left, cell], Type::BOOL)
    }

    /// Leaves it to the language to make `operand` a vector, or a number of the other operand's type.
    fn shorten(&mut self, binding: Binding, ty: Type, operand: &mut Expr) {
        let bits = operand.literal.and_then(|it| self.w.module.pool.splat_bits(it));
        let Some((bits, scalar)) = bits.zip(operand.ty.component()) else { return };
        let spreads = ty == operand.ty
            && (binding >= Binding::Sum || self.dialect() != Wgsl && scalar.is_int());
        if operand.ty.lanes() > 1 && !spreads {
            return;
        }
        let Expr { mut text, binding, facts, .. } = self.w.number(scalar, bits, operand.sign);
        let is_small = scalar == Scalar::I32
            && bits < 1 << 31
            && (self.dialect() == Wgsl || operand.sign == Sign::Signed);
        if is_small || self.dialect() == Wgsl && scalar == Scalar::F32 && !facts.varies {
            text.truncate(
                text.len() - usize::from(text.ends_with(['u', 'i']) || scalar == Scalar::F32),
            );
        }
        *operand =
            Expr { text, binding, ty: Type::scalar(scalar), literal: None, ..operand.clone() };
    }

    /// Has the second of two operands change the variable that the first one reads, where the first must be
    /// evaluated first.
    pub(super) fn exchange(&mut self, prim: Prim, args: &mut [Expr]) {
        let [first, second] = args else { return };
        let is_ordered =
            matches!(self.dialect(), Wgsl | Glsl) && prim.effect() != Effect::Convergent;
        if is_ordered
            && !self.is_bare
            && (first.ty, first.sign) == (second.ty, second.sign)
            && first.ty.basic().is_some()
            && second.facts.varies
            && self.w.syntax.way(Habit::Effects, prim.name(), 3) == Some(0)
        {
            let is_swapped = self.w.syntax.seed.is_multiple_of(2);
            let cell = self.temporary(first.clone());
            (*first, *second) = match is_swapped {
                true => (self.exchanged(&cell, second.clone()), cell),
                // The other order gives both operands the value of the second.
                false => {
                    let call = self.stored(&cell, second.clone());
                    (cell, call)
                }
            };
            (first.is_plain, second.is_plain) = (false, false);
        }
    }

    /// A call that stores `value` in `cell`, and gives what it held.
    pub(super) fn exchanged(&mut self, cell: &Expr, value: Expr) -> Expr {
        self.through(cell, value, "exchange", "old")
    }

    /// A call that stores `value` in `cell`, and gives it.
    fn stored(&mut self, cell: &Expr, value: Expr) -> Expr {
        self.through(cell, value, "keep", "value")
    }

    fn through(&mut self, cell: &Expr, value: Expr, name: &str, result: &str) -> Expr {
        let ty = self.w.type_name(cell.ty, cell.sign);
        let (text, address) = match self.dialect() {
            Wgsl => {
                let old = if result == "old" { " let old = *cell;" } else { "" };
                (
                    format!(
                        "fn $(cell: ptr<function, {ty}>, value: {ty}) -> {ty} {{{old} *cell = value; return {result}; }}"
                    ),
                    "&",
                )
            }
            _ => {
                let old =
                    if result == "old" { format!(" {ty} old = cell;") } else { String::new() };
                (
                    format!(
                        "{ty} $(inout {ty} cell, {ty} value) {{{old} cell = value; return {result}; }}"
                    ),
                    "",
                )
            }
        };
        let text =
            format!("{}({address}{}, {})", self.w.helper(name, &text), cell.text, value.text);
        Expr::new(text, Binding::Postfix, cell.ty, cell.sign, value.facts.with(Facts::VARIES))
    }

    pub(super) fn infix(
        &mut self,
        operator: &'static str,
        binding: Binding,
        [left, right]: [Expr; 2],
        ty: Type,
    ) -> Expr {
        let is_terse = self.dialect() != Wgsl
            && binding > Binding::Loose
            && self.shows(Habit::Precedence, operator);
        let operand = |it: &Expr, is_left| {
            // `a < b > c` could be a template.
            let binds = (it.binding > binding || is_left && it.binding == binding)
                && (self.dialect() == Glsl || !it.text.contains(['<', '>']));
            match binding.plainly_takes(it.binding, is_left) || is_terse && binds {
                true => it.text.clone(),
                false => format!("({})", it.text),
            }
        };
        let text = format!("{} {operator} {}", operand(&left, true), operand(&right, false));
        let (sign, facts) = (left.sign, Facts::of([&left, &right]));
        let parts =
            Box::new((operator, Expr { parts: None, ..left }, Expr { parts: None, ..right }));
        Expr { parts: Some(parts), ..Expr::new(text, binding, ty, sign, facts) }
    }
}
