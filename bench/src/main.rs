//! The benchmarks. Each prints a Markdown table of CPU times, and of ratios taken in one run.

mod activity;
mod campaigns;
mod clock;
mod floats;
mod gaps;
mod oracle;
mod passes;
mod power;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Section {
    /// The oracle beside native code and vyre-reference, and how it scales
    Oracle,
    /// How much of the output of ordinary floats is compared, and how wide its intervals are
    Floats,
    /// The optimiser beside `spirv-opt -O`
    Passes,
    /// Campaigns on the driver and on `self`, with one job and with two
    Campaigns,
    /// Campaigns beside a loop that only compiles and dispatches
    Overhead,
    /// Which passes of spirv-opt change generated programs
    Activity,
    /// How often generated programs expose planted bugs with narrow triggers
    Power,
    /// Ways to choose programs, by the planted bugs that they find in a given time
    Feedback,
    /// What the modules in --shaders hold, and generated programs do not
    Gaps,
}

/// Measures warpcheck
#[derive(Debug, Parser)]
struct Args {
    /// What to measure
    #[arg(default_values = ["oracle", "passes", "campaigns"])]
    sections: Vec<Section>,
    /// The driver, as `warpcheck fuzz --target` names it
    #[arg(long, default_value = "vulkan")]
    driver: String,
    /// Programs in each measurement
    #[arg(long, default_value_t = 2000)]
    cases: u64,
    /// How long each campaign of `overhead` runs
    #[arg(long, default_value = "1m", value_parser = humantime::parse_duration)]
    time: Duration,
    /// The known bugs of its second campaign
    #[arg(long, default_value = "corpus/findings/known.toml")]
    known: PathBuf,
    /// The program that `bench/vyre` builds
    #[arg(long)]
    vyre: Option<PathBuf>,
    /// A folder of SPIR-V files, and of `.pairs` files with a line `Outer(Inner)` for each pair of ops
    #[arg(long, default_value = ".")]
    shaders: PathBuf,
    /// Ops, shapes and profiles for programs to do without
    #[arg(long, value_delimiter = ',')]
    avoid: Vec<String>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    for section in &args.sections {
        println!("\n## {section:?}\n");
        match section {
            Section::Oracle => oracle::report(args.vyre.as_deref()),
            Section::Floats => floats::report(args.cases),
            Section::Passes => passes::report(),
            Section::Campaigns => campaigns::report(&args.driver, args.cases),
            Section::Overhead => {
                campaigns::overhead(&args.driver, args.cases, args.time, &args.known)
            }
            Section::Activity => activity::report(),
            Section::Power => power::report(&args.avoid),
            Section::Feedback => power::feedback::report(),
            Section::Gaps => gaps::report(&args.shaders, args.cases),
        }?;
    }
    Ok(())
}

/// Prints the head of a table.
fn table(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
