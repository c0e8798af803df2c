//! Which objects each value may point into: Andersen's analysis, blind to fields and to the order of code.
//!
//! Integers are followed like pointers, since LLVM moves pointers through them. The cost is the size of
//! the program times that of the largest set.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap, entity_impl};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::ast::{Definition, Instruction, Local, Opcode, Operand, Program, Term};
use super::kernel::{Kernel, Role};

/// Names a stretch of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin<'t> {
    /// What the kernel's argument with this index points at.
    Argument(usize),
    Push,
    Variable(&'t str),
    /// An `alloca`, or the copy behind a `byval` parameter.
    Stack(Definition, Local),
    /// Whatever the bytes that the host wrote point at.
    Host,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Object(u32);
entity_impl!(Object, "object");

/// Something that has a set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Local(Definition, Local),
    /// What callers pass for a `byval` parameter.
    Passed(Definition, Local),
    Result(Definition),
    Content(Object),
    /// A constant or a value in flight, by a number of its own.
    Temporary(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Set(u32);
entity_impl!(Set, "set");

/// What follows from an object being in a set.
#[derive(Clone, Copy)]
enum Rule {
    CopyTo(Set),
    LoadTo(Set),
    StoreFrom(Set),
}

#[derive(Default)]
pub(super) struct PointsTo<'t> {
    origins: IndexSet<Origin<'t>, FxBuildHasher>,
    holders: IndexSet<Holder, FxBuildHasher>,
    sets: SecondaryMap<Set, BTreeSet<Object>>,
    rules: SecondaryMap<Set, Vec<Rule>>,
    links: FxHashSet<(Set, Set)>,
    pending: Vec<(Set, Object)>,
}

/// The globals that a constant names.
fn globals_in<'t>(constant: &Operand<'t>) -> Vec<&'t str> {
    let (mut names, mut pending) = (Vec::new(), vec![constant]);
    while let Some(operand) = pending.pop() {
        match &operand.term {
            Term::Global(name) => names.push(*name),
            Term::Parts(parts) => pending.extend(parts),
            Term::Splat(lane) => pending.push(lane),
            Term::Expression(operation) => pending.extend(&operation.args),
            Term::Local(_) | Term::Bits(_) | Term::Zero | Term::Bytes(_) => {}
        }
    }
    names
}

impl<'t> PointsTo<'t> {
    pub(super) fn new(program: &Program<'t>, kernel: &Kernel<'t>) -> Self {
        let mut this = Self::default();
        let params = &program.functions[kernel.definition].params;
        for (index, (param, role)) in params.iter().zip(&kernel.roles).enumerate() {
            match role {
                Role::Buffer(_) | Role::Workgroup => {
                    this.seed(
                        Holder::Local(kernel.definition, param.local),
                        Origin::Argument(index),
                    );
                }
                Role::Push(_) => {
                    this.seed(Holder::Passed(kernel.definition, param.local), Origin::Push)
                }
                Role::Position(..) => {}
            }
        }
        for &id in &kernel.functions {
            for param in program.functions[id].params.iter().filter(|param| param.byval.is_some()) {
                let holders = [Holder::Local(id, param.local), Holder::Passed(id, param.local)];
                this.seed(holders[0], Origin::Stack(id, param.local));
                let [to, from] = holders.map(|holder| this.set(holder));
                this.copy_memory(to, from);
            }
            program.functions[id]
                .instructions()
                .for_each(|instruction| this.constrain(program, id, instruction));
        }
        let mut next = 0;
        while let Some(&origin) = this.origins.get_index(next) {
            let content = Holder::Content(Object::new(next));
            let is_buffer =
                matches!(origin, Origin::Argument(index) if kernel.roles[index] != Role::Workgroup);
            if is_buffer || origin == Origin::Push {
                this.seed(content, Origin::Host);
            }
            if let Origin::Variable(name) = origin
                && let Some(initial) =
                    program.variables.get(name).and_then(|variable| variable.initial.as_ref())
            {
                globals_in(initial)
                    .into_iter()
                    .for_each(|name| this.seed(content, Origin::Variable(name)));
            }
            next += 1;
        }
        this.solve();
        this
    }

    /// Every object that the kernel can name.
    pub(super) fn objects(&self) -> impl Iterator<Item = (Object, Origin<'t>)> {
        self.origins.iter().enumerate().map(|(index, &origin)| (Object::new(index), origin))
    }

    pub(super) fn object(&self, origin: Origin<'t>) -> Option<Object> {
        self.origins.get_index_of(&origin).map(Object::new)
    }

    fn members(&self, holder: Holder) -> Vec<Object> {
        let set = self.holders.get_index_of(&holder).map(Set::new);
        set.map(|set| self.sets[set].iter().copied().collect()).unwrap_or_default()
    }

    /// The objects that an operand of `function` may point into.
    pub(super) fn of(&self, function: Definition, operand: &Operand<'t>) -> Vec<Object> {
        if let Term::Local(local) = operand.term {
            return self.members(Holder::Local(function, local));
        }
        let objects =
            globals_in(operand).into_iter().filter_map(|name| self.object(Origin::Variable(name)));
        objects.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The objects that a `byval` parameter may be copied from.
    pub(super) fn passed(&self, function: Definition, param: Local) -> Vec<Object> {
        self.members(Holder::Passed(function, param))
    }

    /// The stack objects that some other function than their own may point into.
    pub(super) fn escaping(&self) -> BTreeSet<Object> {
        let mut escaping = BTreeSet::new();
        for (index, &holder) in self.holders.iter().enumerate() {
            let (Holder::Local(user, _) | Holder::Passed(user, _)) = holder else { continue };
            let is_foreign = |object: &&Object| matches!(self.origins[object.index()], Origin::Stack(owner, _) if owner != user);
            escaping.extend(self.sets[Set::new(index)].iter().filter(is_foreign));
        }
        escaping
    }

    fn set(&mut self, holder: Holder) -> Set {
        Set::new(self.holders.insert_full(holder).0)
    }

    fn add(&mut self, set: Set, object: Object) {
        if self.sets[set].insert(object) {
            self.pending.push((set, object));
        }
    }

    fn seed(&mut self, holder: Holder, origin: Origin<'t>) {
        let (set, object) = (self.set(holder), Object::new(self.origins.insert_full(origin).0));
        self.add(set, object);
    }

    /// The set of an operand, unless it is a constant that names no global.
    fn source(&mut self, function: Definition, operand: &Operand<'t>) -> Option<Set> {
        if let Term::Local(local) = operand.term {
            return Some(self.set(Holder::Local(function, local)));
        }
        let (holder, names) = (Holder::Temporary(self.holders.len()), globals_in(operand));
        names.iter().for_each(|name| self.seed(holder, Origin::Variable(name)));
        (!names.is_empty()).then(|| self.set(holder))
    }

    fn copy_memory(&mut self, to: Set, from: Set) {
        let moved = self.set(Holder::Temporary(self.holders.len()));
        self.rules[from].push(Rule::LoadTo(moved));
        self.rules[to].push(Rule::StoreFrom(moved));
    }

    fn constrain(&mut self, program: &Program<'t>, id: Definition, instruction: &Instruction<'t>) {
        let operation = &instruction.operation;
        let args: Vec<Option<Set>> =
            operation.args.iter().map(|arg| self.source(id, arg)).collect();
        let result = instruction.result.map(|local| self.set(Holder::Local(id, local)));
        let flowing = match (&operation.opcode, &args[..]) {
            (Opcode::Alloca(_), _) => {
                instruction.result.inspect(|&local| {
                    self.seed(Holder::Local(id, local), Origin::Stack(id, local))
                });
                return;
            }
            (Opcode::Load(_), &[Some(pointer)]) => {
                return self.rules[pointer].extend(result.map(Rule::LoadTo));
            }
            (Opcode::Store(_), &[Some(value), Some(pointer)]) => {
                return self.rules[pointer].push(Rule::StoreFrom(value));
            }
            (Opcode::Ret, &[Some(value)]) => {
                let returned = self.set(Holder::Result(id));
                return self.rules[value].push(Rule::CopyTo(returned));
            }
            (Opcode::Call(name), _) if program.definitions.contains_key(name) => {
                let callee = program.definitions[name];
                for (param, arg) in program.functions[callee].params.iter().zip(&args) {
                    let holder = if param.byval.is_some() { Holder::Passed } else { Holder::Local };
                    let to = self.set(holder(callee, param.local));
                    arg.inspect(|&arg| self.rules[arg].push(Rule::CopyTo(to)));
                }
                &[Some(self.set(Holder::Result(callee)))][..]
            }
            (Opcode::Call(name), &[Some(to), Some(from), ..]) if name.starts_with("llvm.mem") => {
                return self.copy_memory(to, from);
            }
            (Opcode::ICmp(_) | Opcode::FCmp(_) | Opcode::Float(_), _) => return,
            (Opcode::Gep(_), [base @ Some(_), ..]) => std::slice::from_ref(base),
            (_, all) => all,
        };
        for &arg in flowing.iter().flatten() {
            self.rules[arg].extend(result.map(Rule::CopyTo));
        }
    }

    fn link(&mut self, from: Set, to: Set) {
        if self.links.insert((from, to)) {
            self.rules[from].push(Rule::CopyTo(to));
            self.sets[from].clone().into_iter().for_each(|object| self.add(to, object));
        }
    }

    fn solve(&mut self) {
        while let Some((set, object)) = self.pending.pop() {
            let content = self.set(Holder::Content(object));
            for index in 0..self.rules[set].len() {
                match self.rules[set][index] {
                    Rule::CopyTo(to) => self.add(to, object),
                    Rule::LoadTo(to) => self.link(content, to),
                    Rule::StoreFrom(from) => self.link(from, content),
                }
            }
        }
    }
}
