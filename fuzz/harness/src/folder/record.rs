//! `finding.json`, and the reproducer that it describes.

use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcheck_compiler::back::Style;
use warpcheck_compiler::source::Syntax;
use warpcheck_gpu_runner::environment::Variables;
use warpcheck_ir::spirv::Spirv;
use warpcheck_ir::text;
use warpcheck_reports::{FileError, Finding, read_json, read_text};

use super::subgroups;
use crate::error::Result;
use crate::judge::crash::Crash;
use crate::judge::{Failure, Symptom};
use crate::route::{Artifact, Executor, Form, Lowering, RunLimits, validate};
use crate::triage::Dossier;

pub(super) const FILE: &str = "finding.json";
const FORMAT: u32 = 1;

/// What `replay` needs besides the case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    format: u32,
    /// The finding, as it stood when it was first written.
    pub finding: Finding,
    /// The stages that the reproducer goes through, with the very flags under which it fails.
    pub target: String,
    /// The version of the target on which it was found.
    pub version: String,
    /// The limits under which it was found.
    #[serde(default)]
    pub limits: RunLimits,
    /// The failure is that its first stage refuses the reproducer, which another tool wrote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_refusal: bool,
    /// How `repro.wir` is compiled, if the failure needs our compiler.
    pub(super) recipe: Option<Recipe>,
    /// The variables of its driver that were set.
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub environment: Variables,
    /// The subgroup size that the scripts ask for, since their right values depend on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) subgroup_size: Option<u32>,
    /// Runs the faulty tool on the reproducer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) command: Option<String>,
    /// Makes the case again as it was before reduction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) campaign: Option<String>,
    /// The values that differ besides those that are listed.
    #[serde(default)]
    pub(super) more_differences: usize,
    /// The case began as our IR.
    #[serde(default)]
    pub(super) is_from_ir: bool,
    /// The version of the validator that passed the reproducer.
    #[serde(default)]
    pub(super) validator: Option<String>,
    /// The version that found it.
    #[serde(default)]
    pub(super) warpcheck: Option<String>,
}

/// A [`Lowering`] as files hold it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub(super) passes: String,
    pub(super) style: Style,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) syntax: Option<Syntax>,
}

impl Recipe {
    pub fn of(Lowering { passes, style, syntax }: &Lowering) -> Self {
        let syntax = Some(syntax.clone()).filter(|it| !it.habits.is_empty());
        Self { passes: passes.to_string(), style: style.clone(), syntax }
    }

    /// It was read from the file at `path`.
    pub fn lowering(&self, path: &Path) -> Result<Lowering> {
        let passes = self.passes.parse().map_err(|error| FileError::invalid(path, error))?;
        Ok(Lowering {
            passes,
            style: self.style.clone(),
            syntax: self.syntax.clone().unwrap_or_default(),
        })
    }
}

impl Record {
    pub(super) fn of(dossier: &Dossier, subgroup_size: Option<u32>) -> Self {
        let (shown, route) = (&dossier.shown, &dossier.shown.route);
        let start = shown.given().0.iter().rposition(|artifact| artifact.form() == Form::Spirv);
        // Text for the first tool is written from the IR, and not from the SPIR-V beside it.
        let first = route.first_of_target();
        let needs_ir = shown.program().as_ir().is_some()
            && (dossier.finding.ours || start.is_none_or(|start| start < first));
        let (template, environment) =
            match (route.compilers.get(shown.failure.index), &route.executor) {
                (Some(tool), _) => (tool.template(), Variables::new()),
                (None, Executor::Test(test)) => (Some(test.template.clone()), Variables::new()),
                (None, Executor::Driver(driver)) => (None, driver.environment()),
                (None, Executor::Oracle) => (None, Variables::new()),
            };
        let module = shown.spirv().and_then(|case| case.shaders.values().next());
        let env = module.map_or("vulkan1.1", |module| module.version().vulkan_env());
        let differing = shown.failure.symptom.mismatch().map_or(0, |mismatch| mismatch.count);
        Self {
            environment,
            subgroup_size,
            command: template.map(|it| shell_words::join(it.fill("repro", "out", env))),
            campaign: dossier.campaign.clone(),
            more_differences: differing - shown.failure.differences().len(),
            is_from_ir: dossier.original.program.as_ir().is_some(),
            validator: validate::version().ok().filter(|_| !dossier.finding.ours).map(Into::into),
            warpcheck: Some(env!("CARGO_PKG_VERSION").into()),
            format: FORMAT,
            finding: dossier.finding.clone(),
            target: route.tail(start.filter(|_| !needs_ir).unwrap_or(0)).exact_name(),
            version: route.info().version.clone(),
            limits: route.limits,
            is_refusal: matches!(shown.failure.symptom, Symptom::Refused(_)),
            recipe: needs_ir.then(|| Recipe::of(&route.lowering())),
        }
    }

    /// Reads the record in a finding's folder.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        let record: Self = read_json(&path)?;
        if record.format != FORMAT {
            let why = format!(
                "it has format {}, and this warpcheck reads format {FORMAT}",
                record.format
            );
            return Err(FileError::invalid(&path, why).into());
        }
        Ok(record)
    }

    /// Whether `failure` may be this finding, though on another build.
    pub fn is_shown_by(&self, failure: &Failure) -> bool {
        failure.kind() == self.finding.kind
            && !Crash::of(&self.finding).differs_from(&failure.symptom.crash())
    }

    /// The reproducer in the folder `dir`, and how it is compiled if it is IR. A driver has subgroups of its
    /// own, as it had when the finding was made.
    pub(crate) fn program(
        &self,
        dir: &Path,
        is_for_driver: bool,
    ) -> Result<(Artifact, Option<Lowering>)> {
        let release = |launch: &mut _| {
            if is_for_driver && self.subgroup_size.is_some() {
                subgroups::require(launch, None);
            }
        };
        let Some(recipe) = &self.recipe else {
            let path = dir.join("repro.amber");
            let script =
                warpcheck_script::read(&path).map_err(|it| FileError::invalid(&path, it))?;
            let mut case = script.case;
            release(&mut case.launch);
            // The binary has the very ids and header that failed, which assembling may change.
            let binary = warpcheck_script::read_bytes(&dir.join("repro.spv"), &Default::default());
            let binary = binary.ok().and_then(|bytes| Spirv::from_bytes(&bytes).ok());
            if let (Some(binary), Some(first)) = (binary, case.shaders.values_mut().next()) {
                *first = binary;
            }
            return Ok((Artifact::from(case).without_expectations(), None));
        };
        let path = dir.join("repro.wir");
        let mut case =
            text::parse(&read_text(&path)?).map_err(|error| FileError::invalid(&path, error))?;
        release(&mut case.launch);
        Ok((Artifact::from(case).without_expectations(), Some(recipe.lowering(&dir.join(FILE))?)))
    }
}
