//! Reduces what is not the program: the route that it takes, and the settings of its stages.

use std::ops::Range;

use warpcheck_compiler::passes::Pipeline;
use warpcheck_ir::Case;

use super::{Keeper, Shown};
use crate::error::Result;
use crate::meter::caught;
use crate::route::{Form, Route, import_one};

/// Takes ever simpler settings for the compilers at these `indices`, and says whether any changed.
pub(super) fn simplify(keeper: &mut Keeper<'_>, indices: Range<usize>) -> Result<bool> {
    let mut any = false;
    for index in indices {
        // After a success the list is made anew, and the pass goes on at the same place.
        let (mut next, mut has_gained) = (0, false);
        while !keeper.is_spent() {
            let best = keeper.best();
            match best.route.compilers[index].simpler().into_iter().nth(next) {
                Some(step) => {
                    let taken =
                        keeper.adopt_on(best.route.with(index, [step]), best.program().clone())?;
                    (next, has_gained) = (next + usize::from(!taken), has_gained || taken);
                }
                None if std::mem::take(&mut has_gained) => (next, any) = (0, true),
                None => break,
            }
        }
    }
    Ok(any)
}

/// Goes on from the latest artifact in `form` that the faulty stage or one before it was given, without the
/// stages that made it.
pub(super) fn skip_ahead(keeper: &mut Keeper<'_>, form: Form) -> Result<bool> {
    let index = keeper.best().given().0.iter().rposition(|artifact| artifact.form() == form);
    index.map_or(Ok(false), |index| skip_to(keeper, index))
}

/// The SPIR-V case of `shown` in our IR, with the route that compiles it again.
fn imported(shown: &Shown) -> Option<(Route, Case)> {
    let mut route = shown.route.clone();
    let case = shown.program().as_spirv().filter(|_| route.first_of_target() == 0)?;
    let (case, lowering) = import_one(case).ok()?;
    route.compilers.splice(..0, lowering.steps());
    Some((route, case))
}

/// Goes on with a user's shader in our IR, where more can be done to it, if it fails in that form too.
pub(super) fn lift(keeper: &mut Keeper<'_>) -> Result<()> {
    let shader = Some(keeper.best()).filter(|best| best.route.shader.is_some());
    if let Some((route, case)) = shader.and_then(imported) {
        keeper.adopt_on(route, case.into())?;
    }
    Ok(())
}

/// Goes on with a script in our IR, with its calls inlined and its variables as values, if it fails in that form too.
pub(super) fn lift_to_values(keeper: &mut Keeper<'_>) -> Result<bool> {
    let Some((route, case)) = imported(keeper.best()) else { return Ok(false) };
    for passes in ["inline,split,promote,dead-code", "split,promote,dead-code", "dead-code"] {
        let mut case = case.clone();
        let is_made = passes
            .parse()
            .is_ok_and(|it: Pipeline| caught(|| it.run(&mut case.module).is_ok()) == Ok(true));
        if is_made && keeper.adopt_on(route.clone(), case.into())? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Goes on from the artifact at `index`. Says whether that is now the case.
pub(super) fn skip_to(keeper: &mut Keeper<'_>, index: usize) -> Result<bool> {
    let best = keeper.best();
    match best.artifacts.get(index) {
        Some(artifact) if index > 0 => keeper.adopt_on(best.route.tail(index), artifact.clone()),
        other => Ok(other.is_some()),
    }
}

/// Drops the stages after the faulty one. They never ran, but would on every candidate that passes.
pub(super) fn cut_tail(keeper: &mut Keeper<'_>) -> Result<()> {
    let best = keeper.best();
    let count = best.failure.index + 1;
    let writes_text =
        best.route.compilers.get(count).is_some_and(|next| next.reads() != [Form::Spirv]);
    if !best.failure.stage.is_ours() && count <= best.route.compilers.len() && !writes_text {
        keeper.replace(Shown { route: best.route.head(count), ..best.clone() })?;
    }
    Ok(())
}

/// Goes on with the last pass of the faulty tool alone, and with what its other passes made of the case.
pub(super) fn last_part_only(keeper: &mut Keeper<'_>) -> Result<()> {
    let best = keeper.best().clone();
    let Some(tool) = best.route.compilers.get(best.failure.index) else { return Ok(()) };
    let parts = Vec::from_iter(0..tool.parts().len());
    if let Some((last, before @ [_, ..])) = parts.split_last()
        && let (Some(before), Some(last)) = (tool.select(before), tool.select(&[*last]))
        && keeper
            .adopt_on(best.route.with(best.failure.index, [before, last]), best.program().clone())?
        && !(keeper.best().failure.index > best.failure.index && skip_ahead(keeper, Form::Spirv)?)
    {
        keeper.replace(best)?;
    }
    Ok(())
}
