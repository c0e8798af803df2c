//! The `warpcheck` command.

/// Prints a line as it is.
macro_rules! out {
    ($($arguments:tt)*) => {
        $crate::output::print(|out| writeln!(out, $($arguments)*))
    };
}

mod commands {
    pub mod compile;
    pub mod conform;
    pub mod devices;
    pub mod fuzz;
    pub mod generate;
    pub mod reduce;
    pub mod replay;
    pub mod report;
    pub mod run;
}
mod discover;
mod exit;
mod files;
mod launch;
mod lower;
mod output;
mod results;
mod testing;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::exit::Status;

/// Catches miscompiles in GPU compute compilers by checking them against a reference interpreter
#[derive(Debug, Parser)]
#[command(
    name = "warpcheck",
    version,
    after_help = "Examples:
  warpcheck fuzz --time 5m                 test the Vulkan driver with random programs
  warpcheck fuzz --target spirv-opt        test a compiler, with no driver
  warpcheck run kernel.amber               look for undefined behaviour in a shader
  warpcheck conform tests --target vulkan  run a folder of tests

Exit status:
  0  everything agreed, or every failure is in the baseline or the known list
  1  a new finding, or a failed expectation
  2  bad usage, invalid input, or a missing driver or tool
  3  no verdict: undefined, unsupported, over a limit, or nothing was checked"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Fuzz(Box<commands::fuzz::Args>),
    Run(commands::run::Args),
    Conform(commands::conform::Args),
    Reduce(commands::reduce::Args),
    Replay(commands::replay::Args),
    Report(commands::report::Args),
    Gen(commands::generate::Args),
    Compile(commands::compile::Args),
    Devices(commands::devices::Args),
    /// Print a script that completes warpcheck's commands in a shell
    #[command(after_help = "Example:
  warpcheck completions bash > ~/.local/share/bash-completion/completions/warpcheck")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Fuzz(args) => commands::fuzz::run(*args),
        Command::Reduce(args) => commands::reduce::run(args),
        Command::Replay(args) => commands::replay::run(args),
        Command::Run(args) => commands::run::run(args),
        Command::Conform(args) => commands::conform::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::Gen(args) => commands::generate::run(args),
        Command::Compile(args) => commands::compile::run(args),
        Command::Devices(args) => commands::devices::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "warpcheck", &mut script);
            out!("{}", String::from_utf8_lossy(&script));
            Ok(Status::Agreed)
        }
    };
    warpcheck_process::finish();
    let status = output::check().and(result).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Status::of(&error)
    });
    status.into()
}
