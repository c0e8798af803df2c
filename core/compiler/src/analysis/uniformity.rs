//! Which values are the same in all invocations of a workgroup that compute them together.
//!
//! One walk: what a loop carries or a selection gives counts as varying, as does all writable memory.

use warpcheck_ir::{Builtin, Op, SecondaryMap, Value};

use super::Code;
use super::effects::{Effects, is_arithmetic};

/// The uniform values of a function.
#[derive(Debug)]
pub(crate) struct Uniformity(SecondaryMap<Value, bool>);

impl Uniformity {
    pub fn new(code: Code<'_>, effects: &Effects) -> Self {
        let mut known = Self(SecondaryMap::new());
        for inst in code.func.all_insts() {
            let data = &code.func[inst];
            let uniform = |args: &[Value]| args.iter().all(|&arg| known.holds(code, arg));
            let (value, holds) = match (data.op, &data.results[..]) {
                (Op::For(_), _) => (code.func[data.blocks[0]].params[0], uniform(&data.args[..3])),
                (Op::Builtin(builtin), &[result]) => {
                    let shared =
                        [Builtin::WorkgroupId, Builtin::WorkgroupCount, Builtin::WorkgroupSize];
                    (result, shared.contains(&builtin))
                }
                (Op::Load(root), &[result]) => {
                    (result, effects.classes(root) == 0 && uniform(&data.args))
                }
                (Op::Address(_), _) => continue,
                (_, &[result]) => (result, is_arithmetic(code, inst) && uniform(&data.args)),
                _ => continue,
            };
            known.0[value] = holds;
        }
        known
    }

    pub fn holds(&self, code: Code<'_>, value: Value) -> bool {
        self.0[value] || code.func.as_const(value).is_some()
    }
}
