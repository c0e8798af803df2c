//! `warpcheck gen`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use warpcheck_compiler::air;
use warpcheck_harness::property::pipeline::Checker;
use warpcheck_harness::route::lacked_by_any;
use warpcheck_harness::{RunLimits, Target};
use warpcheck_ir::Case;
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_reports::write_through;

use super::compile::{Output, expect_of};
use super::fuzz::options::profile;
use crate::exit::{Problem, Status};
use crate::files::{Form, spare};
use crate::lower::Unit;

/// Write one random program, with its inputs and the values that it must give
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  warpcheck gen --seed 7 -o case.wir
  warpcheck gen --profile subgroup --size 50 --target vulkan -o case.amber
  warpcheck gen --seed 7 --case 1200 --target vulkan -o case.spv")]
pub struct Args {
    /// The file to write: .wir, .spv, .spvasm, .ll, .amber, .shader_test, .wgsl, .glsl, .comp, .hlsl or .slang
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The seed of the campaign to take the program from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Its index in that campaign
    #[arg(long, value_name = "N", default_value_t = 0)]
    case: u64,
    /// The kind of program, such as int, control, memory or float [default: any]
    #[arg(long, value_name = "P")]
    profile: Option<String>,
    /// Roughly how many instructions it has
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    size: Option<u32>,
    /// Keep to what this target supports [default: what lavapipe does, with subgroups of 8]
    #[arg(long, value_name = "T")]
    target: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let form = Form::of_output(&args.output)?;
    let words = args.target.iter().flat_map(|target| target.split([' ', ':', '=', '\'', '"']));
    spare(&args.output, words.map(Path::new))?;
    let target =
        Target::open(&args.target.as_deref().unwrap_or("oracle").parse()?, &RunLimits::default())?;
    let mut checker = Checker::new(target);
    let config = &mut checker.source.config;
    (config.profile, config.size) = (args.profile.as_deref().map(profile).transpose()?, args.size);
    if form == Form::Llvm {
        config.device = air::device();
        air::restrict(&mut config.avoid);
    } else if args.target.is_none() {
        config.device = common_device();
    }
    let dialect = if let Form::Source(dialect) = form { Some(dialect) } else { None };
    if let Some(dialect) = dialect {
        dialect.restrict(&mut config.device, &mut config.avoid);
        if args.target.is_none() && config.profile.is_none() {
            config.avoid.extend(lacked_by_any(dialect).map(String::from));
        }
        if let Some(profile) = config.profile.filter(|&it| !config.can_make(it)) {
            let why = format!("{dialect} cannot express the programs of the profile {profile}");
            return Err(Problem::new(Status::NoVerdict, why).in_file(&args.output).into());
        }
    }
    let drawn = checker.case(&warpcheck_generator::entropy(args.seed, args.case));
    let drawn = drawn.ok().context("the generator failed")?;
    let (Case { module, mut launch }, style) = (drawn.case().clone(), drawn.style);

    let syntax = dialect.map(|it| checker.source.syntax(drawn.seed, it)).unwrap_or_default();
    let device = &checker.source.config.device;
    if matches!(form, Form::Wir | Form::Amber | Form::VkScript) {
        expect_of(&module, &mut launch, device).context("this program has no verdict")?;
    }
    let comment = format!(
        "Case {} of seed {}, from warpcheck {}.",
        args.case,
        args.seed,
        env!("CARGO_PKG_VERSION")
    );
    let output = Output { form, device, validate: false, strict: false, comment: &comment };
    let bytes = output
        .encode(vec![Unit { module, style, syntax }], launch)
        .map_err(|it| it.in_file(&args.output))?;
    write_through(&args.output, bytes)?;
    Ok(Status::Agreed)
}

/// A device whose programs run on lavapipe from Mesa 22.3 on.
fn common_device() -> DeviceProfile {
    use Feature as F;
    let rare = [
        F::WorkgroupMemoryExplicitLayout,
        F::ShaderStorageBufferArrayNonUniformIndexing,
        F::SubgroupClustered,
        F::ShaderSubgroupUniformControlFlow,
        F::ShaderMaximalReconvergence,
    ];
    let rare_mode = |name: &str| name.contains("RTZ") || name.contains("Denorm");
    let mut device = DeviceProfile::full().with_subgroup_size(8);
    device.features.retain(|&feature| !rare.contains(&feature) && !rare_mode(feature.into()));
    (device.limits.loop_budget, device.limits.nesting) = (Some(65_535), 80);
    (device.limits.push_constant_bytes, device.limits.storage_buffers) = (128, 16);
    device
}
