//! Early-return removal. The body goes into a `loop` that runs once, and a `return` becomes a `break`.
//! From an inner loop it sets a flag, which is tested after each loop around it.

use warpcheck_ir::{Inst, Op, Type, Value, Values, Var};

use crate::passes::Decline;
use crate::passes::editor::{Edit, Editor, Rewrite, Verdict, require};

struct Removal {
    result: Option<Var>,
    done: Option<Var>,
    /// Each open loop, and whether a `return` has left it.
    loops: Vec<(Inst, bool)>,
}

/// Whether a `return` stands anywhere but at the end of the body.
pub(super) fn has_early_return(func: &warpcheck_ir::Func) -> bool {
    let last = func.entry().and_then(|body| func.terminator(body));
    func.all_insts().any(|inst| func[inst].op == Op::Return && Some(inst) != last)
}

pub fn run(editor: &mut Editor<'_>) {
    if !has_early_return(editor.func()) {
        return;
    }
    let is_resume = |&inst: &Inst| matches!(editor.func()[inst].op, Op::Resume(_));
    let resumes: Vec<Inst> = editor.func().all_insts().filter(is_resume).collect();
    // No `break` may leave a `resume`.
    let verdict = require(!editor.summary_of(&resumes).returns, Decline::EarlyExit);
    if editor.count(verdict).is_none() {
        return;
    }
    let result = editor.func().result.map(|ty| editor.b.var(ty));
    let mut removal = Removal { result, done: None, loops: Vec::new() };
    editor.rewrite(&mut removal);
    let (body, once) = (editor.body(), editor.b.new_block(&[]));
    *editor.insts_mut(once) = std::mem::take(editor.insts_mut(body));
    editor.b.switch_to(body);
    if let Some(done) = removal.done {
        editor.b.store(done, &[], false);
    }
    editor.b.push(Op::Loop, &[], &[], &[once]);
    let value = result.map(|result| editor.b.load(result, &[]));
    editor.b.ret(value);
}

impl Removal {
    /// Leaves the innermost loop, whose results nothing will read.
    fn leave_loop(&mut self, editor: &mut Editor<'_>) {
        let mut unread = Values::new();
        if let Some((inst, left)) = self.loops.last_mut() {
            *left = true;
            let types = editor.func().types(&editor.func()[*inst].results);
            unread.extend(types.into_iter().map(|ty| editor.b.undef(ty)));
        }
        editor.b.break_with(&unread);
    }
}

impl Rewrite for Removal {
    fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        match editor.func()[inst].op {
            Op::Loop => self.loops.push((inst, false)),
            Op::Return => {
                let value: Option<Value> = editor.func()[inst].args.first().copied();
                if let Some((result, value)) = self.result.zip(value) {
                    editor.b.store(result, &[], value);
                }
                if !self.loops.is_empty() {
                    let done = *self.done.get_or_insert_with(|| editor.b.var(Type::BOOL));
                    editor.b.store(done, &[], !editor.planted());
                }
                self.leave_loop(editor);
                return Ok(Edit::Remove);
            }
            _ => {}
        }
        Ok(Edit::Keep)
    }

    fn after(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
        let (Some((_, true)), Some(done)) = (self.loops.pop_if(|open| open.0 == inst), self.done)
        else {
            return Ok(Edit::Keep);
        };
        editor.b.append(inst);
        let done = editor.b.load(done, &[]);
        let leave = editor.region(&[], |editor, _| {
            self.leave_loop(editor);
            Values::new()
        });
        let stay = editor.region(&[], |_, _| Values::new());
        editor.structured(Op::If, &[done], &[], &[leave, stay]);
        Ok(Edit::Remove)
    }
}
