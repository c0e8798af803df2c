//! Decodes a verified module of the IR. It reads what ops mean from their names alone, and never from
//! their effect classes.

mod control;
mod memory;
mod resources;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_ir::{
    Const, ConstData, Cursor, Def, Event, Flag, Func, FuncId, Global, Inst, Mode, Module, Op,
    Scalar, Value, Var,
};

use self::control::{Graph, Scope};
use self::memory::Survey;
use super::builder::{Builder, Label, Leaves, Typed, part};
use super::place::Place;
use super::{Decoded, invalid};
use crate::code::{self, Code, GroupOp, ImageArgs, Reconvergence, Rules, Source, Span};
use crate::outcome::Reason;
use crate::trace::ValueKey;

/// One inlined call.
struct Frame<'a> {
    id: FuncId,
    func: &'a Func,
    cursor: Cursor,
    values: Vec<Option<Span>>,
    vars: FxHashMap<Var, Place>,
    /// The ops whose regions are open, the innermost last.
    scopes: Vec<Scope>,
    /// Its graph, and the label of the graph's first block.
    graph: Option<(Rc<Graph>, Label)>,
    /// The block of the graph that is open.
    node: usize,
    /// The call, where it goes on, and the registers of its result. `None` for the entry point.
    caller: Option<(Inst, Label, Span)>,
}

struct Decoder<'a, 'b> {
    module: &'a Module,
    b: Builder<'b>,
    survey: Survey,
    frame: Frame<'a>,
    /// The frames of its callers.
    outer: Vec<Frame<'a>>,
    graphs: FxHashMap<FuncId, Rc<Graph>>,
    constants: FxHashMap<Const, Span>,
    globals: FxHashMap<Global, Place>,
    /// The handles of each image and of its sampler.
    images: FxHashMap<Global, ImageArgs>,
}

pub(super) fn var_name(module: &Module, func: FuncId, var: Var) -> String {
    let name = &module.pool[module.funcs[func].vars[var].attrs].name;
    name.as_ref().map_or_else(|| var.to_string(), ToString::to_string)
}

impl<'a> Frame<'a> {
    fn new(module: &'a Module, id: FuncId) -> Self {
        let func = &module.funcs[id];
        Self {
            id,
            func,
            cursor: Cursor::new(func.top_blocks()),
            values: vec![None; func.values.len()],
            vars: FxHashMap::default(),
            scopes: Vec::new(),
            graph: None,
            node: 0,
            caller: None,
        }
    }
}

pub(super) fn decode(module: &Module, mut b: Builder<'_>) -> Decoded<Code> {
    let Some(entry) = module.entry_point(&b.pipeline.entry) else {
        return invalid(format!("the module has no entry point `{}`", b.pipeline.entry));
    };
    b.code.workgroup_size = entry.workgroup_size;
    for &mode in &entry.modes {
        let level = match mode {
            Mode::Float(mode, scalar) => {
                b.code.formats.set(mode, scalar);
                continue;
            }
            Mode::SubgroupUniformControlFlow => Reconvergence::Subgroup,
            Mode::MaximalReconvergence => Reconvergence::Maximal,
        };
        b.code.reconvergence = b.code.reconvergence.max(level);
    }
    let mut decoder = Decoder {
        module,
        b,
        survey: Survey::new(module),
        frame: Frame::new(module, entry.func),
        outer: Vec::new(),
        graphs: FxHashMap::default(),
        constants: FxHashMap::default(),
        globals: FxHashMap::default(),
        images: FxHashMap::default(),
    };
    decoder.declare_private_globals()?;
    decoder.start_function()?;
    decoder.walk()?;
    Ok(decoder.b.finish())
}

impl Decoder<'_, '_> {
    fn walk(&mut self) -> Decoded {
        loop {
            match self.frame.cursor.next(self.frame.func) {
                Some(Event::EnterBlock(block)) => self.enter_block(block)?,
                Some(Event::Inst(inst)) => self.inst(inst)?,
                Some(Event::ExitInst(inst)) => self.close_scope(inst)?,
                Some(Event::ExitBlock(_)) => {}
                None => {
                    let Some(((call, after, _), caller)) = self.frame.caller.zip(self.outer.pop())
                    else {
                        return Ok(());
                    };
                    self.frame = caller;
                    self.b.start(after);
                    self.observe(&self.frame.func[call].results)?;
                }
            }
        }
    }

    /// Sets up the function of the current frame, in the block that is open.
    fn start_function(&mut self) -> Decoded {
        let func = self.frame.func;
        if func.entry().is_none() {
            return Err(Reason::Unsupported(format!(
                "calls to `{}`, which is not linked in",
                func.name
            )));
        }
        self.declare_vars()?;
        if self.b.tracing {
            let is_constant =
                |&value: &Value| func.as_const(value).is_some() && func.ty(value).basic().is_some();
            self.observe(&func.values.keys().filter(is_constant).collect::<Vec<_>>())?;
        }
        self.lay_out_graph();
        Ok(())
    }

    fn call(&mut self, inst: Inst, callee: FuncId, args: &[Typed]) -> Decoded {
        let result = match self.frame.func[inst].results.first() {
            Some(&result) => self.value(result)?,
            None => Span::default(),
        };
        let mut frame = Frame::new(self.module, callee);
        frame.caller = Some((inst, self.b.labels(1), result));
        let params = frame.func.entry().map_or(&[][..], |entry| &frame.func[entry].params);
        for (param, arg) in params.iter().zip(args) {
            frame.values[param.as_u32() as usize] = Some(arg.value);
        }
        self.outer.push(std::mem::replace(&mut self.frame, frame));
        self.start_function()
    }

    /// The recursion follows the constant's type, whose depth the verifier bounds.
    fn constant(&mut self, constant: Const) -> Decoded<Span> {
        if let Some(&known) = self.constants.get(&constant) {
            return Ok(known);
        }
        let pool = &self.module.pool;
        let value = match &pool[constant] {
            &ConstData::Scalar(scalar, bits) => {
                let leaf = self.b.constant(scalar, bits);
                self.b.span(&[leaf])
            }
            ConstData::Composite(_, parts) => {
                let parts =
                    parts.iter().map(|&part| self.constant(part)).collect::<Decoded<Vec<_>>>()?;
                self.b.concat(&parts)?
            }
            &ConstData::Zero(ty) => self.b.zero(&pool.types, ty)?,
            &ConstData::Undef(ty) => self.b.undef(&pool.types, ty)?,
        };
        self.constants.insert(constant, value);
        Ok(value)
    }

    /// The leaves of `value`. One that has none yet, such as a block's parameter, gets new registers.
    fn value(&mut self, value: Value) -> Decoded<Span> {
        if let Some(known) = self.frame.values[value.as_u32() as usize] {
            return Ok(known);
        }
        let data = self.frame.func[value];
        let leaves = match data.def {
            Def::Const(constant) => self.constant(constant)?,
            Def::Result(_) | Def::Param(_) => self.b.fresh(&self.module.pool.types, data.ty)?,
        };
        self.define(value, leaves);
        Ok(leaves)
    }

    fn define(&mut self, value: Value, leaves: Span) {
        self.frame.values[value.as_u32() as usize] = Some(leaves);
    }

    fn typed(&mut self, values: &[Value]) -> Decoded<SmallVec<[Typed; 4]>> {
        values
            .iter()
            .map(|&value| Ok(Typed { value: self.value(value)?, ty: self.frame.func.ty(value) }))
            .collect()
    }

    fn observe(&mut self, values: &[Value]) -> Decoded {
        if self.b.tracing {
            for &value in values {
                if self.b.watched.as_ref().is_some_and(|it| !it.contains(&(self.frame.id, value))) {
                    continue;
                }
                let leaves = self.value(value)?;
                self.b.observe(ValueKey::Ir(self.frame.id, value), leaves);
            }
        }
        Ok(())
    }

    fn inst(&mut self, inst: Inst) -> Decoded {
        self.b.at(Source::Inst(self.frame.id, inst))?;
        let (module, func) = (self.module, self.frame.func);
        let (data, types) = (&func[inst], &module.pool.types);
        let args = self.typed(&data.args)?;
        let ty = data.results.first().map_or(warpcheck_ir::Type::BOOL, |&result| func.ty(result));
        let missing = || Reason::Invalid("a part is outside its value".into());
        let result = match data.op {
            Op::Prim(prim) => {
                let rules = Rules {
                    no_signed_wrap: data.flags.has(Flag::NoSignedWrap),
                    no_unsigned_wrap: data.flags.has(Flag::NoUnsignedWrap),
                    contract: data.flags.has(Flag::Contract) || !prim.is_contractible(),
                    ..self.b.rules
                };
                self.b.prim(types, (prim, rules), &args, ty)?
            }
            Op::Builtin(builtin) => self.b.builtin(builtin),
            Op::Spec(spec) => match self.b.pipeline.specialization.get(&module.specs[spec].id) {
                Some(given) => {
                    let scalar = ty.component().unwrap_or(Scalar::I32);
                    let bits =
                        if scalar == Scalar::Bool { (given.bits != 0).into() } else { given.bits };
                    let leaf = self.b.constant(scalar, bits);
                    self.b.span(&[leaf])
                }
                None => self.constant(module.specs[spec].default)?,
            },
            Op::Construct => self.b.joined(&args)?,
            Op::Extract(index) => part(types, args[0], index).ok_or_else(missing)?.value,
            Op::Insert(index) => {
                let old = part(types, args[0], index).ok_or_else(missing)?;
                self.b.replace(args[0].value, old.value, args[1].value)?
            }
            Op::Shuffle(lanes) => {
                let both = self.b.joined(&args)?;
                let lanes = lanes.iter().take(ty.lanes().into());
                let picked: Leaves =
                    lanes.map(|&lane| self.b.code.value(both)[usize::from(lane)]).collect();
                self.b.span(&picked)
            }
            Op::Group(combine, scan) => {
                self.b.group(types, GroupOp::Combine(combine, scan), &args, ty)?
            }
            Op::Extension(id) => {
                let (dst, args) = (self.b.fresh(types, ty)?, self.b.joined(&args)?);
                self.b.emit(code::Op::Extension { id, dst, args });
                dst
            }
            Op::Foreign(id) => {
                let foreign = &module.foreign[id];
                return Err(Reason::Unsupported(match &foreign.set {
                    Some(set) => format!("instruction {} of `{set}`", foreign.opcode),
                    None => super::spirv::op_name(foreign.opcode),
                }));
            }
            Op::Load(root) => self.load(root, &args, ty)?,
            Op::Store(root) => self.store(root, args[0], &args[1..])?,
            Op::Atomic(op, root, semantics) => self.atomic((op, semantics), root, &args, ty)?,
            Op::Length(global) => {
                let place = self.place(global.into(), &args, ty)?;
                let length = self.b.length(types, place)?;
                self.b.span(&[length])
            }
            Op::Address(root) => {
                let place = self.place(root, &args, ty)?;
                self.b.span(&[place.pointer])
            }
            Op::Offset(stride) => {
                let moved =
                    self.b.offset(self.b.first(args[0].value), self.b.first(args[1].value), stride);
                self.b.span(&[moved])
            }
            Op::Image(op, image, offset) => self.image(op, image, offset, &args)?,
            Op::Matrix(op) => self.matrix(op, data.flags, &args, ty)?,
            Op::MatrixLoad(global, major) => self.transfer((global, major), ty, None, &args)?,
            Op::MatrixStore(global, major) => {
                self.transfer((global, major), args[0].ty, Some(args[0].value), &args[1..])?
            }
            Op::Barrier(scope, semantics) => {
                self.b.barrier(scope, memory::ordering(semantics));
                return Ok(());
            }
            Op::Fence(semantics) => {
                self.b.emit(code::Op::Fence(memory::ordering(semantics)));
                return Ok(());
            }
            Op::AsyncCopy { tag, to, from } => return self.async_copy(tag, [to, from], &args),
            Op::AsyncWait(tag) => {
                self.b.emit(code::Op::Wait(tag));
                return Ok(());
            }
            Op::Call(callee) => return self.call(inst, callee, &args),
            Op::If => return self.open_selection(inst, None, &args),
            Op::Switch(labels) => return self.open_selection(inst, Some(labels), &args),
            Op::Loop => return self.open_loop(inst, &args),
            Op::For(test) => return self.open_for(inst, test, &args),
            Op::Resume(_) => return self.open_resume(inst),
            Op::Yield => return self.leave_region(&args),
            Op::Break => return self.leave_round(true, &args),
            Op::Continue => return self.leave_round(false, &args),
            Op::Return => return self.leave_function(&args),
            Op::Trap(tag, global) => return self.trap(tag, global, &args),
            Op::Unreachable => {
                self.b.end(code::Exit::Unreachable);
                return Ok(());
            }
            Op::Jump | Op::Branch | Op::BranchTable(_) => return self.branch(inst, &args),
        };
        data.results.iter().for_each(|&value| self.define(value, result));
        self.observe(&data.results)
    }
}
