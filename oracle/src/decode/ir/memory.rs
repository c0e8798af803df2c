//! The IR's variables, globals and accesses.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use warpcheck_ir::{
    AtomicOp, FuncId, Global, GlobalKind, Memory, Module, Op, Order, Root, Scalar, Semantics, Tag,
    Type, TypeData, Var,
};

use super::{Decoder, var_name};
use crate::code::{
    self, AsyncCopy, Classes, CopyEnd, Home, Leaf, Ordering, RegionId, Sharing, Source, Span,
};
use crate::decode::builder::{Leaves, Typed};
use crate::decode::place::{Layout, Place, Usage, each_leaf};
use crate::decode::{Decoded, invalid};

/// What the whole module does with private memory.
pub(super) struct Survey {
    /// The variables that each function names.
    vars: FxHashMap<FuncId, BTreeSet<Var>>,
    /// Variables and globals whose address is taken. A global is listed with no function.
    exposed: BTreeSet<(Option<FuncId>, Root)>,
    /// The size of the smallest scalar that is accessed through a pointer, up to 4.
    granule: u32,
}

/// The size of the smallest scalar in `ty`, up to 4.
fn smallest(module: &Module, ty: Type) -> u32 {
    let facts = module.pool.types.facts(ty);
    let narrow = [Scalar::I8, Scalar::I16, Scalar::F16, Scalar::BF16].into_iter();
    narrow.filter(|&scalar| facts.holds(scalar)).fold(4, |size, scalar| size.min(scalar.bytes()))
}

impl Survey {
    pub fn new(module: &Module) -> Self {
        let mut survey = Self { vars: FxHashMap::default(), exposed: BTreeSet::new(), granule: 4 };
        for (id, func) in &module.funcs {
            for data in func.all_insts().map(|inst| &func[inst]) {
                let Some((root, _)) = data.op.place() else { continue };
                match root {
                    Root::Var(var) => drop(survey.vars.entry(id).or_default().insert(var)),
                    Root::Global(_) => {}
                    Root::Pointer => {
                        let accessed =
                            data.results.iter().chain(&data.args).map(|&value| func.ty(value));
                        survey.granule = accessed
                            .fold(survey.granule, |size, ty| size.min(smallest(module, ty)));
                    }
                }
                if let Op::Address(_) = data.op {
                    survey.exposed.insert((matches!(root, Root::Var(_)).then_some(id), root));
                }
            }
        }
        survey
    }
}

pub(super) fn ordering(Semantics { scope, order, memory }: Semantics) -> Ordering {
    let classes = |applies: bool| Classes {
        workgroup: applies && matches!(memory, Memory::Shared | Memory::All),
        buffers: applies && matches!(memory, Memory::Buffers | Memory::All),
        images: applies && matches!(memory, Memory::Buffers | Memory::All),
    };
    Ordering {
        scope,
        acquire: classes(matches!(order, Order::Acquire | Order::AcqRel)),
        release: classes(matches!(order, Order::Release | Order::AcqRel)),
        makes_available: true,
        makes_visible: true,
    }
}

impl Decoder<'_, '_> {
    /// A variable of one invocation, which starts as poison. One that pointers reach is kept in pieces
    /// that can be put together as any type.
    fn private(&mut self, name: String, ty: Type, exposed: bool) -> Decoded<Place> {
        let types = &self.module.pool.types;
        let (cells, home, layout) = if exposed {
            let granule = self.survey.granule.min(smallest(self.module, ty));
            let count = types.facts(ty).size.div_ceil(granule);
            self.b.check_size(count)?;
            let piece = Scalar::int(8 * granule).unwrap_or(Scalar::I32);
            let pieces: Leaves = (0..count).map(|_| self.b.leaf(piece)).collect();
            let cells = self.b.span(&pieces);
            (cells, Home::Packed(cells, granule), Layout::Bytes(None))
        } else {
            let cells = self.b.fresh(types, ty)?;
            (cells, Home::Leaves(cells), Layout::Leaves)
        };
        self.b.uninitialised(cells);
        let region = self.b.region(name, home);
        Ok(Place { pointer: self.b.pointer(region), ty, layout })
    }

    pub(super) fn declare_vars(&mut self) -> Decoded {
        let id = self.frame.id;
        for var in self.survey.vars.get(&id).cloned().unwrap_or_default() {
            self.b.at(Source::Var(id, var))?;
            let exposed = self.survey.exposed.contains(&(Some(id), var.into()));
            let place =
                self.private(var_name(self.module, id, var), self.frame.func[var].ty, exposed)?;
            self.frame.vars.insert(var, place);
        }
        Ok(())
    }

    pub(super) fn declare_private_globals(&mut self) -> Decoded {
        for (global, data) in &self.module.globals {
            let GlobalKind::Private(initial) = data.kind else { continue };
            self.b.at(Source::Global(global))?;
            let exposed = self.survey.exposed.contains(&(None, global.into()));
            let place = self.private(data.name.clone(), data.ty, exposed)?;
            if let Some(initial) = initial {
                let value = self.constant(initial)?;
                self.b.store(&self.module.pool.types, place, value, Sharing::ByRegion)?;
            }
            self.globals.insert(global, place);
        }
        Ok(())
    }

    /// The start of a global; for an array of buffers, of the first.
    fn global(&mut self, global: Global) -> Decoded<Place> {
        if let Some(&known) = self.globals.get(&global) {
            return Ok(known);
        }
        let data = &self.module.globals[global];
        let region = match data.kind {
            GlobalKind::Buffer(buffer) => {
                let usage = Usage {
                    writable: data.is_writable(),
                    coherent: buffer.coherent,
                    aliased: buffer.aliased,
                    image: false,
                };
                self.b.buffers(&data.name, buffer.slot, Some(buffer.count.unwrap_or(1)), usage)?.0
            }
            GlobalKind::Push => self.b.push_constants(),
            GlobalKind::Workgroup { zeroed } => {
                let origin = self.b.origin_of(Source::Global(global))?;
                let size = self.module.pool.types.facts(data.ty).size;
                self.b.workgroup(
                    data.name.clone(),
                    size,
                    Some(origin).filter(|_| !zeroed),
                    false,
                )?
            }
            GlobalKind::Private(_) | GlobalKind::Device(_) | GlobalKind::Image(_) => {
                return invalid("the global has no place of its own");
            }
        };
        let place =
            Place { pointer: self.b.pointer(region), ty: data.ty, layout: Layout::Bytes(None) };
        self.globals.insert(global, place);
        Ok(place)
    }

    /// Where `path` leads from `root`. Through a pointer, that holds an `accessed`.
    pub(super) fn place(
        &mut self,
        root: Root,
        mut path: &[Typed],
        accessed: Type,
    ) -> Decoded<Place> {
        let mut place = match root {
            Root::Var(var) => self.frame.vars[&var],
            Root::Global(global)
                if let GlobalKind::Device(device) = self.module.globals[global].kind =>
            {
                let pointer = self.b.resolve(self.b.first(path[0].value), device.align);
                path = &path[1..];
                Place { pointer, ty: self.module.globals[global].ty, layout: Layout::Bytes(None) }
            }
            Root::Global(global) => {
                let mut place = self.global(global)?;
                if let Some(count) =
                    self.module.globals[global].buffer().and_then(|buffer| buffer.count)
                {
                    place.pointer.high = self.b.index(
                        place.pointer.high,
                        self.b.first(path[0].value),
                        1,
                        Some(count),
                    );
                    path = &path[1..];
                }
                place
            }
            Root::Pointer => {
                return Ok(Place {
                    pointer: self.b.first(path[0].value),
                    ty: accessed,
                    layout: Layout::Bytes(None),
                });
            }
        };
        for index in path {
            place = self.b.step(&self.module.pool.types, place, self.b.first(index.value))?;
        }
        Ok(place)
    }

    /// Device memory is as coherent as the global through which it is accessed.
    pub(super) fn sharing(&self, root: Root) -> Sharing {
        match root {
            Root::Global(global)
                if let GlobalKind::Device(device) = self.module.globals[global].kind =>
            {
                Sharing::of_memory(device.coherent)
            }
            _ => Sharing::ByRegion,
        }
    }

    pub(super) fn load(&mut self, root: Root, path: &[Typed], ty: Type) -> Decoded<Span> {
        let place = self.place(root, path, ty)?;
        self.b.load(&self.module.pool.types, place, self.sharing(root))
    }

    /// Stores `value`, and gives the empty value.
    pub(super) fn store(&mut self, root: Root, value: Typed, path: &[Typed]) -> Decoded<Span> {
        let place = self.place(root, path, value.ty)?;
        self.b
            .store(&self.module.pool.types, place, value.value, self.sharing(root))
            .map(|()| Span::default())
    }

    pub(super) fn atomic(
        &mut self,
        (op, semantics): (AtomicOp, Semantics),
        root: Root,
        args: &[Typed],
        result: Type,
    ) -> Decoded<Span> {
        let (operands, path) = args.split_at(op.operands());
        let ty = operands.first().map_or(result, |operand| operand.ty);
        let target = (self.place(root, path, ty)?.pointer, ty.component().unwrap_or(Scalar::I32));
        let operands: Leaves = operands.iter().map(|operand| self.b.first(operand.value)).collect();
        Ok(self.b.atomic((op, ordering(semantics)), target, &operands))
    }

    /// One end of a copy, its pointer, and the type of its elements.
    fn copy_end(&mut self, global: Global, index: Typed) -> Decoded<(CopyEnd, Leaf, Type)> {
        let place = self.global(global)?;
        let (TypeData::Array(array), Some(region)) =
            (self.module.pool.types.get(place.ty), self.b.code.constant(place.pointer.high))
        else {
            return invalid("an asynchronous copy is not between arrays");
        };
        let (region, index) = (RegionId(region), self.b.first(index.value));
        Ok((
            CopyEnd { region, index, stride: array.stride, length: array.length },
            place.pointer,
            array.element,
        ))
    }

    pub(super) fn async_copy(
        &mut self,
        tag: Tag,
        [to, from]: [Global; 2],
        args: &[Typed],
    ) -> Decoded {
        let ((to, pointer, element), (from, ..)) =
            (self.copy_end(to, args[0])?, self.copy_end(from, args[1])?);
        let (types, mut parts) = (&self.module.pool.types, Vec::new());
        self.b.check_size(types.facts(element).leaves)?;
        each_leaf(types, (element, Layout::Bytes(None)), 0, &mut |at, scalar| {
            parts.push((at, scalar))
        });
        self.b.code.granule = self.b.code.granule.min(smallest(self.module, element));
        self.b.note_write(pointer);
        let count = self.b.first(args[2].value);
        self.b.emit(code::Op::Copy(Box::new(AsyncCopy { tag, to, from, count, parts })));
        Ok(())
    }
}
