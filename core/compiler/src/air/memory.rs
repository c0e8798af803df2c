//! Writes accesses. A step is a typed `getelementptr` where LLVM lays the type out alike, and bytes elsewhere.

use warpcheck_ir::{
    AtomicOp, Class, Const, InstData, Memory, Order, Root, Scalar, Scope, Semantics, Space, Type,
    TypeData,
};

use super::control::{Typed, Writer};
use super::kernel::global_name;
use super::{Result, types, unsupported};

/// A pointer, and the type behind it.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) pointer: Typed,
    ty: Type,
}

/// Metal's `mem_flags`.
pub(super) fn flags(memory: Memory) -> u32 {
    match memory {
        Memory::None => 0,
        Memory::Buffers => 1,
        Memory::Shared => 2,
        Memory::All => 3,
    }
}

/// Metal's `memory_order`.
pub(super) fn order(order: Order) -> u32 {
    match order {
        Order::Relaxed => 0,
        Order::Acquire => 2,
        Order::Release => 3,
        Order::AcqRel => 4,
    }
}

/// Metal's `thread_scope`.
pub(super) fn scope(scope: Scope) -> u32 {
    match scope {
        Scope::Invocation => 0,
        Scope::Workgroup => 1,
        Scope::Device => 2,
        Scope::Subgroup => 4,
    }
}

impl Writer<'_> {
    pub(super) fn word(&self, word: u32) -> Result<Typed> {
        self.typed(Type::I32, (word as i32).to_string())
    }

    /// Declares a variable of the function, and stores its first value.
    pub(super) fn variable(
        &mut self,
        name: &str,
        ty: Type,
        initial: Option<Const>,
    ) -> Result<Place> {
        self.alloca(name, ty);
        let place = Place { pointer: self.typed(Type::pointer(Space::Function), name)?, ty };
        if let Some(initial) = initial {
            self.store(&place, &self.typed(ty, types::constant(&self.module.pool, initial)?)?)?;
        }
        Ok(place)
    }

    /// The place that an instruction names. Through a pointer, its type is `accessed`.
    pub(super) fn place(&mut self, data: &InstData, accessed: Type) -> Result<Place> {
        let (root, path) = data.place().expect("the op names a place");
        let (name, space, ty) = match root {
            Root::Pointer => return Ok(Place { pointer: self.get(path[0])?, ty: accessed }),
            Root::Var(var) => (format!("%{var}"), Space::Function, self.func[var].ty),
            Root::Global(global) => {
                let data = &self.module.globals[global];
                (global_name(self.module, global), data.space(), data.ty)
            }
        };
        let start = Place { pointer: self.typed(Type::pointer(space), name)?, ty };
        path.iter().try_fold(start, |place, &step| {
            self.step(&place, &self.get(step)?, self.func.const_bits(&self.module.pool, step))
        })
    }

    fn step(&mut self, place: &Place, index: &Typed, field: Option<u64>) -> Result<Place> {
        let (types, base) = (&self.module.pool.types, &place.pointer);
        let ty = types.part(place.ty, field).expect("a verified path fits its type");
        let instruction =
            match (types.get(place.ty), types::layout(types, place.ty), types::layout(types, ty)) {
                (TypeData::Matrix(_), ..) => return unsupported("a matrix"),
                (TypeData::Struct(_), Some(whole), _) => {
                    format!("{}, {base}, i32 0, i32 {}", whole.name, field.unwrap_or(0))
                }
                (TypeData::Struct(members), None, _) => {
                    format!("i8, {base}, i32 {}", members[field.unwrap_or(0) as usize].offset)
                }
                (TypeData::Array(array), Some(whole), _) if array.length.is_some() => {
                    format!("{}, {base}, i32 0, {index}", whole.name)
                }
                (TypeData::Array(array), None, _) => {
                    format!("[{} x i8], {base}, {index}", array.stride)
                }
                (_, _, part) => {
                    format!("{}, {base}, {index}", part.map_or_else(String::new, |part| part.name))
                }
            };
        Ok(Place {
            pointer: self.compute(base.ty, format_args!("getelementptr inbounds {instruction}"))?,
            ty,
        })
    }

    fn parts(&mut self, place: &Place) -> Result<Vec<Place>> {
        let count = self.module.pool.types.part_count(place.ty).unwrap_or(0);
        (0..count).map(|index| self.step(place, &self.word(index)?, Some(index.into()))).collect()
    }

    pub(super) fn load(&mut self, place: &Place) -> Result<Typed> {
        let (undef, stored) =
            (self.typed(place.ty, "undef")?, self.typed(types::stored(place.ty), "")?);
        if place.ty.is_aggregate() {
            return self.parts(place)?.iter().enumerate().try_fold(
                undef,
                |whole, (index, part)| {
                    let part = self.load(part)?;
                    self.compute(place.ty, format_args!("insertvalue {whole}, {part}, {index}"))
                },
            );
        }
        let align = stored.ty.component().map_or(8, Scalar::bytes);
        let value = self.compute(
            stored.ty,
            format_args!("load {}, {}, align {align}", stored.ty_name, place.pointer),
        )?;
        if stored.ty == place.ty {
            Ok(value)
        } else {
            self.compute(
                place.ty,
                format_args!("icmp ne {value}, {}", types::splat(stored.ty, 0.0)),
            )
        }
    }

    pub(super) fn store(&mut self, place: &Place, value: &Typed) -> Result<()> {
        if place.ty.is_aggregate() {
            return self.parts(place)?.iter().enumerate().try_for_each(|(index, part)| {
                let value = self.compute(part.ty, format_args!("extractvalue {value}, {index}"))?;
                self.store(part, &value)
            });
        }
        let value = self.cast("zext", value, types::stored(place.ty))?;
        self.line(format!(
            "store {value}, {}, align {}",
            place.pointer,
            value.ty.component().map_or(8, Scalar::bytes)
        ));
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        semantics: Semantics,
        place: &Place,
        operands: &[Typed],
    ) -> Result<Option<Typed>> {
        let mut args = vec![place.pointer.clone()];
        let name = match op {
            _ if !Class::Int.admits(place.ty) => return unsupported("an atomic on floats"),
            AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax => unreachable!("these take floats"),
            AtomicOp::Load | AtomicOp::Store => op.to_string(),
            AtomicOp::Exchange => "xchg".into(),
            AtomicOp::CompareExchange => {
                let name = self.fresh(place.ty)?.text;
                let expected = self.variable(&name, place.ty, None)?;
                self.store(&expected, &operands[1])?;
                args.push(expected.pointer);
                "cmpxchg.weak".into()
            }
            AtomicOp::Add | AtomicOp::Sub | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => {
                format!("{op}.u")
            }
            AtomicOp::UMin => "min.u".into(),
            AtomicOp::UMax => "max.u".into(),
            AtomicOp::SMin => "min.s".into(),
            AtomicOp::SMax => "max.s".into(),
        };
        args.extend(operands.first().cloned());
        args.push(self.word(order(semantics.order))?);
        args.extend((op == AtomicOp::CompareExchange).then(|| self.word(0)).transpose()?);
        args.extend([self.word(scope(semantics.scope))?, self.typed(Type::BOOL, "true")?]);
        let memory =
            if place.pointer.ty == Type::pointer(Space::Workgroup) { "local" } else { "global" };
        let name = format!("atomic.{memory}.{name}.{}", types::suffix(place.ty));
        self.intrinsic(&name, (op != AtomicOp::Store).then_some(place.ty), &args)
    }
}
