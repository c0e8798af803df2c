//! Names the stage at fault, and asks other targets for a second opinion.

use std::sync::{Arc, OnceLock};

use warpcheck_compiler::source::{Dialect, Syntax};
use warpcheck_reports::{self as reports, Change, Kind, Witness};

use crate::error::Result;
use crate::judge::{Stage, Symptom, Verdict};
use crate::reduce::{Effort, Milestones, Seen, Shown};
use crate::route::front_ends::installed;
use crate::route::{
    Artifact, Executor, Form, Language, Route, RunLimits, SourceWriter, Step, Target,
};

/// The stage at fault, as far as it is known without another run. Flags that a case drew say something
/// only once they are `reduced`.
pub(super) fn plain(shown: &Shown, whole: &Route, reduced: bool) -> String {
    let (route, failure) = (&shown.route, &shown.failure);
    let tool = route.compilers.get(failure.index);
    let telling = tool.filter(|tool| reduced || route.info().name.contains(&tool.exact()));
    let name = match telling.and_then(|tool| tool.flags()) {
        _ if failure.stage.is_ours() => failure.stage.to_string(),
        Some(flags) => flags.join(" "),
        None => route.identity(failure.index).0,
    };
    match failure.stage {
        Stage::Tool(position) if whole.tools().count() > 1 => {
            format!("{name} (stage {})", position + 1)
        }
        _ => name,
    }
}

/// For lavapipe, whether LLVM's optimiser plays a part.
pub(super) fn detail(shown: &Shown, effort: &Effort) -> Result<&'static str> {
    let is_drivers = shown.failure.stage == Stage::Executor && shown.failure.kind() != Kind::Hang;
    let unoptimised = is_drivers.then(|| shown.route.without_llvm_optimiser()).transpose()?;
    let Some(route) = unoptimised.flatten() else { return Ok("") };
    Ok(match Shown::observe(&route, shown.program().clone(), effort)? {
        Err(Verdict::Agreed(_)) => ", only with LLVM's optimiser on",
        Ok(_) => ", also with LLVM's optimiser off",
        Err(_) => "",
    })
}

/// Whether a tool is blamed for what it makes of another's text, on the word of fewer than two other `front_ends`. One
/// alone may be the lenient one.
pub(super) fn is_unsettled(shown: &Shown, front_ends: &[Witness]) -> bool {
    text_of(shown).is_some()
        && matches!(shown.failure.stage, Stage::Tool(1..))
        && (shown.failure.kind() == Kind::WrongResult
            || matches!(shown.failure.symptom, Symptom::Invalid(_) | Symptom::Refused(_)))
        && front_ends.iter().filter(|it| it.verdict == reports::Verdict::Agrees).count() < 2
}

/// The language of the text that the faulty tool read.
pub(super) fn text_of(shown: &Shown) -> Option<Language> {
    shown
        .given()
        .0
        .last()?
        .form()
        .language()
        .filter(|_| matches!(shown.failure.stage, Stage::Tool(_)))
}

/// Whether anybody is asked about it: it is no fault of ours, and is new.
fn wants_opinions(shown: &Shown) -> bool {
    !shown.failure.stage.is_ours() && shown.failure.change == Change::New
}

fn heard(seen: Seen) -> reports::Verdict {
    match seen {
        Ok(_) => reports::Verdict::Fails,
        Err(Verdict::Agreed(_)) => reports::Verdict::Agrees,
        Err(_) => reports::Verdict::NoVerdict,
    }
}

/// What the other compilers of its language make of the text that the faulty tool read.
pub(super) fn front_ends(shown: &Shown, effort: &Effort) -> Result<Vec<Witness>> {
    let (index, mut all) = (shown.failure.index, Vec::new());
    for (name, steps) in
        text_of(shown).filter(|_| wants_opinions(shown)).into_iter().flat_map(installed)
    {
        let versions = Vec::from_iter(steps.iter().map(|it| it.version()));
        if versions[0] != shown.route.identity(index).1 {
            let seen = Shown::observe(
                &shown.route.through(index, steps),
                shown.program().clone(),
                effort,
            )?;
            all.push(Witness {
                target: format!("{name} ({})", versions.join(", then ")),
                verdict: heard(seen),
            });
        }
    }
    Ok(all)
}

/// The case of a driver's finding in GLSL, if glslang's code for that makes the driver fail in the same way.
pub(super) fn as_glsl(
    shown: &Shown,
    earlier: &Milestones,
    effort: &Effort,
) -> Result<Option<Artifact>> {
    let is_drivers = shown.failure.stage == Stage::Executor && shown.route.has_driver();
    let case = earlier.in_ir.as_ref().filter(|_| is_drivers && shown.failure.kind() != Kind::Hang);
    let Some((case, _)) = case else { return Ok(None) };
    let Some((_, glslang)) = installed(Language::Glsl).iter().find(|it| it.0 == "glslang") else {
        return Ok(None);
    };
    let writer = SourceWriter { dialect: Dialect::Glsl, syntax: Syntax::default(), kept: None };
    let mut route = shown.route.unhurried();
    route.compilers =
        [Arc::new(writer) as Step].into_iter().chain(glslang.iter().cloned()).collect();
    let seen = Shown::observe(&route, case.clone().into(), effort)?.ok();
    Ok(seen
        .filter(|it| shown.failure.is_repeated_by(&it.failure))
        .map(|mut it| it.artifacts.swap_remove(1)))
}

/// The targets that are asked about each wrong result: those named, and every installed driver.
pub(crate) struct Witnesses {
    named: Vec<Target>,
    installed: OnceLock<Vec<Target>>,
}

impl Witnesses {
    pub fn new(named: Vec<Target>) -> Self {
        Self { named, installed: OnceLock::new() }
    }

    /// Nobody, so that no driver is ever started.
    pub fn none() -> Self {
        Self { named: Vec::new(), installed: OnceLock::from(Vec::new()) }
    }

    fn all(&self) -> impl Iterator<Item = &Target> {
        let installed = self.installed.get_or_init(|| {
            // A machine without a driver simply has no witnesses.
            let count = warpcheck_gpu_runner::devices().map_or(0, |devices| devices.len());
            let open = |index| {
                Target::open(&format!("vulkan:{index}").parse().ok()?, &RunLimits::default()).ok()
            };
            (0..count).filter_map(open).collect()
        });
        self.named.iter().chain(installed)
    }

    /// What each other target makes of the module that the faulty one got.
    pub(super) fn ask(&self, shown: &Shown, effort: &Effort) -> Result<Vec<Witness>> {
        let mut all = Vec::new();
        let Some(input) = shown.spirv().filter(|_| wants_opinions(shown)) else { return Ok(all) };
        let faulty = shown.route.identity(shown.failure.index).1;
        let mut versions = vec![&shown.route.info().version, &faulty];
        // Opening the installed drivers pays only for a wrong result.
        let witnesses = match shown.failure.kind() {
            Kind::WrongResult => Vec::from_iter(self.all()),
            _ => Vec::from_iter(&self.named),
        };
        for witness in witnesses {
            let (route, version) = (witness.route(Form::Spirv, None), &witness.info().version);
            let has_no_opinion = route.is_ours()
                || route.only_compiles()
                || matches!(route.executor, Executor::Test(_));
            if has_no_opinion || versions.contains(&version) {
                continue;
            }
            versions.push(version);
            let verdict = heard(Shown::observe(&route, input.clone().into(), effort)?);
            all.push(Witness { target: version.clone(), verdict });
        }
        Ok(all)
    }
}
