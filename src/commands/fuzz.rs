//! `warpcheck fuzz`: a campaign of random programs, or of the user's shaders.

mod from;
pub mod options;
pub mod progress;

use std::path::PathBuf;

use warpcheck_harness::{Existing, campaign};
use warpcheck_reports::Summary;

use self::options::Options;
use self::progress::Display;
use crate::exit::Status;
use crate::output::say;

/// For more shaders than these, only the reports have the notes.
const FEW_SHADERS: usize = 8;

/// Check targets with random programs or your own shaders, and reduce what they get wrong
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  warpcheck fuzz --time 5m
  warpcheck fuzz --from shaders/ --time 5m
  warpcheck fuzz --target spirv-opt --cases 2000 --seed 1 --out results
  warpcheck fuzz --target 'cmd:naga {in} {out}' --stop-after 1
  warpcheck fuzz --target vulkan:new/lvp_icd.json --against vulkan:old/lvp_icd.json --time 5m
  warpcheck fuzz --target 'spirv-opt:-O => vulkan' --config nightly.toml --shard 2/4")]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Take settings from a TOML file, with the names of the flags; flags win
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Go on with the campaign in the folder, even if it has finished; an unfinished one needs no flag
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
    /// Replace the results in the folder
    #[arg(long)]
    overwrite: bool,
}

/// Runs the campaign.
pub fn run(args: Args) -> anyhow::Result<Status> {
    let file = args.config.as_deref().map(Options::read).transpose()?.unwrap_or_default();
    let existing = match (args.resume, args.overwrite) {
        (true, _) => Existing::Keep,
        (_, true) => Existing::Overwrite,
        _ => Existing::Refuse,
    };
    let mut settings = args.options.or(file).into_settings(existing)?;
    settings.inputs.extend(args.config);
    progress::stop_on_signals();
    let mut display = Display::new(&settings.out);
    let summary = campaign::run(&settings, &mut |event| display.show(event))?;
    drop(display);
    conclude(&summary);
    let path = settings.out.join(Summary::FILE);
    if summary.interrupted {
        say(format_args!(
            "interrupted; the same command with `--out {}` goes on from here",
            settings.out.display()
        ));
    } else if summary.suspects > 0 {
        say(format_args!(
            "`--resume --out {}` goes on with what is not looked into",
            settings.out.display()
        ));
    }
    say(format_args!("results: {}", path.display()));
    Ok(summary.outcome().into())
}

fn conclude(summary: &Summary) {
    for shader in &summary.shaders {
        say(format_args!("{}: {shader}", shader.name));

        shader
            .notes
            .iter()
            .filter(|_| summary.shaders.len() <= FEW_SHADERS)
            .for_each(|note| say(format_args!("  note: {}", note.replace('\n', "\n  "))));
    }
    if summary.shaders.len() > 1 {
        let compared = summary.shaders.iter().filter(|it| it.compared.values > 0).count();
        say(format_args!(
            "values were compared in {compared} of {} shaders",
            summary.shaders.len()
        ));
    }

    say(format_args!("{}; {}", progress::totals(summary), summary.compared));
    if !summary.discarded.is_empty() {
        let reasons: Vec<String> =
            summary.discarded.iter().map(|(why, count)| format!("{count} {why}")).collect();
        say(format_args!("discarded: {}", reasons.join(", ")));
    }
    for finding in &summary.findings {
        let known = if finding.known.is_some() { " (known)" } else { "" };
        say(format_args!("{:>6} x {}{known}  {}", finding.count, finding.id, finding.title));
    }
    for finding in summary.inherited.iter().chain(&summary.fixed) {
        say(format_args!("{:>6} x {}  {}", finding.count, finding.id, finding.title));
    }
    for objection in summary.against() {
        say(&objection.why);
        let commonest = summary.refusals.iter().max_by_key(|&(_, count)| count);
        let said = commonest.filter(|_| objection.target.is_some());
        said.iter().for_each(|(reason, _)| say(format_args!("  it said: {reason}")));
    }
}
