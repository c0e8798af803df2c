//! `if` and `switch`, as statements or as expressions.

use warpcheck_ir::{Block, InstData, Labels, Prim, Scalar, Type, Value};

use super::{Body, LONGEST};
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::text::expr::{Binding, Expr, Facts, Sign};
use crate::source::text::stmt::{Stmt, leaves};
use crate::source::{Habit, Result};

/// A region's statements, and what it yields if it gets to its end.
type Arm = (Vec<Stmt>, Option<Vec<Expr>>);

impl Body<'_, '_> {
    fn arms(&mut self, blocks: &[Block]) -> Result<Vec<Arm>> {
        self.flush(!0);
        blocks.iter().map(|&block| self.nested(|body| body.straight(block))).collect()
    }

    /// Declares a variable for each of `values`.
    pub(super) fn results(&mut self, values: &[Value]) -> Vec<Expr> {
        let declare = |&value: &Value| {
            let name = self.name(self.func[value].attrs, "r");
            let variable = self.declare(name, self.func.ty(value), self.w.home, None);
            self.values[value].insert(variable).clone()
        };
        values.iter().map(declare).collect()
    }

    /// The statements of `arms`, each of which ends by assigning the `results`.
    fn yielding(&mut self, arms: Vec<Arm>, results: &[Value]) -> Result<Vec<Vec<Stmt>>> {
        let results = self.results(results);
        let finish = |(code, yielded): Arm| {
            let made = self.nested(|body| {
                body.out = code;
                body.assign_all(&results, yielded.unwrap_or_default());
                Ok(())
            });
            made.map(|it| it.0)
        };
        arms.into_iter().map(finish).collect()
    }

    pub(super) fn branch(&mut self, data: &InstData) -> Result<Option<Expr>> {
        let condition = self.take(data.args[0]);
        let arms = self.arms(&data.blocks)?;
        if let Some(expr) = self.as_expression(&condition, &arms) {
            return Ok(Some(expr));
        }
        let mut arms = self.yielding(arms, &data.results)?;
        let (no, yes) = (arms.pop().unwrap_or_default(), arms.pop().unwrap_or_default());
        self.out.push(Stmt::If { condition: Box::new(condition), yes, no });
        Ok(None)
    }

    /// An `if` whose arms are expressions, with an operator that evaluates only one.
    fn as_expression(&mut self, condition: &Expr, arms: &[Arm]) -> Option<Expr> {
        let only = |(code, yielded): &Arm| match yielded.as_deref() {
            Some([value]) if code.is_empty() && value.text.len() < LONGEST => Some(value.clone()),
            _ => None,
        };
        let (yes, no) = (only(&arms[0])?, only(&arms[1])?);
        let facts = Facts::of([&yes, &no]);
        // Before its version of 2021, HLSL evaluates every operand.
        let is_lazy = self.dialect() != Hlsl || !facts.acts && !facts.faults;
        (is_lazy
            && !(condition.facts.acts && facts.varies)
            && (facts.varies || condition.facts.varies))
            .then_some(())?;
        let lazy = match (&yes.text[..], &no.text[..]) {
            (_, "false") => Some(("&&", Binding::And, condition.clone(), &yes)),
            ("true", _) => Some(("||", Binding::Or, condition.clone(), &no)),
            ("false", _) => Some(("&&", Binding::And, condition.negated(), &no)),
            (_, "true") => Some(("||", Binding::Or, condition.negated(), &yes)),
            _ => None,
        };
        if let Some((operator, binding, first, second)) =
            lazy.filter(|_| self.shows(Habit::ShortCircuit, "if"))
        {
            return Some(self.infix(operator, binding, [first, second.clone()], Type::BOOL));
        }
        let has_ternary = match self.dialect() {
            Wgsl => false,
            Glsl => true,
            Hlsl | Slang => yes.ty.basic().is_some(),
        };
        (has_ternary && self.shows(Habit::Ternary, "if"))
            .then(|| self.ternary(condition.clone(), yes, no))
    }

    pub(super) fn ternary(&mut self, condition: Expr, yes: Expr, no: Expr) -> Expr {
        let sign = if yes.literal.is_some() { no.sign } else { yes.sign };
        let [yes, no] = [yes, no].map(|it| self.w.signed(it, sign));
        let last = if self.shows(Habit::Precedence, "?") { Binding::Loose } else { Binding::Or };
        let last = if no.text.contains(" ? ") { last } else { Binding::Or };
        let text = format!(
            "{} ? {} : {}",
            condition.within(Binding::Or),
            yes.within(Binding::Or),
            no.within(last)
        );
        Expr::new(text, Binding::Loose, yes.ty, sign, Facts::of([&condition, &yes, &no]))
    }

    pub(super) fn switch(&mut self, labels: Labels, data: &InstData) -> Result<()> {
        let (labels, mut selector) = (&self.w.module.pool[labels], self.take(data.args[0]));
        let way = self.w.syntax.way(Habit::Switches, "switch", 4);
        let is_chain =
            selector.ty == Type::I64 || way == Some(0) && labels.len() < 6 || labels.is_empty();
        if is_chain {
            selector = self.settled(selector);
        } else if selector.ty != Type::I32 {
            selector = self.prim(Prim::UConvert, vec![selector], Type::I32)?;
        }
        let outer = self.round.as_mut().filter(|_| !is_chain).map(|it| it.enter_switch());
        let arms = self.arms(&data.blocks)?;
        let flag = outer.and_then(|outer| self.round.as_mut()?.exit_switch(outer));
        let mut arms = self.yielding(arms, &data.results)?;
        let default = arms.pop().unwrap_or_default();
        let scalar = selector.ty.component().unwrap_or(Scalar::I32);
        let labels = labels
            .iter()
            .map(|all| all.iter().map(|&it| self.w.number(scalar, it, selector.sign)).collect());
        let mut cases: Vec<(Vec<Expr>, Vec<Stmt>)> = labels.zip(arms).collect();
        cases.retain(|case| !case.0.is_empty());
        if is_chain {
            let chain = cases.into_iter().rfold(default, |no, (labels, yes)| {
                let tests = labels.into_iter().map(|it| {
                    self.infix("==", Binding::Equality, [selector.clone(), it], Type::BOOL)
                });
                let tests = Vec::from_iter(tests).into_iter();
                let condition =
                    tests.reduce(|all, it| self.infix("||", Binding::Or, [all, it], Type::BOOL));
                vec![Stmt::If {
                    condition: Box::new(condition.expect("a case has labels")),
                    yes,
                    no,
                }]
            });
            self.out.extend(chain);
            return Ok(());
        }
        let flag = flag.map(|name| {
            let unset = self.w.number(Scalar::Bool, 0, Sign::Unsigned);
            self.declare(name, Type::BOOL, Sign::Unsigned, Some(unset))
        });
        let mut clauses = Vec::from_iter(cases.into_iter().map(|(labels, code)| {
            (Vec::from_iter(labels.into_iter().map(|it| Some(it.text))), code)
        }));
        clauses.insert(clauses.len() / way.map_or(1, |it| it as usize + 1), (vec![None], default));
        let body = self.clauses(clauses, way.is_some());
        self.out.push(match self.dialect() {
            Wgsl => Stmt::nest(format!("switch {}", selector.text), body),
            _ => Stmt::nest(format!("switch ({})", selector.text), body),
        });
        if let Some(flag) = flag {
            let leaving = self.nested(|body| {
                body.leave_loop();
                Ok(())
            })?;
            self.out.push(Stmt::when(flag, leaving.0));
        }
        Ok(())
    }

    /// A label of `None` is the default. If they are `terse`, empty clauses are shared and the last does not break.
    fn clauses(
        &mut self,
        mut clauses: Vec<(Vec<Option<String>>, Vec<Stmt>)>,
        is_terse: bool,
    ) -> Vec<Stmt> {
        clauses.dedup_by(|next, first| {
            let joins = is_terse && first.1.is_empty() && next.1.is_empty();
            if joins {
                first.0.append(&mut next.0);
            }
            joins
        });
        let (count, mut body) = (clauses.len(), Vec::new());
        for (index, (labels, mut code)) in clauses.into_iter().enumerate() {
            let mut heads = Vec::from_iter(
                labels
                    .iter()
                    .map(|it| it.as_ref().map_or("default:".into(), |it| format!("case {it}:"))),
            );
            if self.dialect() == Wgsl && labels.len() > 1 {
                let labels =
                    Vec::from_iter(labels.iter().map(|it| it.as_deref().unwrap_or("default")));
                heads = vec![format!("case {}:", labels.join(", "))];
            }
            let is_last =
                is_terse && index + 1 == count && self.dialect() != Hlsl && !code.is_empty();
            let breaks = if self.dialect() == Wgsl { is_terse } else { !is_last };
            code.extend((breaks && !leaves(&code)).then_some(Stmt::Break));
            let head = heads.pop().unwrap_or_default();
            body.extend(heads.into_iter().map(Stmt::Label).chain([Stmt::nest(head, code)]));
        }
        body
    }
}
