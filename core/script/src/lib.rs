//! AmberScript and VkScript, in and out, and the SPIR-V tools that they need.
//!
//! The readers take the compute part of both formats and give a [`SpirvCase`]; graphics
//! are refused by name as unsupported. The writers give scripts that Amber and VkRunner run.

mod amber;
mod draft;
mod error;
mod interface;
mod layout;
mod lines;
mod number;
pub mod reflect;
mod requirement;
mod source;
mod text;
mod tokens;
pub mod tools;
mod vkscript;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use warpcheck_ir::PrimaryMap;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Launch, ShaderId};
use warpcheck_ir::spirv::{Spirv, SpirvCase, SpirvVersion};
use warpcheck_ir::text::decode;

pub use self::amber::{AmberGaps, Lack, require_amber_checks, write_amber, write_amber_with_gaps};
use self::draft::Draft;
pub use self::error::{Error, ErrorKind};

pub use self::source::{Miscompiled, Preprocessor};
use self::source::{Origin, Source};
use self::vkscript::Dialect;
pub use self::vkscript::write_vkscript;

/// The most that a script may ask for. Anything more is refused before it is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in the script, and in each file that it names.
    pub file_bytes: u64,
    /// Bytes in all buffers and expected values together.
    pub buffer_bytes: u64,
    /// Dispatches, writes and copies, with repeats written out.
    pub steps: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file_bytes: 64 << 20, buffer_bytes: 256 << 20, steps: 100_000 }
    }
}

/// A test that was read from a file.
#[derive(Clone, Debug)]
pub struct Script {
    /// Its shaders and launch.
    pub case: SpirvCase,
    origins: PrimaryMap<ShaderId, Origin>,
    files: Vec<PathBuf>,
}

impl Script {
    /// A lone binary module, with an empty launch.
    pub fn from_module(module: Spirv) -> Self {
        Self::lone(module, Origin::Binary { line: None })
    }

    /// A lone module in SPIR-V assembly, with an empty launch.
    pub fn from_assembly(text: &str) -> Result<Self, Error> {
        let module = tools::assemble_any(text)?;
        Ok(Self::lone(module, Origin::assembly(text, 1)))
    }

    /// A lone compute shader in GLSL, the content of the file at `path`, with an empty launch.
    pub fn from_glsl(text: &str, path: &Path, preprocessor: &Preprocessor) -> Result<Self, Error> {
        let (module, origin) =
            Source::plain(text, path, preprocessor).compile(SpirvVersion::V1_3)?;
        Ok(Self::lone(module, origin))
    }

    fn lone(module: Spirv, origin: Origin) -> Self {
        let case = SpirvCase::new(module, Launch::default());
        Self { case, origins: PrimaryMap::from_iter([origin]), files: Vec::new() }
    }

    /// The other files that it was read from.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Validates every shader for `device`, and checks that pipelines bind what shaders use. An
    /// error has the line of the faulty instruction, or names the compiler that made it.
    pub fn validate(&self, device: &DeviceProfile) -> Result<(), Error> {
        for (module, origin) in self.case.shaders.values().zip(self.origins.values()) {
            tools::validate(module, device).map_err(|error| {
                let is_compiled = matches!(origin, Origin::Glslang(_) | Origin::Optimizer { .. });
                // No compiler is to blame for a layout that the shader asks for and this device lacks.
                let is_beyond = is_compiled
                    && error.kind == ErrorKind::Invalid
                    && tools::validate(module, &DeviceProfile::full()).is_ok();
                origin.locate(if is_beyond {
                    Error::unsupported(format!("on this device it is {}", error.message))
                } else {
                    error
                })
            })?;
        }
        self.case.launch.pipelines.values().try_for_each(|pipeline| {
            let line = self.origins[pipeline.shader].line();
            interface::check(&self.case.shaders[pipeline.shader], pipeline, &self.case.launch)
                .map_err(|error| Error { line, ..error })
        })
    }

    /// The first shader that glslang accepted, and turned into SPIR-V that is invalid for `device`.
    pub fn miscompiled(&self, device: &DeviceProfile) -> Option<Miscompiled> {
        self.case
            .shaders
            .values()
            .zip(self.origins.values())
            .find_map(|(module, origin)| origin.miscompiled(module, device))
    }

    /// The same case, with debug lines in its shaders that point into the script `name`.
    pub fn with_source_lines(&self, name: &str) -> SpirvCase {
        let mut case = self.case.clone();
        for (module, origin) in case.shaders.values_mut().zip(self.origins.values()) {
            if let Some(annotated) = lines::annotated(module, origin, name) {
                *module = annotated;
            }
        }
        case
    }
}

/// Whether `text` is AmberScript or VkScript, going by its first statement.
pub fn is_script(text: &str) -> bool {
    text.starts_with("#!amber") || vkscript::is_vkscript(text) || amber::is_amber(text)
}

/// Reads a script of either format within the default [`Limits`].
pub fn read(path: &Path) -> Result<Script, Error> {
    let limits = Limits::default();
    parse_file(&decode(&read_bytes(path, &limits)?), path, &limits)
}

/// Parses a script of either format. Files that it names are looked for in `base`.
pub fn parse(text: &str, base: &Path) -> Result<Script, Error> {
    parse_file(text, &base.join("script"), &Limits::default())
}

/// Parses `text`, the content of the file at `path`.
pub fn parse_file(text: &str, path: &Path, limits: &Limits) -> Result<Script, Error> {
    draft(text, path, limits)?.finish()
}

/// Whether [`parse_file`] would find the script over `limits`. This compiles no shader.
pub fn exceeds(text: &str, path: &Path, limits: &Limits) -> bool {
    draft(text, path, limits).is_err_and(|error| error.kind == ErrorKind::Limit)
}

fn draft(text: &str, path: &Path, limits: &Limits) -> Result<Draft, Error> {
    if !vkscript::is_vkscript(text) {
        return amber::parse(text, path.parent().unwrap_or(Path::new("")), limits);
    }
    let for_vkrunner = path
        .extension()
        .is_some_and(|it| it.to_string_lossy().to_lowercase().ends_with("shader_test"));
    vkscript::parse(text, if for_vkrunner { Dialect::VkRunner } else { Dialect::Amber }, limits)
}

/// The content of a file that is no larger than `limits` allow.
pub fn read_bytes(path: &Path, limits: &Limits) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits.file_bytes.saturating_add(1)).read_to_end(&mut bytes))
        .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
    if bytes.len() as u64 > limits.file_bytes {
        let limit = limits.file_bytes;
        return Err(Error::limit(format!("the file is over the limit of {limit} bytes")));
    }
    Ok(bytes)
}
