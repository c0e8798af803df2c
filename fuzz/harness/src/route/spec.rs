//! The text of `--target`: compilers with `=>` between them, and at the end perhaps a driver.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use warpcheck_gpu_runner::{Reach, Selector};

use super::Route;
use super::artifact::Form;
use super::front_ends::FrontEnd;
use super::spirv_opt;
use super::template::{Template, Way};

/// Stands between two stages.
pub(super) const THEN: &str = " => ";

/// What to test, as the command line names it.
#[derive(Clone, Debug)]
pub struct TargetSpec {
    text: String,
    pub(super) tools: Vec<ToolSpec>,
    pub(super) end: End,
}

#[derive(Clone, Debug)]
pub(super) enum ToolSpec {
    SpirvOpt(Option<Vec<String>>),
    /// With its text.
    Command(String, Template),
    Named(&'static FrontEnd),
}

/// What runs the last compiler's output.
#[derive(Clone, Debug)]
pub(super) enum End {
    Oracle,
    /// The oracle, after our own compiler.
    Own,
    Vulkan(Selector, Reach),
    Test(Template),
}

/// Text that names no target.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(String);

/// How a driver's target starts.
pub(super) fn driver_word(reach: Reach) -> &'static str {
    match reach {
        Reach::Dispatch => "vulkan",
        Reach::Compile => "vulkan-compile",
    }
}

fn words(text: &str) -> Result<Vec<String>, SpecError> {
    shell_words::split(text)
        .map_err(|error| SpecError(format!("cannot split `{text}` into words: {error}")))
}

fn template(text: &str) -> Result<Template, SpecError> {
    let words = Some(words(text)?).filter(|words| !words.is_empty());
    words.map(Template).ok_or_else(|| SpecError("the command is empty".into()))
}

/// The text of each stage. An arrow within quotes belongs to its command.
fn stages(text: &str) -> Vec<&str> {
    let (mut stages, mut start) = (Vec::new(), 0);
    for (at, _) in text.match_indices(THEN) {
        if shell_words::split(&text[start..at]).is_ok() {
            stages.push(text[start..at].trim());
            start = at + THEN.len();
        }
    }
    stages.push(text[start..].trim());
    stages
}

impl ToolSpec {
    fn reads(&self) -> Vec<Form> {
        match self {
            Self::SpirvOpt(_) => vec![Form::Spirv],
            Self::Command(_, template) => template.forms(Way::In),
            Self::Named(it) => vec![it.reads()],
        }
    }

    fn writes(&self) -> Form {
        match self {
            Self::SpirvOpt(_) => Form::Spirv,
            Self::Command(_, template) => template.writes(),
            Self::Named(it) => it.writes(),
        }
    }
}

impl TargetSpec {
    /// Whether running it does no more than load an installed driver, or run `spirv-opt`'s passes or a named
    /// compiler.
    pub fn is_harmless(&self) -> bool {
        let is_harmless = |tool: &ToolSpec| match tool {
            ToolSpec::SpirvOpt(flags) => flags.iter().flatten().all(|it| spirv_opt::is_pass(it)),
            ToolSpec::Command(..) => false,
            ToolSpec::Named(_) => true,
        };
        // A manifest names a library, which may be any code.
        self.tools.iter().all(is_harmless)
            && !matches!(self.end, End::Test(_) | End::Vulkan(Selector::Icd(_), _))
    }

    /// Whether it ends in a driver that runs cases.
    pub(crate) fn dispatches(&self) -> bool {
        matches!(self.end, End::Vulkan(_, Reach::Dispatch))
    }

    /// The flags that it first gives `spirv-opt`. The error is one that names no pass.
    pub(crate) fn flags(&self) -> Option<Result<&[String], &str>> {
        self.tools.iter().find_map(|tool| {
            let ToolSpec::SpirvOpt(Some(flags)) = tool else { return None };
            Some(
                flags
                    .iter()
                    .find(|it| !spirv_opt::is_pass(it))
                    .map_or(Ok(&flags[..]), |it| Err(&it[..])),
            )
        })
    }

    /// Whether `route` starts with a compiler from and to the same forms as it does, or one of them has none.
    pub(crate) fn starts_as(&self, route: &Route) -> bool {
        let own = self.tools.first().map(|it| (it.reads(), it.writes()));
        let theirs = route.tools().next().map(|it| (it.reads(), it.writes()));
        own.zip(theirs).is_none_or(|(own, theirs)| own == theirs)
    }

    /// How many compilers it names.
    pub(crate) fn tool_count(&self) -> usize {
        self.tools.len()
    }

    /// The same, with the path of a driver's manifest taken to start at `folder`.
    #[must_use]
    pub fn relative_to(mut self, folder: &Path) -> Self {
        if let End::Vulkan(Selector::Icd(path), reach) = &mut self.end {
            *path = folder.join(&*path);
            let (mut stages, driver) =
                (stages(&self.text), format!("{}:{}", driver_word(*reach), path.display()));
            stages.pop();
            self.text = stages.into_iter().chain([&driver[..]]).collect::<Vec<_>>().join(THEN);
        }
        self
    }

    /// Each stage must read what the one before writes, and the last must give SPIR-V.
    fn check_forms(&self) -> Result<(), SpecError> {
        let texts =
            self.tools.iter().take(1).flat_map(ToolSpec::reads).filter(|&it| it != Form::Spirv);
        let mut given = Vec::from_iter([Form::Spirv].into_iter().chain(texts.take(1)));
        for (index, tool) in self.tools.iter().enumerate() {
            if let Some(form) = tool.reads().into_iter().find(|form| !given.contains(form)) {
                let (number, form) = (index + 1, form.extension());
                let given: Vec<_> = given.iter().map(|form| form.extension()).collect();
                let given = given.join(" or .");
                return Err(SpecError(format!("stage {number} reads .{form}, but gets .{given}")));
            }
            given = vec![tool.writes()];
        }
        match given[0] {
            Form::Spirv => Ok(()),
            form => Err(SpecError(format!(
                "nothing can run .{}; add a stage that compiles it: `{THEN}cmd:TOOL {{in.{0}}} {{out}}`",
                form.extension()
            ))),
        }
    }
}

impl FromStr for TargetSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let (stages, mut tools, mut end) = (stages(text), Vec::new(), None);
        for &stage in &stages {
            let (head, rest) = stage.split_once(':').map_or((stage, None), |(a, b)| (a, Some(b)));
            match (head, rest) {
                _ if end.is_some() => {
                    return Err(SpecError(format!("only a compiler can stand before `{THEN}`")));
                }
                _ if FrontEnd::named(stage).is_some() => {
                    tools.extend(FrontEnd::named(stage).map(ToolSpec::Named))
                }
                ("spirv-opt", flags) => {
                    let flags = flags.map(words).transpose()?.filter(|flags| !flags.is_empty());
                    tools.push(ToolSpec::SpirvOpt(flags));
                }
                ("cmd", Some(text)) => tools.push(ToolSpec::Command(stage.into(), template(text)?)),
                // An unset variable in a script must not mean the default device.
                ("vulkan" | "vulkan-compile", Some("")) => {
                    return Err(SpecError(format!(
                        "`{stage}` names no device; the default device is `{head}`"
                    )));
                }
                ("vulkan" | "vulkan-compile", selector) => {
                    let reach = if head == "vulkan" { Reach::Dispatch } else { Reach::Compile };
                    let selector = selector.map_or(Ok(Selector::Default), str::parse);
                    end = Some(End::Vulkan(
                        selector.map_err(|it| SpecError(format!("{it}")))?,
                        reach,
                    ));
                }
                ("oracle", None) => end = Some(End::Oracle),
                ("self", None) if stages.len() == 1 => end = Some(End::Own),
                ("test", Some(text)) => end = Some(End::Test(template(text)?)),
                _ => {
                    return Err(SpecError(format!(
                        "unknown target `{stage}`; targets are oracle, self, vulkan[:INDEX|NAME|ICD.json], \
                         vulkan-compile[:...], spirv-opt[:FLAGS], naga, tint, glslang[:hlsl], \
                         slang[:hlsl|glsl], dxc, cmd:TEMPLATE, test:TEMPLATE, and chains \
                         such as `A{THEN}B{THEN}vulkan`"
                    )));
                }
            }
        }
        let spec = Self { text: text.into(), tools, end: end.unwrap_or(End::Oracle) };
        spec.check_forms().map(|()| spec)
    }
}

impl fmt::Display for TargetSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(text: &str) -> TargetSpec {
        text.parse().unwrap()
    }

    #[test]
    fn templates_split_as_in_a_shell() {
        let chain = spec("cmd:sh -c 'a => b' \"x y\" {in} => spirv-opt:-O => vulkan:1");
        let [ToolSpec::Command(_, Template(words)), ToolSpec::SpirvOpt(Some(_))] = &chain.tools[..]
        else {
            panic!("{chain:?}")
        };
        assert_eq!(words, &["sh", "-c", "a => b", "x y", "{in}"]);
        assert!(matches!(chain.end, End::Vulkan(Selector::Index(1), Reach::Dispatch)));
    }

    #[test]
    fn nonsense_is_refused() {
        let single = ["", "vulkanx", "cmd:", "cmd:'a", "self:x", "gcc", "cmd:a {in} {out.wgsl}"];
        let chains = ["oracle => vulkan", "spirv-opt => self", "spirv-opt => cmd:a {in.ll} {out}"];
        for text in single.into_iter().chain(chains).chain(["vulkan:", "vulkan-compile:"]) {
            assert!(text.parse::<TargetSpec>().is_err(), "{text}");
        }
    }

    #[test]
    fn only_installed_drivers_and_passes_are_harmless() {
        for text in ["self", "vulkan:1", "spirv-opt:-O --loop-fission=9 => vulkan"] {
            assert!(spec(text).is_harmless(), "{text}");
        }
        for text in
            ["cmd:true", "test:true", "vulkan:./a.json", "spirv-opt:-o x", "spirv-opt:-Oconfig=x"]
        {
            assert!(!spec(text).is_harmless(), "{text}");
        }
    }
}
