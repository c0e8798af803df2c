//! Checks of everything outside function bodies.

use std::collections::BTreeSet;

use super::{Check, VerifyError, ensure};
use crate::image::{Dim, ImageDecl, ImageUse};
use crate::module::{Access, EntryPoint, GlobalData, GlobalKind, Mode, Module};
use crate::op::Class;
use crate::pool::{Const, ConstData, Pool};
use crate::types::{MAX_TYPE_DEPTH, Scalar, Space, Type, TypeData, Types};

pub(super) fn check(module: &Module) -> Vec<VerifyError> {
    let (pool, types) = (&module.pool, &module.pool.types);
    let mut errors = Vec::new();
    let mut report = |outcome: Check, subject: &dyn Fn() -> String| {
        if let Err(problem) = outcome {
            errors.push(VerifyError { inst: None, line: None, subject: subject(), problem });
        }
    };
    for ty in types.aggregates() {
        report(check_type(types, ty), &|| format!("type `{}`", types.show(ty)));
    }
    for constant in pool.consts() {
        let subject = || format!("a constant of type `{}`", types.show(pool.const_type(constant)));
        report(check_const(pool, constant), &subject);
    }
    for global in module.globals.values() {
        report(check_global(pool, global), &|| format!("global `{}`", global.name));
    }
    let mut ids = BTreeSet::new();
    for spec in module.specs.values() {
        let outcome = match pool[spec.default] {
            ConstData::Scalar(Scalar::BF16, _) => Err("it cannot be a bf16".into()),
            ConstData::Scalar(..) if ids.insert(spec.id) => Ok(()),
            ConstData::Scalar(..) => Err(format!("its id {} is taken", spec.id.0)),
            _ => Err("its default must be a scalar".into()),
        };
        report(outcome, &|| format!("specialisation constant `{}`", spec.name));
    }
    let mut names = BTreeSet::new();
    for entry in &module.entry_points {
        let unique = names.insert(&entry.name).then_some(()).ok_or("its name is taken".into());
        report(unique.and(check_entry_point(module, entry)), &|| {
            format!("entry point `{}`", entry.name)
        });
    }
    errors
}

/// Checks `ty` itself; its parts, if they are aggregates, are taken as checked.
pub(crate) fn check_type(types: &Types, ty: Type) -> Check {
    let facts = types.facts(ty);
    ensure!(facts.depth <= MAX_TYPE_DEPTH, "types may nest only {MAX_TYPE_DEPTH} deep");
    ensure!(facts.size < u32::MAX, "a type must be smaller than 4 GiB");
    let check_part =
        |part: Type| if part.is_aggregate() { Ok(()) } else { check_type(types, part) };
    match types.get(ty) {
        TypeData::Scalar(_) => {}
        TypeData::Pointer(space) => {
            ensure!(space < Space::Device, "no pointer leads into {space} memory");
        }
        TypeData::Cooperative(matrix) => {
            ensure!(
                Class::Basic.admits(Type::scalar(matrix.scalar)) && matrix.scalar != Scalar::Bool,
                "a cooperative matrix holds integers, f16, f32 or f64"
            );
            ensure!(matrix.elements() > 0, "a cooperative matrix cannot be empty");
        }
        TypeData::Vector(_, lanes) => {
            ensure!((2..=4).contains(&lanes), "a vector has 2 to 4 lanes");
        }
        TypeData::Matrix(matrix) => {
            let sides = [matrix.columns, matrix.rows];
            ensure!(
                sides.iter().all(|side| (2..=4).contains(side)),
                "a matrix has 2 to 4 columns and rows"
            );
            ensure!(Class::Float.admits(matrix.column()), "a matrix holds f16, f32 or f64");
        }
        TypeData::Array(array) => {
            check_part(array.element)?;
            let element = types.facts(array.element);
            ensure!(array.length != Some(0), "an array cannot be empty");
            ensure!(!element.runtime, "an element cannot hold a run-time array");
            ensure!(array.stride > 0, "the stride cannot be 0");
            // A matrix's size depends on the field that holds it.
            let fits = array.stride >= element.size || array.element.as_matrix().is_some();
            ensure!(
                fits,
                "the stride {} is less than an element's {} bytes",
                array.stride,
                element.size
            );
        }
        TypeData::Struct(members) => {
            ensure!(!members.is_empty(), "a struct cannot be empty");
            let mut end = 0;
            for (index, member) in members.iter().enumerate() {
                check_part(member.ty)?;
                ensure!(member.offset >= end, "field {index} starts before the one before it ends");
                end = member.offset.saturating_add(types.member_size(member));
                let last = index + 1 == members.len();
                let direct = matches!(types.get(member.ty), TypeData::Array(_));
                ensure!(
                    !types.facts(member.ty).runtime || (last && direct),
                    "only the last field can be a run-time array"
                );
            }
        }
    }
    Ok(())
}

fn check_const(pool: &Pool, constant: Const) -> Check {
    let ty = pool.const_type(constant);
    if !ty.is_aggregate() {
        check_type(&pool.types, ty)?;
    }
    ensure!(!pool.types.facts(ty).runtime, "a value cannot hold a run-time array");
    if let ConstData::Composite(_, parts) = &pool[constant] {
        ensure!(
            pool.types.part_count(ty) == Some(parts.len() as u32),
            "it has the wrong number of parts"
        );
        for (index, &part) in parts.iter().enumerate() {
            let wanted = pool.types.part(ty, Some(index as u64));
            ensure!(wanted == Some(pool.const_type(part)), "part {index} has the wrong type");
        }
    }
    Ok(())
}

pub(crate) fn check_global(pool: &Pool, global: &GlobalData) -> Check {
    check_type(&pool.types, global.ty)?;
    let (facts, space) = (pool.types.facts(global.ty), global.space());
    ensure!(
        !facts.runtime || matches!(space, Space::Storage | Space::Device),
        "only a storage buffer or device memory can hold a run-time array"
    );
    ensure!(!facts.pointers || space == Space::Private, "{space} memory cannot hold a pointer");
    ensure!(
        !facts.cooperative || space == Space::Private,
        "{space} memory cannot hold a cooperative matrix"
    );
    let host_visible = global.is_laid_out();
    ensure!(!(host_visible && facts.holds(Scalar::Bool)), "{space} memory cannot hold a bool");
    match global.kind {
        GlobalKind::Private(Some(initial)) => {
            ensure!(pool.const_type(initial) == global.ty, "its initial value has another type");
        }
        GlobalKind::Buffer(buffer) => {
            ensure!(buffer.count != Some(0), "an array of buffers cannot be empty");
        }
        GlobalKind::Device(device) => {
            ensure!(device.align.is_power_of_two(), "its alignment must be a power of two");
        }
        GlobalKind::Image(image) => check_image(image, global.ty)?,
        _ => {}
    }
    Ok(())
}

fn check_image(image: ImageDecl, ty: Type) -> Check {
    ensure!(ty == image.texel.ty(), "its type must be four lanes of {}", image.texel.scalar());
    ensure!(
        image.format.is_none_or(|it| it.texel() == image.texel),
        "its format gives other numbers"
    );
    match image.usage {
        ImageUse::Storage(access) => {
            ensure!(access != Access::Uniform, "an image is no uniform buffer");
        }
        ImageUse::Sampled(sampler) => {
            ensure!(
                image.format.is_none() && !image.coherent,
                "a sampled image has no format and is not coherent"
            );
            ensure!(
                sampler.is_none() || image.dim != Dim::Buffer,
                "a texel buffer takes no sampler"
            );
        }
    }
    Ok(())
}

pub(crate) fn check_entry_point(module: &Module, entry: &EntryPoint) -> Check {
    let func = module.funcs.get(entry.func).ok_or("its function does not exist")?;
    ensure!(func.params.is_empty() && func.result.is_none(), "it must take and return nothing");
    ensure!(func.entry().is_some(), "it must have a body");
    let invocations =
        entry.workgroup_size.iter().try_fold(1_u32, |all, &side| all.checked_mul(side));
    ensure!(invocations.is_some_and(|count| count > 0), "its workgroup is empty or too large");
    for mode in &entry.modes {
        if let Mode::Float(_, scalar) = mode {
            ensure!(
                Class::Float.admits(Type::scalar(*scalar)),
                "there are no float modes for {scalar}"
            );
        }
    }
    Ok(())
}
