//! Names the stage at fault, and asks other targets for a second opinion.

use std::sync::OnceLock;

use warpcheck_reports::{self as reports, Change, Kind, Witness};

use crate::error::Result;
use crate::judge::{Stage, Verdict};
use crate::reduce::{Effort, Shown};
use crate::route::{Executor, Form, Route, RunLimits, Target};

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
        let mut heard = Vec::new();
        let wanted = !shown.failure.stage.is_ours() && shown.failure.change == Change::New;
        let Some(input) = shown.spirv().filter(|_| wanted) else { return Ok(heard) };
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
            let verdict = match Shown::observe(&route, input.clone().into(), effort)? {
                Ok(_) => reports::Verdict::Fails,
                Err(Verdict::Agreed(_)) => reports::Verdict::Agrees,
                Err(_) => reports::Verdict::NoVerdict,
            };
            heard.push(Witness { target: version.clone(), verdict });
        }
        Ok(heard)
    }
}
