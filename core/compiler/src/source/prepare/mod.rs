//! Rewrites a module until the printer has words for all of it, or says what the language lacks.

mod layout;
mod substitutes;
mod uniformity;
mod words;

use std::borrow::Cow;

use strum::VariantArray;
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::launch::{Launch, Requirement};
use warpcheck_ir::{Event, GlobalData, GlobalKind, Mode, Module, Scalar, Type, TypeData, Types};

pub(super) use self::substitutes::has_substitute;
use super::{Dialect, Lack, Result, lacks};
use crate::back::{EmitError, Style, lower};

/// WGSL promises 127 levels of braces, of which a `switch` takes two. The printer recurses over them.
const DEEPEST: u32 = 60;

pub(super) fn prepare(module: &Module, launch: &Launch, dialect: Dialect) -> Result<Module> {
    if module.entry_points.len() != 1 {
        return lacks(format!("{} entry points named `main`", module.entry_points.len()));
    }
    let mut device = DeviceProfile::full();
    device.features.retain(|&feature| dialect.has(feature));
    let lowered = lower::lower(Cow::Borrowed(module), &Style::default(), &device);
    let mut module = lowered.map(Cow::into_owned).map_err(|error| match error {
        EmitError::MissingFeature(feature) => Lack(format!("the feature {feature}")),
        EmitError::Unsupported(what) => Lack(what),
        other => Lack(format!("this program ({other})")),
    })?;
    module.prune().map_err(|_| Lack("recursion".into()))?;
    check(&module, launch, dialect)?;
    specialise(&mut module, launch, dialect)?;
    layout::rewrite(&mut module, dialect)?;
    let has_array =
        |it: &GlobalData| it.kind == GlobalKind::Push && holds_array(&module.pool.types, it.ty);
    if dialect == Dialect::Wgsl && module.globals.values().any(has_array) {
        return lacks("an array among the push constants");
    }
    substitutes::rewrite(&mut module, dialect)?;
    if dialect == Dialect::Wgsl {
        uniformity::check(&module)?;
    }
    Ok(module)
}

fn holds_array(types: &Types, ty: Type) -> bool {
    match types.get(ty) {
        TypeData::Struct(members) => members.iter().any(|it| holds_array(types, it.ty)),
        other => matches!(other, TypeData::Array(_)),
    }
}

fn check(module: &Module, launch: &Launch, dialect: Dialect) -> Result<()> {
    let values = module.funcs.values().flat_map(|func| func.values.values().map(|it| it.ty));
    let types: rustc_hash::FxHashSet<_> =
        values.chain(module.globals.values().map(|it| it.ty)).collect();
    let facts: Vec<_> = types.into_iter().map(|ty| module.pool.types.facts(ty)).collect();
    for &scalar in Scalar::VARIANTS.iter().filter(|&&scalar| !dialect.has_scalar(scalar)) {
        if facts.iter().any(|it| it.holds(scalar)) {
            return lacks(format!("the type {scalar}"));
        }
    }
    if facts.iter().any(|it| it.cooperative) {
        return lacks("cooperative matrices");
    }
    let defining = [
        Feature::Maintenance8,
        Feature::RobustBufferAccess,
        Feature::RobustBufferAccess2,
        Feature::RobustImageAccess,
    ];
    let required =
        defining.into_iter().filter(|&it| launch.requires.contains(&Requirement::Feature(it)));
    let modes = module.entry_points[0].modes.iter().filter(|mode| !matches!(mode, Mode::Float(..)));
    if let Some(feature) =
        required.chain(modes.filter_map(|it| it.feature())).find(|&it| !dialect.has(it))
    {
        return lacks(format!("the feature {feature}"));
    }
    for global in module.globals.values() {
        match global.kind {
            GlobalKind::Device(_) => return lacks("device addresses"),
            GlobalKind::Buffer(buffer) if buffer.count.is_some() => {
                return lacks("arrays of buffers");
            }
            GlobalKind::Buffer(buffer) if buffer.aliased => return lacks("aliased buffers"),
            GlobalKind::Workgroup { zeroed: true } if dialect.is_like_hlsl() => {
                return lacks("workgroup memory that starts as zeros");
            }
            _ => {}
        }
    }
    let mut depth = 0;
    for event in module.funcs.values().flat_map(|func| func.walk()) {
        match event {
            Event::EnterBlock(_) if depth == DEEPEST => {
                return lacks(format!("control flow nested over {DEEPEST} deep"));
            }
            Event::EnterBlock(_) => depth += 1,
            Event::ExitBlock(_) => depth -= 1,
            Event::Inst(_) | Event::ExitInst(_) => {}
        }
    }
    Ok(())
}

/// Compilers of WGSL resolve overrides themselves, so the text must hold the value that counts.
fn specialise(module: &mut Module, launch: &Launch, dialect: Dialect) -> Result<()> {
    for spec in module.specs.values_mut() {
        let mut given =
            launch.pipelines.values().map(|it| it.specialization.get(&spec.id).map(|it| it.bits));
        let first = given.next().flatten();
        let scalar = module.pool.const_type(spec.default).component().expect("a spec is a scalar");
        let differs = given.any(|other| other != first);
        if differs && dialect == Dialect::Wgsl {
            return lacks("a constant that pipelines specialise in different ways");
        }
        match first.filter(|_| !differs) {
            Some(bits) if scalar == Scalar::Bool => {
                spec.default = module.pool.scalar(scalar, (bits != 0).into())
            }
            Some(bits) => spec.default = module.pool.scalar(scalar, bits),
            None => {}
        }
    }
    Ok(())
}
