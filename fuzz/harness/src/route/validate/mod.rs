//! `spirv-val` on a module, under the same limits as any other outside command.
//!
//! A validator that is older than something in the module, or that fails itself, gives no verdict.

#[expect(unsafe_code, reason = "it loads and calls a C library")]
mod library;
mod resident;

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_process::{Exit, Limits, Scratch};
use warpcheck_script::{ErrorKind, tools};

pub(super) use self::resident::Residents;
use crate::error::{Error, Result};
use crate::judge::{Context, Reason, Stop, Symptom};
use crate::meter::timed;

static VERSION: LazyLock<Result<String, String>> =
    LazyLock::new(|| tools::version().map_err(|error| error.to_string()));

/// The validator's name and version, or how to get one.
pub(crate) fn version() -> Result<&'static str> {
    VERSION.as_deref().map_err(|missing| Error::Setup(missing.clone()))
}

/// `device` without the features that the installed validator is too old to check.
pub(crate) fn checkable(device: &DeviceProfile) -> DeviceProfile {
    let release = |text: &str| {
        let (year, number) = text.rsplit_once(" v")?.1.split_once('.')?;
        Some((year.parse::<u32>().ok()?, number.get(..1)?.parse::<u32>().ok()?))
    };
    let mut device = device.clone();
    if let Some(installed) = version().ok().and_then(release) {
        let recent = [
            (Feature::CooperativeMatrix, (2023, 4)),
            (Feature::ShaderMaximalReconvergence, (2024, 1)),
            (Feature::ShaderBFloat16Type, (2025, 2)),
            (Feature::Maintenance9, (2025, 3)),
        ];
        device
            .features
            .retain(|it| recent.iter().all(|(new, since)| new != it || installed >= *since));
    }
    device
}

/// Validates every module of `case`.
pub(super) fn validate(
    case: &SpirvCase,
    device: &DeviceProfile,
    residents: &Residents,
    cx: &mut Context,
) -> Result<(), Stop> {
    let limits = Limits { time: Duration::from_secs(120), ..Limits::default() };
    let cpu = &mut cx.cpu.validate;
    for module in case.shaders.values() {
        let flags = tools::validator_flags(module, device);
        if residents.vouch_for(module, &flags, cpu) {
            continue;
        }
        let ran = timed(cpu, || {
            let scratch = Scratch::new().map_err(Error::Scratch)?;
            let path = scratch.file("module.spv");
            std::fs::write(&path, module.to_bytes()).map_err(Error::Scratch)?;
            let mut command = Command::new("spirv-val");
            command.args(flags).arg(path);
            Ok::<_, Error>(warpcheck_process::run(command, &scratch, limits, &cx.cancel))
        })?;
        let Ok(ran) = ran else {
            // No program is installed, but the library may be built in.
            let Err(error) = timed(cpu, || tools::validate(module, device)) else { continue };
            return Err(match error.kind {
                ErrorKind::Invalid => Symptom::Invalid(error.to_string()).into(),
                ErrorKind::Tool => Error::Setup(error.to_string()).into(),
                _ => Reason::OldValidator.because(error).into(),
            });
        };
        *cpu += ran.cpu.as_secs_f64();
        let said = ran.printed.trim();
        return Err(match (ran.exit, said.split_once("error: ")) {
            (Exit::Code(0), _) => continue,
            (Exit::Cancelled, _) => Error::Interrupted.into(),
            (Exit::Code(1), _) if tools::means_too_old(module, said) => {
                Reason::OldValidator.because(said).into()
            }
            (Exit::Code(1), Some((_, cause))) => {
                Symptom::Invalid(without_position(cause).into()).into()
            }
            (exit, _) => Reason::ValidatorFailed.because(format!("{exit}: {said}")).into(),
        });
    }
    Ok(())
}

/// `cause` without the file name and instruction number that it may start with.
fn without_position(cause: &str) -> &str {
    let cause = cause.strip_prefix("module.spv:").unwrap_or(cause).trim_start();
    let numbered = cause.strip_prefix("line ").unwrap_or(cause).split_once(": ");
    numbered.filter(|(number, _)| number.parse::<u64>().is_ok()).map_or(cause, |(_, rest)| rest)
}
