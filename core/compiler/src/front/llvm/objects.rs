//! Gives every object its addresses and a word array to live in.
//!
//! Objects of known size lie one after the other from [`FIRST_ADDRESS`] on, and the buffers share the rest
//! of the 32-bit space. An `alloca` that is only loaded and stored whole needs neither: it is a *cell*.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use warpcheck_ir::{Access, BufferDecl, Const, FuncId, GlobalKind, Module, Root, Scalar, Type};

use super::Options;
use super::ast::{Definition, Function, Instruction, Local, Opcode, Operand, Program, Term};
use super::constants::Evaluator;
use super::error::{Error, Result};
use super::kernel::{Kernel, Role, WORKGROUP_SPACE};
use super::points_to::{Object, Origin, PointsTo};
use super::types::{Shape, Ty};

/// Leaves room for null and small offsets from it.
const FIRST_ADDRESS: u32 = 4096;

/// Objects start at multiples of this, and at least this far apart.
const ALIGNMENT: u32 = 256;

/// The bytes of one variable: a SPIR-V instruction holds hardly more words for its initial value.
const MAX_OBJECT_BYTES: u64 = 250 << 10;

/// Where the buffers start, and thereby the most bytes of all variables together.
const BUFFER_ADDRESS: u32 = 1 << 26;

/// The workgroup memory that every Vulkan device has.
const WORKGROUP_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Storage {
    pub(super) root: Root,
    pub(super) address: u32,
    pub(super) is_writable: bool,
}

pub(super) struct Objects<'t> {
    pub(super) points_to: PointsTo<'t>,
    pub(super) storage: SecondaryMap<Object, Option<Storage>>,
    /// The cells, with their types.
    pub(super) cells: FxHashMap<(Definition, Local), Ty>,
}

/// The `alloca`s of `function` that are cells.
fn cells_of(function: &Function<'_>) -> FxHashMap<Local, Ty> {
    let alloca = |instruction: &Instruction<'_>| match instruction.operation.opcode {
        Opcode::Alloca(ty) if instruction.operation.args.is_empty() => {
            Some((instruction.result?, ty))
        }
        _ => None,
    };
    let mut cells: FxHashMap<Local, Ty> = function.instructions().filter_map(alloca).collect();
    for Instruction { operation, .. } in function.instructions() {
        for (index, arg) in operation.args.iter().enumerate() {
            let accessed = match (&operation.opcode, index) {
                (Opcode::Load(None), 0) => Some(operation.ty),
                (Opcode::Store(None), 1) => Some(operation.args[0].ty),
                _ => None,
            };
            if let Term::Local(local) = arg.term
                && cells.get(&local).is_some_and(|&ty| Some(ty) != accessed)
            {
                cells.remove(&local);
            }
        }
    }
    cells
}

/// An object of known size, before it has its place.
struct Extent {
    name: String,
    bytes: u64,
    /// `None` for a variable of the function that owns it.
    kind: Option<GlobalKind>,
    is_writable: bool,
    line: u32,
}

impl<'t> Objects<'t> {
    pub(super) fn new(
        program: &Program<'t>,
        kernel: &Kernel<'t>,
        options: &Options,
        module: &mut Module,
        funcs: &FxHashMap<Definition, FuncId>,
    ) -> Result<Self> {
        let points_to = PointsTo::new(program, kernel);
        let mut this =
            Self { points_to, storage: SecondaryMap::new(), cells: FxHashMap::default() };
        for &id in &kernel.functions {
            this.cells.extend(
                cells_of(&program.functions[id]).into_iter().map(|(local, ty)| ((id, local), ty)),
            );
        }
        this.place_buffers(program, kernel, module);
        let mut address = FIRST_ADDRESS;
        for (object, origin, sized) in this.sized(program, kernel, options)? {
            if sized.bytes > MAX_OBJECT_BYTES || address >= BUFFER_ADDRESS / 2 {
                let limits = format!(
                    "{} KiB each, and {} MiB in all",
                    MAX_OBJECT_BYTES >> 10,
                    BUFFER_ADDRESS >> 21
                );
                return Err(
                    Error::limit(format!("variables may take only {limits}")).at(sized.line)
                );
            }
            let ty =
                module.pool.types.array(Type::I32, Some(sized.bytes.div_ceil(4).max(1) as u32));
            let root = match (sized.kind, origin) {
                (None, Origin::Stack(owner, _)) => module.funcs[funcs[&owner]].add_var(ty).into(),
                (kind, _) => module
                    .add_global(sized.name, ty, kind.unwrap_or(GlobalKind::Private(None)))
                    .into(),
            };
            this.storage[object] = Some(Storage { root, address, is_writable: sized.is_writable });
            address += (sized.bytes as u32).next_multiple_of(ALIGNMENT) + ALIGNMENT;
        }
        for (object, origin) in this.points_to.objects() {
            if let (Origin::Variable(name), Some(Storage { root: Root::Global(global), .. })) =
                (origin, this.storage[object])
                && let variable = &program.variables[name]
                && let Some(initial) =
                    variable.initial.as_ref().filter(|_| variable.space != WORKGROUP_SPACE)
            {
                let words = this.words(program, module, initial, module.globals[global].ty);
                module.globals[global].kind =
                    GlobalKind::Private(Some(words.map_err(|error| error.at(variable.line))?));
            }
        }
        Ok(this)
    }

    /// The buffers start out read-only.
    fn place_buffers(&mut self, program: &Program<'t>, kernel: &Kernel<'t>, module: &mut Module) {
        let function = &program.functions[kernel.definition];
        let count =
            kernel.roles.iter().filter(|role| matches!(role, Role::Buffer(_))).count() as u32;
        let window = BUFFER_ADDRESS.wrapping_neg() / count.max(1) / ALIGNMENT * ALIGNMENT;
        let mut address = BUFFER_ADDRESS;
        for (object, origin) in self.points_to.objects() {
            if let Origin::Argument(index) = origin
                && let Role::Buffer(binding) = kernel.roles[index]
            {
                let name = label(&function.locals[function.params[index].local], "buffer");
                let ty = module.pool.types.array(Type::I32, None);
                // OpenCL lets arguments overlap, and Metal does not.
                let aliased = function.is_spir_kernel && count > 1;
                let buffer = BufferDecl { aliased, ..BufferDecl::new(binding, Access::Read) };
                let root = module.add_global(name, ty, GlobalKind::Buffer(buffer)).into();
                self.storage[object] = Some(Storage { root, address, is_writable: true });
                address = address.wrapping_add(window);
            }
        }
    }

    fn sized(
        &self,
        program: &Program<'t>,
        kernel: &Kernel<'t>,
        options: &Options,
    ) -> Result<Vec<(Object, Origin<'t>, Extent)>> {
        let (types, escaping) = (&program.types, self.points_to.escaping());
        let stack_bytes = stack_bytes(program, kernel)?;
        let entry = &program.functions[kernel.definition];
        let workgroup = Some(GlobalKind::Workgroup { zeroed: false });
        let (mut all, mut open) = (Vec::new(), Vec::new());
        for (object, origin) in self.points_to.objects() {
            let sized = match origin {
                Origin::Argument(index) if kernel.roles[index] == Role::Workgroup => {
                    open.push(all.len());
                    let name = label(&entry.locals[entry.params[index].local], "shared");
                    Extent { name, bytes: 0, kind: workgroup, is_writable: true, line: entry.line }
                }
                Origin::Push => {
                    let (bytes, kind) = (kernel.push_bytes.into(), Some(GlobalKind::Push));
                    Extent {
                        name: "arguments".into(),
                        bytes,
                        kind,
                        is_writable: false,
                        line: entry.line,
                    }
                }
                Origin::Variable(name) => {
                    let Some(variable) = program.variables.get(name) else { continue };
                    let (line, kind) =
                        (variable.line, workgroup.filter(|_| variable.space == WORKGROUP_SPACE));
                    if kind.is_none()
                        && (variable.initial.is_none()
                            || variable.space == 1 && !variable.is_constant)
                    {
                        let what = format!("the variable `@{name}`, which outlives a dispatch,");
                        return Err(Error::unsupported(what).at(line));
                    }
                    if kind.is_some() && matches!(types.shape(variable.ty), Shape::Array(_, 0)) {
                        open.push(all.len());
                    }
                    let bytes = types.size(variable.ty).map_err(|error| error.at(line))?;
                    Extent {
                        name: label(name, "global"),
                        bytes,
                        kind,
                        is_writable: !variable.is_constant,
                        line,
                    }
                }
                Origin::Stack(owner, local) if !self.cells.contains_key(&(owner, local)) => {
                    let (bytes, line) = stack_bytes[&(owner, local)];
                    let kind = escaping.contains(&object).then_some(GlobalKind::Private(None));
                    Extent {
                        name: label(&program.functions[owner].locals[local], "local"),
                        bytes,
                        kind,
                        is_writable: true,
                        line,
                    }
                }
                Origin::Argument(_) | Origin::Stack(..) | Origin::Host => continue,
            };
            all.push((object, origin, sized));
        }
        let shared = all.iter().filter(|(.., sized)| sized.kind == workgroup);
        let left =
            shared.fold(WORKGROUP_BYTES, |left, (.., sized)| left.saturating_sub(sized.bytes));
        for &index in &open {
            all[index].2.bytes = options
                .local_bytes
                .map_or((left / open.len() as u64 / 16 * 16).max(1024), u64::from);
        }
        Ok(all)
    }

    pub(super) fn address(&self, origin: Origin<'t>) -> Option<u32> {
        Some(self.storage[self.points_to.object(origin)?]?.address)
    }

    /// Runs `evaluate` with an evaluator that knows the addresses of globals.
    pub(super) fn evaluate<T>(
        &self,
        program: &Program<'t>,
        evaluate: impl FnOnce(&Evaluator<'_>) -> Result<T>,
    ) -> Result<T> {
        let address = |name: &str| {
            let known = program
                .variables
                .get_key_value(name)
                .and_then(|(name, _)| self.address(Origin::Variable(name)));
            known.ok_or_else(|| match program.definitions.contains_key(name) {
                true => Error::unsupported(format_args!("the address of the function `@{name}`")),
                false => Error::invalid(format!("the variable `@{name}` is not defined")),
            })
        };
        evaluate(&Evaluator { types: &program.types, address: &address })
    }

    /// A constant as the word array `ty`.
    fn words(
        &self,
        program: &Program<'t>,
        module: &mut Module,
        initial: &Operand<'t>,
        ty: Type,
    ) -> Result<Const> {
        let mut words = vec![0_u32; module.pool.types.part_count(ty).unwrap_or(0) as usize];
        self.evaluate(program, |evaluator| {
            evaluator.visit(initial, 0, false, &mut |atom, at, value| {
                for bit in (0..atom.bits()).filter(|&bit| value >> bit.min(127) & 1 == 1) {
                    let at = at + u64::from(bit);
                    words[(at / 32) as usize] |= 1 << (at % 32);
                }
            })
        })?;
        let parts =
            words.into_iter().map(|word| module.pool.scalar(Scalar::I32, word.into())).collect();
        Ok(module.pool.composite(ty, parts))
    }
}

/// The size and line of every stack object.
fn stack_bytes(
    program: &Program<'_>,
    kernel: &Kernel<'_>,
) -> Result<FxHashMap<(Definition, Local), (u64, u32)>> {
    let mut sizes = FxHashMap::default();
    for &id in &kernel.functions {
        let function = &program.functions[id];
        for (local, ty) in
            function.params.iter().filter_map(|param| Some((param.local, param.byval?)))
        {
            sizes.insert(
                (id, local),
                (program.types.size(ty).map_err(|error| error.at(function.line))?, function.line),
            );
        }
        for instruction in function.instructions() {
            let (&Opcode::Alloca(ty), Some(local)) =
                (&instruction.operation.opcode, instruction.result)
            else {
                continue;
            };
            let count = match instruction.operation.args.first().map(|count| &count.term) {
                None => Ok(1),
                Some(&Term::Bits(count)) => Ok(count as u64),
                Some(_) => Err(Error::unsupported("an `alloca` whose size is no literal")),
            };
            let bytes = count.and_then(|count| Ok(program.types.size(ty)?.saturating_mul(count)));
            let bytes = bytes.map_err(|error| program.locate(error, instruction))?;
            sizes.insert((id, local), (bytes, instruction.line));
        }
    }
    Ok(sizes)
}

/// A name for the IR: the one in the text, or `kind` with its number.
fn label(name: &str, kind: &str) -> String {
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("{kind}{name}")
    } else {
        name.into()
    }
}
