//! Properties of the back end, the pointer lowering and the SPIR-V reader.
//!
//! Each has the judge hold what a stage made to the oracle's run of what it was given.

use arbitrary::Unstructured;
use warpcheck_compiler::back::{Style, emit};
use warpcheck_compiler::front::spirv::{self, import};
use warpcheck_compiler::pointers;
use warpcheck_generator::{Config, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_ir::{Case, Module, text, verify};
use warpcheck_oracle::{Execution, Options};

use crate::judge::{Context, Discard, Reason, Trial, Validation, Verdict, interpret, judge};
use crate::route::{Artifact, Lowering, Target};

/// A case with the results that every translation of it must have.
#[derive(Debug)]
pub struct Reference<'a> {
    case: &'a Case,
    device: &'a DeviceProfile,
    execution: Execution,
}

impl<'a> Reference<'a> {
    /// Runs `case`. The outer error means that it is invalid or undefined; the inner one, no verdict.
    pub fn new(case: &'a Case, device: &'a DeviceProfile) -> Result<Result<Self, Discard>, String> {
        match interpret(case, &Options::new(device)) {
            Ok(execution) => Ok(Ok(Self { case, device, execution })),
            Err(why)
                if matches!(
                    why.reason,
                    Reason::Invalid | Reason::Undefined | Reason::InternalError
                ) =>
            {
                Err(format!("{}\n{}", why.detail, text::print_module(&case.module)))
            }
            Err(why) => Ok(Err(why)),
        }
    }

    /// The oracle's run of the case.
    pub fn execution(&self) -> &Execution {
        &self.execution
    }

    /// Checks that `module` is valid and has the same results.
    pub fn check_module(&self, module: &Module) -> Result<(), String> {
        self.check(self.with(module), None).map(drop)
    }

    /// Checks that `spirv` has the same results.
    pub fn check_spirv(&self, spirv: &Spirv) -> Result<(), String> {
        self.check(SpirvCase::new(spirv.clone(), self.case.launch.clone()).into(), None).map(drop)
    }

    /// Emits `module`, checks that the SPIR-V has the same results, and gives it.
    pub fn check_emitted(&self, module: &Module, style: &Style) -> Result<Spirv, String> {
        let lowering = Lowering { style: style.clone(), ..Lowering::default() };
        let trial = self.check(self.with(module), Some(&lowering));
        let trial = trial.map_err(|problem| format!("with {style}: {problem}"))?;
        let emitted = trial.artifacts.last().and_then(Artifact::as_spirv);
        Ok(emitted
            .and_then(|case| case.shaders.values().next())
            .expect("every stage agreed")
            .clone())
    }

    fn with(&self, module: &Module) -> Artifact {
        Case { module: module.clone(), launch: self.case.launch.clone() }.into()
    }

    fn check(&self, made: Artifact, lowering: Option<&Lowering>) -> Result<Trial, String> {
        let program = Artifact::from(self.case.clone()).without_expectations();
        let case = crate::Case { program, reference: Some(self.execution.clone()) };
        let mut cx = Context { validation: Validation::OnFailure, ..Context::default() };
        let trial =
            Target::after(made, lowering, self.device).and_then(|it| judge(&it, case, &mut cx));
        let trial = trial.map_err(|error| self.failure(&error))?;
        match &trial.verdict {
            Verdict::Agreed(_)
            | Verdict::NoVerdict(Discard { reason: Reason::NothingCompared, .. }) => Ok(trial),
            Verdict::NoVerdict(discard) => Err(self.failure(discard)),
            Verdict::Failed(failure) => Err(self.failure(failure)),
        }
    }

    fn failure(&self, problem: &dyn std::fmt::Display) -> String {
        format!("{problem}\n{}", text::print_module(&self.case.module))
    }
}

/// Mostly a device that has everything, and at times one that has nothing.
fn config(entropy: &mut Unstructured<'_>) -> Config {
    let is_minimal = entropy.choose_index(6) == Ok(5);
    let mut config =
        Config::new(if is_minimal { DeviceProfile::minimal() } else { DeviceProfile::full() });
    config.invocations = 32;
    config
}

/// What a property made, so that a caller can validate it too; `None` if the case was discarded.
pub type Emitted = Option<(Spirv, DeviceProfile)>;

/// SPIR-V in any style computes what the program does.
pub fn emission_keeps_behaviour(entropy: &mut Unstructured<'_>) -> Result<Emitted, String> {
    let config = config(entropy);
    let style = Style::arbitrary_for(entropy, &config.device);
    let case = generate(entropy, &config).case;
    let Ok(reference) = Reference::new(&case, &config.device)? else { return Ok(None) };
    Ok(Some((reference.check_emitted(&case.module, &style)?, config.device.clone())))
}

pub(super) fn draw_pointers(entropy: &mut Unstructured<'_>) -> (Config, Style, Case) {
    let config = config(entropy);
    let style = Style::arbitrary_for(entropy, &config.device);
    let case = warpcheck_generator::pointers::generate(entropy, &config);
    (config, style, case)
}

pub(super) fn draw_round_trip(entropy: &mut Unstructured<'_>) -> (Config, [Style; 2], Case) {
    let config = config(entropy);
    let styles = [(); 2].map(|()| Style::arbitrary_for(entropy, &config.device));
    let case = generate(entropy, &config).case;
    (config, styles, case)
}

/// A program without its pointers computes what it did with them, as IR and as SPIR-V.
pub fn pointer_lowering_keeps_behaviour(entropy: &mut Unstructured<'_>) -> Result<Emitted, String> {
    let (config, style, case) = draw_pointers(entropy);
    let Ok(reference) = Reference::new(&case, &config.device)? else { return Ok(None) };
    let mut lowered = case.module.clone();
    pointers::lower(&mut lowered).map_err(|error| reference.failure(&error))?;
    reference.check_module(&lowered)?;
    Ok(Some((reference.check_emitted(&case.module, &style)?, config.device.clone())))
}

/// SPIR-V that is read and written again computes what it did.
pub fn import_keeps_behaviour(entropy: &mut Unstructured<'_>) -> Result<Emitted, String> {
    let (config, [first, second], case) = draw_round_trip(entropy);
    let Ok(reference) = Reference::new(&case, &config.device)? else { return Ok(None) };
    let spirv = reference.check_emitted(&case.module, &first)?;
    let imported =
        import(&spirv, &spirv::Options::default()).map_err(|error| reference.failure(&error))?;
    reference.check_module(&imported)?;
    Ok(Some((reference.check_emitted(&imported, &second)?, config.device.clone())))
}

/// Any words are refused or give a valid module, which the back end refuses or writes. Says whether
/// they were read.
pub fn import_survives(words: Vec<u32>) -> Result<bool, String> {
    let imported = Spirv::from_words(words)
        .ok()
        .and_then(|spirv| import(&spirv, &spirv::Options::default()).ok());
    let Some(module) = imported else { return Ok(false) };
    // A refusal is as good as words here.
    _ = emit(
        verify(&module).map_err(|errors| errors.to_string())?,
        &Style::default(),
        &DeviceProfile::full(),
    );
    Ok(true)
}
