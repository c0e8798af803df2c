//! The seed and gradient buffers: their declarations, their launch, and race-free accumulation.
//!
//! Vulkan has no float atomics without extensions, so a gradient buffer is declared with integers in
//! place of its floats, and each addition is a compare-exchange loop.

use warpcheck_ir::launch::{Binding, Buffer, BufferId, Descriptor, Element, Launch, Slot};
use warpcheck_ir::{
    Access, Array, AtomicOp, BufferDecl, Builder, Global, GlobalKind, Member, Module, Scalar,
    Scope, SecondaryMap, Semantics, Type, TypeData, Types, Value,
};

use super::activity::{Activity, holds_floats};
use super::{Adjoint, Error, Gradient, Role};

/// The seed or gradient buffer of each global that has one.
pub(super) type Shadows = SecondaryMap<Global, Option<Global>>;

/// The bindings of the named buffers; `None` if there are no names.
pub(super) fn find_inputs(module: &Module, names: &[String]) -> Result<Option<Vec<Slot>>, Error> {
    let find = |name: &String| {
        let mut buffers = module
            .globals
            .values()
            .filter_map(|global| Some((&global.name, global.buffer()?.slot)));
        let found = buffers.find(|(own, slot)| {
            *own == name || [name.clone(), format!("0:{name}")].contains(&slot.to_string())
        });
        found
            .map(|found| found.1)
            .ok_or_else(|| Error::Options(format!("there is no buffer `{name}`")))
    };
    (!names.is_empty()).then(|| names.iter().map(find).collect()).transpose()
}

/// `ty` with integers in place of its `f32`s and `f64`s, outside matrices.
fn with_integers(types: &mut Types, ty: Type) -> Type {
    match types.get(ty) {
        TypeData::Array(array) => {
            let element = with_integers(types, array.element);
            types.array_with(Array { element, ..array })
        }
        TypeData::Struct(members) => {
            let mut members: Vec<Member> = members.to_vec();
            members.iter_mut().for_each(|member| member.ty = with_integers(types, member.ty));
            types.structure_with(members)
        }
        TypeData::Scalar(Scalar::F32) | TypeData::Vector(Scalar::F32, _) => {
            ty.with_component(Scalar::I32)
        }
        TypeData::Scalar(Scalar::F64) | TypeData::Vector(Scalar::F64, _) => {
            ty.with_component(Scalar::I64)
        }
        _ => ty,
    }
}

/// Adds the buffers, in the set of their originals and after all bindings of `original`.
pub(super) fn declare(
    module: &mut Module,
    original: &Module,
    activity: &Activity,
) -> Result<(Vec<Adjoint>, Shadows), Error> {
    let is_float = |global: &&Global| holds_floats(&module.pool.types, module.globals[**global].ty);
    let seeded: Vec<Global> = activity.outputs.iter().filter(is_float).copied().collect();
    if activity.inputs.is_empty() || seeded.is_empty() {
        return Err(Error::Options(
            "the kernel must read floats from an input buffer, and write floats to another".into(),
        ));
    }
    let bindings = original.globals.values().filter_map(|global| global.buffer());
    let mut last = bindings.map(|buffer| buffer.slot.binding).max().unwrap_or(0);
    let (mut adjoints, mut shadows) = (Vec::new(), Shadows::new());
    let inputs = activity.inputs.iter().map(|&global| (global, Role::Gradient));
    for (global, role) in inputs.chain(seeded.into_iter().map(|global| (global, Role::Seed))) {
        let data = module.globals[global].clone();
        let buffer = data.buffer().expect("inputs and outputs are buffers");
        last = last
            .checked_add(1)
            .ok_or_else(|| Error::Options("no binding number is left".into()))?;
        let (name, slot) = (format!("d_{}", data.name), Slot { binding: last, ..buffer.slot });
        let ty = if role == Role::Seed {
            data.ty
        } else {
            with_integers(&mut module.pool.types, data.ty)
        };
        let declaration = BufferDecl { slot, access: Access::ReadWrite, ..buffer };
        shadows[global] = Some(module.add_global(&name, ty, GlobalKind::Buffer(declaration)));
        adjoints.push(Adjoint { name, role, original: buffer.slot, slot });
    }
    Ok((adjoints, shadows))
}

/// Adds the float scalar `amount` to a place of a gradient buffer, whoever else does so too.
pub(super) fn add_atomically(
    b: &mut Builder<'_>,
    buffer: Global,
    path: &[Value],
    amount: Value,
) -> Option<()> {
    let word = b.place_type(buffer, path).filter(|&ty| matches!(ty, Type::I32 | Type::I64))?;
    let relaxed = Semantics::relaxed(Scope::Device);
    let first = b.atomic(AtomicOp::Load, relaxed, buffer, path, &[])?;
    b.repeat(&[first], &[], |b, expected| {
        let old = b.bitcast(expected[0], b.ty(amount));
        let sum = b.fadd(old, amount);
        let new = b.bitcast(sum, word);
        let found = b.atomic(AtomicOp::CompareExchange, relaxed, buffer, path, &[new, expected[0]]);
        let found = found.expect("an exchange gives the old value");
        let done = b.eq(found, expected[0]);
        b.when(done, |b| b.break_with(&[]));
        vec![found]
    });
    Some(())
}

impl Gradient {
    /// `launch` for the new kernel, with no expectations. Each gradient buffer starts as zeros, and each
    /// seed buffer as ones, so the gradient is that of the sum of all outputs. Ones are of the element
    /// type of the original's buffer, or `f32` if that is no float.
    ///
    /// The added buffers come last, and are named `d_` and the name of their original.
    pub fn launch(&self, launch: &Launch) -> Launch {
        let mut result = launch.clone();
        result.expectations.clear();
        let mut added = SecondaryMap::<BufferId, Option<BufferId>>::new();
        for (pipeline, adjoint) in
            launch.pipelines.keys().flat_map(|id| self.adjoints.iter().map(move |it| (id, it)))
        {
            let Some(original) = launch.pipelines[pipeline].bindings.get(&adjoint.original) else {
                continue;
            };
            let mut views = original.views.clone();
            for view in &mut views {
                let Some(source) = launch.buffers.get(view.buffer) else { continue };
                view.buffer = *added[view.buffer]
                    .get_or_insert_with(|| result.buffers.push(shadow(source, adjoint.role)));
            }
            result.pipelines[pipeline]
                .bindings
                .insert(adjoint.slot, Binding { descriptor: Descriptor::Storage, views });
        }
        result
    }
}

fn shadow(source: &Buffer, role: Role) -> Buffer {
    let (element, scalar) = match source.element {
        Element::F16 => (Element::F16, Scalar::F16),
        Element::F64 => (Element::F64, Scalar::F64),
        _ => (Element::F32, Scalar::F32),
    };
    let (bits, mut bytes) = (if role == Role::Seed { scalar.encode(1.0) } else { 0 }, Vec::new());
    (0..source.bytes.len() / element.size()).for_each(|_| element.push(&mut bytes, bits));
    bytes.resize(source.bytes.len(), 0);
    Buffer::new(format!("d_{}", source.name), element, bytes)
}
