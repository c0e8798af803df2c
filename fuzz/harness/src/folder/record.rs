//! `finding.json`, and the reproducer that it describes.

use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcheck_compiler::back::Style;
use warpcheck_ir::spirv::Spirv;
use warpcheck_ir::text;
use warpcheck_reports::{FileError, Finding, read_json, read_text};

use crate::error::Result;
use crate::judge::Symptom;
use crate::route::{Artifact, Form, Lowering, RunLimits};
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
    recipe: Option<Recipe>,
}

/// A [`Lowering`] as files hold it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    passes: String,
    style: Style,
}

impl Recipe {
    pub fn of(Lowering { passes, style }: &Lowering) -> Self {
        Self { passes: passes.to_string(), style: style.clone() }
    }

    /// It was read from the file at `path`.
    pub fn lowering(&self, path: &Path) -> Result<Lowering> {
        let passes = self.passes.parse().map_err(|error| FileError::invalid(path, error))?;
        Ok(Lowering { passes, style: self.style.clone() })
    }
}

impl Record {
    pub(super) fn of(dossier: &Dossier) -> Self {
        let (shown, route) = (&dossier.shown, &dossier.shown.route);
        let start = shown.given().0.iter().rposition(|artifact| artifact.form() == Form::Spirv);
        // Text for the first tool is written from the IR, and not from the SPIR-V beside it.
        let first = route.first_of_target();
        let needs_ir = shown.program().as_ir().is_some()
            && (dossier.finding.ours || start.is_none_or(|start| start < first));
        Self {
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

    /// The reproducer in the folder `dir`, and how it is compiled if it is IR.
    pub fn program(&self, dir: &Path) -> Result<(Artifact, Option<Lowering>)> {
        let Some(recipe) = &self.recipe else {
            let path = dir.join("repro.amber");
            let script =
                warpcheck_script::read(&path).map_err(|it| FileError::invalid(&path, it))?;
            let mut case = script.case;
            // The binary has the very ids and header that failed, which assembling may change.
            let binary = warpcheck_script::read_bytes(&dir.join("repro.spv"), &Default::default());
            let binary = binary.ok().and_then(|bytes| Spirv::from_bytes(&bytes).ok());
            if let (Some(binary), Some(first)) = (binary, case.shaders.values_mut().next()) {
                *first = binary;
            }
            return Ok((Artifact::from(case).without_expectations(), None));
        };
        let path = dir.join("repro.wir");
        let case =
            text::parse(&read_text(&path)?).map_err(|error| FileError::invalid(&path, error))?;
        Ok((Artifact::from(case).without_expectations(), Some(recipe.lowering(&dir.join(FILE))?)))
    }
}
