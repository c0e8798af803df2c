//! The generator of structured programs: its state, and the steps that all shapes share.
//!
//! A shape appends some code at the current point. It asks for operands with [`Gen::operand`], and
//! offers its results with [`Gen::offer`]. Whatever no later shape takes is observed when its region
//! ends, so all that is computed reaches the output. Shapes nest only as deep as the plan allows,
//! which bounds the recursion.

mod constants;
mod facts;
mod floats;
mod frame;
mod guards;
mod inputs;
mod io;
mod kernel;
mod layouts;
mod observe;
mod operands;
mod places;
mod resources;

use std::collections::BTreeSet;

use warpcheck_ir::{
    Block, Builder, Flag, Func, FuncId, Global, Module, Op, Prim, Scalar, Type, Value, Values,
};

pub(crate) use self::constants::{edge_values, related};
pub(crate) use self::facts::{Facts, Grid, Uniformity};
pub(crate) use self::frame::{Cell, Context, Exits, Frame};
pub(crate) use self::inputs::Domain;
pub(crate) use self::io::{Io, element};
pub(crate) use self::kernel::build;
pub(crate) use self::layouts::Laid;
pub(crate) use self::resources::{Contents, Heap, Texture};
use crate::dice::Dice;
use crate::guard::Guard;
use crate::plan::{Plan, Theme};

/// The most that one piece of code is run in one invocation.
pub(crate) const MAX_REPEATS: u32 = 64;

/// A finished function that later code may call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Callee {
    pub func: FuncId,
    pub rounds: u32,
    pub needs: Uniformity,
    /// Its instructions, with those of its callees at each call.
    pub weight: u32,
}

pub(crate) struct Gen<'a, 'd> {
    pub dice: Dice<'a, 'd>,
    pub plan: Plan<'a>,
    pub module: Module,
    pub frame: Frame,
    pub io: Io,
    pub callees: Vec<Callee>,
    /// Private globals, which every function may use.
    pub privates: Vec<Global>,
    /// Instructions that calls would add if they were inlined.
    pub inlined: u32,
    /// Some remainder may have a negative operand.
    needs_maintenance8: bool,
    /// Integer constants in the program, which the inputs favour.
    dictionary: Vec<u64>,
    guards: Vec<Guard>,
    shapes: BTreeSet<&'static str>,
}

impl Gen<'_, '_> {
    /// A builder at the current point. What it makes has no facts and is not offered.
    pub fn b(&mut self) -> Builder<'_> {
        Builder::at_end(&mut self.module, self.frame.func, self.frame.context.block)
    }

    pub fn func(&self) -> &Func {
        &self.module.funcs[self.frame.func]
    }

    pub fn ty(&self, value: Value) -> Type {
        self.func().ty(value)
    }

    /// The component of a scalar or vector; `i32` for anything else.
    pub fn scalar(&self, value: Value) -> Scalar {
        self.ty(value).component().unwrap_or(Scalar::I32)
    }

    pub fn facts(&self, value: Value) -> Facts {
        self.frame.facts[value].unwrap_or_else(|| {
            let any = Facts::any(self.scalar(value));
            let Some(constant) = self.func().as_const(value) else { return any };
            let known =
                self.module.pool.splat_bits(constant).map_or(any, |bits| any.bounded(bits..=bits));
            Facts { uniformity: Uniformity::Workgroup, ..known }
        })
    }

    /// Changes what is known of `value`.
    pub fn know(&mut self, value: Value, change: impl FnOnce(Facts) -> Facts) -> Value {
        self.frame.facts[value] = Some(change(self.facts(value)));
        value
    }

    pub fn mark_uniform(&mut self, value: Value, uniformity: Uniformity) -> Value {
        self.know(value, |facts| Facts { uniformity, ..facts })
    }

    /// Lets later shapes use `value`, and has it observed if none does.
    pub fn offer(&mut self, value: Value) -> Value {
        self.frame.values.push(value);
        value
    }

    /// Like [`Gen::offer`], for a value that need not be observed.
    pub fn lend(&mut self, value: Value) -> Value {
        self.frame.used[value] = true;
        self.offer(value)
    }

    /// Applies an op of the table to operands that are safe for it, and works out the facts.
    pub fn prim(&mut self, prim: Prim, args: &[Value]) -> Value {
        let result = self.b().prim(prim, args);
        self.derive(prim, args, result);
        if self.plan.marks_wraps && matches!(prim, Prim::Add | Prim::Sub | Prim::Mul) {
            self.mark_wraps([args[0], args[1], result]);
        }
        result
    }

    /// At times, says of the last instruction that it does not wrap. Its result has bounds only then.
    fn mark_wraps(&mut self, values: [Value; 3]) {
        let (mask, highs) = (self.scalar(values[2]).mask(), values.map(|it| self.facts(it).high));
        if highs[2] < mask && self.dice.chance(60) {
            self.b().flag(Flag::NoUnsignedWrap);
        }
        if highs.iter().all(|&high| high <= mask / 2) && self.dice.chance(60) {
            self.b().flag(Flag::NoSignedWrap);
        }
    }

    /// [`Gen::prim`] with a constant second operand of the same type.
    pub fn with_bits(&mut self, prim: Prim, value: Value, bits: u64) -> Value {
        let constant = self.bits(self.ty(value), bits);
        self.prim(prim, &[value, constant])
    }

    /// Applies a conversion that is safe for `value`, unless that has the type already.
    pub fn convert(&mut self, prim: Prim, value: Value, to: Type) -> Value {
        let result = self.b().convert(prim, value, to);
        if result == value { value } else { self.derive(prim, &[value], result) }
    }

    fn derive(&mut self, prim: Prim, args: &[Value], result: Value) -> Value {
        let facts: Vec<Facts> = args.iter().map(|&arg| self.facts(arg)).collect();
        args.iter().for_each(|&arg| self.frame.used[arg] = true);
        self.frame.facts[result] = Some(Facts::of_result(prim, self.scalar(result), &facts));
        result
    }

    /// A part of a composite, with the facts of the whole if that is a vector.
    pub fn extract(&mut self, whole: Value, index: u32) -> Value {
        let (facts, part) = (self.facts(whole), self.b().extract(whole, index));
        if self.ty(whole).basic().is_some() {
            self.know(part, |_| facts)
        } else {
            self.mark_uniform(part, facts.uniformity)
        }
    }

    /// A scalar in every lane.
    pub fn splat(&mut self, value: Value, lanes: u8) -> Value {
        let (facts, vector) = (self.facts(value), self.b().splat(value, lanes));
        self.know(vector, |_| facts)
    }

    fn spent(&self) -> u32 {
        self.module.funcs.values().map(|func| func.insts.len() as u32).sum::<u32>() + self.inlined
    }

    /// Whether the program should still grow.
    pub fn has_room(&self) -> bool {
        self.spent() < self.plan.size && !self.dice.is_spent()
    }

    /// Whether a shape may open a region here.
    pub fn can_nest(&self) -> bool {
        self.frame.context.depth < self.plan.depth
    }

    /// Whether barriers or subgroup ops may occur anywhere in this program.
    pub fn communicates(&self) -> bool {
        self.plan.has(Theme::Workgroup) || self.plan.has(Theme::Subgroup)
    }

    /// Whether `group` is together here. If so, that becomes a condition for calling this function.
    pub fn rely_on(&mut self, group: Uniformity) -> bool {
        let together = self.frame.context.flow >= group;
        if together {
            self.frame.needs = self.frame.needs.max(group);
        }
        together
    }

    /// Appends one shape of the plan.
    pub fn statement(&mut self) {
        for _ in 0..6 {
            let Some(shape) = self.dice.weighted(&self.plan.shapes) else { break };
            if (shape.build)(self).is_some() {
                self.shapes.insert(shape.name);
                return;
            }
        }
        crate::shapes::fallback(self);
    }

    /// Appends up to `most` shapes, while there is room.
    pub fn statements(&mut self, most: u32) {
        for _ in 0..self.dice.within(most.min(1)..=most) {
            if self.has_room() {
                self.statement();
            }
        }
    }

    /// Fills a new region. `fill` may adjust the context, and must end the block, as [`Gen::leave`]
    /// does. Its parameters are not offered.
    pub fn region(&mut self, params: &[Type], fill: impl FnOnce(&mut Self, &[Value])) -> Block {
        let block = self.b().new_block(params);
        let frame = &mut self.frame;
        let starts = [frame.values.len(), frame.cells.len(), frame.cached.len()];
        let inner =
            Context { block, starts, depth: frame.context.depth + 1, ..frame.context.clone() };
        let outer = std::mem::replace(&mut frame.context, inner);
        let params = self.b().params();
        fill(self, &params);
        self.frame.values.truncate(starts[0]);
        self.frame.cells.truncate(starts[1]);
        self.frame.cached.truncate(starts[2]);
        self.frame.context = outer;
        block
    }

    /// An arm of a selection on `selector`.
    pub fn arm(&mut self, selector: Value, fill: impl FnOnce(&mut Self)) -> Block {
        let flow = self.frame.context.flow.min(self.facts(selector).uniformity);
        self.frame.used[selector] = true;
        self.region(&[], |g, _| {
            g.frame.context.flow = flow;
            fill(g);
        })
    }

    /// Runs `then` where `condition` holds. It may end its block itself.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = self.arm(condition, |g| {
            then(g);
            if !g.b().is_terminated() {
                g.leave(Op::Yield, &[], &[]);
            }
        });
        let otherwise = self.b().region(&[], Op::Yield, |_, _| Vec::new());
        self.b().selection(Op::If, condition, &[then, otherwise]);
    }

    /// Appends a structured op, and offers its results.
    pub fn construct(
        &mut self,
        op: Op,
        args: &[Value],
        results: &[Type],
        regions: &[Block],
    ) -> Values {
        args.iter().for_each(|&arg| self.frame.used[arg] = true);
        let inst = self.b().push(op, args, results, regions);
        let results = self.func()[inst].results.clone();
        self.frame.values.extend(&results);
        results
    }

    /// Values of these types that may cross a region's edge.
    pub fn passable(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| self.storable(ty)).collect()
    }

    /// Observes what the region has left over, and ends it with `op` on `fixed` and then `free`. An
    /// `i32` among the free values may take the leftovers in.
    pub fn leave(&mut self, op: Op, fixed: &[Value], free: &[Value]) {
        let mut args = [fixed, free].concat();
        args.iter().for_each(|&arg| self.frame.used[arg] = true);
        let carrier = (fixed.len()..args.len()).find(|&index| self.ty(args[index]) == Type::I32);
        match carrier.filter(|_| op != Op::Return && self.dice.chance(50)) {
            Some(index) => args[index] = self.fold_leftovers(args[index]),
            None => self.observe_leftovers(),
        }
        if op == Op::Return {
            self.flush(&mut args);
        }
        self.b().push(op, &args, &[], &[]);
    }
}
