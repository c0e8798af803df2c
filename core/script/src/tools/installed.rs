//! Runs the programs on `PATH`, and says how to get one that is missing.

use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::{fs, io};

use crate::error::{Error, ErrorKind, Result};

/// The validator's flag for bit operations on integers of any width.
pub(super) const WIDE_BITS: &str = "--allow-vulkan-32-bit-bitwise";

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
}

impl Tool {
    pub(super) const AS: Self = Self::spirv(&["spirv-as"], true);
    pub(super) const DIS: Self = Self::spirv(&["spirv-dis"], true);
    pub(super) const OPT: Self = Self::spirv(&["spirv-opt"], true);
    pub(super) const VAL: Self = Self::spirv(&["spirv-val"], false);
    pub(super) const GLSLANG: Self =
        Self { names: &["glslangValidator", "glslang"], package: "glslang-tools", writes: true };

    const fn spirv(names: &'static [&'static str], writes: bool) -> Self {
        Self { names, package: "spirv-tools", writes }
    }

    /// What the program prints for one flag.
    pub(super) fn ask(&self, flag: &str) -> Result<String> {
        let output = self.spawn(|command| command.arg(flag))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The program's output file, or its words if it refuses the input.
    pub(super) fn run(
        &self,
        flags: &[&str],
        input: &[u8],
    ) -> Result<std::result::Result<Vec<u8>, String>> {
        let folder = tempfile::tempdir().map_err(|error| self.broken(error))?;
        let (from, to) = (folder.path().join("input"), folder.path().join("output"));
        fs::write(&from, input).map_err(|error| self.broken(error))?;
        let output = self.spawn(|command| {
            let command = command.args(flags).arg(&from);
            if self.writes { command.arg("-o").arg(&to) } else { command }
        })?;
        let said = [output.stderr, output.stdout].concat();
        let said = String::from_utf8_lossy(&said).replace(&*from.to_string_lossy(), "");
        match output.status.code() {
            Some(0) if self.writes => fs::read(&to).map(Ok).map_err(|error| self.broken(error)),
            Some(0) => Ok(Ok(Vec::new())),
            Some(_) => Ok(Err(said.trim().into())),
            None => Err(self.broken(format!("{} {}", output.status, said.trim()))),
        }
    }

    /// The program's words, if it refuses the input.
    pub(super) fn complaint(&self, flags: &[&str], input: &[u8]) -> Result<Option<String>> {
        Ok(self.run(flags, input)?.err())
    }

    fn spawn(&self, arguments: impl Fn(&mut Command) -> &mut Command) -> Result<Output> {
        for name in self.names {
            match arguments(Command::new(name).stdin(Stdio::null())).output() {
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
