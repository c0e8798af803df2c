//! Compiles compute shaders with the glslang on `PATH`.

use warpcheck_ir::spirv::{Spirv, SpirvVersion};

use super::installed::Tool;
use crate::error::{Error, Result};

/// A language that glslang reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Glsl,
    /// GLSL, compiled with debug lines.
    GlslWithLines,
    Hlsl,
}

/// Compiles a GLSL compute shader. An error has its line in `text`.
pub fn compile_glsl(text: &str, version: SpirvVersion) -> Result<Spirv> {
    compile(text, Language::Glsl, version, &[])
}

pub(crate) fn compile(
    text: &str,
    language: Language,
    version: SpirvVersion,
    more: &[String],
) -> Result<Spirv> {
    let vulkan = version.vulkan_env().trim_end_matches("spv1.4");
    let spirv = format!("spirv{version}");
    let mut flags = vec!["-V", "-S", "comp", "--target-env", vulkan, "--target-env", &spirv];
    flags.extend(more.iter().map(String::as_str));
    match language {
        Language::Glsl => {}
        Language::GlslWithLines => flags.push("-g"),
        Language::Hlsl => flags.extend(["-D", "-e", "main"]),
    }
    match Tool::GLSLANG.run(&flags, text.as_bytes())? {
        Ok(bytes) => super::module(&bytes),
        Err(said) => Err(first_error(&said)),
    }
}

/// GLSL with its macros and included files written out.
pub(crate) fn preprocess(text: &str, more: &[String]) -> Result<String> {
    let flags =
        Vec::from_iter(["-E", "-S", "comp"].into_iter().chain(more.iter().map(String::as_str)));
    Tool::GLSLANG.print(&flags, text.as_bytes())?.map_err(|said| first_error(&said))
}

/// glslang's errors read `ERROR: :LINE: cause` once the file name is taken out.
fn first_error(said: &str) -> Error {
    let first = said.lines().find_map(|line| line.strip_prefix("ERROR: ")).unwrap_or(said);
    let place = first.trim_start_matches(['0', ':']).split_once(": ");
    let (line, cause) = match place.map(|(line, cause)| (line.parse().ok(), cause)) {
        Some((Some(line), cause)) => (Some(line), cause.trim()),
        _ => (None, first.trim()),
    };
    let error = match cause.split_once("extension not supported: ") {
        Some((_, name)) => {
            let glslang = glslang_version();
            Error::unsupported(format!("{glslang} does not know {name}; put a newer one on PATH"))
        }
        None => Error::invalid(format!("the shader does not compile: {cause}")),
    };
    Error { line, ..error }
}

/// Such as `glslang 12.0.0`.
pub(crate) fn glslang_version() -> String {
    let said = Tool::GLSLANG.ask("--version").unwrap_or_default();
    let number = said.lines().next().and_then(|line| line.rsplit([':', ' ']).next());
    format!("glslang {}", number.unwrap_or_default()).trim_end().into()
}
