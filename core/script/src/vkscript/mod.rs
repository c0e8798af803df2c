//! Reads VkScript, the format of VkRunner and of Amber's older tests: here its sections.

mod test;
mod types;
mod write;

use warpcheck_ir::launch::{SubgroupControl, SubgroupSize};
use warpcheck_ir::spirv::SpirvVersion;

pub use self::write::write_vkscript;
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::source::{Format, Source};
use crate::tokens::{Tokens, unexpected};
use crate::tools::{self, Language};
use crate::{Limits, requirement};

/// The format cannot ask for full subgroups, so this comment does.
const FULL_SUBGROUPS: &str = "# The pipeline requires full subgroups.";

/// The two tools differ on two things. VkRunner pads the items of `uniform ubo` as an array, and
/// takes a buffer's size in bytes, where Amber counts items of the first type used with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Amber,
    VkRunner,
}

pub(crate) fn is_vkscript(text: &str) -> bool {
    Tokens::new(text, 1).next_anywhere().is_some_and(|word| word.starts_with('['))
}

struct Section<'a> {
    /// The line of the header, and what stands between its brackets.
    line: u32,
    name: &'a str,
    body: &'a str,
}

fn sections(text: &str) -> Result<Vec<Section<'_>>> {
    let (mut sections, mut start, mut end) = (Vec::<Section<'_>>::new(), 0, 0);
    for (line, content) in (1..).zip(text.split_inclusive('\n')) {
        end += content.len();
        // `[[` opens a GLSL attribute.
        let header = content
            .strip_prefix('[')
            .or(content.trim_start().strip_prefix('[').filter(|_| sections.is_empty()));
        if let Some(header) = header.filter(|header| !header.starts_with('[')) {
            let unclosed = || Error::invalid("the section's name has no `]`").at(line);
            sections.push(Section {
                line,
                name: header.split_once(']').ok_or_else(unclosed)?.0,
                body: "",
            });
            start = end;
        } else if let Some(section) = sections.last_mut() {
            section.body = &text[start..end];
        }
    }
    Ok(sections)
}

/// What `[require]` says beyond features.
#[derive(Default)]
struct Environment {
    spirv: Option<SpirvVersion>,
    subgroup: SubgroupControl,
}

pub(crate) fn parse(text: &str, dialect: Dialect, limits: &Limits) -> Result<Draft> {
    let mut draft = Draft::new(text, limits);
    let mut environment = Environment::default();
    environment.subgroup.full = text.lines().any(|line| line.trim_end() == FULL_SUBGROUPS);
    let mut tests = Vec::new();
    for section in sections(text)? {
        let tokens = Tokens::new(section.body, section.line + 1);
        let format = match section.name.split_whitespace().collect::<Vec<_>>()[..] {
            ["comment"] => continue,
            ["require"] => {
                statements(tokens, |name, tokens| {
                    require(name, tokens, &mut draft, &mut environment)
                })?;
                continue;
            }
            ["test"] => {
                tests.push(tokens);
                continue;
            }
            ["compute", "shader"] => Format::Compiled(Language::Glsl),
            ["compute", "shader", "spirv"] => Format::Assembly,
            ["compute", "shader", "spirv", "hex"] => Format::HexBytes,
            ["compute", "shader", "binary"] => Format::HexWords,
            [
                "vertex" | "fragment" | "geometry" | "tessellation" | "indices" | "task" | "mesh",
                ..,
            ] => {
                let what = format!("[{}]; only compute is run", section.name);
                return Err(Error::unsupported(what).at(section.line));
            }
            _ => return Err(unexpected(section.name, "the name of a section").at(section.line)),
        };
        if !draft.sources.is_empty() {
            return Err(Error::unsupported("linking several compute shaders").at(section.line));
        }
        draft.sources.push(Source::new(format, section.body, section.line));
    }
    for source in &mut draft.sources {
        let stated =
            tools::stated_version(&source.text).filter(|&it| Some(it) <= environment.spirv);
        source.version = stated.or(environment.spirv.filter(|&it| it > SpirvVersion::V1_0));
        let floor = requirement::version_floor(&draft.launch.requires);
        source.version = source.version.map(|version| version.max(floor));
    }
    // Amber cannot require a Vulkan version.
    let dialect = if environment.spirv.is_some() { Dialect::VkRunner } else { dialect };
    test::parse(&tests, dialect, environment.subgroup, &mut draft)?;
    draft.last_line = text.lines().count() as u32;
    Ok(draft)
}

/// Calls `statement` with the first word of each, and puts its errors on their line.
fn statements<'a>(
    mut tokens: Tokens<'a>,
    mut statement: impl FnMut(&'a str, &mut Tokens<'a>) -> Result,
) -> Result {
    while let Some(first) = tokens.next_anywhere() {
        statement(first, &mut tokens)
            .and_then(|()| tokens.end())
            .map_err(|it| it.at(tokens.line()))?;
    }
    Ok(())
}

fn require(
    name: &str,
    tokens: &mut Tokens<'_>,
    draft: &mut Draft,
    environment: &mut Environment,
) -> Result {
    match name {
        "vulkan" => {
            let word = tokens.word("a version")?;
            environment.spirv = Some(match word.split('.').collect::<Vec<_>>()[..] {
                ["1", "0", ..] => SpirvVersion::V1_0,
                ["1", "1", ..] => SpirvVersion::V1_3,
                ["1", "2", ..] => SpirvVersion::V1_5,
                ["1", "3" | "4", ..] => SpirvVersion::V1_6,
                _ => return Err(unexpected(word, "a Vulkan version from 1.0 to 1.4")),
            });
        }
        "subgroup_size" => {
            environment.subgroup.size = Some(SubgroupSize::Exactly(tokens.u32("a size")?))
        }
        "framebuffer" | "depthstencil" | "fbsize" | "fence_timeout" => {
            while tokens.next().is_some() {}
        }
        _ => drop(draft.launch.requires.insert(requirement::parse(name))),
    }
    Ok(())
}
