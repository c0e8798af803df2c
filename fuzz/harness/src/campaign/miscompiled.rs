//! Findings against glslang, for shaders that it accepts and turns into invalid SPIR-V.

use warpcheck_reports::{Finding, Kind, Repeats};
use warpcheck_script::{Miscompiled, tools};

use super::state::State;
use crate::error::Result;
use crate::folder::{OutDir, markdown};
use crate::judge::{Failure, Stage, Symptom};
use crate::known::KnownBugs;
use crate::meter::stable_hash;
use crate::triage::screen::Cause;

const GLSLANG: &str = "glslang";

/// Adds a group to `state` for each complaint of the validator, and gives those.
pub(super) fn file(
    all: &[(String, Miscompiled)],
    known: &KnownBugs,
    out: &OutDir,
    state: &mut State,
) -> Result<Vec<Finding>> {
    let first = state.summary.findings.len();
    for (name, shader) in all {
        let failure = Failure::new(Stage::Tool(0), 0, Symptom::Invalid(shader.message.clone()));
        let mut finding = describe(name, shader, &failure);
        if let Some(group) = state.summary.findings.iter_mut().find(|it| it.same_cause(&finding)) {
            group.count += 1;
            continue;
        }
        finding.known = known.explain_message(&finding);
        let source = format!("repro.{}", shader.extension);
        let output = tools::disassemble(&shader.module).unwrap_or_default();
        let files = [
            ("README.md", readme(&finding, shader, &source)),
            (&source, shader.source.clone()),
            ("output.spvasm", output),
        ];
        finding.dir = out.folder_for(
            &format!("findings/{}", finding.id),
            &files.each_ref().map(|it| it.0),
            |_| false,
        );
        files
            .iter()
            .try_for_each(|(file, text)| out.write(&format!("{}/{file}", finding.dir), text))?;
        state.causes.push(Cause::of(&finding, &failure));
        state.summary.findings.push(finding);
    }
    Ok(state.summary.findings[first..].into())
}

fn describe(name: &str, shader: &Miscompiled, failure: &Failure) -> Finding {
    let mut finding = Finding::default();
    (finding.kind, finding.count, finding.repeats) =
        (Kind::InvalidOutput, 1, Repeats { failed: 1, runs: 1 });
    (finding.target, finding.blame, finding.shader) =
        (GLSLANG.into(), shader.compiler.clone(), Some(name.into()));
    (finding.message, finding.signature) = (shader.message.clone(), failure.symptom.signature());
    finding.id = format!(
        "{}-{:06x}",
        finding.kind,
        stable_hash(format!("{GLSLANG} {}", finding.signature)) & 0xff_ffff
    );
    finding.title = format!(
        "{GLSLANG}: invalid output: {}",
        failure.symptom.gist().replace(char::is_control, " ")
    );
    finding.instructions = shader.module.instructions().count() as u64;
    finding.original_instructions = finding.instructions;
    finding.program.clone_from(&shader.source);
    finding
}

fn readme(finding: &Finding, shader: &Miscompiled, source: &str) -> String {
    let (environment, language) = (
        shader.module.version().vulkan_env(),
        if shader.extension == "hlsl" { "-D -e main " } else { "" },
    );
    let commands = format!(
        "glslangValidator -V -S comp {language}--target-env spirv{} {source} -o out.spv\nspirv-val --target-env {environment} out.spv",
        shader.module.version()
    );
    format!(
        "# {}\n\n{} accepts `{source}`, and writes SPIR-V that the validator refuses:\n\n{}\n\nTo repeat it:\n\n{}\n",
        markdown::escaped(&finding.title),
        markdown::escaped(&shader.compiler),
        markdown::fenced("text", &shader.message),
        markdown::fenced("sh", &commands),
    )
}
