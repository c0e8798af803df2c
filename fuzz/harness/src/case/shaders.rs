//! Cases that are made from the user's shaders.
//!
//! The shaders take turns. The first case of each is its own module; most later ones are variants, which the
//! oracle has found to give the same values. A shader's launches are searched for when its first case is made.

use std::sync::{Arc, Mutex, OnceLock};

use arbitrary::Unstructured;
use warpcheck_compiler::back::Style;
use warpcheck_compiler::passes::Pipeline;
use warpcheck_generator::entropy;
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::launch::Requirement;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Flag, Flags, Func};
use warpcheck_oracle::{Execution, Options};
use warpcheck_reports::ShaderReport;
use warpcheck_script::{Miscompiled, Script, tools};

use super::{Case, Drawn, Origin, Source, neutral, renumber, styles};
use crate::error::{Error, Result};
use crate::invent::{Dice, Encounter, Failing, Launches};
use crate::judge::{Context, Discard, Reason, Validation, Verdict, interpret, judge};
use crate::meter::{lock, stable_hash, timed};
use crate::route::{Artifact, Choice, Form, Lowering, Route, import_one};

/// The faults that only some launches meet, of which a shader's report names so many.
const NOTES: usize = 2;

const RENUMBERED: &str = "it ties local ids to lanes, which Vulkan does not, so its cases compute those ids from the lanes";

/// One compute entry point, or one script.
#[derive(Clone)]
pub struct Shader {
    /// Its name in reports.
    pub name: String,
    /// Its valid code, with any launch that it has.
    pub script: Arc<Script>,
    /// The entry point of a lone module.
    pub entry: Option<String>,
    /// What was done to it on reading.
    pub note: Option<&'static str>,
}

/// What `--from` names.
#[derive(Clone, Default)]
pub struct Shaders {
    /// Those that can be run.
    pub usable: Vec<Shader>,
    /// The name of each other file, and why it is left out.
    pub skipped: Vec<(String, String)>,
    /// The shaders that glslang gets wrong, by name.
    pub miscompiled: Vec<(String, Miscompiled)>,
    /// The words of a command that reads them again.
    pub flags: Vec<String>,
}

/// What is known of one shader for one target.
struct Study {
    launches: Result<Launches, Discard>,
    /// With what the search has found out.
    report: ShaderReport,
}

/// The shaders for one target.
pub(crate) struct Library {
    shaders: Arc<Shaders>,
    /// A lock for the thread that searches, and its result.
    studies: Vec<(Mutex<()>, OnceLock<Study>)>,
    seed: u64,
}

impl Shaders {
    /// Differs for shaders that give other cases.
    pub(crate) fn fingerprint(&self) -> String {
        let each = self
            .usable
            .iter()
            .map(|it| (&it.entry, Artifact::from(it.script.case.clone()).fingerprint()));
        format!(
            "{} shaders, {:016x}",
            self.usable.len(),
            stable_hash(format!("{:?}", Vec::from_iter(each)))
        )
    }

    /// A report on each, before any case is made.
    pub(crate) fn reports(&self) -> Vec<ShaderReport> {
        let usable =
            self.usable.iter().map(|it| ShaderReport::new(&it.name, "no case was made of it"));
        let mut all = Vec::from_iter(
            usable.chain(self.skipped.iter().map(|(name, why)| ShaderReport::new(name, why))),
        );
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }
}

impl Shader {
    fn study(&self, source: &Source, seed: u64, cx: &Context) -> Study {
        let (device, mut report) = (source.target.profile(), ShaderReport::default());
        let case = Artifact::from(self.script.case.clone()).without_expectations();
        let case = case.as_spirv().expect("it was made from SPIR-V");
        let lacking = case
            .needs()
            .into_iter()
            .find(|need| matches!(need, Requirement::Feature(it) if !device.has(*it)));
        let launches = match lacking.filter(|_| source.target.has_driver()) {
            Some(need) => Err(Reason::Unsupported.because(format!("the device lacks {need}"))),
            None => timed(&mut report.search_seconds, || {
                let search = |case: &SpirvCase| {
                    Launches::search(case, self.entry.as_deref(), device, (seed, &cx.cancel))
                };
                let own = search(case)?;
                let other = own
                    .failing()
                    .and_then(|_| search(&renumbered(case, device)?).ok())
                    .filter(|it| it.failing().is_none());
                report.notes.extend(other.is_some().then(|| RENUMBERED.into()));
                Ok(other.unwrap_or(own))
            }),
        };
        let mut with_lines = None;
        let mut located = |Encounter { launch, fault }| {
            let lined = with_lines.get_or_insert_with(|| self.script.with_source_lines(&self.name));
            let again = interpret(
                &Artifact::from(SpirvCase { shaders: lined.shaders.clone(), launch }),
                &Options::new(device),
            );
            again.err().filter(|it| it.reason == Reason::Undefined).map_or(fault, |it| it.detail)
        };
        let launches = launches.and_then(|launches| {
            report.blocks = launches.blocks(0)[1];
            report.notes.extend(
                launches
                    .encounters()
                    .take(NOTES)
                    .map(|it| format!("some launches meet {}", located(it))),
            );
            report.notes.extend(launches.needs_robust_images().then(|| {
                "some launches read outside an image, and ask for robustImageAccess".into()
            }));
            match launches.failing() {
                None => Ok(launches),
                Some(Failing::Obscure(why)) => Err(why),
                Some(Failing::Unfit(encounter)) => Err(Reason::Undefined.because(format!(
                    "{} {}",
                    Failing::UNFIT,
                    located(encounter)
                ))),
                Some(Failing::Faulty(encounter)) => {
                    report.fault = Some(located(encounter));
                    Err(Reason::Undefined.because("the shader is at fault in every launch"))
                }
            }
        });
        report.name.clone_from(&self.name);
        report.notes.extend(self.note.map(Into::into));
        Study { launches, report }
    }
}

/// `case` with its ids computed from lanes, if it is a lone module that uses subgroups.
fn renumbered(case: &SpirvCase, device: &DeviceProfile) -> Option<SpirvCase> {
    let applies = case.launch.pipelines.is_empty()
        && case.needs().contains(&Requirement::Feature(Feature::SubgroupBasic));
    let module = renumber::by_lanes(case.shaders.values().next().filter(|_| applies)?)?;
    tools::validate(&module, device).is_ok().then(|| SpirvCase::new(module, case.launch.clone()))
}

impl Library {
    pub fn new(shaders: Arc<Shaders>, seed: u64) -> Self {
        Self { studies: shaders.usable.iter().map(|_| Default::default()).collect(), shaders, seed }
    }

    /// Whether it is known that no shader gives a case.
    pub fn is_barren(&self) -> bool {
        self.studies.iter().all(|(_, study)| study.get().is_some_and(|it| it.launches.is_err()))
    }

    fn study(&self, at: usize, source: &Source, cx: &mut Context) -> Result<&Study> {
        let (turn, study) = &self.studies[at];
        let _turn = lock(turn);
        if let Some(study) = study.get() {
            return Ok(study);
        }
        let made = self.shaders.usable[at].study(source, self.seed, cx);
        cx.cpu.generate += made.report.search_seconds;
        if cx.cancel.is_set() { Err(Error::Interrupted) } else { Ok(study.get_or_init(|| made)) }
    }

    /// The case of this `index`, with what is known of its shader. After its first turn, a shader that gives no
    /// case leaves its turns to the others.
    pub fn draw(
        &self,
        index: u64,
        source: &Source,
        cx: &mut Context,
    ) -> Result<(Result<Drawn, Discard>, ShaderReport)> {
        let (count, mut dice) =
            (self.studies.len() as u64, Dice::new(self.seed, index.wrapping_add(1)));
        let (round, start) = (index / count.max(1), dice.below(count));
        let mut study = self.study((index % count.max(1)) as usize, source, cx)?;
        for other in (0..count).filter(|_| round > 0) {
            if study.launches.is_err() {
                study = self.study(((start + other) % count) as usize, source, cx)?;
            }
        }
        let mut report = study.report.clone();
        let case = study.launches.as_ref().map_err(Discard::clone).and_then(|launches| {
            report.blocks_reached = launches.blocks(round)[0];
            let case = timed(&mut cx.cpu.oracle, || launches.nth(round, &mut dice));
            case.ok_or_else(|| {
                Reason::InternalError.because("a launch that was found does not repeat")
            })
        });
        let (case, reference) = match case {
            Ok(case) => case,
            Err(why) => return Ok((Err(why), report)),
        };
        let (seed, wants_variant) = (dice.bits(), round == 1 || round > 0 && !dice.one_in(4));
        let variant = wants_variant
            .then(|| variant((&case, &reference), source, seed, cx))
            .transpose()?
            .flatten();
        let (program, reference, route) = variant.unwrap_or_else(|| {
            (
                case.into(),
                reference,
                source.route_for(Form::Spirv, &Lowering::with(source.passes.with_seed(seed))),
            )
        });
        let mut route = route.settled(|position| Some(Choice::Seed(seed ^ position as u64)));
        route.shader = Some(report.name.as_str().into());
        let (style, reference) = (route.lowering().style, Ok(reference));
        Ok((Ok(Drawn { program, route, style, reference, origin: Origin::Shader, seed }), report))
    }
}

/// `case` in our IR, perhaps with neutral code, and a route through drawn passes and a drawn style. There is none
/// unless the oracle finds that each step keeps the values.
fn variant(
    (case, right): (&SpirvCase, &Execution),
    source: &Source,
    seed: u64,
    cx: &mut Context,
) -> Result<Option<(Artifact, Execution, Route)>> {
    let (device, mut dice) = (&source.config.device, Dice::new(seed, 0));
    let Ok(Ok((mut program, _))) =
        timed(&mut cx.cpu.compile, || crate::meter::caught(|| import_one(case)))
    else {
        return Ok(None);
    };
    program.module.funcs.values_mut().for_each(drop_unroll_hints);
    if !dice.one_in(3) {
        neutral::add(&mut program.module, &mut dice);
    }
    let options = Options::new(source.target.profile())
        .fuel(right.stats().fuel.saturating_mul(8).max(1 << 24));
    let run = timed(&mut cx.cpu.oracle, || interpret(&program, &options)).ok();
    let Some(run) = run.filter(|run| {
        right.compare_execution(run).is_empty() && run.changes(&program.launch, 1) > 0
    }) else {
        return Ok(None);
    };
    let style = Style::arbitrary_for(&mut Unstructured::new(&entropy(seed, 0)), device);
    let style = styles::without(style, &source.config.avoid);
    let is_open = source.passes.passes().is_empty() && !source.has_chosen_passes;
    let passes = if is_open && dice.one_in(2) {
        Pipeline::random(seed)
    } else {
        source.passes.with_seed(seed)
    };
    let (program, route) =
        (Artifact::from(program), source.route(&source.lowering(passes, style, seed)));
    if !route.is_ours() {
        let mut own = Context { validation: Validation::Always, ..cx.clone() };
        let case = Case { program: program.clone(), reference: Some(run.clone()) };
        let verdict = judge(&route.head(route.first_of_target()), case, &mut own)?.verdict;
        cx.cpu = own.cpu;
        if !matches!(verdict, Verdict::Agreed(_)) {
            return Ok(None);
        }
    }
    Ok(Some((program, run, route)))
}

/// Such hints make some drivers take minutes over a shader. Styles put others where they are safe.
fn drop_unroll_hints(func: &mut Func) {
    for data in func.insts.values_mut().filter(|data| data.flags.has(Flag::Expand)) {
        data.flags =
            data.flags.iter().filter(|&flag| flag != Flag::Expand).fold(Flags::NONE, Flags::with);
    }
}
