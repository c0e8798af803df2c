//! A finding, with all that its folder is made from.

use warpcheck_ir::{Body, EntityRef, text};
use warpcheck_reports::{Change, Finding, Repeats, StageInfo};
use warpcheck_script::tools::disassemble;

use super::{Suspect, Values, blame, shape};
use crate::judge::{Stage, Symptom};
use crate::meter::stable_hash;
use crate::reduce::{Milestones, Shown};
use crate::route::Artifact;

pub(crate) struct Dossier {
    pub finding: Finding,
    pub shown: Shown,
    pub earlier: Milestones,
    pub original: Suspect,
    /// The command that makes the original again.
    pub campaign: Option<String>,
    /// A form of the case on which a driver fails too.
    pub glsl: Option<Artifact>,
}

impl Dossier {
    /// Describes a failure as it is.
    pub fn unreduced(shown: Shown, original: Suspect) -> Self {
        Self::new(Milestones::at(&shown), shown, original, false)
    }

    /// Describes a failure. Its shape counts towards its cause only if it is `small`.
    pub(super) fn new(earlier: Milestones, shown: Shown, original: Suspect, small: bool) -> Self {
        let (mut finding, failure) = (Finding::default(), &shown.failure);
        (finding.kind, finding.ours, finding.count) = (failure.kind(), failure.stage.is_ours(), 1);
        finding.target.clone_from(&shown.route.info().name);
        finding.shader = shown.route.shader.as_deref().map(Into::into);
        finding.blame = blame::plain(&shown, &original.route, small);
        finding.instructions = shown.instructions();
        finding.message = failure.symptom.to_string();
        (finding.signature, finding.change) = (failure.symptom.signature(), failure.change);
        finding.cause = failure.symptom.crash().cause;
        finding.stack = failure.symptom.stack().cloned().unwrap_or_default();
        finding.differences = match shown.spirv() {
            Some(case) => Values::of(case, original.program.as_ir().is_some())
                .differences(failure, shown.reference.contents()),
            None => failure.differences(),
        };
        finding.repeats = Repeats { failed: 1, runs: 1 };
        if small {
            let in_ir = earlier.in_ir.as_ref();
            finding.ops = in_ir.map(|(case, _)| shape::of_ir(&case.module)).unwrap_or_default();
            finding.shape = match shown.program() {
                Artifact::Spirv(case) => shape::of_spirv(case),
                _ => finding.ops.clone(),
            };
        }
        let mut dossier = Self { finding, shown, earlier, original, campaign: None, glsl: None };
        dossier.name();
        dossier
    }

    /// Derives the id, folder and title from the cause.
    pub(super) fn name(&mut self) {
        let (finding, failure) = (&mut self.finding, &self.shown.failure);
        let shape = finding.shape.iter().cloned().collect::<Vec<_>>().join(", ");
        let cause = match (finding.signature.as_str(), failure.stage) {
            ("", _) => format!("{} {shape}", finding.blame),
            (signature, Stage::Tool(position @ 1..)) => format!("{position} {signature}"),
            (signature, _) => signature.into(),
        };
        let hash = stable_hash(format!("{} {} {cause}", finding.target, finding.ours));
        finding.id = format!("{}-{:06x}", finding.kind, (hash ^ hash >> 32) & 0xff_ffff);
        if finding.change != Change::New {
            finding.id = format!("{}-{}", finding.change, finding.id);
        }
        finding.dir = format!("findings/{}", finding.id);
        let (name, _) = self.shown.route.identity(failure.index);
        let subject = match self.shown.route.compilers.get(failure.index).and_then(|it| it.flags())
        {
            _ if finding.ours => format!("warpcheck's {}", finding.blame),
            Some(flags) => format!("{name} {}", flags.join(" ")),
            None => name,
        };
        let what = match failure.symptom {
            Symptom::Interesting(_) => "an interesting case".into(),
            Symptom::Undefined(_) => "a defined program becomes undefined".into(),
            Symptom::Loosened { .. } => "a promise is loosened".into(),
            Symptom::Endless => "a program that ends becomes endless".into(),
            Symptom::Refused(_) => "valid code is refused".into(),
            _ => finding.kind.to_string().replace('-', " "),
        };
        let detail = match (failure.symptom.gist().as_str(), shape.as_str()) {
            ("", "") => String::new(),
            ("", shape) => format!(" with {shape}"),
            (gist, _) if gist.starts_with("in ") => format!(" {gist}"),
            (gist, _) => format!(": {}", gist.replace(char::is_control, " ")),
        };
        let manner = if finding.intermittent { "intermittent " } else { "" };
        finding.title = format!("{subject}: {manner}{what}{detail}");
        if let Some((end, _)) = finding.title.char_indices().nth(160) {
            finding.title.replace_range(end.., "...");
        }
    }

    /// Adds what only a finding that is written needs.
    pub fn describe(&mut self) {
        self.describe_program();
        let route = &self.original.route;
        let count = route.compilers.len() + usize::from(route.executor.identity().is_some());
        let stages = (route.first_of_target()..count).map(|index| {
            let ((name, version), stage) = (route.identity(index), route.stage(index));
            let output = self.output_of(stage).map(|(name, _)| name);
            StageInfo { name, version, output, faulty: stage == self.shown.failure.stage }
        });
        self.finding.stages = stages.collect();
    }

    /// What the tool `stage` wrote on the way to the failure, with the name of its file.
    pub fn output_of(&self, stage: Stage) -> Option<(String, &Artifact)> {
        let Stage::Tool(position) = stage else { return None };
        let run = if self.is_chain() { &self.earlier.whole } else { &self.shown };
        let index = run.route.compilers.iter().rposition(|it| it.stage() == stage)?;
        let made = run.artifacts.get(index + 1)?;
        Some((format!("stage{}.{}", position + 1, made.form().extension()), made))
    }

    /// Whether its target has several stages.
    pub fn is_chain(&self) -> bool {
        self.original.route.is_chain()
    }

    fn describe_program(&mut self) {
        const LONGEST: usize = 32 << 10;
        let first_module =
            self.shown.spirv().into_iter().flat_map(|case| case.shaders.values()).next();
        let text = match (self.shown.given().0.last(), self.shown.program().as_ir()) {
            (Some(Artifact::Text(text)), _) if text.language.dialect().is_some() => {
                String::from_utf8_lossy(&text.sources.concat()).into()
            }
            (_, Some(case)) => text::print_module(&case.module),
            (_, None) => {
                first_module.and_then(|module| disassemble(module).ok()).unwrap_or_default()
            }
        };
        self.finding.program = text.chars().take(LONGEST).collect();
        let funcs = self.earlier.in_ir.iter().flat_map(|(case, _)| case.module.funcs.values());
        if let Some(func) = funcs.into_iter().find(|func| matches!(func.body, Body::Cfg(_))) {
            let blocks = func.top_blocks();
            let name = |block| {
                format!(
                    "b{}",
                    blocks.iter().position(|&it| it == block).unwrap_or(EntityRef::index(block))
                )
            };
            let edges = blocks
                .iter()
                .flat_map(|&from| func.successors(from).iter().map(move |&to| (from, to)));
            self.finding.graph = edges.map(|(from, to)| (name(from), name(to))).collect();
        }
    }
}
