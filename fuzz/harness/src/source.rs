//! Turns bytes into a program for one target. Nothing else goes into a case.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use warpcheck_compiler::air;
use warpcheck_compiler::back::Style;
use warpcheck_compiler::passes::Pipeline;
use warpcheck_generator::{Config, Generated, Profile, generate_nth};
use warpcheck_ir::{Access, BufferDecl, GlobalKind};
use warpcheck_oracle::{Execution, Options};
use warpcheck_reports::CpuSeconds;

use crate::meter::{caught, stable_hash, timed};
use crate::program::{IrProgram, Program, reference};
use crate::target::{Engine, Target};
use crate::verdict::Discard;
use crate::{styles, validate};

/// The first bytes decide the style, the passes and a tool's flags, and the rest the program.
const HEADER: usize = 48;

/// How programs are made for one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    /// What the generator is asked for. Its `avoid` may also name choices of the back end, each as
    /// `field=value`.
    pub config: Config,
    /// Our passes. `random` in it is drawn anew for each case.
    pub passes: Pipeline,
    /// Whether buffers may be declared write-only.
    pub(crate) write_only: bool,
}

/// A generated program, and the oracle's run of it.
pub(crate) struct Drawn {
    pub program: Program,
    pub reference: Result<Execution, Discard>,
    pub profile: Profile,
    pub shapes: BTreeSet<&'static str>,
    /// Settles what else the case draws.
    pub seed: u64,
}

impl Source {
    /// Programs of all that `target` and the installed validator know. `self` gets random passes, and
    /// other targets none.
    pub fn new(target: &Target) -> Self {
        let (device, passes) = match target.engine {
            Engine::Own => (target.profile().clone(), "random".parse().unwrap_or_default()),
            Engine::Oracle => (target.profile().clone(), Pipeline::none()),
            _ if target.reads_air() => (air::device(), Pipeline::none()),
            _ => (validate::checkable(target.profile()), Pipeline::none()),
        };
        let mut config = Config::new(device);
        if matches!(target.engine, Engine::Own) {
            // Here compiling is cheap and inputs are dear, so more programs get fewer inputs each.
            (config.mean_size, config.invocations, config.pass_shapes) = (80, 64, 70);
        }
        if target.reads_air() {
            air::restrict(&mut config.avoid);
        }
        Self { config, passes, write_only: true }
    }

    /// The generator's case with all of its guards, the style for it, and the case's own seed.
    pub(crate) fn generate(
        &self,
        index: Option<u64>,
        bytes: &[u8],
    ) -> Result<(Generated, Style, u64), Discard> {
        let (header, rest) = bytes.split_at(HEADER.min(bytes.len() / 4));
        let style = Style::arbitrary_for(&mut Unstructured::new(header), &self.config.device);
        let seed = stable_hash(header.iter().copied());
        let mut generated = caught(|| {
            generate_nth(index.unwrap_or(seed), &mut Unstructured::new(rest), &self.config)
        })
        .map_err(|panic| Discard::new(Discard::INTERNAL, format!("the generator {panic}")))?;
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

    pub(crate) fn draw(
        &self,
        index: Option<u64>,
        bytes: &[u8],
        cpu: &mut CpuSeconds,
    ) -> Result<Drawn, Discard> {
        let (mut generated, style, seed) =
            timed(&mut cpu.generate, || self.generate(index, bytes))?;
        let options = Options::new(&self.config.device).watch(generated.guarded());
        let reference = timed(&mut cpu.oracle, || reference(&generated.case, &options));
        if let Some(trace) = reference.as_ref().ok().and_then(Execution::trace) {
            timed(&mut cpu.generate, || {
                generated.drop_guards(|func, value| trace.range(func, value))
            });
        }
        let Generated { case, profile, shapes, .. } = generated;
        let program = IrProgram { case, passes: self.passes.clone().with_seed(seed), style }.into();
        Ok(Drawn { program, reference, profile, shapes, seed })
    }
}
