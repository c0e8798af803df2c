//! Store-to-load forwarding, and removal of repeated loads.
//!
//! A bounded list holds the places whose content is known. An arm starts with the list from before
//! its selection; a loop, and the code after any structured op, with what that op cannot write.

use warpcheck_ir::{Inst, Op, Value};

use crate::analysis::alias::{Overlap, Place};
use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Rewrite, Verdict};

const MAX_KNOWN: usize = 32;

#[derive(Default)]
struct Forward {
    known: Vec<(Place, Value)>,
    outer: Vec<Vec<(Place, Value)>>,
}

pub fn run(editor: &mut Editor<'_>) {
    editor.rewrite(&mut Forward::default());
}

impl Forward {
    fn forget_written(&mut self, editor: &mut Editor<'_>, inst: Inst) {
        if !self.known.is_empty() {
            let writes = editor.summary(inst).writes;
            self.known.retain(|(place, _)| editor.effects.classes(place.root) & writes == 0);
        }
    }
}

impl Rewrite for Forward {
    fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let (code, data) = (editor.code(), &editor.func()[inst]);
        let is_plain = matches!(data.op, Op::Load(_) | Op::Store(_))
            && !editor.effects.own(code, inst).ordered;
        let Some(place) = Place::of(code, inst).filter(|_| is_plain) else {
            if !matches!(data.op, Op::If | Op::Switch(_)) {
                self.forget_written(editor, inst);
            }
            return Ok(Edit::Keep);
        };
        let overlap = |known: &Place| known.overlap(code, editor.effects, &place);
        let mut verdict = Ok(Edit::Keep);
        let value = if let Some(&result) = data.results.first() {
            if let Some(&(_, value)) =
                self.known.iter().find(|known| overlap(&known.0) == Overlap::Exactly)
            {
                return editor.replace(inst, &[value]);
            }
            if self.known.iter().any(|known| overlap(&known.0) == Overlap::Maybe) {
                verdict = Err(Decline::MemoryDependence);
            }
            result
        } else {
            let survives = |overlap| {
                overlap == Overlap::Never || editor.planted() && overlap == Overlap::Maybe
            };
            self.known.retain(|known| survives(overlap(&known.0)));
            data.args[0]
        };
        if self.known.len() == MAX_KNOWN {
            self.known.remove(0);
        }
        self.known.push((place, value));
        verdict
    }

    fn enter(&mut self, _: &mut Editor<'_>, _: Inst) {
        self.outer.push(self.known.clone());
    }

    fn leave(&mut self) {
        self.known = self.outer.pop().expect("the region was entered");
    }

    fn after(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        self.forget_written(editor, inst);
        Ok(Edit::Keep)
    }
}
