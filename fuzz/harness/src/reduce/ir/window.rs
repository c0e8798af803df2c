//! Cuts a launch down to the invocations that matter, which keep their ids.
//!
//! The oracle knows which invocation writes each value, so this costs few runs of the target.

use warpcheck_ir::launch::{Groups, Step};
use warpcheck_ir::{Builtin, Case, Op, Prim, Type};

use super::Draft;
use super::edit::Editor;
use crate::error::Result;
use crate::reduce::launch::volume;
use crate::reduce::search::Search;

/// A box of workgroups, or of the invocations in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    origin: [u32; 3],
    size: [u32; 3],
}

impl Span {
    fn halves(self) -> Option<[Self; 2]> {
        let axis = (0..3).rfind(|&axis| self.size[axis] > 1)?;
        let (mut low, mut high) = (self, self);
        low.size[axis] = self.size[axis].div_ceil(2);
        high.size[axis] -= low.size[axis];
        high.origin[axis] += low.size[axis];
        Some([low, high])
    }
}

/// The part of a dispatch that runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Window {
    groups: Span,
    lanes: Span,
}

impl Window {
    /// All of a launch of one direct dispatch.
    fn whole(case: &Case) -> Option<Self> {
        let ([Step::Dispatch { groups: Groups::Direct(groups), .. }], [entry]) =
            (&case.launch.steps[..], &case.module.entry_points[..])
        else {
            return None;
        };
        let span = |size| Span { origin: [0; 3], size };
        Some(Self { groups: span(*groups), lanes: span(entry.workgroup_size) })
    }

    fn halves(self) -> Option<[Self; 2]> {
        let by_group = self.groups.halves().map(|it| it.map(|groups| Self { groups, ..self }));
        by_group.or_else(|| Some(self.lanes.halves()?.map(|lanes| Self { lanes, ..self })))
    }
}

/// The case with only the invocations in `window`. With `pin`, ids that no longer vary are constants.
fn cut(draft: &Draft, window: Window, pin: bool) -> Option<Draft> {
    let whole = Window::whole(&draft.0)?;
    let mut draft = draft.clone();
    let case = &mut draft.0;
    let (groups, lanes, size) = (window.groups, window.lanes, whole.lanes.size);
    let wide = |extent: [u32; 3]| extent.map(u64::from).to_vec();
    let first = [0, 1, 2]
        .map(|axis| groups.origin[axis].wrapping_mul(size[axis]).wrapping_add(lanes.origin[axis]));
    let index = (lanes.origin[2] * size[1] + lanes.origin[1]) * size[0] + lanes.origin[0];
    let (one_group, one_lane) = (volume(groups.size) == 1, volume(lanes.size) == 1);
    for id in case.module.funcs.keys().collect::<Vec<_>>() {
        let mut editor = Editor::new(case, id);
        for inst in editor.func().all_insts().collect::<Vec<_>>() {
            let op @ Op::Builtin(builtin) = editor.func()[inst].op else { continue };
            let (offset, fixed) = match builtin {
                Builtin::GlobalId => (wide(first), pin && one_group && one_lane),
                Builtin::LocalId => (wide(lanes.origin), pin && one_lane),
                Builtin::LocalIndex => (vec![index.into()], pin && one_lane),
                Builtin::WorkgroupId => (wide(groups.origin), pin && one_group),
                Builtin::WorkgroupCount => (wide(whole.groups.size), true),
                Builtin::WorkgroupSize => (wide(size), true),
                _ => continue,
            };
            let result = editor.func()[inst].results[0];
            let ty: Type = editor.func().ty(result);
            let (mut code, mut value) = (Vec::new(), editor.constant(ty, &offset));
            if !fixed && offset.iter().all(|&part| part == 0) {
                continue;
            } else if !fixed {
                let id = editor.emit(&mut code, op, &[], ty);
                value = editor.emit(&mut code, Op::Prim(Prim::Add), &[id, value], ty);
            }
            editor.replace(inst, code, &[value])?;
        }
        editor.finish();
    }
    case.module.entry_points[0].workgroup_size = lanes.size;
    if let Step::Dispatch { groups: count, .. } = &mut case.launch.steps[0] {
        *count = Groups::Direct(groups.size);
    }
    case.launch.pipelines.values_mut().for_each(|pipeline| pipeline.subgroup.full &= !one_lane);
    Some(draft)
}

/// Tries the invocation that should have written a wrong value, alone and then with its workgroup.
pub(super) fn pin(search: &mut Search<'_, '_, Draft>) -> Result<()> {
    let Some(whole) = Window::whole(&search.best.0) else { return Ok(()) };
    let (group, lane) =
        search.shown().culprit().map_or(([0; 3], [0; 3]), |it| (it.workgroup, it.local));
    let [groups, lanes] = [group, lane].map(|origin| Span { origin, size: [1; 3] });
    let (alone, together) = (Window { groups, lanes }, Window { groups, ..whole });
    for (window, pin) in [(alone, true), (alone, false), (together, false)] {
        if search.offer(cut(&search.best, window, pin))? {
            break;
        }
    }
    Ok(())
}

/// Shrinks the launch as far as the failure allows.
pub(super) fn shrink(search: &mut Search<'_, '_, Draft>) -> Result<()> {
    let start = search.best.clone();
    let Some(whole) = Window::whole(&start.0) else { return Ok(()) };
    let mut window = whole;
    'halving: while let Some(halves) = window.halves() {
        for half in halves {
            if search.offer(cut(&start, half, false))? {
                window = half;
                continue 'halving;
            }
        }
        break;
    }
    search.offer(cut(&start, window, true)).map(drop)
}
