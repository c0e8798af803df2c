//! Where `RelaxedPrecision` changes nothing: on ops whose operands and result fit 16 bits, with or without a sign.

use rustc_hash::FxHashSet;
use warpcheck_ir::{Body, Func, Inst, Module, Op, Prim, Type, Value};

use crate::analysis::Code;
use crate::analysis::ranges::Ranges;

/// The instructions of `func` that a device may compute in 16 bits.
pub(super) fn harmless(module: &Module, func: &Func) -> FxHashSet<Inst> {
    use Prim as P;
    if !matches!(func.body, Body::Structured(_)) {
        return FxHashSet::default();
    }
    let code = Code { module, func };
    let ranges = Ranges::new(code);
    let is_below = |value: Value, limit| {
        func.ty(value) == Type::I32
            && ranges.get(code, value).is_some_and(|it| it.unsigned.1 < limit)
    };
    let is_harmless = |&inst: &Inst| {
        let data = &func[inst];
        let numbers = match data.op {
            Op::Prim(
                P::Add | P::Sub | P::Mul | P::And | P::Or | P::Xor | P::UDiv | P::SDiv | P::URem,
            ) => &data.args[..],
            Op::Prim(P::UMin | P::UMax | P::SMin | P::SMax | P::UClamp | P::SClamp) => {
                &data.args[..]
            }
            Op::Prim(P::Shl | P::LShr | P::AShr) if is_below(data.args[1], 16) => &data.args[..],
            Op::Prim(P::Select) => &data.args[1..],
            _ => return false,
        };
        numbers.iter().chain(&data.results).all(|&value| is_below(value, 1 << 15))
    };
    func.all_insts().filter(is_harmless).collect()
}
