//! Tells what a change broke from what was broken before, by running a failing case on the other side.

use warpcheck_reports::{Change, Kind};

use super::{Context, Failure, Verdict, judge};
use crate::error::Result;
use crate::route::{Artifact, Route};

/// What the change did to `program`, which has this `failure` on `route`. A failure that comes and goes may
/// need several `tries` on the other side.
pub(crate) fn change(
    route: &Route,
    (program, failure): (&Artifact, &Failure),
    tries: u32,
    cx: &mut Context,
) -> Result<Change> {
    if failure.stage.is_ours() {
        return Ok(Change::New);
    }
    let (took, calls) = (cx.took, cx.calls);
    let (mut is_shown, mut is_right) = (false, true);
    for other in route.other_sides(program.form()) {
        for _ in 0..tries {
            let verdict = judge(&other, program.clone(), cx)?.verdict;
            is_right &= matches!(verdict, Verdict::Agreed(_));
            is_shown |= matches!(&verdict, Verdict::Failed(theirs) if shows(theirs, failure));
            if is_shown {
                break;
            }
        }
    }
    (cx.took, cx.calls) = (took, calls);
    Ok(match (route.is_baseline(), is_shown, is_right) {
        (false, false, _) => Change::New,
        (true, _, true) => Change::Fixed,
        (false, true, _) | (true, _, false) => Change::Inherited,
    })
}

/// Whether `theirs` is all of `ours`. Wrong values may be garbage, so only their places count.
fn shows(theirs: &Failure, ours: &Failure) -> bool {
    let (one, other) = (&theirs.symptom, &ours.symptom);
    theirs.kind() == ours.kind()
        && match (ours.kind(), one.mismatch(), other.mismatch()) {
            (Kind::Crash, ..) => !one.crash().differs_from(&other.crash()),
            (_, Some(theirs), Some(ours)) => {
                let wrong = std::collections::HashSet::<_>::from_iter(&theirs.places);
                ours.places.iter().all(|place| wrong.contains(place))
            }
            _ => true,
        }
}
