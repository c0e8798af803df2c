//! `warpcheck devices`.

use serde::Serialize;
use warpcheck_gpu_runner::{DeviceInfo, Selector, WorkerConfig};

use crate::exit::Status;

/// List the Vulkan devices, with the target that names each
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  warpcheck devices
  warpcheck devices --json
  warpcheck devices --icd build/lvp_devenv_icd.x86_64.json")]
pub struct Args {
    /// Print every feature, extension and limit as JSON
    #[arg(long)]
    json: bool,
    /// List the devices of this driver instead of the installed ones
    #[arg(long, value_name = "ICD.json")]
    icd: Option<std::path::PathBuf>,
}

#[derive(Serialize)]
struct Listed<'a> {
    index: usize,
    target: String,
    #[serde(flatten)]
    device: &'a DeviceInfo,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let config = WorkerConfig::new(args.icd.clone().map_or(Selector::Default, Selector::Icd));
    let devices = warpcheck_gpu_runner::devices_of(&config)?;
    let target = |index| {
        format!(
            "vulkan:{}",
            args.icd.as_ref().map_or(format!("{index}"), |it| it.display().to_string())
        )
    };
    let listed = devices.iter().enumerate().map(|(index, device)| Listed {
        index,
        target: target(index),
        device,
    });
    if args.json {
        out!("{}", serde_json::to_string_pretty(&listed.collect::<Vec<_>>())?);
        return Ok(Status::Agreed);
    }
    for Listed { target, device, .. } in listed {
        let profile = &device.profile;
        out!("{target}  {device}");
        out!(
            "  Vulkan {}, SPIR-V {}, subgroups of {}, workgroups of up to {}",
            device.api_version,
            profile.spirv,
            profile.subgroup_size,
            profile.limits.workgroup_invocations
        );
        if let Some(rounds) = profile.limits.loop_budget {
            out!("  leaves loops after {rounds} rounds in all; generated programs stay below that");
        }
    }
    Ok(Status::Agreed)
}
