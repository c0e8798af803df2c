//! Loops in each of their forms, and the ways out of them.

use warpcheck_ir::{EntityRef, Flag, Inst, InstData, Op, Prim, Scalar, Type, Value};

use super::Body;
use crate::analysis::Code;
use crate::analysis::effects::loop_exits;
use crate::source::Dialect::{Glsl, Wgsl};
use crate::source::text::expr::{Expr, Facts, Sign};
use crate::source::text::stmt::{Stmt, uses_local};
use crate::source::{Habit, Result};

/// Whether a `switch` stands between the code and its loop. There `break` leaves only the `switch`, so it sets
/// a flag, which is named when it is first needed.
pub(super) type Escape = Option<Option<String>>;

/// A loop that is being written.
pub(super) struct Round {
    carried: Vec<Expr>,
    /// A result that is always a carried value is that variable.
    results: Vec<Expr>,
    escape: Escape,
    continues: u32,
    has_exit: bool,
}

impl Round {
    pub fn enter_switch(&mut self) -> Escape {
        self.escape.replace(None)
    }

    /// The flag of the switch that ends, if it needs one.
    pub fn exit_switch(&mut self, outer: Escape) -> Option<String> {
        std::mem::replace(&mut self.escape, outer).flatten()
    }
}

/// The condition on which `stmt` does nothing but leave the loop.
fn exit_test(stmt: &Stmt) -> Option<Expr> {
    let Stmt::If { condition, yes, no } = stmt else { return None };
    match (&yes[..], &no[..]) {
        ([Stmt::Break], []) => Some((**condition).clone()),
        ([], [Stmt::Break]) => Some(condition.negated()),
        _ => None,
    }
}

/// Takes the assignments off the end of `body`, as far as `is_movable` allows.
fn steps(
    body: &mut Vec<Stmt>,
    most: usize,
    is_movable: impl Fn(&str, &[Stmt]) -> bool,
) -> Vec<String> {
    let mut steps = Vec::new();
    while let Some(Stmt::Act(text)) = body.last()
        && steps.len() < most
        && is_movable(text, body)
    {
        steps.insert(0, text.clone());
        body.pop();
    }
    steps
}

impl Body<'_, '_> {
    /// The variable for `param`, which rounds change.
    fn changing(&mut self, param: Value, name: String, sign: Sign) -> Expr {
        let facts = Facts { reads: 1 << (48 + param.index() % 16), ..Facts::VARIES };
        self.values[param].insert(Expr::name(name, self.func.ty(param), sign, facts)).clone()
    }

    fn carry(&mut self, params: &[Value], initial: Vec<Expr>) -> Vec<Expr> {
        let declare = |(&param, initial): (&Value, Expr)| {
            let name = self.name(self.func[param].attrs, "c");
            let variable = self.declare(name, initial.ty, self.w.home, Some(initial));
            self.changing(param, variable.text, variable.sign)
        };
        params.iter().zip(initial).map(declare).collect()
    }

    /// Assigns `values` to `variables` as if all at once.
    pub(super) fn assign_all(&mut self, variables: &[Expr], values: Vec<Expr>) {
        let (mut pairs, mut changed) = (Vec::new(), 0);
        for (variable, mut value) in
            variables.iter().zip(values).filter(|(to, from)| to.text != from.text)
        {
            if value.facts.reads & changed != 0 {
                value = self.bind(value, warpcheck_ir::Attrs::NONE);
            }
            changed |= variable.facts.reads;
            pairs.push((variable, value));
        }
        pairs
            .into_iter()
            .for_each(|(variable, value)| self.assign(&variable.clone().into(), value));
    }

    pub(super) fn leave(&mut self, data: &InstData) {
        let mut values = self.take_all(&data.args);
        self.flush(0);
        match (data.op, &mut self.round) {
            (Op::Continue, Some(round)) => {
                round.continues += 1;
                let carried = round.carried.clone();
                self.assign_all(&carried, values);
                self.out.push(Stmt::Continue);
            }
            (Op::Break, Some(round)) => {
                let results = round.results.clone();
                self.assign_all(&results, values);
                self.leave_loop();
            }
            (Op::Return, _) => self.give_back(values.pop()),
            _ => {}
        }
    }

    pub(super) fn leave_loop(&mut self) {
        let round = self.round.as_mut().expect("a break is in a loop");
        round.has_exit = true;
        if let Some(flag) = &mut round.escape {
            let flag = flag.get_or_insert_with(|| self.w.named("leaves"));
            self.out.push(Stmt::Act(format!("{flag} = true")));
        }
        self.out.push(Stmt::Break);
    }

    fn hint(&mut self, data: &InstData) {
        // A compiler of HLSL refuses `[unroll]` on a loop that it cannot unroll.
        let hint = match self.dialect() {
            Glsl if data.flags.has(Flag::Expand) => "[[unroll]]",
            Glsl if data.flags.has(Flag::Keep) => "[[dont_unroll]]",
            dialect if dialect.is_like_hlsl() && data.flags.has(Flag::Keep) => "[loop]",
            _ => return,
        };
        self.w.extensions.insert("GL_EXT_control_flow_attributes");
        self.out.push(Stmt::Label(hint.into()));
    }

    pub(super) fn repeat(&mut self, inst: Inst) -> Result<()> {
        let (func, data) = (self.func, &self.func[inst]);
        let (initial, params) = (self.take_all(&data.args), &func[data.blocks[0]].params);
        self.flush(!0);
        let carried = self.carry(params, initial);
        let exits = loop_exits(Code { module: self.w.module, func }, data.blocks[0]);
        let breaks = Vec::from_iter(exits.into_iter().filter(|&it| func[it].op == Op::Break));
        let mut results = Vec::new();
        for (index, &result) in data.results.iter().enumerate() {
            let is_always = |param: &Value| {
                !breaks.is_empty() && breaks.iter().all(|&it| func[it].args[index] == *param)
            };
            match params.iter().position(is_always) {
                Some(at) => results.push(
                    self.values[result]
                        .insert(Expr { facts: Facts::VARIES, ..carried[at].clone() })
                        .clone(),
                ),
                None => results.extend(self.results(&[result])),
            }
        }
        let outer = self.round.replace(Round {
            carried,
            results,
            escape: None,
            continues: 0,
            has_exit: false,
        });
        let (mut body, _) = self.nested(|body| body.straight(data.blocks[0]))?;
        let mut round = std::mem::replace(&mut self.round, outer).expect("it was just set");
        round.continues -= u32::from(body.pop_if(|it| matches!(it, Stmt::Continue)).is_some());
        if !round.has_exit && self.dialect() == Wgsl {
            // WGSL refuses a loop that has no way out, even if it is never entered.
            body.insert(
                0,
                Stmt::when(self.w.number(Scalar::Bool, 0, Sign::Unsigned), vec![Stmt::Break]),
            );
        }
        let shaped = self.shaped(body, round.continues == 0);
        self.hint(data);
        self.out.push(shaped);
        Ok(())
    }

    /// A loop around `body`. If every round `runs_to_end`, its last statements may move.
    fn shaped(&mut self, mut body: Vec<Stmt>, runs_to_end: bool) -> Stmt {
        let (way, is_wgsl) = (self.w.syntax.way(Habit::Loops, "loop", 4), self.dialect() == Wgsl);
        let tail = body.iter().rposition(|it| !matches!(it, Stmt::Act(_)));
        if let Some(at) = tail.filter(|&at| way.is_some() && at > 0 && runs_to_end)
            && let Some(test) = exit_test(&body[at])
        {
            return self.tested_last(body, at, test);
        }
        let test = body.first().and_then(exit_test).filter(|_| way != Some(0));
        body.drain(..usize::from(test.is_some()));
        let test = test.map(|it| it.negated().text);
        let most = if is_wgsl && (test.is_some() || way == Some(2)) { 1 } else { 4 };
        let most = if runs_to_end && way.is_some_and(|it| it != 3) { most } else { 0 };
        let steps =
            steps(&mut body, most, |text, body| is_wgsl && most > 1 || !uses_local(text, body));
        match (test, way) {
            (None, _) if is_wgsl && way != Some(2) && way != Some(3) => {
                let steps = Vec::from_iter(steps.into_iter().map(Stmt::Act));
                body.extend((!steps.is_empty()).then(|| Stmt::nest("continuing", steps)));
                Stmt::nest("loop", body)
            }
            (test, _) if !steps.is_empty() || way == Some(2) => {
                let [test, steps] = [test.unwrap_or_default(), steps.join(", ")]
                    .map(|it| if it.is_empty() { it } else { format!(" {it}") });
                Stmt::nest(format!("for (;{test};{steps})"), body)
            }
            (None, Some(0)) => {
                Stmt::Nest { head: "do".into(), body, foot: "} while (true);".into() }
            }
            (test, _) => Stmt::nest(self.heading(test.as_deref().unwrap_or("true")), body),
        }
    }

    fn heading(&self, test: &str) -> String {
        if self.dialect() == Wgsl { format!("while {test}") } else { format!("while ({test})") }
    }

    /// A loop that `body[at]` leaves if `test` holds, and in which only assignments follow that.
    fn tested_last(&mut self, mut body: Vec<Stmt>, at: usize, mut test: Expr) -> Stmt {
        let steps = body.split_off(at + 1);
        body.pop();
        let is_wgsl = self.dialect() == Wgsl;
        let mut last = Vec::new();
        if !steps.is_empty() || !is_wgsl && uses_local(&test.text, &body) {
            let name = self.w.named("done");
            let done = self.declare(name, Type::BOOL, Sign::Unsigned, None);
            last.push(Stmt::Act(format!("{} = {}", done.text, test.text)));
            last.extend((!steps.is_empty()).then(|| Stmt::when(done.negated(), steps)));
            test = done;
        }
        if is_wgsl {
            last.push(Stmt::Label(format!("break if {};", test.text)));
            body.push(Stmt::nest("continuing", last));
            return Stmt::nest("loop", body);
        }
        body.extend(last);
        Stmt::Nest { head: "do".into(), body, foot: format!("}} while ({});", test.negated().text) }
    }

    pub(super) fn count(&mut self, test: Prim, data: &InstData) -> Result<()> {
        let (mut args, params) = (self.take_all(&data.args), &self.func[data.blocks[0]].params);
        self.flush(!0);
        let initial = args.split_off(3);
        let [step, limit] =
            [(); 2].map(|()| args.pop().map(|it| self.settled(it)).expect("a count has three"));
        let start = args.remove(0);
        let carried = self.carry(&params[1..], initial);
        let is_signed = matches!(test, Prim::SLt | Prim::SLe | Prim::SGt | Prim::SGe)
            && !self.dialect().is_like_hlsl();
        let sign = if is_signed { Sign::Signed } else { Sign::Unsigned };
        let name = self.name(self.func[params[0]].attrs, "k");
        let (index, ty) = (self.changing(params[0], name.clone(), sign), start.ty);
        let first = self.declaration(&name, ty, sign, Some(start));
        let outer = self.round.take();
        let (mut body, ()) = self.nested(|body| {
            let next = body.straight(data.blocks[0])?;
            body.assign_all(&carried, next.unwrap_or_default());
            Ok(())
        })?;
        self.round = outer;
        for (&result, variable) in data.results.iter().zip(carried) {
            self.values[result] = Some(Expr { facts: Facts::VARIES, ..variable });
        }
        let (test, advance) = self.bare(|body| {
            let test = body.prim(test, vec![index.clone(), limit], Type::BOOL)?;
            let next = body.prim(Prim::Add, vec![index.clone(), step], ty)?;
            Ok((test.text, body.assignment(&index.into(), next, true)))
        })?;
        if self.w.syntax.way(Habit::Loops, "for", 2) == Some(0) {
            self.out.push(Stmt::Declare { name, text: first });
            body.push(Stmt::Act(advance));
            self.hint(data);
            self.out.push(Stmt::nest(self.heading(&test), body));
        } else {
            self.hint(data);
            self.out.push(Stmt::nest(format!("for ({first}; {test}; {advance})"), body));
        }
        Ok(())
    }
}
