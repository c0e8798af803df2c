//! What every stage but the last is: our passes, our back end, a writer of text, a tool, a function.

use std::sync::Arc;

use warpcheck_compiler::source::Dialect;

use super::Route;
use super::artifact::{Artifact, Form, Trail};
use super::ours::Lowering;
use super::template::Template;
use crate::judge::{Context, Stage, Stop};

/// A compiler with its settings. It never changes; other settings make another one.
pub(crate) type Step = Arc<dyn Compiler>;

/// What settles the settings that a compiler leaves open.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    /// They are drawn from this.
    Seed(u64),
    /// They are these, if each names a pass.
    Flags(&'a [String]),
}

pub(crate) trait Compiler: Send + Sync {
    /// Who is at fault if it goes wrong. That stays the same while its settings are reduced.
    fn stage(&self) -> Stage;

    /// Makes the next artifact. The forms that it [`reads`](Self::reads) are on the `trail`.
    fn compile(&self, trail: Trail<'_>, route: &Route, cx: &mut Context) -> Result<Artifact, Stop>;

    /// The forms that it needs, the one that it compiles last.
    fn reads(&self) -> Vec<Form>;

    /// The form that a tool makes.
    fn writes(&self) -> Form {
        self.template().map_or(Form::Spirv, |it| it.writes())
    }

    /// What a user calls it.
    fn name(&self) -> String {
        self.stage().to_string()
    }

    fn version(&self) -> String {
        format!("warpcheck {}", env!("CARGO_PKG_VERSION"))
    }

    /// Itself and all its settings. For a tool, this is the text that `--target` takes.
    fn exact(&self) -> String;

    /// The command that it runs.
    fn template(&self) -> Option<Template> {
        None
    }

    /// Whether it may take only part of its language, so that probes have something to learn.
    fn may_refuse(&self) -> bool {
        false
    }

    /// Itself with open settings settled, if it has any.
    fn settled(&self, _: Choice<'_>) -> Option<Step> {
        None
    }

    /// The flags that it was given, or that it drew.
    fn flags(&self) -> Option<&[String]> {
        None
    }

    /// Whether its settings are such as no user would choose.
    fn is_random(&self) -> bool {
        false
    }

    /// The passes that it runs, if it can run any selection of them.
    fn parts(&self) -> Vec<String> {
        Vec::new()
    }

    /// Itself with only the [`parts`](Self::parts) at these indices.
    fn select(&self, _indices: &[usize]) -> Option<Step> {
        None
    }

    /// The stage at fault if the part at this index is.
    fn stage_of(&self, _part: usize) -> Stage {
        self.stage()
    }

    /// Itself with smaller settings, the boldest first.
    fn simpler(&self) -> Vec<Step> {
        fewer_parts(self)
    }

    /// The shading language that it writes, if it is our writer.
    fn dialect(&self) -> Option<Dialect> {
        None
    }

    /// Notes its settings, if it is one of ours that a finding must be able to make again.
    fn record(&self, _: &mut Lowering) {}
}

/// `compiler` without ever shorter runs of its parts. Each length starts from the end, since what follows
/// the faulty pass is the likeliest to be idle.
pub(super) fn fewer_parts(compiler: &(impl Compiler + ?Sized)) -> Vec<Step> {
    let count = compiler.parts().len();
    let lengths = std::iter::successors(Some(count), |&it| (it > 1).then(|| it.div_ceil(2)));
    let runs = lengths.filter(|&length| length > 0).flat_map(|length| {
        (1..=count).rev().step_by(length).map(move |end| end.saturating_sub(length)..end)
    });
    let rest = |run: std::ops::Range<usize>| Vec::from_iter((0..run.start).chain(run.end..count));
    runs.filter_map(|run| compiler.select(&rest(run))).collect()
}
