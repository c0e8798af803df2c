//! A shader as a script holds it, and the way from an error in its SPIR-V back to the script.

use std::path::{Path, PathBuf};

use warpcheck_ir::device::DeviceProfile;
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
    /// Flags for glslang's preprocessor.
    pub flags: Vec<String>,
}

/// What the preprocessor gets besides a GLSL file.
#[derive(Clone, Debug, Default)]
pub struct Preprocessor {
    /// Macros, each as `NAME` or `NAME=TEXT`.
    pub defines: Vec<String>,
    /// Where included files are looked for, after the file's own folder.
    pub folders: Vec<PathBuf>,
}

/// A shader that glslang accepts and turns into invalid SPIR-V.
#[derive(Clone, Debug)]
pub struct Miscompiled {
    /// Such as `glslang 12.0.0`.
    pub compiler: String,
    /// The shader, which needs no other file.
    pub source: String,
    /// The extension that names its language.
    pub extension: &'static str,
    /// What glslang made of it.
    pub module: Spirv,
    /// The validator's words.
    pub message: String,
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
        Self {
            format,
            text,
            line,
            file: None,
            version: None,
            optimizations: Vec::new(),
            flags: Vec::new(),
        }
    }

    /// The GLSL file at `path`. As with glslc, `#include` needs no extension.
    pub fn plain(text: &str, path: &Path, preprocessor: &Preprocessor) -> Self {
        let mut source = Self::new(Format::Compiled(Language::Glsl), text, 0);
        if source.text.contains("#include") {
            let directive = "#extension GL_GOOGLE_include_directive : enable";
            source.text = crate::lines::after_version(&source.text, |next| {
                format!("{directive}\n#line {next}")
            })
            .unwrap_or(source.text);
        }
        let own = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        // glslang tries the last folder first.
        let folders =
            preprocessor.folders.iter().rev().chain([&own]).map(|it| format!("-I{}", it.display()));
        source.flags =
            preprocessor.defines.iter().map(|it| format!("-D{it}")).chain(folders).collect();
        source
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
            Format::Compiled(language) => {
                match tools::compile(&self.text, language, version, &self.flags) {
                    Err(error)
                        if self.version.is_none() && error.message.contains("SPIR-V 1.3") =>
                    {
                        tools::compile(&self.text, language, SpirvVersion::V1_3, &self.flags)
                    }
                    result => result,
                }
            }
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
        Error { line: error.line.or(self.start()), ..error }
    }

    /// The line that declares it, unless it is a whole file.
    fn start(&self) -> Option<u32> {
        Some(self.line).filter(|&line| line > 0)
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
            Self::Glslang(source) => source.start(),
            Self::Optimizer { line } => Some(*line),
        }
    }

    /// What is known of `module`, if glslang made it and it is invalid.
    pub fn miscompiled(&self, module: &Spirv, device: &DeviceProfile) -> Option<Miscompiled> {
        let Self::Glslang(shader) = self else { return None };
        let error =
            tools::validate(module, device).err().filter(|it| it.kind == ErrorKind::Invalid)?;
        let needs_more =
            !shader.flags.iter().all(|it| it.starts_with("-I")) || shader.text.contains("#include");
        let whole =
            needs_more.then(|| tools::preprocess(&shader.text, &shader.flags).ok()).flatten();
        Some(Miscompiled {
            compiler: tools::glslang_version(),
            source: whole.unwrap_or_else(|| shader.text.clone()),
            extension: if shader.format == Format::Compiled(Language::Hlsl) {
                "hlsl"
            } else {
                "glsl"
            },
            module: module.clone(),
            message: error.message,
        })
    }

    /// Gives a validation error its line, and blames the tool that made the module.
    pub fn locate(&self, mut error: Error) -> Error {
        let mut blame = |tool: &str| {
            if error.kind == ErrorKind::Invalid {
                error.message =
                    format!("{tool} is at fault, not the shader: it made {}", error.message);
                error.kind = ErrorKind::Miscompiled;
            }
            self.line()
        };
        error.line = match self {
            Self::Binary { line } => *line,
            Self::Glslang(_) => blame(&tools::glslang_version()),
            Self::Optimizer { .. } => blame("spirv-opt"),
            Self::Assembly { lines } => {
                let index = error.instruction.and_then(|number| number.checked_sub(1));
                index.and_then(|index| lines.get(index)).or(lines.last()).copied()
            }
        };
        error
    }
}
