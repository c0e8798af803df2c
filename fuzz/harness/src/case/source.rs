//! Turns bytes into a program for one target. Nothing else goes into a case.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use warpcheck_compiler::air;
use warpcheck_compiler::back::Style;
use warpcheck_compiler::passes::Pipeline;
use warpcheck_compiler::source::{Dialect, Syntax};
use warpcheck_generator::{Config, Generated, Profile, generate_nth};
use warpcheck_ir::{Access, BufferDecl, GlobalKind};
use warpcheck_oracle::{Execution, Options};

use super::{Avoid, Case, styles};
use crate::error::Result;
use crate::judge::{Context, Discard, Reason, Trial, Verdict, interpret, judge};
use crate::meter::{caught, stable_hash, timed};
use crate::route::{Artifact, Choice, Form, Language, Lowering, Route, Target, validate};

/// The first bytes decide the style, the passes and a tool's flags, and the rest the program.
const HEADER: usize = 48;

/// The fewest invocations that leave room for workgroups of every size.
const FEW_INVOCATIONS: u32 = 256;

/// How programs are made for one target.
#[derive(Clone)]
#[non_exhaustive]
pub struct Source {
    /// What they are for.
    pub target: Target,
    /// What the generator is asked for. Its `avoid` may also name choices of the back end, each as
    /// `field=value`.
    pub config: Config,
    /// Our passes. `random` in it is drawn anew for each case.
    pub passes: Pipeline,
    /// The user named them, so variants of shaders get no others.
    pub(crate) has_chosen_passes: bool,
    /// Whether buffers may be declared write-only.
    pub(crate) write_only: bool,
}

/// A program, with the route that it drew.
#[non_exhaustive]
pub struct Drawn {
    /// In our IR, unless it is a user's shader as it was given.
    pub program: Artifact,
    /// With its passes, style and flags.
    pub route: Route,
    /// The style that it drew, which the route for the oracle has no use for.
    pub style: Style,
    /// The oracle's run of it.
    pub reference: Result<Execution, Discard>,
    pub(crate) origin: Origin,
    /// Settles what else the case draws.
    pub seed: u64,
}

/// Where a program comes from.
pub(crate) enum Origin {
    /// With the generator's shapes that it holds.
    Generated(Profile, BTreeSet<&'static str>),
    /// The route names it.
    Shader,
}

impl Drawn {
    /// The program and its launch.
    pub fn case(&self) -> &warpcheck_ir::Case {
        self.program.as_ir().expect("the generator writes IR")
    }
}

impl Source {
    /// Programs of all that `target` and the installed validator know. `self` gets random passes, and
    /// other targets none.
    pub fn new(target: Target) -> Self {
        let mut config = Config::new(match target.stages.is_ours() {
            true => target.profile().clone(),
            false if target.language() == Some(Language::Air) => air::device(),
            false => validate::checkable(target.profile()),
        });
        let mut passes = Pipeline::none();
        if target.is_self() {
            // Here compiling is cheap and inputs are dear, so more programs get fewer inputs each.
            (config.mean_size, config.invocations, config.pass_shapes) = (80, 64, 70);
            passes = Pipeline::random(0);
        } else if target.only_compiles() {
            config.invocations = FEW_INVOCATIONS;
        } else if !target.is_oracle() {
            // A wrong formula is wrong for nearly every input.
            config.inexact_invocations = Some(FEW_INVOCATIONS);
        }
        match target.language().map(Language::dialect) {
            Some(Some(dialect)) => {
                dialect.restrict(&mut config.device, &mut config.avoid);
                config.avoid.extend(target.stages.lacks(dialect).into_iter().map(String::from));
            }
            Some(None) => air::restrict(&mut config.avoid),
            None => {}
        }
        config.avoid.extend(target.stages.lost_between_tools().map(String::from));
        Self { target, config, passes, has_chosen_passes: false, write_only: true }
    }

    /// Makes programs do without these.
    pub fn avoid(&mut self, names: impl IntoIterator<Item = Avoid>) {
        self.config.avoid.extend(names.into_iter().map(|name| name.to_string()));
    }

    /// The shading language that the target reads.
    pub(crate) fn dialect(&self) -> Option<Dialect> {
        self.target.language()?.dialect()
    }

    /// The habits of the case with this `seed` in `dialect`.
    pub fn syntax(&self, seed: u64, dialect: Dialect) -> Syntax {
        let mut syntax = Syntax::drawn(seed, dialect);
        syntax.habits.retain(|&habit| !self.config.avoid.contains(&styles::of_habit(habit)));
        syntax
    }

    /// How the case with this `seed` is compiled. Beside text, SPIR-V is only for checks, so it is plain.
    pub(crate) fn lowering(&self, passes: Pipeline, style: Style, seed: u64) -> Lowering {
        match self.dialect() {
            Some(dialect) => {
                Lowering { syntax: self.syntax(seed, dialect), ..Lowering::with(passes) }
            }
            None => Lowering { style, ..Lowering::with(passes) },
        }
    }

    /// The route on which the target gets IR that is compiled so. The oracle takes it as it is.
    pub(crate) fn route(&self, lowering: &Lowering) -> Route {
        self.target.route(Form::Ir, Some(lowering).filter(|_| !self.target.is_oracle()))
    }

    /// The same for a program in any form. SPIR-V meets our compiler only for the sake of passes.
    pub(crate) fn route_for(&self, form: Form, lowering: &Lowering) -> Route {
        match form {
            Form::Ir => self.route(lowering),
            _ => self.target.route(
                form,
                Some(lowering).filter(|it| self.target.is_self() || !it.passes.passes().is_empty()),
            ),
        }
    }

    /// The generator's case with all of its guards, the style for it, and the case's own seed.
    pub(crate) fn generate(
        &self,
        index: Option<u64>,
        bytes: &[u8],
    ) -> Result<(Generated, Style, u64), Discard> {
        let (header, rest) = bytes.split_at(HEADER.min(bytes.len() / 4));
        let style = Style::arbitrary_for(&mut Unstructured::new(header), &self.config.device);
        let seed = stable_hash(header);
        let mut generated = caught(|| {
            generate_nth(index.unwrap_or(seed), &mut Unstructured::new(rest), &self.config)
        })
        .map_err(|panic| Reason::InternalError.because(format!("the generator {panic}")))?;
        for global in generated.case.module.globals.values_mut().filter(|_| !self.write_only) {
            if let GlobalKind::Buffer(BufferDecl { access: access @ Access::Output, .. }) =
                &mut global.kind
            {
                *access = Access::ReadWrite;
            }
        }
        let mut style = styles::without(style, &self.config.avoid);
        style.keep_graphs = generated.profile == Profile::MarkedGraph;
        Ok((generated, style, seed))
    }

    /// The case that `bytes` stand for. A campaign also gives its `index`.
    pub fn draw(
        &self,
        index: Option<u64>,
        bytes: &[u8],
        cx: &mut Context,
    ) -> Result<Drawn, Discard> {
        let (mut generated, style, seed) =
            timed(&mut cx.cpu.generate, || self.generate(index, bytes))?;
        let options = Options::new(&self.config.device).watch(generated.guarded());
        let reference = timed(&mut cx.cpu.oracle, || interpret(&generated.case, &options));
        if let Some(trace) = reference.as_ref().ok().and_then(Execution::trace) {
            timed(&mut cx.cpu.generate, || {
                generated.drop_guards(|func, value| trace.range(func, value))
            });
        }
        let Generated { case, profile, shapes, .. } = generated;
        let route = self.route(&self.lowering(self.passes.with_seed(seed), style.clone(), seed));
        let route = route.settled(|position| Some(Choice::Seed(seed ^ position as u64)));
        Ok(Drawn {
            program: case.into(),
            route,
            style,
            reference,
            origin: Origin::Generated(profile, shapes),
            seed,
        })
    }

    /// Judges a drawn `case`. If the first tool refuses it, it is judged again in the conventional style,
    /// which `route` then has.
    pub(crate) fn judge(&self, route: &mut Route, case: Case, cx: &mut Context) -> Result<Trial> {
        let mut trial = judge(route, case, cx)?;
        let may_refuse = trial.artifacts[0].form() == Form::Ir
            && route.source().is_none()
            && route.tools().next().is_some_and(|tool| tool.may_refuse());
        if may_refuse
            && matches!(&trial.verdict, Verdict::NoVerdict(it) if it.reason == Reason::Refused)
        {
            let drawn = route.lowering();
            let plain =
                self.route(&Lowering { style: styles::conventional(&drawn.style), ..drawn });
            let ours = plain.compilers[..plain.first_of_target()].iter().cloned();
            route.compilers.splice(..route.first_of_target(), ours);
            let case = Case { program: trial.artifacts.swap_remove(0), reference: trial.reference };
            return judge(route, case, cx);
        }
        Ok(trial)
    }
}
