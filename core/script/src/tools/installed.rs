//! Runs the programs on `PATH` under limits, and says how to get one that is missing.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use warpcheck_process::{Cancel, Exit, Limits, Ran, Scratch};

use crate::error::{Error, ErrorKind, Result};

/// The validator's flag for bit operations on integers of any width.
pub(super) const WIDE_BITS: &str = "--allow-vulkan-32-bit-bitwise";

/// The name of the input file, which is taken out of messages.
const INPUT: &str = "warpcheck-input";
/// For a program whose work grows only with the size of its input, which has a limit of its own.
const LONG: Duration = Duration::from_secs(120);
/// For a compiler, which a few lines can keep busy for ever.
const SHORT: Duration = Duration::from_secs(10);

pub(super) fn knows_wide_bit_ops() -> bool {
    static KNOWS: LazyLock<bool> =
        LazyLock::new(|| Tool::VAL.ask("--help").is_ok_and(|help| help.contains(WIDE_BITS)));
    *KNOWS
}

/// A program that takes one input file.
pub(super) struct Tool {
    /// The names that it goes by, in the order in which they are tried.
    names: &'static [&'static str],
    package: &'static str,
    writes: bool,
    time: Duration,
}

/// A program's output file, or its words if it refuses the input.
pub(super) type Answer<T> = Result<std::result::Result<T, String>>;

impl Tool {
    #[cfg(not(feature = "bundled-tools"))]
    pub(super) const AS: Self = Self::spirv(&["spirv-as"], true, LONG);
    #[cfg(not(feature = "bundled-tools"))]
    pub(super) const DIS: Self = Self::spirv(&["spirv-dis"], true, LONG);
    pub(super) const OPT: Self = Self::spirv(&["spirv-opt"], true, SHORT);
    pub(super) const VAL: Self = Self::spirv(&["spirv-val"], false, LONG);
    pub(super) const GLSLANG: Self = Self {
        names: &["glslangValidator", "glslang"],
        package: "glslang-tools",
        writes: true,
        time: SHORT,
    };

    const fn spirv(names: &'static [&'static str], writes: bool, time: Duration) -> Self {
        Self { names, package: "spirv-tools", writes, time }
    }

    /// What the program prints for one flag.
    pub(super) fn ask(&self, flag: &str) -> Result<String> {
        Ok(self.first_found(|name| warpcheck_process::ask(name, flag))?.printed)
    }

    pub(super) fn run(&self, flags: &[&str], input: &[u8]) -> Answer<Vec<u8>> {
        Ok(self.answer(flags, input)?.map(|(file, _)| file))
    }

    /// What the program prints for `input`, with flags that make it write no file.
    pub(super) fn print(&self, flags: &[&str], input: &[u8]) -> Answer<String> {
        Ok(Self { writes: false, ..*self }.answer(flags, input)?.map(|(_, said)| said))
    }

    fn answer(&self, flags: &[&str], input: &[u8]) -> Answer<(Vec<u8>, String)> {
        let scratch = Scratch::new().map_err(|error| self.broken(error))?;
        let (from, to) = (scratch.file(INPUT), scratch.file("output"));
        fs::write(&from, input).map_err(|error| self.broken(error))?;
        let limits = Limits { time: self.time, output: 1 << 30, ..Limits::default() };
        let ran = self.first_found(|name| {
            let mut command = Command::new(name);
            command.args(flags).arg(&from);
            if self.writes {
                command.arg("-o").arg(&to);
            }
            // Findings are still written after an interrupt, and only a compiler can take long.
            let cancel = if self.time == SHORT { Cancel::default() } else { Cancel::never() };
            warpcheck_process::run(command, &scratch, limits, &cancel)
        })?;
        let said = ran.printed.replace(INPUT, "");
        let over = |limit: String| {
            Error::new(ErrorKind::Limit, format!("{} needs more than {limit}", self.names[0]))
        };
        match ran.exit {
            Exit::Code(0) if self.writes => {
                fs::read(&to).map(|file| Ok((file, said))).map_err(|it| self.broken(it))
            }
            Exit::Code(0) => Ok(Ok((Vec::new(), said))),
            Exit::Code(_) => Ok(Err(said.trim().into())),
            Exit::OutOfTime => Err(over(format!("{} seconds", limits.time.as_secs()))),
            Exit::OutOfMemory => Err(over(format!("{} MiB of memory", limits.memory >> 20))),
            Exit::Flooded => Err(over(format!("{} MiB for its output", limits.output >> 20))),
            exit => Err(self.broken(format!("{exit} {}", said.trim()).trim_end())),
        }
    }

    fn first_found(&self, run: impl Fn(&str) -> io::Result<Ran>) -> Result<Ran> {
        for name in self.names {
            match run(name) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => return result.map_err(|error| self.broken(error)),
            }
        }
        let (name, package) = (self.names[0], self.package);
        let advice = format!("on Debian or Ubuntu, run `sudo apt-get install {package}`");
        Err(Error::new(ErrorKind::Tool, format!("{name} is not on PATH; {advice}")))
    }

    fn broken(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Tool, format!("could not run {}: {cause}", self.names[0]))
    }
}
