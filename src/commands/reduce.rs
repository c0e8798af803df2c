//! `warpcheck reduce`: from one failing file to a finding.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use warpcheck_harness::property::artifact::Stage;
use warpcheck_harness::property::pipeline::{Checked, Checker};
use warpcheck_harness::route::{Form, import_one};
use warpcheck_harness::{
    Artifact, Existing, KnownBugs, Lowering, OutDir, Reduction, Route, Target, Verdict,
};

use super::fuzz::options::{jobs, limits, open_targets, profile};
use super::fuzz::progress::{Display, stop_on_signals};
use crate::exit::{Problem, Status};
use crate::files::{self, Loaded};
use crate::output::say;

/// Shrink a file that a target gets wrong, keeping it valid and well defined
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  warpcheck reduce big.amber --target vulkan
  warpcheck reduce big.shader_test --target spirv-opt:-O --out small
  warpcheck reduce big.amber --target 'test:./still-fails.sh {in.amber}'
  warpcheck reduce --artifact fuzz/artifacts/pipeline/crash-1f3a --target self")]
pub struct Args {
    /// An AmberScript, VkScript or .wir file
    file: PathBuf,
    /// What fails on it. With test:TEMPLATE, a case fails if that command exits with 0
    #[arg(long, value_name = "T")]
    target: String,
    /// Our own passes for a .wir file to go through [default: `default` for self, otherwise none]
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// The file holds the bytes that a fuzz target was given, and stands for the program made of them
    #[arg(long)]
    artifact: bool,
    /// The fuzz target, if it is passes, structurizer, pointers or round_trip [default: the name of the file's folder]
    #[arg(long, value_name = "NAME", requires = "artifact")]
    fuzz_target: Option<Stage>,
    /// The known bugs that the fuzz target steered around
    #[arg(long, value_name = "FILE", requires = "artifact")]
    known: Option<PathBuf>,
    /// The profile that the fuzz target uses
    #[arg(long, value_name = "P", requires = "artifact")]
    profile: Option<String>,
    /// The folder for results [default: the first of warpcheck-out, warpcheck-out-2, ... that is free]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results in the folder
    #[arg(long)]
    overwrite: bool,
    /// Candidates tried at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Another target to ask about the finding; for a wrong result, installed drivers always are
    #[arg(long, value_name = "T")]
    witness: Vec<String>,
    /// How long one run of the target may take [default: 10s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// How much memory one run of a command may use [default: 2048]
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<NonZeroU32>,
}

/// Reduces the file.
pub fn run(args: Args) -> anyhow::Result<Status> {
    let limits = limits(args.timeout.as_deref(), args.memory_limit)?;
    let target = Target::open(&args.target.parse()?, &limits)?;
    let mut inputs = Vec::from_iter([&args.file].into_iter().chain(&args.known).cloned());
    let (route, program) = if args.artifact {
        from_artifact(&args, target)?
    } else {
        from_file(&args, &target, &mut inputs)?
    };
    let mut reduction = Reduction::new(route, program);
    (reduction.jobs, reduction.witnesses) =
        (jobs(args.jobs)?, open_targets(&args.witness, &limits)?);
    let existing = if args.overwrite { Existing::Overwrite } else { Existing::Refuse };
    let out = OutDir::open(&args.out.map_or_else(OutDir::create_unused, Ok)?, existing, &inputs)?;
    stop_on_signals();
    let mut display = Display::new(out.path());
    let reduced = reduction.run(&out, &mut |event| display.show(event));
    drop(display);
    let reduced = reduced.with_context(|| args.file.display().to_string())?;
    Ok(match (reduced.summary.findings.first(), reduced.verdict) {
        (Some(finding), _) => {
            let end = if reduced.summary.interrupted {
                "; interrupted, so this is the best so far"
            } else {
                ""
            };
            let (from, to, calls) =
                (finding.original_instructions, finding.instructions, finding.reduce_calls);
            say(format_args!(
                "reduced from {from} to {to} instructions in {calls} runs; blame: {}{end}",
                finding.blame
            ));
            Status::Failed
        }
        (None, Verdict::NoVerdict(discard)) => {
            say(format_args!(
                "{}: no verdict, so nothing to reduce ({discard})",
                args.file.display()
            ));
            Status::NoVerdict
        }
        (None, _) => {
            say(format_args!(
                "{}: {} agrees with the oracle, so nothing to reduce; {}",
                args.file.display(),
                args.target,
                reduced.summary.compared
            ));
            Status::Agreed
        }
    })
}

fn from_artifact(args: &Args, target: Target) -> anyhow::Result<(Route, Artifact)> {
    let bytes = warpcheck_script::read_bytes(&args.file, &warpcheck_script::Limits::default())?;
    let folder = args.file.parent().and_then(|folder| folder.file_name()?.to_str());
    if let Some(stage) = args.fuzz_target.or_else(|| folder?.parse().ok()) {
        return Ok(stage.case(&bytes, &target)?);
    }
    let mut checker = Checker::new(target);
    checker.source.config.profile = args.profile.as_deref().map(profile).transpose()?;
    if let Some(passes) = &args.passes {
        checker.source.passes = passes.parse()?;
    }
    if let Some(path) = &args.known {
        checker.know(KnownBugs::read(path)?);
    }
    checker.back_off()?;
    if let Checked::Failed(counterexample) = checker.check(&bytes)? {
        return Ok(counterexample.into_case());
    }
    let drawn = checker.case(&bytes).ok().context("the generator fails on these bytes")?;
    Ok((drawn.route, drawn.program))
}

/// The files that a script reads are added to `inputs`.
fn from_file(
    args: &Args,
    target: &Target,
    inputs: &mut Vec<PathBuf>,
) -> anyhow::Result<(Route, Artifact)> {
    let passes = args.passes.as_deref().or(target.is_self().then_some("default"));
    let passes = passes.map(str::parse).transpose()?;
    let (program, mut lowering) = match files::load(&args.file)? {
        Loaded::Ir(case) => (Artifact::from(case), Lowering::default()),
        Loaded::Spirv(script) => {
            script
                .validate(target.profile())
                .map_err(|it| Problem::from(it).in_file(&args.file))?;
            inputs.extend_from_slice(script.files());
            match passes {
                Some(_) => {
                    import_one(&script.case).map(|(case, lowering)| (case.into(), lowering))?
                }
                None => (script.case.into(), Lowering::default()),
            }
        }
    };
    lowering.passes = passes.unwrap_or(lowering.passes);
    let is_lowered = program.form() == Form::Ir && !target.is_oracle();
    ensure!(
        !program.launch().steps.is_empty(),
        "{} has code but does not run it; reduction needs a script or a .wir file with buffers and a dispatch",
        args.file.display()
    );
    Ok((target.route(program.form(), is_lowered.then_some(&lowering)), program))
}
