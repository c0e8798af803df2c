//! Our writer of shading languages, as a stage.

use std::sync::Arc;

use warpcheck_compiler::source::{self, Dialect, Syntax};
use warpcheck_ir::Case;

use super::Route;
use super::artifact::{Artifact, Form, Text, Trail};
use super::compiler::{Compiler, Step};
use super::ours::{Lowering, guarded, verified};
use crate::judge::{Context, Reason, Stage, Stop};
use crate::meter::timed;

#[derive(Clone)]
pub(crate) struct SourceWriter {
    pub dialect: Dialect,
    pub syntax: Syntax,
    /// The text that a finding keeps, which stands for whatever this release would write.
    pub kept: Option<Vec<u8>>,
}

impl Compiler for SourceWriter {
    fn stage(&self) -> Stage {
        Stage::Writer
    }

    fn compile(&self, trail: Trail<'_>, route: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        let Case { module, launch } = trail.ir().expect("the judge has seen IR on the trail");
        // The judge loosens a case that comes as IR, but cannot do that to SPIR-V.
        if trail.0[0].form() != Form::Ir
            && launch.expectations.is_empty()
            && source::is_strict(module)
        {
            let why = format!("{} cannot express exact float arithmetic", self.dialect);
            return Err(Reason::Unsupported.because(why).into());
        }
        if !source::can_launch(module, launch, self.dialect) {
            let why = format!("{} cannot bind a buffer that ends within its type", self.dialect);
            return Err(Reason::Unsupported.because(why).into());
        }
        let text = match &self.kept {
            Some(text) => text.clone(),
            None => timed(&mut cx.cpu.compile, || {
                let module = verified(module)?;
                let text = guarded(|| source::write(module, launch, self.dialect, &self.syntax))?;
                let text = text.map_err(|error| Reason::Unsupported.because(error))?;
                let first = route.front_ends(self.dialect).into_iter().filter(|it| it.0 == 0);
                Ok::<_, Stop>(first.fold(text, |text, it| it.1.suit(text)).into())
            })?,
        };
        let mut launch = launch.clone();
        launch.pipelines.values_mut().for_each(|it| it.entry = source::ENTRY.into());
        Ok(Artifact::Text(Text { language: self.dialect.into(), sources: vec![text], launch }))
    }

    fn reads(&self) -> Vec<Form> {
        vec![Form::Ir]
    }

    fn exact(&self) -> String {
        format!("{} {}", self.dialect, self.syntax)
    }

    fn simpler(&self) -> Vec<Step> {
        let simpler = self.syntax.simplifications().into_iter();
        simpler.map(|syntax| Arc::new(Self { syntax, ..self.clone() }) as Step).collect()
    }

    fn record(&self, lowering: &mut Lowering) {
        lowering.syntax = self.syntax.clone();
    }

    fn dialect(&self) -> Option<Dialect> {
        Some(self.dialect)
    }
}
