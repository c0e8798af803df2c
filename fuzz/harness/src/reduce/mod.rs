//! Shrinks a failing program, its launch, and the route that it takes.
//!
//! IR is reduced first, where structure is plain to see; then the SPIR-V itself, so that the shape
//! which triggers the bug survives. Every step is valid, defined, and fails in the same way.

mod dear;
mod effort;
pub(crate) mod ir;
mod keeper;
mod launch;
mod search;
mod settings;
mod shown;
mod spirv;

use warpcheck_ir::Case;

pub(crate) use self::effort::{Effort, Share};
pub(crate) use self::keeper::{Keeper, OnBetter};
pub(crate) use self::shown::{Seen, Shown};
pub(crate) use self::spirv::workgroup_size;
use crate::error::Result;
use crate::route::{Form, Lowering};

/// A script with no more instructions than this stays as its compiler wrote it.
const SMALL: u64 = 40;

/// Earlier states of a reduction, which its result has shrunk past.
#[derive(Clone)]
pub(crate) struct Milestones {
    /// The last form of the case in our IR, and how it was compiled.
    pub in_ir: Option<(Case, Lowering)>,
    /// The last case that went through all of the target's stages up to the faulty one.
    pub whole: Shown,
}

impl Milestones {
    pub fn at(shown: &Shown) -> Self {
        let in_ir = shown.program().as_ir().map(|case| (case.clone(), shown.route.lowering()));
        Self { in_ir, whole: shown.clone() }
    }
}

/// Reduces the keeper's case.
pub(crate) fn reduce(keeper: &mut Keeper<'_>) -> Result<Milestones> {
    settings::lift(keeper)?;
    if keeper.is_dear() && !dear::reduce(keeper)? {
        return Ok(Milestones::at(keeper.best()));
    }
    let is_ours = keeper.best().failure.stage.is_ours();
    settings::cut_tail(keeper)?;
    if !is_ours {
        settings::skip_ahead(keeper, Form::Ir)?;
    }
    let ours = 0..keeper.best().route.first_of_target();
    // Until the program is small, only dropping passes pays.
    settings::simplify(
        keeper,
        0..usize::from(!keeper.best().route.lowering().passes.passes().is_empty()),
    )?;
    ir::reduce(keeper)?;
    if settings::simplify(keeper, ours.clone())? && has_settings(keeper.best()) {
        ir::reduce(keeper)?;
    }
    let mut milestones = Milestones::at(keeper.best());
    if is_ours {
        return Ok(milestones);
    }
    if keeper.best().artifacts[ours.end].form() == Form::Spirv
        && settings::skip_to(keeper, ours.end)?
    {
        spirv::reduce(keeper)?;
    }
    // A front end keeps every value in a variable, which no edit of the SPIR-V gets rid of.
    let written = keeper.best().clone();
    if milestones.in_ir.is_none()
        && written.instructions() > SMALL
        && settings::lift_to_values(keeper)?
    {
        let lifted = reduce(keeper)?;
        if keeper.best().instructions() < written.instructions() {
            return Ok(lifted);
        }
        keeper.replace(written)?;
    }
    milestones.whole = keeper.best().clone();
    if keeper.best().failure.index > 0 && settings::skip_ahead(keeper, Form::Spirv)? {
        spirv::reduce(keeper)?;
    }
    narrow_flags(keeper)?;
    Ok(milestones)
}

/// Whether the failure needs any of our passes, or any style but the default.
fn has_settings(shown: &Shown) -> bool {
    let Lowering { passes, style, syntax } = shown.route.lowering();
    !passes.passes().is_empty() || style != Lowering::default().style || !syntax.habits.is_empty()
}

/// Cuts the faulty tool's flags down, if it can to one pass and the very module that this pass gets wrong.
/// The result still fails under the flags that a user would name: those given, `-O` or `-Os`.
fn narrow_flags(keeper: &mut Keeper<'_>) -> Result<()> {
    let (given, index) = (keeper.best().route.clone(), keeper.best().failure.index);
    let Some(tool) = given.compilers.get(index) else { return Ok(()) };
    let is_narrower = settings::simplify(keeper, index..index + 1)?;
    let listed = keeper.best().clone();
    settings::last_part_only(keeper)?;
    if !is_narrower && keeper.best().route.exact_name() == given.exact_name() {
        return Ok(());
    }
    spirv::reduce(keeper)?;
    let program = keeper.best().program().clone();
    if !tool.is_random() && keeper.ask(&given.tail(index), program)?.is_err() {
        keeper.replace(listed)?;
    }
    Ok(())
}
