//! Names the stage at fault, and asks other targets for a second opinion.

use std::sync::OnceLock;

use warpcheck_oracle::Options;
use warpcheck_reports::{Kind, Verdict, Witness};

use crate::error::Result;
use crate::process::RunLimits;
use crate::program::Program;
use crate::reduce::judge::{Cost, Seen, Shown, observe};
use crate::target::{Engine, Target};
use crate::verdict::Stage;

/// The name of one of our own stages.
pub(crate) fn of_stage(stage: Stage) -> String {
    match stage {
        Stage::Pass(Some(pass)) => pass.name(),
        Stage::Pass(None) => "passes",
        Stage::BackEnd => "back-end",
        Stage::Target | Stage::Driver => "target",
    }
    .into()
}

/// The stage at fault, as far as it is known without another run.
pub(crate) fn plain(shown: &Shown) -> String {
    match (shown.failure.stage, shown.target.flags(), shown.target.next()) {
        (stage, ..) if stage.is_ours() => of_stage(stage),
        (Stage::Driver, _, Some(driver)) => driver.short_name(),
        (_, Some(flags), _) => flags.join(" "),
        _ => shown.target.short_name(),
    }
}

/// The stage at fault. For lavapipe, that includes whether LLVM's optimiser plays a part.
pub(crate) fn find(shown: &Shown, cost: &mut Cost) -> Result<String> {
    let stage = plain(shown);
    let is_drivers = shown.failure.stage == Stage::Target && shown.failure.kind != Kind::Hang;
    let Some(unoptimised) =
        is_drivers.then(|| shown.target.without_llvm_optimiser()).transpose()?.flatten()
    else {
        return Ok(stage);
    };
    Ok(match observe(&unoptimised, shown.program.clone(), Options::DEFAULT_FUEL, cost)? {
        Seen::Agreed => format!("{stage}, only with LLVM's optimiser on"),
        Seen::Failing(_) => format!("{stage}, also with LLVM's optimiser off"),
        Seen::Nothing(_) => stage,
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
    pub fn ask(&self, shown: &Shown, cost: &mut Cost) -> Result<Vec<Witness>> {
        let mut heard = Vec::new();
        let wanted = !shown.failure.stage.is_ours() && shown.failure.kind == Kind::WrongResult;
        let Some(input) = shown.input.as_ref().filter(|_| wanted) else { return Ok(heard) };
        let mut versions = vec![&shown.target.info().version];
        for witness in
            self.all().filter(|it| matches!(it.engine, Engine::Driver(_) | Engine::Tool(..)))
        {
            let version = &witness.info().version;
            if versions.contains(&version) {
                continue;
            }
            versions.push(version);
            let verdict =
                match observe(witness, Program::Spirv(input.clone()), Options::DEFAULT_FUEL, cost)?
                {
                    Seen::Agreed => Verdict::Agrees,
                    Seen::Failing(_) => Verdict::Fails,
                    Seen::Nothing(_) => Verdict::NoVerdict,
                };
            heard.push(Witness { target: version.clone(), verdict });
        }
        Ok(heard)
    }
}
