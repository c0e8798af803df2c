//! The type rules of single instructions.

mod resources;

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::{Check, ensure};
use crate::func::{Func, InstData, Value};
use crate::module::{Access, Global, Module};
use crate::op::{
    AtomicOp, Class, Memory, Misfit, Op, Order, Prim, Root, Rule, Scan, Scope, Semantics,
};
use crate::pool::Labels;
use crate::types::{Scalar, Space, Type, TypeData};

#[inline]
pub(super) fn same_types(module: &Module, found: &[Type], wanted: &[Type], verb: &str) -> Check {
    if found.iter().eq(wanted) { Ok(()) } else { Err(mismatch(module, found, wanted, verb)) }
}

#[cold]
fn mismatch(module: &Module, found: &[Type], wanted: &[Type], verb: &str) -> String {
    let list = |types: &[Type]| {
        let shown = types.iter().map(|&ty| module.pool.types.show(ty).to_string());
        shown.collect::<Vec<_>>().join(", ")
    };
    format!("{verb} ({}) where ({}) is needed", list(found), list(wanted))
}

/// One instruction, with the types of its operands and results at hand.
struct Typed<'a> {
    module: &'a Module,
    func: &'a Func,
    data: &'a InstData,
    args: SmallVec<[Type; 4]>,
    results: SmallVec<[Type; 4]>,
}

pub(super) fn check(module: &Module, func: &Func, data: &InstData) -> Check {
    let (args, results) = (func.types(&data.args), func.types(&data.results));
    Typed { module, func, data, args, results }.check()
}

fn is_int(ty: Type) -> bool {
    ty.as_scalar().is_some_and(Scalar::is_int)
}

fn check_semantics(semantics: Semantics) -> Check {
    let relaxed = semantics.order == Order::Relaxed;
    ensure!(
        relaxed == (semantics.memory == Memory::None),
        "an order and the memory it orders go together"
    );
    Ok(())
}

impl Typed<'_> {
    fn show(&self, ty: Type) -> String {
        self.module.pool.types.show(ty).to_string()
    }

    fn takes(&self, wanted: &[Type]) -> Check {
        same_types(self.module, &self.args, wanted, "it is given")
    }

    fn gives(&self, wanted: &[Type]) -> Check {
        same_types(self.module, &self.results, wanted, "it gives")
    }

    fn arg(&self, index: usize) -> Check<Type> {
        self.args.get(index).copied().ok_or_else(|| "it has too few operands".into())
    }

    fn result(&self) -> Check<Type> {
        if let [ty] = self.results[..] { Ok(ty) } else { Err("it must have one result".into()) }
    }

    fn part(&self, ty: Type, index: u32) -> Check<Type> {
        let types = &self.module.pool.types;
        let part =
            types.part(ty, Some(index.into())).filter(|_| types.part_count(ty) > Some(index));
        part.ok_or_else(|| format!("{} has no part {index}", self.show(ty)))
    }

    /// Checks that there is one region for each entry of `params`, taking those types.
    fn regions<'t>(&self, params: impl ExactSizeIterator<Item = &'t [Type]>) -> Check {
        ensure!(self.data.blocks.len() == params.len(), "it needs {} regions", params.len());
        self.data.blocks.iter().zip(params).try_for_each(|(&block, wanted)| {
            same_types(
                self.module,
                &self.func.types(&self.func[block].params),
                wanted,
                "its region takes",
            )
        })
    }

    fn targets(&self, count: usize) -> Check {
        ensure!(self.data.blocks.len() == count, "it needs {count} targets");
        self.gives(&[])
    }

    /// Checks a selector and its labels, and gives the number of arms.
    fn arms(&self, labels: Labels) -> Check<usize> {
        let selector = self.arg(0)?.as_scalar().filter(|scalar| scalar.is_int());
        let selector = selector.ok_or("its selector must be an integer")?;
        let (lists, mut seen) = (&self.module.pool[labels], BTreeSet::new());
        ensure!(lists.iter().all(|list| !list.is_empty()), "an arm has no label");
        for &label in lists.iter().flatten() {
            ensure!(label <= selector.mask(), "the label {label} does not fit in {selector}");
            ensure!(seen.insert(label), "the label {label} is there twice");
        }
        Ok(lists.len() + 1)
    }

    fn check(&self) -> Check {
        let (module, op) = (self.module, self.data.op);
        let has_blocks = op.has_regions() || op.is_branch();
        ensure!(has_blocks || self.data.blocks.is_empty(), "it cannot have blocks");
        for root in op.roots() {
            let exists = match root {
                Root::Var(var) => self.func.vars.is_valid(var),
                Root::Global(global) => module.globals.is_valid(global),
                Root::Pointer => true,
            };
            ensure!(exists, "it names a variable or global that does not exist");
        }
        let plain = |count| std::iter::repeat_n::<&[Type]>(&[], count);
        match op {
            Op::Prim(prim) => self.check_prim(prim),
            Op::Builtin(builtin) => self.takes(&[]).and(self.gives(&[builtin.ty()])),
            Op::Spec(spec) => {
                let spec = module.specs.get(spec).ok_or("its constant does not exist")?;
                self.takes(&[]).and(self.gives(&[module.pool.const_type(spec.default)]))
            }
            Op::Construct => {
                let (ty, count) = (self.result()?, self.args.len() as u32);
                ensure!(
                    module.pool.types.part_count(ty) == Some(count),
                    "{} does not have {count} parts",
                    self.show(ty)
                );
                self.takes(
                    &(0..count).map(|index| self.part(ty, index)).collect::<Check<Vec<_>>>()?,
                )
            }
            Op::Extract(index) => {
                let whole = self.arg(0)?;
                self.takes(&[whole]).and(self.gives(&[self.part(whole, index)?]))
            }
            Op::Insert(index) => {
                let whole = self.arg(0)?;
                self.takes(&[whole, self.part(whole, index)?]).and(self.gives(&[whole]))
            }
            Op::Shuffle(picks) => {
                let all = [self.arg(0)?, self.arg(1)?, self.result()?];
                let alike =
                    all.iter().all(|ty| ty.lanes() > 1 && ty.component() == all[0].component());
                ensure!(alike, "it takes and gives vectors of one component type");
                let lanes = all[0].lanes().saturating_add(all[1].lanes());
                ensure!(
                    picks.iter().all(|&pick| pick < lanes),
                    "there are only {lanes} lanes to pick from"
                );
                self.takes(&all[..2])
            }
            Op::Group(combine, scan) => {
                let ty = self.arg(0)?;
                ensure!(combine.class().admits(ty), "`{combine}` takes {}", combine.class());
                let uneven = matches!(scan, Scan::Clustered(size) if !size.is_power_of_two());
                ensure!(!uneven, "a cluster's size is a power of two");
                self.takes(&[ty]).and(self.gives(&[ty]))
            }
            Op::Load(_) => {
                let (ty, _) = self.place(self.result()?, Access::Read)?;
                self.gives(&[ty])
            }
            Op::Store(_) => {
                let (ty, _) = self.place(self.arg(0)?, Access::Output)?;
                same_types(module, &self.args[..1], &[ty], "it stores").and(self.gives(&[]))
            }
            Op::Atomic(atomic, _, semantics) => self.check_atomic(atomic, semantics),
            Op::Length(_) => {
                let (ty, space) = self.locate(Type::I32)?;
                let runtime = matches!(module.pool.types.get(ty), TypeData::Array(array) if array.length.is_none());
                ensure!(
                    runtime && space == Space::Storage,
                    "its place is no run-time array of a buffer"
                );
                self.gives(&[Type::I32])
            }
            Op::Address(root) => {
                ensure!(root != Root::Pointer, "it needs a variable or global");
                let (_, space) = self.locate(Type::I32)?;
                ensure!(space != Space::Device, "a device address is an integer");
                self.gives(&[Type::pointer(space)])
            }
            Op::Offset(_) => {
                let (pointer, index) = (self.arg(0)?, self.arg(1)?);
                ensure!(
                    pointer.as_pointer().is_some() && is_int(index),
                    "it takes a pointer and an integer"
                );
                self.takes(&[pointer, index]).and(self.gives(&[pointer]))
            }
            Op::Image(op, image, offset) => self.check_image(op, image, offset),
            Op::Matrix(op) => self.check_matrix(op),
            Op::MatrixLoad(..) => self.check_transfer(self.result()?, Access::Read),
            Op::MatrixStore(..) => {
                self.check_transfer(self.arg(0)?, Access::Output).and(self.gives(&[]))
            }
            Op::Barrier(scope, semantics) => {
                ensure!(
                    matches!(scope, Scope::Subgroup | Scope::Workgroup),
                    "it waits for a subgroup or a workgroup"
                );
                check_semantics(semantics).and(self.takes(&[])).and(self.gives(&[]))
            }
            Op::Fence(semantics) => {
                ensure!(semantics.order != Order::Relaxed, "it must order something");
                check_semantics(semantics).and(self.takes(&[])).and(self.gives(&[]))
            }
            Op::AsyncCopy { to, from, .. } => self.check_copy(to, from),
            Op::AsyncWait(_) | Op::Unreachable => self.takes(&[]).and(self.gives(&[])),
            Op::Call(id) => {
                let callee = module.funcs.get(id).ok_or("its function does not exist")?;
                ensure!(
                    module.entry_points.iter().all(|entry| entry.func != id),
                    "an entry point cannot be called"
                );
                self.takes(&callee.params).and(self.gives(callee.result.as_slice()))
            }
            Op::Extension(id) => {
                let extension = module.extensions.get(id).ok_or("it is not registered")?;
                let basic = self.args.iter().chain(&self.results).all(|ty| ty.basic().is_some());
                ensure!(basic, "an extension op takes and gives scalars and vectors");
                self.takes(&extension.params()).and(self.gives(&[extension.result()]))
            }
            Op::Foreign(id) => {
                let foreign = module.foreign.get(id).ok_or("its form does not exist")?;
                let count = foreign.words.iter().filter(|word| word.is_none()).count();
                ensure!(self.args.len() == count, "it needs {count} operands");
                ensure!(self.results.len() <= 1, "it has at most one result");
                Ok(())
            }
            Op::If => self.takes(&[Type::BOOL]).and(self.regions(plain(2))),
            Op::Switch(labels) => {
                self.regions(plain(self.arms(labels)?)).and(self.takes(&self.args[..1]))
            }
            Op::Loop => self.regions(std::iter::once(&self.args[..])),
            Op::For(test) => {
                let index = self.arg(2).and(self.arg(0))?;
                ensure!(test.is_int_comparison(), "`{}` is no integer comparison", test.name());
                ensure!(is_int(index), "its index must be an integer");
                same_types(module, &self.args[..3], &[index; 3], "its start, limit and step are")?;
                self.regions(std::iter::once(&self.args[2..])).and(self.gives(&self.args[3..]))
            }
            Op::Resume(_) => self.takes(&[]).and(self.gives(&[])).and(self.regions(plain(1))),
            Op::Yield | Op::Break | Op::Continue | Op::Return => self.gives(&[]),
            Op::Trap(..) => {
                let record = Type::vector(Scalar::I32, 2);
                ensure!(
                    self.place(record, Access::Output)? == (record, Space::Storage),
                    "it records to an i32x2 in a storage buffer"
                );
                ensure!(self.arg(0)? == Type::I32, "its address must be an i32");
                self.gives(&[])
            }
            Op::Jump => self.targets(1),
            Op::Branch => {
                ensure!(self.arg(0)? == Type::BOOL, "its condition must be a bool");
                self.targets(2)
            }
            Op::BranchTable(labels) => self.targets(self.arms(labels)?),
        }
    }

    fn check_prim(&self, prim: Prim) -> Check {
        let signature = prim.signature();
        // With no result to go by, report the operands first.
        let result = self.results.first().copied().unwrap_or(Type::I32);
        signature.check(&self.args, result).map_err(|misfit| match misfit {
            Misfit::Count => {
                format!("it takes {} operands, not {}", signature.params.len(), self.args.len())
            }
            Misfit::Result => format!("it cannot give {} from these operands", self.show(result)),
            Misfit::Operand(index, example) => {
                let wanted = match (signature.params[index], example) {
                    (Rule::Of(class), _) => class.to_string(),
                    (_, Some(ty)) => self.show(ty),
                    (_, None) => "a type that goes with the others".into(),
                };
                format!(
                    "operand {} is {}, but it takes {wanted}",
                    index + 1,
                    self.show(self.args[index])
                )
            }
        })?;
        self.gives(&[result])
    }

    /// Checks that `semantics` fit, and gives what the atomic does to memory.
    fn atomic_access(atomic: AtomicOp, semantics: Semantics) -> Check<Access> {
        let (access, banned): (_, &[Order]) = match atomic {
            AtomicOp::Load => (Access::Read, &[Order::Release, Order::AcqRel]),
            AtomicOp::Store => (Access::Output, &[Order::Acquire, Order::AcqRel]),
            _ => (Access::ReadWrite, &[]),
        };
        ensure!(
            !banned.contains(&semantics.order),
            "an atomic {atomic} cannot be {}",
            semantics.order
        );
        check_semantics(semantics).map(|()| access)
    }

    fn check_atomic(&self, atomic: AtomicOp, semantics: Semantics) -> Check {
        let access = Self::atomic_access(atomic, semantics)?;
        let (ty, space) = self.place(self.result().or(self.arg(0))?, access)?;
        ensure!(atomic.takes(ty), "an atomic {atomic} does not work on {}", self.show(ty));
        ensure!(
            matches!(space, Space::Storage | Space::Workgroup | Space::Device),
            "{space} memory has no atomics"
        );
        let count = atomic.operands();
        same_types(self.module, &self.args[..count], &[ty; 2][..count], "it is given")?;
        self.gives((atomic != AtomicOp::Store).then_some(ty).as_slice())
    }

    fn check_copy(&self, to: Global, from: Global) -> Check {
        let [to, from] = [to, from].map(|global| &self.module.globals[global]);
        let spaces = [to.space(), from.space()];
        ensure!(
            spaces.contains(&Space::Workgroup) && spaces.contains(&Space::Storage),
            "it copies between workgroup memory and a storage buffer"
        );
        let [target, source] =
            [to, from].map(|global| match self.module.pool.types.get(global.ty) {
                TypeData::Array(array)
                    if global.buffer().is_none_or(|buffer| buffer.count.is_none()) =>
                {
                    Some(array.element)
                }
                _ => None,
            });
        ensure!(
            target.is_some() && target == source,
            "it copies between arrays of one element type"
        );
        ensure!(to.is_writable(), "`{}` is read-only", to.name);
        ensure!(
            from.buffer().is_none_or(|buffer| buffer.access != Access::Output),
            "`{}` is an output",
            from.name
        );
        self.takes(&[Type::I32; 3]).and(self.gives(&[]))
    }

    /// The type and space of the instruction's place. Through a pointer, the type is `accessed`.
    fn locate(&self, accessed: Type) -> Check<(Type, Space)> {
        let (root, path): (Root, &[Value]) = self.data.place().ok_or("it has too few operands")?;
        let space = self.module.place_space(self.func, root, path);
        if root == Root::Pointer {
            return Ok((
                accessed,
                space.filter(|_| path.len() == 1).ok_or("its place must be one pointer")?,
            ));
        }
        ensure!(path.iter().all(|&step| is_int(self.func.ty(step))), "an index must be an integer");
        ensure!(space != Some(Space::Image), "an image has ops of its own");
        let is_addressed = path.first().is_some_and(|&first| self.func.ty(first) == Type::I64);
        ensure!(
            space != Some(Space::Device) || is_addressed,
            "its path must start with an i64 address"
        );
        let ty = self.module.place_type(self.func, root, path);
        ty.zip(space).ok_or_else(|| {
            "its path does not fit the type; a field needs a constant in range".into()
        })
    }

    /// Like [`Self::locate`], for a place that is read or written.
    fn place(&self, accessed: Type, needed: Access) -> Check<(Type, Space)> {
        let (ty, space) = self.locate(accessed)?;
        let (reads, writes) = (needed != Access::Output, needed != Access::Read);
        let facts = self.module.pool.types.facts(ty);
        ensure!(!facts.runtime, "a run-time array cannot be accessed whole");
        ensure!(
            !(writes && matches!(space, Space::Uniform | Space::Push)),
            "{space} memory is read-only"
        );
        let private = matches!(space, Space::Function | Space::Private);
        ensure!(private || !facts.pointers, "{space} memory cannot hold a pointer");
        let is_indirect = matches!(self.data.place(), Some((Root::Pointer, _)));
        ensure!(!(is_indirect && facts.cooperative), "no pointer leads to a cooperative matrix");
        let flag = Class::Bool.admits(ty) && !private && space != Space::Workgroup;
        ensure!(!flag, "{space} memory cannot hold a bool");
        if let Some((Root::Global(global), _)) = self.data.place() {
            let global = &self.module.globals[global];
            ensure!(!writes || global.is_writable(), "`{}` is read-only", global.name);
            let output = global.buffer().is_some_and(|buffer| buffer.access == Access::Output);
            ensure!(!(reads && output), "`{}` is an output, and cannot be read", global.name);
        }
        Ok((ty, space))
    }
}
