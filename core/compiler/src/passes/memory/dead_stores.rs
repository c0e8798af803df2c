//! Removes stores to memory that nothing reads, and stores that a later one of the same block
//! overwrites before anything can read them or leave.

use rustc_hash::FxHashSet;
use warpcheck_ir::{Block, Flag, Inst, Module, Op, Root, SecondaryMap, Space};

use crate::analysis::alias::{Overlap, Place};
use crate::passes::editor::{Edit, Editor, Session};

const MAX_PENDING: usize = 16;

/// Every root that `func` uses other than by a plain store.
fn roots_read(func: &warpcheck_ir::Func) -> impl Iterator<Item = Root> {
    let all = func.all_insts().map(|inst| &func[inst]);
    let readers =
        all.filter(|data| !matches!(data.op, Op::Store(_)) || data.flags.has(Flag::Volatile));
    readers.flat_map(|data| data.op.roots())
}

pub fn run(module: &mut Module, session: &mut Session<'_>) {
    let read_anywhere: FxHashSet<Root> = module.funcs.values().flat_map(roots_read).collect();
    for id in module.funcs.keys() {
        let Some(mut editor) = Editor::new(module, id, session) else { continue };
        let read_here: FxHashSet<Root> = roots_read(editor.func()).collect();
        let mut overwritten = SecondaryMap::new();
        for block in editor.func().all_blocks().collect::<Vec<_>>() {
            mark_overwritten(&mut editor, block, &mut overwritten);
        }
        editor.each_inst(|editor, inst| {
            let is_unread = match editor.func()[inst].op {
                Op::Store(root @ Root::Var(_)) => !read_here.contains(&root),
                Op::Store(root @ Root::Global(global)) => {
                    let space = editor.code().module.globals[global].space();
                    matches!(space, Space::Private | Space::Workgroup)
                        && !read_anywhere.contains(&root)
                }
                _ => false,
            };
            Ok(if is_unread || overwritten[inst] { Edit::Remove } else { Edit::Keep })
        });
    }
}

fn mark_overwritten(editor: &mut Editor<'_>, block: Block, dead: &mut SecondaryMap<Inst, bool>) {
    // The places that are written later, before any read.
    let mut doomed: Vec<Place> = Vec::new();
    for at in (0..editor.func()[block].insts.len()).rev() {
        let inst = editor.func()[block].insts[at];
        let op = editor.func()[inst].op;
        if doomed.is_empty() && !matches!(op, Op::Store(_)) {
            continue;
        }
        let summary = editor.summary(inst);
        let (code, effects) = (editor.code(), &*editor.effects);
        match (op, Place::of(code, inst)) {
            _ if summary.leaves() || summary.ordered => doomed.clear(),
            (Op::Store(_), Some(place)) => {
                dead[inst] = doomed
                    .iter()
                    .any(|later| later.overlap(code, effects, &place) == Overlap::Exactly);
                if !dead[inst] && doomed.len() < MAX_PENDING {
                    doomed.push(place);
                }
            }
            (Op::Load(_), Some(place)) => {
                doomed.retain(|later| match later.overlap(code, effects, &place) {
                    Overlap::Maybe => editor.planted(),
                    overlap => overlap == Overlap::Never,
                })
            }
            _ => doomed.retain(|later| effects.classes(later.root) & summary.reads == 0),
        }
    }
}
