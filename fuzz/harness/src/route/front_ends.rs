//! The compilers of shading languages that are known by name: how each is run, and what it lacks.

use std::process::Command;
use std::sync::{Arc, OnceLock};

use strum::VariantArray;
use warpcheck_compiler::source::Dialect;
use warpcheck_process::{Cancel, Limits, Scratch};

use super::artifact::{Form, Language};
use super::compiler::Step;
use super::identity::Identity;
use super::template::{Template, Way};
use super::tool::Tool;
use crate::error::{Error, Result};

/// One compiler on one language.
#[derive(Debug)]
pub(crate) struct FrontEnd {
    /// What `--target` calls it.
    pub name: &'static str,
    /// The names that its program may have.
    programs: &'static [&'static str],
    arguments: &'static str,
    /// Where it comes from.
    home: &'static str,
    /// The features, types and ops of its language that it does not have, as names to avoid.
    lacks: &'static [&'static str],
    quirk: Option<Quirk>,
}

/// What sets one compiler apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quirk {
    /// It has WGSL's subgroup functions, but refuses the line that enables them.
    NoSubgroupDirective,
    /// It may be built without its SPIR-V back end. These stages then stand for it.
    MayNeed(&'static [&'static str]),
}

const GLSLANG: &[&str] = &["glslangValidator", "glslang"];
const GLSLANG_HOME: &str =
    "the package glslang-tools, or https://github.com/KhronosGroup/glslang/releases";
const SLANG_HOME: &str = "https://github.com/shader-slang/slang/releases";
const TINT_HOME: &str = "the package dawn-tools, or https://dawn.googlesource.com/dawn";

/// Quick ones come first, since they are asked in this order.
static ALL: [FrontEnd; 9] = [
    FrontEnd {
        name: "naga",
        programs: &["naga"],
        arguments: "--spirv-version 1.3 {in.wgsl} {out.spv}",
        home: "`cargo install naga-cli`",
        lacks: &["elect"],
        quirk: Some(Quirk::NoSubgroupDirective),
    },
    FrontEnd {
        name: "tint",
        programs: &["tint"],
        arguments: "{in.wgsl} --format spirv -o {out.spv}",
        home: TINT_HOME,
        lacks: &[],
        quirk: Some(Quirk::MayNeed(&["tint:wgsl", "naga"])),
    },
    FrontEnd {
        name: "tint:wgsl",
        programs: &["tint"],
        arguments: "{in.wgsl} --ir-roundtrip true --format wgsl -o {out.wgsl}",
        home: TINT_HOME,
        lacks: &[],
        quirk: None,
    },
    FrontEnd {
        name: "glslang",
        programs: GLSLANG,
        arguments: "--quiet --target-env vulkan1.1 -S comp {in.glsl} -o {out.spv}",
        home: GLSLANG_HOME,
        lacks: &[],
        quirk: None,
    },
    FrontEnd {
        name: "glslang:hlsl",
        programs: GLSLANG,
        arguments: "--quiet --target-env vulkan1.1 -D -Od -S comp -e main {in.hlsl} -o {out.spv}",
        home: GLSLANG_HOME,
        lacks: &["i16", "i64", "f16"],
        quirk: None,
    },
    FrontEnd {
        name: "dxc",
        programs: &["dxc"],
        arguments: "-spirv -fspv-target-env=vulkan1.1 -enable-16bit-types -T cs_6_6 -E main {in.hlsl} -Fo {out.spv}",
        home: "https://github.com/microsoft/DirectXShaderCompiler/releases",
        lacks: &[],
        quirk: None,
    },
    FrontEnd {
        name: "slang",
        programs: &["slangc"],
        arguments: "{in.slang} -target spirv -O0 -entry main -stage compute -o {out.spv}",
        home: SLANG_HOME,
        lacks: &[],
        quirk: None,
    },
    FrontEnd {
        name: "slang:hlsl",
        programs: &["slangc"],
        arguments: "{in.hlsl} -target spirv -O0 -entry main -stage compute -o {out.spv}",
        home: SLANG_HOME,
        lacks: &[],
        quirk: None,
    },
    FrontEnd {
        name: "slang:glsl",
        programs: &["slangc"],
        // What Slang calls a row is a column of GLSL.
        arguments: "-allow-glsl -matrix-layout-row-major {in.glsl} -target spirv -O0 -entry main -stage compute -o {out.spv}",
        home: SLANG_HOME,
        lacks: &[],
        quirk: None,
    },
];

impl FrontEnd {
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|it| it.name == name)
    }

    /// The one that reads `language` and that a command with this `name` runs.
    pub fn run_by(name: &str, language: Language) -> Option<&'static Self> {
        let is_run = |it: &&Self| name.split(" + ").any(|program| it.programs.contains(&program));
        ALL.iter().filter(is_run).find(|it| it.reads() == Form::Text(language))
    }

    /// What it does not have of its language, as names to avoid. Unless it is the `first` stage, its text is
    /// not ours to [`suit`](Self::suit).
    pub fn lacks(&self, is_first: bool) -> impl Iterator<Item = &'static str> + use<> {
        let lacks_subgroups = self.quirk == Some(Quirk::NoSubgroupDirective) && !is_first;
        self.lacks.iter().copied().chain(lacks_subgroups.then_some("subgroup"))
    }

    /// Our `text`, as it takes it.
    pub fn suit(&self, text: String) -> String {
        match self.quirk {
            Some(Quirk::NoSubgroupDirective) => text.replacen("enable subgroups;\n", "", 1),
            _ => text,
        }
    }

    /// Its command, whether or not it is installed.
    pub(super) fn template(&self) -> Template {
        let program =
            self.programs.iter().find(|it| which::which(it).is_ok()).unwrap_or(&self.programs[0]);
        Template(
            [*program].into_iter().chain(self.arguments.split(' ')).map(String::from).collect(),
        )
    }

    pub(super) fn reads(&self) -> Form {
        Template(vec![self.arguments.into()]).forms(Way::In)[0]
    }

    pub(super) fn writes(&self) -> Form {
        Template(vec![self.arguments.into()]).writes()
    }

    /// Its stages, from this `position` in a chain on.
    pub(super) fn open(&self, position: usize) -> Result<Vec<Step>> {
        let template = self.template();
        let identity = Identity::of(&template).map_err(|_| {
            let Self { name, programs, home, .. } = self;
            Error::Setup(format!(
                "the target `{name}` needs `{}` on PATH; get it from {home}",
                programs[0]
            ))
        })?;
        if let Some(Quirk::MayNeed(others)) = self.quirk
            && !offers_spirv(&template.0[0])
        {
            let stages = (position..).zip(others.iter().copied().filter_map(Self::named));
            return Ok(stages.map(|(at, it)| it.open(at)).collect::<Result<Vec<_>>>()?.concat());
        }
        warpcheck_process::adopt_orphans();
        Ok(vec![Arc::new(Tool { position, text: self.name.into(), template, identity })])
    }
}

/// What any known compiler of `dialect` lacks of its standard form, as names to avoid.
pub fn lacked_by_any(dialect: Dialect) -> impl Iterator<Item = &'static str> {
    ALL.iter()
        .filter(move |it| it.reads() == Form::Text(dialect.into()))
        .flat_map(|it| it.lacks(false))
}

/// Whether the help of `program` has SPIR-V among its formats.
fn offers_spirv(program: &str) -> bool {
    let mut command = Command::new(program);
    command.arg("--help");
    let ran = Scratch::new()
        .and_then(|it| warpcheck_process::run(command, &it, Limits::default(), &Cancel::default()));
    ran.is_ok_and(|ran| {
        ran.printed
            .lines()
            .any(|line| line.trim_start().starts_with("--format") && line.contains("spirv"))
    })
}

/// Each installed way from `language` to SPIR-V, with the name of its target.
pub(crate) fn installed(language: Language) -> &'static [(&'static str, Vec<Step>)] {
    type Ways = OnceLock<Vec<(&'static str, Vec<Step>)>>;
    static WAYS: [Ways; Language::VARIANTS.len()] =
        [const { OnceLock::new() }; Language::VARIANTS.len()];
    WAYS[language as usize].get_or_init(|| {
        let fits =
            |it: &&FrontEnd| it.reads() == Form::Text(language) && it.writes() == Form::Spirv;
        ALL.iter().filter(fits).filter_map(|it| Some((it.name, it.open(0).ok()?))).collect()
    })
}
