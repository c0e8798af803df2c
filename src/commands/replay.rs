//! `warpcheck replay`: runs a finding again.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use warpcheck_harness::{Context, Reason, Record, TargetSpec, Verdict, replay_on};

use super::fuzz::options::{limits_from, open_targets};
use super::fuzz::progress::{describe_failure, stop_on_signals};
use crate::exit::Status;
use crate::output::say;

/// Run a finding again, on its own target or on others
#[derive(Debug, clap::Args)]
#[command(
    after_help = "With no --target, this runs the target that finding.json names. If that is a
command or a driver's manifest, it needs --trust.

Examples:
  warpcheck replay warpcheck-out/findings/wrong-result-3fa1c2
  warpcheck replay warpcheck-out/findings/wrong-result-3fa1c2 --target vulkan:0 --target vulkan:1"
)]
pub struct Args {
    /// A finding's folder
    #[arg(value_name = "FINDING_DIR")]
    dir: PathBuf,
    /// Where to run it; may be repeated [default: where it was found]
    #[arg(long, value_name = "T")]
    target: Vec<String>,
    /// Run the command that the finding names
    #[arg(long)]
    trust: bool,
    /// How long one run of a target may take [default: as when it was found]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// How much memory one run of a command may use [default: as when it was found]
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<NonZeroU32>,
}

/// Replays the finding. It fails if any target does.
pub fn run(args: Args) -> anyhow::Result<Status> {
    let record = Record::read(&args.dir)?;
    let mut names = args.target;
    if names.is_empty() {
        ensure!(
            args.trust || record.target.parse::<TargetSpec>()?.is_harmless(),
            "this finding would run what its file says:\n  {}\nRead that, and then give --trust, or your own --target",
            record.target.replace(char::is_control, "\u{fffd}")
        );
        names.push(record.target.clone());
    }
    let limits = limits_from(record.limits, args.timeout.as_deref(), args.memory_limit)?;
    let targets = open_targets(&names, &limits)?;
    stop_on_signals();
    say(&record.finding.title);
    let (mut failed, mut undecided) = (false, false);
    for target in &targets {
        let name = format!("{} ({})", target.info().name, target.info().version);
        match replay_on(&record, &args.dir, target, &mut Context::default())? {
            Verdict::Agreed(compared) => {
                say(format_args!("{name}: agrees with the oracle; {compared}"))
            }
            Verdict::NoVerdict(discard) if discard.reason == Reason::Invalid => {
                bail!("{}: {}", args.dir.display(), discard.detail)
            }
            Verdict::NoVerdict(discard) => {
                say(format_args!("{name}: no verdict ({discard})"));
                undecided = true;
            }
            Verdict::Failed(failure) => {
                say(format_args!("{name}: {}", failure.kind()));
                describe_failure(&failure.differences(), &failure.symptom.to_string());
                failed = true;
            }
        }
    }
    Ok(match (failed, undecided) {
        (true, _) => Status::Failed,
        (false, true) => Status::NoVerdict,
        (false, false) => Status::Agreed,
    })
}
