//! `warpcheck replay`: runs a finding again.

use std::path::PathBuf;

use warpcheck_harness::{Discard, Record, Verdict, replay_on};
use warpcheck_reports::CpuSeconds;

use super::fuzz::options::{limits, open_targets};
use super::fuzz::progress::{describe_failure, say, stop_on_signals};
use crate::exit::Status;

/// Run a finding again, on its own target or on others
#[derive(Debug, clap::Args)]
#[command(after_help = "With no --target, this runs the command that finding.json names.

Examples:
  warpcheck replay warpcheck-out/findings/wrong-result-3fa1c2
  warpcheck replay warpcheck-out/findings/wrong-result-3fa1c2 --target vulkan:0 --target vulkan:1")]
pub struct Args {
    /// A finding's folder
    #[arg(value_name = "FINDING_DIR")]
    dir: PathBuf,
    /// Where to run it; may be repeated [default: where it was found]
    #[arg(long, value_name = "T")]
    target: Vec<String>,
    /// How long one run of a target may take [default: 10s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
}

/// Replays the finding. It fails if any target does.
pub fn run(args: Args) -> anyhow::Result<Status> {
    let record = Record::read(&args.dir)?;
    let names = if args.target.is_empty() { vec![record.target.clone()] } else { args.target };
    let targets = open_targets(&names, &limits(args.timeout.as_deref(), None)?)?;
    stop_on_signals();
    say(&record.finding.title);
    let (mut failed, mut undecided) = (false, false);
    for target in &targets {
        let name = format!("{} ({})", target.info().name, target.info().version);
        let replayed = replay_on(&record, &args.dir, target, &mut CpuSeconds::default())?;
        match replayed.verdict {
            Verdict::Agreed => say(format_args!("{name}: agrees with the oracle")),
            Verdict::Discarded(discard) if discard.label == Discard::INVALID => {
                anyhow::bail!("{}: {}", args.dir.display(), discard.detail)
            }
            Verdict::Discarded(discard) => {
                say(format_args!("{name}: no verdict ({discard})"));
                undecided = true;
            }
            Verdict::Failed(failure) => {
                say(format_args!("{name}: {}", failure.kind));
                describe_failure(&replayed.differences, &failure.message);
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
