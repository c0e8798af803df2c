//! A shader as a script holds it, and the way from an error in its SPIR-V back to the script.

use warpcheck_ir::spirv::{Spirv, SpirvVersion};

use crate::error::{Error, ErrorKind, Result};
use crate::tools::{self, Language};

/// How a shader is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Compiled(Language),
    Assembly,
    /// Amber's hexadecimal bytes.
    HexBytes,
    /// VkRunner's hexadecimal words.
    HexWords,
}

/// The text of a shader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub format: Format,
    pub text: String,
    /// The line of the script that declares it. The text follows, unless it is in `file`.
    pub line: u32,
    pub file: Option<String>,
    pub version: Option<SpirvVersion>,
    /// Flags for `spirv-opt`.
    pub optimizations: Vec<String>,
}

/// What made a module.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Binary {
        line: Option<u32>,
    },
    /// With the line of each instruction.
    Assembly {
        lines: Vec<u32>,
    },
    Glslang(Source),
    Optimizer {
        line: u32,
    },
}

impl Source {
    pub fn new(format: Format, text: &str, line: u32) -> Self {
        let text = text.replace("\r\n", "\n");
        Self { format, text, line, file: None, version: None, optimizations: Vec::new() }
    }

    /// The module, of at least version `floor` unless the script states one.
    pub fn compile(&self, floor: SpirvVersion) -> Result<(Spirv, Origin)> {
        let line = self.line;
        let module = self.translate(floor).map_err(|error| self.place(error))?;
        if !self.optimizations.is_empty() {
            let module = tools::optimize(&module, &self.optimizations).map_err(|it| it.at(line))?;
            return Ok((module, Origin::Optimizer { line }));
        }
        let origin = match self.format {
            Format::Compiled(_) => Origin::Glslang(self.clone()),
            Format::Assembly if self.file.is_none() => Origin::assembly(&self.text, line + 1),
            _ => Origin::Binary { line: Some(line) },
        };
        Ok((module, origin))
    }

    fn translate(&self, floor: SpirvVersion) -> Result<Spirv> {
        let version = self.version.unwrap_or(floor);
        match self.format {
            Format::Compiled(language) => match tools::compile(&self.text, language, version) {
                Err(error) if self.version.is_none() && error.message.contains("SPIR-V 1.3") => {
                    tools::compile(&self.text, language, SpirvVersion::V1_3)
                }
                result => result,
            },
            Format::Assembly => {
                let module = tools::assemble(&self.text, version)?;
                let least = || tools::least_version(&module).max(floor);
                Ok(tools::with_version(&module, self.version.unwrap_or_else(least)))
            }
            Format::HexBytes => from_hex(&self.text, 1),
            Format::HexWords => from_hex(&self.text, 4),
        }
    }

    /// Moves an error from its line in the shader to its line in the script.
    fn place(&self, mut error: Error) -> Error {
        match (&self.file, error.line.take()) {
            (Some(file), Some(line)) => error.message = format!("{file}:{line}: {}", error.message),
            (None, Some(line)) => error.line = Some(self.line.saturating_add(line)),
            (_, None) => {}
        }
        error.at(self.line)
    }
}

/// A module from hexadecimal numbers of `size` bytes each.
fn from_hex(text: &str, size: usize) -> Result<Spirv> {
    let mut bytes = Vec::new();
    for (line, content) in (1..).zip(text.lines()) {
        for word in content.split('#').next().unwrap_or_default().split_whitespace() {
            let number = u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
            let number = number.filter(|number| number >> (8 * size) == 0).ok_or_else(|| {
                Error::invalid(format!("`{word}` is no {}-bit hexadecimal number", 8 * size))
                    .at(line)
            })?;
            bytes.extend_from_slice(&number.to_le_bytes()[..size]);
        }
    }
    Spirv::from_bytes(&bytes).map_err(|error| Error::invalid(error.to_string()))
}

/// The assembly of `module`, or `None` if the installed tools cannot give it.
pub(crate) fn assembly_of(module: &Spirv) -> Option<String> {
    // Amber ends a shader at the first `END`, wherever it stands.
    tools::disassemble(module).ok().filter(|text| !text.contains("END") && !text.contains("\n["))
}

impl Origin {
    /// For assembly `text` that starts on line `first`.
    pub fn assembly(text: &str, first: u32) -> Self {
        let mut lines = Vec::new();
        for (line, content) in (first..).zip(text.lines()) {
            let code = content.split([';', '"']).next().unwrap_or_default();
            let opcodes = code.split_whitespace().filter(|word| word.starts_with("Op"));
            lines.extend(opcodes.map(|_| line));
        }
        Self::Assembly { lines }
    }

    /// The line on which the shader starts.
    pub fn line(&self) -> Option<u32> {
        match self {
            Self::Binary { line } => *line,
            Self::Assembly { lines } => lines.first().copied(),
            Self::Glslang(Source { line, .. }) | Self::Optimizer { line } => Some(*line),
        }
    }

    /// Gives a validation error its line, and blames the tool that made the module.
    pub fn locate(&self, mut error: Error) -> Error {
        let mut blame = |tool: &str, line| {
            if error.kind == ErrorKind::Invalid {
                let fault =
                    format!("{tool} is at fault, not the script: it turned this shader into");
                error.message = format!("{fault} {}", error.message);
            }
            Some(line)
        };
        error.line = match self {
            Self::Binary { line } => *line,
            Self::Glslang(source) => blame(&tools::glslang_version(), source.line),
            Self::Optimizer { line } => blame("spirv-opt", *line),
            Self::Assembly { lines } => {
                let index = error.instruction.and_then(|number| number.checked_sub(1));
                index.and_then(|index| lines.get(index)).or(lines.last()).copied()
            }
        };
        error
    }
}
