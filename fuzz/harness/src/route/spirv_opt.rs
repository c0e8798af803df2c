//! `spirv-opt` as a stage, with flags that are given or drawn for each case.

use std::sync::{Arc, LazyLock};

use rand_core::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::artifact::{Artifact, Form, Trail};
use super::compiler::{Choice, Compiler, Step, fewer_parts};
use super::template::Template;
use super::{Route, tool};
use crate::error::{Error, Result};
use crate::judge::{Context, Stage, Stop};

const NAME: &str = "spirv-opt";

/// Passes that must keep the meaning of any valid module, in any order.
pub const PASSES: [&str; 38] = [
    "--ccp",
    "--cfg-cleanup",
    "--combine-access-chains",
    "--compact-ids",
    "--convert-local-access-chains",
    "--copy-propagate-arrays",
    "--eliminate-dead-branches",
    "--eliminate-dead-code-aggressive",
    "--eliminate-dead-const",
    "--eliminate-dead-functions",
    "--eliminate-dead-inserts",
    "--eliminate-dead-variables",
    "--eliminate-insert-extract",
    "--eliminate-local-multi-store",
    "--eliminate-local-single-block",
    "--eliminate-local-single-store",
    "--fold-spec-const-op-composite",
    "--if-conversion",
    "--inline-entry-points-exhaustive",
    "--local-redundancy-elimination",
    "--loop-fission=4",
    "--loop-fusion=64",
    "--loop-invariant-code-motion",
    "--loop-peeling",
    "--loop-unroll",
    "--loop-unroll-partial=2",
    "--loop-unswitch",
    "--merge-blocks",
    "--merge-return",
    "--private-to-local",
    "--reduce-load-size",
    "--redundancy-elimination",
    "--scalar-replacement",
    "--simplify-instructions",
    "--ssa-rewrite",
    "--strength-reduction",
    "--unify-const",
    "--vector-dce",
];

/// More of them. They are listed apart because the length of [`PASSES`] is public.
const MORE_PASSES: [&str; 4] =
    ["--code-sink", "--eliminate-dead-members", "--graphics-robust-access", "--remove-duplicates"];

/// What most passes need done before they find anything to do.
pub const PREPARATION: [&str; 4] = [
    "--eliminate-dead-branches",
    "--merge-return",
    "--inline-entry-points-exhaustive",
    "--ssa-rewrite",
];

#[derive(Clone)]
pub(super) struct SpirvOpt {
    position: usize,
    version: String,
    /// With none, each case draws its own.
    flags: Option<Vec<String>>,
    is_random: bool,
}

impl SpirvOpt {
    pub fn open(position: usize, flags: Option<Vec<String>>) -> Result<Self> {
        let said = warpcheck_process::ask(NAME, "--version").map_err(|error| {
            let advice = "on Debian: apt-get install spirv-tools";
            Error::Setup(format!("cannot run spirv-opt ({error}); {advice}"))
        })?;
        let version = said.printed.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        Ok(Self { position, version, flags, is_random: false })
    }

    /// It validates its input, which may use the device's layout rules.
    fn command(&self) -> Template {
        let flags = self.flags.clone().unwrap_or_else(|| vec!["-O".into()]);
        let before = [NAME, "--target-env={env}", "--scalar-block-layout"].map(String::from);
        let after = ["{in}", "-o", "{out}"].map(String::from);
        Template(before.into_iter().chain(flags).chain(after).collect())
    }

    fn with(&self, flags: Vec<String>) -> Step {
        Arc::new(Self { flags: Some(flags), ..self.clone() })
    }
}

impl Compiler for SpirvOpt {
    fn stage(&self) -> Stage {
        Stage::Tool(self.position)
    }

    fn compile(&self, trail: Trail<'_>, route: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        tool::compile(&self.command(), trail, route, cx)
    }

    fn reads(&self) -> Vec<Form> {
        vec![Form::Spirv]
    }

    fn name(&self) -> String {
        NAME.into()
    }

    fn version(&self) -> String {
        self.version.clone()
    }

    fn exact(&self) -> String {
        self.flags.as_ref().map_or(NAME.into(), |it| format!("{NAME}:{}", shell_words::join(it)))
    }

    fn template(&self) -> Option<Template> {
        Some(self.command())
    }

    fn settled(&self, choice: Choice<'_>) -> Option<Step> {
        let flags = match choice {
            _ if self.flags.is_some() => return None,
            Choice::Seed(seed) => draw(seed),
            Choice::Flags(flags) => flags.iter().all(|it| is_pass(it)).then(|| flags.to_vec())?,
        };
        Some(Self { is_random: flags.len() > 1, ..self.clone() }.with(flags))
    }

    fn flags(&self) -> Option<&[String]> {
        self.flags.as_deref()
    }

    fn is_random(&self) -> bool {
        self.is_random
    }

    fn parts(&self) -> Vec<String> {
        expand(self.flags().unwrap_or_default())
    }

    fn select(&self, indices: &[usize]) -> Option<Step> {
        let parts = self.parts();
        (!indices.is_empty())
            .then(|| self.with(indices.iter().map(|&at| parts[at].clone()).collect()))
    }

    /// A preset first becomes the list of its passes. That can fail: the help may list one with no flag.
    fn simpler(&self) -> Vec<Step> {
        match self.parts() {
            listed if Some(&listed[..]) == self.flags() => fewer_parts(self),
            listed => vec![self.with(listed)],
        }
    }
}

/// Whether `flag` only names passes, so that it is safe to take from a stranger's file.
pub(super) fn is_pass(flag: &str) -> bool {
    let name = |flag: &str| flag.split('=').next().map(str::to_owned);
    let has_plain_value =
        flag.split_once('=').is_none_or(|(_, value)| value.parse::<u32>().is_ok());
    let presets = ["-O", "-Os"].map(String::from);
    let listed = expand(&presets).into_iter().chain(presets);
    let mut known = PASSES.into_iter().chain(MORE_PASSES).map(String::from).chain(listed);
    has_plain_value && known.any(|known| name(&known) == name(flag))
}

/// `-O` for half of all seeds, `-Os` for an eighth, and a list of passes for the rest.
fn draw(seed: u64) -> Vec<String> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut below = |bound: usize| random.next_u32() as usize % bound;
    let flags = match below(8) {
        0..4 => vec!["-O"],
        4 => vec!["-Os"],
        _ => {
            let prepared = PREPARATION[[0, 0, 3, 4][below(4)]..].iter().copied();
            let passes = [&PASSES[..], &MORE_PASSES].concat();
            prepared.chain((0..2 + below(10)).map(|_| passes[below(passes.len())])).collect()
        }
    };
    flags.into_iter().map(String::from).collect()
}

/// `flags` with `-O` and `-Os` replaced by the passes that the installed program lists for them.
fn expand(flags: &[String]) -> Vec<String> {
    static HELP: LazyLock<String> = LazyLock::new(|| {
        warpcheck_process::ask(NAME, "--help").map(|ran| ran.printed).unwrap_or_default()
    });
    let listed = |flag: &String| {
        let section =
            HELP.lines().skip_while(|line| line.trim_end() != format!("  {flag}")).skip(1);
        let names =
            section.take_while(|line| !line.starts_with("  -")).filter(|it| it.starts_with('\t'));
        let passes: Vec<String> = names.map(|name| format!("--{}", name.trim())).collect();
        if passes.is_empty() { vec![flag.clone()] } else { passes }
    };
    flags.iter().flat_map(listed).collect()
}
