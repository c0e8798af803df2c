//! A finding's folder, which needs nothing of warpcheck to reproduce, and the output folder around it.

mod journal;
pub(crate) mod markdown;
mod out_dir;
mod readme;
mod record;
mod subgroups;

use std::path::Path;

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::Expectation;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Case, text};
use warpcheck_oracle::Options;
use warpcheck_reports::FileError;
use warpcheck_script::{AmberGaps, tools, write_amber, write_amber_with_gaps, write_vkscript};

pub use self::out_dir::{Existing, OutDir};
pub(crate) use self::record::Recipe;
pub use self::record::Record;
use crate::error::Result;
use crate::judge::{Stage, interpret};
use crate::route::{Artifact, Form};
use crate::triage::Dossier;

/// Heads a `repro.wir` that is not the reproducer.
const EARLIER: &str =
    "; An earlier step. Its SPIR-V was reduced further, and repro.spv is the reproducer.\n";

/// The files of a folder. What a format cannot express is left out, and the README says so.
#[derive(Default)]
struct Files {
    made: Vec<(String, Vec<u8>)>,
    missing: Vec<(String, String)>,
    /// Those of `repro.amber`.
    gaps: AmberGaps,
    /// The file in a shading language that the faulty tool read.
    source: Option<String>,
}

impl Files {
    fn add(&mut self, name: &str, content: Result<impl Into<Vec<u8>>, impl ToString>) {
        match content {
            Ok(content) => self.put(name, content),
            Err(why) => self.missing.push((name.into(), why.to_string())),
        }
    }

    fn put(&mut self, name: &str, content: impl Into<Vec<u8>>) {
        self.made.push((name.into(), content.into()));
    }

    /// The first module of `artifact` as `STEM.EXT`, the second as `STEM2.EXT`, and so on.
    fn put_each(&mut self, stem: &str, artifact: &Artifact) {
        let gap = if stem.ends_with(|it: char| it.is_ascii_digit()) { "-" } else { "" };
        let name = |index: usize, extension: &str| match index {
            0 => format!("{stem}.{extension}"),
            _ => format!("{stem}{gap}{}.{extension}", index + 1),
        };
        for (index, content) in artifact.files().into_iter().enumerate() {
            self.put(&name(index, artifact.form().extension()), content);
        }
        let modules = artifact.as_spirv().into_iter().flat_map(|case| case.shaders.values());
        for (index, module) in modules.enumerate() {
            self.add(&name(index, "spvasm"), tools::disassemble(module));
        }
    }

    fn has(&self, name: &str) -> bool {
        self.made.iter().any(|file| file.0 == name)
    }

    fn text(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(&self.made.iter().find(|file| file.0 == name)?.1).ok()
    }
}

/// `case` as a test of these values, which hold in subgroups of so many `lanes`.
fn expecting(case: &SpirvCase, expectations: &[Expectation], lanes: Option<u32>) -> SpirvCase {
    let mut case = case.clone();
    case.launch.expectations = expectations.to_vec();
    lanes.into_iter().for_each(|lanes| subgroups::require(&mut case.launch, Some(lanes)));
    case
}

/// `case` as a test in our own text form, with the right values expected.
pub(crate) fn as_wir(case: &Case, device: &DeviceProfile) -> String {
    let mut case = case.clone();
    if let Ok(reference) = interpret(&case, &Options::new(device)) {
        case.launch.expectations = reference.expectations();
    }
    text::print(&case)
}

/// The SPIR-V form of what the faulty stage was given.
fn faulty_input(dossier: &Dossier) -> Option<SpirvCase> {
    let (shown, mut lowering) = (&dossier.shown, dossier.shown.route.lowering());
    let (Stage::Pass(pass), Some(case)) = (shown.failure.stage, shown.program().as_ir()) else {
        return shown.spirv().cloned();
    };
    let before = lowering.passes.passes().iter().rposition(|&it| Some(it) == pass);
    lowering.passes = lowering.passes.prefix(before.unwrap_or(0));
    lowering.emit(case, shown.route.device())
}

/// The record comes apart from the others, since it names the folder.
fn files(dossier: &Dossier) -> (Files, Record) {
    let (shown, title) = (&dossier.shown, &dossier.finding.title);
    let (device, right) = (shown.route.device(), shown.reference.expectations());
    let mut files = Files::default();
    let input = faulty_input(dossier);
    let lanes =
        input.as_ref().and_then(|it| subgroups::needed(&expecting(it, &right, None), device));
    let input = input.map(|case| expecting(&case, &right, lanes));
    if let Some(case) = &input {
        let written = write_amber_with_gaps(case, title);
        files.gaps = written.as_ref().map(|(_, gaps)| *gaps).unwrap_or_default();
        files.add("repro.amber", written.map(|(script, _)| script));
        files.add("repro.shader_test", write_vkscript(case, title));
        files.put_each("repro", &case.clone().into());
    }
    let given = shown.given().0.last().filter(|given| matches!(given.form(), Form::Text(_)));
    given.or(dossier.glsl.as_ref()).iter().for_each(|text| files.put_each("repro", text));
    let source =
        given.and_then(|it| if let Artifact::Text(it) = it { it.language.dialect() } else { None });
    files.source = source.map(|it| format!("repro.{}", Form::Text(it.into()).extension()));
    if let (Stage::Tool(_), Some(Artifact::Spirv(output))) = (shown.failure.stage, shown.made()) {
        let script = write_amber(
            &expecting(output, &right, lanes),
            &format!("What the tool made of {}", files.source.as_deref().unwrap_or("repro.amber")),
        );
        files.add("output.amber", script);
    }
    let whole = &dossier.earlier.whole;
    if let Some(first) =
        whole.artifacts.get(whole.route.first_of_target()).filter(|_| dossier.is_chain())
    {
        files.put_each("stage0", first);
    }
    for (name, made) in
        dossier.original.route.tools().filter_map(|it| dossier.output_of(it.stage()))
    {
        files.put_each(name.split('.').next().unwrap_or_default(), made);
    }
    if let Some((case, _)) = &dossier.earlier.in_ir {
        let mut case = case.clone();
        lanes.into_iter().for_each(|lanes| subgroups::require(&mut case.launch, Some(lanes)));
        let heading = if shown.program().as_ir().is_some() { "" } else { EARLIER };
        files.put("repro.wir", heading.to_owned() + &as_wir(&case, device));
    }
    let (original, mut lowering) = (&dossier.original.program, dossier.original.route.lowering());
    lowering.style.debug |= dossier.finding.shader.is_some();
    original.as_ir().iter().for_each(|case| files.put("original.wir", text::print(case)));
    let compiled = original.as_ir().and_then(|case| lowering.emit(case, device));
    if let Some(case) = compiled.as_ref().or(original.as_spirv()) {
        let right = interpret(original, &Options::new(device)).map(|it| it.expectations());
        let test = expecting(case, &right.unwrap_or_default(), None);
        let test = expecting(case, &test.launch.expectations, subgroups::needed(&test, device));
        let script = write_amber(&test, "Before reduction");
        files.add("original.amber", script);
    }
    let record = Record::of(dossier, lanes);
    let readme = readme::write(&record, input.as_ref(), &files);
    files.put("README.md", readme);
    (files, record)
}

/// The README of a finding, for a caller that writes no folder.
pub(crate) fn report(dossier: &Dossier) -> String {
    files(dossier).0.text("README.md").unwrap_or_default().into()
}

/// Writes the folder of a finding into `out`. It gets another name if its own is `taken`, or holds
/// somebody else's files under the names that it needs. The record comes last.
pub(crate) fn write(
    out: &OutDir,
    dossier: &mut Dossier,
    taken: impl Fn(&str) -> bool,
) -> Result<()> {
    let (files, mut record) = files(dossier);
    let names: Vec<&str> =
        files.made.iter().map(|file| &file.0[..]).chain([record::FILE]).collect();
    dossier.finding.dir = out.folder_for(&dossier.finding.dir, &names, taken);
    let dir = &dossier.finding.dir;
    record.finding.dir.clone_from(dir);
    out.remove(|name| Path::new(name).starts_with(dir))?;
    files
        .made
        .iter()
        .try_for_each(|(name, content)| out.write(&format!("{dir}/{name}"), content))?;
    out.write_json(&format!("{dir}/{}", record::FILE), &record)
}

/// Writes the folder of a finding at `dir`, which must not exist.
pub(crate) fn write_new(dir: &Path, dossier: &Dossier) -> Result<()> {
    let made = dir
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::create_dir(dir));
    made.map_err(FileError::writing(dir))?;
    let (files, record) = files(dossier);
    for (name, content) in files.made {
        warpcheck_reports::write_atomic(&dir.join(name), content)?;
    }
    Ok(warpcheck_reports::write_json(&dir.join(record::FILE), &record)?)
}
