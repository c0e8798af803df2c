//! A finding's folder, which needs nothing of warpcheck to reproduce, and reading it back.

mod out_dir;
mod readme;

use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcheck_compiler::back::{self, Style};
use warpcheck_compiler::passes::Pipeline;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::Expectation;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_ir::{text, verify};
use warpcheck_oracle::Options;
use warpcheck_reports::{FileError, Finding, read_json};
use warpcheck_script::{tools, write_amber, write_vkscript};

pub use self::out_dir::{Existing, OutDir};
use crate::error::{Error, Result};
use crate::meter::caught;
use crate::program::{IrProgram, Program};
use crate::triage::Dossier;
use crate::verdict::Stage;

const RECORD: &str = "finding.json";
const FORMAT: u32 = 1;
const NO_VKSCRIPT: &str = "# VkScript cannot express this case";

/// `finding.json`: what `replay` needs besides the case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    format: u32,
    /// The finding, as it stood when it was first written.
    pub finding: Finding,
    /// The target, with the very flags under which the reproducer fails.
    pub target: String,
    /// The target's version.
    pub version: String,
    /// How `repro.wir` is compiled, if the failure needs our compiler.
    recipe: Option<Recipe>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Recipe {
    passes: String,
    style: Style,
}

impl Record {
    /// Reads the record in a finding's folder.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(RECORD);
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

    /// The reproducer in the folder `dir`.
    pub fn program(&self, dir: &Path) -> Result<Program> {
        let Some(recipe) = &self.recipe else {
            let path = dir.join("repro.amber");
            let mut case =
                warpcheck_script::read(&path).map_err(|it| FileError::invalid(&path, it))?.case;
            case.launch.expectations.clear();
            // The binary has the very ids and header that failed, which assembling may change.
            let binary = std::fs::read(dir.join("repro.spv"))
                .ok()
                .and_then(|it| Spirv::from_bytes(&it).ok());
            if let (Some(binary), Some(first)) = (binary, case.shaders.values_mut().next()) {
                *first = binary;
            }
            return Ok(Program::Spirv(case));
        };
        let path = dir.join("repro.wir");
        let source = std::fs::read_to_string(&path).map_err(FileError::reading(&path))?;
        let mut case = text::parse(&source).map_err(|error| FileError::invalid(&path, error))?;
        case.launch.expectations.clear();
        let passes =
            recipe.passes.parse().map_err(|error| FileError::invalid(&dir.join(RECORD), error))?;
        Ok(IrProgram { case, passes, style: recipe.style.clone() }.into())
    }
}

/// The files of a folder. What a format cannot express is left out, and the README says so.
#[derive(Default)]
struct Files {
    made: Vec<(String, Vec<u8>)>,
    missing: Vec<(String, String)>,
}

impl Files {
    fn add(&mut self, name: &str, content: Result<impl Into<Vec<u8>>, impl ToString>) {
        match content {
            Ok(content) => self.made.push((name.into(), content.into())),
            Err(why) => self.missing.push((name.into(), why.to_string())),
        }
    }

    fn put(&mut self, name: &str, content: impl Into<Vec<u8>>) {
        self.made.push((name.into(), content.into()));
    }

    fn text(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(&self.made.iter().find(|file| file.0 == name)?.1).ok()
    }
}

fn expecting(case: &SpirvCase, expectations: &[Expectation]) -> SpirvCase {
    let mut case = case.clone();
    case.launch.expectations = expectations.to_vec();
    case
}

/// What our compiler makes of `program` with only the first `count` passes.
fn compiled(program: &IrProgram, count: usize, device: &DeviceProfile) -> Option<SpirvCase> {
    let mut module = program.case.module.clone();
    let passes = if count == 0 { Pipeline::none() } else { program.passes.prefix(count) };
    let words = caught(|| {
        (count == 0 || passes.run(&mut module).is_ok()).then_some(())?;
        back::emit(verify(&module).ok()?, &program.style, device).ok()
    });
    Some(SpirvCase::new(words.ok()??, program.case.launch.clone()))
}

/// `program` as a test in our own text form, with the right values expected.
pub(crate) fn as_wir(program: &IrProgram, device: &DeviceProfile) -> String {
    let mut case = program.case.clone();
    if let Ok(reference) = crate::program::reference(&case, &Options::new(device)) {
        case.launch.expectations = reference.expectations();
    }
    text::print(&case)
}

/// The SPIR-V form of what the faulty stage was given.
fn faulty_input(dossier: &Dossier) -> Option<SpirvCase> {
    let shown = &dossier.shown;
    match (shown.failure.stage, shown.program.as_ir()) {
        (Stage::Pass(pass), Some(program)) => {
            let before =
                program.passes.passes().iter().rposition(|&it| Some(it) == pass).unwrap_or(0);
            compiled(program, before, shown.target.profile())
        }
        (Stage::Driver, _) => shown.output.clone(),
        _ => shown.input.clone(),
    }
}

fn files(dossier: &Dossier) -> Result<Files> {
    let (shown, finding) = (&dossier.shown, &dossier.finding);
    let (device, right) = (shown.target.profile(), shown.reference.expectations());
    let mut files = Files::default();
    let input = faulty_input(dossier).map(|case| expecting(&case, &right));
    if let Some(case) = &input {
        files.add("repro.amber", write_amber(case, &finding.title));
        let vkscript = write_vkscript(case, &finding.title);
        files.put(
            "repro.shader_test",
            vkscript.unwrap_or_else(|why| format!("{NO_VKSCRIPT} ({why}). See repro.amber.\n")),
        );
        for (index, module) in case.shaders.values().enumerate() {
            let stem = if index == 0 { "repro".into() } else { format!("repro{}", index + 1) };
            files.put(&format!("{stem}.spv"), module.to_bytes());
            files.add(&format!("{stem}.spvasm"), tools::disassemble(module));
        }
    }
    if let (Stage::Target, Some(output)) = (shown.failure.stage, &shown.output) {
        files.add(
            "output.amber",
            write_amber(&expecting(output, &right), "What the tool made of repro.amber"),
        );
    }
    if let Some(program) = &dossier.in_ir {
        files.put("repro.wir", as_wir(program, device));
        if let Some(air) =
            verify(&program.case.module).ok().and_then(|it| shown.target.air(it).transpose())
        {
            files.add("repro.ll", air);
        }
    }
    let original = match &dossier.original {
        Program::Spirv(case) => Some(case.clone()),
        Program::Ir(program) => {
            files.put("original.wir", text::print(&program.case));
            compiled(program, program.passes.passes().len(), device)
        }
    };
    if let Some(case) = original {
        let right = dossier.original.reference(&Options::new(device)).map(|it| it.expectations());
        files.add(
            "original.amber",
            write_amber(&expecting(&case, &right.unwrap_or_default()), "Before reduction"),
        );
    }
    let recipe = shown.program.as_ir().filter(|_| {
        finding.ours || shown.target.reads_air() || shown.failure.stage == Stage::Driver
    });
    let record = Record {
        format: FORMAT,
        finding: finding.clone(),
        target: shown.target.exact_name(),
        version: shown.target.info().version.clone(),
        recipe: recipe.map(|it| Recipe { passes: it.passes.to_string(), style: it.style.clone() }),
    };
    let json =
        serde_json::to_string_pretty(&record).map_err(|error| Error::Setup(error.to_string()))?;
    files.put(RECORD, json + "\n");
    let readme = readme::write(dossier, input.as_ref(), &files);
    files.put("README.md", readme);
    Ok(files)
}

/// The README of a finding, for a caller that writes no folder.
pub(crate) fn report(dossier: &Dossier) -> Result<String> {
    Ok(files(dossier)?.text("README.md").unwrap_or_default().into())
}

/// Writes the folder of a finding at `dir`, whole or not at all, in place of any that is there.
pub(crate) fn write(dir: &Path, dossier: &Dossier) -> Result<()> {
    let files = files(dossier)?;
    let parent = dir.parent().unwrap_or(Path::new("."));
    let write = || -> std::io::Result<()> {
        std::fs::create_dir_all(parent)?;
        let staging = tempfile::Builder::new().prefix(".partial-").tempdir_in(parent)?;
        let fresh = staging.path().join("new");
        std::fs::create_dir(&fresh)?;
        files
            .made
            .iter()
            .try_for_each(|(name, content)| std::fs::write(fresh.join(name), content))?;
        if dir.exists() {
            return rustix::fs::renameat_with(
                rustix::fs::CWD,
                &fresh,
                rustix::fs::CWD,
                dir,
                rustix::fs::RenameFlags::EXCHANGE,
            )
            .or_else(|_| {
                std::fs::rename(dir, staging.path().join("old"))
                    .and_then(|()| std::fs::rename(&fresh, dir))
            });
        }
        std::fs::rename(fresh, dir)
    };
    Ok(write().map_err(FileError::writing(dir))?)
}
