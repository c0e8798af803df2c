//! Reads what `--from` names.
//!
//! A file that is named and is wrong ends the command. One that was found in a folder is left out, with its
//! reason, and so is any file that is only unsupported.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::iter::{IntoParallelRefIterator, ParallelIterator};
use warpcheck_harness::{Shader, Shaders};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_script::reflect::Reflection;
use warpcheck_script::{ErrorKind, Miscompiled, Script};

use crate::discover::{self, File};
use crate::exit::{Problem, Status};
use crate::files::{Form, Loaded, Reader};
use crate::lower::{self, Unit};

/// The rule against a layout in workgroup or private memory. naga breaks it, and drivers do not mind.
const NEEDLESS_LAYOUT: &str = "VUID-StandaloneSpirv-None-10684";

/// The shaders under `roots`, and all files that they were read from. Results in `out` are no shaders.
pub fn read(
    roots: &[PathBuf],
    reader: &Reader,
    out: Option<&Path>,
) -> anyhow::Result<(Shaders, Vec<PathBuf>)> {
    let named = roots.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    let out = out
        .map(std::path::absolute)
        .transpose()?
        .filter(|out| !named.iter().any(|root| root.starts_with(out)));
    let mut files = discover::find(roots, |path| Form::of_extension(path).is_some())?;
    files.retain(|file| out.as_ref().is_none_or(|out| !file.path.starts_with(out)));
    let pool = rayon::ThreadPoolBuilder::new().stack_size(8 << 20).build()?;
    let read: Vec<_> =
        pool.install(|| files.par_iter().map(|file| read_one(file, reader)).collect());
    let (mut shaders, mut inputs) = (Shaders::default(), Vec::new());
    for (File { path, name }, read) in files.into_iter().zip(read) {
        match read {
            Ok(found) => {
                inputs.extend(found.iter().take(1).flat_map(|it| it.script.files()).cloned());
                shaders.usable.extend(found);
            }
            Err((problem, _))
                if problem.is_of_setup()
                    || problem.status == Status::Invalid && named.contains(&path) =>
            {
                return Err(problem.in_file(Path::new(&name)).into());
            }
            Err((problem, miscompiled)) => {
                shaders.miscompiled.extend(miscompiled.map(|it| (name.clone(), *it)));
                shaders.skipped.push((name, problem.to_string()));
            }
        }
        inputs.push(path);
    }
    Ok((shaders, inputs))
}

fn read_one(
    file: &File,
    reader: &Reader,
) -> Result<Vec<Shader>, (Problem, Option<Box<Miscompiled>>)> {
    let device = DeviceProfile::full();
    let mut script = script_of(file, reader, &device).map_err(|problem| (problem, None))?;
    let entries = entries(&script).map_err(|problem| (problem, None))?;
    let mut validity = script.validate(&device);
    let has_needless_layout = validity
        .as_ref()
        .is_err_and(|it| it.kind == ErrorKind::Invalid && it.message.contains(NEEDLESS_LAYOUT));
    if has_needless_layout && let Some(rewritten) = rewritten(&script.case, &device) {
        script.case = rewritten;
        validity = script.validate(&device);
    }
    validity.map_err(|error| (error.into(), script.miscompiled(&device).map(Box::new)))?;
    let note = has_needless_layout
        .then_some("it gives a layout to types that may have none, so our compiler wrote it anew");
    let (script, has_several) = (Arc::new(script), entries.len() > 1);
    let shader = |entry: Option<String>| {
        let name = entry
            .iter()
            .filter(|_| has_several)
            .fold(file.name.clone(), |name, entry| format!("{name}:{entry}"));
        Shader { name, script: script.clone(), entry, note }
    };
    Ok(entries.into_iter().map(shader).collect())
}

fn rewritten(case: &SpirvCase, device: &DeviceProfile) -> Option<SpirvCase> {
    let (mut units, launch) =
        lower::import(case).ok().filter(|(units, _)| units.len() == case.shaders.len())?;
    units.iter_mut().for_each(|unit| unit.style.debug = true);
    lower::emit(&units, launch, device).ok()
}

fn script_of(file: &File, reader: &Reader, device: &DeviceProfile) -> Result<Script, Problem> {
    file.fault().map_or(Ok(()), |fault| Err(Problem::invalid(fault)))?;
    Ok(match reader.load(&file.path)? {
        Loaded::Spirv(script) => script,
        Loaded::Ir(case) => {
            let mut script = Script::from_module(Unit::new(case.module).emit(device)?);
            script.case.launch = case.launch;
            script
        }
    })
}

/// The compute entry points of a lone module. A script counts as one, without a name.
fn entries(script: &Script) -> Result<Vec<Option<String>>, Problem> {
    let entries = match script.case.shaders.values().next() {
        _ if !script.case.launch.pipelines.is_empty() => vec![None],
        // The validator has better words for a module that cannot be parsed.
        Some(module) => Reflection::new(module)
            .map_or(vec![None], |it| it.entries().map(|(name, _)| Some(name.into())).collect()),
        None => Vec::new(),
    };
    Some(entries)
        .filter(|it| !it.is_empty())
        .ok_or_else(|| Problem::new(Status::NoVerdict, "unsupported: it holds no compute shader"))
}
