//! Writes the blocks of one function. Structured ops become branches, and what they pass becomes phis.

use std::collections::BTreeSet;
use std::fmt;

use warpcheck_ir::{
    Block, Dominators, Event, Func, FuncId, Inst, Module, Op, SecondaryMap, Type, Value,
};

use super::kernel::AllNeeds;
use super::{Result, types, unsupported};

/// An LLVM value. It prints with its type.
#[derive(Clone)]
pub(super) struct Typed {
    pub(super) ty: Type,
    pub(super) ty_name: String,
    pub(super) text: String,
}

impl fmt::Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty_name, self.text)
    }
}

/// A basic block, by its index.
#[derive(Clone, Copy, Default)]
struct Label(usize);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%b{}", self.0)
    }
}

#[derive(Default)]
struct BasicBlock {
    /// Each phi with its incoming pairs.
    phis: Vec<(Typed, Vec<String>)>,
    lines: Vec<String>,
}

/// A structured op that is being written.
#[derive(Clone, Copy)]
struct Open {
    inst: Inst,
    /// Where the next round of a loop starts.
    head: Label,
    exit: Label,
}

pub(super) struct Writer<'a> {
    pub(super) module: &'a Module,
    pub(super) func: &'a Func,
    pub(super) needs: &'a AllNeeds,
    pub(super) declarations: &'a mut BTreeSet<String>,
    id: FuncId,
    blocks: Vec<BasicBlock>,
    /// The blocks as they are listed; the last one is being written.
    order: Vec<Label>,
    labels: SecondaryMap<Block, Label>,
    values: SecondaryMap<Value, Option<Typed>>,
    open: Vec<Open>,
    allocas: Vec<String>,
    names: u32,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        module: &'a Module,
        id: FuncId,
        needs: &'a AllNeeds,
        declarations: &'a mut BTreeSet<String>,
    ) -> Result<Self> {
        let func = &module.funcs[id];
        if func.entry().is_none() {
            return unsupported(format_args!("the import `{}`", func.name));
        }
        let (blocks, order) = (vec![BasicBlock::default()], vec![Label(0)]);
        let (labels, values, open, allocas) = Default::default();
        Ok(Self {
            module,
            func,
            needs,
            declarations,
            id,
            blocks,
            order,
            labels,
            values,
            open,
            allocas,
            names: 0,
        })
    }

    pub(super) fn typed(&self, ty: Type, text: impl Into<String>) -> Result<Typed> {
        Ok(Typed { ty, ty_name: types::name(&self.module.pool.types, ty)?, text: text.into() })
    }

    pub(super) fn fresh(&mut self, ty: Type) -> Result<Typed> {
        self.names += 1;
        self.typed(ty, format!("%v{}", self.names))
    }

    pub(super) fn get(&self, value: Value) -> Result<Typed> {
        match self.func.as_const(value) {
            Some(constant) => {
                self.typed(self.func.ty(value), types::constant(&self.module.pool, constant)?)
            }
            None => {
                Ok(self.values[value].clone().expect("definitions are written before their uses"))
            }
        }
    }

    fn get_all(&self, values: &[Value]) -> Result<Vec<Typed>> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn here(&self) -> Label {
        self.order[self.order.len() - 1]
    }

    pub(super) fn line(&mut self, line: String) {
        let here = self.here();
        self.blocks[here.0].lines.push(line);
    }

    /// Appends an instruction that gives a `ty`.
    pub(super) fn compute(&mut self, ty: Type, instruction: impl fmt::Display) -> Result<Typed> {
        let result = self.fresh(ty)?;
        self.line(format!("{} = {instruction}", result.text));
        Ok(result)
    }

    pub(super) fn alloca(&mut self, name: &str, ty: Type) {
        self.allocas.push(format!(
            "{name} = alloca {}, align 32",
            types::declared(&self.module.pool.types, ty)
        ));
    }

    /// A new block with a phi for each of `params`.
    fn block(&mut self, params: &[Value]) -> Result<Label> {
        let mut block = BasicBlock::default();
        for &param in params {
            let phi = self.fresh(self.func.ty(param))?;
            self.values[param] = Some(phi.clone());
            block.phis.push((phi, Vec::new()));
        }
        self.blocks.push(block);
        Ok(Label(self.blocks.len() - 1))
    }

    fn pass(&mut self, to: Label, args: &[Typed]) {
        let from = self.here();
        for ((_, incoming), arg) in self.blocks[to.0].phis.iter_mut().zip(args) {
            incoming.push(format!("[ {}, {from} ]", arg.text));
        }
    }

    fn jump(&mut self, to: Label, args: &[Typed]) {
        self.pass(to, args);
        self.line(format!("br label {to}"));
    }

    pub(super) fn function(mut self, is_kernel: bool) -> Result<String> {
        let (func, tree) = (self.func, Dominators::new(self.func));
        let (order, mut params) = (tree.reverse_postorder(), Vec::new());
        for &param in &func[order[0]].params {
            let value = self.fresh(func.ty(param))?;
            params.push(self.values[param].insert(value).to_string());
        }
        params.extend(self.needs[self.id].arguments(self.module, is_kernel));
        func.vars.iter().for_each(|(var, data)| self.alloca(&format!("%{var}"), data.ty));
        for &block in &order[1..] {
            self.labels[block] = self.block(&func[block].params)?;
        }
        for event in func.walk_blocks(order) {
            match event {
                Event::EnterBlock(block) if block != order[0] => {
                    self.order.push(self.labels[block])
                }
                Event::Inst(inst) => self.instruction(inst)?,
                Event::ExitInst(_) => self.order.extend(self.open.pop().map(|open| open.exit)),
                Event::EnterBlock(_) | Event::ExitBlock(_) => {}
            }
        }
        let result =
            func.result.map_or(Ok("void".into()), |ty| types::name(&self.module.pool.types, ty))?;
        let name = if is_kernel {
            "void @kernel".into()
        } else {
            format!("internal {result} @{}", self.id)
        };
        let mut text = format!("define {name}({}) {{\n", params.join(", "));
        self.blocks[0].lines.splice(..0, self.allocas);
        for label in self.order {
            let BasicBlock { phis, lines } = &self.blocks[label.0];
            // A block that nothing reaches cannot have phis.
            let phis = phis.iter().map(|(phi, incoming)| match incoming[..] {
                [] => format!("{} = select i1 true, {1} undef, {1} undef", phi.text, phi.ty_name),
                _ => format!("{} = phi {} {}", phi.text, phi.ty_name, incoming.join(", ")),
            });
            text += &format!("b{}:\n", label.0);
            text.extend(phis.chain(lines.iter().cloned()).map(|line| format!("  {line}\n")));
        }
        Ok(text + "}")
    }

    fn instruction(&mut self, inst: Inst) -> Result<()> {
        let (func, data) = (self.func, &self.func[inst]);
        let args = self.get_all(&data.args)?;
        let around = self.open.last().copied().map(|open| (open, func[open.inst].op));
        let nearest_loop = self.open.iter().rfind(|open| func[open.inst].op == Op::Loop).copied();
        match (data.op, around, nearest_loop) {
            (Op::If | Op::Switch(_), ..) => {
                let exit = self.block(&data.results)?;
                for &arm in &data.blocks {
                    self.labels[arm] = self.block(&[])?;
                }
                let arms: Vec<Label> = data.blocks.iter().map(|&arm| self.labels[arm]).collect();
                self.choose(data.op, &args[0], &arms);
                self.open.push(Open { inst, head: exit, exit });
            }
            (Op::Loop, ..) => {
                let (head, exit) =
                    (self.block(&func[data.blocks[0]].params)?, self.block(&data.results)?);
                self.labels[data.blocks[0]] = head;
                self.jump(head, &args);
                self.open.push(Open { inst, head, exit });
            }
            (Op::For(test), ..) => {
                let params = &func[data.blocks[0]].params;
                let (head, body, exit) =
                    (self.block(params)?, self.block(&[])?, self.block(&data.results)?);
                self.labels[data.blocks[0]] = body;
                self.jump(head, &[&args[..1], &args[3..]].concat());
                self.order.push(head);
                let carried = self.get_all(params)?;
                let goes_on = self.compute(
                    Type::BOOL,
                    format_args!("icmp {} {}, {}", test.name(), carried[0], args[1].text),
                )?;
                self.pass(exit, &carried[1..]);
                self.choose(Op::If, &goes_on, &[body, exit]);
                self.open.push(Open { inst, head, exit });
            }
            (Op::Yield, Some((open, Op::For(_))), _) => {
                let counted = &func[open.inst];
                let (index, step) =
                    (self.get(func[counted.blocks[0]].params[0])?, self.get(counted.args[2])?);
                let next = self.compute(index.ty, format_args!("add {index}, {}", step.text))?;
                self.jump(open.head, &[&[next], &args[..]].concat());
            }
            (Op::Yield, Some((open, _)), _) | (Op::Break, _, Some(open)) => {
                self.jump(open.exit, &args)
            }
            (Op::Continue, _, Some(open)) => self.jump(open.head, &args),
            (Op::Return, ..) => {
                self.line(args.first().map_or("ret void".into(), |result| format!("ret {result}")))
            }
            (Op::Unreachable, ..) => self.line("unreachable".into()),
            (Op::Jump, ..) => self.jump(self.labels[data.blocks[0]], &args),
            (Op::Branch | Op::BranchTable(_), ..) => self.branch(inst, &args[0])?,
            _ => {
                let result = self.operation(data, &args)?;
                data.results.first().inspect(|&&value| self.values[value] = result);
            }
        }
        Ok(())
    }

    fn choose(&mut self, op: Op, selector: &Typed, targets: &[Label]) {
        let (Op::Switch(labels) | Op::BranchTable(labels)) = op else {
            return self.line(format!("br {selector}, label {}, label {}", targets[0], targets[1]));
        };
        let mut text = format!("switch {selector}, label {} [\n", targets[targets.len() - 1]);
        for (list, target) in self.module.pool[labels].iter().zip(targets) {
            let signed =
                |&label: &u64| selector.ty.as_scalar().map_or(0, |scalar| scalar.signed(label));
            text.extend(list.iter().map(|label| {
                format!("    {} {}, label {target}\n", selector.ty_name, signed(label))
            }));
        }
        self.line(text + "  ]");
    }

    /// A phi has one value for each edge and the same for each predecessor, so an edge gets a block of its
    /// own if it repeats a target or stands for several labels.
    fn branch(&mut self, inst: Inst, selector: &Typed) -> Result<()> {
        let (op, mut seen, mut targets, mut detours) =
            (self.func[inst].op, BTreeSet::new(), Vec::new(), Vec::new());
        for (index, (block, args)) in self.func.edges(inst).enumerate() {
            let is_several = matches!(op, Op::BranchTable(labels) if self.module.pool[labels].get(index).is_some_and(|list| list.len() > 1));
            let (target, args) = (self.labels[block], self.get_all(args)?);
            if args.is_empty() || !is_several && seen.insert(block) {
                self.pass(target, &args);
                targets.push(target);
            } else {
                let detour = self.block(&[])?;
                targets.push(detour);
                detours.push((detour, target, args));
            }
        }
        self.choose(op, selector, &targets);
        for (detour, target, args) in detours {
            self.order.push(detour);
            self.jump(target, &args);
        }
        Ok(())
    }
}
