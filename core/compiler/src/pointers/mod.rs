//! Untyped pointers into typed places.
//!
//! A pointer becomes an `i32x2`: a tag that names its object, and a byte offset. An analysis finds the
//! objects and offsets that each access can meet. An object keeps its type if every access lands on a
//! part of it, becomes an array of one type if all accesses agree on that, and is otherwise an array of
//! words. An access that can meet several objects switches on the tag.
//!
//! Time is linear in the module, times the number of objects that one pointer can reach.

mod access;
mod analysis;
mod offsets;
mod rewrite;
mod shape;
mod storage;

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Func, FuncId, Global, Module, Root, Scalar, Space, Type, Var};

use crate::rewrite::Retyping;

/// What a pointer becomes.
const TAG_AND_OFFSET: Type = Type::vector(Scalar::I32, 2);

/// Why the pointers of a module cannot be lowered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PointerError {
    /// Logical SPIR-V has no way to express this.
    #[error("{0}")]
    Unsupported(String),
    /// The result would be too large.
    #[error("{0}")]
    OverLimit(String),
}

/// Memory that a pointer can point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Object {
    Var(FuncId, Var),
    Global(Global),
}

impl Object {
    fn of(func: FuncId, root: Root) -> Option<Self> {
        match root {
            Root::Var(var) => Some(Self::Var(func, var)),
            Root::Global(global) => Some(Self::Global(global)),
            Root::Pointer => None,
        }
    }

    fn ty(self, module: &Module) -> Type {
        match self {
            Self::Var(func, var) => module.funcs[func][var].ty,
            Self::Global(global) => module.globals[global].ty,
        }
    }

    fn space(self, module: &Module) -> Space {
        match self {
            Self::Var(..) => Space::Function,
            Self::Global(global) => module.globals[global].space(),
        }
    }

    /// Whether it is an array of buffers, so that its paths start with an index.
    fn is_arrayed(self, module: &Module) -> bool {
        matches!(self, Self::Global(global) if module.globals[global].buffer().is_some_and(|buffer| buffer.count.is_some()))
    }
}

/// Removes every pointer from a valid module, and says whether there were any. The result needs no
/// storage feature that the module did not need. After an error the module is of no use.
pub fn lower(module: &mut Module) -> Result<bool, PointerError> {
    lower_for(module, &DeviceProfile::minimal())
}

/// Like [`lower`], but a buffer may become an array of bytes or halves if `device` can store those.
pub fn lower_for(module: &mut Module, device: &DeviceProfile) -> Result<bool, PointerError> {
    let holds_pointers = |ty: Type| module.pool.types.facts(ty).pointers;
    let passes_pointers =
        |func: &Func| func.params.iter().copied().chain(func.result).any(holds_pointers);
    let uses_pointers = |func: &Func| {
        let types =
            func.values.values().map(|value| value.ty).chain(func.vars.values().map(|var| var.ty));
        passes_pointers(func) || types.into_iter().any(holds_pointers)
    };
    if !module.funcs.values().any(uses_pointers)
        && !module.globals.values().any(|global| holds_pointers(global.ty))
    {
        return Ok(false);
    }
    let is_linked =
        |func: &&Func| func.entry().is_none() || (func.exported && module.entry_points.is_empty());
    if let Some(func) = module.funcs.values().filter(is_linked).find(|func| passes_pointers(func)) {
        let problem =
            format!("`{}` passes pointers between modules, which must be linked first", func.name);
        return Err(PointerError::Unsupported(problem));
    }
    let mut reach = analysis::analyse(module)?;
    Retyping::new(
        &mut module.pool,
        |ty| if ty.as_pointer().is_some() { TAG_AND_OFFSET } else { ty },
    )
    .apply(module);
    let plan = storage::plan(module, &mut reach, device)?;
    rewrite::rewrite(module, &reach, &plan);
    Ok(true)
}
