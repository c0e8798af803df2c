//! The ops of the op table, as their spellings say.

use warpcheck_ir::{Attrs, ConstData, Effect, Op, Prim, Rule, Scalar, Type};

use super::Body;
use crate::source::Dialect::{Glsl, Hlsl, Wgsl};
use crate::source::spelling::{self, Form, Spare, Spelling};
use crate::source::text::expr::{Binding, Expr, Facts, Sign, listed};
use crate::source::text::stmt::Stmt;
use crate::source::{Habit, Result, lacks};

/// The arguments and their number, if `text` is just one call of `name`.
pub(super) fn arguments<'a>(text: &'a str, name: &str) -> Option<(&'a str, usize)> {
    let inner = text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?;
    let (mut depth, mut count) = (0u32, 1);
    for byte in inner.bytes() {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 => count += 1,
            _ => {}
        }
    }
    Some((inner, count))
}

fn is_int(expr: &Expr) -> bool {
    expr.ty.component().is_some_and(Scalar::is_int)
}

impl Body<'_, '_> {
    pub(super) fn prim(&mut self, prim: Prim, mut args: Vec<Expr>, ty: Type) -> Result<Expr> {
        let signature = prim.signature();
        let subject = signature.subject().map_or(Type::I32, |(at, _)| args[at].ty);
        let Some(spelling) = spelling::of(self.dialect(), prim, subject, ty) else {
            return lacks(format!("the op {}", prim.name()));
        };
        if prim.effect() == Effect::Convergent {
            self.need_subgroups(Op::Prim(prim));
            self.need_shared(subject)?;
        }
        let is_own = |index: usize| {
            matches!(signature.params[index], Rule::Of(_) | Rule::Same | Rule::Component)
        };
        let own = || {
            args.iter()
                .enumerate()
                .filter(|&(index, it)| is_own(index) && is_int(it))
                .map(|it| it.1)
        };
        let natural = own().find(|it| it.literal.is_none()).or(own().next());
        let sign = spelling.takes.or(natural.map(|it| it.sign)).unwrap_or(Sign::Unsigned);
        self.shield(prim, &mut args);
        let signs = (0..args.len()).map(|index| if is_own(index) { sign } else { spelling.others });
        let signs = Vec::from_iter(signs);
        let promotes = self.promotes(prim, spelling, &args, sign);
        for (index, arg) in std::mem::take(&mut args).into_iter().enumerate() {
            let arg = match signature.params[index] {
                // A count has its subject's width in HLSL, and an exponent has 32 bits everywhere.
                Rule::Like(_) if prim == Prim::Ldexp => self.exponent(arg),
                Rule::Like(_) if self.dialect().is_like_hlsl() => {
                    self.resized(arg, subject.component().unwrap_or(Scalar::I32), sign)
                }
                _ if promotes => arg,
                _ => self.w.signed(arg, signs[index]),
            };
            args.push(arg);
        }
        let mut expr = self.spelled(prim, spelling, args, ty, spelling.gives.unwrap_or(sign))?;
        expr.facts.faults |= prim.effect() == Effect::MayFault;
        if prim.effect() == Effect::Convergent {
            (expr.facts.acts, expr.facts.varies) = (true, true);
        }
        Ok(expr)
    }

    /// Whether an operator may be left to make a signed operand unsigned, as the other one is.
    fn promotes(&self, prim: Prim, spelling: Spelling, args: &[Expr], sign: Sign) -> bool {
        matches!(spelling.form, Form::Infix(_, binding) if binding != Binding::Shift)
            && self.dialect() != Wgsl
            && sign == Sign::Unsigned
            && args[0].ty.component() == Some(Scalar::I32)
            && args.iter().any(|it| it.sign == sign)
            && self.shows(Habit::Implicit, prim.name())
    }

    /// No float tells exponents beyond these apart.
    fn exponent(&mut self, value: Expr) -> Expr {
        let (ty, mut value) = (value.ty, self.w.signed(value, Sign::Signed));
        if ty.component() == Some(Scalar::I64) {
            value = self.filled("clamp($0, $T(-4096), $T(4096))", vec![value], ty, Sign::Signed);
        }
        self.resized(value, Scalar::I32, Sign::Signed)
    }

    pub(super) fn resized(&mut self, value: Expr, scalar: Scalar, sign: Sign) -> Expr {
        let (ty, value) = (value.ty.with_component(scalar), self.w.signed(value, sign));
        if ty == value.ty { value } else { self.w.cast(value, ty, sign) }
    }

    /// The lanes of a literal.
    pub(super) fn literal_lanes(&self, expr: &Expr) -> Option<Vec<u64>> {
        let pool = &self.w.module.pool;
        match &pool[expr.literal?] {
            ConstData::Composite(_, parts) => parts.iter().map(|&it| pool.bits(it)).collect(),
            _ => Some(vec![pool.bits(expr.literal?).unwrap_or(0)]),
        }
    }

    /// Keeps operands from being constants where a compiler would refuse some values, even in code that never runs.
    fn shield(&mut self, prim: Prim, args: &mut [Expr]) {
        use Prim as P;
        let Some(last) = args.last() else { return };
        let (scalar, is_wgsl) =
            (args[0].ty.component().unwrap_or(Scalar::I32), self.dialect() == Wgsl);
        let last_is = |test: &dyn Fn(u64) -> bool| {
            self.literal_lanes(last).is_some_and(|it| it.into_iter().all(test))
        };
        let is_constant = !Facts::of(&*args).varies;
        let risky = match prim {
            P::UDiv | P::SDiv | P::URem | P::SRem | P::SMod => {
                !last_is(&|it| it != 0 && it != scalar.mask())
            }
            P::Shl | P::LShr | P::AShr => !last_is(&|it| it < scalar.bits().into()),
            P::ExtractLane | P::InsertLane => !last_is(&|it| it < args[0].ty.lanes().into()),
            P::UClamp | P::SClamp | P::FClamp | P::NClamp | P::Ldexp => is_wgsl,
            P::UBitExtract | P::SBitExtract | P::BitInsert => is_wgsl,
            P::ShuffleLane => is_wgsl && !last_is(&|it| it < 128),
            _ => false,
        };
        let mut hide = |at: usize| args[at] = self.hidden(args[at].clone());
        let overflows = matches!(prim, P::Shl | P::Bitcast | P::SDot | P::UDot)
            || scalar.is_float()
            || prim.signature().is_conversion();
        let last = prim.signature().params.len() - 1;
        if risky {
            hide(last);
        } else if is_wgsl && (prim == P::SmoothStep || is_constant && overflows) {
            hide(0);
        }
    }

    fn spelled(
        &mut self,
        prim: Prim,
        spelling: Spelling,
        mut args: Vec<Expr>,
        ty: Type,
        sign: Sign,
    ) -> Result<Expr> {
        Ok(match spelling.form {
            Form::Infix(operator, binding) => {
                let (right, left) = (args.remove(1), args.remove(0));
                Expr { sign, ..self.operation(prim, (operator, binding), [left, right], ty) }
            }
            Form::Prefix(operator) => {
                let text = format!("{operator}{}", args[0].within(Binding::Postfix));
                Expr::new(text, Binding::Unary, ty, sign, args[0].facts)
            }
            Form::Call(name) => {
                self.exchange(prim, &mut args);
                Expr::new(
                    format!("{name}({})", listed(&args)),
                    Binding::Postfix,
                    ty,
                    sign,
                    Facts::of(&args),
                )
            }
            Form::Template(template) => self.filled(template, args, ty, sign),
            Form::Statement(template, spare) => {
                let mut template = template.to_owned();
                let spare = match spare {
                    Spare::None => None,
                    Spare::Operand => Some((args[0].ty, args[0].sign)),
                    Spare::Exponent => Some((ty.with_component(Scalar::I32), Sign::Signed)),
                };
                for (mark, (ty, sign)) in
                    [("$o", (ty, sign))].into_iter().chain(spare.map(|it| ("$x", it)))
                {
                    let name = self.w.fresh("t");
                    template = template.replace(mark, &name);
                    args.push(self.declare(name, ty, sign, None));
                }
                let result = args[prim.signature().params.len()].clone();
                let text = self.filled(&template, args, ty, sign).text;
                self.out.push(Stmt::Act(text));
                result
            }
            Form::Lanewise => self.lanewise(prim, args, ty)?,
            Form::Conversion => self.w.cast(args.remove(0), ty, sign),
            Form::Special => self.special(prim, args, ty)?,
        })
    }

    /// `template`, with `args` in it.
    pub(super) fn filled(
        &mut self,
        template: &str,
        mut args: Vec<Expr>,
        ty: Type,
        sign: Sign,
    ) -> Expr {
        for (index, arg) in args.iter_mut().enumerate() {
            if template.matches(&format!("${index}")).count() > 1 {
                *arg = self.plain(arg.clone());
            }
        }
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (mark, rest) = piece.split_at(1);
            let stands_alone =
                (text.ends_with('(') || text.ends_with(", ")) && rest.starts_with([',', ')']);
            text += &match mark.parse::<usize>() {
                Ok(index) => {
                    args[index].within(if stands_alone { Binding::Shift } else { Binding::Postfix })
                }
                Err(_) => self.w.type_name(ty, sign),
            };
            text += rest;
        }
        Expr::new(text, Binding::Postfix, ty, sign, Facts::of(&args))
    }

    fn special(&mut self, prim: Prim, mut args: Vec<Expr>, ty: Type) -> Result<Expr> {
        Ok(match prim {
            Prim::Select => return self.select(args, ty),
            Prim::Bitcast
                if self.dialect() == Hlsl
                    && ty.lanes() > 1
                    && ty.component().is_some_and(|it| it.bits() == 64) =>
            {
                return self.lanewise(prim, args, ty);
            }
            Prim::Bitcast => self.w.bitcast(args.remove(0), ty),
            Prim::ExtractLane => {
                let facts = Facts::of(&args);
                Expr { facts, is_plain: false, ..args[0].then(&format!("[{}]", args[1].text), ty) }
            }
            _ => {
                let vector = self.temporary(args.remove(0));
                self.out.push(Stmt::Act(format!(
                    "{}[{}] = {}",
                    vector.text, args[1].text, args[0].text
                )));
                vector
            }
        })
    }

    fn select(&mut self, mut args: Vec<Expr>, ty: Type) -> Result<Expr> {
        let name = match self.dialect() {
            Wgsl => "select",
            _ if args[0].ty == Type::BOOL => {
                for arm in args[1..].iter_mut().filter(|it| it.facts.acts) {
                    *arm = self.bind(arm.clone(), Attrs::NONE);
                }
                return Ok(self.ternary(args.remove(0), args.remove(0), args.remove(0)));
            }
            Glsl => "mix",
            // No one way works in both versions of HLSL.
            Hlsl => return self.lanewise(Prim::Select, args, ty),
            _ => "select",
        };
        let sign = args[1].sign;
        if !self.dialect().is_like_hlsl() {
            args.reverse();
        }
        Ok(Expr::new(
            format!("{name}({})", listed(&args)),
            Binding::Postfix,
            ty,
            sign,
            Facts::of(&args),
        ))
    }
}
