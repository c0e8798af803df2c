//! `warpcheck replay`: runs a finding again.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use warpcheck_gpu_runner::environment::{self, Variables};
use warpcheck_harness::{
    Context, DriverSetup, Error, Reason, Record, Target, TargetSpec, Verdict, replay_on,
};
use warpcheck_reports::Kind;

use super::fuzz::options::limits_from;
use super::fuzz::progress::{describe_failure, stop_on_signals};
use crate::exit::Status;
use crate::output::say;

/// Run a finding again, on its own target or on others
#[derive(Debug, clap::Args)]
#[command(
    after_help = "With no --target, this runs the target that finding.json names, with the driver's variables that
it records. If that target is a command or a driver's manifest, it needs --trust.

Examples:
  warpcheck replay warpcheck-out/findings/wrong-result-3fa1c2
  warpcheck replay warpcheck-out/findings/wrong-result-3fa1c2 --target vulkan:0 --target vulkan:1
  git bisect run sh -c 'make || exit 125; warpcheck replay ../crash-9be1d0 --bisect --target vulkan:icd.json'
  gdb -ex run --args warpcheck replay warpcheck-out/findings/crash-9be1d0 --in-process"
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
    /// Exit as `git bisect run` expects: 1 only for the recorded failure, and 125 where that cannot be told
    #[arg(long)]
    bisect: bool,
    /// Load the driver into this process, with no limits, so that a debugger or profiler sees it
    #[arg(long, conflicts_with = "bisect")]
    in_process: bool,
    /// How long one run of a target may take [default: as when it was found]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// How much memory one run of a command may use [default: as when it was found]
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<NonZeroU32>,
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Replays the finding. It fails if any target does.
pub fn run(args: Args) -> anyhow::Result<Status> {
    let record = Record::read(&args.dir)?;
    let names =
        if args.target.is_empty() { std::slice::from_ref(&record.target) } else { &args.target };
    let specs = names.iter().map(|name| name.parse()).collect::<Result<Vec<TargetSpec>, _>>()?;
    ensure!(
        args.trust || !args.target.is_empty() || specs.iter().all(TargetSpec::is_harmless),
        "this finding would run what its file says:\n  {}\nRead that, and then give --trust, or your own --target",
        printable(&record.target)
    );
    let limits = limits_from(record.limits, args.timeout.as_deref(), args.memory_limit)?;
    // Under a debugger, Ctrl-C is the debugger's.
    (!args.in_process).then(stop_on_signals);
    say(printable(&record.finding.title));
    let setup = DriverSetup { environment: variables(&record, &args), in_process: args.in_process };
    let mut statuses = Vec::new();
    for spec in &specs {
        let verdict = Target::open_with(spec, &limits, &setup).and_then(|target| {
            let verdict = replay_on(&record, &args.dir, &target, &mut Context::default())?;
            Ok((target, verdict))
        });
        statuses.push(match verdict {
            Err(Error::Setup(why)) if args.bisect => {
                say(format_args!("{spec}: cannot be loaded: {why}"));
                Status::Skip
            }
            verdict => {
                let (target, verdict) = verdict?;
                conclude(&target, &verdict, &record, &args)?
            }
        });
    }
    let gravest = [Status::Failed, Status::Skip, Status::NoVerdict];
    Ok(gravest.into_iter().find(|it| statuses.contains(it)).unwrap_or(Status::Agreed))
}

/// The recorded variables that the driver gets. The user's own settings and targets come first.
fn variables(record: &Record, args: &Args) -> Variables {
    let unset = record.environment.iter().filter(|(name, _)| std::env::var_os(name).is_none());
    let is_taken = |(name, value): &(&String, &String)| {
        let is_taken = args.target.is_empty()
            && (environment::is_harmless(name, value)
                || args.trust && environment::is_drivers(name));
        let how = if is_taken {
            "as when it was found"
        } else {
            "was set when it was found, and is not now"
        };
        say(printable(&format!("  {name}={value} {how}")));
        is_taken
    };
    unset.filter(is_taken).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn conclude(
    target: &Target,
    verdict: &Verdict,
    record: &Record,
    args: &Args,
) -> anyhow::Result<Status> {
    let name = format!("{} ({})", target.info().name, target.info().version);
    Ok(match verdict {
        Verdict::Agreed(_) if target.only_compiles() => {
            say(format_args!("{name}: it compiles, and nothing was run"));
            let is_seen = record.finding.kind != Kind::WrongResult;
            match (is_seen, args.bisect) {
                (true, _) => Status::Agreed,
                (false, true) => Status::Skip,
                (false, false) => Status::NoVerdict,
            }
        }
        Verdict::Agreed(compared) => {
            say(format_args!("{name}: agrees with the oracle; {compared}"));
            Status::Agreed
        }
        Verdict::NoVerdict(discard) if discard.reason == Reason::Invalid => {
            bail!("{}: {}", args.dir.display(), discard.detail)
        }
        Verdict::NoVerdict(discard) => {
            say(format_args!("{name}: no verdict ({discard})"));
            if args.bisect { Status::Skip } else { Status::NoVerdict }
        }
        Verdict::Failed(failure) => {
            let is_same = record.is_shown_by(failure);
            say(format_args!(
                "{name}: {}{}",
                failure.kind(),
                if is_same { "" } else { ", not as recorded" }
            ));
            describe_failure(&failure.differences(), &failure.symptom.to_string());
            let stack = failure.symptom.stack().map(ToString::to_string).unwrap_or_default();
            stack.lines().for_each(|line| say(format_args!("  {line}")));
            if args.bisect && !is_same { Status::Skip } else { Status::Failed }
        }
    })
}
